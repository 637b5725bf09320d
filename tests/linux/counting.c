/* A bracket counts its own thread's work, all of it and nothing else. Page faults make the true count known. */
#include "support.h"
#include <fcntl.h>

static int neighbour_began, neighbour_may_end;

static void *fault_until_told(void *tracer) {
    while (!flag_is_set(&neighbour_may_end)) {
        measure_faults(tracer, 64);
        set_flag(&neighbour_began);
    }
    return NULL;
}

static void thousand_fresh_pages_beside_a_faulting_thread(void) {
    pmctrace *tracer = start("page-faults");
    pthread_t neighbour = spawn(fault_until_told, tracer);
    await_flag(&neighbour_began);
    for (int round = 0; round < 20; round++) {
        pmctrace_result result = measure_faults(tracer, 1000);
        CHECK_STATUS(result.status, OK);
        CHECK_FAULTS(result.counters[0], 1000);
    }
    set_flag(&neighbour_may_end);
    join(neighbour);
    pmctrace_free(tracer);
}

static void the_library_adds_no_fault_even_on_a_new_ring(void) {
    pmctrace *tracer = start("page-faults");
    pmctrace_bracket outer;
    CHECK_FAULTS(measure_faults(tracer, 0).counters[0], 0);
    outer = pmctrace_begin(tracer, "outer");
    for (uint64_t i = 0; i < 5000; i++) empty_bracket(tracer, i);
    if (!SANITIZED) CHECK_EQ(finish(tracer, outer).counters[0], 0);
    pmctrace_free(tracer);
}

static void a_result_carries_what_the_caller_gave(void) {
    static const char label[] = "kept, not copied";
    pmctrace *tracer = start("page-faults");
    pmctrace_bracket bracket = pmctrace_begin(tracer, label);
    pmctrace_result result = result_of(tracer, pmctrace_end_with(tracer, bracket, UINT64_MAX, UINT64_MAX - 1));
    CHECK(result.label == label);
    CHECK_EQ(result.id, bracket.id);
    CHECK_EQ(result.tag, UINT64_MAX);
    CHECK_EQ(result.items, UINT64_MAX - 1);
    CHECK_EQ(result.thread_id, gettid());
    CHECK_EQ(result.counter_count, 1);

    result = finish(tracer, pmctrace_begin(tracer, NULL));
    CHECK_STATUS(result.status, OK);
    CHECK_EQ(result.tag, 0);
    CHECK_EQ(result.items, 0);
    pmctrace_free(tracer);
}

static void counters_come_in_the_order_asked_for(void) {
    static const char *const sets[] = {"page-faults,task-clock", "task-clock,page-faults"};
    for (size_t faults_at = 0; faults_at < COUNT(sets); faults_at++) {
        pmctrace *tracer = start(sets[faults_at]);
        pmctrace_result result = measure_faults(tracer, 100);
        CHECK_EQ(result.counter_count, 2);
        CHECK_FAULTS(result.counters[faults_at], 100);
        CHECK(result.counters[1 - faults_at] > 5000); /* no fault is served in 50 ns */
        for (int i = 2; i < PMCTRACE_MAX_COUNTERS; i++) CHECK_EQ(result.counters[i], 0);
        pmctrace_free(tracer);
    }
}

static void work_handed_to_a_new_thread_is_left_out(void) {
    pmctrace *tracer = start("page-faults");
    pmctrace_bracket bracket = pmctrace_begin(tracer, "hand over");
    pmctrace_result result;
    guest worker;
    invite(&worker, tracer, 5000);
    dismiss(&worker);
    result = finish(tracer, bracket);
    CHECK_STATUS(result.status, OK);
    CHECK_RANGE(result.counters[0], 0, SANITIZED ? 1000 : 50); /* creating a thread takes a few */
    CHECK_FAULTS(worker.result.counters[0], 5000);
    CHECK_EQ(worker.result.parent_id, 0);
    CHECK_EQ(worker.result.thread_id, worker.thread_id);
    pmctrace_free(tracer);
}

/* Visits the CPUs in turn, 20 times in all, and faults at each. Returns how many of those visits must have been moves. */
static uint64_t travel(size_t pages) {
    cpu_set_t allowed, one;
    REQUIRE(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    for (size_t cpu = 0, visits = 0; visits < 20; cpu = (cpu + 1) % CPU_SETSIZE) {
        if (!CPU_ISSET(cpu, &allowed)) continue;
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
        fault(pages);
        visits++;
    }
    sched_setaffinity(0, sizeof allowed, &allowed);
    return CPU_COUNT(&allowed) > 1 ? 19 : 0;
}

static void a_count_follows_its_thread_from_cpu_to_cpu(void) {
    pmctrace *tracer = start("page-faults");
    pmctrace_bracket bracket;
    pmctrace_result result;
    if (!travel(0)) check_skip("there is one CPU");
    warm_up();
    bracket = pmctrace_begin(tracer, "travel");
    travel(10);
    result = finish(tracer, bracket);
    CHECK_FAULTS(result.counters[0], 200);
    if (!check_state.skipped) CHECK(result.context_switches >= 19);
    pmctrace_free(tracer);
}

static void kernel_mode_counts_only_when_asked_for(void) {
    pmctrace *tracer;
    pmctrace_bracket bracket;
    pmctrace_result result;
    char *memory;
    int zeros;
    if (!may_count_kernel_mode()) {
        check_skip("this user may not count kernel mode");
        return;
    }
    tracer = start("page-faults, page-faults:k, page-faults:uk");
    memory = fresh_pages(400);
    zeros = open("/dev/zero", O_RDONLY);
    REQUIRE(read(zeros, &result, 1) == 1);
    warm_up();
    bracket = pmctrace_begin(tracer, "both modes");
    fault(30);
    REQUIRE(read(zeros, memory, 400 * page_size()) > 0);
    result = finish(tracer, bracket);
    CHECK_FAULTS(result.counters[0], 30);
    CHECK_FAULTS(result.counters[1], 400);
    CHECK_FAULTS(result.counters[2], 430);
    close(zeros);
    munmap(memory, 400 * page_size());
    pmctrace_free(tracer);
}

static void switches_and_migrations_are_truly_counted(void) {
    pmctrace *tracer;
    pmctrace_bracket bracket;
    pmctrace_result result;
    uint64_t moves;
    if (!may_count_kernel_mode()) {
        check_skip("this user may not count kernel mode");
        return;
    }
    tracer = start("cs,migrations");
    bracket = pmctrace_begin(tracer, "restless");
    for (long until = times_asleep() + 30; times_asleep() < until;) usleep(200);
    moves = travel(0);
    result = finish(tracer, bracket);
    CHECK(result.counters[0] >= 30 + moves);
    CHECK_RANGE(result.counters[0], result.context_switches - 2, result.context_switches + 2);
    CHECK_RANGE(result.counters[1], moves, result.counters[0]);
    pmctrace_free(tracer);
}

static void two_tracers_share_a_thread(void) {
    pmctrace *first = start("page-faults"), *second = start("task-clock,page-faults");
    empty_bracket(second, 0);
    for (size_t pages = 1; pages < 20; pages++) {
        pmctrace_bracket outer = pmctrace_begin(first, "outer");
        pmctrace_result inner = measure_faults(second, pages), result = finish(first, outer);
        CHECK_FAULTS(inner.counters[1], pages);
        CHECK_EQ(inner.depth, 0);
        if (pages > 1) CHECK_FAULTS(result.counters[0], pages + 1); /* one is warm_up's */
    }
    pmctrace_free(first);
    CHECK_FAULTS(measure_faults(second, 7).counters[1], 7);
    pmctrace_free(second);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(thousand_fresh_pages_beside_a_faulting_thread);
    RUN(the_library_adds_no_fault_even_on_a_new_ring);
    RUN(a_result_carries_what_the_caller_gave);
    RUN(counters_come_in_the_order_asked_for);
    RUN(work_handed_to_a_new_thread_is_left_out);
    RUN(a_count_follows_its_thread_from_cpu_to_cpu);
    RUN(kernel_mode_counts_only_when_asked_for);
    RUN(switches_and_migrations_are_truly_counted);
    RUN(two_tracers_share_a_thread);
    return check_finish();
}
