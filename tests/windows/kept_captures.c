/* No capture is lost: not to a hang, a crash or a kill, to a second instance of the game, or to the next run. The program
   starts copies of itself as the game. */
#include "zones.h"

enum { FRAMES = 200 };

static file_path path, older;

static int record_zones(const char *counters, int count) {
    pmctrace_config config = {.counters = counters, .delivery_ms = 2};
    if (!pmctrace_record(&config, path.utf8, &last_error)) return 0;
    for (int i = 0; i < count; i++) run_zones();
    return 1;
}

static LONG WINAPI finish_and_die(EXCEPTION_POINTERS *unused) {
    (void)unused;
    pmctrace_finish(pmctrace_default(), NULL);
    TerminateProcess(GetCurrentProcess(), CHILD_RAN);
    return EXCEPTION_EXECUTE_HANDLER;
}

static int run_as_child(const char *part) {
    if (!record_zones(strstr(part, "counters") ? MODEL_QUIET_COUNTER : "none", FRAMES)) return (int)last_error.status;
    if (!strstr(part, "hang") && !strstr(part, "crash")) return CHILD_RAN;
    pmctrace_push("frame");
    pmctrace_push("stuck");
    SetUnhandledExceptionFilter(finish_and_die);
    if (strstr(part, "crash")) RaiseException(EXCEPTION_ACCESS_VIOLATION, 0, 0, NULL);
    Sleep(INFINITE);
    return 1;
}

static captured read_file(const file_path *file) { return read_captured(pmctrace_reader_open(file->utf8, NULL)); }

static void start_afresh(void) {
    model_reset(NULL);
    DeleteFileW(path.wide);
    DeleteFileW(older.wide);
}

static int shows_where_it_stopped(const captured *sum) {
    return sum->outer == FRAMES && !strcmp(sum->open_labels, "stuck frame ");
}

/* Returns the process, once its capture has caught up with it. */
static HANDLE start_a_game_that_hangs(const char *part) {
    HANDLE child = start_child(part);
    captured sum = read_file(&path);
    for (int waited = 0; !shows_where_it_stopped(&sum) && waited < PATIENCE_MS / 200; waited++, Sleep(20))
        sum = read_file(&path);
    CHECK_EQ(sum.outer, FRAMES);
    CHECK_TEXT(sum.open_labels, "stuck frame ");
    return child;
}

static void kill(HANDLE child) {
    TerminateProcess(child, CHILD_RAN);
    CHECK_EQ(await_child(child), CHILD_RAN);
}

static void a_hang_and_then_a_kill_leave_every_zone_and_name_the_open_ones(void) {
    static const char *const parts[] = {"hang", "hang-counters"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        captured sum;
        start_afresh();
        kill(start_a_game_that_hangs(parts[i]));
        sum = read_file(&path);
        CHECK(shows_where_it_stopped(&sum));
        CHECK_EQ(sum.status, PMCTRACE_LOST); /* the reader warns that it was cut short */
        CHECK_EQ(sum.wrong + sum.faults, 0);
    }
}

static void a_crash_handler_may_finish(void) {
    captured sum;
    start_afresh();
    CHECK_EQ(run_child("crash-counters"), CHILD_RAN);
    check_nothing_left();
    sum = take_clean_capture(&path);
    CHECK(shows_where_it_stopped(&sum));
}

static void the_run_after_a_kill_keeps_its_capture_and_takes_over_the_session(void) {
    captured sum;
    start_afresh();
    kill(start_a_game_that_hangs("hang-counters"));
    CHECK_EQ(run_child("counters"), CHILD_RAN);
    check_nothing_left();
    CHECK_EQ(take_clean_capture(&path).outer, FRAMES);
    sum = read_file(&older);
    CHECK(shows_where_it_stopped(&sum));
}

static void each_recording_keeps_the_one_before_as_old(void) {
    start_afresh();
    for (int count = 1; count <= 3; count++) {
        CHECK(record_zones("none", count));
        finish(pmctrace_default());
    }
    CHECK_EQ(take_clean_capture(&path).outer, 3);
    CHECK_EQ(take_clean_capture(&older).outer, 2);
}

/* A viewer that follows the capture has it open. */
static void a_reader_of_the_earlier_capture_does_not_stop_the_next(void) {
    pmctrace_reader *reader;
    start_afresh();
    CHECK_EQ(run_child("plain"), CHILD_RAN);
    reader = pmctrace_reader_open(path.utf8, NULL);
    CHECK(record_zones("none", 1));
    finish(pmctrace_default());
    CHECK_EQ(read_captured(reader).outer, FRAMES);
    CHECK_EQ(take_clean_capture(&path).outer, 1);
    CHECK_EQ(take_clean_capture(&older).outer, FRAMES);
}

static void a_second_game_on_one_path_gets_its_own_file_and_says_so(void) {
    char own_name[64];
    file_path own;
    HANDLE first;
    captured sum;
    snprintf(own_name, sizeof own_name, "kept.%lu.pmc", GetCurrentProcessId());
    own = beside_program(own_name);
    start_afresh();
    first = start_a_game_that_hangs("hang-counters");
    CHECK(record_zones(MODEL_QUIET_COUNTER " | none", 7));
    CHECK_CONTAINS(last_error.message, own_name);
    CHECK_CONTAINS(last_error.message, "Another pmctrace tracer");
    pmctrace_free(pmctrace_default());
    kill(first);
    CHECK_EQ(take_clean_capture(&own).outer, 7);
    sum = read_file(&path);
    CHECK(shows_where_it_stopped(&sum));
}

static void a_recording_that_cannot_start_leaves_the_earlier_capture_in_place(void) {
    start_afresh();
    CHECK_EQ(run_child("plain"), CHILD_RAN);
    CHECK(!record_zones("cycels", 1));
    CHECK_EQ(take_clean_capture(&path).outer, FRAMES);
}

int main(int argc, char **argv) {
    path = beside_program("kept.pmc");
    older = beside_program("kept.pmc.old");
    if (child_part(argc, argv)) return run_as_child(argv[2]);
    check_start(argc, argv);
    RUN(a_hang_and_then_a_kill_leave_every_zone_and_name_the_open_ones);
    RUN(a_crash_handler_may_finish);
    RUN(the_run_after_a_kill_keeps_its_capture_and_takes_over_the_session);
    RUN(each_recording_keeps_the_one_before_as_old);
    RUN(a_reader_of_the_earlier_capture_does_not_stop_the_next);
    RUN(a_second_game_on_one_path_gets_its_own_file_and_says_so);
    RUN(a_recording_that_cannot_start_leaves_the_earlier_capture_in_place);
    start_afresh();
    return check_finish();
}
