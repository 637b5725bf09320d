/* Spends "copy" in the kernel, and "nap" blocked. Prints the capture's `has` bits: subject_kernel FILE */
#define _GNU_SOURCE
#include "pmctrace.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static char buffer[1 << 20];

__attribute__((noinline)) static int copy_zeros(int file) { return read(file, buffer, sizeof buffer) > 0; }

__attribute__((noinline)) static int take_nap(void) { return usleep(2000) == 0; }

int main(int argc, char **argv) {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    int file = open("/dev/zero", O_RDONLY), is_ok = argc == 2;
    config.counters = "none";
    config.sample_hz = 2000;
    config.sample_stacks = 1;
    pmctrace *tracer = is_ok ? pmctrace_record(&config, argv[1], NULL) : NULL;
    if (!pmctrace_sample_hz(tracer)) return 77;
    for (int round = 0; round < 20; round++) {
        pmctrace_push("copy");
        for (int i = 0; i < 200; i++) is_ok &= copy_zeros(file);
        pmctrace_pop();
        pmctrace_push("nap");
        is_ok &= take_nap();
        pmctrace_pop();
    }
    pmctrace_finish(tracer, NULL);
    pmctrace_reader *reader = pmctrace_reader_open(argv[1], NULL);
    if (reader) printf("%u\n", (unsigned)pmctrace_reader_info(reader)->has);
    return pmctrace_reader_close(reader, NULL) != PMCTRACE_OK || !is_ok;
}
