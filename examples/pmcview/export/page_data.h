/* What the page needs to know about the files, threads, counters and labels. page/data/about.js has its type. */
#ifndef PMCVIEW_PAGE_DATA_H
#define PMCVIEW_PAGE_DATA_H

#include "../base/output.h"
#include "../capture/input.h"

void page_write_about(output *out, const input *in);

#endif
