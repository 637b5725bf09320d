/* Recording again over a mock PMU with six counters, which has no room for a thread's old set beside its new one. */
#include "mock_pmu.h"
#include "workers.h"

enum { UNITS = 7 };

static void work(void) { mock_work(UNITS); }

static void check_default_set(const pmctrace_result *job) {
    static const uint64_t events[] = {PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_INSTRUCTIONS,
                                      PERF_COUNT_HW_BRANCH_INSTRUCTIONS, PERF_COUNT_HW_BRANCH_MISSES};
    CHECK_EQ(job->counter_count, COUNT(events));
    for (size_t i = 0; i < COUNT(events); i++)
        CHECK_EQ(job->counters[i], UNITS * mock_rate(PERF_TYPE_HARDWARE, events[i]));
}

static void check_six_raw_events(const pmctrace_result *job) {
    CHECK_EQ(job->counter_count, 6);
    for (uint64_t i = 0; i < 6; i++) CHECK_EQ(job->counters[i], UNITS * mock_rate(PERF_TYPE_RAW, i + 1));
}

/* The thread that records pushes too, so it holds the old set when the new one is tried. */
static void check_recordings(mock_machine machine, int recordings) {
    pmctrace *tracer = NULL;
    int events_after_three = 0;
    machine.counters[MOCK_BIG] = machine.counters[MOCK_LITTLE] = 6;
    mock_reset(machine);
    start_workers(mock_settle, work);
    for (int round = 1; round <= recordings; round++) {
        pmctrace_config config = {.counters = round % 3 ? NULL : "r1,r2,r3,r4,r5,r6", .ring_size = 4096};
        tracer = record_workers(config, round % 3 ? check_default_set : check_six_raw_events);
        CHECK(!strstr(captured.message, "fewer"));
        if (round == 3) events_after_three = mock_open_events();
    }
    CHECK_EQ(mock_open_events(), events_after_three);
    end_workers();
    release(tracer);
}

static void every_recording_gets_all_its_counters(void) {
    check_recordings((mock_machine){0}, is_thorough() ? 102 : 9);
}

static void every_recording_gets_them_on_a_hybrid_cpu(void) { check_recordings((mock_machine){.hybrid = 1}, 9); }

static void every_recording_gets_them_in_user_space(void) {
    if (mock_can_emulate_rdpmc()) check_recordings((mock_machine){.rdpmc = MOCK_RDPMC_ALLOWED}, 9);
    else check_skip("rdpmc cannot be emulated here");
}

static void finish_gives_the_calling_threads_counters_back(void) {
    mock_reset((mock_machine){.counters = {6}});
    pmctrace *recorder = record(NULL);
    push_many("frame", 1);
    pmctrace_finish(recorder, NULL);
    pmctrace *tracer = settle(start(NULL));
    pmctrace_result result = measure(tracer, UNITS);
    check_default_set(&result);
    pmctrace_free(tracer);
    release(recorder);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    unsetenv("PMCTRACE_COUNTERS");
    RUN_FORKED(every_recording_gets_all_its_counters);
    RUN_FORKED(every_recording_gets_them_on_a_hybrid_cpu);
    RUN_FORKED(every_recording_gets_them_in_user_space);
    RUN_FORKED(finish_gives_the_calling_threads_counters_back);
    return check_finish();
}
