/* The page's tables of samples and call stacks, for page/data/samples.js. */
#ifndef PMCVIEW_PAGE_SAMPLES_H
#define PMCVIEW_PAGE_SAMPLES_H

#include "../base/output.h"
#include "../capture/input.h"

/* `count` is the number of samples that pass the filter, so that the input is read only as far as the last. */
void page_write_samples(output *out, input *in, size_t count, const options *opts);

#endif
