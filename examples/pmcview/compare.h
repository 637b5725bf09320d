/* The change from a baseline, per label and measure, set against its noise. */
#ifndef PMCVIEW_COMPARE_H
#define PMCVIEW_COMPARE_H

#include "input.h"
#include "output.h"

typedef enum verdict {
    VERDICT_SAME, /* the change is within the noise */
    VERDICT_BETTER,
    VERDICT_WORSE,
    VERDICT_TOO_FEW, /* too few calls to know the noise */
    VERDICT_NEW,     /* no OK call in the baseline */
    VERDICT_GONE     /* none but in the baseline */
} verdict;

typedef struct comparison_row {
    const char *label, *measure; /* as measure_name gives it */
    uint64_t calls_before, calls_after;
    double before, after, noise; /* per call, in the measure's unit */
    verdict verdict;
    int is_judged; /* --fail-over applies to the measure */
    int fails;
} comparison_row;

typedef struct comparison {
    ARRAY(comparison_row) rows; /* a label's are together */
    size_t failures;
    double fail_over; /* negative unless given */
    text_list notes;  /* not escaped */
} comparison;

void compare_build(comparison *out, input *in, input *baseline, const options *opts);
const char *verdict_name(verdict v);
void compare_print(const comparison *c, output *out);
void compare_free(comparison *c);

#endif
