/* Capture files, merged and filtered, as a stream that can be read any number of times. Labels, threads and modules
   are numbered as the stream meets them, even if filtered out, and keep their numbers from one pass to the next. */
#ifndef PMCVIEW_INPUT_H
#define PMCVIEW_INPUT_H

#include "../base/options.h"
#include "pmctrace.h"

#define NO_MODULE NOT_FOUND

enum { NEAR_EMPTY_FACTOR = 2 }; /* a median wall time of at most so many empty brackets is mostly the library's own */

typedef struct input_file {
    const char *path;
    char *description;        /* of the machine */
    char *message;            /* from start-up, or "" */
    pmctrace_cost empty_cost; /* its counters are in the input's order */
    pmctrace_summary *not_ok; /* of those results alone, for their gaps; NULL if there are none */
    uint64_t size;            /* when first opened: every pass stops there, though a running program may add more */
    uint32_t counter_mask;    /* bit i: it has the input's counter i */
    uint32_t sample_hz, sample_stacks;
    uint64_t samples_lost;
    int is_incomplete;                                             /* cut short or damaged; known after a whole pass */
    uint32_t counter_count, counter_places[PMCTRACE_MAX_COUNTERS]; /* where its own counters go in a record */
} input_file;

typedef struct input_label {
    const char *text; /* "" for a bracket with no label */
    int is_selected;  /* by --label */
    uint64_t depths;  /* a bit for each at which it has been met, modulo 64 */
} input_label;

typedef struct input_thread { /* the same id in two files is two threads */
    uint32_t file, id;
    char name[PMCTRACE_MAX_NAME]; /* the latest, or "" */
    int is_selected;              /* by --thread */
} input_thread;

/* The kinds of filter, as bits. A pass ignores those in its scope. */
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
    /* Its counters are in the input's order, and its label is never NULL and lives as long as the input. Ids and
       times mean something only within one file. It has PMCTRACE_LOST_CHILD too if the pass dropped a child of it. */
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

typedef struct batch { /* valid until the next one */
    uint32_t file;
    const record *records; /* those that pass the filter, in the file's order */
    const sample *samples; /* those of the selected threads and times, in any scope; not in step with the records */
    size_t record_count, sample_count;
} batch;

typedef struct input {
    const filter *filter;
    ARRAY(input_file) files;
    /* Those of every file. The first shared_counter_count are in all files. */
    char counter_names[PMCTRACE_MAX_COUNTERS][PMCTRACE_MAX_NAME];
    uint32_t counter_count, shared_counter_count;

    /* These grow, and so may move, until a pass has reached its end. */
    ARRAY(input_label) labels;
    ARRAY(input_thread) threads;
    ARRAY(pmctrace_module) modules;
    text_list warnings;  /* damage and lost samples; not escaped */
    text_list gap_notes; /* the count, cause and remedy of all that is not OK, whatever the filter; likewise */

    int has_cpu_time, has_tags, has_never_ended, has_still_open; /* some result has */
    int is_read;                                                 /* a pass has reached its end */

    /* If set, the end of the file is not final: this is called with the bytes read, and returns 1 to read on. */
    int (*wait_for_more)(void *user, uint64_t position);
    void *wait_user;

    uint64_t partly_during; /* results that --during left out of the latest pass, though they overlap its time */

    struct input_pass *pass;
} input;

/* Both end the program if a file cannot be read. */
void input_open(input *in, const text_list *paths, const filter *selection);
/* for (input_rewind(in, INPUT_FILTERED); input_next(in, &b);) */
int input_next(input *in, batch *out);
void input_rewind(input *in, input_scope scope);
/* Makes a whole pass, unless there has been one. */
void input_read_once(input *in);
/* After a whole pass: ends the program, with what there is to choose from, if a filter matched nothing. */
void input_check_filter(const input *in);
/* Likewise if no label fits the pattern. */
void input_require_label(const input *in, const char *pattern);
/* Ends the program with the labels that are like the one typed. */
NO_RETURN void input_fail_label(const input *in, const char *typed);
/* Prints the warnings and gap_notes, and forgets them. */
void input_warn(input *in);
void input_close(input *in);

/* By its name or its id. */
int input_thread_matches(const char *pattern, const input_thread *thread);
int input_is_capture(const char *path);
/* The largest among the files; 0 if none has it. */
uint64_t input_empty_wall_ns(const input *in);

/* How a label is shown and typed. */
static inline const char *input_label_name(const char *text) { return *text ? text : "(no label)"; }
/* Such a record stands for `items` results that the capture lacks, or with an id for one bracket that was never ended.
   It passes every filter, and its tag is no user's. */
static inline int record_is_gap(const record *r) {
    pmctrace_status status = r->result.status;
    return status == PMCTRACE_EXPIRED || status == PMCTRACE_LIMIT || status == PMCTRACE_MISUSE;
}
/* Whether it is a bracket that ended, and so has a start and a wall time, even if its counts are not OK. */
static inline int record_has_times(const record *r) {
    pmctrace_status status = r->result.status;
    return status == PMCTRACE_OK || status == PMCTRACE_LOST || status == PMCTRACE_PARTIAL;
}
static inline uint64_t record_end_ns(const record *r) {
    return r->result.wall_ns > UINT64_MAX - r->result.start_ns ? UINT64_MAX : r->result.start_ns + r->result.wall_ns;
}

#endif
