/* Trace viewers nest the slices of a track by their times alone, so a bracket that only overlaps another goes on an
   extra track of its thread, and its children go with it. */
#ifndef PMCVIEW_TRACKS_H
#define PMCVIEW_TRACKS_H

#include "../capture/input.h"

typedef struct slice {
    size_t track; /* 0 is the thread's own */
    /* In microseconds. Viewers add these two as doubles, so where rounding would break the nesting, one of them is
       moved by a few units in its last place, and must be written in full. */
    double start, duration;
    int is_start_moved, is_duration_moved;
} slice;

typedef struct rounded_time {  /* a time as each trace viewer computes it */
    double plain, from_origin; /* speedscope first takes off the track's earliest start */
    uint64_t ns;               /* Perfetto rounds a duration down */
} rounded_time;

typedef struct track {
    ARRAY(struct open_slice) open; /* outermost first */
    double origin, latest_start;   /* of the first slice, and of the last */
    rounded_time latest_end;       /* of the slices that have closed */
    uint32_t id;                   /* for the caller's use */
} track;

typedef ARRAY(track) track_list; /* of one thread; empty when zeroed */

/* Takes a thread's brackets in the order of start_order.h. */
slice tracks_place(track_list *tracks, const record *r);
void tracks_free(track_list *tracks);

#endif
