/* "topdown" and "memory" over the mock PMU: the events that each CPU gets, and the figures worked out from them. */
#include "mock_pmu.h"
#include "cores.h"

typedef struct cpu {
    int family;
    const char *models;            /* in hex: the first and last of each range */
    const core *cores[MOCK_KINDS]; /* of each kind */
    int counters[MOCK_KINDS];      /* with the fixed one for cycles, where a formula needs it */
} cpu;

static const cpu cpus[] = {
    {6, "4e 5e 8e 9e a5 a6 55", {&skylake}, {5}},
    {6, "7d 7e 6a 6c 8c 8d a7", {&ice_lake}, {8}},
    {6, "8f cf ad ae 97", {&golden_cove}, {8}}, /* some of model 97 have no E-cores */
    {6, "be", {&gracemont}, {7}},
    {6, "97 9a b7 ba bf", {&golden_cove, &gracemont}, {8, 7}},
    {6, "aa ac b5", {&golden_cove, &crestmont}, {8, 8}},
    {6, "c6", {&lion_cove, &skymont}, {8, 8}},
    {6, "bd", {&lion_cove, &lunar_skymont}, {8, 8}},
    {6, "cc d5 e5", {&lion_cove, &darkmont}, {8, 8}},
    {6, "c5", {&lion_cove, &skymont, &crestmont}, {8, 8, 8}},
    {0x17, "30 4f 60 7f 90 91 a0 af", {&zen2}, {5}}, /* of 6: the watchdog has one */
    {0x19, "00 0f 20 5f", {&zen3}, {5}},
    {0x19, "10 1f 60 af", {&zen4}, {5}},
    {0x1a, "00 2f 40 4f 60 7f d0 d7", {&zen5}, {5}},
    {0x1a, "50 5f 80 af c0 cf d8 ef", {&zen6}, {5}},
};
enum { SKYLAKE, ICE_LAKE, ALDER_LAKE = 4, ZEN3 = 11, ZEN4 };

static const char *const slot_names[] = {
    "slots", "topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound", "topdown-smt"};

static const cpu *booted;
static mock_rdpmc rdpmc; /* the way of reading that is under test */

/* An event that its core's table lacks would count something else on the real CPU. */
static uint64_t rate_on(int kind, const struct perf_event_attr *attr) {
    if (attr->type == PERF_TYPE_HARDWARE) return (uint32_t)attr->config ? 1 : PIECE_CYCLES;
    if (attr->config == (booted->family == 6 ? 0x3c : 0x76)) return PIECE_CYCLES;
    for (const core_event *each = booted->cores[kind]->events; each->code; each++)
        if (each->code == attr->config) return each->rate;
    CHECK_EQ(attr->config, 0);
    return 0;
}

static void boot(const cpu *self, int model) {
    mock_machine machine = {.vendor = self->family == 6 ? "GenuineIntel" : "AuthenticAMD",
                            .family = self->family,
                            .model = model,
                            .rdpmc = rdpmc,
                            .rate = rate_on};
    machine.hybrid = !!self->cores[MOCK_LITTLE] + !!self->cores[MOCK_LOW_POWER];
    memcpy(machine.counters, self->counters, sizeof machine.counters);
    booted = self;
    mock_reset(machine);
}

static void on_each_model(const cpu *list, size_t count, void (*check)(void)) {
    for (const cpu *each = list; each < list + count; each++)
        for (char *rest = (char *)each->models; *rest;) {
            int model = (int)strtol(rest, &rest, 16), failures = check_state.failures;
            boot(each, model);
            check();
            if (check_state.failures > failures) printf("    family %x, model %x\n", each->family, model);
        }
}

/* 100 pieces on the big cores, 200 on the next kind, and so on. */
static pmctrace_result measure_on_every_kind(pmctrace *tracer) {
    pmctrace_bracket bracket = pmctrace_begin(tracer, "work");
    for (int kind = 0; kind <= mock.hybrid; kind++) {
        if (mock.hybrid) mock_migrate(kind);
        mock_work(100 * (uint64_t)(kind + 1));
    }
    return finish(tracer, bracket);
}

static uint64_t value_of(pmctrace *tracer, const pmctrace_result *result, const char *name) {
    int index = pmctrace_counter_index(tracer, name);
    return index < 0 ? UINT64_MAX : result->counters[index];
}

static void check_passed_over(const char *set) {
    char text[64];
    pmctrace_error error = refusal_of(set);
    pmctrace *tracer;
    CHECK_STATUS(error.status, NO_COUNTERS);
    CHECK_CONTAINS(error.message, "CPU");
    snprintf(text, sizeof text, "%s | cycles,instructions | none", set);
    tracer = try_start(text, &error);
    CHECK_CONTAINS(error.message, set);
    CHECK_TEXT(pmctrace_counter_name(tracer, 1), "instructions");
    release(tracer);
}

static void check_topdown(void) {
    pmctrace_error error;
    pmctrace_result result;
    pmctrace *tracer;
    if (!booted->cores[0]->slots[0]) {
        check_passed_over("topdown");
        return;
    }
    tracer = try_start("topdown", &error);
    if (!CHECK(tracer)) return;
    CHECK(!strstr(error.message, "smaller"));
    result = measure_on_every_kind(settle(tracer));
    CHECK_OUTCOME(result, OK, NONE);
    CHECK_EQ(result.counter_count, booted->family == 6 ? 5 : 6);
    for (uint32_t i = 0; i < result.counter_count && i < COUNT(slot_names); i++) {
        uint64_t slots = 0;
        for (int kind = 0; kind <= mock.hybrid; kind++)
            slots += 100 * (uint64_t)(kind + 1) * booted->cores[kind]->slots[i];
        CHECK_EQ(value_of(tracer, &result, slot_names[i]), slots);
    }
    release(tracer);
}

static void check_memory(void) {
    uint64_t pieces = (uint64_t[]){100, 300, 600}[mock.hybrid], last;
    pmctrace *tracer = settle(start("memory"));
    pmctrace_result result = measure_on_every_kind(tracer);
    int is_p_core = booted->family == 6 && booted->cores[0] != &gracemont;
    CHECK_OUTCOME(result, OK, NONE);
    CHECK_EQ(value_of(tracer, &result, "loads"), pieces * LOADS);
    CHECK_EQ(value_of(tracer, &result, "loads-missed-L1"), pieces * MISSED_L1);
    CHECK_EQ(value_of(tracer, &result, "loads-missed-L2"), pieces * MISSED_L2);
    last = value_of(tracer, &result, is_p_core ? "loads-missed-L3" : "loads-from-DRAM");
    CHECK_EQ(last, pieces * MISSED_LAST);
    release(tracer);
}

static void topdown_gives_each_listed_cpu_its_slots(void) { on_each_model(cpus, COUNT(cpus), check_topdown); }
static void memory_gives_each_listed_cpu_its_loads(void) { on_each_model(cpus, COUNT(cpus), check_memory); }

static void check_read_in_user_space(void) {
    for (int is_topdown = 0; is_topdown <= !!booted->cores[0]->slots[0]; is_topdown++) {
        boot(booted, mock.model);
        pmctrace *tracer = settle(start(is_topdown ? "topdown" : "memory"));
        for (int kind = 0; kind <= mock.hybrid; kind++) {
            mock_migrate(kind);
            pmctrace_result result = measure_with_no_system_call(tracer, 3);
            CHECK_EQ(result.counters[0], 3 * (is_topdown ? booted->cores[kind]->slots[0] : LOADS));
        }
        release(tracer);
    }
}

static void named_sets_are_read_with_no_system_call_and_give_the_same(void) {
    if (!mock_can_emulate_rdpmc()) {
        check_skip("rdpmc cannot be emulated here");
        return;
    }
    rdpmc = MOCK_RDPMC_ALLOWED;
    for (const cpu *each = cpus; each < cpus + COUNT(cpus); each++) {
        static void (*const checks[])(void) = {check_topdown, check_memory, check_read_in_user_space};
        for (size_t i = 0; i < COUNT(checks); i++) {
            boot(each, (int)strtol(each->models, NULL, 16));
            checks[i]();
        }
    }
    rdpmc = MOCK_RDPMC_FORBIDDEN;
}

static void check_both_passed_over(void) {
    check_passed_over("topdown");
    check_passed_over("memory");
}

static void an_unlisted_cpu_is_refused(void) {
    static const core unknown;
    static const cpu unlisted[] = {
        {6, "3c 3d 4f 01 ff", {&unknown}, {8}},    {6, "fe", {&unknown, &unknown}, {8, 8}},
        {0x17, "00 2f 50 5f", {&unknown}, {6}},    {0x19, "b0", {&unknown}, {6}},
        {0x1a, "30 3f b0 bf f0", {&unknown}, {6}}, {0x15, "10", {&unknown}, {6}},
    };
    on_each_model(unlisted, COUNT(unlisted), check_both_passed_over);
    boot(&unlisted[0], 0x9e);
    mock.vendor = "CentaurHauls";
    mock_reset(mock);
    check_both_passed_over();
}

static void check_refused_by_an_old_kernel(void) {
    if (!mock.hybrid) return;
    mock.hybrid = 0;
    mock.hides_e_cores = 1;
    mock_reset(mock);
    check_both_passed_over();
    CHECK_CONTAINS(refusal_of("memory").message, "kernel");
}

/* It would put the P-cores' codes on the E-cores, where they count other things. */
static void a_kernel_older_than_its_hybrid_cpu_gets_no_named_set(void) {
    on_each_model(cpus, COUNT(cpus), check_refused_by_an_old_kernel);
}

static void check_with_e_cores_offline(void) {
    if (!mock.hybrid) return;
    for (int trial = 0; trial < 6; trial++) {
        int is_topdown = trial % 2;
        pmctrace_error error;
        mock.offline_kinds = 1 + trial / 2;
        mock_reset(mock);
        pmctrace *tracer = try_start(is_topdown ? "topdown" : "memory", &error);
        if (!CHECK_STATUS(error.status, OK)) continue;
        pmctrace_result result = measure(settle(tracer), 3);
        CHECK_OUTCOME(result, OK, NONE);
        CHECK_EQ(result.counters[0], 3 * (is_topdown ? booted->cores[MOCK_BIG]->slots[0] : LOADS));
        release(tracer);
    }
}

/* The kernel then has one kind of core in use, as an old one has, but it does tell them apart. */
static void named_sets_work_with_the_e_cores_offline(void) {
    on_each_model(cpus, COUNT(cpus), check_with_e_cores_offline);
}

static void check_frozen_memory(void) {
    mock.frozen = 1;
    pmctrace_error error = refusal_of("memory");
    CHECK_STATUS(error.status, NO_COUNTERS);
    CHECK_CONTAINS(error.message, "stuck at zero");
    mock.frozen = 0;
    pmctrace *tracer = settle(start("memory"));
    mock.frozen = 1;
    CHECK_OUTCOME(measure(tracer, 5000), PARTIAL, FROZEN);
    mock.frozen = 0;
    CHECK_EQ(measure(tracer, 10).counters[0], 10 * LOADS);
    release(tracer);
}

/* No code runs without loads, so zeros would be a wrong result. */
static void a_frozen_set_is_refused_at_start_and_partial_later(void) {
    on_each_model(&cpus[ICE_LAKE], 1, check_frozen_memory);
    on_each_model(&cpus[ZEN3], 1, check_frozen_memory);
}

static void with_a_counter_short_skylake_uses_a_smaller_set_and_says_so(void) {
    for (int watchdog = 0; watchdog <= 1; watchdog++) {
        pmctrace_error error;
        pmctrace_result result;
        pmctrace *tracer;
        boot(&cpus[SKYLAKE], 0x9e);
        if (watchdog) mock_take_counters(MOCK_BIG, 1);
        else mock.counters[MOCK_BIG]--;
        tracer = settle(try_start("topdown", &error));
        CHECK_CONTAINS(error.message, "smaller");
        CHECK_CONTAINS(error.message, "back");
        result = measure(tracer, 1);
        CHECK_EQ(value_of(tracer, &result, "topdown-bad-spec"), 300); /* the 100 of recovery move to the back end */
        CHECK_EQ(value_of(tracer, &result, "topdown-be-or-recovery"), 1900);
        release(tracer);
    }
}

/* Looks only at the counters' names, which is all that a viewer of the capture has. */
static pmctrace_share topdown_share(const char *name) {
    pmctrace *tracer = start("topdown");
    pmctrace_share shares[PMCTRACE_MAX_SHARES], found = {.verdict = "(no such share)", .advice = ""};
    const char *names[PMCTRACE_MAX_COUNTERS];
    uint32_t count = 0;
    for (; pmctrace_counter_name(tracer, count); count++) names[count] = pmctrace_counter_name(tracer, count);
    for (size_t i = pmctrace_list_shares(names, count, shares); i-- > 0;) {
        CHECK_TEXT(strrchr(shares[i].verdict, '.'), ".");
        if (!strcmp(shares[i].name, name)) found = shares[i];
    }
    release(tracer);
    return found;
}

static void a_verdict_admits_the_mispredicts_that_its_share_includes(void) {
    boot(&cpus[SKYLAKE], 0x9e);
    CHECK(!strstr(topdown_share("back-end bound").verdict, "mispredict"));
    CHECK(!strstr(topdown_share("front-end bound").verdict, "mispredict"));
    mock.counters[MOCK_BIG]--;
    CHECK_CONTAINS(topdown_share("back-end bound").verdict, "mispredict");
    CHECK(!strstr(topdown_share("front-end bound").verdict, "mispredict"));
    for (const cpu *zen = &cpus[ZEN4]; zen < cpus + COUNT(cpus); zen++) {
        boot(zen, (int)strtol(zen->models, NULL, 16));
        CHECK_CONTAINS(topdown_share("front-end bound").verdict, "mispredict");
        CHECK(!strstr(topdown_share("back-end bound").verdict, "mispredict"));
    }
}

static void the_advice_for_the_back_end_says_how_to_count_memory(void) {
    boot(&cpus[ICE_LAKE], 0x8c);
    CHECK_CONTAINS(topdown_share("back-end bound").advice, "PMCTRACE_COUNTERS=memory");
}

static void with_too_few_for_any_set_the_next_one_is_taken(void) {
    pmctrace_error error;
    pmctrace *tracer;
    boot(&cpus[ICE_LAKE], 0x8c);
    mock.counters[MOCK_BIG] = 2;
    tracer = try_start("TopDown | memory | cycles", &error);
    CHECK_TEXT(pmctrace_counter_name(tracer, 0), "cycles");
    CHECK_CONTAINS(error.message, "memory");
    release(tracer);
    mock.open_errno = ENOENT;
    CHECK_CONTAINS(refusal_of("topdown").message, "PMU");
}

static uint64_t rate_of_a_short_bracket(int kind, const struct perf_event_attr *attr) {
    return attr->config == 0x00c1 ? 7000 : rate_on(kind, attr);
}

/* Issue and retirement lie apart in time, so more may retire in a bracket than it dispatched. */
static void a_difference_never_goes_below_zero(void) {
    pmctrace_result result;
    pmctrace *tracer;
    boot(&cpus[ZEN4], 0x61);
    mock.rate = rate_of_a_short_bracket;
    tracer = settle(start("topdown"));
    result = measure(tracer, 1);
    CHECK_OUTCOME(result, OK, NONE);
    CHECK_EQ(value_of(tracer, &result, "topdown-bad-spec"), 0);
    release(tracer);
}

/* The big cores are back-end bound and the little ones retire, so an average of percentages would show. */
static void a_hybrid_cpus_shares_are_of_its_slots_added_up(void) {
    const char *names[5];
    pmctrace_share shares[PMCTRACE_MAX_SHARES];
    pmctrace_summary *summary;
    pmctrace_result results[2];
    pmctrace_row rows[2];
    pmctrace *tracer;
    boot(&cpus[ALDER_LAKE], 0x97);
    tracer = settle(start("topdown"));
    results[0] = measure_on_every_kind(tracer);
    results[1] = measure(tracer, 1);
    results[1].label = "short";
    summary = pmctrace_summary_create(tracer);
    pmctrace_summary_add(summary, results, 2);
    REQUIRE(pmctrace_summary_rows(summary, rows, 2) == 2);
    for (uint32_t i = 0; i < COUNT(names); i++) names[i] = pmctrace_counter_name(tracer, i);
    CHECK_EQ(pmctrace_list_shares(names, COUNT(names), shares), 4);
    for (size_t i = 0; i < 4; i++) {
        uint32_t part = shares[i].part;
        CHECK_TEXT(names[part], slot_names[part]);
        CHECK_RANGE(rows[0].shares[i] * 15000, golden_cove.slots[part] + 2 * gracemont.slots[part] - 1,
                    golden_cove.slots[part] + 2 * gracemont.slots[part]);
        if (part == 4) CHECK_TEXT(rows[0].verdict, shares[i].verdict);
        CHECK(rows[1].shares[i] < 0);
    }
    CHECK(!rows[1].verdict);
    pmctrace_summary_free(summary);
    release(tracer);
}

static void a_fibers_slots_are_worked_out_for_the_cores_that_it_ran_on(void) {
    pmctrace_bracket bracket;
    pmctrace_result result;
    pmctrace *tracer;
    boot(&cpus[ALDER_LAKE], 0xb7);
    tracer = settle(start("topdown"));
    bracket = pmctrace_begin(tracer, "job");
    mock_work(1);
    pmctrace_switch_fiber(tracer, &bracket);
    measure_on_every_kind(tracer);
    pmctrace_switch_fiber(tracer, NULL);
    mock_work(10);
    result = finish(tracer, bracket);
    for (size_t i = 0; i < 5; i++)
        CHECK_EQ(value_of(tracer, &result, slot_names[i]), golden_cove.slots[i] + 10 * gracemont.slots[i]);
    release(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(topdown_gives_each_listed_cpu_its_slots);
    RUN(memory_gives_each_listed_cpu_its_loads);
    RUN(named_sets_are_read_with_no_system_call_and_give_the_same);
    RUN(an_unlisted_cpu_is_refused);
    RUN(a_kernel_older_than_its_hybrid_cpu_gets_no_named_set);
    RUN(named_sets_work_with_the_e_cores_offline);
    RUN(a_frozen_set_is_refused_at_start_and_partial_later);
    RUN(a_verdict_admits_the_mispredicts_that_its_share_includes);
    RUN(the_advice_for_the_back_end_says_how_to_count_memory);
    RUN(with_a_counter_short_skylake_uses_a_smaller_set_and_says_so);
    RUN(with_too_few_for_any_set_the_next_one_is_taken);
    RUN(a_difference_never_goes_below_zero);
    RUN(a_hybrid_cpus_shares_are_of_its_slots_added_up);
    RUN(a_fibers_slots_are_worked_out_for_the_cores_that_it_ran_on);
    return check_finish();
}
