/* What this process holds of the system's. */
#ifndef RESOURCES_H
#define RESOURCES_H

#include "support.h"

/* By asking about each value, since Wine's GetProcessHandleCount is a stub. */
static inline uint64_t open_handles(void) {
    uint64_t count = 0;
    for (uintptr_t value = 4, misses = 0; misses < 300; value += 4) {
        DWORD flags;
        int is_open = GetHandleInformation((HANDLE)value, &flags);
        misses = is_open ? 0 : misses + 1;
        count += is_open != 0;
    }
    return count;
}

static inline uint64_t committed_bytes(void) {
    MEMORY_BASIC_INFORMATION region;
    uint64_t total = 0;
    for (char *at = NULL; VirtualQuery(at, &region, sizeof region); at += region.RegionSize)
        if (region.State == MEM_COMMIT && region.Type == MEM_PRIVATE) total += region.RegionSize;
    return total;
}

#endif
