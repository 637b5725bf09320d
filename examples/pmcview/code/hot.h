/* Hot spots: the samples taken, and the places waited at, while a label was open on their thread. */
#ifndef PMCVIEW_HOT_H
#define PMCVIEW_HOT_H

#include "stacks.h"

typedef struct hot_spots {
    stack_set running; /* the samples */
    stack_set waiting; /* under --hot, where the thread was blocked; a stack's `samples` counts its waits */
    uint64_t sample_count;
    uint64_t blocked_count, blocked_ns; /* of all such waits, with a stack or not */
    uint64_t preempted_ns;
} hot_spots;

/* Counts and resolves what lies under opts->hot, each once however many such brackets were open. Without --hot it
   takes all samples that pass the filters. If there is nothing to show, it ends the program and says why. */
void hot_collect(hot_spots *out, input *in, const options *opts);
void hot_free(hot_spots *spots);

#endif
