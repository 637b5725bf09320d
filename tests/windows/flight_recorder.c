/* The flight recorder and the marks, where results come late from ETW. Long stretches are skips of the model's clock. */
#include "zones.h"

enum { ZONES = 200, KEEP_SECONDS = 600, HITCH_MS = 60000, MAX_MARKS = 4096 };

static file_path path, saved, hitch;

static pmctrace *record(uint32_t hitch_ms) {
    pmctrace_config config = quiet_recording;
    config.keep_seconds = KEEP_SECONDS;
    config.hitch_ms = hitch_ms;
    return pmctrace_record(&config, path.utf8, &last_error);
}

static void run_many_zones(int count) {
    for (int i = 0; i < count; i++) run_zones();
}

static int exists(const file_path *file) { return GetFileAttributesW(file->wide) != INVALID_FILE_ATTRIBUTES; }

static void check_save_holds(pmctrace *tracer, uint64_t zones) {
    captured sum;
    CHECK_EQ(pmctrace_save(tracer, saved.utf8, &last_error), PMCTRACE_OK);
    sum = take_clean_capture(&saved);
    CHECK_EQ(sum.counter_count, 1);
    CHECK_EQ(sum.outer, zones);
    CHECK_EQ(sum.inner, zones);
}

static void a_save_holds_the_results_that_were_still_on_their_way(void) {
    pmctrace *tracer;
    model_reset(&(model_settings){.late_in = 2, .late_ms = 100});
    tracer = record(0);
    for (int saves = 1; saves <= 3; saves++) {
        run_many_zones(ZONES);
        check_save_holds(tracer, (uint64_t)saves * ZONES);
    }
    CHECK(!exists(&path));
    finish(tracer);
    CHECK_EQ(take_clean_capture(&path).outer, 3 * ZONES);
}

static void only_the_latest_seconds_are_kept(void) {
    pmctrace *tracer;
    model_reset(NULL);
    tracer = record(0);
    run_many_zones(ZONES);
    check_save_holds(tracer, ZONES);
    for (int i = 0; i < 4; i++) {
        model_pass_time(KEEP_SECONDS * 1000 / 2);
        CHECK_EQ(pmctrace_save(tracer, saved.utf8, NULL), PMCTRACE_OK);
        DeleteFileW(saved.wide);
    }
    run_many_zones(7);
    check_save_holds(tracer, 7);
    finish(tracer);
    CHECK_EQ(take_clean_capture(&path).outer, 7);
}

static void check_is_refused(const char *bad_path) {
    pmctrace_config config = quiet_recording;
    config.keep_seconds = KEEP_SECONDS;
    CHECK(!pmctrace_record(&config, bad_path, &last_error));
    CHECK_CONTAINS(last_error.message, "Cannot create");
}

static void a_path_that_cannot_be_saved_to_is_refused_at_once(void) {
    const char *const paths[] = {"", ".", "no such folder\\", "no such folder/run.pmc", "what?.pmc"};
    model_reset(NULL);
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) check_is_refused(paths[i]);
    check_is_refused("Z:\\proc\\run.pmc"); /* under Wine, a folder in which nobody may make a file */
}

/* Wine lets root write to one. */
static void a_read_only_file_is_refused_unless_it_can_be_saved_to(void) {
    model_reset(NULL);
    CHECK(CloseHandle(CreateFileW(path.wide, GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, FILE_ATTRIBUTE_READONLY, NULL)));
    pmctrace *tracer = record(0);
    if (tracer) CHECK_EQ(pmctrace_finish(tracer, NULL), PMCTRACE_OK);
    else CHECK_CONTAINS(last_error.message, "Cannot create");
    pmctrace_free(tracer);
    CHECK(SetFileAttributesW(path.wide, FILE_ATTRIBUTE_NORMAL) && DeleteFileW(path.wide));
}

static void trying_the_path_leaves_no_file(void) {
    WIN32_FIND_DATAW found;
    file_path any = beside_program("flight.pmc*");
    model_reset(NULL);
    pmctrace *tracer = record(0);
    CHECK(tracer && FindFirstFileW(any.wide, &found) == INVALID_HANDLE_VALUE);
    pmctrace_free(tracer);
    CHECK(DeleteFileW(path.wide));
}

static void a_failed_save_keeps_everything(void) {
    pmctrace *tracer;
    model_reset(NULL);
    tracer = record(0);
    run_many_zones(ZONES);
    CHECK(pmctrace_save(tracer, "no such folder\\save.pmc", &last_error) != PMCTRACE_OK);
    CHECK_CONTAINS(last_error.message, "no such folder");
    check_save_holds(tracer, ZONES);
    finish(tracer);
    CHECK_EQ(take_clean_capture(&path).outer, ZONES);
}

static pmctrace_event marks[MAX_MARKS];

/* Fills marks with a file's events of one kind, and with this text if one is given. Returns how many there are. */
static size_t read_marks(const file_path *file, pmctrace_event_kind kind, const char *text) {
    pmctrace_reader *reader = pmctrace_reader_open(file->utf8, NULL);
    pmctrace_block block;
    size_t count = 0;
    if (!CHECK(reader)) return 0;
    while (pmctrace_reader_next(reader, &block))
        for (const pmctrace_event *event = block.events; event < block.events + block.event_count; event++)
            if (event->kind == kind && (!text || !strcmp(event->text, text)) && count < MAX_MARKS)
                marks[count++] = *event;
    pmctrace_reader_close(reader, NULL);
    return count;
}

static void a_slow_frame_is_saved_while_the_game_goes_on(void) {
    pmctrace *tracer;
    model_reset(&(model_settings){.late_in = 2});
    tracer = record(HITCH_MS);
    for (int frame = 0; frame < ZONES; frame++) {
        run_zones();
        if (frame == ZONES - 1) model_pass_time(HITCH_MS + 100);
        pmctrace_frame();
    }
    for (int waited = 0; !exists(&hitch) && waited < PATIENCE_MS / 20; waited++) Sleep(20);
    CHECK(exists(&hitch));
    finish(tracer);
    if (CHECK_RANGE(read_marks(&hitch, PMCTRACE_EVENT_HITCH, NULL), 1, 2)) CHECK_EQ(marks[0].count, ZONES - 1);
    CHECK_EQ(take_clean_capture(&hitch).outer, ZONES);
    CHECK_EQ(take_clean_capture(&path).outer, ZONES);
}

static void marks_come_back_with_the_plots_of_the_process(void) {
    enum { FRAMES = 20 };
    pmctrace *tracer;
    model_reset(NULL);
    tracer = record(0);
    for (int frame = 0; frame < FRAMES; frame++) {
        pmctrace_plot("bodies", frame / 4.0);
        pmctrace_message("level loaded");
        pmctrace_frame();
        Sleep(20);
    }
    finish(tracer);
    CHECK_EQ(read_marks(&path, PMCTRACE_EVENT_FRAME, NULL), FRAMES);
    CHECK_EQ(marks[FRAMES - 1].count, FRAMES - 1);
    CHECK_EQ(read_marks(&path, PMCTRACE_EVENT_PLOT, "bodies"), FRAMES);
    CHECK(marks[FRAMES - 1].value == (FRAMES - 1) / 4.0);
    CHECK_EQ(read_marks(&path, PMCTRACE_EVENT_MESSAGE, "level loaded"), FRAMES);
    CHECK_EQ(marks[0].thread_id, GetCurrentThreadId());
    CHECK(read_marks(&path, PMCTRACE_EVENT_PLOT, "process: resident bytes") && marks[0].value > 1e6);
    take_clean_capture(&path);
}

static void returning_from_main_saves(void) {
    model_reset(&(model_settings){.late_in = 2});
    CHECK_EQ(run_child("return"), CHILD_RAN);
    check_nothing_left();
    CHECK_EQ(take_clean_capture(&path).outer, ZONES);
}

/* It first kills the consumer, and the recorder with whatever results that has in hand. */
static void exit_process_saves_and_counts_what_was_still_on_its_way(void) {
    captured sum;
    model_reset(NULL);
    CHECK_EQ(run_child("exit"), CHILD_RAN);
    check_nothing_left();
    sum = read_captured(pmctrace_reader_open(path.utf8, NULL));
    CHECK_EQ(sum.status, PMCTRACE_OK);
    CHECK_EQ(sum.wrong, 0);
    CHECK_RANGE(sum.outer, ZONES, 2 * ZONES);
    CHECK_EQ(sum.outer + sum.inner + sum.faults, 4 * ZONES);
}

static int run_as_child(const char *part) {
    if (!record(0)) return 1;
    run_many_zones(ZONES);
    if (!strcmp(part, "return")) return CHILD_RAN;
    pmctrace_save(pmctrace_default(), saved.utf8, NULL); /* so that the recorder has taken those */
    DeleteFileW(saved.wide);
    run_many_zones(ZONES);
    ExitProcess(CHILD_RAN);
}

int main(int argc, char **argv) {
    path = beside_program("flight.pmc");
    saved = beside_program("flight_saved.pmc");
    hitch = beside_program("flight.hitch-1.pmc");
    if (child_part(argc, argv)) return run_as_child(argv[2]);
    check_start(argc, argv);
    DeleteFileW(path.wide);
    DeleteFileW(hitch.wide);
    RUN(a_save_holds_the_results_that_were_still_on_their_way);
    RUN(only_the_latest_seconds_are_kept);
    RUN(a_path_that_cannot_be_saved_to_is_refused_at_once);
    RUN(a_read_only_file_is_refused_unless_it_can_be_saved_to);
    RUN(trying_the_path_leaves_no_file);
    RUN(a_failed_save_keeps_everything);
    RUN(a_slow_frame_is_saved_while_the_game_goes_on);
    RUN(marks_come_back_with_the_plots_of_the_process);
    RUN(returning_from_main_saves);
    RUN(exit_process_saves_and_counts_what_was_still_on_its_way);
    return check_finish();
}
