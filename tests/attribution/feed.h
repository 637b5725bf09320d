/* Hands events to the header's OS-free ETW sections, as ProcessTrace would, and keeps the verdicts. */
#ifndef FEED_H
#define FEED_H

#define PMCTRACE_IMPLEMENTATION
#define PMCTRACE__PORTABLE_ETW
#include "pmctrace.h"

enum { OUR_THREADS = 6, COUNTERS = 2, TICKETS = 4096, PROCESS = 77, NONCE = 0x5EED, SECOND = 10000000 };
typedef enum { SWITCH, ENTER, EXIT, BEGIN, END } event_kind;

typedef struct event {
    event_kind kind;
    uint32_t cpu, thread, next_thread; /* thread is the one on the CPU, which ETW tells only for a switch or a marker */
    uint32_t mark, ticket;
    uint64_t time, reading[COUNTERS];
    int is_lost, has_no_counters;
} event;

typedef struct verdict {
    int is_given;
    pmctrace_status status;
    uint64_t start;
    pmctrace__tally span;
} verdict;

static pmctrace__decoder decoder;
static pmctrace__track tracks[OUR_THREADS];
static verdict verdicts[OUR_THREADS][TICKETS];

/* Our threads are 4, 8 and so on, as on Windows. Higher ids belong to other programs. */
static inline uint32_t thread_id_of(uint32_t index) { return 4 * (index + 1); }

static inline void keep_verdict(void *owner, uint32_t ticket, pmctrace_status status, uint64_t start,
                                const pmctrace__tally *span) {
    verdict *kept = (verdict *)owner + ticket % TICKETS;
    kept->is_given++;
    kept->status = status;
    kept->start = start;
    kept->span = *span;
}

/* The first counter is one that must move. */
static inline pmctrace__attribution *feed_start(uint32_t cpus) {
    pmctrace__attribution *a = &decoder.attribution;
    pmctrace__attribution_destroy(a);
    memset(&decoder, 0, sizeof decoder);
    memset(tracks, 0, sizeof tracks);
    memset(verdicts, 0, sizeof verdicts);
    decoder.nonce = NONCE;
    decoder.process_id = PROCESS;
    a->lane_count = cpus;
    a->counter_count = COUNTERS;
    a->must_move = 1;
    a->second = SECOND;
    a->verdict = keep_verdict;
    if (!pmctrace__attribution_create(a, OUR_THREADS)) abort();
    for (uint32_t i = 0; i < OUR_THREADS; i++) {
        tracks[i].owner = verdicts[i];
        pmctrace__seat_track(a, &tracks[i], thread_id_of(i));
    }
    return a;
}

static inline pmctrace__decoded feed(const event *from) {
    static const uint8_t opcodes[] = {36, 51, 52, PMCTRACE__OP_BRACKET, PMCTRACE__OP_BRACKET};
    uint32_t payload[7] = {from->next_thread, from->thread};
    uint64_t reading[COUNTERS];
    pmctrace__event_item items[2] = {{0, 5, 0, 16, 0}, {0, 8, 0, sizeof reading, (uintptr_t)reading}};
    pmctrace__event record;
    memcpy(reading, from->reading, sizeof reading);
    memset(&record, 0, sizeof record);
    record.flags = 0x240;
    record.thread_id = record.process_id = UINT32_MAX;
    record.time = from->time;
    record.opcode = opcodes[from->kind];
    record.cpu = (uint16_t)from->cpu;
    record.items = items;
    record.item_count = from->has_no_counters || from->kind >= BEGIN ? 1 : 2;
    record.data = (const uint8_t *)payload;
    record.data_size = from->kind == SWITCH ? 28 : from->kind >= BEGIN ? 16 : 4;
    memcpy(record.provider, from->kind == SWITCH ? pmctrace__thread_events : pmctrace__perfinfo_events, 16);
    if (from->kind >= BEGIN) {
        memcpy(record.provider, pmctrace__marker_events, 16);
        record.thread_id = from->thread;
        record.process_id = PROCESS;
        payload[0] = NONCE;
        payload[1] = 0;
        payload[2] = from->mark | (from->kind == END ? PMCTRACE__MARK_END : 0);
        payload[3] = from->ticket;
    }
    return pmctrace__decode(&decoder, &record);
}

#endif
