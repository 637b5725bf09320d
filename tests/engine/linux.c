/* os.h for Linux. */
#define _GNU_SOURCE
#include "os.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

void *os_load(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library) fprintf(stderr, "%s\n", dlerror());
    return library;
}

void (*os_find(void *library, const char *name))(void) { return (void (*)(void))(uintptr_t)dlsym(library, name); }
void os_unload(void *library) { dlclose(library); }

int os_is_loaded(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    if (library) dlclose(library);
    return library != NULL;
}

uint32_t os_thread_id(void) { return (uint32_t)gettid(); }
void os_count_exactly(uint64_t amount) { (void)amount; }

static void (*crash_handler)(void);

static void handle_signal(int number) {
    (void)number;
    crash_handler();
}

/* The handler is reset on entry, so the instruction faults again after it and ends the program. */
void os_on_crash(void (*handler)(void)) {
    struct sigaction action = {.sa_handler = handle_signal, .sa_flags = (int)SA_RESETHAND};
    crash_handler = handler;
    sigaction(SIGILL, &action, NULL);
    sigaction(SIGTRAP, &action, NULL);
}
