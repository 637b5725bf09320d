/* How fast the Windows build's own callback takes events, on one core: decoding, replay, proof and results.

   The ETW model sees the tracer through start-up, and then this file takes its place. Real threads bracket, and their
   markers are woven into a schedule in which one event in ten is theirs. That is handed to the callback CPU by CPU, as
   ETW's buffers are, followed by the tracer's heartbeats. Only the handing over is timed, and every count is checked. */
#include "imports.h"
#include <string.h>

/* A round is about one delivery of a busy machine. In each of its time slices, one of our threads comes onto a CPU,
   writes 8 markers, makes 2 other system calls and leaves: 30 events. Then other programs make 270 there. */
enum { SLICES = 160, MARKERS_IN_SLICE = 8, FOREIGN_TURNS = 6, CALLS_IN_TURN = 22, EVENTS = SLICES * 300 };
enum { MAX_THREADS = 80, MAX_CPUS = 80, COUNTERS = 4, MOVES_BY = 100, ROUNDS = 15, PAIRS = 7 };
enum { SWITCH = 36, ENTER = 51, EXIT = 52 };
enum { THREAD_CLASS = 40, THREAD_WORDS = 20, COUNT_WORD = 16 }; /* of SYSTEM_THREAD_INFORMATION */

static const GUID thread_class = {0x3d6fa8d1, 0xfe05, 0x11d0, {0x9d, 0xda, 0x00, 0xc0, 0x4f, 0xd7, 0xba, 0x7c}};
static const GUID perfinfo_class = {0xce1dbfb4, 0x137e, 0x4da6, {0x87, 0xb0, 0x3f, 0x59, 0xaa, 0x10, 0x2c, 0xbc}};
static GUID marker_class;

typedef struct shape {
    int threads, open_brackets, cpus;
} shape;

typedef struct event {
    const GUID *provider;
    uint64_t stamp, readings[COUNTERS];
    uint32_t payload[8], thread_id;
    void *long_payload; /* a heartbeat's, in place of that */
    uint16_t cpu, size;
    uint8_t opcode;
} event;

typedef struct worker {
    HANDLE thread, go, done;
    DWORD id;
    uint32_t switch_count; /* the kernel's, as the schedule has it */
    event markers[SLICES];
    int written, woven, depth, ended;
    uint64_t count, at_begin[PMCTRACE_MAX_OPEN], expected[SLICES]; /* the truth, as the schedule is made */
} worker;

static struct {
    shape size;
    pmctrace *tracer;
    EVENT_TRACE_LOGFILEW log; /* as the tracer gave it, with its callbacks */
    int has_taken_over, is_over;
    SRWLOCK lock; /* for the flag that the model's consumer reads, the heartbeats and the counts of switches */
    event heartbeats[64];
    uint8_t heartbeat_payloads[64][1024];
    size_t heartbeat_count;
    worker workers[MAX_THREADS];
    struct {
        uint64_t reading;
        uint32_t owner;
    } cpus[MAX_CPUS];
    uint64_t stamp, seed;
    size_t scheduled;
} run;

static event schedule[EVENTS], by_cpu[EVENTS];

static uint64_t ticks_now(void) {
    LARGE_INTEGER now;
    QueryPerformanceCounter(&now);
    return (uint64_t)now.QuadPart;
}

/* ---- Taking over from the model ---- */

static ULONG(WINAPI *model_trace_event)(TRACEHANDLE, EVENT_TRACE_HEADER *);
static TRACEHANDLE(WINAPI *model_open_trace)(EVENT_TRACE_LOGFILEW *);
static FARPROC(WINAPI *model_look_up)(HMODULE, const char *);
static LONG(WINAPI *model_query_thread)(HANDLE, int, void *, ULONG, ULONG *);

static void WINAPI pass_on(EVENT_RECORD *record) {
    AcquireSRWLockExclusive(&run.lock);
    if (!run.has_taken_over) run.log.EventRecordCallback(record);
    ReleaseSRWLockExclusive(&run.lock);
}

static ULONG WINAPI pass_on_buffer(EVENT_TRACE_LOGFILEW *log) {
    AcquireSRWLockExclusive(&run.lock);
    if (!run.has_taken_over) run.log.BufferCallback(log);
    ReleaseSRWLockExclusive(&run.lock);
    return TRUE;
}

static TRACEHANDLE WINAPI note_callbacks(EVENT_TRACE_LOGFILEW *given) {
    EVENT_TRACE_LOGFILEW log = run.log = *given;
    log.EventRecordCallback = pass_on;
    log.BufferCallback = pass_on_buffer;
    return model_open_trace(&log);
}

static worker *worker_with(DWORD id) {
    for (worker *self = run.workers; self < run.workers + run.size.threads; self++)
        if (self->id == id) return self;
    return NULL;
}

static LONG WINAPI query_thread(HANDLE thread, int information_class, void *out, ULONG size, ULONG *needed) {
    LONG status = model_query_thread(thread, information_class, out, size, needed);
    const worker *self = worker_with(GetThreadId(thread));
    AcquireSRWLockExclusive(&run.lock);
    if (self && run.has_taken_over) ((uint32_t *)out)[COUNT_WORD] = self->switch_count;
    ReleaseSRWLockExclusive(&run.lock);
    return status;
}

static FARPROC WINAPI look_up(HMODULE module, const char *name) {
    FARPROC found = model_look_up(module, name);
    if (strcmp(name, "NtQueryInformationThread") != 0) return found;
    memcpy(&model_query_thread, &found, sizeof found);
    return (FARPROC)(void (*)(void))query_thread;
}

static ULONG WINAPI keep_marker(TRACEHANDLE session, EVENT_TRACE_HEADER *header) {
    event marker = {.provider = &marker_class, .stamp = ticks_now(), .thread_id = GetCurrentThreadId()};
    worker *writer = worker_with(marker.thread_id);
    (void)session;
    marker.opcode = header->Class.Type;
    marker.size = (uint16_t)(header->Size - sizeof *header);
    bench_require(marker.size <= (writer ? sizeof marker.payload : sizeof *run.heartbeat_payloads),
                  "room for a marker");
    AcquireSRWLockExclusive(&run.lock);
    marker_class = header->Guid;
    if (writer) {
        memcpy(marker.payload, header + 1, marker.size);
        writer->markers[writer->written++] = marker;
    } else if (run.heartbeat_count < ARRAYSIZE(run.heartbeats)) {
        marker.long_payload = memcpy(run.heartbeat_payloads[run.heartbeat_count], header + 1, marker.size);
        run.heartbeats[run.heartbeat_count++] = marker;
    }
    ReleaseSRWLockExclusive(&run.lock);
    return ERROR_SUCCESS;
}

/* ---- The schedule ---- */

/* Begins as many brackets as the shape says and ends them, over and over. A tag is the result's place in the round. */
static DWORD WINAPI bracket_each_round(void *argument) {
    worker *self = argument;
    pmctrace_name_thread(run.tracer, "worker"); /* gets its slot while the model still delivers */
    model_block();
    SetEvent(self->done);
    while (WaitForSingleObjectEx(self->go, INFINITE, FALSE) == WAIT_OBJECT_0 && !run.is_over) {
        pmctrace_bracket open[PMCTRACE_MAX_OPEN];
        for (uint64_t ended = 0; self->written < SLICES * MARKERS_IN_SLICE / run.size.threads;) {
            int depth = 0;
            while (depth < run.size.open_brackets) open[depth++] = pmctrace_begin(run.tracer, "nested");
            while (depth) pmctrace_end_with(run.tracer, open[--depth], ended++, (uint64_t)(self - run.workers));
        }
        SetEvent(self->done);
    }
    return 0;
}

static event *add_event(int cpu, event added) {
    added.stamp = ++run.stamp;
    added.cpu = (uint16_t)cpu;
    schedule[run.scheduled] = added;
    return &schedule[run.scheduled++];
}

static event *add_kernel_event(int cpu, uint8_t opcode) {
    event added = {
        .provider = opcode == SWITCH ? &thread_class : &perfinfo_class, .thread_id = UINT32_MAX, .opcode = opcode};
    added.size = opcode == SWITCH ? 24 : opcode == ENTER ? 8 : 4;
    run.cpus[cpu].reading += MOVES_BY;
    for (int i = 0; i < COUNTERS; i++) added.readings[i] = run.cpus[cpu].reading;
    return add_event(cpu, added);
}

static void add_switch(int cpu, uint32_t thread_id) {
    event *added = add_kernel_event(cpu, SWITCH);
    added->payload[1] = run.cpus[cpu].owner;
    added->payload[0] = run.cpus[cpu].owner = thread_id;
}

static void add_system_calls(int cpu, uint32_t count) {
    for (uint32_t i = 0; i < 2 * count; i++) add_kernel_event(cpu, i % 2 ? EXIT : ENTER);
}

static uint32_t pick(uint32_t choices) {
    run.seed = run.seed * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(run.seed >> 33) % choices;
}

static void add_slice(worker *self, int cpu) {
    uint32_t other_calls_after = pick(MARKERS_IN_SLICE), calls_left = FOREIGN_TURNS * CALLS_IN_TURN;
    add_switch(cpu, self->id);
    for (uint32_t i = 0; i < MARKERS_IN_SLICE; i++) {
        add_kernel_event(cpu, ENTER);
        self->count += MOVES_BY; /* up to the marker's call; the call itself is nobody's */
        if (self->woven / run.size.open_brackets % 2 == 0) self->at_begin[self->depth++] = self->count;
        else self->expected[self->ended++] = self->count - self->at_begin[--self->depth];
        add_event(cpu, self->markers[self->woven++]);
        add_kernel_event(cpu, EXIT);
        if (i != other_calls_after) continue;
        add_system_calls(cpu, 2);
        self->count += 4 * MOVES_BY;
    }
    add_switch(cpu, 0);
    self->count += MOVES_BY;

    for (int turn = 1; turn <= FOREIGN_TURNS; turn++) { /* of uneven lengths, so that no predictor learns them */
        uint32_t calls = turn == FOREIGN_TURNS ? calls_left : pick(calls_left / 3 + 1);
        add_switch(cpu, MODEL_FOREIGN_ID + 4 * pick(500));
        add_system_calls(cpu, calls);
        calls_left -= calls;
    }
}

static void make_round(void) {
    size_t sorted = 0;
    run.scheduled = 0;
    AcquireSRWLockExclusive(&run.lock); /* so that no count is read while the schedule's time passes */
    run.stamp = ticks_now();
    model_pass_time(EVENTS / 10000 + 1); /* a tick for each event, all before the brackets end */
    for (int slice = 0; slice < SLICES; slice++) run.workers[slice % run.size.threads].switch_count++;
    ReleaseSRWLockExclusive(&run.lock);
    for (int i = 0; i < run.size.threads; i++) {
        run.workers[i].written = run.workers[i].woven = run.workers[i].ended = 0;
        SetEvent(run.workers[i].go);
    }
    for (int i = 0; i < run.size.threads; i++) WaitForSingleObject(run.workers[i].done, INFINITE);
    for (int slice = 0; slice < SLICES; slice++)
        add_slice(&run.workers[slice % run.size.threads], (int)pick((uint32_t)run.size.cpus));
    for (int cpu = 0; cpu < run.size.cpus; cpu++)
        for (size_t i = 0; i < run.scheduled; i++)
            if (schedule[i].cpu == cpu) by_cpu[sorted++] = schedule[i];
    bench_require(sorted == EVENTS, "a schedule of the stated size");
}

/* ---- What is timed ---- */

/* Like ProcessTrace, fills one record again and again, and tells of each buffer's end. Returns the nanoseconds. */
static double hand_over(EVENT_TRACE_LOGFILEW *log, event *events, size_t count) {
    EVENT_HEADER_EXTENDED_DATA_ITEM item = {.ExtType = 8, .DataSize = sizeof events->readings};
    EVENT_RECORD record = {.ExtendedData = &item, .UserContext = log->Context};
    volatile PEVENT_RECORD_CALLBACK callback = log->EventRecordCallback;
    DWORD process_id = GetCurrentProcessId();
    double began = bench_now_ns();
    record.EventHeader.Flags = 0x340; /* classic, 64-bit, with a 16-bit CPU number */
    for (event *next = events; next < events + count; next++) {
        int is_marker = next->provider == &marker_class;
        record.EventHeader.ProviderId = *next->provider;
        record.EventHeader.ThreadId = next->thread_id;
        record.EventHeader.ProcessId = is_marker ? process_id : UINT32_MAX;
        record.EventHeader.TimeStamp.QuadPart = (LONGLONG)next->stamp;
        record.EventHeader.EventDescriptor.Opcode = next->opcode;
        record.BufferContext.ProcessorIndex = next->cpu;
        record.ExtendedDataCount = !is_marker;
        record.UserDataLength = next->size;
        record.UserData = next->long_payload ? next->long_payload : next->payload;
        item.DataPtr = (uintptr_t)next->readings;
        callback(&record);
        if (log->BufferCallback && (next + 1 == events + count || next[1].cpu != next->cpu)) log->BufferCallback(log);
    }
    return bench_now_ns() - began;
}

/* The heartbeats carry the counts of switches, and so bring on the replay and the results. */
static double hand_over_heartbeats(void) {
    double ns = 0, began = bench_now_ns();
    while (pmctrace_flush(run.tracer, 0) == PMCTRACE_PENDING) {
        bench_require(bench_now_ns() - began < 30e9, "results that become final");
        Sleep(1);
        AcquireSRWLockExclusive(&run.lock);
        if (run.heartbeat_count) ns += hand_over(&run.log, run.heartbeats, run.heartbeat_count);
        run.heartbeat_count = 0;
        ReleaseSRWLockExclusive(&run.lock);
    }
    return ns;
}

static void check_results(void) {
    pmctrace_result result;
    int count = 0;
    for (; pmctrace_drain(run.tracer, &result, 1); count++)
        for (int i = 0; i < COUNTERS; i++)
            bench_require(result.status == PMCTRACE_OK &&
                              result.counters[i] == run.workers[result.items].expected[result.tag],
                          "results that are OK and exact");
    bench_require(count == SLICES * MARKERS_IN_SLICE / 2, "every result");
}

static void set_up(shape size) {
    model_settings machine = {.calm = 1, .cpus = (uint32_t)size.cpus};
    pmctrace_config config = {.delivery_ms = 2};
    memset(&run, 0, sizeof run);
    run.size = size;
    __imp_TraceEvent = model_trace_event;
    model_reset(&machine);
    run.tracer = pmctrace_start(&config, NULL);
    for (worker *self = run.workers; self < run.workers + size.threads; self++) {
        uint32_t words[THREAD_WORDS] = {0};
        self->go = CreateEventW(NULL, FALSE, FALSE, NULL);
        self->done = CreateEventW(NULL, FALSE, FALSE, NULL);
        self->thread = CreateThread(NULL, 0, bracket_each_round, self, 0, &self->id);
        WaitForSingleObject(self->done, INFINITE);
        model_query_thread(self->thread, THREAD_CLASS, words, sizeof words, NULL);
        self->switch_count = words[COUNT_WORD];
    }
    for (int i = 0; i < 2; i++) /* by the second result, all that was logged before the first has come */
        bench_require(require_ok(run.tracer, run_brackets(run.tracer, 1)).counter_count == COUNTERS, "four counters");
    AcquireSRWLockExclusive(&run.lock);
    run.has_taken_over = 1;
    __imp_TraceEvent = keep_marker;
    ReleaseSRWLockExclusive(&run.lock);

    /* Each CPU changes hands once, which the tracer rightly takes for lost switches. */
    run.stamp = ticks_now();
    for (int cpu = 0; cpu < size.cpus; cpu++) add_switch(cpu, MODEL_FOREIGN_ID);
    hand_over(&run.log, schedule, run.scheduled);
    model_pass_time(1);
    drain_results(run.tracer);
}

static void tear_down(void) {
    run.is_over = 1;
    for (worker *self = run.workers; self < run.workers + run.size.threads; self++) {
        SignalObjectAndWait(self->go, self->thread, INFINITE, FALSE);
        CloseHandle(self->thread);
        CloseHandle(self->go);
        CloseHandle(self->done);
    }
    pmctrace_free(run.tracer);
}

static double ns_an_event(void *size) {
    double rounds[ROUNDS];
    set_up(*(shape *)size);
    for (int i = 0; i < ROUNDS; i++) {
        make_round();
        rounds[i] = hand_over(&run.log, by_cpu, EVENTS);
        rounds[i] += hand_over_heartbeats();
        check_results();
    }
    tear_down();
    return bench_median(rounds, ROUNDS) / EVENTS;
}

static double millions_a_second(void *size) { return 1000 / ns_an_event(size); }

static void WINAPI do_nothing(EVENT_RECORD *record) { (void)record; }

static double millions_to_an_empty_callback(void *unused) {
    EVENT_TRACE_LOGFILEW log = {.EventRecordCallback = do_nothing};
    double rounds[ROUNDS];
    (void)unused;
    for (int i = 0; i < ROUNDS; i++) rounds[i] = hand_over(&log, by_cpu, EVENTS);
    return 1000 * EVENTS / bench_median(rounds, ROUNDS);
}

int main(void) {
    shape base = {8, 4, 8}, larger[] = {{80, 4, 8}, {8, 40, 8}, {8, 4, 80}};
    const char *rows[] = {"  with 80 threads", "  with 40 open brackets on each", "  with 80 CPUs"};
    model_trace_event = __imp_TraceEvent;
    model_open_trace = __imp_OpenTraceW;
    model_look_up = __imp_GetProcAddress;
    __imp_OpenTraceW = note_callbacks;
    __imp_GetProcAddress = look_up;
    bench_row("Windows build: consumer, 1 event in 10 ours", "an empty callback", "M/s",
              bench_compare(millions_a_second, &base, millions_to_an_empty_callback, NULL, PAIRS),
              BENCH_FIGURE_AT_LEAST, 20);
    for (size_t i = 0; i < ARRAYSIZE(larger); i++)
        bench_row(rows[i], "8 threads, 4 open, 8 CPUs", "ns",
                  bench_compare(ns_an_event, &larger[i], ns_an_event, &base, PAIRS), BENCH_RATIO_AT_MOST, 1.25);
    return 0;
}
