/* How far the mean of a measure may differ between two runs of the same program. */
#ifndef PMCVIEW_NOISE_H
#define PMCVIEW_NOISE_H

#include "series.h"

#define STRAY_EVENTS 8.0 /* a rise of at most this many in a whole run is ignored */
enum { FEWEST_UNITS = 5, SEVERAL_FILES = 6, SEVERAL_RUNS = 3 };

/* What is assumed about a kind of measure. A whole run can be slower for reasons that nothing inside it shows, so the
   noise has a floor, which is a share of the baseline. */
typedef struct steadiness {
    double floor;
    double floor_of_several; /* with SEVERAL_FILES, whose spread shows how much runs differ */
    double floor_of_part;
    int is_steady;       /* the program alone decides it, whatever the CPU and its load */
    int comes_in_bursts; /* the same program may have a burst of it in one run and none in the next */
} steadiness;

extern const steadiness steadiness_of_time;
const steadiness *steadiness_of(const char *measure);

typedef struct noise {   /* all per unit */
    double floor;        /* the assumed part */
    double measured;     /* the part that the data shows */
    double between_runs; /* the part of that which the files of each side show */
    double total;        /* the larger of floor and measured; negative if there are too few units to tell */
    int is_repeated;     /* each side has SEVERAL_RUNS, which tell a lasting change from a burst */
} noise;

noise noise_estimate(const pairs *p, const steadiness *kind);

#endif
