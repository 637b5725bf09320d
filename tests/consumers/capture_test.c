/* A capture gives back exactly what it was given, in blocks of at most 16 KB. */
#define PMCTRACE_IMPLEMENTATION
#include "made_up.h"

static void check_round_trip(const pmctrace_result *results, size_t count) {
    tape *t = tape_of(results, count, NULL, 0);
    CHECK_EQ(check_contents(tape_open(t, NULL), results, count, NULL, 0, NULL), PMCTRACE_OK);
    free(t);
}

static void an_empty_capture_has_its_info(void) {
    tape *t = tape_of(NULL, 0, NULL, 0);
    pmctrace_error error;
    pmctrace_reader *reader = tape_open(t, &error);
    check_made_up_info(reader);
    CHECK_EQ(check_contents(reader, NULL, 0, NULL, 0, &error), PMCTRACE_OK);
    CHECK_TEXT(error.message, "");
    free(t);
}

static void nested_and_overlapping_runs_come_back(void) {
    for (uint32_t seed = 1; seed <= 12; seed++) {
        pmctrace_result *results = made_up_run(seed, 6000, seed * 5, seed % 2 * 10);
        if (seed % 3) add_causes_and_flags(seed, results, 6000);
        check_round_trip(results, 6000);
        free(results);
    }
}

static void any_values_come_back(void) {
    static pmctrace_result results[3000];
    for (uint64_t round = 0; round < 12; round++) {
        uint64_t seed = round;
        for (size_t i = 0; i < COUNT_OF(results); i++) {
            pmctrace_result *r = &results[i];
            *r = wild_result(&seed);
            if (round % 3 == 0) continue;
            if (round % 3 == 2 && i && random_below(&seed, 60)) *r = r[-1]; /* wild numbers after steady ones */
            crowd_into_few_sites(r);
        }
        add_causes_and_flags(round, results, COUNT_OF(results));
        check_round_trip(results, COUNT_OF(results));
    }
}

static void a_field_as_predicted_takes_one_bit(void) {
    static pmctrace_result results[20000];
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        results[i].id = (i + 1) << 12 | 5;
        results[i].start_ns = 1000 * i + 1;
        results[i].wall_ns = results[i].counters[0] = 777;
        results[i].counter_count = 3;
        results[i].label = "steady";
    }
    tape *t = tape_of(results, COUNT_OF(results), NULL, 0);
    CHECK_RANGE(t->size, 1, COUNT_OF(results) * 9 / 8); /* the site, is_usual, 6 fields, and block headers */
    CHECK_EQ(check_contents(tape_open(t, NULL), results, COUNT_OF(results), NULL, 0, NULL), PMCTRACE_OK);
    free(t);
}

static void results_come_back_however_often_they_are_flushed(void) {
    pmctrace_result *results = made_up_run(7, 4000, 6, 10);
    add_causes_and_flags(7, results, 4000);
    for (size_t every = 1; every < 4000; every *= 3) {
        tape *t = flushed_tape_of(results, 4000, NULL, 0, every);
        CHECK_EQ(check_contents(tape_open(t, NULL), results, 4000, NULL, 0, NULL), PMCTRACE_OK);
        free(t);
    }
    free(results);
}

/* A job and its nine systems, whose times vary by a quarter. */
static void write_job(pmctrace_capture *capture, made_up_thread *thread, uint32_t slot, uint64_t *seed) {
    static const char *const labels[] = {"input", "ai",   "physics", "animation", "particles",
                                         "audio", "cull", "render",  "network"};
    pmctrace_result job = {.label = "job",
                           .id = ++thread->sequence << 12 | slot,
                           .start_ns = thread->now_ns,
                           .thread_id = 100 + slot,
                           .has_cpu_time = 1};
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        pmctrace_result r = job;
        r.label = labels[i];
        r.id = ++thread->sequence << 12 | slot;
        r.parent_id = job.id;
        r.depth = 1;
        r.start_ns = thread->now_ns + 30 + random_below(seed, 20);
        r.cpu_ns = r.wall_ns = (i + 1) * 4000 + random_below(seed, (i + 1) * 1000);
        thread->now_ns = r.start_ns + r.wall_ns;
        pmctrace_capture_write(capture, &r, 1);
    }
    job.cpu_ns = job.wall_ns = thread->now_ns + 40 - job.start_ns;
    pmctrace_capture_write(capture, &job, 1);
}

/* Ten seconds at 60 Hz on three threads, with no counters, so that results are at their smallest. Each thread's jobs are
   spread over the frame, so no flush finds nothing to write. */
static size_t size_of_a_game(uint64_t jobs_in_frame, uint64_t flush_ns) {
    static made_up_thread threads[3];
    uint64_t seed = 1, flushed_ns = 0;
    tape *t = tape_create(8 << 20);
    pmctrace_capture *capture = made_up_capture(t);
    memset(threads, 0, sizeof threads);
    for (uint64_t job = 0; job < 600 * jobs_in_frame; job++) {
        uint64_t now_ns = job * 16666667 / jobs_in_frame + random_below(&seed, 50000);
        if (now_ns - flushed_ns >= flush_ns) {
            pmctrace_capture_flush(capture);
            flushed_ns += flush_ns;
        }
        threads[job % 3].now_ns = now_ns;
        write_job(capture, &threads[job % 3], (uint32_t)(job % 3), &seed);
    }
    CHECK_EQ(pmctrace_capture_close(capture, NULL), PMCTRACE_OK);
    size_t size = t->size;
    free(t);
    return size;
}

static void flushing_every_10_ms_costs_at_most_a_tenth(void) {
    for (uint64_t jobs_in_frame = 9; jobs_in_frame <= 36; jobs_in_frame *= 2) {
        size_t unflushed = size_of_a_game(jobs_in_frame, UINT64_MAX);
        CHECK_RANGE(size_of_a_game(jobs_in_frame, 10000000), unflushed + 1000, unflushed + unflushed / 10);
    }
}

static void samples_come_back_with_their_modules_and_callers(void) {
    pmctrace_result *results = made_up_run(1, 5000, 4, 0);
    pmctrace_sample *samples = made_up_samples(2, 9000);
    pmctrace_caller *callers = add_callers(3, samples, 6000);
    tape *t = tape_of(results, 5000, samples, 9000);
    for (t->piece = 1; t->piece < 100000; t->piece *= 37)
        CHECK_EQ(check_contents(tape_open(t, NULL), results, 5000, samples, 9000, NULL), PMCTRACE_OK);
    free(t);
    free(callers);
    free(samples);
    free(results);
}

static void blocks_name_their_threads_and_report_progress(void) {
    pmctrace_result *results = made_up_run(3, 9000, 4, 0);
    tape *t = tape_of(results, 9000, NULL, 0);
    pmctrace_reader *reader = tape_open(t, NULL);
    pmctrace_block block;
    size_t blocks = 0;
    while (pmctrace_reader_next(reader, &block)) {
        CHECK_EQ(block.bytes_read, t->ends[++blocks]);
        if (blocks == 1) CHECK_EQ(block.thread_count, 2);
        for (size_t i = 0; i < block.thread_count; i++)
            CHECK_TEXT(block.threads[i].name, made_up_threads[block.threads[i].thread_id == 101].name);
    }
    CHECK_EQ(blocks, t->writes - 1);
    CHECK_EQ(pmctrace_reader_next(reader, &block), 0);
    CHECK_EQ(pmctrace_reader_close(reader, NULL), PMCTRACE_OK);
    free(t);
    free(results);
}

static void thousands_of_labels_through_one_pointer_stay_apart(void) {
    static pmctrace_result results[5000];
    static char labels[5000][8];
    tape *t = tape_create(1 << 20);
    pmctrace_capture *capture = made_up_capture(t);
    for (unsigned i = 0; i < COUNT_OF(results); i++) {
        char reused[8];
        pmctrace_result result = results[i];
        snprintf(reused, sizeof reused, "%u", i < 2000 ? i % 3 : i);
        result.label = reused;
        pmctrace_capture_write(capture, &result, 1);
        results[i].label = (const char *)memcpy(labels[i], reused, sizeof reused);
    }
    CHECK_EQ(pmctrace_capture_close(capture, NULL), PMCTRACE_OK);
    CHECK_EQ(check_contents(tape_open(t, NULL), results, COUNT_OF(results), NULL, 0, NULL), PMCTRACE_OK);
    free(t);
}

static void labels_past_the_limit_are_cut_with_a_note(void) {
    static pmctrace_result results[40];
    static char labels[40][PMCTRACE_MAX_LABEL + 1];
    for (size_t length = PMCTRACE_MAX_LABEL - 1; length <= PMCTRACE_MAX_LABEL; length++) {
        tape *t = tape_create(1 << 20);
        pmctrace_capture *capture = made_up_capture(t);
        pmctrace_error error;
        for (int i = 0; i < 40; i++) results[i].label = (const char *)memset(labels[i], 'A' + i / 2, length);
        pmctrace_capture_write(capture, results, 40);
        CHECK_EQ(pmctrace_capture_close(capture, &error), PMCTRACE_OK);
        CHECK_EQ(strstr(error.message, "cut to 4095 bytes") != NULL, length == PMCTRACE_MAX_LABEL);
        for (int i = 0; i < 40; i++) labels[i][PMCTRACE_MAX_LABEL - 1] = 0;
        CHECK_EQ(check_contents(tape_open(t, NULL), results, 40, NULL, 0, NULL), PMCTRACE_OK);
        free(t);
    }
}

static void a_counter_count_past_the_limit_is_clamped(void) {
    static pmctrace_result result;
    result.counter_count = 1000;
    result.counters[7] = 7;
    tape *t = tape_of(&result, 1, NULL, 0);
    result.counter_count = PMCTRACE_MAX_COUNTERS;
    CHECK_EQ(check_contents(tape_open(t, NULL), &result, 1, NULL, 0, NULL), PMCTRACE_OK);
    free(t);
}

static void a_failed_write_is_reported_and_keeps_earlier_blocks(void) {
    pmctrace_result *results = made_up_run(4, 20000, 4, 0);
    tape *t = tape_create(40000);
    pmctrace_capture_config config = made_up_config(t);
    pmctrace_error error;
    pmctrace_capture *capture = pmctrace_capture_open_with(&config, &error);
    CHECK_EQ(pmctrace_capture_write(capture, results, 100), PMCTRACE_OK);
    CHECK_EQ(pmctrace_capture_flush(capture), PMCTRACE_OK);
    t->capacity = t->size + 1000;
    CHECK_EQ(pmctrace_capture_write(capture, results + 100, 19900), PMCTRACE_SYSTEM_ERROR);
    CHECK_EQ(pmctrace_capture_write(capture, results, 20000), PMCTRACE_SYSTEM_ERROR);
    CHECK_EQ(pmctrace_capture_flush(capture), PMCTRACE_SYSTEM_ERROR);
    CHECK_EQ(pmctrace_capture_close(capture, &error), PMCTRACE_SYSTEM_ERROR);
    CHECK_CONTAINS(error.message, "did not take a whole block");
    CHECK_EQ(t->writes, 3);
    CHECK_EQ(check_contents(tape_open(t, NULL), results, 100, NULL, 0, NULL), PMCTRACE_LOST);
    free(t);
    free(results);
}

/* The capture is not closed until the end, so the tape holds what a crash would leave. */
static void the_first_gap_of_each_cause_is_written_at_once(void) {
    pmctrace_result results[2 * PMCTRACE_CAUSE_COUNT];
    tape *t = tape_create(1 << 16);
    pmctrace_capture *capture = made_up_capture(t);
    size_t count = 0;
    for (uint32_t cause = 1; cause < PMCTRACE_CAUSE_COUNT; cause++, count += 2) {
        size_t writes = t->writes;
        results[count] = (pmctrace_result){.id = cause, .label = "physics"};
        results[count + 1] = (pmctrace_result){
            .items = 3, .tag = 512, .label = "frame", .status = PMCTRACE_LIMIT, .cause = (pmctrace_cause)cause};
        pmctrace_capture_write(capture, results + count, 1);
        CHECK_EQ(t->writes, writes);
        pmctrace_capture_write(capture, results + count + 1, 1);
        CHECK_EQ(check_contents(tape_open(t, NULL), results, count + 2, NULL, 0, NULL), PMCTRACE_LOST);
    }
    size_t writes = t->writes;
    pmctrace_capture_write(capture, results, count);
    CHECK_EQ(t->writes, writes);
    pmctrace_capture_close(capture, NULL);
    free(t);
}

static void a_stack_that_cannot_be_kept_whole_is_marked_as_cut(void) {
    static char paths[2][PMCTRACE_MAX_LABEL];
    const pmctrace_module long_named[] = {{.path = paths[0]}, {.path = paths[1]}};
    pmctrace_caller callers[2][PMCTRACE_MAX_CALLERS + 1];
    for (int i = 0; i < 2; i++) memset(paths[i], 'a' + i, PMCTRACE_MAX_LABEL - 1);
    for (uint32_t i = 0; i <= PMCTRACE_MAX_CALLERS; i++) {
        callers[0][i] = (pmctrace_caller){i, made_up_modules};
        callers[1][i] = (pmctrace_caller){i, &long_named[i % 2]};
    }
    pmctrace_sample samples[] = {{.callers = callers[0], .caller_count = PMCTRACE_MAX_CALLERS + 1},
                                 {.module = long_named, .callers = callers[1], .caller_count = PMCTRACE_MAX_CALLERS}};
    tape *t = tape_of(NULL, 0, samples, 2);
    samples[0].is_cut = samples[1].is_cut = 1;
    samples[0].caller_count = PMCTRACE_MAX_CALLERS;
    samples[1].caller_count = 1;
    CHECK_EQ(check_contents(tape_open(t, NULL), NULL, 0, samples, 2, NULL), PMCTRACE_OK);
    free(t);
}

static void null_and_bad_configs_are_harmless(void) {
    pmctrace_capture_config config = made_up_config(NULL);
    pmctrace_error error;
    pmctrace_block block;
    CHECK(!pmctrace_capture_open_with(NULL, NULL));
    CHECK(!pmctrace_capture_open_with(&config, &error));
    CHECK_EQ(error.status, PMCTRACE_BAD_CONFIG);
    CHECK_CONTAINS(error.message, "either a path or a write function");
    CHECK_EQ(pmctrace_capture_write(NULL, NULL, 5), PMCTRACE_OFF);
    CHECK_EQ(pmctrace_capture_write_samples(NULL, NULL, 5), PMCTRACE_OFF);
    CHECK_EQ(pmctrace_capture_flush(NULL), PMCTRACE_OFF);
    CHECK_EQ(pmctrace_capture_close(NULL, &error), PMCTRACE_OK);
    CHECK(!pmctrace_reader_open_with(NULL, NULL, &error));
    CHECK_EQ(error.status, PMCTRACE_BAD_CONFIG);
    CHECK_EQ(pmctrace_reader_info(NULL)->counter_count, 0);
    CHECK_EQ(pmctrace_reader_next(NULL, &block), 0);
    CHECK_EQ(pmctrace_reader_close(NULL, NULL), PMCTRACE_OK);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(an_empty_capture_has_its_info);
    RUN(nested_and_overlapping_runs_come_back);
    RUN(any_values_come_back);
    RUN(a_field_as_predicted_takes_one_bit);
    RUN(results_come_back_however_often_they_are_flushed);
    RUN(flushing_every_10_ms_costs_at_most_a_tenth);
    RUN(samples_come_back_with_their_modules_and_callers);
    RUN(blocks_name_their_threads_and_report_progress);
    RUN(thousands_of_labels_through_one_pointer_stay_apart);
    RUN(labels_past_the_limit_are_cut_with_a_note);
    RUN(a_counter_count_past_the_limit_is_clamped);
    RUN(a_failed_write_is_reported_and_keeps_earlier_blocks);
    RUN(the_first_gap_of_each_cause_is_written_at_once);
    RUN(a_stack_that_cannot_be_kept_whole_is_marked_as_cut);
    RUN(null_and_bad_configs_are_harmless);
    return check_finish();
}
