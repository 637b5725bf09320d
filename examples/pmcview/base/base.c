#include "base.h"

void out_of_memory(void) {
    fputs("pmcview: out of memory; give it fewer or shorter captures, or use the tree or --csv\n", stderr);
    exit(EXIT_TROUBLE);
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) out_of_memory();
    return memory;
}

char *format_text_list(const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0) out_of_memory();
    char *text = allocate((size_t)length + 1, 1);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    return text;
}

char *format_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text_list(format, arguments);
    va_end(arguments);
    return text;
}

char *copy_text(const char *text) {
    size_t size = strlen(text) + 1;
    return memcpy(allocate(size, 1), text, size);
}

void append_text(char **text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *tail = format_text_list(format, arguments);
    va_end(arguments);
    char *whole = format_text("%s%s", *text ? *text : "", tail);
    free(tail);
    free(*text);
    *text = whole;
}

void sort_items(void *items, size_t count, size_t size, int (*compare)(const void *, const void *)) {
    if (count > 1) qsort(items, count, size, compare);
}

void *array_resize(void *items, size_t *count, size_t *capacity, size_t new_count, size_t item_size) {
    if (new_count > *capacity) {
        if (new_count > SIZE_MAX / 2 / item_size) out_of_memory();
        *capacity = new_count > 2 * *capacity ? new_count : 2 * *capacity;
        items = realloc(items, *capacity * item_size);
        if (!items) out_of_memory();
    }
    if (new_count > *count) memset((char *)items + *count * item_size, 0, (new_count - *count) * item_size);
    *count = new_count;
    return items;
}

void text_list_add(text_list *list, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text_list(format, arguments);
    va_end(arguments);
    *PUSH(*list) = text;
}

void text_list_free(text_list *list) {
    for (size_t i = 0; i < list->count; i++) free(list->items[i]);
    free(list->items);
    memset(list, 0, sizeof *list);
}

/* FNV-1a, with the well-mixed high half folded into the bits that pick a slot. */
uint64_t hash_bytes(const void *bytes, size_t size) {
    uint64_t hash = 0xCBF29CE484222325u;
    for (size_t i = 0; i < size; i++) hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001B3u;
    return hash ^ (hash >> 32);
}

/* The slot that holds the key, or the empty one where it belongs. */
static uint32_t *find_slot(const key_set *set, const void *key, size_t size, uint64_t hash) {
    for (size_t i = (size_t)hash;; i++) {
        uint32_t *slot = &set->slots[i & (set->slot_count - 1)];
        if (!*slot) return slot;
        const key_set_entry *entry = &set->keys.items[*slot - 1];
        if (entry->hash == hash && entry->size == size && !memcmp(entry->bytes, key, size)) return slot;
    }
}

static void grow_slots(key_set *set) {
    free(set->slots);
    set->slot_count = set->slot_count ? 2 * set->slot_count : 64;
    set->slots = allocate(set->slot_count, sizeof *set->slots);
    for (uint32_t i = 0; i < set->keys.count; i++) {
        const key_set_entry *entry = &set->keys.items[i];
        *find_slot(set, entry->bytes, entry->size, entry->hash) = i + 1;
    }
}

uint32_t key_set_add(key_set *set, const void *key, size_t size) {
    if (2 * set->keys.count >= set->slot_count) grow_slots(set);
    uint64_t hash = hash_bytes(key, size);
    uint32_t *slot = find_slot(set, key, size, hash);
    if (!*slot) {
        key_set_entry *entry = PUSH(set->keys);
        entry->bytes = memcpy(allocate(size + 1, 1), key, size);
        entry->size = size;
        entry->hash = hash;
        *slot = (uint32_t)set->keys.count;
    }
    return *slot - 1;
}

uint32_t key_set_add_text(key_set *set, const char *text) { return key_set_add(set, text, strlen(text)); }

uint32_t key_set_find(const key_set *set, const void *key, size_t size) {
    uint32_t slot = set->slot_count ? *find_slot(set, key, size, hash_bytes(key, size)) : 0;
    return slot ? slot - 1 : NOT_FOUND;
}

const char *key_set_intern(key_set *set, const char *text) {
    uint32_t number = key_set_add_text(set, text);
    return set->keys.items[number].bytes;
}

void key_set_free(key_set *set) {
    for (size_t i = 0; i < set->keys.count; i++) free(set->keys.items[i].bytes);
    free(set->keys.items);
    free(set->slots);
    memset(set, 0, sizeof *set);
}
