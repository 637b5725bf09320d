/* A set of times, as periods that are in order and apart once joined. */
#ifndef PMCVIEW_PERIODS_H
#define PMCVIEW_PERIODS_H

#include "../base/base.h"

typedef struct period {
    uint64_t from_ns, to_ns;
} period;

typedef ARRAY(period) periods; /* empty when zeroed */

void periods_add(periods *set, uint64_t from_ns, uint64_t to_ns);
/* Call it after the last is added, and before the two below. */
void periods_join(periods *set);
/* Whether all of that time is in the set, and whether some of it is. */
int periods_hold(const periods *set, uint64_t from_ns, uint64_t to_ns);
int periods_meet(const periods *set, uint64_t from_ns, uint64_t to_ns);

#endif
