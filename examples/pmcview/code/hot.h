/* Hot spots: the samples taken while a label was open on their thread. */
#ifndef PMCVIEW_HOT_H
#define PMCVIEW_HOT_H

#include "stacks.h"

/* Counts and resolves the samples under opts->hot, each once however many such brackets were open. Without --hot it
   takes all samples that pass the filters. If there are none, it ends the program and says why. */
void hot_collect(stack_set *out, input *in, const options *opts);

#endif
