/* A job system around the recipe "A fiber scheduler". Two jobs touch fresh pages and yield, and so does the scheduler,
   which runs each round on a new thread. It prints each job's page faults. */
#include "../../../examples/support/os.h"
#include "pmctrace.h"

#include <ucontext.h>

enum { JOBS = 2, ROUNDS = 3, SCHEDULERS_PAGES = 5000, STACK_SIZE = 1 << 18 };

typedef struct fiber {
    const char *name;
    size_t pages;
    ucontext_t context;
    pmctrace_ticket ticket;
} fiber;

static fiber jobs[JOBS] = {{.name = "small", .pages = 100}, {.name = "large", .pages = 1000}}, *running;
static ucontext_t scheduler;

static void resume_fiber(fiber *job) {
    running = job;
    swapcontext(&scheduler, &job->context);
}

void run_until_it_yields(fiber *job);
#include "fibers.inc"

static void touch_pages(size_t count) {
    volatile char *memory = os_map(count * os_page_size());
    for (size_t i = 0; i < count; i++) memory[i * os_page_size()] = 1;
}

static void run_job(void) {
    fiber *self = running;
    pmctrace_bracket bracket = pmctrace_begin(pmctrace_default(), self->name);
    for (int round = 0; round < ROUNDS; round++) {
        if (round) swapcontext(&self->context, &scheduler);
        touch_pages(self->pages);
    }
    self->ticket = pmctrace_end(pmctrace_default(), bracket);
    swapcontext(&self->context, &scheduler);
}

static void run_round(void *unused) {
    (void)unused;
    for (int i = 0; i < JOBS; i++) {
        run_until_it_yields(&jobs[i]);
        touch_pages(SCHEDULERS_PAGES);
    }
}

int main(void) {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    config.counters = "page-faults";
    pmctrace *tracer = pmctrace_record(&config, NULL, NULL);
    for (fiber *job = jobs; job < jobs + JOBS; job++) {
        getcontext(&job->context);
        job->context.uc_stack.ss_sp = os_map(STACK_SIZE);
        job->context.uc_stack.ss_size = STACK_SIZE;
        makecontext(&job->context, run_job, 0);
    }
    for (int round = 0; round < ROUNDS; round++) {
        os_thread thread;
        os_thread_start(&thread, run_round, NULL);
        os_thread_join(&thread);
    }
    for (fiber *job = jobs; job < jobs + JOBS; job++) {
        pmctrace_result result;
        pmctrace_status status = pmctrace_wait(tracer, job->ticket, PMCTRACE_FOREVER, &result);
        printf("%s %s %llu\n", job->name, pmctrace_status_name(status), (unsigned long long)result.counters[0]);
    }
    return 0;
}
