/* What tests need of Windows itself: files beside the program, copies of the plug-in, and child processes. */
#ifndef HOST_H
#define HOST_H

#include "support.h"
#include "plugin/plugin.h"

enum { CHILD_RAN = 100, PATH_BYTES = 3 * MAX_PATH };

typedef struct file_path {
    WCHAR wide[MAX_PATH];
    char utf8[PATH_BYTES];
} file_path;

static inline file_path beside_program(const char *utf8_name) {
    file_path path;
    WCHAR *name;
    GetModuleFileNameW(NULL, path.wide, MAX_PATH);
    name = wcsrchr(path.wide, '\\') + 1;
    if (!MultiByteToWideChar(CP_UTF8, 0, utf8_name, -1, name, (int)(path.wide + MAX_PATH - name))) abort();
    WideCharToMultiByte(CP_UTF8, 0, path.wide, -1, path.utf8, sizeof path.utf8, NULL, NULL);
    return path;
}

typedef struct plugin {
    HMODULE module;
    plugin_calls calls;
} plugin;

/* Loads a copy of plugin.dll under this name, and puts it on the modelled machine. */
static inline plugin load_plugin(const char *name) {
    file_path original = beside_program("plugin.dll"), copy = beside_program(name);
    plugin loaded;
    CopyFileW(original.wide, copy.wide, FALSE);
    loaded.module = LoadLibraryW(copy.wide);
    if (!loaded.module) {
        printf("  %s cannot be loaded; build it from plugin/plugin.c\n", original.utf8);
        exit(1);
    }
    model_adopt(loaded.module);
    loaded.calls = *(const plugin_calls *)(uintptr_t)GetProcAddress(loaded.module, "plugin_exports");
    return loaded;
}

/* Starts this program with the arguments "--child" and `part`, on the same modelled machine. */
static inline HANDLE start_child(const char *part) {
    WCHAR path[MAX_PATH], command[64];
    STARTUPINFOW startup = {.cb = sizeof startup};
    PROCESS_INFORMATION child;
    char text[64];
    snprintf(text, sizeof text, "test --child %s", part);
    MultiByteToWideChar(CP_UTF8, 0, text, -1, command, COUNT_OF(command));
    GetModuleFileNameW(NULL, path, MAX_PATH);
    model_share_machine();
    if (!CHECK(CreateProcessW(path, command, NULL, NULL, FALSE, 0, NULL, NULL, &startup, &child))) return NULL;
    CloseHandle(child.hThread);
    return child.hProcess;
}

/* Returns its exit code. */
static inline DWORD await_child(HANDLE child) {
    DWORD code = ~0u;
    if (!CHECK_EQ(WaitForSingleObject(child, PATIENCE_MS), WAIT_OBJECT_0)) TerminateProcess(child, 1);
    GetExitCodeProcess(child, &code);
    CloseHandle(child);
    return code;
}

static inline DWORD run_child(const char *part) { return await_child(start_child(part)); }

static inline const char *child_part(int argc, char **argv) {
    return argc == 3 && !strcmp(argv[1], "--child") ? argv[2] : NULL;
}

#endif
