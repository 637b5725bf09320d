/* The session against the life of processes: exits, crashes, other users, and an outsider who stops it. The program
   starts copies of itself, which share the modelled machine. */
#include "host.h"

/* Takes all that is machine-wide: the session, a custom source and the sampling interval. */
static const pmctrace_config greedy = {.counters = "instructions,r01c2", .sample_hz = 500};

static DWORD WINAPI bracket_for_ever(void *tracer) {
    for (;; Sleep(1)) span_of_work((pmctrace *)tracer, 100);
    return 0;
}

static DWORD WINAPI exit_process(void *unused) {
    (void)unused;
    ExitProcess(CHILD_RAN);
}

static int run_as_child(const char *ending) {
    pmctrace *tracer = try_start(greedy);
    if (!tracer) return (int)last_error.status;
    spawn(bracket_for_ever, tracer);
    if (result_of(tracer, span_of_work(tracer, 100).ticket).status != PMCTRACE_OK) return PMCTRACE_LOST;
    if (!strcmp(ending, "exit")) exit(CHILD_RAN);
    if (!strcmp(ending, "ExitProcess")) ExitProcess(CHILD_RAN);
    if (!strcmp(ending, "ExitProcess-elsewhere")) join(spawn(exit_process, NULL));
    if (!strcmp(ending, "crash")) TerminateProcess(GetCurrentProcess(), CHILD_RAN);
    return CHILD_RAN;
}

static void check_ending(const char *ending) {
    model_reset(NULL);
    CHECK_EQ(run_child(ending), CHILD_RAN);
    check_nothing_left();
}

static void returning_from_main_without_stop_leaves_nothing(void) { check_ending("return"); }

static void exit_without_stop_leaves_nothing(void) { check_ending("exit"); }

static void exit_process_without_stop_leaves_nothing(void) {
    check_ending("ExitProcess");
    check_ending("ExitProcess-elsewhere");
}

static void crashes_leave_one_session_and_the_next_start_takes_it(void) {
    pmctrace *tracer;
    model_reset(NULL);
    for (int i = 0; i < 3; i++) {
        CHECK_EQ(run_child("crash"), CHILD_RAN);
        CHECK_EQ(model_get_report().sessions, 1);
        CHECK_EQ(model_get_report().custom_sources, 1);
    }
    tracer = start_with((pmctrace_config){.counters = greedy.counters});
    CHECK_ALL_EXACT(run_round(tracer, 2, 50, 1));
    pmctrace_free(tracer);
    CHECK_EQ(model_get_report().sessions, 0);
    CHECK_EQ(model_get_report().custom_sources, 0);
    CHECK_TEXT(model_get_report().violation, "");
}

static void an_orphan_in_another_letter_case_is_reclaimed(void) {
    pmctrace *tracer;
    model_reset(NULL);
    model_leave_orphan("PMCTRACE");
    tracer = start_with((pmctrace_config){0});
    CHECK_ALL_EXACT(run_round(tracer, 2, 50, 1));
    finish(tracer);
}

static void a_second_user_is_busy_and_disturbs_nothing(void) {
    pmctrace *tracer;
    model_report before, after;
    span across;
    model_reset(NULL);
    tracer = start_with(greedy);
    before = model_get_report();
    across = span_begin(tracer, NULL);
    CHECK_EQ(run_child("return"), PMCTRACE_BUSY);
    CHECK(!try_start(greedy)); /* from the very thread that holds the named object */
    CHECK_EQ(last_error.status, PMCTRACE_BUSY);
    pmctrace_free(start_with((pmctrace_config){.counters = "r01c2 | none"}));
    span_end(tracer, &across);
    CHECK_EXACT(tracer, &across);
    after = model_get_report();
    CHECK_EQ(after.starts, before.starts);
    CHECK_EQ(after.custom_sources, 1);
    CHECK_EQ(after.sample_interval, before.sample_interval);
    pmctrace_stop(tracer);
    CHECK_EQ(run_child("return"), CHILD_RAN);
    finish(tracer);
}

static DWORD WINAPI start_and_leave(void *out) {
    *(pmctrace **)out = try_start((pmctrace_config){0});
    return 0;
}

static void the_session_outlives_the_thread_that_started_it(void) {
    pmctrace *tracer = NULL;
    model_reset(NULL);
    join(spawn(start_and_leave, &tracer));
    CHECK_EQ(run_child("return"), PMCTRACE_BUSY);
    CHECK_ALL_EXACT(run_round(tracer, 2, 50, 1));
    finish(tracer);
    CHECK_EQ(run_child("return"), CHILD_RAN);
}

static void a_session_stopped_by_someone_else_comes_back(void) {
    pmctrace *tracer;
    model_reset(NULL);
    tracer = start_with(greedy);
    for (int i = 0; i < 3; i++) {
        span before = span_of_work(tracer, 1000), across = span_begin(tracer, NULL), inside, after;
        model_stop_session();
        inside = span_begin(tracer, &across);
        span_end(tracer, &inside);
        CHECK_EQ(judge(tracer, &before, 1).wrong + judge(tracer, &inside, 1).wrong, 0);
        while (!model_get_report().sessions && pmctrace_now_ns(tracer) < PATIENCE_MS * UINT64_C(1000000)) Sleep(5);
        await_flushes(5);
        span_end(tracer, &across);
        CHECK_LOST(tracer, &across);
        after = await_recovery(tracer);
        CHECK_EXACT(tracer, &after);
        CHECK_ALL_EXACT(run_round(tracer, 2, 50, 1));
        CHECK_EQ(model_get_report().sampling, 1);
    }
    finish(tracer);
}

static DWORD WINAPI stop_session_soon(void *unused) {
    (void)unused;
    await_flushes(3);
    model_stop_session();
    return 0;
}

static void a_stop_in_the_middle_of_work_gives_nothing_wrong(void) {
    for (uint64_t seed = 1; seed <= seed_count(5); seed++) {
        pmctrace *tracer = start_on(&(model_settings){.seed = seed, .late_in = 3}, NULL);
        HANDLE outsider = spawn(stop_session_soon, NULL);
        CHECK_EQ(run_round(tracer, 4, 400, seed).wrong, 0);
        join(outsider);
        finish(tracer);
    }
}

static void tickets_are_final_while_the_counters_cannot_be_had_back(void) {
    pmctrace *tracer = start_on(NULL, NULL);
    span one;
    model_change(&(model_settings){.counters_taken = 1});
    model_stop_session();
    for (int i = 0; i < 2; i++) {
        one = span_of_work(tracer, 1000);
        CHECK_LOST(tracer, &one);
    }
    heal_and_finish(tracer, NULL);
}

static void a_session_that_falls_silent_is_replaced(void) {
    pmctrace *tracer = start_on(NULL, NULL);
    span one;
    model_change(&(model_settings){.no_events = 1});
    one = span_of_work(tracer, 1000);
    CHECK_LOST(tracer, &one);
    heal_and_finish(tracer, NULL);
}

int main(int argc, char **argv) {
    if (child_part(argc, argv)) return run_as_child(argv[2]);
    check_start(argc, argv);
    RUN(returning_from_main_without_stop_leaves_nothing);
    RUN(exit_without_stop_leaves_nothing);
    RUN(exit_process_without_stop_leaves_nothing);
    RUN(crashes_leave_one_session_and_the_next_start_takes_it);
    RUN(an_orphan_in_another_letter_case_is_reclaimed);
    RUN(a_second_user_is_busy_and_disturbs_nothing);
    RUN(the_session_outlives_the_thread_that_started_it);
    RUN(a_session_stopped_by_someone_else_comes_back);
    RUN(a_stop_in_the_middle_of_work_gives_nothing_wrong);
    RUN(tickets_are_final_while_the_counters_cannot_be_had_back);
    RUN(a_session_that_falls_silent_is_replaced);
    return check_finish();
}
