/* Finds the frames of a capture, and which frame a bracket began in. README.md has the rules. */
#ifndef PMCVIEW_FRAMES_H
#define PMCVIEW_FRAMES_H

#include "../capture/amounts.h"

enum { PIPELINE_DEPTH = 4 }; /* how many frames a thread may run behind the one that its tag names */

enum { LACKS_BY_LOSS = 1, LACKS_BY_PAUSE = 2, LACKS_BY_END = 4, LACKS_BY_NOT_OK = 8 };

typedef struct frame {
    uint64_t from_ns, to_ns;
    uint64_t id;            /* of its bracket; 0 where tags are the frames */
    uint32_t label, thread; /* of its bracket */
    uint64_t number;        /* its tag, or else its index */
    uint32_t place;         /* among its file's frames that pass the filter; NOT_FOUND if it does not pass */

    /* results_load and frame_totals.h set the rest. */
    uint32_t row;     /* of its bracket, or NOT_FOUND */
    int has_gap;      /* results may be missing altogether, by loss, by a pause or by the end of the file */
    unsigned lacking; /* why its total is too low */
    amounts total;
} frame;

typedef struct file_frames {
    ARRAY(frame) all; /* by start */
    uint32_t passing;
    int is_tagged;    /* their numbers are tags */
    key_set tags;     /* where tags are the frames */
    uint32_t *of_tag; /* the frame of each of those tags */
} file_frames;

enum { ONE_LABEL = 1, ONE_THREAD = 2 }; /* ways to choose among the frames of threads that each mark their own */
enum { BY_OVERLAP = 1, BY_SUSPENSION = 2, BY_LOST_PARENT = 4 }; /* why some work may be in a total twice */

typedef struct frames {
    ARRAY(file_frames) files;
    size_t passing;
    int is_by_tag;     /* no bracket has the label */
    int is_in_step;    /* they are brackets, or tags that follow one another as frames do */
    unsigned choices;  /* those that were needed */
    char *choice_note; /* what was chosen, and how to choose otherwise; or NULL */

    /* The caller may set these two before results_load. */
    int fills_pauses; /* the time between two frames belongs to the first */
    int are_slices;   /* they are mere slices of time, so even a long bracket is in the one where it began */

    /* frame_totals.h sets these two. */
    uint64_t outside[MAX_MEASURES]; /* the sum of what passes the filter, is in no frame and holds nothing that is */
    unsigned uncertain;             /* BY_OVERLAP and so on, of the frames that pass the filter */
} frames;

typedef struct frame_span {
    uint32_t first, count;
} frame_span;

/* By --frame-label, or else by "frame" in any letter case and failing that by the tags. It may find no frames. The
   given choices are made even if these files do not need them. */
void frames_find(frames *out, input *in, const options *opts, unsigned choices);
/* By the tags, even if some brackets are labelled as frames. */
void frames_find_by_tag(frames *out, input *in);
/* Whether that label marks a frame. */
int frames_are_marked_by(const char *pattern, const char *text);
/* The index of the frame that a record's own tag or start puts it in, or NOT_FOUND. A result's `frame` also takes its
   parent into account. */
uint32_t frames_locate(const frames *f, uint32_t file, const record *r);
/* How many frames have begun by then. */
uint32_t frames_begun(const file_frames *file, uint64_t time_ns);
/* Whether a record is still open when more than a pipeline's depth of frames have begun after that one. */
int frames_are_outlasted(const file_frames *file, size_t index, const record *r);
/* Whether more than a pipeline's depth of frames begin while it is open, unless its own tag makes it a frame. */
int frames_are_spanned(const frames *f, uint32_t file, const record *r);
/* The frames that such a record lasts through. */
frame_span frames_spanned(const file_frames *file, const record *r);
void frames_free(frames *f);

#endif
