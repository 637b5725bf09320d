/* Sets the shares of "topdown" and "memory" against work whose bottleneck is known, and prints a line for each. A wrong
   event code opens and counts something else, and this is what would show it. */
#ifndef SHARES_H
#define SHARES_H

#include "pmctrace.h"

/* The tracer counts one of those sets. Returns the cause and the remedy of the first failure, or NULL. The text lasts
   until the next call. */
const char *check_shares(pmctrace *tracer);

#endif /* SHARES_H */
