/* Samples by the kernel's timer: their times and threads, and the count of those that are lost. */
#include "samples.h"

PLACED(heavy)(uint64_t cpu_ns) { burn(cpu_ns); }
PLACED(light)(uint64_t cpu_ns) { burn(cpu_ns); }
PLACED(outside)(uint64_t cpu_ns) { burn(cpu_ns); }

static void sampling_is_off_by_default(void) {
    pmctrace *tracer = start("page-faults");
    empty_bracket(tracer, 0);
    burn(10 * MS);
    CHECK_EQ(pmctrace_sample_hz(tracer), 0);
    CHECK_EQ(collect(tracer, 0), 0);
    pmctrace_free(tracer);
}

static void samples_in_a_bracket_split_as_its_work_does(void) {
    pmctrace *tracer = start_sampling(4000);
    size_t in_heavy = 0, in_light = 0, strays = 0, elsewhere = 0, total = 0;
    for (int round = 0; round < 10; round++) {
        pmctrace_bracket bracket;
        pmctrace_result result;
        size_t count;
        outside(5 * MS);
        bracket = pmctrace_begin(tracer, "80/20");
        heavy(24 * MS);
        light(6 * MS);
        result = finish(tracer, bracket);
        outside(5 * MS);
        total += count = collect(tracer, 0);
        for (size_t i = 0; i < count; i++) {
            int inside = is_inside(&samples[i], &result);
            in_heavy += inside && IS_IN(heavy, &samples[i]);
            in_light += inside && IS_IN(light, &samples[i]);
            strays += inside && IS_IN(outside, &samples[i]);
            strays += !inside && (IS_IN(heavy, &samples[i]) || IS_IN(light, &samples[i]));
            elsewhere += !inside;
        }
    }
    CHECK_RANGE(in_heavy + in_light, 900, 1500); /* 300 ms at 4000 a second */
    CHECK_RANGE(100 * in_heavy / (in_heavy + in_light + !in_heavy), 75, 84);
    CHECK_RANGE(strays, 0, 1); /* the two clocks are matched to within microseconds, and no closer */
    CHECK(elsewhere > 200);
    CHECK_EQ(totals_of(tracer).samples, total);
    CHECK_EQ(totals_of(tracer).samples_lost, 0);
    pmctrace_free(tracer);
}

static void sampling_leaves_the_counts_exact(void) {
    pmctrace *tracer = start_sampling(8000);
    for (int i = 0; i < 10; i++) {
        pmctrace_result result = measure_faults(tracer, 1000);
        CHECK_FAULTS(result.counters[0], 1000);
        CHECK_EQ(result.has_cpu_time, 1);
    }
    pmctrace_free(tracer);
}

static uint32_t worker_id;

static void *work_and_exit(void *tracer) {
    worker_id = (uint32_t)gettid();
    empty_bracket(tracer, 0);
    light(50 * MS);
    return NULL;
}

static void samples_outlive_their_thread_and_its_slot(void) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "none", .max_threads = 1, .sample_hz = 1000});
    size_t count, found = 0;
    join(spawn(work_and_exit, tracer));
    CHECK_STATUS(status_of(tracer, empty_bracket(tracer, 0)), OK);
    count = collect(tracer, 0);
    for (size_t i = 0; i < count; i++)
        if (IS_IN(light, &samples[i])) found += (size_t)CHECK_EQ(samples[i].thread_id, worker_id);
    CHECK_RANGE(found + totals_of(tracer).samples_lost, 30, 100);
    pmctrace_free(tracer);
}

static void samples_before_stop_are_kept_and_none_come_after(void) {
    pmctrace *tracer = start_sampling(1000);
    size_t count, before = 0, after = 0;
    heavy(30 * MS);
    pmctrace_stop(tracer);
    light(30 * MS);
    count = collect(tracer, 0);
    for (size_t i = 0; i < count; i++) {
        before += (size_t)IS_IN(heavy, &samples[i]);
        after += (size_t)IS_IN(light, &samples[i]);
    }
    CHECK(before >= 15);
    CHECK_EQ(after, 0);
    pmctrace_free(tracer);
}

static void samples_that_overflow_the_ring_are_counted(void) {
    pmctrace *tracer = start_sampling(8000);
    pmctrace_totals totals;
    size_t count;
    heavy(3000 * MS);
    count = collect(tracer, 0);
    light(10 * MS); /* the kernel reports a loss with its next sample */
    count = collect(tracer, count);
    totals = totals_of(tracer);
    CHECK_EQ(totals.samples, count);
    CHECK(totals.samples_lost > 0);
    CHECK_RANGE(totals.samples + totals.samples_lost, 19000, 29000);
    CHECK(IS_IN(light, &samples[count - 20]) || IS_IN(light, &samples[count - 21]));
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(sampling_is_off_by_default);
    RUN(samples_in_a_bracket_split_as_its_work_does);
    RUN(sampling_leaves_the_counts_exact);
    RUN(samples_outlive_their_thread_and_its_slot);
    RUN(samples_before_stop_are_kept_and_none_come_after);
    RUN(samples_that_overflow_the_ring_are_counted);
    return check_finish();
}
