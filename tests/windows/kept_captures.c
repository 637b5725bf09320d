/* No capture is lost: not to a hang, a crash or a kill, to a second instance of the game, or to the next run. The program
   starts copies of itself as the game. */
#include "zones.h"

enum { FRAMES = 200 };

static file_path path, older, own; /* the last has this process's id in its name */
static char own_name[64];

static int record_zones_with(pmctrace_config config, const char *where, int count) {
    if (!pmctrace_record(&config, where, &last_error)) return 0;
    for (int i = 0; i < count; i++) run_zones();
    return 1;
}

static int record_zones(const char *counters, int count) {
    return record_zones_with((pmctrace_config){.counters = counters, .delivery_ms = 2}, path.utf8, count);
}

static int keep_zones(const char *where, int count) {
    return record_zones_with((pmctrace_config){.counters = "none", .keep_seconds = 600}, where, count);
}

static LONG WINAPI finish_and_die(EXCEPTION_POINTERS *unused) {
    (void)unused;
    pmctrace_finish(pmctrace_default(), NULL);
    TerminateProcess(GetCurrentProcess(), CHILD_RAN);
    return EXCEPTION_EXECUTE_HANDLER;
}

static int run_as_child(const char *part) {
    if (!strcmp(part, "flight")) return keep_zones(path.utf8, FRAMES) ? CHILD_RAN : 1;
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
    DeleteFileW(own.wide);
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
    HANDLE first;
    captured sum;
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

/* A flight recorder holds no file until it saves. With three games, path.old alone would not keep them all. */
static void flight_recorders_on_one_path_all_keep_their_captures(void) {
    pmctrace *tracer;
    start_afresh();
    CHECK(keep_zones(path.utf8, 7));
    tracer = pmctrace_default();
    for (int games = 0; games < 2; games++) CHECK_EQ(run_child("flight"), CHILD_RAN);
    CHECK_EQ(pmctrace_save(tracer, path.utf8, &last_error), PMCTRACE_OK);
    CHECK_CONTAINS(last_error.message, own_name);
    CHECK_EQ(take_clean_capture(&own).outer, 7);
    run_zones();
    CHECK_EQ(pmctrace_finish(tracer, &last_error), PMCTRACE_OK);
    CHECK_CONTAINS(last_error.message, own_name);
    finish(tracer);
    CHECK_EQ(take_clean_capture(&own).outer, 8);
    CHECK_EQ(take_clean_capture(&path).outer, FRAMES);
    CHECK_EQ(take_clean_capture(&older).outer, FRAMES);
}

static void a_flight_recorders_own_save_is_kept_as_old(void) {
    const file_path spellings[] = {path, beside_program(".\\kept.pmc"), beside_program("KEPT.PMC")};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        start_afresh();
        CHECK(keep_zones(path.utf8, 0));
        for (int saves = 0; saves < 2; saves++) {
            Sleep(20); /* so that the file's date is later than the start */
            run_zones();
            CHECK_EQ(pmctrace_save(pmctrace_default(), spellings[i].utf8, &last_error), PMCTRACE_OK);
            CHECK_TEXT(last_error.message, "");
        }
        run_zones();
        finish(pmctrace_default());
        CHECK_EQ(take_clean_capture(&path).outer, 3);
        CHECK_EQ(take_clean_capture(&older).outer, 2);
    }
}

/* Each begins within a tick of the last one's save. */
static void each_flight_recording_keeps_the_one_before_as_old(void) {
    enum { RECORDINGS = 20 };
    pmctrace *tracer = NULL;
    start_afresh();
    for (int count = 1; count <= RECORDINGS && CHECK(keep_zones(path.utf8, count)); count++) {
        tracer = pmctrace_default();
        CHECK_EQ(pmctrace_finish(tracer, &last_error), PMCTRACE_OK);
        CHECK_TEXT(last_error.message, "");
    }
    finish(tracer);
    CHECK_EQ(take_clean_capture(&path).outer, RECORDINGS);
    CHECK_EQ(take_clean_capture(&older).outer, RECORDINGS - 1);
}

static void a_flight_recorder_keeps_its_folder_when_the_game_changes_its_own(void) {
    file_path first = beside_program("kept caf\xC3\xA9"), second = beside_program("kept elsewhere");
    file_path capture = beside_program("kept caf\xC3\xA9\\relative.pmc");
    WCHAR original[MAX_PATH];
    start_afresh();
    GetCurrentDirectoryW(MAX_PATH, original);
    CreateDirectoryW(first.wide, NULL);
    CreateDirectoryW(second.wide, NULL);
    CHECK(SetCurrentDirectoryW(first.wide));
    CHECK(keep_zones("relative.pmc", 7));
    CHECK(SetCurrentDirectoryW(second.wide));
    finish(pmctrace_default());
    CHECK(!DeleteFileW(L"relative.pmc"));
    SetCurrentDirectoryW(original);
    CHECK_EQ(take_clean_capture(&capture).outer, 7);
    RemoveDirectoryW(first.wide);
    RemoveDirectoryW(second.wide);
}

int main(int argc, char **argv) {
    path = beside_program("kept.pmc");
    older = beside_program("kept.pmc.old");
    snprintf(own_name, sizeof own_name, "kept.%lu.pmc", GetCurrentProcessId());
    own = beside_program(own_name);
    if (child_part(argc, argv)) return run_as_child(argv[2]);
    check_start(argc, argv);
    RUN(a_hang_and_then_a_kill_leave_every_zone_and_name_the_open_ones);
    RUN(a_crash_handler_may_finish);
    RUN(the_run_after_a_kill_keeps_its_capture_and_takes_over_the_session);
    RUN(each_recording_keeps_the_one_before_as_old);
    RUN(a_reader_of_the_earlier_capture_does_not_stop_the_next);
    RUN(a_second_game_on_one_path_gets_its_own_file_and_says_so);
    RUN(a_recording_that_cannot_start_leaves_the_earlier_capture_in_place);
    RUN(flight_recorders_on_one_path_all_keep_their_captures);
    RUN(a_flight_recorders_own_save_is_kept_as_old);
    RUN(each_flight_recording_keeps_the_one_before_as_old);
    RUN(a_flight_recorder_keeps_its_folder_when_the_game_changes_its_own);
    start_afresh();
    return check_finish();
}
