#include "../support/os.h"
#include "slowdown.h"

#ifdef _WIN32
#include "median.h"
#include "workloads.h"

/* Few enough calls that ETW's buffers can hold them all: an event that it drops costs less than one that it logs. */
enum { BATCHES = 21, CALLS = 1000 };

void print_call_time(void) {
    uint64_t batch_ns[BATCHES];
    for (int i = 0; i < BATCHES; i++) {
        uint64_t started = system_ns();
        make_system_calls(CALLS);
        batch_ns[i] = system_ns() - started;
    }
    printf("%.1f ns a system call\n", (double)median(batch_ns, BATCHES) / CALLS);
}

double time_calls_elsewhere(void) {
    static WCHAR path[32768];
    WCHAR command[] = L"doctor " TIME_CALLS_FLAG;
    SECURITY_ATTRIBUTES inherited = {sizeof inherited, NULL, TRUE};
    STARTUPINFOW startup = {.cb = sizeof startup, .dwFlags = STARTF_USESTDHANDLES};
    PROCESS_INFORMATION child;
    HANDLE answer;
    if (!GetModuleFileNameW(NULL, path, sizeof path / sizeof *path) ||
        !CreatePipe(&answer, &startup.hStdOutput, &inherited, 0))
        return 0;

    char text[64] = "";
    DWORD size;
    BOOL has_started = CreateProcessW(path, command, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &child);
    CloseHandle(startup.hStdOutput);
    if (has_started) {
        WaitForSingleObject(child.hProcess, INFINITE);
        if (!ReadFile(answer, text, sizeof text - 1, &size, NULL)) text[0] = '\0';
        CloseHandle(child.hThread);
        CloseHandle(child.hProcess);
    }
    CloseHandle(answer);
    return strtod(text, NULL);
}
#endif /* _WIN32 */
