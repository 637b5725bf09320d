/* Threads' names, as a game sets them and as a capture has them. */
#ifndef NAMES_H
#define NAMES_H

#include "host.h"

enum { LONGEST_NAME = 1000 };

static inline void name_this_thread(const char *utf8) {
    typedef HRESULT(WINAPI * name_fn)(HANDLE, const WCHAR *);
    name_fn name = (name_fn)(void (*)(void))GetProcAddress(GetModuleHandleW(L"kernel32.dll"), "SetThreadDescription");
    WCHAR wide[LONGEST_NAME + 1];
    if (!MultiByteToWideChar(CP_UTF8, 0, utf8, -1, wide, COUNT_OF(wide))) abort();
    name(GetCurrentThread(), wide);
}

static inline int file_has_name(const file_path *path, DWORD thread_id, const char *name) {
    pmctrace_reader *reader = pmctrace_reader_open(path->utf8, NULL);
    pmctrace_block block;
    int found = 0;
    while (pmctrace_reader_next(reader, &block))
        for (size_t i = 0; i < block.thread_count; i++)
            found |= block.threads[i].thread_id == thread_id && !strcmp(block.threads[i].name, name);
    pmctrace_reader_close(reader, NULL);
    return found;
}

/* For a capture that is still being written. */
static inline int await_name(const file_path *path, DWORD thread_id, const char *name) {
    for (int waited = 0; !file_has_name(path, thread_id, name) && waited < PATIENCE_MS / 200; waited++) Sleep(20);
    return file_has_name(path, thread_id, name);
}

#endif
