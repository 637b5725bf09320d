/* Preloaded, this has pmcview read the kernel's files from ./proc and ./sys, where a test describes a kernel. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

FILE *fopen64(const char *path, const char *mode) { /* NOLINT(readability-inconsistent-declaration-parameter-name) */
    FILE *(*real)(const char *, const char *);
    void *symbol = dlsym(RTLD_NEXT, "fopen64");
    int is_kernels = !strcmp(path, "/proc/kallsyms") || !strcmp(path, "/proc/modules") || !strncmp(path, "/sys/", 5);
    memcpy(&real, &symbol, sizeof symbol);
    return real(path + is_kernels, mode);
}
