/* Linked into the doctor with --wrap=pmctrace_wait, this corrupts results in the way that $FAULT names, as a broken
   machine would. The doctor has to notice each. */
#include "pmctrace.h"

#include <stdlib.h>
#include <string.h>

pmctrace_status __real_pmctrace_wait(pmctrace *, pmctrace_ticket, uint32_t, pmctrace_result *);
pmctrace_status __wrap_pmctrace_wait(pmctrace *, pmctrace_ticket, uint32_t, pmctrace_result *);

static int is_fault(const char *name) {
    const char *fault = getenv("FAULT");
    return fault && strcmp(fault, name) == 0;
}

pmctrace_status __wrap_pmctrace_wait(pmctrace *tracer, pmctrace_ticket ticket, uint32_t timeout_ms,
                                     pmctrace_result *out) {
    if (__real_pmctrace_wait(tracer, ticket, timeout_ms, out) != PMCTRACE_OK) return out->status;
    int faults = pmctrace_counter_index(tracer, "page-faults");
    if (faults < 0) return out->status;

    if (is_fault("one_short") && out->counters[faults]) out->counters[faults]--;
    if (is_fault("other_threads") && strcmp(out->label, "sleep") == 0) out->counters[faults] += 1000;
    if (is_fault("one_cpu_only") && strcmp(out->label, "migration") == 0) out->counters[faults] = 1000;
    if (is_fault("fast_clock")) out->wall_ns *= 100;
    if (is_fault("slow_clock")) out->wall_ns /= 2;
    if (is_fault("time_asleep")) out->cpu_ns = out->wall_ns;
    if (is_fault("no_switches")) out->context_switches = 0;
    if (is_fault("lost")) {
        out->status = PMCTRACE_LOST;
        out->cause = PMCTRACE_CAUSE_EVENTS_DROPPED;
    }
    return out->status;
}
