/* From the counter string to the sources that Windows is given, with the custom ones that raw events need. */
#include "support.h"

#define INTEL(model)                                                                                                   \
    { .identifier = "Intel64 Family 6 Model " #model " Stepping 2" }
#define AMD(family)                                                                                                    \
    {                                                                                                                  \
        .vendor = "AuthenticAMD", .identifier = "AMD64 Family " #family " Model 113 Stepping 0",                       \
        .sources = "0 Timer,2 TotalIssues,6 BranchInstructions,8 DcacheMisses,10 CacheMisses,11 BranchMispredictions"  \
    }

static const model_settings skylake = INTEL(142), haswell = INTEL(60), alder_lake = INTEL(151), unknown = INTEL(255);
static const model_settings zen2 = AMD(23), zen5 = AMD(26), bulldozer = AMD(21);
static const model_settings arm = {.vendor = "Qualcomm Technologies Inc",
                                   .identifier = "ARMv8 (64-bit) Family 8 Model D4B Revision 0",
                                   .sources = "0 Timer,73 ASE_SPEC"};

static void check_source(const model_settings *machine, const char *counter, const char *source) {
    pmctrace *tracer = start_on(machine, counter);
    CHECK_TEXT(model_get_report().counters[0].name, source);
    finish(tracer);
}

/* The event is the request's 8 bytes, read as a little-endian number. */
static void check_custom(const model_settings *machine, const char *counter, uint32_t version, uint64_t event) {
    pmctrace *tracer = start_on(machine, counter);
    model_report report = model_get_report();
    span one = span_of_work(tracer, 100000);
    uint32_t column = max(report.counter_count, 1) - 1; /* after any fillers */
    const model_source *source = &report.counters[column];
    uint64_t sent;
    memcpy(&sent, source->event, sizeof sent);
    if (!(CHECK(source->custom) & CHECK_EQ(sent, event))) printf("  for %s\n", counter);
    CHECK_EQ(source->version, version);
    CHECK_EQ(result_of(tracer, one.ticket).counters[0], one.last.counters[column] - one.first.counters[column]);
    pmctrace_stop(tracer);
    CHECK_EQ(model_get_report().custom_sources, 0);
    finish(tracer);
}

static void portable_names_prefer_fixed_counters(void) {
    check_source(NULL, "cycles", "UnhaltedCoreCyclesFixed");
    check_source(NULL, "instructions", "InstructionsRetiredFixed");
    check_source(NULL, "branches", "BranchInstructions");
    check_source(NULL, "branch-misses", "BranchMispredictions");
    check_source(NULL, "cache-misses", "CacheMisses");
}

static void portable_names_find_any_spelling_at_any_id(void) {
    model_settings machine = {.sources = "0 Timer,77 InstructionsRetiredX,40 InstructionsRetired,41 UnhaltedCoreCycles,"
                                         "42 BranchInstructionRetired,43 BranchMispredictsRetired,8 DcacheMisses,"
                                         "9 IcacheMisses,44 LLCMisses"};
    check_source(&machine, "instructions", "InstructionsRetired");
    check_source(&machine, "cycles", "UnhaltedCoreCycles");
    check_source(&machine, "branches", "BranchInstructionRetired");
    check_source(&machine, "branch-misses", "BranchMispredictsRetired");
    check_source(&machine, "L1-dcache-load-misses", "DcacheMisses");
    check_source(&machine, "L1-icache-load-misses", "IcacheMisses");
    check_source(&machine, "cache-misses", "LLCMisses"); /* the last entry is a real one */
}

static void a_source_name_means_that_source_alone(void) {
    check_source(NULL, "TotalIssues", "TotalIssues");
    check_source(NULL, "unhaltedcorecycles", "UnhaltedCoreCycles");
    check_source(&arm, "ase_spec", "ASE_SPEC");
    check_refusal(&zen2, "TotalCycles", PMCTRACE_NO_COUNTERS, "TotalCycles");
}

static void the_string_as_people_type_it(void) {
    static const char *const typed[] = {"Cycles,TOTALISSUES", "  cycles ,\tTotalIssues  ", "cycles,TotalIssues,",
                                        "cycles,\r\nTotalIssues\n", "cycles:uk,TotalIssues"};
    for (size_t i = 0; i < COUNT_OF(typed); i++) {
        pmctrace *tracer = start_on(NULL, typed[i]);
        CHECK_EQ(pmctrace_counter_index(tracer, "cycles"), 0);
        CHECK_TEXT(pmctrace_counter_name(tracer, 1), "TotalIssues");
        CHECK_EQ(pmctrace_counter_index(tracer, "instructions"), 1);
        CHECK_EQ(pmctrace_counter_index(tracer, "branches"), -1);
        CHECK(!pmctrace_counter_name(tracer, 2));
        finish(tracer);
    }
}

static void bad_strings_are_refused_before_any_session(void) {
    static const struct {
        const char *text, *part;
        pmctrace_status status;
    } cases[] = {{"instrucions", "instructions", PMCTRACE_UNKNOWN_COUNTER},
                 {"LbrInsert", "LbrInserts", PMCTRACE_UNKNOWN_COUNTER},
                 {"page-faults", "page-faults", PMCTRACE_NO_COUNTERS},
                 {"cycles:u", ":u", PMCTRACE_BAD_CONFIG},
                 {FOUR_COUNTERS ",CacheMisses,LLCMisses,LLCReference,LbrInserts,TotalIssues", "more than 8",
                  PMCTRACE_BAD_CONFIG}};
    char endless[2000];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        check_refusal(NULL, cases[i].text, cases[i].status, cases[i].part);
        CHECK_EQ(model_get_report().starts, 0);
    }
    memset(endless, ' ', sizeof endless);
    memcpy(endless + sizeof endless - sizeof "cycles", "cycles", sizeof "cycles");
    check_refusal(NULL, endless, PMCTRACE_BAD_CONFIG, "1024");
}

static void the_timer_is_no_counter(void) { check_refusal(NULL, "Timer", PMCTRACE_NO_COUNTERS, "Timer"); }

static void a_source_asked_for_twice_takes_one_counter(void) {
    pmctrace *tracer = start_on(&calm_machine, "branches,instructions,BranchInstructions");
    pmctrace_result result = result_of(tracer, span_of_work(tracer, 500000).ticket);
    CHECK_EQ(model_get_report().counter_count, 2);
    CHECK_RANGE(result.counters[0], 100000, 101000);
    CHECK_RANGE(result.counters[1], 500000, 501000);
    CHECK_EQ(result.counters[2], result.counters[0]);
    finish(tracer);
}

static void numbers_past_their_limits_are_refused(void) {
    static const struct {
        pmctrace_config config;
        const char *field;
    } cases[] = {{{.max_threads = 4097}, "max_threads"},
                 {{.ring_size = 4194305}, "ring_size"},
                 {{.delivery_ms = 10001}, "delivery_ms"},
                 {{.sample_hz = 8001}, "sample_hz"},
                 {{.sample_hz = 9}, "sample_hz"}};
    model_reset(NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK(!try_start(cases[i].config));
        CHECK_EQ(last_error.status, PMCTRACE_BAD_CONFIG);
        CHECK_CONTAINS(last_error.message, cases[i].field);
    }
    CHECK_EQ(model_get_report().starts, 0);
}

static void raw_events_on_intel(void) {
    check_custom(&skylake, "r01c2", 2, 0x01C2);
    /* perf's edge (bit 18), any-thread (21), invert (23) and counter mask (24) each have a byte of their own. */
    check_custom(&skylake, "r0584010e", 2, 0x01000105010E);
    check_custom(&skylake, "r20003c", 2, 0x00010000003C);
}

static void raw_events_on_amd(void) {
    model_settings older = zen2;
    check_custom(&zen2, "r0964", 2, 0x0964);
    check_custom(&zen5, "r10000188e", 3, 0x18018E); /* event 0x18e, unit mask 0x18 */
    older.build = 19045;
    check_refusal(&older, "r10000188e", PMCTRACE_NO_COUNTERS, "r10000188e");
}

static void raw_events_on_arm(void) {
    check_custom(&arm, "r22", 2, 0x22);
    check_custom(&arm, "r4005", 2, 0x4005);
}

static void unlisted_portable_counters_use_codes_that_are_certain(void) {
    check_custom(&zen2, "cycles", 2, 0x76);
    check_custom(&zen2, "cache-misses", 2, 0x0964);
    check_custom(&zen2, "dTLB-load-misses", 2, 0xF045);
    check_custom(&zen2, "L1-icache-load-misses", 2, 0x81);
    check_custom(&skylake, "L1-icache-load-misses", 2, 0x0283);
    check_custom(&skylake, "L1-dcache-load-misses", 2, 0x0151);
    check_custom(&skylake, "iTLB-load-misses", 2, 0x0E85);
    check_custom(&haswell, "L1-icache-load-misses", 2, 0x0280);
    check_custom(&haswell, "dTLB-load-misses", 2, 0x0108);
    check_custom(&arm, "cycles", 2, 0x11);
    check_custom(&arm, "instructions", 2, 0x08);
    check_custom(&arm, "branch-misses", 2, 0x10);
}

/* A hybrid CPU gets one code for both kinds of core, on which it means different things. */
static void no_code_is_guessed(void) {
    const model_settings machines[] = {alder_lake, unknown, zen5, bulldozer};
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        check_refusal(&machines[i], "L1-icache-load-misses", PMCTRACE_NO_COUNTERS, "L1-icache-load-misses");
        CHECK_EQ(model_get_report().source_requests, 0);
    }
}

/* Windows lists two sources there that count nothing. */
static void zens_dead_sources_are_replaced_or_refused(void) {
    static const char *const names[] = {"DcacheMisses", "CacheMisses", "L1-dcache-load-misses", "cache-misses"};
    model_settings machines[] = {AMD(23), AMD(25), AMD(26), AMD(27), AMD(23)};
    machines[4].custom_sources = MODEL_REFUSES;
    for (size_t m = 0; m < COUNT_OF(machines); m++)
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            pmctrace *tracer;
            model_reset(&machines[m]);
            tracer = try_start((pmctrace_config){.counters = names[i]});
            if (tracer) {
                CHECK(model_get_report().counters[0].custom);
                CHECK(result_of(tracer, span_of_work(tracer, 1000000).ticket).counters[0] >= 1000);
            } else {
                CHECK_EQ(last_error.status, PMCTRACE_NO_COUNTERS);
                CHECK_CONTAINS(last_error.message, names[i]);
            }
            finish(tracer);
        }
    check_custom(&zen2, "L1-dcache-load-misses", 2, 0xC860);
    check_refusal(&machines[3], "DcacheMisses", PMCTRACE_NO_COUNTERS, "zero");
    check_source(&bulldozer, "L1-dcache-load-misses", "DcacheMisses");
}

static void perfs_names_find_their_equivalents(void) {
    check_source(NULL, "cpu-cycles", "UnhaltedCoreCyclesFixed");
    check_source(NULL, "branch-instructions", "BranchInstructions");
    check_source(NULL, "cache-references", "LLCReference");
    check_source(NULL, "ref-cycles", "UnhaltedReferenceCyclesFixed");
    check_source(NULL, "{instructions,branches}", "InstructionsRetiredFixed");
    check_custom(&skylake, "l1d-misses", 2, 0x0151);
    check_custom(&skylake, "cpu/event=0xd2,umask=0x04/", 2, 0x04D2);
    check_custom(&skylake, "cpu/event=0xa3,umask=6,cmask=6,inv,edge,name=stalls/", 2, 0x0100010606A3);
    check_custom(&zen5, "cpu/event=0x1a0,umask=0x1e/", 3, 0x1E01A0);
}

static void perfs_names_with_no_equivalent_are_refused_with_the_nearest(void) {
    static const char *const cases[][2] = {{"LLC-load-misses", "cache-misses"},
                                           {"LLC-loads", "cache-references"},
                                           {"stalled-cycles-frontend", "topdown"},
                                           {"faults", "Linux"},
                                           {"alignment-faults", "Linux"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        check_refusal(NULL, cases[i][0], PMCTRACE_NO_COUNTERS, cases[i][1]);
        CHECK_CONTAINS(last_error.message, cases[i][0]);
        CHECK_EQ(model_get_report().starts, 0);
    }
    model_reset(NULL);
    CHECK(!try_start((pmctrace_config){.counters = "cpu/event=0xb7,umask=1,offcore_rsp=0x10001/"}));
    CHECK_CONTAINS(last_error.message, "offcore_rsp");
}

static void custom_sources_that_fail_fall_back(void) {
    for (model_answer answer = MODEL_REFUSES; answer <= MODEL_ABSENT; answer++) {
        model_settings machine = zen2;
        pmctrace *tracer;
        machine.custom_sources = answer;
        check_refusal(&machine, "r0964", PMCTRACE_NO_COUNTERS, "r0964");
        tracer = start_on(&machine, NULL);
        CHECK_TEXT(pmctrace_counter_name(tracer, 0), "instructions");
        CHECK_CONTAINS(last_error.message, "cycles");
        finish(tracer);
    }
}

static void custom_sources_are_not_sent_to_an_old_windows(void) {
    static const uint32_t builds[] = {16299, 17763, 18362, 18363, 19040};
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        model_settings old_zen = zen2;
        pmctrace *tracer;
        check_refusal(&(model_settings){.build = builds[i]}, "r01c2 | memory", PMCTRACE_NO_COUNTERS, "r01c2");
        CHECK_CONTAINS(last_error.message, "Update Windows");
        CHECK_EQ(model_get_report().source_requests, 0);
        old_zen.build = builds[i];
        tracer = start_on(&old_zen, NULL); /* cycles would be a raw event there */
        CHECK_EQ(model_get_report().source_requests, 0);
        finish(tracer);
    }
    check_custom(&(model_settings){.build = 19041}, "r01c2", 2, 0x01C2);
}

/* Windows would keep the low four bits, and count something else. */
static void a_counter_mask_above_15_is_refused(void) {
    check_refusal(&skylake, "cpu/event=0xa3,umask=0x14,cmask=20/", PMCTRACE_BAD_CONFIG, "15");
    check_refusal(&skylake, "r100010a3", PMCTRACE_BAD_CONFIG, "15");
    check_refusal(&zen5, "cpu/event=0xc1,cmask=16/", PMCTRACE_BAD_CONFIG, "15");
    check_custom(&skylake, "cpu/event=0x0e,umask=1,cmask=15/", 2, 0x0F010E);
}

static void custom_sources_go_when_start_up_fails(void) {
    check_refusal(&(model_settings){.counters_taken = 1}, "r01c2,r02c2", PMCTRACE_BUSY, "pmcsessions");
    check_refusal(NULL, "r01c2,DcacheAccesses", PMCTRACE_NO_COUNTERS, "DcacheAccesses");
    check_refusal(&(model_settings){.not_elevated = 1}, "r01c2", PMCTRACE_NO_PERMISSION, "dministrator");
}

static const pmctrace_counter_info *find_listed(const pmctrace_counter_info *list, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (!strcmp(list[i].name, name)) return &list[i];
    return NULL;
}

static void all_that_is_listed_starts(void) {
    const model_settings machines[] = {skylake, zen2, arm};
    for (size_t m = 0; m < COUNT_OF(machines); m++) {
        pmctrace_counter_info list[64];
        size_t count;
        model_reset(&machines[m]);
        count = pmctrace_list_counters(list, COUNT_OF(list), &last_error);
        if (!CHECK_RANGE(count, 3, COUNT_OF(list))) return;
        CHECK_TEXT(list[0].name, "cycles");
        for (size_t i = 0; i < count; i++) finish(start_on(&machines[m], list[i].name));
    }
}

static void listing_needs_no_rights_and_changes_nothing(void) {
    pmctrace_counter_info list[64], two[3] = {{"", ""}, {"", ""}, {"kept", ""}};
    size_t count;
    model_reset(&(model_settings){.not_elevated = 1});
    count = pmctrace_list_counters(list, COUNT_OF(list), &last_error);
    CHECK_EQ(last_error.status, PMCTRACE_OK);
    CHECK(find_listed(list, count, "LbrInserts"));
    CHECK_TEXT(list[0].source, "UnhaltedCoreCyclesFixed");
    CHECK_EQ(pmctrace_list_counters(two, 2, NULL), count);
    CHECK_TEXT(two[2].name, "kept");
    CHECK_EQ(pmctrace_list_counters(NULL, 0, NULL), count);
    CHECK_EQ(model_get_report().source_requests + model_get_report().starts, 0);
    model_reset(&(model_settings){.sources = "0 Timer"});
    count = pmctrace_list_counters(list, COUNT_OF(list), &last_error);
    CHECK(!find_listed(list, count, "cycles"));
    CHECK_EQ(last_error.status, PMCTRACE_NO_COUNTERS);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(portable_names_prefer_fixed_counters);
    RUN(portable_names_find_any_spelling_at_any_id);
    RUN(a_source_name_means_that_source_alone);
    RUN(the_string_as_people_type_it);
    RUN(bad_strings_are_refused_before_any_session);
    RUN(the_timer_is_no_counter);
    RUN(a_source_asked_for_twice_takes_one_counter);
    RUN(numbers_past_their_limits_are_refused);
    RUN(raw_events_on_intel);
    RUN(raw_events_on_amd);
    RUN(raw_events_on_arm);
    RUN(unlisted_portable_counters_use_codes_that_are_certain);
    RUN(no_code_is_guessed);
    RUN(zens_dead_sources_are_replaced_or_refused);
    RUN(perfs_names_find_their_equivalents);
    RUN(perfs_names_with_no_equivalent_are_refused_with_the_nearest);
    RUN(custom_sources_that_fail_fall_back);
    RUN(custom_sources_are_not_sent_to_an_old_windows);
    RUN(a_counter_mask_above_15_is_refused);
    RUN(custom_sources_go_when_start_up_fails);
    RUN(all_that_is_listed_starts);
    RUN(listing_needs_no_rights_and_changes_nothing);
    return check_finish();
}
