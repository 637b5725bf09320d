/* The frames of a capture, and what all threads did in each. README.md has the rules, which the page shares. */
#ifndef PMCVIEW_FRAMES_H
#define PMCVIEW_FRAMES_H

#include "../capture/amounts.h"

enum { PIPELINE_DEPTH = 4 }; /* how many frames a thread may run behind the one that its tag names */

typedef struct frame {
    uint64_t from_ns, to_ns;
    uint64_t id;            /* of its bracket; 0 where tags are the frames */
    uint32_t label, thread; /* likewise */
    uint64_t number;        /* its tag, or else its index */
    uint32_t place;         /* among its file's frames that pass the filter; NOT_FOUND if it does not */
    int has_gap;
    amounts total; /* of the outermost results in it that pass the filter */
} frame;

typedef struct long_call { /* a bracket that lasts through many frames, and so is in none */
    uint64_t id;
    uint32_t first, count; /* those frames, by index */
    int is_loop;           /* it holds frames, or work in frames through most of the run */
    amounts own;           /* without what it holds */
} long_call;

typedef struct file_frames {
    ARRAY(frame) all;            /* by start */
    ARRAY(long_call) long_calls; /* in the file's order, after frames_add_up */
    uint32_t passing;
    int is_tagged;    /* their numbers are tags */
    key_set tags;     /* where tags are the frames */
    uint32_t *of_tag; /* the frame of each of those */
} file_frames;

enum { ONE_LABEL = 1, ONE_THREAD = 2 }; /* ways to choose among the frames of threads that each mark their own */

typedef struct frames {
    ARRAY(file_frames) files;
    size_t passing;
    int is_by_tag;     /* no bracket has the label */
    int is_in_step;    /* brackets, or tags that follow one another as frames do */
    unsigned choices;  /* those that were needed */
    char *choice_note; /* what was chosen, and how to choose otherwise; or NULL */
    /* Set this before frames_add_up, and the time between two frames belongs to the first. */
    int fills_pauses;
    uint64_t outside[MAX_MEASURES]; /* the sum of what passes the filter and is in no frame, nor holds any that is */
} frames;

/* By --frame-label, or else "frame" in any letter case and failing that the tags. There may be no frames. The given
   choices are made even if these files do not need them. */
void frames_find(frames *out, input *in, const options *opts, unsigned choices);
int frames_are_marked_by(const char *pattern, const char *text); /* whether that label is a frame's */
void frames_add_up(frames *f, input *in);
/* The index of the frame that a record's own tag or start puts it in, or NOT_FOUND. */
uint32_t frames_locate(const frames *f, uint32_t file, const record *r);
/* How many have begun by then. */
uint32_t frames_begun(const file_frames *file, uint64_t time_ns);
/* Whether a record is still open when more than a pipeline's depth of frames have begun after that one. */
int frames_are_outlasted(const file_frames *file, size_t index, const record *r);
/* Whether more than a pipeline's depth of frames begin while it is open, unless its own tag makes it a frame. */
int frames_are_spanned(const frames *f, uint32_t file, const record *r);
void frames_free(frames *f);

#endif
