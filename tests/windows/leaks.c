/* Memory, handles and threads: bounded while a tracer runs, and all given back by free. */
#include "counted_heap.h"
#include "resources.h"

enum { BATCH = 20 }; /* threads alive at once */

static void check_all_given_back(void) {
    CHECK_EQ(bytes_held, 0);
    CHECK_EQ(model_get_report().mappings, 0);
}

static DWORD WINAPI bracket_once(void *tracer) {
    pmctrace_end((pmctrace *)tracer, pmctrace_begin((pmctrace *)tracer, "short"));
    return 0;
}

static void a_thread_costs_under_a_megabyte_and_brackets_allocate_nothing(void) {
    pmctrace *tracer = start_on(NULL, FOUR_COUNTERS ",cache-misses,LLCReference,LbrInserts,TotalIssues");
    uint64_t before, made;
    pmctrace_result result;
    bracket_once(tracer); /* takes the ring that start mapped */
    before = model_get_report().bytes_mapped;
    join(spawn(bracket_once, tracer));
    CHECK_RANGE(model_get_report().bytes_mapped - before, 1, 1000000);
    made = (uint64_t)allocations + model_get_report().mapping_requests;
    for (int i = 1; i <= 20000; i++) {
        span one = span_of_work(tracer, 10);
        if (i % 2000 == 0) CHECK_EXACT(tracer, &one);
        pmctrace_drain(tracer, &result, 1);
    }
    CHECK_EQ((uint64_t)allocations + model_get_report().mapping_requests, made);
    finish(tracer);
    check_all_given_back();
}

static void run_short_threads(pmctrace *tracer, int count) {
    HANDLE threads[BATCH];
    for (; count > 0; count -= BATCH) {
        for (size_t i = 0; i < COUNT_OF(threads); i++) threads[i] = spawn(bracket_once, tracer);
        WaitForMultipleObjects(COUNT_OF(threads), threads, TRUE, INFINITE);
        for (size_t i = 0; i < COUNT_OF(threads); i++) CloseHandle(threads[i]);
    }
}

/* 100,000 of them, or as many as PMCTRACE_THREADS says. */
static void short_lived_threads(void) {
    enum { SLOTS = 128 };
    const char *wanted = getenv("PMCTRACE_THREADS");
    int count = wanted ? (int)strtol(wanted, NULL, 10) / BATCH * BATCH : 100000;
    uint64_t handles, running, empty, one_slot;
    pmctrace *tracer;
    finish(start_on(NULL, NULL));
    handles = open_handles();
    tracer = start_with((pmctrace_config){.max_threads = SLOTS, .ring_size = 16, .delivery_ms = 1});
    running = open_handles();
    bracket_once(tracer);
    empty = model_get_report().bytes_mapped;
    join(spawn(bracket_once, tracer));
    CHECK_EQ(pmctrace_flush(tracer, PATIENCE_MS), PMCTRACE_OK);
    one_slot = model_get_report().bytes_mapped - empty;
    run_short_threads(tracer, count);
    CHECK_RANGE(model_get_report().bytes_mapped - empty, one_slot,
                2 * SLOTS * one_slot); /* a part of each comes from shared chunks */
    CHECK_RANGE(open_handles(), 1, running + SLOTS);
    CHECK_EQ(pmctrace_flush(tracer, PATIENCE_MS), PMCTRACE_OK);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_OK], count + 2);
    finish(tracer);
    check_all_given_back();
    CHECK_RANGE(open_handles(), 1, handles);
}

static void cycle(int number) {
    static const model_settings taken = {.counters_taken = 1};
    pmctrace_result result = {.label = "published"};
    pmctrace *tracer;
    model_change(number % 10 == 9 ? &taken : NULL);
    tracer =
        try_start((pmctrace_config){.counters = "cycles,r01c2", .delivery_ms = 1, .sample_hz = number % 2 ? 100 : 0});
    CHECK_EQ(!tracer, number % 10 == 9);
    pmctrace_end(tracer, pmctrace_begin(tracer, tracer ? pmctrace_intern(tracer, "cycle") : NULL));
    pmctrace_publish(tracer, &result, 1);
    finish(tracer);
}

static void hundreds_of_start_and_free_cycles(void) {
    uint64_t handles, committed;
    model_reset(NULL);
    for (int i = 0; i < 10; i++) cycle(i);
    handles = open_handles();
    committed = committed_bytes();
    for (int i = 0; i < 200; i++) cycle(i);
    check_all_given_back();
    CHECK_RANGE(open_handles(), 1, handles);
    CHECK_RANGE(committed_bytes(), 0, committed + 200 * 8192); /* a heap grows by the megabyte */
}

static void live_a_whole_life(void) {
    pmctrace *tracer = try_start((pmctrace_config){.counters = "cycles,r01c2", .sample_hz = 1000, .sample_stacks = 1});
    pmctrace_sample sample;
    pmctrace_status status;
    if (!tracer) CHECK_EQ(last_error.status, PMCTRACE_SYSTEM_ERROR);
    status = result_of(tracer, span_of_work(tracer, 10).ticket).status;
    CHECK(tracer ? status == PMCTRACE_OK || status == PMCTRACE_LIMIT : status == PMCTRACE_OFF);
    join(spawn(bracket_once, tracer));
    model_sample((uintptr_t)cycle);
    if (tracer) pmctrace_intern(tracer, "text"); /* with no tracer, the copy lasts as long as the process */
    pmctrace_stop(tracer);
    pmctrace_drain_samples(tracer, &sample, 1);
    finish(tracer);
    check_all_given_back();
}

static void each_allocation_and_mapping_may_fail(void) {
    uint64_t handles;
    finish(start_on(NULL, NULL));
    handles = open_handles();
    for (LONG64 nth = 1, reached = 1; reached; nth++) {
        failing_allocation = allocations + nth;
        live_a_whole_life();
        reached = allocations >= failing_allocation;
    }
    failing_allocation = 0;
    for (uint32_t nth = 1, reached = 1; reached; nth++) {
        uint64_t failing = model_get_report().mapping_requests + nth;
        model_refuse_mapping(nth);
        live_a_whole_life();
        reached = model_get_report().mapping_requests >= failing;
    }
    model_refuse_mapping(0);
    CHECK_RANGE(open_handles(), 1, handles);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(a_thread_costs_under_a_megabyte_and_brackets_allocate_nothing);
    RUN(each_allocation_and_mapping_may_fail);
    RUN(hundreds_of_start_and_free_cycles);
    RUN(short_lived_threads);
    return check_finish();
}
