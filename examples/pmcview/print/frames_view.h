/* --frames: each frame's totals over all threads, for a terminal or as CSV. */
#ifndef PMCVIEW_FRAMES_VIEW_H
#define PMCVIEW_FRAMES_VIEW_H

#include "../base/output.h"
#include "../capture/input.h"

/* Either output may be NULL. Ends the program if there are no frames. */
void frames_view(input *in, const options *opts, output *report, output *csv);

#endif
