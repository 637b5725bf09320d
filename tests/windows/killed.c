/* The ways out on which Windows kills the other threads before the library hears of it: ExitProcess, and any exit when
   the library is in a DLL. */
#include "zones.h"

#define PIPE_NAME "\\\\.\\pipe\\pmctrace-killed"

enum { WORKERS = 2, BURST = 10000 };

static file_path path;
static plugin_calls game = {.record = pmctrace_record, .push = pmctrace_push, .pop = pmctrace_pop};
static pmctrace *tracer;
static HANDLE ready;

/* It is inside a zone when it is killed, with results that the recorder has yet to take. */
static DWORD WINAPI work(void *unused) {
    (void)unused;
    game.push("worker");
    for (int i = 0; i < BURST; i += 2) run_zones_through(game.push, game.pop);
    ReleaseSemaphore(ready, 1, NULL);
    Sleep(INFINITE);
    return 0;
}

/* The library maps memory while it holds each of its locks, and the thread that does so next stops there for good. */
static void stop_for_good(void) {
    model_hook_mappings(NULL);
    model_hook_writes(NULL);
    model_hook_removals(NULL);
    ReleaseSemaphore(ready, 1, NULL);
    Sleep(INFINITE);
}

static DWORD WINAPI hold_the_lock_of_the_labels(void *unused) {
    static char text[1 << 20];
    (void)unused;
    model_hook_mappings(stop_for_good);
    for (size_t i = 0; i + 1 < sizeof text; i++) pmctrace_intern(tracer, (const char *)memset(text, 'x', i + 1));
    return 0;
}

static DWORD WINAPI hold_the_lock_of_the_fibers(void *unused) {
    pmctrace_begin(tracer, "job");
    model_hook_mappings(stop_for_good);
    pmctrace_switch_fiber(tracer, &unused);
    return 0;
}

static DWORD WINAPI push_and_sleep(void *unused) {
    (void)unused;
    game.push("arriving");
    Sleep(INFINITE);
    return 0;
}

static void kill_in_the_library(LPTHREAD_START_ROUTINE body) {
    if (body == push_and_sleep) model_hook_mappings(stop_for_good);
    spawn(body, NULL);
    WaitForSingleObject(ready, INFINITE);
}

/* The recorder maps its summary in the middle of a round, once somebody has asked for rows. */
static void kill_the_recorder_in_a_round(void) {
    model_hook_mappings(stop_for_good);
    pmctrace_recorded_rows(tracer, NULL, 0);
    WaitForSingleObject(ready, INFINITE);
}

/* A thread that is in a system call dies as that returns: the results are in the file, but it has not noted that. */
static void stop_once_results_are_written(void) {
    if (read_captured(pmctrace_reader_open(path.utf8, NULL)).inner) stop_for_good();
}

static DWORD WINAPI call_finish(void *unused) {
    (void)unused;
    return pmctrace_finish(tracer, NULL);
}

/* It waits for a consumer that does not come back. */
static void kill_in_finish(void) {
    model_freeze_consumer(MODEL_BEFORE_A_BUFFER);
    spawn(call_finish, NULL);
    while (model_get_report().sessions) Sleep(1);
}

static void kill_while_sources_are_removed(void) {
    model_hook_removals(stop_for_good);
    spawn(call_finish, NULL);
    WaitForSingleObject(ready, INFINITE);
}

static DWORD WINAPI die_in_a_zone(void *unused) {
    (void)unused;
    game.push("forgotten");
    return 0;
}

static void misuse(void) {
    join(spawn(die_in_a_zone, NULL));
    for (int waited = 0; waited < PATIENCE_MS; waited += 10) { /* for the file, or the exit may kill it in a batch */
        if (read_captured(pmctrace_reader_open(path.utf8, NULL)).causes[PMCTRACE_CAUSE_NEVER_ENDED]) break;
        Sleep(10);
    }
    for (int i = 0; i < 2; i++) game.push("recursive");
}

static int run_as_child(const char *part) {
    pmctrace_config config = {.counters = strstr(part, "counters") ? MODEL_QUIET_COUNTER : "none"};
    if (strstr(part, "dll")) game = load_plugin("killed.dll").calls;
    tracer = game.record(&config, strstr(part, "pipe") ? PIPE_NAME : path.utf8, &last_error);
    if (!tracer) return (int)last_error.status;
    ready = CreateSemaphoreW(NULL, 0, WORKERS + 1, NULL);
    if (strstr(part, "write")) model_hook_writes(stop_once_results_are_written);
    for (int i = 0; i < WORKERS; i++) spawn(work, NULL);
    for (int i = 0; i < WORKERS + !!strstr(part, "write"); i++) WaitForSingleObject(ready, INFINITE);
    if (strstr(part, "recorder")) kill_the_recorder_in_a_round();
    if (strstr(part, "fibers")) kill_in_the_library(hold_the_lock_of_the_fibers);
    if (strstr(part, "labels")) kill_in_the_library(hold_the_lock_of_the_labels);
    if (strstr(part, "arrival")) kill_in_the_library(push_and_sleep);
    if (strstr(part, "finish")) kill_in_finish();
    if (strstr(part, "removal")) kill_while_sources_are_removed();
    if (strstr(part, "misuse")) misuse();
    if (strstr(part, "teardown")) game.zone_at_exit();
    if (!strstr(part, "dll")) ExitProcess(CHILD_RAN);
    return CHILD_RAN;
}

static uint64_t cut_off(const captured *sum) {
    return sum->causes[PMCTRACE_CAUSE_SESSION_ENDED] + sum->causes[PMCTRACE_CAUSE_RECORDER_KILLED];
}

/* Each of the workers' zones is there, or is counted in a gap. Their open ones are named. */
static captured capture_of(const char *part) {
    captured sum;
    model_reset(NULL);
    CHECK_EQ(run_child(part), CHILD_RAN);
    check_nothing_left();
    sum = read_captured(pmctrace_reader_open(path.utf8, NULL));
    if (!(CHECK_EQ(sum.status, PMCTRACE_OK) && CHECK_EQ(sum.wrong, 0) &&
          CHECK_EQ(sum.inner + sum.outer + cut_off(&sum), WORKERS * BURST) &&
          CHECK_CONTAINS(sum.open_labels, "worker worker ")))
        printf("  at %s\n", part);
    CHECK(DeleteFileW(path.wide));
    return sum;
}

static void check_no_other_fault(const char *part) {
    captured sum = capture_of(part);
    if (!CHECK_EQ(sum.faults, cut_off(&sum))) printf("  at %s\n", part);
}

static void the_capture_is_completed_with_every_zone(void) {
    for (uint64_t i = 0; i < seed_count(4); i++) check_no_other_fault(i % 2 ? "dll" : "program");
}

static void results_that_were_pending_are_in_it_as_lost(void) {
    for (uint64_t i = 0; i < seed_count(2); i++) check_no_other_fault(i % 2 ? "dll-counters" : "counters");
}

static void a_batch_in_the_killed_recorders_hands_is_a_counted_gap(void) {
    check_no_other_fault("recorder");
    check_no_other_fault("recorder-counters");
    check_no_other_fault("write");
}

static void a_dlls_exit_handlers_may_still_push(void) { CHECK_EQ(capture_of("dll-teardown").others, 1); }

static void a_finish_that_was_killed_is_taken_over(void) { check_no_other_fault("finish-counters"); }

static void nothing_is_left_by_a_kill_in_the_clean_up(void) { check_no_other_fault("removal-counters"); }

static void a_thread_that_died_in_a_zone_is_told_from_what_the_exit_cut_short(void) {
    captured sum = capture_of("counters-misuse");
    CHECK_EQ(sum.causes[PMCTRACE_CAUSE_NEVER_ENDED], 1);
    CHECK_CONTAINS(sum.open_labels, "recursive recursive ");
}

static void no_lock_of_a_killed_thread_holds_up_the_exit(void) {
    check_no_other_fault("fibers-labels-arrival-counters");
    check_no_other_fault("fibers-labels-arrival-dll");
}

static void nor_does_a_pipe_that_nobody_reads(void) {
    HANDLE pipe = CreateNamedPipeA(PIPE_NAME, PIPE_ACCESS_INBOUND, PIPE_TYPE_BYTE, 1, 4096, 4096, 0, NULL);
    model_reset(NULL);
    CHECK_EQ(run_child("dll-pipe"), CHILD_RAN);
    CloseHandle(pipe);
}

int main(int argc, char **argv) {
    path = beside_program("killed.pmc");
    if (child_part(argc, argv)) return run_as_child(argv[2]);
    check_start(argc, argv);
    RUN(the_capture_is_completed_with_every_zone);
    RUN(results_that_were_pending_are_in_it_as_lost);
    RUN(a_batch_in_the_killed_recorders_hands_is_a_counted_gap);
    RUN(a_dlls_exit_handlers_may_still_push);
    RUN(a_finish_that_was_killed_is_taken_over);
    RUN(nothing_is_left_by_a_kill_in_the_clean_up);
    RUN(a_thread_that_died_in_a_zone_is_told_from_what_the_exit_cut_short);
    RUN(no_lock_of_a_killed_thread_holds_up_the_exit);
    RUN(nor_does_a_pipe_that_nobody_reads);
    return check_finish();
}
