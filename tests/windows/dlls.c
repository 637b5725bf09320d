/* The library inside a DLL that is unloaded while threads that bracketed live on. Anything that still pointed into it
   would crash this program, at the latest when it exits. */
#include <windows.h>
#include <tlhelp32.h>

#include "../check.h"

static HMODULE plugin;
static HANDLE measured, may_exit;

static int call(const char *name) { return ((int (*)(void))(void (*)(void))GetProcAddress(plugin, name))(); }

static DWORD WINAPI measure_and_linger(void *unused) {
    int ok = call("plugin_measure");
    (void)unused;
    SignalObjectAndWait(measured, may_exit, INFINITE, FALSE);
    return (DWORD)ok;
}

/* Windows may start pool threads of its own at any time, so only those that began in the plugin count. */
static int threads_from(HMODULE module) {
    typedef LONG(WINAPI * query_thread)(HANDLE, int, void *, ULONG, ULONG *);
    enum { START_ADDRESS = 9 };
    query_thread query =
        (query_thread)(void (*)(void))GetProcAddress(GetModuleHandleW(L"ntdll.dll"), "NtQueryInformationThread");
    HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
    THREADENTRY32 entry = {.dwSize = sizeof entry};
    int count = 0;
    for (BOOL more = Thread32First(snapshot, &entry); more; more = Thread32Next(snapshot, &entry)) {
        MEMORY_BASIC_INFORMATION region;
        void *start = NULL;
        HANDLE thread;
        if (entry.th32OwnerProcessID != GetCurrentProcessId()) continue;
        thread = OpenThread(THREAD_QUERY_INFORMATION | SYNCHRONIZE, FALSE, entry.th32ThreadID);
        if (!thread) continue;
        query(thread, START_ADDRESS, &start, sizeof start, NULL);
        if (WaitForSingleObject(thread, 0) == WAIT_TIMEOUT && VirtualQuery(start, &region, sizeof region))
            count += region.AllocationBase == module;
        CloseHandle(thread);
    }
    CloseHandle(snapshot);
    return count;
}

static void nothing_points_into_an_unloaded_dll(void) {
    measured = CreateEventW(NULL, FALSE, FALSE, NULL);
    may_exit = CreateEventW(NULL, FALSE, FALSE, NULL);
    for (int i = 0; i < 5; i++) {
        HANDLE thread;
        DWORD ok = 0;
        plugin = LoadLibraryW(L"plugin.dll");
        if (!plugin) {
            check_skip("plugin.dll, from plugin/plugin.c and the model, is not beside the program");
            return;
        }
        CHECK(call("plugin_start"));
        thread = CreateThread(NULL, 0, measure_and_linger, NULL, 0, NULL);
        WaitForSingleObject(measured, INFINITE);
        CHECK(call("plugin_measure"));
        CHECK(threads_from(plugin) > 0);
        CHECK(call("plugin_free"));
        CHECK_EQ(threads_from(plugin), 0);
        FreeLibrary(plugin);
        CHECK(!GetModuleHandleW(L"plugin.dll"));
        SignalObjectAndWait(may_exit, thread, INFINITE, FALSE);
        GetExitCodeThread(thread, &ok);
        CHECK_EQ(ok, 1);
        CloseHandle(thread);
    }
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(nothing_points_into_an_unloaded_dll);
    return check_finish();
}
