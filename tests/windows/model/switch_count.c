/* NtQueryInformationThread's class 40: the kernel's own count of the times that a thread was switched in. */
#include "kernel.h"

#define NT_INVALID_CLASS ((LONG)0xC0000003u)
#define NT_LENGTH_MISMATCH ((LONG)0xC0000004u)
#define NT_ACCESS_DENIED ((LONG)0xC0000022u)

enum { SYSTEM_THREAD_CLASS = 40, QUERY_RIGHTS = THREAD_QUERY_INFORMATION | THREAD_QUERY_LIMITED_INFORMATION };
enum { ANSWER_BYTES = sizeof(void *) == 8 ? 80 : 64, COUNT_OFFSET = ANSWER_BYTES - 16 };

__declspec(dllimport) LONG NTAPI NtQueryInformationThread(HANDLE, int, void *, ULONG, ULONG *);
__declspec(dllimport) LONG NTAPI NtQueryObject(HANDLE, int, void *, ULONG, ULONG *);

static LONG identify(HANDLE thread, uint32_t *id) {
    ULONG basics[14]; /* attributes, then the rights granted */
    LONG status;
    *id = GetCurrentThreadId();
    if (thread == GetCurrentThread()) return 0;
    status = NtQueryObject(thread, 0, basics, sizeof basics, NULL);
    if (status) return status;
    if ((basics[1] & QUERY_RIGHTS) != QUERY_RIGHTS) return NT_ACCESS_DENIED;
    *id = GetThreadId(thread);
    return 0;
}

uint32_t switch_count_halves(void) {
    switch (kernel.settings.switch_count) {
    case MODEL_COUNT_STUCK: return 0;
    case MODEL_COUNT_LOW: return 1;
    case MODEL_COUNT_HIGH: return 3;
    default: return 2;
    }
}

static LONG read_count(uint32_t id, uint32_t *count) {
    *count = (uint32_t)(scheduler_thread(id)->half_switch_ins / 2);
    if (kernel.settings.switch_count == MODEL_COUNT_ABSENT) return NT_INVALID_CLASS;
    return kernel.settings.switch_count == MODEL_COUNT_REFUSED ? NT_ACCESS_DENIED : 0;
}

/* A system call like any other, so the caller may be switched on either side of the reading. */
LONG WINAPI switch_count_query(HANDLE thread, int information_class, void *out, ULONG size, ULONG *needed) {
    kernel_thread *caller;
    uint32_t id, count;
    LONG status;
    if (information_class != SYSTEM_THREAD_CLASS)
        return NtQueryInformationThread(thread, information_class, out, size, needed);
    if (size != ANSWER_BYTES) return NT_LENGTH_MISMATCH;
    status = identify(thread, &id);
    if (status) return status;

    kernel_lock();
    caller = scheduler_caller();
    activity_gap(caller);
    scheduler_syscall_event(caller->cpu, OP_ENTER);
    activity_gap(caller);
    status = read_count(id, &count);
    activity_gap(caller);
    scheduler_syscall_event(caller->cpu, OP_EXIT);
    caller->call.number++;
    kernel.report.count_queries++;
    kernel_unlock();

    if (status) return status;
    memset(out, 0x5A, size);
    memcpy((char *)out + COUNT_OFFSET, &count, sizeof count);
    if (needed) *needed = size;
    return 0;
}
