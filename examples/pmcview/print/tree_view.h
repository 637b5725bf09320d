/* The tree or the flat view, as a table with its notes. */
#ifndef PMCVIEW_TREE_VIEW_H
#define PMCVIEW_TREE_VIEW_H

#include "../base/output.h"
#include "../figures/tree.h"

void tree_print(const tree *t, const input *in, output *out);

#endif
