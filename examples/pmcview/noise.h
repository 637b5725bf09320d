/* How far the mean per call may differ between two runs of one program.

   Calls close in time are alike, so a series keeps the means of 16 to 32 stretches of consecutive calls, which are
   nearly independent. Where both sides have the same stretches they are compared in pairs, and a load that varies in
   the same way in each run cancels out. */
#ifndef PMCVIEW_NOISE_H
#define PMCVIEW_NOISE_H

#include "base.h"

enum { MAX_STRETCHES = 32 };

typedef struct spread { /* a running mean, and the sum of squared distances from it */
    double count, mean, squares;
} spread;

typedef struct series { /* one measure of one label; empty when zeroed */
    double stretch_sums[MAX_STRETCHES];
    uint64_t calls;
    uint32_t stretch_shift; /* a stretch is 2 to this power calls */
    uint32_t run;           /* the file being read */
    double run_sum, run_calls;
    spread runs; /* of the earlier files' means */
} series;

typedef enum steadiness {
    SET_BY_PROGRAM, /* instructions, branches and page faults */
    SET_BY_CPU,     /* cycles and misses, which also depend on memory layout and on the neighbouring core */
    SET_BY_MACHINE  /* times, which also depend on the clock rate and on other programs */
} steadiness;

void series_add(series *s, uint32_t run, uint64_t value);
double series_mean(const series *s);
/* Both must have calls. Negative if they have too few to tell. */
double noise_between(const series *before, const series *after, steadiness kind);

#endif
