/* User-mode providers, and a listener that keeps the TraceLogging events they write. */
#include "kernel.h"

enum { KEPT = 64, HANDLE_VALUE = 0x5EED, MAX_EVENT_BYTES = 0x10000 - 80, TRACELOGGING_CHANNEL = 11 };

static struct {
    GUID guid;
    int listening, has_traits;
    size_t written;
} provider;

static model_published kept[KEPT];

void provider_boot(void) { memset(&provider, 0, sizeof provider); }

static ULONG check_handle(REGHANDLE handle) {
    if (handle == HANDLE_VALUE && kernel.report.providers) return ERROR_SUCCESS;
    return handle ? kernel_violation("a dead provider handle was used", ERROR_INVALID_HANDLE) : ERROR_INVALID_HANDLE;
}

static ULONG WINAPI event_register(const GUID *guid, PENABLECALLBACK callback, void *context, REGHANDLE *handle) {
    (void)context;
    if (!guid || !handle) return ERROR_INVALID_PARAMETER;
    kernel_lock();
    if (callback) kernel_violation("enable callbacks are not modelled", 0);
    provider.guid = *guid;
    provider.has_traits = 0;
    kernel.report.providers++;
    kernel_unlock();
    *handle = HANDLE_VALUE;
    return ERROR_SUCCESS;
}

static ULONG WINAPI event_unregister(REGHANDLE handle) {
    ULONG code;
    kernel_lock();
    code = check_handle(handle);
    kernel.report.providers -= code == ERROR_SUCCESS;
    kernel_unlock();
    return code;
}

ULONG WINAPI provider_set_information(ULONGLONG handle, int information_class, void *data, ULONG size) {
    const uint8_t *blob = (const uint8_t *)data;
    ULONG code;
    if (information_class != 2 || !blob || size < 3 || blob[0] + 256u * blob[1] != size) return ERROR_INVALID_PARAMETER;
    kernel_lock();
    code = kernel.settings.event_set_information == MODEL_REFUSES ? ERROR_NOT_SUPPORTED : check_handle(handle);
    provider.has_traits = code == ERROR_SUCCESS;
    kernel_unlock();
    return code;
}

static BOOLEAN WINAPI event_enabled(REGHANDLE handle, const EVENT_DESCRIPTOR *descriptor) {
    BOOLEAN enabled;
    kernel_lock();
    kernel.report.enabled_checks++;
    enabled = descriptor && check_handle(handle) == ERROR_SUCCESS && provider.listening;
    kernel_unlock();
    return enabled;
}

static const uint8_t *bytes_of(const EVENT_DATA_DESCRIPTOR *data) { return (const uint8_t *)(uintptr_t)data->Ptr; }

static ULONG keep_event(const EVENT_DESCRIPTOR *descriptor, ULONG count, const EVENT_DATA_DESCRIPTOR *data) {
    static uint8_t values[MAX_EVENT_BYTES];
    model_published *out = &kept[provider.written % KEPT];
    const char *fault = NULL;
    size_t total = 0, size = 0;
    for (ULONG i = 0; i < count; i++) total += data[i].Size;
    if (total > MAX_EVENT_BYTES) return ERROR_ARITHMETIC_OVERFLOW;
    if (count < 2 || data[0].Reserved != 2 || data[1].Reserved != 1)
        return kernel_violation("an event lacks its metadata descriptors", 0);
    for (ULONG i = 2; i < count; i++) {
        if (data[i].Reserved) fault = "a value is marked as metadata";
        memcpy(values + size, bytes_of(&data[i]), data[i].Size);
        size += data[i].Size;
    }
    if (descriptor->Channel != TRACELOGGING_CHANNEL || descriptor->Id || descriptor->Version)
        fault = "an event's descriptor is not TraceLogging's";
    if (!provider.has_traits) fault = "the provider's traits were never set";
    if (!fault) fault = model_decode(bytes_of(data), data[0].Size, bytes_of(data + 1), data[1].Size, values, size, out);
    if (fault) return kernel_violation(fault, 0);
    memcpy(out->guid, &provider.guid, sizeof out->guid);
    provider.written++;
    return ERROR_SUCCESS;
}

static ULONG WINAPI event_write(REGHANDLE handle, const EVENT_DESCRIPTOR *descriptor, const GUID *activity,
                                const GUID *related, ULONG count, const EVENT_DATA_DESCRIPTOR *data) {
    ULONG code;
    (void)activity;
    (void)related;
    if (!descriptor || count > 128 || (count && !data)) return ERROR_INVALID_PARAMETER;
    kernel_lock();
    code = check_handle(handle);
    if (code == ERROR_SUCCESS && provider.listening) code = keep_event(descriptor, count, data);
    kernel_unlock();
    return code;
}

void model_listen(int listening) {
    kernel_lock();
    provider.listening = listening;
    kernel_unlock();
}

size_t model_get_published(size_t index, model_published *out) {
    size_t written;
    kernel_lock();
    written = provider.written;
    if (out) *out = kept[index % KEPT];
    kernel_unlock();
    return written;
}

KERNEL_IMPORT(EventRegister, event_register);
KERNEL_IMPORT(EventUnregister, event_unregister);
KERNEL_IMPORT(EventEnabled, event_enabled);
KERNEL_IMPORT(EventWriteTransfer, event_write);
