/* CPU numbers on large machines. Under WOW64 a program is told of 32 CPUs in each group, and events name any. */
#include "support.h"

static const scenario wide[] = {
    {"cpus_in_three_groups", {.cpus = 130, .preempt_in = 4}},
    {"cpus_1_65_and_257", {.cpus = 300, .only_cpus = {1, 65, 257}, .preempt_in = 4}},
    {"room_for_more_cpus_than_there_are", {.absent_cpus = 56, .late_in = 3}},
    {"cpu_numbers_in_one_byte", {.cpus = 130, .byte_cpu_numbers = 1}},
#ifndef _WIN64
    {"wow64_with_48_cpus", {.cpus = 48, .only_cpus = {1, 32, 47}, .wow64 = 1, .wow64_cpus = 1, .preempt_in = 4}},
    {"wow64_with_two_full_groups", {.cpus = 128, .only_cpus = {31, 63, 64, 127}, .wow64 = 1, .wow64_cpus = 1}},
    {"wow64_amid_all_disorder", {ALL_DISORDER, .wow64_cpus = 1}},
#endif
};

static void stays_exact(void) { check_exact_on(current_scenario->machine, seed_count(3), 4, 200); }

/* With no count of switches, a result needs an event from every CPU, so their number must be right. */
static model_settings with_no_count(uint32_t cpus) {
    model_settings machine = {.calm = 1, .cpus = cpus, .only_cpus = {HOME, AWAY}, .switch_count = MODEL_COUNT_ABSENT};
    machine.wow64 = machine.wow64_cpus = sizeof(void *) == 4;
    return machine;
}

static void switched_brackets_are_proved_on_exactly_32_cpus(void) {
    model_settings machine = with_no_count(32);
    pmctrace *tracer = start_on(&machine, NULL);
    span trips[2];
    trips[0] = round_trip(tracer, 0);
    trips[1] = round_trip_by(tracer, 31, 100);
    CHECK_ALL_EXACT(judge(tracer, trips, COUNT_OF(trips)));
    finish(tracer);
}

/* Every CPU but that one then logs an event. */
static void check_a_silent_cpu_is_waited_for(pmctrace *tracer, uint32_t silent) {
    span trip = round_trip_by(tracer, silent, FOR_GOOD_MS);
    for (uint32_t cpu = 0; cpu < silent; cpu++) model_syscall_on(cpu);
    CHECK_LOST(tracer, &trip);
    finish(tracer);
}

static void a_cpu_past_the_first_32_is_waited_for(void) {
    static const uint32_t counts[] = {33, 64};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        model_settings machine = with_no_count(counts[i]);
        check_a_silent_cpu_is_waited_for(start_on(&machine, NULL), counts[i] - 1);
    }
}

static void a_33rd_cpu_that_is_added_later_is_waited_for(void) {
    model_settings machine = with_no_count(32);
    pmctrace *tracer;
    machine.absent_cpus = 32;
    tracer = start_on(&machine, NULL);
    model_add_cpu();
    check_a_silent_cpu_is_waited_for(tracer, 32);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    run_scenarios(wide, COUNT_OF(wide), stays_exact);
    RUN(switched_brackets_are_proved_on_exactly_32_cpus);
    RUN(a_cpu_past_the_first_32_is_waited_for);
    RUN(a_33rd_cpu_that_is_added_later_is_waited_for);
    return check_finish();
}
