/* Each time that a thread was off the CPU, joined from the capture's events. They are kept in memory,
   so only the views that show them load them. A wait that may lack an event is left out and counted. */
#ifndef PMCVIEW_WAITS_H
#define PMCVIEW_WAITS_H

#include "zone_paths.h"

/* A wait's `other` is a thread of the input, or one of these. */
#define OTHER_NOT_KNOWN NOT_FOUND
#define OTHER_PROCESS (NOT_FOUND - 1)
#define OTHER_INTERRUPT (NOT_FOUND - 2)
#define OTHER_UNNAMED (NOT_FOUND - 3) /* a thread of this process that the recorder never found */

typedef struct thread_wait {
    uint64_t start_ns, end_ns;
    uint64_t ready_ns;    /* from here on it waited only for a CPU: start_ns if preempted, end_ns if not known */
    uint64_t ran_from_ns; /* the thread is known to have run from then until start_ns */
    uint32_t thread;
    uint32_t other; /* who woke it, or if it was preempted, who got its CPU */
    pmctrace_wait_reason reason;
    uint8_t is_preempted;
    uint8_t is_open; /* it lasted to the end of the capture */
    uint8_t is_cut;  /* of the callers */
    uint32_t first_caller, caller_count;

    /* waits_find_zones sets these. */
    uint32_t path, waker_path; /* where it waited, and where its waker was at ready_ns */
    int passes_tags;           /* the innermost result passes --tag */
    uint64_t zone_id;          /* of the innermost result, or 0 */
} thread_wait;

typedef struct wait_gap {  /* a period in which waits may be missing */
    uint32_t file, thread; /* NOT_FOUND for any thread of the file */
    period time;
} wait_gap;

typedef struct waits {
    input *in;
    ARRAY(thread_wait) list; /* by thread, then by start; those of one thread never overlap */
    ARRAY(caller) callers;   /* innermost first, as a sample in the kernel has them */
    zone_paths paths;
    ARRAY(wait_gap) gaps; /* in no order; they may overlap */
    uint64_t lost;        /* at least so many waits are missing from the list, those across a pause among them */
    int has_gap;          /* some may be missing, even if `lost` is 0 */
} waits;

typedef struct wait_range {
    const thread_wait *first, *end;
} wait_range;

/* Reads the input once, unless no file has waits. If there is a gap, it adds a warning to the input, once. */
void waits_load(waits *out, input *in);
/* The same in less memory, for a view that uses only what passes waits_pass_filter: other times are not kept. */
void waits_load_filtered(waits *out, input *in);
/* Reads the input once more, for each wait's zone and its waker's. To learn what the waker ran during a wait, ask
   zone_paths_find about `other` from start_ns to ready_ns. */
void waits_find_zones(waits *w);
/* The waits of a thread that overlap a period. */
wait_range waits_between(const waits *w, uint32_t thread, uint64_t from_ns, uint64_t to_ns);
/* For how much of a period a thread is known to have been on a CPU. */
uint64_t waits_running_ns(const waits *w, uint32_t thread, uint64_t from_ns, uint64_t to_ns);
/* Whether no wait of that thread, or with NOT_FOUND of any in the file, may be missing from a period. */
int waits_are_whole(const waits *w, uint32_t file, uint32_t thread, uint64_t from_ns, uint64_t to_ns);
/* Whether a wait passes --thread, --from, --to and --during, and, after waits_find_zones, --label and --tag. */
int waits_pass_filter(const waits *w, const thread_wait *one);
void waits_free(waits *w);

static inline int waits_is_thread(uint32_t other) { return other < OTHER_UNNAMED; }
static inline const char *waits_kind_name(const thread_wait *one) {
    return one->is_preempted ? "preempted" : "blocked";
}
/* "lock", "sleep", "I/O" and so on; "" if it is not known. */
const char *waits_reason_name(pmctrace_wait_reason reason);
/* To free, and not escaped: a thread's name, "another process" or "an interrupt"; "" if it is not known. */
char *waits_other_name(const input *in, uint32_t other);
/* Says what would give waits, or their causes, if that file lacks them; else NULL. */
const char *waits_remedy(const input_file *file);

#endif
