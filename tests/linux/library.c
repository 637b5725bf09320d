/* The library in an object of its own, as a program would have it, over the memory of heap.h. */
#include "heap.h"
#include "hybrid_bit.h"
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PREFIX = 16 }; /* holds the size, and keeps malloc's alignment */

static size_t live_bytes, call_count;
static long grants_left = -1;

size_t heap_bytes(void) { return __atomic_load_n(&live_bytes, __ATOMIC_RELAXED); }
size_t heap_calls(void) { return __atomic_load_n(&call_count, __ATOMIC_RELAXED); }
void heap_refuse_after(long requests) { __atomic_store_n(&grants_left, requests, __ATOMIC_RELAXED); }

static int is_granted(void) {
    long left = __atomic_load_n(&grants_left, __ATOMIC_RELAXED);
    if (left > 0) heap_refuse_after(left - 1);
    return left != 0;
}

static int heap_is_held;
void heap_hold(void) { __atomic_store_n(&heap_is_held, 1, __ATOMIC_RELAXED); }

static void enter_heap(void) {
    __atomic_fetch_add(&call_count, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&heap_is_held, __ATOMIC_RELAXED)) pause();
}

static void *heap_allocate(size_t size) {
    char *block;
    enter_heap();
    block = is_granted() ? malloc(PREFIX + size) : NULL;
    if (!block) return NULL;
    memcpy(block, &size, sizeof size);
    memset(block + PREFIX, 0xA5, size < 4096 ? size : 4096); /* an allocator need not give zeros */
    __atomic_fetch_add(&live_bytes, size, __ATOMIC_RELAXED);
    return block + PREFIX;
}

static void heap_release(void *pointer) {
    size_t size;
    if (!pointer) return;
    memcpy(&size, (char *)pointer - PREFIX, sizeof size);
    enter_heap();
    __atomic_fetch_sub(&live_bytes, size, __ATOMIC_RELAXED);
    free((char *)pointer - PREFIX);
}

/* Most of the library's memory is mapped, where no leak checker looks. */
static void *heap_map(void *address, size_t size, int protection, int flags, int descriptor, off_t offset) {
    __atomic_fetch_add(&call_count, 1, __ATOMIC_RELAXED);
    if (descriptor < 0 && !is_granted()) return MAP_FAILED;
    void *memory = mmap(address, size, protection, flags, descriptor, offset);
    if (memory != MAP_FAILED) __atomic_fetch_add(&live_bytes, size, __ATOMIC_RELAXED);
    return memory;
}

static void heap_unmap(void *memory, size_t size) {
    __atomic_fetch_add(&call_count, 1, __ATOMIC_RELAXED);
    __atomic_fetch_sub(&live_bytes, size, __ATOMIC_RELAXED);
    munmap(memory, size);
}

/* Few machines can trap CPUID, so an assembler macro of that name edits EDX. Bit 15 is the hybrid bit in leaf 7, and
   the library reads it in no other leaf. */
unsigned cpuid_edx_kept = ~0u, cpuid_edx_added;
#ifdef __x86_64__
__asm__(".macro cpuid\n"
        "    .byte 0x0F, 0xA2\n"
        "    andl cpuid_edx_kept(%rip), %edx\n"
        "    orl cpuid_edx_added(%rip), %edx\n"
        ".endm");
#endif

void set_hybrid_bit(int is_hybrid) {
    enum { HYBRID = 1 << 15 };
    cpuid_edx_kept = ~(unsigned)HYBRID;
    cpuid_edx_added = is_hybrid ? HYBRID : 0;
}

#define mmap heap_map
#define munmap heap_unmap
#define PMCTRACE_MALLOC(size) heap_allocate(size)
#define PMCTRACE_FREE(pointer) heap_release(pointer)
#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"
