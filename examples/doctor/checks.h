/* Sets a tracer's counts against the known answers, and prints a line for each. */
#ifndef CHECKS_H
#define CHECKS_H

#include "pmctrace.h"

/* Returns the cause and the remedy of the first failure, or NULL. The text lasts until the next call. */
const char *check_known_answers(pmctrace *tracer);

#endif /* CHECKS_H */
