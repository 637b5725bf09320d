/* What push and pop cost on Linux, and whether the recorder keeps up at its defaults. It writes recorded.pmc in the
   current folder. Arguments name groups of rows, and without any all run. */
#include "batches.h"
#include <pthread.h>
#include <semaphore.h>

#define PATH "recorded.pmc"

static uint64_t pushed;       /* while a tracer was recording, and not paused */
static uint32_t keep_seconds; /* of the next recording, or the one that runs */

static pmctrace *record(const char *counters) {
    pmctrace_config config = {.counters = counters, .keep_seconds = keep_seconds};
    pmctrace_error error;
    pushed = 0;
    return require_tracer(pmctrace_record(&config, PATH, &error), &error);
}

/* Ends the recording, and returns how many of the pushes are not OK results in its file, and how many marks it lost.
   A flight recorder's file has only the latest results, so there the totals say how many were missed. */
static double finish_and_count_losses(pmctrace *tracer) {
    pmctrace_block block;
    pmctrace_totals totals;
    uint64_t kept = 0, marks_lost = 0;
    bench_require(pmctrace_finish(tracer, NULL) == PMCTRACE_OK, "room for a capture");
    pmctrace_get_totals(tracer, &totals);
    pmctrace_free(tracer);
    pmctrace_reader *reader = pmctrace_reader_open(PATH, NULL);
    while (pmctrace_reader_next(reader, &block)) {
        for (size_t i = 0; i < block.result_count; i++) kept += block.results[i].status == PMCTRACE_OK;
        for (size_t i = 0; i < block.event_count; i++)
            if (block.events[i].kind == PMCTRACE_EVENT_MARKS_LOST) marks_lost += block.events[i].count;
    }
    bench_require(reader && pmctrace_reader_close(reader, NULL) == PMCTRACE_OK && kept && kept <= pushed,
                  "a whole capture");
    remove(PATH);
    if (keep_seconds) kept = totals.results[PMCTRACE_OK] - totals.results[PMCTRACE_EXPIRED];
    return (double)(pushed - kept + marks_lost);
}

/* ---- push ---- */

void run_zones(int count); /* in zones.cpp */

static double pushes(void *unused) {
    (void)unused;
    TIME_EACH(FAST_BATCH, (pmctrace_push("empty"), pmctrace_pop()));
}

/* Labels that are built at run time are not in the program's constant data, so the library has to copy them. */
enum { BUILT_LABELS = 16, BUILT_LABEL_BYTES = 16 };
static char built_labels[BUILT_LABELS][BUILT_LABEL_BYTES + 1];

static double pushes_of_built_labels(void *unused) {
    (void)unused;
    TIME_EACH(FAST_BATCH, (pmctrace_push(built_labels[turn % BUILT_LABELS]), pmctrace_pop()));
}

static double zones(void *unused) {
    (void)unused;
    double began = bench_now_ns();
    run_zones(FAST_BATCH);
    return (bench_now_ns() - began) / FAST_BATCH;
}

/* Runs a batch at an average of a million zones a second, so that the recorder reads every result. */
static double recorded(void *batch) {
    spin_ns(FAST_BATCH * 1000.0);
    pushed += FAST_BATCH;
    return (*(bench_batch **)batch)(NULL);
}

static void recorded_row(const char *what, bench_batch *batch, double limit) {
    bench_row(what, TWO_TICKS, "ns", bench_compare(recorded, &batch, two_ticks, NULL, 301), BENCH_RATIO_AT_MOST, limit);
}

static void bench_push(void) {
    for (int i = 0; i < BUILT_LABELS; i++) snprintf(built_labels[i], sizeof built_labels[i], "update entity %02d", i);
    bench_row("push + pop, no tracer", TWO_TICKS, "ns", bench_compare(pushes, NULL, two_ticks, NULL, PAIRS),
              BENCH_RATIO_AT_MOST, 0.25);
    pmctrace *tracer = record("none");
    recorded_row("push + pop with a literal, none, while recording", pushes, 1.2);
    recorded_row("  with a 16-byte label that must be copied", pushes_of_built_labels, 1.6);
    recorded_row("PMCTRACE_ZONE with a literal", zones, 1.2);
    pmctrace_pause(tracer);
    bench_row("push + pop, paused", TWO_TICKS, "ns", bench_compare(pushes, NULL, two_ticks, NULL, PAIRS),
              BENCH_RATIO_AT_MOST, 0.25);
    bench_require(finish_and_count_losses(tracer) == 0, "a recorder that keeps every result");
}

/* ---- marks ---- */

enum { MARK_BATCH = PMCTRACE_MAX_MESSAGES / 8 };

static double frames(void *unused) {
    (void)unused;
    TIME_EACH(MARK_BATCH, pmctrace_frame());
}

static double plots(void *unused) {
    (void)unused;
    TIME_EACH(MARK_BATCH, pmctrace_plot("enemies", turn));
}

static double messages(void *unused) {
    (void)unused;
    TIME_EACH(MARK_BATCH, pmctrace_message("Loaded the level's last sector."));
}

static double few_pushes(void *unused) {
    (void)unused;
    pushed += MARK_BATCH;
    TIME_EACH(MARK_BATCH, (pmctrace_push("empty"), pmctrace_pop()));
}

/* The wait lets the recorder take the marks of the batch before. */
static double after_a_wait(void *batch) {
    spin_ns(2e6);
    return (*(bench_batch **)batch)(NULL);
}

static void mark_row(const char *what, bench_batch *batch) {
    bench_batch *against = few_pushes;
    bench_row(what, "push + pop", "ns", bench_compare(after_a_wait, &batch, after_a_wait, &against, 301),
              BENCH_NO_TARGET, 0);
}

static void losses_row(pmctrace *tracer) {
    bench_row("  lost meanwhile", NULL, "lost", bench_exact(finish_and_count_losses(tracer), 0), BENCH_FIGURE_EXACTLY,
              0);
}

static void bench_marks(void) {
    pmctrace *tracer = record("none");
    mark_row("pmctrace_frame", frames);
    mark_row("pmctrace_plot with a literal", plots);
    mark_row("pmctrace_message of 31 bytes", messages);
    losses_row(tracer);
}

/* ---- process, flight, recorder ---- */

enum { JOB_ZONES = 10 };

/* A job, with three systems of two steps each. The labels change from job to job, as a game's do. */
static void push_a_job(void) {
    static const char *const jobs[] = {"simulate", "render", "stream"};
    static const char *const systems[] = {"input", "ai", "physics", "animation", "particles", "audio", "network"};
    static const char *const steps[] = {"gather", "sort", "cull", "update", "solve", "blend", "submit", "free"};
    static uint32_t random = 1;
    random = random * 1664525 + 1013904223;
    pmctrace_push(jobs[(random >> 8) % 3]);
    for (uint32_t system = 0; system < 3; system++) {
        pmctrace_push(systems[((random >> 16) + system) % 7]);
        for (uint32_t step = 0; step < 2; step++) {
            pmctrace_push(steps[((random >> 24) + system + step) % 8]);
            pmctrace_pop();
        }
        pmctrace_pop();
    }
    pmctrace_pop();
    pushed += JOB_ZONES;
}

enum { PROCESS_BURSTS = 50, PROCESS_BURST_ZONES = 5 * FAST_BATCH };

static uint64_t lost_so_far(void) {
    pmctrace_totals totals;
    pmctrace_get_totals(pmctrace_default(), &totals);
    return totals.results[PMCTRACE_EXPIRED];
}

/* The CPU time of all threads, for each zone that was kept. The last sleep lets the recorder write what is left. */
static double process_time_a_zone(void *sleep_us) {
    double began = bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    uint64_t kept_before = pushed - lost_so_far();
    for (int burst = 0; burst < PROCESS_BURSTS; burst++) {
        for (int i = 0; i < PROCESS_BURST_ZONES / JOB_ZONES; i++) push_a_job();
        if (*(useconds_t *)sleep_us) usleep(*(useconds_t *)sleep_us);
    }
    usleep(15000);
    return (bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - began) / (double)(pushed - lost_so_far() - kept_before);
}

/* In the same bursts, because a core that has just slept is slower. */
static double two_ticks_by_cpu_time(void *sleep_us) {
    double ns = 0;
    for (int burst = 0; burst < PROCESS_BURSTS; burst++) {
        ns -= bench_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        for (int i = 0; i < PROCESS_BURST_ZONES / FAST_BATCH; i++) two_ticks(NULL);
        ns += bench_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        if (*(useconds_t *)sleep_us) usleep(*(useconds_t *)sleep_us);
    }
    return ns / PROCESS_BURSTS / PROCESS_BURST_ZONES;
}

static void process_row(const char *what, useconds_t sleep_us) {
    bench_row(what, TWO_TICKS, "ns",
              bench_compare(process_time_a_zone, &sleep_us, two_ticks_by_cpu_time, &sleep_us, 11), BENCH_RATIO_AT_MOST,
              1.7);
}

static void bench_process(void) {
    pmctrace *tracer = record("none");
    process_row("the whole process's CPU time a zone, with recorder", 0);
    process_row("  in bursts of 20,000, with 4 ms of sleep between", 4000);
    losses_row(tracer);
}

/* With one second kept, the memory is full and in reuse for most of the run. */
static void bench_flight(void) {
    keep_seconds = 1;
    pmctrace *tracer = record("none");
    recorded_row("push + pop with a literal, under keep_seconds", pushes, 1.2);
    process_row("  the whole process's CPU time a zone", 0);
    losses_row(tracer);
    keep_seconds = 0;
}

static double other_threads_cpu_ns(void) {
    return bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - bench_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* Three seconds of bursts, each as fast as it can be pushed. */
static void record_bursts(const char *what, const char *counters, int size, int each_second) {
    double bare_kb = (resident_kb(), resident_kb());
    pmctrace *tracer = record(counters);
    double began = bench_now_ns(), cpu_ns = other_threads_cpu_ns();
    for (int burst = 1; burst <= 3 * each_second; burst++) {
        for (int i = 0; i < size / JOB_ZONES; i++) push_a_job();
        double early_ns = began + 1e9 * burst / each_second - bench_now_ns();
        if (early_ns > 0) usleep((useconds_t)(early_ns / 1000));
    }
    double seconds = (bench_now_ns() - began) / 1e9, kb = resident_kb() - bare_kb, count = (double)pushed;
    cpu_ns = other_threads_cpu_ns() - cpu_ns;
    bench_row(what, NULL, "lost", bench_exact(finish_and_count_losses(tracer), 0), BENCH_FIGURE_EXACTLY, 0);
    bench_row("  the rate that was reached", NULL, "k/s", bench_exact(count / seconds / 1000, 0), BENCH_FIGURE_AT_LEAST,
              0.99 * size * each_second / 1000);
    bench_row("  memory, with one thread pushing", NULL, "KB", bench_exact(kb, 0), BENCH_NO_TARGET, 0);
    bench_row("  the recorder's CPU time, for each result", NULL, "ns", bench_exact(cpu_ns / count, 0), BENCH_NO_TARGET,
              0);
}

static void bench_recorder(void) {
    record_bursts("recording 10,000 brackets in each 60 Hz frame", NULL, 10000, 60);
    record_bursts("recording a million brackets a second", NULL, 1000, 1000);
    record_bursts("recording 15 million zones a second, none", "none", 15000, 1000);
}

/* ---- waits ---- */

enum { TURNS = 2000 }; /* of each of two threads */

static sem_t turns[2];
static int steps_in_a_turn;

static void work_a_turn(void) {
    for (volatile int step = 0; step < steps_in_a_turn; step = step + 1) continue;
}

static void *take_turns(void *own) {
    for (int i = 0; i < TURNS; i++) {
        sem_wait(own);
        pmctrace_push("turn");
        work_a_turn();
        pmctrace_pop();
        sem_post(&turns[own == turns]);
    }
    return NULL;
}

/* The wall time of a turn, each of which ends in a switch. With no path the recorder takes no waits. */
static double time_a_turn(void *path) {
    pmctrace_config config = {.counters = "none"};
    pmctrace_error error;
    pthread_t other;
    pmctrace *tracer = require_tracer(pmctrace_record(&config, path, &error), &error);
    sem_init(&turns[0], 0, 1);
    sem_init(&turns[1], 0, 0);
    double began = bench_now_ns();
    bench_require(pthread_create(&other, NULL, take_turns, &turns[1]) == 0, "a second thread");
    take_turns(&turns[0]);
    pthread_join(other, NULL);
    double each = (bench_now_ns() - began) / (2 * TURNS);
    bench_require(pmctrace_finish(tracer, NULL) == PMCTRACE_OK, "room for a capture");
    remove(PATH);
    return each;
}

static void bench_waits(void) {
    static char path[] = PATH;
    steps_in_a_turn = 10000;
    for (int round = 0; round < 6; round++) steps_in_a_turn = (int)(steps_in_a_turn * 50000.0 / time_a_turn(NULL));
    bench_row("a turn at about 20,000 switches a second, with waits", "recorded without", "ns",
              bench_compare(time_a_turn, path, time_a_turn, NULL, 15), BENCH_RATIO_AT_MOST, 1.05);
}

int main(int argc, char **argv) {
    static const row_group groups[] = {{"push", bench_push},     {"process", bench_process},   {"marks", bench_marks},
                                       {"flight", bench_flight}, {"recorder", bench_recorder}, {"waits", bench_waits}};
    return run_groups(groups, sizeof groups / sizeof *groups, argc, argv);
}
