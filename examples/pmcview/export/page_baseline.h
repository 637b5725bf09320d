/* The baseline as the page's JSON: its tree, and the comparison. page/data/baseline.js has the type. */
#ifndef PMCVIEW_PAGE_BASELINE_H
#define PMCVIEW_PAGE_BASELINE_H

#include "../base/output.h"
#include "../compare/compare.h"

void page_write_baseline(output *out, const input *in, input *baseline, const comparison *changes);

#endif
