/* Linkers fold identical functions into one (--icf, /OPT:ICF), and a tool then gives any one of their names. */
#ifndef PMCVIEW_FOLDING_H
#define PMCVIEW_FOLDING_H

#include "tools.h"

/* Renames each named site whose code has several names to "a or b", and adds notes that list them. */
void folding_rename_sites(const inquiry *ask, text_list *notes);

#endif
