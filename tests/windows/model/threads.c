/* The lives of threads: the events of their start, wake-ups and end, and the true history of this process's waits. A
   thread starts when the model first schedules it. */
#include "kernel.h"

enum { OP_START = 1, OP_END = 2, OP_PRESENT = 3, OP_READY = 50, FROM_INTERRUPT = 1, MAX_HISTORY = 1 << 18 };

static model_change_of_state history[MAX_HISTORY];
static size_t history_count;

void threads_boot(void) { history_count = 0; }

static int is_ours(const kernel_thread *thread) { return thread->id && thread->id < MODEL_FOREIGN_ID; }

static void remember(const kernel_thread *thread, model_change_of_state change) {
    change.thread_id = thread->id;
    if (is_ours(thread) && scheduler_logs(FLAG_WAKE_UPS) && history_count < MAX_HISTORY)
        history[history_count++] = change;
}

size_t model_get_history(const model_change_of_state **out) {
    size_t count;
    kernel_lock();
    count = history_count;
    kernel_unlock();
    *out = history;
    return count;
}

static void log_life(const kernel_thread *thread, uint32_t cpu, uint8_t opcode) {
    uint32_t payload[18] = {is_ours(thread) ? GetCurrentProcessId() : FOREIGN_PROCESS, thread->id};
    if (scheduler_logs(FLAG_THREADS)) scheduler_log(cpu, &kernel_thread_guid, opcode, payload, sizeof payload);
}

/* Its creator runs on the first CPU that is not scripted. */
void threads_start(kernel_thread *thread) {
    if (!thread->id || thread->has_started) return;
    thread->has_started = 1;
    log_life(thread, kernel.settings.scripted_cpus, OP_START);
}

void threads_list(const kernel_thread *thread) {
    if (thread->has_started) log_life(thread, kernel.settings.scripted_cpus, OP_PRESENT);
}

/* The event comes before the thread's last switch. */
void threads_end(kernel_thread *thread) {
    if (thread->has_started) log_life(thread, thread->cpu, OP_END);
    thread->has_started = 0;
}

void threads_wake(kernel_thread *thread, uint32_t cpu, int is_by_interrupt) {
    uint8_t payload[8] = {0, 0, 0, 0, 1, 0, is_by_interrupt ? FROM_INTERRUPT : 0};
    if (!thread->is_blocked) return;
    thread->is_blocked = 0;
    if (!scheduler_logs(FLAG_WAKE_UPS)) return;
    memcpy(payload, &thread->id, sizeof thread->id);
    scheduler_log(cpu, &kernel_thread_guid, OP_READY, payload, sizeof payload);
    remember(thread, (model_change_of_state){.kind = MODEL_WOKEN,
                                             .stamp = scheduler_stamp(cpu),
                                             .other_id = is_by_interrupt ? MODEL_INTERRUPT : scheduler_owner(cpu)->id});
}

/* A thread that is preempted carries whatever reason it last waited for. */
void threads_switch(uint64_t stamp, kernel_thread *previous, kernel_thread *next, uint8_t *payload) {
    enum { REASON_AT = 12, STATE_AT = 14 };
    uint8_t state = payload[STATE_AT] = previous->next_state ? previous->next_state : (uint8_t)STATE_READY;
    payload[REASON_AT] = previous->reason;
    previous->next_state = 0;
    if (previous == next) return;
    previous->is_blocked = state == STATE_WAITING;
    next->is_blocked = 0;
    remember(previous, (model_change_of_state){MODEL_LEFT, 0, next->id, state, previous->reason, stamp, 0});
    remember(next, (model_change_of_state){.kind = MODEL_RESUMED, .stamp = stamp, .caller = next->waits_in});
}

void model_wake(uint32_t waker_id, uint32_t thread_id) {
    kernel_thread *waker;
    kernel_lock();
    waker = scheduler_thread(waker_id);
    scheduler_place(waker);
    threads_wake(scheduler_thread(thread_id), waker->cpu, 0);
    kernel_unlock();
}

void model_block_for(uint8_t reason) {
    kernel_thread *thread;
    kernel_lock();
    thread = scheduler_caller();
    thread->next_state = STATE_WAITING;
    thread->reason = reason;
    scheduler_switch(thread->cpu, scheduler_thread(0));
    kernel_unlock();
}

void model_block(void) { model_block_for(MODEL_WAIT_FOR_HANDLE); }

void model_preempt(uint32_t by_id) {
    kernel_lock();
    scheduler_switch(scheduler_caller()->cpu, scheduler_thread(by_id));
    kernel_unlock();
}

void model_wait_in(uint64_t caller) {
    kernel_lock();
    scheduler_caller()->waits_in = caller;
    kernel_unlock();
}
