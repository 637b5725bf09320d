/* Estimates how much of a row's time is pmctrace's own. A capture holds what an empty bracket measures, and each call
   pays about that much for itself and again for every bracket inside it. The estimate is shown, never subtracted. */
#ifndef PMCVIEW_OVERHEAD_H
#define PMCVIEW_OVERHEAD_H

#include "../capture/input.h"

enum { NEAR_EMPTY_FACTOR = 2, OVERHEAD_MARKED_PERCENT = 25 };

/* The total is checked too, since a row of short calls may also hold one long wait. */
static inline int overhead_is_near_empty(uint64_t empty_ns, uint64_t calls, uint64_t total_ns, uint64_t median_ns) {
    double limit_ns = NEAR_EMPTY_FACTOR * (double)empty_ns;
    return calls && empty_ns && (double)median_ns <= limit_ns && (double)total_ns <= limit_ns * (double)calls;
}

/* `brackets` counts the calls and all brackets inside them. Returns 0 if the overhead is too small a part to mark. */
static inline double overhead_to_mark_ns(uint64_t empty_ns, uint64_t brackets, uint64_t total_ns) {
    double estimate_ns = smaller((double)empty_ns * (double)brackets, (double)total_ns);
    return 100 * estimate_ns >= OVERHEAD_MARKED_PERCENT * (double)total_ns ? estimate_ns : 0;
}

#endif
