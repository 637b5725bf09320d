#include "pending.h"

static size_t home_of(const pending *p, uint64_t id) {
    return (size_t)(id * 0x9E3779B97F4A7C15u >> 32) & (p->slot_count - 1);
}

/* The slot that holds the id, or the free one where it belongs. */
static pending_slot *find_slot(const pending *p, uint64_t id) {
    size_t i = home_of(p, id);
    while (p->slots[i].id && p->slots[i].id != id) i = (i + 1) & (p->slot_count - 1);
    return &p->slots[i];
}

static void grow(pending *p) {
    pending old = *p;
    p->slot_count = old.slot_count ? 2 * old.slot_count : 64;
    p->slots = allocate(p->slot_count, sizeof *p->slots);
    for (size_t i = 0; i < old.slot_count; i++)
        if (old.slots[i].id) *find_slot(p, old.slots[i].id) = old.slots[i];
    free(old.slots);
}

pending_list *pending_of(pending *p, uint64_t id) {
    if (2 * p->used >= p->slot_count) grow(p);
    pending_slot *slot = find_slot(p, id);
    p->used += !slot->id;
    slot->id = id;
    return &slot->list;
}

int pending_take(pending *p, uint64_t id, pending_list *out) {
    pending_slot *slot = p->used ? find_slot(p, id) : NULL;
    memset(out, 0, sizeof *out);
    if (!slot || !slot->id) return 0;
    *out = slot->list;
    p->used--;

    /* A search stops at a free slot, so each later entry that had to pass this one moves back. */
    size_t mask = p->slot_count - 1, hole = (size_t)(slot - p->slots);
    for (size_t i = (hole + 1) & mask; p->slots[i].id; i = (i + 1) & mask) {
        if (((i - home_of(p, p->slots[i].id)) & mask) < ((i - hole) & mask)) continue;
        p->slots[hole] = p->slots[i];
        hole = i;
    }
    memset(&p->slots[hole], 0, sizeof *p->slots);
    return 1;
}

void pending_free(pending *p) {
    for (size_t i = 0; i < p->slot_count; i++) free(p->slots[i].list.items);
    free(p->slots);
    memset(p, 0, sizeof *p);
}
