/* The promises about handles, tickets and rings, where results arrive later and on another thread. */
#include "support.h"

static pmctrace *tracer;

static void start_calmly(pmctrace_config config) {
    model_reset(&calm_machine);
    tracer = start_with(config);
}

static pmctrace_status status_of(pmctrace_ticket ticket) {
    pmctrace_result result = result_of(tracer, ticket);
    if (result.status != PMCTRACE_OK) CHECK_EQ(result.counters[0] | result.counters[1], 0);
    return result.status;
}

static void pending_until_delivered(void) {
    pmctrace_result result;
    uint64_t ended;
    span one;
    start_calmly((pmctrace_config){0});
    model_stall_consumer(1);
    one = span_of_work(tracer, 1000);
    ended = pmctrace_now_ns(tracer);
    memset(&result, 0xFF, sizeof result);
    CHECK_EQ(pmctrace_poll(tracer, one.ticket, &result), PMCTRACE_PENDING);
    CHECK_EQ(result.status, PMCTRACE_PENDING);
    CHECK_EQ(pmctrace_wait(tracer, one.ticket, 0, NULL), PMCTRACE_PENDING);
    CHECK_EQ(pmctrace_wait(tracer, one.ticket, 30, &result), PMCTRACE_PENDING);
    CHECK_EQ(pmctrace_flush(tracer, 30), PMCTRACE_PENDING);
    CHECK_EQ(pmctrace_drain(tracer, &result, 1), 0);
    CHECK(pmctrace_final_ns(tracer) <= ended);
    model_stall_consumer(0);
    CHECK_EQ(pmctrace_wait(tracer, one.ticket, PMCTRACE_FOREVER, NULL), PMCTRACE_OK);
    CHECK_EXACT(tracer, &one);
    CHECK(pmctrace_final_ns(tracer) > ended);
    finish(tracer);
}

static uint64_t own_cpu_ms(void) {
    FILETIME unused, in_kernel, in_user;
    GetThreadTimes(GetCurrentThread(), &unused, &unused, &in_kernel, &in_user);
    return ((uint64_t)in_kernel.dwLowDateTime + in_user.dwLowDateTime) / 10000;
}

/* Load can only lengthen the wait and cannot add to the CPU time, so both bounds hold on a busy machine. */
static void wait_and_flush_sleep_until_their_timeout(void) {
    uint64_t began, cpu_ms;
    span one;
    start_calmly((pmctrace_config){0});
    model_stall_consumer(1);
    one = span_of_work(tracer, 1000);
    began = pmctrace_now_ns(tracer);
    cpu_ms = own_cpu_ms();
    CHECK_EQ(pmctrace_wait(tracer, one.ticket, 500, NULL), PMCTRACE_PENDING);
    CHECK_EQ(pmctrace_flush(tracer, 500), PMCTRACE_PENDING);
    CHECK(pmctrace_now_ns(tracer) - began >= 950000000);
    CHECK_RANGE(own_cpu_ms() - cpu_ms, 0, 200);
    model_stall_consumer(0);
    finish(tracer);
}

static void polling_alone_gets_there_and_final_ns_never_lies(void) {
    tracer = start_on(&(model_settings){.late_in = 3}, NULL);
    for (int i = 0; i < 20; i++) {
        span one = span_of_work(tracer, 1000);
        uint64_t ended = pmctrace_now_ns(tracer);
        for (int waited = 0; pmctrace_final_ns(tracer) <= ended && waited < PATIENCE_MS; waited++) Sleep(1);
        CHECK_EQ(pmctrace_poll(tracer, one.ticket, NULL), PMCTRACE_OK);
    }
    finish(tracer);
}

static void sixty_four_may_be_open_and_the_next_is_limit(void) {
    span nest[PMCTRACE_MAX_OPEN];
    start_calmly((pmctrace_config){0});
    for (size_t i = 0; i < COUNT_OF(nest); i++) nest[i] = span_begin(tracer, i ? &nest[i - 1] : NULL);
    CHECK_EQ(status_of(pmctrace_end(tracer, pmctrace_begin(tracer, "too deep"))), PMCTRACE_LIMIT);
    for (size_t i = COUNT_OF(nest); i--;) span_end(tracer, &nest[i]);
    CHECK_ALL_EXACT(judge(tracer, nest, COUNT_OF(nest)));
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_LIMIT], 1);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_OK], COUNT_OF(nest));
    finish(tracer);
}

static void misuse_travels_in_the_ticket_and_invalidates_nothing(void) {
    uint64_t seed = 1, whole = 0, misused = 0;
    span outer, inner;
    start_calmly((pmctrace_config){0});
    outer = span_begin(tracer, NULL);
    inner = span_begin(tracer, &outer);
    span_end(tracer, &inner);
    CHECK_EQ(status_of(pmctrace_end(tracer, inner.bracket)), PMCTRACE_MISUSE);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_MISUSE], 1);
    for (int i = 0; i < 200; i++) {
        CHECK_EQ(status_of(pmctrace_end(tracer, (pmctrace_bracket){check_random(&seed)})), PMCTRACE_MISUSE);
        CHECK_EQ(status_of((pmctrace_ticket){check_random(&seed)}), PMCTRACE_MISUSE);
    }
    CHECK_EQ(status_of(pmctrace_end(tracer, (pmctrace_bracket){0})), PMCTRACE_OFF);
    CHECK_EQ(status_of((pmctrace_ticket){0}), PMCTRACE_OFF);
    span_end(tracer, &outer);
    CHECK_EXACT(tracer, &inner);
    CHECK_EXACT(tracer, &outer);
    for (pmctrace_result result; pmctrace_drain(tracer, &result, 1);) {
        if (result.id) whole++;
        else if (CHECK_EQ(result.cause, PMCTRACE_CAUSE_NOT_OPEN)) misused += result.items;
    }
    CHECK_EQ(whole, 2);
    CHECK_EQ(misused, 1 + 200);
    finish(tracer);
}

static void *fiber, *fibers_host;
static pmctrace_ticket fibers_ticket;

static void WINAPI yield_inside_a_bracket(void *unused) {
    (void)unused;
    for (;;) {
        pmctrace_bracket bracket = pmctrace_begin(tracer, "fiber");
        SwitchToFiber(fibers_host);
        fibers_ticket = pmctrace_end(tracer, bracket);
        SwitchToFiber(fibers_host);
    }
}

static DWORD WINAPI resume_fiber(void *unused) {
    (void)unused;
    fibers_host = ConvertThreadToFiber(NULL);
    SwitchToFiber(fiber);
    ConvertFiberToThread();
    return 0;
}

static void a_fiber_that_changes_threads_unannounced_is_misuse_however_often(void) {
    span outer, after;
    start_calmly((pmctrace_config){0});
    fiber = CreateFiber(0, yield_inside_a_bracket, NULL);
    outer = span_begin(tracer, NULL);
    for (int i = 0; i < 3 * PMCTRACE_MAX_OPEN; i++) {
        resume_fiber(NULL);
        join(spawn(resume_fiber, NULL));
        CHECK_EQ(status_of(fibers_ticket), PMCTRACE_MISUSE);
    }
    after = span_begin(tracer, &outer);
    span_end(tracer, &after);
    span_end(tracer, &outer);
    CHECK_EXACT(tracer, &after);
    CHECK_EXACT(tracer, &outer);
    DeleteFiber(fiber);
    finish(tracer);
}

static void a_full_ring_reports_its_gap_and_spares_an_open_bracket(void) {
    pmctrace_result drained[32];
    span inner[100], outer;
    start_calmly((pmctrace_config){.ring_size = 13});
    outer = span_begin(tracer, NULL);
    for (size_t i = 0; i < COUNT_OF(inner); i++) {
        inner[i] = span_begin(tracer, &outer);
        span_end(tracer, &inner[i]);
    }
    span_end(tracer, &outer);
    CHECK_EXACT(tracer, &outer);
    CHECK_ALL_EXACT(judge(tracer, inner + 85, 15));
    CHECK_EQ(status_of(inner[84].ticket), PMCTRACE_EXPIRED);
    CHECK_EQ(pmctrace_drain(tracer, drained, COUNT_OF(drained)), 17);
    CHECK_EQ(drained[0].status, PMCTRACE_EXPIRED);
    CHECK_EQ(drained[0].items, 85);
    CHECK_EQ(drained[1].id, inner[85].bracket.id);
    CHECK_EQ(drained[16].id, outer.bracket.id);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_EXPIRED], 85);
    finish(tracer);
}

enum { WRITERS = 4, EACH = 1500 };
static span raced[WRITERS][EACH];

static const span *find_span(uint64_t id) {
    for (size_t w = 0; w < WRITERS; w++)
        for (size_t i = 0; i < EACH; i++)
            if (raced[w][i].bracket.id == id) return &raced[w][i];
    return NULL;
}

static void check_draining_beside_writers(uint32_t ring_size) {
    static pmctrace_result drained[2 * WRITERS * EACH];
    size_t count = 0, accounted = 0;
    worker workers[WRITERS];
    HANDLE threads[WRITERS];
    model_reset(NULL);
    tracer = start_with((pmctrace_config){.ring_size = ring_size});
    for (size_t w = 0; w < WRITERS; w++) {
        workers[w] = (worker){tracer, raced[w], EACH, w};
        threads[w] = spawn(work_at_random, &workers[w]);
    }
    while (WaitForMultipleObjects(WRITERS, threads, TRUE, 1) == WAIT_TIMEOUT)
        count += pmctrace_drain(tracer, drained + count, min(50, COUNT_OF(drained) - count));
    CHECK_EQ(pmctrace_flush(tracer, PATIENCE_MS), PMCTRACE_OK);
    for (size_t got = 1; got; count += got) got = pmctrace_drain(tracer, drained + count, COUNT_OF(drained) - count);
    for (size_t w = 0; w < WRITERS; w++) {
        uint64_t latest_end = 0;
        for (const pmctrace_result *result = drained; result < drained + count; result++) {
            const span *truth;
            if (result->thread_id != raced[w][0].thread_id) continue;
            accounted += result->status == PMCTRACE_EXPIRED ? result->items : 1;
            if (result->status == PMCTRACE_EXPIRED && ring_size < EACH) continue;
            truth = find_span(result->id);
            if (!CHECK(truth && result->status == PMCTRACE_OK && !is_untrue(result, truth))) continue;
            CHECK(truth->last.counters[0] > latest_end);
            latest_end = truth->last.counters[0];
        }
        join(threads[w]);
    }
    CHECK_EQ(accounted, WRITERS * EACH);
    if (ring_size >= EACH) CHECK_ALL_EXACT(judge(tracer, raced[0], EACH));
    finish(tracer);
}

static void drain_gives_each_result_once_in_end_order(void) { check_draining_beside_writers(2048); }

static void drain_accounts_for_all_when_rings_wrap_before_delivery(void) { check_draining_beside_writers(32); }

/* Asks without a pause, so that results become final in the middle of the asking. */
static void flush_and_final_ns_never_run_ahead_of_a_burst(void) {
    start_calmly((pmctrace_config){0});
    for (int round = 0; round < 60; round++) {
        span last;
        uint64_t ended_ns;
        model_stall_consumer(1);
        for (int i = 0; i < 2000; i++) last = span_of_work(tracer, 0);
        ended_ns = pmctrace_now_ns(tracer);
        model_stall_consumer(0);
        while (round % 2 ? pmctrace_flush(tracer, 0) == PMCTRACE_PENDING : pmctrace_final_ns(tracer) <= ended_ns)
            continue;
        CHECK_EQ(pmctrace_poll(tracer, last.ticket, NULL), PMCTRACE_OK);
    }
    finish(tracer);
}

static void stop_keeps_earlier_results_and_turns_later_ones_off(void) {
    span earlier, open;
    start_calmly((pmctrace_config){.delivery_ms = 1000});
    open = span_begin(tracer, NULL);
    earlier = span_begin(tracer, &open);
    span_end(tracer, &earlier);
    pmctrace_stop(tracer);
    check_nothing_left();
    CHECK_EQ(pmctrace_poll(tracer, earlier.ticket, NULL), PMCTRACE_OK);
    CHECK_EXACT(tracer, &earlier);
    CHECK_EQ(status_of(pmctrace_end(tracer, open.bracket)), PMCTRACE_OFF);
    CHECK_EQ(status_of(span_of_work(tracer, 10).ticket), PMCTRACE_OFF);
    pmctrace_stop(tracer);
    finish(tracer);
}

static DWORD WINAPI bracket_until_off(void *argument) {
    worker *self = (worker *)argument;
    for (self->count = 0; self->count < EACH;) {
        span *next = &self->spans[self->count++];
        *next = span_of_work(tracer, 100);
        if (pmctrace_poll(tracer, next->ticket, NULL) == PMCTRACE_OFF) break;
        if (self->count % 32 == 0) Sleep(1);
    }
    return 0;
}

static void stop_is_safe_while_threads_bracket(void) {
    for (uint64_t seed = 1; seed <= seed_count(20); seed++) {
        worker workers[WRITERS];
        HANDLE threads[WRITERS];
        tracer = start_on(&(model_settings){.seed = seed, .preempt_in = 2}, NULL);
        for (size_t w = 0; w < WRITERS; w++) {
            workers[w].spans = raced[w];
            threads[w] = spawn(bracket_until_off, &workers[w]);
        }
        await_flushes(seed % 5);
        pmctrace_stop(tracer);
        for (size_t w = 0; w < WRITERS; w++) {
            join(threads[w]);
            for (size_t i = 0; i < workers[w].count; i++) {
                pmctrace_result result;
                if (pmctrace_poll(tracer, raced[w][i].ticket, &result) != PMCTRACE_OFF)
                    CHECK(result.status == PMCTRACE_OK && !is_untrue(&result, &raced[w][i]));
            }
        }
        finish(tracer);
    }
}

static DWORD WINAPI wait_forever(void *ticket) {
    return pmctrace_wait(tracer, *(pmctrace_ticket *)ticket, PMCTRACE_FOREVER, NULL);
}

static void stop_wakes_those_who_wait(void) {
    DWORD status = PMCTRACE_PENDING;
    HANDLE waiter;
    span one;
    start_calmly((pmctrace_config){.delivery_ms = 10000});
    one = span_of_work(tracer, 1000);
    waiter = spawn(wait_forever, &one.ticket);
    Sleep(20);
    pmctrace_stop(tracer);
    if (!CHECK_EQ(WaitForSingleObject(waiter, PATIENCE_MS), WAIT_OBJECT_0)) return;
    GetExitCodeThread(waiter, &status);
    CHECK_EQ(status, PMCTRACE_OK);
    join(waiter);
    finish(tracer);
}

static void null_is_legal_and_labels_are_kept_or_interned(void) {
    static const char label[] = "kept";
    char text[] = "made at run time";
    const char *interned;
    pmctrace_result result;
    CHECK_EQ(pmctrace_poll(NULL, pmctrace_end(NULL, pmctrace_begin(NULL, NULL)), &result), PMCTRACE_OFF);
    CHECK_EQ(result.status, PMCTRACE_OFF);
    CHECK_EQ(pmctrace_drain(NULL, &result, 1), 0);
    start_calmly((pmctrace_config){0});
    CHECK_EQ(status_of(pmctrace_end(tracer, pmctrace_begin(tracer, NULL))), PMCTRACE_OK);
    CHECK(result_of(tracer, pmctrace_end(tracer, pmctrace_begin(tracer, label))).label == label);
    interned = pmctrace_intern(tracer, text);
    CHECK(interned == pmctrace_intern(tracer, "made at run time"));
    text[0] = 0;
    CHECK_TEXT(result_of(tracer, pmctrace_end(tracer, pmctrace_begin(tracer, interned))).label, "made at run time");
    finish(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(pending_until_delivered);
    RUN(wait_and_flush_sleep_until_their_timeout);
    RUN(polling_alone_gets_there_and_final_ns_never_lies);
    RUN(sixty_four_may_be_open_and_the_next_is_limit);
    RUN(misuse_travels_in_the_ticket_and_invalidates_nothing);
    RUN(a_fiber_that_changes_threads_unannounced_is_misuse_however_often);
    RUN(a_full_ring_reports_its_gap_and_spares_an_open_bracket);
    RUN(drain_gives_each_result_once_in_end_order);
    RUN(drain_accounts_for_all_when_rings_wrap_before_delivery);
    RUN(flush_and_final_ns_never_run_ahead_of_a_burst);
    RUN(stop_keeps_earlier_results_and_turns_later_ones_off);
    RUN(stop_is_safe_while_threads_bracket);
    RUN(stop_wakes_those_who_wait);
    RUN(null_is_legal_and_labels_are_kept_or_interned);
    return check_finish();
}
