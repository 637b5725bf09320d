/* The summary's tree and figures, in cases that are worked out here. */
#define PMCTRACE_IMPLEMENTATION
#include "summaries.h"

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

static void brackets_that_overlap_and_their_parent_have_no_self(void) {
    pmctrace_result r[] = {result_of("load", 2, 1, 1, 10), result_of("decode", 4, 3, 2, 5),
                           result_of("stream", 3, 1, 1, 20), result_of("frame", 1, 0, 0, 30)};
    r[0].flags = r[2].flags = PMCTRACE_OVERLAPS;
    start(0);
    pmctrace_summary_add(summary, r, COUNT_OF(r));
    CHECK_TEXT(outline(), "frame 1/30/?;.load 1/10/?;.stream 1/20/?;..decode 1/5/5;");
}

static void children_go_beside_a_bracket_never_ended_and_under_one_still_open(void) {
    pmctrace_result open[] = {result_of("leak", 2, 1, 1, 0), result_of("main", 1, 0, 0, 0)};
    open[0].status = PMCTRACE_MISUSE;
    open[0].cause = PMCTRACE_CAUSE_NEVER_ENDED;
    open[1].status = PMCTRACE_OFF;
    open[1].cause = PMCTRACE_CAUSE_STILL_OPEN;
    start(0);
    add("ai", 3, 2, 2, 5);
    add("ai", 4, 1, 1, 7);
    pmctrace_summary_add(summary, open, 2);
    CHECK_TEXT(outline(), "main 0/0/0;.ai 2/12/12;.leak 0/0/0;");
    CHECK_EQ(rows[0].not_ok, 0);
    CHECK_EQ(rows[2].not_ok, 1);
    CHECK_EQ(totals.results[PMCTRACE_MISUSE], 1);
    CHECK_EQ(totals.results[PMCTRACE_OFF], 0);
}

static void add_children_whose_parents_never_come(uint64_t count) {
    for (uint64_t i = 1; i <= count; i++) {
        pmctrace_result r = result_of("ai", 2 * i + 10, 2 * i + 11, 3, 1);
        r.start_ns = i;
        pmctrace_summary_add(summary, &r, 1);
    }
}

static void parents_that_never_come_share_one_row(void) {
    start(2);
    add("ai", 1, 0, 3, 7);
    add_children_whose_parents_never_come(50000);
    CHECK_RANGE(pmctrace_summary_rows(summary, NULL, 0), 3, 3 + 2 * 16385);
    pmctrace_summary_finish(summary);
    CHECK_TEXT(outline(), "ai 1/7/7;(parent not seen) 0/0/0;.ai 50000/50000/50000;");
}

static void a_parent_that_comes_after_it_was_given_up_has_no_self(void) {
    for (uint64_t crowd = 16000; crowd <= 17000; crowd += 1000) {
        start(8);
        add("child", 2, 1, 1, 1);
        add_children_whose_parents_never_come(crowd);
        add("main", 1, 0, 0, 5);
        pmctrace_summary_finish(summary);
        CHECK_TEXT(outline(), crowd == 16000
                                  ? "main 1/5/4;.child 1/1/1;(parent not seen) 0/0/0;.ai 16000/16000/16000;"
                                  : "main 1/5/?;(parent not seen) 0/0/0;.child 1/1/1;.ai 17000/17000/17000;");
    }
}

static void a_hundred_thousand_threads_leave_an_open_parent_alone(void) {
    start(8);
    add("child", 2, 1, 1, 1);
    for (uint32_t thread = 1; thread <= 100000; thread++) {
        pmctrace_result pair[] = {result_of("inner", 2 * thread + 2, 2 * thread + 1, 1, 1),
                                  result_of("job", 2 * thread + 1, 0, 0, 3)};
        pair[0].thread_id = pair[1].thread_id = thread;
        pmctrace_summary_add(summary, pair, 2);
    }
    add("main", 1, 0, 0, 5);
    CHECK_TEXT(outline(), "job 100000/300000/200000;.inner 100000/100000/100000;main 1/5/4;.child 1/1/1;");
}

static void a_chain_of_any_length_gives_a_tree_of_bounded_depth(void) {
    start(0);
    for (uint32_t depth = 5000; depth--;) add("walk", depth + 1, depth, depth, 5000 - depth);
    fetch();
    uint64_t calls = 0;
    for (size_t i = 0; i < row_count; i++) calls += rows[i].calls, CHECK_RANGE(rows[i].depth, 0, PMCTRACE_MAX_OPEN);
    CHECK_EQ(calls, 5000);
    CHECK_RANGE(row_count, PMCTRACE_MAX_OPEN, 2 * PMCTRACE_MAX_OPEN + 1);
}

static void results_that_are_not_ok_are_counted_and_never_averaged(void) {
    pmctrace_result r[4];
    start(0);
    for (uint64_t i = 0; i < 4; i++) r[i] = result_of("ai", i + 1, 0, 0, i ? 999 : 10);
    r[1].status = PMCTRACE_LOST;
    r[2].status = PMCTRACE_PARTIAL;
    r[3].status = PMCTRACE_EXPIRED;
    r[3].id = 0;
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
        pmctrace_summary_finish(summary);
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
    totals.results[PMCTRACE_OK] = 1;
    pmctrace_summary_get_totals(NULL, &totals);
    CHECK_EQ(totals.results[PMCTRACE_OK], 0);
    CHECK_EQ(pmctrace_summary_rows(NULL, rows, 1), 0);
    CHECK_EQ(pmctrace_summary_gaps(NULL, &r, 1), 0);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(rows_are_keyed_by_label_text_and_nesting);
    RUN(children_of_a_parent_open_all_run_are_in_sight);
    RUN(brackets_that_overlap_and_their_parent_have_no_self);
    RUN(children_go_beside_a_bracket_never_ended_and_under_one_still_open);
    RUN(parents_that_never_come_share_one_row);
    RUN(a_parent_that_comes_after_it_was_given_up_has_no_self);
    RUN(a_hundred_thousand_threads_leave_an_open_parent_alone);
    RUN(a_chain_of_any_length_gives_a_tree_of_bounded_depth);
    RUN(results_that_are_not_ok_are_counted_and_never_averaged);
    RUN(ratios_follow_portable_names_and_modes);
    RUN(a_full_summary_keeps_counting_its_rows);
    RUN(reset_forgets_rows_but_keeps_self_right);
    RUN(percentiles_are_within_a_32nd_at_every_size);
    RUN(a_small_spread_on_a_large_value_is_kept);
    RUN(every_result_is_accounted_for_whatever_comes);
    RUN(null_is_harmless);
    pmctrace_summary_free(summary);
    return check_finish();
}
