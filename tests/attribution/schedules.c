/* Attribution against a naive reference, on seeded random schedules. The reference sees every event in its true order
   and works each bracket out afresh. Attribution gets them a CPU at a time, with ties, wraps and holes. */
#include "feed.h"
#include "../check.h"

enum { EVENTS = 6000, MAX_CPUS = 300, THREADS = OUR_THREADS + 5, SEEDS = 60 };
#define WIDTH_MASK 0xFFFFFFFFFFFFu

static event events[EVENTS];
static size_t event_count;

/* ---- a random machine ---- */

typedef struct thread {
    uint32_t cpu; /* UINT32_MAX when off */
    event_kind next;
    uint32_t marks, tickets, open[PMCTRACE_MAX_OPEN], open_count, stays_this_tick;
    uint64_t in_use, came_at;
} thread;

static struct {
    uint64_t random, time, readings[MAX_CPUS][COUNTERS];
    uint32_t cpus, owners[MAX_CPUS]; /* 0 is the idle thread */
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
    if (out && out->came_at == machine.time && out->stays_this_tick++) machine.time++; /* a real stay takes time */
    if (out && out->came_at != machine.time) out->stays_this_tick = 0;
    emit(SWITCH, cpu)->next_thread = id;
    if (out) out->cpu = UINT32_MAX;
    machine.owners[cpu] = id;
    if (id) machine.threads[id / 4 - 1].cpu = cpu, machine.threads[id / 4 - 1].came_at = machine.time;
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
    made->mark = self->marks++ * PMCTRACE__MARK_NEXT + index;
}

static void make_schedule(uint64_t seed) {
    memset(&machine, 0, sizeof machine);
    machine.random = seed;
    machine.time = 1000;
    machine.cpus = seed % 10 ? 1 + below(8) : MAX_CPUS;
    for (uint32_t cpu = 0; cpu < machine.cpus; cpu++)
        for (int i = 0; i < COUNTERS; i++) machine.readings[cpu][i] = WIDTH_MASK - below(seed % 10 ? 1000000 : 20000);
    for (uint32_t i = 0; i < THREADS; i++) machine.threads[i].cpu = UINT32_MAX;
    uint32_t switch_odds = 2 + below(30);
    for (event_count = 0; event_count < EVENTS;) {
        uint32_t index = below(THREADS);
        thread *self = &machine.threads[index];
        if (self->cpu == UINT32_MAX) {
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

static verdict reference(size_t end) {
    uint32_t id = events[end].thread;
    size_t first = nearest(begin_of(end), 1, EXIT), last = nearest(end, -1, ENTER), previous = first;
    uint64_t since_enter[COUNTERS] = {0};
    int is_in_marker = 0;
    verdict truth = {1, PMCTRACE_OK, events[first].time, {events[last].time, 0, 0, 0, 0, {0}}};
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
            truth.span.switches += now->kind == SWITCH;
            previous = at;
        } else if (now->kind == SWITCH && now->next_thread == id) {
            truth.span.away += now->time - events[previous].time;
            previous = at;
        }
    }
    return truth;
}

/* ---- delivery ---- */

/* Hands over each CPU's events in runs of any length, and replays up to the first that is still on its way. Loss
   between two times is made known before anything from then on is replayed, as the loss totals make it known.
   With `room`, the queue takes only so many steps. */
static void deliver(uint64_t loss_from, uint64_t loss_until, uint32_t room) {
    pmctrace__attribution *a = feed_start(machine.cpus);
    uint32_t taken = a->used_steps = room ? PMCTRACE__STEPS - PMCTRACE__SPARE_STEPS - room : 0;
    size_t next[MAX_CPUS] = {0}, oldest = 0;
    while (oldest < event_count) {
        uint32_t cpu = events[oldest + below((uint32_t)pmctrace__min(event_count - oldest, 600))].cpu;
        size_t until = (size_t)pmctrace__min(oldest + 1 + below(900), event_count);
        if (loss_until && events[until - 1].time >= loss_from) a->lost_until = loss_until;
        for (; next[cpu] < until; next[cpu]++)
            if (events[next[cpu]].cpu == cpu && !events[next[cpu]].is_lost) feed(&events[next[cpu]]);
        while (oldest < event_count && oldest < next[events[oldest].cpu]) oldest++;
        uint64_t watermark = oldest < event_count ? events[oldest].time : machine.time + 1;
        if (!below(3) || oldest == event_count) pmctrace__replay(a, watermark);
    }
    CHECK_EQ(a->used_steps, taken);
    CHECK_EQ(a->late_events, 0);
}

/* Every OK verdict is right, and every bracket that began after a time is OK. Returns how many are not OK. */
static size_t compare(uint64_t all_ok_after, size_t *ok_count) {
    size_t flagged = 0;
    for (size_t at = 0; at < event_count; at++) {
        if (events[at].kind != END) continue;
        const verdict *got = &verdicts[events[at].thread / 4 - 1][events[at].ticket];
        int is_ok = got->is_given == 1 && got->status == PMCTRACE_OK;
        if (events[begin_of(at)].time > all_ok_after) CHECK(is_ok);
        flagged += !is_ok;
        if (!is_ok) continue;
        verdict truth = reference(at);
        ++*ok_count;
        for (int i = 0; i < COUNTERS; i++) CHECK_EQ(got->span.counts[i], truth.span.counts[i]);
        CHECK_EQ(got->span.switches, truth.span.switches);
        CHECK_EQ(got->span.away, truth.span.away);
        CHECK_EQ(got->start, truth.start);
        CHECK_EQ(got->span.time, truth.span.time);
    }
    return flagged;
}

static void every_bracket_matches_the_reference(void) {
    size_t ok = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        make_schedule(seed);
        deliver(0, 0, 0);
        CHECK_EQ(compare(0, &ok), 0);
    }
    CHECK(ok > 5000);
}

static void known_loss_spoils_nothing_that_begins_after_it(void) {
    size_t ok = 0, flagged = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        make_schedule(seed);
        size_t from = 500 + below(2000), until = from + 1 + below(600);
        uint32_t odds = 1 + below(4), cpu = below(2) ? events[from].cpu : UINT32_MAX;
        for (size_t at = from; at < until; at++) events[at].is_lost = events[at].cpu == cpu || !below(odds);
        deliver(events[from].time, events[until].time, 0);
        flagged += compare(events[until].time, &ok);
    }
    CHECK(ok > 5000 && flagged > 100);
}

static void one_event_lost_in_silence_gives_no_wrong_count(void) {
    size_t ok = 0, flagged = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        make_schedule(seed);
        /* An unpaired call can stand in for a lost Enter or Exit, which only the loss totals show. */
        for (size_t at = 300; at < event_count; at += 300)
            events[at].is_lost =
                events[at].kind >= BEGIN || (events[at].kind == SWITCH && events[at].thread != events[at].next_thread);
        deliver(0, 0, 0);
        flagged += compare(UINT64_MAX, &ok);
    }
    CHECK(ok > 5000 && flagged > 100);
}

static void events_without_counters_give_no_wrong_count(void) {
    size_t ok = 0, flagged = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        make_schedule(seed);
        for (size_t at = 0; at < 3000; at++) events[at].has_no_counters = !below(40);
        deliver(0, 0, 0);
        flagged += compare(events[3000].time, &ok);
    }
    CHECK(ok > 5000 && flagged > 100);
}

static void a_queue_that_keeps_filling_gives_no_wrong_count(void) {
    size_t ok = 0, flagged = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        make_schedule(seed);
        deliver(0, 0, 300);
        flagged += compare(UINT64_MAX, &ok);
    }
    CHECK(ok > 2000 && flagged > 2000);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(every_bracket_matches_the_reference);
    RUN(known_loss_spoils_nothing_that_begins_after_it);
    RUN(one_event_lost_in_silence_gives_no_wrong_count);
    RUN(events_without_counters_give_no_wrong_count);
    RUN(a_queue_that_keeps_filling_gives_no_wrong_count);
    return check_finish();
}
