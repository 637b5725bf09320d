/* On a healthy machine every count, time and switch is the true one. */
#include "support.h"

static void known_work_reads_exactly_above_an_empty_bracket(void) {
    pmctrace *tracer = start_on(&calm_machine, "branch-misses,instructions");
    pmctrace_result empty = result_of(tracer, span_of_work(tracer, 0).ticket);
    pmctrace_result full = result_of(tracer, span_of_work(tracer, 2000000).ticket);
    CHECK_EQ(empty.status, PMCTRACE_OK);
    CHECK_EQ(full.status, PMCTRACE_OK);
    CHECK_EQ(full.counter_count, 2);
    CHECK(empty.counters[1] > 0); /* nothing estimated is subtracted */
    CHECK_EQ(full.counters[0] - empty.counters[0], 20000);
    CHECK_EQ(full.counters[1] - empty.counters[1], 2000000);
    finish(tracer);
}

static void eight_threads_with_24_byte_switches(void) {
    check_exact_on((model_settings){.switch_size = 24}, seed_count(3), 8, 500);
}

static void eight_threads_with_28_byte_switches(void) {
    check_exact_on((model_settings){.switch_size = 28}, seed_count(3), 8, 500);
}

static void every_number_of_counters(void) {
    static const char *const sets[] = {"instructions", "branches,cycles,cache-misses",
                                       FOUR_COUNTERS ",cache-misses,LLCReference,LbrInserts,UnhaltedReferenceCycles"};
    static const uint32_t sizes[] = {1, 3, 8};
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        pmctrace *tracer = start_on(NULL, sets[i]);
        CHECK_ALL_EXACT(run_round(tracer, 3, 200, i));
        CHECK_EQ(result_of(tracer, span_of_work(tracer, 1).ticket).counter_count, sizes[i]);
        finish(tracer);
    }
}

/* On a calm machine the stretch between two markers' calls costs as much as an empty bracket. */
static void inner_markers_are_left_out_of_counts_but_not_times(void) {
    pmctrace *tracer = start_on(&calm_machine, "instructions");
    span inner[10], empty = span_of_work(tracer, 0), outer = span_begin(tracer, NULL);
    pmctrace_result result;
    for (size_t i = 0; i < COUNT_OF(inner); i++) {
        inner[i] = span_begin(tracer, &outer);
        span_end(tracer, &inner[i]);
    }
    span_end(tracer, &outer);
    result = result_of(tracer, outer.ticket);
    CHECK_EQ(result.counters[0], 21 * result_of(tracer, empty.ticket).counters[0]);
    CHECK_EQ(result.cpu_ns, result.wall_ns);
    CHECK_EXACT(tracer, &outer);
    finish(tracer);
}

static DWORD WINAPI burn(void *unused) {
    (void)unused;
    model_work(50000000, 0);
    model_syscall();
    return 0;
}

static void work_handed_to_a_new_thread_is_left_out(void) {
    pmctrace *tracer = start_on(&calm_machine, "instructions");
    span waiting = span_begin(tracer, NULL);
    join(spawn(burn, NULL));
    span_end(tracer, &waiting);
    CHECK_EXACT(tracer, &waiting);
    CHECK_RANGE(result_of(tracer, waiting.ticket).counters[0], 1, 1000);
    finish(tracer);
}

static void time_asleep_is_wall_time_alone(void) {
    pmctrace *tracer = start_on(&calm_machine, NULL);
    span sleeper = span_begin(tracer, NULL);
    pmctrace_result result;
    model_block();
    model_pass_time(500);
    span_end(tracer, &sleeper);
    result = result_of(tracer, sleeper.ticket);
    CHECK_EXACT(tracer, &sleeper);
    CHECK(result.wall_ns - result.cpu_ns >= 500000000);
    CHECK_EQ(result.context_switches, 1);
    finish(tracer);
}

static void start_is_on_the_clock_of_now(void) {
    pmctrace *tracer = start_on(NULL, NULL);
    uint64_t before = pmctrace_now_ns(tracer), after;
    span first = span_of_work(tracer, 1000), second = span_of_work(tracer, 1000);
    pmctrace_result one, two;
    after = pmctrace_now_ns(tracer);
    one = result_of(tracer, first.ticket);
    two = result_of(tracer, second.ticket);
    CHECK_RANGE(one.start_ns, before, two.start_ns);
    CHECK_RANGE(two.start_ns + two.wall_ns, two.start_ns, after);
    CHECK_EQ(two.start_ns - one.start_ns, model_ticks_to_ns(second.first.stamp - first.first.stamp));
    finish(tracer);
}

static void begin_and_end_write_one_small_marker_each(void) {
    pmctrace *tracer = start_on(NULL, NULL);
    span_of_work(tracer, 0); /* a thread's first bracket also tells its count of switches */
    for (int i = 0; i < 100; i++) {
        uint64_t calls = model_last_call().number;
        pmctrace_bracket bracket = pmctrace_begin(tracer, "one");
        CHECK_EQ(model_last_call().number, calls + 1);
        model_migrate(HOME + (uint32_t)i % 2);
        pmctrace_end(tracer, bracket);
        CHECK_EQ(model_last_call().number, calls + 2);
    }
    CHECK_RANGE(model_get_report().largest_marker, 48, 256);
    finish(tracer);
}

static void check_last_error_is_kept(pmctrace *tracer) {
    pmctrace_bracket bracket;
    SetLastError(1234);
    bracket = pmctrace_begin(tracer, "kept");
    CHECK_EQ(GetLastError(), 1234);
    SetLastError(4321);
    pmctrace_end(tracer, bracket);
    CHECK_EQ(GetLastError(), 4321);
    SetLastError(77);
    pmctrace_end(tracer, bracket);
    CHECK_EQ(GetLastError(), 77);
}

static void begin_and_end_keep_the_last_error(void) {
    pmctrace *tracer = start_on(NULL, NULL);
    check_last_error_is_kept(tracer); /* the thread's first bracket */
    check_last_error_is_kept(tracer);
    model_change(&(model_settings){.fail_marker_in = 1});
    check_last_error_is_kept(tracer);
    model_change(NULL);
    finish(tracer);
    tracer = start_on(NULL, "none");
    check_last_error_is_kept(tracer);
    finish(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(known_work_reads_exactly_above_an_empty_bracket);
    RUN(eight_threads_with_24_byte_switches);
    RUN(eight_threads_with_28_byte_switches);
    RUN(every_number_of_counters);
    RUN(inner_markers_are_left_out_of_counts_but_not_times);
    RUN(work_handed_to_a_new_thread_is_left_out);
    RUN(time_asleep_is_wall_time_alone);
    RUN(start_is_on_the_clock_of_now);
    RUN(begin_and_end_write_one_small_marker_each);
    RUN(begin_and_end_keep_the_last_error);
    return check_finish();
}
