/* The doctor's examination of ETW. On Linux there is none, and each of these does nothing. */
#ifndef ETW_H
#define ETW_H

#include "pmctrace.h"

/* Creates the file for --dump. Returns 0 after saying why it could not. */
int etw_open_dump(const char *path);
/* Returns 0 after saying why the file is not whole. */
int etw_close_dump(void);

/* Call before pmctrace_start, to keep the raw events of that tracer. */
void etw_watch(void);
/* Stops the tracer, which is NULL if it failed to start. If it had a session, prints a line for each thing that the
   library assumes of ETW, and adds the session to the dump. Returns whether it had one. */
int etw_examine(pmctrace *tracer);

/* Pauses and resumes a tracer, and measures how much it slows another process meanwhile. */
void etw_examine_pause(const char *counters);

#endif /* ETW_H */
