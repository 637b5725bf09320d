/* A marker can land in the buffer of a CPU that its thread has just left. That may cost its own thread the brackets
   that are open, and must cost no other thread anything. */
#include "support.h"

enum { SPARE = 3 };

static pmctrace *tracer;
static DWORD successor_id;

static DWORD WINAPI stray_from_home(void *out) {
    span *own = (span *)out;
    model_migrate(HOME);
    *own = span_begin(tracer, NULL);
    model_stray_next_marker(successor_id, AWAY);
    span_end(tracer, own);
    return 0;
}

/* This thread sleeps meanwhile, so its bracket has switches in it. */
static void check_bystander(DWORD successor) {
    span bystander, own;
    tracer = start_on(&calm_machine, NULL);
    settle(tracer);
    successor_id = successor;
    model_migrate(SPARE);
    bystander = span_begin(tracer, NULL);
    join(spawn(stray_from_home, &own));
    model_work(5000, 0);
    span_end(tracer, &bystander);
    CHECK_EQ(own.stray_markers, 1);
    CHECK_EQ(judge(tracer, &own, 1).wrong, 0);
    CHECK_EXACT(tracer, &bystander);
    finish(tracer);
}

static void on_a_cpu_that_went_idle(void) { check_bystander(0); }
static void on_a_cpu_that_another_process_took(void) { check_bystander(MODEL_FOREIGN_ID); }
static void on_a_cpu_that_the_bystander_took(void) { check_bystander(GetCurrentThreadId()); }

static void the_threads_next_bracket_is_right(void) {
    span own, next;
    tracer = start_on(&calm_machine, NULL);
    successor_id = MODEL_FOREIGN_ID;
    stray_from_home(&own);
    next = round_trip(tracer, 0);
    CHECK_EQ(judge(tracer, &own, 1).wrong, 0);
    CHECK_EXACT(tracer, &next);
    finish(tracer);
}

static const scenario crowds[] = {
    {"at_random_on_few_cpus", {.cpus = 3, .preempt_in = 8, .stray_marker_in = 20}},
    {"at_random_with_late_buffers", {.late_in = 3, .stray_marker_in = 20}},
    {"at_random_among_other_events",
     {.preempt_in = 4, .unpaired_in = 5, .foreign_marker_in = 8, .stray_marker_in = 20}},
};

static void only_brackets_with_a_stray_marker_are_lost(void) {
    model_settings machine = current_scenario->machine;
    for (machine.seed = 1; machine.seed <= seed_count(4); machine.seed++) {
        tally sum;
        tracer = start_on(&machine, FOUR_COUNTERS);
        sum = run_round(tracer, 4, 200, machine.seed);
        CHECK_EQ(sum.wrong, 0);
        CHECK(sum.with_stray_markers > 0);
        if (!CHECK_EQ(sum.lost - sum.lost_with_stray_markers, 0)) printf("  with seed %u\n", (unsigned)machine.seed);
        finish(tracer);
    }
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(on_a_cpu_that_went_idle);
    RUN(on_a_cpu_that_another_process_took);
    RUN(on_a_cpu_that_the_bystander_took);
    RUN(the_threads_next_bracket_is_right);
    run_scenarios(crowds, COUNT_OF(crowds), only_brackets_with_a_stray_marker_are_lost);
    return check_finish();
}
