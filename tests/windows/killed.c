/* The ways out on which Windows kills the other threads before the library hears of it: ExitProcess, and any exit when
   the library is in a DLL. It reaches inside, for the locks. */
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

static DWORD WINAPI hold_every_lock(void *unused) {
    (void)unused;
    pmctrace__lock(&tracer->control_lock);
    pmctrace__lock(&tracer->drain.lock);
    pmctrace__lock(&tracer->samples.lock);
    pmctrace__lock_roster(tracer);
    pmctrace__lock(&tracer->fibers.lock);
    ReleaseSemaphore(ready, 1, NULL);
    Sleep(INFINITE);
    return 0;
}

/* As far as a finish gets before it waits. */
static DWORD WINAPI begin_to_finish(void *unused) {
    pmctrace__recorder *recorder = pmctrace__recorder_of(tracer);
    pmctrace__store(&pmctrace__default_tracer, 0);
    pmctrace__lock(&recorder->finish_lock);
    pmctrace__store(&recorder->stage, PMCTRACE__STOPPING);
    return hold_every_lock(unused);
}

static DWORD WINAPI die_in_a_zone(void *unused) {
    (void)unused;
    game.push("forgotten");
    return 0;
}

static void misuse(void) {
    join(spawn(die_in_a_zone, NULL));
    for (int i = 0; i < PATIENCE_MS && !totals_of(tracer).causes[PMCTRACE_CAUSE_NEVER_ENDED]; i++) Sleep(1);
    for (int i = 0; i < 2; i++) game.push("frame");
}

static int run_as_child(const char *part) {
    pmctrace_config config = {.counters = strstr(part, "counters") ? MODEL_QUIET_COUNTER : "none"};
    if (strstr(part, "dll")) game = load_plugin("killed.dll").calls;
    tracer = game.record(&config, strstr(part, "pipe") ? PIPE_NAME : path.utf8, &last_error);
    if (!tracer) return (int)last_error.status;
    ready = CreateSemaphoreW(NULL, 0, WORKERS, NULL);
    for (int i = 0; i < WORKERS; i++) spawn(work, NULL);
    for (int i = 0; i < WORKERS; i++) WaitForSingleObject(ready, INFINITE);
    if (strstr(part, "locks") && spawn(hold_every_lock, NULL)) WaitForSingleObject(ready, INFINITE);
    if (strstr(part, "finish") && spawn(begin_to_finish, NULL)) WaitForSingleObject(ready, INFINITE);
    if (strstr(part, "misuse")) misuse();
    if (strstr(part, "teardown")) game.zone_at_exit();
    if (!strstr(part, "dll")) ExitProcess(CHILD_RAN);
    return CHILD_RAN;
}

/* The workers' zones must all be there, whatever else is. */
static captured capture_of(const char *part) {
    captured sum;
    uint64_t lost;
    model_reset(NULL);
    CHECK_EQ(run_child(part), CHILD_RAN);
    check_nothing_left();
    sum = read_captured(pmctrace_reader_open(path.utf8, NULL));
    lost = sum.causes[PMCTRACE_CAUSE_SESSION_ENDED];
    if (!(CHECK_EQ(sum.status, PMCTRACE_OK) && CHECK_EQ(sum.wrong, 0) &&
          CHECK_EQ(sum.inner + sum.outer + lost, WORKERS * BURST) &&
          CHECK_EQ(sum.causes[PMCTRACE_CAUSE_STILL_OPEN], WORKERS)))
        printf("  at %s\n", part);
    CHECK(DeleteFileW(path.wide));
    return sum;
}

static void the_capture_is_completed_with_every_zone(void) {
    for (uint64_t i = 0; i < seed_count(4); i++) CHECK_EQ(capture_of(i % 2 ? "dll" : "program").faults, 0);
}

static void results_that_were_pending_are_in_it_as_lost(void) {
    for (uint64_t i = 0; i < seed_count(2); i++) {
        captured sum = capture_of(i % 2 ? "dll-counters" : "counters-locks");
        CHECK_EQ(sum.faults, sum.causes[PMCTRACE_CAUSE_SESSION_ENDED]);
    }
}

static void a_dlls_exit_handlers_may_still_push(void) { CHECK_EQ(capture_of("dll-teardown").others, 1); }

static void a_finish_that_was_killed_is_taken_over(void) { CHECK_EQ(capture_of("finish").faults, 0); }

/* A thread that died by itself, and a pop that was skipped twice. */
static void real_misuse_is_still_told_from_what_the_exit_cut_short(void) {
    CHECK_EQ(capture_of("counters-misuse").causes[PMCTRACE_CAUSE_NEVER_ENDED], 3);
}

static void no_lock_of_a_killed_thread_holds_up_the_exit(void) { CHECK_EQ(capture_of("dll-locks").faults, 0); }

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
    RUN(a_dlls_exit_handlers_may_still_push);
    RUN(a_finish_that_was_killed_is_taken_over);
    RUN(real_misuse_is_still_told_from_what_the_exit_cut_short);
    RUN(no_lock_of_a_killed_thread_holds_up_the_exit);
    RUN(nor_does_a_pipe_that_nobody_reads);
    return check_finish();
}
