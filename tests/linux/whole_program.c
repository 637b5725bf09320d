/* Brackets nearly all that it does and prints the count, for run.sh to set beside that of `perf stat`. */
#include "support.h"

int main(int argc, char **argv) {
    pmctrace *tracer = start(argc > 1 ? argv[1] : NULL);
    pmctrace_bracket bracket = pmctrace_begin(tracer, "all");
    pmctrace_result result;
    for (int round = 0; round < 100; round++) {
        fault(1000);
        for (int i = 0; i < 5000000; i++) __asm__ volatile("");
    }
    result = finish(tracer, bracket);
    printf("%llu\n", (unsigned long long)result.counters[0]);
    pmctrace_free(tracer);
    return result.status != PMCTRACE_OK;
}
