/* Threads and tracers come and go. */
#include "holdings.h"
#include "spy.h"

static void results_outlive_their_thread(void) {
    pmctrace *tracer = start("page-faults");
    guest guests[5];
    pmctrace_result results[8];
    for (size_t i = 0; i < COUNT(guests); i++) {
        invite(&guests[i], tracer, 10 * i + 1);
        dismiss(&guests[i]);
    }
    for (size_t i = 0; i < COUNT(guests); i++) {
        pmctrace_result result = result_of(tracer, guests[i].ticket);
        CHECK_STATUS(result.status, OK);
        CHECK_FAULTS(result.counters[0], 10 * i + 1);
        CHECK_EQ(result.thread_id, guests[i].thread_id);
    }
    CHECK_EQ(pmctrace_drain(tracer, results, COUNT(results)), COUNT(guests));
    pmctrace_free(tracer);
}

static pmctrace_bracket abandoned;

static void *die_with_brackets_open(void *tracer) {
    for (int i = 0; i < PMCTRACE_MAX_OPEN; i++) abandoned = pmctrace_begin(tracer, "abandoned");
    fault(500);
    return NULL;
}

static void a_thread_inherits_nothing_from_the_dead_one_whose_slot_it_takes(void) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "page-faults", .max_threads = 1});
    pmctrace_result result;
    guest first;
    invite(&first, tracer, 20);
    dismiss(&first);
    join(spawn(die_with_brackets_open, tracer));
    result = measure_faults(tracer, 3);
    CHECK_STATUS(result.status, OK);
    CHECK_FAULTS(result.counters[0], 3);
    CHECK_EQ(result.depth, 0);
    CHECK_EQ(result.parent_id, 0);
    CHECK_EQ(result.thread_id, gettid());
    CHECK_STATUS(finish(tracer, abandoned).status, MISUSE);

    result = result_of(tracer, first.ticket);
    CHECK_STATUS(result.status, OK);
    CHECK_EQ(result.counters[0], first.result.counters[0]);
    CHECK_EQ(result.thread_id, first.thread_id);
    pmctrace_free(tracer);
}

static void *bracket_with_own_id(void *tracer) {
    empty_bracket(tracer, (uint64_t)gettid());
    return NULL;
}

/* More threads than there are ids at the usual pid_max of 32768, so ids are reused too. */
static void a_hundred_thousand_short_threads_leak_nothing(void) {
    enum { SLOTS = 16 };
    int total = is_thorough() ? 100000 : 2000;
    holdings before = holdings_now(), now;
    pmctrace *tracer = start_with((pmctrace_config){.counters = "page-faults", .max_threads = SLOTS});
    size_t drained = 0;
    for (int made = 0; made < total; made += SLOTS / 2) {
        pthread_t threads[SLOTS / 2];
        pmctrace_result results[SLOTS];
        size_t count;
        for (size_t i = 0; i < COUNT(threads); i++) threads[i] = spawn(bracket_with_own_id, tracer);
        for (size_t i = 0; i < COUNT(threads); i++) join(threads[i]);
        drained += count = pmctrace_drain(tracer, results, COUNT(results));
        for (size_t i = 0; i < count; i++) CHECK_EQ(results[i].thread_id, results[i].tag);
    }
    CHECK_EQ(drained, total);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_OK], total);
    now = holdings_now();
    CHECK_RANGE(now.descriptors - before.descriptors, 0, 2 * SLOTS + 2);
    CHECK_RANGE(now.perf_mappings, 0, 2 * SLOTS + 2);
    CHECK_RANGE(now.heap, 0, SLOTS * 1000000);
    pmctrace_free(tracer);
    check_all_released(before);
}

static void a_thousand_start_free_cycles_leak_nothing(void) {
    static const char *const sets[] = {"none", "page-faults,minor-faults", "page-faults,cylces", "r0,r1 | page-faults"};
    pmctrace_intern(NULL, "cycle"); /* as after a failed start; that copy lasts for good */
    holdings before = holdings_now(), warm = before;
    for (uint32_t cycle = 0; cycle < (is_thorough() ? 1000 : 100); cycle++) {
        pmctrace_config config = {.counters = sets[cycle % COUNT(sets)], .sample_hz = cycle % 3 ? 0 : 1000};
        pmctrace *tracer = pmctrace_start(&config, NULL);
        pmctrace_ticket ticket = pmctrace_end(tracer, pmctrace_begin(tracer, pmctrace_intern(tracer, "cycle")));
        CHECK_EQ(status_of(tracer, ticket), cycle % COUNT(sets) == 2 ? PMCTRACE_OFF : PMCTRACE_OK);
        pmctrace_begin(tracer, "left open");
        if (cycle % 5 == 0) pmctrace_stop(tracer);
        pmctrace_free(tracer);
        if (cycle == 50) warm = holdings_now();
    }
    check_all_released(before);
    if (!SANITIZED) CHECK(holdings_now().address_space_kb < warm.address_space_kb + 1024);
}

/* ---- A pool's threads reach their first bracket together ---- */

static pthread_barrier_t gate;
static uint64_t steps; /* system calls and sleeps: unlike times, they hardly depend on the load */

static void count_call(long number) {
    (void)number;
    __atomic_fetch_add(&steps, 1, __ATOMIC_RELAXED);
}

static void *bracket_with_the_rest(void *tracer) {
    long before;
    pthread_barrier_wait(&gate);
    before = times_asleep();
    bracket_with_own_id(tracer);
    __atomic_fetch_add(&steps, (uint64_t)(times_asleep() - before), __ATOMIC_RELAXED);
    pthread_barrier_wait(&gate);
    return NULL;
}

static uint64_t steps_for_each_of(unsigned count) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "page-faults", .max_threads = 400, .ring_size = 16});
    pthread_t threads[400];
    pthread_barrier_init(&gate, NULL, count);
    steps = 0;
    spy = count_call;
    for (unsigned i = 0; i < count; i++) threads[i] = spawn(bracket_with_the_rest, tracer);
    for (unsigned i = 0; i < count; i++) join(threads[i]);
    spy = NULL;
    pthread_barrier_destroy(&gate);
    CHECK_EQ(drain_all(tracer), count);
    pmctrace_free(tracer);
    return steps / count;
}

static void each_of_400_threads_does_no_more_than_each_of_32(void) {
    uint64_t few = steps_for_each_of(32);
    CHECK_RANGE(steps_for_each_of(400), 1, 2 * few);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(results_outlive_their_thread);
    RUN(a_thread_inherits_nothing_from_the_dead_one_whose_slot_it_takes);
    RUN(a_hundred_thousand_short_threads_leak_nothing);
    RUN(a_thousand_start_free_cycles_leak_nothing);
    RUN(each_of_400_threads_does_no_more_than_each_of_32);
    return check_finish();
}
