/* The model's lock, memory, settings and random numbers. */
#include "kernel.h"

#ifdef _MSC_VER
#pragma comment(lib, "ntdll")
#pragma comment(lib, "advapi32")
#endif

#define MACHINE_VARIABLE "PMCTRACE_MODEL_MACHINE"

kernel_state kernel;
const GUID kernel_thread_guid = {0x3d6fa8d1, 0xfe05, 0x11d0, {0x9d, 0xda, 0x00, 0xc0, 0x4f, 0xd7, 0xba, 0x7c}};
const GUID kernel_perfinfo_guid = {0xce1dbfb4, 0x137e, 0x4da6, {0x87, 0xb0, 0x3f, 0x59, 0xaa, 0x10, 0x2c, 0xbc}};
const GUID kernel_header_guid = {0x68fdd900, 0x4a3e, 0x11d1, {0x84, 0xf4, 0x00, 0x00, 0xf8, 0x04, 0x64, 0xe3}};
const GUID kernel_lost_guid = {0x6a399ae0, 0x4bc6, 0x4de9, {0x87, 0x0b, 0x36, 0x57, 0xf8, 0x94, 0x7e, 0x7e}};

typedef BOOL(WINAPI *condition_sleeper)(CONDITION_VARIABLE *, SRWLOCK *, DWORD, ULONG);

static volatile condition_sleeper sleep_on_condition;
static BOOLEAN(WINAPI *volatile process_is_ending)(void);
static volatile int is_said_to_be_ending;
static SRWLOCK lock = SRWLOCK_INIT;
static HANDLE heap; /* its own, so that a test can weigh the process's */

static void take_settings(const model_settings *given) {
    model_settings *s = &kernel.settings;
    if (given) *s = *given;
    else memset(s, 0, sizeof *s);
    if (!s->vendor) s->vendor = "GenuineIntel";
    if (!s->identifier) s->identifier = "Intel64 Family 6 Model 142 Stepping 9";
    if (!s->build) s->build = 22631;
    if (!s->cpus) s->cpus = 8;
    if (!s->reported_cpus) s->reported_cpus = s->cpus;
    if (!s->clock_hz) s->clock_hz = 10000000;
    if (!s->general_counters) s->general_counters = 6;
    if (!s->counter_bits) s->counter_bits = 48;
    if (!s->switch_size) s->switch_size = 24;
    if (!s->too_many_code) s->too_many_code = ERROR_BUSY;
    if (!s->size_probe_code) s->size_probe_code = ERROR_BAD_LENGTH;
    if (!s->preempt_in) s->preempt_in = 16;
    s->alone |= s->calm;
}

static void boot(const model_settings *settings) {
    take_settings(settings);
    memset(&kernel.report, 0, sizeof kernel.report);
    kernel.report.violation = "";
    kernel.random = kernel.settings.seed;
    kernel.stalled = kernel.buffers_until_stall = 0;
    clock_boot(kernel.settings.clock_hz);
    scheduler_boot();
    threads_boot();
    images_boot();
    provider_boot();
    if (kernel.shared->booted) return;
    kernel.shared->booted = 1;
    kernel.shared->sample_interval = DEFAULT_INTERVAL;
    sources_boot();
}

static void attach_machine(void) {
    char name[64];
    HANDLE mapping;
    if (!GetEnvironmentVariableA(MACHINE_VARIABLE, kernel.machine_name, sizeof kernel.machine_name))
        snprintf(kernel.machine_name, sizeof kernel.machine_name, "%lu", GetCurrentProcessId());
    snprintf(name, sizeof name, "etw-model-%s", kernel.machine_name);
    mapping = CreateFileMappingA(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0, sizeof *kernel.shared, name);
    kernel.shared = (kernel_shared *)MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, 0);
    heap = HeapCreate(0, 0, 0);
    if (!kernel.shared || !heap) abort();
    boot(NULL);
}

/* A look-up takes the loader's lock, which a thread holds as it ends, so none may happen under the model's. */
static void look_up_functions(void) {
    clock_now();
    sleep_on_condition = (condition_sleeper)host_function("kernel32.dll", "SleepConditionVariableSRW");
    process_is_ending = (BOOLEAN(WINAPI *)(void))host_function("ntdll.dll", "RtlDllShutdownInProgress");
}

void kernel_begin_to_end(void) { is_said_to_be_ending = 1; }

BOOLEAN WINAPI kernel_is_ending(void) {
    if (!process_is_ending) look_up_functions();
    return is_said_to_be_ending || process_is_ending();
}

/* ExitProcess kills the other threads wherever they are, and one may have held the lock. */
void kernel_lock(void) {
    if (kernel_is_ending()) TryAcquireSRWLockExclusive(&lock);
    else AcquireSRWLockExclusive(&lock);
    if (!kernel.shared) attach_machine();
}

void kernel_unlock(void) { ReleaseSRWLockExclusive(&lock); }

void kernel_wait(DWORD ms) { sleep_on_condition(&kernel.changed, &lock, ms, 0); }

BOOL kernel_sleep_on(CONDITION_VARIABLE *condition, SRWLOCK *held, DWORD ms, ULONG flags) {
    if (!process_is_ending) look_up_functions();
    return sleep_on_condition(condition, held, ms, flags);
}

void *kernel_resize(void *memory, size_t size) {
    memory = memory ? HeapReAlloc(heap, 0, memory, size) : HeapAlloc(heap, HEAP_ZERO_MEMORY, size);
    if (!memory) abort();
    return memory;
}

void kernel_release(void *memory) { HeapFree(heap, 0, memory); }

uint32_t kernel_below(uint32_t limit) {
    kernel.random = kernel.random * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((kernel.random >> 32) * limit >> 32);
}

int kernel_chance(uint32_t one_in) { return one_in && kernel_below(one_in) == 0; }

ULONG kernel_violation(const char *what, ULONG code) {
    if (!*kernel.report.violation) kernel.report.violation = what;
    return code;
}

void model_reset(const model_settings *settings) {
    kernel_lock();
    session_stop();
    kernel.shared->booted = 0;
    boot(settings);
    kernel_unlock();
}

void model_change(const model_settings *settings) {
    kernel_lock();
    take_settings(settings);
    kernel_unlock();
}

void model_share_machine(void) {
    kernel_lock();
    SetEnvironmentVariableA(MACHINE_VARIABLE, kernel.machine_name);
    kernel_unlock();
}

model_report model_get_report(void) {
    model_report report;
    kernel_lock();
    report = kernel.report;
    report.sessions = kernel.shared->session != 0;
    report.sampling = session_running() && (kernel.session->masks[0] & FLAG_SAMPLES);
    report.logs_switches = session_running() && (kernel.session->masks[0] & FLAG_SWITCHES);
    report.logs_syscalls = session_running() && (kernel.session->masks[0] & FLAG_SYSCALLS);
    report.logs_stacks = session_running() && kernel.session->walks_stacks;
    report.bytes_waiting = session_running() ? kernel.session->waiting_bytes : 0;
    report.mappings = memory_mappings();
    report.sample_interval = kernel.shared->sample_interval;
    for (uint32_t i = 0; i < kernel.shared->source_count; i++)
        report.custom_sources += kernel.shared->sources[i].custom;
    kernel_unlock();
    return report;
}
