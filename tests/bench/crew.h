/* One or two threads that bracket at once. Each is judged by its own CPU time, which a shared cache line raises and a
   wait for a core does not. */
#ifndef CREW_H
#define CREW_H

#include "batches.h"
#include <pthread.h>

enum { CREW_BATCH = 250000 };

typedef struct crew {
    pmctrace *tracers[2];   /* one for each thread; the second may be NULL */
    int drain_pause_us;     /* negative for no drain */
    double cpu_ns, wall_ns; /* over all its threads and batches */
} crew;

typedef struct worker {
    pmctrace *tracer;
    int *arrived, *finished, size;
    double began_ns, ended_ns, cpu_ns;
} worker;

static inline void *work(void *argument) {
    worker *self = argument;
    pmctrace_ticket ticket;
    run_brackets(self->tracer, FAST_BATCH);
    __atomic_fetch_add(self->arrived, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(self->arrived, __ATOMIC_RELAXED) < self->size) continue;
    self->began_ns = bench_now_ns();
    self->cpu_ns = -bench_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    ticket = run_brackets(self->tracer, CREW_BATCH);
    self->cpu_ns += bench_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    self->ended_ns = bench_now_ns();
    require_ok(self->tracer, ticket);
    __atomic_fetch_add(self->finished, 1, __ATOMIC_RELAXED);
    return NULL;
}

/* Each thread gets a CPU of its own; left alone, the scheduler often runs two short threads one after the other. */
static inline pthread_t start_on_nth_cpu(worker *self, int nth) {
    cpu_set_t allowed, one;
    pthread_attr_t attributes;
    pthread_t thread;
    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_ZERO(&one);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && nth-- == 0) CPU_SET(cpu, &one);
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof one, &one);
    bench_require(pthread_create(&thread, &attributes, work, self) == 0, "a thread");
    pthread_attr_destroy(&attributes);
    return thread;
}

static inline double run_crew(void *context) {
    crew *plan = context;
    int size = plan->tracers[1] ? 2 : 1, arrived = 0, finished = 0;
    worker workers[2];
    pthread_t threads[2];
    double cpu_ns = 0;
    for (int i = 0; i < size; i++) {
        workers[i] = (worker){plan->tracers[i], &arrived, &finished, size, 0, 0, 0};
        threads[i] = start_on_nth_cpu(&workers[i], i);
    }
    while (plan->drain_pause_us >= 0 && __atomic_load_n(&finished, __ATOMIC_RELAXED) < size) {
        pmctrace_result results[64];
        /* A drain until empty might never end, with writers that do nothing else. */
        for (int i = 0; i < 2 * FAST_BATCH / 64 && pmctrace_drain(plan->tracers[0], results, 64); i++) continue;
        if (plan->drain_pause_us) usleep((useconds_t)plan->drain_pause_us);
    }
    for (int i = 0; i < size; i++) {
        pthread_join(threads[i], NULL);
        cpu_ns += workers[i].cpu_ns;
        plan->cpu_ns += workers[i].cpu_ns;
        plan->wall_ns += workers[i].ended_ns - workers[i].began_ns;
    }
    return cpu_ns / size / CREW_BATCH;
}

static inline int has_two_cpus(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) > 1;
}

#endif
