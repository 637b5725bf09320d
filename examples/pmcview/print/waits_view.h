/* --waits: the time off the CPU by label, or as CSV with one row a wait. */
#ifndef PMCVIEW_WAITS_VIEW_H
#define PMCVIEW_WAITS_VIEW_H

#include "../base/output.h"
#include "../capture/input.h"

/* Either output may be NULL. */
void waits_view(input *in, const options *opts, output *report, output *csv);

#endif
