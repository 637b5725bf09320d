/* Single brackets in situations that random schedules do not reach. */
#include "script.h"

static int bracket_over(uint64_t first, uint64_t last, uint64_t ticks) {
    start(1);
    marker(BEGIN, 0, 100, first - 10);
    marker(END, 0, 100 + ticks, last);
    return cause_at_stop(0);
}

static void a_wrap_counts_and_a_reset_does_not(void) {
    uint64_t width = (uint64_t)1 << 48;
    CHECK_EQ(bracket_over(width - 100, 50, 10), PMCTRACE_CAUSE_NONE);
    CHECK_EQ(count_of(0), 150);
    CHECK_EQ(bracket_over(width - 100, width + 50, 10), PMCTRACE_CAUSE_NONE); /* widened by Windows */
    CHECK_EQ(count_of(0), 150);
    CHECK_EQ(bracket_over(5000000, 50, 10), PMCTRACE_CAUSE_COUNTER_JUMPED);
    CHECK_EQ(bracket_over(width - 1000000000, 50, 10), PMCTRACE_CAUSE_COUNTER_JUMPED);
    CHECK_EQ(bracket_over(0xFFFFFF00, 50, 10), PMCTRACE_CAUSE_COUNTER_JUMPED); /* a narrower counter */
    CHECK_EQ(bracket_over(100, width / 2, 10), PMCTRACE_CAUSE_COUNTER_JUMPED);
    CHECK_EQ(bracket_over(100, 200, (uint64_t)SECOND * 7200), PMCTRACE_CAUSE_COUNTER_JUMPED);
    CHECK_EQ(bracket_over(100, 600000000000, (uint64_t)SECOND * 60), PMCTRACE_CAUSE_NONE);
}

static void a_counter_frozen_on_one_cpu_is_partial(void) {
    start(2);
    marker(BEGIN, 0, 100, 1000);
    hand_over(0, 110, 2000, US, 0);
    hand_over(1, 120, 7, 0, US);
    hand_over(1, 130, 7, US, 0);
    hand_over(0, 140, 3000, 0, US);
    marker(END, 0, 150, 4000);
    marker(BEGIN, 0, 160, 5000);
    marker(END, 0, 170, 6000);
    CHECK_EQ(cause_at_stop(0), PMCTRACE_CAUSE_FROZEN);
    CHECK_EQ(cause_at_stop(1), PMCTRACE_CAUSE_NONE);
}

static void cpus_1_65_and_257_stay_apart(void) {
    start(258);
    marker(BEGIN, 1, 100, 1000);
    hand_over(65, 101, 50000, 0, OTHER);
    call(ENTER, 65, 102, 60000);
    hand_over(257, 103, 70000, 0, OTHER + 4);
    CHECK_EQ(call(EXIT, 257, 104, 80000), PMCTRACE__HANDLED);
    CHECK_EQ(call(EXIT, 258, 105, 90000), PMCTRACE__GOT_UNKNOWN_CPU);
    marker(END, 1, 110, 1500);
    CHECK_EQ(cause_at_stop(0), PMCTRACE_CAUSE_NONE);
    CHECK_EQ(count_of(0), 490);
}

static void a_time_slice_on_another_kind_of_core_is_partial(void) {
    start(2);
    tracker.cpus[1].is_other_kind = 1;
    tracker.setup.needs_p_cores = 1;
    marker(BEGIN, 0, 100, 1000);
    hand_over(0, 110, 2000, US, 0);
    hand_over(1, 120, 7, 0, US);
    hand_over(1, 130, 70, US, 0);
    hand_over(0, 140, 3000, 0, US);
    marker(END, 0, 150, 4000);
    CHECK_EQ(cause_at_stop(0), PMCTRACE_CAUSE_OTHER_CORE);
}

static void a_mismatch_elsewhere_invalidates_only_time_off_the_cpu(void) {
    for (int leaves = 0; leaves < 2; leaves++) {
        start(2);
        hand_over(1, 90, 100, 0, OTHER);
        marker(BEGIN, 0, 100, 1000);
        if (leaves) hand_over(0, 110, 2000, US, 0), hand_over(0, 140, 3000, 0, US);
        hand_over(1, 145, 900, OTHER + 4, 0);
        marker(END, 0, 150, 4000);
        CHECK_EQ(cause_at_stop(0), leaves ? PMCTRACE_CAUSE_EVENT_MISSING : PMCTRACE_CAUSE_NONE);
    }
}

/* Its switch out of CPU 0 is lost, so the next thread's system call there looks like its own. */
static void calls_on_a_cpu_that_a_thread_has_left_are_not_its_own(void) {
    start(2);
    hand_over(0, 90, 100, 0, US);
    hand_over(1, 100, 500, 0, US);
    marker(BEGIN, 1, 110, 1000);
    call(EXIT, 0, 120, 70000);
    marker(END, 1, 130, 2000);
    CHECK_EQ(cause_at_stop(0), PMCTRACE_CAUSE_NONE);
    CHECK_EQ(count_of(0), 990);
}

static void two_time_slices_in_one_tick_are_flagged_only_if_their_order_matters(void) {
    for (int has_marker = 0; has_marker < 2; has_marker++) {
        start(3);
        marker(BEGIN, 0, 100, 1000);
        hand_over(0, 110, 2000, US, 0);
        hand_over(0, 110, 3000, 0, US);
        hand_over(1, 110, 100, 0, US);
        if (has_marker) marker(END, 1, 110, 150);
        hand_over(1, 110, 200, US, 0);
        hand_over(2, 110, 100, 0, US);
        hand_over(2, 110, 300, US, 0);
        if (!has_marker) marker(END, 0, 120, 4000);
        CHECK_EQ(cause_at_stop(0), has_marker ? PMCTRACE_CAUSE_UNPROVED : PMCTRACE_CAUSE_NONE);
        if (!has_marker) CHECK_EQ(count_of(0), 990 + 100 + 200 + 1000);
    }
}

static void a_full_pool_loses_only_the_brackets_open_then(void) {
    start(1);
    uint64_t time = 100;
    marker(BEGIN, 0, 10, 1000);
    marker(END, 0, 20, 2000);
    pmctrace__tracker_advance(&tracker, 0);
    marker(BEGIN, 0, time, time * 100);
    for (uint32_t i = 0; i < STEPS / 2 + 10; i++) time++, leave_and_return(0, time, time * 100);
    CHECK(tracker.dropped_steps > 0);
    pmctrace__tracker_advance(&tracker, 0);
    time++;
    marker(END, 0, time, time * 100);
    marker(BEGIN, 0, time + 1, time * 100 + 100);
    marker(END, 0, time + 2, time * 100 + 200);
    CHECK_EQ(cause_at_stop(0), PMCTRACE_CAUSE_NONE);
    CHECK_EQ(cause_at_stop(1), PMCTRACE_CAUSE_BACKLOG);
    CHECK_EQ(cause_at_stop(2), PMCTRACE_CAUSE_NONE);
}

static void ordinary_system_calls_take_no_room(void) {
    start(1);
    marker(BEGIN, 0, 100, 0);
    for (uint64_t i = 1; i <= 1000; i++) call(ENTER, 0, 100 + i, 100 * i), call(EXIT, 0, 100 + i, 100 * i + 50);
    marker(END, 0, 2000, 200010);
    CHECK_EQ(tracker.used_steps, 4);
    CHECK_EQ(cause_at_stop(0), PMCTRACE_CAUSE_NONE);
    CHECK_EQ(count_of(0), 200000);
}

static void a_switch_to_itself_is_no_switch_and_keeps_the_counts(void) {
    start(1);
    marker(BEGIN, 0, 100, 1000);
    hand_over(0, 110, 2000, US, US);
    marker(END, 0, 120, 4000);
    CHECK_EQ(cause_so_far(0), PMCTRACE_CAUSE_NONE);
    CHECK_EQ(count_of(0), 2990);
    CHECK_EQ(outcomes[0][0].outcome.span.switches, 0);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(a_wrap_counts_and_a_reset_does_not);
    RUN(a_counter_frozen_on_one_cpu_is_partial);
    RUN(cpus_1_65_and_257_stay_apart);
    RUN(a_time_slice_on_another_kind_of_core_is_partial);
    RUN(a_mismatch_elsewhere_invalidates_only_time_off_the_cpu);
    RUN(calls_on_a_cpu_that_a_thread_has_left_are_not_its_own);
    RUN(two_time_slices_in_one_tick_are_flagged_only_if_their_order_matters);
    RUN(a_full_pool_loses_only_the_brackets_open_then);
    RUN(ordinary_system_calls_take_no_room);
    RUN(a_switch_to_itself_is_no_switch_and_keeps_the_counts);
    return check_finish();
}
