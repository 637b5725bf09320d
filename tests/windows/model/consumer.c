/* OpenTrace, ProcessTrace and CloseTrace: turns buffers into calls of the program's callback. */
#include "kernel.h"

enum { MAX_CONSUMERS = 64, FIRST_HANDLE = 0x7000, PAYLOAD_ROOM = 0x10000, PAGE_BYTES = 4096 };
enum { MODE_REAL_TIME = 0x100, MODE_RAW_STAMPS = 0x1000, MODE_RECORDS = 0x10000000 };
enum { HEADER_32_BIT = 0x20, HEADER_64_BIT = 0x40, HEADER_CLASSIC = 0x100, HEADER_CPU_INDEX = 0x200 };

typedef struct consumer {
    EVENT_TRACE_LOGFILEW logfile;
    kernel_session *session;
    model_settings settings; /* a copy to read outside the lock */
    uint8_t *payload_end;    /* an unreadable page starts here, so reading past a payload crashes */
    uint32_t in_use, closed;
    DWORD thread_id; /* while in ProcessTrace */
} consumer;

static consumer consumers[MAX_CONSUMERS];
static model_freeze next_freeze;

void consumer_reach(model_freeze place) {
    int is_consumer = 0;
    if (place != next_freeze || kernel.report.frozen_consumers) return;
    for (size_t i = 0; i < MAX_CONSUMERS; i++) is_consumer |= consumers[i].thread_id == GetCurrentThreadId();
    if (!is_consumer) return;
    kernel.report.frozen_consumers = 1;
    while (next_freeze != MODEL_THAWED) kernel_wait(INFINITE);
    kernel.report.frozen_consumers = 0;
}

void model_freeze_consumer(model_freeze where) {
    kernel_lock();
    next_freeze = where;
    WakeAllConditionVariable(&kernel.changed);
    kernel_unlock();
}

static consumer *find_consumer(TRACEHANDLE handle) {
    uint64_t index = handle - FIRST_HANDLE;
    return index < MAX_CONSUMERS && consumers[index].in_use && !consumers[index].closed ? &consumers[index] : NULL;
}

static void release_consumer(consumer *self) {
    session_release(self->session);
    memset(self, 0, sizeof *self);
    kernel.report.consumers--;
}

static ULONG open_consumer(const EVENT_TRACE_LOGFILEW *logfile, TRACEHANDLE *handle) {
    consumer *self = consumers;
    if (!logfile) return ERROR_INVALID_PARAMETER;
    if (!logfile->LoggerName || logfile->LogFileName) return ERROR_BAD_PATHNAME;
    if (kernel.settings.not_elevated) return ERROR_ACCESS_DENIED;
    if (kernel.settings.open_code) return kernel.settings.open_code;
    if (logfile->ProcessTraceMode != (MODE_REAL_TIME | MODE_RAW_STAMPS | MODE_RECORDS) || !logfile->EventRecordCallback)
        return kernel_violation("only raw real-time records are modelled", ERROR_INVALID_PARAMETER);
    while (self->in_use)
        if (++self == consumers + MAX_CONSUMERS) return ERROR_NO_SYSTEM_RESOURCES;
    self->in_use = 1;
    self->logfile = *logfile;
    self->session = session_has_name(logfile->LoggerName) ? session_running() : NULL;
    if (self->session) self->session->references++;
    kernel.report.consumers++;
    kernel.report.opens++;
    *handle = FIRST_HANDLE + (TRACEHANDLE)(self - consumers);
    return ERROR_SUCCESS;
}

static TRACEHANDLE WINAPI open_trace(EVENT_TRACE_LOGFILEW *logfile) {
    TRACEHANDLE handle = ~(TRACEHANDLE)0;
    ULONG code;
    kernel_lock();
    code = open_consumer(logfile, &handle);
    kernel_unlock();
    SetLastError(code);
    return handle;
}

static void call_back(const consumer *self, const kernel_event *event, const void *payload) {
    const model_settings *settings = &self->settings;
    EVENT_HEADER_EXTENDED_DATA_ITEM items[2], *item = items;
    uint64_t readings[MODEL_MAX_COUNTERS], stack[3] = {1, 2, 3};
    uint16_t cpu = settings->byte_cpu_numbers ? (uint16_t)(event->cpu | 0x0800) : event->cpu;
    int is_small = settings->small_kernel || (settings->wow64 && event->is_marker);
    EVENT_RECORD record;
    memset(&record, 0, sizeof record);
    memset(items, 0, sizeof items);
    if (settings->extra_items) {
        item->ExtType = EVENT_HEADER_EXT_TYPE_STACK_TRACE64;
        item->DataSize = sizeof stack;
        item++->DataPtr = (uintptr_t)stack;
    }
    if (event->reading_count) {
        memset(readings, 0xEE, sizeof readings);
        memcpy(readings, event->readings, sizeof *readings * event->reading_count);
        item->ExtType = 8;
        item->DataSize = (USHORT)(sizeof *readings * event->reading_count);
        item++->DataPtr = (uintptr_t)readings;
    }
    record.EventHeader.Size = (USHORT)(sizeof record.EventHeader + event->size);
    record.EventHeader.Flags = (USHORT)(HEADER_CLASSIC | (is_small ? HEADER_32_BIT : HEADER_64_BIT) |
                                        (settings->byte_cpu_numbers ? 0 : HEADER_CPU_INDEX) | (item != items));
    record.EventHeader.ThreadId = event->thread_id;
    record.EventHeader.ProcessId = event->process_id;
    record.EventHeader.TimeStamp.QuadPart = (LONGLONG)event->stamp;
    record.EventHeader.ProviderId = event->provider;
    record.EventHeader.EventDescriptor.Version = event->version;
    record.EventHeader.EventDescriptor.Opcode = event->opcode;
    memcpy(&record.BufferContext, &cpu, sizeof cpu);
    record.BufferContext.LoggerId = (USHORT)self->session->handle;
    record.ExtendedDataCount = (USHORT)(item - items);
    record.ExtendedData = item != items ? items : NULL;
    record.UserDataLength = event->size;
    record.UserData = memcpy(self->payload_end - event->size, payload, event->size);
    record.UserContext = self->logfile.Context;
    self->logfile.EventRecordCallback(&record);
    memset(self->payload_end - event->size, 0xDD, event->size);
}

static void send_header(const consumer *self) {
    TRACE_LOGFILE_HEADER header;
    kernel_event event;
    memset(&header, 0, sizeof header);
    memset(&event, 0, sizeof event);
    header.NumberOfProcessors = self->settings.cpus;
    header.PerfFreq.QuadPart = self->settings.clock_hz;
    header.ReservedFlags = 1;
    event.provider = kernel_header_guid;
    event.size = sizeof header;
    call_back(self, &event, &header);
}

static const kernel_event *next_event(const kernel_buffer *buffer) {
    return (const kernel_event *)(buffer->data + buffer->read);
}

/* Among each CPU's first unfinished buffer, the one with the earliest event. A tie goes to the last. */
static kernel_buffer *earliest(kernel_buffer *list) {
    uint8_t seen[MODEL_MAX_CPUS] = {0};
    kernel_buffer *best = NULL;
    for (; list; list = list->next) {
        if (list->read == list->used || seen[list->cpu]) continue;
        seen[list->cpu] = 1;
        if (!best || next_event(list)->stamp <= next_event(best)->stamp) best = list;
    }
    return best;
}

/* Called with the lock, which it gives up while the callbacks run. Returns whether to go on. */
static int deliver(consumer *self) {
    kernel_session *session = self->session;
    kernel_buffer *batch = session->ready.first, *last = batch, *buffer;
    uint32_t pause_ms = kernel_chance(kernel.settings.pause_in) ? kernel.settings.pause_ms : 0;
    int go_on;
    for (int taken = 1; kernel.settings.merge && last->next && taken < 64; taken++) last = last->next;
    session->ready.first = last->next;
    last->next = NULL;
    consumer_reach(MODEL_BEFORE_A_BUFFER);
    self->settings = kernel.settings;
    kernel_unlock();
    if (pause_ms) SleepEx(pause_ms, FALSE);
    while ((buffer = earliest(batch)) != NULL) {
        const kernel_event *event = next_event(buffer);
        call_back(self, event, event + 1);
        buffer->read += buffers_stride(event);
    }
    go_on = !self->logfile.BufferCallback || self->logfile.BufferCallback(&self->logfile);
    kernel_lock();
    for (buffer = batch; buffer; buffer = buffer->next) session->waiting_bytes -= buffer->logged_bytes;
    buffers_free(batch);
    if (kernel.buffers_until_stall && !--kernel.buffers_until_stall) kernel.stalled = 1;
    return go_on;
}

static ULONG consume(consumer *self) {
    kernel_session *session = self->session;
    self->settings = kernel.settings;
    kernel_unlock();
    send_header(self);
    kernel_lock();
    for (;;) {
        int has_work;
        session_running();
        buffers_run_timer(session);
        has_work = session->ready.first && !kernel.stalled;
        if (self->closed && !(has_work && kernel.settings.close_drains)) return ERROR_SUCCESS;
        if (session->stopped && !session->ready.first) return ERROR_SUCCESS;
        if (!has_work) kernel_wait(20);
        else if (!deliver(self)) return ERROR_CANCELLED;
    }
}

static ULONG WINAPI process_trace(const TRACEHANDLE *handles, ULONG count, FILETIME *from, FILETIME *to) {
    consumer *self;
    ULONG code;
    if (!count) return ERROR_BAD_LENGTH;
    if (!handles || count > 1 || from || to) return ERROR_INVALID_PARAMETER;
    kernel_lock();
    self = find_consumer(handles[0]);
    if (!self) code = ERROR_INVALID_HANDLE;
    else if (kernel.settings.process_code) code = kernel.settings.process_code;
    else if (!self->session || self->session->stopped) code = ERROR_WMI_INSTANCE_NOT_FOUND;
    else {
        HANDLE process = GetCurrentProcess(); /* VirtualAlloc itself is modelled */
        uint8_t *room = (uint8_t *)VirtualAllocEx(process, NULL, PAYLOAD_ROOM + PAGE_BYTES, MEM_RESERVE, PAGE_NOACCESS);
        if (!room || !VirtualAllocEx(process, room, PAYLOAD_ROOM, MEM_COMMIT, PAGE_READWRITE)) abort();
        self->payload_end = room + PAYLOAD_ROOM;
        self->thread_id = GetCurrentThreadId();
        code = consume(self);
        self->thread_id = 0;
        VirtualFreeEx(process, room, 0, MEM_RELEASE);
        if (self->closed) release_consumer(self);
    }
    kernel_unlock();
    return code;
}

static ULONG WINAPI close_trace(TRACEHANDLE handle) {
    consumer *self;
    ULONG code = ERROR_INVALID_HANDLE;
    kernel_lock();
    self = find_consumer(handle);
    if (self) {
        code = self->thread_id ? ERROR_CTX_CLOSE_PENDING : ERROR_SUCCESS;
        self->closed = 1;
        if (!self->thread_id) release_consumer(self);
        WakeAllConditionVariable(&kernel.changed);
    }
    kernel_unlock();
    return code;
}

static void set_stall(int stalled, uint32_t after_buffers) {
    kernel_lock();
    kernel.stalled = stalled != 0;
    kernel.buffers_until_stall = after_buffers;
    WakeAllConditionVariable(&kernel.changed);
    kernel_unlock();
}

void model_stall_consumer(int stalled) { set_stall(stalled, 0); }

void model_stall_consumer_after(uint32_t buffers) { set_stall(0, buffers); }

KERNEL_IMPORT(OpenTraceW, open_trace);
KERNEL_IMPORT(ProcessTrace, process_trace);
KERNEL_IMPORT(CloseTrace, close_trace);
