/* The summary's tree and figures, against hand-worked cases and a naive reference. */
#define PMCTRACE_IMPLEMENTATION
#include "made_up.h"

static const char *const counters[] = {"cycles", "instructions", "page-faults"};
static pmctrace_summary *summary;
static pmctrace_row rows[4096];
static pmctrace_summary_totals totals;
static size_t row_count;

static void start_with(const char *const *names, uint32_t count, uint32_t max_rows) {
    pmctrace_summary_free(summary);
    summary = pmctrace_summary_create_with(names, count, max_rows);
}

static void start(uint32_t max_rows) { start_with(counters, 3, max_rows); }

static pmctrace_result result_of(const char *label, uint64_t id, uint64_t parent_id, uint32_t depth, uint64_t wall_ns) {
    pmctrace_result r;
    memset(&r, 0, sizeof r);
    r.label = label;
    r.id = id;
    r.parent_id = parent_id;
    r.depth = depth;
    r.wall_ns = wall_ns;
    return r;
}

static void add(const char *label, uint64_t id, uint64_t parent_id, uint32_t depth, uint64_t wall_ns) {
    pmctrace_result r = result_of(label, id, parent_id, depth, wall_ns);
    pmctrace_summary_add(summary, &r, 1);
}

static void fetch(void) {
    row_count = pmctrace_summary_rows(summary, rows, COUNT_OF(rows));
    pmctrace_summary_get_totals(summary, &totals);
}

/* Each row as dots for its depth, its label, and calls/total/self of wall time. */
static const char *outline(void) {
    static char text[1024];
    size_t length = 0;
    fetch();
    text[0] = 0;
    for (pmctrace_row *row = rows; row < rows + row_count && length < sizeof text; row++)
        length += (size_t)snprintf(text + length, sizeof text - length, "%.*s%s %u/%u/%u;", (int)row->depth, "........",
                                   row->label, (unsigned)row->calls, (unsigned)row->wall_ns.total,
                                   (unsigned)row->wall_ns.self);
    return text;
}

static int near_enough(double actual, double expected) {
    return actual >= expected * (1 - 1e-6) - 1e-6 && actual <= expected * (1 + 1e-6) + 1e-6;
}

static void rows_are_keyed_by_label_text_and_nesting(void) {
    char reused[8] = "ai";
    start(0);
    for (uint64_t frame = 10; frame < 30; frame += 10) {
        add("sort", frame + 2, frame + 1, 2, 1);
        add(reused, frame + 1, frame, 1, 5);
        add("sort", frame + 3, frame, 1, 20);
        add("ai", frame + 4, frame, 1, 5);
        add("frame", frame, 0, 0, 100);
    }
    reused[0] = 'p';
    add(reused, 40, 0, 0, 1);
    add(NULL, 41, 0, 0, 2);
    CHECK_TEXT(outline(), "frame 2/200/140;.ai 4/20/18;..sort 2/2/2;.sort 2/40/40;pi 1/1/1;(no label) 1/2/2;");
    CHECK_EQ(pmctrace_summary_rows(summary, NULL, 0), 6);
    rows[2].calls = 77;
    CHECK_EQ(pmctrace_summary_rows(summary, rows, 2), 6);
    CHECK_EQ(rows[2].calls, 77);
}

static void children_of_a_parent_open_all_run_are_in_sight(void) {
    start(4);
    for (uint64_t id = 2; id < 20002; id += 2) {
        add("ai", id + 1, id, 2, 1);
        add("frame", id, 1, 1, 3);
    }
    CHECK_TEXT(outline(), "(still open) 0/0/0;.frame 10000/30000/20000;..ai 10000/10000/10000;");
    CHECK(rows[0].is_placeholder && !rows[1].is_placeholder);
    add("main", 1, 0, 0, 30007);
    CHECK_TEXT(outline(), "main 1/30007/7;.frame 10000/30000/20000;..ai 10000/10000/10000;");
}

static void a_child_that_outlives_its_parent_stays_under_it(void) {
    start(0);
    add("load", 2, 1, 1, 10);
    add("frame", 1, 0, 0, 30);
    add("decode", 4, 3, 3, 5);
    add("stream", 3, 2, 2, 50);
    CHECK_TEXT(outline(), "frame 1/30/20;.load 1/10/10;..stream 1/50/45;...decode 1/5/5;");
}

static void parents_that_never_come_share_one_row(void) {
    start(2);
    for (uint64_t id = 1; id <= 20000; id++) {
        pmctrace_result r = result_of("ai", 2 * id, 2 * id - 1, 3, 1);
        r.thread_id = id <= 10000 ? 0 : (uint32_t)id / 5000;
        pmctrace_summary_add(summary, &r, 1);
    }
    add("ai", 99999, 0, 3, 7);
    pmctrace_summary_finish(summary);
    CHECK_TEXT(outline(), "ai 1/7/7;(parent not seen) 0/0/0;.ai 20000/20000/20000;");
}

static void a_hundred_thousand_threads_leave_an_open_parent_alone(void) {
    start(8);
    add("child", 2, 1, 1, 1);
    for (uint32_t thread = 1; thread <= 100000; thread++) {
        pmctrace_result pair[2];
        pair[0] = result_of("inner", 2, 1, 1, 1);
        pair[1] = result_of("job", 1, 0, 0, 3);
        pair[0].thread_id = pair[1].thread_id = thread;
        pmctrace_summary_add(summary, pair, 2);
    }
    add("main", 1, 0, 0, 5);
    CHECK_TEXT(outline(), "job 100000/300000/200000;.inner 100000/100000/100000;main 1/5/4;.child 1/1/1;");
}

static void many_parents_that_never_come_do_not_crowd_out_the_rest(void) {
    start(8);
    for (uint32_t thread = 1; thread <= 5000; thread++) {
        pmctrace_result r = result_of("ai", 2, 1, 1, 1);
        r.thread_id = thread;
        pmctrace_summary_add(summary, &r, 1);
    }
    add("child", 2, 1, 1, 1);
    add("main", 1, 0, 0, 5);
    pmctrace_summary_finish(summary);
    CHECK_TEXT(outline(), "main 1/5/4;.child 1/1/1;(parent not seen) 0/0/0;.ai 5000/5000/5000;");
}

static void results_that_are_not_ok_are_counted_and_never_averaged(void) {
    pmctrace_result r[4];
    start(0);
    for (uint64_t i = 0; i < 4; i++) r[i] = result_of("ai", i + 1, 0, 0, i ? 999 : 10);
    r[1].status = PMCTRACE_LOST;
    r[2].status = PMCTRACE_PARTIAL;
    r[3].status = PMCTRACE_EXPIRED;
    r[3].items = 500;
    pmctrace_summary_add(summary, r, 4);
    CHECK_TEXT(outline(), "ai 1/10/10;");
    CHECK_EQ(rows[0].not_ok, 2);
    CHECK_EQ(rows[0].wall_ns.max, 10);
    CHECK_EQ(rows[0].items, 0);
    CHECK_EQ(totals.results[PMCTRACE_OK], 1);
    CHECK_EQ(totals.results[PMCTRACE_LOST], 1);
    CHECK_EQ(totals.results[PMCTRACE_PARTIAL], 1);
    CHECK_EQ(totals.results[PMCTRACE_EXPIRED], 500);
}

static void ratios_follow_portable_names_and_modes(void) {
    static const char *const names[] = {"cycles:k", "TotalIssues",          "TotalCycles",
                                        "branches", "BranchMispredictions", "cache-misses"};
    static const uint64_t counts[PMCTRACE_MAX_COUNTERS] = {1, 300, 200, 80, 20, 0};
    pmctrace_result r = result_of("ai", 1, 0, 0, 1);
    memcpy(r.counters, counts, sizeof counts);
    start_with(names, 6, 0);
    fetch();
    CHECK_EQ(totals.never_moved, 0);
    pmctrace_summary_add(summary, &r, 1);
    fetch();
    CHECK(near_enough(rows[0].instructions_per_cycle, 1.5));
    CHECK(near_enough(rows[0].branch_miss_rate, 0.25));
    CHECK_EQ(totals.never_moved, 1 << 5);
    start_with(names, 2, 0);
    pmctrace_summary_add(summary, &r, 1);
    fetch();
    CHECK(rows[0].instructions_per_cycle < 0 && rows[0].branch_miss_rate < 0);
}

static void a_full_summary_keeps_counting_its_rows(void) {
    start(3);
    for (uint64_t frame = 1; frame < 10000; frame += 10) {
        char label[16];
        snprintf(label, sizeof label, "%u", (unsigned)frame);
        add("ai", frame + 1, frame, 1, 1);
        add(label, frame + 2, frame, 1, 1);
        add("frame", frame, 0, 0, 5);
    }
    CHECK_TEXT(outline(), "frame 1000/5000/3000;.ai 1000/1000/1000;.1 1/1/1;");
    CHECK_EQ(totals.over_limit, 999);
    CHECK(!pmctrace_summary_create_with(counters, 3, 65537));
    CHECK(!pmctrace_summary_create_with(counters, 9, 0));
}

static void reset_forgets_rows_but_keeps_self_right(void) {
    start(0);
    add("old", 1, 0, 0, 1000);
    add("ai", 3, 2, 1, 10);
    pmctrace_summary_reset(summary);
    CHECK_TEXT(outline(), "");
    CHECK_EQ(totals.results[PMCTRACE_OK], 0);
    add("ai", 4, 2, 1, 20);
    add("frame", 2, 0, 0, 100);
    CHECK_TEXT(outline(), "frame 1/100/70;.ai 1/20/20;");
}

static int ascending(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static void check_percentile(uint64_t actual, const uint64_t *sorted, size_t count, size_t percent) {
    uint64_t exact = sorted[(count * percent + 99) / 100 - 1];
    CHECK_RANGE(actual > exact ? actual - exact : exact - actual, 0, exact / 32);
}

/* Sorts the values. */
static void check_stats(const pmctrace_stats *stats, uint64_t *values, size_t count) {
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

static void percentiles_are_within_a_32nd_at_every_size(void) {
    uint64_t values[700];
    start(0);
    for (uint64_t round = 0; round < 640; round++) {
        uint64_t seed = round, count = 1 + random_below(&seed, COUNT_OF(values));
        pmctrace_summary_reset(summary);
        for (size_t i = 0; i < count; i++) {
            values[i] = (round % 3 ? check_random(&seed) : random_wild(&seed)) >> round % 64;
            add("ai", i + 1, 0, 0, values[i]);
        }
        fetch();
        check_stats(&rows[0].wall_ns, values, (size_t)count);
    }
}

static void a_small_spread_on_a_large_value_is_kept(void) {
    start(0);
    for (uint64_t i = 0; i < 3; i++) add("ai", i + 1, 0, 0, 1000000000000u + i);
    fetch();
    CHECK(near_enough(rows[0].wall_ns.variance, 1));
}

enum { RUN_LENGTH = 1200 };

static size_t index_of(const pmctrace_result *results, uint64_t id) {
    size_t i = 0;
    while (i < RUN_LENGTH && results[i].id != id) i++;
    return i;
}

/* The row that the chain of a result's parents leads to. */
static size_t row_of(const pmctrace_result *results, const size_t *parents, size_t i) {
    size_t row = results[i].depth ? row_of(results, parents, parents[i]) + 1 : 0;
    for (; row < row_count && rows[row].depth >= results[i].depth; row++)
        if (rows[row].depth == results[i].depth && strcmp(rows[row].label, results[i].label) == 0) return row;
    return row_count;
}

static void check_against_reference(const pmctrace_result *results) {
    static size_t parents[RUN_LENGTH], homes[RUN_LENGTH];
    static uint64_t children[RUN_LENGTH + 1], cycles[RUN_LENGTH], cpu[RUN_LENGTH];
    memset(children, 0, sizeof children);
    for (size_t i = 0; i < RUN_LENGTH; i++) parents[i] = index_of(results, results[i].parent_id);
    for (size_t i = 0; i < RUN_LENGTH; i++) {
        homes[i] = row_of(results, parents, i);
        CHECK(homes[i] < row_count);
        if (parents[i] > i) children[parents[i]] += results[i].counters[0];
    }
    for (size_t row = 0; row < row_count; row++) {
        size_t calls = 0, cpu_calls = 0, not_ok = 0;
        uint64_t self = 0, items = 0, with_items = 0;
        for (size_t i = 0; i < RUN_LENGTH; i++) {
            const pmctrace_result *r = &results[i];
            not_ok += homes[i] == row && r->status != PMCTRACE_OK;
            if (homes[i] != row || r->status != PMCTRACE_OK) continue;
            cycles[calls++] = r->counters[0];
            if (r->has_cpu_time) cpu[cpu_calls++] = r->cpu_ns;
            self += r->counters[0] > children[i] ? r->counters[0] - children[i] : 0;
            items += r->items;
            with_items += r->items ? r->counters[0] : 0;
        }
        CHECK(calls + not_ok > 0);
        CHECK_EQ(rows[row].calls, calls);
        CHECK_EQ(rows[row].not_ok, not_ok);
        CHECK_EQ(rows[row].items, items);
        CHECK_EQ(rows[row].counters[0].self, self);
        CHECK(near_enough(rows[row].counters[0].per_item, items ? (double)with_items / (double)items : 0));
        check_stats(&rows[row].counters[0], cycles, calls);
        check_stats(&rows[row].cpu_ns, cpu, cpu_calls);
    }
}

static void random_runs_match_a_naive_reference(void) {
    start(COUNT_OF(rows));
    for (uint32_t seed = 0; seed < 24; seed++) {
        pmctrace_result *results = made_up_run(seed, RUN_LENGTH, 2 + seed % 5, seed % 2 * 6);
        pmctrace_summary_reset(summary);
        pmctrace_summary_add(summary, results, RUN_LENGTH);
        fetch();
        check_against_reference(results);
        pmctrace_summary_finish(summary);
        free(results);
    }
}

static void every_result_is_accounted_for_whatever_comes(void) {
    for (uint64_t round = 0; round < 12; round++) {
        uint64_t seed = round, fed = 0, held = 0;
        start(1 + (uint32_t)round * 20);
        for (int i = 0; i < 20000; i++) {
            pmctrace_result r = wild_result(&seed);
            r.status = i % 9 ? PMCTRACE_OK : PMCTRACE_LOST;
            r.thread_id %= round % 2 ? 3 : 9000;
            r.depth = round % 3 ? r.depth % 5 : 69 - (uint32_t)i % 70;
            r.id = r.id % 4 && round % 4 ? 1 : r.id % 3;
            r.parent_id = r.parent_id % 4 && round % 4 ? 1 : r.parent_id % 3;
            pmctrace_summary_add(summary, &r, 1);
            fed++;
        }
        fetch();
        for (size_t row = 0; row < row_count; row++) held += rows[row].calls + rows[row].not_ok;
        CHECK_EQ(held + totals.over_limit, fed);
    }
}

static void null_is_harmless(void) {
    pmctrace_result r = result_of("ai", 1, 0, 0, 1);
    pmctrace_summary_add(NULL, &r, 1);
    pmctrace_summary_finish(NULL);
    pmctrace_summary_reset(NULL);
    pmctrace_summary_print(NULL, NULL);
    pmctrace_summary_get_totals(NULL, &totals);
    CHECK_EQ(totals.results[PMCTRACE_OK], 0);
    CHECK_EQ(pmctrace_summary_rows(NULL, rows, 1), 0);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(rows_are_keyed_by_label_text_and_nesting);
    RUN(children_of_a_parent_open_all_run_are_in_sight);
    RUN(a_child_that_outlives_its_parent_stays_under_it);
    RUN(parents_that_never_come_share_one_row);
    RUN(a_hundred_thousand_threads_leave_an_open_parent_alone);
    RUN(many_parents_that_never_come_do_not_crowd_out_the_rest);
    RUN(results_that_are_not_ok_are_counted_and_never_averaged);
    RUN(ratios_follow_portable_names_and_modes);
    RUN(a_full_summary_keeps_counting_its_rows);
    RUN(reset_forgets_rows_but_keeps_self_right);
    RUN(percentiles_are_within_a_32nd_at_every_size);
    RUN(a_small_spread_on_a_large_value_is_kept);
    RUN(random_runs_match_a_naive_reference);
    RUN(every_result_is_accounted_for_whatever_comes);
    RUN(null_is_harmless);
    pmctrace_summary_free(summary);
    return check_finish();
}
