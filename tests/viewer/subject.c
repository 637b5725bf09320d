/* A binary for samples to point into, built as a program or a library. It needs no C library. */
void plugin_work(unsigned long steps);
int main(void);

#ifndef VARIANT
#define VARIANT 1 /* another value makes another build */
#endif

static volatile unsigned long sink;

__attribute__((always_inline)) static inline void inner_helper(void) { sink = 12345; /* the inlined line */ }

void plugin_work(unsigned long steps) {
    while (steps--) sink = sink * 3 + VARIANT;
}

/* Stripping takes the name of this one, and leaves the exported one before it for a tool to guess. */
__attribute__((noinline)) static void private_work(void) { /* the private line */
    sink = 0;
    inner_helper();
}

int main(void) {
    plugin_work(1);
    private_work();
    return 0;
}
