/* The sums that depend on what is inside a bracket, such as its self. A capture holds children before their parent, so
   this works on a stream, and keeps only the brackets that are still open. */
#ifndef PMCVIEW_NESTING_H
#define PMCVIEW_NESTING_H

#include "../base/id_map.h"
#include "amounts.h"

typedef struct nested {
    amounts own;  /* too_low: the result lacks that measure */
    amounts self; /* own less its direct children. too_low: not known, just where the library's summary says so */
    /* The rest are 0 for a result that is filtered out or not OK. */
    amounts for_label; /* own less the calls of the same label inside it, so that recursion is in a total once */
    amounts rest;      /* own less the outermost results inside it that pass the filter */
    /* Itself and the brackets that it holds, less those that inner calls of the same label have counted. */
    uint64_t brackets_for_label;
} nested;

typedef struct nesting { /* empty when zeroed */
    uint32_t file;
    id_map parents;
    /* Brackets that began before these times may have lost children. */
    ARRAY(uint64_t) lost_on_thread_ns;
    uint64_t lost_on_every_thread_ns, lost_on_any_thread_ns;
    int follows_untimed_gap;
} nesting;

/* Takes each record of a pass of INPUT_ALL in turn. */
void nesting_add(nesting *n, const input *in, const record *r, nested *out);
void nesting_clear(nesting *n);

#endif
