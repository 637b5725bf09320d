/* Each result's node in the tree of labels. Results with the same chain of labels above them share a node, whatever
   their thread. It is the tree that the library's summary builds, with no filter. It takes 4 bytes a result. */
#ifndef PMCVIEW_NODES_H
#define PMCVIEW_NODES_H

#include "results.h"

typedef struct node {
    uint32_t parent; /* an earlier node, or NOT_FOUND at the top */
    uint32_t label;  /* NOT_FOUND for "(parent not seen)" */
    uint32_t depth;
} node;

typedef struct nodes {
    uint32_t *of_row; /* NOT_FOUND for a gap */
    ARRAY(node) list;
} nodes;

/* Reads the input once. */
void nodes_find(nodes *out, const results *t);
void nodes_free(nodes *n);

#endif
