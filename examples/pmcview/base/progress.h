/* A line on a terminal's stderr that shows how far a long job has come. */
#ifndef PMCVIEW_PROGRESS_H
#define PMCVIEW_PROGRESS_H

#include "base.h"

void progress_show(const char *job, uint64_t done, uint64_t total);
void progress_clear(void);

#endif
