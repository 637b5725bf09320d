/* One self-contained page: the files in page/, and the results as data that their script reads. */
#ifndef PMCVIEW_EXPORT_PAGE_H
#define PMCVIEW_EXPORT_PAGE_H

#include "../compare/compare.h"

/* Of results, and of samples. The browser holds them all in memory. */
#define HTML_MAX_ROWS 4000000

/* baseline and changes are NULL without --baseline. Ends the program at the first row past the limit. */
void html_write(output *out, input *in, input *baseline, const comparison *changes, const options *opts);

#endif
