/* The tree of labels by nesting, from the library's summary; or the flat view, with one row a label. Both are built
   from the stream, in memory that does not grow with the capture's length. */
#ifndef PMCVIEW_TREE_H
#define PMCVIEW_TREE_H

#include "flat.h"

enum { TREE_MOST_ROWS = 16384 };

typedef enum sort_kind { BY_MEASURE, BY_CALLS, BY_LABEL } sort_kind;

typedef struct tree_node {
    const pmctrace_row *row;  /* its counters are those that all files share */
    const char *parent_label; /* even if --label hides the parent; NULL at the top */
    uint32_t depth;           /* among the nodes shown */
    uint64_t inside;          /* how many results its calls hold, at any depth */
} tree_node;

typedef struct tree {
    ARRAY(tree_node) nodes; /* parents before children, and siblings in the order of --sort */
    pmctrace_summary_totals totals;
    uint32_t measure; /* the one shown in detail */
    sort_kind sort;
    int is_flat;
    flat flat;
    uint32_t file; /* being read */
    pmctrace_summary *summary;
    pmctrace_row *rows;
    size_t row_count;
    uint64_t *inside; /* for each row */
} tree;

/* sort is a measure's name, "calls", "label", or NULL for wall time. */
void tree_build(tree *out, input *in, const char *sort);
void tree_build_flat(tree *out, input *in, const char *sort);

/* The same in steps. tree_start also rewinds the input. The nodes are valid from tree_arrange until the next step. */
void tree_start(tree *out, input *in, const char *sort, int is_flat);
void tree_add(tree *t, const input *in, const batch *b);
void tree_finish_file(tree *t);
void tree_arrange(tree *t, const input *in);

void tree_free(tree *t);

#endif
