/* The memory that library.c hands to the library, allocated or mapped: it counts, and refuses on request. */
#ifndef HEAP_H
#define HEAP_H

#include <stddef.h>

size_t heap_bytes(void); /* in use now */
size_t heap_calls(void); /* to allocate or release, ever */
/* Grants this many more requests and refuses the rest; negative grants all. */
void heap_refuse_after(long requests);
/* From now on every call of the allocator blocks for good, as if this thread held its lock. */
void heap_hold(void);

#endif
