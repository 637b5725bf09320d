/* The records of one drain or one capture file, kept for a test to look through. */
#ifndef RECORDS_H
#define RECORDS_H

#include "support.h"

static pmctrace_result records[250000];
static size_t record_count;

static struct { /* what else the latest capture held */
    pmctrace_status status;
    size_t sample_count;
    uint64_t sample_ns[20000]; /* the times of the first so many */
    size_t pause_count;
    pmctrace_result last_pause;
    pmctrace_event events[200000]; /* the first so many, without their callers */
    size_t event_count;
    char texts[1 << 22]; /* of those */
    size_t text_size;
    uint32_t has;
    uint32_t sample_hz;
    char counters[256];     /* their names, each with a comma after it */
    char thread_names[256]; /* in the same form */
    char message[1024];
} captured;

static inline void keep_drained(pmctrace *tracer) {
    record_count = pmctrace_drain(tracer, records, COUNT(records));
    REQUIRE(record_count < COUNT(records));
}

/* A reader's labels last only until its next block. */
static inline const char *lasting_copy(const char *label) {
    static char copies[128][128];
    size_t i = 0;
    if (!label || !label[0]) return NULL;
    while (i < COUNT(copies) && copies[i][0] && strcmp(copies[i], label)) i++;
    REQUIRE(i < COUNT(copies) && strlen(label) < sizeof *copies);
    return memcpy(copies[i], label, strlen(label) + 1);
}

static inline void add_name(char list[256], const char *name) {
    size_t length = strlen(list);
    snprintf(list + length, 256 - length, "%.63s,", name);
}

static inline void keep_event(pmctrace_event event) {
    size_t size = event.text ? strlen(event.text) + 1 : 0;
    if (captured.event_count == COUNT(captured.events) || captured.text_size + size > sizeof captured.texts) return;
    if (size) event.text = memcpy(captured.texts + captured.text_size, event.text, size);
    captured.text_size += size;
    captured.events[captured.event_count++] = event;
}

/* Returns OK if the capture is complete. */
static inline pmctrace_status keep_captured(const char *path) {
    pmctrace_error error;
    pmctrace_reader *reader = pmctrace_reader_open(path, &error);
    pmctrace_block block;
    record_count = captured.event_count = captured.text_size = captured.sample_count = captured.pause_count = 0;
    captured.counters[0] = captured.thread_names[0] = 0;
    if (!reader) return captured.status = error.status;
    while (pmctrace_reader_next(reader, &block)) {
        REQUIRE(record_count + block.result_count <= COUNT(records));
        for (size_t i = 0; i < block.result_count; i++) {
            if (!block.results[i].id && block.results[i].cause == PMCTRACE_CAUSE_PAUSED) {
                captured.pause_count++;
                captured.last_pause = block.results[i];
                continue;
            }
            records[record_count] = block.results[i];
            records[record_count++].label = lasting_copy(block.results[i].label);
        }
        for (size_t i = 0; i < block.sample_count; i++, captured.sample_count++)
            if (captured.sample_count < COUNT(captured.sample_ns))
                captured.sample_ns[captured.sample_count] = block.samples[i].time_ns;
        for (size_t i = 0; i < block.event_count; i++) keep_event(block.events[i]);
        for (size_t i = 0; i < block.thread_count; i++)
            if (!strstr(captured.thread_names, block.threads[i].name))
                add_name(captured.thread_names, block.threads[i].name);
    }
    for (uint32_t i = 0; i < pmctrace_reader_info(reader)->counter_count; i++)
        add_name(captured.counters, pmctrace_reader_info(reader)->counter_names[i]);
    captured.has = pmctrace_reader_info(reader)->has;
    captured.sample_hz = pmctrace_reader_info(reader)->sample_hz;
    snprintf(captured.message, sizeof captured.message, "%s", pmctrace_reader_info(reader)->message);
    return captured.status = pmctrace_reader_close(reader, NULL);
}

static inline int has_label(const pmctrace_result *record, const char *label) {
    return record->label && !strcmp(record->label, label);
}

/* How many are OK and have that label, or any label for NULL. */
static inline size_t ok_records(const char *label) {
    size_t count = 0;
    for (size_t i = 0; i < record_count; i++)
        count += records[i].status == PMCTRACE_OK && (!label || has_label(&records[i], label));
    return count;
}

/* How many brackets have that cause, in gaps or in records of their own. */
static inline uint64_t brackets_with(pmctrace_cause cause) {
    uint64_t count = 0;
    for (size_t i = 0; i < record_count; i++)
        if (records[i].cause == cause) count += records[i].id ? 1 : records[i].items;
    return count;
}

/* The last record of a bracket with that label. There must be one. */
static inline pmctrace_result record_of(const char *label) {
    for (size_t i = record_count; i-- > 0;)
        if (records[i].id && has_label(&records[i], label)) return records[i];
    CHECK_TEXT("(no such record)", label);
    return (pmctrace_result){.status = PMCTRACE_PENDING};
}

/* The last gap with that cause. There must be one. */
static inline pmctrace_result gap_of(pmctrace_cause cause) {
    for (size_t i = record_count; i-- > 0;)
        if (!records[i].id && records[i].cause == cause) return records[i];
    CHECK_TEXT("(no such gap)", pmctrace_cause_name(cause));
    return (pmctrace_result){.status = PMCTRACE_PENDING};
}

/* The next event of a kind, in the capture's order, and with that text unless it is NULL. Start from NULL. */
static inline const pmctrace_event *next_of_kind(pmctrace_event_kind kind, const char *text,
                                                 const pmctrace_event *after) {
    for (const pmctrace_event *each = after ? after + 1 : captured.events;
         each < captured.events + captured.event_count; each++)
        if (each->kind == kind && (!text || !strcmp(each->text, text))) return each;
    return NULL;
}

static inline size_t events_of_kind(pmctrace_event_kind kind, const char *text) {
    size_t count = 0;
    for (const pmctrace_event *each = NULL; (each = next_of_kind(kind, text, each)) != NULL;) count++;
    return count;
}

/* The first of that kind and text. There must be one. */
static inline pmctrace_event event_of(pmctrace_event_kind kind, const char *text) {
    const pmctrace_event *found = next_of_kind(kind, text, NULL);
    if (!CHECK(found)) printf("    no event of kind %d with \"%s\"\n", (int)kind, text ? text : "any text");
    return found ? *found : (pmctrace_event){.text = ""};
}

static inline size_t samples_between(uint64_t from_ns, uint64_t until_ns) {
    size_t count = 0;
    for (size_t i = 0; i < captured.sample_count && i < COUNT(captured.sample_ns); i++)
        count += from_ns <= captured.sample_ns[i] && captured.sample_ns[i] < until_ns;
    return count;
}

static inline size_t samples_in(pmctrace_result result) {
    return samples_between(result.start_ns, result.start_ns + result.wall_ns);
}

/* ---- The recorder ---- */

static inline pmctrace *record_to(const char *path, pmctrace_config config) {
    pmctrace_error error;
    pmctrace *tracer = pmctrace_record(&config, path, &error);
    if (!tracer) printf("  %s\n", error.message);
    REQUIRE(tracer);
    return tracer;
}

static inline pmctrace *record(const char *counters) {
    return record_to("run.pmc", (pmctrace_config){.counters = counters});
}

static inline void push_many(const char *label, size_t count) {
    for (size_t i = 0; i < count; i++) {
        pmctrace_push(label);
        pmctrace_pop();
    }
}

static inline void finish_and_keep(pmctrace *tracer) {
    CHECK_STATUS(pmctrace_finish(tracer, NULL), OK);
    CHECK_STATUS(keep_captured("run.pmc"), OK);
}

#endif
