/* The test for a rise in part of a run. It counts the units that rose, so a spike on either side neither causes a
   finding nor hides one, as it does in a mean. */
#ifndef PMCVIEW_PART_H
#define PMCVIEW_PART_H

#include "noise.h"

typedef enum part_finding { /* from the weakest to the strongest */
                            PART_NONE,
                            PART_SPIKE,        /* the mean rose past the limit, mostly in one unit */
                            PART_WITHIN_NOISE, /* most of the run rose past the limit, but not past the floor */
                            PART_MAY_BE_BURST, /* it is short, or the baseline has such rises elsewhere */
                            PART_MAY_BE_EARLY, /* the baseline reaches the same level just after it */
                            PART_UNPAIRED,     /* it lies past the paired units, far above all of the baseline */
                            PART_SETTLED
} part_finding;

typedef struct part {
    part_finding finding;
    int is_most_of_run;
    uint64_t first, last; /* units; not known for PART_UNPAIRED */
    double before, after; /* the means of the units in it that rose */
    double added;         /* by all of those */
} part;

/* limit is the share by which a unit may rise. */
part part_find(const pairs *p, const steadiness *kind, const noise *n, double limit);

#endif
