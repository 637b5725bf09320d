/* How far a mean may differ between two runs of one program, and where in the run it rose.

   Units close in time are alike, so the noise comes from 24 stretches of them, which are nearly independent. The two
   sides are compared stretch by stretch, and a load that varies in the same way in each run cancels out. */
#ifndef PMCVIEW_NOISE_H
#define PMCVIEW_NOISE_H

#include "series.h"

enum { STRETCHES = 24 };
#define STRAY_EVENTS 8.0 /* over all units */
#define STRAY_NS 5e7     /* likewise: what stalls may add to a few of them, even to CPU time in a virtual machine */

typedef enum steadiness {
    SET_BY_PROGRAM, /* instructions, branches and page faults */
    SET_BY_CPU,     /* cycles and misses, which also depend on memory layout and on the neighbouring core */
    SET_BY_MACHINE  /* times, which also depend on the clock rate and on other programs */
} steadiness;

typedef struct rise {      /* in some consecutive units */
    uint64_t first, count; /* count is 0 if there is none */
    double before, after;
    int is_exact;     /* else its ends are rounded to stretches */
    int is_scattered; /* only some of them rose, and the means are of those */
    int is_settled;   /* it lasts, and stands clear of the rest of the run */
} rise;

typedef struct change { /* of the mean unit, over the first `units` of each run */
    steadiness kind;
    uint64_t units; /* as many as every run has */
    double before, after;
    double floor; /* what unchanged runs may differ by, however steady these two look */
    double noise; /* the floor, or more where the data is less sure; negative if there are too few units */
    rise part;    /* the worst stretch of the run */
    rise beyond;  /* units past those, if they are far above all of the baseline; never settled */
    /* Without the heaviest units, where usual_compare has found any; else 0. */
    double usual_before, usual_after, usual_noise;
} change;

/* Both must have units. A part must rise by more than threshold, which is a share. */
change noise_compare(const series *before, const series *after, steadiness kind, double threshold);

#endif
