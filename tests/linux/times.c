/* Wall time, CPU time and switches. Each is held between the kernel's own figures from just inside and just outside the
   bracket, so that load on the machine widens the bounds instead of failing the test. */
#include "support.h"

static const char *const sets[] = {"none", "page-faults"};

typedef struct usage {
    uint64_t wall_ns, cpu_ns, switches;
} usage;

/* task-clock, unlike the thread's CPU clock, goes on while a hypervisor has the CPU, as cpu_ns does. */
static int task_clock;

static usage usage_now(void) {
    struct rusage system;
    usage now;
    getrusage(RUSAGE_THREAD, &system);
    now.switches = (uint64_t)(system.ru_nvcsw + system.ru_nivcsw);
    REQUIRE(read(task_clock, &now.cpu_ns, sizeof now.cpu_ns) == sizeof now.cpu_ns);
    now.wall_ns = clock_ns(CLOCK_MONOTONIC_RAW);
    return now;
}

static int agrees_with_the_kernel(pmctrace *tracer, void (*work)(void), pmctrace_result *result) {
    usage before = usage_now(), first, last, after;
    pmctrace_bracket bracket = pmctrace_begin(tracer, "timed");
    uint64_t wall_slack, cpu_slack;
    first = usage_now();
    work();
    last = usage_now();
    *result = finish(tracer, bracket);
    after = usage_now();

    wall_slack = 1000 + result->wall_ns / 2000;
    cpu_slack = wall_slack + UINT64_C(50000) * (result->context_switches + 1);
    CHECK_STATUS(result->status, OK);
    CHECK_EQ(result->has_cpu_time, 1);
    CHECK(result->cpu_ns <= result->wall_ns);
    CHECK_RANGE(result->context_switches, last.switches - first.switches, after.switches - before.switches);
    CHECK_RANGE(result->wall_ns + wall_slack, last.wall_ns - first.wall_ns,
                after.wall_ns - before.wall_ns + 2 * wall_slack);
    return result->cpu_ns + cpu_slack >= last.cpu_ns - first.cpu_ns &&
           result->cpu_ns <= after.cpu_ns - before.cpu_ns + cpu_slack;
}

/* A stall in the middle of a switch lands on either side of the two clocks, so one round in five may disagree. */
static void check_work(void (*work)(void), uint32_t least_switches) {
    for (size_t set = 0; set < COUNT(sets); set++) {
        pmctrace *tracer = start(sets[set]);
        int agreeing = 0;
        empty_bracket(tracer, 0);
        for (int round = 0; round < 5; round++) {
            pmctrace_result result;
            agreeing += agrees_with_the_kernel(tracer, work, &result);
            CHECK(result.context_switches >= least_switches);
        }
        CHECK_RANGE(agreeing, 4, 5);
        pmctrace_free(tracer);
    }
}

static void work_and_sleep(void) {
    burn(2 * MS);
    usleep(10000);
    burn(2 * MS);
}

static void sleep_is_wall_time_but_not_cpu_time(void) { check_work(work_and_sleep, 1); }

/* Beside other events it is taken from their time running, and needs no descriptor. */
static void task_clock_is_the_kernels_own_at_any_place_in_a_set(void) {
    static const struct {
        const char *counters;
        size_t descriptors;
    } cases[] = {{"task-clock", 1}, {"task-clock,page-faults", 1}, {"page-faults,task-clock,minor-faults", 2}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        pmctrace *tracer = start(cases[i].counters);
        size_t descriptors = open_descriptors();
        uint64_t before = usage_now().cpu_ns, first, last;
        pmctrace_bracket bracket = pmctrace_begin(tracer, "timed");
        pmctrace_result result;
        first = usage_now().cpu_ns;
        work_and_sleep();
        last = usage_now().cpu_ns;
        result = finish(tracer, bracket);
        CHECK_RANGE(result.counters[pmctrace_counter_index(tracer, "task-clock")], last - first,
                    usage_now().cpu_ns - before);
        CHECK_EQ(open_descriptors() - descriptors, cases[i].descriptors);
        if (i) CHECK_FAULTS(measure_faults(tracer, 40).counters[i], 40);
        pmctrace_free(tracer);
    }
}

static void nap_often(void) {
    for (int i = 0; i < 300; i++) usleep(20);
}

static void switches_are_counted_past_the_wrap_of_the_kernels_ring(void) { check_work(nap_often, 130); }

static int rival_may_end;

static void *compete(void *unused) {
    while (!flag_is_set(&rival_may_end)) burn(MS);
    return unused;
}

static void work_hard(void) { burn(15 * MS); }

static void preemption_is_not_cpu_time(void) {
    cpu_set_t allowed;
    pthread_t rival;
    sched_getaffinity(0, sizeof allowed, &allowed);
    stay_on_this_cpu();
    rival = spawn(compete, NULL);
    check_work(work_hard, 0);
    set_flag(&rival_may_end);
    join(rival);
    sched_setaffinity(0, sizeof allowed, &allowed);
}

static void without_a_switch_cpu_time_is_wall_time(void) {
    pmctrace *tracer = start("none");
    int unswitched = 0;
    for (int i = 0; i < 2000; i++) {
        pmctrace_result result;
        if (i % 100 == 0) usleep(200);
        result = result_of(tracer, empty_bracket(tracer, 0));
        CHECK_EQ(result.has_cpu_time, 1);
        CHECK_EQ(result.counter_count, 0);
        if (result.context_switches) continue;
        CHECK_EQ(result.cpu_ns, result.wall_ns);
        unswitched++;
    }
    CHECK(unswitched > 1000);
    pmctrace_free(tracer);
}

/* Opening a pinned event refreshes the kernel's figure for CPU time, with no switch to go with it. */
static void a_pinned_event_arriving_never_gives_a_wrong_cpu_time(void) {
    pmctrace *tracer = start("none");
    for (int round = 0; round < 5; round++) {
        pmctrace_bracket bracket = pmctrace_begin(tracer, "outer");
        uint64_t before = usage_now().cpu_ns, used;
        struct perf_event_attr pinned = {
            .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS, .pinned = 1, .exclude_kernel = 1};
        int other;
        pmctrace_result result;
        usleep(20000);
        burn(2 * MS);
        other = open_event(pinned, -1);
        used = usage_now().cpu_ns - before;
        result = finish(tracer, bracket);
        CHECK_STATUS(result.status, OK);
        if (result.has_cpu_time) CHECK_RANGE(result.cpu_ns, used - MS, used + MS);
        CHECK(close(other) == 0);
    }
    usleep(1000);
    CHECK_EQ(result_of(tracer, empty_bracket(tracer, 0)).has_cpu_time, 1);
    pmctrace_free(tracer);
}

static void results_are_on_the_clock_of_now_ns(void) {
    uint64_t before_start = clock_ns(CLOCK_MONOTONIC_RAW);
    pmctrace *tracer = start("none");
    uint64_t now = pmctrace_now_ns(tracer);
    CHECK_RANGE(now, 0, (clock_ns(CLOCK_MONOTONIC_RAW) - before_start) * 101 / 100);
    for (int i = 0; i < 1000; i++) {
        uint64_t before = pmctrace_now_ns(tracer), final;
        pmctrace_bracket outer = pmctrace_begin(tracer, "outer");
        pmctrace_result inner = result_of(tracer, empty_bracket(tracer, 0)), result = finish(tracer, outer);
        CHECK(before >= now);
        now = pmctrace_now_ns(tracer);
        CHECK_RANGE(result.start_ns, before, inner.start_ns);
        CHECK_RANGE(result.start_ns + result.wall_ns, inner.start_ns + inner.wall_ns, now);
        final = pmctrace_final_ns(tracer);
        CHECK_RANGE(final, now, pmctrace_now_ns(tracer));
    }
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    task_clock = open_event(
        (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK, .exclude_kernel = 1},
        -1);
    check_start(argc, argv);
    RUN(sleep_is_wall_time_but_not_cpu_time);
    RUN(task_clock_is_the_kernels_own_at_any_place_in_a_set);
    RUN(switches_are_counted_past_the_wrap_of_the_kernels_ring);
    RUN(preemption_is_not_cpu_time);
    RUN(without_a_switch_cpu_time_is_wall_time);
    RUN(a_pinned_event_arriving_never_gives_a_wrong_cpu_time);
    RUN(results_are_on_the_clock_of_now_ns);
    return check_finish();
}
