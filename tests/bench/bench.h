/* What the benchmarks share: clocks, the median of interleaved pairs, and the rows of the table.
   Include it before any system header, which under -std=c99 would hide clock_gettime. */
#ifndef BENCH_H
#define BENCH_H

#ifdef _WIN32
#include <windows.h>
#else
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <time.h>
#endif
#include <stdio.h>
#include <stdlib.h>

#define BENCH_MAX_PAIRS 1001

#ifdef _WIN32
static inline double bench_now_ns(void) {
    LARGE_INTEGER ticks, hz;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&hz);
    return (double)ticks.QuadPart * 1e9 / (double)hz.QuadPart;
}
#else
static inline double bench_clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static inline double bench_now_ns(void) { return bench_clock_ns(CLOCK_MONOTONIC); }
#endif

static inline int bench_order(const void *a, const void *b) {
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

/* Sorts the values. */
static inline double bench_median(double *values, size_t count) {
    qsort(values, count, sizeof *values, bench_order);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* Runs one batch and returns its figure, such as nanoseconds a call. */
typedef double bench_batch(void *context);

typedef struct bench_pair {
    double figure, against, ratio;
    double noise; /* half the width of the ratio's 95% confidence interval */
} bench_pair;

/* After a pair to warm up, runs the two in turn, swapping which goes first. The ratio is the median of the pairs' own
   ratios, so noise that outlasts a pair cancels; it may differ a little from the ratio of the two medians. */
static inline bench_pair bench_compare(bench_batch *subject, void *subject_context, bench_batch *against,
                                       void *against_context, size_t pairs) {
    double figures[BENCH_MAX_PAIRS], others[BENCH_MAX_PAIRS], ratios[BENCH_MAX_PAIRS];
    bench_pair pair;
    if (pairs > BENCH_MAX_PAIRS) pairs = BENCH_MAX_PAIRS;
    subject(subject_context);
    against(against_context);
    for (size_t i = 0; i < pairs; i++) {
        if (i % 2) {
            others[i] = against(against_context);
            figures[i] = subject(subject_context);
        } else {
            figures[i] = subject(subject_context);
            others[i] = against(against_context);
        }
        ratios[i] = figures[i] / others[i];
    }
    pair.figure = bench_median(figures, pairs);
    pair.against = bench_median(others, pairs);
    pair.ratio = bench_median(ratios, pairs);
    /* By the sign test, the true median is within about sqrt(pairs) ranks of this one. */
    size_t ranks = 0;
    while (ranks * ranks < pairs && ranks < (pairs - 1) / 2) ranks++;
    pair.noise = (ratios[pairs / 2 + ranks] - ratios[(pairs - 1) / 2 - ranks]) / 2;
    return pair;
}

/* Two figures that need no repeating, such as sizes or exact counts. */
static inline bench_pair bench_exact(double figure, double against) {
    bench_pair pair;
    pair.figure = figure;
    pair.against = against;
    pair.ratio = against > 0 ? figure / against : 0;
    pair.noise = 0;
    return pair;
}

typedef enum bench_target {
    BENCH_NO_TARGET,
    BENCH_RATIO_AT_MOST,
    BENCH_RATIO_AT_LEAST,
    BENCH_FIGURE_AT_MOST,
    BENCH_FIGURE_AT_LEAST,
    BENCH_FIGURE_EXACTLY
} bench_target;

#define BENCH_COLUMNS "%-52s %16s  %-30s %16s %8s  %-14s %s\n"

static inline void bench_heading(void) {
    printf(BENCH_COLUMNS, "what", "figure", "against", "", "ratio", "target", "");
}

static inline void bench_format(char *out, size_t size, double value, const char *unit) {
    int whole = value >= 100 || value == (double)(long)value;
    snprintf(out, size, "%.*f %s", whole ? 0 : value >= 10 ? 1 : 2, value, unit);
}

/* Prints one row. `against` names the floor or peer, and is NULL for a figure that stands alone. */
static inline void bench_row(const char *what, const char *against, const char *unit, bench_pair pair,
                             bench_target target, double limit) {
    char figure[48], other[48] = "", ratio[32] = "", goal[64] = "", verdict[48] = "";
    int of_ratio = target == BENCH_RATIO_AT_MOST || target == BENCH_RATIO_AT_LEAST;
    int at_most = target == BENCH_RATIO_AT_MOST || target == BENCH_FIGURE_AT_MOST;
    double judged = of_ratio ? pair.ratio : pair.figure;
    int met = target == BENCH_FIGURE_EXACTLY ? judged == limit : at_most ? judged <= limit : judged >= limit;
    const char *relation = target == BENCH_FIGURE_EXACTLY ? "=" : at_most ? "<=" : ">=";

    bench_format(figure, sizeof figure, pair.figure, unit);
    if (against) {
        bench_format(other, sizeof other, pair.against, unit);
        if (pair.against > 0) snprintf(ratio, sizeof ratio, "%.3fx", pair.ratio);
    }
    if (target != BENCH_NO_TARGET)
        snprintf(goal, sizeof goal, "%s %g%s%s", relation, limit, of_ratio ? "" : " ", of_ratio ? "x" : unit);
    if (goal[0]) snprintf(verdict, sizeof verdict, "%s", met ? "met" : "MISSED");
    if (of_ratio && !met && (at_most ? judged - limit : limit - judged) <= pair.noise)
        snprintf(verdict, sizeof verdict, "missed, within its noise of %.3f", pair.noise);
    printf(BENCH_COLUMNS, what, figure, against ? against : "", other, ratio, goal, verdict);
    fflush(stdout);
}

static inline void bench_skip(const char *what, const char *why) {
    printf("%-52s skipped: %s\n", what, why);
    fflush(stdout);
}

/* A figure from a run that went wrong would mislead, so the benchmark ends instead. */
static inline void bench_require(int held, const char *what) {
    if (held) return;
    printf("FAIL the benchmark needs %s\n", what);
    exit(1);
}

#endif
