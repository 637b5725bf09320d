/* The summary under test, and ways to fill it and to look at it. */
#ifndef SUMMARIES_H
#define SUMMARIES_H

#include "made_up.h"

static const char *const counters[] = {"cycles", "instructions", "page-faults"};
static pmctrace_summary *summary;
static pmctrace_row rows[4096];
static pmctrace_summary_totals totals;
static size_t row_count;

static inline void start_with(const char *const *names, uint32_t count, uint32_t max_rows) {
    pmctrace_summary_free(summary);
    summary = pmctrace_summary_create_with(names, count, max_rows);
}

static inline void start(uint32_t max_rows) { start_with(counters, 3, max_rows); }

static inline pmctrace_result result_of(const char *label, uint64_t id, uint64_t parent_id, uint32_t depth,
                                        uint64_t wall_ns) {
    pmctrace_result r;
    memset(&r, 0, sizeof r);
    r.label = label;
    r.id = id;
    r.parent_id = parent_id;
    r.depth = depth;
    r.wall_ns = wall_ns;
    return r;
}

static inline void add(const char *label, uint64_t id, uint64_t parent_id, uint32_t depth, uint64_t wall_ns) {
    pmctrace_result r = result_of(label, id, parent_id, depth, wall_ns);
    pmctrace_summary_add(summary, &r, 1);
}

static inline void fetch(void) {
    row_count = pmctrace_summary_rows(summary, rows, COUNT_OF(rows));
    pmctrace_summary_get_totals(summary, &totals);
}

/* Each row as dots for its depth, its label, and calls/total/self of wall time. */
static inline const char *outline(void) {
    static char text[1024];
    size_t length = 0;
    fetch();
    text[0] = 0;
    for (pmctrace_row *row = rows; row < rows + row_count && length < sizeof text; row++) {
        char self[16] = "?";
        if (!row->wall_ns.self_unknown) snprintf(self, sizeof self, "%u", (unsigned)row->wall_ns.self);
        length += (size_t)snprintf(text + length, sizeof text - length, "%.*s%s %u/%u/%s;", (int)row->depth, "........",
                                   row->label, (unsigned)row->calls, (unsigned)row->wall_ns.total, self);
    }
    return text;
}

static inline const char *printed(void) {
    static char text[1 << 15];
    tape *t = tape_create(sizeof text - 1);
    pmctrace_summary_write(summary, tape_write, t);
    memcpy(text, t->bytes, t->size + 1);
    free(t);
    return text;
}

static inline int near_enough(double actual, double expected) {
    return actual >= expected * (1 - 1e-6) - 1e-6 && actual <= expected * (1 + 1e-6) + 1e-6;
}

static inline int ascending(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static inline void check_percentile(uint64_t actual, const uint64_t *sorted, size_t count, size_t percent) {
    uint64_t exact = sorted[(count * percent + 99) / 100 - 1];
    CHECK_RANGE(actual > exact ? actual - exact : exact - actual, 0, exact / 32);
}

/* Sorts the values. */
static inline void check_stats(const pmctrace_stats *stats, uint64_t *values, size_t count) {
    uint64_t total = 0;
    double mean = 0, squares = 0;
    if (!CHECK_EQ(stats->count, count) || !count) return;
    qsort(values, count, sizeof *values, ascending);
    for (size_t i = 0; i < count; i++) total += values[i], mean += (double)values[i] / (double)count;
    for (size_t i = 0; i < count; i++) squares += ((double)values[i] - mean) * ((double)values[i] - mean);
    CHECK_EQ(stats->total, total);
    CHECK_EQ(stats->min, values[0]);
    CHECK_EQ(stats->max, values[count - 1]);
    check_percentile(stats->median, values, count, 50);
    check_percentile(stats->p99, values, count, 99);
    CHECK(near_enough(stats->variance, count > 1 ? squares / (double)(count - 1) : 0));
}

#endif
