/* Threads that push zones without a break, while the test starts and finishes recordings. */
#ifndef WORKERS_H
#define WORKERS_H

#include "records.h"

enum { WORKERS = 4 };

static struct {
    pthread_t threads[WORKERS];
    uint64_t jobs[WORKERS]; /* that each has done */
    uint64_t recording;     /* its number, which a job reads once it has begun and takes as its tag */
    void (*prepare)(void), (*work)(void);
    int may_end;
} workers;

static inline void *run_worker(void *jobs) {
    workers.prepare();
    pmctrace_push("worker");
    for (; !flag_is_set(&workers.may_end); usleep(300)) {
        char label[] = "job";
        pmctrace_push("batch");
        pmctrace_push(label);
        uint64_t recording = __atomic_load_n(&workers.recording, __ATOMIC_ACQUIRE);
        workers.work();
        pmctrace_pop_with(recording, (uint64_t)((uint64_t *)jobs - workers.jobs));
        pmctrace_pop();
        __atomic_fetch_add((uint64_t *)jobs, 1, __ATOMIC_RELEASE);
    }
    pmctrace_pop();
    return NULL;
}

/* Returns once each has done a whole job that began after the call. */
static inline void await_jobs(void) {
    uint64_t goals[WORKERS];
    for (size_t i = 0; i < WORKERS; i++) goals[i] = __atomic_load_n(&workers.jobs[i], __ATOMIC_ACQUIRE) + 2;
    for (size_t i = 0; i < WORKERS; i++)
        while (__atomic_load_n(&workers.jobs[i], __ATOMIC_ACQUIRE) < goals[i]) usleep(100);
}

static inline void start_workers(void (*prepare)(void), void (*work)(void)) {
    workers.prepare = prepare;
    workers.work = work;
    for (size_t i = 0; i < WORKERS; i++) workers.threads[i] = spawn(run_worker, &workers.jobs[i]);
    await_jobs();
}

static inline void end_workers(void) {
    set_flag(&workers.may_end);
    for (size_t i = 0; i < WORKERS; i++) join(workers.threads[i]);
}

/* Makes one recording, with a frame of the calling thread in it. Every worker has jobs there, all of them are from this
   recording, and none is missing or faulty. */
static inline pmctrace *record_workers(pmctrace_config config, void (*check_job)(const pmctrace_result *job)) {
    uint64_t recording = __atomic_add_fetch(&workers.recording, 1, __ATOMIC_RELEASE);
    unsigned seen = 0;
    alarm(HANG_SECONDS); /* for each recording, as a hundred take longer than that on a busy machine */
    pmctrace *tracer = record_to("run.pmc", config);
    pmctrace_push("frame");
    await_jobs();
    pmctrace_pop();
    finish_and_keep(tracer);
    CHECK_EQ(ok_records("frame"), 1);
    for (const pmctrace_result *each = records; each < records + record_count; each++) {
        if (each->status != PMCTRACE_OK) CHECK_OUTCOME(*each, OFF, STILL_OPEN);
        if (each->status != PMCTRACE_OK || !has_label(each, "job")) continue;
        CHECK_EQ(each->tag, recording);
        check_job(each);
        seen |= 1u << each->items;
    }
    CHECK_EQ(seen, (1u << WORKERS) - 1);
    return tracer;
}

#endif
