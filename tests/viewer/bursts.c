/* A real capture for measure_gate.sh: 300 frames that each fault PAGES fresh pages in. About three times in a run, at
   frames that SEED picks, a burst of up to 16 frames takes six times as many.

       bursts FILE SEED PAGES */
#define _GNU_SOURCE
#include "pmctrace.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FRAMES = 300, BURSTS = 3, LONGEST_BURST = 16 };

static void touch(const char *label, size_t pages) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) exit(1);
    madvise(memory, pages * page, MADV_NOHUGEPAGE);
    pmctrace_push(label);
    for (size_t i = 0; i < pages; i++) ((volatile char *)memory)[i * page] = 1;
    pmctrace_pop();
    munmap(memory, pages * page);
}

int main(int argc, char **argv) {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    config.counters = "page-faults";
    if (argc != 4 || !pmctrace_record(&config, argv[1], NULL)) return 2;
    size_t pages = strtoul(argv[3], NULL, 10);
    srand48(strtol(argv[2], NULL, 10));
    for (long frame = 0, burst_end = 0; frame < FRAMES; frame++) {
        if (lrand48() % FRAMES < BURSTS) burst_end = frame + 1 + lrand48() % LONGEST_BURST;
        pmctrace_push("frame");
        touch("update", pages);
        if (frame < burst_end) touch("stream", 5 * pages);
        pmctrace_pop();
    }
    return 0;
}
