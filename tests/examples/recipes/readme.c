/* A game around the later pieces of code in README.md. Its drain always fills the buffer, so a loop needs a bound to end. */
#include "pmctrace.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t drained;

static size_t drain_without_end(pmctrace *tracer, pmctrace_result *out, size_t capacity) {
    (void)tracer;
    memset(out, 0, capacity * sizeof *out);
    drained += capacity;
    if (drained > 1000000) abort();
    return capacity;
}

static void update_physics(void) { puts("updated"); }

int main(void) {
    pmctrace *tracer = NULL;
    pmctrace_summary *summary = NULL;
    pmctrace_capture *capture = NULL;
    (void)tracer, (void)summary, (void)capture, (void)update_physics, (void)drain_without_end;
#define pmctrace_drain drain_without_end
#include "readme.inc"
    return 0;
}
