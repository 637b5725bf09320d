/* One thread's events, written out one by one. Only the first counter moves. */
#ifndef SCRIPT_H
#define SCRIPT_H

#include "feed.h"
#include "../check.h"

enum { US = 4, OTHER = 400, SECOND = 10000000 };
static uint32_t marks, tickets;

static inline void start(uint32_t cpus) {
    marks = tickets = 0;
    feed_start(cpus, SECOND, STEPS);
}

static inline pmctrace__decoded call(event_kind kind, uint32_t cpu, uint64_t time, uint64_t reading) {
    return feed(&(event){.kind = kind, .cpu = cpu, .time = time, .reading = {reading}});
}

static inline void hand_over(uint32_t cpu, uint64_t time, uint64_t reading, uint32_t from, uint32_t to) {
    feed(&(event){.kind = SWITCH, .cpu = cpu, .thread = from, .next_thread = to, .time = time, .reading = {reading}});
}

static inline void leave_and_return(uint32_t cpu, uint64_t time, uint64_t reading) {
    hand_over(cpu, time, reading, US, 0);
    hand_over(cpu, time, reading, 0, US);
}

/* A marker with its system call, which costs 10. */
static inline void marker(event_kind kind, uint32_t cpu, uint64_t time, uint64_t reading) {
    call(ENTER, cpu, time, reading);
    feed(&(event){.kind = kind,
                  .cpu = cpu,
                  .thread = US,
                  .mark = marks++ * PMCTRACE__MARK_SEQUENCE,
                  .ticket = tickets,
                  .time = time});
    tickets += kind == END;
    call(EXIT, cpu, time, reading + 10);
}

/* As things stand: a cause, NONE if it is OK, or NOT_GIVEN. */
static inline int cause_so_far(uint32_t ticket) {
    pmctrace__tracker_advance(&tracker, 0);
    return outcomes[0][ticket].is_given ? (int)outcomes[0][ticket].outcome.cause : NOT_GIVEN;
}

static inline int cause_at_stop(uint32_t ticket) {
    pmctrace__tracker_advance(&tracker, 1);
    return cause_so_far(ticket);
}

static inline uint64_t count_of(uint32_t ticket) { return outcomes[0][ticket].outcome.span.counts[0]; }

#endif
