/* Totals by label, in which a call inside another of the same label counts once. */
#ifndef PMCVIEW_RECURSION_H
#define PMCVIEW_RECURSION_H

#include "../capture/pending.h"

/* Takes every record of one file in turn, and returns what it adds to its label's total: its own amounts, less those
   of the same label inside it, which have been added already. One that is filtered out or not OK adds nothing. It is
   quicker once the input has been read whole. */
amounts recursion_add(pending *inside, const input *in, const record *r);

#endif
