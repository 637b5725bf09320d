#include "../support/os.h"
#include "workloads.h"

#if defined(__GNUC__) && (defined(__x86_64__) || defined(__i386__))
const uint32_t loop_least_instructions = 2, loop_most_instructions = 2;
void run_loop(uint32_t rounds) { __asm__ volatile("1: dec %0\n jnz 1b" : "+r"(rounds) : : "cc"); }
#elif defined(__GNUC__) && defined(__aarch64__)
const uint32_t loop_least_instructions = 2, loop_most_instructions = 2;
void run_loop(uint32_t rounds) { __asm__ volatile("1: subs %w0, %w0, 1\n b.ne 1b" : "+r"(rounds) : : "cc"); }
#else
const uint32_t loop_least_instructions = 3, loop_most_instructions = 9;
void run_loop(uint32_t rounds) {
    volatile uint32_t left = rounds;
    do left = left - 1;
    while (left);
}
#endif

void run_branches(const uint8_t *choices, size_t count) {
    volatile uint32_t chosen = 0; /* or the compiler would do without the branch */
    for (size_t i = 0; i < count; i++)
        if (choices[i]) chosen = chosen + 1;
}

void touch_fresh_pages(size_t count) {
    size_t page_size = os_page_size();
    void *memory = os_map(count * page_size);
    for (size_t i = 0; i < count; i++) ((volatile char *)memory)[i * page_size] = 1;
    os_unmap(memory, count * page_size);
}

void leave_cpu(unsigned ms) { os_sleep_ms(ms); }

#ifdef _WIN32
static DWORD_PTR allowed;

int list_cpus(int cpus[MAX_CPUS]) {
    DWORD_PTR all;
    int count = 0;
    if (!GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all)) return 0;
    for (int cpu = 0; cpu < 8 * (int)sizeof allowed; cpu++)
        if (allowed >> cpu & 1) cpus[count++] = cpu;
    return count;
}

int move_to_cpu(int cpu) {
    return SetThreadAffinityMask(GetCurrentThread(), (DWORD_PTR)1 << cpu) && GetCurrentProcessorNumber() == (DWORD)cpu;
}

void allow_all_cpus(void) { SetThreadAffinityMask(GetCurrentThread(), allowed); }

uint64_t system_ns(void) {
    LARGE_INTEGER now, hz;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&hz);
    return (uint64_t)(now.QuadPart / hz.QuadPart * 1000000000 + now.QuadPart % hz.QuadPart * 1000000000 / hz.QuadPart);
}

#else /* Linux */
#include <sched.h>

static cpu_set_t allowed;

int list_cpus(int cpus[MAX_CPUS]) {
    int count = 0;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 0;
    for (size_t cpu = 0; cpu < CPU_SETSIZE && count < MAX_CPUS; cpu++)
        if (CPU_ISSET(cpu, &allowed)) cpus[count++] = (int)cpu;
    return count;
}

int move_to_cpu(int cpu) {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET((size_t)cpu, &only);
    return sched_setaffinity(0, sizeof only, &only) == 0 && sched_getcpu() == cpu;
}

void allow_all_cpus(void) { sched_setaffinity(0, sizeof allowed, &allowed); }

uint64_t system_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
#endif /* Linux */
