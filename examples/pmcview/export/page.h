/* One self-contained page: the files in page/, and the results as data that their script reads. */
#ifndef PMCVIEW_EXPORT_PAGE_H
#define PMCVIEW_EXPORT_PAGE_H

#include "../base/output.h"
#include "../compare/compare.h"

/* baseline and changes are NULL without --baseline. Ends the program if the page would be too large. */
void html_write(output *out, input *in, input *baseline, const comparison *changes, const options *opts);

#endif
