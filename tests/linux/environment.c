/* Variables in the environment change a recording, and never stop it. */
#include "records.h"

static void the_environment_fills_only_what_is_left_at_zero(void) {
    pmctrace *tracer;
    setenv("PMCTRACE_COUNTERS", " Task-Clock, page-faults\r\n", 1);
    setenv("PMCTRACE_SAMPLE_HZ", " 2000\r\n", 1);
    tracer = record(NULL);
    CHECK_TEXT(pmctrace_counter_name(tracer, 0), "task-clock");
    pmctrace_push("sampled");
    burn(20 * MS);
    pmctrace_pop();
    finish_and_keep(tracer);
    CHECK_EQ(captured.sample_hz, 2000);
    CHECK(captured.sample_count >= 10);
    pmctrace_free(tracer);

    tracer = record_to(NULL, (pmctrace_config){.counters = "minor-faults", .sample_hz = 100});
    CHECK_TEXT(pmctrace_counter_name(tracer, 0), "minor-faults");
    CHECK_EQ(pmctrace_sample_hz(tracer), 100);
    pmctrace_free(tracer);
    tracer = start("none");
    CHECK_EQ(pmctrace_sample_hz(tracer), 0);
    pmctrace_free(tracer);

    setenv("PMCTRACE_COUNTERS", "", 1);
    setenv("PMCTRACE_SAMPLE_HZ", "", 1);
    tracer = record(NULL);
    CHECK_EQ(pmctrace_sample_hz(tracer), 0);
    pmctrace_free(tracer);
}

/* Records as the two-line program does, with no config and no error. */
static void record_a_frame(void) {
    unlink("run.pmc");
    pmctrace *tracer = pmctrace_record(NULL, "run.pmc", NULL);
    push_many("frame", 1);
    finish_and_keep(tracer);
    CHECK_EQ(ok_records("frame"), 1);
    pmctrace_free(tracer);
}

static void bad_counters_give_the_defaults_and_the_capture_says_why(void) {
    static char too_long[3000], defaults[sizeof captured.counters];
    const char *const cases[][2] = {
        {"cylces", "cylces"},
        {"page-faults,mem_load_retired.l3_miss", "mem_load_retired.l3_miss"},
        {"page-faults:z", "page-faults:z"},
        {"cs:u", "kernel mode"},
        {"r1,r2,r3,r4,r5,r6,r7,r8,r9", "8"},
        {"cpu/event=0xd1", "cpu/event"},
        {"iTLB-stores | cpu_lowpower/r1/", "PMCTRACE_COUNTERS"},
        {"red\x1B[31m%s", "PMCTRACE_COUNTERS"},
        {memset(too_long, 'x', sizeof too_long - 1), "1024"},
    };
    record_a_frame();
    memcpy(defaults, captured.counters, sizeof defaults);
    setenv("PMCTRACE_SAMPLE_HZ", "100", 1);
    for (size_t i = 0; i < COUNT(cases); i++) {
        setenv("PMCTRACE_COUNTERS", cases[i][0], 1);
        record_a_frame();
        CHECK_TEXT(captured.counters, defaults);
        CHECK_EQ(captured.sample_hz, 100);
        CHECK_CONTAINS(captured.message, "PMCTRACE_COUNTERS");
        CHECK_CONTAINS(captured.message, cases[i][1]);
        CHECK(!strchr(captured.message, 0x1B));
    }
}

static void counters_that_this_machine_lacks_give_the_defaults_too(void) {
    if (has_hardware_counters()) {
        check_skip("this machine has a PMU");
        return;
    }
    setenv("PMCTRACE_COUNTERS", "topdown", 1);
    record_a_frame();
    CHECK_CONTAINS(captured.message, "PMCTRACE_COUNTERS");
    CHECK_CONTAINS(captured.message, "topdown");
}

static void a_bad_rate_gives_no_samples_and_the_capture_says_why(void) {
    static const char *const rates[] = {"fast", "1,000", "1e3", "1.5", "-1", "9", "8001", "4294968296"};
    setenv("PMCTRACE_COUNTERS", "page-faults", 1);
    for (size_t i = 0; i < COUNT(rates); i++) {
        setenv("PMCTRACE_SAMPLE_HZ", rates[i], 1);
        record_a_frame();
        CHECK_EQ(captured.sample_hz, 0);
        CHECK_TEXT(captured.counters, "page-faults,");
        if (!CHECK_CONTAINS(captured.message, "PMCTRACE_SAMPLE_HZ")) printf("    typed: %s\n", rates[i]);
    }
}

static void two_bad_values_are_both_named_and_forgotten_once_they_are_fixed(void) {
    pmctrace_error error;
    setenv("PMCTRACE_COUNTERS", "cylces", 1);
    setenv("PMCTRACE_SAMPLE_HZ", "fast", 1);
    pmctrace *tracer = pmctrace_record(NULL, NULL, &error);
    CHECK_STATUS(error.status, OK);
    CHECK_CONTAINS(error.message, "PMCTRACE_COUNTERS");
    CHECK_CONTAINS(error.message, "PMCTRACE_SAMPLE_HZ");
    pmctrace_finish(tracer, NULL);
    setenv("PMCTRACE_COUNTERS", "page-faults", 1);
    unsetenv("PMCTRACE_SAMPLE_HZ");
    record_a_frame();
    CHECK_TEXT(captured.counters, "page-faults,");
    CHECK(!strstr(captured.message, "PMCTRACE_"));
}

static void the_environment_may_ask_for_a_flight_recorder(void) {
    static const char *const names[] = {"PMCTRACE_KEEP_SECONDS", "PMCTRACE_HITCH_MS"};
    static const char *const bad_values[] = {"10s", "1.5", "-1", "60001"};
    for (size_t i = 0; i < COUNT(names); i++) {
        setenv(names[i], " 3000\r\n", 1);
        record_a_frame();
        CHECK_EQ(events_of_kind(PMCTRACE_EVENT_KEPT, NULL), 1);
        pmctrace *tracer = pmctrace_record(NULL, NULL, NULL); /* with no path to name a hitch by */
        CHECK(tracer);
        pmctrace_free(tracer);
        for (size_t v = 0; v < COUNT(bad_values); v++) {
            setenv(names[i], bad_values[v], 1);
            record_a_frame();
            CHECK_EQ(events_of_kind(PMCTRACE_EVENT_KEPT, NULL), 0);
            CHECK_CONTAINS(captured.message, names[i]);
        }
        unsetenv(names[i]);
    }
}

static void a_bad_value_in_the_programs_own_config_is_still_an_error(void) {
    pmctrace_error error;
    setenv("PMCTRACE_COUNTERS", "page-faults", 1);
    CHECK(!pmctrace_record(&(pmctrace_config){.counters = "cylces"}, NULL, &error));
    CHECK_STATUS(error.status, UNKNOWN_COUNTER);
    CHECK(!pmctrace_record(&(pmctrace_config){.sample_hz = 9}, NULL, &error));
    CHECK_STATUS(error.status, BAD_CONFIG);
    CHECK(!strstr(error.message, "PMCTRACE_COUNTERS"));
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    unsetenv("PMCTRACE_COUNTERS");
    unsetenv("PMCTRACE_SAMPLE_HZ");
    RUN_FORKED(the_environment_fills_only_what_is_left_at_zero);
    RUN_FORKED(bad_counters_give_the_defaults_and_the_capture_says_why);
    RUN_FORKED(counters_that_this_machine_lacks_give_the_defaults_too);
    RUN_FORKED(a_bad_rate_gives_no_samples_and_the_capture_says_why);
    RUN_FORKED(two_bad_values_are_both_named_and_forgotten_once_they_are_fixed);
    RUN_FORKED(the_environment_may_ask_for_a_flight_recorder);
    RUN_FORKED(a_bad_value_in_the_programs_own_config_is_still_an_error);
    return check_finish();
}
