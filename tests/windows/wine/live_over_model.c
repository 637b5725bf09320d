/* Lets live.c, which knows nothing of the model, run over it: a thread keeps its modelled CPU until it sleeps. */
#include <windows.h>

#include "../model/model.h"

__attribute__((constructor)) static void boot(void) { model_reset(&(model_settings){.alone = 1}); }

static void WINAPI sleep_off_the_cpu(DWORD ms) {
    model_block();
    SleepEx(ms, FALSE);
}

void(WINAPI *__imp_Sleep)(DWORD) = sleep_off_the_cpu;
