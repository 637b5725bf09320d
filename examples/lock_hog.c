/* Threads queue for a lock that is held too long. A profile of the whole program blames build_request, which burns
   the most time but holds nobody up. The capture tells the whole story:

       lock_hog --capture lock.pmc
       pmcview lock.pmc --waits              who waited, and who released the lock (on Linux, as root)
       pmcview lock.pmc --during lock_wait   who held it meanwhile
       pmcview lock.pmc --hot lock_held      where the holder spent its time: in scan_table */
#include "support/flags.h"

#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"

enum { THREADS = 3, TABLE_SIZE = 1 << 18 };

static uint32_t requests = 300; /* for each thread */

static os_mutex lock; /* guards these two */
static uint32_t table[TABLE_SIZE], history[4096];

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
    pmctrace_name_thread(pmctrace_default(), name);
    uint32_t key = 1;
    for (uint32_t i = 0; i < requests; i++) {
        pmctrace_push("request");
        key = build_request(key);

        pmctrace_push("lock_wait");
        os_mutex_lock(&lock);
        pmctrace_pop_with(i, 0);

        pmctrace_push("lock_held");
        table[scan_table(key)] = key;
        update_history(key);
        os_mutex_unlock(&lock); /* inside the zone, so that it is named as the waker */
        pmctrace_pop_with(i, TABLE_SIZE);

        pmctrace_pop_with(i, 0);
    }
}

/* Reads the capture back, as a tool of your own would. */
static pmctrace_status print_summary(const char *path, pmctrace_error *error) {
    pmctrace_reader *reader = pmctrace_reader_open(path, error);
    if (!reader) return error->status;
    const pmctrace_capture_info *info = pmctrace_reader_info(reader);
    pmctrace_summary *summary = pmctrace_summary_create_with(info->counter_names, info->counter_count, 0);
    for (pmctrace_block block; pmctrace_reader_next(reader, &block);)
        pmctrace_summary_add(summary, block.results, block.result_count);
    pmctrace_summary_print(summary, stdout);
    pmctrace_summary_free(summary);
    return pmctrace_reader_close(reader, error);
}

int main(int argc, char **argv) {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    config.counters = "cycles,instructions | instructions | task-clock | none";
    config.sample_hz = 1000; /* all that it takes to sample */
    const char *path = "lock.pmc";
    const flag flags[] = {
        {"--capture", "FILE", "where to write the capture, for pmcview (lock.pmc)", .text = &path},
        {"--requests", "N", "how many each thread serves (300)", .number = &requests, .least = 1, .most = 1000000000},
        {"--sample", "HZ", "samples a second (1000)", .number = &config.sample_hz, .least = 10, .most = 8000},
    };
    flags_parse("lock_hog", flags, sizeof flags / sizeof *flags, argc, argv);

    pmctrace_error error;
    pmctrace *tracer = pmctrace_record(&config, path, &error);
    if (error.message[0]) fprintf(stderr, "%s\n", error.message);
    if (!tracer) return 1;

    static char names[THREADS][16];
    os_thread threads[THREADS];
    os_mutex_init(&lock);
    for (int i = 0; i < THREADS; i++) {
        snprintf(names[i], sizeof names[i], "server %d", i + 1);
        os_thread_start(&threads[i], serve_requests, names[i]);
    }
    for (int i = 0; i < THREADS; i++) os_thread_join(&threads[i]);

    if (pmctrace_finish(tracer, &error) != PMCTRACE_OK || print_summary(path, &error) != PMCTRACE_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    printf("\nGive the capture to pmcview with --waits to see who waited for whom, and with --hot lock_held to see "
           "why.\n");
    return 0;
}
