/* The doctor's workloads for the model of ETW, which counts only what it is told of. $MACHINE picks the machine. */
#include "../../examples/doctor/workloads.h"
#include "../windows/model/model.h"

#include <windows.h>
#include <stdlib.h>
#include <string.h>

enum { CPUS = 8, NS_PER_TICK = 100 };

/* In the model one instruction in five is a branch. As with MSVC, the doctor has to find that out. */
const uint32_t loop_least_instructions = 3, loop_most_instructions = 9;

static int is_machine(const char *name) {
    const char *machine = getenv("MACHINE");
    return machine && strcmp(machine, name) == 0;
}

__attribute__((constructor)) static void boot(void) {
    model_settings machine = {.calm = 1, .cpus = CPUS, .general_counters = 4};
    machine.not_elevated = is_machine("not_elevated");
    machine.counters_taken = is_machine("counters_taken");
    machine.no_syscall_events = is_machine("no_syscall_events");
    if (is_machine("no_pmu")) machine.sources = "0 Timer";
    if (is_machine("stuck_misses")) machine.stuck_sources = "BranchMispredictions";
    model_reset(&machine);
}

void run_loop(uint32_t rounds) { model_work((uint64_t)rounds * (is_machine("doubled") ? 10 : 5), 0); }

void run_branches(const uint8_t *choices, size_t count) {
    uint64_t changes = 0;
    for (size_t i = 1; i < count; i++) changes += choices[i] != choices[i - 1];
    model_work(count * 10, changes);
}

void touch_fresh_pages(size_t count) { model_work(count * 1000, 0); }

void leave_cpu(unsigned ms) {
    model_block();
    Sleep(ms);
}

int list_cpus(int cpus[MAX_CPUS]) {
    for (int cpu = 0; cpu < CPUS; cpu++) cpus[cpu] = cpu;
    return CPUS;
}

int move_to_cpu(int cpu) {
    model_migrate((uint32_t)cpu);
    return 1;
}

void allow_all_cpus(void) {}

uint64_t system_ns(void) {
    LARGE_INTEGER now;
    QueryPerformanceCounter(&now);
    return (uint64_t)now.QuadPart * NS_PER_TICK;
}
