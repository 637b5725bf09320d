/* Windows: what a system call costs a process that has nothing to do with the tracer. */
#ifndef SLOWDOWN_H
#define SLOWDOWN_H

#define TIME_CALLS_FLAG "--time-calls"

/* What the doctor does with TIME_CALLS_FLAG: prints the nanoseconds of one cheap system call. */
void print_call_time(void);
/* Runs a second doctor with that flag, and returns what it printed; 0 if it could not be run. */
double time_calls_elsewhere(void);

#endif /* SLOWDOWN_H */
