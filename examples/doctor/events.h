/* What one ETW session delivered, in the order of arrival. Nothing here needs Windows. */
#ifndef EVENTS_H
#define EVENTS_H

#include "pmctrace.h"

enum { MAX_EVENT_CPUS = 4096 };

typedef enum event_kind {
    EVENT_SWITCH,
    EVENT_ENTER,      /* of a system call */
    EVENT_EXIT,       /* from one */
    EVENT_MARKER,     /* written by this program's library */
    EVENT_CORRUPTION, /* Windows says that the counters were disturbed */
    EVENT_LOSS,       /* Windows says that it dropped events */
    EVENT_KINDS
} event_kind;

/* Times are ticks of QueryPerformanceCounter. */
typedef struct raw_event {
    uint64_t time;
    uint64_t arrived; /* a marker's: when the callback got it */
    uint64_t counters[PMCTRACE_MAX_COUNTERS];
    const uint8_t *payload; /* kept for markers and corruption events alone: others hold addresses */
    uint32_t thread_id;     /* a marker's writer, or the thread that a switch brings in */
    uint32_t old_thread_id; /* the thread that a switch takes out */
    uint16_t cpu;           /* below MAX_EVENT_CPUS */
    uint16_t flags;         /* of the event's header */
    uint16_t payload_size;
    uint8_t kind, opcode, counter_count;
} raw_event;

typedef struct event_log {
    raw_event *events;
    size_t count;
    uint64_t ticks_per_second;
    uint64_t opened, stopped; /* when the consumer was opened, and when STOP was asked for */
    uint64_t markers_written; /* those that TraceEvent accepted before STOP */
    uint64_t losses;          /* events and buffers, as STOP reported them */
    uint32_t cpu_limit;       /* 64 for each processor group */
    uint32_t counter_count;   /* as given to the session */
    uint32_t is_cut;          /* the log filled up, so the later events are missing */
} event_log;

#endif /* EVENTS_H */
