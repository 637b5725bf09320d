/* The captures that are kept beside this file, and what they hold. None is ever to be written again. */
#ifndef KEPT_H
#define KEPT_H

#include "made_up.h"

enum { KEPT_RESULTS = 400, KEPT_TAME_RESULTS = 370, KEPT_SAMPLES = 100, KEPT_EVENTS = 130 };

/* Those of format1.pmc, format2.pmc or format3.pmc. */
static inline pmctrace_result *kept_results(uint32_t format) {
    pmctrace_result *results = made_up_run(format, KEPT_RESULTS, 20, 10);
    uint64_t seed = format;
    for (size_t i = KEPT_TAME_RESULTS; i < KEPT_RESULTS; i++) results[i] = wild_result(&seed);
    if (format > 1) add_causes_and_flags(format, results, KEPT_RESULTS);
    return results;
}

/* What format3.pmc holds. It added samples in the kernel, and events: here those of waits, and the marks. */
typedef struct format_3_contents {
    pmctrace_result *results;
    pmctrace_sample *samples;
    pmctrace_caller *callers;
    pmctrace_event events[KEPT_EVENTS];
} format_3_contents;

static inline pmctrace_event kept_event(uint64_t *seed, size_t index, const pmctrace_sample *with_stack) {
    pmctrace_event event = {.kind = (pmctrace_event_kind)(3 + index % 13), .text = ""};
    event.time_ns = 1000 * index + random_below(seed, 3000);
    event.thread_id = 100 + (uint32_t)random_below(seed, 3);
    event.other_id = random_below(seed, 2) ? 101 : PMCTRACE_OTHER_PROCESS;
    event.reason = (pmctrace_wait_reason)random_below(seed, 9);
    if (random_below(seed, 2)) event.count = random_wild(seed);
    if (random_below(seed, 2)) event.span_ns = random_wild(seed);
    if (event.kind == PMCTRACE_EVENT_PLOT) event.text = "enemies", event.value = (double)index / 8 - 5;
    if (event.kind == PMCTRACE_EVENT_MESSAGE) event.text = made_up_labels[5];
    if (event.kind != PMCTRACE_EVENT_WAIT_STACK) return event;
    event.callers = with_stack->callers;
    event.caller_count = with_stack->caller_count;
    event.is_cut = with_stack->is_cut;
    return event;
}

static inline format_3_contents make_format_3_contents(void) {
    static const pmctrace_module kernel = {"[kernel]", 20, {0xC0, 0xDE}, 1};
    format_3_contents all = {.results = kept_results(3), .samples = made_up_samples(3, KEPT_SAMPLES)};
    uint64_t seed = 3;
    all.callers = add_callers(3, all.samples, KEPT_SAMPLES);
    for (size_t i = 0; i < KEPT_SAMPLES; i += 4) all.samples[i].module = &kernel, all.samples[i].in_doubt = 0;
    for (size_t i = 0; i < KEPT_EVENTS; i++) all.events[i] = kept_event(&seed, i, &all.samples[i % KEPT_SAMPLES]);
    return all;
}

static inline void free_format_3_contents(format_3_contents *all) {
    free(all->results);
    free(all->samples);
    free(all->callers);
}

/* As today's writer has it, in ten parts or more. */
static inline tape *tape_of_format_3_contents(void) {
    enum {
        PARTS = 10,
        RESULTS_EACH = KEPT_RESULTS / PARTS,
        SAMPLES_EACH = KEPT_SAMPLES / PARTS,
        EVENTS_EACH = KEPT_EVENTS / PARTS
    };
    format_3_contents all = make_format_3_contents();
    tape *t = tape_create(1 << 16);
    pmctrace_capture *capture = made_up_capture(t);
    for (size_t part = 0; part < PARTS; part++) {
        pmctrace_capture_write(capture, all.results + part * RESULTS_EACH, RESULTS_EACH);
        pmctrace_capture_write_samples(capture, all.samples + part * SAMPLES_EACH, SAMPLES_EACH);
        pmctrace_capture_write_events(capture, all.events + part * EVENTS_EACH, EVENTS_EACH);
        pmctrace_capture_flush(capture);
    }
    CHECK_EQ(pmctrace_capture_close(capture, NULL), PMCTRACE_OK);
    free_format_3_contents(&all);
    return t;
}

/* The program must run in the folder that it was compiled in. */
static inline tape *kept_capture(const char *name) {
    char path[4096];
    tape *t = tape_create(1 << 16);
    snprintf(path, sizeof path, "%.*s%s", (int)(strlen(__FILE__) - strlen("kept.h")), __FILE__, name);
    FILE *file = fopen(path, "rb");
    if (!CHECK(file)) return t;
    t->size = fread(t->bytes, 1, t->capacity, file);
    fclose(file);
    return t;
}

#endif
