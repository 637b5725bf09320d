/* The batches of work that are timed on Linux. */
#ifndef BATCHES_H
#define BATCHES_H

#include "brackets.h"
#include <malloc.h>
#include <unistd.h>

/* Batches are short, so that most of them meet no interrupt and no other program. */
enum { PAIRS = 1001, FAST_BATCH = 4096, SLOW_BATCH = 100 };

#define TIME_EACH(count, work)                                                                                         \
    double began = bench_now_ns();                                                                                     \
    for (int turn = 0; turn < (count); turn++) (work);                                                                 \
    return (bench_now_ns() - began) / (count)

static inline double time_brackets(pmctrace *tracer, long count) {
    double began = bench_now_ns();
    pmctrace_ticket ticket = run_brackets(tracer, count);
    double each = (bench_now_ns() - began) / (double)count;
    bench_require(require_ok(tracer, ticket).has_cpu_time != 0, "has_cpu_time");
    return each;
}

static inline double fast_brackets(void *tracer) { return time_brackets(tracer, FAST_BATCH); }
static inline double slow_brackets(void *tracer) { return time_brackets(tracer, SLOW_BATCH); }

/* The time that it took, which is a little more than was asked for. */
static inline double spin_ns(double ns) {
    double began = bench_now_ns(), now = began;
    while (now < began + ns) now = bench_now_ns();
    return now - began;
}

/* With 20 us of work inside each bracket and as much between them, which the figure leaves out. */
static inline double spaced_brackets(void *tracer) {
    enum { COUNT = 20, WORK_NS = 20000 };
    double began = bench_now_ns(), work = 0;
    pmctrace_ticket ticket = {0};
    for (int i = 0; i < COUNT; i++) {
        work += spin_ns(WORK_NS);
        pmctrace_bracket bracket = pmctrace_begin(tracer, "work");
        work += spin_ns(WORK_NS);
        ticket = pmctrace_end(tracer, bracket);
    }
    double each = (bench_now_ns() - began - work) / COUNT;
    require_ok(tracer, ticket);
    return each;
}

/* The floor of any bracket. The fence makes the reading wait for earlier loads, whose misses would otherwise be charged
   to the next bracket. */
#define TWO_TICKS "two fenced clock readings"

static inline void read_ticks(void) {
#ifdef __x86_64__
    __asm__ volatile("lfence; rdtsc" ::: "rax", "rdx");
#elif defined(__aarch64__)
    __asm__ volatile("isb; mrs x0, cntvct_el0" ::: "x0");
#else
    bench_now_ns();
#endif
}

static inline double two_ticks(void *unused) {
    (void)unused;
    TIME_EACH(FAST_BATCH, (read_ticks(), read_ticks()));
}

static inline double nested_brackets(void *tracer) {
    pmctrace_bracket outer[8];
    double each;
    for (int i = 0; i < 8; i++) outer[i] = pmctrace_begin(tracer, "outer");
    each = fast_brackets(tracer);
    for (int i = 8; i-- > 0;) pmctrace_end(tracer, outer[i]);
    return each;
}

static inline double drain_a_ring(void *tracer) {
    double began;
    drain_results(tracer);
    run_brackets(tracer, FAST_BATCH);
    began = bench_now_ns();
    bench_require(drain_results(tracer) == FAST_BATCH, "every result");
    return (bench_now_ns() - began) / FAST_BATCH;
}

static inline double brackets_while_off(void *tracer) { TIME_EACH(FAST_BATCH, run_brackets(tracer, 1)); }

/* A frame of 32 brackets as a game nests them: 1 with 3 jobs, which have 28 systems between them. */
static inline void run_frame(pmctrace *tracer, uint64_t frame) {
    static const char *const systems[] = {"input", "ai", "physics", "animation", "particles", "audio", "cull"};
    pmctrace_bracket whole = pmctrace_begin(tracer, "frame");
    for (int job = 0, system = 0; job < 3; job++) {
        pmctrace_bracket part = pmctrace_begin(tracer, job ? "simulate" : "render");
        for (int i = job ? 1 : 0; i < 10; i++, system++)
            pmctrace_end_with(tracer, pmctrace_begin(tracer, systems[system % 7]), frame, 100 + (uint64_t)i);
        pmctrace_end_with(tracer, part, frame, 0);
    }
    pmctrace_end_with(tracer, whole, frame, 0);
}

/* All that a result costs after its end: drain, summary and capture. The first frames only warm them up. */
static inline double take_results(void *tracer) {
    pmctrace_summary *summary = pmctrace_summary_create(tracer);
    pmctrace_capture *capture = pmctrace_capture_open(tracer, "/dev/null", NULL);
    enum { ROUNDS = 8, DRAINED_AT_ONCE = 256 };
    pmctrace_result results[DRAINED_AT_ONCE];
    pmctrace_summary_totals totals;
    double ns = 0;
    for (uint64_t round = 0, frame = 0; round <= ROUNDS; round++) {
        for (int i = 0; i < FAST_BATCH / 32; i++) run_frame(tracer, frame++);
        double began = bench_now_ns();
        for (size_t count; (count = pmctrace_drain(tracer, results, DRAINED_AT_ONCE)) != 0;) {
            pmctrace_summary_add(summary, results, count);
            pmctrace_capture_write(capture, results, count);
        }
        if (round) ns += bench_now_ns() - began;
    }
    pmctrace_summary_get_totals(summary, &totals);
    bench_require(totals.results[PMCTRACE_OK] == (1 + ROUNDS) * FAST_BATCH, "every result");
    bench_require(capture && pmctrace_capture_close(capture, NULL) == PMCTRACE_OK, "a capture");
    pmctrace_summary_free(summary);
    return ns / ROUNDS / FAST_BATCH;
}

/* Anonymous pages alone: those of files come and go with the page cache. Freed blocks go back to the system first,
   or a later tracer would seem to take nothing. */
static inline double resident_kb(void) {
    malloc_trim(0);
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    char line[128];
    double kb = 0;
    bench_require(file != NULL, "/proc/self/smaps_rollup");
    while (fgets(line, sizeof line, file))
        if (!strncmp(line, "Anonymous:", 10)) kb = strtod(line + 10, NULL);
    fclose(file);
    return kb;
}

static inline double resident_kb_after(pmctrace *tracer, int millions) {
    for (int i = 0; i < 10 * millions; i++) {
        require_ok(tracer, run_brackets(tracer, 100000));
        drain_results(tracer);
    }
    return resident_kb();
}

static inline double sleep_beside(void *counters) {
    pmctrace *tracer = counters ? start_tracer(counters, 0) : NULL;
    double cpu_ns;
    run_brackets(tracer, 1);
    cpu_ns = -bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    usleep(50000);
    cpu_ns += bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    pmctrace_free(tracer);
    return cpu_ns / 1000;
}

static inline double sampled_work(void *hz) { return time_sampled_work("none", *(uint32_t *)hz); }

static inline double brackets_at(void *hz) {
    pmctrace *tracer = start_tracer("none", *(uint32_t *)hz);
    double each = (fast_brackets(tracer), time_brackets(tracer, 20L * FAST_BATCH));
    pmctrace_free(tracer);
    return each;
}

#endif
