/* A game's "capture" key: record, finish, and record again, while other threads go on pushing. */
#include "counted_heap.h"
#include "resources.h"
#include "zones.h"

enum { PUSHERS = 3, OWN_ZONES = 5 };

static file_path path;
static volatile LONG is_over;

static DWORD WINAPI push_until_the_end(void *unused) {
    (void)unused;
    for (; !is_over; Sleep(1)) {
        pmctrace_push("job");
        for (int i = 0; i < 5; i++) {
            pmctrace_push("step");
            pmctrace_pop();
        }
        Sleep(1);
        pmctrace_pop();
    }
    return 0;
}

/* The quiet counter is first in each set that has counters, so the zones' counts can be checked. */
static pmctrace *record_once(int number) {
    static const char *const sets[] = {MODEL_QUIET_COUNTER "," FOUR_COUNTERS, "none", MODEL_QUIET_COUNTER};
    static const uint32_t counter_counts[] = {5, 0, 1};
    pmctrace_config config = {.counters = sets[number % 3], .delivery_ms = 1, .sample_hz = number % 2 ? 0 : 500};
    pmctrace *tracer = pmctrace_record(&config, path.utf8, &last_error);
    captured sum;
    CHECK_TEXT(last_error.message, "");
    CHECK(tracer && pmctrace_default() == tracer);
    for (int i = 0; i < OWN_ZONES; i++, Sleep(2)) run_zones();
    if (number % 4 == 3) pmctrace_stop(tracer);
    else CHECK_EQ(pmctrace_finish(tracer, NULL), PMCTRACE_OK);
    CHECK(!pmctrace_default());
    check_nothing_left();
    run_zones(); /* belongs to no recording */
    sum = take_clean_capture(&path);
    CHECK_EQ(sum.counter_count, counter_counts[number % 3]);
    CHECK_EQ(sum.outer, OWN_ZONES);
    CHECK_EQ(sum.inner, OWN_ZONES);
    return tracer;
}

/* The sets repeat every 6 recordings, so the two measurements come after the same one. */
static void a_hundred_recordings_while_threads_push_take_nothing_more(void) {
    uint64_t handles = 0, heap_bytes = 0, mappings = 0, committed = 0;
    HANDLE threads[PUSHERS];
    pmctrace *tracer = NULL;
    model_reset(NULL);
    is_over = 0;
    for (size_t i = 0; i < PUSHERS; i++) threads[i] = spawn(push_until_the_end, NULL);
    for (int number = 0; number < 108 && !check_state.failures; number++) {
        tracer = record_once(number);
        if (number != 5) continue;
        handles = open_handles();
        heap_bytes = (uint64_t)bytes_held;
        mappings = model_get_report().mappings;
        committed = committed_bytes();
    }
    CHECK_RANGE(open_handles(), 1, handles);
    CHECK_RANGE(bytes_held, 0, heap_bytes);
    CHECK_RANGE(model_get_report().mappings, 0, mappings);
    CHECK_RANGE(committed_bytes(), 0, committed + (2 << 20)); /* a heap grows by the megabyte */
    is_over = 1;
    for (size_t i = 0; i < PUSHERS; i++) join(threads[i]);
    finish(tracer);
    CHECK_EQ(bytes_held, 0);
}

static void a_zone_open_across_two_recordings_harms_neither(void) {
    pmctrace *tracer;
    model_reset(NULL);
    tracer = pmctrace_record(&quiet_recording, path.utf8, NULL);
    pmctrace_push("level");
    CHECK_EQ(pmctrace_finish(tracer, NULL), PMCTRACE_OK);
    CHECK_TEXT(take_clean_capture(&path).open_labels, "level ");
    tracer = pmctrace_record(&quiet_recording, path.utf8, NULL);
    run_zones();
    pmctrace_pop();
    run_zones();
    finish(tracer);
    CHECK_EQ(take_clean_capture(&path).outer, 2);
}

static void a_recording_that_cannot_start_leaves_the_next_one_free_to(void) {
    model_reset(NULL);
    record_once(0);
    model_change(&(model_settings){.counters_taken = 1});
    CHECK(!pmctrace_record(&quiet_recording, path.utf8, &last_error));
    CHECK_EQ(last_error.status, PMCTRACE_BUSY);
    run_zones();
    model_change(NULL);
    finish(record_once(2));
}

static DWORD game_thread;
static volatile LONG foreign_calls;

static void count_foreign_call(void) {
    if (GetCurrentThreadId() != game_thread) InterlockedIncrement(&foreign_calls);
}

/* The game may be inside its allocator when it exits or finishes. */
static void no_thread_of_the_library_calls_the_games_allocator(void) {
    pmctrace *tracer;
    model_reset(NULL);
    game_thread = GetCurrentThreadId();
    allocator_hook = count_foreign_call;
    tracer = pmctrace_record(&(pmctrace_config){.counters = MODEL_QUIET_COUNTER, .sample_hz = 1000}, path.utf8, NULL);
    for (int frame = 0; !pmctrace_recorded_rows(tracer, NULL, 0) && frame < PATIENCE_MS / 10; frame++, Sleep(5)) {
        run_zones();
        model_sample((uintptr_t)record_once);
    }
    pause_until_silent(tracer);
    pmctrace_resume(tracer);
    finish(tracer);
    allocator_hook = NULL;
    CHECK(take_clean_capture(&path).samples > 0);
    CHECK_EQ(foreign_calls, 0);
}

static DWORD WINAPI run_briefly(void *unused) {
    (void)unused;
    run_zones();
    return 0;
}

static void one_short_thread_at_a_time_reuses_its_memory(void) {
    enum { THREADS = 200 };
    pmctrace *tracer;
    uint64_t before;
    model_reset(NULL);
    tracer = pmctrace_record(&(pmctrace_config){.counters = "none"}, path.utf8, NULL);
    before = committed_bytes();
    for (int i = 0; i < THREADS; i++) join(spawn(run_briefly, NULL));
    CHECK_RANGE(committed_bytes(), 0, before + 40000000);
    finish(tracer);
    CHECK_EQ(take_clean_capture(&path).outer, THREADS);
}

int main(int argc, char **argv) {
    path = beside_program("again.pmc");
    check_start(argc, argv);
    RUN(a_hundred_recordings_while_threads_push_take_nothing_more);
    RUN(a_zone_open_across_two_recordings_harms_neither);
    RUN(a_recording_that_cannot_start_leaves_the_next_one_free_to);
    RUN(no_thread_of_the_library_calls_the_games_allocator);
    RUN(one_short_thread_at_a_time_reuses_its_memory);
    return check_finish();
}
