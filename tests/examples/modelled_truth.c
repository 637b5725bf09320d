/* Linked into a program over the model of ETW, this keeps the model's truth in the file "truth". The file is mapped, so
   that it needs no exit handler and no lock that an exit could leave held. */
#include "truth.h"

#include <windows.h>
#include <stdlib.h>
#include <string.h>

static truth *kept;

static void keep_call(void) {
    model_report report = model_get_report();
    LONG index = InterlockedIncrement((volatile LONG *)&kept->call_count) - 1;
    if (index >= MAX_TRUE_CALLS) abort();
    kept->calls[index] = (true_call){GetCurrentThreadId(), model_last_call()};
    kept->source_count = report.counter_count;
    memcpy(kept->sources, report.counters, sizeof kept->sources);
}

__attribute__((constructor)) static void start_keeping(void) {
    HANDLE file = CreateFileA("truth", GENERIC_READ | GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, 0, NULL);
    kept =
        MapViewOfFile(CreateFileMappingA(file, NULL, PAGE_READWRITE, 0, sizeof *kept, NULL), FILE_MAP_WRITE, 0, 0, 0);
    if (!kept) abort();
    model_hook_markers(keep_call);
}
