/* --frame: why one frame was slow, in words. */
#ifndef PMCVIEW_WHY_VIEW_H
#define PMCVIEW_WHY_VIEW_H

#include "../base/output.h"
#include "../capture/input.h"

void why_view(input *in, const options *opts, output *out);

#endif
