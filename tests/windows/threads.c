/* Threads that come and go: the limit on them, their slots, their names, and ids that are used again. */
#include "support.h"

typedef struct visitor {
    HANDLE arrived, may_leave;
    span whole, left_open;
} visitor;

static pmctrace *tracer;

static DWORD WINAPI visit(void *argument) {
    visitor *self = (visitor *)argument;
    self->whole = span_of_work(tracer, 1000);
    self->left_open = span_begin(tracer, NULL);
    model_block();
    if (self->arrived) SignalObjectAndWait(self->arrived, self->may_leave, INFINITE, FALSE);
    return 0;
}

static void one_thread_too_many_is_limit_until_another_dies(void) {
    visitor staying = {0}, late = {0};
    HANDLE thread;
    span own;
    model_reset(NULL);
    tracer = start_with((pmctrace_config){.max_threads = 2});
    own = span_of_work(tracer, 1000);
    staying.arrived = CreateEventW(NULL, FALSE, FALSE, NULL);
    staying.may_leave = CreateEventW(NULL, FALSE, FALSE, NULL);
    thread = spawn(visit, &staying);
    WaitForSingleObject(staying.arrived, INFINITE);
    join(spawn(visit, &late));
    CHECK_EQ(result_of(tracer, late.whole.ticket).status, PMCTRACE_LIMIT);
    SetEvent(staying.may_leave);
    join(thread);
    join(spawn(visit, &late));
    CHECK_EXACT(tracer, &late.whole);
    CHECK_EXACT(tracer, &staying.whole);
    CHECK_EXACT(tracer, &own);
    CloseHandle(staying.arrived);
    CloseHandle(staying.may_leave);
    finish(tracer);
}

/* Each finds the only slot with a dead thread's ticket still pending, and must wait for it. */
static void threads_in_quick_succession_share_one_slot(void) {
    visitor visitors[40] = {{0}};
    uint64_t whole = 0, never_ended = 0;
    model_reset(NULL);
    tracer = start_with((pmctrace_config){.max_threads = 1});
    for (size_t i = 0; i < COUNT_OF(visitors); i++) {
        join(spawn(visit, &visitors[i]));
        if (i == 0) CHECK_EXACT(tracer, &visitors[0].whole); /* the first delivery may take seconds */
    }
    for (size_t i = 0; i < COUNT_OF(visitors); i++) CHECK_EXACT(tracer, &visitors[i].whole);
    pmctrace_stop(tracer);
    for (pmctrace_result result; pmctrace_drain(tracer, &result, 1);) {
        whole += result.status == PMCTRACE_OK;
        if (result.cause == PMCTRACE_CAUSE_NEVER_ENDED) never_ended += result.id ? 1 : result.items;
    }
    CHECK_EQ(whole, COUNT_OF(visitors));
    CHECK_EQ(never_ended, COUNT_OF(visitors));
    finish(tracer);
}

static int is_in_use(DWORD thread_id) {
    HANDLE thread = OpenThread(SYNCHRONIZE, FALSE, thread_id);
    return thread && CloseHandle(thread);
}

/* The ids come back of their own accord, here and in another process, once the library lets go of the dead. */
static void a_reused_id_inherits_nothing(void) {
    visitor visitors[600] = {{0}};
    size_t reused = 0;
    model_reset(NULL);
    tracer = start_with((pmctrace_config){.max_threads = 64});
    for (size_t i = 0; i < COUNT_OF(visitors); i++) {
        join(spawn(visit, &visitors[i]));
        if (i >= 200 && !is_in_use(visitors[i - 200].whole.thread_id))
            model_run_foreign(visitors[i - 200].whole.thread_id);
        for (size_t earlier = 0; earlier < i; earlier++)
            reused += visitors[earlier].whole.thread_id == visitors[i].whole.thread_id;
    }
    for (size_t i = 0; i < COUNT_OF(visitors); i++) CHECK_EXACT(tracer, &visitors[i].whole);
    if (!reused) check_skip("this system used no thread id twice in 600 threads");
    finish(tracer);
}

static DWORD WINAPI bracket_under_a_name(void *out) {
    *(span *)out = span_of_work(tracer, 10);
    pmctrace_name_thread(tracer, "audio \xC3\xA9");
    return 0;
}

static void a_name_outlives_its_thread(void) {
    char name[PMCTRACE_MAX_NAME];
    span one;
    tracer = start_on(NULL, NULL);
    join(spawn(bracket_under_a_name, &one));
    CHECK_EQ(pmctrace_thread_name(tracer, one.thread_id, name), 1);
    CHECK_TEXT(name, "audio \xC3\xA9");
    CHECK_EQ(pmctrace_thread_name(tracer, MODEL_FOREIGN_ID, name), 0);
    CHECK_TEXT(name, "");
    finish(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(one_thread_too_many_is_limit_until_another_dies);
    RUN(threads_in_quick_succession_share_one_slot);
    RUN(a_reused_id_inherits_nothing);
    RUN(a_name_outlives_its_thread);
    return check_finish();
}
