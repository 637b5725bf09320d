/* Captures of format 1 must open for good. The two beside this file are never to be written again. */
#define PMCTRACE_IMPLEMENTATION
#include "made_up.h"

/* Run it from the folder that it was compiled in. */
static pmctrace_reader *open_kept(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%.*s%s", (int)(strlen(__FILE__) - strlen("format_test.c")), __FILE__, name);
    pmctrace_reader *reader = pmctrace_reader_open(path, NULL);
    check_made_up_info(reader);
    return reader;
}

static void format_1_keeps_every_value(void) {
    pmctrace_result *results = made_up_run(1, 400, 20, 10);
    uint64_t seed = 1;
    for (size_t i = 370; i < 400; i++) results[i] = wild_result(&seed);
    CHECK_EQ(check_contents(open_kept("format1.pmc"), results, 400, NULL, 0, NULL), PMCTRACE_OK);
    free(results);
}

static void format_1_keeps_samples_and_thread_names(void) {
    pmctrace_result *results = made_up_run(2, 30, 3, 0);
    pmctrace_sample *samples = made_up_samples(2, 100);
    pmctrace_block block;
    CHECK_EQ(check_contents(open_kept("format1_samples.pmc"), results, 30, samples, 100, NULL), PMCTRACE_OK);
    pmctrace_reader *reader = open_kept("format1_samples.pmc");
    CHECK(pmctrace_reader_next(reader, &block));
    CHECK_EQ(block.thread_count, 2);
    for (size_t i = 0; i < block.thread_count; i++)
        CHECK_TEXT(block.threads[i].name, block.threads[i].thread_id == 100 ? "main" : "worker \xC3\xA9");
    pmctrace_reader_close(reader, NULL);
    free(samples);
    free(results);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(format_1_keeps_every_value);
    RUN(format_1_keeps_samples_and_thread_names);
    return check_finish();
}
