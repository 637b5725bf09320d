#include "../support/os.h"
#include "dump.h"

#include <string.h>

/* A thread's id, and what the file calls it. */
typedef struct alias {
    uint32_t id, shown;
} alias;

/* A hash table with room for every id that the log can hold. The id 0 marks a free place, and stands for itself. */
typedef struct aliases {
    alias *table;
    size_t size;
    uint32_t made_up;
} aliases;

static alias *find_alias(const aliases *known, uint32_t id) {
    size_t at = (uint32_t)(id * 2654435761u) % known->size;
    while (known->table[at].id && known->table[at].id != id) at = (at + 1) % known->size;
    return &known->table[at];
}

/* Threads that wrote markers keep their ids, which the markers' payloads repeat. */
static aliases start_aliases(const event_log *log) {
    aliases known = {NULL, 2 * log->count + 1, 0};
    known.table = calloc(known.size, sizeof *known.table);
    os_require(known.table != NULL, "allocate memory");
    for (const raw_event *event = log->events; event < log->events + log->count; event++)
        if (event->kind == EVENT_MARKER)
            *find_alias(&known, event->thread_id) = (alias){event->thread_id, event->thread_id};
    return known;
}

/* Windows gives out multiples of four, so an odd number is no real thread's. */
static unsigned shown_id(aliases *known, uint32_t id) {
    if (!id) return 0;
    alias *found = find_alias(known, id);
    if (!found->id) *found = (alias){id, 2 * known->made_up++ + 1};
    return found->shown;
}

/* last holds the latest time and counters on the event's CPU. */
static void write_event(FILE *file, const raw_event *event, raw_event *last, aliases *known) {
    static const char *const kind_names[] = {DUMP_KIND_NAMES};
    fprintf(file, "%s %u %lld %u %u %u", kind_names[event->kind], event->cpu, (long long)(event->time - last->time),
            event->flags, event->opcode, event->payload_size);
    last->time = event->time;
    if (event->kind == EVENT_SWITCH || event->kind == EVENT_MARKER)
        fprintf(file, " %u", shown_id(known, event->thread_id));
    if (event->kind == EVENT_SWITCH) fprintf(file, " %u", shown_id(known, event->old_thread_id));
    if (event->kind == EVENT_MARKER) fprintf(file, " %lld", (long long)(event->arrived - event->time));
    for (size_t i = 0; event->payload && i < event->payload_size; i++)
        fprintf(file, i ? "%02x" : " %02x", event->payload[i]);
    for (uint32_t i = 0; i < event->counter_count; i++) {
        fprintf(file, " %lld", (long long)(event->counters[i] - last->counters[i]));
        last->counters[i] = event->counters[i];
    }
    fputc('\n', file);
}

static void write_results(FILE *file, pmctrace *tracer) {
    pmctrace_result result;
    while (pmctrace_drain(tracer, &result, 1)) {
        if (!result.id) continue; /* a gap */
        fprintf(file, "result %u %s %llu %llu %llu %u", (unsigned)result.thread_id, pmctrace_status_name(result.status),
                (unsigned long long)result.start_ns, (unsigned long long)result.wall_ns,
                (unsigned long long)result.cpu_ns, (unsigned)result.context_switches);
        for (uint32_t i = 0; i < result.counter_count; i++)
            fprintf(file, " %s %llu", pmctrace_counter_name(tracer, i), (unsigned long long)result.counters[i]);
        fputc('\n', file);
    }
}

void dump_begin(FILE *file) { fputs(DUMP_FIRST_LINE "\n", file); }

void dump_session(FILE *file, const event_log *log, pmctrace *tracer, uint64_t origin) {
    static raw_event last_on_cpu[MAX_EVENT_CPUS];
    aliases known = start_aliases(log);
    memset(last_on_cpu, 0, sizeof last_on_cpu);
    fprintf(file, "session %llu %llu %llu %llu %llu %u %u %u\n", (unsigned long long)log->ticks_per_second,
            (unsigned long long)log->opened, (unsigned long long)log->stopped, (unsigned long long)log->markers_written,
            (unsigned long long)log->losses, (unsigned)log->cpu_limit, (unsigned)log->counter_count,
            (unsigned)log->is_cut);
    fprintf(file, "machine %s\n", tracer ? pmctrace_describe(tracer) : "on which the tracer did not start");
    for (const raw_event *event = log->events; event < log->events + log->count; event++)
        write_event(file, event, &last_on_cpu[event->cpu], &known);
    fprintf(file, "origin %llu\n", (unsigned long long)origin);
    write_results(file, tracer);
    free(known.table);
}

void dump_end(FILE *file) { fputs("end\n", file); }
