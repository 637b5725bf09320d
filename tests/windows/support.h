/* What the tests over the ETW model share: the library, brackets that remember the truth, and a verdict on them. */
#ifndef SUPPORT_H
#define SUPPORT_H

#ifndef _CRT_SECURE_NO_WARNINGS
#define _CRT_SECURE_NO_WARNINGS
#endif
#if !defined(LIBRARY_IS_LINKED) /* run.sh compiles it once for all programs */
#define PMCTRACE_IMPLEMENTATION
#endif
#include "pmctrace.h"

#include <windows.h>
#include <stdlib.h>

#include "../check.h"
#include "model/machines.h"

#define PATIENCE_MS 90000 /* reached only when something hangs */
#define FOR_GOOD_MS 3600000
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define FOUR_COUNTERS "cycles,instructions,branches,branch-misses"

#define NEAR_THE_TOP ((UINT64_C(1) << 48) - 20000000)
/* The small buffers stand for a busier machine. */
#define ALL_DISORDER                                                                                                   \
    .cpus = 130, .only_cpus = {1, 63, 65, 129}, .clock_hz = 214363, .first_reading = NEAR_THE_TOP, .switch_size = 28,  \
    .wow64 = 1, .preempt_in = 4, .unpaired_in = 5, .foreign_marker_in = 8, .stranger_in = 10, .late_in = 3,            \
    .extra_items = 1, .pause_in = 200, .pause_ms = 10, .buffer_bytes = 4096, .corruption_at_stop = 1

enum { HOME = 1, AWAY = 2 }; /* CPUs */

static const model_settings calm_machine = {.calm = 1};
static pmctrace_error last_error;

typedef struct span { /* a bracket, and what its result must be */
    pmctrace_bracket bracket;
    pmctrace_ticket ticket;
    model_point first, last;
    uint64_t parent_id, stray_markers; /* of its thread, from its own first marker to its last */
    uint32_t thread_id, depth, overlaps;
} span;

typedef struct tally {
    uint64_t exact, lost, wrong; /* wrong: OK but untrue, still pending, or any other status */
    uint64_t with_stray_markers, lost_with_stray_markers;
    pmctrace_cause cause; /* of the latest that was lost */
} tally;

static inline pmctrace *try_start(pmctrace_config config) {
    memset(&last_error, 0xAA, sizeof last_error);
    if (!config.delivery_ms) config.delivery_ms = 2;
    return pmctrace_start(&config, &last_error);
}

/* On failure the test fails, and goes on with the NULL tracer. */
static inline pmctrace *start_with(pmctrace_config config) {
    pmctrace *tracer = try_start(config);
    if (!CHECK(tracer)) printf("  %s: %s\n", pmctrace_status_name(last_error.status), last_error.message);
    return tracer;
}

static inline pmctrace *start_on(const model_settings *machine, const char *counters) {
    model_reset(machine);
    return start_with((pmctrace_config){.counters = counters});
}

static inline void check_nothing_left(void) {
    model_report report = model_get_report();
    CHECK_EQ(report.sessions, 0);
    CHECK_EQ(report.consumers, 0);
    CHECK_EQ(report.providers, 0);
    CHECK_EQ(report.custom_sources, 0);
    CHECK_EQ(report.sample_interval, 10000);
    CHECK_TEXT(report.violation, "");
}

static inline void finish(pmctrace *tracer) {
    pmctrace_free(tracer);
    check_nothing_left();
}

/* Start-up must fail with this status and a message that holds part, and leave the machine as it was. */
static inline void check_refusal(const model_settings *machine, const char *counters, pmctrace_status status,
                                 const char *part) {
    pmctrace *tracer;
    model_reset(machine);
    tracer = try_start((pmctrace_config){.counters = counters});
    CHECK(!tracer);
    if (!CHECK_TEXT(pmctrace_status_name(last_error.status), pmctrace_status_name(status)))
        printf("  %s\n", last_error.message);
    CHECK_CONTAINS(last_error.message, part);
    finish(tracer);
}

/* For a bracket that this thread has just begun. */
static inline span span_around(pmctrace_bracket bracket, const span *parent) {
    span opened;
    memset(&opened, 0, sizeof opened);
    opened.bracket = bracket;
    opened.first = model_last_call().exit;
    opened.stray_markers = model_last_call().enter.stray_markers;
    opened.thread_id = GetCurrentThreadId();
    opened.parent_id = parent ? parent->bracket.id : 0;
    opened.depth = parent ? parent->depth + 1 : 0;
    return opened;
}

static inline span span_begin(pmctrace *tracer, const span *parent) {
    return span_around(pmctrace_begin(tracer, "span"), parent);
}

static inline void span_end(pmctrace *tracer, span *open) {
    open->ticket = pmctrace_end_with(tracer, open->bracket, open->first.stamp, open->first.switches);
    open->last = model_last_call().enter;
    open->stray_markers = model_last_call().exit.stray_markers - open->stray_markers;
}

static inline span span_of_work(pmctrace *tracer, uint64_t instructions) {
    span whole = span_begin(tracer, NULL);
    if (instructions) model_work(instructions, instructions / 100);
    span_end(tracer, &whole);
    return whole;
}

/* From one CPU to another, whose buffers are late, and back. The first one's events alone look like a whole bracket
   with one switch in it. */
static inline span round_trip_by(pmctrace *tracer, uint32_t cpu, uint32_t late_ms) {
    span trip;
    model_migrate(HOME);
    trip = span_begin(tracer, NULL);
    if (late_ms) model_delay_cpu(cpu, late_ms);
    model_migrate(cpu);
    model_work(100000, 100);
    model_migrate(HOME);
    span_end(tracer, &trip);
    return trip;
}

static inline span round_trip(pmctrace *tracer, uint32_t late_ms) { return round_trip_by(tracer, AWAY, late_ms); }

/* It leaves its CPU and comes back, and both switches are dropped. */
static inline span span_with_lost_switches(pmctrace *tracer) {
    span during;
    model_migrate(HOME);
    during = span_begin(tracer, NULL);
    model_lose_next(HOME, 1000);
    model_migrate(HOME);
    model_lose_next(HOME, 0);
    span_end(tracer, &during);
    return during;
}

static inline int differs(const char *field, uint64_t actual, uint64_t expected, uint64_t slack) {
    static int printed;
    if (actual - expected + slack <= 2 * slack) return 0;
    if (printed++ < 12)
        printf("  a result's %s is %llu, truly %llu\n", field, (unsigned long long)actual,
               (unsigned long long)expected);
    return 1;
}

/* Times may be rounded where a tick is no whole number of nanoseconds. */
static inline int is_untrue(const pmctrace_result *result, const span *truth) {
    int ok = result->status == PMCTRACE_OK, faults = 0;
    for (uint32_t i = 0; i < PMCTRACE_MAX_COUNTERS; i++) {
        uint64_t expected = ok && i < result->counter_count ? truth->last.counters[i] - truth->first.counters[i] : 0;
        faults += differs("counter", result->counters[i], expected, 0);
    }
    faults += differs("id", result->id, truth->bracket.id, 0);
    faults += differs("parent", result->parent_id, truth->parent_id, 0);
    faults += differs("depth", result->depth, truth->depth, 0);
    faults += differs("thread", result->thread_id, truth->thread_id, 0);
    faults += differs("tag", result->tag, truth->first.stamp, 0);
    faults += differs("items", result->items, truth->first.switches, 0);
    faults += differs("OVERLAPS", (result->flags & PMCTRACE_OVERLAPS) != 0, truth->overlaps, 0);
    faults += differs("having a cause", result->cause != PMCTRACE_CAUSE_NONE, !ok, 0);
    if (!ok) return faults + differs("status", result->status, PMCTRACE_LOST, 0);
    faults += differs("has_cpu_time", result->has_cpu_time, 1, 0);
    faults += differs("switches", result->context_switches, truth->last.switches - truth->first.switches, 0);
    faults += differs("wall_ns", result->wall_ns, model_ticks_to_ns(truth->last.stamp - truth->first.stamp), 2);
    return faults +
           differs("cpu_ns", result->cpu_ns, model_ticks_to_ns(truth->last.cpu_ticks - truth->first.cpu_ticks), 2);
}

static inline pmctrace_result result_of(pmctrace *tracer, pmctrace_ticket ticket) {
    pmctrace_result result;
    pmctrace_status status = pmctrace_wait(tracer, ticket, PATIENCE_MS, &result);
    if (status != result.status) result.status = PMCTRACE_SYSTEM_ERROR;
    return result;
}

static inline void count_result(tally *sum, const pmctrace_result *result, const span *truth) {
    if (is_untrue(result, truth)) sum->wrong++;
    else if (result->status == PMCTRACE_OK) sum->exact++;
    else sum->lost++;
    if (result->cause) sum->cause = result->cause;
    sum->with_stray_markers += truth->stray_markers != 0;
    sum->lost_with_stray_markers += truth->stray_markers && result->status == PMCTRACE_LOST;
}

static inline tally judge(pmctrace *tracer, const span *spans, size_t count) {
    tally sum = {0};
    CHECK_EQ(pmctrace_flush(tracer, PATIENCE_MS), PMCTRACE_OK);
    for (size_t i = 0; i < count; i++) {
        pmctrace_result result;
        if (pmctrace_poll(tracer, spans[i].ticket, &result) == PMCTRACE_PENDING) sum.wrong++;
        else count_result(&sum, &result, &spans[i]);
    }
    return sum;
}

#define CHECK_ALL_EXACT(expression) check_all_exact(expression, __FILE__, __LINE__)
#define CHECK_EXACT(tracer, one) CHECK_ALL_EXACT(judge(tracer, one, 1))
#define CHECK_LOST(tracer, one) CHECK_EQ(judge(tracer, one, 1).lost, 1)

static inline int check_all_exact(tally sum, const char *file, int line) {
    if (sum.lost) printf("  one was lost to %s\n", pmctrace_cause_name(sum.cause));
    return check_equal(sum.wrong, 0, "wrong results", file, line) &
           check_equal(sum.lost, 0, "LOST results", file, line) & check_true(sum.exact > 0, "any result", file, line);
}

static inline HANDLE spawn(LPTHREAD_START_ROUTINE body, void *argument) {
    HANDLE thread = CreateThread(NULL, 0, body, argument, 0, NULL);
    if (!thread) abort();
    return thread;
}

static inline void join(HANDLE thread) {
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}

typedef struct worker {
    pmctrace *tracer;
    span *spans;
    size_t count;
    uint64_t seed;
} worker;

/* Brackets that mostly nest and sometimes overlap. The naps spread them over many deliveries. */
static inline DWORD WINAPI work_at_random(void *argument) {
    worker *self = (worker *)argument;
    enum { MAX_DEPTH = 6 };
    span *open[MAX_DEPTH];
    size_t begun = 0, depth = 0;
    while (begun < self->count || depth) {
        uint64_t dice = check_random(&self->seed);
        if (dice % 3 == 0) model_work(dice >> 52, dice >> 62);
        if (dice % 41 == 0) Sleep(1);
        if (begun < self->count && depth < MAX_DEPTH && (!depth || dice % 5 < 2)) {
            self->spans[begun] = span_begin(self->tracer, depth ? open[depth - 1] : NULL);
            open[depth++] = &self->spans[begun++];
        } else {
            size_t which = dice % 7 ? depth - 1 : (size_t)(dice >> 32) % depth;
            for (size_t i = which; i < depth && which + 1 < depth; i++) open[i]->overlaps = 1;
            span_end(self->tracer, open[which]);
            for (depth--; which < depth; which++) {
                open[which] = open[which + 1];
                open[which]->parent_id = which ? open[which - 1]->bracket.id : 0;
                open[which]->depth = (uint32_t)which;
            }
        }
    }
    return 0;
}

static inline tally run_round(pmctrace *tracer, size_t threads, size_t brackets_each, uint64_t seed) {
    span *spans = (span *)calloc(threads * brackets_each, sizeof *spans);
    worker workers[16];
    HANDLE handles[16];
    tally sum;
    if (!spans || threads > COUNT_OF(workers)) abort();
    for (size_t i = 0; i < threads; i++) {
        workers[i] = (worker){tracer, spans + i * brackets_each, brackets_each, check_random(&seed)};
        handles[i] = spawn(work_at_random, &workers[i]);
    }
    for (size_t i = 0; i < threads; i++) join(handles[i]);
    sum = judge(tracer, spans, threads * brackets_each);
    free(spans);
    return sum;
}

/* Lets the tracer learn that trouble is over: two deliveries, each with a bracket. */
static inline void settle(pmctrace *tracer) {
    for (int i = 0; i < 2; i++) {
        span probe = span_of_work(tracer, 100);
        CHECK_EQ(judge(tracer, &probe, 1).wrong, 0);
    }
}

/* Brackets until one is OK, for when the tracer may be starting a new session. None on the way may be wrong. */
static inline span await_recovery(pmctrace *tracer) {
    span probe;
    for (int tries = 0;; tries++) {
        tally verdict;
        probe = span_of_work(tracer, 1000);
        verdict = judge(tracer, &probe, 1);
        if (!CHECK_EQ(verdict.wrong, 0) || verdict.exact || tries == 2000) return probe;
        Sleep(10);
    }
}

/* Makes the machine healthy again, after which the tracer must find its own way back. */
static inline void heal_and_finish(pmctrace *tracer, const model_settings *healthy) {
    span after;
    model_change(healthy);
    after = await_recovery(tracer);
    CHECK_EXACT(tracer, &after);
    finish(tracer);
}

/* For a sample in this program, in the model's ntoskrnl.exe or in no module. */
static inline uint64_t address_of(const pmctrace_sample *sample) {
    if (!sample->module) return sample->offset;
    return sample->offset +
           (sample->module->is_kernel ? MODEL_KERNEL_BASE : (uintptr_t)GetModuleHandleA(sample->module->path));
}

static inline pmctrace_totals totals_of(const pmctrace *tracer) {
    pmctrace_totals totals;
    pmctrace_get_totals(tracer, &totals);
    return totals;
}

static inline void await_flushes(uint64_t count) {
    uint64_t target = model_get_report().flushes + count;
    for (int waited = 0; model_get_report().flushes < target && waited < PATIENCE_MS / 10; waited++) Sleep(1);
}

static inline int is_logging(void) {
    model_report report = model_get_report();
    return report.logs_switches || report.logs_syscalls || report.sampling;
}

static inline int await_silence(void) {
    for (int waited = 0; is_logging() && waited < PATIENCE_MS / 10; waited++) Sleep(1);
    return CHECK(!is_logging());
}

static inline void pause_until_silent(pmctrace *tracer) {
    pmctrace_pause(tracer);
    await_silence();
}

/* A table of machines, each a test of its own name. */
typedef struct scenario {
    const char *name;
    model_settings machine;
} scenario;

static const scenario *current_scenario;

static inline void run_scenarios(const scenario *table, size_t count, void (*test)(void)) {
    for (current_scenario = table; current_scenario < table + count; current_scenario++)
        check_run(test, current_scenario->name);
}

/* PMCTRACE_SEEDS multiplies the number of seeds, for a longer hunt. */
static inline uint64_t seed_count(uint64_t usual) {
    const char *factor = getenv("PMCTRACE_SEEDS");
    return usual * (factor ? strtoul(factor, NULL, 10) : 1);
}

/* Nothing is lost on this machine, so every result must be OK and true. */
static inline void check_exact_on(model_settings machine, uint64_t seeds, size_t threads, size_t brackets_each) {
    for (machine.seed = 1; machine.seed <= seeds; machine.seed++) {
        pmctrace *tracer = start_on(&machine, FOUR_COUNTERS);
        int held = tracer && CHECK_ALL_EXACT(run_round(tracer, threads, brackets_each, machine.seed));
        CHECK_EQ(totals_of(tracer).events_lost, 0);
        finish(tracer);
        if (held) continue;
        printf("  with seed %u\n", (unsigned)machine.seed);
        return;
    }
}

#endif
