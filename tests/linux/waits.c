/* The recorder keeps each time that a thread is off the CPU, and names a cause only if it observed one. */
#include "waits.h"
#include "spy.h"
#include <sys/stat.h>

static int may_trace_the_scheduler(void) {
    if (geteuid() != 0 || access("/sys/kernel/tracing/events/sched/sched_waking/format", R_OK) != 0)
        check_skip("this user may not trace the scheduler");
    return !check_state.skipped;
}

/* A stall of the machine in the middle of a switch falls on one side of the two clocks, so some rounds may differ. */
static void check_waits_add_up(void) {
    enum { ROUNDS = 5 };
    pmctrace *tracer = record("page-faults");
    uint64_t sleeps[ROUNDS], preempted = 0;
    int agreeing = 0;
    push_many("first", 1);
    start_rival();
    for (uint64_t round = 0; round < ROUNDS; round++) {
        pmctrace_push("round");
        long before = times_asleep();
        work_and_sleep(8);
        sleeps[round] = (uint64_t)(times_asleep() - before);
        pmctrace_pop_with(round, 0);
    }
    end_rival();
    finish_and_keep_in_order(tracer);
    for (const pmctrace_result *each = records; each < records + record_count; each++) {
        if (!has_label(each, "round")) continue;
        wait_totals waits = waits_in(*each);
        uint64_t slack_ns = UINT64_C(20000) * each->context_switches;
        preempted += waits.preempted;
        agreeing += waits.blocked == sleeps[each->tag] && waits.blocked + waits.preempted == each->context_switches &&
                    waits.total_ns + each->cpu_ns + slack_ns - each->wall_ns <= 2 * slack_ns;
    }
    CHECK(captured.has & PMCTRACE_HAS_WAITS);
    CHECK_RANGE(agreeing, 3, ROUNDS);
    CHECK(preempted > 0);
    pmctrace_free(tracer);
}

static void a_brackets_waits_add_up_to_its_time_off_the_cpu(void) { check_waits_add_up(); }

static void an_ordinary_user_gets_the_waits_and_no_causes(void) {
    if (!become(NOBODY)) return;
    check_waits_add_up();
    CHECK_EQ(captured.has, PMCTRACE_HAS_WAITS);
    for (const pmctrace_event *each = captured.events; each < captured.events + captured.event_count; each++)
        CHECK(each->kind != PMCTRACE_EVENT_WOKEN && !each->other_id && !each->reason);
}

/* ---- Causes ---- */

static int bell[2]; /* a pipe, on which the main thread waits */
static int ringer_id;

static void ring_once_the_main_thread_sleeps(pid_t main_thread) {
    char path[64], line[256] = "";
    snprintf(path, sizeof path, "/proc/%d/wchan", (int)main_thread);
    for (int tries = 0; tries < 200 && !strstr(line, "pipe"); tries++) {
        FILE *file = fopen(path, "r");
        if (!file || !fgets(line, sizeof line, file)) line[0] = 0;
        if (file) fclose(file);
        usleep(1000);
    }
    REQUIRE(write(bell[1], "", 1) == 1);
}

static void *ring_from_a_thread(void *has_zones) {
    if (has_zones) push_many("ringer", 1);
    __atomic_store_n(&ringer_id, gettid(), __ATOMIC_RELEASE);
    ring_once_the_main_thread_sleeps(getpid());
    return NULL;
}

static void wait_for_the_bell(uint32_t ringer) {
    char byte;
    pmctrace_push("bell");
    REQUIRE(read(bell[0], &byte, 1) == 1);
    pmctrace_pop_with(ringer, 0);
}

static void each_wait_names_its_true_waker(void) {
    if (!may_trace_the_scheduler()) return;
    pmctrace *tracer = record("none");
    size_t named[3] = {0}; /* by a thread, another process, and an interrupt */
    REQUIRE(pipe(bell) == 0);
    for (int round = 0; round < 6; round++) {
        ringer_id = 0;
        pthread_t thread = spawn(ring_from_a_thread, round % 2 ? &round : NULL);
        await_flag(&ringer_id);
        wait_for_the_bell((uint32_t)flag_is_set(&ringer_id));
        join(thread);
        pid_t child = fork();
        if (!child) ring_once_the_main_thread_sleeps(getppid()), _exit(0);
        wait_for_the_bell(PMCTRACE_OTHER_PROCESS);
        waitpid(child, NULL, 0);
        pmctrace_push("sleep");
        usleep(3000);
        pmctrace_pop_with(PMCTRACE_INTERRUPT, 0);
    }
    finish_and_keep_in_order(tracer);
    CHECK(captured.has & PMCTRACE_HAS_WAIT_CAUSES);
    for (const pmctrace_result *each = records; each < records + record_count; each++) {
        const pmctrace_event *blocked = next_in(*each, PMCTRACE_EVENT_BLOCKED, NULL);
        if (!each->tag || waits_in(*each).blocked != 1) continue; /* a page fault may add a wait of its own */
        const pmctrace_event *woken = next_in(*each, PMCTRACE_EVENT_WOKEN, NULL);
        CHECK_EQ(blocked->reason, PMCTRACE_REASON_INTERRUPTIBLE);
        if (woken && CHECK_EQ(woken->other_id, each->tag))
            named[each->tag < PMCTRACE_OTHER_PROCESS ? 0 : 1 + each->tag - PMCTRACE_OTHER_PROCESS]++;
    }
    for (size_t i = 0; i < COUNT(named); i++) CHECK_RANGE(named[i], 3, 6);
    pmctrace_free(tracer);
}

/* Whatever else runs on the machine may take the CPU too, but never a thread of ours that is asleep. */
static void a_preempted_thread_names_who_took_its_cpu(void) {
    if (!may_trace_the_scheduler()) return;
    pmctrace *tracer = record("none");
    size_t by_rival = 0;
    guest sleeper;
    invite(&sleeper, tracer, 0);
    start_rival();
    usleep(300000); /* in which the recorder finds it */
    pmctrace_push("starved");
    burn(100 * MS);
    pmctrace_pop();
    end_rival();
    dismiss(&sleeper);
    finish_and_keep_in_order(tracer);
    pmctrace_result starved = record_of("starved");
    for (const pmctrace_event *each = NULL; (each = next_in(starved, PMCTRACE_EVENT_PREEMPTED, each)) != NULL;) {
        by_rival += each->other_id == (uint32_t)rival.thread_id;
        CHECK(each->other_id != sleeper.thread_id && each->other_id != starved.thread_id);
    }
    CHECK(by_rival > 0);
    pmctrace_free(tracer);
}

/* The parent of a vfork waits as it would for a disk, which unlike a disk takes the same course on every machine. */
static int nap_and_exit(void *unused) {
    return (void)unused, syscall(SYS_nanosleep, &(struct timespec){0, 5000000}, 0L) < 0;
}

static void a_wait_that_cannot_be_interrupted_is_told_from_a_sleep(void) {
    static char stack[1 << 16] __attribute__((aligned(16)));
    size_t found = 0;
    if (!may_trace_the_scheduler()) return;
    pmctrace *tracer = record("none");
    pmctrace_push("in the kernel");
    for (long sleeps = 0; !sleeps;) { /* a parent that is preempted for as long as its child lives never waits */
        long before = times_asleep();
        pid_t child = clone(nap_and_exit, stack + sizeof stack, CLONE_VFORK | SIGCHLD, NULL);
        sleeps = times_asleep() - before;
        REQUIRE(waitpid(child, NULL, 0) == child);
    }
    pmctrace_pop();
    finish_and_keep_in_order(tracer);
    pmctrace_result zone = record_of("in the kernel");
    for (const pmctrace_event *each = NULL; (each = next_in(zone, PMCTRACE_EVENT_BLOCKED, each)) != NULL;)
        found += each->reason == PMCTRACE_REASON_IO;
    CHECK(found > 0);
    pmctrace_free(tracer);
}

/* ---- Gaps ---- */

static int must_stall, has_stalled;

static void stall_the_write(long number) {
    if (number != SYS_write || !flag_is_set(&must_stall)) return;
    set_flag(&has_stalled);
    while (flag_is_set(&must_stall)) usleep(1000);
}

typedef enum ending { GOES_ON, STAYS_ASLEEP, EXITS, ENDINGS } ending;

static struct {
    ending ending;
    uint32_t thread_id;
    uint64_t sleeps;
    pthread_barrier_t meeting;
} storm;

static void *sleep_thousands_of_times(void *unused) {
    storm.thread_id = (uint32_t)gettid();
    prctl(PR_SET_TIMERSLACK, 1);
    push_many("storm", 1);
    set_flag(&must_stall);
    await_flag(&has_stalled);
    long before = times_asleep();
    while (times_asleep() - before < 4000) usleep(10);
    storm.sleeps = (uint64_t)(times_asleep() - before);
    pthread_barrier_wait(&storm.meeting);
    if (storm.ending != EXITS) pthread_barrier_wait(&storm.meeting);
    return unused;
}

/* The kernel tells of a loss only with the thread's next record, and there may be none. */
static void waits_that_found_no_room_are_a_gap(void) {
    spy = stall_the_write;
    pthread_barrier_init(&storm.meeting, NULL, 2);
    for (storm.ending = GOES_ON; storm.ending < ENDINGS; storm.ending++) {
        pmctrace *tracer = record("none");
        uint64_t gaps = 0, lost = 0;
        has_stalled = 0;
        pthread_t thread = spawn(sleep_thousands_of_times, NULL);
        pthread_barrier_wait(&storm.meeting);
        if (storm.ending == EXITS) join(thread);
        usleep(5000);
        __atomic_store_n(&must_stall, 0, __ATOMIC_RELEASE);
        usleep(100000);
        if (storm.ending == GOES_ON) pthread_barrier_wait(&storm.meeting), join(thread);
        finish_and_keep_in_order(tracer);
        if (storm.ending == STAYS_ASLEEP) pthread_barrier_wait(&storm.meeting), join(thread);
        for (const pmctrace_event *each = captured.events; each < captured.events + captured.event_count; each++) {
            if (each->kind != PMCTRACE_EVENT_WAITS_LOST || (each->thread_id && each->thread_id != storm.thread_id))
                continue;
            gaps++;
            lost += each->count;
        }
        wait_totals kept = waits_in(whole_life_of(storm.thread_id));
        CHECK_RANGE(kept.blocked, 1, storm.sleeps - 1);
        if (!CHECK(gaps > 0)) printf("    ending %d\n", (int)storm.ending);
        if (storm.ending == GOES_ON && lost > 1)
            CHECK_RANGE(kept.blocked + kept.preempted + lost, storm.sleeps * 9 / 10, 2 * storm.sleeps);
        pmctrace_free(tracer);
    }
}

static void a_pause_has_no_waits(void) {
    pmctrace *tracer = record("none");
    pmctrace_result paused = {.thread_id = (uint32_t)gettid()};
    push_many("first", 1);
    pmctrace_pause(tracer);
    paused.start_ns = pmctrace_now_ns(tracer);
    work_and_sleep(4);
    paused.wall_ns = pmctrace_now_ns(tracer) - paused.start_ns;
    pmctrace_resume(tracer);
    pmctrace_push("after");
    work_and_sleep(4);
    pmctrace_pop();
    finish_and_keep_in_order(tracer);
    CHECK_EQ(waits_in(paused).blocked, 0);
    CHECK(waits_in(record_of("after")).blocked > 0);
    pmctrace_free(tracer);
}

static void sleep_in_the_child(void) {
    work_and_sleep(4);
    pmctrace_free(pmctrace_default());
}

static void a_forked_child_takes_none_of_the_waits_and_adds_none(void) {
    pmctrace *tracer = record("none");
    pmctrace_push("parent");
    for (int i = 0; i < 3; i++) {
        work_and_sleep(2);
        in_child(sleep_in_the_child);
    }
    burn(MS / 4);
    pmctrace_pop();
    finish_and_keep_in_order(tracer);
    wait_totals waits = waits_in(record_of("parent"));
    CHECK_RANGE(waits.blocked + waits.preempted + 1, record_of("parent").context_switches,
                record_of("parent").context_switches + 2);
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    REQUIRE(chmod(".", 0777) == 0); /* for the ordinary user's capture */
    RUN_FORKED(a_brackets_waits_add_up_to_its_time_off_the_cpu);
    unlink("run.pmc");
    RUN_FORKED(an_ordinary_user_gets_the_waits_and_no_causes);
    RUN_FORKED(each_wait_names_its_true_waker);
    RUN_FORKED(a_preempted_thread_names_who_took_its_cpu);
    RUN_FORKED(a_wait_that_cannot_be_interrupted_is_told_from_a_sleep);
    RUN_FORKED(waits_that_found_no_room_are_a_gap);
    RUN_FORKED(a_pause_has_no_waits);
    RUN_FORKED(a_forked_child_takes_none_of_the_waits_and_adds_none);
    return check_finish();
}
