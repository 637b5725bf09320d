/* Record, finish and record again, as a game's capture key does. Nothing grows, and nothing is carried over. */
#include "holdings.h"
#include "workers.h"

static void fault_three(void) { fault(3); }

static void check_three_faults(const pmctrace_result *job) {
    if (job->counter_count) CHECK_FAULTS(job->counters[job->counter_count - 1], 3);
}

static void check_no_growth(pmctrace_config first, pmctrace_config second) {
    holdings at_start = holdings_now(), after_two = at_start;
    size_t resident = 0;
    pmctrace *tracer = NULL;
    start_workers(warm_up, fault_three);
    for (int round = 1; round <= (is_thorough() ? 100 : 12); round++) {
        pmctrace_config config = round % 2 ? first : second;
        pmctrace *latest = record_workers(config, check_three_faults);
        CHECK(!tracer || latest == tracer);
        tracer = latest;
        CHECK_EQ(captured.sample_hz, config.sample_hz);
        CHECK_CONTAINS(config.counters, captured.counters[0] ? strtok(captured.counters, ",") : "none");
        if (round != 2) continue;
        after_two = holdings_now();
        resident = resident_bytes();
    }
    check_all_released(after_two);
    if (!SANITIZED) CHECK_RANGE(resident_bytes(), 0, resident + 3000000);
    if (!SANITIZED) CHECK_RANGE(holdings_now().address_space_kb, 0, after_two.address_space_kb + 3000);
    end_workers();
    pmctrace_free(tracer);
    check_all_released(at_start);
}

static void a_hundred_recordings_hold_no_more_than_two(void) {
    pmctrace_config config = {.counters = "task-clock,page-faults", .ring_size = 8192};
    check_no_growth(config, config);
}

static void a_hundred_recordings_with_changing_counters_hold_no_more_than_two(void) {
    check_no_growth((pmctrace_config){.counters = "none", .ring_size = 4096},
                    (pmctrace_config){.counters = "major-faults,task-clock,minor-faults",
                                      .ring_size = 8192,
                                      .sample_hz = 1000,
                                      .sample_stacks = 1});
}

static void a_refused_recording_leaves_the_next_one_whole(void) {
    pmctrace_config config = {.counters = "page-faults"};
    start_workers(warm_up, fault_three);
    for (int round = 0; round < 4; round++) {
        record_workers(config, check_three_faults);
        if (round % 2) CHECK(!pmctrace_record(&(pmctrace_config){.counters = "cylces"}, "run.pmc", NULL));
        else CHECK(!pmctrace_record(&(pmctrace_config){.counters = "task-clock"}, "no such/run.pmc", NULL));
        CHECK(!pmctrace_default());
        await_jobs(); /* they may be inside the tracer, which must therefore still be there */
    }
    pmctrace *tracer = record_workers(config, check_three_faults);
    end_workers();
    pmctrace_free(tracer);
}

/* What a game's overlay, loading screen and job system do, with no thought of the capture key. */
static void use_the_tracer(void) {
    static __thread unsigned turn;
    pmctrace *tracer = pmctrace_default();
    pmctrace_result result;
    pmctrace_totals totals;
    pmctrace_row rows[4];
    char name[PMCTRACE_MAX_NAME];
    switch (turn++ % 6) {
    case 0: pmctrace_recorded_rows(tracer, rows, COUNT(rows)); break;
    case 1: pmctrace_get_totals(tracer, &totals); break;
    case 2: pmctrace_name_thread(tracer, pmctrace_intern(tracer, "worker")); break;
    case 3: pmctrace_thread_name(tracer, (uint32_t)gettid(), name); break;
    case 4:
        result = result_of(tracer, empty_bracket(tracer, 5));
        REQUIRE(result.status || result.tag == 5);
        break;
    default:
        pmctrace_switch_fiber(tracer, &turn);
        push_many("fiber", 1);
        pmctrace_switch_fiber(tracer, NULL);
    }
}

static void check_named(const pmctrace_result *job) { CHECK(job->thread_id != 0); }

static void other_threads_may_make_any_call_while_recordings_start_and_end(void) {
    pmctrace *tracer = NULL;
    start_workers(warm_up, use_the_tracer);
    for (int round = 0; round < 40; round++)
        tracer = record_workers((pmctrace_config){.counters = round % 2 ? "none" : "page-faults,minor-faults",
                                                  .ring_size = round % 3 ? 4096 : 16384},
                                check_named);
    end_workers();
    pmctrace_free(tracer);
}

static void stop_on_a_recording_is_finish(void) {
    pmctrace *tracer = record("none");
    push_many("first", 1);
    pmctrace_stop(tracer);
    CHECK(!pmctrace_default());
    CHECK_STATUS(keep_captured("run.pmc"), OK);
    CHECK_EQ(ok_records("first"), 1);
    CHECK_STATUS(pmctrace_finish(tracer, NULL), OK);
    tracer = record("none");
    push_many("second", 1);
    finish_and_keep(tracer);
    CHECK_EQ(ok_records("second"), 1);
    CHECK_EQ(record_count, 1);
    pmctrace_free(tracer);
}

static void a_bracket_of_one_recording_gives_nothing_in_the_next(void) {
    static const char *const second_sets[] = {"page-faults", "task-clock,page-faults"};
    for (size_t i = 0; i < COUNT(second_sets); i++) {
        pmctrace *tracer = record("page-faults");
        pmctrace_bracket across = pmctrace_begin(tracer, "across"), suspended;
        pmctrace_switch_fiber(tracer, &suspended);
        suspended = pmctrace_begin(tracer, "suspended");
        pmctrace_switch_fiber(tracer, NULL);
        finish_and_keep(tracer);
        CHECK_OUTCOME(record_of("across"), OFF, STILL_OPEN);

        tracer = record(second_sets[i]);
        warm_up();
        pmctrace_bracket fresh = pmctrace_begin(tracer, "fresh");
        CHECK_STATUS(finish(tracer, across).status, OFF);
        pmctrace_switch_fiber(tracer, &suspended);
        CHECK_STATUS(finish(tracer, suspended).status, OFF);
        pmctrace_switch_fiber(tracer, NULL);
        CHECK_OUTCOME(finish(tracer, fresh), OK, NONE);
        finish_and_keep(tracer);
        CHECK_EQ(record_count, 1);
        CHECK_EQ(record_of("fresh").depth + record_of("fresh").parent_id, 0);
        pmctrace_free(tracer);
    }
}

/* Its counts would be taken for those of the new counters. */
static void an_old_ticket_says_that_it_is_from_an_earlier_recording(void) {
    pmctrace *tracer = record("page-faults");
    pmctrace_ticket old = empty_bracket(tracer, 1);
    pmctrace_finish(tracer, NULL);
    CHECK_EQ(result_of(tracer, old).tag, 1);
    tracer = record("task-clock");
    for (int i = 0; i < 2; i++) {
        CHECK_OUTCOME(result_of(tracer, old), EXPIRED, EARLIER_RECORDING);
        empty_bracket(tracer, 2);
    }
    pmctrace_free(tracer);
}

static void gaps_totals_and_a_pause_end_with_their_recording(void) {
    pmctrace *tracer = record_to("run.pmc", (pmctrace_config){.counters = "none", .ring_size = 64, .sample_hz = 2000});
    push_many("flood", 10000);
    burn(10 * MS);
    for (int i = 0; i < PMCTRACE_MAX_OPEN + 3; i++) pmctrace_push("leak");
    pmctrace_end(tracer, (pmctrace_bracket){12345});
    pmctrace_pause(tracer);
    pmctrace_finish(tracer, NULL);

    tracer = record("none");
    push_many("frame", 5000); /* which needs the larger ring */
    finish_and_keep(tracer);
    CHECK_EQ(ok_records("frame"), 5000);
    CHECK_EQ(record_count, 5000);
    CHECK_EQ(record_of("frame").depth, 0);
    CHECK_EQ(captured.sample_count + captured.pause_count, 0);
    pmctrace_totals totals = totals_of(tracer);
    for (int status = 0; status < PMCTRACE_OFF; status++) CHECK_EQ(totals.results[status], status ? 0 : 5000);
    pmctrace_free(tracer);
}

static void a_failed_file_is_forgotten_by_the_next_recording(void) {
    set_limit(RLIMIT_FSIZE, 3000);
    pmctrace *tracer = record("none");
    push_many("job", 10000);
    CHECK_STATUS(pmctrace_finish(tracer, NULL), SYSTEM_ERROR);
    set_limit(RLIMIT_FSIZE, RLIM_INFINITY);
    tracer = record("none");
    push_many("job", 1);
    finish_and_keep(tracer);
    CHECK_EQ(record_count, 1);
    pmctrace_free(tracer);
}

static void a_thread_keeps_its_name(void) {
    pmctrace *tracer = record("none");
    pmctrace_name_thread(tracer, "render thread");
    for (int round = 0; round < 3; round++) {
        push_many("frame", 1);
        finish_and_keep(tracer);
        if (!CHECK_CONTAINS(captured.thread_names, "render thread,")) printf("    recording %d\n", round);
        tracer = record(round ? "page-faults" : "none");
    }
    pmctrace_free(tracer);
}

static void a_later_recording_may_allow_more_threads(void) {
    static const uint32_t limits[] = {2, 6};
    pmctrace *tracer = NULL;
    for (size_t i = 0; i < COUNT(limits); i++) {
        guest guests[7];
        tracer = record_to("run.pmc", (pmctrace_config){.counters = "none", .max_threads = limits[i], .ring_size = 64});
        for (size_t g = 0; g <= limits[i]; g++) invite(&guests[g], tracer, 0);
        for (size_t g = 0; g <= limits[i]; g++) dismiss(&guests[g]);
        finish_and_keep(tracer);
        CHECK_EQ(ok_records("guest"), limits[i]);
        CHECK_EQ(brackets_with(PMCTRACE_CAUSE_TOO_MANY_THREADS), 1);
    }
    pmctrace_free(tracer);
}

static void *record_and_finish(void *counters) {
    char label[] = "frame";
    record(counters);
    push_many(label, 1);
    pmctrace_finish(pmctrace_default(), NULL);
    return NULL;
}

static void record_on_three_threads_in_turn(void) {
    pmctrace_intern(NULL, "kept for good");
    for (int i = 0; i < 3; i++) join(spawn(record_and_finish, i % 2 ? "none" : "page-faults"));
}

/* What is left on a stack may hide a leak by chance. */
const char *__lsan_default_options(void) { return "use_stacks=0:use_registers=0"; }

static void a_leak_checker_is_silent_with_no_call_to_free(void) {
    CHECK_EQ(exit_status_of(record_on_three_threads_in_turn), 0);
    CHECK_STATUS(keep_captured("run.pmc"), OK);
    CHECK_EQ(ok_records("frame"), 1);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN_FORKED(a_hundred_recordings_hold_no_more_than_two);
    RUN_FORKED(a_hundred_recordings_with_changing_counters_hold_no_more_than_two);
    RUN_FORKED(a_refused_recording_leaves_the_next_one_whole);
    RUN_FORKED(other_threads_may_make_any_call_while_recordings_start_and_end);
    RUN_FORKED(stop_on_a_recording_is_finish);
    RUN_FORKED(a_bracket_of_one_recording_gives_nothing_in_the_next);
    RUN_FORKED(an_old_ticket_says_that_it_is_from_an_earlier_recording);
    RUN_FORKED(gaps_totals_and_a_pause_end_with_their_recording);
    RUN_FORKED(a_failed_file_is_forgotten_by_the_next_recording);
    RUN_FORKED(a_thread_keeps_its_name);
    RUN_FORKED(a_later_recording_may_allow_more_threads);
    RUN(a_leak_checker_is_silent_with_no_call_to_free);
    return check_finish();
}
