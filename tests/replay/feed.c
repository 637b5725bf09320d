#define PMCTRACE_IMPLEMENTATION
#define PMCTRACE__PORTABLE_ETW
#include "pmctrace.h"

#include "feed.h"

enum { MAX_THREADS = 16, MAX_RESULTS = 4096, MAX_STEPS = 1 << 18 };

static pmctrace__tracker tracker;
static pmctrace__timeline timelines[MAX_THREADS];
static replayed_result results[MAX_RESULTS];
static size_t result_count;

/* An early outcome comes again, and the first is the one that a program would have seen. */
static void keep_outcome(void *timeline, const pmctrace__outcome *outcome) {
    if (outcome->cause || result_count == MAX_RESULTS) return;
    replayed_result *result = &results[result_count++];
    result->thread_id = ((const pmctrace__timeline *)timeline)->thread_id;
    result->start = outcome->start;
    result->wall = outcome->span.time - outcome->start;
    result->cpu = result->wall - outcome->span.away;
    result->switches = outcome->span.switches;
    result->migrations = outcome->span.migrations;
    memcpy(result->counts, outcome->span.counts, sizeof result->counts);
}

uint32_t count_cpus(const event_log *log) {
    uint32_t count = 1;
    for (size_t i = 0; i < log->count; i++)
        if (log->events[i].cpu >= count) count = log->events[i].cpu + 1u;
    return count;
}

/* The markers tell the key, and which threads are the program's. */
static void start_tracker(const event_log *log) {
    pmctrace__tracker_setup setup = {.second = log->ticks_per_second,
                                     .cpu_count = count_cpus(log),
                                     .counter_count = log->counter_count,
                                     .max_threads = MAX_THREADS,
                                     .max_steps = MAX_STEPS,
                                     .give_outcome = keep_outcome};
    memset(timelines, 0, sizeof timelines);
    if (!pmctrace__tracker_create(&tracker, &setup)) abort();
    for (size_t i = 0; i < log->count && tracker.timeline_count < MAX_THREADS; i++) {
        const raw_event *event = &log->events[i];
        if (event->kind != EVENT_MARKER || event->payload_size < sizeof setup.key) continue;
        if (!tracker.timeline_count) memcpy(&tracker.setup.key, event->payload, sizeof setup.key);
        pmctrace__timeline *unused = &timelines[tracker.timeline_count];
        if (!pmctrace__find_thread(&tracker, event->thread_id)->timeline)
            pmctrace__tracker_add_thread(&tracker, unused, event->thread_id, unused);
    }
}

static pmctrace__decoded decode(const raw_event *event) {
    const uint64_t *provider = event->kind == EVENT_SWITCH   ? pmctrace__thread_events
                               : event->kind == EVENT_MARKER ? pmctrace__marker_events
                               : event->kind == EVENT_LOSS   ? pmctrace__loss_events
                                                             : pmctrace__perfinfo_events;
    const uint32_t thread_ids[2] = {event->thread_id, event->old_thread_id};
    const pmctrace__event_item counters = {.type = PMCTRACE__COUNTERS_ITEM,
                                           .size = (uint16_t)(event->counter_count * sizeof *event->counters),
                                           .address = (uintptr_t)event->counters};
    pmctrace__event record = {.flags = event->flags,
                              .thread_id = event->kind == EVENT_MARKER ? event->thread_id : UINT32_MAX,
                              .time = event->time,
                              .provider = {provider[0], provider[1]},
                              .opcode = event->opcode,
                              .cpu = event->cpu,
                              .item_count = event->counter_count != 0,
                              .items = &counters,
                              .data_size = event->payload_size,
                              .data = event->payload};
    if (event->kind == EVENT_SWITCH) {
        record.data = (const uint8_t *)thread_ids;
        if (record.data_size > sizeof thread_ids) record.data_size = sizeof thread_ids;
    }
    return pmctrace__decode(&tracker, &record);
}

/* Like the library, it advances at each heartbeat, and after a buffer if a bracket waits. The file does not show when a
   loss was noticed, so this leaves them out: the machine's results that they touched are not OK anyway. */
static void feed(const event_log *log, uint32_t late_cpu, int is_late) {
    for (size_t i = 0; i < log->count; i++) {
        const raw_event *event = &log->events[i];
        if ((event->cpu == late_cpu) != is_late) continue;
        int ends_buffer = i + 1 == log->count || event[1].cpu != event->cpu;
        if (decode(event) == PMCTRACE__GOT_HEARTBEAT || (ends_buffer && tracker.waiting_ends))
            pmctrace__tracker_advance(&tracker, 0);
    }
}

const replayed_result *feed_events(const event_log *log, int has_switch_count, uint32_t late_cpu, size_t *count) {
    result_count = 0;
    start_tracker(log);
    tracker.trusts_count = has_switch_count;
    feed(log, late_cpu, 0);
    feed(log, late_cpu, 1);
    pmctrace__tracker_advance(&tracker, 1);
    pmctrace__tracker_destroy(&tracker);
    *count = result_count;
    return results;
}
