/* Hot spots: the samples taken while a label was open on their thread. */
#ifndef PMCVIEW_HOT_H
#define PMCVIEW_HOT_H

#include "../base/output.h"
#include "stacks.h"

/* Counts and resolves the samples under opts->hot, each once however many such brackets were open. With no such label
   it takes all that pass the filters. Ends the program if there are none. */
void hot_collect(stack_set *out, input *in, const options *opts);
void hot_print(const stack_set *set, const options *opts, output *out);

#endif
