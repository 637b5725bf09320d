/* A shared object with a private copy of the library, for plugins.c to load and unload. */
#define PMCTRACE_STATIC
#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"
#include "plugin.h"

const plugin_calls plugin = {pmctrace_start,        pmctrace_record,     pmctrace_free, pmctrace_begin,
                             pmctrace_end,          pmctrace_push,       pmctrace_pop,  pmctrace_pop_with,
                             pmctrace_switch_fiber, pmctrace_set_default};
