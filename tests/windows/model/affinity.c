/* Thread and process affinity. A thread that may no longer use its CPU is rescheduled before the call returns. */
#include "kernel.h"

static KAFFINITY process_mask(WORD group) {
    KAFFINITY mask = 0;
    for (uint32_t bit = 0; bit < 8 * sizeof mask; bit++)
        if (scheduler_process_may_use(64u * group + bit)) mask |= (KAFFINITY)1 << bit;
    return mask;
}

static GROUP_AFFINITY affinity_of(const kernel_thread *thread) {
    GROUP_AFFINITY unbound = {process_mask(0), 0, {0}};
    return thread->affinity.Mask ? thread->affinity : unbound;
}

static ULONG check_thread(HANDLE thread) {
    if (thread == GetCurrentThread()) return ERROR_SUCCESS;
    return kernel_violation("only the calling thread's affinity is modelled", ERROR_INVALID_HANDLE);
}

static ULONG check_affinity(const GROUP_AFFINITY *wanted) {
    int has_reserved = wanted->Reserved[0] || wanted->Reserved[1] || wanted->Reserved[2];
    if (has_reserved || !wanted->Mask || (wanted->Mask & ~process_mask(wanted->Group))) return ERROR_INVALID_PARAMETER;
    return ERROR_SUCCESS;
}

static BOOL WINAPI set_group_affinity(HANDLE handle, const GROUP_AFFINITY *wanted, GROUP_AFFINITY *previous) {
    kernel_thread *thread;
    ULONG code;
    kernel_lock();
    thread = scheduler_caller();
    scheduler_syscall_event(thread->cpu, OP_ENTER);
    code = check_thread(handle);
    if (!code) code = check_affinity(wanted);
    if (!code) {
        GROUP_AFFINITY earlier = affinity_of(thread);
        thread->affinity = *wanted;
        if (previous) *previous = earlier;
        if (!scheduler_may_use(thread, thread->cpu)) scheduler_switch(thread->cpu, scheduler_thread(0));
        scheduler_place(thread);
        kernel.report.affinity_changes++;
    }
    scheduler_syscall_event(thread->cpu, OP_EXIT);
    kernel_unlock();
    if (code) SetLastError(code);
    return !code;
}

static BOOL WINAPI get_group_affinity(HANDLE handle, GROUP_AFFINITY *out) {
    ULONG code;
    kernel_lock();
    code = check_thread(handle);
    *out = affinity_of(scheduler_caller());
    kernel_unlock();
    return !code;
}

static DWORD_PTR WINAPI set_affinity_mask(HANDLE handle, DWORD_PTR mask) {
    GROUP_AFFINITY wanted, previous;
    if (!get_group_affinity(handle, &wanted)) return 0;
    wanted.Mask = mask;
    return set_group_affinity(handle, &wanted, &previous) ? previous.Mask : 0;
}

static BOOL WINAPI get_process_affinity(HANDLE process, DWORD_PTR *allowed, DWORD_PTR *all) {
    (void)process;
    kernel_lock();
    *allowed = process_mask(0);
    *all = kernel.settings.cpus < 8 * sizeof *all ? ((DWORD_PTR)1 << kernel.settings.cpus) - 1 : ~(DWORD_PTR)0;
    kernel_unlock();
    return TRUE;
}

static void WINAPI get_processor(PROCESSOR_NUMBER *out) {
    uint32_t cpu;
    kernel_lock();
    cpu = scheduler_caller()->cpu;
    kernel_unlock();
    *out = (PROCESSOR_NUMBER){(WORD)(cpu / 64), (BYTE)(cpu % 64), 0};
}

static DWORD WINAPI get_processor_in_group(void) {
    PROCESSOR_NUMBER processor;
    get_processor(&processor);
    return processor.Number;
}

KERNEL_IMPORT(SetThreadGroupAffinity, set_group_affinity);
KERNEL_IMPORT(GetThreadGroupAffinity, get_group_affinity);
KERNEL_IMPORT(SetThreadAffinityMask, set_affinity_mask);
KERNEL_IMPORT(GetProcessAffinityMask, get_process_affinity);
KERNEL_IMPORT(GetCurrentProcessorNumberEx, get_processor);
KERNEL_IMPORT(GetCurrentProcessorNumber, get_processor_in_group);
