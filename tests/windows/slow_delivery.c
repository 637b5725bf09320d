/* When FLUSH does nothing, or the consumer stands still, results are slower and no less right. Mostly asleep. */
#include "support.h"

static const scenario slow[] = {
    {"flush_refused", {.flush = MODEL_FLUSH_REFUSED, .millisecond_timer = MODEL_REFUSES, .late_in = 3}},
    {"flush_ignored", {.flush = MODEL_FLUSH_IGNORED, .millisecond_timer = MODEL_IGNORES, .late_in = 3}},
    {"flush_ignored_amid_all_disorder", {ALL_DISORDER, .flush = MODEL_FLUSH_IGNORED}},
};

static void is_only_slower(void) { check_exact_on(current_scenario->machine, seed_count(3), 4, 500); }

static volatile LONG storm_is_over;

/* On CPUs 0 and 1, or on 1 alone. */
static DWORD WINAPI storm_of_system_calls(void *on_both) {
    for (; !storm_is_over; Sleep(10))
        for (uint32_t i = 0; i < 3000; i++) model_syscall_on(on_both ? i % 2 : 1);
    return 0;
}

/* On CPU 1: enough to fill small buffers, and too few for one of the size asked for. */
static DWORD WINAPI trickle_of_system_calls(void *unused) {
    (void)unused;
    for (; !storm_is_over; Sleep(5))
        for (uint32_t i = 0; i < 50; i++) model_syscall_on(1);
    return 0;
}

static void end_storm(HANDLE storm) {
    InterlockedExchange(&storm_is_over, 1);
    join(storm);
    storm_is_over = 0;
}

/* A result waits up to two seconds for its proof. Load may slow some frames as much, but not every one. */
static void a_game_that_is_busy_from_the_start_gets_prompt_results(void) {
    for (model_flush flush = MODEL_FLUSH_WORKS; flush <= MODEL_FLUSH_IGNORED; flush++) {
        uint64_t quickest_ns = UINT64_MAX;
        pmctrace *tracer;
        HANDLE storm;
        model_reset(&(model_settings){.cpus = 2, .flush = flush, .pool_bytes = 1u << 30});
        tracer = start_with((pmctrace_config){.delivery_ms = 10});
        storm = spawn(storm_of_system_calls, tracer);
        for (uint64_t frame = 0; frame < 8; frame++) {
            uint64_t ended_ns;
            span last;
            CHECK_ALL_EXACT(run_round(tracer, 4, 250, frame));
            last = span_of_work(tracer, 1000);
            ended_ns = pmctrace_now_ns(tracer);
            CHECK_EXACT(tracer, &last);
            quickest_ns = min(quickest_ns, pmctrace_now_ns(tracer) - ended_ns);
        }
        CHECK_RANGE(quickest_ns, 0, 2000000000);
        end_storm(storm);
        finish(tracer);
    }
}

/* The tracer's own markers come back promptly in full buffers, while a quiet CPU's events wait for the timer. */
static void check_trips_to_a_quiet_cpu(LPTHREAD_START_ROUTINE load, uint32_t buffer_bytes) {
    model_settings machine = {.calm = 1, .cpus = 2, .scripted_cpus = 1, .only_cpus = {1}, .flush = MODEL_FLUSH_IGNORED};
    pmctrace *tracer;
    HANDLE storm;
    span trips[8];
    machine.buffer_bytes = buffer_bytes;
    model_reset(&machine);
    storm = spawn(load, NULL);
    tracer = start_with((pmctrace_config){0});
    for (size_t i = 0; i < COUNT_OF(trips); i++) {
        trips[i] = span_begin(tracer, NULL);
        model_migrate(0);
        model_work(100000, 0);
        model_migrate(1);
        span_end(tracer, &trips[i]);
        Sleep(100);
    }
    CHECK_ALL_EXACT(judge(tracer, trips, COUNT_OF(trips)));
    end_storm(storm);
    finish(tracer);
}

static void flush_ignored_while_a_busy_cpu_fills_buffers(void) { check_trips_to_a_quiet_cpu(storm_of_system_calls, 0); }
static void flush_ignored_with_smaller_buffers_than_asked_for(void) {
    check_trips_to_a_quiet_cpu(trickle_of_system_calls, 4096);
}

static void flush_that_stops_working_gives_nothing_wrong(void) {
    for (model_flush flush = MODEL_FLUSH_REFUSED; flush <= MODEL_FLUSH_IGNORED; flush++) {
        pmctrace *tracer = start_on(NULL, NULL);
        CHECK_ALL_EXACT(run_round(tracer, 2, 50, 1));
        model_change(&(model_settings){.flush = flush});
        CHECK_ALL_EXACT(run_round(tracer, 4, 300, 2));
        finish(tracer);
    }
}

static void loss_with_flush_ignored_gives_nothing_wrong(void) {
    model_settings machine = {.flush = MODEL_FLUSH_IGNORED, .no_notices = 1, .late_in = 3};
    pmctrace *tracer = start_on(&machine, NULL);
    tally hurt;
    machine.lose_run_in = 500;
    model_change(&machine);
    hurt = run_round(tracer, 4, 200, 1);
    CHECK_EQ(hurt.wrong, 0);
    CHECK(hurt.lost > 0);
    finish(tracer);
}

static void the_self_check_still_knows_the_cause_with_flush_ignored(void) {
    model_settings machine = {.flush = MODEL_FLUSH_IGNORED, .stuck_sources = "*"};
    check_refusal(&machine, "cycles", PMCTRACE_NO_COUNTERS, "stuck");
}

static DWORD WINAPI resume_in_three_seconds(void *unused) {
    (void)unused;
    Sleep(3000);
    model_stall_consumer(0);
    return 0;
}

static void a_consumer_stalled_for_seconds_in_mid_delivery(void) {
    pmctrace *tracer = start_on(&(model_settings){ALL_DISORDER}, NULL);
    HANDLE debugger = spawn(resume_in_three_seconds, NULL);
    model_stall_consumer_after(21);
    CHECK_ALL_EXACT(run_round(tracer, 4, 500, 1));
    join(debugger);
    finish(tracer);
}

/* A breakpoint stops every thread, and the clock runs on. */
static void a_minute_at_a_breakpoint_gives_nothing_wrong(void) {
    pmctrace *tracer = start_on(NULL, NULL);
    span spans[2];
    spans[0] = span_of_work(tracer, 1000);
    spans[1] = span_begin(tracer, NULL);
    model_block();
    model_pass_time(60000);
    span_end(tracer, &spans[1]);
    CHECK_ALL_EXACT(judge(tracer, spans, 2));
    finish(tracer);
}

static void totals_that_cannot_be_read_give_nothing_wrong(void) {
    model_settings machine = {.query_code = ERROR_ACCESS_DENIED, .no_notices = 1, .lose_run_in = 2000};
    pmctrace *tracer = start_on(NULL, NULL);
    model_change(&machine);
    CHECK_EQ(run_round(tracer, 4, 300, 1).wrong, 0);
    heal_and_finish(tracer, NULL);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    run_scenarios(slow, COUNT_OF(slow), is_only_slower);
    RUN(a_game_that_is_busy_from_the_start_gets_prompt_results);
    RUN(flush_ignored_while_a_busy_cpu_fills_buffers);
    RUN(flush_ignored_with_smaller_buffers_than_asked_for);
    RUN(flush_that_stops_working_gives_nothing_wrong);
    RUN(loss_with_flush_ignored_gives_nothing_wrong);
    RUN(the_self_check_still_knows_the_cause_with_flush_ignored);
    RUN(a_consumer_stalled_for_seconds_in_mid_delivery);
    RUN(a_minute_at_a_breakpoint_gives_nothing_wrong);
    RUN(totals_that_cannot_be_read_give_nothing_wrong);
    return check_finish();
}
