/* A capture's results, held in memory, to be written, read and summarized again and again. */
#ifndef STORED_H
#define STORED_H

#include "bench.h"
#include "pmctrace.h"
#include <string.h>

enum { MAX_RESULTS = 500000, MAX_LABELS = 256, WRITTEN_AT_ONCE = 256 };

static pmctrace_result results[MAX_RESULTS];
static char labels[MAX_LABELS][PMCTRACE_MAX_LABEL];
static size_t result_count, size, read_at;
static uint8_t bytes[MAX_RESULTS * 64];
static pmctrace_capture_config config;

/* One pointer to each text, as a tracer's results have. */
static inline const char *keep_label(const char *label) {
    size_t i = 0;
    while (i < MAX_LABELS && labels[i][0] && strcmp(labels[i], label) != 0) i++;
    bench_require(i < MAX_LABELS, "a capture with at most 256 labels");
    return (const char *)memcpy(labels[i], label, strlen(label) + 1);
}

/* The reader stays open, as config points into it. */
static inline void load(const char *path) {
    static pmctrace_thread threads[256];
    static pmctrace_reader *reader;
    pmctrace_block block;
    reader = pmctrace_reader_open(path, NULL);
    bench_require(reader != NULL, "the path of a capture");
    config.threads = threads;
    while (pmctrace_reader_next(reader, &block)) {
        for (size_t i = 0; i < block.result_count && result_count < MAX_RESULTS; i++) {
            results[result_count] = block.results[i];
            results[result_count++].label = keep_label(block.results[i].label ? block.results[i].label : "");
        }
        if (block.thread_count <= config.thread_count) continue;
        memcpy(threads, block.threads, block.thread_count * sizeof *threads);
        config.thread_count = block.thread_count;
    }
    config.info = *pmctrace_reader_info(reader);
    bench_require(result_count >= 10000, "a capture of 10,000 results or more");
}

static inline size_t write_to_memory(void *user, const void *block, size_t block_size) {
    (void)user;
    if (block_size > sizeof bytes - size) return 0;
    memcpy(bytes + size, block, block_size);
    size += block_size;
    return block_size;
}

static inline size_t read_from_memory(void *user, void *out, size_t room) {
    size_t count = room < size - read_at ? room : size - read_at;
    (void)user;
    memcpy(out, bytes + read_at, count);
    read_at += count;
    return count;
}

static inline void write_all(void) {
    size = 0;
    config.write = write_to_memory;
    pmctrace_capture *capture = pmctrace_capture_open_with(&config, NULL);
    for (size_t i = 0; i < result_count; i += WRITTEN_AT_ONCE)
        pmctrace_capture_write(capture, results + i,
                               result_count - i < WRITTEN_AT_ONCE ? result_count - i : WRITTEN_AT_ONCE);
    bench_require(capture && pmctrace_capture_close(capture, NULL) == PMCTRACE_OK, "the capture written");
}

static inline void read_all(void) {
    pmctrace_block block;
    size_t count = read_at = 0;
    pmctrace_reader *reader = pmctrace_reader_open_with(read_from_memory, NULL, NULL);
    while (pmctrace_reader_next(reader, &block)) count += block.result_count;
    bench_require(pmctrace_reader_close(reader, NULL) == PMCTRACE_OK && count == result_count, "every result back");
}

static inline void summarize_all(void) {
    pmctrace_summary *summary = pmctrace_summary_create_with(config.info.counter_names, config.info.counter_count, 0);
    pmctrace_summary_add(summary, results, result_count);
    bench_require(pmctrace_summary_rows(summary, NULL, 0) > 0, "rows in the summary");
    pmctrace_summary_free(summary);
}

#endif
