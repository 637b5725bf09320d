/* --fail-over: which rows of a comparison fail, and the verdict in words. */
#ifndef PMCVIEW_GATE_H
#define PMCVIEW_GATE_H

#include "compare.h"

/* Marks the rows, adds notes and sets the exit status. Ends the program if nothing can be judged. */
void gate_judge(comparison *c, const gathering *g, const input *in, const input *baseline, const word_list *fail_on);

#endif
