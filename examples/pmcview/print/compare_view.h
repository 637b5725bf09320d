/* A comparison as a table. */
#ifndef PMCVIEW_COMPARE_VIEW_H
#define PMCVIEW_COMPARE_VIEW_H

#include "../base/output.h"
#include "../compare/compare.h"

/* Prints at most top rows, and says what the others hold. */
void compare_print(const comparison *c, uint32_t top, output *out);

#endif
