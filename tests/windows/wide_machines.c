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

int main(int argc, char **argv) {
    check_start(argc, argv);
    run_scenarios(wide, COUNT_OF(wide), stays_exact);
    return check_finish();
}
