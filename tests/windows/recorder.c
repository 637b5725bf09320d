/* The recorder, with push and pop: from two lines in a game to a complete capture. */
#include "zones.h"

static file_path path;

static pmctrace *record_with(const model_settings *machine, pmctrace_config config, const char *where) {
    pmctrace *tracer;
    model_reset(machine);
    tracer = pmctrace_record(&config, where, &last_error);
    if (!CHECK(tracer)) printf("  %s\n", last_error.message);
    return tracer;
}

static DWORD WINAPI run_frames(void *unused) {
    (void)unused;
    for (int frame = 0; frame < 10; frame++, Sleep(1))
        for (int i = 0; i < 30; i++) run_zones();
    return 0;
}

static void every_zone_of_every_thread_reaches_the_file(void) {
    pmctrace *tracer = record_with(&(model_settings){ALL_DISORDER}, quiet_recording, path.utf8);
    pmctrace_result result;
    HANDLE threads[4];
    captured sum;
    CHECK(pmctrace_default() == tracer);
    for (size_t i = 0; i < COUNT_OF(threads); i++) threads[i] = spawn(run_frames, NULL);
    for (size_t i = 0; i < COUNT_OF(threads); i++) join(threads[i]);
    CHECK_EQ(pmctrace_drain(tracer, &result, 1), 0);
    CHECK_EQ(pmctrace_finish(tracer, NULL), PMCTRACE_OK);
    check_nothing_left();
    CHECK(!pmctrace_default());
    run_zones();
    sum = take_clean_capture(&path);
    CHECK_EQ(sum.inner, 300 * COUNT_OF(threads));
    CHECK_EQ(sum.outer, 300 * COUNT_OF(threads));
    finish(tracer);
}

/* Each burst is whole before any of it is delivered. */
static void bursts_of_ten_thousand_fit_the_defaults(void) {
    pmctrace *tracer = record_with(&calm_machine, (pmctrace_config){.counters = MODEL_QUIET_COUNTER}, path.utf8);
    for (int frame = 0; frame < 3; frame++) {
        model_stall_consumer(1);
        for (int i = 0; i < 5000; i++) run_zones();
        model_stall_consumer(0);
        CHECK_EQ(pmctrace_flush(tracer, PATIENCE_MS), PMCTRACE_OK);
    }
    finish(tracer);
    CHECK_EQ(take_clean_capture(&path).outer, 3 * 5000);
}

static void pop_ends_its_own_push_and_nothing_else(void) {
    pmctrace *tracer;
    captured sum;
    pmctrace_push("before there was a tracer");
    tracer = record_with(NULL, quiet_recording, path.utf8);
    pmctrace_push("outer");
    pmctrace_pause(tracer);
    pmctrace_push("paused");
    pmctrace_resume(tracer);
    pmctrace_push("inner");
    model_quiet_work(INNER_WORK);
    pmctrace_pop();
    pmctrace_pop();
    model_quiet_work(1);
    for (int i = 0; i < 100; i++) pmctrace_push("deep");
    for (int i = 0; i < 100; i++) pmctrace_pop();
    model_quiet_work(OUTER_WORK - INNER_WORK - 1);
    pmctrace_pop();
    pmctrace_pop();
    finish(tracer);
    sum = read_captured(pmctrace_reader_open(path.utf8, NULL));
    CHECK(sum.inner == 1 && sum.outer == 1 && !sum.wrong);
    CHECK_EQ(sum.others, PMCTRACE_MAX_OPEN - 1);
    CHECK_EQ(sum.causes[PMCTRACE_CAUSE_TOO_MANY_OPEN], 100 - sum.others);
    CHECK_EQ(sum.faults, 100 - sum.others);
}

static void without_rights_it_records_times_and_keeps_the_reason(void) {
    pmctrace *tracer = record_with(&(model_settings){.not_elevated = 1}, (pmctrace_config){0}, path.utf8);
    captured sum;
    run_zones();
    finish(tracer);
    sum = take_clean_capture(&path);
    CHECK_EQ(sum.outer, 1);
    CHECK_EQ(sum.counter_count, 0);
    CHECK_CONTAINS(sum.message, "dministrator");
}

static void the_environment_fills_fields_left_at_zero(void) {
    pmctrace *tracer;
    _putenv("PMCTRACE_COUNTERS=branches");
    _putenv("PMCTRACE_SAMPLE_HZ=250");
    tracer = record_with(NULL, (pmctrace_config){0}, NULL);
    CHECK_TEXT(pmctrace_counter_name(tracer, 0), "branches");
    CHECK_EQ(model_get_report().sample_interval, 10000000 / 250);
    CHECK(!pmctrace_record(&(pmctrace_config){.counters = "none"}, NULL, &last_error));
    CHECK_EQ(last_error.status, PMCTRACE_BUSY);
    finish(tracer);
    _putenv("PMCTRACE_COUNTERS=");
    _putenv("PMCTRACE_SAMPLE_HZ=");
}

static void a_bad_environment_gives_the_defaults_and_the_capture_says_why(void) {
    static const char *const settings[][3] = {
        {"PMCTRACE_COUNTERS", "cycels", "cycels"}, {"PMCTRACE_COUNTERS", "page-faults", "Linux"},
        {"PMCTRACE_COUNTERS", "cycles:u", ":u"},   {"PMCTRACE_COUNTERS", "r81d0,r08d1,r10d1,r20d1,r40d1", "0 to 3"},
        {"PMCTRACE_SAMPLE_HZ", "fast", "fast"},    {"PMCTRACE_SAMPLE_HZ", "100000", "8000"}};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        pmctrace *tracer;
        captured sum;
        SetEnvironmentVariableA(settings[i][0], settings[i][1]);
        tracer = record_with(NULL, (pmctrace_config){0}, path.utf8);
        SetEnvironmentVariableA(settings[i][0], NULL);
        CHECK_TEXT(pmctrace_counter_name(tracer, 0), "cycles");
        pmctrace_push("frame");
        pmctrace_pop();
        finish(tracer);
        sum = take_clean_capture(&path);
        CHECK_EQ(sum.others, 1);
        CHECK_CONTAINS(sum.message, settings[i][0]);
        CHECK_CONTAINS(sum.message, settings[i][2]);
    }
}

static void pop_with_gives_its_zone_a_tag_and_items(void) {
    pmctrace *tracer = record_with(NULL, quiet_recording, path.utf8);
    captured sum;
    pmctrace_push("inner");
    model_quiet_work(INNER_WORK);
    pmctrace_pop_with(7, 1000);
    run_zones();
    finish(tracer);
    sum = take_clean_capture(&path);
    CHECK_EQ(sum.inner, 2);
    CHECK_EQ(sum.tags, 7);
    CHECK_EQ(sum.items, 1000);
}

/* A session that only samples has no bracket to wait for. */
static void a_pause_stops_samples_too(void) {
    static const char *const sets[] = {MODEL_QUIET_COUNTER, "none"};
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        pmctrace *tracer = record_with(NULL, (pmctrace_config){.counters = sets[i], .sample_hz = 250}, path.utf8);
        run_zones();
        model_sample(0x1000);
        pmctrace_pause(tracer);
        model_sample(0x2000); /* the session may still be running */
        await_silence();
        model_sample(0x3000);
        pmctrace_resume(tracer);
        CHECK_EQ(model_get_report().sample_interval, 10000000 / 250);
        run_zones();
        model_sample(0x4000);
        finish(tracer);
        CHECK_EQ(take_clean_capture(&path).samples, 2);
    }
}

static void an_overlay_gets_the_latest_second(void) {
    pmctrace *tracer = record_with(NULL, quiet_recording, NULL);
    pmctrace_row rows[4];
    size_t count = 0;
    for (int frame = 0; count != 2 && frame < PATIENCE_MS / 10; frame++, Sleep(5)) {
        run_zones();
        count = pmctrace_recorded_rows(tracer, rows, COUNT_OF(rows));
    }
    if (CHECK_EQ(count, 2)) {
        CHECK_TEXT(rows[0].label, "outer");
        CHECK_EQ(rows[0].counters[0].max, OUTER_WORK);
        CHECK_EQ(rows[0].counters[0].self, rows[0].calls * (OUTER_WORK - INNER_WORK));
        CHECK_TEXT(rows[1].label, "inner");
    }
    finish(tracer);
}

static void a_path_that_cannot_be_written_fails_at_once_and_is_named_as_typed(void) {
    file_path nowhere = beside_program("no caf\xC3\xA9\\run.pmc");
    model_reset(NULL);
    CHECK(!pmctrace_record(NULL, nowhere.utf8, &last_error));
    CHECK_EQ(last_error.os_code, ERROR_PATH_NOT_FOUND);
    CHECK_CONTAINS(last_error.message, "no caf\xC3\xA9");
    CHECK(!pmctrace_default());
    check_nothing_left();
}

/* With no session, only the recorder's thread sleeps: the model does not see SleepEx. */
static model_report record_for_some_rounds(const model_settings *machine) {
    enum { ROUNDS = 20 };
    pmctrace *tracer = record_with(machine, (pmctrace_config){.counters = "none"}, path.utf8);
    model_report report = model_get_report();
    uint64_t zones = 0;
    for (; report.sleeps < ROUNDS && zones < PATIENCE_MS / 10; zones++, SleepEx(2, FALSE)) {
        run_zones();
        report = model_get_report();
    }
    CHECK(report.sleeps >= ROUNDS);
    finish(tracer);
    CHECK_EQ(take_clean_capture(&path).outer, zones);
    return report;
}

/* In a tick of 15.6 ms, a fast thread would fill its ring. */
static void the_recorder_does_not_sleep_until_the_next_tick(void) {
    CHECK_EQ(record_for_some_rounds(&(model_settings){.coarse_timer = 1}).coarse_sleeps, 0);
}

static void with_no_precise_timer_the_recorder_still_sleeps_and_records(void) {
    model_report report = record_for_some_rounds(&(model_settings){.coarse_timer = 1, .no_precise_timer = 1});
    CHECK_EQ(report.coarse_sleeps, report.sleeps);
}

static HANDLE pipe_end;

static pmctrace *record_to_a_pipe(void) {
    char name[64];
    snprintf(name, sizeof name, "\\\\.\\pipe\\pmctrace-test-%lu", GetCurrentProcessId());
    pipe_end = CreateNamedPipeA(name, PIPE_ACCESS_INBOUND, PIPE_TYPE_BYTE, 1, 4096, 4096, 0, NULL);
    return record_with(NULL, (pmctrace_config){.counters = "none", .ring_size = 1024}, name);
}

static size_t read_pipe(void *unused, void *bytes, size_t size) {
    DWORD got = 0;
    (void)unused;
    return ReadFile(pipe_end, bytes, (DWORD)size, &got, NULL) ? got : 0;
}

static DWORD WINAPI read_from_the_pipe(void *out) {
    *(captured *)out = read_captured(pmctrace_reader_open_with(read_pipe, NULL, NULL));
    return 0;
}

static void a_stalled_pipe_stalls_no_thread_of_the_game_and_leaves_a_gap(void) {
    enum { ZONES = 60000 };
    pmctrace *tracer = record_to_a_pipe();
    pmctrace_row row;
    HANDLE reader;
    captured sum;
    for (int i = 0; i < ZONES / 2; i++) {
        run_zones();
        if (i % 400 == 0) Sleep(5);
    }
    pmctrace_recorded_rows(tracer, &row, 1);
    reader = spawn(read_from_the_pipe, &sum);
    CHECK_EQ(pmctrace_finish(tracer, NULL), PMCTRACE_OK);
    join(reader);
    CHECK_EQ(sum.status, PMCTRACE_OK);
    CHECK(sum.causes[PMCTRACE_CAUSE_SLOW_FILE] > 0);
    CHECK_EQ(sum.faults, sum.causes[PMCTRACE_CAUSE_SLOW_FILE] + sum.causes[PMCTRACE_CAUSE_SLOW_RECORDER]);
    CHECK_EQ(sum.inner + sum.outer + sum.faults, ZONES);
    CloseHandle(pipe_end);
    finish(tracer);
}

static void a_failed_write_ends_the_capture_and_not_the_game(void) {
    pmctrace *tracer = record_to_a_pipe();
    CloseHandle(pipe_end);
    run_frames(NULL);
    for (int i = 0; i < 2; i++) {
        CHECK_EQ(pmctrace_finish(tracer, &last_error), PMCTRACE_SYSTEM_ERROR);
        CHECK(last_error.os_code == ERROR_NO_DATA || last_error.os_code == ERROR_BROKEN_PIPE);
    }
    finish(tracer);
}

static DWORD WINAPI push_for_ever(void *unused) {
    for (;;) run_frames(unused);
    return 0;
}

static DWORD WINAPI call_exit(void *unused) {
    (void)unused;
    exit(CHILD_RAN);
}

static int run_as_child(const char *ending) {
    /* The exit handlers of the recorder and of the session are then registered in the other order. */
    if (!strcmp(ending, "second-recording"))
        pmctrace_finish(pmctrace_record(&(pmctrace_config){.counters = "none"}, NULL, NULL), NULL);
    if (!pmctrace_record(&quiet_recording, path.utf8, &last_error)) return (int)last_error.status;
    for (int i = 0; i < 3; i++) spawn(push_for_ever, NULL);
    for (int i = 0; i < 3; i++) pmctrace_push("recursive");
    run_frames(NULL);
    pmctrace_push("last");
    pmctrace_pop();
    if (!strcmp(ending, "exit")) exit(CHILD_RAN);
    if (!strcmp(ending, "exit-elsewhere")) join(spawn(call_exit, NULL));
    if (!strcmp(ending, "ExitProcess")) ExitProcess(CHILD_RAN);
    return CHILD_RAN;
}

static void exit_while_threads_push_leaves_a_complete_capture(void) {
    static const char *const endings[] = {"return", "exit", "exit-elsewhere", "second-recording"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        captured sum;
        model_reset(NULL);
        CHECK_EQ(run_child(endings[i]), CHILD_RAN);
        check_nothing_left();
        sum = take_clean_capture(&path);
        CHECK(sum.outer >= 300);
        CHECK_EQ(sum.others, 1);
        CHECK(sum.causes[PMCTRACE_CAUSE_STILL_OPEN] >= 3);
    }
}

/* It kills the recorder's thread and the pushing ones wherever they are. */
static void exit_process_neither_hangs_nor_leaves_a_session(void) {
    captured sum;
    model_reset(NULL);
    CHECK_EQ(run_child("ExitProcess"), CHILD_RAN);
    check_nothing_left();
    sum = read_captured(pmctrace_reader_open(path.utf8, NULL));
    CHECK_EQ(sum.wrong, 0);
    CHECK_EQ(sum.status, PMCTRACE_OK);
    CHECK_EQ(sum.faults, sum.causes[PMCTRACE_CAUSE_SESSION_ENDED] + sum.causes[PMCTRACE_CAUSE_RECORDER_KILLED]);
}

int main(int argc, char **argv) {
    path = beside_program("caf\xC3\xA9 \xE6\xB8\xAC.pmc");
    if (child_part(argc, argv)) return run_as_child(argv[2]);
    check_start(argc, argv);
    RUN(every_zone_of_every_thread_reaches_the_file);
    RUN(bursts_of_ten_thousand_fit_the_defaults);
    RUN(pop_ends_its_own_push_and_nothing_else);
    RUN(without_rights_it_records_times_and_keeps_the_reason);
    RUN(the_environment_fills_fields_left_at_zero);
    RUN(a_bad_environment_gives_the_defaults_and_the_capture_says_why);
    RUN(pop_with_gives_its_zone_a_tag_and_items);
    RUN(a_pause_stops_samples_too);
    RUN(an_overlay_gets_the_latest_second);
    RUN(a_path_that_cannot_be_written_fails_at_once_and_is_named_as_typed);
    RUN(the_recorder_does_not_sleep_until_the_next_tick);
    RUN(with_no_precise_timer_the_recorder_still_sleeps_and_records);
    RUN(a_stalled_pipe_stalls_no_thread_of_the_game_and_leaves_a_gap);
    RUN(a_failed_write_ends_the_capture_and_not_the_game);
    RUN(exit_while_threads_push_leaves_a_complete_capture);
    RUN(exit_process_neither_hangs_nor_leaves_a_session);
    DeleteFileW(path.wide);
    return check_finish();
}
