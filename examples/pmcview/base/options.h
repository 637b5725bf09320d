/* The command line. */
#ifndef PMCVIEW_OPTIONS_H
#define PMCVIEW_OPTIONS_H

#include "messages.h"

typedef struct tag_range {
    uint64_t first, last;
} tag_range;

/* A result passes if it matches at least one value of each kind of filter that is given. */
typedef struct filter {
    word_list labels, threads; /* patterns; a thread's may also be its id */
    word_list during;          /* patterns; the result lies wholly in time for which such a label was open */
    ARRAY(tag_range) tags;
    uint64_t from_ns, to_ns; /* the result lies wholly between them */
    uint64_t last_ns;        /* or in this much time at its file's end; 0 unless given */
    char *description;       /* as typed: "--label physics --tag 3"; "" with no filter */
} filter;

static inline int filter_takes_tag(const filter *by, uint64_t tag) {
    for (size_t i = 0; i < by->tags.count; i++)
        if (by->tags.items[i].first <= tag && tag <= by->tags.items[i].last) return 1;
    return !by->tags.count;
}

static inline int filter_picks_time(const filter *by) { return by->from_ns || by->to_ns != UINT64_MAX || by->last_ns; }

/* Whether the filter takes only part of the work in a frame. */
static inline int filter_picks_work(const filter *by) {
    return by->labels.count || by->threads.count || by->during.count;
}

typedef struct options {
    text_list files, baselines;
    word_list fail_on; /* measures */
    word_list binary_folders;
    filter filter;
    const char *sort, *hot, *csv, *trace, *html, *folded, *json; /* NULL unless given */
    const char *frame_label, *frame_thread;                      /* NULL unless given */
    int frames, flat, follow, about, plots, messages;
    int waits, one_frame, is_worst_frame; /* --waits, --frame, --frame worst */
    uint64_t frame_number;
    double fail_over; /* a percentage; negative unless given */
    uint32_t top;     /* rows in each table of --hot, --frames and a comparison */
} options;

/* Ends the program after --help, or if the command line is wrong. */
void options_parse(options *out, int argc, char **argv);
int options_want_tree(const options *opts); /* also true for the flat view */
int options_want_frame_table(const options *opts);
int options_want_comparison_table(const options *opts);
/* Whether any table goes to standard output. */
int options_want_report(const options *opts);
void options_free(options *opts);

#endif
