#include "../support/os.h"
#include "workloads.h"

#include <string.h>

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

static uint32_t next_random(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 32);
}

static uint8_t choices[CHOICES];

void choose_alike(void) { memset(choices, 1, sizeof choices); }

void choose_at_random(void) {
    for (size_t i = 0; i < CHOICES; i++) choices[i] = (uint8_t)(next_random() >> 31);
}

void run_branches(void) {
    volatile uint32_t chosen = 0; /* or the compiler would do without the branch */
    for (size_t i = 0; i < CHOICES; i++)
        if (choices[i]) chosen = chosen + 1;
}

#ifdef __GNUC__
#define NOTHING __asm__ volatile("nop");
#else
#include <intrin.h>
#define NOTHING __nop();
#endif
#define FOUR_TIMES(code) code code code code

void run_easy_instructions(uint32_t rounds) {
    for (uint32_t i = 0; i < rounds; i++) {
        FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(NOTHING)))
    }
}

typedef struct chain_link {
    const struct chain_link *next;
    char rest_of_line[64 - sizeof(void *)];
} chain_link;

static chain_link *chain;
static const chain_link *volatile chased; /* or the compiler would do without the loads */

/* Each link joins the ring after a random earlier one. */
void lay_chain(size_t bytes) {
    size_t count = bytes / sizeof *chain;
    free(chain);
    chased = chain = count ? malloc(bytes) : NULL;
    os_require(chain || !count, "allocate memory");
    if (count) chain->next = chain;
    for (size_t i = 1; i < count; i++) {
        chain_link *other = &chain[next_random() % i];
        chain[i].next = other->next;
        other->next = &chain[i];
    }
}

void chase_pointers(uint32_t steps) {
    const chain_link *link = chased;
    for (uint32_t i = 0; i < steps; i++) link = link->next;
    chased = link;
}

void touch_fresh_pages(size_t count) {
    size_t page_size = os_page_size();
    void *memory = os_map(count * page_size);
    for (size_t i = 0; i < count; i++) ((volatile char *)memory)[i * page_size] = 1;
    os_unmap(memory, count * page_size);
}

void leave_cpu(unsigned ms) { os_sleep_ms(ms); }

#ifdef _WIN32
void make_system_calls(uint32_t count) {
    static HANDLE unwatched;
    if (!unwatched) unwatched = CreateEventW(NULL, TRUE, FALSE, NULL);
    os_require(unwatched != NULL, "create an event");
    for (uint32_t i = 0; i < count; i++) SetEvent(unwatched);
}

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
