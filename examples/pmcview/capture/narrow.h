/* Limits every pass over an input to the part of each file that a question needs. A file that cannot be bisected is
   still read whole. Call these before the first pass. */
#ifndef PMCVIEW_NARROW_H
#define PMCVIEW_NARROW_H

#include "input.h"

/* input_open, which also turns --last into each file's selected time. It narrows nothing. */
void narrow_open(input *in, const text_list *paths, const filter *selection);
/* To the selected times. */
void narrow_to_times(input *in);
/* Selects the seconds around that frame, if the input is one long capture. */
void narrow_to_frame(input *in, uint64_t number);

#endif
