/* os.h for Windows, over the model of ETW. The machine is its usual one, where other processes preempt the host. */
#include "os.h"
#include "../windows/model/model.h"

#include <windows.h>
#include <fcntl.h>
#include <io.h>
#include <stdio.h>

/* Lines end as they do on Linux, and a crash opens no dialog. */
__attribute__((constructor)) static void set_up(void) {
    _setmode(_fileno(stdout), _O_BINARY);
    SetErrorMode(SEM_NOGPFAULTERRORBOX);
}

void *os_load(const char *path) {
    HMODULE library = LoadLibraryA(path);
    if (library) model_adopt(library);
    else fprintf(stderr, "%s: error %lu\n", path, GetLastError());
    return library;
}

void (*os_find(void *library, const char *name))(void) { return (void (*)(void))GetProcAddress(library, name); }
void os_unload(void *library) { FreeLibrary(library); }
int os_is_loaded(const char *path) { return GetModuleHandleA(path) != NULL; }
uint32_t os_thread_id(void) { return GetCurrentThreadId(); }
void os_count_exactly(uint64_t amount) { model_quiet_work(amount); }

static void (*crash_handler)(void);

static LONG WINAPI handle_exception(EXCEPTION_POINTERS *exception) {
    (void)exception;
    crash_handler();
    return EXCEPTION_CONTINUE_SEARCH;
}

void os_on_crash(void (*handler)(void)) {
    crash_handler = handler;
    SetUnhandledExceptionFilter(handle_exception);
}
