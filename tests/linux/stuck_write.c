/* A write that does not return, as on a disk that has hung. Unlike a full pipe, it cannot be told to give up. */
#include "records.h"
#include "spy.h"

static int write_is_stuck, disk_is_back;
static time_t seconds_skipped;

/* Replaces libc's, so that the test need not wait for as long as finish does. The library follows the kernel's clock
   when that jumps ahead of the CPU's. */
int clock_gettime(clockid_t clock, struct timespec *now) {
    int failed = (int)__real_syscall(SYS_clock_gettime, (long)clock, now);
    if (clock == CLOCK_MONOTONIC_RAW) now->tv_sec += __atomic_load_n(&seconds_skipped, __ATOMIC_RELAXED);
    return failed;
}

/* While the recorder is stuck, only finish sleeps, and each of its sleeps takes two seconds by that clock. */
static void hang_the_disk(long number) {
    if (flag_is_set(&disk_is_back)) return;
    if (number == SYS_nanosleep && flag_is_set(&write_is_stuck))
        __atomic_fetch_add(&seconds_skipped, 2, __ATOMIC_RELAXED);
    if (number != SYS_write || gettid() == getpid()) return;
    set_flag(&write_is_stuck);
    await_flag(&disk_is_back);
}

static void recording_works_again_once_the_write_that_finish_gave_up_on_returns(void) {
    pmctrace_error error;
    spy = hang_the_disk;
    pmctrace *tracer = record_to("stuck.pmc", (pmctrace_config){.counters = "none"});
    size_t threads_with_recorder = living_threads();
    push_many("before", 10);
    await_flag(&write_is_stuck);
    CHECK_STATUS(pmctrace_finish(tracer, &error), SYSTEM_ERROR);
    CHECK_CONTAINS(error.message, "stuck in a write to \"stuck.pmc\"");
    CHECK(!pmctrace_record(NULL, "run.pmc", &error));
    CHECK_STATUS(error.status, BUSY);
    CHECK_CONTAINS(error.message, "stuck in a write to \"stuck.pmc\"");

    set_flag(&disk_is_back);
    while (living_threads() == threads_with_recorder) usleep(1000);
    CHECK(record("page-faults") == tracer);
    push_many("after", 20);
    finish_and_keep(tracer);
    CHECK_EQ(ok_records("after"), 20);
    CHECK_EQ(record_count, 20);

    CHECK_STATUS(keep_captured("stuck.pmc"), OK);
    CHECK_EQ(ok_records("before"), 10);
    CHECK_EQ(record_count, 10);
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN_FORKED(recording_works_again_once_the_write_that_finish_gave_up_on_returns);
    return check_finish();
}
