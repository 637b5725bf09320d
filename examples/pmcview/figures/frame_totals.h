/* What all threads did in each frame. Only the outermost results are added, so nothing counts twice, and a total is
   known even where a self is not. */
#ifndef PMCVIEW_FRAME_TOTALS_H
#define PMCVIEW_FRAME_TOTALS_H

#include "results.h"

/* Fills in the total of each frame that passes the filter, and the `outside` and `uncertain` of the table's
   frames. It reads the input once. */
void frame_totals_add_up(results *t);
/* The measures in which a result may hold work that another in its frame holds too. Adds the cause to f->uncertain. */
uint32_t frame_totals_counted_twice(frames *f, const frame *in_frame, const result *r);

#endif
