/* The game that the recipe "CMake" builds. It records to fetched.pmc. */
#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"

int main(void) {
    if (!pmctrace_record(NULL, "fetched.pmc", NULL)) return 1;
    pmctrace_push("frame");
    pmctrace_pop();
    return 0;
}
