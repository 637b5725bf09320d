/* The counter string as people type it, fallback sets, and the limits on the configuration. */
#include "support.h"

/* The counters that a string selects, joined by commas; or the status that it is refused with. */
static const char *selected_by(const char *counters) {
    static char text[PMCTRACE_MAX_COUNTERS * PMCTRACE_MAX_NAME + 8];
    pmctrace_error error;
    pmctrace *tracer = try_start(counters, &error);
    int length = 0;
    if (!tracer) return pmctrace_status_name(error.status);
    text[0] = 0;
    for (uint32_t i = 0; pmctrace_counter_name(tracer, i); i++)
        length += sprintf(text + length, "%s%s", i ? "," : "", pmctrace_counter_name(tracer, i));
    pmctrace_free(tracer);
    return text;
}

static void any_way_of_typing_a_set_selects_it(void) {
    static const char *const typed[] = {
        "page-faults,task-clock",         "PAGE-FAULTS,Task-Clock",   "  page-faults ,\ttask-clock  ",
        "page-faults,task-clock,",        ",page-faults,,task-clock", "page-faults,task-clock\n",
        "page-faults,\r\ntask-clock\r\n", "page-faults,task-clock |", "| page-faults,task-clock",
        "page-faults,task-clock,|none",   "{page-faults,task-clock}", "{ faults, task-clock } | none",
        "{page-faults},{task-clock}",     "faults,{task-clock}",
    };
    for (size_t i = 0; i < COUNT(typed); i++)
        if (!CHECK_TEXT(selected_by(typed[i]), "page-faults,task-clock")) printf("    typed: \"%s\"\n", typed[i]);
    CHECK_TEXT(selected_by(" NONE\n"), "");
}

/* Where a form is not taken as meant, it must be refused: starting with other counters would mislead. */
static void an_unusual_way_of_typing_a_set_selects_it_or_is_refused(void) {
    static const char *const typed[] = {
        "\"page-faults,task-clock\"",         "\"page-faults\",\"task-clock\"", "page_faults,task_clock",
        "\xEF\xBB\xBFpage-faults,task-clock", "page-faults,\xC2\xA0task-clock", "page\342\200\223faults,task-clock",
        "page-faults\xEF\xBC\x8Ctask-clock",
    };
    for (size_t i = 0; i < COUNT(typed); i++) {
        pmctrace_error error;
        pmctrace *tracer = try_start(typed[i], &error);
        if (tracer) CHECK_TEXT(selected_by(typed[i]), "page-faults,task-clock");
        else if (CHECK_RANGE(error.status, PMCTRACE_BAD_CONFIG, PMCTRACE_UNKNOWN_COUNTER))
            CHECK_CONTAINS(error.message, "page");
        pmctrace_free(tracer);
    }
}

static void a_wrong_separator_is_told_the_right_one(void) {
    static const char *const typed[] = {"page-faults task-clock", "page-faults;task-clock", "page-faults\ttask-clock",
                                        "page-faults\r\ntask-clock"};
    for (size_t i = 0; i < COUNT(typed); i++) {
        pmctrace_error error = refusal_of(typed[i]);
        CHECK_STATUS(error.status, BAD_CONFIG);
        CHECK_CONTAINS(error.message, "commas");
    }
    CHECK_STATUS(refusal_of(" , | ").status, BAD_CONFIG);
}

static void a_misspelt_name_is_told_the_nearest(void) {
    static const char *const cases[][2] = {
        {"cylces", "cycles"},
        {"instrucions", "instructions"},
        {"page-fault", "page-faults"},
        {"branchmisses", "branch-misses"},
        {"L1-dcache-load-mises", "L1-dcache-load-misses"},
        {"TotalIsues", "TotalIssues"},
        {"non", "none"},
        {"LLC-load-mises", "LLC-load-misses"},
        {"cache-refrences", "cache-references"},
        {"context-switch", "context-switches"},
        {"dTLB-store-mises", "dTLB-store-misses"},
        {"cpu-cycle", "cpu-cycles"},
        {"top-down", "topdown"},
        {"\"task-clock\"", "\"task-clock\"?"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        pmctrace_error error = refusal_of(cases[i][0]);
        CHECK_STATUS(error.status, UNKNOWN_COUNTER);
        CHECK_EQ(error.os_code, 0);
        CHECK_CONTAINS(error.message, cases[i][0]);
        CHECK_CONTAINS(error.message, cases[i][1]);
    }
}

static void no_hint_names_a_different_quantity(void) {
    static const char *const names[] = {"cache-hits", "branch-hits", "LLC-hits", "l2-cache-misses", "mem-stores"};
    for (size_t i = 0; i < COUNT(names); i++) CHECK_CONTAINS(refusal_of(names[i]).message, "Choose from");
}

static void malformed_sets_are_refused(void) {
    static const char *const malformed[] = {"page-faults:x",
                                            "page-faults:",
                                            ":k",
                                            "none,page-faults",
                                            "r",
                                            "r01g2",
                                            "r123456789012345678",
                                            "%s%n%s",
                                            "{page-faults",
                                            "page-faults}",
                                            "{{page-faults}}",
                                            "{page-faults}:x",
                                            "cpu/event=0xd2",
                                            "cpu/event=zz/",
                                            "cpu/evnt=1/",
                                            "cpu/umask=0x100/",
                                            "cpu/event=1/x",
                                            "L1-icache-stores",
                                            "iTLB-prefetches",
                                            "topdown:x"};
    for (size_t i = 0; i < COUNT(malformed); i++)
        if (!CHECK_RANGE(refusal_of(malformed[i]).status, PMCTRACE_BAD_CONFIG, PMCTRACE_UNKNOWN_COUNTER))
            printf("    typed: \"%s\"\n", malformed[i]);
}

static void nine_counters_are_refused_with_the_limit(void) {
    pmctrace_error error = refusal_of("r1,r2,r3,r4,r5,r6,r7,ra,rb");
    CHECK_STATUS(error.status, BAD_CONFIG);
    CHECK_CONTAINS(error.message, " 8");
}

static void the_first_set_that_works_wins_and_the_rest_are_explained(void) {
    pmctrace_error error;
    pmctrace *tracer = try_start("cylces | page-faults,tusk-clock | task-clock | page-faults", &error);
    CHECK_STATUS(error.status, OK);
    CHECK_TEXT(pmctrace_counter_name(tracer, 0), "task-clock");
    CHECK(pmctrace_counter_name(tracer, 1) == NULL);
    CHECK_CONTAINS(error.message, "cylces");
    CHECK_CONTAINS(error.message, "tusk-clock");
    pmctrace_free(tracer);

    tracer = try_start("page-faults | none", &error);
    CHECK_TEXT(error.message, "");
    CHECK_EQ(error.os_code, 0);
    pmctrace_free(tracer);
}

static void a_failure_has_the_status_of_the_first_set(void) {
    CHECK_STATUS(refusal_of("cylces | r1,r2,r3,r4,r5,r6,r7,r8,r9").status, UNKNOWN_COUNTER);
    CHECK_STATUS(refusal_of("r1,r2,r3,r4,r5,r6,r7,r8,r9 | cylces").status, BAD_CONFIG);
}

static void without_a_pmu_real_names_are_no_counters(void) {
    static const char *const names[] = {
        NULL,          "cycles", "L1-icache-load-misses", "iTLB-load-misses", "BranchMispredictions",
        "TotalIssues", "r01c2",  "page-faults,cycles",    "cycles | cylces",
    };
    pmctrace_error error;
    if (has_hardware_counters()) {
        check_skip("this machine has a PMU");
        return;
    }
    for (size_t i = 0; i < COUNT(names); i++) {
        error = refusal_of(names[i]);
        CHECK_STATUS(error.status, NO_COUNTERS);
        CHECK_CONTAINS(error.message, "PMU");
    }
    CHECK(pmctrace_start(NULL, NULL) == NULL);
    CHECK(pmctrace_start(NULL, &error) == NULL);
    CHECK_STATUS(error.status, NO_COUNTERS);
    CHECK_TEXT(selected_by("cycles,instructions | page-faults | none"), "page-faults");
}

static void the_string_may_be_1024_bytes_and_no_more(void) {
    char text[1026];
    pmctrace_error error;
    snprintf(text, sizeof text, "%1024s", "page-faults");
    CHECK_TEXT(selected_by(text), "page-faults");
    snprintf(text, sizeof text, "%1025s", "page-faults");
    error = refusal_of(text);
    CHECK_STATUS(error.status, BAD_CONFIG);
    CHECK_CONTAINS(error.message, "1024");
}

static void sixteen_sets_are_tried_and_their_reasons_do_not_overrun_the_message(void) {
    char text[1024];
    pmctrace_error error;
    pmctrace *tracer;
    size_t length = 0;
    for (int set = 0; set < 15; set++) length += (size_t)sprintf(text + length, "x%055d|", set);
    sprintf(text + length, "none");
    tracer = try_start(text, &error);
    CHECK(tracer != NULL);
    CHECK(memchr(error.message, 0, sizeof error.message) != NULL);
    pmctrace_free(tracer);

    sprintf(text + length, "none|none");
    error = refusal_of(text);
    CHECK_STATUS(error.status, BAD_CONFIG);
    CHECK_CONTAINS(error.message, "16");
}

static void numbers_are_taken_up_to_their_limits_and_refused_past_them(void) {
    static const struct {
        pmctrace_config at, past;
        const char *field, *limit;
    } cases[] = {
        {{.max_threads = 4096}, {.max_threads = 4097}, "max_threads", "4096"},
        {{.max_threads = 1}, {.max_threads = UINT32_MAX}, "max_threads", "4096"},
        {{.ring_size = 4194304}, {.ring_size = 4194305}, "ring_size", "4194304"},
        {{.ring_size = 1}, {.ring_size = UINT32_MAX}, "ring_size", "4194304"},
        {{.delivery_ms = 10000}, {.delivery_ms = 10001}, "delivery_ms", "10000"},
        {{.sample_hz = 8000}, {.sample_hz = 8001}, "sample_hz", "8000"},
        {{.sample_hz = 10}, {.sample_hz = 9}, "sample_hz", "10"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        pmctrace_config at = cases[i].at, past = cases[i].past;
        pmctrace_error error;
        at.counters = past.counters = "none";
        pmctrace_free(start_with(at));
        CHECK(pmctrace_start(&past, NULL) == NULL);
        CHECK(pmctrace_start(&past, &error) == NULL);
        CHECK_STATUS(error.status, BAD_CONFIG);
        CHECK_CONTAINS(error.message, cases[i].field);
        CHECK_CONTAINS(error.message, cases[i].limit);
    }
}

static void the_string_need_not_outlive_start(void) {
    char *text = strdup("page-faults");
    pmctrace *tracer = start(text);
    guest later;
    memset(text, 'x', strlen(text));
    free(text);
    invite(&later, tracer, 3);
    dismiss(&later);
    CHECK_FAULTS(later.result.counters[0], 3);
    CHECK_TEXT(pmctrace_counter_name(tracer, 0), "page-faults");
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(any_way_of_typing_a_set_selects_it);
    RUN(an_unusual_way_of_typing_a_set_selects_it_or_is_refused);
    RUN(a_wrong_separator_is_told_the_right_one);
    RUN(a_misspelt_name_is_told_the_nearest);
    RUN(no_hint_names_a_different_quantity);
    RUN(malformed_sets_are_refused);
    RUN(nine_counters_are_refused_with_the_limit);
    RUN(the_first_set_that_works_wins_and_the_rest_are_explained);
    RUN(a_failure_has_the_status_of_the_first_set);
    RUN(without_a_pmu_real_names_are_no_counters);
    RUN(the_string_may_be_1024_bytes_and_no_more);
    RUN(sixteen_sets_are_tried_and_their_reasons_do_not_overrun_the_message);
    RUN(numbers_are_taken_up_to_their_limits_and_refused_past_them);
    RUN(the_string_need_not_outlive_start);
    return check_finish();
}
