/* Prints what a recording says of one thread's waits, for run.sh to compare with "perf record --switch-events". */
#include "waits.h"

int main(void) {
    pmctrace *tracer = record("none");
    push_many("first", 1);
    start_rival();
    pmctrace_result span = {.thread_id = (uint32_t)gettid(), .start_ns = pmctrace_now_ns(tracer)};
    unsigned long long from_ns = clock_ns(CLOCK_MONOTONIC_RAW);
    work_and_sleep(40);
    unsigned long long until_ns = clock_ns(CLOCK_MONOTONIC_RAW);
    span.wall_ns = pmctrace_now_ns(tracer) - span.start_ns;
    end_rival();
    finish_and_keep_in_order(tracer);
    wait_totals waits = waits_in(span);
    printf("%d %llu %llu %llu %llu %llu\n", gettid(), from_ns, until_ns, (unsigned long long)waits.blocked,
           (unsigned long long)waits.preempted, (unsigned long long)waits.total_ns);
    return check_state.failures != 0;
}
