#include "start_order.h"

enum { ROUND = 4096 }; /* records in a round; up to twice as many, so that it can end on an outermost bracket */

typedef struct held {
    record record;
    uint64_t number; /* in the input */
} held;

typedef struct thread_progress {
    uint64_t end_ns;     /* the latest end so far, plus 1 */
    uint64_t settled_ns; /* end_ns when the last round ended: a bracket that began before it is late */
    size_t next_late;    /* the first of its late brackets that has not been visited */
} thread_progress;

typedef struct sorter {
    ARRAY(thread_progress) threads;
    ARRAY(held) late, round;
    ARRAY(uint32_t) active; /* the threads that have a record in this round */
    uint64_t count, round_start;
    void (*visit)(void *user, const record *r); /* NULL in the first pass */
    void *user;
} sorter;

/* If two brackets have equal times and depths, the one that was ended later is the outer one. */
static int compare_held(const void *left, const void *right) {
    const held *a = left, *b = right;
    const pmctrace_result *x = &a->record.result, *y = &b->record.result;
    if (a->record.thread != b->record.thread) return ORDER(a->record.thread, b->record.thread);
    if (x->start_ns != y->start_ns) return ORDER(x->start_ns, y->start_ns);
    if (x->wall_ns != y->wall_ns) return ORDER(y->wall_ns, x->wall_ns);
    return x->depth != y->depth ? ORDER(x->depth, y->depth) : ORDER(b->number, a->number);
}

static void take_late(sorter *s, uint32_t number) {
    thread_progress *thread = &s->threads.items[number];
    for (; thread->next_late < s->late.count; thread->next_late++) {
        const held *late = &s->late.items[thread->next_late];
        if (late->record.thread != number || late->record.result.start_ns >= thread->settled_ns) break;
        *PUSH(s->round) = *late;
    }
}

static void end_round(sorter *s) {
    for (size_t i = 0; i < s->active.count; i++) {
        thread_progress *thread = &s->threads.items[s->active.items[i]];
        thread->settled_ns = thread->end_ns;
        if (s->visit) take_late(s, s->active.items[i]);
    }
    sort_items(s->round.items, s->round.count, sizeof *s->round.items, compare_held);
    for (size_t i = 0; s->visit && i < s->round.count; i++) s->visit(s->user, &s->round.items[i].record);
    s->round.count = s->active.count = 0;
    s->round_start = s->count;
}

static void add(sorter *s, const record *r) {
    if (r->thread >= s->threads.count) RESIZE(s->threads, (size_t)r->thread + 1);
    thread_progress *thread = &s->threads.items[r->thread];
    uint64_t end_ns = record_end_ns(r) + (record_end_ns(r) != UINT64_MAX);
    int is_late = r->result.start_ns < thread->settled_ns;
    if (is_late && !s->visit) *PUSH(s->late) = (held){*r, s->count};
    if (!is_late && s->visit) *PUSH(s->round) = (held){*r, s->count};
    if (end_ns > thread->end_ns) {
        if (thread->end_ns == thread->settled_ns) *PUSH(s->active) = r->thread;
        thread->end_ns = end_ns;
    }
    if (++s->count - s->round_start >= (r->result.depth ? 2 * ROUND : ROUND)) end_round(s);
}

static void run_pass(sorter *s, input *in) {
    batch b;
    for (input_rewind(in, INPUT_FILTERED); input_next(in, &b);)
        for (size_t i = 0; i < b.record_count; i++) {
            if (record_has_times(&b.records[i])) add(s, &b.records[i]);
            else if (s->visit) s->visit(s->user, &b.records[i]);
        }
    end_round(s);
}

void start_order_visit(input *in, void (*visit)(void *user, const record *r), void *user) {
    sorter s = {0};
    run_pass(&s, in);
    sort_items(s.late.items, s.late.count, sizeof *s.late.items, compare_held);
    for (size_t t = 0; t < s.threads.count; t++) s.threads.items[t] = (thread_progress){0, 0, s.late.count};
    for (size_t i = s.late.count; i--;) s.threads.items[s.late.items[i].record.thread].next_late = i;
    s.count = s.round_start = 0;
    s.visit = visit;
    s.user = user;
    run_pass(&s, in);
    free(s.threads.items);
    free(s.late.items);
    free(s.round.items);
    free(s.active.items);
}
