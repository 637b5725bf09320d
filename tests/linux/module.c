/* A shared object that only uses CPU time, for sampling.c to load and unload. */
void module_spin(long turns) {
    for (long i = 0; i < turns; i++) __asm__ volatile("");
}
