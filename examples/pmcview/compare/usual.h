/* A few heavy units, such as loading frames, can hold most of a run's work, and hide a rise in all the others. */
#ifndef PMCVIEW_USUAL_H
#define PMCVIEW_USUAL_H

#include "noise.h"

/* Compares those others. If they rose by more than their noise and the threshold, they become the change's part. */
void usual_compare(change *c, const series *before, const series *after, double threshold);

#endif
