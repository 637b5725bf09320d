/* The page's tables of samples and call stacks, for page/data/samples.js. */
#ifndef PMCVIEW_PAGE_SAMPLES_H
#define PMCVIEW_PAGE_SAMPLES_H

#include "../base/output.h"
#include "../capture/input.h"

/* Without samples, it does not read the input. */
void page_write_samples(output *out, input *in, int has_samples, const options *opts);

#endif
