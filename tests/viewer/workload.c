/* Real captures with known answers. Exits with 77 if the kernel refuses to count or sample.

       workload FILE pages N       200 brackets "touch", each of which faults N fresh pages in
       workload FILE split         "work" spends 80% in four_fifths and 20% in one_fifth; outside runs between
       workload FILE plugin PATH   "work" is spent in a library that is loaded after the capture has begun */
#define _GNU_SOURCE
#include "pmctrace.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { REFUSED = 77, ROUNDS = 200, FIFTH = 400000 };

static pmctrace *tracer;
static pmctrace_capture *capture;
static volatile uint64_t sink;

/* The same chain of dependent steps in each, so time goes by their number. The constants keep them from being folded. */
#define SPINNER(name, constant)                                                                                        \
    __attribute__((noinline)) static void name(uint64_t steps) {                                                       \
        uint64_t x = sink;                                                                                             \
        while (steps--) x = (x ^ x >> 7) * 0x9E3779B97F4A7C15u + (constant);                                           \
        sink = x;                                                                                                      \
    }
SPINNER(four_fifths, 1)
SPINNER(one_fifth, 3)
SPINNER(outside, 5)

static void save(void) {
    pmctrace_result results[64];
    size_t count;
    do {
        count = pmctrace_drain(tracer, results, 64);
        pmctrace_capture_write(capture, results, count);
    } while (count);
}

static void touch(size_t pages) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) exit(1);
    madvise(memory, pages * page, MADV_NOHUGEPAGE);
    pmctrace_bracket bracket = pmctrace_begin(tracer, "touch");
    for (size_t i = 0; i < pages; i++) ((volatile char *)memory)[i * page] = 1;
    pmctrace_end(tracer, bracket);
    munmap(memory, pages * page);
}

/* Rounds vary in length, or they could keep step with the sampling timer. */
static void split(uint64_t round) {
    uint64_t fifth = FIFTH / 2 + round * 7919 * 31 % FIFTH;
    outside(3 * fifth);
    pmctrace_bracket bracket = pmctrace_begin(tracer, "work");
    four_fifths(4 * fifth);
    one_fifth(fifth);
    pmctrace_end(tracer, bracket);
}

static void call_plugin(const char *path) {
    void (*plugin_work)(unsigned long);
    void *library = dlopen(path, RTLD_NOW), *symbol = library ? dlsym(library, "plugin_work") : NULL;
    if (!symbol) exit(1);
    memcpy(&plugin_work, &symbol, sizeof symbol);
    pmctrace_bracket bracket = pmctrace_begin(tracer, "work");
    plugin_work(FIFTH);
    pmctrace_end(tracer, bracket);
}

int main(int argc, char **argv) {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    pmctrace_error error;
    if (argc < 3 || (argc < 4 && strcmp(argv[2], "split"))) return 2;
    int counts_pages = !strcmp(argv[2], "pages");
    config.counters = "page-faults";
    config.sample_hz = counts_pages ? 0 : 2000;
    tracer = pmctrace_start(&config, &error);
    if (!tracer || pmctrace_sample_hz(tracer) != config.sample_hz) {
        puts(error.message);
        return REFUSED;
    }
    capture = pmctrace_capture_open(tracer, argv[1], &error);
    for (uint64_t round = 0; capture && round < ROUNDS; round++) {
        if (counts_pages) touch(strtoul(argv[3], NULL, 10));
        else if (!strcmp(argv[2], "split")) split(round);
        else if (round < 10) outside(FIFTH);
        else call_plugin(argv[3]);
        save();
    }
    pmctrace_stop(tracer);
    save();
    int failed = !capture || pmctrace_capture_close(capture, &error) != PMCTRACE_OK;
    pmctrace_free(tracer);
    return failed;
}
