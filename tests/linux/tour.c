/* A tour of all that the library asks of the kernel, for Valgrind and MemorySanitizer. They do not see what a bare
   system call fills in, and end the program if the library then looks at it. */
#include "records.h"

static void *work_in_a_zone(void *unused) {
    char label[32];
    snprintf(label, sizeof label, "job %d", 1);
    pmctrace_push(pmctrace_intern(pmctrace_default(), label));
    burn(10 * MS);
    usleep(1000);
    pmctrace_pop();
    return unused;
}

static void a_recording_with_threads_and_stacks_is_made_and_read(void) {
    for (int round = 0; round < 2; round++) {
        pmctrace *tracer = record_to(
            "run.pmc",
            (pmctrace_config){.counters = "topdown | page-faults,task-clock", .sample_hz = 1000, .sample_stacks = 1});
        pmctrace_row rows[4];
        join(spawn(work_in_a_zone, NULL));
        pmctrace_pause(tracer);
        pmctrace_resume(tracer);
        work_in_a_zone(NULL);
        CHECK_RANGE(pmctrace_recorded_rows(tracer, rows, COUNT(rows)), 0, COUNT(rows));
        CHECK_CONTAINS(pmctrace_describe(tracer), "Linux");
        finish_and_keep(tracer);
        CHECK_EQ(ok_records("job 1"), 2);
        CHECK(captured.sample_count > 0);
        pmctrace_free(tracer);
    }
}

static void a_program_takes_its_own_results(void) {
    pmctrace *tracer = start("page-faults");
    pmctrace_result result = measure_faults(tracer, 10);
    char name[PMCTRACE_MAX_NAME];
    CHECK_OUTCOME(result, OK, NONE);
    CHECK(result.counters[0] >= 10 && result.cpu_ns <= result.wall_ns);
    CHECK(pmctrace_thread_name(tracer, result.thread_id, name) && strlen(name) > 0);
    pmctrace_free(tracer);
}

static void errors_and_lists_are_whole_texts(void) {
    pmctrace_counter_info listed[64];
    pmctrace_error error;
    size_t count = pmctrace_list_counters(listed, COUNT(listed), &error);
    for (size_t i = 0; i < count && i < COUNT(listed); i++) CHECK(strlen(listed[i].name) > 0);
    CHECK_CONTAINS(refusal_of("cylces").message, "cycles");
    CHECK(!pmctrace_record(NULL, "no such/run.pmc", &error));
    CHECK_CONTAINS(error.message, "no such/run.pmc");
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(a_recording_with_threads_and_stacks_is_made_and_read);
    RUN(a_program_takes_its_own_results);
    RUN(errors_and_lists_are_whole_texts);
    return check_finish();
}
