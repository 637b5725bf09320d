/* The summary as text. */
#define PMCTRACE_IMPLEMENTATION
#include "summaries.h"

#include <locale.h>

static const char *print_one(const char *label, uint64_t value, uint64_t items) {
    static const char *const name = "page-faults";
    start_with(&name, 1, 1);
    pmctrace_result r = {.counters = {value}, .label = label, .wall_ns = value, .items = items};
    pmctrace_summary_add(summary, &r, 1);
    return printed();
}

static void the_table_is_as_worked_by_hand(void) {
    static const char *const names[] = {"instructions", "cycles", "cache-misses", "page-faults"};
    static const pmctrace_result results[] = {
        {.counters = {3000, 1000, 6}, .wall_ns = 1500, .id = 2, .parent_id = 1, .items = 8, .label = "ai", .depth = 1},
        {.id = 4, .parent_id = 3, .label = "one too many", .depth = 2},
        {.wall_ns = 99,
         .id = 3,
         .parent_id = 1,
         .label = "ai",
         .depth = 1,
         .status = PMCTRACE_LOST,
         .cause = PMCTRACE_CAUSE_BACKLOG},
        {.counters = {25000000, 50000000, 100}, .wall_ns = 16666667, .id = 1, .label = "frame"},
        {.items = 40, .tag = 8192, .status = PMCTRACE_EXPIRED, .cause = PMCTRACE_CAUSE_RING_FULL},
        {.id = 5, .label = "frame", .status = PMCTRACE_OFF, .cause = PMCTRACE_CAUSE_STILL_OPEN}};
    start_with(names, 4, 2);
    pmctrace_summary_add(summary, results, COUNT_OF(results));
    CHECK_TEXT(
        printed(),
        "    calls    total     self      min   median      p99      max    /item  wall time\n"
        "        1  16.7 ms        ?  16.7 ms  16.7 ms  16.7 ms  16.7 ms        -    frame\n"
        "        1  1.50 us  1.50 us  1.50 us  1.50 us  1.50 us  1.50 us   188 ns      ai  [1 not OK]\n\n"
        "    calls    total     self      min   median      p99      max    /item   /cycle  instructions\n"
        "        1   25.0 M        ?   25.0 M   25.0 M   25.0 M   25.0 M        -    0.500    frame\n"
        "        1     3000     3000     3000     3000     3000     3000      375     3.00      ai  [1 not OK]\n\n"
        "    calls    total     self      min   median      p99      max    /item  cycles\n"
        "        1   50.0 M        ?   50.0 M   50.0 M   50.0 M   50.0 M        -    frame\n"
        "        1     1000     1000     1000     1000     1000     1000      125      ai  [1 not OK]\n\n"
        "    calls    total     self      min   median      p99      max    /item /k instr  cache-misses\n"
        "        1      100        ?      100      100      100      100        -  0.00400    frame\n"
        "        1        6        6        6        6        6        6    0.750     2.00      ai  [1 not OK]\n\n"
        "Results: 3 OK, 1 LOST, 40 EXPIRED. The figures are of OK results alone; median and p99 are within 3.2%.\n"
        "1 LOST: There was no room for events that had to wait for a late CPU. Raise ring_size, or bracket less "
        "often.\n"
        "40 EXPIRED: Results were overwritten before they were taken. Drain more often, or raise ring_size to 8192.\n"
        "Still open when the tracer stopped, and in no figure: 1.\n"
        "A self of ? is not known: brackets overlapped, or one inside has no such figure.\n"
        "Results in no row, as rows or memory ran out: 1. Use fewer labels or more rows.\n"
        "page-faults never moved: either it did not happen, or this machine does not count it.\n");
}

static void a_known_self_is_printed_with_no_warning(void) {
    start(0);
    add("ai", 2, 1, 1, 30);
    add("frame", 1, 0, 0, 100);
    CHECK_CONTAINS(printed(), "        1   100 ns    70 ns   100 ns");
    CHECK(!strchr(printed(), '?'));
}

static void amounts_round_across_units(void) {
    CHECK_CONTAINS(print_one("a", 999, 0), "   999 ns ");
    CHECK_CONTAINS(print_one("a", 999499, 0), "   999 us ");
    CHECK_CONTAINS(print_one("a", 999500, 0), "  1.00 ms ");
    CHECK_CONTAINS(print_one("a", 99960, 0), "   100 us ");
    CHECK_CONTAINS(print_one("a", 9999999, 0), "  9999999 ");
    CHECK_CONTAINS(print_one("a", 3600000000000, 0), "   3600 s ");
    CHECK_CONTAINS(print_one("a", UINT64_MAX, 0), "   18.4 E ");
    CHECK_CONTAINS(print_one("a", 1, 1000000), "       ~0    a\n");
}

static void labels_cannot_steer_the_terminal(void) {
    static const char *const cases[][2] = {
        {"map<int, \"a\\b\"> %s", "map<int, \"a\\b\"> %s\n"},
        {"\xC3\xA9\xE6\x97\xA5\xF0\x9F\x8E\xAE", "\xC3\xA9\xE6\x97\xA5\xF0\x9F\x8E\xAE\n"},
        {"\x1B[2J\r\n\t\x7F", "\\x1B[2J\\x0D\\x0A\\x09\\x7F\n"},
        {"\xC2\x9B \x9B", "\\xC2\\x9B \\x9B\n"},
        {"\xC0\x9B \xED\xA0\x80 \xF4\x90\x80\x80", "\\xC0\\x9B \\xED\\xA0\\x80 \\xF4\\x90\\x80\\x80\n"},
        {"\xE2\x80\xAE\xE2\x80\xAC \xE6\x97", "\\xE2\\x80\\xAE\\xE2\\x80\\xAC \\xE6\\x97\n"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) CHECK_CONTAINS(print_one(cases[i][0], 1, 0), cases[i][1]);
}

static void a_long_label_is_printed_whole_up_to_the_limit(void) {
    static char label[3 * PMCTRACE_MAX_LABEL];
    memset(label, '#', sizeof label - 1);
    const char *shown = strchr(print_one(label, 1, 0), '#');
    CHECK_EQ(shown ? strspn(shown, "#") : 0, PMCTRACE_MAX_LABEL - 1);
}

#ifndef WITHOUT_LOCALES
static void the_locale_changes_nothing(void) {
    char decimal[8];
    if (!setlocale(LC_ALL, "de_DE.UTF-8") && !setlocale(LC_ALL, "German")) {
        check_skip("no German locale");
        return;
    }
    the_table_is_as_worked_by_hand();
    snprintf(decimal, sizeof decimal, "%.1f", 1.5);
    CHECK_TEXT(decimal, "1,5");
    setlocale(LC_ALL, "C");
}
#endif

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(the_table_is_as_worked_by_hand);
    RUN(a_known_self_is_printed_with_no_warning);
    RUN(amounts_round_across_units);
    RUN(labels_cannot_steer_the_terminal);
    RUN(a_long_label_is_printed_whole_up_to_the_limit);
#ifndef WITHOUT_LOCALES
    RUN(the_locale_changes_nothing);
#endif
    return check_finish();
}
