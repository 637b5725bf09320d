/* Brackets on Windows's fibers: each counts its own fiber's work, on whichever threads that ran. */
#include "support.h"

enum { PIECES = 12, SCHEDULER_WORK = 1000000, SCHEDULER_MS = 20 };

typedef struct job {
    void *fiber, *host;
    uint64_t work;       /* of each piece */
    void (*upset)(void); /* NULL, or what happens before the work of its second piece */
    pmctrace_ticket whole, halves[2];
    DWORD last_thread;
} job;

static pmctrace *tracer;

static void yield(job *self) {
    pmctrace_switch_fiber(tracer, NULL);
    SwitchToFiber(self->host);
}

static void WINAPI run_job(void *argument) {
    job *self = (job *)argument;
    pmctrace_bracket whole = pmctrace_begin(tracer, "job");
    for (int half = 0; half < 2; half++) {
        pmctrace_bracket bracket = pmctrace_begin(tracer, "half");
        for (int piece = half * PIECES / 2; piece < (half + 1) * PIECES / 2; piece++) {
            if (piece) yield(self);
            if (self->upset && piece == 1) self->upset();
            model_quiet_work(self->work);
            if (self->upset) model_migrate(HOME);
        }
        self->halves[half] = pmctrace_end(tracer, bracket);
    }
    self->whole = pmctrace_end(tracer, whole);
    self->last_thread = GetCurrentThreadId();
    yield(self);
}

static job jobs[2];
static pmctrace_ticket turns[PIECES];

/* One piece of each job, inside a bracket of the scheduler's own. */
static DWORD WINAPI take_turn(void *ticket) {
    void *host = ConvertThreadToFiber(NULL);
    pmctrace_bracket turn = pmctrace_begin(tracer, "scheduler");
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        model_quiet_work(SCHEDULER_WORK);
        jobs[i].host = host;
        pmctrace_switch_fiber(tracer, jobs[i].fiber);
        SwitchToFiber(jobs[i].fiber);
    }
    model_pass_time(SCHEDULER_MS);
    *(pmctrace_ticket *)ticket = pmctrace_end(tracer, turn);
    ConvertFiberToThread();
    return 0;
}

/* Every third turn is this thread's, and each of the others is a new thread's, which then ends. */
static void run_jobs(void (*upset_first_job)(void)) {
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        jobs[i] = (job){.work = i ? 1000 : 10, .upset = i ? NULL : upset_first_job};
        jobs[i].fiber = CreateFiber(0, run_job, &jobs[i]);
    }
    for (int piece = 0; piece < PIECES; piece++) {
        if (piece % 3) join(spawn(take_turn, &turns[piece]));
        else take_turn(&turns[piece]);
    }
    for (size_t i = 0; i < COUNT_OF(jobs); i++) DeleteFiber(jobs[i].fiber);
}

static void check_job(const job *done) {
    pmctrace_result whole = result_of(tracer, done->whole);
    uint64_t suspended_ns = UINT64_C(1000000) * SCHEDULER_MS * (PIECES - 1);
    CHECK_TEXT(pmctrace_cause_name(whole.cause), "NONE");
    CHECK_EQ(whole.status, PMCTRACE_OK);
    CHECK_EQ(whole.counters[0], PIECES * done->work);
    CHECK_EQ(whole.flags, PMCTRACE_SUSPENDED);
    CHECK_EQ(whole.thread_id, done->last_thread);
    CHECK_EQ(whole.parent_id | whole.depth, 0);
    if (CHECK(whole.wall_ns >= suspended_ns) && whole.has_cpu_time)
        CHECK_RANGE(whole.cpu_ns, 1, whole.wall_ns - suspended_ns);
    for (int i = 0; i < 2; i++) {
        pmctrace_result half = result_of(tracer, done->halves[i]);
        CHECK_EQ(half.counters[0], PIECES / 2 * done->work);
        CHECK_EQ(half.parent_id, whole.id);
        CHECK_EQ(half.depth, 1);
    }
}

static void check_jobs_and_scheduler(void) {
    pmctrace_result drained[64];
    check_job(&jobs[0]);
    check_job(&jobs[1]);
    for (int piece = 0; piece < PIECES; piece++)
        CHECK_EQ(result_of(tracer, turns[piece]).counters[0], COUNT_OF(jobs) * SCHEDULER_WORK);
    pmctrace_stop(tracer);
    CHECK_EQ(pmctrace_drain(tracer, drained, COUNT_OF(drained)), 3 * COUNT_OF(jobs) + PIECES);
    finish(tracer);
}

static void jobs_that_move_between_threads_count_their_own_work(void) {
    model_settings machine = {ALL_DISORDER};
    for (machine.seed = 1; machine.seed <= seed_count(5); machine.seed++) {
        tracer = start_on(&machine, MODEL_QUIET_COUNTER ",instructions");
        run_jobs(NULL);
        check_jobs_and_scheduler();
    }
}

static void a_suspended_job_outlives_the_slot_of_the_thread_that_began_it(void) {
    model_reset(NULL);
    tracer = start_with((pmctrace_config){.counters = MODEL_QUIET_COUNTER, .max_threads = 2});
    run_jobs(NULL);
    check_jobs_and_scheduler();
}

static void move_to_a_late_cpu(void) {
    model_delay_cpu(AWAY, 500);
    model_migrate(AWAY);
}

static void a_late_piece_on_an_earlier_thread_is_waited_for(void) {
    tracer = start_on(&calm_machine, MODEL_QUIET_COUNTER);
    run_jobs(move_to_a_late_cpu);
    check_jobs_and_scheduler();
}

static void cut_switches_short(void) {
    model_change(&(model_settings){.calm = 1, .short_event_in = 1});
    model_migrate(AWAY);
    model_change(&calm_machine);
}

static void damage_to_one_piece_loses_the_job_and_no_later_part(void) {
    tracer = start_on(&calm_machine, MODEL_QUIET_COUNTER);
    run_jobs(cut_switches_short);
    CHECK_EQ(result_of(tracer, jobs[0].whole).status, PMCTRACE_LOST);
    CHECK_EQ(result_of(tracer, jobs[0].halves[0]).status, PMCTRACE_LOST);
    CHECK_EQ(result_of(tracer, jobs[0].halves[1]).counters[0], PIECES / 2 * jobs[0].work);
    finish(tracer);
}

static void times_alone_work_too(void) {
    pmctrace_result whole;
    tracer = start_on(NULL, "none");
    run_jobs(NULL);
    whole = result_of(tracer, jobs[0].whole);
    CHECK_EQ(whole.status, PMCTRACE_OK);
    CHECK_EQ(whole.flags, PMCTRACE_SUSPENDED);
    CHECK(whole.wall_ns >= UINT64_C(1000000) * SCHEDULER_MS * (PIECES - 1));
    finish(tracer);
}

/* Any address names a fiber, so these need no stacks. */
static void past_the_limit_is_a_gap_and_the_rest_are_exact(void) {
    enum { EXTRA = 10, COUNT = PMCTRACE_MAX_SUSPENDED + EXTRA };
    static pmctrace_bracket open[COUNT];
    uint64_t exact = 0, refused = 0;
    pmctrace_result result;
    model_reset(&calm_machine);
    tracer = start_with((pmctrace_config){.counters = MODEL_QUIET_COUNTER, .ring_size = 8 * COUNT});
    for (size_t i = 0; i < COUNT; i++) {
        pmctrace_switch_fiber(tracer, &open[i]);
        open[i] = pmctrace_begin(tracer, "parked");
        model_quiet_work(i);
    }
    pmctrace_switch_fiber(tracer, NULL);
    for (size_t i = 0; i < COUNT; i++) {
        pmctrace_switch_fiber(tracer, &open[i]);
        model_quiet_work(1);
        pmctrace_end_with(tracer, open[i], i, 0);
    }
    pmctrace_switch_fiber(tracer, NULL);
    pmctrace_stop(tracer);
    while (pmctrace_drain(tracer, &result, 1)) {
        if (result.status == PMCTRACE_OK) exact += result.counters[0] == result.tag + 1;
        else if (CHECK_EQ(result.cause, PMCTRACE_CAUSE_TOO_MANY_SUSPENDED)) refused += result.id ? 1 : result.items;
    }
    CHECK_EQ(exact, PMCTRACE_MAX_SUSPENDED);
    CHECK_EQ(refused, EXTRA);
    finish(tracer);
}

static void a_tracer_that_starts_inside_a_job_knows_its_fiber(void) {
    pmctrace_bracket bracket;
    pmctrace_switch_fiber(NULL, &jobs[0]);
    tracer = start_on(NULL, MODEL_QUIET_COUNTER);
    bracket = pmctrace_begin(tracer, "job");
    model_quiet_work(10);
    pmctrace_switch_fiber(tracer, NULL);
    model_quiet_work(SCHEDULER_WORK);
    pmctrace_switch_fiber(tracer, &jobs[0]);
    CHECK_EQ(result_of(tracer, pmctrace_end(tracer, bracket)).counters[0], 10);
    finish(tracer);
    pmctrace_switch_fiber(NULL, NULL);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(jobs_that_move_between_threads_count_their_own_work);
    RUN(a_suspended_job_outlives_the_slot_of_the_thread_that_began_it);
    RUN(a_late_piece_on_an_earlier_thread_is_waited_for);
    RUN(damage_to_one_piece_loses_the_job_and_no_later_part);
    RUN(times_alone_work_too);
    RUN(past_the_limit_is_a_gap_and_the_rest_are_exact);
    RUN(a_tracer_that_starts_inside_a_job_knows_its_fiber);
    return check_finish();
}
