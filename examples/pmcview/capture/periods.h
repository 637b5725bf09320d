/* A set of times, as periods. Once they are joined, they are in order and do not touch. */
#ifndef PMCVIEW_PERIODS_H
#define PMCVIEW_PERIODS_H

#include "../base/base.h"

typedef struct period {
    uint64_t from_ns, to_ns;
} period;

typedef ARRAY(period) periods; /* empty when zeroed */

static inline uint64_t period_overlap_ns(period a, period b) {
    uint64_t from_ns = a.from_ns > b.from_ns ? a.from_ns : b.from_ns, to_ns = a.to_ns < b.to_ns ? a.to_ns : b.to_ns;
    return from_ns < to_ns ? to_ns - from_ns : 0;
}

void periods_add(periods *set, uint64_t from_ns, uint64_t to_ns);
/* Call it after the last one is added, and before any function below. */
void periods_join(periods *set);
/* Drops what lies outside that span. */
void periods_clip(periods *set, period span);
/* Whether all of that time is in the set. */
int periods_hold(const periods *set, uint64_t from_ns, uint64_t to_ns);
/* Whether some of it is. To touch, it is enough that one ends just where the other begins. */
int periods_meet(const periods *set, uint64_t from_ns, uint64_t to_ns);
int periods_touch(const periods *set, uint64_t from_ns, uint64_t to_ns);
/* How much time is in both sets. */
uint64_t periods_overlap_ns(const periods *a, const periods *b);

#endif
