/* One measure over the frames or calls of some runs, in bounded memory. A frame or a call is a *unit*. */
#ifndef PMCVIEW_SERIES_H
#define PMCVIEW_SERIES_H

#include "../base/base.h"

typedef struct run {
    ARRAY(double) sums; /* of stretches of 2 to the power shift units; those past the end are 0 */
    uint64_t length;    /* in units */
    uint32_t shift;
    double left_out; /* work that was shared out over units past those compared, but may have been done in them */
} run;

typedef struct series { /* empty when zeroed */
    ARRAY(run) runs;    /* one for each file, and some may have no units */
} series;

enum { FINE_STRETCHES = 2048, COARSE_STRETCHES = 128 };
#define EVERY_UNIT SIZE_MAX /* for the whole frame, whose frames are in memory anyway */

run *series_run(series *s, uint32_t file);
/* Adds to a unit, and lengthens the run to hold it. Stretches double in length whenever there would be too many. */
void run_add(run *r, uint64_t unit, double value, size_t most_stretches);
/* The same for each of count units, of which there is at least one. */
void run_add_to_each(run *r, uint64_t first, uint64_t count, double value, size_t most_stretches);
/* Of the units from first up to end. A stretch that is partly among them counts in proportion. */
double run_sum(const run *r, double first, double end);

uint64_t series_units(const series *s);
uint64_t series_longest(const series *s);
uint64_t series_shortest(const series *s); /* of the runs that have units */
double series_left_out(const series *s);   /* of the mean run */
/* Of a unit, over at most so many of each run. */
double series_mean(const series *s, uint64_t limit);
/* Of the units from first up to end, in the runs that have them. */
double series_mean_in(const series *s, double first, double end);
/* The same in each of some equal parts of those units, to free. */
double *series_profile(const series *s, uint64_t limit, size_t parts);
void series_free(series *s);

#endif
