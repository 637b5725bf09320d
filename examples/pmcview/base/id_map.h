/* A hash table from a bracket's id to a pointer or a number. Entries are removed as their brackets end, so its size
   follows the number of open brackets and not the length of the capture. */
#ifndef PMCVIEW_ID_MAP_H
#define PMCVIEW_ID_MAP_H

#include "base.h"

typedef union id_value {
    void *pointer;
    uint32_t number;
} id_value;

typedef struct id_entry {
    uint64_t id; /* 0 if the entry is free */
    id_value value;
} id_entry;

typedef struct id_map { /* empty when zeroed */
    id_entry *entries;
    size_t capacity, count;
} id_map;

/* Adds a zeroed value if the id, which must not be 0, is new. The pointer is valid until the next call. */
id_value *id_map_get(id_map *map, uint64_t id);
/* Removes an entry and returns its value, or a zeroed one if there was none. */
id_value id_map_take(id_map *map, uint64_t id);
void id_map_clear(id_map *map);

#endif
