/* The library against the real ETW: build it with no model, and run it as administrator. Real counts include
   interrupts, so it checks bounds that hold on any machine, and that results agree with one another. With no PMU it
   counts task-clock, which takes the same session, markers and switches. */
#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"

#include <windows.h>

#include "../check.h"

enum { PATIENCE_MS = 60000, LOOPS = 20000000, THREADS = 4, FRAMES = 200, NAPS = 5 };

/* Places in a result. A loop makes at least one instruction, and a tenth of a nanosecond, of WORK. */
enum { WORK, SWITCHES, MIGRATIONS };
#define COUNTERS "instructions,context-switches,cpu-migrations | task-clock,context-switches,cpu-migrations"

static pmctrace *tracer;
static pmctrace_error error;

static int counts_instructions(void) { return pmctrace_counter_index(tracer, "instructions") == WORK; }
static uint64_t least_work(uint64_t loops) { return counts_instructions() ? loops : loops / 10; }

static int start_with(const char *counters, uint32_t sample_hz) {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    config.counters = counters;
    config.sample_hz = sample_hz;
    tracer = pmctrace_start(&config, &error);
    if (tracer) return 1;
    if (error.status == PMCTRACE_NO_PERMISSION || error.status == PMCTRACE_BUSY) check_skip(error.message);
    else CHECK_TEXT(error.message, "");
    return 0;
}

static int start(void) { return start_with(COUNTERS, 0); }

/* A chain of dependent steps: each takes several instructions, and more than a cycle. */
static void spin(uint32_t loops) {
    volatile uint32_t state = 1;
    for (uint32_t i = 0; i < loops; i++) state = state * 1664525u + 1013904223u;
}

static void nap(uint32_t ms) { Sleep(ms); }

/* A busy machine may lose events now and then, but not five times running. */
static pmctrace_result measure(void (*work)(uint32_t), uint32_t amount) {
    pmctrace_result result;
    for (int tries = 0; tries < 5; tries++) {
        pmctrace_bracket bracket = pmctrace_begin(tracer, "live");
        work(amount);
        if (pmctrace_wait(tracer, pmctrace_end(tracer, bracket), PATIENCE_MS, &result) != PMCTRACE_LOST) break;
    }
    CHECK_TEXT(pmctrace_status_name(result.status), "OK");
    return result;
}

static uint64_t fewest(void (*work)(uint32_t), uint32_t amount) {
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < 5; i++) {
        pmctrace_result result = measure(work, amount);
        if (result.counters[WORK] < least) least = result.counters[WORK];
    }
    return least;
}

static void a_loop_counts_its_work(void) {
    if (!start()) return;
    uint64_t empty = fewest(spin, 0), full = fewest(spin, LOOPS);
    CHECK_RANGE(empty, counts_instructions(), full / 20);
    CHECK_RANGE(full, least_work(LOOPS), UINT64_C(1000) * LOOPS);
    pmctrace_free(tracer);
}

/* On every machine, so that one with a PMU tries a session without counters too. */
static void task_clock_is_the_time_on_a_cpu(void) {
    if (!start_with("task-clock", 0)) return;
    pmctrace_result result = measure(spin, LOOPS);
    CHECK(result.has_cpu_time);
    CHECK_RANGE(result.cpu_ns, LOOPS / 10, result.wall_ns + 2);
    CHECK_RANGE(result.counters[0], result.cpu_ns - 2, result.cpu_ns + 2);
    result = measure(nap, 100);
    CHECK(result.counters[0] + 50000000 <= result.wall_ns);
    pmctrace_free(tracer);
}

static volatile LONG stop_burning;

static DWORD WINAPI burn(void *unused) {
    (void)unused;
    while (!stop_burning) spin(10000);
    return 0;
}

static void a_sleep_beside_a_busy_thread_counts_next_to_nothing(void) {
    pmctrace_result result;
    HANDLE neighbour;
    if (!start()) return;
    neighbour = CreateThread(NULL, 0, burn, NULL, 0, NULL);
    result = measure(nap, 100);
    CHECK(result.context_switches >= 1);
    CHECK_EQ(result.counters[SWITCHES], result.context_switches);
    CHECK(result.wall_ns - result.cpu_ns >= 50000000);
    CHECK_RANGE(fewest(nap, 50), counts_instructions(), LOOPS / 2);
    InterlockedExchange(&stop_burning, 1);
    WaitForSingleObject(neighbour, INFINITE);
    CloseHandle(neighbour);
    pmctrace_free(tracer);
}

static DWORD_PTR allowed_cpus;

/* Back and forth between the first CPU that it may use and the others. */
static void hop(uint32_t hops) {
    DWORD_PTR others = allowed_cpus & (allowed_cpus - 1);
    for (uint32_t i = 0; i <= hops; i++) {
        CHECK(SetThreadAffinityMask(GetCurrentThread(), i % 2 ? others : allowed_cpus & ~others));
        spin(LOOPS / 10);
    }
}

static void no_time_slice_is_missing_from_a_thread_that_hops(void) {
    enum { HOPS = 6 };
    DWORD_PTR all;
    if (!CHECK(GetProcessAffinityMask(GetCurrentProcess(), &allowed_cpus, &all))) return;
    if (!(allowed_cpus & (allowed_cpus - 1))) {
        check_skip("there is one CPU");
        return;
    }
    if (!start()) return;
    pmctrace_result result = measure(hop, HOPS);
    CHECK_RANGE(result.counters[MIGRATIONS], HOPS, result.counters[SWITCHES]);
    CHECK(result.counters[WORK] >= (HOPS + 1) * least_work(LOOPS / 10));
    SetThreadAffinityMask(GetCurrentThread(), allowed_cpus);
    pmctrace_free(tracer);
}

static void brackets_count_again_after_a_pause(void) {
    pmctrace_result result;
    if (!start()) return;
    pmctrace_pause(tracer);
    Sleep(1200); /* until Windows has stopped logging */
    CHECK_EQ(pmctrace_poll(tracer, pmctrace_end(tracer, pmctrace_begin(tracer, "paused")), &result), PMCTRACE_OFF);
    pmctrace_resume(tracer);
    CHECK(measure(spin, LOOPS).counters[WORK] >= least_work(LOOPS));
    pmctrace_free(tracer);
}

/* Any address names a fiber, so this needs no second stack. */
static void a_suspended_fiber_is_not_charged(void) {
    static const char fiber = 0;
    pmctrace_result result;
    if (!start()) return;
    pmctrace_switch_fiber(tracer, &fiber);
    pmctrace_bracket bracket = pmctrace_begin(tracer, "job");
    pmctrace_switch_fiber(tracer, NULL);
    uint64_t between_ns = measure(spin, LOOPS).wall_ns;
    pmctrace_switch_fiber(tracer, &fiber);
    pmctrace_ticket ticket = pmctrace_end(tracer, bracket);
    pmctrace_switch_fiber(tracer, NULL);
    if (pmctrace_wait(tracer, ticket, PATIENCE_MS, &result) != PMCTRACE_LOST) {
        CHECK_TEXT(pmctrace_status_name(result.status), "OK");
        CHECK(result.flags & PMCTRACE_SUSPENDED);
        CHECK(result.cpu_ns + between_ns <= result.wall_ns + 2);
    }
    pmctrace_free(tracer);
}

static void stop_invalidates_no_pending_result(void) {
    pmctrace_ticket tickets[NAPS];
    pmctrace_totals totals;
    if (!start()) return;
    for (int i = 0; i < NAPS; i++) {
        pmctrace_bracket bracket = pmctrace_begin(tracer, "pending");
        Sleep(1);
        tickets[i] = pmctrace_end(tracer, bracket);
    }
    pmctrace_stop(tracer);
    pmctrace_get_totals(tracer, &totals);
    for (int i = 0; i < NAPS; i++) {
        pmctrace_result result;
        if (pmctrace_poll(tracer, tickets[i], &result) != PMCTRACE_LOST || !totals.events_lost)
            CHECK_TEXT(pmctrace_cause_name(result.cause), "NONE");
        CHECK(result.status != PMCTRACE_PENDING);
    }
    pmctrace_free(tracer);
}

static DWORD WINAPI run_frames(void *argument) {
    pmctrace_ticket *tickets = (pmctrace_ticket *)argument;
    for (int frame = 0; frame < FRAMES; frame++, tickets += 2) {
        pmctrace_bracket outer = pmctrace_begin(tracer, "outer"), inner = pmctrace_begin(tracer, "inner");
        spin(20000);
        tickets[1] = pmctrace_end(tracer, inner);
        if (frame % 10 == 0) Sleep(1);
        tickets[0] = pmctrace_end(tracer, outer);
    }
    return 0;
}

static void nested_brackets_on_several_threads_agree(void) {
    static pmctrace_ticket tickets[THREADS][2 * FRAMES];
    HANDLE threads[THREADS];
    pmctrace_totals totals;
    int pairs = 0;
    if (!start()) return;
    for (int t = 0; t < THREADS; t++) threads[t] = CreateThread(NULL, 0, run_frames, tickets[t], 0, NULL);
    WaitForMultipleObjects(THREADS, threads, TRUE, INFINITE);
    CHECK_EQ(pmctrace_flush(tracer, PATIENCE_MS), PMCTRACE_OK);
    for (int t = 0; t < THREADS; t++) {
        for (int i = 0; i < 2 * FRAMES; i += 2) {
            pmctrace_result outer, inner;
            if (pmctrace_poll(tracer, tickets[t][i], &outer) || pmctrace_poll(tracer, tickets[t][i + 1], &inner))
                continue;
            pairs++;
            CHECK_EQ(inner.parent_id, outer.id);
            CHECK_EQ(inner.thread_id, GetThreadId(threads[t]));
            CHECK_RANGE(inner.counters[WORK], least_work(20000), outer.counters[WORK]);
            CHECK_RANGE(inner.start_ns, outer.start_ns, outer.start_ns + outer.wall_ns - inner.wall_ns + 2);
            CHECK(outer.cpu_ns <= outer.wall_ns + 2);
        }
        CloseHandle(threads[t]);
    }
    pmctrace_get_totals(tracer, &totals);
    CHECK_RANGE(pairs, totals.events_lost || totals.events_late ? 1 : THREADS * FRAMES, THREADS * FRAMES);
    pmctrace_free(tracer);
}

static void a_second_tracer_is_busy_until_the_first_stops(void) {
    if (!start_with(COUNTERS, 1000)) return;
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    config.counters = "task-clock";
    CHECK(!pmctrace_start(&config, &error));
    CHECK_EQ(error.status, PMCTRACE_BUSY);
    measure(spin, 1000);
    pmctrace_free(tracer);
    if (!start()) return;
    measure(spin, 1000);
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(a_loop_counts_its_work);
    RUN(task_clock_is_the_time_on_a_cpu);
    RUN(a_sleep_beside_a_busy_thread_counts_next_to_nothing);
    RUN(no_time_slice_is_missing_from_a_thread_that_hops);
    RUN(brackets_count_again_after_a_pause);
    RUN(a_suspended_fiber_is_not_charged);
    RUN(stop_invalidates_no_pending_result);
    RUN(nested_brackets_on_several_threads_agree);
    RUN(a_second_tracer_is_busy_until_the_first_stops);
    return check_finish();
}
