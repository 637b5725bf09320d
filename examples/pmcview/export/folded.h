/* Folded stacks, for speedscope and the flame graph tools: "main;update;collide 42" on each line. */
#ifndef PMCVIEW_FOLDED_H
#define PMCVIEW_FOLDED_H

#include "../base/output.h"
#include "../code/stacks.h"

/* Ends the program if the samples carry no callers. */
void folded_write(output *out, const stack_set *set);

#endif
