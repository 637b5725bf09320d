/* The reasons for which two runs cannot be compared. Each text is a cause and its remedy, to free, or NULL. */
#ifndef PMCVIEW_COMPARABLE_H
#define PMCVIEW_COMPARABLE_H

#include "comparison.h"

/* A reason that makes every row unreliable, so that the gate can neither fail nor pass. */
char *comparable_why_not(const gathering *g, uint32_t judged, int measures_are_named);
/* A reason that leaves some work unjudged, so that the gate can fail but not pass. */
char *comparable_why_not_fully(const comparison *c, const gathering *g, uint32_t judged);
/* A file that was recorded on another model of CPU than this run's first, or NULL. */
const input_file *comparable_find_other_cpu(const gathering *g);

#endif
