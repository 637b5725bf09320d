/* Captures of each format must open for good, and mean what they meant. */
#define PMCTRACE_IMPLEMENTATION
#include "kept.h"
#include "summaries.h"

enum { SELF_UNKNOWN = PMCTRACE_OVERLAPS | PMCTRACE_LOST_CHILD };

static pmctrace_reader *open_kept(const char *name) {
    static tape *t;
    free(t);
    t = kept_capture(name);
    pmctrace_reader *reader = tape_open(t, NULL);
    check_made_up_info(reader);
    return reader;
}

static void check_thread_names(const char *name) {
    pmctrace_block block;
    pmctrace_reader *reader = open_kept(name);
    CHECK(pmctrace_reader_next(reader, &block));
    CHECK_EQ(block.thread_count, 2);
    for (size_t i = 0; i < block.thread_count; i++)
        CHECK_TEXT(block.threads[i].name, block.threads[i].thread_id == 100 ? "main" : "worker \xC3\xA9");
    pmctrace_reader_close(reader, NULL);
}

static void format_1_keeps_every_value(void) {
    pmctrace_result *results = kept_results(1);
    pmctrace_reader *reader = open_kept("format1.pmc");
    const pmctrace_capture_info *info = pmctrace_reader_info(reader);
    CHECK_TEXT(info->message, "");
    CHECK_EQ(info->sample_stacks + info->empty_cost.wall_ns, 0);
    CHECK_EQ(check_contents_but_for(reader, results, KEPT_RESULTS, NULL, 0, SELF_UNKNOWN, NULL), PMCTRACE_OK);
    free(results);
}

static void format_1_keeps_samples_and_thread_names(void) {
    pmctrace_result *results = made_up_run(2, 30, 3, 0);
    pmctrace_sample *samples = made_up_samples(2, KEPT_SAMPLES);
    CHECK_EQ(check_contents(open_kept("format1_samples.pmc"), results, 30, samples, KEPT_SAMPLES, NULL), PMCTRACE_OK);
    check_thread_names("format1_samples.pmc");
    free(samples);
    free(results);
}

/* There an overlap shows as a child that comes after its parent. Whatever encloses that child has it in its self. */
static void format_1_has_no_self_where_brackets_overlapped(void) {
    enum { FIRST_BLOCK = 100 }; /* results; a parent that was handed out in an earlier block cannot be flagged */
    static pmctrace_result read[KEPT_TAME_RESULTS];
    size_t overlaps = 0, plain = 0;
    CHECK_EQ(read_results(open_kept("format1.pmc"), read, COUNT_OF(read)), COUNT_OF(read));
    for (const pmctrace_result *child = read; child < read + COUNT_OF(read); child++) {
        const pmctrace_result *parent = read;
        while (parent < child && parent->id != child->parent_id) parent++;
        plain += !child->flags;
        if (parent == child) continue;
        overlaps++;
        CHECK(child->flags & PMCTRACE_OVERLAPS);
        if ((parent < read + FIRST_BLOCK) == (child < read + FIRST_BLOCK)) CHECK(parent->flags & PMCTRACE_OVERLAPS);
        for (const pmctrace_result *outer = child; outer < read + COUNT_OF(read); outer++)
            if (outer->thread_id == child->thread_id && outer->id < child->id) CHECK(outer->flags & SELF_UNKNOWN);
    }
    CHECK(overlaps > 10);
    CHECK(plain > COUNT_OF(read) / 2);
}

/* Its gaps have no times, and so may reach to the end of the next result. */
static void format_1_has_no_self_around_a_gap(void) {
    pmctrace_result r[] = {result_of(NULL, 0, 0, 0, 0), result_of("ai", 3, 1, 1, 10), result_of("frame", 1, 0, 0, 100),
                           result_of("later", 4, 0, 0, 5)};
    r[0].status = PMCTRACE_EXPIRED;
    r[0].thread_id = 9;
    r[1].thread_id = r[2].thread_id = r[3].thread_id = 7;
    r[1].start_ns = 80;
    r[2].start_ns = 1;
    r[3].start_ns = 200;
    start(0);
    pmctrace_summary_add(summary, r, COUNT_OF(r));
    CHECK_TEXT(outline(), "frame 1/100/?;.ai 1/10/?;later 1/5/5;");
}

static void format_2_keeps_every_value(void) {
    pmctrace_result *results = kept_results(2);
    pmctrace_sample *samples = made_up_samples(2, KEPT_SAMPLES);
    pmctrace_caller *callers = add_callers(2, samples, KEPT_SAMPLES);
    pmctrace_reader *reader = open_kept("format2.pmc");
    const pmctrace_capture_info *info = pmctrace_reader_info(reader), expected = made_up_config(NULL).info;
    CHECK_TEXT(info->message, expected.message);
    CHECK_EQ(info->sample_stacks, 1);
    CHECK_EQ(info->start_unix_ns + info->has, 0);
    CHECK_EQ(memcmp(&info->empty_cost, &expected.empty_cost, sizeof expected.empty_cost), 0);
    CHECK_EQ(check_contents(reader, results, KEPT_RESULTS, samples, KEPT_SAMPLES, NULL), PMCTRACE_OK);
    check_thread_names("format2.pmc");
    free(callers);
    free(samples);
    free(results);
}

/* Frees the tape. */
static void check_format_3_contents(tape *t) {
    format_3_contents all = make_format_3_contents();
    pmctrace_reader *reader = tape_open(t, NULL);
    const pmctrace_capture_info *info = pmctrace_reader_info(reader), expected = made_up_config(NULL).info;
    size_t events = 0;
    check_made_up_info(reader);
    CHECK_TEXT(info->message, expected.message);
    CHECK_EQ(info->start_unix_ns, expected.start_unix_ns);
    CHECK_EQ(info->has, expected.has);
    for (pmctrace_block block; pmctrace_reader_next(reader, &block);)
        for (size_t i = 0; i < block.event_count; i++)
            CHECK(events < KEPT_EVENTS && same_event(&block.events[i], &all.events[events++]));
    CHECK_EQ(events, KEPT_EVENTS);
    pmctrace_reader_close(reader, NULL);
    CHECK_EQ(check_contents(tape_open(t, NULL), all.results, KEPT_RESULTS, all.samples, KEPT_SAMPLES, NULL),
             PMCTRACE_OK);
    free_format_3_contents(&all);
    free(t);
}

static void format_3_keeps_every_value(void) { check_format_3_contents(kept_capture("format3.pmc")); }
static void todays_writer_keeps_all_that_format_3_does(void) { check_format_3_contents(tape_of_format_3_contents()); }

static void statuses_causes_and_flags_keep_their_numbers(void) {
    char statuses[512] = "", causes[1024] = "";
    for (int i = 0; i <= PMCTRACE_OFF; i++)
        snprintf(strchr(statuses, 0), 32, "%s ", pmctrace_status_name((pmctrace_status)i));
    for (int i = 0; i <= PMCTRACE_CAUSE_RECORDER_KILLED; i++)
        snprintf(strchr(causes, 0), 32, "%s ", pmctrace_cause_name((pmctrace_cause)i));
    CHECK_TEXT(statuses, "OK PENDING LOST PARTIAL EXPIRED MISUSE LIMIT OFF ");
    CHECK_TEXT(causes,
               "NONE RING_FULL TOO_MANY_OPEN TOO_MANY_THREADS TOO_MANY_SUSPENDED NO_RESOURCES REENTERED "
               "WRONG_THREAD NOT_OPEN NEVER_ENDED STILL_OPEN OFF_HARDWARE FROZEN EVENTS_DISABLED "
               "DESCRIPTORS_CLOSED PAUSED EVENTS_DROPPED BACKLOG CORRUPTION COUNTER_JUMPED EVENT_MISSING "
               "BAD_EVENT UNPROVED COUNT_MISMATCH SESSION_ENDED OTHER_CORE SLOW_FILE SLOW_RECORDER RECORDER_KILLED ");
    CHECK_EQ(PMCTRACE_OVERLAPS, 1);
    CHECK_EQ(PMCTRACE_LOST_CHILD, 2);
    CHECK_EQ(PMCTRACE_SUSPENDED, 4);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(format_1_keeps_every_value);
    RUN(format_1_keeps_samples_and_thread_names);
    RUN(format_1_has_no_self_where_brackets_overlapped);
    RUN(format_1_has_no_self_around_a_gap);
    RUN(format_2_keeps_every_value);
    RUN(format_3_keeps_every_value);
    RUN(todays_writer_keeps_all_that_format_3_does);
    RUN(statuses_causes_and_flags_keep_their_numbers);
    return check_finish();
}
