/* Which thread is on which CPU, what each has truly counted, and the kernel's events about it. */
#include "kernel.h"

enum { THREAD_SLOTS = 1 << 14 };

typedef struct cpu_state {
    kernel_thread *owner;
    uint64_t stamp;
} cpu_state;

static cpu_state cpus[MODEL_MAX_CPUS];
static kernel_thread *threads[THREAD_SLOTS], idle;
static uint64_t latest_stamp;
static uint32_t latest_cpu;

void scheduler_boot(void) {
    for (size_t i = 0; i < THREAD_SLOTS; i++) {
        if (threads[i]) kernel_release(threads[i]);
        threads[i] = NULL;
    }
    for (size_t i = 0; i < MODEL_MAX_CPUS; i++) {
        cpus[i].owner = &idle;
        cpus[i].stamp = clock_now();
    }
}

static uint32_t slot_of(uint32_t id) {
    uint32_t slot = id * 2654435761u >> 18;
    for (uint32_t tries = 0; threads[slot] && threads[slot]->id != id; slot = (slot + 1) % THREAD_SLOTS)
        if (++tries == THREAD_SLOTS) abort();
    return slot;
}

kernel_thread *scheduler_thread(uint32_t id) {
    uint32_t slot = slot_of(id);
    if (!id) return &idle;
    if (!threads[slot]) {
        threads[slot] = (kernel_thread *)kernel_resize(NULL, sizeof(kernel_thread));
        threads[slot]->id = id;
        /* It has run before the model first saw it. */
        threads[slot]->half_switch_ins = 2 * ((uint64_t)kernel.settings.first_switch_count + id % 100);
    }
    return threads[slot];
}

void scheduler_list_threads(void) {
    for (size_t i = 0; i < THREAD_SLOTS; i++)
        if (threads[i]) threads_list(threads[i]);
}

kernel_thread *scheduler_owner(uint32_t cpu) { return cpus[cpu].owner; }

uint64_t scheduler_stamp(uint32_t cpu) { return cpus[cpu].stamp; }

uint32_t scheduler_any_cpu(void) {
    const model_settings *settings = &kernel.settings;
    uint32_t choices = 0;
    while (choices < ARRAYSIZE(settings->only_cpus) && settings->only_cpus[choices]) choices++;
    if (choices) return settings->only_cpus[kernel_below(choices)];
    return settings->scripted_cpus + kernel_below(settings->cpus - settings->scripted_cpus);
}

static void charge(kernel_thread *thread, const uint64_t *deltas) {
    for (uint32_t i = 0; i < kernel.report.counter_count && !thread->in_marker; i++)
        thread->totals.counters[i] += deltas[i];
}

static void advance_to(uint32_t cpu, uint64_t stamp, const uint64_t *readings) {
    uint64_t deltas[MODEL_MAX_COUNTERS], ticks = stamp - cpus[cpu].stamp;
    kernel_thread *owner = cpus[cpu].owner;
    if (readings) counters_set(cpu, readings, deltas);
    else counters_advance(cpu, ticks, deltas);
    charge(owner, deltas);
    owner->totals.cpu_ticks += ticks;
    owner->totals.e_core_events += (uint64_t)placement_is_e_core(cpu);
    owner->totals.stamp = cpus[cpu].stamp = stamp;
}

void scheduler_advance(uint32_t cpu) { advance_to(cpu, clock_now(), NULL); }

void scheduler_skip_time(uint32_t cpu) {
    uint64_t now = clock_now();
    cpus[cpu].owner->totals.cpu_ticks += now - cpus[cpu].stamp;
    cpus[cpu].stamp = now;
}

static int carries_counters(uint8_t opcode) {
    if (kernel.settings.no_counter_items) return 0;
    return memchr(kernel.session->hooks, opcode, kernel.session->hook_count) != NULL;
}

static void log_event(uint32_t cpu, const GUID *provider, uint8_t opcode, const void *payload, uint16_t size,
                      int bare) {
    kernel_event event;
    if (!session_running()) return;
    memset(&event, 0, sizeof event);
    event.provider = *provider;
    event.stamp = cpus[cpu].stamp;
    event.thread_id = event.process_id = 0xFFFFFFFFu;
    event.cpu = (uint16_t)cpu;
    event.opcode = opcode;
    event.version = opcode != OP_SWITCH ? 2 : size == 28 ? 5 : 4;
    event.size = size;
    if (!bare && carries_counters(opcode)) counters_read(cpu, &event);
    if (event.reading_count && kernel_chance(kernel.settings.bare_event_in)) {
        event.reading_count = kernel_below(event.reading_count);
        kernel.report.damaged++;
    }
    if (opcode == OP_SWITCH && kernel_chance(kernel.settings.short_event_in)) {
        event.size = (uint16_t)kernel_below(8);
        kernel.report.damaged++;
    }
    kernel.report.ties += event.stamp == latest_stamp && cpu != latest_cpu;
    latest_stamp = event.stamp;
    latest_cpu = cpu;
    buffers_log(&event, payload);
}

void scheduler_log(uint32_t cpu, const GUID *provider, uint8_t opcode, const void *payload, uint16_t size) {
    scheduler_advance(cpu);
    log_event(cpu, provider, opcode, payload, size, 1);
}

int scheduler_logs(uint32_t flag) { return session_running() && (kernel.session->masks[0] & flag); }

static uint16_t pointer_size(void) { return kernel.settings.small_kernel ? 4 : 8; }

void scheduler_syscall_event(uint32_t cpu, uint8_t opcode) {
    uint64_t payload = opcode == OP_ENTER ? 0xFFFFF80012345670u : 0;
    scheduler_advance(cpu);
    if (scheduler_logs(FLAG_SYSCALLS) && !kernel.settings.no_syscall_events)
        log_event(cpu, &kernel_perfinfo_guid, opcode, &payload, opcode == OP_ENTER ? pointer_size() : 4, 0);
}

static void log_sample(uint32_t cpu, uint32_t thread_id, uint64_t address) {
    uint8_t payload[16] = {0};
    if (!scheduler_logs(FLAG_SAMPLES) || kernel.settings.sampling == MODEL_IGNORES) return;
    memcpy(payload, &address, pointer_size());
    memcpy(payload + pointer_size(), &thread_id, sizeof thread_id);
    payload[pointer_size() + 4] = 1;
    log_event(cpu, &kernel_perfinfo_guid, OP_SAMPLE, payload, (uint16_t)(pointer_size() + 8), 0);
}

void scheduler_sample(uint32_t cpu, uint32_t thread_id, uint64_t address) {
    scheduler_advance(cpu);
    log_sample(cpu, thread_id, address);
}

static void log_stack(const kernel_thread *thread, uint64_t stamp, const uint64_t *addresses, uint32_t count) {
    static const GUID stack_guid = {0xdef2fe46, 0x7bd6, 0x4b80, {0xbd, 0x94, 0xf5, 0x7f, 0xe2, 0x0d, 0x0c, 0xe3}};
    enum { OP_STACK = 32, HEAD_BYTES = 16, MAX_FRAMES = 192 };
    uint8_t payload[HEAD_BYTES + 8 * MAX_FRAMES];
    uint32_t ids[2] = {GetCurrentProcessId(), thread->id};
    uint16_t size = HEAD_BYTES;
    memcpy(payload, &stamp, sizeof stamp);
    memcpy(payload + sizeof stamp, ids, sizeof ids);
    for (uint32_t i = 0; i < min(count, MAX_FRAMES); i++, size += pointer_size())
        memcpy(payload + size, &addresses[i], pointer_size());
    scheduler_log(thread->cpu, &stack_guid, OP_STACK, payload, size);
}

void scheduler_stack(const kernel_thread *thread, uint64_t stamp, const uint64_t *addresses, uint32_t count) {
    if (scheduler_logs(FLAG_SAMPLES) && kernel.session->walks_stacks) log_stack(thread, stamp, addresses, count);
}

/* A switch's stack is that of the incoming thread. */
static void walk_switch(const kernel_thread *thread) {
    const uint64_t kernel_half = MODEL_KERNEL_BASE + 0x1000, stamp = thread->switched_in;
    if (!scheduler_logs(FLAG_SWITCHES) || !kernel.session->walks_switches || !thread->waits_in) return;
    log_stack(thread, stamp, &kernel_half, 1);
    log_stack(thread, stamp, &thread->waits_in, 1);
    clock_skip(1); /* a walk takes longer than a tick */
}

static void hand_over(uint32_t cpu, kernel_thread *next, int bare) {
    kernel_thread *previous = cpus[cpu].owner;
    uint32_t payload[7] = {0, 0, 0x0809, 0x0201001F, 0x1F, 0x5385, 0xFFFFFFFFu};
    payload[0] = next->id;
    payload[1] = previous->id;
    threads_switch(cpus[cpu].stamp, previous, next, (uint8_t *)payload);
    previous->totals.switches += next != previous;
    if (previous->cpu == cpu) previous->running = 0;
    if (previous->switched_in == cpus[cpu].stamp) previous->last_whole_slice = cpus[cpu].stamp;
    cpus[cpu].owner = next;
    next->running = 1;
    if (next != previous) next->half_switch_ins += switch_count_halves();
    next->totals.migrations += next->cpu != cpu;
    next->cpu = cpu;
    next->switched_in = cpus[cpu].stamp;
    if (scheduler_logs(FLAG_SWITCHES))
        log_event(cpu, &kernel_thread_guid, OP_SWITCH, payload, (uint16_t)kernel.settings.switch_size, bare);
}

void scheduler_switch(uint32_t cpu, kernel_thread *next) {
    kernel_thread *previous = cpus[cpu].owner;
    if (next != &idle && next->running && next->cpu != cpu) {
        /* It must leave its CPU first; hand_over alone would let it be on two. */
        scheduler_advance(next->cpu);
        if (next->last_whole_slice == scheduler_stamp(next->cpu)) {
            clock_skip(1);
            scheduler_advance(next->cpu);
        }
        hand_over(next->cpu, &idle, 0);
    }
    threads_start(next);
    threads_wake(next, cpu, 1);
    /* No real switch is so quick that a thread has two whole time slices in one tick. */
    if (previous != &idle && previous->last_whole_slice == clock_now()) clock_skip(1);
    scheduler_advance(cpu);
    hand_over(cpu, next, 0);
    if (next != previous) walk_switch(next);
}

int scheduler_process_may_use(uint32_t cpu) {
    const model_settings *settings = &kernel.settings;
    if (cpu < 64 && (settings->forbidden_cpus >> cpu & 1)) return 0;
    return cpu >= settings->scripted_cpus && cpu < settings->cpus;
}

int scheduler_may_use(const kernel_thread *thread, uint32_t cpu) {
    const GROUP_AFFINITY *affinity = &thread->affinity;
    if (thread->id >= MODEL_FOREIGN_ID) return 1;
    if (!affinity->Mask) return scheduler_process_may_use(cpu);
    return cpu / 64 == affinity->Group && ((uint64_t)affinity->Mask >> cpu % 64 & 1);
}

static int is_quieter(uint32_t cpu, uint32_t other) {
    int is_idle = cpus[cpu].owner == &idle, other_is_idle = cpus[other].owner == &idle;
    return is_idle != other_is_idle ? is_idle : cpus[cpu].stamp < cpus[other].stamp;
}

uint32_t scheduler_choose_cpu(const kernel_thread *thread) {
    const model_settings *settings = &kernel.settings;
    uint32_t best = scheduler_any_cpu();
    while (!scheduler_may_use(thread, best)) best = (best + 1) % settings->cpus;
    if (!settings->alone || settings->only_cpus[0]) return best;
    for (uint32_t cpu = settings->scripted_cpus; cpu < settings->cpus; cpu++)
        if (scheduler_may_use(thread, cpu) && is_quieter(cpu, best)) best = cpu;
    return best;
}

void scheduler_place(kernel_thread *thread) {
    if (!thread->running) scheduler_switch(scheduler_choose_cpu(thread), thread);
}

kernel_thread *scheduler_caller(void) {
    kernel_thread *thread = scheduler_thread(GetCurrentThreadId());
    if (thread->has_ended) { /* a new thread with the old one's id */
        thread->half_switch_ins = thread->has_ended = 0;
        thread->waits_in = thread->affinity.Mask = 0;
    }
    scheduler_place(thread);
    return thread;
}

kernel_thread *scheduler_leave(uint8_t state, uint8_t reason) {
    kernel_thread *thread = threads[slot_of(GetCurrentThreadId())];
    if (!thread || thread->has_ended) return NULL;
    if (state == STATE_ENDED) {
        scheduler_place(thread);
        threads_end(thread);
    }
    if (!thread->running) return thread;
    if (thread->cpu < kernel.settings.scripted_cpus) return NULL;
    thread->next_state = state;
    thread->reason = reason;
    scheduler_switch(thread->cpu, &idle);
    return thread;
}

typedef void work_counter(uint32_t cpu, uint64_t first, uint64_t second, uint64_t *deltas);

static void do_work(work_counter *count, uint64_t first, uint64_t second) {
    uint64_t deltas[MODEL_MAX_COUNTERS];
    kernel_thread *thread;
    kernel_lock();
    thread = scheduler_caller();
    count(thread->cpu, first, second, deltas);
    charge(thread, deltas);
    kernel_unlock();
}

void model_work(uint64_t instructions, uint64_t branch_misses) { do_work(counters_work, instructions, branch_misses); }

void model_raw_work(uint64_t raw_code, uint64_t amount) { do_work(counters_raw_work, raw_code, amount); }

void model_quiet_work(uint64_t amount) { model_raw_work(strtoul(&MODEL_QUIET_COUNTER[1], NULL, 16), amount); }

uint64_t model_replay(const model_row *rows, size_t count) {
    uint64_t stamp;
    kernel_lock();
    for (const model_row *row = rows; row < rows + count; row++) {
        threads_start(scheduler_thread(row->old_id));
        threads_start(scheduler_thread(row->new_id));
    }
    clock_skip(1);
    stamp = clock_now();
    for (const model_row *row = rows; row < rows + count; row++) {
        if (!row->is_sample && cpus[row->cpu].owner->id != row->old_id) {
            /* A recording starts with threads already on the CPUs. */
            advance_to(row->cpu, stamp, NULL);
            hand_over(row->cpu, scheduler_thread(row->old_id), row->is_bare);
        }
        advance_to(row->cpu, stamp, row->has_readings ? row->readings : NULL);
        cpus[row->cpu].owner->next_state = row->state;
        cpus[row->cpu].owner->reason = row->reason;
        if (row->is_sample) log_sample(row->cpu, row->old_id, row->address);
        else hand_over(row->cpu, scheduler_thread(row->new_id), row->is_bare);
    }
    clock_skip(1);
    kernel_unlock();
    return stamp;
}
