/* Work along a run, for any number of subjects. A *unit* is what two runs are paired by: a frame, or a call. */
#ifndef PMCVIEW_SERIES_H
#define PMCVIEW_SERIES_H

#include "../capture/measure.h"

enum { BEFORE, AFTER };         /* the two sides: the baseline and this run */
enum { LABEL_STRETCHES = 256 }; /* a label is followed in at most this many stretches, which bounds its memory */

typedef struct span { /* consecutive units of one run */
    uint32_t run;     /* the baseline's files come first */
    uint32_t count;
    uint64_t first;
} span;

typedef struct cell {
    span at;
    uint32_t previous; /* the same series' cell before this one */
} cell;

/* A series is the number of its latest cell, counted from 1, so 0 is an empty one. A label takes memory only for the
   stretches in which it ran. */
typedef uint32_t series;

typedef struct series_store {
    uint32_t measure_count, run_count, baseline_count;
    ARRAY(cell) cells;
    ARRAY(double) values; /* measure_count for each cell */
} series_store;

/* Adds one value for each measure, shared evenly among the span's units. */
void series_add(series_store *store, series *to, span at, const double *values);
/* Adds the next call of that run. */
void series_add_call(series_store *store, series *to, uint32_t run, const double *values);
/* Writes the number of calls in each run. */
void series_count_calls(const series_store *store, series of, uint64_t *lengths);
/* By how much the mean run's total grew from the baseline's. */
double series_growth(const series_store *store, series of, uint32_t measure);
void series_store_free(series_store *store);

/* One measure of a series, with the two sides paired over the units that every run has. All are means per unit. */
typedef struct pairs {
    uint64_t units, width; /* width is the units in a stretch; the last stretch may have fewer */
    size_t count;          /* of stretches */
    double *stretches[2];
    double mean[2];
    double later[2];   /* in the units past the paired ones; 0 if there are none */
    double total[2];   /* not per unit: all the work of the mean run */
    double cut_off;    /* baseline work that was shared out past the paired units, but may have been done in them */
    uint32_t runs[2];  /* that have units */
    double run_spread; /* the sum of squares of each run's mean about its side's */
} pairs;

/* lengths gives the units in each run. A run of length 0 is left out. */
pairs series_pair(const series_store *store, series of, uint32_t measure, const uint64_t *lengths,
                  uint64_t most_stretches);
void pairs_free(pairs *p);

static inline uint64_t stretch_width(uint64_t units, uint64_t most_stretches) {
    return units ? (units - 1) / most_stretches + 1 : 1;
}

#endif
