/* Hardware counters over the mock PMU, which knows each bracket's true count. */
#include "disabling.h"
#include "mock_pmu.h"

#define CYCLES mock_rate(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES)
#define INSTRUCTIONS mock_rate(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS)

static mock_rdpmc rdpmc; /* the way of reading that is under test */

static void boot(mock_machine machine) {
    machine.rdpmc = rdpmc;
    mock_reset(machine);
}

static pmctrace *start_on(mock_machine machine, const char *counters) {
    boot(machine);
    return settle(start(counters));
}

/* For the set "cycles,instructions". */
static void check_exact(pmctrace_result result, uint64_t units) {
    CHECK_STATUS(result.status, OK);
    CHECK_EQ(result.counters[0], units * CYCLES);
    CHECK_EQ(result.counters[1], units * INSTRUCTIONS);
}

static void check_partial(pmctrace_result result) {
    CHECK_OUTCOME(result, PARTIAL, OFF_HARDWARE);
    CHECK(counts_are_zero(&result));
}

/* ---- Start-up ---- */

static void the_default_is_four_counters_found_under_any_name(void) {
    static const char *const blanks[] = {NULL, ""};
    for (size_t i = 0; i < COUNT(blanks); i++) {
        pmctrace *tracer = start_on((mock_machine){0}, blanks[i]);
        CHECK_EQ(measure(tracer, 1).counter_count, 4);
        CHECK_EQ(pmctrace_counter_index(tracer, "UnhaltedCoreCycles"), 0);
        CHECK_EQ(pmctrace_counter_index(tracer, "TotalIssues"), 1);
        CHECK_EQ(pmctrace_counter_index(tracer, "branches"), 2);
        CHECK_EQ(pmctrace_counter_index(tracer, "branchmispredictions"), 3);
        release(tracer);
    }
}

static void eight_counters_fit(void) {
    pmctrace *tracer = start_on((mock_machine){0}, "r1,r2,r3,r4,r5,r6,r7,r8");
    pmctrace_result result = measure(tracer, 77);
    for (uint64_t i = 0; i < 8; i++) CHECK_EQ(result.counters[i], 77 * mock_rate(PERF_TYPE_RAW, i + 1));
    release(tracer);
}

static void check_refusal(const char *counters, pmctrace_status status, int os_code, const char *remedy) {
    pmctrace_error error = refusal_of(counters);
    CHECK_TEXT(pmctrace_status_name(error.status), pmctrace_status_name(status));
    CHECK_EQ(error.os_code, os_code);
    CHECK_CONTAINS(error.message, remedy);
    release(NULL);
}

/* Refused by the kernel at once, or opened and never run because a watchdog holds a counter. */
static void one_counter_too_many_is_found_at_start(void) {
    for (int watchdog = 0; watchdog <= 1; watchdog++) {
        pmctrace_error error;
        pmctrace *tracer;
        boot((mock_machine){.counters = {3 + watchdog}});
        mock_take_counters(MOCK_BIG, watchdog);
        check_refusal("cycles,instructions,branches,branch-misses", PMCTRACE_NO_COUNTERS, watchdog ? 0 : EINVAL,
                      "fewer");
        tracer = settle(try_start(NULL, &error));
        CHECK_CONTAINS(error.message, watchdog ? "nmi_watchdog" : "fewer");
        CHECK_TEXT(pmctrace_counter_name(tracer, 0), "instructions");
        CHECK_EQ(measure(tracer, 5).counters[0], 5 * INSTRUCTIONS);
        release(tracer);
    }
}

static void frozen_counters_are_passed_over(void) {
    pmctrace_error error;
    pmctrace *tracer;
    boot((mock_machine){.frozen = 1});
    check_refusal("cycles", PMCTRACE_NO_COUNTERS, 0, "\"cycles\" is stuck at zero");
    check_refusal("branches,TotalIssues", PMCTRACE_NO_COUNTERS, 0, "\"branches\" is stuck at zero");
    tracer = try_start("instructions | cache-misses", &error); /* which may truly be zero */
    CHECK_TEXT(pmctrace_counter_name(tracer, 0), "cache-misses");
    CHECK_CONTAINS(error.message, "\"instructions\" is stuck at zero");
    release(tracer);
}

static void each_refusal_has_its_own_status_and_remedy(void) {
    boot((mock_machine){.open_errno = EBUSY});
    check_refusal("cycles", PMCTRACE_BUSY, EBUSY, "profiler");
    for (size_t i = 0; i < 3; i++) {
        int code = (int[]){ENOENT, ENODEV, EOPNOTSUPP}[i];
        boot((mock_machine){.open_errno = code});
        check_refusal("instructions", PMCTRACE_NO_COUNTERS, code, "PMU");
    }
    boot((mock_machine){.open_errno = EIO});
    check_refusal("cycles", PMCTRACE_SYSTEM_ERROR, EIO, "perf_event_open");
}

static void a_missing_event_is_named_with_what_is_on_offer(void) {
    pmctrace_counter_info listed[64] = {{"", ""}};
    pmctrace_error error;
    boot((mock_machine){.lacks_cache_events = {1}});
    error = refusal_of("cycles,dTLB-load-misses");
    CHECK_STATUS(error.status, NO_COUNTERS);
    CHECK_CONTAINS(error.message, "dTLB-load-misses");
    CHECK_CONTAINS(error.message, "branch-misses");
    CHECK(!strstr(error.message, "virtual"));
    CHECK_RANGE(pmctrace_list_counters(listed, COUNT(listed), &error), 7, COUNT(listed));
    CHECK_TEXT(listed[4].name, "cache-misses");
    for (size_t i = 0; i < COUNT(listed); i++) CHECK(!strstr(listed[i].name, "TLB"));
    CHECK_STATUS(error.status, OK);
    release(NULL);
}

static void paranoid_levels_are_told_apart(void) {
    pmctrace *tracer = start_on((mock_machine){.paranoid = 1}, "cycles:k,instructions:uk");
    check_exact(measure(tracer, 3), 3);
    release(tracer);
    boot((mock_machine){.paranoid = 2});
    check_refusal("cycles,instructions:k", PMCTRACE_NO_PERMISSION, EACCES, "perf_event_paranoid=1");
    for (int level = 3; level <= 4; level++) {
        pmctrace_result result;
        boot((mock_machine){.paranoid = level});
        check_refusal("cycles | page-faults", PMCTRACE_NO_PERMISSION, EACCES, "perf_event_paranoid=2");
        tracer = start("cycles | none");
        result = measure(tracer, 1);
        CHECK_STATUS(result.status, OK);
        CHECK_EQ(result.has_cpu_time, 0);
        release(tracer);
    }
}

static void a_pmu_that_cannot_interrupt_is_sampled_by_timer(void) {
    pmctrace_sample sample;
    pmctrace *tracer;
    boot((mock_machine){0});
    tracer = settle(start_with((pmctrace_config){.counters = "cycles,instructions", .sample_hz = 1000}));
    burn(20 * MS);
    CHECK_EQ(pmctrace_drain_samples(tracer, &sample, 1), 1);
    check_exact(measure(tracer, 9), 9);
    release(tracer);
}

/* Asked for a rate, the kernel retunes the period by wall time, which favours threads that run in bursts. */
static void cycles_are_sampled_with_a_fixed_period(void) {
    static const uint32_t rates[] = {10, 1000, 8000};
    pmctrace_sample sample;
    for (size_t i = 0; i < COUNT(rates); i++) {
        uint64_t period = 3000 * MS / rates[i];
        boot((mock_machine){.gigahertz = 3});
        pmctrace *tracer = settle(start_with((pmctrace_config){.counters = "instructions", .sample_hz = rates[i]}));
        CHECK_CONTAINS(pmctrace_describe(tracer), "samples by cycles");
        CHECK_EQ(mock_seen.sampler.freq, 0);
        CHECK_RANGE(mock_seen.sampler.sample_period, period * 99 / 100, period * 101 / 100);
        while (!pmctrace_drain_samples(tracer, &sample, 1)) burn(MS);
        release(tracer);
    }
}

static void flatpak_has_a_remedy_of_its_own(void) {
    boot((mock_machine){.open_errno = EPERM, .is_in_flatpak = 1});
    check_refusal("cycles", PMCTRACE_NO_PERMISSION, EPERM, "--allow=devel");
    CHECK(!strstr(refusal_of("cycles").message, "--cap-add"));
    boot((mock_machine){.open_errno = EPERM});
    check_refusal("cycles", PMCTRACE_NO_PERMISSION, EPERM, "--cap-add");
    CHECK(!strstr(refusal_of("cycles").message, "latpak"));
}

static void a_vendors_name_gets_the_way_to_its_raw_code(void) {
    static const char *const names[] = {"mem_load_retired.l3_miss", "cycles,UOPS_ISSUED.ANY", "ex_ret_ops",
                                        "ls_dispatch.ld_dispatch:u"};
    boot((mock_machine){0});
    for (size_t i = 0; i < COUNT(names); i++)
        check_refusal(names[i], PMCTRACE_UNKNOWN_COUNTER, 0, "perf list --details");
}

static void a_driver_that_insists_on_exclude_guest_gets_it(void) {
    for (int hybrid = 0; hybrid <= 1; hybrid++) {
        pmctrace_error error;
        pmctrace *tracer = start_on((mock_machine){.hybrid = hybrid, .needs_exclude_guest = 1}, "cycles,instructions");
        mock_migrate(hybrid);
        check_exact(measure(tracer, 4), 4);
        release(tracer);
        CHECK(pmctrace_list_counters(NULL, 0, &error) >= 9);
        CHECK_STATUS(error.status, OK);
    }
}

/* ---- Ways of reading ---- */

static void counts_are_exact_through_overflows_of_the_hardware(void) {
    pmctrace *tracer = start_on((mock_machine){0}, "cycles,instructions");
    for (int bits = 0; bits < 52; bits++) check_exact(measure(tracer, UINT64_C(1) << bits), UINT64_C(1) << bits);
    CHECK((rdpmc == MOCK_RDPMC_ALLOWED ? mock_seen.rdpmcs : mock_seen.reads) >= 2 * 52);
    CHECK_EQ(rdpmc == MOCK_RDPMC_ALLOWED ? mock_seen.reads : mock_seen.rdpmcs, 0);
    release(tracer);
}

static void a_reading_starts_again_if_the_kernel_reprograms_under_it(void) {
    pmctrace *tracer = start_on((mock_machine){0}, "cycles,instructions");
    for (int round = 0; round < 40; round++) {
        mock_reprogram_at_rdpmc(1 + round % 4);
        check_exact(measure(tracer, 1000), 1000);
    }
    CHECK(mock_seen.rdpmcs > 40);
    release(tracer);
}

static void read_serves_where_pages_cannot_be_mapped(void) {
    pmctrace *tracer = start_on((mock_machine){.refuses_mmap = 1}, "cycles,instructions");
    check_exact(measure(tracer, 12), 12);
    CHECK_EQ(mock_seen.reads, 2);
    release(tracer);
}

static void a_software_event_in_the_set_is_read_with_the_rest(void) {
    pmctrace *tracer = start_on((mock_machine){0}, "cycles,instructions,page-faults");
    pmctrace_result result = measure(tracer, 12);
    check_exact(result, 12);
    CHECK_EQ(result.counters[2], 12 * mock_rate(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS));
    release(tracer);
}

static void rdpmc_may_be_forbidden_in_the_middle_of_a_bracket(void) {
    pmctrace *tracer = start_on((mock_machine){0}, "cycles,instructions");
    pmctrace_bracket bracket = pmctrace_begin(tracer, "across");
    mock_work(5);
    mock.rdpmc = MOCK_RDPMC_FORBIDDEN;
    mock_migrate(MOCK_BIG);
    mock_seen.rdpmcs = 0;
    mock_work(6);
    check_exact(finish(tracer, bracket), 11);
    CHECK_EQ(mock_seen.rdpmcs, 0);
    release(tracer);
}

/* ---- Off the hardware ---- */

static void check_gap(void (*leave)(void), void (*come_back)(void)) {
    pmctrace *tracer = start_on((mock_machine){.counters = {4}}, "cycles,instructions");
    for (int seen = 0; seen <= 1; seen++) { /* whether any reading falls in the gap */
        pmctrace_bracket across = pmctrace_begin(tracer, "across"), out_of = {0};
        check_exact(measure(tracer, 10), 10);
        leave();
        if (seen) check_partial(measure(tracer, 10));
        if (seen) out_of = pmctrace_begin(tracer, "out of");
        mock_work(10);
        come_back();
        mock_work(10);
        if (seen) check_partial(finish(tracer, out_of));
        check_partial(finish(tracer, across));
        check_exact(measure(tracer, 10), 10);
    }
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_PARTIAL], 4);
    release(tracer);
}

static void take_three(void) { mock_take_counters(MOCK_BIG, 3); }
static void give_back(void) { mock_take_counters(MOCK_BIG, 0); }
static void a_group_pushed_off_is_partial_until_it_is_revived(void) { check_gap(take_three, give_back); }

static void rotate_out(void) { mock_multiplex(1); }
static void rotate_in(void) { mock_multiplex(0); }
static void multiplexing_is_partial_and_never_scaled(void) { check_gap(rotate_out, rotate_in); }

static void counters_that_freeze_later_are_not_ok(void) {
    pmctrace *tracer = start_on((mock_machine){0}, "cycles,instructions");
    pmctrace_bracket bracket;
    mock.frozen = 1;
    bracket = pmctrace_begin(tracer, "frozen");
    mock_work(5000);
    burn(5 * MS);
    CHECK_OUTCOME(finish(tracer, bracket), PARTIAL, FROZEN);
    mock.frozen = 0;
    check_exact(measure(tracer, 10), 10);
    release(tracer);
}

/* ---- What the host does to the events ---- */

/* It outlasts a reading, as any work that is worth a bracket does. */
static void work_once(void) {
    mock_work(1000);
    spin_for(rdpmc == MOCK_RDPMC_ALLOWED ? 2 * MOCK_SLOW_READ_NS : MS / 10);
}

static void counts_are_right_or_flagged_when_the_host_disables_them(void) {
    for (int hybrid = 0; hybrid <= 1; hybrid++) {
        disabling rig = {start_on((mock_machine){.hybrid = hybrid}, "cycles,instructions"),
                         mock_enable_events,
                         work_once,
                         1000 * CYCLES,
                         0,
                         0};
        check_every_disabling(&rig, 3);
        release(rig.tracer);
    }
}

static void counts_are_right_or_flagged_when_the_host_closes_their_descriptors(void) {
    for (int hybrid = 0; hybrid <= 1; hybrid++) {
        pmctrace *tracer = start_on((mock_machine){.hybrid = hybrid}, "cycles,instructions");
        pmctrace_bracket bracket = pmctrace_begin(tracer, "across");
        pmctrace_result result;
        mock_work(5);
        mock_close_descriptors();
        mock_migrate(hybrid);
        mock_work(6);
        result = finish(tracer, bracket);
        if (result.status == PMCTRACE_OK) check_exact(result, 11);
        else CHECK_OUTCOME(result, PARTIAL, DESCRIPTORS_CLOSED);
        check_exact(measure(tracer, 7), 7);
        release(tracer);
    }
}

static void a_fiber_answers_only_for_the_time_that_it_ran(void) {
    pmctrace *tracer = start_on((mock_machine){.counters = {4}}, "cycles,instructions");
    for (int on_the_fiber = 0; on_the_fiber <= 1; on_the_fiber++) {
        pmctrace_bracket bracket = pmctrace_begin(tracer, "job");
        mock_work(5);
        if (!on_the_fiber) pmctrace_switch_fiber(tracer, &bracket);
        take_three();
        mock_work(100);
        give_back();
        measure(tracer, 1);
        pmctrace_switch_fiber(tracer, &bracket);
        pmctrace_switch_fiber(tracer, NULL);
        mock_work(6);
        if (on_the_fiber) check_partial(finish(tracer, bracket));
        else check_exact(finish(tracer, bracket), 11);
    }
    release(tracer);
}

/* ---- Hybrid CPUs ---- */

static void a_hybrid_cpu_gives_the_sum_over_its_kinds_of_core(void) {
    pmctrace *tracer = start_on((mock_machine){.hybrid = 1}, "cycles,instructions,r01c2,page-faults");
    pmctrace_bracket bracket = pmctrace_begin(tracer, "travel");
    pmctrace_result result;
    for (int move = 1; move <= 5; move++) {
        mock_migrate(move % 2);
        check_exact(measure(tracer, 100), 100);
    }
    result = finish(tracer, bracket);
    check_exact(result, 500);
    CHECK_EQ(result.counters[2], 500 * mock_rate(PERF_TYPE_RAW, 0x1c2));
    CHECK_EQ(result.counters[3], 500 * mock_rate(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS));
    release(tracer);
}

static void a_hybrid_cpu_needs_no_system_call_for_a_bracket_with_no_switch(void) {
    for (int hybrid = 1; hybrid < MOCK_KINDS; hybrid++) {
        pmctrace *tracer = start_on((mock_machine){.hybrid = hybrid}, "cycles,instructions,branches,branch-misses");
        pmctrace_bracket outer = pmctrace_begin(tracer, "travel");
        for (int move = 1; move <= 6; move++) {
            mock_migrate(move % (hybrid + 1));
            check_exact(measure_with_no_system_call(tracer, 100), 100);
        }
        CHECK_OUTCOME(finish(tracer, outer), OK, NONE);
        release(tracer);
    }
}

/* In its page, a group that was pushed off the hardware looks like one that rests. */
static void a_visit_to_cores_whose_counters_are_taken_is_partial(void) {
    pmctrace *tracer = start_on((mock_machine){.hybrid = 1, .counters = {4, 4}}, "cycles,instructions");
    pmctrace_bracket bracket = pmctrace_begin(tracer, "there and back");
    mock_take_counters(MOCK_LITTLE, 3);
    mock_migrate(MOCK_LITTLE);
    mock_work(10);
    mock_migrate(MOCK_BIG);
    mock_take_counters(MOCK_LITTLE, 0);
    measure(tracer, 10);
    check_partial(finish(tracer, bracket));
    mock_migrate(MOCK_LITTLE);
    check_exact(measure(tracer, 10), 10);
    release(tracer);
}

static void a_hybrid_cpu_may_start_on_either_kind_and_counts_software_once(void) {
    for (int kind = MOCK_BIG; kind <= MOCK_LITTLE; kind++) {
        pmctrace *tracer;
        boot((mock_machine){.hybrid = 1});
        mock_migrate(kind);
        tracer = settle(start("cycles,instructions"));
        check_exact(measure(tracer, 8), 8);
        release(tracer);
        tracer = settle(start("page-faults"));
        CHECK_EQ(measure(tracer, 8).counters[0], 8 * mock_rate(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS));
        release(tracer);
    }
}

static void task_clock_is_summed_over_the_kinds_of_core(void) {
    pmctrace *tracer = start_on((mock_machine){.hybrid = 1}, "cycles,task-clock");
    uint64_t before_ns = clock_ns(CLOCK_MONOTONIC);
    pmctrace_bracket bracket = pmctrace_begin(tracer, "travel");
    for (int move = 0; move < 4; move++) {
        spin_for(MS);
        mock_work(1);
        mock_migrate(move % 2 ? MOCK_BIG : MOCK_LITTLE);
    }
    pmctrace_result result = finish(tracer, bracket);
    CHECK_EQ(result.counters[0], 4 * CYCLES);
    CHECK_RANGE(result.counters[1], 4 * MS, clock_ns(CLOCK_MONOTONIC) - before_ns + 100); /* the mock never sleeps */
    release(tracer);
}

/* Alone in the other kind's group, it would count on both. */
static void a_software_event_beside_one_kinds_event_is_refused(void) {
    boot((mock_machine){.hybrid = 1});
    check_refusal("cpu_core/event=0xd1/,page-faults", PMCTRACE_NO_COUNTERS, 0, "on each kind of core");
    check_refusal("task-clock,cpu_atom/event=0xd1/", PMCTRACE_NO_COUNTERS, 0, "on each kind of core");
    pmctrace *tracer = settle(start("cpu_core/event=0xd1/,cpu_atom/event=0xd1/,page-faults"));
    CHECK_EQ(measure(tracer, 8).counters[2], 8 * mock_rate(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS));
    release(tracer);
}

/* Such a set may be refused, or be PARTIAL on the cores that cannot count it. */
static void a_set_that_only_big_cores_count_never_gives_a_short_count(void) {
    static const mock_machine machines[] = {
        {.hybrid = 1, .lacks_cache_events = {0, 1}},
        {.hybrid = 1, .counters = {8, 2}},
        {.hybrid = 1, .refuses_type_in_config = 1},
    };
    for (size_t i = 0; i < COUNT(machines); i++) {
        pmctrace_error error;
        pmctrace_bracket bracket;
        pmctrace *tracer;
        boot(machines[i]);
        tracer = try_start("cycles,instructions,L1-dcache-load-misses", &error);
        if (tracer) {
            bracket = pmctrace_begin(settle(tracer), "there and back");
            mock_migrate(MOCK_LITTLE);
            mock_work(10);
            mock_migrate(MOCK_BIG);
            mock_work(10);
            check_partial(finish(tracer, bracket));
            check_exact(measure(tracer, 10), 10);
        } else {
            CHECK_STATUS(error.status, NO_COUNTERS);
            if (i < 2) CHECK_CONTAINS(error.message, i ? "fewer" : "L1-dcache-load-misses");
        }
        release(tracer);
    }
}

/* Work, migration and competitors at random. No result may be OK and short, and calm must bring OK back. */
static void play_hybrid_storm(uint64_t seed) {
    pmctrace *tracer =
        start_on((mock_machine){.hybrid = (int)(seed % 4 != 0), .counters = {4, 4}}, "cycles,instructions");
    pmctrace_bracket open[4] = {{0}};
    uint64_t done = 0, done_at_begin[COUNT(open)] = {0};
    for (int step = 0; step < 120; step++) {
        uint64_t choice = check_random(&seed) % 12, amount = check_random(&seed);
        int kind = mock.hybrid && amount % 2;
        if (choice < COUNT(open) && open[choice].id) {
            pmctrace_result result = finish(tracer, open[choice]);
            if (result.status == PMCTRACE_PARTIAL) check_partial(result);
            else check_exact(result, done - done_at_begin[choice]);
            open[choice].id = 0;
        } else if (choice < COUNT(open)) {
            open[choice] = pmctrace_begin(tracer, "random");
            done_at_begin[choice] = done;
        } else if (choice < 6) {
            mock_migrate(kind);
        } else if (choice < 8) {
            mock_take_counters(kind, amount % 6 < 2 ? 3 : 0);
        }
        mock_work(1 + amount % 50);
        done += 1 + amount % 50;
    }
    for (int kind = 0; kind <= mock.hybrid; kind++) mock_take_counters(kind, 0);
    measure(tracer, 1);
    for (int kind = 0; kind <= mock.hybrid; kind++) {
        mock_migrate(kind);
        check_exact(measure(tracer, 7), 7);
    }
    release(tracer);
}

static void no_storm_of_moves_and_competitors_gives_a_short_count(void) {
    for (uint64_t seed = 1; seed <= (is_thorough() ? 40u : 8u); seed++) play_hybrid_storm(seed);
}

static void cannot_emulate(void) { check_skip("rdpmc cannot be emulated here"); }

static void run_reading(mock_rdpmc way, void (*test)(void), const char *name) {
    rdpmc = way;
    check_run(way == MOCK_RDPMC_FORBIDDEN || mock_can_emulate_rdpmc() ? test : cannot_emulate, name);
    rdpmc = MOCK_RDPMC_FORBIDDEN;
}

#define RUN_RDPMC(test) run_reading(MOCK_RDPMC_ALLOWED, test, "rdpmc/" #test)
#define RUN_BOTH_WAYS(test) (run_reading(MOCK_RDPMC_FORBIDDEN, test, "read/" #test), RUN_RDPMC(test))

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(the_default_is_four_counters_found_under_any_name);
    RUN(each_refusal_has_its_own_status_and_remedy);
    RUN(a_missing_event_is_named_with_what_is_on_offer);
    RUN(paranoid_levels_are_told_apart);
    RUN(a_pmu_that_cannot_interrupt_is_sampled_by_timer);
    RUN(cycles_are_sampled_with_a_fixed_period);
    RUN(flatpak_has_a_remedy_of_its_own);
    RUN(a_vendors_name_gets_the_way_to_its_raw_code);
    RUN_BOTH_WAYS(a_driver_that_insists_on_exclude_guest_gets_it);
    RUN_BOTH_WAYS(eight_counters_fit);
    RUN_BOTH_WAYS(one_counter_too_many_is_found_at_start);
    RUN_BOTH_WAYS(frozen_counters_are_passed_over);

    RUN_BOTH_WAYS(counts_are_exact_through_overflows_of_the_hardware);
    run_reading(MOCK_RDPMC_TRAPPED, counts_are_exact_through_overflows_of_the_hardware,
                "rdpmc/is_left_alone_where_read_is_cheaper");
    RUN_RDPMC(a_reading_starts_again_if_the_kernel_reprograms_under_it);
    RUN_RDPMC(read_serves_where_pages_cannot_be_mapped);
    RUN_RDPMC(a_software_event_in_the_set_is_read_with_the_rest);
    RUN_RDPMC(rdpmc_may_be_forbidden_in_the_middle_of_a_bracket);

    RUN_BOTH_WAYS(a_group_pushed_off_is_partial_until_it_is_revived);
    RUN_BOTH_WAYS(multiplexing_is_partial_and_never_scaled);
    RUN_BOTH_WAYS(counters_that_freeze_later_are_not_ok);

    RUN_BOTH_WAYS(counts_are_right_or_flagged_when_the_host_disables_them);
    RUN_BOTH_WAYS(counts_are_right_or_flagged_when_the_host_closes_their_descriptors);
    RUN_BOTH_WAYS(a_fiber_answers_only_for_the_time_that_it_ran);

    RUN_BOTH_WAYS(a_hybrid_cpu_gives_the_sum_over_its_kinds_of_core);
    RUN_RDPMC(a_hybrid_cpu_needs_no_system_call_for_a_bracket_with_no_switch);
    RUN_BOTH_WAYS(a_visit_to_cores_whose_counters_are_taken_is_partial);
    RUN_BOTH_WAYS(a_hybrid_cpu_may_start_on_either_kind_and_counts_software_once);
    RUN(task_clock_is_summed_over_the_kinds_of_core);
    RUN(a_software_event_beside_one_kinds_event_is_refused);
    RUN_BOTH_WAYS(a_set_that_only_big_cores_count_never_gives_a_short_count);
    RUN_BOTH_WAYS(no_storm_of_moves_and_competitors_gives_a_short_count);
    return check_finish();
}
