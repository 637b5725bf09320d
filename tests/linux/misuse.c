/* MISUSE, LIMIT and OFF: each marks one bracket, and harms neither the thread nor the tracer. */
#include "support.h"
#include <ucontext.h>

#define CHECK_REFUSED(tracer, ticket, expected)                                                                        \
    do {                                                                                                               \
        pmctrace_ticket refused = (ticket);                                                                            \
        pmctrace_result flagged = result_of(tracer, refused);                                                          \
        CHECK_STATUS(flagged.status, expected);                                                                        \
        CHECK(counts_are_zero(&flagged));                                                                              \
        CHECK_STATUS(pmctrace_wait(tracer, refused, PMCTRACE_FOREVER, NULL), expected);                                \
    } while (0)

static void check_still_works(pmctrace *tracer) {
    pmctrace_result result = measure_faults(tracer, 9);
    CHECK_STATUS(result.status, OK);
    CHECK_FAULTS(result.counters[0], 9);
    CHECK_EQ(result.depth, 0);
    CHECK_EQ(result.parent_id, 0);
}

static void a_null_tracer_is_off_in_every_call(void) {
    pmctrace_result result = {0};
    pmctrace_sample sample;
    pmctrace_totals totals = totals_of(NULL), zeros = {0};
    char name[PMCTRACE_MAX_NAME] = "stale";
    CHECK_REFUSED(NULL, empty_bracket(NULL, 1), OFF);
    CHECK_REFUSED(NULL, pmctrace_end(NULL, (pmctrace_bracket){12345}), OFF);
    CHECK_REFUSED(NULL, (pmctrace_ticket){12345}, OFF);
    CHECK_STATUS(pmctrace_flush(NULL, PMCTRACE_FOREVER), OFF);
    CHECK_EQ(pmctrace_drain(NULL, &result, 1), 0);
    CHECK_EQ(pmctrace_drain_samples(NULL, &sample, 1), 0);
    CHECK_EQ(pmctrace_publish(NULL, &result, 1), 0);
    CHECK_EQ(pmctrace_now_ns(NULL), 0);
    CHECK_EQ(pmctrace_final_ns(NULL), 0);
    CHECK_EQ(pmctrace_sample_hz(NULL), 0);
    CHECK(pmctrace_describe(NULL) != NULL);
    CHECK(pmctrace_counter_name(NULL, 0) == NULL);
    CHECK_EQ(pmctrace_counter_index(NULL, "cycles"), -1);
    CHECK(!memcmp(&totals, &zeros, sizeof zeros));
    pmctrace_end(NULL, pmctrace_begin(NULL, pmctrace_intern(NULL, "label")));
    pmctrace_name_thread(NULL, "main");
    CHECK_EQ(pmctrace_thread_name(NULL, (uint32_t)gettid(), name), 0);
    CHECK_TEXT(name, "");
    pmctrace_get_totals(NULL, NULL);
    pmctrace_stop(NULL);
    pmctrace_free(NULL);
}

static void zero_handles_are_off(void) {
    pmctrace *tracer = start("page-faults");
    CHECK_REFUSED(tracer, (pmctrace_ticket){0}, OFF);
    CHECK_REFUSED(tracer, pmctrace_end(tracer, (pmctrace_bracket){0}), OFF);
    check_still_works(tracer);
    CHECK_REFUSED(tracer, pmctrace_end(tracer, (pmctrace_bracket){0}), OFF);
    CHECK_EQ(drain_all(tracer), 1);
    pmctrace_free(tracer);
}

static void after_stop_only_later_brackets_are_off(void) {
    pmctrace *tracer = start("page-faults");
    pmctrace_ticket earlier = empty_bracket(tracer, 7);
    pmctrace_bracket open = pmctrace_begin(tracer, "open at stop");
    guest latecomer;
    pmctrace_stop(tracer);
    pmctrace_stop(tracer);
    CHECK_REFUSED(tracer, pmctrace_end(tracer, open), OFF);
    CHECK_REFUSED(tracer, empty_bracket(tracer, 8), OFF);
    invite(&latecomer, tracer, 0);
    dismiss(&latecomer);
    CHECK_STATUS(latecomer.result.status, OFF);
    CHECK_STATUS(status_of(tracer, earlier), OK);
    CHECK_STATUS(pmctrace_flush(tracer, PMCTRACE_FOREVER), OK);
    CHECK_EQ(drain_all(tracer), 1);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_OK], 1);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_OFF], 3);
    pmctrace_free(tracer);
}

static void a_second_end_is_misuse_even_once_the_slot_is_reused(void) {
    pmctrace *tracer = start("page-faults");
    pmctrace_bracket twice = pmctrace_begin(tracer, "twice"), next;
    pmctrace_ticket first = pmctrace_end(tracer, twice);
    CHECK_REFUSED(tracer, pmctrace_end(tracer, twice), MISUSE);
    next = pmctrace_begin(tracer, "next");
    CHECK_REFUSED(tracer, pmctrace_end(tracer, twice), MISUSE);
    CHECK_STATUS(finish(tracer, next).status, OK);
    CHECK_STATUS(status_of(tracer, first), OK);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_MISUSE], 2);
    CHECK_EQ(drain_all(tracer), 2);
    check_still_works(tracer);
    pmctrace_free(tracer);
}

static void made_up_handles_are_never_ok_or_pending(void) {
    pmctrace *tracer = start("page-faults");
    pmctrace_ticket real = empty_bracket(tracer, 0);
    pmctrace_bracket open = pmctrace_begin(tracer, "bystander");
    uint64_t seed = 1;
    for (unsigned i = 0; i < 20000; i++) {
        uint64_t noise = i < 64 ? UINT64_C(1) << i : check_random(&seed) >> i % 48 | 1;
        uint64_t bracket_id = i % 2 || i < 64 ? open.id ^ noise : noise;
        uint64_t ticket_id = i % 2 || i < 64 ? real.id ^ noise : noise;
        /* A few ids stand for LIMIT and OFF themselves. */
        if (bracket_id != open.id)
            CHECK_RANGE(finish(tracer, (pmctrace_bracket){bracket_id}).status, PMCTRACE_MISUSE, PMCTRACE_OFF);
        if (ticket_id != real.id)
            CHECK_RANGE(pmctrace_wait(tracer, (pmctrace_ticket){ticket_id}, PMCTRACE_FOREVER, NULL), PMCTRACE_EXPIRED,
                        PMCTRACE_OFF);
    }
    CHECK_REFUSED(tracer, (pmctrace_ticket){UINT64_C(0xDEADBEEFDEADBEEF)}, MISUSE);
    CHECK_REFUSED(tracer, pmctrace_end(tracer, (pmctrace_bracket){UINT64_C(0xCCCCCCCCCCCCCCCC)}), MISUSE);
    CHECK_STATUS(finish(tracer, open).status, OK);
    CHECK_EQ(drain_all(tracer), 2);
    check_still_works(tracer);
    pmctrace_free(tracer);
}

static void handles_of_another_tracer_are_misuse(void) {
    pmctrace *old = start("page-faults"), *tracer;
    pmctrace_ticket old_ticket = empty_bracket(old, 1);
    pmctrace_bracket old_bracket = pmctrace_begin(old, "old"), bracket;
    pmctrace_free(old);
    tracer = start("page-faults");
    empty_bracket(tracer, 2);
    bracket = pmctrace_begin(tracer, "new");
    CHECK_RANGE(status_of(tracer, old_ticket), PMCTRACE_EXPIRED, PMCTRACE_MISUSE);
    CHECK_REFUSED(tracer, pmctrace_end(tracer, old_bracket), MISUSE);
    CHECK_STATUS(finish(tracer, bracket).status, OK);
    pmctrace_free(tracer);
}

static struct {
    pmctrace *tracer;
    ucontext_t fiber, *scheduler;
    pmctrace_result straddling, after_resuming;
} job;

static void fiber_main(void) {
    for (;;) {
        pmctrace_bracket bracket = pmctrace_begin(job.tracer, "straddles a yield");
        swapcontext(&job.fiber, job.scheduler);
        job.straddling = finish(job.tracer, bracket);
        job.after_resuming = result_of(job.tracer, empty_bracket(job.tracer, 0));
        swapcontext(&job.fiber, job.scheduler);
    }
}

static void *resume_fiber(void *thread_id) {
    ucontext_t here;
    job.scheduler = &here;
    swapcontext(&here, &job.fiber);
    job.scheduler = NULL;
    *(uint32_t *)thread_id = (uint32_t)gettid();
    return NULL;
}

static void a_fiber_resumed_on_another_thread_loses_that_bracket_alone(void) {
    enum { ROUNDS = 3 * PMCTRACE_MAX_OPEN };
    static char stack[1 << 18];
    if (SANITIZED) {
        check_skip("sanitizers do not follow swapcontext");
        return;
    }
    job.tracer = start("page-faults");
    getcontext(&job.fiber);
    job.fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&job.fiber, fiber_main, 0);
    for (int round = 0; round < ROUNDS; round++) {
        uint32_t thread_id;
        resume_fiber(&thread_id);
        join(spawn(resume_fiber, &thread_id));
        CHECK_STATUS(job.straddling.status, MISUSE);
        CHECK_STATUS(job.after_resuming.status, OK);
        CHECK_EQ(job.after_resuming.thread_id, thread_id);
    }
    CHECK_EQ(totals_of(job.tracer).results[PMCTRACE_MISUSE], ROUNDS);
    check_still_works(job.tracer);
    pmctrace_free(job.tracer);
}

static void *end_elsewhere(void *bracket) {
    job.straddling = finish(job.tracer, *(pmctrace_bracket *)bracket);
    return NULL;
}

static void an_end_on_another_thread_frees_the_slot_and_spares_its_neighbours(void) {
    pmctrace *tracer = job.tracer = start("page-faults");
    pmctrace_bracket open[PMCTRACE_MAX_OPEN];
    pmctrace_result result;
    for (size_t i = 0; i < COUNT(open); i++) open[i] = pmctrace_begin(tracer, "open");
    join(spawn(end_elsewhere, &open[10]));
    CHECK_STATUS(job.straddling.status, MISUSE);
    CHECK_REFUSED(tracer, pmctrace_end(tracer, open[10]), MISUSE);
    result = result_of(tracer, empty_bracket(tracer, 0));
    CHECK_STATUS(result.status, OK);
    CHECK_EQ(result.parent_id, open[COUNT(open) - 1].id);

    join(spawn(end_elsewhere, &open[COUNT(open) - 1]));
    CHECK_EQ(result_of(tracer, empty_bracket(tracer, 0)).parent_id, open[COUNT(open) - 2].id);
    for (size_t i = 0; i < COUNT(open) - 1; i++)
        if (i != 10) CHECK_STATUS(finish(tracer, open[i]).status, OK);
    check_still_works(tracer);
    pmctrace_free(tracer);
}

static void past_64_open_brackets_only_the_extra_ones_are_limit(void) {
    pmctrace *tracer = start("page-faults");
    pmctrace_bracket open[100];
    warm_up();
    for (size_t i = 0; i < COUNT(open); i++) open[i] = pmctrace_begin(tracer, "deep");
    fault(5);
    for (size_t i = COUNT(open); i-- > PMCTRACE_MAX_OPEN;) CHECK_REFUSED(tracer, pmctrace_end(tracer, open[i]), LIMIT);
    for (size_t i = PMCTRACE_MAX_OPEN; i-- > 0;) {
        pmctrace_result result = finish(tracer, open[i]);
        CHECK_STATUS(result.status, OK);
        CHECK_EQ(result.depth, i);
        CHECK_RANGE(result.counters[0], 5, 300);
    }
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_LIMIT], COUNT(open) - PMCTRACE_MAX_OPEN);
    CHECK_EQ(drain_all(tracer), PMCTRACE_MAX_OPEN);
    check_still_works(tracer);
    pmctrace_free(tracer);
}

static void past_max_threads_only_the_extra_ones_are_limit(void) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "page-faults", .max_threads = 3});
    guest guests[4];
    check_still_works(tracer);
    for (size_t i = 0; i < COUNT(guests); i++) {
        invite(&guests[i], tracer, 0);
        CHECK_EQ(guests[i].result.status, i < 2 ? PMCTRACE_OK : PMCTRACE_LIMIT);
    }
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_LIMIT], 2);
    CHECK_EQ(drain_all(tracer), 3);
    dismiss(&guests[0]);
    invite(&guests[0], tracer, 4);
    CHECK_STATUS(guests[0].result.status, OK);
    CHECK_FAULTS(guests[0].result.counters[0], 4);
    for (size_t i = 0; i < COUNT(guests); i++) dismiss(&guests[i]);
    check_still_works(tracer);
    pmctrace_free(tracer);
}

static void a_refused_thread_gets_in_once_there_is_room(void) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "page-faults", .max_threads = 1});
    pmctrace_bracket turned_away;
    guest holder;
    invite(&holder, tracer, 0);
    turned_away = pmctrace_begin(tracer, "turned away");
    dismiss(&holder);
    for (int tries = 0; tries < 5000 && status_of(tracer, empty_bracket(tracer, 0)) == PMCTRACE_LIMIT; tries++)
        usleep(1000);
    CHECK_REFUSED(tracer, pmctrace_end(tracer, turned_away), LIMIT);
    check_still_works(tracer);
    pmctrace_free(tracer);
}

/* One wait for a slot is many naps, so 200 waits could not hide under the bound. */
static void a_thread_waits_only_once_for_each_full_tracer(void) {
    guest holders[4];
    pmctrace *tracers[COUNT(holders)];
    long before;
    for (size_t i = 0; i < COUNT(holders); i++) {
        tracers[i] = start_with((pmctrace_config){.counters = "none", .max_threads = 1});
        invite(&holders[i], tracers[i], 0);
        CHECK_STATUS(status_of(tracers[i], empty_bracket(tracers[i], 0)), LIMIT);
    }
    before = times_asleep();
    for (size_t i = 0; i < 200; i++) {
        pmctrace *tracer = tracers[i % COUNT(holders)];
        CHECK_STATUS(status_of(tracer, empty_bracket(tracer, 0)), LIMIT);
    }
    CHECK_RANGE(times_asleep() - before, 0, 20);
    for (size_t i = 0; i < COUNT(holders); i++) {
        dismiss(&holders[i]);
        pmctrace_free(tracers[i]);
    }
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(a_null_tracer_is_off_in_every_call);
    RUN(zero_handles_are_off);
    RUN(after_stop_only_later_brackets_are_off);
    RUN(a_second_end_is_misuse_even_once_the_slot_is_reused);
    RUN(made_up_handles_are_never_ok_or_pending);
    RUN(handles_of_another_tracer_are_misuse);
    RUN(a_fiber_resumed_on_another_thread_loses_that_bracket_alone);
    RUN(an_end_on_another_thread_frees_the_slot_and_spares_its_neighbours);
    RUN(past_64_open_brackets_only_the_extra_ones_are_limit);
    RUN(past_max_threads_only_the_extra_ones_are_limit);
    RUN(a_refused_thread_gets_in_once_there_is_room);
    RUN(a_thread_waits_only_once_for_each_full_tracer);
    return check_finish();
}
