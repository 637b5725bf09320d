#include "periods.h"

void periods_add(periods *set, uint64_t from_ns, uint64_t to_ns) { *PUSH(*set) = (period){from_ns, to_ns}; }

static int compare_starts(const void *a, const void *b) {
    return ORDER(((const period *)a)->from_ns, ((const period *)b)->from_ns);
}

void periods_join(periods *set) {
    size_t count = 0;
    sort_items(set->items, set->count, sizeof *set->items, compare_starts);
    for (size_t i = 0; i < set->count; i++) {
        period next = set->items[i];
        if (!count || next.from_ns > set->items[count - 1].to_ns) set->items[count++] = next;
        else if (next.to_ns > set->items[count - 1].to_ns) set->items[count - 1].to_ns = next.to_ns;
    }
    set->count = count;
}

void periods_clip(periods *set, period span) {
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++) {
        period one = set->items[i];
        if (one.from_ns < span.from_ns) one.from_ns = span.from_ns;
        if (one.to_ns > span.to_ns) one.to_ns = span.to_ns;
        if (one.from_ns <= one.to_ns) set->items[count++] = one;
    }
    set->count = count;
}

/* Returns NULL if no period has begun by then. */
static const period *latest_begun(const periods *set, uint64_t time_ns) {
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (set->items[middle].from_ns <= time_ns) low = middle + 1;
        else high = middle;
    }
    return low ? &set->items[low - 1] : NULL;
}

int periods_hold(const periods *set, uint64_t from_ns, uint64_t to_ns) {
    const period *found = latest_begun(set, from_ns);
    return found && to_ns <= found->to_ns;
}

int periods_meet(const periods *set, uint64_t from_ns, uint64_t to_ns) {
    const period *found = latest_begun(set, to_ns > from_ns ? to_ns - 1 : from_ns);
    return found && from_ns < found->to_ns;
}

int periods_touch(const periods *set, uint64_t from_ns, uint64_t to_ns) {
    const period *found = latest_begun(set, to_ns);
    return found && from_ns <= found->to_ns;
}

uint64_t periods_overlap_ns(const periods *a, const periods *b) {
    uint64_t total = 0;
    for (size_t i = 0; i < a->count; i++) {
        period one = a->items[i];
        const period *first = latest_begun(b, one.from_ns);
        for (size_t j = first ? (size_t)(first - b->items) : 0; j < b->count && b->items[j].from_ns < one.to_ns; j++)
            total += period_overlap_ns(one, b->items[j]);
    }
    return total;
}
