/* Exits with 0 if the kernel lets this process use perf events, without which the suite has nothing to test. */
#include "support.h"

int main(void) { return !kernel_counts(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 0); }
