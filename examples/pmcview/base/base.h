/* Memory, formatted text and the few containers that the viewer needs. Running out of memory ends the program. */
#ifndef PMCVIEW_BASE_H
#define PMCVIEW_BASE_H

#if defined(_MSC_VER) && !defined(_CRT_SECURE_NO_WARNINGS)
#define _CRT_SECURE_NO_WARNINGS
#endif

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(_MSC_VER)
#define NO_RETURN __declspec(noreturn)
#define PRINTF_LIKE(index)
#elif defined(__MINGW_PRINTF_FORMAT)
#define NO_RETURN __attribute__((noreturn))
#define PRINTF_LIKE(index) __attribute__((format(__MINGW_PRINTF_FORMAT, index, (index) + 1)))
#else
#define NO_RETURN __attribute__((noreturn))
#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define NOT_FOUND UINT32_MAX

enum { EXIT_REGRESSION = 1, EXIT_TROUBLE = 2 };

NO_RETURN void out_of_memory(void);
void *allocate(size_t count, size_t size); /* returns zeroed memory */
PRINTF_LIKE(1) char *format_text(const char *format, ...);
char *format_text_list(const char *format, va_list arguments);
char *copy_text(const char *text);
PRINTF_LIKE(2) void append_text(char **text, const char *format, ...); /* *text may be NULL */
/* Like qsort, but an empty array may be NULL. */
void sort_items(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
static inline double larger(double a, double b) { return a > b ? a : b; }
static inline double smaller(double a, double b) { return a < b ? a : b; }

/* A growing array, empty when zeroed. PUSH adds a zeroed item and points to it. RESIZE zeroes new items. */
#define ARRAY(type)                                                                                                    \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t count, capacity;                                                                                        \
    }
#define RESIZE(array, size)                                                                                            \
    ((array).items = array_resize((array).items, &(array).count, &(array).capacity, size, sizeof *(array).items))
#define PUSH(array) (RESIZE(array, (array).count + 1), &(array).items[(array).count - 1])
void *array_resize(void *items, size_t *count, size_t *capacity, size_t new_count, size_t item_size);

typedef ARRAY(const char *) word_list; /* borrows its texts */
typedef ARRAY(char *) text_list;       /* owns its texts */
PRINTF_LIKE(2) void text_list_add(text_list *list, const char *format, ...);
void text_list_free(text_list *list);

uint64_t hash_bytes(const void *bytes, size_t size);

/* Numbers distinct keys from 0, in order of arrival. Empty when zeroed. */
typedef struct key_set_entry {
    char *bytes; /* a copy with a NUL after it, which never moves */
    size_t size;
    uint64_t hash;
} key_set_entry;

typedef struct key_set {
    ARRAY(key_set_entry) keys;
    uint32_t *slots; /* a key's number plus 1, or 0 */
    size_t slot_count;
} key_set;

uint32_t key_set_add(key_set *set, const void *key, size_t size);
uint32_t key_set_add_text(key_set *set, const char *text);
uint32_t key_set_find(const key_set *set, const void *key, size_t size); /* or NOT_FOUND */
const char *key_set_intern(key_set *set, const char *text);              /* the set's own copy */
void key_set_free(key_set *set);

#endif
