/* A shared object for tests to load and unload. It is built twice, with two labels of the same length. */
#ifndef LABEL
#define LABEL "one"
#endif

const char module_label[] = "update " LABEL;

void module_spin(long turns) {
    for (long i = 0; i < turns; i++) __asm__ volatile("");
}
