/* "topdown" and "memory" on each kind of CPU. Work is made of each row's own events, by the vendors' codes, so a wrong
   code counts nothing and a wrong formula gives other shares. */
#include "support.h"

#define MILLION UINT64_C(1000000)

enum { INTEL_CYCLES = 0x3C, AMD_CYCLES = 0x76, MOST_EVENTS = 6, MOST_MODELS = 14 };
enum { NOISE = 2000 }; /* the model adds a little to cycles, slots and loads at each event */

typedef struct event_count {
    uint64_t code, millions;
} event_count;

typedef struct cpu_row {
    const char *name;
    uint32_t family, models[MOST_MODELS], general_counters;
    event_count events[MOST_EVENTS];
} cpu_row;

/* Each makes 120 million slots: 36 retiring, 12 bad speculation, 18 front end, and 54 back end, of which on Zen 12 go
   to the sibling thread. Rows have as few general counters as Windows may offer. */
/* clang-format off */
static const cpu_row topdown_rows[] = {
    {"topdown_on_skylake", 6, {0x4E, 0x5E, 0x8E, 0x9E, 0xA5, 0xA6, 0x55}, 4,
     {{INTEL_CYCLES, 30}, {0x019C, 18}, {0x02C2, 36}, {0x010E, 44}, {0x010D, 1}}},
    {"topdown_on_ice_lake", 6, {0x7D, 0x7E, 0x6A, 0x6C, 0x8C, 0x8D, 0xA7}, 8,
     {{0x01A4, 120}, {0x019C, 20}, {0x100D, 2}, {0x02A4, 49}, {0x104010D, 1}, {0x02C2, 36}}},
    {"topdown_on_golden_cove", 6, {0x8F, 0xCF, 0x97, 0x9A, 0xB7, 0xBA, 0xBF, 0xAA, 0xAC, 0xB5, 0xAD, 0xAE}, 6,
     {{0x01A4, 120}, {0x019C, 20}, {0x10AD, 2}, {0x02A4, 54}, {0x02C2, 36}}},
    {"topdown_on_lion_cove", 6, {0xC5, 0xCC, 0xD5, 0xE5}, 8, {{0x01A4, 120}, {0x019C, 18}, {0x02A4, 54}, {0x02C2, 36}}},
    {"topdown_on_gracemont_alone", 6, {0xBE}, 6,
     {{INTEL_CYCLES, 24}, {0x0071, 18}, {0x0074, 54}, {0x00C2, 36}}},
    {"topdown_on_both_cores_of_arrow_and_lunar_lake", 6, {0xC6, 0xBD}, 8,
     {{INTEL_CYCLES, 15}, {0x019C, 18}, {0x02A4, 54}, {0x02C2, 36}}},
    {"topdown_on_zen_4", 0x19, {0x10, 0x1F, 0x61, 0xAF}, 6,
     {{AMD_CYCLES, 20}, {0x1000001A0, 18}, {0x100001EA0, 42}, {0x00C1, 36}, {0x07AA, 48}, {0x1000060A0, 12}}},
    {"topdown_on_zen_5_and_6", 0x1A, {0x02, 0x2F, 0x44, 0x60, 0x7F, 0xD7, 0x50, 0x80, 0xC0, 0xEF}, 6,
     {{AMD_CYCLES, 15}, {0x1000001A0, 18}, {0x100001EA0, 42}, {0x00C1, 36}, {0x07AA, 48}, {0x1000060A0, 12}}},
};

/* In order: loads, and those that missed each level. */
static const cpu_row memory_rows[] = {
    {"memory_on_intels_p_cores", 6, {0x5E, 0x55, 0x8C, 0xA7, 0x8F, 0x97, 0xAA, 0xC5, 0xC6, 0xBD, 0xAD, 0xCC}, 4,
     {{0x81D0, 100}, {0x08D1, 40}, {0x10D1, 20}, {0x20D1, 10}}},
    {"memory_on_gracemont_alone", 6, {0xBE}, 6, {{0x81D0, 100}, {0x08D1, 40}, {0x10D1, 20}, {0x80D1, 10}}},
    {"memory_on_zen_2", 0x17, {0x31, 0x60, 0x71, 0x90, 0xA0}, 6,
     {{0x0529, 100}, {0x5B43, 40}, {0x5A43, 20}, {0x4843, 10}}},
    {"memory_on_zen_3", 0x19, {0x01, 0x21, 0x50}, 6, {{0x0529, 100}, {0x5F43, 40}, {0x5E43, 20}, {0x4843, 10}}},
    {"memory_on_zen_4", 0x19, {0x11, 0x61}, 6, {{0x0529, 100}, {0xFF43, 40}, {0xDE43, 20}, {0x4843, 10}}},
    {"memory_on_zen_5", 0x1A, {0x44}, 6, {{0x0529, 100}, {0xFF43, 40}, {0xDE43, 20}, {0x4843, 10}}},
    {"memory_on_zen_6", 0x1A, {0x50, 0xD8}, 6, {{0x0529, 100}, {0xDF43, 40}, {0xDE43, 20}, {0x4843, 10}}},
};
/* clang-format on */

static const cpu_row *current_row;
static pmctrace *tracer;

static model_settings machine_of(uint32_t family, uint32_t model) {
    static char identifier[64];
    model_settings machine = {.calm = 1, .identifier = identifier};
    int is_amd = family >= 0x15;
    snprintf(identifier, sizeof identifier, "%s64 Family %u Model %u Stepping 1", is_amd ? "AMD" : "Intel", family,
             model);
    machine.vendor = is_amd ? "AuthenticAMD" : NULL;
    machine.sources = is_amd ? "0 Timer,2 TotalIssues,6 BranchInstructions,11 BranchMispredictions" : NULL;
    return machine;
}

/* Half of it is done on each of two CPUs. */
static pmctrace_result run_events(const event_count *events, uint64_t unit) {
    span whole = span_begin(tracer, NULL);
    for (uint32_t cpu = HOME; cpu <= AWAY; cpu++) {
        model_migrate(cpu);
        model_pass_time(50);
        for (size_t i = 0; i < MOST_EVENTS; i++) model_raw_work(events[i].code, events[i].millions * unit / 2);
    }
    span_end(tracer, &whole);
    return result_of(tracer, whole.ticket);
}

static void check_count(const pmctrace_result *result, const char *name, uint64_t millions) {
    int index = pmctrace_counter_index(tracer, name);
    if (!CHECK(index >= 0) ||
        !CHECK_RANGE(result->counters[index] + NOISE * 8, millions * MILLION, millions * MILLION + NOISE * 16))
        printf("  for %s\n", name);
}

static void check_only_these_are_counted(const event_count *events) {
    model_report report = model_get_report();
    for (uint32_t i = 0; i < report.counter_count; i++) {
        int is_known = !report.counters[i].custom && strstr(report.counters[i].name, "Cycles");
        for (size_t e = 0; e < MOST_EVENTS; e++)
            is_known |= events[e].code && events[e].code == report.counters[i].raw_code;
        if (!CHECK(is_known)) printf("  %s\n", report.counters[i].name);
    }
}

/* Returns, in hundredths, the share of the result that a counter is the part of; or -1. */
static int percent_of(const pmctrace_result *result, const char *name, const char **verdict) {
    pmctrace_summary *summary = pmctrace_summary_create(tracer);
    const char *names[PMCTRACE_MAX_COUNTERS];
    pmctrace_share shares[PMCTRACE_MAX_SHARES];
    pmctrace_row row = {0};
    int percent = -1;
    pmctrace_summary_add(summary, result, 1);
    pmctrace_summary_rows(summary, &row, 1);
    for (uint32_t i = 0; i < result->counter_count; i++) names[i] = pmctrace_counter_name(tracer, i);
    for (size_t i = pmctrace_list_shares(names, result->counter_count, shares); i--;) {
        if ((int)shares[i].part != pmctrace_counter_index(tracer, name) || row.shares[i] < 0) continue;
        percent = (int)(row.shares[i] * 1000 + 5) / 10;
        if (verdict) CHECK_TEXT(row.verdict, *verdict = shares[i].verdict);
    }
    pmctrace_summary_free(summary);
    return percent;
}

static void check_topdown(void) {
    pmctrace_result result = run_events(current_row->events, MILLION), brief = run_events(current_row->events, 100);
    int is_zen = current_row->family != 6;
    const char *verdict;
    check_count(&result, "slots", 120);
    check_count(&result, "topdown-retiring", 36);
    check_count(&result, "topdown-bad-spec", 12);
    check_count(&result, "topdown-fe-bound", 18);
    check_count(&result, "topdown-be-bound", is_zen ? 42 : 54);
    if (is_zen) check_count(&result, "topdown-smt", 12);
    else CHECK_EQ(pmctrace_counter_index(tracer, "topdown-smt"), -1);
    CHECK_EQ(percent_of(&result, "topdown-be-bound", &verdict), is_zen ? 35 : 45);
    CHECK_EQ(brief.status, PMCTRACE_OK);
    CHECK_EQ(percent_of(&brief, "topdown-be-bound", NULL), -1);
}

static void check_memory(void) {
    pmctrace_result result = run_events(current_row->events, MILLION);
    const char *last = current_row->events[3].code == 0x20D1 ? "loads-missed-L3" : "loads-from-DRAM";
    check_count(&result, "loads", 100);
    check_count(&result, "loads-missed-L1", 40);
    check_count(&result, "loads-missed-L2", 20);
    check_count(&result, last, 10);
    CHECK_EQ(percent_of(&result, "loads-missed-L1", NULL), 40);
    CHECK_EQ(percent_of(&result, last, NULL), 10);
}

static void check_each_model(const char *set, void (*check)(void)) {
    for (size_t i = 0; i < MOST_MODELS && current_row->models[i]; i++) {
        model_settings machine = machine_of(current_row->family, current_row->models[i]);
        int failures = check_state.failures;
        machine.general_counters = current_row->general_counters;
        tracer = start_on(&machine, set);
        check_only_these_are_counted(current_row->events);
        if (tracer) check();
        finish(tracer);
        if (check_state.failures != failures) printf("  on model %x\n", current_row->models[i]);
    }
}

static void topdown_has_the_rows_formula(void) { check_each_model("topdown", check_topdown); }

static void memory_has_the_rows_events(void) { check_each_model("memory", check_memory); }

static void check_cpu_refused(const char *set, uint32_t family, uint32_t model) {
    model_settings machine = machine_of(family, model);
    int failures = check_state.failures;
    check_refusal(&machine, set, PMCTRACE_NO_COUNTERS, set);
    CHECK_EQ(model_get_report().source_requests, 0);
    if (check_state.failures != failures) printf("  on family %x, model %x\n", family, model);
}

/* Haswell, Nova Lake, Bulldozer, Zen 1, and gaps in the models of Zen 5 and 6. */
static void an_unlisted_cpu_is_refused(void) {
    static const uint32_t cpus[][2] = {{6, 0x3C},    {6, 0xFF},    {0x12, 0x01}, {0x15, 0x02}, {0x17, 0x08},
                                       {0x17, 0x50}, {0x1A, 0x30}, {0x1A, 0xB0}, {0x1A, 0xF0}};
    static const char *const sets[] = {"topdown", "memory"};
    model_settings arm = {.vendor = "ARM Limited", .identifier = "ARMv8 (64-bit) Family 8 Model D4B Revision 0"};
    for (size_t set = 0; set < COUNT_OF(sets); set++) {
        for (size_t i = 0; i < COUNT_OF(cpus); i++) check_cpu_refused(sets[set], cpus[i][0], cpus[i][1]);
        check_refusal(&arm, sets[set], PMCTRACE_NO_COUNTERS, sets[set]);
        check_refusal(&(model_settings){.vendor = "", .identifier = ""}, sets[set], PMCTRACE_NO_COUNTERS, sets[set]);
    }
}

enum { E_CORE = 6, LOW_POWER_CORE = 7 };

static void start_on_a_hybrid(uint32_t model, const char *set) {
    model_settings machine = machine_of(6, model);
    machine.core_classes = "22222210";
    machine.scripted_cpus = HOME + 1; /* so that this thread stays where it is put */
    tracer = start_on(&machine, set);
}

static pmctrace_result visit_core(uint32_t cpu) {
    span trip;
    model_migrate(HOME);
    trip = span_begin(tracer, NULL);
    model_migrate(cpu);
    model_migrate(HOME);
    span_end(tracer, &trip);
    return result_of(tracer, trip.ticket);
}

/* Windows gives every core the same codes, which mean other things on the other kinds. */
static void on_a_hybrid_a_bracket_that_left_the_p_cores_is_partial(void) {
    static const struct {
        uint32_t model;
        const char *set;
    } cases[] = {{0x97, "topdown"}, {0xAA, "topdown"}, {0xC5, "topdown"}, {0xB7, "memory"}, {0xC6, "memory"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start_on_a_hybrid(cases[i].model, cases[i].set);
        for (uint32_t cpu = E_CORE; cpu <= LOW_POWER_CORE; cpu++) {
            pmctrace_result result = visit_core(cpu);
            CHECK_EQ(result.status, PMCTRACE_PARTIAL);
            CHECK_EQ(result.cause, PMCTRACE_CAUSE_OTHER_CORE);
            CHECK_EQ(result.counters[0], 0);
            CHECK_EQ(visit_core(AWAY).status, PMCTRACE_OK);
        }
        model_migrate(E_CORE);
        CHECK_EQ(result_of(tracer, span_of_work(tracer, 1000).ticket).cause, PMCTRACE_CAUSE_OTHER_CORE);
        finish(tracer);
    }
}

static void codes_that_all_cores_share_count_on_any(void) {
    start_on_a_hybrid(0xC6, "topdown");
    CHECK_EQ(visit_core(E_CORE).status, PMCTRACE_OK);
    finish(tracer);
    start_on_a_hybrid(0x97, "cycles,instructions");
    CHECK_EQ(visit_core(E_CORE).status, PMCTRACE_OK);
    finish(tracer);
}

static void a_hybrid_whose_cores_cannot_be_told_apart_is_refused(void) {
    model_settings machine = machine_of(6, 0x97);
    machine.no_cpu_sets = 1;
    check_refusal(&machine, "topdown", PMCTRACE_NO_COUNTERS, "core");
}

static void zen_2_and_3_have_no_topdown(void) {
    check_cpu_refused("topdown", 0x17, 0x71);
    check_cpu_refused("topdown", 0x19, 0x21);
}

static void a_named_set_takes_part_in_fallback(void) {
    model_settings machine = machine_of(0x19, 0x61);
    machine.build = 19045; /* it takes no event code above 0xFF */
    tracer = start_on(&machine, "topdown | cycles,instructions | none");
    CHECK_CONTAINS(last_error.message, "topdown");
    CHECK_TEXT(pmctrace_counter_name(tracer, 0), "cycles");
    CHECK_ALL_EXACT(run_round(tracer, 2, 20, 1));
    finish(tracer);
}

/* Without the recovery cycles, their 4 million slots move from bad speculation to the back end. */
static void a_smaller_set_says_what_it_changes(void) {
    model_settings machine = machine_of(6, 0x5E);
    pmctrace_result result;
    machine.general_counters = 3;
    tracer = start_on(&machine, "topdown");
    CHECK_CONTAINS(last_error.message, "speculation");
    result = run_events(topdown_rows[0].events, MILLION);
    check_count(&result, "topdown-bad-spec", 8);
    check_count(&result, "topdown-be-or-recovery", 58);
    finish(tracer);
}

static void counters_that_stand_still_are_refused(void) {
    model_settings machine = machine_of(6, 0x8C);
    machine.stuck_sources = "*";
    check_refusal(&machine, "topdown", PMCTRACE_NO_COUNTERS, "stuck");
    check_refusal(&machine, "memory", PMCTRACE_NO_COUNTERS, "stuck");
}

/* These sets are all raw events, with no cycles or instructions to show it. */
static void counters_that_freeze_after_start_up_give_partial(void) {
    static const struct {
        model_settings machine;
        const char *set;
    } cases[] = {{{RAPTOR_LAKE}, "topdown"},
                 {{TIGER_LAKE}, "topdown"},
                 {{ZEN_3_ON_WINDOWS_10}, "memory"},
                 {{TIGER_LAKE}, "memory"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        model_settings healthy = cases[i].machine, frozen;
        int failures = check_state.failures;
        pmctrace_result result;
        healthy.calm = 1;
        healthy.only_cpus[0] = HOME;
        frozen = healthy;
        frozen.stuck_sources = "*";
        tracer = start_on(&healthy, cases[i].set);
        CHECK_EQ(result_of(tracer, span_of_work(tracer, 5000000).ticket).status, PMCTRACE_OK);
        model_change(&frozen);
        result = result_of(tracer, span_of_work(tracer, 5000000).ticket);
        CHECK_EQ(result.status, PMCTRACE_PARTIAL);
        CHECK_EQ(result.cause, PMCTRACE_CAUSE_FROZEN);
        finish(tracer);
        if (check_state.failures != failures) printf("  %s on %s\n", cases[i].set, healthy.identifier);
    }
}

/* Issue and retirement are apart in time, so a part can come out larger than its whole. */
static void a_difference_below_zero_does_not_wrap(void) {
    static const event_count events[MOST_EVENTS] = {{INTEL_CYCLES, 10}, {0x019C, 18}, {0x02C2, 36}, {0x010E, 30}};
    model_settings machine = machine_of(6, 0x5E);
    pmctrace_result result;
    tracer = start_on(&machine, "topdown");
    result = run_events(events, MILLION);
    check_count(&result, "topdown-bad-spec", 0);
    check_count(&result, "topdown-be-bound", 0);
    finish(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    for (current_row = topdown_rows; current_row < topdown_rows + COUNT_OF(topdown_rows); current_row++)
        check_run(topdown_has_the_rows_formula, current_row->name);
    for (current_row = memory_rows; current_row < memory_rows + COUNT_OF(memory_rows); current_row++)
        check_run(memory_has_the_rows_events, current_row->name);
    RUN(an_unlisted_cpu_is_refused);
    RUN(on_a_hybrid_a_bracket_that_left_the_p_cores_is_partial);
    RUN(codes_that_all_cores_share_count_on_any);
    RUN(a_hybrid_whose_cores_cannot_be_told_apart_is_refused);
    RUN(zen_2_and_3_have_no_topdown);
    RUN(a_named_set_takes_part_in_fallback);
    RUN(a_smaller_set_says_what_it_changes);
    RUN(counters_that_stand_still_are_refused);
    RUN(counters_that_freeze_after_start_up_give_partial);
    RUN(a_difference_below_zero_does_not_wrap);
    return check_finish();
}
