/* What the model's files share. Everything here is guarded by kernel_lock. */
#ifndef KERNEL_H
#define KERNEL_H

#ifndef _CRT_SECURE_NO_WARNINGS
#define _CRT_SECURE_NO_WARNINGS
#endif
#include <windows.h>
#include <evntrace.h>
#include <evntcons.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

typedef void (*kernel_function)(void);

/* Every import that the model replaces, with the bytes of its arguments, which on x86 are part of its name. */
/* clang-format off */
#define KERNEL_IMPORTS(X)                                                                                              \
    X(StartTraceW, 12) X(ControlTraceW, 20) X(TraceSetInformation, 20) X(TraceEvent, 12)                               \
    X(OpenTraceW, 4) X(ProcessTrace, 16) X(CloseTrace, 8)                                                              \
    X(EventRegister, 16) X(EventUnregister, 8) X(EventEnabled, 12) X(EventWriteTransfer, 28)                           \
    X(QueryPerformanceCounter, 4) X(QueryPerformanceFrequency, 4) X(VirtualAlloc, 16) X(VirtualFree, 12)               \
    X(Sleep, 4) X(WaitForSingleObject, 8) X(WaitForMultipleObjects, 16) X(SleepConditionVariableSRW, 16)               \
    X(CreateWaitableTimerExW, 16) X(CreateWaitableTimerW, 12) X(SetWaitableTimer, 24)                                  \
    X(ExitProcess, 4) X(GetProcAddress, 8) X(RegGetValueA, 28) X(AdjustTokenPrivileges, 24) X(CreateMutexW, 12)        \
    X(GetMaximumProcessorCount, 4) X(GetActiveProcessorCount, 4) X(IsWow64Process, 8)                                  \
    X(GetMaximumProcessorGroupCount, 0) X(GetActiveProcessorGroupCount, 0)                             \
    X(SetThreadGroupAffinity, 12) X(GetThreadGroupAffinity, 8) X(SetThreadAffinityMask, 8)                             \
    X(GetProcessAffinityMask, 12) X(GetCurrentProcessorNumber, 0) X(GetCurrentProcessorNumberEx, 4)                   \
    X(WriteFile, 20)
/* clang-format on */
#ifdef _WIN64
#define KERNEL_DECLARE(name, bytes) extern kernel_function __imp_##name;
#else
#define KERNEL_DECLARE(name, bytes) extern kernel_function __imp_##name __asm__("__imp__" #name "@" #bytes);
#endif
KERNEL_IMPORTS(KERNEL_DECLARE)
#define KERNEL_IMPORT(name, function) kernel_function __imp_##name = (kernel_function)function

enum { FLAG_THREADS = 2, FLAG_IMAGES = 4, FLAG_SWITCHES = 0x10, FLAG_SYSCALLS = 0x80, FLAG_WAKE_UPS = 0x800 };
enum { FLAG_SAMPLES = 0x01000000, FOREIGN_PROCESS = 0x7FFF0000 };
enum { STATE_READY = 1, STATE_ENDED = 4, STATE_WAITING = 5 };
enum { OP_SWITCH = 36, OP_SAMPLE = 46, OP_CORRUPTION = 49, OP_ENTER = 51, OP_EXIT = 52 };
enum { MAX_SOURCES = 96, DEFAULT_INTERVAL = 10000 };

typedef struct kernel_event { /* in a buffer, its payload follows, padded to 8 bytes */
    GUID provider;
    uint64_t stamp, readings[MODEL_MAX_COUNTERS];
    uint32_t thread_id, process_id, reading_count;
    uint16_t cpu, size;
    uint8_t opcode, version, is_marker;
} kernel_event;

typedef struct kernel_buffer {
    struct kernel_buffer *next;
    uint8_t *data;
    size_t used, capacity, read;
    uint32_t cpu, logged_bytes; /* as Windows would have packed them */
} kernel_buffer;

typedef struct kernel_queue {
    kernel_buffer *first, *last;
} kernel_queue;

typedef struct kernel_stream { /* one CPU's */
    kernel_buffer *filling;
    kernel_queue delayed;
    uint64_t delayed_until;
    uint32_t flushes_to_miss, was_late, events_to_lose, events_to_hide;
    uint8_t notice; /* the opcode of a Lost event that is owed */
} kernel_stream;

typedef struct kernel_session {
    TRACEHANDLE handle;
    EVENT_TRACE_PROPERTIES properties;
    uint32_t references, stopped, masks[8];
    uint32_t counter_count, counters_tried, hook_count, hooks_set, walks_stacks, walks_switches;
    uint32_t taken_counters; /* a bit for each general one */
    uint8_t hooks[4];        /* opcodes that carry counters */
    uint64_t timer_ticks, next_timer, waiting_bytes, last_vanished;
    kernel_queue withheld, ready; /* for the next flush; for the consumer */
    kernel_stream streams[MODEL_MAX_CPUS];
} kernel_session;

typedef struct kernel_shared { /* what outlives a process: in memory that child processes map too */
    TRACEHANDLE session, last_handle;
    WCHAR session_name[1025];
    uint32_t booted, sample_interval, source_count;
    model_source sources[MAX_SOURCES];
} kernel_shared;

typedef struct kernel_state {
    model_settings settings;
    model_report report;
    kernel_shared *shared;
    kernel_session *session; /* running, and started by this process */
    CONDITION_VARIABLE changed;
    uint64_t random;
    uint32_t stalled, buffers_until_stall;
    char machine_name[32];
} kernel_state;

extern kernel_state kernel;
extern const GUID kernel_thread_guid, kernel_perfinfo_guid, kernel_header_guid, kernel_lost_guid;

/* state.c */
void kernel_begin_to_end(void); /* Wine says that the process is ending only after the model's TLS callbacks */
BOOLEAN WINAPI kernel_is_ending(void);
void kernel_lock(void);
void kernel_unlock(void);
void kernel_wait(DWORD ms);                                                                /* for kernel.changed */
BOOL kernel_sleep_on(CONDITION_VARIABLE *condition, SRWLOCK *held, DWORD ms, ULONG flags); /* Windows's own */
void *kernel_resize(void *memory, size_t size);
void kernel_release(void *memory);
uint32_t kernel_below(uint32_t limit);
int kernel_chance(uint32_t one_in);
ULONG kernel_violation(const char *what, ULONG code);

/* clock.c */
void clock_boot(uint32_t hz);
uint64_t clock_now(void);
void clock_skip(uint64_t ticks);

/* host.c */
kernel_function host_function(const char *module, const char *name);

/* switch_count.c */
LONG WINAPI switch_count_query(HANDLE thread, int information_class, void *out, ULONG size, ULONG *needed);
uint32_t switch_count_halves(void); /* what one switch adds */

/* sources.c */
void sources_boot(void);
const model_source *sources_find(uint32_t id);
ULONG sources_list(void *out, ULONG size, ULONG *needed);
LONG WINAPI sources_request(int information_class, void *request, ULONG size);

/* memory.c */
uint32_t memory_mappings(void);

/* consumer.c */
void consumer_reach(model_freeze place); /* may give up the lock */

/* session.c */
kernel_session *session_running(void);
int session_has_name(const WCHAR *name);
void session_release(kernel_session *session);
void session_stop(void);
void session_set_masks(kernel_session *session, const uint32_t masks[8]);

/* information.c */
ULONG WINAPI information_query(TRACEHANDLE handle, int information_class, void *out, ULONG size, ULONG *needed);
ULONG information_check_sampling(uint32_t flags);

/* placement.c */
#define NO_COUNTER UINT32_MAX
uint32_t placement_cpu_number(const char *label); /* "Family " or the like; UINT32_MAX if the registry does not say */
int placement_is_e_core(uint32_t cpu);
uint32_t placement_take(uint32_t *taken);                    /* the highest free general counter, or NO_COUNTER */
int placement_assign(model_source *source, uint32_t *taken); /* 0 if none is free */

/* counters.c */
void counters_program(void);
void counters_advance(uint32_t cpu, uint64_t ticks, uint64_t *deltas);
void counters_work(uint32_t cpu, uint64_t instructions, uint64_t branch_misses, uint64_t *deltas);
void counters_raw_work(uint32_t cpu, uint64_t raw_code, uint64_t amount, uint64_t *deltas);
void counters_set(uint32_t cpu, const uint64_t *readings, uint64_t *deltas);
void counters_read(uint32_t cpu, kernel_event *event);
void counters_disturb(uint32_t cpu);
int counters_restart(void);

/* scheduler.c */
typedef struct kernel_thread {
    uint32_t id, running, cpu, in_marker, has_started, has_ended, is_blocked;
    uint8_t next_state, reason; /* with which it is about to leave its CPU; a state of 0 is ready */
    uint64_t waits_in;
    uint64_t half_switch_ins; /* twice the kernel's count: since its birth, whether or not they were logged */
    uint64_t switched_in, last_whole_slice;
    GROUP_AFFINITY affinity;                      /* its mask is 0 until the thread sets one */
    uint32_t strays_next, successor_id, next_cpu; /* see model_stray_next_marker */
    model_point totals;
    model_call call;
} kernel_thread;

void scheduler_boot(void);
kernel_thread *scheduler_thread(uint32_t id);
kernel_thread *scheduler_caller(void); /* put on a CPU */
kernel_thread *
scheduler_leave(uint8_t state,
                uint8_t reason); /* takes the caller off its CPU; NULL if the model does not schedule it */
kernel_thread *scheduler_owner(uint32_t cpu);
uint32_t scheduler_any_cpu(void);
int scheduler_logs(uint32_t flag);
void scheduler_list_threads(void);
int scheduler_process_may_use(uint32_t cpu);
int scheduler_may_use(const kernel_thread *thread, uint32_t cpu);
uint32_t scheduler_choose_cpu(const kernel_thread *thread);
void scheduler_advance(uint32_t cpu);
void scheduler_skip_time(uint32_t cpu); /* it passes with nothing counted */
void scheduler_switch(uint32_t cpu, kernel_thread *next);
void scheduler_place(kernel_thread *thread);
void scheduler_log(uint32_t cpu, const GUID *provider, uint8_t opcode, const void *payload, uint16_t size);
void scheduler_syscall_event(uint32_t cpu, uint8_t opcode);
void scheduler_sample(uint32_t cpu, uint32_t thread_id, uint64_t address);
void scheduler_stack(const kernel_thread *thread, uint64_t stamp, const uint64_t *addresses, uint32_t count);
uint64_t scheduler_stamp(uint32_t cpu); /* of the CPU's latest event */

/* threads.c */
void threads_boot(void);
void threads_start(kernel_thread *thread);      /* unless it has */
void threads_list(const kernel_thread *thread); /* for a session that has just started */
void threads_end(kernel_thread *thread);
void threads_wake(kernel_thread *thread, uint32_t cpu, int is_by_interrupt); /* if it is blocked */
void threads_switch(uint64_t stamp, kernel_thread *previous, kernel_thread *next, uint8_t *payload);

/* images.c */
void images_boot(void);
void images_list(void); /* for a session that has just started */

/* activity.c */
void activity_gap(kernel_thread *thread); /* the time between two of its events */

/* buffers.c */
int buffers_log(const kernel_event *event, const void *payload); /* 0 if it was dropped for all to see */
void buffers_flush(kernel_session *session, int everything);
void buffers_run_timer(kernel_session *session);
void buffers_free(kernel_buffer *list);
size_t buffers_stride(const kernel_event *event);

/* provider.c */
void provider_boot(void);
ULONG WINAPI provider_set_information(ULONGLONG handle, int information_class, void *data, ULONG size);

#endif
