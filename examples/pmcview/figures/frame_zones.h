/* What each label did during some chosen frames, as selves. A zone that reaches past a frame gives the part inside. */
#ifndef PMCVIEW_FRAME_ZONES_H
#define PMCVIEW_FRAME_ZONES_H

#include "results.h"
#include "waits.h"

typedef enum delay_kind {
    DELAY_BLOCKED,
    DELAY_PREEMPTED,
    DELAY_READY /* the end of a blocked wait, after the thread was woken */
} delay_kind;

typedef struct delay { /* the time off the CPU that has one cause */
    delay_kind kind;
    pmctrace_wait_reason reason;
    uint32_t other;
    uint64_t count, ns, longest_ns;
    const thread_wait *longest;
} delay;

typedef ARRAY(delay) delay_list;

typedef struct zone_sum {
    uint32_t label;  /* NOT_FOUND for the time outside zones, in a frame that is no bracket */
    int is_own;      /* on the frame's thread; or where tags are the frames, in the frame */
    uint32_t thread; /* or NOT_FOUND if there are several */
    uint32_t parent; /* the sum that holds its first call's parent, or NOT_FOUND */
    uint32_t row;    /* of the call with the most self time */
    uint64_t longest_ns;
    uint64_t calls, items;
    amounts self; /* too_low: not known. The wall time is always known. */
    /* How far its calls reach out of the frame, at most. */
    uint64_t before_ns, after_ns;
    int is_suspended, is_uncertain; /* uncertain: its self may include other zones */
    delay_list delays;
} zone_sum;

typedef struct frame_zones { /* set the first two fields, and zero the rest */
    uint32_t file, index;
    uint32_t thread;      /* the frame's, or NOT_FOUND where tags or slices of time are the frames */
    ARRAY(zone_sum) sums; /* with those that the filter refuses left out */
    key_set numbers;

    /* Private. */
    id_map parents;
    uint64_t in_zones_ns;
} frame_zones;

/* Reads the input once. */
void frame_zones_add_up(frame_zones *list, size_t count, results *t, const waits *w);
/* Returns NULL if that label did not run. */
const zone_sum *frame_zones_find(const frame_zones *z, uint32_t label, int is_own);
void frame_zones_free(frame_zones *z);

/* The one with the same cause, or NULL. */
delay *delays_find(const delay_list *list, const delay *like);
void delays_add(delay_list *list, const delay *more);

#endif
