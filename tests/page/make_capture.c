/* make_capture FILE [COUNTER...]: writes a made-up capture from lines on standard input. Texts are an x, then hex.
     I empty_ns has message   first
     T id name             next
     R label thread status cause flags depth id parent start wall cpu has_cpu switches tag items counter...
     S thread time address in_doubt is_kernel
     E kind thread time other reason count span value text */
#include "pmctrace.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_THREADS = 4096 };

static char line[2 * PMCTRACE_MAX_LABEL + 1024];
static char *cursor;

static uint64_t number(void) { return strtoull(cursor, &cursor, 10); }

static void text(char *out, size_t size) {
    size_t length = 0;
    for (cursor += 2; *cursor > ' ' && length + 1 < size; cursor += 2) {
        const char digits[] = {cursor[0], cursor[1], '\0'};
        out[length++] = (char)strtol(digits, NULL, 16);
    }
    out[length] = '\0';
}

/* Returns the line's letter, or 0 at the end. */
static int next_line(void) {
    cursor = line + 1;
    return fgets(line, sizeof line, stdin) ? line[0] : 0;
}

static void add_result(pmctrace_capture *capture, uint32_t counter_count) {
    static char label[PMCTRACE_MAX_LABEL];
    pmctrace_result result = {.label = label, .counter_count = counter_count};
    text(label, sizeof label);
    result.thread_id = (uint32_t)number();
    result.status = (pmctrace_status)number();
    result.cause = (pmctrace_cause)number();
    result.flags = (uint32_t)number();
    result.depth = (uint32_t)number();
    result.id = number();
    result.parent_id = number();
    result.start_ns = number();
    result.wall_ns = number();
    result.cpu_ns = number();
    result.has_cpu_time = (uint32_t)number();
    result.context_switches = (uint32_t)number();
    result.tag = number();
    result.items = number();
    for (uint32_t i = 0; i < counter_count; i++) result.counters[i] = number();
    pmctrace_capture_write(capture, &result, 1);
}

static void add_sample(pmctrace_capture *capture) {
    static const pmctrace_module kernel = {.path = "[kernel]", .is_kernel = 1};
    pmctrace_sample sample = {.thread_id = (uint32_t)number()};
    sample.time_ns = number();
    sample.offset = number();
    sample.in_doubt = (uint32_t)number();
    if (number()) sample.module = &kernel;
    pmctrace_capture_write_samples(capture, &sample, 1);
}

static void add_event(pmctrace_capture *capture) {
    static char words[PMCTRACE_MAX_LABEL];
    pmctrace_event event = {.kind = (pmctrace_event_kind)number(), .text = words};
    event.thread_id = (uint32_t)number();
    event.time_ns = number();
    event.other_id = (uint32_t)number();
    event.reason = (pmctrace_wait_reason)number();
    event.count = number();
    event.span_ns = number();
    event.value = strtod(cursor, &cursor);
    text(words, sizeof words);
    pmctrace_capture_write_events(capture, &event, 1);
}

int main(int argc, char **argv) {
    static pmctrace_thread threads[MAX_THREADS];
    static char message[1024];
    if (argc < 2 || argc > 2 + PMCTRACE_MAX_COUNTERS) return 2;
    pmctrace_capture_config config = {.path = argv[1], .threads = threads};
    config.info.description = "A made-up machine";
    for (int i = 2; i < argc; i++) config.info.counter_names[config.info.counter_count++] = argv[i];

    if (next_line() != 'I') return 2;
    config.info.empty_cost.wall_ns = number();
    config.info.has = (uint32_t)number();
    text(message, sizeof message);
    config.info.message = message;

    int kind = next_line();
    for (; kind == 'T' && config.thread_count < MAX_THREADS; kind = next_line()) {
        pmctrace_thread *thread = &threads[config.thread_count++];
        thread->thread_id = (uint32_t)number();
        text(thread->name, sizeof thread->name);
    }

    pmctrace_error error;
    pmctrace_capture *capture = pmctrace_capture_open_with(&config, &error);
    for (; capture && kind; kind = next_line()) {
        if (kind == 'R') add_result(capture, config.info.counter_count);
        else if (kind == 'E') add_event(capture);
        else add_sample(capture);
    }
    if (capture && pmctrace_capture_close(capture, &error) == PMCTRACE_OK) return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
