/* The page's tables of samples and call stacks, for page/data/samples.js. */
#ifndef PMCVIEW_PAGE_SAMPLES_H
#define PMCVIEW_PAGE_SAMPLES_H

#include "../base/output.h"
#include "../capture/input.h"

void page_write_samples(output *out, input *in, const options *opts);

#endif
