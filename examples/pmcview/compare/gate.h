/* --fail-over: which rows of a comparison fail, and which the data cannot settle. */
#ifndef PMCVIEW_GATE_H
#define PMCVIEW_GATE_H

#include "comparison.h"

/* Returns a bit for each of the gathering's measures that is judged. Ends the program if --fail-on names none. */
uint32_t gate_choose_measures(const gathering *g, const word_list *fail_on);
void gate_mark_rows(comparison *c, const gathering *g, uint32_t judged);

#endif
