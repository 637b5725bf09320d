/* Hands events to the header's OS-free ETW sections, as ProcessTrace would, and keeps the outcomes. */
#ifndef FEED_H
#define FEED_H

#define PMCTRACE_IMPLEMENTATION
#define PMCTRACE__PORTABLE_ETW
#include "pmctrace.h"

enum { OUR_THREADS = 6, COUNTERS = 2, TICKETS = 1024, PROCESS = 77, KEY = 0x5EED, STEPS = 1 << 14 };
enum { NOT_GIVEN = PMCTRACE_CAUSE_COUNT };
typedef enum { SWITCH, ENTER, EXIT, BEGIN, END, HEARTBEAT, BASELINE } event_kind;

typedef struct event {
    event_kind kind;
    uint32_t cpu, thread, next_thread; /* thread is the one on the CPU, which ETW tells only for a switch or a marker */
    uint32_t mark, ticket;
    uint32_t switch_counts[OUR_THREADS]; /* the kernel's, in a heartbeat or a baseline */
    uint64_t time, reading[COUNTERS];
    int is_lost, has_no_counters;
} event;

typedef struct kept_outcome {
    int is_given;
    pmctrace__outcome outcome;
} kept_outcome;

static pmctrace__tracker tracker;
static pmctrace__timeline timelines[OUR_THREADS];
static kept_outcome outcomes[OUR_THREADS][TICKETS];

/* Our threads are 4, 8 and so on, as on Windows. Higher ids belong to other programs. */
static inline uint32_t thread_id_of(uint32_t index) { return 4 * (index + 1); }

/* The first for a ticket is final, as in the library. */
static inline void keep_outcome(void *owner, const pmctrace__outcome *outcome) {
    kept_outcome *kept = (kept_outcome *)owner + outcome->marker.number % TICKETS;
    if (!kept->is_given++) kept->outcome = *outcome;
}

static inline void feed_start_with(const pmctrace__tracker_setup *setup) {
    pmctrace__tracker_destroy(&tracker);
    memset(timelines, 0, sizeof timelines);
    if (!pmctrace__tracker_create(&tracker, setup)) abort();
    for (uint32_t i = 0; i < OUR_THREADS; i++)
        pmctrace__tracker_add_thread(&tracker, &timelines[i], thread_id_of(i), outcomes[i]);
    tracker.trusts_count = 1;
}

/* The first counter is one that must move. */
static inline pmctrace__tracker_setup setup_of(uint32_t cpus, uint64_t second, uint32_t max_steps) {
    return (pmctrace__tracker_setup){.key = KEY,
                                     .second = second,
                                     .process_id = PROCESS,
                                     .cpu_count = cpus,
                                     .counter_count = COUNTERS,
                                     .must_move = 1,
                                     .max_threads = OUR_THREADS,
                                     .max_steps = max_steps,
                                     .give_outcome = keep_outcome};
}

static inline void feed_start(uint32_t cpus, uint64_t second, uint32_t max_steps) {
    pmctrace__tracker_setup setup = setup_of(cpus, second, max_steps);
    memset(outcomes, 0, sizeof outcomes);
    feed_start_with(&setup);
}

static inline pmctrace__decoded feed_marker(const event *from, pmctrace__event *record) {
    struct {
        uint64_t key;
        union {
            pmctrace__marker marker;
            pmctrace__checkpoint checkpoints[OUR_THREADS];
        } body;
    } payload = {KEY, {{from->mark | (from->kind == END ? PMCTRACE__MARK_ENDS : 0), from->ticket, 0, 0}}};
    for (uint32_t i = 0; from->kind >= HEARTBEAT && i < OUR_THREADS; i++)
        payload.body.checkpoints[i] = (pmctrace__checkpoint){from->time, thread_id_of(i), from->switch_counts[i]};
    memcpy(record->provider, pmctrace__marker_events, sizeof record->provider);
    record->thread_id = from->thread;
    record->process_id = PROCESS;
    pmctrace__event whole = *record;
    whole.data = (const uint8_t *)&payload;
    whole.data_size = from->kind >= HEARTBEAT ? sizeof payload : sizeof payload.key + sizeof payload.body.marker;
    return pmctrace__decode(&tracker, &whole);
}

static inline pmctrace__decoded feed(const event *from) {
    static const uint8_t opcodes[] = {
        36, 51, 52, PMCTRACE__OP_BRACKET, PMCTRACE__OP_BRACKET, PMCTRACE__OP_HEARTBEAT, PMCTRACE__OP_BASELINE};
    uint32_t payload[7] = {from->next_thread, from->thread};
    pmctrace__event_item items[2] = {{0, 5, 0, 16, 0}, {0, 8, 0, sizeof from->reading, (uintptr_t)from->reading}};
    pmctrace__event record = {.flags = 0x240,
                              .thread_id = UINT32_MAX,
                              .process_id = UINT32_MAX,
                              .time = from->time,
                              .opcode = opcodes[from->kind],
                              .cpu = (uint16_t)from->cpu};
    if (from->kind >= BEGIN) return feed_marker(from, &record);
    record.items = items;
    record.item_count = from->has_no_counters ? 1 : 2;
    record.data = (const uint8_t *)payload;
    record.data_size = from->kind == SWITCH ? 28 : 4;
    memcpy(record.provider, from->kind == SWITCH ? pmctrace__thread_events : pmctrace__perfinfo_events, 16);
    return pmctrace__decode(&tracker, &record);
}

#endif
