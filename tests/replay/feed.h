/* Hands a session's events to the header's own decoding and attribution, as ProcessTrace would. */
#ifndef FEED_H
#define FEED_H

#include "../../examples/doctor/events.h"

#define NO_CPU UINT32_MAX

typedef struct replayed_result { /* times are in ticks */
    uint64_t start, wall, cpu, switches, migrations;
    uint64_t counts[PMCTRACE_MAX_COUNTERS]; /* in the session's order */
    uint32_t thread_id;
} replayed_result;

/* One more than the highest CPU that logged an event. */
uint32_t count_cpus(const event_log *log);
/* The events of late_cpu come after all the others. Returns the results that are OK, which last until the next call. */
const replayed_result *feed_events(const event_log *log, int has_switch_count, uint32_t late_cpu, size_t *count);

#endif /* FEED_H */
