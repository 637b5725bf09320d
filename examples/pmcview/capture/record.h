/* What the viewer reads from a capture: records, which are results with numbered labels and threads, and samples. */
#ifndef PMCVIEW_RECORD_H
#define PMCVIEW_RECORD_H

#include "../base/base.h"
#include "pmctrace.h"

#define NO_MODULE NOT_FOUND

/* The kinds of filter, as bits. A pass over the input ignores the filters in its scope. */
enum {
    INPUT_FILTERED = 0,
    INPUT_ANY_LABEL = 1,
    INPUT_ANY_THREAD = 2,
    INPUT_ANY_TAG = 4,
    INPUT_ANY_TIME = 8,
    INPUT_ANY_DURING = 16,
    INPUT_ALL = 31
};
typedef unsigned input_scope;

typedef struct record {
    /* Its counters are in the input's order. Its label is never NULL, and lives as long as the input. Ids and times
       mean something only within one file. It gets PMCTRACE_LOST_CHILD if the pass dropped one of its children. */
    pmctrace_result result;
    uint32_t label, thread;
    input_scope refused_by; /* the filters that it does not pass, all of which the scope ignores; 0 for a gap */
    int is_partly_during;   /* only --during refuses it, and it overlaps that time */
} record;

typedef struct caller {
    uint64_t offset; /* of the return address */
    uint32_t module;
} caller;

typedef struct sample {
    uint64_t time_ns, offset;
    uint32_t thread, module; /* or NO_MODULE */
    const caller *callers;   /* innermost first, and not checked: see stacks.h */
    uint32_t caller_count, is_cut, in_doubt;
} sample;

typedef struct thread_event { /* a pmctrace_event, of which figures/waits.h and marks.h make sense */
    uint64_t time_ns, count, span_ns;
    pmctrace_event_kind kind;
    pmctrace_wait_reason reason;
    uint32_t thread; /* NOT_FOUND for an id of 0 */
    uint32_t other_id;
    const caller *callers;
    uint32_t caller_count, is_cut;
    const char *text; /* a plot's name, or a message */
    double value;
} thread_event;

/* A gap stands for `items` results that the capture lacks, or, if it has an id, for one bracket that was never ended.
   It passes every filter, and its tag is not the user's. */
static inline int record_is_gap(const record *r) {
    pmctrace_status status = r->result.status;
    return status == PMCTRACE_EXPIRED || status == PMCTRACE_LIMIT || status == PMCTRACE_MISUSE;
}

/* Whether it is a bracket that ended, and so has a start and a wall time, even if its counts are not OK. */
static inline int record_has_times(const record *r) {
    pmctrace_status status = r->result.status;
    return status == PMCTRACE_OK || status == PMCTRACE_LOST || status == PMCTRACE_PARTIAL;
}

/* Whether the recording ended inside it. Its wall time then runs to the last moment known, or is 0. */
static inline int record_is_still_open(const record *r) { return r->result.cause == PMCTRACE_CAUSE_STILL_OPEN; }

/* Whether it is one bracket, ended or not, and so has a place in the tree. */
static inline int record_is_bracket(const record *r) {
    return record_has_times(r) ||
           (r->result.id && (record_is_still_open(r) || r->result.cause == PMCTRACE_CAUSE_NEVER_ENDED));
}

static inline int record_has_parent(const record *r) { return r->result.parent_id && r->result.depth; }

/* Whether its values go into totals: it is OK, and passes every filter. */
static inline int record_counts(const record *r) { return r->result.status == PMCTRACE_OK && !r->refused_by; }

static inline uint64_t record_end_ns(const record *r) {
    return r->result.wall_ns > UINT64_MAX - r->result.start_ns ? UINT64_MAX : r->result.start_ns + r->result.wall_ns;
}

#endif
