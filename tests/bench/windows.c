/* What brackets cost over ETW. Run it from an elevated prompt; arguments name groups of rows, and none means all.
   With OVER_MODEL defined and the ETW model linked in, the rows say that the figures are the model's. */
#define _CRT_SECURE_NO_WARNINGS
#define PMCTRACE_IMPLEMENTATION
#include "brackets.h"
#include <psapi.h>

#ifdef OVER_MODEL
#include "../windows/model/model.h"
#define WHERE "Windows (model): "
#else
#define WHERE "Windows: "
#endif

enum { PAIRS = 51, BATCH = 1000 }; /* a batch fits ETW's buffers, so nothing is lost */

static double time_brackets(void *tracer) {
    double began = bench_now_ns();
    pmctrace_ticket ticket = run_brackets(tracer, BATCH);
    double each = (bench_now_ns() - began) / BATCH;
    require_ok(tracer, ticket);
    return each;
}

/* About the cheapest system call that there is. */
static double two_system_calls(void *event) {
    double began = bench_now_ns();
    for (int i = 0; i < 2 * BATCH; i++) ResetEvent(event);
    return (bench_now_ns() - began) / BATCH;
}

static double two_traced_system_calls(void *event) {
    pmctrace *tracer = start_tracer(NULL, 0);
    double each = (two_system_calls(event), two_system_calls(event));
    pmctrace_free(tracer);
    return each;
}

static void bench_brackets(void) {
    HANDLE event = CreateEventW(NULL, TRUE, FALSE, NULL);
    pmctrace *tracer = start_tracer(NULL, 0);
    pmctrace_result results[PAIRS];
    bench_row(WHERE "begin + end, default counters", "two system calls, traced", "ns",
              bench_compare(time_brackets, tracer, two_system_calls, event, PAIRS), BENCH_NO_TARGET, 0);
    for (int i = 0; i < PAIRS; i++) results[i] = require_ok(tracer, run_brackets(tracer, 10));
    for (uint32_t counter = 0; counter < results[0].counter_count; counter++) {
        double counts[PAIRS];
        char what[128];
        for (int i = 0; i < PAIRS; i++) counts[i] = (double)results[i].counters[counter];
        snprintf(what, sizeof what, "  an empty bracket reports: %s", pmctrace_counter_name(tracer, counter));
        bench_row(what, NULL, "", bench_exact(bench_median(counts, PAIRS), 0), BENCH_NO_TARGET, 0);
    }
    pmctrace_free(tracer);
    bench_row(WHERE "two system calls while tracing", "with no tracer", "ns",
              bench_compare(two_traced_system_calls, event, two_system_calls, event, 9), BENCH_NO_TARGET, 0);
    CloseHandle(event);
}

static pmctrace_ticket empty_bracket(pmctrace *tracer) { return run_brackets(tracer, 1); }

static double median_latency_ms(pmctrace_ticket (*run_bracket)(pmctrace *)) {
    pmctrace *tracer = start_tracer(NULL, 0);
    double waits_ms[PAIRS];
    for (DWORD i = 0; i < PAIRS; i++) {
        pmctrace_ticket ticket;
        double ended;
        Sleep(i % 11); /* or each bracket would fall just after a delivery */
        ticket = run_bracket(tracer);
        ended = bench_now_ns();
        while (pmctrace_poll(tracer, ticket, NULL) == PMCTRACE_PENDING && bench_now_ns() - ended < 1e10)
            SwitchToThread();
        waits_ms[i] = (bench_now_ns() - ended) / 1e6;
        require_ok(tracer, ticket);
    }
    pmctrace_free(tracer);
    return bench_median(waits_ms, PAIRS);
}

#ifdef OVER_MODEL
static pmctrace_ticket moving_bracket(pmctrace *tracer) {
    pmctrace_bracket bracket = pmctrace_begin(tracer, "moving");
    model_migrate(1);
    model_migrate(2);
    return pmctrace_end(tracer, bracket);
}

/* With the other CPUs silent, only the count of switches can prove these. */
static void bench_latency_of_proof(void) {
    static const struct {
        const char *what;
        model_settings machine;
    } rows[] = {{"  if it changed CPU, on an idle machine", {0}},
                {"    with the 15.6 ms timer", {.coarse_timer = 1}},
                {"    and one flush held back", {.coarse_timer = 1, .holds_a_flush = 1}},
                {"    and no high-resolution timer", {.coarse_timer = 1, .holds_a_flush = 1, .no_precise_timer = 1}}};
    for (size_t i = 0; i < ARRAYSIZE(rows); i++) {
        model_settings machine = rows[i].machine;
        machine.alone = 1;
        model_reset(&machine);
        bench_row(rows[i].what, NULL, "ms", bench_exact(median_latency_ms(moving_bracket), 0),
                  i ? BENCH_NO_TARGET : BENCH_FIGURE_AT_MOST, 17);
    }
    model_reset(NULL);
}
#endif

static void bench_latency(void) {
    bench_row(WHERE "end to final result, by polling", "ETW's documented default", "ms",
              bench_exact(median_latency_ms(empty_bracket), 1000), BENCH_FIGURE_AT_MOST, 17);
#ifdef OVER_MODEL
    bench_latency_of_proof();
#endif
}

typedef struct crew {
    pmctrace *tracer;
    LONG size;
    volatile LONG arrived;
    double each_ns[2];
} crew;

static DWORD WINAPI work(void *argument) {
    crew *shared = argument;
    LONG place;
    run_brackets(shared->tracer, 1);
    place = InterlockedIncrement(&shared->arrived) - 1;
    while (shared->arrived < shared->size) YieldProcessor();
    shared->each_ns[place] = time_brackets(shared->tracer);
    return 0;
}

static double run_crew(void *context) {
    crew *shared = context;
    HANDLE threads[2];
    shared->arrived = 0;
    for (LONG i = 0; i < shared->size; i++) threads[i] = CreateThread(NULL, 0, work, shared, 0, NULL);
    while (WaitForMultipleObjects((DWORD)shared->size, threads, TRUE, 1) == WAIT_TIMEOUT)
        if (shared->size > 1) drain_results(shared->tracer);
    for (LONG i = 0; i < shared->size; i++) CloseHandle(threads[i]);
    return (shared->each_ns[0] + shared->each_ns[shared->size - 1]) / 2;
}

static void bench_threads(void) {
    crew one = {NULL, 1, 0, {0, 0}}, two = {NULL, 2, 0, {0, 0}};
    one.tracer = two.tracer = start_tracer(NULL, 0);
    bench_row(WHERE "two threads, drained every ms", "one thread, no drain", "ns",
              bench_compare(run_crew, &two, run_crew, &one, PAIRS), BENCH_RATIO_AT_MOST, 1.2);
    pmctrace_free(one.tracer);
}

static double seconds_of(FILETIME time) { return (time.dwHighDateTime * 4294967296.0 + time.dwLowDateTime) / 1e7; }

/* The CPU time of every thread but this one, which leaves the tracer's own. */
static double tracer_seconds(void) {
    FILETIME unused, kernel, user, own_kernel, own_user;
    GetProcessTimes(GetCurrentProcess(), &unused, &unused, &kernel, &user);
    GetThreadTimes(GetCurrentThread(), &unused, &unused, &own_kernel, &own_user);
    return seconds_of(kernel) + seconds_of(user) - seconds_of(own_kernel) - seconds_of(own_user);
}

static void bench_consumer(void) {
    HANDLE event = CreateEventW(NULL, TRUE, FALSE, NULL);
    pmctrace *tracer = start_tracer(NULL, 0);
    double before = tracer_seconds(), began = bench_now_ns(), events = 0, used;
    while (bench_now_ns() - began < 3e9) {
        two_system_calls(event);
        run_brackets(tracer, BATCH / 14);
        events += 4 * BATCH + 6 * BATCH / 14.0; /* an entry and an exit for each call, and the markers */
    }
    pmctrace_flush(tracer, 10000);
    used = tracer_seconds() - before;
    bench_row(WHERE "consumer, ETW's own work included", NULL, "M events/s",
              bench_exact(used > 0 ? events / used / 1e6 : 0, 0), BENCH_NO_TARGET, 0);
    pmctrace_free(tracer);
    CloseHandle(event);
}

static void bench_idle(void) {
    pmctrace *tracer = start_tracer(NULL, 0);
    double before = tracer_seconds();
    Sleep(3000);
    bench_row(WHERE "an idle tracer", NULL, "% of a CPU", bench_exact(100 * (tracer_seconds() - before) / 3, 0),
              BENCH_NO_TARGET, 0);
    pmctrace_free(tracer);
}

static double committed_kb(void) {
    PROCESS_MEMORY_COUNTERS memory;
    bench_require(K32GetProcessMemoryInfo(GetCurrentProcess(), &memory, sizeof memory), "the size of the process");
    return (double)memory.PagefileUsage / 1024;
}

static double committed_kb_after(pmctrace *tracer, long brackets) {
    for (long done = 0; done < brackets; done += 5 * BATCH) {
        pmctrace_status status = pmctrace_wait(tracer, run_brackets(tracer, 5 * BATCH), 10000, NULL);
        bench_require(status == PMCTRACE_OK || status == PMCTRACE_LOST, "results that become final");
        drain_results(tracer);
    }
    return committed_kb();
}

/* A hundred million system calls would take minutes. */
static void bench_memory(void) {
    pmctrace *tracer = start_tracer(NULL, 0);
    double early = committed_kb_after(tracer, 200000), late = committed_kb_after(tracer, 1800000);
    bench_row(WHERE "memory after 2 million brackets", "after 200,000", "KB", bench_exact(late, early),
              BENCH_RATIO_AT_MOST, 1);
    pmctrace_free(tracer);
}

static double ok_results_in(const char *path) {
    pmctrace_reader *reader = pmctrace_reader_open(path, NULL);
    pmctrace_block block;
    double count = 0;
    while (pmctrace_reader_next(reader, &block))
        for (size_t i = 0; i < block.result_count; i++) count += block.results[i].status == PMCTRACE_OK;
    bench_require(reader && pmctrace_reader_close(reader, NULL) == PMCTRACE_OK, "a complete capture");
    return count;
}

/* At the recorder's defaults, from one thread, each frame's share in one burst. */
static void bench_recorder(void) {
    enum { FRAME_HZ = 60, FRAMES = 5 * FRAME_HZ, IN_FRAME = 3400 };
    char folder[MAX_PATH], path[MAX_PATH];
    pmctrace *tracer;
    double began, seconds;
    bench_require(GetTempPathA(MAX_PATH, folder) && GetTempFileNameA(folder, "pmc", 0, path), "a temporary file");
#ifdef OVER_MODEL
    model_reset(&(model_settings){.calm = 1}); /* this thread would have to simulate the other programs too */
#endif
    tracer = pmctrace_record(NULL, path, NULL);
    bench_require(pmctrace_counter_name(tracer, 0) != NULL, "a recorder with counters");
    began = bench_now_ns();
    for (int frame = 1; frame <= FRAMES; frame++) {
        for (int i = 0; i < IN_FRAME; i++) {
            pmctrace_push("zone");
            pmctrace_pop();
        }
        while (bench_now_ns() - began < frame * 1e9 / FRAME_HZ) Sleep(1);
    }
    seconds = (bench_now_ns() - began) / 1e9;
    pmctrace_free(tracer);
    bench_row(WHERE "recorder, brackets pushed", NULL, "k/s", bench_exact(FRAMES * IN_FRAME / seconds / 1000, 0),
              BENCH_FIGURE_AT_LEAST, 200);
    bench_row("  not OK in the capture, of 1,020,000", NULL, "",
              bench_exact(FRAMES * IN_FRAME - ok_results_in(path), 0), BENCH_FIGURE_EXACTLY, 0);
    DeleteFileA(path);
}

static double sampled_work(void *hz) { return time_sampled_work(NULL, *(uint32_t *)hz); }

static void bench_sampling(void) {
    uint32_t on = 1000, off = 0;
#ifdef OVER_MODEL
    model_reset(&(model_settings){.sample_in = 1});
#endif
    bench_row(WHERE "work sampled 1000 times a second", "not sampled", "ms",
              bench_compare(sampled_work, &on, sampled_work, &off, 21), BENCH_RATIO_AT_MOST, 1.02);
}

int main(int argc, char **argv) {
    static const row_group groups[] = {
        {"heading", bench_heading}, {"brackets", bench_brackets}, {"latency", bench_latency},
        {"threads", bench_threads}, {"consumer", bench_consumer}, {"idle", bench_idle},
        {"memory", bench_memory},   {"recorder", bench_recorder}, {"sampling", bench_sampling}};
    return run_groups(groups, sizeof groups / sizeof *groups, argc, argv);
}
