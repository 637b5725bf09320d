/* two_callers --capture FILE: samples one function under two callers, and under a stack too deep to keep whole.
   Build it with frame pointers and without optimisation. */
#include "pmctrace.h"

#include <stdio.h>

static void spin(void);

static void often(void) {
    for (int i = 0; i < 4; i++) spin();
}

static inline __attribute__((always_inline)) void helper(void) { spin(); }

static void seldom(void) { helper(); }

static void descend(int levels) {
    if (levels) descend(levels - 1);
    else spin();
}

int main(int argc, char **argv) {
    pmctrace_config config = {.counters = "none", .sample_hz = 2000, .sample_stacks = 1};
    pmctrace_error error;
    if (argc != 3) return 2;
    pmctrace *tracer = pmctrace_record(&config, argv[2], &error);
    for (int i = 0; tracer && i < 10; i++) {
        pmctrace_push("work");
        often();
        seldom();
        descend(PMCTRACE_MAX_CALLERS);
        pmctrace_pop();
        pmctrace_push("shallow");
        often();
        seldom();
        pmctrace_pop();
    }
    int is_written = tracer && pmctrace_finish(tracer, &error) == PMCTRACE_OK;
    if (!is_written) fprintf(stderr, "%s\n", error.message);
    pmctrace_free(tracer);
    return !is_written;
}

#line 12345 "a_source_file_with_a_name_that_is_far_wider_than_its_column.c"
static void spin(void) {
    for (volatile int i = 0; i < 3000000; i++) continue;
}
