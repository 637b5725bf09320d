/* What can be sorted by and compared: the two times, then the input's counters. */
#ifndef PMCVIEW_MEASURE_H
#define PMCVIEW_MEASURE_H

#include "input.h"

enum { MEASURE_WALL, MEASURE_CPU, MEASURE_COUNTERS, MAX_MEASURES = MEASURE_COUNTERS + PMCTRACE_MAX_COUNTERS };

static inline uint32_t measure_count(const input *in) { return MEASURE_COUNTERS + in->counter_count; }
/* "wall", "cpu" or the counter's name. */
const char *measure_name(const input *in, uint32_t measure);
/* Finds a measure by its name in any letter case, or by its portable name. Ends the program if there is none. */
uint32_t measure_find(const input *in, const char *option, const char *name);
/* Finds the measure for --sort, which every file must have. */
uint32_t measure_find_shared(const input *in, const char *name);
/* Finds a measure by its own name only, or returns NOT_FOUND. */
uint32_t measure_named(const input *in, const char *name);
static inline int measure_is_in_file(const input *in, uint32_t measure, uint32_t file) {
    return measure < MEASURE_COUNTERS || in->files.items[file].counter_mask >> (measure - MEASURE_COUNTERS) & 1;
}
/* Whether name is that counter, in any spelling or mode. */
int measure_is_named(const char *name, const char *portable);
/* Whether more of that counter is worse for the program. */
int measure_counts_work(const char *counter);
/* Whether it is in nanoseconds. */
int measure_is_time(const char *name);
static inline const pmctrace_stats *measure_stats(const pmctrace_row *row, uint32_t measure) {
    return measure == MEASURE_WALL  ? &row->wall_ns
           : measure == MEASURE_CPU ? &row->cpu_ns
                                    : &row->counters[measure - MEASURE_COUNTERS];
}
/* Returns 0 if the record is not OK or lacks the measure. */
int measure_read(const input *in, const record *r, uint32_t measure, uint64_t *value);

#endif
