/* --plots and --messages, and their part in --frame. */
#ifndef PMCVIEW_MARKS_VIEW_H
#define PMCVIEW_MARKS_VIEW_H

#include "../base/output.h"
#include "../capture/input.h"

/* Writes the CSV if there is one, and otherwise the table. Here --label chooses among the plots' names or the
   messages' texts. */
void marks_view(input *in, const options *opts, output *report, output *csv);
/* The messages of a frame, up to `top`, and the plots that jumped in it. Prints nothing if there are none. */
void marks_print_frame(input *in, uint32_t file, period time, uint32_t top, output *out);

#endif
