/* A consumer thread that does not return at stop, and wakes after the tracer is freed. Freed memory is poisoned or
   unmapped here, so if the thread touched any, this program would crash. */
#include "counted_heap.h"

static int await_count(uint32_t frozen, uint32_t consumers) {
    for (int waited = 0; waited < PATIENCE_MS / 10; waited++, Sleep(1))
        if (model_get_report().frozen_consumers == frozen && model_get_report().consumers == consumers) return 1;
    return CHECK(!"the consumer got there");
}

static volatile DWORD straggler_id;
static HANDLE has_marked, may_return;

static void hold_the_straggler(void) {
    if (GetCurrentThreadId() == straggler_id) SignalObjectAndWait(has_marked, may_return, INFINITE, FALSE);
}

/* Its end marker is written before stop, and its end returns after, so stop finds no ticket to give up. */
static DWORD WINAPI straggle(void *tracer) {
    span late = span_begin((pmctrace *)tracer, NULL);
    straggler_id = GetCurrentThreadId();
    span_end((pmctrace *)tracer, &late);
    straggler_id = 0;
    return 0;
}

/* The buffer in its hands holds brackets, switches, samples and the tracer's own markers. */
static void free_with_the_consumer_stuck(model_freeze where) {
    pmctrace *tracer;
    span pending[20];
    HANDLE straggler;
    model_reset(&(model_settings){.merge = 1, .sample_in = 2, .preempt_in = 4, .close_drains = 1, .hurried = 1});
    tracer = start_with((pmctrace_config){.sample_hz = 1000, .sample_stacks = 1});
    settle(tracer);
    model_stall_consumer(1);
    model_hook_markers(hold_the_straggler);
    straggler = spawn(straggle, tracer);
    WaitForSingleObject(has_marked, INFINITE);
    model_hook_markers(NULL);
    for (size_t i = 0; i < COUNT_OF(pending); i++) pending[i] = span_of_work(tracer, 1000);
    await_flushes(3);
    model_freeze_consumer(where);
    model_stall_consumer(0);
    await_count(1, 1);
    pmctrace_stop(tracer);
    SetEvent(may_return);
    join(straggler);
    CHECK_EQ(model_get_report().sessions, 0);
    CHECK_EQ(model_get_report().sample_interval, 10000);
    CHECK_EQ(judge(tracer, pending, COUNT_OF(pending)).wrong, 0);
    pmctrace_free(tracer);
}

static void check_waking_later(model_freeze where) {
    pmctrace *next;
    span across;
    free_with_the_consumer_stuck(where);
    model_change(NULL);
    next = start_with((pmctrace_config){0});
    across = span_begin(next, NULL);
    model_freeze_consumer(MODEL_THAWED);
    await_count(0, 1);
    span_end(next, &across);
    CHECK_EXACT(next, &across);
    CHECK_ALL_EXACT(run_round(next, 2, 50, 1));
    finish(next);
}

static void stuck_before_a_buffer(void) { check_waking_later(MODEL_BEFORE_A_BUFFER); }

static void stuck_in_its_own_call_to_windows(void) { check_waking_later(MODEL_IN_CONTROL_TRACE); }

/* Its buffers then hold results that were already given up on. */
static void waking_between_stop_and_free_changes_no_result(void) {
    pmctrace *tracer = start_on(&(model_settings){.merge = 1, .hurried = 1}, NULL);
    span one;
    settle(tracer);
    model_stall_consumer(1);
    one = span_of_work(tracer, 1000);
    await_flushes(3);
    model_freeze_consumer(MODEL_BEFORE_A_BUFFER);
    model_stall_consumer(0);
    await_count(1, 1);
    pmctrace_stop(tracer);
    CHECK_LOST(tracer, &one);
    model_freeze_consumer(MODEL_THAWED);
    await_count(0, 0);
    CHECK_LOST(tracer, &one);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_LOST], 1);
    finish(tracer);
}

int main(int argc, char **argv) {
    has_marked = CreateEventW(NULL, FALSE, FALSE, NULL);
    may_return = CreateEventW(NULL, FALSE, FALSE, NULL);
    check_start(argc, argv);
    RUN(stuck_before_a_buffer);
    RUN(stuck_in_its_own_call_to_windows);
    RUN(waking_between_stop_and_free_changes_no_result);
    return check_finish();
}
