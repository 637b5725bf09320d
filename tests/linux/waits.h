/* The waits in the latest capture of records.h, and work that waits in both ways. */
#ifndef WAITS_H
#define WAITS_H

#include "records.h"

typedef struct wait_totals {
    uint64_t blocked, preempted, total_ns;
} wait_totals;

static inline int compare_times(const void *a, const void *b) {
    uint64_t first = ((const pmctrace_event *)a)->time_ns, second = ((const pmctrace_event *)b)->time_ns;
    return (first > second) - (first < second);
}

static inline void finish_and_keep_in_order(pmctrace *tracer) {
    finish_and_keep(tracer);
    qsort(captured.events, captured.event_count, sizeof *captured.events, compare_times);
}

/* The next event of a kind in a span of one thread's time, such as a bracket. Start from NULL. */
static inline const pmctrace_event *next_in(pmctrace_result span, pmctrace_event_kind kind,
                                            const pmctrace_event *after) {
    for (const pmctrace_event *each = after ? after + 1 : captured.events;
         each < captured.events + captured.event_count; each++)
        if (each->kind == kind && each->thread_id == span.thread_id && each->time_ns - span.start_ns < span.wall_ns)
            return each;
    return NULL;
}

static inline pmctrace_result whole_life_of(uint32_t thread_id) {
    return (pmctrace_result){.thread_id = thread_id, .wall_ns = UINT64_MAX};
}

static inline wait_totals waits_in(pmctrace_result span) {
    wait_totals totals = {0};
    for (pmctrace_event_kind kind = PMCTRACE_EVENT_BLOCKED; kind <= PMCTRACE_EVENT_PREEMPTED; kind++)
        for (const pmctrace_event *left = NULL; (left = next_in(span, kind, left)) != NULL;) {
            const pmctrace_event *back = next_in(span, PMCTRACE_EVENT_RESUMED, left);
            ++*(kind == PMCTRACE_EVENT_BLOCKED ? &totals.blocked : &totals.preempted);
            if (back) totals.total_ns += back->time_ns - left->time_ns;
        }
    return totals;
}

/* A busy thread with no zones, which shares the calling thread's CPU. */
static struct {
    pthread_t thread;
    int thread_id, may_end;
} rival;

static inline void *compete(void *unused) {
    __atomic_store_n(&rival.thread_id, gettid(), __ATOMIC_RELEASE);
    while (!flag_is_set(&rival.may_end)) burn(MS);
    return unused;
}

static inline void start_rival(void) {
    stay_on_this_cpu();
    rival.thread = spawn(compete, NULL);
    await_flag(&rival.thread_id);
}

static inline void end_rival(void) {
    set_flag(&rival.may_end);
    join(rival.thread);
}

static inline void work_and_sleep(int times) {
    for (int i = 0; i < times; i++) {
        burn(i % 4 ? MS / 4 : 6 * MS);
        usleep(1000);
    }
    burn(MS / 4);
}

#endif
