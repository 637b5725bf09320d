/* The names of a module's functions by address, from its symbol table, its PDB or the running kernel. */
#ifndef PMCVIEW_NAMES_H
#define PMCVIEW_NAMES_H

#include "../base/base.h"

typedef struct named_address {
    uint64_t address;
    const char *name;
} named_address;

typedef struct name_table { /* empty when zeroed */
    ARRAY(named_address) entries;
    key_set texts;
} name_table;

void names_add(name_table *table, uint64_t address, const char *name);
void names_sort(name_table *table);
/* The entries of the nearest address at or below the given one, the plainest name first. Returns their count. */
size_t names_at(const name_table *table, uint64_t address, const named_address **first);
void names_free(name_table *table);

#endif
