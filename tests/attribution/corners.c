/* Single brackets in situations that random schedules do not reach. */
#include "feed.h"
#include "../check.h"

enum { US = 4, OTHER = 400 };
static uint32_t marks, tickets;

static pmctrace__attribution *start(uint32_t cpus) {
    marks = tickets = 0;
    return feed_start(cpus);
}

static pmctrace__decoded call(event_kind kind, uint32_t cpu, uint64_t time, uint64_t reading) {
    event made = {kind, cpu, US, 0, 0, 0, time, {reading, 0}, 0, 0};
    return feed(&made);
}

static void hand_over(uint32_t cpu, uint64_t time, uint64_t reading, uint32_t from, uint32_t to) {
    event made = {SWITCH, cpu, from, to, 0, 0, time, {reading, 0}, 0, 0};
    feed(&made);
}

/* A marker with its system call, which costs 10. */
static void marker(event_kind kind, uint32_t cpu, uint64_t time, uint64_t reading) {
    event made = {kind, cpu, US, 0, marks++ * PMCTRACE__MARK_NEXT, tickets, time, {0, 0}, 0, 0};
    tickets += kind == END;
    call(ENTER, cpu, time, reading);
    feed(&made);
    call(EXIT, cpu, time, reading + 10);
}

static pmctrace_status status_of(uint32_t ticket) {
    pmctrace__replay(&decoder.attribution, UINT64_MAX);
    return verdicts[0][ticket].is_given ? verdicts[0][ticket].status : PMCTRACE_PENDING;
}

static pmctrace_status bracket_over(uint64_t first, uint64_t last, uint64_t ticks) {
    start(1);
    marker(BEGIN, 0, 100, first - 10);
    marker(END, 0, 100 + ticks, last);
    return status_of(0);
}

static void a_wrap_counts_and_a_reset_does_not(void) {
    uint64_t width = (uint64_t)1 << 48;
    CHECK_EQ(bracket_over(width - 100, 50, 10), PMCTRACE_OK);
    CHECK_EQ(verdicts[0][0].span.counts[0], 150);
    CHECK_EQ(bracket_over(width - 100, width + 50, 10), PMCTRACE_OK); /* widened by Windows */
    CHECK_EQ(verdicts[0][0].span.counts[0], 150);
    CHECK_EQ(bracket_over(5000000, 50, 10), PMCTRACE_LOST);
    CHECK_EQ(bracket_over(width - 1000000000, 50, 10), PMCTRACE_LOST);
    CHECK_EQ(bracket_over(0xFFFFFF00, 50, 10), PMCTRACE_LOST); /* a narrower counter */
    CHECK_EQ(bracket_over(100, width / 2, 10), PMCTRACE_LOST);
    CHECK_EQ(bracket_over(100, 200, (uint64_t)SECOND * 7200), PMCTRACE_LOST);
    CHECK_EQ(bracket_over(100, 600000000000, (uint64_t)SECOND * 60), PMCTRACE_OK);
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
    CHECK_EQ(status_of(0), PMCTRACE_PARTIAL);
    CHECK_EQ(status_of(1), PMCTRACE_OK);
}

static void cpus_1_65_and_257_stay_apart(void) {
    start(258);
    marker(BEGIN, 1, 100, 1000);
    hand_over(65, 101, 50000, 0, OTHER);
    call(ENTER, 65, 102, 60000);
    hand_over(257, 103, 70000, 0, OTHER + 4);
    CHECK_EQ(call(EXIT, 257, 104, 80000), PMCTRACE__HANDLED);
    CHECK_EQ(call(EXIT, 258, 105, 90000), PMCTRACE__GOT_LOSS);
    marker(END, 1, 110, 1500);
    CHECK_EQ(status_of(0), PMCTRACE_OK);
    CHECK_EQ(verdicts[0][0].span.counts[0], 490);
}

static void a_stay_that_comes_late_spoils_its_bracket(void) {
    pmctrace__attribution *a = start(2);
    marker(BEGIN, 0, 100, 1000);
    hand_over(0, 110, 2000, US, 0);
    hand_over(0, 140, 3000, 0, US);
    pmctrace__replay(a, 145);
    hand_over(1, 120, 500, 0, US);
    hand_over(1, 130, 900, US, 0);
    marker(END, 0, 150, 4000);
    marker(BEGIN, 0, 160, 5000);
    marker(END, 0, 170, 6000);
    CHECK_EQ(a->late_events, 2);
    CHECK_EQ(a->worst_lateness, 25);
    CHECK_EQ(status_of(0), PMCTRACE_LOST);
    CHECK_EQ(status_of(1), PMCTRACE_OK);
}

static void a_mismatch_elsewhere_casts_doubt_only_on_time_off_the_cpu(void) {
    for (int leaves = 0; leaves < 2; leaves++) {
        start(2);
        hand_over(1, 90, 100, 0, OTHER);
        marker(BEGIN, 0, 100, 1000);
        if (leaves) hand_over(0, 110, 2000, US, 0), hand_over(0, 140, 3000, 0, US);
        hand_over(1, 145, 900, OTHER + 4, 0);
        marker(END, 0, 150, 4000);
        CHECK_EQ(status_of(0), leaves ? PMCTRACE_LOST : PMCTRACE_OK);
    }
}

static void two_stays_in_one_tick_are_flagged_only_if_their_order_matters(void) {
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
        CHECK_EQ(status_of(0), has_marker ? PMCTRACE_LOST : PMCTRACE_OK);
        if (!has_marker) CHECK_EQ(verdicts[0][0].span.counts[0], 990 + 100 + 200 + 1000);
    }
}

static void a_full_queue_loses_only_the_brackets_open_then(void) {
    pmctrace__attribution *a = start(1);
    uint64_t time = 100;
    marker(BEGIN, 0, 10, 1000);
    marker(END, 0, 20, 2000);
    marker(BEGIN, 0, time, time * 100);
    for (uint32_t i = 0; i < PMCTRACE__STEPS / 2 + 10; i++) time++, hand_over(0, time, time * 100, US, US);
    CHECK(a->dropped_steps > 0);
    pmctrace__replay(a, ++time);
    marker(END, 0, time, time * 100);
    marker(BEGIN, 0, time + 1, time * 100 + 100);
    marker(END, 0, time + 2, time * 100 + 200);
    CHECK_EQ(status_of(0), PMCTRACE_OK);
    CHECK_EQ(status_of(1), PMCTRACE_LOST);
    CHECK_EQ(status_of(2), PMCTRACE_OK);
}

static void ordinary_system_calls_take_no_room(void) {
    pmctrace__attribution *a = start(1);
    marker(BEGIN, 0, 100, 0);
    for (uint64_t i = 1; i <= 1000; i++) call(ENTER, 0, 100 + i, 100 * i), call(EXIT, 0, 100 + i, 100 * i + 50);
    marker(END, 0, 2000, 200010);
    CHECK_EQ(a->used_steps, 4);
    CHECK_EQ(status_of(0), PMCTRACE_OK);
    CHECK_EQ(verdicts[0][0].span.counts[0], 200000);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(a_wrap_counts_and_a_reset_does_not);
    RUN(a_counter_frozen_on_one_cpu_is_partial);
    RUN(cpus_1_65_and_257_stay_apart);
    RUN(a_stay_that_comes_late_spoils_its_bracket);
    RUN(a_mismatch_elsewhere_casts_doubt_only_on_time_off_the_cpu);
    RUN(two_stays_in_one_tick_are_flagged_only_if_their_order_matters);
    RUN(a_full_queue_loses_only_the_brackets_open_then);
    RUN(ordinary_system_calls_take_no_room);
    return check_finish();
}
