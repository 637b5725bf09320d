/* Frames are paired by position. If an early phase such as a loading screen gets shorter, all that follows comes
   sooner, and looks like a rise wherever the work steps up. */
#ifndef PMCVIEW_SHIFT_H
#define PMCVIEW_SHIFT_H

#include "noise.h"

/* How many frames the baseline would have to lose for the rise to be gone, or 0 if that does not explain it. */
uint64_t shift_find(const change *c, const series *before, const series *after, double threshold);

#endif
