/* StartTrace and ControlTrace. The machine has room for one session of ours. */
#include "kernel.h"

enum { MODE_MS_TIMER = 0x10, MODE_REAL_TIME = 0x100, MODE_PAGED = 0x01000000, MODE_SYSTEM = 0x02000000 };
enum { MODE_ONE_STREAM = 0x10000000, TRACED_GUID = 0x20000 };

static const GUID system_guid = {0x9e814aad, 0x3204, 0x11d2, {0x9a, 0x82, 0x00, 0x60, 0x08, 0xa8, 0x69, 0x39}};

void session_release(kernel_session *session) {
    if (!session || --session->references) return;
    buffers_free(session->ready.first);
    kernel_release(session);
}

static void end_own_session(void) {
    kernel_session *session = kernel.session;
    if (!session) return;
    kernel.session = NULL;
    buffers_flush(session, 1);
    session->stopped = 1;
    session_release(session);
    WakeAllConditionVariable(&kernel.changed);
}

/* Notices too when another process has stopped it. */
kernel_session *session_running(void) {
    if (kernel.session && kernel.session->handle != kernel.shared->session) end_own_session();
    return kernel.session;
}

void session_stop(void) {
    kernel.shared->session = 0;
    end_own_session();
}

int session_has_name(const WCHAR *name) {
    return kernel.shared->session && !_wcsicmp(name, kernel.shared->session_name);
}

static TRACEHANDLE claim_name(const WCHAR *name) {
    lstrcpynW(kernel.shared->session_name, name, ARRAYSIZE(kernel.shared->session_name));
    kernel.shared->last_handle += 0x100000001u; /* needs all 64 bits */
    return kernel.shared->session = kernel.shared->last_handle;
}

static size_t name_bytes(const WCHAR *name) { return 2 * (wcslen(name) + 1); }

static ULONG check_start(const TRACEHANDLE *handle, const WCHAR *name, const EVENT_TRACE_PROPERTIES *block) {
    const model_settings *settings = &kernel.settings;
    if (!handle || !block) return ERROR_INVALID_PARAMETER;
    if (!name || !*name || wcslen(name) > 1024) return ERROR_INVALID_NAME;
    if (block->Wnode.BufferSize < sizeof *block) return ERROR_BAD_LENGTH;
    if (block->LoggerNameOffset < sizeof *block || block->LoggerNameOffset > block->Wnode.BufferSize)
        return ERROR_INVALID_PARAMETER;
    if (block->Wnode.BufferSize - block->LoggerNameOffset < name_bytes(name)) return ERROR_BAD_LENGTH;
    if (!(block->Wnode.Flags & TRACED_GUID) || block->Wnode.ClientContext > 3) return ERROR_INVALID_PARAMETER;
    if (!memcmp(&block->Wnode.Guid, &system_guid, sizeof system_guid)) return ERROR_INVALID_PARAMETER;
    if (!(block->LogFileMode & MODE_REAL_TIME) || block->LogFileNameOffset) return ERROR_BAD_PATHNAME;
    if ((block->LogFileMode & MODE_MS_TIMER) && settings->millisecond_timer == MODEL_REFUSES)
        return ERROR_INVALID_PARAMETER;
    if (settings->not_elevated) return ERROR_ACCESS_DENIED;
    if (session_has_name(name)) return ERROR_ALREADY_EXISTS;
    if (kernel.shared->session) return kernel_violation("a second session was started", ERROR_NO_SYSTEM_RESOURCES);
    if (settings->no_session_slot) return ERROR_NO_SYSTEM_RESOURCES;
    return information_check_sampling(block->EnableFlags);
}

/* The kernel keeps two flags in a second place too, and either place turns them on. */
void session_set_masks(kernel_session *session, const uint32_t masks[8]) {
    static const struct { uint32_t flag, word, bit; } copies[] = {{FLAG_SWITCHES, 1, 0x04}, {FLAG_SYSCALLS, 2, 0x40}};
    if (masks[0] & ~session->masks[0] & FLAG_SAMPLES) placement_take(&session->taken_counters);
    memcpy(session->masks, masks, sizeof session->masks);
    for (size_t i = 0; i < ARRAYSIZE(copies); i++) {
        if (!(masks[0] & copies[i].flag) && !(masks[copies[i].word] & copies[i].bit)) continue;
        session->masks[0] |= copies[i].flag;
        session->masks[copies[i].word] |= copies[i].bit;
    }
}

static void create_session(const WCHAR *name, const EVENT_TRACE_PROPERTIES *block) {
    kernel_session *session = (kernel_session *)kernel_resize(NULL, sizeof *session);
    EVENT_TRACE_PROPERTIES *own = &session->properties;
    int in_ms = (block->LogFileMode & MODE_MS_TIMER) && kernel.settings.millisecond_timer == MODEL_ACCEPTS;
    uint32_t masks[8] = {(block->LogFileMode & MODE_SYSTEM) ? block->EnableFlags : 0};
    *own = *block;
    own->BufferSize = block->BufferSize ? min(max(block->BufferSize, 4), 16384) : 64;
    own->MinimumBuffers = max(block->MinimumBuffers, 2 * kernel.settings.cpus);
    own->MaximumBuffers = max(block->MaximumBuffers, own->MinimumBuffers);
    own->EventsLost = own->RealTimeBuffersLost = own->LogBuffersLost = own->BuffersWritten = 0;
    session->references = 1;
    session_set_masks(session, masks);
    session->timer_ticks = (uint64_t)max(block->FlushTimer, 1) * kernel.settings.clock_hz / (in_ms ? 1000 : 1);
    session->next_timer = clock_now() + session->timer_ticks;
    if (block->Wnode.HistoricalContext || block->NumberOfBuffers) {
        kernel_violation("StartTrace got a block that ControlTrace had written over", 0);
        session->masks[0] &= ~(uint32_t)FLAG_SYSCALLS;
    }
    if (block->LogFileMode & (MODE_PAGED | MODE_ONE_STREAM)) kernel_violation("a mode that breaks counters was set", 0);
    if (block->Wnode.ClientContext > 1) kernel_violation("only the QueryPerformanceCounter clock is modelled", 0);
    end_own_session();
    session->handle = claim_name(name);
    kernel.session = session;
    kernel.report.starts++;
    kernel.report.counter_count = 0;
}

static void write_back(EVENT_TRACE_PROPERTIES *block, const WCHAR *name) {
    block->Wnode.HistoricalContext = kernel.shared->session;
    block->NumberOfBuffers = 2 * kernel.settings.cpus;
    if (block->LoggerNameOffset) memcpy((char *)block + block->LoggerNameOffset, name, name_bytes(name));
}

static ULONG WINAPI start_trace(TRACEHANDLE *handle, const WCHAR *name, EVENT_TRACE_PROPERTIES *block) {
    ULONG code;
    kernel_lock();
    code = check_start(handle, name, block);
    if (code == ERROR_SUCCESS) {
        create_session(name, block);
        write_back(block, name);
        *handle = kernel.session->handle;
        scheduler_list_threads();
        images_list();
        /* Logged before any counter can be attached. */
        for (int i = 0; i < 3; i++) scheduler_syscall_event(scheduler_any_cpu(), OP_EXIT);
    } else if (handle) {
        *handle = 0;
    }
    kernel_unlock();
    return code;
}

static ULONG describe(EVENT_TRACE_PROPERTIES *block) {
    const WCHAR *name = kernel.shared->session_name;
    if (session_running()) {
        size_t first = offsetof(EVENT_TRACE_PROPERTIES, BufferSize);
        memcpy(&block->BufferSize, &kernel.session->properties.BufferSize,
               offsetof(EVENT_TRACE_PROPERTIES, LoggerThreadId) - first);
        if (kernel.settings.buffer_bytes) block->BufferSize = kernel.settings.buffer_bytes / 1024;
    }
    if (block->LoggerNameOffset && block->Wnode.BufferSize - block->LoggerNameOffset < name_bytes(name))
        return ERROR_MORE_DATA;
    write_back(block, name);
    return ERROR_SUCCESS;
}

/* As healthy traces of real machines end: every counter is named, with a last good time of 0. */
static void log_closing_corruption(const kernel_session *session) {
    uint32_t words[2 + 3 * MODEL_MAX_COUNTERS] = {0};
    if (!kernel.settings.corruption_at_stop || !session->counter_count) return;
    words[1] = session->counter_count;
    for (uint32_t i = 0; i < session->counter_count; i++) words[2 + 3 * i] = kernel.report.counters[i].id;
    for (words[0] = 0; words[0] < kernel.settings.cpus; words[0]++)
        scheduler_log(words[0], &kernel_perfinfo_guid, OP_CORRUPTION, words, (uint16_t)(8 + 12 * words[1]));
}

static ULONG control(TRACEHANDLE handle, const WCHAR *name, EVENT_TRACE_PROPERTIES *block, ULONG operation) {
    const model_settings *settings = &kernel.settings;
    ULONG code;
    if (!block || (!name && !handle)) return ERROR_INVALID_PARAMETER;
    if (block->Wnode.BufferSize < sizeof *block) return ERROR_BAD_LENGTH;
    if (block->LoggerNameOffset &&
        (block->LoggerNameOffset < sizeof *block || block->LoggerNameOffset > block->Wnode.BufferSize))
        return ERROR_INVALID_PARAMETER;
    if (name ? !session_has_name(name) : handle != kernel.shared->session) return ERROR_WMI_INSTANCE_NOT_FOUND;
    if (settings->not_elevated) return ERROR_ACCESS_DENIED;
    switch (operation) {
    case EVENT_TRACE_CONTROL_QUERY: return settings->query_code ? settings->query_code : describe(block);
    case EVENT_TRACE_CONTROL_FLUSH:
        kernel.report.flushes++;
        if (settings->flush == MODEL_FLUSH_REFUSED) return ERROR_ACCESS_DENIED;
        if (settings->flush == MODEL_FLUSH_WORKS && session_running()) buffers_flush(kernel.session, 0);
        return describe(block);
    case EVENT_TRACE_CONTROL_STOP:
        kernel.report.stops++;
        if (session_running()) log_closing_corruption(kernel.session);
        if (session_running()) buffers_flush(kernel.session, 1);
        code = describe(block);
        session_stop();
        return code;
    default: return ERROR_INVALID_PARAMETER;
    }
}

static ULONG WINAPI control_trace(TRACEHANDLE handle, const WCHAR *name, EVENT_TRACE_PROPERTIES *block,
                                  ULONG operation) {
    ULONG code;
    kernel_lock();
    consumer_reach(MODEL_IN_CONTROL_TRACE);
    code = control(handle, name, block, operation);
    kernel_unlock();
    return code;
}

void model_stop_session(void) {
    kernel_lock();
    session_stop();
    kernel_unlock();
}

void model_leave_orphan(const char *name) {
    WCHAR wide[64];
    MultiByteToWideChar(CP_UTF8, 0, name, -1, wide, ARRAYSIZE(wide));
    kernel_lock();
    claim_name(wide);
    kernel_unlock();
}

KERNEL_IMPORT(StartTraceW, start_trace);
KERNEL_IMPORT(ControlTraceW, control_trace);
