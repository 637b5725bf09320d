/* Each way in which start-up can fail: its own status, the cause and the remedy, and nothing left running. */
#include "support.h"

static void not_elevated(void) {
    check_refusal(&(model_settings){.not_elevated = 1}, NULL, PMCTRACE_NO_PERMISSION, "dministrator");
    CHECK_EQ(last_error.os_code, ERROR_ACCESS_DENIED);
}

static void a_virtual_machine_without_a_pmu(void) {
    check_refusal(&(model_settings){.sources = "0 Timer"}, NULL, PMCTRACE_NO_COUNTERS, "Set-VMProcessor");
    CHECK(!strstr(last_error.message, "dministrator"));
}

static void a_missing_source_is_named_with_what_is_on_offer(void) {
    model_settings machine = {.sources = "0 Timer,2 TotalIssues,8 DcacheMisses", .custom_sources = MODEL_REFUSES};
    check_refusal(&machine, "instructions,LLCMisses", PMCTRACE_NO_COUNTERS, "LLCMisses");
    CHECK_CONTAINS(last_error.message, "L1-dcache-load-misses");
    CHECK(!strstr(last_error.message, "yper") && !strstr(last_error.message, "irtual"));
}

static void counters_held_by_another_program(void) {
    check_refusal(&(model_settings){.counters_taken = 1}, NULL, PMCTRACE_BUSY, "pmcsessions");
    CHECK_EQ(last_error.os_code, ERROR_BUSY);
    CHECK_CONTAINS(last_error.message, "Defender");
}

static void every_session_slot_taken(void) {
    check_refusal(&(model_settings){.no_session_slot = 1}, NULL, PMCTRACE_BUSY, "logman query -ets");
    CHECK_EQ(last_error.os_code, ERROR_NO_SYSTEM_RESOURCES);
}

static void one_counter_too_many(void) {
    static const uint32_t codes[] = {ERROR_BUSY, ERROR_INCORRECT_SIZE, ERROR_INVALID_PARAMETER};
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        model_settings machine = {.general_counters = 2, .too_many_code = codes[i]};
        pmctrace *tracer;
        model_reset(&machine);
        CHECK(!try_start((pmctrace_config){.counters = "branches,branch-misses,cache-misses"}));
        CHECK(last_error.status == PMCTRACE_BUSY || last_error.status == PMCTRACE_NO_COUNTERS);
        CHECK_EQ(last_error.os_code, codes[i]);
        CHECK_CONTAINS(last_error.message, "fewer");
        check_nothing_left();
        tracer = start_on(&machine, "branches,branch-misses,cache-misses | branches,branch-misses");
        CHECK_EQ(last_error.status, PMCTRACE_OK);
        CHECK_CONTAINS(last_error.message, "fewer");
        CHECK(!pmctrace_counter_name(tracer, 2));
        CHECK_ALL_EXACT(run_round(tracer, 2, 50, 1));
        finish(tracer);
    }
}

static void a_listed_source_that_windows_refuses(void) {
    static const uint32_t codes[] = {ERROR_NOT_SUPPORTED, ERROR_INVALID_PARAMETER, ERROR_INVALID_FUNCTION};
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        check_refusal(&(model_settings){.general_counters = 1, .too_many_code = codes[i]}, "branches,branch-misses",
                      PMCTRACE_NO_COUNTERS, "cannot count");
        CHECK_EQ(last_error.os_code, codes[i]);
    }
}

/* Each consumer that is opened costs a wait of seconds, and no other set or rate would fare better. */
static void etw_that_delivers_nothing_is_waited_for_once(void) {
    static const model_settings blocked = {.no_events = 1};
    pmctrace *tracer;
    check_refusal(&blocked, NULL, PMCTRACE_SYSTEM_ERROR, "no events");
    CHECK_EQ(model_get_report().opens, 1);
    model_reset(&blocked);
    tracer = start_with((pmctrace_config){.counters = "memory | topdown | task-clock | none", .sample_hz = 1000});
    CHECK_CONTAINS(last_error.message, "no events");
    CHECK_EQ(pmctrace_sample_hz(tracer), 0);
    CHECK_EQ(model_get_report().opens, 1);
    finish(tracer);
}

static void self_check_finds_no_system_calls(void) {
    check_refusal(&(model_settings){.no_syscall_events = 1}, NULL, PMCTRACE_SYSTEM_ERROR, "no system call");
}

static void self_check_finds_no_counters_attached(void) {
    check_refusal(&(model_settings){.no_counter_items = 1}, NULL, PMCTRACE_NO_COUNTERS, "attach");
}

static void self_check_finds_counters_stuck_at_zero(void) {
    check_refusal(&(model_settings){.stuck_sources = "*"}, NULL, PMCTRACE_NO_COUNTERS, "stuck");
}

static void a_set_that_fails_the_self_check_is_passed_over(void) {
    model_settings machine = {.sources = "2 TotalIssues,6 BranchInstructions,11 BranchMispredictions,19 TotalCycles",
                              .stuck_sources = "TotalCycles"};
    pmctrace *tracer = start_on(&machine, NULL);
    CHECK_EQ(last_error.status, PMCTRACE_OK);
    CHECK_CONTAINS(last_error.message, "cycles");
    CHECK_TEXT(pmctrace_counter_name(tracer, 0), "instructions");
    CHECK_ALL_EXACT(run_round(tracer, 2, 50, 1));
    finish(tracer);
}

static void a_rare_event_may_truly_be_zero(void) {
    pmctrace *tracer = start_on(&(model_settings){.stuck_sources = "CacheMisses"}, "instructions,cache-misses");
    CHECK_ALL_EXACT(run_round(tracer, 2, 50, 1));
    finish(tracer);
    tracer = start_on(&(model_settings){.stuck_sources = "CacheMisses"}, "cache-misses");
    CHECK_ALL_EXACT(run_round(tracer, 2, 50, 1));
    finish(tracer);
}

static void windows_too_old_to_list_counters(void) {
    check_refusal(&(model_settings){.no_query_export = 1}, NULL, PMCTRACE_NO_COUNTERS, "Windows 10");
}

static void the_consumer_cannot_open(void) {
    check_refusal(&(model_settings){.open_code = ERROR_OUTOFMEMORY}, NULL, PMCTRACE_SYSTEM_ERROR, "OpenTrace");
    CHECK_EQ(last_error.os_code, ERROR_OUTOFMEMORY);
}

static void the_consumer_ends_at_once(void) {
    check_refusal(&(model_settings){.process_code = ERROR_NOACCESS}, NULL, PMCTRACE_SYSTEM_ERROR, "ProcessTrace");
    CHECK_EQ(last_error.os_code, ERROR_NOACCESS);
}

static void every_marker_fails(void) {
    check_refusal(&(model_settings){.fail_marker_in = 1}, "instructions", PMCTRACE_SYSTEM_ERROR, "TraceEvent");
    CHECK(last_error.os_code == ERROR_NOT_ENOUGH_MEMORY || last_error.os_code == ERROR_OUTOFMEMORY);
}

static void failure_has_the_status_of_the_first_set_and_the_reason_of_each(void) {
    check_refusal(&(model_settings){.counters_taken = 1}, "DcacheMisses | branches", PMCTRACE_NO_COUNTERS,
                  "DcacheMisses");
    CHECK_CONTAINS(last_error.message, "pmcsessions");
}

static void none_needs_no_rights_and_no_session(void) {
    pmctrace *tracer = start_on(&(model_settings){.not_elevated = 1}, "cycles | none");
    pmctrace_bracket bracket = pmctrace_begin(tracer, "wall");
    pmctrace_result result;
    CHECK_EQ(last_error.status, PMCTRACE_OK);
    CHECK_CONTAINS(last_error.message, "dministrator");
    model_pass_time(250);
    CHECK_EQ(pmctrace_poll(tracer, pmctrace_end(tracer, bracket), &result), PMCTRACE_OK);
    CHECK(result.wall_ns >= 250000000);
    CHECK_EQ(result.counter_count, 0);
    CHECK_EQ(result.has_cpu_time, 0);
    CHECK_EQ(model_get_report().markers, 0);
    CHECK_EQ(model_get_report().sessions, 0);
    finish(tracer);
}

static void none_after_a_failed_self_check_holds_nothing(void) {
    pmctrace *tracer = start_on(&(model_settings){.no_counter_items = 1}, "cycles,r01c2 | none"), *second;
    check_nothing_left();
    model_change(NULL);
    second = start_with((pmctrace_config){.counters = "cycles"});
    pmctrace_free(tracer);
    CHECK_ALL_EXACT(run_round(second, 1, 20, 1));
    finish(second);
}

static void config_and_error_may_be_null(void) {
    pmctrace *tracer;
    model_reset(NULL);
    tracer = pmctrace_start(NULL, NULL);
    CHECK_ALL_EXACT(run_round(tracer, 1, 20, 1));
    CHECK_CONTAINS(pmctrace_describe(tracer), "Modelled CPU");
    CHECK_CONTAINS(pmctrace_describe(tracer), "22631");
    finish(tracer);
    model_reset(&(model_settings){.not_elevated = 1});
    CHECK(!pmctrace_start(NULL, NULL));
}

static void a_long_delivery_period_delays_neither_start_nor_stop(void) {
    pmctrace *tracer;
    span one;
    model_reset(NULL);
    tracer = start_with((pmctrace_config){.delivery_ms = 10000});
    one = span_of_work(tracer, 1000);
    pmctrace_stop(tracer);
    CHECK_EXACT(tracer, &one);
    finish(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(not_elevated);
    RUN(a_virtual_machine_without_a_pmu);
    RUN(a_missing_source_is_named_with_what_is_on_offer);
    RUN(counters_held_by_another_program);
    RUN(every_session_slot_taken);
    RUN(one_counter_too_many);
    RUN(a_listed_source_that_windows_refuses);
    RUN(etw_that_delivers_nothing_is_waited_for_once);
    RUN(self_check_finds_no_system_calls);
    RUN(self_check_finds_no_counters_attached);
    RUN(self_check_finds_counters_stuck_at_zero);
    RUN(a_set_that_fails_the_self_check_is_passed_over);
    RUN(a_rare_event_may_truly_be_zero);
    RUN(windows_too_old_to_list_counters);
    RUN(the_consumer_cannot_open);
    RUN(the_consumer_ends_at_once);
    RUN(every_marker_fails);
    RUN(failure_has_the_status_of_the_first_set_and_the_reason_of_each);
    RUN(none_needs_no_rights_and_no_session);
    RUN(none_after_a_failed_self_check_holds_nothing);
    RUN(config_and_error_may_be_null);
    RUN(a_long_delivery_period_delays_neither_start_nor_stop);
    return check_finish();
}
