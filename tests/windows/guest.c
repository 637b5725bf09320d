/* A good guest: in a host that brackets its own allocator, that is short of memory, or whose threads all start at once. */
#include "counted_heap.h"

static pmctrace *volatile tracer;
static volatile LONG hook_calls;
static pmctrace_ticket hooks_ticket;

/* With no guard against recursion: the library must not call it again from inside. */
static void bracket_in_the_hook(void) {
    InterlockedIncrement(&hook_calls);
    hooks_ticket = pmctrace_end(tracer, pmctrace_begin(tracer, "allocator"));
}

static DWORD WINAPI bracket_once(void *out) {
    *(span *)out = span_of_work(tracer, 1000);
    return 0;
}

static uint64_t drain_gaps(pmctrace_cause cause) {
    pmctrace_result result;
    uint64_t brackets = 0;
    while (pmctrace_drain(tracer, &result, 1))
        if (!result.id && CHECK_EQ(result.status, PMCTRACE_LIMIT) && CHECK_EQ(result.cause, cause))
            brackets += result.items;
    return brackets;
}

static void a_bracket_in_the_allocator_never_hangs(void) {
    span first;
    tracer = start_on(NULL, NULL);
    hook_calls = 0;
    allocator_hook = bracket_in_the_hook;
    join(spawn(bracket_once, &first));
    CHECK_EQ(hook_calls, 0);
    pmctrace_intern(tracer, "text");
    pmctrace_summary_free(pmctrace_summary_create(tracer));
    allocator_hook = NULL;
    CHECK(hook_calls > 0);
    CHECK_EQ(result_of(tracer, hooks_ticket).status, PMCTRACE_OK);
    CHECK_EXACT(tracer, &first);
    finish(tracer);
}

static void reentry_from_a_first_bracket_is_refused_and_counted(void) {
    span own, first;
    tracer = start_on(NULL, NULL);
    bracket_once(&own); /* takes the ring that start mapped */
    hook_calls = 0;
    model_hook_mappings(bracket_in_the_hook);
    join(spawn(bracket_once, &first));
    model_hook_mappings(NULL);
    CHECK(hook_calls > 0);
    CHECK_EXACT(tracer, &first);
    CHECK_EQ(result_of(tracer, hooks_ticket).status, PMCTRACE_LIMIT);
    CHECK_EQ(totals_of(tracer).causes[PMCTRACE_CAUSE_REENTERED], hook_calls);
    CHECK_EQ(drain_gaps(PMCTRACE_CAUSE_REENTERED), hook_calls);
    finish(tracer);
}

static DWORD WINAPI intern_then_bracket(void *out) {
    static char text[100000];
    pmctrace_intern(tracer, (const char *)memset(text, 'x', sizeof text - 1));
    return bracket_once(out);
}

static void reentry_from_intern_never_hangs(void) {
    span later;
    tracer = start_on(NULL, NULL);
    hook_calls = 0;
    model_hook_mappings(bracket_in_the_hook);
    join(spawn(intern_then_bracket, &later));
    model_hook_mappings(NULL);
    CHECK(hook_calls > 0);
    CHECK_EXACT(tracer, &later);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_OK] + totals_of(tracer).causes[PMCTRACE_CAUSE_REENTERED],
             hook_calls + 1);
    finish(tracer);
}

static void no_room_for_the_first_ring_fails_start(void) {
    static const char *const sets[] = {"cycles", "none"};
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        model_reset(&(model_settings){.largest_mapping = 100 << 20});
        CHECK(!try_start((pmctrace_config){.counters = sets[i], .ring_size = 4194304}));
        CHECK_EQ(last_error.status, PMCTRACE_SYSTEM_ERROR);
        CHECK_CONTAINS(last_error.message, "ring_size");
        check_nothing_left();
    }
}

static void no_room_for_a_later_ring_is_a_gap(void) {
    span own, refused, later;
    tracer = start_on(NULL, NULL);
    bracket_once(&own);
    model_change(&(model_settings){.largest_mapping = 1});
    join(spawn(bracket_once, &refused));
    model_change(NULL);
    join(spawn(bracket_once, &later));
    CHECK_EQ(result_of(tracer, refused.ticket).status, PMCTRACE_LIMIT);
    CHECK_EXACT(tracer, &own);
    CHECK_EXACT(tracer, &later);
    CHECK_EQ(drain_gaps(PMCTRACE_CAUSE_NO_RESOURCES), 1);
    finish(tracer);
}

static HANDLE may_start, may_end;
static volatile LONG arrived;

static DWORD WINAPI arrive_with_the_crowd(void *out) {
    WaitForSingleObject(may_start, INFINITE);
    bracket_once(out);
    InterlockedIncrement(&arrived);
    WaitForSingleObject(may_end, INFINITE);
    return 0;
}

enum { CROWD = 400 };
static span firsts[CROWD];

static void run_crowd(uint32_t max_threads) {
    static HANDLE threads[CROWD];
    model_reset(&(model_settings){.cpus = 64});
    tracer = start_with((pmctrace_config){.max_threads = max_threads, .ring_size = 16});
    may_start = CreateEventW(NULL, TRUE, FALSE, NULL);
    may_end = CreateEventW(NULL, TRUE, FALSE, NULL);
    arrived = 0;
    for (size_t i = 0; i < CROWD; i++) threads[i] = spawn(arrive_with_the_crowd, &firsts[i]);
    SetEvent(may_start);
    while (arrived < CROWD) Sleep(5);
    CHECK_EQ(pmctrace_flush(tracer, PATIENCE_MS), PMCTRACE_OK);
    SetEvent(may_end);
    for (size_t i = 0; i < CROWD; i++) join(threads[i]);
    CloseHandle(may_start);
    CloseHandle(may_end);
}

static void four_hundred_threads_arrive_together(void) {
    run_crowd(CROWD);
    CHECK_ALL_EXACT(judge(tracer, firsts, CROWD));
    finish(tracer);
}

static void those_past_max_threads_are_a_gap_that_names_enough(void) {
    pmctrace_result result;
    uint64_t refused = 0, enough = 0;
    run_crowd(100);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_OK], 100);
    while (pmctrace_drain(tracer, &result, 1)) {
        if (result.cause != PMCTRACE_CAUSE_TOO_MANY_THREADS) continue;
        refused += result.items;
        enough = max(enough, result.tag);
    }
    CHECK_EQ(refused, CROWD - 100);
    CHECK_RANGE(enough, CROWD, 2 * CROWD);
    finish(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(a_bracket_in_the_allocator_never_hangs);
    RUN(reentry_from_a_first_bracket_is_refused_and_counted);
    RUN(reentry_from_intern_never_hangs);
    RUN(no_room_for_the_first_ring_fails_start);
    RUN(no_room_for_a_later_ring_is_a_gap);
    RUN(four_hundred_threads_arrive_together);
    RUN(those_past_max_threads_are_a_gap_that_names_enough);
    return check_finish();
}
