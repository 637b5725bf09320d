/* prctl(PR_TASK_PERF_EVENTS_DISABLE) and ENABLE, over the kernel's own events. */
#include "disabling.h"

enum { STRAY_FAULTS = 2 }; /* in so many brackets, the kernel now and then moves a page that one then touches */

static void fault_twenty(void) { fault(20); }

static void check_with(pmctrace_config config) {
    disabling rig = {start_with(config), enable_events, fault_twenty, 20, SANITIZED ? 2000 : STRAY_FAULTS, 0};
    usleep(1);
    enable_events(1);
    measure_faults(rig.tracer, 1);
    check_every_disabling(&rig, is_thorough() ? 4 : 3);
    pmctrace_free(rig.tracer);
}

static void counts_are_right_or_flagged(void) { check_with((pmctrace_config){.counters = "page-faults,minor-faults"}); }
static void cpu_time_and_switches_are_right_or_unknown(void) { check_with((pmctrace_config){.counters = "none"}); }

static void counts_are_right_or_flagged_while_sampling(void) {
    check_with((pmctrace_config){.counters = "page-faults", .sample_hz = 1000});
}

static void disable_and_recover(pmctrace *tracer) {
    enable_events(0);
    empty_bracket(tracer, 0);
    CHECK_FAULTS(measure_faults(tracer, 30).counters[0], 30);
}

static void not_even_one_fault_at_a_brackets_end_goes_missing(void) {
    pmctrace *tracer = start("page-faults");
    for (size_t round = 0; round < 2000; round++) {
        volatile char *page = fresh_pages(1);
        pmctrace_bracket bracket;
        pmctrace_result result;
        measure_faults(tracer, 0);
        bracket = pmctrace_begin(tracer, "cut short");
        fault(round % 10);
        enable_events(0);
        page[0] = 1;
        result = finish(tracer, bracket);
        if (result.status == PMCTRACE_OK) CHECK(result.counters[0] > round % 10);
        else CHECK_OUTCOME(result, PARTIAL, EVENTS_DISABLED);
        munmap((void *)page, page_size());
    }
    pmctrace_free(tracer);
}

static void an_outer_bracket_is_flagged_after_an_inner_one_has_recovered(void) {
    pmctrace *tracer = start("page-faults");
    pmctrace_bracket outer = pmctrace_begin(tracer, "outer");
    disable_and_recover(tracer);
    CHECK_OUTCOME(finish(tracer, outer), PARTIAL, EVENTS_DISABLED);
    enable_events(1);
    CHECK_RANGE(totals_of(tracer).causes[PMCTRACE_CAUSE_EVENTS_DISABLED], 1, 2);
    pmctrace_free(tracer);
}

static void the_hosts_own_events_and_other_threads_are_left_as_they_are(void) {
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS, .exclude_kernel = 1};
    int event = open_event(attr, -1);
    pmctrace *tracer = start("page-faults");
    uint64_t counts[2] = {0, 1};
    guest other;
    empty_bracket(tracer, 0);
    enable_events(0);
    REQUIRE(read(event, &counts[0], sizeof *counts) > 0);
    disable_and_recover(tracer);
    invite(&other, tracer, 40);
    dismiss(&other);
    CHECK_FAULTS(other.result.counters[0], 40);
    REQUIRE(read(event, &counts[1], sizeof *counts) > 0);
    CHECK_EQ(counts[1], counts[0]);
    close(event);
    pmctrace_free(tracer);
}

static void samples_come_again_with_the_counts(void) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "page-faults", .sample_hz = 2000});
    pmctrace_sample sample;
    empty_bracket(tracer, 0);
    enable_events(0);
    while (pmctrace_drain_samples(tracer, &sample, 1)) continue;
    empty_bracket(tracer, 0);
    burn(10 * MS);
    CHECK_EQ(pmctrace_drain_samples(tracer, &sample, 1), 1);
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(counts_are_right_or_flagged);
    RUN(cpu_time_and_switches_are_right_or_unknown);
    RUN(counts_are_right_or_flagged_while_sampling);
    RUN(not_even_one_fault_at_a_brackets_end_goes_missing);
    RUN(an_outer_bracket_is_flagged_after_an_inner_one_has_recovered);
    RUN(the_hosts_own_events_and_other_threads_are_left_as_they_are);
    RUN(samples_come_again_with_the_counts);
    return check_finish();
}
