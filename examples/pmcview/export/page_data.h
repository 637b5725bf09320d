/* The page's data: its tables, and all else as JSON. page/capture.js has its type. */
#ifndef PMCVIEW_PAGE_DATA_H
#define PMCVIEW_PAGE_DATA_H

#include "../compare/compare.h"

void html_write_data(output *out, input *in, input *baseline, const comparison *changes, const options *opts);

#endif
