/* The host turns its perf events off and on, at every position around a bracket. For the kernel's software events,
   the mock PMU and the emulated Arm one alike. */
#ifndef DISABLING_H
#define DISABLING_H

#include "support.h"

typedef struct disabling {
    pmctrace *tracer;
    void (*enable)(int enabled);
    void (*work)(void);
    uint64_t per_work, slack; /* what one piece of work adds to the first counter, and what all else may add */
    unsigned oddities;        /* brackets whose CPU time is unknown for no reason, or holds over half of their sleeps */
} disabling;

enum { SLEEP_US = 1000 };

/* Returns whether the thread left its CPU: a hypervisor may hold it there until the time is up. */
static inline int sleep_once(void) {
    long before = times_asleep();
    usleep(SLEEP_US);
    return times_asleep() > before;
}

/* In a script d disables, e enables, w works and s sleeps. Returns whether the bracket was OK, which means right. */
static inline int play_disabling(disabling *rig, const char *before, const char *inside) {
    uint64_t works = 0, sleeps = 0;
    int failures = check_state.failures;
    pmctrace_bracket bracket;
    pmctrace_result result;
    for (const char *step = before; *step; step++)
        if (*step == 's') usleep(SLEEP_US);
        else rig->enable(*step == 'e');
    bracket = pmctrace_begin(rig->tracer, "scripted");
    for (const char *step = inside; *step; step++) {
        works += *step == 'w';
        if (*step == 'w') rig->work();
        else if (*step == 's') sleeps += (uint64_t)sleep_once();
        else rig->enable(*step == 'e');
    }
    result = finish(rig->tracer, bracket);

    if (result.cause == PMCTRACE_CAUSE_FROZEN) CHECK_EQ(works, 0); /* the mock's cycles move only with work */
    else if (result.status != PMCTRACE_OK) CHECK_OUTCOME(result, PARTIAL, EVENTS_DISABLED);
    else if (result.counter_count)
        CHECK_RANGE(result.counters[0], works * rig->per_work, works * rig->per_work + rig->slack);
    if (result.status == PMCTRACE_OK && result.has_cpu_time) {
        CHECK(result.context_switches >= sleeps);
        CHECK_RANGE(result.cpu_ns, 1, result.wall_ns);
        rig->oddities += result.cpu_ns > result.wall_ns - sleeps * SLEEP_US * 500;
    }
    if (check_state.failures > failures) printf("    script: %s[%s]\n", before, inside);
    return result.status == PMCTRACE_OK && result.has_cpu_time;
}

static inline void check_every_disabling(disabling *rig, unsigned length) {
    static const char *const befores[] = {"", "d", "ds", "dse"};
    for (size_t before = 0; before < COUNT(befores); before++)
        for (unsigned choice = 0; choice < 1u << 2 * length; choice++) {
            char inside[8] = "";
            for (unsigned i = 0; i < length; i++) inside[i] = "dews"[choice >> 2 * i & 3];
            play_disabling(rig, befores[before], inside);
            /* It may take one bracket to find out. With no word from the host, the one after that is right again. */
            play_disabling(rig, "", "ws");
            if (play_disabling(rig, "", "w")) continue;
            rig->oddities++;
            printf("    no CPU time after: %s[%s]\n", befores[before], inside);
        }
    for (int i = 0; i < 3; i++) {
        play_disabling(rig, "", "swsdwesws");
        play_disabling(rig, "", "wdswsew");
    }
    CHECK_RANGE(rig->oddities, 0, 3); /* now and then the machine stalls in the middle of a switch */
    rig->enable(1);
}

#endif
