/* A DLL that holds the library. It is linked without the model: the program that loads it lends its own. */
#ifndef LIBRARY_IS_LINKED
#define PMCTRACE_IMPLEMENTATION
#endif
#include "plugin.h"

#include <stdlib.h>

static void __cdecl run_zone(void) {
    pmctrace_push("teardown");
    pmctrace_pop();
}

static void zone_at_exit(void) { (void)atexit(run_zone); }

__declspec(dllexport) plugin_calls plugin_exports = {
    pmctrace_start,   pmctrace_record, pmctrace_push, pmctrace_pop, pmctrace_begin,       pmctrace_end_with,
    pmctrace_publish, pmctrace_finish, pmctrace_free, zone_at_exit, pmctrace_set_default, "inner"};
