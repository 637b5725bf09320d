/* A frame, and the frames of some captures. frames.h finds them. */
#ifndef PMCVIEW_FRAME_H
#define PMCVIEW_FRAME_H

#include "../capture/amounts.h"

enum { PIPELINE_DEPTH = 4 }; /* how many frames a thread may run behind the one that its tag names */

enum { LACKS_BY_LOSS = 1, LACKS_BY_PAUSE = 2, LACKS_BY_PAUSE_BURST = 4, LACKS_BY_END = 8, LACKS_BY_NOT_OK = 16 };

#define ID_OF_MARK UINT64_MAX /* the id of a frame that lies between two marks; no bracket has it */

typedef struct frame {
    uint64_t from_ns, to_ns;
    uint64_t id;            /* of its bracket; 0 where tags are the frames */
    uint32_t label, thread; /* of its bracket; or NOT_FOUND, and the thread of the mark that ends it */
    uint64_t number;        /* its mark's count, its tag, or else its index */
    uint32_t place;         /* among its file's frames that pass the filter; NOT_FOUND if it does not pass */
    int is_start_up;        /* the time before the first mark, which is there only if WITH_START_UP asked for it */
    int is_unfinished;      /* it hung, and to_ns is only the end of the capture */

    /* results_load and frame_totals.h set the rest. */
    uint32_t row;     /* of its bracket, or NOT_FOUND */
    int has_gap;      /* results may be missing altogether, by loss, by a pause or by the end of the file */
    unsigned lacking; /* why its total is too low */
    amounts total;
} frame;

typedef struct file_frames {
    ARRAY(frame) all; /* by start */
    uint32_t passing;
    int is_marked;    /* they lie between marks */
    int is_tagged;    /* their numbers are tags */
    key_set tags;     /* where tags are the frames */
    uint32_t *of_tag; /* the frame of each of those tags */
} file_frames;

enum { ONE_LABEL = 1, ONE_THREAD = 2 }; /* ways to choose among the frames of threads that each mark their own */
enum { WITH_START_UP = 4 };             /* may be added to those */
enum { BY_OVERLAP = 1, BY_SUSPENSION = 2, BY_LOST_PARENT = 4 }; /* why some work may be in a total twice */

typedef struct frames {
    ARRAY(file_frames) files;
    size_t passing;
    int is_by_mark;    /* in some file */
    int is_by_tag;     /* no bracket has the label */
    int is_in_step;    /* they are marks, brackets, or tags that follow one another as frames do */
    unsigned choices;  /* those that were needed */
    char *choice_note; /* what was chosen, and how to choose otherwise; or NULL */

    /* The caller may set these two before results_load. */
    int fills_pauses; /* the time between two frames belongs to the first */
    int are_slices;   /* they are mere slices of time, so even a long bracket is in the one where it began */

    /* frame_totals.h sets these two. */
    uint64_t outside[MAX_MEASURES]; /* the sum of what passes the filter, is in no frame and holds nothing that is */
    unsigned uncertain;             /* BY_OVERLAP and so on, of the frames that pass the filter */
} frames;

#endif
