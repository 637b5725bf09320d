/* Attribution against a naive reference, on seeded random schedules. The reference sees every event in its true order
   and works each bracket out afresh. Attribution gets them a CPU at a time, with ties, wraps and holes, and late. */
#include "feed.h"
#include "../check.h"

enum { EVENTS = 6000, MAX_CPUS = 300, THREADS = OUR_THREADS + 5, SEEDS = 60 };
enum { SECOND = 300 }; /* in ticks, so that a schedule lasts about a quarter of a minute */
#define WIDTH_MASK 0xFFFFFFFFFFFFu

static event events[EVENTS];
static size_t event_count;

/* ---- a random machine ---- */

typedef struct thread {
    uint32_t cpu; /* UINT32_MAX when off */
    event_kind next;
    uint32_t marks, tickets, open[PMCTRACE_MAX_OPEN], open_count, slices_this_tick;
    uint64_t in_use, came_at;
} thread;

static struct {
    uint64_t random, time, readings[MAX_CPUS][COUNTERS];
    uint32_t cpus, owners[MAX_CPUS]; /* 0 is the idle thread */
    uint32_t switch_counts[THREADS];
    thread threads[THREADS];
} machine;

static uint32_t below(uint32_t limit) { return (uint32_t)(check_random(&machine.random) % limit); }

static event *emit(event_kind kind, uint32_t cpu) {
    event *made = &events[event_count++];
    memset(made, 0, sizeof *made);
    machine.time += below(3) ? 0 : below(5); /* mostly ties */
    made->kind = kind;
    made->cpu = cpu;
    made->thread = machine.owners[cpu];
    made->time = machine.time;
    for (int i = 0; i < COUNTERS && kind < BEGIN; i++)
        made->reading[i] = machine.readings[cpu][i] = (machine.readings[cpu][i] + below(5000) + !i) & WIDTH_MASK;
    return made;
}

static void switch_to(uint32_t cpu, uint32_t id) {
    thread *out = machine.owners[cpu] ? &machine.threads[machine.owners[cpu] / 4 - 1] : NULL;
    int is_to_itself = id == machine.owners[cpu];
    if (out && out->came_at == machine.time && out->slices_this_tick++)
        machine.time++; /* a real time slice takes time */
    if (out && out->came_at != machine.time) out->slices_this_tick = 0;
    emit(SWITCH, cpu)->next_thread = id;
    if (out) out->cpu = UINT32_MAX;
    machine.owners[cpu] = id;
    if (id && !is_to_itself) machine.switch_counts[id / 4 - 1]++;
    if (id) machine.threads[id / 4 - 1].cpu = cpu;
    if (id && !is_to_itself) machine.threads[id / 4 - 1].came_at = machine.time;
}

static void checkpoint(event_kind kind) {
    event *made = emit(kind, below(machine.cpus));
    made->thread = 0;
    memcpy(made->switch_counts, machine.switch_counts, sizeof made->switch_counts);
    machine.time++;
}

/* Brackets end in any order, so they overlap as well as nest. */
static void mark(thread *self) {
    int is_end = self->open_count && (self->open_count == 12 || below(2));
    event *made = emit(is_end ? END : BEGIN, self->cpu);
    uint32_t index = 0;
    if (is_end) {
        uint32_t which = below(4) ? self->open_count - 1 : below(self->open_count);
        index = self->open[which];
        memmove(self->open + which, self->open + which + 1, (--self->open_count - which) * sizeof *self->open);
        made->ticket = self->tickets++;
    } else {
        do index = below(PMCTRACE_MAX_OPEN);
        while (self->in_use >> index & 1);
        self->open[self->open_count++] = index;
    }
    self->in_use ^= (uint64_t)1 << index;
    made->mark = self->marks++ * PMCTRACE__MARK_SEQUENCE + index;
}

static void make_schedule(uint64_t seed) {
    memset(&machine, 0, sizeof machine);
    machine.random = seed;
    machine.time = 1000;
    machine.cpus = seed % 10 ? 1 + below(8) : MAX_CPUS;
    for (uint32_t cpu = 0; cpu < machine.cpus; cpu++)
        for (int i = 0; i < COUNTERS; i++) machine.readings[cpu][i] = WIDTH_MASK - below(seed % 10 ? 1000000 : 20000);
    for (uint32_t i = 0; i < THREADS; i++)
        machine.threads[i].cpu = UINT32_MAX, machine.switch_counts[i] = UINT32_MAX - below(50);
    uint32_t switch_odds = 2 + below(30);
    event_count = 0;
    checkpoint(BASELINE);
    while (event_count < EVENTS) {
        uint32_t index = below(THREADS);
        thread *self = &machine.threads[index];
        if (event_count % 20 == 0) {
            checkpoint(HEARTBEAT);
        } else if (self->cpu == UINT32_MAX) {
            if (!below(switch_odds) || machine.cpus > THREADS) switch_to(below(machine.cpus), thread_id_of(index));
        } else if (!below(switch_odds)) {
            switch_to(self->cpu, below(8) ? 0 : thread_id_of(index)); /* at times to itself */
        } else if (self->next == BEGIN) {
            mark(self);
            self->next = EXIT;
        } else if (self->next == EXIT) {
            emit(EXIT, self->cpu);
            self->next = ENTER;
        } else if (index < OUR_THREADS && below(2)) {
            emit(ENTER, self->cpu);
            self->next = BEGIN;
        } else {
            emit(below(2) ? ENTER : EXIT, self->cpu); /* ordinary calls, not even paired */
        }
    }
}

/* ---- the reference ---- */

/* The thread's nearest event of a kind, looking one way from an event. */
static size_t nearest(size_t from, int direction, event_kind kind) {
    size_t at = from;
    do at += (size_t)direction;
    while (at < event_count && (events[at].thread != events[from].thread || events[at].kind != kind));
    return at;
}

static size_t begin_of(size_t end) {
    size_t at = nearest(end, -1, BEGIN);
    while (events[at].mark % PMCTRACE_MAX_OPEN != events[end].mark % PMCTRACE_MAX_OPEN) at = nearest(at, -1, BEGIN);
    return at;
}

static pmctrace__outcome reference(size_t end) {
    uint32_t id = events[end].thread;
    size_t first = nearest(begin_of(end), 1, EXIT), last = nearest(end, -1, ENTER), previous = first;
    uint64_t since_enter[COUNTERS] = {0};
    int is_in_marker = 0;
    pmctrace__outcome truth = {.start = events[first].time, .span = {.time = events[last].time}};
    for (size_t at = first + 1; at <= last; at++) {
        const event *now = &events[at];
        if (now->thread == id && now->kind >= BEGIN) {
            for (int i = 0; i < COUNTERS; i++) truth.span.counts[i] -= since_enter[i];
            is_in_marker = 1;
        } else if (now->thread == id) {
            for (int i = 0; i < COUNTERS && !is_in_marker; i++) {
                uint64_t moved = (now->reading[i] - events[previous].reading[i]) & WIDTH_MASK;
                truth.span.counts[i] += moved;
                since_enter[i] = now->kind == ENTER ? 0 : since_enter[i] + moved;
            }
            is_in_marker &= now->kind != EXIT;
            truth.span.switches += now->kind == SWITCH && now->next_thread != id;
            previous = at;
        } else if (now->kind == SWITCH && now->next_thread == id) {
            truth.span.away += now->time - events[previous].time;
            truth.span.migrations += now->cpu != events[previous].cpu;
            previous = at;
        }
    }
    return truth;
}

/* ---- delivery ---- */

typedef struct delivery {
    uint32_t most_late; /* in ticks */
    uint32_t max_steps;
    int has_no_count, reports_loss;
} delivery;

static size_t ok_count, flagged_count, ok_before_stop;

static void feed_up_to(uint32_t cpu, size_t *next, size_t until) {
    for (; *next < until; ++*next)
        if (events[*next].cpu == cpu && !events[*next].is_lost) feed(&events[*next]);
}

/* Each CPU hands over all that it has, at random times. Half the machines have one more, which is never heard from.
   Loss is made known before anything is replayed, as by the loss totals. Returns when that last happened. */
static uint64_t deliver(delivery way) {
    size_t next[MAX_CPUS] = {0};
    uint64_t due[MAX_CPUS] = {0};
    int has_new_loss = 0;
    feed_start(machine.cpus + (way.has_no_count ? 0 : below(2)), SECOND, way.max_steps ? way.max_steps : STEPS);
    tracker.trusts_count = !way.has_no_count;
    for (size_t now = 0; now <= event_count; now++) {
        uint64_t time = now < event_count ? events[now].time : machine.time + 1;
        for (uint32_t cpu = 0; cpu < machine.cpus; cpu++) {
            if (due[cpu] > time && now < event_count) continue;
            due[cpu] = time + below(below(2) ? way.most_late : way.most_late / 10);
            feed_up_to(cpu, &next[cpu], now);
        }
        if (now < event_count && below(8)) {
            has_new_loss |= events[now].is_lost;
            continue;
        }
        if (has_new_loss && way.reports_loss) pmctrace__note_loss(&tracker.loss, time, PMCTRACE_CAUSE_EVENTS_DROPPED);
        has_new_loss = now < event_count && events[now].is_lost;
        for (size_t i = 0; now == event_count && i < OUR_THREADS; i++)
            for (size_t k = 0; k < TICKETS; k++)
                ok_before_stop += outcomes[i][k].is_given && !outcomes[i][k].outcome.cause;
        pmctrace__tracker_advance(&tracker, now == event_count);
    }
    CHECK_EQ(tracker.used_steps, 0);
    return tracker.loss.until;
}

/* Every OK outcome is right, and every bracket that began after a time is OK. */
static void compare(uint64_t all_ok_after) {
    for (size_t at = 0; at < event_count; at++) {
        if (events[at].kind != END) continue;
        const kept_outcome *kept = &outcomes[events[at].thread / 4 - 1][events[at].ticket];
        const pmctrace__outcome *got = &kept->outcome;
        if (events[begin_of(at)].time > all_ok_after && CHECK(kept->is_given))
            CHECK_EQ(got->cause, PMCTRACE_CAUSE_NONE);
        flagged_count += !kept->is_given || got->cause;
        if (!kept->is_given || got->cause) continue;
        pmctrace__outcome truth = reference(at);
        ok_count++;
        for (int i = 0; i < COUNTERS; i++) CHECK_EQ(got->span.counts[i], truth.span.counts[i]);
        CHECK_EQ(got->span.switches, truth.span.switches);
        CHECK_EQ(got->span.migrations, truth.span.migrations);
        CHECK_EQ(got->span.away, truth.span.away);
        CHECK_EQ(got->start, truth.start);
        CHECK_EQ(got->span.time, truth.span.time);
    }
}

static void for_each_seed(void (*test)(void), size_t least_flagged) {
    ok_count = flagged_count = ok_before_stop = 0;
    for (uint64_t seed = 1; seed <= SEEDS && !check_state.failures; seed++) {
        make_schedule(seed);
        test();
        if (check_state.failures) printf("  at seed %u\n", (unsigned)seed);
    }
    CHECK_RANGE(ok_count, 2000, SIZE_MAX);
    CHECK_RANGE(ok_before_stop, ok_count * 3 / 4, SIZE_MAX);
    CHECK_RANGE(flagged_count, least_flagged, SIZE_MAX);
}

static void a_second_late(void) {
    deliver((delivery){.most_late = SECOND});
    CHECK_EQ(tracker.late_events, 0);
    compare(0);
}

static void any_amount_late_with_no_count(void) {
    deliver((delivery){.most_late = (1 + below(8)) * SECOND, .has_no_count = 1});
    compare(UINT64_MAX);
}

static void any_amount_late(void) {
    deliver((delivery){.most_late = (3 + below(6)) * SECOND});
    compare(UINT64_MAX);
}

static void with_known_loss(void) {
    size_t from = 500 + below(2000), until = from + 1 + below(600);
    uint32_t odds = 1 + below(4), cpu = below(2) ? events[from].cpu : UINT32_MAX;
    for (size_t at = from; at < until; at++) events[at].is_lost = events[at].cpu == cpu || !below(odds);
    compare(deliver((delivery){.most_late = SECOND / 2, .reports_loss = 1}) + SECOND);
}

/* An unpaired call can stand in for a lost Enter or Exit, which only the loss totals show. */
static void with_silent_loss(void) {
    for (size_t at = 301; at < event_count; at += 300)
        events[at].is_lost = events[at].kind >= BEGIN || events[at].kind == SWITCH;
    deliver((delivery){.most_late = SECOND});
    compare(UINT64_MAX);
}

static void without_some_counters(void) {
    for (size_t at = 0; at < 3000; at++) events[at].has_no_counters = !below(40);
    deliver((delivery){.most_late = SECOND});
    compare(events[3000].time);
}

static void with_little_room(void) {
    deliver((delivery){.most_late = SECOND, .max_steps = 200});
    compare(UINT64_MAX);
}

static void every_bracket_is_right_when_buffers_are_at_most_a_second_late(void) { for_each_seed(a_second_late, 0); }
static void without_the_switch_count_late_buffers_give_no_wrong_count(void) {
    for_each_seed(any_amount_late_with_no_count, 100);
}
static void buffers_late_by_any_amount_give_no_wrong_count(void) { for_each_seed(any_amount_late, 100); }
static void known_loss_invalidates_nothing_that_begins_a_second_after_it(void) { for_each_seed(with_known_loss, 100); }
static void one_event_lost_in_silence_gives_no_wrong_count(void) { for_each_seed(with_silent_loss, 100); }
static void events_without_counters_give_no_wrong_count(void) { for_each_seed(without_some_counters, 100); }
static void a_pool_that_keeps_filling_gives_no_wrong_count(void) { for_each_seed(with_little_room, 100); }

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(every_bracket_is_right_when_buffers_are_at_most_a_second_late);
    RUN(without_the_switch_count_late_buffers_give_no_wrong_count);
    RUN(buffers_late_by_any_amount_give_no_wrong_count);
    RUN(known_loss_invalidates_nothing_that_begins_a_second_after_it);
    RUN(one_event_lost_in_silence_gives_no_wrong_count);
    RUN(events_without_counters_give_no_wrong_count);
    RUN(a_pool_that_keeps_filling_gives_no_wrong_count);
    return check_finish();
}
