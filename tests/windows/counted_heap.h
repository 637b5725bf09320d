/* The library with an allocator that counts, poisons, fails on request and calls a hook. Include it first. */
#ifndef COUNTED_HEAP_H
#define COUNTED_HEAP_H

#include <stddef.h>

static void *counted_malloc(size_t size);
static void counted_free(void *memory);
#define PMCTRACE_MALLOC(size) counted_malloc(size)
#define PMCTRACE_FREE(memory) counted_free(memory)
#include "support.h"

static volatile LONG64 bytes_held, allocations, failing_allocation;
static void (*volatile allocator_hook)(void);

static void *counted_malloc(size_t size) {
    size_t *block;
    if (allocator_hook) allocator_hook();
    if (InterlockedIncrement64(&allocations) == failing_allocation) return NULL;
    block = (size_t *)malloc(size + 2 * sizeof *block);
    if (!block) return NULL;
    block[0] = size;
    InterlockedExchangeAdd64(&bytes_held, (LONG64)size);
    return memset(block + 2, 0xCD, size);
}

static void counted_free(void *memory) {
    size_t *block = (size_t *)memory;
    if (!block) return;
    if (allocator_hook) allocator_hook();
    InterlockedExchangeAdd64(&bytes_held, -(LONG64)block[-2]);
    memset(block, 0xDD, block[-2]);
    free(block - 2);
}

#endif
