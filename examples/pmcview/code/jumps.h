/* Reads which functions a function ends in, to tell one tail call from several in a row. */
#ifndef PMCVIEW_JUMPS_H
#define PMCVIEW_JUMPS_H

#include "binary.h"

/* Whether `from` jumps to `to`, and to no other function that is seen to lead there. Call binary_read_functions
   on `names` first. */
int jumps_straight_to(const binary *code, const binary *names, extent from, extent to);

#endif
