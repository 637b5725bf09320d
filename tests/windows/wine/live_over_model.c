/* Lets live.c, which knows nothing of the model, run over it. With MACHINE=no_pmu the model has no counters. */
#include <windows.h>
#include <stdlib.h>
#include <string.h>

#include "../model/model.h"

__attribute__((constructor)) static void boot(void) {
    const char *machine = getenv("MACHINE");
    int has_no_pmu = machine && strcmp(machine, "no_pmu") == 0;
    model_reset(&(model_settings){.alone = 1, .corruption_at_stop = 1, .sources = has_no_pmu ? "0 Timer" : NULL});
}

/* The program may use two of the model's CPUs, however many the machine under it has. */
static BOOL WINAPI get_affinity(HANDLE process, DWORD_PTR *allowed, DWORD_PTR *all) {
    (void)process;
    *allowed = *all = 3;
    return TRUE;
}

static DWORD_PTR WINAPI set_affinity(HANDLE thread, DWORD_PTR cpus) {
    (void)thread;
    model_migrate(cpus == 2);
    return 3;
}

BOOL(WINAPI *__imp_GetProcessAffinityMask)(HANDLE, DWORD_PTR *, DWORD_PTR *) = get_affinity;
DWORD_PTR(WINAPI *__imp_SetThreadAffinityMask)(HANDLE, DWORD_PTR) = set_affinity;
