/* Threads queue for a lock that is held too long. A profile of the whole program blames build_request, which burns
   the most time but holds nobody up. Samples taken inside the bracket lock_held find scan_table:

       lock_hog --capture lock.pmc
       pmcview lock.pmc --hot lock_held

   This program takes its results by hand, where the game example leaves that to the recorder. */
#include "support/flags.h"

#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"

enum { THREADS = 3, TABLE_SIZE = 1 << 18, BATCH = 256, MAX_BATCHES = 16 };

static pmctrace *tracer;
static uint32_t requests = 300; /* for each thread */

static os_mutex lock; /* guards these three */
static uint32_t table[TABLE_SIZE], history[4096];
static int threads_finished;

/* These stay out of line so that each has a name even without debug information. */
OS_NOINLINE static uint32_t build_request(uint32_t key) {
    for (int i = 0; i < 600000; i++) key = (key ^ key >> 15) * 2246822519u + 1;
    return key;
}

OS_NOINLINE static size_t scan_table(uint32_t key) {
    size_t nearest = 0;
    for (size_t i = 1; i < TABLE_SIZE; i++)
        if ((table[i] ^ key) < (table[nearest] ^ key)) nearest = i;
    return nearest;
}

OS_NOINLINE static void update_history(uint32_t key) {
    for (size_t i = 0; i < sizeof history / sizeof *history; i++) history[i] = key = key * 31 + history[i];
}

static void serve_requests(void *name) {
    pmctrace_name_thread(tracer, name);
    uint32_t key = 1;
    for (uint32_t i = 0; i < requests; i++) {
        pmctrace_bracket request = pmctrace_begin(tracer, "request");
        key = build_request(key);

        pmctrace_bracket waiting = pmctrace_begin(tracer, "lock_wait");
        os_mutex_lock(&lock);
        pmctrace_end_with(tracer, waiting, i, 0);

        pmctrace_bracket held = pmctrace_begin(tracer, "lock_held");
        table[scan_table(key)] = key;
        update_history(key);
        pmctrace_end_with(tracer, held, i, TABLE_SIZE);
        os_mutex_unlock(&lock);

        pmctrace_end_with(tracer, request, i, 0);
    }
    os_mutex_lock(&lock);
    threads_finished++;
    os_mutex_unlock(&lock);
}

static int all_finished(void) {
    os_mutex_lock(&lock);
    int finished = threads_finished;
    os_mutex_unlock(&lock);
    return finished == THREADS;
}

/* The loop has a bound, since busy threads can make results as fast as it takes them. Returns whether more may wait. */
static int drain_results(pmctrace_summary *summary, pmctrace_capture *capture) {
    static pmctrace_result results[BATCH];
    for (int batch = 0; batch < MAX_BATCHES; batch++) {
        size_t count = pmctrace_drain(tracer, results, BATCH);
        pmctrace_summary_add(summary, results, count);
        pmctrace_capture_write(capture, results, count); /* it takes the new samples too */
        if (!count) return 0;
    }
    return 1;
}

int main(int argc, char **argv) {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    config.counters = "cycles,instructions | instructions | task-clock | none";
    config.sample_hz = 1000; /* all that it takes to sample */
    const char *path = NULL;
    const flag flags[] = {
        {"--capture", "FILE", "write the results and samples there, for pmcview", .text = &path},
        {"--requests", "N", "how many each thread serves (300)", .number = &requests, .least = 1, .most = 1000000000},
        {"--sample", "HZ", "samples a second (1000)", .number = &config.sample_hz, .least = 10, .most = 8000},
    };
    flags_parse("lock_hog", flags, sizeof flags / sizeof *flags, argc, argv);

    pmctrace_error error;
    tracer = pmctrace_start(&config, &error);
    if (error.message[0]) fprintf(stderr, "%s\n", error.message);
    if (!tracer) return 1;
    pmctrace_capture *capture = path ? pmctrace_capture_open(tracer, path, &error) : NULL;
    if (path && !capture) fprintf(stderr, "%s\n", error.message); /* a NULL capture is legal, so carry on */
    pmctrace_summary *summary = pmctrace_summary_create(tracer);

    static char names[THREADS][16];
    os_thread threads[THREADS];
    os_mutex_init(&lock);
    for (int i = 0; i < THREADS; i++) {
        snprintf(names[i], sizeof names[i], "server %d", i + 1);
        os_thread_start(&threads[i], serve_requests, names[i]);
    }
    while (!all_finished()) {
        os_sleep_ms(20);
        drain_results(summary, capture);
    }
    for (int i = 0; i < THREADS; i++) os_thread_join(&threads[i]);

    pmctrace_stop(tracer); /* every result is final now, and no more can come */
    while (drain_results(summary, capture)) {
    }
    pmctrace_summary_print(summary, stdout);
    if (!path) printf("\nTo see where the time under the lock goes, run this with --capture FILE.\n");

    int failed = pmctrace_capture_close(capture, &error) != PMCTRACE_OK;
    if (failed) fprintf(stderr, "%s\n", error.message);
    pmctrace_summary_free(summary);
    pmctrace_free(tracer);
    return failed || (path && !capture);
}
