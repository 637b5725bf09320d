/* What the process holds, to show that the library gives it all back. */
#ifndef HOLDINGS_H
#define HOLDINGS_H

#include "support.h"
#include "heap.h"

typedef struct holdings {
    size_t heap, descriptors, perf_mappings;
    long address_space_kb;
} holdings;

static inline holdings holdings_now(void) {
    return (holdings){heap_bytes(), open_descriptors(), mappings_of("perf_event"),
                      number_in("/proc/self/status", "VmSize:")};
}

static inline void check_all_released(holdings before) {
    holdings now = holdings_now();
    CHECK_EQ(now.heap, before.heap);
    CHECK_EQ(now.descriptors, before.descriptors);
    CHECK_EQ(now.perf_mappings, before.perf_mappings);
}

#endif
