/* The tree of labels by nesting, from the library's summary. */
#ifndef PMCVIEW_TREE_H
#define PMCVIEW_TREE_H

#include "input.h"
#include "output.h"

typedef struct tree_node {
    const pmctrace_row *row;  /* its counters are those that all files share */
    const char *parent_label; /* even if --label hides the parent; NULL at the top */
    uint32_t depth;           /* among the nodes shown */
} tree_node;

typedef struct tree {
    ARRAY(tree_node) nodes; /* parents before children, and siblings in the order of --sort */
    pmctrace_summary_totals totals;
    uint32_t measure; /* the one shown in detail */
    pmctrace_summary *summary;
    pmctrace_row *rows;
} tree;

/* sort is a measure's name, "calls", "label", or NULL for wall time. */
void tree_build(tree *out, input *in, const char *sort);
void tree_print(const tree *t, const input *in, output *out);
void tree_free(tree *t);

#endif
