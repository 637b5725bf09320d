/* Without the kernel's count of switches, the only proof is an event from every CPU. An idle CPU logs none, so the
   flush thread has to visit it. No result is OK without proof. */
#include "support.h"

#define NO_COUNT .switch_count = MODEL_COUNT_ABSENT
#define ALL_BUT_TWO_IDLE .calm = 1, .only_cpus = {HOME, AWAY}

enum { IDLE = 5 }; /* a CPU */

static const scenario useless_counts[] = {
    {"the_class_is_unknown", {NO_COUNT}},
    {"the_function_is_missing", {.switch_count = MODEL_COUNT_NO_EXPORT}},
    {"the_count_is_refused", {.switch_count = MODEL_COUNT_REFUSED}},
    {"the_count_is_stuck", {.switch_count = MODEL_COUNT_STUCK}},
    {"the_count_is_high", {.switch_count = MODEL_COUNT_HIGH}},
    {"the_count_is_low", {.switch_count = MODEL_COUNT_LOW}},
    {"no_count_and_absent_cpus", {NO_COUNT, .absent_cpus = 232}},
    {"no_count_and_two_groups", {NO_COUNT, .cpus = sizeof(void *) == 8 ? 70 : 30}},
};

static void results_are_proved_all_the_same(void) {
    model_settings machine = current_scenario->machine;
    machine.only_cpus[0] = HOME;
    machine.only_cpus[1] = AWAY;
    for (machine.calm = 0; machine.calm < 2; machine.calm++) {
        pmctrace *tracer;
        span trip;
        machine.late_in = machine.calm ? 0 : 3;
        tracer = start_on(&machine, FOUR_COUNTERS);
        CHECK(!strstr(last_error.message, "without proof"));
        CHECK_ALL_EXACT(run_round(tracer, 4, 100, 1));
        trip = round_trip(tracer, 200);
        CHECK_EXACT(tracer, &trip);
        CHECK(model_get_report().affinity_changes > 0);
        finish(tracer);
    }
}

static void a_buffer_that_never_comes_gives_lost(void) {
    pmctrace *tracer = start_on(&(model_settings){NO_COUNT, ALL_BUT_TWO_IDLE}, NULL);
    span trip = round_trip_by(tracer, IDLE, FOR_GOOD_MS);
    CHECK_LOST(tracer, &trip);
    CHECK_EQ(result_of(tracer, trip.ticket).cause, PMCTRACE_CAUSE_UNPROVED);
    model_delay_cpu(IDLE, 0);
    settle(tracer);
    trip = round_trip(tracer, 0);
    CHECK_EXACT(tracer, &trip);
    finish(tracer);
}

/* The affinity may have been narrowed only just now, so the thread may have been there. */
static void a_cpu_that_cannot_be_visited_is_not_taken_for_empty(void) {
    model_settings machine = {NO_COUNT, ALL_BUT_TWO_IDLE};
    pmctrace *tracer = start_on(&machine, NULL);
    span trip = round_trip_by(tracer, IDLE, FOR_GOOD_MS);
    machine.forbidden_cpus = 1 << IDLE;
    model_change(&machine);
    CHECK_LOST(tracer, &trip);
    finish(tracer);
}

static void a_cpu_added_later_is_waited_for(void) {
    static const model_count counts[] = {MODEL_COUNT_AGREES, MODEL_COUNT_ABSENT};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        model_settings machine = {.calm = 1, .cpus = 4, .absent_cpus = 4, .only_cpus = {HOME, AWAY}};
        pmctrace *tracer;
        span trip;
        machine.switch_count = counts[i];
        tracer = start_on(&machine, NULL);
        settle(tracer);
        model_add_cpu();
        trip = round_trip_by(tracer, 4, FOR_GOOD_MS);
        for (uint32_t cpu = 0; cpu < 4; cpu++) model_syscall_on(cpu);
        CHECK_LOST(tracer, &trip);
        model_delay_cpu(4, 0);
        settle(tracer);
        trip = round_trip(tracer, 0);
        CHECK_EXACT(tracer, &trip);
        finish(tracer);
    }
}

/* A visit wakes an idle core, or preempts a busy one. */
static void no_cpu_is_visited_while_no_result_waits(void) {
    pmctrace *tracer = start_on(&(model_settings){NO_COUNT, ALL_BUT_TWO_IDLE}, NULL);
    span trip = round_trip(tracer, 0);
    uint64_t visits;
    CHECK_EXACT(tracer, &trip);
    await_flushes(2);
    visits = model_get_report().affinity_changes;
    await_flushes(5);
    CHECK_EQ(model_get_report().affinity_changes, visits);
    finish(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    run_scenarios(useless_counts, COUNT_OF(useless_counts), results_are_proved_all_the_same);
    RUN(a_buffer_that_never_comes_gives_lost);
    RUN(a_cpu_that_cannot_be_visited_is_not_taken_for_empty);
    RUN(a_cpu_added_later_is_waited_for);
    RUN(no_cpu_is_visited_while_no_result_waits);
    return check_finish();
}
