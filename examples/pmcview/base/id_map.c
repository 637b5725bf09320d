#include "id_map.h"

static size_t home_of(const id_map *map, uint64_t id) {
    return (size_t)(id * 0x9E3779B97F4A7C15u >> 32) & (map->capacity - 1);
}

/* The entry that holds the id, or the free one where it belongs. */
static id_entry *find_entry(const id_map *map, uint64_t id) {
    size_t i = home_of(map, id);
    while (map->entries[i].id && map->entries[i].id != id) i = (i + 1) & (map->capacity - 1);
    return &map->entries[i];
}

static void grow(id_map *map) {
    id_map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 64;
    map->entries = allocate(map->capacity, sizeof *map->entries);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].id) *find_entry(map, old.entries[i].id) = old.entries[i];
    free(old.entries);
}

id_value *id_map_get(id_map *map, uint64_t id) {
    if (2 * map->count >= map->capacity) grow(map);
    id_entry *entry = find_entry(map, id);
    map->count += !entry->id;
    entry->id = id;
    return &entry->value;
}

id_value id_map_take(id_map *map, uint64_t id) {
    id_entry *entry = map->count ? find_entry(map, id) : NULL;
    if (!entry || !entry->id) return (id_value){NULL};
    id_value value = entry->value;
    map->count--;

    /* A search stops at a free entry, so move back each later entry that had to pass this one. */
    size_t mask = map->capacity - 1, hole = (size_t)(entry - map->entries);
    for (size_t i = (hole + 1) & mask; map->entries[i].id; i = (i + 1) & mask) {
        if (((i - home_of(map, map->entries[i].id)) & mask) < ((i - hole) & mask)) continue;
        map->entries[hole] = map->entries[i];
        hole = i;
    }
    memset(&map->entries[hole], 0, sizeof *map->entries);
    return value;
}

void id_map_clear(id_map *map) {
    free(map->entries);
    memset(map, 0, sizeof *map);
}
