/* A shared object with a private copy of the library, for lifetime.c to load and unload. */
#define PMCTRACE_STATIC
#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"

static pmctrace *tracer;

void plugin_start(void) {
    pmctrace_config config = {.counters = "page-faults", .sample_hz = 1000};
    tracer = pmctrace_start(&config, NULL);
}

pmctrace_status plugin_bracket(void) {
    return pmctrace_poll(tracer, pmctrace_end(tracer, pmctrace_begin(tracer, "plugin")), NULL);
}

void plugin_free(void) { pmctrace_free(tracer); }
