#include "nodes.h"

/* Until a row gets its node, its cell holds its label, with this bit if the bracket was never ended. */
#define NEVER_ENDED 0x80000000u

static void read_labels(uint32_t *cells, const results *t) {
    uint32_t row = 0;
    batch b;
    for (input_rewind(t->in, INPUT_ALL); input_next(t->in, &b);)
        for (const record *r = b.records; r != b.records + b.record_count && row < t->count; r++)
            cells[row++] = !record_is_bracket(r) ? NOT_FOUND : record_is_gap(r) ? r->label | NEVER_ENDED : r->label;
}

static uint32_t child_of(nodes *n, key_set *numbers, uint32_t parent, uint32_t label) {
    const uint32_t key[] = {parent, label};
    uint32_t number = key_set_add(numbers, key, sizeof key);
    if (number >= n->list.count) {
        node added = {parent, label, parent == NOT_FOUND ? 0 : n->list.items[parent].depth + 1};
        *PUSH(n->list) = added;
    }
    return number;
}

/* A bracket that was never ended encloses nothing, so its children go beside it. */
static uint32_t node_above(nodes *n, key_set *numbers, const results *t, uint32_t row) {
    if (t->parent[row] == NO_PARENT) return NOT_FOUND;
    uint32_t cell = results_has_parent(t, row) ? n->of_row[t->parent[row]] : NOT_FOUND;
    if (cell != NOT_FOUND && cell & NEVER_ENDED) return n->list.items[cell & ~NEVER_ENDED].parent;
    if (cell != NOT_FOUND && n->list.items[cell].depth + 1 < PMCTRACE_MAX_OPEN) return cell;
    return child_of(n, numbers, NOT_FOUND, NOT_FOUND);
}

void nodes_find(nodes *out, const results *t) {
    key_set numbers = {0};
    memset(out, 0, sizeof *out);
    uint32_t *cells = out->of_row = allocate(t->count, sizeof *cells);
    read_labels(cells, t);
    for (uint32_t row = t->count; row--;) {
        if (cells[row] == NOT_FOUND) continue;
        uint32_t above = node_above(out, &numbers, t, row);
        cells[row] = child_of(out, &numbers, above, cells[row] & ~NEVER_ENDED) | (cells[row] & NEVER_ENDED);
    }
    for (uint32_t row = 0; row < t->count; row++)
        if (cells[row] != NOT_FOUND) cells[row] &= ~NEVER_ENDED;
    key_set_free(&numbers);
}

void nodes_free(nodes *n) {
    free(n->of_row);
    free(n->list.items);
}
