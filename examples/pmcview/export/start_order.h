/* A capture holds a thread's brackets as they ended, and this hands them out as they began, parents first.

   They are sorted in rounds of a few thousand. A first pass finds the few that begin in one round but end in a later
   one, so memory does not grow with the length of a capture. */
#ifndef PMCVIEW_START_ORDER_H
#define PMCVIEW_START_ORDER_H

#include "../capture/input.h"

/* Visits every record that passes the filters. One with no times of its own, such as a gap, may come at any point. */
void start_order_visit(input *in, void (*visit)(void *user, const record *r), void *user);

#endif
