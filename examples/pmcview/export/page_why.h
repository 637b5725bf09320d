/* The page's answers to "why was this frame slow?", for page/data/why.js. They are those of --frame. */
#ifndef PMCVIEW_PAGE_WHY_H
#define PMCVIEW_PAGE_WHY_H

#include "../base/output.h"
#include "../figures/waits.h"
#include "page_results.h"

/* Explains the frames that the rows are loaded with. `wait_places` is from page_write_waits. */
void page_write_why(output *out, page_rows *rows, waits *w, const uint32_t *wait_places);

#endif
