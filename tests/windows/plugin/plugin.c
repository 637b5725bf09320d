/* A DLL that holds the library, and a model of its own, for unload.c to load and unload. */
#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"

#include "../model/model.h"

static pmctrace *tracer;

__declspec(dllexport) int plugin_start(void) {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    config.sample_hz = 500;
    tracer = pmctrace_start(&config, NULL);
    return tracer != NULL;
}

__declspec(dllexport) int plugin_measure(void) {
    pmctrace_ticket ticket = pmctrace_end(tracer, pmctrace_begin(tracer, "in the plugin"));
    pmctrace_result result;
    if (pmctrace_wait(tracer, ticket, PMCTRACE_FOREVER, &result) != PMCTRACE_OK) return 0;
    pmctrace_publish(tracer, &result, 1);
    return 1;
}

/* Returns whether nothing is left that could call into the DLL. */
__declspec(dllexport) int plugin_free(void) {
    model_report report;
    pmctrace_free(tracer);
    report = model_get_report();
    return !report.sessions && !report.consumers && !report.providers;
}
