/* How a summary lists what was not OK, and how each cause is put into words. */
#define PMCTRACE_IMPLEMENTATION
#include "summaries.h"

static pmctrace_result gaps[100];

static pmctrace_result gap_of(pmctrace_status status, pmctrace_cause cause, const char *label, uint64_t items) {
    return (pmctrace_result){.items = items, .label = label, .status = status, .cause = cause};
}

static const char *explained(pmctrace_result result) {
    static char text[4096];
    CHECK(pmctrace_explain(&result, text, sizeof text) == text);
    CHECK_RANGE(strlen(text), 0, 511);
    return text;
}

static void gaps_merge_by_status_cause_and_label_to_blame(void) {
    char reused[8] = "frame";
    pmctrace_result r[] = {gap_of(PMCTRACE_LIMIT, PMCTRACE_CAUSE_TOO_MANY_OPEN, reused, 3),
                           gap_of(PMCTRACE_LIMIT, PMCTRACE_CAUSE_TOO_MANY_OPEN, "ai", 10),
                           gap_of(PMCTRACE_LIMIT, PMCTRACE_CAUSE_TOO_MANY_OPEN, "frame", 4),
                           gap_of(PMCTRACE_LIMIT, PMCTRACE_CAUSE_REENTERED, "frame", 1)};
    start(0);
    pmctrace_summary_add(summary, r, COUNT_OF(r));
    reused[0] = 'X';
    CHECK_EQ(pmctrace_summary_gaps(summary, gaps, COUNT_OF(gaps)), 3);
    CHECK_TEXT(gaps[0].label, "frame");
    CHECK_EQ(gaps[0].items, 7);
    CHECK_TEXT(gaps[1].label, "ai");
    CHECK_EQ(gaps[2].cause, PMCTRACE_CAUSE_REENTERED);
    CHECK_TEXT(outline(), "");
    CHECK_EQ(totals.results[PMCTRACE_LIMIT], 18);
    CHECK_CONTAINS(printed(), "7 LIMIT: A thread had 64 brackets open");

    gaps[1].items = 77;
    CHECK_EQ(pmctrace_summary_gaps(summary, gaps, 1), 3);
    CHECK_EQ(gaps[1].items, 77);
    pmctrace_summary_reset(summary);
    CHECK_EQ(pmctrace_summary_gaps(summary, NULL, 0), 0);
}

static void a_merged_gap_spans_its_parts_and_has_the_largest_remedy(void) {
    static const uint64_t parts[][4] = {{500, 100, 8192, 7}, {0, 0, 0, 7}, {200, 50, 32768, 7}, {900, 100, 16384, 8}};
    start(0);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        pmctrace_result r = gap_of(PMCTRACE_EXPIRED, PMCTRACE_CAUSE_RING_FULL, NULL, 10);
        r.start_ns = parts[i][0];
        r.wall_ns = parts[i][1];
        r.tag = parts[i][2];
        r.thread_id = (uint32_t)parts[i][3];
        pmctrace_summary_add(summary, &r, 1);
        CHECK_EQ(pmctrace_summary_gaps(summary, gaps, 1), 1);
        CHECK_EQ(gaps->thread_id, i < 3 ? 7 : 0);
    }
    CHECK_EQ(gaps->id, 0);
    CHECK_EQ(gaps->items, 40);
    CHECK_EQ(gaps->start_ns, 200);
    CHECK_EQ(gaps->wall_ns, 800);
    CHECK_CONTAINS(explained(*gaps), "ring_size to 32768.");
}

static void a_brackets_own_tag_and_items_are_no_part_of_its_gap(void) {
    pmctrace_result r[] = {gap_of(PMCTRACE_LOST, PMCTRACE_CAUSE_EVENTS_DROPPED, "ai", 500),
                           gap_of(PMCTRACE_LOST, PMCTRACE_CAUSE_EVENTS_DROPPED, "frame", 500),
                           gap_of(PMCTRACE_MISUSE, PMCTRACE_CAUSE_NEVER_ENDED, "leak", 500),
                           gap_of(PMCTRACE_OFF, PMCTRACE_CAUSE_STILL_OPEN, "main", 500),
                           gap_of(PMCTRACE_OFF, PMCTRACE_CAUSE_NONE, "paused", 500)};
    for (size_t i = 0; i < COUNT_OF(r); i++) r[i].id = r[i].tag = i + 1;
    start(0);
    pmctrace_summary_add(summary, r, COUNT_OF(r));
    CHECK_EQ(pmctrace_summary_gaps(summary, gaps, COUNT_OF(gaps)), 2);
    CHECK_EQ(gaps[0].items, 2);
    CHECK_EQ(gaps[0].tag, 0);
    CHECK(!gaps[0].label);
    CHECK_EQ(gaps[1].items, 1);
    CHECK_TEXT(gaps[1].label, "leak");
}

static void a_thousand_labels_to_blame_crowd_out_no_cause(void) {
    uint64_t items[PMCTRACE_CAUSE_COUNT] = {0};
    start(0);
    for (unsigned i = 0; i < 1000 * PMCTRACE_CAUSE_COUNT; i++) {
        char label[16];
        snprintf(label, sizeof label, "%u", i);
        pmctrace_result r = gap_of(PMCTRACE_MISUSE, (pmctrace_cause)(i / 1000), label, 2);
        pmctrace_summary_add(summary, &r, 1);
    }
    size_t count = pmctrace_summary_gaps(summary, gaps, COUNT_OF(gaps));
    if (!CHECK_RANGE(count, PMCTRACE_CAUSE_COUNT, 64)) return;
    for (size_t i = 0; i < count; i++) {
        items[gaps[i].cause] += gaps[i].items;
        if (gaps[i].label) CHECK_EQ(gaps[i].items, 2);
    }
    for (size_t cause = 0; cause < PMCTRACE_CAUSE_COUNT; cause++) CHECK_EQ(items[cause], 2000);
}

static void each_cause_is_told_and_then_its_remedy(void) {
    static const char *const words[PMCTRACE_CAUSE_COUNT][2] = {
        [PMCTRACE_CAUSE_NONE] = {"not kept", "Record again"},
        [PMCTRACE_CAUSE_RING_FULL] = {"overwritten", "ring_size"},
        [PMCTRACE_CAUSE_TOO_MANY_OPEN] = {"64 brackets open", "End each"},
        [PMCTRACE_CAUSE_TOO_MANY_THREADS] = {"many threads", "max_threads"},
        [PMCTRACE_CAUSE_TOO_MANY_SUSPENDED] = {"4096", "yield"},
        [PMCTRACE_CAUSE_NO_RESOURCES] = {"memory or descriptors", "ulimit -n"},
        [PMCTRACE_CAUSE_REENTERED] = {"had called", "first bracket"},
        [PMCTRACE_CAUSE_WRONG_THREAD] = {"another thread", "pmctrace_switch_fiber"},
        [PMCTRACE_CAUSE_NOT_OPEN] = {"twice", "once"},
        [PMCTRACE_CAUSE_NEVER_ENDED] = {"never ended", "every path"},
        [PMCTRACE_CAUSE_STILL_OPEN] = {"still open", "end it"},
        [PMCTRACE_CAUSE_OFF_HARDWARE] = {"off the hardware", "fewer counters"},
        [PMCTRACE_CAUSE_FROZEN] = {"stood still", "profilers"},
        [PMCTRACE_CAUSE_EVENTS_DISABLED] = {"prctl", "pmctrace_pause"},
        [PMCTRACE_CAUSE_DESCRIPTORS_CLOSED] = {"closed", "before the tracer starts"},
        [PMCTRACE_CAUSE_PAUSED] = {"after a pause", "outside"},
        [PMCTRACE_CAUSE_EVENTS_DROPPED] = {"dropped", "less often"},
        [PMCTRACE_CAUSE_BACKLOG] = {"no room", "less often"},
        [PMCTRACE_CAUSE_CORRUPTION] = {"changed the counters", "profilers"},
        [PMCTRACE_CAUSE_COUNTER_JUMPED] = {"backwards", "profilers"},
        [PMCTRACE_CAUSE_EVENT_MISSING] = {"never came", "doctor"},
        [PMCTRACE_CAUSE_BAD_EVENT] = {"cut short", "doctor"},
        [PMCTRACE_CAUSE_UNPROVED] = {"late", "doctor"},
        [PMCTRACE_CAUSE_COUNT_MISMATCH] = {"more switches", "doctor"},
        [PMCTRACE_CAUSE_SESSION_ENDED] = {"session ended", "Do not stop"},
        [PMCTRACE_CAUSE_OTHER_CORE] = {"E-core", "P-cores"},
        [PMCTRACE_CAUSE_SLOW_FILE] = {"disk or pipe", "faster disk"},
        [PMCTRACE_CAUSE_SLOW_RECORDER] = {"could not keep up", "free core"},
        [PMCTRACE_CAUSE_RECORDER_KILLED] = {"killed", "pmctrace_finish"},
        [PMCTRACE_CAUSE_EARLIER_RECORDING] = {"earlier recording", "Poll it before"}};
    for (int cause = 0; cause < PMCTRACE_CAUSE_COUNT; cause++) {
        const char *text = explained(gap_of(PMCTRACE_LOST, (pmctrace_cause)cause, NULL, 1));
        const char *second_sentence = strstr(text, ". ");
        if (!CHECK(words[cause][0] && second_sentence) || !CHECK_CONTAINS(text, words[cause][0])) continue;
        CHECK(strstr(text, words[cause][0]) < second_sentence);
        CHECK_CONTAINS(second_sentence, words[cause][1]);
        CHECK_EQ(text[strlen(text) - 1], '.');
    }
}

static void a_status_with_no_cause_is_explained_too(void) {
    CHECK_TEXT(explained(gap_of(PMCTRACE_OK, PMCTRACE_CAUSE_NONE, "ai", 0)), "");
    CHECK_CONTAINS(explained(gap_of(PMCTRACE_PENDING, PMCTRACE_CAUSE_NONE, "ai", 0)), "Ask again");
    CHECK_CONTAINS(explained(gap_of(PMCTRACE_OFF, PMCTRACE_CAUSE_NONE, "ai", 0)), "paused or stopped");
    CHECK_CONTAINS(explained(gap_of(PMCTRACE_EXPIRED, PMCTRACE_CAUSE_NONE, NULL, 5)), "raise ring_size.");
    CHECK_CONTAINS(explained(gap_of(PMCTRACE_LOST, PMCTRACE_CAUSE_COUNT, NULL, 5)), "not kept");
}

static void the_label_to_blame_stays_text(void) {
    static char label[2 * PMCTRACE_MAX_LABEL];
    pmctrace_result r = gap_of(PMCTRACE_MISUSE, PMCTRACE_CAUSE_NEVER_ENDED, "caf\xC3\xA9 %s%q\x1B[2J\n\xFF", 1);
    CHECK_CONTAINS(explained(r), "\"caf\xC3\xA9 %s%q\\x1B[2J\\x0A\\xFF\"");
    start(0);
    pmctrace_summary_add(summary, &r, 1);
    CHECK_CONTAINS(printed(), explained(r));

    memset(label, 0x1B, sizeof label - 1);
    for (int cause = 0; cause < PMCTRACE_CAUSE_COUNT; cause++) {
        r = gap_of(PMCTRACE_LIMIT, (pmctrace_cause)cause, label, 1);
        r.tag = UINT64_MAX;
        const char *text = explained(r);
        CHECK(!strchr(text, 0x1B));
        if (cause == PMCTRACE_CAUSE_TOO_MANY_OPEN || cause == PMCTRACE_CAUSE_WRONG_THREAD)
            CHECK_CONTAINS(text, "\\x1B...\".");
    }
}

static void a_small_buffer_gets_the_start_of_the_text(void) {
    pmctrace_result r = gap_of(PMCTRACE_LIMIT, PMCTRACE_CAUSE_TOO_MANY_THREADS, NULL, 1);
    r.tag = 400;
    const char *whole = explained(r);
    CHECK_CONTAINS(whole, "max_threads to 400.");
    for (size_t size = 0; size <= strlen(whole) + 1; size++) {
        char text[512];
        memset(text, '#', sizeof text);
        pmctrace_explain(&r, text, size);
        CHECK_EQ(text[size], '#');
        if (size) CHECK(!text[size - 1] && memcmp(text, whole, size - 1) == 0);
    }
    char text[8] = "stale";
    CHECK_TEXT(pmctrace_explain(NULL, text, sizeof text), "");
    CHECK(!pmctrace_explain(&r, NULL, 512));
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(gaps_merge_by_status_cause_and_label_to_blame);
    RUN(a_merged_gap_spans_its_parts_and_has_the_largest_remedy);
    RUN(a_brackets_own_tag_and_items_are_no_part_of_its_gap);
    RUN(a_thousand_labels_to_blame_crowd_out_no_cause);
    RUN(each_cause_is_told_and_then_its_remedy);
    RUN(a_status_with_no_cause_is_explained_too);
    RUN(the_label_to_blame_stays_text);
    RUN(a_small_buffer_gets_the_start_of_the_text);
    return check_finish();
}
