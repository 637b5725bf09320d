/* Names as perf users type them open the events that perf would open. oracles.c holds the same list against perf. */
#include "spellings.h"

static void boot(int is_amd) {
    mock_reset((mock_machine){.paranoid = 1,
                              .vendor = is_amd ? "AuthenticAMD" : "GenuineIntel",
                              .family = is_amd ? 0x19 : 6,
                              .model = is_amd ? 0x61 : 0x9e});
}

static void check_opens(const spelling *each) {
    pmctrace_error error;
    pmctrace *tracer;
    boot(each->is_amd);
    tracer = try_start(each->text, &error);
    if (!CHECK_TEXT(error.message, "")) return;
    settle(tracer);
    check_meaning(each, mock_latest_event());
    CHECK_EQ(measure(tracer, 3).counters[0], 3 * mock_rate(each->type, each->config));
    CHECK_EQ(pmctrace_counter_index(tracer, pmctrace_counter_name(tracer, 0)), 0);
    if (each->text[0] != '{') CHECK_EQ(pmctrace_counter_index(tracer, each->text), 0);
    release(tracer);
}

static void every_generic_name_and_alias_opens_its_event(void) { visit_generic_names(check_opens); }
static void every_cache_name_opens_its_event(void) { visit_cache_names(check_opens); }
static void modifiers_braces_and_the_pmu_form_open_their_events(void) { visit_syntax(check_opens); }

static void the_names_of_windows_sources_open_their_events(void) {
    check_opens(&(spelling){.text = "TotalIssues", .config = PERF_COUNT_HW_INSTRUCTIONS, .modes = IN_USER});
    check_opens(&(spelling){.text = "BranchMispredictions", .config = PERF_COUNT_HW_BRANCH_MISSES, .modes = IN_USER});
    check_opens(&(spelling){.text = "LLCMisses", .config = PERF_COUNT_HW_CACHE_MISSES, .modes = IN_USER});
}

static void commas_inside_slashes_do_not_separate_counters(void) {
    pmctrace *tracer;
    pmctrace_result result;
    boot(0);
    tracer = settle(start("{cpu-cycles,cpu/event=0xd2,umask=0x04,name=snoops/},cpu/event=0xd1,umask=8/u, l1d-misses"));
    result = measure(tracer, 1);
    CHECK_EQ(result.counter_count, 4);
    CHECK_TEXT(pmctrace_counter_name(tracer, 0), "cycles");
    CHECK_TEXT(pmctrace_counter_name(tracer, 1), "snoops");
    CHECK_TEXT(pmctrace_counter_name(tracer, 3), "L1-dcache-load-misses");
    CHECK_EQ(result.counters[1], mock_rate(PERF_TYPE_RAW, 0x4d2));
    CHECK_EQ(result.counters[2], mock_rate(PERF_TYPE_RAW, 0x8d1));
    release(tracer);
}

static void a_modifier_after_braces_reaches_each_member(void) {
    pmctrace *tracer;
    boot(0);
    tracer = start("cycles,{instructions,branches}:k,branch-misses");
    CHECK_TEXT(pmctrace_counter_name(tracer, 0), "cycles");
    CHECK_TEXT(pmctrace_counter_name(tracer, 1), "instructions:k");
    CHECK_TEXT(pmctrace_counter_name(tracer, 2), "branches:k");
    CHECK_TEXT(pmctrace_counter_name(tracer, 3), "branch-misses");
    release(tracer);
}

/* To open such an event without its term would count something else. */
static void a_term_or_pmu_is_honoured_or_named_in_the_refusal(void) {
    pmctrace_error error;
    pmctrace *tracer;
    boot(0);
    tracer = try_start("cpu/event=0xb7,umask=1,offcore_rsp=0x10001/", &error);
    if (tracer) CHECK_EQ((settle(tracer), mock_latest_event()->config1), 0x10001);
    else CHECK_CONTAINS(error.message, "offcore_rsp");
    release(tracer);
    CHECK_CONTAINS(refusal_of("uncore_imc_0/event=4/").message, "uncore_imc_0");
}

static void an_event_for_one_kind_of_core_never_counts_on_the_other(void) {
    static const char *const forms[] = {"cpu_core/event=0xd1,umask=0x20/", "cpu_atom/event=0xd1,umask=0x20/"};
    for (int kind = MOCK_BIG; kind <= MOCK_LITTLE; kind++) {
        pmctrace_error error;
        pmctrace *tracer;
        mock_reset((mock_machine){.hybrid = 1});
        mock_migrate(kind);
        tracer = try_start(forms[kind], &error);
        if (tracer) {
            CHECK_EQ(measure(settle(tracer), 1).counters[0], mock_rate(PERF_TYPE_RAW, 0x20d1));
            mock_migrate(!kind);
            CHECK_EQ(measure(tracer, 1).counters[0], 0);
        } else {
            CHECK_CONTAINS(error.message, "kind");
        }
        release(tracer);
    }
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(every_generic_name_and_alias_opens_its_event);
    RUN(every_cache_name_opens_its_event);
    RUN(modifiers_braces_and_the_pmu_form_open_their_events);
    RUN(the_names_of_windows_sources_open_their_events);
    RUN(commas_inside_slashes_do_not_separate_counters);
    RUN(a_modifier_after_braces_reaches_each_member);
    RUN(a_term_or_pmu_is_honoured_or_named_in_the_refusal);
    RUN(an_event_for_one_kind_of_core_never_counts_on_the_other);
    return check_finish();
}
