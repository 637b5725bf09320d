/* The ways to cut the page's results into frames, and each result's frame in each, for page/data/frames.js. */
#ifndef PMCVIEW_PAGE_FRAMES_H
#define PMCVIEW_PAGE_FRAMES_H

#include "page_results.h"

/* Call it after page_write_results. It loads the table again for each other way, and leaves the last. */
void page_write_frames(output *out, page_rows *rows, const options *opts);

#endif
