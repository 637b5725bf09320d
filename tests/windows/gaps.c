/* No gap is silent, and self is right or not known, also where results arrive later and on another thread. */
#include "support.h"

static pmctrace *tracer;
static pmctrace_result drained[2000];
static size_t drained_count;

static void start_quietly(pmctrace_config config) {
    config.counters = MODEL_QUIET_COUNTER;
    model_reset(&(model_settings){.late_in = 3});
    tracer = start_with(config);
}

/* Also finishes with the tracer, so labels must be literals. */
static pmctrace_summary *summarise(void) {
    pmctrace_summary *summary = pmctrace_summary_create(tracer);
    pmctrace_stop(tracer);
    drained_count = pmctrace_drain(tracer, drained, COUNT_OF(drained));
    pmctrace_summary_add(summary, drained, drained_count);
    pmctrace_summary_finish(summary);
    finish(tracer);
    return summary;
}

static pmctrace_row row_of(const pmctrace_summary *summary, const char *label) {
    pmctrace_row rows[80] = {{0}};
    size_t count = pmctrace_summary_rows(summary, rows, COUNT_OF(rows));
    for (size_t i = 0; i < count && i < COUNT_OF(rows); i++)
        if (!strcmp(rows[i].label, label)) return rows[i];
    CHECK_TEXT("no such row", label);
    return rows[0];
}

static pmctrace_result gap_of(const pmctrace_summary *summary, pmctrace_cause cause) {
    pmctrace_result gaps[64] = {{.id = 0}};
    size_t count = pmctrace_summary_gaps(summary, gaps, COUNT_OF(gaps));
    for (size_t i = 0; i < count; i++)
        if (gaps[i].cause == cause) return gaps[i];
    CHECK_TEXT("no such gap", pmctrace_cause_name(cause));
    return gaps[0];
}

static void work_in(const char *label, uint64_t amount) {
    pmctrace_bracket bracket = pmctrace_begin(tracer, label);
    model_quiet_work(amount);
    pmctrace_end(tracer, bracket);
}

static void an_end_that_is_skipped_is_blamed_by_its_label(void) {
    pmctrace_summary_totals totals;
    pmctrace_summary *summary;
    pmctrace_result gap;
    char words[512];
    start_quietly((pmctrace_config){0});
    for (int frame = 0; frame < 100; frame++) {
        pmctrace_bracket whole = pmctrace_begin(tracer, "frame");
        pmctrace_begin(tracer, "returns early");
        pmctrace_end(tracer, whole);
    }
    summary = summarise();
    gap = gap_of(summary, PMCTRACE_CAUSE_TOO_MANY_OPEN);
    CHECK_TEXT(gap.label, "returns early");
    CHECK_CONTAINS(pmctrace_explain(&gap, words, sizeof words), "returns early");
    pmctrace_summary_get_totals(summary, &totals);
    CHECK_EQ(totals.results[PMCTRACE_OK] + totals.results[PMCTRACE_LIMIT],
             200 - (PMCTRACE_MAX_OPEN - 1)); /* still open */
    pmctrace_summary_free(summary);
}

static void a_bracket_open_at_stop_is_no_fault(void) {
    pmctrace_summary *summary;
    start_quietly((pmctrace_config){0});
    pmctrace_begin(tracer, "main");
    work_in("child", 5);
    summary = summarise();
    CHECK_EQ(drained_count, 2);
    CHECK_EQ(drained[1].cause, PMCTRACE_CAUSE_STILL_OPEN);
    CHECK_EQ(pmctrace_summary_gaps(summary, NULL, 0), 0);
    CHECK_EQ(row_of(summary, "child").counters[0].self, 5);
    pmctrace_summary_free(summary);
}

static DWORD stopping_thread;

static void stop_in_the_marker(void) {
    if (GetCurrentThreadId() == stopping_thread) pmctrace_stop(tracer);
}

/* A session that is stopping may still log the marker, refuse it, or log it without the system call around it. */
static void neither_is_one_whose_end_the_stop_overtakes(void) {
    enum { LOGGED, REFUSED, WITHOUT_ITS_CALL };
    for (int marker = LOGGED; marker <= WITHOUT_ITS_CALL; marker++) {
        pmctrace_summary *summary;
        pmctrace_bracket bracket;
        pmctrace_totals totals;
        model_reset(&calm_machine);
        tracer = start_with((pmctrace_config){.counters = MODEL_QUIET_COUNTER, .delivery_ms = 10000});
        model_migrate(HOME);
        work_in("earlier", 5);
        bracket = pmctrace_begin(tracer, "overtaken");
        if (marker == REFUSED) model_change(&(model_settings){.calm = 1, .fail_marker_in = 1});
        if (marker == WITHOUT_ITS_CALL) model_hide_next(HOME, 1);
        stopping_thread = GetCurrentThreadId();
        model_hook_markers(stop_in_the_marker);
        CHECK_EQ(pmctrace_poll(tracer, pmctrace_end(tracer, bracket), NULL), PMCTRACE_OFF);
        model_hook_markers(NULL);
        totals = totals_of(tracer);
        CHECK_EQ(totals.results[PMCTRACE_OK] + totals.results[PMCTRACE_LOST], 1);
        CHECK_EQ(totals.results[PMCTRACE_OFF], 1);
        summary = summarise();
        CHECK_EQ(drained_count, 2);
        CHECK_EQ(drained[1].cause, PMCTRACE_CAUSE_STILL_OPEN);
        pmctrace_summary_free(summary);
    }
}

static DWORD WINAPI end_briefly(void *count) {
    for (uintptr_t i = 0; i < (uintptr_t)count; i++) work_in("brief", 1);
    return 0;
}

static void an_expired_gap_names_its_own_thread_its_time_and_enough_room(void) {
    uint64_t began_ns, ended_ns, expired = 0;
    HANDLE first;
    DWORD first_id;
    start_quietly((pmctrace_config){.max_threads = 1, .ring_size = 16});
    model_pass_time(100);
    began_ns = pmctrace_now_ns(tracer);
    first = spawn(end_briefly, (void *)100);
    first_id = GetThreadId(first);
    WaitForSingleObject(first, INFINITE); /* its handle stays open, so that the next thread has another id */
    ended_ns = pmctrace_now_ns(tracer);
    CHECK_EQ(pmctrace_flush(tracer, PATIENCE_MS), PMCTRACE_OK);
    join(spawn(end_briefly, (void *)4));
    CloseHandle(first);
    pmctrace_summary_free(summarise());
    for (const pmctrace_result *gap = drained; gap < drained + drained_count; gap++) {
        if (gap->status != PMCTRACE_EXPIRED) continue;
        expired += gap->items;
        CHECK_EQ(gap->cause, PMCTRACE_CAUSE_RING_FULL);
        CHECK(gap->thread_id == first_id || gap->thread_id == 0);
        CHECK_RANGE(gap->start_ns + gap->wall_ns, began_ns, ended_ns);
        CHECK(gap->tag >= 100);
    }
    CHECK_EQ(expired, 104 - 16);
}

static void stages_that_overlap_have_true_counts_and_no_self(void) {
    pmctrace_bracket frame, stage;
    pmctrace_summary *summary;
    start_quietly((pmctrace_config){0});
    frame = pmctrace_begin(tracer, "frame");
    stage = pmctrace_begin(tracer, "stage");
    for (int i = 0; i < 200; i++) {
        pmctrace_bracket next;
        model_quiet_work(10);
        next = pmctrace_begin(tracer, "stage");
        pmctrace_end(tracer, stage);
        stage = next;
    }
    pmctrace_end(tracer, stage);
    pmctrace_end(tracer, frame);
    summary = summarise();
    CHECK_EQ(pmctrace_summary_rows(summary, NULL, 0), 2);
    CHECK_EQ(row_of(summary, "stage").counters[0].total, 2000);
    CHECK_EQ(row_of(summary, "stage").counters[0].self_unknown, 201);
    CHECK_EQ(row_of(summary, "frame").counters[0].total, 2000);
    CHECK_EQ(row_of(summary, "frame").counters[0].self_unknown, 1);
    pmctrace_summary_free(summary);
}

static void a_lost_child_leaves_no_wrong_self_and_gives_its_cause(void) {
    pmctrace_bracket frame;
    pmctrace_summary *summary;
    start_quietly((pmctrace_config){0});
    frame = pmctrace_begin(tracer, "frame");
    model_change(&(model_settings){.lose_event_in = 1});
    work_in("child", 1000);
    model_change(NULL);
    pmctrace_end(tracer, frame);
    summary = summarise();
    CHECK_EQ(row_of(summary, "child").not_ok, 1);
    CHECK_EQ(row_of(summary, "frame").counters[0].self, 0);
    CHECK(gap_of(summary, PMCTRACE_CAUSE_EVENTS_DROPPED).items >= 1);
    pmctrace_summary_free(summary);
}

static void the_brackets_of_start_up_give_the_empty_cost_and_no_result(void) {
    pmctrace_cost cost;
    tracer = start_on(&calm_machine, "instructions");
    pmctrace_get_empty_cost(tracer, &cost);
    CHECK_EQ(pmctrace_drain(tracer, drained, 1), 0);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_OK], 0);
    CHECK(cost.wall_ns > 0);
    CHECK_EQ(cost.counters[0], result_of(tracer, span_of_work(tracer, 0).ticket).counters[0]);
    finish(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(an_end_that_is_skipped_is_blamed_by_its_label);
    RUN(a_bracket_open_at_stop_is_no_fault);
    RUN(neither_is_one_whose_end_the_stop_overtakes);
    RUN(an_expired_gap_names_its_own_thread_its_time_and_enough_room);
    RUN(stages_that_overlap_have_true_counts_and_no_self);
    RUN(a_lost_child_leaves_no_wrong_self_and_gives_its_cause);
    RUN(the_brackets_of_start_up_give_the_empty_cost_and_no_result);
    return check_finish();
}
