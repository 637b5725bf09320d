/* When an outcome may be given. In most cases here the thread runs on CPU 0, then 1, then 0, and CPU 1's events are held
   back. CPU 2 is never heard from, unless a case says so. */
#include "script.h"

enum { T = SECOND, FIRST_COUNT = 1000, WHOLE = 990 + 400 + 1000, OK = PMCTRACE_CAUSE_NONE };
static uint64_t now;
static uint32_t kernel_count;

static void beat(event_kind kind) {
    feed(&(event){.kind = kind, .thread = kind == BASELINE ? US : 0, .switch_counts = {kernel_count}, .time = now});
    pmctrace__tracker_advance(&tracker, 0);
}

static void run_for(uint64_t ticks) {
    for (uint64_t until = now + ticks; now < until; beat(HEARTBEAT)) now += SECOND / 100;
}

static void start_with_count(uint32_t count) {
    start(3);
    kernel_count = count;
    now = 10;
    beat(BASELINE);
    marker(BEGIN, 0, T + 100, 1000);
    now = T + 1000;
}

/* Leaves CPU 0 and comes back, so the kernel counts one switch more than CPU 0 shows. */
static void end_after_a_hop(void) {
    hand_over(0, T + 110, 2000, US, 0);
    hand_over(0, T + 140, 3000, 0, US);
    marker(END, 0, T + 150, 4000);
    kernel_count += 2;
}

static void start_with_a_hop(void) {
    start_with_count(FIRST_COUNT);
    end_after_a_hop();
}

static void deliver_slice_on_cpu_1(void) {
    hand_over(1, T + 120, 500, 0, US);
    hand_over(1, T + 130, 900, US, 0);
}

static void check_whole(void) {
    CHECK_EQ(cause_so_far(0), OK);
    CHECK_EQ(count_of(0), WHOLE);
}

static void only_a_bracket_that_stayed_needs_no_other_cpu(void) {
    start_with_a_hop();
    marker(BEGIN, 0, T + 160, 5000);
    marker(END, 0, T + 170, 6000);
    CHECK_EQ(cause_so_far(0), NOT_GIVEN);
    CHECK_EQ(cause_so_far(1), OK);
    CHECK_EQ(count_of(1), 990);
    marker(BEGIN, 0, T + 180, 7000);
    hand_over(0, T + 190, 8000, US, 0);
    hand_over(0, T + 200, 9000, 0, US);
    marker(END, 0, T + 210, 10000);
    CHECK_EQ(cause_so_far(2), NOT_GIVEN);
}

static void a_hop_waits_until_the_switches_in_hand_match_the_count(void) {
    static const uint32_t counts[] = {FIRST_COUNT, UINT32_MAX};
    for (size_t i = 0; i < PMCTRACE__COUNT(counts); i++) {
        start_with_count(counts[i]);
        end_after_a_hop();
        run_for(2 * SECOND);
        CHECK_EQ(cause_so_far(0), NOT_GIVEN);
        deliver_slice_on_cpu_1();
        check_whole();
    }
}

static void a_hop_waits_for_the_end_of_the_time_slice_before(void) {
    start_with_a_hop();
    hand_over(1, T + 120, 500, 0, US);
    run_for(SECOND);
    CHECK_EQ(cause_so_far(0), NOT_GIVEN);
    hand_over(1, T + 130, 900, US, 0);
    check_whole();
}

static void a_count_proves_nothing_after_its_checkpoint(void) {
    start_with_count(FIRST_COUNT);
    now = T + 105;
    beat(HEARTBEAT);
    end_after_a_hop();
    CHECK_EQ(cause_so_far(0), NOT_GIVEN);
}

static void word_from_every_cpu_is_no_proof_once_another_has_shown(void) {
    start_with_a_hop();
    call(ENTER, 3, T + 10, 0);
    for (uint32_t cpu = 0; cpu < 3; cpu++) call(ENTER, cpu, T + 200, 5000);
    CHECK_EQ(cause_so_far(0), NOT_GIVEN);
}

/* The thread's own checkpoint came too late to use, so the first is from the middle of its bracket. */
static void word_from_every_cpu_and_then_the_count_are_proof_together(void) {
    for (uint32_t heard = 2; heard <= 3; heard++) {
        start(3);
        marker(BEGIN, 0, T + 100, 1000);
        hand_over(0, T + 110, 2000, US, 0);
        now = T + 112;
        beat(HEARTBEAT);
        for (uint32_t cpu = 0; cpu < heard; cpu++) call(ENTER, cpu, T + 115, 0);
        pmctrace__tracker_advance(&tracker, 0);
        deliver_slice_on_cpu_1();
        hand_over(0, T + 140, 3000, 0, US);
        marker(END, 0, T + 150, 4000);
        kernel_count += 2;
        run_for(4 * SECOND);
        if (heard == 3) check_whole();
        else CHECK_EQ(cause_so_far(0), PMCTRACE_CAUSE_UNPROVED);
    }
}

static void a_count_that_is_not_trusted_proves_nothing(void) {
    start_with_a_hop();
    tracker.trusts_count = 0;
    kernel_count--;
    run_for(SECOND);
    CHECK_EQ(cause_so_far(0), NOT_GIVEN);
}

static void word_from_every_cpu_is_proof_without_a_count(void) {
    start_with_a_hop();
    deliver_slice_on_cpu_1();
    call(ENTER, 1, T + 141, 1000);
    call(ENTER, 2, T + 140, 1000);
    CHECK_EQ(cause_so_far(0), NOT_GIVEN);
    call(EXIT, 2, T + 141, 1100);
    check_whole();
}

static void without_proof_a_hop_is_lost_and_later_ones_are_right(void) {
    start_with_a_hop();
    run_for(3 * SECOND);
    CHECK_EQ(cause_so_far(0), PMCTRACE_CAUSE_UNPROVED);
    deliver_slice_on_cpu_1();
    CHECK_EQ(tracker.late_events, 2);
    marker(BEGIN, 0, ++now, 5000);
    hand_over(0, ++now, 6000, US, 0);
    hand_over(0, ++now, 7000, 0, US);
    marker(END, 0, ++now, 8000);
    kernel_count++;
    run_for(SECOND / 2);
    CHECK_EQ(cause_so_far(1), OK);
    CHECK_EQ(count_of(1), 1990);
}

/* The count agrees again from then on, which says nothing of the time slice that is still missing from before. */
static void a_time_slice_given_up_on_invalidates_a_bracket_that_slept_meanwhile(void) {
    start_with_count(FIRST_COUNT);
    hand_over(0, T + 110, 2000, US, 0);
    kernel_count++;
    run_for(3 * SECOND);
    hand_over(0, ++now, 3000, 0, US);
    marker(END, 0, ++now, 4000);
    kernel_count++;
    run_for(3 * SECOND);
    CHECK_EQ(cause_so_far(0), PMCTRACE_CAUSE_UNPROVED);
}

static void more_switches_than_the_kernel_counted_are_no_proof(void) {
    start_with_a_hop();
    deliver_slice_on_cpu_1();
    kernel_count--;
    beat(HEARTBEAT);
    CHECK_EQ(cause_so_far(0), NOT_GIVEN);
    run_for(3 * SECOND);
    CHECK_RANGE(cause_so_far(0), PMCTRACE_CAUSE_UNPROVED, PMCTRACE_CAUSE_COUNT_MISMATCH);
}

static void a_sleep_of_the_machine_is_not_lateness(void) {
    start_with_a_hop();
    run_for(SECOND / 2);
    now += (uint64_t)600 * SECOND;
    run_for(SECOND);
    CHECK_EQ(cause_so_far(0), NOT_GIVEN);
    deliver_slice_on_cpu_1();
    check_whole();
}

static void start_without_a_count(void) {
    start_with_count(FIRST_COUNT);
    tracker.trusts_count = 0;
}

static void without_a_count_no_wait_is_proof(void) {
    start_without_a_count();
    end_after_a_hop();
    run_for(10 * SECOND);
    CHECK_EQ(cause_so_far(0), PMCTRACE_CAUSE_UNPROVED);
}

static void cpus_that_are_absent_are_not_waited_for(void) {
    start_without_a_count();
    tracker.active_cpus = 2;
    end_after_a_hop();
    deliver_slice_on_cpu_1();
    call(ENTER, 1, T + 141, 1000);
    check_whole();
}

/* It is logged but not counted, so it must not stand in for the switch on CPU 1. */
static void a_switch_to_itself_proves_nothing(void) {
    start_with_count(FIRST_COUNT);
    hand_over(0, T + 105, 1500, US, US);
    end_after_a_hop();
    run_for(SECOND);
    CHECK_EQ(cause_so_far(0), NOT_GIVEN);
    deliver_slice_on_cpu_1();
    check_whole();
}

/* The thread moves to CPU 1 inside its end marker's system call, and the marker lands on CPU 0. */
static void end_with_a_stray_marker(void) {
    call(ENTER, 0, T + 110, 2000);
    hand_over(0, T + 120, 2100, US, OTHER);
    uint32_t mark = marks++ * PMCTRACE__MARK_SEQUENCE;
    feed(&(event){.kind = END, .thread = US, .mark = mark, .ticket = tickets++, .time = T + 140});
    kernel_count++;
}

/* Only the count proves the next bracket's switch, so the one to CPU 1 must not have been dropped as late. */
static void a_stray_marker_before_its_switch_in_costs_no_later_bracket(void) {
    start_with_count(FIRST_COUNT);
    end_with_a_stray_marker();
    pmctrace__tracker_advance(&tracker, 0);
    hand_over(1, T + 130, 500, 0, US);
    call(EXIT, 1, T + 150, 600);
    marker(BEGIN, 1, T + 160, 1000);
    hand_over(1, T + 170, 2000, US, 0);
    beat(HEARTBEAT);
    for (uint32_t cpu = 0; cpu < 3; cpu++) call(ENTER, cpu, now + 1, 2500);
    pmctrace__tracker_advance(&tracker, 0);
    hand_over(1, now + 10, 3000, 0, US);
    marker(END, 1, now + 20, 4000);
    kernel_count++;
    run_for(SECOND / 100);
    CHECK(cause_so_far(0) != OK);
    CHECK_EQ(cause_so_far(1), OK);
    CHECK_EQ(count_of(1), 1990);
    CHECK_EQ(tracker.late_events, 0);
}

/* The time slice whose end replay must wait for is still the one on CPU 1. */
static void a_stray_marker_after_its_switch_in_costs_no_later_bracket(void) {
    start_with_count(FIRST_COUNT);
    hand_over(1, T + 130, 500, 0, US);
    end_with_a_stray_marker();
    hand_over(0, T + 190, 3000, OTHER, US);
    kernel_count++;
    beat(HEARTBEAT);
    call(EXIT, 1, T + 150, 600);
    marker(BEGIN, 1, T + 160, 1000);
    marker(END, 1, T + 170, 2000);
    hand_over(1, T + 180, 2500, US, 0);
    CHECK(cause_so_far(0) != OK);
    CHECK_EQ(cause_so_far(1), OK);
    CHECK_EQ(count_of(1), 990);
    CHECK_EQ(tracker.late_events, 0);
}

static void a_loss_invalidates_what_began_before_it_was_noticed(void) {
    start_with_count(FIRST_COUNT);
    marker(END, 0, T + 110, 2000);
    pmctrace__note_loss(&tracker.loss, T + 120, PMCTRACE_CAUSE_EVENTS_DROPPED);
    marker(BEGIN, 0, T + 130, 3000);
    marker(END, 0, T + 140, 4000);
    CHECK_EQ(cause_so_far(0), PMCTRACE_CAUSE_EVENTS_DROPPED);
    CHECK_EQ(cause_so_far(1), OK);
}

static void a_crowded_pool_gives_up_early_and_says_so(void) {
    start_with_a_hop();
    for (uint64_t i = 0; i < STEPS * 2 / 5; i++, kernel_count++) leave_and_return(0, ++now, 5000 + i);
    run_for(SECOND / 5);
    CHECK_EQ(cause_so_far(0), PMCTRACE_CAUSE_BACKLOG);
    CHECK_EQ(tracker.used_steps, 0);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(only_a_bracket_that_stayed_needs_no_other_cpu);
    RUN(a_hop_waits_until_the_switches_in_hand_match_the_count);
    RUN(a_hop_waits_for_the_end_of_the_time_slice_before);
    RUN(a_count_proves_nothing_after_its_checkpoint);
    RUN(word_from_every_cpu_is_no_proof_once_another_has_shown);
    RUN(word_from_every_cpu_and_then_the_count_are_proof_together);
    RUN(a_count_that_is_not_trusted_proves_nothing);
    RUN(word_from_every_cpu_is_proof_without_a_count);
    RUN(without_proof_a_hop_is_lost_and_later_ones_are_right);
    RUN(a_time_slice_given_up_on_invalidates_a_bracket_that_slept_meanwhile);
    RUN(more_switches_than_the_kernel_counted_are_no_proof);
    RUN(a_sleep_of_the_machine_is_not_lateness);
    RUN(without_a_count_no_wait_is_proof);
    RUN(cpus_that_are_absent_are_not_waited_for);
    RUN(a_switch_to_itself_proves_nothing);
    RUN(a_stray_marker_before_its_switch_in_costs_no_later_bracket);
    RUN(a_stray_marker_after_its_switch_in_costs_no_later_bracket);
    RUN(a_loss_invalidates_what_began_before_it_was_noticed);
    RUN(a_crowded_pool_gives_up_early_and_says_so);
    return check_finish();
}
