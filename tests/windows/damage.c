/* What Windows does that destroys information: nothing wrong is OK, every ticket is final, and the tracer recovers. */
#include "support.h"

static const scenario harmful[] = {
    {"single_events_lost", {.lose_event_in = 5000}},
    {"single_events_lost_without_a_notice", {.lose_event_in = 5000, .no_notices = 1}},
    {"runs_lost", {.lose_run_in = 5000}},
    {"runs_lost_without_a_notice", {.lose_run_in = 5000, .no_notices = 1}},
    {"buffers_lost", {.lose_buffer_in = 40}},
    {"buffers_lost_without_a_notice", {.lose_buffer_in = 40, .no_notices = 1}},
    {"late_buffers_lost_without_a_notice", {.lose_buffer_in = 40, .no_notices = 1, .late_in = 2}},
    {"full_buffers_lost_without_a_notice", {.lose_buffer_in = 200, .no_notices = 1, .buffer_bytes = 1024}},
    {"a_tenth_of_all_events_lost", {.lose_event_in = 10}},
    {"single_events_vanish_from_the_totals_too", {.vanish_in = 10, .preempt_in = 4}},
    {"stray_markers_amid_all_disorder", {ALL_DISORDER, .stray_marker_in = 50}},
    {"markers_fail_to_write", {.fail_marker_in = 150}},
    {"events_without_counters", {.bare_event_in = 500}},
    {"switches_cut_short", {.short_event_in = 200}},
    {"counters_reset", {.reset_in = 300, .first_reading = 1000000000}},
    {"counters_corrupted", {.corrupt_in = 300}},
    {"the_pool_overflows", {.pool_bytes = 30000, .buffer_bytes = 4096, .pause_in = 20, .pause_ms = 10}},
    {"all_damage_at_once",
     {ALL_DISORDER, .lose_event_in = 60000, .lose_run_in = 60000, .lose_buffer_in = 1000, .fail_marker_in = 2000,
      .bare_event_in = 20000, .short_event_in = 5000, .reset_in = 3000, .corrupt_in = 3000}},
};

static model_settings without_damage(model_settings machine) {
    machine.lose_event_in = machine.lose_run_in = machine.lose_buffer_in = machine.vanish_in = 0;
    machine.fail_marker_in = machine.bare_event_in = machine.short_event_in = 0;
    machine.reset_in = machine.corrupt_in = machine.pool_bytes = machine.stray_marker_in = 0;
    return machine;
}

/* Returns the round that suffered, with any other failure counted as wrong. */
static tally suffer_and_recover(const model_settings *machine) {
    model_settings healthy = without_damage(*machine);
    pmctrace *tracer = start_on(&healthy, FOUR_COUNTERS);
    model_report report;
    tally hurt;
    int held = CHECK_ALL_EXACT(run_round(tracer, 2, 20, machine->seed));
    model_change(machine);
    hurt = run_round(tracer, 4, 250, machine->seed);
    model_change(&healthy);
    for (uint32_t cpu = 0; cpu < MODEL_MAX_CPUS; cpu++) model_lose_next(cpu, 0);
    report = model_get_report();
    held &= CHECK_EQ(hurt.wrong, 0);
    if (!report.lost && !report.damaged) held &= CHECK_EQ(hurt.lost, 0);
    /* Some damage shows only at a CPU's next events, and some notices come with its next buffer, even if it is idle. */
    for (uint32_t cpu = 0; cpu < machine->cpus; cpu++) model_syscall_on(cpu);
    held &= CHECK_EQ(run_round(tracer, 4, 50, machine->seed).wrong, 0);
    settle(tracer);
    held &= CHECK_ALL_EXACT(run_round(tracer, 4, 50, machine->seed));
    held &= CHECK(totals_of(tracer).results[PMCTRACE_LOST] >= hurt.lost);
    held &= CHECK(totals_of(tracer).events_lost >= report.lost);
    finish(tracer);
    hurt.wrong += !held;
    return hurt;
}

static void is_flagged_and_passes(void) {
    model_settings machine = current_scenario->machine;
    uint64_t seeds = seed_count(machine.cpus ? 24 : 5), flagged = 0;
    for (machine.seed = 1; machine.seed <= seeds || (!flagged && machine.seed <= 10 * seeds); machine.seed++) {
        tally hurt;
        if (machine.cpus) {
            machine.no_notices = (machine.seed & 1) != 0;
            machine.merge = (machine.seed & 2) != 0;
        }
        hurt = suffer_and_recover(&machine);
        flagged += hurt.lost;
        if (!hurt.wrong) continue;
        printf("  with seed %u\n", (unsigned)machine.seed);
        return;
    }
    CHECK(flagged > 0);
}

static void check_never_wrong_on(model_settings machine) {
    tally sum = {0};
    for (machine.seed = 1; machine.seed <= seed_count(4); machine.seed++) {
        model_settings at_start = machine;
        pmctrace *tracer;
        tally round;
        at_start.only_cpus[0] = 1;
        tracer = start_on(&at_start, FOUR_COUNTERS);
        if (machine.reported_cpus) model_syscall_on(machine.reported_cpus); /* until then, nothing could tell of it */
        settle(tracer);
        model_change(&machine);
        round = run_round(tracer, 4, 200, machine.seed);
        CHECK_EQ(round.wrong, 0);
        sum.lost += round.lost;
        finish(tracer);
    }
    if (machine.reported_cpus) CHECK(sum.lost > 0);
}

static void a_cpu_beyond_the_table_is_loss(void) {
    check_never_wrong_on((model_settings){.cpus = 9, .reported_cpus = 8});
}

static void counters_of_32_bits_are_never_wrong(void) {
    check_never_wrong_on((model_settings){.counter_bits = 32, .first_reading = (UINT64_C(1) << 32) - 20000000});
}

static void start_up_survives_some_loss(void) {
    model_settings machine = {.lose_event_in = 200, .lose_buffer_in = 50, .fail_marker_in = 30};
    for (machine.seed = 1; machine.seed <= seed_count(20); machine.seed++) finish(start_on(&machine, FOUR_COUNTERS));
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    run_scenarios(harmful, COUNT_OF(harmful), is_flagged_and_passes);
    RUN(a_cpu_beyond_the_table_is_loss);
    RUN(counters_of_32_bits_are_never_wrong);
    RUN(start_up_survives_some_loss);
    return check_finish();
}
