/* The library's code, of which the viewer uses the reader and the summary. */
#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"
