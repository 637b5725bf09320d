/* A bracket belongs to the fiber that began it, and counts only while that runs, on whichever threads. */
#include "records.h"
#include <ucontext.h>

static pmctrace *tracer;

/* ---- Real fibers ---- */

/* The thread sanitizer must be told of each switch of stacks. Without it these are NULL. */
__attribute__((weak)) void *__tsan_get_current_fiber(void), *__tsan_create_fiber(unsigned flags);
__attribute__((weak)) void __tsan_switch_to_fiber(void *fiber, unsigned flags);

typedef struct context {
    ucontext_t registers;
    void *sanitizers;
} context;

static void swap(context *from, const context *to) {
    if (__tsan_switch_to_fiber) {
        from->sanitizers = __tsan_get_current_fiber();
        __tsan_switch_to_fiber(to->sanitizers, 0);
    }
    swapcontext(&from->registers, &to->registers);
}

enum { PIECES = 12, SCHEDULER_PAGES = 77 };

typedef struct job {
    const char *label;
    size_t pages; /* a piece */
    context context, *scheduler;
    uint32_t last_thread;
} job;

static job jobs[] = {{.label = "small", .pages = 10}, {.label = "large", .pages = 1000}};

static void job_main(int index) {
    job *self = &jobs[index];
    pmctrace_push(self->label);
    for (int piece = 0; piece < PIECES; piece++) {
        if (piece) swap(&self->context, self->scheduler);
        pmctrace_push("piece");
        fault(self->pages);
        pmctrace_pop();
    }
    pmctrace_pop();
    swap(&self->context, self->scheduler);
}

static void *run_each_job_once(void *unused) {
    context here;
    warm_up();
    pmctrace_push("scheduler");
    for (job *each = jobs; each < jobs + COUNT(jobs); each++) {
        fault(SCHEDULER_PAGES);
        each->scheduler = &here;
        each->last_thread = (uint32_t)gettid();
        pmctrace_switch_fiber(tracer, each);
        swap(&here, &each->context);
        pmctrace_switch_fiber(tracer, NULL);
        each->scheduler = NULL;
    }
    pmctrace_pop();
    return unused;
}

static void prepare(int index) {
    static char stacks[COUNT(jobs)][1 << 16];
    ucontext_t *registers = &jobs[index].context.registers;
    if (__tsan_create_fiber) jobs[index].context.sanitizers = __tsan_create_fiber(0);
    getcontext(registers);
    registers->uc_stack = (stack_t){.ss_sp = memset(stacks[index], 1, sizeof *stacks), .ss_size = sizeof *stacks};
    makecontext(registers, (void (*)(void))job_main, 1, index);
}

static void jobs_that_yield_and_move_get_their_own_faults_alone(void) {
    tracer = record_to("run.pmc", (pmctrace_config){.counters = "page-faults", .max_threads = 3, .ring_size = 1024});
    for (int i = 0; i < (int)COUNT(jobs); i++) prepare(i);
    for (int piece = 0; piece < PIECES; piece++)
        if (piece % 3) join(spawn(run_each_job_once, NULL));
        else run_each_job_once(NULL);
    finish_and_keep(tracer);
    CHECK_EQ(ok_records(NULL), record_count);
    CHECK_EQ(ok_records("scheduler"), PIECES);
    for (const job *each = jobs; each < jobs + COUNT(jobs); each++) {
        pmctrace_result result = record_of(each->label);
        size_t pieces = 0;
        CHECK_EQ(ok_records(each->label), 1);
        CHECK_FAULTS(result.counters[0], PIECES * each->pages);
        CHECK_EQ(result.flags, PMCTRACE_SUSPENDED);
        CHECK_EQ(result.depth, 0);
        CHECK_EQ(result.thread_id, each->last_thread);
        for (const pmctrace_result *piece = records; piece < records + record_count; piece++)
            if (piece->parent_id == result.id && !piece->flags)
                pieces += (size_t)CHECK_FAULTS(piece->counters[0], each->pages);
        CHECK_EQ(pieces, PIECES);
    }
    for (size_t i = 0; i < record_count; i++)
        if (has_label(&records[i], "scheduler")) CHECK_FAULTS(records[i].counters[0], COUNT(jobs) * SCHEDULER_PAGES);
    pmctrace_free(tracer);
}

/* ---- Any address names a fiber, so the rest need no stacks ---- */

static const char names[PMCTRACE_MAX_SUSPENDED + 100];

static pmctrace_bracket begin_on(size_t fiber, const char *label) {
    pmctrace_switch_fiber(tracer, &names[fiber]);
    return pmctrace_begin(tracer, label);
}

static pmctrace_result finish_on(size_t fiber, pmctrace_bracket bracket) {
    pmctrace_switch_fiber(tracer, &names[fiber]);
    return finish(tracer, bracket);
}

static void wall_time_runs_through_a_suspension_and_cpu_time_does_not(void) {
    pmctrace_bracket bracket;
    pmctrace_result result;
    uint64_t away_ns;
    tracer = start("task-clock");
    bracket = begin_on(0, "job");
    burn(5 * MS);
    pmctrace_switch_fiber(tracer, NULL);
    away_ns = clock_ns(CLOCK_MONOTONIC);
    burn(100 * MS);
    for (int i = 0; i < 200; i++) usleep(10);
    away_ns = clock_ns(CLOCK_MONOTONIC) - away_ns;
    result = finish_on(0, bracket);
    CHECK_OUTCOME(result, OK, NONE);
    CHECK_EQ(result.has_cpu_time, 1);
    CHECK(result.wall_ns >= away_ns + 4 * MS);
    CHECK_RANGE(result.cpu_ns, 4 * MS, result.wall_ns - away_ns * 99 / 100);
    CHECK_RANGE(result.counters[0], 4 * MS, result.wall_ns - away_ns * 99 / 100);
    CHECK_RANGE(result.context_switches, 0, 100);
    pmctrace_free(tracer);
}

static void a_switch_to_the_running_fiber_changes_nothing(void) {
    pmctrace_switch_fiber(NULL, names);
    tracer = start("none");
    CHECK_EQ(finish_on(1, begin_on(1, "job")).flags, 0);
    pmctrace_free(tracer);
}

static void a_tracer_that_starts_inside_a_fiber_knows_it(void) {
    pmctrace_bracket bracket;
    pmctrace_switch_fiber(NULL, &names[7]);
    tracer = start("page-faults");
    warm_up();
    bracket = pmctrace_begin(tracer, "job");
    fault(10);
    pmctrace_switch_fiber(tracer, NULL);
    fault(1000);
    CHECK_FAULTS(finish_on(7, bracket).counters[0], 10);
    pmctrace_free(tracer);
}

static void an_end_on_another_fiber_is_misuse(void) {
    pmctrace_bracket stray, kept;
    tracer = start("none");
    kept = begin_on(0, "kept");
    stray = begin_on(0, "stray");
    CHECK_OUTCOME(finish_on(1, stray), MISUSE, WRONG_THREAD);
    CHECK_OUTCOME(finish_on(0, kept), OK, NONE);
    pmctrace_stop(tracer);
    keep_drained(tracer);
    CHECK_EQ(brackets_with(PMCTRACE_CAUSE_WRONG_THREAD), 1);
    pmctrace_free(tracer);
}

static void each_fiber_may_have_64_open(void) {
    pmctrace_bracket open[3][PMCTRACE_MAX_OPEN];
    tracer = start("none");
    for (size_t i = 0; i < PMCTRACE_MAX_OPEN; i++)
        for (size_t fiber = 0; fiber < COUNT(open); fiber++) open[fiber][i] = begin_on(fiber, "deep");
    for (size_t i = PMCTRACE_MAX_OPEN; i-- > 0;)
        for (size_t fiber = 0; fiber < COUNT(open); fiber++) {
            pmctrace_result result = finish_on(fiber, open[fiber][i]);
            CHECK_OUTCOME(result, OK, NONE);
            CHECK_EQ(result.id, open[fiber][i].id);
            CHECK_EQ(result.parent_id, i ? open[fiber][i - 1].id : 0);
        }
    pmctrace_free(tracer);
}

static void past_the_limit_brackets_are_refused_and_reported_once(void) {
    static pmctrace_bracket open[COUNT(names)];
    tracer = start_with((pmctrace_config){.counters = "none", .ring_size = 8192});
    for (int round = 0; round < 2; round++) { /* the second shows that all the room came back */
        for (size_t i = 0; i < COUNT(names); i++) open[i] = begin_on(i, "waiting");
        pmctrace_switch_fiber(tracer, NULL);
        for (size_t i = 0; i < COUNT(names); i++) {
            pmctrace_status status = finish_on(i, open[i]).status;
            if (i < PMCTRACE_MAX_SUSPENDED) CHECK_STATUS(status, OK);
            else CHECK_STATUS(status, LIMIT);
        }
        keep_drained(tracer);
        CHECK_EQ(ok_records("waiting"), PMCTRACE_MAX_SUSPENDED);
        CHECK_EQ(brackets_with(PMCTRACE_CAUSE_TOO_MANY_SUSPENDED), COUNT(names) - PMCTRACE_MAX_SUSPENDED);
        CHECK_EQ(totals_of(tracer).results[PMCTRACE_MISUSE], 0);
    }
    pmctrace_free(tracer);
}

static void past_the_limit_pushes_are_refused_and_reported_once(void) {
    tracer = record("none");
    for (int pops = 0; pops <= 1; pops++)
        for (size_t i = 0; i < COUNT(names); i++) {
            pmctrace_switch_fiber(tracer, &names[i]);
            if (pops) pmctrace_pop();
            else pmctrace_push("waiting");
        }
    finish_and_keep(tracer);
    CHECK_EQ(ok_records("waiting"), PMCTRACE_MAX_SUSPENDED);
    CHECK_EQ(brackets_with(PMCTRACE_CAUSE_TOO_MANY_SUSPENDED), COUNT(names) - PMCTRACE_MAX_SUSPENDED);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_MISUSE], 0);
    pmctrace_free(tracer);
}

static void a_fiber_that_never_resumes_is_reported_at_stop(void) {
    pmctrace_bracket bracket;
    tracer = start("none");
    bracket = begin_on(0, "parked");
    pmctrace_switch_fiber(tracer, NULL);
    pmctrace_stop(tracer);
    keep_drained(tracer);
    CHECK_OUTCOME(record_of("parked"), OFF, STILL_OPEN);
    CHECK_EQ(record_of("parked").id, bracket.id);
    CHECK_STATUS(finish_on(0, bracket).status, OFF);
    pmctrace_free(tracer);
}

static void a_fiber_keeps_its_paused_pushes_and_switches_count_in_a_pause(void) {
    tracer = record("page-faults");
    warm_up();
    pmctrace_switch_fiber(tracer, &names[0]);
    pmctrace_push("first");
    pmctrace_pause(tracer);
    pmctrace_push("paused");
    pmctrace_switch_fiber(tracer, &names[1]);
    fault(100);
    pmctrace_resume(tracer);
    pmctrace_push("second");
    fault(2);
    pmctrace_pop();
    fault(100);
    pmctrace_switch_fiber(tracer, &names[0]);
    pmctrace_pop();
    fault(5);
    pmctrace_pop();
    finish_and_keep(tracer);
    CHECK_EQ(record_count, 2);
    CHECK_FAULTS(record_of("first").counters[0], 5);
    CHECK_FAULTS(record_of("second").counters[0], 2);
    pmctrace_free(tracer);
}

/* ---- Workers that take fibers from one pool at the same time ---- */

typedef struct pooled {
    int is_running;
    size_t depth;
    pmctrace_bracket open[4];
    uint64_t faults, faults_at_begin[4];
} pooled;

static pooled pool[16];
static uint64_t ended;

/* A result's tag is its true count, and its items its true parent. */
static void take_a_step(pooled *fiber, uint64_t choice) {
    if (choice % 3 == 0 && fiber->depth < COUNT(fiber->open)) {
        fiber->faults_at_begin[fiber->depth] = fiber->faults;
        fiber->open[fiber->depth++] = pmctrace_begin(tracer, "job");
    } else if (choice % 3 == 1 && fiber->depth) {
        size_t top = --fiber->depth;
        pmctrace_end_with(tracer, fiber->open[top], fiber->faults - fiber->faults_at_begin[top],
                          top ? fiber->open[top - 1].id : 0);
        __atomic_fetch_add(&ended, 1, __ATOMIC_RELAXED);
    } else {
        fault(1);
        fiber->faults++;
    }
}

static void *work_on_the_pool(void *seed) {
    warm_up();
    for (int turn = 0; turn < 3000; turn++) {
        pooled *fiber = &pool[check_random(seed) % COUNT(pool)];
        if (__atomic_exchange_n(&fiber->is_running, 1, __ATOMIC_ACQUIRE)) continue;
        pmctrace_switch_fiber(tracer, fiber);
        for (int step = 0; step < 3; step++) take_a_step(fiber, check_random(seed));
        pmctrace_switch_fiber(tracer, NULL);
        __atomic_store_n(&fiber->is_running, 0, __ATOMIC_RELEASE);
        fault(1);
    }
    return NULL;
}

static int is_among_the_first(size_t count, uint64_t id) {
    for (size_t i = 0; i < count; i++)
        if (records[i].id == id) return 1;
    return 0;
}

static void fibers_that_move_between_busy_workers_stay_exact(void) {
    int children_after_their_parent = 0;
    uint64_t seeds[] = {1, 2, 3, 4};
    pthread_t workers[COUNT(seeds)];
    tracer = start_with((pmctrace_config){.counters = "page-faults", .ring_size = 16384});
    memset(pool, 0, sizeof pool);
    ended = 0;
    for (size_t i = 0; i < COUNT(workers); i++) workers[i] = spawn(work_on_the_pool, &seeds[i]);
    for (size_t i = 0; i < COUNT(workers); i++) join(workers[i]);
    keep_drained(tracer);
    CHECK_EQ(ok_records("job"), ended);
    CHECK_EQ(record_count, ended);
    for (size_t i = 0; i < record_count; i++) {
        CHECK_FAULTS(records[i].counters[0], records[i].tag);
        CHECK_EQ(records[i].parent_id, records[i].items);
        children_after_their_parent += records[i].parent_id && is_among_the_first(i, records[i].parent_id);
    }
    CHECK_EQ(children_after_their_parent, 0);
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(jobs_that_yield_and_move_get_their_own_faults_alone);
    RUN(wall_time_runs_through_a_suspension_and_cpu_time_does_not);
    RUN(a_switch_to_the_running_fiber_changes_nothing);
    RUN(a_tracer_that_starts_inside_a_fiber_knows_it);
    RUN(an_end_on_another_fiber_is_misuse);
    RUN(each_fiber_may_have_64_open);
    RUN(past_the_limit_brackets_are_refused_and_reported_once);
    RUN(past_the_limit_pushes_are_refused_and_reported_once);
    RUN(a_fiber_that_never_resumes_is_reported_at_stop);
    RUN(a_fiber_keeps_its_paused_pushes_and_switches_count_in_a_pause);
    RUN(fibers_that_move_between_busy_workers_stay_exact);
    return check_finish();
}
