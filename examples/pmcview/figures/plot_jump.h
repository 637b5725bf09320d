/* Whether a plot jumped in some time, such as a frame. */
#ifndef PMCVIEW_PLOT_JUMP_H
#define PMCVIEW_PLOT_JUMP_H

#include "marks.h"

typedef struct plot_jump {
    double from, to; /* the value before its first jump in that time, and the one that is furthest from it afterwards */
} plot_jump;

/* A jump is a step from one value to the next that is over 4 times as large as 9 in 10 of the plot's other steps, and
   over 2% of the value. A step from a number to NaN or infinity is one too. Returns 0 if there is none. */
int plot_jump_find(const plot *p, period time, plot_jump *out);

#endif
