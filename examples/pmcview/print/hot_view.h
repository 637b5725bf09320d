/* --hot: samples by function, by caller, by source line and by address. */
#ifndef PMCVIEW_HOT_VIEW_H
#define PMCVIEW_HOT_VIEW_H

#include "../base/output.h"
#include "../code/hot.h"

void hot_print(const hot_spots *spots, const options *opts, output *out);

#endif
