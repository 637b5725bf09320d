/* A thread whose cancellation is pending gets through each call, leaves no lock held, and is cancelled afterwards. */
#include "records.h"

static struct {
    pmctrace *tracer;
    pmctrace_capture *capture;
    void (*call)(void);
    int returned;
} victim;

static void *call_while_cancelled(void *unused) {
    pthread_cancel(pthread_self());
    victim.call();
    victim.returned = 1;
    pthread_testcancel();
    return unused;
}

static void cancel_in(void (*call)(void)) {
    void *outcome = NULL;
    victim.call = call;
    victim.returned = 0;
    REQUIRE(pthread_join(spawn(call_while_cancelled, NULL), &outcome) == 0);
    CHECK(victim.returned);
    CHECK(outcome == PTHREAD_CANCELED);
}

static void bracket(void) { empty_bracket(victim.tracer, 0); }

static void take_results(void) {
    pmctrace_result results[16];
    pmctrace_sample samples[16];
    pmctrace_ticket ticket = empty_bracket(victim.tracer, 0);
    results[0].status = pmctrace_wait(victim.tracer, ticket, 5, NULL);
    pmctrace_flush(victim.tracer, 5);
    for (int i = 0; i < 5000000; i++) __asm__ volatile("");
    pmctrace_drain_samples(victim.tracer, samples, COUNT(samples));
    pmctrace_capture_write(victim.capture, results, pmctrace_drain(victim.tracer, results, COUNT(results)));
    pmctrace_capture_flush(victim.capture);
}

static void use_names(void) {
    char name[PMCTRACE_MAX_NAME];
    pmctrace_name_thread(victim.tracer, pmctrace_intern(victim.tracer, "victim"));
    pmctrace_thread_name(victim.tracer, (uint32_t)gettid(), name);
    pmctrace_list_counters(NULL, 0, NULL);
}

static void pause_and_switch(void) {
    pmctrace_bracket open = pmctrace_begin(victim.tracer, "suspended");
    pmctrace_pause(victim.tracer);
    pmctrace_switch_fiber(victim.tracer, &victim);
    pmctrace_resume(victim.tracer);
    pmctrace_switch_fiber(victim.tracer, NULL);
    pmctrace_end(victim.tracer, open);
}

static void start_sampling(void) {
    victim.tracer = start_with((pmctrace_config){.counters = "page-faults", .sample_hz = 2000});
}

static void open_capture(void) { victim.capture = pmctrace_capture_open(victim.tracer, "run.pmc", NULL); }
static void close_capture(void) { pmctrace_capture_close(victim.capture, NULL); }
static void read_capture(void) { keep_captured("run.pmc"); }
static void stop(void) { pmctrace_stop(victim.tracer); }
static void release(void) { pmctrace_free(victim.tracer); }

static void a_first_bracket_leaves_no_lock_held(void) {
    static const pmctrace_config configs[] = {
        {.counters = "none"},
        {.counters = "page-faults,minor-faults", .sample_hz = 1000},
        {.counters = "page-faults", .max_threads = 1}, /* each thread releases the one before it */
    };
    for (size_t i = 0; i < COUNT(configs); i++) {
        victim.tracer = start_with(configs[i]);
        for (int threads = 0; threads < 3; threads++) cancel_in(bracket);
        use_names();
        bracket();
        CHECK_EQ(drain_all(victim.tracer), 4);
        pmctrace_free(victim.tracer);
    }
}

static void the_wait_for_a_slot_leaves_no_lock_held(void) {
    guest holder;
    victim.tracer = start_with((pmctrace_config){.counters = "none", .max_threads = 1});
    invite(&holder, victim.tracer, 0);
    cancel_in(bracket);
    dismiss(&holder);
    CHECK_EQ(totals_of(victim.tracer).causes[PMCTRACE_CAUSE_TOO_MANY_THREADS], 1);
    CHECK_STATUS(status_of(victim.tracer, empty_bracket(victim.tracer, 0)), OK);
    pmctrace_free(victim.tracer);
}

static void no_call_in_a_tracers_life_leaves_a_lock_held(void) {
    static void (*const calls[])(void) = {take_results, use_names, pause_and_switch};
    size_t descriptors = open_descriptors();
    cancel_in(start_sampling);
    cancel_in(open_capture);
    for (size_t i = 0; i < COUNT(calls); i++) {
        cancel_in(calls[i]);
        calls[i]();
    }
    take_results();
    cancel_in(stop);
    cancel_in(close_capture);
    cancel_in(release);
    cancel_in(read_capture);
    CHECK_STATUS(captured.status, OK);
    CHECK_EQ(ok_records(NULL), 5);
    CHECK_EQ(open_descriptors(), descriptors);
}

static void start_recording(void) { victim.tracer = record("page-faults"); }
static void finish_recording(void) { pmctrace_finish(victim.tracer, NULL); }

static void push_and_look(void) {
    push_many("job", 3);
    pmctrace_recorded_rows(victim.tracer, NULL, 0);
}

static void no_call_of_the_recorder_leaves_a_lock_held(void) {
    cancel_in(start_recording);
    cancel_in(push_and_look);
    push_and_look();
    cancel_in(finish_recording);
    finish_and_keep(victim.tracer);
    CHECK_EQ(ok_records("job"), 6);
    cancel_in(release);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN_FORKED(a_first_bracket_leaves_no_lock_held);
    RUN_FORKED(the_wait_for_a_slot_leaves_no_lock_held);
    RUN_FORKED(no_call_in_a_tracers_life_leaves_a_lock_held);
    RUN_FORKED(no_call_of_the_recorder_leaves_a_lock_held);
    return check_finish();
}
