/* Both sides of a comparison as means in equal parts of the run, and the plain statistics of such values. */
#ifndef PMCVIEW_PROFILES_H
#define PMCVIEW_PROFILES_H

#include "series.h"

typedef struct spread { /* a running mean, and the sum of squared distances from it */
    double count, mean, squares;
    double least, most;
} spread;

typedef struct profiles {
    double *before, *after;
    size_t count;
    double units; /* in each part */
} profiles;

void spread_add(spread *s, double value);
spread spread_of(const double *values, size_t count);
void sort_values(double *values, size_t count);
double median_of(const double *values, size_t count);

/* Of the first so many units, in at most so many parts. */
profiles profiles_of(const series *before, const series *after, uint64_t units, size_t most);
/* In parts no finer than the runs' own stretches, which would make one spike look like a lasting rise. */
profiles profiles_finest(const series *before, const series *after, uint64_t units);
void profiles_free(profiles *p);

#endif
