/* TraceSetInformation and TraceQueryInformation. */
#include "kernel.h"

enum {
    CLASS_STACKS = 3,
    CLASS_MASKS = 4,
    CLASS_INTERVAL = 5,
    CLASS_SOURCES = 7,
    CLASS_HOOKS = 8,
    CLASS_COUNTERS = 9,
    CLASS_MAXIMUM = 22
};

/* The sampling timer takes a general counter. */
ULONG information_check_sampling(uint32_t flags) {
    uint32_t taken = session_running() ? kernel.session->taken_counters : 0;
    if (!(flags & FLAG_SAMPLES)) return ERROR_SUCCESS;
    if (!kernel.report.privilege_enabled) return ERROR_PRIVILEGE_NOT_HELD;
    if (kernel.settings.sampling == MODEL_REFUSES || kernel.settings.counters_taken) return ERROR_BUSY;
    return placement_take(&taken) == NO_COUNTER ? ERROR_BUSY : ERROR_SUCCESS;
}

static ULONG set_counters(kernel_session *session, const uint32_t *ids, ULONG size) {
    const model_settings *settings = &kernel.settings;
    uint32_t count = size / 4, taken = session->taken_counters;
    if (size % 4 || count > MODEL_MAX_COUNTERS) return ERROR_INCORRECT_SIZE;
    if (!ids || !count) return ERROR_INVALID_PARAMETER;
    if (session->counter_count) return ERROR_WMI_ALREADY_ENABLED;
    if (session->counters_tried++ || settings->counters_taken) return ERROR_BUSY;
    if (settings->counting_needs_privilege && !kernel.report.privilege_enabled) return ERROR_PRIVILEGE_NOT_HELD;
    for (uint32_t i = 0; i < count; i++) {
        const model_source *source = sources_find(ids[i]);
        if (!source || !strncmp(source->name, "Timer", 5)) return ERROR_INVALID_PARAMETER;
        for (uint32_t earlier = 0; earlier < i; earlier++)
            if (ids[earlier] == ids[i]) return ERROR_BUSY;
        kernel.report.counters[i] = *source;
        if (!placement_assign(&kernel.report.counters[i], &taken)) return settings->too_many_code;
    }
    session->taken_counters = taken;
    kernel.report.counter_count = session->counter_count = count;
    counters_program();
    return ERROR_SUCCESS;
}

static ULONG set_hooks(kernel_session *session, const CLASSIC_EVENT_ID *events, ULONG size) {
    static const UCHAR zeros[sizeof events->Reserved] = {0};
    if (size % sizeof *events || size > 4 * sizeof *events) return ERROR_INCORRECT_SIZE;
    if (!events || !size) return ERROR_INVALID_PARAMETER;
    if (session->hooks_set++) return ERROR_WMI_ALREADY_ENABLED;
    for (size_t i = 0; i < size / sizeof *events; i++) {
        const GUID *owner = events[i].Type == OP_SWITCH ? &kernel_thread_guid : &kernel_perfinfo_guid;
        if (memcmp(events[i].Reserved, zeros, sizeof zeros) != 0) kernel_violation("reserved bytes were set", 0);
        if (!memcmp(&events[i].EventGuid, owner, sizeof *owner)) session->hooks[session->hook_count++] = events[i].Type;
    }
    return ERROR_SUCCESS;
}

/* Each call replaces the list. Of all events that could have stacks, only samples and switches are modelled. */
static ULONG set_stacks(kernel_session *session, const CLASSIC_EVENT_ID *events, ULONG size) {
    if (size % sizeof *events || size > 256 * sizeof *events) return ERROR_INCORRECT_SIZE;
    if (kernel.settings.stack_walks == MODEL_IGNORES) return ERROR_SUCCESS;
    if (kernel.settings.stack_walks != MODEL_ACCEPTS) return ERROR_NOT_SUPPORTED;
    session->walks_stacks = session->walks_switches = 0;
    for (const CLASSIC_EVENT_ID *event = events; event < events + size / sizeof *events; event++) {
        session->walks_stacks |=
            event->Type == OP_SAMPLE && !memcmp(&event->EventGuid, &kernel_perfinfo_guid, sizeof(GUID));
        session->walks_switches |=
            event->Type == OP_SWITCH && !memcmp(&event->EventGuid, &kernel_thread_guid, sizeof(GUID));
    }
    return ERROR_SUCCESS;
}

static ULONG set_masks(kernel_session *session, const void *given, ULONG size) {
    uint32_t masks[ARRAYSIZE(session->masks)] = {0};
    ULONG code;
    if (!given || !size || size % 4 || size > sizeof masks) return ERROR_INVALID_PARAMETER;
    memcpy(masks, given, size);
    code = information_check_sampling(masks[0] & ~session->masks[0]);
    if (code == ERROR_SUCCESS) session_set_masks(session, masks);
    return code;
}

static ULONG set_interval(TRACEHANDLE handle, const uint32_t *pair, ULONG size) {
    if (size != 8) return ERROR_BAD_LENGTH;
    if (handle || !pair || pair[0] != 0) return ERROR_INVALID_PARAMETER;
    if (!kernel.report.privilege_enabled) return ERROR_PRIVILEGE_NOT_HELD;
    kernel.shared->sample_interval = min(max(pair[1], 1221), 1000000);
    return ERROR_SUCCESS;
}

static ULONG set(TRACEHANDLE handle, int information_class, const void *data, ULONG size) {
    kernel_session *session = session_running();
    if (information_class == CLASS_INTERVAL) return set_interval(handle, (const uint32_t *)data, size);
    if (!session || handle != session->handle) return ERROR_WMI_INSTANCE_NOT_FOUND;
    switch (information_class) {
    case CLASS_STACKS: return set_stacks(session, (const CLASSIC_EVENT_ID *)data, size);
    case CLASS_MASKS: return set_masks(session, data, size);
    case CLASS_HOOKS: return set_hooks(session, (const CLASSIC_EVENT_ID *)data, size);
    case CLASS_COUNTERS: return set_counters(session, (const uint32_t *)data, size);
    default: return ERROR_NOT_SUPPORTED;
    }
}

static ULONG answer(const void *value, ULONG value_size, void *out, ULONG size, ULONG *needed) {
    if (needed) *needed = value_size;
    if (!out || size < value_size) return ERROR_BAD_LENGTH;
    memcpy(out, value, value_size);
    return ERROR_SUCCESS;
}

static ULONG query(TRACEHANDLE handle, int information_class, void *out, ULONG size, ULONG *needed) {
    uint32_t words[2] = {0, 0};
    if (information_class == CLASS_MASKS) {
        if (!session_running() || handle != kernel.session->handle) return ERROR_WMI_INSTANCE_NOT_FOUND;
        return answer(kernel.session->masks, sizeof kernel.session->masks, out, size, needed);
    }
    if (handle) return ERROR_INVALID_PARAMETER;
    switch (information_class) {
    case CLASS_SOURCES: return sources_list(out, size, needed);
    case CLASS_INTERVAL:
        if (!out || size != sizeof words) return ERROR_BAD_LENGTH;
        if (*(const uint32_t *)out != 0) return ERROR_INVALID_PARAMETER;
        words[1] = kernel.shared->sample_interval;
        return answer(words, sizeof words, out, size, needed);
    case CLASS_MAXIMUM:
        words[0] = 16; /* an upper bound, not what is free */
        return kernel.settings.no_optional_queries ? ERROR_NOT_SUPPORTED : answer(words, 4, out, size, needed);
    default: return ERROR_NOT_SUPPORTED;
    }
}

static ULONG WINAPI information_set(TRACEHANDLE handle, int information_class, void *data, ULONG size) {
    ULONG code;
    kernel_lock();
    code = set(handle, information_class, data, size);
    kernel_unlock();
    return code;
}

ULONG WINAPI information_query(TRACEHANDLE handle, int information_class, void *out, ULONG size, ULONG *needed) {
    ULONG code;
    kernel_lock();
    code = query(handle, information_class, out, size, needed);
    kernel_unlock();
    return code;
}

KERNEL_IMPORT(TraceSetInformation, information_set);
