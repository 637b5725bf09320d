/* The page's plots and messages, for page/data/marks.js. */
#ifndef PMCVIEW_PAGE_MARKS_H
#define PMCVIEW_PAGE_MARKS_H

#include "../base/output.h"
#include "../capture/input.h"

/* Call it after a whole pass. */
void page_write_marks(output *out, input *in);

#endif
