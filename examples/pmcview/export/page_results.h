/* The page's tables: results, their parents, frames, samples and stacks. */
#ifndef PMCVIEW_PAGE_RESULTS_H
#define PMCVIEW_PAGE_RESULTS_H

#include "../figures/frames.h"
#include "../base/output.h"
#include "../code/stacks.h"

typedef struct html_contents { /* what the tables hold, and what they point to */
    uint64_t results, frames, samples, steps;
    int are_frames_tags;
    char *frame_note; /* how the frames were chosen, or "" */
    key_set reasons;  /* why results are not OK; the first is "" */
    stack_set stacks;
} html_contents;

void html_write_results(output *out, input *in, const options *opts, html_contents *contents);
void html_contents_free(html_contents *contents);

#endif
