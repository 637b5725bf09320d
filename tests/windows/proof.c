/* A result is final once it is proved that none of its thread's time slices is missing, however late buffers come. */
#include "support.h"

enum { SPARE = 3 };

static void check_late_trips(pmctrace *tracer, uint32_t late_ms, int count) {
    for (int i = 0; i < count; i++) {
        span trip = round_trip(tracer, late_ms);
        CHECK_EXACT(tracer, &trip);
    }
    /* After a loss, the library's own thread does not wait for its late events. */
    if (!totals_of(tracer).events_lost) CHECK_EQ(totals_of(tracer).events_late, 0);
}

static void a_buffer_200_ms_late_is_waited_for(void) {
    pmctrace *tracer = start_on(&calm_machine, NULL);
    check_late_trips(tracer, 200, 4);
    finish(tracer);
}

static void a_buffer_a_second_late_is_waited_for(void) {
    pmctrace *tracer = start_on(&(model_settings){.calm = 1, .holds_a_flush = 1, .coarse_timer = 1}, NULL);
    check_late_trips(tracer, 1000, 2);
    finish(tracer);
}

/* With the ends of the bracket late, the time slice in the middle is the first that the tracer sees. */
static void the_home_cpu_may_be_the_late_one(void) {
    pmctrace *tracer = start_on(&calm_machine, NULL);
    span trip;
    model_delay_cpu(HOME, 500);
    trip = round_trip(tracer, 0);
    CHECK_EXACT(tracer, &trip);
    finish(tracer);
}

static void a_later_buffer_gives_lost_and_no_wrong_count(void) {
    pmctrace *tracer = start_on(&calm_machine, NULL);
    span trip = round_trip(tracer, FOR_GOOD_MS), after;
    CHECK_LOST(tracer, &trip);
    CHECK_EQ(result_of(tracer, trip.ticket).cause, PMCTRACE_CAUSE_UNPROVED);
    model_delay_cpu(AWAY, 0);
    settle(tracer);
    after = round_trip(tracer, 200);
    CHECK_EXACT(tracer, &after);
    CHECK_LOST(tracer, &trip);
    CHECK(totals_of(tracer).events_late > 0);
    finish(tracer);
}

/* The late time slice comes while the outer bracket is open, and after the inner one was given up on. */
static void a_time_slice_that_was_given_up_on_is_not_missing_from_a_parent(void) {
    pmctrace *tracer = start_on(&calm_machine, NULL);
    span outer, trip;
    model_migrate(HOME);
    outer = span_begin(tracer, NULL);
    trip = round_trip(tracer, FOR_GOOD_MS);
    CHECK_EQ(result_of(tracer, trip.ticket).status, PMCTRACE_LOST);
    model_delay_cpu(AWAY, 0);
    await_flushes(3);
    span_end(tracer, &outer);
    CHECK_EQ(judge(tracer, &outer, 1).wrong, 0);
    finish(tracer);
}

static void stop_proves_what_was_late(void) {
    pmctrace *tracer = start_on(&calm_machine, NULL);
    span trip = round_trip(tracer, FOR_GOOD_MS);
    pmctrace_stop(tracer);
    CHECK_EXACT(tracer, &trip);
    finish(tracer);
}

/* No thread of the tracer's runs on the home CPU, so not even their markers arrive. */
static void a_bracket_that_never_left_its_cpu_needs_no_other(void) {
    pmctrace *tracer = start_on(&(model_settings){.calm = 1, .scripted_cpus = HOME + 1}, NULL);
    span still;
    model_migrate(HOME);
    for (uint32_t cpu = 0; cpu < 8; cpu++)
        if (cpu != HOME) model_delay_cpu(cpu, FOR_GOOD_MS);
    for (int i = 0; i < 3; i++) {
        still = span_of_work(tracer, 1000);
        CHECK_EQ(result_of(tracer, still.ticket).status, PMCTRACE_OK);
    }
    CHECK_EXACT(tracer, &still);
    finish(tracer);
}

static void the_count_proves_a_hop_with_another_cpu_unheard(void) {
    pmctrace *tracer = start_on(&(model_settings){.calm = 1, .scripted_cpus = SPARE + 1}, NULL);
    model_delay_cpu(SPARE, FOR_GOOD_MS);
    model_syscall_on(SPARE);
    for (int i = 0; i < 5; i++) {
        span trip = round_trip(tracer, 0);
        CHECK_EXACT(tracer, &trip);
    }
    CHECK(model_get_report().count_queries > 0);
    finish(tracer);
}

static pmctrace *shared_tracer;

static DWORD WINAPI travel_and_die(void *out) {
    *(span *)out = round_trip(shared_tracer, 200);
    return 0;
}

static void a_thread_that_died_meanwhile_still_gets_its_proof(void) {
    shared_tracer = start_on(&calm_machine, NULL);
    for (int i = 0; i < 3; i++) {
        span trip;
        join(spawn(travel_and_die, &trip));
        CHECK_EXACT(shared_tracer, &trip);
    }
    finish(shared_tracer);
}

/* Its own count at its first bracket is then ahead of what was seen, by a time slice that the bracket does not hold. */
static void a_late_time_slice_before_the_first_bracket_hides_none_inside_it(void) {
    pmctrace *tracer = start_on(&calm_machine, NULL);
    span trip;
    model_delay_cpu(SPARE, 100);
    model_migrate(SPARE);
    trip = round_trip(tracer, 400);
    CHECK_EXACT(tracer, &trip);
    finish(tracer);
}

/* The lost switch leaves the count ahead of the events for good. A notice of it would wait for that CPU's next buffer,
   and invalidate whichever bracket was then open. */
static void proof_works_again_after_a_lost_switch(void) {
    pmctrace *tracer = start_on(&(model_settings){.calm = 1, .no_notices = 1}, NULL);
    settle(tracer);
    model_lose_next(SPARE, 1000);
    model_migrate(SPARE);
    model_migrate(HOME);
    model_lose_next(SPARE, 0);
    await_recovery(tracer);
    settle(tracer);
    check_late_trips(tracer, 200, 2);
    finish(tracer);
}

static void a_count_that_wraps_still_proves(void) {
    pmctrace *tracer =
        start_on(&(model_settings){.calm = 1, .scripted_cpus = 1, .first_switch_count = UINT32_MAX - 1000}, NULL);
    span across = span_begin(tracer, NULL);
    for (uint32_t i = 0; i < 2000; i++) model_migrate(HOME + i % 2);
    span_end(tracer, &across);
    CHECK_EXACT(tracer, &across);
    check_late_trips(tracer, 200, 1);
    finish(tracer);
}

static void many_buffers_are_late_at_once(void) {
    model_settings machine = {.preempt_in = 4};
    for (machine.seed = 1; machine.seed <= seed_count(3); machine.seed++) {
        model_settings late = machine;
        pmctrace *tracer = start_on(&machine, FOUR_COUNTERS);
        late.late_in = 20;
        late.late_ms = 150 * (uint32_t)(1 + machine.seed % 3);
        model_change(&late);
        CHECK_ALL_EXACT(run_round(tracer, 4, 500, machine.seed));
        CHECK(model_get_report().late_buffers > 0);
        finish(tracer);
    }
}

static void however_late_they_are_none_is_wrong_and_all_are_final(void) {
    model_settings machine = {.preempt_in = 4};
    for (machine.seed = 1; machine.seed <= seed_count(2); machine.seed++) {
        model_settings late = machine;
        pmctrace *tracer = start_on(&machine, FOUR_COUNTERS);
        late.late_in = 40;
        late.late_ms = machine.seed % 2 ? 2200 : FOR_GOOD_MS;
        model_change(&late);
        CHECK_EQ(run_round(tracer, 4, 500, machine.seed).wrong, 0);
        model_change(&machine);
        for (uint32_t cpu = 0; cpu < 8; cpu++) model_delay_cpu(cpu, 0);
        CHECK_EQ(run_round(tracer, 4, 100, machine.seed).wrong, 0);
        heal_and_finish(tracer, &machine);
    }
}

/* CPU 0 is silent and cannot be visited, so a count that was not trusted would leave the trip without proof. */
static void a_count_that_agrees_is_never_taken_for_one_that_does_not(void) {
    model_settings machine = {ALL_DISORDER, .forbidden_cpus = 1};
    for (machine.seed = 1; machine.seed <= seed_count(20); machine.seed++) {
        pmctrace *tracer = start_on(&machine, FOUR_COUNTERS);
        span trip = round_trip(tracer, 0);
        CHECK_TEXT(last_error.message, "");
        CHECK_EXACT(tracer, &trip);
        finish(tracer);
    }
}

/* The kernel logs these and does not count them, so each could stand in for a switch that is still on its way. */
static void a_switch_to_itself_hides_no_late_time_slice(void) {
    pmctrace *tracer = start_on(&(model_settings){.calm = 1, .scripted_cpus = AWAY + 1}, NULL);
    span trip;
    model_migrate(HOME);
    settle(tracer);
    trip = span_begin(tracer, NULL);
    model_work(200, 0);
    model_switch_to_self();
    model_delay_cpu(AWAY, 300);
    model_migrate(AWAY);
    model_work(5000, 0);
    model_migrate(HOME);
    span_end(tracer, &trip);
    CHECK_EXACT(tracer, &trip);
    finish(tracer);
}

/* The spare CPU is never heard from, so the count is the only proof. */
static void switches_to_itself_lose_no_bracket(void) {
    pmctrace *tracer = start_on(&(model_settings){.calm = 1, .scripted_cpus = SPARE + 1}, NULL);
    for (int i = 0; i < 3; i++) {
        span outer = span_begin(tracer, NULL);
        model_switch_to_self();
        model_migrate(HOME);
        model_switch_to_self();
        model_migrate(AWAY);
        span_end(tracer, &outer);
        CHECK_EXACT(tracer, &outer);
    }
    finish(tracer);
}

static void a_count_that_goes_astray_later_gives_nothing_wrong(void) {
    static const model_count ways[] = {MODEL_COUNT_REFUSED, MODEL_COUNT_HIGH};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        pmctrace *tracer = start_on(&calm_machine, NULL);
        span trip;
        settle(tracer);
        model_change(&(model_settings){.calm = 1, .switch_count = ways[i]});
        trip = round_trip(tracer, 200);
        CHECK_EQ(judge(tracer, &trip, 1).wrong, 0);
        heal_and_finish(tracer, &calm_machine);
    }
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(a_buffer_200_ms_late_is_waited_for);
    RUN(a_buffer_a_second_late_is_waited_for);
    RUN(the_home_cpu_may_be_the_late_one);
    RUN(a_later_buffer_gives_lost_and_no_wrong_count);
    RUN(a_time_slice_that_was_given_up_on_is_not_missing_from_a_parent);
    RUN(stop_proves_what_was_late);
    RUN(a_bracket_that_never_left_its_cpu_needs_no_other);
    RUN(the_count_proves_a_hop_with_another_cpu_unheard);
    RUN(a_thread_that_died_meanwhile_still_gets_its_proof);
    RUN(a_late_time_slice_before_the_first_bracket_hides_none_inside_it);
    RUN(proof_works_again_after_a_lost_switch);
    RUN(a_count_that_wraps_still_proves);
    RUN(many_buffers_are_late_at_once);
    RUN(however_late_they_are_none_is_wrong_and_all_are_final);
    RUN(a_count_that_agrees_is_never_taken_for_one_that_does_not);
    RUN(a_switch_to_itself_hides_no_late_time_slice);
    RUN(switches_to_itself_lose_no_bracket);
    RUN(a_count_that_goes_astray_later_gives_nothing_wrong);
    return check_finish();
}
