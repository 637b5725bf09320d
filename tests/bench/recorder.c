/* What push and pop cost on Linux, and whether the recorder keeps up at its defaults. It writes recorded.pmc in the
   current folder. Arguments name groups of rows, and without any all run. */
#include "batches.h"

#define PATH "recorded.pmc"

static uint64_t pushed; /* while a tracer was recording, and not paused */

static pmctrace *record(const char *counters) {
    pmctrace_config config = {.counters = counters};
    pmctrace_error error;
    pushed = 0;
    return require_tracer(pmctrace_record(&config, PATH, &error), &error);
}

/* Ends the recording, and returns how many of the pushes are not OK results in its file. */
static double finish_and_count_losses(pmctrace *tracer) {
    pmctrace_block block;
    uint64_t kept = 0;
    bench_require(pmctrace_finish(tracer, NULL) == PMCTRACE_OK, "room for a capture");
    pmctrace_free(tracer);
    pmctrace_reader *reader = pmctrace_reader_open(PATH, NULL);
    while (pmctrace_reader_next(reader, &block))
        for (size_t i = 0; i < block.result_count; i++) kept += block.results[i].status == PMCTRACE_OK;
    bench_require(reader && pmctrace_reader_close(reader, NULL) == PMCTRACE_OK && kept <= pushed, "a whole capture");
    remove(PATH);
    return (double)(pushed - kept);
}

/* ---- push ---- */

static double pushes(void *unused) {
    (void)unused;
    TIME_EACH(FAST_BATCH, (pmctrace_push("empty"), pmctrace_pop()));
}

/* At a million a second. Flat out, the recorder would drop most results unread, which no game would accept. */
static double recorded_pushes(void *unused) {
    for (double until = bench_now_ns() + FAST_BATCH * 1000.0; bench_now_ns() < until;) continue;
    pushed += FAST_BATCH;
    return pushes(unused);
}

static void bench_push(void) {
    bench_row("push + pop, no tracer", "two rdtsc", "ns", bench_compare(pushes, NULL, two_ticks, NULL, PAIRS),
              BENCH_RATIO_AT_MOST, 0.25);
    pmctrace *plain = start_tracer("none", 0), *tracer = record("none");
    bench_row("push + pop, none, while recording: either", "two rdtsc", "ns",
              bench_compare(recorded_pushes, NULL, two_ticks, NULL, 501), BENCH_RATIO_AT_MOST, 1.3);
    bench_row("  or", "begin + end, not recording", "ns",
              bench_compare(recorded_pushes, NULL, fast_brackets, plain, 501), BENCH_RATIO_AT_MOST, 1.1);
    pmctrace_pause(tracer);
    bench_row("push + pop, paused", "two rdtsc", "ns", bench_compare(pushes, NULL, two_ticks, NULL, PAIRS),
              BENCH_RATIO_AT_MOST, 0.25);
    bench_require(finish_and_count_losses(tracer) == 0, "a recorder that keeps every result");
    pmctrace_free(plain);
}

/* ---- recorder ---- */

/* Ten brackets: a job and its systems. */
static void push_a_job(void) {
    static const char *const systems[] = {"input", "ai",   "physics", "animation", "particles",
                                          "audio", "cull", "render",  "network"};
    pmctrace_push("job");
    for (size_t i = 0; i < sizeof systems / sizeof *systems; i++) {
        pmctrace_push(systems[i]);
        pmctrace_pop();
    }
    pmctrace_pop();
    pushed += 1 + sizeof systems / sizeof *systems;
}

static double other_threads_cpu_ns(void) {
    return bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - bench_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* Three seconds of bursts, each as fast as it can be pushed. */
static void record_bursts(const char *what, int size, int each_second) {
    double bare_kb = (resident_kb(), resident_kb());
    pmctrace *tracer = record(NULL);
    double began = bench_now_ns(), cpu_ns = other_threads_cpu_ns();
    for (int burst = 1; burst <= 3 * each_second; burst++) {
        for (int i = 0; i < size / 10; i++) push_a_job();
        double early_ns = began + 1e9 * burst / each_second - bench_now_ns();
        if (early_ns > 0) usleep((useconds_t)(early_ns / 1000));
    }
    double seconds = (bench_now_ns() - began) / 1e9, kb = resident_kb() - bare_kb, count = (double)pushed;
    cpu_ns = other_threads_cpu_ns() - cpu_ns;
    bench_row(what, NULL, "lost", bench_exact(finish_and_count_losses(tracer), 0), BENCH_FIGURE_EXACTLY, 0);
    bench_row("  the rate that was reached", NULL, "k/s", bench_exact(count / seconds / 1000, 0), BENCH_NO_TARGET, 0);
    bench_row("  memory, with one thread pushing", NULL, "KB", bench_exact(kb, 0), BENCH_NO_TARGET, 0);
    bench_row("  the recorder's CPU time, for each result", NULL, "ns", bench_exact(cpu_ns / count, 0), BENCH_NO_TARGET,
              0);
}

static void bench_recorder(void) {
    record_bursts("recording 10,000 brackets in each 60 Hz frame", 10000, 60);
    record_bursts("recording a million brackets a second", 1000, 1000);
}

int main(int argc, char **argv) {
    static const row_group groups[] = {{"push", bench_push}, {"recorder", bench_recorder}};
    return run_groups(groups, sizeof groups / sizeof *groups, argc, argv);
}
