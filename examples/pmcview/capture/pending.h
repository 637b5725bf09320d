/* Sums that wait for a parent, which comes after its children. Memory goes by the parents that are open. */
#ifndef PMCVIEW_PENDING_H
#define PMCVIEW_PENDING_H

#include "amounts.h"

typedef struct pending_sum {
    uint32_t key;
    amounts sum;
} pending_sum;

typedef ARRAY(pending_sum) pending_list;

typedef struct pending_slot {
    uint64_t id; /* 0 if the slot is free */
    pending_list list;
} pending_slot;

typedef struct pending { /* empty when zeroed */
    pending_slot *slots;
    size_t slot_count, used;
} pending;

/* The list of that parent, whose id is not 0. It is made if need be, and valid until the next call. */
pending_list *pending_of(pending *p, uint64_t id);
/* Removes a list, and returns whether there was one. The caller frees out->items. */
int pending_take(pending *p, uint64_t id, pending_list *out);
/* Leaves it empty. */
void pending_free(pending *p);

#endif
