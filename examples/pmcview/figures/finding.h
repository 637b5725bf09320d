/* One thing that made a frame longer than the median frame. */
#ifndef PMCVIEW_FINDING_H
#define PMCVIEW_FINDING_H

#include "frame_zones.h"

typedef enum why_cause {
    WHY_MORE_WORK,   /* more calls, items or instructions */
    WHY_SLOWER_WORK, /* page faults, or more time for each instruction */
    WHY_LONGER,      /* it took longer, and nothing that was counted tells why */
    WHY_BLOCKED,
    WHY_PREEMPTED, /* or woken, and kept waiting for a CPU */
    WHY_OFF_CPU,   /* blocked or preempted: the capture does not tell which */
    WHY_THE_REST   /* the sum of findings that are too small to list */
} why_cause;

typedef struct finding {
    why_cause cause;
    uint64_t added_ns;       /* over the median frame */
    int is_meanwhile;        /* it is not on the frame's thread, so it may or may not have held the frame up */
    uint32_t label, thread;  /* NOT_FOUND if there is none, or there are several */
    uint32_t row;            /* of the label's call with the most self time, or NOT_FOUND */
    const thread_wait *wait; /* the longest of its waits, or NULL */
    char *sentence;          /* users' text in it is shortened and safe for a terminal, but not escaped for HTML */
} finding;

typedef struct frame_pair { /* what findings are drawn from */
    const frame_zones *now, *median;
    const frame *frame;
    const waits *waits;
} frame_pair;

/* The sum of that label in the median frame; an empty one if it did not run there. */
static inline const zone_sum *finding_usual(const frame_pair *p, const zone_sum *now) {
    static const zone_sum none = {0};
    const zone_sum *found = frame_zones_find(p->median, now->label, now->is_own);
    return found ? found : &none;
}

#endif
