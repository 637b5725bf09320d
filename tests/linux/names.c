/* The calls that deal in text: labels, and the names of counters, statuses and threads. */
#include "support.h"

static void interned_text_is_a_shared_copy(void) {
    static const char *copies[5000];
    static char long_text[100000];
    pmctrace *tracer = start("none");
    char text[32];
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < COUNT(copies); i++) {
            snprintf(text, sizeof text, "entity %zu", i);
            if (pass) CHECK(pmctrace_intern(tracer, text) == copies[i]);
            else copies[i] = pmctrace_intern(tracer, text);
            CHECK(copies[i] != text);
            CHECK_TEXT(copies[i], text);
        }
    memset(long_text, 'x', sizeof long_text - 1);
    CHECK(!strcmp(pmctrace_intern(tracer, long_text), long_text));
    CHECK_TEXT(pmctrace_intern(tracer, ""), "");
    CHECK(pmctrace_intern(tracer, NULL) == NULL);
    pmctrace_stop(tracer);
    CHECK_TEXT(copies[0], "entity 0");
    CHECK_TEXT(pmctrace_intern(tracer, "after stop"), "after stop");
    pmctrace_free(tracer);
}

static void counters_are_found_by_name_and_by_index(void) {
    pmctrace *tracer = start("TASK-CLOCK, page-faults");
    CHECK_TEXT(pmctrace_counter_name(tracer, 0), "task-clock");
    CHECK_TEXT(pmctrace_counter_name(tracer, 1), "page-faults");
    CHECK(pmctrace_counter_name(tracer, 2) == NULL);
    CHECK(pmctrace_counter_name(tracer, UINT32_MAX) == NULL);
    CHECK_EQ(pmctrace_counter_index(tracer, "task-clock"), 0);
    CHECK_EQ(pmctrace_counter_index(tracer, "Page-Faults"), 1);
    CHECK_EQ(pmctrace_counter_index(tracer, "cycles"), -1);
    CHECK_EQ(pmctrace_counter_index(tracer, "page"), -1);
    CHECK_EQ(pmctrace_counter_index(tracer, ""), -1);
    CHECK_EQ(pmctrace_counter_index(tracer, NULL), -1);
    pmctrace_free(tracer);
}

static void aliases_have_a_portable_name(void) {
    static const char *const cases[][2] = {
        {"TotalIssues", "instructions"},
        {"INSTRUCTIONS", "instructions"},
        {"instructions:uk", "instructions"},
        {"UnhaltedCoreCyclesFixed", "cycles"},
        {"TotalCycles", "cycles"},
        {"BranchInstructions", "branches"},
        {"branchmispredictions", "branch-misses"},
        {"LLCMisses", "cache-misses"},
        {"DcacheMisses", "L1-dcache-load-misses"},
        {"IcacheMisses", "L1-icache-load-misses"},
        {"dtlb-load-misses", "dTLB-load-misses"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) CHECK_TEXT(pmctrace_portable_name(cases[i][0]), cases[i][1]);
    CHECK(pmctrace_portable_name("r01c2") == NULL);
    CHECK(pmctrace_portable_name("") == NULL);
    CHECK(pmctrace_portable_name(NULL) == NULL);
}

static void statuses_keep_their_numbers_and_names(void) {
    static const char *const names[] = {
        "OK",         "PENDING",         "LOST",          "PARTIAL",     "EXPIRED", "MISUSE",      "LIMIT", "OFF",
        "BAD_CONFIG", "UNKNOWN_COUNTER", "NO_PERMISSION", "NO_COUNTERS", "BUSY",    "SYSTEM_ERROR"};
    for (size_t i = 0; i < COUNT(names); i++) CHECK_TEXT(pmctrace_status_name((pmctrace_status)i), names[i]);
    CHECK(pmctrace_status_name((pmctrace_status)COUNT(names)) != NULL);
    CHECK(pmctrace_status_name((pmctrace_status)-1) != NULL);
}

static void every_listed_counter_starts(void) {
    pmctrace_counter_info listed[128], first[2] = {{"", ""}, {"untouched", ""}};
    pmctrace_error error;
    size_t count = pmctrace_list_counters(listed, COUNT(listed), &error);
    int has_page_faults = 0;
    CHECK_RANGE(count, 2, COUNT(listed));
    CHECK_EQ(error.status, has_hardware_counters() ? PMCTRACE_OK : PMCTRACE_NO_COUNTERS);
    if (error.status != PMCTRACE_OK) CHECK_CONTAINS(error.message, "PMU");
    for (size_t i = 0; i < count; i++) {
        pmctrace *tracer = try_start(listed[i].name, &error);
        CHECK_TEXT(pmctrace_counter_name(tracer, 0), listed[i].name);
        CHECK_TEXT(listed[i].source, "");
        has_page_faults |= !strcmp(listed[i].name, "page-faults");
        pmctrace_free(tracer);
    }
    CHECK(has_page_faults);
    CHECK_EQ(pmctrace_list_counters(NULL, 0, NULL), count);
    CHECK_EQ(pmctrace_list_counters(first, 1, NULL), count);
    CHECK_TEXT(first[0].name, listed[0].name);
    CHECK_TEXT(first[1].name, "untouched");
}

static const char *name_of(pmctrace *tracer, uint32_t thread_id) {
    static char name[PMCTRACE_MAX_NAME];
    return pmctrace_thread_name(tracer, thread_id, name) ? name : "(unknown)";
}

static void a_thread_has_the_systems_name_until_it_gives_its_own(void) {
    pmctrace *tracer = start("none");
    uint32_t self = (uint32_t)gettid();
    char name[200] = "stale";
    CHECK_EQ(pmctrace_thread_name(tracer, self + 1, name), 0);
    CHECK_TEXT(name, "");
    pthread_setname_np(pthread_self(), "from-the-os");
    empty_bracket(tracer, 0);
    CHECK_TEXT(name_of(tracer, self), "from-the-os");
    pmctrace_name_thread(tracer, "render");
    CHECK_TEXT(name_of(tracer, self), "render");

    /* Cut to fit, and not in the middle of a character. */
    for (size_t i = 0; i < 100; i++) name[i] = "\xC3\xA9"[i % 2];
    pmctrace_name_thread(tracer, name);
    name[PMCTRACE_MAX_NAME - 2] = 0;
    CHECK_TEXT(name_of(tracer, self), name);
    pmctrace_name_thread(tracer, NULL);
    CHECK_STATUS(status_of(tracer, empty_bracket(tracer, 0)), OK);
    pmctrace_free(tracer);
}

static void a_name_given_before_the_first_bracket_stays(void) {
    pmctrace *tracer = start("none");
    pmctrace_name_thread(tracer, "audio");
    empty_bracket(tracer, 0);
    CHECK_TEXT(name_of(tracer, (uint32_t)gettid()), "audio");
    pmctrace_free(tracer);
}

static void the_latest_names_outlive_their_threads(void) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "none", .max_threads = 2});
    guest guests[10];
    pthread_setname_np(pthread_self(), "inherited");
    for (size_t i = 0; i < COUNT(guests); i++) {
        invite(&guests[i], tracer, 0);
        dismiss(&guests[i]);
    }
    for (size_t i = COUNT(guests) - 4; i < COUNT(guests); i++)
        CHECK_TEXT(name_of(tracer, guests[i].thread_id), "inherited");
    pmctrace_free(tracer);
}

static void a_living_thread_keeps_its_name_while_others_come_and_go(void) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "none", .max_threads = 2});
    pmctrace_name_thread(tracer, "main");
    empty_bracket(tracer, 0);
    for (int i = 0; i < 20; i++) {
        guest passer;
        invite(&passer, tracer, 0);
        dismiss(&passer);
    }
    CHECK_TEXT(name_of(tracer, (uint32_t)gettid()), "main");
    pmctrace_free(tracer);
}

static void the_description_is_one_line_and_nobody_listens_to_publish(void) {
    pmctrace *tracer = start("page-faults");
    pmctrace_result result = measure_faults(tracer, 1);
    CHECK_CONTAINS(pmctrace_describe(tracer), "Linux");
    CHECK(strchr(pmctrace_describe(tracer), '\n') == NULL);
    CHECK_EQ(pmctrace_publish(tracer, &result, 1), 0);
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(interned_text_is_a_shared_copy);
    RUN(counters_are_found_by_name_and_by_index);
    RUN(aliases_have_a_portable_name);
    RUN(statuses_keep_their_numbers_and_names);
    RUN(every_listed_counter_starts);
    RUN(a_thread_has_the_systems_name_until_it_gives_its_own);
    RUN(a_name_given_before_the_first_bracket_stays);
    RUN(the_latest_names_outlive_their_threads);
    RUN(a_living_thread_keeps_its_name_while_others_come_and_go);
    RUN(the_description_is_one_line_and_nobody_listens_to_publish);
    return check_finish();
}
