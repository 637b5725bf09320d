/* The change from a baseline, for the whole frame and for each label, set against its noise. */
#ifndef PMCVIEW_COMPARE_H
#define PMCVIEW_COMPARE_H

#include "gather.h"
#include "noise.h"
#include "../base/output.h"

typedef enum verdict {
    VERDICT_SAME, /* the change is within the noise */
    VERDICT_BETTER,
    VERDICT_UNSURE, /* it grew by more than the floor, but the data cannot settle it */
    VERDICT_WORSE,
    VERDICT_TOO_FEW, /* too few calls to know the noise */
    VERDICT_NEW,     /* no OK call in the baseline */
    VERDICT_GONE     /* none but in the baseline */
} verdict;

typedef struct comparison_row {
    const char *label, *measure; /* as measure_name gives it */
    const char *per;             /* "frame" or "call" */
    subject_kind kind;
    uint32_t pairing;
    int is_whole; /* the whole frame, over all threads and labels */
    int marks_frames;
    uint64_t calls_before, calls_after;
    double before, after, noise; /* of one frame or call, in the measure's unit */
    change change;               /* over the units that every run has, which is what the verdict goes by */
    uint64_t shift;              /* of the whole frame: its rise may be only work that comes so many frames sooner */
    verdict verdict;
    int is_judged;      /* --fail-over applies to the measure */
    const char *excuse; /* why it does not fail, though it grew; or NULL */
    int fails, is_unsettled;
} comparison_row;

typedef struct comparison {
    ARRAY(comparison_row) rows;     /* a subject's are together */
    comparison_row wall_of_threads; /* the whole frame's sum, which is not shown: labels are set against it */
    size_t failures;
    int exit_status;
    int has_uneven_calls; /* among the runs of one side */
    double fail_over;     /* negative unless given */
    text_list notes;      /* not escaped; the gate's verdict comes last */
} comparison;

void compare_build(comparison *out, input *in, input *baseline, const options *opts);
const char *verdict_name(verdict v);
void compare_print(const comparison *c, output *out);
void compare_free(comparison *c);

#endif
