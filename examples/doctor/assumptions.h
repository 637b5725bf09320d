/* What the library assumes of ETW, judged from a session's raw events. Nothing here needs Windows. */
#ifndef ASSUMPTIONS_H
#define ASSUMPTIONS_H

#include "events.h"

#include <stdio.h>

typedef enum outcome { HELD, BROKE, UNTRIED } outcome;

/* The kernel's own count of a thread's switches, and the times just before and after it was read. */
typedef struct switch_reading {
    uint64_t before, after;
    uint32_t count;
} switch_reading;

/* Prints one line: the outcome, the assumption, and the evidence, which is formatted as by printf. */
void print_assumption(FILE *out, outcome result, const char *assumption, const char *evidence, ...);
/* How many lines so far have said BROKE. */
uint32_t broken_assumptions(void);

/* A line for each assumption that the events alone can show. */
void judge_events(FILE *out, const event_log *log);
/* Whether the kernel counted the switches that the events show between two readings. NULL if it gives no count. */
void judge_switch_count(FILE *out, const event_log *log, uint32_t thread_id, const switch_reading readings[2]);
/* Whether each of these CPUs, which a thread visited after that time, has logged an event since. */
void judge_visits(FILE *out, const event_log *log, const int *cpus, int cpu_count, uint64_t since);

#endif /* ASSUMPTIONS_H */
