/* VirtualAlloc and VirtualFree: counted, refused on request, and open to a hook. */
#include "kernel.h"

static void (*volatile mapping_hook)(void);
static uint32_t mappings, requests_until_refusal;

uint32_t memory_mappings(void) { return mappings; }

void model_hook_mappings(void (*hook)(void)) { mapping_hook = hook; }

void model_refuse_mapping(uint32_t nth) {
    kernel_lock();
    requests_until_refusal = nth;
    kernel_unlock();
}

static void *WINAPI map(void *address, SIZE_T size, DWORD type, DWORD protection) {
    void (*hook)(void) = mapping_hook;
    void *memory = NULL;
    int is_refused;
    if (hook) hook();
    kernel_lock();
    kernel.report.mapping_requests++;
    is_refused = requests_until_refusal && !--requests_until_refusal;
    is_refused |= kernel.settings.largest_mapping && size > kernel.settings.largest_mapping;
    if (!is_refused) memory = VirtualAllocEx(GetCurrentProcess(), address, size, type, protection);
    mappings += memory && (!address || (type & MEM_RESERVE));
    kernel.report.bytes_mapped += memory && (type & MEM_COMMIT) ? size : 0;
    kernel_unlock();
    if (is_refused) SetLastError(ERROR_NOT_ENOUGH_MEMORY);
    return memory;
}

static BOOL WINAPI unmap(void *address, SIZE_T size, DWORD type) {
    BOOL is_done = VirtualFreeEx(GetCurrentProcess(), address, size, type);
    kernel_lock();
    mappings -= is_done && type == MEM_RELEASE;
    kernel_unlock();
    return is_done;
}

KERNEL_IMPORT(VirtualAlloc, map);
KERNEL_IMPORT(VirtualFree, unmap);
