/* The tree of labels by nesting, from the library's summary; or the same with one row a label. */
#ifndef PMCVIEW_TREE_H
#define PMCVIEW_TREE_H

#include "flat.h"
#include "../base/output.h"

enum { TREE_MOST_ROWS = 16384 };

typedef enum sort_kind { BY_MEASURE, BY_CALLS, BY_LABEL } sort_kind;

typedef struct tree_node {
    const pmctrace_row *row;  /* its counters are those that all files share */
    const char *parent_label; /* even if --label hides the parent; NULL at the top */
    uint32_t depth;           /* among the nodes shown */
} tree_node;

typedef struct tree {
    ARRAY(tree_node) nodes; /* parents before children, and siblings in the order of --sort */
    pmctrace_summary_totals totals;
    uint32_t measure; /* the one shown in detail */
    sort_kind sort;
    uint32_t file; /* being read */
    flat *flat;    /* NULL for a tree */
    pmctrace_summary *summary;
    pmctrace_row *rows;
} tree;

/* sort is a measure's name, "calls", "label", or NULL for wall time. */
void tree_build(tree *out, input *in, const char *sort);
void tree_build_flat(tree *out, input *in, const char *sort);

/* The same in steps, from a pass of INPUT_ANY_LABEL. The nodes are valid from tree_arrange until the next step. */
void tree_start(tree *out, const input *in, const char *sort, int is_flat);
void tree_add(tree *t, const input *in, const batch *b);
void tree_finish_file(tree *t);
void tree_arrange(tree *t, const input *in);

void tree_print(const tree *t, const input *in, output *out);
void tree_free(tree *t);

#endif
