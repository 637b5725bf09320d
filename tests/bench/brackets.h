/* What the benchmarks of a bracket share, on either system. */
#ifndef BRACKETS_H
#define BRACKETS_H

#include "bench.h"
#include "pmctrace.h"
#include <string.h>

static inline pmctrace *require_tracer(pmctrace *tracer, const pmctrace_error *error) {
    if (!tracer) puts(error->message);
    bench_require(tracer != NULL, "a tracer");
    return tracer;
}

static inline pmctrace *start_tracer(const char *counters, uint32_t sample_hz) {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    pmctrace_error error;
    config.counters = counters;
    config.sample_hz = sample_hz;
    pmctrace *tracer = require_tracer(pmctrace_start(&config, &error), &error);
    bench_require(pmctrace_sample_hz(tracer) == sample_hz, "sampling");
    return tracer;
}

/* Returns the last ticket. */
static inline pmctrace_ticket run_brackets(pmctrace *tracer, long count) {
    pmctrace_ticket ticket = {0};
    for (long i = 0; i < count; i++) ticket = pmctrace_end(tracer, pmctrace_begin(tracer, "empty"));
    return ticket;
}

/* A bracket that is refused costs next to nothing, so every batch shows that its own were not. */
static inline pmctrace_result require_ok(pmctrace *tracer, pmctrace_ticket ticket) {
    pmctrace_result result;
    bench_require(pmctrace_wait(tracer, ticket, 10000, &result) == PMCTRACE_OK, "results that are OK");
    return result;
}

static inline size_t drain_results(pmctrace *tracer) {
    pmctrace_result results[64];
    size_t total = 0, count;
    while ((count = pmctrace_drain(tracer, results, 64)) != 0) total += count;
    return total;
}

/* A batch of steady work in a bracket, with the draining of its samples. The figure, in milliseconds,
   is the bracket's CPU time, which holds the interrupts served on the thread and leaves out other programs. */
static inline double time_steady_work(pmctrace *tracer) {
    static volatile uint64_t sink = 1;
    pmctrace_sample samples[256];
    pmctrace_totals totals;
    pmctrace_bracket bracket;
    pmctrace_result result;
    uint64_t state = sink;
    bracket = pmctrace_begin(tracer, "work");
    for (int frame = 0; frame < 2; frame++) {
        for (long i = 0; i < 8000000; i++) state = (state ^ state >> 29) * 0x9E3779B97F4A7C15u + 1;
        sink = state;
        while (pmctrace_drain_samples(tracer, samples, 256)) continue;
    }
    result = require_ok(tracer, pmctrace_end(tracer, bracket));
    bench_require(result.has_cpu_time != 0, "CPU time");
    pmctrace_drain_samples(tracer, samples, 256);
    pmctrace_get_totals(tracer, &totals);
    bench_require(!pmctrace_sample_hz(tracer) || totals.samples, "samples");
    return (double)result.cpu_ns / 1e6;
}

static inline double time_sampled_work(const char *counters, uint32_t sample_hz) {
    pmctrace *tracer = start_tracer(counters, sample_hz);
    double ms = time_steady_work(tracer);
    pmctrace_free(tracer);
    return ms;
}

typedef struct row_group {
    const char *name;
    void (*run)(void);
} row_group;

/* Runs the groups that the arguments name, or all of them. Returns the exit status. */
static inline int run_groups(const row_group *groups, size_t count, int argc, char **argv) {
    int ran = 0;
    for (size_t i = 0; i < count; i++) {
        int chosen = argc == 1;
        for (int word = 1; word < argc; word++) chosen |= !strcmp(argv[word], groups[i].name);
        if (chosen) groups[i].run();
        ran += chosen;
    }
    if (ran >= argc - 1) return 0;
    fputs("There is no such group of rows. Choose from:", stderr);
    for (size_t i = 0; i < count; i++) fprintf(stderr, " %s", groups[i].name);
    fputs("\n", stderr);
    return 2;
}

#endif
