#include "measure.h"

#include "../base/text.h"

const char *measure_name(const input *in, uint32_t measure) {
    return measure == MEASURE_WALL  ? "wall"
           : measure == MEASURE_CPU ? "cpu"
                                    : in->counter_names[measure - MEASURE_COUNTERS];
}

uint32_t measure_find(const input *in, const char *option, const char *name) {
    const char *names[MAX_MEASURES], *portable = pmctrace_portable_name(name);
    uint32_t count = measure_count(in);
    if (text_equal_ignoring_case(name, "wall_ns")) return MEASURE_WALL;
    if (text_equal_ignoring_case(name, "cpu_ns")) return MEASURE_CPU;
    for (uint32_t m = 0; m < count; m++) {
        names[m] = measure_name(in, m);
        if (text_equal_ignoring_case(name, names[m])) return m;
    }
    for (uint32_t m = MEASURE_COUNTERS; portable && !strchr(name, ':') && m < count; m++) {
        const char *equivalent = pmctrace_portable_name(names[m]);
        if (equivalent && !strcmp(equivalent, portable)) return m;
    }
    fail("%s \"%s\" was not measured; %s", option, name, text_suggest(name, names, count));
}

uint32_t measure_find_shared(const input *in, const char *name) {
    uint32_t measure = measure_find(in, "--sort", name);
    if (measure >= MEASURE_COUNTERS + in->shared_counter_count)
        fail("--sort %s: not every file has that counter; leave out those that lack it", name);
    return measure;
}

uint32_t measure_named(const input *in, const char *name) {
    for (uint32_t m = 0; m < measure_count(in); m++)
        if (text_equal_ignoring_case(measure_name(in, m), name)) return m;
    return NOT_FOUND;
}

int measure_is_named(const char *name, const char *portable) {
    const char *equivalent = pmctrace_portable_name(name);
    size_t length = strlen(portable);
    if (equivalent) return !strcmp(equivalent, portable);
    return !strncmp(name, portable, length) && (!name[length] || name[length] == ':');
}

int measure_is_time(const char *name) {
    return !strcmp(name, "wall") || !strcmp(name, "cpu") || measure_is_named(name, "task-clock") ||
           measure_is_named(name, "cpu-clock");
}

/* Context switches and migrations are the scheduler's doing. Top-down's parts divide the slots among them, so one part
   may grow as the code improves. */
int measure_counts_work(const char *counter) {
    return !measure_is_named(counter, "context-switches") && !measure_is_named(counter, "cpu-migrations") &&
           strncmp(counter, "topdown-", strlen("topdown-")) != 0;
}

int measure_read(const input *in, const record *r, uint32_t measure, uint64_t *value) {
    const pmctrace_result *result = &r->result;
    if (result->status != PMCTRACE_OK) return 0;
    if (measure < MEASURE_COUNTERS) {
        *value = measure == MEASURE_WALL ? result->wall_ns : result->cpu_ns;
        return measure == MEASURE_WALL || result->has_cpu_time;
    }
    *value = result->counters[measure - MEASURE_COUNTERS];
    return measure_is_in_file(in, measure, in->threads.items[r->thread].file);
}
