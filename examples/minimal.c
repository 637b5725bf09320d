/* The smallest program: start, bracket some code, wait for its counts. */
#include <stdio.h>

#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"

int main(void) {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    config.counters = "cycles,instructions | instructions | task-clock | none"; /* the first set that works */
    pmctrace_error error;
    pmctrace *tracer = pmctrace_start(&config, &error);
    if (error.message[0]) fprintf(stderr, "%s\n", error.message); /* why it failed, or passed over a set */
    if (!tracer) return 1;

    pmctrace_bracket bracket = pmctrace_begin(tracer, "count to a million");
    for (volatile int i = 0; i < 1000000; i = i + 1) {
    }
    pmctrace_ticket ticket = pmctrace_end(tracer, bracket);

    pmctrace_result result;
    if (pmctrace_wait(tracer, ticket, PMCTRACE_FOREVER, &result) == PMCTRACE_OK) {
        printf("%s: %llu ns\n", result.label, (unsigned long long)result.wall_ns);
        for (uint32_t i = 0; i < result.counter_count; i++)
            printf("%12llu %s\n", (unsigned long long)result.counters[i], pmctrace_counter_name(tracer, i));
    } else {
        char why[512];
        printf("No counts. %s\n", pmctrace_explain(&result, why, sizeof why));
    }
    pmctrace_free(tracer);
    return result.status != PMCTRACE_OK;
}
