/* TraceEvent, and all that may happen on the machine before and between its three events. */
#include "kernel.h"

enum { FOREIGN_THREADS = 24 };

static kernel_thread *foreign_thread(void) {
    return scheduler_thread(MODEL_FOREIGN_ID + 4 * kernel_below(FOREIGN_THREADS));
}

static void syscall_pair(uint32_t cpu) {
    scheduler_syscall_event(cpu, OP_ENTER);
    scheduler_syscall_event(cpu, OP_EXIT);
}

/* The other thread may itself arrive or leave in the middle of a system call. */
static void run_foreign(uint32_t cpu, kernel_thread *thread) {
    if (scheduler_owner(cpu) != thread) scheduler_switch(cpu, thread);
    if (kernel_chance(3)) scheduler_syscall_event(cpu, OP_EXIT);
    if (kernel_chance(2)) syscall_pair(cpu);
    if (kernel_chance(3)) scheduler_syscall_event(cpu, OP_ENTER);
}

static void log_stranger(uint32_t cpu) {
    static const GUID disk_guid = {0x3d6fa8d4, 0xfe05, 0x11d0, {0x9d, 0xda, 0x00, 0xc0, 0x4f, 0xd7, 0xba, 0x7c}};
    static const struct {
        const GUID *provider;
        uint8_t opcode;
    } kinds[] = {{&disk_guid, OP_SWITCH},         {&disk_guid, OP_ENTER},         {&disk_guid, OP_CORRUPTION},
                 {&kernel_thread_guid, OP_ENTER}, {&kernel_thread_guid, OP_EXIT}, {&kernel_thread_guid, 48},
                 {&kernel_perfinfo_guid, 36},     {&kernel_perfinfo_guid, 68},    {&kernel_perfinfo_guid, 48},
                 {&kernel_header_guid, 32},       {&kernel_header_guid, 80}};
    uint32_t payload[18], kind = kernel_below(ARRAYSIZE(kinds));
    for (size_t i = 0; i < ARRAYSIZE(payload); i++) payload[i] = scheduler_owner(cpu)->id;
    scheduler_log(cpu, kinds[kind].provider, kinds[kind].opcode, payload, (uint16_t)(8 + kernel_below(64)));
}

static void corrupt(uint32_t cpu) {
    uint32_t words[5] = {0, 1, 0, 0, 0};
    uint64_t last_good = scheduler_stamp(cpu);
    words[0] = cpu;
    words[2] = kernel.report.counters[0].id;
    memcpy(&words[3], &last_good, sizeof last_good);
    counters_disturb(cpu);
    kernel.report.damaged++;
    if (scheduler_owner(cpu)->id && !scheduler_owner(cpu)->in_marker) syscall_pair(cpu);
    scheduler_log(cpu, &kernel_perfinfo_guid, OP_CORRUPTION, words, sizeof words);
}

/* Each CPU logs an event as it wakes, so a restart is not hidden by what is counted after it. */
static void restart_counters(uint64_t asleep_ms) {
    for (uint32_t cpu = 0; cpu < kernel.settings.cpus; cpu++) {
        if (scheduler_owner(cpu)->in_marker && !asleep_ms) return;
    }
    for (uint32_t cpu = 0; cpu < kernel.settings.cpus; cpu++) syscall_pair(cpu);
    model_pass_time(asleep_ms);
    for (uint32_t cpu = 0; cpu < kernel.settings.cpus; cpu++) scheduler_skip_time(cpu);
    if (!counters_restart()) return;
    kernel.report.damaged++;
    for (uint32_t cpu = 0; cpu < kernel.settings.cpus; cpu++) syscall_pair(cpu);
}

/* The program's other threads may then run in the middle of this call. */
static void let_other_threads_in(void) {
    kernel_unlock();
    SwitchToThread();
    kernel_lock();
}

static void preempt(kernel_thread *thread) {
    uint32_t cpu = thread->cpu;
    if (kernel_chance(16)) {
        scheduler_switch(cpu, thread);
        return;
    }
    if (kernel_chance(4)) scheduler_switch(cpu, scheduler_thread(0));
    else run_foreign(cpu, foreign_thread());
    if (kernel_chance(8) && thread->in_marker) let_other_threads_in();
    if (kernel_chance(3)) scheduler_switch(cpu, thread);
    scheduler_place(thread);
}

uint64_t model_user_frame(uint64_t sampled_address) { return (uintptr_t)model_reset + sampled_address % 1024; }

static void maybe_preempt(kernel_thread *thread) {
    while (kernel_chance(kernel.settings.preempt_in)) preempt(thread);
}

/* Each sample gets its kernel half at once. They share one user half, which bears the first one's time and may never come. */
static void sample_a_system_call(kernel_thread *thread) {
    const uint64_t kernel_half[] = {0xFFFFF800030BD000u + kernel_below(1024), 0xFFFFF800030C0010u};
    const uint64_t user_half[] = {model_user_frame(kernel_half[0]), model_user_frame(kernel_half[0]) + 1};
    uint64_t first_stamp = 0;
    do {
        clock_skip(1); /* samples are far more than a tick apart */
        scheduler_sample(thread->cpu, thread->id, kernel_half[0]);
        if (!first_stamp) first_stamp = scheduler_stamp(thread->cpu);
        scheduler_stack(thread, scheduler_stamp(thread->cpu), kernel_half, ARRAYSIZE(kernel_half));
        maybe_preempt(thread);
    } while (kernel_chance(2));
    if (!kernel_chance(8)) scheduler_stack(thread, first_stamp, user_half, ARRAYSIZE(user_half));
}

void activity_gap(kernel_thread *thread) {
    const model_settings *settings = &kernel.settings;
    if (settings->alone || thread->cpu < settings->scripted_cpus) return;
    if (kernel_chance(4)) {
        uint32_t cpu = scheduler_any_cpu();
        if (cpu != thread->cpu) run_foreign(cpu, foreign_thread());
    }
    if (kernel_chance(settings->stranger_in)) log_stranger(thread->cpu);
    if (kernel_chance(settings->sample_in)) sample_a_system_call(thread);
    else maybe_preempt(thread);
}

static void user_code(kernel_thread *thread) {
    const model_settings *settings = &kernel.settings;
    activity_gap(thread);
    if (!settings->alone && kernel_chance(8)) {
        scheduler_syscall_event(thread->cpu, OP_ENTER);
        activity_gap(thread);
        if (kernel_chance(settings->unpaired_in)) syscall_pair(thread->cpu);
        scheduler_syscall_event(thread->cpu, OP_EXIT);
    }
    while (kernel_chance(settings->unpaired_in))
        scheduler_syscall_event(thread->cpu, kernel_chance(2) ? OP_ENTER : OP_EXIT);
    if (kernel_chance(settings->corrupt_in)) corrupt(kernel_chance(2) ? thread->cpu : scheduler_any_cpu());
    if (kernel_chance(settings->reset_in)) restart_counters(0);
}

/* The kernel reads the CPU's number, may be preempted, and only then takes the time. Returns the number that it read. */
static uint32_t choose_marker_cpu(kernel_thread *thread) {
    uint32_t cpu = thread->cpu;
    if (thread->strays_next) {
        scheduler_switch(cpu, scheduler_thread(thread->successor_id));
        scheduler_switch(thread->next_cpu, thread);
    } else if (kernel_chance(kernel.settings.stray_marker_in)) {
        scheduler_switch(cpu, kernel_chance(2) ? scheduler_thread(0) : foreign_thread());
        let_other_threads_in();
        scheduler_place(thread);
    }
    thread->strays_next = 0;
    if (thread->cpu == cpu) return cpu;
    thread->totals.stray_markers++;
    kernel.report.damaged++;
    clock_skip(1); /* a real move takes longer than a tick */
    return cpu;
}

static int log_marker(const kernel_thread *thread, uint32_t cpu, uint32_t process_id, const EVENT_TRACE_HEADER *header,
                      uint16_t size) {
    kernel_event event;
    scheduler_advance(cpu);
    memset(&event, 0, sizeof event);
    event.provider = header->Guid;
    event.stamp = scheduler_stamp(cpu);
    event.thread_id = thread->id;
    event.process_id = process_id;
    event.cpu = (uint16_t)cpu;
    event.opcode = header->Class.Type;
    event.version = (uint8_t)header->Class.Version;
    event.size = size;
    event.is_marker = 1;
    return buffers_log(&event, header + 1);
}

static void copy_marker_elsewhere(const EVENT_TRACE_HEADER *header, uint16_t size) {
    kernel_thread *thread = foreign_thread();
    scheduler_place(thread);
    scheduler_syscall_event(thread->cpu, OP_ENTER);
    log_marker(thread, thread->cpu, FOREIGN_PROCESS, header,
               kernel_chance(2) ? size : (uint16_t)kernel_below(size + 1u));
    scheduler_syscall_event(thread->cpu, OP_EXIT);
}

static ULONG check_marker(TRACEHANDLE handle, const EVENT_TRACE_HEADER *header) {
    if (!session_running() || handle != kernel.session->handle) return ERROR_INVALID_HANDLE;
    if (header->Size > kernel.session->properties.BufferSize * 1024) return ERROR_MORE_DATA;
    if (!kernel_chance(kernel.settings.fail_marker_in)) return ERROR_SUCCESS;
    if (kernel.report.damaged++ % 2) return ERROR_OUTOFMEMORY;
    kernel.session->properties.EventsLost++;
    kernel.report.lost++;
    return ERROR_NOT_ENOUGH_MEMORY;
}

static void (*volatile marker_hook)(void);

void model_hook_markers(void (*hook)(void)) { marker_hook = hook; }

static ULONG WINAPI trace_event(TRACEHANDLE handle, EVENT_TRACE_HEADER *header) {
    void (*hook)(void) = marker_hook;
    kernel_thread *thread;
    uint32_t cpu;
    uint16_t size;
    ULONG code;
    if (!header || header->Size < sizeof *header || (uintptr_t)header % 8) return ERROR_INVALID_PARAMETER;
    if (header->Flags != WNODE_FLAG_TRACED_GUID) return ERROR_INVALID_FLAG_NUMBER;
    size = (uint16_t)(header->Size - sizeof *header);

    kernel_lock();
    if (kernel_chance(kernel.settings.foreign_marker_in)) copy_marker_elsewhere(header, size);
    thread = scheduler_caller();
    user_code(thread);
    scheduler_syscall_event(thread->cpu, OP_ENTER);
    thread->call.enter = thread->totals;
    thread->in_marker = 1;
    activity_gap(thread);
    cpu = choose_marker_cpu(thread);
    code = check_marker(handle, header);
    if (code == ERROR_SUCCESS && !log_marker(thread, cpu, GetCurrentProcessId(), header, size))
        code = ERROR_NOT_ENOUGH_MEMORY;
    if (cpu != thread->cpu) clock_skip(1);
    activity_gap(thread);
    scheduler_syscall_event(thread->cpu, OP_EXIT);
    thread->in_marker = 0;
    thread->call.exit = thread->totals;
    thread->call.number++;
    kernel.report.markers++;
    kernel.report.largest_marker = max(kernel.report.largest_marker, header->Size);
    if (session_running()) buffers_run_timer(kernel.session);
    kernel_unlock();
    if (hook) hook();

    /* Windows promises to keep neither. */
    header->Size = 0;
    header->Flags = 0xDEAD;
    SetLastError(code);
    return code;
}

model_call model_last_call(void) {
    model_call call;
    kernel_lock();
    call = scheduler_thread(GetCurrentThreadId())->call;
    kernel_unlock();
    return call;
}

void model_syscall(void) {
    kernel_lock();
    syscall_pair(scheduler_caller()->cpu);
    kernel_unlock();
}

void model_syscall_on(uint32_t cpu) {
    kernel_lock();
    syscall_pair(cpu);
    kernel_unlock();
}

void model_migrate(uint32_t cpu) {
    kernel_thread *thread;
    kernel_lock();
    thread = scheduler_thread(GetCurrentThreadId());
    if (thread->running) run_foreign(thread->cpu, foreign_thread());
    scheduler_switch(cpu, thread);
    kernel_unlock();
}

void model_switch_to_self(void) {
    kernel_thread *thread;
    kernel_lock();
    thread = scheduler_caller();
    scheduler_switch(thread->cpu, thread);
    kernel_unlock();
}

void model_stray_next_marker(uint32_t successor_id, uint32_t new_cpu) {
    kernel_thread *thread;
    kernel_lock();
    thread = scheduler_caller();
    thread->strays_next = 1;
    thread->successor_id = successor_id;
    thread->next_cpu = new_cpu;
    kernel_unlock();
}

uint64_t model_sample(uint64_t address) {
    kernel_thread *thread;
    uint64_t stamp;
    kernel_lock();
    thread = scheduler_caller();
    clock_skip(1); /* samples that share a tick with a bracket's edge could fall on either side */
    scheduler_sample(thread->cpu, thread->id, address);
    stamp = scheduler_stamp(thread->cpu);
    clock_skip(1);
    kernel_unlock();
    return stamp;
}

void model_walk_stack(uint64_t stamp, const uint64_t *addresses, uint32_t count) {
    kernel_lock();
    scheduler_stack(scheduler_caller(), stamp, addresses, count);
    kernel_unlock();
}

void model_run_foreign(uint32_t thread_id) {
    uint32_t cpu;
    kernel_lock();
    cpu = scheduler_any_cpu();
    run_foreign(cpu, scheduler_thread(thread_id));
    scheduler_switch(cpu, scheduler_thread(0));
    kernel_unlock();
}

void model_hibernate(uint64_t ms) {
    kernel_lock();
    restart_counters(ms);
    kernel_unlock();
}

void model_inject(uint32_t cpu, uint8_t opcode, const void *payload, uint16_t size) {
    kernel_lock();
    scheduler_log(cpu, &kernel_perfinfo_guid, opcode, payload, size);
    kernel_unlock();
}

KERNEL_IMPORT(TraceEvent, trace_event);
