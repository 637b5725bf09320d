/* Hands out dirty blocks that free() would choke on, and fails the program unless it was used and all came back. */
#include "allocator.h"

#include <stdlib.h>
#include <string.h>

enum { OFFSET = 16, NEVER_USED = 100, LEAKED = 101 };

static int allocated, released;

void *game_allocate(size_t size) {
    char *block = malloc(OFFSET + size);
    if (!block) return NULL;
    __atomic_add_fetch(&allocated, 1, __ATOMIC_RELAXED);
    memset(block, 0xA5, OFFSET + size);
    return block + OFFSET;
}

void game_release(void *block) {
    if (!block) return;
    __atomic_add_fetch(&released, 1, __ATOMIC_RELAXED);
    free((char *)block - OFFSET);
}

__attribute__((destructor)) static void check_balance(void) {
    if (!allocated) _Exit(NEVER_USED);
    if (allocated != released) _Exit(LEAKED);
}
