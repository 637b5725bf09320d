/* A model of ETW and of the machine under it. Link every C file of this folder, and ntdll, into a program for x64, or for
   x86 with MinGW (without link-time optimisation): they define the __imp_ pointers through which the program calls
   Windows, so the header runs unchanged. With no set-up call it is a healthy Intel machine with 8 CPUs.

   Time is real, but scheduling is simulated: at each TraceEvent the model puts the caller on one of its CPUs, runs other
   processes around it, and keeps every thread's true totals apart from the events that it logs. From then on the thread
   also leaves its CPU when it sleeps, waits or ends. */
#ifndef MODEL_H
#define MODEL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MODEL_MAX_CPUS 320
#define MODEL_MAX_COUNTERS 8
#define MODEL_FOREIGN_ID 0x300000u                     /* thread ids from here on are in other processes */
#define MODEL_INTERRUPT 0xFFFFFFFFu                    /* as a waker */
#define MODEL_KERNEL_BASE UINT64_C(0xFFFFF80003049000) /* of ntoskrnl.exe */
#define MODEL_IMAGE_TIME_STAMP 0x4CE7951Au             /* of every driver */
#define MODEL_QUIET_COUNTER "r01ee"                    /* a raw event that counts model_quiet_work and nothing else */

typedef enum model_flush { MODEL_FLUSH_WORKS, MODEL_FLUSH_REFUSED, MODEL_FLUSH_IGNORED } model_flush;
typedef enum model_answer { MODEL_ACCEPTS, MODEL_REFUSES, MODEL_IGNORES, MODEL_ABSENT } model_answer;

typedef enum model_count { /* how NtQueryInformationThread counts the times that a thread was switched in */
                           MODEL_COUNT_AGREES,
                           MODEL_COUNT_ABSENT, /* the class is unknown */
                           MODEL_COUNT_NO_EXPORT,
                           MODEL_COUNT_REFUSED,
                           MODEL_COUNT_STUCK,
                           MODEL_COUNT_HIGH, /* three for every two */
                           MODEL_COUNT_LOW   /* one for every two */
} model_count;

/* Zero is healthy, in every field. A field ending in _in is a chance: once in that many, or never if 0. In sources,
   "40 Theirs=08d1" is one that another program has registered for that raw event. */
typedef struct model_settings {
    uint64_t seed;

    /* The machine. */
    const char *vendor, *identifier; /* as the registry has them; a Kaby Lake */
    const char *sources;             /* "0 Timer,2 TotalIssues"; an Intel list. "0 Timer" is a machine with no PMU */
    const char *stuck_sources;       /* comma-separated names that read zero, or "*"; on Zen, two always do */
    const char *core_classes;        /* a digit for each CPU, higher for a faster kind of core; all 0 */
    int no_cpu_sets;                 /* kernel32 lacks GetSystemCpuSetInformation, which tells those */
    uint32_t build;                  /* 22631 */
    uint32_t cpus;                   /* 8 */
    uint32_t reported_cpus;          /* what GetActiveProcessorCount says; cpus */
    uint32_t absent_cpus;            /* could be added, so GetMaximumProcessorCount includes them */
    uint64_t forbidden_cpus;         /* a bit for each of the first 64 that is outside the process's affinity */
    uint32_t only_cpus[4];           /* if the first is not 0, threads run only on those that are not */
    uint32_t scripted_cpus;          /* the first so many are outside it too, and left to the test */
    uint32_t clock_hz;               /* 10,000,000; a slower clock makes ties */
    uint32_t general_counters;       /* 6, beside the fixed ones */
    uint32_t held_counters;          /* a bit for each general counter that another program holds */
    uint32_t counter_bits;           /* 48 */
    uint64_t first_reading;          /* where counters start, give or take; 0 */
    uint32_t switch_size;            /* 24; or 28 */
    int small_kernel;                /* 4-byte pointers in kernel events */
    int wow64;                       /* markers are flagged 32-bit, kernel events 64-bit */
    int wow64_cpus;                  /* the program is told of at most 32 CPUs in each group of 64 */
    int coarse_timer;                /* waits and plain timers end on a tick of 15.6 ms */
    int no_precise_timer;            /* CreateWaitableTimerExW refuses the high-resolution flag */
    int hurried;                     /* a wait of seconds gives up early, and the clock skips the rest */
    uint64_t largest_mapping;        /* VirtualAlloc refuses more bytes than this; no limit */
    model_count switch_count;
    uint32_t first_switch_count; /* where a thread's count starts, give or take; 0 */
    int byte_cpu_numbers;        /* no ProcessorIndex flag, and junk in the byte after the number */

    /* Start-up. */
    int not_elevated, no_privilege, counters_taken, no_session_slot;
    uint32_t too_many_code;   /* for more sources than counters: 170 */
    uint32_t size_probe_code; /* for a source list that does not fit: 24 */
    uint32_t open_code;       /* OpenTrace fails with it */
    uint32_t process_code;    /* ProcessTrace fails with it */
    uint32_t query_code;      /* QUERY fails with it */
    int no_optional_queries;  /* class 22 is unknown */
    int no_query_export;      /* advapi32 lacks TraceQueryInformation */
    int counting_needs_privilege;
    int no_events, no_syscall_events, no_counter_items;
    model_answer custom_sources, millisecond_timer, sampling, stack_walks, event_set_information;

    /* Scheduling. */
    int calm;            /* no other process, no preemption, and counts that depend on events and model_work alone */
    int alone;           /* the same, but counts grow with time on the CPU, as a busy thread's would */
    uint32_t preempt_in; /* gaps between two events; 16 */
    uint32_t stray_marker_in;   /* a marker lands in the buffer of a CPU that its thread has just left */
    uint32_t unpaired_in;       /* an Enter or Exit on its own, or a nested pair, before a marker's call */
    uint32_t foreign_marker_in; /* another process sends a copy of a marker, whole or cut short */
    uint32_t stranger_in;       /* events of other kinds, some with the opcodes of ours */
    uint32_t sample_in;         /* timer samples in the kernel, if sampling is on; any stack comes in halves */

    /* Delivery. */
    model_flush flush;
    uint32_t buffer_bytes;  /* the size granted, whatever was asked for; ControlTrace tells it */
    uint32_t pool_bytes;    /* overrides how much may wait for the consumer */
    uint32_t late_in;       /* a flush leaves a CPU's buffer for the next one */
    uint32_t late_ms;       /* or, if this is set, holds that CPU's buffers for so long */
    int holds_a_flush;      /* ProcessTrace delivers nothing of one flush until the next */
    int corruption_at_stop; /* each CPU logs a corruption event at STOP, though its counters were sound */
    int merge;              /* ProcessTrace sorts what it has by time, instead of going buffer by buffer */
    int close_drains;       /* CloseTrace lets waiting events through */
    int extra_items;        /* another extended item comes before the counters */
    uint32_t pause_in;      /* the consumer pauses before a buffer */
    uint32_t pause_ms;

    /* Damage. The first three show in the session's totals. */
    uint32_t lose_event_in, lose_run_in, lose_buffer_in;
    int no_notices;          /* no Lost event tells of them */
    uint32_t vanish_in;      /* an event goes with no trace at all; never two within 2,000 */
    uint32_t fail_marker_in; /* TraceEvent returns an error; the totals show every other one */
    uint32_t bare_event_in;  /* no counters, or too few */
    uint32_t short_event_in; /* a switch's payload is cut below 8 bytes */
    uint32_t reset_in;       /* every CPU's counters go back to zero */
    uint32_t corrupt_in;     /* a CPU's counters jump, and the corruption event follows */
} model_settings;

/* Boots a new machine; NULL is the healthy one. No tracer may be running. Strings are kept, not copied. */
void model_reset(const model_settings *settings);
/* Changes behaviour on the running machine. Its CPUs, clock and sources must stay as they are. */
void model_change(const model_settings *settings);
/* Points a loaded DLL's imports at this program's model. */
void model_adopt(void *module);

/* ---- The truth ---- */

typedef struct model_point {               /* a thread's totals at one event */
    uint64_t counters[MODEL_MAX_COUNTERS]; /* in the session's order, without what its TraceEvent calls cost */
    uint64_t stamp, cpu_ticks, switches, migrations; /* a switch from the thread to itself is not counted */
    uint64_t e_core_events, stray_markers;
} model_point;

typedef struct model_call { /* a bracket runs from the exit of begin's call to the enter of end's */
    model_point enter, exit;
    uint64_t number; /* of calls that this thread has made, with those that read a count of switches */
} model_call;

typedef struct model_source {
    char name[64];
    uint32_t id, custom;       /* custom: added by a request since the machine booted */
    uint8_t version, event[8]; /* of the request that added it */
    uint64_t raw_code;         /* those bytes as perf spells them, after an r */
    uint32_t is_misplaced;     /* on a counter where P-cores cannot count it */
} model_source;

typedef struct model_report {
    uint32_t sessions, consumers, providers, custom_sources; /* there now */
    uint32_t sample_interval, sampling, privilege_enabled;
    uint32_t logs_switches, logs_syscalls, logs_stacks;
    uint32_t frozen_consumers, mappings; /* mappings is what VirtualAlloc gave and VirtualFree has not taken */
    uint32_t counter_count;
    model_source counters[MODEL_MAX_COUNTERS]; /* of the latest session */
    uint64_t starts, opens, stops, flushes, markers, largest_marker, events;
    uint64_t lost, damaged, late_buffers, ties; /* lost is as the totals have it; damaged is any other harm */
    uint64_t source_requests, enabled_checks, affinity_changes, count_queries, mapping_requests;
    uint64_t sleeps;        /* calls of Sleep, and timers that were set */
    uint64_t coarse_sleeps; /* those that coarse_timer made last until a tick */
    uint64_t bytes_waiting; /* in buffers that the consumer has yet to take */
    uint64_t bytes_mapped;  /* by VirtualAlloc, ever */
    const char *violation;  /* the first thing done that Windows punishes silently, or "" */
} model_report;

typedef struct model_change_of_state { /* of a thread of this process */
    enum { MODEL_LEFT, MODEL_WOKEN, MODEL_RESUMED } kind;
    uint32_t thread_id, other_id; /* the other one woke it, or got its CPU */
    uint8_t state, reason;        /* with which it left, in the kernel's numbers */
    uint64_t stamp, caller;       /* the caller is model_wait_in's */
} model_change_of_state;

size_t model_get_history(const model_change_of_state **out); /* of the times when a session asked for wake-ups */
model_call model_last_call(void);                            /* the calling thread's latest TraceEvent */
model_report model_get_report(void);
uint64_t model_ticks_to_ns(uint64_t ticks);

/* ---- What a thread does ---- */

enum { MODEL_WAIT_FOR_IO = 0, MODEL_WAIT_FOR_TIME = 4, MODEL_WAIT_FOR_HANDLE = 6, MODEL_WAIT_FOR_ADDRESS = 37 };

void model_work(uint64_t instructions, uint64_t branch_misses); /* takes the time that it would */
void model_raw_work(uint64_t raw_code, uint64_t amount);        /* of one event, by perf's code; takes no time */
void model_quiet_work(uint64_t amount);
void model_syscall(void);
void model_syscall_on(uint32_t cpu);  /* by whichever thread is there */
void model_block(void);               /* leaves its CPU until its next call */
void model_block_for(uint8_t reason); /* the same, with this KWAIT_REASON */
void model_preempt(uint32_t by_id);   /* gives its CPU to that thread, until its next call */
void model_wait_in(uint64_t caller);  /* the user stack of its switches from now on */
/* Makes a blocked thread ready. One that nobody wakes is woken by an interrupt. */
void model_wake(uint32_t waker_id, uint32_t thread_id);
void model_migrate(uint32_t cpu); /* one switch out and one in */
void model_switch_to_self(void);  /* its wait ends before it has left: logged, but not counted */
/* In its next TraceEvent it gives its CPU to the successor and moves to another, but the marker stays behind. */
void model_stray_next_marker(uint32_t successor_id, uint32_t new_cpu);
uint64_t model_sample(uint64_t address);    /* a timer sample, if sampling is on; returns its stamp */
void model_run_foreign(uint32_t thread_id); /* a thread of another process runs for a moment under this id */
/* A StackWalk event for the calling thread's sample with this stamp, if stacks are on: a whole stack, or one half. A
   user half serves all the samples of one system call, and has the stamp of the first. */
void model_walk_stack(uint64_t stamp, const uint64_t *addresses, uint32_t count);
/* The true caller of a random sample at this kernel address. It is in the program, and differs between system calls. */
uint64_t model_user_frame(uint64_t sampled_address);

/* ---- What happens to the machine ---- */

void model_pass_time(uint64_t ms);
void model_hibernate(uint64_t ms);                                      /* time passes and every counter restarts */
void model_load_driver(uint64_t base, uint64_t size, const char *path); /* in the place of any at that base */
void model_add_cpu(void);                                               /* one of the absent ones becomes active */
void model_stall_consumer(int stalled);
void model_stall_consumer_after(uint32_t buffers);
void model_hold_cpu(uint32_t cpu, uint32_t flushes); /* its buffer misses the next so many */
void model_delay_cpu(uint32_t cpu, uint32_t ms);     /* none of its buffers arrives for so long, or until STOP */
void model_lose_next(uint32_t cpu, uint32_t events);
void model_hide_next(uint32_t cpu, uint32_t events); /* they go without showing in the totals */
void model_stop_session(void);                       /* as logman would */
void model_leave_orphan(const char *name);           /* a session that holds the counters, as after a crash */
void model_share_machine(void); /* child processes get this machine's session, sources and named objects */
void model_inject(uint32_t cpu, uint8_t opcode, const void *payload, uint16_t size); /* a PerfInfo event */

/* The consumer's thread next stops dead there, whatever is closed or stopped, until MODEL_THAWED. */
typedef enum model_freeze { MODEL_THAWED, MODEL_BEFORE_A_BUFFER, MODEL_IN_CONTROL_TRACE } model_freeze;
void model_freeze_consumer(model_freeze where);

void model_hook_markers(void (*hook)(void));  /* called as each TraceEvent is about to return */
void model_hook_mappings(void (*hook)(void)); /* called in each VirtualAlloc, as an engine's memory tracker is */
void model_hook_writes(void (*hook)(void));   /* called as each WriteFile is about to return */
void model_hook_removals(void (*hook)(void)); /* called once each custom source has been removed */
void model_refuse_mapping(uint32_t nth);      /* the nth VirtualAlloc from now fails; 0 for none */

typedef struct model_row { /* one recorded event */
    uint32_t cpu, old_id, new_id;
    int is_sample, is_bare, has_readings; /* a sample names its thread in old_id */
    uint8_t state, reason;                /* of the old thread; a state of 0 is ready */
    uint64_t address, readings[MODEL_MAX_COUNTERS];
} model_row;

/* Logs rows on the scripted CPUs, all in one new tick, and returns it. */
uint64_t model_replay(const model_row *rows, size_t count);

/* ---- TraceLogging ---- */

typedef struct model_field {
    char name[80], text[256]; /* text holds the start of a string */
    uint8_t in_type, out_type;
    uint64_t number; /* or a string's length */
} model_field;

typedef struct model_published {
    uint8_t guid[16];
    char provider[64], name[64];
    uint32_t field_count;
    model_field fields[32];
} model_published;

void model_listen(int listening);
/* Returns how many events were written, and copies one of the latest 64. */
size_t model_get_published(size_t index, model_published *out);
/* Returns NULL, or what is malformed. */
const char *model_decode(const uint8_t *provider, size_t provider_size, const uint8_t *event, size_t event_size,
                         const uint8_t *values, size_t values_size, model_published *out);

#ifdef __cplusplus
}
#endif

#endif
