/* The rest of Windows that must agree with the modelled machine: exports, registry, token, names and exit. */
#include "kernel.h"

typedef struct counted_text {
    USHORT length, capacity;
    const char *text;
} counted_text;

__declspec(dllimport) LONG NTAPI LdrGetProcedureAddress(HMODULE, const counted_text *, ULONG, kernel_function *);

static kernel_function real_export(HMODULE module, const char *name) {
    kernel_function found = NULL;
    counted_text counted = {0, 0, NULL};
    if ((uintptr_t)name <= 0xFFFF)
        return LdrGetProcedureAddress(module, NULL, (ULONG)(uintptr_t)name, &found) ? NULL : found;
    counted.length = counted.capacity = (USHORT)strlen(name);
    counted.text = name;
    return LdrGetProcedureAddress(module, &counted, 0, &found) ? NULL : found;
}

kernel_function host_function(const char *module, const char *name) {
    HMODULE loaded = GetModuleHandleA(module);
    return real_export(loaded ? loaded : LoadLibraryA(module), name);
}

static model_settings current_settings(void) {
    model_settings settings;
    kernel_lock();
    settings = kernel.settings;
    kernel_unlock();
    return settings;
}

static int is_export(HMODULE module, const char *name, const char *wanted_module, const char *wanted_name) {
    return (uintptr_t)name > 0xFFFF && !strcmp(name, wanted_name) && module &&
           module == GetModuleHandleA(wanted_module);
}

/* SYSTEM_CPU_SET_INFORMATION, which older SDKs lack. */
typedef struct cpu_set {
    uint32_t size, type, id;
    uint16_t group;
    uint8_t index, core, cache, node, efficiency_class, rest[13];
} cpu_set;

static BOOL WINAPI list_cpu_sets(cpu_set *out, ULONG size, ULONG *needed, HANDLE process, ULONG flags) {
    model_settings settings = current_settings();
    const char *classes = settings.core_classes ? settings.core_classes : "";
    (void)process, (void)flags;
    *needed = settings.cpus * (ULONG)sizeof *out;
    if (!out || size < *needed) {
        SetLastError(ERROR_INSUFFICIENT_BUFFER);
        return FALSE;
    }
    for (uint32_t cpu = 0; cpu < settings.cpus; cpu++) {
        out[cpu] = (cpu_set){.size = sizeof *out, .id = 256 + cpu, .group = (uint16_t)(cpu / 64), .index = cpu % 64};
        if (*classes) out[cpu].efficiency_class = (uint8_t)(*classes++ - '0');
    }
    return TRUE;
}

static kernel_function modelled_import(const char *name) {
#define ENTRY(import, bytes) {#import, &__imp_##import},
    static const struct {
        const char *name;
        const kernel_function *function;
    } imports[] = {KERNEL_IMPORTS(ENTRY)};
    for (size_t i = 0; i < ARRAYSIZE(imports); i++)
        if (!strcmp(name, imports[i].name)) return *imports[i].function;
    return NULL;
}

static void *image_directory(void *image, int which) {
    const IMAGE_NT_HEADERS *headers = (const IMAGE_NT_HEADERS *)((char *)image + ((IMAGE_DOS_HEADER *)image)->e_lfanew);
    DWORD offset = headers->OptionalHeader.DataDirectory[which].VirtualAddress;
    return offset ? (char *)image + offset : NULL;
}

void model_adopt(void *module) {
    char *base = (char *)module;
    const IMAGE_IMPORT_DESCRIPTOR *from =
        (IMAGE_IMPORT_DESCRIPTOR *)image_directory(base, IMAGE_DIRECTORY_ENTRY_IMPORT);
    for (; from && from->Name; from++) {
        const IMAGE_THUNK_DATA *import = (const IMAGE_THUNK_DATA *)(base + from->OriginalFirstThunk);
        for (kernel_function *slot = (kernel_function *)(base + from->FirstThunk); import->u1.Ordinal;
             import++, slot++) {
            kernel_function modelled;
            DWORD protection;
            if (IMAGE_SNAP_BY_ORDINAL(import->u1.Ordinal)) continue;
            modelled = modelled_import((const char *)((IMAGE_IMPORT_BY_NAME *)(base + import->u1.AddressOfData))->Name);
            if (!modelled) continue;
            if (!VirtualProtect(slot, sizeof *slot, PAGE_READWRITE, &protection)) abort();
            *slot = modelled;
            VirtualProtect(slot, sizeof *slot, protection, &protection);
        }
    }
}

static kernel_function WINAPI get_proc_address(HMODULE module, const char *name) {
    kernel_function found;
    if (is_export(module, name, "advapi32.dll", "TraceQueryInformation"))
        found = current_settings().no_query_export ? NULL : (kernel_function)information_query;
    else if (is_export(module, name, "advapi32.dll", "EventSetInformation"))
        found =
            current_settings().event_set_information == MODEL_ABSENT ? NULL : (kernel_function)provider_set_information;
    else if (is_export(module, name, "ntdll.dll", "NtSetSystemInformation"))
        found = current_settings().custom_sources == MODEL_ABSENT ? NULL : (kernel_function)sources_request;
    else if (is_export(module, name, "ntdll.dll", "NtQueryInformationThread"))
        found = current_settings().switch_count == MODEL_COUNT_NO_EXPORT ? NULL : (kernel_function)switch_count_query;
    else if (is_export(module, name, "ntdll.dll", "RtlDllShutdownInProgress"))
        found = (kernel_function)kernel_is_ending;
    else if (is_export(module, name, "kernel32.dll", "GetSystemCpuSetInformation"))
        found = current_settings().no_cpu_sets ? NULL : (kernel_function)list_cpu_sets;
    else if ((uintptr_t)name > 0xFFFF && modelled_import(name)) found = modelled_import(name);
    else found = real_export(module, name);
    if (!found) SetLastError(ERROR_PROC_NOT_FOUND);
    return found;
}

/* Each active CPU has a key, which a 32-bit program sees too. Returns "" if there is none, and NULL for other values. */
static const char *cpu_value(const model_settings *settings, const char *path, const char *name) {
    static const char prefix[] = "HARDWARE\\DESCRIPTION\\System\\CentralProcessor\\";
    if (_strnicmp(path, prefix, sizeof prefix - 1) != 0) return NULL;
    if (strtoul(path + sizeof prefix - 1, NULL, 10) >= settings->reported_cpus) return "";
    if (!lstrcmpiA(name, "VendorIdentifier")) return settings->vendor;
    if (!lstrcmpiA(name, "Identifier")) return settings->identifier;
    return lstrcmpiA(name, "ProcessorNameString") ? NULL : "Modelled CPU";
}

static LSTATUS WINAPI get_registry_value(HKEY key, const char *path, const char *name, DWORD flags, DWORD *type,
                                         void *out, DWORD *size) {
    typedef LSTATUS(WINAPI * getter)(HKEY, const char *, const char *, DWORD, DWORD *, void *, DWORD *);
    model_settings settings = current_settings();
    const char *text = NULL;
    char build[16];
    DWORD capacity = size ? *size : 0;
    snprintf(build, sizeof build, "%u", settings.build);
    if (key == HKEY_LOCAL_MACHINE && path && name) {
        text = cpu_value(&settings, path, name);
        if (!lstrcmpiA(path, "SOFTWARE\\Microsoft\\Windows NT\\CurrentVersion") &&
            !lstrcmpiA(name, "CurrentBuildNumber"))
            text = build;
    }
    if (!text) return ((getter)host_function("advapi32.dll", "RegGetValueA"))(key, path, name, flags, type, out, size);
    if (!*text) return ERROR_FILE_NOT_FOUND;
    if (!(flags & RRF_RT_REG_SZ)) return ERROR_UNSUPPORTED_TYPE;
    if (type) *type = REG_SZ;
    if (size) *size = (DWORD)strlen(text) + 1;
    if (out && capacity <= strlen(text)) return ERROR_MORE_DATA;
    if (out) memcpy(out, text, strlen(text) + 1);
    return ERROR_SUCCESS;
}

/* Succeeds even when the privilege is not held: only the last error tells. */
static BOOL WINAPI adjust_privileges(HANDLE token, BOOL disable_all, TOKEN_PRIVILEGES *wanted, DWORD size,
                                     TOKEN_PRIVILEGES *previous, DWORD *previous_size) {
    enum { SYSTEM_PROFILE_PRIVILEGE = 11 };
    int held;
    (void)token;
    kernel_lock();
    held = !kernel.settings.not_elevated && !kernel.settings.no_privilege;
    if (previous && size >= sizeof *previous) {
        *previous = *wanted;
        previous->Privileges[0].Attributes = kernel.report.privilege_enabled ? SE_PRIVILEGE_ENABLED : 0;
        *previous_size = sizeof *previous;
    }
    if (disable_all) kernel.report.privilege_enabled = 0;
    else if (wanted->PrivilegeCount && wanted->Privileges[0].Luid.LowPart == SYSTEM_PROFILE_PRIVILEGE)
        kernel.report.privilege_enabled = held && (wanted->Privileges[0].Attributes & SE_PRIVILEGE_ENABLED);
    kernel_unlock();
    SetLastError(held ? ERROR_SUCCESS : ERROR_NOT_ALL_ASSIGNED);
    return TRUE;
}

/* Each modelled machine has its own Global namespace, so that test programs can run side by side. */
static HANDLE WINAPI create_mutex(SECURITY_ATTRIBUTES *security, BOOL owned, const WCHAR *name) {
    typedef HANDLE(WINAPI * creator)(SECURITY_ATTRIBUTES *, BOOL, const WCHAR *);
    creator real = (creator)host_function("kernel32.dll", "CreateMutexW");
    WCHAR private_name[MAX_PATH + sizeof kernel.machine_name];
    int length;
    if (!name || wcsncmp(name, L"Global\\", 7) != 0) return real(security, owned, name);
    lstrcpynW(private_name, name, MAX_PATH);
    length = lstrlenW(private_name);
    kernel_lock();
    MultiByteToWideChar(CP_UTF8, 0, kernel.machine_name, -1, private_name + length, sizeof kernel.machine_name);
    kernel_unlock();
    return real(security, owned, private_name);
}

static DWORD count_in_group(uint32_t cpus, WORD group) {
    uint32_t most = current_settings().wow64_cpus ? 32 : 64, count = 0;
    for (uint32_t first = 0; first < cpus; first += 64)
        if (group == ALL_PROCESSOR_GROUPS || group == first / 64) count += min(cpus - first, most);
    return count;
}

static uint32_t possible_cpus(void) {
    model_settings settings = current_settings();
    return settings.reported_cpus + settings.absent_cpus;
}

static DWORD WINAPI count_active_cpus(WORD group) { return count_in_group(current_settings().reported_cpus, group); }
static DWORD WINAPI count_possible_cpus(WORD group) { return count_in_group(possible_cpus(), group); }
static WORD WINAPI count_active_groups(void) { return (WORD)((current_settings().reported_cpus + 63) / 64); }
static WORD WINAPI count_possible_groups(void) { return (WORD)((possible_cpus() + 63) / 64); }

void model_add_cpu(void) {
    kernel_lock();
    kernel.settings.cpus++;
    kernel.settings.reported_cpus++;
    kernel.settings.absent_cpus--;
    kernel_unlock();
}

static BOOL WINAPI is_wow64(HANDLE process, BOOL *answer) {
    model_settings settings = current_settings();
    (void)process;
    *answer = settings.wow64 || settings.wow64_cpus;
    return TRUE;
}

static void WINAPI send_process_detach(void *image) {
    const IMAGE_TLS_DIRECTORY *tls = (const IMAGE_TLS_DIRECTORY *)image_directory(image, IMAGE_DIRECTORY_ENTRY_TLS);
    const PIMAGE_TLS_CALLBACK *callback = tls ? (const PIMAGE_TLS_CALLBACK *)tls->AddressOfCallBacks : NULL;
    kernel_begin_to_end();
    for (; callback && *callback; callback++) (*callback)(image, DLL_PROCESS_DETACH, NULL);
}

/* Windows ends the other threads and then calls the program's TLS callbacks. Wine 8 leaves those out, but does call
   the exiting thread's FLS callbacks at that point. */
static void WINAPI exit_process(UINT code) {
    if (host_function("ntdll.dll", "wine_get_version"))
        FlsSetValue(FlsAlloc(send_process_detach), GetModuleHandleW(NULL));
    ((void(WINAPI *)(UINT))host_function("kernel32.dll", "ExitProcess"))(code);
}

static void (*volatile write_hook)(void);

void model_hook_writes(void (*hook)(void)) { write_hook = hook; }

static BOOL WINAPI write_file(HANDLE file, const void *bytes, DWORD size, DWORD *wrote, OVERLAPPED *overlapped) {
    typedef BOOL(WINAPI * writer)(HANDLE, const void *, DWORD, DWORD *, OVERLAPPED *);
    static volatile writer real; /* looked up once, since that takes the loader's lock */
    void (*hook)(void) = write_hook;
    BOOL is_done;
    if (!real) real = (writer)host_function("kernel32.dll", "WriteFile");
    is_done = real(file, bytes, size, wrote, overlapped);
    if (hook) hook();
    return is_done;
}

KERNEL_IMPORT(WriteFile, write_file);
KERNEL_IMPORT(ExitProcess, exit_process);
KERNEL_IMPORT(GetProcAddress, get_proc_address);
KERNEL_IMPORT(RegGetValueA, get_registry_value);
KERNEL_IMPORT(AdjustTokenPrivileges, adjust_privileges);
KERNEL_IMPORT(CreateMutexW, create_mutex);
KERNEL_IMPORT(GetMaximumProcessorCount, count_possible_cpus);
KERNEL_IMPORT(GetActiveProcessorCount, count_active_cpus);
KERNEL_IMPORT(GetMaximumProcessorGroupCount, count_possible_groups);
KERNEL_IMPORT(GetActiveProcessorGroupCount, count_active_groups);
KERNEL_IMPORT(IsWow64Process, is_wow64);
