/* The page's table of waits, for page/data/waits.js. */
#ifndef PMCVIEW_PAGE_WAITS_H
#define PMCVIEW_PAGE_WAITS_H

#include "../base/output.h"
#include "../figures/waits.h"

/* Returns each wait's row in the page, or NOT_FOUND if the filter drops it, for the caller to free. */
uint32_t *page_write_waits(output *out, const waits *w);

#endif
