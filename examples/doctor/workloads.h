/* Work whose counts are known beforehand, and the means to put it on a chosen CPU. */
#ifndef WORKLOADS_H
#define WORKLOADS_H

#include <stddef.h>
#include <stdint.h>

enum { MAX_CPUS = 64, CHOICES = 1000000 };

/* One branch a round, and this many instructions: exact where the loop can be written in assembly. */
extern const uint32_t loop_least_instructions, loop_most_instructions;
void run_loop(uint32_t rounds);

/* CHOICES branches, which go as they were last chosen to: all one way, or each by the toss of a coin. */
void choose_alike(void);
void choose_at_random(void);
void run_branches(void);

/* Rounds of instructions that wait for nothing, and are many enough to keep the widest core full. */
void run_easy_instructions(uint32_t rounds);

/* Makes the cache lines of so many bytes point to one another in a random ring. 0 releases them. */
void lay_chain(size_t bytes);
/* One load a step, which cannot begin before the last has ended. Each call goes on from where the last stopped. */
void chase_pointers(uint32_t steps);

/* One page fault for each page. */
void touch_fresh_pages(size_t count);

/* Windows: calls that return at once from the kernel. */
void make_system_calls(uint32_t count);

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
