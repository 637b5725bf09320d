/* Memory, handles and threads: bounded while a tracer runs, and all given back by free. */
#include <stddef.h>

static void *counted_malloc(size_t size);
static void counted_free(void *memory);
#define PMCTRACE_MALLOC(size) counted_malloc(size)
#define PMCTRACE_FREE(memory) counted_free(memory)
#include "support.h"

enum { BATCH = 20 }; /* threads alive at once */

static volatile LONG64 bytes_held, allocations, failing_allocation;

static void *counted_malloc(size_t size) {
    size_t *block;
    if (InterlockedIncrement64(&allocations) == failing_allocation) return NULL;
    block = (size_t *)malloc(size + 2 * sizeof *block);
    if (!block) return NULL;
    block[0] = size;
    InterlockedExchangeAdd64(&bytes_held, (LONG64)size);
    return memset(block + 2, 0xCD, size);
}

static void counted_free(void *memory) {
    size_t *block = (size_t *)memory;
    if (!block) return;
    InterlockedExchangeAdd64(&bytes_held, -(LONG64)block[-2]);
    memset(block, 0xDD, block[-2]);
    free(block - 2);
}

/* By asking about each value, since Wine's GetProcessHandleCount is a stub. */
static uint64_t open_handles(void) {
    uint64_t count = 0;
    for (uintptr_t value = 4, misses = 0; misses < 300; value += 4) {
        DWORD flags;
        int is_open = GetHandleInformation((HANDLE)value, &flags);
        misses = is_open ? 0 : misses + 1;
        count += is_open != 0;
    }
    return count;
}

static uint64_t committed_bytes(void) {
    MEMORY_BASIC_INFORMATION region;
    uint64_t total = 0;
    for (char *at = NULL; VirtualQuery(at, &region, sizeof region); at += region.RegionSize)
        if (region.State == MEM_COMMIT && region.Type == MEM_PRIVATE) total += region.RegionSize;
    return total;
}

static void a_thread_costs_under_a_megabyte_and_brackets_allocate_nothing(void) {
    pmctrace *tracer = start_on(NULL, FOUR_COUNTERS ",cache-misses,LLCReference,LbrInserts,TotalIssues");
    LONG64 before = bytes_held, made;
    pmctrace_result result;
    span_of_work(tracer, 10);
    CHECK_RANGE(bytes_held - before, 1, 1000000);
    made = allocations;
    for (int i = 1; i <= 20000; i++) {
        span one = span_of_work(tracer, 10);
        if (i % 2000 == 0) CHECK_EXACT(tracer, &one);
        pmctrace_drain(tracer, &result, 1);
    }
    CHECK_EQ(allocations, made);
    finish(tracer);
    CHECK_EQ(bytes_held, 0);
}

static DWORD WINAPI bracket_once(void *tracer) {
    pmctrace_end((pmctrace *)tracer, pmctrace_begin((pmctrace *)tracer, "short"));
    return 0;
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
    uint64_t handles, running;
    LONG64 empty, one_slot;
    pmctrace *tracer;
    finish(start_on(NULL, NULL));
    handles = open_handles();
    tracer = start_with((pmctrace_config){.max_threads = SLOTS, .ring_size = 16, .delivery_ms = 1});
    running = open_handles();
    empty = bytes_held;
    join(spawn(bracket_once, tracer));
    CHECK_EQ(pmctrace_flush(tracer, PATIENCE_MS), PMCTRACE_OK);
    one_slot = bytes_held - empty;
    run_short_threads(tracer, count);
    CHECK_RANGE(bytes_held - empty, one_slot, SLOTS * one_slot);
    CHECK_RANGE(open_handles(), 1, running + SLOTS);
    CHECK_EQ(pmctrace_flush(tracer, PATIENCE_MS), PMCTRACE_OK);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_OK], count + 1);
    finish(tracer);
    CHECK_EQ(bytes_held, 0);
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
    pmctrace_end(tracer, pmctrace_begin(tracer, pmctrace_intern(tracer, "cycle")));
    pmctrace_publish(tracer, &result, 1);
    finish(tracer);
}

static void a_thousand_start_and_free_cycles(void) {
    uint64_t handles, committed;
    model_reset(NULL);
    for (int i = 0; i < 10; i++) cycle(i);
    handles = open_handles();
    committed = committed_bytes();
    for (int i = 0; i < 1000; i++) cycle(i);
    CHECK_EQ(bytes_held, 0);
    CHECK_RANGE(open_handles(), 1, handles);
    CHECK_RANGE(committed_bytes(), 0, committed + 3000 * 1000); /* less than a page a cycle */
}

static void each_allocation_may_fail(void) {
    uint64_t handles;
    finish(start_on(NULL, NULL));
    handles = open_handles();
    for (LONG64 nth = 1, reached = 1; reached; nth++) {
        pmctrace *tracer;
        pmctrace_sample sample;
        pmctrace_status status;
        failing_allocation = allocations + nth;
        tracer = try_start((pmctrace_config){.counters = "cycles,r01c2", .sample_hz = 1000});
        if (!tracer) CHECK_EQ(last_error.status, PMCTRACE_SYSTEM_ERROR);
        status = result_of(tracer, span_of_work(tracer, 10).ticket).status;
        CHECK(tracer ? status == PMCTRACE_OK || status == PMCTRACE_LIMIT : status == PMCTRACE_OFF);
        model_sample((uintptr_t)cycle);
        pmctrace_intern(tracer, "text");
        pmctrace_stop(tracer);
        pmctrace_drain_samples(tracer, &sample, 1);
        finish(tracer);
        reached = allocations >= failing_allocation;
        CHECK_EQ(bytes_held, 0);
    }
    failing_allocation = 0;
    CHECK_RANGE(open_handles(), 1, handles);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(a_thread_costs_under_a_megabyte_and_brackets_allocate_nothing);
    RUN(each_allocation_may_fail);
    RUN(a_thousand_start_and_free_cycles);
    RUN(short_lived_threads);
    return check_finish();
}
