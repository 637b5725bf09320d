/* Work whose counts are known beforehand, and the means to put it on a chosen CPU. */
#ifndef WORKLOADS_H
#define WORKLOADS_H

#include <stddef.h>
#include <stdint.h>

enum { MAX_CPUS = 64 };

/* One branch a round, and this many instructions: exact where the loop can be written in assembly. */
extern const uint32_t loop_least_instructions, loop_most_instructions;
void run_loop(uint32_t rounds);

/* One branch for each byte, which goes by whether it is zero. */
void run_branches(const uint8_t *choices, size_t count);

/* One page fault for each page. */
void touch_fresh_pages(size_t count);

/* At least one context switch, and next to no CPU time. */
void leave_cpu(unsigned ms);

/* Up to MAX_CPUS of those that the thread may use. */
int list_cpus(int cpus[MAX_CPUS]);
/* Binds the calling thread to a CPU, and returns whether it now runs there. */
int move_to_cpu(int cpu);
/* Undoes that, for the thread that called list_cpus. */
void allow_all_cpus(void);

/* The system's own clock. */
uint64_t system_ns(void);

#endif /* WORKLOADS_H */
