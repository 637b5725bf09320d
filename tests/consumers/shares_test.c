/* The shares of "topdown" and "memory", and the verdict that a row gets from them. */
#define PMCTRACE_IMPLEMENTATION
#include "summaries.h"

static const char *const topdown[] = {
    "slots", "topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound", "topdown-smt"};
static pmctrace_share shares[PMCTRACE_MAX_SHARES];

static void start_topdown(void) {
    start_with(topdown, 5, 0);
    CHECK_EQ(pmctrace_list_shares(topdown, 5, shares), 4);
}

/* Returns the only row. The parts are in thousandths. */
static const pmctrace_row *add_call(uint64_t slots, uint64_t retiring, uint64_t wasted, uint64_t front, uint64_t back) {
    pmctrace_result r = {
        .counters = {slots, slots * retiring / 1000, slots * wasted / 1000, slots * front / 1000, slots * back / 1000},
        .id = 1,
        .label = "physics"};
    pmctrace_summary_add(summary, &r, 1);
    fetch();
    return rows;
}

static void shares_are_found_by_name_in_any_order_and_mode(void) {
    static const char *const memory[] = {"loads-from-DRAM:u", "loads-missed-L1", "cycles", "loads:u",
                                         "loads-missed-L2x"};
    CHECK_EQ(pmctrace_list_shares(topdown, 6, shares), 5);
    for (uint32_t i = 0; i < 5; i++) {
        CHECK_EQ(shares[i].part, i + 1);
        CHECK_EQ(shares[i].whole, 0);
        CHECK(shares[i].threshold > 0 && shares[i].threshold < 1 && shares[i].least > 0);
    }
    CHECK_EQ(pmctrace_list_shares(memory, 5, shares), 2);
    CHECK_TEXT(shares[0].name, "missed L1");
    CHECK_TEXT(shares[1].name, "from DRAM");
    CHECK(shares[0].part == 1 && shares[1].part == 0 && shares[0].whole == 3 && shares[1].whole == 3);
    CHECK_EQ(pmctrace_list_shares(memory, 3, shares), 0);
    CHECK_EQ(pmctrace_list_shares(topdown + 1, 5, shares), 0);
    CHECK_EQ(pmctrace_list_shares(NULL, 5, shares), 0);
}

static void a_share_is_of_the_totals_and_at_most_all(void) {
    start_topdown();
    add_call(1000000, 100, 0, 0, 900);
    const pmctrace_row *row = add_call(9000000, 600, 0, 0, 1200);
    CHECK(near_enough(row->shares[0], 0.55));
    CHECK(near_enough(row->shares[1], 0));
    CHECK(near_enough(row->shares[3], 1));
    CHECK(row->shares[4] < 0);
}

static void the_verdict_is_of_the_share_furthest_past_its_threshold(void) {
    static const struct {
        uint64_t parts[4];
        const char *verdict, *advice;
    } cases[] = {{{800, 50, 50, 100}, "useful work", "Do less"},
                 {{400, 250, 50, 300}, "mispredicted", "branch"},
                 {{450, 50, 250, 250}, "waits for instructions", "smaller"},
                 {{720, 10, 20, 250}, "waits for data", "\"memory\""},
                 {{600, 100, 100, 200}, "waits for data", "\"memory\""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const uint64_t *parts = cases[i].parts;
        start_topdown();
        const pmctrace_row *row = add_call(1000000, parts[0], parts[1], parts[2], parts[3]);
        CHECK_CONTAINS(row->verdict, cases[i].verdict);
        CHECK_CONTAINS(row->advice, cases[i].advice);
    }
    start_topdown();
    const pmctrace_row *row = add_call(1000000, 601, 100, 100, 199);
    CHECK(!row->verdict && !row->advice);
}

static void calls_that_are_short_on_average_have_no_share_and_no_verdict(void) {
    start_topdown();
    CHECK(add_call(shares[0].least, 0, 0, 0, 1000)->verdict);
    const pmctrace_row *row = add_call(shares[0].least - 1, 0, 0, 0, 1000);
    for (size_t i = 0; i < PMCTRACE_MAX_SHARES; i++) CHECK(row->shares[i] < 0);
    CHECK(!row->verdict);
    CHECK_CONTAINS(printed(), "-                -    physics\n");
}

static void a_placeholder_and_a_row_of_other_counters_have_no_share(void) {
    start_topdown();
    add("ai", 2, 1, 1, 5);
    fetch();
    CHECK(rows[0].is_placeholder && rows[0].shares[0] < 0 && !rows[0].verdict);
    start(0);
    CHECK(add_call(1000000, 900, 900, 900, 900)->shares[0] < 0 && !rows[0].verdict);
    CHECK(!strstr(printed(), "shares"));
}

static void the_table_has_the_rows_shares_and_verdict_and_the_advice(void) {
    start_topdown();
    const pmctrace_row *row = add_call(1000000, 255, 45, 100, 600);
    CHECK_CONTAINS(printed(), "         retiring  bad speculation  front-end bound   back-end bound  shares");
    CHECK_CONTAINS(printed(),
                   "            25.5%             4.5%            10.0%            60.0%    physics  [The core "
                   "waits for data");
    if (CHECK(row->advice)) CHECK_CONTAINS(printed(), row->advice);
    CHECK(!strstr(printed(), shares[0].advice));
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(shares_are_found_by_name_in_any_order_and_mode);
    RUN(a_share_is_of_the_totals_and_at_most_all);
    RUN(the_verdict_is_of_the_share_furthest_past_its_threshold);
    RUN(calls_that_are_short_on_average_have_no_share_and_no_verdict);
    RUN(a_placeholder_and_a_row_of_other_counters_have_no_share);
    RUN(the_table_has_the_rows_shares_and_verdict_and_the_advice);
    return check_finish();
}
