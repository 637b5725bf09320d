/* --frames: each frame's totals over all threads, for a terminal or as CSV. */
#ifndef PMCVIEW_FRAMES_VIEW_H
#define PMCVIEW_FRAMES_VIEW_H

#include "../base/output.h"
#include "../figures/frames.h"

/* Either output may be NULL. Ends the program if there are no frames. */
void frames_view(input *in, const options *opts, output *report, output *csv);
/* frames_find, which ends the program if the options name what is not there or no frame passes the filter. */
void frames_view_find(frames *out, input *in, const options *opts);
/* Says what was taken for the frames, if that may be a surprise. */
void frames_view_add_choice(text_list *notes, const frames *f);

#endif
