#include "recursion.h"

static amounts *sum_of_label(pending_list *list, uint32_t label) {
    for (size_t i = list->count; i--;)
        if (list->items[i].key == label) return &list->items[i].sum;
    pending_sum *added = PUSH(*list);
    added->key = label;
    return &added->sum;
}

static int may_recur(const input *in, uint32_t label) {
    uint64_t depths = in->labels.items[label].depths;
    return !in->is_read || (depths & (depths - 1));
}

amounts recursion_add(pending *inside, const input *in, const record *r) {
    amounts added = {{0}, 0, 0};
    pending_list held;
    if (record_is_gap(r)) return added;
    pending_take(inside, r->result.id, &held);
    int counts = r->result.status == PMCTRACE_OK && !r->refused_by;
    if (counts) added = amounts_of(in, r);
    if (counts && may_recur(in, r->label)) {
        amounts *same = sum_of_label(&held, r->label);
        for (uint32_t m = 0; m < MAX_MEASURES; m++) {
            added.values[m] -= added.values[m] < same->values[m] ? added.values[m] : same->values[m];
            same->values[m] += added.values[m];
        }
    }
    for (size_t i = 0; r->result.parent_id && i < held.count; i++)
        amounts_add(sum_of_label(pending_of(inside, r->result.parent_id), held.items[i].key), &held.items[i].sum);
    free(held.items);
    return added;
}
