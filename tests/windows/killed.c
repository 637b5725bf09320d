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

static int run_as_child(const char *part) {
    pmctrace_config config = {.counters = strstr(part, "counters") ? MODEL_QUIET_COUNTER : "none"};
    if (strstr(part, "dll")) game = load_plugin("killed.dll").calls;
    tracer = game.record(&config, strstr(part, "pipe") ? PIPE_NAME : path.utf8, &last_error);
    if (!tracer) return (int)last_error.status;
    ready = CreateSemaphoreW(NULL, 0, WORKERS, NULL);
    for (int i = 0; i < WORKERS; i++) spawn(work, NULL);
    for (int i = 0; i < WORKERS; i++) WaitForSingleObject(ready, INFINITE);
    if (strstr(part, "locks") && spawn(hold_every_lock, NULL)) WaitForSingleObject(ready, INFINITE);
    if (!strstr(part, "dll")) ExitProcess(CHILD_RAN);
    return CHILD_RAN;
}

/* Returns how many results were LOST. */
static uint64_t check_child(const char *part) {
    captured sum;
    uint64_t lost;
    model_reset(NULL);
    CHECK_EQ(run_child(part), CHILD_RAN);
    check_nothing_left();
    sum = read_captured(pmctrace_reader_open(path.utf8, NULL));
    lost = sum.causes[PMCTRACE_CAUSE_SESSION_ENDED];
    if (!(CHECK_EQ(sum.status, PMCTRACE_OK) & CHECK_EQ(sum.wrong, 0) & CHECK_EQ(sum.faults, lost) &
          CHECK_EQ(sum.inner + sum.outer + lost, WORKERS * BURST) &
          CHECK_EQ(sum.causes[PMCTRACE_CAUSE_STILL_OPEN], WORKERS)))
        printf("  at %s\n", part);
    CHECK(DeleteFileW(path.wide));
    return lost;
}

static void the_capture_is_completed_with_every_zone(void) {
    for (uint64_t i = 0; i < seed_count(4); i++) CHECK_EQ(check_child(i % 2 ? "dll" : "program"), 0);
}

static void results_that_were_pending_are_in_it_as_lost(void) {
    for (uint64_t i = 0; i < seed_count(2); i++) check_child(i % 2 ? "dll-counters" : "counters");
}

static void no_lock_of_a_killed_thread_holds_up_the_exit(void) {
    CHECK_EQ(check_child("dll-locks"), 0);
    check_child("counters-locks");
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
    RUN(no_lock_of_a_killed_thread_holds_up_the_exit);
    RUN(nor_does_a_pipe_that_nobody_reads);
    return check_finish();
}
