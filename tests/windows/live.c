/* The library against the real ETW: build it with no model, and run it as administrator. Real counts include
   interrupts, so it checks bounds that hold on any machine, and that results agree with one another. */
#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"

#include <windows.h>

#include "../check.h"

enum { PATIENCE_MS = 60000, LOOPS = 20000000, THREADS = 4, FRAMES = 200 };

static pmctrace *tracer;
static pmctrace_error error;
static int instructions;

static int start(uint32_t sample_hz) {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    config.sample_hz = sample_hz;
    tracer = pmctrace_start(&config, &error);
    instructions = pmctrace_counter_index(tracer, "instructions");
    if (tracer) return CHECK(instructions >= 0);
    if (error.status == PMCTRACE_NO_PERMISSION || error.status == PMCTRACE_NO_COUNTERS || error.status == PMCTRACE_BUSY)
        check_skip(error.message);
    else CHECK_TEXT(error.message, "");
    return 0;
}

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

static uint64_t fewest_instructions(void (*work)(uint32_t), uint32_t amount) {
    uint64_t fewest = UINT64_MAX;
    for (int i = 0; i < 5; i++) {
        pmctrace_result result = measure(work, amount);
        if (result.counters[instructions] < fewest) fewest = result.counters[instructions];
    }
    return fewest;
}

static void a_loop_counts_its_instructions(void) {
    if (!start(0)) return;
    CHECK_RANGE(fewest_instructions(spin, 0), 1, LOOPS / 100);
    CHECK_RANGE(fewest_instructions(spin, LOOPS), LOOPS, UINT64_C(200) * LOOPS);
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
    if (!start(0)) return;
    neighbour = CreateThread(NULL, 0, burn, NULL, 0, NULL);
    result = measure(nap, 100);
    CHECK(result.context_switches >= 1);
    CHECK(result.wall_ns - result.cpu_ns >= 50000000);
    CHECK_RANGE(fewest_instructions(nap, 50), 1, LOOPS / 2);
    InterlockedExchange(&stop_burning, 1);
    WaitForSingleObject(neighbour, INFINITE);
    CloseHandle(neighbour);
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
    if (!start(0)) return;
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
            CHECK_RANGE(inner.counters[instructions], 20000, outer.counters[instructions]);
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
    if (!start(1000)) return;
    CHECK(!pmctrace_start(NULL, &error));
    CHECK_EQ(error.status, PMCTRACE_BUSY);
    measure(spin, 1000);
    pmctrace_free(tracer);
    if (!start(0)) return;
    measure(spin, 1000);
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(a_loop_counts_its_instructions);
    RUN(a_sleep_beside_a_busy_thread_counts_next_to_nothing);
    RUN(nested_brackets_on_several_threads_agree);
    RUN(a_second_tracer_is_busy_until_the_first_stops);
    return check_finish();
}
