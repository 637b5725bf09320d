/* The library over Linux's real driver for the Arm PMU, in a machine where the count of instructions is exact.
   Most tests run twice: with the counters read in user space, and with that forbidden, so that read() is used. */
#include "../linux/disabling.h"

enum { LOOP = 2000000, SHORT_LOOP = 40000, GENERAL_COUNTERS = 6 };

/* Beside the `ret` that all have, the loops run 2 + 2 * 19999 and 2 + 2 * 999999 instructions. */
void nothing(void), short_loop(void), two_million(void);
__asm__(".text\n"
        ".globl nothing, short_loop, two_million\n"
        "short_loop:  mov x0, #19999\n"
        "             b 1f\n"
        "two_million: mov x0, #0x423F\n"
        "             movk x0, #0xF, lsl #16\n"
        "1:           subs x0, x0, #1\n"
        "             b.ne 1b\n"
        "nothing:     ret\n");

static int in_user_space;

__attribute__((noipa)) static pmctrace_result measure(pmctrace *tracer, void (*work)(void), int times) {
    pmctrace_bracket bracket = pmctrace_begin(tracer, "work");
    for (int i = 0; i < times; i++) work();
    return finish(tracer, bracket);
}

/* What an empty bracket reports. The least of three, because a switch may make a reading start again. */
static uint64_t floor_of(pmctrace *tracer, uint32_t counter, int times) {
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < 3; i++) {
        uint64_t count = measure(tracer, nothing, times).counters[counter];
        if (count < least) least = count;
    }
    return least;
}

static pmctrace_result check_exact(pmctrace *tracer, uint32_t counter, int times) {
    uint64_t floor = floor_of(tracer, counter, times);
    pmctrace_result result = measure(tracer, two_million, times);
    CHECK_STATUS(result.status, OK);
    CHECK_EQ(result.counters[counter] - floor, (uint64_t)times * LOOP);
    return result;
}

static void two_million_instructions_are_exactly_that(void) {
    pmctrace *tracer = start("instructions");
    for (int i = 0; i < 10; i++) check_exact(tracer, 0, 1);
    pmctrace_free(tracer);
}

static void the_floor_is_the_same_for_every_bracket(void) {
    pmctrace *tracer = start("instructions");
    uint64_t floor = floor_of(tracer, 0, 1);
    for (int sleeps = 0; sleeps <= 1; sleeps++) {
        if (sleeps) usleep(1000);
        CHECK_EQ(measure(tracer, short_loop, 1).counters[0] - SHORT_LOOP, floor);
        if (sleeps) usleep(1000);
        CHECK_EQ(measure(tracer, two_million, 1).counters[0] - LOOP, floor);
        if (sleeps) usleep(1000);
        CHECK_EQ(measure(tracer, nothing, 1).counters[0], floor);
    }
    pmctrace_free(tracer);
}

static void the_counters_are_read_in_the_way_that_is_allowed(void) {
    pmctrace *tracer = start("instructions:uk");
    uint64_t floor = floor_of(tracer, 0, 1);
    pmctrace_cost cost;
    pmctrace_get_empty_cost(tracer, &cost);
    CHECK_RANGE(cost.counters[0], floor - 20, floor);
    if (in_user_space) CHECK_RANGE(floor, 1, 300);
    else CHECK_RANGE(floor, 1000, 10000); /* the way out of the kernel, and back in */
    pmctrace_free(tracer);
}

static void the_default_sets_fall_back_to_what_this_cpu_has(void) {
    pmctrace_error error;
    pmctrace *tracer = pmctrace_start(NULL, &error);
    pmctrace_result result;
    REQUIRE(tracer);
    CHECK_CONTAINS(error.message, "branches");
    CHECK_EQ(pmctrace_counter_index(tracer, "TotalCycles"), 0);
    CHECK_EQ(pmctrace_counter_index(tracer, "TotalIssues"), 1);
    result = check_exact(tracer, 1, 1);
    CHECK_RANGE(result.counters[0], 2 * LOOP, 2 * LOOP + 2000); /* the emulator's cycles are twice its instructions */
    CHECK_RANGE(result.cpu_ns, 2 * LOOP, 2 * LOOP * 11 / 10);   /* and last a nanosecond each */
    pmctrace_free(tracer);
}

static void a_missing_event_is_named_and_what_is_on_offer(void) {
    pmctrace_counter_info listed[32];
    pmctrace_error error = refusal_of("instructions,branch-misses");
    CHECK_STATUS(error.status, NO_COUNTERS);
    CHECK_CONTAINS(error.message, "branch-misses");
    CHECK_CONTAINS(error.message, "cycles");
    CHECK(!strstr(error.message, "virtual"));
    CHECK_RANGE(pmctrace_list_counters(listed, COUNT(listed), &error), 4, COUNT(listed));
    CHECK_STATUS(error.status, OK);
    CHECK_TEXT(listed[0].name, "cycles");
    CHECK_TEXT(listed[1].name, "instructions");
    CHECK_TEXT(listed[2].name, "page-faults");
}

static void raw_and_software_events_join_the_group(void) {
    static const char *const sets[] = {"r11,r08", "cycles,R0008", "page-faults,instructions", "task-clock,TotalIssues"};
    for (size_t i = 0; i < COUNT(sets); i++) {
        pmctrace *tracer = start(sets[i]);
        check_exact(tracer, 1, 1);
        pmctrace_free(tracer);
    }
}

static void every_counter_of_a_full_group_is_exact(void) {
    pmctrace *tracer = start("cycles,instructions,r8,r08,r008,r0008,r00008");
    for (uint32_t counter = 1; counter <= GENERAL_COUNTERS; counter++) check_exact(tracer, counter, 1);
    pmctrace_free(tracer);
}

static void one_counter_too_many_is_found_at_start(void) {
    pmctrace_error error = refusal_of("cycles,instructions,r8,r08,r008,r0008,r00008,r000008");
    CHECK_STATUS(error.status, NO_COUNTERS);
    CHECK_CONTAINS(error.message, "fewer");
}

static pmctrace *shared_tracer;
static pmctrace_result inner;

static void bracketed_short_loop(void) { inner = measure(shared_tracer, short_loop, 1); }
static void bracketed_loop(void) { inner = measure(shared_tracer, two_million, 1); }

static void an_outer_bracket_includes_the_inner_exactly(void) {
    pmctrace *tracer = shared_tracer = start("instructions");
    uint64_t floor = floor_of(tracer, 0, 1);
    int exact = 0;
    for (int i = 0; i < 5; i++) {
        pmctrace_result shorter = measure(tracer, bracketed_short_loop, 1);
        pmctrace_result outer = measure(tracer, bracketed_loop, 1);
        CHECK_EQ(inner.counters[0] - floor, LOOP);
        CHECK_EQ(inner.parent_id, outer.id);
        /* After a switch, the inner bracket's own bookkeeping takes a longer path, which the outer one counts. */
        CHECK_RANGE(outer.counters[0] - shorter.counters[0] + SHORT_LOOP, LOOP - 500, LOOP + 500);
        exact += outer.counters[0] - shorter.counters[0] + SHORT_LOOP == LOOP;
    }
    CHECK(exact >= 2);
    pmctrace_free(tracer);
}

static int rival_may_end;

static void *compete(void *tracer) {
    while (!flag_is_set(&rival_may_end)) measure(tracer, two_million, 1);
    return NULL;
}

static void preemption_by_a_counting_thread_changes_nothing(void) {
    pmctrace *tracer = start("instructions,cycles");
    pthread_t rival;
    rival_may_end = 0;
    rival = spawn(compete, tracer);
    for (int i = 0; i < 3; i++) {
        pmctrace_result result = check_exact(tracer, 0, 10);
        CHECK(result.context_switches >= 2);
        CHECK_RANGE(result.cpu_ns, 40 * MS, 42 * MS);
        CHECK(result.wall_ns > 60 * MS);
    }
    set_flag(&rival_may_end);
    join(rival);
    pmctrace_free(tracer);
}

/* The hardware's counters have 32 bits, and 2.2 billion instructions take 4.4 billion cycles. */
static void a_count_may_pass_the_width_of_its_counter(void) {
    pmctrace *tracer = start("instructions,cycles");
    CHECK_RANGE(check_exact(tracer, 0, 1100).counters[1], UINT64_C(2200) * LOOP, UINT64_C(2201) * LOOP);
    pmctrace_free(tracer);
}

/* A pinned event of the whole CPU, as the NMI watchdog or a system profiler has, comes before those of any thread. */
static int competitors[GENERAL_COUNTERS];

static void take_the_counters(void) {
    struct perf_event_attr attr = {.size = sizeof attr, .config = PERF_COUNT_HW_INSTRUCTIONS, .pinned = 1};
    for (size_t i = 0; i < COUNT(competitors); i++)
        REQUIRE((competitors[i] = (int)syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0)) >= 0);
    usleep(1000);
}

static void give_back_the_counters(void) {
    for (size_t i = 0; i < COUNT(competitors); i++) close(competitors[i]);
}

static void a_group_pushed_off_is_partial_and_comes_back(void) {
    pmctrace *tracer = start("instructions");
    pmctrace_bracket across_all = pmctrace_begin(tracer, "across all"), into = pmctrace_begin(tracer, "into"), out_of;
    pmctrace_result result;
    take_the_counters();
    two_million();
    result = finish(tracer, into);
    CHECK_STATUS(result.status, PARTIAL);
    CHECK(counts_are_zero(&result));
    CHECK_STATUS(measure(tracer, two_million, 1).status, PARTIAL);
    out_of = pmctrace_begin(tracer, "out of");
    two_million();
    give_back_the_counters();
    CHECK_STATUS(finish(tracer, out_of).status, PARTIAL);
    check_exact(tracer, 0, 1);
    CHECK_STATUS(finish(tracer, across_all).status, PARTIAL);
    check_exact(tracer, 0, 1);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_PARTIAL], 4);
    pmctrace_free(tracer);
}

static void a_gap_that_no_reading_saw_is_partial_too(void) {
    pmctrace *tracer = start("instructions");
    pmctrace_bracket bracket = pmctrace_begin(tracer, "across");
    take_the_counters();
    two_million();
    give_back_the_counters();
    usleep(1000);
    CHECK_STATUS(finish(tracer, bracket).status, PARTIAL);
    check_exact(tracer, 0, 1);
    pmctrace_free(tracer);
}

static void a_group_that_opens_but_never_runs_is_passed_over(void) {
    pmctrace_error error;
    pmctrace *tracer;
    take_the_counters();
    CHECK_STATUS(refusal_of("cycles,instructions").status, NO_COUNTERS);
    tracer = try_start("cycles,instructions | cycles", &error);
    CHECK_CONTAINS(error.message, "fewer");
    CHECK_RANGE(measure(tracer, two_million, 1).counters[0], 2 * LOOP, 2 * LOOP + 2000);
    give_back_the_counters();
    pmctrace_free(tracer);
}

static void check_sampling(const char *counters) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = counters, .sample_hz = 1000});
    pmctrace_result result = check_exact(tracer, 0, 25); /* 100 ms */
    pmctrace_sample samples[400];
    size_t count = pmctrace_drain_samples(tracer, samples, COUNT(samples)), in_loop = 0;
    for (size_t i = 0; i < count; i++)
        in_loop += samples[i].time_ns - result.start_ns < result.wall_ns && samples[i].module &&
                   !strcmp(samples[i].module->path, "/program") && samples[i].offset - (uintptr_t)two_million < 16;
    CHECK_RANGE(in_loop, 80, 120);
    pmctrace_free(tracer);
}

static void samples_are_taken_beside_exact_counts(void) { check_sampling("instructions"); }

static void samples_are_taken_when_the_group_leaves_no_counter_free(void) {
    check_sampling("instructions,cycles,r8,r08,r008,r0008,r00008");
}

static void counts_are_right_or_flagged_when_the_host_disables_them(void) {
    disabling rig = {start("instructions"), enable_events, two_million, LOOP, 3000, 0};
    check_every_disabling(&rig, 2);
    pmctrace_free(rig.tracer);
}

static void counts_go_on_after_the_host_has_closed_their_descriptors(void) {
    pmctrace *tracer = start("instructions,cycles");
    check_exact(tracer, 0, 1);
    closefrom(3);
    check_exact(tracer, 0, 1);
    pmctrace_free(tracer);
}

static void a_fiber_counts_none_of_the_instructions_of_another(void) {
    pmctrace *tracer = start("instructions");
    pmctrace_bracket bracket = pmctrace_begin(tracer, "job");
    for (int i = 0; i < 3; i++) {
        two_million();
        pmctrace_switch_fiber(tracer, &bracket);
        two_million();
        pmctrace_switch_fiber(tracer, NULL);
    }
    CHECK_RANGE(finish(tracer, bracket).counters[0], 3 * LOOP, 3 * LOOP + 3000);
    pmctrace_free(tracer);
}

static void named_sets_are_refused_on_arm(void) {
    CHECK_STATUS(refusal_of("topdown").status, NO_COUNTERS);
    CHECK_CONTAINS(refusal_of("memory").message, "\"memory\"");
}

static pmctrace_bracket parents_bracket;

static void touch_no_counter(void) {
    CHECK_STATUS(finish(shared_tracer, parents_bracket).status, OFF);
    CHECK_STATUS(measure(shared_tracer, nothing, 1).status, OFF);
    pmctrace_free(shared_tracer);
}

static void a_forked_child_is_off_and_the_parent_counts_on(void) {
    shared_tracer = start("instructions");
    parents_bracket = pmctrace_begin(shared_tracer, "across the fork");
    in_child(touch_no_counter);
    check_exact(shared_tracer, 0, 1);
    pmctrace_free(shared_tracer);
}

static void *bracket_until_off(void *tracer) {
    while (measure(tracer, nothing, 1).status == PMCTRACE_OK) continue;
    return measure(tracer, nothing, 1).status == PMCTRACE_OFF ? tracer : NULL;
}

/* Reading a counter that has just been taken from the thread raises SIGILL. */
static void stop_may_catch_a_thread_in_the_middle_of_a_reading(void) {
    for (useconds_t round = 0; round < 30; round++) {
        pmctrace *tracer = start("instructions,cycles");
        pthread_t thread = spawn(bracket_until_off, tracer);
        void *ended_off;
        usleep(1000 + 37 * round);
        pmctrace_stop(tracer);
        pthread_join(thread, &ended_off);
        CHECK(ended_off != NULL);
        pmctrace_free(tracer);
    }
}

#define RUN_BOTH_WAYS(test)                                                                                            \
    (allow_user_space(1), check_run(test, "user-space/" #test), allow_user_space(0), check_run(test, "read/" #test))

static void allow_user_space(int allowed) {
    FILE *setting = fopen("/proc/sys/kernel/perf_user_access", "w");
    REQUIRE(setting && fprintf(setting, "%d\n", allowed) > 0 && fclose(setting) == 0);
    in_user_space = allowed;
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN_BOTH_WAYS(two_million_instructions_are_exactly_that);
    RUN_BOTH_WAYS(the_floor_is_the_same_for_every_bracket);
    RUN_BOTH_WAYS(the_counters_are_read_in_the_way_that_is_allowed);
    RUN_BOTH_WAYS(the_default_sets_fall_back_to_what_this_cpu_has);
    RUN_BOTH_WAYS(raw_and_software_events_join_the_group);
    RUN_BOTH_WAYS(every_counter_of_a_full_group_is_exact);
    RUN_BOTH_WAYS(an_outer_bracket_includes_the_inner_exactly);
    RUN_BOTH_WAYS(preemption_by_a_counting_thread_changes_nothing);
    RUN_BOTH_WAYS(a_group_pushed_off_is_partial_and_comes_back);
    RUN_BOTH_WAYS(a_gap_that_no_reading_saw_is_partial_too);
    RUN_BOTH_WAYS(samples_are_taken_beside_exact_counts);
    RUN_BOTH_WAYS(a_forked_child_is_off_and_the_parent_counts_on);
    RUN_BOTH_WAYS(counts_are_right_or_flagged_when_the_host_disables_them);
    RUN_BOTH_WAYS(counts_go_on_after_the_host_has_closed_their_descriptors);
    RUN_BOTH_WAYS(a_fiber_counts_none_of_the_instructions_of_another);

    allow_user_space(1);
    RUN(named_sets_are_refused_on_arm);
    RUN(a_missing_event_is_named_and_what_is_on_offer);
    RUN(one_counter_too_many_is_found_at_start);
    RUN(a_group_that_opens_but_never_runs_is_passed_over);
    RUN(samples_are_taken_when_the_group_leaves_no_counter_free);
    RUN(stop_may_catch_a_thread_in_the_middle_of_a_reading);
    RUN(a_count_may_pass_the_width_of_its_counter);
    return check_finish();
}
