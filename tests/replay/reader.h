/* Reads a file of "doctor --dump", whose format is in examples/doctor/dump.h. */
#ifndef READER_H
#define READER_H

#include "../../examples/doctor/events.h"

/* What the library gave on the machine that made the file. */
typedef struct live_result {
    uint64_t start_ns, wall_ns, cpu_ns, switches;
    uint64_t counters[PMCTRACE_MAX_COUNTERS];
    char counter_names[PMCTRACE_MAX_COUNTERS][PMCTRACE_MAX_NAME];
    uint32_t thread_id, counter_count, is_ok;
} live_result;

typedef struct dumped_session {
    event_log log;
    char machine[512];
    uint64_t origin; /* the time at which start_ns is 0, to within a few ticks */
    live_result *results;
    size_t result_count;
} dumped_session;

/* Calls visit for each session, which lasts until that returns. If the file cannot be read, is foreign, damaged or cut
   off, this says so and exits with 2. */
void read_dump(const char *path, void (*visit)(const dumped_session *session));

#endif /* READER_H */
