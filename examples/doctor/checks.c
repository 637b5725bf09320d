#include "../support/os.h"
#include "checks.h"
#include "workloads.h"

enum { TRIES = 5, ROUNDS = 5000000, PAGES = 1000, SLEEP_MS = 50, TIMEOUT_MS = 10000 };
#define NO_LIMIT UINT64_MAX

static pmctrace *tracer;
static char failure[1024];
static int cpus[MAX_CPUS], cpu_count;
static uint64_t loop_instructions; /* of ROUNDS rounds */

static void keep_least(uint64_t *least, uint64_t value) {
    if (value < *least) *least = value;
}

static void fail_to_measure(const char *name, const pmctrace_result *last) {
    char why[512] = "The system stopped delivering events. Close other profilers and run this again.";
    const char *status = pmctrace_status_name(last->status);
    if (last->status != PMCTRACE_PENDING) pmctrace_explain(last, why, sizeof why);
    printf("  FAIL  %-21s no result was OK; the last was %s\n", name, status);
    if (!failure[0]) snprintf(failure, sizeof failure, "The %s came back %s. %s", name, status, why);
}

static uint64_t mean_outside_ns; /* of the latest tries, by the system's clock */

/* Interrupts only ever add to a count, so this keeps the least of several tries. Returns whether any was OK. */
static int measure(const char *name, void (*work)(void), pmctrace_result *least) {
    pmctrace_ticket tickets[TRIES];
    uint64_t start = system_ns();
    for (int i = 0; i < TRIES; i++) {
        pmctrace_bracket bracket = pmctrace_begin(tracer, name);
        work();
        tickets[i] = pmctrace_end(tracer, bracket);
    }
    mean_outside_ns = (system_ns() - start) / TRIES;

    pmctrace_status status = PMCTRACE_OK;
    pmctrace_result result;
    int measured = 0;
    for (int i = 0; i < TRIES && status != PMCTRACE_PENDING; i++) {
        status = pmctrace_wait(tracer, tickets[i], TIMEOUT_MS, &result);
        if (status != PMCTRACE_OK) continue;
        if (!measured++ || (result.has_cpu_time && !least->has_cpu_time)) *least = result;
        for (uint32_t c = 0; c < result.counter_count; c++) keep_least(&least->counters[c], result.counters[c]);
        keep_least(&least->wall_ns, result.wall_ns);
        if (!result.has_cpu_time) continue;
        keep_least(&least->cpu_ns, result.cpu_ns);
        if (result.context_switches < least->context_switches) least->context_switches = result.context_switches;
    }
    if (!measured) fail_to_measure(name, &result);
    return measured;
}

static void expect(const pmctrace_result *result, const char *what, uint64_t value, uint64_t low, uint64_t high) {
    char expected[64];
    if (low == high) snprintf(expected, sizeof expected, "%llu", (unsigned long long)low);
    else if (high == NO_LIMIT) snprintf(expected, sizeof expected, "%llu or more", (unsigned long long)low);
    else snprintf(expected, sizeof expected, "%llu to %llu", (unsigned long long)low, (unsigned long long)high);

    int held = low <= value && value <= high;
    printf("  %-5s %-21s %-16s %11llu, expected %s\n", held ? "ok" : "FAIL", result->label, what,
           (unsigned long long)value, expected);
    if (held || failure[0]) return;
    snprintf(failure, sizeof failure,
             "The %s gave %llu for %s, where %s is right, so do not trust the counts here. A profiler, antivirus "
             "or anti-cheat driver, or a hypervisor, may be changing the counters: close what you can and run this "
             "again. If it still fails, please report it, with all of this output.",
             result->label, (unsigned long long)value, what, expected);
}

static int counts(const char *counter) { return pmctrace_counter_index(tracer, counter) >= 0; }

static uint64_t count_of(const pmctrace_result *result, const char *counter) {
    return result->counters[pmctrace_counter_index(tracer, counter)];
}

static void expect_count(const pmctrace_result *result, const char *counter, uint64_t low, uint64_t high) {
    if (counts(counter)) expect(result, counter, count_of(result, counter), low, high);
}

/* Windows counts the interrupts and system calls on the thread too, hence the room above. */
static void expect_about(const pmctrace_result *result, const char *counter, uint64_t exact, uint64_t percent_more) {
    expect_count(result, counter, exact - exact / 1000, exact + exact * percent_more / 100);
}

static uint64_t least_inside_ns;

static void timed_loop(void) {
    uint64_t start = system_ns();
    run_loop(ROUNDS);
    keep_least(&least_inside_ns, system_ns() - start);
}

static void check_loop(void) {
    pmctrace_result result;
    least_inside_ns = NO_LIMIT;
    loop_instructions = (uint64_t)ROUNDS * loop_least_instructions;
    if (!measure("counted loop", timed_loop, &result)) return;

    if (counts("instructions")) { /* where the compiler wrote the loop, a round is still a whole number */
        uint64_t each = (count_of(&result, "instructions") + ROUNDS / 2) / ROUNDS;
        if (loop_least_instructions <= each && each <= loop_most_instructions) loop_instructions = each * ROUNDS;
    }
    expect_about(&result, "instructions", loop_instructions, 2);
    expect_about(&result, "branches", ROUNDS, 2);
    expect_count(&result, "cycles", ROUNDS / 8, (uint64_t)ROUNDS * 50);
    expect(&result, "wall ns", result.wall_ns, least_inside_ns - least_inside_ns / 100, NO_LIMIT);
    if (!result.has_cpu_time) return;
    expect(&result, "CPU ns", result.cpu_ns, ROUNDS / 50, result.wall_ns);
    expect_count(&result, "task-clock", result.cpu_ns / 2, result.cpu_ns * 2);
}

static void check_branches(void) {
    pmctrace_result result;
    if (!counts("branch-misses")) return;
    choose_alike();
    if (measure("predictable branching", run_branches, &result))
        expect_count(&result, "branch-misses", 0, CHOICES / 100);

    /* Half of them are missed, and Arm counts those on abandoned paths as well. */
    choose_at_random();
    if (measure("random branching", run_branches, &result))
        expect_count(&result, "branch-misses", CHOICES * 4 / 10, CHOICES * 3 / 2);
}

static void touch_pages(void) { touch_fresh_pages(PAGES); }

static void check_pages(void) {
    pmctrace_result result;
    if (counts("page-faults") && measure("fresh memory", touch_pages, &result))
        expect_count(&result, "page-faults", PAGES, PAGES);
}

static os_semaphore neighbour_go, neighbour_done;
static int neighbour_quits;

static void run_neighbour(void *unused) {
    (void)unused;
    move_to_cpu(cpus[0]);
    for (os_semaphore_wait(&neighbour_go); !neighbour_quits; os_semaphore_wait(&neighbour_go)) {
        run_loop(ROUNDS);
        touch_pages();
        os_semaphore_post(&neighbour_done);
    }
}

static void sleep_beside_neighbour(void) {
    uint64_t start = system_ns();
    leave_cpu(SLEEP_MS);
    os_semaphore_post(&neighbour_go);
    os_semaphore_wait(&neighbour_done);
    keep_least(&least_inside_ns, system_ns() - start);
}

/* Another thread works on the same CPU meanwhile, and none of that may show. */
static void check_sleep(void) {
    os_thread neighbour;
    neighbour_quits = 0;
    os_thread_start(&neighbour, run_neighbour, NULL);
    move_to_cpu(cpus[0]);

    pmctrace_result result;
    least_inside_ns = NO_LIMIT;
    if (measure("sleep", sleep_beside_neighbour, &result)) {
        expect(&result, "wall ns", result.wall_ns, least_inside_ns - least_inside_ns / 100,
               mean_outside_ns + mean_outside_ns / 100);
        expect_count(&result, "instructions", 0, loop_instructions / 10);
        expect_count(&result, "page-faults", 0, 0);
        expect_count(&result, "task-clock", 0, SLEEP_MS * 100000);
        if (result.has_cpu_time) {
            expect(&result, "CPU ns", result.cpu_ns, 0, SLEEP_MS * 100000);
            expect(&result, "context switches", result.context_switches, 1, NO_LIMIT);
        }
    }
    neighbour_quits = 1;
    os_semaphore_post(&neighbour_go);
    os_thread_join(&neighbour);
    allow_all_cpus();
}

static int refused_to_move;

static void visit_every_cpu(void) {
    for (int i = 0; i < cpu_count; i++) {
        refused_to_move |= !move_to_cpu(cpus[i]);
        run_loop(ROUNDS);
        if (counts("page-faults")) touch_pages();
    }
}

static void check_migration(void) {
    pmctrace_result result;
    refused_to_move = cpu_count < 2;
    int measured = !refused_to_move && measure("migration", visit_every_cpu, &result);
    allow_all_cpus();
    if (refused_to_move) printf("  skip  %-21s the thread cannot be moved between CPUs here\n", "migration");
    if (refused_to_move || !measured) return;

    uint64_t visits = (uint64_t)cpu_count;
    expect_about(&result, "instructions", visits * loop_instructions, 5);
    expect_count(&result, "page-faults", visits * PAGES, visits * PAGES);
    if (result.has_cpu_time) expect(&result, "context switches", result.context_switches, visits - 1, NO_LIMIT);
}

const char *check_known_answers(pmctrace *started) {
    if (!tracer) {
        os_semaphore_init(&neighbour_go);
        os_semaphore_init(&neighbour_done);
        cpu_count = list_cpus(cpus);
    }
    tracer = started;
    failure[0] = '\0';
    check_loop();
    check_branches();
    check_pages();
    check_sleep();
    check_migration();
    return failure[0] ? failure : NULL;
}
