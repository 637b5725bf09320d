/* One row a label. The spread of its calls comes from a summary that is told of no nesting. */
#ifndef PMCVIEW_FLAT_H
#define PMCVIEW_FLAT_H

#include "../capture/pending.h"

typedef struct flat_label {
    amounts total;
    int holds_itself; /* by the times on some thread */
    int is_in_doubt;  /* and there a bracket overlaps it, so its children may have other parents */
} flat_label;

typedef struct flat {
    pmctrace_summary *summary;
    ARRAY(flat_label) labels;
    key_set places;                /* a label on a thread */
    ARRAY(uint64_t) latest_starts; /* for each of those */
    pending inside;                /* for recursion_add */
} flat;

#define FLAT_UNKNOWN UINT64_MAX

void flat_start(flat *out, pmctrace_summary *summary); /* which it takes over */
void flat_add(flat *f, const input *in, const record *r);
/* Gives that summary's rows their totals, in which recursion counts once, and their selfs, from the tree's rows.
   A self means nothing unless self_unknown is 0. A total that is not known is FLAT_UNKNOWN. */
void flat_correct(const flat *f, const input *in, pmctrace_row *rows, size_t count, const pmctrace_row *nested,
                  size_t nested_count);
void flat_free(flat *f);

#endif
