/* Capture files, merged and filtered, as a stream that can be read any number of times. Labels, threads and modules
   are numbered as the stream meets them, even if they are filtered out, and keep their numbers in every pass. */
#ifndef PMCVIEW_INPUT_H
#define PMCVIEW_INPUT_H

#include "../base/options.h"
#include "mark_facts.h"
#include "periods.h"
#include "record.h"

typedef struct input_file {
    const char *path;
    char *description;        /* of the machine */
    char *message;            /* from start-up, or "" */
    uint64_t start_unix_ns;   /* when it was recorded; 0 if the file does not say */
    pmctrace_cost empty_cost; /* its counters are in the input's order */
    uint64_t size;            /* when first opened: every pass stops there, though a running program may add more */
    uint32_t counter_mask;    /* bit i: it has the input's counter i */
    uint32_t counter_count, counter_places[PMCTRACE_MAX_COUNTERS]; /* where its own counters go in a record */
    uint32_t sample_hz, sample_stacks;
    uint32_t has;    /* PMCTRACE_HAS_WAITS and so on */
    period selected; /* by --from, --to and --last; use this in place of the filter's times */

    /* narrow.h sets these two. What the first pass finds is then true only of the part that is read. */
    uint64_t first_byte; /* of each pass */
    int may_stop_early;  /* a little after the selected time */

    /* The first pass fills in the rest, whatever the filter. */
    uint64_t begin_ns, end_ns; /* the earliest and the latest time in it */
    pmctrace_summary *not_ok;  /* of those results alone, to describe the gaps; NULL if there are none */
    ARRAY(record) still_open;  /* the brackets that were open where the file ends */
    periods pauses;            /* with the bursts */
    periods pause_bursts;      /* each spans pauses that came too fast to be kept, and the counting between them */
    mark_facts marks;
    uint64_t samples_lost;
    int is_incomplete; /* cut short or damaged */
    int lacks_end;     /* cut short, so the program may have run on after the last write */
    int is_damaged;    /* blocks are missing from it, at times that are not known */
} input_file;

/* Follows the open brackets of a file that lacks its end. It holds for any of their times, as only the user can tell a
   hang from a long loop or an idle thread. */
#define INPUT_CRASH_ADVICE                                                                                             \
    "If the program hung, this is where. A crash may lie in a later zone: to get the exact one, call pmctrace_finish " \
    "in a crash handler."

/* The moment at which its open brackets were open, to follow "still open". */
static inline const char *input_when_open(const input_file *file) {
    return file->lacks_end        ? "at the capture's last write"
           : file->marks.is_saved ? "when the capture was saved"
                                  : "when the recording ended";
}

typedef struct input_label {
    const char *text; /* "" for a bracket with no label */
    int is_selected;  /* by --label */
    int is_during;    /* it is the label of --during */
    uint64_t depths;  /* a bit for each depth at which it has been seen, modulo 64 */
} input_label;

typedef struct input_thread { /* the same id in two files is two threads */
    uint32_t file, id;
    char name[PMCTRACE_MAX_NAME]; /* the latest, or "" */
    int is_selected;              /* by --thread */
} input_thread;

typedef struct batch { /* valid until the next one */
    uint32_t file;
    const record *records; /* those that pass the filter, in the file's order */
    const sample *samples; /* those of the selected threads and times, in any scope; not in step with the records */
    size_t record_count, sample_count;
    const thread_event *events; /* all, whatever the filter */
    size_t event_count;
} batch;

typedef struct input {
    const filter *filter;
    ARRAY(input_file) files;
    /* The counters of all files. The first shared_counter_count are in every file. */
    char counter_names[PMCTRACE_MAX_COUNTERS][PMCTRACE_MAX_NAME];
    uint32_t counter_count, shared_counter_count;

    /* These grow, and so may move, until a pass has reached its end. */
    ARRAY(input_label) labels;
    ARRAY(input_thread) threads;
    ARRAY(pmctrace_module) modules;
    text_list warnings;  /* about damage and lost samples; not escaped */
    text_list gap_notes; /* the count, cause and remedy of all that is not OK, whatever the filter; not escaped */

    /* What the first pass found, whatever the filter. */
    int is_read; /* a pass has reached its end */
    uint64_t record_count;
    int has_cpu_time, lacks_cpu_time, has_tags, has_never_ended; /* true of some result */
    uint32_t statuses;                                           /* a bit for each status that some result has */
    uint32_t result_flags;                                       /* those of all results together */
    uint32_t counters_moved;                                     /* bit i: counter i is above 0 in some result */

    /* What the latest pass found. */
    int any_passed;
    uint64_t partly_during; /* results that --during left out, though they overlap its time */

    int is_around_frame; /* only the time around the frame of --frame is selected */
    periods *during; /* for each file, the time that --during selects; NULL without it, and until the first rewind */

    /* If this is set, the end of the file is not final: it is called with the bytes read, and returns 1 to read on. */
    int (*wait_for_more)(void *user, uint64_t position);
    void *wait_user;

    struct input_pass *pass;
} input;

/* Both end the program if a file cannot be read. */
void input_open(input *in, const text_list *paths, const filter *selection);
int input_next(input *in, batch *out);
/* for (input_rewind(in, INPUT_FILTERED); input_next(in, &b);) */
void input_rewind(input *in, input_scope scope);
/* Makes a whole pass, unless there has been one. */
void input_read_once(input *in);
/* Brings gap_notes up to date in the middle of a file. */
void input_describe_gaps(input *in);
/* Prints the warnings and gap_notes, and forgets them. */
void input_warn(input *in);
void input_close(input *in);

/* By its name or its id. */
int input_thread_matches(const char *pattern, const input_thread *thread);
/* Returns a thread's name, for the caller to free. If the name does not tell it from the others, its id follows. */
char *input_thread_name(const input *in, uint32_t thread);
int input_is_capture(const char *path);
/* What an empty bracket measures: the least among the files, or 0 if none has it. */
uint64_t input_empty_wall_ns(const input *in);

static inline int input_is_narrowed(const input_file *file) { return file->first_byte || file->may_stop_early; }

/* How a label is shown and typed. */
static inline const char *input_label_name(const char *text) { return *text ? text : "(no label)"; }

/* These are in input_check.c. Call them after a whole pass. If something matches nothing, they end the program with
   the names that there are to choose from. */
void input_check_filter(const input *in);
void input_check_names(const input *in); /* only the labels and threads in the filter, one at a time */
void input_check_threads_and_during(const input *in);
void input_require_label(const input *in, const char *pattern);

#endif
