#include "names.h"

void names_add(name_table *table, uint64_t address, const char *name) {
    *PUSH(table->entries) = (named_address){address, key_set_intern(&table->texts, name)};
}

static int compare_entries(const void *left, const void *right) {
    const named_address *a = left, *b = right;
    if (a->address != b->address) return ORDER(a->address, b->address);
    size_t a_underscores = strspn(a->name, "_"), b_underscores = strspn(b->name, "_");
    return a_underscores != b_underscores ? ORDER(a_underscores, b_underscores) : strcmp(a->name, b->name);
}

void names_sort(name_table *table) {
    sort_items(table->entries.items, table->entries.count, sizeof *table->entries.items, compare_entries);
}

size_t names_at(const name_table *table, uint64_t address, const named_address **first) {
    const named_address *entries = table->entries.items;
    size_t end = 0, high = table->entries.count;
    while (end < high) {
        size_t middle = end + (high - end) / 2;
        if (entries[middle].address <= address) end = middle + 1;
        else high = middle;
    }
    size_t start = end;
    while (start && entries[start - 1].address == entries[end - 1].address) start--;
    *first = end ? entries + start : NULL;
    return end - start;
}

void names_free(name_table *table) {
    free(table->entries.items);
    key_set_free(&table->texts);
}
