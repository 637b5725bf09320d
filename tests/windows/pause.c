/* Pause and resume: what was begun gets its result, Windows then logs nothing, and the first bracket afterwards counts. */
#include "support.h"

static pmctrace *tracer;

static void check_no_fault(void) {
    pmctrace_totals totals = totals_of(tracer);
    CHECK_EQ(totals.results[PMCTRACE_LOST], 0);
    CHECK_EQ(totals.results[PMCTRACE_MISUSE], 0);
    CHECK_EQ(totals.results[PMCTRACE_LIMIT], 0);
}

static void a_paused_tracer_logs_nothing_and_leaves_no_gap(void) {
    pmctrace_result drained[4];
    uint64_t events, calls;
    span before, after;
    tracer = start_on(NULL, NULL);
    before = span_of_work(tracer, 1000);
    pause_until_silent(tracer);
    CHECK_EXACT(tracer, &before);
    events = model_get_report().events;
    calls = model_last_call().number;
    for (uint32_t i = 0; i < 1000; i++) {
        model_migrate(HOME + i % 2);
        model_syscall();
        CHECK_EQ(result_of(tracer, span_of_work(tracer, 10).ticket).status, PMCTRACE_OFF);
    }
    CHECK_EQ(model_last_call().number, calls);
    CHECK_EQ(model_get_report().events, events);
    CHECK_EQ(model_get_report().sessions, 0); /* so others can have the counters */
    pmctrace_resume(tracer);
    after = span_of_work(tracer, 1000);
    CHECK_EXACT(tracer, &after);
    CHECK_EQ(pmctrace_drain(tracer, drained, COUNT_OF(drained)), 2);
    finish(tracer);
}

static void open_and_pending_brackets_still_get_their_results(void) {
    span spans[2];
    tracer = start_on(&calm_machine, NULL);
    spans[0] = round_trip(tracer, 100);
    spans[1] = span_begin(tracer, NULL);
    pmctrace_pause(tracer);
    CHECK_EQ(pmctrace_poll(tracer, span_of_work(tracer, 5000).ticket, NULL), PMCTRACE_OFF);
    await_flushes(2);
    model_migrate(AWAY);
    span_end(tracer, &spans[1]);
    CHECK_ALL_EXACT(judge(tracer, spans, COUNT_OF(spans)));
    CHECK_EQ(result_of(tracer, spans[1].ticket).flags, PMCTRACE_LOST_CHILD);
    await_silence();
    finish(tracer);
}

static void a_bracket_still_open_after_a_second_is_partial(void) {
    for (int resumes_first = 0; resumes_first < 2; resumes_first++) {
        pmctrace_result result;
        span left_open, after;
        uint64_t paused_ns;
        tracer = start_on(NULL, NULL);
        left_open = span_begin(tracer, NULL);
        paused_ns = pmctrace_now_ns(tracer);
        pause_until_silent(tracer);
        CHECK(pmctrace_now_ns(tracer) - paused_ns >= 900000000);
        model_migrate(AWAY);
        model_work(100000, 0);
        if (resumes_first) pmctrace_resume(tracer);
        span_end(tracer, &left_open);
        result = result_of(tracer, left_open.ticket);
        CHECK_EQ(result.status, PMCTRACE_PARTIAL);
        CHECK_EQ(result.cause, PMCTRACE_CAUSE_PAUSED);
        CHECK_EQ(result.counters[0], 0);
        CHECK(result.wall_ns >= 900000000);
        pmctrace_resume(tracer);
        after = span_of_work(tracer, 1000);
        CHECK_EXACT(tracer, &after);
        check_no_fault();
        finish(tracer);
    }
}

/* The kernel goes on counting switches that are not logged, and the CPUs change hands unseen. */
static void proof_survives_switches_in_a_pause(void) {
    tracer = start_on(&calm_machine, NULL);
    for (uint32_t round = 0; round < 3; round++) {
        span trip;
        settle(tracer);
        pause_until_silent(tracer);
        for (uint32_t i = 0; i < round; i++) model_migrate(HOME + i % 2);
        pmctrace_resume(tracer);
        trip = round_trip(tracer, 200);
        CHECK_EXACT(tracer, &trip);
    }
    finish(tracer);
}

static const scenario returns[] = {
    {"counters_come_back_amid_all_disorder", {ALL_DISORDER}},
    {"the_corruption_events_of_stop_are_no_fault", {.corruption_at_stop = 1}},
    {"a_pause_with_no_switch_count", {.switch_count = MODEL_COUNT_ABSENT}},
};

static void the_first_bracket_afterwards_counts(void) {
    const model_settings *machine = &current_scenario->machine;
    tracer = start_on(machine, "cycles,instructions,r01c2");
    for (uint64_t round = 0; round < 3; round++) {
        uint64_t starts = model_get_report().starts;
        span first;
        CHECK_ALL_EXACT(run_round(tracer, 3, 30, round));
        pause_until_silent(tracer);
        model_migrate(HOME);
        pmctrace_resume(tracer);
        first = span_of_work(tracer, 100000);
        CHECK_EXACT(tracer, &first);
        CHECK_EQ(model_get_report().starts - starts, 1);
    }
    check_no_fault();
    finish(tracer);
}

static void counters_taken_in_a_pause_give_nothing_wrong(void) {
    span one;
    tracer = start_on(NULL, NULL);
    pause_until_silent(tracer);
    model_change(&(model_settings){.counters_taken = 1});
    pmctrace_resume(tracer);
    one = span_of_work(tracer, 1000);
    CHECK_LOST(tracer, &one);
    heal_and_finish(tracer, NULL);
}

static void sampling_goes_on_afterwards(void) {
    pmctrace_sample samples[2];
    model_reset(NULL);
    tracer = start_with((pmctrace_config){.sample_hz = 1000});
    span_of_work(tracer, 10);
    pause_until_silent(tracer);
    pmctrace_resume(tracer);
    span_of_work(tracer, 10);
    model_sample(0x1234);
    pmctrace_stop(tracer);
    CHECK_EQ(pmctrace_drain_samples(tracer, samples, COUNT_OF(samples)), 1);
    finish(tracer);
}

static void pauses_do_not_nest_and_stop_ends_one(void) {
    span one;
    tracer = start_on(NULL, NULL);
    pmctrace_resume(tracer);
    pmctrace_pause(tracer);
    pause_until_silent(tracer);
    pmctrace_resume(tracer);
    one = span_of_work(tracer, 1000);
    CHECK_EXACT(tracer, &one);
    pause_until_silent(tracer);
    pmctrace_stop(tracer);
    pmctrace_resume(tracer);
    check_nothing_left();
    CHECK_EQ(result_of(tracer, span_of_work(tracer, 10).ticket).status, PMCTRACE_OFF);
    finish(tracer);
}

enum { TOGGLES = 10000, FRAMES = 2500 };

static volatile LONG frames_done;

static void toggle(int number) {
    if (number % 2) pmctrace_resume(tracer);
    else pmctrace_pause(tracer);
}

/* Keeps pace with the frames. A few pauses last long enough for the logging to stop. */
static DWORD WINAPI toggle_elsewhere(void *unused) {
    (void)unused;
    for (int i = 0; i < 2 * TOGGLES; i++) {
        while (frames_done < (LONG64)i * FRAMES / (2 * TOGGLES)) Sleep(1);
        toggle(i);
        if (i % 1000 == 0) Sleep(15);
    }
    return 0;
}

static void check_frames_while_toggled(int is_elsewhere) {
    static pmctrace_ticket tickets[FRAMES][2];
    uint64_t seed = 1, counted = 0, off = 0;
    HANDLE toggler;
    model_reset(&(model_settings){.late_in = 5});
    tracer = start_with((pmctrace_config){.counters = MODEL_QUIET_COUNTER, .ring_size = 2 * FRAMES});
    frames_done = 0;
    toggler = is_elsewhere ? spawn(toggle_elsewhere, NULL) : NULL;
    for (int frame = 0, toggles = 0; frame < FRAMES; frame++) {
        pmctrace_bracket open[2];
        for (int step = 0; step < 4; step++) {
            if (step < 2) open[step] = pmctrace_begin(tracer, "toggled");
            else tickets[frame][3 - step] = pmctrace_end(tracer, open[3 - step]);
            model_quiet_work(1);
            for (uint64_t i = 1 + check_random(&seed) % 4; i && !is_elsewhere; i--) toggle(toggles++);
        }
        InterlockedIncrement(&frames_done);
        if (frame % 4 == 0) Sleep(is_elsewhere ? 1 : 0);
    }
    if (toggler) join(toggler);
    for (int frame = 0; frame < FRAMES; frame++)
        for (int depth = 0; depth < 2; depth++) {
            pmctrace_result result = result_of(tracer, tickets[frame][depth]);
            off += result.status == PMCTRACE_OFF;
            if (result.status == PMCTRACE_OK) counted += (uint64_t)CHECK_EQ(result.counters[0], depth ? 1 : 3);
        }
    CHECK(counted > 0 && (off > 0 || is_elsewhere));
    CHECK_EQ(counted + off + totals_of(tracer).causes[PMCTRACE_CAUSE_PAUSED], 2 * FRAMES);
    check_no_fault();
    finish(tracer);
    CHECK_EQ(model_get_report().mappings, 0);
}

static void ten_thousand_toggles_in_mid_frame(void) { check_frames_while_toggled(0); }

static void ten_thousand_toggles_from_another_thread(void) { check_frames_while_toggled(1); }

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(a_paused_tracer_logs_nothing_and_leaves_no_gap);
    RUN(open_and_pending_brackets_still_get_their_results);
    RUN(a_bracket_still_open_after_a_second_is_partial);
    RUN(proof_survives_switches_in_a_pause);
    run_scenarios(returns, COUNT_OF(returns), the_first_bracket_afterwards_counts);
    RUN(counters_taken_in_a_pause_give_nothing_wrong);
    RUN(sampling_goes_on_afterwards);
    RUN(pauses_do_not_nest_and_stop_ends_one);
    RUN(ten_thousand_toggles_in_mid_frame);
    RUN(ten_thousand_toggles_from_another_thread);
    return check_finish();
}
