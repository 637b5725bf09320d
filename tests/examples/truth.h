/* The file that modelled_truth.c writes and check_truth.c reads: a program's true totals at each of its markers. */
#ifndef TRUTH_H
#define TRUTH_H

#include "../windows/model/model.h"

enum { MAX_TRUE_CALLS = 60000 };

typedef struct true_call {
    uint64_t thread_id;
    model_call call;
} true_call;

typedef struct truth {
    uint32_t call_count, source_count;
    model_source sources[MODEL_MAX_COUNTERS]; /* of the last session */
    true_call calls[MAX_TRUE_CALLS];
} truth;

#endif
