/* Zones of known work, pushed and popped, and what a capture holds of them. */
#ifndef ZONES_H
#define ZONES_H

#include "host.h"

enum { INNER_WORK = 70, OUTER_WORK = 300 + INNER_WORK };

static const pmctrace_config quiet_recording = {.counters = MODEL_QUIET_COUNTER, .delivery_ms = 2};

static inline void run_zones_through(void (*push)(const char *), void (*pop)(void)) {
    push("outer");
    model_quiet_work(OUTER_WORK - INNER_WORK);
    push("inner");
    model_quiet_work(INNER_WORK);
    pop();
    pop();
}

static inline void run_zones(void) { run_zones_through(pmctrace_push, pmctrace_pop); }

typedef struct captured {
    pmctrace_status status;                /* of closing the reader: OK if the capture was complete */
    uint64_t inner, outer, others, wrong;  /* OK results; wrong ones have an untrue count */
    uint64_t causes[PMCTRACE_CAUSE_COUNT]; /* of all else, with a gap counted as its items */
    uint64_t faults;                       /* the sum of those, but for STILL_OPEN */
    uint64_t depths, tags, items, samples; /* sums; the first three over the OK results */
    uint32_t counter_count;
    char message[1024], open_labels[256]; /* of those STILL_OPEN, each with a space after it */
} captured;

static inline void count_captured(captured *sum, const pmctrace_result *result) {
    int is_inner = result->label && !strcmp(result->label, "inner");
    uint64_t brackets = result->id ? 1 : result->items;
    size_t used = strlen(sum->open_labels);
    if (result->cause == PMCTRACE_CAUSE_STILL_OPEN)
        snprintf(sum->open_labels + used, sizeof sum->open_labels - used, "%s ", result->label);
    if (result->status != PMCTRACE_OK) {
        sum->causes[result->cause] += brackets;
        sum->faults += result->cause == PMCTRACE_CAUSE_STILL_OPEN ? 0 : brackets;
        return;
    }
    sum->depths += result->depth;
    sum->tags += result->tag;
    sum->items += result->items;
    if (is_inner || (result->label && !strcmp(result->label, "outer"))) {
        *(is_inner ? &sum->inner : &sum->outer) += 1;
        sum->wrong += sum->counter_count && result->counters[0] != (is_inner ? INNER_WORK : OUTER_WORK);
    } else {
        sum->others++;
    }
}

/* Closes the reader. */
static inline captured read_captured(pmctrace_reader *reader) {
    captured sum = {.status = PMCTRACE_BAD_CONFIG};
    pmctrace_block block;
    if (!reader) return sum;
    sum.counter_count = pmctrace_reader_info(reader)->counter_count;
    snprintf(sum.message, sizeof sum.message, "%s", pmctrace_reader_info(reader)->message);
    while (pmctrace_reader_next(reader, &block)) {
        for (size_t i = 0; i < block.result_count; i++) count_captured(&sum, &block.results[i]);
        sum.samples += block.sample_count;
    }
    sum.status = pmctrace_reader_close(reader, NULL);
    return sum;
}

/* Deletes the file, which must have been a complete capture with no fault in it. */
static inline captured take_clean_capture(const file_path *path) {
    captured sum = read_captured(pmctrace_reader_open(path->utf8, NULL));
    CHECK_EQ(sum.status, PMCTRACE_OK);
    CHECK_EQ(sum.wrong, 0);
    for (int cause = 0; cause < PMCTRACE_CAUSE_COUNT; cause++)
        if (cause != PMCTRACE_CAUSE_STILL_OPEN && !CHECK_EQ(sum.causes[cause], 0))
            printf("  of %s\n", pmctrace_cause_name((pmctrace_cause)cause));
    CHECK(DeleteFileW(path->wide));
    return sum;
}

#endif
