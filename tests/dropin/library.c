/* The one file of a project that holds the implementation, after some other header has brought the declarations. */
#include "pmctrace.h"
#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"
