/* A game's own allocator, as the library is told of it. */
#include <stddef.h>

void *game_allocate(size_t size);
void game_release(void *block);

#define PMCTRACE_MALLOC(size) game_allocate(size)
#define PMCTRACE_FREE(block) game_release(block)
