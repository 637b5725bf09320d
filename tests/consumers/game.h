/* A made-up game of many threads and fibers, and what drain would give for it. It knows the truth: each piece of work
   goes to the self of the innermost bracket that is open around it. */
#ifndef GAME_H
#define GAME_H

#include "made_up.h"

enum { GAME_BRACKETS = 30000, GAME_THREADS = 4096, GAME_FIBERS = 64, GAME_LABELS = 40, NO_BRACKET = 0 };

typedef struct game_rules {
    uint32_t brackets, threads, fibers, labels, max_open;
    /* One time in so many, or never if 0. */
    uint32_t overlap, leak, lost, no_cpu_time, refused, expire;
    int is_pipeline; /* each bracket begins before the last one ends */
} game_rules;

typedef struct game_bracket {
    pmctrace_result result; /* its id is its index */
    uint64_t true_self;
    uint32_t label, next_of_thread;
    int has_leaked, is_drained, has_expired;
} game_bracket;

typedef struct game_stack {
    uint32_t count, open[PMCTRACE_MAX_OPEN];
    int is_running;
} game_stack;

typedef struct game_thread {
    game_stack own, *stack;
    uint32_t first_undrained, last_ended;
} game_thread;

static struct {
    game_rules rules;
    uint64_t seed, now_ns;
    uint32_t begun, ended_count, ended[GAME_BRACKETS], oldest_undrained;
    game_bracket brackets[1 + GAME_BRACKETS];
    game_thread threads[GAME_THREADS];
    game_stack fibers[GAME_FIBERS];
    char labels[GAME_LABELS][4];
    pmctrace_result drained[3 * GAME_BRACKETS];
    size_t drained_count;
} game;

static uint32_t game_below(uint32_t limit) { return (uint32_t)random_below(&game.seed, limit); }
static int game_chance(uint32_t one_in) { return one_in && !game_below(one_in); }
static uint32_t game_thread_id(const game_thread *thread) { return 100 + (uint32_t)(thread - game.threads); }
static game_bracket *game_open(const game_stack *stack, uint32_t depth) { return &game.brackets[stack->open[depth]]; }

static void game_work(game_stack *stack) {
    uint64_t amount = 1 + game_below(1000);
    for (uint32_t i = 0; i < stack->count; i++) game_open(stack, i)->result.counters[0] += amount;
    if (stack->count) game_open(stack, stack->count - 1)->true_self += amount;
    game.now_ns += amount;
}

static void game_begin(game_thread *thread) {
    game_stack *stack = thread->stack;
    if (game_chance(game.rules.refused)) {
        game.drained[game.drained_count++] = (pmctrace_result){.items = 1,
                                                               .thread_id = game_thread_id(thread),
                                                               .status = PMCTRACE_LIMIT,
                                                               .cause = PMCTRACE_CAUSE_REENTERED};
        if (stack->count) game_open(stack, stack->count - 1)->result.flags |= PMCTRACE_LOST_CHILD;
        return;
    }
    game_bracket *bracket = &game.brackets[++game.begun];
    bracket->label = game_below(game.rules.labels);
    bracket->has_leaked = game_chance(game.rules.leak);
    bracket->result.id = stack->open[stack->count++] = game.begun;
    bracket->result.label = game.labels[bracket->label];
    bracket->result.start_ns = game.now_ns;
}

/* A bracket's parent is the one below it when it ends, which is the innermost that wholly encloses it. */
static pmctrace_result *game_take(game_stack *stack, uint32_t depth, uint32_t thread_id) {
    pmctrace_result *r = &game_open(stack, depth)->result;
    r->depth = depth;
    r->parent_id = depth ? stack->open[depth - 1] : NO_BRACKET;
    r->thread_id = thread_id;
    for (uint32_t i = depth + 1; i < stack->count; i++) {
        r->flags |= PMCTRACE_OVERLAPS;
        game_open(stack, i)->result.flags |= PMCTRACE_OVERLAPS;
        stack->open[i - 1] = stack->open[i];
    }
    stack->count--;
    return r;
}

static void game_end(game_thread *thread) {
    game_stack *stack = thread->stack;
    uint32_t depth = game_chance(game.rules.overlap) ? game_below(stack->count) : stack->count - 1;
    if (game.rules.is_pipeline) depth = 0;
    while (depth && game_open(stack, depth)->has_leaked) depth--;
    if (game_open(stack, depth)->has_leaked) return;
    pmctrace_result *r = game_take(stack, depth, game_thread_id(thread));
    r->wall_ns = game.now_ns - r->start_ns;
    r->items = game_below(3);
    if (game_chance(game.rules.lost)) {
        r->status = game_below(2) ? PMCTRACE_LOST : PMCTRACE_PARTIAL;
        r->counters[0] = 0;
    }
    r->has_cpu_time = r->status == PMCTRACE_OK && !game_chance(game.rules.no_cpu_time);
    r->cpu_ns = r->has_cpu_time * r->counters[0];
    uint32_t id = game.ended[game.ended_count++] = (uint32_t)r->id;
    *(thread->first_undrained ? &game.brackets[thread->last_ended].next_of_thread : &thread->first_undrained) = id;
    thread->last_ended = id;
}

static void game_switch_fiber(game_thread *thread) {
    game_stack *next = game_chance(4) ? &thread->own : &game.fibers[game_below(game.rules.fibers)];
    if (next->is_running) return;
    for (uint32_t i = 0; i < thread->stack->count; i++) game_open(thread->stack, i)->result.flags |= PMCTRACE_SUSPENDED;
    thread->stack->is_running = 0;
    thread->stack = next;
    next->is_running = 1;
}

/* Takes some of one thread's results, or loses them to a gap. A fiber's bracket waits for all that ended before it. */
static void game_drain(game_thread *thread) {
    pmctrace_result gap = {.status = PMCTRACE_EXPIRED, .cause = PMCTRACE_CAUSE_RING_FULL};
    int expires = game_chance(game.rules.expire);
    for (uint32_t left = 1 + game_below(expires ? 5 : 50); left && thread->first_undrained; left--) {
        game_bracket *bracket = &game.brackets[thread->first_undrained];
        if (bracket->result.flags & PMCTRACE_SUSPENDED && game.ended[game.oldest_undrained] != bracket->result.id)
            break;
        thread->first_undrained = bracket->next_of_thread;
        bracket->is_drained = 1;
        while (game.oldest_undrained < game.ended_count && game.brackets[game.ended[game.oldest_undrained]].is_drained)
            game.oldest_undrained++;
        bracket->has_expired = expires;
        if (!expires) game.drained[game.drained_count++] = bracket->result;
        else gap.items++, gap.wall_ns = bracket->result.start_ns + bracket->result.wall_ns;
    }
    gap.thread_id = game_chance(10) ? 0 : game_thread_id(thread);
    if (gap.items) game.drained[game.drained_count++] = gap;
}

static void game_drain_left_open(game_stack *stack, uint32_t thread_id) {
    while (stack->count) {
        pmctrace_result *r = game_take(stack, stack->count - 1, thread_id);
        r->counters[0] = 0;
        r->status = r->flags & PMCTRACE_OVERLAPS ? PMCTRACE_MISUSE : PMCTRACE_OFF;
        r->cause = r->flags & PMCTRACE_OVERLAPS ? PMCTRACE_CAUSE_NEVER_ENDED : PMCTRACE_CAUSE_STILL_OPEN;
        game.drained[game.drained_count++] = *r;
    }
}

static void game_step(game_thread *thread) {
    game_stack *stack = thread->stack;
    game_work(stack);
    if (game.rules.fibers && game_chance(6)) game_switch_fiber(thread);
    else if (stack->count < game.rules.max_open && game_below(2)) game_begin(thread);
    else if (stack->count > (uint32_t)game.rules.is_pipeline) game_end(thread);
}

static void game_play(game_rules rules, uint64_t seed) {
    memset(&game, 0, sizeof game);
    game.rules = rules;
    game.seed = seed;
    for (unsigned i = 0; i < GAME_LABELS; i++) snprintf(game.labels[i], sizeof game.labels[i], "%u", i);
    for (game_thread *thread = game.threads; thread < game.threads + rules.threads; thread++)
        thread->stack = &thread->own, thread->own.is_running = 1;
    for (uint32_t step = 0; game.begun < rules.brackets && step < 4 * rules.brackets; step++) {
        game_step(&game.threads[game_below(rules.threads)]);
        if (game_chance(8)) game_drain(&game.threads[game_below(rules.threads)]);
    }
    while (game.oldest_undrained < game.ended_count)
        game_drain(&game.threads[game.brackets[game.ended[game.oldest_undrained]].result.thread_id - 100]);
    for (game_thread *thread = game.threads; thread < game.threads + rules.threads; thread++)
        game_drain_left_open(&thread->own, game_thread_id(thread));
    for (uint32_t i = 0; i < rules.fibers; i++) game_drain_left_open(&game.fibers[i], 100);
}

#endif
