/* pmctrace.h - the CPU's performance counters for any bracket of code, on Windows and Linux.
   MIT licence or public domain, as you prefer: see the end of this file.

   Windows 10 (1903 on) and 11 need an elevated program and nothing installed: the counters come through ETW, an idea
   from Casey Muratori's pmctrace challenge. Linux needs perf events and no root. C99 or C++11, and no link flags.
   The ETW back end has run over a model of Windows, NOT YET ON REAL WINDOWS. It checks itself at start-up.

   USAGE

   In one source file, define PMCTRACE_IMPLEMENTATION before the include. Then:

       pmctrace_config config = PMCTRACE_CONFIG_INIT;
       config.counters = "cycles,instructions | none";
       pmctrace_error error;
       pmctrace *tracer = pmctrace_start(&config, &error);    // NULL on failure, which every call accepts
       if (error.message[0]) puts(error.message);             // the cause and the remedy, also after a fallback

       pmctrace_bracket bracket = pmctrace_begin(tracer, "physics");
       step_physics();
       pmctrace_ticket ticket = pmctrace_end(tracer, bracket);

       pmctrace_result result;
       if (pmctrace_wait(tracer, ticket, PMCTRACE_FOREVER, &result) == PMCTRACE_OK)
           use(result.counters[0], result.wall_ns);
       pmctrace_free(tracer);

   A game does not wait. It keeps a ticket and polls it a few frames later, or drops its tickets and drains once a
   frame. In C++, PMCTRACE_SCOPE(tracer, "physics") brackets the rest of a scope. Each call's contract is at its
   declaration, and NULL is legal for the tracer, config, error, out and label.

   RESULTS

   OK means right. Counts are raw: nothing is scaled, and no estimate is subtracted. A result that cannot be vouched
   for has another status and no counts. Every ticket becomes final, and after that it can change only to EXPIRED.

       PENDING   Windows has not delivered it yet. That takes two to three times delivery_ms, which Windows rounds up
                 to its timer's period, usually 15.6 ms. On Linux a result is final when end returns.
       LOST      ETW dropped events or disturbed the counters while it was open or pending. Later ones are OK again.
       PARTIAL   The counters were off the hardware for part of it, or cycles or instructions stood still. Close other
                 profilers, or ask for fewer counters. Like LOST, it keeps its label, start_ns and wall_ns.
       EXPIRED   Its thread has since ended ring_size more. Drain more often, or raise ring_size: pending results
                 need room too, so on Windows the default serves about 50,000 brackets a second on one thread.
       MISUSE    It was ended twice or on another thread, or the handle is made up. No other bracket suffers.
       LIMIT     Its thread had 64 brackets open, max_threads were alive, or descriptors or memory had run out.
       OFF       The tracer is NULL or stopped, the handle is zero, or this is a forked child (which may start its own).

   The last three travel in the ticket: pmctrace_get_totals counts them, and drain does not see them.

   COUNTERS

   config.counters is "a,b,c | d,e": commas between counters, up to 8, and bars between whole sets, up to 16. The first
   set that works wins; pmctrace_counter_name and pmctrace_counter_index tell which. Letter case, blanks around names
   and a trailing comma do not matter. The default, also for an empty string, is

       cycles,instructions,branches,branch-misses | instructions,branches,branch-misses | cycles,instructions

       portable        cycles, instructions, branches, branch-misses, cache-misses, L1-dcache-load-misses,
                       L1-icache-load-misses, dTLB-load-misses, iTLB-load-misses
       Windows source  any that "wpr -pmcsources" lists, such as TotalIssues; on Linux, those with a portable twin
       Linux software  page-faults, minor-faults, major-faults, task-clock: these work in virtual machines
       raw             r01c2, as in perf: the unit mask, then the event. Nobody checks that the CPU has it, and on a
                       hybrid CPU it may mean two things.
       none            no counters and no rights: wall time, and on Linux CPU time and switches where allowed

   Where Windows lists no source for a portable name, and the event's code is certain for the CPU, a custom source is
   added until stop. pmctrace_list_counters tells what this machine has.

   Meanings differ. cache-misses is the last level on Intel, L2 on AMD Zen, and L1 data on Arm. TLB misses are page
   walks on most x86 CPUs and first-level refills on Arm. Zen's L1 data misses include prefetches, and Arm's branch
   misses include speculation. A listed event may stay at zero; the summary points that out.

   Windows counts user and kernel mode together, with the interrupts served on the thread. Linux counts user mode unless
   a name ends in :k or :uk, which needs kernel.perf_event_paranoid at 1 or less; all else needs 2 or less.

   THREADS

   Any thread may bracket, with no registration, and any may read. A bracket counts its own thread alone, across
   preemption and migration. To count work handed to others, bracket it there and sum by label or tag. Brackets nest
   and overlap freely; the parent is the newest one open at begin, and its counts include its children's.

   A thread's first bracket takes a lock and allocates its ring, and if all slots are taken it waits up to 50 ms for one
   (1 s for a dead thread's pending results). After that, begin and end never block, lock or allocate, and they keep
   errno and GetLastError. They are not for signal handlers. A thread that got no slot tries again now and then, without
   waiting (on Linux, for up to four full tracers). Results outlive their thread: its slot passes to another only once
   drained, or when max_threads are in use.

   A fiber or coroutine that resumes on another thread makes its open brackets MISUSE. End before a yield, begin after
   it, and sum by tag. A label in a DLL that may be unloaded goes through pmctrace_intern. If the library itself is in a
   DLL, call pmctrace_free before unloading it, and not from DllMain.

   COST

   On Windows, EVERY SYSTEM CALL AND CONTEXT SWITCH ON THE MACHINE IS LOGGED while a tracer with counters runs. That
   slows all programs that make many, and a thread of the library reads it all. begin and end are one system call each,
   and a bracket includes the way out of the first and into the second. That floor makes it unfit for a few
   instructions: bracket a loop of them. The doctor example measures the floor. Inner brackets' system calls are left
   out of an outer one's counts, though not its times. A tracer takes 11 to 25 MB, and ETW 4 MB and 1 MB a CPU, or up to
   four times that under load.

   On Linux, hardware counters are read in user space where the kernel allows (x86-64; arm64 with
   kernel.perf_user_access=1). Otherwise, or with a software event in the set, begin and end are one read() each, or one
   for each kind of core on a hybrid CPU. A thread holds a descriptor for each counter and kind of core, and one or two
   more: with many threads, raise "ulimit -n". Do not pause the events with prctl(PR_TASK_PERF_EVENTS_DISABLE): that
   leaves no trace, so a bracket across it would be short and OK.

   The counters are read last in begin and first in end, so on Linux wall_ns and cpu_ns include that reading.
   A thread takes under 1 MB at the defaults, and never more than at its first bracket.

   WINDOWS

   One tracer with counters or samples can run on a machine; a second gets BUSY. Its ETW session ends at stop, exit or
   ExitProcess. After a crash it runs on until the next start reclaims it, or "logman stop pmctrace -ets". If somebody
   stops it, or it is silent for 10 s, pending results are LOST and a new one is started.

   Results are held back until every CPU's buffer must have arrived, which assumes that none is more than one flush
   late. That limits "OK means right": if events_late rises in the totals, a bracket with context switches that was
   final just before may be short. Late events spoil the brackets not yet final, and lengthen the hold-back until they
   have stopped for a while. Where flushing does not work, results take 3 to 4 s. Some 250,000 records can wait
   meanwhile: four a bracket and up to four a context switch. Brackets that find no room are LOST.

   SUMMARY AND CAPTURE

   Both take what pmctrace_drain gives, on whichever one thread you like:

       pmctrace_summary *summary = pmctrace_summary_create(tracer);
       pmctrace_capture *capture = pmctrace_capture_open(tracer, "run.pmc", &error);

       do {                                                       // once a frame
           count = pmctrace_drain(tracer, results, 256);
           pmctrace_summary_add(summary, results, count);
           pmctrace_capture_write(capture, results, count);
       } while (count);

       pmctrace_stop(tracer);                                     // at the end; then that loop once more, for the
                                                                  // results that Windows had still to deliver
       pmctrace_summary_print(summary, stdout);                   // or pmctrace_summary_rows, for an overlay
       pmctrace_summary_free(summary);
       if (pmctrace_capture_close(capture, &error) != PMCTRACE_OK) puts(error.message);

   The summary is a tree by label text and nesting, of at most 512 rows unless you ask for more. Each row has calls,
   and for each counter and time: total, self, min, median, p99, max and the figure per item. Median and p99 are
   within 1/32, and the table rounds. Results that are not OK are counted beside the figures, never averaged in; but
   their parent's self cannot leave them out. Until a parent ends, its children are shown under "(still open)". With
   four counters it allocates 33 MB, once, and touches about 28 KB for each row in use.

   A capture keeps every field of every result, the samples if sampling is on, and the names of counters and threads,
   in blocks that each stand alone under a checksum. A block is written at 16 KB, or by the first write call that finds
   it half a second old, so a crash costs at most that much and damage only the blocks that it hits. A full disk, a
   limit on file size or a closed pipe ends the capture, not the program. examples/pmcview shows captures;
   pmctrace_reader_open and pmctrace_reader_next read them in your own tools, and @capture-format has the layout. Close
   a capture before freeing its tracer.

   SAMPLES

   config.sample_hz also records where each thread that has bracketed is running: by ETW's profile timer on Windows, and
   on Linux by the cycle counter's overflow, or by timer where there is none to spare. A capture takes the samples by
   itself, and "pmcview FILE --hot LABEL" shows them. Linux samples user mode only. Windows counts the sampling
   interrupts in the brackets, and its interval is machine-wide: it is put back at stop, but after a crash only by a
   reboot. If sampling is refused, start says why and counts without it.

   Skid: an interrupt lands some instructions after its cause, so a sample often points just past the slow instruction,
   at the one that waits for it. Trust functions and loops more than single addresses.

   WPA AND PERFVIEW

   pmctrace_publish writes drained results as "Bracket" events of the TraceLogging provider *pmctrace, with the fields
   label, status, thread, start_ns, duration_ns, cpu_ns, age_ns, tag, items and one for each counter. An event is
   stamped when it is published, and the bracket began age_ns before that. examples/pmctrace.wprp records them.

   SWITCHES

       PMCTRACE_IMPLEMENTATION   in one source file. On Windows that file gets <windows.h>, as you have configured it.
       PMCTRACE_STATIC           every call is static, for one source file
       PMCTRACE_API              goes before each declaration: __declspec(dllexport), say
       PMCTRACE_MALLOC(size), PMCTRACE_FREE(pointer)   your allocator: thread-safe, and aligned as malloc is
       PMCTRACE_NO_STDIO         no <stdio.h>: summaries and captures use callbacks alone
       PMCTRACE_DISABLE          every call is an inline nothing, with no OS header and no label in the binary. Labels
                                 are not evaluated. Automatic on systems other than Windows and Linux.

   SECTIONS

   Search for a tag. Each section uses only those above it.

       declarations   @api @disabled
       shared         @base @errors @clock @names @rings @state @modules
       Windows        @attribution @watermark @etw-events @etw-sources @etw-session @etw-consumer @etw-pacer @etw
       Linux          @perf-events @perf-readings @perf-threads @perf
       public calls   @roster @brackets @results @texts @lifetime
       consumers      @files @summary @summary-table @capture-format @capture-writer @capture-reader @publish
*/

/* ==== @api ==== */
#ifndef PMCTRACE_H
#define PMCTRACE_H

#include <stddef.h>
#include <stdint.h>

#if !defined(PMCTRACE_DISABLE) && !defined(_WIN32) && !defined(__linux__)
#define PMCTRACE_DISABLE
#endif

#if defined(_MSC_VER) && !defined(__clang__)
#define PMCTRACE__LOCAL static __inline
#elif defined(PMCTRACE_DISABLE)
#define PMCTRACE__LOCAL static inline __attribute__((unused))
#else
#define PMCTRACE__LOCAL static __attribute__((unused))
#endif

#if defined(PMCTRACE_DISABLE) || defined(PMCTRACE_STATIC)
#define PMCTRACE__CALL PMCTRACE__LOCAL
#elif defined(PMCTRACE_API)
#define PMCTRACE__CALL PMCTRACE_API
#else
#define PMCTRACE__CALL extern
#endif

#if defined(__GNUC__) || defined(__clang__)
#define PMCTRACE__MUST_USE __attribute__((warn_unused_result))
#elif defined(_MSVC_LANG) && _MSVC_LANG >= 201703L
#define PMCTRACE__MUST_USE [[nodiscard]]
#elif defined(_Check_return_)
#define PMCTRACE__MUST_USE _Check_return_
#else
#define PMCTRACE__MUST_USE
#endif

/* clang-format off */
#ifdef __cplusplus
#define PMCTRACE_CONFIG_INIT {}
extern "C" {
#else
#define PMCTRACE_CONFIG_INIT {0}
#endif
/* clang-format on */

#define PMCTRACE_MAX_COUNTERS 8
#define PMCTRACE_MAX_OPEN 64         /* brackets open at once on one thread */
#define PMCTRACE_MAX_NAME 64         /* bytes in a counter's or a thread's name, with the NUL */
#define PMCTRACE_FOREVER 0xFFFFFFFFu /* a timeout */

#define PMCTRACE__STATUSES(X)                                                                                          \
    X(OK)              /* the counts are right */                                                                      \
    X(PENDING)         /* not delivered yet: ask again */                                                              \
    X(LOST)            /* events that it may need were dropped */                                                      \
    X(PARTIAL)         /* the counters were off the hardware for part of it */                                         \
    X(EXPIRED)         /* overwritten by newer results */                                                              \
    X(MISUSE)          /* ended twice or on another thread, or a made-up handle */                                     \
    X(LIMIT)           /* too many open brackets, threads or descriptors */                                            \
    X(OFF)             /* a NULL or stopped tracer, a zero handle, a forked child */                                   \
    X(BAD_CONFIG)      /* from here on, of start-up: a field is malformed or past its limit */                         \
    X(UNKNOWN_COUNTER) /* no counter has that name */                                                                  \
    X(NO_PERMISSION)   /* not elevated, or forbidden by the kernel's settings */                                       \
    X(NO_COUNTERS)     /* a real name, but this machine cannot count it */                                             \
    X(BUSY)            /* another program holds the counters or the session */                                         \
    X(SYSTEM_ERROR)    /* anything else: see os_code and message */

#define PMCTRACE__ENUMERATOR(name) PMCTRACE_##name,
typedef enum pmctrace_status { PMCTRACE__STATUSES(PMCTRACE__ENUMERATOR) } pmctrace_status;

#define PMCTRACE__NAME_IF(name) status == PMCTRACE_##name ? #name:
PMCTRACE__LOCAL const char *pmctrace__status_name(pmctrace_status status) {
    return PMCTRACE__STATUSES(PMCTRACE__NAME_IF) "UNKNOWN";
}

typedef struct pmctrace pmctrace; /* a tracer */

typedef struct pmctrace_bracket { /* begun, not yet ended */
    uint64_t id;
} pmctrace_bracket;

typedef struct pmctrace_ticket { /* ended: claims its result */
    uint64_t id;
} pmctrace_ticket;

typedef struct pmctrace_config { /* zero means default, in every field: start from PMCTRACE_CONFIG_INIT */
    const char *counters;        /* see COUNTERS above; at most 1024 bytes */
    uint32_t max_threads;        /* 128 alive at once; at most 4096 */
    uint32_t ring_size;          /* 4096 results kept per thread; rounded up to a power of two, at most 4194304 */
    uint32_t delivery_ms;        /* 10: how often ETW hands over its buffers; at most 10000 */
    uint32_t sample_hz;          /* off: samples a second of a running thread; 10 to 8000 */
} pmctrace_config;

typedef struct pmctrace_error {
    pmctrace_status status;
    uint32_t os_code;   /* errno or the Windows error; 0 if the system refused nothing */
    char message[1024]; /* the cause, then the remedy */
} pmctrace_error;

typedef struct pmctrace_result {
    uint64_t counters[PMCTRACE_MAX_COUNTERS]; /* in the order asked for; nested brackets included; 0 unless OK */
    uint64_t start_ns, wall_ns, cpu_ns;       /* start_ns is on the clock of pmctrace_now_ns */
    uint64_t id, parent_id;                   /* bracket ids; parent 0 at the top */
    uint64_t tag, items;                      /* the caller's: a frame number, an entity count */
    const char *label;
    uint32_t thread_id, depth, context_switches, counter_count; /* thread_id is the OS's */
    uint32_t has_cpu_time;                                      /* 0 where cpu_ns and context_switches are unknown */
    pmctrace_status status;
} pmctrace_result;

typedef struct pmctrace_totals {
    /* Ended brackets by status. EXPIRED is how many of them, whatever their status, drain has missed. */
    uint64_t results[PMCTRACE_OFF + 1];
    uint64_t events_lost, events_late; /* ETW's; a lost buffer counts as one event */
    uint64_t samples, samples_lost;    /* handed out by drain_samples, and dropped on the way there */
    uint64_t unsampled_threads;        /* Linux: those for which descriptors or locked memory had run out */
} pmctrace_totals;

typedef struct pmctrace_counter_info {
    char name[PMCTRACE_MAX_NAME];   /* as the counter string takes it */
    char source[PMCTRACE_MAX_NAME]; /* for a portable name on Windows, the source or raw event behind it; else empty */
} pmctrace_counter_info;

typedef struct pmctrace_module { /* a program or library, as it was loaded */
    const char *path;            /* UTF-8 */
    uint32_t build_id_size;      /* 0 if it has none */
    uint8_t build_id[32];        /* ELF: GNU's. PE: TimeDateStamp, SizeOfImage, and any CodeView GUID and age */
} pmctrace_module;

/* A sample belongs to each result of its thread with start_ns <= time_ns < start_ns + wall_ns. */
typedef struct pmctrace_sample {
    uint64_t time_ns;
    uint64_t offset; /* what addr2line takes (ELF), or from the image base (PE); with no module, the address */
    const pmctrace_module *module; /* lives until free; NULL for the kernel, generated code, or when in doubt */
    uint32_t thread_id;
} pmctrace_sample;

/* Returns NULL on failure, with nothing left running. On success error->status is OK, and the message says why any
   earlier set of counters, or sampling, was passed over. */
PMCTRACE__CALL pmctrace *pmctrace_start(const pmctrace_config *config, pmctrace_error *error);
/* Ends collection and makes every ticket final. Safe while other threads bracket: theirs become OFF. */
PMCTRACE__CALL void pmctrace_stop(pmctrace *tracer);
/* Stops, then releases; nobody may use the tracer any more. Neither call belongs in DllMain. */
PMCTRACE__CALL void pmctrace_free(pmctrace *tracer);

/* The label is kept, not copied: see pmctrace_intern. End a bracket once, on the thread that began it. */
PMCTRACE__CALL pmctrace_bracket pmctrace_begin(pmctrace *tracer, const char *label);
PMCTRACE__CALL pmctrace_ticket pmctrace_end(pmctrace *tracer, pmctrace_bracket bracket);
PMCTRACE__CALL pmctrace_ticket pmctrace_end_with(pmctrace *tracer, pmctrace_bracket bracket, uint64_t tag,
                                                 uint64_t items);

/* Both always fill *out, and return its status. poll never blocks; wait sleeps, and gives PENDING at its timeout. */
PMCTRACE__MUST_USE PMCTRACE__CALL pmctrace_status pmctrace_poll(pmctrace *tracer, pmctrace_ticket ticket,
                                                                pmctrace_result *out);
PMCTRACE__MUST_USE PMCTRACE__CALL pmctrace_status pmctrace_wait(pmctrace *tracer, pmctrace_ticket ticket,
                                                                uint32_t timeout_ms, pmctrace_result *out);
/* Sleeps until all that ended before the call is final: OK, or PENDING at the timeout. */
PMCTRACE__CALL pmctrace_status pmctrace_flush(pmctrace *tracer, uint32_t timeout_ms);
/* Hands out each final result once, in end order within a thread; poll still finds it. Where a ring was overwritten,
   one EXPIRED record stands for the gap, with the number missed in items. Call it until it returns 0. */
PMCTRACE__CALL size_t pmctrace_drain(pmctrace *tracer, pmctrace_result *out, size_t capacity);
/* The same for samples, of every thread that has bracketed, in no fixed order. Call it at least once a second. */
PMCTRACE__CALL size_t pmctrace_drain_samples(pmctrace *tracer, pmctrace_sample *out, size_t capacity);

/* Nanoseconds since start. */
PMCTRACE__CALL uint64_t pmctrace_now_ns(const pmctrace *tracer);
/* Every bracket whose end had returned before this time is final. */
PMCTRACE__CALL uint64_t pmctrace_final_ns(const pmctrace *tracer);
/* A copy that lives until free; equal texts share one. It locks and may allocate, so keep the pointer. */
PMCTRACE__CALL const char *pmctrace_intern(pmctrace *tracer, const char *text);
/* The counters in use, in their usual spelling; NULL past the last. */
PMCTRACE__CALL const char *pmctrace_counter_name(const pmctrace *tracer, uint32_t index);
/* Where a counter is in a result, under any of its names; -1 if it is not in use. */
PMCTRACE__CALL int pmctrace_counter_index(const pmctrace *tracer, const char *name);
/* "instructions" for "TotalIssues", "INSTRUCTIONS" or "instructions:uk"; NULL if the counter has no portable name. */
PMCTRACE__CALL const char *pmctrace_portable_name(const char *name);
/* "OK", "LOST" and so on. */
PMCTRACE__CALL const char *pmctrace_status_name(pmctrace_status status);
PMCTRACE__CALL void pmctrace_get_totals(const pmctrace *tracer, pmctrace_totals *out);
/* The rate at which samples are taken; 0 if sampling is off or was refused. */
PMCTRACE__CALL uint32_t pmctrace_sample_hz(const pmctrace *tracer);
/* One line on the system, the CPU and how the counters are read. */
PMCTRACE__CALL const char *pmctrace_describe(const pmctrace *tracer);

/* Names the calling thread. Without this, it has the name that the OS knew at its first bracket. */
PMCTRACE__CALL void pmctrace_name_thread(pmctrace *tracer, const char *name);
/* Copies a thread's name and returns 1, or empties out and returns 0. The latest 2 * max_threads names are kept. */
PMCTRACE__CALL int pmctrace_thread_name(pmctrace *tracer, uint32_t thread_id, char out[PMCTRACE_MAX_NAME]);

/* What this machine offers, portable names first. Returns how many there are, which may exceed capacity. Needs no
   tracer, nor elevation on Windows. If there is no hardware counter, error says why. */
PMCTRACE__CALL size_t pmctrace_list_counters(pmctrace_counter_info *out, size_t capacity, pmctrace_error *error);

/* Windows: writes each result as an event of the TraceLogging provider "pmctrace", which the first call registers and
   free unregisters. Returns how many were written: 0 when nobody listens, and on Linux. */
PMCTRACE__CALL size_t pmctrace_publish(pmctrace *tracer, const pmctrace_result *results, size_t count);

/* Summaries, captures and readers each belong to one thread at a time, and NULL is legal for each. */

#define PMCTRACE_MAX_LABEL 4096 /* bytes of a label or a path that they keep, with the NUL; more is cut off */

/* Returns how many bytes it took or gave. Taking fewer than size is a failure; giving 0 is the end. */
typedef size_t pmctrace_write_fn(void *user, const void *bytes, size_t size);
typedef size_t pmctrace_read_fn(void *user, void *bytes, size_t size);

typedef struct pmctrace_summary pmctrace_summary; /* a tree of statistics, by label text and nesting */

typedef struct pmctrace_stats { /* of one metric in one row, over OK results alone */
    uint64_t count;             /* the row's calls; for cpu_ns, those that had it */
    uint64_t total, self;       /* self leaves out the OK children that ended inside the bracket */
    uint64_t min, max;
    uint64_t median, p99; /* by nearest rank: exact below 32, else within 1/32, for up to 2^32 calls */
    double variance;      /* of one call, with count - 1 as the divisor */
    double per_item;      /* over the calls that gave items; 0 if none did */
} pmctrace_stats;

typedef struct pmctrace_row {
    const char *label;       /* never NULL; valid until the summary next changes */
    uint32_t depth;          /* in the tree: its parent is the latest row with one less */
    uint32_t is_placeholder; /* "(still open)" or "(parent not seen)": it has children, but no figures */
    uint64_t calls, not_ok;  /* OK results, and the others */
    uint64_t items;
    pmctrace_stats wall_ns, cpu_ns, counters[PMCTRACE_MAX_COUNTERS];
    double instructions_per_cycle, branch_miss_rate; /* negative where the counters do not allow them */
} pmctrace_row;

typedef struct pmctrace_summary_totals {
    uint64_t results[PMCTRACE_OFF + 1]; /* by status; an EXPIRED record counts as its items */
    uint64_t over_limit;                /* results that no row holds, for want of room */
    uint32_t never_moved;               /* bit i: there were OK results, and counter i was 0 in all */
} pmctrace_summary_totals;

/* For the tracer's counters, with up to 512 rows. NULL if out of memory. The summary may outlive the tracer. */
PMCTRACE__CALL pmctrace_summary *pmctrace_summary_create(const pmctrace *tracer);
/* The same from names, which are copied. max_rows is 0 for the default, and at most 65536, or the result is NULL. It
   allocates once: 8 KB a row for each counter and 24 KB besides, of which it touches only the rows in use. */
PMCTRACE__CALL pmctrace_summary *pmctrace_summary_create_with(const char *const *counter_names, uint32_t counter_count,
                                                              uint32_t max_rows);
PMCTRACE__CALL void pmctrace_summary_free(pmctrace_summary *summary);
/* Takes results in drain's order, and copies their labels. Children wait under "(still open)" for their parent. One
   with a parent_id of 0 goes to the top, whatever its depth; one at depth 64 or more under "(parent not seen)". */
PMCTRACE__CALL void pmctrace_summary_add(pmctrace_summary *summary, const pmctrace_result *results, size_t count);
/* Gives up on open parents, moving their children under "(parent not seen)". Call it after each capture file. */
PMCTRACE__CALL void pmctrace_summary_finish(pmctrace_summary *summary);
/* Forgets all rows and totals. */
PMCTRACE__CALL void pmctrace_summary_reset(pmctrace_summary *summary);
/* Parents before children, and siblings as first seen. Returns how many rows there are, which may exceed capacity. */
PMCTRACE__CALL size_t pmctrace_summary_rows(const pmctrace_summary *summary, pmctrace_row *out, size_t capacity);
PMCTRACE__CALL void pmctrace_summary_get_totals(const pmctrace_summary *summary, pmctrace_summary_totals *out);
/* A table for a terminal. Control codes and invalid UTF-8 in labels are shown as \xNN. */
PMCTRACE__CALL void pmctrace_summary_write(const pmctrace_summary *summary, pmctrace_write_fn *write, void *user);

typedef struct pmctrace_capture pmctrace_capture; /* writes results and samples to a file */
typedef struct pmctrace_reader pmctrace_reader;   /* reads them back */

typedef struct pmctrace_thread {
    uint32_t thread_id;
    char name[PMCTRACE_MAX_NAME];
} pmctrace_thread;

typedef struct pmctrace_capture_info {
    const char *description; /* of the machine; 511 bytes are kept */
    const char *counter_names[PMCTRACE_MAX_COUNTERS];
    uint32_t counter_count, sample_hz;
    uint64_t samples_lost;
} pmctrace_capture_info;

typedef struct pmctrace_capture_config { /* start from PMCTRACE_CONFIG_INIT */
    const char *path;                    /* UTF-8; or NULL, and write takes each block in one call */
    pmctrace_write_fn *write;
    void *user;
    pmctrace *tracer;               /* gives the info, thread names, samples and clock; close before freeing it */
    uint32_t leave_samples;         /* 1 if the program calls pmctrace_drain_samples itself */
    pmctrace_capture_info info;     /* with no tracer: copied */
    const pmctrace_thread *threads; /* with no tracer: kept, not copied */
    size_t thread_count;
} pmctrace_capture_config;

typedef struct pmctrace_block { /* all that it points to is valid until the reader's next call */
    const pmctrace_result *results;
    const pmctrace_sample *samples;
    const pmctrace_thread *threads; /* the named ones among the threads of these results or samples */
    size_t result_count, sample_count, thread_count;
    uint64_t bytes_read; /* from the file's start to this block's end */
} pmctrace_block;

/* NULL on failure. The capture takes about 350 KB, and never more. */
PMCTRACE__CALL pmctrace_capture *pmctrace_capture_open_with(const pmctrace_capture_config *config,
                                                            pmctrace_error *error);
/* Adds results, and the tracer's new samples. A block goes out when it reaches 16 KB, or at the first call that finds
   it half a second old by the tracer's clock, so call this even with no results. After a failed write, as on a full
   disk, this and the next two do nothing but return SYSTEM_ERROR; close says why. With a NULL capture they give OFF. */
PMCTRACE__CALL pmctrace_status pmctrace_capture_write(pmctrace_capture *capture, const pmctrace_result *results,
                                                      size_t count);
PMCTRACE__CALL pmctrace_status pmctrace_capture_write_samples(pmctrace_capture *capture, const pmctrace_sample *samples,
                                                              size_t count);
/* Hands all that was added to the OS, or to the callback. */
PMCTRACE__CALL pmctrace_status pmctrace_capture_flush(pmctrace_capture *capture);
/* Marks the capture complete and releases it. Returns the first failure of its life; OK for NULL. */
PMCTRACE__CALL pmctrace_status pmctrace_capture_close(pmctrace_capture *capture, pmctrace_error *error);

/* NULL on failure: BAD_CONFIG for an empty or foreign file, one with no whole block, or a newer format. */
PMCTRACE__CALL pmctrace_reader *pmctrace_reader_open_with(pmctrace_read_fn *read, void *user, pmctrace_error *error);
/* Valid until close, and empty for NULL. Only samples_lost changes: it is as of the latest block. */
PMCTRACE__CALL const pmctrace_capture_info *pmctrace_reader_info(const pmctrace_reader *reader);
/* Fills *out with the next whole block and returns 1, or returns 0 at the end. Results come in the order written, and
   so do samples, but neither keeps in step with the other. */
PMCTRACE__CALL int pmctrace_reader_next(pmctrace_reader *reader, pmctrace_block *out);
/* Releases the reader. Returns LOST, with a warning as the message, if what was read was damaged or cut short, and
   SYSTEM_ERROR if the file could not be read. */
PMCTRACE__CALL pmctrace_status pmctrace_reader_close(pmctrace_reader *reader, pmctrace_error *error);

#ifndef PMCTRACE_NO_STDIO
/* file is a FILE *, or NULL for stdout. */
PMCTRACE__CALL void pmctrace_summary_print(const pmctrace_summary *summary, void *file);
PMCTRACE__CALL pmctrace_capture *pmctrace_capture_open(pmctrace *tracer, const char *path, pmctrace_error *error);
PMCTRACE__CALL pmctrace_reader *pmctrace_reader_open(const char *path, pmctrace_error *error);
#endif

#ifdef __cplusplus
} /* extern "C" */

#if defined(PMCTRACE_DISABLE) || defined(PMCTRACE_STATIC)
namespace { /* or the linker would take this file's version of the class for every file */
#endif
/* Brackets the rest of a C++ scope. Set tag and items at any time; the result reaches drain. */
class pmctrace_scope {
  public:
    uint64_t tag, items;
    pmctrace_scope(pmctrace *tracer, const char *label)
        : tag(0), items(0), tracer_(tracer), bracket_(pmctrace_begin(tracer, label)) {}
    ~pmctrace_scope() { pmctrace_end_with(tracer_, bracket_, tag, items); }
    pmctrace_scope(const pmctrace_scope &) = delete;
    pmctrace_scope &operator=(const pmctrace_scope &) = delete;

  private:
    pmctrace *tracer_;
    pmctrace_bracket bracket_;
};
#if defined(PMCTRACE_DISABLE) || defined(PMCTRACE_STATIC)
} /* namespace */
#endif
#endif /* __cplusplus */

#ifdef PMCTRACE_DISABLE
#define PMCTRACE__LABEL(label) (0 ? (label) : (const char *)0) /* checked, but not evaluated or stored even at -O0 */
#define PMCTRACE_SCOPE(tracer, label) ((void)(tracer), (void)PMCTRACE__LABEL(label))
#else
#define PMCTRACE__PASTE(a, b) a##b
#define PMCTRACE__SCOPE_NAME(line) PMCTRACE__PASTE(pmctrace_scope_, line)
#define PMCTRACE_SCOPE(tracer, label) pmctrace_scope PMCTRACE__SCOPE_NAME(__LINE__)(tracer, label)
#endif

#endif /* PMCTRACE_H */

/* ==== @disabled ==== */
/* With PMCTRACE_DISABLE each call does what it does for a NULL tracer, inline, except that intern gives "". */
#if defined(PMCTRACE_DISABLE) && !defined(PMCTRACE__DISABLED)
#define PMCTRACE__DISABLED

static inline void pmctrace__zero(void *out, size_t size) {
    for (size_t i = 0; out && i < size; i++) ((char *)out)[i] = 0;
}

static inline void pmctrace__say_off(pmctrace_error *error) {
    static const char message[] = "pmctrace is compiled out. Build for Windows or Linux without PMCTRACE_DISABLE.";
    pmctrace__zero(error, sizeof *error);
    if (error) error->status = PMCTRACE_OFF;
    for (size_t i = 0; error && i < sizeof message; i++) error->message[i] = message[i];
}

/* clang-format off */
#define PMCTRACE__UNUSED(a, b, c) ((void)(a), (void)(b), (void)(c))
PMCTRACE__CALL pmctrace *pmctrace_start(const pmctrace_config *config, pmctrace_error *error) { (void)config; pmctrace__say_off(error); return NULL; }
PMCTRACE__CALL void pmctrace_stop(pmctrace *tracer) { (void)tracer; }
PMCTRACE__CALL void pmctrace_free(pmctrace *tracer) { (void)tracer; }
PMCTRACE__CALL pmctrace_bracket pmctrace_begin(pmctrace *tracer, const char *label) { pmctrace_bracket off = {0}; PMCTRACE__UNUSED(tracer, label, 0); return off; }
PMCTRACE__CALL pmctrace_ticket pmctrace_end(pmctrace *tracer, pmctrace_bracket bracket) { pmctrace_ticket off = {0}; PMCTRACE__UNUSED(tracer, bracket, 0); return off; }
PMCTRACE__CALL pmctrace_ticket pmctrace_end_with(pmctrace *tracer, pmctrace_bracket bracket, uint64_t tag, uint64_t items) { PMCTRACE__UNUSED(tag, items, 0); return pmctrace_end(tracer, bracket); }
PMCTRACE__CALL pmctrace_status pmctrace_poll(pmctrace *tracer, pmctrace_ticket ticket, pmctrace_result *out) { PMCTRACE__UNUSED(tracer, ticket, 0); pmctrace__zero(out, sizeof *out); return out ? (out->status = PMCTRACE_OFF) : PMCTRACE_OFF; }
PMCTRACE__CALL pmctrace_status pmctrace_wait(pmctrace *tracer, pmctrace_ticket ticket, uint32_t timeout_ms, pmctrace_result *out) { (void)timeout_ms; return pmctrace_poll(tracer, ticket, out); }
PMCTRACE__CALL pmctrace_status pmctrace_flush(pmctrace *tracer, uint32_t timeout_ms) { PMCTRACE__UNUSED(tracer, timeout_ms, 0); return PMCTRACE_OFF; }
PMCTRACE__CALL size_t pmctrace_drain(pmctrace *tracer, pmctrace_result *out, size_t capacity) { PMCTRACE__UNUSED(tracer, out, capacity); return 0; }
PMCTRACE__CALL size_t pmctrace_drain_samples(pmctrace *tracer, pmctrace_sample *out, size_t capacity) { PMCTRACE__UNUSED(tracer, out, capacity); return 0; }
PMCTRACE__CALL uint64_t pmctrace_now_ns(const pmctrace *tracer) { (void)tracer; return 0; }
PMCTRACE__CALL uint64_t pmctrace_final_ns(const pmctrace *tracer) { (void)tracer; return 0; }
PMCTRACE__CALL const char *pmctrace_intern(pmctrace *tracer, const char *text) { (void)tracer; return text; }
PMCTRACE__CALL const char *pmctrace_counter_name(const pmctrace *tracer, uint32_t index) { PMCTRACE__UNUSED(tracer, index, 0); return NULL; }
PMCTRACE__CALL int pmctrace_counter_index(const pmctrace *tracer, const char *name) { PMCTRACE__UNUSED(tracer, name, 0); return -1; }
PMCTRACE__CALL const char *pmctrace_portable_name(const char *name) { (void)name; return NULL; }
PMCTRACE__CALL const char *pmctrace_status_name(pmctrace_status status) { return pmctrace__status_name(status); }
PMCTRACE__CALL void pmctrace_get_totals(const pmctrace *tracer, pmctrace_totals *out) { (void)tracer; pmctrace__zero(out, sizeof *out); }
PMCTRACE__CALL uint32_t pmctrace_sample_hz(const pmctrace *tracer) { (void)tracer; return 0; }
PMCTRACE__CALL const char *pmctrace_describe(const pmctrace *tracer) { (void)tracer; return ""; }
PMCTRACE__CALL void pmctrace_name_thread(pmctrace *tracer, const char *name) { PMCTRACE__UNUSED(tracer, name, 0); }
PMCTRACE__CALL int pmctrace_thread_name(pmctrace *tracer, uint32_t thread_id, char out[PMCTRACE_MAX_NAME]) { PMCTRACE__UNUSED(tracer, thread_id, 0); pmctrace__zero(out, 1); return 0; }
PMCTRACE__CALL size_t pmctrace_list_counters(pmctrace_counter_info *out, size_t capacity, pmctrace_error *error) { PMCTRACE__UNUSED(out, capacity, 0); pmctrace__say_off(error); return 0; }
PMCTRACE__CALL size_t pmctrace_publish(pmctrace *tracer, const pmctrace_result *results, size_t count) { PMCTRACE__UNUSED(tracer, results, count); return 0; }
PMCTRACE__CALL pmctrace_summary *pmctrace_summary_create(const pmctrace *t) { return (void)t, (pmctrace_summary *)0; }
PMCTRACE__CALL pmctrace_summary *pmctrace_summary_create_with(const char *const *c, uint32_t n, uint32_t m) { return (void)c, (void)n, (void)m, (pmctrace_summary *)0; }
PMCTRACE__CALL void pmctrace_summary_free(pmctrace_summary *s) { (void)s; }
PMCTRACE__CALL void pmctrace_summary_add(pmctrace_summary *s, const pmctrace_result *r, size_t n) { (void)s, (void)r, (void)n; }
PMCTRACE__CALL void pmctrace_summary_finish(pmctrace_summary *s) { (void)s; }
PMCTRACE__CALL void pmctrace_summary_reset(pmctrace_summary *s) { (void)s; }
PMCTRACE__CALL size_t pmctrace_summary_rows(const pmctrace_summary *s, pmctrace_row *o, size_t n) { return (void)s, (void)o, (void)n, 0; }
PMCTRACE__CALL void pmctrace_summary_get_totals(const pmctrace_summary *s, pmctrace_summary_totals *o) { (void)s, pmctrace__zero(o, sizeof *o); }
PMCTRACE__CALL void pmctrace_summary_write(const pmctrace_summary *s, pmctrace_write_fn *w, void *u) { (void)s, (void)w, (void)u; }
PMCTRACE__CALL pmctrace_capture *pmctrace_capture_open_with(const pmctrace_capture_config *c, pmctrace_error *e) { return (void)c, pmctrace__say_off(e), (pmctrace_capture *)0; }
PMCTRACE__CALL pmctrace_status pmctrace_capture_write(pmctrace_capture *c, const pmctrace_result *r, size_t n) { return (void)c, (void)r, (void)n, PMCTRACE_OFF; }
PMCTRACE__CALL pmctrace_status pmctrace_capture_write_samples(pmctrace_capture *c, const pmctrace_sample *s, size_t n) { return (void)c, (void)s, (void)n, PMCTRACE_OFF; }
PMCTRACE__CALL pmctrace_status pmctrace_capture_flush(pmctrace_capture *c) { return (void)c, PMCTRACE_OFF; }
PMCTRACE__CALL pmctrace_status pmctrace_capture_close(pmctrace_capture *c, pmctrace_error *e) { return (void)c, pmctrace__zero(e, sizeof *e), PMCTRACE_OK; }
PMCTRACE__CALL pmctrace_reader *pmctrace_reader_open_with(pmctrace_read_fn *r, void *u, pmctrace_error *e) { return (void)r, (void)u, pmctrace__say_off(e), (pmctrace_reader *)0; }
PMCTRACE__CALL const pmctrace_capture_info *pmctrace_reader_info(const pmctrace_reader *r) { static const pmctrace_capture_info none = {"", {0}, 0, 0, 0}; return (void)r, &none; }
PMCTRACE__CALL int pmctrace_reader_next(pmctrace_reader *r, pmctrace_block *o) { return (void)r, pmctrace__zero(o, sizeof *o), 0; }
PMCTRACE__CALL pmctrace_status pmctrace_reader_close(pmctrace_reader *r, pmctrace_error *e) { return (void)r, pmctrace__zero(e, sizeof *e), PMCTRACE_OK; }
#ifndef PMCTRACE_NO_STDIO
PMCTRACE__CALL void pmctrace_summary_print(const pmctrace_summary *s, void *f) { (void)s, (void)f; }
PMCTRACE__CALL pmctrace_capture *pmctrace_capture_open(pmctrace *t, const char *p, pmctrace_error *e) { return (void)t, (void)p, pmctrace__say_off(e), (pmctrace_capture *)0; }
PMCTRACE__CALL pmctrace_reader *pmctrace_reader_open(const char *p, pmctrace_error *e) { return (void)p, pmctrace__say_off(e), (pmctrace_reader *)0; }
#endif
/* clang-format on */
#define pmctrace_begin(tracer, label) pmctrace_begin(tracer, PMCTRACE__LABEL(label))
#define pmctrace_intern(tracer, text) pmctrace_intern(tracer, 0 ? (text) : "")
#define pmctrace_name_thread(tracer, name) pmctrace_name_thread(tracer, PMCTRACE__LABEL(name))
#endif /* PMCTRACE_DISABLE */

#if defined(PMCTRACE_IMPLEMENTATION) && !defined(PMCTRACE_DISABLE) && !defined(PMCTRACE__IMPLEMENTED)
#define PMCTRACE__IMPLEMENTED

/* ==== @base ==== */
/* Memory, atomics, and every difference between compilers. */
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#ifndef PMCTRACE_NO_STDIO
#include <stdio.h>
#endif

#ifdef _WIN32
#include <windows.h>
#include <evntrace.h>
#include <evntcons.h>
#include <evntprov.h>
#else
#include <elf.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#endif

#if defined(PMCTRACE_MALLOC) != defined(PMCTRACE_FREE)
#error "Define both PMCTRACE_MALLOC and PMCTRACE_FREE, or neither."
#elif !defined(PMCTRACE_MALLOC)
#define PMCTRACE_MALLOC(size) malloc(size)
#define PMCTRACE_FREE(pointer) free(pointer)
#endif

#if defined(_MSC_VER) && !defined(__clang__)
#define PMCTRACE__INLINE static __forceinline
#define PMCTRACE__NOINLINE __declspec(noinline)
#define PMCTRACE__RARELY(condition) (condition)
#define PMCTRACE__PREFETCH(address) PreFetchCacheLine(PF_TEMPORAL_LEVEL_1, address)
#else
#define PMCTRACE__INLINE static inline __attribute__((always_inline))
#define PMCTRACE__NOINLINE __attribute__((noinline))
#define PMCTRACE__RARELY(condition) __builtin_expect(!!(condition), 0)
#define PMCTRACE__PREFETCH(address) __builtin_prefetch(address, 1)
#endif

/* load acquires and store releases. The relaxed forms order nothing; swap_if and add order everything. */
#ifdef _MSC_VER
#pragma comment(lib, "advapi32")
#if defined(_M_X64) && !defined(_M_ARM64EC)
#define PMCTRACE__ORDER() _ReadWriteBarrier() /* the hardware keeps the order already */
#else
#define PMCTRACE__ORDER() MemoryBarrier()
#endif
typedef uint64_t pmctrace__atomic;
PMCTRACE__INLINE int pmctrace__swap_if(pmctrace__atomic *at, uint64_t expected, uint64_t value) {
    return InterlockedCompareExchange64((volatile LONG64 *)at, (LONG64)value, (LONG64)expected) == (LONG64)expected;
}
PMCTRACE__INLINE uint64_t pmctrace__add(pmctrace__atomic *at, uint64_t value) {
    return (uint64_t)InterlockedExchangeAdd64((volatile LONG64 *)at, (LONG64)value);
}
#ifdef _WIN64
#define pmctrace__load_relaxed(at) (*(const volatile uint64_t *)(at))
#define pmctrace__store_relaxed(at, value) ((void)(*(volatile uint64_t *)(at) = (value)))
#else /* a plain access would come in two halves */
#define pmctrace__load_relaxed(at) ((uint64_t)InterlockedCompareExchange64((volatile LONG64 *)(at), 0, 0))
#define pmctrace__store_relaxed(at, value) ((void)InterlockedExchange64((volatile LONG64 *)(at), (LONG64)(value)))
#endif
PMCTRACE__INLINE uint64_t pmctrace__load(const pmctrace__atomic *at) {
    uint64_t value = pmctrace__load_relaxed(at);
    PMCTRACE__ORDER();
    return value;
}
PMCTRACE__INLINE void pmctrace__store(pmctrace__atomic *at, uint64_t value) {
    PMCTRACE__ORDER();
    pmctrace__store_relaxed(at, value);
}
#else /* gcc and clang */
typedef uint64_t pmctrace__atomic __attribute__((aligned(8)));
#define pmctrace__swap_if(at, expected, value) __sync_bool_compare_and_swap(at, expected, value)
#define pmctrace__add(at, value) __atomic_fetch_add(at, value, __ATOMIC_SEQ_CST)
#define pmctrace__load_relaxed(at) __atomic_load_n(at, __ATOMIC_RELAXED)
#define pmctrace__store_relaxed(at, value) __atomic_store_n(at, value, __ATOMIC_RELAXED)
#define pmctrace__load(at) __atomic_load_n(at, __ATOMIC_ACQUIRE)
#define pmctrace__store(at, value) __atomic_store_n(at, value, __ATOMIC_RELEASE)
#endif /* compilers */

#define PMCTRACE__COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PMCTRACE__APART 128 /* bytes between what different threads write: cache lines are fetched in pairs */

static inline uint64_t pmctrace__min(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t pmctrace__max(uint64_t a, uint64_t b) { return a > b ? a : b; }

/* For a number with one writer, which needs no locked instruction. */
static inline void pmctrace__bump(pmctrace__atomic *at, uint64_t by) {
    pmctrace__store(at, pmctrace__load_relaxed(at) + by);
}

/* FNV-1a. Start from 0, or from an earlier hash to extend it. */
static uint64_t pmctrace__hash(uint64_t hash, const void *bytes, size_t size) {
    hash ^= 0xCBF29CE484222325u;
    for (size_t i = 0; i < size; i++) hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001B3u;
    return hash;
}

/* Zeroed, and touched so that no page of it faults inside a bracket. The stores are volatile because compilers turn
   malloc and memset into calloc, which touches nothing. */
static void *pmctrace__allocate(size_t size) {
    char *memory = (char *)PMCTRACE_MALLOC(size);
    if (!memory) return NULL;
    memset(memory, 0, size);
    for (size_t at = 0; at < size; at += 4096) ((volatile char *)memory)[at] = 0;
    ((volatile char *)memory)[size - 1] = 0;
    return memory;
}

static void pmctrace__release(void *memory) {
    if (memory) PMCTRACE_FREE(memory);
}

/* ==== @errors ==== */
/* Messages, built without stdio. */

/* Appends to the string in out, cutting off what does not fit. %s is a string, %u and %x an unsigned, and %q a user's
   text: quoted, shortened, and with nothing left in it that a terminal would act on. */
static void pmctrace__append_list(char *out, size_t size, const char *format, va_list arguments) {
    static const char digits[] = "0123456789abcdef";
    size_t used = strlen(out);
    for (; *format; format++) {
        char buffer[320], *at = buffer;
        const char *piece = buffer;
        int kind = *format == '%' ? *++format : 0;
        if (kind == 's') {
            piece = va_arg(arguments, const char *);
        } else if (kind == 'q') {
            const uint8_t *text = (const uint8_t *)va_arg(arguments, const char *);
            for (*at++ = '"'; text && *text && at < buffer + 300; text++) {
                if (*text >= ' ' && *text < 127) {
                    *at++ = (char)*text;
                } else {
                    *at++ = '\\';
                    *at++ = 'x';
                    *at++ = digits[*text >> 4];
                    *at++ = digits[*text & 15];
                }
            }
            for (int dot = 0; text && *text && dot < 3; dot++) *at++ = '.';
            *at++ = '"';
        } else if (kind) {
            unsigned value = va_arg(arguments, unsigned), base = kind == 'x' ? 16 : 10, place = 1;
            while (value / place >= base) place *= base;
            for (; place; place /= base) *at++ = digits[value / place % base];
        } else {
            *at++ = *format;
        }
        *at = 0;
        while (*piece && used + 1 < size) out[used++] = *piece++;
    }
    out[used] = 0;
}

static void pmctrace__append(char *out, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    pmctrace__append_list(out, size, format, arguments);
    va_end(arguments);
}

/* How much of the text fits in `most` bytes, if it is cut between UTF-8 characters. */
static size_t pmctrace__cut_length(const char *text, size_t most) {
    size_t size = 0;
    while (text[size] && size < most) size++;
    while (size && (text[size] & 0xC0) == 0x80) size--;
    return size;
}

static void pmctrace__copy_name(char out[PMCTRACE_MAX_NAME], const char *name) {
    size_t size = pmctrace__cut_length(name, PMCTRACE_MAX_NAME - 1);
    memcpy(out, name, size);
    out[size] = 0;
}

static void pmctrace__clear_error(pmctrace_error *error) {
    if (error) memset(error, 0, sizeof *error);
}

/* Records the cause and then the remedy. Returns 0, so that the caller can return it as "failed". */
static int pmctrace__fail(pmctrace_error *error, pmctrace_status status, uint32_t os_code, const char *format, ...) {
    if (!error) return 0;
    error->status = status;
    error->os_code = os_code;
    error->message[0] = 0;
    va_list arguments;
    va_start(arguments, format);
    pmctrace__append_list(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return 0;
}

static int pmctrace__out_of_memory(pmctrace_error *error) {
    return pmctrace__fail(error, PMCTRACE_SYSTEM_ERROR, 0, "Out of memory. Free some, or ask for less.");
}

/* ==== @clock ==== */
/* Ticks, their conversion to nanoseconds, sleeping, and the lock that everything but a bracket may take. */

typedef struct pmctrace__clock {
    uint64_t origin, scale; /* the ticks at start, and nanoseconds per tick times 2^32 */
    int is_direct;          /* Linux: ticks come from the CPU's own counter, not from clock_gettime */
} pmctrace__clock;

#ifdef _WIN32
/* ETW's clock 1 is this one, so events and brackets share their ticks. */
PMCTRACE__INLINE uint64_t pmctrace__ticks(const pmctrace__clock *clock) {
    LARGE_INTEGER now;
    (void)clock;
    QueryPerformanceCounter(&now);
    return (uint64_t)now.QuadPart;
}

static void pmctrace__clock_start(pmctrace__clock *clock) {
    LARGE_INTEGER hz;
    QueryPerformanceFrequency(&hz);
    clock->origin = pmctrace__ticks(clock);
    clock->scale = ((uint64_t)1000000000 << 32) / (uint64_t)hz.QuadPart;
}

static void pmctrace__back_off(uint32_t attempt) { Sleep(attempt < 100 ? 0 : 1); }

#else /* Linux */
/* Under -std=c99 the C library hides these, and after another include it is too late for a feature macro. */
typedef struct pmctrace__timespec {
    long seconds, nanoseconds;
} pmctrace__timespec;
extern long pmctrace__syscall(long number, ...) __asm__("syscall");
extern int pmctrace__clock_gettime(int clock, pmctrace__timespec *out) __asm__("clock_gettime");
extern int pmctrace__nanosleep(const pmctrace__timespec *span, pmctrace__timespec *left) __asm__("nanosleep");
enum { PMCTRACE__MONOTONIC_RAW = 4, PMCTRACE__AT_FDCWD = -100, PMCTRACE__O_CLOEXEC = 0x80000 };
#define PMCTRACE__BARRIER() __asm__ volatile("" ::: "memory")

static uint64_t pmctrace__system_ns(void) {
    pmctrace__timespec now = {0, 0};
    pmctrace__clock_gettime(PMCTRACE__MONOTONIC_RAW, &now);
    return (uint64_t)now.seconds * 1000000000u + (uint64_t)now.nanoseconds;
}

static void pmctrace__sleep_us(long microseconds) {
    pmctrace__timespec span = {0, microseconds * 1000};
    pmctrace__nanosleep(&span, NULL);
}

static void pmctrace__back_off(uint32_t attempt) { pmctrace__sleep_us(attempt < 100 ? 10 : 1000); }

static long pmctrace__open_path(const char *path) {
    return pmctrace__syscall(SYS_openat, (long)PMCTRACE__AT_FDCWD, path, (long)PMCTRACE__O_CLOEXEC, 0L);
}

/* The start of a file as a string, empty if it cannot be read. */
static const char *pmctrace__read_text(const char *path, char *out, size_t size) {
    long file = pmctrace__open_path(path), got = file < 0 ? 0 : pmctrace__syscall(SYS_read, file, out, size - 1);
    if (file >= 0) pmctrace__syscall(SYS_close, file);
    out[got > 0 ? got : 0] = 0;
    return out;
}

#if defined(__x86_64__)
PMCTRACE__INLINE uint64_t pmctrace__direct_ticks(void) { return __builtin_ia32_rdtsc(); }

/* The kernel keeps the TSC as its clock only while it is steady and agrees between CPUs. */
static int pmctrace__direct_ticks_work(void) {
    char source[16];
    uint32_t a = 0x80000007u, b, c = 0, d;
    __asm__("cpuid" : "+a"(a), "=b"(b), "+c"(c), "=d"(d));
    pmctrace__read_text("/sys/devices/system/clocksource/clocksource0/current_clocksource", source, sizeof source);
    return (d >> 8 & 1) && strcmp(source, "tsc\n") == 0;
}
#elif defined(__aarch64__)
PMCTRACE__INLINE uint64_t pmctrace__direct_ticks(void) {
    uint64_t ticks;
    __asm__ volatile("isb\n\tmrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}
static int pmctrace__direct_ticks_work(void) { return 1; }
#else
PMCTRACE__INLINE uint64_t pmctrace__direct_ticks(void) { return pmctrace__system_ns(); }
static int pmctrace__direct_ticks_work(void) { return 0; }
#endif /* CPUs */

PMCTRACE__INLINE uint64_t pmctrace__ticks(const pmctrace__clock *clock) {
    return clock->is_direct ? pmctrace__direct_ticks() : pmctrace__system_ns();
}

/* Both clocks at one moment: the tightest of several tries, since any one may be interrupted. */
static uint64_t pmctrace__ticks_beside(const pmctrace__clock *clock, uint64_t *system_ns) {
    uint64_t tightest = UINT64_MAX, ticks = 0;
    *system_ns = 0;
    for (int i = 0; i < 9; i++) {
        uint64_t before = pmctrace__ticks(clock), now = pmctrace__system_ns(), span = pmctrace__ticks(clock) - before;
        if (span < tightest) {
            tightest = span;
            ticks = before + span / 2;
            *system_ns = now;
        }
    }
    return ticks;
}

/* Two milliseconds give the rate to about 5 parts in a million. */
static void pmctrace__clock_start(pmctrace__clock *clock) {
    uint64_t first_ns, last_ns;
    clock->is_direct = pmctrace__direct_ticks_work();
    clock->origin = pmctrace__ticks_beside(clock, &first_ns);
    clock->scale = (uint64_t)1 << 32;
    if (!clock->is_direct) return;
    while (pmctrace__system_ns() - first_ns < 2000000) pmctrace__sleep_us(2000);
    uint64_t ticks = pmctrace__max(pmctrace__ticks_beside(clock, &last_ns) - clock->origin, 1);
    clock->scale = (uint64_t)((double)(last_ns - first_ns) / (double)ticks * 4294967296.0);
}
#endif /* Linux */

static inline uint64_t pmctrace__ns_at(const pmctrace__clock *clock, uint64_t ticks) {
    uint64_t span = ticks > clock->origin ? ticks - clock->origin : 0, low = span & 0xFFFFFFFFu;
    return (span >> 32) * clock->scale + low * (clock->scale >> 32) + (low * (clock->scale & 0xFFFFFFFFu) >> 32);
}

static uint64_t pmctrace__now_ns(const pmctrace__clock *clock) {
    return pmctrace__ns_at(clock, pmctrace__ticks(clock));
}

static int pmctrace__try_lock(pmctrace__atomic *lock) { return pmctrace__swap_if(lock, 0, 1); }
static void pmctrace__unlock(pmctrace__atomic *lock) { pmctrace__store(lock, 0); }
static void pmctrace__lock(pmctrace__atomic *lock) {
    for (uint32_t attempt = 0; !pmctrace__try_lock(lock); attempt++) pmctrace__back_off(attempt);
}

/* ==== @names ==== */
/* What counters are called, and the counter string. */

/* The order is that of the back ends' tables. */
enum { PMCTRACE__CYCLES, PMCTRACE__INSTRUCTIONS, PMCTRACE__BRANCHES, PMCTRACE__HARDWARE = 9, PMCTRACE__PORTABLES = 13 };
static const struct {
    const char *name;
    uint32_t arm_event;  /* if every Arm core must have one */
    const char *sources; /* Windows' names for it, best first: a Fixed one leaves a general counter free */
} pmctrace__portables[PMCTRACE__PORTABLES] = {
    {"cycles", 0x11, "UnhaltedCoreCyclesFixed TotalCycles UnhaltedCoreCycles"},
    {"instructions", 0x08, "InstructionsRetiredFixed InstructionRetired InstructionsRetired TotalIssues"},
    {"branches", 0, "BranchInstructions BranchInstructionRetired"},
    {"branch-misses", 0x10, "BranchMispredictions BranchMispredictsRetired"},
    {"cache-misses", 0x03, "CacheMisses LLCMisses"},
    {"L1-dcache-load-misses", 0x03, "DcacheMisses"},
    {"L1-icache-load-misses", 0, "IcacheMisses"},
    {"dTLB-load-misses", 0, ""},
    {"iTLB-load-misses", 0, ""},
    {"page-faults", 0, ""},
    {"task-clock", 0, ""},
    {"minor-faults", 0, ""},
    {"major-faults", 0, ""},
};

/* Real on some Windows machine, so asking for one elsewhere is no misspelling. */
static const char pmctrace__other_sources[] = "UnhaltedReferenceCycles UnhaltedReferenceCyclesFixed LLCReference "
                                              "LbrInserts DcacheAccesses IcacheIssues FpInstructions Timer TimerFixed";

enum { PMCTRACE__USER = 1, PMCTRACE__KERNEL = 2 };
typedef enum { PMCTRACE__UNHEARD_OF, PMCTRACE__PORTABLE, PMCTRACE__SOURCE, PMCTRACE__RAW } pmctrace__name_kind;

typedef struct pmctrace__counter {
    char name[PMCTRACE_MAX_NAME]; /* without the mode */
    pmctrace__name_kind kind;
    int twin;      /* its row in pmctrace__portables, or -1 */
    unsigned mode; /* USER and KERNEL as asked for; 0 if not */
    uint64_t raw;
} pmctrace__counter;

typedef struct pmctrace__set {
    pmctrace__counter counters[PMCTRACE_MAX_COUNTERS];
    uint32_t count;
} pmctrace__set;

static char pmctrace__lower(char c) { return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c); }

static int pmctrace__same_name(const char *a, const char *b) {
    while (*a && pmctrace__lower(*a) == pmctrace__lower(*b)) {
        a++;
        b++;
    }
    return !*a && !*b;
}

/* Takes the first word off one of the lists above; 0 at its end. */
static int pmctrace__next_word(const char **list, char out[PMCTRACE_MAX_NAME]) {
    size_t size = strcspn(*list, " ");
    memcpy(out, *list, size);
    out[size] = 0;
    *list += size + ((*list)[size] == ' ');
    return size != 0;
}

/* Whether the name is in the list; if so, it takes the list's spelling. */
static int pmctrace__respell(char name[PMCTRACE_MAX_NAME], const char *list) {
    char word[PMCTRACE_MAX_NAME];
    while (pmctrace__next_word(&list, word))
        if (pmctrace__same_name(name, word)) {
            pmctrace__copy_name(name, word);
            return 1;
        }
    return 0;
}

static void pmctrace__identify(pmctrace__counter *counter) {
    char *name = counter->name;
    for (int i = 0; i < PMCTRACE__PORTABLES; i++) {
        counter->twin = i;
        if (pmctrace__respell(name, pmctrace__portables[i].name)) counter->kind = PMCTRACE__PORTABLE;
        else if (pmctrace__respell(name, pmctrace__portables[i].sources)) counter->kind = PMCTRACE__SOURCE;
        if (counter->kind) return;
    }
    counter->twin = -1;
    size_t digits = strspn(name + 1, "0123456789abcdefABCDEF");
    if (pmctrace__lower(name[0]) == 'r' && digits >= 1 && digits <= 16 && !name[digits + 1]) {
        counter->kind = PMCTRACE__RAW;
        counter->raw = strtoull(name + 1, NULL, 16);
        for (; *name; name++) *name = pmctrace__lower(*name);
    } else if (pmctrace__respell(name, pmctrace__other_sources)) {
        counter->kind = PMCTRACE__SOURCE;
    }
}

/* The bytes of one blank at the front, counting the no-break space and the byte order mark that pasting brings. */
static size_t pmctrace__blank(const char *text) {
    if (*text && strchr(" \t\r\n\v\f", *text)) return 1;
    return strncmp(text, "\xC2\xA0", 2) == 0 ? 2 : strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

/* Parses the name that comes before the next comma, bar or end. A blank one gives an empty name. */
static int pmctrace__parse_counter(const char *text, pmctrace__counter *counter, pmctrace_error *error) {
    char word[PMCTRACE_MAX_NAME] = "";
    size_t size = 0;
    memset(counter, 0, sizeof *counter);
    for (int ended = 0; *text && *text != ',' && *text != '|';) {
        size_t blank = pmctrace__blank(text);
        if (blank) {
            text += blank;
            ended = size != 0;
        } else if (ended || *text == ';') {
            return pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                                  "A blank or a semicolon follows %q in counters. Put commas between the names.", word);
        } else if (size == sizeof word - 1) {
            return pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                                  "The counter name that starts %q is over 63 bytes long. Check its spelling.", word);
        } else {
            word[size++] = *text++;
        }
    }
    size_t stem = strcspn(word, ":");
    int well_formed = stem == size || (stem && stem + 1 < size);
    for (size_t i = stem + 1; i < size; i++) {
        char letter = pmctrace__lower(word[i]);
        if (letter == 'u') counter->mode |= PMCTRACE__USER;
        else if (letter == 'k') counter->mode |= PMCTRACE__KERNEL;
        else well_formed = 0;
    }
    if (!well_formed)
        return pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                              "%q has a mode that pmctrace does not know. End a name in :u, :k, :uk or nothing.", word);
    memcpy(counter->name, word, stem);
    pmctrace__identify(counter);
    return 1;
}

/* Parses the set that comes before the next bar or end. */
static int pmctrace__parse_set(const char *text, pmctrace__set *set, pmctrace_error *error) {
    int has_none = 0;
    set->count = 0;
    do {
        pmctrace__counter counter;
        if (!pmctrace__parse_counter(text, &counter, error)) return 0;
        if (pmctrace__same_name(counter.name, "none")) has_none = 1;
        else if (counter.name[0] && set->count == PMCTRACE_MAX_COUNTERS)
            return pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0, "The set has more than 8 counters. Ask for fewer.");
        else if (counter.name[0]) set->counters[set->count++] = counter;
        text += strcspn(text, ",|");
    } while (*text++ == ',');
    if (has_none && set->count)
        return pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                              "\"none\" is a whole set, not a counter. To fall back to it, write \"a,b | none\".");
    return 1;
}

/* The counters, as bits, that cannot stand still while the thread runs: the rows up to `last`. */
static uint32_t pmctrace__must_move(const pmctrace__set *set, int last) {
    uint32_t mask = 0;
    for (uint32_t i = 0; i < set->count; i++) {
        const pmctrace__counter *counter = &set->counters[i];
        if (counter->twin >= 0 && counter->twin <= last && counter->mode != PMCTRACE__KERNEL) mask |= 1u << i;
    }
    return mask;
}

typedef struct pmctrace__guess { /* the real name that is the fewest edits from a misspelt one */
    const char *typed;
    char nearest[PMCTRACE_MAX_NAME];
    uint64_t distance; /* by edits, and then by how soon the two differ */
} pmctrace__guess;

static void pmctrace__guess_from(pmctrace__guess *guess, const char *list) {
    char word[PMCTRACE_MAX_NAME];
    while (pmctrace__next_word(&list, word)) {
        uint64_t row[PMCTRACE_MAX_NAME];
        size_t size = strlen(word);
        for (size_t i = 0; i <= size; i++) row[i] = i;
        for (const char *typed = guess->typed; *typed; typed++) {
            uint64_t diagonal = row[0]++;
            for (size_t i = 1; i <= size; i++) {
                uint64_t replaced = diagonal + (pmctrace__lower(*typed) != pmctrace__lower(word[i - 1]));
                diagonal = row[i];
                row[i] = pmctrace__min(replaced, pmctrace__min(row[i], row[i - 1]) + 1);
            }
        }
        size_t typed_size = strlen(guess->typed);
        if (typed_size >= 4 && row[size] + typed_size == size)
            row[size] = pmctrace__min(row[size], 2); /* only left out */
        size_t alike = 0;
        while (word[alike] && pmctrace__lower(word[alike]) == pmctrace__lower(guess->typed[alike])) alike++;
        if (!alike && row[size] > 2) row[size] *= 2; /* names share their endings, so those say little */
        if (row[size] * 64 + 63 - alike >= guess->distance) continue;
        guess->distance = row[size] * 64 + 63 - alike;
        pmctrace__copy_name(guess->nearest, word);
    }
}

/* `listed` is the machine's own names, with spaces between. */
static int pmctrace__fail_unknown(const char *name, const char *listed, pmctrace_error *error) {
    pmctrace__guess guess = {NULL, "", UINT64_MAX};
    guess.typed = name;
    for (int i = 0; i < PMCTRACE__PORTABLES; i++) pmctrace__guess_from(&guess, pmctrace__portables[i].name);
    pmctrace__guess_from(&guess, listed);
    for (int i = 0; i < PMCTRACE__PORTABLES; i++) pmctrace__guess_from(&guess, pmctrace__portables[i].sources);
    pmctrace__guess_from(&guess, "none");
    int is_near = guess.distance / 64 <= pmctrace__max(strlen(name) / 2, 2);
    return pmctrace__fail(error, PMCTRACE_UNKNOWN_COUNTER, 0,
                          is_near
                              ? "No counter is named %q. Did you mean %q? pmctrace_list_counters gives this machine's."
                              : "No counter is named %q. Choose from those that pmctrace_list_counters gives, or a raw "
                                "event such as r01c2.",
                          name, guess.nearest);
}

typedef struct pmctrace__listing { /* takes the counters on offer: into an array, or onto the end of a message */
    pmctrace_counter_info *out;
    size_t capacity, count;
    pmctrace_error *error;
} pmctrace__listing;

static void pmctrace__list_add(pmctrace__listing *listing, const char *name, const char *source) {
    if (listing->count < listing->capacity) {
        pmctrace__copy_name(listing->out[listing->count].name, name);
        pmctrace__copy_name(listing->out[listing->count].source, source);
    }
    if (listing->error && listing->count <= 14)
        pmctrace__append(listing->error->message, sizeof listing->error->message, listing->count ? ", %s" : " %s",
                         listing->count < 14 ? name : "...");
    listing->count++;
}

/* ==== @rings ==== */
/* Fixed rings of records, with one writer at a time and any number of readers. A record's first word is 2n+1 while
   number n goes in and 2n+2 once it is whole. That only grows, so an old ticket never matches a new record. */

typedef struct pmctrace__ring {
    pmctrace__atomic *words;
    uint64_t mask, stride; /* records less one; words in a record */
} pmctrace__ring;

static int pmctrace__ring_create(pmctrace__ring *ring, uint32_t records, uint32_t stride) {
    ring->words = (pmctrace__atomic *)pmctrace__allocate((size_t)records * stride * sizeof(uint64_t));
    ring->mask = records - 1;
    ring->stride = stride;
    return ring->words != NULL;
}

PMCTRACE__INLINE pmctrace__atomic *pmctrace__ring_at(const pmctrace__ring *ring, uint64_t n) {
    return ring->words + (n & ring->mask) * ring->stride;
}

/* Fill the record with pmctrace__store: each release carries this relaxed store with it. */
PMCTRACE__INLINE pmctrace__atomic *pmctrace__ring_claim(const pmctrace__ring *ring, uint64_t n) {
    pmctrace__atomic *record = pmctrace__ring_at(ring, n);
    pmctrace__store_relaxed(record, 2 * n + 1);
    return record;
}

/* Pairs with the reader's first load: whoever sees 2n+2 sees every word. */
PMCTRACE__INLINE void pmctrace__ring_seal(pmctrace__atomic *record, uint64_t n) { pmctrace__store(record, 2 * n + 2); }

/* Copies words 1 and up to the same places in out. Never retries: an overwritten record is gone. */
static pmctrace_status pmctrace__ring_read(const pmctrace__ring *ring, uint64_t n, uint64_t *out) {
    uint64_t stride = ring->stride;
    const pmctrace__atomic *record = pmctrace__ring_at(ring, n);
    uint64_t whole = 2 * n + 2, found = pmctrace__load(record);
    if (found != whole) return found < whole ? PMCTRACE_PENDING : PMCTRACE_EXPIRED;
    /* If one of these acquires a word of a later record, even the relaxed recheck must see the claim. */
    for (uint64_t i = 1; i < stride; i++) out[i] = pmctrace__load(record + i);
    return pmctrace__load_relaxed(record) == whole ? PMCTRACE_OK : PMCTRACE_EXPIRED;
}

/* The first record from n on that can still be there once `written` have gone in. */
static uint64_t pmctrace__ring_oldest(const pmctrace__ring *ring, uint64_t n, uint64_t written) {
    return written > ring->mask ? pmctrace__max(n, written - ring->mask - 1) : n;
}

/* ==== @state ==== */
/* What a tracer and its threads hold on either system. Each back end embeds these at the front of its own. */

/* A handle is a sequence number above a thread's slot. A ticket also has the top bit, to tell it from a bracket. */
#define PMCTRACE__SLOT_BITS 12
#define PMCTRACE__SLOTS (1u << PMCTRACE__SLOT_BITS)
#define PMCTRACE__TICKET_BIT ((uint64_t)1 << 63)
#define PMCTRACE__REFUSAL(status) (0x7FFFFF5EFA17ED00u + (status)) /* a handle that carries MISUSE or LIMIT */

/* The words of a result. `end` writes them all, unless the counts come later from ETW: then it stops after END, and a
   verdict, in a ring of its own, holds those from START on. Times are raw ticks. */
enum {
    PMCTRACE__ID = 1,
    PMCTRACE__PARENT,
    PMCTRACE__LABEL_AT,
    PMCTRACE__TAG,
    PMCTRACE__ITEMS,
    PMCTRACE__WHO, /* thread id << 32 | depth */
    PMCTRACE__START,
    PMCTRACE__END,
    PMCTRACE__STATE, /* switches << 32 | HAS_CPU_TIME | status */
    PMCTRACE__AWAY_NS,
    PMCTRACE__COUNTS,
    PMCTRACE__WORDS = PMCTRACE__COUNTS + PMCTRACE_MAX_COUNTERS,
    PMCTRACE__VERDICT = PMCTRACE__WHO, /* word i of a result is word i - VERDICT of a verdict */
    PMCTRACE__HAS_CPU_TIME = 256
};

typedef struct pmctrace__open { /* a bracket that has begun */
    pmctrace__atomic id;        /* 0 once ended. The owner writes it; an end on another thread may clear it. */
    uint64_t id_as_parent;      /* the same, but nobody clears it */
    uint64_t parent_id, who, start;
    const char *label;
    uint32_t index;
    uint64_t switch_head, away_ns, gaps, reading[3 + PMCTRACE_MAX_COUNTERS]; /* Linux */
} pmctrace__open;

typedef struct pmctrace__thread { /* a slot: it passes from a dead thread to a new one, and its sequences run on */
    /* Fixed while a thread holds the slot, and changed under the roster lock. */
    pmctrace__ring results, verdicts;
    pmctrace *tracer;
    /* The back end's halves of begin and end, for the top bracket. Each way of reading has its own pair, reached by a
       jump, so that none pays for another's registers and tests. */
    pmctrace_bracket (*begin)(struct pmctrace__thread *, pmctrace_bracket, pmctrace__open *);
    pmctrace_ticket (*end)(struct pmctrace__thread *, pmctrace_bracket, uint64_t tag, uint64_t items, pmctrace__open *);
    pmctrace__open *opens; /* MAX_OPEN + 1 of them, after the back end's part: that keeps its offsets short */
    uint64_t first_ticket;
    pmctrace__atomic id; /* the OS's, kept after the thread has died */
    uint32_t is_attached, name_index;
    char apart_1[PMCTRACE__APART];

    /* The owner's. stack[1] to *top are the open brackets, oldest first; the rest are free. stack[0] is the root. */
    pmctrace__open **top;
    pmctrace__atomic limit; /* the address at which top may not grow; another thread zeroes it to call for a tidying */
    uint64_t next_id;
    pmctrace__atomic ended, partial; /* counts of tickets. With verdicts, partial is their writer's. */
    pmctrace__open *stack[PMCTRACE_MAX_OPEN + 1];
    char apart_2[PMCTRACE__APART];

    pmctrace__atomic drained;      /* written under the drain lock */
    pmctrace__atomic judged, lost; /* written with the verdicts */
    char apart_3[PMCTRACE__APART];
} pmctrace__thread;

typedef struct pmctrace__thread_name {
    uint32_t thread_id, is_held;
    char name[PMCTRACE_MAX_NAME];
} pmctrace__thread_name;

struct pmctrace {
    /* Fixed after start. */
    pmctrace_config config;
    pmctrace__clock clock;
    pmctrace__set set;
    uint32_t must_move, has_verdicts;
    uint64_t first_sequence;
    char counter_names[PMCTRACE_MAX_COUNTERS][PMCTRACE_MAX_NAME], description[256];
    pmctrace__thread **threads;
    pmctrace__ring samples; /* time_ns, address, thread id */

    /* Seldom written. A slot is whole before thread_count's release covers it. */
    pmctrace__atomic thread_count, roster_version, is_closed; /* closed: no more verdicts will come */
    char apart[PMCTRACE__APART];

    pmctrace__atomic roster_lock, text_lock, drain_lock, sample_lock, stop_lock;
    uint32_t next_to_check, next_to_reuse, next_name; /* under roster_lock, as are the names */
    pmctrace__thread_name *names;
    char **texts; /* a hash table, under text_lock */
    size_t text_count, text_capacity;
    uint32_t next_to_drain;             /* under drain_lock */
    struct pmctrace__mapping *mappings; /* under sample_lock, with the next line */
    uint64_t scan_ns, scan_number, samples_read, samples_scanned;
    pmctrace__atomic samples_written, final_ticks;
    pmctrace__atomic refused[PMCTRACE_OFF + 1], events_lost, events_late, samples_given, samples_lost,
        unsampled_threads;
    void (*at_free)(pmctrace *); /* the publisher's, with the next line; set under text_lock */
    pmctrace__atomic provider;
};

static uint32_t pmctrace__thread_count(const pmctrace *tracer) {
    return (uint32_t)pmctrace__load(&tracer->thread_count);
}

/* Writes the words up to END, and returns the record for the caller to finish. */
PMCTRACE__INLINE pmctrace__atomic *pmctrace__result_start(pmctrace__thread *thread, const pmctrace__open *open,
                                                          uint64_t id, uint64_t tag, uint64_t items, uint64_t end) {
    pmctrace__atomic *record = pmctrace__ring_claim(&thread->results, pmctrace__load_relaxed(&thread->ended));
    pmctrace__store(record + PMCTRACE__ID, id);
    pmctrace__store(record + PMCTRACE__PARENT, open->parent_id);
    pmctrace__store(record + PMCTRACE__LABEL_AT, (uintptr_t)open->label);
    pmctrace__store(record + PMCTRACE__TAG, tag);
    pmctrace__store(record + PMCTRACE__ITEMS, items);
    pmctrace__store(record + PMCTRACE__WHO, open->who);
    pmctrace__store(record + PMCTRACE__START, open->start);
    pmctrace__store(record + PMCTRACE__END, end);
    return record;
}

/* Publishes the record and closes the bracket, which is the top one. */
PMCTRACE__INLINE pmctrace_ticket pmctrace__result_finish(pmctrace__thread *thread, pmctrace__open *open,
                                                         pmctrace__atomic *record) {
    pmctrace_ticket ticket;
    uint64_t n = pmctrace__load_relaxed(&thread->ended);
    pmctrace__ring_seal(record, n);
    pmctrace__store_relaxed(&open->id, 0);
    thread->top--;
    ticket.id = thread->first_ticket + (n << PMCTRACE__SLOT_BITS);
    /* Last: every record below `ended` has been whole, and whoever takes over the slot acquires this. */
    pmctrace__store(&thread->ended, n + 1);
    return ticket;
}

/* The thread's oldest result that is neither judged nor overwritten: its number, and its words in out. 0 if none. */
static int pmctrace__first_pending(const pmctrace__thread *thread, uint64_t *n, uint64_t *out) {
    uint64_t ended = pmctrace__load(&thread->ended);
    for (*n = pmctrace__max(*n, pmctrace__load(&thread->judged)); *n < ended; ++*n) {
        *n = pmctrace__ring_oldest(&thread->results, *n, ended);
        if (pmctrace__ring_read(&thread->results, *n, out) == PMCTRACE_OK) return 1;
    }
    return 0;
}

/* One writer at a time: ETW's consumer, or on Linux the holder of the roster lock. */
static void pmctrace__sample_push(pmctrace *tracer, uint64_t time_ns, uint64_t address, uint64_t thread_id) {
    uint64_t n = pmctrace__load_relaxed(&tracer->samples_written);
    pmctrace__atomic *record = pmctrace__ring_claim(&tracer->samples, n);
    pmctrace__store(record + 1, time_ns);
    pmctrace__store(record + 2, address);
    pmctrace__store(record + 3, thread_id);
    pmctrace__ring_seal(record, n);
    pmctrace__store(&tracer->samples_written, n + 1);
}

/* ==== @modules ==== */
/* Which program or library lay at an address, and when. A game that reloads its code puts new modules where old ones
   were, so each is known only to within the scans around it. All of it runs under the sample lock. */

typedef struct pmctrace__mapping {
    struct pmctrace__mapping *next;
    pmctrace_module module;
    uint64_t low, high, bias, identity;
    uint64_t from_ns, until_ns; /* not there before, and not there after */
    uint64_t first_scan, last_scan;
} pmctrace__mapping;

/* Whether the scan under way has met a module that the one before it met too. */
static int pmctrace__module_still_there(pmctrace *tracer, const pmctrace__mapping *met) {
    for (pmctrace__mapping *known = tracer->mappings; known; known = known->next)
        if (known->low == met->low && known->identity == met->identity && known->until_ns == UINT64_MAX) {
            known->last_scan = tracer->scan_number;
            return 1;
        }
    return 0;
}

static void pmctrace__module_add(pmctrace *tracer, const pmctrace__mapping *met, const char *path) {
    size_t size = strlen(path) + 1;
    pmctrace__mapping *mapping = (pmctrace__mapping *)pmctrace__allocate(sizeof *mapping + size);
    if (!mapping) return;
    *mapping = *met;
    mapping->module.path = (const char *)memcpy(mapping + 1, path, size);
    mapping->from_ns = tracer->scan_ns;
    mapping->until_ns = UINT64_MAX;
    mapping->first_scan = mapping->last_scan = tracer->scan_number;
    mapping->next = tracer->mappings;
    tracer->mappings = mapping;
}

/* `unloads` is how many modules the system says have gone since the last scan. If more went than are missed, one came
   and went unseen, and it may have lain where a newcomer lies now. */
static void pmctrace__module_scan_done(pmctrace *tracer, uint64_t began_ns, uint64_t unloads) {
    uint64_t now = pmctrace__now_ns(&tracer->clock), missed = 0;
    for (pmctrace__mapping *known = tracer->mappings; known; known = known->next)
        if (known->last_scan != tracer->scan_number && known->until_ns == UINT64_MAX) {
            known->until_ns = now;
            missed++;
        }
    for (pmctrace__mapping *known = tracer->mappings; known && unloads > missed; known = known->next)
        if (known->first_scan == tracer->scan_number) known->from_ns = now;
    tracer->scan_ns = began_ns;
    tracer->scan_number++;
}

/* Turns the sample's address into a module and an offset, if exactly one module can have been there. */
static void pmctrace__module_resolve(const pmctrace *tracer, pmctrace_sample *sample) {
    const pmctrace__mapping *found = NULL;
    sample->module = NULL;
    for (const pmctrace__mapping *known = tracer->mappings; known; known = known->next) {
        if (sample->offset < known->low || sample->offset >= known->high) continue;
        if (sample->time_ns < known->from_ns || sample->time_ns > known->until_ns) continue;
        if (found) return;
        found = known;
    }
    if (found) {
        sample->module = &found->module;
        sample->offset -= found->bias;
    }
}

/* The next three sections use no OS, so that tests can run them anywhere. */
#if defined(_WIN32) || defined(PMCTRACE__PORTABLE_ETW)

/* ==== @attribution ==== */
/* From per-CPU events to per-bracket counts, on ETW's consumer thread alone.

   Events arrive in order within a CPU only. So a first stage follows each CPU (a lane) as its events come: who owns
   it, and how far its counters have moved. What concerns one of our threads becomes a step on that thread's track.
   Once the watermark says that nothing earlier is on its way, a second stage replays each track by time and keeps the
   thread's running tally. A bracket is that tally at the SysCallEnter before its end marker, less the tally at the
   SysCallExit after its begin marker. Whatever does not add up breaks the brackets open on that thread, and no more. */

#define PMCTRACE__STEPS (1u << 18) /* two a marker and up to four a switch, while results are held back */
#define PMCTRACE__SPARE_STEPS 8192 /* the last of them, kept for saying where others were dropped */
#define PMCTRACE__NOBODY 0xFFFFFFFFu

/* The first three name their thread. The next three are the lane's belief, which a lost switch may have left stale.
   A GAP stands for steps dropped between its time and its read_time. */
enum {
    PMCTRACE__IN,
    PMCTRACE__OUT,
    PMCTRACE__MARK,
    PMCTRACE__ENTER,
    PMCTRACE__EXIT,
    PMCTRACE__GONE,
    PMCTRACE__GAP,
    PMCTRACE__NEITHER
};
enum { PMCTRACE__BROKEN = 1, PMCTRACE__FROZEN = 2, PMCTRACE__HAS_READING = 4 };
/* A mark is its number * NEXT, plus END, plus the bracket's index. */
enum { PMCTRACE__MARK_END = 64, PMCTRACE__MARK_NEXT = 128 };

typedef struct pmctrace__step { /* followed by how far each counter has moved since the lane's last step */
    uint64_t time, read_time;   /* a MARK may carry the reading of the SysCallEnter before it */
    uint32_t next, mark, ticket;
    uint16_t cpu;
    uint8_t kind, flags;
} pmctrace__step;

typedef struct pmctrace__tally {
    uint64_t time, away, switches, breaks, freezes, counts[PMCTRACE_MAX_COUNTERS];
} pmctrace__tally;

typedef struct pmctrace__track {
    uint32_t thread_id, first, last, is_unsorted; /* its steps, as a list */
    uint32_t cpu, after, next_mark, beginning;    /* where the replay stands; `after` is ENTER, MARK or NEITHER */
    uint64_t latest, left_at, lost_until;
    pmctrace__tally now, entered;
    void *owner;
    struct {
        uint64_t marked_at;
        pmctrace__tally tally;
    } open[PMCTRACE_MAX_OPEN];
} pmctrace__track;

typedef struct pmctrace__lane {
    pmctrace__track *track; /* the owner's, if that is one of ours */
    uint32_t owner;
    uint32_t events, earlier_events; /* these three lines are for @watermark */
    uint64_t seen_until;
    uint8_t was_fresh;
    uint8_t flags;      /* for the next step */
    uint8_t has_last;   /* last is a reading from this owner's time on the CPU */
    uint8_t is_watched; /* the next system call event may be a marker's neighbour, so it gets a step */
    uint8_t holds_enter;
    uint64_t named_at, latest, read_time, last[PMCTRACE_MAX_COUNTERS], moved[PMCTRACE_MAX_COUNTERS];
} pmctrace__lane;

typedef struct pmctrace__seat {
    uint32_t thread_id;
    pmctrace__track *track;
} pmctrace__seat;

/* Gets the low 32 bits of a ticket's number. With OK or PARTIAL, span is the end's tally less the begin's, except that
   span->time is the end's. */
typedef void pmctrace__verdict_fn(void *owner, uint32_t ticket, pmctrace_status status, uint64_t start,
                                  const pmctrace__tally *span);

typedef struct pmctrace__attribution {
    pmctrace__lane *lanes;
    uint32_t lane_count, counter_count, must_move, seat_mask;
    uint64_t watermark;                /* all before it has been replayed */
    uint64_t lost_until;               /* a bracket that began by then and is not yet judged may have lost events */
    uint64_t doubt_until;              /* the same, but only if its thread left the CPU */
    uint64_t expected, worst_lateness; /* all before `expected` should have come; how far behind it one has */
    uint64_t second, late_events, dropped_steps;
    pmctrace__seat *seats; /* our threads by id: a hash table, at most a quarter full */
    pmctrace__track **tracks;
    uint32_t track_count, free_step, used_steps;
    uint64_t *steps; /* a step is known by its offset in here, and 0 is none */
    pmctrace__verdict_fn *verdict;
} pmctrace__attribution;

PMCTRACE__INLINE pmctrace__step *pmctrace__step_at(const pmctrace__attribution *a, uint32_t offset) {
    return (pmctrace__step *)(void *)(a->steps + offset);
}

static void pmctrace__lanes_forget(pmctrace__attribution *a) {
    memset(a->lanes, 0, a->lane_count * sizeof *a->lanes);
    for (uint32_t i = 0; i < a->lane_count; i++) a->lanes[i].owner = PMCTRACE__NOBODY;
}

static void pmctrace__attribution_destroy(pmctrace__attribution *a) {
    pmctrace__release(a->lanes);
    pmctrace__release(a->seats);
    pmctrace__release(a->tracks);
    pmctrace__release(a->steps);
}

/* The caller has zeroed a, and set lane_count, counter_count, must_move, second (in ticks) and verdict. */
static int pmctrace__attribution_create(pmctrace__attribution *a, uint32_t max_threads) {
    uint32_t stride = (uint32_t)(sizeof(pmctrace__step) / sizeof(uint64_t)) + a->counter_count;
    uint32_t steps = a->counter_count ? PMCTRACE__STEPS : 0; /* a session that only samples has none to give */
    for (a->seat_mask = 255; a->seat_mask < 4 * max_threads - 1;) a->seat_mask = 2 * a->seat_mask + 1;
    a->lanes = (pmctrace__lane *)pmctrace__allocate(a->lane_count * sizeof *a->lanes);
    a->seats = (pmctrace__seat *)pmctrace__allocate((a->seat_mask + 1) * sizeof *a->seats);
    a->tracks = (pmctrace__track **)pmctrace__allocate(max_threads * sizeof(pmctrace__track *));
    a->steps = (uint64_t *)pmctrace__allocate((size_t)(steps + 1) * stride * sizeof(uint64_t));
    if (!a->lanes || !a->seats || !a->tracks || !a->steps) return 0;
    pmctrace__lanes_forget(a);
    for (uint32_t i = 1; i < steps; i++) pmctrace__step_at(a, i * stride)->next = (i + 1) * stride;
    a->free_step = steps ? stride : 0;
    a->used_steps = PMCTRACE__STEPS - steps;
    return 1;
}

PMCTRACE__INLINE pmctrace__seat *pmctrace__seat_of(const pmctrace__attribution *a, uint32_t thread_id) {
    uint32_t at = thread_id * 0x9E3779B1u >> 18;
    while (a->seats[at & a->seat_mask].track && a->seats[at & a->seat_mask].thread_id != thread_id) at++;
    return &a->seats[at & a->seat_mask];
}

/* Our threads are given anew whenever they change: clear, then seat each. A track starts zeroed but for its owner. */
static void pmctrace__seats_clear(pmctrace__attribution *a) {
    memset(a->seats, 0, (a->seat_mask + 1) * sizeof *a->seats);
    a->track_count = 0;
}

static void pmctrace__seat_track(pmctrace__attribution *a, pmctrace__track *track, uint32_t thread_id) {
    pmctrace__seat *seat = pmctrace__seat_of(a, thread_id);
    if (!track->now.breaks) {
        track->now.breaks = 1;
        track->cpu = PMCTRACE__NOBODY;
        track->after = PMCTRACE__NEITHER;
    }
    seat->thread_id = track->thread_id = thread_id;
    seat->track = a->tracks[a->track_count++] = track;
}

/* ---- first stage: lanes ---- */

/* Whether a counter can have moved that far. A reset looks like a wrap, so a fall gets the tighter bound. The rates,
   per nanosecond, are far above any CPU's. */
static int pmctrace__is_possible(const pmctrace__attribution *a, uint64_t moved, int fell, uint64_t elapsed) {
    double ns = (double)(elapsed + 1) * 1e9 / (double)a->second;
    return fell ? ns < 4e9 && (double)moved <= 0x1000000 + 64 * ns : (double)moved <= 4294967296.0 + 512 * ns;
}

/* Counters are 48 bits wide, and Windows may or may not widen them: modulo 2^48 suits both. */
PMCTRACE__INLINE void pmctrace__lane_read(pmctrace__attribution *a, pmctrace__lane *lane, uint64_t time,
                                          const uint8_t *reading) {
    uint64_t elapsed = time > lane->read_time ? time - lane->read_time : 0;
    if (lane->has_last && elapsed > 3600 * a->second) lane->flags |= PMCTRACE__BROKEN; /* room for a whole wrap */
    for (uint32_t i = 0; i < a->counter_count; i++) {
        uint64_t value, last = lane->last[i];
        memcpy(&value, reading + i * sizeof value, sizeof value);
        lane->last[i] = value;
        if (!lane->has_last) continue;
        uint64_t moved = (value - last) & 0xFFFFFFFFFFFFu;
        lane->moved[i] += moved;
        if (!PMCTRACE__RARELY(moved > 0x1000000 || !moved)) continue;
        if (!moved && (a->must_move >> i & 1)) lane->flags |= PMCTRACE__FROZEN;
        if (moved && !pmctrace__is_possible(a, moved, value < last, elapsed)) lane->flags |= PMCTRACE__BROKEN;
    }
    lane->has_last = 1;
    lane->read_time = time;
}

PMCTRACE__INLINE pmctrace__step *pmctrace__track_append(pmctrace__attribution *a, pmctrace__track *track, uint64_t time,
                                                        int kind) {
    uint32_t offset = a->free_step;
    pmctrace__step *step = pmctrace__step_at(a, offset);
    a->free_step = step->next;
    a->used_steps++;
    PMCTRACE__PREFETCH(pmctrace__step_at(a, a->free_step));
    step->time = time;
    step->next = 0;
    step->kind = (uint8_t)kind;
    if (track->first) pmctrace__step_at(a, track->last)->next = offset;
    else track->first = offset;
    track->last = offset;
    track->is_unsorted |= time < track->latest;
    track->latest = pmctrace__max(time, track->latest);
    return step;
}

/* A step came too late, or found no room. A GAP just before it spares the queued brackets that had ended by then. */
static void pmctrace__track_drop(pmctrace__attribution *a, pmctrace__track *track, uint64_t time) {
    pmctrace__step *last = track->first ? pmctrace__step_at(a, track->last) : NULL;
    a->dropped_steps += time >= a->watermark;
    if (last && last->kind == PMCTRACE__GAP && last->time < time)
        last->read_time = pmctrace__max(last->read_time, time);
    else if (time > a->watermark && a->free_step)
        pmctrace__track_append(a, track, time - 1, PMCTRACE__GAP)->read_time = time;
    else track->lost_until = pmctrace__max(track->lost_until, pmctrace__max(time, a->watermark));
}

/* Adds a step to the track, with all that the lane has gathered. NULL if it had to be dropped. */
static pmctrace__step *pmctrace__lane_step(pmctrace__attribution *a, pmctrace__lane *lane, pmctrace__track *track,
                                           uint64_t time, int kind, int flags) {
    pmctrace__step *step = NULL;
    time = lane->latest = pmctrace__max(time, lane->latest); /* so that sorting never reorders one CPU's events */
    if (PMCTRACE__RARELY(a->used_steps >= PMCTRACE__STEPS - PMCTRACE__SPARE_STEPS || time < a->watermark)) {
        pmctrace__track_drop(a, track, time);
    } else {
        step = pmctrace__track_append(a, track, time, kind);
        step->read_time = lane->read_time;
        step->cpu = (uint16_t)(lane - a->lanes);
        step->flags = (uint8_t)(flags | lane->flags);
        for (uint32_t i = 0; i < a->counter_count; i++) ((uint64_t *)(step + 1))[i] = lane->moved[i];
    }
    memset(lane->moved, 0, sizeof lane->moved);
    lane->flags = lane->holds_enter = 0;
    return step;
}

/* An event names an owner other than the lane's, so switches are missing and the stale owner must get nothing more.
   Unless known loss explains it, any thread may have run here unseen. */
static void pmctrace__lane_mismatch(pmctrace__attribution *a, pmctrace__lane *lane, uint64_t time, uint32_t named) {
    if (lane->track) pmctrace__lane_step(a, lane, lane->track, time, PMCTRACE__GONE, 0);
    if (lane->owner != PMCTRACE__NOBODY && lane->owner != named && lane->named_at > a->lost_until)
        a->doubt_until = pmctrace__max(a->doubt_until, time);
    lane->track = NULL;
    lane->owner = PMCTRACE__NOBODY;
    lane->has_last = lane->holds_enter = 0;
}

/* Only a marker's neighbours matter, since Enter and Exit are not reliably paired. An Enter is held in the lane in case
   a marker or a switch comes next, so a thread's ordinary system calls take no steps. reading may be NULL. */
static void pmctrace__on_system_call(pmctrace__attribution *a, pmctrace__lane *lane, uint64_t time, int kind,
                                     const uint8_t *reading) {
    if (reading) pmctrace__lane_read(a, lane, time, reading);
    lane->holds_enter = kind == PMCTRACE__ENTER && reading;
    if (!lane->is_watched) return;
    lane->is_watched = lane->holds_enter; /* whatever follows an Enter's step has to cancel it */
    pmctrace__lane_step(a, lane, lane->track, time, kind, reading ? PMCTRACE__HAS_READING : 0);
}

static void pmctrace__on_switch_out(pmctrace__attribution *a, pmctrace__lane *lane, uint64_t time, uint32_t thread_id,
                                    const uint8_t *reading) {
    if (lane->owner != thread_id || !lane->track || lane->track->thread_id != thread_id) {
        pmctrace__lane_mismatch(a, lane, time, thread_id);
        pmctrace__track *track = pmctrace__seat_of(a, thread_id)->track;
        if (track) pmctrace__lane_step(a, lane, track, time, PMCTRACE__OUT, PMCTRACE__BROKEN);
        return;
    }
    if (lane->holds_enter) pmctrace__lane_step(a, lane, lane->track, time, PMCTRACE__ENTER, PMCTRACE__HAS_READING);
    if (reading) pmctrace__lane_read(a, lane, time, reading);
    pmctrace__lane_step(a, lane, lane->track, time, PMCTRACE__OUT, reading ? 0 : PMCTRACE__BROKEN);
}

/* Returns whether the new owner is ours, in which case pmctrace__on_switch_in must follow. */
PMCTRACE__INLINE int pmctrace__lane_take(pmctrace__attribution *a, pmctrace__lane *lane, uint64_t time,
                                         uint32_t thread_id) {
    lane->owner = thread_id;
    lane->named_at = time;
    lane->track = pmctrace__seat_of(a, thread_id)->track;
    return lane->track != NULL;
}

static void pmctrace__on_switch_in(pmctrace__attribution *a, pmctrace__lane *lane, uint64_t time,
                                   const uint8_t *reading) {
    lane->has_last = 0;
    lane->is_watched = 1;
    if (reading) pmctrace__lane_read(a, lane, time, reading);
    pmctrace__lane_step(a, lane, lane->track, time, PMCTRACE__IN, reading ? 0 : PMCTRACE__BROKEN);
}

static void pmctrace__on_marker(pmctrace__attribution *a, pmctrace__lane *lane, uint64_t time, uint32_t thread_id,
                                uint32_t mark, uint32_t ticket) {
    int flags = lane->holds_enter ? PMCTRACE__HAS_READING : 0;
    if (PMCTRACE__RARELY(lane->owner != thread_id || !lane->track || lane->track->thread_id != thread_id)) {
        pmctrace__lane_mismatch(a, lane, time, thread_id); /* or the thread came in before it was ours */
        flags = PMCTRACE__BROKEN;
        if (!pmctrace__lane_take(a, lane, time, thread_id)) return;
    }
    pmctrace__step *step = pmctrace__lane_step(a, lane, lane->track, time, PMCTRACE__MARK, flags);
    if (step) {
        step->mark = mark;
        step->ticket = ticket;
    }
    lane->is_watched = 1;
}

/* ---- second stage: tracks ---- */

static uint32_t pmctrace__steps_merge(const pmctrace__attribution *a, uint32_t earlier, uint32_t later) {
    uint32_t first = 0, *link = &first;
    while (earlier && later) {
        uint32_t *from = pmctrace__step_at(a, later)->time < pmctrace__step_at(a, earlier)->time ? &later : &earlier;
        *link = *from;
        link = &pmctrace__step_at(a, *from)->next;
        *from = *link;
    }
    *link = earlier | later;
    return first;
}

/* A stable merge of the runs that are already in order, of which there is about one for each buffer. */
static void pmctrace__track_sort(const pmctrace__attribution *a, pmctrace__track *track) {
    uint32_t merged[20] = {0}, run; /* merged[i] holds 2^i runs */
    while ((run = track->first) != 0) {
        pmctrace__step *step = pmctrace__step_at(a, run);
        while (step->next && pmctrace__step_at(a, step->next)->time >= step->time)
            step = pmctrace__step_at(a, step->next);
        if (step->time == track->latest) track->last = (uint32_t)((uint64_t *)(void *)step - a->steps);
        track->first = step->next;
        step->next = 0;
        size_t i = 0;
        for (; merged[i]; merged[i++] = 0) run = pmctrace__steps_merge(a, merged[i], run);
        merged[i] = run;
    }
    for (size_t i = 0; i < PMCTRACE__COUNT(merged); i++)
        track->first = pmctrace__steps_merge(a, merged[i], track->first);
    track->is_unsorted = 0;
}

/* Which step of the first tick comes next. A thread finishes with the CPU that it is on, so a switch-out precedes the
   switch-in of the same tick. After that, a stay that ends within the tick precedes one that lasts. */
static uint32_t *pmctrace__track_pick(const pmctrace__attribution *a, pmctrace__track *track) {
    uint64_t time = pmctrace__step_at(a, track->first)->time;
    uint32_t leaving = PMCTRACE__NOBODY, staying = track->cpu, *link = &track->first;
    int seen = 0, is_ambiguous = 0, has_calls = 0;
    for (pmctrace__step *step; *link && (step = pmctrace__step_at(a, *link))->time == time; link = &step->next) {
        if (step->kind == PMCTRACE__GAP || (step->cpu == staying && step->kind != PMCTRACE__IN)) return link;
        if (step->cpu == staying) staying = PMCTRACE__NOBODY; /* it had left, unseen */
        if (step->kind == PMCTRACE__OUT && leaving == PMCTRACE__NOBODY) leaving = step->cpu;
        is_ambiguous |= step->kind == PMCTRACE__OUT && step->cpu != leaving;
        has_calls |= step->kind > PMCTRACE__OUT;
        if (++seen == 64) break; /* no real tick has room for so many */
    }
    /* Nothing tells the order of two whole stays in one tick, which matters only if they hold more than switches. */
    if ((is_ambiguous && has_calls) || seen == 64) track->lost_until = pmctrace__max(track->lost_until, time);
    for (link = &track->first; leaving != PMCTRACE__NOBODY && pmctrace__step_at(a, *link)->cpu != leaving;)
        link = &pmctrace__step_at(a, *link)->next;
    return link;
}

static void pmctrace__track_break(pmctrace__track *track) {
    track->now.breaks++;
    track->after = PMCTRACE__NEITHER;
}

static void pmctrace__track_enter(pmctrace__track *track, const pmctrace__step *step) {
    if (track->after == PMCTRACE__MARK) pmctrace__track_break(track); /* the marker's Exit never came */
    track->entered = track->now;
    track->entered.time = step->read_time;
    track->after = step->flags & PMCTRACE__HAS_READING ? PMCTRACE__ENTER : PMCTRACE__NEITHER;
}

static void pmctrace__track_exit(pmctrace__track *track, const pmctrace__step *step) {
    if (track->after == PMCTRACE__MARK && !(step->flags & PMCTRACE__HAS_READING)) pmctrace__track_break(track);
    if (track->after == PMCTRACE__MARK) {
        memcpy(track->now.counts, track->entered.counts, sizeof track->now.counts); /* a marker's cost is nobody's */
        track->now.time = step->time;
        if (track->beginning < PMCTRACE_MAX_OPEN) track->open[track->beginning].tally = track->now;
    }
    track->after = PMCTRACE__NEITHER;
}

static void pmctrace__track_mark(const pmctrace__attribution *a, pmctrace__track *track, const pmctrace__step *step) {
    uint32_t index = step->mark % PMCTRACE_MAX_OPEN, number = step->mark & ~(uint32_t)(PMCTRACE__MARK_NEXT - 1);
    pmctrace__tally *begin = &track->open[index].tally;
    if (step->flags & PMCTRACE__HAS_READING) pmctrace__track_enter(track, step);
    /* A skipped number is a marker that failed or was lost, whose cost is now in the enclosing brackets. */
    if (track->after != PMCTRACE__ENTER || number != track->next_mark) pmctrace__track_break(track);
    track->next_mark = number + PMCTRACE__MARK_NEXT;
    track->after = PMCTRACE__MARK;
    track->beginning = step->mark & PMCTRACE__MARK_END ? PMCTRACE_MAX_OPEN : index;
    if (step->mark & PMCTRACE__MARK_END) {
        pmctrace__tally span = track->entered;
        uint64_t marked_at = track->open[index].marked_at;
        pmctrace_status status = span.freezes == begin->freezes ? PMCTRACE_OK : PMCTRACE_PARTIAL;
        span.away -= begin->away;
        span.switches -= begin->switches;
        for (uint32_t i = 0; i < PMCTRACE_MAX_COUNTERS; i++) span.counts[i] -= begin->counts[i];
        if (begin->breaks != track->now.breaks || marked_at <= pmctrace__max(a->lost_until, track->lost_until) ||
            (span.switches && marked_at <= a->doubt_until))
            status = PMCTRACE_LOST;
        a->verdict(track->owner, step->ticket, status, begin->time, &span);
    }
    track->open[index].marked_at = step->time;
    begin->breaks = 0; /* matches nothing, until the Exit after a begin marker fills the tally in */
}

static void pmctrace__track_apply(const pmctrace__attribution *a, pmctrace__track *track, const pmctrace__step *step) {
    if (PMCTRACE__RARELY(step->kind == PMCTRACE__GAP)) {
        track->lost_until = pmctrace__max(track->lost_until, step->read_time);
        return;
    }
    if (step->cpu != track->cpu && step->kind >= PMCTRACE__ENTER) return; /* a stale lane: charged to nobody */
    if (track->cpu != (step->kind == PMCTRACE__IN ? PMCTRACE__NOBODY : step->cpu) || (step->flags & PMCTRACE__BROKEN))
        pmctrace__track_break(track);
    track->cpu = step->cpu;
    track->now.freezes += (step->flags & PMCTRACE__FROZEN) != 0;
    for (uint32_t i = 0; i < a->counter_count; i++) track->now.counts[i] += ((const uint64_t *)(step + 1))[i];
    switch (step->kind) {
    case PMCTRACE__IN: track->now.away += step->time - track->left_at; break;
    case PMCTRACE__OUT:
        track->cpu = PMCTRACE__NOBODY;
        track->left_at = step->time;
        track->now.switches++;
        break;
    case PMCTRACE__MARK: pmctrace__track_mark(a, track, step); break;
    case PMCTRACE__ENTER: pmctrace__track_enter(track, step); break;
    case PMCTRACE__EXIT: pmctrace__track_exit(track, step); break;
    default:
        track->cpu = PMCTRACE__NOBODY;
        pmctrace__track_break(track);
        break;
    }
}

/* Replays all that is earlier than the watermark, giving a verdict for each end marker in it. */
static void pmctrace__replay(pmctrace__attribution *a, uint64_t watermark) {
    a->watermark = pmctrace__max(a->watermark, watermark);
    a->expected = pmctrace__max(a->expected, watermark);
    for (uint32_t i = 0; i < a->track_count; i++) {
        pmctrace__track *track = a->tracks[i];
        if (track->is_unsorted) pmctrace__track_sort(a, track);
        while (track->first && pmctrace__step_at(a, track->first)->time < a->watermark) {
            uint32_t *link = &track->first;
            const pmctrace__step *first = pmctrace__step_at(a, *link);
            if (first->cpu != track->cpu || first->kind == PMCTRACE__IN) link = pmctrace__track_pick(a, track);
            uint32_t offset = *link;
            pmctrace__step *step = pmctrace__step_at(a, offset);
            *link = step->next;
            PMCTRACE__PREFETCH(pmctrace__step_at(a, step->next));
            pmctrace__track_apply(a, track, step);
            step->next = a->free_step;
            a->free_step = offset;
            a->used_steps--;
        }
    }
}

/* ==== @watermark ==== */
/* How far it is safe to replay. The evidence is heartbeats: markers that the pacer thread writes before each FLUSH, and
   that come back through the same buffers as everything else. The wall clock is no evidence, since a stalled consumer
   falls behind it. The one assumption is that a buffer comes at most one flush late. */

typedef struct pmctrace__heartbeat { /* all in ticks */
    uint64_t written;
    uint64_t flushed; /* two FLUSH calls have begun after this time, and returned success */
    uint64_t echoed;  /* `written` of the latest heartbeat that had come back by then */
} pmctrace__heartbeat;

typedef struct pmctrace__delivery {
    uint64_t buffer_bytes;       /* as ETW reports it, since it need not grant what was asked for */
    uint64_t hold, hold_renewed; /* extra hold-back since events came late, and when it was last needed or halved */
    /* A round ends with a heartbeat that was written after the last round's came back. */
    uint64_t round_written, round_arrived;
    uint32_t round_was_prompt, good_rounds;
    /* When heartbeats were written, oldest first, with at least a quarter of a second of running between each two. */
    uint64_t quarters[10], last_written, running;
} pmctrace__delivery;

static int pmctrace__flush_is_proved(const pmctrace__delivery *delivery) { return delivery->good_rounds >= 4; }

/* FLUSH may succeed and do nothing. It is believed once four prompt rounds in a row have each brought, from any CPU,
   a new buffer that cannot have been full: no event of this session takes more than 128 bytes. A round is judged at the
   end of the next, when all of its buffers are in. */
static void pmctrace__delivery_prove(pmctrace__delivery *delivery, pmctrace__attribution *a,
                                     const pmctrace__heartbeat *beat, uint64_t now) {
    int had_part_filled = 0;
    if (pmctrace__flush_is_proved(delivery) || beat->echoed < delivery->round_written) return;
    for (pmctrace__lane *lane = a->lanes; lane < a->lanes + a->lane_count; lane++) {
        had_part_filled |= lane->was_fresh && lane->earlier_events + lane->events < delivery->buffer_bytes / 128;
        lane->was_fresh = lane->events && lane->seen_until >= delivery->round_arrived;
        lane->earlier_events = lane->events;
        lane->events = 0;
    }
    delivery->good_rounds = delivery->round_was_prompt && had_part_filled ? delivery->good_rounds + 1 : 0;
    delivery->round_was_prompt = now - beat->written < a->second / 10;
    delivery->round_written = beat->written;
    delivery->round_arrived = now;
}

/* Events that come later than expected lengthen the hold-back to twice their lateness. They are still noticed while it
   covers them, and ten seconds without any halve it, or one hiccup would leave rings overflowing for good. */
static void pmctrace__delivery_adapt(pmctrace__delivery *delivery, pmctrace__attribution *a, uint64_t now) {
    if (a->worst_lateness) {
        uint64_t wanted = 2 * pmctrace__min(a->worst_lateness, 2 * a->second) + a->second / 50;
        if (2 * wanted > delivery->hold) delivery->hold_renewed = now;
        delivery->hold = pmctrace__max(delivery->hold, wanted);
        a->worst_lateness = 0;
    }
    if (now - delivery->hold_renewed < 10 * a->second) return;
    delivery->hold /= 2;
    delivery->hold_renewed = now;
}

/* With no help from FLUSH, ETW hands over every buffer once a second, so all is in after two and a bit. Those have to
   be seconds in which the machine ran: a sleep or a paused virtual machine counts as one quarter at most. */
static uint64_t pmctrace__delivery_unaided(pmctrace__delivery *delivery, uint64_t written, uint64_t second) {
    delivery->running += written - pmctrace__min(written, delivery->last_written);
    delivery->last_written = pmctrace__max(written, delivery->last_written);
    if (delivery->running >= second / 4) {
        memmove(delivery->quarters, delivery->quarters + 1, sizeof delivery->quarters - sizeof(uint64_t));
        delivery->quarters[PMCTRACE__COUNT(delivery->quarters) - 1] = written;
        delivery->running = 0;
    }
    return delivery->quarters[0];
}

/* The watermark that a heartbeat's arrival allows. */
static uint64_t pmctrace__delivery_advance(pmctrace__delivery *delivery, pmctrace__attribution *a,
                                           const pmctrace__heartbeat *beat, uint64_t now) {
    uint64_t safe = pmctrace__delivery_unaided(delivery, beat->written, a->second), certain = beat->written;
    pmctrace__delivery_prove(delivery, a, beat, now);
    if (pmctrace__flush_is_proved(delivery)) {
        /* The echo shows that FLUSH still works. A stalled consumer's backlog has none, yet must not overflow. */
        int is_crowded = a->used_steps > PMCTRACE__STEPS / 2;
        safe = pmctrace__max(safe, is_crowded ? beat->flushed : pmctrace__min(beat->flushed, beat->echoed));
    }
    a->expected = pmctrace__max(a->expected, safe);
    pmctrace__delivery_adapt(delivery, a, now);
    safe -= pmctrace__min(safe, delivery->hold);
    /* Once every CPU has been heard from, nothing need be assumed. That serves a machine too busy for the proof. */
    for (uint32_t i = 0; i < a->lane_count; i++) certain = pmctrace__min(certain, a->lanes[i].seen_until);
    return pmctrace__max(safe, certain);
}

/* ==== @etw-events ==== */
/* Decodes one event. Every system call and switch on the machine passes here, so those of other programs leave early.
   Nothing in an event is trusted: lengths and indices are checked, and a payload holds no pointer. */

typedef struct pmctrace__event_item { /* EVENT_HEADER_EXTENDED_DATA_ITEM */
    uint16_t reserved, type, linkage, size;
    uint64_t address;
} pmctrace__event_item;

typedef struct pmctrace__event { /* EVENT_RECORD */
    uint16_t size, header_type, flags, property;
    uint32_t thread_id, process_id;
    uint64_t time, provider[2];
    uint8_t id_to_level[5], opcode, task[2];
    uint64_t keyword, cpu_time, activity[2];
    uint16_t cpu, logger, item_count, data_size;
    const pmctrace__event_item *items;
    const uint8_t *data;
    void *context;
} pmctrace__event;

/* GUIDs, as they lie in memory. */
static const uint64_t pmctrace__thread_events[2] = {0x11D0FE053D6FA8D1u, 0x7CBAD74FC000DA9Du};
static const uint64_t pmctrace__perfinfo_events[2] = {0x4DA6137ECE1DBFB4u, 0xBC2C10AA593FB087u};
static const uint64_t pmctrace__loss_events[2] = {0x4DE94BC66A399AE0u, 0x7E7E94F857360B87u};
static const uint64_t pmctrace__marker_events[2] = {0x4B1F62D8A7C3509Eu, 0x35E1C97A08D4B6A2u};
enum { PMCTRACE__OP_BRACKET = 10, PMCTRACE__OP_HEARTBEAT = 11, PMCTRACE__OP_SAMPLE = 46, PMCTRACE__OP_CORRUPTION = 49 };
enum { PMCTRACE__OP_SWITCH = 36, PMCTRACE__OP_ENTER = 51, PMCTRACE__OP_EXIT = 52 };

typedef struct pmctrace__bracket_marker {
    uint32_t mark, ticket;
} pmctrace__bracket_marker;

/* What the self-check has seen: three kinds of event, the same with counters on them, and the counters that moved. */
enum { PMCTRACE__SAW_ENTER = 1, PMCTRACE__SAW_EXIT = 2, PMCTRACE__SAW_SWITCH = 4 };
enum { PMCTRACE__COUNTED_SHIFT = 4, PMCTRACE__MOVED_SHIFT = 8 };

typedef struct pmctrace__decoder {
    pmctrace__attribution attribution;
    uint64_t nonce; /* leads each marker, so that nobody else's passes for ours */
    uint32_t process_id;
    uint32_t is_checking, findings; /* the self-check looks at events from checking_from on */
    uint64_t checking_from;
    uint32_t sample_thread; /* these three lines describe the event just decoded */
    pmctrace__heartbeat beat;
    uint64_t sample_address;
} pmctrace__decoder;

typedef enum { PMCTRACE__HANDLED, PMCTRACE__GOT_HEARTBEAT, PMCTRACE__GOT_SAMPLE, PMCTRACE__GOT_LOSS } pmctrace__decoded;

PMCTRACE__INLINE int pmctrace__is_from(const pmctrace__event *event, const uint64_t provider[2]) {
    return event->provider[0] == provider[0] && event->provider[1] == provider[1];
}

/* The event's counters, or NULL unless it has exactly ours. */
PMCTRACE__INLINE const uint8_t *pmctrace__reading_of(const pmctrace__event *event, uint32_t counter_count) {
    for (uint32_t i = 0; event->items && i < event->item_count; i++)
        if (event->items[i].type == 8 && event->items[i].size == counter_count * sizeof(uint64_t))
            return (const uint8_t *)(uintptr_t)event->items[i].address;
    return NULL;
}

/* The event's CPU, or NULL if that is beyond the table, which counts as loss. Anybody's late event is a warning. */
PMCTRACE__INLINE pmctrace__lane *pmctrace__lane_of(pmctrace__attribution *a, const pmctrace__event *event) {
    uint32_t cpu = event->flags & 0x200 ? event->cpu : event->cpu & 0xFFu;
    if (PMCTRACE__RARELY(event->time < a->expected)) {
        a->late_events += event->time < a->watermark;
        a->worst_lateness = pmctrace__max(a->worst_lateness, a->expected - event->time);
    }
    if (PMCTRACE__RARELY(cpu >= a->lane_count)) return NULL;
    a->lanes[cpu].events++;
    a->lanes[cpu].seen_until = event->time;
    return &a->lanes[cpu];
}

/* No thread is ours during the self-check, so it can borrow the lane's last reading. */
static void pmctrace__observe(pmctrace__decoder *decoder, const pmctrace__event *event, pmctrace__lane *lane,
                              uint32_t kind) {
    uint32_t counter_count = decoder->attribution.counter_count;
    const uint8_t *reading = pmctrace__reading_of(event, counter_count);
    if (event->time < decoder->checking_from || lane->track) return;
    decoder->findings |= reading ? kind | kind << PMCTRACE__COUNTED_SHIFT : kind;
    for (uint32_t i = 0; reading && lane->has_last && i < counter_count; i++)
        if (memcmp(&lane->last[i], reading + i * sizeof(uint64_t), sizeof(uint64_t)) != 0)
            decoder->findings |= 1u << (PMCTRACE__MOVED_SHIFT + i);
    if (reading) {
        memcpy(lane->last, reading, counter_count * sizeof(uint64_t));
        lane->has_last = 1;
    }
}

/* The payload is 24 or 28 bytes, by version. The first eight never change. */
static void pmctrace__decode_switch(pmctrace__attribution *a, const pmctrace__event *event, pmctrace__lane *lane) {
    uint32_t ids[2]; /* new, old */
    if (PMCTRACE__RARELY(event->data_size < sizeof ids || !event->data)) {
        pmctrace__lane_mismatch(a, lane, event->time, PMCTRACE__NOBODY);
        a->doubt_until = pmctrace__max(a->doubt_until, event->time);
        return;
    }
    memcpy(ids, event->data, sizeof ids);
    if (lane->track || lane->owner != ids[1])
        pmctrace__on_switch_out(a, lane, event->time, ids[1], pmctrace__reading_of(event, a->counter_count));
    if (pmctrace__lane_take(a, lane, event->time, ids[0]))
        pmctrace__on_switch_in(a, lane, event->time, pmctrace__reading_of(event, a->counter_count));
}

static pmctrace__decoded pmctrace__decode_marker(pmctrace__decoder *decoder, const pmctrace__event *event) {
    pmctrace__attribution *a = &decoder->attribution;
    pmctrace__bracket_marker marker;
    size_t size = event->opcode == PMCTRACE__OP_BRACKET ? sizeof marker : sizeof decoder->beat;
    if (event->process_id != decoder->process_id || !event->data || event->data_size < sizeof decoder->nonce + size ||
        memcmp(event->data, &decoder->nonce, sizeof decoder->nonce) != 0)
        return PMCTRACE__HANDLED;
    pmctrace__lane *lane = pmctrace__lane_of(a, event);
    if (!lane) return PMCTRACE__GOT_LOSS;
    if (event->opcode == PMCTRACE__OP_BRACKET) {
        memcpy(&marker, event->data + sizeof decoder->nonce, sizeof marker);
        pmctrace__on_marker(a, lane, event->time, event->thread_id, marker.mark, marker.ticket);
        return PMCTRACE__HANDLED;
    }
    memcpy(&decoder->beat, event->data + sizeof decoder->nonce, sizeof decoder->beat);
    return event->opcode == PMCTRACE__OP_HEARTBEAT ? PMCTRACE__GOT_HEARTBEAT : PMCTRACE__HANDLED;
}

/* A sample names its own thread, which near a switch need not be the lane's owner. The address is as wide as the
   kernel's, not as this program's. */
static pmctrace__decoded pmctrace__decode_sample(pmctrace__decoder *decoder, const pmctrace__event *event) {
    size_t width = event->flags & 0x20 ? 4 : 8;
    pmctrace__lane_of(&decoder->attribution, event);
    if (event->data_size < width + sizeof(uint32_t) || !event->data) return PMCTRACE__HANDLED;
    decoder->sample_address = 0;
    memcpy(&decoder->sample_address, event->data, width);
    memcpy(&decoder->sample_thread, event->data + width, sizeof(uint32_t));
    return pmctrace__seat_of(&decoder->attribution, decoder->sample_thread)->track ? PMCTRACE__GOT_SAMPLE
                                                                                   : PMCTRACE__HANDLED;
}

PMCTRACE__INLINE pmctrace__decoded pmctrace__decode(pmctrace__decoder *decoder, const pmctrace__event *event) {
    pmctrace__attribution *a = &decoder->attribution;
    int opcode = event->opcode, is_perfinfo = pmctrace__is_from(event, pmctrace__perfinfo_events);
    if (is_perfinfo && (opcode == PMCTRACE__OP_ENTER || opcode == PMCTRACE__OP_EXIT)) {
        pmctrace__lane *lane = pmctrace__lane_of(a, event);
        if (!lane) return PMCTRACE__GOT_LOSS;
        if (lane->track)
            pmctrace__on_system_call(a, lane, event->time, PMCTRACE__ENTER + (opcode == PMCTRACE__OP_EXIT),
                                     pmctrace__reading_of(event, a->counter_count));
        else if (PMCTRACE__RARELY(decoder->is_checking))
            pmctrace__observe(decoder, event, lane,
                              opcode == PMCTRACE__OP_EXIT ? PMCTRACE__SAW_EXIT : PMCTRACE__SAW_ENTER);
        return PMCTRACE__HANDLED;
    }
    if (opcode == PMCTRACE__OP_SWITCH && pmctrace__is_from(event, pmctrace__thread_events)) {
        pmctrace__lane *lane = pmctrace__lane_of(a, event);
        if (!lane) return PMCTRACE__GOT_LOSS;
        if (PMCTRACE__RARELY(decoder->is_checking)) pmctrace__observe(decoder, event, lane, PMCTRACE__SAW_SWITCH);
        pmctrace__decode_switch(a, event, lane);
        return PMCTRACE__HANDLED;
    }
    if (pmctrace__is_from(event, pmctrace__marker_events)) return pmctrace__decode_marker(decoder, event);
    if (is_perfinfo && opcode == PMCTRACE__OP_SAMPLE) return pmctrace__decode_sample(decoder, event);
    if (is_perfinfo && opcode == PMCTRACE__OP_CORRUPTION) return PMCTRACE__GOT_LOSS;
    return pmctrace__is_from(event, pmctrace__loss_events) ? PMCTRACE__GOT_LOSS : PMCTRACE__HANDLED;
}

#endif /* the OS-free part of the ETW back end */

#ifdef _WIN32

/* ==== @etw-sources ==== */
/* From counter names to Windows' profile sources, adding custom ones for raw events. */

#define PMCTRACE__RAW_PREFIX "pmctrace_" /* the event follows, so a name left by a crash cannot mean anything else */
enum {
    PMCTRACE__INFO_INTERVAL = 5,
    PMCTRACE__INFO_SOURCES = 7,
    PMCTRACE__INFO_EVENTS = 8,
    PMCTRACE__INFO_COUNTERS = 9
};

/* For the few functions that old systems or import libraries lack. Cast the result to the function's type. */
typedef void (*pmctrace__any_fn)(void);
static pmctrace__any_fn pmctrace__look_up(const wchar_t *library, const char *name) {
    HMODULE module = GetModuleHandleW(library);
    return module ? (pmctrace__any_fn)GetProcAddress(module, name) : NULL;
}

static ULONG pmctrace__query_system(int info, void *out, ULONG size, ULONG *needed) {
    typedef ULONG(WINAPI * query_fn)(TRACEHANDLE, int, void *, ULONG, ULONG *);
    query_fn query = (query_fn)pmctrace__look_up(L"advapi32.dll", "TraceQueryInformation");
    return query ? query(0, info, out, size, needed) : ERROR_CALL_NOT_IMPLEMENTED;
}

static const char *pmctrace__registry_text(const char *key, const char *value, char out[128]) {
    DWORD size = 128;
    if (RegGetValueA(HKEY_LOCAL_MACHINE, key, value, RRF_RT_REG_SZ, NULL, out, &size) != 0) out[0] = 0;
    return out;
}

static uint32_t pmctrace__number_after(const char *text, const char *word) {
    const char *at = strstr(text, word);
    return at ? (uint32_t)strtoul(at + strlen(word), NULL, 10) : 0;
}

enum { PMCTRACE__OTHER_CPU, PMCTRACE__INTEL, PMCTRACE__AMD, PMCTRACE__ARM };
typedef struct pmctrace__machine {
    uint32_t vendor, family, model, build;
    char cpu_name[128];
    uint8_t *sources; /* PROFILE_SOURCE_INFO entries */
    ULONG sources_size, query_code;
} pmctrace__machine;

static void pmctrace__machine_list_sources(pmctrace__machine *machine) {
    ULONG size = 0, code = pmctrace__query_system(PMCTRACE__INFO_SOURCES, NULL, 0, &size);
    machine->sources_size = 0;
    for (int attempt = 0; attempt < 4 && size && size < (1u << 24); attempt++) { /* the list may grow between calls */
        if (code && code != ERROR_BAD_LENGTH && code != ERROR_INSUFFICIENT_BUFFER && code != ERROR_MORE_DATA) break;
        ULONG room = size;
        pmctrace__release(machine->sources);
        machine->sources = (uint8_t *)pmctrace__allocate(room);
        code = machine->sources ? pmctrace__query_system(PMCTRACE__INFO_SOURCES, machine->sources, room, &size)
                                : ERROR_OUTOFMEMORY;
        if (code) continue;
        machine->sources_size = room;
        break;
    }
    machine->query_code = code;
}

/* The registry tells the real CPU even to an x64 program emulated on Arm, which CPUID does not. */
static void pmctrace__machine_identify(pmctrace__machine *machine) {
    static const char cpu_key[] = "HARDWARE\\DESCRIPTION\\System\\CentralProcessor\\0";
    char text[128];
    memset(machine, 0, sizeof *machine);
    pmctrace__registry_text(cpu_key, "ProcessorNameString", machine->cpu_name);
    pmctrace__registry_text(cpu_key, "VendorIdentifier", text);
    if (strcmp(text, "GenuineIntel") == 0) machine->vendor = PMCTRACE__INTEL;
    if (strcmp(text, "AuthenticAMD") == 0) machine->vendor = PMCTRACE__AMD;
    if (strncmp(pmctrace__registry_text(cpu_key, "Identifier", text), "ARM", 3) == 0) machine->vendor = PMCTRACE__ARM;
    machine->family = pmctrace__number_after(text, "Family ");
    machine->model = pmctrace__number_after(text, "Model ");
    pmctrace__registry_text("SOFTWARE\\Microsoft\\Windows NT\\CurrentVersion", "CurrentBuildNumber", text);
    machine->build = pmctrace__number_after(text, "");
}

/* Walks the sources that count events, from *at = 0. An entry is the offset of the next, the id, and from byte 24 a
   UTF-16 name. The last one, whose offset is 0, is still an entry. */
static int pmctrace__next_source(const pmctrace__machine *machine, uint64_t *at, char name[PMCTRACE_MAX_NAME],
                                 ULONG *id) {
    while (*at + 26 <= machine->sources_size) {
        const uint8_t *entry = machine->sources + *at;
        uint32_t next, size = 0;
        for (; size < PMCTRACE_MAX_NAME - 1 && *at + 26 + 2 * (uint64_t)size <= machine->sources_size; size++) {
            const uint8_t *letter = entry + 24 + 2 * (size_t)size;
            if (!letter[0] && !letter[1]) break;
            name[size] = (char)(letter[1] || letter[0] <= ' ' || letter[0] > '~' ? '_' : letter[0]);
        }
        name[size] = 0;
        memcpy(&next, entry, sizeof next);
        memcpy(id, entry + 4, sizeof *id);
        *at = next ? *at + next : machine->sources_size;
        if (*id && size && strcmp(name, "TimerFixed") != 0) return 1;
    }
    return 0;
}

/* The id of a source, or 0. The name takes the machine's spelling. */
static ULONG pmctrace__find_source(const pmctrace__machine *machine, char name[PMCTRACE_MAX_NAME]) {
    char listed[PMCTRACE_MAX_NAME];
    ULONG id;
    for (uint64_t at = 0; pmctrace__next_source(machine, &at, listed, &id);)
        if (pmctrace__respell(name, listed)) return id;
    return 0;
}

static int pmctrace__has_sources(const pmctrace__machine *machine, pmctrace_error *error) {
    char name[PMCTRACE_MAX_NAME];
    uint64_t at = 0;
    ULONG id;
    if (pmctrace__next_source(machine, &at, name, &id)) return 1;
    if (machine->query_code == ERROR_OUTOFMEMORY) return pmctrace__out_of_memory(error);
    if (machine->query_code)
        return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, machine->query_code,
                              "ETW cannot list counters on this system (error %u). Use Windows 10 version 1903 or "
                              "later, or add \"| none\" to measure time alone.",
                              (unsigned)machine->query_code);
    return pmctrace__fail(
        error, PMCTRACE_NO_COUNTERS, 0,
        "Windows lists no hardware counter, as in most virtual machines. Run on real hardware, turn on "
        "the virtual PMU (Hyper-V: Set-VMProcessor NAME -Perfmon @(\"pmu\")), or add \"| none\".");
}

/* The raw event for a portable name, or 0. Windows counts whatever code it is given, so this holds only those that the
   architecture or the model's manual fixes. Hybrid Intel CPUs get the first kind alone: their cores disagree. */
static uint32_t pmctrace__certain_event(const pmctrace__machine *machine, int twin) {
    static const uint16_t intel[5] = {0x3c, 0xc0, 0xc4, 0xc5, 0x412e};
    static const uint16_t zen[9] = {0x76, 0xc0, 0xc2, 0xc3, 0x0964, 0xc860, 0x81, 0xf045, 0xff85};
    static const struct {
        const char *models;
        uint16_t events[4];
    } intel_cores[] = {
        {"\x3c\x3f\x45\x46", {0x0151, 0x0280, 0x0108, 0x0185}}, /* Haswell */
        {"\x4e\x5e\x55\x8e\x9e\xa5\xa6\x7d\x7e\x6a\x6c\x8c\x8d",
         {0x0151, 0x0283, 0x0e08, 0x0e85}},             /* Skylake to Tiger Lake */
        {"\x8f\xcf", {0xe124, 0xe424, 0x0e12, 0x0e11}}, /* Sapphire and Emerald Rapids */
    };
    uint32_t family = machine->family, model = machine->model;
    if (twin >= PMCTRACE__HARDWARE) return 0;
    if (machine->vendor == PMCTRACE__ARM) return pmctrace__portables[twin].arm_event;
    if (machine->vendor == PMCTRACE__AMD) {
        int is_up_to_zen_3 = family == 0x17 || (family == 0x19 && (model < 0x10 || (model >= 0x20 && model < 0x60)));
        int is_certain = is_up_to_zen_3 || (family == 0x19 && zen[twin] != 0x81) || (family == 0x1a && twin < 4);
        return is_certain ? zen[twin] : 0;
    }
    if (machine->vendor != PMCTRACE__INTEL || family != 6) return 0;
    if (twin < 5) return intel[twin];
    for (size_t i = 0; i < PMCTRACE__COUNT(intel_cores); i++)
        if (model && model < 256 && strchr(intel_cores[i].models, (int)model)) return intel_cores[i].events[twin - 5];
    return 0;
}

/* Builds 17134 to 18361 may read the request in an older layout. Earlier ones refuse it by themselves. */
static int pmctrace__takes_custom_sources(const pmctrace__machine *machine) {
    return machine->vendor != PMCTRACE__OTHER_CPU && (machine->build < 17134 || machine->build >= 18362);
}

/* What stands for a portable name here: a listed source's id, with its name; or 0, with any raw event in *raw. */
static ULONG pmctrace__supply(const pmctrace__machine *machine, int twin, int shun_fixed, char name[PMCTRACE_MAX_NAME],
                              uint64_t *raw) {
    for (const char *list = pmctrace__portables[twin].sources; pmctrace__next_word(&list, name);) {
        ULONG id = shun_fixed && strstr(name, "Fixed") ? 0 : pmctrace__find_source(machine, name);
        if (id) return id;
    }
    *raw = pmctrace__takes_custom_sources(machine) ? pmctrace__certain_event(machine, twin) : 0;
    return 0;
}

static void pmctrace__machine_offer(const pmctrace__machine *machine, pmctrace__listing *listing) {
    char name[PMCTRACE_MAX_NAME];
    ULONG id;
    for (int twin = 0; twin < PMCTRACE__HARDWARE; twin++) {
        uint64_t raw = 0;
        if (!pmctrace__supply(machine, twin, 0, name, &raw) && raw)
            pmctrace__append(name, sizeof name, "r%x", (unsigned)raw);
        if (name[0]) pmctrace__list_add(listing, pmctrace__portables[twin].name, name);
    }
    for (uint64_t at = 0; pmctrace__next_source(machine, &at, name, &id);)
        if (!strstr(name, PMCTRACE__RAW_PREFIX)) pmctrace__list_add(listing, name, "");
}

/* Custom sources are undocumented: information class 31, with operation 0x15 to add and 0x16 to remove. */
static LONG pmctrace__request_source(void *request, size_t size) {
    typedef LONG(WINAPI * set_fn)(int, void *, ULONG);
    set_fn set = (set_fn)pmctrace__look_up(L"ntdll.dll", "NtSetSystemInformation");
    return set ? set(31, request, (ULONG)size) : (LONG)0xC0000002u; /* not implemented */
}

static void pmctrace__remove_source(ULONG id) {
    uint32_t request[5] = {0x16, 0, UINT32_MAX, UINT32_MAX, UINT32_MAX}; /* on any family, model and stepping */
    request[1] = id;
    pmctrace__request_source(request, sizeof request);
}

/* Lays perf's raw syntax out as the request's eight event bytes. Returns its version, or 0 if they have no room. */
static uint32_t pmctrace__encode_event(const pmctrace__machine *machine, uint64_t raw, uint64_t *bytes) {
    uint64_t event = raw & 0xFF, unit = raw >> 8 & 0xFF, mask = raw >> 24 & 0xFF, invert = raw >> 23 & 1;
    uint64_t edge = raw >> 18 & 1, any_thread = raw >> 21 & 1;
    *bytes = raw;
    if (machine->vendor == PMCTRACE__ARM || raw <= 0xFFFF) return raw <= 0xFFFF ? 2 : 0;
    if (machine->vendor == PMCTRACE__INTEL) {
        *bytes = event | unit << 8 | mask << 16 | invert << 24 | any_thread << 32 | edge << 40;
        return raw & ~(uint64_t)0xFFA4FFFFu ? 0 : 2;
    }
    *bytes = event | (raw >> 32) << 8 | unit << 16 | mask << 24 | invert << 32 | edge << 40;
    return raw & ~(uint64_t)0xFFF84FFFFu ? 0 : 3;
}

static int pmctrace__fail_not_elevated(ULONG code, pmctrace_error *error) {
    return pmctrace__fail(
        error, PMCTRACE_NO_PERMISSION, code,
        "Windows gives its counters only to an elevated program. Run it as administrator, or start it "
        "from an IDE or prompt that is.");
}

/* Returns the new source's id, or 0. Windows tells no id, so the source is looked up by name. */
static ULONG pmctrace__add_source(pmctrace__machine *machine, const char *asked, uint64_t raw, pmctrace_error *error) {
    struct {
        uint32_t operation, version;
        uint64_t event;
        uint32_t cpu[3], interval;
        uint16_t persist, name[PMCTRACE_MAX_NAME];
    } request = {0x15, 0, 0, {UINT32_MAX, UINT32_MAX, UINT32_MAX}, 0x10000, 0, {0}};
    char name[PMCTRACE_MAX_NAME] = PMCTRACE__RAW_PREFIX;
    request.version = pmctrace__encode_event(machine, raw, &request.event);
    if (!request.version)
        return (ULONG)pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                                     "%q sets bits that Windows cannot pass on. Keep to the event, unit mask, edge, "
                                     "invert and counter mask.",
                                     asked);
    pmctrace__append(name, sizeof name, "%x_%x", (unsigned)(raw >> 32), (unsigned)raw);
    size_t size = strlen(name);
    for (size_t i = 0; i < size; i++) request.name[i] = (uint8_t)name[i];
    uint32_t status = (uint32_t)pmctrace__request_source(&request, 34 + 2 * (size + 1));
    pmctrace__machine_list_sources(machine);
    ULONG id = pmctrace__find_source(machine, name);
    if (id) return id;
    if (status == 0xC0000022u || status == 0xC0000061u) return (ULONG)pmctrace__fail_not_elevated(status, error);
    return (ULONG)pmctrace__fail(
        error, PMCTRACE_NO_COUNTERS, status,
        "Windows did not take %q as a custom source (status 0x%x). Update Windows, or choose a "
        "source that \"wpr -pmcsources\" lists.",
        asked, (unsigned)status);
}

typedef struct pmctrace__selection {      /* a set, as sources. Two names for one source share its column. */
    ULONG ids[PMCTRACE_MAX_COUNTERS];     /* by column; 0 while a custom source is not yet added */
    uint64_t raws[PMCTRACE_MAX_COUNTERS]; /* by column */
    uint8_t columns[PMCTRACE_MAX_COUNTERS], counters[PMCTRACE_MAX_COUNTERS]; /* by counter; by column */
    uint32_t count, custom_mask, has_fixed;
} pmctrace__selection;

static int pmctrace__fail_unlisted(const pmctrace__machine *machine, const pmctrace__counter *counter,
                                   pmctrace_error *error) {
    char listed[8192] = "", name[PMCTRACE_MAX_NAME];
    pmctrace__listing listing = {NULL, 0, 0, NULL};
    ULONG id;
    if (counter->kind == PMCTRACE__UNHEARD_OF) {
        for (uint64_t at = 0; pmctrace__next_source(machine, &at, name, &id);)
            pmctrace__append(listed, sizeof listed, "%s ", name);
        return pmctrace__fail_unknown(counter->name, listed, error);
    }
    if (counter->twin >= PMCTRACE__HARDWARE)
        return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                              "%q is counted only on Linux. Add another set after a \"|\".", counter->name);
    if (!pmctrace__has_sources(machine, error)) return 0;
    pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                   "Windows cannot count %q on this machine. Choose from:", counter->name);
    listing.error = error;
    pmctrace__machine_offer(machine, &listing);
    return 0;
}

/* Changes nothing on the machine. Misspellings are looked for first, since they are wrong everywhere. */
static int pmctrace__select(const pmctrace__machine *machine, pmctrace__set *set, int shun_fixed,
                            pmctrace__selection *out, pmctrace_error *error) {
    memset(out, 0, sizeof *out);
    for (pmctrace__counter *counter = set->counters; counter < set->counters + set->count; counter++) {
        if (counter->kind == PMCTRACE__UNHEARD_OF && !pmctrace__find_source(machine, counter->name))
            return pmctrace__fail_unlisted(machine, counter, error);
        if (counter->mode && counter->mode != (PMCTRACE__USER | PMCTRACE__KERNEL))
            return pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                                  "Windows counts user and kernel mode together. Take the :u or :k off %q.",
                                  counter->name);
    }
    for (uint32_t i = 0; i < set->count; i++) {
        pmctrace__counter *counter = &set->counters[i];
        char name[PMCTRACE_MAX_NAME] = "";
        uint64_t raw = counter->raw;
        ULONG id = counter->kind == PMCTRACE__PORTABLE
                       ? pmctrace__supply(machine, counter->twin, shun_fixed, name, &raw)
                       : pmctrace__find_source(machine, counter->name);
        int can_add = (raw || counter->kind == PMCTRACE__RAW) && pmctrace__takes_custom_sources(machine);
        if (!id && !(can_add && pmctrace__has_sources(machine, NULL)))
            return pmctrace__fail_unlisted(machine, counter, error);
        uint32_t column = 0;
        while (column < out->count && (out->ids[column] != id || out->raws[column] != raw)) column++;
        out->columns[i] = (uint8_t)column;
        out->has_fixed |= strstr(name, "Fixed") != NULL;
        if (column < out->count) continue;
        out->ids[column] = id;
        out->raws[column] = raw;
        out->counters[column] = (uint8_t)i;
        out->count++;
    }
    return 1;
}

static uint32_t pmctrace__by_column(const pmctrace__selection *selection, uint32_t counter_mask) {
    uint32_t mask = 0;
    for (uint32_t i = 0; i < PMCTRACE_MAX_COUNTERS; i++) mask |= (counter_mask >> i & 1) << selection->columns[i];
    return mask;
}

/* ==== @etw-session ==== */
/* The kernel's session, and all else that outlives the process unless it is undone. */

#define PMCTRACE__SESSION_NAME L"pmctrace" /* fixed, so that any number of crashes leave at most one session */
#define PMCTRACE__FIRST_BEATS 64           /* until FLUSH is proved, these follow at once on each other's return */

typedef struct pmctrace__etw_thread {
    pmctrace__thread base;
    HANDLE handle;      /* tells when it has died, and keeps its id from being reused */
    uint32_t next_mark; /* the owner's */
    char apart[PMCTRACE__APART];
    pmctrace__track track; /* the consumer's */
} pmctrace__etw_thread;

typedef struct pmctrace__session {
    /* Fixed after start, but for the handle: 0 while the kernel has no session, and written under the session lock. */
    pmctrace *tracer;
    pmctrace__atomic handle;
    uint64_t nonce;
    pmctrace__selection selection;
    HANDLE claim, pacer, wake;
    ULONG old_interval; /* the sampling interval to put back, or 0 */
    char apart[PMCTRACE__APART];

    pmctrace__decoder decoder; /* the consumer thread's, with the next two lines */
    pmctrace__delivery delivery;
    uint64_t roster_seen, losses_seen;

    HANDLE consumer;         /* the pacer thread's, with the next line */
    pmctrace__atomic reader; /* 0 once closed */
    pmctrace__atomic verdict_lock;
    /* From the consumer, but for the last, which is from the pacer. */
    pmctrace__atomic echoed, heartbeats, findings, watermark, is_proved, is_backlogged;
    pmctrace__atomic consumer_error, query_error, marker_error;
    pmctrace__atomic final_losses; /* from STOP, plus one; else 0 */
    pmctrace__atomic is_halted;
} pmctrace__session;

typedef struct pmctrace__etw {
    pmctrace base;
    pmctrace__session *session; /* NULL for "none" without sampling */
    pmctrace__atomic is_stopped;
    DWORD tls;
    uint32_t is_stuck; /* the consumer thread never returned, so its memory must stay */
    CONDITION_VARIABLE news;
} pmctrace__etw;

/* ControlTrace writes its results over the block, so every call gets a fresh one. */
typedef struct pmctrace__properties {
    EVENT_TRACE_PROPERTIES head;
    WCHAR name[1024];
} pmctrace__properties;

static EVENT_TRACE_PROPERTIES *pmctrace__fresh_properties(pmctrace__properties *block) {
    memset(block, 0, sizeof *block);
    block->head.Wnode.BufferSize = sizeof *block;
    block->head.LoggerNameOffset = sizeof block->head;
    return &block->head;
}

typedef struct pmctrace__session_facts {
    uint64_t losses, buffer_bytes;
} pmctrace__session_facts;

/* By name, since the handle of a session that somebody stopped may by now be another program's. */
static ULONG pmctrace__control(ULONG code, pmctrace__session_facts *facts) {
    pmctrace__properties block;
    ULONG result = ControlTraceW(0, PMCTRACE__SESSION_NAME, pmctrace__fresh_properties(&block), code);
    if (!facts) return result;
    facts->losses = (uint64_t)block.head.EventsLost + block.head.RealTimeBuffersLost + block.head.LogBuffersLost;
    facts->buffer_bytes = (uint64_t)block.head.BufferSize * 1024;
    return result;
}

static int pmctrace__fail_call(const char *call, ULONG code, pmctrace_error *error) {
    if (code == ERROR_ACCESS_DENIED || code == ERROR_PRIVILEGE_NOT_HELD)
        return pmctrace__fail_not_elevated(code, error);
    if (code == ERROR_BUSY)
        return pmctrace__fail(
            error, PMCTRACE_BUSY, code,
            "The counters are taken, or fewer are free than were asked for (error 170). Close other "
            "profilers (WPR, VTune, uProf) and hardware monitors; antivirus software such as Defender "
            "takes them too. \"wpr -pmcsessions\" may name the holder. Or ask for fewer counters.");
    if (code == ERROR_NO_SYSTEM_RESOURCES)
        return pmctrace__fail(error, PMCTRACE_BUSY, code,
                              "Windows has no free slot for a kernel trace session (error 1450). List them with "
                              "\"logman query -ets\", and end one with \"logman stop NAME -ets\".");
    if (code == ERROR_ALREADY_EXISTS)
        return pmctrace__fail(error, PMCTRACE_BUSY, code,
                              "An earlier session would not stop (error 183). Run \"logman stop pmctrace -ets\".");
    return pmctrace__fail(error, PMCTRACE_SYSTEM_ERROR, code,
                          "%s failed with error %u. Check that this is Windows 10 version 1903 or later, and report "
                          "what the doctor example prints.",
                          call, (unsigned)code);
}

static int pmctrace__fail_counters(ULONG code, pmctrace_error *error) {
    if (code == ERROR_INCORRECT_SIZE || code == ERROR_INVALID_PARAMETER || code == ERROR_NOT_SUPPORTED ||
        code == ERROR_INVALID_FUNCTION)
        return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, code,
                              "Windows cannot count this set (error %u), most likely as the CPU has too few counters. "
                              "Ask for fewer.",
                              (unsigned)code);
    return pmctrace__fail_call("Setting the counters", code, error);
}

/* Sampling needs it. Counting may not, so a refusal is left for StartTrace to report. */
static void pmctrace__enable_profile_privilege(void) {
    HANDLE token;
    TOKEN_PRIVILEGES wanted;
    if (!OpenProcessToken(GetCurrentProcess(), TOKEN_ADJUST_PRIVILEGES, &token)) return;
    wanted.PrivilegeCount = 1;
    wanted.Privileges[0].Attributes = SE_PRIVILEGE_ENABLED;
    if (LookupPrivilegeValueW(NULL, L"SeSystemProfilePrivilege", &wanted.Privileges[0].Luid))
        AdjustTokenPrivileges(token, FALSE, &wanted, 0, NULL, NULL);
    CloseHandle(token);
}

static ULONG pmctrace__set_information(TRACEHANDLE handle, int info, void *data, size_t size) {
    return TraceSetInformation(handle, (TRACE_INFO_CLASS)info, data, (ULONG)size);
}

static ULONG pmctrace__set_interval(ULONG interval) {
    ULONG timer[2] = {0, 0}; /* source, interval in 100 ns */
    timer[1] = interval;
    return pmctrace__set_information(0, PMCTRACE__INFO_INTERVAL, timer, sizeof timer);
}

/* Takes the machine-wide claim, and makes the machine-wide changes. */
static int pmctrace__session_prepare(pmctrace__session *session, pmctrace__machine *machine, pmctrace_error *error) {
    pmctrace__selection *selection = &session->selection;
    const pmctrace *tracer = session->tracer;
    SetLastError(0);
    HANDLE claim = CreateMutexW(NULL, FALSE, L"Global\\pmctrace"); /* dies with its process, unlike the session */
    ULONG code = GetLastError(), timer[2] = {0, 0}, size;
    if (claim && code != ERROR_ALREADY_EXISTS) session->claim = claim;
    else if (claim) CloseHandle(claim);
    if (code == ERROR_ALREADY_EXISTS || (!claim && code == ERROR_ACCESS_DENIED))
        return pmctrace__fail(
            error, PMCTRACE_BUSY, code,
            "Another pmctrace tracer is running, in this program or another, and Windows has counters "
            "for one. Stop that one first.");
    if (!claim) return pmctrace__fail_call("CreateMutex", code, error);
    pmctrace__control(EVENT_TRACE_CONTROL_STOP, NULL); /* with the claim ours, any session is left from a crash */
    pmctrace__enable_profile_privilege();
    for (uint32_t i = 0; i < selection->count; i++) {
        if (selection->ids[i]) continue;
        const char *asked = tracer->set.counters[selection->counters[i]].name;
        selection->ids[i] = pmctrace__add_source(machine, asked, selection->raws[i], error);
        if (!selection->ids[i]) return 0;
        selection->custom_mask |= 1u << i;
    }
    if (!tracer->config.sample_hz) return 1;
    code = pmctrace__query_system(PMCTRACE__INFO_INTERVAL, timer, sizeof timer, &size);
    if (!code) code = pmctrace__set_interval(10000000 / tracer->config.sample_hz);
    if (!code) session->old_interval = timer[1];
    return code ? pmctrace__fail_call("Setting the sampling interval", code, error) : 1;
}

/* The order and the values are those known to work on real machines. The undocumented millisecond timer is not among
   them, and FLUSH does its job. On failure the session may exist, and the caller stops it. */
static int pmctrace__session_start(pmctrace__session *session, pmctrace_error *error) {
    DWORD cpus = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    pmctrace__selection *selection = &session->selection;
    pmctrace__properties block;
    TRACEHANDLE handle = 0;
    ULONG code = ERROR_ALREADY_EXISTS;
    for (int attempt = 0; attempt < 10 && code == ERROR_ALREADY_EXISTS; attempt++) {
        if (attempt) { /* the last one is still stopping */
            pmctrace__control(EVENT_TRACE_CONTROL_STOP, NULL);
            Sleep(20);
        }
        EVENT_TRACE_PROPERTIES *properties = pmctrace__fresh_properties(&block);
        properties->Wnode.Flags = WNODE_FLAG_TRACED_GUID;
        properties->Wnode.ClientContext = 1;
        properties->LogFileMode = 0x02000100;                  /* a system logger, in real time */
        properties->EnableFlags = 0x10000000;                  /* no system configuration events */
        if (selection->count) properties->EnableFlags |= 0x90; /* switches and system calls */
        if (session->tracer->config.sample_hz) properties->EnableFlags |= 0x01000000;
        properties->BufferSize = 256;               /* KB */
        properties->MinimumBuffers = 4 * cpus + 16; /* the pool cannot grow at the moment of a switch */
        properties->MaximumBuffers = 4 * properties->MinimumBuffers;
        code = StartTraceW(&handle, PMCTRACE__SESSION_NAME, properties);
    }
    if (code) return pmctrace__fail_call("StartTrace", code, error);
    pmctrace__store(&session->final_losses, 0);
    pmctrace__store(&session->handle, handle);
    if (!selection->count) return 1;
    code = pmctrace__set_information(handle, PMCTRACE__INFO_COUNTERS, selection->ids, selection->count * sizeof(ULONG));
    if (code) return pmctrace__fail_counters(code, error);
    uint64_t events[3][3]; /* CLASSIC_EVENT_ID: a GUID, then an opcode and seven zero bytes */
    for (int i = 0; i < 3; i++) {
        memcpy(events[i], i ? pmctrace__perfinfo_events : pmctrace__thread_events, sizeof(GUID));
        events[i][2] = i == 0 ? PMCTRACE__OP_SWITCH : i == 1 ? PMCTRACE__OP_ENTER : PMCTRACE__OP_EXIT;
    }
    code = pmctrace__set_information(handle, PMCTRACE__INFO_EVENTS, events, sizeof events);
    return code ? pmctrace__fail_counters(code, error) : 1;
}

/* Only STOP delivers every buffer. It also gives the last loss totals, which cannot be asked for afterwards. */
static void pmctrace__session_stop(pmctrace__session *session) {
    pmctrace__session_facts facts;
    if (!pmctrace__load(&session->handle)) return;
    pmctrace__store(&session->handle, 0);
    if (!pmctrace__control(EVENT_TRACE_CONTROL_STOP, &facts)) pmctrace__store(&session->final_losses, facts.losses + 1);
}

/* The lock covers starting and stopping the kernel's session, and this pointer. */
static pmctrace__atomic pmctrace__session_lock;
static pmctrace__session *pmctrace__running;

/* Puts the machine back as it was, without waiting for any thread. Needs the session lock. */
static void pmctrace__session_halt(pmctrace__session *session) {
    if (pmctrace__running == session) pmctrace__running = NULL;
    if (!pmctrace__swap_if(&session->is_halted, 0, 1)) return;
    pmctrace__session_stop(session);
    if (session->old_interval) pmctrace__set_interval(session->old_interval);
    for (uint32_t i = 0; i < session->selection.count; i++)
        if (session->selection.custom_mask >> i & 1) pmctrace__remove_source(session->selection.ids[i]);
    if (session->wake) SetEvent(session->wake);
}

/* A session outlives its process, and goes on logging every system call. By now the lock's holder may be dead. */
static void pmctrace__at_exit(void) {
    int is_locked = pmctrace__try_lock(&pmctrace__session_lock);
    for (int attempt = 0; !is_locked && attempt < 50; attempt++) {
        Sleep(10);
        is_locked = pmctrace__try_lock(&pmctrace__session_lock);
    }
    if (pmctrace__running) {
        pmctrace__store(&((pmctrace__etw *)pmctrace__running->tracer)->is_stopped, 1);
        pmctrace__session_halt(pmctrace__running);
    }
    if (is_locked) pmctrace__unlock(&pmctrace__session_lock);
}

/* ExitProcess skips atexit, but not the image's TLS callbacks. They are part of the image, so none outlives a DLL. */
static void NTAPI pmctrace__on_image_event(void *image, DWORD reason, void *reserved) {
    (void)image, (void)reserved;
    if (reason == DLL_PROCESS_DETACH) pmctrace__at_exit();
}
#ifdef _MSC_VER
#ifdef _M_IX86
#pragma comment(linker, "/include:__tls_used")
#else
#pragma comment(linker, "/include:_tls_used")
#endif
#pragma section(".CRT$XLP", read)
__declspec(allocate(".CRT$XLP")) static const PIMAGE_TLS_CALLBACK pmctrace__image_hook = pmctrace__on_image_event;
#else
__attribute__((section(".CRT$XLP"), used)) static const PIMAGE_TLS_CALLBACK pmctrace__image_hook =
    pmctrace__on_image_event;
#endif

/* Needs the session lock. */
static void pmctrace__halt_at_exit(pmctrace__session *session) {
    static const PIMAGE_TLS_CALLBACK *volatile hooked; /* the reference keeps the linker from dropping the hook */
    if (!hooked) (void)atexit(pmctrace__at_exit);
    hooked = &pmctrace__image_hook;
    pmctrace__running = session;
}

/* One system call, which never blocks. It fails when ETW has no buffer, which the marks' numbers then show. */
PMCTRACE__INLINE ULONG pmctrace__write_marker(const pmctrace__session *session, int opcode, const void *data,
                                              size_t size) {
    struct {
        EVENT_TRACE_HEADER header;
        uint64_t nonce;
        pmctrace__heartbeat data; /* the larger of the two payloads */
    } marker;
    TRACEHANDLE handle = pmctrace__load_relaxed(&session->handle); /* a stale one only makes the call fail */
    memset(&marker.header, 0, sizeof marker.header);
    marker.header.Size = (USHORT)(sizeof marker.header + sizeof marker.nonce + size);
    marker.header.Class.Type = (UCHAR)opcode;
    marker.header.Flags = WNODE_FLAG_TRACED_GUID;
    memcpy(&marker.header.Guid, pmctrace__marker_events, sizeof(GUID));
    marker.nonce = session->nonce;
    memcpy(&marker.data, data, size);
    return handle ? TraceEvent(handle, &marker.header) : 0;
}

/* ==== @etw-consumer ==== */
/* The thread in ProcessTrace: its callback, and the verdicts, which are written under the verdict lock. */

/* Gives the thread's next ticket its verdict. */
static void pmctrace__judge(pmctrace__thread *thread, pmctrace_status status, uint64_t start,
                            const pmctrace__tally *span) {
    const pmctrace *tracer = thread->tracer;
    uint64_t n = pmctrace__load_relaxed(&thread->judged);
    pmctrace__atomic *record = pmctrace__ring_claim(&thread->verdicts, n);
    int is_timed = status != PMCTRACE_LOST;
    pmctrace__store(record + (PMCTRACE__START - PMCTRACE__VERDICT), is_timed ? start : 0);
    pmctrace__store(record + (PMCTRACE__END - PMCTRACE__VERDICT), is_timed ? span->time : 0);
    pmctrace__store(record + (PMCTRACE__STATE - PMCTRACE__VERDICT),
                    (is_timed ? span->switches << 32 | PMCTRACE__HAS_CPU_TIME : 0) | (uint64_t)status);
    if (status == PMCTRACE_OK) {
        const uint8_t *columns = ((const pmctrace__etw *)tracer)->session->selection.columns;
        pmctrace__store(record + (PMCTRACE__AWAY_NS - PMCTRACE__VERDICT),
                        pmctrace__ns_at(&tracer->clock, tracer->clock.origin + span->away));
        for (uint32_t i = 0; i < tracer->set.count; i++)
            pmctrace__store(record + (PMCTRACE__COUNTS - PMCTRACE__VERDICT) + i, span->counts[columns[i]]);
    }
    pmctrace__ring_seal(record, n);
    pmctrace__store(&thread->judged, n + 1);
    if (status != PMCTRACE_OK) pmctrace__bump(is_timed ? &thread->partial : &thread->lost, 1);
}

/* End markers come in order, so any ticket passed over has lost its own. */
static void pmctrace__take_verdict(void *owner, uint32_t ticket, pmctrace_status status, uint64_t start,
                                   const pmctrace__tally *span) {
    pmctrace__thread *thread = (pmctrace__thread *)owner;
    uint32_t skipped = ticket - (uint32_t)pmctrace__load_relaxed(&thread->judged);
    if (skipped && pmctrace__load_relaxed(&thread->judged) + skipped > pmctrace__load(&thread->ended))
        return; /* given up on */
    for (; skipped; skipped--) pmctrace__judge(thread, PMCTRACE_LOST, 0, NULL);
    pmctrace__judge(thread, status, start, span);
}

/* Makes LOST every ticket that ended before a time and still has no verdict. */
static void pmctrace__give_up_before(pmctrace *tracer, uint64_t ticks) {
    for (uint32_t i = 0, count = tracer->has_verdicts ? pmctrace__thread_count(tracer) : 0; i < count; i++) {
        pmctrace__thread *thread = tracer->threads[i];
        uint64_t n = 0, words[PMCTRACE__WORDS] = {0};
        while (pmctrace__first_pending(thread, &n, words) && words[PMCTRACE__END] < ticks)
            while (pmctrace__load_relaxed(&thread->judged) <= n) pmctrace__judge(thread, PMCTRACE_LOST, 0, NULL);
    }
    WakeAllConditionVariable(&((pmctrace__etw *)tracer)->news);
}

/* Loss does not say when or where it struck, so it touches all that has begun and is not yet judged. */
static void pmctrace__note_loss(pmctrace__session *session) {
    session->decoder.attribution.lost_until = pmctrace__ticks(&session->tracer->clock);
}

/* The loss totals were read after the evidence for the watermark came, so they cover all before it. */
static void pmctrace__publish_until(pmctrace__session *session, uint64_t watermark, uint64_t losses) {
    pmctrace__attribution *a = &session->decoder.attribution;
    pmctrace *tracer = session->tracer;
    if (losses != session->losses_seen) pmctrace__note_loss(session);
    pmctrace__bump(&tracer->events_lost, (uint32_t)(losses - session->losses_seen) + a->dropped_steps);
    pmctrace__bump(&tracer->events_late, a->late_events);
    session->losses_seen = losses;
    a->dropped_steps = a->late_events = 0;
    pmctrace__lock(&session->verdict_lock);
    pmctrace__replay(a, watermark);
    pmctrace__give_up_before(tracer, a->watermark);
    pmctrace__unlock(&session->verdict_lock);
    pmctrace__store(&session->watermark, a->watermark);
    pmctrace__store(&session->is_backlogged, a->counter_count && a->used_steps > PMCTRACE__STEPS / 32);
}

static void pmctrace__on_heartbeat(pmctrace__session *session) {
    pmctrace__decoder *decoder = &session->decoder;
    uint64_t now = pmctrace__ticks(&session->tracer->clock);
    pmctrace__session_facts facts = {0, 0};
    facts.losses = pmctrace__load(&session->final_losses) - 1;
    ULONG code = facts.losses == UINT64_MAX ? pmctrace__control(EVENT_TRACE_CONTROL_QUERY, &facts) : 0;
    if (!code && facts.buffer_bytes) session->delivery.buffer_bytes = facts.buffer_bytes;
    uint64_t watermark = pmctrace__delivery_advance(&session->delivery, &decoder->attribution, &decoder->beat, now);
    if (!code) pmctrace__publish_until(session, watermark, facts.losses);
    pmctrace__store(&session->query_error, code);
    pmctrace__store(&session->echoed, pmctrace__max(decoder->beat.written, pmctrace__load_relaxed(&session->echoed)));
    pmctrace__store(&session->findings, decoder->findings);
    pmctrace__store(&session->is_proved, (uint64_t)pmctrace__flush_is_proved(&session->delivery));
    pmctrace__bump(&session->heartbeats, 1);
    if (!pmctrace__flush_is_proved(&session->delivery) &&
        pmctrace__load_relaxed(&session->heartbeats) < PMCTRACE__FIRST_BEATS)
        SetEvent(session->wake);
}

/* A thread joins the roster before its first marker, so it is seated before any event that matters to it. */
static void pmctrace__seat_threads(pmctrace__session *session) {
    const pmctrace *tracer = session->tracer;
    session->roster_seen = pmctrace__load(&tracer->roster_version);
    session->decoder.is_checking = 0; /* threads come only after start */
    pmctrace__seats_clear(&session->decoder.attribution);
    for (uint32_t i = 0, count = pmctrace__thread_count(tracer); i < count; i++) {
        pmctrace__etw_thread *thread = (pmctrace__etw_thread *)tracer->threads[i];
        thread->track.owner = thread;
        pmctrace__seat_track(&session->decoder.attribution, &thread->track, (uint32_t)pmctrace__load(&thread->base.id));
    }
}

typedef char pmctrace__event_layout_check[sizeof(pmctrace__event) == sizeof(EVENT_RECORD) &&
                                                  offsetof(pmctrace__event, data) == offsetof(EVENT_RECORD, UserData)
                                              ? 1
                                              : -1];

/* It makes a system call only for a heartbeat: each one is traced, so one an event would feed itself. */
static void WINAPI pmctrace__on_event(EVENT_RECORD *record) {
    const pmctrace__event *event = (const pmctrace__event *)(const void *)record;
    pmctrace__session *session = (pmctrace__session *)event->context;
    pmctrace *tracer = session->tracer;
    if (PMCTRACE__RARELY(pmctrace__load_relaxed(&tracer->roster_version) != session->roster_seen))
        pmctrace__seat_threads(session);
    pmctrace__decoded decoded = pmctrace__decode(&session->decoder, event);
    if (!PMCTRACE__RARELY(decoded != PMCTRACE__HANDLED)) return;
    if (decoded == PMCTRACE__GOT_HEARTBEAT) pmctrace__on_heartbeat(session);
    else if (decoded == PMCTRACE__GOT_LOSS) pmctrace__note_loss(session);
    else if (tracer->samples.words)
        pmctrace__sample_push(tracer, pmctrace__ns_at(&tracer->clock, event->time), session->decoder.sample_address,
                              session->decoder.sample_thread);
}

static DWORD WINAPI pmctrace__consume(void *argument) {
    pmctrace__session *session = (pmctrace__session *)argument;
    TRACEHANDLE reader = pmctrace__load(&session->reader);
    ULONG code = reader ? ProcessTrace(&reader, 1, NULL, NULL) : 0;
    if (code) pmctrace__store(&session->consumer_error, code);
    return code;
}

/* Above the game's threads, which may fill every CPU: falling behind loses events. */
static HANDLE pmctrace__spawn(LPTHREAD_START_ROUTINE routine, pmctrace__session *session, pmctrace_error *error) {
    HANDLE thread = CreateThread(NULL, 0, routine, session, 0, NULL);
    if (thread) SetThreadPriority(thread, THREAD_PRIORITY_ABOVE_NORMAL);
    else pmctrace__fail_call("CreateThread", GetLastError(), error);
    return thread;
}

/* ProcessTrace returns soon after this, whether or not it has delivered everything. */
static void pmctrace__close_reader(pmctrace__session *session) {
    TRACEHANDLE reader = pmctrace__load(&session->reader);
    pmctrace__store(&session->reader, 0);
    if (reader) CloseTrace(reader);
}

static int pmctrace__consumer_start(pmctrace__session *session, pmctrace_error *error) {
    WCHAR name[] = PMCTRACE__SESSION_NAME;
    EVENT_TRACE_LOGFILEW log;
    memset(&log, 0, sizeof log);
    log.LoggerName = name;
    log.ProcessTraceMode = 0x10001100; /* event records, raw timestamps, real time */
    log.EventRecordCallback = pmctrace__on_event;
    log.Context = session;
    TRACEHANDLE reader = OpenTraceW(&log);
    if (reader == UINT64_MAX || reader == UINT32_MAX) /* the second is 32-bit Windows' */
        return pmctrace__fail_call("OpenTrace", GetLastError(), error);
    pmctrace__store(&session->reader, reader);
    pmctrace__lanes_forget(&session->decoder.attribution);
    pmctrace__note_loss(session);
    session->losses_seen = 0;
    session->decoder.checking_from = session->decoder.attribution.lost_until; /* earlier events had no counters yet */
    session->consumer = pmctrace__spawn(pmctrace__consume, session, error);
    if (!session->consumer) pmctrace__close_reader(session);
    return session->consumer != NULL;
}

/* Once the session is stopped: lets the consumer take the last buffers, then judges what is left. Closing the reader
   first could cut events off. Returns 0 if the thread will not end. */
static int pmctrace__consumer_finish(pmctrace__session *session) {
    DWORD result = ERROR_TIMEOUT;
    if (!session->consumer) return 1;
    if (WaitForSingleObject(session->consumer, 10000) == WAIT_OBJECT_0) GetExitCodeThread(session->consumer, &result);
    int is_cut_off = !pmctrace__load(&session->reader) || (result && result != ERROR_WMI_INSTANCE_NOT_FOUND);
    pmctrace__close_reader(session);
    if (WaitForSingleObject(session->consumer, 5000) != WAIT_OBJECT_0) return 0;
    CloseHandle(session->consumer);
    session->consumer = NULL;
    uint64_t losses = pmctrace__load(&session->final_losses);
    if (!losses || is_cut_off) pmctrace__note_loss(session);
    pmctrace__publish_until(session, pmctrace__ticks(&session->tracer->clock) + 1,
                            losses ? losses - 1 : session->losses_seen);
    return 1;
}

/* ==== @etw-pacer ==== */
/* The thread that writes heartbeats, calls FLUSH, and starts a new session when this one dies or falls silent. */

typedef struct pmctrace__pace {
    uint64_t flushes[2];           /* the ticks before the last two FLUSH calls that succeeded, older first */
    uint64_t beat_ms, retry_ms;    /* when it last beat; when it may next try for a new session */
    uint64_t watermark, silent_ms; /* how long tickets have waited with the watermark standing there */
    ULONG flush_error;
} pmctrace__pace;

static int pmctrace__session_open(pmctrace__session *session, pmctrace_error *error) {
    pmctrace__lock(&pmctrace__session_lock);
    int is_open = !pmctrace__load(&session->is_halted) && pmctrace__session_start(session, error) &&
                  pmctrace__consumer_start(session, error);
    if (!is_open) pmctrace__session_stop(session);
    pmctrace__unlock(&pmctrace__session_lock);
    return is_open;
}

static void pmctrace__give_up(pmctrace__session *session) {
    pmctrace__lock(&session->verdict_lock);
    pmctrace__give_up_before(session->tracer, UINT64_MAX);
    pmctrace__unlock(&session->verdict_lock);
}

/* Tickets are LOST for as long as there is no session. */
static void pmctrace__recover(pmctrace__session *session, pmctrace__pace *pace, uint64_t now_ms) {
    if (pmctrace__load(&session->is_halted)) return; /* gone by request, so its last buffers still count */
    pmctrace__lock(&pmctrace__session_lock);
    pmctrace__session_stop(session);
    pmctrace__unlock(&pmctrace__session_lock);
    pmctrace__give_up(session);
    if (session->consumer && WaitForSingleObject(session->consumer, 0) != WAIT_OBJECT_0) {
        pmctrace__close_reader(session);
        return;
    }
    pmctrace__consumer_finish(session);
    if (now_ms < pace->retry_ms) return;
    pace->retry_ms = now_ms + 1000;
    if (pmctrace__session_open(session, NULL)) pace->silent_ms = 0;
}

static void pmctrace__beat(pmctrace__session *session, pmctrace__pace *pace) {
    pmctrace__heartbeat beat;
    beat.echoed = pmctrace__load(&session->echoed);
    beat.flushed = pace->flushes[0];
    beat.written = pmctrace__ticks(&session->tracer->clock);
    pmctrace__store(&session->marker_error,
                    pmctrace__write_marker(session, PMCTRACE__OP_HEARTBEAT, &beat, sizeof beat));
    pace->flush_error = pmctrace__control(EVENT_TRACE_CONTROL_FLUSH, NULL);
    if (pace->flush_error) return;
    pace->flushes[0] = pace->flushes[1];
    pace->flushes[1] = beat.written;
}

static int pmctrace__has_unjudged(const pmctrace *tracer) {
    for (uint32_t i = 0, count = tracer->has_verdicts ? pmctrace__thread_count(tracer) : 0; i < count; i++)
        if (pmctrace__load(&tracer->threads[i]->judged) < pmctrace__load(&tracer->threads[i]->ended)) return 1;
    return 0;
}

static DWORD WINAPI pmctrace__run_pacer(void *argument) {
    pmctrace__session *session = (pmctrace__session *)argument;
    pmctrace *tracer = session->tracer;
    pmctrace__pace pace = {{0, 0}, 0, 0, 0, 0, 0};
    uint64_t period_ms = 0, then_ms = 0;
    while (WaitForSingleObject(session->wake, (DWORD)period_ms) != WAIT_FAILED &&
           !pmctrace__load(&session->is_halted)) {
        uint64_t now_ms = pmctrace__now_ns(&tracer->clock) / 1000000, watermark = pmctrace__load(&session->watermark);
        uint64_t heartbeats = pmctrace__load(&session->heartbeats); /* the self-check and the proof need these soon */
        int is_new = heartbeats < (pmctrace__load(&session->is_proved) ? 8 : PMCTRACE__FIRST_BEATS);
        int is_awaited = pmctrace__has_unjudged(tracer);
        /* Without FLUSH the watermark goes by the heartbeats' spacing, so a long period would only slow it further. */
        int is_flushing = pmctrace__load(&session->is_proved) && !pace.flush_error;
        period_ms = pmctrace__min(tracer->config.delivery_ms, is_new ? 10 : is_flushing ? UINT32_MAX : 100);
        /* A pause in a debugger counts as one period, not as silence. */
        pace.silent_ms += pmctrace__min(now_ms - then_ms, period_ms + 100);
        if (!is_awaited || watermark != pace.watermark) pace.silent_ms = 0;
        pace.watermark = watermark;
        then_ms = now_ms;
        if (!pmctrace__load(&session->handle) || WaitForSingleObject(session->consumer, 0) == WAIT_OBJECT_0 ||
            pace.silent_ms > 10000 + 4 * period_ms) {
            pmctrace__recover(session, &pace, now_ms);
        } else if (is_new || is_awaited || pmctrace__load(&session->is_backlogged) || now_ms - pace.beat_ms >= 100) {
            pace.beat_ms = now_ms; /* with nothing awaited, beats only keep the queue short */
            pmctrace__beat(session, &pace);
        }
    }
    pmctrace__lock(&pmctrace__session_lock); /* until the halt has the last loss totals */
    pmctrace__unlock(&pmctrace__session_lock);
    /* After the exit hook there may be no stop to do these. */
    if (pmctrace__consumer_finish(session)) pmctrace__give_up(session);
    if (pmctrace__load(&((pmctrace__etw *)tracer)->is_stopped) && !session->consumer)
        pmctrace__store(&tracer->is_closed, 1);
    return 0;
}

/* ==== @etw ==== */
/* What the public calls need of a back end. @perf has the same, and they are all named pmctrace__os_:

     tracer, thread       its types, which start with struct pmctrace and pmctrace__thread
     create, destroy      for the whole of a tracer's life. destroy returns whether its memory may be released.
     open, stop           starts counting tracer->set, and sampling if asked, or fails and leaves nothing running;
                          ends that for good, after which no verdict comes
     attach, detach       readies a slot for the calling thread, with its begin and end; lets go of what the OS holds
     has_died             whether a slot's thread is gone
     remember, recall     a value for this thread and tracer: 0, its slot's address, or an odd number
     current              the slot quickly, if the tracer runs. NULL sends the caller the long way round.
     collect_samples      moves samples to the tracer's ring; needs the roster lock
     scan_modules         tells @modules of each, and returns how many were unloaded since the last scan
     list, doze, is_stopped, is_forked, thread_id, thread_name, get_error, set_error */

typedef pmctrace__etw pmctrace__os_tracer;
typedef pmctrace__etw_thread pmctrace__os_thread;

static int pmctrace__os_create(pmctrace *tracer, pmctrace_error *error) {
    pmctrace__etw *etw = (pmctrace__etw *)tracer;
    etw->tls = TlsAlloc(); /* zero in every thread, and with no hook to outlive the tracer */
    return etw->tls != TLS_OUT_OF_INDEXES || pmctrace__fail_call("TlsAlloc", GetLastError(), error);
}

/* Accepts a half-built session, and one that has ended already. */
static void pmctrace__session_end(pmctrace__session *session) {
    pmctrace__lock(&pmctrace__session_lock);
    pmctrace__session_halt(session);
    pmctrace__unlock(&pmctrace__session_lock);
    if (session->pacer) {
        WaitForSingleObject(session->pacer, INFINITE);
        CloseHandle(session->pacer);
    }
    pmctrace__etw *etw = (pmctrace__etw *)session->tracer;
    if (!etw->is_stuck && !pmctrace__consumer_finish(session)) etw->is_stuck = 1;
    pmctrace__give_up(session);

    if (session->wake) CloseHandle(session->wake);
    if (session->claim) CloseHandle(session->claim);
    session->pacer = session->wake = session->claim = NULL;
}

static void pmctrace__session_free(pmctrace__etw *etw) {
    if (!etw->session) return;
    pmctrace__session_end(etw->session);
    if (!etw->is_stuck) {
        pmctrace__attribution_destroy(&etw->session->decoder.attribution);
        pmctrace__release(etw->session);
    }
    etw->session = NULL;
}

static int pmctrace__diagnose(const pmctrace__session *session, pmctrace_error *error) {
    const pmctrace__selection *selection = &session->selection;
    const pmctrace__set *set = &session->tracer->set;
    uint32_t calls = PMCTRACE__SAW_ENTER | PMCTRACE__SAW_EXIT;
    ULONG code = (ULONG)pmctrace__load(&session->consumer_error);
    if (code) return pmctrace__fail_call("ProcessTrace", code, error);
    code = (ULONG)pmctrace__load(&session->query_error);
    if (code) return pmctrace__fail_call("Asking ETW for its loss totals", code, error);
    code = (ULONG)pmctrace__load(&session->marker_error);
    if (code && !pmctrace__load(&session->heartbeats)) return pmctrace__fail_call("TraceEvent", code, error);
    if (!pmctrace__load(&session->heartbeats))
        return pmctrace__fail(error, PMCTRACE_SYSTEM_ERROR, 0,
                              "ETW accepted the session but delivered no events. Close security or anti-cheat software "
                              "that may block tracing, or restart Windows.");
    uint32_t findings = (uint32_t)pmctrace__load(&session->findings);
    if (selection->count && (findings & calls) != calls)
        return pmctrace__fail(error, PMCTRACE_SYSTEM_ERROR, 0,
                              "ETW delivers no system call events, which carry the counters. Close security or "
                              "anti-cheat software that may block them, or restart Windows.");
    if (selection->count && findings & ~(findings >> PMCTRACE__COUNTED_SHIFT) & (calls | PMCTRACE__SAW_SWITCH))
        return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                              "ETW delivers events with no counters attached. Ask for fewer counters; in a virtual "
                              "machine, turn on the virtual PMU.");
    uint32_t stuck = pmctrace__by_column(selection, pmctrace__must_move(set, PMCTRACE__BRANCHES)) &
                     ~(findings >> PMCTRACE__MOVED_SHIFT);
    for (uint32_t i = 0; i < selection->count; i++)
        if (stuck >> i & 1)
            return pmctrace__fail(
                error, PMCTRACE_NO_COUNTERS, 0,
                "%q is stuck at zero or frozen while code runs. Close profilers and hardware monitors "
                "that have a driver; in a virtual machine, turn on the virtual PMU.",
                set->counters[selection->counters[i]].name);
    return 1;
}

/* Watches the first heartbeats, whose own system calls must show all that a bracket needs. It allows three seconds,
   because without FLUSH the first buffer takes one, and may be late. It also gives the proof of FLUSH a moment, as that
   is easiest before the program gets busy. */
static int pmctrace__self_check(const pmctrace__session *session, pmctrace_error *error) {
    const pmctrace__clock *clock = &session->tracer->clock;
    for (uint64_t waited_ms = 0, patience_ms = 3000; waited_ms < patience_ms;) {
        uint64_t before = pmctrace__now_ns(clock), heartbeats = pmctrace__load(&session->heartbeats);
        if (pmctrace__load(&session->is_proved) && pmctrace__diagnose(session, NULL)) return 1;
        if (pmctrace__load(&session->consumer_error)) break;
        if (heartbeats >= 4) patience_ms = pmctrace__min(patience_ms, waited_ms + 400);
        Sleep(2);
        waited_ms += pmctrace__min((pmctrace__now_ns(clock) - before) / 1000000 + 1, 100);
    }
    return pmctrace__diagnose(session, error);
}

static int pmctrace__session_try(pmctrace__etw *etw, pmctrace__machine *machine, const pmctrace__selection *selection,
                                 pmctrace_error *error) {
    pmctrace *tracer = &etw->base;
    pmctrace__session *session = etw->session = (pmctrace__session *)pmctrace__allocate(sizeof *session);
    if (!session) return pmctrace__out_of_memory(error);
    pmctrace__attribution *a = &session->decoder.attribution;
    LARGE_INTEGER hz;
    QueryPerformanceFrequency(&hz);
    session->tracer = tracer;
    session->selection = *selection;
    session->nonce = session->decoder.nonce = pmctrace__ticks(&tracer->clock) * 0x9E3779B97F4A7C15u;
    session->decoder.process_id = GetCurrentProcessId();
    session->decoder.is_checking = 1;
    a->lane_count = (uint32_t)pmctrace__max(GetMaximumProcessorCount(ALL_PROCESSOR_GROUPS), 1);
    a->counter_count = selection->count;
    a->must_move = pmctrace__by_column(selection, tracer->must_move);
    a->second = (uint64_t)hz.QuadPart;
    a->verdict = pmctrace__take_verdict;
    session->wake = CreateEventW(NULL, FALSE, FALSE, NULL);
    int works = (session->wake && pmctrace__attribution_create(a, tracer->config.max_threads)) ||
                pmctrace__out_of_memory(error);
    pmctrace__lock(&pmctrace__session_lock);
    works = works && pmctrace__session_prepare(session, machine, error);
    if (session->claim) pmctrace__halt_at_exit(session);
    pmctrace__unlock(&pmctrace__session_lock);
    works = works && pmctrace__session_open(session, error);
    if (works) session->pacer = pmctrace__spawn(pmctrace__run_pacer, session, error);
    if (session->pacer && pmctrace__self_check(session, error)) return 1;
    pmctrace__session_free(etw);
    return 0;
}

static int pmctrace__os_open(pmctrace *tracer, pmctrace_error *error) {
    pmctrace__etw *etw = (pmctrace__etw *)tracer;
    pmctrace__machine machine;
    pmctrace__selection selection;
    pmctrace__machine_identify(&machine);
    if (tracer->set.count) pmctrace__machine_list_sources(&machine);
    tracer->has_verdicts = tracer->set.count != 0;
    int works = pmctrace__select(&machine, &tracer->set, 0, &selection, error);
    if (works && (selection.count || tracer->config.sample_hz)) {
        works = pmctrace__session_try(etw, &machine, &selection, error);
        /* A fixed counter may be held or dead while general ones are free. */
        if (!works && selection.has_fixed && (error->status == PMCTRACE_BUSY || error->status == PMCTRACE_NO_COUNTERS))
            works = pmctrace__select(&machine, &tracer->set, 1, &selection, NULL) &&
                    pmctrace__session_try(etw, &machine, &selection, NULL);
    }
    if (works)
        pmctrace__append(tracer->description, sizeof tracer->description, "Windows build %u, %s, %u CPUs, %s",
                         (unsigned)machine.build, machine.cpu_name,
                         (unsigned)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS),
                         tracer->set.count ? "counters by ETW" : "no counters");
    pmctrace__release(machine.sources);
    return works;
}

static void pmctrace__os_list(pmctrace__listing *listing, pmctrace_error *error) {
    pmctrace__machine machine;
    pmctrace__machine_identify(&machine);
    pmctrace__machine_list_sources(&machine);
    if (pmctrace__has_sources(&machine, error)) pmctrace__machine_offer(&machine, listing);
    pmctrace__release(machine.sources);
}

static void pmctrace__os_stop(pmctrace *tracer) {
    pmctrace__etw *etw = (pmctrace__etw *)tracer;
    pmctrace__store(&etw->is_stopped, 1);
    if (etw->session) pmctrace__session_end(etw->session);
}

static int pmctrace__os_destroy(pmctrace *tracer) {
    pmctrace__etw *etw = (pmctrace__etw *)tracer;
    pmctrace__session_free(etw);
    for (uint32_t i = 0; i < pmctrace__thread_count(tracer); i++)
        CloseHandle(((pmctrace__etw_thread *)tracer->threads[i])->handle);
    if (etw->tls != TLS_OUT_OF_INDEXES) TlsFree(etw->tls);
    return !etw->is_stuck;
}

static int pmctrace__os_is_forked(const pmctrace *tracer) {
    (void)tracer;
    return 0;
}
PMCTRACE__INLINE int pmctrace__os_is_stopped(const pmctrace *tracer) {
    return pmctrace__load_relaxed(&((const pmctrace__etw *)tracer)->is_stopped) != 0;
}

/* Sleeps until there may be new verdicts. Missing a wake-up costs no more than the short timeout. */
static void pmctrace__os_doze(pmctrace *tracer, uint32_t at_most_ms) {
    SRWLOCK lock = SRWLOCK_INIT;
    AcquireSRWLockExclusive(&lock);
    SleepConditionVariableSRW(&((pmctrace__etw *)tracer)->news, &lock, at_most_ms < 10 ? at_most_ms : 10, 0);
    ReleaseSRWLockExclusive(&lock);
}

PMCTRACE__INLINE uintptr_t pmctrace__os_recall(pmctrace *tracer) {
    DWORD last_error = GetLastError(); /* TlsGetValue clears it, and it is the program's */
    uintptr_t value = (uintptr_t)TlsGetValue(((pmctrace__etw *)tracer)->tls);
    SetLastError(last_error);
    return value;
}

static void pmctrace__os_remember(pmctrace *tracer, uintptr_t value) {
    TlsSetValue(((pmctrace__etw *)tracer)->tls, (void *)value);
}

PMCTRACE__INLINE pmctrace__thread *pmctrace__os_current(pmctrace *tracer) {
    uintptr_t value = pmctrace__os_recall(tracer);
    return value & 1 || pmctrace__os_is_stopped(tracer) ? NULL : (pmctrace__thread *)value;
}

static uint32_t pmctrace__os_thread_id(void) { return GetCurrentThreadId(); }
static uint32_t pmctrace__os_get_error(void) { return GetLastError(); }
static void pmctrace__os_set_error(uint32_t code) { SetLastError(code); }

static void pmctrace__os_thread_name(char out[PMCTRACE_MAX_NAME]) {
    typedef HRESULT(WINAPI * describe_fn)(HANDLE, WCHAR **);
    describe_fn describe = (describe_fn)pmctrace__look_up(L"kernel32.dll", "GetThreadDescription");
    char name[4 * PMCTRACE_MAX_NAME] = "";
    WCHAR *wide = NULL;
    if (describe && describe(GetCurrentThread(), &wide) >= 0 && wide) {
        WideCharToMultiByte(CP_UTF8, 0, wide, (int)pmctrace__min(wcslen(wide), PMCTRACE_MAX_NAME), name,
                            sizeof name - 1, NULL, NULL);
        LocalFree(wide);
    }
    pmctrace__copy_name(out, name);
}

/* The handle stays until the slot is reused, or the id could pass to another program's thread while still seated. */
static void pmctrace__os_detach(pmctrace__thread *thread) { (void)thread; }

static int pmctrace__os_has_died(const pmctrace__thread *thread) {
    return WaitForSingleObject(((const pmctrace__etw_thread *)thread)->handle, 0) == WAIT_OBJECT_0;
}

PMCTRACE__INLINE void pmctrace__mark(pmctrace__thread *thread, uint32_t what) {
    pmctrace__etw_thread *own = (pmctrace__etw_thread *)thread;
    pmctrace__bracket_marker marker;
    DWORD last_error = GetLastError();
    marker.mark = own->next_mark | what;
    marker.ticket = (uint32_t)pmctrace__load_relaxed(&thread->ended);
    own->next_mark += PMCTRACE__MARK_NEXT;
    pmctrace__write_marker(((pmctrace__etw *)thread->tracer)->session, PMCTRACE__OP_BRACKET, &marker, sizeof marker);
    SetLastError(last_error);
}

/* The ticks are read outside the markers. They time a LOST bracket, and show when its end marker is overdue. */
static pmctrace_bracket pmctrace__begin_marked(pmctrace__thread *thread, pmctrace_bracket bracket,
                                               pmctrace__open *open) {
    open->start = pmctrace__ticks(NULL);
    if (thread->verdicts.words) pmctrace__mark(thread, open->index);
    return bracket;
}

static pmctrace_ticket pmctrace__end_marked(pmctrace__thread *thread, pmctrace_bracket bracket, uint64_t tag,
                                            uint64_t items, pmctrace__open *open) {
    if (thread->verdicts.words) pmctrace__mark(thread, open->index | PMCTRACE__MARK_END);
    pmctrace__atomic *record = pmctrace__result_start(thread, open, bracket.id, tag, items, pmctrace__ticks(NULL));
    return pmctrace__result_finish(thread, open, record); /* with "none" the other words stay 0: OK, and no CPU time */
}

static int pmctrace__os_attach(pmctrace__thread *thread) {
    HANDLE process = GetCurrentProcess(), handle, *kept = &((pmctrace__etw_thread *)thread)->handle;
    if (!DuplicateHandle(process, GetCurrentThread(), process, &handle, SYNCHRONIZE, FALSE, 0)) return 0;
    if (*kept) CloseHandle(*kept);
    *kept = handle;
    thread->begin = pmctrace__begin_marked;
    thread->end = pmctrace__end_marked;
    return 1;
}

static void pmctrace__os_collect_samples(pmctrace *tracer) { (void)tracer; /* the callback has */ }

/* A module may be unloaded at any moment, and ReadProcessMemory fails where a load would fault. */
static int pmctrace__peek(uint64_t address, void *out, size_t size) {
    return ReadProcessMemory(GetCurrentProcess(), (const void *)(uintptr_t)address, out, size, NULL) != 0;
}

static void pmctrace__scan_module(pmctrace *tracer, HMODULE module) {
    pmctrace__mapping met;
    IMAGE_DOS_HEADER dos;
    IMAGE_NT_HEADERS image;
    IMAGE_DEBUG_DIRECTORY entry;
    WCHAR wide[1024];
    char path[3 * PMCTRACE__COUNT(wide)];
    memset(&met, 0, sizeof met);
    met.low = met.bias = (uintptr_t)module;
    if (!pmctrace__peek(met.low, &dos, sizeof dos) ||
        !pmctrace__peek(met.low + (uint32_t)dos.e_lfanew, &image, sizeof image))
        return;
    met.high = met.low + image.OptionalHeader.SizeOfImage;
    met.identity = pmctrace__hash(0, &image, sizeof image);
    if (pmctrace__module_still_there(tracer, &met)) return;
    memcpy(met.module.build_id, &image.FileHeader.TimeDateStamp, 4);
    memcpy(met.module.build_id + 4, &image.OptionalHeader.SizeOfImage, 4);
    met.module.build_id_size = 8;
    IMAGE_DATA_DIRECTORY debug = image.OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_DEBUG];
    for (uint64_t at = 0; at < pmctrace__min(debug.Size, 16 * sizeof entry); at += sizeof entry) {
        uint8_t code_view[24]; /* "RSDS", GUID, age */
        if (pmctrace__peek(met.low + debug.VirtualAddress + at, &entry, sizeof entry) &&
            entry.Type == IMAGE_DEBUG_TYPE_CODEVIEW &&
            pmctrace__peek(met.low + entry.AddressOfRawData, code_view, sizeof code_view) &&
            memcmp(code_view, "RSDS", 4) == 0) {
            memcpy(met.module.build_id + 8, code_view + 4, 20);
            met.module.build_id_size = 28;
        }
    }
    DWORD size = GetModuleFileNameW(module, wide, PMCTRACE__COUNT(wide));
    if (size && size < PMCTRACE__COUNT(wide) &&
        WideCharToMultiByte(CP_UTF8, 0, wide, -1, path, sizeof path, NULL, NULL))
        pmctrace__module_add(tracer, &met, path);
}

/* Windows does not tell how many were unloaded. */
static uint64_t pmctrace__os_scan_modules(pmctrace *tracer) {
    typedef BOOL(WINAPI * list_fn)(HANDLE, HMODULE *, DWORD, DWORD *);
    list_fn list = (list_fn)pmctrace__look_up(L"kernel32.dll", "K32EnumProcessModules");
    HMODULE modules[1024] = {NULL};
    DWORD size = 0;
    for (int attempt = 0; list && attempt < 4; attempt++) /* it fails while the loader is changing its list */
        if (list(GetCurrentProcess(), modules, sizeof modules, &size)) break;
        else size = 0;
    for (size_t i = 0; i < pmctrace__min(size, sizeof modules) / sizeof(HMODULE); i++)
        pmctrace__scan_module(tracer, modules[i]);
    return 0;
}

#else /* Linux */

/* ==== @perf-events ==== */
/* From counter names to perf events, and why one would not open. */

#define PMCTRACE__CORE_KINDS 4

/* The PMUs of a hybrid CPU. With one kind of core, count is 1 and no type is needed. */
typedef struct pmctrace__cores {
    uint32_t count, types[PMCTRACE__CORE_KINDS];
} pmctrace__cores;

/* A core's PMU is one with a list of `cpus`. Kinds past the limit leave count too high, for the caller to refuse. */
static void pmctrace__find_cores(pmctrace__cores *cores) {
    static const char root[] = "/sys/bus/event_source/devices";
    long directory = pmctrace__open_path(root), size;
    char entries[2048], text[32];
    memset(cores, 0, sizeof *cores);
    while (directory >= 0 && (size = pmctrace__syscall(SYS_getdents64, directory, entries, sizeof entries)) > 0) {
        uint16_t entry_size = 1;
        for (long at = 0; at < size && entry_size; at += entry_size) {
            char path[320] = "";
            memcpy(&entry_size, entries + at + 16, sizeof entry_size);
            pmctrace__append(path, sizeof path, "%s/%s/cpus", root, entries + at + 19);
            if (!strpbrk(pmctrace__read_text(path, text, sizeof text), "0123456789")) continue;
            memcpy(path + strlen(path) - 4, "type", 5);
            if (cores->count < PMCTRACE__CORE_KINDS)
                cores->types[cores->count] = (uint32_t)strtoul(pmctrace__read_text(path, text, sizeof text), NULL, 10);
            cores->count++;
        }
    }
    if (directory >= 0) pmctrace__syscall(SYS_close, directory);
    if (!cores->count) cores->count = 1;
}

static struct perf_event_attr pmctrace__user_event(uint32_t type, uint64_t config) {
    struct perf_event_attr event;
    memset(&event, 0, sizeof event);
    event.size = sizeof event;
    event.type = type;
    event.config = config;
    event.exclude_hv = event.exclude_kernel = 1;
    return event;
}

static int pmctrace__open_event(struct perf_event_attr *event, int leader) {
    return (int)pmctrace__syscall(SYS_perf_event_open, event, 0L, -1L, (long)leader, (long)PERF_FLAG_FD_CLOEXEC);
}

static void pmctrace__close_event(int *file) {
    if (*file >= 0) pmctrace__syscall(SYS_close, (long)*file);
    *file = -1;
}

static int pmctrace__is_software(const pmctrace__counter *counter) { return counter->twin >= PMCTRACE__HARDWARE; }

/* Opens the counter for the calling thread, on one kind of core. A leader is pinned, against multiplexing. */
static int pmctrace__open_counter(const pmctrace__counter *counter, const pmctrace__cores *cores, uint32_t kind,
                                  int leader) {
    static const struct {
        uint32_t type, config;
    } events[PMCTRACE__PORTABLES] = {{0, 0},       {0, 1},       {0, 4}, {0, 5}, {0, 3}, {3, 0x10000}, {3, 0x10001},
                                     {3, 0x10003}, {3, 0x10004}, {1, 2}, {1, 1}, {1, 5}, {1, 6}};
    int twin = counter->twin, is_per_kind = cores->count > 1 && !pmctrace__is_software(counter);
    struct perf_event_attr event = twin < 0 ? pmctrace__user_event(PERF_TYPE_RAW, counter->raw)
                                            : pmctrace__user_event(events[twin].type, events[twin].config);
    if (is_per_kind && twin < 0) event.type = cores->types[kind];
    else if (is_per_kind) event.config |= (uint64_t)cores->types[kind] << 32;
    if (counter->mode & PMCTRACE__KERNEL) event.exclude_kernel = 0;
    if (counter->mode == PMCTRACE__KERNEL) event.exclude_user = 1;
    if (leader < 0) {
        event.disabled = event.pinned = 1;
        event.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    }
#ifdef __aarch64__
    if (!pmctrace__is_software(counter) && !is_per_kind) event.config1 = 2; /* asks for reads in user space */
#endif
    int file = pmctrace__open_event(&event, leader);
#ifdef __aarch64__
    /* Older kernels take a kind of core only with a raw code, which they do not check. */
    if (file < 0 && errno == ENOENT && is_per_kind && twin >= 0 && pmctrace__portables[twin].arm_event) {
        event.type = cores->types[kind];
        event.config = pmctrace__portables[twin].arm_event;
        file = pmctrace__open_event(&event, leader);
    }
#endif
    return file;
}

/* 0 if the portable counter opens on every kind of core, else errno. */
static int pmctrace__try_portable(const pmctrace__cores *cores, int twin) {
    pmctrace__counter counter = {"", PMCTRACE__PORTABLE, twin, 0, 0};
    for (uint32_t kind = 0; kind < pmctrace__min(cores->count, PMCTRACE__CORE_KINDS); kind++) {
        int file = pmctrace__open_counter(&counter, cores, kind, -1);
        if (file < 0) return errno;
        pmctrace__close_event(&file);
    }
    return 0;
}

static void pmctrace__offer(const pmctrace__cores *cores, pmctrace__listing *listing) {
    for (int twin = 0; twin < PMCTRACE__PORTABLES; twin++)
        if (!pmctrace__try_portable(cores, twin)) pmctrace__list_add(listing, pmctrace__portables[twin].name, "");
}

/* Explains an errno from opening a counter, or from opening the sampler if counter is NULL. */
static int pmctrace__fail_open(const pmctrace__cores *cores, const pmctrace__counter *counter, int code,
                               pmctrace_error *error) {
    pmctrace__listing listing = {NULL, 0, 0, error};
    uint32_t os_code = (uint32_t)code;
    if (!error) return 0;
    if (code == EACCES && counter && counter->mode & PMCTRACE__KERNEL &&
        !pmctrace__try_portable(cores, PMCTRACE__HARDWARE))
        return pmctrace__fail(error, PMCTRACE_NO_PERMISSION, os_code,
                              "This user may not count in kernel mode. Take the :k or :uk off %q, or run \"sudo sysctl "
                              "kernel.perf_event_paranoid=1\".",
                              counter->name);
    if (code == EACCES)
        return pmctrace__fail(
            error, PMCTRACE_NO_PERMISSION, os_code,
            "The kernel forbids perf events to this user. Run \"sudo sysctl kernel.perf_event_paranoid=2\".");
    if (code == EPERM || code == ENOSYS)
        return pmctrace__fail(error, PMCTRACE_NO_PERMISSION, os_code,
                              "perf_event_open is blocked, most likely by a container's seccomp filter. Start the "
                              "container with \"--cap-add PERFMON\", or allow that call.");
    if (code == EBUSY)
        return pmctrace__fail(
            error, PMCTRACE_BUSY, os_code,
            "Another program has the counters to itself. Close other profilers (perf, VTune, uProf).");
    if (code == EMFILE || code == ENFILE)
        return pmctrace__fail(
            error, PMCTRACE_SYSTEM_ERROR, os_code,
            "There are no file descriptors left, and a thread needs one for each counter. Raise \"ulimit -n\".");
    if (!counter || (code != ENOENT && code != ENODEV && code != EOPNOTSUPP && code != EINVAL))
        return pmctrace__fail(
            error, PMCTRACE_SYSTEM_ERROR, os_code,
            "perf_event_open failed with errno %u. Use Linux 4.3 or later, and report what the doctor "
            "example prints.",
            (unsigned)code);
    if (!pmctrace__is_software(counter) && pmctrace__try_portable(cores, PMCTRACE__CYCLES))
        return pmctrace__fail(
            error, PMCTRACE_NO_COUNTERS, os_code,
            "This machine has no hardware counters (no PMU), as in most virtual machines. Run on real "
            "hardware, turn on the virtual PMU, or fall back with \"| page-faults | none\".");
    pmctrace__fail(error, PMCTRACE_NO_COUNTERS, os_code,
                   "Linux cannot count %q on this CPU. Choose from:", counter->name);
    pmctrace__offer(cores, &listing);
    return 0;
}

static void pmctrace__os_list(pmctrace__listing *listing, pmctrace_error *error) {
    pmctrace__counter cycles = {"cycles", PMCTRACE__PORTABLE, PMCTRACE__CYCLES, 0, 0};
    pmctrace__cores cores;
    pmctrace__find_cores(&cores);
    pmctrace__offer(&cores, listing);
    int code = pmctrace__try_portable(&cores, PMCTRACE__CYCLES);
    if (code) pmctrace__fail_open(&cores, &cycles, code, error);
}

/* ==== @perf-readings ==== */
/* A thread's events, and begin and end over them. Only the thread itself runs this. */

typedef volatile struct perf_event_mmap_page pmctrace__page;
#define PMCTRACE__UNKNOWN UINT64_MAX
#define PMCTRACE__SWITCH_BYTES 32 /* a switch out and back in appends two records to the switch event's ring */

typedef struct pmctrace__live_counter {
    pmctrace__page *page;
    size_t word; /* in a reading, which is laid out as read() gives it: count, two times, values */
} pmctrace__live_counter;

typedef struct pmctrace__perf_thread {
    pmctrace__thread base;
    uint32_t counter_count, group_count, must_move;
    const volatile __u64 *switch_head; /* the ring's, or a constant if there is no ring */
    uint64_t seen_head, away_ns; /* away_ns: time off the CPU up to seen_head, from an arbitrary zero; or UNKNOWN */
    uint64_t state, revivals;    /* state: a result's, if there was no switch */
    uint32_t seen_lock;
    const int *errno_at;                                           /* the holder's, to save a call */
    pmctrace__clock clock;                                         /* the tracer's, to save a cache line */
    pmctrace__live_counter live[PMCTRACE_MAX_COUNTERS], *live_end; /* the first is read nearest to the measured code */
    uint64_t reading[3 + PMCTRACE_MAX_COUNTERS];
    int groups[PMCTRACE__CORE_KINDS][PMCTRACE_MAX_COUNTERS], switch_file, sample_file;
    pmctrace__page *switch_page;
    size_t page_size;

    char apart[PMCTRACE__APART]; /* the rest is used under the roster lock */
    struct perf_event_mmap_page *sample_page;
    uint64_t sample_bytes, losses_told, losses_counted;
    pmctrace__atomic token; /* the holder's, from its thread-local storage */
} pmctrace__perf_thread;

#if defined(__x86_64__)
#define PMCTRACE__USER_SPACE "rdpmc"
#define PMCTRACE__FENCE() __asm__ volatile("lfence" ::: "memory") /* rdpmc waits for nothing */
PMCTRACE__INLINE int pmctrace__read_hardware(uint32_t index, uint64_t *out) {
    uint32_t low, high;
    if (!index) return 0;
    __asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(index - 1) : "memory");
    *out = (uint64_t)high << 32 | low;
    return 1;
}
#elif defined(__aarch64__)
#define PMCTRACE__USER_SPACE "mrs"
#define PMCTRACE__FENCE() __asm__ volatile("isb" ::: "memory")
#define PMCTRACE__READ(name) __asm__ volatile("mrs %0, " #name "_el0" : "=r"(*out) : : "memory")
/* The register is part of the instruction. Choosing it bit by bit costs the same for each, and less than a switch. */
PMCTRACE__INLINE int pmctrace__read_hardware(uint32_t index, uint64_t *out) {
    uint32_t n = index - 1;
    if (PMCTRACE__RARELY(n >= 8)) {
        if (n != 31) return 0;
        PMCTRACE__READ(pmccntr);
    } else if (n & 4) {
        if (n & 2) {
            if (n & 1) PMCTRACE__READ(pmevcntr7);
            else PMCTRACE__READ(pmevcntr6);
        } else if (n & 1) PMCTRACE__READ(pmevcntr5);
        else PMCTRACE__READ(pmevcntr4);
    } else {
        if (n & 2) {
            if (n & 1) PMCTRACE__READ(pmevcntr3);
            else PMCTRACE__READ(pmevcntr2);
        } else if (n & 1) PMCTRACE__READ(pmevcntr1);
        else PMCTRACE__READ(pmevcntr0);
    }
    return 1;
}
#else
#define PMCTRACE__USER_SPACE ""
#define PMCTRACE__FENCE() PMCTRACE__BARRIER()
PMCTRACE__INLINE int pmctrace__read_hardware(uint32_t index, uint64_t *out) {
    (void)index;
    *out = 0;
    return 0;
}
#endif /* CPUs */

/* The kernel changes `lock` whenever it changes the page. Returns 0 if the counter is not ours to read just now. The
   offset and the width are loaded on the side that is outside the bracket. */
PMCTRACE__INLINE int pmctrace__read_page(const pmctrace__live_counter *counter, uint64_t *reading, int is_begin) {
    pmctrace__page *page = counter->page;
    for (;;) {
        uint32_t lock = page->lock;
        uint64_t raw, offset = 0, unused = 0, *out = reading + counter->word;
        if (is_begin) {
            offset = (uint64_t)page->offset;
            unused = (0u - page->pmc_width) & 63;
        }
        if (PMCTRACE__RARELY(!(page->capabilities & 4) || !pmctrace__read_hardware(page->index, &raw))) return 0;
        if (!is_begin) {
            offset = (uint64_t)page->offset;
            unused = (0u - page->pmc_width) & 63;
        }
        *out = offset + (uint64_t)((int64_t)(raw << unused) >> unused);
        if (!PMCTRACE__RARELY(page->lock != lock)) return 1;
    }
}

/* A reading's gaps are a number that stays the same for as long as the group stays on the hardware. */
PMCTRACE__INLINE uint64_t pmctrace__page_gaps(const pmctrace__perf_thread *thread) {
    pmctrace__page *page = thread->live[0].page;
    for (;;) {
        uint32_t lock = page->lock;
        uint64_t off_ns = page->time_enabled - page->time_running;
        if (!PMCTRACE__RARELY(page->lock != lock)) return off_ns + thread->revivals;
    }
}

PMCTRACE__INLINE int pmctrace__read_group(const pmctrace__perf_thread *thread, uint32_t group, uint64_t *reading) {
    size_t size = (3 + thread->counter_count) * sizeof *reading;
    return pmctrace__syscall(SYS_read, (long)thread->groups[group][0], reading, size) == (long)size;
}

/* A pinned group that was pushed off the hardware reads as empty until it is enabled again, and its times do not show
   the gap. So the revivals go into the gaps. */
static uint64_t pmctrace__revive(pmctrace__perf_thread *thread, uint32_t group, int old_errno) {
    pmctrace__syscall(SYS_ioctl, (long)thread->groups[group][0], (long)PERF_EVENT_IOC_ENABLE,
                      (long)PERF_IOC_FLAG_GROUP);
    thread->revivals++;
    errno = old_errno;
    return PMCTRACE__UNKNOWN;
}

/* Reads by system call, and returns the gaps or UNKNOWN. On a hybrid CPU each kind of core has a group, which rests
   while the thread is elsewhere: their sum is the whole count, and their times mean nothing. */
PMCTRACE__INLINE uint64_t pmctrace__read_groups(pmctrace__perf_thread *thread, uint64_t *reading) {
    int old_errno = *thread->errno_at;
    uint64_t gaps =
        pmctrace__read_group(thread, 0, reading) ? thread->revivals : pmctrace__revive(thread, 0, old_errno);
    if (thread->group_count == 1) return gaps == PMCTRACE__UNKNOWN ? gaps : gaps + reading[1] - reading[2];
    for (uint32_t group = 1; group < thread->group_count; group++) {
        uint64_t part[3 + PMCTRACE_MAX_COUNTERS] = {0};
        if (!pmctrace__read_group(thread, group, part)) gaps = pmctrace__revive(thread, group, old_errno);
        for (uint32_t i = 2; i < 3 + thread->counter_count; i++) reading[i] += part[i];
    }
    return gaps;
}

/* Catches up with the switches since the last bracket, and returns ticks from before any further one. The last record
   is the switch back in, and time_running is the CPU time up to it, so their difference grows only off the CPU. */
static PMCTRACE__NOINLINE uint64_t pmctrace__catch_up(pmctrace__perf_thread *thread) {
    pmctrace__page *page = thread->switch_page;
    for (;;) {
        uint32_t lock = page->lock;
        uint64_t head = page->data_head, at = thread->page_size + (head - sizeof(uint64_t)) % thread->page_size;
        uint64_t away_ns = ((const volatile uint64_t *)page)[at / sizeof(uint64_t)] - page->time_running;
        uint64_t ticks = pmctrace__ticks(&thread->clock);
        PMCTRACE__BARRIER();
        if (page->data_head != head || page->lock != lock) continue;
        /* More than two updates a switch: enabling some other event has moved time_running, and left no record. */
        int is_spoilt = lock - thread->seen_lock > (head - thread->seen_head) / (PMCTRACE__SWITCH_BYTES / 2);
        thread->away_ns = is_spoilt ? PMCTRACE__UNKNOWN : away_ns;
        thread->seen_head = head;
        thread->seen_lock = lock;
        return ticks;
    }
}

/* The head is loaded after the ticks: if it has not moved, no switch came before them. */
PMCTRACE__INLINE uint64_t pmctrace__stamp(pmctrace__perf_thread *thread) {
    uint64_t ticks = pmctrace__ticks(&thread->clock);
    PMCTRACE__BARRIER();
    return PMCTRACE__RARELY(*thread->switch_head != thread->seen_head) ? pmctrace__catch_up(thread) : ticks;
}

PMCTRACE__INLINE void pmctrace__note_start(const pmctrace__perf_thread *thread, pmctrace__open *open, uint64_t ticks) {
    open->start = ticks;
    open->switch_head = thread->seen_head;
    open->away_ns = thread->away_ns;
}

static PMCTRACE__NOINLINE pmctrace_bracket pmctrace__begin_by_read(pmctrace__thread *base, pmctrace_bracket bracket,
                                                                   pmctrace__open *open) {
    pmctrace__perf_thread *thread = (pmctrace__perf_thread *)base;
    pmctrace__note_start(thread, open, pmctrace__stamp(thread));
    open->gaps = 0;
    /* A system call waits for earlier stores, so fetch the record now that end will write. */
    const pmctrace__atomic *record = pmctrace__ring_at(&base->results, pmctrace__load_relaxed(&base->ended));
    PMCTRACE__PREFETCH(record);
    PMCTRACE__PREFETCH(record + PMCTRACE__END);
    PMCTRACE__PREFETCH(record + base->results.stride - 1);
    for (int attempt = 0; thread->group_count && attempt < 2; attempt++) { /* a revived group can count this bracket */
        open->gaps = pmctrace__read_groups(thread, open->reading);
        if (open->gaps != PMCTRACE__UNKNOWN) break;
    }
    return bracket;
}

/* On its own, so that no registers are left to restore once the counters are read. */
static PMCTRACE__NOINLINE pmctrace_bracket pmctrace__begin_counting(pmctrace__thread *base, pmctrace_bracket bracket,
                                                                    pmctrace__open *open) {
    pmctrace__perf_thread *thread = (pmctrace__perf_thread *)base;
    const pmctrace__live_counter *counter = thread->live_end;
    open->gaps = pmctrace__page_gaps(thread);
    PMCTRACE__FENCE();
    do {
        if (!pmctrace__read_page(--counter, open->reading, 1)) return pmctrace__begin_by_read(base, bracket, open);
    } while (counter != thread->live);
    PMCTRACE__FENCE();
    return bracket;
}

static pmctrace_bracket pmctrace__begin_in_user_space(pmctrace__thread *base, pmctrace_bracket bracket,
                                                      pmctrace__open *open) {
    pmctrace__note_start((pmctrace__perf_thread *)base, open, pmctrace__stamp((pmctrace__perf_thread *)base));
    return pmctrace__begin_counting(base, bracket, open);
}

static pmctrace_bracket pmctrace__begin_by_ticks(pmctrace__thread *base, pmctrace_bracket bracket,
                                                 pmctrace__open *open) {
    pmctrace__perf_thread *thread = (pmctrace__perf_thread *)base;
    pmctrace__note_start(thread, open, pmctrace__direct_ticks());
    PMCTRACE__BARRIER();
    if (PMCTRACE__RARELY(*thread->switch_head != thread->seen_head))
        return pmctrace__begin_by_read(base, bracket, open);
    return bracket;
}

/* All of `end` that comes after the counters are in thread->reading. */
static PMCTRACE__NOINLINE pmctrace_ticket pmctrace__end_counted(pmctrace__perf_thread *thread, pmctrace_bracket bracket,
                                                                uint64_t tag, uint64_t items, pmctrace__open *open,
                                                                uint64_t gaps) {
    pmctrace__atomic *record =
        pmctrace__result_start(&thread->base, open, bracket.id, tag, items, pmctrace__stamp(thread));
    uint64_t state = thread->state, switches = (thread->seen_head - open->switch_head) / PMCTRACE__SWITCH_BYTES;
    int is_partial = gaps != open->gaps || gaps == PMCTRACE__UNKNOWN;
    for (uint32_t i = 0, count = thread->counter_count; i < count; i++) {
        uint64_t moved = thread->reading[3 + i] - open->reading[3 + i];
        if (PMCTRACE__RARELY((int64_t)moved <= 0)) is_partial |= moved || (thread->must_move >> i & 1);
        pmctrace__store(record + PMCTRACE__COUNTS + i, moved);
    }
    if (switches)
        state = thread->away_ns == PMCTRACE__UNKNOWN || open->away_ns == PMCTRACE__UNKNOWN ? 0 : state | switches << 32;
    pmctrace__store(record + PMCTRACE__STATE, is_partial ? (uint64_t)PMCTRACE_PARTIAL : state);
    pmctrace__store(record + PMCTRACE__AWAY_NS, thread->away_ns - open->away_ns);
    pmctrace_ticket ticket = pmctrace__result_finish(&thread->base, open, record);
    if (PMCTRACE__RARELY(is_partial)) pmctrace__bump(&thread->base.partial, 1);
    return ticket;
}

static PMCTRACE__NOINLINE pmctrace_ticket pmctrace__end_by_read(pmctrace__thread *base, pmctrace_bracket bracket,
                                                                uint64_t tag, uint64_t items, pmctrace__open *open) {
    pmctrace__perf_thread *thread = (pmctrace__perf_thread *)base;
    uint64_t gaps = thread->group_count ? pmctrace__read_groups(thread, thread->reading) : (open->gaps = 0);
    return pmctrace__end_counted(thread, bracket, tag, items, open, gaps);
}

static pmctrace_ticket pmctrace__end_in_user_space(pmctrace__thread *base, pmctrace_bracket bracket, uint64_t tag,
                                                   uint64_t items, pmctrace__open *open) {
    pmctrace__perf_thread *thread = (pmctrace__perf_thread *)base;
    const pmctrace__live_counter *counter = thread->live;
    PMCTRACE__FENCE();
    do {
        if (!pmctrace__read_page(counter, thread->reading, 0))
            return pmctrace__end_by_read(base, bracket, tag, items, open);
    } while (++counter != thread->live_end);
    PMCTRACE__FENCE();
    return pmctrace__end_counted(thread, bracket, tag, items, open, pmctrace__page_gaps(thread));
}

static pmctrace_ticket pmctrace__end_by_ticks(pmctrace__thread *base, pmctrace_bracket bracket, uint64_t tag,
                                              uint64_t items, pmctrace__open *open) {
    pmctrace__perf_thread *thread = (pmctrace__perf_thread *)base;
    uint64_t ticks = pmctrace__direct_ticks();
    PMCTRACE__BARRIER();
    if (PMCTRACE__RARELY(*thread->switch_head != open->switch_head))
        return pmctrace__end_by_read(base, bracket, tag, items, open);
    pmctrace__atomic *record = pmctrace__result_start(base, open, bracket.id, tag, items, ticks);
    pmctrace__store(record + PMCTRACE__STATE, thread->state); /* with no switch, nobody looks at AWAY_NS */
    return pmctrace__result_finish(base, open, record);
}

/* ==== @perf-threads ==== */
/* Opening and closing a thread's events, and collecting its samples. */

typedef struct pmctrace__perf {
    /* Two words in a page that fork wipes: the key until stop, and 1. If there is no such page they are `plain`, and
       every bracket checks the process id instead. */
    pmctrace__atomic *life, plain[2];
    uint64_t key; /* no other tracer's, past or present; never 0 or 1 */
    long process_id;
    pmctrace__cores cores;
    size_t page_size;
    int reads_in_user_space, samples_cycles;
    uint64_t unloads;                                       /* under the sample lock */
    uint64_t collected_ns, collected_system_ns, stopped_ns; /* under the roster lock */
} pmctrace__perf;

typedef struct pmctrace__os_tracer {
    pmctrace base;
    char apart[PMCTRACE__APART];
    pmctrace__perf perf;
} pmctrace__os_tracer;
typedef pmctrace__perf_thread pmctrace__os_thread;
#define PMCTRACE__PERF(tracer) (&((pmctrace__os_tracer *)(tracer))->perf)
#define PMCTRACE__CONST_PERF(tracer) (&((const pmctrace__os_tracer *)(tracer))->perf)

static int pmctrace__os_is_forked(const pmctrace *tracer) {
    const pmctrace__perf *perf = PMCTRACE__CONST_PERF(tracer);
    return perf->life == perf->plain ? pmctrace__syscall(SYS_getpid) != perf->process_id
                                     : !pmctrace__load_relaxed(perf->life + 1);
}

/* NULL past the limit on locked memory. Touching the pages now keeps their faults out of the first bracket. */
static struct perf_event_mmap_page *pmctrace__map_event(int file, size_t size, int protection) {
    void *pages = file < 0 ? MAP_FAILED : mmap(NULL, size, protection, MAP_SHARED, file, 0);
    if (pages == MAP_FAILED) return NULL;
    (void)((volatile char *)pages)[0], (void)((volatile char *)pages)[size - 1];
    return (struct perf_event_mmap_page *)pages;
}

/* A forked child has the descriptors but not the mappings, and something else may lie there by now. */
static void pmctrace__os_detach(pmctrace__thread *base) {
    pmctrace__perf_thread *thread = (pmctrace__perf_thread *)base;
    if (!pmctrace__os_is_forked(base->tracer)) {
        for (uint32_t i = 0; i < thread->counter_count; i++)
            if (thread->live[i].page) munmap((void *)(uintptr_t)thread->live[i].page, thread->page_size);
        if (thread->switch_page) munmap((void *)(uintptr_t)thread->switch_page, 2 * thread->page_size);
        if (thread->sample_page) munmap(thread->sample_page, thread->page_size + (size_t)thread->sample_bytes);
    }
    for (uint32_t group = 0; group < thread->group_count; group++)
        for (uint32_t i = thread->counter_count; i--;) pmctrace__close_event(&thread->groups[group][i]);
    pmctrace__close_event(&thread->switch_file);
    pmctrace__close_event(&thread->sample_file);
    thread->sample_page = NULL;
    pmctrace__store(&thread->token, 0);
}

/* Members join before the leader is enabled, since one added later can stay at zero. */
static int pmctrace__open_groups(pmctrace__perf_thread *thread, const pmctrace__perf *perf, const pmctrace__set *set,
                                 pmctrace_error *error) {
    for (uint32_t group = 0; group < thread->group_count; group++) {
        int *files = thread->groups[group];
        for (uint32_t i = 0; i < set->count; i++) {
            files[i] = pmctrace__open_counter(&set->counters[i], &perf->cores, group, i ? files[0] : -1);
            if (files[i] >= 0) continue;
            int code = errno,
                alone = i && code == EINVAL ? pmctrace__open_counter(&set->counters[i], &perf->cores, group, -1) : -1;
            if (alone < 0) return pmctrace__fail_open(&perf->cores, &set->counters[i], code, error);
            pmctrace__close_event(&alone);
            return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, EINVAL,
                                  "The CPU has no counter left for %q after the first %u. Ask for fewer.",
                                  set->counters[i].name, (unsigned)i);
        }
        pmctrace__revive(thread, group, 0);
    }
    return 1;
}

/* Instructions are read innermost, so that they take in the least of the library's own. */
static int pmctrace__map_counters(pmctrace__perf_thread *thread, const pmctrace__set *set) {
    for (uint32_t i = 0; i < set->count; i++) {
        pmctrace__live_counter reader = {pmctrace__map_event(thread->groups[0][i], thread->page_size, PROT_READ),
                                         3 + i};
        if (!reader.page) return 0;
        uint32_t at = set->counters[i].twin == PMCTRACE__INSTRUCTIONS ? 0 : i;
        thread->live[i] = thread->live[at];
        thread->live[at] = reader;
    }
    thread->live_end = thread->live + set->count;
    return 1;
}

/* Not pinned, so that it never pushes the counters off. It stays on, and samples are chosen by time. */
static int pmctrace__open_sampler(pmctrace__perf_thread *thread, const pmctrace__perf *perf, uint32_t hz,
                                  pmctrace_error *error) {
    struct perf_event_attr event = perf->samples_cycles
                                       ? pmctrace__user_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES)
                                       : pmctrace__user_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
    if (perf->samples_cycles) {
        event.freq = 1;
        event.sample_freq = hz;
    } else {
        event.sample_period = 1000000000u / hz;
    }
    event.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME;
    event.use_clockid = 1;
    event.clockid = PMCTRACE__MONOTONIC_RAW;
    event.read_format = 16; /* the number lost, from Linux 6.0 on */
    thread->sample_file = pmctrace__open_event(&event, -1);
    if (thread->sample_file < 0 && errno == EINVAL) {
        event.read_format = 0;
        thread->sample_file = pmctrace__open_event(&event, -1);
    }
    if (thread->sample_file < 0) return pmctrace__fail_open(&perf->cores, NULL, errno, error);
    size_t size = thread->page_size;
    /* Two seconds' worth, as locked memory is scarce. */
    while (size < pmctrace__min((uint64_t)hz * 2 * 24, 256 << 10)) size *= 2;
    for (; size >= thread->page_size && !thread->sample_page; size /= 2) {
        thread->sample_page =
            pmctrace__map_event(thread->sample_file, thread->page_size + size, PROT_READ | PROT_WRITE);
        thread->sample_bytes = size;
    }
    return thread->sample_page ||
           pmctrace__fail(
               error, PMCTRACE_SYSTEM_ERROR, (uint32_t)errno,
               "There is no locked memory left for samples. Raise \"ulimit -l\" or kernel.perf_event_mlock_kb.");
}

/* A dummy event whose ring, being read-only, overwrites and never fills. It gives CPU time and switches with no system
   call, where the context-switches event reads 0 in user mode. It comes last: opening others disturbs its times. */
static void pmctrace__open_switches(pmctrace__perf_thread *thread) {
    struct perf_event_attr event = pmctrace__user_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    event.pinned = event.context_switch = event.sample_id_all = 1;
    event.sample_type = PERF_SAMPLE_TIME;
    thread->switch_file = pmctrace__open_event(&event, -1);
    thread->switch_page = pmctrace__map_event(thread->switch_file, 2 * thread->page_size, PROT_READ);
    if (!thread->switch_page) return;
    thread->seen_lock = thread->switch_page->lock;
    thread->seen_head = thread->switch_page->data_head;
    thread->away_ns = PMCTRACE__UNKNOWN;
    thread->switch_head = &thread->switch_page->data_head;
    thread->state = PMCTRACE__HAS_CPU_TIME;
    for (long attempt = 1; attempt <= 100 && *thread->switch_head == thread->seen_head; attempt++)
        pmctrace__sleep_us(attempt);
}

/* With an error to fill, a refused sampler is a failure. Without, the thread goes unsampled. */
static int pmctrace__open_thread(pmctrace__perf_thread *thread, pmctrace_error *error) {
    static const __u64 no_switches = 0;
    const pmctrace *tracer = thread->base.tracer;
    const pmctrace__perf *perf = PMCTRACE__CONST_PERF(tracer);
    memset(&thread->base + 1, 0, offsetof(pmctrace__perf_thread, token) - sizeof thread->base);
    memset(thread->groups, -1, sizeof thread->groups);
    thread->switch_file = thread->sample_file = -1;
    thread->switch_head = &no_switches;
    thread->errno_at = &errno;
    thread->clock = tracer->clock;
    thread->page_size = perf->page_size;
    thread->counter_count = tracer->set.count;
    thread->must_move = tracer->must_move;
    for (uint32_t i = 0; i < tracer->set.count; i++)
        thread->group_count =
            pmctrace__is_software(&tracer->set.counters[i]) && thread->group_count < 2 ? 1 : perf->cores.count;
    int works = pmctrace__open_groups(thread, perf, &tracer->set, error);
    if (works && tracer->config.sample_hz && !pmctrace__open_sampler(thread, perf, tracer->config.sample_hz, error)) {
        pmctrace__close_event(&thread->sample_file);
        if (error) works = 0;
        else pmctrace__add(&thread->base.tracer->unsampled_threads, 1);
    }
    if (!works) {
        pmctrace__os_detach(&thread->base);
        return 0;
    }
    pmctrace__thread *base = &thread->base;
    if (perf->reads_in_user_space && pmctrace__map_counters(thread, &tracer->set)) {
        base->begin = pmctrace__begin_in_user_space;
        base->end = pmctrace__end_in_user_space;
    } else if (!tracer->set.count && tracer->clock.is_direct) {
        base->begin = pmctrace__begin_by_ticks;
        base->end = pmctrace__end_by_ticks;
    } else {
        base->begin = pmctrace__begin_by_read;
        base->end = pmctrace__end_by_read;
    }
    pmctrace__open_switches(thread);
    return 1;
}

static int pmctrace__os_attach(pmctrace__thread *thread) {
    return pmctrace__open_thread((pmctrace__perf_thread *)thread, NULL);
}

/* A mapped event hangs up when its thread is gone, and a reused thread id cannot fool that. */
static int pmctrace__os_has_died(const pmctrace__thread *base) {
    const pmctrace__perf_thread *thread = (const pmctrace__perf_thread *)base;
    struct {
        int file;
        short wanted, got;
    } watch = {thread->switch_file, 0, 0};
    pmctrace__timespec no_wait = {0, 0};
    if (thread->switch_page)
        return pmctrace__syscall(SYS_ppoll, &watch, 1L, &no_wait, 0L, 0L) == 1 && (watch.got & 0x10);
    long process_id = PMCTRACE__CONST_PERF(base->tracer)->process_id;
    return pmctrace__syscall(SYS_tgkill, process_id, (long)pmctrace__load(&base->id), 0L) < 0 && errno == ESRCH;
}

/* Takes the samples up to system_ns, which is ns on the tracer's clock. Their times are interpolated between this
   collection and the last, so the clocks' slight difference in rate never adds up. */
static void pmctrace__collect_thread(pmctrace *tracer, pmctrace__perf_thread *thread, uint64_t ns, uint64_t system_ns) {
    const pmctrace__perf *perf = PMCTRACE__PERF(tracer);
    const uint64_t *ring = (const uint64_t *)(const void *)thread->sample_page + thread->page_size / sizeof(uint64_t);
    pmctrace__atomic *ends = (pmctrace__atomic *)(void *)&thread->sample_page->data_head; /* then data_tail */
    uint64_t head = pmctrace__load(&ends[0]), tail = ends[1];
    uint64_t totals[2] = {0, 0}, mask = thread->sample_bytes / sizeof(uint64_t) - 1;
    double rate = (double)(ns - perf->collected_ns) / (double)pmctrace__max(system_ns - perf->collected_system_ns, 1);
    if (head - tail > thread->sample_bytes / 2) /* a full ring tells of its losses only with the next sample, if any */
        pmctrace__syscall(SYS_read, (long)thread->sample_file, totals, sizeof totals);
    while (tail < head) {
        struct perf_event_header header;
        uint64_t at = tail / sizeof(uint64_t), first = ring[(at + 1) & mask], second = ring[(at + 2) & mask];
        memcpy(&header, ring + (at & mask), sizeof header);
        if (header.type == PERF_RECORD_SAMPLE && second > system_ns) break;
        if (header.type == PERF_RECORD_SAMPLE) {
            uint64_t time_ns = ns - pmctrace__min(ns, (uint64_t)((double)(system_ns - second) * rate));
            if (time_ns < perf->stopped_ns)
                pmctrace__sample_push(tracer, time_ns, first, pmctrace__load(&thread->base.id));
        }
        if (header.type == PERF_RECORD_LOST) thread->losses_told += second;
        if (header.type == PERF_RECORD_THROTTLE) pmctrace__add(&tracer->samples_lost, 1); /* at least */
        tail = header.size ? tail + header.size : head;
    }
    pmctrace__store(&ends[1], tail);
    uint64_t losses = pmctrace__max(thread->losses_counted, pmctrace__max(thread->losses_told, totals[1]));
    pmctrace__add(&tracer->samples_lost, losses - thread->losses_counted);
    thread->losses_counted = losses;
}

static void pmctrace__os_collect_samples(pmctrace *tracer) {
    uint64_t system_ns, ns = pmctrace__ns_at(&tracer->clock, pmctrace__ticks_beside(&tracer->clock, &system_ns));
    for (uint32_t i = 0, count = pmctrace__thread_count(tracer); i < count; i++) {
        pmctrace__perf_thread *thread = (pmctrace__perf_thread *)tracer->threads[i];
        if (thread->sample_page) pmctrace__collect_thread(tracer, thread, ns, system_ns);
    }
    PMCTRACE__PERF(tracer)->collected_ns = ns;
    PMCTRACE__PERF(tracer)->collected_system_ns = system_ns;
}

/* ==== @perf ==== */
/* The rest of the back end's calls, which @etw lists. */

extern unsigned long pmctrace__getauxval(unsigned long type) __asm__("getauxval");
extern char *pmctrace__realpath(const char *path, char *out) __asm__("realpath");

/* The last tracer that this thread used, with its value. The token finds the thread's slot in any other. */
static __thread struct {
    uint64_t key;
    uintptr_t value;
    uint64_t token;
    struct {
        uint64_t key;
        uintptr_t value;
    } refusals[4]; /* the latest first. Forgetting one costs a wait. */
} pmctrace__tls = {1, 0, 0, {{0, 0}}};

static uint32_t pmctrace__os_thread_id(void) { return (uint32_t)pmctrace__syscall(SYS_gettid); }
static uint32_t pmctrace__os_get_error(void) { return (uint32_t)errno; }
static void pmctrace__os_set_error(uint32_t code) { errno = (int)code; }

/* Unlike a counter, this differs even between copies of the library in one program. */
static uint64_t pmctrace__unique(void) {
    return ((pmctrace__system_ns() * 0x9E3779B97F4A7C15u) ^ pmctrace__os_thread_id()) | PMCTRACE__TICKET_BIT;
}

static int pmctrace__os_create(pmctrace *tracer, pmctrace_error *error) {
    pmctrace__perf *perf = PMCTRACE__PERF(tracer);
    perf->page_size = pmctrace__getauxval(AT_PAGESZ);
    void *page = mmap(NULL, perf->page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | 0x20 /* anonymous */, -1, 0);
    if (page != MAP_FAILED && pmctrace__syscall(SYS_madvise, page, perf->page_size, 18L /* wipe on fork */) != 0) {
        munmap(page, perf->page_size);
        page = MAP_FAILED;
    }
    perf->life = page == MAP_FAILED ? perf->plain : (pmctrace__atomic *)page;
    perf->life[0] = perf->key = pmctrace__unique();
    perf->life[1] = 1;
    perf->process_id = pmctrace__syscall(SYS_getpid);
    perf->stopped_ns = UINT64_MAX;
    pmctrace__os_collect_samples(tracer);
    pmctrace__find_cores(&perf->cores);
    (void)error;
    return 1;
}

static void pmctrace__spin(void) {
    for (volatile int i = 0; i < 20000;) i = i + 1;
}

/* A hypervisor may trap the instruction, at a higher cost than the system call's. */
static int pmctrace__user_space_pays(pmctrace__perf_thread *thread) {
    const pmctrace__clock *clock = &thread->clock;
    uint64_t in_user_space = UINT64_MAX, by_read = UINT64_MAX;
    for (int round = 0; round < 8; round++) {
        uint64_t first = pmctrace__ticks(clock);
        for (uint32_t i = 0; i < thread->counter_count; i++)
            if (!pmctrace__read_page(&thread->live[i], thread->reading, 0)) return 0;
        uint64_t second = pmctrace__ticks(clock);
        pmctrace__read_groups(thread, thread->reading);
        by_read = pmctrace__min(by_read, pmctrace__ticks(clock) - second);
        in_user_space = pmctrace__min(in_user_space, second - first);
    }
    return in_user_space <= by_read;
}

/* Opening a group does not show that it will be scheduled, or that it counts. */
static int pmctrace__self_check(pmctrace__perf_thread *thread, const pmctrace__set *set, pmctrace_error *error) {
    uint64_t before[3 + PMCTRACE_MAX_COUNTERS] = {0}, *after = thread->reading;
    uint32_t must_move = pmctrace__must_move(set, PMCTRACE__BRANCHES);
    uint64_t gaps = pmctrace__read_groups(thread, before);
    pmctrace__spin();
    if (gaps == PMCTRACE__UNKNOWN || pmctrace__read_groups(thread, after) == PMCTRACE__UNKNOWN || !after[2])
        return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                              "The counters open but never run, because too few are free. Ask for fewer, close other "
                              "profilers, or free one with \"sudo sysctl kernel.nmi_watchdog=0\".");
    for (uint32_t i = 0; i < set->count; i++)
        if ((must_move >> i & 1) && after[3 + i] == before[3 + i])
            return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                                  "%q is stuck at zero or frozen while code runs. In a virtual machine, turn on the "
                                  "virtual PMU; otherwise close profilers that have a driver.",
                                  set->counters[i].name);
    return 1;
}

/* Whether overflows of the cycle counter get through: there may be no counter left, or no interrupt for it. */
static int pmctrace__sampler_fires(const pmctrace__perf_thread *thread) {
    const volatile __u64 *head = &thread->sample_page->data_head;
    for (int i = 0; i < 200 && !*head; i++) pmctrace__spin();
    return *head != 0;
}

static void pmctrace__describe(pmctrace *tracer, const pmctrace__perf *perf) {
    char system[6][65] = {""}, text[2048];
    uint64_t mask[64] = {0};
    unsigned cpus = 0;
    pmctrace__syscall(SYS_uname, system);
    pmctrace__syscall(SYS_sched_getaffinity, 0L, sizeof mask, mask);
    for (size_t i = 0; i < PMCTRACE__COUNT(mask); i++) cpus += (unsigned)__builtin_popcountll(mask[i]);
    pmctrace__read_text("/proc/cpuinfo", text, sizeof text);
    char *model = strstr(text, "model name\t: ");
    if (model) model[strcspn(model, "\n")] = 0;
    pmctrace__append(tracer->description, sizeof tracer->description, "Linux %s, %s, %u CPUs, %s%s%s", system[2],
                     model ? model + strlen("model name\t: ") : system[4], cpus,
                     tracer->set.count ? "counters by " : "no counters",
                     !tracer->set.count          ? ""
                     : perf->reads_in_user_space ? PMCTRACE__USER_SPACE
                                                 : "read()",
                     !tracer->config.sample_hz ? ""
                     : perf->samples_cycles    ? ", samples by cycles"
                                               : ", samples by timer");
}

static int pmctrace__check_names(const pmctrace__set *set, const pmctrace__cores *cores, pmctrace_error *error) {
    pmctrace__listing listing = {NULL, 0, 0, error};
    const pmctrace__counter *end = set->counters + set->count, *counter;
    for (counter = set->counters; counter < end; counter++)
        if (counter->kind == PMCTRACE__UNHEARD_OF) return pmctrace__fail_unknown(counter->name, "", error);
    for (counter = set->counters; counter < end; counter++) {
        if (cores->count > PMCTRACE__CORE_KINDS && !pmctrace__is_software(counter))
            return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                                  "This CPU has more than 4 kinds of core. Count software events.");
        if (counter->kind != PMCTRACE__SOURCE || counter->twin >= 0) continue;
        pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                       "%q is counted only on Windows. Use a raw event, or choose from:", counter->name);
        pmctrace__offer(cores, &listing);
        return 0;
    }
    return 1;
}

/* Tries the set on the calling thread, and finds out how best to read and to sample. */
static int pmctrace__os_open(pmctrace *tracer, pmctrace_error *error) {
    pmctrace__perf *perf = PMCTRACE__PERF(tracer);
    const pmctrace__set *set = &tracer->set;
    if (!pmctrace__check_names(set, &perf->cores, error)) return 0;
    pmctrace__perf_thread *trial = (pmctrace__perf_thread *)pmctrace__allocate(sizeof *trial);
    if (!trial) return pmctrace__out_of_memory(error);
    trial->base.tracer = tracer;
    perf->reads_in_user_space = set->count && perf->cores.count == 1 && sizeof PMCTRACE__USER_SPACE > 1;
    for (uint32_t i = 0; i < set->count; i++) perf->reads_in_user_space &= !pmctrace__is_software(&set->counters[i]);
    perf->samples_cycles = tracer->config.sample_hz && perf->cores.count == 1;
    int works = perf->samples_cycles && pmctrace__open_thread(trial, error);
    if (works && !pmctrace__sampler_fires(trial)) {
        pmctrace__os_detach(&trial->base);
        works = 0;
    }
    if (!works) {
        perf->samples_cycles = 0;
        works = pmctrace__open_thread(trial, error);
    }
    if (works) {
        works = !set->count || pmctrace__self_check(trial, set, error);
        if (works && trial->live_end) perf->reads_in_user_space = pmctrace__user_space_pays(trial);
        else perf->reads_in_user_space = 0;
        pmctrace__os_detach(&trial->base);
    }
    pmctrace__release(trial);
    if (works) pmctrace__describe(tracer, perf);
    return works;
}

/* The counters stay on until free: on Arm, reading one that was disabled a moment ago raises SIGILL. */
static void pmctrace__os_stop(pmctrace *tracer) {
    pmctrace__store(PMCTRACE__PERF(tracer)->life, 0);
    if (!tracer->samples.words) return;
    pmctrace__lock(&tracer->roster_lock);
    PMCTRACE__PERF(tracer)->stopped_ns =
        pmctrace__min(PMCTRACE__PERF(tracer)->stopped_ns, pmctrace__now_ns(&tracer->clock));
    for (uint32_t i = 0, count = pmctrace__thread_count(tracer); i < count; i++) {
        const pmctrace__perf_thread *thread = (const pmctrace__perf_thread *)tracer->threads[i];
        if (thread->sample_page)
            pmctrace__syscall(SYS_ioctl, (long)thread->sample_file, (long)PERF_EVENT_IOC_DISABLE, 0L);
    }
    pmctrace__unlock(&tracer->roster_lock);
}

static int pmctrace__os_destroy(pmctrace *tracer) {
    pmctrace__perf *perf = PMCTRACE__PERF(tracer);
    if (perf->life != perf->plain) munmap(perf->life, perf->page_size);
    return 1;
}

static int pmctrace__os_is_stopped(const pmctrace *tracer) {
    return !pmctrace__load_relaxed(PMCTRACE__CONST_PERF(tracer)->life) || pmctrace__os_is_forked(tracer);
}

static void pmctrace__os_doze(pmctrace *tracer, uint32_t at_most_ms) {
    (void)tracer;
    pmctrace__sleep_us(at_most_ms ? 200 : 0);
}

/* This tracer's place among the refusals, or else the last. */
static size_t pmctrace__find_refusal(uint64_t key) {
    size_t at = 0;
    while (at + 1 < PMCTRACE__COUNT(pmctrace__tls.refusals) && pmctrace__tls.refusals[at].key != key) at++;
    return at;
}

static void pmctrace__os_remember(pmctrace *tracer, uintptr_t value) {
    const pmctrace__perf *perf = PMCTRACE__PERF(tracer);
    if (!value || value & 1) {
        if (pmctrace__tls.key == perf->key) pmctrace__tls.key = 1;
        for (size_t at = pmctrace__find_refusal(perf->key); at; at--)
            pmctrace__tls.refusals[at] = pmctrace__tls.refusals[at - 1];
        pmctrace__tls.refusals[0].key = perf->key;
        pmctrace__tls.refusals[0].value = value;
        return;
    }
    if (!pmctrace__tls.token) pmctrace__tls.token = pmctrace__unique();
    pmctrace__store(&((pmctrace__perf_thread *)value)->token, pmctrace__tls.token);
    pmctrace__tls.key = perf->life == perf->plain ? 1 : perf->key;
    pmctrace__tls.value = value;
}

static uintptr_t pmctrace__os_recall(pmctrace *tracer) {
    for (uint32_t i = 0, count = pmctrace__tls.token ? pmctrace__thread_count(tracer) : 0; i < count; i++) {
        if (pmctrace__load(&((pmctrace__perf_thread *)tracer->threads[i])->token) != pmctrace__tls.token) continue;
        pmctrace__os_remember(tracer, (uintptr_t)tracer->threads[i]);
        return (uintptr_t)tracer->threads[i];
    }
    size_t at = pmctrace__find_refusal(PMCTRACE__PERF(tracer)->key);
    return pmctrace__tls.refusals[at].key == PMCTRACE__PERF(tracer)->key ? pmctrace__tls.refusals[at].value : 0;
}

/* One comparison covers a new thread, another tracer, stop and fork. */
PMCTRACE__INLINE pmctrace__thread *pmctrace__os_current(pmctrace *tracer) {
    if (PMCTRACE__RARELY(pmctrace__tls.key != pmctrace__load_relaxed(PMCTRACE__PERF(tracer)->life))) return NULL;
    if (!pmctrace__tls.value) __builtin_unreachable();
    return (pmctrace__thread *)pmctrace__tls.value;
}

static void pmctrace__os_thread_name(char out[PMCTRACE_MAX_NAME]) {
    memset(out, 0, PMCTRACE_MAX_NAME);
    pmctrace__syscall(SYS_prctl, 16L /* get name */, out, 0L, 0L, 0L);
}

#if UINTPTR_MAX > 0xFFFFFFFFu
typedef Elf64_Phdr pmctrace__segment;
#else
typedef Elf32_Phdr pmctrace__segment;
#endif
typedef struct pmctrace__elf { /* dl_phdr_info */
    uintptr_t bias;
    const char *name;
    const pmctrace__segment *segments;
    uint16_t segment_count;
    unsigned long long loads, unloads;
} pmctrace__elf;
extern int pmctrace__each_elf(int (*visit)(pmctrace__elf *, size_t, void *), void *user) __asm__("dl_iterate_phdr");

static void pmctrace__find_build_id(const uint8_t *notes, uint64_t size, uint64_t align, pmctrace_module *module) {
    uint32_t note[3]; /* the sizes of the name and the value; the type */
    for (uint64_t at = 0, value; at + sizeof note <= size; at = (value + note[1] + align - 1) / align * align) {
        memcpy(note, notes + at, sizeof note);
        value = (at + sizeof note + note[0] + align - 1) / align * align;
        if (note[2] == NT_GNU_BUILD_ID && note[0] == 4 && note[1] <= sizeof module->build_id &&
            value + note[1] <= size && memcmp(notes + at + sizeof note, "GNU", 4) == 0)
            memcpy(module->build_id, notes + value, module->build_id_size = note[1]);
    }
}

static int pmctrace__scan_module(pmctrace__elf *elf, size_t size, void *user) {
    pmctrace *tracer = (pmctrace *)user;
    pmctrace__mapping met;
    const char *name = elf->name && elf->name[0] ? elf->name : "/proc/self/exe";
    char path[4096];
    memset(&met, 0, sizeof met);
    met.bias = elf->bias;
    met.low = UINT64_MAX;
    if (size >= sizeof *elf) PMCTRACE__PERF(tracer)->unloads = elf->unloads;
    for (const pmctrace__segment *segment = elf->segments; segment < elf->segments + elf->segment_count; segment++) {
        uintptr_t start = elf->bias + segment->p_vaddr;
        if (segment->p_type == PT_NOTE)
            pmctrace__find_build_id((const uint8_t *)start, segment->p_memsz, segment->p_align == 8 ? 8 : 4,
                                    &met.module);
        if (segment->p_type != PT_LOAD) continue;
        met.low = pmctrace__min(met.low, start);
        met.high = pmctrace__max(met.high, start + segment->p_memsz);
    }
    met.identity =
        pmctrace__hash(pmctrace__hash(met.high, name, strlen(name)), met.module.build_id, met.module.build_id_size);
    if (!pmctrace__module_still_there(tracer, &met))
        pmctrace__module_add(tracer, &met, pmctrace__realpath(name, path) ? path : name);
    return 0;
}

static uint64_t pmctrace__os_scan_modules(pmctrace *tracer) {
    uint64_t before = PMCTRACE__PERF(tracer)->unloads;
    pmctrace__each_elf(pmctrace__scan_module, tracer);
    return tracer->scan_number ? PMCTRACE__PERF(tracer)->unloads - before : 0;
}

#endif /* Linux */

/* ==== @roster ==== */
/* Gives each thread a slot at its first bracket. No hook tells of a thread's exit, since one would race free and
   outlive a DLL, so a newcomer looks for the dead. All of it runs under the roster lock. */

static void pmctrace__thread_free(pmctrace__thread *thread) {
    if (!thread) return;
    if (thread->is_attached) pmctrace__os_detach(thread);
    pmctrace__release(thread->results.words);
    pmctrace__release(thread->verdicts.words);
    pmctrace__release(thread);
}

static pmctrace__thread *pmctrace__thread_create(pmctrace *tracer, uint32_t slot) {
    size_t opens_size = (PMCTRACE_MAX_OPEN + 1) * sizeof(pmctrace__open) + PMCTRACE__APART;
    pmctrace__thread *thread = (pmctrace__thread *)pmctrace__allocate(sizeof(pmctrace__os_thread) + opens_size);
    uint32_t size = tracer->config.ring_size, words = PMCTRACE__COUNTS + tracer->set.count;
    if (!thread || !pmctrace__ring_create(&thread->results, size, tracer->has_verdicts ? PMCTRACE__END + 1 : words) ||
        (tracer->has_verdicts && !pmctrace__ring_create(&thread->verdicts, size, words - PMCTRACE__VERDICT))) {
        pmctrace__thread_free(thread);
        return NULL;
    }
    thread->tracer = tracer;
    thread->opens = (pmctrace__open *)(void *)((pmctrace__os_thread *)thread + 1);
    thread->next_id = tracer->first_sequence << PMCTRACE__SLOT_BITS | slot;
    thread->first_ticket = thread->next_id | PMCTRACE__TICKET_BIT;
    for (uint32_t i = 0; i <= PMCTRACE_MAX_OPEN; i++) {
        thread->stack[i] = &thread->opens[i];
        thread->opens[i].index = i - 1;
    }
    return thread;
}

/* Releases what the OS holds for dead threads, looking at up to `effort` slots. */
static void pmctrace__bury(pmctrace *tracer, uint32_t effort) {
    uint32_t count = pmctrace__thread_count(tracer);
    for (uint32_t i = 0; i < count && i < effort; i++) {
        pmctrace__thread *thread = tracer->threads[tracer->next_to_check++ % count];
        if (!thread->is_attached || !pmctrace__os_has_died(thread)) continue;
        (void)pmctrace__load(&thread->ended); /* pairs with its last end, or with pmctrace__let_go */
        if (tracer->samples.words) pmctrace__os_collect_samples(tracer);
        pmctrace__os_detach(thread);
        thread->is_attached = tracer->names[thread->name_index].is_held = 0;
    }
}

/* The slot that a newcomer should take, so as to overwrite the least: a dead thread's that has been drained, else a new
   one (thread_count), else any dead thread's. max_threads if there is none; *will_free if one only awaits verdicts. */
static uint32_t pmctrace__choose_slot(pmctrace *tracer, uint32_t thread_id, int *will_free) {
    uint32_t count = pmctrace__thread_count(tracer), drained = UINT32_MAX, any = count;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t slot = (tracer->next_to_reuse + i) % count;
        pmctrace__thread *thread = tracer->threads[slot];
        /* Attribution knows threads by id, so should one come back in spite of its handle, it gets its old slot. */
        if (tracer->has_verdicts && pmctrace__load(&thread->id) == thread_id) return slot;
        if (thread->is_attached) continue;
        uint64_t ended = pmctrace__load(&thread->ended);
        if (tracer->has_verdicts && pmctrace__load(&thread->judged) < ended) *will_free = 1;
        else if (pmctrace__load(&thread->drained) == ended && drained == UINT32_MAX) drained = slot;
        else if (any == count) any = slot;
    }
    return drained != UINT32_MAX ? drained : count < tracer->config.max_threads ? count : any;
}

/* There are two entries for each slot, so one is always free. */
static void pmctrace__enter_name(pmctrace *tracer, pmctrace__thread *thread, uint32_t thread_id) {
    uint32_t count = 2 * tracer->config.max_threads;
    for (uint32_t i = 0; i < count; i++)
        if (tracer->names[i].thread_id == thread_id) tracer->names[i].thread_id = 0;
    do tracer->next_name = tracer->next_name + 1 < count ? tracer->next_name + 1 : 0;
    while (tracer->names[tracer->next_name].is_held);
    thread->name_index = tracer->next_name;
    tracer->names[thread->name_index].thread_id = thread_id;
    tracer->names[thread->name_index].is_held = 1;
    pmctrace__os_thread_name(tracer->names[thread->name_index].name);
}

static pmctrace__thread *pmctrace__seat_newcomer(pmctrace *tracer, int *will_free) {
    uint32_t thread_id = pmctrace__os_thread_id(), count = pmctrace__thread_count(tracer);
    uint32_t slot = pmctrace__choose_slot(tracer, thread_id, will_free);
    if (slot == tracer->config.max_threads) return NULL;
    pmctrace__thread *thread = slot < count ? tracer->threads[slot] : pmctrace__thread_create(tracer, slot);
    if (!thread) return NULL;
    if (thread->is_attached) {
        pmctrace__os_detach(thread);
        tracer->names[thread->name_index].is_held = 0;
    }
    thread->is_attached = (uint32_t)pmctrace__os_attach(thread);
    if (!thread->is_attached) {
        pmctrace__thread_free(slot < count ? NULL : thread);
        return NULL;
    }
    for (uint32_t i = 0; i <= PMCTRACE_MAX_OPEN; i++) pmctrace__store(&thread->opens[i].id, 0);
    thread->opens[0].who = ((uint64_t)thread_id << 32) - 1; /* a child's is its parent's plus one */
    thread->top = thread->stack;
    pmctrace__store(&thread->limit, (uintptr_t)(thread->stack + PMCTRACE_MAX_OPEN));
    pmctrace__enter_name(tracer, thread, thread_id);
    pmctrace__store(&thread->id, thread_id);
    if (slot == count) {
        tracer->threads[slot] = thread;
        pmctrace__store(&tracer->thread_count, count + 1);
    }
    pmctrace__add(&tracer->roster_version, 1);
    tracer->next_to_reuse = slot + 1;
    pmctrace__os_remember(tracer, (uintptr_t)thread);
    return thread;
}

/* A refused thread remembers, as an odd number of microseconds, when it may ask again. That keeps its attempts to a
   twentieth of its time, and they never wait. Only the first does: a thread's death shows a little after its join. */
static pmctrace__thread *pmctrace__admit_newcomer(pmctrace *tracer, uint32_t refusal) {
    uint64_t first_us = pmctrace__now_ns(&tracer->clock) / 1000;
    if (refusal && refusal - (uint32_t)first_us < 1000000) return NULL;
    for (;;) {
        int will_free = 0;
        if (!refusal) pmctrace__lock(&tracer->roster_lock);
        else if (!pmctrace__try_lock(&tracer->roster_lock)) return NULL;
        uint64_t began_us = pmctrace__now_ns(&tracer->clock) / 1000;
        pmctrace__bury(tracer, 16);
        pmctrace__thread *thread = pmctrace__seat_newcomer(tracer, &will_free);
        if (!thread) {
            pmctrace__bury(tracer, UINT32_MAX);
            thread = pmctrace__seat_newcomer(tracer, &will_free);
        }
        pmctrace__unlock(&tracer->roster_lock);
        if (thread) return thread;
        uint64_t now_us = pmctrace__now_ns(&tracer->clock) / 1000;
        if (refusal || now_us - first_us > (will_free ? 1000000u : 50000u) || pmctrace__os_is_stopped(tracer)) {
            pmctrace__os_remember(tracer, (uint32_t)(now_us + pmctrace__min(20 * (now_us - began_us), 100000)) | 1u);
            return NULL;
        }
        pmctrace__os_doze(tracer, 1);
    }
}

/* The calling thread's slot; or NULL, and *status says why. */
static pmctrace__thread *pmctrace__find_thread(pmctrace *tracer, int may_admit, pmctrace_status *status) {
    *status = PMCTRACE_OFF;
    if (!tracer || pmctrace__os_is_stopped(tracer)) return NULL;
    uintptr_t value = pmctrace__os_recall(tracer);
    *status = may_admit ? PMCTRACE_LIMIT : PMCTRACE_MISUSE;
    if (value && !(value & 1)) return (pmctrace__thread *)value;
    if (!may_admit) return NULL;
    uint32_t program_error = pmctrace__os_get_error();
    pmctrace__thread *thread = pmctrace__admit_newcomer(tracer, (uint32_t)value);
    pmctrace__os_set_error(program_error);
    return thread;
}

/* ==== @brackets ==== */
/* begin and end. They are never inlined: a fiber may change threads between them, and a compiler would keep the old
   thread's storage. The usual case, ending the newest bracket, takes no lock, loop or call. */

static pmctrace__thread *pmctrace__thread_of(const pmctrace *tracer, uint64_t handle) {
    uint32_t slot = (uint32_t)(handle % PMCTRACE__SLOTS);
    return slot < pmctrace__thread_count(tracer) ? tracer->threads[slot] : NULL;
}

/* A thread's death orders all that it did before whatever its slot's next holder does. ThreadSanitizer cannot see that,
   so a call that may be the thread's last, and ends no bracket, tells it. */
#if defined(__has_feature) && !defined(__SANITIZE_THREAD__)
#define PMCTRACE__HAS_TSAN __has_feature(thread_sanitizer)
#elif defined(__SANITIZE_THREAD__)
#define PMCTRACE__HAS_TSAN 1
#else
#define PMCTRACE__HAS_TSAN 0
#endif
static void pmctrace__let_go(pmctrace__thread *thread) {
    if (thread) pmctrace__bump(&thread->ended, 0);
}

/* Makes an open bracket the top one, keeping the others in order. */
static void pmctrace__raise(pmctrace__thread *thread, pmctrace__open **at) {
    pmctrace__open *open = *at;
    for (; at < thread->top; at++) at[0] = at[1];
    *at = open;
}

PMCTRACE__INLINE pmctrace__open *pmctrace__push(pmctrace__thread *thread, const char *label,
                                                pmctrace_bracket *bracket) {
    pmctrace__open **top = thread->top, *parent = top[0], *open = top[1];
    bracket->id = thread->next_id;
    thread->next_id += PMCTRACE__SLOTS;
    thread->top = top + 1;
    open->label = label;
    open->who = parent->who + 1;
    open->id_as_parent = bracket->id;
    open->parent_id = parent->id_as_parent;
    pmctrace__store_relaxed(&open->id, bracket->id); /* another thread only compares it */
    return open;
}

static PMCTRACE__NOINLINE pmctrace_bracket pmctrace__begin_slowly(pmctrace *tracer, const char *label) {
    pmctrace_status status;
    pmctrace_bracket bracket = {0};
    pmctrace__thread *thread = pmctrace__find_thread(tracer, 1, &status);
    if (thread && pmctrace__swap_if(&thread->limit, 0, (uintptr_t)(thread->stack + PMCTRACE_MAX_OPEN)))
        for (pmctrace__open **at = thread->top; at > thread->stack; at--) /* drop those that another thread ended */
            if (!pmctrace__load(&(*at)->id)) {
                pmctrace__raise(thread, at);
                thread->top--;
            }
    if (status != PMCTRACE_OFF) bracket.id = PMCTRACE__REFUSAL(PMCTRACE_LIMIT);
    if (thread && thread->top < thread->stack + PMCTRACE_MAX_OPEN) {
        pmctrace__open *open = pmctrace__push(thread, label, &bracket);
        thread->begin(thread, bracket, open);
    }
    pmctrace__let_go(thread);
    return bracket;
}

PMCTRACE__NOINLINE pmctrace_bracket pmctrace_begin(pmctrace *tracer, const char *label) {
    pmctrace_bracket bracket = {0};
    if (!tracer) return bracket;
    pmctrace__thread *thread = pmctrace__os_current(tracer);
    if (PMCTRACE__RARELY(!thread || (uintptr_t)thread->top >= pmctrace__load_relaxed(&thread->limit)))
        return pmctrace__begin_slowly(tracer, label);
    pmctrace__open *open = pmctrace__push(thread, label, &bracket);
#if PMCTRACE__HAS_TSAN
    thread->begin(thread, bracket, open);
    pmctrace__let_go(thread);
    return bracket;
#else
    return thread->begin(thread, bracket, open);
#endif
}

/* Frees the slot of a bracket that was ended on the wrong thread. Its owner tidies up at its next begin. */
static void pmctrace__cancel(const pmctrace *tracer, pmctrace_bracket bracket) {
    pmctrace__thread *owner = pmctrace__thread_of(tracer, bracket.id);
    for (uint32_t i = 1; owner && i <= PMCTRACE_MAX_OPEN; i++)
        if (pmctrace__load(&owner->opens[i].id) == bracket.id && pmctrace__swap_if(&owner->opens[i].id, bracket.id, 0))
            pmctrace__store(&owner->limit, 0);
}

static PMCTRACE__NOINLINE pmctrace_ticket pmctrace__end_slowly(pmctrace *tracer, pmctrace_bracket bracket, uint64_t tag,
                                                               uint64_t items) {
    pmctrace_status status;
    pmctrace_ticket refused = {0};
    pmctrace__thread *thread = pmctrace__find_thread(tracer, 0, &status);
    for (pmctrace__open **at = thread && bracket.id ? thread->top : NULL; at && at > thread->stack; at--) {
        if (pmctrace__load_relaxed(&(*at)->id) != bracket.id) continue;
        pmctrace__raise(thread, at);
        return thread->end(thread, bracket, tag, items, *thread->top);
    }
    if (!bracket.id) status = PMCTRACE_OFF;
    if (bracket.id == PMCTRACE__REFUSAL(PMCTRACE_LIMIT)) status = PMCTRACE_LIMIT;
    if (status == PMCTRACE_MISUSE) pmctrace__cancel(tracer, bracket);
    if (thread) pmctrace__store(&thread->limit, 0); /* a thread that has just cancelled it may not have got this far */
    if (status != PMCTRACE_OFF) refused.id = PMCTRACE__REFUSAL(status);
    pmctrace__add(&tracer->refused[status], 1);
    pmctrace__let_go(thread);
    return refused;
}

PMCTRACE__NOINLINE pmctrace_ticket pmctrace_end_with(pmctrace *tracer, pmctrace_bracket bracket, uint64_t tag,
                                                     uint64_t items) {
    pmctrace_ticket off = {0};
    if (!tracer) return off;
    pmctrace__thread *thread = pmctrace__os_current(tracer);
    if (PMCTRACE__RARELY(!thread)) return pmctrace__end_slowly(tracer, bracket, tag, items);
    if (PMCTRACE__RARELY(!bracket.id || pmctrace__load_relaxed(&(*thread->top)->id) != bracket.id))
        return pmctrace__end_slowly(thread->tracer, bracket, tag, items);
    return thread->end(thread, bracket, tag, items, *thread->top);
}

pmctrace_ticket pmctrace_end(pmctrace *tracer, pmctrace_bracket bracket) {
    return pmctrace_end_with(tracer, bracket, 0, 0);
}

/* ==== @results ==== */
/* Reading results and samples, from any thread. Raw words become nanoseconds here, not in the bracket. */

/* A forked child has a copy of the parent's results, and perhaps of a lock that nobody will release. */
static int pmctrace__is_usable(const pmctrace *tracer) { return tracer && !pmctrace__os_is_forked(tracer); }

static pmctrace_status pmctrace__no_result(pmctrace_status status, pmctrace_result *out) {
    if (out) {
        memset(out, 0, sizeof *out);
        out->status = status;
    }
    return status;
}

static pmctrace_status pmctrace__read_verdict(const pmctrace__thread *thread, uint64_t n, uint64_t *words) {
    uint64_t verdict[PMCTRACE__WORDS] = {0}, is_closed = pmctrace__load(&thread->tracer->is_closed);
    pmctrace_status status = pmctrace__ring_read(&thread->verdicts, n, verdict);
    words[PMCTRACE__STATE] = PMCTRACE_LOST;
    if (status == PMCTRACE_PENDING && is_closed) return PMCTRACE_OK; /* its end was under way during stop */
    if (status == PMCTRACE_OK && verdict[PMCTRACE__STATE - PMCTRACE__VERDICT] != PMCTRACE_LOST)
        memcpy(words + PMCTRACE__START, verdict + 1, (PMCTRACE__WORDS - PMCTRACE__START) * sizeof *words);
    return status;
}

/* Fills out unless the result is PENDING or EXPIRED. */
static pmctrace_status pmctrace__read_result(const pmctrace__thread *thread, uint64_t n, pmctrace_result *out) {
    const pmctrace *tracer = thread->tracer;
    uint64_t words[PMCTRACE__WORDS] = {0};
    pmctrace_status status = pmctrace__ring_read(&thread->results, n, words);
    if (status == PMCTRACE_OK && tracer->has_verdicts) status = pmctrace__read_verdict(thread, n, words);
    if (status != PMCTRACE_OK) return status;
    status = pmctrace__no_result((pmctrace_status)(words[PMCTRACE__STATE] & 0xFF), out);
    out->start_ns = pmctrace__ns_at(&tracer->clock, words[PMCTRACE__START]);
    out->wall_ns = pmctrace__max(pmctrace__ns_at(&tracer->clock, words[PMCTRACE__END]), out->start_ns) - out->start_ns;
    out->id = words[PMCTRACE__ID];
    out->parent_id = words[PMCTRACE__PARENT];
    out->tag = words[PMCTRACE__TAG];
    out->items = words[PMCTRACE__ITEMS];
    out->label = (const char *)(uintptr_t)words[PMCTRACE__LABEL_AT];
    out->thread_id = (uint32_t)(words[PMCTRACE__WHO] >> 32);
    out->depth = (uint32_t)words[PMCTRACE__WHO];
    out->counter_count = tracer->set.count;
    if (status != PMCTRACE_OK) return status;
    memcpy(out->counters, words + PMCTRACE__COUNTS, sizeof out->counters);
    if (!(words[PMCTRACE__STATE] & PMCTRACE__HAS_CPU_TIME)) return status;
    int64_t away_ns = words[PMCTRACE__STATE] >> 32 ? (int64_t)words[PMCTRACE__AWAY_NS] : 0;
    out->has_cpu_time = 1;
    out->context_switches = (uint32_t)(words[PMCTRACE__STATE] >> 32);
    out->cpu_ns = out->wall_ns - pmctrace__min(away_ns > 0 ? (uint64_t)away_ns : 0, out->wall_ns);
    return status;
}

pmctrace_status pmctrace_poll(pmctrace *tracer, pmctrace_ticket ticket, pmctrace_result *out) {
    pmctrace_result unwanted;
    if (!pmctrace__is_usable(tracer) || !ticket.id) return pmctrace__no_result(PMCTRACE_OFF, out);
    if (ticket.id == PMCTRACE__REFUSAL(PMCTRACE_LIMIT)) return pmctrace__no_result(PMCTRACE_LIMIT, out);
    const pmctrace__thread *thread = pmctrace__thread_of(tracer, ticket.id);
    if (!thread || ticket.id < thread->first_ticket) return pmctrace__no_result(PMCTRACE_MISUSE, out);
    uint64_t n = (ticket.id - thread->first_ticket) >> PMCTRACE__SLOT_BITS;
    pmctrace_status status = pmctrace__read_result(thread, n, out ? out : &unwanted);
    if (status == PMCTRACE_PENDING && n >= pmctrace__load(&thread->ended))
        return pmctrace__no_result(PMCTRACE_MISUSE, out);
    return status == PMCTRACE_PENDING || status == PMCTRACE_EXPIRED ? pmctrace__no_result(status, out) : status;
}

/* Sleeps a little and returns 1, or returns 0 once the timeout has run out. */
static int pmctrace__keep_waiting(pmctrace *tracer, uint64_t since_ns, uint32_t timeout_ms) {
    uint64_t waited_ms = (pmctrace__now_ns(&tracer->clock) - since_ns) / 1000000;
    if (timeout_ms != PMCTRACE_FOREVER && waited_ms >= timeout_ms) return 0;
    pmctrace__os_doze(tracer, timeout_ms == PMCTRACE_FOREVER ? timeout_ms : timeout_ms - (uint32_t)waited_ms);
    return 1;
}

pmctrace_status pmctrace_wait(pmctrace *tracer, pmctrace_ticket ticket, uint32_t timeout_ms, pmctrace_result *out) {
    uint64_t since_ns = pmctrace_now_ns(tracer);
    pmctrace_status status;
    do status = pmctrace_poll(tracer, ticket, out);
    while (status == PMCTRACE_PENDING && pmctrace__keep_waiting(tracer, since_ns, timeout_ms));
    return status;
}

/* The earliest START or END among the threads' first pending results; UINT64_MAX if none is pending. */
static uint64_t pmctrace__earliest_pending(const pmctrace *tracer, int word) {
    uint64_t earliest = UINT64_MAX;
    if (!tracer->has_verdicts || pmctrace__load(&tracer->is_closed)) return earliest;
    for (uint32_t i = 0, count = pmctrace__thread_count(tracer); i < count; i++) {
        uint64_t n = 0, words[PMCTRACE__WORDS] = {0};
        if (pmctrace__first_pending(tracer->threads[i], &n, words)) earliest = pmctrace__min(earliest, words[word]);
    }
    return earliest;
}

/* What was final stays so, which keeps final_ns from going back when a long bracket ends. */
static uint64_t pmctrace__raise_final(pmctrace *tracer, uint64_t ticks) {
    for (;;) {
        uint64_t known = pmctrace__load(&tracer->final_ticks);
        if (known >= ticks || pmctrace__swap_if(&tracer->final_ticks, known, ticks)) return pmctrace__max(known, ticks);
    }
}

pmctrace_status pmctrace_flush(pmctrace *tracer, uint32_t timeout_ms) {
    if (!pmctrace__is_usable(tracer)) return PMCTRACE_OFF;
    uint64_t called = pmctrace__ticks(&tracer->clock);
    while (pmctrace__earliest_pending(tracer, PMCTRACE__END) <= called)
        if (!pmctrace__keep_waiting(tracer, pmctrace__ns_at(&tracer->clock, called), timeout_ms))
            return PMCTRACE_PENDING;
    pmctrace__raise_final(tracer, called);
    return PMCTRACE_OK;
}

uint64_t pmctrace_now_ns(const pmctrace *tracer) { return tracer ? pmctrace__now_ns(&tracer->clock) : 0; }

uint64_t pmctrace_final_ns(const pmctrace *tracer) {
    if (!tracer) return 0;
    uint64_t now = pmctrace__ticks(&tracer->clock); /* first: what ends during the search ends after this */
    uint64_t ticks = pmctrace__min(now, pmctrace__earliest_pending(tracer, PMCTRACE__START));
    return pmctrace__ns_at(&tracer->clock, pmctrace__raise_final((pmctrace *)(uintptr_t)tracer, ticks));
}

/* A gap grows in place while the writer stays a lap ahead, but each try uses up effort, so the call always ends. */
static size_t pmctrace__drain_thread(pmctrace__thread *thread, pmctrace_result *out, size_t capacity) {
    uint64_t n = pmctrace__load_relaxed(&thread->drained);
    size_t count = 0;
    for (size_t effort = 0; count < capacity && effort < 64;) {
        pmctrace_status status = pmctrace__read_result(thread, n, out + count);
        if (status == PMCTRACE_PENDING) break;
        uint64_t next = n + 1;
        if (status == PMCTRACE_EXPIRED) {
            next = pmctrace__ring_oldest(&thread->results, next, pmctrace__load(&thread->ended));
            if (count && out[count - 1].status == PMCTRACE_EXPIRED) {
                count--;
                effort++;
            } else {
                pmctrace__no_result(PMCTRACE_EXPIRED, out + count);
            }
            out[count].items += next - n;
            out[count].thread_id = (uint32_t)pmctrace__load(&thread->id);
            out[count].counter_count = thread->tracer->set.count;
            pmctrace__bump(&thread->tracer->refused[PMCTRACE_EXPIRED], next - n);
        }
        n = next;
        count++;
    }
    pmctrace__store(&thread->drained, n);
    return count;
}

size_t pmctrace_drain(pmctrace *tracer, pmctrace_result *out, size_t capacity) {
    size_t count = 0;
    if (!pmctrace__is_usable(tracer) || !out) return 0;
    pmctrace__lock(&tracer->drain_lock);
    for (uint32_t i = 0, threads = pmctrace__thread_count(tracer); i < threads && count < capacity; i++) {
        tracer->next_to_drain = (tracer->next_to_drain + 1) % threads; /* in turn, so a busy one starves no other */
        count += pmctrace__drain_thread(tracer->threads[tracer->next_to_drain], out + count, capacity - count);
    }
    pmctrace__unlock(&tracer->drain_lock);
    return count;
}

static void pmctrace__scan_modules(pmctrace *tracer) {
    uint64_t began_ns = pmctrace__now_ns(&tracer->clock);
    pmctrace__module_scan_done(tracer, began_ns, pmctrace__os_scan_modules(tracer));
}

/* Only samples from before the latest scan of the modules are handed out. */
size_t pmctrace_drain_samples(pmctrace *tracer, pmctrace_sample *out, size_t capacity) {
    size_t count = 0;
    if (!pmctrace__is_usable(tracer) || !out || !tracer->samples.words) return 0;
    pmctrace__lock(&tracer->sample_lock);
    for (int has_scanned = 0; count < capacity;) {
        uint64_t n = tracer->samples_read, words[4] = {0};
        if (n >= tracer->samples_scanned) {
            if (has_scanned++) break;
            pmctrace__lock(&tracer->roster_lock);
            pmctrace__os_collect_samples(tracer);
            pmctrace__unlock(&tracer->roster_lock);
            tracer->samples_scanned = pmctrace__load(&tracer->samples_written);
            if (n < tracer->samples_scanned) pmctrace__scan_modules(tracer);
        } else if (pmctrace__ring_read(&tracer->samples, tracer->samples_read++, words) == PMCTRACE_OK) {
            out[count].time_ns = words[1];
            out[count].offset = words[2];
            out[count].thread_id = (uint32_t)words[3];
            pmctrace__module_resolve(tracer, &out[count++]);
        } else {
            tracer->samples_read =
                pmctrace__ring_oldest(&tracer->samples, n + 1, pmctrace__load(&tracer->samples_written));
            pmctrace__add(&tracer->samples_lost, tracer->samples_read - n);
        }
    }
    pmctrace__bump(&tracer->samples_given, count);
    pmctrace__unlock(&tracer->sample_lock);
    return count;
}

void pmctrace_get_totals(const pmctrace *tracer, pmctrace_totals *out) {
    if (out) memset(out, 0, sizeof *out);
    if (!out || !tracer) return;
    int is_closed = pmctrace__load(&tracer->is_closed) != 0;
    for (int status = 0; status <= PMCTRACE_OFF; status++)
        out->results[status] = pmctrace__load(&tracer->refused[status]);
    for (uint32_t i = 0, count = pmctrace__thread_count(tracer); i < count; i++) {
        const pmctrace__thread *thread = tracer->threads[i];
        /* Each of these is raised after the next, so in this order no difference is negative. */
        uint64_t partial = pmctrace__load(&thread->partial), lost = pmctrace__load(&thread->lost);
        uint64_t judged = pmctrace__load(tracer->has_verdicts ? &thread->judged : &thread->ended);
        out->results[PMCTRACE_OK] += judged - partial - lost;
        out->results[PMCTRACE_PARTIAL] += partial;
        out->results[PMCTRACE_LOST] += lost;
        if (tracer->has_verdicts)
            out->results[is_closed ? PMCTRACE_LOST : PMCTRACE_PENDING] +=
                pmctrace__max(pmctrace__load(&thread->ended), judged) - judged;
    }
    out->events_lost = pmctrace__load(&tracer->events_lost);
    out->events_late = pmctrace__load(&tracer->events_late);
    out->samples = pmctrace__load(&tracer->samples_given);
    out->samples_lost = pmctrace__load(&tracer->samples_lost);
    out->unsampled_threads = pmctrace__load(&tracer->unsampled_threads);
}

/* ==== @texts ==== */
/* The calls that give or take names. */

static char **pmctrace__text_seat(char **table, size_t capacity, const char *text) {
    size_t at = (size_t)(pmctrace__hash(0, text, strlen(text)) >> 16);
    while (table[at & (capacity - 1)] && strcmp(table[at & (capacity - 1)], text) != 0) at++;
    return &table[at & (capacity - 1)];
}

/* Keeps the table at most half full. */
static int pmctrace__texts_make_room(pmctrace *tracer) {
    if (2 * tracer->text_count < tracer->text_capacity) return 1;
    size_t capacity = tracer->text_capacity ? 2 * tracer->text_capacity : 64;
    char **old = tracer->texts, **table = (char **)pmctrace__allocate(capacity * sizeof(char *));
    if (!table) return 0;
    for (size_t i = 0; i < tracer->text_capacity; i++)
        if (old[i]) *pmctrace__text_seat(table, capacity, old[i]) = old[i];
    tracer->texts = table;
    tracer->text_capacity = capacity;
    pmctrace__release(old);
    return 1;
}

const char *pmctrace_intern(pmctrace *tracer, const char *text) {
    if (!pmctrace__is_usable(tracer) || !text) return text;
    pmctrace__lock(&tracer->text_lock);
    char **seat =
        pmctrace__texts_make_room(tracer) ? pmctrace__text_seat(tracer->texts, tracer->text_capacity, text) : NULL;
    char *copy = !seat ? NULL : *seat ? *seat : (char *)pmctrace__allocate(strlen(text) + 1);
    if (copy && !*seat) {
        *seat = (char *)memcpy(copy, text, strlen(text) + 1);
        tracer->text_count++;
    }
    pmctrace__unlock(&tracer->text_lock);
    return copy ? copy : "(out of memory)";
}

const char *pmctrace_counter_name(const pmctrace *tracer, uint32_t index) {
    return tracer && index < tracer->set.count ? tracer->counter_names[index] : NULL;
}

/* The very name wins over an alias. A name with no mode matches any, but prefers user mode alone. */
int pmctrace_counter_index(const pmctrace *tracer, const char *name) {
    pmctrace__counter wanted;
    int best = -1, best_score = 0;
    if (!tracer || !name || strpbrk(name, ",|") || !pmctrace__parse_counter(name, &wanted, NULL)) return -1;
    for (uint32_t i = 0; i < tracer->set.count; i++) {
        const pmctrace__counter *counter = &tracer->set.counters[i];
        int is_same = pmctrace__same_name(counter->name, wanted.name);
        int is_alias = wanted.kind == PMCTRACE__RAW ? counter->kind == PMCTRACE__RAW && counter->raw == wanted.raw
                                                    : wanted.twin >= 0 && counter->twin == wanted.twin;
        unsigned usual = tracer->has_verdicts ? PMCTRACE__USER | PMCTRACE__KERNEL : PMCTRACE__USER;
        int has_mode = (counter->mode ? counter->mode : usual) == (wanted.mode ? wanted.mode : usual);
        int score = (is_same || is_alias) && (has_mode || !wanted.mode) ? 1 + is_same + 2 * has_mode : 0;
        if (score > best_score) {
            best = (int)i;
            best_score = score;
        }
    }
    return best;
}

const char *pmctrace_portable_name(const char *name) {
    pmctrace__counter counter;
    return name && pmctrace__parse_counter(name, &counter, NULL) && counter.twin >= 0
               ? pmctrace__portables[counter.twin].name
               : NULL;
}

const char *pmctrace_status_name(pmctrace_status status) { return pmctrace__status_name(status); }
const char *pmctrace_describe(const pmctrace *tracer) { return tracer ? tracer->description : ""; }

void pmctrace_name_thread(pmctrace *tracer, const char *name) {
    pmctrace_status status;
    pmctrace__thread *thread = pmctrace__find_thread(tracer, 1, &status);
    if (!thread) return;
    pmctrace__lock(&tracer->roster_lock);
    pmctrace__copy_name(tracer->names[thread->name_index].name, name ? name : "");
    pmctrace__unlock(&tracer->roster_lock);
}

int pmctrace_thread_name(pmctrace *tracer, uint32_t thread_id, char out[PMCTRACE_MAX_NAME]) {
    if (out) out[0] = 0;
    if (!pmctrace__is_usable(tracer) || !out || !thread_id) return 0;
    pmctrace__lock(&tracer->roster_lock);
    for (uint32_t i = 0; i < 2 * tracer->config.max_threads; i++)
        if (tracer->names[i].thread_id == thread_id) pmctrace__copy_name(out, tracer->names[i].name);
    pmctrace__unlock(&tracer->roster_lock);
    return out[0] != 0;
}

size_t pmctrace_list_counters(pmctrace_counter_info *out, size_t capacity, pmctrace_error *error) {
    pmctrace__listing listing = {NULL, 0, 0, NULL};
    listing.out = out;
    listing.capacity = out ? capacity : 0;
    pmctrace__clear_error(error);
    pmctrace__os_list(&listing, error);
    return listing.count;
}

/* ==== @lifetime ==== */
/* start, stop and free. */

#define PMCTRACE__MAX_SETS 16

static int pmctrace__take_number(uint32_t *value, const char *name, uint32_t usual, uint32_t most,
                                 pmctrace_error *error) {
    if (!*value) *value = usual;
    return *value <= most || pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0, "%s is %u; use %u or fewer.", name,
                                            (unsigned)*value, (unsigned)most);
}

/* The one place that fills in defaults and checks limits. */
static int pmctrace__take_config(pmctrace_config *config, pmctrace_error *error) {
    uint32_t sets = 1, ring_size = 1;
    int is_blank = 1;
    for (const char *at = config->counters; at && *at; at += pmctrace__max(pmctrace__blank(at), 1)) {
        is_blank &= pmctrace__blank(at) != 0;
        sets += *at == '|';
        if (at - config->counters >= 1024 || sets > PMCTRACE__MAX_SETS)
            return pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                                  "counters is too long; use at most 1024 bytes and 16 sets.");
    }
    if (is_blank)
        config->counters =
            "cycles,instructions,branches,branch-misses | instructions,branches,branch-misses | cycles,instructions";
    if (!pmctrace__take_number(&config->max_threads, "max_threads", 128, PMCTRACE__SLOTS, error) ||
        !pmctrace__take_number(&config->ring_size, "ring_size", 4096, 1u << 22, error) ||
        !pmctrace__take_number(&config->delivery_ms, "delivery_ms", 10, 10000, error) ||
        !pmctrace__take_number(&config->sample_hz, "sample_hz", 0, 8000, error))
        return 0;
    if (config->sample_hz && config->sample_hz < 10)
        return pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0, "sample_hz is %u; use 10 or more, or 0 for no samples.",
                              (unsigned)config->sample_hz);
    while (ring_size < config->ring_size) ring_size *= 2;
    config->ring_size = ring_size;
    return 1;
}

/* Sampling may be refused, or take the counter that the set needs. Counting comes first. */
static int pmctrace__open_set(pmctrace *tracer, pmctrace_error *error) {
    uint32_t sample_hz = tracer->config.sample_hz;
    pmctrace_error without;
    tracer->must_move = pmctrace__must_move(&tracer->set, PMCTRACE__INSTRUCTIONS);
    if (pmctrace__os_open(tracer, error)) {
        pmctrace__clear_error(error);
        return 1;
    }
    if (!sample_hz) return 0;
    tracer->config.sample_hz = 0;
    if (pmctrace__os_open(tracer, &without)) return 1;
    tracer->config.sample_hz = sample_hz;
    *error = without;
    return 0;
}

/* Tries each set in turn, and writes a line in the report for each that it passes over. */
static int pmctrace__open_first_set(pmctrace *tracer, const char *text, pmctrace_error *report) {
    pmctrace_error error, last;
    int has_several = strchr(text, '|') != NULL;
    pmctrace__clear_error(&last);
    for (const char *end = text; *text; text = *end ? end + 1 : end) {
        char shown[PMCTRACE_MAX_NAME + 8] = "";
        end = text + strcspn(text, "|");
        for (const char *at = text; at < end; at += pmctrace__max(pmctrace__blank(at), 1))
            if (!pmctrace__blank(at) && strlen(shown) < sizeof shown - 1) shown[strlen(shown)] = *at;
        if (!shown[strspn(shown, ",")]) continue;
        pmctrace__clear_error(&error);
        int works = pmctrace__parse_set(text, &tracer->set, &error) && pmctrace__open_set(tracer, &error);
        if (error.status) {
            const char *format = works ? "%sSampling is off beside %q: " : has_several ? "%s%q: " : "";
            pmctrace__append(report->message, sizeof report->message, format, report->message[0] ? "\n" : "", shown);
            pmctrace__append(report->message, sizeof report->message, "%s",
                             strcmp(error.message, last.message) == 0 ? "the same cause." : error.message);
            if (!report->status) {
                report->status = error.status;
                report->os_code = error.os_code;
            }
            last = error;
        }
        if (works) {
            report->status = PMCTRACE_OK;
            report->os_code = 0;
            return 1;
        }
    }
    if (report->status) return 0;
    return pmctrace__fail(report, PMCTRACE_BAD_CONFIG, 0,
                          "counters has commas or bars but no name. Name a counter, or pass NULL for the default.");
}

/* Runs a bracket and forgets it, so that no user's bracket counts the first fault on a page of end's code. */
static void pmctrace__rehearse(pmctrace *tracer) {
    int counts_faults = 0;
    for (uint32_t i = 0; i < tracer->set.count; i++)
        counts_faults |= tracer->set.counters[i].twin >= PMCTRACE__HARDWARE;
    if (!counts_faults) return;
    pmctrace_end(tracer, pmctrace_begin(tracer, NULL));
    if (pmctrace__thread_count(tracer)) pmctrace__thread_free(tracer->threads[0]);
    tracer->thread_count = tracer->refused[PMCTRACE_LIMIT] = tracer->unsampled_threads = 0;
    memset(&tracer->names[tracer->next_name], 0, sizeof *tracer->names);
    pmctrace__os_remember(tracer, 0);
}

static int pmctrace__set_up(pmctrace *tracer, pmctrace_error *error) {
    static pmctrace__atomic tracers; /* each starts its sequences elsewhere, so that one's handles are not another's */
    static const char *const modes[] = {"", ":u", ":k", ":uk"};
    tracer->first_sequence = (pmctrace__add(&tracers, 1) % 1024) << 40 | 1u << 20;
    pmctrace__clock_start(&tracer->clock);
    if (!pmctrace__os_create(tracer, error)) return 0;
    tracer->threads = (pmctrace__thread **)pmctrace__allocate(tracer->config.max_threads * sizeof(pmctrace__thread *));
    tracer->names = (pmctrace__thread_name *)pmctrace__allocate(sizeof *tracer->names * 2 * tracer->config.max_threads);
    if (!tracer->threads || !tracer->names ||
        (tracer->config.sample_hz && !pmctrace__ring_create(&tracer->samples, 1u << 16, 4)))
        return pmctrace__out_of_memory(error);
    if (!pmctrace__open_first_set(tracer, tracer->config.counters, error)) return 0;
    tracer->config.counters = NULL; /* the caller's */
    for (uint32_t i = 0; i < tracer->set.count; i++)
        pmctrace__append(tracer->counter_names[i], PMCTRACE_MAX_NAME, "%s%s", tracer->set.counters[i].name,
                         modes[tracer->set.counters[i].mode]);
    if (tracer->config.sample_hz) pmctrace__scan_modules(tracer);
    pmctrace__rehearse(tracer);
    return 1;
}

pmctrace *pmctrace_start(const pmctrace_config *config, pmctrace_error *error) {
    pmctrace_config settings = PMCTRACE_CONFIG_INIT;
    pmctrace_error unwanted;
    if (config) settings = *config;
    if (!error) error = &unwanted;
    pmctrace__clear_error(error);
    if (!pmctrace__take_config(&settings, error)) return NULL;
    pmctrace *tracer = (pmctrace *)pmctrace__allocate(sizeof(pmctrace__os_tracer));
    if (!tracer) {
        pmctrace__out_of_memory(error);
        return NULL;
    }
    tracer->config = settings;
    if (pmctrace__set_up(tracer, error)) return tracer;
    pmctrace_free(tracer);
    return NULL;
}

uint32_t pmctrace_sample_hz(const pmctrace *tracer) { return tracer ? tracer->config.sample_hz : 0; }

void pmctrace_stop(pmctrace *tracer) {
    if (!pmctrace__is_usable(tracer)) return;
    pmctrace__lock(&tracer->stop_lock);
    pmctrace__os_stop(tracer);
    pmctrace__store(&tracer->is_closed, 1);
    pmctrace__unlock(&tracer->stop_lock);
}

void pmctrace_free(pmctrace *tracer) {
    if (!tracer) return;
    pmctrace_stop(tracer);
    if (tracer->at_free) tracer->at_free(tracer);
    uint32_t thread_count = pmctrace__thread_count(tracer);
    for (uint32_t i = 0; i < thread_count; i++) {
        if (tracer->threads[i]->is_attached) pmctrace__os_detach(tracer->threads[i]);
        tracer->threads[i]->is_attached = 0;
    }
    if (!pmctrace__os_destroy(tracer)) return;
    for (uint32_t i = 0; i < thread_count; i++) pmctrace__thread_free(tracer->threads[i]);
    for (size_t i = 0; i < tracer->text_capacity; i++) pmctrace__release(tracer->texts[i]);
    for (pmctrace__mapping *mapping = tracer->mappings, *next; mapping; mapping = next) {
        next = mapping->next;
        pmctrace__release(mapping);
    }
    pmctrace__release(tracer->texts);
    pmctrace__release(tracer->samples.words);
    pmctrace__release(tracer->names);
    pmctrace__release(tracer->threads);
    pmctrace__release(tracer);
}

/* ==== @files ==== */
/* The library's only use of stdio. */

static void pmctrace__fail_file(pmctrace_error *error, int code, const char *verb, const char *path) {
    const char *why = code == ENOENT   ? "it or its folder does not exist; check the path"
                      : code == EISDIR ? "it is a folder; give a file's name"
                      : code == EACCES ? "access is denied; check the permissions, and that no other program holds it"
                      : code == ENOSPC ? "the disk is full; free some space. The blocks written so far can be read"
                      : code == EFBIG  ? "it is as large as a file may be; raise \"ulimit -f\", or use another disk"
                      : code == EPIPE  ? "the pipe's reader has gone; keep it running, or give a file's name"
                                       : "the system refused; check the path and the disk";
    if (path) pmctrace__fail(error, PMCTRACE_SYSTEM_ERROR, (uint32_t)code, "Cannot %s %q: %s.", verb, path, why);
    else
        pmctrace__fail(error, PMCTRACE_SYSTEM_ERROR, 0,
                       "The write function did not take a whole block, so the capture ends there.");
}

#ifndef PMCTRACE_NO_STDIO
static void *pmctrace__file_open(const char *path, int writing, pmctrace_error *error) {
#ifdef _WIN32
    FILE *file = NULL;
    int length = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, NULL, 0);
    if (!length) {
        pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0, "The path %q is not UTF-8; convert it first.", path);
        return NULL;
    }
    wchar_t *wide = (wchar_t *)PMCTRACE_MALLOC((size_t)length * sizeof *wide);
    if (wide && MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, length))
        file = _wfsopen(wide, writing ? L"wb" : L"rb", 0x40); /* _SH_DENYNO: a viewer may read it as it grows */
    int code = wide ? errno : ENOMEM;
    pmctrace__release(wide);
#else
    FILE *file = fopen(path, writing ? "wbe" : "rbe");
    int code = errno;
#endif
    if (file) (void)setvbuf(file, NULL, _IONBF, 0); /* a block left in a buffer would die with the program */
    else pmctrace__fail_file(error, code, writing ? "create" : "open", path);
    return file;
}
static size_t pmctrace__file_write(void *file, const void *bytes, size_t size) {
    return fwrite(bytes, 1, size, (FILE *)file);
}
#ifdef _WIN32
#define pmctrace__file_write_unsignalled pmctrace__file_write
#else
/* With EPIPE and EFBIG comes a signal that would kill the host. It is held back on this thread, and then taken. */
static size_t pmctrace__file_write_unsignalled(void *file, const void *bytes, size_t size) {
    enum { block = 0, set_mask = 2, sigpipe = 1 << (13 - 1), sigxfsz = 1 << (25 - 1) };
    unsigned long signals[2] = {sigpipe | sigxfsz, 0}, mask[2] = {0, 0}, pending[2] = {0, 0};
    pmctrace__timespec at_once = {0, 0};
    if (pmctrace__syscall(SYS_rt_sigprocmask, (long)block, signals, mask, 8L) != 0)
        return pmctrace__file_write(file, bytes, size);
    pmctrace__syscall(SYS_rt_sigpending, pending, 8L); /* these are the host's own */
    size_t written = pmctrace__file_write(file, bytes, size);
    int code = errno;
    signals[0] = (unsigned long)(code == EPIPE ? sigpipe : code == EFBIG ? sigxfsz : 0) & ~pending[0];
    if (written < size) pmctrace__syscall(SYS_rt_sigtimedwait, signals, 0L, &at_once, 8L);
    pmctrace__syscall(SYS_rt_sigprocmask, (long)set_mask, mask, 0L, 8L);
    errno = code;
    return written;
}
#endif
static size_t pmctrace__file_read(void *file, void *bytes, size_t size) { return fread(bytes, 1, size, (FILE *)file); }
static int pmctrace__file_error(void *file) { return !ferror((FILE *)file) ? 0 : errno ? errno : EIO; }
static int pmctrace__file_close(void *file) { return fclose((FILE *)file); }
#else
static void *pmctrace__file_open(const char *path, int writing, pmctrace_error *error) {
    pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0, "Cannot %s %q, as PMCTRACE_NO_STDIO is defined; give a callback.",
                   writing ? "create" : "open", path);
    return NULL;
}
#define pmctrace__file_write_unsignalled NULL
#define pmctrace__file_read NULL
static int pmctrace__file_error(void *file) { return file == NULL; }
static int pmctrace__file_close(void *file) { return file == NULL; }
#endif /* PMCTRACE_NO_STDIO */

/* ==== @summary ==== */
/* A tree of statistics. Children end before their parent, whose label is unknown until then, so they gather in a tree
   of their own under a placeholder, which is grafted onto the parent's row when that arrives. */

#define PMCTRACE__METRICS (PMCTRACE_MAX_COUNTERS + 2) /* wall time, CPU time, then the counters */
#define PMCTRACE__BUCKETS 976                         /* 16 to each power of two */
#define PMCTRACE__LEVELS 4096

typedef struct pmctrace__metric {
    uint64_t count, total, self, min, max, items, total_with_items;
    double mean, squares; /* of the distances from the mean */
    uint32_t buckets[PMCTRACE__BUCKETS];
} pmctrace__metric;

typedef struct pmctrace__node {
    struct pmctrace__node *parent, *first, *last, *next; /* next is a sibling, or on the free list */
    struct pmctrace__node *chain;                        /* in the table by parent and label */
    struct pmctrace__level *level;                       /* the latest level to point here */
    pmctrace__metric *metrics;
    uint64_t hash, calls, not_ok, items;
    uint32_t row_count; /* in a root: of its whole tree */
    char label[PMCTRACE_MAX_LABEL];
} pmctrace__node;

/* The latest bracket at one depth of one thread. No two open brackets of a thread share a depth, and nothing can begin
   at a parent's depth while its child is open, so this is a result's parent even if the two overlap. */
typedef struct pmctrace__level {
    uint64_t id, used_at, children[PMCTRACE__METRICS];
    pmctrace__node *node; /* the placeholder while it is open, and then its row; may be NULL */
    uint32_t thread_id, depth, is_open;
} pmctrace__level;

struct pmctrace_summary {
    char names[PMCTRACE__METRICS][PMCTRACE_MAX_NAME];
    uint32_t metric_count, max_rows, node_count, nodes_touched, nodes_in_use;
    int instructions, cycles, branches, branch_misses; /* metrics, or -1 */
    uint64_t clock, moved;
    pmctrace_summary_totals totals;
    pmctrace__node top, orphans, *nodes, *free_nodes, **table;
    pmctrace__metric *metrics;
    pmctrace__level levels[PMCTRACE__LEVELS];
};

PMCTRACE__INLINE uint32_t pmctrace__bit_length(uint64_t value) {
#if defined(__GNUC__) || defined(__clang__)
    return (uint32_t)(64 - __builtin_clzll(value | 1)) - !value;
#else
    unsigned long bit;
    if (_BitScanReverse(&bit, (unsigned long)(value >> 32))) return bit + 33;
    return _BitScanReverse(&bit, (unsigned long)value) ? bit + 1 : 0;
#endif
}

/* Spreads a key over 0 to count - 1. */
PMCTRACE__INLINE uint32_t pmctrace__spread(uint64_t key, uint32_t count) {
    return (uint32_t)((key * 0x9E3779B97F4A7C15u >> 32) * count >> 32);
}

static void pmctrace__keep_text(char *out, size_t capacity, const char *text) {
    size_t length = 0;
    for (; text && length + 1 < capacity && text[length]; length++) out[length] = text[length];
    out[length] = 0;
}

static uint32_t pmctrace__bucket(uint64_t value) {
    uint32_t shift = pmctrace__bit_length(value >> 5);
    return shift * 16 + (uint32_t)(value >> shift);
}

/* Takes in the moments of count more values, by Chan's formula, which does not cancel as a sum of squares would. */
static void pmctrace__metric_widen(pmctrace__metric *metric, uint64_t count, uint64_t min, uint64_t max, double mean) {
    double distance = mean - metric->mean, share = (double)count / (double)(metric->count + count);
    metric->squares += distance * distance * share * (double)metric->count;
    metric->mean += distance * share;
    metric->min = metric->count ? pmctrace__min(metric->min, min) : min;
    metric->max = pmctrace__max(metric->max, max);
    metric->count += count;
}

static void pmctrace__metric_add(pmctrace__metric *metric, uint64_t value, uint64_t children, uint64_t items) {
    uint32_t *bucket = &metric->buckets[pmctrace__bucket(value)];
    *bucket += *bucket < UINT32_MAX;
    pmctrace__metric_widen(metric, 1, value, value, (double)value);
    metric->total += value;
    metric->self += value - pmctrace__min(value, children);
    metric->items += items;
    metric->total_with_items += items ? value : 0;
}

static void pmctrace__metric_merge(pmctrace__metric *into, const pmctrace__metric *from) {
    if (!from->count) return;
    for (uint32_t i = pmctrace__bucket(from->min), last = pmctrace__bucket(from->max); i <= last; i++)
        into->buckets[i] = (uint32_t)pmctrace__min((uint64_t)into->buckets[i] + from->buckets[i], UINT32_MAX);
    pmctrace__metric_widen(into, from->count, from->min, from->max, from->mean);
    into->squares += from->squares;
    into->total += from->total;
    into->self += from->self;
    into->items += from->items;
    into->total_with_items += from->total_with_items;
}

static uint64_t pmctrace__metric_percentile(const pmctrace__metric *metric, uint64_t percent) {
    uint64_t rank = (metric->count * percent + 99) / 100;
    if (rank == metric->count) return metric->max;
    uint32_t i = pmctrace__bucket(metric->min), last = pmctrace__bucket(metric->max);
    while (i < last && rank > metric->buckets[i]) rank -= metric->buckets[i++];
    uint64_t middle = i < 32 ? i : (uint64_t)(i % 16 * 2 + 33) << (i / 16 - 2);
    return pmctrace__min(pmctrace__max(middle, metric->min), metric->max);
}

/* A node with no figures and no links. The caller has made room. */
static pmctrace__node *pmctrace__node_take(pmctrace_summary *summary) {
    pmctrace__node *node = summary->free_nodes ? summary->free_nodes : &summary->nodes[summary->nodes_touched];
    if (summary->free_nodes) summary->free_nodes = node->next;
    summary->nodes_in_use++;
    memset(node, 0, offsetof(pmctrace__node, label));
    node->metrics = summary->metrics + (size_t)(node - summary->nodes) * summary->metric_count;
    if (node == &summary->nodes[summary->nodes_touched]) {
        memset(node->metrics, 0, summary->metric_count * sizeof *node->metrics);
        summary->nodes_touched++;
    }
    return node;
}

static void pmctrace__node_release(pmctrace_summary *summary, pmctrace__node *node) {
    for (pmctrace__metric *metric = node->metrics; metric < node->metrics + summary->metric_count; metric++) {
        uint32_t first = pmctrace__bucket(metric->min);
        memset(metric->buckets + first, 0, (pmctrace__bucket(metric->max) - first + 1) * sizeof(uint32_t));
        memset(metric, 0, offsetof(pmctrace__metric, buckets));
    }
    node->next = summary->free_nodes;
    summary->free_nodes = node;
    summary->nodes_in_use--;
}

/* The link in the table that points to this child of parent, or to NULL if there is none. */
static pmctrace__node **pmctrace__node_find(pmctrace_summary *summary, const pmctrace__node *parent, const char *label,
                                            uint64_t hash) {
    pmctrace__node **link = &summary->table[pmctrace__spread(hash + (uintptr_t)parent, summary->node_count)];
    while (*link && ((*link)->parent != parent || (*link)->hash != hash ||
                     strncmp((*link)->label, label, PMCTRACE_MAX_LABEL - 1) != 0))
        link = &(*link)->chain;
    return link;
}

/* Returns 0, and does nothing, if the tree is full. */
static int pmctrace__node_attach(pmctrace_summary *summary, pmctrace__node *node, pmctrace__node *parent) {
    pmctrace__node *root = parent;
    while (root->parent) root = root->parent;
    if (root->row_count == summary->max_rows) return 0;
    root->row_count++;
    node->parent = parent;
    node->first = node->last = node->next = node->chain = NULL;
    *(parent->last ? &parent->last->next : &parent->first) = node;
    parent->last = node;
    *pmctrace__node_find(summary, parent, node->label, node->hash) = node;
    return 1;
}

/* Moves a list of siblings and all below them to parent, merging equal labels. With no parent they are dropped. */
static void pmctrace__node_graft(pmctrace_summary *summary, pmctrace__node *siblings, pmctrace__node *parent) {
    while (siblings) {
        pmctrace__node *node = siblings, *children = node->first, *home = NULL;
        siblings = node->next;
        *pmctrace__node_find(summary, node->parent, node->label, node->hash) = node->chain;
        node->parent = NULL;
        if (parent) home = *pmctrace__node_find(summary, parent, node->label, node->hash);
        if (home) {
            home->calls += node->calls;
            home->not_ok += node->not_ok;
            home->items += node->items;
            for (uint32_t i = 0; i < summary->metric_count; i++)
                pmctrace__metric_merge(&home->metrics[i], &node->metrics[i]);
        } else if (parent && pmctrace__node_attach(summary, node, parent)) {
            home = node;
        } else {
            summary->totals.over_limit += node->calls + node->not_ok;
        }
        if (node->level && node->level->node == node) {
            node->level->node = home;
            if (home) home->level = node->level;
        }
        pmctrace__node_graft(summary, children, home);
        if (home != node) pmctrace__node_release(summary, node);
    }
}

/* The row for a label under parent, made if need be; NULL if there is no room. */
static pmctrace__node *pmctrace__node_child(pmctrace_summary *summary, pmctrace__node *parent, const char *label) {
    size_t length = (size_t)pmctrace__min(strlen(label), PMCTRACE_MAX_LABEL - 1);
    uint64_t hash = pmctrace__hash(0, label, length);
    pmctrace__node *node = *pmctrace__node_find(summary, parent, label, hash);
    if (node) return node;
    node = pmctrace__node_take(summary);
    node->hash = hash;
    pmctrace__keep_text(node->label, length + 1, label);
    if (pmctrace__node_attach(summary, node, parent)) return node;
    pmctrace__node_release(summary, node);
    return NULL;
}

/* Hands the children that waited at a level to parent, and empties it. */
static void pmctrace__level_close(pmctrace_summary *summary, pmctrace__level *level, pmctrace__node *parent) {
    if (level->is_open && level->node) {
        pmctrace__node_graft(summary, level->node->first, parent);
        pmctrace__node_release(summary, level->node);
    }
    memset(level->children, 0, sizeof level->children);
    level->node = NULL;
    level->id = level->is_open = 0;
}

/* The level of a bracket, opened for it if it held another. Threads come and go, so stale levels give way. */
static pmctrace__level *pmctrace__level_find(pmctrace_summary *summary, uint32_t thread_id, uint32_t depth,
                                             uint64_t id) {
    pmctrace__level *ways = &summary->levels[pmctrace__spread((uint64_t)thread_id << 6 | depth, PMCTRACE__LEVELS - 7)];
    pmctrace__level *level = NULL, *stalest = ways + (ways->used_at == summary->clock);
    for (pmctrace__level *way = ways; way < ways + 8 && !level; way++) {
        if (way->thread_id == thread_id && way->depth == depth && way->used_at) level = way;
        if (way->used_at == summary->clock) continue; /* the same result's other level */
        if (way->is_open == stalest->is_open ? way->used_at < stalest->used_at : !way->is_open) stalest = way;
    }
    if (!level || level->id != id) {
        if (!level) level = stalest;
        pmctrace__level_close(summary, level, &summary->orphans);
        level->thread_id = thread_id;
        level->depth = depth;
        level->id = id;
        level->is_open = 1;
    }
    level->used_at = summary->clock;
    return level;
}

/* Gives up on the parents that have waited longest since a child came, which were likely filtered out or lost. */
static void pmctrace__summary_make_room(pmctrace_summary *summary) {
    uint64_t oldest = summary->clock;
    for (pmctrace__level *level = summary->levels; level < summary->levels + PMCTRACE__LEVELS; level++)
        if (level->is_open && level->node) oldest = pmctrace__min(oldest, level->used_at);
    for (pmctrace__level *level = summary->levels; level < summary->levels + PMCTRACE__LEVELS; level++)
        if (level->is_open && level->node && level->used_at <= oldest + (summary->clock - oldest) / 2)
            pmctrace__level_close(summary, level, &summary->orphans);
}

static void pmctrace__summary_add(pmctrace_summary *summary, const pmctrace_result *result) {
    pmctrace__level *level = NULL, *outer = NULL;
    pmctrace__node *parent = result->parent_id && result->depth ? &summary->orphans : &summary->top;
    summary->clock++;
    while (summary->nodes_in_use + 2 > summary->node_count) pmctrace__summary_make_room(summary);
    if (result->depth < PMCTRACE_MAX_OPEN) { /* which bounds the tree's height, and so all recursion */
        level = pmctrace__level_find(summary, result->thread_id, result->depth, result->id);
        if (parent != &summary->top)
            outer = pmctrace__level_find(summary, result->thread_id, result->depth - 1, result->parent_id);
        if (outer && outer->is_open && !outer->node) outer->node = pmctrace__node_take(summary);
        if (outer && outer->node) parent = outer->node;
    }
    const char *label = result->label ? result->label : "(no label)";
    pmctrace__node *node = pmctrace__node_child(summary, parent, label);
    if (!node) summary->totals.over_limit++;
    else if (result->status != PMCTRACE_OK) node->not_ok++;
    else {
        node->calls++;
        node->items += result->items;
    }

    for (uint32_t i = 0; i < summary->metric_count && result->status == PMCTRACE_OK; i++) {
        uint64_t value = i == 0 ? result->wall_ns : i == 1 ? result->cpu_ns : result->counters[i - 2];
        if (i == 1 && !result->has_cpu_time) continue;
        if (value) summary->moved |= (uint64_t)1 << i;
        if (outer && outer->is_open) outer->children[i] += value;
        if (node) pmctrace__metric_add(&node->metrics[i], value, level ? level->children[i] : 0, result->items);
    }
    if (!level) return;
    pmctrace__level_close(summary, level, node);
    level->id = result->id;
    level->node = node;
    if (node) node->level = level;
}

/* The metric with a portable name, or -1. With a partner, it must count in the same modes (:k, :uk) as that one. */
static int pmctrace__summary_metric(const pmctrace_summary *summary, const char *wanted, int partner) {
    const char *modes = partner < 0 ? NULL : strchr(summary->names[partner], ':');
    for (int i = 2; i < (int)summary->metric_count; i++) {
        const char *portable = pmctrace_portable_name(summary->names[i]), *own = strchr(summary->names[i], ':');
        if (!portable || strcmp(portable, wanted) != 0) continue;
        if (partner < 0 || strcmp(modes ? modes : ":u", own ? own : ":u") == 0) return i;
    }
    return -1;
}

PMCTRACE__CALL pmctrace_summary *pmctrace_summary_create_with(const char *const *counter_names, uint32_t counter_count,
                                                              uint32_t max_rows) {
    if (counter_count > PMCTRACE_MAX_COUNTERS || (counter_count && !counter_names) || max_rows > 65536) return NULL;
    if (!max_rows) max_rows = 512;
    uint32_t node_count = 2 * max_rows + 2 * PMCTRACE_MAX_OPEN; /* a frame's rows wait beside those of earlier frames */
    uint64_t node_size = sizeof(pmctrace__node) + (counter_count + 2) * sizeof(pmctrace__metric) + sizeof(void *);
    uint64_t size = sizeof(pmctrace_summary) + node_count * node_size;
    pmctrace_summary *summary = size == (size_t)size ? (pmctrace_summary *)PMCTRACE_MALLOC((size_t)size) : NULL;
    if (!summary) return NULL;
    memset(summary, 0, sizeof *summary);
    summary->metric_count = counter_count + 2;
    summary->max_rows = max_rows;
    summary->node_count = node_count;
    summary->nodes = (pmctrace__node *)(void *)(summary + 1);
    summary->metrics = (pmctrace__metric *)(void *)(summary->nodes + node_count);
    summary->table = (pmctrace__node **)(void *)(summary->metrics + (size_t)node_count * summary->metric_count);
    for (uint32_t i = 0; i < summary->metric_count; i++)
        pmctrace__keep_text(summary->names[i], PMCTRACE_MAX_NAME,
                            i == 0   ? "wall time"
                            : i == 1 ? "CPU time"
                                     : counter_names[i - 2]);
    summary->instructions = pmctrace__summary_metric(summary, "instructions", -1);
    summary->cycles = pmctrace__summary_metric(summary, "cycles", summary->instructions);
    summary->branch_misses = pmctrace__summary_metric(summary, "branch-misses", -1);
    summary->branches = pmctrace__summary_metric(summary, "branches", summary->branch_misses);
    pmctrace_summary_reset(summary);
    return summary;
}

static uint32_t pmctrace__counter_names(const pmctrace *tracer, const char *names[PMCTRACE_MAX_COUNTERS]) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < PMCTRACE_MAX_COUNTERS; i++) {
        names[i] = pmctrace_counter_name(tracer, i);
        count += names[i] != NULL;
    }
    return count;
}

PMCTRACE__CALL pmctrace_summary *pmctrace_summary_create(const pmctrace *tracer) {
    const char *names[PMCTRACE_MAX_COUNTERS];
    return pmctrace_summary_create_with(names, pmctrace__counter_names(tracer, names), 0);
}

PMCTRACE__CALL void pmctrace_summary_free(pmctrace_summary *summary) { pmctrace__release(summary); }

PMCTRACE__CALL void pmctrace_summary_add(pmctrace_summary *summary, const pmctrace_result *results, size_t count) {
    for (size_t i = 0; summary && results && i < count; i++) {
        uint32_t status = (uint32_t)pmctrace__min((uint32_t)results[i].status, PMCTRACE_OFF);
        summary->totals.results[status] += status == PMCTRACE_EXPIRED ? pmctrace__max(results[i].items, 1) : 1;
        /* These are all that drain gives a place in the tree; the rest, from poll, have no label or parent. */
        if (status == PMCTRACE_OK || status == PMCTRACE_LOST || status == PMCTRACE_PARTIAL)
            pmctrace__summary_add(summary, &results[i]);
    }
}

PMCTRACE__CALL void pmctrace_summary_finish(pmctrace_summary *summary) {
    for (int i = 0; summary && i < PMCTRACE__LEVELS; i++)
        pmctrace__level_close(summary, &summary->levels[i], &summary->orphans);
}

PMCTRACE__CALL void pmctrace_summary_reset(pmctrace_summary *summary) {
    if (!summary) return;
    /* Levels keep their sums, so that self is right for a bracket that is open now. */
    for (int i = 0; i < PMCTRACE__LEVELS; i++) summary->levels[i].node = NULL;
    summary->free_nodes = NULL;
    summary->nodes_in_use = summary->nodes_touched;
    for (uint32_t i = 0; i < summary->nodes_touched; i++) pmctrace__node_release(summary, &summary->nodes[i]);
    memset((void *)summary->table, 0, summary->node_count * sizeof(void *));
    memset(&summary->totals, 0, sizeof summary->totals);
    memset(&summary->top, 0, sizeof summary->top);
    memset(&summary->orphans, 0, sizeof summary->orphans);
    summary->orphans.parent = &summary->top; /* the two share one limit */
    summary->moved = 0;
}

PMCTRACE__CALL void pmctrace_summary_get_totals(const pmctrace_summary *summary, pmctrace_summary_totals *out) {
    if (out) memset(out, 0, sizeof *out);
    if (!out || !summary) return;
    *out = summary->totals;
    if (out->results[PMCTRACE_OK])
        out->never_moved = (~(uint32_t)summary->moved & ((1u << summary->metric_count) - 1)) >> 2;
}

/* Where a walk over the rows is: node is NULL before the first. */
typedef struct pmctrace__walk {
    const pmctrace__node *node;
    const char *placeholder;
    uint32_t depth, roots_seen;
} pmctrace__walk;

static int pmctrace__walk_next(const pmctrace_summary *summary, pmctrace__walk *walk) {
    const pmctrace__node *node = walk->node;
    walk->placeholder = NULL;
    if (node && node->first) {
        walk->node = node->first;
        walk->depth++;
        return 1;
    }
    for (; node && walk->depth && !node->next; walk->depth--) node = node->parent;
    walk->node = node ? node->next : NULL;
    while (!walk->node && walk->roots_seen < PMCTRACE__LEVELS + 2) {
        uint32_t i = walk->roots_seen++;
        node = i == 0 ? summary->top.first : i == 1 ? &summary->orphans : summary->levels[i - 2].node;
        if (i && !(node && node->first && (i == 1 || summary->levels[i - 2].is_open))) continue;
        walk->node = node;
        walk->placeholder = i == 0 ? NULL : i == 1 ? "(parent not seen)" : "(still open)";
    }
    return walk->node != NULL;
}

static void pmctrace__node_stats(const pmctrace__node *node, uint32_t index, pmctrace_stats *out) {
    const pmctrace__metric *metric = &node->metrics[index];
    out->count = metric->count;
    out->total = metric->total;
    out->self = metric->self;
    out->min = metric->min;
    out->max = metric->max;
    out->median = pmctrace__metric_percentile(metric, 50);
    out->p99 = pmctrace__metric_percentile(metric, 99);
    out->variance = metric->count > 1 ? metric->squares / (double)(metric->count - 1) : 0;
    out->per_item = metric->items ? (double)metric->total_with_items / (double)metric->items : 0;
}

static double pmctrace__node_ratio(const pmctrace__node *node, int above, int below) {
    if (above < 0 || below < 0 || !node->calls || !node->metrics[below].total) return -1;
    return (double)node->metrics[above].total / (double)node->metrics[below].total;
}

PMCTRACE__CALL size_t pmctrace_summary_rows(const pmctrace_summary *summary, pmctrace_row *out, size_t capacity) {
    pmctrace__walk walk = {NULL, NULL, 0, 0};
    size_t count = 0;
    for (; summary && pmctrace__walk_next(summary, &walk); count++) {
        if (!out || count >= capacity) continue;
        pmctrace_row *row = &out[count];
        memset(row, 0, sizeof *row);
        row->label = walk.placeholder ? walk.placeholder : walk.node->label;
        row->depth = walk.depth;
        row->is_placeholder = walk.placeholder != NULL;
        row->calls = walk.node->calls;
        row->not_ok = walk.node->not_ok;
        row->items = walk.node->items;
        for (uint32_t i = 0; row->calls && i < summary->metric_count; i++)
            pmctrace__node_stats(walk.node, i, i == 0 ? &row->wall_ns : i == 1 ? &row->cpu_ns : &row->counters[i - 2]);
        row->instructions_per_cycle = pmctrace__node_ratio(walk.node, summary->instructions, summary->cycles);
        row->branch_miss_rate = pmctrace__node_ratio(walk.node, summary->branch_misses, summary->branches);
    }
    return count;
}

/* ==== @summary-table ==== */
/* The summary as text: a table for each metric. Labels come last on a line, so that none can upset the columns. */

typedef struct pmctrace__printer {
    pmctrace_write_fn *write;
    void *user;
    size_t length;
    char line[256];
} pmctrace__printer;

static void pmctrace__print(pmctrace__printer *printer, const char *text) {
    for (; *text; text++) {
        printer->line[printer->length++] = *text;
        if (*text != '\n' && printer->length < sizeof printer->line) continue;
        printer->write(printer->user, printer->line, printer->length);
        printer->length = 0;
    }
}

static void pmctrace__print_cell(pmctrace__printer *printer, const char *text, size_t width) {
    for (size_t length = strlen(text); length < width; length++) pmctrace__print(printer, " ");
    pmctrace__print(printer, text);
}

/* Prints value / 10^decimals. */
static void pmctrace__print_fixed(pmctrace__printer *printer, uint64_t value, int decimals, const char *unit,
                                  size_t width) {
    char text[32], *at = text + 24;
    pmctrace__keep_text(at, 8, unit);
    for (int digit = 0; value || digit <= decimals; digit++, value /= 10) {
        if (digit && digit == decimals) *--at = '.';
        *--at = (char)('0' + value % 10);
    }
    if (width) pmctrace__print(printer, " ");
    pmctrace__print_cell(printer, at, width);
}

/* Whole counts are exact up to seven digits, and all else has three that matter. Negative means unknown. */
static void pmctrace__print_amount(pmctrace__printer *printer, double value, int is_time, int is_whole) {
    static const char *const units[2][7] = {{"", " k", " M", " G", " T", " P", " E"}, {" ns", " us", " ms", " s"}};
    int unit = 0, decimals = 0;
    if (value < 0 || (value > 0 && value < (is_time ? 0.001 : 0.00001))) {
        pmctrace__print_cell(printer, value < 0 ? "-" : "~0", 9);
        return;
    }
    if (is_time || value >= 1e7)
        for (; value >= 999.5 && unit < (is_time ? 3 : 6); unit++) value /= 1000;
    for (; (unit || !is_whole) && value > 0 && value < 99.95 && decimals < 5 - 2 * is_time; decimals++) value *= 10;
    pmctrace__print_fixed(printer, (uint64_t)(value + 0.5), decimals, units[is_time][unit], 8);
}

/* The length of the UTF-8 character at text, or 0 if it is invalid, or would steer a terminal or reorder the line. */
static size_t pmctrace__printable_length(const char *text) {
    static const uint32_t least[5] = {0, 0x20, 0xA0, 0x800, 0x10000};
    uint32_t code = (uint8_t)text[0];
    size_t length = code < 0x7F ? 1 : code < 0xC0 ? 0 : code < 0xE0 ? 2 : code < 0xF0 ? 3 : code < 0xF8 ? 4 : 0;
    if (length > 1) code &= 0x7Fu >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xC0) != 0x80) return 0;
        code = code << 6 | (uint32_t)(text[i] & 0x3F);
    }
    if (code < least[length] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return 0;
    return (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069) ? 0 : length;
}

static void pmctrace__print_label(pmctrace__printer *printer, const char *label) {
    while (*label) {
        size_t length = pmctrace__printable_length(label);
        char text[5] = "\\x";
        text[2] = "0123456789ABCDEF"[(uint8_t)*label >> 4];
        text[3] = "0123456789ABCDEF"[*label & 15];
        if (length) pmctrace__keep_text(text, length + 1, label);
        pmctrace__print(printer, text);
        label += length ? length : 1;
    }
}

static void pmctrace__print_table(pmctrace__printer *printer, const pmctrace_summary *summary, int index) {
    const char *portable = index < 2 ? NULL : pmctrace_portable_name(summary->names[index]), *ratio = "";
    int is_time = index < 2 || strncmp(summary->names[index], "task-clock", 10) == 0, below = -1;
    double factor = 1;
    if (index == summary->instructions) {
        ratio = "/cycle";
        below = summary->cycles;
    } else if (index == summary->branch_misses && summary->branches >= 0) {
        ratio = "% missed";
        below = summary->branches;
        factor = 100;
    } else if (portable && strstr(portable, "misses")) {
        ratio = "/k instr";
        below = pmctrace__summary_metric(summary, "instructions", index);
        factor = 1000;
    }
    pmctrace__print(printer, "    calls    total     self      min   median      p99      max    /item");
    if (below >= 0) pmctrace__print_cell(printer, ratio, 9);
    pmctrace__print(printer, "  ");
    pmctrace__print_label(printer, summary->names[index]);
    pmctrace__print(printer, "\n");

    pmctrace__walk walk = {NULL, NULL, 0, 0};
    while (pmctrace__walk_next(summary, &walk)) {
        pmctrace_stats stats;
        memset(&stats, 0, sizeof stats);
        if (walk.node->calls) pmctrace__node_stats(walk.node, (uint32_t)index, &stats);
        pmctrace__print_amount(printer, walk.placeholder ? -1 : (double)stats.count, 0, 1);
        for (int i = 0; i < 6; i++) {
            uint64_t cell = i == 0   ? stats.total
                            : i == 1 ? stats.self
                            : i == 2 ? stats.min
                            : i == 3 ? stats.median
                            : i == 4 ? stats.p99
                                     : stats.max;
            pmctrace__print_amount(printer, stats.count ? (double)cell : -1, is_time, 1);
        }
        pmctrace__print_amount(printer, stats.count && walk.node->items ? stats.per_item : -1, is_time, 0);
        if (below >= 0) pmctrace__print_amount(printer, factor * pmctrace__node_ratio(walk.node, index, below), 0, 0);
        pmctrace__print_cell(printer, "", 2 * walk.depth + 4);
        pmctrace__print_label(printer, walk.placeholder ? walk.placeholder : walk.node->label);
        if (walk.node->not_ok) {
            pmctrace__print(printer, "  [");
            pmctrace__print_fixed(printer, walk.node->not_ok, 0, "", 0);
            pmctrace__print(printer, " not OK]");
        }
        pmctrace__print(printer, "\n");
    }
    pmctrace__print(printer, "\n");
}

PMCTRACE__CALL void pmctrace_summary_write(const pmctrace_summary *summary, pmctrace_write_fn *write, void *user) {
    if (!summary || !write) return;
    pmctrace_summary_totals totals;
    pmctrace_summary_get_totals(summary, &totals);
    pmctrace__printer printer;
    printer.write = write;
    printer.user = user;
    printer.length = 0;
    for (int i = 0; i < (int)summary->metric_count; i++)
        if (i == 0 || summary->moved >> i & 1) pmctrace__print_table(&printer, summary, i);

    pmctrace__print(&printer, "Results: ");
    for (int status = PMCTRACE_OK; status <= PMCTRACE_OFF; status++) {
        if (status != PMCTRACE_OK && !totals.results[status]) continue;
        pmctrace__print(&printer, status == PMCTRACE_OK ? "" : ", ");
        pmctrace__print_fixed(&printer, totals.results[status], 0, " ", 0);
        pmctrace__print(&printer, pmctrace_status_name((pmctrace_status)status));
    }
    pmctrace__print(&printer, ". The figures are of OK results alone; median and p99 are within 3.2%.\n");
    if (totals.results[PMCTRACE_LOST] || totals.results[PMCTRACE_PARTIAL] || totals.results[PMCTRACE_EXPIRED])
        pmctrace__print(&printer, "A child that is not OK stays in its parent's self, which is then too high.\n");
    if (totals.results[PMCTRACE_EXPIRED])
        pmctrace__print(&printer, "EXPIRED results were overwritten unread: drain more often, or raise ring_size.\n");
    if (totals.over_limit) {
        pmctrace__print(&printer, "Results in no row, as the summary is full: ");
        pmctrace__print_fixed(&printer, totals.over_limit, 0, "", 0);
        pmctrace__print(&printer, ". Use fewer labels or more rows.\n");
    }
    for (uint32_t i = 2; i < summary->metric_count; i++) {
        if (!(totals.never_moved >> (i - 2) & 1)) continue;
        pmctrace__print_label(&printer, summary->names[i]);
        pmctrace__print(&printer, " never moved: either it did not happen, or this machine does not count it.\n");
    }
}

/* ==== @capture-format ==== */
/* Format 1. A capture is a series of blocks, each of which can be read alone. Integers are little-endian.

     offset 0  "pmctrace"                  offset 16  u16 size, with this header; at most 16384
            8  u32 CRC-32 (as in zlib)            18  u16 number of records; at most 4096
                   of all from offset 12          20  u32 number of the block, from 0
           12  u16 format, below 256              24  bits, from the lowest of each byte; zeros fill the last
           14  u16 kind: 1, or 2 in the last block. Readers skip other kinds, which may be up to 65535 bytes.

   bits(n)    n bits, lowest first.
   number(k)  With e the bit length of value >> k: e zeros and a one, or if e >= 12, 12 zeros and bits(6) of e - 12.
              Then bits(k) of the value if e is 0, else the k + e - 1 bits below its leading one. "number" has k = 0.
   signed(k)  number(k) of 0, -1, 1, -2... as 0, 1, 2, 3... All arithmetic is modulo 2^64.
   text       bits(8) for each byte, and a zero byte.
   index      bits(n), n being the bit length of a table's size. The size itself adds an entry, defined right there.
   field(b)   b + offset + signed(max(cost - 8, 0) / 16). Each field has its own offset and cost; then offset becomes
              value - b, and cost becomes cost * 3 / 4 + 4 * the bit length of the number that was read.

   block      text description, number sample_hz, bits(4) counter count, text for each counter's name, the records,
              number samples_lost. The tables of threads (256) and sites (512) start empty, and all state at 0.
   record     If the thread changes: bits 0 0, index of the thread. Then bit 1 for the site that last came after the
              thread's latest site, on any thread, or else bits 0 1, index of the site. Then a sample or a result.
   thread     number thread_id, text name.
   site       bits(1) is a sample's, bits(1) has a text, and if so the text: a label, or a module's path. For samples,
              number build_id_size and bits(8) for each byte. For results, number depth, number status, number
              counter_count, number has_cpu_time, bits(4) width: how many counters are stored. The rest are 0.
   sample     time_ns = field(the thread's last sample's time_ns), offset = field(0).
   result     A thread keeps ids[16], starts[16], newest, and its last result's d (as p), end time and tag.
              d = min(depth, 15), and it is a leaf if d >= p. For i from p up to d, ids[i] = newest += 4096.
              id is ids[d], and parent_id is ids[d - 1] (0 if d is 0), each turned right by 12 bits, plus signed(0),
              turned back. Between the two, a leaf adds id - ids[d] to ids[p to d] and to newest; after them,
              ids[d - 1] = parent_id. Then come:
                tag = field(the last tag), items = field(0), start_ns = field(leaf ? the last end : starts[d]),
                wall_ns = field(leaf ? 0 : the last end - start_ns), context_switches = field(0),
                cpu_ns = field(has_cpu_time ? wall_ns : 0), and each stored counter = field(0).
              Last, starts[i] = start_ns for p <= i < d.
   Fields belong to the site. It has two for tag and for start_ns, the second used when d > p, and two for cpu_ns, the
   second used when context_switches is not 0. */

#define PMCTRACE__FORMAT 1
#define PMCTRACE__HEADER 24
#define PMCTRACE__BLOCK 16384
#define PMCTRACE__RECORDS 4096 /* in a block, at most; likewise the next two */
#define PMCTRACE__SITES 512
#define PMCTRACE__STRANDS 256
#define PMCTRACE__RECORD_BYTES 640 /* more than any record takes, its label aside */
#define PMCTRACE__DEPTHS 16
#define PMCTRACE__DESCRIPTION 512

enum { PMCTRACE__KIND_RECORDS = 1, PMCTRACE__KIND_LAST = 2 };

typedef struct pmctrace__field {
    uint64_t offset;
    uint32_t cost; /* the running mean length of its errors, in 16ths of a bit */
} pmctrace__field;

typedef struct pmctrace__site_key {
    uint32_t is_sample, has_text, depth, status, counter_count, has_cpu_time, width, build_id_size;
    uint8_t build_id[32];
} pmctrace__site_key;

typedef struct pmctrace__site { /* what the records of one label, or one module, have in common */
    pmctrace__site_key key;
    const char *text;
    struct pmctrace__site *successor, *chain;
    pmctrace__field tag[2], start[2], cpu[2], items, wall, switches, counters[PMCTRACE_MAX_COUNTERS];
} pmctrace__site;

typedef struct pmctrace__strand { /* a thread */
    uint32_t thread_id, depth;
    pmctrace__site *site;
    uint64_t newest_id, end_ns, tag, sample_ns;
    uint64_t ids[PMCTRACE__DEPTHS], starts[PMCTRACE__DEPTHS]; /* guesses for the brackets still open */
} pmctrace__strand;

/* One block's bits and model. The pmctrace__code functions serve both ways, so that the two cannot disagree: each takes
   a value, which it ignores when reading, and returns the one that is in the block. */
typedef struct pmctrace__codec {
    uint8_t *bytes;
    size_t at, end; /* in bits */
    uint64_t partial;
    uint32_t site_count, strand_count, text_size;
    pmctrace__strand *strand, strands[PMCTRACE__STRANDS];
    pmctrace__site sites[PMCTRACE__SITES];
    char texts[2 * PMCTRACE__BLOCK];
    uint32_t crc_tables[4][256]; /* for a byte with 0 to 3 more after it */
} pmctrace__codec;

PMCTRACE__INLINE uint32_t pmctrace__get32(const uint8_t *at) {
    return (uint32_t)at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

PMCTRACE__INLINE void pmctrace__put32(uint8_t *at, uint64_t value) {
    at[0] = (uint8_t)value;
    at[1] = (uint8_t)(value >> 8);
    at[2] = (uint8_t)(value >> 16);
    at[3] = (uint8_t)(value >> 24);
}

static uint32_t pmctrace__block_crc(pmctrace__codec *codec, const uint8_t *block, size_t size) {
    uint32_t(*tables)[256] = codec->crc_tables, crc = UINT32_MAX;
    for (uint32_t i = 0; !tables[3][255]; i++) {
        uint32_t entry = i % 256;
        for (uint32_t bit = 0; bit < 8 * (i / 256 + 1); bit++) entry = entry >> 1 ^ (entry & 1 ? 0xEDB88320u : 0);
        tables[i / 256][i % 256] = entry;
    }
    size_t at = 12;
    for (; at + 4 <= size; at += 4) {
        crc ^= pmctrace__get32(block + at);
        crc = tables[3][crc & 255] ^ tables[2][crc >> 8 & 255] ^ tables[1][crc >> 16 & 255] ^ tables[0][crc >> 24];
    }
    for (; at < size; at++) crc = crc >> 8 ^ tables[0][(crc ^ block[at]) & 255];
    return ~crc;
}

static void pmctrace__codec_restart(pmctrace__codec *codec, uint8_t *block) {
    codec->bytes = block + PMCTRACE__HEADER;
    codec->partial = codec->at = codec->site_count = codec->strand_count = codec->text_size = 0;
    codec->strand = NULL;
}

/* At least 56 bits from where the reader is. */
PMCTRACE__INLINE uint64_t pmctrace__peek_bits(const pmctrace__codec *codec) {
    const uint8_t *at = codec->bytes + codec->at / 8;
    return (pmctrace__get32(at) | (uint64_t)pmctrace__get32(at + 4) << 32) >> codec->at % 8;
}

/* Up to 32 bits. */
PMCTRACE__INLINE uint64_t pmctrace__code_bits(pmctrace__codec *codec, int writing, uint64_t value, uint32_t count) {
    value = (writing ? value : pmctrace__peek_bits(codec)) & (((uint64_t)1 << count) - 1);
    size_t at = codec->at;
    codec->at = at + count;
    if (writing) {
        uint64_t bits = codec->partial | value << at % 32;
        codec->partial = bits >> ((at % 32 + count) & 32);
        pmctrace__put32(codec->bytes + at / 32 * 4, bits);
    }
    return value;
}

/* Any number; the next function is the short way for those of 32 bits or fewer in all. */
static uint64_t pmctrace__code_long(pmctrace__codec *codec, int writing, uint64_t value, uint32_t order) {
    uint32_t wanted = pmctrace__bit_length(value >> order), excess = 0;
    while (excess < 12 && !pmctrace__code_bits(codec, writing, excess == wanted, 1)) excess++;
    if (excess == 12) excess += (uint32_t)pmctrace__code_bits(codec, writing, wanted - 12, 6);
    uint32_t count = (order + excess - (excess > 0)) & 63;
    uint64_t number = pmctrace__code_bits(codec, writing, value, count < 32 ? count : 32);
    if (count > 32) number |= pmctrace__code_bits(codec, writing, value >> 32, count - 32) << 32;
    return number | (uint64_t)(excess > 0) << count;
}

PMCTRACE__INLINE uint64_t pmctrace__code_number(pmctrace__codec *codec, int writing, uint64_t value, uint32_t order) {
    uint64_t bits = writing ? 0 : pmctrace__peek_bits(codec);
    if (!order && (writing ? !value : bits & 1)) { /* many fields are guessed exactly, and predictably so */
        pmctrace__code_bits(codec, writing, 1, 1);
        return 0;
    }
    uint32_t excess = writing ? pmctrace__bit_length(value >> order) : pmctrace__bit_length(bits ^ (bits - 1)) - 1;
    uint32_t count = order + excess - (excess > 0);
    if (excess >= 12 || excess + count >= 32) return pmctrace__code_long(codec, writing, value, order);
    bits = pmctrace__code_bits(codec, writing, (value << 1 | 1) << excess, excess + 1 + count);
    return writing ? value : bits >> (excess + 1) | (uint64_t)(excess > 0) << count;
}

static uint64_t pmctrace__code_plain(pmctrace__codec *codec, int writing, uint64_t value) {
    return pmctrace__code_long(codec, writing, value, 0);
}

/* Returns a copy that lasts as long as the block. A reader that runs past the block's end gets less, and finds out. */
static const char *pmctrace__code_text(pmctrace__codec *codec, int writing, const char *text, size_t capacity) {
    char *copy = codec->texts + codec->text_size;
    if (writing) pmctrace__keep_text(copy, capacity, text);
    size_t length = 0;
    for (; length < capacity && codec->at < codec->end; length++) {
        copy[length] = (char)pmctrace__code_bits(codec, writing, (uint8_t)copy[length], 8);
        if (copy[length]) continue;
        codec->text_size += (uint32_t)length + 1;
        return copy;
    }
    codec->at = codec->end + 1;
    return "";
}

static void pmctrace__code_info(pmctrace__codec *codec, int writing, pmctrace_capture_info *info) {
    info->description = pmctrace__code_text(codec, writing, info->description, PMCTRACE__DESCRIPTION);
    info->sample_hz = (uint32_t)pmctrace__code_plain(codec, writing, info->sample_hz);
    info->counter_count = (uint32_t)pmctrace__code_bits(codec, writing, info->counter_count, 4);
    for (uint32_t i = 0; i < info->counter_count && i < PMCTRACE_MAX_COUNTERS; i++)
        info->counter_names[i] = pmctrace__code_text(codec, writing, info->counter_names[i], PMCTRACE_MAX_NAME);
}

/* Adds a thread, and returns its name. */
static const char *pmctrace__code_strand(pmctrace__codec *codec, int writing, uint32_t thread_id, const char *name) {
    pmctrace__strand *strand = &codec->strands[codec->strand_count++];
    memset(strand, 0, sizeof *strand);
    strand->thread_id = (uint32_t)pmctrace__code_plain(codec, writing, thread_id);
    return pmctrace__code_text(codec, writing, name, PMCTRACE_MAX_NAME);
}

/* Adds a site. */
static void pmctrace__code_site(pmctrace__codec *codec, int writing, const pmctrace__site_key *given,
                                const char *text) {
    pmctrace__site *site = &codec->sites[codec->site_count++];
    pmctrace__site_key *key = &site->key;
    memset(site, 0, sizeof *site);
    if (writing) *key = *given;
    key->is_sample = (uint32_t)pmctrace__code_bits(codec, writing, key->is_sample, 1);
    key->has_text = (uint32_t)pmctrace__code_bits(codec, writing, key->has_text, 1);
    if (key->has_text) site->text = pmctrace__code_text(codec, writing, text, PMCTRACE_MAX_LABEL);
    if (key->is_sample) {
        key->build_id_size = (uint32_t)pmctrace__code_plain(codec, writing, key->build_id_size);
        for (uint32_t i = 0; i < key->build_id_size && i < sizeof key->build_id; i++)
            key->build_id[i] = (uint8_t)pmctrace__code_bits(codec, writing, key->build_id[i], 8);
        return;
    }
    key->depth = (uint32_t)pmctrace__code_plain(codec, writing, key->depth);
    key->status = (uint32_t)pmctrace__code_plain(codec, writing, key->status);
    key->counter_count = (uint32_t)pmctrace__code_plain(codec, writing, key->counter_count);
    key->has_cpu_time = (uint32_t)pmctrace__code_plain(codec, writing, key->has_cpu_time);
    key->width = (uint32_t)pmctrace__code_bits(codec, writing, key->width, 4);
}

static pmctrace__site *pmctrace__strand_visit(pmctrace__strand *strand, pmctrace__site *site) {
    if (strand->site) strand->site->successor = site;
    return strand->site = site;
}

PMCTRACE__INLINE uint64_t pmctrace__fold(uint64_t error) { return error << 1 ^ (0 - (error >> 63)); }
PMCTRACE__INLINE uint64_t pmctrace__unfold(uint64_t folded) { return folded >> 1 ^ (0 - (folded & 1)); }

PMCTRACE__INLINE uint64_t pmctrace__code_field(pmctrace__codec *codec, int writing, pmctrace__field *field,
                                               uint64_t value, uint64_t base) {
    uint64_t folded = pmctrace__code_number(codec, writing, pmctrace__fold(value - base - field->offset),
                                            field->cost < 8 ? 0 : (field->cost - 8) / 16);
    field->cost = field->cost * 3 / 4 + 4 * pmctrace__bit_length(folded);
    field->offset += pmctrace__unfold(folded);
    return base + field->offset;
}

/* Ids are a sequence number above a thread's slot of 12 bits; turned, they count by one. */
PMCTRACE__INLINE uint64_t pmctrace__code_id(pmctrace__codec *codec, int writing, uint64_t id, uint64_t guess) {
    guess = guess >> 12 | guess << 52;
    id = id >> 12 | id << 52;
    id = guess + pmctrace__unfold(pmctrace__code_number(codec, writing, pmctrace__fold(id - guess), 0));
    return id << 12 | id >> 52;
}

PMCTRACE__INLINE void pmctrace__code_result(pmctrace__codec *codec, int writing, pmctrace__site *site,
                                            pmctrace_result *r) {
    pmctrace__strand *strand = codec->strand;
    uint32_t depth = (uint32_t)pmctrace__min(site->key.depth, PMCTRACE__DEPTHS - 1), was = strand->depth;
    int is_leaf = depth >= was, is_first_child = depth > was;
    for (uint32_t i = was; i <= depth; i++)
        strand->ids[i] = strand->newest_id += 4096; /* begun since the last result */
    r->id = pmctrace__code_id(codec, writing, r->id, strand->ids[depth]);
    for (uint32_t i = was; i <= depth; i++) strand->ids[i] += r->id - strand->ids[depth];
    if (is_leaf) strand->newest_id = r->id;
    r->parent_id = pmctrace__code_id(codec, writing, r->parent_id, depth ? strand->ids[depth - 1] : 0);
    if (depth) strand->ids[depth - 1] = r->parent_id;

    r->tag = strand->tag = pmctrace__code_field(codec, writing, &site->tag[is_first_child], r->tag, strand->tag);
    r->items = pmctrace__code_field(codec, writing, &site->items, r->items, 0);
    r->start_ns = pmctrace__code_field(codec, writing, &site->start[is_first_child], r->start_ns,
                                       is_leaf ? strand->end_ns : strand->starts[depth]);
    r->wall_ns =
        pmctrace__code_field(codec, writing, &site->wall, r->wall_ns, is_leaf ? 0 : strand->end_ns - r->start_ns);
    r->context_switches = (uint32_t)pmctrace__code_field(codec, writing, &site->switches, r->context_switches, 0);
    r->cpu_ns = pmctrace__code_field(codec, writing, &site->cpu[r->context_switches != 0], r->cpu_ns,
                                     site->key.has_cpu_time ? r->wall_ns : 0);
    for (uint32_t i = 0; i < site->key.width; i++)
        r->counters[i] = pmctrace__code_field(codec, writing, &site->counters[i], r->counters[i], 0);

    for (uint32_t i = was; i < depth; i++) strand->starts[i] = r->start_ns;
    strand->depth = depth;
    strand->end_ns = r->start_ns + r->wall_ns;
}

static void pmctrace__code_sample(pmctrace__codec *codec, int writing, pmctrace__site *site, pmctrace_sample *sample) {
    uint64_t *last_ns = &codec->strand->sample_ns;
    sample->time_ns = *last_ns = pmctrace__code_field(codec, writing, site->start, sample->time_ns, *last_ns);
    sample->offset = pmctrace__code_field(codec, writing, &site->items, sample->offset, 0);
}

/* ==== @capture-writer ==== */
/* Fills one block at a time, on the caller's thread, and hands each over in one write. */

struct pmctrace_capture {
    pmctrace_capture_config config;
    pmctrace_error error; /* the first failure */
    char description[PMCTRACE__DESCRIPTION], names[PMCTRACE_MAX_COUNTERS][PMCTRACE_MAX_NAME];
    uint32_t sequence, record_count, labels_cut;
    uint64_t begun_ns; /* when the block got its first record */
    pmctrace__site *table[PMCTRACE__SITES];
    pmctrace__codec codec;
    uint8_t block[PMCTRACE__BLOCK];
};

static void pmctrace__capture_begin_block(pmctrace_capture *capture) {
    pmctrace_capture_info info = capture->config.info;
    pmctrace__codec_restart(&capture->codec, capture->block);
    capture->codec.end = (size_t)8 * PMCTRACE__BLOCK;
    pmctrace__code_info(&capture->codec, 1, &info);
    memset((void *)capture->table, 0, sizeof capture->table);
    capture->record_count = 0;
}

static void pmctrace__capture_end_block(pmctrace_capture *capture, uint32_t kind) {
    pmctrace_capture_config *config = &capture->config;
    pmctrace_totals totals;
    pmctrace_get_totals(config->tracer, &totals);
    pmctrace__code_plain(&capture->codec, 1, config->tracer ? totals.samples_lost : config->info.samples_lost);
    size_t size = PMCTRACE__HEADER + (capture->codec.at + 7) / 8;
    pmctrace__code_bits(&capture->codec, 1, 0, 0); /* stores the last partial word */
    memcpy(capture->block, "pmctrace", 8);
    pmctrace__put32(capture->block + 12, PMCTRACE__FORMAT | kind << 16);
    pmctrace__put32(capture->block + 16, size | capture->record_count << 16);
    pmctrace__put32(capture->block + 20, capture->sequence++);
    pmctrace__put32(capture->block + 8, pmctrace__block_crc(&capture->codec, capture->block, size));
    errno = 0;
    if (!capture->error.status && config->write(config->user, capture->block, size) != size)
        pmctrace__fail_file(&capture->error, config->path ? errno : 0, "write to", config->path);
    pmctrace__capture_begin_block(capture);
}

static void pmctrace__capture_choose_strand(pmctrace_capture *capture, uint32_t thread_id) {
    pmctrace__codec *codec = &capture->codec;
    uint32_t index = 0;
    while (index < codec->strand_count && codec->strands[index].thread_id != thread_id) index++;
    pmctrace__code_bits(codec, 1, 0, 2);
    pmctrace__code_bits(codec, 1, index, pmctrace__bit_length(codec->strand_count));
    codec->strand = &codec->strands[index];
    if (index < codec->strand_count) return;
    char name[PMCTRACE_MAX_NAME];
    pmctrace_thread_name(capture->config.tracer, thread_id, name);
    for (size_t i = 0; !name[0] && capture->config.threads && i < capture->config.thread_count; i++)
        if (capture->config.threads[i].thread_id == thread_id)
            pmctrace__keep_text(name, sizeof name, capture->config.threads[i].name);
    pmctrace__code_strand(codec, 1, thread_id, name);
}

/* By text, not by pointer: a reader, for one, reuses its memory. */
static int pmctrace__site_matches(const pmctrace__site *site, const pmctrace__site_key *key, const char *text) {
    return site && memcmp(&site->key, key, sizeof *key) == 0 &&
           (!text || strncmp(site->text, text, PMCTRACE_MAX_LABEL - 1) == 0);
}

/* Makes room for a record, and writes its thread and its site. */
static pmctrace__site *pmctrace__capture_begin_record(pmctrace_capture *capture, uint32_t thread_id,
                                                      const pmctrace__site_key *key, const char *text) {
    pmctrace__codec *codec = &capture->codec;
    size_t length = text ? strlen(text) : 0;
    if (length >= PMCTRACE_MAX_LABEL) {
        capture->labels_cut = 1;
        length = PMCTRACE_MAX_LABEL - 1;
    }
    if (PMCTRACE__HEADER + codec->at / 8 + length + PMCTRACE__RECORD_BYTES > PMCTRACE__BLOCK ||
        capture->record_count == PMCTRACE__RECORDS || codec->site_count == PMCTRACE__SITES ||
        codec->strand_count == PMCTRACE__STRANDS)
        pmctrace__capture_end_block(capture, PMCTRACE__KIND_RECORDS);
    if (!capture->record_count++) capture->begun_ns = pmctrace_now_ns(capture->config.tracer);
    if (!codec->strand || codec->strand->thread_id != thread_id) pmctrace__capture_choose_strand(capture, thread_id);

    pmctrace__site *site = codec->strand->site ? codec->strand->site->successor : NULL;
    if (pmctrace__site_matches(site, key, text)) {
        pmctrace__code_bits(codec, 1, 1, 1);
        return pmctrace__strand_visit(codec->strand, site);
    }
    pmctrace__site **link = &capture->table[pmctrace__spread(pmctrace__hash(0, text, length), PMCTRACE__SITES)];
    while (*link && !pmctrace__site_matches(*link, key, text)) link = &(*link)->chain;
    site = *link ? *link : &codec->sites[codec->site_count];
    pmctrace__code_bits(codec, 1, 2, 2);
    pmctrace__code_bits(codec, 1, (uint64_t)(site - codec->sites), pmctrace__bit_length(codec->site_count));
    if (!*link) pmctrace__code_site(codec, 1, key, text);
    return pmctrace__strand_visit(codec->strand, *link = site);
}

PMCTRACE__CALL pmctrace_status pmctrace_capture_write_samples(pmctrace_capture *capture, const pmctrace_sample *samples,
                                                              size_t count) {
    if (!capture) return PMCTRACE_OFF;
    for (size_t i = 0; samples && i < count && !capture->error.status; i++) {
        pmctrace_sample sample = samples[i];
        const char *path = !sample.module ? NULL : sample.module->path ? sample.module->path : "";
        pmctrace__site_key key;
        memset(&key, 0, sizeof key);
        key.is_sample = 1;
        if (path) {
            key.has_text = 1;
            key.build_id_size = (uint32_t)pmctrace__min(sample.module->build_id_size, sizeof key.build_id);
            memcpy(key.build_id, sample.module->build_id, key.build_id_size);
        }
        pmctrace__site *site = pmctrace__capture_begin_record(capture, sample.thread_id, &key, path);
        pmctrace__code_sample(&capture->codec, 1, site, &sample);
    }
    return capture->error.status;
}

static void pmctrace__capture_drain_samples(pmctrace_capture *capture) {
    pmctrace_sample samples[64];
    while (!capture->config.leave_samples && !capture->error.status) {
        size_t count = pmctrace_drain_samples(capture->config.tracer, samples, 64);
        if (!count) return;
        pmctrace_capture_write_samples(capture, samples, count);
    }
}

PMCTRACE__CALL pmctrace_status pmctrace_capture_write(pmctrace_capture *capture, const pmctrace_result *results,
                                                      size_t count) {
    if (!capture) return PMCTRACE_OFF;
    pmctrace__site_key key;
    memset(&key, 0, sizeof key);
    for (size_t i = 0; results && i < count && !capture->error.status; i++) {
        pmctrace_result result = results[i];
        key.has_text = result.label != NULL;
        key.depth = result.depth;
        key.status = (uint32_t)pmctrace__min((uint32_t)result.status, PMCTRACE_SYSTEM_ERROR);
        key.counter_count = (uint32_t)pmctrace__min(result.counter_count, PMCTRACE_MAX_COUNTERS);
        key.has_cpu_time = result.has_cpu_time;
        key.width = PMCTRACE_MAX_COUNTERS;
        while (key.width > result.counter_count && !result.counters[key.width - 1]) key.width--;
        pmctrace__site *site = pmctrace__capture_begin_record(capture, result.thread_id, &key, result.label);
        pmctrace__code_result(&capture->codec, 1, site, &result);
    }
    pmctrace__capture_drain_samples(capture);
    if (pmctrace_now_ns(capture->config.tracer) - capture->begun_ns >= 500000000) pmctrace_capture_flush(capture);
    return capture->error.status;
}

PMCTRACE__CALL pmctrace_status pmctrace_capture_flush(pmctrace_capture *capture) {
    if (!capture) return PMCTRACE_OFF;
    if (capture->record_count) pmctrace__capture_end_block(capture, PMCTRACE__KIND_RECORDS);
    return capture->error.status;
}

PMCTRACE__CALL pmctrace_status pmctrace_capture_close(pmctrace_capture *capture, pmctrace_error *error) {
    pmctrace__clear_error(error);
    if (!capture) return PMCTRACE_OK;
    pmctrace__capture_drain_samples(capture);
    pmctrace__capture_end_block(capture, PMCTRACE__KIND_LAST);
    if (capture->config.path && pmctrace__file_close(capture->config.user) != 0 && !capture->error.status)
        pmctrace__fail_file(&capture->error, errno, "write to", capture->config.path);
    pmctrace_status status = capture->error.status;
    if (error && status) *error = capture->error;
    if (!status && capture->labels_cut)
        pmctrace__fail(error, PMCTRACE_OK, 0, "Labels or paths were cut to %u bytes; use shorter ones.",
                       PMCTRACE_MAX_LABEL - 1u);
    PMCTRACE_FREE(capture);
    return status;
}

PMCTRACE__CALL pmctrace_capture *pmctrace_capture_open_with(const pmctrace_capture_config *given,
                                                            pmctrace_error *error) {
    pmctrace__clear_error(error);
    if (!given || !given->path == !given->write || given->info.counter_count > PMCTRACE_MAX_COUNTERS) {
        pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                       "A capture needs either a path or a write function, and at most 8 counters.");
        return NULL;
    }
    size_t path_size = given->path ? strlen(given->path) + 1 : 0;
    pmctrace_capture *capture = (pmctrace_capture *)pmctrace__allocate(sizeof *capture + path_size);
    if (!capture) {
        pmctrace__out_of_memory(error);
        return NULL;
    }
    pmctrace_capture_config *config = &capture->config;
    pmctrace_capture_info *info = &config->info;
    *config = *given;
    if (config->tracer) {
        info->description = pmctrace_describe(config->tracer);
        info->sample_hz = pmctrace_sample_hz(config->tracer);
        info->counter_count = pmctrace__counter_names(config->tracer, info->counter_names);
    }
    pmctrace__keep_text(capture->description, sizeof capture->description, info->description);
    info->description = capture->description;
    for (uint32_t i = 0; i < info->counter_count; i++) {
        pmctrace__keep_text(capture->names[i], PMCTRACE_MAX_NAME, info->counter_names[i]);
        info->counter_names[i] = capture->names[i];
    }
    if (given->path) {
        config->path = (const char *)memcpy(capture + 1, given->path, path_size);
        config->write = pmctrace__file_write_unsignalled;
        config->user = pmctrace__file_open(given->path, 1, error);
        if (!config->user) {
            PMCTRACE_FREE(capture);
            return NULL;
        }
    }
    /* An empty block, so that a program that dies at once leaves a capture, and a full disk shows now. */
    pmctrace__capture_begin_block(capture);
    pmctrace__capture_end_block(capture, PMCTRACE__KIND_RECORDS);
    if (!capture->error.status) return capture;
    pmctrace_capture_close(capture, error);
    return NULL;
}

/* ==== @capture-reader ==== */
/* Trusts nothing, a right checksum included. A block is handed out only once all of it has decoded. */

#define PMCTRACE__WINDOW 131072 /* twice the largest block of any format */

struct pmctrace_reader {
    pmctrace_read_fn *read;
    void *user;
    const char *path; /* NULL with a callback */
    pmctrace_capture_info info;
    pmctrace_block block;
    uint64_t position;       /* of window[start] in the file */
    uint64_t summed_in_vain; /* bytes; kept in proportion, or a file of false headers would take very long */
    size_t start, end;
    uint32_t next_sequence, blocks_lost, newer_format, has_magic, has_info, is_waiting, is_complete, is_drained, is_cut;
    int read_errno;
    char info_texts[PMCTRACE__DESCRIPTION + PMCTRACE_MAX_COUNTERS * PMCTRACE_MAX_NAME];
    pmctrace__codec codec;
    pmctrace_result results[PMCTRACE__RECORDS];
    pmctrace_sample samples[PMCTRACE__RECORDS];
    pmctrace_module modules[PMCTRACE__SITES];
    pmctrace_thread threads[PMCTRACE__STRANDS];
    uint8_t window[PMCTRACE__WINDOW + 2 * PMCTRACE__RECORD_BYTES]; /* decoding checks for the end between records */
};

/* Whether size bytes could be had at window[start]. */
static int pmctrace__reader_fill(pmctrace_reader *reader, size_t size) {
    if (reader->start + size > PMCTRACE__WINDOW) {
        memmove(reader->window, reader->window + reader->start, reader->end - reader->start);
        reader->end -= reader->start;
        reader->start = 0;
    }
    while (reader->end - reader->start < size && !reader->is_drained) {
        size_t room = PMCTRACE__WINDOW - reader->end,
               got = reader->read(reader->user, reader->window + reader->end, room);
        reader->is_drained = got == 0 || got > room;
        if (!reader->is_drained) reader->end += got;
        else if (reader->path) reader->read_errno = pmctrace__file_error(reader->user);
    }
    return reader->end - reader->start >= size;
}

/* Reads a record's thread and site, or returns NULL if they make no sense. */
static pmctrace__site *pmctrace__reader_site(pmctrace_reader *reader) {
    pmctrace__codec *codec = &reader->codec;
    if (!(pmctrace__peek_bits(codec) & 3)) {
        uint64_t index = pmctrace__code_bits(codec, 0, 0, 2 + pmctrace__bit_length(codec->strand_count)) >> 2;
        if (index > codec->strand_count || index == PMCTRACE__STRANDS) return NULL;
        codec->strand = &codec->strands[index];
        if (index == codec->strand_count) {
            pmctrace_thread *thread = &reader->threads[reader->block.thread_count];
            pmctrace__keep_text(thread->name, sizeof thread->name, pmctrace__code_strand(codec, 0, 0, NULL));
            thread->thread_id = codec->strand->thread_id;
            reader->block.thread_count += thread->name[0] != 0;
        }
    }
    if (!codec->strand) return NULL;
    if (pmctrace__code_bits(codec, 0, 0, 1)) return codec->strand->site ? codec->strand->site->successor : NULL;
    if (!pmctrace__code_bits(codec, 0, 0, 1)) return NULL;
    uint64_t index = pmctrace__code_bits(codec, 0, 0, pmctrace__bit_length(codec->site_count));
    if (index > codec->site_count || index == PMCTRACE__SITES) return NULL;
    pmctrace__site *site = &codec->sites[index];
    if (index < codec->site_count) return site;
    pmctrace__code_site(codec, 0, NULL, NULL);
    pmctrace_module *module = &reader->modules[index];
    module->path = site->text;
    module->build_id_size = site->key.build_id_size;
    memcpy(module->build_id, site->key.build_id, sizeof module->build_id);
    return site->key.width <= PMCTRACE_MAX_COUNTERS && site->key.status <= PMCTRACE_SYSTEM_ERROR &&
                   site->key.counter_count <= PMCTRACE_MAX_COUNTERS && module->build_id_size <= sizeof module->build_id
               ? site
               : NULL;
}

static int pmctrace__reader_record(pmctrace_reader *reader) {
    pmctrace__codec *codec = &reader->codec;
    pmctrace__site *site = pmctrace__reader_site(reader);
    if (!site) return 0;
    pmctrace__strand_visit(codec->strand, site);
    if (site->key.is_sample) {
        pmctrace_sample *sample = &reader->samples[reader->block.sample_count++];
        sample->thread_id = codec->strand->thread_id;
        sample->module = site->text ? &reader->modules[site - codec->sites] : NULL;
        pmctrace__code_sample(codec, 0, site, sample);
        return 1;
    }
    pmctrace_result *result = &reader->results[reader->block.result_count++];
    memset(result->counters, 0, sizeof result->counters);
    result->label = site->text;
    result->thread_id = codec->strand->thread_id;
    result->depth = site->key.depth;
    result->counter_count = site->key.counter_count;
    result->has_cpu_time = site->key.has_cpu_time;
    result->status = (pmctrace_status)site->key.status;
    pmctrace__code_result(codec, 0, site, result);
    return 1;
}

/* Keeps the first block's info. A later one must name the same counters, or its numbers would be taken for others. */
static int pmctrace__reader_take_info(pmctrace_reader *reader, const pmctrace_capture_info *info) {
    if (!reader->has_info) {
        reader->info = *info;
        reader->info.description =
            (const char *)memcpy(reader->info_texts, reader->codec.texts, sizeof reader->info_texts);
        for (uint32_t i = 0; i < info->counter_count; i++)
            reader->info.counter_names[i] = reader->info_texts + (info->counter_names[i] - info->description);
        reader->has_info = 1;
    }
    if (info->counter_count != reader->info.counter_count) return 0;
    for (uint32_t i = 0; i < info->counter_count; i++)
        if (strcmp(info->counter_names[i], reader->info.counter_names[i]) != 0) return 0;
    reader->info.samples_lost = info->samples_lost;
    return 1;
}

static int pmctrace__reader_decode(pmctrace_reader *reader, uint8_t *block, size_t size, uint32_t record_count) {
    pmctrace__codec *codec = &reader->codec;
    pmctrace_capture_info info;
    memset(&info, 0, sizeof info);
    if (size > PMCTRACE__BLOCK || record_count > PMCTRACE__RECORDS) return 0;
    pmctrace__codec_restart(codec, block);
    codec->end = 8 * (size - PMCTRACE__HEADER);
    pmctrace__code_info(codec, 0, &info);
    for (uint32_t i = 0; i < record_count; i++)
        if (codec->at > codec->end || !pmctrace__reader_record(reader)) return 0;
    info.samples_lost = pmctrace__code_plain(codec, 0, 0);
    return (codec->at + 7) / 8 == codec->end / 8 && info.counter_count <= PMCTRACE_MAX_COUNTERS &&
           pmctrace__reader_take_info(reader, &info);
}

/* Passes over bytes until a block with a right checksum, and returns its size, or 0 if there is none. */
static size_t pmctrace__reader_find_block(pmctrace_reader *reader) {
    for (; pmctrace__reader_fill(reader, PMCTRACE__HEADER); reader->start++, reader->position++) {
        const uint8_t *block = reader->window + reader->start;
        if (!reader->has_magic && reader->position > 1 << 20) break; /* a foreign file, and perhaps an endless one */
        if (memcmp(block, "pmctrace", 8) != 0 || block[13] || reader->summed_in_vain / 16 > reader->position + 65536)
            continue;
        size_t size = pmctrace__get32(block + 16) & 0xFFFF;
        if (size < PMCTRACE__HEADER || !pmctrace__reader_fill(reader, size)) continue;
        block = reader->window + reader->start;
        if (pmctrace__get32(block + 8) == pmctrace__block_crc(&reader->codec, block, size)) return size;
        reader->summed_in_vain += size;
    }
    return 0;
}

/* Decodes the next good block of a known kind, which may be empty, and keeps count of what lay before it. */
static int pmctrace__reader_advance(pmctrace_reader *reader) {
    for (;;) {
        uint64_t from = reader->position;
        size_t size = pmctrace__reader_find_block(reader);
        if (!size) {
            reader->is_cut |= !reader->is_complete || reader->position > from || reader->start < reader->end;
            return 0;
        }
        uint8_t *block = reader->window + reader->start;
        uint32_t format = pmctrace__get32(block + 12) & 0xFFFF, kind = pmctrace__get32(block + 12) >> 16;
        uint32_t sequence = pmctrace__get32(block + 20);
        int is_repeat = sequence && sequence + 1 == reader->next_sequence; /* 0 starts a capture that was joined on */
        if (sequence > reader->next_sequence) reader->blocks_lost += sequence - reader->next_sequence;
        else reader->blocks_lost += reader->position > from || (sequence && sequence < reader->next_sequence);
        reader->is_cut |= !sequence && reader->next_sequence && !reader->is_complete;
        reader->next_sequence = sequence + 1;
        reader->has_magic = 1;
        reader->start += size;
        reader->block.bytes_read = reader->position += size;
        reader->block.result_count = reader->block.sample_count = reader->block.thread_count = 0;
        if (format > PMCTRACE__FORMAT && !reader->has_info) {
            reader->newer_format = format;
            return 0;
        }
        if (is_repeat || (format == PMCTRACE__FORMAT && kind != PMCTRACE__KIND_RECORDS && kind != PMCTRACE__KIND_LAST))
            continue;
        reader->is_complete = kind == PMCTRACE__KIND_LAST;
        if (format == PMCTRACE__FORMAT &&
            pmctrace__reader_decode(reader, block, size, pmctrace__get32(block + 16) >> 16))
            return 1;
        reader->blocks_lost++;
    }
}

PMCTRACE__CALL int pmctrace_reader_next(pmctrace_reader *reader, pmctrace_block *out) {
    if (out) memset(out, 0, sizeof *out);
    while (reader && (reader->is_waiting || pmctrace__reader_advance(reader))) {
        reader->is_waiting = 0;
        if (!reader->block.result_count && !reader->block.sample_count) continue;
        if (out) *out = reader->block;
        return 1;
    }
    return 0;
}

PMCTRACE__CALL const pmctrace_capture_info *pmctrace_reader_info(const pmctrace_reader *reader) {
    static const pmctrace_capture_info none = {"", {NULL}, 0, 0, 0};
    return reader ? &reader->info : &none;
}

PMCTRACE__CALL pmctrace_status pmctrace_reader_close(pmctrace_reader *reader, pmctrace_error *error) {
    pmctrace__clear_error(error);
    if (!reader) return PMCTRACE_OK;
    pmctrace_status status = PMCTRACE_LOST;
    const char *cut = "The capture is incomplete: its program was killed or is still running, or the file was cut "
                      "short. Every whole block was read.";
    if (reader->read_errno) {
        status = PMCTRACE_SYSTEM_ERROR;
        pmctrace__fail_file(error, reader->read_errno, "read", reader->path);
    } else if (reader->newer_format) {
        status = PMCTRACE_BAD_CONFIG;
        pmctrace__fail(
            error, status, 0,
            "The capture is in format %u, and this program reads format %u; build it with a newer pmctrace.h.",
            reader->newer_format, (unsigned)PMCTRACE__FORMAT);
    } else if (!reader->has_info) {
        status = PMCTRACE_BAD_CONFIG;
        pmctrace__fail(error, status, 0, "%s",
                       reader->has_magic ? "The capture is incomplete, and holds no whole block; record it again."
                       : reader->end ? "The file is not a pmctrace capture; give one that pmctrace_capture_open wrote."
                                     : "The file is empty; give a capture that pmctrace_capture_open wrote.");
    } else if (reader->blocks_lost) {
        pmctrace__fail(error, status, 0, "The capture is damaged: %u of its blocks had to be left out. %s",
                       reader->blocks_lost, reader->is_cut ? cut : "The rest were read.");
    } else if (reader->is_cut) {
        pmctrace__fail(error, status, 0, "%s", cut);
    } else {
        status = PMCTRACE_OK;
    }
    if (reader->path) pmctrace__file_close(reader->user);
    PMCTRACE_FREE(reader);
    return status;
}

/* From a path, or else from the callback. */
static pmctrace_reader *pmctrace__reader_open(const char *path, pmctrace_read_fn *read, void *user,
                                              pmctrace_error *error) {
    pmctrace__clear_error(error);
    if (!path && !read) {
        pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0, "There is nothing to read from; give a path or a read function.");
        return NULL;
    }
    size_t path_size = path ? strlen(path) + 1 : 0;
    pmctrace_reader *reader = (pmctrace_reader *)pmctrace__allocate(sizeof *reader + path_size);
    if (!reader) {
        pmctrace__out_of_memory(error);
        return NULL;
    }
    reader->read = path ? pmctrace__file_read : read;
    reader->user = path ? pmctrace__file_open(path, 0, error) : user;
    if (path && !reader->user) {
        PMCTRACE_FREE(reader);
        return NULL;
    }
    if (path) reader->path = (const char *)memcpy(reader + 1, path, path_size);
    reader->block.results = reader->results;
    reader->block.samples = reader->samples;
    reader->block.threads = reader->threads;
    /* Read now, in case a newer format frames its blocks otherwise. Text after the word gives a large one. */
    pmctrace__reader_fill(reader, 16);
    uint32_t format = pmctrace__get32(reader->window + 12) & 0xFFFF;
    reader->has_magic = memcmp(reader->window, "pmctrace", 8) == 0 && format < 256;
    if (!reader->has_magic) format = 0;
    reader->is_waiting = (uint32_t)pmctrace__reader_advance(reader);
    if (reader->is_waiting) return reader;
    if (format > PMCTRACE__FORMAT) reader->newer_format = format;
    pmctrace_reader_close(reader, error);
    return NULL;
}

PMCTRACE__CALL pmctrace_reader *pmctrace_reader_open_with(pmctrace_read_fn *read, void *user, pmctrace_error *error) {
    return pmctrace__reader_open(NULL, read, user, error);
}

#ifndef PMCTRACE_NO_STDIO
PMCTRACE__CALL pmctrace_reader *pmctrace_reader_open(const char *path, pmctrace_error *error) {
    return pmctrace__reader_open(path, NULL, NULL, error);
}

PMCTRACE__CALL pmctrace_capture *pmctrace_capture_open(pmctrace *tracer, const char *path, pmctrace_error *error) {
    pmctrace_capture_config config;
    memset(&config, 0, sizeof config);
    config.tracer = tracer;
    config.path = path;
    return pmctrace_capture_open_with(&config, error);
}

PMCTRACE__CALL void pmctrace_summary_print(const pmctrace_summary *summary, void *file) {
    pmctrace_summary_write(summary, pmctrace__file_write, file ? file : stdout);
}
#endif /* PMCTRACE_NO_STDIO */

/* ==== @publish ==== */
/* Results as TraceLogging events. Each event carries its own layout, so there is no manifest to build or register. */
#ifdef _WIN32

static const uint8_t pmctrace__provider_traits[] = {11, 0, 'p', 'm', 'c', 't', 'r', 'a', 'c', 'e', 0};

static void pmctrace__unregister(pmctrace *tracer) { EventUnregister(pmctrace__load(&tracer->provider)); }

/* Tries once. The GUID is the standard hash of the name, which lets tools find the provider as *pmctrace. */
static REGHANDLE pmctrace__register(pmctrace *tracer) {
    static const GUID provider = {0xdfd74d5c, 0x7bc1, 0x5791, {0xe7, 0xe0, 0x19, 0xe1, 0x23, 0x50, 0x44, 0xc5}};
    typedef ULONG(WINAPI * set_fn)(REGHANDLE, int, const void *, ULONG);
    set_fn set = (set_fn)pmctrace__look_up(L"advapi32.dll", "EventSetInformation");
    REGHANDLE handle = 0;
    pmctrace__lock(&tracer->text_lock);
    if (!pmctrace__load(&tracer->provider)) {
        if (set && EventRegister(&provider, NULL, NULL, &handle) == 0) {
            /* Without this, ETW would take the layouts for values, and no tool could read the events. */
            if (set(handle, 2, pmctrace__provider_traits, sizeof pmctrace__provider_traits) == 0)
                tracer->at_free = pmctrace__unregister;
            else EventUnregister(handle);
        }
        pmctrace__store(&tracer->provider, tracer->at_free ? handle : UINT64_MAX);
    }
    pmctrace__unlock(&tracer->text_lock);
    return pmctrace__load(&tracer->provider);
}

/* The event's layout: its size, a tag, its name, then each field's name and type. The values follow in this order. */
static size_t pmctrace__event_layout(const pmctrace *tracer, uint8_t *out) {
    static const char fixed[] = "\0\0\0Bracket\0label\0\x82\x23status\0\x02thread\0\x88\x06start_ns\0\x0a"
                                "duration_ns\0\x0a"
                                "cpu_ns\0\x0a"
                                "age_ns\0\x0atag\0\x0aitems\0\x0a";
    size_t size = sizeof fixed - 1;
    memcpy(out, fixed, size);
    for (uint32_t i = 0; i < tracer->set.count; i++) {
        size_t name_size = strlen(tracer->counter_names[i]) + 1;
        memcpy(out + size, tracer->counter_names[i], name_size);
        size += name_size;
        out[size++] = 10; /* a 64-bit number */
    }
    out[0] = (uint8_t)size;
    out[1] = (uint8_t)(size >> 8);
    return size;
}

static void pmctrace__describe_data(EVENT_DATA_DESCRIPTOR *data, const void *bytes, size_t size, ULONG type) {
    data->Ptr = (uintptr_t)bytes;
    data->Size = (ULONG)size;
    data->Reserved = type;
}

size_t pmctrace_publish(pmctrace *tracer, const pmctrace_result *results, size_t count) {
    static const EVENT_DESCRIPTOR event = {0, 0, 11, 4, 0, 0, 0}; /* TraceLogging's channel; informational */
    if (!tracer) return 0;
    REGHANDLE handle = pmctrace__load(&tracer->provider);
    if (!handle) handle = pmctrace__register(tracer);
    if (handle == UINT64_MAX || !results || !EventEnabled(handle, &event)) return 0;
    uint8_t layout[128 + PMCTRACE_MAX_COUNTERS * (PMCTRACE_MAX_NAME + 1)];
    EVENT_DATA_DESCRIPTOR data[8];
    size_t written = 0;
    pmctrace__describe_data(&data[0], pmctrace__provider_traits, sizeof pmctrace__provider_traits, 2);
    pmctrace__describe_data(&data[1], layout, pmctrace__event_layout(tracer, layout), 1);
    pmctrace__describe_data(&data[3], "", 1, 0); /* ends the label, which may have been cut */
    for (const pmctrace_result *result = results; result < results + count; result++) {
        const char *label = result->label ? result->label : "", *status = pmctrace_status_name(result->status);
        uint64_t now = pmctrace_now_ns(tracer), numbers[6 + PMCTRACE_MAX_COUNTERS];
        size_t label_size = pmctrace__cut_length(label, PMCTRACE_MAX_LABEL - 1);
        numbers[0] = result->start_ns;
        numbers[1] = result->wall_ns;
        numbers[2] = result->cpu_ns;
        numbers[3] = now - pmctrace__min(now, result->start_ns); /* the event's own time less this is the start */
        numbers[4] = result->tag;
        numbers[5] = result->items;
        memcpy(numbers + 6, result->counters, sizeof result->counters);
        pmctrace__describe_data(&data[2], label, label_size, 0);
        pmctrace__describe_data(&data[4], status, strlen(status) + 1, 0);
        pmctrace__describe_data(&data[5], &result->thread_id, sizeof result->thread_id, 0);
        pmctrace__describe_data(&data[6], numbers, (6 + tracer->set.count) * sizeof *numbers, 0);
        written += EventWriteTransfer(handle, &event, NULL, NULL, 7, data) == 0;
    }
    return written;
}

#else  /* Linux */
size_t pmctrace_publish(pmctrace *tracer, const pmctrace_result *results, size_t count) {
    (void)tracer;
    (void)results;
    (void)count;
    return 0;
}
#endif /* Linux */

#endif /* PMCTRACE_IMPLEMENTATION */

/*
pmctrace is yours under either of these two licences. Take the one that you prefer.

A. MIT License

Copyright (c) 2026 The pmctrace authors

Permission is hereby granted, free of charge, to any person obtaining a copy of this software and associated
documentation files (the "Software"), to deal in the Software without restriction, including without limitation the
rights to use, copy, modify, merge, publish, distribute, sublicense, and/or sell copies of the Software, and to permit
persons to whom the Software is furnished to do so, subject to the following conditions:

The above copyright notice and this permission notice shall be included in all copies or substantial portions of the
Software.

THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR IMPLIED, INCLUDING BUT NOT LIMITED TO THE
WARRANTIES OF MERCHANTABILITY, FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO EVENT SHALL THE AUTHORS OR
COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR
OTHERWISE, ARISING FROM, OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE SOFTWARE.

B. Public domain (the Unlicense)

This is free and unencumbered software released into the public domain.

Anyone is free to copy, modify, publish, use, compile, sell, or distribute this software, either in source code form or
as a compiled binary, for any purpose, commercial or non-commercial, and by any means.

In jurisdictions that recognize copyright laws, the author or authors of this software dedicate any and all copyright
interest in the software to the public domain. We make this dedication for the benefit of the public at large and to the
detriment of our heirs and successors. We intend this dedication to be an overt act of relinquishment in perpetuity of
all present and future rights to this software under copyright law.

THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR IMPLIED, INCLUDING BUT NOT LIMITED TO THE
WARRANTIES OF MERCHANTABILITY, FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO EVENT SHALL THE AUTHORS BE
LIABLE FOR ANY CLAIM, DAMAGES OR OTHER LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM, OUT
OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE SOFTWARE.
*/
