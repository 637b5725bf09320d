#include "../support/os.h"

#ifdef _WIN32
#include "tap.h"

#include <string.h>

enum { MAX_EVENTS = 1 << 21, PAYLOAD_ROOM = 1 << 24 };
enum { OP_SWITCH = 36, OP_CORRUPTION = 49, OP_ENTER = 51, OP_EXIT = 52 };
enum { HAS_CPU_INDEX = 0x200, COUNTERS_ITEM = 8, COUNTER_LIST_CLASS = 9 };

static const GUID thread_class = {0x3d6fa8d1, 0xfe05, 0x11d0, {0x9d, 0xda, 0x00, 0xc0, 0x4f, 0xd7, 0xba, 0x7c}};
static const GUID perfinfo_class = {0xce1dbfb4, 0x137e, 0x4da6, {0x87, 0xb0, 0x3f, 0x59, 0xaa, 0x10, 0x2c, 0xbc}};
static const GUID loss_class = {0x6a399ae0, 0x4bc6, 0x4de9, {0x87, 0x0b, 0x36, 0x57, 0xf8, 0x94, 0x7e, 0x7e}};

/* Written by the consumer's thread, and read once that has ended. events is NULL while the tap is off. */
static struct {
    raw_event *events;
    uint8_t *payloads;
    size_t count, payload_bytes;
    uint32_t is_full;
} kept;

/* Written by whichever thread opens or stops a session: the library lets one do so at a time. */
static event_log latest;
static uint32_t sessions, counters_set;
static PEVENT_RECORD_CALLBACK library_callback;

static volatile LONG markers_written;

uint64_t tap_now(void) {
    LARGE_INTEGER now;
    QueryPerformanceCounter(&now);
    return (uint64_t)now.QuadPart;
}

void tap_start(void) {
    memset(&kept, 0, sizeof kept);
    memset(&latest, 0, sizeof latest);
    sessions = 0;
    kept.events = os_map(MAX_EVENTS * sizeof *kept.events);
    kept.payloads = os_map(PAYLOAD_ROOM);
}

void tap_stop(void) {
    os_unmap(kept.events, MAX_EVENTS * sizeof *kept.events);
    os_unmap(kept.payloads, PAYLOAD_ROOM);
    kept.events = NULL;
}

uint32_t tap_sessions(void) { return sessions; }

event_log tap_latest_session(void) {
    latest.count = (size_t)(kept.events + kept.count - latest.events);
    latest.is_cut = kept.is_full;
    return latest;
}

size_t tap_count_between(uint64_t from, uint64_t to) {
    size_t count = 0;
    for (const raw_event *event = kept.events; event < kept.events + kept.count; event++)
        count += event->kind <= EVENT_EXIT && from < event->time && event->time < to;
    return kept.is_full ? SIZE_MAX : count;
}

static int is_from(const EVENT_RECORD *record, const GUID *provider) {
    return memcmp(&record->EventHeader.ProviderId, provider, sizeof *provider) == 0;
}

/* The library's markers are the only events that it writes, so the first tells their class. */
static GUID marker_class;
static INIT_ONCE marker_class_known = INIT_ONCE_STATIC_INIT;

static BOOL CALLBACK learn_marker_class(INIT_ONCE *once, void *marker, void **unused) {
    (void)once, (void)unused;
    marker_class = ((const EVENT_TRACE_HEADER *)marker)->Guid;
    return TRUE;
}

/* EVENT_KINDS for an event that the library has no use for. */
static event_kind kind_of(const EVENT_RECORD *record) {
    int opcode = record->EventHeader.EventDescriptor.Opcode, is_perfinfo = is_from(record, &perfinfo_class);
    if (is_perfinfo && opcode == OP_ENTER) return EVENT_ENTER;
    if (is_perfinfo && opcode == OP_EXIT) return EVENT_EXIT;
    if (is_perfinfo && opcode == OP_CORRUPTION) return EVENT_CORRUPTION;
    if (is_from(record, &thread_class) && opcode == OP_SWITCH) return EVENT_SWITCH;
    if (is_from(record, &loss_class)) return EVENT_LOSS;
    int is_ours = record->EventHeader.ProcessId == GetCurrentProcessId() && is_from(record, &marker_class);
    return is_ours ? EVENT_MARKER : EVENT_KINDS;
}

static void keep_counters(raw_event *event, const EVENT_RECORD *record) {
    for (USHORT i = 0; i < record->ExtendedDataCount; i++) {
        const EVENT_HEADER_EXTENDED_DATA_ITEM *item = &record->ExtendedData[i];
        if (item->ExtType != COUNTERS_ITEM || item->DataSize > sizeof event->counters) continue;
        event->counter_count = (uint8_t)(item->DataSize / sizeof *event->counters);
        memcpy(event->counters, (const void *)(uintptr_t)item->DataPtr, item->DataSize);
    }
}

/* It makes no system call for an event of the kernel's: that call would be traced, and come back here. */
static void keep(const EVENT_RECORD *record, event_kind kind) {
    const uint8_t *payload = record->UserData;
    kept.is_full |= kept.count == MAX_EVENTS || record->UserDataLength > PAYLOAD_ROOM - kept.payload_bytes;
    if (kept.is_full) return;

    raw_event *event = &kept.events[kept.count++];
    uint16_t cpu;
    memcpy(&cpu, &record->BufferContext, sizeof cpu);
    if (!(record->EventHeader.Flags & HAS_CPU_INDEX)) cpu &= 0xFF;
    event->cpu = cpu < MAX_EVENT_CPUS ? cpu : MAX_EVENT_CPUS - 1;
    event->time = (uint64_t)record->EventHeader.TimeStamp.QuadPart;
    event->flags = record->EventHeader.Flags;
    event->kind = (uint8_t)kind;
    event->opcode = record->EventHeader.EventDescriptor.Opcode;
    event->payload_size = record->UserDataLength;
    keep_counters(event, record);
    if (kind == EVENT_SWITCH && event->payload_size >= 2 * sizeof(uint32_t)) {
        memcpy(&event->thread_id, payload, sizeof(uint32_t));
        memcpy(&event->old_thread_id, payload + sizeof(uint32_t), sizeof(uint32_t));
    }
    if (kind == EVENT_MARKER) {
        event->thread_id = record->EventHeader.ThreadId;
        event->arrived = tap_now();
    }
    if ((kind == EVENT_MARKER || kind == EVENT_CORRUPTION) && event->payload_size) {
        event->payload = memcpy(kept.payloads + kept.payload_bytes, payload, event->payload_size);
        kept.payload_bytes += event->payload_size;
    }
}

static void WINAPI on_event(EVENT_RECORD *record) {
    event_kind kind = kind_of(record);
    if (kind != EVENT_KINDS) keep(record, kind);
    library_callback(record);
}

TRACEHANDLE tap_open_trace(EVENT_TRACE_LOGFILEW *logfile) {
    if (!kept.events) return OpenTraceW(logfile);
    LARGE_INTEGER frequency;
    QueryPerformanceFrequency(&frequency);
    memset(&latest, 0, sizeof latest);
    latest.events = kept.events + kept.count;
    latest.ticks_per_second = (uint64_t)frequency.QuadPart;
    latest.cpu_limit = 64u * GetMaximumProcessorGroupCount();
    latest.counter_count = counters_set;
    latest.opened = tap_now();
    InterlockedExchange(&markers_written, 0);
    sessions++;
    library_callback = logfile->EventRecordCallback;
    logfile->EventRecordCallback = on_event;
    return OpenTraceW(logfile);
}

ULONG tap_control_trace(TRACEHANDLE handle, const WCHAR *name, EVENT_TRACE_PROPERTIES *properties, ULONG operation) {
    if (operation != EVENT_TRACE_CONTROL_STOP) return ControlTraceW(handle, name, properties, operation);
    int ends_latest = latest.opened && !latest.stopped; /* and not a session that a crash left behind */
    counters_set = 0;
    if (ends_latest) {
        latest.markers_written = (uint64_t)markers_written;
        latest.stopped = tap_now();
    }
    ULONG code = ControlTraceW(handle, name, properties, operation);
    if (ends_latest)
        latest.losses = (uint64_t)properties->EventsLost + properties->RealTimeBuffersLost + properties->LogBuffersLost;
    return code;
}

ULONG tap_set_information(TRACEHANDLE handle, TRACE_INFO_CLASS information_class, void *data, ULONG size) {
    if ((int)information_class == COUNTER_LIST_CLASS) counters_set = size / sizeof(ULONG);
    return TraceSetInformation(handle, information_class, data, size);
}

ULONG tap_trace_event(TRACEHANDLE handle, EVENT_TRACE_HEADER *marker) {
    if (!kept.events) return TraceEvent(handle, marker);
    InitOnceExecuteOnce(&marker_class_known, learn_marker_class, marker, NULL);
    ULONG code = TraceEvent(handle, marker);
    if (code == ERROR_SUCCESS) InterlockedIncrement(&markers_written);
    return code;
}
#endif /* _WIN32 */
