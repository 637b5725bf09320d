/* The doctor's workloads for the model of ETW, which counts only what it is told of. $MACHINE picks the machine.
   Link it with --wrap=time_calls_elsewhere,--wrap=pmctrace_pause. */
#include "../../examples/doctor/workloads.h"
#include "../windows/model/machines.h"
#include "pmctrace.h"

#include <windows.h>
#include <stdlib.h>
#include <string.h>

enum { NS_PER_TICK = 100, CACHE_BYTES = 32 << 10 };

/* Raw events. The model counts those that the session asked for, so work gives the events of every CPU. */
enum { ISSUED = 0x010e, RETIRED = 0x02c2, UNDELIVERED = 0x019c, SLOTS = 0x01a4, BACK_END = 0x02a4 };
enum { LOADS = 0x81d0, MISSED_L1 = 0x08d1, MISSED_L2 = 0x10d1 };
enum { ZEN_LOADS = 0x0529, ZEN_MISSED_L1 = 0x5f43, ZEN_MISSED_L2 = 0x5e43 };

/* In the model one instruction in five is a branch. As with MSVC, the doctor has to find that out. */
const uint32_t loop_least_instructions = 3, loop_most_instructions = 9;

static int is_machine(const char *name) {
    const char *machine = getenv("MACHINE");
    return machine && strstr(machine, name);
}

__attribute__((constructor)) static void boot(void) {
    model_settings machine = machine_named_in(getenv("MACHINE"));
    machine.calm = !is_machine("busy");
    machine.not_elevated = is_machine("not_elevated");
    machine.counters_taken = is_machine("counters_taken");
    machine.no_syscall_events = is_machine("no_syscall_events");
    machine.corruption_at_stop = is_machine("corruption_at_stop");
    if (is_machine("busy")) machine.late_in = machine.foreign_marker_in = machine.stranger_in = 8;
    if (is_machine("stray_markers")) machine.stray_marker_in = 16;
    if (is_machine("lossy")) machine.lose_event_in = 100;
    if (is_machine("stuck_misses")) machine.stuck_sources = "BranchMispredictions";
    if (is_machine("high_count")) machine.switch_count = MODEL_COUNT_HIGH;
    if (is_machine("no_count")) machine.switch_count = MODEL_COUNT_ABSENT;
    if (is_machine("never_moves")) machine.forbidden_cpus = 1 << 3;
    model_reset(&machine);
}

void run_loop(uint32_t rounds) { model_work((uint64_t)rounds * (is_machine("doubled") ? 10 : 5), 0); }

/* A cycle has four slots. model_work takes one for two instructions, and 15 for a miss. */
static void use_slots(uint64_t instructions, uint64_t misses, uint64_t retired, uint64_t wasted) {
    uint64_t cycles = instructions / 2 + 15 * misses;
    model_work(instructions, misses);
    model_raw_work(SLOTS, 3 * cycles); /* model_work has added one for each cycle */
    model_raw_work(BACK_END, 4 * cycles - retired - wasted);
    model_raw_work(RETIRED, retired);
    model_raw_work(is_machine("wrong_event") ? UNDELIVERED : ISSUED, retired + wasted);
}

static uint64_t mispredicted;

void choose_alike(void) { mispredicted = 0; }
void choose_at_random(void) { mispredicted = CHOICES / 2; }

/* At random: 50 slots a branch, of which 10 retire and 20 are wasted. */
void run_branches(void) { use_slots(CHOICES * 10, mispredicted, CHOICES * 10, mispredicted * 40); }

/* 90% of the slots retire. */
void run_easy_instructions(uint32_t rounds) { use_slots(rounds * UINT64_C(50), 0, rounds * UINT64_C(90), 0); }

static int misses_the_cache;

void lay_chain(size_t bytes) { misses_the_cache = bytes > CACHE_BYTES; }

/* The model has no stalls, so it spends the cycles on misses. 1% of the slots retire. */
void chase_pointers(uint32_t steps) {
    int is_zen = is_machine("zen");
    use_slots(0, steps * UINT64_C(5), steps * UINT64_C(3), 0);
    model_raw_work(is_zen ? ZEN_LOADS : LOADS, steps);
    model_raw_work(is_zen ? ZEN_MISSED_L1 : MISSED_L1, misses_the_cache ? steps : 0);
    model_raw_work(is_zen ? ZEN_MISSED_L2 : MISSED_L2,
                   misses_the_cache && !is_machine("dead_event") ? steps / 10 * 8 : 0);
}

void touch_fresh_pages(size_t count) { model_work(count * 1000, 0); }

/* The other process has a model of its own, so it is told whether this one logs system calls. They then take three
   times as long, and either way long enough to drown the real time that passes. */
double __real_time_calls_elsewhere(void);
double __wrap_time_calls_elsewhere(void);

double __wrap_time_calls_elsewhere(void) {
    SetEnvironmentVariableA("CALLS_ARE_LOGGED", model_get_report().logs_syscalls ? "1" : NULL);
    return __real_time_calls_elsewhere();
}

void make_system_calls(uint32_t count) { model_pass_time(count * (getenv("CALLS_ARE_LOGGED") ? 300u : 100u)); }

/* The model has no session that says it has stopped logging, and goes on. */
void __real_pmctrace_pause(pmctrace *tracer);
void __wrap_pmctrace_pause(pmctrace *tracer);

void __wrap_pmctrace_pause(pmctrace *tracer) {
    if (!is_machine("never_pauses")) __real_pmctrace_pause(tracer);
}

/* Now and then a real wait ends before the thread has left its CPU. Here that happens before each sleep. */
void leave_cpu(unsigned ms) {
    model_switch_to_self();
    Sleep(ms);
}

int list_cpus(int cpus[MAX_CPUS]) {
    int count = (int)GetActiveProcessorCount(0);
    for (int cpu = 0; cpu < count; cpu++) cpus[cpu] = cpu;
    return count;
}

int move_to_cpu(int cpu) {
    return is_machine("never_moves") || SetThreadAffinityMask(GetCurrentThread(), (DWORD_PTR)1 << cpu) != 0;
}

void allow_all_cpus(void) {
    SetThreadAffinityMask(GetCurrentThread(), ((DWORD_PTR)1 << GetActiveProcessorCount(0)) - 1);
}

uint64_t system_ns(void) {
    LARGE_INTEGER now;
    QueryPerformanceCounter(&now);
    return (uint64_t)now.QuadPart * NS_PER_TICK;
}
