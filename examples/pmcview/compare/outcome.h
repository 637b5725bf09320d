/* PASS, FAIL or INCONCLUSIVE, and the reason in words. */
#ifndef PMCVIEW_OUTCOME_H
#define PMCVIEW_OUTCOME_H

#include "comparison.h"

/* Takes rows that are marked and ranked. Sets the outcome, the exit status and the verdict's lines. */
void outcome_decide(comparison *c, const gathering *g, uint32_t judged, int measures_are_named);

#endif
