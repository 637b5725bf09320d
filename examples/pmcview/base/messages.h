/* All that goes to standard error. */
#ifndef PMCVIEW_MESSAGES_H
#define PMCVIEW_MESSAGES_H

#include "base.h"

/* Each prints one line. The whole line is escaped for the terminal, so users' text may go in as it is. */
NO_RETURN PRINTF_LIKE(1) void fail(const char *format, ...);
PRINTF_LIKE(1) void warn(const char *format, ...);

/* Shows how far a long job has come, but only at a terminal. */
void progress_show(const char *job, uint64_t done, uint64_t total);
void progress_clear(void);

#endif
