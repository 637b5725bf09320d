/* The recorder: its defaults, its thread, its rows and its end. */
#include "holdings.h"
#include "records.h"
#include <signal.h>

static void two_lines_give_a_complete_capture(void) {
    pmctrace_error error;
    pmctrace *tracer = pmctrace_record(NULL, "run.pmc", &error);
    pmctrace_result result;
    CHECK_STATUS(error.status, OK);
    CHECK(tracer && pmctrace_default() == tracer);
    if (!has_hardware_counters()) CHECK_CONTAINS(error.message, "PMU");
    CHECK_TEXT(pmctrace_start_message(tracer), error.message);
    pmctrace_push("frame");
    push_many("physics", 3);
    pmctrace_pop();
    CHECK_OUTCOME(result_of(tracer, empty_bracket(tracer, 0)), OK, NONE);
    CHECK_EQ(pmctrace_drain(tracer, &result, 1), 0);
    finish_and_keep(tracer);
    CHECK(!pmctrace_default());
    CHECK_EQ(record_count, 5);
    CHECK_EQ(record_of("physics").parent_id, record_of("frame").id);
    CHECK_TEXT(captured.message, error.message);
    pmctrace_free(tracer);
}

static void one_records_at_a_time(void) {
    pmctrace *first = record("none"), *beside = start("none"), *second;
    pmctrace_error error;
    unlink("second.pmc");
    CHECK(!pmctrace_record(NULL, "second.pmc", &error));
    CHECK_STATUS(error.status, BUSY);
    CHECK_CONTAINS(error.message, "pmctrace_finish");
    CHECK(access("second.pmc", F_OK) != 0);
    pmctrace_free(beside);
    CHECK(pmctrace_default() == first);
    pmctrace_finish(first, NULL);
    second = record("none");
    CHECK(second == first && pmctrace_default() == second);
    push_many("second", 1);
    finish_and_keep(second);
    CHECK_EQ(ok_records("second"), 1);
    pmctrace_free(second);
}

static void *try_to_record(void *unused) { return (void)unused, pmctrace_record(NULL, NULL, NULL); }
static void *finish_elsewhere(void *tracer) { return pmctrace_finish(tracer, NULL) == PMCTRACE_OK ? tracer : NULL; }

static void threads_may_race_to_record_and_to_finish(void) {
    for (int round = 0; round < 5; round++) {
        pthread_t threads[4];
        void *outcome, *tracer = NULL;
        int winners = 0;
        for (size_t i = 0; i < COUNT(threads); i++) threads[i] = spawn(try_to_record, NULL);
        for (size_t i = 0; i < COUNT(threads); i++) {
            pthread_join(threads[i], &outcome);
            winners += outcome != NULL;
            if (outcome) tracer = outcome;
        }
        CHECK_EQ(winners, 1);
        for (size_t i = 0; i < COUNT(threads); i++) threads[i] = spawn(finish_elsewhere, tracer);
        for (size_t i = 0; i < COUNT(threads); i++) CHECK(pthread_join(threads[i], &outcome) == 0 && outcome == tracer);
        pmctrace_free(tracer);
    }
}

static void await_in_file(size_t count) {
    while (keep_captured("run.pmc"), record_count < count) usleep(20000);
}

static void results_reach_the_file_with_no_call_from_the_game(void) {
    pmctrace *tracer = record_to("run.pmc", (pmctrace_config){.counters = "none", .ring_size = 256});
    for (size_t round = 1; round <= 3; round++) {
        push_many("job", 200);
        await_in_file(200 * round);
    }
    finish_and_keep(tracer);
    CHECK_EQ(ok_records("job"), 600);
    CHECK_EQ(record_count, 600);
    pmctrace_free(tracer);
}

/* Each round takes the ring's places from the one before, and only every second round has tags. */
static void a_zone_in_the_place_of_a_tagged_one_is_recorded_with_no_tag(void) {
    enum { RING_SIZE = 64, ROUNDS = 4 };
    static const char *const sets[] = {"none", "page-faults"};
    for (size_t set = 0; set < COUNT(sets); set++) {
        pmctrace *tracer = record_to("run.pmc", (pmctrace_config){.counters = sets[set], .ring_size = RING_SIZE});
        for (size_t i = 1; i <= (size_t)ROUNDS * RING_SIZE; i++) {
            uint64_t tag = (i - 1) / RING_SIZE % 2 ? 0 : i;
            pmctrace_push(tag ? "tagged" : "plain");
            pmctrace_pop_with(tag, 2 * tag);
            while (i % RING_SIZE == 0 && (keep_captured("run.pmc"), ok_records(NULL) < i)) usleep(2000);
        }
        finish_and_keep(tracer);
        CHECK_EQ(record_count, ROUNDS * RING_SIZE);
        for (size_t i = 0; i < record_count; i++) {
            CHECK_EQ(records[i].tag, has_label(&records[i], "tagged") ? i + 1 : 0);
            CHECK_EQ(records[i].items, 2 * records[i].tag);
            CHECK_EQ(records[i].flags, 0);
        }
        pmctrace_free(tracer);
    }
}

static void refusals_reach_the_file_before_a_crash_could(void) {
    pmctrace *tracer = record("none");
    for (int i = 0; i < PMCTRACE_MAX_OPEN + 7; i++) pmctrace_push("leak");
    while (keep_captured("run.pmc"), brackets_with(PMCTRACE_CAUSE_TOO_MANY_OPEN) < 7) usleep(20000);
    CHECK_STATUS(captured.status, LOST);
    CHECK_TEXT(gap_of(PMCTRACE_CAUSE_TOO_MANY_OPEN).label, "leak");
    pmctrace_free(tracer);
}

static void *push_six_bursts(void *unused) {
    push_many("burst", 60000);
    return unused;
}

/* That many fit a ring, so this holds however late the recorder's thread runs. */
static void six_frames_of_10000_on_each_thread_lose_nothing(void) {
    pmctrace *tracer = record("none");
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT(threads); i++) threads[i] = spawn(push_six_bursts, NULL);
    for (size_t i = 0; i < COUNT(threads); i++) join(threads[i]);
    finish_and_keep(tracer);
    CHECK_EQ(ok_records("burst"), 180000);
    CHECK_EQ(record_count, 180000);
    pmctrace_free(tracer);
}

static void push_a_frame(const char *label) {
    warm_up();
    pmctrace_push(label);
    for (int i = 0; i < 2; i++) {
        pmctrace_push("physics");
        fault(10);
        pmctrace_pop();
    }
    pmctrace_pop();
}

static void await_rows_of(pmctrace *tracer, const char *label, pmctrace_row rows[4]) {
    size_t count;
    do {
        push_a_frame(label);
        usleep(10000);
        count = pmctrace_recorded_rows(tracer, rows, 4);
    } while (count != 2 || strcmp(rows[0].label, label));
}

static void recorded_rows_are_the_tree_of_the_latest_second_alone(void) {
    pmctrace *tracer = record_to(NULL, (pmctrace_config){.counters = "page-faults"}), *plain = start("none");
    pmctrace_row menu[4], level[4];
    CHECK_EQ(pmctrace_recorded_rows(tracer, menu, COUNT(menu)), 0);
    CHECK_EQ(pmctrace_recorded_rows(plain, menu, COUNT(menu)), 0);
    CHECK_EQ(pmctrace_recorded_rows(NULL, menu, COUNT(menu)), 0);
    await_rows_of(tracer, "menu", menu);
    await_rows_of(tracer, "level", level);
    CHECK_RANGE(level[0].calls, 1, 150);
    CHECK_TEXT(level[1].label, "physics");
    CHECK_EQ(level[1].depth, 1);
    CHECK_FAULTS(level[1].counters[0].min, 10);
    CHECK_FAULTS(level[0].counters[0].min, 20);
    if (!SANITIZED) CHECK_EQ(level[0].counters[0].self, 0);
    CHECK(pmctrace_recorded_rows(tracer, NULL, 0) >= 2);
    CHECK_STATUS(pmctrace_finish(tracer, NULL), OK);
    CHECK_TEXT(menu[0].label, "menu"); /* labels live until free */
    pmctrace_free(tracer);
    pmctrace_free(plain);
}

static int is_over;

static void *work_inside_one_long_bracket(void *unused) {
    pmctrace_push("worker");
    while (!flag_is_set(&is_over)) {
        push_many("job", 1);
        usleep(20000);
    }
    pmctrace_pop();
    return unused;
}

static void the_children_of_long_brackets_share_one_placeholder(void) {
    pmctrace *tracer = record_to(NULL, (pmctrace_config){.counters = "none", .ring_size = 1024});
    pthread_t threads[8];
    pmctrace_row rows[2];
    size_t count;
    for (size_t i = 0; i < COUNT(threads); i++) threads[i] = spawn(work_inside_one_long_bracket, NULL);
    while ((count = pmctrace_recorded_rows(tracer, rows, COUNT(rows))) == 0) usleep(10000);
    set_flag(&is_over);
    for (size_t i = 0; i < COUNT(threads); i++) join(threads[i]);
    CHECK_EQ(count, 2);
    CHECK_TEXT(rows[0].label, "(still open)");
    CHECK_TEXT(rows[1].label, "job");
    pmctrace_free(tracer);
}

static void recorded_rows_report_results_that_were_missed(void) {
    pmctrace *tracer = record_to(NULL, (pmctrace_config){.counters = "none", .ring_size = 64});
    pmctrace_row rows[2];
    do push_many("job", 10000);
    while (pmctrace_recorded_rows(tracer, rows, COUNT(rows)) != 2);
    CHECK_TEXT(rows[1].label, "(not shown)");
    CHECK(rows[1].is_placeholder && rows[1].not_ok > 0);
    pmctrace_free(tracer);
}

static int cpus_of(int thread_id) {
    cpu_set_t cpus;
    REQUIRE(sched_getaffinity(thread_id, sizeof cpus, &cpus) == 0);
    return CPU_COUNT(&cpus);
}

static void its_thread_is_not_tied_to_the_cpu_of_a_pinned_game(void) {
    int allowed = cpus_of(0), threads[8];
    pmctrace *tracer;
    size_t count;
    stay_on_this_cpu();
    tracer = record("none");
    push_many("job", 1);
    await_in_file(1);
    count = list_numbers("/proc/self/task", 1, threads, COUNT(threads));
    CHECK_EQ(cpus_of(0), 1);
    CHECK(cpus_of(threads[count - 1]) >= allowed);
    pmctrace_free(tracer);
}

static void its_thread_takes_none_of_the_hosts_signals(void) {
    pmctrace *tracer;
    sigset_t all, mask;
    sigemptyset(&mask);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    tracer = record("none");
    sigfillset(&all);
    sigdelset(&all, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &all, &mask);
    CHECK(sigisemptyset(&mask)); /* record has left ours as it was */
    for (size_t i = 0; i < 5; i++) {
        /* Each would end the process if a thread took it. */
        int number = (int[]){SIGINT, SIGTERM, SIGUSR1, SIGPROF, SIGRTMIN + 1}[i];
        kill(getpid(), number);
        usleep(20000);
        CHECK_EQ(sigtimedwait(&all, NULL, &(struct timespec){0}), number);
    }
    pmctrace_free(tracer);
}

static void only_a_recording_has_a_thread_and_free_gives_all_back(void) {
    holdings before = holdings_now();
    pmctrace *tracer = start_with((pmctrace_config){.counters = "page-faults", .sample_hz = 1000});
    size_t threads = living_threads();
    if (!SANITIZED) CHECK_EQ(threads, 1);
    CHECK_STATUS(pmctrace_finish(tracer, NULL), OK);
    pmctrace_free(tracer);
    for (int round = 0; round < 20; round++) {
        tracer = record("page-faults");
        push_many("frame", 10);
        if (round % 3 == 1) pmctrace_stop(tracer);
        if (round % 3 == 2) pmctrace_finish(tracer, NULL);
        pmctrace_free(tracer);
        CHECK(!pmctrace_default());
        CHECK_STATUS(keep_captured("run.pmc"), OK);
        CHECK_EQ(ok_records("frame"), 10);
    }
    check_all_released(before);
    while (!SANITIZED && living_threads() > threads)
        usleep(1000); /* a join returns a little before the kernel is done */
}

static void *do_one_job(void *unused) {
    push_many("job", 3);
    return unused;
}

static int compare_starts(const void *a, const void *b) {
    uint64_t first = ((const pmctrace_result *)a)->start_ns, second = ((const pmctrace_result *)b)->start_ns;
    return (first > second) - (first < second);
}

static void one_short_thread_at_a_time_takes_under_40_mb(void) {
    size_t before = resident_bytes(), most = 0, threads = is_thorough() ? 3000 : 300;
    pmctrace *tracer = record("page-faults,task-clock");
    for (size_t i = 0; i < threads; i++) {
        join(spawn(do_one_job, NULL));
        size_t now = i % 50 == 49 ? resident_bytes() : 0;
        if (now > most) most = now;
    }
    if (!SANITIZED) CHECK_RANGE(most - before, 0, 40000000);
    finish_and_keep(tracer);
    CHECK_EQ(ok_records("job"), 3 * threads);
    CHECK_EQ(record_count, 3 * threads);
    qsort(records, record_count, sizeof *records, compare_starts);
    for (size_t i = 0; i < record_count; i++) CHECK_EQ(records[i].thread_id, records[i - i % 3].thread_id);
    pmctrace_free(tracer);
}

/* ---- Ending with no call ---- */

/* What is left on a stack may hide a leak by chance. */
const char *__lsan_default_options(void) { return "use_stacks=0:use_registers=0"; }

static void play_two_lines(void) {
    record("none");
    push_many("frame", 10);
}

static void exit_completes_the_capture_and_a_leak_checker_finds_nothing(void) {
    CHECK_EQ(exit_status_of(play_two_lines), 0);
    CHECK_STATUS(keep_captured("run.pmc"), OK);
    CHECK_EQ(ok_records("frame"), 10);
}

static void walk_widgets(int depth, int quits) { // NOLINT(misc-no-recursion)
    pmctrace_push("widget");
    if (depth) walk_widgets(depth - 1, quits);
    else if (quits) exit(0);
    pmctrace_pop();
}

static void quit_from_a_button(void) {
    record("none");
    for (int frame = 0; frame <= 30; frame++) {
        pmctrace_push("frame");
        usleep(frame % 10 ? 0 : 100000);
        walk_widgets(4, frame == 30);
        pmctrace_pop();
    }
}

static void exit_inside_a_recursion_is_no_misuse(void) {
    CHECK_EQ(exit_status_of(quit_from_a_button), 0);
    CHECK_STATUS(keep_captured("run.pmc"), OK);
    CHECK_EQ(ok_records(NULL), 30 * 6);
    CHECK_EQ(brackets_with(PMCTRACE_CAUSE_STILL_OPEN), 6);
    CHECK_EQ(record_count, 31 * 6);
}

static int pushing;

static void *push_for_ever(void *unused) {
    for (;;) {
        pmctrace_push("worker");
        push_many("job", 20);
        pmctrace_recorded_rows(pmctrace_default(), NULL, 0);
        pmctrace_pop();
        set_flag(&pushing);
        usleep(50);
    }
    return unused;
}

static void *exit_elsewhere(void *unused) {
    exit(0);
    return unused;
}

static void push_at_exit(void) { push_many("at exit", 1); }

static int game;

static void play_until_exit(void) {
    atexit(push_at_exit);
    record(game % 2 ? "none" : "page-faults");
    for (int i = 0; i < 3; i++) pthread_detach(spawn(push_for_ever, NULL));
    await_flag(&pushing);
    pmctrace_push("main");
    push_many("frame", 1000);
    if (game % 3 == 1) join(spawn(exit_elsewhere, NULL));
    if (game % 3 == 2) pmctrace_finish(pmctrace_default(), NULL);
}

static void exit_leaves_a_complete_capture_while_threads_push(void) {
    for (game = 0; game < (SANITIZED ? 3 : 18); game++) {
        CHECK_EQ(exit_status_of(play_until_exit), 0);
        CHECK_STATUS(keep_captured("run.pmc"), OK);
        CHECK_EQ(ok_records("frame"), 1000);
        CHECK(ok_records("job") >= 20);
        CHECK_OUTCOME(record_of("main"), OFF, STILL_OPEN);
        CHECK_EQ(ok_records(NULL) + brackets_with(PMCTRACE_CAUSE_STILL_OPEN), record_count);
    }
}

/* As an allocator does that has run out, and logs it. */
static void exit_with_the_allocator_held(void) {
    record_to("run.pmc", (pmctrace_config){.counters = "none", .sample_hz = 1000, .sample_stacks = 1});
    heap_hold();
    for (int frame = 0; frame < 20; frame++) {
        char label[16];
        snprintf(label, sizeof label, "frame %d", frame % 10);
        pmctrace_push(label);
        burn(MS);
        pmctrace_pop();
        pmctrace_recorded_rows(pmctrace_default(), NULL, 0);
    }
    pmctrace_push("allocate");
}

static void the_recorder_never_calls_the_games_allocator(void) {
    CHECK_EQ(exit_status_of(exit_with_the_allocator_held), 0);
    CHECK_STATUS(keep_captured("run.pmc"), OK);
    CHECK_EQ(ok_records(NULL), 20);
    CHECK(captured.sample_count > 0);
    CHECK_OUTCOME(record_of("allocate"), OFF, STILL_OPEN);
}

static void play_until_another_thread_finishes(void) {
    pmctrace *tracer = record("none");
    push_many("frame", 1000);
    pthread_detach(spawn(finish_elsewhere, tracer));
    while (pmctrace_default()) usleep(50);
}

static void exit_waits_for_a_finish_that_is_under_way(void) {
    for (int round = 0; round < 10; round++) {
        CHECK_EQ(exit_status_of(play_until_another_thread_finishes), 0);
        CHECK_STATUS(keep_captured("run.pmc"), OK);
        CHECK_EQ(ok_records("frame"), 1000);
    }
}

static void *push_later(void *unused) {
    usleep(500000);
    push_many("later", 10);
    return unused;
}

static void play_past_the_end_of_main(void) {
    record("none");
    pthread_detach(spawn(push_later, NULL));
    pthread_exit(NULL);
}

static void the_process_ends_with_the_last_of_its_own_threads(void) {
    if (SANITIZED) {
        check_skip("a sanitizer has threads of its own");
        return;
    }
    CHECK_EQ(exit_status_of(play_past_the_end_of_main), 0);
    CHECK_STATUS(keep_captured("run.pmc"), OK);
    CHECK_EQ(ok_records("later"), 10);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    unsetenv("PMCTRACE_COUNTERS");
    unsetenv("PMCTRACE_SAMPLE_HZ");
    RUN_FORKED(two_lines_give_a_complete_capture);
    RUN_FORKED(one_records_at_a_time);
    RUN_FORKED(threads_may_race_to_record_and_to_finish);
    RUN_FORKED(results_reach_the_file_with_no_call_from_the_game);
    RUN_FORKED(a_zone_in_the_place_of_a_tagged_one_is_recorded_with_no_tag);
    RUN_FORKED(refusals_reach_the_file_before_a_crash_could);
    RUN_FORKED(six_frames_of_10000_on_each_thread_lose_nothing);
    RUN_FORKED(recorded_rows_are_the_tree_of_the_latest_second_alone);
    RUN_FORKED(the_children_of_long_brackets_share_one_placeholder);
    RUN_FORKED(recorded_rows_report_results_that_were_missed);
    RUN_FORKED(its_thread_is_not_tied_to_the_cpu_of_a_pinned_game);
    RUN_FORKED(its_thread_takes_none_of_the_hosts_signals);
    RUN_FORKED(only_a_recording_has_a_thread_and_free_gives_all_back);
    RUN_FORKED(one_short_thread_at_a_time_takes_under_40_mb);
    RUN(exit_completes_the_capture_and_a_leak_checker_finds_nothing);
    RUN(exit_inside_a_recursion_is_no_misuse);
    RUN(exit_leaves_a_complete_capture_while_threads_push);
    RUN(the_recorder_never_calls_the_games_allocator);
    RUN(exit_waits_for_a_finish_that_is_under_way);
    RUN(the_process_ends_with_the_last_of_its_own_threads);
    return check_finish();
}
