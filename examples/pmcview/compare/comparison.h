/* A comparison with a baseline: one row for each subject and measure, and the gate's verdict. */
#ifndef PMCVIEW_COMPARISON_H
#define PMCVIEW_COMPARISON_H

#include "gather.h"
#include "part.h"

typedef enum verdict {               /* of a row. Those up to VERDICT_WORSE have a noise. */
                       VERDICT_SAME, /* the change is within the noise */
                       VERDICT_BETTER,
                       VERDICT_UNSURE, /* it grew, but the data cannot settle it */
                       VERDICT_WORSE,
                       VERDICT_TOO_FEW, /* too few calls to know the noise */
                       VERDICT_NEW,     /* no OK call in the baseline */
                       VERDICT_GONE     /* no OK call in this run */
} verdict;

typedef struct comparison_row {
    const char *label, *measure; /* the measure as measure_name gives it */
    const char *per;             /* "frame", "call" or "run" */
    const char *excuse;          /* why it does not fail although it grew; or NULL */
    subject_kind kind;
    verdict verdict;
    uint8_t measure_index; /* among the gathering's */
    uint8_t is_whole, is_steady;
    uint8_t is_judged; /* --fail-over applies to the measure */
    uint8_t fails, is_unsettled;
    uint64_t calls_before, calls_after; /* in the mean run, rounded up */
    uint64_t units;                     /* the frames or calls that were paired */
    double before, after, noise;        /* the means of those, in the measure's unit */
    double measured_noise;              /* the noise without its floor */
    double total_before, total_after;   /* in the mean run; per call, they include the calls that were not paired */
    double weight;                      /* for ranking: the size of the change, as a share of all the work */
    part part;                          /* its first and last are frame numbers, or count calls from 0 */
} comparison_row;

typedef struct comparison {
    ARRAY(comparison_row) rows; /* those that matter most come first */
    double fail_over;           /* a percentage; negative unless given */
    const char *outcome;        /* "PASS", "FAIL" or "INCONCLUSIVE"; NULL without --fail-over */
    int exit_status;
    text_list notes;   /* how the runs were compared; not escaped */
    text_list verdict; /* the outcome in a sentence, then its findings and remedy, indented; not escaped */
} comparison;

static inline double row_growth(const comparison_row *row) { return row->after - row->before; }

/* The work that the row's rise adds to a run. */
static inline double row_added(const comparison_row *row) {
    const part *p = &row->part;
    double in_part = p->finding == PART_SETTLED ? p->added : 0;
    return larger(row_growth(row) * (double)row->units, in_part);
}

#endif
