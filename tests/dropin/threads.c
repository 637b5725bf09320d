/* Only the recorder starts a thread on Linux. */
#include "../check.h"
#include "pmctrace.h"

#include <stdlib.h>

static long threads_alive(void) {
    char line[256];
    long count = 0;
    FILE *status = fopen("/proc/self/status", "r");
    if (!status) return 0;
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, "Threads:", 8)) count = strtol(line + 8, NULL, 10);
    fclose(status);
    return count;
}

static void a_program_that_does_not_record_has_no_thread_of_ours(void) {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    pmctrace_result result;
    config.counters = "page-faults | none";
    config.sample_hz = 1000;
    pmctrace_push("before there is a tracer");
    pmctrace *tracer = pmctrace_start(&config, NULL);
    pmctrace_capture *capture = pmctrace_capture_open(tracer, "threads.pmc", NULL);
    pmctrace_pause(tracer);
    pmctrace_resume(tracer);
    pmctrace_end(tracer, pmctrace_begin(tracer, "work"));
    pmctrace_pop();
    CHECK_EQ(pmctrace_capture_write(capture, &result, pmctrace_drain(tracer, &result, 1)), PMCTRACE_OK);
    CHECK_EQ(threads_alive(), 1);
    CHECK_EQ(pmctrace_capture_close(capture, NULL), PMCTRACE_OK);
    pmctrace_free(tracer);
}

static void a_program_that_records_has_one(void) {
    pmctrace *tracer = pmctrace_record(NULL, NULL, NULL);
    CHECK_EQ(threads_alive(), 2);
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(a_program_that_does_not_record_has_no_thread_of_ours);
    RUN(a_program_that_records_has_one);
    return check_finish();
}
