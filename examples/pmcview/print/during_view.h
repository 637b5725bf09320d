/* --during keeps the brackets that lie wholly in its time. This lists those that only overlap it, such as the holder of
   a lock, which began before the wait for the lock did. */
#ifndef PMCVIEW_DURING_VIEW_H
#define PMCVIEW_DURING_VIEW_H

#include "../base/output.h"
#include "../capture/input.h"

/* Prints nothing if there are none. */
void during_print_overlaps(input *in, uint32_t top, output *out);

#endif
