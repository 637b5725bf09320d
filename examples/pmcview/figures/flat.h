/* One row a label. The spread of its calls comes from a summary that is told of no nesting. Its total, in which
   recursion counts once, and its self are added up here. */
#ifndef PMCVIEW_FLAT_H
#define PMCVIEW_FLAT_H

#include "../capture/nesting.h"

typedef struct flat_label {
    amounts total, self;
    uint64_t inside;  /* the results inside its calls, each counted once */
    int holds_itself; /* judged by the times on some thread */
    int is_uncertain; /* and there a bracket overlaps it, so its children may have other parents */
} flat_label;

typedef struct flat { /* empty when zeroed */
    nesting nesting;
    ARRAY(flat_label) labels;
    key_set places;                /* a label on a thread */
    ARRAY(uint64_t) latest_starts; /* for each place */
    int has_recursion;
} flat;

#define FLAT_UNKNOWN UINT64_MAX

/* Takes each record of a pass of INPUT_ALL in turn. */
void flat_add(flat *f, pmctrace_summary *summary, const input *in, const record *r);
/* Gives one of that summary's rows its totals and selfs. A total that is not known is FLAT_UNKNOWN. */
void flat_correct(const flat_label *sums, const input *in, pmctrace_row *row);
void flat_free(flat *f);

#endif
