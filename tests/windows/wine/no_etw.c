/* Wine with no model: its ETW calls abort or falsely succeed, and the library must see through them. */
#include "pmctrace.h"

#include <windows.h>

#include "../../check.h"

static void start_fails_and_says_why(void) {
    static const char *const sets[] = {NULL, "r01c2", "TotalIssues", "task-clock"};
    for (size_t i = 0; i < sizeof sets / sizeof *sets; i++) {
        pmctrace_error error;
        CHECK(!pmctrace_start(&(pmctrace_config){.counters = sets[i], .sample_hz = 1000}, &error));
        CHECK(error.status == PMCTRACE_NO_COUNTERS || error.status == PMCTRACE_SYSTEM_ERROR);
        CHECK_CONTAINS(error.message, "ETW");
    }
}

static void the_list_has_no_hardware_counter(void) {
    pmctrace_error error;
    pmctrace_counter_info list[8];
    size_t count = pmctrace_list_counters(list, 8, &error);
    for (size_t i = 0; i < count && i < 8; i++) CHECK(strcmp(list[i].name, "cycles") != 0);
    CHECK_CONTAINS(error.message, "ETW");
}

static void none_still_measures_time(void) {
    pmctrace *tracer = pmctrace_start(&(pmctrace_config){.counters = "cycles | none"}, NULL);
    pmctrace_bracket bracket = pmctrace_begin(tracer, "nap");
    pmctrace_result result;
    Sleep(20);
    CHECK_EQ(pmctrace_poll(tracer, pmctrace_end(tracer, bracket), &result), PMCTRACE_OK);
    CHECK(result.wall_ns >= 10000000);
    CHECK_EQ(pmctrace_publish(tracer, &result, 1), 0);
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(start_fails_and_says_why);
    RUN(the_list_has_no_hardware_counter);
    RUN(none_still_measures_time);
    return check_finish();
}
