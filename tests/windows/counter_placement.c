/* Intel's P-cores count loads and cache misses only on counters 0 to 3, and Windows hands out the highest free one.
   An event on the wrong counter reads zero with no error, so each set here must be right or be refused. */
#include "support.h"

enum { LOADS = 0x81D0, MISSED_L1 = 0x08D1, MISSED_L2 = 0x10D1, MISSED_L3 = 0x20D1 };
enum { AMOUNT = 1000000, NOISE = 1000 }; /* the model adds a few loads at each event */

typedef struct known_event {
    const char *counter;
    uint64_t code;
} known_event;

static const known_event memory_events[] = {{"loads", LOADS},
                                            {"loads-missed-L1", MISSED_L1},
                                            {"loads-missed-L2", MISSED_L2},
                                            {"loads-missed-L3", MISSED_L3},
                                            {NULL, 0}};

/* These leave no low counter for loads, which could show that they are in place. */
#define FOUR_MISSES "l1d-misses,l1i-misses,dTLB-misses,iTLB-misses"
static const known_event four_misses[] = {{"L1-dcache-load-misses", 0x0151},
                                          {"L1-icache-load-misses", 0x0283},
                                          {"dTLB-load-misses", 0x0E08},
                                          {"iTLB-load-misses", 0x0E85},
                                          {NULL, 0}};

/* Event i happens AMOUNT / (i + 1) times, on a P-core. Returns whether the result is OK, and checks it if so. */
static int counts_on_a_p_core(pmctrace *tracer, const known_event *events) {
    DWORD_PTR allowed = SetThreadAffinityMask(GetCurrentThread(), 1 << HOME);
    span around = span_begin(tracer, NULL);
    pmctrace_result result;
    for (size_t i = 0; events[i].counter; i++) model_raw_work(events[i].code, AMOUNT / (i + 1));
    span_end(tracer, &around);
    CHECK(SetThreadAffinityMask(GetCurrentThread(), allowed));
    result = result_of(tracer, around.ticket);
    for (size_t i = 0; result.status == PMCTRACE_OK && events[i].counter; i++) {
        int index = pmctrace_counter_index(tracer, events[i].counter);
        if (!CHECK(index >= 0) || !CHECK_RANGE(result.counters[index], AMOUNT / (i + 1), AMOUNT / (i + 1) + NOISE))
            printf("  for %s\n", events[i].counter);
    }
    return result.status == PMCTRACE_OK;
}

static pmctrace *try_on(model_settings machine, pmctrace_config config) {
    machine.calm = 1;
    model_reset(&machine);
    return try_start(config);
}

static void check_right(model_settings machine, pmctrace_config config, const known_event *events) {
    pmctrace *tracer = try_on(machine, config);
    if (!CHECK(tracer && counts_on_a_p_core(tracer, events))) printf("  %s: %s\n", config.counters, last_error.message);
    if (tracer) CHECK_EQ(pmctrace_sample_hz(tracer), config.sample_hz);
    finish(tracer);
}

/* The refusal must say that the set needs certain counters. */
static void check_refused(model_settings machine, const char *counters) {
    pmctrace *tracer = try_on(machine, (pmctrace_config){.counters = counters});
    CHECK(!tracer);
    CHECK_CONTAINS(last_error.message, "0 to 3");
    finish(tracer);
}

static const scenario roomy[] = {
    {"memory_on_raptor_lake", {RAPTOR_LAKE}},
    {"memory_on_tiger_lake", {TIGER_LAKE}},
    {"memory_on_raptor_lake_with_the_top_counter_held", {RAPTOR_LAKE, .held_counters = 1 << 5}},
    {"memory_on_tiger_lake_with_two_counters_held", {TIGER_LAKE, .held_counters = 1 << 7 | 1 << 4}},
    {"memory_on_skylake_with_smt_off", {.general_counters = 8}},
    {"memory_with_the_first_p_core_forbidden", {RAPTOR_LAKE, .forbidden_cpus = 1}},
};

static void memory_is_right_with_and_without_samples(void) {
    for (uint32_t hz = 0; hz <= 1000; hz += 1000)
        check_right(current_scenario->machine, (pmctrace_config){.counters = "memory", .sample_hz = hz}, memory_events);
}

static void cache_and_tlb_misses_on_tiger_lake(void) {
    static const known_event one[] = {{"L1-dcache-load-misses", 0x0151}, {NULL, 0}};
    const model_settings machine = {TIGER_LAKE};
    check_right(machine, (pmctrace_config){.counters = "L1-dcache-load-misses"}, one);
    check_right(machine, (pmctrace_config){.counters = "L1-dcache-load-misses," FOUR_COUNTERS}, one);
    check_right(machine, (pmctrace_config){.counters = FOUR_MISSES}, four_misses);
}

static void cache_misses_on_sapphire_rapids(void) {
    static const known_event events[] = {{"L1-dcache-load-misses", 0xE124}, {"dTLB-load-misses", 0x0E12}, {NULL, 0}};
    check_right((model_settings){.identifier = "Intel64 Family 6 Model 143 Stepping 8", .general_counters = 8},
                (pmctrace_config){.counters = "L1-dcache-load-misses,dTLB-load-misses"}, events);
}

static void raw_events_are_placed_too(void) {
    static const known_event events[] = {{"r08d1", MISSED_L1}, {"r01c2", 0x01C2}, {"r60006a3", 0x60006A3}, {NULL, 0}};
    const pmctrace_config config = {.counters = "r08d1,r01c2,r60006a3"};
    check_right((model_settings){RAPTOR_LAKE}, config, events);
    check_right((model_settings){TIGER_LAKE}, config, events);
}

/* Another program has registered the last two. Their names do not tell which events they are. */
#define WITH_THEIR_SOURCES .sources = "0 Timer,2 TotalIssues,19 TotalCycles,40 TheirMisses=08d1,41 TheirSlots=01c2"
static const known_event their_events[] = {{"TheirMisses", MISSED_L1}, {NULL, 0}};

static void another_programs_sources_are_placed_too(void) {
    static const known_event mixed[] = {
        {"TheirMisses", MISSED_L1}, {"TheirSlots", 0x01C2}, {"r81d0", LOADS}, {"r019c", 0x019C}, {NULL, 0}};
    static const model_settings machines[] = {{RAPTOR_LAKE, WITH_THEIR_SOURCES}, {TIGER_LAKE, WITH_THEIR_SOURCES}};
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        check_right(machines[i], (pmctrace_config){.counters = "TheirMisses"}, their_events);
        check_right(machines[i], (pmctrace_config){.counters = "TheirMisses,cycles", .sample_hz = 1000}, their_events);
        check_right(machines[i], (pmctrace_config){.counters = "TheirMisses,TheirSlots,r81d0,r019c"}, mixed);
    }
    check_refused((model_settings){TIGER_LAKE, WITH_THEIR_SOURCES, .held_counters = 0xF}, "TheirMisses");
}

/* The fillers are custom sources, which that build would misread. */
static void another_programs_source_is_refused_before_build_19041(void) {
    const model_settings machine = {TIGER_LAKE, WITH_THEIR_SOURCES, .build = 18363};
    pmctrace *tracer;
    check_refusal(&machine, "TheirMisses,cycles", PMCTRACE_NO_COUNTERS, "19041");
    CHECK_CONTAINS(last_error.message, "TheirMisses");
    CHECK_EQ(model_get_report().source_requests, 0);
    tracer = start_on(&machine, "TheirMisses | cycles,instructions");
    CHECK_TEXT(pmctrace_counter_name(tracer, 0), "cycles");
    finish(tracer);
    CHECK_EQ(model_get_report().source_requests, 0);
}

static void on_amd_another_programs_source_needs_no_placing(void) {
    static const known_event events[] = {{"TheirMisses", 0x5F43}, {NULL, 0}};
    static const uint32_t builds[] = {18363, 19045};
    model_settings machine = {ZEN_3_ON_WINDOWS_10};
    machine.sources = "0 Timer,2 TotalIssues,40 TheirMisses=5f43";
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        machine.build = builds[i];
        check_right(machine, (pmctrace_config){.counters = "TheirMisses"}, events);
        CHECK_EQ(model_get_report().counter_count, 1);
        CHECK_EQ(model_get_report().source_requests, 0);
    }
}

static void a_low_counter_that_is_held_is_named_as_the_cause(void) {
    check_refused((model_settings){RAPTOR_LAKE, .held_counters = 1 << 2}, "memory");
    check_refused((model_settings){TIGER_LAKE, .held_counters = 1 << 0}, "memory");
    check_refused((model_settings){RAPTOR_LAKE, .held_counters = 1 << 1 | 1 << 2}, "r08d1,r10d1,r20d1,r019c");
}

static void five_such_events_do_not_fit(void) {
    check_refused((model_settings){TIGER_LAKE}, "r81d0,r08d1,r10d1,r20d1,r40d1");
}

/* Reaching counter 0 of 10 takes more than the 8 sources that a session may have. */
static void memory_on_ten_counters_is_refused(void) {
    check_refused((model_settings){.identifier = "Intel64 Family 6 Model 198 Stepping 2",
                                   .core_classes = "11110000",
                                   .general_counters = 10},
                  "memory");
}

static void any_set_beside_any_other_owner_is_right_or_refused(void) {
    static const known_event choices[] = {{"r81d0", LOADS},     {"r08d1", MISSED_L1}, {"r20d1", MISSED_L3},
                                          {"r10d1", MISSED_L2}, {"r04d0", 0x04D0},    {"r01c2", 0x01C2},
                                          {"r019c", 0x019C}};
    static const model_settings machines[] = {{RAPTOR_LAKE}, {TIGER_LAKE}, {.general_counters = 4}};
    uint64_t started = 0;
    for (uint64_t seed = 1; seed <= seed_count(24) && !check_state.failures; seed++) {
        uint64_t state = seed, dice = check_random(&state);
        model_settings machine = machines[seed % COUNT_OF(machines)];
        known_event events[COUNT_OF(choices) + 1] = {{NULL, 0}};
        char counters[128] = "";
        size_t count = 0;
        pmctrace *tracer;
        machine.held_counters = (uint32_t)(dice >> 16 & dice >> 24 & dice >> 32 & 0xFF);
        for (size_t i = 0; i < COUNT_OF(choices); i++) {
            if (!(dice >> i & 1)) continue;
            events[count++] = choices[i];
            snprintf(counters + strlen(counters), sizeof counters - strlen(counters), "%s,", choices[i].counter);
        }
        tracer = try_on(machine, (pmctrace_config){.counters = counters, .sample_hz = dice >> 40 & 1 ? 1000 : 0});
        if (tracer) started += (uint64_t)CHECK(counts_on_a_p_core(tracer, events));
        finish(tracer);
        if (check_state.failures)
            printf("  with seed %u: %s held %x\n", (unsigned)seed, counters, machine.held_counters);
    }
    CHECK(started >= 8);
}

/* E-cores count loads on any counter, so what they show says nothing of the P-cores. */
static void a_start_on_the_e_cores_alone_is_right_on_the_p_cores_later(void) {
    pmctrace *tracer;
    model_reset(&(model_settings){RAPTOR_LAKE, .forbidden_cpus = (1 << RAPTOR_LAKE_E_CORE) - 1});
    tracer = try_start((pmctrace_config){.counters = "memory"});
    model_change(&(model_settings){RAPTOR_LAKE, .calm = 1});
    CHECK(tracer && counts_on_a_p_core(tracer, memory_events));
    finish(tracer);
}

/* The same list would then land on other counters. Returns whether a result was OK; none may be wrong. */
static int counts_after_a_change(uint32_t held_before, uint32_t held_after, int by_pause, const char *counters,
                                 const known_event *events) {
    pmctrace *tracer =
        try_on((model_settings){TIGER_LAKE, .held_counters = held_before}, (pmctrace_config){.counters = counters});
    int is_ok = 0;
    if (!CHECK(tracer)) return 0;
    model_change(&(model_settings){TIGER_LAKE, .calm = 1, .held_counters = held_after});
    if (by_pause) pause_until_silent(tracer);
    else model_stop_session();
    pmctrace_resume(tracer);
    for (int tries = 0; !is_ok && tries < (by_pause ? 1 : 2000); tries++, Sleep(10))
        is_ok = counts_on_a_p_core(tracer, events);
    finish(tracer);
    return is_ok;
}

static void a_new_session_is_right_after_a_counter_was_released(void) {
    for (int by_pause = 0; by_pause < 2; by_pause++) {
        CHECK(counts_after_a_change(1 << 7, 0, by_pause, "memory", memory_events));
        CHECK(counts_after_a_change(1 << 7, 0, by_pause, FOUR_MISSES, four_misses));
    }
}

static void a_low_counter_taken_in_a_pause_gives_no_wrong_count(void) {
    CHECK(!counts_after_a_change(0, 1 << 0, 1, "memory", memory_events));
    CHECK(!counts_after_a_change(0, 1 << 0, 1, FOUR_MISSES, four_misses));
}

static void start_leaves_the_callers_affinity_alone(void) {
    const DWORD_PTR e_core = (DWORD_PTR)1 << RAPTOR_LAKE_E_CORE;
    pmctrace *tracer;
    model_reset(&(model_settings){RAPTOR_LAKE});
    SetThreadAffinityMask(GetCurrentThread(), e_core);
    tracer = start_with((pmctrace_config){.counters = "memory"});
    CHECK_EQ(SetThreadAffinityMask(GetCurrentThread(), e_core), e_core);
    finish(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    run_scenarios(roomy, COUNT_OF(roomy), memory_is_right_with_and_without_samples);
    RUN(cache_and_tlb_misses_on_tiger_lake);
    RUN(cache_misses_on_sapphire_rapids);
    RUN(raw_events_are_placed_too);
    RUN(another_programs_sources_are_placed_too);
    RUN(another_programs_source_is_refused_before_build_19041);
    RUN(on_amd_another_programs_source_needs_no_placing);
    RUN(a_low_counter_that_is_held_is_named_as_the_cause);
    RUN(five_such_events_do_not_fit);
    RUN(memory_on_ten_counters_is_refused);
    RUN(any_set_beside_any_other_owner_is_right_or_refused);
    RUN(a_start_on_the_e_cores_alone_is_right_on_the_p_cores_later);
    RUN(a_new_session_is_right_after_a_counter_was_released);
    RUN(a_low_counter_taken_in_a_pause_gives_no_wrong_count);
    RUN(start_leaves_the_callers_affinity_alone);
    return check_finish();
}
