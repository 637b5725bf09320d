/* A PMU for machines that lack one, or lack this kind. Linked with --wrap=syscall,--wrap=mmap,--wrap=munmap, it stands
   in for the kernel's counting events and emulates rdpmc; the events for switches and timer samples stay real.
   Each thread has the counters to itself, and the functions below act on the calling thread's events. */
#ifndef MOCK_PMU_H
#define MOCK_PMU_H

#include "support.h"

enum { MOCK_BIG, MOCK_LITTLE, MOCK_LOW_POWER, MOCK_KINDS }; /* of core */

enum { MOCK_SLOW_READ_NS = 300000 }; /* an emulated rdpmc costs a signal, so read() must cost more to be the slow way */

typedef enum mock_rdpmc {
    MOCK_RDPMC_FORBIDDEN,
    MOCK_RDPMC_ALLOWED,
    MOCK_RDPMC_TRAPPED /* allowed, but a hypervisor makes it slower than read() */
} mock_rdpmc;

typedef struct mock_machine {
    int hybrid;               /* how many kinds of core there are beside the big ones */
    int hides_e_cores;        /* CPUID says hybrid, but the kernel is older than the CPU and shows one PMU */
    int offline_kinds;        /* as bits: 1 the E-cores, 2 the low-power cores. Their PMUs are listed, with no CPUs. */
    int counters[MOCK_KINDS]; /* on each kind of core; 0 means 8 */
    int paranoid;             /* 0 means 2 */
    int open_errno;           /* what opening any hardware event fails with */
    int is_in_flatpak;
    int gigahertz; /* if set, cycles advance with time as well as with work, and can be sampled */
    int refuses_mmap;
    int refuses_type_in_config; /* as older kernels do on Arm */
    int needs_exclude_guest;    /* as Apple silicon does */
    int frozen;                 /* events open and run, and stay at zero */
    int lacks_cache_events[MOCK_KINDS];
    mock_rdpmc rdpmc;
    const char *vendor; /* with the next two, what /proc/cpuinfo says; NULL leaves the real one */
    int family, model;
    uint64_t (*rate)(int kind, const struct perf_event_attr *attr); /* of a hardware event, in place of mock_rate */
} mock_machine;

typedef struct mock_tally {
    int system_calls, reads, rdpmcs, open_events, mapped_pages;
    struct perf_event_attr sampler; /* the latest hardware event that was opened for sampling */
} mock_tally;

extern mock_machine mock;
extern mock_tally mock_seen;

/* Until a thread calls mock_settle, each of its readings finds that a little work has been done, as start-up's self-check expects. */
void mock_reset(mock_machine machine);
void mock_settle(void);

/* Every event that is on the hardware advances by units * mock_rate of its own type and config. */
void mock_work(uint64_t units);
uint64_t mock_rate(uint32_t type, uint64_t config);

/* The open event that was opened last, or NULL. */
const struct perf_event_attr *mock_latest_event(void);

int mock_open_events(void); /* mock_seen's, while other threads run */

void mock_migrate(int kind);
/* Another user pins this many counters; 0 gives them back. */
void mock_take_counters(int kind, int count);
/* Takes groups off the hardware, or puts them back, with no error state: only their two times show it. */
void mock_multiplex(int off);
/* The host's prctl(PR_TASK_PERF_EVENTS_DISABLE) or ENABLE, for the mock's events and the real ones. */
void mock_enable_events(int enabled);
/* The host closes every descriptor of the mock's. An event that is mapped lives on. */
void mock_close_descriptors(void);
/* Moves every event to another counter and another offset, just before the nth rdpmc from now. */
void mock_reprogram_at_rdpmc(int nth);
/* False where rdpmc cannot be emulated, because it does not trap or this is no x86-64. */
int mock_can_emulate_rdpmc(void);

/* Ends start-up, for a tracer that has just been started on the mock. */
static inline pmctrace *settle(pmctrace *tracer) {
    REQUIRE(tracer);
    empty_bracket(tracer, 0);
    mock_settle();
    return tracer;
}

static inline void release(pmctrace *tracer) {
    pmctrace_free(tracer);
    CHECK_EQ(mock_seen.open_events, 0);
    CHECK_EQ(mock_seen.mapped_pages, 0);
}

static inline pmctrace_result measure(pmctrace *tracer, uint64_t units) {
    pmctrace_bracket bracket = pmctrace_begin(tracer, "work");
    mock_work(units);
    return finish(tracer, bracket);
}

/* The machine may preempt any bracket, so this tries until there is one with no switch. */
static inline pmctrace_result measure_with_no_system_call(pmctrace *tracer, uint64_t units) {
    pmctrace_result result;
    do {
        mock_seen.system_calls = 0;
        result = measure(tracer, units);
    } while (result.context_switches);
    CHECK_OUTCOME(result, OK, NONE);
    CHECK_EQ(mock_seen.system_calls, 0);
    return result;
}

#endif
