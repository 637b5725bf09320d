/* One header's side of each comparison. bench.sh links it with that header's library, and hides all but SIDE. */
#include "side.h"
#include "crew.h"
#include "stored.h"

#ifndef SIDE
#define SIDE this_side
#endif

static uint32_t sample_hz = 1000;

static double two_threads(void *tracer) {
    crew plan = {{tracer, has_two_cpus() ? tracer : NULL}, 1000, 0, 0};
    return run_crew(&plan);
}

static double chased_thread(void *tracer) {
    crew plan = {{tracer, NULL}, 0, 0, 0};
    return run_crew(&plan);
}

static double memory_in_use(void *unused) {
    double bare = (resident_kb(), resident_kb());
    pmctrace *tracer = start_tracer("none", 0);
    double used = resident_kb_after(tracer, 1) - bare;
    pmctrace_free(tracer);
    return (void)unused, used;
}

static double idle(void *unused) { return (void)unused, sleep_beside("page-faults,task-clock"); }
static double work_while_sampled(void *unused) { return (void)unused, sampled_work(&sample_hz); }
static double brackets_while_sampled(void *unused) { return (void)unused, brackets_at(&sample_hz); }

static double each_stored_result(void (*run)(void)) {
    double began = bench_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    run();
    return (bench_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began) / (double)result_count;
}

static double writing(void *unused) { return (void)unused, each_stored_result(write_all); }
static double reading(void *unused) { return (void)unused, write_all(), each_stored_result(read_all); }
static double summarizing(void *unused) { return (void)unused, each_stored_result(summarize_all); }
static double bytes_a_result(void *unused) { return (void)unused, write_all(), (double)size / (double)result_count; }

static const measure measures[] = {
    {"none", "begin + end, none", "ns", PAIRS, 1, fast_brackets, "none"},
    {"nested", "begin + end, inside 8 open brackets", "ns", PAIRS, 1, nested_brackets, "none"},
    {"off", "begin + end, NULL tracer", "ns", PAIRS, 1, brackets_while_off, NULL},
    {"software", "begin + end, page-faults,task-clock", "ns", PAIRS, 1, slow_brackets, "page-faults,task-clock"},
    {"spaced", "the same around work", "ns", PAIRS, 0, spaced_brackets, "page-faults,task-clock"},
    {"group", "begin + end, page-faults,minor-faults", "ns", PAIRS, 0, slow_brackets, "page-faults,minor-faults"},
    {"group-spaced", "the same around work, with those", "ns", PAIRS, 0, spaced_brackets, "page-faults,minor-faults"},
    {"drain", "drain, for each result", "ns", PAIRS, 1, drain_a_ring, "none"},
    {"take", "drain, summary and capture, for each result", "ns", 101, 0.5, take_results, "none"},
    {"take-counts", "the same, with two counters", "ns", 11, 0.5, take_results, "page-faults,task-clock"},
    {"threads", "two threads, drained every ms", "ns", 51, 1, two_threads, "none"},
    {"chased", "one thread, drained without a pause", "ns", 51, 1, chased_thread, "none"},
    {"memory", "memory after a million brackets", "KB", 3, 1, memory_in_use, NULL},
    {"idle", "CPU time of a 50 ms sleep, with an idle tracer", "us", 15, 1, idle, NULL},
    {"sampling", "steady work, sampled 1000 times a second", "ms", 51, 1, work_while_sampled, NULL},
    {"sampled", "begin + end, none, sampled likewise", "ns", 101, 1, brackets_while_sampled, NULL},
    {"write", "capture: writing a result", "ns", 31, 1, writing, NULL},
    {"read", "capture: reading a result", "ns", 31, 1, reading, NULL},
    {"summary", "summary: adding a result", "ns", 31, 1, summarizing, NULL},
    {"bytes", "capture: bytes a result", "B", 1, 1, bytes_a_result, NULL},
    {NULL, NULL, NULL, 0, 0, NULL, NULL}};

static void *start(const char *counters) {
    pmctrace *tracer = counters ? start_tracer(counters, 0) : NULL;
    run_brackets(tracer, 1); /* opens this thread's events */
    drain_results(tracer);
    return tracer;
}

static void end(void *tracer) { pmctrace_free(tracer); }

const side SIDE = {measures, load, start, end};
