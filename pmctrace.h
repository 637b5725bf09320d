/* pmctrace.h - the CPU's performance counters for any bracket of code, on Windows and Linux.
   MIT licence or public domain, as you prefer: see the end of this file.

   Windows 10 (1903 on) and 11 need an elevated program and nothing installed: the counters come through ETW, an idea
   from Casey Muratori's pmctrace challenge. Linux needs perf events and no root. C99 or C++11, and no link flags.
   The ETW back end has run over a model of Windows, NOT YET ON REAL WINDOWS. It checks itself at start-up, and
   examples/doctor checks a machine against known answers.

   In one source file, define PMCTRACE_IMPLEMENTATION before the include. Each call's contract is at its declaration,
   and NULL is legal for the tracer, config, error, out and label.

   RECORD A GAME

       pmctrace_record(NULL, "run.pmc", NULL);     // the capture is completed at exit, or by pmctrace_finish

       pmctrace_push("physics");                   // on any thread; in C++, PMCTRACE_ZONE("physics");
       step_physics();
       pmctrace_pop();

   The code between the two is a "bracket", or a zone. examples/pmcview shows the capture, and pmctrace_recorded_rows
   gives the latest second, for an overlay. A thread of the library takes the results, so yours never wait for it or
   for the file. Pass a pmctrace_error to learn why a counter or the path was refused, and call pmctrace_finish to learn
   of a full disk. You may record, finish and record again on a key, and unload code that has pushed.

   The file is written every 10 ms. A crash or a kill costs at most the last 20 ms, plus what Windows has not yet
   delivered. The capture names the brackets that were open at its last write, which shows where a program hung, but a
   crash may lie in a later one. A crash handler may call pmctrace_finish: then nothing is lost, and the names are
   exact.

   Windows kills the library's threads at ExitProcess, and at any exit if the library is in a DLL. The capture is still
   completed, but results that were pending are LOST. To keep them, call pmctrace_finish first: in DllMain, or in a
   DLL's destructors, it is too late.

   MEASURE ONE THING

       pmctrace_config config = PMCTRACE_CONFIG_INIT;
       config.counters = "cycles,instructions | task-clock | none";
       pmctrace_error error;
       pmctrace *tracer = pmctrace_start(&config, &error);    // NULL on failure, which every call accepts
       if (error.message[0]) puts(error.message);             // the cause and the remedy, also of a set passed over

       pmctrace_bracket bracket = pmctrace_begin(tracer, "physics");
       step_physics();
       pmctrace_ticket ticket = pmctrace_end(tracer, bracket);

       pmctrace_result result;
       if (pmctrace_wait(tracer, ticket, PMCTRACE_FOREVER, &result) == PMCTRACE_OK)
           use(result.counters[0], result.wall_ns);
       pmctrace_free(tracer);

   A game does not wait: it polls the ticket a frame or two later. begin and end work on a recording tracer too, where
   pmctrace_end_with adds a frame's number or a count of items. In C++ there is PMCTRACE_SCOPE(tracer, "physics").

   RESULTS

   OK means right. Counts are raw: nothing is scaled, and no estimate is subtracted. A result that cannot be vouched
   for has another status, a cause, and no counts; pmctrace_explain gives the remedy. Every ticket becomes final, and
   after that it can change only to EXPIRED.

       PENDING   Windows has not delivered it yet, which takes about delivery_ms. On Linux none is pending.
       LOST      ETW dropped events that it may need, or disturbed the counters. Later ones are OK again.
       PARTIAL   The counters did not run for all of it. Like LOST, it keeps its label, start_ns and wall_ns.
       EXPIRED   Its thread has since ended ring_size more. Pending results need room too.
       MISUSE    It was ended twice, on another thread or never, or the handle is made up. No other bracket suffers.
       LIMIT     It was refused: its thread had 64 brackets open, max_threads were alive, or resources had run out.
       OFF       The tracer is NULL, paused or stopped, or this is a forked child (which may start its own).

   No gap is silent: all but OFF reach the totals, the summary and the capture. A skipped pop is MISUSE when its
   thread ends, and LIMIT when its stack fills. Brackets that are open at a stop are reported as STILL_OPEN.

   COUNTERS

   config.counters is "a,b,c | d,e": commas between counters, up to 8, and bars between whole sets, up to 16. The first
   set that works wins; pmctrace_counter_name and pmctrace_counter_index tell which. Letter case and blanks around names
   do not matter. pmctrace_list_counters tells what this machine has. The default, also for an empty string, is

       cycles,instructions,branches,branch-misses | instructions,branches,branch-misses | cycles,instructions

       topdown         A whole set: why code is slow. Summaries and pmcview give each label's shares of the core's
                       issue slots (retiring, bad speculation, front-end and back-end bound), a verdict and what to try.
       memory          A whole set: loads, and the share of them that missed each cache.
       perf's names    cycles, instructions, branches, branch-misses, cache-misses, LLC-load-misses and perf's other
                       hardware, software and cache events. Windows has those with an exact equivalent. The vendors'
                       names, such as mem_load_retired.l3_miss, are not known: "perf list --details" has their codes.
       no PMU needed   task-clock, context-switches and cpu-migrations; on Linux also page-faults and its kin
       Windows source  any that "wpr -pmcsources" lists, such as TotalIssues; on Linux, those with an equivalent
       raw             r01c2 or cpu/event=0xc2,umask=1/, as in perf. It is not checked against the CPU.
       none            A whole set, with no rights needed: wall time, and on Linux CPU time and switches where allowed.

   topdown and memory know Intel from Skylake to Panther Lake, and AMD Zen 4 to 6 (memory: from Zen 2). They
   refuse other CPUs. None of their formulas has yet run on hardware. Where Windows can count only the P-cores of a
   hybrid CPU, a bracket that ran on another core is PARTIAL.

   Windows counts user and kernel mode together, with the interrupts served on the thread. Linux counts user mode unless
   a name ends in :k or :uk. That, and counting switches or migrations, needs kernel.perf_event_paranoid at 1 or less;
   all else needs 2 or less. What a name means differs between CPUs: see @names.

   THREADS AND FIBERS

   Any thread may bracket, with no registration, and any may read. A bracket counts its own thread alone, across
   preemption and migration. To count work handed to others, bracket it there and sum by label or tag. Brackets nest,
   and a parent's counts include its children's. They may also overlap, but then their "self" is not known.

   With fibers or coroutines, call pmctrace_switch_fiber just before each switch, with the fiber that is to
   run. A bracket then counts only while its fiber runs, on whichever threads, and gives one result. End a fiber's
   brackets before you destroy it, because the next fiber at that address would inherit them. Without that call, a
   bracket that is held across a co_await also counts whatever else ran on its thread meanwhile. examples/README.md has
   recipes for both.

   TAKING RESULTS YOURSELF

   Without the recorder, feed a summary, a capture or both from pmctrace_drain, on whichever one thread you like:

       pmctrace_summary *summary = pmctrace_summary_create(tracer);
       pmctrace_capture *capture = pmctrace_capture_open(tracer, "run.pmc", &error);

       size_t count = 256;                                        // once a frame; the bound keeps busy workers
       for (int round = 0; round < 64 && count == 256; round++) { // from holding this thread for ever
           count = pmctrace_drain(tracer, results, 256);
           pmctrace_summary_add(summary, results, count);
           pmctrace_capture_write(capture, results, count);
       }

       pmctrace_stop(tracer);                                     // at the end; then drain until it gives 0
       pmctrace_summary_print(summary, stdout);                   // or pmctrace_summary_rows
       pmctrace_summary_free(summary);
       if (pmctrace_capture_close(capture, &error) != PMCTRACE_OK) puts(error.message);

   The summary is a tree by label text and nesting. Each row has calls, and for each counter and time: total, self, min,
   median, p99, max and the figure per item. A capture keeps every result, sample and thread name, in blocks with
   checksums. pmctrace_reader_open reads one in your own tools, and @capture-format has the layout. pmctrace_publish
   writes results as ETW events for WPA and PerfView; examples/pmctrace.wprp records them.

   FRAMES, PLOTS AND MESSAGES

       pmctrace_frame();                           // at the end of each frame; or label a bracket "frame"
       pmctrace_plot("bodies", body_count);
       pmctrace_message("level 2 loaded");

   Ten times a second the recorder also plots the process's resident memory, and the CPU time that it used and the bytes
   that it read and wrote since the last value. Captures and counters are left out of those bytes.

   THE FLIGHT RECORDER

   With config.keep_seconds, the recorder keeps only the latest seconds, in memory, and writes nothing until
   pmctrace_save, or until finish or exit save to the path of the recording. A crash saves nothing, unless its handler
   calls pmctrace_finish. It keeps at most 128 MB, or about 30 million brackets, and up to twice that while a save runs.
   If that is fewer seconds than were asked for, the capture says so.

   With config.hitch_ms, a frame that takes longer is saved by itself, with the seconds before it and half a second
   after: for run.pmc, as run.hitch-1.pmc and so on. A frame that goes on for a second more is saved at once, and again
   if it ends. A recording makes at most 20 such files. It counts the hitches that are in none, and finish's message and
   later captures say how many.

   WAITS

   The recorder keeps each time that a thread is off the CPU, and whether it was blocked or preempted. It does so for
   every thread of the process that has bracketed or lives for a quarter of a second. On Windows, and as root on Linux,
   it also keeps the reason, which thread woke it or took its CPU, and with sample_stacks where it waited. Windows needs
   an ETW session for all of that, so a counter or samples. "pmcview FILE --frame worst" puts it into words. As root on
   Linux, finish takes about a quarter of a second, in which the kernel turns its tracepoints off.

   SAMPLES

   config.sample_hz also records where each thread is running, and sample_stacks who called it. The recorder samples the
   same threads as for waits; pmctrace_start samples those that have bracketed. A capture takes the samples by itself,
   and "pmcview FILE --hot LABEL" shows them. If sampling is refused, start says why and counts without it.

   A sample often points just past the slow instruction, so trust functions and loops more than single addresses. A
   sample in the kernel has a module and an offset, never an address; Linux takes those only with
   kernel.perf_event_paranoid at 1 or less, or as root. Its stacks need -fno-omit-frame-pointer. Windows counts the
   sampling interrupts in the brackets, and its interval is machine-wide: stop puts it back, but a crash does not.

   COST

   On Windows, EVERY SYSTEM CALL AND CONTEXT SWITCH ON THE MACHINE IS LOGGED while a tracer with counters runs. That
   slows all programs that make many, and a thread of the library reads it all; pmctrace_pause stops it. begin and end
   are one system call each, and a bracket includes the way out of the first and into the second. That floor, which
   pmctrace_get_empty_cost gives, makes it unfit for a few instructions: bracket a loop of them. Inner brackets' system
   calls are left out of an outer one's counts, though not its times.

   On Linux, hardware counters are read in user space where the kernel allows (x86-64; arm64 with
   kernel.perf_user_access=1). Otherwise, for software events, and on a hybrid CPU at the end of a bracket that was
   switched, reading takes a system call for each kind of core, which wall_ns includes. A thread holds one descriptor
   for each kind of core, or without user-space reads one for each counter too. They are numbered from 512 up, or from
   half of "ulimit -n", and a thread is refused rather than take any of the last eighth. A program may close them, but
   must not then put a pipe or a socket at those numbers, where a bracket could read from it. The recorder's thread
   also opens files in /proc for a moment, so use dup2 to replace stdin, and do not count on the lowest free number.

   A thread's first bracket maps its ring: about 90 bytes a result and 8 for each counter, so 0.5 MB with four counters,
   or 8 MB to record. The recorder takes about 5 MB besides. On Windows a tracer takes 15 to 25 MB more (twice that to
   record), and ETW 4 MB and 1 MB a CPU, or up to four times that under load.

   WINDOWS

   One tracer with counters or samples can run on a machine; a second gets BUSY. Its ETW session ends at stop, exit or
   ExitProcess. After a crash it runs on until the next start reclaims it, or "logman stop pmctrace -ets". If somebody
   stops it, or it is silent for 10 s, pending results are LOST and a new one is started.

   A result is final once it is proved that none of its thread's time on any CPU is missing, by the kernel's own count
   of the thread's switches or by a later event from every CPU. When a result has waited 50 ms, a thread of the library
   runs for a moment on each silent CPU, so that it logs one. A result with no proof is LOST, as can happen if there is
   no such count and a silent CPU is outside the process's affinity, or past the 32 that a 32-bit program can reach.

   Intel's load and cache events count only on the first four counters, and Windows hands out the highest first. So a
   set with such events takes all free counters. Raw events need Windows 10 version 2004 or later.

   SWITCHES

       PMCTRACE_IMPLEMENTATION   in one source file. On Windows that file gets <windows.h>, as you have configured it.
       PMCTRACE_STATIC           every call is static, for one source file
       PMCTRACE_API              goes before each declaration: __declspec(dllexport), say
       PMCTRACE_MALLOC(size), PMCTRACE_FREE(pointer)   your allocator: thread-safe, and aligned as malloc is. What a
                                 bracket needs comes from the system instead, so that your allocator may bracket.
       PMCTRACE_NO_STDIO         no <stdio.h>, and no pmctrace_summary_print
       PMCTRACE_DISABLE          every call is an inline nothing, with no OS header and no label in the binary. Labels
                                 are not evaluated. Automatic except on Windows, and on Linux for x86, Arm and RISC-V.

   Several copies of the implementation, in different DLLs, may share a tracer, while the one that started it stays
   loaded. Each copy has its own default tracer for push and pop: see pmctrace_set_default.

   SECTIONS

   Search for a tag. Each section uses only those above it. The implementation opens with a drawing of the whole.

       declarations   @api @disabled
       base           @compiler @numbers @text @system @memory @labels
       names          @names @counter-string @plans
       shared         @rings @modules @state @back-end
       Windows        @etw-tracker @etw-cpus @etw-timelines @etw-proof @etw-stacks @etw-waits @etw-events
                      @windows @pe
                      @etw-sources @etw-placement @etw-session @etw-markers @etw-counts @etw-consumer @etw-flush
                      @etw-start @etw
       Linux          @linux @elf @perf-events @perf-thread @perf-samples @perf-waits @perf-watches
                      @perf-readings @perf-brackets @perf-start @perf
       public calls   @slots @brackets @fibers @results @drain @samples @texts @lifetime
       consumers      @explain @shares @statistics @summary-tree @summary @summary-rows @summary-table @capture-format
                      @capture-writer @capture-plain @capture-opens @capture-reader @publish
       recorder       @marks @kept @hitches @recording @flight @recorder-thread @recorder
*/

/* ==== @api ==== */
#ifndef PMCTRACE_H
#define PMCTRACE_H

#include <stddef.h>
#include <stdint.h>

#define PMCTRACE_VERSION 300 /* major * 10000 + minor * 100 + patch */

/* The Linux back end spells out the kernel's constants, which differ on other architectures. */
#if defined(__linux__) && ((defined(__x86_64__) && defined(__LP64__)) || defined(__i386__) || defined(__aarch64__) ||  \
                           defined(__arm__) || (defined(__riscv) && defined(__LP64__)))
#define PMCTRACE__LINUX
#elif !defined(_WIN32) && !defined(PMCTRACE_DISABLE)
#define PMCTRACE_DISABLE
#endif

/* Every function here is kept from -finstrument-functions, so that its hooks may bracket. */
#if defined(__GNUC__) || defined(__clang__)
#define PMCTRACE__NO_HOOKS __attribute__((no_instrument_function))
#define PMCTRACE__MAY_BE_UNUSED __attribute__((unused))
#define PMCTRACE__MUST_USE __attribute__((warn_unused_result))
#else
#define PMCTRACE__NO_HOOKS
#define PMCTRACE__MAY_BE_UNUSED
#if defined(_MSVC_LANG) && _MSVC_LANG >= 201703L
#define PMCTRACE__MUST_USE [[nodiscard]]
#elif defined(_Check_return_)
#define PMCTRACE__MUST_USE _Check_return_
#else
#define PMCTRACE__MUST_USE
#endif
#endif /* compilers */

#if defined(_MSC_VER) && !defined(__clang__)
#define PMCTRACE__LOCAL static __inline
#elif defined(PMCTRACE_DISABLE)
#define PMCTRACE__LOCAL static inline PMCTRACE__MAY_BE_UNUSED PMCTRACE__NO_HOOKS
#else
#define PMCTRACE__LOCAL static PMCTRACE__MAY_BE_UNUSED PMCTRACE__NO_HOOKS
#endif

#if defined(PMCTRACE_DISABLE) || defined(PMCTRACE_STATIC)
#define PMCTRACE__CALL PMCTRACE__LOCAL
#elif defined(PMCTRACE_API)
#define PMCTRACE__CALL PMCTRACE_API PMCTRACE__NO_HOOKS
#else
#define PMCTRACE__CALL extern PMCTRACE__NO_HOOKS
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
#define PMCTRACE_MAX_OPEN 64         /* brackets open at once on one thread or fiber */
#define PMCTRACE_MAX_SUSPENDED 4096  /* brackets open on fibers that are not running, all together */
#define PMCTRACE_MAX_CALLERS 32      /* kept with one sample */
#define PMCTRACE_MAX_SHARES 5        /* that one set of counters gives */
#define PMCTRACE_MAX_NAME 64         /* bytes in a counter's or a thread's name, with the NUL */
#define PMCTRACE_MAX_LABEL 4096      /* bytes of a label or path that summaries and captures keep, with the NUL */
#define PMCTRACE_MAX_LABELS 1048576  /* distinct labels that are copied, in at most 512 MB */
#define PMCTRACE_MAX_MESSAGE 512     /* bytes that are kept of a message, with the NUL */
#define PMCTRACE_MAX_MESSAGES 2048   /* that can wait for the recorder, which takes them about every 2 ms */
#define PMCTRACE_MAX_PLOTS 16384     /* the same for plots' values */
#define PMCTRACE_FOREVER 0xFFFFFFFFu /* a timeout */

#define PMCTRACE__STATUSES(X)                                                                                          \
    X(OK)              /* the counts are right */                                                                      \
    X(PENDING)         /* not delivered yet: ask again */                                                              \
    X(LOST)            /* ETW did not deliver all that it needs */                                                     \
    X(PARTIAL)         /* the counters did not run for all of it */                                                    \
    X(EXPIRED)         /* overwritten by newer results */                                                              \
    X(MISUSE)          /* ended twice, on another thread or never, or a made-up handle */                              \
    X(LIMIT)           /* refused at begin */                                                                          \
    X(OFF)             /* a NULL, paused or stopped tracer, a zero handle, a forked child */                           \
    X(BAD_CONFIG)      /* from here on, of start-up: a field is malformed or past its limit */                         \
    X(UNKNOWN_COUNTER) /* no counter has that name */                                                                  \
    X(NO_PERMISSION)   /* not elevated, or forbidden by the kernel's settings */                                       \
    X(NO_COUNTERS)     /* a real name, but this machine cannot count it */                                             \
    X(BUSY)            /* another program holds the counters or the session */                                         \
    X(SYSTEM_ERROR)    /* anything else: see os_code and message */

/* Why a result is not OK: each cause, its status, and what pmctrace_explain says. Captures hold the causes' numbers. */
/* clang-format off */
#define PMCTRACE__CAUSES(X)                                                                                            \
    X(NONE, OK, "Its cause was not kept. Record again with this version of pmctrace.h to see it.")                     \
    X(RING_FULL, EXPIRED, "Results were overwritten before they were taken. Drain more often, or raise ring_size")     \
    X(TOO_MANY_OPEN, LIMIT, "A thread had 64 brackets open, so it could begin no more. End each bracket on every "     \
        "path, early returns too, or bracket fewer levels of a recursion.")                                            \
    X(TOO_MANY_THREADS, LIMIT, "Too many threads were alive for each to have a slot. Raise max_threads")               \
    X(TOO_MANY_SUSPENDED, LIMIT, "Suspended fibers held more than 4096 open brackets. End some before they yield.")    \
    X(NO_RESOURCES, LIMIT, "A thread could not get the memory or descriptors to count. Lower ring_size, raise "        \
        "\"ulimit -n\", or ask for fewer counters.")                                                                   \
    X(REENTERED, LIMIT, "A bracket began in code that pmctrace had called, such as a hook of mmap. Make that "         \
        "thread's first bracket outside the hook, or guard the hook against pmctrace's own calls.")                    \
    X(WRONG_THREAD, MISUSE, "A bracket was ended on another thread or fiber than began it. End it where it began, "    \
        "and tell pmctrace_switch_fiber of each switch.")                                                              \
    X(NOT_OPEN, MISUSE, "A bracket was ended twice, or with a handle that begin never gave. End each one once.")       \
    X(NEVER_ENDED, MISUSE, "A bracket was never ended. End it on every path, early returns too. With push and pop, "   \
        "the missing pop may be that of a bracket inside it, whose figures then hold more than its own work.")         \
    X(STILL_OPEN, OFF, "It was still open when the tracer stopped or the program died. To measure it, end it first.")  \
    X(OFF_HARDWARE, PARTIAL, "The counters were off the hardware for part of it. Close other profilers, or ask for "   \
        "fewer counters.")                                                                                             \
    X(FROZEN, PARTIAL, "A counter that must move stood still. Close profilers and hardware monitors that have a "      \
        "driver; in a virtual machine, turn on the virtual PMU.")                                                      \
    X(EVENTS_DISABLED, PARTIAL, "The program turned its perf events off or on with prctl. Use pmctrace_pause, or "     \
        "call prctl between brackets.")                                                                                \
    X(DESCRIPTORS_CLOSED, PARTIAL, "The program closed pmctrace's descriptors. Close descriptors before the tracer "   \
        "starts.")                                                                                                     \
    X(PAUSED, PARTIAL, "It was still open a second after a pause, when Windows stopped logging. Pause outside it.")    \
    X(EVENTS_DROPPED, LOST, "ETW dropped events. Close programs that make many system calls, bracket less often, "     \
        "and do not stop in a debugger.")                                                                              \
    X(BACKLOG, LOST, "There was no room for events that had to wait for a late CPU. Raise ring_size, or bracket "      \
        "less often.")                                                                                                 \
    X(CORRUPTION, LOST, "Windows reported that something else had changed the counters. Close other profilers and "    \
        "hardware monitors.")                                                                                          \
    X(COUNTER_JUMPED, LOST, "A counter ran backwards or impossibly fast, as after sleep. If that goes on, close "      \
        "other profilers and hardware monitors.")                                                                      \
    X(EVENT_MISSING, LOST, "An event that it needs never came, though ETW reported no loss. If that goes on, report "  \
        "what the doctor example prints.")                                                                             \
    X(BAD_EVENT, LOST, "An event was cut short or had no counters. If that goes on, report what the doctor example "   \
        "prints.")                                                                                                     \
    X(UNPROVED, LOST, "Its thread was switched, and the events of some CPU were over two seconds late. If that goes "  \
        "on, report what the doctor example prints.")                                                                  \
    X(COUNT_MISMATCH, LOST, "ETW logged more switches of its thread than the kernel counted. Report what the doctor "  \
        "example prints.")                                                                                             \
    X(SESSION_ENDED, LOST, "The ETW session ended or fell silent before it was delivered. Do not stop the session "    \
        "\"pmctrace\" from outside. Call pmctrace_finish or pmctrace_stop before ExitProcess, or before exit if the "  \
        "library is in a DLL.")                                                                                        \
    X(OTHER_CORE, PARTIAL, "It ran on an E-core, where this set's events mean something else. Keep its thread on "     \
        "the P-cores, or ask for cycles,instructions.")                                                                \
    X(SLOW_FILE, EXPIRED, "The disk or pipe took the capture more slowly than the program made results. Record to a "  \
        "faster disk, or use fewer zones.")                                                                            \
    X(SLOW_RECORDER, EXPIRED, "The recorder's thread could not keep up. Leave it a free core or use fewer zones; for " \
        "a short burst, raise ring_size")                                                                              \
    X(RECORDER_KILLED, EXPIRED, "Windows killed the recorder's thread at exit, while it held these results. Call "     \
        "pmctrace_finish before ExitProcess, or before exit if the library is in a DLL.")                              \
    X(EARLIER_RECORDING, EXPIRED, "Its ticket is from an earlier recording. Poll it before the next one begins.")
/* clang-format on */

#define PMCTRACE__STATUS(name) PMCTRACE_##name,
#define PMCTRACE__CAUSE(name, status, text) PMCTRACE_CAUSE_##name,
typedef enum pmctrace_status { PMCTRACE__STATUSES(PMCTRACE__STATUS) } pmctrace_status;
typedef enum pmctrace_cause { PMCTRACE__CAUSES(PMCTRACE__CAUSE) PMCTRACE_CAUSE_COUNT } pmctrace_cause;

#define PMCTRACE__STATUS_NAME_IF(name) status == PMCTRACE_##name ? #name:
#define PMCTRACE__CAUSE_NAME_IF(name, status, text) cause == PMCTRACE_CAUSE_##name ? #name:
PMCTRACE__LOCAL const char *pmctrace__status_name(pmctrace_status status) {
    return PMCTRACE__STATUSES(PMCTRACE__STATUS_NAME_IF) "UNKNOWN";
}
PMCTRACE__LOCAL const char *pmctrace__cause_name(pmctrace_cause cause) {
    return PMCTRACE__CAUSES(PMCTRACE__CAUSE_NAME_IF) "UNKNOWN";
}

/* A result's flags. With either of the first two, its self is not known. */
enum {
    PMCTRACE_OVERLAPS = 1,   /* another bracket was partly inside it and partly outside */
    PMCTRACE_LOST_CHILD = 2, /* a direct child has no result, because it was refused or paused */
    PMCTRACE_SUSPENDED = 4   /* its fiber was suspended for a while, which only wall_ns includes */
};

typedef struct pmctrace pmctrace; /* a tracer */

typedef struct pmctrace_bracket { /* begun, not yet ended */
    uint64_t id;
} pmctrace_bracket;

typedef struct pmctrace_ticket { /* ended: claims its result */
    uint64_t id;
} pmctrace_ticket;

typedef struct pmctrace_config { /* zero means default, in every field: start from PMCTRACE_CONFIG_INIT */
    const char *counters;        /* see COUNTERS above; at most 1024 bytes */
    uint32_t max_threads;        /* 128 alive at once, or as many as an earlier recording had; at most 4096 */
    uint32_t ring_size;          /* results kept per thread: 4096, or 65536 to record; at most 4194304 */
    uint32_t delivery_ms;        /* 10: how often ETW hands over its buffers; at most 10000 */
    uint32_t sample_hz;          /* off: samples a second of a running thread; 10 to 8000 */
    uint32_t sample_stacks;      /* 1: samples carry their callers */
    /* For pmctrace_record only: see THE FLIGHT RECORDER above. */
    uint32_t keep_seconds; /* all is written; else only the latest so many are kept, in memory. At most 3600. */
    uint32_t hitch_ms;     /* off; else a frame that takes longer is saved. Alone, it keeps 10 s. At most 60000. */
} pmctrace_config;

typedef struct pmctrace_error {
    pmctrace_status status;
    uint32_t os_code;   /* errno or the Windows error; 0 if the system refused nothing */
    char message[1024]; /* the cause, then the remedy */
} pmctrace_error;

/* One bracket; or, with an id of 0, a gap: `items` brackets that gave no result, for one cause. A gap's times are the
   span in which they lie, its label is the one to blame or NULL, its tag is the ring_size or max_threads that would
   have been enough or 0, and its thread_id is 0 if that is not known. A recorder's capture also has each pause in this
   form, with status OFF, cause PAUSED and no items. With a tag, it is the span of that many, which came too fast. */
typedef struct pmctrace_result {
    uint64_t counters[PMCTRACE_MAX_COUNTERS]; /* in the order asked for; nested brackets included; 0 unless OK */
    uint64_t start_ns, wall_ns, cpu_ns;       /* start_ns is on the clock of pmctrace_now_ns */
    uint64_t id, parent_id; /* the parent is the innermost bracket open from before its begin to its end; 0 if none */
    uint64_t tag, items;    /* the caller's: a frame number, an entity count */
    const char *label;
    uint32_t thread_id, depth, context_switches, counter_count; /* thread_id is the OS's, of the thread that ended it */
    uint32_t has_cpu_time;                                      /* 0 where cpu_ns and context_switches are unknown */
    pmctrace_status status;
    pmctrace_cause cause;
    uint32_t flags;
} pmctrace_result;

typedef struct pmctrace_totals {
    uint64_t results[PMCTRACE_OFF + 1];    /* by status. EXPIRED is how many, of any status, drain has missed. */
    uint64_t events_lost, events_late;     /* ETW's: a lost buffer counts as one; late ones came after UNPROVED */
    uint64_t samples, samples_lost;        /* handed out by drain_samples, and dropped on the way there */
    uint64_t unsampled_threads;            /* Linux: those for which descriptors or locked memory had run out */
    uint64_t causes[PMCTRACE_CAUSE_COUNT]; /* the results that are not OK, by cause */
    uint64_t corruption_events;            /* ETW's, with the harmless ones that end a session */
} pmctrace_totals;

typedef struct pmctrace_cost { /* what an empty bracket shows: the median of some at start-up. Never subtracted. */
    uint64_t wall_ns;          /* 0 if it is not known */
    uint64_t counters[PMCTRACE_MAX_COUNTERS];
} pmctrace_cost;

typedef struct pmctrace_counter_info {
    char name[PMCTRACE_MAX_NAME];   /* as the counter string takes it */
    char source[PMCTRACE_MAX_NAME]; /* for a portable name on Windows, the source or raw event behind it; else empty */
} pmctrace_counter_info;

typedef struct pmctrace_module { /* a program or library, as it was loaded */
    const char *path;            /* UTF-8 */
    uint32_t build_id_size;      /* 0 if it has none */
    uint8_t build_id[32];        /* ELF: GNU's. PE: TimeDateStamp, SizeOfImage, and any CodeView GUID and age */
    /* 1 for the kernel and its drivers. On Linux the path is then "[kernel]", with offsets from _stext, or a module's
       "[name]". Kernel code in no known module is "[kernel]" with no build id, and every offset there is 0. */
    uint32_t is_kernel;
} pmctrace_module;

typedef struct pmctrace_caller { /* a return address, as a sample has its own */
    uint64_t offset;
    const pmctrace_module *module; /* never NULL */
} pmctrace_caller;

/* A sample belongs to each result of its thread with start_ns <= time_ns < start_ns + wall_ns. */
typedef struct pmctrace_sample {
    uint64_t time_ns;
    uint64_t offset; /* what addr2line takes (ELF), or from the image base (PE); with no module, the address */
    const pmctrace_module *module; /* lives until free; NULL for generated code, or if in_doubt is set */
    uint32_t thread_id;
    uint32_t in_doubt; /* 1 if modules came and went at that address, and it is not known which was there */
    /* With sample_stacks, innermost first, and valid until the next drain_samples. They are all in user mode, so in
       the kernel the first is where the thread entered it. Linux follows frame pointers, so a
       function without one hides its caller: pmcview checks each step against the program's unwind tables. */
    const pmctrace_caller *callers;
    uint32_t caller_count;
    uint32_t is_cut; /* 1 if the stack went on: past the limit, or to an address in no known module */
} pmctrace_sample;

/* What a recorder observes besides results and samples. A wait lasts from a thread's BLOCKED or PREEMPTED to its next
   RESUMED. While it lasts, its first event is repeated each second, with the same time. Events come in no fixed order.
   Captures hold these numbers, and later versions will add kinds. */
typedef enum pmctrace_event_kind {
    PMCTRACE_EVENT_BLOCKED = 3,    /* it left its CPU to wait, for `reason` */
    PMCTRACE_EVENT_PREEMPTED,      /* it left its CPU although it could run, and `other_id` got the CPU */
    PMCTRACE_EVENT_RESUMED,        /* it is on a CPU again */
    PMCTRACE_EVENT_WOKEN,          /* `other_id` made it ready to run */
    PMCTRACE_EVENT_WAIT_STACK,     /* the callers of its first wait that ends at or after this time */
    PMCTRACE_EVENT_WAITS_LOST,     /* at least `count` waits, of this thread or with an id of 0 of any, in `span_ns` */
    PMCTRACE_EVENT_THREAD_STARTED, /* its waits are recorded from here on; repeated each second, and at a new name */
    PMCTRACE_EVENT_THREAD_ENDED,   /* after this its id may be another program's */
    PMCTRACE_EVENT_FRAME,          /* frame number `count` ends, and the next begins */
    PMCTRACE_EVENT_PLOT,           /* the plot named `text` has `value`; the process's own have thread 0 */
    PMCTRACE_EVENT_MESSAGE,        /* `text`, which was longer if is_cut is set */
    PMCTRACE_EVENT_MARKS_LOST,     /* `count` events of the kind `other_id`, one of those three, in `span_ns` */
    PMCTRACE_EVENT_HITCH, /* a frame took `span_ns` from here, and with is_cut went on. `count` is its number. */
    /* The first event of a flight recorder's capture, which holds all from here on for `span_ns`. If the memory held
       less than was asked for, `count` is keep_seconds. `other_id` hitches so far are in no file. */
    PMCTRACE_EVENT_KEPT
} pmctrace_event_kind;

typedef enum pmctrace_wait_reason {
    PMCTRACE_REASON_UNKNOWN,
    PMCTRACE_REASON_LOCK, /* a lock, an event or a queue */
    PMCTRACE_REASON_SLEEP,
    PMCTRACE_REASON_PAGING,
    PMCTRACE_REASON_IO, /* I/O, or other work in the kernel. On Linux, any wait that cannot be interrupted. */
    PMCTRACE_REASON_KERNEL_LOCK,
    PMCTRACE_REASON_SUSPENDED,
    PMCTRACE_REASON_REMOTE_CALL,  /* to another process */
    PMCTRACE_REASON_INTERRUPTIBLE /* Linux does not tell which: a lock, an event, a sleep, a pipe or a socket */
} pmctrace_wait_reason;

#define PMCTRACE_OTHER_PROCESS 0xFFFFFFFEu /* as other_id, which is else a thread of this process, or 0 if not known */
#define PMCTRACE_INTERRUPT 0xFFFFFFFFu     /* a timer or a device */

typedef struct pmctrace_event {
    uint64_t time_ns;
    pmctrace_event_kind kind;
    uint32_t thread_id;
    uint32_t other_id;
    pmctrace_wait_reason reason;
    uint64_t count, span_ns;
    const pmctrace_caller *callers; /* as a sample in the kernel has them */
    uint32_t caller_count, is_cut;
    const char *text;
    double value;
} pmctrace_event;

/* What a capture holds, as far as the system and the user's rights allowed. */
enum {
    PMCTRACE_HAS_WAITS = 1,         /* of every thread of the process; its samples too, if there are any */
    PMCTRACE_HAS_WAIT_CAUSES = 2,   /* reasons, wakers, and who got the CPU; on Linux, as root */
    PMCTRACE_HAS_WAIT_STACKS = 4,   /* with sample_stacks; on Linux, with kernel.perf_event_paranoid at 1 or less */
    PMCTRACE_HAS_KERNEL_SAMPLES = 8 /* with sample_hz; on Linux, with the same rights as the stacks */
};

/* ---- Recording ---- */

/* Starts counting, and a thread that takes the results into a capture at path (NULL: no file). A process has one
   recording at a time, and may record again at any time after finish, while other threads push: each recording returns
   the same tracer. Returns NULL on failure, as pmctrace_start does.

   An earlier file at path is kept as path.old. If another process is recording there, the process id goes into the
   name, as in run.1234.pmc, and the message says so. A flight recorder does that, when it saves, if another has written
   there since it began.

   The default counters end in "| none". PMCTRACE_COUNTERS, PMCTRACE_SAMPLE_HZ, PMCTRACE_KEEP_SECONDS and
   PMCTRACE_HITCH_MS in the environment fill those fields if they are zero. A value there that does not work gives the
   default, and the message and the capture say why. */
PMCTRACE__CALL pmctrace *pmctrace_record(const pmctrace_config *config, const char *path, pmctrace_error *error);
/* Stops, writes the rest and closes the file. Returns the capture's first failure, such as a full disk, until the next
   recording. Other threads may go on pushing. It also runs in stop and free, and at a normal exit: before the
   destructors of C++ globals that are older than the first recording, whose zones are therefore left out.

   It allocates nothing, so the handler of a crash may call it. The handler of an asynchronous signal such as SIGINT may
   not, because that can interrupt the library while it holds a lock. */
PMCTRACE__CALL pmctrace_status pmctrace_finish(pmctrace *tracer, pmctrace_error *error);
/* Writes what a flight recorder has kept as a complete capture, while recording goes on. It waits for the file, as do
   record, finish and another save meanwhile; brackets and the recorder do not. The path is treated as record's is, and
   NULL stands for that one. After a failure, what is kept stays. */
PMCTRACE__CALL pmctrace_status pmctrace_save(pmctrace *tracer, const char *path, pmctrace_error *error);
/* The tracer of push and pop, while it is not stopped; else NULL. pmctrace_record sets it. */
PMCTRACE__CALL pmctrace *pmctrace_default(void);
/* For a DLL with its own copy of the library: pass it the host's tracer once, and it follows every later recording.
   Pass NULL before that tracer is freed. Call it while none of this copy's pushes is open, on any thread. */
PMCTRACE__CALL void pmctrace_set_default(pmctrace *tracer);

/* A bracket on the default tracer, with no handle to keep. pop ends its own push and nothing else, also when that push
   was refused, paused, or came before the recording. pop_with adds a frame's number or a count of items.

   On a recording tracer a label only has to be valid during the call: unless it is among the main program's constants,
   it is copied. Past PMCTRACE_MAX_LABELS distinct ones, over all recordings, new labels become "(too many labels)". */
PMCTRACE__CALL void pmctrace_push(const char *label);
PMCTRACE__CALL void pmctrace_pop(void);
PMCTRACE__CALL void pmctrace_pop_with(uint64_t tag, uint64_t items);

/* Marks, on the default tracer and from any thread. They do nothing unless it records, never wait, and copy their text.
   Past PMCTRACE_MAX_MESSAGES or PMCTRACE_MAX_PLOTS at once, the capture has a counted gap.

   pmctrace_frame ends one frame and begins the next, and may be called inside any zone. The first call of a recording
   ends frame 0, which is the start-up. Neither a pause nor a loss renumbers the frames. */
PMCTRACE__CALL void pmctrace_frame(void);
PMCTRACE__CALL void pmctrace_plot(const char *name, double value);
PMCTRACE__CALL void pmctrace_message(const char *text);

/* ---- Starting and stopping, for a program that takes its results itself ---- */

/* Returns NULL on failure, with nothing left running. On success error->status is OK, and the message says why any
   earlier set of counters, or sampling, was passed over. */
PMCTRACE__CALL pmctrace *pmctrace_start(const pmctrace_config *config, pmctrace_error *error);
/* Ends collection and makes every ticket final. Safe while other threads bracket: theirs become OFF. On a recording
   tracer this is pmctrace_finish. */
PMCTRACE__CALL void pmctrace_stop(pmctrace *tracer);
/* Stops, then releases the tracer, which no thread may be using or use again. A program that records needs this only
   to unload a DLL that holds the library, once, after its last recording. Neither call belongs in DllMain. */
PMCTRACE__CALL void pmctrace_free(pmctrace *tracer);

/* ---- Brackets ---- */

/* End a bracket once, on the thread or fiber that began it. A tracer from pmctrace_start keeps the label's pointer, and
   does not copy its text: see pmctrace_intern. A thread's first bracket of each recording takes a lock and prepares its
   ring, and may wait up to 50 ms for another thread's slot (1 s if max_threads are in use and a dead one has results
   pending). Later ones never block, unless the program has closed or disabled the thread's perf events. Both calls keep
   errno and GetLastError. They are not for signal handlers. */
PMCTRACE__CALL pmctrace_bracket pmctrace_begin(pmctrace *tracer, const char *label);
PMCTRACE__CALL pmctrace_ticket pmctrace_end(pmctrace *tracer, pmctrace_bracket bracket);
PMCTRACE__CALL pmctrace_ticket pmctrace_end_with(pmctrace *tracer, pmctrace_bracket bracket, uint64_t tag,
                                                 uint64_t items);

/* On any thread. A pause has no samples, and brackets begun in it are OFF, which is no gap. Those that are open or
   pending still get their results. Once they have, or after a second (one still open is then PARTIAL), Windows' session
   is stopped. resume then waits for a new one, so that the first bracket after it counts. Pauses do not nest. */
PMCTRACE__CALL void pmctrace_pause(pmctrace *tracer);
PMCTRACE__CALL void pmctrace_resume(pmctrace *tracer);

/* This thread runs that fiber from now on. Any address names a fiber, and NULL is the thread's own stack. Call it
   with a NULL tracer too, if one may start in the middle of a job. */
PMCTRACE__CALL void pmctrace_switch_fiber(pmctrace *tracer, const void *fiber);

/* ---- Results ---- */

/* Both always fill *out, and return its status. poll never blocks; wait sleeps, and gives PENDING at its timeout. */
PMCTRACE__MUST_USE PMCTRACE__CALL pmctrace_status pmctrace_poll(pmctrace *tracer, pmctrace_ticket ticket,
                                                                pmctrace_result *out);
PMCTRACE__MUST_USE PMCTRACE__CALL pmctrace_status pmctrace_wait(pmctrace *tracer, pmctrace_ticket ticket,
                                                                uint32_t timeout_ms, pmctrace_result *out);
/* Sleeps until all that ended before the call is final: OK, or PENDING at the timeout. */
PMCTRACE__CALL pmctrace_status pmctrace_flush(pmctrace *tracer, uint32_t timeout_ms);
/* Hands out each final result once, children before their parents and in end order within a thread; poll still finds
   it. Gaps come too, and after stop the brackets that were left open. It fills `out` unless nothing more is ready. A
   recording tracer's results are its recorder's, so this gives 0 for one. */
PMCTRACE__CALL size_t pmctrace_drain(pmctrace *tracer, pmctrace_result *out, size_t capacity);
/* The same for samples, of every thread that has bracketed, in no fixed order. Call it at least once a second, on one
   thread at a time, until it returns 0. */
PMCTRACE__CALL size_t pmctrace_drain_samples(pmctrace *tracer, pmctrace_sample *out, size_t capacity);
/* Writes why a result or a gap is not OK, and the remedy, as text that is safe for a terminal; "" if it is OK. 512
   bytes hold any. Returns out. */
PMCTRACE__CALL const char *pmctrace_explain(const pmctrace_result *result, char *out, size_t size);
/* "OK", "LOST" and so on; "RING_FULL" and so on. */
PMCTRACE__CALL const char *pmctrace_status_name(pmctrace_status status);
PMCTRACE__CALL const char *pmctrace_cause_name(pmctrace_cause cause);
PMCTRACE__CALL void pmctrace_get_totals(const pmctrace *tracer, pmctrace_totals *out);
/* Nanoseconds since start, or since the latest record. */
PMCTRACE__CALL uint64_t pmctrace_now_ns(const pmctrace *tracer);
/* Every bracket whose end had returned before this time is final. */
PMCTRACE__CALL uint64_t pmctrace_final_ns(const pmctrace *tracer);

/* Windows: writes each result as a "Bracket" event of the TraceLogging provider *pmctrace, which the first call
   registers and free unregisters. The fields are label, status, thread, start_ns, duration_ns, cpu_ns, age_ns, tag,
   items and one for each counter. An event is stamped when it is published, and the bracket began age_ns before that.
   Returns how many were written: 0 when nobody listens, and on other systems. */
PMCTRACE__CALL size_t pmctrace_publish(pmctrace *tracer, const pmctrace_result *results, size_t count);

/* ---- Names ---- */

/* A copy of a label that is built at run time, or lies in a DLL that may be unloaded. It lives until free, or with a
   NULL tracer for as long as the process. Equal texts share one copy, and PMCTRACE_MAX_LABELS is the limit. */
PMCTRACE__CALL const char *pmctrace_intern(pmctrace *tracer, const char *text);
/* Names the calling thread. Without this, it has the name that the OS knew at its first bracket. */
PMCTRACE__CALL void pmctrace_name_thread(pmctrace *tracer, const char *name);
/* Copies a thread's name and returns 1, or empties out and returns 0. The latest 2 * max_threads names are kept. */
PMCTRACE__CALL int pmctrace_thread_name(pmctrace *tracer, uint32_t thread_id, char out[PMCTRACE_MAX_NAME]);
/* The counters in use, in their usual spelling; NULL past the last. */
PMCTRACE__CALL const char *pmctrace_counter_name(const pmctrace *tracer, uint32_t index);
/* Where a counter is in a result, under any of its names; -1 if it is not in use. */
PMCTRACE__CALL int pmctrace_counter_index(const pmctrace *tracer, const char *name);
/* "instructions" for "TotalIssues", "INSTRUCTIONS" or "instructions:uk"; NULL if the counter has no portable name. */
PMCTRACE__CALL const char *pmctrace_portable_name(const char *name);
/* What this machine offers, portable names first. Returns how many there are, which may exceed capacity. Needs no
   tracer, nor elevation on Windows. If there is no hardware counter, error says why. */
PMCTRACE__CALL size_t pmctrace_list_counters(pmctrace_counter_info *out, size_t capacity, pmctrace_error *error);

/* ---- About a tracer ---- */

/* One line on the system, the CPU and how the counters are read. */
PMCTRACE__CALL const char *pmctrace_describe(const pmctrace *tracer);
/* The message that start gave; "" if there was none. */
PMCTRACE__CALL const char *pmctrace_start_message(const pmctrace *tracer);
/* The rate at which samples are taken; 0 if sampling is off or was refused. */
PMCTRACE__CALL uint32_t pmctrace_sample_hz(const pmctrace *tracer);
/* 1 if samples carry their callers. */
PMCTRACE__CALL uint32_t pmctrace_sample_stacks(const pmctrace *tracer);
PMCTRACE__CALL void pmctrace_get_empty_cost(const pmctrace *tracer, pmctrace_cost *out);

/* ---- Summaries. These, captures and readers each belong to one thread at a time, and NULL is legal for each. ---- */

/* Returns how many bytes it took or gave. Taking fewer than size is a failure; giving 0 is the end. */
typedef size_t pmctrace_write_fn(void *user, const void *bytes, size_t size);
typedef size_t pmctrace_read_fn(void *user, void *bytes, size_t size);

typedef struct pmctrace_summary pmctrace_summary; /* a tree of statistics, by label text and nesting */

typedef struct pmctrace_stats { /* of one metric in one row, over OK results alone */
    uint64_t count;             /* the row's calls; for cpu_ns, those that had it */
    uint64_t total, self;       /* self is the total minus the direct children's; 0 if not known */
    uint64_t min, max;
    uint64_t median, p99;  /* by nearest rank: exact below 32, else within 1/32, for up to 2^32 calls */
    double variance;       /* of one call, with count - 1 as the divisor */
    double per_item;       /* over the calls that gave items; 0 if none did */
    uint64_t self_unknown; /* calls that overlapped another bracket, or held one that has no such figure */
} pmctrace_stats;

typedef struct pmctrace_row {
    const char *label;       /* never NULL; valid until the summary next changes */
    uint32_t depth;          /* in the tree: its parent is the latest row with one less */
    uint32_t is_placeholder; /* "(still open)" or "(parent not seen)": it has children, but no figures */
    uint64_t calls, not_ok;  /* OK results, and the others */
    uint64_t items;
    pmctrace_stats wall_ns, cpu_ns, counters[PMCTRACE_MAX_COUNTERS];
    double instructions_per_cycle, branch_miss_rate; /* negative where the counters do not allow them */
    double shares[PMCTRACE_MAX_SHARES]; /* 0 to 1, in the order of pmctrace_list_shares; negative where there is none */
    const char *verdict, *advice;       /* of the share that is furthest past its threshold; NULL if none is past */
} pmctrace_row;

typedef struct pmctrace_share { /* of "topdown" or "memory": one counter's total over another's, and at most 1 */
    const char *name;           /* "back-end bound" */
    const char *verdict;        /* what a high share means, as a sentence */
    const char *advice;         /* what to try */
    uint32_t part, whole;       /* the two counters' indices */
    uint64_t least;             /* calls whose mean `whole` is less than this are too short to have the share */
    double threshold;           /* "furthest past" is by share / threshold */
} pmctrace_share;

typedef struct pmctrace_summary_totals {
    uint64_t results[PMCTRACE_OFF + 1]; /* by status; a gap counts as its items */
    uint64_t over_limit;                /* results that are in no row, because there was no room */
    uint32_t never_moved;               /* bit i: there were OK results, and counter i was 0 in all */
} pmctrace_summary_totals;

/* For the tracer's counters, with up to 512 rows. NULL if out of memory. The summary may outlive the tracer. */
PMCTRACE__CALL pmctrace_summary *pmctrace_summary_create(const pmctrace *tracer);
/* The same from names, which are copied. max_rows is 0 for the default, and at most 65536, or the result is NULL. It
   grows with use, by 1 to 4 KB a row for each counter and time, and by the rows under parents that are still open. */
PMCTRACE__CALL pmctrace_summary *pmctrace_summary_create_with(const char *const *counter_names, uint32_t counter_count,
                                                              uint32_t max_rows);
PMCTRACE__CALL void pmctrace_summary_free(pmctrace_summary *summary);
/* Takes results in drain's order, and copies their labels. Children wait under "(still open)" for their parent. One
   with a parent_id of 0 goes to the top, whatever its depth. Past 16384 open parents, the older half are given up. */
PMCTRACE__CALL void pmctrace_summary_add(pmctrace_summary *summary, const pmctrace_result *results, size_t count);
/* Gives up on open parents, moving their children under "(parent not seen)". Call it after each capture file. */
PMCTRACE__CALL void pmctrace_summary_finish(pmctrace_summary *summary);
/* Forgets all rows and totals. Brackets that are open meanwhile still get a true self. */
PMCTRACE__CALL void pmctrace_summary_reset(pmctrace_summary *summary);
/* Parents before children, and siblings as first seen. Returns how many rows there are, which may exceed capacity. */
PMCTRACE__CALL size_t pmctrace_summary_rows(const pmctrace_summary *summary, pmctrace_row *out, size_t capacity);
/* The same for the latest whole second of a recording, on any thread. The recorder builds them only once they have been
   asked for, so there are none until a second after the first call. Labels live until free. If results were missed or
   found no room, the last row is the placeholder "(not shown)", with their number as its not_ok. */
PMCTRACE__CALL size_t pmctrace_recorded_rows(pmctrace *tracer, pmctrace_row *out, size_t capacity);
/* All that was not OK, as one gap for each status, cause and label to blame; at most 64. STILL_OPEN is not among
   them. Returns how many there are, which may exceed capacity. */
PMCTRACE__CALL size_t pmctrace_summary_gaps(const pmctrace_summary *summary, pmctrace_result *out, size_t capacity);
PMCTRACE__CALL void pmctrace_summary_get_totals(const pmctrace_summary *summary, pmctrace_summary_totals *out);
/* A table for a terminal. Control codes and invalid UTF-8 in labels are shown as \xNN. */
PMCTRACE__CALL void pmctrace_summary_write(const pmctrace_summary *summary, pmctrace_write_fn *write, void *user);
/* The shares that counters of these names give, on any machine. Returns how many. */
PMCTRACE__CALL size_t pmctrace_list_shares(const char *const *counter_names, uint32_t counter_count,
                                           pmctrace_share out[PMCTRACE_MAX_SHARES]);

/* ---- Captures ---- */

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
    const char *message; /* the start-up message; 1023 bytes are kept */
    uint32_t sample_stacks;
    pmctrace_cost empty_cost;
    uint64_t start_unix_ns; /* the date at which start_ns was 0, since 1970 UTC; 0 if it is not known */
    uint32_t has;           /* PMCTRACE_HAS_WAITS and so on */
    uint32_t blocks_lost;   /* to damage; a reader sets this and the next */
    uint32_t lacks_end;     /* 1 if the program was killed or still runs, or the file was cut short */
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
    const pmctrace_thread *threads; /* includes the named ones among the threads of these records */
    size_t result_count, sample_count, thread_count;
    uint64_t bytes_read; /* from the file's start to this block's end */
    const pmctrace_event *events;
    size_t event_count;
    uint64_t until_ns; /* no record so far began or ended later; 0 in captures before version 300 */
} pmctrace_block;

/* NULL on failure. The capture takes about 400 KB, and never more. In a forked child it writes nothing. */
PMCTRACE__CALL pmctrace_capture *pmctrace_capture_open(pmctrace *tracer, const char *path, pmctrace_error *error);
PMCTRACE__CALL pmctrace_capture *pmctrace_capture_open_with(const pmctrace_capture_config *config,
                                                            pmctrace_error *error);
/* Adds results, and the tracer's new samples. They are written when they reach 16 KB, with the first gap of each
   cause, and at the first call after each half second, so call this even with no results. A crash costs only what is
   not yet written. After a failed write, as on a full disk or a closed pipe, this and the next two do nothing but
   return SYSTEM_ERROR; close says why. With a NULL capture they give OFF. */
PMCTRACE__CALL pmctrace_status pmctrace_capture_write(pmctrace_capture *capture, const pmctrace_result *results,
                                                      size_t count);
PMCTRACE__CALL pmctrace_status pmctrace_capture_write_samples(pmctrace_capture *capture, const pmctrace_sample *samples,
                                                              size_t count);
/* For a tool that filters or converts captures. */
PMCTRACE__CALL pmctrace_status pmctrace_capture_write_events(pmctrace_capture *capture, const pmctrace_event *events,
                                                             size_t count);
/* Hands all that was added to the OS, or to the callback. */
PMCTRACE__CALL pmctrace_status pmctrace_capture_flush(pmctrace_capture *capture);
/* Marks the capture complete and releases it. Returns the first failure of its life; OK for NULL. */
PMCTRACE__CALL pmctrace_status pmctrace_capture_close(pmctrace_capture *capture, pmctrace_error *error);

/* NULL on failure: BAD_CONFIG for an empty or foreign file, one with no whole block, or a newer format. */
PMCTRACE__CALL pmctrace_reader *pmctrace_reader_open(const char *path, pmctrace_error *error);
PMCTRACE__CALL pmctrace_reader *pmctrace_reader_open_with(pmctrace_read_fn *read, void *user, pmctrace_error *error);
/* Valid until close, and empty for NULL. samples_lost, blocks_lost and lacks_end are as of the latest
   pmctrace_reader_next. */
PMCTRACE__CALL const pmctrace_capture_info *pmctrace_reader_info(const pmctrace_reader *reader);
/* Fills *out with the next whole block and returns 1, or returns 0 at the end. Results come in the order written, and
   so do samples, but neither keeps in step with the other. If the program died while it recorded, or saved, the last
   block has the brackets that were open, as STILL_OPEN, and any pause that had not ended. In a flight recorder's
   capture, a bracket that reaches past either edge has PMCTRACE_LOST_CHILD, and waits may begin before the first. */
PMCTRACE__CALL int pmctrace_reader_next(pmctrace_reader *reader, pmctrace_block *out);
/* Tells the reader that its read function now goes on from that byte of the file. It takes up the next whole block, and
   what it has skipped is no damage. With a block's until_ns, this finds a time by bisection. */
PMCTRACE__CALL void pmctrace_reader_jump(pmctrace_reader *reader, uint64_t position);
/* Releases the reader. Returns LOST, with a warning as the message, if what was read was damaged or cut short, and
   SYSTEM_ERROR if the file could not be read. */
PMCTRACE__CALL pmctrace_status pmctrace_reader_close(pmctrace_reader *reader, pmctrace_error *error);

#ifndef PMCTRACE_NO_STDIO
/* file is a FILE *, or NULL for stdout. */
PMCTRACE__CALL void pmctrace_summary_print(const pmctrace_summary *summary, void *file);
#endif

/* Private: begin and end on the default tracer, for PMCTRACE_ZONE. */
PMCTRACE__CALL pmctrace_bracket pmctrace__begin_zone(const char *label);
PMCTRACE__CALL void pmctrace__end_zone(pmctrace_bracket bracket);

#ifdef __cplusplus
} /* extern "C" */

#if defined(PMCTRACE_DISABLE) || defined(PMCTRACE_STATIC)
namespace { /* or the linker would take this file's version of a class for every file */
#endif
/* Brackets the rest of a C++ scope. Set tag and items at any time; the result reaches drain. */
class pmctrace_scope {
  public:
    uint64_t tag, items;
    PMCTRACE__NO_HOOKS pmctrace_scope(pmctrace *tracer, const char *label)
        : tag(0), items(0), tracer_(tracer), bracket_(pmctrace_begin(tracer, label)) {}
    PMCTRACE__NO_HOOKS ~pmctrace_scope() { pmctrace_end_with(tracer_, bracket_, tag, items); }
    pmctrace_scope(const pmctrace_scope &) = delete;
    pmctrace_scope &operator=(const pmctrace_scope &) = delete;

  private:
    pmctrace *tracer_;
    pmctrace_bracket bracket_;
};

/* It keeps no pointer to the tracer, which may be freed inside the zone. */
class pmctrace__zone {
  public:
    PMCTRACE__NO_HOOKS explicit pmctrace__zone(const char *label) : bracket_(pmctrace__begin_zone(label)) {}
    PMCTRACE__NO_HOOKS ~pmctrace__zone() {
        if (bracket_.id) pmctrace__end_zone(bracket_);
    }
    pmctrace__zone(const pmctrace__zone &) = delete;
    pmctrace__zone &operator=(const pmctrace__zone &) = delete;

  private:
    pmctrace_bracket bracket_;
};
#if defined(PMCTRACE_DISABLE) || defined(PMCTRACE_STATIC)
} /* namespace */
#endif
#endif /* __cplusplus */

/* C++: a bracket until the end of the scope. ZONE is on the default tracer. Each ends its own bracket and no other. */
#ifdef PMCTRACE_DISABLE
#define PMCTRACE__LABEL(label) (0 ? (label) : (const char *)0) /* checked, but not evaluated or stored even at -O0 */
#define PMCTRACE_SCOPE(tracer, label) ((void)(tracer), (void)PMCTRACE__LABEL(label))
#define PMCTRACE_ZONE(label) ((void)PMCTRACE__LABEL(label))
#else
#define PMCTRACE__PASTE(a, b) a##b
#define PMCTRACE__SCOPE_NAME(number) PMCTRACE__PASTE(pmctrace_scope_, number)
#define PMCTRACE_SCOPE(tracer, label) pmctrace_scope PMCTRACE__SCOPE_NAME(__COUNTER__)(tracer, label)
#define PMCTRACE_ZONE(label) pmctrace__zone PMCTRACE__SCOPE_NAME(__COUNTER__)(label)
#endif

#endif /* PMCTRACE_H */

/* ==== @disabled ==== */
/* With PMCTRACE_DISABLE each call does what it does for a NULL tracer, inline, except that intern gives "". */
#if defined(PMCTRACE_DISABLE) && !defined(PMCTRACE__DISABLED)
#define PMCTRACE__DISABLED

PMCTRACE__LOCAL void pmctrace__zero(void *out, size_t size) {
    for (size_t i = 0; out && i < size; i++) ((char *)out)[i] = 0;
}

PMCTRACE__LOCAL void pmctrace__say_off(pmctrace_error *error) {
    static const char message[] =
        "pmctrace is compiled out. Build without PMCTRACE_DISABLE, for Windows or for Linux on x86, Arm or RISC-V.";
    pmctrace__zero(error, sizeof *error);
    if (error) error->status = PMCTRACE_OFF;
    for (size_t i = 0; error && i < sizeof message; i++) error->message[i] = message[i];
}

/* clang-format off */
#define PMCTRACE__UNUSED(a, b, c) ((void)(a), (void)(b), (void)(c))
PMCTRACE__CALL pmctrace *pmctrace_record(const pmctrace_config *config, const char *path, pmctrace_error *error) { PMCTRACE__UNUSED(config, path, 0); pmctrace__say_off(error); return NULL; }
PMCTRACE__CALL pmctrace *pmctrace_default(void) { return NULL; }
PMCTRACE__CALL pmctrace_status pmctrace_finish(pmctrace *tracer, pmctrace_error *error) { (void)tracer; pmctrace__zero(error, sizeof *error); return PMCTRACE_OK; }
PMCTRACE__CALL pmctrace_bracket pmctrace__begin_zone(const char *label) { pmctrace_bracket off = {0}; (void)label; return off; }
PMCTRACE__CALL void pmctrace__end_zone(pmctrace_bracket bracket) { (void)bracket; }
PMCTRACE__CALL void pmctrace_push(const char *label) { (void)label; }
PMCTRACE__CALL void pmctrace_pop(void) {}
PMCTRACE__CALL void pmctrace_frame(void) {}
PMCTRACE__CALL void pmctrace_plot(const char *name, double value) { PMCTRACE__UNUSED(name, value, 0); }
PMCTRACE__CALL void pmctrace_message(const char *text) { (void)text; }
PMCTRACE__CALL pmctrace_status pmctrace_save(pmctrace *tracer, const char *path, pmctrace_error *error) { PMCTRACE__UNUSED(tracer, path, 0); pmctrace__say_off(error); return PMCTRACE_OFF; }
PMCTRACE__CALL void pmctrace_reader_jump(pmctrace_reader *reader, uint64_t position) { PMCTRACE__UNUSED(reader, position, 0); }
PMCTRACE__CALL void pmctrace_pop_with(uint64_t tag, uint64_t items) { PMCTRACE__UNUSED(tag, items, 0); }
PMCTRACE__CALL void pmctrace_set_default(pmctrace *tracer) { (void)tracer; }
PMCTRACE__CALL pmctrace *pmctrace_start(const pmctrace_config *config, pmctrace_error *error) { (void)config; pmctrace__say_off(error); return NULL; }
PMCTRACE__CALL void pmctrace_stop(pmctrace *tracer) { (void)tracer; }
PMCTRACE__CALL void pmctrace_free(pmctrace *tracer) { (void)tracer; }
PMCTRACE__CALL pmctrace_bracket pmctrace_begin(pmctrace *tracer, const char *label) { pmctrace_bracket off = {0}; PMCTRACE__UNUSED(tracer, label, 0); return off; }
PMCTRACE__CALL pmctrace_ticket pmctrace_end(pmctrace *tracer, pmctrace_bracket bracket) { pmctrace_ticket off = {0}; PMCTRACE__UNUSED(tracer, bracket, 0); return off; }
PMCTRACE__CALL pmctrace_ticket pmctrace_end_with(pmctrace *tracer, pmctrace_bracket bracket, uint64_t tag, uint64_t items) { PMCTRACE__UNUSED(tag, items, 0); return pmctrace_end(tracer, bracket); }
PMCTRACE__CALL void pmctrace_pause(pmctrace *tracer) { (void)tracer; }
PMCTRACE__CALL void pmctrace_resume(pmctrace *tracer) { (void)tracer; }
PMCTRACE__CALL void pmctrace_switch_fiber(pmctrace *tracer, const void *fiber) { PMCTRACE__UNUSED(tracer, fiber, 0); }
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
PMCTRACE__CALL const char *pmctrace_cause_name(pmctrace_cause cause) { return pmctrace__cause_name(cause); }
PMCTRACE__CALL const char *pmctrace_explain(const pmctrace_result *result, char *out, size_t size) { (void)result; pmctrace__zero(out, size != 0); return out; }
PMCTRACE__CALL const char *pmctrace_start_message(const pmctrace *tracer) { (void)tracer; return ""; }
PMCTRACE__CALL uint32_t pmctrace_sample_stacks(const pmctrace *tracer) { (void)tracer; return 0; }
PMCTRACE__CALL void pmctrace_get_empty_cost(const pmctrace *tracer, pmctrace_cost *out) { (void)tracer; pmctrace__zero(out, sizeof *out); }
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
PMCTRACE__CALL size_t pmctrace_recorded_rows(pmctrace *t, pmctrace_row *o, size_t n) { return (void)t, (void)o, (void)n, 0; }
PMCTRACE__CALL size_t pmctrace_summary_gaps(const pmctrace_summary *s, pmctrace_result *o, size_t n) { return (void)s, (void)o, (void)n, 0; }
PMCTRACE__CALL size_t pmctrace_list_shares(const char *const *c, uint32_t n, pmctrace_share o[PMCTRACE_MAX_SHARES]) { return (void)c, (void)n, (void)o, 0; }
PMCTRACE__CALL void pmctrace_summary_get_totals(const pmctrace_summary *s, pmctrace_summary_totals *o) { (void)s, pmctrace__zero(o, sizeof *o); }
PMCTRACE__CALL void pmctrace_summary_write(const pmctrace_summary *s, pmctrace_write_fn *w, void *u) { (void)s, (void)w, (void)u; }
PMCTRACE__CALL pmctrace_capture *pmctrace_capture_open_with(const pmctrace_capture_config *c, pmctrace_error *e) { return (void)c, pmctrace__say_off(e), (pmctrace_capture *)0; }
PMCTRACE__CALL pmctrace_status pmctrace_capture_write(pmctrace_capture *c, const pmctrace_result *r, size_t n) { return (void)c, (void)r, (void)n, PMCTRACE_OFF; }
PMCTRACE__CALL pmctrace_status pmctrace_capture_write_samples(pmctrace_capture *c, const pmctrace_sample *s, size_t n) { return (void)c, (void)s, (void)n, PMCTRACE_OFF; }
PMCTRACE__CALL pmctrace_status pmctrace_capture_write_events(pmctrace_capture *c, const pmctrace_event *e, size_t n) { return (void)c, (void)e, (void)n, PMCTRACE_OFF; }
PMCTRACE__CALL pmctrace_status pmctrace_capture_flush(pmctrace_capture *c) { return (void)c, PMCTRACE_OFF; }
PMCTRACE__CALL pmctrace_status pmctrace_capture_close(pmctrace_capture *c, pmctrace_error *e) { return (void)c, pmctrace__zero(e, sizeof *e), PMCTRACE_OK; }
PMCTRACE__CALL pmctrace_reader *pmctrace_reader_open_with(pmctrace_read_fn *r, void *u, pmctrace_error *e) { return (void)r, (void)u, pmctrace__say_off(e), (pmctrace_reader *)0; }
PMCTRACE__CALL const pmctrace_capture_info *pmctrace_reader_info(const pmctrace_reader *r) { static const pmctrace_capture_info none = {"", {0}, 0, 0, 0, "", 0, {0, {0}}, 0, 0, 0, 0}; return (void)r, &none; }
PMCTRACE__CALL int pmctrace_reader_next(pmctrace_reader *r, pmctrace_block *o) { return (void)r, pmctrace__zero(o, sizeof *o), 0; }
PMCTRACE__CALL pmctrace_status pmctrace_reader_close(pmctrace_reader *r, pmctrace_error *e) { return (void)r, pmctrace__zero(e, sizeof *e), PMCTRACE_OK; }
PMCTRACE__CALL pmctrace_capture *pmctrace_capture_open(pmctrace *t, const char *p, pmctrace_error *e) { return (void)t, (void)p, pmctrace__say_off(e), (pmctrace_capture *)0; }
PMCTRACE__CALL pmctrace_reader *pmctrace_reader_open(const char *p, pmctrace_error *e) { return (void)p, pmctrace__say_off(e), (pmctrace_reader *)0; }
#ifndef PMCTRACE_NO_STDIO
PMCTRACE__CALL void pmctrace_summary_print(const pmctrace_summary *s, void *f) { (void)s, (void)f; }
#endif
/* clang-format on */
#define pmctrace_begin(tracer, label) pmctrace_begin(tracer, PMCTRACE__LABEL(label))
#define pmctrace_intern(tracer, text) pmctrace_intern(tracer, 0 ? (text) : "")
#define pmctrace_name_thread(tracer, name) pmctrace_name_thread(tracer, PMCTRACE__LABEL(name))
/* A plain pmctrace_push, with no parentheses, is still a function that an engine's hook can take. */
#define pmctrace_push(label) pmctrace_push(PMCTRACE__LABEL(label))
#define pmctrace_plot(name, value) pmctrace_plot(PMCTRACE__LABEL(name), value)
#define pmctrace_message(text) pmctrace_message(PMCTRACE__LABEL(text))
#endif /* PMCTRACE_DISABLE */

#if defined(PMCTRACE_IMPLEMENTATION) && !defined(PMCTRACE_DISABLE) && !defined(PMCTRACE__IMPLEMENTED)
#define PMCTRACE__IMPLEMENTED

/* THE WAY OF ONE RESULT

   Each thread that brackets holds a slot, with a stack of its open brackets and a ring of its results.

   Linux: all on the program's own thread, and final when end returns.

       begin: clock, counters -> open bracket          end: counters, clock -> differences -> results ring -> drain

   Windows: a program cannot read the counters, but the kernel attaches them to the events that it logs for each system
   call and context switch. So begin and end each make one system call, which logs a marker between two such readings.

       begin, end ---- label, tag, ids ----------------------------------------------> results ring --+
           | TraceEvent                                                                               |
           v                                                                                          +-> drain
       kernel: SysCallEnter, marker, SysCallExit, CSwitch; a buffer for each CPU                      |
           | FLUSH, by the flush thread, which also logs each thread's switch count                   |
           v                                                                                          |
       consumer thread: @etw-events -> @etw-cpus -> steps -> @etw-timelines -> proof -> counts ring --+

   THREADS AND LOCKS

       thread     there is            writes
       owner      one for each slot   the slot's stack and results ring, with no lock
       caller     any, in a call      only what a lock below covers, or atomics that say so
       consumer   Windows, one        the tracker, the counts rings and the samples ring
       flush      Windows, one        heartbeats. It starts and ends the consumer, and stands in while there is none.
       recorder   one, to record      its capture and summary; to the tracer it is a caller

       lock       in                      covers                                      may be held when taken
       recorder   @recorder               record, finish, and the recorder's thread   none
       control    pmctrace__control       the tracer's state                          recorder
       drain      pmctrace__drain         what has been drained, and the modules      recorder
       threads    pmctrace__thread_table  who holds each slot, and threads' names     those above
       fibers     pmctrace__fibers        suspended brackets                          recorder, control, drain
       rows       pmctrace__overlay       the latest second's rows                    recorder
       kept       pmctrace__kept          the flight recorder's blocks                recorder, control
       loader     @linux                  listing the modules, against fork           recorder, control, drain
       machine    @etw-session            starting and stopping the kernel's session  recorder, control
       counts     pmctrace__session       the counts rings                            recorder, control

   No lock that a bracket may take is held across a call to the program's allocator, and no call is a cancellation
   point. */

/* ==== @compiler ==== */
/* Atomics, and every other difference between compilers. */
#ifdef __TINYC__
#error "TinyCC has no thread-local storage. Build the PMCTRACE_IMPLEMENTATION file with gcc or clang, and link that."
#endif

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#ifndef PMCTRACE_NO_STDIO
#include <stdio.h>
#endif

#if defined(PMCTRACE_MALLOC) != defined(PMCTRACE_FREE)
#error "Define both PMCTRACE_MALLOC and PMCTRACE_FREE, or neither."
#elif !defined(PMCTRACE_MALLOC)
#define PMCTRACE_MALLOC(size) malloc(size)
#define PMCTRACE_FREE(pointer) free(pointer)
#endif

#define PMCTRACE__FN static PMCTRACE__NO_HOOKS
#if defined(_MSC_VER) && !defined(__clang__)
/* /W4 objects to C99's initializers, to constants and assignments in conditions, and in C++ to "int |= bool". */
#pragma warning(push)
#pragma warning(disable : 4127 4204 4221 4706 4804 4805)
#define PMCTRACE__INLINE static __forceinline
#define PMCTRACE__NOINLINE __declspec(noinline)
#define PMCTRACE__RARELY(condition) (condition)
#define PMCTRACE__PREFETCH(address) PreFetchCacheLine(PF_TEMPORAL_LEVEL_1, address)
#define PMCTRACE__PREFETCH_TO_READ(address) PreFetchCacheLine(PF_TEMPORAL_LEVEL_1, address)
#else
#define PMCTRACE__INLINE static inline PMCTRACE__NO_HOOKS __attribute__((always_inline))
#define PMCTRACE__NOINLINE __attribute__((noinline, aligned(64))) /* so that its cost does not hang on its place */
#define PMCTRACE__RARELY(condition) __builtin_expect(!!(condition), 0)
#ifdef __x86_64__ /* where the built-in needs a compiler flag to take a line from another core */
#define PMCTRACE__PREFETCH(address) __asm__("prefetchw %0" : : "m"(*(const char *)(address)))
#else
#define PMCTRACE__PREFETCH(address) __builtin_prefetch(address, 1)
#endif
#define PMCTRACE__PREFETCH_TO_READ(address) __builtin_prefetch(address, 0)
#endif

#ifdef _WIN32
#define PMCTRACE__CDECL __cdecl /* what the C library calls back, whatever /Gv or /Gz makes the default */
#else
#define PMCTRACE__CDECL
#endif

#if defined(__SANITIZE_THREAD__)
#define PMCTRACE__HAS_TSAN 1
#elif defined(__has_feature)
#define PMCTRACE__HAS_TSAN __has_feature(thread_sanitizer)
#else
#define PMCTRACE__HAS_TSAN 0
#endif

/* load acquires and store releases. The relaxed forms order nothing; swap_if and add order everything. */
#ifdef _MSC_VER
#include <windows.h>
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

/* Waits until all earlier instructions have completed. Reading the clock or a counter does not wait by itself, so the
   cache misses of one bracket would be charged to the next. */
#if defined(_MSC_VER) && !defined(__clang__) && (defined(_M_ARM64) || defined(_M_ARM64EC))
#define PMCTRACE__FENCE() __isb(15)
#elif defined(_MSC_VER) && !defined(__clang__)
#include <emmintrin.h>
#define PMCTRACE__FENCE() _mm_lfence()
#elif defined(__x86_64__) || defined(__i386__)
#define PMCTRACE__FENCE() __asm__ volatile("lfence" ::: "memory")
#elif defined(__aarch64__)
#define PMCTRACE__FENCE() __asm__ volatile("isb" ::: "memory")
#else
#define PMCTRACE__FENCE() __sync_synchronize()
#endif

/* Adds to a number that has one writer, and so needs no locked instruction. */
PMCTRACE__INLINE void pmctrace__bump(pmctrace__atomic *at, uint64_t by) {
    pmctrace__store(at, pmctrace__load_relaxed(at) + by);
}

/* The index of the highest one bit, which there must be. */
PMCTRACE__INLINE uint32_t pmctrace__top_bit(uint64_t value) {
#if defined(__GNUC__) || defined(__clang__)
    return (uint32_t)__builtin_clzll(value) ^ 63;
#else
    unsigned long bit = 0;
    if (_BitScanReverse(&bit, (unsigned long)(value >> 32))) return bit + 32;
    _BitScanReverse(&bit, (unsigned long)value);
    return bit;
#endif
}

PMCTRACE__INLINE uint32_t pmctrace__bit_length(uint64_t value) { return pmctrace__top_bit(value | 1) + (value != 0); }

/* ==== @numbers ==== */
/* Small arithmetic that many sections share. */

#define PMCTRACE__COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PMCTRACE__MS ((uint64_t)1000000) /* in nanoseconds */
#define PMCTRACE__SECOND (1000 * PMCTRACE__MS)

PMCTRACE__INLINE uint64_t pmctrace__min(uint64_t a, uint64_t b) { return a < b ? a : b; }
PMCTRACE__INLINE uint64_t pmctrace__max(uint64_t a, uint64_t b) { return a > b ? a : b; }
PMCTRACE__INLINE uint64_t pmctrace__minus(uint64_t a, uint64_t b) { return a > b ? a - b : 0; } /* never below 0 */

/* The least power of two that is no less. */
PMCTRACE__FN uint64_t pmctrace__round_up(uint64_t value) {
    return (uint64_t)1 << (pmctrace__bit_length(pmctrace__minus(value, 1)) & 63);
}

/* FNV-1a. Start from 0, or from an earlier hash to extend it. */
PMCTRACE__FN uint64_t pmctrace__hash(uint64_t hash, const void *bytes, size_t size) {
    hash ^= 0xCBF29CE484222325u;
    for (size_t i = 0; i < size; i++) hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001B3u;
    return hash;
}

/* Spreads a key over 0 to count - 1, by Fibonacci hashing. */
PMCTRACE__INLINE uint32_t pmctrace__spread(uint64_t key, uint32_t count) {
    return (uint32_t)((key * 0x9E3779B97F4A7C15u >> 32) * count >> 32);
}

/* ==== @text ==== */
/* Copying, escaping and formatting text, without stdio; and errors, which are made of it. */

/* How many bytes of the text fit in `most` bytes, if it is cut between UTF-8 characters. */
PMCTRACE__FN size_t pmctrace__cut_length(const char *text, size_t most) {
    size_t size = 0;
    while (size < most && text[size]) size++;
    for (int back = 0; back < 3 && size && (text[size] & 0xC0) == 0x80; back++) size--;
    return size;
}

/* Copies what fits. NULL is "". */
PMCTRACE__FN char *pmctrace__copy_text(char *out, size_t capacity, const char *text) {
    size_t size = text ? pmctrace__cut_length(text, capacity - 1) : 0;
    if (size) memcpy(out, text, size);
    out[size] = 0;
    return out;
}

/* The length of the UTF-8 character at text, or 0 if it is invalid, or would steer a terminal or reorder the line. */
PMCTRACE__FN size_t pmctrace__printable_length(const char *text) {
    static const uint32_t least[5] = {0, 0x20, 0xA0, 0x800, 0x10000}; /* by length; below are controls and overlongs */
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

/* Takes one character off a user's text, and gives it as it may be shown: itself, or \xNN. */
PMCTRACE__FN const char *pmctrace__next_shown(const char **text, char out[5]) {
    size_t length = pmctrace__printable_length(*text);
    memcpy(out, "\\x00", 5);
    out[2] = "0123456789ABCDEF"[(uint8_t) * *text >> 4];
    out[3] = "0123456789ABCDEF"[**text & 15];
    if (length) ((char *)memcpy(out, *text, length))[length] = 0;
    *text += length ? length : 1;
    return out;
}

PMCTRACE__FN void pmctrace__append_text(char *out, size_t size, const char *text) {
    size_t used = strlen(out);
    pmctrace__copy_text(out + used, size - used, text);
}

PMCTRACE__FN void pmctrace__append_quoted(char *out, size_t size, const char *text) {
    char quoted[256] = "\"", shown[5];
    while (text && *text && strlen(quoted) < sizeof quoted - 16)
        pmctrace__append_text(quoted, sizeof quoted, pmctrace__next_shown(&text, shown));
    pmctrace__append_text(quoted, sizeof quoted, text && *text ? "...\"" : "\"");
    pmctrace__append_text(out, size, quoted);
}

/* Appends to the string in out, cutting off what does not fit. %s is a string, %u and %x an unsigned, %U and %X a
   uint64_t, and %q a user's text: quoted, shortened, and with nothing left in it that a terminal would act on. */
PMCTRACE__FN void pmctrace__append_list(char *out, size_t size, const char *format, va_list arguments) {
    for (; *format; format++) {
        char piece[24] = "", *at = piece + sizeof piece - 1;
        int kind = *format == '%' ? *++format : 0;
        if (kind == 's') {
            pmctrace__append_text(out, size, va_arg(arguments, const char *));
        } else if (kind == 'q') {
            pmctrace__append_quoted(out, size, va_arg(arguments, const char *));
        } else if (kind) {
            uint64_t value =
                kind == 'U' || kind == 'X' ? va_arg(arguments, uint64_t) : (uint64_t)va_arg(arguments, unsigned);
            uint64_t base = kind == 'x' || kind == 'X' ? 16 : 10;
            do *--at = "0123456789abcdef"[value % base];
            while (value /= base);
        } else {
            *--at = *format;
        }
        pmctrace__append_text(out, size, at);
    }
}

PMCTRACE__FN void pmctrace__append(char *out, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    pmctrace__append_list(out, size, format, arguments);
    va_end(arguments);
}

/* The decimal number that follows the first `word` in the text, or 0. */
PMCTRACE__FN uint32_t pmctrace__number_after(const char *text, const char *word) {
    const char *at = strstr(text, word);
    return at ? (uint32_t)strtoul(at + strlen(word), NULL, 10) : 0;
}

/* The bytes of one blank at the front, counting the no-break space and the byte order mark that pasting brings. */
PMCTRACE__FN size_t pmctrace__blank_length(const char *text) {
    if (*text && strchr(" \t\r\n\v\f", *text)) return 1;
    return strncmp(text, "\xC2\xA0", 2) == 0 ? 2 : strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

PMCTRACE__FN const char *pmctrace__skip_blanks(const char *text) {
    while (pmctrace__blank_length(text)) text += pmctrace__blank_length(text);
    return text;
}

PMCTRACE__FN void pmctrace__clear_error(pmctrace_error *error) {
    if (error) memset(error, 0, sizeof *error);
}

/* Records the cause and then the remedy. Returns 0, so that the caller can return it as "failed". */
PMCTRACE__FN int pmctrace__fail(pmctrace_error *error, pmctrace_status status, uint32_t os_code, const char *format,
                                ...) {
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

PMCTRACE__FN int pmctrace__out_of_memory(pmctrace_error *error) {
    return pmctrace__fail(error, PMCTRACE_SYSTEM_ERROR, 0, "Out of memory. Free some, or ask for less.");
}

/* ==== @system ==== */
/* The basic services that the library needs of an operating system. Each back end defines them. Any thread may call
   them, and none is a cancellation point or calls the program's allocator, unless it says so. */

/* Zeroed pages; NULL if there are none. The first `used` bytes are present, so that none faults inside a bracket, and
   the others take no memory until they are touched. unmap accepts NULL. */
PMCTRACE__FN void *pmctrace__map_partly(size_t size, size_t used);
PMCTRACE__FN void pmctrace__unmap(void *memory, size_t size);

typedef union pmctrace__mutex { /* all zero is unlocked; not recursive */
    void *pointer;
    uint32_t word;
} pmctrace__mutex;
PMCTRACE__FN void pmctrace__lock(pmctrace__mutex *mutex);
PMCTRACE__FN int pmctrace__try_lock(pmctrace__mutex *mutex);
PMCTRACE__FN void pmctrace__unlock(pmctrace__mutex *mutex);

typedef struct pmctrace__clock {
    pmctrace__atomic origin; /* the ticks at start */
    uint64_t scale;          /* nanoseconds in a tick, times 2^32 */
    int is_direct;           /* ticks come from a register of the CPU, with no call */
    /* For a register that restarts when the machine sleeps. Any thread that reads the clock may write these. */
    pmctrace__atomic shift;      /* added to the register */
    pmctrace__atomic checked_at; /* the ticks when they were last compared with the system's clock */
    pmctrace__atomic lead_ns;    /* how far ahead of the system's clock they were */
} pmctrace__clock;
PMCTRACE__FN void pmctrace__clock_start(pmctrace__clock *clock);
/* Waits for earlier instructions, never goes back, and agrees between CPUs. Keeps the program's error code. */
PMCTRACE__INLINE uint64_t pmctrace__ticks(const pmctrace__clock *clock);
PMCTRACE__FN void pmctrace__sleep_ms(uint32_t milliseconds); /* less than 1000 */
PMCTRACE__FN uint64_t pmctrace__unix_ns(void);               /* the date */

typedef struct pmctrace__range {
    uintptr_t low;
    uintptr_t size;
} pmctrace__range;
PMCTRACE__INLINE int pmctrace__lies_in(const pmctrace__range *range, const void *address) {
    return (uintptr_t)address - range->low < range->size;
}
/* Where the main program's string literals lie. They never change, and are never unloaded. */
PMCTRACE__FN pmctrace__range pmctrace__constant_data(void);

/* Of the whole process. The first three count from any zero. UINT64_MAX where the system does not tell. */
typedef struct pmctrace__usage {
    uint64_t cpu_ms, bytes_read, bytes_written, resident_bytes;
} pmctrace__usage;
PMCTRACE__FN pmctrace__usage pmctrace__process_usage(void);

PMCTRACE__FN uint32_t pmctrace__process_id(void);
PMCTRACE__FN uint32_t pmctrace__thread_id(void); /* never 0, and no other living thread's */
/* Of any thread of this process; "" if it has none, or has ended. */
PMCTRACE__FN void pmctrace__thread_name(uint32_t thread_id, char out[PMCTRACE_MAX_NAME]);
/* One pointer for the calling thread, NULL at first: the fiber that it runs. These keep the program's error code. */
PMCTRACE__FN void pmctrace__set_thread_fiber(const void *fiber);
PMCTRACE__FN const void *pmctrace__thread_fiber(void);
/* errno, or GetLastError. */
PMCTRACE__FN uint32_t pmctrace__get_last_error(void);
PMCTRACE__FN void pmctrace__set_last_error(uint32_t code);
/* Copies a variable of the environment, cut to fit; "" if it is not set. */
PMCTRACE__FN void pmctrace__environment(const char *name, char *out, size_t size);

typedef void(PMCTRACE__CDECL *pmctrace__exit_fn)(void);
/* As atexit, which may call the program's allocator, and also for ExitProcess. Call it once; the handler may run
   twice. */
PMCTRACE__FN void pmctrace__at_exit(pmctrace__exit_fn handler);
/* Whether the exiting process has killed all other threads, wherever they were, as Windows does before a DLL's
   exit handlers. pmctrace__lock then waits for no holder. */
PMCTRACE__FN int pmctrace__is_last_thread(void);

typedef struct pmctrace__worker { /* a thread of the library's, which takes none of the program's signals */
    void (*run)(void *argument);  /* set by the caller, with the next field */
    void *argument;
    uintptr_t handle;
    pmctrace__atomic thread_id; /* the worker sets it, where the handle will not do */
    void *module;               /* the DLL that it keeps loaded */
    void *timer;                /* for its sleeps, where the system's own are coarse */
    int has_left;               /* it returned early, as the last thread */
} pmctrace__worker;
/* May call the program's allocator. */
PMCTRACE__FN int pmctrace__worker_start(pmctrace__worker *worker, pmctrace_error *error);
/* For the worker: as pmctrace__sleep_ms, but not much longer than asked. */
PMCTRACE__FN void pmctrace__worker_sleep_ms(const pmctrace__worker *worker, uint32_t milliseconds);
/* For the worker: whether the program's own threads have all ended. It must then return, so that the process exits. */
PMCTRACE__FN int pmctrace__worker_must_leave(pmctrace__worker *worker);
/* Whether it has returned for that reason, or the exiting process has killed it. */
PMCTRACE__FN int pmctrace__worker_is_gone(const pmctrace__worker *worker);
/* Makes a write that the worker is blocked in look at its file's must_give_up. */
PMCTRACE__FN void pmctrace__worker_interrupt(const pmctrace__worker *worker);
/* Once run is about to return. Does not wait for long, unless that is sure to end. */
PMCTRACE__FN void pmctrace__worker_join(pmctrace__worker *worker, int is_exiting);

typedef enum { PMCTRACE__TO_READ, PMCTRACE__TO_WRITE } pmctrace__file_use;

typedef struct pmctrace__file { /* unbuffered, and for one thread at a time */
    intptr_t handle;
    uint64_t identity[2];          /* tells it from a file that the program has put in its place */
    int is_regular;                /* not a pipe or a device; Linux only */
    uint32_t holder_id;            /* the process that has claimed it, or 0; Linux only */
    uint32_t failure;              /* the system's code for the first one; else 0 */
    pmctrace__atomic must_give_up; /* any thread sets it: a write that is stalled fails */
} pmctrace__file;
/* The path is UTF-8. Returns 0, with file->failure set, if it cannot be opened, as when a recorder holds it. */
PMCTRACE__FN int pmctrace__file_open(pmctrace__file *file, const char *path, pmctrace__file_use use);
/* Opens a new file to write, and holds it against other recorders. A file that was there is renamed to its path plus
   ".old". Returns 0 as open does; *is_held then says that another recorder has it, or wrote it after the date since_ns.
   Does not wait for a pipe's reader. */
PMCTRACE__FN int pmctrace__file_claim(pmctrace__file *file, const char *path, uint64_t since_ns, int *is_held);
/* Whether a path could be claimed. It leaves no file and changes none. Returns 0 as open does. */
PMCTRACE__FN int pmctrace__file_try(pmctrace__file *file, const char *path);
/* The date of a file's last write; 0 if there is none, and PMCTRACE__NOT_A_FILE for a pipe or a device. */
#define PMCTRACE__NOT_A_FILE 1
PMCTRACE__FN uint64_t pmctrace__file_date(const char *path);
/* Makes a path absolute, if there is room for that. */
PMCTRACE__FN void pmctrace__complete_path(char *path, size_t size);
/* A pmctrace_write_fn and a pmctrace_read_fn. They outlast signals, and raise none. */
PMCTRACE__FN size_t pmctrace__file_write(void *file, const void *bytes, size_t size);
PMCTRACE__FN size_t pmctrace__file_read(void *file, void *bytes, size_t size);
/* How many bytes have been written to it, or UINT64_MAX if that is not known, as for a pipe. */
PMCTRACE__FN uint64_t pmctrace__file_position(const pmctrace__file *file);
PMCTRACE__FN void pmctrace__file_close(pmctrace__file *file);
/* Puts file->failure into words. */
PMCTRACE__FN void pmctrace__fail_file(const pmctrace__file *file, const char *verb, const char *path,
                                      pmctrace_error *error);

PMCTRACE__INLINE uint64_t pmctrace__ticks_to_ns(const pmctrace__clock *clock, uint64_t ticks) {
#if defined(__SIZEOF_INT128__) && !defined(_MSC_VER)
    return (uint64_t)(__extension__(unsigned __int128) ticks * clock->scale >> 32);
#else
    uint64_t low = ticks & 0xFFFFFFFFu;
    return (ticks >> 32) * clock->scale + low * (clock->scale >> 32) + (low * (clock->scale & 0xFFFFFFFFu) >> 32);
#endif
}

PMCTRACE__INLINE uint64_t pmctrace__ns_at(const pmctrace__clock *clock, uint64_t ticks) {
    return pmctrace__ticks_to_ns(clock, pmctrace__minus(ticks, pmctrace__load_relaxed(&clock->origin)));
}

PMCTRACE__FN uint64_t pmctrace__now_ns(const pmctrace__clock *clock) {
    return pmctrace__ns_at(clock, pmctrace__ticks(clock));
}

/* ==== @memory ==== */
/* Memory comes from the program's allocator only in calls that the program makes to start, to free, or to use a
   summary, capture or reader. Brackets and the recorder get theirs from the system. */

#define PMCTRACE__APART 128 /* bytes between what different threads write: cache lines are fetched in pairs */
#define PMCTRACE__PAGE 4096 /* the least that a page holds */

PMCTRACE__FN void *pmctrace__map(size_t size) { return pmctrace__map_partly(size, size); }

/* The stores are volatile, or compilers would drop them. */
PMCTRACE__FN void *pmctrace__touch(void *memory, size_t size) {
    for (size_t at = 0; memory && at < size; at += PMCTRACE__PAGE) ((volatile char *)memory)[at] = 0;
    if (memory && size) ((volatile char *)memory)[size - 1] = 0;
    return memory;
}

/* Zeroed, and touched so that no page of it faults inside a bracket. */
PMCTRACE__FN void *pmctrace__allocate(size_t size) {
    void *memory = PMCTRACE_MALLOC(size);
    return memory ? pmctrace__touch(memset(memory, 0, size), size) : NULL;
}

PMCTRACE__FN void pmctrace__release(void *memory) {
    if (memory) PMCTRACE_FREE(memory);
}

typedef struct pmctrace__chunk { /* mapped pages, of which this is the start */
    struct pmctrace__chunk *older;
    size_t size;
    pmctrace__atomic used;
} pmctrace__chunk;

/* Hands out memory in pieces, to any thread and with no lock, and gives it back all at once. All zero is empty. */
typedef struct pmctrace__arena {
    pmctrace__atomic newest; /* a chunk's address */
} pmctrace__arena;

/* Zeroed, and aligned to 8 bytes; NULL if there is no memory. The first `used` bytes are present. */
PMCTRACE__FN void *pmctrace__arena_take_partly(pmctrace__arena *arena, size_t size, size_t used) {
    size = (size + 7) / 8 * 8;
    for (;;) {
        pmctrace__chunk *chunk = (pmctrace__chunk *)(uintptr_t)pmctrace__load(&arena->newest);
        uint64_t at = chunk ? pmctrace__add(&chunk->used, size) : 0;
        if (chunk && at + size <= chunk->size) return (char *)chunk + at;
        size_t first = PMCTRACE__APART, whole = (size_t)pmctrace__max(first + size, 16 * PMCTRACE__PAGE);
        pmctrace__chunk *newer = (pmctrace__chunk *)pmctrace__map_partly(whole, whole - (size - used));
        if (!newer) return NULL;
        newer->older = chunk;
        newer->size = whole;
        newer->used = first + size;
        if (pmctrace__swap_if(&arena->newest, (uintptr_t)chunk, (uintptr_t)newer)) return (char *)newer + first;
        pmctrace__unmap(newer, whole);
    }
}

PMCTRACE__FN void *pmctrace__arena_take(pmctrace__arena *arena, size_t size) {
    return pmctrace__arena_take_partly(arena, size, size);
}

PMCTRACE__FN void pmctrace__arena_free(pmctrace__arena *arena) {
    pmctrace__chunk *chunk = (pmctrace__chunk *)(uintptr_t)arena->newest;
    arena->newest = 0;
    for (pmctrace__chunk *older; chunk; chunk = older) {
        older = chunk->older;
        pmctrace__unmap(chunk, chunk->size);
    }
}

/* From an arena if there is one, and else from the program's allocator. */
PMCTRACE__FN void *pmctrace__allocate_in(pmctrace__arena *arena, size_t size) {
    return arena ? pmctrace__arena_take(arena, size) : pmctrace__allocate(size);
}

PMCTRACE__FN void pmctrace__release_in(const pmctrace__arena *arena, void *memory) {
    if (!arena) pmctrace__release(memory);
}

/* Zeroes words that other threads may be using. */
PMCTRACE__FN void pmctrace__clear_words(void *words, size_t size) {
    for (size_t i = 0; i < size / sizeof(uint64_t); i++) pmctrace__store_relaxed((pmctrace__atomic *)words + i, 0);
}

/* ==== @labels ==== */
/* Lasting copies of labels, one for each text. They form binary trees that branch on the bits of a hash and only grow,
   so any thread may search and add with no lock. */

typedef struct pmctrace__label { /* its text follows it */
    pmctrace__atomic branches[2];
    uint64_t hash;
    uint64_t size;
} pmctrace__label;

typedef struct pmctrace__labels { /* all zero is empty */
    pmctrace__arena arena;
    pmctrace__atomic count;
    pmctrace__atomic bytes;
    pmctrace__atomic roots[512];
} pmctrace__labels;

/* Takes eight bytes at a time, and the last eight even if they overlap. Its high bits are the best. */
PMCTRACE__INLINE uint64_t pmctrace__hash_label(const char *text, size_t size) {
    const uint64_t odd = 0x9E3779B97F4A7C15u;
    uint64_t hash = size, word = 0;
    for (size_t at = 0; at + sizeof word < size; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        hash = (hash ^ word) * odd;
        hash ^= hash >> 32;
    }
    if (size >= sizeof word) memcpy(&word, text + size - sizeof word, sizeof word);
    for (size_t at = 0; size < sizeof word && at < size; at++) word = word << 8 | (uint8_t)text[at];
    return (hash ^ word) * odd;
}

/* NULL past the limits. Keeps the program's error code. */
PMCTRACE__FN PMCTRACE__NOINLINE pmctrace__label *pmctrace__label_create(pmctrace__labels *labels, const char *text,
                                                                        size_t size, uint64_t hash) {
    if (pmctrace__load(&labels->count) >= PMCTRACE_MAX_LABELS || pmctrace__load(&labels->bytes) + size > 1u << 29)
        return NULL;
    uint32_t program_error = pmctrace__get_last_error();
    pmctrace__label *label = (pmctrace__label *)pmctrace__arena_take(&labels->arena, sizeof *label + size + 1);
    pmctrace__set_last_error(program_error);
    if (!label) return NULL;
    label->hash = hash;
    label->size = size;
    memcpy(label + 1, text, size);
    pmctrace__add(&labels->count, 1);
    pmctrace__add(&labels->bytes, size);
    return label;
}

PMCTRACE__INLINE const char *pmctrace__copy_label(pmctrace__labels *labels, const char *text) {
    if (!text) return NULL;
    size_t size = strlen(text);
    uint64_t hash = pmctrace__hash_label(text, size), path = hash << 9;
    pmctrace__label *made = NULL;
    for (pmctrace__atomic *link = &labels->roots[hash >> 55];;) {
        pmctrace__label *label = (pmctrace__label *)(uintptr_t)pmctrace__load(link);
        if (PMCTRACE__RARELY(!label)) {
            if (!made && (made = pmctrace__label_create(labels, text, size, hash)) == NULL) return "(too many labels)";
            if (pmctrace__swap_if(link, 0, (uintptr_t)made)) return (const char *)(made + 1);
            continue;
        }
        if (label->hash == hash && label->size == size && memcmp(label + 1, text, size) == 0)
            return (const char *)(label + 1);
        link = &label->branches[path >> 63];
        path <<= 1;
    }
}

/* ==== @names ==== */
/* What counters are called. The names and their numbers are perf's, on every system, but their meanings differ.
   cache-misses is the last level on Intel, L2 on AMD Zen, and L1 data on Arm. TLB misses are page walks on most x86
   CPUs and first-level refills on Arm. Zen's L1 data misses include prefetches, and Arm's branch misses include
   speculation. A raw code may mean two things on a hybrid CPU. A listed event may stay at zero, as summaries note. */

enum { PMCTRACE__HARDWARE = 0, PMCTRACE__SOFTWARE = 1, PMCTRACE__CACHE = 3, PMCTRACE__RAW = 4 }; /* perf's types */

enum { /* rows of pmctrace__portables */
       PMCTRACE__CYCLES,
       PMCTRACE__INSTRUCTIONS,
       PMCTRACE__BRANCHES,
       PMCTRACE__BRANCH_MISSES,
       PMCTRACE__CACHE_MISSES,
       PMCTRACE__L1D_MISSES,
       PMCTRACE__L1I_MISSES,
       PMCTRACE__DTLB_MISSES,
       PMCTRACE__ITLB_MISSES,
       PMCTRACE__CACHE_REFERENCES,
       PMCTRACE__PAGE_FAULTS = 14,
       PMCTRACE__TASK_CLOCK,
       PMCTRACE__CONTEXT_SWITCHES = 18,
       PMCTRACE__MIGRATIONS,
       PMCTRACE__CGROUP_SWITCHES,
       PMCTRACE__CPU_CLOCK,
       PMCTRACE__PORTABLES = 24
};

static const struct {
    const char *name;
    const char *alias;
    uint32_t type;
    uint32_t config;
    uint32_t arm_event;  /* if every Arm core must have one */
    const char *sources; /* Windows' names for it, best first: a Fixed one leaves a general counter free */
} pmctrace__portables[PMCTRACE__PORTABLES] = {
    {"cycles", "cpu-cycles", 0, 0, 0x11, "UnhaltedCoreCyclesFixed TotalCycles UnhaltedCoreCycles"},
    {"instructions", "", 0, 1, 0x08, "InstructionsRetiredFixed InstructionRetired InstructionsRetired TotalIssues"},
    {"branches", "branch-instructions", 0, 4, 0, "BranchInstructions BranchInstructionRetired"},
    {"branch-misses", "", 0, 5, 0x10, "BranchMispredictions BranchMispredictsRetired"},
    {"cache-misses", "", 0, 3, 0x03, "CacheMisses LLCMisses"},
    {"L1-dcache-load-misses", "", 3, 0x10000, 0x03, "DcacheMisses"},
    {"L1-icache-load-misses", "", 3, 0x10001, 0, "IcacheMisses"},
    {"dTLB-load-misses", "", 3, 0x10003, 0, ""},
    {"iTLB-load-misses", "", 3, 0x10004, 0, ""},
    {"cache-references", "", 0, 2, 0, "LLCReference"},
    {"ref-cycles", "", 0, 9, 0, "UnhaltedReferenceCyclesFixed"},
    {"bus-cycles", "", 0, 6, 0, ""},
    {"stalled-cycles-frontend", "idle-cycles-frontend", 0, 7, 0, ""},
    {"stalled-cycles-backend", "idle-cycles-backend", 0, 8, 0, ""},
    {"page-faults", "faults", 1, 2, 0, ""},
    {"task-clock", "", 1, 1, 0, ""},
    {"minor-faults", "", 1, 5, 0, ""},
    {"major-faults", "", 1, 6, 0, ""},
    {"context-switches", "cs", 1, 3, 0, ""},
    {"cpu-migrations", "migrations", 1, 4, 0, ""},
    {"cgroup-switches", "", 1, 11, 0, ""},
    {"cpu-clock", "", 1, 0, 0, ""},
    {"alignment-faults", "", 1, 7, 0, ""},
    {"emulation-faults", "", 1, 8, 0, ""},
};

/* These exist on some Windows machines, so asking for one elsewhere is not a misspelling. */
static const char pmctrace__other_sources[] =
    "UnhaltedReferenceCycles LbrInserts DcacheAccesses IcacheIssues FpInstructions Timer TimerFixed";

/* A cache event is CACHE[-OPERATION][-RESULT], and its config has a byte for each. The usual spelling is first. */
static const char *const pmctrace__caches[] = {
    "L1-dcache l1-d l1d L1-data", "L1-icache l1-i l1i L1-instruction", "LLC L2", "dTLB d-tlb Data-TLB",
    "iTLB i-tlb Instruction-TLB", "branch branches bpu btb bpc",       "node"};
static const char *const pmctrace__cache_operations[] = {"load loads read", "store stores write",
                                                         "prefetch prefetches speculative-read speculative-load"};
static const char *const pmctrace__cache_results[] = {"refs Reference ops access", "misses miss"};

enum { PMCTRACE__USER = 1, PMCTRACE__KERNEL = 2 }; /* modes */
typedef enum {
    PMCTRACE__UNKNOWN_NAME,
    PMCTRACE__PERF_NAME,   /* a generic or raw event */
    PMCTRACE__SOURCE_NAME, /* one of Windows' profile sources */
    PMCTRACE__DERIVED      /* a named set's, worked out from events */
} pmctrace__name_kind;
typedef enum { PMCTRACE__ANY_CORE, PMCTRACE__P_CORE, PMCTRACE__E_CORE, PMCTRACE__LOW_POWER_CORE } pmctrace__core_kind;

typedef struct pmctrace__counter {
    char name[PMCTRACE_MAX_NAME]; /* without the mode */
    pmctrace__name_kind kind;
    int portable;             /* the row of pmctrace__portables that counts the same, or -1 */
    unsigned mode;            /* as asked for; 0 if it was not */
    pmctrace__core_kind core; /* the only kind to count on */
    uint32_t type;            /* with config: perf's numbers, for a PERF_NAME or where there is a portable row */
    uint64_t config;
} pmctrace__counter;

PMCTRACE__FN char pmctrace__lower(char c) { return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c); }

/* How many letters the two have in common at the front, in either case. */
PMCTRACE__FN size_t pmctrace__common_length(const char *a, const char *b) {
    size_t size = 0;
    while (a[size] && pmctrace__lower(a[size]) == pmctrace__lower(b[size])) size++;
    return size;
}

PMCTRACE__FN int pmctrace__same_name(const char *a, const char *b) {
    size_t size = pmctrace__common_length(a, b);
    return !a[size] && !b[size];
}

/* Takes the first word off a list with spaces between; 0 at its end. */
PMCTRACE__FN int pmctrace__next_word(const char **list, char out[PMCTRACE_MAX_NAME]) {
    size_t size = strcspn(*list, " "), taken = size + ((*list)[size] == ' ');
    pmctrace__copy_text(out, (size_t)pmctrace__min(size + 1, PMCTRACE_MAX_NAME), *list);
    *list += taken;
    return size != 0;
}

/* Whether the name is in the list; if so, it takes the list's spelling. */
PMCTRACE__FN int pmctrace__respell(char name[PMCTRACE_MAX_NAME], const char *list) {
    char word[PMCTRACE_MAX_NAME];
    while (pmctrace__next_word(&list, word))
        if (pmctrace__same_name(name, word)) return pmctrace__copy_text(name, PMCTRACE_MAX_NAME, word) != NULL;
    return 0;
}

PMCTRACE__FN void pmctrace__make_portable(pmctrace__counter *counter, int row, pmctrace__name_kind kind) {
    if (kind == PMCTRACE__PERF_NAME)
        pmctrace__copy_text(counter->name, sizeof counter->name, pmctrace__portables[row].name);
    counter->kind = kind;
    counter->portable = row;
    counter->type = pmctrace__portables[row].type;
    counter->config = pmctrace__portables[row].config;
}

/* Takes a word of one of the lists, and any hyphen after it, off the text. Returns that list's index, or -1. */
PMCTRACE__FN int pmctrace__take_part(const char **text, const char *const *lists, size_t count) {
    char word[PMCTRACE_MAX_NAME];
    for (size_t i = 0; i < count; i++)
        for (const char *list = lists[i]; pmctrace__next_word(&list, word);) {
            const char *end = *text + pmctrace__common_length(word, *text);
            if (word[end - *text] || (*end && (*end != '-' || !end[1]))) continue;
            *text = end + (*end == '-');
            return (int)i;
        }
    return -1;
}

PMCTRACE__FN int pmctrace__identify_cache_event(pmctrace__counter *counter) {
    enum { L1I = 1, ITLB = 4, BRANCH = 5, STORE = 1, PREFETCH = 2 };
    const char *text = counter->name;
    char cache_word[PMCTRACE_MAX_NAME], operation_word[PMCTRACE_MAX_NAME];
    int cache = pmctrace__take_part(&text, pmctrace__caches, PMCTRACE__COUNT(pmctrace__caches));
    int result = pmctrace__take_part(&text, pmctrace__cache_results, 2);
    int operation = pmctrace__take_part(&text, pmctrace__cache_operations, 3);
    if (result < 0) result = pmctrace__take_part(&text, pmctrace__cache_results, 2);
    if (operation < 0) operation = 0;
    if (cache < 0 || *text || (cache == L1I && operation == STORE) || ((cache == ITLB || cache == BRANCH) && operation))
        return 0;
    const char *caches = pmctrace__caches[cache], *operations = pmctrace__cache_operations[operation];
    pmctrace__next_word(&caches, cache_word);
    pmctrace__next_word(&operations, operation_word);
    counter->name[0] = 0;
    pmctrace__append(counter->name, sizeof counter->name, "%s-%s%s", cache_word, operation_word,
                     result > 0              ? "-misses"
                     : operation == PREFETCH ? "es"
                                             : "s");
    counter->kind = PMCTRACE__PERF_NAME;
    counter->type = PMCTRACE__CACHE;
    counter->config = (uint64_t)(cache | operation << 8 | (result > 0) << 16);
    return 1;
}

/* Fills in a counter from its name, which takes its usual spelling. */
PMCTRACE__FN void pmctrace__identify(pmctrace__counter *counter) {
    char *name = counter->name;
    counter->portable = -1;
    for (int pass = 0; pass < 2; pass++) { /* a cache event may be a portable one, spelled another way */
        for (int i = 0; i < PMCTRACE__PORTABLES; i++) {
            if (pmctrace__respell(name, pmctrace__portables[i].name) ||
                pmctrace__respell(name, pmctrace__portables[i].alias))
                pmctrace__make_portable(counter, i, PMCTRACE__PERF_NAME);
            else if (pmctrace__respell(name, pmctrace__portables[i].sources))
                pmctrace__make_portable(counter, i, PMCTRACE__SOURCE_NAME);
        }
        if (counter->kind || !pmctrace__identify_cache_event(counter)) break;
    }
    if (counter->kind || !name[0]) return;
    const char *hex = name + (pmctrace__common_length(name, "r0x") == 3 ? 3 : 1);
    size_t digits = strspn(hex, "0123456789abcdefABCDEF");
    if (pmctrace__lower(name[0]) == 'r' && digits >= 1 && digits <= 16 && !hex[digits]) {
        counter->kind = PMCTRACE__PERF_NAME;
        counter->type = PMCTRACE__RAW;
        counter->config = strtoull(hex, NULL, 16);
        for (; *name; name++) *name = pmctrace__lower(*name);
    } else if (pmctrace__respell(name, pmctrace__other_sources)) {
        counter->kind = PMCTRACE__SOURCE_NAME;
    }
}

typedef struct pmctrace__guess { /* the real name that is the fewest edits from a misspelled one */
    const char *typed;
    char nearest[PMCTRACE_MAX_NAME];
    uint64_t edits;
    size_t common; /* breaks ties: the letters that the two share at the front */
} pmctrace__guess;

PMCTRACE__FN void pmctrace__guess_from(pmctrace__guess *guess, const char *list) {
    char word[PMCTRACE_MAX_NAME];
    while (pmctrace__next_word(&list, word)) {
        uint64_t row[PMCTRACE_MAX_NAME]; /* of Levenshtein's table */
        size_t size = strlen(word), typed_size = strlen(guess->typed);
        size_t common = pmctrace__common_length(word, guess->typed);
        for (size_t i = 0; i <= size; i++) row[i] = i;
        for (const char *typed = guess->typed; *typed; typed++) {
            uint64_t diagonal = row[0]++;
            for (size_t i = 1; i <= size; i++) {
                uint64_t replaced = diagonal + (pmctrace__lower(*typed) != pmctrace__lower(word[i - 1]));
                diagonal = row[i];
                row[i] = pmctrace__min(replaced, pmctrace__min(row[i], row[i - 1]) + 1);
            }
        }
        uint64_t edits = row[size];
        if (typed_size >= 4 && edits + typed_size == size) edits = pmctrace__min(edits, 2); /* it was only shortened */
        if (!common && edits > 2) edits *= 2; /* names share their endings, so those say little */
        if (edits > guess->edits || (edits == guess->edits && common <= guess->common)) continue;
        guess->edits = edits;
        guess->common = common;
        pmctrace__copy_text(guess->nearest, sizeof guess->nearest, word);
    }
}

/* `listed` is the machine's own names, with spaces between. */
PMCTRACE__FN int pmctrace__fail_unknown(const char *name, const char *listed, pmctrace_error *error) {
    pmctrace__guess guess = {NULL, "", UINT64_MAX, 0};
    guess.typed = name;
    for (int i = 0; i < PMCTRACE__PORTABLES; i++) pmctrace__guess_from(&guess, pmctrace__portables[i].name);
    pmctrace__guess_from(&guess, listed);
    for (int i = 0; i < PMCTRACE__PORTABLES; i++) pmctrace__guess_from(&guess, pmctrace__portables[i].sources);
    pmctrace__guess_from(&guess, "none topdown memory L1-dcache-loads L1-dcache-stores L1-icache-loads LLC-loads "
                                 "LLC-load-misses LLC-stores LLC-store-misses dTLB-loads dTLB-stores iTLB-loads "
                                 "L1-dcache-store-misses dTLB-store-misses cpu-cycles");
    int is_near = guess.edits <= pmctrace__max(strlen(name) / 4, 2);
    if (is_near)
        return pmctrace__fail(error, PMCTRACE_UNKNOWN_COUNTER, 0,
                              "No counter is named %q. Did you mean %q? pmctrace_list_counters gives this machine's.",
                              name, guess.nearest);
    return pmctrace__fail(error, PMCTRACE_UNKNOWN_COUNTER, 0,
                          "No counter is named %q. Choose from those that pmctrace_list_counters gives. For one of the "
                          "CPU vendor's names, look up its raw code with \"perf list --details\" or in the vendor's "
                          "event tables, and write that: cpu/event=0xd1,umask=0x20/ or r20d1.",
                          name);
}

typedef struct pmctrace__listing { /* takes the counters on offer: into an array, or onto the end of a message */
    pmctrace_counter_info *out;
    size_t capacity;
    size_t count;
    pmctrace_error *error;
} pmctrace__listing;

PMCTRACE__FN void pmctrace__list_add(pmctrace__listing *listing, const char *name, const char *source) {
    enum { MOST_IN_A_MESSAGE = 14 };
    if (listing->count < listing->capacity) {
        pmctrace__copy_text(listing->out[listing->count].name, PMCTRACE_MAX_NAME, name);
        pmctrace__copy_text(listing->out[listing->count].source, PMCTRACE_MAX_NAME, source);
    }
    if (listing->error && listing->count <= MOST_IN_A_MESSAGE)
        pmctrace__append(listing->error->message, sizeof listing->error->message, listing->count ? ", %s" : " %s",
                         listing->count < MOST_IN_A_MESSAGE ? name : "...");
    listing->count++;
}

/* ==== @counter-string ==== */
/* Parses config.counters, in the syntax of "perf stat -e". Each function moves *text past what it has read. */

#define PMCTRACE__MAX_STRING 1024 /* bytes */
#define PMCTRACE__DEFAULT_COUNTERS                                                                                     \
    "cycles,instructions,branches,branch-misses | instructions,branches,branch-misses | cycles,instructions"

typedef enum { PMCTRACE__PLAIN_SET, PMCTRACE__TOPDOWN_SET, PMCTRACE__MEMORY_SET } pmctrace__set_kind;

typedef struct pmctrace__set {
    pmctrace__counter counters[PMCTRACE_MAX_COUNTERS]; /* a named set gets its own from pmctrace__make_plan */
    uint32_t count;
    pmctrace__set_kind kind;
    unsigned mode;  /* a named set's */
    int is_reduced; /* a named set is to leave out the events that it can do without */
    char note[640]; /* what the user should know about the set on this machine */
} pmctrace__set;

/* Adds a line to the note, once. */
PMCTRACE__FN void pmctrace__add_note(pmctrace__set *set, const char *line) {
    if (!strstr(set->note, line)) pmctrace__append(set->note, sizeof set->note, set->note[0] ? "\n%s" : "%s", line);
}

/* Reads up to the next blank or punctuation, and any blanks on either side. */
PMCTRACE__FN int pmctrace__parse_word(const char **text, char out[PMCTRACE_MAX_NAME], pmctrace_error *error) {
    static const char punctuation[] = ",|:{}/=";
    const char *at = pmctrace__skip_blanks(*text);
    size_t size = 0;
    while (!strchr(punctuation, at[size]) && at[size] != ';' && !pmctrace__blank_length(at + size)) size++;
    pmctrace__copy_text(out, (size_t)pmctrace__min(size + 1, PMCTRACE_MAX_NAME), at);
    *text = pmctrace__skip_blanks(at + size);
    if (size >= PMCTRACE_MAX_NAME)
        return pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                              "The counter name that starts %q is over 63 bytes long. Check its spelling.", out);
    return strchr(punctuation, **text) ||
           pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                          "A blank or a semicolon follows %q in counters. Put commas between the names.", out);
}

/* Of perf's modifiers, u and k choose the mode, and some others change nothing in a count of one thread. */
PMCTRACE__FN int pmctrace__parse_mode(const char **text, const char *name, unsigned *mode, pmctrace_error *error) {
    char letters[PMCTRACE_MAX_NAME];
    int has_colon = **text == ':';
    *text += has_colon;
    if (!pmctrace__parse_word(text, letters, error)) return 0;
    *mode = (unsigned)((strpbrk(letters, "uU") ? PMCTRACE__USER : 0) | (strpbrk(letters, "kK") ? PMCTRACE__KERNEL : 0));
    if (!letters[strspn(letters, *mode ? "uUkKhpPDWSHI" : "pPDWSHI")] && (!has_colon || (letters[0] && name[0])))
        return 1;
    return pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                          "%q has a mode that pmctrace does not know, %q. End a name in :u, :k, :uk or nothing.", name,
                          letters);
}

/* One term of perf's PMU form, such as umask=0x04, with the bits that x86 gives it. */
PMCTRACE__FN int pmctrace__parse_term(const char **text, pmctrace__counter *counter, pmctrace_error *error) {
    static const struct {
        const char *name;
        uint64_t bits; /* of config, filled from the lowest */
    } terms[] = {{"event", 0xF000000FFu}, {"umask", 0xFF00}, {"edge", 1 << 18},      {"pc", 1 << 19},
                 {"any", 1 << 21},        {"inv", 1 << 23},  {"cmask", 0xFF000000u}, {"config", UINT64_MAX}};
    pmctrace__counter named;
    char value[PMCTRACE_MAX_NAME] = "1", *end;
    memset(&named, 0, sizeof named);
    if (!pmctrace__parse_word(text, named.name, error)) return 0;
    if (**text == '=' && (++*text, !pmctrace__parse_word(text, value, error))) return 0;
    if (pmctrace__same_name(named.name, "name")) pmctrace__copy_text(counter->name, sizeof counter->name, value);
    if (pmctrace__respell(named.name, "name period")) return 1;
    for (size_t i = 0; i < PMCTRACE__COUNT(terms); i++) {
        if (!pmctrace__same_name(named.name, terms[i].name)) continue;
        uint64_t number = strtoull(value, &end, pmctrace__common_length(value, "0x") == 2 ? 16 : 10);
        for (uint64_t bit = 1; bit; bit <<= 1) {
            if (!(terms[i].bits & bit)) continue;
            counter->config |= number & 1 ? bit : 0;
            number >>= 1;
        }
        return (!number && !*end && value[0] >= '0' && value[0] <= '9' && end - value <= 18) ||
               pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                              "%q is no value for %s. Give a number that fits it, in decimal or after 0x.", value,
                              terms[i].name);
    }
    pmctrace__identify(&named);
    counter->portable = named.portable;
    counter->type = named.type;
    counter->config |= named.config;
    return named.kind == PMCTRACE__PERF_NAME ||
           pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                          "%q is no term that pmctrace can pass on. Use event, umask, edge, inv, cmask, any, pc, "
                          "config or name.",
                          named.name);
}

/* "cpu/event=0xd2,umask=4/", from its first slash. The counter is named as it was typed, unless a term names it. */
PMCTRACE__FN int pmctrace__parse_pmu_form(const char **text, pmctrace__counter *counter, pmctrace_error *error) {
    const char *terms = *text;
    char pmu[PMCTRACE_MAX_NAME];
    if (!pmctrace__respell(pmctrace__copy_text(pmu, sizeof pmu, counter->name), "cpu cpu_core cpu_atom"))
        return pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                              "%q is no PMU that counts one thread. Use cpu, cpu_core or cpu_atom, or a raw event such "
                              "as r01c2.",
                              pmu);
    counter->core = strstr(pmu, "core") ? PMCTRACE__P_CORE : strstr(pmu, "atom") ? PMCTRACE__E_CORE : counter->core;
    counter->kind = PMCTRACE__PERF_NAME;
    counter->type = PMCTRACE__RAW;
    counter->portable = -1;
    counter->name[0] = 0;
    do {
        ++*text;
        if (!pmctrace__parse_term(text, counter, error)) return 0;
    } while (**text == ',');
    if (**text != '/')
        return pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                              "The terms after %q have no closing slash. Write cpu/event=0xd2,umask=0x04/.", pmu);
    ++*text;
    if (counter->core) counter->portable = -1; /* it is only a part of that count */
    if (counter->name[0]) return 1;
    size_t size = strlen(pmctrace__copy_text(counter->name, sizeof counter->name, pmu));
    for (; terms < *text && size + sizeof ":uk" < sizeof counter->name; terms = pmctrace__skip_blanks(terms + 1))
        counter->name[size++] = *terms;
    counter->name[size] = 0;
    return 1;
}

/* A blank one gets an empty name. */
PMCTRACE__FN int pmctrace__parse_counter(const char **text, pmctrace__counter *counter, pmctrace_error *error) {
    memset(counter, 0, sizeof *counter);
    if (!pmctrace__parse_word(text, counter->name, error)) return 0;
    if (**text != '/') pmctrace__identify(counter);
    else if (!pmctrace__parse_pmu_form(text, counter, error)) return 0;
    return pmctrace__parse_mode(text, counter->name, &counter->mode, error);
}

/* Takes "none", "topdown" or "memory" as the whole set, and refuses perf's names for what is no counter. */
PMCTRACE__FN int pmctrace__take_special_names(pmctrace__set *set, pmctrace_error *error) {
    for (uint32_t i = 0; i < set->count; i++) {
        char *name = set->counters[i].name;
        if (set->counters[i].kind) continue;
        if (pmctrace__respell(name, "duration_time user_time system_time dummy bpf-output"))
            return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                                  "%q is a name of perf's, but no counter. Leave it out: each result has wall_ns and "
                                  "cpu_ns.",
                                  name);
        if (!pmctrace__respell(name, "none topdown memory")) continue;
        if (set->count > 1)
            return pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                                  "%q is a whole set, not a counter. To fall back to it, write \"a,b | %s\".", name,
                                  name);
        set->kind = name[0] == 't' ? PMCTRACE__TOPDOWN_SET : name[0] == 'm' ? PMCTRACE__MEMORY_SET : set->kind;
        set->mode = set->counters[i].mode;
        set->count = 0;
    }
    return 1;
}

/* Parses the set that comes before the next bar or the end. Braces only share a mode: every set is one group. */
PMCTRACE__FN int pmctrace__parse_set(const char *text, pmctrace__set *set, pmctrace_error *error) {
    pmctrace__counter counter, *group = NULL;
    memset(set, 0, sizeof *set);
    do {
        text = pmctrace__skip_blanks(text);
        if (*text == '{' && !group) {
            group = set->counters + set->count;
            text++;
        }
        if (!pmctrace__parse_counter(&text, &counter, error)) return 0;
        if (counter.name[0] && set->count == PMCTRACE_MAX_COUNTERS)
            return pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0, "The set has more than 8 counters. Ask for fewer.");
        if (counter.name[0]) set->counters[set->count++] = counter;
        if (*text == '}' && group) {
            text = pmctrace__skip_blanks(text + 1);
            if (!pmctrace__parse_mode(&text, "{...}", &counter.mode, error)) return 0;
            for (; group < set->counters + set->count; group++) group->mode |= counter.mode;
            group = NULL;
        }
    } while (*text == ',' && text++);
    if (group || (*text && *text != '|'))
        return pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                              "counters has a stray sign or an open brace near %q. Write \"a,b:u,{c,d}:k | e\".",
                              *text && *text != '|' ? text : counter.name);
    return pmctrace__take_special_names(set, error);
}

/* ==== @plans ==== */
/* From a set to the events that one kind of core must count for it. For a named set that depends on the CPU's model,
   and since a wrong code would open and count something else, a model that is not listed here is refused. */

typedef enum { PMCTRACE__OTHER_VENDOR, PMCTRACE__INTEL, PMCTRACE__AMD, PMCTRACE__ARM } pmctrace__vendor;

typedef struct pmctrace__cpu {
    pmctrace__vendor vendor;
    uint32_t family;
    uint32_t model;
} pmctrace__cpu;

typedef enum { /* designs of core, by Intel's short names: Skylake, Ice Lake, Golden and Lion Cove, and three E-cores */
               PMCTRACE__UNLISTED,
               PMCTRACE__SKL,
               PMCTRACE__ICL,
               PMCTRACE__GLC,
               PMCTRACE__LNC,
               PMCTRACE__GRT,
               PMCTRACE__CMT,
               PMCTRACE__SKT,
               PMCTRACE__SKT_OF_LUNAR_LAKE,
               PMCTRACE__SKT_OF_PANTHER_LAKE,
               PMCTRACE__LNC_OR_SKT, /* the codes that those two share */
               PMCTRACE__ZEN_2,
               PMCTRACE__ZEN_3,
               PMCTRACE__ZEN_4,
               PMCTRACE__ZEN_5,
               PMCTRACE__ZEN_6
} pmctrace__design;

static const struct {
    uint32_t family;            /* 6 is Intel's, and the others are AMD's */
    const char *models;         /* in hex, alone or as ranges */
    pmctrace__design design[3]; /* of the P-cores or the only kind, the E-cores, and the low-power cores */
} pmctrace__models[] = {
    {6, "4e 5e 8e 9e a5 a6 55", {PMCTRACE__SKL, PMCTRACE__UNLISTED, PMCTRACE__UNLISTED}},
    {6, "7d 7e 6a 6c 8c 8d a7", {PMCTRACE__ICL, PMCTRACE__UNLISTED, PMCTRACE__UNLISTED}},
    {6, "8f cf ad ae", {PMCTRACE__GLC, PMCTRACE__UNLISTED, PMCTRACE__UNLISTED}},
    {6, "97 9a b7 ba bf", {PMCTRACE__GLC, PMCTRACE__GRT, PMCTRACE__UNLISTED}},
    {6, "be", {PMCTRACE__GRT, PMCTRACE__UNLISTED, PMCTRACE__UNLISTED}},
    {6, "aa ac b5", {PMCTRACE__GLC, PMCTRACE__CMT, PMCTRACE__UNLISTED}},
    {6, "c5", {PMCTRACE__LNC, PMCTRACE__SKT, PMCTRACE__CMT}},
    {6, "c6", {PMCTRACE__LNC, PMCTRACE__SKT, PMCTRACE__UNLISTED}},
    {6, "bd", {PMCTRACE__LNC, PMCTRACE__SKT_OF_LUNAR_LAKE, PMCTRACE__UNLISTED}},
    {6, "cc d5 e5", {PMCTRACE__LNC, PMCTRACE__SKT_OF_PANTHER_LAKE, PMCTRACE__UNLISTED}},
    {0x17, "30-4f 60-7f 90-91 a0-af", {PMCTRACE__ZEN_2, PMCTRACE__UNLISTED, PMCTRACE__UNLISTED}},
    {0x19, "00-0f 20-5f", {PMCTRACE__ZEN_3, PMCTRACE__UNLISTED, PMCTRACE__UNLISTED}},
    {0x19, "10-1f 60-af", {PMCTRACE__ZEN_4, PMCTRACE__UNLISTED, PMCTRACE__UNLISTED}},
    {0x1a, "00-2f 40-4f 60-7f d0-d7", {PMCTRACE__ZEN_5, PMCTRACE__UNLISTED, PMCTRACE__UNLISTED}},
    {0x1a, "50-5f 80-af c0-cf d8-ef", {PMCTRACE__ZEN_6, PMCTRACE__UNLISTED, PMCTRACE__UNLISTED}},
};

/* The vendors' formulas, by design. Each is a sum of terms: a raw code in hex or "cycles", after any factor and a star.
   A reduced set leaves out the terms that start with "?". "rest" is the first formula less all the others.
   The width of Panther Lake's E-cores is not confirmed, so their slots are the sum of the four parts. */
static const struct {
    const char *topdown[6]; /* in slots: all, retiring, bad speculation, front end, back end, and the SMT sibling's */
    const char *memory[5];  /* loads: all, missed L1, missed L2, missed L3, or else came from DRAM */
} pmctrace__formulas[] = {
    /* clang-format off */
    /* unlisted   */ {{NULL}, {NULL}},
    /* SKL        */ {{"4*cycles", "2c2", "10e -1*2c2 ?4*10d", "19c", "rest"}, {"81d0", "8d1", "10d1", "20d1"}},
    /* ICL        */ {{"1a4", "2c2", "rest", "19c ?-1*100d", "2a4 ?5*104010d"}, {"81d0", "8d1", "10d1", "20d1"}},
    /* GLC        */ {{"1a4", "2c2", "rest", "19c ?-1*10ad", "2a4"}, {"81d0", "8d1", "10d1", "20d1"}},
    /* LNC        */ {{"1a4", "2c2", "rest", "19c", "2a4"}, {"81d0", "8d1", "10d1", "20d1"}},
    /* GRT        */ {{"5*cycles", "c2", "rest", "71", "74"}, {"81d0", "8d1", "10d1", NULL, "80d1"}},
    /* CMT        */ {{"6*cycles", "72", "73", "71", "74"}, {"81d0", "40d1", "80d1", NULL, "2d4"}},
    /* SKT        */ {{"8*cycles", "2c2", "73", "19c", "2a4"}, {"81d0", "40d1", "80d1", NULL, "2d4"}},
    /* Lunar SKT  */ {{"8*cycles", "2c2", "73", "19c", "2a4"}, {"81d0", "40d1", "80d1", NULL, "1d3"}},
    /* Panther    */ {{"2c2 73 19c 2a4", "2c2", "73", "19c", "2a4"}, {"81d0", "40d1", "80d1", "ffd3"}},
    /* LNC or SKT */ {{"8*cycles", "2c2", "rest", "19c", "2a4"}, {NULL}},
    /* Zen 2      */ {{NULL}, {"529", "5b43", "5a43", NULL, "4843"}},
    /* Zen 3      */ {{NULL}, {"529", "5f43", "5e43", NULL, "4843"}},
    /* Zen 4      */ {{"6*cycles", "c1", "7aa -1*c1", "1000001a0", "100001ea0", "rest"}, {"529", "ff43", "de43", NULL, "4843"}},
    /* Zen 5      */ {{"8*cycles", "c1", "7aa -1*c1", "1000001a0", "100001ea0", "rest"}, {"529", "ff43", "de43", NULL, "4843"}},
    /* Zen 6      */ {{"8*cycles", "c1", "7aa -1*c1", "1000001a0", "100001ea0", "rest"}, {"529", "df43", "de43", NULL, "4843"}},
    /* clang-format on */
};
static const char *const pmctrace__topdown_names[6] = {
    "slots", "topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound", "topdown-smt"};
static const char *const pmctrace__memory_names[5] = {"loads", "loads-missed-L1", "loads-missed-L2", "loads-missed-L3",
                                                      "loads-from-DRAM"};

typedef struct pmctrace__plan { /* the set's counter i is the sum over j of weights[i][j] times event j */
    pmctrace__counter events[PMCTRACE_MAX_COUNTERS];
    uint32_t event_count;
    int is_plain; /* counter i is event i */
    int weights[PMCTRACE_MAX_COUNTERS][PMCTRACE_MAX_COUNTERS];
} pmctrace__plan;

PMCTRACE__FN pmctrace__vendor pmctrace__vendor_in(const char *text) {
    if (strstr(text, "GenuineIntel")) return PMCTRACE__INTEL;
    return strstr(text, "AuthenticAMD") ? PMCTRACE__AMD : PMCTRACE__OTHER_VENDOR;
}

/* `models` is in hex, alone or as ranges, with spaces between. */
PMCTRACE__FN int pmctrace__is_among(uint32_t model, const char *models) {
    for (char *end; *models; models = end) {
        unsigned long first = strtoul(models, &end, 16), last = *end == '-' ? strtoul(end + 1, &end, 16) : first;
        if (model >= first && model <= last) return 1;
    }
    return 0;
}

PMCTRACE__FN pmctrace__design pmctrace__design_of(const pmctrace__cpu *cpu, pmctrace__core_kind core) {
    for (size_t i = 0; i < PMCTRACE__COUNT(pmctrace__models); i++)
        if (cpu->vendor == (cpu->family == 6 ? PMCTRACE__INTEL : PMCTRACE__AMD) &&
            cpu->family == pmctrace__models[i].family && pmctrace__is_among(cpu->model, pmctrace__models[i].models))
            return pmctrace__models[i].design[core ? core - PMCTRACE__P_CORE : 0];
    return PMCTRACE__UNLISTED;
}

/* Adds a formula's events to the plan, and its factors to `weights`. */
PMCTRACE__FN void pmctrace__plan_formula(pmctrace__plan *plan, const pmctrace__set *set, const char *formula,
                                         int *weights) {
    char term[PMCTRACE_MAX_NAME];
    while (pmctrace__next_word(&formula, term)) {
        const char *star = strchr(term, '*'), *code = star ? star + 1 : term;
        pmctrace__counter event;
        uint32_t j = 0;
        if (term[0] == '?' && set->is_reduced) continue;
        memset(&event, 0, sizeof event);
        pmctrace__append(event.name, sizeof event.name, strcmp(code, "cycles") == 0 ? "%s" : "r%s", code);
        pmctrace__identify(&event);
        event.mode = set->mode;
        while (j < plan->event_count && strcmp(plan->events[j].name, event.name) != 0) j++;
        if (j == plan->event_count) plan->events[plan->event_count++] = event;
        weights[j] += star ? (int)strtol(term + (term[0] == '?'), NULL, 10) : 1;
    }
}

/* Says what the set cannot tell apart on this CPU. A counter's name carries that into captures and verdicts. */
PMCTRACE__FN void pmctrace__note_named_set(pmctrace__set *set, pmctrace__design design) {
    enum { BACK_END = 4 };
    int is_topdown = set->kind == PMCTRACE__TOPDOWN_SET;
    if (is_topdown && set->is_reduced && design == PMCTRACE__SKL)
        pmctrace__copy_text(set->counters[BACK_END].name, PMCTRACE_MAX_NAME, "topdown-be-or-recovery");
    if (is_topdown && set->is_reduced)
        pmctrace__add_note(set, design == PMCTRACE__SKL
                                    ? "Too few counters are free, so \"topdown\" uses a smaller set: recovery from bad "
                                      "speculation shows as back-end bound."
                                    : "Too few counters are free, so \"topdown\" uses a smaller set: some slots move "
                                      "between bad speculation and front-end or back-end bound.");
    if (is_topdown && design == PMCTRACE__SKL)
        pmctrace__add_note(set, "On this CPU, back-end bound is too high while the core's other SMT thread is busy.");
    if (!is_topdown && design >= PMCTRACE__ZEN_2)
        pmctrace__add_note(set, "On this CPU, \"memory\" counts lines filled as misses, which may include stores'.");
}

/* Plans a set for one kind of core. The first plan of a named set gives it its counters. */
PMCTRACE__FN int pmctrace__make_plan(pmctrace__set *set, const pmctrace__cpu *cpu, pmctrace__design design,
                                     pmctrace__core_kind core, pmctrace__plan *plan, pmctrace_error *error) {
    int is_topdown = set->kind == PMCTRACE__TOPDOWN_SET, rest = 0;
    const char *const *formulas = is_topdown ? pmctrace__formulas[design].topdown : pmctrace__formulas[design].memory;
    uint32_t count = 0, earlier_count = set->count;
    memset(plan, 0, sizeof *plan);
    if (set->kind == PMCTRACE__PLAIN_SET) {
        for (uint32_t i = 0; i < set->count; i++) {
            if (set->counters[i].core && set->counters[i].core != (core ? core : PMCTRACE__P_CORE)) continue;
            plan->weights[i][plan->event_count] = 1;
            plan->events[plan->event_count++] = set->counters[i];
        }
        plan->is_plain = plan->event_count == set->count;
        return 1;
    }
    if (!formulas[0])
        return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                              "This CPU (family 0x%x, model 0x%x) %s %q, and a wrong code would count something else. "
                              "Fall back with \"| cycles,instructions\", or give raw events.",
                              (unsigned)cpu->family, (unsigned)cpu->model,
                              design ? "has no known events for" : "is not listed for",
                              is_topdown ? "topdown" : "memory");
    for (int i = 0; i < (is_topdown ? 6 : 5); i++) {
        if (!formulas[i]) continue;
        pmctrace__counter *counter = &set->counters[count];
        if (!earlier_count) {
            pmctrace__copy_text(counter->name, sizeof counter->name,
                                is_topdown ? pmctrace__topdown_names[i] : pmctrace__memory_names[i]);
            counter->kind = PMCTRACE__DERIVED;
            counter->portable = -1;
            counter->mode = set->mode;
        }
        if (strcmp(formulas[i], "rest") == 0) rest = (int)count;
        else pmctrace__plan_formula(plan, set, formulas[i], plan->weights[count]);
        count++;
    }
    for (int i = 0; rest && i < (int)count; i++)
        for (uint32_t j = 0; i != rest && j < plan->event_count; j++)
            plan->weights[rest][j] += i ? -plan->weights[i][j] : plan->weights[i][j];
    set->count = count;
    pmctrace__note_named_set(set, design);
    return 1;
}

/* One counter's value from the events'. Modulo 2^64, so that it works on running totals too. */
PMCTRACE__INLINE uint64_t pmctrace__plan_apply(const pmctrace__plan *plan, uint32_t counter, const uint64_t *events) {
    uint64_t sum = 0;
    if (plan->is_plain) return events[counter];
    for (uint32_t j = 0; j < plan->event_count; j++) sum += (uint64_t)(int64_t)plan->weights[counter][j] * events[j];
    return sum;
}

/* The counters, as bits, that cannot stand still while a thread runs: the portable rows up to `last`, and a named set's
   first, which is slots or loads. */
PMCTRACE__FN uint32_t pmctrace__must_move(const pmctrace__counter *counters, uint32_t count, int last) {
    uint32_t mask = 0;
    for (uint32_t i = 0; i < count; i++) {
        const pmctrace__counter *counter = &counters[i];
        int leads_set = counter->kind == PMCTRACE__DERIVED && !i;
        if ((leads_set || (counter->portable >= 0 && counter->portable <= last)) && counter->mode != PMCTRACE__KERNEL)
            mask |= 1u << i;
    }
    return mask;
}

/* ==== @rings ==== */
/* Fixed rings of records, with one writer at a time and any number of readers. A record's first word is 2n+1 while
   number n goes in and 2n+2 once it is whole. That only grows, so an old ticket never matches a new record. */

typedef struct pmctrace__ring {
    pmctrace__atomic *words;
    uint64_t mask;     /* the number of records, less one */
    uint64_t stride;   /* words in a record */
    uint64_t capacity; /* in bytes */
} pmctrace__ring;

/* Makes an empty ring, in the memory that it had if that is large enough. Else it takes room for records of
   `most_stride`, and the old memory stays in the arena, because a late reader may still be there. */
PMCTRACE__FN int pmctrace__ring_renew(pmctrace__ring *ring, pmctrace__arena *arena, uint32_t records, uint32_t stride,
                                      uint32_t most_stride) {
    size_t size = sizeof(uint64_t) * records * stride, capacity = sizeof(uint64_t) * records * most_stride;
    if (size <= ring->capacity) {
        pmctrace__clear_words(ring->words, size);
    } else {
        pmctrace__atomic *words = (pmctrace__atomic *)pmctrace__arena_take_partly(arena, capacity, size);
        if (!words) return 0;
        ring->words = words;
        ring->capacity = capacity;
    }
    ring->mask = records - 1;
    ring->stride = stride;
    return 1;
}

PMCTRACE__INLINE pmctrace__atomic *pmctrace__ring_at(const pmctrace__ring *ring, uint64_t n) {
    return ring->words + (n & ring->mask) * ring->stride;
}

/* What to prefetch while passing a record. It may lie past the ring's end. */
PMCTRACE__INLINE const void *pmctrace__ring_ahead(const pmctrace__atomic *record) {
    return (const void *)((uintptr_t)record + 4096);
}

/* Fill the record with pmctrace__store: each release carries this relaxed store with it. */
PMCTRACE__INLINE pmctrace__atomic *pmctrace__ring_claim(const pmctrace__ring *ring, uint64_t n) {
    pmctrace__atomic *record = pmctrace__ring_at(ring, n);
    pmctrace__store_relaxed(record, 2 * n + 1);
    return record;
}

/* Pairs with pmctrace__ring_check: whoever sees 2n+2 sees every word. */
PMCTRACE__INLINE void pmctrace__ring_seal(pmctrace__atomic *record, uint64_t n) { pmctrace__store(record, 2 * n + 2); }

/* A reader checks, takes the words with pmctrace__load, and checks again: had it taken a word of a later record, it
   would then see that one's claim. It never retries, since an overwritten record is gone. */
PMCTRACE__INLINE pmctrace_status pmctrace__ring_check(const pmctrace__atomic *record, uint64_t n) {
    uint64_t whole = 2 * n + 2, found = pmctrace__load(record);
    return found == whole ? PMCTRACE_OK : found < whole ? PMCTRACE_PENDING : PMCTRACE_EXPIRED;
}

/* Copies `count` words of record n, from word `first` on. */
PMCTRACE__FN pmctrace_status pmctrace__ring_read(const pmctrace__ring *ring, uint64_t n, uint64_t first, uint64_t count,
                                                 uint64_t *out) {
    const pmctrace__atomic *record = pmctrace__ring_at(ring, n);
    pmctrace_status status = pmctrace__ring_check(record, n);
    if (status != PMCTRACE_OK) return status;
    for (uint64_t i = 0; i < count; i++) out[i] = pmctrace__load(record + first + i);
    return pmctrace__ring_check(record, n);
}

/* The first record from n on that can still be there once `written` have gone in. */
PMCTRACE__FN uint64_t pmctrace__ring_oldest(const pmctrace__ring *ring, uint64_t n, uint64_t written) {
    return pmctrace__max(n, pmctrace__minus(written, ring->mask + 1));
}

/* ==== @modules ==== */
/* Which program or library lay at an address, and when. A game that reloads its code puts new modules where old ones
   were, and all that is known of that comes from scans of the system's list. */

typedef struct pmctrace__mapping {
    struct pmctrace__mapping *next;
    pmctrace_module module; /* a path of NULL stands for modules that came and went between two scans */
    uint64_t low;           /* with high: its addresses */
    uint64_t high;
    uint64_t bias;          /* an address less this is an offset */
    uint64_t identity;      /* a hash that tells it from another module in the same place */
    uint64_t maybe_from_ns; /* it was not there before this */
    uint64_t sure_from_ns;  /* with sure_until_ns: it was there all the while */
    uint64_t sure_until_ns;
    uint64_t maybe_until_ns; /* it was not there after this; UINT64_MAX while it is loaded */
    uint64_t last_scan;      /* the number of the latest scan that met it */
    uint64_t position;       /* in the system's list at that scan, which is in the order of loading */
} pmctrace__mapping;

typedef struct pmctrace__modules {
    pmctrace__arena arena;
    pmctrace__atomic kernel; /* a list of mappings, newest first. One thread adds to it with no lock. */
    pmctrace__mapping *mappings;
    uint64_t scans;    /* finished so far */
    uint64_t scan_ns;  /* when the last of them began */
    uint64_t met;      /* modules, in the scan under way */
    uint64_t loads[2]; /* the system's count of them, at the last scan and in this one */
    uint64_t unloads[2];
} pmctrace__modules;

/* The back end calls this for each module in the system's list. Returns 0 if pmctrace__modules_add must follow. */
PMCTRACE__FN int pmctrace__modules_meet(pmctrace__modules *modules, uint64_t low, uint64_t identity) {
    modules->met++;
    for (pmctrace__mapping *known = modules->mappings; known; known = known->next) {
        if (known->low != low || known->identity != identity || known->maybe_until_ns != UINT64_MAX) continue;
        known->last_scan = modules->scans;
        known->position = modules->met;
        return 1;
    }
    return 0;
}

/* The back end calls this first, with the system's counts. If they are as before, it need not go through the list. */
PMCTRACE__FN int pmctrace__modules_are_unchanged(pmctrace__modules *modules, uint64_t loads, uint64_t unloads) {
    if (!modules->scans || loads != modules->loads[0] || unloads != modules->unloads[0]) return 0;
    for (pmctrace__mapping *known = modules->mappings; known; known = known->next)
        if (known->maybe_until_ns == UINT64_MAX) known->last_scan = modules->scans;
    return 1;
}

/* Adds a module. `met` has its addresses, identity and build id. */
PMCTRACE__FN pmctrace__mapping *pmctrace__modules_add(pmctrace__modules *modules, const pmctrace__mapping *met,
                                                      const char *path) {
    size_t size = path ? strlen(path) + 1 : 0;
    pmctrace__mapping *added = (pmctrace__mapping *)pmctrace__arena_take(&modules->arena, sizeof *added + size);
    if (!added) return NULL;
    *added = *met;
    added->module.path = path ? (const char *)memcpy(added + 1, path, size) : NULL;
    added->maybe_from_ns = modules->scan_ns;
    added->sure_from_ns = added->maybe_until_ns = UINT64_MAX;
    added->last_scan = modules->scans;
    added->position = modules->met;
    added->next = modules->mappings;
    return modules->mappings = added;
}

/* If more modules were unloaded than are missed, some came and went unseen, or went and came back. One that came back
   is among the last in the list, so those are sure to have been there only from this scan on. */
PMCTRACE__FN void pmctrace__modules_end_scan(pmctrace__modules *modules, uint64_t began_ns, uint64_t ended_ns) {
    uint64_t missed = 0, loads = modules->loads[1] - modules->loads[0];
    for (pmctrace__mapping *known = modules->mappings; known; known = known->next) {
        if (known->last_scan == modules->scans || known->maybe_until_ns != UINT64_MAX) continue;
        known->maybe_until_ns = ended_ns;
        missed++;
    }
    int is_in_doubt = modules->scans && modules->unloads[1] - modules->unloads[0] > missed;
    for (pmctrace__mapping *known = modules->mappings; known; known = known->next) {
        if (known->last_scan != modules->scans) continue;
        if (known->sure_from_ns == UINT64_MAX) {
            known->sure_from_ns = modules->scans ? ended_ns : 0;
        } else if (is_in_doubt && known->position + loads > modules->met) {
            pmctrace__mapping *earlier = pmctrace__modules_add(modules, known, known->module.path);
            if (earlier) {
                earlier->maybe_from_ns = known->maybe_from_ns;
                earlier->sure_from_ns = known->sure_from_ns;
                earlier->maybe_until_ns = ended_ns;
            }
            known->maybe_from_ns = modules->scan_ns;
            known->sure_from_ns = ended_ns;
        }
        known->sure_until_ns = began_ns;
    }
    if (is_in_doubt) {
        pmctrace__mapping anywhere;
        memset(&anywhere, 0, sizeof anywhere);
        anywhere.high = UINT64_MAX / 2; /* the kernel has the upper half */
        pmctrace__mapping *unseen = pmctrace__modules_add(modules, &anywhere, NULL);
        if (unseen) unseen->maybe_until_ns = ended_ns;
    }
    modules->loads[0] = modules->loads[1];
    modules->unloads[0] = modules->unloads[1];
    modules->scan_ns = began_ns;
    modules->met = 0;
    modules->scans++;
}

/* The kernel's module that was at an address, with the address made an offset. Captures are shared, so no address in
   the kernel may be left over. */
PMCTRACE__FN const pmctrace_module *pmctrace__modules_find_kernel(const pmctrace__modules *modules, uint64_t *address,
                                                                  uint64_t time_ns) {
    static const pmctrace_module unknown = {"[kernel]", 0, {0}, 1};
    const pmctrace__mapping *first = (const pmctrace__mapping *)(uintptr_t)pmctrace__load(&modules->kernel);
    const pmctrace__mapping *known = NULL;
    for (const pmctrace__mapping *other = first; other; other = other->next) {
        if (*address < other->low || *address >= other->high || time_ns < other->maybe_from_ns) continue;
        /* The size that Linux gives includes data that lies elsewhere, so a module may seem to cover the next. */
        if (!known || (other->maybe_from_ns == known->maybe_from_ns && other->low > known->low)) known = other;
    }
    *address = known ? *address - known->low : 0;
    return known ? &known->module : &unknown;
}

/* `met` has its addresses, its build id, and in maybe_from_ns when it was loaded. */
PMCTRACE__FN void pmctrace__modules_add_kernel(pmctrace__modules *modules, const pmctrace__mapping *met,
                                               const char *path) {
    uint64_t offset = met->low;
    size_t size = strlen(path) + 1;
    if (strcmp(pmctrace__modules_find_kernel(modules, &offset, UINT64_MAX)->path, path) == 0 && !offset &&
        modules->kernel)
        return;
    pmctrace__mapping *added = (pmctrace__mapping *)pmctrace__arena_take(&modules->arena, sizeof *added + size);
    if (!added) return;
    *added = *met;
    added->module.path = (const char *)memcpy(added + 1, path, size);
    added->module.is_kernel = 1;
    added->next = (pmctrace__mapping *)(uintptr_t)modules->kernel;
    pmctrace__store(&modules->kernel, (uintptr_t)added);
}

/* The module that was at an address, with the address made an offset; NULL if there was none, or *in_doubt is set. */
PMCTRACE__FN const pmctrace_module *pmctrace__modules_find(pmctrace__modules *modules, uint64_t *address,
                                                           uint64_t time_ns, uint32_t *in_doubt) {
    pmctrace__mapping *found = NULL;
    *in_doubt = 0;
    for (pmctrace__mapping **link = &modules->mappings, *known; (known = *link) != NULL; link = &known->next) {
        if (*address < known->low || *address >= known->high) continue;
        if (time_ns < known->maybe_from_ns || time_ns > known->maybe_until_ns) continue;
        *in_doubt |= found || !known->module.path;
        found = known;
        if (time_ns < known->sure_from_ns || time_ns > known->sure_until_ns) continue;
        *in_doubt = 0;
        *link = known->next; /* to the front, since the next address is likely in it too */
        known->next = modules->mappings;
        modules->mappings = known;
        break;
    }
    if (!found || *in_doubt) return NULL;
    *address -= found->bias;
    return &found->module;
}

/* ==== @state ==== */
/* What a tracer and its slots hold on any system. A back end puts each of pmctrace, pmctrace__slot and pmctrace__open
   at the front of a larger struct of its own.

   A "run" lasts from a start to its stop. A reusable tracer has one run after another. Its slots outlive each, so a
   thread that is inside begin or end never meets freed memory. A slot of an earlier run is "stale": nobody reads it,
   and its own thread renews it at its next bracket. */

/* A handle has a slot's index in its low bits, and a sequence number above. A ticket also has the top bit. */
#define PMCTRACE__SLOT_BITS 12
#define PMCTRACE__MAX_SLOTS (1u << PMCTRACE__SLOT_BITS)
#define PMCTRACE__TICKET_BIT ((uint64_t)1 << 63)
#define PMCTRACE__REFUSED 0x7FFFFF5EFA17ED00u /* plus a cause: a handle that carries MISUSE or LIMIT */

/* The words of a record in a results ring; times are ticks. They fill one cache line, and what most brackets lack is
   kept apart, as the record's "details". Its first word vouches for those too. */
enum { PMCTRACE__ID = 1, PMCTRACE__PARENT_ID, PMCTRACE__LABEL_AT, PMCTRACE__INFO, PMCTRACE__START, PMCTRACE__END };
enum { PMCTRACE__BACK_END_WORD = 7, PMCTRACE__RECORD_WORDS };
enum { PMCTRACE__TAG, PMCTRACE__ITEMS, PMCTRACE__BACK_END_DETAILS /* the first of any that the back end adds */ };

/* An info word. Bits 0-7: depth. Bits 8-15: flags. Bits 16-23: cause. Bits 32-63: thread id. */
enum { PMCTRACE__FLAGS_SHIFT = 8, PMCTRACE__CAUSE_SHIFT = 16, PMCTRACE__THREAD_SHIFT = 32 };
enum {                        /* flags that results do not show */
       PMCTRACE__TAGGED = 64, /* its details have a tag and items */
       PMCTRACE__MOVED = 128  /* its fiber has changed threads */
};
#define PMCTRACE__FLAGS_AND_CAUSE ((uint64_t)0xFFFF << PMCTRACE__FLAGS_SHIFT)

typedef struct pmctrace__open { /* a bracket that has begun. The owner writes it, and drain reads it if it is left. */
    pmctrace__atomic id;        /* 0 once it has ended; drain, or an end on another thread, may clear it too */
    pmctrace__atomic parent_id;
    pmctrace__atomic label;
    pmctrace__atomic info;
    pmctrace__atomic start;
    uint64_t push_depth; /* the stack's, if pmctrace_push began it; else 0 */
} pmctrace__open;

typedef struct pmctrace__stack { /* the owner writes it */
    pmctrace__open **top;        /* the newest open bracket in `entries` */
    pmctrace__atomic limit;      /* begin takes the fast path while top is below this. Any thread may set it to 0. */
    uint64_t next_id;
    pmctrace__atomic ended; /* records put in the results ring */
    uint64_t push_depth;    /* pushes less pops, from an arbitrary number that keeps it far from 0 */
    const void *fiber;      /* that runs now */
    const void *own_fiber;  /* stands for the thread's own stack: an address in the slot, new for each holder */
    pmctrace__open *entries[1 + PMCTRACE_MAX_OPEN]; /* a root that is no bracket, the open ones, and the free ones */
} pmctrace__stack;

typedef struct pmctrace__refusals { /* brackets refused for one cause. Any thread adds to them. */
    pmctrace__atomic count;
    pmctrace__atomic reported; /* how many drain has reported; written under the drain lock */
    pmctrace__atomic first;    /* ticks, of the first one not yet reported */
    pmctrace__atomic last;     /* ticks, of the latest one */
    pmctrace__atomic label;
    pmctrace__atomic thread_id;
} pmctrace__refusals;
enum { PMCTRACE__REFUSAL_CAUSES = PMCTRACE_CAUSE_NEVER_ENDED + 1 }; /* no later cause is a refusal's */

typedef enum { PMCTRACE__VACANT, PMCTRACE__ATTACHING, PMCTRACE__HELD } pmctrace__slot_state;

typedef struct pmctrace__holder { /* which thread has a slot. Written under the threads lock. */
    pmctrace__atomic state;
    pmctrace__atomic thread_id; /* kept after the thread has died */
    uint64_t first;             /* the number of its first result */
    uint64_t since;             /* ticks */
    uint64_t earlier_thread_id; /* with earlier_first: the id and first result of the thread before it */
    uint64_t earlier_first;
    uint32_t name_index;
    uint32_t count; /* of threads that have held it */
} pmctrace__holder;

typedef struct pmctrace__slot pmctrace__slot; /* passes from a dead thread to a new one, and its sequences run on */

/* The back end's halves of begin and end, which the owner calls with no lock. begin calls pmctrace__open_next and then
   pmctrace__open_at_ticks. end is given the top bracket. It fills a record with pmctrace__record_start, and returns
   what pmctrace__record_finish gives; or after a stop it may leave the bracket open, and return 0. Neither may change
   the program's error code; nor block or allocate, but to open again what the program has closed or disabled. */
typedef pmctrace_bracket pmctrace__begin_fn(pmctrace__slot *slot, const char *label, uint64_t push_depth);
typedef pmctrace_ticket pmctrace__end_fn(pmctrace__slot *slot, pmctrace_bracket bracket, uint64_t tag, uint64_t items,
                                         pmctrace__open *open);

struct pmctrace__slot {
    pmctrace *tracer; /* tracer and opens never change */
    char *opens;      /* the back end's struct for each of stack.entries */
    pmctrace__arena arena;
    pmctrace__atomic run;   /* the run that it belongs to; published after renewing has set the fields below */
    pmctrace__ring results; /* the owner writes its records */
    pmctrace__ring details; /* of those, in the same memory */
    uint64_t first_ticket;
    uint32_t counter_count;
    pmctrace__range lasting;   /* a label outside this is copied */
    pmctrace__begin_fn *begin; /* with end: set by the owner. Each way of reading has a pair, and pays for no other. */
    pmctrace__end_fn *end;
    char apart_1[PMCTRACE__APART];
    pmctrace__stack stack;
    pmctrace__refusals refusals[PMCTRACE__REFUSAL_CAUSES];
    char apart_2[PMCTRACE__APART];
    pmctrace__holder holder;
    pmctrace__atomic uncounted; /* written by start: the number of its own results, which come first */
    /* The back end writes this, on one thread at a time: on Linux the owner, and on Windows under the counts lock. */
    pmctrace__atomic invalid[PMCTRACE_CAUSE_COUNT]; /* final results that are not OK, except for the uncounted ones */
    pmctrace__atomic bytes_read; /* by its owners, of counters, which Linux counts as the program's input */
    pmctrace__atomic drained;    /* how many results; written under the drain lock */
    uint64_t drained_until_ns;   /* when the last drained result ended; under the drain lock */
    char apart_3[PMCTRACE__APART];
};

typedef struct pmctrace__setup { /* of one run. It is written while the tracer is stopped and no thread is attaching. */
    pmctrace_config config;      /* with the defaults filled in */
    int has_default_ring;
    int wants_waits;         /* and samples, of every thread of the process */
    uint32_t has;            /* the back end sets it: PMCTRACE_HAS_WAITS and so on */
    pmctrace__range lasting; /* a label outside this is copied */
    pmctrace__set set;
    uint32_t set_index; /* how many sets came before it in config.counters */
    uint64_t first_sequence;
    uint64_t start_unix_ns;
    pmctrace_error fatal; /* the back end sets it for a failure that would only repeat itself with the next set */
    char description[256];
    char counter_names[PMCTRACE_MAX_COUNTERS][PMCTRACE_MAX_NAME];
    char message[sizeof(pmctrace_error)];
    pmctrace_cost empty_cost;
} pmctrace__setup;

typedef struct pmctrace__layout { /* the back end's, and fixed */
    uint32_t slot_bytes;          /* the size of its slot struct */
    uint32_t open_bytes;          /* the size of its open struct; a multiple of 8 */
    uint32_t detail_words;        /* of a record, before any counts */
    uint32_t words_per_counter;   /* 0 if the counts are kept elsewhere */
    unsigned usual_mode;          /* of a counter that asks for none */
} pmctrace__layout;

/* A program may hold several copies of the library, which share a tracer. What depends on a copy's thread-local or
   static data, or leaves pointers to its code, is done by the copy that started the tracer. */
typedef struct pmctrace__home {
    pmctrace__slot *(*find_slot)(pmctrace *tracer, int may_admit, pmctrace_cause *refusal);
    void (*stop)(pmctrace *tracer);
    void (*destroy)(pmctrace *tracer);
} pmctrace__home;

typedef struct pmctrace__named_thread {
    uint32_t thread_id;
    uint32_t is_in_use; /* by a thread that holds a slot */
    char name[PMCTRACE_MAX_NAME];
} pmctrace__named_thread;

typedef struct pmctrace__thread_table { /* written under its lock */
    pmctrace__slot *slots[PMCTRACE__MAX_SLOTS];
    pmctrace__atomic count;   /* read with no lock: a slot is there before this covers it */
    pmctrace__atomic renames; /* read with no lock: rises when a thread is given a name */
    pmctrace__atomic version; /* read with no lock: rises when a slot changes hands */
    char apart[PMCTRACE__APART];
    pmctrace__mutex lock;
    pmctrace__atomic locked_by; /* a thread's id, so that it does not wait for itself */
    uint32_t next_to_check;
    uint32_t next_to_reuse;
    uint32_t next_name;
    uint32_t name_count;                                   /* entries that have been used */
    pmctrace__named_thread names[2 * PMCTRACE__MAX_SLOTS]; /* twice as many as slots, so that one is always free */
} pmctrace__thread_table;

typedef struct pmctrace__drain { /* written under its lock */
    pmctrace__mutex lock;
    uint32_t next_slot;
    pmctrace__atomic expired;                /* results that it has missed */
    uint64_t next_ends[PMCTRACE__MAX_SLOTS]; /* scratch, for merging the rings by time */
} pmctrace__drain;

/* The words of a record in the queue of samples, and in the queue of switches. INFO has the thread id in its upper
   half. In its lower half a sample has the number of its callers and three flags, and a switch its kind and its
   reason. */
enum { PMCTRACE__SAMPLE_TIME = 1, PMCTRACE__SAMPLE_ADDRESS, PMCTRACE__SAMPLE_INFO, PMCTRACE__SAMPLE_CALLERS };
enum { PMCTRACE__SWITCH_TIME = 1, PMCTRACE__SWITCH_VALUE, PMCTRACE__SWITCH_INFO, PMCTRACE__SWITCH_SPAN };
#define PMCTRACE__SAMPLE_IS_CUT 256u
#define PMCTRACE__SAMPLE_IS_IN_KERNEL 512u
#define PMCTRACE__SAMPLE_IS_OF_WAIT 1024u

typedef struct pmctrace__queue {
    pmctrace__ring ring; /* with `written`: the back end's to write, on one thread at a time */
    pmctrace__atomic written;
    uint64_t read; /* under the drain lock */
} pmctrace__queue;

#define PMCTRACE__STACKS_IN_A_CALL 256

typedef struct pmctrace__samples { /* written under the drain lock, except for the queues */
    pmctrace__queue queue;
    pmctrace__queue switches;
    uint64_t switches_read_ns; /* when that queue was last empty */
    uint64_t scanned;          /* `written` before the latest scan of the modules */
    pmctrace__atomic given;    /* handed out */
    pmctrace__modules modules;
    pmctrace_caller callers[PMCTRACE__STACKS_IN_A_CALL * PMCTRACE_MAX_CALLERS]; /* of those last handed out */
} pmctrace__samples;

typedef struct pmctrace__suspended { /* an open bracket of a fiber that is not running; its open struct follows */
    const void *fiber;
    uint64_t push_depth;                     /* the fiber's */
    struct pmctrace__suspended *inner;       /* the next bracket of that fiber, or the next free entry */
    struct pmctrace__suspended *other_fiber; /* in an outermost bracket: the next in its chain of the table */
} pmctrace__suspended;

typedef struct pmctrace__fibers { /* written under its lock */
    pmctrace__mutex lock;
    pmctrace__suspended **table; /* by fiber, with all the entries after it; mapped at the first need */
    pmctrace__suspended *unused;
    pmctrace__atomic count;   /* of entries in use; read with no lock */
    pmctrace__atomic dropped; /* brackets that found no room, and whose end is yet to come; any thread lowers it */
} pmctrace__fibers;

typedef struct pmctrace__tallies {                         /* any thread adds to them */
    pmctrace__refusals refusals[PMCTRACE__REFUSAL_CAUSES]; /* on threads that have no slot */
    pmctrace__atomic has_unreported; /* drain has refusals to report, here or in a slot, and clears this */
    pmctrace__atomic refused_threads;
    pmctrace__atomic off;
    pmctrace__atomic never_ended; /* that drain has handed out one by one */
    pmctrace__atomic samples_lost;
    pmctrace__atomic unsampled_threads;
    pmctrace__atomic events_lost;
    pmctrace__atomic events_late;
    pmctrace__atomic corruption_events;
    pmctrace__atomic final_ticks; /* the latest time that pmctrace_final_ns has given */
} pmctrace__tallies;

typedef enum {
    PMCTRACE__STOPPED,  /* every result is final */
    PMCTRACE__STOPPING, /* brackets are OFF, and pending results are being made final */
    PMCTRACE__PAUSED,
    PMCTRACE__COUNTING
} pmctrace__state;

#define PMCTRACE__EDGES 256

typedef struct pmctrace__control { /* written under its lock, and read with none */
    pmctrace__mutex lock;
    pmctrace__atomic state;
    pmctrace__atomic run;        /* its number, from 1 */
    pmctrace__atomic stopped_ns; /* UINT64_MAX until then */
    pmctrace__atomic edge_count;
    pmctrace__atomic edges_ns[PMCTRACE__EDGES]; /* a ring of the latest: a pause, its resume, a pause... */
} pmctrace__control;

struct pmctrace {               /* it is mapped, and what is not used of its tables takes no memory */
    const pmctrace__home *home; /* the fields from here to `owner` are set once, except for the clock's atomics */
    size_t size;
    pmctrace__layout layout;
    pmctrace__clock clock;
    void *owner; /* if anybody has its results to itself. The tracer is then reusable, and copies labels. */
    pmctrace__arena arena;
    pmctrace__setup setup;
    pmctrace__control control;
    pmctrace__fibers fibers;
    pmctrace__tallies tallies;
    pmctrace__labels labels;
    pmctrace__drain drain;
    pmctrace__samples samples;
    pmctrace__thread_table threads;
    char apart[PMCTRACE__APART];
};

PMCTRACE__INLINE pmctrace__state pmctrace__state_of(const pmctrace *tracer) {
    return (pmctrace__state)pmctrace__load(&tracer->control.state);
}

/* When the nth pause or resume was, of which the latest PMCTRACE__EDGES are kept. */
PMCTRACE__FN uint64_t pmctrace__edge_ns(const pmctrace__control *control, uint64_t n) {
    return pmctrace__load(&control->edges_ns[n % PMCTRACE__EDGES]);
}

/* How many pauses and resumes came up to a time, as far as those that are kept can tell. */
PMCTRACE__FN uint64_t pmctrace__edges_until(const pmctrace__control *control, uint64_t time_ns) {
    uint64_t count = pmctrace__load(&control->edge_count), before = count;
    while (before && count - before < PMCTRACE__EDGES && pmctrace__edge_ns(control, before - 1) > time_ns) before--;
    return before;
}

/* Whether a time lies in a pause, or after the stop. */
PMCTRACE__FN int pmctrace__was_off(const pmctrace *tracer, uint64_t time_ns) {
    const pmctrace__control *control = &tracer->control;
    return pmctrace__edges_until(control, time_ns) % 2 || time_ns >= pmctrace__load(&control->stopped_ns);
}

PMCTRACE__INLINE uint32_t pmctrace__slot_count(const pmctrace *tracer) {
    return (uint32_t)pmctrace__load(&tracer->threads.count);
}

PMCTRACE__INLINE int pmctrace__is_stale(const pmctrace__slot *slot) {
    return pmctrace__load(&slot->run) != pmctrace__load(&slot->tracer->control.run);
}

/* Walks the slots that are not stale, from *index = 0. Returns NULL after the last. */
PMCTRACE__FN pmctrace__slot *pmctrace__next_slot(const pmctrace *tracer, uint32_t *index) {
    while (*index < pmctrace__slot_count(tracer)) {
        pmctrace__slot *slot = tracer->threads.slots[(*index)++];
        if (!pmctrace__is_stale(slot)) return slot;
    }
    return NULL;
}

PMCTRACE__FN void pmctrace__lock_threads(pmctrace *tracer) {
    uint32_t thread_id = pmctrace__thread_id();
    pmctrace__lock(&tracer->threads.lock);
    pmctrace__store(&tracer->threads.locked_by, thread_id);
}

PMCTRACE__FN void pmctrace__unlock_threads(pmctrace *tracer) {
    pmctrace__store(&tracer->threads.locked_by, 0);
    pmctrace__unlock(&tracer->threads.lock);
}

/* In the order of their addresses, from 0, which is the root. */
PMCTRACE__INLINE pmctrace__open *pmctrace__open_at(const pmctrace__slot *slot, uint32_t index) {
    return (pmctrace__open *)(void *)(slot->opens + (size_t)index * slot->tracer->layout.open_bytes);
}

PMCTRACE__FN pmctrace__open *pmctrace__suspended_open(pmctrace__suspended *entry) {
    return (pmctrace__open *)(void *)(entry + 1);
}

/* On any thread, so the answer may be stale at once. */
PMCTRACE__FN uint32_t pmctrace__count_open(const pmctrace__slot *slot) {
    uint32_t count = 0;
    for (uint32_t i = 1; i <= PMCTRACE_MAX_OPEN; i++) count += pmctrace__load(&pmctrace__open_at(slot, i)->id) != 0;
    return count;
}

PMCTRACE__INLINE void pmctrace__set_flags(pmctrace__open *open, uint64_t flags) {
    pmctrace__store_relaxed(&open->info, pmctrace__load_relaxed(&open->info) | flags << PMCTRACE__FLAGS_SHIFT);
}

PMCTRACE__INLINE pmctrace_cause pmctrace__cause_in(uint64_t info) {
    return (pmctrace_cause)(info >> PMCTRACE__CAUSE_SHIFT & 0xFF);
}

PMCTRACE__FN pmctrace_status pmctrace__status_of(pmctrace_cause cause) {
#define PMCTRACE__STATUS_OF(name, status, text) PMCTRACE_##status,
    static const pmctrace_status statuses[] = {PMCTRACE__CAUSES(PMCTRACE__STATUS_OF)};
    return (uint32_t)cause < PMCTRACE_CAUSE_COUNT ? statuses[cause] : PMCTRACE_LOST;
}

/* Puts a new bracket on the stack, which must have room, and gives its handle. */
PMCTRACE__INLINE pmctrace__open *pmctrace__open_next(pmctrace__slot *slot, const char *label, uint64_t push_depth,
                                                     pmctrace_bracket *bracket) {
    pmctrace__open **top = slot->stack.top, *parent = top[0], *open = top[1];
    bracket->id = slot->stack.next_id;
    slot->stack.next_id += PMCTRACE__MAX_SLOTS;
    slot->stack.top = top + 1;
    open->push_depth = push_depth;
    pmctrace__store(&open->label, (uintptr_t)label);
    pmctrace__store_relaxed(&open->info, (pmctrace__load_relaxed(&parent->info) + 1) & ~PMCTRACE__FLAGS_AND_CAUSE);
    pmctrace__store_relaxed(&open->parent_id, pmctrace__load_relaxed(&parent->id));
    return open;
}

/* The id goes in last: whoever sees it sees the bracket's other fields. */
PMCTRACE__INLINE void pmctrace__open_at_ticks(pmctrace__open *open, pmctrace_bracket bracket, uint64_t ticks) {
    pmctrace__store_relaxed(&open->start, ticks);
    pmctrace__store(&open->id, bracket.id);
}

PMCTRACE__INLINE pmctrace__atomic *pmctrace__next_details(const pmctrace__slot *slot) {
    return pmctrace__ring_at(&slot->details, pmctrace__load_relaxed(&slot->stack.ended));
}

/* Writes the words up to START, and returns the record for the back end to add its own. Whoever last read the ring may
   be on a distant core, so a later record is fetched ahead of time. */
PMCTRACE__INLINE pmctrace__atomic *pmctrace__record_start(pmctrace__slot *slot, pmctrace__open *open, uint64_t id,
                                                          uint64_t tag, uint64_t items) {
    pmctrace__atomic *record = pmctrace__ring_claim(&slot->results, pmctrace__load_relaxed(&slot->stack.ended));
    PMCTRACE__PREFETCH(pmctrace__ring_ahead(record));
    if (PMCTRACE__RARELY(tag | items)) {
        pmctrace__atomic *details = pmctrace__next_details(slot);
        pmctrace__store(details + PMCTRACE__TAG, tag);
        pmctrace__store(details + PMCTRACE__ITEMS, items);
        pmctrace__set_flags(open, PMCTRACE__TAGGED);
    }
    pmctrace__store(record + PMCTRACE__ID, id);
    pmctrace__store(record + PMCTRACE__PARENT_ID, pmctrace__load_relaxed(&open->parent_id));
    pmctrace__store(record + PMCTRACE__LABEL_AT, pmctrace__load_relaxed(&open->label));
    pmctrace__store(record + PMCTRACE__INFO, pmctrace__load_relaxed(&open->info));
    pmctrace__store(record + PMCTRACE__START, pmctrace__load_relaxed(&open->start));
    return record;
}

/* Publishes the record, and closes the top bracket. */
PMCTRACE__INLINE pmctrace_ticket pmctrace__record_finish(pmctrace__slot *slot, pmctrace__open *open,
                                                         pmctrace__atomic *record, uint64_t end) {
    pmctrace_ticket ticket;
    uint64_t n = pmctrace__load_relaxed(&slot->stack.ended);
    pmctrace__store(record + PMCTRACE__END, end);
    pmctrace__ring_seal(record, n);
    pmctrace__store_relaxed(&open->id, 0);
    slot->stack.top--;
    ticket.id = slot->first_ticket + (n << PMCTRACE__SLOT_BITS);
    /* Last: every record below `ended` has been whole, and whoever takes over the slot acquires this. */
    pmctrace__store(&slot->stack.ended, n + 1);
    return ticket;
}

/* Moves *n on to the first result that has not been overwritten, and gives its START and END. 0 if there is none. */
PMCTRACE__FN int pmctrace__next_times(const pmctrace__slot *slot, uint64_t *n, uint64_t times[2]) {
    for (uint64_t ended = pmctrace__load(&slot->stack.ended); *n < ended; ++*n) {
        *n = pmctrace__ring_oldest(&slot->results, *n, ended);
        if (pmctrace__ring_read(&slot->results, *n, PMCTRACE__START, 2, times) == PMCTRACE_OK) return 1;
    }
    return 0;
}

/* Queues a sample, or a wait's stack. `callers` may be longer than can be kept. */
PMCTRACE__FN void pmctrace__put_sample(pmctrace *tracer, uint32_t thread_id, uint64_t time_ns, uint64_t address,
                                       const uint64_t *callers, uint64_t caller_count, uint32_t flags) {
    pmctrace__queue *queue = &tracer->samples.queue;
    uint64_t n = pmctrace__load_relaxed(&queue->written);
    uint64_t kept = pmctrace__min(caller_count, queue->ring.stride - PMCTRACE__SAMPLE_CALLERS);
    if (pmctrace__was_off(tracer, time_ns)) return;
    if (kept < caller_count) flags |= PMCTRACE__SAMPLE_IS_CUT;
    pmctrace__atomic *record = pmctrace__ring_claim(&queue->ring, n);
    pmctrace__store(record + PMCTRACE__SAMPLE_TIME, time_ns);
    pmctrace__store(record + PMCTRACE__SAMPLE_ADDRESS, address);
    pmctrace__store(record + PMCTRACE__SAMPLE_INFO, (uint64_t)thread_id << PMCTRACE__THREAD_SHIFT | flags | kept);
    for (uint64_t i = 0; i < kept; i++) pmctrace__store(record + PMCTRACE__SAMPLE_CALLERS + i, callers[i]);
    pmctrace__ring_seal(record, n);
    pmctrace__store(&queue->written, n + 1);
}

/* Queues any event of a thread's waits except a stack. */
PMCTRACE__FN void pmctrace__put_switch(pmctrace *tracer, const pmctrace_event *event) {
    pmctrace__queue *queue = &tracer->samples.switches;
    uint64_t n = pmctrace__load_relaxed(&queue->written);
    if (!tracer->setup.wants_waits) return;
    if (event->kind < PMCTRACE_EVENT_WAITS_LOST && pmctrace__was_off(tracer, event->time_ns)) return;
    pmctrace__atomic *record = pmctrace__ring_claim(&queue->ring, n);
    pmctrace__store(record + PMCTRACE__SWITCH_TIME, event->time_ns);
    pmctrace__store(record + PMCTRACE__SWITCH_VALUE, event->count << 32 | event->other_id);
    pmctrace__store(record + PMCTRACE__SWITCH_INFO, (uint64_t)event->thread_id << PMCTRACE__THREAD_SHIFT |
                                                        (uint64_t)event->reason << 8 | (uint64_t)event->kind);
    pmctrace__store(record + PMCTRACE__SWITCH_SPAN, event->span_ns);
    pmctrace__ring_seal(record, n);
    pmctrace__store(&queue->written, n + 1);
}

PMCTRACE__FN pmctrace_event pmctrace__event_at(pmctrace_event_kind kind, uint32_t thread_id, uint64_t time_ns) {
    pmctrace_event event;
    memset(&event, 0, sizeof event);
    event.kind = kind;
    event.thread_id = thread_id;
    event.time_ns = time_ns;
    return event;
}

/* For one thread, or with an id of 0 for any. */
PMCTRACE__FN void pmctrace__put_lost_waits(pmctrace *tracer, uint32_t thread_id, uint64_t from_ns, uint64_t until_ns,
                                           uint64_t count) {
    pmctrace_event lost = pmctrace__event_at(PMCTRACE_EVENT_WAITS_LOST, thread_id, from_ns);
    lost.span_ns = pmctrace__minus(until_ns, from_ns);
    lost.count = pmctrace__min(count, UINT32_MAX);
    pmctrace__put_switch(tracer, &lost);
}

/* ==== @back-end ==== */
/* All that the public calls need of a system's counters. A back end is one stretch of sections under an #if of its own,
   which defines these functions and the ones of @system. The only other code that it touches is the line in @api that
   defines PMCTRACE_DISABLE for unknown systems. Each contract starts with the thread that calls, and the lock that it
   holds. */

/* ---- A tracer ---- */

/* start; no lock. Maps the back end's struct, fills in its layout, and starts its clock. */
PMCTRACE__FN pmctrace *pmctrace__os_create(pmctrace_error *error);
/* start; control lock; the tracer is stopped. Begins to count setup.set, and to sample if setup.config says so, and
   describes that in setup. It may add to set.note. On failure it leaves nothing running, and start may call it again
   with other settings. */
PMCTRACE__FN int pmctrace__os_open(pmctrace *tracer, pmctrace_error *error);
/* Any thread; control lock. Brackets begin only outside a pause, so resume returns once they can be counted. */
PMCTRACE__FN void pmctrace__os_pause(pmctrace *tracer);
PMCTRACE__FN void pmctrace__os_resume(pmctrace *tracer);
/* Any thread; control lock; maybe more than once. Makes as many results final as it can. Calls no allocator. */
PMCTRACE__FN void pmctrace__os_stop(pmctrace *tracer);
/* free; no lock; after stop, or in a forked child. Returns 0 if a thread may still use the tracer, which then stays. */
PMCTRACE__FN int pmctrace__os_destroy(pmctrace *tracer);
/* Any thread; any lock. Whether this process is a child that inherited the tracer. */
PMCTRACE__INLINE int pmctrace__os_is_forked(const pmctrace *tracer);
/* Any thread; no lock. Sleeps until more results may be final, or for at most this long. */
PMCTRACE__FN void pmctrace__os_wait(pmctrace *tracer, uint32_t at_most_ms);
/* Any thread; no tracer. Lists the machine's counters, and says in error why there is no hardware one. */
PMCTRACE__FN void pmctrace__os_list(pmctrace__listing *listing, pmctrace_error *error);

/* ---- A slot ---- */

/* The new owner; no lock; the slot is stale. Prepares what the back end keeps from one holder to the next in a run. */
PMCTRACE__FN int pmctrace__os_slot_renew(pmctrace__slot *slot);
/* free; no lock. */
PMCTRACE__FN void pmctrace__os_slot_destroy(pmctrace__slot *slot);
/* The new owner; no lock; the thread table already has its id. Starts counting this thread, and sets slot->begin and
   end. */
PMCTRACE__FN int pmctrace__os_attach(pmctrace__slot *slot);
/* The owner, or any thread after its death; threads lock, or none in free; maybe more than once. Undoes attach. */
PMCTRACE__FN void pmctrace__os_detach(pmctrace__slot *slot);
/* Any thread; threads lock; the slot is held. May say no for a little while after the death. */
PMCTRACE__FN int pmctrace__os_has_died(const pmctrace__slot *slot);
/* The owner; no lock. After suspend, the open brackets' structs hold all that they have counted, and are copied away.
   Resume goes on counting for such copies, which may have come from another slot. */
PMCTRACE__FN void pmctrace__os_suspend(pmctrace__slot *slot);
PMCTRACE__FN void pmctrace__os_resume_brackets(pmctrace__slot *slot);

/* ---- The calling thread. None of these takes a lock, or changes the program's error code. ---- */

/* One value for this thread and tracer, 0 at first: its slot's address, or an odd number, which may be forgotten. */
PMCTRACE__FN void pmctrace__os_remember(pmctrace *tracer, uintptr_t value);
PMCTRACE__FN uintptr_t pmctrace__os_recall(pmctrace *tracer);
/* Its slot, at once, unless that is stale or the tracer is stopped. NULL is always allowed, and takes the slow path. */
PMCTRACE__INLINE pmctrace__slot *pmctrace__os_current(pmctrace *tracer);
/* Tells this copy of the library what pmctrace__os_current should give. */
PMCTRACE__FN void pmctrace__os_make_current(pmctrace *tracer, pmctrace__slot *slot);

/* ---- Results and samples ---- */

/* Any thread; any lock. All of the slot's results below this number are final. Those from slot->uncounted on that
   are not OK are in slot->invalid. */
PMCTRACE__INLINE uint64_t pmctrace__os_final_count(const pmctrace__slot *slot);
/* Any thread; any lock. `out` has what record n's shared words say, and zeros. Adds the counts and the CPU time, or
   sets out->cause; it may refine the times. Returns OK, or PENDING or EXPIRED if they are not to be had. */
PMCTRACE__INLINE pmctrace_status pmctrace__os_read_counts(const pmctrace__slot *slot, uint64_t n,
                                                          const pmctrace__atomic *record, pmctrace_result *out);
/* Any thread; any lock; the slot has no counters. Whether that would add nothing to a bracket that was never suspended,
   except that with has_cpu_time all of its time was on the CPU. */
PMCTRACE__INLINE int pmctrace__os_is_plain(const pmctrace__slot *slot, const pmctrace__atomic *record,
                                           uint32_t has_cpu_time);
/* Any thread; threads lock. Queues all the samples and switches that the system still holds. */
PMCTRACE__FN void pmctrace__os_collect_samples(pmctrace *tracer);
/* With setup.wants_waits, the thread that takes the waits, ten times a second; no lock. Starts to observe the process's
   new threads, other than the library's own. */
PMCTRACE__FN void pmctrace__os_find_threads(pmctrace *tracer);
/* Any thread; drain lock. Calls pmctrace__modules_meet for each module, and sets loads[1] and unloads[1]. */
PMCTRACE__FN void pmctrace__os_scan_modules(pmctrace *tracer, pmctrace__modules *modules);

/* Whether brackets are OFF until the next run, as they are in a forked child. */
PMCTRACE__INLINE int pmctrace__is_stopped(const pmctrace *tracer) {
    return pmctrace__state_of(tracer) <= PMCTRACE__STOPPING || pmctrace__os_is_forked(tracer);
}

/* The next six sections use no system, so that tests can run them anywhere. One thread runs them all: the consumer. */
#if defined(_WIN32) || defined(PMCTRACE__PORTABLE_ETW)

/* ==== @etw-tracker ==== */
/* The state that turns ETW's events into each bracket's counts. The counters on an event are its CPU's running totals,
   and events arrive in order only within one CPU. So the work has two stages:

   @etw-cpus       follows each CPU as its events come: which thread is on it, and how far its counters have moved. What
                   concerns one of our threads becomes a "step" on that thread's "timeline".
   @etw-timelines  replays a timeline's steps by time, and keeps the thread's own running totals. A bracket is those at
                   the SysCallEnter before its end marker, less those at the SysCallExit after its begin marker.

   A time slice lasts from a thread's switch in to its switch out. Replay waits at the start of each time slice until
   @etw-proof shows that no earlier one is still on its way. All times are in ticks. */

#define PMCTRACE__NOBODY 0xFFFFFFFFu  /* as a thread id or a CPU */
#define PMCTRACE__OVERDUE_QUARTERS 10 /* an event is overdue once it is this many quarters of a second old */

typedef enum {
    PMCTRACE__SWITCH_IN, /* the first four come from events that name the thread */
    PMCTRACE__SWITCH_OUT,
    PMCTRACE__MARKER,
    PMCTRACE__SEEN,       /* it is on this CPU */
    PMCTRACE__CALL_ENTER, /* the last three rest on who was last seen on the CPU, which a lost switch makes stale */
    PMCTRACE__CALL_EXIT,
    PMCTRACE__VANISHED, /* another thread turned out to be on its CPU */
    PMCTRACE__NO_STEP
} pmctrace__step_kind;

/* A marker's `mark`. Bits 0-5: the bracket's index in its slot's `opens`, less one. Bit 6: it ends, or with bit 7 too,
   is suspended. Bits 8 up: a sequence number, which shows a missing marker. */
enum { PMCTRACE__MARK_ENDS = 64, PMCTRACE__MARK_SUSPENDS = 128, PMCTRACE__MARK_SEQUENCE = 256 };

typedef struct pmctrace__marker { /* the payload of a bracket's marker, after the key */
    uint32_t mark;
    uint32_t number; /* the low 32 bits of the index of the thread's next result */
    uint32_t serial; /* 0, unless the bracket has been suspended: it is then counted in pieces, which share this */
    uint32_t pieces; /* how many came before this one */
} pmctrace__marker;

typedef struct pmctrace__checkpoint { /* the kernel's count of the times that a thread had been switched in */
    uint64_t time;
    uint32_t thread_id;
    uint32_t count;
} pmctrace__checkpoint;

typedef struct pmctrace__step { /* how far each counter has moved since its CPU's last step follows it */
    uint64_t time;
    uint64_t read_time; /* of the latest reading, which for a MARKER may be the SysCallEnter's */
    pmctrace__marker marker;
    uint32_t next; /* a step is known by its offset in the pool, and 0 is none */
    uint16_t cpu;
    uint8_t kind;
    uint8_t notes; /* a cause, if its counts are not to be trusted, and the next two bits */
} pmctrace__step;
enum { PMCTRACE__CAUSE_BITS = 63, PMCTRACE__HAS_READING = 64, PMCTRACE__LOOKED_AT = 128 };

typedef struct pmctrace__running_totals { /* of one thread */
    uint64_t time;
    uint64_t away; /* time off any CPU */
    uint64_t switches;
    uint64_t migrations;
    uint64_t invalidations; /* a bracket is OK only if this stays the same throughout */
    uint64_t counts[PMCTRACE_MAX_COUNTERS];
} pmctrace__running_totals;

typedef struct pmctrace__replay { /* where the replay of a timeline stands */
    uint32_t cpu;                 /* that the thread is on, or NOBODY */
    uint32_t last_cpu;
    uint64_t left_at;
    pmctrace__step_kind after; /* CALL_ENTER or MARKER while a marker's system call may be under way; else NO_STEP */
    uint32_t next_sequence;
    uint32_t beginning;   /* the place of the bracket that the next CALL_EXIT starts; MAX_OPEN if none */
    pmctrace_cause cause; /* the latest */
    pmctrace__running_totals now;
    pmctrace__running_totals at_enter;
    struct {
        uint64_t marked_at;
        pmctrace__running_totals totals;
    } open[PMCTRACE_MAX_OPEN];
} pmctrace__replay;

typedef struct pmctrace__loss { /* events up to this time may be missing */
    uint64_t until;
    pmctrace_cause cause;
} pmctrace__loss;

typedef struct pmctrace__timeline { /* all zero is a new one */
    uint32_t thread_id;
    void *slot;           /* for the tracker's give_outcome; NULL if the thread makes no bracket */
    uint32_t first, last; /* its steps, as a list */
    int is_unsorted;
    uint64_t replayed_until;              /* the time of the last step replayed */
    uint64_t switched_in_at;              /* and of the last SWITCH_IN */
    pmctrace__loss loss;                  /* of this thread's alone */
    pmctrace__checkpoint checkpoints[16]; /* not yet settled, by time */
    uint32_t checkpoint_count;
    pmctrace__checkpoint base; /* the latest that is; its time is 0 if there is none */
    uint32_t ins_since_base;   /* among the steps replayed */
    uint64_t proved_until;     /* every switch in from written_off to this is in hand */
    uint64_t written_off;
    uint32_t agreements;    /* switches in a row on which the count and the events agree */
    uint32_t disagreements; /* times that they surely did not */
    int has_surplus;        /* more switches are in hand than the kernel counted */
    pmctrace__replay replay;
    pmctrace__replay look_ahead; /* over the steps that wait, for the brackets that lie within one time slice */
} pmctrace__timeline;

typedef struct pmctrace__cpu_state {
    uint32_t thread_id;           /* on it now, or NOBODY */
    pmctrace__timeline *timeline; /* that thread's, if it is one of ours */
    uint64_t named_at;            /* when an event last said so */
    uint64_t heard_until;         /* the time of its latest event */
    uint64_t stepped_until;       /* and of its latest step */
    uint32_t stray_id;            /* the thread of a marker that came while another thread was on it, or 0 */
    uint8_t cause;                /* a cause, for the next step */
    uint8_t is_other_kind;        /* it is not a P-core; set only where that matters */
    uint8_t has_reading;          /* `reading` is from this time slice */
    uint8_t is_watched;           /* the next system call event may be a marker's neighbour, so it gets a step */
    uint8_t holds_enter;          /* the latest event was a SysCallEnter, which has no step */
    uint8_t has_checked;
    uint64_t read_time;
    uint64_t reading[PMCTRACE_MAX_COUNTERS];
    uint64_t moved[PMCTRACE_MAX_COUNTERS];   /* since its last step */
    uint64_t checked[PMCTRACE_MAX_COUNTERS]; /* the self-check's last reading */
} pmctrace__cpu_state;

typedef struct pmctrace__outcome { /* of a bracket, or a piece of one */
    pmctrace__marker marker;       /* that ended it */
    pmctrace_cause cause;
    int is_early; /* from the look-ahead: earlier results are still to come, and this one will come again */
    uint64_t start;
    pmctrace__running_totals span; /* the totals at end minus the totals at begin; `time` is the end's */
} pmctrace__outcome;

typedef struct pmctrace__stack_part { /* a sample that waits for its stack, or a stack that waits for its sample */
    uint32_t thread_id;
    int is_sample;
    int is_in_kernel;
    int is_of_wait; /* a switch in, which gets its stack as a sample in the kernel does */
    uint64_t time;
    uint64_t address;
    uint64_t logged_at;   /* a stack covers its thread's kernel samples from `time` to this */
    uint32_t frame_count; /* in user mode */
    uint64_t frames[PMCTRACE_MAX_CALLERS + 2];
} pmctrace__stack_part;
#define PMCTRACE__STACK_PARTS 1024

typedef struct pmctrace__tracker_setup {
    uint64_t key; /* leads each marker, so that nobody else's passes for ours */
    uint64_t second;
    uint32_t process_id;
    uint32_t cpu_count;
    uint32_t counter_count;
    uint32_t must_move; /* the counters, as bits, that cannot stand still while a thread runs */
    int needs_p_cores;  /* on other cores the counters mean something else */
    uint32_t max_threads;
    uint32_t max_steps; /* a bracket takes four, and a switch up to four; 0 for a session that only samples */
    int has_stacks;
    void (*give_outcome)(void *slot, const pmctrace__outcome *outcome);
    void (*give_sample)(void *user, const pmctrace__stack_part *sample, const uint64_t *callers, uint32_t count,
                        int is_cut);
    /* These two may be NULL. The event's time_ns is in ticks, as is the driver's maybe_from_ns. */
    void (*give_switch)(void *user, pmctrace_event *event);
    void (*give_driver)(void *user, pmctrace__mapping *driver, const char *path);
    void *user;
} pmctrace__tracker_setup;

typedef struct pmctrace__thread_entry {
    uint32_t thread_id;
    pmctrace__timeline *timeline; /* NULL if the entry is free */
} pmctrace__thread_entry;

typedef struct pmctrace__tracker {
    pmctrace__tracker_setup setup;
    pmctrace__cpu_state *cpus;
    uint32_t fillers;                /* counters on each event that come before ours */
    uint32_t active_cpus;            /* the first so many run threads; the others could be added while Windows runs */
    int has_unknown_cpu;             /* so it is never known that every CPU has been heard from */
    pmctrace__thread_entry *threads; /* by id: a hash table, at most a quarter full */
    uint32_t thread_mask;
    uint8_t *process_threads; /* with give_switch: for each id, in fours, whose thread it has been seen to be */
    pmctrace__timeline **timelines;
    uint32_t timeline_count;
    uint64_t *steps;
    uint32_t unused_step;
    uint32_t used_steps;
    uint32_t waiting_ends; /* markers among them that end a bracket */
    pmctrace__stack_part *stack_parts;
    uint32_t stack_part_count;
    pmctrace__loss loss;
    uint64_t missed_switch_at; /* a bracket that began by then, and was switched, may lack a time slice */
    uint64_t beats[PMCTRACE__OVERDUE_QUARTERS]; /* heartbeats' times, oldest first, a quarter second of running apart */
    uint64_t last_beat;
    uint64_t running;       /* since the newest of those */
    int trusts_count;       /* the kernel's count of switches; @etw-consumer sets it, by the self-check */
    uint64_t checking_from; /* the self-check looks at events from then on; 0 if there is none */
    uint32_t findings;
    uint64_t late_events; /* @etw-consumer takes these two */
    uint64_t dropped_steps;
} pmctrace__tracker;

PMCTRACE__INLINE pmctrace__step *pmctrace__step_at(const pmctrace__tracker *tracker, uint32_t offset) {
    return (pmctrace__step *)(void *)(tracker->steps + offset);
}

PMCTRACE__FN size_t pmctrace__step_bytes(const pmctrace__tracker *tracker) {
    return sizeof(pmctrace__step) + tracker->setup.counter_count * sizeof(uint64_t);
}

enum { PMCTRACE__OURS = 1, PMCTRACE__THEIRS };
#define PMCTRACE__THREAD_IDS (1u << 23) /* Ids are multiples of 4. Of a higher one, the process is not known. */

/* For a new session, in which nothing is known of any CPU or thread. */
PMCTRACE__FN void pmctrace__tracker_forget_cpus(pmctrace__tracker *tracker) {
    if (tracker->process_threads) memset(tracker->process_threads, 0, PMCTRACE__THREAD_IDS / 4);
    for (pmctrace__cpu_state *cpu = tracker->cpus; cpu < tracker->cpus + tracker->setup.cpu_count; cpu++) {
        uint8_t is_other_kind = cpu->is_other_kind;
        memset(cpu, 0, sizeof *cpu);
        cpu->thread_id = PMCTRACE__NOBODY;
        cpu->is_other_kind = is_other_kind;
    }
}

PMCTRACE__FN void pmctrace__tracker_destroy(pmctrace__tracker *tracker) {
    pmctrace__release(tracker->process_threads);
    pmctrace__release(tracker->cpus);
    pmctrace__release(tracker->threads);
    pmctrace__release((void *)tracker->timelines);
    pmctrace__release(tracker->stack_parts);
    pmctrace__release(tracker->steps);
}

/* Destroy it even if this fails. */
PMCTRACE__FN int pmctrace__tracker_create(pmctrace__tracker *tracker, const pmctrace__tracker_setup *setup) {
    memset(tracker, 0, sizeof *tracker);
    tracker->setup = *setup;
    tracker->active_cpus = setup->cpu_count;
    uint32_t stride = (uint32_t)(pmctrace__step_bytes(tracker) / sizeof(uint64_t));
    size_t entries = (size_t)pmctrace__round_up(pmctrace__max(4 * (uint64_t)setup->max_threads, 256));
    tracker->thread_mask = (uint32_t)entries - 1;
    tracker->cpus = (pmctrace__cpu_state *)pmctrace__allocate(setup->cpu_count * sizeof *tracker->cpus);
    tracker->threads = (pmctrace__thread_entry *)pmctrace__allocate(entries * sizeof *tracker->threads);
    tracker->timelines = (pmctrace__timeline **)pmctrace__allocate(setup->max_threads * sizeof(pmctrace__timeline *));
    tracker->stack_parts = (pmctrace__stack_part *)pmctrace__allocate((setup->has_stacks ? PMCTRACE__STACK_PARTS : 1) *
                                                                      sizeof *tracker->stack_parts);
    tracker->steps = (uint64_t *)pmctrace__allocate((setup->max_steps + 1) * pmctrace__step_bytes(tracker));
    if (setup->give_switch) tracker->process_threads = (uint8_t *)pmctrace__allocate(PMCTRACE__THREAD_IDS / 4);
    if (!tracker->cpus || !tracker->threads || !tracker->timelines || !tracker->stack_parts || !tracker->steps ||
        (setup->give_switch && !tracker->process_threads))
        return 0;
    pmctrace__tracker_forget_cpus(tracker);
    for (uint32_t i = 1; i < setup->max_steps; i++) pmctrace__step_at(tracker, i * stride)->next = (i + 1) * stride;
    tracker->unused_step = setup->max_steps ? stride : 0;
    return 1;
}

PMCTRACE__INLINE pmctrace__thread_entry *pmctrace__find_thread(const pmctrace__tracker *tracker, uint32_t thread_id) {
    uint32_t at = thread_id * 0x9E3779B1u >> 17, mask = tracker->thread_mask;
    while (tracker->threads[at & mask].timeline && tracker->threads[at & mask].thread_id != thread_id) at++;
    return &tracker->threads[at & mask];
}

/* Takes the step that a link points to out of its timeline. */
PMCTRACE__INLINE void pmctrace__step_release(pmctrace__tracker *tracker, pmctrace__timeline *timeline, uint32_t *link) {
    uint32_t offset = *link;
    pmctrace__step *step = pmctrace__step_at(tracker, offset);
    if (PMCTRACE__RARELY(offset == timeline->last && link != &timeline->first))
        timeline->last =
            (uint32_t)((uint64_t *)(void *)((char *)link - offsetof(pmctrace__step, next)) - tracker->steps);
    tracker->waiting_ends -= step->kind == PMCTRACE__MARKER && (step->marker.mark & PMCTRACE__MARK_ENDS);
    tracker->used_steps--;
    *link = step->next;
    step->next = tracker->unused_step;
    tracker->unused_step = offset;
}

/* Our threads are given anew whenever they change: clear them, and add each. A timeline may pass to another thread. */
PMCTRACE__FN void pmctrace__tracker_clear_threads(pmctrace__tracker *tracker) {
    memset(tracker->threads, 0, (tracker->thread_mask + 1) * sizeof *tracker->threads);
    tracker->timeline_count = 0;
}

PMCTRACE__FN void pmctrace__tracker_add_thread(pmctrace__tracker *tracker, pmctrace__timeline *timeline,
                                               uint32_t thread_id, void *slot) {
    pmctrace__thread_entry *entry = pmctrace__find_thread(tracker, thread_id);
    if (timeline->thread_id != thread_id) {
        while (timeline->first) pmctrace__step_release(tracker, timeline, &timeline->first);
        for (pmctrace__cpu_state *cpu = tracker->cpus; cpu < tracker->cpus + tracker->setup.cpu_count; cpu++)
            if (cpu->timeline == timeline) cpu->timeline = NULL;
        memset(timeline, 0, sizeof *timeline);
        timeline->replay.cpu = timeline->replay.last_cpu = PMCTRACE__NOBODY;
        timeline->replay.after = PMCTRACE__NO_STEP;
        timeline->replay.now.invalidations = 1;
        timeline->look_ahead = timeline->replay;
    }
    timeline->slot = slot;
    entry->thread_id = timeline->thread_id = thread_id;
    entry->timeline = tracker->timelines[tracker->timeline_count++] = timeline;
}

PMCTRACE__FN void pmctrace__note_loss(pmctrace__loss *loss, uint64_t until, pmctrace_cause cause) {
    if (until < loss->until) return;
    loss->until = until;
    loss->cause = cause;
}

/* Until when events may be missing from a timeline for a known reason; from any, if it is NULL. */
PMCTRACE__FN uint64_t pmctrace__unsure_until(const pmctrace__tracker *tracker, const pmctrace__timeline *timeline) {
    return pmctrace__max(tracker->loss.until, timeline ? timeline->loss.until : 0);
}

/* A loss does not say when or where it struck, so it invalidates every pending bracket that began before it was
   noticed. */
PMCTRACE__INLINE pmctrace_cause pmctrace__loss_over(const pmctrace__tracker *tracker,
                                                    const pmctrace__timeline *timeline, uint64_t begin) {
    if (begin <= tracker->loss.until) return tracker->loss.cause;
    return begin <= timeline->loss.until ? timeline->loss.cause : PMCTRACE_CAUSE_NONE;
}

/* ==== @etw-cpus ==== */
/* The first stage: from one CPU's events, in their order, to steps. A reading is NULL if its event had none. */

/* Whether a counter can have moved that far. A reset looks like a wrap, so a fall gets the tighter bound. */
#define PMCTRACE__SMALL_MOVE 0x1000000 /* a move of this size is always possible */
PMCTRACE__FN int pmctrace__is_possible(const pmctrace__tracker *tracker, uint64_t moved, int fell, uint64_t elapsed) {
    const double most_in_a_ns = fell ? 64 : 512; /* both far above any CPU's */
    double ns = (double)(elapsed + 1) * 1e9 / (double)tracker->setup.second;
    if (fell) return ns < 4e9 && (double)moved <= PMCTRACE__SMALL_MOVE + most_in_a_ns * ns;
    return (double)moved <= (double)UINT32_MAX + most_in_a_ns * ns;
}

/* Counters are 48 bits wide, and Windows may or may not widen them: modulo 2^48 suits both. */
PMCTRACE__INLINE void pmctrace__cpu_read(const pmctrace__tracker *tracker, pmctrace__cpu_state *cpu, uint64_t time,
                                         const uint8_t *reading) {
    uint64_t elapsed = pmctrace__minus(time, cpu->read_time);
    if (cpu->has_reading && elapsed > 3600 * tracker->setup.second && tracker->setup.counter_count)
        cpu->cause = PMCTRACE_CAUSE_COUNTER_JUMPED; /* there was time for a whole wrap */
    for (uint32_t i = 0; i < tracker->setup.counter_count; i++) {
        uint64_t value, last = cpu->reading[i];
        memcpy(&value, reading + i * sizeof value, sizeof value);
        cpu->reading[i] = value;
        if (!cpu->has_reading) continue;
        uint64_t moved = (value - last) & 0xFFFFFFFFFFFFu;
        cpu->moved[i] += moved;
        if (!PMCTRACE__RARELY(moved > PMCTRACE__SMALL_MOVE || !moved)) continue;
        if (!moved && (tracker->setup.must_move >> i & 1) && !cpu->cause) cpu->cause = PMCTRACE_CAUSE_FROZEN;
        if (moved && !pmctrace__is_possible(tracker, moved, value < last, elapsed))
            cpu->cause = PMCTRACE_CAUSE_COUNTER_JUMPED;
    }
    cpu->has_reading = 1;
    cpu->read_time = time;
}

/* A step that comes after later ones were replayed has been given up on. */
PMCTRACE__FN void pmctrace__drop_step(pmctrace__tracker *tracker, pmctrace__timeline *timeline, uint64_t time,
                                      pmctrace__step_kind kind) {
    int is_late = time < timeline->replayed_until;
    if (!tracker->setup.max_steps || (is_late && kind >= PMCTRACE__CALL_ENTER)) return;
    tracker->late_events += is_late && time > pmctrace__unsure_until(tracker, timeline);
    tracker->dropped_steps += !is_late;
    pmctrace__note_loss(&timeline->loss, time, is_late ? PMCTRACE_CAUSE_UNPROVED : PMCTRACE_CAUSE_BACKLOG);
}

/* Adds a step to the timeline, with all that the CPU has gathered. NULL if it had to be dropped. */
PMCTRACE__FN pmctrace__step *pmctrace__add_step(pmctrace__tracker *tracker, pmctrace__cpu_state *cpu,
                                                pmctrace__timeline *timeline, uint64_t time, pmctrace__step_kind kind,
                                                int notes) {
    pmctrace__step *step = NULL;
    uint32_t offset = tracker->unused_step;
    time = cpu->stepped_until = pmctrace__max(time, cpu->stepped_until); /* so that sorting keeps one CPU's order */
    if (PMCTRACE__RARELY(!offset || time < timeline->replayed_until)) {
        pmctrace__drop_step(tracker, timeline, time, kind);
    } else {
        pmctrace__step *last = pmctrace__step_at(tracker, timeline->last);
        step = pmctrace__step_at(tracker, offset);
        tracker->unused_step = step->next;
        tracker->used_steps++;
        PMCTRACE__PREFETCH(pmctrace__step_at(tracker, step->next));
        timeline->is_unsorted |= timeline->first && time < last->time;
        *(timeline->first ? &last->next : &timeline->first) = offset;
        timeline->last = offset;
        step->time = time;
        step->read_time = cpu->read_time;
        step->next = 0;
        step->cpu = (uint16_t)(cpu - tracker->cpus);
        step->kind = (uint8_t)kind;
        if (PMCTRACE__RARELY(cpu->is_other_kind) && tracker->setup.needs_p_cores && !cpu->cause)
            cpu->cause = PMCTRACE_CAUSE_OTHER_CORE;
        step->notes = (uint8_t)(notes & PMCTRACE__CAUSE_BITS ? notes : notes | cpu->cause);
        for (uint32_t i = 0; i < tracker->setup.counter_count; i++) ((uint64_t *)(step + 1))[i] = cpu->moved[i];
    }
    memset(cpu->moved, 0, sizeof cpu->moved);
    cpu->cause = cpu->holds_enter = 0;
    return step;
}

/* An event names another thread than the one last seen on the CPU, or one of ours that came in before it was. In the
   first case switches are missing, and unless a known loss explains that, any thread may have run here unseen. */
PMCTRACE__FN void pmctrace__cpu_mismatch(pmctrace__tracker *tracker, pmctrace__cpu_state *cpu, uint64_t time,
                                         uint32_t named) {
    if (cpu->timeline) pmctrace__add_step(tracker, cpu, cpu->timeline, time, PMCTRACE__VANISHED, 0);
    if (cpu->thread_id != PMCTRACE__NOBODY && cpu->thread_id != named &&
        cpu->named_at > pmctrace__unsure_until(tracker, NULL))
        tracker->missed_switch_at = pmctrace__max(tracker->missed_switch_at, time);
    cpu->timeline = NULL;
    cpu->thread_id = PMCTRACE__NOBODY;
    cpu->has_reading = cpu->holds_enter = 0;
}

/* Returns whether the thread is one of ours. */
PMCTRACE__INLINE int pmctrace__cpu_take(const pmctrace__tracker *tracker, pmctrace__cpu_state *cpu, uint64_t time,
                                        uint32_t thread_id) {
    cpu->thread_id = thread_id;
    cpu->named_at = time;
    cpu->stray_id = 0;
    cpu->timeline = pmctrace__find_thread(tracker, thread_id)->timeline;
    return cpu->timeline != NULL;
}

/* Only a marker's neighbours matter, since Enter and Exit are not reliably paired. An Enter is held in the CPU's state
   in case a marker or a switch comes next, so a thread's ordinary system calls take no steps. */
PMCTRACE__FN void pmctrace__on_system_call(pmctrace__tracker *tracker, pmctrace__cpu_state *cpu, uint64_t time,
                                           pmctrace__step_kind kind, const uint8_t *reading) {
    if (reading) pmctrace__cpu_read(tracker, cpu, time, reading);
    cpu->holds_enter = kind == PMCTRACE__CALL_ENTER && reading;
    if (!cpu->is_watched) return;
    cpu->is_watched = cpu->holds_enter; /* whatever follows an Enter's step has to cancel it */
    pmctrace__add_step(tracker, cpu, cpu->timeline, time, kind, reading ? PMCTRACE__HAS_READING : 0);
}

PMCTRACE__FN void pmctrace__on_switch_out(pmctrace__tracker *tracker, pmctrace__cpu_state *cpu, uint64_t time,
                                          uint32_t thread_id, const uint8_t *reading) {
    pmctrace__timeline *timeline = cpu->timeline;
    int cause = reading ? PMCTRACE_CAUSE_NONE : PMCTRACE_CAUSE_BAD_EVENT;
    if (cpu->thread_id != thread_id || !timeline) {
        pmctrace__cpu_mismatch(tracker, cpu, time, thread_id);
        timeline = pmctrace__find_thread(tracker, thread_id)->timeline;
        cause = PMCTRACE_CAUSE_EVENT_MISSING;
    } else {
        if (cpu->holds_enter)
            pmctrace__add_step(tracker, cpu, timeline, time, PMCTRACE__CALL_ENTER, PMCTRACE__HAS_READING);
        if (reading) pmctrace__cpu_read(tracker, cpu, time, reading);
    }
    if (timeline) pmctrace__add_step(tracker, cpu, timeline, time, PMCTRACE__SWITCH_OUT, cause);
}

PMCTRACE__FN void pmctrace__on_switch_in(pmctrace__tracker *tracker, pmctrace__cpu_state *cpu, uint64_t time,
                                         const uint8_t *reading) {
    cpu->has_reading = 0;
    cpu->is_watched = 1;
    if (reading) pmctrace__cpu_read(tracker, cpu, time, reading);
    pmctrace__add_step(tracker, cpu, cpu->timeline, time, PMCTRACE__SWITCH_IN,
                       reading ? PMCTRACE_CAUSE_NONE : PMCTRACE_CAUSE_BAD_EVENT);
}

/* The kernel picks a marker's buffer before it takes the time, and the thread can move to another CPU in between. So
   one marker does not show that its thread is on this CPU, unless a loss explains that the switch is missing. */
PMCTRACE__FN int pmctrace__is_stray(const pmctrace__tracker *tracker, const pmctrace__cpu_state *cpu,
                                    uint32_t thread_id) {
    return cpu->thread_id != thread_id && cpu->thread_id != PMCTRACE__NOBODY && cpu->stray_id != thread_id &&
           cpu->named_at > pmctrace__unsure_until(tracker, NULL);
}

/* With no marker of a bracket, the event only shows where the thread is. A stray marker gets no step, which would take
   replay to the wrong CPU, and past switches that are still on their way. The next one's number shows the gap. */
PMCTRACE__FN void pmctrace__on_marker(pmctrace__tracker *tracker, pmctrace__cpu_state *cpu, uint64_t time,
                                      uint32_t thread_id, const pmctrace__marker *marker) {
    pmctrace__step_kind kind = marker ? PMCTRACE__MARKER : PMCTRACE__SEEN;
    int notes = cpu->holds_enter ? PMCTRACE__HAS_READING : 0;
    if (PMCTRACE__RARELY(pmctrace__is_stray(tracker, cpu, thread_id))) {
        cpu->stray_id = thread_id;
        return;
    }
    if (PMCTRACE__RARELY(cpu->thread_id != thread_id || !cpu->timeline)) {
        pmctrace__cpu_mismatch(tracker, cpu, time, thread_id);
        notes = PMCTRACE_CAUSE_EVENT_MISSING;
        if (!pmctrace__cpu_take(tracker, cpu, time, thread_id)) return;
    }
    pmctrace__step *step = pmctrace__add_step(tracker, cpu, cpu->timeline, time, kind, notes);
    cpu->is_watched = 1;
    if (!step || !marker) return;
    step->marker = *marker;
    tracker->waiting_ends += (marker->mark & PMCTRACE__MARK_ENDS) != 0;
}

/* ==== @etw-timelines ==== */
/* The second stage: a thread's steps, in the order of time. Whatever does not add up invalidates the brackets open on
   that thread, and no others. */

PMCTRACE__FN uint32_t pmctrace__steps_merge(const pmctrace__tracker *tracker, uint32_t earlier, uint32_t later) {
    uint32_t first = 0, *link = &first;
    while (earlier && later) {
        int takes_later = pmctrace__step_at(tracker, later)->time < pmctrace__step_at(tracker, earlier)->time;
        uint32_t *from = takes_later ? &later : &earlier;
        *link = *from;
        link = &pmctrace__step_at(tracker, *from)->next;
        *from = *link;
    }
    *link = earlier | later;
    return first;
}

/* A stable merge of the runs that are already in order, of which there is about one for each buffer. */
PMCTRACE__FN void pmctrace__timeline_sort(const pmctrace__tracker *tracker, pmctrace__timeline *timeline) {
    uint32_t merged[24] = {0}, run; /* merged[i] holds 2^i runs */
    uint64_t latest = 0;
    while ((run = timeline->first) != 0) {
        pmctrace__step *step = pmctrace__step_at(tracker, run);
        while (step->next && pmctrace__step_at(tracker, step->next)->time >= step->time)
            step = pmctrace__step_at(tracker, step->next);
        if (step->time >= latest) timeline->last = (uint32_t)((uint64_t *)(void *)step - tracker->steps);
        latest = pmctrace__max(latest, step->time);
        timeline->first = step->next;
        step->next = 0;
        size_t i = 0;
        for (; merged[i]; merged[i++] = 0) run = pmctrace__steps_merge(tracker, merged[i], run);
        merged[i] = run;
    }
    for (size_t i = 0; i < PMCTRACE__COUNT(merged); i++)
        timeline->first = pmctrace__steps_merge(tracker, merged[i], timeline->first);
    timeline->is_unsorted = 0;
}

/* The link to whichever step of the first tick comes next. A thread finishes with the CPU that it is on, so a switch
   out precedes the switch in of the same tick. After that, a time slice that ends within the tick precedes one that
   goes on. */
PMCTRACE__FN uint32_t *pmctrace__timeline_pick(const pmctrace__tracker *tracker, pmctrace__timeline *timeline) {
    enum { MOST_IN_A_TICK = 64 };
    uint64_t time = pmctrace__step_at(tracker, timeline->first)->time;
    uint32_t leaving = PMCTRACE__NOBODY, current = timeline->replay.cpu, *link = &timeline->first;
    int seen = 0, is_ambiguous = 0, has_calls = 0;
    for (pmctrace__step *step; *link && (step = pmctrace__step_at(tracker, *link))->time == time; link = &step->next) {
        if (step->cpu == current && step->kind != PMCTRACE__SWITCH_IN) return link;
        if (step->cpu == current) current = PMCTRACE__NOBODY; /* it had left, unseen */
        if (step->kind == PMCTRACE__SWITCH_OUT && leaving == PMCTRACE__NOBODY) leaving = step->cpu;
        is_ambiguous |= step->kind == PMCTRACE__SWITCH_OUT && step->cpu != leaving;
        has_calls |= step->kind > PMCTRACE__SWITCH_OUT;
        if (++seen == MOST_IN_A_TICK) break;
    }
    /* Nothing tells the order of two whole time slices in one tick, which matters only if they hold more than
       switches. */
    if ((is_ambiguous && has_calls) || seen == MOST_IN_A_TICK)
        pmctrace__note_loss(&timeline->loss, time, PMCTRACE_CAUSE_UNPROVED);
    for (link = &timeline->first; leaving != PMCTRACE__NOBODY && pmctrace__step_at(tracker, *link)->cpu != leaving;)
        link = &pmctrace__step_at(tracker, *link)->next;
    return link;
}

/* Invalidates the open brackets. Unless only the counts are in question, the last SysCallEnter can no longer be taken
   for a marker's. */
PMCTRACE__FN void pmctrace__replay_invalidate(pmctrace__replay *replay, pmctrace_cause cause) {
    replay->now.invalidations++;
    replay->cause = cause;
    if (cause != PMCTRACE_CAUSE_FROZEN && cause != PMCTRACE_CAUSE_OTHER_CORE) replay->after = PMCTRACE__NO_STEP;
}

PMCTRACE__FN void pmctrace__replay_enter(pmctrace__replay *replay, const pmctrace__step *step) {
    if (replay->after == PMCTRACE__MARKER)
        pmctrace__replay_invalidate(replay, PMCTRACE_CAUSE_EVENT_MISSING); /* its Exit */
    replay->at_enter = replay->now;
    replay->at_enter.time = step->read_time;
    replay->after = step->notes & PMCTRACE__HAS_READING ? PMCTRACE__CALL_ENTER : PMCTRACE__NO_STEP;
}

PMCTRACE__FN void pmctrace__replay_exit(pmctrace__replay *replay, const pmctrace__step *step) {
    if (replay->after == PMCTRACE__MARKER && !(step->notes & PMCTRACE__HAS_READING))
        pmctrace__replay_invalidate(replay, PMCTRACE_CAUSE_BAD_EVENT);
    if (replay->after == PMCTRACE__MARKER) {
        /* The marker's own cost is left out of every bracket. */
        memcpy(replay->now.counts, replay->at_enter.counts, sizeof replay->now.counts);
        replay->now.time = step->time;
        if (replay->beginning < PMCTRACE_MAX_OPEN) replay->open[replay->beginning].totals = replay->now;
    }
    replay->after = PMCTRACE__NO_STEP;
}

PMCTRACE__FN void pmctrace__replay_end(const pmctrace__tracker *tracker, const pmctrace__timeline *timeline,
                                       const pmctrace__replay *replay, const pmctrace__step *step) {
    uint32_t place = step->marker.mark % PMCTRACE_MAX_OPEN;
    const pmctrace__running_totals *begin = &replay->open[place].totals;
    uint64_t marked_at = replay->open[place].marked_at; /* 0 if the begin marker never came */
    pmctrace__outcome outcome;
    outcome.marker = step->marker;
    outcome.is_early = replay == &timeline->look_ahead;
    outcome.start = begin->time;
    outcome.span = replay->at_enter;
    outcome.span.away -= begin->away;
    outcome.span.switches -= begin->switches;
    outcome.span.migrations -= begin->migrations;
    for (uint32_t i = 0; i < PMCTRACE_MAX_COUNTERS; i++) outcome.span.counts[i] -= begin->counts[i];
    outcome.cause = pmctrace__loss_over(tracker, timeline, marked_at ? marked_at : timeline->replayed_until + 1);
    if (!outcome.cause && begin->invalidations != replay->now.invalidations)
        outcome.cause = replay->cause ? replay->cause : PMCTRACE_CAUSE_EVENT_MISSING;
    if (!outcome.cause && outcome.span.switches && marked_at <= tracker->missed_switch_at)
        outcome.cause = PMCTRACE_CAUSE_EVENT_MISSING;
    if (timeline->slot && !(outcome.is_early && (outcome.cause || outcome.marker.serial)))
        tracker->setup.give_outcome(timeline->slot, &outcome);
}

/* A marker that failed or was lost leaves its cost in the brackets around it, so a skipped number invalidates them. */
PMCTRACE__FN void pmctrace__replay_marker(const pmctrace__tracker *tracker, const pmctrace__timeline *timeline,
                                          pmctrace__replay *replay, const pmctrace__step *step) {
    uint32_t mark = step->marker.mark, place = mark % PMCTRACE_MAX_OPEN,
             sequence = mark - mark % PMCTRACE__MARK_SEQUENCE;
    if (step->notes & PMCTRACE__HAS_READING) pmctrace__replay_enter(replay, step);
    if (sequence != replay->next_sequence ||
        (replay->after != PMCTRACE__CALL_ENTER && !(step->notes & PMCTRACE__CAUSE_BITS)))
        pmctrace__replay_invalidate(replay, PMCTRACE_CAUSE_EVENT_MISSING);
    replay->next_sequence = sequence + PMCTRACE__MARK_SEQUENCE;
    replay->after = PMCTRACE__MARKER;
    replay->beginning = mark & PMCTRACE__MARK_ENDS ? PMCTRACE_MAX_OPEN : place;
    if (mark & PMCTRACE__MARK_ENDS) pmctrace__replay_end(tracker, timeline, replay, step);
    replay->open[place].marked_at = mark & PMCTRACE__MARK_ENDS ? 0 : step->time;
    replay->open[place].totals.invalidations =
        0; /* matches nothing, until the Exit after a begin marker fills them in */
}

/* `cause` is NONE, or why the steps before this one may be incomplete. Returns 0 for a step that was given to this
   thread after it had left the CPU. */
PMCTRACE__FN int pmctrace__replay_step(const pmctrace__tracker *tracker, const pmctrace__timeline *timeline,
                                       pmctrace__replay *replay, const pmctrace__step *step, pmctrace_cause cause) {
    if (step->cpu != replay->cpu && step->kind >= PMCTRACE__CALL_ENTER) return 0;
    if (PMCTRACE__RARELY(step->notes & PMCTRACE__CAUSE_BITS))
        pmctrace__replay_invalidate(replay, (pmctrace_cause)(step->notes & PMCTRACE__CAUSE_BITS));
    if (!cause && replay->cpu != (step->kind == PMCTRACE__SWITCH_IN ? PMCTRACE__NOBODY : step->cpu))
        cause = PMCTRACE_CAUSE_EVENT_MISSING;
    if (PMCTRACE__RARELY(cause)) pmctrace__replay_invalidate(replay, cause);
    replay->cpu = step->cpu;
    for (uint32_t i = 0; i < tracker->setup.counter_count; i++)
        replay->now.counts[i] += ((const uint64_t *)(step + 1))[i];
    switch (step->kind) {
    case PMCTRACE__SWITCH_IN:
        replay->now.away += step->time - replay->left_at;
        replay->now.migrations += step->cpu != replay->last_cpu;
        break;
    case PMCTRACE__SWITCH_OUT:
        replay->cpu = PMCTRACE__NOBODY;
        replay->last_cpu = step->cpu;
        replay->left_at = step->time;
        replay->now.switches++;
        break;
    case PMCTRACE__MARKER: pmctrace__replay_marker(tracker, timeline, replay, step); break;
    case PMCTRACE__CALL_ENTER: pmctrace__replay_enter(replay, step); break;
    case PMCTRACE__CALL_EXIT: pmctrace__replay_exit(replay, step); break;
    case PMCTRACE__VANISHED:
        replay->cpu = PMCTRACE__NOBODY;
        pmctrace__replay_invalidate(replay, PMCTRACE_CAUSE_EVENT_MISSING);
        break;
    default: break;
    }
    return 1;
}

/* ==== @etw-proof ==== */
/* When replay may go on into a thread's next time slice. A thread may run on CPU A, then B, then A, and B's buffer may
   come last, with no bound on how late. Within a time slice nothing can be missing. Between two, either of these is
   proof:

   - Every active CPU has been heard from since the later one began. @etw-flush makes a silent one log an event.
   - The kernel's count of the thread's switches, which does not pass through ETW's buffers, rose by as many between two
     checkpoints as there are switches in hand, and the earlier slice's end is in hand too.

   With neither, replay gives up after 2.5 seconds, and the brackets open across that switch are LOST. */

typedef struct pmctrace__evidence {
    uint64_t heard_until; /* from every CPU */
    uint64_t overdue;     /* what happened before this should have come long ago */
    uint64_t recent;      /* and before this, with the last few flushes */
    int is_crowded;       /* the pool of steps is nearly full, so nothing may wait for long */
} pmctrace__evidence;

/* Time is measured by the heartbeats that have come through, since a stalled consumer falls behind the clock. It must
   be time in which the machine ran: a sleep or a paused virtual machine counts as one quarter of a second at most. */
PMCTRACE__FN void pmctrace__on_heartbeat(pmctrace__tracker *tracker, uint64_t time) {
    tracker->running += pmctrace__minus(time, tracker->last_beat);
    tracker->last_beat = pmctrace__max(time, tracker->last_beat);
    if (tracker->running < tracker->setup.second / 4) return;
    memmove(tracker->beats, tracker->beats + 1, sizeof tracker->beats - sizeof *tracker->beats);
    tracker->beats[PMCTRACE__COUNT(tracker->beats) - 1] = time;
    tracker->running = 0;
}

/* A baseline is a checkpoint before which nothing matters: a thread's first, or the first since logging was off. When
   there is no room, the newest one replaces the one before it. */
PMCTRACE__FN void pmctrace__on_checkpoint(pmctrace__timeline *timeline, const pmctrace__checkpoint *checkpoint,
                                          int is_baseline) {
    uint32_t at = timeline->checkpoint_count -= timeline->checkpoint_count == PMCTRACE__COUNT(timeline->checkpoints);
    if (is_baseline) pmctrace__note_loss(&timeline->loss, checkpoint->time, PMCTRACE_CAUSE_UNPROVED);
    for (; at && timeline->checkpoints[at - 1].time > checkpoint->time; at--)
        timeline->checkpoints[at] = timeline->checkpoints[at - 1];
    timeline->checkpoints[at] = *checkpoint;
    timeline->checkpoint_count++;
}

/* A timeline's events from before this time will not arrive. */
PMCTRACE__FN uint64_t pmctrace__give_up_before(const pmctrace__tracker *tracker, const pmctrace__timeline *timeline,
                                               const pmctrace__evidence *evidence) {
    uint64_t given_up = evidence->is_crowded ? evidence->recent : evidence->overdue;
    return pmctrace__max(pmctrace__max(tracker->loss.until, timeline->loss.until), given_up);
}

/* Compares each checkpoint with the switches in hand. One that does not agree becomes the new base once nothing more
   can come; sooner, if there has been a loss since the last base, which would explain it. */
PMCTRACE__FN void pmctrace__settle_checkpoints(const pmctrace__tracker *tracker, pmctrace__timeline *timeline,
                                               const pmctrace__evidence *evidence) {
    uint32_t offset = timeline->first, settled = 0, ins = timeline->ins_since_base;
    for (uint32_t i = 0; i < timeline->checkpoint_count; i++) {
        const pmctrace__checkpoint *checkpoint = &timeline->checkpoints[i];
        if (checkpoint->time <= pmctrace__max(timeline->switched_in_at, timeline->base.time)) {
            settled = i + 1;
            continue;
        }
        for (const pmctrace__step *step;
             offset && (step = pmctrace__step_at(tracker, offset))->time <= checkpoint->time; offset = step->next)
            ins += step->kind == PMCTRACE__SWITCH_IN && step->time > timeline->base.time;
        uint32_t missing = checkpoint->count - timeline->base.count - ins;
        int follows_loss = timeline->base.time && timeline->base.time < pmctrace__unsure_until(tracker, timeline);
        timeline->has_surplus = timeline->base.time && (int32_t)missing < 0;
        if (timeline->base.time && !missing) {
            timeline->proved_until = checkpoint->time;
            timeline->agreements += ins;
        } else if (checkpoint->time < evidence->heard_until || (follows_loss && checkpoint->time <= evidence->recent) ||
                   checkpoint->time <= pmctrace__give_up_before(tracker, timeline, evidence) ||
                   (timeline->has_surplus && !tracker->trusts_count)) {
            /* A first base leaves nothing unproved if every CPU has been heard from since. */
            if (timeline->base.time || checkpoint->time >= evidence->heard_until)
                timeline->written_off = tracker->trusts_count ? checkpoint->time : 0;
            timeline->disagreements += timeline->base.time && !follows_loss;
            timeline->agreements = 0;
        } else {
            continue;
        }
        timeline->base = *checkpoint;
        timeline->ins_since_base = ins = 0;
        settled = i + 1;
    }
    timeline->checkpoint_count -= settled;
    memmove(timeline->checkpoints, timeline->checkpoints + settled, timeline->checkpoint_count * sizeof timeline->base);
}

/* Whether the end of the thread's last time slice is in hand, or will never be. After a loss it is not known where it
   was. */
PMCTRACE__FN int pmctrace__last_slice_is_over(const pmctrace__tracker *tracker, const pmctrace__timeline *timeline,
                                              const pmctrace__evidence *evidence, uint64_t time) {
    if (timeline->replayed_until < pmctrace__unsure_until(tracker, timeline)) return time <= evidence->recent;
    if (timeline->replay.cpu != PMCTRACE__NOBODY) return tracker->cpus[timeline->replay.cpu].heard_until > time;
    int unended = 0; /* of two time slices that begin in one tick, the one that ends came first */
    const pmctrace__step *step;
    for (uint32_t at = timeline->first; at && (step = pmctrace__step_at(tracker, at))->time == time; at = step->next)
        unended += (step->kind == PMCTRACE__SWITCH_IN) - (step->kind == PMCTRACE__SWITCH_OUT);
    return unended < 2;
}

/* Whether replay may take a switch in; if so, *cause says why that is without proof. */
PMCTRACE__FN int pmctrace__may_switch_in(const pmctrace__tracker *tracker, const pmctrace__timeline *timeline,
                                         const pmctrace__evidence *evidence, uint64_t time, pmctrace_cause *cause) {
    if (time < evidence->heard_until) return 1;
    if (tracker->trusts_count && time > timeline->written_off && time <= timeline->proved_until &&
        pmctrace__last_slice_is_over(tracker, timeline, evidence, time)) {
        if (timeline->replayed_until <= timeline->written_off)
            *cause = PMCTRACE_CAUSE_UNPROVED; /* an earlier slice is unproved */
        return 1;
    }
    *cause = timeline->has_surplus                          ? PMCTRACE_CAUSE_COUNT_MISMATCH
             : time <= evidence->overdue                    ? PMCTRACE_CAUSE_UNPROVED
             : evidence->is_crowded || !tracker->loss.cause ? PMCTRACE_CAUSE_BACKLOG
                                                            : tracker->loss.cause;
    return time <= pmctrace__max(timeline->written_off, pmctrace__give_up_before(tracker, timeline, evidence));
}

/* Replays as far as there is proof. Then it looks ahead over the rest, each step once, and treats each switch in as
   unproved: a bracket that comes out OK from that never left its CPU. */
PMCTRACE__FN void pmctrace__timeline_advance(pmctrace__tracker *tracker, pmctrace__timeline *timeline,
                                             const pmctrace__evidence *evidence) {
    if (timeline->is_unsorted) pmctrace__timeline_sort(tracker, timeline);
    pmctrace__settle_checkpoints(tracker, timeline, evidence);
    while (timeline->first) {
        uint32_t *link = &timeline->first;
        const pmctrace__step *step = pmctrace__step_at(tracker, *link);
        pmctrace_cause cause = PMCTRACE_CAUSE_NONE;
        if (step->cpu != timeline->replay.cpu || step->kind == PMCTRACE__SWITCH_IN) {
            link = pmctrace__timeline_pick(tracker, timeline);
            step = pmctrace__step_at(tracker, *link);
        }
        if (step->kind == PMCTRACE__SWITCH_IN) {
            if (!pmctrace__may_switch_in(tracker, timeline, evidence, step->time, &cause)) break;
            timeline->switched_in_at = step->time;
            timeline->ins_since_base += step->time > timeline->base.time;
        }
        PMCTRACE__PREFETCH(pmctrace__step_at(tracker, step->next));
        if (pmctrace__replay_step(tracker, timeline, &timeline->replay, step, cause))
            timeline->replayed_until = step->time;
        if (!(step->notes & PMCTRACE__LOOKED_AT)) timeline->look_ahead.cpu = PMCTRACE__NOBODY; /* it has missed one */
        pmctrace__step_release(tracker, timeline, link);
    }
    for (uint32_t offset = timeline->slot ? timeline->first : 0; offset;) {
        pmctrace__step *step = pmctrace__step_at(tracker, offset);
        pmctrace_cause cause = step->kind == PMCTRACE__SWITCH_IN ? PMCTRACE_CAUSE_UNPROVED : PMCTRACE_CAUSE_NONE;
        if (!(step->notes & PMCTRACE__LOOKED_AT))
            pmctrace__replay_step(tracker, timeline, &timeline->look_ahead, step, cause);
        step->notes |= PMCTRACE__LOOKED_AT;
        offset = step->next;
    }
}

/* Gives every outcome that can be given. The caller has noted any loss first, from totals read after the events came.
   is_complete says that the session has stopped and all its buffers are in. Returns the evidence that it used: an end
   marker from before heard_until or overdue that has given no outcome now never will. */
PMCTRACE__FN pmctrace__evidence pmctrace__tracker_advance(pmctrace__tracker *tracker, int is_complete) {
    pmctrace__evidence evidence = {tracker->has_unknown_cpu && !is_complete ? 0 : UINT64_MAX, tracker->beats[0], 0, 0};
    evidence.recent = pmctrace__max(pmctrace__minus(tracker->last_beat, tracker->setup.second / 10), evidence.overdue);
    evidence.is_crowded = tracker->used_steps > tracker->setup.max_steps / 4 * 3;
    for (uint32_t i = 0; !is_complete && i < tracker->active_cpus; i++)
        evidence.heard_until = pmctrace__min(evidence.heard_until, tracker->cpus[i].heard_until);
    for (uint32_t i = 0; i < tracker->timeline_count; i++)
        pmctrace__timeline_advance(tracker, tracker->timelines[i], &evidence);
    return evidence;
}

/* ==== @etw-stacks ==== */
/* Pairs samples with their stacks, which are events of their own and bear the sample's time. For a sample in the
   kernel, the user half is walked only when the thread returns to user mode, so it may come on another CPU, or never.
   It bears the time of the first such sample, and serves all up to the time at which it was logged. The kernel's own
   frames are left out. */

/* `stack` is NULL if none came. */
PMCTRACE__FN void pmctrace__give_sample(pmctrace__tracker *tracker, const pmctrace__stack_part *sample,
                                        const pmctrace__stack_part *stack) {
    uint32_t own = !sample->is_in_kernel; /* a stack starts with its sample's address */
    if (stack)
        tracker->setup.give_sample(tracker->setup.user, sample, stack->frames + own, stack->frame_count - own, 0);
    else tracker->setup.give_sample(tracker->setup.user, sample, NULL, 0, tracker->setup.has_stacks);
}

/* Stops waiting for the other half of the stacks from before one time, and of the samples from before another. */
PMCTRACE__FN void pmctrace__expire_stack_parts(pmctrace__tracker *tracker, uint64_t stacks_until,
                                               uint64_t samples_until) {
    for (uint32_t i = tracker->stack_part_count; i--;) {
        pmctrace__stack_part *part = &tracker->stack_parts[i];
        if (part->logged_at >= (part->is_sample ? samples_until : stacks_until)) continue;
        if (part->is_sample) pmctrace__give_sample(tracker, part, NULL);
        *part = tracker->stack_parts[--tracker->stack_part_count];
    }
}

PMCTRACE__FN int pmctrace__stack_covers(const pmctrace__stack_part *stack, const pmctrace__stack_part *sample) {
    uint64_t until = sample->is_in_kernel ? pmctrace__max(stack->time, stack->logged_at) : stack->time;
    return stack->thread_id == sample->thread_id && stack->time <= sample->time && sample->time <= until;
}

/* A sample is done once it has its stack. A stack is done once it has met a sample in user mode; else it is kept for
   kernel samples that are still on their way from another CPU. */
PMCTRACE__FN void pmctrace__on_stack_part(pmctrace__tracker *tracker, const pmctrace__stack_part *part) {
    int is_done = 0;
    for (uint32_t i = tracker->stack_part_count; i-- && !(is_done && part->is_sample);) {
        pmctrace__stack_part *other = &tracker->stack_parts[i];
        const pmctrace__stack_part *sample = part->is_sample ? part : other, *stack = part->is_sample ? other : part;
        if (other->is_sample == part->is_sample || !pmctrace__stack_covers(stack, sample)) continue;
        pmctrace__give_sample(tracker, sample, stack);
        is_done |= part->is_sample || !sample->is_in_kernel;
        if (other->is_sample || !sample->is_in_kernel) *other = tracker->stack_parts[--tracker->stack_part_count];
    }
    if (is_done) return;
    if (tracker->stack_part_count == PMCTRACE__STACK_PARTS) pmctrace__expire_stack_parts(tracker, UINT64_MAX, 0);
    if (tracker->stack_part_count == PMCTRACE__STACK_PARTS) pmctrace__expire_stack_parts(tracker, 0, UINT64_MAX);
    tracker->stack_parts[tracker->stack_part_count++] = *part;
}

/* ==== @etw-waits ==== */
/* Passes on the switches and wake-ups of this process's threads, as they come. The viewer joins them into waits. */

/* Whether a thread has bracketed, or with give_switch, is any thread of this process. */
PMCTRACE__FN int pmctrace__is_observed(const pmctrace__tracker *tracker, uint32_t id) {
    if (tracker->process_threads && id < PMCTRACE__THREAD_IDS && tracker->process_threads[id / 4] == PMCTRACE__OURS)
        return 1;
    const pmctrace__timeline *timeline = pmctrace__find_thread(tracker, id)->timeline;
    return timeline && timeline->slot;
}

PMCTRACE__FN void pmctrace__give_switch(const pmctrace__tracker *tracker, pmctrace_event_kind kind, uint32_t thread_id,
                                        uint64_t time, uint32_t other_id, pmctrace_wait_reason reason) {
    pmctrace_event event = pmctrace__event_at(kind, thread_id, time);
    int is_idle = !other_id, is_named = other_id == PMCTRACE_INTERRUPT || pmctrace__is_observed(tracker, other_id);
    int is_foreign = other_id < PMCTRACE__THREAD_IDS && tracker->process_threads[other_id / 4] == PMCTRACE__THEIRS;
    event.other_id = is_idle || is_named ? other_id : is_foreign ? PMCTRACE_OTHER_PROCESS : 0;
    event.reason = reason;
    tracker->setup.give_switch(tracker->setup.user, &event);
}

/* From KWAIT_REASON. */
PMCTRACE__FN pmctrace_wait_reason pmctrace__reason_of(uint8_t code) {
    switch (code) {
    case 6:
    case 13:
    case 15:
    case 21:
    case 37: return PMCTRACE_REASON_LOCK;
    case 4:
    case 11: return PMCTRACE_REASON_SLEEP;
    case 1:
    case 2:
    case 8:
    case 9:
    case 18:
    case 19:
    case 39: return PMCTRACE_REASON_PAGING;
    case 0:
    case 7:
    case 26: return PMCTRACE_REASON_IO;
    case 27:
    case 28:
    case 29:
    case 34:
    case 35: return PMCTRACE_REASON_KERNEL_LOCK;
    case 5:
    case 12: return PMCTRACE_REASON_SUSPENDED;
    case 16:
    case 17: return PMCTRACE_REASON_REMOTE_CALL;
    default: return PMCTRACE_REASON_UNKNOWN;
    }
}

/* The state comes first, because a thread that was preempted can carry any reason. */
PMCTRACE__FN void pmctrace__on_wait(pmctrace__tracker *tracker, uint64_t time, uint32_t outgoing, uint32_t incoming,
                                    uint8_t state, uint8_t reason) {
    enum { READY = 1, STANDBY = 3, ENDED = 4, DEFERRED_READY = 7 };
    if (state != ENDED && pmctrace__is_observed(tracker, outgoing)) {
        if (state == READY || state == STANDBY || state == DEFERRED_READY)
            pmctrace__give_switch(tracker, PMCTRACE_EVENT_PREEMPTED, outgoing, time, incoming, PMCTRACE_REASON_UNKNOWN);
        else pmctrace__give_switch(tracker, PMCTRACE_EVENT_BLOCKED, outgoing, time, 0, pmctrace__reason_of(reason));
    }
    if (!pmctrace__is_observed(tracker, incoming)) return;
    pmctrace__give_switch(tracker, PMCTRACE_EVENT_RESUMED, incoming, time, 0, PMCTRACE_REASON_UNKNOWN);
    if (!tracker->setup.has_stacks) return;
    pmctrace__stack_part part;
    memset(&part, 0, sizeof part);
    part.thread_id = incoming;
    part.is_sample = part.is_in_kernel = part.is_of_wait = 1;
    part.time = part.logged_at = time;
    pmctrace__on_stack_part(tracker, &part);
}

/* The waker is the thread on the event's CPU, which after a loss is not known until that CPU's next switch. */
PMCTRACE__FN void pmctrace__on_ready(const pmctrace__tracker *tracker, const pmctrace__cpu_state *cpu, uint64_t time,
                                     uint32_t woken, int is_by_interrupt) {
    int is_known = cpu->thread_id != PMCTRACE__NOBODY && cpu->named_at > tracker->loss.until;
    uint32_t waker = is_by_interrupt ? PMCTRACE_INTERRUPT : is_known ? cpu->thread_id : 0;
    if (pmctrace__is_observed(tracker, woken))
        pmctrace__give_switch(tracker, PMCTRACE_EVENT_WOKEN, woken, time, waker, PMCTRACE_REASON_UNKNOWN);
}

/* Another process's thread that starts shows that the id is no longer ours, even if the end of ours was lost. */
PMCTRACE__FN void pmctrace__on_thread(pmctrace__tracker *tracker, uint64_t time, uint32_t process_id, uint32_t id,
                                      int has_started) {
    if (id >= PMCTRACE__THREAD_IDS) return;
    uint8_t *owner = &tracker->process_threads[id / 4], was = *owner;
    uint8_t now = process_id == tracker->setup.process_id ? PMCTRACE__OURS : PMCTRACE__THEIRS;
    if (!has_started && was != now) return;
    *owner = has_started ? now : 0;
    if (*owner == PMCTRACE__OURS || was == PMCTRACE__OURS)
        pmctrace__give_switch(tracker,
                              *owner == PMCTRACE__OURS ? PMCTRACE_EVENT_THREAD_STARTED : PMCTRACE_EVENT_THREAD_ENDED,
                              id, time, 0, PMCTRACE_REASON_UNKNOWN);
}

/* ==== @etw-events ==== */
/* Decodes one event. Every system call and switch on the machine passes here, so other programs' events are dismissed
   early. Nothing in an event is trusted: lengths and indices are checked, and a payload holds no pointer. */

typedef struct pmctrace__event_item { /* EVENT_HEADER_EXTENDED_DATA_ITEM */
    uint16_t reserved, type, linkage, size;
    uint64_t address;
} pmctrace__event_item;

typedef struct pmctrace__event { /* EVENT_RECORD */
    uint16_t size, header_type, flags, property;
    uint32_t thread_id, process_id; /* on markers only */
    uint64_t time, provider[2];
    uint8_t id_to_level[5], opcode, task[2];
    uint64_t keyword, cpu_time, activity[2];
    uint16_t cpu, logger, item_count, data_size;
    const pmctrace__event_item *items;
    const uint8_t *data;
    void *context;
} pmctrace__event;

enum { PMCTRACE__KERNEL_IS_32_BIT = 0x20, PMCTRACE__CPU_IS_16_BIT = 0x200 }; /* an event's flags */
enum { PMCTRACE__COUNTERS_ITEM = 8 };

/* GUIDs, as they lie in memory: five of Windows' classes of event, and our markers'. */
static const uint64_t pmctrace__thread_events[2] = {0x11D0FE053D6FA8D1u, 0x7CBAD74FC000DA9Du};
static const uint64_t pmctrace__perfinfo_events[2] = {0x4DA6137ECE1DBFB4u, 0xBC2C10AA593FB087u};
static const uint64_t pmctrace__loss_events[2] = {0x4DE94BC66A399AE0u, 0x7E7E94F857360B87u};
static const uint64_t pmctrace__stack_events[2] = {0x4B807BD6DEF2FE46u, 0xE30C0DE27FF594BDu};
static const uint64_t pmctrace__image_events[2] = {0x11D25FC12CB15D1Du, 0x18F511C9A000E1ABu};
static const uint64_t pmctrace__marker_events[2] = {0x4B1F62D8A7C3509Eu, 0x35E1C97A08D4B6A2u};

enum {
    PMCTRACE__OP_BRACKET = 10,   /* a marker, whose payload is the key and a pmctrace__marker */
    PMCTRACE__OP_HEARTBEAT = 11, /* the flush thread's, with the key and any number of checkpoints */
    PMCTRACE__OP_BASELINE = 12,  /* any thread's, with the key and checkpoints that are baselines */
    PMCTRACE__OP_STARTED = 1,    /* a thread */
    PMCTRACE__OP_ENDED = 2,
    PMCTRACE__OP_PRESENT = 3, /* a thread or an image, at the session's start */
    PMCTRACE__OP_LOADED = 10, /* an image */
    PMCTRACE__OP_STACK = 32,
    PMCTRACE__OP_SWITCH = 36,
    PMCTRACE__OP_SAMPLE = 46,
    PMCTRACE__OP_CORRUPTION = 49,
    PMCTRACE__OP_READY = 50,
    PMCTRACE__OP_ENTER = 51,
    PMCTRACE__OP_EXIT = 52
};

/* The self-check's findings. Bits 0-2: it saw an Enter, an Exit, a switch. Bit 3: it saw a P-core's counters twice.
   Bits 4-6: as bits 0-2, with counters on them.
   Bits 8 up: each counter has moved, on a P-core where that matters. */
enum { PMCTRACE__SAW_ENTER = 1, PMCTRACE__SAW_EXIT = 2, PMCTRACE__SAW_SWITCH = 4, PMCTRACE__SAW_P_CORE = 8 };
enum { PMCTRACE__COUNTED_SHIFT = 4, PMCTRACE__MOVED_SHIFT = 8 };

typedef enum {
    PMCTRACE__HANDLED,
    PMCTRACE__GOT_HEARTBEAT, /* a good time for pmctrace__tracker_advance */
    PMCTRACE__GOT_LOSS,      /* @etw-consumer notes these three as losses, by its own clock */
    PMCTRACE__GOT_UNKNOWN_CPU,
    PMCTRACE__GOT_CORRUPTION
} pmctrace__decoded;

PMCTRACE__INLINE int pmctrace__is_from(const pmctrace__event *event, const uint64_t provider[2]) {
    return event->provider[0] == provider[0] && event->provider[1] == provider[1];
}

/* The event's counters, or NULL unless it has exactly ours. With none asked for, any event has them. */
PMCTRACE__INLINE const uint8_t *pmctrace__reading_of(const pmctrace__tracker *tracker, const pmctrace__event *event) {
    size_t size = (tracker->fillers + tracker->setup.counter_count) * sizeof(uint64_t);
    for (uint32_t i = 0; size && event->items && i < event->item_count; i++)
        if (event->items[i].type == PMCTRACE__COUNTERS_ITEM && event->items[i].size == size)
            return (const uint8_t *)(uintptr_t)event->items[i].address + tracker->fillers * sizeof(uint64_t);
    return size ? NULL : (const uint8_t *)event;
}

/* NULL if the event's CPU is beyond the table. */
PMCTRACE__INLINE pmctrace__cpu_state *pmctrace__cpu_of(pmctrace__tracker *tracker, const pmctrace__event *event) {
    uint32_t index = event->flags & PMCTRACE__CPU_IS_16_BIT ? event->cpu : event->cpu & 0xFFu;
    if (PMCTRACE__RARELY(index >= tracker->setup.cpu_count)) {
        tracker->has_unknown_cpu = 1;
        return NULL;
    }
    tracker->cpus[index].heard_until = event->time;
    return &tracker->cpus[index];
}

PMCTRACE__FN void pmctrace__tracker_begin_check(pmctrace__tracker *tracker, uint64_t from) {
    tracker->checking_from = from;
    tracker->findings = 0;
    for (uint32_t i = 0; i < tracker->setup.cpu_count; i++) tracker->cpus[i].has_checked = 0;
}

PMCTRACE__FN void pmctrace__check_event(pmctrace__tracker *tracker, const pmctrace__event *event,
                                        pmctrace__cpu_state *cpu, uint32_t kind) {
    const uint8_t *reading = pmctrace__reading_of(tracker, event);
    if (event->time < tracker->checking_from) return;
    tracker->findings |= reading ? kind | kind << PMCTRACE__COUNTED_SHIFT : kind;
    if (!reading || cpu->is_other_kind) return;
    for (uint32_t i = 0; cpu->has_checked && i < tracker->setup.counter_count; i++)
        if (memcmp(&cpu->checked[i], reading + i * sizeof(uint64_t), sizeof(uint64_t)) != 0)
            tracker->findings |= 1u << (PMCTRACE__MOVED_SHIFT + i);
    memcpy(cpu->checked, reading, tracker->setup.counter_count * sizeof(uint64_t));
    if (cpu->has_checked) tracker->findings |= PMCTRACE__SAW_P_CORE;
    cpu->has_checked = 1;
}

/* The payload is 24 or 28 bytes, by version. The first 24 never change. */
PMCTRACE__FN void pmctrace__decode_switch(pmctrace__tracker *tracker, const pmctrace__event *event,
                                          pmctrace__cpu_state *cpu) {
    enum { REASON_AT = 12, STATE_AT = 14 };
    struct {
        uint32_t incoming, outgoing;
    } ids;
    if (PMCTRACE__RARELY(event->data_size < sizeof ids || !event->data)) {
        if (cpu->timeline) pmctrace__note_loss(&cpu->timeline->loss, event->time, PMCTRACE_CAUSE_BAD_EVENT);
        pmctrace__cpu_mismatch(tracker, cpu, event->time, PMCTRACE__NOBODY);
        tracker->missed_switch_at = pmctrace__max(tracker->missed_switch_at, event->time);
        return;
    }
    memcpy(&ids, event->data, sizeof ids);
    if (PMCTRACE__RARELY(ids.incoming == ids.outgoing)) { /* its wait ended before it left; the kernel counts none */
        if (cpu->thread_id == ids.incoming) return;
        pmctrace__cpu_mismatch(tracker, cpu, event->time, ids.incoming);
        pmctrace__on_marker(tracker, cpu, event->time, ids.incoming, NULL);
        return;
    }
    if (tracker->setup.give_switch && event->data_size > STATE_AT)
        pmctrace__on_wait(tracker, event->time, ids.outgoing, ids.incoming, event->data[STATE_AT],
                          event->data[REASON_AT]);
    if (cpu->timeline || cpu->thread_id != ids.outgoing || pmctrace__find_thread(tracker, ids.outgoing)->timeline)
        pmctrace__on_switch_out(tracker, cpu, event->time, ids.outgoing, pmctrace__reading_of(tracker, event));
    if (pmctrace__cpu_take(tracker, cpu, event->time, ids.incoming))
        pmctrace__on_switch_in(tracker, cpu, event->time, pmctrace__reading_of(tracker, event));
}

PMCTRACE__FN pmctrace__decoded pmctrace__decode_marker(pmctrace__tracker *tracker, const pmctrace__event *event) {
    const uint64_t *key = &tracker->setup.key;
    pmctrace__marker marker;
    pmctrace__checkpoint checkpoint;
    size_t least = sizeof *key + (event->opcode == PMCTRACE__OP_BRACKET ? sizeof marker : 0);
    if (event->process_id != tracker->setup.process_id || !event->data || event->data_size < least ||
        memcmp(event->data, key, sizeof *key) != 0 || event->opcode < PMCTRACE__OP_BRACKET ||
        event->opcode > PMCTRACE__OP_BASELINE)
        return PMCTRACE__HANDLED;
    pmctrace__cpu_state *cpu = pmctrace__cpu_of(tracker, event);
    if (!cpu) return PMCTRACE__GOT_UNKNOWN_CPU;
    if (event->opcode == PMCTRACE__OP_BRACKET) {
        memcpy(&marker, event->data + sizeof *key, sizeof marker);
        pmctrace__on_marker(tracker, cpu, event->time, event->thread_id, &marker);
        return PMCTRACE__HANDLED;
    }
    for (size_t at = sizeof *key; at + sizeof checkpoint <= event->data_size; at += sizeof checkpoint) {
        memcpy(&checkpoint, event->data + at, sizeof checkpoint);
        pmctrace__timeline *timeline = pmctrace__find_thread(tracker, checkpoint.thread_id)->timeline;
        if (timeline) pmctrace__on_checkpoint(timeline, &checkpoint, event->opcode == PMCTRACE__OP_BASELINE);
    }
    if (event->opcode == PMCTRACE__OP_BASELINE) pmctrace__on_marker(tracker, cpu, event->time, event->thread_id, NULL);
    else pmctrace__on_heartbeat(tracker, event->time);
    return event->opcode == PMCTRACE__OP_HEARTBEAT ? PMCTRACE__GOT_HEARTBEAT : PMCTRACE__HANDLED;
}

/* A sample is an address and a thread id. A stack is its sample's time, a process id, a thread id, and addresses from
   the innermost on. Addresses are as wide as the kernel's, not as this program's, and its own have the top bit. */
PMCTRACE__FN void pmctrace__decode_stack_part(pmctrace__tracker *tracker, const pmctrace__event *event, int is_sample) {
    enum { THREAD_AT = 12, FRAMES_AT = 16 };
    size_t width = event->flags & PMCTRACE__KERNEL_IS_32_BIT ? 4 : 8, thread_at = is_sample ? width : (size_t)THREAD_AT;
    pmctrace__stack_part part;
    if (event->data_size < thread_at + sizeof part.thread_id || !event->data) return;
    memcpy(&part.thread_id, event->data + thread_at, sizeof part.thread_id);
    uint32_t thread_id = part.thread_id;
    if (!tracker->setup.give_sample || !pmctrace__is_observed(tracker, thread_id)) return;
    memset(&part, 0, sizeof part);
    part.thread_id = thread_id;
    part.is_sample = is_sample;
    part.time = part.logged_at = event->time;
    memcpy(is_sample ? &part.address : &part.time, event->data, is_sample ? width : sizeof part.time);
    part.is_in_kernel = part.address >> (8 * width - 1) != 0;
    for (size_t at = FRAMES_AT; !is_sample && at + width <= event->data_size; at += width) {
        uint64_t address = 0;
        memcpy(&address, event->data + at, width);
        if (!(address >> (8 * width - 1)) && part.frame_count < PMCTRACE__COUNT(part.frames))
            part.frames[part.frame_count++] = address;
    }
    if (is_sample && !tracker->setup.has_stacks) pmctrace__give_sample(tracker, &part, NULL);
    else if (tracker->setup.has_stacks && (is_sample || part.frame_count)) pmctrace__on_stack_part(tracker, &part);
}

/* A thread's start or end has a process id and a thread id. A wake-up has the woken thread's id, and flags. */
PMCTRACE__FN void pmctrace__decode_thread(pmctrace__tracker *tracker, const pmctrace__event *event) {
    enum { FROM_INTERRUPT = 1 << 16 };
    uint32_t ids[2];
    if (!tracker->setup.give_switch || event->data_size < sizeof ids || !event->data) return;
    memcpy(ids, event->data, sizeof ids);
    const pmctrace__cpu_state *cpu = event->opcode == PMCTRACE__OP_READY ? pmctrace__cpu_of(tracker, event) : NULL;
    if (cpu) pmctrace__on_ready(tracker, cpu, event->time, ids[0], (ids[1] & FROM_INTERRUPT) != 0);
    if (event->opcode >= PMCTRACE__OP_STARTED && event->opcode <= PMCTRACE__OP_PRESENT)
        pmctrace__on_thread(tracker, event->time, ids[0], ids[1], event->opcode != PMCTRACE__OP_ENDED);
}

/* An image has a base and a size, each as wide as the kernel's addresses; a process id, a checksum and a time stamp;
   and further on its path, in UTF-16. Only the kernel's matter. */
PMCTRACE__FN void pmctrace__decode_image(const pmctrace__tracker *tracker, const pmctrace__event *event) {
    size_t width = event->flags & PMCTRACE__KERNEL_IS_32_BIT ? 4 : 8, at = 3 * width + 32, length = 0;
    pmctrace__mapping driver;
    char path[512];
    if (!tracker->setup.give_driver || event->data_size < at || !event->data) return;
    memset(&driver, 0, sizeof driver);
    memcpy(&driver.low, event->data, width);
    memcpy(&driver.high, event->data + width, width);
    memcpy(driver.module.build_id, event->data + 2 * width + 8, 4);
    memcpy(driver.module.build_id + 4, &driver.high, 4);
    driver.module.build_id_size = 8;
    driver.high += driver.low;
    driver.maybe_from_ns = event->opcode == PMCTRACE__OP_LOADED ? event->time : 0;
    for (; at + 2 <= event->data_size && event->data[at] && length + 1 < sizeof path; at += 2)
        path[length++] = (char)(event->data[at + 1] || event->data[at] > '~' ? '?' : event->data[at]);
    path[length] = 0;
    if (driver.low >> (8 * width - 1)) tracker->setup.give_driver(tracker->setup.user, &driver, path);
}

PMCTRACE__INLINE int pmctrace__is_call(const pmctrace__event *event) {
    return (event->opcode == PMCTRACE__OP_ENTER || event->opcode == PMCTRACE__OP_EXIT) &&
           pmctrace__is_from(event, pmctrace__perfinfo_events);
}

/* A short cut for most events: other programs' system calls, which only show that their CPU has been heard from.
   Returns 0 if the event needs pmctrace__decode. */
PMCTRACE__INLINE int pmctrace__skim(pmctrace__tracker *tracker, const pmctrace__event *event) {
    const pmctrace__cpu_state *cpu = pmctrace__is_call(event) ? pmctrace__cpu_of(tracker, event) : NULL;
    return cpu && !cpu->timeline && !tracker->checking_from;
}

PMCTRACE__INLINE pmctrace__decoded pmctrace__decode(pmctrace__tracker *tracker, const pmctrace__event *event) {
    int opcode = event->opcode, is_call = pmctrace__is_call(event);
    if (is_call || (opcode == PMCTRACE__OP_SWITCH && pmctrace__is_from(event, pmctrace__thread_events))) {
        pmctrace__cpu_state *cpu = pmctrace__cpu_of(tracker, event);
        if (!cpu) return PMCTRACE__GOT_UNKNOWN_CPU;
        if (PMCTRACE__RARELY(tracker->checking_from))
            pmctrace__check_event(tracker, event, cpu,
                                  !is_call                      ? PMCTRACE__SAW_SWITCH
                                  : opcode == PMCTRACE__OP_EXIT ? PMCTRACE__SAW_EXIT
                                                                : PMCTRACE__SAW_ENTER);
        if (!is_call) pmctrace__decode_switch(tracker, event, cpu);
        else if (cpu->timeline)
            pmctrace__on_system_call(tracker, cpu, event->time,
                                     opcode == PMCTRACE__OP_EXIT ? PMCTRACE__CALL_EXIT : PMCTRACE__CALL_ENTER,
                                     pmctrace__reading_of(tracker, event));
        return PMCTRACE__HANDLED;
    }
    if (pmctrace__is_from(event, pmctrace__marker_events)) return pmctrace__decode_marker(tracker, event);
    if (pmctrace__is_from(event, pmctrace__thread_events)) pmctrace__decode_thread(tracker, event);
    if ((opcode == PMCTRACE__OP_LOADED || opcode == PMCTRACE__OP_PRESENT) &&
        pmctrace__is_from(event, pmctrace__image_events))
        pmctrace__decode_image(tracker, event);
    int is_perfinfo = pmctrace__is_from(event, pmctrace__perfinfo_events);
    if (is_perfinfo && opcode == PMCTRACE__OP_SAMPLE) pmctrace__decode_stack_part(tracker, event, 1);
    if (opcode == PMCTRACE__OP_STACK && pmctrace__is_from(event, pmctrace__stack_events))
        pmctrace__decode_stack_part(tracker, event, 0);
    if (is_perfinfo && opcode == PMCTRACE__OP_CORRUPTION) return PMCTRACE__GOT_CORRUPTION;
    return pmctrace__is_from(event, pmctrace__loss_events) ? PMCTRACE__GOT_LOSS : PMCTRACE__HANDLED;
}

#endif /* the part of the ETW back end that uses no system */

#ifdef _WIN32

/* ==== @windows ==== */
/* The services of @system. */
#include <windows.h>
#include <evntrace.h>
#include <evntcons.h>
#include <evntprov.h>
#ifdef _MSC_VER
#pragma comment(lib, "advapi32")
#endif

/* For the few functions that old systems or import libraries lack. Cast the result to the function's type. */
typedef void (*pmctrace__any_fn)(void);
PMCTRACE__FN pmctrace__any_fn pmctrace__look_up(const wchar_t *library, const char *name) {
    HMODULE module = GetModuleHandleW(library);
    return module ? (pmctrace__any_fn)GetProcAddress(module, name) : NULL;
}

PMCTRACE__FN void *pmctrace__map_partly(size_t size, size_t used) {
    return pmctrace__touch(VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE), used);
}

PMCTRACE__FN void pmctrace__unmap(void *memory, size_t size) {
    if (memory && size) VirtualFree(memory, 0, MEM_RELEASE);
}

static pmctrace__atomic pmctrace__ask_if_ending; /* RtlDllShutdownInProgress; start looks it up, as a lock must not */

PMCTRACE__FN int pmctrace__is_last_thread(void) {
    typedef BOOLEAN(NTAPI * ask_fn)(void);
    ask_fn is_ending = (ask_fn)(uintptr_t)pmctrace__load(&pmctrace__ask_if_ending);
    return is_ending && is_ending();
}

PMCTRACE__FN void pmctrace__lock(pmctrace__mutex *mutex) {
    if (pmctrace__is_last_thread()) mutex->pointer = NULL;
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

PMCTRACE__FN int pmctrace__try_lock(pmctrace__mutex *mutex) { return TryAcquireSRWLockExclusive((SRWLOCK *)mutex); }
PMCTRACE__FN void pmctrace__unlock(pmctrace__mutex *mutex) { ReleaseSRWLockExclusive((SRWLOCK *)mutex); }

/* ETW's clock 1 is this one, so events and brackets share their ticks. */
PMCTRACE__INLINE uint64_t pmctrace__ticks(const pmctrace__clock *clock) {
    LARGE_INTEGER now;
    (void)clock;
    PMCTRACE__FENCE();
    QueryPerformanceCounter(&now);
    return (uint64_t)now.QuadPart;
}

PMCTRACE__FN uint64_t pmctrace__ticks_in_a_second(void) {
    LARGE_INTEGER hz;
    QueryPerformanceFrequency(&hz);
    return (uint64_t)hz.QuadPart;
}

PMCTRACE__FN void pmctrace__clock_start(pmctrace__clock *clock) {
    clock->origin = pmctrace__ticks(clock);
    clock->scale = (PMCTRACE__SECOND << 32) / pmctrace__ticks_in_a_second();
}

PMCTRACE__FN uint64_t pmctrace__unix_ns_of(FILETIME time) {
    const uint64_t from_1601_to_1970 = 116444736000000000u; /* in 100 ns */
    return pmctrace__minus((uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime, from_1601_to_1970) * 100;
}

PMCTRACE__FN uint64_t pmctrace__unix_ns(void) {
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    return pmctrace__unix_ns_of(now);
}

PMCTRACE__FN void pmctrace__sleep_ms(uint32_t milliseconds) { Sleep(milliseconds); }
PMCTRACE__FN uint32_t pmctrace__process_id(void) { return GetCurrentProcessId(); }
PMCTRACE__FN uint32_t pmctrace__thread_id(void) { return GetCurrentThreadId(); }
PMCTRACE__FN uint32_t pmctrace__get_last_error(void) { return GetLastError(); }
PMCTRACE__FN void pmctrace__set_last_error(uint32_t code) { SetLastError(code); }

static pmctrace__atomic pmctrace__fiber_tls; /* a TLS index plus one, from the first switch until the image unloads */

PMCTRACE__FN void pmctrace__set_thread_fiber(const void *fiber) {
    DWORD program_error = GetLastError(), index;
    if (!pmctrace__load(&pmctrace__fiber_tls) && (index = TlsAlloc()) != TLS_OUT_OF_INDEXES &&
        !pmctrace__swap_if(&pmctrace__fiber_tls, 0, index + 1))
        TlsFree(index);
    TlsSetValue((DWORD)pmctrace__load(&pmctrace__fiber_tls) - 1, (void *)(uintptr_t)fiber);
    SetLastError(program_error);
}

PMCTRACE__FN const void *pmctrace__thread_fiber(void) {
    DWORD program_error = GetLastError(), index = (DWORD)pmctrace__load(&pmctrace__fiber_tls);
    const void *fiber = index ? TlsGetValue(index - 1) : NULL;
    SetLastError(program_error);
    return fiber;
}

PMCTRACE__FN pmctrace__usage pmctrace__process_usage(void) {
    typedef struct { /* PROCESS_MEMORY_COUNTERS, which would need psapi.h */
        DWORD size, page_faults;
        SIZE_T peak_working_set, working_set, others[6];
    } memory_counters;
    typedef BOOL(WINAPI * memory_fn)(HANDLE, memory_counters *, DWORD);
    memory_fn get_memory = (memory_fn)pmctrace__look_up(L"kernel32.dll", "K32GetProcessMemoryInfo");
    pmctrace__usage usage = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    memory_counters memory;
    IO_COUNTERS io;
    FILETIME created, exited, kernel, user;
    if (GetProcessTimes(GetCurrentProcess(), &created, &exited, &kernel, &user))
        usage.cpu_ms = ((((uint64_t)kernel.dwHighDateTime + user.dwHighDateTime) << 32) + kernel.dwLowDateTime +
                        user.dwLowDateTime) /
                       10000;
    if (GetProcessIoCounters(GetCurrentProcess(), &io)) {
        usage.bytes_read = io.ReadTransferCount;
        usage.bytes_written = io.WriteTransferCount;
    }
    if (get_memory && get_memory(GetCurrentProcess(), &memory, sizeof memory))
        usage.resident_bytes = memory.working_set;
    return usage;
}

/* GetThreadDescription makes this call too, but takes its buffer from the heap, whose lock a crashed thread may
   hold. */
PMCTRACE__FN void pmctrace__thread_name(uint32_t thread_id, char out[PMCTRACE_MAX_NAME]) {
    enum { THREAD_NAME_INFORMATION = 38 };
    typedef LONG(WINAPI * query_fn)(HANDLE, int, void *, ULONG, ULONG *);
    query_fn query = (query_fn)pmctrace__look_up(L"ntdll.dll", "NtQueryInformationThread");
    char name[4 * PMCTRACE_MAX_NAME] = "";
    struct { /* a UNICODE_STRING, and room for its text */
        USHORT bytes, capacity;
        WCHAR *text;
        WCHAR room[1024];
    } answer;
    ULONG size;
    HANDLE thread = query ? OpenThread(THREAD_QUERY_LIMITED_INFORMATION, FALSE, thread_id) : NULL;
    if (thread && GetProcessIdOfThread(thread) == GetCurrentProcessId() &&
        query(thread, THREAD_NAME_INFORMATION, &answer, sizeof answer, &size) >= 0)
        WideCharToMultiByte(CP_UTF8, 0, answer.text,
                            (int)pmctrace__min(answer.bytes / sizeof(WCHAR), PMCTRACE_MAX_NAME), name, sizeof name - 1,
                            NULL, NULL);
    if (thread) CloseHandle(thread);
    pmctrace__copy_text(out, PMCTRACE_MAX_NAME, name);
}

/* Windows copies nothing of a value that does not fit, so one that is too long stands as a row of question marks. */
PMCTRACE__FN void pmctrace__environment(const char *name, char *out, size_t size) {
    DWORD length = GetEnvironmentVariableA(name, out, (DWORD)size);
    if (length >= size) memset(out, '?', size);
    out[pmctrace__min(length, size - 1)] = 0;
}

/* Unloading a DLL under a running thread would crash the program, so the library's threads keep theirs loaded. */
PMCTRACE__FN HMODULE pmctrace__hold_module(void) {
    HMODULE module = NULL;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, (LPCWSTR)(const void *)pmctrace__marker_events, &module);
    return module;
}

/* Above the game's threads, which may fill every CPU: falling behind loses results. */
PMCTRACE__FN HANDLE pmctrace__spawn(LPTHREAD_START_ROUTINE routine, void *argument, pmctrace_error *error) {
    typedef HRESULT(WINAPI * name_fn)(HANDLE, const WCHAR *);
    name_fn name = (name_fn)pmctrace__look_up(L"kernel32.dll", "SetThreadDescription");
    HANDLE thread = CreateThread(NULL, 0, routine, argument, 0, NULL);
    if (thread && name) name(thread, L"pmctrace");
    if (thread) SetThreadPriority(thread, THREAD_PRIORITY_ABOVE_NORMAL);
    else pmctrace__fail(error, PMCTRACE_SYSTEM_ERROR, GetLastError(), "CreateThread failed. Free some memory.");
    return thread;
}

/* Other waits last until the next tick, which may be 15.6 ms away. NULL on a system that has no such timer. */
PMCTRACE__FN HANDLE pmctrace__precise_timer(void) {
    enum { HIGH_RESOLUTION = 2 };
    return CreateWaitableTimerExW(NULL, NULL, HIGH_RESOLUTION, TIMER_ALL_ACCESS);
}

PMCTRACE__FN int pmctrace__has_ended(HANDLE thread) { return WaitForSingleObject(thread, 0) == WAIT_OBJECT_0; }

PMCTRACE__FN DWORD WINAPI pmctrace__run_worker(void *worker) {
    ((pmctrace__worker *)worker)->run(((pmctrace__worker *)worker)->argument);
    return 0;
}

PMCTRACE__FN int pmctrace__worker_start(pmctrace__worker *worker, pmctrace_error *error) {
    worker->timer = pmctrace__precise_timer();
    worker->handle = (uintptr_t)pmctrace__spawn(pmctrace__run_worker, worker, error);
    if (!worker->handle && worker->timer) CloseHandle(worker->timer);
    worker->module = worker->handle ? pmctrace__hold_module() : NULL;
    return worker->handle != 0;
}

PMCTRACE__FN void pmctrace__worker_sleep_ms(const pmctrace__worker *worker, uint32_t milliseconds) {
    LARGE_INTEGER due;
    due.QuadPart = -10000 * (LONGLONG)milliseconds;
    if (worker->timer && SetWaitableTimer(worker->timer, &due, 0, NULL, NULL, FALSE))
        WaitForSingleObject(worker->timer, 100);
    else Sleep(milliseconds);
}

/* Windows keeps threads of its own in a process, so no program can count on ending with its last. */
PMCTRACE__FN int pmctrace__worker_must_leave(pmctrace__worker *worker) { return worker->has_left; }

/* At exit the last thread may be the worker itself, if it is the one that called ExitProcess. */
PMCTRACE__FN int pmctrace__worker_is_gone(const pmctrace__worker *worker) {
    return pmctrace__is_last_thread() || pmctrace__has_ended((HANDLE)worker->handle);
}

PMCTRACE__FN void pmctrace__worker_interrupt(const pmctrace__worker *worker) {
    CancelSynchronousIo((HANDLE)worker->handle);
}

/* At exit this may run under the loader's lock, which an ending thread needs. */
PMCTRACE__FN void pmctrace__worker_join(pmctrace__worker *worker, int is_exiting) {
    int has_ended = !is_exiting && WaitForSingleObject((HANDLE)worker->handle, 2000) == WAIT_OBJECT_0;
    if (has_ended && worker->module) FreeLibrary((HMODULE)worker->module);
    if (worker->timer) CloseHandle(worker->timer);
    CloseHandle((HANDLE)worker->handle);
}

/* The path in UTF-16, with a suffix; or NULL, and GetLastError says why. Release it. */
PMCTRACE__FN WCHAR *pmctrace__wide_path(pmctrace__arena *arena, const char *path, const WCHAR *suffix) {
    int length = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, NULL, 0);
    WCHAR *wide =
        length ? (WCHAR *)pmctrace__arena_take(arena, ((size_t)length + wcslen(suffix)) * sizeof *wide) : NULL;
    SetLastError(length ? ERROR_OUTOFMEMORY : ERROR_NO_UNICODE_TRANSLATION);
    if (!wide) return NULL;
    MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, length);
    memcpy(wide + length - 1, suffix, wcslen(suffix) * sizeof *wide);
    return wide;
}

/* Others may read and rename it, so that a viewer can follow a capture as it grows. */
PMCTRACE__FN int pmctrace__create_file(pmctrace__file *file, const WCHAR *path, DWORD access, DWORD sharing,
                                       DWORD creation, DWORD flags) {
    sharing |= FILE_SHARE_READ | FILE_SHARE_DELETE;
    HANDLE handle = path ? CreateFileW(path, access, sharing, NULL, creation, flags, NULL) : INVALID_HANDLE_VALUE;
    file->failure = handle == INVALID_HANDLE_VALUE ? GetLastError() : 0;
    file->handle = (intptr_t)handle;
    return handle != INVALID_HANDLE_VALUE;
}

PMCTRACE__FN int pmctrace__file_open(pmctrace__file *file, const char *path, pmctrace__file_use use) {
    pmctrace__arena arena = {0};
    WCHAR *wide = pmctrace__wide_path(&arena, path, L"");
    int works = use == PMCTRACE__TO_READ
                    ? pmctrace__create_file(file, wide, GENERIC_READ, FILE_SHARE_WRITE, OPEN_EXISTING, 0)
                    : pmctrace__create_file(file, wide, GENERIC_WRITE, FILE_SHARE_WRITE, CREATE_ALWAYS, 0);
    pmctrace__arena_free(&arena);
    return works;
}

/* Whether the path opens for writing; if not, file->failure says why. */
PMCTRACE__FN int pmctrace__opens_to_write(pmctrace__file *file, const char *path, DWORD creation, DWORD flags) {
    pmctrace__arena arena = {0};
    WCHAR *wide = pmctrace__wide_path(&arena, path, L"");
    if (pmctrace__create_file(file, wide, GENERIC_WRITE, FILE_SHARE_WRITE, creation, flags))
        CloseHandle((HANDLE)file->handle);
    pmctrace__arena_free(&arena);
    return !file->failure;
}

/* Only making a file shows that a folder allows it. Opening a pipe would connect to it. */
PMCTRACE__FN int pmctrace__file_try(pmctrace__file *file, const char *path) {
    char beside[PMCTRACE_MAX_LABEL] = "";
    if (pmctrace__file_date(path) == PMCTRACE__NOT_A_FILE) return 1;
    if (!pmctrace__opens_to_write(file, path, OPEN_EXISTING, 0) && file->failure != ERROR_FILE_NOT_FOUND &&
        file->failure != ERROR_SHARING_VIOLATION)
        return 0;
    pmctrace__append(beside, sizeof beside, "%s.%u", path, (unsigned)pmctrace__process_id());
    return pmctrace__opens_to_write(file, beside, CREATE_NEW, FILE_FLAG_DELETE_ON_CLOSE) ||
           file->failure == ERROR_FILE_EXISTS;
}

PMCTRACE__FN uint64_t pmctrace__file_date(const char *path) {
    pmctrace__arena arena = {0};
    WIN32_FILE_ATTRIBUTE_DATA about;
    if (strncmp(path, "\\\\.\\", 4) == 0) return PMCTRACE__NOT_A_FILE;
    WCHAR *wide = pmctrace__wide_path(&arena, path, L"");
    int exists = wide && GetFileAttributesExW(wide, GetFileExInfoStandard, &about);
    pmctrace__arena_free(&arena);
    return exists ? pmctrace__unix_ns_of(about.ftLastWriteTime) : 0;
}

PMCTRACE__FN void pmctrace__complete_path(char *path, size_t size) {
    pmctrace__arena arena = {0};
    WCHAR *wide = pmctrace__wide_path(&arena, path, L""),
          *full = (WCHAR *)pmctrace__arena_take(&arena, size * sizeof *full);
    DWORD length = wide && full ? GetFullPathNameW(wide, (DWORD)size, full, NULL) : 0;
    if (length && length < size && (size_t)WideCharToMultiByte(CP_UTF8, 0, full, -1, NULL, 0, NULL, NULL) <= size)
        WideCharToMultiByte(CP_UTF8, 0, full, -1, path, (int)size, NULL, NULL);
    pmctrace__arena_free(&arena);
}

/* Not sharing it for writing is what holds it. A file that cannot be renamed is in use too. */
PMCTRACE__FN int pmctrace__file_claim(pmctrace__file *file, const char *path, uint64_t since_ns, int *is_held) {
    pmctrace__arena arena = {0};
    WCHAR *old = pmctrace__wide_path(&arena, path, L".old");
    WCHAR *wide = old ? pmctrace__wide_path(&arena, path, L"") : NULL;
    LARGE_INTEGER size;
    while (pmctrace__create_file(file, wide, GENERIC_WRITE, 0, OPEN_ALWAYS, 0)) {
        HANDLE handle = (HANDLE)file->handle;
        if (GetFileType(handle) != FILE_TYPE_DISK || !GetFileSizeEx(handle, &size) || !size.QuadPart) break;
        if (pmctrace__file_date(path) > since_ns || !MoveFileExW(wide, old, MOVEFILE_REPLACE_EXISTING))
            file->failure = ERROR_SHARING_VIOLATION;
        CloseHandle(handle);
        if (file->failure) break;
    }
    pmctrace__arena_free(&arena);
    *is_held = file->failure == ERROR_SHARING_VIOLATION;
    return !file->failure;
}

/* At exit no other thread is left to interrupt this one, so it must not block on a pipe. */
PMCTRACE__FN size_t pmctrace__file_write(void *opaque, const void *bytes, size_t size) {
    pmctrace__file *file = (pmctrace__file *)opaque;
    size_t done = 0;
    DWORD mode = PIPE_NOWAIT;
    int must_poll = pmctrace__is_last_thread() && SetNamedPipeHandleState((HANDLE)file->handle, &mode, NULL, NULL);
    for (DWORD wrote = 0, waits = 0; done < size && !file->failure; done += wrote)
        if (!WriteFile((HANDLE)file->handle, (const char *)bytes + done, (DWORD)(size - done), &wrote, NULL))
            file->failure = GetLastError();
        else if (wrote) waits = 0;
        else if (must_poll && ++waits < 1000) Sleep(10);
        else file->failure = must_poll ? ERROR_OPERATION_ABORTED : ERROR_DISK_FULL;
    return done;
}

PMCTRACE__FN size_t pmctrace__file_read(void *opaque, void *bytes, size_t size) {
    pmctrace__file *file = (pmctrace__file *)opaque;
    DWORD got = 0;
    if (!ReadFile((HANDLE)file->handle, bytes, (DWORD)size, &got, NULL) && GetLastError() != ERROR_BROKEN_PIPE)
        file->failure = GetLastError();
    return got;
}

PMCTRACE__FN uint64_t pmctrace__file_position(const pmctrace__file *file) {
    LARGE_INTEGER position;
    position.QuadPart = 0;
    int is_known = GetFileType((HANDLE)file->handle) == FILE_TYPE_DISK &&
                   SetFilePointerEx((HANDLE)file->handle, position, &position, FILE_CURRENT);
    return is_known ? (uint64_t)position.QuadPart : UINT64_MAX;
}

/* The handle is forgotten first, so that it is not closed twice if this thread is killed. */
PMCTRACE__FN void pmctrace__file_close(pmctrace__file *file) {
    HANDLE handle = (HANDLE)file->handle;
    file->handle = 0;
    if (handle) CloseHandle(handle);
}

PMCTRACE__FN void pmctrace__fail_file(const pmctrace__file *file, const char *verb, const char *path,
                                      pmctrace_error *error) {
    const char *why = "the system refused; check the path and the disk";
    switch (file->failure) {
    case ERROR_NO_UNICODE_TRANSLATION: why = "the path is not UTF-8; convert it first"; break;
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND: why = "it or its folder does not exist; check the path"; break;
    case ERROR_ACCESS_DENIED: why = "access is denied; check the permissions, and that it is not a folder"; break;
    case ERROR_INVALID_NAME: why = "the name is too long, or has one of <>:\"|?*; give another"; break;
    case ERROR_SHARING_VIOLATION: why = "another program holds it; close that one"; break;
    case ERROR_DISK_FULL: why = "the disk is full; free some space. The blocks written so far can be read"; break;
    case ERROR_NO_DATA:
    case ERROR_BROKEN_PIPE: why = "the pipe's reader has gone; keep it running, or give a file's name"; break;
    case ERROR_OPERATION_ABORTED: why = "its reader has taken nothing for 10 s; keep it running"; break;
    default: break;
    }
    pmctrace__fail(error, file->failure == ERROR_NO_UNICODE_TRANSLATION ? PMCTRACE_BAD_CONFIG : PMCTRACE_SYSTEM_ERROR,
                   file->failure, "Cannot %s %q: %s.", verb, path, why);
}

/* ==== @pe ==== */
/* The modules of this process. */

typedef struct pmctrace__loader_watch {
    void *cookie;               /* start writes it */
    pmctrace__atomic counts[2]; /* loads and unloads; the loader adds to them, on any thread */
} pmctrace__loader_watch;

PMCTRACE__FN void CALLBACK pmctrace__on_loader_event(ULONG reason, const void *data, void *watch) {
    enum { UNLOADED = 2 };
    (void)data;
    pmctrace__add(&((pmctrace__loader_watch *)watch)->counts[reason == UNLOADED], 1);
}

PMCTRACE__FN void pmctrace__watch_loader(pmctrace__loader_watch *watch, int is_wanted) {
    typedef LONG(NTAPI * start_fn)(ULONG, void(CALLBACK *)(ULONG, const void *, void *), void *, void **);
    typedef LONG(NTAPI * stop_fn)(void *);
    start_fn start = (start_fn)pmctrace__look_up(L"ntdll.dll", "LdrRegisterDllNotification");
    stop_fn stop = (stop_fn)pmctrace__look_up(L"ntdll.dll", "LdrUnregisterDllNotification");
    if (watch->cookie) stop(watch->cookie);
    watch->cookie = NULL;
    if (is_wanted && start && stop) start(0, pmctrace__on_loader_event, watch, &watch->cookie);
}

/* A module may be unloaded at any moment, and ReadProcessMemory fails where a load would fault. */
PMCTRACE__FN int pmctrace__peek(uint64_t address, void *out, size_t size) {
    return ReadProcessMemory(GetCurrentProcess(), (const void *)(uintptr_t)address, out, size, NULL) != 0;
}

PMCTRACE__FN void pmctrace__find_build_id(uint64_t base, const IMAGE_NT_HEADERS *image, pmctrace_module *module) {
    IMAGE_DATA_DIRECTORY debug = image->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_DEBUG];
    IMAGE_DEBUG_DIRECTORY entry;
    memcpy(module->build_id, &image->FileHeader.TimeDateStamp, 4);
    memcpy(module->build_id + 4, &image->OptionalHeader.SizeOfImage, 4);
    module->build_id_size = 8;
    for (uint64_t at = 0; at < pmctrace__min(debug.Size, 16 * sizeof entry); at += sizeof entry) {
        uint8_t code_view[24]; /* "RSDS", GUID, age */
        if (pmctrace__peek(base + debug.VirtualAddress + at, &entry, sizeof entry) &&
            entry.Type == IMAGE_DEBUG_TYPE_CODEVIEW &&
            pmctrace__peek(base + entry.AddressOfRawData, code_view, sizeof code_view) &&
            memcmp(code_view, "RSDS", 4) == 0) {
            memcpy(module->build_id + 8, code_view + 4, 20);
            module->build_id_size = 28;
        }
    }
}

PMCTRACE__FN void pmctrace__scan_module(pmctrace__modules *modules, HMODULE module) {
    pmctrace__mapping met;
    IMAGE_DOS_HEADER dos;
    IMAGE_NT_HEADERS image;
    WCHAR wide[1024];
    char path[3 * PMCTRACE__COUNT(wide)];
    DWORD size = GetModuleFileNameW(module, wide, PMCTRACE__COUNT(wide));
    memset(&met, 0, sizeof met);
    met.low = met.bias = (uintptr_t)module;
    if (!size || size == PMCTRACE__COUNT(wide) || !pmctrace__peek(met.low, &dos, sizeof dos) ||
        !pmctrace__peek(met.low + (uint32_t)dos.e_lfanew, &image, sizeof image))
        return;
    met.high = met.low + image.OptionalHeader.SizeOfImage;
    met.identity = pmctrace__hash(pmctrace__hash(0, &image, sizeof image), wide, size * sizeof *wide);
    if (pmctrace__modules_meet(modules, met.low, met.identity)) return;
    pmctrace__find_build_id(met.low, &image, &met.module);
    if (WideCharToMultiByte(CP_UTF8, 0, wide, -1, path, sizeof path, NULL, NULL))
        pmctrace__modules_add(modules, &met, path);
}

PMCTRACE__FN pmctrace__range pmctrace__constant_data(void) {
    const char *base = (const char *)GetModuleHandleW(NULL);
    const IMAGE_NT_HEADERS *image =
        (const IMAGE_NT_HEADERS *)(const void *)(base + ((const IMAGE_DOS_HEADER *)(const void *)base)->e_lfanew);
    const IMAGE_SECTION_HEADER *section =
        (const IMAGE_SECTION_HEADER *)(const void *)((const char *)&image->OptionalHeader +
                                                     image->FileHeader.SizeOfOptionalHeader);
    pmctrace__range range = {0, 0};
    for (WORD i = 0; i < image->FileHeader.NumberOfSections; i++, section++) {
        if (memcmp(section->Name, ".rdata", sizeof ".rdata") != 0 || section->Characteristics & IMAGE_SCN_MEM_WRITE)
            continue;
        range.low = (uintptr_t)base + section->VirtualAddress;
        range.size = section->Misc.VirtualSize;
    }
    return range;
}

/* The counts are taken last, so that a module that changes during the scan is marked in_doubt for the time before
   it. */
PMCTRACE__FN void pmctrace__scan_loader(const pmctrace__loader_watch *watch, pmctrace__modules *modules) {
    typedef BOOL(WINAPI * list_fn)(HANDLE, HMODULE *, DWORD, DWORD *);
    if (watch->cookie &&
        pmctrace__modules_are_unchanged(modules, pmctrace__load(&watch->counts[0]), pmctrace__load(&watch->counts[1])))
        return;
    list_fn list = (list_fn)pmctrace__look_up(L"kernel32.dll", "K32EnumProcessModules");
    HMODULE handles[1024] = {NULL};
    DWORD size = 0;
    for (int attempt = 0; list && attempt < 4; attempt++) /* it fails while the loader is changing its list */
        if (list(GetCurrentProcess(), handles, sizeof handles, &size)) break;
        else size = 0;
    for (size_t i = 0; i < pmctrace__min(size, sizeof handles) / sizeof(HMODULE); i++)
        pmctrace__scan_module(modules, handles[i]);
    modules->loads[1] = pmctrace__load(&watch->counts[0]);
    modules->unloads[1] = pmctrace__load(&watch->counts[1]);
}

/* ==== @etw-sources ==== */
/* From counter names to Windows' profile sources, adding custom ones for raw events. */

#define PMCTRACE__RAW_PREFIX "pmctrace_" /* the event follows, so a name left by a crash cannot mean anything else */
enum {                                   /* classes of TraceQueryInformation and TraceSetInformation */
       PMCTRACE__INFO_STACKS = 3,
       PMCTRACE__INFO_INTERVAL = 5,
       PMCTRACE__INFO_SOURCES = 7,
       PMCTRACE__INFO_EVENTS = 8,
       PMCTRACE__INFO_COUNTERS = 9
};

PMCTRACE__FN ULONG pmctrace__query_information(TRACEHANDLE handle, int info, void *out, ULONG size, ULONG *needed) {
    typedef ULONG(WINAPI * query_fn)(TRACEHANDLE, int, void *, ULONG, ULONG *);
    query_fn query = (query_fn)pmctrace__look_up(L"advapi32.dll", "TraceQueryInformation");
    return query ? query(handle, info, out, size, needed) : ERROR_CALL_NOT_IMPLEMENTED;
}

PMCTRACE__FN ULONG pmctrace__set_information(TRACEHANDLE handle, int info, void *data, size_t size) {
    return TraceSetInformation(handle, (TRACE_INFO_CLASS)info, data, (ULONG)size);
}

typedef struct pmctrace__machine {
    pmctrace__cpu cpu;
    uint32_t build;
    char cpu_name[128];
    uint8_t *sources; /* PROFILE_SOURCE_INFO entries */
    ULONG sources_size;
    ULONG query_code;
    uint8_t is_other_kind[2048]; /* by CPU: it is not of the most powerful kind; filled only where that matters */
} pmctrace__machine;

PMCTRACE__FN const char *pmctrace__registry_text(const char *key, const char *value, char out[128]) {
    DWORD size = 128;
    if (RegGetValueA(HKEY_LOCAL_MACHINE, key, value, RRF_RT_REG_SZ, NULL, out, &size) != 0) out[0] = 0;
    return out;
}

#define PMCTRACE__CPU_KEY "HARDWARE\\DESCRIPTION\\System\\CentralProcessor\\"

/* The registry tells the real CPU even to an x64 program emulated on Arm, which CPUID does not. */
PMCTRACE__FN void pmctrace__machine_identify(pmctrace__machine *machine) {
    static const char cpu_key[] = PMCTRACE__CPU_KEY "0";
    char text[128];
    memset(machine, 0, sizeof *machine);
    pmctrace__registry_text(cpu_key, "ProcessorNameString", machine->cpu_name);
    machine->cpu.vendor = pmctrace__vendor_in(pmctrace__registry_text(cpu_key, "VendorIdentifier", text));
    if (strncmp(pmctrace__registry_text(cpu_key, "Identifier", text), "ARM", 3) == 0)
        machine->cpu.vendor = PMCTRACE__ARM;
    machine->cpu.family = pmctrace__number_after(text, "Family ");
    machine->cpu.model = pmctrace__number_after(text, "Model ");
    pmctrace__registry_text("SOFTWARE\\Microsoft\\Windows NT\\CurrentVersion", "CurrentBuildNumber", text);
    machine->build = pmctrace__number_after(text, "");
}

PMCTRACE__FN void pmctrace__machine_list_sources(pmctrace__machine *machine) {
    ULONG size = 0, code = pmctrace__query_information(0, PMCTRACE__INFO_SOURCES, NULL, 0, &size);
    machine->sources_size = 0;
    for (int attempt = 0; attempt < 4 && size && size < (1u << 24); attempt++) { /* the list may grow between calls */
        if (code && code != ERROR_BAD_LENGTH && code != ERROR_INSUFFICIENT_BUFFER && code != ERROR_MORE_DATA) break;
        ULONG room = size;
        pmctrace__release(machine->sources);
        machine->sources = (uint8_t *)pmctrace__allocate(room);
        code = machine->sources ? pmctrace__query_information(0, PMCTRACE__INFO_SOURCES, machine->sources, room, &size)
                                : ERROR_OUTOFMEMORY;
        if (code) continue;
        machine->sources_size = room;
        break;
    }
    machine->query_code = code;
}

/* Fills is_other_kind, and returns how many CPUs are; -1 if Windows does not tell. */
PMCTRACE__FN int pmctrace__machine_find_kinds(pmctrace__machine *machine) {
    typedef BOOL(WINAPI * sets_fn)(void *, ULONG, ULONG *, HANDLE, ULONG);
    enum { ENTRY_BYTES = 32, CLASS_AT = 18 }; /* of SYSTEM_CPU_SET_INFORMATION, which starts with its size */
    sets_fn get = (sets_fn)pmctrace__look_up(L"kernel32.dll", "GetSystemCpuSetInformation");
    ULONG size = sizeof machine->is_other_kind * ENTRY_BYTES, count = 0;
    uint8_t *sets = (uint8_t *)pmctrace__allocate(size), best = 0;
    int others = get && sets && get(sets, size, &size, GetCurrentProcess(), 0) && size ? 0 : -1;
    for (ULONG at = 0; !others && at + ENTRY_BYTES <= size && sets[at] >= ENTRY_BYTES; at += sets[at])
        best = (uint8_t)pmctrace__max(best, machine->is_other_kind[count++] = sets[at + CLASS_AT]);
    for (ULONG i = 0; i < count; i++) others += machine->is_other_kind[i] = machine->is_other_kind[i] != best;
    pmctrace__release(sets);
    return others;
}

/* Windows defines two of AMD's sources with an event that Zen does not have, so they stay at zero. */
PMCTRACE__FN int pmctrace__is_dead_source(const pmctrace__machine *machine, const char *name) {
    return machine->cpu.vendor == PMCTRACE__AMD && machine->cpu.family >= 0x17 &&
           (pmctrace__same_name(name, "DcacheMisses") || pmctrace__same_name(name, "CacheMisses"));
}

/* Walks the sources that count events, from *at = 0. The last entry, whose offset to the next is 0, is still one. */
PMCTRACE__FN int pmctrace__next_source(const pmctrace__machine *machine, uint64_t *at, char name[PMCTRACE_MAX_NAME],
                                       ULONG *id) {
    enum { ID_AT = 4, NAME_AT = 24 }; /* the name is UTF-16 */
    while (*at + NAME_AT + 2 <= machine->sources_size) {
        const uint8_t *entry = machine->sources + *at, *letter = entry + NAME_AT;
        uint32_t next, size = 0;
        for (; size < PMCTRACE_MAX_NAME - 1 && letter + 2 <= machine->sources + machine->sources_size; letter += 2) {
            if (!letter[0] && !letter[1]) break;
            name[size++] = (char)(letter[1] || letter[0] <= ' ' || letter[0] > '~' ? '_' : letter[0]);
        }
        name[size] = 0;
        memcpy(&next, entry, sizeof next);
        memcpy(id, entry + ID_AT, sizeof *id);
        *at = next ? *at + next : machine->sources_size;
        if (*id && size && strcmp(name, "TimerFixed") != 0 && !pmctrace__is_dead_source(machine, name)) return 1;
    }
    return 0;
}

/* The id of a source, or 0. The name takes the machine's spelling. */
PMCTRACE__FN ULONG pmctrace__find_source(const pmctrace__machine *machine, char name[PMCTRACE_MAX_NAME]) {
    char listed[PMCTRACE_MAX_NAME];
    ULONG id;
    for (uint64_t at = 0; pmctrace__next_source(machine, &at, listed, &id);)
        if (pmctrace__respell(name, listed)) return id;
    return 0;
}

PMCTRACE__FN int pmctrace__has_sources(const pmctrace__machine *machine, pmctrace_error *error) {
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
    return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                          "Windows lists no hardware counter, as in most virtual machines. Run on real hardware, turn "
                          "on the virtual PMU (Hyper-V: Set-VMProcessor NAME -Perfmon @(\"pmu\")), or add \"| "
                          "task-clock | none\".");
}

/* The raw event for a portable row, or 0. Windows counts whatever code it is given, so this holds only those that the
   architecture or the model's manual fixes. Hybrid Intel CPUs get the first kind alone: their cores disagree. */
PMCTRACE__FN uint32_t pmctrace__certain_event(const pmctrace__cpu *cpu, int row) {
    static const uint16_t intel[] = {0x3c, 0xc0, 0xc4, 0xc5, 0x412e, 0, 0, 0, 0, 0x4f2e};
    static const uint16_t zen[] = {0x76, 0xc0, 0xc2, 0xc3, 0x0964, 0xc860, 0x81, 0xf045, 0xff85, 0xff60};
    static const struct {
        const char *models;
        uint16_t events[4]; /* from L1D_MISSES to ITLB_MISSES */
    } intel_cores[] = {
        {"3c 3f 45 46", {0x0151, 0x0280, 0x0108, 0x0185}},                            /* Haswell */
        {"4e 5e 55 8e 9e a5 a6 7d 7e 6a 6c 8c 8d", {0x0151, 0x0283, 0x0e08, 0x0e85}}, /* Skylake to Tiger Lake */
        {"8f cf", {0xe124, 0xe424, 0x0e12, 0x0e11}},                                  /* Sapphire, Emerald Rapids */
    };
    if (row < 0 || row > PMCTRACE__CACHE_REFERENCES) return 0;
    if (cpu->vendor == PMCTRACE__ARM) return pmctrace__portables[row].arm_event;
    if (cpu->vendor == PMCTRACE__AMD) {
        int is_up_to_zen_3 = cpu->family == 0x17 || pmctrace__design_of(cpu, PMCTRACE__ANY_CORE) == PMCTRACE__ZEN_3;
        int is_certain = is_up_to_zen_3 || (cpu->family == 0x19 && row != PMCTRACE__L1I_MISSES) ||
                         (cpu->family == 0x1a && row <= PMCTRACE__BRANCH_MISSES);
        return is_certain ? zen[row] : 0;
    }
    if (cpu->vendor != PMCTRACE__INTEL || cpu->family != 6) return 0;
    for (size_t i = 0; !intel[row] && i < PMCTRACE__COUNT(intel_cores); i++)
        if (pmctrace__is_among(cpu->model, intel_cores[i].models))
            return intel_cores[i].events[row - PMCTRACE__L1D_MISSES];
    return intel[row];
}

/* Older builds read the request in another layout, and write junk to the registry. */
#define PMCTRACE__FIRST_BUILD_WITH_RAW_EVENTS 19041u
PMCTRACE__FN int pmctrace__takes_custom_sources(const pmctrace__machine *machine) {
    return machine->cpu.vendor != PMCTRACE__OTHER_VENDOR && machine->build >= PMCTRACE__FIRST_BUILD_WITH_RAW_EVENTS;
}

/* What stands for a portable row here: a listed source's id, with its name; or 0, with any raw event in *raw. */
PMCTRACE__FN ULONG pmctrace__source_for(const pmctrace__machine *machine, int row, int avoids_fixed,
                                        char name[PMCTRACE_MAX_NAME], uint64_t *raw) {
    for (const char *list = pmctrace__portables[row].sources; pmctrace__next_word(&list, name);) {
        ULONG id = avoids_fixed && strstr(name, "Fixed") ? 0 : pmctrace__find_source(machine, name);
        if (id) return id;
    }
    *raw = pmctrace__takes_custom_sources(machine) ? pmctrace__certain_event(&machine->cpu, row) : 0;
    return 0;
}

/* These come from the switches, and need no PMU. They follow a session's counters, as further columns. */
enum { PMCTRACE__CPU_TIME_COLUMN = PMCTRACE_MAX_COUNTERS, PMCTRACE__SWITCHES_COLUMN, PMCTRACE__MIGRATIONS_COLUMN };
PMCTRACE__FN uint8_t pmctrace__column_of_switches(int row) {
    if (row == PMCTRACE__TASK_CLOCK || row == PMCTRACE__CPU_CLOCK) return PMCTRACE__CPU_TIME_COLUMN;
    if (row == PMCTRACE__CONTEXT_SWITCHES) return PMCTRACE__SWITCHES_COLUMN;
    return row == PMCTRACE__MIGRATIONS ? PMCTRACE__MIGRATIONS_COLUMN : 0;
}

PMCTRACE__FN void pmctrace__machine_list(const pmctrace__machine *machine, pmctrace__listing *listing) {
    char name[PMCTRACE_MAX_NAME];
    ULONG id;
    for (int row = 0; row < PMCTRACE__PORTABLES && !machine->query_code; row++) {
        uint64_t raw = 0;
        if (!pmctrace__source_for(machine, row, 0, name, &raw) && raw && pmctrace__has_sources(machine, NULL))
            pmctrace__append(name, sizeof name, "r%x", (unsigned)raw);
        if (name[0] || pmctrace__column_of_switches(row))
            pmctrace__list_add(listing, pmctrace__portables[row].name, name);
    }
    for (uint64_t at = 0; pmctrace__next_source(machine, &at, name, &id);)
        if (!strstr(name, PMCTRACE__RAW_PREFIX)) pmctrace__list_add(listing, name, "");
}

PMCTRACE__FN void pmctrace__os_list(pmctrace__listing *listing, pmctrace_error *error) {
    pmctrace__machine machine;
    pmctrace__machine_identify(&machine);
    pmctrace__machine_list_sources(&machine);
    pmctrace__has_sources(&machine, error);
    pmctrace__machine_list(&machine, listing);
    pmctrace__release(machine.sources);
}

/* Custom sources are undocumented. A request names the family, model and stepping that it is for: here, any. */
enum { PMCTRACE__PERFORMANCE_TRACE_CLASS = 31, PMCTRACE__ADD_SOURCE = 0x15, PMCTRACE__REMOVE_SOURCE = 0x16 };
PMCTRACE__FN uint32_t pmctrace__request_source(void *request, size_t size) {
    typedef LONG(WINAPI * set_fn)(int, void *, ULONG);
    set_fn set = (set_fn)pmctrace__look_up(L"ntdll.dll", "NtSetSystemInformation");
    return set ? (uint32_t)set(PMCTRACE__PERFORMANCE_TRACE_CLASS, request, (ULONG)size) : 0xC0000002u; /* absent */
}

PMCTRACE__FN void pmctrace__remove_source(ULONG id) {
    uint32_t request[5] = {PMCTRACE__REMOVE_SOURCE, 0, UINT32_MAX, UINT32_MAX, UINT32_MAX};
    request[1] = id;
    pmctrace__request_source(request, sizeof request);
}

/* Lays perf's raw syntax out as the request's eight event bytes. Returns its version, or 0 if they have no room. */
PMCTRACE__FN uint32_t pmctrace__encode_event(pmctrace__vendor vendor, uint64_t raw, uint64_t *bytes) {
    const uint64_t intel_bits = 0xFFA4FFFFu, amd_bits = 0xFFF84FFFFu; /* the bits that the request has fields for */
    uint64_t event = raw & 0xFF, unit = raw >> 8 & 0xFF, mask = raw >> 24 & 0xFF, invert = raw >> 23 & 1;
    uint64_t edge = raw >> 18 & 1, any_thread = raw >> 21 & 1;
    *bytes = raw;
    if (vendor == PMCTRACE__ARM || raw <= 0xFFFF) return raw <= 0xFFFF ? 2 : 0;
    if (vendor == PMCTRACE__INTEL) {
        *bytes = event | unit << 8 | mask << 16 | invert << 24 | any_thread << 32 | edge << 40;
        return raw & ~intel_bits ? 0 : 2;
    }
    *bytes = event | (raw >> 32) << 8 | unit << 16 | mask << 24 | invert << 32 | edge << 40;
    return raw & ~amd_bits ? 0 : 3;
}

PMCTRACE__FN int pmctrace__fail_not_elevated(ULONG code, pmctrace_error *error) {
    return pmctrace__fail(error, PMCTRACE_NO_PERMISSION, code,
                          "Windows gives its counters only to an elevated program. Run it as administrator, or start "
                          "it from an IDE or prompt that is.");
}

/* Returns the new source's id, or 0. Windows tells no id, so the source is looked up by name. */
PMCTRACE__FN ULONG pmctrace__add_source(pmctrace__machine *machine, const char *asked, uint64_t raw,
                                        pmctrace_error *error) {
    enum { FIRST_BUILD_OF_WINDOWS_11 = 22000, LARGEST_COUNTER_MASK = 15 };
    const uint32_t access_denied = 0xC0000022u, privilege_not_held = 0xC0000061u;
    struct {
        uint32_t operation, version;
        uint64_t event;
        uint32_t cpu[3], sampling_interval;
        uint16_t persists, name[PMCTRACE_MAX_NAME];
    } request = {PMCTRACE__ADD_SOURCE, 0, 0, {UINT32_MAX, UINT32_MAX, UINT32_MAX}, 65536, 0, {0}};
    char name[PMCTRACE_MAX_NAME] = PMCTRACE__RAW_PREFIX;
    request.version = pmctrace__encode_event(machine->cpu.vendor, raw, &request.event);
    if (!request.version)
        return (ULONG)pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                                     "%q sets bits that Windows cannot pass on. Keep to the event, unit mask, edge, "
                                     "invert and counter mask.",
                                     asked);
    if ((raw >> 24 & 0xFF) > LARGEST_COUNTER_MASK)
        return (ULONG)pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                                     "%q has a counter mask above 15, and Windows keeps only its lowest 4 bits. Use 15 "
                                     "or less.",
                                     asked);
    if (request.version == 3 && machine->build < FIRST_BUILD_OF_WINDOWS_11)
        return (ULONG)pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                                     "Windows 10 cannot count %q: on AMD it takes only an event code up to 0xff and a "
                                     "unit mask. Use Windows 11, or fall back with \"| cycles,instructions\".",
                                     asked);
    pmctrace__append(name, sizeof name, "%x_%x", (unsigned)(raw >> 32), (unsigned)raw);
    size_t size = strlen(name);
    for (size_t i = 0; i < size; i++) request.name[i] = (uint8_t)name[i];
    uint32_t status =
        pmctrace__request_source(&request, (size_t)((char *)(request.name + size + 1) - (char *)&request));
    pmctrace__machine_list_sources(machine);
    ULONG id = pmctrace__find_source(machine, name);
    if (id) return id;
    if (status == access_denied || status == privilege_not_held)
        return (ULONG)pmctrace__fail_not_elevated(status, error);
    return (ULONG)pmctrace__fail(error, PMCTRACE_NO_COUNTERS, status,
                                 "Windows did not take %q as a custom source (status 0x%x). Update Windows, or choose "
                                 "a source that \"wpr -pmcsources\" lists.",
                                 asked, (unsigned)status);
}

typedef struct pmctrace__selection { /* a plan's events as a session's counters, or columns; two names may share one */
    pmctrace__plan plan;
    uint8_t columns[PMCTRACE_MAX_COUNTERS]; /* by event */
    uint8_t events[PMCTRACE_MAX_COUNTERS];  /* events, ids and raws are by column */
    ULONG ids[PMCTRACE_MAX_COUNTERS];       /* 0 while a custom source is not yet added */
    uint64_t raws[PMCTRACE_MAX_COUNTERS];
    uint32_t count;
    uint32_t custom_mask;  /* the columns whose sources are ours to remove */
    uint32_t low_count;    /* the last so many columns count only on the CPU's first four counters */
    uint32_t filler_count; /* raw events after the columns, which only take up counters */
    uint32_t unknown_mask; /* the columns, before they are placed, of sources whose events only Windows knows */
    int is_named_set;
    int has_fixed;
    int needs_p_cores; /* on other cores the events mean something else */
} pmctrace__selection;

/* For one of perf's names that has no equivalent on Windows, the nearest that may have one. */
PMCTRACE__FN const char *pmctrace__nearest_equivalent(const pmctrace__counter *counter) {
    static const char *const by_cache[] = {"L1-dcache-load-misses", "L1-icache-load-misses", "", "dTLB-load-misses",
                                           "iTLB-load-misses",      "branch-misses",         ""};
    if (counter->type != PMCTRACE__CACHE) return strstr(counter->name, "stalled") ? "topdown" : "cycles";
    if (strstr(counter->name, "branch-loads")) return "branches";
    const char *nearest = by_cache[counter->config & 7];
    return nearest[0] ? nearest : strstr(counter->name, "misses") ? "cache-misses" : "cache-references";
}

PMCTRACE__FN int pmctrace__fail_unlisted(const pmctrace__machine *machine, const pmctrace__counter *counter,
                                         pmctrace_error *error) {
    char listed[8192] = "", name[PMCTRACE_MAX_NAME];
    const char *sources = counter->portable < 0 ? "" : pmctrace__portables[counter->portable].sources;
    pmctrace__listing listing = {NULL, 0, 0, error};
    ULONG id;
    if (counter->kind == PMCTRACE__UNKNOWN_NAME) {
        for (uint64_t at = 0; pmctrace__next_source(machine, &at, name, &id);)
            pmctrace__append(listed, sizeof listed, "%s ", name);
        return pmctrace__fail_unknown(counter->name, listed, error);
    }
    if (counter->type == PMCTRACE__SOFTWARE || counter->core)
        return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                              "%q is counted only on Linux%s. Add another set after a \"|\".", counter->name,
                              counter->core ? ": Windows counts one list on every kind of core" : "");
    if (!pmctrace__has_sources(machine, error)) return 0;
    int needs_raw = counter->type == PMCTRACE__RAW || pmctrace__certain_event(&machine->cpu, counter->portable);
    if (needs_raw && machine->build < PMCTRACE__FIRST_BUILD_WITH_RAW_EVENTS)
        pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                       "%q needs a raw event, which Windows takes from version 2004 (build 19041) on. Update Windows, "
                       "or choose from:",
                       counter->name);
    else if (pmctrace__next_word(&sources, name) && pmctrace__is_dead_source(machine, name))
        pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                       "Windows' source for %q stays at zero on AMD Zen, and no raw event is certain for this model. "
                       "Give a raw event, or choose from:",
                       counter->name);
    else if (counter->kind == PMCTRACE__PERF_NAME && counter->type != PMCTRACE__RAW &&
             (counter->portable < 0 || counter->portable > PMCTRACE__CACHE_REFERENCES))
        pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                       "Windows has no exact equivalent of %q. The nearest is %q, which is not the same. Choose from:",
                       counter->name, pmctrace__nearest_equivalent(counter));
    else
        pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                       "Windows cannot count %q on this machine. Choose from:", counter->name);
    pmctrace__machine_list(machine, &listing);
    return 0;
}

/* One list of events goes to every CPU. So on a hybrid CPU a named set is the P-cores', unless both kinds share one. */
PMCTRACE__FN int pmctrace__plan_for_machine(pmctrace__machine *machine, pmctrace__set *set, pmctrace__selection *out,
                                            pmctrace_error *error) {
    pmctrace__design design = pmctrace__design_of(&machine->cpu, PMCTRACE__P_CORE);
    pmctrace__design e_cores = pmctrace__design_of(&machine->cpu, PMCTRACE__E_CORE);
    if (set->kind && !pmctrace__has_sources(machine, error)) return 0;
    if (set->kind == PMCTRACE__TOPDOWN_SET && (e_cores == PMCTRACE__SKT || e_cores == PMCTRACE__SKT_OF_LUNAR_LAKE) &&
        !pmctrace__design_of(&machine->cpu, PMCTRACE__LOW_POWER_CORE))
        return pmctrace__make_plan(set, &machine->cpu, PMCTRACE__LNC_OR_SKT, PMCTRACE__ANY_CORE, &out->plan, error);
    int others = set->kind && e_cores ? pmctrace__machine_find_kinds(machine) : 0;
    if (others < 0)
        return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                              "%q differs between this CPU's kinds of core, and Windows does not tell which core is "
                              "which. Fall back with \"| cycles,instructions\".",
                              set->kind == PMCTRACE__TOPDOWN_SET ? "topdown" : "memory");
    if (!pmctrace__make_plan(set, &machine->cpu, design, PMCTRACE__ANY_CORE, &out->plan, error)) return 0;
    out->needs_p_cores = others != 0;
    if (others)
        pmctrace__add_note(set,
                           "This set counts only on the P-cores here: a bracket that runs on another core is PARTIAL.");
    return 1;
}

/* Changes nothing on the machine. Misspellings are looked for first, since they are wrong everywhere. */
PMCTRACE__FN int pmctrace__select(pmctrace__machine *machine, pmctrace__set *set, int avoids_fixed,
                                  pmctrace__selection *out, pmctrace_error *error) {
    memset(out, 0, sizeof *out);
    for (pmctrace__counter *counter = set->counters; counter < set->counters + set->count; counter++)
        if (counter->core ||
            (counter->kind == PMCTRACE__UNKNOWN_NAME && !pmctrace__find_source(machine, counter->name)))
            return pmctrace__fail_unlisted(machine, counter, error);
    if (!pmctrace__plan_for_machine(machine, set, out, error)) return 0;
    out->is_named_set = set->kind != PMCTRACE__PLAIN_SET;
    for (uint32_t i = 0; i < set->count; i++)
        if (set->counters[i].mode && set->counters[i].mode != (PMCTRACE__USER | PMCTRACE__KERNEL))
            return pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                                  "Windows counts user and kernel mode together. Take the :u or :k off %q.",
                                  set->counters[i].name);
    for (uint32_t i = 0; i < out->plan.event_count; i++) {
        pmctrace__counter *event = &out->plan.events[i];
        char name[PMCTRACE_MAX_NAME] = "";
        uint64_t raw = event->type == PMCTRACE__RAW ? event->config : 0;
        uint8_t column = out->columns[i] = pmctrace__column_of_switches(event->portable);
        if (column && machine->query_code == ERROR_CALL_NOT_IMPLEMENTED) return pmctrace__has_sources(machine, error);
        if (column) continue;
        ULONG id = 0;
        if (event->portable >= 0 &&
            (event->kind == PMCTRACE__PERF_NAME || pmctrace__is_dead_source(machine, event->name)))
            id = pmctrace__source_for(machine, event->portable, avoids_fixed, name, &raw);
        else if (event->kind != PMCTRACE__PERF_NAME) id = pmctrace__find_source(machine, event->name);
        int can_add = (raw || event->type == PMCTRACE__RAW) && pmctrace__takes_custom_sources(machine);
        if (!id && !(can_add && pmctrace__has_sources(machine, NULL)))
            return pmctrace__fail_unlisted(machine, event, error);
        while (column < out->count && (out->ids[column] != id || out->raws[column] != raw)) column++;
        out->columns[i] = column;
        out->has_fixed |= strstr(name, "Fixed") != NULL;
        if (event->kind == PMCTRACE__UNKNOWN_NAME) out->unknown_mask |= 1u << column;
        if (column < out->count) continue;
        out->ids[column] = id;
        out->raws[column] = raw;
        out->events[out->count++] = (uint8_t)i;
    }
    return 1;
}

/* The columns, as bits, that cannot stand still while a thread runs: the ones for the portable rows up to `last`, and a
   named set's first. */
PMCTRACE__FN uint32_t pmctrace__columns_that_must_move(const pmctrace__selection *selection, int last) {
    uint32_t events = pmctrace__must_move(selection->plan.events, selection->plan.event_count, last), columns = 0;
    events |= (uint32_t)selection->is_named_set;
    for (uint32_t i = 0; i < selection->plan.event_count; i++) columns |= (events >> i & 1) << selection->columns[i];
    return columns;
}

/* ==== @etw-placement ==== */
/* Intel's P-cores count most load and cache events only on their first four counters. Windows does not know that, and
   gives each source in the list the highest counter that is free, where such an event stays at zero. So those events go
   last, behind fillers that take the higher counters, and the self-check makes sure of the result. */

#define PMCTRACE__INTEL_LOADS 0x81D0u /* is one of those events, and no code can run without it moving */

/* A source that somebody else has registered may be any event. */
PMCTRACE__FN int pmctrace__needs_low_counter(const pmctrace__machine *machine, const pmctrace__selection *selection,
                                             uint32_t column) {
    uint64_t raw = selection->raws[column];
    if (machine->cpu.vendor != PMCTRACE__INTEL ||
        pmctrace__design_of(&machine->cpu, PMCTRACE__ANY_CORE) == PMCTRACE__GRT)
        return 0;
    return selection->unknown_mask >> column & 1 ||
           (raw && !pmctrace__is_among((uint32_t)(raw & 0xFF), "0d 0e 2e 3c 90-a2 a4-a7 ad ae b1-b6 c0-cf"));
}

/* Puts the columns that need a low counter last, with loads first among them, and lists fillers after the columns. */
PMCTRACE__FN void pmctrace__place_columns(const pmctrace__machine *machine, pmctrace__selection *selection) {
    static const uint16_t anywhere[] = {0x3c, 0xc0, 0xc4, 0xc5, 0x13c, 0x412e, 0x4f2e};
    const pmctrace__selection old = *selection;
    uint32_t to = 0;
    for (int pass = 0; pass < 3; pass++)
        for (uint32_t from = 0; from < old.count; from++) {
            int is_low = pmctrace__needs_low_counter(machine, &old, from);
            if (pass != is_low + (is_low && old.raws[from] != PMCTRACE__INTEL_LOADS)) continue;
            for (uint32_t i = 0; i < old.plan.event_count; i++)
                if (old.columns[i] == from) selection->columns[i] = (uint8_t)to;
            selection->low_count += (uint32_t)is_low;
            selection->events[to] = old.events[from];
            selection->ids[to] = old.ids[from];
            selection->raws[to++] = old.raws[from];
        }
    for (size_t i = 0; selection->low_count && i < PMCTRACE__COUNT(anywhere) && to < PMCTRACE_MAX_COUNTERS; i++) {
        uint32_t same = 0;
        while (same < old.count && old.raws[same] != anywhere[i]) same++;
        if (same == old.count) selection->raws[to++] = anywhere[i];
    }
    selection->filler_count = to - old.count;
}

/* The column, as a bit, that shows by moving that the low columns are on low counters; 0 if loads are not counted. */
PMCTRACE__FN uint32_t pmctrace__witness(const pmctrace__selection *selection) {
    uint32_t first = selection->count - selection->low_count;
    return selection->low_count && selection->raws[first] == PMCTRACE__INTEL_LOADS ? 1u << first : 0;
}

PMCTRACE__FN int pmctrace__fail_placement(const pmctrace__selection *selection, pmctrace_error *error) {
    return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                          "This CPU counts load and cache events, which %q may be, only on counters 0 to 3, and "
                          "Windows, which hands out the highest ones first, did not put them there; or they are "
                          "stuck at zero, as in some virtual machines. Ask for fewer of them, or fall back with "
                          "\"| cycles,instructions\".",
                          selection->plan.events[selection->events[selection->count - selection->low_count]].name);
}

/* ==== @etw-session ==== */
/* The kernel's session, and all else that outlives the process unless it is undone. */

#define PMCTRACE__SESSION_NAME L"pmctrace" /* fixed, so that any number of crashes leave at most one session */
#define PMCTRACE__BRACKET_EVENTS ((ULONG)(EVENT_TRACE_FLAG_CSWITCH | EVENT_TRACE_FLAG_SYSTEMCALL))
#define PMCTRACE__WAIT_EVENTS                                                                                          \
    ((ULONG)(EVENT_TRACE_FLAG_CSWITCH | EVENT_TRACE_FLAG_DISPATCHER | EVENT_TRACE_FLAG_THREAD))

typedef LONG(NTAPI *pmctrace__query_thread_fn)(HANDLE, int, void *, ULONG, ULONG *);

typedef struct pmctrace__session_setup { /* start writes it, and then it is fixed */
    pmctrace *tracer;
    pmctrace__mutex *machine_lock; /* of the copy of the library that started it */
    uint64_t key;
    uint64_t second; /* in ticks */
    pmctrace__selection selection;
    int logs_brackets; /* 0 if it only samples */
    int has_stacks;
    pmctrace__query_thread_fn query_thread; /* NULL if Windows lacks it */
    ULONG old_interval;                     /* of sampling, to put back; or 0 */
    HANDLE claim;                           /* a named mutex, which is ours while no other tracer may run */
    HANDLE flusher;
    HANDLE wake;  /* an event, for the flush thread */
    HANDLE timer; /* a high-resolution one, for the flusher; may be NULL */
    HMODULE module;
} pmctrace__session_setup;

typedef struct pmctrace__session_state { /* written under the machine lock, and read with none; times are ticks */
    pmctrace__atomic *handle;            /* the tracer's */
    pmctrace__atomic is_halted;          /* for good */
    pmctrace__atomic next_to_remove;     /* of the columns' custom sources, once it is halted */
    pmctrace__atomic stopped_at;         /* when STOP was called; 0 while there is a session */
    pmctrace__atomic final_losses;       /* that STOP gave, plus one; else 0 */
    pmctrace__atomic logging_since;      /* the session's start, or the last resume */
    pmctrace__atomic checking_from;      /* the same, while start or resume waits for a self-check; else 0 */
    pmctrace__atomic has_no_count;       /* the kernel's count of switches is missing, or disagrees with the events */
    pmctrace__atomic pause_asked_at;     /* 0 outside a pause */
    pmctrace__atomic is_resting;         /* the kernel's session has been stopped for that pause */
    uint32_t least_fillers;              /* with fewer, the low columns would stand still, and nothing would show it */
} pmctrace__session_state;

typedef struct pmctrace__consumer_report { /* the consumer writes it, and any thread reads it */
    pmctrace__atomic heartbeats;           /* that have come, and led to results being made final */
    pmctrace__atomic findings;
    pmctrace__atomic findings_from; /* the checking_from that they are of */
    pmctrace__atomic trusts_count;
    pmctrace__atomic distrusts_count;
    pmctrace__atomic is_backlogged;
    pmctrace__atomic query_error;
    pmctrace__atomic exit_code; /* of ProcessTrace, plus one; the flush thread clears it for a new consumer */
} pmctrace__consumer_report;

typedef struct pmctrace__pieces { /* the sum so far over the pieces of a bracket that was suspended */
    uint32_t serial;              /* 0 if the entry is free */
    uint32_t count;
    pmctrace__outcome sum; /* its marker is the last piece's */
    uint64_t on_cpu;       /* ticks */
    void *slot;            /* of the last piece; NULL until that has come */
} pmctrace__pieces;
#define PMCTRACE__PIECE_ENTRIES (4 * PMCTRACE_MAX_SUSPENDED)

typedef struct pmctrace__consumer_state { /* the consumer's alone; the flush thread's while there is no consumer */
    pmctrace__tracker tracker;
    pmctrace__timeline flush_timeline; /* on which the switch count is checked */
    uint64_t threads_version;
    uint64_t losses;          /* the session's total, when last read */
    uint64_t published_at;    /* when results were last published */
    uint32_t steps_left;      /* waiting after that */
    pmctrace__pieces *pieces; /* mapped at the first need */
    uint64_t *heard_until;    /* by CPU, as of the last results; the flush thread reads it under the counts lock */
} pmctrace__consumer_state;

/* the flush thread writes it; before it starts and after it ends, start and stop do */
typedef struct pmctrace__flush_thread {
    HANDLE consumer;         /* NULL if there is none */
    pmctrace__atomic reader; /* the handle from OpenTrace; 0 once closed */
    pmctrace__atomic thread_id;
    pmctrace__atomic marker_error;
} pmctrace__flush_thread;

typedef struct pmctrace__session {
    pmctrace__session_setup setup;
    pmctrace__session_state state;
    pmctrace__atomic is_abandoned; /* stop sets it for a consumer that is stuck or killed: it may touch nothing more */
    char apart[PMCTRACE__APART];
    pmctrace__mutex counts_lock;
    pmctrace__flush_thread flusher;
    pmctrace__consumer_report report;
    pmctrace__consumer_state consumer;
} pmctrace__session;

typedef struct pmctrace__etw_tracer {
    pmctrace base;
    pmctrace__atomic handle;      /* of the kernel's session, or 0. It outlives a run, for a marker that is late. */
    pmctrace__session *session;   /* start writes it; NULL for "none" without sampling */
    int logs_brackets;            /* start writes it: results get their counts from the session */
    DWORD tls;                    /* fixed */
    int has_abandoned_consumer;   /* start or free sets it: the tracer's memory must stay */
    pmctrace__atomic taker_id;    /* the thread that takes the waits, which writes this */
    pmctrace__atomic last_serial; /* any thread adds to it */
    pmctrace__atomic provider;    /* pmctrace_publish's handle; 0 before its first call, and UINT64_MAX if refused */
    CONDITION_VARIABLE news;      /* of results that have become final */
    pmctrace__loader_watch loader;
} pmctrace__etw_tracer;
#define PMCTRACE__ETW(tracer) ((pmctrace__etw_tracer *)(uintptr_t)(tracer))

/* ControlTrace writes its results over the block, so every call gets a fresh one. */
typedef struct pmctrace__properties {
    EVENT_TRACE_PROPERTIES head;
    WCHAR name[1024];
} pmctrace__properties;

PMCTRACE__FN EVENT_TRACE_PROPERTIES *pmctrace__fresh_properties(pmctrace__properties *block) {
    memset(block, 0, sizeof *block);
    block->head.Wnode.BufferSize = sizeof *block;
    block->head.LoggerNameOffset = sizeof block->head;
    return &block->head;
}

/* By name, since the handle of a session that somebody stopped may by now be another program's. */
PMCTRACE__FN ULONG pmctrace__control_session(ULONG code, uint64_t *losses) {
    pmctrace__properties block;
    ULONG result = ControlTraceW(0, PMCTRACE__SESSION_NAME, pmctrace__fresh_properties(&block), code);
    if (losses) *losses = (uint64_t)block.head.EventsLost + block.head.RealTimeBuffersLost + block.head.LogBuffersLost;
    return result;
}

PMCTRACE__FN int pmctrace__fail_call(const char *call, ULONG code, pmctrace_error *error) {
    if (code == ERROR_ACCESS_DENIED || code == ERROR_PRIVILEGE_NOT_HELD)
        return pmctrace__fail_not_elevated(code, error);
    if (code == ERROR_BUSY)
        return pmctrace__fail(error, PMCTRACE_BUSY, code,
                              "The counters are taken, or fewer are free than were asked for (error 170). Close other "
                              "profilers (WPR, VTune, uProf) and hardware monitors; antivirus software such as "
                              "Defender takes them too. \"wpr -pmcsessions\" may name the holder. Or ask for fewer "
                              "counters.");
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

PMCTRACE__FN int pmctrace__fail_counters(ULONG code, pmctrace_error *error) {
    if (code == ERROR_INCORRECT_SIZE || code == ERROR_INVALID_PARAMETER || code == ERROR_NOT_SUPPORTED ||
        code == ERROR_INVALID_FUNCTION)
        return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, code,
                              "Windows cannot count this set (error %u), most likely as the CPU has too few counters. "
                              "Ask for fewer.",
                              (unsigned)code);
    return pmctrace__fail_call("Setting the counters", code, error);
}

/* Sampling needs it. Counting may not, so a refusal is left for StartTrace to report. */
PMCTRACE__FN void pmctrace__enable_profile_privilege(void) {
    HANDLE token;
    TOKEN_PRIVILEGES wanted;
    if (!OpenProcessToken(GetCurrentProcess(), TOKEN_ADJUST_PRIVILEGES, &token)) return;
    wanted.PrivilegeCount = 1;
    wanted.Privileges[0].Attributes = SE_PRIVILEGE_ENABLED;
    if (LookupPrivilegeValueW(NULL, L"SeSystemProfilePrivilege", &wanted.Privileges[0].Luid))
        AdjustTokenPrivileges(token, FALSE, &wanted, 0, NULL, NULL);
    CloseHandle(token);
}

typedef struct pmctrace__interval { /* TRACE_PROFILE_INTERVAL */
    ULONG source;                   /* 0 is the timer */
    ULONG interval;                 /* in 100 ns */
} pmctrace__interval;

PMCTRACE__FN ULONG pmctrace__set_interval(ULONG interval) {
    pmctrace__interval timer = {0, 0};
    timer.interval = interval;
    return pmctrace__set_information(0, PMCTRACE__INFO_INTERVAL, &timer, sizeof timer);
}

/* Takes the machine-wide claim, and makes the machine-wide changes. */
PMCTRACE__FN int pmctrace__session_prepare(pmctrace__session_setup *setup, pmctrace__machine *machine,
                                           pmctrace_error *error) {
    pmctrace__selection *selection = &setup->selection;
    pmctrace__interval timer = {0, 0};
    uint32_t sample_hz = setup->tracer->setup.config.sample_hz;
    SetLastError(0);
    HANDLE claim = CreateMutexW(NULL, FALSE, L"Global\\pmctrace"); /* dies with its process, unlike the session */
    ULONG code = GetLastError(), size;
    if (claim && code != ERROR_ALREADY_EXISTS) setup->claim = claim;
    else if (claim) CloseHandle(claim);
    if (code == ERROR_ALREADY_EXISTS || (!claim && code == ERROR_ACCESS_DENIED))
        return pmctrace__fail(error, PMCTRACE_BUSY, code,
                              "Another pmctrace tracer is running, in this program or another, and Windows has "
                              "counters for one. Stop that one first.");
    if (!claim) return pmctrace__fail_call("CreateMutex", code, error);
    pmctrace__control_session(EVENT_TRACE_CONTROL_STOP,
                              NULL); /* with the claim ours, any session is left from a crash */
    pmctrace__enable_profile_privilege();
    for (uint32_t i = 0; i < selection->count + selection->filler_count; i++) {
        if (selection->ids[i]) continue;
        const char *asked = selection->plan.events[selection->events[i]].name;
        selection->ids[i] = pmctrace__add_source(machine, asked, selection->raws[i], error);
        if (!selection->ids[i]) return 0;
        selection->custom_mask |= 1u << i;
    }
    if (!sample_hz) return 1;
    code = pmctrace__query_information(0, PMCTRACE__INFO_INTERVAL, &timer, sizeof timer, &size);
    if (!code) code = pmctrace__set_interval((ULONG)(PMCTRACE__SECOND / 100 / sample_hz));
    if (!code) setup->old_interval = timer.interval;
    return code ? pmctrace__fail_call("Setting the sampling interval", code, error) : 1;
}

typedef struct pmctrace__event_id { /* CLASSIC_EVENT_ID */
    uint64_t provider[2];
    uint64_t opcode;
} pmctrace__event_id;

PMCTRACE__FN pmctrace__event_id pmctrace__id_of(const uint64_t provider[2], uint64_t opcode) {
    pmctrace__event_id id;
    memcpy(id.provider, provider, sizeof id.provider);
    id.opcode = opcode;
    return id;
}

/* From here on, each needs the machine lock. The order and the values are those known to work on real machines.
   FLUSH does the job of the undocumented millisecond timer. On failure, the caller stops the session. */
PMCTRACE__FN int pmctrace__session_start(pmctrace__session *session, uint32_t fillers, pmctrace_error *error) {
    enum { BY_PERFORMANCE_COUNTER = 1, BUFFER_KB = 256 };
    const pmctrace__setup *setup = &session->setup.tracer->setup;
    pmctrace__selection *selection = &session->setup.selection;
    pmctrace__properties block;
    TRACEHANDLE handle = 0;
    ULONG code = ERROR_ALREADY_EXISTS;
    for (int attempt = 0; attempt < 10 && code == ERROR_ALREADY_EXISTS; attempt++) {
        if (attempt) pmctrace__control_session(EVENT_TRACE_CONTROL_STOP, NULL); /* the last one is still stopping */
        if (attempt) Sleep(20);
        EVENT_TRACE_PROPERTIES *properties = pmctrace__fresh_properties(&block);
        properties->Wnode.Flags = WNODE_FLAG_TRACED_GUID;
        properties->Wnode.ClientContext = BY_PERFORMANCE_COUNTER;
        properties->LogFileMode = EVENT_TRACE_SYSTEM_LOGGER_MODE | EVENT_TRACE_REAL_TIME_MODE;
        properties->EnableFlags = EVENT_TRACE_FLAG_NO_SYSCONFIG;
        if (session->setup.logs_brackets) properties->EnableFlags |= PMCTRACE__BRACKET_EVENTS;
        if (setup->config.sample_hz) properties->EnableFlags |= EVENT_TRACE_FLAG_PROFILE | EVENT_TRACE_FLAG_IMAGE_LOAD;
        if (setup->wants_waits) properties->EnableFlags |= PMCTRACE__WAIT_EVENTS;
        properties->BufferSize = BUFFER_KB;
        properties->MinimumBuffers = 4 * GetActiveProcessorCount(ALL_PROCESSOR_GROUPS) + 16; /* a switch adds none */
        properties->MaximumBuffers = 4 * properties->MinimumBuffers;
        code = StartTraceW(&handle, PMCTRACE__SESSION_NAME, properties);
    }
    if (code) return pmctrace__fail_call("StartTrace", code, error);
    pmctrace__store(&session->state.final_losses, 0);
    pmctrace__store(&session->state.stopped_at, 0);
    pmctrace__store(session->state.handle, handle);
    pmctrace__event_id walked[2] = {pmctrace__id_of(pmctrace__perfinfo_events, PMCTRACE__OP_SAMPLE),
                                    pmctrace__id_of(pmctrace__thread_events, PMCTRACE__OP_SWITCH)};
    pmctrace__event_id ids[3] = {pmctrace__id_of(pmctrace__thread_events, PMCTRACE__OP_SWITCH),
                                 pmctrace__id_of(pmctrace__perfinfo_events, PMCTRACE__OP_ENTER),
                                 pmctrace__id_of(pmctrace__perfinfo_events, PMCTRACE__OP_EXIT)};
    ULONG sources[PMCTRACE_MAX_COUNTERS];
    memcpy(sources, selection->ids + selection->count, fillers * sizeof(ULONG));
    memcpy(sources + fillers, selection->ids, selection->count * sizeof(ULONG));
    session->consumer.tracker.fillers = fillers;
    if (selection->count)
        code = pmctrace__set_information(handle, PMCTRACE__INFO_COUNTERS, sources,
                                         (fillers + selection->count) * sizeof(ULONG));
    if (selection->count && !code) code = pmctrace__set_information(handle, PMCTRACE__INFO_EVENTS, ids, sizeof ids);
    if (code) return pmctrace__fail_counters(code, error);
    if (session->setup.has_stacks)
        code = pmctrace__set_information(handle, PMCTRACE__INFO_STACKS, walked,
                                         (setup->wants_waits ? 2 : 1) * sizeof *walked);
    int is_first_session = !pmctrace__load(&session->state.logging_since);
    if (code && is_first_session) session->setup.has_stacks = session->consumer.tracker.setup.has_stacks = 0;
    return 1;
}

/* Only STOP delivers every buffer. It also gives the last loss totals, which cannot be asked for afterwards. */
PMCTRACE__FN void pmctrace__session_stop(pmctrace__session *session) {
    uint64_t losses;
    if (!pmctrace__load(session->state.handle)) return;
    pmctrace__store(session->state.handle, 0);
    pmctrace__store(&session->state.stopped_at, pmctrace__ticks(NULL));
    if (!pmctrace__control_session(EVENT_TRACE_CONTROL_STOP, &losses))
        pmctrace__store(&session->state.final_losses, losses + 1);
}

/* Notes that logging has just begun. Any self-check that is waited for starts again from here. */
PMCTRACE__FN void pmctrace__session_note_logging(pmctrace__session *session) {
    uint64_t now = pmctrace__ticks(NULL);
    if (pmctrace__load(&session->state.checking_from)) pmctrace__store(&session->state.checking_from, now);
    pmctrace__store(&session->state.logging_since, now);
}

static pmctrace__mutex pmctrace__machine_lock;
static pmctrace__session *pmctrace__running_session; /* for the exit hook; written under that lock */

/* Puts the machine back as it was, without waiting for any thread. ExitProcess may kill a thread in here, and the exit
   hook then does the rest. */
PMCTRACE__FN void pmctrace__session_halt(pmctrace__session *session) {
    const pmctrace__selection *selection = &session->setup.selection;
    if (pmctrace__swap_if(&session->state.is_halted, 0, 1)) pmctrace__session_stop(session);
    else if (pmctrace__running_session == session) pmctrace__control_session(EVENT_TRACE_CONTROL_STOP, NULL);
    else return;
    if (session->setup.old_interval) pmctrace__set_interval(session->setup.old_interval);
    for (uint64_t i; (i = pmctrace__load(&session->state.next_to_remove)) < PMCTRACE_MAX_COUNTERS;) {
        if (selection->custom_mask >> i & 1) pmctrace__remove_source(selection->ids[i]);
        pmctrace__store(&session->state.next_to_remove, i + 1);
    }
    if (session->setup.wake) SetEvent(session->setup.wake);
    if (pmctrace__running_session == session) pmctrace__running_session = NULL;
}

/* A session outlives its process, and goes on logging every system call. By now the lock's holder may be dead. */
PMCTRACE__FN void PMCTRACE__CDECL pmctrace__halt_at_exit(void) {
    int is_locked = pmctrace__try_lock(&pmctrace__machine_lock);
    for (int attempt = 0; !is_locked && attempt < 50; attempt++) {
        Sleep(10);
        is_locked = pmctrace__try_lock(&pmctrace__machine_lock);
    }
    if (pmctrace__running_session) {
        pmctrace__store(&pmctrace__running_session->setup.tracer->control.state, PMCTRACE__STOPPING);
        pmctrace__session_halt(pmctrace__running_session);
    }
    if (is_locked) pmctrace__unlock(&pmctrace__machine_lock);
}

static pmctrace__exit_fn pmctrace__exit_handler;

/* ExitProcess skips a program's atexit, though not a DLL's, and runs the TLS callbacks of both. They are part of the
   image, so none outlives a DLL. */
PMCTRACE__FN void NTAPI pmctrace__on_image_event(void *image, DWORD reason, void *reserved) {
    (void)reserved;
    if (reason != DLL_PROCESS_DETACH) return;
    pmctrace__halt_at_exit();
    if (pmctrace__exit_handler && image == GetModuleHandleW(NULL)) pmctrace__exit_handler();
    if (pmctrace__load(&pmctrace__fiber_tls)) TlsFree((DWORD)pmctrace__load(&pmctrace__fiber_tls) - 1);
    pmctrace__store(&pmctrace__fiber_tls, 0);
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

PMCTRACE__FN void pmctrace__keep_image_hook(void) {
    const PIMAGE_TLS_CALLBACK *volatile used = &pmctrace__image_hook; /* or the linker would drop it */
    (void)used;
}

PMCTRACE__FN void pmctrace__at_exit(pmctrace__exit_fn handler) {
    pmctrace__keep_image_hook();
    (void)atexit(pmctrace__exit_handler = handler);
}

PMCTRACE__FN void pmctrace__hook_exit(pmctrace__session *session) {
    static int is_hooked;
    pmctrace__keep_image_hook();
    if (!is_hooked) (void)atexit(pmctrace__halt_at_exit);
    is_hooked = 1;
    pmctrace__running_session = session;
}

/* ==== @etw-markers ==== */
/* What the library itself logs: begin and end, and checkpoints. Any thread runs this, with no lock. */

typedef struct pmctrace__etw_open { /* the owner writes it */
    pmctrace__open base;
    uint32_t serial; /* with pieces: as in its next marker */
    uint32_t pieces;
} pmctrace__etw_open;

typedef struct pmctrace__etw_slot {
    pmctrace__slot base;
    uint64_t key;            /* the session's, or 0 if brackets are not logged; set when the slot is renewed */
    uint32_t next_sequence;  /* of its marks; the owner's */
    pmctrace__atomic thread; /* a handle, which keeps the id from being used again; the new owner writes it */
    pmctrace__ring counts;   /* its records are written under the counts lock */
    char apart[PMCTRACE__APART];
    pmctrace__atomic final_count; /* written under the counts lock, as is next_in_order */
    uint64_t next_in_order;       /* the first result whose end marker has not been replayed */
    uint32_t sent_count;          /* of switches, in its last checkpoint; the flush thread's */
    pmctrace__timeline timeline;  /* the consumer's */
} pmctrace__etw_slot;

#define PMCTRACE__CHECKPOINTS 32 /* in one marker */

typedef struct pmctrace__marker_event {
    EVENT_TRACE_HEADER header;
    uint64_t key;
    union {
        pmctrace__marker bracket;
        pmctrace__checkpoint checkpoints[PMCTRACE__CHECKPOINTS];
    } payload;
} pmctrace__marker_event;

/* One system call, which never blocks, and fails when ETW has no buffer. `size` is the payload's. */
PMCTRACE__INLINE ULONG pmctrace__write_marker(const pmctrace *tracer, uint64_t key, pmctrace__marker_event *event,
                                              int opcode, size_t size) {
    TRACEHANDLE handle = pmctrace__load_relaxed(&PMCTRACE__ETW(tracer)->handle); /* an old one makes the call fail */
    memset(&event->header, 0, sizeof event->header);
    event->header.Size = (USHORT)(offsetof(pmctrace__marker_event, payload) + size);
    event->header.Class.Type = (UCHAR)opcode;
    event->header.Flags = WNODE_FLAG_TRACED_GUID;
    memcpy(&event->header.Guid, pmctrace__marker_events, sizeof(GUID));
    event->key = key;
    return handle ? TraceEvent(handle, &event->header) : 0;
}

PMCTRACE__INLINE ULONG pmctrace__mark(pmctrace__slot *base, const pmctrace__open *open, uint32_t what) {
    pmctrace__etw_slot *slot = (pmctrace__etw_slot *)base;
    const pmctrace__etw_open *own = (const pmctrace__etw_open *)open;
    pmctrace__marker_event event;
    DWORD program_error = GetLastError();
    uint32_t place = (uint32_t)(own - (const pmctrace__etw_open *)(const void *)base->opens) - 1;
    event.payload.bracket.mark = slot->next_sequence | what | place;
    event.payload.bracket.number = (uint32_t)pmctrace__load_relaxed(&base->stack.ended);
    event.payload.bracket.serial = own->serial;
    event.payload.bracket.pieces = own->pieces;
    slot->next_sequence += PMCTRACE__MARK_SEQUENCE;
    ULONG code =
        pmctrace__write_marker(base->tracer, slot->key, &event, PMCTRACE__OP_BRACKET, sizeof event.payload.bracket);
    SetLastError(program_error);
    return code;
}

/* The ticks are read outside the markers. They time a LOST bracket, and show when its end marker is overdue. */
PMCTRACE__FN pmctrace_bracket pmctrace__begin_marked(pmctrace__slot *slot, const char *label, uint64_t push_depth) {
    pmctrace_bracket bracket;
    pmctrace__open *open = pmctrace__open_next(slot, label, push_depth, &bracket);
    ((pmctrace__etw_open *)open)->serial = ((pmctrace__etw_open *)open)->pieces = 0;
    pmctrace__open_at_ticks(open, bracket, pmctrace__ticks(NULL));
    if (((pmctrace__etw_slot *)slot)->key) pmctrace__mark(slot, open, 0);
    return bracket;
}

/* A session that is stopping may drop the marker, so an end that the stop overtakes is OFF, as any later one is. A
   cause in the record tells the consumer not to wait for the marker. */
PMCTRACE__FN pmctrace_ticket pmctrace__end_marked(pmctrace__slot *slot, pmctrace_bracket bracket, uint64_t tag,
                                                  uint64_t items, pmctrace__open *open) {
    pmctrace_ticket off = {0};
    int has_failed = ((pmctrace__etw_slot *)slot)->key && pmctrace__mark(slot, open, PMCTRACE__MARK_ENDS);
    if (PMCTRACE__RARELY(pmctrace__is_stopped(slot->tracer))) {
        pmctrace__add(&slot->tracer->tallies.off, 1);
        return off;
    }
    if (has_failed) pmctrace__bump(&open->info, (uint64_t)PMCTRACE_CAUSE_EVENTS_DROPPED << PMCTRACE__CAUSE_SHIFT);
    uint64_t ticks = pmctrace__ticks(NULL);
    return pmctrace__record_finish(slot, open, pmctrace__record_start(slot, open, bracket.id, tag, items), ticks);
}

/* Each run of a fiber is a piece of its brackets, with markers of its own, and the consumer adds them up. */
PMCTRACE__FN void pmctrace__os_suspend(pmctrace__slot *slot) {
    for (pmctrace__open **at = slot->stack.top; ((pmctrace__etw_slot *)slot)->key && at > slot->stack.entries; at--) {
        pmctrace__etw_open *open = (pmctrace__etw_open *)*at;
        while (!open->serial) open->serial = (uint32_t)pmctrace__add(&PMCTRACE__ETW(slot->tracer)->last_serial, 1);
        pmctrace__mark(slot, *at, PMCTRACE__MARK_ENDS | PMCTRACE__MARK_SUSPENDS);
        open->pieces++;
    }
}

PMCTRACE__FN void pmctrace__os_resume_brackets(pmctrace__slot *slot) {
    for (pmctrace__open **at = slot->stack.entries; ((pmctrace__etw_slot *)slot)->key && at < slot->stack.top;)
        pmctrace__mark(slot, *++at, 0);
}

PMCTRACE__FN int pmctrace__read_switch_count(const pmctrace__session *session, HANDLE thread, uint32_t *count) {
    enum { SYSTEM_THREAD_INFORMATION_CLASS = 40 };
    struct {
        uint64_t times[3];
        uint32_t wait_time;
        void *start_address, *process_id, *thread_id;
        uint32_t priority, base_priority, context_switches, state, wait_reason;
    } answer;
    if (!session->setup.query_thread || !thread || pmctrace__load(&session->state.has_no_count) ||
        session->setup.query_thread(thread, SYSTEM_THREAD_INFORMATION_CLASS, &answer, sizeof answer, NULL) < 0)
        return 0;
    *count = answer.context_switches;
    return 1;
}

/* The kernel counts a switch and logs it at slightly different moments. So a checkpoint's time lies between two equal
   readings, a microsecond from each. Returns 0 if there is none to be had, or the count is still *unchanged. */
PMCTRACE__FN int pmctrace__take_checkpoint(const pmctrace__session *session, HANDLE thread, const uint32_t *unchanged,
                                           pmctrace__checkpoint *out) {
    uint64_t margin = session->setup.second / 1000000 + 1;
    uint32_t again = 0;
    if (!pmctrace__read_switch_count(session, thread, &again) || (unchanged && again == *unchanged)) return 0;
    for (int attempt = 0; attempt < 64; attempt++) {
        out->count = again;
        out->time = pmctrace__ticks(NULL) + margin;
        while (pmctrace__ticks(NULL) < out->time + margin) continue;
        if (pmctrace__read_switch_count(session, thread, &again) && again == out->count) return 1;
    }
    return 0;
}

/* ==== @etw-counts ==== */
/* A slot's counts ring, which has a record for each of its results, under the same number. A result is final once that
   is there, which need not be in order. All of this runs under the counts lock. */

enum {
    PMCTRACE__COUNTED_CAUSE = 1, /* the other words are set only if this is NONE */
    PMCTRACE__COUNTED_START,
    PMCTRACE__COUNTED_END,
    PMCTRACE__COUNTED_CPU_NS,
    PMCTRACE__COUNTED_SWITCHES,
    PMCTRACE__COUNTED_VALUES
};

/* Only the first call for a result has any effect. `outcome` is needed only with no cause. */
PMCTRACE__FN void pmctrace__make_final(pmctrace__etw_slot *slot, uint64_t n, pmctrace_cause cause,
                                       const pmctrace__outcome *outcome) {
    const pmctrace *tracer = slot->base.tracer;
    uint64_t first = pmctrace__load_relaxed(&slot->final_count);
    if (n < first || pmctrace__ring_check(pmctrace__ring_at(&slot->counts, n), n) != PMCTRACE_PENDING) return;
    pmctrace__atomic *record = pmctrace__ring_claim(&slot->counts, n);
    pmctrace__store(record + PMCTRACE__COUNTED_CAUSE, (uint64_t)cause);
    if (!cause) {
        const pmctrace__selection *selection = &PMCTRACE__ETW(tracer)->session->setup.selection;
        const pmctrace__running_totals *span = &outcome->span;
        uint64_t columns[PMCTRACE__MIGRATIONS_COLUMN + 1], events[PMCTRACE_MAX_COUNTERS] = {0};
        uint64_t wall_ns = pmctrace__minus(pmctrace__ns_at(&tracer->clock, span->time),
                                           pmctrace__ns_at(&tracer->clock, outcome->start));
        memcpy(columns, span->counts, sizeof span->counts);
        columns[PMCTRACE__CPU_TIME_COLUMN] =
            pmctrace__minus(wall_ns, pmctrace__ticks_to_ns(&tracer->clock, span->away));
        columns[PMCTRACE__SWITCHES_COLUMN] = span->switches;
        columns[PMCTRACE__MIGRATIONS_COLUMN] = span->migrations;
        pmctrace__store(record + PMCTRACE__COUNTED_START, outcome->start);
        pmctrace__store(record + PMCTRACE__COUNTED_END, span->time);
        pmctrace__store(record + PMCTRACE__COUNTED_CPU_NS, columns[PMCTRACE__CPU_TIME_COLUMN]);
        pmctrace__store(record + PMCTRACE__COUNTED_SWITCHES, span->switches);
        for (uint32_t i = 0; i < selection->plan.event_count; i++) events[i] = columns[selection->columns[i]];
        for (uint32_t i = 0; i < tracer->setup.set.count; i++) {
            uint64_t value = pmctrace__plan_apply(&selection->plan, i, events);
            pmctrace__store(record + PMCTRACE__COUNTED_VALUES + i, (int64_t)value < 0 ? 0 : value);
        }
    }
    pmctrace__ring_seal(record, n);
    for (; pmctrace__ring_check(record = pmctrace__ring_at(&slot->counts, first), first) == PMCTRACE_OK; first++) {
        uint64_t its_cause = pmctrace__load_relaxed(record + PMCTRACE__COUNTED_CAUSE);
        pmctrace__store(&slot->final_count, first + 1);
        if (its_cause && first >= pmctrace__load(&slot->base.uncounted))
            pmctrace__bump(&slot->base.invalid[its_cause], 1);
    }
}

/* Why a result has had no outcome: a loss or a pause if one explains it, and else `otherwise`. */
PMCTRACE__FN pmctrace_cause pmctrace__why_missing(const pmctrace__tracker *tracker, const pmctrace__etw_slot *slot,
                                                  uint64_t n, pmctrace_cause otherwise) {
    uint64_t words[3]; /* info, start, end */
    if (pmctrace__ring_read(&slot->base.results, n, PMCTRACE__INFO, 3, words) != PMCTRACE_OK) return otherwise;
    pmctrace_cause cause = pmctrace__loss_over(tracker, &slot->timeline, words[1]);
    return cause ? cause : pmctrace__cause_in(words[0]) ? pmctrace__cause_in(words[0]) : otherwise;
}

/* Gives up on each result that ended before the evidence says that all must have come, or whose marker failed. */
PMCTRACE__FN void pmctrace__give_up_overdue(const pmctrace__tracker *tracker, pmctrace__etw_slot *slot,
                                            const pmctrace__evidence *evidence) {
    uint64_t n = pmctrace__load_relaxed(&slot->final_count), times[2], info = 0;
    for (; pmctrace__next_times(&slot->base, &n, times); n = pmctrace__max(n + 1, slot->final_count)) {
        pmctrace__ring_read(&slot->base.results, n, PMCTRACE__INFO, 1, &info);
        int is_missing = times[1] < evidence->heard_until;
        if (info >> PMCTRACE__FLAGS_SHIFT & PMCTRACE_SUSPENDED) times[0] = times[1]; /* each piece has its own begin */
        if (!is_missing && times[1] > evidence->overdue && !pmctrace__cause_in(info) &&
            !pmctrace__loss_over(tracker, &slot->timeline, times[0]))
            return;
        pmctrace_cause cause = pmctrace__why_missing(
            tracker, slot, n, is_missing ? PMCTRACE_CAUSE_EVENT_MISSING : PMCTRACE_CAUSE_UNPROVED);
        while (slot->final_count <= n) pmctrace__make_final(slot, slot->final_count, cause, NULL);
    }
}

/* Adds a piece to its bracket's sum, and returns that if it is now complete. If the table is full, the oldest entry
   nearby gives way: its bracket can then never be complete, and is given up on in time. */
PMCTRACE__FN pmctrace__pieces *pmctrace__add_piece(pmctrace__consumer_state *consumer, void *slot,
                                                   const pmctrace__outcome *piece) {
    enum { WAYS = 16 };
    if (!consumer->pieces)
        consumer->pieces = (pmctrace__pieces *)pmctrace__map(PMCTRACE__PIECE_ENTRIES * sizeof *consumer->pieces);
    if (!consumer->pieces) return NULL;
    pmctrace__pieces *ways = consumer->pieces + pmctrace__spread(piece->marker.serial, PMCTRACE__PIECE_ENTRIES - WAYS);
    pmctrace__pieces *entry = ways;
    for (pmctrace__pieces *way = ways; way < ways + WAYS && entry->serial != piece->marker.serial; way++)
        if (way->serial == piece->marker.serial || way->sum.span.time < entry->sum.span.time) entry = way;
    if (entry->serial != piece->marker.serial) memset(entry, 0, sizeof *entry);
    pmctrace__outcome *sum = &entry->sum;
    entry->serial = piece->marker.serial;
    entry->count++;
    if (piece->cause) sum->cause = piece->cause;
    if (!piece->marker.pieces) sum->start = piece->start;
    sum->span.time = pmctrace__max(sum->span.time, piece->span.time);
    entry->on_cpu += piece->span.time - piece->start - piece->span.away;
    sum->span.switches += piece->span.switches;
    sum->span.migrations += piece->span.migrations;
    for (uint32_t i = 0; i < PMCTRACE_MAX_COUNTERS; i++) sum->span.counts[i] += piece->span.counts[i];
    if (!(piece->marker.mark & PMCTRACE__MARK_SUSPENDS)) {
        entry->slot = slot;
        sum->marker = piece->marker;
    }
    if (!entry->slot || entry->count != sum->marker.pieces + 1) return NULL;
    sum->span.away = pmctrace__minus(sum->span.time - sum->start, entry->on_cpu);
    return entry;
}

/* The whole number of a marker's result; UINT64_MAX if that is final already. Its end may not have returned yet. */
PMCTRACE__FN uint64_t pmctrace__number_of(const pmctrace__etw_slot *slot, const pmctrace__marker *marker) {
    uint64_t first = pmctrace__load_relaxed(&slot->final_count), n = first + (uint32_t)(marker->number - first);
    return n <= pmctrace__load(&slot->base.stack.ended) ? n : UINT64_MAX;
}

/* End markers are replayed in order, so any result that is passed over has lost its own. */
PMCTRACE__FN void pmctrace__take_outcome(void *opaque, const pmctrace__outcome *outcome) {
    pmctrace__etw_slot *slot = (pmctrace__etw_slot *)opaque;
    pmctrace__consumer_state *consumer = &PMCTRACE__ETW(slot->base.tracer)->session->consumer;
    uint64_t n =
        outcome->marker.mark & PMCTRACE__MARK_SUSPENDS ? UINT64_MAX : pmctrace__number_of(slot, &outcome->marker);
    if (outcome->cause && n == pmctrace__load(&slot->base.stack.ended) && pmctrace__is_stopped(slot->base.tracer))
        return; /* the stop has overtaken its end, so it will be no result */
    if (n != UINT64_MAX && !outcome->is_early) {
        for (uint64_t k = pmctrace__max(slot->next_in_order, slot->final_count); k <= n; k++) {
            while (k > slot->final_count + slot->counts.mask) /* one that waits for its pieces is in the way */
                pmctrace__make_final(slot, slot->final_count, PMCTRACE_CAUSE_BACKLOG, NULL);
            if (k < n)
                pmctrace__make_final(
                    slot, k, pmctrace__why_missing(&consumer->tracker, slot, k, PMCTRACE_CAUSE_EVENT_MISSING), NULL);
        }
        slot->next_in_order = n + 1;
    }
    pmctrace__pieces *whole = outcome->marker.serial ? pmctrace__add_piece(consumer, slot, outcome) : NULL;
    if (whole) {
        slot = (pmctrace__etw_slot *)whole->slot;
        n = pmctrace__number_of(slot, &whole->sum.marker);
        if (n != UINT64_MAX) pmctrace__make_final(slot, n, whole->sum.cause, &whole->sum);
        memset(whole, 0, sizeof *whole);
    } else if (!outcome->marker.serial && n <= slot->final_count + slot->counts.mask) {
        pmctrace__make_final(slot, n, outcome->cause, outcome);
    }
}

PMCTRACE__INLINE uint64_t pmctrace__os_final_count(const pmctrace__slot *base) {
    const pmctrace__etw_slot *slot = (const pmctrace__etw_slot *)base;
    return pmctrace__load(slot->key ? &slot->final_count : &base->stack.ended);
}

/* With no lock. */
PMCTRACE__INLINE pmctrace_status pmctrace__os_read_counts(const pmctrace__slot *base, uint64_t n,
                                                          const pmctrace__atomic *record, pmctrace_result *out) {
    const pmctrace__etw_slot *slot = (const pmctrace__etw_slot *)base;
    if (!slot->key) return PMCTRACE_OK;
    int is_closed = pmctrace__state_of(base->tracer) == PMCTRACE__STOPPED;
    record = pmctrace__ring_at(&slot->counts, n);
    pmctrace_status found = pmctrace__ring_check(record, n);
    out->cause = PMCTRACE_CAUSE_SESSION_ENDED;
    if (found != PMCTRACE_OK) return found == PMCTRACE_PENDING && is_closed ? PMCTRACE_OK : found;
    out->cause = (pmctrace_cause)pmctrace__load(record + PMCTRACE__COUNTED_CAUSE);
    if (!out->cause) {
        const pmctrace__clock *clock = &base->tracer->clock;
        out->start_ns = pmctrace__ns_at(clock, pmctrace__load(record + PMCTRACE__COUNTED_START));
        out->wall_ns =
            pmctrace__minus(pmctrace__ns_at(clock, pmctrace__load(record + PMCTRACE__COUNTED_END)), out->start_ns);
        out->cpu_ns = pmctrace__load(record + PMCTRACE__COUNTED_CPU_NS);
        out->context_switches = (uint32_t)pmctrace__load(record + PMCTRACE__COUNTED_SWITCHES);
        out->has_cpu_time = 1;
        for (uint32_t i = 0; i < out->counter_count; i++)
            out->counters[i] = pmctrace__load(record + PMCTRACE__COUNTED_VALUES + i);
    }
    return pmctrace__ring_check(record, n);
}

PMCTRACE__INLINE int pmctrace__os_is_plain(const pmctrace__slot *slot, const pmctrace__atomic *record,
                                           uint32_t has_cpu_time) {
    (void)record;
    return !((const pmctrace__etw_slot *)slot)->key && !has_cpu_time;
}

/* ==== @etw-consumer ==== */
/* The thread in ProcessTrace, and its callbacks. They make no system call for an ordinary event, since each one is
   logged, and would feed itself. */

/* Walks the slots that have counts rings, from *index = 0. Returns NULL after the last. */
PMCTRACE__FN pmctrace__etw_slot *pmctrace__next_counted(const pmctrace__session *session, uint32_t *index) {
    return session->setup.logs_brackets ? (pmctrace__etw_slot *)pmctrace__next_slot(session->setup.tracer, index)
                                        : NULL;
}

/* A 32-bit program is told of at most 32 CPUs in each group of 64, while events carry the true index. */
PMCTRACE__FN uint32_t pmctrace__true_cpu_count(uint32_t told) {
    return sizeof(void *) == 4 && told >= 32 ? 64u * GetMaximumProcessorGroupCount() : told + !told;
}

/* The registry tells such a program whether there is a 33rd, which may be added at any time. */
PMCTRACE__FN uint32_t pmctrace__active_cpu_count(void) {
    char text[128];
    uint32_t told = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), count = pmctrace__true_cpu_count(told);
    int has_32 = told == 32 && count > told && *pmctrace__registry_text(PMCTRACE__CPU_KEY "31", "Identifier", text) &&
                 !*pmctrace__registry_text(PMCTRACE__CPU_KEY "32", "Identifier", text);
    return has_32 ? told : count;
}

/* Events may be missing up to now: from those that have been logged since the last heartbeat that came through, and
   from buffers that were being filled then. */
PMCTRACE__FN void pmctrace__session_lost_events(pmctrace__session *session, pmctrace_cause cause) {
    pmctrace__tracker *tracker = &session->consumer.tracker;
    pmctrace *tracer = session->setup.tracer;
    uint64_t now = pmctrace__ticks(NULL), since = pmctrace__min(tracker->last_beat, session->consumer.published_at);
    pmctrace__note_loss(&tracker->loss, now, cause);
    if (!since || cause == PMCTRACE_CAUSE_PAUSED || cause == PMCTRACE_CAUSE_CORRUPTION) return;
    since -= session->setup.second / 10;
    for (uint32_t i = 0; i < tracker->active_cpus; i++)
        since = pmctrace__min(since, pmctrace__max(session->consumer.heard_until[i], tracker->beats[0]));
    pmctrace__put_lost_waits(tracer, 0, pmctrace__ns_at(&tracer->clock, since), pmctrace__ns_at(&tracer->clock, now),
                             0);
}

/* Makes final all that can be. `losses` was read after the events came, so it covers all that is missing among them. */
PMCTRACE__FN void pmctrace__finalize(pmctrace__session *session, uint64_t losses, int is_complete) {
    pmctrace__consumer_state *consumer = &session->consumer;
    pmctrace__tracker *tracker = &consumer->tracker;
    pmctrace *tracer = session->setup.tracer;
    pmctrace__lock(&session->counts_lock);
    if (!pmctrace__load(&session->is_abandoned)) {
        if (losses != consumer->losses) pmctrace__session_lost_events(session, PMCTRACE_CAUSE_EVENTS_DROPPED);
        pmctrace__add(&tracer->tallies.events_lost, (uint32_t)(losses - consumer->losses) + tracker->dropped_steps);
        pmctrace__add(&tracer->tallies.events_late, tracker->late_events);
        consumer->losses = losses;
        tracker->dropped_steps = tracker->late_events = 0;
        tracker->active_cpus = (uint32_t)pmctrace__min(pmctrace__active_cpu_count(), tracker->setup.cpu_count);
        for (uint32_t i = 0; i < tracker->setup.cpu_count; i++) consumer->heard_until[i] = tracker->cpus[i].heard_until;
        pmctrace__evidence evidence = pmctrace__tracker_advance(tracker, is_complete);
        uint64_t stale = is_complete ? UINT64_MAX : pmctrace__minus(tracker->last_beat, tracker->setup.second);
        pmctrace__expire_stack_parts(tracker, stale, stale);
        if (is_complete && pmctrace__load(&session->state.is_resting))
            pmctrace__note_loss(&tracker->loss, pmctrace__ticks(NULL), PMCTRACE_CAUSE_PAUSED);
        pmctrace__etw_slot *slot;
        for (uint32_t i = 0; (slot = pmctrace__next_counted(session, &i)) != NULL;)
            pmctrace__give_up_overdue(tracker, slot, &evidence);
        consumer->steps_left = tracker->used_steps;
        consumer->published_at = pmctrace__ticks(NULL);
    }
    pmctrace__unlock(&session->counts_lock);
    WakeAllConditionVariable(&PMCTRACE__ETW(tracer)->news);
}

/* The switch count is believed once it has agreed with the events on several of the flush thread's own switches in a
   row. */
PMCTRACE__FN void pmctrace__report(pmctrace__session *session) {
    pmctrace__tracker *tracker = &session->consumer.tracker;
    pmctrace__consumer_report *report = &session->report;
    uint64_t checking_from = pmctrace__load(&session->state.checking_from);
    if (session->consumer.flush_timeline.agreements >= 8) tracker->trusts_count = 1;
    if (pmctrace__load(&session->state.has_no_count)) tracker->trusts_count = 0;
    if (checking_from != tracker->checking_from) pmctrace__tracker_begin_check(tracker, checking_from);
    pmctrace__store(&report->findings, tracker->findings);
    pmctrace__store(&report->findings_from, checking_from);
    pmctrace__store(&report->trusts_count, (uint64_t)tracker->trusts_count);
    pmctrace__store(&report->distrusts_count, session->consumer.flush_timeline.disagreements >= 3);
    pmctrace__store(&report->is_backlogged, tracker->used_steps > tracker->setup.max_steps / 32);
}

PMCTRACE__FN int pmctrace__finalize_now(pmctrace__session *session) {
    uint64_t losses = pmctrace__load(&session->state.final_losses) - 1;
    ULONG code = losses == UINT64_MAX ? pmctrace__control_session(EVENT_TRACE_CONTROL_QUERY, &losses) : 0;
    if (!code) pmctrace__finalize(session, losses, 0);
    pmctrace__store(&session->report.query_error, code);
    pmctrace__report(session);
    return !code;
}

/* A thread is in the thread table before its first marker, so it is known here before any event that matters to it. */
PMCTRACE__FN void pmctrace__learn_threads(pmctrace__session *session) {
    pmctrace__consumer_state *consumer = &session->consumer;
    const pmctrace *tracer = session->setup.tracer;
    consumer->threads_version = pmctrace__load(&tracer->threads.version);
    pmctrace__lock(&session->counts_lock);
    pmctrace__tracker_clear_threads(&consumer->tracker);
    uint32_t thread_id = (uint32_t)pmctrace__load(&session->flusher.thread_id);
    if (thread_id) pmctrace__tracker_add_thread(&consumer->tracker, &consumer->flush_timeline, thread_id, NULL);
    pmctrace__slot *slot;
    for (uint32_t i = 0; !pmctrace__load(&session->is_abandoned) && (slot = pmctrace__next_slot(tracer, &i)) != NULL;) {
        thread_id = (uint32_t)pmctrace__load(&slot->holder.thread_id);
        pmctrace__tracker_add_thread(&consumer->tracker, &((pmctrace__etw_slot *)slot)->timeline, thread_id, slot);
    }
    pmctrace__unlock(&session->counts_lock);
}

/* The library's own threads wake hundreds of times a second, which is of no interest. */
PMCTRACE__FN int pmctrace__is_own_thread(const pmctrace__session *session, uint32_t thread_id) {
    return thread_id == GetCurrentThreadId() || thread_id == pmctrace__load(&session->flusher.thread_id) ||
           thread_id == pmctrace__load(&PMCTRACE__ETW(session->setup.tracer)->taker_id);
}

PMCTRACE__FN void pmctrace__take_sample(void *session, const pmctrace__stack_part *sample, const uint64_t *callers,
                                        uint32_t count, int is_cut) {
    pmctrace *tracer = ((pmctrace__session *)session)->setup.tracer;
    uint32_t flags = (is_cut ? PMCTRACE__SAMPLE_IS_CUT : 0u) | (sample->is_of_wait ? PMCTRACE__SAMPLE_IS_OF_WAIT : 0u) |
                     (sample->is_in_kernel ? PMCTRACE__SAMPLE_IS_IN_KERNEL : 0u);
    if (tracer->setup.wants_waits && pmctrace__is_own_thread((pmctrace__session *)session, sample->thread_id)) return;
    if (count || !sample->is_of_wait)
        pmctrace__put_sample(tracer, sample->thread_id, pmctrace__ns_at(&tracer->clock, sample->time), sample->address,
                             callers, count, flags);
}

PMCTRACE__FN void pmctrace__take_switch(void *session, pmctrace_event *event) {
    pmctrace *tracer = ((pmctrace__session *)session)->setup.tracer;
    event->time_ns = pmctrace__ns_at(&tracer->clock, event->time_ns);
    if (event->kind >= PMCTRACE_EVENT_THREAD_STARTED ||
        !pmctrace__is_own_thread((pmctrace__session *)session, event->thread_id))
        pmctrace__put_switch(tracer, event);
}

PMCTRACE__FN void pmctrace__take_driver(void *session, pmctrace__mapping *driver, const char *path) {
    pmctrace *tracer = ((pmctrace__session *)session)->setup.tracer;
    driver->maybe_from_ns = pmctrace__ns_at(&tracer->clock, driver->maybe_from_ns);
    pmctrace__modules_add_kernel(&tracer->samples.modules, driver, path);
}

/* Healthy sessions end with a corruption event from each CPU, so those from STOP on are only counted. */
PMCTRACE__FN void pmctrace__on_rare_event(pmctrace__session *session, pmctrace__decoded decoded, uint64_t time) {
    pmctrace_cause cause = decoded == PMCTRACE__GOT_LOSS ? PMCTRACE_CAUSE_EVENTS_DROPPED : PMCTRACE_CAUSE_BAD_EVENT;
    if (decoded == PMCTRACE__GOT_HEARTBEAT) {
        if (pmctrace__finalize_now(session)) pmctrace__bump(&session->report.heartbeats, 1);
        return;
    }
    if (decoded == PMCTRACE__GOT_CORRUPTION) {
        uint64_t stopped_at = pmctrace__load(&session->state.stopped_at);
        pmctrace__add(&session->setup.tracer->tallies.corruption_events, 1);
        if (stopped_at && time >= stopped_at) return;
        cause = PMCTRACE_CAUSE_CORRUPTION;
    }
    pmctrace__lock(&session->counts_lock);
    pmctrace__session_lost_events(session, cause);
    pmctrace__unlock(&session->counts_lock);
}

/* These fail to compile unless pmctrace__event is laid out as EVENT_RECORD is. */
typedef char pmctrace__same_size[sizeof(pmctrace__event) == sizeof(EVENT_RECORD) ? 1 : -1];
typedef char pmctrace__same_place[offsetof(pmctrace__event, data) == offsetof(EVENT_RECORD, UserData) ? 1 : -1];

/* Kept apart, so that an event which is only skimmed saves no registers. */
PMCTRACE__FN PMCTRACE__NOINLINE void pmctrace__take_event(pmctrace__session *session, const pmctrace__event *event) {
    uint64_t threads_version = pmctrace__load_relaxed(&session->setup.tracer->threads.version);
    if (PMCTRACE__RARELY(threads_version != session->consumer.threads_version)) pmctrace__learn_threads(session);
    pmctrace__decoded decoded = pmctrace__decode(&session->consumer.tracker, event);
    if (PMCTRACE__RARELY(decoded != PMCTRACE__HANDLED)) pmctrace__on_rare_event(session, decoded, event->time);
}

PMCTRACE__FN void WINAPI pmctrace__on_event(EVENT_RECORD *record) {
    const pmctrace__event *event = (const pmctrace__event *)(const void *)record;
    pmctrace__session *session = (pmctrace__session *)event->context;
    if (PMCTRACE__RARELY(pmctrace__load_relaxed(&session->is_abandoned))) return;
    if (!pmctrace__skim(&session->consumer.tracker, event)) pmctrace__take_event(session, event);
}

/* Any buffer may be the one that a result waits for. But finalizing goes over all waiting steps, so when there are
   many, it is repeated only after they have grown by a quarter, or after 5 ms. */
PMCTRACE__FN ULONG WINAPI pmctrace__after_buffer(EVENT_TRACE_LOGFILEW *log) {
    enum { FEW_STEPS = 64, MANY_STEPS = 8192 };
    pmctrace__session *session = (pmctrace__session *)log->Context;
    const pmctrace__consumer_state *consumer = &session->consumer;
    uint64_t left = consumer->steps_left, added = pmctrace__minus(consumer->tracker.used_steps, left);
    int is_wanted = consumer->tracker.waiting_ends && added &&
                    (left < FEW_STEPS || pmctrace__ticks(NULL) - consumer->published_at > session->setup.second / 200);
    if (!pmctrace__load(&session->is_abandoned) &&
        (is_wanted || consumer->tracker.checking_from || added > left / 4 + MANY_STEPS))
        pmctrace__finalize_now(session);
    return TRUE;
}

PMCTRACE__FN DWORD WINAPI pmctrace__run_consumer(void *argument) {
    pmctrace__session *session = (pmctrace__session *)argument;
    TRACEHANDLE reader = pmctrace__load(&session->flusher.reader);
    pmctrace__store(&session->report.exit_code, 1 + (uint64_t)(reader ? ProcessTrace(&reader, 1, NULL, NULL) : 0));
    return 0;
}

/* ==== @etw-flush ==== */
/* The thread that sends heartbeats and calls FLUSH, turns logging off in a pause, and starts a new session and consumer
   when the old ones die or fall silent. */

/* ProcessTrace returns soon after this, whether or not it has delivered everything. */
PMCTRACE__FN void pmctrace__close_reader(pmctrace__session *session) {
    TRACEHANDLE reader = pmctrace__load(&session->flusher.reader);
    pmctrace__store(&session->flusher.reader, 0);
    if (reader) CloseTrace(reader);
}

PMCTRACE__FN pmctrace_cause pmctrace__why_no_session(const pmctrace__session *session) {
    return pmctrace__load(&session->state.is_resting) ? PMCTRACE_CAUSE_PAUSED : PMCTRACE_CAUSE_SESSION_ENDED;
}

PMCTRACE__FN int pmctrace__consumer_start(pmctrace__session *session, pmctrace_error *error) {
    pmctrace__tracker *tracker = &session->consumer.tracker;
    WCHAR name[] = PMCTRACE__SESSION_NAME;
    EVENT_TRACE_LOGFILEW log;
    memset(&log, 0, sizeof log);
    log.LoggerName = name;
    log.ProcessTraceMode =
        PROCESS_TRACE_MODE_EVENT_RECORD | PROCESS_TRACE_MODE_RAW_TIMESTAMP | PROCESS_TRACE_MODE_REAL_TIME;
    log.EventRecordCallback = pmctrace__on_event;
    log.BufferCallback = pmctrace__after_buffer;
    log.Context = session;
    TRACEHANDLE reader = OpenTraceW(&log);
    if (reader == UINT64_MAX || reader == UINT32_MAX) /* the second is 32-bit Windows' */
        return pmctrace__fail_call("OpenTrace", GetLastError(), error);
    pmctrace__store(&session->flusher.reader, reader);
    pmctrace__store(&session->report.exit_code, 0);
    pmctrace__tracker_forget_cpus(tracker);
    pmctrace__session_lost_events(session, pmctrace__why_no_session(session));
    pmctrace__session_note_logging(session);
    pmctrace__tracker_begin_check(tracker, pmctrace__load(&session->state.checking_from));
    session->consumer.losses = 0;
    session->flusher.consumer = pmctrace__spawn(pmctrace__run_consumer, session, error);
    if (!session->flusher.consumer) pmctrace__close_reader(session);
    return session->flusher.consumer != NULL;
}

/* Once the session is stopped: lets the consumer take the last buffers, then finalizes what is left. Closing the reader
   first could cut events off. A consumer that will not end, or that the process's exit has killed, is abandoned. */
PMCTRACE__FN void pmctrace__consumer_finish(pmctrace__session *session) {
    HANDLE thread = session->flusher.consumer;
    if (!thread) return;
    WaitForSingleObject(thread, 10000);
    uint64_t code = pmctrace__load(&session->report.exit_code) - 1;
    uint64_t losses = pmctrace__load(&session->state.final_losses);
    int is_whole =
        losses && pmctrace__load(&session->flusher.reader) && (!code || code == ERROR_WMI_INSTANCE_NOT_FOUND);
    pmctrace__close_reader(session);
    if (WaitForSingleObject(thread, 5000) != WAIT_OBJECT_0 || !pmctrace__load(&session->report.exit_code)) {
        pmctrace__store(&session->is_abandoned, 1);
    } else {
        if (!is_whole)
            pmctrace__note_loss(&session->consumer.tracker.loss, pmctrace__ticks(NULL), PMCTRACE_CAUSE_SESSION_ENDED);
        pmctrace__finalize(session, losses ? losses - 1 : session->consumer.losses, 1);
    }
    CloseHandle(thread);
    session->flusher.consumer = NULL;
}

/* Tries the most fillers first. Windows refuses at once a list that is too long, and the longest that it takes leaves
   no higher counter free. */
PMCTRACE__FN int pmctrace__session_open(pmctrace__session *session, pmctrace_error *error) {
    int is_open = 0;
    pmctrace__lock(session->setup.machine_lock);
    const pmctrace__selection *selection = &session->setup.selection;
    for (uint32_t fillers = selection->filler_count; !pmctrace__load(&session->state.is_halted); fillers--) {
        is_open = pmctrace__session_start(session, fillers, error);
        if (is_open && selection->low_count && !pmctrace__witness(selection)) session->state.least_fillers = fillers;
        if (is_open || fillers == session->state.least_fillers || !pmctrace__load(session->state.handle)) break;
        pmctrace__session_stop(session);
    }
    is_open = is_open && pmctrace__consumer_start(session, error);
    if (!is_open) pmctrace__session_stop(session);
    pmctrace__store(&session->state.is_resting, 0);
    pmctrace__unlock(session->setup.machine_lock);
    return is_open;
}

/* With no session, nothing more will come for any result. A consumer that is stuck may hold the lock. */
PMCTRACE__FN void pmctrace__give_up_all(pmctrace__session *session) {
    pmctrace_cause cause = pmctrace__why_no_session(session);
    pmctrace__etw_slot *slot;
    if (!pmctrace__try_lock(&session->counts_lock)) return;
    for (uint32_t i = 0; (slot = pmctrace__next_counted(session, &i)) != NULL;) {
        for (uint64_t ended = pmctrace__load(&slot->base.stack.ended); slot->final_count < ended;)
            pmctrace__make_final(slot, slot->final_count, cause, NULL);
    }
    pmctrace__unlock(&session->counts_lock);
    WakeAllConditionVariable(&PMCTRACE__ETW(session->setup.tracer)->news);
}

typedef struct pmctrace__schedule { /* the flush thread's own; times are ticks */
    uint64_t woke_at;
    uint64_t beat_at; /* the last regular beat */
    uint64_t extra_beats_left;
    uint64_t beats;           /* in all */
    uint64_t baselines_since; /* the logging_since that it has sent baselines for */
    uint64_t retry_at;        /* when it may next try for a new session */
    uint64_t visited_at;      /* when it last visited the silent CPUs */
    uint64_t heartbeats;      /* the consumer's count of them */
    uint64_t silence;         /* how long results have waited with that count standing still */
} pmctrace__schedule;

/* Results are LOST for as long as there is no session. One that was stopped on purpose still delivers its buffers. */
PMCTRACE__FN void pmctrace__recover(pmctrace__session *session, pmctrace__schedule *schedule) {
    pmctrace__session_state *state = &session->state;
    HANDLE consumer = session->flusher.consumer;
    pmctrace__lock(session->setup.machine_lock);
    int was_running = pmctrace__load(state->handle) != 0;
    pmctrace__session_stop(session);
    pmctrace__unlock(session->setup.machine_lock);
    if (pmctrace__load(&state->is_halted)) return;
    if (consumer && WaitForSingleObject(consumer, was_running || !session->flusher.reader ? 0 : 1000) != WAIT_OBJECT_0)
        pmctrace__close_reader(session);
    else pmctrace__consumer_finish(session);
    pmctrace__give_up_all(session);
    int is_asked = pmctrace__load(&state->checking_from) > pmctrace__minus(schedule->retry_at, session->setup.second);
    if (session->flusher.consumer || pmctrace__load(&session->is_abandoned) || pmctrace__load(&state->pause_asked_at) ||
        (schedule->woke_at < schedule->retry_at && !is_asked))
        return;
    if (pmctrace__session_open(session, NULL)) schedule->silence = 0;
    schedule->retry_at = pmctrace__ticks(NULL) + session->setup.second;
}

/* Whether a slot's thread needs a checkpoint, and one could be had. Between the rounds that are for all threads, it
   needs one if it has been switched and results may wait for that. Once there are fibers, any thread's may. */
PMCTRACE__FN int pmctrace__checkpoint_slot(const pmctrace__session *session, pmctrace__etw_slot *slot, int is_for_all,
                                           pmctrace__checkpoint *out) {
    const pmctrace *tracer = session->setup.tracer;
    uint64_t version = pmctrace__load(&tracer->threads.version), state = pmctrace__load(&slot->base.holder.state);
    int is_awaited = pmctrace__os_final_count(&slot->base) < pmctrace__load(&slot->base.stack.ended) ||
                     pmctrace__load(&PMCTRACE__ETW(tracer)->last_serial);
    if (state == PMCTRACE__ATTACHING || !(is_awaited || (is_for_all && state == PMCTRACE__HELD))) return 0;
    out->thread_id = (uint32_t)pmctrace__load(&slot->base.holder.thread_id);
    HANDLE thread = (HANDLE)(uintptr_t)pmctrace__load(&slot->thread);
    if (!pmctrace__take_checkpoint(session, thread, is_for_all ? NULL : &slot->sent_count, out)) return 0;
    if (version != pmctrace__load(&tracer->threads.version)) return 0; /* the slot may have changed hands */
    slot->sent_count = out->count;
    return 1;
}

PMCTRACE__FN ULONG pmctrace__send_checkpoints(pmctrace__session *session, int opcode, int is_for_all) {
    pmctrace__marker_event event;
    pmctrace__checkpoint *first = event.payload.checkpoints, *next = first;
    const pmctrace__session_setup *setup = &session->setup;
    pmctrace__etw_slot *slot;
    next->thread_id = GetCurrentThreadId();
    next += setup->logs_brackets && is_for_all && pmctrace__take_checkpoint(session, GetCurrentThread(), NULL, next);
    for (uint32_t i = 0; (slot = pmctrace__next_counted(session, &i)) != NULL;) {
        next += pmctrace__checkpoint_slot(session, slot, is_for_all, next);
        if (next < first + PMCTRACE__CHECKPOINTS) continue;
        pmctrace__write_marker(setup->tracer, setup->key, &event, opcode, sizeof event.payload.checkpoints);
        next = first;
    }
    return pmctrace__write_marker(setup->tracer, setup->key, &event, opcode, (size_t)(next - first) * sizeof *first);
}

/* A beat is a heartbeat marker, and a FLUSH that brings it and all before it to the consumer. */
PMCTRACE__FN void pmctrace__beat(pmctrace__session *session, pmctrace__schedule *schedule, int is_for_all) {
    uint64_t logging_since = pmctrace__load(&session->state.logging_since);
    if (logging_since != schedule->baselines_since && session->setup.logs_brackets)
        pmctrace__send_checkpoints(session, PMCTRACE__OP_BASELINE, 1);
    schedule->baselines_since = logging_since;
    pmctrace__store(
        &session->flusher.marker_error,
        pmctrace__send_checkpoints(session, PMCTRACE__OP_HEARTBEAT, ++schedule->beats % 8 == 0 || is_for_all));
    pmctrace__control_session(EVENT_TRACE_CONTROL_FLUSH, NULL);
}

/* When the earliest result that is not final ended; UINT64_MAX if there is none. */
PMCTRACE__FN uint64_t pmctrace__awaited_since(const pmctrace__session *session) {
    uint64_t earliest = UINT64_MAX, times[2];
    const pmctrace__etw_slot *slot;
    for (uint32_t i = 0; (slot = pmctrace__next_counted(session, &i)) != NULL;) {
        uint64_t n = pmctrace__os_final_count(&slot->base);
        if (pmctrace__next_times(&slot->base, &n, times)) earliest = pmctrace__min(earliest, times[1]);
    }
    return earliest;
}

/* Stops the kernel's session in a pause, once every bracket has its result, or after a second. The first moments of a
   pause are left to the begins that had not seen it yet. */
PMCTRACE__FN void pmctrace__wind_down(pmctrace__session *session) {
    pmctrace__session_state *state = &session->state;
    uint64_t asked_at = pmctrace__load(&state->pause_asked_at), waited = pmctrace__ticks(NULL) - asked_at;
    uint64_t open = pmctrace__load(&session->setup.tracer->fibers.count);
    const pmctrace__etw_slot *slot;
    if (!asked_at || waited < session->setup.second / 50) return;
    for (uint32_t i = 0; (slot = pmctrace__next_counted(session, &i)) != NULL;)
        open += pmctrace__count_open(&slot->base);
    if ((open || pmctrace__awaited_since(session) != UINT64_MAX) && waited < session->setup.second) return;
    pmctrace__lock(session->setup.machine_lock);
    if (pmctrace__load(&state->pause_asked_at) == asked_at) {
        pmctrace__store(&state->is_resting, 1);
        pmctrace__session_stop(session);
    }
    pmctrace__unlock(session->setup.machine_lock);
}

/* Runs for a moment on each CPU that has logged nothing since a time, which makes it log a switch. That wakes idle
   cores and preempts busy ones, so it is done only for a result or a self-check that has waited a while. A CPU outside
   the process's affinity refuses. */
PMCTRACE__FN void pmctrace__visit_silent_cpus(pmctrace__session *session, uint64_t since) {
    GROUP_AFFINITY home, place;
    HANDLE self = GetCurrentThread();
    uint32_t cpu = 0, visits = 0;
    memset(&home, 0, sizeof home);
    memset(&place, 0, sizeof place);
    SetThreadPriority(self, THREAD_PRIORITY_TIME_CRITICAL); /* or a busy thread of the program could hold it there */
    for (DWORD count; (count = GetActiveProcessorCount(place.Group)) != 0; place.Group++) {
        for (DWORD i = 0; i < count && cpu < session->consumer.tracker.setup.cpu_count; i++, cpu++) {
            if (!pmctrace__try_lock(&session->counts_lock)) continue; /* a consumer that is stuck may hold it */
            int is_silent = session->consumer.heard_until[cpu] <= since;
            pmctrace__unlock(&session->counts_lock);
            place.Mask = (KAFFINITY)1 << i;
            if (is_silent && SetThreadGroupAffinity(self, &place, visits ? NULL : &home)) visits++;
        }
    }
    if (visits) SetThreadGroupAffinity(self, &home, NULL);
    SetThreadPriority(self, THREAD_PRIORITY_ABOVE_NORMAL);
}

/* Windows rounds a plain wait up to its timer's period, usually 15.6 ms. */
PMCTRACE__FN void pmctrace__flush_sleep(const pmctrace__session_setup *setup, uint64_t ticks) {
    HANDLE handles[2] = {setup->wake, setup->timer};
    uint64_t ns = pmctrace__ticks_to_ns(&setup->tracer->clock, ticks);
    LARGE_INTEGER due;
    due.QuadPart = -1 - (LONGLONG)(ns / 100); /* negative is from now */
    if (setup->timer && SetWaitableTimer(setup->timer, &due, 0, NULL, NULL, FALSE))
        WaitForMultipleObjects(2, handles, FALSE, (DWORD)(ns / PMCTRACE__MS) + 100);
    else WaitForSingleObject(setup->wake, (DWORD)((ns + PMCTRACE__MS - 1) / PMCTRACE__MS));
}

/* The time between beats: delivery_ms, unless a check, start's own brackets, a pause or overdue results are waiting. */
PMCTRACE__FN uint64_t pmctrace__beat_period_ms(const pmctrace__session *session, int has_leftovers) {
    const pmctrace *tracer = session->setup.tracer;
    int is_pausing = pmctrace__load(&session->state.pause_asked_at) != 0;
    uint64_t most_ms = has_leftovers || is_pausing ? 50 : UINT64_MAX;
    if (!is_pausing && pmctrace__state_of(tracer) != PMCTRACE__COUNTING) most_ms = 5;
    if (pmctrace__load(&session->state.checking_from)) most_ms = 2;
    return pmctrace__min(tracer->setup.config.delivery_ms, most_ms);
}

/* Whether results have waited ten seconds with no heartbeat coming through. A stop in a debugger does not count. */
PMCTRACE__FN int pmctrace__has_fallen_silent(const pmctrace__session *session, pmctrace__schedule *schedule,
                                             uint64_t period, int is_awaited) {
    uint64_t now = pmctrace__ticks(NULL), heartbeats = pmctrace__load(&session->report.heartbeats);
    schedule->silence += pmctrace__min(now - schedule->woke_at, period + session->setup.second / 10);
    if (!is_awaited || heartbeats != schedule->heartbeats) schedule->silence = 0;
    schedule->heartbeats = heartbeats;
    schedule->woke_at = now;
    return schedule->silence > 10 * session->setup.second + 4 * period;
}

/* Does what is due, and returns how long to sleep. ProcessTrace may hold one flush back until the next, so results that
   a beat has left waiting get two more at once. With nothing awaited, beats only keep the queues short. */
PMCTRACE__FN uint64_t pmctrace__flush_step(pmctrace__session *session, pmctrace__schedule *schedule) {
    enum { EXTRA_BEAT_MS = 2, VISIT_MS = 50, IDLE_MS = 100 };
    uint64_t ms = session->setup.second / 1000 + 1, awaited_since = pmctrace__awaited_since(session);
    int is_awaited = awaited_since != UINT64_MAX, has_leftovers = awaited_since < schedule->beat_at;
    uint64_t checking_from = pmctrace__load(&session->state.checking_from);
    int is_checking = checking_from != 0;
    int is_idle = !is_awaited && !is_checking && !pmctrace__load(&session->report.is_backlogged);
    uint64_t period = pmctrace__beat_period_ms(session, has_leftovers) * ms;
    if (pmctrace__has_fallen_silent(session, schedule, period, is_awaited) || !pmctrace__load(session->state.handle) ||
        pmctrace__has_ended(session->flusher.consumer)) {
        pmctrace__recover(session, schedule);
        return pmctrace__min(period, IDLE_MS * ms);
    }
    pmctrace__wind_down(session);
    if (!pmctrace__load(session->state.handle)) return 0;
    uint64_t waiting_since = is_checking && session->setup.logs_brackets ? checking_from : awaited_since;
    uint64_t patience = pmctrace__max(VISIT_MS * ms, 2 * period);
    if (pmctrace__max(waiting_since, schedule->visited_at) < pmctrace__minus(schedule->woke_at, patience)) {
        pmctrace__visit_silent_cpus(session, schedule->woke_at - patience / 2);
        schedule->visited_at = schedule->woke_at;
    }
    if (schedule->woke_at + ms >= schedule->beat_at + (is_idle ? pmctrace__max(period, IDLE_MS * ms) : period)) {
        schedule->beat_at = schedule->woke_at;
        schedule->extra_beats_left = is_idle ? 0 : 2;
        pmctrace__beat(session, schedule, is_idle || is_checking);
    } else if (has_leftovers && schedule->extra_beats_left) {
        schedule->extra_beats_left--;
        pmctrace__beat(session, schedule, 0);
    } else {
        schedule->extra_beats_left = 0;
        if (schedule->woke_at >= schedule->beat_at + period) return period;
    }
    uint64_t until_next = pmctrace__minus(schedule->beat_at + period, pmctrace__ticks(NULL));
    return pmctrace__max(schedule->extra_beats_left ? pmctrace__min(until_next, EXTRA_BEAT_MS * ms) : until_next,
                         ms / 2);
}

PMCTRACE__FN DWORD WINAPI pmctrace__run_flush_thread(void *argument) {
    pmctrace__session *session = (pmctrace__session *)argument;
    pmctrace *tracer = session->setup.tracer;
    pmctrace__schedule schedule;
    memset(&schedule, 0, sizeof schedule);
    pmctrace__store(&session->flusher.thread_id, GetCurrentThreadId());
    pmctrace__add(&tracer->threads.version, 1);
    while (!pmctrace__load(&session->state.is_halted))
        pmctrace__flush_sleep(&session->setup, pmctrace__flush_step(session, &schedule));
    pmctrace__lock(session->setup.machine_lock); /* until the halt has the last loss totals */
    pmctrace__unlock(session->setup.machine_lock);
    pmctrace__consumer_finish(session); /* after the exit hook there may be no stop to do these */
    pmctrace__give_up_all(session);
    pmctrace__swap_if(&tracer->control.state, PMCTRACE__STOPPING, PMCTRACE__STOPPED);
    return 0;
}

/* ==== @etw-start ==== */
/* Starting a session and checking that it works; ending it. */

/* Accepts a half-built session, and one that has ended already. If the exit has killed its threads, their data is in no
   known state, and is left alone. */
PMCTRACE__FN void pmctrace__session_end(pmctrace__session *session) {
    pmctrace__session_setup *setup = &session->setup;
    HANDLE *handles[] = {&setup->flusher, &setup->wake, &setup->timer, &setup->claim};
    pmctrace__lock(setup->machine_lock);
    pmctrace__session_halt(session);
    pmctrace__unlock(setup->machine_lock);
    if (pmctrace__is_last_thread()) {
        pmctrace__store(&session->is_abandoned, 1);
        return;
    }
    if (setup->flusher) WaitForSingleObject(setup->flusher, INFINITE);
    pmctrace__consumer_finish(session);
    pmctrace__give_up_all(session);
    for (size_t i = 0; i < PMCTRACE__COUNT(handles); i++) {
        if (*handles[i]) CloseHandle(*handles[i]);
        *handles[i] = NULL;
    }
}

/* An abandoned consumer may wake at any time, and reach its session, the tracer and the library's code: all stay. */
PMCTRACE__FN void pmctrace__session_free(pmctrace__etw_tracer *etw) {
    pmctrace__session *session = etw->session;
    if (!session) return;
    pmctrace__session_end(session);
    etw->has_abandoned_consumer |= pmctrace__load(&session->is_abandoned) != 0;
    etw->session = NULL;
    if (pmctrace__load(&session->is_abandoned)) return;
    if (session->setup.module) FreeLibrary(session->setup.module);
    pmctrace__unmap(session->consumer.pieces, PMCTRACE__PIECE_ENTRIES * sizeof *session->consumer.pieces);
    pmctrace__tracker_destroy(&session->consumer.tracker);
    pmctrace__release(session->consumer.heard_until);
    pmctrace__release(session);
}

/* Whether the events since the check began show all that a bracket needs. The flush thread's own system calls supply
   them. */
PMCTRACE__FN int pmctrace__diagnose(const pmctrace__session *session, pmctrace_error *error) {
    const pmctrace__selection *selection = &session->setup.selection;
    const pmctrace__consumer_report *report = &session->report;
    uint32_t calls = PMCTRACE__SAW_ENTER | PMCTRACE__SAW_EXIT;
    int has_news = pmctrace__load(&report->heartbeats) &&
                   pmctrace__load(&report->findings_from) == pmctrace__load(&session->state.checking_from);
    ULONG code = (ULONG)pmctrace__minus(pmctrace__load(&report->exit_code), 1);
    if (code) return pmctrace__fail_call("ProcessTrace", code, error);
    code = (ULONG)pmctrace__load(&report->query_error);
    if (code) return pmctrace__fail_call("Asking ETW for its loss totals", code, error);
    code = (ULONG)pmctrace__load(&session->flusher.marker_error);
    if (code && !has_news) return pmctrace__fail_call("TraceEvent", code, error);
    if (!has_news || !pmctrace__load(session->state.handle))
        return pmctrace__fail(error, PMCTRACE_SYSTEM_ERROR, 0,
                              "ETW accepted the session but delivered no events. Close security or anti-cheat software "
                              "that may block tracing, or restart Windows.");
    uint32_t findings = (uint32_t)pmctrace__load(&report->findings);
    if (session->setup.logs_brackets && (findings & calls) != calls)
        return pmctrace__fail(error, PMCTRACE_SYSTEM_ERROR, 0,
                              "ETW delivers no system call events, which carry the counters. Close security or "
                              "anti-cheat software that may block them, or restart Windows.");
    if (findings & ~(findings >> PMCTRACE__COUNTED_SHIFT) & (calls | PMCTRACE__SAW_SWITCH))
        return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                              "ETW delivers events with no counters attached. Ask for fewer counters; in a virtual "
                              "machine, turn on the virtual PMU.");
    uint32_t still = ~(findings >> PMCTRACE__MOVED_SHIFT);
    uint32_t stuck = pmctrace__columns_that_must_move(selection, PMCTRACE__BRANCHES) & still;
    uint32_t witness = pmctrace__witness(selection);
    if ((witness || selection->needs_p_cores) && !(findings & PMCTRACE__SAW_P_CORE))
        return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                              "This set must be checked on a P-core, and none has run any code. Let the program use a "
                              "P-core, or fall back with \"| cycles,instructions\".");
    if (witness & still) return pmctrace__fail_placement(selection, error);
    for (uint32_t i = 0; i < selection->count; i++)
        if (stuck >> i & 1)
            return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                                  "%q is stuck at zero or frozen while code runs. Close profilers and hardware "
                                  "monitors that have a driver; in a virtual machine, turn on the virtual PMU.",
                                  selection->plan.events[selection->events[i]].name);
    return 1;
}

/* Waits until the diagnosis is good and the switch count has been judged. It allows three seconds, because without
   FLUSH the first buffer takes one, and may be late; but less for a fault, once heartbeats are coming through. */
PMCTRACE__FN int pmctrace__self_check(pmctrace__session *session, pmctrace_error *error) {
    const pmctrace__consumer_report *report = &session->report;
    const pmctrace__clock *clock = &session->setup.tracer->clock;
    uint64_t first_heartbeat = pmctrace__load(&report->heartbeats), patience_ms = 3000;
    uint32_t count;
    int has_count = session->setup.logs_brackets && pmctrace__read_switch_count(session, GetCurrentThread(), &count);
    SetEvent(session->setup.wake);
    for (uint64_t waited_ms = 0; waited_ms < patience_ms && !pmctrace__load(&session->state.is_halted);) {
        uint64_t before_ns = pmctrace__now_ns(clock),
                 heartbeats = pmctrace__load(&report->heartbeats) - first_heartbeat;
        int is_judged = !has_count || pmctrace__load(&report->trusts_count) || pmctrace__load(&report->distrusts_count);
        int works = heartbeats >= 2 && pmctrace__diagnose(session, NULL);
        if ((works && is_judged) || (error && pmctrace__load(&report->exit_code) > 1)) break;
        if (works) patience_ms = 3000;
        else if (heartbeats >= 4) patience_ms = pmctrace__min(patience_ms, waited_ms + 400);
        Sleep(1);
        waited_ms += pmctrace__min((pmctrace__now_ns(clock) - before_ns) / PMCTRACE__MS + 1, 100);
    }
    int works = pmctrace__diagnose(session, error);
    pmctrace__lock(session->setup.machine_lock);
    if (session->setup.logs_brackets && !pmctrace__load(&report->trusts_count))
        pmctrace__store(&session->state.has_no_count, 1);
    pmctrace__store(&session->state.checking_from, 0);
    pmctrace__unlock(session->setup.machine_lock);
    return works;
}

PMCTRACE__FN int pmctrace__session_create_tracker(pmctrace__session *session, const pmctrace__machine *machine) {
    const pmctrace_config *config = &session->setup.tracer->setup.config;
    pmctrace__tracker *tracker = &session->consumer.tracker;
    pmctrace__tracker_setup setup;
    memset(&setup, 0, sizeof setup);
    setup.key = session->setup.key;
    setup.second = session->setup.second;
    setup.process_id = GetCurrentProcessId();
    setup.cpu_count = pmctrace__true_cpu_count(GetMaximumProcessorCount(ALL_PROCESSOR_GROUPS));
    setup.counter_count = session->setup.selection.count;
    setup.must_move = pmctrace__columns_that_must_move(&session->setup.selection, PMCTRACE__INSTRUCTIONS);
    setup.must_move |= pmctrace__witness(&session->setup.selection);
    setup.needs_p_cores = session->setup.selection.needs_p_cores;
    setup.max_threads = (uint32_t)pmctrace__max(config->max_threads, pmctrace__slot_count(session->setup.tracer));
    setup.max_threads++; /* for the flush thread */
    if (session->setup.logs_brackets)
        setup.max_steps = 8 * (uint32_t)pmctrace__min(pmctrace__max(config->ring_size, 1 << 15), 1 << 19);
    setup.has_stacks = session->setup.has_stacks;
    setup.give_outcome = pmctrace__take_outcome;
    setup.give_sample = config->sample_hz ? pmctrace__take_sample : NULL;
    setup.give_driver = config->sample_hz ? pmctrace__take_driver : NULL;
    setup.give_switch = session->setup.tracer->setup.wants_waits ? pmctrace__take_switch : NULL;
    setup.user = session;
    session->consumer.heard_until = (uint64_t *)pmctrace__allocate(setup.cpu_count * sizeof(uint64_t));
    if (!pmctrace__tracker_create(tracker, &setup) || !session->consumer.heard_until) return 0;
    for (uint32_t i = 0; i < setup.cpu_count && i < sizeof machine->is_other_kind; i++)
        tracker->cpus[i].is_other_kind = machine->is_other_kind[i];
    return 1;
}

PMCTRACE__FN int pmctrace__session_try(pmctrace__etw_tracer *etw, pmctrace__machine *machine,
                                       const pmctrace__selection *selection, pmctrace_error *error) {
    const pmctrace_config *config = &etw->base.setup.config;
    pmctrace__session *session = etw->session = (pmctrace__session *)pmctrace__allocate(sizeof *session);
    if (!session) return pmctrace__out_of_memory(error);
    pmctrace__session_setup *setup = &session->setup;
    setup->tracer = &etw->base;
    setup->machine_lock = &pmctrace__machine_lock;
    setup->key = pmctrace__ticks(NULL) * 0x9E3779B97F4A7C15u | 1;
    setup->second = pmctrace__ticks_in_a_second();
    setup->selection = *selection;
    setup->logs_brackets = etw->logs_brackets;
    setup->has_stacks = config->sample_hz && config->sample_stacks;
    setup->query_thread = (pmctrace__query_thread_fn)pmctrace__look_up(L"ntdll.dll", "NtQueryInformationThread");
    session->state.handle = &etw->handle;
    session->state.checking_from = pmctrace__ticks(NULL);
    setup->module = pmctrace__hold_module();
    setup->wake = CreateEventW(NULL, FALSE, FALSE, NULL);
    setup->timer = pmctrace__precise_timer();
    int works = (setup->wake && pmctrace__session_create_tracker(session, machine)) || pmctrace__out_of_memory(error);
    works = works && pmctrace__session_prepare(setup, machine, error);
    pmctrace__lock(setup->machine_lock);
    if (setup->claim) pmctrace__hook_exit(session);
    pmctrace__unlock(setup->machine_lock);
    works = works && pmctrace__session_open(session, error);
    if (works) setup->flusher = pmctrace__spawn(pmctrace__run_flush_thread, session, error);
    if (setup->flusher && pmctrace__self_check(session, error)) return 1;
    if (setup->flusher && !pmctrace__load(&session->report.heartbeats)) etw->base.setup.fatal = *error;
    pmctrace__session_free(etw);
    return 0;
}

/* Low events other than loads may truly be zero, so a first session has loads in the place of the highest. */
PMCTRACE__FN int pmctrace__session_try_placing(pmctrace__etw_tracer *etw, pmctrace__machine *machine,
                                               pmctrace__selection *selection, pmctrace_error *error) {
    if (etw->base.setup.fatal.status) {
        *error = etw->base.setup.fatal;
        return 0;
    }
    pmctrace__place_columns(machine, selection);
    if (selection->low_count > 4) return pmctrace__fail_placement(selection, error);
    if (selection->low_count && !pmctrace__takes_custom_sources(machine))
        return pmctrace__fail(
            error, PMCTRACE_NO_COUNTERS, 0,
            "%q may count only on some of this CPU's counters, and it takes Windows 10 version 2004 (build 19041) to "
            "put it there. Update Windows, or fall back with \"| cycles,instructions\".",
            selection->plan.events[selection->events[selection->count - 1]].name);
    if (selection->low_count) pmctrace__machine_find_kinds(machine);
    if (selection->low_count && !pmctrace__witness(selection)) {
        pmctrace__selection trial = *selection;
        trial.raws[trial.count - trial.low_count] = PMCTRACE__INTEL_LOADS;
        trial.ids[trial.count - trial.low_count] = 0;
        if (!pmctrace__session_try(etw, machine, &trial, error)) return 0;
        pmctrace__session_free(etw);
    }
    return pmctrace__session_try(etw, machine, selection, error);
}

/* Says what the session could not do. Without the switch count results wait longer, so they need a larger ring. */
PMCTRACE__FN void pmctrace__describe(pmctrace *tracer, const pmctrace__machine *machine) {
    pmctrace__setup *setup = &tracer->setup;
    const pmctrace__session *session = PMCTRACE__ETW(tracer)->session;
    int has_no_count = session && pmctrace__load(&session->state.has_no_count);
    pmctrace__append(setup->description, sizeof setup->description, "Windows build %u, %s, %u CPUs, %s%s",
                     (unsigned)machine->build, machine->cpu_name,
                     (unsigned)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS),
                     setup->set.count ? "counters by ETW" : "no counters", has_no_count ? ", no switch count" : "");
    if (session && setup->config.sample_hz) setup->has |= PMCTRACE_HAS_KERNEL_SAMPLES;
    if (session && setup->wants_waits) setup->has |= PMCTRACE_HAS_WAITS | PMCTRACE_HAS_WAIT_CAUSES;
    if (session && setup->wants_waits && session->setup.has_stacks) setup->has |= PMCTRACE_HAS_WAIT_STACKS;
    if (has_no_count && setup->has_default_ring) setup->config.ring_size = 65536;
    if (has_no_count)
        pmctrace__add_note(&setup->set,
                           "The kernel's count of switches is missing or does not agree with ETW's, so a bracket that "
                           "was switched waits for an event from every CPU, which can take a tenth of a second. Please "
                           "report what the doctor example prints.");
    if (!setup->config.sample_hz || !setup->config.sample_stacks || (session && session->setup.has_stacks)) return;
    setup->config.sample_stacks = 0;
    pmctrace__add_note(&setup->set, "Windows refused to walk stacks, so samples have no callers.");
}

PMCTRACE__FN int pmctrace__os_open(pmctrace *tracer, pmctrace_error *error) {
    pmctrace__etw_tracer *etw = PMCTRACE__ETW(tracer);
    pmctrace__set *set = &tracer->setup.set;
    pmctrace__machine machine;
    pmctrace__selection selection;
    pmctrace_error unwanted;
    pmctrace__session_free(etw); /* of the last run */
    pmctrace__machine_identify(&machine);
    etw->logs_brackets = set->count || set->kind;
    if (etw->logs_brackets) pmctrace__machine_list_sources(&machine);
    int works = pmctrace__select(&machine, set, 0, &selection, error);
    if (works && (etw->logs_brackets || tracer->setup.config.sample_hz)) {
        works = pmctrace__session_try_placing(etw, &machine, &selection, error);
        /* A fixed counter may be held or dead while general ones are free. */
        if (!works && selection.has_fixed && (error->status == PMCTRACE_BUSY || error->status == PMCTRACE_NO_COUNTERS))
            works = pmctrace__select(&machine, set, 1, &selection, NULL) &&
                    pmctrace__session_try_placing(etw, &machine, &selection, &unwanted);
    }
    pmctrace__watch_loader(&etw->loader, works && tracer->setup.config.sample_hz);
    if (works) pmctrace__describe(tracer, &machine);
    pmctrace__release(machine.sources);
    return works;
}

/* ==== @etw ==== */
/* The remaining functions of @back-end. */

PMCTRACE__FN pmctrace *pmctrace__os_create(pmctrace_error *error) {
    static const pmctrace__layout layout = {sizeof(pmctrace__etw_slot), sizeof(pmctrace__etw_open),
                                            PMCTRACE__BACK_END_DETAILS, 0, PMCTRACE__USER | PMCTRACE__KERNEL};
    pmctrace__etw_tracer *etw = (pmctrace__etw_tracer *)pmctrace__map_partly(sizeof *etw, 0);
    if (!etw) return pmctrace__out_of_memory(error), (pmctrace *)NULL;
    etw->base.size = sizeof *etw;
    etw->base.layout = layout;
    pmctrace__clock_start(&etw->base.clock);
    pmctrace__store(&pmctrace__ask_if_ending, (uintptr_t)pmctrace__look_up(L"ntdll.dll", "RtlDllShutdownInProgress"));
    etw->tls = TlsAlloc(); /* zero in every thread, and with no hook to outlive the tracer */
    if (etw->tls != TLS_OUT_OF_INDEXES) return &etw->base;
    pmctrace__fail_call("TlsAlloc", GetLastError(), error);
    pmctrace__unmap(etw, sizeof *etw);
    return NULL;
}

/* The flush thread stops the session, in pmctrace__wind_down. */
PMCTRACE__FN void pmctrace__os_pause(pmctrace *tracer) {
    pmctrace__session *session = PMCTRACE__ETW(tracer)->session;
    if (!session) return;
    pmctrace__lock(session->setup.machine_lock);
    pmctrace__store(&session->state.pause_asked_at, pmctrace__ticks(NULL));
    pmctrace__unlock(session->setup.machine_lock);
    if (tracer->setup.config.delivery_ms > 50) SetEvent(session->setup.wake);
}

/* If the session has been stopped, the flush thread starts a new one, and this waits until that has passed its
   check. */
PMCTRACE__FN void pmctrace__os_resume(pmctrace *tracer) {
    pmctrace__session *session = PMCTRACE__ETW(tracer)->session;
    if (!session) return;
    pmctrace__lock(session->setup.machine_lock);
    int must_check = !pmctrace__load(session->state.handle);
    if (must_check) pmctrace__store(&session->state.checking_from, pmctrace__ticks(NULL));
    pmctrace__store(&session->state.pause_asked_at, 0);
    pmctrace__unlock(session->setup.machine_lock);
    if (must_check) pmctrace__self_check(session, NULL);
}

PMCTRACE__FN void pmctrace__os_stop(pmctrace *tracer) {
    if (PMCTRACE__ETW(tracer)->session) pmctrace__session_end(PMCTRACE__ETW(tracer)->session);
}

PMCTRACE__FN int pmctrace__os_destroy(pmctrace *tracer) {
    pmctrace__etw_tracer *etw = PMCTRACE__ETW(tracer);
    pmctrace__session_free(etw);
    pmctrace__watch_loader(&etw->loader, 0);
    if (etw->provider && etw->provider != UINT64_MAX) EventUnregister(etw->provider);
    TlsFree(etw->tls);
    return !etw->has_abandoned_consumer;
}

PMCTRACE__INLINE int pmctrace__os_is_forked(const pmctrace *tracer) { return (void)tracer, 0; }

/* Missing a wake-up costs no more than the short timeout. */
PMCTRACE__FN void pmctrace__os_wait(pmctrace *tracer, uint32_t at_most_ms) {
    SRWLOCK lock = SRWLOCK_INIT;
    AcquireSRWLockExclusive(&lock);
    SleepConditionVariableSRW(&PMCTRACE__ETW(tracer)->news, &lock, at_most_ms < 10 ? at_most_ms : 10, 0);
    ReleaseSRWLockExclusive(&lock);
}

PMCTRACE__FN int pmctrace__os_slot_renew(pmctrace__slot *base) {
    pmctrace__etw_slot *slot = (pmctrace__etw_slot *)base;
    const pmctrace__etw_tracer *etw = PMCTRACE__ETW(base->tracer);
    uint32_t most_counters = base->tracer->owner ? PMCTRACE_MAX_COUNTERS : base->counter_count;
    slot->key = etw->logs_brackets ? etw->session->setup.key : 0;
    slot->next_sequence = slot->sent_count = 0;
    slot->next_in_order = 0;
    pmctrace__store(&slot->final_count, 0);
    memset(&slot->timeline, 0, sizeof slot->timeline);
    return !slot->key || pmctrace__ring_renew(&slot->counts, &base->arena, base->tracer->setup.config.ring_size,
                                              PMCTRACE__COUNTED_VALUES + base->counter_count,
                                              PMCTRACE__COUNTED_VALUES + most_counters);
}

PMCTRACE__FN void pmctrace__os_slot_destroy(pmctrace__slot *base) {
    pmctrace__etw_slot *slot = (pmctrace__etw_slot *)base;
    if (slot->thread) CloseHandle((HANDLE)(uintptr_t)slot->thread);
}

/* The thread sends its own first checkpoint, so that its very first bracket can be proved. */
PMCTRACE__FN int pmctrace__os_attach(pmctrace__slot *base) {
    pmctrace__etw_slot *slot = (pmctrace__etw_slot *)base;
    const pmctrace__session *session = PMCTRACE__ETW(base->tracer)->session;
    HANDLE process = GetCurrentProcess(), thread, earlier = (HANDLE)(uintptr_t)pmctrace__load(&slot->thread);
    DWORD rights = SYNCHRONIZE | THREAD_QUERY_INFORMATION | THREAD_QUERY_LIMITED_INFORMATION;
    pmctrace__marker_event event;
    if (!DuplicateHandle(process, GetCurrentThread(), process, &thread, rights, FALSE, 0)) thread = NULL;
    pmctrace__store(&slot->thread, (uintptr_t)thread);
    if (earlier) CloseHandle(earlier);
    base->begin = pmctrace__begin_marked;
    base->end = pmctrace__end_marked;
    if (!thread || !slot->key) return thread != NULL;
    event.payload.checkpoints->thread_id = GetCurrentThreadId();
    int has_checkpoint = pmctrace__take_checkpoint(session, GetCurrentThread(), NULL, event.payload.checkpoints);
    pmctrace__write_marker(base->tracer, slot->key, &event, PMCTRACE__OP_BASELINE,
                           has_checkpoint ? sizeof(pmctrace__checkpoint) : 0);
    return 1;
}

/* The handle stays until the slot is used again, or the id could pass to another program's thread while it is ours. */
PMCTRACE__FN void pmctrace__os_detach(pmctrace__slot *slot) { (void)slot; }

/* Threads that the process's exit has killed do not count: what they left open is no fault of the program's. */
PMCTRACE__FN int pmctrace__os_has_died(const pmctrace__slot *slot) {
    if (pmctrace__is_last_thread()) return 0;
    return pmctrace__has_ended((HANDLE)(uintptr_t)pmctrace__load(&((const pmctrace__etw_slot *)slot)->thread));
}

PMCTRACE__FN void pmctrace__os_remember(pmctrace *tracer, uintptr_t value) {
    TlsSetValue(PMCTRACE__ETW(tracer)->tls, (void *)value);
}

PMCTRACE__FN uintptr_t pmctrace__os_recall(pmctrace *tracer) {
    DWORD program_error = GetLastError(); /* TlsGetValue clears it */
    uintptr_t value = (uintptr_t)TlsGetValue(PMCTRACE__ETW(tracer)->tls);
    SetLastError(program_error);
    return value;
}

PMCTRACE__INLINE pmctrace__slot *pmctrace__os_current(pmctrace *tracer) {
    uintptr_t value = pmctrace__os_recall(tracer);
    if (!value || value & 1 || pmctrace__is_stopped(tracer)) return NULL;
    return pmctrace__is_stale((pmctrace__slot *)value) ? NULL : (pmctrace__slot *)value;
}

/* Nothing to do: the TLS index is the tracer's, so every copy of the library finds the same value. */
PMCTRACE__FN void pmctrace__os_make_current(pmctrace *tracer, pmctrace__slot *slot) { (void)tracer, (void)slot; }

/* Nothing to do: the ETW callback has already queued the samples. */
PMCTRACE__FN void pmctrace__os_collect_samples(pmctrace *tracer) { (void)tracer; }

/* ETW tells of new threads by itself. */
PMCTRACE__FN void pmctrace__os_find_threads(pmctrace *tracer) {
    pmctrace__store(&PMCTRACE__ETW(tracer)->taker_id, GetCurrentThreadId());
}

PMCTRACE__FN void pmctrace__os_scan_modules(pmctrace *tracer, pmctrace__modules *modules) {
    pmctrace__scan_loader(&PMCTRACE__ETW(tracer)->loader, modules);
}

#endif /* _WIN32 */

#ifdef PMCTRACE__LINUX

/* ==== @linux ==== */
/* The services of @system. Under -std=c99 the C library hides much of what they need, and after another include it is
   too late for a feature macro, so they go through syscall(), which is also never a cancellation point. The kernel's
   and ELF's headers are left out too: some toolchains lack them, and they take ordinary names. MemorySanitizer does
   not see what syscall() fills in, so every buffer is zeroed first. */
#include <sys/mman.h>
#include <sys/syscall.h>

typedef struct pmctrace__timespec {
    long seconds;
    long nanoseconds;
} pmctrace__timespec;
extern long pmctrace__syscall(long number, ...) __asm__("syscall");
extern int pmctrace__clock_gettime(int clock, pmctrace__timespec *out) __asm__("clock_gettime");
extern unsigned long pmctrace__getauxval(unsigned long type) __asm__("getauxval");
extern char *pmctrace__realpath(const char *path, char *out) __asm__("realpath");
extern int pmctrace__rename(const char *path, const char *new_path) __asm__("rename");

#if defined(__GLIBC__) && __GLIBC__ == 2 && __GLIBC_MINOR__ < 34
#define PMCTRACE__IN_LIBPTHREAD __attribute__((weak)) /* so that a program that does not record needs no -pthread */
#else
#define PMCTRACE__IN_LIBPTHREAD
#endif
extern int pmctrace__pthread_create(uintptr_t *thread, const void *attributes, void *(*run)(void *),
                                    void *argument) __asm__("pthread_create") PMCTRACE__IN_LIBPTHREAD;
extern int pmctrace__pthread_atfork(void (*before)(void), void (*in_parent)(void),
                                    void (*in_child)(void)) __asm__("pthread_atfork") PMCTRACE__IN_LIBPTHREAD;
extern int pmctrace__pthread_detach(uintptr_t thread) __asm__("pthread_detach") PMCTRACE__IN_LIBPTHREAD;

enum {
    PMCTRACE__CLOCK_REALTIME = 0,
    PMCTRACE__CLOCK_MONOTONIC_RAW = 4,
    PMCTRACE__AT_FDCWD = -100,
    PMCTRACE__O_WRITE = 0x41, /* O_WRONLY and O_CREAT */
    PMCTRACE__O_NONBLOCK = 0x800,
    PMCTRACE__O_CLOEXEC = 0x80000,
#if defined(__arm__)
    PMCTRACE__O_LARGEFILE = 0x20000,
#else
    PMCTRACE__O_LARGEFILE = sizeof(long) == 4 ? 0x8000 : 0,
#endif
    PMCTRACE__F_DUPFD_CLOEXEC = 1030,
    PMCTRACE__LOCK_AT_ONCE = 6, /* LOCK_EX and LOCK_NB */
    PMCTRACE__UNLOCK = 8,
    PMCTRACE__MAP_ANONYMOUS = 0x20,
    PMCTRACE__MAP_POPULATE = 0x8000,
    PMCTRACE__WIPE_ON_FORK = 18,
    PMCTRACE__POPULATE_TO_WRITE = 23,
    PMCTRACE__FUTEX_WAIT_PRIVATE = 128,
    PMCTRACE__FUTEX_WAKE_PRIVATE = 129,
    PMCTRACE__SIG_BLOCK = 0,
    PMCTRACE__SIG_SETMASK = 2
};
#if defined(__x86_64__) /* old C libraries lack this call's number */
#define PMCTRACE__SYS_STATX 332L
#elif defined(__i386__)
#define PMCTRACE__SYS_STATX 383L
#elif defined(__arm__)
#define PMCTRACE__SYS_STATX 397L
#else
#define PMCTRACE__SYS_STATX 291L
#endif
#define PMCTRACE__SIGNAL(number) ((uint64_t)1 << ((number)-1))
#define PMCTRACE__BARRIER() __asm__ volatile("" ::: "memory")

PMCTRACE__FN void *pmctrace__map_partly(size_t size, size_t used) {
    int flags = MAP_PRIVATE | PMCTRACE__MAP_ANONYMOUS | (used == size ? PMCTRACE__MAP_POPULATE : 0);
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (memory == MAP_FAILED) return NULL;
    if (used && used < size && pmctrace__syscall(SYS_madvise, memory, used, (long)PMCTRACE__POPULATE_TO_WRITE) != 0)
        pmctrace__touch(memory, used); /* before Linux 5.14 */
    return memory;
}

PMCTRACE__FN void pmctrace__unmap(void *memory, size_t size) {
    if (memory) munmap(memory, size);
}

/* The word is 1 while it is locked, and 2 if a thread may be waiting too. */
PMCTRACE__FN int pmctrace__try_lock(pmctrace__mutex *mutex) { return __sync_bool_compare_and_swap(&mutex->word, 0, 1); }

PMCTRACE__FN void pmctrace__lock(pmctrace__mutex *mutex) {
    int program_error = errno;
    for (int spin = 0; spin < 200; spin++)
        if (!__atomic_load_n(&mutex->word, __ATOMIC_RELAXED) && pmctrace__try_lock(mutex)) return;
    while (__atomic_exchange_n(&mutex->word, 2, __ATOMIC_ACQUIRE))
        pmctrace__syscall(SYS_futex, &mutex->word, (long)PMCTRACE__FUTEX_WAIT_PRIVATE, 2L, 0L);
    errno = program_error;
}

PMCTRACE__FN void pmctrace__unlock(pmctrace__mutex *mutex) {
    if (__atomic_exchange_n(&mutex->word, 0, __ATOMIC_RELEASE) == 2)
        pmctrace__syscall(SYS_futex, &mutex->word, (long)PMCTRACE__FUTEX_WAKE_PRIVATE, 1L);
}

PMCTRACE__FN size_t pmctrace__page_size(void) {
    enum { PAGE_SIZE_ENTRY = 6 };
    return pmctrace__getauxval(PAGE_SIZE_ENTRY);
}

PMCTRACE__FN uint64_t pmctrace__ns_on(int clock) {
    pmctrace__timespec now = {0, 0};
    pmctrace__clock_gettime(clock, &now);
    return (uint64_t)now.seconds * PMCTRACE__SECOND + (uint64_t)now.nanoseconds;
}

PMCTRACE__FN uint64_t pmctrace__system_ns(void) { return pmctrace__ns_on(PMCTRACE__CLOCK_MONOTONIC_RAW); }
PMCTRACE__FN uint64_t pmctrace__unix_ns(void) { return pmctrace__ns_on(PMCTRACE__CLOCK_REALTIME); }

PMCTRACE__FN void pmctrace__sleep_us(long microseconds) {
    pmctrace__timespec span = {0, microseconds * 1000};
    pmctrace__syscall(SYS_nanosleep, &span, 0L);
}

PMCTRACE__FN void pmctrace__sleep_ms(uint32_t milliseconds) { pmctrace__sleep_us((long)milliseconds * 1000); }

PMCTRACE__FN uint32_t pmctrace__process_id(void) {
#ifndef __cplusplus                 /* In C, a static of this name would silently get the library's calls. */
    extern long syscall(long, ...); /* If this clashes with yours, define PMCTRACE_IMPLEMENTATION in another file. */
#endif
    return (uint32_t)pmctrace__syscall(SYS_getpid);
}

PMCTRACE__FN uint32_t pmctrace__thread_id(void) { return (uint32_t)pmctrace__syscall(SYS_gettid); }
PMCTRACE__FN uint32_t pmctrace__get_last_error(void) { return (uint32_t)errno; }
PMCTRACE__FN void pmctrace__set_last_error(uint32_t code) { errno = (int)code; }

static __thread const void *pmctrace__running_fiber;
PMCTRACE__FN void pmctrace__set_thread_fiber(const void *fiber) { pmctrace__running_fiber = fiber; }
PMCTRACE__FN const void *pmctrace__thread_fiber(void) { return pmctrace__running_fiber; }

PMCTRACE__FN void pmctrace__environment(const char *name, char *out, size_t size) {
    pmctrace__copy_text(out, size, getenv(name));
}

PMCTRACE__FN long pmctrace__open_path(const char *path, long flags) {
    flags |= PMCTRACE__O_CLOEXEC | PMCTRACE__O_LARGEFILE;
    return pmctrace__syscall(SYS_openat, (long)PMCTRACE__AT_FDCWD, path, flags, 0666L);
}

/* Moves a descriptor to the upper part of the table, away from the numbers that a program gets again after closing all
   of its descriptors. The lower part and the last eighth stay the program's: without room, this returns -1. */
PMCTRACE__FN long pmctrace__move_high(long descriptor) {
    enum { OPEN_FILES = 7 };
    uint64_t limits[2] = {1024, 1024};
    pmctrace__syscall(SYS_prlimit64, 0L, (long)OPEN_FILES, 0L, limits);
    long lowest = (long)pmctrace__min(limits[0] / 2, 512);
    long high = pmctrace__syscall(SYS_fcntl, descriptor, (long)PMCTRACE__F_DUPFD_CLOEXEC, lowest);
    int has_room = high >= 0 && (uint64_t)high < limits[0] - limits[0] / 8;
    if (high >= 0) pmctrace__syscall(SYS_close, has_room ? descriptor : high);
    return has_room ? high : -1;
}

static pmctrace__atomic pmctrace__text_bytes; /* that the next function has read, and which are not the program's */

/* The recorder's thread reads /proc/self at any time, also while the program closes all descriptors and opens its own
   in their place. Those must be left alone. */
PMCTRACE__FN int pmctrace__is_still_open(long descriptor, const char *path) {
    enum { PROC = 0x9FA0 };
    uint32_t system[32] = {PROC}; /* a struct statfs, which starts with the type */
    if (descriptor < 0 || strncmp(path, "/proc/self/", strlen("/proc/self/")) != 0) return descriptor >= 0;
    return (!pmctrace__syscall(SYS_fstatfs, descriptor, system) || errno != EBADF) && system[0] == PROC;
}

/* The start of a file as a string, empty if it cannot be read. */
PMCTRACE__FN char *pmctrace__read_text(const char *path, char *out, size_t size) {
    long file = pmctrace__open_path(path, 0);
    memset(out, 0, size);
    for (long done = 0, got = 1; got > 0 && (size_t)done + 1 < size && pmctrace__is_still_open(file, path); done += got)
        got = pmctrace__syscall(SYS_read, file, out + done, size - 1 - (size_t)done);
    if (pmctrace__is_still_open(file, path)) pmctrace__syscall(SYS_close, file);
    pmctrace__add(&pmctrace__text_bytes, strlen(out));
    return out;
}

typedef struct pmctrace__directory {
    const char *path;
    long descriptor;
    long at, size;
    char entries[2048];
} pmctrace__directory;

PMCTRACE__FN int pmctrace__directory_open(pmctrace__directory *directory, const char *path) {
    memset(directory, 0, sizeof *directory);
    directory->path = path;
    directory->descriptor = pmctrace__open_path(path, 0);
    return directory->descriptor >= 0;
}

/* The next name; or NULL, and then the directory is closed. */
PMCTRACE__FN const char *pmctrace__directory_next(pmctrace__directory *directory) {
    enum { SIZE_AT = 16, NAME_AT = 19 }; /* in a linux_dirent64 */
    uint16_t size;
    if (directory->at >= directory->size) {
        if (!pmctrace__is_still_open(directory->descriptor, directory->path)) return NULL;
        directory->at = 0;
        directory->size =
            pmctrace__syscall(SYS_getdents64, directory->descriptor, directory->entries, sizeof directory->entries);
    }
    if (directory->size <= 0) {
        if (pmctrace__is_still_open(directory->descriptor, directory->path))
            pmctrace__syscall(SYS_close, directory->descriptor);
        return NULL;
    }
    const char *entry = directory->entries + directory->at;
    memcpy(&size, entry + SIZE_AT, sizeof size);
    directory->at += size;
    return entry + NAME_AT;
}

PMCTRACE__FN uint64_t pmctrace__usage_after(const char *text, const char *word, uint64_t unit) {
    const char *at = strstr(text, word);
    return at ? strtoull(at + strlen(word), NULL, 10) * unit : UINT64_MAX;
}

PMCTRACE__FN pmctrace__usage pmctrace__process_usage(void) {
    enum { PROCESS_CPU_CLOCK = 2 };
    char io[256], pages[128];
    pmctrace__usage usage;
    usage.cpu_ms = pmctrace__ns_on(PROCESS_CPU_CLOCK) / PMCTRACE__MS;
    uint64_t own_bytes = pmctrace__load(&pmctrace__text_bytes);
    pmctrace__read_text("/proc/self/io", io, sizeof io);
    pmctrace__read_text("/proc/self/statm", pages, sizeof pages);
    usage.bytes_read = pmctrace__usage_after(io, "rchar:", 1);
    if (usage.bytes_read != UINT64_MAX) usage.bytes_read += ((uint64_t)1 << 62) - own_bytes;
    usage.bytes_written = pmctrace__usage_after(io, "wchar:", 1);
    usage.resident_bytes = pmctrace__usage_after(pages, " ", pmctrace__page_size());
    return usage;
}

PMCTRACE__FN void pmctrace__thread_name(uint32_t thread_id, char out[PMCTRACE_MAX_NAME]) {
    enum { GET_NAME = 16 };
    char path[48] = "";
    if (thread_id == pmctrace__thread_id()) {
        pmctrace__syscall(SYS_prctl, (long)GET_NAME, memset(out, 0, PMCTRACE_MAX_NAME), 0L, 0L, 0L);
        return;
    }
    pmctrace__append(path, sizeof path, "/proc/self/task/%u/comm", (unsigned)thread_id);
    size_t size = strlen(pmctrace__read_text(path, out, PMCTRACE_MAX_NAME));
    if (size) out[size - 1] = 0;
}

#if defined(__x86_64__)
typedef struct pmctrace__cpuid_answer {
    uint32_t a, b, c, d;
} pmctrace__cpuid_answer;

PMCTRACE__FN pmctrace__cpuid_answer pmctrace__cpuid(uint32_t leaf) {
    pmctrace__cpuid_answer answer = {leaf, 0, 0, 0};
    __asm__("cpuid" : "+a"(answer.a), "=b"(answer.b), "+c"(answer.c), "=d"(answer.d));
    return answer;
}

PMCTRACE__FN int pmctrace__cpu_says_hybrid(void) { return pmctrace__cpuid(0).a >= 7 && pmctrace__cpuid(7).d >> 15 & 1; }

/* The kernel keeps the TSC as its clock only while it is steady and agrees between CPUs. */
PMCTRACE__FN int pmctrace__direct_ticks_work(void) {
    enum { INVARIANT_TSC = 1 << 8 };
    char source[16];
    pmctrace__read_text("/sys/devices/system/clocksource/clocksource0/current_clocksource", source, sizeof source);
    return (pmctrace__cpuid(0x80000007u).d & INVARIANT_TSC) && strcmp(source, "tsc\n") == 0;
}

PMCTRACE__INLINE uint64_t pmctrace__read_register(void) {
    PMCTRACE__FENCE();
    uint64_t value = __builtin_ia32_rdtsc();
    PMCTRACE__BARRIER();
    return value;
}
#define PMCTRACE__REGISTER_RESTARTS 1 /* even an invariant TSC does, in some sleep states */
#else
PMCTRACE__FN int pmctrace__cpu_says_hybrid(void) { return 0; }
#ifdef __aarch64__
PMCTRACE__FN int pmctrace__direct_ticks_work(void) { return 1; }
PMCTRACE__INLINE uint64_t pmctrace__read_register(void) {
    uint64_t value;
    __asm__ volatile("isb\n\tmrs %0, cntvct_el0" : "=r"(value) : : "memory");
    return value;
}
#else
PMCTRACE__FN int pmctrace__direct_ticks_work(void) { return 0; }
PMCTRACE__INLINE uint64_t pmctrace__read_register(void) { return 0; }
#endif
#define PMCTRACE__REGISTER_RESTARTS 0
#endif /* CPUs */

PMCTRACE__INLINE uint64_t pmctrace__ticks_from(const pmctrace__clock *clock, uint64_t value) {
    return PMCTRACE__REGISTER_RESTARTS ? value + pmctrace__load_relaxed(&clock->shift) : value;
}

/* A register that may restart is trusted only for a few milliseconds after a check. */
PMCTRACE__INLINE int pmctrace__are_trusted(const pmctrace__clock *clock, uint64_t ticks) {
    enum { UNCHECKED_TICKS = 1 << 23 };
    return !PMCTRACE__REGISTER_RESTARTS || ticks - pmctrace__load_relaxed(&clock->checked_at) < UNCHECKED_TICKS;
}

PMCTRACE__INLINE int pmctrace__direct_ticks(const pmctrace__clock *clock, uint64_t *ticks) {
    *ticks = pmctrace__ticks_from(clock, pmctrace__read_register());
    return pmctrace__are_trusted(clock, *ticks);
}

/* Compares the ticks with the system's clock, which the kernel repairs after a sleep. If they have lost more than
   drift could explain, the register has restarted, and `shift` makes up for that. The system's clock is read on both
   sides, so that being preempted here cannot look like a restart. */
PMCTRACE__FN PMCTRACE__NOINLINE uint64_t pmctrace__checked_ticks(pmctrace__clock *clock) {
    enum { CLOSE_NS = 20000 };
    for (;;) {
        uint64_t shift = pmctrace__load(&clock->shift), lead_ns = pmctrace__load(&clock->lead_ns);
        uint64_t checked_at = pmctrace__load(&clock->checked_at), before_ns = pmctrace__system_ns();
        uint64_t ticks = pmctrace__read_register() + shift;
        uint64_t after_ns = pmctrace__system_ns(), ns = pmctrace__ticks_to_ns(clock, ticks);
        int64_t lost_ns = (int64_t)(before_ns + lead_ns - ns);
        uint64_t drift_ns = ticks < checked_at ? PMCTRACE__MS : PMCTRACE__SECOND; /* ticks never go back by drift */
        if (lost_ns < (int64_t)drift_ns || !clock->scale) {
            if (after_ns - before_ns < CLOSE_NS) pmctrace__store(&clock->lead_ns, ns - after_ns);
            pmctrace__store(&clock->checked_at, ticks);
            return ticks;
        }
        double ns_in_a_tick = (double)clock->scale / 4294967296.0;
        pmctrace__swap_if(&clock->shift, shift, shift + (uint64_t)((double)lost_ns / ns_in_a_tick));
    }
}

PMCTRACE__INLINE uint64_t pmctrace__ticks(const pmctrace__clock *clock) {
    uint64_t ticks;
    if (!clock->is_direct) {
        PMCTRACE__FENCE();
        return pmctrace__system_ns();
    }
    return pmctrace__direct_ticks(clock, &ticks) ? ticks : pmctrace__checked_ticks((pmctrace__clock *)(uintptr_t)clock);
}

/* Both clocks at one moment: the tightest of several tries, since any one may be interrupted. */
PMCTRACE__FN uint64_t pmctrace__ticks_beside(const pmctrace__clock *clock, uint64_t *system_ns) {
    uint64_t tightest = UINT64_MAX, ticks = 0;
    *system_ns = 0;
    for (int i = 0; i < 9; i++) {
        uint64_t before = pmctrace__ticks(clock), now = pmctrace__system_ns(), span = pmctrace__ticks(clock) - before;
        if (span >= tightest) continue;
        tightest = span;
        ticks = before + span / 2;
        *system_ns = now;
    }
    return ticks;
}

/* Two milliseconds give the rate to about 5 parts in a million. */
PMCTRACE__FN void pmctrace__clock_start(pmctrace__clock *clock) {
    uint64_t first_ns, last_ns;
    clock->is_direct = pmctrace__direct_ticks_work();
    clock->origin = pmctrace__ticks_beside(clock, &first_ns);
    clock->scale = clock->is_direct ? 0 : (uint64_t)1 << 32; /* 0 while the rate is not known */
    if (!clock->is_direct) return;
    while (pmctrace__system_ns() - first_ns < 2 * PMCTRACE__MS) pmctrace__sleep_ms(2);
    uint64_t ticks = pmctrace__max(pmctrace__ticks_beside(clock, &last_ns) - clock->origin, 1);
    clock->scale = (uint64_t)((double)(last_ns - first_ns) / (double)ticks * 4294967296.0);
    clock->lead_ns = pmctrace__ticks_to_ns(clock, clock->origin + ticks) - last_ns;
}

/* The CPUs that the calling thread may run on. */
PMCTRACE__FN unsigned pmctrace__allowed_cpus(void) {
    uint64_t mask[64] = {0};
    unsigned count = 0;
    pmctrace__syscall(SYS_sched_getaffinity, 0L, sizeof mask, mask);
    for (size_t i = 0; i < PMCTRACE__COUNT(mask); i++) count += (unsigned)__builtin_popcountll(mask[i]);
    return count;
}

/* The worker leaves the one CPU that its creator may be pinned to, where it would delay that thread. */
PMCTRACE__FN void *pmctrace__run_worker(void *worker) {
    enum { SET_NAME = 15 };
    uint64_t all[64];
    if (pmctrace__allowed_cpus() == 1)
        pmctrace__syscall(SYS_sched_setaffinity, 0L, sizeof all, memset(all, -1, sizeof all));
    pmctrace__syscall(SYS_prctl, (long)SET_NAME, "pmctrace", 0L, 0L, 0L);
    pmctrace__store(&((pmctrace__worker *)worker)->thread_id, pmctrace__thread_id());
    ((pmctrace__worker *)worker)->run(((pmctrace__worker *)worker)->argument);
    return NULL;
}

/* A child forked while the worker lists the modules would inherit the loader's lock, held. So fork waits for this one,
   but not for long: the worker may be waiting for a dlclose, and that for an allocator that the fork has locked. */
static pmctrace__mutex pmctrace__loader_lock;
static pmctrace__atomic pmctrace__forking_thread; /* its id, while it holds that lock */

PMCTRACE__FN void pmctrace__before_fork(void) {
    for (int waits = 0; !pmctrace__try_lock(&pmctrace__loader_lock); pmctrace__sleep_ms(1))
        if (++waits > 500) return;
    pmctrace__store(&pmctrace__forking_thread, pmctrace__thread_id());
}

PMCTRACE__FN void pmctrace__after_fork(void) {
    if (pmctrace__swap_if(&pmctrace__forking_thread, pmctrace__thread_id(), 0))
        pmctrace__unlock(&pmctrace__loader_lock);
}

PMCTRACE__FN void pmctrace__in_child(void) { pmctrace__loader_lock.word = 0; }

/* A thread starts with its creator's mask. Signals 32 to 34 are the C library's, which setuid waits on. */
PMCTRACE__FN int pmctrace__worker_start(pmctrace__worker *worker, pmctrace_error *error) {
    int (*volatile create)(uintptr_t *, const void *, void *(*)(void *), void *) = pmctrace__pthread_create;
    uint64_t all = ~(PMCTRACE__SIGNAL(32) | PMCTRACE__SIGNAL(33) | PMCTRACE__SIGNAL(34)), mask = 0;
    if (!create)
        return pmctrace__fail(error, PMCTRACE_SYSTEM_ERROR, 0, "Recording needs a thread. Link with -pthread.");
    static int (*volatile at_fork)(void (*)(void), void (*)(void), void (*)(void)) = pmctrace__pthread_atfork;
    if (at_fork) at_fork(pmctrace__before_fork, pmctrace__after_fork, pmctrace__in_child);
    at_fork = NULL; /* once is enough */
    pmctrace__syscall(SYS_rt_sigprocmask, (long)PMCTRACE__SIG_BLOCK, &all, &mask, sizeof mask);
    int code = create(&worker->handle, NULL, pmctrace__run_worker, worker);
    if (!code) pmctrace__pthread_detach(worker->handle);
    pmctrace__syscall(SYS_rt_sigprocmask, (long)PMCTRACE__SIG_SETMASK, &mask, 0L, sizeof mask);
    return !code || pmctrace__fail(error, PMCTRACE_SYSTEM_ERROR, (uint32_t)code,
                                   "The recorder's thread could not start. Free some memory, or raise \"ulimit -u\".");
}

PMCTRACE__FN void pmctrace__worker_sleep_ms(const pmctrace__worker *worker, uint32_t milliseconds) {
    (void)worker;
    pmctrace__sleep_ms(milliseconds);
}

/* After pthread_exit, main's thread is still counted, as a zombie. That breaks the link "exe", which can be tried with
   no descriptor. */
PMCTRACE__FN int pmctrace__worker_must_leave(pmctrace__worker *worker) {
    char text[4096];
    if (pmctrace__syscall(SYS_readlinkat, 0L, "/proc/self/exe", text, 1L) > 0) return 0;
    pmctrace__read_text("/proc/self/status", text, sizeof text);
    return worker->has_left = strstr(text, "\nState:\tZ") && strstr(text, "\nThreads:\t2\n");
}

PMCTRACE__FN void pmctrace__at_exit(pmctrace__exit_fn handler) { (void)atexit(handler); }

/* Threads run on through exit's handlers, and a stalled write looks at must_give_up by itself. */
PMCTRACE__FN int pmctrace__is_last_thread(void) { return 0; }
PMCTRACE__FN int pmctrace__worker_is_gone(const pmctrace__worker *worker) { return worker->has_left; }
PMCTRACE__FN void pmctrace__worker_interrupt(const pmctrace__worker *worker) { (void)worker; }

/* pthread_join is a cancellation point, and has no limit: an ending thread frees memory, and whoever crashed or called
   exit may hold the allocator's lock. */
PMCTRACE__FN void pmctrace__worker_join(pmctrace__worker *worker, int is_exiting) {
    (void)is_exiting;             /* unloading the library counts as an exit, and must wait too */
    if (worker->has_left) return; /* exit's handlers run on that very thread */
    for (int waits = 0; waits < 2000; waits++, pmctrace__sleep_ms(1))
        if (pmctrace__syscall(SYS_tgkill, (long)pmctrace__process_id(), (long)pmctrace__load(&worker->thread_id), 0L))
            return;
}

PMCTRACE__FN int pmctrace__is_regular(uint32_t mode) {
    enum { TYPE_BITS = 0xF000, REGULAR = 0x8000 };
    return (mode & TYPE_BITS) == REGULAR;
}

/* Gives the device and the inode, which lead every CPU's struct stat, or zeros if the descriptor is closed. Returns
   whether it is a regular file. */
PMCTRACE__FN int pmctrace__file_identity(const pmctrace__file *file, uint64_t out[2]) {
    uint32_t status[64] = {0};
#ifdef SYS_fstat64
    pmctrace__syscall(SYS_fstat64, (long)file->handle, status);
#else
    pmctrace__syscall(SYS_fstat, (long)file->handle, status);
#endif
    memcpy(out, status, 2 * sizeof *out);
#ifdef __x86_64__
    return pmctrace__is_regular(status[6]);
#else
    return pmctrace__is_regular(status[4]);
#endif
}

PMCTRACE__FN int pmctrace__file_is_ours(pmctrace__file *file) {
    uint64_t identity[2];
    pmctrace__file_identity(file, identity);
    if (memcmp(identity, file->identity, sizeof identity) == 0) return 1;
    if (!file->failure) file->failure = EBADF;
    return 0;
}

PMCTRACE__FN int pmctrace__open_file(pmctrace__file *file, const char *path, long flags) {
    long descriptor;
    int waits_left = 100; /* of 10 ms, for a pipe's reader that was started with the program */
    while ((descriptor = pmctrace__open_path(path, flags)) < 0 && (errno == EINTR || (errno == ENXIO && waits_left--)))
        pmctrace__sleep_ms(10);
    file->failure = descriptor < 0 ? (uint32_t)errno : 0;
    long high = descriptor < 0 ? -1 : pmctrace__move_high(descriptor);
    file->handle = (intptr_t)(high < 0 ? descriptor : high);
    file->is_regular = pmctrace__file_identity(file, file->identity);
    return descriptor >= 0;
}

/* Fails only if another holds the lock, and not on a file system that has none. */
PMCTRACE__FN int pmctrace__file_lock(pmctrace__file *file) {
    if (pmctrace__syscall(SYS_flock, (long)file->handle, (long)PMCTRACE__LOCK_AT_ONCE) != 0 && errno == EAGAIN)
        file->failure = EAGAIN;
    return !file->failure;
}

PMCTRACE__FN int pmctrace__file_open(pmctrace__file *file, const char *path, pmctrace__file_use use) {
    if (!pmctrace__open_file(file, path, use == PMCTRACE__TO_READ ? 0 : PMCTRACE__O_WRITE)) return 0;
    long descriptor = (long)file->handle;
    if (use == PMCTRACE__TO_READ || !file->is_regular) return 1;
    if (pmctrace__file_lock(file) && pmctrace__syscall(SYS_ftruncate, descriptor, 0L) != 0)
        file->failure = (uint32_t)errno;
    pmctrace__syscall(SYS_flock, descriptor, (long)PMCTRACE__UNLOCK);
    if (file->failure) pmctrace__syscall(SYS_close, descriptor);
    return !file->failure;
}

/* Whether the path still leads to this file. Another recorder may have renamed it before this one got the lock. */
PMCTRACE__FN int pmctrace__file_is_at(const pmctrace__file *file, const char *path) {
    pmctrace__file other;
    if (!pmctrace__open_file(&other, path, PMCTRACE__O_WRITE)) return 0;
    pmctrace__syscall(SYS_close, (long)other.handle);
    return memcmp(other.identity, file->identity, sizeof other.identity) == 0;
}

/* Behind a symbolic link, it is the file that is renamed. */
PMCTRACE__FN void pmctrace__file_keep_as_old(pmctrace__file *file, const char *path) {
    char real[4096] = "", old[sizeof real + 4];
    const char *target = pmctrace__realpath(path, real) ? real : path;
    pmctrace__copy_text(old, sizeof old, target);
    pmctrace__append_text(old, sizeof old, ".old");
    if (pmctrace__rename(target, old) != 0) file->failure = (uint32_t)errno;
}

/* flock holds it. Pipes and devices are written as they are. */
PMCTRACE__FN int pmctrace__file_claim(pmctrace__file *file, const char *path, uint64_t since_ns, int *is_held) {
    enum { FROM_END = 2 };
    *is_held = 0;
    for (int tries = 0; pmctrace__open_file(file, path, PMCTRACE__O_WRITE | PMCTRACE__O_NONBLOCK); tries++) {
        if (!file->is_regular) return 1;
        file->holder_id = pmctrace__process_id();
        if (tries > 8) file->failure = EAGAIN;
        if (pmctrace__file_lock(file) && pmctrace__file_is_at(file, path)) {
            if (!pmctrace__syscall(SYS_lseek, (long)file->handle, 0L, (long)FROM_END)) return 1;
            if (pmctrace__file_date(path) > since_ns) file->failure = EAGAIN;
            else pmctrace__file_keep_as_old(file, path);
        }
        pmctrace__syscall(SYS_close, (long)file->handle);
        *is_held = file->failure == EAGAIN;
        if (file->failure) break;
    }
    return 0;
}

/* With EPIPE and EFBIG comes a signal that would kill the program. It is held back on this thread, and then taken. */
PMCTRACE__FN size_t pmctrace__file_write(void *opaque, const void *bytes, size_t size) {
    enum { BROKEN_PIPE = 13, FILE_TOO_LARGE = 25, WRITABLE = 4 };
    pmctrace__file *file = (pmctrace__file *)opaque;
    uint64_t signals = PMCTRACE__SIGNAL(BROKEN_PIPE) | PMCTRACE__SIGNAL(FILE_TOO_LARGE), mask = 0, programs_own = 0;
    size_t done = 0;
    int is_masked = !pmctrace__syscall(SYS_rt_sigprocmask, (long)PMCTRACE__SIG_BLOCK, &signals, &mask, sizeof mask);
    pmctrace__syscall(SYS_rt_sigpending, &programs_own, sizeof programs_own);
    while (done < size && !file->failure && pmctrace__file_is_ours(file)) {
        long wrote = pmctrace__syscall(SYS_write, (long)file->handle, (const char *)bytes + done, size - done);
        struct {
            int descriptor;
            short wanted, got;
        } watch = {(int)file->handle, WRITABLE, 0};
        pmctrace__timespec a_while = {0, 50 * (long)PMCTRACE__MS};
        if (wrote > 0) done += (size_t)wrote;
        else if (!wrote || (errno != EAGAIN && errno != EINTR)) file->failure = wrote ? (uint32_t)errno : EIO;
        else if (pmctrace__load(&file->must_give_up)) file->failure = ETIMEDOUT;
        else pmctrace__syscall(SYS_ppoll, &watch, 1L, &a_while, 0L, 0L);
    }
    if (file->failure == EPIPE || file->failure == EFBIG) {
        pmctrace__timespec at_once = {0, 0};
        signals = PMCTRACE__SIGNAL(file->failure == EPIPE ? BROKEN_PIPE : FILE_TOO_LARGE) & ~programs_own;
        pmctrace__syscall(SYS_rt_sigtimedwait, &signals, 0L, &at_once, sizeof signals);
    }
    if (is_masked) pmctrace__syscall(SYS_rt_sigprocmask, (long)PMCTRACE__SIG_SETMASK, &mask, 0L, sizeof mask);
    return done;
}

PMCTRACE__FN size_t pmctrace__file_read(void *opaque, void *bytes, size_t size) {
    pmctrace__file *file = (pmctrace__file *)opaque;
    while (!file->failure && pmctrace__file_is_ours(file)) {
        long got = pmctrace__syscall(SYS_read, (long)file->handle, bytes, size);
        if (got >= 0) return (size_t)got;
        if (errno != EINTR) file->failure = (uint32_t)errno;
    }
    return 0;
}

/* The system's reason why it may not be written, or 0. */
PMCTRACE__FN uint32_t pmctrace__write_refusal(const char *path) {
    enum { TO_WRITE = 2 };
    return pmctrace__syscall(SYS_faccessat, (long)PMCTRACE__AT_FDCWD, path, (long)TO_WRITE) ? (uint32_t)errno : 0;
}

/* For the folder that the path is in, and then for each that its symbolic links lead to. It overwrites the path. */
PMCTRACE__FN uint32_t pmctrace__folder_refusal(char *path, size_t size) {
    for (int links = 0; links < 40; links++) {
        char target[4096] = "", *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
        pmctrace__syscall(SYS_readlinkat, (long)PMCTRACE__AT_FDCWD, path, target, sizeof target - 1);
        pmctrace__copy_text(name, size - (size_t)(name - path), ".");
        uint32_t refusal = pmctrace__write_refusal(path);
        if (refusal || !*target) return refusal;
        if (*target == '/') name = path;
        pmctrace__copy_text(name, size - (size_t)(name - path), target);
    }
    return ELOOP;
}

/* The folder must be writable too, except for a pipe or a device, which is not renamed. */
PMCTRACE__FN int pmctrace__file_try(pmctrace__file *file, const char *path) {
    char copy[PMCTRACE_MAX_LABEL] = "";
    pmctrace__append(copy, sizeof copy, "%s/", path);
    file->failure = *path && !pmctrace__write_refusal(copy) ? EISDIR : pmctrace__write_refusal(path);
    int is_new = file->failure == ENOENT && *path;
    if (is_new || (!file->failure && pmctrace__file_date(path) != PMCTRACE__NOT_A_FILE))
        file->failure = pmctrace__folder_refusal(pmctrace__copy_text(copy, sizeof copy, path), sizeof copy);
    return !file->failure;
}

/* struct statx, unlike struct stat, is the same on every CPU. */
PMCTRACE__FN uint64_t pmctrace__file_date(const char *path) {
    enum { TYPE_AND_DATE = 0x41, MODE_AT = 7, DATE_AT = 28 };
    uint32_t about[64] = {0};
    pmctrace__syscall(PMCTRACE__SYS_STATX, (long)PMCTRACE__AT_FDCWD, path, 0L, (long)TYPE_AND_DATE, about);
    if (about[MODE_AT] && !pmctrace__is_regular(about[MODE_AT])) return PMCTRACE__NOT_A_FILE;
    return about[DATE_AT] * PMCTRACE__SECOND + about[DATE_AT + 2];
}

PMCTRACE__FN void pmctrace__complete_path(char *path, size_t size) {
    char folder[4096] = "";
    if (!*path || *path == '/' || pmctrace__syscall(SYS_getcwd, folder, sizeof folder) < 0 || *folder != '/') return;
    size_t length = strlen(folder);
    if (length + 1 + strlen(path) >= size) return;
    memmove(path + length + 1, path, strlen(path) + 1);
    memcpy(path, folder, length + 1);
    path[length] = '/';
}

PMCTRACE__FN uint64_t pmctrace__file_position(const pmctrace__file *file) {
    enum { FROM_CURRENT = 1 };
    return (uint64_t)pmctrace__syscall(SYS_lseek, (long)file->handle, 0L, (long)FROM_CURRENT);
}

/* A forked child shares the lock, and would keep it after this process has closed the file. */
PMCTRACE__FN void pmctrace__file_close(pmctrace__file *file) {
    if (pmctrace__file_is_ours(file)) {
        if (file->holder_id == pmctrace__process_id())
            pmctrace__syscall(SYS_flock, (long)file->handle, (long)PMCTRACE__UNLOCK);
        if (pmctrace__syscall(SYS_close, (long)file->handle) != 0 && errno != EINTR && !file->failure)
            file->failure = (uint32_t)errno;
    }
    file->handle = -1;
}

PMCTRACE__FN void pmctrace__fail_file(const pmctrace__file *file, const char *verb, const char *path,
                                      pmctrace_error *error) {
    const char *why = "the system refused; check the path and the disk";
    switch (file->failure) {
    case ENOENT: why = "it or its folder does not exist; check the path"; break;
    case EAGAIN: why = "another program is recording to it; give another path"; break;
    case ENAMETOOLONG: why = "the name is too long; give a shorter one"; break;
    case EISDIR: why = "it is a folder; give a file's name"; break;
    case EACCES: why = "access is denied; check the permissions, and that no other program holds it"; break;
    case EROFS: why = "the disk is read-only; give a path on another"; break;
    case ENOSPC: why = "the disk is full; free some space. The blocks written so far can be read"; break;
    case EFBIG: why = "it is as large as a file may be; raise \"ulimit -f\", or use another disk"; break;
    case EPIPE: why = "the pipe's reader has gone; keep it running, or give a file's name"; break;
    case ENXIO: why = "it is a pipe that nobody reads; start its reader first"; break;
    case ETIMEDOUT: why = "its reader has taken nothing for 10 s; keep it running, or give a file's name"; break;
    case EBADF: why = "the program closed its descriptor; open the capture after closing descriptors"; break;
    default: break;
    }
    pmctrace__fail(error, PMCTRACE_SYSTEM_ERROR, file->failure, "Cannot %s %q: %s.", verb, path, why);
}

/* ==== @elf ==== */
/* The modules of this process. */

typedef struct pmctrace__segment { /* ElfW(Phdr) */
    uint32_t type;
#if UINTPTR_MAX > 0xFFFFFFFFu
    uint32_t flags;
    uint64_t file_offset, address, physical_address, file_size, size, alignment;
#else
    uint32_t file_offset, address, physical_address, file_size, size, flags, alignment;
#endif
} pmctrace__segment;

typedef struct pmctrace__elf { /* dl_phdr_info */
    uintptr_t bias;
    const char *name;
    const pmctrace__segment *segments;
    uint16_t segment_count;
    unsigned long long loads, unloads;
} pmctrace__elf;
extern int pmctrace__each_elf(int (*visit)(pmctrace__elf *, size_t, void *), void *user) __asm__("dl_iterate_phdr");

PMCTRACE__FN void pmctrace__find_build_id(const uint8_t *notes, uint64_t size, uint64_t align,
                                          pmctrace_module *module) {
    enum { GNU_BUILD_ID = 3 };
    struct {
        uint32_t name_size, value_size, type;
    } note;
    for (uint64_t at = 0, value; at + sizeof note <= size; at = (value + note.value_size + align - 1) / align * align) {
        memcpy(&note, notes + at, sizeof note);
        value = (at + sizeof note + note.name_size + align - 1) / align * align;
        if (note.type == GNU_BUILD_ID && note.name_size == 4 && note.value_size <= sizeof module->build_id &&
            value + note.value_size <= size && memcmp(notes + at + sizeof note, "GNU", 4) == 0)
            memcpy(module->build_id, notes + value, module->build_id_size = note.value_size);
    }
}

PMCTRACE__FN int pmctrace__scan_module(pmctrace__elf *elf, size_t size, void *user) {
    enum { LOADED = 1, NOTES = 4 }; /* types of segment */
    pmctrace__modules *modules = (pmctrace__modules *)user;
    pmctrace__mapping met;
    const char *name = elf->name && elf->name[0] ? elf->name : "/proc/self/exe";
    uint64_t page_size = pmctrace__page_size(), first_end = 0;
    char path[4096];
    if (!modules->met && size >= sizeof *elf && pmctrace__modules_are_unchanged(modules, elf->loads, elf->unloads))
        return 1;
    memset(&met, 0, sizeof met);
    met.bias = elf->bias;
    met.low = UINT64_MAX;
    modules->loads[1] = size >= sizeof *elf ? elf->loads : 0;
    modules->unloads[1] = size >= sizeof *elf ? elf->unloads : 0;
    for (const pmctrace__segment *segment = elf->segments; segment < elf->segments + elf->segment_count; segment++) {
        uintptr_t start = elf->bias + segment->address;
        if (segment->type == NOTES)
            pmctrace__find_build_id((const uint8_t *)start, segment->size, segment->alignment == 8 ? 8 : 4,
                                    &met.module);
        if (segment->type != LOADED) continue;
        if (!met.high) first_end = (start + segment->size + page_size - 1) / page_size * page_size;
        met.low = pmctrace__min(met.low, start);
        met.high = pmctrace__max(met.high, start + segment->size);
    }
    met.identity =
        pmctrace__hash(pmctrace__hash(met.high, name, strlen(name)), met.module.build_id, met.module.build_id_size);
    if (pmctrace__modules_meet(modules, met.low, met.identity)) return 0;
    /* If the program was started as "ld.so game", exe is the loader. The file of its first mapping is not. */
    char mapping[64] = "";
    pmctrace__append(mapping, sizeof mapping, "/proc/self/map_files/%X-%X", met.low, first_end);
    int is_found = (name != elf->name && pmctrace__realpath(mapping, path)) || pmctrace__realpath(name, path);
    pmctrace__modules_add(modules, &met, is_found ? path : name);
    return 0;
}

PMCTRACE__FN void pmctrace__add_kernel_module(pmctrace__modules *modules, const char *name, const char *notes_path,
                                              uint64_t low, uint64_t size) {
    pmctrace__mapping met;
    char notes[1024], path[PMCTRACE_MAX_NAME + 2] = "";
    memset(&met, 0, sizeof met);
    met.low = low;
    met.high = low + size;
    pmctrace__read_text(notes_path, notes, sizeof notes);
    pmctrace__find_build_id((const uint8_t *)notes, sizeof notes, 4, &met.module);
    pmctrace__append(path, sizeof path, "[%s]", name);
    if (low) pmctrace__modules_add_kernel(modules, &met, path); /* a user without the rights sees zeros */
}

/* _stext is among the first symbols. Finding the image's end would take a tenth of a second, so it gets more room than
   any kernel needs, and the modules, which are added later, take precedence. */
PMCTRACE__FN void pmctrace__scan_kernel(pmctrace__modules *modules) {
    enum { TEXT_BYTES = 65536, IMAGE_BYTES = 128 << 20 };
    char *text = (char *)pmctrace__map(TEXT_BYTES), *line;
    if (!text) return;
    line = strstr(pmctrace__read_text("/proc/kallsyms", text, TEXT_BYTES), " _stext\n");
    while (line && line > text && line[-1] != '\n') line--;
    if (line)
        pmctrace__add_kernel_module(modules, "kernel", "/sys/kernel/notes", strtoull(line, NULL, 16), IMAGE_BYTES);
    for (line = pmctrace__read_text("/proc/modules", text, TEXT_BYTES); strchr(line, '\n');
         line = strchr(line, '\n') + 1) {
        const char *rest = line, *address = strstr(line, " 0x");
        char name[PMCTRACE_MAX_NAME], path[128] = "";
        pmctrace__next_word(&rest, name);
        pmctrace__append(path, sizeof path, "/sys/module/%s/notes/.note.gnu.build-id", name);
        if (address)
            pmctrace__add_kernel_module(modules, name, path, strtoull(address, NULL, 16), strtoull(rest, NULL, 10));
    }
    pmctrace__unmap(text, TEXT_BYTES);
}

PMCTRACE__FN void pmctrace__os_scan_modules(pmctrace *tracer, pmctrace__modules *modules) {
    (void)tracer;
    pmctrace__lock(&pmctrace__loader_lock);
    pmctrace__each_elf(pmctrace__scan_module, modules);
    pmctrace__unlock(&pmctrace__loader_lock);
}

/* The main program comes first. Its constants are in the segments before the first writable one. */
PMCTRACE__FN int pmctrace__find_constants(pmctrace__elf *elf, size_t size, void *user) {
    enum { LOADED = 1, WRITABLE = 2 };
    pmctrace__range *range = (pmctrace__range *)user;
    for (const pmctrace__segment *segment = elf->segments; segment < elf->segments + elf->segment_count; segment++) {
        uintptr_t start = elf->bias + segment->address;
        if (segment->type != LOADED) continue;
        if (segment->flags & WRITABLE) break;
        if (!range->size) range->low = start;
        range->size = start + segment->size - range->low;
    }
    return size != 0;
}

PMCTRACE__FN pmctrace__range pmctrace__constant_data(void) {
    pmctrace__range range = {0, 0};
    pmctrace__each_elf(pmctrace__find_constants, &range);
    return range;
}

/* ==== @perf-events ==== */
/* Opening one perf event, and saying why it would not open. */

typedef struct pmctrace__perf_attr { /* perf_event_attr */
    uint32_t type, size;
    uint64_t config, sample_period, sample_type, read_format;
    unsigned disabled : 1, : 1, pinned : 1, : 1, exclude_user : 1, exclude_kernel : 1, exclude_hv : 1, : 3;
    unsigned : 3, task : 1, : 4, sample_id_all : 1, : 1, exclude_guest : 1, exclude_callchain_kernel : 1, : 3;
    unsigned use_clockid : 1, context_switch : 1, : 5;
    uint32_t unused_1[3];
    uint64_t config1;
    uint32_t unused_2[7], clockid, unused_3[3];
    uint16_t sample_max_stack, unused_4[13];
} pmctrace__perf_attr;

typedef struct pmctrace__perf_page { /* perf_event_mmap_page */
    uint32_t versions[2];
    uint32_t lock;  /* changes whenever the kernel changes the page */
    uint32_t index; /* of the hardware counter, plus one; 0 if it has none now */
    uint64_t offset, time_enabled, time_running, capabilities;
    uint16_t counter_bits, unused[487];
    pmctrace__atomic data_head, data_tail; /* of the ring in the pages after this one */
} pmctrace__perf_page;

enum {
    PMCTRACE__DUMMY_EVENT = 9, /* a software event that counts nothing */
    PMCTRACE__SAMPLE_IP_FIELD = 1,
    PMCTRACE__SAMPLE_THREAD_FIELD = 2,
    PMCTRACE__SAMPLE_TIME_FIELD = 4,
    PMCTRACE__SAMPLE_RAW_FIELD = 1024,
    PMCTRACE__SAMPLE_CALLCHAIN_FIELD = 32,
    PMCTRACE__READ_ALONE = 7,  /* read() gives the value, the times enabled and running, and the id */
    PMCTRACE__READ_GROUP = 15, /* read() gives the count of events, the two times, and each event's value and id */
    PMCTRACE__READ_LOST = 16,  /* read() also gives the number of samples lost, from Linux 6.0 on */
    PMCTRACE__CAN_READ_IN_USER_SPACE = 4,
    PMCTRACE__IOC_ENABLE = 0x2400,
    PMCTRACE__IOC_PERIOD = 0x40082404,
    PMCTRACE__MAX_CORE_KINDS = 4
};
#define PMCTRACE__IOC_ID (0x80002407ul | sizeof(void *) << 16)

typedef struct pmctrace__event_file {
    int descriptor; /* -1 if there is none */
    uint64_t id;    /* the kernel's, which tells it from whatever the program may have put at that number */
} pmctrace__event_file;

typedef struct pmctrace__cores { /* the kinds of core. With just one, count is 1 and the rest is unused. */
    uint32_t count;              /* may be past the limit, for the caller to refuse */
    uint32_t types[PMCTRACE__MAX_CORE_KINDS];
    pmctrace__core_kind kinds[PMCTRACE__MAX_CORE_KINDS];
    int has_low_power_pmu; /* even if its cores are offline */
} pmctrace__cores;

/* A core's PMU is one with a list of `cpus`. The P-cores' comes first. */
PMCTRACE__FN void pmctrace__find_cores(pmctrace__cores *cores) {
    static const char root[] = "/sys/bus/event_source/devices";
    pmctrace__directory directory;
    memset(cores, 0, sizeof *cores);
    pmctrace__directory_open(&directory, root);
    for (const char *name; (name = pmctrace__directory_next(&directory)) != NULL;) {
        char path[320] = "", text[32];
        pmctrace__append(path, sizeof path, "%s/%s/cpus", root, name);
        cores->has_low_power_pmu |= strcmp(name, "cpu_lowpower") == 0;
        if (!strpbrk(pmctrace__read_text(path, text, sizeof text), "0123456789")) continue;
        if (cores->count++ >= PMCTRACE__MAX_CORE_KINDS) continue;
        memcpy(path + strlen(path) - strlen("cpus"), "type", sizeof "type");
        pmctrace__core_kind kind = strcmp(name, "cpu_core") == 0       ? PMCTRACE__P_CORE
                                   : strcmp(name, "cpu_atom") == 0     ? PMCTRACE__E_CORE
                                   : strcmp(name, "cpu_lowpower") == 0 ? PMCTRACE__LOW_POWER_CORE
                                                                       : PMCTRACE__ANY_CORE;
        uint32_t last = cores->count - 1, place = kind == PMCTRACE__P_CORE ? 0 : last;
        cores->types[last] = cores->types[place];
        cores->kinds[last] = cores->kinds[place];
        cores->types[place] = pmctrace__number_after(pmctrace__read_text(path, text, sizeof text), "");
        cores->kinds[place] = kind;
    }
    if (!cores->count) cores->count = 1;
}

PMCTRACE__FN pmctrace__perf_attr pmctrace__user_event(uint32_t type, uint64_t config) {
    pmctrace__perf_attr event;
    memset(&event, 0, sizeof event);
    event.size = sizeof event;
    event.type = type;
    event.config = config;
    event.exclude_hv = event.exclude_kernel = 1;
    return event;
}

/* For a thread, where 0 is the calling one, or with a thread of -1 for a CPU. Returns the descriptor, or -1 with errno.
   Apple silicon insists on exclude_guest. */
PMCTRACE__FN long pmctrace__open_event_on(pmctrace__perf_attr event, long thread_id, long cpu, long leader) {
    enum { CLOSE_ON_EXEC = 8 };
    for (;; event.exclude_guest = 1) {
        long descriptor = pmctrace__syscall(SYS_perf_event_open, &event, thread_id, cpu, leader, (long)CLOSE_ON_EXEC);
        if (descriptor >= 0 || errno != EOPNOTSUPP || event.exclude_guest) return descriptor;
    }
}

PMCTRACE__FN long pmctrace__open_event(pmctrace__perf_attr event, int leader) {
    return pmctrace__open_event_on(event, 0, -1, leader);
}

/* Returns 0, with errno, if the event did not open, the program has closed it already, or it is short of
   descriptors. */
PMCTRACE__FN int pmctrace__keep_event(pmctrace__event_file *file, long descriptor) {
    file->descriptor = -1;
    if (descriptor < 0 || pmctrace__syscall(SYS_ioctl, descriptor, PMCTRACE__IOC_ID, &file->id)) return 0;
    file->descriptor = (int)pmctrace__move_high(descriptor);
    if (file->descriptor < 0) {
        pmctrace__syscall(SYS_close, descriptor);
        errno = EMFILE;
    }
    return file->descriptor >= 0;
}

/* Any other kind of file refuses the request, and is left as it was. */
PMCTRACE__FN int pmctrace__event_is_ours(const pmctrace__event_file *file) {
    uint64_t id = 0;
    return file->descriptor >= 0 && !pmctrace__syscall(SYS_ioctl, (long)file->descriptor, PMCTRACE__IOC_ID, &id) &&
           id == file->id;
}

PMCTRACE__FN void pmctrace__control_event(const pmctrace__event_file *file, long request) {
    if (pmctrace__event_is_ours(file)) pmctrace__syscall(SYS_ioctl, (long)file->descriptor, request, 0L);
}

PMCTRACE__FN void pmctrace__close_event(pmctrace__event_file *file) {
    if (pmctrace__event_is_ours(file)) pmctrace__syscall(SYS_close, (long)file->descriptor);
    file->descriptor = -1;
}

/* NULL past the limit on locked memory. Touching the pages now keeps their faults out of the first bracket. */
PMCTRACE__FN pmctrace__perf_page *pmctrace__map_event(int descriptor, size_t size, int protection) {
    void *pages = descriptor < 0 ? MAP_FAILED : mmap(NULL, size, protection, MAP_SHARED, descriptor, 0);
    if (pages == MAP_FAILED) return NULL;
    (void)((volatile char *)pages)[0], (void)((volatile char *)pages)[size - 1];
    return (pmctrace__perf_page *)pages;
}

/* These happen in the kernel, so in user mode alone they would open and stay at zero. */
PMCTRACE__FN int pmctrace__needs_kernel_mode(const pmctrace__counter *counter) {
    return counter->portable >= PMCTRACE__CONTEXT_SWITCHES && counter->portable <= PMCTRACE__CGROUP_SWITCHES;
}

/* Opens a counter on one kind of core. A leader is pinned, so that the kernel does not make groups take turns. */
PMCTRACE__FN long pmctrace__open_counter(const pmctrace__counter *counter, const pmctrace__cores *cores, uint32_t kind,
                                         int leader, uint64_t read_format) {
    pmctrace__perf_attr event = pmctrace__user_event(counter->type, counter->config);
    int is_per_kind = cores->count > 1 && counter->type != PMCTRACE__SOFTWARE;
    if (is_per_kind && counter->type == PMCTRACE__RAW) event.type = cores->types[kind];
    else if (is_per_kind) event.config |= (uint64_t)cores->types[kind] << 32;
    event.exclude_kernel = !(counter->mode & PMCTRACE__KERNEL) && !pmctrace__needs_kernel_mode(counter);
    event.exclude_user = counter->mode == PMCTRACE__KERNEL;
    event.disabled = event.pinned = leader < 0;
    event.read_format = leader < 0 ? read_format : 0;
#ifdef __aarch64__
    if (counter->type != PMCTRACE__SOFTWARE && !is_per_kind) event.config1 = 2; /* asks for reads in user space */
    long descriptor = pmctrace__open_event(event, leader);
    uint32_t code = counter->portable < 0 ? 0 : pmctrace__portables[counter->portable].arm_event;
    if (descriptor >= 0 || errno != ENOENT || !is_per_kind || !code) return descriptor;
    event.type = cores->types[kind]; /* older kernels take a kind of core only with a raw code */
    event.config = code;
#endif
    return pmctrace__open_event(event, leader);
}

/* 0 if the counter opens alone on every kind of core, else errno. */
PMCTRACE__FN int pmctrace__try_portable(const pmctrace__cores *cores, int row) {
    pmctrace__counter counter;
    memset(&counter, 0, sizeof counter);
    pmctrace__make_portable(&counter, row, PMCTRACE__PERF_NAME);
    for (uint32_t kind = 0; kind < pmctrace__min(cores->count, PMCTRACE__MAX_CORE_KINDS); kind++) {
        long descriptor = pmctrace__open_counter(&counter, cores, kind, -1, 0);
        if (descriptor < 0) return errno;
        pmctrace__syscall(SYS_close, descriptor);
    }
    return 0;
}

PMCTRACE__FN void pmctrace__list_portables(const pmctrace__cores *cores, pmctrace__listing *listing) {
    for (int row = 0; row < PMCTRACE__PORTABLES; row++)
        if (!pmctrace__try_portable(cores, row)) pmctrace__list_add(listing, pmctrace__portables[row].name, "");
}

/* Explains an errno from opening a counter, or from opening the sampler if counter is NULL. */
PMCTRACE__FN int pmctrace__fail_open(const pmctrace__cores *cores, const pmctrace__counter *counter, int code,
                                     pmctrace_error *error) {
    pmctrace__listing listing = {NULL, 0, 0, error};
    uint32_t os_code = (uint32_t)code;
    if (!error) return 0;
    if (code == EACCES && counter && !pmctrace__try_portable(cores, PMCTRACE__PAGE_FAULTS))
        return pmctrace__fail(error, PMCTRACE_NO_PERMISSION, os_code,
                              pmctrace__needs_kernel_mode(counter)
                                  ? "%q is counted in kernel mode, which this user may not do. Run \"sudo sysctl "
                                    "kernel.perf_event_paranoid=1\", or use each result's context_switches."
                                  : "This user may not count in kernel mode. Take the :k or :uk off %q, or run \"sudo "
                                    "sysctl kernel.perf_event_paranoid=1\".",
                              counter->name);
    if (code == EACCES)
        return pmctrace__fail(
            error, PMCTRACE_NO_PERMISSION, os_code,
            "The kernel forbids perf events to this user. Run \"sudo sysctl kernel.perf_event_paranoid=2\".");
    char flatpak[2];
    if ((code == EPERM || code == ENOSYS) && *pmctrace__read_text("/.flatpak-info", flatpak, sizeof flatpak))
        return pmctrace__fail(error, PMCTRACE_NO_PERMISSION, os_code,
                              "Flatpak's sandbox blocks perf_event_open. Start the application with \"flatpak run "
                              "--allow=devel\", or run the program outside it.");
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
            "Too few file descriptors are left, and a thread needs one for each counter. Raise \"ulimit -n\".");
    if (!counter || (code != ENOENT && code != ENODEV && code != EOPNOTSUPP && code != EINVAL))
        return pmctrace__fail(error, PMCTRACE_SYSTEM_ERROR, os_code,
                              "perf_event_open failed with errno %u. Use Linux 4.3 or later (4.8 for stacks), and "
                              "report what the doctor example prints.",
                              (unsigned)code);
    if (counter->type != PMCTRACE__SOFTWARE && pmctrace__try_portable(cores, PMCTRACE__CYCLES))
        return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, os_code,
                              "This machine has no hardware counters (no PMU), as in most virtual machines. Run on "
                              "real hardware, turn on the virtual PMU, or fall back with \"| task-clock | none\".");
    pmctrace__fail(error, PMCTRACE_NO_COUNTERS, os_code,
                   "Linux cannot count %q on this CPU. Choose from:", counter->name);
    pmctrace__list_portables(cores, &listing);
    return 0;
}

PMCTRACE__FN void pmctrace__os_list(pmctrace__listing *listing, pmctrace_error *error) {
    pmctrace__counter cycles;
    pmctrace__cores cores;
    memset(&cycles, 0, sizeof cycles);
    pmctrace__make_portable(&cycles, PMCTRACE__CYCLES, PMCTRACE__PERF_NAME);
    pmctrace__find_cores(&cores);
    pmctrace__list_portables(&cores, listing);
    int code = pmctrace__try_portable(&cores, PMCTRACE__CYCLES);
    if (code) pmctrace__fail_open(&cores, &cycles, code, error);
}

/* ==== @perf-thread ==== */
/* A thread's events: a group of counters for each kind of core, a log of its switches, and a tripwire.

   The switch log is a dummy event whose ring, being read-only, overwrites and never fills. It gives CPU time and
   switches with no system call and no rights. The tripwire is a dummy event that is left disabled. A program may turn
   all of a thread's events off and on again with prctl, which leaves no trace in ours, but starts that one. Both live
   on in their mappings, and need no descriptor. */

enum { PMCTRACE__TIME_ENABLED = 1, PMCTRACE__TIME_RUNNING }; /* words of what read() gives */

typedef struct pmctrace__group { /* the events of one kind of core, and where read() puts them */
    pmctrace__plan plan;
    uint32_t file_count; /* of those that are opened */
    uint32_t word_count;
    uint8_t id_word;                            /* the leader's */
    uint8_t value_words[PMCTRACE_MAX_COUNTERS]; /* by event; TIME_RUNNING for one that is not opened */
} pmctrace__group;

typedef struct pmctrace__tracepoints { /* the ids of sched_switch and sched_waking, and where their fields are */
    uint32_t switch_id, own_at, state_at, next_at;
    uint32_t waking_id, woken_at;
} pmctrace__tracepoints;

typedef struct pmctrace__perf_ring { /* the records of one event, which lives on in this mapping */
    pmctrace__perf_page *page;       /* NULL if there is none */
    uint64_t bytes;
} pmctrace__perf_ring;

typedef struct pmctrace__watch { /* a thread's samples and waits */
    uint32_t thread_id;
    uint32_t kernel_id; /* what tracepoints call it, which differs in a container; 0 until its first switch */
    uint64_t found_ns;  /* when it was last known to be alive */
    pmctrace__perf_ring samples;
    pmctrace__event_file sampler;
    uint64_t losses_told; /* by records in the ring of samples */
    uint64_t losses_counted;
    uint32_t fast_samples;  /* so far, counted from a random number */
    uint64_t fast_until_ns; /* on the system's clock: the samples before this came at a multiple of the rate */
    pmctrace__perf_ring waits;
    pmctrace_event leaving; /* what the tracepoint has told of the switch that comes next */
    uint64_t last_ns;       /* of its latest switch */
} pmctrace__watch;

typedef struct pmctrace__perf_setup { /* of one run. Each slot has a copy, which the next run's start cannot disturb. */
    size_t page_size;
    pmctrace__cores cores;
    uint32_t counter_count;
    uint32_t must_move;
    int has_differences; /* a counter is a difference of events, which may dip below 0 */
    int reads_in_user_space;
    uint32_t sample_hz;
    uint32_t sample_stacks;
    uint32_t has; /* as in the tracer's setup */
    pmctrace__tracepoints tracepoints;
    uint64_t sample_cycles;   /* the sampler's period; 0 if it uses a timer */
    uint64_t read_ticks;      /* what reading the groups by system call takes */
    int enabled_time_is_fine; /* a group's time_enabled rises between any two reads */
    uint32_t group_count;
    pmctrace__group groups[PMCTRACE__MAX_CORE_KINDS];
} pmctrace__perf_setup;

typedef struct pmctrace__perf_tracer {
    pmctrace base;
    /* life[0] is the key plus the run, or 0 while the tracer is stopped, and life[1] is 1. They lie in a page that fork
       wipes. Where there is no such page they are plain_life, and every bracket checks the process id instead. */
    pmctrace__atomic *life;
    pmctrace__atomic plain_life[2];
    uint64_t key; /* random, so it is far from any other tracer's key */
    uint32_t process_id;
    pmctrace__perf_setup setup;
    char apart[PMCTRACE__APART];
    /* The rest is under the threads lock. */
    uint64_t collected_ns; /* when samples were last collected, on the tracer's clock and on the system's */
    uint64_t collected_system_ns;
    double rate; /* of the first of those clocks to the second, since the time before */
    uint32_t watch_count;
    uint32_t cpu_count;
    pmctrace__watch watches[PMCTRACE__MAX_SLOTS];
    pmctrace__perf_ring wakings[1024]; /* each CPU's wake-ups */
} pmctrace__perf_tracer;
#define PMCTRACE__PERF(tracer) ((pmctrace__perf_tracer *)(uintptr_t)(tracer))

#define PMCTRACE__NOT_KNOWN UINT64_MAX
#define PMCTRACE__SWITCH_BYTES 32 /* a switch out and back in appends two records to the switch log */

typedef struct pmctrace__reading {
    uint64_t off_ns; /* how long the group has been enabled but off the hardware */
    uint64_t values[PMCTRACE_MAX_COUNTERS];
} pmctrace__reading;

typedef struct pmctrace__perf_open { /* the owner writes it, at begin */
    pmctrace__open base;
    uint64_t switch_head;
    uint64_t away_ns;
    pmctrace__reading reading;
} pmctrace__perf_open;

typedef struct pmctrace__mapped_counter {
    const volatile pmctrace__perf_page *page;
    size_t index; /* in the set */
} pmctrace__mapped_counter;

typedef struct pmctrace__perf_events { /* the owner writes it, and after its death the holder of the threads lock */
    const volatile pmctrace__atomic *switch_head; /* the switch log's, or a constant if there is none */
    uint64_t seen_head;
    uint64_t away_ns;                  /* time off the CPU up to seen_head, from an arbitrary zero; or NOT_KNOWN */
    uint64_t has_cpu_time;             /* 1 if there is a switch log */
    uint64_t check_ticks;              /* with no counters, a longer bracket checks the clock, and that the log is on */
    const volatile uint32_t *tripwire; /* the lock word of its page, or a constant if there is none */
    uint32_t tripwire_at_rest;
    uint32_t seen_lock; /* the switch log's, at seen_head */
    uint32_t counter_count;
    int *errno_at; /* the thread's own, to save a call */
    const pmctrace__clock *clock;
    pmctrace__atomic *bytes_read;         /* the slot's */
    pmctrace__mapped_counter *mapped_end; /* NULL unless the pages are one group's, and are the set's counters */
    pmctrace__mapped_counter mapped[PMCTRACE_MAX_COUNTERS]; /* the first is read nearest to the measured code */
    pmctrace__reading reading;                              /* at the latest end */
    uint64_t checked_at;                           /* ticks, at the latest read by system call or check of the log */
    uint64_t enabled_ns;                           /* the first group's, at that read */
    uint64_t read_head;                            /* the switch log's, at that read */
    uint64_t words[3 + 2 * PMCTRACE_MAX_COUNTERS]; /* what that read gave */
    int64_t unlogged_switches;                     /* the kernel's count less the log's */
    int has_pages;                                 /* every event has one, to be read in user space */
    const volatile pmctrace__perf_page *pages[PMCTRACE__MAX_CORE_KINDS][PMCTRACE_MAX_COUNTERS];
    const volatile pmctrace__perf_page *switch_page;
    const volatile pmctrace__perf_page *tripwire_page;
    pmctrace__event_file tripwire_file; /* kept only if there was no locked memory for its page */
    pmctrace__event_file groups[PMCTRACE__MAX_CORE_KINDS][PMCTRACE_MAX_COUNTERS];
} pmctrace__perf_events;

typedef struct pmctrace__perf_slot {
    pmctrace__slot base;
    pmctrace__perf_events events;
    pmctrace__perf_setup setup; /* written when the slot is renewed */
    char apart[PMCTRACE__APART];
    pmctrace__atomic token; /* the owner's, from its thread-local storage; or a dead thread's, or 0 */
} pmctrace__perf_slot;

PMCTRACE__INLINE int pmctrace__os_is_forked(const pmctrace *tracer) {
    const pmctrace__perf_tracer *perf = PMCTRACE__PERF(tracer);
    return PMCTRACE__RARELY(perf->life == perf->plain_life) ? pmctrace__process_id() != perf->process_id
                                                            : !pmctrace__load_relaxed(perf->life + 1);
}

/* A forked child has the descriptors but not the mappings, and something else may lie there by now. */
PMCTRACE__FN void pmctrace__unmap_event(const pmctrace *tracer, const volatile void *page, uint64_t ring_bytes) {
    if (!pmctrace__os_is_forked(tracer))
        pmctrace__unmap((void *)(uintptr_t)page, PMCTRACE__PERF(tracer)->setup.page_size + (size_t)ring_bytes);
}

/* Leaves it with nothing open, and fit to be read: that then fails, and opens the events again. */
PMCTRACE__FN void pmctrace__events_reset(pmctrace__perf_events *events, const pmctrace *tracer,
                                         const pmctrace__perf_setup *perf) {
    static const pmctrace__atomic no_switches = 0;
    static const uint32_t no_tripwire = 0;
    pmctrace__atomic *bytes_read = events->bytes_read;
    memset(events, 0, sizeof *events);
    events->bytes_read = bytes_read;
    memset(events->groups, -1, sizeof events->groups);
    events->tripwire_file.descriptor = -1;
    events->switch_head = &no_switches;
    events->tripwire = &no_tripwire;
    events->check_ticks = (PMCTRACE__MS / 20 << 32) / tracer->clock.scale;
    events->errno_at = &errno;
    events->clock = &tracer->clock;
    events->counter_count = perf->counter_count;
}

PMCTRACE__FN void pmctrace__events_close(pmctrace__perf_events *events, const pmctrace *tracer,
                                         const pmctrace__perf_setup *perf) {
    pmctrace__unmap_event(tracer, events->switch_page, perf->page_size);
    pmctrace__unmap_event(tracer, events->tripwire_page, 0);
    pmctrace__close_event(&events->tripwire_file);
    for (uint32_t group = 0; group < PMCTRACE__MAX_CORE_KINDS; group++)
        for (uint32_t i = PMCTRACE_MAX_COUNTERS; i--;) {
            pmctrace__unmap_event(tracer, events->pages[group][i], 0);
            pmctrace__close_event(&events->groups[group][i]);
        }
    pmctrace__events_reset(events, tracer, perf);
}

/* Members join before the leader is enabled, since one added later can stay at zero. */
PMCTRACE__FN int pmctrace__open_groups(pmctrace__perf_events *events, const pmctrace__perf_setup *perf,
                                       pmctrace_error *error) {
    for (uint32_t kind = 0; kind < perf->group_count; kind++) {
        const pmctrace__group *group = &perf->groups[kind];
        pmctrace__event_file *files = events->groups[kind], *next = files;
        uint64_t format = group->file_count > 1 ? PMCTRACE__READ_GROUP : PMCTRACE__READ_ALONE;
        for (uint32_t i = 0; i < group->plan.event_count; i++) {
            const pmctrace__counter *counter = &group->plan.events[i];
            if (group->value_words[i] == PMCTRACE__TIME_RUNNING) continue;
            int leader = files->descriptor; /* -1 for the first */
            if (pmctrace__keep_event(next++, pmctrace__open_counter(counter, &perf->cores, kind, leader, format)))
                continue;
            int code = errno;
            long descriptor =
                leader >= 0 && code == EINVAL ? pmctrace__open_counter(counter, &perf->cores, kind, -1, 0) : -1;
            if (descriptor < 0) return pmctrace__fail_open(&perf->cores, counter, code, error);
            pmctrace__syscall(SYS_close, descriptor);
            return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, EINVAL,
                                  "The CPU has no counter left for %q after the first %u. Ask for fewer.",
                                  counter->name, (unsigned)i);
        }
        pmctrace__control_event(files, PMCTRACE__IOC_ENABLE);
    }
    return 1;
}

/* An event lives on in its mapping, so only the leaders keep their descriptors. Instructions are read innermost, so
   that they take in the least of the library's own. */
PMCTRACE__FN void pmctrace__map_counters(pmctrace__perf_events *events, const pmctrace__perf_setup *perf) {
    for (uint32_t kind = 0; kind < perf->group_count; kind++)
        for (uint32_t i = 0; i < perf->groups[kind].file_count; i++) {
            pmctrace__event_file *file = &events->groups[kind][i];
            events->pages[kind][i] = pmctrace__map_event(file->descriptor, perf->page_size, PROT_READ);
            if (!events->pages[kind][i]) return;
            if (i) pmctrace__close_event(file);
        }
    events->has_pages = 1;
    if (perf->group_count > 1 || !perf->groups[0].plan.is_plain) return;
    for (uint32_t i = 0; i < events->counter_count; i++) {
        pmctrace__mapped_counter counter = {events->pages[0][i], i};
        uint32_t at = perf->groups[0].plan.events[i].portable == PMCTRACE__INSTRUCTIONS ? 0 : i;
        events->mapped[i] = events->mapped[at];
        events->mapped[at] = counter;
    }
    events->mapped_end = events->mapped + events->counter_count;
}

/* How many more switches the kernel has counted for this thread than the log holds. Under strace every system call
   is a switch, and only the most or the least that it can be is known. */
PMCTRACE__FN int64_t pmctrace__unlogged_switches(const pmctrace__perf_events *events, int at_most) {
    enum { THIS_THREAD = 1, VOLUNTARY = 16, INVOLUNTARY = 17 };
    for (int tries = 1;; tries++) {
        long usage[18] = {0}; /* struct rusage */
        uint64_t head = *events->switch_head;
        if (pmctrace__syscall(SYS_getrusage, (long)THIS_THREAD, usage) != 0) return 0;
        if (*events->switch_head != head && tries < 3) continue;
        int64_t logged = (int64_t)((at_most ? head : *events->switch_head) / PMCTRACE__SWITCH_BYTES);
        return usage[VOLUNTARY] + usage[INVOLUNTARY] - logged;
    }
}

/* It comes last, since opening other events disturbs its times. Time off the CPU is known from its first record on. */
PMCTRACE__FN void pmctrace__open_switch_log(pmctrace__perf_events *events, const pmctrace__perf_setup *perf) {
    pmctrace__perf_attr event = pmctrace__user_event(PMCTRACE__SOFTWARE, PMCTRACE__DUMMY_EVENT);
    event.pinned = event.context_switch = event.sample_id_all = 1;
    event.sample_type = PMCTRACE__SAMPLE_TIME_FIELD;
    long descriptor = pmctrace__open_event(event, -1);
    events->switch_page = pmctrace__map_event((int)descriptor, 2 * perf->page_size, PROT_READ);
    if (descriptor >= 0) pmctrace__syscall(SYS_close, descriptor);
    if (!events->switch_page) return;
    events->switch_head = &events->switch_page->data_head;
    events->seen_head = *events->switch_head;
    events->seen_lock = events->switch_page->lock;
    events->away_ns = PMCTRACE__NOT_KNOWN;
    events->has_cpu_time = 1;
    for (long attempt = 1; attempt <= 100 && *events->switch_head == events->seen_head; attempt++)
        pmctrace__sleep_us(attempt);
    events->unlogged_switches = pmctrace__unlogged_switches(events, 1);
}

PMCTRACE__FN void pmctrace__open_tripwire(pmctrace__perf_events *events, const pmctrace__perf_setup *perf) {
    enum { READ_TIME_ENABLED = 1 };
    pmctrace__perf_attr event = pmctrace__user_event(PMCTRACE__SOFTWARE, PMCTRACE__DUMMY_EVENT);
    event.disabled = 1;
    event.read_format = READ_TIME_ENABLED;
    long descriptor = pmctrace__open_event(event, -1);
    events->tripwire_page = pmctrace__map_event((int)descriptor, perf->page_size, PROT_READ);
    if (!events->tripwire_page) {
        pmctrace__keep_event(&events->tripwire_file, descriptor);
        return;
    }
    pmctrace__syscall(SYS_close, descriptor);
    events->tripwire = &events->tripwire_page->lock;
    events->tripwire_at_rest = *events->tripwire;
}

/* `events` has nothing open, and on failure it is left so. */
PMCTRACE__FN int pmctrace__events_open(pmctrace__perf_events *events, const pmctrace *tracer,
                                       const pmctrace__perf_setup *perf, pmctrace_error *error) {
    if (!pmctrace__open_groups(events, perf, error)) {
        pmctrace__events_close(events, tracer, perf);
        return 0;
    }
    pmctrace__open_tripwire(events, perf);
    if (perf->reads_in_user_space && events->tripwire_page) pmctrace__map_counters(events, perf);
    pmctrace__open_switch_log(events, perf);
    return 1;
}

/* ==== @perf-samples ==== */
/* A thread's sampler, and the rings in which the kernel leaves records. Collecting runs under the threads lock. */

enum { PMCTRACE__LOST_RECORD = 2, PMCTRACE__EXIT_RECORD = 4, PMCTRACE__THROTTLE_RECORD = 5 };
enum { PMCTRACE__PERF_SAMPLE = 9, PMCTRACE__SWITCH_RECORD = 14 };

typedef struct pmctrace__perf_record {
    uint32_t type;
    uint16_t misc, size;
    uint64_t words[PMCTRACE_MAX_CALLERS + 32]; /* more than any of ours has */
} pmctrace__perf_record;

/* An event that writes records, each with a time on the clock of pmctrace__system_ns. */
PMCTRACE__FN pmctrace__perf_attr pmctrace__timed_event(uint32_t type, uint64_t config, uint64_t period,
                                                       int has_stacks) {
    pmctrace__perf_attr event = pmctrace__user_event(type, config);
    event.sample_period = period;
    event.sample_type = PMCTRACE__SAMPLE_TIME_FIELD | (has_stacks ? PMCTRACE__SAMPLE_CALLCHAIN_FIELD : 0);
    event.use_clockid = event.sample_id_all = 1;
    event.clockid = PMCTRACE__CLOCK_MONOTONIC_RAW;
    event.exclude_callchain_kernel = has_stacks != 0;
    if (has_stacks) event.sample_max_stack = PMCTRACE_MAX_CALLERS + 2; /* the address itself, and one to show a cut */
    return event;
}

/* Takes a smaller ring if locked memory is short. */
PMCTRACE__FN int pmctrace__perf_ring_map(pmctrace__perf_ring *ring, long descriptor, uint64_t bytes) {
    size_t page_size = pmctrace__page_size();
    for (bytes = pmctrace__max(pmctrace__round_up(bytes), page_size); bytes >= page_size && !ring->page; bytes /= 2) {
        ring->page = pmctrace__map_event((int)descriptor, page_size + (size_t)bytes, PROT_READ | PROT_WRITE);
        ring->bytes = bytes;
    }
    return ring->page != NULL;
}

PMCTRACE__FN void pmctrace__perf_ring_close(pmctrace__perf_ring *ring, const pmctrace *tracer) {
    pmctrace__unmap_event(tracer, ring->page, ring->bytes);
    ring->page = NULL;
}

/* Takes the next record that is older than this collection, with its time on the tracer's clock. A sample has its time
   in word `time_at`, and any other record at its end. Times are interpolated between two collections, so the clocks'
   slight difference in rate never adds up. */
PMCTRACE__FN int pmctrace__perf_ring_next(const pmctrace__perf_tracer *perf, pmctrace__perf_ring *ring, size_t time_at,
                                          pmctrace__perf_record *record, uint64_t *time_ns) {
    if (!ring->page || ring->page->data_tail >= pmctrace__load(&ring->page->data_head)) return 0;
    const uint64_t *words = (const uint64_t *)(const void *)ring->page + perf->setup.page_size / sizeof *words;
    uint64_t tail = ring->page->data_tail / sizeof *words, mask = ring->bytes / sizeof *words - 1;
    memcpy(record, &words[tail & mask], sizeof *words);
    size_t count = (size_t)pmctrace__min(pmctrace__max(record->size, 16) / 8 - 1, PMCTRACE__COUNT(record->words));
    for (size_t i = 0; i < count; i++) record->words[i] = words[(tail + 1 + i) & mask];
    uint64_t system_ns = record->words[record->type == PMCTRACE__PERF_SAMPLE ? time_at : count - 1];
    if (system_ns > perf->collected_system_ns) return 0;
    *time_ns =
        pmctrace__minus(perf->collected_ns, (uint64_t)((double)(perf->collected_system_ns - system_ns) * perf->rate));
    pmctrace__store(&ring->page->data_tail, (tail + 1) * sizeof *words + pmctrace__max(record->size, 8) - 8);
    return 1;
}

/* A new thread's first sample would come exactly one period after its start, so the start of short threads would never
   be seen. They are sampled this many times as fast for a moment, and a random one of every so many is kept. */
PMCTRACE__FN uint32_t pmctrace__fast_factor(const pmctrace__perf_setup *perf) {
    return (uint32_t)pmctrace__min(pmctrace__max(10000 / perf->sample_hz, 1), 8);
}

PMCTRACE__FN uint64_t pmctrace__sample_period(const pmctrace__perf_setup *perf) {
    return perf->sample_cycles ? perf->sample_cycles : PMCTRACE__SECOND / perf->sample_hz;
}

PMCTRACE__FN void pmctrace__sampler_close(pmctrace__watch *watch, const pmctrace *tracer) {
    if (watch->samples.page) pmctrace__close_event(&watch->sampler);
    pmctrace__perf_ring_close(&watch->samples, tracer);
}

/* Not pinned, so that it never pushes the counters off. It stays on, and samples are chosen by time. */
PMCTRACE__FN int pmctrace__sampler_open(pmctrace__watch *watch, const pmctrace *tracer,
                                        const pmctrace__perf_setup *perf, pmctrace_error *error) {
    enum { SAMPLE_BYTES = 24, USUAL_BYTES_WITH_A_STACK = 160 };
    int row = perf->sample_cycles ? PMCTRACE__CYCLES : PMCTRACE__TASK_CLOCK;
    uint64_t period = pmctrace__sample_period(perf) / (watch->fast_until_ns ? pmctrace__fast_factor(perf) : 1);
    pmctrace__perf_attr event = pmctrace__timed_event(pmctrace__portables[row].type, pmctrace__portables[row].config,
                                                      period, (int)perf->sample_stacks);
    event.sample_type |= PMCTRACE__SAMPLE_IP_FIELD;
    event.exclude_kernel = !(perf->has & PMCTRACE_HAS_KERNEL_SAMPLES);
    event.read_format = PMCTRACE__READ_LOST;
    long descriptor = pmctrace__open_event_on(event, (long)watch->thread_id, -1, -1);
    event.read_format = 0;
    if (descriptor < 0 && errno == EINVAL) descriptor = pmctrace__open_event_on(event, (long)watch->thread_id, -1, -1);
    if (!pmctrace__keep_event(&watch->sampler, descriptor))
        return pmctrace__fail_open(&perf->cores, NULL, errno, error);
    /* Locked memory is scarce, so the more threads there are, the less each gets. Waits are taken far more often. */
    uint64_t one_second = (uint64_t)perf->sample_hz * (perf->sample_stacks ? USUAL_BYTES_WITH_A_STACK : SAMPLE_BYTES);
    uint64_t most = (uint64_t)256 << 10 >> pmctrace__min(pmctrace__bit_length(pmctrace__slot_count(tracer) / 8), 3);
    uint64_t wanted = perf->has & PMCTRACE_HAS_WAITS ? one_second / 4 : 2 * one_second;
    if (pmctrace__perf_ring_map(&watch->samples, watch->sampler.descriptor, pmctrace__min(wanted, most))) return 1;
    pmctrace__fail(error, PMCTRACE_SYSTEM_ERROR, (uint32_t)errno,
                   "There is no locked memory left for samples. Raise \"ulimit -l\" or kernel.perf_event_mlock_kb.");
    pmctrace__close_event(&watch->sampler);
    return 0;
}

/* Queues a sample whose chain is at `chain`, or NULL. That has its size, a marker, and the address in user mode. */
PMCTRACE__FN void pmctrace__put_perf_sample(pmctrace *tracer, const pmctrace__watch *watch, uint64_t time_ns,
                                            uint64_t address, const uint64_t *chain, uint32_t flags) {
    uint64_t skipped = flags & PMCTRACE__SAMPLE_IS_IN_KERNEL ? 1 : 2;
    uint64_t count = chain ? pmctrace__minus(pmctrace__min(chain[0], PMCTRACE_MAX_CALLERS + 3), skipped) : 0;
    pmctrace__put_sample(tracer, watch->thread_id, time_ns, address, chain ? chain + 1 + skipped : NULL, count, flags);
}

PMCTRACE__FN void pmctrace__collect_samples_of(pmctrace__perf_tracer *perf, pmctrace__watch *watch) {
    enum { ADDRESS, TIME, CHAIN, LOSSES = 1, MODE_BITS = 7, USER_MODE = 2, FAST_PERIODS = 4 };
    pmctrace__perf_record record;
    uint64_t time_ns, totals[2] = {0, 0}, factor = pmctrace__fast_factor(&perf->setup);
    /* A full ring tells of its losses only with the next sample, if there is one. */
    uint64_t used = pmctrace__load(&watch->samples.page->data_head) - watch->samples.page->data_tail;
    if (used > watch->samples.bytes / 2 && pmctrace__event_is_ours(&watch->sampler))
        pmctrace__syscall(SYS_read, (long)watch->sampler.descriptor, totals, sizeof totals);
    while (pmctrace__perf_ring_next(perf, &watch->samples, TIME, &record, &time_ns)) {
        if (record.type == PMCTRACE__LOST_RECORD) watch->losses_told += record.words[LOSSES];
        if (record.type == PMCTRACE__THROTTLE_RECORD) pmctrace__add(&perf->base.tallies.samples_lost, 1); /* at least */
        if (record.type != PMCTRACE__PERF_SAMPLE) continue;
        if (record.words[TIME] < watch->fast_until_ns && ++watch->fast_samples % factor) continue;
        pmctrace__put_perf_sample(&perf->base, watch, time_ns, record.words[ADDRESS],
                                  perf->setup.sample_stacks ? record.words + CHAIN : NULL,
                                  (record.misc & MODE_BITS) == USER_MODE ? 0 : PMCTRACE__SAMPLE_IS_IN_KERNEL);
    }
    uint64_t losses = pmctrace__max(watch->losses_counted, pmctrace__max(watch->losses_told, totals[1]));
    pmctrace__add(&perf->base.tallies.samples_lost, losses - watch->losses_counted);
    watch->losses_counted = losses;
    uint64_t period = pmctrace__sample_period(&perf->setup);
    if (watch->fast_until_ns == UINT64_MAX && watch->fast_samples > FAST_PERIODS * factor &&
        pmctrace__event_is_ours(&watch->sampler) &&
        !pmctrace__syscall(SYS_ioctl, (long)watch->sampler.descriptor, (long)PMCTRACE__IOC_PERIOD, &period))
        watch->fast_until_ns = pmctrace__system_ns();
}

/* ==== @perf-waits ==== */
/* The events of a thread's waits. Any user gets its switches. The stack at each takes the right to sample the kernel.
   The reason and the next thread take the tracepoint sched_switch, and the waker takes sched_waking on every CPU. */

/* Returns the tracepoint's id, with its format in `out`; or 0. */
PMCTRACE__FN uint32_t pmctrace__read_tracepoint(const char *name, char *out, size_t size) {
    for (int is_old = 0; is_old < 2; is_old++) {
        char path[96] = "";
        pmctrace__append(path, sizeof path, "/sys/kernel/%stracing/events/sched/%s/format", is_old ? "debug/" : "",
                         name);
        if (*pmctrace__read_text(path, out, size)) break;
    }
    return pmctrace__number_after(out, "\nID:");
}

/* Returns whether all that is needed is there, and within a record's reach. */
PMCTRACE__FN int pmctrace__find_tracepoints(pmctrace__tracepoints *found) {
    char format[2048];
    found->switch_id = pmctrace__read_tracepoint("sched_switch", format, sizeof format);
    found->own_at = pmctrace__number_after(format, " prev_pid;\toffset:");
    found->state_at = pmctrace__number_after(format, " prev_state;\toffset:");
    found->next_at = pmctrace__number_after(format, " next_pid;\toffset:");
    found->waking_id = pmctrace__read_tracepoint("sched_waking", format, sizeof format);
    found->woken_at = pmctrace__number_after(format, " pid;\toffset:");
    return found->own_at && found->state_at && found->next_at && found->woken_at &&
           (found->own_at | found->state_at | found->next_at | found->woken_at) < 128;
}

/* A tracepoint's data follows its 32-bit size. */
PMCTRACE__FN uint32_t pmctrace__raw_field(const uint64_t *raw, uint32_t offset) {
    uint32_t value;
    memcpy(&value, (const char *)raw + sizeof value + offset, sizeof value);
    return value;
}

PMCTRACE__FN int pmctrace__perf_ring_open(pmctrace__perf_ring *ring, pmctrace__perf_attr event, long thread_id,
                                          long cpu, uint64_t bytes) {
    pmctrace__event_file file = {0, 0};
    if (!pmctrace__keep_event(&file, pmctrace__open_event_on(event, thread_id, cpu, -1))) return 0;
    pmctrace__perf_ring_map(ring, file.descriptor, bytes);
    pmctrace__close_event(&file);
    return ring->page != NULL;
}

/* One event serves for all: each logs the switches and the exit, besides its own samples. */
PMCTRACE__FN int pmctrace__waits_open(pmctrace__watch *watch, const pmctrace__perf_setup *perf) {
    enum { TRACEPOINT = 2 };
    int has_causes = (perf->has & PMCTRACE_HAS_WAIT_CAUSES) != 0,
        has_stacks = (perf->has & PMCTRACE_HAS_WAIT_STACKS) != 0;
    uint64_t switches = pmctrace__portables[PMCTRACE__CONTEXT_SWITCHES].config;
    pmctrace__perf_attr event = has_causes
                                    ? pmctrace__timed_event(TRACEPOINT, perf->tracepoints.switch_id, 1, has_stacks)
                                : has_stacks ? pmctrace__timed_event(PMCTRACE__SOFTWARE, switches, 1, 1)
                                             : pmctrace__timed_event(PMCTRACE__SOFTWARE, PMCTRACE__DUMMY_EVENT, 0, 0);
    if (has_causes) event.sample_type |= PMCTRACE__SAMPLE_RAW_FIELD;
    event.exclude_kernel = !has_causes && !has_stacks;
    event.context_switch = event.task = 1;
    return pmctrace__perf_ring_open(&watch->waits, event, (long)watch->thread_id, -1,
                                    (uint64_t)32768 << (has_causes + has_stacks));
}

/* Returns whether any CPU's could be opened. One that is offline refuses. */
PMCTRACE__FN int pmctrace__wakings_open(pmctrace__perf_tracer *perf) {
    enum { TRACEPOINT = 2 };
    char text[64];
    int works = 0;
    if (!pmctrace__find_tracepoints(&perf->setup.tracepoints)) return 0;
    pmctrace__perf_attr event = pmctrace__timed_event(TRACEPOINT, perf->setup.tracepoints.waking_id, 1, 0);
    event.sample_type |= PMCTRACE__SAMPLE_THREAD_FIELD | PMCTRACE__SAMPLE_RAW_FIELD;
    event.exclude_kernel = 0;
    uint32_t last =
        pmctrace__number_after(pmctrace__read_text("/sys/devices/system/cpu/present", text, sizeof text), "-");
    perf->cpu_count = (uint32_t)pmctrace__min(last + 1, PMCTRACE__COUNT(perf->wakings));
    for (uint32_t cpu = 0; cpu < perf->cpu_count; cpu++)
        works |= pmctrace__perf_ring_open(&perf->wakings[cpu], event, -1, (long)cpu, 65536);
    return works;
}

PMCTRACE__FN const pmctrace__watch *pmctrace__find_by_kernel_id(const pmctrace__perf_tracer *perf, uint32_t kernel_id) {
    for (const pmctrace__watch *watch = perf->watches; kernel_id && watch < perf->watches + perf->watch_count; watch++)
        if (watch->kernel_id == kernel_id) return watch;
    return NULL;
}

/* Who got the CPU. In a container, a thread that has never been switched cannot be told from another program's. */
PMCTRACE__FN uint32_t pmctrace__next_thread(const pmctrace__perf_tracer *perf, const pmctrace__watch *own,
                                            uint32_t id) {
    const pmctrace__watch *next = pmctrace__find_by_kernel_id(perf, id);
    if (next || !id || own->kernel_id != own->thread_id) return next ? next->thread_id : 0;
    return pmctrace__syscall(SYS_tgkill, (long)perf->process_id, (long)id, 0L) ? PMCTRACE_OTHER_PROCESS : id;
}

/* The sample that comes just before a switch out: its time, any chain, and any tracepoint's data. */
PMCTRACE__FN void pmctrace__see_leaving(pmctrace__perf_tracer *perf, pmctrace__watch *watch, const uint64_t *words,
                                        uint64_t time_ns) {
    enum { INTERRUPTIBLE = 1, UNINTERRUPTIBLE = 2, STOPPED_OR_TRACED = 12 };
    const pmctrace__tracepoints *fields = &perf->setup.tracepoints;
    const uint64_t *next = words + 1;
    if (perf->setup.has & PMCTRACE_HAS_WAIT_STACKS) {
        pmctrace__put_perf_sample(&perf->base, watch, time_ns, 0, next,
                                  PMCTRACE__SAMPLE_IS_IN_KERNEL | PMCTRACE__SAMPLE_IS_OF_WAIT);
        next += 1 + pmctrace__min(*next, PMCTRACE_MAX_CALLERS + 3);
    }
    if (!(perf->setup.has & PMCTRACE_HAS_WAIT_CAUSES)) return;
    uint32_t state = pmctrace__raw_field(next, fields->state_at);
    watch->kernel_id = pmctrace__raw_field(next, fields->own_at);
    watch->leaving.other_id = pmctrace__raw_field(next, fields->next_at);
    watch->leaving.reason = state & INTERRUPTIBLE       ? PMCTRACE_REASON_INTERRUPTIBLE
                            : state & UNINTERRUPTIBLE   ? PMCTRACE_REASON_IO
                            : state & STOPPED_OR_TRACED ? PMCTRACE_REASON_SUSPENDED
                                                        : PMCTRACE_REASON_UNKNOWN;
}

/* Returns 0 once the thread has ended. */
PMCTRACE__FN int pmctrace__collect_waits_of(pmctrace__perf_tracer *perf, pmctrace__watch *watch) {
    enum { IS_OUT = 0x2000, IS_PREEMPTED = 0x4000, LOSSES = 1 };
    pmctrace__perf_record record;
    uint64_t time_ns,
        records_in_a_wait = perf->setup.has & (PMCTRACE_HAS_WAIT_CAUSES | PMCTRACE_HAS_WAIT_STACKS) ? 3 : 2;
    const pmctrace__perf_page *page = watch->waits.page;
    int is_full = page && pmctrace__load(&page->data_head) - page->data_tail + sizeof record > watch->waits.bytes;
    while (pmctrace__perf_ring_next(perf, &watch->waits, 0, &record, &time_ns)) {
        pmctrace_event event = pmctrace__event_at(PMCTRACE_EVENT_RESUMED, watch->thread_id, time_ns);
        if (record.type == PMCTRACE__EXIT_RECORD) return 0;
        if (record.type == PMCTRACE__PERF_SAMPLE) {
            pmctrace__see_leaving(perf, watch, record.words, time_ns);
            continue;
        }
        if (record.type == PMCTRACE__LOST_RECORD)
            pmctrace__put_lost_waits(&perf->base, watch->thread_id, watch->last_ns, time_ns,
                                     pmctrace__max(record.words[LOSSES] / records_in_a_wait, 1));
        if (record.misc & IS_OUT)
            event.kind = record.misc & IS_PREEMPTED ? PMCTRACE_EVENT_PREEMPTED : PMCTRACE_EVENT_BLOCKED;
        if (event.kind == PMCTRACE_EVENT_BLOCKED) event.reason = watch->leaving.reason;
        if (event.kind == PMCTRACE_EVENT_PREEMPTED)
            event.other_id = pmctrace__next_thread(perf, watch, watch->leaving.other_id);
        if (record.type == PMCTRACE__SWITCH_RECORD) pmctrace__put_switch(&perf->base, &event);
        memset(&watch->leaving, 0, sizeof watch->leaving);
        watch->last_ns = time_ns;
    }
    /* The kernel tells of a loss only with the next record, and there may be none. */
    if (is_full) pmctrace__put_lost_waits(&perf->base, watch->thread_id, watch->last_ns, perf->collected_ns, 0);
    return 1;
}

/* The record is of the thread that was running, which did the waking unless an interrupt had stopped it. */
PMCTRACE__FN void pmctrace__collect_wakings(pmctrace__perf_tracer *perf, pmctrace__perf_ring *ring) {
    enum { IDS, TIME, RAW, IN_INTERRUPT = 0x18 << 16 };
    pmctrace__perf_record record;
    uint64_t time_ns;
    uint32_t ids[2]; /* of the process and of the thread */
    while (pmctrace__perf_ring_next(perf, ring, TIME, &record, &time_ns)) {
        if (record.type != PMCTRACE__PERF_SAMPLE) continue;
        const pmctrace__watch *woken = pmctrace__find_by_kernel_id(
            perf, pmctrace__raw_field(record.words + RAW, perf->setup.tracepoints.woken_at));
        if (!woken) continue;
        pmctrace_event event = pmctrace__event_at(PMCTRACE_EVENT_WOKEN, woken->thread_id, time_ns);
        memcpy(ids, record.words + IDS, sizeof ids);
        event.other_id = ids[0] == perf->process_id ? ids[1] : PMCTRACE_OTHER_PROCESS;
        if (pmctrace__raw_field(record.words + RAW, 0) & IN_INTERRUPT) event.other_id = PMCTRACE_INTERRUPT;
        pmctrace__put_switch(&perf->base, &event);
    }
}

/* ==== @perf-watches ==== */
/* The table of the threads that are sampled, or whose waits are recorded. A thread adds itself when it attaches, and
   the taker of the waits adds the others. Opening events is slow, and holds no lock. */

PMCTRACE__FN pmctrace__watch *pmctrace__find_watch(pmctrace__perf_tracer *perf, uint32_t thread_id) {
    for (pmctrace__watch *watch = perf->watches; watch < perf->watches + perf->watch_count; watch++)
        if (watch->thread_id == thread_id) return watch;
    return NULL;
}

PMCTRACE__FN void pmctrace__watch_close(pmctrace__watch *watch, const pmctrace *tracer) {
    pmctrace__sampler_close(watch, tracer);
    pmctrace__perf_ring_close(&watch->waits, tracer);
}

/* The last entry takes its place. */
PMCTRACE__FN void pmctrace__watch_remove(pmctrace__perf_tracer *perf, pmctrace__watch *watch) {
    pmctrace__watch_close(watch, &perf->base);
    *watch = perf->watches[--perf->watch_count];
}

PMCTRACE__FN void pmctrace__watch_end(pmctrace__perf_tracer *perf, pmctrace__watch *watch) {
    pmctrace_event ended = pmctrace__event_at(PMCTRACE_EVENT_THREAD_ENDED, watch->thread_id, perf->collected_ns);
    pmctrace__put_switch(&perf->base, &ended);
    pmctrace__watch_remove(perf, watch);
}

PMCTRACE__FN void pmctrace__watches_close(pmctrace__perf_tracer *perf) {
    while (perf->watch_count) pmctrace__watch_remove(perf, perf->watches);
    while (perf->cpu_count) pmctrace__perf_ring_close(&perf->wakings[--perf->cpu_count], &perf->base);
}

/* Waits come before wake-ups, because they tell what the tracepoints call each thread. Threads that have ended go last,
   because their last wake-ups need that too. */
PMCTRACE__FN void pmctrace__os_collect_samples(pmctrace *tracer) {
    pmctrace__perf_tracer *perf = PMCTRACE__PERF(tracer);
    uint64_t system_ns, ns = pmctrace__ns_at(&tracer->clock, pmctrace__ticks_beside(&tracer->clock, &system_ns));
    perf->rate = (double)pmctrace__minus(ns, perf->collected_ns) /
                 (double)pmctrace__max(system_ns - perf->collected_system_ns, 1);
    perf->collected_ns = ns;
    perf->collected_system_ns = system_ns;
    for (pmctrace__watch *watch = perf->watches; watch < perf->watches + perf->watch_count; watch++) {
        if (watch->samples.page) pmctrace__collect_samples_of(perf, watch);
        if (!pmctrace__collect_waits_of(perf, watch)) watch->found_ns = 0;
    }
    for (uint32_t cpu = 0; cpu < perf->cpu_count; cpu++) pmctrace__collect_wakings(perf, &perf->wakings[cpu]);
    for (uint32_t i = perf->watch_count; i--;)
        if (!perf->watches[i].found_ns) pmctrace__watch_end(perf, &perf->watches[i]);
}

/* Whether the thread is in the table. If it is the calling one, an entry of a dead thread with its id is ended
   first. */
PMCTRACE__FN int pmctrace__is_watched(pmctrace *tracer, uint32_t thread_id, int is_own) {
    pmctrace__lock_threads(tracer);
    if (is_own && pmctrace__find_watch(PMCTRACE__PERF(tracer), thread_id)) pmctrace__os_collect_samples(tracer);
    pmctrace__watch *watch = pmctrace__find_watch(PMCTRACE__PERF(tracer), thread_id);
    if (watch) watch->found_ns = pmctrace__system_ns();
    pmctrace__unlock_threads(tracer);
    return watch != NULL;
}

/* Adds a thread in a run. One whose events cannot be opened still gets its entry, so that it is counted as a loss once.
   Only a thread that attaches keeps its sampler's descriptor. */
PMCTRACE__FN void pmctrace__watch_thread(pmctrace *tracer, const pmctrace__perf_setup *setup, uint64_t run,
                                         uint32_t thread_id, int is_attaching) {
    pmctrace__perf_tracer *perf = PMCTRACE__PERF(tracer);
    pmctrace__watch watch;
    int has_waits = (setup->has & PMCTRACE_HAS_WAITS) != 0;
    if ((!has_waits && !setup->sample_hz) || pmctrace__is_watched(tracer, thread_id, is_attaching)) return;
    int is_wanted = is_attaching || thread_id != pmctrace__thread_id();
    memset(&watch, 0, sizeof watch);
    watch.thread_id = thread_id;
    watch.found_ns = pmctrace__system_ns();
    watch.last_ns = pmctrace__now_ns(&tracer->clock);
    watch.fast_samples = pmctrace__spread(watch.found_ns, 8);
    watch.fast_until_ns = has_waits && is_attaching ? UINT64_MAX : 0;
    int lacks_samples = is_wanted && setup->sample_hz && !pmctrace__sampler_open(&watch, tracer, setup, NULL);
    int lacks_waits = is_wanted && has_waits && !pmctrace__waits_open(&watch, setup);
    int has_ended = (lacks_samples || lacks_waits) && errno == ESRCH;
    if (watch.samples.page && !is_attaching) pmctrace__close_event(&watch.sampler);
    pmctrace__lock_threads(tracer);
    int is_late = has_ended || pmctrace__is_stopped(tracer) || run != pmctrace__load(&tracer->control.run) ||
                  pmctrace__find_watch(perf, thread_id);
    int has_room = perf->watch_count < PMCTRACE__COUNT(perf->watches);
    if (!is_late) {
        pmctrace_event started = pmctrace__event_at(PMCTRACE_EVENT_THREAD_STARTED, thread_id, watch.last_ns);
        if (has_room) perf->watches[perf->watch_count++] = watch;
        if (has_room) pmctrace__put_switch(tracer, &started);
        if (lacks_waits || !has_room) pmctrace__put_lost_waits(tracer, thread_id, watch.last_ns, INT64_MAX, 0);
        if (lacks_samples) pmctrace__add(&tracer->tallies.unsampled_threads, 1);
    }
    pmctrace__unlock_threads(tracer);
    if (is_late || !has_room) pmctrace__watch_close(&watch, tracer);
}

/* A thread that is no longer listed has ended, even if its ring had no room to say so. */
PMCTRACE__FN void pmctrace__os_find_threads(pmctrace *tracer) {
    pmctrace__perf_tracer *perf = PMCTRACE__PERF(tracer);
    pmctrace__directory directory;
    uint64_t began_ns = pmctrace__system_ns(), run = pmctrace__load(&tracer->control.run);
    if (!(perf->setup.has & PMCTRACE_HAS_WAITS) || !pmctrace__directory_open(&directory, "/proc/self/task")) return;
    for (const char *name; (name = pmctrace__directory_next(&directory)) != NULL;)
        if (*name != '.') pmctrace__watch_thread(tracer, &perf->setup, run, pmctrace__number_after(name, ""), 0);
    pmctrace__lock_threads(tracer);
    for (pmctrace__watch *watch = perf->watches; watch < perf->watches + perf->watch_count; watch++)
        if (watch->found_ns < began_ns &&
            pmctrace__syscall(SYS_tgkill, (long)perf->process_id, (long)watch->thread_id, 0L))
            watch->found_ns = 0;
    pmctrace__unlock_threads(tracer);
}

/* After the program has disabled the calling thread's events. What they missed meanwhile cannot be counted. */
PMCTRACE__FN void pmctrace__watch_anew(pmctrace__perf_slot *slot) {
    pmctrace *tracer = slot->base.tracer;
    uint32_t thread_id = pmctrace__thread_id();
    pmctrace__lock_threads(tracer);
    int is_watched = !pmctrace__is_stale(&slot->base) && pmctrace__find_watch(PMCTRACE__PERF(tracer), thread_id);
    if (is_watched) pmctrace__os_collect_samples(tracer);
    pmctrace__watch *watch = is_watched ? pmctrace__find_watch(PMCTRACE__PERF(tracer), thread_id) : NULL;
    if (watch) {
        pmctrace__put_lost_waits(tracer, thread_id, watch->last_ns, pmctrace__now_ns(&tracer->clock), 0);
        pmctrace__add(&tracer->tallies.samples_lost, watch->samples.page != NULL);
        pmctrace__watch_remove(PMCTRACE__PERF(tracer), watch);
    }
    pmctrace__unlock_threads(tracer);
    if (watch) pmctrace__watch_thread(tracer, &slot->setup, pmctrace__load(&slot->base.run), thread_id, 1);
}

/* ==== @perf-readings ==== */
/* Reading a thread's counters and clock. Only the thread itself runs this. */

#if defined(__x86_64__)
#define PMCTRACE__USER_SPACE_READ "rdpmc"
PMCTRACE__INLINE int pmctrace__read_hardware(uint32_t index, uint64_t *out) {
    uint32_t low, high;
    if (!index) return 0;
    __asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(index - 1) : "memory");
    *out = (uint64_t)high << 32 | low;
    return 1;
}
#elif defined(__aarch64__)
#define PMCTRACE__USER_SPACE_READ "mrs"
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
#define PMCTRACE__USER_SPACE_READ ""
PMCTRACE__INLINE int pmctrace__read_hardware(uint32_t index, uint64_t *out) {
    (void)index;
    *out = 0;
    return 0;
}
#endif /* CPUs */

/* Returns 0 if the counter is not ours to read just now. The offset and the width are loaded on the side that is
   outside the bracket. */
PMCTRACE__INLINE int pmctrace__read_mapped(const pmctrace__mapped_counter *counter, pmctrace__reading *reading,
                                           int is_begin) {
    const volatile pmctrace__perf_page *page = counter->page;
    for (;;) {
        uint32_t lock = page->lock;
        uint64_t raw = 0, offset = 0, unused_bits = 0, *out = reading->values + counter->index;
        if (is_begin) {
            offset = page->offset;
            unused_bits = (0u - page->counter_bits) & 63;
        }
        if (PMCTRACE__RARELY(!(page->capabilities & PMCTRACE__CAN_READ_IN_USER_SPACE) ||
                             !pmctrace__read_hardware(page->index, &raw)))
            return 0;
        if (!is_begin) {
            offset = page->offset;
            unused_bits = (0u - page->counter_bits) & 63;
        }
        *out = offset + (uint64_t)((int64_t)(raw << unused_bits) >> unused_bits);
        if (!PMCTRACE__RARELY(page->lock != lock)) return 1;
    }
}

PMCTRACE__INLINE uint64_t pmctrace__mapped_off_ns(const pmctrace__perf_events *events) {
    const volatile pmctrace__perf_page *page = events->pages[0][0];
    for (;;) {
        uint32_t lock = page->lock;
        uint64_t off_ns = page->time_enabled - page->time_running;
        if (!PMCTRACE__RARELY(page->lock != lock)) return off_ns;
    }
}

PMCTRACE__INLINE int pmctrace__is_tripped(const pmctrace__perf_events *events) {
    return *events->tripwire != events->tripwire_at_rest;
}

/* Reads any set in user space. On a hybrid CPU each kind of core has a group. One of them runs, and the others rest,
   with their totals in their pages. A group that was pushed off the hardware looks as if it rested, so this fails if
   the thread has been switched since `head`, or if no group runs. */
PMCTRACE__FN int pmctrace__read_pages(pmctrace__perf_events *events, const pmctrace__perf_setup *perf, uint64_t head,
                                      pmctrace__reading *reading) {
    pmctrace__reading groups[PMCTRACE__MAX_CORE_KINDS] = {{0, {0}}};
    int is_hybrid = perf->group_count > 1, running = 0;
    if (!events->has_pages || (is_hybrid && !events->has_cpu_time)) return 0;
    PMCTRACE__FENCE();
    for (uint32_t kind = 0; kind < perf->group_count; kind++) {
        uint32_t count = perf->groups[kind].file_count;
        int rests = count && !events->pages[kind][0]->index;
        running += count && !rests;
        for (uint32_t i = 0; i < count; i++) {
            pmctrace__mapped_counter counter = {events->pages[kind][i], i};
            if (rests) groups[kind].values[i] = counter.page->offset;
            else if (!pmctrace__read_mapped(&counter, &groups[kind], 0)) return 0;
        }
    }
    PMCTRACE__FENCE();
    if (running != 1 || (is_hybrid && *events->switch_head != head) || pmctrace__is_tripped(events)) return 0;
    for (uint32_t i = 0; i < events->counter_count; i++) {
        reading->values[i] = 0;
        for (uint32_t kind = 0; kind < perf->group_count; kind++)
            reading->values[i] += pmctrace__plan_apply(&perf->groups[kind].plan, i, groups[kind].values);
    }
    reading->off_ns = is_hybrid ? 0 : pmctrace__mapped_off_ns(events);
    return 1;
}

/* A pinned group that is off the hardware reads as empty. Or else the program has closed the descriptor, and if it has
   since opened enough files to get that number again, what was read is put back. */
PMCTRACE__FN PMCTRACE__NOINLINE pmctrace_cause pmctrace__explain_bad_read(const pmctrace__event_file *file, long got) {
    enum { FROM_CURRENT = 1 };
    if (pmctrace__event_is_ours(file)) return PMCTRACE_CAUSE_OFF_HARDWARE;
    if (got > 0) pmctrace__syscall(SYS_lseek, (long)file->descriptor, -got, (long)FROM_CURRENT);
    return PMCTRACE_CAUSE_DESCRIPTORS_CLOSED;
}

/* Reads by system call. On a hybrid CPU each kind of core has a group, which rests while the thread is elsewhere: their
   sum is the whole count, and their time off the hardware means nothing. */
PMCTRACE__INLINE pmctrace_cause pmctrace__read_groups(pmctrace__perf_events *events, const pmctrace__perf_setup *perf,
                                                      pmctrace__reading *reading) {
    for (uint32_t kind = 0; kind < perf->group_count; kind++) {
        const pmctrace__group *group = &perf->groups[kind];
        uint64_t *words = events->words, values[PMCTRACE_MAX_COUNTERS] = {0};
        long size = (long)(group->word_count * sizeof *words);
        if (PMCTRACE__RARELY(!group->file_count)) {
            if (!kind) memset(reading, 0, sizeof *reading);
            continue;
        }
        long got = pmctrace__syscall(SYS_read, (long)events->groups[kind]->descriptor, words, size);
        if (PMCTRACE__RARELY(got != size || words[group->id_word] != events->groups[kind]->id))
            return pmctrace__explain_bad_read(events->groups[kind], got);
        pmctrace__bump(events->bytes_read, (uint64_t)size);
        for (uint32_t i = 0; i < group->plan.event_count; i++) values[i] = words[group->value_words[i]];
        for (uint32_t i = 0; i < events->counter_count; i++)
            reading->values[i] = (kind ? reading->values[i] : 0) + pmctrace__plan_apply(&group->plan, i, values);
        events->enabled_ns = words[PMCTRACE__TIME_ENABLED];
        reading->off_ns = perf->group_count == 1 ? events->enabled_ns - words[PMCTRACE__TIME_RUNNING] : 0;
    }
    return PMCTRACE_CAUSE_NONE;
}

/* A disabled group's time stands still, which a second read shows. */
PMCTRACE__FN PMCTRACE__NOINLINE pmctrace_cause pmctrace__check_enabled(pmctrace__perf_events *events,
                                                                       const pmctrace__perf_setup *perf) {
    pmctrace__reading unwanted;
    uint64_t enabled_ns = events->enabled_ns, tripwire[2] = {0, 0}; /* its count, and its time enabled */
    if (pmctrace__event_is_ours(&events->tripwire_file))
        pmctrace__syscall(SYS_read, (long)events->tripwire_file.descriptor, tripwire, sizeof tripwire);
    events->checked_at = pmctrace__ticks(events->clock);
    pmctrace_cause cause = pmctrace__read_groups(events, perf, &unwanted);
    int stands_still = events->enabled_ns == enabled_ns && perf->enabled_time_is_fine;
    return !cause && (stands_still || tripwire[1]) ? PMCTRACE_CAUSE_EVENTS_DISABLED : cause;
}

/* Reads by system call, and makes sure that the program has not turned the events off. The instructions before the read
   at an end, and after it at a begin, are the same for every bracket. So the descriptors are checked only at a begin,
   when the thread has been switched, and may have slept while the program replaced them. */
PMCTRACE__INLINE pmctrace_cause pmctrace__read_checked(pmctrace__perf_events *events, const pmctrace__perf_setup *perf,
                                                       pmctrace__reading *reading, uint64_t now, int is_begin) {
    uint64_t since = now - events->checked_at, enabled_ns = events->enabled_ns;
    int must_check = is_begin && (events->read_head != events->seen_head || !events->has_cpu_time);
    events->checked_at = now;
    if (is_begin) events->read_head = events->seen_head;
    for (uint32_t group = 0; must_check && group < perf->group_count; group++)
        if (perf->groups[group].file_count && !pmctrace__event_is_ours(events->groups[group]))
            return PMCTRACE_CAUSE_DESCRIPTORS_CLOSED;
    pmctrace_cause cause = pmctrace__read_groups(events, perf, reading);
    if (PMCTRACE__RARELY(cause)) return cause;
    if (PMCTRACE__RARELY(pmctrace__is_tripped(events))) return PMCTRACE_CAUSE_EVENTS_DISABLED;
    uint64_t ran_ns = events->enabled_ns - enabled_ns;
    if (PMCTRACE__RARELY(!ran_ns) ||
        (!is_begin && pmctrace__ticks_to_ns(events->clock, pmctrace__minus(since, perf->read_ticks)) > ran_ns))
        return pmctrace__check_enabled(events, perf);
    return PMCTRACE_CAUSE_NONE;
}

/* Catches up with the switches since the last bracket, and returns ticks from before any further one. The last record
   is the switch back in, and time_running is the CPU time up to it, so their difference grows only off the CPU. */
PMCTRACE__FN PMCTRACE__NOINLINE uint64_t pmctrace__catch_up(pmctrace__perf_slot *slot) {
    pmctrace__perf_events *events = &slot->events;
    const volatile pmctrace__perf_page *page = events->switch_page;
    size_t page_size = slot->setup.page_size;
    for (;;) {
        uint32_t lock = page->lock;
        uint64_t head = page->data_head, at = page_size + ((head - sizeof(uint64_t)) & (page_size - 1));
        uint64_t away_ns = ((const volatile uint64_t *)page)[at / sizeof(uint64_t)] - page->time_running;
        uint64_t ticks = pmctrace__ticks(events->clock);
        PMCTRACE__BARRIER();
        if (page->data_head != head || page->lock != lock) continue;
        /* More than two updates a switch: enabling some other event has moved time_running, and left no record. */
        int is_invalid = lock - events->seen_lock > (head - events->seen_head) / (PMCTRACE__SWITCH_BYTES / 2);
        events->away_ns = is_invalid ? PMCTRACE__NOT_KNOWN : away_ns;
        events->seen_head = head;
        events->seen_lock = lock;
        return ticks;
    }
}

/* The ticks, with the log read up to them. The head is loaded last: if it has not moved, no switch came before. */
PMCTRACE__INLINE uint64_t pmctrace__stamp(pmctrace__perf_slot *slot) {
    uint64_t ticks = pmctrace__ticks(slot->events.clock);
    PMCTRACE__BARRIER();
    return PMCTRACE__RARELY(*slot->events.switch_head != slot->events.seen_head) ? pmctrace__catch_up(slot) : ticks;
}

/* The same, unless that would take a call: a caller that makes none has no registers to save. */
PMCTRACE__INLINE int pmctrace__stamp_quickly(const pmctrace__perf_events *events, uint64_t *ticks) {
    if (PMCTRACE__RARELY(!events->clock->is_direct || !pmctrace__direct_ticks(events->clock, ticks))) return 0;
    PMCTRACE__BARRIER();
    return !PMCTRACE__RARELY(*events->switch_head != events->seen_head);
}

/* ==== @perf-brackets ==== */
/* begin and end, in three ways: by the clock alone, by reading the counters in user space, and by system call, which is
   also the slow path of the first two. The counters are read last in begin and first in end. */

/* A record's own word is the number of switches, doubled, plus 1 if that and AWAY_NS are known. That detail is the time
   off the CPU, and is unset if the bracket was never switched or suspended. */
enum { PMCTRACE__SWITCHES = PMCTRACE__BACK_END_WORD };
enum { PMCTRACE__AWAY_NS = PMCTRACE__BACK_END_DETAILS, PMCTRACE__COUNTS };

PMCTRACE__FN void pmctrace__choose_path(pmctrace__perf_slot *slot);

/* Invalidates the open brackets, and gets the events going again for later ones. A pinned group that was pushed off the
   hardware reads as empty until it is enabled again, and its times do not show the gap. */
PMCTRACE__FN PMCTRACE__NOINLINE void pmctrace__recover(pmctrace__perf_slot *slot, pmctrace_cause cause,
                                                       int program_error) {
    pmctrace__perf_events *events = &slot->events;
    pmctrace *tracer = slot->base.tracer;
    for (pmctrace__open **at = slot->base.stack.top; at > slot->base.stack.entries; at--) {
        uint64_t info = pmctrace__load_relaxed(&(*at)->info);
        if (events->counter_count && !pmctrace__cause_in(info))
            pmctrace__store_relaxed(&(*at)->info, info | (uint64_t)cause << PMCTRACE__CAUSE_SHIFT);
        ((pmctrace__perf_open *)*at)->switch_head = ((pmctrace__perf_open *)*at)->away_ns = PMCTRACE__NOT_KNOWN;
    }
    if (cause == PMCTRACE_CAUSE_OFF_HARDWARE) {
        for (uint32_t group = 0; group < PMCTRACE__MAX_CORE_KINDS; group++)
            pmctrace__control_event(events->groups[group], PMCTRACE__IOC_ENABLE);
    } else {
        if (cause == PMCTRACE_CAUSE_EVENTS_DISABLED) pmctrace__watch_anew(slot);
        pmctrace__events_close(events, tracer, &slot->setup);
        pmctrace__events_open(events, tracer, &slot->setup, NULL);
        pmctrace__choose_path(slot);
    }
    errno = program_error;
}

PMCTRACE__INLINE void pmctrace__note_start(const pmctrace__perf_events *events, pmctrace__open *open,
                                           pmctrace_bracket bracket, uint64_t ticks) {
    ((pmctrace__perf_open *)open)->switch_head = events->seen_head;
    ((pmctrace__perf_open *)open)->away_ns = events->away_ns;
    pmctrace__open_at_ticks(open, bracket, ticks);
}

PMCTRACE__FN PMCTRACE__NOINLINE pmctrace_bracket pmctrace__start_by_read(pmctrace__slot *base, pmctrace_bracket bracket,
                                                                         pmctrace__open *base_open) {
    pmctrace__perf_slot *slot = (pmctrace__perf_slot *)base;
    pmctrace__perf_open *open = (pmctrace__perf_open *)base_open;
    pmctrace__perf_events *events = &slot->events;
    const pmctrace__perf_setup *perf = &slot->setup;
    int program_error = *events->errno_at;
    /* A system call waits for earlier stores, so fetch now what end will write. */
    PMCTRACE__PREFETCH(pmctrace__next_details(base));
    PMCTRACE__PREFETCH(pmctrace__next_details(base) + base->details.stride - 1);
    for (int attempt = 0; attempt < 2; attempt++) { /* after a recovery, this bracket can still be counted */
        uint64_t ticks = pmctrace__stamp(slot);
        pmctrace__store_relaxed(&base_open->info,
                                pmctrace__load_relaxed(&base_open->info) & ~PMCTRACE__FLAGS_AND_CAUSE);
        pmctrace__note_start(events, base_open, bracket, ticks);
        pmctrace_cause cause = pmctrace__is_tripped(events) ? PMCTRACE_CAUSE_EVENTS_DISABLED : PMCTRACE_CAUSE_NONE;
        if (!cause && events->counter_count && !pmctrace__read_pages(events, perf, open->switch_head, &open->reading))
            cause = pmctrace__read_checked(events, perf, &open->reading, ticks, 1);
        if (!PMCTRACE__RARELY(cause)) break;
        pmctrace__recover(slot, cause, program_error);
    }
    return bracket;
}

PMCTRACE__FN pmctrace_bracket pmctrace__begin_by_read(pmctrace__slot *base, const char *label, uint64_t push_depth) {
    pmctrace_bracket bracket;
    pmctrace__open *open = pmctrace__open_next(base, label, push_depth, &bracket);
    return pmctrace__start_by_read(base, bracket, open);
}

/* On its own, so that no registers are left to restore once the counters are read. */
PMCTRACE__FN PMCTRACE__NOINLINE pmctrace_bracket pmctrace__begin_counting(pmctrace__slot *base,
                                                                          pmctrace_bracket bracket,
                                                                          pmctrace__open *open, uint64_t ticks) {
    const pmctrace__perf_events *events = &((pmctrace__perf_slot *)base)->events;
    pmctrace__note_start(events, open, bracket, ticks);
    const pmctrace__mapped_counter *counter = events->mapped_end;
    pmctrace__reading *reading = &((pmctrace__perf_open *)open)->reading;
    if (PMCTRACE__RARELY(pmctrace__is_tripped(events))) return pmctrace__start_by_read(base, bracket, open);
    reading->off_ns = pmctrace__mapped_off_ns(events);
    PMCTRACE__FENCE();
    do {
        if (!pmctrace__read_mapped(--counter, reading, 1)) return pmctrace__start_by_read(base, bracket, open);
    } while (counter != events->mapped);
    PMCTRACE__FENCE();
    return bracket;
}

PMCTRACE__FN PMCTRACE__NOINLINE pmctrace_bracket pmctrace__stamp_and_begin(pmctrace__slot *base,
                                                                           pmctrace_bracket bracket,
                                                                           pmctrace__open *open) {
    return pmctrace__begin_counting(base, bracket, open, pmctrace__stamp((pmctrace__perf_slot *)base));
}

PMCTRACE__FN pmctrace_bracket pmctrace__begin_in_user_space(pmctrace__slot *base, const char *label,
                                                            uint64_t push_depth) {
    pmctrace_bracket bracket;
    pmctrace__open *open = pmctrace__open_next(base, label, push_depth, &bracket);
    uint64_t ticks;
    if (!pmctrace__stamp_quickly(&((pmctrace__perf_slot *)base)->events, &ticks))
        return pmctrace__stamp_and_begin(base, bracket, open);
    return pmctrace__begin_counting(base, bracket, open, ticks);
}

/* The clock takes long to answer, and the CPU goes on meanwhile. So here and in end it is read first, and used last. */
PMCTRACE__FN PMCTRACE__NOINLINE pmctrace_bracket pmctrace__begin_by_clock(pmctrace__slot *base, const char *label,
                                                                          uint64_t push_depth) {
    const pmctrace__perf_events *events = &((pmctrace__perf_slot *)base)->events;
    uint64_t value = pmctrace__read_register();
    pmctrace_bracket bracket;
    pmctrace__open *open = pmctrace__open_next(base, label, push_depth, &bracket);
    if (PMCTRACE__RARELY(*events->switch_head != events->seen_head))
        return pmctrace__start_by_read(base, bracket, open);
    uint64_t ticks = pmctrace__ticks_from(events->clock, value);
    if (PMCTRACE__RARELY(!pmctrace__are_trusted(events->clock, ticks)))
        return pmctrace__start_by_read(base, bracket, open);
    pmctrace__note_start(events, open, bracket, ticks);
    return bracket;
}

/* All of end that comes after the counters are in events->reading. */
PMCTRACE__FN PMCTRACE__NOINLINE pmctrace_ticket pmctrace__end_counted(pmctrace__slot *base, pmctrace_bracket bracket,
                                                                      uint64_t tag, uint64_t items,
                                                                      pmctrace__open *base_open, uint64_t ticks) {
    const pmctrace__perf_open *open = (const pmctrace__perf_open *)base_open;
    const pmctrace__perf_events *events = &((pmctrace__perf_slot *)base)->events;
    pmctrace__atomic *record = pmctrace__record_start(base, base_open, bracket.id, tag, items);
    pmctrace__atomic *details = pmctrace__next_details(base);
    uint64_t info = pmctrace__load_relaxed(&base_open->info), switches = events->has_cpu_time;
    pmctrace_cause cause = pmctrace__cause_in(info);
    if (PMCTRACE__RARELY(events->reading.off_ns != open->reading.off_ns) && !cause) cause = PMCTRACE_CAUSE_OFF_HARDWARE;
    for (uint32_t i = 0, count = events->counter_count; i < count; i++) {
        uint64_t moved = events->reading.values[i] - open->reading.values[i];
        if (PMCTRACE__RARELY((int64_t)moved <= 0)) {
            const pmctrace__perf_setup *perf = &((pmctrace__perf_slot *)base)->setup;
            if (!cause && ((perf->must_move >> i & 1) || (moved && !perf->has_differences)))
                cause = PMCTRACE_CAUSE_FROZEN;
            moved = 0;
        }
        pmctrace__store(details + PMCTRACE__COUNTS + i, moved);
    }
    if (PMCTRACE__RARELY(events->seen_head != open->switch_head ||
                         (info >> PMCTRACE__FLAGS_SHIFT & PMCTRACE_SUSPENDED))) {
        switches &= events->away_ns != PMCTRACE__NOT_KNOWN && open->away_ns != PMCTRACE__NOT_KNOWN;
        switches += (events->seen_head - open->switch_head) / PMCTRACE__SWITCH_BYTES * 2;
        pmctrace__store(details + PMCTRACE__AWAY_NS, events->away_ns - open->away_ns);
    }
    pmctrace__store(record + PMCTRACE__SWITCHES, switches);
    if (!PMCTRACE__RARELY(cause)) return pmctrace__record_finish(base, base_open, record, ticks);
    pmctrace__store(record + PMCTRACE__INFO, info | (uint64_t)cause << PMCTRACE__CAUSE_SHIFT);
    pmctrace_ticket ticket = pmctrace__record_finish(base, base_open, record, ticks);
    if (pmctrace__load_relaxed(&base->stack.ended) > pmctrace__load_relaxed(&base->uncounted))
        pmctrace__bump(&base->invalid[cause], 1);
    return ticket;
}

PMCTRACE__FN PMCTRACE__NOINLINE pmctrace_ticket pmctrace__stamp_and_end(pmctrace__slot *base, pmctrace_bracket bracket,
                                                                        uint64_t tag, uint64_t items,
                                                                        pmctrace__open *open) {
    return pmctrace__end_counted(base, bracket, tag, items, open, pmctrace__stamp((pmctrace__perf_slot *)base));
}

/* Fills events->reading, for brackets that began no earlier than these ticks and this head of the switch log.
   With no counters, only CPU time is at stake. */
PMCTRACE__INLINE void pmctrace__take_reading(pmctrace__perf_slot *slot, uint64_t start, uint64_t head) {
    pmctrace__perf_events *events = &slot->events;
    const pmctrace__perf_setup *perf = &slot->setup;
    pmctrace_cause cause = PMCTRACE_CAUSE_NONE;
    if (events->has_pages && pmctrace__read_pages(events, perf, head, &events->reading)) return;
    int program_error = *events->errno_at;
    uint64_t now;
    /* Checking the clock here would add to a long bracket's counts. Unchecked ticks can only cause one more read. */
    if (events->counter_count && events->clock->is_direct) pmctrace__direct_ticks(events->clock, &now);
    else now = pmctrace__ticks(events->clock);
    if (events->counter_count) {
        cause = pmctrace__read_checked(events, perf, &events->reading, now, 0);
    } else if (pmctrace__is_tripped(events)) {
        cause = PMCTRACE_CAUSE_EVENTS_DISABLED;
    } else if (events->has_cpu_time && now - pmctrace__max(start, events->checked_at) > events->check_ticks) {
        events->checked_at = now;
        if (pmctrace__unlogged_switches(events, 0) > events->unlogged_switches) cause = PMCTRACE_CAUSE_EVENTS_DISABLED;
    }
    if (PMCTRACE__RARELY(cause)) pmctrace__recover(slot, cause, program_error);
    *events->errno_at = program_error;
}

PMCTRACE__FN PMCTRACE__NOINLINE pmctrace_ticket pmctrace__end_by_read(pmctrace__slot *base, pmctrace_bracket bracket,
                                                                      uint64_t tag, uint64_t items,
                                                                      pmctrace__open *open) {
    pmctrace__take_reading((pmctrace__perf_slot *)base, pmctrace__load_relaxed(&open->start),
                           ((pmctrace__perf_open *)open)->switch_head);
    return pmctrace__stamp_and_end(base, bracket, tag, items, open);
}

PMCTRACE__FN pmctrace_ticket pmctrace__end_in_user_space(pmctrace__slot *base, pmctrace_bracket bracket, uint64_t tag,
                                                         uint64_t items, pmctrace__open *open) {
    pmctrace__perf_events *events = &((pmctrace__perf_slot *)base)->events;
    const pmctrace__mapped_counter *counter = events->mapped;
    PMCTRACE__FENCE();
    do {
        if (!pmctrace__read_mapped(counter, &events->reading, 0))
            return pmctrace__end_by_read(base, bracket, tag, items, open);
    } while (++counter != events->mapped_end);
    PMCTRACE__FENCE();
    if (PMCTRACE__RARELY(pmctrace__is_tripped(events))) return pmctrace__end_by_read(base, bracket, tag, items, open);
    events->reading.off_ns = pmctrace__mapped_off_ns(events);
    uint64_t ticks;
    if (!pmctrace__stamp_quickly(events, &ticks)) return pmctrace__stamp_and_end(base, bracket, tag, items, open);
    return pmctrace__end_counted(base, bracket, tag, items, open, ticks);
}

/* A bracket that was suspended has an odd switch_head here, which sends it to the slow path. */
PMCTRACE__FN PMCTRACE__NOINLINE pmctrace_ticket pmctrace__end_by_clock(pmctrace__slot *base, pmctrace_bracket bracket,
                                                                       uint64_t tag, uint64_t items,
                                                                       pmctrace__open *open) {
    const pmctrace__perf_events *events = &((pmctrace__perf_slot *)base)->events;
    uint64_t value = pmctrace__read_register();
    pmctrace__atomic *record = pmctrace__record_start(base, open, bracket.id, tag, items);
    pmctrace__store(record + PMCTRACE__SWITCHES, events->has_cpu_time);
    uint64_t ticks = pmctrace__ticks_from(events->clock, value); /* trusted if they are close to the start's */
    if (PMCTRACE__RARELY(*events->switch_head != ((pmctrace__perf_open *)open)->switch_head ||
                         ticks - pmctrace__load_relaxed(&open->start) > events->check_ticks))
        return pmctrace__end_by_read(base, bracket, tag, items, open);
    return pmctrace__record_finish(base, open, record, ticks);
}

PMCTRACE__FN void pmctrace__choose_path(pmctrace__perf_slot *slot) {
    int by_clock = !slot->events.counter_count && slot->events.clock->is_direct;
    slot->base.begin = by_clock ? pmctrace__begin_by_clock : pmctrace__begin_by_read;
    slot->base.end = by_clock ? pmctrace__end_by_clock : pmctrace__end_by_read;
    if (!slot->events.mapped_end) return;
    slot->base.begin = pmctrace__begin_in_user_space;
    slot->base.end = pmctrace__end_in_user_space;
}

/* Sets value = now - value in each open bracket. At suspend that turns the reading from begin into
   the count so far, and at resume it turns that back into a reading that end can subtract, on whichever thread. The
   time between the two is added to the time off the CPU. */
PMCTRACE__FN void pmctrace__rebase_open_brackets(pmctrace__perf_slot *slot, pmctrace__open **top, int is_resuming) {
    pmctrace__perf_events *events = &slot->events;
    uint64_t ticks = is_resuming ? pmctrace__stamp(slot) : 0;
    const pmctrace__perf_open *outermost = (const pmctrace__perf_open *)slot->base.stack.entries[1];
    pmctrace__take_reading(slot, 0, is_resuming ? events->seen_head : outermost->switch_head);
    uint64_t now_ns = pmctrace__ns_at(events->clock, is_resuming ? ticks : pmctrace__stamp(slot));
    for (; top > slot->base.stack.entries; top--) {
        pmctrace__perf_open *open = (pmctrace__perf_open *)*top;
        int is_known = events->has_cpu_time && events->away_ns != PMCTRACE__NOT_KNOWN;
        open->away_ns = is_known && open->away_ns != PMCTRACE__NOT_KNOWN ? events->away_ns - open->away_ns - now_ns
                                                                         : PMCTRACE__NOT_KNOWN;
        open->switch_head = (events->seen_head - open->switch_head) | (uint64_t)!is_resuming;
        open->reading.off_ns = events->reading.off_ns - open->reading.off_ns;
        for (uint32_t i = 0; i < events->counter_count; i++)
            open->reading.values[i] = events->reading.values[i] - open->reading.values[i];
    }
}

PMCTRACE__FN void pmctrace__os_suspend(pmctrace__slot *slot) {
    pmctrace__rebase_open_brackets((pmctrace__perf_slot *)slot, slot->stack.top, 0);
}

PMCTRACE__FN void pmctrace__os_resume_brackets(pmctrace__slot *slot) {
    pmctrace__rebase_open_brackets((pmctrace__perf_slot *)slot, slot->stack.top, 1);
}

PMCTRACE__INLINE uint64_t pmctrace__os_final_count(const pmctrace__slot *slot) {
    return pmctrace__load(&slot->stack.ended);
}

PMCTRACE__INLINE pmctrace_status pmctrace__os_read_counts(const pmctrace__slot *slot, uint64_t n,
                                                          const pmctrace__atomic *record, pmctrace_result *out) {
    const pmctrace__atomic *details = pmctrace__ring_at(&slot->details, n);
    if (PMCTRACE__RARELY(out->cause)) return PMCTRACE_OK;
    for (uint32_t i = 0; i < out->counter_count; i++) out->counters[i] = pmctrace__load(details + PMCTRACE__COUNTS + i);
    uint64_t switches = pmctrace__load(record + PMCTRACE__SWITCHES);
    if (PMCTRACE__RARELY(!(switches & 1))) return PMCTRACE_OK;
    out->has_cpu_time = 1;
    out->cpu_ns = out->wall_ns;
    if (!PMCTRACE__RARELY(switches > 1 || (out->flags & PMCTRACE_SUSPENDED))) return PMCTRACE_OK;
    int64_t away_ns = (int64_t)pmctrace__load(details + PMCTRACE__AWAY_NS);
    out->context_switches = (uint32_t)(switches / 2);
    out->cpu_ns = pmctrace__minus(out->wall_ns, away_ns > 0 ? (uint64_t)away_ns : 0);
    return PMCTRACE_OK;
}

PMCTRACE__INLINE int pmctrace__os_is_plain(const pmctrace__slot *slot, const pmctrace__atomic *record,
                                           uint32_t has_cpu_time) {
    (void)slot;
    return pmctrace__load(record + PMCTRACE__SWITCHES) == has_cpu_time;
}

/* ==== @perf-start ==== */
/* Trying a set on the calling thread, and finding out how best to read and to sample. */

PMCTRACE__FN void pmctrace__spin(void) {
    for (volatile int i = 0; i < 20000;) i = i + 1;
}

/* Opening a group does not show that it will be scheduled, or that it counts. */
PMCTRACE__FN int pmctrace__check_counting(pmctrace__perf_events *events, const pmctrace *tracer,
                                          pmctrace_error *error) {
    const pmctrace__set *set = &tracer->setup.set;
    pmctrace__reading before = {0, {0}}, *after = &events->reading;
    uint32_t must_move = pmctrace__must_move(set->counters, set->count, PMCTRACE__BRANCHES);
    pmctrace_cause cause = pmctrace__read_groups(events, &PMCTRACE__PERF(tracer)->setup, &before);
    pmctrace__spin();
    if (cause || pmctrace__read_groups(events, &PMCTRACE__PERF(tracer)->setup, after) ||
        (after->off_ns && after->off_ns == events->enabled_ns))
        return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                              "The counters open but never run, because too few are free. Ask for fewer, close other "
                              "profilers, or free one with \"sudo sysctl kernel.nmi_watchdog=0\".");
    for (uint32_t i = 0; i < set->count; i++)
        if ((must_move >> i & 1) && after->values[i] == before.values[i])
            return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                                  "%q is stuck at zero or frozen while code runs. In a virtual machine, turn on the "
                                  "virtual PMU; otherwise close profilers that have a driver.",
                                  set->counters[i].name);
    return 1;
}

/* A hypervisor may trap the instruction that reads in user space, at a higher cost than the system call's. */
PMCTRACE__FN void pmctrace__time_readings(pmctrace__perf_events *events, pmctrace__perf_setup *perf) {
    uint64_t in_user_space = UINT64_MAX;
    perf->read_ticks = UINT64_MAX;
    perf->enabled_time_is_fine = 1;
    for (int round = 0; round < 8; round++) {
        uint64_t first = pmctrace__ticks(events->clock), enabled_ns = events->enabled_ns;
        int was_read = pmctrace__read_pages(events, perf, *events->switch_head, &events->reading);
        uint64_t second = pmctrace__ticks(events->clock);
        pmctrace__read_groups(events, perf, &events->reading);
        perf->read_ticks = pmctrace__min(perf->read_ticks, pmctrace__ticks(events->clock) - second);
        perf->enabled_time_is_fine &= events->enabled_ns != enabled_ns;
        if (was_read) in_user_space = pmctrace__min(in_user_space, second - first);
    }
    perf->reads_in_user_space &= in_user_space <= perf->read_ticks;
}

/* The cycles in one sampling period, at the speed at which the CPU runs now; 0 if they cannot be counted. The kernel
   could aim for a rate instead, but it does so by wall time, which favours threads that run in bursts. */
PMCTRACE__FN uint64_t pmctrace__cycles_per_sample(const pmctrace__cores *cores, uint32_t hz) {
    pmctrace__counter cycles;
    uint64_t words[4] = {0};
    memset(&cycles, 0, sizeof cycles);
    pmctrace__make_portable(&cycles, PMCTRACE__CYCLES, PMCTRACE__PERF_NAME);
    long descriptor = cores->count == 1 ? pmctrace__open_counter(&cycles, cores, 0, -1, PMCTRACE__READ_ALONE) : -1;
    if (descriptor < 0) return 0;
    pmctrace__syscall(SYS_ioctl, descriptor, (long)PMCTRACE__IOC_ENABLE, 0L);
    for (int i = 0; i < 100; i++) pmctrace__spin();
    pmctrace__syscall(SYS_read, descriptor, words, sizeof words);
    pmctrace__syscall(SYS_close, descriptor);
    return words[PMCTRACE__TIME_RUNNING] ? words[0] * (PMCTRACE__SECOND / hz) / words[PMCTRACE__TIME_RUNNING] : 0;
}

PMCTRACE__FN int pmctrace__can_open(pmctrace__perf_attr event) {
    long descriptor = pmctrace__open_event(event, -1);
    if (descriptor >= 0) pmctrace__syscall(SYS_close, descriptor);
    return descriptor >= 0;
}

/* Overflows of the cycle counter may not get through: there may be no counter left, or no interrupt for it. The trial
   has a short period, so that it ends soon. */
PMCTRACE__FN int pmctrace__try_sampling(pmctrace *tracer, pmctrace_error *error) {
    pmctrace__perf_setup *perf = &PMCTRACE__PERF(tracer)->setup;
    pmctrace__perf_attr in_kernel = pmctrace__user_event(PMCTRACE__SOFTWARE, PMCTRACE__DUMMY_EVENT);
    pmctrace__watch watch;
    perf->sample_hz = tracer->setup.config.sample_hz;
    perf->sample_stacks = perf->sample_hz && tracer->setup.config.sample_stacks;
    in_kernel.exclude_kernel = 0;
    perf->has = perf->sample_hz && pmctrace__can_open(in_kernel) ? PMCTRACE_HAS_KERNEL_SAMPLES : 0;
    if (!perf->sample_hz) return 1;
    uint64_t period = pmctrace__cycles_per_sample(&perf->cores, perf->sample_hz);
    memset(&watch, 0, sizeof watch);
    perf->sample_cycles = pmctrace__min(period, 500000);
    if (period && pmctrace__sampler_open(&watch, tracer, perf, NULL))
        for (int i = 0; i < 200 && !pmctrace__load(&watch.samples.page->data_head); i++) pmctrace__spin();
    perf->sample_cycles = watch.samples.page && pmctrace__load(&watch.samples.page->data_head) ? period : 0;
    pmctrace__sampler_close(&watch, tracer);
    int works = perf->sample_cycles || pmctrace__sampler_open(&watch, tracer, perf, error);
    pmctrace__sampler_close(&watch, tracer);
    return works;
}

/* Finds out what this user may record of waits, and starts on the wake-ups. */
PMCTRACE__FN void pmctrace__try_waits(pmctrace__perf_tracer *perf) {
    uint32_t *has = &perf->setup.has;
    if (!perf->base.setup.wants_waits ||
        !pmctrace__can_open(pmctrace__timed_event(PMCTRACE__SOFTWARE, PMCTRACE__DUMMY_EVENT, 0, 0)))
        return;
    *has |= PMCTRACE_HAS_WAITS;
    if (perf->setup.sample_stacks && *has & PMCTRACE_HAS_KERNEL_SAMPLES) *has |= PMCTRACE_HAS_WAIT_STACKS;
    if (pmctrace__wakings_open(perf)) *has |= PMCTRACE_HAS_WAIT_CAUSES;
}

PMCTRACE__FN int pmctrace__check_names(const pmctrace__set *set, const pmctrace__cores *cores, pmctrace_error *error) {
    pmctrace__listing listing = {NULL, 0, 0, error};
    const pmctrace__counter *end = set->counters + set->count, *counter;
    for (counter = set->counters; counter < end; counter++)
        if (counter->kind == PMCTRACE__UNKNOWN_NAME) return pmctrace__fail_unknown(counter->name, "", error);
    for (counter = set->counters; counter < end; counter++) {
        if (counter->mode == PMCTRACE__USER && pmctrace__needs_kernel_mode(counter))
            return pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                                  "%q happen in kernel mode, so with :u they would stay at zero. Take it off.",
                                  counter->name);
        if (counter->core == PMCTRACE__E_CORE && cores->kinds[1] != PMCTRACE__E_CORE &&
            cores->kinds[2] != PMCTRACE__E_CORE)
            return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0, "This CPU has no cpu_atom for %q. Write cpu/.../.",
                                  counter->name);
        if (counter->kind != PMCTRACE__SOURCE_NAME || counter->portable >= 0) continue;
        pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                       "%q is counted only on Windows. Use a raw event, or choose from:", counter->name);
        pmctrace__list_portables(cores, &listing);
        return 0;
    }
    return 1;
}

/* A single event is much faster to read than a group. And task-clock is the time that its group has run, which any
   read gives, so beside other events it is not opened. */
PMCTRACE__FN void pmctrace__lay_out_group(pmctrace__group *group) {
    const pmctrace__counter *events = group->plan.events;
    uint32_t count = group->plan.event_count, others = 0;
    for (uint32_t i = 0; i < count; i++) others += events[i].portable != PMCTRACE__TASK_CLOCK;
    group->file_count = others ? others : count;
    group->id_word = group->file_count > 1 ? 4 : 3;
    group->word_count = group->file_count > 1 ? 3 + 2 * group->file_count : 4;
    for (uint32_t i = 0, word = group->file_count > 1 ? 3 : 0; i < count; i++) {
        int is_opened = !others || events[i].portable != PMCTRACE__TASK_CLOCK;
        group->value_words[i] = (uint8_t)(is_opened ? word : (uint32_t)PMCTRACE__TIME_RUNNING);
        word += is_opened ? 2 : 0;
    }
}

/* One plan for each kind of core, or just one if all the counters are the kernel's own. */
PMCTRACE__FN int pmctrace__plan_groups(pmctrace__set *set, pmctrace__perf_setup *perf, const char *cpuinfo,
                                       pmctrace_error *error) {
    pmctrace__cpu cpu = {pmctrace__vendor_in(cpuinfo), pmctrace__number_after(cpuinfo, "\ncpu family\t:"),
                         pmctrace__number_after(cpuinfo, "\nmodel\t\t:")};
    uint32_t hardware = 0;
    for (uint32_t i = 0; i < set->count; i++) hardware += set->counters[i].type != PMCTRACE__SOFTWARE;
    perf->group_count = hardware || set->kind ? perf->cores.count : set->count != 0;
    if (perf->group_count > PMCTRACE__MAX_CORE_KINDS)
        return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                              "This CPU has more than 4 kinds of core. Count software events.");
    /* Some Alder and Raptor Lakes have no E-cores. A virtual machine may hide those of later CPUs. */
    int is_hybrid = pmctrace__design_of(&cpu, PMCTRACE__E_CORE) &&
                    (pmctrace__cpu_says_hybrid() || pmctrace__design_of(&cpu, PMCTRACE__E_CORE) != PMCTRACE__GRT);
    if (set->kind && is_hybrid && !perf->cores.kinds[0])
        return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                              "This CPU's E-cores take other codes than its P-cores, and this kernel does not tell "
                              "them apart. Use a kernel that is newer than the CPU, or fall back with \"| "
                              "cycles,instructions\".");
    if (set->kind && pmctrace__design_of(&cpu, PMCTRACE__LOW_POWER_CORE) && perf->cores.count > 1 &&
        !perf->cores.has_low_power_pmu)
        return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                              "This CPU's low-power cores take other codes than its E-cores, and this kernel does not "
                              "tell them apart. Use Linux 6.13 or later, or fall back with \"| cycles,instructions\".");
    for (uint32_t group = 0; group < perf->group_count; group++) {
        pmctrace__core_kind kind = perf->cores.kinds[group];
        pmctrace__design design = kind || !group ? pmctrace__design_of(&cpu, kind) : PMCTRACE__UNLISTED;
        if (!pmctrace__make_plan(set, &cpu, design, kind, &perf->groups[group].plan, error)) return 0;
        pmctrace__lay_out_group(&perf->groups[group]);
        /* Software events alone would run on every kind of core, and so be counted twice. */
        if (hardware && hardware < set->count && perf->groups[group].plan.event_count == set->count - hardware)
            return pmctrace__fail(error, PMCTRACE_NO_COUNTERS, 0,
                                  "Software events need a hardware one beside them on each kind of core. Add one that "
                                  "counts on all, such as cycles.");
    }
    const char *preloaded = getenv("LD_PRELOAD");
    int is_in_valgrind = preloaded && strstr(preloaded, "vgpreload"); /* which cannot run the instruction */
    perf->reads_in_user_space =
        (set->kind || (hardware && hardware == set->count)) && sizeof PMCTRACE__USER_SPACE_READ > 1 && !is_in_valgrind;
    return 1;
}

PMCTRACE__FN void pmctrace__describe(pmctrace *tracer, char *cpuinfo) {
    enum { RELEASE = 2, MACHINE = 4 };
    const pmctrace__perf_setup *perf = &PMCTRACE__PERF(tracer)->setup;
    char *out = tracer->setup.description, system[6][65] = {""}, *model = strstr(cpuinfo, "model name\t: ");
    pmctrace__syscall(SYS_uname, system);
    if (model) model[strcspn(model, "\n")] = 0;
    pmctrace__append(out, sizeof tracer->setup.description, "Linux %s, %s, %u CPUs, ", system[RELEASE],
                     model ? strchr(model, ':') + 2 : system[MACHINE], pmctrace__allowed_cpus());
    pmctrace__append(out, sizeof tracer->setup.description, tracer->setup.set.count ? "counters by %s" : "no counters",
                     perf->reads_in_user_space ? PMCTRACE__USER_SPACE_READ : "read()");
    if (tracer->setup.config.sample_hz)
        pmctrace__append(out, sizeof tracer->setup.description, ", samples by %s",
                         perf->sample_cycles ? "cycles" : "timer");
}

PMCTRACE__FN int pmctrace__os_open(pmctrace *tracer, pmctrace_error *error) {
    pmctrace__perf_setup *perf = &((pmctrace__perf_tracer *)tracer)->setup;
    pmctrace__set *set = &tracer->setup.set;
    pmctrace__perf_events events;
    char cpuinfo[2048];
    pmctrace__read_text("/proc/cpuinfo", cpuinfo, sizeof cpuinfo);
    if (!pmctrace__check_names(set, &perf->cores, error) || !pmctrace__plan_groups(set, perf, cpuinfo, error)) return 0;
    perf->counter_count = set->count;
    perf->must_move = pmctrace__must_move(set->counters, set->count, PMCTRACE__INSTRUCTIONS);
    perf->has_differences = set->kind == PMCTRACE__TOPDOWN_SET;
    pmctrace__atomic bytes_read = 0;
    events.bytes_read = &bytes_read;
    pmctrace__events_reset(&events, tracer, perf);
    int works = !set->count || (pmctrace__events_open(&events, tracer, perf, error) &&
                                pmctrace__check_counting(&events, tracer, error));
    if (works) pmctrace__time_readings(&events, perf);
    works = works && pmctrace__try_sampling(tracer, error);
    pmctrace__events_close(&events, tracer, perf);
    if (!works) return 0;
    pmctrace__describe(tracer, cpuinfo);
    if (perf->has & PMCTRACE_HAS_KERNEL_SAMPLES) pmctrace__scan_kernel(&tracer->samples.modules);
    pmctrace__lock_threads(tracer);
    pmctrace__try_waits(PMCTRACE__PERF(tracer));
    tracer->setup.has = perf->has;
    pmctrace__os_collect_samples(tracer); /* there are none, but later ones are timed from now */
    pmctrace__unlock_threads(tracer);
    pmctrace__store(PMCTRACE__PERF(tracer)->life, PMCTRACE__PERF(tracer)->key + pmctrace__load(&tracer->control.run));
    return 1;
}

/* ==== @perf ==== */
/* The remaining functions of @back-end. */

static __thread struct {
    uint64_t life; /* what life[0] is while `slot` is good; else 1 */
    pmctrace__slot *slot;
    uint64_t token; /* finds this thread's slot in any tracer. Its id could not, because ids are used again. */
    struct {
        uint64_t key;
        uintptr_t value;
    } odd_values[4]; /* the latest first */
} pmctrace__this_thread = {1, NULL, 0, {{0, 0}}};

/* Unlike a counter, this differs even between copies of the library in one program. */
PMCTRACE__FN uint64_t pmctrace__unique_number(void) {
    return ((pmctrace__system_ns() * 0x9E3779B97F4A7C15u) ^ pmctrace__thread_id()) | (uint64_t)1 << 63;
}

PMCTRACE__FN pmctrace *pmctrace__os_create(pmctrace_error *error) {
    static const pmctrace__layout layout = {sizeof(pmctrace__perf_slot), sizeof(pmctrace__perf_open), PMCTRACE__COUNTS,
                                            1, PMCTRACE__USER};
    pmctrace__perf_tracer *perf = (pmctrace__perf_tracer *)pmctrace__map_partly(sizeof *perf, 0);
    if (!perf) return pmctrace__out_of_memory(error), (pmctrace *)NULL;
    size_t page_size = perf->setup.page_size = pmctrace__page_size();
    perf->life = (pmctrace__atomic *)pmctrace__map(page_size);
    if (!perf->life || pmctrace__syscall(SYS_madvise, perf->life, page_size, (long)PMCTRACE__WIPE_ON_FORK) != 0) {
        pmctrace__unmap(perf->life, page_size);
        perf->life = perf->plain_life;
    }
    perf->life[1] = 1;
    perf->key = pmctrace__unique_number();
    perf->process_id = pmctrace__process_id();
    perf->base.size = sizeof *perf;
    perf->base.layout = layout;
    pmctrace__find_cores(&perf->setup.cores);
    pmctrace__clock_start(&perf->base.clock);
    return &perf->base;
}

/* Counting costs nothing between brackets, and samples are chosen by their time, so a pause changes nothing here. */
PMCTRACE__FN void pmctrace__os_pause(pmctrace *tracer) { (void)tracer; }
PMCTRACE__FN void pmctrace__os_resume(pmctrace *tracer) { (void)tracer; }

/* Each thread's counters stay on until it closes them: on Arm, reading one that was just disabled raises SIGILL. */
PMCTRACE__FN void pmctrace__os_stop(pmctrace *tracer) {
    pmctrace__store(PMCTRACE__PERF(tracer)->life, 0);
    pmctrace__lock_threads(tracer);
    pmctrace__os_collect_samples(tracer);
    pmctrace__watches_close(PMCTRACE__PERF(tracer));
    pmctrace__unlock_threads(tracer);
}

PMCTRACE__FN int pmctrace__os_destroy(pmctrace *tracer) {
    pmctrace__perf_tracer *perf = PMCTRACE__PERF(tracer);
    pmctrace__watches_close(perf); /* in a forked child, which has their descriptors */
    if (perf->life != perf->plain_life) pmctrace__unmap(perf->life, perf->setup.page_size);
    return 1;
}

PMCTRACE__FN void pmctrace__os_wait(pmctrace *tracer, uint32_t at_most_ms) {
    (void)tracer;
    pmctrace__sleep_ms(at_most_ms != 0);
}

/* A child gets no copy of the ring, or after a fork each of its pages would fault once, in the program's brackets. The
   arena keeps its links in the first page, so that one is left out. */
PMCTRACE__FN int pmctrace__os_slot_renew(pmctrace__slot *base) {
    pmctrace__perf_slot *slot = (pmctrace__perf_slot *)base;
    slot->setup = PMCTRACE__PERF(base->tracer)->setup;
    uintptr_t start = (uintptr_t)base->results.words, skipped = (0 - start) % slot->setup.page_size;
    if (base->results.capacity >= 16 * PMCTRACE__PAGE)
        pmctrace__syscall(SYS_madvise, start + skipped, (size_t)base->results.capacity - skipped,
                          (long)PMCTRACE__WIPE_ON_FORK);
    return 1;
}

PMCTRACE__FN void pmctrace__os_slot_destroy(pmctrace__slot *slot) { (void)slot; }

PMCTRACE__FN int pmctrace__os_attach(pmctrace__slot *base) {
    pmctrace__perf_slot *slot = (pmctrace__perf_slot *)base;
    slot->events.bytes_read = &base->bytes_read;
    pmctrace__events_reset(&slot->events, base->tracer, &slot->setup);
    if (!pmctrace__events_open(&slot->events, base->tracer, &slot->setup, NULL)) return 0;
    pmctrace__watch_thread(base->tracer, &slot->setup, pmctrace__load(&base->run), pmctrace__thread_id(), 1);
    pmctrace__choose_path(slot);
    return 1;
}

PMCTRACE__FN void pmctrace__os_detach(pmctrace__slot *base) {
    pmctrace__perf_slot *slot = (pmctrace__perf_slot *)base;
    pmctrace__events_close(&slot->events, base->tracer, &slot->setup);
    pmctrace__perf_tracer *perf = PMCTRACE__PERF(base->tracer);
    pmctrace__watch *watch = pmctrace__find_watch(perf, (uint32_t)pmctrace__load(&base->holder.thread_id));
    if (watch && !(perf->setup.has & PMCTRACE_HAS_WAITS)) pmctrace__watch_remove(perf, watch); /* else its exit will */
}

PMCTRACE__FN int pmctrace__os_has_died(const pmctrace__slot *slot) {
    long process_id = (long)PMCTRACE__PERF(slot->tracer)->process_id;
    return pmctrace__syscall(SYS_tgkill, process_id, (long)pmctrace__load(&slot->holder.thread_id), 0L) < 0 &&
           errno == ESRCH;
}

PMCTRACE__FN pmctrace__perf_slot *pmctrace__find_by_token(const pmctrace *tracer) {
    uint64_t token = pmctrace__this_thread.token;
    for (uint32_t i = 0, count = token ? pmctrace__slot_count(tracer) : 0; i < count; i++) {
        pmctrace__perf_slot *slot = (pmctrace__perf_slot *)tracer->threads.slots[i];
        if (pmctrace__load(&slot->token) == token) return slot;
    }
    return NULL;
}

/* This tracer's place among the odd values, or else the last. */
PMCTRACE__FN size_t pmctrace__find_odd_value(uint64_t key) {
    size_t at = 0;
    while (at + 1 < PMCTRACE__COUNT(pmctrace__this_thread.odd_values) &&
           pmctrace__this_thread.odd_values[at].key != key)
        at++;
    return at;
}

PMCTRACE__FN void pmctrace__os_remember(pmctrace *tracer, uintptr_t value) {
    uint64_t key = PMCTRACE__PERF(tracer)->key;
    pmctrace__perf_slot *earlier = pmctrace__find_by_token(tracer);
    if (earlier) pmctrace__swap_if(&earlier->token, pmctrace__this_thread.token, 0);
    pmctrace__this_thread.life = 1;
    if (value && !(value & 1)) {
        if (!pmctrace__this_thread.token) pmctrace__this_thread.token = pmctrace__unique_number();
        pmctrace__store(&((pmctrace__perf_slot *)value)->token, pmctrace__this_thread.token);
        return;
    }
    for (size_t at = pmctrace__find_odd_value(key); at; at--)
        pmctrace__this_thread.odd_values[at] = pmctrace__this_thread.odd_values[at - 1];
    pmctrace__this_thread.odd_values[0].key = key;
    pmctrace__this_thread.odd_values[0].value = value;
}

PMCTRACE__FN uintptr_t pmctrace__os_recall(pmctrace *tracer) {
    uint64_t key = PMCTRACE__PERF(tracer)->key;
    if (pmctrace__this_thread.life == key + pmctrace__load(&tracer->control.run))
        return (uintptr_t)pmctrace__this_thread.slot;
    pmctrace__perf_slot *slot = pmctrace__find_by_token(tracer);
    if (slot) return (uintptr_t)slot;
    size_t at = pmctrace__find_odd_value(key);
    return pmctrace__this_thread.odd_values[at].key == key ? pmctrace__this_thread.odd_values[at].value : 0;
}

PMCTRACE__FN void pmctrace__os_make_current(pmctrace *tracer, pmctrace__slot *slot) {
    const pmctrace__perf_tracer *perf = PMCTRACE__PERF(tracer);
    pmctrace__this_thread.life = perf->life == perf->plain_life ? 1 : perf->key + pmctrace__load(&slot->run);
    pmctrace__this_thread.slot = slot;
}

/* One comparison covers a new thread, another tracer, another run, stop and fork. */
PMCTRACE__INLINE pmctrace__slot *pmctrace__os_current(pmctrace *tracer) {
    if (PMCTRACE__RARELY(pmctrace__this_thread.life != pmctrace__load_relaxed(PMCTRACE__PERF(tracer)->life)))
        return NULL;
    if (!pmctrace__this_thread.slot) __builtin_unreachable();
    return pmctrace__this_thread.slot;
}

#endif /* PMCTRACE__LINUX */

/* ==== @slots ==== */
/* Gives each thread a slot at its first bracket of a run. No hook tells of a thread's exit, because one would race with
   free and outlive a DLL. So new threads, stop and the recorder look for dead ones. Renewing a slot and attaching to it
   are slow, and hold no lock. */

#define PMCTRACE__ADMITTING 1 /* what a thread remembers while it is getting a slot */

/* On any thread, and with no lock. `slot` is the calling thread's, or NULL. */
PMCTRACE__FN void pmctrace__refuse(pmctrace *tracer, pmctrace__slot *slot, pmctrace_cause cause, uint64_t label,
                                   uint64_t count) {
    pmctrace__refusals *refusals = &(slot ? slot->refusals : tracer->tallies.refusals)[cause];
    uint64_t now = pmctrace__ticks(&tracer->clock);
    if (pmctrace__load(&refusals->count) == pmctrace__load(&refusals->reported)) pmctrace__store(&refusals->first, now);
    pmctrace__store(&refusals->last, now);
    pmctrace__store(&refusals->label, label);
    pmctrace__store(&refusals->thread_id, slot ? pmctrace__load(&slot->holder.thread_id) : 0);
    pmctrace__add(&refusals->count, count);
    if (!pmctrace__load(&tracer->tallies.has_unreported)) pmctrace__store(&tracer->tallies.has_unreported, 1);
}

/* Makes a stale slot as good as new for the present run. Returns 0 if there is no memory. */
PMCTRACE__FN int pmctrace__slot_renew(pmctrace__slot *slot) {
    const pmctrace *tracer = slot->tracer;
    const pmctrace__layout *layout = &tracer->layout;
    uint32_t count = slot->counter_count = tracer->setup.set.count;
    uint32_t most = tracer->owner ? PMCTRACE_MAX_COUNTERS : count;
    slot->stack.next_id =
        tracer->setup.first_sequence << PMCTRACE__SLOT_BITS | slot->first_ticket % PMCTRACE__MAX_SLOTS;
    slot->first_ticket = PMCTRACE__TICKET_BIT + slot->stack.next_id;
    slot->lasting = tracer->setup.lasting;
    slot->drained_until_ns = 0;
    for (uint32_t i = 0; i <= PMCTRACE_MAX_OPEN; i++) {
        slot->stack.entries[i] = pmctrace__open_at(slot, i);
        pmctrace__store(&slot->stack.entries[i]->id, 0);
    }
    pmctrace__clear_words(slot->refusals, sizeof slot->refusals);
    pmctrace__clear_words(slot->invalid, sizeof slot->invalid);
    pmctrace__store(&slot->stack.ended, 0);
    pmctrace__store(&slot->uncounted, 0);
    pmctrace__store(&slot->drained, 0);
    uint32_t size = tracer->setup.config.ring_size, words = PMCTRACE__RECORD_WORDS + layout->detail_words;
    pmctrace__ring whole = slot->results;
    if (!pmctrace__ring_renew(&whole, &slot->arena, size, words + count * layout->words_per_counter,
                              words + most * layout->words_per_counter))
        return 0;
    pmctrace__ring results = {whole.words, whole.mask, PMCTRACE__RECORD_WORDS, whole.capacity};
    pmctrace__ring details = {whole.words + size * results.stride, whole.mask, whole.stride - results.stride, 0};
    slot->results = results;
    slot->details = details;
    return pmctrace__os_slot_renew(slot);
}

/* From here to pmctrace__hand_over, all runs under the threads lock. A new slot is vacant and stale. */
PMCTRACE__FN pmctrace__slot *pmctrace__slot_create(pmctrace *tracer) {
    uint32_t index = pmctrace__slot_count(tracer);
    size_t size = tracer->layout.slot_bytes + (1 + PMCTRACE_MAX_OPEN) * (size_t)tracer->layout.open_bytes;
    pmctrace__slot *slot = (pmctrace__slot *)pmctrace__arena_take(&tracer->arena, size + PMCTRACE__APART);
    if (!slot) return NULL;
    slot->tracer = tracer;
    slot->opens = (char *)slot + tracer->layout.slot_bytes;
    slot->first_ticket = index;
    tracer->threads.slots[index] = slot;
    pmctrace__store(&tracer->threads.count, index + 1);
    return slot;
}

PMCTRACE__FN void pmctrace__vacate(pmctrace *tracer, pmctrace__slot *slot) {
    (void)pmctrace__load(&slot->stack.ended); /* pairs with its last end, or with pmctrace__may_be_last */
    if (!pmctrace__is_stale(slot) && tracer->setup.config.sample_hz) pmctrace__os_collect_samples(tracer);
    pmctrace__os_detach(slot);
    tracer->threads.names[slot->holder.name_index].is_in_use = 0;
    pmctrace__store(&slot->holder.state, PMCTRACE__VACANT);
}

/* Looks at up to `effort` slots. After the stop, ends are ignored, so what a thread then leaves open is no misuse. */
PMCTRACE__FN void pmctrace__reap_dead_threads(pmctrace *tracer, uint32_t effort) {
    uint32_t count = pmctrace__slot_count(tracer);
    for (uint32_t i = 0; i < count && i < effort; i++) {
        pmctrace__slot *slot = tracer->threads.slots[tracer->threads.next_to_check++ % count];
        if (pmctrace__load(&slot->holder.state) == PMCTRACE__HELD && pmctrace__os_has_died(slot) &&
            !pmctrace__is_stopped(tracer))
            pmctrace__vacate(tracer, slot);
    }
}

/* The vacant slot whose reuse overwrites the least, or NULL. One that has results to drain is taken only if must_reuse,
   or if they are few and have an owner, who takes them within milliseconds. *pending counts the vacant slots that only
   wait for their results to be final. */
PMCTRACE__FN pmctrace__slot *pmctrace__choose_slot(pmctrace *tracer, uint32_t thread_id, int must_reuse, int *pending) {
    pmctrace__slot *drained = NULL, *stale = NULL, *any = NULL;
    uint32_t count = pmctrace__slot_count(tracer), first = tracer->threads.next_to_reuse++;
    for (uint32_t i = 0; i < count; i++) {
        pmctrace__slot *slot = tracer->threads.slots[(first + i) % count];
        uint64_t state = pmctrace__load(&slot->holder.state);
        if (state != PMCTRACE__ATTACHING && pmctrace__load(&slot->holder.thread_id) == thread_id) {
            if (state == PMCTRACE__HELD) pmctrace__vacate(tracer, slot);
            return slot; /* so that no two slots have one id */
        }
        if (state != PMCTRACE__VACANT || drained) continue;
        if (pmctrace__is_stale(slot)) {
            stale = slot;
            continue;
        }
        uint64_t ended = pmctrace__load(&slot->stack.ended), few = tracer->owner ? slot->results.mask / 16 : 0;
        if (pmctrace__os_final_count(slot) < ended) ++*pending;
        else if (ended - pmctrace__load(&slot->drained) <= few && !pmctrace__count_open(slot)) drained = slot;
        else if (!any) any = slot;
    }
    return drained ? drained : must_reuse && any ? any : stale;
}

/* Takes a fresh entry while there is one, and then the oldest that is not in use. */
PMCTRACE__FN void pmctrace__enter_name(pmctrace *tracer, pmctrace__slot *slot, uint32_t thread_id) {
    pmctrace__thread_table *threads = &tracer->threads;
    uint32_t index = threads->name_count;
    for (uint32_t i = 0; i < threads->name_count; i++)
        if (threads->names[i].thread_id == thread_id) threads->names[i].thread_id = 0;
    if (index < 2 * pmctrace__max(tracer->setup.config.max_threads, pmctrace__slot_count(tracer))) {
        threads->name_count++;
    } else {
        do index = threads->next_name++ % (uint32_t)pmctrace__max(threads->name_count, 1);
        while (threads->names[index].is_in_use);
    }
    pmctrace__named_thread entry = {thread_id, 1, ""};
    threads->names[slot->holder.name_index = index] = entry;
}

/* Makes a vacant slot the calling thread's. Brackets that the last one left open, unreported, become a gap. */
PMCTRACE__FN void pmctrace__hand_over(pmctrace *tracer, pmctrace__slot *slot, uint32_t thread_id) {
    pmctrace__holder *holder = &slot->holder;
    for (uint32_t i = 1; i <= PMCTRACE_MAX_OPEN; i++) {
        pmctrace__open *open = pmctrace__open_at(slot, i);
        uint64_t id = pmctrace__load(&open->id);
        if (id && pmctrace__swap_if(&open->id, id, 0))
            pmctrace__refuse(tracer, slot, PMCTRACE_CAUSE_NEVER_ENDED, pmctrace__load(&open->label), 1);
    }
    holder->earlier_thread_id = pmctrace__load(&holder->thread_id);
    holder->earlier_first = pmctrace__is_stale(slot) ? 0 : holder->first;
    holder->first = pmctrace__load(&slot->stack.ended);
    holder->since = pmctrace__ticks(&tracer->clock);
    pmctrace__store(&holder->thread_id, thread_id);
    pmctrace__enter_name(tracer, slot, thread_id);
    /* A child's info is its parent's plus one, so the root's is such that its children get this id and depth 0. */
    pmctrace__store(&slot->stack.entries[0]->info, (uint64_t)thread_id << PMCTRACE__THREAD_SHIFT | 0xFF);
    pmctrace__store(&slot->stack.limit, 0);
    slot->stack.top = slot->stack.entries;
    slot->stack.push_depth = (uint64_t)1 << 62;
    slot->stack.own_fiber = (const char *)slot + holder->count++ % PMCTRACE__PAGE;
    slot->stack.fiber = pmctrace__thread_fiber() ? pmctrace__thread_fiber() : slot->stack.own_fiber;
    pmctrace__store(&slot->run, pmctrace__load(&tracer->control.run));
    pmctrace__add(&tracer->threads.version, 1);
}

PMCTRACE__FN void pmctrace__look_for_dead_threads(pmctrace *tracer, uint32_t effort) {
    pmctrace__lock_threads(tracer);
    pmctrace__reap_dead_threads(tracer, effort);
    pmctrace__unlock_threads(tracer);
}

typedef struct pmctrace__admission {
    char name[PMCTRACE_MAX_NAME]; /* the thread's */
    uint64_t waited_us;
    int must_reuse; /* there was no memory for a ring */
    int pending;    /* as pmctrace__choose_slot counts them */
    pmctrace_cause refusal;
} pmctrace__admission;

#define PMCTRACE__ADMISSION_US 50000 /* how long a thread waits for another's slot */

/* One try, under the threads lock. A new ring takes as long to map as pending results take to be final, so when short
   threads follow one another, waiting for a slot keeps their number down. */
PMCTRACE__FN pmctrace__slot *pmctrace__claim_slot(pmctrace *tracer, uint32_t thread_id,
                                                  pmctrace__admission *admission) {
    int is_full = pmctrace__slot_count(tracer) >= tracer->setup.config.max_threads;
    admission->refusal = is_full ? PMCTRACE_CAUSE_TOO_MANY_THREADS : PMCTRACE_CAUSE_NO_RESOURCES;
    admission->pending = 0;
    pmctrace__reap_dead_threads(tracer, is_full ? UINT32_MAX : 16);
    pmctrace__slot *slot =
        pmctrace__choose_slot(tracer, thread_id, is_full || admission->must_reuse, &admission->pending);
    int should_wait = tracer->owner && admission->pending >= 2 && admission->waited_us < PMCTRACE__ADMISSION_US / 2;
    if (!slot && !is_full && !should_wait) slot = pmctrace__slot_create(tracer);
    if (slot) pmctrace__store(&slot->holder.state, PMCTRACE__ATTACHING);
    return slot;
}

/* A new run does not begin while a slot is attaching, so the setup holds still throughout. */
PMCTRACE__FN pmctrace__slot *pmctrace__try_to_admit(pmctrace *tracer, pmctrace__admission *admission) {
    uint32_t thread_id = pmctrace__thread_id();
    pmctrace__lock_threads(tracer);
    pmctrace__slot *slot = pmctrace__is_stopped(tracer) ? NULL : pmctrace__claim_slot(tracer, thread_id, admission);
    int works = slot != NULL;
    if (works && pmctrace__is_stale(slot)) {
        pmctrace__unlock_threads(tracer);
        works = pmctrace__slot_renew(slot);
        admission->must_reuse = !works;
        pmctrace__lock_threads(tracer);
    }
    if (works) {
        pmctrace__hand_over(tracer, slot, thread_id);
        pmctrace__unlock_threads(tracer);
        works = pmctrace__os_attach(slot);
        pmctrace__lock_threads(tracer);
        if (!works) pmctrace__reap_dead_threads(tracer, UINT32_MAX); /* they may hold the descriptors that it lacked */
        memcpy(tracer->threads.names[slot->holder.name_index].name, admission->name, sizeof admission->name);
        tracer->threads.names[slot->holder.name_index].is_in_use = (uint32_t)works;
    }
    if (slot) admission->refusal = PMCTRACE_CAUSE_NO_RESOURCES;
    if (slot) pmctrace__store(&slot->holder.state, works ? PMCTRACE__HELD : PMCTRACE__VACANT);
    pmctrace__unlock_threads(tracer);
    return works ? slot : NULL;
}

/* `known` is what the thread remembers: nothing, its stale slot, or that it was refused. A refused thread remembers, in
   microseconds, when it may ask again, with three flags in the lowest bits. That keeps its attempts to a twentieth of
   its time, and they never wait. Only the first does, because a thread's death shows a little after it is joined. */
PMCTRACE__FN pmctrace__slot *pmctrace__admit(pmctrace *tracer, uintptr_t known, pmctrace_cause *refusal) {
    enum { IS_ODD = 1, WAS_FULL = 2, IS_REFUSED = 4, MOST_US = 100000 };
    uint32_t refused = known & IS_ODD ? (uint32_t)known : 0;
    uint64_t first_us = pmctrace__now_ns(&tracer->clock) / 1000;
    *refusal = refused & WAS_FULL ? PMCTRACE_CAUSE_TOO_MANY_THREADS : PMCTRACE_CAUSE_NO_RESOURCES;
    if (refused > PMCTRACE__ADMITTING && refused - (uint32_t)first_us < 2 * MOST_US) return NULL;
    *refusal = PMCTRACE_CAUSE_REENTERED;
    if (refused == PMCTRACE__ADMITTING || pmctrace__load(&tracer->threads.locked_by) == pmctrace__thread_id())
        return NULL;
    pmctrace__admission admission = {"", 0, 0, 0, PMCTRACE_CAUSE_NONE};
    pmctrace__slot *slot = NULL;
    uintptr_t outcome = known;
    pmctrace__os_remember(tracer, PMCTRACE__ADMITTING);
    if (!known || refused) pmctrace__thread_name(pmctrace__thread_id(), admission.name);
    else pmctrace_thread_name(tracer, pmctrace__thread_id(), admission.name);
    for (;;) {
        uint64_t began_us = pmctrace__now_ns(&tracer->clock) / 1000;
        admission.refusal = PMCTRACE_CAUSE_NONE;
        slot = pmctrace__try_to_admit(tracer, &admission);
        if (slot || !admission.refusal) break;
        uint64_t now_us = pmctrace__now_ns(&tracer->clock) / 1000;
        uint32_t again_us = (uint32_t)(now_us + pmctrace__min(20 * (now_us - began_us), MOST_US));
        outcome = (again_us & ~7u) | IS_ODD | IS_REFUSED;
        if (admission.refusal == PMCTRACE_CAUSE_TOO_MANY_THREADS) outcome |= WAS_FULL;
        admission.waited_us = now_us - first_us;
        if (refused || admission.waited_us > (admission.pending ? 1000000u : PMCTRACE__ADMISSION_US)) break;
        pmctrace__os_wait(tracer, 1);
    }
    *refusal = admission.refusal;
    if (!slot && !refused && *refusal == PMCTRACE_CAUSE_TOO_MANY_THREADS)
        pmctrace__add(&tracer->tallies.refused_threads, 1);
    pmctrace__os_remember(tracer, slot ? (uintptr_t)slot : outcome);
    return slot;
}

PMCTRACE__FN pmctrace__slot *pmctrace__find_slot_here(pmctrace *tracer, int may_admit, pmctrace_cause *refusal) {
    uintptr_t known = pmctrace__os_recall(tracer);
    if (known && !(known & 1) && !pmctrace__is_stale((pmctrace__slot *)known)) return (pmctrace__slot *)known;
    if (!may_admit) return NULL;
    uint32_t program_error = pmctrace__get_last_error();
    pmctrace__slot *slot = pmctrace__admit(tracer, known, refusal);
    pmctrace__set_last_error(program_error);
    return slot;
}

/* The calling thread's slot in a tracer that has not stopped. If it may get one and cannot, *refusal says why, or is
   NONE if the tracer has just stopped. */
PMCTRACE__FN pmctrace__slot *pmctrace__find_slot(pmctrace *tracer, int may_admit, pmctrace_cause *refusal) {
    pmctrace__slot *slot = tracer->home->find_slot(tracer, may_admit, refusal);
    if (slot) pmctrace__os_make_current(tracer, slot);
    return slot;
}

/* A thread's death orders all that it did before whatever its slot's next holder does. ThreadSanitizer cannot see that,
   so a call that may be the thread's last, and ends no bracket, tells it. */
PMCTRACE__INLINE void pmctrace__may_be_last(pmctrace__slot *slot) {
    if (PMCTRACE__HAS_TSAN && slot) pmctrace__bump(&slot->stack.ended, 0);
}

/* ==== @brackets ==== */
/* begin and end, push and pop. They are never inlined: a fiber may change threads between them, and a compiler would
   keep the old thread's storage. The usual case, ending the newest bracket, takes no lock or loop. */

static pmctrace__atomic pmctrace__default_tracer; /* of push and pop, in this copy of the library */

/* Even if it has stopped. */
PMCTRACE__INLINE pmctrace *pmctrace__any_default(void) {
    return (pmctrace *)(uintptr_t)pmctrace__load(&pmctrace__default_tracer);
}

/* NULL if there is no such slot in this run. */
PMCTRACE__FN pmctrace__slot *pmctrace__slot_of(const pmctrace *tracer, uint64_t handle) {
    uint32_t index = (uint32_t)(handle % PMCTRACE__MAX_SLOTS);
    pmctrace__slot *slot = index < pmctrace__slot_count(tracer) ? tracer->threads.slots[index] : NULL;
    return slot && !pmctrace__is_stale(slot) ? slot : NULL;
}

/* Whether a bracket or a ticket is from an earlier run, which is no misuse. */
PMCTRACE__FN int pmctrace__is_of_earlier_run(const pmctrace *tracer, uint64_t handle) {
    const pmctrace__slot *slot = pmctrace__slot_of(tracer, handle);
    return tracer->owner && (!slot || (handle | PMCTRACE__TICKET_BIT) >> 52 != slot->first_ticket >> 52);
}

PMCTRACE__INLINE int pmctrace__has_quick_room(const pmctrace__slot *slot) {
    return (uintptr_t)slot->stack.top < pmctrace__load_relaxed(&slot->stack.limit);
}

PMCTRACE__INLINE pmctrace_bracket pmctrace__open_with_label(pmctrace__slot *slot, const char *label,
                                                            uint64_t push_depth) {
    if (!PMCTRACE__HAS_TSAN) return slot->begin(slot, label, push_depth);
    pmctrace_bracket bracket = slot->begin(slot, label, push_depth);
    pmctrace__may_be_last(slot);
    return bracket;
}

PMCTRACE__FN PMCTRACE__NOINLINE pmctrace_bracket pmctrace__open_with_copy(pmctrace__slot *slot, const char *label,
                                                                          uint64_t push_depth) {
    return pmctrace__open_with_label(slot, pmctrace__copy_label(&slot->tracer->labels, label), push_depth);
}

PMCTRACE__INLINE pmctrace_bracket pmctrace__open_bracket(pmctrace__slot *slot, const char *label, uint64_t push_depth) {
    if (!pmctrace__lies_in(&slot->lasting, label)) return pmctrace__open_with_copy(slot, label, push_depth);
    return pmctrace__open_with_label(slot, label, push_depth);
}

/* Moves an open bracket to the top, so that it can end. Those that began inside it now lie in its parent. */
PMCTRACE__FN void pmctrace__move_to_top(pmctrace__stack *stack, pmctrace__open **at, uint64_t flags) {
    pmctrace__open *open = *at;
    if (at < stack->top) pmctrace__store_relaxed(&at[1]->parent_id, pmctrace__load_relaxed(&open->parent_id));
    for (; at < stack->top; at++) {
        at[0] = at[1];
        pmctrace__store_relaxed(&(*at)->info, pmctrace__load_relaxed(&(*at)->info) - 1); /* its depth */
        pmctrace__set_flags(*at, flags);
        pmctrace__set_flags(open, flags);
    }
    *at = open;
}

/* Drops the brackets that another thread has ended. */
PMCTRACE__FN void pmctrace__drop_cancelled(pmctrace__stack *stack) {
    for (pmctrace__open **at = stack->top; at > stack->entries; at--) {
        if (pmctrace__load(&(*at)->id)) continue;
        pmctrace__set_flags(at[-1], PMCTRACE_LOST_CHILD);
        pmctrace__move_to_top(stack, at, 0);
        stack->top--;
    }
}

/* The label that is open most often, which is likely the one whose end is skipped. */
PMCTRACE__FN uint64_t pmctrace__commonest_label(const pmctrace__stack *stack) {
    uint64_t commonest = 0;
    ptrdiff_t most = 0;
    for (pmctrace__open *const *at = stack->top; at - stack->entries > most; at--) {
        uint64_t label = pmctrace__load_relaxed(&(*at)->label);
        ptrdiff_t count = 0;
        for (pmctrace__open *const *other = at; other > stack->entries; other--)
            count += pmctrace__load_relaxed(&(*other)->label) == label;
        if (count <= most) continue;
        most = count;
        commonest = label;
    }
    return commonest;
}

/* A bracket that is refused or paused gives no result, so the self of the one around it is not known. */
PMCTRACE__INLINE void pmctrace__skip_child(pmctrace__slot *slot) {
    if (slot->stack.top > slot->stack.entries) pmctrace__set_flags(*slot->stack.top, PMCTRACE_LOST_CHILD);
    pmctrace__may_be_last(slot);
}

/* The thread's slot, with room for a bracket; else NULL, and *refused is the handle to give instead. */
PMCTRACE__FN PMCTRACE__NOINLINE pmctrace__slot *pmctrace__make_room(pmctrace *tracer, const char *label,
                                                                    pmctrace_bracket *refused) {
    pmctrace_cause cause = PMCTRACE_CAUSE_NONE;
    refused->id = 0;
    if (pmctrace__is_stopped(tracer)) return NULL;
    int is_paused = pmctrace__state_of(tracer) != PMCTRACE__COUNTING;
    pmctrace__slot *slot = pmctrace__find_slot(tracer, !is_paused, &cause);
    if (is_paused && slot) pmctrace__skip_child(slot);
    if (is_paused || (!slot && !cause)) return NULL;
    uint64_t blamed = slot ? 0 : (uintptr_t)(tracer->owner ? pmctrace_intern(tracer, label) : label);
    if (slot) {
        pmctrace__stack *stack = &slot->stack;
        if (pmctrace__swap_if(&stack->limit, 0, (uintptr_t)(stack->entries + PMCTRACE_MAX_OPEN))) {
            pmctrace__drop_cancelled(stack);
            if (pmctrace__state_of(tracer) == PMCTRACE__PAUSED) pmctrace__store(&stack->limit, 0); /* just now */
        }
        if (stack->top < stack->entries + PMCTRACE_MAX_OPEN) return slot;
        cause = PMCTRACE_CAUSE_TOO_MANY_OPEN;
        blamed = pmctrace__commonest_label(stack);
        pmctrace__skip_child(slot);
    }
    pmctrace__refuse(tracer, slot, cause, blamed, 1);
    pmctrace__may_be_last(slot);
    refused->id = PMCTRACE__REFUSED + (uint64_t)cause;
    return NULL;
}

PMCTRACE__FN PMCTRACE__NOINLINE pmctrace_bracket pmctrace__begin_slowly(pmctrace *tracer, const char *label) {
    pmctrace_bracket refused;
    pmctrace__slot *slot = pmctrace__make_room(tracer, label, &refused);
    return slot ? pmctrace__open_bracket(slot, label, 0) : refused;
}

PMCTRACE__NOINLINE pmctrace_bracket pmctrace_begin(pmctrace *tracer, const char *label) {
    pmctrace_bracket off = {0};
    if (!tracer) return off;
    pmctrace__slot *slot = pmctrace__os_current(tracer);
    if (PMCTRACE__RARELY(!slot || !pmctrace__has_quick_room(slot))) return pmctrace__begin_slowly(tracer, label);
    return pmctrace__open_bracket(slot, label, 0);
}

/* The cause in a handle that carries a refusal; else NONE. */
PMCTRACE__FN pmctrace_cause pmctrace__refusal_in(uint64_t handle) {
    uint64_t cause = handle - PMCTRACE__REFUSED;
    int is_refusal = cause > PMCTRACE_CAUSE_RING_FULL && cause < PMCTRACE__REFUSAL_CAUSES;
    return is_refusal ? (pmctrace_cause)cause : PMCTRACE_CAUSE_NONE;
}

/* Whether a fiber that is not running holds the bracket. If so it is taken from it, and dropped when that resumes. */
PMCTRACE__FN int pmctrace__is_suspended(pmctrace *tracer, uint64_t id, uint64_t *label) {
    int found = 0;
    if (!pmctrace__load(&tracer->fibers.count)) return 0;
    pmctrace__lock(&tracer->fibers.lock);
    for (size_t i = 0; i < PMCTRACE_MAX_SUSPENDED; i++)
        for (pmctrace__suspended *fiber = tracer->fibers.table[i]; fiber; fiber = fiber->other_fiber)
            for (pmctrace__suspended *entry = fiber; entry; entry = entry->inner) {
                if (!pmctrace__swap_if(&pmctrace__suspended_open(entry)->id, id, 0)) continue;
                *label = pmctrace__suspended_open(entry)->label;
                found = 1;
            }
    pmctrace__unlock(&tracer->fibers.lock);
    return found;
}

/* Says why a bracket is not open here. One that is open on another thread is taken from it, so that it does not stay
   for ever; that thread drops it at its next begin. */
PMCTRACE__FN pmctrace_cause pmctrace__end_elsewhere(pmctrace *tracer, pmctrace__slot *slot, uint64_t id) {
    pmctrace__slot *owner = pmctrace__slot_of(tracer, id);
    for (uint32_t i = 1; owner && i <= PMCTRACE_MAX_OPEN; i++) {
        pmctrace__open *open = pmctrace__open_at(owner, i);
        uint64_t found = pmctrace__load(&open->id), label = pmctrace__load(&open->label);
        if (found != id || !pmctrace__swap_if(&open->id, id, 0)) continue;
        pmctrace__store(&owner->stack.limit, 0);
        pmctrace__refuse(tracer, slot, PMCTRACE_CAUSE_WRONG_THREAD, label, 1);
        return PMCTRACE_CAUSE_WRONG_THREAD;
    }
    for (uint64_t dropped; (dropped = pmctrace__load(&tracer->fibers.dropped)) != 0;) /* these were counted then */
        if (pmctrace__swap_if(&tracer->fibers.dropped, dropped, dropped - 1)) return PMCTRACE_CAUSE_TOO_MANY_SUSPENDED;
    uint64_t label = 0;
    pmctrace_cause cause =
        pmctrace__is_suspended(tracer, id, &label) ? PMCTRACE_CAUSE_WRONG_THREAD : PMCTRACE_CAUSE_NOT_OPEN;
    pmctrace__refuse(tracer, slot, cause, label, 1);
    return cause;
}

PMCTRACE__FN PMCTRACE__NOINLINE pmctrace_ticket pmctrace__end_slowly(pmctrace *tracer, pmctrace_bracket bracket,
                                                                     uint64_t tag, uint64_t items) {
    pmctrace_ticket ticket = {0};
    if (!tracer) return ticket;
    if (pmctrace__status_of(pmctrace__refusal_in(bracket.id)) == PMCTRACE_LIMIT) {
        ticket.id = bracket.id;
    } else if (!bracket.id || pmctrace__is_stopped(tracer) || pmctrace__is_of_earlier_run(tracer, bracket.id)) {
        pmctrace__add(&tracer->tallies.off, 1);
    } else {
        pmctrace__slot *slot = pmctrace__find_slot(tracer, 0, NULL);
        if (slot) pmctrace__drop_cancelled(&slot->stack);
        for (pmctrace__open **at = slot ? slot->stack.top : NULL; at && at > slot->stack.entries; at--) {
            if (pmctrace__load_relaxed(&(*at)->id) != bracket.id) continue;
            pmctrace__move_to_top(&slot->stack, at, PMCTRACE_OVERLAPS);
            return slot->end(slot, bracket, tag, items, *slot->stack.top);
        }
        ticket.id = PMCTRACE__REFUSED + (uint64_t)pmctrace__end_elsewhere(tracer, slot, bracket.id);
        pmctrace__may_be_last(slot);
    }
    return ticket;
}

PMCTRACE__INLINE pmctrace_ticket pmctrace__end(pmctrace *tracer, pmctrace_bracket bracket, uint64_t tag,
                                               uint64_t items) {
    pmctrace__slot *slot = tracer ? pmctrace__os_current(tracer) : NULL;
    if (PMCTRACE__RARELY(!slot)) return pmctrace__end_slowly(tracer, bracket, tag, items);
    if (PMCTRACE__RARELY(!bracket.id || pmctrace__load_relaxed(&(*slot->stack.top)->id) != bracket.id))
        return pmctrace__end_slowly(slot->tracer, bracket, tag, items);
    return slot->end(slot, bracket, tag, items, *slot->stack.top);
}

PMCTRACE__NOINLINE pmctrace_ticket pmctrace_end(pmctrace *tracer, pmctrace_bracket bracket) {
    return pmctrace__end(tracer, bracket, 0, 0);
}

PMCTRACE__NOINLINE pmctrace_ticket pmctrace_end_with(pmctrace *tracer, pmctrace_bracket bracket, uint64_t tag,
                                                     uint64_t items) {
    return pmctrace__end(tracer, bracket, tag, items);
}

/* Every push raises the stack's push_depth, and one that opens a bracket leaves that number in it. A pop ends the
   bracket that has the present number, if there is one. A thread that has none open need not count. */
PMCTRACE__FN PMCTRACE__NOINLINE void pmctrace__push_slowly(pmctrace *tracer, const char *label) {
    pmctrace_bracket refused;
    pmctrace__slot *roomy = pmctrace__make_room(tracer, label, &refused);
    pmctrace__slot *slot = roomy || pmctrace__is_stopped(tracer) ? roomy : pmctrace__find_slot(tracer, 0, NULL);
    if (slot) slot->stack.push_depth++;
    if (roomy) pmctrace__open_bracket(roomy, label, roomy->stack.push_depth);
    pmctrace__may_be_last(slot);
}

PMCTRACE__NOINLINE void pmctrace_push(const char *label) {
    pmctrace *tracer = pmctrace__any_default();
    if (PMCTRACE__RARELY(!tracer)) return;
    pmctrace__slot *slot = pmctrace__os_current(tracer);
    if (slot && pmctrace__has_quick_room(slot)) {
        pmctrace__open_bracket(slot, label, ++slot->stack.push_depth);
    } else if (slot && pmctrace__state_of(tracer) == PMCTRACE__PAUSED) {
        slot->stack.push_depth += slot->stack.top > slot->stack.entries;
        pmctrace__skip_child(slot);
    } else {
        pmctrace__push_slowly(tracer, label);
    }
}

/* The push opened no bracket, or begin has opened others after it. */
PMCTRACE__FN PMCTRACE__NOINLINE void pmctrace__pop_slowly(pmctrace__slot *slot, uint64_t tag, uint64_t items) {
    pmctrace__open **at = slot->stack.top;
    if (at == slot->stack.entries) return;
    uint64_t push_depth = slot->stack.push_depth--;
    while (at > slot->stack.entries && !(*at)->push_depth) at--;
    pmctrace_bracket bracket = {pmctrace__load_relaxed(&(*at)->id)};
    int is_its_own = (*at)->push_depth == push_depth;
    pmctrace__may_be_last(slot);
    if (is_its_own && bracket.id) pmctrace__end_slowly(slot->tracer, bracket, tag, items);
}

PMCTRACE__INLINE void pmctrace__pop_in(pmctrace__slot *slot, uint64_t tag, uint64_t items) {
    pmctrace__may_be_last(slot);
    pmctrace__open *open = *slot->stack.top;
    pmctrace_bracket bracket = {pmctrace__load_relaxed(&open->id)};
    if (PMCTRACE__RARELY(open->push_depth != slot->stack.push_depth || !bracket.id)) {
        pmctrace__pop_slowly(slot, tag, items);
        return;
    }
    slot->stack.push_depth--;
    slot->end(slot, bracket, tag, items, open);
}

PMCTRACE__FN PMCTRACE__NOINLINE void pmctrace__find_and_pop(pmctrace *tracer, uint64_t tag, uint64_t items) {
    pmctrace__slot *slot = pmctrace__is_stopped(tracer) ? NULL : pmctrace__find_slot(tracer, 0, NULL);
    if (slot) pmctrace__pop_in(slot, tag, items);
}

PMCTRACE__INLINE void pmctrace__pop(uint64_t tag, uint64_t items) {
    pmctrace *tracer = pmctrace__any_default();
    if (PMCTRACE__RARELY(!tracer)) return;
    pmctrace__slot *slot = pmctrace__os_current(tracer);
    if (slot) pmctrace__pop_in(slot, tag, items);
    else pmctrace__find_and_pop(tracer, tag, items);
}

PMCTRACE__NOINLINE void pmctrace_pop(void) { pmctrace__pop(0, 0); }
PMCTRACE__NOINLINE void pmctrace_pop_with(uint64_t tag, uint64_t items) { pmctrace__pop(tag, items); }

PMCTRACE__NOINLINE pmctrace_bracket pmctrace__begin_zone(const char *label) {
    return pmctrace_begin(pmctrace__any_default(), label);
}
PMCTRACE__NOINLINE void pmctrace__end_zone(pmctrace_bracket bracket) {
    pmctrace__end(pmctrace__any_default(), bracket, 0, 0);
}

pmctrace *pmctrace_default(void) {
    pmctrace *tracer = pmctrace__any_default();
    return tracer && !pmctrace__is_stopped(tracer) ? tracer : NULL;
}

void pmctrace_set_default(pmctrace *tracer) { pmctrace__store(&pmctrace__default_tracer, (uintptr_t)tracer); }

/* ==== @fibers ==== */
/* A thread's stack of open brackets belongs to the fiber that it runs. At a switch they are copied to a table that all
   threads share, and the next fiber's are copied back. All but the public call runs under the fibers lock. */

PMCTRACE__FN size_t pmctrace__fiber_table_size(const pmctrace *tracer) {
    return PMCTRACE_MAX_SUSPENDED * (sizeof(void *) + sizeof(pmctrace__suspended) + tracer->layout.open_bytes);
}

PMCTRACE__FN int pmctrace__fibers_make_table(pmctrace *tracer) {
    pmctrace__fibers *fibers = &tracer->fibers;
    fibers->table = (pmctrace__suspended **)pmctrace__map(pmctrace__fiber_table_size(tracer));
    for (size_t i = 0; fibers->table && i < PMCTRACE_MAX_SUSPENDED; i++) {
        size_t offset = i * (sizeof(pmctrace__suspended) + tracer->layout.open_bytes);
        pmctrace__suspended *entry =
            (pmctrace__suspended *)(void *)((char *)(fibers->table + PMCTRACE_MAX_SUSPENDED) + offset);
        entry->inner = fibers->unused;
        fibers->unused = entry;
    }
    return fibers->table != NULL;
}

/* The link that points to the fiber's outermost bracket, or to NULL. */
PMCTRACE__FN pmctrace__suspended **pmctrace__fiber_find(pmctrace__fibers *fibers, const void *fiber) {
    pmctrace__suspended **link = &fibers->table[pmctrace__spread((uintptr_t)fiber, PMCTRACE_MAX_SUSPENDED)];
    while (*link && (*link)->fiber != fiber) link = &(*link)->other_fiber;
    return link;
}

/* Word by word, and the id last, since other threads may look at a slot's open brackets. */
PMCTRACE__FN void pmctrace__copy_open(const pmctrace *tracer, pmctrace__open *to, const pmctrace__open *from) {
    for (size_t i = tracer->layout.open_bytes / sizeof(uint64_t); i--;)
        pmctrace__store(&to->id + i, pmctrace__load_relaxed(&from->id + i));
}

/* A bracket that cannot go on is a gap now, and its end, if it has a handle, will be told LIMIT. */
PMCTRACE__FN void pmctrace__drop_open(pmctrace *tracer, pmctrace__slot *slot, const pmctrace__open *open,
                                      pmctrace_cause cause) {
    pmctrace__refuse(tracer, slot, cause, pmctrace__load_relaxed(&open->label), 1);
    if (!open->push_depth) pmctrace__add(&tracer->fibers.dropped, 1);
}

/* Empties the slot's stack into the table. */
PMCTRACE__FN void pmctrace__fiber_save(pmctrace *tracer, pmctrace__slot *slot) {
    pmctrace__fibers *fibers = &tracer->fibers;
    pmctrace__stack *stack = &slot->stack;
    pmctrace__suspended *outermost = NULL;
    uint64_t count = (uint64_t)(stack->top - stack->entries);
    int fits = pmctrace__load(&fibers->count) + count <= PMCTRACE_MAX_SUSPENDED &&
               (fibers->table || pmctrace__fibers_make_table(tracer));
    for (; stack->top > stack->entries; stack->top--) {
        pmctrace__open *open = *stack->top;
        if (fits) {
            pmctrace__suspended *entry = fibers->unused;
            fibers->unused = entry->inner;
            entry->inner = outermost;
            entry->fiber = stack->fiber;
            entry->push_depth = stack->push_depth;
            pmctrace__set_flags(open, PMCTRACE_SUSPENDED);
            pmctrace__copy_open(tracer, pmctrace__suspended_open(entry), open);
            outermost = entry;
        } else {
            pmctrace__drop_open(tracer, slot, open, PMCTRACE_CAUSE_TOO_MANY_SUSPENDED);
        }
        pmctrace__store(&open->id, 0);
    }
    if (!outermost) return;
    pmctrace__suspended **link = pmctrace__fiber_find(fibers, stack->fiber);
    outermost->other_fiber = *link;
    *link = outermost;
    pmctrace__bump(&fibers->count, count);
}

/* Takes a fiber's brackets out of the table: onto the slot's empty stack, or with no slot into a gap for `cause`. */
PMCTRACE__FN void pmctrace__fiber_restore(pmctrace *tracer, pmctrace__slot *slot, const void *fiber,
                                          pmctrace_cause cause) {
    pmctrace__fibers *fibers = &tracer->fibers;
    pmctrace__suspended **link = fibers->table ? pmctrace__fiber_find(fibers, fiber) : NULL;
    pmctrace__suspended *entry = link ? *link : NULL, *inner;
    if (entry) *link = entry->other_fiber;
    for (; entry; entry = inner) {
        pmctrace__open *open = pmctrace__suspended_open(entry);
        if (slot) {
            uint64_t here = pmctrace__load(&slot->holder.thread_id) << PMCTRACE__THREAD_SHIFT;
            if ((open->info ^ here) >> PMCTRACE__THREAD_SHIFT) pmctrace__set_flags(open, PMCTRACE__MOVED);
            open->info = (uint32_t)open->info | here;
            pmctrace__copy_open(tracer, *++slot->stack.top, open);
            slot->stack.push_depth = entry->push_depth;
        } else if (open->id) {
            pmctrace__drop_open(tracer, NULL, open, cause);
        }
        inner = entry->inner;
        entry->inner = fibers->unused;
        fibers->unused = entry;
        pmctrace__bump(&fibers->count, UINT64_MAX);
    }
}

PMCTRACE__NOINLINE void pmctrace_switch_fiber(pmctrace *tracer, const void *fiber) {
    pmctrace_cause refusal = PMCTRACE_CAUSE_NONE;
    int is_running = tracer && !pmctrace__is_stopped(tracer);
    pmctrace__slot *slot = is_running ? pmctrace__os_current(tracer) : NULL;
    if (is_running && !slot) slot = pmctrace__find_slot(tracer, 1, &refusal);
    pmctrace__set_thread_fiber(fiber); /* for a tracer that starts while this fiber runs */
    if (!is_running) return;
    if (slot && !fiber) fiber = slot->stack.own_fiber;
    if (slot && fiber == slot->stack.fiber) return;
    if (slot) pmctrace__drop_cancelled(&slot->stack);
    int has_open = slot && slot->stack.top > slot->stack.entries;
    if (has_open) pmctrace__os_suspend(slot);
    if (has_open || pmctrace__load(&tracer->fibers.count)) {
        uint32_t program_error = pmctrace__get_last_error();
        pmctrace__lock(&tracer->fibers.lock);
        int is_late = slot ? pmctrace__is_stale(slot) : !refusal; /* its run has ended meanwhile */
        if (has_open && !is_late) pmctrace__fiber_save(tracer, slot);
        if (!is_late) pmctrace__fiber_restore(tracer, slot, fiber, refusal);
        pmctrace__unlock(&tracer->fibers.lock);
        pmctrace__set_last_error(program_error);
    }
    if (slot) slot->stack.fiber = fiber;
    if (slot) pmctrace__drop_cancelled(&slot->stack);
    if (slot && slot->stack.top > slot->stack.entries) pmctrace__os_resume_brackets(slot);
    pmctrace__may_be_last(slot);
}

/* ==== @results ==== */
/* Reading results by ticket, on any thread. Ticks become nanoseconds here, not in the bracket. */

/* A forked child has a copy of the parent's results, and perhaps of a lock that nobody will release. */
PMCTRACE__FN int pmctrace__is_usable(const pmctrace *tracer) { return tracer && !pmctrace__os_is_forked(tracer); }

PMCTRACE__FN pmctrace_status pmctrace__no_result(pmctrace_status status, pmctrace_cause cause, pmctrace_result *out) {
    if (!out) return status;
    memset(out, 0, sizeof *out);
    out->cause = cause;
    return out->status = status;
}

PMCTRACE__INLINE void pmctrace__take_info(uint64_t info, pmctrace_result *out) {
    out->thread_id = (uint32_t)(info >> PMCTRACE__THREAD_SHIFT);
    out->depth = (uint32_t)(info & 0xFF);
    out->flags = (uint32_t)(info >> PMCTRACE__FLAGS_SHIFT & (0xFF - PMCTRACE__TAGGED));
    out->cause = pmctrace__cause_in(info);
}

/* Returns OK if out is now result n, whatever its status and with private flags too; else PENDING or EXPIRED. */
PMCTRACE__INLINE pmctrace_status pmctrace__read_result(const pmctrace__slot *slot, uint64_t n, pmctrace_result *out) {
    const pmctrace__clock *clock = &slot->tracer->clock;
    const pmctrace__atomic *record = pmctrace__ring_at(&slot->results, n);
    pmctrace_status found = pmctrace__ring_check(record, n);
    if (PMCTRACE__RARELY(found != PMCTRACE_OK)) return found;
    memset(out->counters, 0, sizeof out->counters);
    out->id = pmctrace__load(record + PMCTRACE__ID);
    out->parent_id = pmctrace__load(record + PMCTRACE__PARENT_ID);
    out->label = (const char *)(uintptr_t)pmctrace__load(record + PMCTRACE__LABEL_AT);
    uint64_t info = pmctrace__load(record + PMCTRACE__INFO);
    int is_tagged = (info >> PMCTRACE__FLAGS_SHIFT & PMCTRACE__TAGGED) != 0;
    out->tag = is_tagged ? pmctrace__load(pmctrace__ring_at(&slot->details, n) + PMCTRACE__TAG) : 0;
    out->items = is_tagged ? pmctrace__load(pmctrace__ring_at(&slot->details, n) + PMCTRACE__ITEMS) : 0;
    pmctrace__take_info(info, out);
    uint64_t start_ns = pmctrace__ns_at(clock, pmctrace__load(record + PMCTRACE__START));
    out->start_ns = start_ns;
    out->wall_ns = pmctrace__minus(pmctrace__ns_at(clock, pmctrace__load(record + PMCTRACE__END)), start_ns);
    out->cpu_ns = out->context_switches = out->has_cpu_time = 0;
    out->counter_count = slot->counter_count;
    found = pmctrace__os_read_counts(slot, n, record, out);
    out->status = PMCTRACE__RARELY(out->cause) ? pmctrace__status_of(out->cause) : PMCTRACE_OK;
    return found != PMCTRACE_OK ? found : pmctrace__ring_check(record, n);
}

pmctrace_status pmctrace_poll(pmctrace *tracer, pmctrace_ticket ticket, pmctrace_result *out) {
    pmctrace_result unwanted;
    pmctrace_cause refusal = pmctrace__refusal_in(ticket.id);
    if (!out) out = &unwanted;
    if (!pmctrace__is_usable(tracer) || !ticket.id) return pmctrace__no_result(PMCTRACE_OFF, PMCTRACE_CAUSE_NONE, out);
    if (refusal) return pmctrace__no_result(pmctrace__status_of(refusal), refusal, out);
    const pmctrace__slot *slot = pmctrace__slot_of(tracer, ticket.id);
    uint64_t first = slot ? slot->first_ticket : UINT64_MAX;
    uint64_t n = (ticket.id - first) >> PMCTRACE__SLOT_BITS;
    int is_known =
        slot && ticket.id >= first && n >= pmctrace__load(&slot->uncounted) && n < pmctrace__load(&slot->stack.ended);
    pmctrace_status found = is_known ? pmctrace__read_result(slot, n, out) : PMCTRACE_MISUSE;
    if (pmctrace__is_of_earlier_run(tracer, ticket.id))
        return pmctrace__no_result(PMCTRACE_EXPIRED, PMCTRACE_CAUSE_EARLIER_RECORDING, out);
    if (found == PMCTRACE_MISUSE) return pmctrace__no_result(found, PMCTRACE_CAUSE_NOT_OPEN, out);
    if (found != PMCTRACE_OK)
        return pmctrace__no_result(found, found == PMCTRACE_EXPIRED ? PMCTRACE_CAUSE_RING_FULL : PMCTRACE_CAUSE_NONE,
                                   out);
    out->flags &= ~(uint32_t)PMCTRACE__MOVED;
    return out->status;
}

/* Sleeps a little and returns 1, or returns 0 once the timeout has run out. */
PMCTRACE__FN int pmctrace__keep_waiting(pmctrace *tracer, uint64_t since_ns, uint32_t timeout_ms) {
    uint64_t waited_ms = (pmctrace_now_ns(tracer) - since_ns) / PMCTRACE__MS;
    if (timeout_ms != PMCTRACE_FOREVER && waited_ms >= timeout_ms) return 0;
    pmctrace__os_wait(tracer, timeout_ms == PMCTRACE_FOREVER ? timeout_ms : timeout_ms - (uint32_t)waited_ms);
    return 1;
}

pmctrace_status pmctrace_wait(pmctrace *tracer, pmctrace_ticket ticket, uint32_t timeout_ms, pmctrace_result *out) {
    uint64_t since_ns = pmctrace_now_ns(tracer);
    pmctrace_status status;
    do status = pmctrace_poll(tracer, ticket, out);
    while (status == PMCTRACE_PENDING && pmctrace__keep_waiting(tracer, since_ns, timeout_ms));
    return status;
}

/* The earliest start or end, in ticks, among each slot's first pending result; UINT64_MAX if none is pending. */
PMCTRACE__FN uint64_t pmctrace__earliest_pending(const pmctrace *tracer, int of_ends) {
    uint64_t earliest = UINT64_MAX, times[2];
    const pmctrace__slot *slot;
    if (pmctrace__state_of(tracer) == PMCTRACE__STOPPED) return earliest;
    for (uint32_t i = 0; (slot = pmctrace__next_slot(tracer, &i)) != NULL;) {
        uint64_t n = pmctrace__load(&slot->uncounted);
        int is_pending;
        do { /* it may become final meanwhile, and the next one not */
            n = pmctrace__max(n, pmctrace__os_final_count(slot));
            is_pending = pmctrace__next_times(slot, &n, times);
        } while (is_pending && n < pmctrace__os_final_count(slot));
        if (is_pending) earliest = pmctrace__min(earliest, times[of_ends]);
    }
    return earliest;
}

/* What was final stays so, which keeps final_ns from going back when a long bracket ends. */
PMCTRACE__FN uint64_t pmctrace__raise_final(pmctrace *tracer, uint64_t ticks) {
    for (;;) {
        uint64_t known = pmctrace__load(&tracer->tallies.final_ticks);
        if (known >= ticks || pmctrace__swap_if(&tracer->tallies.final_ticks, known, ticks))
            return pmctrace__max(known, ticks);
    }
}

pmctrace_status pmctrace_flush(pmctrace *tracer, uint32_t timeout_ms) {
    if (!pmctrace__is_usable(tracer)) return PMCTRACE_OFF;
    uint64_t called = pmctrace__ticks(&tracer->clock);
    while (pmctrace__earliest_pending(tracer, 1) <= called)
        if (!pmctrace__keep_waiting(tracer, pmctrace__ns_at(&tracer->clock, called), timeout_ms))
            return PMCTRACE_PENDING;
    pmctrace__raise_final(tracer, called);
    return PMCTRACE_OK;
}

uint64_t pmctrace_now_ns(const pmctrace *tracer) { return tracer ? pmctrace__now_ns(&tracer->clock) : 0; }

uint64_t pmctrace_final_ns(const pmctrace *tracer) {
    if (!tracer) return 0;
    uint64_t now = pmctrace__ticks(&tracer->clock); /* first: what ends during the search ends after this */
    uint64_t ticks = pmctrace__min(now, pmctrace__earliest_pending(tracer, 0));
    return pmctrace__ns_at(&tracer->clock, pmctrace__raise_final((pmctrace *)(uintptr_t)tracer, ticks));
}

void pmctrace_get_totals(const pmctrace *tracer, pmctrace_totals *out) {
    if (out) memset(out, 0, sizeof *out);
    if (!out || !tracer) return;
    const pmctrace__tallies *tallies = &tracer->tallies;
    const pmctrace__slot *slot;
    int is_closed = pmctrace__state_of(tracer) == PMCTRACE__STOPPED;
    uint64_t *unfinished = is_closed ? &out->causes[PMCTRACE_CAUSE_SESSION_ENDED] : &out->results[PMCTRACE_PENDING];
    for (uint32_t i = 0; (slot = pmctrace__next_slot(tracer, &i)) != NULL;) {
        uint64_t uncounted = pmctrace__load(&slot->uncounted), not_ok = uncounted;
        for (int cause = 0; cause < PMCTRACE_CAUSE_COUNT; cause++) {
            uint64_t invalid = pmctrace__load(&slot->invalid[cause]);
            out->causes[cause] += invalid;
            not_ok += invalid;
            if (cause < PMCTRACE__REFUSAL_CAUSES) out->causes[cause] += pmctrace__load(&slot->refusals[cause].count);
        }
        uint64_t final_count = pmctrace__max(pmctrace__os_final_count(slot), uncounted);
        uint64_t ended = pmctrace__load(&slot->stack.ended); /* one less, if the stop overtook an end with counts */
        out->results[PMCTRACE_OK] +=
            pmctrace__minus(is_closed ? pmctrace__min(final_count, ended) : final_count, not_ok);
        *unfinished += pmctrace__minus(ended, pmctrace__max(pmctrace__os_final_count(slot), uncounted));
    }
    for (int cause = 0; cause < PMCTRACE__REFUSAL_CAUSES; cause++)
        out->causes[cause] += pmctrace__load(&tallies->refusals[cause].count);
    out->causes[PMCTRACE_CAUSE_RING_FULL] += pmctrace__load(&tracer->drain.expired);
    out->causes[PMCTRACE_CAUSE_NEVER_ENDED] += pmctrace__load(&tallies->never_ended);
    for (int cause = 1; cause < PMCTRACE_CAUSE_COUNT; cause++)
        out->results[pmctrace__status_of((pmctrace_cause)cause)] += out->causes[cause];
    out->results[PMCTRACE_OFF] = pmctrace__load(&tallies->off);
    out->events_lost = pmctrace__load(&tallies->events_lost);
    out->events_late = pmctrace__load(&tallies->events_late);
    out->corruption_events = pmctrace__load(&tallies->corruption_events);
    out->samples = pmctrace__load(&tracer->samples.given);
    out->samples_lost = pmctrace__load(&tallies->samples_lost);
    out->unsampled_threads = pmctrace__load(&tallies->unsampled_threads);
}

/* ==== @drain ==== */
/* Handing out every result once, and an account of every bracket that gave none. Runs under the drain lock. */

typedef struct pmctrace__batch { /* the caller's array */
    pmctrace_result *next;
    pmctrace_result *end;
} pmctrace__batch;

PMCTRACE__FN pmctrace_result *pmctrace__add_gap(const pmctrace *tracer, pmctrace__batch *batch, pmctrace_cause cause,
                                                uint64_t from_ns, uint64_t until_ns) {
    pmctrace_result *gap = batch->next++;
    pmctrace__no_result(pmctrace__status_of(cause), cause, gap);
    gap->counter_count = tracer->setup.set.count;
    gap->start_ns = from_ns;
    gap->wall_ns = pmctrace__minus(until_ns, from_ns);
    return gap;
}

/* Accounts for overwritten results from n on, as far as they were one thread's, and returns the number after them. If
   the ring is being written meanwhile, the next few are given up too: without a head start, each would go the same
   way. */
PMCTRACE__FN uint64_t pmctrace__drain_expired(pmctrace__slot *slot, uint64_t n, uint64_t from_ns,
                                              pmctrace__batch *batch) {
    pmctrace *tracer = slot->tracer;
    const pmctrace__holder *holder = &slot->holder;
    uint64_t next = n + 1, times[2], thread_id = 0, ended = pmctrace__load(&slot->stack.ended);
    pmctrace__lock_threads(tracer);
    if (pmctrace__load(&slot->stack.ended) != ended)
        next = pmctrace__ring_oldest(&slot->results, next, ended + slot->results.mask / 16);
    if (!pmctrace__next_times(slot, &next, times)) times[1] = pmctrace__ticks(&tracer->clock);
    uint64_t since_ns = pmctrace__ns_at(&tracer->clock, holder->since);
    uint64_t until_ns = pmctrace__ns_at(&tracer->clock, times[1]);
    if (n >= holder->first) {
        thread_id = pmctrace__load(&holder->thread_id);
        from_ns = pmctrace__max(from_ns, since_ns);
    } else {
        thread_id = n >= holder->earlier_first ? holder->earlier_thread_id : 0;
        next = pmctrace__min(next, thread_id ? holder->first : holder->earlier_first);
        until_ns = pmctrace__min(until_ns, since_ns);
    }
    pmctrace__unlock_threads(tracer);
    pmctrace_result *gap = pmctrace__add_gap(tracer, batch, PMCTRACE_CAUSE_RING_FULL, from_ns, until_ns);
    gap->thread_id = (uint32_t)thread_id;
    gap->items = next - n;
    gap->tag = pmctrace__round_up(pmctrace__load(&slot->stack.ended) - pmctrace__load_relaxed(&slot->drained));
    pmctrace__bump(&tracer->drain.expired, gap->items);
    return next;
}

/* A bracket that has changed threads has children in other rings, so it waits unless all that ended before it there is
   out. Returns whether one does wait. */
PMCTRACE__FN int pmctrace__drain_ring(pmctrace__slot *slot, uint64_t others_until, pmctrace__batch *batch) {
    uint64_t first = pmctrace__load_relaxed(&slot->drained), n = first, until_ns = slot->drained_until_ns;
    pmctrace_result *out = batch->next;
    int waits = 0;
    while (out < batch->end) {
        PMCTRACE__PREFETCH_TO_READ(pmctrace__ring_at(&slot->results, n + 8));
        pmctrace_status found = pmctrace__read_result(slot, n, out);
        if (found == PMCTRACE_PENDING) break;
        if (PMCTRACE__RARELY(found == PMCTRACE_EXPIRED)) {
            batch->next = out++;
            n = pmctrace__drain_expired(slot, n, until_ns, batch);
            continue;
        }
        if (PMCTRACE__RARELY(out->flags & PMCTRACE__MOVED)) {
            waits = pmctrace__load(pmctrace__ring_at(&slot->results, n) + PMCTRACE__END) > others_until;
            if (waits) break;
            out->flags &= ~(uint32_t)PMCTRACE__MOVED;
        }
        until_ns = out->start_ns + out->wall_ns;
        out++;
        n++;
    }
    batch->next = out;
    if (n == first) return waits;
    slot->drained_until_ns = until_ns;
    pmctrace__store(&slot->drained, n);
    return waits;
}

/* When a slot's next result ended: 0 if it has been overwritten, and `now` if there is none. */
PMCTRACE__FN uint64_t pmctrace__next_end(const pmctrace__slot *slot, uint64_t now) {
    uint64_t n = pmctrace__load_relaxed(&slot->drained), end = 0;
    if (pmctrace__is_stale(slot) || n >= pmctrace__load(&slot->stack.ended)) return now;
    return pmctrace__ring_read(&slot->results, n, PMCTRACE__END, 1, &end) == PMCTRACE_OK ? end : 0;
}

/* Takes from whichever ring has the earliest result, again and again. */
PMCTRACE__FN void pmctrace__drain_by_time(pmctrace *tracer, pmctrace__batch *batch) {
    uint64_t now = pmctrace__ticks(&tracer->clock), *ends = tracer->drain.next_ends;
    uint32_t count = pmctrace__slot_count(tracer);
    for (uint32_t i = 0; i < count; i++) ends[i] = pmctrace__next_end(tracer->threads.slots[i], now);
    for (const pmctrace_result *before = NULL; batch->next != before && batch->next < batch->end;) {
        uint64_t earliest = UINT64_MAX, second = now;
        uint32_t first = 0;
        for (uint32_t i = 0; i < count; i++) {
            second = pmctrace__min(second, pmctrace__max(earliest, ends[i]));
            if (ends[i] < earliest) earliest = ends[first = i];
        }
        if (pmctrace__is_stale(tracer->threads.slots[first])) return;
        before = batch->next;
        pmctrace__drain_ring(tracer->threads.slots[first], second, batch);
        ends[first] = pmctrace__next_end(tracer->threads.slots[first], now);
    }
}

/* Returns 0 if the batch had no room for some. */
PMCTRACE__FN int pmctrace__drain_refusals(const pmctrace *tracer, pmctrace__refusals *all, pmctrace__batch *batch) {
    for (int cause = 0; cause < PMCTRACE__REFUSAL_CAUSES; cause++) {
        pmctrace__refusals *refusals = &all[cause];
        uint64_t count = pmctrace__load(&refusals->count), reported = pmctrace__load_relaxed(&refusals->reported);
        if (count == reported) continue;
        if (batch->next == batch->end) return 0;
        pmctrace_result *gap = pmctrace__add_gap(tracer, batch, (pmctrace_cause)cause,
                                                 pmctrace__ns_at(&tracer->clock, pmctrace__load(&refusals->first)),
                                                 pmctrace__ns_at(&tracer->clock, pmctrace__load(&refusals->last)));
        gap->items = count - reported;
        gap->label = (const char *)(uintptr_t)pmctrace__load(&refusals->label);
        gap->thread_id = (uint32_t)pmctrace__load(&refusals->thread_id);
        if (cause == PMCTRACE_CAUSE_TOO_MANY_THREADS)
            gap->tag = tracer->setup.config.max_threads + pmctrace__load(&tracer->tallies.refused_threads);
        pmctrace__store(&refusals->reported, count);
    }
    return 1;
}

/* Describes a bracket that is open, on any thread. Returns 0 if it is not, or has ended meanwhile. */
PMCTRACE__FN int pmctrace__read_open(const pmctrace *tracer, const pmctrace__open *open, pmctrace_result *out) {
    uint64_t id = pmctrace__load(&open->id);
    if (!id) return 0;
    pmctrace__no_result(PMCTRACE_OFF, PMCTRACE_CAUSE_NONE, out);
    out->id = id;
    out->parent_id = pmctrace__load(&open->parent_id);
    out->label = (const char *)(uintptr_t)pmctrace__load(&open->label);
    out->start_ns = pmctrace__ns_at(&tracer->clock, pmctrace__load(&open->start));
    out->counter_count = tracer->setup.set.count;
    pmctrace__take_info(pmctrace__load(&open->info), out);
    out->flags &= ~(uint32_t)PMCTRACE__MOVED;
    out->cause = PMCTRACE_CAUSE_STILL_OPEN;
    return pmctrace__load(&open->id) == id;
}

/* Hands out a bracket that will never end, unless another thread gets to it first. */
PMCTRACE__FN void pmctrace__drain_open(pmctrace *tracer, pmctrace__open *open, int has_died, pmctrace__batch *batch) {
    pmctrace_result *out = batch->next;
    if (!pmctrace__read_open(tracer, open, out) || !pmctrace__swap_if(&open->id, out->id, 0)) return;
    batch->next++;
    if (!has_died) {
        out->wall_ns = pmctrace__minus(pmctrace__load(&tracer->control.stopped_ns), out->start_ns);
        return;
    }
    out->cause = PMCTRACE_CAUSE_NEVER_ENDED;
    out->status = PMCTRACE_MISUSE;
    pmctrace__add(&tracer->tallies.never_ended, 1);
}

/* The brackets of a thread that has died, or of any thread after stop, innermost first. */
PMCTRACE__FN void pmctrace__drain_left_open(pmctrace__slot *slot, int is_closed, pmctrace__batch *batch) {
    uint64_t state = pmctrace__load(&slot->holder.state);
    if (state != PMCTRACE__VACANT && !is_closed) return;
    if (pmctrace__load_relaxed(&slot->drained) < pmctrace__load(&slot->stack.ended)) return;
    for (int attempt = 0; attempt < 2 * PMCTRACE_MAX_OPEN && batch->next < batch->end; attempt++) {
        uint32_t deepest = 0;
        uint64_t depth = 0;
        for (uint32_t i = 1; i <= PMCTRACE_MAX_OPEN; i++) {
            pmctrace__open *open = pmctrace__open_at(slot, i);
            if (!pmctrace__load(&open->id) || (pmctrace__load(&open->info) & 0xFF) < depth) continue;
            deepest = i;
            depth = pmctrace__load(&open->info) & 0xFF;
        }
        if (!deepest || pmctrace__load(&slot->holder.state) != state) return;
        pmctrace__drain_open(slot->tracer, pmctrace__open_at(slot, deepest), state == PMCTRACE__VACANT, batch);
    }
}

/* After stop, and after all else: the brackets of fibers that were suspended, innermost first. The lock's holder may
   be dead, or calling exit from a signal's handler. */
PMCTRACE__FN void pmctrace__drain_suspended(pmctrace *tracer, pmctrace__batch *batch) {
    pmctrace__fibers *fibers = &tracer->fibers;
    for (int waits = 0; !pmctrace__try_lock(&fibers->lock); pmctrace__sleep_ms(1))
        if (++waits > 200 || pmctrace__is_last_thread()) return;
    for (size_t i = 0; pmctrace__load(&fibers->count) && i < PMCTRACE_MAX_SUSPENDED; i++)
        while (fibers->table[i] && batch->next < batch->end) {
            pmctrace__suspended **link = &fibers->table[i];
            while ((*link)->inner) link = &(*link)->inner;
            pmctrace__drain_open(tracer, pmctrace__suspended_open(*link), 0, batch);
            pmctrace__suspended *entry = *link;
            *link = link == &fibers->table[i] ? entry->other_fiber : NULL;
            entry->inner = fibers->unused;
            fibers->unused = entry;
            pmctrace__bump(&fibers->count, UINT64_MAX);
        }
    pmctrace__unlock(&fibers->lock);
}

/* Takes the slots in turn, so that a busy one does not starve the others. */
PMCTRACE__FN void pmctrace__drain_rings(pmctrace *tracer, pmctrace__batch *batch) {
    int must_merge = 0;
    for (uint32_t i = 0, count = pmctrace__slot_count(tracer); i < count && batch->next < batch->end; i++) {
        tracer->drain.next_slot = (tracer->drain.next_slot + 1) % count;
        pmctrace__slot *slot = tracer->threads.slots[tracer->drain.next_slot];
        if (!pmctrace__is_stale(slot)) must_merge |= pmctrace__drain_ring(slot, 0, batch);
    }
    if (must_merge) pmctrace__drain_by_time(tracer, batch);
}

/* The recorder takes most results from the rings by itself, and then comes here only for the rest. */
PMCTRACE__FN size_t pmctrace__take_results(pmctrace *tracer, int takes_rings, pmctrace_result *out, size_t capacity) {
    pmctrace__batch batch = {out, out + capacity};
    pmctrace__slot *slot;
    pmctrace__lock(&tracer->drain.lock);
    int is_closed = pmctrace__state_of(tracer) == PMCTRACE__STOPPED;
    if (pmctrace__load(&tracer->tallies.has_unreported) && pmctrace__swap_if(&tracer->tallies.has_unreported, 1, 0)) {
        int is_done = pmctrace__drain_refusals(tracer, tracer->tallies.refusals, &batch);
        for (uint32_t i = 0; is_done && (slot = pmctrace__next_slot(tracer, &i)) != NULL;)
            is_done = pmctrace__drain_refusals(tracer, slot->refusals, &batch);
        if (!is_done) pmctrace__store(&tracer->tallies.has_unreported, 1);
    }
    if (takes_rings) pmctrace__drain_rings(tracer, &batch);
    for (uint32_t i = 0; batch.next < batch.end && (slot = pmctrace__next_slot(tracer, &i)) != NULL;)
        pmctrace__drain_left_open(slot, is_closed, &batch);
    if (is_closed && batch.next < batch.end) pmctrace__drain_suspended(tracer, &batch);
    pmctrace__unlock(&tracer->drain.lock);
    return (size_t)(batch.next - out);
}

size_t pmctrace_drain(pmctrace *tracer, pmctrace_result *out, size_t capacity) {
    return pmctrace__is_usable(tracer) && !tracer->owner && out ? pmctrace__take_results(tracer, 1, out, capacity) : 0;
}

/* ==== @samples ==== */
/* Handing out samples, with their addresses made into modules and offsets. Runs under the drain lock. */

PMCTRACE__FN void pmctrace__scan_modules(pmctrace *tracer) {
    uint64_t began_ns = pmctrace_now_ns(tracer);
    pmctrace__os_scan_modules(tracer, &tracer->samples.modules);
    pmctrace__modules_end_scan(&tracer->samples.modules, began_ns, pmctrace_now_ns(tracer));
}

/* The module of a wait's stack, which passes through here as if it were a sample. */
static const pmctrace_module pmctrace__no_code = {"", 0, {0}, 0};

/* An address in no known module may be garbage, and so may all after it. */
PMCTRACE__FN void pmctrace__resolve_sample(pmctrace__modules *modules, const uint64_t *words, pmctrace_caller *callers,
                                           pmctrace_sample *out) {
    uint32_t count = (uint32_t)(words[PMCTRACE__SAMPLE_INFO] % PMCTRACE__SAMPLE_IS_CUT), in_doubt;
    memset(out, 0, sizeof *out);
    out->time_ns = words[PMCTRACE__SAMPLE_TIME];
    out->offset = words[PMCTRACE__SAMPLE_ADDRESS];
    out->thread_id = (uint32_t)(words[PMCTRACE__SAMPLE_INFO] >> PMCTRACE__THREAD_SHIFT);
    out->module = words[PMCTRACE__SAMPLE_INFO] & PMCTRACE__SAMPLE_IS_IN_KERNEL
                      ? pmctrace__modules_find_kernel(modules, &out->offset, out->time_ns)
                      : pmctrace__modules_find(modules, &out->offset, out->time_ns, &out->in_doubt);
    if (words[PMCTRACE__SAMPLE_INFO] & PMCTRACE__SAMPLE_IS_OF_WAIT) out->module = &pmctrace__no_code;
    out->callers = callers;
    for (; callers && out->caller_count < count; out->caller_count++, callers++) {
        callers->offset = words[PMCTRACE__SAMPLE_CALLERS + out->caller_count];
        callers->module = pmctrace__modules_find(modules, &callers->offset, out->time_ns, &in_doubt);
        if (!callers->module) break;
    }
    out->is_cut = out->caller_count < count || (words[PMCTRACE__SAMPLE_INFO] & PMCTRACE__SAMPLE_IS_CUT);
}

PMCTRACE__FN void pmctrace__collect(pmctrace *tracer) {
    pmctrace__lock_threads(tracer);
    pmctrace__os_collect_samples(tracer);
    pmctrace__unlock_threads(tracer);
}

/* Hands out what pmctrace__collect has queued. Events that were overwritten lie between the last time that the queue
   was empty, less the time that ETW may take to deliver, and now. */
PMCTRACE__FN size_t pmctrace__take_switches(pmctrace *tracer, pmctrace_event *out, size_t capacity) {
    pmctrace__queue *queue = &tracer->samples.switches;
    size_t count = 0;
    pmctrace__lock(&tracer->drain.lock);
    for (uint64_t n, words[PMCTRACE__SWITCH_SPAN + 1] = {0};
         count < capacity && (n = queue->read) < pmctrace__load(&queue->written);) {
        pmctrace_event *event = &out[count++];
        if (pmctrace__ring_read(&queue->ring, queue->read++, 0, PMCTRACE__COUNT(words), words) != PMCTRACE_OK) {
            queue->read = pmctrace__ring_oldest(&queue->ring, n + 1, pmctrace__load(&queue->written));
            *event = pmctrace__event_at(PMCTRACE_EVENT_WAITS_LOST, 0,
                                        pmctrace__minus(tracer->samples.switches_read_ns, PMCTRACE__SECOND / 4));
            event->span_ns = pmctrace_now_ns(tracer) - event->time_ns;
            event->count = (queue->read - n) / 3;
            continue;
        }
        uint64_t info = words[PMCTRACE__SWITCH_INFO];
        *event = pmctrace__event_at((pmctrace_event_kind)(info & 0xFF), (uint32_t)(info >> PMCTRACE__THREAD_SHIFT),
                                    words[PMCTRACE__SWITCH_TIME]);
        event->reason = (pmctrace_wait_reason)(info >> 8 & 0xFF);
        event->other_id = (uint32_t)words[PMCTRACE__SWITCH_VALUE];
        event->count = words[PMCTRACE__SWITCH_VALUE] >> 32;
        event->span_ns = words[PMCTRACE__SWITCH_SPAN];
    }
    if (count < capacity) tracer->samples.switches_read_ns = pmctrace_now_ns(tracer);
    pmctrace__unlock(&tracer->drain.lock);
    return count;
}

/* Only samples from before the latest scan of the modules are handed out. */
PMCTRACE__FN size_t pmctrace__take_samples(pmctrace *tracer, pmctrace_sample *out, size_t capacity) {
    pmctrace__samples *samples = &tracer->samples;
    size_t count = 0;
    pmctrace__queue *queue = &samples->queue;
    int has_stacks = queue->ring.stride > PMCTRACE__SAMPLE_CALLERS;
    if (!tracer->setup.config.sample_hz) return 0;
    if (has_stacks && capacity > PMCTRACE__STACKS_IN_A_CALL) capacity = PMCTRACE__STACKS_IN_A_CALL;
    pmctrace__lock(&tracer->drain.lock);
    for (int has_scanned = 0; count < capacity;) {
        uint64_t n = queue->read, words[PMCTRACE__SAMPLE_CALLERS + PMCTRACE_MAX_CALLERS] = {0};
        if (n >= samples->scanned) {
            if (has_scanned++) break;
            pmctrace__collect(tracer);
            uint64_t written = pmctrace__load(&queue->written);
            if (n < written) pmctrace__scan_modules(tracer);
            samples->scanned = written;
        } else if (pmctrace__ring_read(&queue->ring, queue->read++, 0, queue->ring.stride, words) == PMCTRACE_OK) {
            pmctrace_caller *callers = has_stacks ? samples->callers + count * PMCTRACE_MAX_CALLERS : NULL;
            pmctrace__resolve_sample(&samples->modules, words, callers, &out[count]);
            pmctrace__bump(&samples->given, out[count++].module != &pmctrace__no_code);
        } else {
            queue->read = pmctrace__ring_oldest(&queue->ring, n + 1, pmctrace__load(&queue->written));
            pmctrace__add(&tracer->tallies.samples_lost, queue->read - n);
        }
    }
    pmctrace__unlock(&tracer->drain.lock);
    return count;
}

size_t pmctrace_drain_samples(pmctrace *tracer, pmctrace_sample *out, size_t capacity) {
    return pmctrace__is_usable(tracer) && !tracer->owner && out ? pmctrace__take_samples(tracer, out, capacity) : 0;
}

/* ==== @texts ==== */
/* The calls that give or take names, and other facts about a tracer. */

const char *pmctrace_intern(pmctrace *tracer, const char *text) {
    static pmctrace__labels for_ever;
    return pmctrace__copy_label(tracer ? &tracer->labels : &for_ever, text);
}

const char *pmctrace_counter_name(const pmctrace *tracer, uint32_t index) {
    return tracer && index < tracer->setup.set.count ? tracer->setup.counter_names[index] : NULL;
}

/* The very name wins over an alias. A name with no mode matches any, but prefers the usual one. */
int pmctrace_counter_index(const pmctrace *tracer, const char *name) {
    pmctrace__counter wanted;
    int best = -1, best_score = 0;
    if (!tracer || !name || !pmctrace__parse_counter(&name, &wanted, NULL) || *name) return -1;
    for (uint32_t i = 0; i < tracer->setup.set.count; i++) {
        const pmctrace__counter *counter = &tracer->setup.set.counters[i];
        int is_same = pmctrace__same_name(counter->name, wanted.name);
        int is_alias = wanted.portable >= 0 ? counter->portable == wanted.portable
                                            : wanted.kind == PMCTRACE__PERF_NAME && counter->kind == wanted.kind &&
                                                  counter->type == wanted.type && counter->config == wanted.config &&
                                                  counter->core == wanted.core;
        unsigned usual = tracer->layout.usual_mode;
        int has_mode = (counter->mode ? counter->mode : usual) == (wanted.mode ? wanted.mode : usual);
        int score = (is_same || is_alias) && (has_mode || !wanted.mode) ? 1 + is_same + 2 * has_mode : 0;
        if (score <= best_score) continue;
        best = (int)i;
        best_score = score;
    }
    return best;
}

const char *pmctrace_portable_name(const char *name) {
    pmctrace__counter counter;
    if (!name || !pmctrace__parse_counter(&name, &counter, NULL) || counter.portable < 0) return NULL;
    return pmctrace__portables[counter.portable].name;
}

const char *pmctrace_status_name(pmctrace_status status) { return pmctrace__status_name(status); }
const char *pmctrace_cause_name(pmctrace_cause cause) { return pmctrace__cause_name(cause); }
const char *pmctrace_describe(const pmctrace *tracer) { return tracer ? tracer->setup.description : ""; }
const char *pmctrace_start_message(const pmctrace *tracer) { return tracer ? tracer->setup.message : ""; }
uint32_t pmctrace_sample_hz(const pmctrace *tracer) { return tracer ? tracer->setup.config.sample_hz : 0; }
uint32_t pmctrace_sample_stacks(const pmctrace *tracer) {
    return pmctrace_sample_hz(tracer) && tracer->setup.config.sample_stacks;
}

void pmctrace_get_empty_cost(const pmctrace *tracer, pmctrace_cost *out) {
    if (out) memset(out, 0, sizeof *out);
    if (out && tracer) *out = tracer->setup.empty_cost;
}

void pmctrace_name_thread(pmctrace *tracer, const char *name) {
    pmctrace_cause refusal;
    pmctrace__slot *slot = tracer && !pmctrace__is_stopped(tracer) ? pmctrace__find_slot(tracer, 1, &refusal) : NULL;
    if (!slot) return;
    char copy[PMCTRACE_MAX_NAME] = ""; /* a crash in reading it must not hold a lock that its handler needs */
    pmctrace__copy_text(copy, sizeof copy, name);
    pmctrace__lock_threads(tracer);
    memcpy(tracer->threads.names[slot->holder.name_index].name, copy, sizeof copy);
    pmctrace__bump(&tracer->threads.renames, 1);
    pmctrace__unlock_threads(tracer);
}

int pmctrace_thread_name(pmctrace *tracer, uint32_t thread_id, char out[PMCTRACE_MAX_NAME]) {
    if (out) out[0] = 0;
    if (!pmctrace__is_usable(tracer) || !out || !thread_id) return 0;
    pmctrace__lock_threads(tracer);
    for (uint32_t i = 0; i < tracer->threads.name_count; i++)
        if (tracer->threads.names[i].thread_id == thread_id)
            pmctrace__copy_text(out, PMCTRACE_MAX_NAME, tracer->threads.names[i].name);
    pmctrace__unlock_threads(tracer);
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
/* start, pause, resume, stop and free: the moves between a tracer's states, each under the control lock.

       STOPPED -> PAUSED <-> COUNTING, and from either of those -> STOPPING -> STOPPED

   A run starts out paused, so that no other thread brackets before it is ready. On Windows the exit hook, which cannot
   wait for a lock, may move to STOPPING at any time. */

PMCTRACE__FN int pmctrace__take_number(uint32_t *value, const char *name, uint32_t usual, uint32_t most,
                                       pmctrace_error *error) {
    if (!*value) *value = usual;
    return *value <= most || pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0, "%s is %u; use %u or fewer.", name,
                                            (unsigned)*value, (unsigned)most);
}

/* The one place that fills in defaults and checks limits. */
PMCTRACE__FN int pmctrace__take_config(pmctrace_config *config, pmctrace_error *error) {
    enum { MOST_SETS = 16, LEAST_HZ = 10 };
    uint32_t sets = 1;
    for (const char *at = config->counters; at && *at; at++)
        if (at - config->counters >= PMCTRACE__MAX_STRING || (*at == '|' && ++sets > MOST_SETS))
            return pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                                  "counters is too long; use at most 1024 bytes and 16 sets.");
    if (!config->counters || !*pmctrace__skip_blanks(config->counters)) config->counters = PMCTRACE__DEFAULT_COUNTERS;
    if (!pmctrace__take_number(&config->max_threads, "max_threads", 128, PMCTRACE__MAX_SLOTS, error) ||
        !pmctrace__take_number(&config->ring_size, "ring_size", 4096, 1u << 22, error) ||
        !pmctrace__take_number(&config->delivery_ms, "delivery_ms", 10, 10000, error) ||
        !pmctrace__take_number(&config->sample_hz, "sample_hz", 0, 8000, error) ||
        !pmctrace__take_number(&config->sample_stacks, "sample_stacks", 0, 1, error) ||
        !pmctrace__take_number(&config->keep_seconds, "keep_seconds", config->hitch_ms ? 10 : 0, 3600, error) ||
        !pmctrace__take_number(&config->hitch_ms, "hitch_ms", 0, 60000, error))
        return 0;
    if (config->sample_hz && config->sample_hz < LEAST_HZ)
        return pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0, "sample_hz is %u; use 10 or more, or 0 for no samples.",
                              (unsigned)config->sample_hz);
    config->ring_size = (uint32_t)pmctrace__round_up(config->ring_size);
    return 1;
}

/* Opens the set as it is, or else a named set without the events that it can spare. */
PMCTRACE__FN int pmctrace__open_whole_or_reduced(pmctrace *tracer, const char *text, pmctrace_error *error) {
    pmctrace__set *set = &tracer->setup.set;
    pmctrace_error unwanted;
    if (!pmctrace__parse_set(text, set, error)) return 0;
    if (pmctrace__os_open(tracer, error)) return 1;
    if (set->kind != PMCTRACE__TOPDOWN_SET || (error->status != PMCTRACE_NO_COUNTERS && error->status != PMCTRACE_BUSY))
        return 0;
    pmctrace__parse_set(text, set, NULL);
    set->is_reduced = 1;
    return pmctrace__os_open(tracer, &unwanted);
}

/* Sampling may be refused, or take the counter that the set needs. Counting comes first, and error then says why
   sampling is off. */
PMCTRACE__FN int pmctrace__open_set(pmctrace *tracer, const char *text, pmctrace_error *error) {
    uint32_t sample_hz = tracer->setup.config.sample_hz;
    pmctrace_error without;
    if (pmctrace__open_whole_or_reduced(tracer, text, error)) {
        pmctrace__clear_error(error);
        return 1;
    }
    if (!sample_hz) return 0;
    tracer->setup.config.sample_hz = 0;
    if (pmctrace__open_whole_or_reduced(tracer, text, &without)) {
        int lacks_a_counter = error->status == PMCTRACE_BUSY || error->status == PMCTRACE_NO_COUNTERS;
        if (lacks_a_counter && tracer->setup.set.count)
            pmctrace__fail(error, error->status, error->os_code,
                           "Sampling takes a counter too, and this set leaves none free. To get samples, ask for one "
                           "counter fewer: set config.counters or PMCTRACE_COUNTERS to \"cycles,instructions\", say.");
        return 1;
    }
    tracer->setup.config.sample_hz = sample_hz;
    *error = without;
    return 0;
}

PMCTRACE__FN void pmctrace__add_line(pmctrace_error *report, const char *line) {
    if (line[0]) pmctrace__append(report->message, sizeof report->message, report->message[0] ? "\n%s" : "%s", line);
}

/* Tries each set in turn, and writes a line in the report for each that it passes over. */
PMCTRACE__FN int pmctrace__open_first_set(pmctrace *tracer, const char *text, pmctrace_error *report) {
    pmctrace_error error, last;
    int has_several = strchr(text, '|') != NULL;
    pmctrace__clear_error(&last);
    for (const char *end = text; *text; text = *end ? end + 1 : end, tracer->setup.set_index++) {
        char shown[PMCTRACE_MAX_NAME + 8] = "", line[sizeof error.message] = "";
        end = text + strcspn(text, "|");
        for (const char *at = pmctrace__skip_blanks(text); at < end; at = pmctrace__skip_blanks(at + 1))
            if (strlen(shown) < sizeof shown - 1) shown[strlen(shown)] = *at;
        if (!shown[strspn(shown, ",{}")]) continue;
        pmctrace__clear_error(&error);
        int works = pmctrace__open_set(tracer, text, &error);
        if (error.status) {
            pmctrace__append(line, sizeof line,
                             works         ? "Sampling is off beside %q: "
                             : has_several ? "%q: "
                                           : "",
                             shown);
            pmctrace__append_text(line, sizeof line,
                                  strcmp(error.message, last.message) == 0 ? "the same cause." : error.message);
            pmctrace__add_line(report, line);
            if (!report->status) report->os_code = error.os_code;
            if (!report->status) report->status = error.status;
            last = error;
        }
        if (!works) continue;
        pmctrace__add_line(report, tracer->setup.set.note);
        report->status = PMCTRACE_OK;
        report->os_code = 0;
        return 1;
    }
    if (report->status) return 0;
    return pmctrace__fail(report, PMCTRACE_BAD_CONFIG, 0,
                          "counters has commas or bars but no name. Name a counter, or pass NULL for the default.");
}

PMCTRACE__FN uint64_t pmctrace__median(uint64_t *values, size_t count) {
    for (size_t i = 1; i < count; i++)
        for (size_t j = i; j && values[j] < values[j - 1]; j--) {
            uint64_t greater = values[j - 1];
            values[j - 1] = values[j];
            values[j] = greater;
        }
    return count ? values[count / 2] : 0;
}

/* Runs empty brackets on the calling thread, and then forgets them. That measures their cost, and keeps the first
   fault on each page of end's code out of the program's own brackets. */
PMCTRACE__FN void pmctrace__measure_empty_bracket(pmctrace *tracer, pmctrace__slot *slot) {
    enum { TRIALS = 15, PATIENCE_MS = 200 };
    uint64_t values[1 + PMCTRACE_MAX_COUNTERS][TRIALS], since_ns = pmctrace_now_ns(tracer);
    size_t count = 0;
    pmctrace__store(&slot->uncounted, TRIALS);
    pmctrace_begin(tracer, NULL);
    for (int i = 0; i < TRIALS; i++) pmctrace_end(tracer, pmctrace__open_with_label(slot, NULL, 0));
    uint64_t ended = pmctrace__load(&slot->stack.ended);
    while (pmctrace__os_final_count(slot) < ended && pmctrace__keep_waiting(tracer, since_ns, PATIENCE_MS)) continue;
    for (uint64_t n = 0; n < ended; n++) {
        pmctrace_result result;
        if (pmctrace__read_result(slot, n, &result) != PMCTRACE_OK || result.status != PMCTRACE_OK) continue;
        for (int i = 0; i < PMCTRACE_MAX_COUNTERS; i++) values[1 + i][count] = result.counters[i];
        values[0][count++] = pmctrace__max(result.wall_ns, 1);
    }
    tracer->setup.empty_cost.wall_ns = pmctrace__median(values[0], count);
    for (int i = 0; i < PMCTRACE_MAX_COUNTERS; i++)
        tracer->setup.empty_cost.counters[i] = pmctrace__median(values[1 + i], count);
    pmctrace__store(&slot->uncounted, ended);
    pmctrace__store(&slot->drained, ended);
}

/* The thread that starts a run may never bracket, so it keeps a slot only if it had one in the last run. */
PMCTRACE__FN int pmctrace__try_a_slot(pmctrace *tracer, int keeps_it, pmctrace_error *error) {
    pmctrace_cause refusal;
    if (!keeps_it) pmctrace__os_remember(tracer, 0);
    pmctrace__slot *slot = pmctrace__find_slot(tracer, 1, &refusal);
    uint32_t index = 0;
    if (!slot && refusal == PMCTRACE_CAUSE_NO_RESOURCES && !pmctrace__next_slot(tracer, &index))
        return pmctrace__fail(error, PMCTRACE_SYSTEM_ERROR, 0,
                              "Out of memory: there is no room for a thread's ring of %u results. Lower ring_size.",
                              (unsigned)tracer->setup.config.ring_size);
    if (slot) pmctrace__measure_empty_bracket(tracer, slot);
    if (slot && keeps_it) return 1;
    pmctrace__os_remember(tracer, 0);
    pmctrace__clear_words(&tracer->tallies, sizeof tracer->tallies);
    if (!slot) return 1;
    pmctrace__lock_threads(tracer);
    pmctrace__vacate(tracer, slot);
    tracer->threads.names[slot->holder.name_index].thread_id = 0;
    pmctrace__unlock_threads(tracer);
    return 1;
}

/* In a stopped tracer: frees the calling thread's counters for whatever it starts next. Returns whether it has a
   slot. */
PMCTRACE__FN int pmctrace__release_own_counters(pmctrace *tracer) {
    uintptr_t known = pmctrace__os_recall(tracer);
    if (!known || known & 1) return 0;
    pmctrace__lock_threads(tracer);
    pmctrace__os_detach((pmctrace__slot *)known);
    pmctrace__unlock_threads(tracer);
    return 1;
}

/* Makes every slot stale, and forgets all else of the last run. */
PMCTRACE__FN void pmctrace__forget_last_run(pmctrace *tracer) {
    pmctrace__control *control = &tracer->control;
    for (uint32_t i = 0; i < pmctrace__slot_count(tracer); i++)
        while (pmctrace__load(&tracer->threads.slots[i]->holder.state) == PMCTRACE__ATTACHING) pmctrace__sleep_ms(1);
    pmctrace__lock_threads(tracer);
    pmctrace__bump(&control->run, 1);
    pmctrace__unlock_threads(tracer);
    pmctrace__lock(&tracer->fibers.lock);
    pmctrace__unmap((void *)tracer->fibers.table, pmctrace__fiber_table_size(tracer));
    tracer->fibers.table = NULL;
    tracer->fibers.unused = NULL;
    pmctrace__store(&tracer->fibers.count, 0);
    pmctrace__store(&tracer->fibers.dropped, 0);
    pmctrace__unlock(&tracer->fibers.lock);
    pmctrace__arena_free(&tracer->samples.modules.arena);
    memset(&tracer->samples.modules, 0, sizeof tracer->samples.modules);
    tracer->samples.queue.read = tracer->samples.switches.read = 0;
    tracer->samples.scanned = tracer->samples.switches_read_ns = 0;
    pmctrace__store(&tracer->samples.queue.written, 0);
    pmctrace__store(&tracer->samples.switches.written, 0);
    pmctrace__store(&tracer->samples.given, 0);
    pmctrace__store(&tracer->drain.expired, 0);
    pmctrace__clear_words(&tracer->tallies, sizeof tracer->tallies);
    pmctrace__store(&control->edge_count, 0);
    pmctrace__store(&control->stopped_ns, UINT64_MAX);
    memset(&tracer->setup, 0, sizeof tracer->setup);
}

/* Threads that have died are found first, so that what they left open is told from what the stop cut short. */
PMCTRACE__FN void pmctrace__end_run(pmctrace *tracer) {
    pmctrace__control *control = &tracer->control;
    if (pmctrace__state_of(tracer) > PMCTRACE__STOPPING) {
        pmctrace__look_for_dead_threads(tracer, UINT32_MAX);
        pmctrace__store(&control->state, PMCTRACE__STOPPING);
    }
    pmctrace__swap_if(&control->stopped_ns, UINT64_MAX, pmctrace_now_ns(tracer));
    pmctrace__os_stop(tracer);
    pmctrace__store(&control->state, PMCTRACE__STOPPED);
}

/* Takes a stopped tracer to PAUSED, with a config that pmctrace__take_config has passed. On failure it is stopped. */
PMCTRACE__FN int pmctrace__begin_run(pmctrace *tracer, const pmctrace_config *config, int has_default_ring,
                                     int wants_waits, pmctrace_error *error) {
    static pmctrace__atomic runs; /* each starts its sequences elsewhere, so that one's handles are not another's */
    static const char *const modes[] = {"", ":u", ":k", ":uk"};
    static const pmctrace__range everywhere = {0, UINTPTR_MAX};
    pmctrace__setup *setup = &tracer->setup;
    int had_slot = pmctrace__release_own_counters(tracer);
    pmctrace__forget_last_run(tracer);
    int has_stacks = config->sample_hz && config->sample_stacks;
    uint32_t sample_words = PMCTRACE__SAMPLE_CALLERS + (has_stacks ? PMCTRACE_MAX_CALLERS : 0u);
    setup->config = *config;
    setup->config.counters = NULL; /* the caller's */
    setup->has_default_ring = has_default_ring;
    setup->wants_waits = wants_waits;
    setup->lasting = tracer->owner ? pmctrace__constant_data() : everywhere;
    setup->first_sequence = (pmctrace__add(&runs, 1) % 1024) << 40 | 1u << 20;
    setup->start_unix_ns = pmctrace__unix_ns();
    pmctrace__store(&tracer->clock.origin, pmctrace__ticks(&tracer->clock));
    if (config->sample_hz && !pmctrace__ring_renew(&tracer->samples.queue.ring, &tracer->arena,
                                                   has_stacks ? 1u << 15 : 1u << 16, sample_words, sample_words))
        return pmctrace__out_of_memory(error);
    if (wants_waits && !pmctrace__ring_renew(&tracer->samples.switches.ring, &tracer->arena, 1u << 15,
                                             PMCTRACE__SWITCH_SPAN + 1, PMCTRACE__SWITCH_SPAN + 1))
        return pmctrace__out_of_memory(error);
    if (!pmctrace__open_first_set(tracer, config->counters, error)) return 0;
    for (uint32_t i = 0; i < setup->set.count; i++)
        pmctrace__append(setup->counter_names[i], PMCTRACE_MAX_NAME, "%s%s", setup->set.counters[i].name,
                         modes[setup->set.counters[i].mode]);
    if (setup->config.sample_hz) pmctrace__scan_modules(tracer);
    if (setup->config.sample_stacks && !has_stacks)
        pmctrace__add_line(error, "sample_stacks does nothing while sample_hz is 0. Set that too.");
    memcpy(setup->message, error->message, sizeof error->message);
    pmctrace__store(&tracer->control.state, PMCTRACE__PAUSED);
    if (pmctrace__try_a_slot(tracer, had_slot, error)) return 1;
    pmctrace__end_run(tracer);
    return 0;
}

PMCTRACE__FN void pmctrace__stop_here(pmctrace *tracer) {
    pmctrace__lock(&tracer->control.lock);
    pmctrace__end_run(tracer);
    pmctrace__unlock(&tracer->control.lock);
}

PMCTRACE__FN void pmctrace__destroy_here(pmctrace *tracer) {
    uint32_t count = pmctrace__slot_count(tracer);
    if (pmctrace__is_usable(tracer)) pmctrace__stop_here(tracer);
    pmctrace__swap_if(&pmctrace__default_tracer, (uintptr_t)tracer, 0);
    for (uint32_t i = 0; i < count; i++)
        if (pmctrace__load(&tracer->threads.slots[i]->holder.state) == PMCTRACE__HELD)
            pmctrace__os_detach(tracer->threads.slots[i]);
    if (!pmctrace__os_destroy(tracer)) return;
    for (uint32_t i = 0; i < count; i++) {
        pmctrace__os_slot_destroy(tracer->threads.slots[i]);
        pmctrace__arena_free(&tracer->threads.slots[i]->arena);
    }
    pmctrace__unmap((void *)tracer->fibers.table, pmctrace__fiber_table_size(tracer));
    pmctrace__arena_free(&tracer->labels.arena);
    pmctrace__arena_free(&tracer->samples.modules.arena);
    pmctrace__arena_free(&tracer->arena);
    pmctrace__unmap(tracer, tracer->size);
}

pmctrace *pmctrace_start(const pmctrace_config *config, pmctrace_error *error) {
    static const pmctrace__home home = {pmctrace__find_slot_here, pmctrace__stop_here, pmctrace__destroy_here};
    pmctrace_config settings = PMCTRACE_CONFIG_INIT;
    pmctrace_error unwanted;
    if (config) settings = *config;
    if (!error) error = &unwanted;
    pmctrace__clear_error(error);
    if (settings.keep_seconds || settings.hitch_ms) {
        pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                       "keep_seconds and hitch_ms need the recorder. Call pmctrace_record, or set them to 0.");
        return NULL;
    }
    pmctrace *tracer = pmctrace__take_config(&settings, error) ? pmctrace__os_create(error) : NULL;
    if (!tracer) return NULL;
    tracer->home = &home;
    if (!pmctrace__begin_run(tracer, &settings, !config || !config->ring_size, 0, error)) {
        pmctrace_free(tracer);
        return NULL;
    }
    pmctrace__swap_if(&tracer->control.state, PMCTRACE__PAUSED, PMCTRACE__COUNTING);
    return tracer;
}

/* Moves between PAUSED and COUNTING, and notes when. Returns 0 if the tracer was in neither or in `to` already. */
PMCTRACE__FN int pmctrace__move(pmctrace *tracer, pmctrace__state from, pmctrace__state to) {
    pmctrace__control *control = &tracer->control;
    if (pmctrace__state_of(tracer) != from) return 0;
    pmctrace__store(&control->edges_ns[control->edge_count % PMCTRACE__EDGES], pmctrace_now_ns(tracer));
    pmctrace__bump(&control->edge_count, 1);
    return pmctrace__swap_if(&control->state, (uint64_t)from, (uint64_t)to);
}

/* A limit of zero sends a thread's next begin to the slow path, where it finds the pause. */
void pmctrace_pause(pmctrace *tracer) {
    pmctrace__slot *slot;
    if (!tracer || pmctrace__is_stopped(tracer)) return;
    pmctrace__lock(&tracer->control.lock);
    if (pmctrace__move(tracer, PMCTRACE__COUNTING, PMCTRACE__PAUSED)) {
        for (uint32_t i = 0; (slot = pmctrace__next_slot(tracer, &i)) != NULL;) pmctrace__store(&slot->stack.limit, 0);
        pmctrace__os_pause(tracer);
    }
    pmctrace__unlock(&tracer->control.lock);
}

void pmctrace_resume(pmctrace *tracer) {
    if (!tracer || pmctrace__is_stopped(tracer)) return;
    pmctrace__lock(&tracer->control.lock);
    if (pmctrace__state_of(tracer) == PMCTRACE__PAUSED) pmctrace__os_resume(tracer);
    pmctrace__move(tracer, PMCTRACE__PAUSED, PMCTRACE__COUNTING);
    pmctrace__unlock(&tracer->control.lock);
}

void pmctrace_stop(pmctrace *tracer) {
    if (pmctrace__is_usable(tracer)) tracer->home->stop(tracer);
}

void pmctrace_free(pmctrace *tracer) {
    if (!tracer) return;
    pmctrace__swap_if(&pmctrace__default_tracer, (uintptr_t)tracer, 0);
    tracer->home->destroy(tracer);
}

/* ==== @explain ==== */
/* Each cause in words, with its remedy. */

const char *pmctrace_explain(const pmctrace_result *result, char *out, size_t size) {
#define PMCTRACE__WORDS_OF(name, status, text) text,
    static const char *const words[] = {PMCTRACE__CAUSES(PMCTRACE__WORDS_OF)};
    if (!out || !size) return out;
    out[0] = 0;
    if (!result || result->status == PMCTRACE_OK) return out;
    uint32_t cause = (uint32_t)result->cause < PMCTRACE_CAUSE_COUNT ? (uint32_t)result->cause : 0;
    if (!cause && result->status == PMCTRACE_EXPIRED) cause = PMCTRACE_CAUSE_RING_FULL;
    if (!cause && result->status == PMCTRACE_PENDING)
        return pmctrace__copy_text(out, size, "Not delivered yet. Ask again.");
    if ((!cause || cause == PMCTRACE_CAUSE_PAUSED) && result->status == PMCTRACE_OFF)
        return pmctrace__copy_text(out, size, "The tracer was NULL, paused or stopped. Start or resume it.");
    pmctrace__append_text(out, size, words[cause]);
    if (words[cause][strlen(words[cause]) - 1] != '.') /* it ends with the name of a setting */
        pmctrace__append(out, size, result->tag ? " to %U." : ".", result->tag);
    else if (result->label && cause >= PMCTRACE_CAUSE_TOO_MANY_OPEN && cause <= PMCTRACE_CAUSE_NEVER_ENDED)
        pmctrace__append(out, size, cause == PMCTRACE_CAUSE_TOO_MANY_OPEN ? " Most often open: %q." : " Look at %q.",
                         result->label);
    return out;
}

/* ==== @shares ==== */
/* What the named sets' counters mean, by their names alone. The thresholds of "topdown" are Intel's for P-cores, and
   the others are rules of thumb. Issue and retirement are apart in time, so a short bracket's slots are not its own. */

/* The index of the counter with this name, whatever its mode; else count. */
PMCTRACE__FN uint32_t pmctrace__index_of_name(const char *const *names, uint32_t count, const char *name) {
    uint32_t i = 0;
    size_t size = strlen(name);
    while (i < count && !(names[i] && strncmp(names[i], name, size) == 0 && strchr(":", names[i][size]))) i++;
    return i;
}

size_t pmctrace_list_shares(const char *const *counter_names, uint32_t counter_count,
                            pmctrace_share out[PMCTRACE_MAX_SHARES]) {
    enum { SLOTS = 100000, LOADS = 1000 };
    static const struct {
        const char *part, *whole;
        const char *also; /* a counter that must be there too, or NULL; the first row that fits a part is taken */
        pmctrace_share share;
    } known[] = {
        /* clang-format off */
        {"topdown-retiring", "slots", NULL, {"retiring", "The core is busy with useful work.",
            "Do less: a better algorithm, SIMD, or fewer calls.", 0, 0, SLOTS, 0.70}},
        {"topdown-bad-spec", "slots", NULL, {"bad speculation", "Work is thrown away after mispredicted branches.",
            "Sort or group the data so that branches repeat, or select without a branch.", 0, 0, SLOTS, 0.15}},
        /* Only Zen has topdown-smt. It counts the refill after a mispredicted branch as front-end bound. */
        {"topdown-fe-bound", "slots", "topdown-smt", {"front-end bound",
            "The core waits for instructions, or refills after mispredicted branches: this CPU counts both here.",
            "Count branch-misses to tell which. If those are few, make the hot code smaller.", 0, 0, SLOTS, 0.15}},
        {"topdown-fe-bound", "slots", NULL, {"front-end bound", "The core waits for instructions.",
            "Make the hot code smaller: fewer virtual calls, like objects in batches, profile-guided builds.", 0, 0, SLOTS, 0.15}},
        {"topdown-be-bound", "slots", NULL, {"back-end bound", "The core waits for data, or for long chains of arithmetic.",
            "To tell which, run again with PMCTRACE_COUNTERS=memory, or with \"memory\" as config.counters. Keep hot data "
            "together and in order, and break up chains and divisions.", 0, 0, SLOTS, 0.20}},
        {"topdown-be-or-recovery", "slots", NULL, {"back-end bound",
            "The core waits for data or arithmetic, or recovers from mispredicted branches: this set counts all here.",
            "To tell which, run again with PMCTRACE_COUNTERS=memory, and with branches,branch-misses; or set "
            "config.counters to those.", 0, 0, SLOTS, 0.20}},
        {"topdown-smt", "slots", NULL, {"SMT sibling", "The core's other thread takes its slots.",
            "Run fewer busy threads, or give this one a core of its own.", 0, 0, SLOTS, 0.30}},
        {"loads-missed-L1", "loads", NULL, {"missed L1", "Loads often miss the first cache.",
            "Work in blocks that fit it, and pack the fields that are used together.", 0, 0, LOADS, 0.05}},
        {"loads-missed-L2", "loads", NULL, {"missed L2", "Loads often miss the core's own caches.",
            "Shrink the data that a pass touches, and keep it from other threads' writes.", 0, 0, LOADS, 0.02}},
        {"loads-missed-L3", "loads", NULL, {"missed L3", "Loads often go to main memory.",
            "Walk arrays in order instead of chasing pointers, or prefetch.", 0, 0, LOADS, 0.005}},
        {"loads-from-DRAM", "loads", NULL, {"from DRAM", "Loads often go to main memory.",
            "Walk arrays in order instead of chasing pointers, or prefetch.", 0, 0, LOADS, 0.005}},
        /* clang-format on */
    };
    size_t count = 0;
    for (size_t i = 0; counter_names && out && i < PMCTRACE__COUNT(known) && count < PMCTRACE_MAX_SHARES; i++) {
        pmctrace_share share = known[i].share;
        share.part = pmctrace__index_of_name(counter_names, counter_count, known[i].part);
        share.whole = pmctrace__index_of_name(counter_names, counter_count, known[i].whole);
        if (share.part == counter_count || share.whole == counter_count) continue;
        if (known[i].also && pmctrace__index_of_name(counter_names, counter_count, known[i].also) == counter_count)
            continue;
        if (!count || out[count - 1].part != share.part) out[count++] = share;
    }
    return count;
}

/* Returns how many there are. */
PMCTRACE__FN uint32_t pmctrace__counter_names(const pmctrace *tracer, const char *names[PMCTRACE_MAX_COUNTERS]) {
    uint32_t count = 0;
    while (count < PMCTRACE_MAX_COUNTERS && (names[count] = pmctrace_counter_name(tracer, count)) != NULL) count++;
    return count;
}

/* ==== @statistics ==== */
/* The figures of one metric: a time or a counter. Its histogram has 16 buckets to each power of two, of which only
   those from the least value's to the greatest's need be there. */

#define PMCTRACE__BUCKETS 976

typedef struct pmctrace__metric {
    uint64_t count, total, self, self_unknown, min, max;
    uint64_t items, total_with_items; /* over the calls that gave items */
    double pivot;                     /* the first value: distances from it do not cancel, as the values would */
    double distances, squares;        /* the sum of those distances, and of their squares */
    uint32_t *buckets;                /* kept when the metric is cleared */
    uint32_t first_bucket, capacity;
} pmctrace__metric;

PMCTRACE__INLINE uint32_t pmctrace__bucket(uint64_t value) {
    uint32_t shift = pmctrace__bit_length(value | 16) - 5;
    return shift * 16 + (uint32_t)(value >> shift);
}

PMCTRACE__INLINE double pmctrace__to_double(uint64_t value) { /* the signed conversion is one instruction */
    return PMCTRACE__RARELY(value >> 63) ? (double)value : (double)(int64_t)value;
}

/* The buckets from the least value's on, and how many there are up to the greatest's. */
PMCTRACE__FN uint32_t *pmctrace__metric_buckets(const pmctrace__metric *metric, size_t *count) {
    *count = metric->count ? pmctrace__bucket(metric->max) - pmctrace__bucket(metric->min) + 1 : 0;
    return *count ? metric->buckets + (pmctrace__bucket(metric->min) - metric->first_bucket) : NULL;
}

PMCTRACE__FN void pmctrace__metric_clear(pmctrace__metric *metric) {
    size_t count;
    uint32_t *buckets = pmctrace__metric_buckets(metric, &count);
    while (count) buckets[--count] = 0;
    memset(metric, 0, offsetof(pmctrace__metric, buckets));
    metric->min = UINT64_MAX;
}

/* Makes room for values from min to max. Returns 0 if there is no memory. */
PMCTRACE__FN int pmctrace__metric_widen(pmctrace__arena *arena, pmctrace__metric *metric, uint64_t min, uint64_t max) {
    min = pmctrace__min(min, metric->min);
    max = pmctrace__max(max, metric->max);
    uint32_t first = pmctrace__bucket(min), needed = pmctrace__bucket(max) - first + 1, capacity = metric->capacity;
    if (first < metric->first_bucket || first + needed > metric->first_bucket + capacity) {
        size_t count;
        uint32_t kept[PMCTRACE__BUCKETS], *old = pmctrace__metric_buckets(metric, &count), *buckets = metric->buckets;
        if (needed > capacity) {
            capacity = (uint32_t)pmctrace__min(2 * needed + 62, PMCTRACE__BUCKETS);
            buckets = (uint32_t *)pmctrace__allocate_in(arena, capacity * sizeof *buckets);
            if (!buckets) return 0;
        }
        if (count) memcpy(kept, old, count * sizeof *old);
        if (count) memset(old, 0, count * sizeof *old);
        if (buckets != metric->buckets) pmctrace__release_in(arena, metric->buckets);
        metric->buckets = buckets;
        metric->capacity = capacity;
        metric->first_bucket = (uint32_t)pmctrace__minus(first, (capacity - needed) / 2);
        if (count) memcpy(pmctrace__metric_buckets(metric, &count), kept, count * sizeof *old);
    }
    if (!metric->count) metric->pivot = (double)min;
    metric->min = min;
    metric->max = max;
    return 1;
}

/* `inside` is the sum over the bracket's children. Returns 0 if there is no memory. */
PMCTRACE__INLINE int pmctrace__metric_add(pmctrace__arena *arena, pmctrace__metric *metric, uint64_t value,
                                          uint64_t inside, uint64_t is_unknown, uint64_t items) {
    if (PMCTRACE__RARELY(value < metric->min || value > metric->max || !metric->count) &&
        !pmctrace__metric_widen(arena, metric, value, value))
        return 0;
    uint32_t *bucket = &metric->buckets[pmctrace__bucket(value) - metric->first_bucket];
    double distance = pmctrace__to_double(value) - metric->pivot;
    *bucket += *bucket < UINT32_MAX;
    metric->count++;
    metric->total += value;
    metric->self += pmctrace__minus(value, inside);
    if (PMCTRACE__RARELY(is_unknown)) metric->self_unknown++;
    metric->distances += distance;
    metric->squares += distance * distance;
    if (!items) return 1;
    metric->items += items;
    metric->total_with_items += value;
    return 1;
}

PMCTRACE__FN int pmctrace__metric_merge(pmctrace__arena *arena, pmctrace__metric *into, const pmctrace__metric *from) {
    size_t count;
    const uint32_t *buckets = pmctrace__metric_buckets(from, &count);
    if (!count) return 1;
    if ((from->min < into->min || from->max > into->max || !into->count) &&
        !pmctrace__metric_widen(arena, into, from->min, from->max))
        return 0;
    uint32_t *sums = into->buckets + (pmctrace__bucket(from->min) - into->first_bucket);
    for (size_t i = 0; i < count; i++) sums[i] = (uint32_t)pmctrace__min((uint64_t)sums[i] + buckets[i], UINT32_MAX);
    double shift = from->pivot - into->pivot, calls = pmctrace__to_double(from->count);
    into->squares += from->squares + shift * (2 * from->distances + calls * shift);
    into->distances += from->distances + calls * shift;
    into->count += from->count;
    into->total += from->total;
    into->self += from->self;
    into->self_unknown += from->self_unknown;
    into->items += from->items;
    into->total_with_items += from->total_with_items;
    return 1;
}

PMCTRACE__FN uint64_t pmctrace__metric_percentile(const pmctrace__metric *metric, uint64_t percent) {
    uint64_t rank = (metric->count * percent + 99) / 100;
    if (rank == metric->count) return metric->max;
    uint32_t i = pmctrace__bucket(metric->min), last = pmctrace__bucket(metric->max);
    for (; i < last && rank > metric->buckets[i - metric->first_bucket]; i++)
        rank -= metric->buckets[i - metric->first_bucket];
    uint64_t middle = i < 32 ? i : (uint64_t)(i % 16 * 2 + 33) << (i / 16 - 2);
    return pmctrace__min(pmctrace__max(middle, metric->min), metric->max);
}

PMCTRACE__FN void pmctrace__metric_stats(const pmctrace__metric *metric, pmctrace_stats *out) {
    double count = (double)metric->count;
    if (!metric->count) return;
    out->count = metric->count;
    out->total = metric->total;
    out->self = metric->self_unknown ? 0 : metric->self;
    out->self_unknown = metric->self_unknown;
    out->min = metric->min;
    out->max = metric->max;
    out->median = pmctrace__metric_percentile(metric, 50);
    out->p99 = pmctrace__metric_percentile(metric, 99);
    double spread = metric->squares - metric->distances * metric->distances / count;
    out->variance = metric->min < metric->max && spread > 0 ? spread / (count - 1) : 0;
    out->per_item = metric->items ? (double)metric->total_with_items / (double)metric->items : 0;
}

/* ==== @summary-tree ==== */
/* Rows, found by parent and label. Besides the summary's own tree there is one for each parent that is still open. */

enum { PMCTRACE__WALL_METRIC, PMCTRACE__CPU_METRIC, PMCTRACE__COUNTER_METRICS }; /* a row's; the counters come last */
#define PMCTRACE__METRICS (PMCTRACE__COUNTER_METRICS + PMCTRACE_MAX_COUNTERS)

typedef struct pmctrace__node {    /* a row, or a root; a row's metrics follow it */
    struct pmctrace__node *parent; /* NULL in a root */
    struct pmctrace__node *first_child, *last_child;
    struct pmctrace__node *next;  /* sibling, or unused node */
    struct pmctrace__node *chain; /* in the table */
    uint64_t hash;                /* of the label */
    uint64_t calls, not_ok, items;
    uint32_t row_count; /* in a root: of its whole tree */
    char *label;        /* kept, with the next two fields, when the node is used again */
    size_t label_capacity;
    struct pmctrace__node *older; /* of all that were ever allocated */
} pmctrace__node;

typedef struct pmctrace__forest {
    uint32_t metric_count;
    uint32_t max_rows; /* in one tree */
    uint32_t node_count;
    uint32_t table_size;
    uint64_t over_limit; /* results that no row holds */
    pmctrace__node **table;
    pmctrace__node *unused;
    pmctrace__node *newest;
    pmctrace__arena *arena;       /* if not NULL, all memory comes from there, and not from the program's allocator */
    pmctrace__node *recent[1024]; /* by parent and the label's address: a guess, which saves hashing the text */
} pmctrace__forest;

PMCTRACE__INLINE pmctrace__metric *pmctrace__metrics_of(const pmctrace__node *node) {
    return (pmctrace__metric *)(uintptr_t)(node + 1);
}

PMCTRACE__FN void pmctrace__node_clear(pmctrace__forest *forest, pmctrace__node *node) {
    for (uint32_t i = 0; i < forest->metric_count; i++) pmctrace__metric_clear(&pmctrace__metrics_of(node)[i]);
    node->calls = node->not_ok = node->items = 0;
}

/* When memory runs out, a row loses all its figures, rather than keep wrong ones. */
PMCTRACE__FN void pmctrace__node_give_up(pmctrace__forest *forest, pmctrace__node *node) {
    forest->over_limit += node->calls + node->not_ok;
    for (uint32_t i = 0; i < forest->metric_count; i++) {
        pmctrace__metric *metric = &pmctrace__metrics_of(node)[i];
        if (metric->buckets) memset(metric->buckets, 0, metric->capacity * sizeof *metric->buckets);
        metric->count = 0;
    }
    pmctrace__node_clear(forest, node);
}

/* With no figures and no links; NULL if there is no memory. */
PMCTRACE__FN pmctrace__node *pmctrace__node_take(pmctrace__forest *forest) {
    pmctrace__node *node = forest->unused;
    if (node) {
        forest->unused = node->next;
    } else {
        node = (pmctrace__node *)pmctrace__allocate_in(forest->arena,
                                                       sizeof *node + forest->metric_count * sizeof(pmctrace__metric));
        if (!node) return NULL;
        pmctrace__node_clear(forest, node);
        node->older = forest->newest;
        forest->newest = node;
    }
    forest->node_count++;
    memset(node, 0, offsetof(pmctrace__node, label));
    return node;
}

PMCTRACE__FN void pmctrace__node_release(pmctrace__forest *forest, pmctrace__node *node) {
    if (node->calls) pmctrace__node_clear(forest, node);
    node->parent = NULL;
    node->next = forest->unused;
    forest->unused = node;
    forest->node_count--;
}

PMCTRACE__INLINE int pmctrace__node_is(const pmctrace__node *node, const pmctrace__node *parent, const char *label) {
    return node->parent == parent && strncmp(node->label, label, PMCTRACE_MAX_LABEL - 1) == 0;
}

/* The link in the table that points to this child of parent, or to NULL if there is none. */
PMCTRACE__FN pmctrace__node **pmctrace__node_find(pmctrace__forest *forest, const pmctrace__node *parent,
                                                  const char *label, uint64_t hash) {
    pmctrace__node **link = &forest->table[pmctrace__spread(hash + (uintptr_t)parent, forest->table_size)];
    while (*link && ((*link)->hash != hash || ((*link)->label != label && !pmctrace__node_is(*link, parent, label))))
        link = &(*link)->chain;
    return link;
}

/* Keeps the table's chains short, as far as there is memory. */
PMCTRACE__FN int pmctrace__forest_grow_table(pmctrace__forest *forest) {
    uint32_t size = forest->table_size ? 4 * forest->table_size : 1024;
    pmctrace__node **table = (pmctrace__node **)pmctrace__allocate_in(forest->arena, size * sizeof(pmctrace__node *));
    if (!table) return 0;
    for (uint32_t i = 0; i < forest->table_size; i++)
        for (pmctrace__node *node = forest->table[i], *chain; node; node = chain) {
            pmctrace__node **link = &table[pmctrace__spread(node->hash + (uintptr_t)node->parent, size)];
            chain = node->chain;
            node->chain = *link;
            *link = node;
        }
    pmctrace__release_in(forest->arena, (void *)forest->table);
    forest->table = table;
    forest->table_size = size;
    return 1;
}

/* `link` is the end of the node's chain in the table. Returns 0, and does nothing, if the tree is full. */
PMCTRACE__FN int pmctrace__node_attach(pmctrace__forest *forest, pmctrace__node *node, pmctrace__node *parent,
                                       pmctrace__node **link) {
    pmctrace__node *root = parent;
    while (root->parent) root = root->parent;
    if (root->row_count == forest->max_rows) return 0;
    root->row_count++;
    node->parent = parent;
    node->first_child = node->last_child = node->next = node->chain = NULL;
    *(parent->last_child ? &parent->last_child->next : &parent->first_child) = node;
    parent->last_child = *link = node;
    return 1;
}

/* Moves a list of siblings and all below them to parent, merging equal labels. With no parent they are dropped. */
PMCTRACE__FN void pmctrace__node_graft(pmctrace__forest *forest, pmctrace__node *siblings, pmctrace__node *parent) {
    while (siblings) {
        pmctrace__node *node = siblings, *children = node->first_child;
        siblings = node->next;
        *pmctrace__node_find(forest, node->parent, node->label, node->hash) = node->chain;
        pmctrace__node **link = parent ? pmctrace__node_find(forest, parent, node->label, node->hash) : NULL;
        pmctrace__node *home = link ? *link : NULL;
        if (home) {
            int works = 1;
            home->calls += node->calls;
            home->not_ok += node->not_ok;
            home->items += node->items;
            for (uint32_t i = 0; i < forest->metric_count; i++)
                works &= pmctrace__metric_merge(forest->arena, &pmctrace__metrics_of(home)[i],
                                                &pmctrace__metrics_of(node)[i]);
            if (!works) pmctrace__node_give_up(forest, home);
        } else if (link && pmctrace__node_attach(forest, node, parent, link)) {
            home = node;
        } else {
            forest->over_limit += node->calls + node->not_ok;
        }
        pmctrace__node_graft(forest, children, home);
        if (home != node) pmctrace__node_release(forest, node);
    }
}

PMCTRACE__FN pmctrace__node *pmctrace__node_find_or_add(pmctrace__forest *forest, pmctrace__node *parent,
                                                        const char *label) {
    size_t size = (size_t)pmctrace__min(strlen(label), PMCTRACE_MAX_LABEL - 1);
    uint64_t hash = pmctrace__hash(0, label, size);
    if (forest->node_count > forest->table_size) pmctrace__forest_grow_table(forest);
    pmctrace__node **link = pmctrace__node_find(forest, parent, label, hash);
    pmctrace__node *node = *link ? *link : pmctrace__node_take(forest);
    if (*link || !node) return node;
    if (node->label_capacity <= size) {
        pmctrace__release_in(forest->arena, node->label);
        node->label = (char *)pmctrace__allocate_in(forest->arena, 2 * size + 16);
        node->label_capacity = node->label ? 2 * size + 16 : 0;
    }
    node->hash = hash;
    if (node->label) ((char *)memcpy(node->label, label, size))[size] = 0;
    if (node->label && pmctrace__node_attach(forest, node, parent, link)) return node;
    pmctrace__node_release(forest, node);
    return NULL;
}

/* The row for a label under parent, made if need be; NULL if there is no room, or no parent. */
PMCTRACE__INLINE pmctrace__node *pmctrace__node_child(pmctrace__forest *forest, pmctrace__node *parent,
                                                      const char *label) {
    uint64_t key = (uintptr_t)parent + ((uint64_t)(uintptr_t)label << 13);
    pmctrace__node **recent = &forest->recent[pmctrace__spread(key, PMCTRACE__COUNT(forest->recent))];
    if (!label) label = "(no label)";
    if (PMCTRACE__RARELY(!parent)) return NULL;
    if (!*recent || !pmctrace__node_is(*recent, parent, label))
        *recent = pmctrace__node_find_or_add(forest, parent, label);
    return *recent;
}

PMCTRACE__FN void pmctrace__forest_free(pmctrace__forest *forest) {
    for (pmctrace__node *node = forest->newest, *older; node; node = older) {
        older = node->older;
        for (uint32_t i = 0; i < forest->metric_count; i++) pmctrace__release(pmctrace__metrics_of(node)[i].buckets);
        pmctrace__release(node->label);
        pmctrace__release(node);
    }
    pmctrace__release((void *)forest->table);
}

/* ==== @summary ==== */
/* Children end before their parent, so a result's row is not known until all its ancestors have come. Results are taken
   in batches. A first pass links each to its parent, and sums it into that one's children. A second gives each its
   row: in the summary's tree if the batch had all its ancestors, and else in the tree of the first that is missing,
   which is grafted onto that one's row when it comes. */

#define PMCTRACE__BATCH 256
#define PMCTRACE__MAX_PARENTS 16384  /* that wait at once; past either limit, the older half are given up */
#define PMCTRACE__MAX_WAITING 262144 /* rows under them */
#define PMCTRACE__MAX_GAPS 64

typedef struct pmctrace__parent { /* a bracket whose children have come before it */
    uint64_t id;
    uint64_t since_ns;                  /* when its first child began */
    uint64_t inside[PMCTRACE__METRICS]; /* the sums over its children */
    uint32_t unknown;                   /* the metrics, as bits, for which those sums are not known */
    uint32_t height;                    /* of the tree below it */
    uint32_t arrival;                   /* 1 + its index in the batch, once it has come */
    pmctrace__node *waiting;            /* the root of its children's tree; may be NULL */
    struct pmctrace__parent *chain;     /* in the table, or the next unused one */
    struct pmctrace__parent *older, *newer;
} pmctrace__parent;

typedef struct pmctrace__place { /* of one result in the batch */
    pmctrace__parent *outer;     /* its parent; NULL at the top */
    pmctrace__parent *own;       /* NULL if it has no children */
    pmctrace__node *row;         /* with the next field: valid once is_placed; NULL if there was no room */
    pmctrace__node *children_row;
    uint32_t unknown; /* the metrics, as bits, whose self is not known */
    uint8_t has_row;  /* 0 for a gap */
    uint8_t is_placed;
    uint8_t is_too_deep;
} pmctrace__place;

typedef struct pmctrace__child_loss { /* brackets that began before this time may have lost children */
    uint32_t thread_id;
    uint64_t until_ns;
} pmctrace__child_loss;

struct pmctrace_summary {
    char names[PMCTRACE__METRICS][PMCTRACE_MAX_NAME];
    int instructions, cycles, branches, branch_misses; /* metrics, or -1 */
    pmctrace_share shares[PMCTRACE_MAX_SHARES];
    size_t share_count;
    pmctrace__forest forest;
    pmctrace__node top;
    pmctrace__node orphans; /* "(parent not seen)": under top, but not among its children */
    uint64_t results[PMCTRACE_OFF + 1];
    uint64_t still_open;
    uint64_t moved[PMCTRACE__METRICS]; /* not 0 if some OK result's was not */
    pmctrace_result gaps[PMCTRACE__MAX_GAPS];
    char gap_labels[PMCTRACE__MAX_GAPS][256];
    size_t gap_count;
    pmctrace__child_loss losses[256]; /* the first is for every thread */
    size_t loss_count;
    uint64_t latest_loss_ns;
    int has_untimed_gap; /* it lasted until the next result ended, at most */
    pmctrace__parent *parents[4096];
    pmctrace__parent waiting; /* the head of a circular list of them, from the oldest */
    pmctrace__parent *unused_parents;
    size_t parent_count;
    pmctrace__place places[PMCTRACE__BATCH];
};

PMCTRACE__FN void pmctrace__note_unknown_children(pmctrace_summary *summary, uint32_t thread_id, uint64_t time_ns) {
    size_t i = 0;
    while (i < summary->loss_count && summary->losses[i].thread_id != thread_id) i++;
    if (i == PMCTRACE__COUNT(summary->losses)) i = 0;
    if (i == summary->loss_count) summary->losses[summary->loss_count++].thread_id = thread_id;
    summary->losses[i].until_ns = pmctrace__max(summary->losses[i].until_ns, pmctrace__max(time_ns, time_ns + 1));
    summary->latest_loss_ns = pmctrace__max(summary->latest_loss_ns, summary->losses[i].until_ns);
}

/* A fiber's bracket may have had children on any thread. */
PMCTRACE__FN int pmctrace__may_lack_children(const pmctrace_summary *summary, const pmctrace_result *result) {
    for (size_t i = 0; i < summary->loss_count; i++)
        if (result->start_ns < summary->losses[i].until_ns &&
            (!i || summary->losses[i].thread_id == result->thread_id || result->flags & PMCTRACE_SUSPENDED))
            return 1;
    return 0;
}

/* Half the room is kept for gaps with no label, which is enough for every cause. */
PMCTRACE__FN void pmctrace__note_gap(pmctrace_summary *summary, const pmctrace_result *result, uint64_t count) {
    int has_blame = result->status == PMCTRACE_LIMIT || result->status == PMCTRACE_MISUSE;
    char label[sizeof summary->gap_labels[0]];
    pmctrace__copy_text(label, sizeof label, has_blame ? result->label : NULL);
    pmctrace_result *gap = summary->gaps;
    for (int pass = 0; pass < 2; pass++, label[0] = 0) {
        for (gap = summary->gaps; gap < summary->gaps + summary->gap_count; gap++)
            if (gap->status == result->status && gap->cause == result->cause &&
                strcmp(gap->label ? gap->label : "", label) == 0)
                break;
        if (gap < summary->gaps + summary->gap_count || summary->gap_count < PMCTRACE__MAX_GAPS / 2) break;
    }
    if (gap == summary->gaps + PMCTRACE__MAX_GAPS) gap--;
    if (gap == summary->gaps + summary->gap_count) {
        memset(gap, 0, sizeof *gap);
        gap->status = result->status;
        gap->cause = result->cause;
        gap->thread_id = result->thread_id;
        gap->label =
            label[0] ? (const char *)memcpy(summary->gap_labels[summary->gap_count], label, sizeof label) : NULL;
        summary->gap_count++;
    }
    uint64_t end_ns = pmctrace__max(gap->start_ns + gap->wall_ns, result->start_ns + result->wall_ns);
    if (!gap->start_ns && !gap->wall_ns) gap->start_ns = result->start_ns;
    if (result->start_ns || result->wall_ns) gap->start_ns = pmctrace__min(gap->start_ns, result->start_ns);
    gap->wall_ns = end_ns - gap->start_ns;
    gap->items += count;
    if (!result->id && result->status >= PMCTRACE_EXPIRED) gap->tag = pmctrace__max(gap->tag, result->tag);
    if (gap->thread_id != result->thread_id) gap->thread_id = 0;
}

/* Counts a result that is not OK, and returns whether it is a bracket, with a place in the tree. */
PMCTRACE__FN int pmctrace__count_not_ok(pmctrace_summary *summary, const pmctrace_result *result) {
    uint32_t status = (uint32_t)pmctrace__min((uint32_t)result->status, PMCTRACE_OFF);
    if (status == PMCTRACE_OFF && result->cause == PMCTRACE_CAUSE_PAUSED) return 0;
    int is_left_open =
        result->id && (result->cause == PMCTRACE_CAUSE_NEVER_ENDED || result->cause == PMCTRACE_CAUSE_STILL_OPEN);
    int is_bracket = is_left_open || status == PMCTRACE_LOST || status == PMCTRACE_PARTIAL;
    uint64_t count = is_bracket || status == PMCTRACE_OFF ? 1 : pmctrace__max(result->items, 1);
    if (is_left_open && status == PMCTRACE_OFF) summary->still_open++;
    else summary->results[status] += count;
    if (status != PMCTRACE_PENDING && status != PMCTRACE_OFF) pmctrace__note_gap(summary, result, count);
    if (is_left_open)
        pmctrace__note_unknown_children(summary, result->thread_id, result->start_ns); /* its end may race the stop */
    if (status == PMCTRACE_EXPIRED && !result->start_ns && !result->wall_ns) summary->has_untimed_gap = 1;
    else if (status == PMCTRACE_EXPIRED)
        pmctrace__note_unknown_children(summary, result->thread_id, result->start_ns + result->wall_ns);
    return is_bracket;
}

PMCTRACE__INLINE pmctrace__parent **pmctrace__parent_find(pmctrace_summary *summary, uint64_t id) {
    pmctrace__parent **link = &summary->parents[pmctrace__spread(id, PMCTRACE__COUNT(summary->parents))];
    while (*link && (*link)->id != id) link = &(*link)->chain;
    return link;
}

/* NULL if there is no memory. */
PMCTRACE__FN pmctrace__parent *pmctrace__parent_add(pmctrace_summary *summary, const pmctrace_result *child) {
    pmctrace__parent *parent = summary->unused_parents;
    if (parent) summary->unused_parents = parent->chain;
    else parent = (pmctrace__parent *)pmctrace__allocate_in(summary->forest.arena, sizeof *parent);
    if (!parent) return NULL;
    for (uint32_t i = 0; i < PMCTRACE__METRICS; i++) parent->inside[i] = 0;
    parent->id = child->parent_id;
    parent->since_ns = child->start_ns;
    parent->unknown = parent->height = parent->arrival = 0;
    parent->waiting = NULL;
    parent->chain = NULL;
    parent->newer = &summary->waiting;
    parent->older = summary->waiting.older;
    parent->older->newer = summary->waiting.older = parent;
    summary->parent_count++;
    return parent;
}

/* Moves the rows that have waited for a parent under `row`, or drops them if that is NULL. */
PMCTRACE__FN void pmctrace__parent_graft(pmctrace_summary *summary, pmctrace__parent *parent, pmctrace__node *row) {
    if (!parent->waiting) return;
    pmctrace__node_graft(&summary->forest, parent->waiting->first_child, row);
    pmctrace__node_release(&summary->forest, parent->waiting);
    parent->waiting = NULL;
}

/* It is out of the table already. */
PMCTRACE__INLINE void pmctrace__parent_release(pmctrace_summary *summary, pmctrace__parent *parent) {
    parent->older->newer = parent->newer;
    parent->newer->older = parent->older;
    parent->chain = summary->unused_parents;
    summary->unused_parents = parent;
    summary->parent_count--;
}

/* Gives up on the oldest parents, which were likely filtered out or lost. Should one come, its self is not known. */
PMCTRACE__FN void pmctrace__give_up_parents(pmctrace_summary *summary, size_t count) {
    for (; count; count--) {
        pmctrace__parent *parent = summary->waiting.newer;
        *pmctrace__parent_find(summary, parent->id) = parent->chain;
        pmctrace__note_unknown_children(summary, 0, parent->since_ns);
        pmctrace__parent_graft(summary, parent, &summary->orphans);
        pmctrace__parent_release(summary, parent);
    }
}

/* The first pass. The limit on height bounds all recursion over rows. */
PMCTRACE__INLINE void pmctrace__link_result(pmctrace_summary *summary, const pmctrace_result *result, uint32_t index) {
    pmctrace__place *place = &summary->places[index];
    int is_ok = result->status == PMCTRACE_OK;
    place->is_placed = place->is_too_deep = 0;
    place->has_row = is_ok || pmctrace__count_not_ok(summary, result);
    if (PMCTRACE__RARELY(!place->has_row)) return;
    if (PMCTRACE__RARELY(summary->has_untimed_gap))
        pmctrace__note_unknown_children(summary, result->thread_id, result->start_ns + result->wall_ns);
    summary->has_untimed_gap = 0;
    summary->results[PMCTRACE_OK] += (uint64_t)is_ok;

    pmctrace__parent **link = pmctrace__parent_find(summary, result->id), *own = *link, *outer = NULL;
    if (own) *link = own->chain;
    if (own) own->arrival = index + 1;
    place->own = own;
    place->unknown = own ? own->unknown : 0;
    if (PMCTRACE__RARELY(result->flags & (PMCTRACE_OVERLAPS | PMCTRACE_LOST_CHILD)) ||
        (PMCTRACE__RARELY(result->start_ns < summary->latest_loss_ns) && pmctrace__may_lack_children(summary, result)))
        place->unknown = UINT32_MAX;

    uint32_t height = own ? own->height + 1 : 1;
    if (result->parent_id && result->depth) {
        link = pmctrace__parent_find(summary, result->parent_id);
        outer = *link ? *link : (*link = pmctrace__parent_add(summary, result));
        place->is_too_deep = !outer || height >= PMCTRACE_MAX_OPEN;
        if (PMCTRACE__RARELY(!outer)) pmctrace__note_unknown_children(summary, 0, result->start_ns);
    }
    place->outer = outer;
    if (!outer) return;
    if (!place->is_too_deep && height > outer->height) outer->height = height;
    if (PMCTRACE__RARELY(!is_ok || result->flags & PMCTRACE_OVERLAPS)) outer->unknown = UINT32_MAX;
    if (PMCTRACE__RARELY(!result->has_cpu_time)) outer->unknown |= 1u << PMCTRACE__CPU_METRIC;
    outer->inside[PMCTRACE__WALL_METRIC] += result->wall_ns;
    outer->inside[PMCTRACE__CPU_METRIC] += result->cpu_ns;
    for (uint32_t i = PMCTRACE__COUNTER_METRICS; i < summary->forest.metric_count; i++)
        outer->inside[i] += result->counters[i - PMCTRACE__COUNTER_METRICS];
}

/* Finds a result's row, after finding the rows of its ancestors in the batch. A bracket that was never ended encloses
   nothing, so its children go beside it. */
PMCTRACE__FN void pmctrace__place_result(pmctrace_summary *summary, const pmctrace_result *batch, uint32_t index) {
    pmctrace__place *place = &summary->places[index];
    pmctrace__parent *outer = place->outer;
    pmctrace__node *parent_row = place->is_too_deep ? &summary->orphans : &summary->top;
    if (outer && !place->is_too_deep && outer->arrival) {
        if (!summary->places[outer->arrival - 1].is_placed) pmctrace__place_result(summary, batch, outer->arrival - 1);
        parent_row = summary->places[outer->arrival - 1].children_row;
    } else if (outer && !place->is_too_deep) {
        if (!outer->waiting) outer->waiting = pmctrace__node_take(&summary->forest);
        parent_row = outer->waiting;
    }
    place->is_placed = 1;
    if (PMCTRACE__RARELY(batch[index].cause == PMCTRACE_CAUSE_NEVER_ENDED)) {
        if (place->own) pmctrace__parent_graft(summary, place->own, parent_row);
        place->row = pmctrace__node_child(&summary->forest, place->children_row = parent_row, batch[index].label);
        return;
    }
    place->row = place->children_row = pmctrace__node_child(&summary->forest, parent_row, batch[index].label);
    if (place->own && place->own->waiting) pmctrace__parent_graft(summary, place->own, place->row);
}

/* The second pass. */
PMCTRACE__INLINE void pmctrace__add_figures(pmctrace_summary *summary, const pmctrace_result *result,
                                            const pmctrace__place *place) {
    static const uint64_t nothing_inside[PMCTRACE__METRICS] = {0};
    const uint64_t *inside = place->own ? place->own->inside : nothing_inside;
    pmctrace__node *row = place->row;
    if (PMCTRACE__RARELY(!row || result->status != PMCTRACE_OK)) {
        if (result->cause != PMCTRACE_CAUSE_STILL_OPEN) ++*(row ? &row->not_ok : &summary->forest.over_limit);
        return;
    }
    pmctrace__metric *metrics = pmctrace__metrics_of(row);
    uint64_t items = result->items, unknown = place->unknown;
    row->calls++;
    row->items += items;
    pmctrace__arena *arena = summary->forest.arena;
    int works =
        pmctrace__metric_add(arena, metrics, result->wall_ns, inside[PMCTRACE__WALL_METRIC], unknown & 1, items);
    if (result->has_cpu_time)
        works &= pmctrace__metric_add(arena, metrics + PMCTRACE__CPU_METRIC, result->cpu_ns,
                                      inside[PMCTRACE__CPU_METRIC], unknown >> PMCTRACE__CPU_METRIC & 1, items);
    for (uint32_t i = PMCTRACE__COUNTER_METRICS, count = summary->forest.metric_count; i < count; i++)
        works &= pmctrace__metric_add(arena, metrics + i, result->counters[i - PMCTRACE__COUNTER_METRICS], inside[i],
                                      unknown & 1, items);
    if (PMCTRACE__RARELY(!works)) pmctrace__node_give_up(&summary->forest, row);
}

/* Looks only at the metrics that have not moved yet, which are soon none. */
PMCTRACE__FN void pmctrace__note_movement(pmctrace_summary *summary, const pmctrace_result *results, size_t count) {
    for (uint32_t i = PMCTRACE__CPU_METRIC; i < summary->forest.metric_count; i++)
        for (const pmctrace_result *result = results; !summary->moved[i] && result < results + count; result++)
            if (result->status == PMCTRACE_OK)
                summary->moved[i] =
                    i == PMCTRACE__CPU_METRIC ? result->has_cpu_time : result->counters[i - PMCTRACE__COUNTER_METRICS];
}

void pmctrace_summary_add(pmctrace_summary *summary, const pmctrace_result *results, size_t count) {
    for (uint32_t size; summary && results && count; results += size, count -= size) {
        size = (uint32_t)pmctrace__min(count, PMCTRACE__BATCH);
        while (summary->parent_count > PMCTRACE__MAX_PARENTS ||
               summary->forest.node_count > PMCTRACE__MAX_WAITING + summary->forest.max_rows)
            pmctrace__give_up_parents(summary, (summary->parent_count + 1) / 2);
        pmctrace__note_movement(summary, results, size);
        for (uint32_t i = 0; i < size; i++) pmctrace__link_result(summary, &results[i], i);
        for (uint32_t i = 0; i < size; i++) {
            const pmctrace__place *place = &summary->places[i];
            if (PMCTRACE__RARELY(!place->has_row)) continue;
            if (!place->is_placed) pmctrace__place_result(summary, results, i);
            pmctrace__add_figures(summary, &results[i], place);
            if (place->own) pmctrace__parent_release(summary, place->own);
        }
    }
}

void pmctrace_summary_finish(pmctrace_summary *summary) {
    if (!summary) return;
    pmctrace__give_up_parents(summary, summary->parent_count);
    memset(summary->losses, 0, sizeof summary->losses); /* the next file has a clock of its own */
    summary->loss_count = 1;
    summary->latest_loss_ns = 0;
    summary->has_untimed_gap = 0;
}

/* Keeps the rows under the parents that have waited only since a time. */
PMCTRACE__FN void pmctrace__summary_clear(pmctrace_summary *summary, uint64_t kept_from_ns) {
    for (pmctrace__parent *parent = summary->waiting.newer; parent != &summary->waiting; parent = parent->newer)
        if (parent->since_ns < kept_from_ns) pmctrace__parent_graft(summary, parent, NULL);
    pmctrace__node_graft(&summary->forest, summary->top.first_child, NULL);
    pmctrace__node_graft(&summary->forest, summary->orphans.first_child, NULL);
    memset(&summary->top, 0, sizeof summary->top);
    memset(&summary->orphans, 0, sizeof summary->orphans);
    memset(summary->results, 0, sizeof summary->results);
    memset(summary->moved, 0, sizeof summary->moved);
    summary->orphans.parent = &summary->top; /* the two share one limit */
    summary->forest.over_limit = summary->still_open = summary->gap_count = 0;
}

void pmctrace_summary_reset(pmctrace_summary *summary) {
    if (summary) pmctrace__summary_clear(summary, UINT64_MAX);
}

/* The first metric with a portable name, or -1. With a partner, it must count in the same modes as that one. */
PMCTRACE__FN int pmctrace__find_metric(const pmctrace_summary *summary, const char *wanted, int partner) {
    const char *modes = partner < 0 ? NULL : strchr(summary->names[partner], ':');
    int found = -1;
    for (int i = (int)summary->forest.metric_count - 1; i >= PMCTRACE__COUNTER_METRICS; i--) {
        const char *portable = pmctrace_portable_name(summary->names[i]), *own = strchr(summary->names[i], ':');
        if (!portable || strcmp(portable, wanted) != 0) continue;
        if (partner < 0 || strcmp(modes ? modes : ":u", own ? own : ":u") == 0) found = i;
    }
    return found;
}

/* With an arena, freeing that frees the summary. */
PMCTRACE__FN pmctrace_summary *pmctrace__summary_create(pmctrace__arena *arena, const char *const *counter_names,
                                                        uint32_t counter_count, uint32_t max_rows) {
    pmctrace_summary *summary = (pmctrace_summary *)pmctrace__allocate_in(arena, sizeof *summary);
    if (summary) summary->forest.arena = arena;
    if (!summary || !pmctrace__forest_grow_table(&summary->forest)) {
        pmctrace__release_in(arena, summary);
        return NULL;
    }
    summary->forest.metric_count = PMCTRACE__COUNTER_METRICS + counter_count;
    summary->forest.max_rows = max_rows ? max_rows : 512;
    summary->waiting.older = summary->waiting.newer = &summary->waiting;
    summary->orphans.parent = &summary->top;
    summary->loss_count = 1;
    pmctrace__copy_text(summary->names[PMCTRACE__WALL_METRIC], PMCTRACE_MAX_NAME, "wall time");
    pmctrace__copy_text(summary->names[PMCTRACE__CPU_METRIC], PMCTRACE_MAX_NAME, "CPU time");
    for (uint32_t i = 0; i < counter_count; i++)
        pmctrace__copy_text(summary->names[PMCTRACE__COUNTER_METRICS + i], PMCTRACE_MAX_NAME, counter_names[i]);
    summary->instructions = pmctrace__find_metric(summary, "instructions", -1);
    summary->cycles = pmctrace__find_metric(summary, "cycles", summary->instructions);
    summary->branch_misses = pmctrace__find_metric(summary, "branch-misses", -1);
    summary->branches = pmctrace__find_metric(summary, "branches", summary->branch_misses);
    summary->share_count = pmctrace_list_shares(counter_names, counter_count, summary->shares);
    return summary;
}

pmctrace_summary *pmctrace_summary_create_with(const char *const *counter_names, uint32_t counter_count,
                                               uint32_t max_rows) {
    if (counter_count > PMCTRACE_MAX_COUNTERS || (counter_count && !counter_names) || max_rows > 65536) return NULL;
    return pmctrace__summary_create(NULL, counter_names, counter_count, max_rows);
}

pmctrace_summary *pmctrace_summary_create(const pmctrace *tracer) {
    const char *names[PMCTRACE_MAX_COUNTERS];
    return pmctrace_summary_create_with(names, pmctrace__counter_names(tracer, names), 0);
}

void pmctrace_summary_free(pmctrace_summary *summary) {
    if (!summary) return;
    for (pmctrace__parent *parent = summary->waiting.newer, *newer; summary->parent_count--; parent = newer) {
        newer = parent->newer;
        pmctrace__release(parent);
    }
    for (pmctrace__parent *parent = summary->unused_parents, *chain; parent; parent = chain) {
        chain = parent->chain;
        pmctrace__release(parent);
    }
    pmctrace__forest_free(&summary->forest);
    pmctrace__release(summary);
}

/* ==== @summary-rows ==== */
/* Reading a summary out. */

typedef struct pmctrace__walk {     /* over the rows: the summary's tree, the orphans, then each open parent's tree */
    const pmctrace__node *node;     /* NULL before the first */
    const pmctrace__parent *parent; /* whose tree it is in; NULL before those */
    const char *placeholder;        /* the label, if node is a root */
    uint32_t depth;
    uint32_t roots_seen;
    uint64_t hidden_from_ns; /* parents that have waited only since then are left out */
} pmctrace__walk;

PMCTRACE__FN int pmctrace__walk_next(const pmctrace_summary *summary, pmctrace__walk *walk) {
    const pmctrace__node *node = walk->node;
    walk->placeholder = NULL;
    if (node && node->first_child) {
        walk->node = node->first_child;
        walk->depth++;
        return 1;
    }
    for (; node && walk->depth && !node->next; walk->depth--) node = node->parent;
    walk->node = node ? node->next : NULL;
    if (!walk->node && walk->roots_seen < 1 && ++walk->roots_seen) walk->node = summary->top.first_child;
    if (!walk->node && walk->roots_seen < 2 && ++walk->roots_seen && summary->orphans.first_child) {
        walk->node = &summary->orphans;
        walk->placeholder = "(parent not seen)";
    }
    while (!walk->node) {
        walk->parent = (walk->parent ? walk->parent : &summary->waiting)->newer;
        if (walk->parent == &summary->waiting) return 0;
        node = walk->parent->since_ns < walk->hidden_from_ns ? walk->parent->waiting : NULL;
        walk->node = node && node->first_child ? node : NULL;
        walk->placeholder = "(still open)";
    }
    return 1;
}

PMCTRACE__FN pmctrace_stats *pmctrace__stats_in(pmctrace_row *row, int metric) {
    if (metric >= PMCTRACE__COUNTER_METRICS) return &row->counters[metric - PMCTRACE__COUNTER_METRICS];
    return metric == PMCTRACE__WALL_METRIC ? &row->wall_ns : &row->cpu_ns;
}

PMCTRACE__FN double pmctrace__ratio_in(pmctrace_row *row, int above, int below) {
    if (above < 0 || below < 0 || !pmctrace__stats_in(row, below)->total) return -1;
    return (double)pmctrace__stats_in(row, above)->total / (double)pmctrace__stats_in(row, below)->total;
}

PMCTRACE__FN void pmctrace__fill_row(const pmctrace_summary *summary, const pmctrace__walk *walk, pmctrace_row *row) {
    double furthest = 1;
    memset(row, 0, sizeof *row);
    row->label = walk->placeholder ? walk->placeholder : walk->node->label;
    row->depth = walk->depth;
    row->is_placeholder = walk->placeholder != NULL;
    row->calls = walk->node->calls;
    row->not_ok = walk->node->not_ok;
    row->items = walk->node->items;
    for (uint32_t i = 0; row->calls && i < summary->forest.metric_count; i++)
        pmctrace__metric_stats(&pmctrace__metrics_of(walk->node)[i], pmctrace__stats_in(row, (int)i));
    row->instructions_per_cycle = pmctrace__ratio_in(row, summary->instructions, summary->cycles);
    row->branch_miss_rate = pmctrace__ratio_in(row, summary->branch_misses, summary->branches);
    for (size_t i = 0; i < PMCTRACE_MAX_SHARES; i++) {
        const pmctrace_share *share = &summary->shares[i];
        uint64_t part = row->counters[share->part].total, whole = row->counters[share->whole].total;
        int has_share = i < summary->share_count && row->calls && whole / row->calls >= share->least;
        row->shares[i] = has_share ? (double)pmctrace__min(part, whole) / (double)whole : -1;
        if (!has_share || row->shares[i] / share->threshold < furthest) continue;
        furthest = row->shares[i] / share->threshold;
        row->verdict = share->verdict;
        row->advice = share->advice;
    }
}

size_t pmctrace_summary_rows(const pmctrace_summary *summary, pmctrace_row *out, size_t capacity) {
    pmctrace__walk walk = {NULL, NULL, NULL, 0, 0, UINT64_MAX};
    size_t count = 0;
    for (; summary && pmctrace__walk_next(summary, &walk); count++)
        if (out && count < capacity) pmctrace__fill_row(summary, &walk, &out[count]);
    return count;
}

/* Takes the rows of one interval, and clears the summary for the next. The children of parents that stay open, such as
   each worker's main loop, go under one "(still open)". The children of a parent that is newer than `recent_ns`, such
   as a frame that the interval's end cuts in two, are left for the next interval. */
PMCTRACE__FN size_t pmctrace__summary_take_rows(pmctrace_summary *summary, uint64_t recent_ns, pmctrace_row *rows,
                                                size_t capacity) {
    pmctrace__node *still_open = NULL;
    size_t count = 0;
    for (pmctrace__parent *parent = summary->waiting.newer; parent != &summary->waiting; parent = parent->newer) {
        if (parent->since_ns >= recent_ns) continue;
        if (still_open) pmctrace__parent_graft(summary, parent, still_open);
        else still_open = parent->waiting;
    }
    uint64_t missing =
        summary->forest.over_limit + summary->results[PMCTRACE_EXPIRED] + summary->results[PMCTRACE_LIMIT];
    for (pmctrace__walk walk = {NULL, NULL, NULL, 0, 0, recent_ns}; pmctrace__walk_next(summary, &walk);)
        if (count < capacity - 1) pmctrace__fill_row(summary, &walk, &rows[count++]);
        else missing += walk.node->calls + walk.node->not_ok;
    if (missing) {
        pmctrace__walk last = {&summary->top, NULL, "(not shown)", 0, 0, 0};
        pmctrace__fill_row(summary, &last, &rows[count]);
        rows[count++].not_ok = missing;
    }
    pmctrace__summary_clear(summary, recent_ns);
    return count;
}

size_t pmctrace_summary_gaps(const pmctrace_summary *summary, pmctrace_result *out, size_t capacity) {
    for (size_t i = 0; summary && out && i < summary->gap_count && i < capacity; i++) out[i] = summary->gaps[i];
    return summary ? summary->gap_count : 0;
}

void pmctrace_summary_get_totals(const pmctrace_summary *summary, pmctrace_summary_totals *out) {
    if (out) memset(out, 0, sizeof *out);
    if (!out || !summary) return;
    memcpy(out->results, summary->results, sizeof out->results);
    out->over_limit = summary->forest.over_limit;
    for (uint32_t i = PMCTRACE__COUNTER_METRICS; out->results[PMCTRACE_OK] && i < summary->forest.metric_count; i++)
        out->never_moved |= (uint32_t)!summary->moved[i] << (i - PMCTRACE__COUNTER_METRICS);
}

/* ==== @summary-table ==== */
/* The summary as text: a table for each metric. Labels come last on a line, so that none can upset the columns. */

enum { PMCTRACE__COLUMN = 9 }; /* its width */

typedef struct pmctrace__printer { /* hands over a line at a time */
    pmctrace_write_fn *write;
    void *user;
    int has_unknown_self;
    size_t length;
    char line[256];
} pmctrace__printer;

/* Formats as pmctrace__append does. */
PMCTRACE__FN void pmctrace__print(pmctrace__printer *printer, const char *format, ...) {
    char text[640] = "";
    va_list arguments;
    va_start(arguments, format);
    pmctrace__append_list(text, sizeof text, format, arguments);
    va_end(arguments);
    for (const char *at = text; *at; at++) {
        printer->line[printer->length++] = *at;
        if (*at != '\n' && printer->length < sizeof printer->line) continue;
        printer->write(printer->user, printer->line, printer->length);
        printer->length = 0;
    }
}

PMCTRACE__FN void pmctrace__print_cell(pmctrace__printer *printer, const char *text, size_t width) {
    for (size_t length = strlen(text); length < width; length++) pmctrace__print(printer, " ");
    pmctrace__print(printer, "%s", text);
}

/* Whole counts are exact up to seven digits, and all else has three that matter. Negative means that there is none. */
PMCTRACE__FN void pmctrace__print_amount(pmctrace__printer *printer, double value, int is_time, int is_whole) {
    static const char *const units[2][7] = {{"", " k", " M", " G", " T", " P", " E"}, {" ns", " us", " ms", " s"}};
    char text[32], *at = text + 24;
    int unit = 0, decimals = 0;
    if (value < 0 || (value > 0 && value < (is_time ? 0.001 : 0.00001))) {
        pmctrace__print_cell(printer, value < 0 ? "-" : "~0", PMCTRACE__COLUMN);
        return;
    }
    if (is_time || value >= 1e7)
        for (; value >= 999.5 && unit < (is_time ? 3 : 6); unit++) value /= 1000;
    for (; (unit || !is_whole) && value > 0 && value < 99.95 && decimals < 5 - 2 * is_time; decimals++) value *= 10;
    pmctrace__copy_text(at, 8, units[is_time][unit]);
    uint64_t digits = (uint64_t)(value + 0.5);
    for (int digit = 0; digits || digit <= decimals; digit++, digits /= 10) {
        if (digit && digit == decimals) *--at = '.';
        *--at = (char)('0' + digits % 10);
    }
    *--at = ' ';
    pmctrace__print_cell(printer, at, PMCTRACE__COLUMN);
}

PMCTRACE__FN void pmctrace__print_label(pmctrace__printer *printer, const char *label, size_t indent) {
    char shown[5];
    pmctrace__print_cell(printer, "", indent);
    while (*label) pmctrace__print(printer, "%s", pmctrace__next_shown(&label, shown));
}

PMCTRACE__FN void pmctrace__print_table(pmctrace__printer *printer, const pmctrace_summary *summary, int metric) {
    const char *portable = metric < PMCTRACE__COUNTER_METRICS ? "" : pmctrace_portable_name(summary->names[metric]);
    int is_time = portable && (!portable[0] || strstr(portable, "-clock")), below = -1;
    const char *ratio = "";
    double factor = 1;
    if (metric == summary->instructions) {
        ratio = "/cycle";
        below = summary->cycles;
    } else if (metric == summary->branch_misses && summary->branches >= 0) {
        ratio = "% missed";
        below = summary->branches;
        factor = 100;
    } else if (strstr(portable ? portable : summary->names[metric], "misses")) {
        ratio = "/k instr";
        below = pmctrace__find_metric(summary, "instructions", metric);
        factor = 1000;
    }
    pmctrace__print(printer, "    calls    total     self      min   median      p99      max    /item");
    if (below >= 0) pmctrace__print_cell(printer, ratio, PMCTRACE__COLUMN);
    pmctrace__print_label(printer, summary->names[metric], 2);
    pmctrace__print(printer, "\n");
    for (pmctrace__walk walk = {NULL, NULL, NULL, 0, 0, UINT64_MAX}; pmctrace__walk_next(summary, &walk);) {
        pmctrace_row row;
        pmctrace__fill_row(summary, &walk, &row);
        const pmctrace_stats *stats = pmctrace__stats_in(&row, metric);
        const uint64_t *cells[] = {&stats->total, &stats->self, &stats->min, &stats->median, &stats->p99, &stats->max};
        pmctrace__print_amount(printer, row.is_placeholder ? -1 : (double)stats->count, 0, 1);
        for (size_t i = 0; i < PMCTRACE__COUNT(cells); i++)
            if (cells[i] == &stats->self && stats->self_unknown) pmctrace__print_cell(printer, "?", PMCTRACE__COLUMN);
            else pmctrace__print_amount(printer, stats->count ? (double)*cells[i] : -1, is_time, 1);
        printer->has_unknown_self |= stats->self_unknown != 0;
        pmctrace__print_amount(printer, stats->count && row.items ? stats->per_item : -1, is_time, 0);
        if (below >= 0) pmctrace__print_amount(printer, factor * pmctrace__ratio_in(&row, metric, below), 0, 0);
        pmctrace__print_label(printer, row.label, 2 * row.depth + 4);
        pmctrace__print(printer, row.not_ok ? "  [%U not OK]\n" : "\n", row.not_ok);
    }
    pmctrace__print(printer, "\n");
}

/* Each verdict's advice is given once, under the table. */
PMCTRACE__FN void pmctrace__print_shares(pmctrace__printer *printer, const pmctrace_summary *summary) {
    enum { WIDTH = 17 };
    uint32_t verdicts = 0;
    for (size_t i = 0; i < summary->share_count; i++) pmctrace__print_cell(printer, summary->shares[i].name, WIDTH);
    pmctrace__print(printer, "  shares; \"-\" is too short to have one\n");
    for (pmctrace__walk walk = {NULL, NULL, NULL, 0, 0, UINT64_MAX}; pmctrace__walk_next(summary, &walk);) {
        pmctrace_row row;
        pmctrace__fill_row(summary, &walk, &row);
        for (size_t i = 0; i < summary->share_count; i++) {
            unsigned tenths = row.shares[i] < 0 ? 0 : (unsigned)(row.shares[i] * 2000 + 1) / 2;
            char text[16] = "";
            pmctrace__append(text, sizeof text, row.shares[i] < 0 ? "-" : "%u.%u%s", tenths / 10, tenths % 10, "%");
            pmctrace__print_cell(printer, text, WIDTH);
            verdicts |= (uint32_t)(row.verdict == summary->shares[i].verdict) << i;
        }
        pmctrace__print_label(printer, row.label, 2 * row.depth + 4);
        pmctrace__print(printer, row.verdict ? "  [%s]\n" : "\n", row.verdict);
    }
    for (size_t i = 0; i < summary->share_count; i++)
        if (verdicts >> i & 1)
            pmctrace__print(printer, "%s %s\n", summary->shares[i].verdict, summary->shares[i].advice);
    pmctrace__print(printer, "\n");
}

void pmctrace_summary_write(const pmctrace_summary *summary, pmctrace_write_fn *write, void *user) {
    pmctrace__printer printer = {write, user, 0, 0, ""};
    char text[512];
    if (!summary || !write) return;
    for (int i = 0; i < (int)summary->forest.metric_count; i++)
        if (i == PMCTRACE__WALL_METRIC || summary->moved[i]) pmctrace__print_table(&printer, summary, i);
    if (summary->share_count) pmctrace__print_shares(&printer, summary);
    for (int status = PMCTRACE_OK; status <= PMCTRACE_OFF; status++)
        if (status == PMCTRACE_OK || summary->results[status])
            pmctrace__print(&printer, status == PMCTRACE_OK ? "Results: %U %s" : ", %U %s", summary->results[status],
                            pmctrace_status_name((pmctrace_status)status));
    pmctrace__print(&printer, ". The figures are of OK results alone; median and p99 are within 3.2%s.\n", "%");
    for (const pmctrace_result *gap = summary->gaps; gap < summary->gaps + summary->gap_count; gap++)
        pmctrace__print(&printer, "%U %s: %s\n", gap->items, pmctrace_status_name(gap->status),
                        pmctrace_explain(gap, text, sizeof text));
    if (summary->still_open)
        pmctrace__print(&printer, "Still open when the tracer stopped, and in no figure: %U.\n", summary->still_open);
    if (printer.has_unknown_self)
        pmctrace__print(&printer, "A self of ? is not known: brackets overlapped, or one inside has no such figure.\n");
    if (summary->forest.over_limit)
        pmctrace__print(&printer, "Results in no row, as rows or memory ran out: %U. Use fewer labels or more rows.\n",
                        summary->forest.over_limit);
    for (uint32_t i = PMCTRACE__COUNTER_METRICS; summary->results[PMCTRACE_OK] && i < summary->forest.metric_count;
         i++) {
        if (summary->moved[i]) continue;
        pmctrace__print_label(&printer, summary->names[i], 0);
        pmctrace__print(&printer, " never moved: either it did not happen, or this machine does not count it.\n");
    }
}

#ifndef PMCTRACE_NO_STDIO
PMCTRACE__FN size_t pmctrace__write_to_stream(void *stream, const void *bytes, size_t size) {
    return fwrite(bytes, 1, size, (FILE *)stream);
}

void pmctrace_summary_print(const pmctrace_summary *summary, void *file) {
    pmctrace_summary_write(summary, pmctrace__write_to_stream, file ? file : stdout);
}
#endif

/* ==== @capture-format ==== */
/* Format 3. Format 2 is the same without what is marked (3), and format 1 also without what is marked (2). Values that
   a format lacks are 0 or empty.

   A capture is a series of blocks, each of which can be read alone. A block has a header of little-endian integers:

       offset  0  the 8 bytes "pmctrace"
               8  u32  CRC-32, as in zlib, of all from offset 12 to `size`
              12  u16  format, below 256
              14  u16  kind: 1, or 2 in the capture's last block. (3) 3 is as 1, but follows a writer that was killed:
                       it may have any number, and bytes that make no sense may precede it. Readers skip other kinds,
                       of up to 65535 bytes.
              16  u16  size in bytes, with this header
              18  u16  number of records; at most 4096
              20  u32  number, from 0. In format 2, a later block may come twice, first whole or cut, and counts once.
              24  a stream of bits, taken from the lowest of each byte on; zeros fill the last byte

   (3) A block of kind 1 or 3 may be continued by parts, so that a few records can be written often and cheaply. A part
   goes on with the block's tables, state and current thread, and takes the next number. A block and its parts are at
   most 16384 bytes in all.

       offset  0  u16  size in bytes, of the whole part. A block starts with "pm", which is too large to be one.
               2  u16  number of records; at most 4096
               4  a stream of bits; zeros fill the last byte
        size - 4  u32  CRC-32 of all before it in this part, started from the CRC of the part or block before it, as
                       by zlib's crc32(previous, bytes, size)

   CODES. Arithmetic is modulo 2^64, and divisions round down. length(x) is the number of bits in x: 0 for 0.

   bits(n)    n bits, of which the first is the value's lowest.
   number(k)  First e: the count of zero bits before a one bit, which is taken too; but after 12 zeros no one bit comes,
              and e = 12 + bits(6). If e is 0, the value is bits(k). Else, with n = k + e - 1, it is 2^n + bits(n).
              Plain "number" is number(0).
   signed(k)  number(k), where 0, 1, 2, 3, 4... stand for 0, -1, 1, -2, 2...
   text       bits(8) for each byte, and then a zero byte. It is usually UTF-8.
   index      An entry of a table, as bits(length(size)), size being how many entries it has so far. If the index equals
              size, the table gains an entry, whose definition comes at once.
   id(g)      Rotate g right by 12 of its 64 bits, add signed(0), and rotate the sum left by 12.
   field(b)   A field has two numbers of state, `offset` and `cost`. Read signed(k), and add it to offset. The value is
              b + offset. Let x be the number(k) that was read. Before format 3, k is (cost - 8) / 16, or 0 if cost < 8,
              and cost becomes cost * 3 / 4 + 4 * length(x). (3) k is cost / 16 % 64, and cost becomes
              cost + 4 * length(x / 2^k) - 4, but no less than 0.

   THE STREAM. In each block the tables of threads and of sites start empty, and all state starts at 0 or "none".

   block      text description; number sample_hz; bits(4) count of counters, at most 8; a text for each one's name.
              (2) number sample_stacks; number for an empty bracket's wall_ns, and one for each of its counters; text
              start-up message, which only block 0 need have. (3) number start_unix_ns; number has.
              Then as in a part.
   part       The records; number samples_lost, which counts from the capture's start; (3) a number, which is added to
              `until`. That is a time in milliseconds, after which no record so far began or ended. It starts from 0
              in each block like all state, and grows through the capture, so a reader can bisect the file by time.
   record     If the next two bits are 0 and 0, take them, and then the index of a thread: the current thread from now
              on. A block's first record always has this. Next comes one bit. If it is 1, the record's site is the
              successor of the current thread's latest site. If it is 0, a 1 bit follows, and then the index of the
              site. The thread's latest site, if it has one, gets this site as its successor, and this site becomes the
              thread's latest. Then comes a result or an event, by the site's kind.
   thread     The table has at most 256. Definition: number thread_id; text name, which may be empty.
   site       What records have in common; at most 512. Definition: bits(1) kind, or (3) number kind; bits(1) has_text;
              if has_text, a text. Then, by the kind:
              0, a result: the text is its label. number depth; number status; number counter_count; number
              has_cpu_time; bits(4) width, the count of counters stored, the rest being 0; (2) number cause; (2) number
              flags. Statuses, causes and these flags have the numbers that @api gives them, from 0 in the order listed.
              1, a sample: the text is its module's path. number build_id_size, at most 32; bits(8) for each byte; (2)
              number flags: 1 in_doubt, 2 is_cut, 4 has callers, (3) 8 has a text of its own, 16 is_kernel. Its
              width is 1, and is not in the stream.
              (3) Any other: bits(4) width, at most 8; number flags, as for a sample.
              Every field below belongs to the record's site, and each mention is a field of its own.
   event      Any kind but 0. time_ns = field(the time_ns of the thread's last event); `width` values, each field(0);
              a text, if it has one of its own. If it has callers: number of them, at most 32, and at most 16384 in one
              stream; for each, innermost first, the index of a sample's site, for its module, and offset = field(0),
              which belongs to that site and is used for nothing else. A caller's site changes no successor, nor the
              thread's latest site. Readers skip the kinds and values that they do not know. The kinds:
              1  A sample. Its value is the offset.
              2  A bracket is open. The site's text is its label, and time_ns is its start. The values are its id and
                 parent_id, each rotated right by 12 bits, and its depth. It may be announced again. It is open until
                 a result has its id, a gap that is not OFF has its thread_id or 0 or the cause WRONG_THREAD, or damage
                 or a block of kind 2 or 3 comes. If the capture ends first, it was open until the last `until`.
                 With an id of 0 it is a pause, which ends in the same way: its result has that id and is OFF.
              3 and up are those of pmctrace_event_kind. The values are other_id, reason, count, span_ns and value, as
                 far as the width goes; the others are 0. value is a double's bits, with the bytes in reverse order. A
                 plot's name is its site's text, and a message has a text of its own. After a KEPT event, readers
                 leave out what lies wholly outside its span, except for earlier events of kinds 3 to 7, 9 and 10, and
                 set PMCTRACE_LOST_CHILD in a bracket that crosses either end.
   result     A thread keeps ids[16], starts[16], newest, p, last_end and last_tag. Let d be the depth, or 15 if that is
              more. The result is a leaf if d >= p, and a first child if d > p. In this order:
               1. For i from p to d, both included: add 4096 to newest, and set ids[i] to it.
               2. (2) bits(1) is_usual. If it is 1, each value below that is marked * is not in the stream, and is just
                  the g or b of its code; its field does not change.
               3. id* = id(ids[d]). If a leaf: with x = id - ids[d], add x to each of ids[p] to ids[d]; newest = id.
               4. parent_id* = id(ids[d - 1]), or id(0) if d is 0. Unless d is 0, set ids[d - 1] to parent_id.
               5. tag* = field(last_tag), with one field for first children and one for the others.
               6. items = field(0).
               7. start_ns = field(last_end if a leaf, else starts[d]), with two fields as for tag.
               8. wall_ns = field(0 if a leaf, else last_end - start_ns).
               9. context_switches* = field(0).
              10. cpu_ns* = field(wall_ns if has_cpu_time, else 0), with one field for when context_switches is 0 and
                  one for when it is not.
              11. Each stored counter = field(0), with a field for each.
              12. Set starts[i] to start_ns for p <= i < d; p to d; last_end to start_ns + wall_ns; last_tag to tag. */

#define PMCTRACE__FORMAT 3
#define PMCTRACE__BLOCK_BYTES 16384
#define PMCTRACE__RECORD_BYTES 640 /* more than any record takes, its texts and callers aside */
#define PMCTRACE__DESCRIPTION_BYTES 512
#define PMCTRACE__MESSAGE_BYTES 1024
enum { PMCTRACE__CRC_AT = 8, PMCTRACE__FORMAT_AT = 12, PMCTRACE__SIZE_AT = 16, PMCTRACE__NUMBER_AT = 20 };
enum { PMCTRACE__HEADER_BYTES = 24, PMCTRACE__PART_HEADER_BYTES = 4, PMCTRACE__CRC_BYTES = 4 };
enum { PMCTRACE__USUAL_BLOCK = 1, PMCTRACE__LAST_BLOCK = 2, PMCTRACE__RESUMED_BLOCK = 3 };
enum { PMCTRACE__RESULT_RECORD, PMCTRACE__SAMPLE_RECORD, PMCTRACE__OPEN_RECORD }; /* kinds of site */
enum { PMCTRACE__BLOCK_RECORDS = 4096, PMCTRACE__BLOCK_SITES = 512, PMCTRACE__BLOCK_THREADS = 256 };
enum { PMCTRACE__BLOCK_CALLERS = 16384, PMCTRACE__GUESSED_DEPTHS = 16 };
enum {
    PMCTRACE__SITE_IN_DOUBT = 1,
    PMCTRACE__SITE_IS_CUT = 2,
    PMCTRACE__SITE_HAS_CALLERS = 4,
    PMCTRACE__SITE_HAS_TEXT = 8,
    PMCTRACE__SITE_IS_KERNEL = 16
};

typedef struct pmctrace__field {
    uint64_t offset;
    uint32_t cost; /* the usual length of its errors, in 16ths of a bit */
} pmctrace__field;

typedef struct pmctrace__site_key { /* a site's definition, except for its text */
    uint32_t kind, has_text, depth, status, counter_count, has_cpu_time, width, cause, flags, build_id_size;
    uint8_t build_id[32];
} pmctrace__site_key;

typedef struct pmctrace__site {
    pmctrace__site_key key;
    const char *text;
    const char *source; /* the writer's: the label of its latest result */
    uint8_t shape[sizeof(pmctrace_result) - offsetof(pmctrace_result, depth)]; /* and the end of an OK result of it */
    uint64_t plain_info; /* and the lower half of the info word, if a plain record can be of this site */
    uint32_t index;
    struct pmctrace__site *successor;
    struct pmctrace__site *chain; /* in the writer's table */
    pmctrace__field tag[2], start[2], cpu[2], items, wall, switches, counters[PMCTRACE_MAX_COUNTERS];
} pmctrace__site;

typedef struct pmctrace__block_thread {
    uint32_t thread_id;
    size_t depth; /* p */
    pmctrace__site *site;
    uint64_t newest_id, end_ns, tag, event_ns;
    uint64_t ids[1 + PMCTRACE__GUESSED_DEPTHS]; /* guesses for the brackets still open, after a 0 for their root */
    uint64_t starts[PMCTRACE__GUESSED_DEPTHS];
} pmctrace__block_thread;

typedef struct pmctrace__bits { /* a place in the stream; small, so that a copy can stay in registers */
    uint8_t *bytes;
    size_t at;
    uint64_t held; /* when writing: bits that wait for the next write */
    uint32_t held_count;
    uint32_t format;
} pmctrace__bits;

typedef struct pmctrace__event_record { /* all of an event except its site and its callers */
    uint64_t time_ns;
    uint64_t values[PMCTRACE_MAX_COUNTERS];
    const char *text;
    uint32_t caller_count;
} pmctrace__event_record;

/* One block's stream and state. The pmctrace__code functions serve both ways, so that the two cannot disagree: each
   takes a value, which it ignores when reading, and returns the one that is in the block. */
typedef struct pmctrace__codec {
    pmctrace__bits bits;
    size_t end; /* of the stream, in bits */
    uint32_t site_count, thread_count, text_size;
    uint64_t until_ms;
    pmctrace__block_thread *thread; /* the current one */
    pmctrace__block_thread threads[PMCTRACE__BLOCK_THREADS];
    pmctrace__site sites[PMCTRACE__BLOCK_SITES];
    char texts[2 * PMCTRACE__BLOCK_BYTES];
    uint32_t crc_tables[8][256]; /* for a byte with 0 to 7 more after it */
} pmctrace__codec;

PMCTRACE__INLINE uint32_t pmctrace__get32(const uint8_t *at) {
    return (uint32_t)at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

PMCTRACE__INLINE uint64_t pmctrace__get64(const uint8_t *at) {
    return pmctrace__get32(at) | (uint64_t)pmctrace__get32(at + 4) << 32;
}

PMCTRACE__INLINE void pmctrace__put64(uint8_t *at, uint64_t value) {
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    value = __builtin_bswap64(value);
#endif
    memcpy(at, &value, sizeof value);
}

/* Continues a CRC-32, which starts from 0. */
PMCTRACE__FN uint32_t pmctrace__crc(pmctrace__codec *codec, uint32_t crc, const uint8_t *bytes, size_t size) {
    uint32_t(*tables)[256] = codec->crc_tables;
    for (uint32_t i = 0; !tables[7][255]; i++) {
        uint32_t entry = i < 256 ? i : tables[i / 256 - 1][i % 256];
        for (int bit = 0; bit < 8; bit++) entry = entry >> 1 ^ (entry & 1 ? 0xEDB88320u : 0);
        tables[i / 256][i % 256] = entry;
    }
    size_t at = 0;
    for (crc = ~crc; at + 8 <= size; at += 8) {
        uint32_t low = crc ^ pmctrace__get32(bytes + at), high = pmctrace__get32(bytes + at + 4);
        crc = tables[3][high & 255] ^ tables[2][high >> 8 & 255] ^ tables[1][high >> 16 & 255] ^ tables[0][high >> 24] ^
              tables[7][low & 255] ^ tables[6][low >> 8 & 255] ^ tables[5][low >> 16 & 255] ^ tables[4][low >> 24];
    }
    for (; at < size; at++) crc = crc >> 8 ^ tables[0][(crc ^ bytes[at]) & 255];
    return ~crc;
}

PMCTRACE__FN uint32_t pmctrace__block_crc(pmctrace__codec *codec, const uint8_t *block, size_t size) {
    return pmctrace__crc(codec, 0, block + PMCTRACE__FORMAT_AT, size - PMCTRACE__FORMAT_AT);
}

PMCTRACE__FN void pmctrace__codec_begin_stream(pmctrace__codec *codec, uint8_t *bytes, size_t size) {
    codec->bits.bytes = bytes;
    codec->bits.held = codec->bits.at = codec->bits.held_count = 0;
    codec->end = 8 * size;
}

PMCTRACE__FN void pmctrace__codec_begin_block(pmctrace__codec *codec, uint8_t *block, size_t size, uint32_t format) {
    pmctrace__codec_begin_stream(codec, block + PMCTRACE__HEADER_BYTES, size - PMCTRACE__HEADER_BYTES);
    codec->until_ms = codec->site_count = codec->thread_count = codec->text_size = 0;
    codec->bits.format = format;
    codec->thread = NULL;
}

/* At least 56 bits from where the reader is. */
PMCTRACE__INLINE uint64_t pmctrace__peek_bits(const pmctrace__bits *bits) {
    return pmctrace__get64(bits->bytes + bits->at / 8) >> bits->at % 8;
}

/* Stores the bits that are held. The byte at `at` ends in zeros, and so will the next such byte. */
PMCTRACE__INLINE void pmctrace__flush_bits(pmctrace__bits *bits) {
    uint8_t *last = bits->bytes + bits->at / 8;
    pmctrace__put64(last, *last | bits->held << bits->at % 8);
    bits->at += bits->held_count;
    bits->held = bits->held_count = 0;
}

/* Writes up to 56 bits, which are held until the next flush. `value` has no others. */
PMCTRACE__INLINE void pmctrace__hold_bits(pmctrace__bits *bits, uint64_t value, uint32_t count) {
    if (PMCTRACE__RARELY(bits->held_count + count > 56)) pmctrace__flush_bits(bits);
    bits->held |= value << bits->held_count;
    bits->held_count += count;
}

/* Up to 32 bits. */
PMCTRACE__INLINE uint64_t pmctrace__code_bits(pmctrace__bits *bits, int writing, uint64_t value, uint32_t count) {
    value = (writing ? value : pmctrace__peek_bits(bits)) & (((uint64_t)1 << count) - 1);
    if (writing) pmctrace__hold_bits(bits, value, count);
    if (writing) pmctrace__flush_bits(bits);
    else bits->at += count;
    return value;
}

/* Any number; the next function is the short way for most. */
PMCTRACE__FN uint64_t pmctrace__code_long(pmctrace__bits *bits, int writing, uint64_t value, uint32_t order) {
    uint32_t wanted = pmctrace__bit_length(value >> order), excess = 0;
    while (excess < 12 && !pmctrace__code_bits(bits, writing, excess == wanted, 1)) excess++;
    if (excess == 12) excess += (uint32_t)pmctrace__code_bits(bits, writing, wanted - 12, 6);
    uint32_t count = (order + excess - (excess > 0)) & 63;
    uint64_t number = pmctrace__code_bits(bits, writing, value, count < 32 ? count : 32);
    if (count > 32) number |= pmctrace__code_bits(bits, writing, value >> 32, count - 32) << 32;
    return number | (uint64_t)(excess > 0) << count;
}

/* As pmctrace__top_bit below 2^53, and at least 53 above that. x86's own instruction for it is slow on AMD. */
PMCTRACE__INLINE uint32_t pmctrace__exponent(uint64_t value) {
    double real = (double)(int64_t)value;
    memcpy(&value, &real, sizeof value);
    return (uint32_t)(value >> 52) - 1023;
}

/* Also gives length(value / 2^order). */
PMCTRACE__INLINE uint64_t pmctrace__code_number(pmctrace__bits *bits, int writing, uint64_t value, uint32_t order,
                                                uint32_t *excess) {
    uint64_t next = writing ? 0 : pmctrace__peek_bits(bits);
    uint32_t top_bit = writing ? pmctrace__exponent(value >> order | 1) : pmctrace__top_bit(next ^ (next - 1));
    *excess = writing ? top_bit + (value >> order != 0) : top_bit;
    uint32_t count = order + (writing ? top_bit : top_bit - (top_bit > 0)), size = *excess + 1 + count;
    if (PMCTRACE__RARELY(*excess >= 12 || size > 56)) {
        if (writing) pmctrace__flush_bits(bits);
        pmctrace__bits copy = {bits->bytes, bits->at, 0, 0, 0}; /* so that the caller's never has its address taken */
        value = pmctrace__code_long(&copy, writing, value, order);
        bits->at = copy.at;
        *excess = pmctrace__bit_length(value >> order);
        return value;
    }
    uint64_t top = (uint64_t)1 << count;
    if (writing) pmctrace__hold_bits(bits, ((value & ~top) * 2 + 1) << *excess, size);
    else bits->at += size;
    return writing ? value : (next >> (*excess + 1) & (top - 1)) | (*excess ? top : 0);
}

PMCTRACE__FN uint32_t pmctrace__code_small(pmctrace__codec *codec, int writing, uint32_t value) {
    return (uint32_t)pmctrace__code_long(&codec->bits, writing, value, 0);
}

/* Returns a copy that lasts as long as the block. A reader that runs past the block's end gets less, and finds out. */
PMCTRACE__FN const char *pmctrace__code_text(pmctrace__codec *codec, int writing, const char *text, size_t capacity) {
    char *copy = codec->texts + codec->text_size;
    for (size_t length = 0; length < capacity && codec->bits.at < codec->end; length++) {
        uint64_t letter = writing && text && length + 1 < capacity ? (uint8_t)text[length] : 0;
        copy[length] = (char)pmctrace__code_bits(&codec->bits, writing, letter, 8);
        if (copy[length]) continue;
        codec->text_size += (uint32_t)length + 1;
        return copy;
    }
    codec->bits.at = codec->end + 1;
    return "";
}

PMCTRACE__FN void pmctrace__code_info(pmctrace__codec *codec, int writing, pmctrace_capture_info *info) {
    info->description = pmctrace__code_text(codec, writing, info->description, PMCTRACE__DESCRIPTION_BYTES);
    info->sample_hz = pmctrace__code_small(codec, writing, info->sample_hz);
    info->counter_count = (uint32_t)pmctrace__code_bits(&codec->bits, writing, info->counter_count, 4);
    uint32_t count = info->counter_count < PMCTRACE_MAX_COUNTERS ? info->counter_count : PMCTRACE_MAX_COUNTERS;
    for (uint32_t i = 0; i < count; i++)
        info->counter_names[i] = pmctrace__code_text(codec, writing, info->counter_names[i], PMCTRACE_MAX_NAME);
    if (codec->bits.format < 2) return;
    info->sample_stacks = pmctrace__code_small(codec, writing, info->sample_stacks);
    info->empty_cost.wall_ns = pmctrace__code_long(&codec->bits, writing, info->empty_cost.wall_ns, 0);
    for (uint32_t i = 0; i < count; i++)
        info->empty_cost.counters[i] = pmctrace__code_long(&codec->bits, writing, info->empty_cost.counters[i], 0);
    info->message = pmctrace__code_text(codec, writing, info->message, PMCTRACE__MESSAGE_BYTES);
    if (codec->bits.format >= 3)
        info->start_unix_ns = pmctrace__code_long(&codec->bits, writing, info->start_unix_ns, 0);
    if (codec->bits.format >= 3) info->has = pmctrace__code_small(codec, writing, info->has);
}

/* Ends a stream, and returns samples_lost. */
PMCTRACE__FN uint64_t pmctrace__code_trailer(pmctrace__codec *codec, int writing, uint64_t samples_lost,
                                             uint64_t until_ms) {
    samples_lost = pmctrace__code_long(&codec->bits, writing, samples_lost, 0);
    if (codec->bits.format >= 3)
        codec->until_ms += pmctrace__code_long(&codec->bits, writing, until_ms - codec->until_ms, 0);
    return samples_lost;
}

/* Adds a thread, and returns its name. */
PMCTRACE__FN const char *pmctrace__code_thread(pmctrace__codec *codec, int writing, uint32_t thread_id,
                                               const char *name) {
    pmctrace__block_thread *thread = &codec->threads[codec->thread_count++];
    memset(thread, 0, sizeof *thread);
    thread->thread_id = pmctrace__code_small(codec, writing, thread_id);
    return pmctrace__code_text(codec, writing, name, PMCTRACE_MAX_NAME);
}

/* Adds a site. */
PMCTRACE__FN void pmctrace__code_site(pmctrace__codec *codec, int writing, const pmctrace__site_key *given,
                                      const char *text) {
    pmctrace__site *site = &codec->sites[codec->site_count++];
    pmctrace__site_key *key = &site->key;
    memset(site, 0, sizeof *site);
    site->index = codec->site_count - 1;
    site->plain_info = UINT32_MAX;
    if (writing) *key = *given;
    memset(site->shape, 0xA5, sizeof site->shape); /* matches no result */
    if (codec->bits.format >= 3) key->kind = pmctrace__code_small(codec, writing, key->kind);
    else key->kind = (uint32_t)pmctrace__code_bits(&codec->bits, writing, key->kind, 1);
    key->has_text = (uint32_t)pmctrace__code_bits(&codec->bits, writing, key->has_text, 1);
    if (key->has_text) site->text = pmctrace__code_text(codec, writing, text, PMCTRACE_MAX_LABEL);
    if (key->kind > PMCTRACE__SAMPLE_RECORD) {
        key->width = (uint32_t)pmctrace__code_bits(&codec->bits, writing, key->width, 4);
    } else if (key->kind == PMCTRACE__SAMPLE_RECORD) {
        key->width = 1;
        key->build_id_size = pmctrace__code_small(codec, writing, key->build_id_size);
        for (uint32_t i = 0; i < key->build_id_size && i < sizeof key->build_id; i++)
            key->build_id[i] = (uint8_t)pmctrace__code_bits(&codec->bits, writing, key->build_id[i], 8);
    } else {
        key->depth = pmctrace__code_small(codec, writing, key->depth);
        key->status = pmctrace__code_small(codec, writing, key->status);
        key->counter_count = pmctrace__code_small(codec, writing, key->counter_count);
        key->has_cpu_time = pmctrace__code_small(codec, writing, key->has_cpu_time);
        key->width = (uint32_t)pmctrace__code_bits(&codec->bits, writing, key->width, 4);
        if (codec->bits.format >= 2) key->cause = pmctrace__code_small(codec, writing, key->cause);
    }
    if (codec->bits.format >= 2) key->flags = pmctrace__code_small(codec, writing, key->flags);
}

PMCTRACE__INLINE pmctrace__site *pmctrace__visit_site(pmctrace__block_thread *thread, pmctrace__site *site) {
    if (thread->site) thread->site->successor = site;
    return thread->site = site;
}

/* A round number's last bytes are zeros, which are cheap at the top. */
PMCTRACE__FN uint64_t pmctrace__reverse_bytes(uint64_t value) {
    uint64_t reversed = 0;
    for (int i = 0; i < 8; i++, value >>= 8) reversed = reversed << 8 | (value & 0xFF);
    return reversed;
}

PMCTRACE__INLINE uint64_t pmctrace__fold(uint64_t error) { return error << 1 ^ (0 - (error >> 63)); }
PMCTRACE__INLINE uint64_t pmctrace__unfold(uint64_t folded) { return folded >> 1 ^ (0 - (folded & 1)); }

/* For a field that keeps changing, such as a time. */
PMCTRACE__INLINE uint64_t pmctrace__code_varying(pmctrace__bits *bits, int writing, pmctrace__field *field,
                                                 uint64_t value, uint64_t base) {
    uint64_t offset = field->offset, error = value - base - offset;
    uint32_t cost = field->cost;
    int is_old = !writing && bits->format < 3;
    uint32_t order = writing ? cost / 16 : (uint32_t)pmctrace__minus(cost, is_old ? 8 : 0) / 16 % 64, excess;
    uint64_t folded = pmctrace__code_number(bits, writing, pmctrace__fold(error), order, &excess);
    if (is_old) field->cost = cost * 3 / 4 + 4 * pmctrace__bit_length(folded);
    else field->cost = cost + 4 * (excess - (cost + excess != 0));
    field->offset = offset += writing ? error : pmctrace__unfold(folded);
    return base + offset;
}

/* The same code, with a short way for the many fields that never change. */
PMCTRACE__INLINE uint64_t pmctrace__code_field(pmctrace__bits *bits, int writing, pmctrace__field *field,
                                               uint64_t value, uint64_t base) {
    if (field->cost || (writing ? value != base + field->offset : !(pmctrace__peek_bits(bits) & 1)))
        return pmctrace__code_varying(bits, writing, field, value, base);
    if (writing) pmctrace__hold_bits(bits, 1, 1);
    else bits->at++;
    return base + field->offset;
}

/* Ids are a sequence number above a slot's index of 12 bits. Rotated right, they count by one. */
PMCTRACE__INLINE uint64_t pmctrace__rotate_right(uint64_t id) { return id >> 12 | id << 52; }
PMCTRACE__INLINE uint64_t pmctrace__rotate_left(uint64_t id) { return id << 12 | id >> 52; }

PMCTRACE__INLINE uint64_t pmctrace__code_id(pmctrace__bits *bits, int writing, uint64_t id, uint64_t guess) {
    guess = pmctrace__rotate_right(guess);
    uint32_t excess;
    uint64_t folded =
        pmctrace__code_number(bits, writing, pmctrace__fold(pmctrace__rotate_right(id) - guess), 0, &excess);
    return pmctrace__rotate_left(guess + pmctrace__unfold(folded));
}

/* For a result at this depth. It may be done twice. */
PMCTRACE__INLINE void pmctrace__guess_ids(pmctrace__block_thread *thread, size_t depth) {
    uint64_t id = thread->newest_id;
    for (size_t i = thread->depth; i <= depth; i++) thread->ids[i + 1] = id += 4096; /* begun since the last result */
}

/* Makes a result the thread's last. */
PMCTRACE__INLINE void pmctrace__leave_bracket(pmctrace__block_thread *thread, size_t depth, uint64_t start_ns,
                                              uint64_t end_ns) {
    if (depth >= thread->depth) thread->newest_id = thread->ids[depth + 1];
    for (size_t i = thread->depth; i < depth; i++) thread->starts[i] = start_ns;
    thread->depth = depth;
    thread->end_ns = end_ns;
}

/* `in` is what to write, and `out` takes what is read: one of the two is NULL. */
PMCTRACE__INLINE void pmctrace__code_result(pmctrace__codec *codec, int writing, pmctrace__site *site,
                                            const pmctrace_result *in, pmctrace_result *out) {
    pmctrace__bits bits = codec->bits;
    pmctrace__block_thread *thread = codec->thread;
    size_t depth = (size_t)pmctrace__min(site->key.depth, PMCTRACE__GUESSED_DEPTHS - 1), was = thread->depth;
    pmctrace__guess_ids(thread, depth);
    uint64_t id = thread->ids[depth + 1], parent_id = thread->ids[depth], switches = 0;
    if (!writing) in = out;
    uint64_t is_usual = writing && in->id == id && in->parent_id == parent_id && in->tag == thread->tag &&
                        !in->context_switches && in->cpu_ns == (site->key.has_cpu_time ? in->wall_ns : 0);
    if (is_usual) pmctrace__hold_bits(&bits, 1, 1);
    else if (writing || bits.format >= 2) is_usual = pmctrace__code_bits(&bits, writing, 0, 1);
    if (!is_usual) {
        id = pmctrace__code_id(&bits, writing, in->id, id);
        for (size_t i = was; i <= depth; i++) thread->ids[i + 1] += id - thread->ids[depth + 1];
        parent_id = pmctrace__code_id(&bits, writing, in->parent_id, thread->ids[depth]);
        if (depth) thread->ids[depth] = parent_id;
        thread->tag = pmctrace__code_field(&bits, writing, &site->tag[depth > was], in->tag, thread->tag);
    }
    uint64_t items = pmctrace__code_field(&bits, writing, &site->items, in->items, 0);
    uint64_t start_ns = pmctrace__code_varying(&bits, writing, &site->start[depth > was], in->start_ns,
                                               depth >= was ? thread->end_ns : thread->starts[depth]);
    uint64_t wall_ns =
        pmctrace__code_varying(&bits, writing, &site->wall, in->wall_ns, depth >= was ? 0 : thread->end_ns - start_ns);
    pmctrace__leave_bracket(thread, depth, start_ns, start_ns + wall_ns);
    uint64_t cpu_ns = site->key.has_cpu_time ? wall_ns : 0;
    if (!is_usual) {
        switches = (uint32_t)pmctrace__code_field(&bits, writing, &site->switches, in->context_switches, 0);
        cpu_ns = pmctrace__code_field(&bits, writing, &site->cpu[switches != 0], in->cpu_ns, cpu_ns);
    }
    if (writing) pmctrace__flush_bits(&bits);
    for (uint32_t i = 0, width = site->key.width; i < width; i++) {
        uint64_t count = pmctrace__code_field(&bits, writing, &site->counters[i], in->counters[i], 0);
        if (writing) pmctrace__flush_bits(&bits);
        else out->counters[i] = count;
    }
    codec->bits = bits;
    if (writing) return;
    out->id = id;
    out->parent_id = parent_id;
    out->tag = thread->tag;
    out->items = items;
    out->start_ns = start_ns;
    out->wall_ns = wall_ns;
    out->context_switches = (uint32_t)switches;
    out->cpu_ns = cpu_ns;
}

PMCTRACE__FN void pmctrace__code_event(pmctrace__codec *codec, int writing, pmctrace__site *site,
                                       pmctrace__event_record *event) {
    uint64_t *last_ns = &codec->thread->event_ns;
    uint32_t flags = site->key.flags;
    event->time_ns = *last_ns = pmctrace__code_varying(&codec->bits, writing, site->start, event->time_ns, *last_ns);
    for (uint32_t i = 0; i < site->key.width; i++)
        event->values[i] = pmctrace__code_varying(&codec->bits, writing, &site->counters[i], event->values[i], 0);
    if (writing) pmctrace__flush_bits(&codec->bits);
    if (codec->bits.format >= 3 && flags & PMCTRACE__SITE_HAS_TEXT)
        event->text = pmctrace__code_text(codec, writing, event->text, PMCTRACE_MAX_LABEL);
    if (flags & PMCTRACE__SITE_HAS_CALLERS)
        event->caller_count = pmctrace__code_small(codec, writing, event->caller_count);
}

PMCTRACE__FN uint64_t pmctrace__code_caller(pmctrace__codec *codec, int writing, pmctrace__site *site,
                                            uint64_t offset) {
    offset = pmctrace__code_varying(&codec->bits, writing, &site->wall, offset, 0);
    if (writing) pmctrace__flush_bits(&codec->bits);
    return offset;
}

typedef struct pmctrace__kept_info { /* a capture's info, with its own copy of each text */
    pmctrace_capture_info info;
    char description[PMCTRACE__DESCRIPTION_BYTES];
    char message[PMCTRACE__MESSAGE_BYTES];
    char counter_names[PMCTRACE_MAX_COUNTERS][PMCTRACE_MAX_NAME];
} pmctrace__kept_info;

PMCTRACE__FN void pmctrace__keep_info(pmctrace__kept_info *kept, const pmctrace_capture_info *info) {
    kept->info = *info;
    kept->info.description = pmctrace__copy_text(kept->description, sizeof kept->description, info->description);
    kept->info.message = pmctrace__copy_text(kept->message, sizeof kept->message, info->message);
    for (uint32_t i = 0; i < info->counter_count; i++)
        kept->info.counter_names[i] =
            pmctrace__copy_text(kept->counter_names[i], PMCTRACE_MAX_NAME, info->counter_names[i]);
}

/* ==== @capture-writer ==== */
/* Fills one block or part at a time, on the caller's thread, and hands each over in one write. */

struct pmctrace_capture {
    pmctrace_capture_config config;
    pmctrace__kept_info kept;
    pmctrace__file file;    /* if there is a path, which follows this struct */
    pmctrace_error error;   /* the first failure */
    int has_lasting_labels; /* one address always holds the same text */
    uint32_t process_id;
    uint32_t number;       /* of the block or part in hand */
    uint32_t kind;         /* of the block in hand; 0 for a part */
    uint32_t crc;          /* of the last one written */
    size_t bytes_left;     /* in the block, for the stream in hand and later ones */
    uint32_t record_count; /* this and the next two count the stream that is being filled */
    uint32_t caller_count;
    uint64_t extra_brackets; /* how many more brackets than records it accounts for, modulo 2^64 */
    uint64_t brackets_written;
    pmctrace__atomic brackets_sent, bytes_sent; /* with the write under way, in which Windows may kill the thread */
    uint64_t until_ms;
    uint64_t flushed_ns;
    uint64_t renames;     /* the tracer's count of them, when the block began */
    uint64_t causes_seen; /* as bits */
    int has_new_cause;
    int has_cut_text;
    pmctrace__site *table[PMCTRACE__BLOCK_SITES];      /* by the hash of the text */
    pmctrace__site *recent[8 * PMCTRACE__BLOCK_SITES]; /* by the address of a label, and the depth */
    pmctrace__codec codec;
    uint8_t bytes[PMCTRACE__BLOCK_BYTES];
};

PMCTRACE__FN uint64_t pmctrace__capture_renames(const pmctrace_capture *capture) {
    return capture->config.tracer ? pmctrace__load(&capture->config.tracer->threads.renames) : 0;
}

/* Starts a block of this kind, or a part if it is 0. What was in hand is dropped. */
PMCTRACE__FN void pmctrace__capture_begin(pmctrace_capture *capture, uint32_t kind) {
    capture->extra_brackets = capture->record_count = capture->caller_count = 0;
    capture->has_new_cause = 0;
    capture->kind = kind;
    if (!kind) {
        capture->bytes_left -= PMCTRACE__PART_HEADER_BYTES + PMCTRACE__CRC_BYTES;
        pmctrace__codec_begin_stream(&capture->codec, capture->bytes + PMCTRACE__PART_HEADER_BYTES,
                                     capture->bytes_left);
        capture->codec.bits.bytes[0] = 0;
        return;
    }
    pmctrace_capture_info info = capture->kept.info;
    if (capture->number) info.message = "";
    capture->bytes_left = PMCTRACE__BLOCK_BYTES - PMCTRACE__HEADER_BYTES;
    capture->renames = pmctrace__capture_renames(capture);
    pmctrace__codec_begin_block(&capture->codec, capture->bytes, sizeof capture->bytes, PMCTRACE__FORMAT);
    capture->codec.bits.bytes[0] = 0;
    pmctrace__code_info(&capture->codec, 1, &info);
    memset((void *)capture->table, 0, sizeof capture->table);
    memset((void *)capture->recent, 0, sizeof capture->recent);
}

PMCTRACE__FN void pmctrace__put32(uint8_t *at, uint32_t value) {
    for (int i = 0; i < 4; i++) at[i] = (uint8_t)(value >> 8 * i);
}

/* Gives the block in `bytes` its kind, its number and its checksum. */
PMCTRACE__FN void pmctrace__capture_stamp(pmctrace_capture *capture, size_t size, uint32_t kind) {
    pmctrace__put32(capture->bytes + PMCTRACE__FORMAT_AT, PMCTRACE__FORMAT | kind << 16);
    pmctrace__put32(capture->bytes + PMCTRACE__NUMBER_AT, capture->number);
    capture->crc = pmctrace__block_crc(&capture->codec, capture->bytes, size);
    pmctrace__put32(capture->bytes + PMCTRACE__CRC_AT, capture->crc);
}

/* Completes the block or part in hand, and returns its size. */
PMCTRACE__FN size_t pmctrace__capture_seal(pmctrace_capture *capture) {
    pmctrace__codec *codec = &capture->codec;
    pmctrace *tracer = capture->config.tracer;
    uint8_t *bytes = capture->bytes;
    pmctrace_totals totals;
    pmctrace_get_totals(pmctrace_sample_hz(tracer) ? tracer : NULL, &totals);
    uint64_t lost = totals.samples_lost + totals.unsampled_threads; /* each of those lost one at least */
    uint64_t until_ns = pmctrace_now_ns(tracer);
    for (const pmctrace__block_thread *thread = codec->threads; thread < codec->threads + codec->thread_count; thread++)
        until_ns = pmctrace__max(until_ns, pmctrace__max(thread->end_ns, thread->event_ns));
    capture->until_ms = pmctrace__max(capture->until_ms, until_ns / PMCTRACE__MS + 1);
    pmctrace__code_trailer(codec, 1, tracer ? lost : capture->config.info.samples_lost, capture->until_ms);
    size_t size = (codec->bits.at + 7) / 8;
    capture->bytes_left -= size;
    if (!capture->kind) {
        size += PMCTRACE__PART_HEADER_BYTES;
        pmctrace__put32(bytes, (uint32_t)(size + PMCTRACE__CRC_BYTES) | capture->record_count << 16);
        pmctrace__put32(bytes + size, capture->crc = pmctrace__crc(codec, capture->crc, bytes, size));
        return size + PMCTRACE__CRC_BYTES;
    }
    size += PMCTRACE__HEADER_BYTES;
    memcpy(bytes, "pmctrace", sizeof "pmctrace"); /* the CRC overwrites its NUL */
    pmctrace__put32(bytes + PMCTRACE__SIZE_AT, (uint32_t)size | capture->record_count << 16);
    pmctrace__capture_stamp(capture, size, capture->kind);
    return size;
}

/* Writes what is in hand, and starts a block of this kind, or a part if it is 0. */
PMCTRACE__FN void pmctrace__capture_send(pmctrace_capture *capture, uint32_t next_kind) {
    const pmctrace_capture_config *config = &capture->config;
    size_t size = pmctrace__capture_seal(capture);
    capture->number++;
    pmctrace__bump(&capture->bytes_sent, size);
    pmctrace__store(&capture->brackets_sent,
                    capture->brackets_written + capture->record_count + capture->extra_brackets);
    if (pmctrace__process_id() != capture->process_id) {
        pmctrace__fail(&capture->error, PMCTRACE_OFF, 0,
                       "The capture is the parent process's, so this one wrote nothing to it. Open another.");
    } else if (!capture->error.status && config->write(config->user, capture->bytes, size) != size) {
        pmctrace__fail(&capture->error, PMCTRACE_SYSTEM_ERROR, 0,
                       "The write function did not take a whole block, so the capture ends there.");
        if (config->path) pmctrace__fail_file(&capture->file, "write to", config->path, &capture->error);
    }
    capture->brackets_written = capture->brackets_sent;
    int must_begin_block = capture->bytes_left < 2 * PMCTRACE__RECORD_BYTES ||
                           capture->renames != pmctrace__capture_renames(capture); /* a block names a thread once */
    pmctrace__capture_begin(capture, !next_kind && must_begin_block ? (uint32_t)PMCTRACE__USUAL_BLOCK : next_kind);
}

PMCTRACE__FN void pmctrace__capture_switch_thread(pmctrace_capture *capture, uint32_t thread_id) {
    pmctrace__codec *codec = &capture->codec;
    uint32_t index = 0;
    while (index < codec->thread_count && codec->threads[index].thread_id != thread_id) index++;
    pmctrace__code_bits(&codec->bits, 1, (uint64_t)index << 2, 2 + pmctrace__bit_length(codec->thread_count));
    codec->thread = &codec->threads[index];
    if (index < codec->thread_count) return;
    char name[PMCTRACE_MAX_NAME];
    pmctrace_thread_name(capture->config.tracer, thread_id, name);
    for (size_t i = 0; !name[0] && capture->config.threads && i < capture->config.thread_count; i++)
        if (capture->config.threads[i].thread_id == thread_id)
            memcpy(name, capture->config.threads[i].name, sizeof name);
    pmctrace__code_thread(codec, 1, thread_id, name);
}

/* By text, not by pointer: a reader, for one, reuses its memory. */
PMCTRACE__INLINE int pmctrace__site_has_text(const pmctrace__site *site, const char *text) {
    return site->text && text ? strncmp(site->text, text, PMCTRACE_MAX_LABEL - 1) == 0 : site->text == text;
}

PMCTRACE__FN int pmctrace__site_is(const pmctrace__site *site, const pmctrace__site_key *key, const char *text) {
    return memcmp(&site->key, key, sizeof *key) == 0 && pmctrace__site_has_text(site, text);
}

PMCTRACE__FN size_t pmctrace__capture_text_size(pmctrace_capture *capture, const char *text) {
    size_t size = text ? strlen(text) : 0;
    capture->has_cut_text |= size >= PMCTRACE_MAX_LABEL;
    return (size_t)pmctrace__min(size, PMCTRACE_MAX_LABEL - 1);
}

/* Writes a site's index, and its definition if it is new. */
PMCTRACE__FN pmctrace__site *pmctrace__capture_name_site(pmctrace_capture *capture, const pmctrace__site_key *key,
                                                         const char *text) {
    pmctrace__codec *codec = &capture->codec;
    uint64_t hash = text ? pmctrace__hash(key->depth, text, pmctrace__capture_text_size(capture, text)) : key->depth;
    pmctrace__site **link = &capture->table[pmctrace__spread(hash, PMCTRACE__BLOCK_SITES)];
    while (*link && !pmctrace__site_is(*link, key, text)) link = &(*link)->chain;
    pmctrace__site *site = *link ? *link : &codec->sites[codec->site_count];
    pmctrace__code_bits(&codec->bits, 1, (uint64_t)(site - codec->sites), pmctrace__bit_length(codec->site_count));
    if (!*link) pmctrace__code_site(codec, 1, key, text);
    return *link = site;
}

PMCTRACE__INLINE int pmctrace__capture_has_room(const pmctrace_capture *capture, size_t bytes) {
    return capture->codec.bits.at / 8 + bytes + PMCTRACE__RECORD_BYTES <= capture->bytes_left &&
           capture->record_count < PMCTRACE__BLOCK_RECORDS;
}

enum { PMCTRACE__SUCCESSOR = 1, PMCTRACE__BY_INDEX = 2 }; /* how a record gives its site, in one bit and in two */

/* Makes room for a record with these callers, and writes its thread and its site. */
PMCTRACE__FN pmctrace__site *pmctrace__capture_begin_record(pmctrace_capture *capture, uint32_t thread_id,
                                                            const pmctrace__site_key *key, const char *text,
                                                            uint32_t callers, size_t caller_bytes) {
    pmctrace__codec *codec = &capture->codec;
    if (!pmctrace__capture_has_room(capture, pmctrace__capture_text_size(capture, text) + caller_bytes) ||
        codec->site_count + callers >= PMCTRACE__BLOCK_SITES || codec->thread_count == PMCTRACE__BLOCK_THREADS ||
        capture->caller_count + callers > PMCTRACE__BLOCK_CALLERS)
        pmctrace__capture_send(capture, PMCTRACE__USUAL_BLOCK);
    capture->record_count++;
    capture->extra_brackets -= key->kind != PMCTRACE__RESULT_RECORD;
    capture->caller_count += callers;
    if (!codec->thread || codec->thread->thread_id != thread_id) pmctrace__capture_switch_thread(capture, thread_id);
    pmctrace__site *site = codec->thread->site ? codec->thread->site->successor : NULL;
    int is_successor = site && pmctrace__site_is(site, key, text);
    pmctrace__code_bits(&codec->bits, 1, is_successor ? PMCTRACE__SUCCESSOR : PMCTRACE__BY_INDEX, is_successor ? 1 : 2);
    return pmctrace__visit_site(codec->thread, is_successor ? site : pmctrace__capture_name_site(capture, key, text));
}

/* Returns the module's path, or NULL. */
PMCTRACE__FN const char *pmctrace__module_key(const pmctrace_module *module, pmctrace__site_key *key) {
    memset(key, 0, sizeof *key);
    key->kind = PMCTRACE__SAMPLE_RECORD;
    key->width = 1;
    if (!module) return NULL;
    key->has_text = 1;
    key->flags = module->is_kernel ? PMCTRACE__SITE_IS_KERNEL : 0;
    key->build_id_size = (uint32_t)pmctrace__min(module->build_id_size, sizeof key->build_id);
    memcpy(key->build_id, module->build_id, key->build_id_size);
    return module->path ? module->path : "";
}

/* Writes any event. A stack is cut where its modules' paths would no longer fit in a block. */
PMCTRACE__FN void pmctrace__capture_event(pmctrace_capture *capture, uint32_t thread_id, pmctrace__site_key key,
                                          const char *name, pmctrace__event_record event,
                                          const pmctrace_caller *callers) {
    enum { CALLER_BYTES = 80 }; /* with its module's definition, except for the path */
    uint32_t count = 0;
    size_t bytes = pmctrace__capture_text_size(capture, event.text);
    for (; callers && count < event.caller_count && count < PMCTRACE_MAX_CALLERS; count++) {
        const pmctrace_module *module = callers[count].module;
        int is_new = module && (!count || module != callers[count - 1].module);
        size_t more = CALLER_BYTES + (is_new ? pmctrace__capture_text_size(capture, module->path) : 0);
        if (!module || bytes + more > PMCTRACE__BLOCK_BYTES / 2) break;
        bytes += more;
    }
    if (count) key.flags |= PMCTRACE__SITE_HAS_CALLERS;
    if (count < event.caller_count) key.flags |= PMCTRACE__SITE_IS_CUT;
    event.caller_count = count;
    pmctrace__site *site = pmctrace__capture_begin_record(capture, thread_id, &key, name, count, bytes);
    pmctrace__code_event(&capture->codec, 1, site, &event);
    for (uint32_t i = 0; i < count; i++) {
        if (i && callers[i].module == callers[i - 1].module) {
            pmctrace__code_bits(&capture->codec.bits, 1, (uint64_t)(site - capture->codec.sites),
                                pmctrace__bit_length(capture->codec.site_count));
        } else {
            name = pmctrace__module_key(callers[i].module, &key);
            site = pmctrace__capture_name_site(capture, &key, name);
        }
        pmctrace__code_caller(&capture->codec, 1, site, callers[i].offset);
    }
}

PMCTRACE__FN void pmctrace__capture_sample(pmctrace_capture *capture, const pmctrace_sample *sample) {
    pmctrace__event_record event = {sample->time_ns, {sample->offset}, NULL, sample->caller_count};
    pmctrace__site_key key;
    const char *path = pmctrace__module_key(sample->module, &key);
    if (sample->in_doubt) key.flags |= PMCTRACE__SITE_IN_DOUBT;
    if (sample->is_cut) key.flags |= PMCTRACE__SITE_IS_CUT;
    pmctrace__capture_event(capture, sample->thread_id, key, path, event, sample->callers);
}

pmctrace_status pmctrace_capture_write_events(pmctrace_capture *capture, const pmctrace_event *events, size_t count) {
    if (!capture) return PMCTRACE_OFF;
    for (const pmctrace_event *given = events; events && given < events + count && !capture->error.status; given++) {
        uint64_t value;
        memcpy(&value, &given->value, sizeof value);
        int is_message = given->kind == PMCTRACE_EVENT_MESSAGE;
        pmctrace__event_record event = {
            given->time_ns,
            {given->other_id, (uint64_t)given->reason, given->count, given->span_ns, pmctrace__reverse_bytes(value)},
            is_message ? given->text : NULL,
            given->caller_count};
        const char *name = given->kind == PMCTRACE_EVENT_PLOT ? given->text : NULL;
        pmctrace__site_key key;
        memset(&key, 0, sizeof key);
        key.kind = (uint32_t)given->kind;
        key.has_text = name != NULL;
        if (given->is_cut) key.flags |= PMCTRACE__SITE_IS_CUT;
        if (is_message) key.flags |= PMCTRACE__SITE_HAS_TEXT;
        for (uint32_t i = 0; i < PMCTRACE_MAX_COUNTERS; i++) key.width = event.values[i] ? i + 1 : key.width;
        if (key.kind > PMCTRACE__OPEN_RECORD)
            pmctrace__capture_event(capture, given->thread_id, key, name, event, given->callers);
    }
    return capture->error.status;
}

/* Announces a bracket that is open, for a reader that finds the capture cut short. */
PMCTRACE__FN void pmctrace__capture_open_bracket(pmctrace_capture *capture, const pmctrace_result *open) {
    pmctrace__event_record event = {
        open->start_ns,
        {pmctrace__rotate_right(open->id), pmctrace__rotate_right(open->parent_id), open->depth},
        NULL,
        0};
    pmctrace__site_key key;
    memset(&key, 0, sizeof key);
    key.kind = PMCTRACE__OPEN_RECORD;
    key.has_text = open->label != NULL;
    key.width = 3;
    pmctrace__capture_event(capture, open->thread_id, key, open->label, event, NULL);
}

pmctrace_status pmctrace_capture_write_samples(pmctrace_capture *capture, const pmctrace_sample *samples,
                                               size_t count) {
    if (!capture) return PMCTRACE_OFF;
    for (size_t i = 0; samples && i < count && !capture->error.status; i++)
        pmctrace__capture_sample(capture, &samples[i]);
    return capture->error.status;
}

PMCTRACE__FN void pmctrace__capture_drain_samples(pmctrace_capture *capture) {
    pmctrace_sample samples[64];
    for (size_t count = 1; count && !capture->config.leave_samples && !capture->error.status;) {
        count = pmctrace_drain_samples(capture->config.tracer, samples, PMCTRACE__COUNT(samples));
        pmctrace_capture_write_samples(capture, samples, count);
    }
}

PMCTRACE__FN PMCTRACE__NOINLINE pmctrace__site *pmctrace__capture_find_site(pmctrace_capture *capture,
                                                                            const pmctrace_result *result) {
    pmctrace__site_key key;
    memset(&key, 0, sizeof key);
    key.has_text = result->label != NULL;
    key.depth = result->depth;
    key.status = (uint32_t)pmctrace__min((uint32_t)result->status, PMCTRACE_SYSTEM_ERROR);
    key.width = key.counter_count = (uint32_t)pmctrace__min(result->counter_count, PMCTRACE_MAX_COUNTERS);
    for (uint32_t i = key.counter_count; i < PMCTRACE_MAX_COUNTERS; i++)
        if (result->counters[i]) key.width = PMCTRACE_MAX_COUNTERS;
    key.has_cpu_time = result->has_cpu_time;
    key.cause = (uint32_t)result->cause < PMCTRACE_CAUSE_COUNT ? (uint32_t)result->cause : 0;
    key.flags = result->flags;
    pmctrace__site *site = pmctrace__capture_begin_record(capture, result->thread_id, &key, result->label, 0, 0);
    if (key.status == PMCTRACE_OK && !result->context_switches)
        memcpy(site->shape, (const char *)result + offsetof(pmctrace_result, depth), sizeof site->shape);
    if (key.status == PMCTRACE_OK && !(key.flags & PMCTRACE_SUSPENDED) && key.depth < PMCTRACE__GUESSED_DEPTHS)
        site->plain_info = key.flags << PMCTRACE__FLAGS_SHIFT | key.depth;
    if (key.status == PMCTRACE_OFF) capture->extra_brackets--;
    else if (key.status != PMCTRACE_OK && !result->id) capture->extra_brackets += result->items - 1;
    capture->has_new_cause |= key.cause && !(capture->causes_seen >> key.cause & 1);
    capture->causes_seen |= (uint64_t)1 << key.cause;
    return site;
}

PMCTRACE__INLINE int pmctrace__site_fits(const pmctrace_capture *capture, const pmctrace__site *site,
                                         const pmctrace_result *result) {
    const char *end = (const char *)result + offsetof(pmctrace_result, depth);
    if (!site || memcmp(site->shape, end, sizeof site->shape) != 0) return 0;
    if (capture->has_lasting_labels) return site->source == result->label;
    for (uint32_t i = site->key.width; i < PMCTRACE_MAX_COUNTERS; i++)
        if (result->counters[i]) return 0;
    return pmctrace__site_has_text(site, result->label);
}

PMCTRACE__INLINE pmctrace__site **pmctrace__recent_site(pmctrace_capture *capture, uint64_t label, uint64_t depth) {
    return &capture->recent[pmctrace__spread(label, PMCTRACE__COUNT(capture->recent)) ^ depth % 64];
}

/* Starts a record of a site that is defined. All earlier bits have been stored. A branch here would often be
   mispredicted. */
PMCTRACE__INLINE void pmctrace__hold_site(pmctrace__bits *bits, pmctrace__block_thread *thread, pmctrace__site *site,
                                          uint32_t index_size) {
    uint32_t if_other = 0u - (site != thread->site->successor);
    bits->held = PMCTRACE__SUCCESSOR + (if_other & (site->index * 4 + PMCTRACE__BY_INDEX - PMCTRACE__SUCCESSOR));
    bits->held_count = 1 + (if_other & (1 + index_size));
    pmctrace__visit_site(thread, site);
}

/* Most results are OK, of the same thread as the last, and of the site that their label had the time before. */
PMCTRACE__INLINE void pmctrace__capture_result(pmctrace_capture *capture, const pmctrace_result *result) {
    pmctrace__codec *codec = &capture->codec;
    pmctrace__block_thread *thread = codec->thread;
    pmctrace__site **recent = pmctrace__recent_site(capture, (uintptr_t)result->label, result->depth), *site = *recent;
    if (thread && thread->thread_id == result->thread_id && pmctrace__site_fits(capture, site, result) &&
        pmctrace__capture_has_room(capture, 0)) {
        pmctrace__hold_site(&codec->bits, thread, site, pmctrace__bit_length(codec->site_count));
        capture->record_count++;
    } else {
        site = *recent = pmctrace__capture_find_site(capture, result);
        site->source = result->label;
    }
    pmctrace__code_result(codec, 1, site, result, NULL);
}

PMCTRACE__FN void pmctrace__capture_results(pmctrace_capture *capture, const pmctrace_result *results, size_t count) {
    for (size_t i = 0; i < count && !capture->error.status; i++) pmctrace__capture_result(capture, &results[i]);
}

pmctrace_status pmctrace_capture_flush(pmctrace_capture *capture) {
    if (!capture) return PMCTRACE_OFF;
    if (capture->record_count) pmctrace__capture_send(capture, 0);
    capture->flushed_ns = pmctrace_now_ns(capture->config.tracer);
    return capture->error.status;
}

pmctrace_status pmctrace_capture_write(pmctrace_capture *capture, const pmctrace_result *results, size_t count) {
    if (!capture) return PMCTRACE_OFF;
    pmctrace__capture_results(capture, results, results ? count : 0);
    pmctrace__capture_drain_samples(capture);
    if (capture->has_new_cause || pmctrace_now_ns(capture->config.tracer) - capture->flushed_ns >= PMCTRACE__SECOND / 2)
        pmctrace_capture_flush(capture);
    return capture->error.status;
}

/* All of close that needs no allocator. */
PMCTRACE__FN pmctrace_status pmctrace__capture_end(pmctrace_capture *capture, pmctrace_error *error) {
    pmctrace__clear_error(error);
    if (!capture) return PMCTRACE_OK;
    pmctrace__capture_drain_samples(capture);
    if (capture->kind == PMCTRACE__USUAL_BLOCK) capture->kind = PMCTRACE__LAST_BLOCK;
    else if (capture->kind || capture->record_count) pmctrace__capture_send(capture, PMCTRACE__LAST_BLOCK);
    else pmctrace__capture_begin(capture, PMCTRACE__LAST_BLOCK);
    pmctrace__capture_send(capture, PMCTRACE__USUAL_BLOCK);
    if (capture->config.path) pmctrace__file_close(&capture->file);
    if (capture->file.failure && !capture->error.status)
        pmctrace__fail_file(&capture->file, "write to", capture->config.path, &capture->error);
    pmctrace_status status = capture->error.status;
    if (error && status) *error = capture->error;
    if (!status && capture->has_cut_text)
        pmctrace__fail(error, PMCTRACE_OK, 0, "Labels or paths were cut to %u bytes; use shorter ones.",
                       PMCTRACE_MAX_LABEL - 1u);
    return status;
}

pmctrace_status pmctrace_capture_close(pmctrace_capture *capture, pmctrace_error *error) {
    pmctrace_status status = pmctrace__capture_end(capture, error);
    pmctrace__release(capture);
    return status;
}

/* The capture is zeroed, except for its config and file. It writes an empty block, so that a program that dies at once
   leaves a capture, and a full disk shows now. That block has no parts, so damage to it costs no record. */
PMCTRACE__FN pmctrace_status pmctrace__capture_start(pmctrace_capture *capture) {
    pmctrace_capture_config *config = &capture->config;
    if (config->tracer) {
        config->info.description = pmctrace_describe(config->tracer);
        config->info.message = pmctrace_start_message(config->tracer);
        config->info.sample_hz = pmctrace_sample_hz(config->tracer);
        config->info.sample_stacks = pmctrace_sample_stacks(config->tracer);
        config->info.counter_count = pmctrace__counter_names(config->tracer, config->info.counter_names);
        config->info.start_unix_ns = config->tracer->setup.start_unix_ns;
        config->info.has = config->tracer->setup.has;
        pmctrace_get_empty_cost(config->tracer, &config->info.empty_cost);
    }
    pmctrace__keep_info(&capture->kept, &config->info);
    capture->process_id = pmctrace__process_id();
    capture->flushed_ns = pmctrace_now_ns(config->tracer);
    pmctrace__capture_begin(capture, PMCTRACE__USUAL_BLOCK);
    pmctrace__capture_send(capture, PMCTRACE__USUAL_BLOCK);
    return capture->error.status;
}

pmctrace_capture *pmctrace_capture_open_with(const pmctrace_capture_config *given, pmctrace_error *error) {
    pmctrace__clear_error(error);
    if (!given || !given->path == !given->write || given->info.counter_count > PMCTRACE_MAX_COUNTERS) {
        pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0,
                       "A capture needs either a path or a write function, and at most 8 counters.");
        return NULL;
    }
    size_t path_size = given->path ? strlen(given->path) + 1 : 0;
    pmctrace_capture *capture = (pmctrace_capture *)pmctrace__allocate(sizeof *capture + path_size);
    if (!capture) return pmctrace__out_of_memory(error), (pmctrace_capture *)NULL;
    capture->config = *given;
    if (given->path) {
        capture->config.path = (const char *)memcpy(capture + 1, given->path, path_size);
        capture->config.write = pmctrace__file_write;
        capture->config.user = &capture->file;
        if (!pmctrace__file_open(&capture->file, given->path, PMCTRACE__TO_WRITE)) {
            pmctrace__fail_file(&capture->file, "create", given->path, error);
            pmctrace__release(capture);
            return NULL;
        }
    }
    if (pmctrace__capture_start(capture) == PMCTRACE_OK) return capture;
    pmctrace_capture_close(capture, error);
    return NULL;
}

pmctrace_capture *pmctrace_capture_open(pmctrace *tracer, const char *path, pmctrace_error *error) {
    pmctrace_capture_config config;
    memset(&config, 0, sizeof config);
    config.tracer = tracer;
    config.path = path;
    return pmctrace_capture_open_with(&config, error);
}

/* ==== @capture-plain ==== */
/* A short way from a ring into a capture, with the same bytes as drain and write would give. It is for "plain" records,
   which have only times: nothing else can be made so fast that the recorder would fall behind. Runs under the drain
   lock, so it never writes to the file. */

typedef struct pmctrace__plain { /* what is left to write of such a record */
    pmctrace__site *site;
    pmctrace__field *start_field;
    uint64_t start, wall; /* less their fields' bases */
} pmctrace__plain;

/* Reads records that have ended and lie side by side, and moves the current thread's guesses past them. It stops at one
   that lasted longer than longest_ns, or that needs more than its site and its times. Returns how many it has read. */
PMCTRACE__FN PMCTRACE__NOINLINE size_t pmctrace__read_plain(pmctrace_capture *capture, const pmctrace__slot *slot,
                                                            uint64_t longest_ns, pmctrace__plain *out, size_t count) {
    pmctrace__block_thread *thread = capture->codec.thread;
    const pmctrace__clock *clock = &slot->tracer->clock;
    uint64_t first = pmctrace__load_relaxed(&slot->drained), n = first, origin = pmctrace__load(&clock->origin);
    uint64_t thread_info = (uint64_t)thread->thread_id << PMCTRACE__THREAD_SHIFT;
    const pmctrace__atomic *record = pmctrace__ring_at(&slot->results, n);
    for (; n < first + count; n++, out++, record += PMCTRACE__RECORD_WORDS) {
        PMCTRACE__PREFETCH_TO_READ(pmctrace__ring_ahead(record));
        uint64_t label = pmctrace__load(record + PMCTRACE__LABEL_AT), info = pmctrace__load(record + PMCTRACE__INFO);
        size_t depth = info % PMCTRACE__GUESSED_DEPTHS;
        pmctrace__site *site = out->site = *pmctrace__recent_site(capture, label, depth);
        if (PMCTRACE__RARELY(!site || (uintptr_t)site->source != label || site->plain_info + thread_info != info))
            break;
        pmctrace__guess_ids(thread, depth);
        if (PMCTRACE__RARELY(pmctrace__load(record + PMCTRACE__ID) != thread->ids[depth + 1] ||
                             pmctrace__load(record + PMCTRACE__PARENT_ID) != thread->ids[depth] ||
                             (site->items.offset | site->items.cost) ||
                             !pmctrace__os_is_plain(slot, record, site->key.has_cpu_time)))
            break;
        uint64_t start_ns = pmctrace__ticks_to_ns(clock, pmctrace__load(record + PMCTRACE__START) - origin);
        uint64_t end_ns = pmctrace__ticks_to_ns(clock, pmctrace__load(record + PMCTRACE__END) - origin);
        if (PMCTRACE__RARELY(end_ns - start_ns > longest_ns || pmctrace__ring_check(record, n) != PMCTRACE_OK)) break;
        out->start_field = &site->start[depth > thread->depth];
        out->start = start_ns - (depth >= thread->depth ? thread->end_ns : thread->starts[depth]);
        out->wall = end_ns - (depth >= thread->depth ? start_ns : thread->end_ns);
        pmctrace__leave_bracket(thread, depth, start_ns, end_ns);
    }
    return (size_t)(n - first);
}

typedef struct pmctrace__small_code { /* what pmctrace__code_varying makes of a small error, in a field of low cost */
    uint16_t bits;
    uint8_t size;
    uint8_t next_cost;
} pmctrace__small_code;

/* Zones that come very fast are short, so their errors are small. Half of those here are negative, and costs are
   multiples of 4. Only the recorder's thread uses it. */
enum { PMCTRACE__SMALL_ERRORS = 256, PMCTRACE__LOW_COSTS = 32 };
static pmctrace__small_code pmctrace__small_codes[PMCTRACE__SMALL_ERRORS][PMCTRACE__LOW_COSTS];

PMCTRACE__FN void pmctrace__fill_small_codes(void) {
    if (pmctrace__small_codes[PMCTRACE__SMALL_ERRORS - 1][PMCTRACE__LOW_COSTS - 1].next_cost) return;
    for (uint32_t row = 0; row < PMCTRACE__SMALL_ERRORS; row++)
        for (uint32_t column = 0; column < PMCTRACE__LOW_COSTS; column++) {
            uint8_t unused[16] = {0};
            pmctrace__bits bits = {unused, 0, 0, 0, PMCTRACE__FORMAT};
            pmctrace__field field = {PMCTRACE__SMALL_ERRORS / 2, 4 * column};
            pmctrace__code_varying(&bits, 1, &field, row, 0);
            pmctrace__small_code code = {(uint16_t)bits.held, (uint8_t)bits.held_count, (uint8_t)field.cost};
            pmctrace__small_codes[row][column] = code;
        }
}

/* Two such codes fit beside a site's, with no flush between. */
PMCTRACE__INLINE void pmctrace__hold_small(pmctrace__bits *bits, pmctrace__field *field, uint64_t value, uint64_t row) {
    pmctrace__small_code code = pmctrace__small_codes[row][field->cost / 4];
    bits->held |= (uint64_t)code.bits << bits->held_count;
    bits->held_count += code.size;
    field->offset = value;
    field->cost = code.next_cost;
}

/* Ends a record whose times are not in the table, and returns the place after it. Apart, so that the loop below keeps
   its registers. */
PMCTRACE__FN PMCTRACE__NOINLINE size_t pmctrace__write_large(pmctrace__bits bits, const pmctrace__plain *plain) {
    pmctrace__code_varying(&bits, 1, plain->start_field, plain->start, 0);
    pmctrace__code_varying(&bits, 1, &plain->site->wall, plain->wall, 0);
    pmctrace__flush_bits(&bits);
    return bits.at;
}

PMCTRACE__FN PMCTRACE__NOINLINE void pmctrace__write_plain(pmctrace__codec *codec, const pmctrace__plain *plain,
                                                           size_t count) {
    pmctrace__block_thread *thread = codec->thread;
    pmctrace__bits bits = {codec->bits.bytes, codec->bits.at, 0, 0, PMCTRACE__FORMAT};
    uint32_t index_size = pmctrace__bit_length(codec->site_count);
    pmctrace__fill_small_codes();
    for (const pmctrace__plain *end = plain + count; plain < end; plain++) {
        pmctrace__field *start = plain->start_field, *wall = &plain->site->wall;
        uint64_t start_row = plain->start - start->offset + PMCTRACE__SMALL_ERRORS / 2;
        uint64_t wall_row = plain->wall - wall->offset + PMCTRACE__SMALL_ERRORS / 2;
        pmctrace__hold_site(&bits, thread, plain->site, index_size);
        pmctrace__hold_bits(&bits, 3, 2); /* it is usual, and has the same items as before */
        if (PMCTRACE__RARELY((start_row | wall_row) >= PMCTRACE__SMALL_ERRORS ||
                             (start->cost | wall->cost) >= 4 * PMCTRACE__LOW_COSTS)) {
            bits.at = pmctrace__write_large(bits, plain);
            continue;
        }
        pmctrace__hold_small(&bits, start, plain->start, start_row);
        pmctrace__hold_small(&bits, wall, plain->wall, wall_row);
        pmctrace__flush_bits(&bits);
    }
    codec->bits.at = bits.at;
}

/* Takes up to `most` records that have ended, and returns how many. Two short loops over a few at a time are faster
   than a long one. */
PMCTRACE__FN uint64_t pmctrace__capture_plain(pmctrace_capture *capture, pmctrace__slot *slot, uint64_t most,
                                              uint64_t longest_ns) {
    enum { AT_ONCE = 128, MOST_BYTES = 24 };
    pmctrace__plain plain[AT_ONCE];
    pmctrace__codec *codec = &capture->codec;
    uint64_t taken = 0;
    while (codec->thread && !codec->thread->tag && !slot->counter_count) {
        uint64_t n = pmctrace__load_relaxed(&slot->drained);
        uint64_t room = pmctrace__minus(capture->bytes_left - codec->bits.at / 8, PMCTRACE__RECORD_BYTES) / MOST_BYTES;
        room = pmctrace__min(room, pmctrace__min(PMCTRACE__BLOCK_RECORDS - capture->record_count, AT_ONCE));
        room = pmctrace__min(room, pmctrace__min(most - taken, (n | slot->results.mask) + 1 - n));
        size_t count = pmctrace__read_plain(capture, slot, longest_ns, plain, (size_t)room);
        if (!count) break;
        pmctrace__write_plain(codec, plain, count);
        capture->record_count += (uint32_t)count;
        slot->drained_until_ns = codec->thread->end_ns;
        pmctrace__store(&slot->drained, n + count);
        taken += count;
    }
    return taken;
}

/* ==== @capture-opens ==== */
/* The brackets that a capture has announced as open, and that have had no result since. A pause is one with no id. */

typedef struct pmctrace__announced { /* its label follows it */
    struct pmctrace__announced *next;
    pmctrace_result result;
    pmctrace_thread thread;
} pmctrace__announced;

typedef struct pmctrace__opens {
    uint32_t count;
    pmctrace__announced *chains[1024]; /* by id */
} pmctrace__opens;

PMCTRACE__INLINE pmctrace__announced **pmctrace__opens_find(pmctrace__opens *opens, uint64_t id) {
    pmctrace__announced **link = &opens->chains[pmctrace__spread(id, PMCTRACE__COUNT(opens->chains))];
    while (*link && (*link)->result.id != id) link = &(*link)->next;
    return link;
}

PMCTRACE__FN void pmctrace__opens_remove(pmctrace__opens *opens, pmctrace__announced **link) {
    pmctrace__announced *open = *link;
    *link = open->next;
    pmctrace__release(open);
    opens->count--;
}

/* Finds or adds one. NULL if there are more than a tracer can have. */
PMCTRACE__FN pmctrace__announced *pmctrace__opens_add(pmctrace__opens *opens, uint64_t id, const char *label) {
    pmctrace__announced **link = pmctrace__opens_find(opens, id);
    size_t size = label ? strlen(label) + 1 : 0;
    if (*link || opens->count == PMCTRACE__MAX_SLOTS * PMCTRACE_MAX_OPEN) return *link;
    pmctrace__announced *open = *link = (pmctrace__announced *)pmctrace__allocate(sizeof *open + size);
    if (!open) return NULL;
    pmctrace__no_result(PMCTRACE_OFF, id ? PMCTRACE_CAUSE_STILL_OPEN : PMCTRACE_CAUSE_PAUSED, &open->result);
    open->result.id = id;
    open->result.label = label ? (const char *)memcpy(open + 1, label, size) : NULL;
    opens->count++;
    return open;
}

/* Forgets one thread's open brackets, or with an id of 0 every thread's. */
PMCTRACE__FN void pmctrace__opens_forget(pmctrace__opens *opens, uint32_t thread_id) {
    for (size_t i = 0; opens->count && i < PMCTRACE__COUNT(opens->chains); i++)
        for (pmctrace__announced **link = &opens->chains[i]; *link;)
            if (!thread_id || (*link)->result.thread_id == thread_id) pmctrace__opens_remove(opens, link);
            else link = &(*link)->next;
}

/* A gap may hold the result of any bracket of its thread, or if that was the wrong thread, of any other. */
PMCTRACE__INLINE void pmctrace__opens_see_result(pmctrace__opens *opens, const pmctrace_result *result) {
    pmctrace__announced **link = pmctrace__opens_find(opens, result->id);
    if (!result->id && result->status != PMCTRACE_OFF)
        pmctrace__opens_forget(opens, result->cause == PMCTRACE_CAUSE_WRONG_THREAD ? 0 : result->thread_id);
    else if (*link) pmctrace__opens_remove(opens, link);
}

/* ==== @capture-reader ==== */
/* Trusts nothing, a right checksum included. A block or a part is handed out only once all of it has decoded. */

#define PMCTRACE__WINDOW 131072 /* twice the largest block of any format */

typedef struct pmctrace__ended { /* the latest result at one depth of one thread */
    uint64_t id;
    uint32_t block, index; /* where it was */
} pmctrace__ended;

typedef struct pmctrace__thread_loss { /* brackets that began before until_ns have a child that is not known */
    uint32_t thread_id;
    uint32_t blocks_lost; /* the reader's, at this thread's last result */
    uint64_t until_ns;
} pmctrace__thread_loss;

struct pmctrace_reader {
    pmctrace_read_fn *read;
    void *user;
    const char *path; /* NULL with a callback */
    pmctrace__file file;
    pmctrace__kept_info kept;
    pmctrace_block block;
    uint64_t position;       /* of window[start] in the file */
    uint64_t summed_in_vain; /* bytes; kept in proportion, or a file of false headers would take very long */
    size_t start, end;       /* of what is still to be read in the window */
    size_t caller_count;
    size_t bytes_left;     /* for parts of the latest block; 0 if none can follow */
    uint32_t next_number;  /* of a block or a part */
    uint32_t record_count; /* of the latest block or part */
    uint32_t crc;
    uint32_t newer_format; /* that it met and cannot read; else 0 */
    int has_magic;         /* the file is a capture */
    int has_info;
    int is_waiting;             /* `block` has not been handed out */
    int is_complete;            /* the latest block was a last one */
    int is_drained;             /* there are no more bytes */
    int has_jumped;             /* and has found no block since */
    int has_span;               /* it is a flight recorder's capture, and has the next three */
    uint64_t from_ns, until_ns; /* the span that is whole */
    uint64_t samples_lost_before;
    pmctrace__ended ended[4096];
    pmctrace__thread_loss losses[4096];
    pmctrace__opens opens;
    uint32_t chains_done; /* of those, at the end: each is gone through once for each depth, from the deepest */
    pmctrace__codec codec;
    pmctrace_result results[PMCTRACE__BLOCK_RECORDS];
    pmctrace_sample samples[PMCTRACE__BLOCK_RECORDS];
    pmctrace_event events[PMCTRACE__BLOCK_RECORDS];
    pmctrace_caller callers[PMCTRACE__BLOCK_CALLERS];
    pmctrace_module modules[PMCTRACE__BLOCK_SITES];
    pmctrace_thread threads[PMCTRACE__BLOCK_THREADS];
    uint8_t window[PMCTRACE__WINDOW + 2 * PMCTRACE__RECORD_BYTES]; /* decoding checks for the end between records */
};

/* Whether size bytes could be had at window[start]. */
PMCTRACE__FN int pmctrace__reader_fill(pmctrace_reader *reader, size_t size) {
    if (reader->start + size > PMCTRACE__WINDOW) {
        memmove(reader->window, reader->window + reader->start, reader->end - reader->start);
        reader->end -= reader->start;
        reader->start = 0;
    }
    while (reader->end - reader->start < size && !reader->is_drained) {
        size_t room = PMCTRACE__WINDOW - reader->end;
        size_t got = reader->read(reader->user, reader->window + reader->end, room);
        reader->is_drained = got == 0 || got > room;
        if (!reader->is_drained) reader->end += got;
    }
    return reader->end - reader->start >= size;
}

/* Reads a site's index, and its definition if it is new. NULL if they make no sense. */
PMCTRACE__FN pmctrace__site *pmctrace__reader_site(pmctrace_reader *reader) {
    pmctrace__codec *codec = &reader->codec;
    uint64_t index = pmctrace__code_bits(&codec->bits, 0, 0, pmctrace__bit_length(codec->site_count));
    if (index > codec->site_count || index == PMCTRACE__BLOCK_SITES) return NULL;
    pmctrace__site *site = &codec->sites[index];
    if (index < codec->site_count) return site;
    pmctrace__code_site(codec, 0, NULL, NULL);
    pmctrace_module *module = &reader->modules[index];
    module->path = site->text;
    module->is_kernel = (site->key.flags & PMCTRACE__SITE_IS_KERNEL) != 0;
    module->build_id_size = site->key.build_id_size;
    memcpy(module->build_id, site->key.build_id, sizeof module->build_id);
    if (site->key.cause >= PMCTRACE_CAUSE_COUNT) site->key.cause = PMCTRACE_CAUSE_NONE; /* a later version's */
    int makes_sense = site->key.width <= PMCTRACE_MAX_COUNTERS && site->key.status <= PMCTRACE_SYSTEM_ERROR &&
                      site->key.counter_count <= PMCTRACE_MAX_COUNTERS &&
                      module->build_id_size <= sizeof module->build_id;
    return makes_sense ? site : NULL;
}

PMCTRACE__FN int pmctrace__reader_switch_thread(pmctrace_reader *reader) {
    pmctrace__codec *codec = &reader->codec;
    uint64_t index = pmctrace__code_bits(&codec->bits, 0, 0, 2 + pmctrace__bit_length(codec->thread_count)) >> 2;
    if (index > codec->thread_count || index == PMCTRACE__BLOCK_THREADS) return 0;
    codec->thread = &codec->threads[index];
    if (index < codec->thread_count) return 1;
    pmctrace_thread *thread = &reader->threads[reader->block.thread_count];
    pmctrace__copy_text(thread->name, sizeof thread->name, pmctrace__code_thread(codec, 0, 0, NULL));
    thread->thread_id = codec->thread->thread_id;
    reader->block.thread_count += thread->name[0] != 0;
    return 1;
}

PMCTRACE__FN void pmctrace__reader_open_bracket(pmctrace_reader *reader, const pmctrace__site *site,
                                                const pmctrace__event_record *event) {
    if (reader->has_span && event->time_ns > reader->until_ns) return;
    pmctrace__announced *open =
        pmctrace__opens_add(&reader->opens, pmctrace__rotate_left(event->values[0]), site->text);
    if (!open) return;
    open->result.parent_id = pmctrace__rotate_left(event->values[1]);
    open->result.depth = (uint32_t)pmctrace__min(event->values[2], PMCTRACE_MAX_OPEN - 1);
    open->result.start_ns = event->time_ns;
    open->result.thread_id = reader->codec.thread->thread_id;
    for (size_t i = 0; i < reader->block.thread_count; i++)
        if (reader->threads[i].thread_id == open->result.thread_id) open->thread = reader->threads[i];
}

PMCTRACE__FN int pmctrace__reader_callers(pmctrace_reader *reader, uint32_t count) {
    pmctrace__codec *codec = &reader->codec;
    if (count > PMCTRACE_MAX_CALLERS || reader->caller_count + count > PMCTRACE__BLOCK_CALLERS) return 0;
    for (uint32_t i = 0; i < count; i++) {
        pmctrace__site *site = codec->bits.at <= codec->end ? pmctrace__reader_site(reader) : NULL;
        if (!site || site->key.kind != PMCTRACE__SAMPLE_RECORD || !site->text) return 0;
        reader->callers[reader->caller_count].module = &reader->modules[site - codec->sites];
        reader->callers[reader->caller_count++].offset = pmctrace__code_caller(codec, 0, site, 0);
    }
    return 1;
}

PMCTRACE__FN int pmctrace__reader_event(pmctrace_reader *reader, pmctrace__site *site) {
    pmctrace__codec *codec = &reader->codec;
    pmctrace__event_record event = {0, {0}, NULL, 0};
    const pmctrace_caller *callers = reader->callers + reader->caller_count;
    pmctrace__code_event(codec, 0, site, &event);
    if (!pmctrace__reader_callers(reader, event.caller_count)) return 0;
    if (site->key.kind == PMCTRACE__OPEN_RECORD) pmctrace__reader_open_bracket(reader, site, &event);
    if (site->key.kind > PMCTRACE__OPEN_RECORD && site->key.kind <= PMCTRACE_EVENT_KEPT) {
        uint64_t value = pmctrace__reverse_bytes(event.values[4]);
        pmctrace_event *out = &reader->events[reader->block.event_count++];
        *out = pmctrace__event_at((pmctrace_event_kind)site->key.kind, codec->thread->thread_id, event.time_ns);
        out->other_id = (uint32_t)event.values[0];
        if (event.values[1] <= PMCTRACE_REASON_INTERRUPTIBLE) out->reason = (pmctrace_wait_reason)event.values[1];
        out->count = event.values[2];
        out->span_ns = event.values[3];
        memcpy(&out->value, &value, sizeof value);
        out->text = event.text ? event.text : site->text ? site->text : "";
        out->callers = event.caller_count ? callers : NULL;
        out->caller_count = event.caller_count;
        out->is_cut = (site->key.flags & PMCTRACE__SITE_IS_CUT) != 0;
    }
    if (site->key.kind != PMCTRACE__SAMPLE_RECORD) return 1;
    pmctrace_sample *sample = &reader->samples[reader->block.sample_count++];
    sample->time_ns = event.time_ns;
    sample->offset = event.values[0];
    sample->thread_id = codec->thread->thread_id;
    sample->module = site->text ? &reader->modules[site - codec->sites] : NULL;
    sample->in_doubt = (site->key.flags & PMCTRACE__SITE_IN_DOUBT) != 0;
    sample->is_cut = (site->key.flags & PMCTRACE__SITE_IS_CUT) != 0;
    sample->caller_count = event.caller_count;
    sample->callers = event.caller_count ? callers : NULL;
    return 1;
}

PMCTRACE__FN int pmctrace__reader_record(pmctrace_reader *reader) {
    pmctrace__codec *codec = &reader->codec;
    pmctrace__site *site = NULL;
    if ((!(pmctrace__peek_bits(&codec->bits) & 3) && !pmctrace__reader_switch_thread(reader)) || !codec->thread)
        return 0;
    if (pmctrace__code_bits(&codec->bits, 0, 0, 1)) site = codec->thread->site ? codec->thread->site->successor : NULL;
    else if (pmctrace__code_bits(&codec->bits, 0, 0, 1)) site = pmctrace__reader_site(reader);
    if (!site) return 0;
    pmctrace__visit_site(codec->thread, site);
    if (site->key.kind != PMCTRACE__RESULT_RECORD) return pmctrace__reader_event(reader, site);
    pmctrace_result *result = &reader->results[reader->block.result_count++];
    memset(result->counters, 0, sizeof result->counters);
    result->label = site->text;
    result->thread_id = codec->thread->thread_id;
    result->depth = site->key.depth;
    result->counter_count = site->key.counter_count;
    result->has_cpu_time = site->key.has_cpu_time;
    result->status = (pmctrace_status)site->key.status;
    result->cause = (pmctrace_cause)site->key.cause;
    result->flags = site->key.flags;
    pmctrace__code_result(codec, 0, site, NULL, result);
    if (reader->opens.count) pmctrace__opens_see_result(&reader->opens, result);
    return 1;
}

/* Flags the results whose self is not known, where the writer could not. After a lost block, those are the brackets
   that were open by their thread's next result. Format 1 had no flags: there a result's parent was the newest bracket
   open at its begin, so one that comes after its parent overlapped it. */
PMCTRACE__FN void pmctrace__reader_add_flags(pmctrace_reader *reader) {
    for (uint32_t i = 0; i < reader->block.result_count; i++) {
        pmctrace_result *result = &reader->results[i];
        uint64_t place = (uint64_t)result->thread_id << 32 | result->depth;
        pmctrace__ended *own = &reader->ended[pmctrace__spread(place, PMCTRACE__COUNT(reader->ended))];
        const pmctrace__ended *parent = &reader->ended[pmctrace__spread(place - 1, PMCTRACE__COUNT(reader->ended))];
        pmctrace__thread_loss *loss = &reader->losses[pmctrace__spread(place >> 32, PMCTRACE__COUNT(reader->losses))];
        if (!result->id) continue;
        if (reader->kept.info.blocks_lost &&
            (loss->thread_id != result->thread_id || loss->blocks_lost != reader->kept.info.blocks_lost)) {
            loss->thread_id = result->thread_id;
            loss->blocks_lost = reader->kept.info.blocks_lost;
            loss->until_ns = result->start_ns + result->wall_ns;
        }
        if (loss->thread_id == result->thread_id && result->start_ns < loss->until_ns)
            result->flags |= PMCTRACE_LOST_CHILD;
        if (reader->codec.bits.format == 1 && result->parent_id && parent->id == result->parent_id) {
            result->flags |= PMCTRACE_OVERLAPS;
            if (parent->block == reader->next_number) reader->results[parent->index].flags |= PMCTRACE_OVERLAPS;
            loss->thread_id = result->thread_id;
            loss->until_ns = pmctrace__max(loss->until_ns, result->start_ns);
        }
        own->id = result->id;
        own->block = reader->next_number;
        own->index = i;
    }
}

/* Whether something lies wholly outside the span of a flight recorder's capture. */
PMCTRACE__FN int pmctrace__reader_is_outside(const pmctrace_reader *reader, uint64_t start_ns, uint64_t span_ns) {
    return reader->has_span && (start_ns + span_ns < reader->from_ns || start_ns > reader->until_ns);
}

/* A save holds whole blocks, so the first and last also have some of what happened around its span. */
PMCTRACE__FN void pmctrace__reader_trim(pmctrace_reader *reader) {
    pmctrace_block *block = &reader->block;
    size_t count = 0;
    for (const pmctrace_event *event = reader->events; event < reader->events + block->event_count; event++) {
        int is_state = event->kind <= PMCTRACE_EVENT_THREAD_ENDED && event->kind != PMCTRACE_EVENT_WAITS_LOST;
        if (event->kind == PMCTRACE_EVENT_KEPT) {
            reader->has_span = 1;
            reader->from_ns = event->time_ns;
            reader->until_ns = event->time_ns + event->span_ns;
        }
        if (!pmctrace__reader_is_outside(reader, event->time_ns, is_state ? reader->from_ns : event->span_ns))
            reader->events[count++] = *event;
    }
    block->event_count = count;
    if (!reader->has_span) return;
    count = 0;
    for (pmctrace_result *result = reader->results; result < reader->results + block->result_count; result++) {
        if (result->id && (result->start_ns < reader->from_ns || result->start_ns + result->wall_ns > reader->until_ns))
            result->flags |= PMCTRACE_LOST_CHILD;
        if (!pmctrace__reader_is_outside(reader, result->start_ns, result->wall_ns)) reader->results[count++] = *result;
    }
    block->result_count = count;
    count = 0;
    for (const pmctrace_sample *sample = reader->samples; sample < reader->samples + block->sample_count; sample++)
        if (!pmctrace__reader_is_outside(reader, sample->time_ns, 0)) reader->samples[count++] = *sample;
    block->sample_count = count;
}

/* Keeps the first block's info. A later one must name the same counters, or its numbers would be taken for others. */
PMCTRACE__FN int pmctrace__reader_take_info(pmctrace_reader *reader, const pmctrace_capture_info *info) {
    if (!reader->has_info) pmctrace__keep_info(&reader->kept, info);
    reader->has_info = 1;
    if (info->counter_count != reader->kept.info.counter_count) return 0;
    for (uint32_t i = 0; i < info->counter_count; i++)
        if (strcmp(info->counter_names[i], reader->kept.info.counter_names[i]) != 0) return 0;
    return 1;
}

/* Decodes a stream from its records on. `info` is a block's, or NULL for a part. */
PMCTRACE__FN int pmctrace__reader_decode_records(pmctrace_reader *reader, const pmctrace_capture_info *info) {
    pmctrace__codec *codec = &reader->codec;
    reader->block.result_count = reader->block.sample_count = reader->block.event_count = reader->caller_count = 0;
    if (reader->record_count > PMCTRACE__BLOCK_RECORDS) return 0;
    for (uint32_t i = 0; i < reader->record_count; i++)
        if (codec->bits.at > codec->end || !pmctrace__reader_record(reader)) return 0;
    uint64_t samples_lost = pmctrace__code_trailer(codec, 0, 0, 0);
    if ((codec->bits.at + 7) / 8 != codec->end / 8 || (info && !pmctrace__reader_take_info(reader, info))) return 0;
    if (codec->bits.format == 1 || reader->kept.info.blocks_lost) pmctrace__reader_add_flags(reader);
    pmctrace__reader_trim(reader);
    reader->block.until_ns = codec->until_ms * PMCTRACE__MS;
    if (pmctrace__reader_is_outside(reader, 0, reader->block.until_ns)) reader->samples_lost_before = samples_lost;
    reader->kept.info.samples_lost = pmctrace__minus(samples_lost, reader->samples_lost_before);
    return 1;
}

PMCTRACE__FN int pmctrace__reader_decode_block(pmctrace_reader *reader, uint8_t *block, size_t size, uint32_t format) {
    pmctrace_capture_info info = reader->kept.info;
    if (size > PMCTRACE__BLOCK_BYTES) return 0;
    reader->block.thread_count = 0;
    pmctrace__codec_begin_block(&reader->codec, block, size, format);
    pmctrace__code_info(&reader->codec, 0, &info);
    if (info.counter_count > PMCTRACE_MAX_COUNTERS || !pmctrace__reader_decode_records(reader, &info)) return 0;
    reader->bytes_left = format >= 3 && !reader->is_complete ? PMCTRACE__BLOCK_BYTES - size : 0;
    reader->crc = pmctrace__get32(block + PMCTRACE__CRC_AT);
    return 1;
}

/* Takes the part that starts here, if one does and is good. */
PMCTRACE__FN int pmctrace__reader_take_part(pmctrace_reader *reader) {
    enum { FRAME_BYTES = PMCTRACE__PART_HEADER_BYTES + PMCTRACE__CRC_BYTES };
    size_t bytes_left = reader->bytes_left;
    reader->bytes_left = 0;
    if (!bytes_left || !pmctrace__reader_fill(reader, FRAME_BYTES)) return 0;
    uint32_t header = pmctrace__get32(reader->window + reader->start), size = header & 0xFFFF;
    if (size <= FRAME_BYTES || size > bytes_left || !pmctrace__reader_fill(reader, size)) return 0;
    uint8_t *part = reader->window + reader->start;
    reader->crc = pmctrace__crc(&reader->codec, reader->crc, part, size - PMCTRACE__CRC_BYTES);
    if (reader->crc != pmctrace__get32(part + size - PMCTRACE__CRC_BYTES)) return 0;
    reader->record_count = header >> 16;
    pmctrace__codec_begin_stream(&reader->codec, part + PMCTRACE__PART_HEADER_BYTES, size - FRAME_BYTES);
    if (!pmctrace__reader_decode_records(reader, NULL)) {
        pmctrace__opens_forget(&reader->opens, 0);
        return 0;
    }
    reader->next_number++;
    reader->start += size;
    reader->block.bytes_read = reader->position += size;
    reader->bytes_left = bytes_left - size;
    return 1;
}

/* The format, if these bytes start as a block does; else 0. */
PMCTRACE__FN uint32_t pmctrace__format_of(const uint8_t *block) {
    return memcmp(block, "pmctrace", 8) == 0 && !block[PMCTRACE__FORMAT_AT + 1] ? block[PMCTRACE__FORMAT_AT] : 0u;
}

/* Passes over bytes until a block with a right checksum, and returns its size, or 0 if there is none. */
PMCTRACE__FN size_t pmctrace__reader_find_block(pmctrace_reader *reader) {
    for (; pmctrace__reader_fill(reader, PMCTRACE__HEADER_BYTES); reader->start++, reader->position++) {
        const uint8_t *block = reader->window + reader->start;
        if (!reader->has_magic && reader->position > 1 << 20) break; /* a foreign file, and perhaps an endless one */
        if (!pmctrace__format_of(block) || reader->summed_in_vain / 16 > reader->position + 65536) continue;
        size_t size = pmctrace__get32(block + PMCTRACE__SIZE_AT) & 0xFFFF;
        if (size < PMCTRACE__HEADER_BYTES || !pmctrace__reader_fill(reader, size)) continue;
        block = reader->window + reader->start;
        if (pmctrace__get32(block + PMCTRACE__CRC_AT) == pmctrace__block_crc(&reader->codec, block, size)) return size;
        reader->summed_in_vain += size;
    }
    return 0;
}

/* The number of the block that starts here, whole or not; 0 if none does. */
PMCTRACE__FN uint32_t pmctrace__reader_peek_number(pmctrace_reader *reader) {
    if (!pmctrace__reader_fill(reader, PMCTRACE__HEADER_BYTES)) return 0;
    const uint8_t *block = reader->window + reader->start;
    return pmctrace__format_of(block) ? pmctrace__get32(block + PMCTRACE__NUMBER_AT) : 0;
}

/* Decodes the next good part, or block of a known kind, which may be empty. Keeps count of what lay before it. */
PMCTRACE__FN int pmctrace__reader_advance(pmctrace_reader *reader) {
    if (pmctrace__reader_take_part(reader)) return 1;
    for (;;) {
        uint64_t from = reader->position;
        uint32_t number_at_from = pmctrace__reader_peek_number(reader), lost_before = reader->kept.info.blocks_lost;
        size_t size = pmctrace__reader_find_block(reader);
        if (!size) {
            reader->kept.info.lacks_end |=
                !reader->is_complete || reader->position > from || reader->start < reader->end;
            return 0;
        }
        uint8_t *block = reader->window + reader->start;
        uint32_t format = pmctrace__format_of(block), kind = pmctrace__get32(block + PMCTRACE__FORMAT_AT) >> 16;
        uint32_t number = pmctrace__get32(block + PMCTRACE__NUMBER_AT);
        uint32_t record_count = pmctrace__get32(block + PMCTRACE__SIZE_AT) >> 16;
        int is_known = format <= PMCTRACE__FORMAT;
        int is_resumed = reader->has_jumped || (format >= 3 && kind == PMCTRACE__RESUMED_BLOCK);
        int is_repeat = !is_resumed && number && number + 1 == reader->next_number;
        int is_same = is_repeat && record_count == reader->record_count;
        int follows_junk = reader->position > from && !(number && number == number_at_from); /* not its own cut copy */
        int is_misplaced = number > reader->next_number || (number && number < reader->next_number && !is_same);
        if (format < 3 && !is_resumed && number > reader->next_number)
            reader->kept.info.blocks_lost += number - reader->next_number;
        else reader->kept.info.blocks_lost += !is_resumed && (follows_junk || is_misplaced);
        if (!number && reader->next_number && !reader->has_jumped) { /* another capture was joined on */
            reader->samples_lost_before = 0;
            reader->has_span = 0;
            reader->kept.info.lacks_end |= !reader->is_complete;
            memset(reader->ended, 0, sizeof reader->ended);
            memset(reader->losses, 0, sizeof reader->losses);
        }
        if (!number || is_resumed || reader->kept.info.blocks_lost != lost_before)
            pmctrace__opens_forget(&reader->opens, 0);
        reader->next_number = number + 1;
        reader->record_count = record_count;
        reader->has_magic = 1;
        reader->has_jumped = 0;
        reader->start += size;
        reader->block.bytes_read = reader->position += size;
        if (!is_known && !reader->has_info) {
            reader->newer_format = format;
            return 0;
        }
        int is_skipped = is_known && kind != PMCTRACE__USUAL_BLOCK && kind != PMCTRACE__LAST_BLOCK && !is_resumed;
        if (is_repeat || is_skipped) continue;
        reader->is_complete = kind == PMCTRACE__LAST_BLOCK;
        if (is_known && pmctrace__reader_decode_block(reader, block, size, format)) return 1;
        pmctrace__opens_forget(&reader->opens, 0);
        reader->kept.info.blocks_lost++;
    }
}

/* At the end of a capture that was cut short or saved: makes blocks of the brackets that were open, children first. */
PMCTRACE__FN int pmctrace__reader_take_opens(pmctrace_reader *reader) {
    const uint32_t chain_count = PMCTRACE__COUNT(reader->opens.chains);
    pmctrace_block *block = &reader->block;
    block->result_count = block->sample_count = block->event_count = block->thread_count = 0;
    uint64_t until_ns = reader->has_span ? pmctrace__min(block->until_ns, reader->until_ns) : block->until_ns;
    if ((reader->is_complete && !reader->has_span) || !reader->opens.count) return 0;
    for (; reader->chains_done < chain_count * PMCTRACE_MAX_OPEN; reader->chains_done++) {
        uint32_t depth = PMCTRACE_MAX_OPEN - 1 - reader->chains_done / chain_count;
        for (pmctrace__announced *open = reader->opens.chains[reader->chains_done % chain_count]; open;
             open = open->next) {
            if (open->result.depth != depth || open->result.wall_ns) continue;
            if (block->result_count == PMCTRACE__BLOCK_THREADS) return 1;
            open->result.wall_ns = pmctrace__max(pmctrace__minus(until_ns, open->result.start_ns), 1);
            open->result.counter_count = reader->kept.info.counter_count;
            reader->results[block->result_count++] = open->result;
            if (open->thread.thread_id) reader->threads[block->thread_count++] = open->thread;
        }
    }
    return block->result_count != 0;
}

int pmctrace_reader_next(pmctrace_reader *reader, pmctrace_block *out) {
    if (out) memset(out, 0, sizeof *out);
    while (reader && (reader->is_waiting || pmctrace__reader_advance(reader) || pmctrace__reader_take_opens(reader))) {
        reader->is_waiting = 0;
        if (!reader->block.result_count && !reader->block.sample_count && !reader->block.event_count) continue;
        if (out) *out = reader->block;
        return 1;
    }
    return 0;
}

void pmctrace_reader_jump(pmctrace_reader *reader, uint64_t position) {
    if (!reader || reader->path) return;
    reader->position = position;
    reader->start = reader->end = reader->bytes_left = 0;
    reader->is_waiting = reader->is_complete = reader->is_drained = 0;
    reader->chains_done = reader->kept.info.lacks_end = 0;
    reader->has_jumped = 1;
    pmctrace__opens_forget(&reader->opens, 0);
}

const pmctrace_capture_info *pmctrace_reader_info(const pmctrace_reader *reader) {
    static const pmctrace_capture_info none = {"", {NULL}, 0, 0, 0, "", 0, {0, {0}}, 0, 0, 0, 0};
    return reader ? &reader->kept.info : &none;
}

pmctrace_status pmctrace_reader_close(pmctrace_reader *reader, pmctrace_error *error) {
    static const char cut[] = "The capture is incomplete: its program was killed or is still running, or the file was "
                              "cut short. Every whole block was read.";
    pmctrace_error outcome;
    pmctrace__clear_error(&outcome);
    if (!reader) {
        pmctrace__clear_error(error);
        return PMCTRACE_OK;
    }
    if (reader->file.failure) {
        pmctrace__fail_file(&reader->file, "read", reader->path, &outcome);
    } else if (reader->newer_format) {
        pmctrace__fail(&outcome, PMCTRACE_BAD_CONFIG, 0,
                       "The capture is in format %u, and this program reads up to format %u; build it with a newer "
                       "pmctrace.h.",
                       (unsigned)reader->newer_format, (unsigned)PMCTRACE__FORMAT);
    } else if (!reader->has_info) {
        pmctrace__fail(&outcome, PMCTRACE_BAD_CONFIG, 0,
                       reader->has_magic ? "The capture is incomplete, and holds no whole block; record it again."
                       : reader->end     ? "The file is not a pmctrace capture; give one that pmctrace_record wrote."
                                         : "The file is empty; give a capture that pmctrace_record wrote.");
    } else if (reader->kept.info.blocks_lost) {
        pmctrace__fail(&outcome, PMCTRACE_LOST, 0, "The capture is damaged: %u of its blocks had to be left out. %s",
                       (unsigned)reader->kept.info.blocks_lost,
                       reader->kept.info.lacks_end ? cut : "The rest were read.");
    } else if (reader->kept.info.lacks_end) {
        pmctrace__fail(&outcome, PMCTRACE_LOST, 0, cut);
    }
    if (reader->path) pmctrace__file_close(&reader->file);
    pmctrace__opens_forget(&reader->opens, 0);
    pmctrace__release(reader);
    if (error) *error = outcome;
    return outcome.status;
}

/* From a path, or else from the callback. */
PMCTRACE__FN pmctrace_reader *pmctrace__reader_open(const char *path, pmctrace_read_fn *read, void *user,
                                                    pmctrace_error *error) {
    pmctrace__clear_error(error);
    if (!path && !read) {
        pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0, "There is nothing to read from; give a path or a read function.");
        return NULL;
    }
    size_t path_size = path ? strlen(path) + 1 : 0;
    pmctrace_reader *reader = (pmctrace_reader *)pmctrace__allocate(sizeof *reader + path_size);
    if (!reader) return pmctrace__out_of_memory(error), (pmctrace_reader *)NULL;
    if (path && !pmctrace__file_open(&reader->file, path, PMCTRACE__TO_READ)) {
        pmctrace__fail_file(&reader->file, "open", path, error);
        pmctrace__release(reader);
        return NULL;
    }
    reader->read = path ? pmctrace__file_read : read;
    reader->user = path ? &reader->file : user;
    if (path) reader->path = (const char *)memcpy(reader + 1, path, path_size);
    reader->block.results = reader->results;
    reader->block.samples = reader->samples;
    reader->block.events = reader->events;
    reader->block.threads = reader->threads;
    /* The format is noted now, in case a newer one frames its blocks otherwise. */
    pmctrace__reader_fill(reader, PMCTRACE__SIZE_AT);
    uint32_t format = pmctrace__format_of(reader->window);
    reader->has_magic = format || (reader->end <= PMCTRACE__FORMAT_AT && memcmp(reader->window, "pmctrace", 8) == 0);
    reader->is_waiting = pmctrace__reader_advance(reader);
    if (reader->is_waiting) return reader;
    if (format > PMCTRACE__FORMAT) reader->newer_format = format;
    pmctrace_reader_close(reader, error);
    return NULL;
}

pmctrace_reader *pmctrace_reader_open(const char *path, pmctrace_error *error) {
    return pmctrace__reader_open(path, NULL, NULL, error);
}

pmctrace_reader *pmctrace_reader_open_with(pmctrace_read_fn *read, void *user, pmctrace_error *error) {
    return pmctrace__reader_open(NULL, read, user, error);
}

/* ==== @publish ==== */
/* Results as TraceLogging events. Each event carries its own layout, so there is no manifest to build or register. */
#ifdef _WIN32

static const uint8_t pmctrace__provider_traits[] = {11, 0, 'p', 'm', 'c', 't', 'r', 'a', 'c', 'e', 0}; /* size, name */
#define PMCTRACE__NO_PROVIDER UINT64_MAX

/* Tries once. The GUID is the standard hash of the name, which lets tools find the provider as *pmctrace. Without the
   traits, ETW would take the layouts for values, and no tool could read the events. */
PMCTRACE__FN REGHANDLE pmctrace__provider(pmctrace *tracer) {
    static const GUID guid = {0xdfd74d5c, 0x7bc1, 0x5791, {0xe7, 0xe0, 0x19, 0xe1, 0x23, 0x50, 0x44, 0xc5}};
    enum { SET_TRAITS = 2 };
    typedef ULONG(WINAPI * set_fn)(REGHANDLE, int, const void *, ULONG);
    pmctrace__atomic *provider = &PMCTRACE__ETW(tracer)->provider;
    REGHANDLE handle = pmctrace__load(provider);
    if (handle) return handle;
    set_fn set = (set_fn)pmctrace__look_up(L"advapi32.dll", "EventSetInformation");
    int is_registered = set && EventRegister(&guid, NULL, NULL, &handle) == 0;
    int works =
        is_registered && set(handle, SET_TRAITS, pmctrace__provider_traits, sizeof pmctrace__provider_traits) == 0;
    int is_first = pmctrace__swap_if(provider, 0, works ? handle : PMCTRACE__NO_PROVIDER);
    if (is_registered && !(works && is_first)) EventUnregister(handle);
    return pmctrace__load(provider);
}

/* The event's layout: its size, a tag, its name, then each field's name and type. The values follow in this order. Type
   0x0a is a 64-bit number, 0x02 a string, 0x82 0x23 a UTF-8 string, and 0x88 0x06 a thread id. */
PMCTRACE__FN size_t pmctrace__event_layout(const char *const *names, uint32_t count, uint8_t *out) {
    static const char fixed[] = "\0\0\0Bracket\0label\0\x82\x23status\0\x02thread\0\x88\x06start_ns\0\x0a"
                                "duration_ns\0\x0a"
                                "cpu_ns\0\x0a"
                                "age_ns\0\x0atag\0\x0aitems\0\x0a";
    size_t size = sizeof fixed - 1;
    memcpy(out, fixed, size);
    for (uint32_t i = 0; i < count; i++) {
        memcpy(out + size, names[i], strlen(names[i]) + 1);
        size += strlen(names[i]) + 1;
        out[size++] = 0x0a;
    }
    out[0] = (uint8_t)size;
    out[1] = (uint8_t)(size >> 8);
    return size;
}

PMCTRACE__FN void pmctrace__describe_data(EVENT_DATA_DESCRIPTOR *data, const void *bytes, size_t size, ULONG type) {
    data->Ptr = (uintptr_t)bytes;
    data->Size = (ULONG)size;
    data->Reserved = type;
}

size_t pmctrace_publish(pmctrace *tracer, const pmctrace_result *results, size_t count) {
    static const EVENT_DESCRIPTOR event = {0, 0, 11, 4, 0, 0, 0}; /* TraceLogging's channel; informational */
    enum { VALUE, LAYOUT, TRAITS, NUMBERS = 6 };
    REGHANDLE handle = tracer ? pmctrace__provider(tracer) : PMCTRACE__NO_PROVIDER;
    if (handle == PMCTRACE__NO_PROVIDER || !results || !EventEnabled(handle, &event)) return 0;
    const char *names[PMCTRACE_MAX_COUNTERS];
    uint32_t counter_count = pmctrace__counter_names(tracer, names);
    uint8_t layout[128 + PMCTRACE_MAX_COUNTERS * (PMCTRACE_MAX_NAME + 1)];
    EVENT_DATA_DESCRIPTOR data[7];
    size_t written = 0;
    pmctrace__describe_data(&data[0], pmctrace__provider_traits, sizeof pmctrace__provider_traits, TRAITS);
    pmctrace__describe_data(&data[1], layout, pmctrace__event_layout(names, counter_count, layout), LAYOUT);
    pmctrace__describe_data(&data[3], "", 1, VALUE); /* ends the label, which may have been cut */
    for (const pmctrace_result *result = results; result < results + count; result++) {
        const char *label = result->label ? result->label : "", *status = pmctrace_status_name(result->status);
        uint64_t age_ns = pmctrace__minus(pmctrace_now_ns(tracer), result->start_ns);
        uint64_t numbers[NUMBERS + PMCTRACE_MAX_COUNTERS] = {result->start_ns, result->wall_ns, result->cpu_ns,
                                                             age_ns,           result->tag,     result->items};
        memcpy(numbers + NUMBERS, result->counters, sizeof result->counters);
        pmctrace__describe_data(&data[2], label, pmctrace__cut_length(label, PMCTRACE_MAX_LABEL - 1), VALUE);
        pmctrace__describe_data(&data[4], status, strlen(status) + 1, VALUE);
        pmctrace__describe_data(&data[5], &result->thread_id, sizeof result->thread_id, VALUE);
        pmctrace__describe_data(&data[6], numbers, (NUMBERS + counter_count) * sizeof *numbers, VALUE);
        written += EventWriteTransfer(handle, &event, NULL, NULL, PMCTRACE__COUNT(data), data) == 0;
    }
    return written;
}

#else  /* no other system has TraceLogging */
size_t pmctrace_publish(pmctrace *tracer, const pmctrace_result *results, size_t count) {
    (void)tracer, (void)results, (void)count;
    return 0;
}
#endif /* _WIN32 */

/* ==== @marks ==== */
/* Frames, plots and messages, on their way from any thread to the recorder's. Each kind has a queue of its own, so that
   a flood of one pushes out no other. A queue that is full refuses, and counts what it refused. */

typedef struct pmctrace__queued_mark { /* in the queue of messages, the text follows it */
    pmctrace__atomic sealed;           /* its number in the queue plus one, once it is whole */
    uint64_t ticks;
    uint64_t number; /* of a frame */
    double value;
    const char *name;
    uint32_t thread_id;
    uint32_t is_cut;
} pmctrace__queued_mark;

typedef struct pmctrace__mark_queue {
    char *marks; /* this and the next two are set once */
    size_t stride;
    uint64_t capacity;
    pmctrace__atomic claimed; /* any thread raises these two */
    pmctrace__atomic refused;
    char apart_1[PMCTRACE__APART];
    pmctrace__atomic taken; /* the recorder's thread writes the rest */
    uint64_t reported;      /* of those refused */
    uint64_t last_ns;       /* of the latest mark that it took */
    char apart_2[PMCTRACE__APART];
} pmctrace__mark_queue;

enum { PMCTRACE__MARK_KINDS = 3 };

typedef struct pmctrace__marks {                       /* a recorder starts with this, and it outlives each recording */
    pmctrace__mark_queue queues[PMCTRACE__MARK_KINDS]; /* by kind, from PMCTRACE_EVENT_FRAME on */
    pmctrace__atomic frames;                           /* calls in this recording */
    pmctrace__range lasting;                           /* a plot's name outside this is copied */
} pmctrace__marks;

PMCTRACE__FN int pmctrace__marks_create(pmctrace__marks *marks, pmctrace__arena *arena) {
    static const uint32_t capacities[] = {4096, PMCTRACE_MAX_PLOTS, PMCTRACE_MAX_MESSAGES};
    marks->lasting = pmctrace__constant_data();
    for (int i = 0; i < PMCTRACE__MARK_KINDS; i++) {
        pmctrace__mark_queue *queue = &marks->queues[i];
        int has_text = PMCTRACE_EVENT_FRAME + i == PMCTRACE_EVENT_MESSAGE;
        queue->stride = sizeof(pmctrace__queued_mark) + (has_text ? PMCTRACE_MAX_MESSAGE : 0u);
        queue->capacity = capacities[i];
        queue->marks = (char *)pmctrace__arena_take(arena, queue->stride * capacities[i]);
        if (!queue->marks) return 0;
    }
    return 1;
}

PMCTRACE__FN pmctrace__queued_mark *pmctrace__mark_at(const pmctrace__mark_queue *queue, uint64_t n) {
    return (pmctrace__queued_mark *)(void *)(queue->marks + (size_t)(n & (queue->capacity - 1)) * queue->stride);
}

PMCTRACE__FN void pmctrace__put_mark(pmctrace_event_kind kind, const char *text, double value) {
    pmctrace *tracer = pmctrace_default();
    if (!tracer || !tracer->owner) return;
    pmctrace__marks *marks = (pmctrace__marks *)tracer->owner;
    pmctrace__mark_queue *queue = &marks->queues[kind - PMCTRACE_EVENT_FRAME];
    uint64_t number = kind == PMCTRACE_EVENT_FRAME ? pmctrace__add(&marks->frames, 1) : 0, n;
    if (pmctrace__state_of(tracer) != PMCTRACE__COUNTING) return;
    const pmctrace__slot *slot = pmctrace__os_current(tracer);
    uint32_t thread_id = slot ? (uint32_t)pmctrace__load(&slot->holder.thread_id) : pmctrace__thread_id();
    const char *name = kind == PMCTRACE_EVENT_PLOT ? text : NULL;
    if (!pmctrace__lies_in(&marks->lasting, name)) name = pmctrace__copy_label(&tracer->labels, name);
    uint64_t ticks = pmctrace__ticks(&tracer->clock);
    do {
        n = pmctrace__load(&queue->claimed);
        if (n < pmctrace__load(&queue->taken) + queue->capacity) continue;
        pmctrace__add(&queue->refused, 1);
        return;
    } while (!pmctrace__swap_if(&queue->claimed, n, n + 1));
    pmctrace__queued_mark *mark = pmctrace__mark_at(queue, n);
    mark->ticks = ticks;
    mark->number = number;
    mark->value = value;
    mark->name = name;
    mark->thread_id = thread_id;
    if (kind == PMCTRACE_EVENT_MESSAGE)
        mark->is_cut = text[strlen(pmctrace__copy_text((char *)(mark + 1), PMCTRACE_MAX_MESSAGE, text))] != 0;
    pmctrace__store(&mark->sealed, n + 1);
}

void pmctrace_frame(void) { pmctrace__put_mark(PMCTRACE_EVENT_FRAME, NULL, 0); }
void pmctrace_plot(const char *name, double value) { pmctrace__put_mark(PMCTRACE_EVENT_PLOT, name ? name : "", value); }
void pmctrace_message(const char *text) { pmctrace__put_mark(PMCTRACE_EVENT_MESSAGE, text ? text : "", 0); }

/* Gives the next mark of a kind, or once there is none, those that were refused as a gap. A message is copied to
   `text`. Marks from before this recording are passed over. After the stop, a thread may still be writing one: that
   and all behind it are in the gap too. */
PMCTRACE__FN int pmctrace__take_mark(pmctrace *tracer, pmctrace_event_kind kind, char text[PMCTRACE_MAX_MESSAGE],
                                     pmctrace_event *out) {
    pmctrace__mark_queue *queue = &((pmctrace__marks *)tracer->owner)->queues[kind - PMCTRACE_EVENT_FRAME];
    uint64_t refused = pmctrace__load(&queue->refused);
    for (uint64_t n = queue->taken; pmctrace__load(&pmctrace__mark_at(queue, n)->sealed) == n + 1; n++) {
        const pmctrace__queued_mark *mark = pmctrace__mark_at(queue, n);
        int is_current = mark->ticks >= pmctrace__load(&tracer->clock.origin);
        *out = pmctrace__event_at(kind, mark->thread_id, pmctrace__ns_at(&tracer->clock, mark->ticks));
        out->count = mark->number;
        out->value = mark->value;
        out->is_cut = mark->is_cut;
        out->text = kind == PMCTRACE_EVENT_MESSAGE
                        ? pmctrace__copy_text(text, PMCTRACE_MAX_MESSAGE, (const char *)(mark + 1))
                        : mark->name;
        pmctrace__store(&queue->taken, n + 1);
        if (refused == queue->reported) queue->last_ns = out->time_ns;
        if (is_current) return 1;
    }
    if (pmctrace__state_of(tracer) == PMCTRACE__STOPPED) refused += pmctrace__load(&queue->claimed) - queue->taken;
    if (refused <= queue->reported) return 0;
    *out = pmctrace__event_at(PMCTRACE_EVENT_MARKS_LOST, 0, queue->last_ns);
    out->other_id = (uint32_t)kind;
    out->count = refused - queue->reported;
    out->span_ns = pmctrace__minus(pmctrace_now_ns(tracer), queue->last_ns);
    queue->reported = refused;
    return 1;
}

/* ==== @kept ==== */
/* The flight recorder's memory: the latest blocks of a capture, and saving them as a capture of their own. Blocks can
   be read alone, so a save only renumbers them, and puts an event in front that tells readers what span is whole. */

#define PMCTRACE__KEPT_BLOCKS 8192 /* of 16 KB; while a save runs there may be twice as many */
/* Threads and their long waits are repeated once a second, so this much before a span tells the state at its start. */
#define PMCTRACE__LEAD_NS (1200 * PMCTRACE__MS)

typedef struct pmctrace__kept_block {
    struct pmctrace__kept_block *next_unused;
    uint64_t until_ns; /* none of its records, or of those before, ended later */
    size_t size;
    uint8_t bytes[PMCTRACE__BLOCK_BYTES];
} pmctrace__kept_block;

typedef struct pmctrace__span { /* what a save is to hold */
    uint64_t from_ns, until_ns;
    uint64_t end; /* the number of the first block that it does not need */
} pmctrace__span;

typedef struct pmctrace__kept { /* written under its lock, which is never held across a write */
    pmctrace__mutex lock;
    uint64_t keep_ns;    /* how old a block may get */
    uint64_t first, end; /* the blocks' numbers */
    uint64_t dropped_ns; /* until_ns of the latest block that was dropped */
    uint64_t capped_ns;  /* the same, of those that were dropped for room and not for their age */
    uint32_t saves;      /* under way; no block is dropped for its age meanwhile */
    uint32_t unsaved_hitches;
    pmctrace__kept_block *unused;
    pmctrace__kept_block *blocks[2 * PMCTRACE__KEPT_BLOCKS]; /* a ring */
} pmctrace__kept;

PMCTRACE__FN pmctrace__kept_block *pmctrace__kept_at(const pmctrace__kept *kept, uint64_t n) {
    return kept->blocks[n % PMCTRACE__COUNT(kept->blocks)];
}

PMCTRACE__FN void pmctrace__kept_drop_oldest(pmctrace__kept *kept, int is_for_room) {
    pmctrace__kept_block *block = pmctrace__kept_at(kept, kept->first++);
    kept->dropped_ns = block->until_ns;
    if (is_for_room) kept->capped_ns = block->until_ns;
    block->next_unused = kept->unused;
    kept->unused = block;
}

/* Several at a time, so that they fill their pages. */
PMCTRACE__FN void pmctrace__kept_grow(pmctrace__kept *kept, pmctrace__arena *arena) {
    enum { COUNT = 16 };
    pmctrace__kept_block *blocks = (pmctrace__kept_block *)pmctrace__arena_take(arena, COUNT * sizeof *blocks);
    for (int i = 0; blocks && i < COUNT; i++) {
        blocks[i].next_unused = kept->unused;
        kept->unused = &blocks[i];
    }
}

/* Returns 0 if there is no memory for even one block. */
PMCTRACE__FN int pmctrace__kept_add(pmctrace__kept *kept, pmctrace__arena *arena, const void *bytes, size_t size,
                                    uint64_t until_ns) {
    pmctrace__lock(&kept->lock);
    while (!kept->saves && kept->first < kept->end &&
           pmctrace__kept_at(kept, kept->first)->until_ns + kept->keep_ns < until_ns)
        pmctrace__kept_drop_oldest(kept, 0);
    while (kept->end - kept->first >= (kept->saves ? 2u : 1u) * PMCTRACE__KEPT_BLOCKS)
        pmctrace__kept_drop_oldest(kept, 1);
    if (!kept->unused) pmctrace__kept_grow(kept, arena);
    if (!kept->unused && kept->first < kept->end) pmctrace__kept_drop_oldest(kept, 1);
    pmctrace__kept_block *block = kept->unused;
    if (block) {
        kept->unused = block->next_unused;
        block->until_ns = until_ns;
        block->size = size;
        memcpy(block->bytes, bytes, size);
        kept->blocks[kept->end % PMCTRACE__COUNT(kept->blocks)] = block;
        kept->end++;
    }
    pmctrace__unlock(&kept->lock);
    return block != NULL;
}

typedef struct pmctrace__output { /* a file that the recorder has claimed, or will */
    char path[PMCTRACE_MAX_LABEL];
    pmctrace__file file;
} pmctrace__output;

#define PMCTRACE__NAME_ROOM 32 /* bytes of a path, for two numbers in its name */

PMCTRACE__FN int pmctrace__output_name(pmctrace__output *output, const char *path, pmctrace_error *error) {
    memset(&output->file, 0, sizeof output->file);
    pmctrace__copy_text(output->path, sizeof output->path, path);
    return strlen(path) + PMCTRACE__NAME_ROOM <= sizeof output->path ||
           pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0, "The path %q is over 4064 bytes long. Give a shorter one.",
                          path);
}

/* Puts a word and a number before the name's extension. */
PMCTRACE__FN void pmctrace__output_number(pmctrace__output *output, const char *word, uint32_t number) {
    char *dot = strrchr(output->path, '.'), extension[sizeof output->path];
    if (!dot || dot == output->path || strpbrk(dot - 1, "/\\")) dot = output->path + strlen(output->path);
    pmctrace__copy_text(extension, sizeof extension, dot);
    *dot = 0;
    pmctrace__append(output->path, sizeof output->path, "%s%u%s", word, (unsigned)number, extension);
}

/* Where another recorder holds the path, the process id goes into the name, and the message says so. A flight recorder
   holds its files only while it saves, so the same goes for a file that was written after the date since_ns. */
PMCTRACE__FN int pmctrace__output_claim(pmctrace__output *output, uint64_t since_ns, pmctrace_error *error) {
    int is_held;
    if (pmctrace__file_claim(&output->file, output->path, since_ns, &is_held)) return 1;
    if (is_held || pmctrace__file_date(output->path) > since_ns) { /* another user's cannot even be opened */
        pmctrace__fail(error, PMCTRACE_OK, 0, "Another program is using %q, so this capture is ", output->path);
        pmctrace__output_number(output, ".", pmctrace__process_id());
        pmctrace__append(error->message, sizeof error->message, "%q.", output->path);
        if (pmctrace__file_claim(&output->file, output->path, UINT64_MAX, &is_held)) return 1;
    }
    pmctrace__fail_file(&output->file, "create", output->path, error);
    return 0;
}

typedef struct pmctrace__save { /* for one thread at a time */
    pmctrace__kept *kept;
    pmctrace__output *output;
    pmctrace__atomic *bytes_written; /* by the library, in all */
    uint64_t next, end;              /* the blocks still to write; none once it is over */
    pmctrace_error error;
    pmctrace_capture capture;
} pmctrace__save;

PMCTRACE__FN size_t pmctrace__save_write(void *opaque, const void *bytes, size_t size) {
    pmctrace__save *save = (pmctrace__save *)opaque;
    pmctrace__add(save->bytes_written, size);
    return pmctrace__file_write(&save->output->file, bytes, size);
}

PMCTRACE__FN void pmctrace__save_end(pmctrace__save *save) {
    pmctrace__output *output = save->output;
    save->next = save->end;
    pmctrace__lock(&save->kept->lock);
    save->kept->saves--;
    pmctrace__unlock(&save->kept->lock);
    pmctrace__file_close(&output->file);
    if (output->file.failure) pmctrace__fail_file(&output->file, "write to", output->path, &save->error);
}

/* Into a file that has been claimed. The span has at least one block. */
PMCTRACE__FN void pmctrace__save_begin(pmctrace__save *save, const pmctrace_capture_info *info, pmctrace__span span,
                                       uint32_t keep_seconds) {
    pmctrace__kept *kept = save->kept;
    pmctrace__lock(&kept->lock);
    kept->saves++;
    pmctrace_event whole = pmctrace__event_at(PMCTRACE_EVENT_KEPT, 0, pmctrace__max(span.from_ns, kept->dropped_ns));
    whole.span_ns = pmctrace__minus(span.until_ns, whole.time_ns);
    whole.count = kept->capped_ns > span.from_ns ? keep_seconds : 0;
    whole.other_id = kept->unsaved_hitches;
    save->end = span.end;
    save->next = pmctrace__min(kept->first, span.end - 1);
    while (save->next + 1 < span.end &&
           pmctrace__kept_at(kept, save->next)->until_ns + PMCTRACE__LEAD_NS < whole.time_ns)
        save->next++;
    pmctrace__unlock(&kept->lock);
    memset(&save->capture, 0, sizeof save->capture);
    save->capture.config.info = *info;
    save->capture.config.write = pmctrace__save_write;
    save->capture.config.user = save;
    pmctrace__capture_start(&save->capture);
    pmctrace_capture_write_events(&save->capture, &whole, 1);
    if (pmctrace_capture_flush(&save->capture) != PMCTRACE_OK) pmctrace__save_end(save);
}

/* Writes one block, and returns whether there are more. */
PMCTRACE__FN int pmctrace__save_step(pmctrace__save *save) {
    pmctrace_capture *capture = &save->capture;
    if (save->next == save->end) return 0;
    pmctrace__lock(&save->kept->lock);
    const pmctrace__kept_block *block = pmctrace__kept_at(save->kept, save->next);
    size_t size = save->next++ >= save->kept->first ? block->size : 0;
    memcpy(capture->bytes, block->bytes, size);
    pmctrace__unlock(&save->kept->lock);
    uint32_t kind = pmctrace__get32(capture->bytes + PMCTRACE__FORMAT_AT) >> 16;
    if (size) pmctrace__capture_stamp(capture, size, save->next == save->end ? (uint32_t)PMCTRACE__LAST_BLOCK : kind);
    else
        pmctrace__fail(&save->error, PMCTRACE_LOST, 0,
                       "%q is incomplete: it was written so slowly that newer results needed the memory. Save to a "
                       "faster disk.",
                       save->output->path);
    capture->number++;
    if (!size || pmctrace__save_write(save, capture->bytes, size) != size || save->next == save->end)
        pmctrace__save_end(save);
    return save->next < save->end;
}

/* ==== @hitches ==== */
/* Finds the frames that the flight recorder is to save, from marks, or if there are none from brackets labelled
   "frame". A frame that was paused is no hitch, and neither is the time before the first mark. */

#define PMCTRACE__AFTER_HITCH_NS (PMCTRACE__SECOND / 2) /* is saved too */
#define PMCTRACE__HANG_NS PMCTRACE__SECOND              /* past the limit, a frame is saved without its end */

typedef struct pmctrace__hitches { /* the recorder's thread writes it */
    uint64_t limit_ns;             /* 0 if none are wanted */
    uint64_t marks;                /* the latest one's number plus one */
    uint64_t mark_ns;
    uint64_t hang_ns;  /* the start of the latest frame that was saved without its end, plus one */
    uint32_t waiting;  /* hitches that the next file is to hold */
    uint64_t first_ns; /* when the first of them began */
    uint64_t due_ns;   /* when that file is to end */
} pmctrace__hitches;

/* `frame` has a frame's thread, start, length and number. */
PMCTRACE__FN void pmctrace__see_frame(pmctrace__hitches *hitches, pmctrace_capture *capture, pmctrace_event frame,
                                      int has_ended) {
    const pmctrace__control *control = &capture->config.tracer->control;
    uint64_t end_ns = frame.time_ns + frame.span_ns;
    if (!hitches->limit_ns || frame.span_ns <= hitches->limit_ns + (has_ended ? 0 : PMCTRACE__HANG_NS)) return;
    if (!has_ended && hitches->hang_ns == frame.time_ns + 1) return;
    if (pmctrace__edges_until(control, end_ns) != pmctrace__edges_until(control, frame.time_ns)) return;
    if (!has_ended) hitches->hang_ns = frame.time_ns + 1;
    if (!hitches->waiting++) {
        hitches->first_ns = frame.time_ns;
        hitches->due_ns = end_ns + (has_ended ? PMCTRACE__AFTER_HITCH_NS : 0);
    }
    frame.kind = PMCTRACE_EVENT_HITCH;
    frame.is_cut = !has_ended;
    pmctrace_capture_write_events(capture, &frame, 1);
}

/* A frame's mark, or with has_ended 0 the present time. */
PMCTRACE__FN void pmctrace__see_mark(pmctrace__hitches *hitches, pmctrace_capture *capture, pmctrace_event mark,
                                     int has_ended) {
    uint64_t time_ns = mark.time_ns;
    mark.time_ns = hitches->mark_ns;
    mark.span_ns = pmctrace__minus(time_ns, hitches->mark_ns);
    if (hitches->marks && mark.count == hitches->marks) pmctrace__see_frame(hitches, capture, mark, has_ended);
    if (!has_ended) return;
    hitches->marks = mark.count + 1;
    hitches->mark_ns = time_ns;
}

PMCTRACE__FN void pmctrace__see_bracket(pmctrace__hitches *hitches, pmctrace_capture *capture,
                                        const pmctrace_result *result, uint64_t end_ns, int has_ended) {
    pmctrace_event frame = pmctrace__event_at(PMCTRACE_EVENT_FRAME, result->thread_id, result->start_ns);
    frame.span_ns = pmctrace__minus(end_ns, result->start_ns);
    frame.count = result->tag;
    if (!hitches->marks && result->id && result->label && pmctrace__same_name(result->label, "frame"))
        pmctrace__see_frame(hitches, capture, frame, has_ended);
}

/* ==== @recording ==== */
/* What the recorder's thread takes from a reusable tracer into a capture, and into a summary of each second if anybody
   asks for that. It follows no pointer into the program except to its constants, and never calls its allocator. While a
   write is stalled it takes no results, so the rings overwrite, and the capture then gets the gap. */

#define PMCTRACE__RECORDED_ROWS 768
#define PMCTRACE__FLUSH_NS (10 * PMCTRACE__MS)

typedef struct pmctrace__overlay { /* the rows of the latest second */
    pmctrace__atomic is_wanted;    /* any thread sets it, for good */
    pmctrace__mutex lock;          /* covers the next three fields */
    pmctrace_row *rows;            /* one of the buffers */
    size_t count;
    uint64_t stale_ns; /* from then on it is not the latest second, and the recorder must be stalled */
    pmctrace_row buffers[2][PMCTRACE__RECORDED_ROWS]; /* the recorder's thread fills the one that is not `rows` */
    pmctrace__labels labels; /* of the rows; apart from the tracer's, which the program may have filled */
} pmctrace__overlay;

typedef struct pmctrace__recording { /* record zeroes it, and then the recorder's thread writes it */
    pmctrace *tracer;
    pmctrace__overlay *overlay;
    pmctrace__worker worker;
    pmctrace__atomic rounds;  /* odd during one; others read it */
    pmctrace__atomic is_done; /* the capture is closed, and `error` is set; others read it */
    pmctrace_error error;
    int has_capture;                /* in a file, or kept in memory */
    pmctrace__output output;        /* its path is "" if there is none */
    pmctrace__kept *kept;           /* NULL unless it is a flight recorder; any thread uses it, under its lock */
    pmctrace__atomic bytes_written; /* to any file; any thread adds to it */
    pmctrace__hitches hitches;
    pmctrace__usage usage; /* as last plotted */
    uint64_t usage_due_ns;
    uint64_t flush_due_ns;
    uint64_t caught_up_ns; /* when it last emptied the rings */
    uint64_t writing_ns;   /* the time in writes since then */
    uint64_t announced_ns; /* the open brackets that began before this have been announced */
    uint64_t repeat_due_ns;
    uint64_t pauses_written;
    uint64_t pauses_from_ns; /* the others began after this */
    uint64_t pause_due_ns;   /* when to announce the one that has not ended */
    pmctrace__arena arena;
    pmctrace_summary *summary; /* in the arena; NULL until it is wanted */
    uint64_t second_ends_ns;
    pmctrace_result results[128];
    pmctrace_sample samples[128];
    pmctrace_event events[128];
    uint64_t events_due_ns;
    uint64_t waits_lost_ns; /* the end of the latest loss */
    uint64_t threads_due_ns;
    uint32_t thread_looks;
    pmctrace_capture capture;
    pmctrace_thread threads[PMCTRACE__MAX_SLOTS]; /* the process's living ones; capture.config has their number */
    pmctrace_event states[PMCTRACE__MAX_SLOTS];   /* the latest BLOCKED, PREEMPTED or RESUMED of each */
    uint16_t hints[1024];                         /* where in those a thread may be, by its id */
} pmctrace__recording;

PMCTRACE__FN size_t pmctrace__recording_write(void *opaque, const void *bytes, size_t size) {
    pmctrace__recording *recording = (pmctrace__recording *)opaque;
    uint64_t began_ns = pmctrace_now_ns(recording->tracer), until_ns = recording->capture.until_ms * PMCTRACE__MS;
    if (recording->kept)
        return pmctrace__kept_add(recording->kept, &recording->arena, bytes, size, until_ns) ? size : 0;
    pmctrace__add(&recording->bytes_written, size);
    size_t done = pmctrace__file_write(&recording->output.file, bytes, size);
    recording->writing_ns += pmctrace_now_ns(recording->tracer) - began_ns;
    return done;
}

PMCTRACE__FN void pmctrace__summarize(pmctrace__recording *recording, uint64_t now_ns) {
    pmctrace__overlay *overlay = recording->overlay;
    const char *names[PMCTRACE_MAX_COUNTERS];
    if (!recording->summary) {
        uint32_t name_count = pmctrace__counter_names(recording->tracer, names);
        recording->summary = pmctrace__summary_create(&recording->arena, names, name_count, 0);
        recording->second_ends_ns = now_ns + PMCTRACE__SECOND;
    }
    if (!recording->summary || now_ns < recording->second_ends_ns) return;
    pmctrace_row *rows = overlay->buffers[overlay->rows == overlay->buffers[0]];
    uint64_t recent_ns = pmctrace__minus(now_ns, PMCTRACE__SECOND / 2);
    size_t count = pmctrace__summary_take_rows(recording->summary, recent_ns, rows, PMCTRACE__RECORDED_ROWS);
    if (now_ns - recording->second_ends_ns > PMCTRACE__SECOND / 4) count = 0; /* a stall has made it far longer */
    for (size_t i = 0; i < count; i++) rows[i].label = pmctrace__copy_label(&overlay->labels, rows[i].label);
    recording->second_ends_ns = now_ns + PMCTRACE__SECOND;
    pmctrace__lock(&overlay->lock);
    overlay->rows = rows;
    overlay->count = count;
    overlay->stale_ns = now_ns + 3 * PMCTRACE__SECOND;
    pmctrace__unlock(&overlay->lock);
}

/* A recorder's user cannot drain more often, so a full ring is put down to where the time went. A reader forgets the
   open brackets at a gap, so they are announced again. */
PMCTRACE__FN void pmctrace__recording_see_gap(pmctrace__recording *recording, pmctrace_result *gap) {
    int was_writing = recording->writing_ns > (pmctrace_now_ns(recording->tracer) - recording->caught_up_ns) / 2;
    recording->repeat_due_ns = recording->pause_due_ns = 0;
    if (gap->cause != PMCTRACE_CAUSE_RING_FULL) return;
    gap->cause = was_writing ? PMCTRACE_CAUSE_SLOW_FILE : PMCTRACE_CAUSE_SLOW_RECORDER;
    if (was_writing) gap->tag = 0;
}

PMCTRACE__FN void pmctrace__announce(pmctrace__recording *recording, const pmctrace_result *open, uint64_t until_ns) {
    pmctrace__capture_open_bracket(&recording->capture, open);
    pmctrace__see_bracket(&recording->hitches, &recording->capture, open, until_ns, 0);
}

/* Announces the brackets of suspended fibers that began in a span. The lock is not held across a write. */
PMCTRACE__FN void pmctrace__announce_suspended(pmctrace__recording *recording, uint64_t from_ns, uint64_t until_ns) {
    pmctrace__fibers *fibers = &recording->tracer->fibers;
    pmctrace_result *opens = recording->results;
    const size_t room = PMCTRACE__COUNT(recording->results);
    for (size_t i = 0; pmctrace__load(&fibers->count) && i < PMCTRACE_MAX_SUSPENDED;) {
        size_t count = 0;
        if (!pmctrace__try_lock(&fibers->lock)) return; /* its holder may have crashed */
        for (; i < PMCTRACE_MAX_SUSPENDED && count < room / 4; i++)
            for (pmctrace__suspended *fiber = fibers->table[i]; fiber; fiber = fiber->other_fiber)
                for (pmctrace__suspended *entry = fiber; entry && count < room; entry = entry->inner)
                    count += pmctrace__read_open(recording->tracer, pmctrace__suspended_open(entry), &opens[count]) &&
                             opens[count].start_ns >= from_ns && opens[count].start_ns < until_ns;
        pmctrace__unlock(&fibers->lock);
        for (size_t k = 0; k < count; k++) pmctrace__announce(recording, &opens[k], until_ns);
    }
}

/* Announces each bracket that is open and began before until_ns, and all of them again twice a second. That also keeps
   the capture's time going in a hang. */
PMCTRACE__FN void pmctrace__announce_opens(pmctrace__recording *recording, uint64_t until_ns) {
    const pmctrace *tracer = recording->tracer;
    const pmctrace__slot *slot;
    uint64_t from_ns = recording->announced_ns;
    if (until_ns >= recording->repeat_due_ns) {
        recording->repeat_due_ns = until_ns + PMCTRACE__SECOND / 2;
        from_ns = 0;
    }
    recording->announced_ns = until_ns;
    for (uint32_t i = 0; (slot = pmctrace__next_slot(tracer, &i)) != NULL;)
        for (uint32_t index = 1; index <= PMCTRACE_MAX_OPEN; index++) {
            pmctrace_result open;
            if (pmctrace__read_open(tracer, pmctrace__open_at(slot, index), &open) && open.start_ns >= from_ns &&
                open.start_ns < until_ns)
                pmctrace__announce(recording, &open, until_ns);
        }
    pmctrace__announce_suspended(recording, from_ns, until_ns);
}

PMCTRACE__FN void pmctrace__write_pause(pmctrace__recording *recording, uint64_t start_ns, uint64_t end_ns,
                                        uint64_t tag) {
    pmctrace_result pause;
    pmctrace__no_result(PMCTRACE_OFF, PMCTRACE_CAUSE_PAUSED, &pause);
    pause.start_ns = start_ns;
    pause.wall_ns = pmctrace__minus(end_ns, start_ns);
    pause.tag = tag;
    pmctrace__capture_results(&recording->capture, &pause, 1);
}

/* Writes each pause that has ended, as the last one has once the tracer is stopped. If they have come faster than they
   can be kept, one record stands for them all. One that goes on is announced as an open bracket is. */
PMCTRACE__FN void pmctrace__write_pauses(pmctrace__recording *recording, int is_last) {
    const pmctrace__control *control = &recording->tracer->control;
    uint64_t from_ns = recording->pauses_from_ns, now_ns = pmctrace_now_ns(recording->tracer);
    uint64_t count = pmctrace__load(&control->edge_count), n = recording->pauses_written;
    for (; 2 * n + !is_last < count; n++) {
        uint64_t start_ns = pmctrace__edge_ns(control, 2 * n);
        uint64_t end_ns =
            2 * n + 1 < count ? pmctrace__edge_ns(control, 2 * n + 1) : pmctrace__load(&control->stopped_ns);
        uint64_t latest = pmctrace__load(&control->edge_count);
        if (latest - 2 * n < PMCTRACE__EDGES) {
            pmctrace__write_pause(recording, start_ns, end_ns, 0);
        } else {
            pmctrace__write_pause(recording, from_ns, pmctrace__edge_ns(control, latest / 2 * 2 - 1), latest / 2 - n);
            n = latest / 2 - 1;
        }
    }
    if (n != recording->pauses_written) recording->pause_due_ns = 0;
    recording->pauses_written = n;
    recording->pauses_from_ns = 2 * n < count ? pmctrace__min(now_ns, pmctrace__edge_ns(control, 2 * n)) : now_ns;
    if (2 * n >= count || now_ns < recording->pause_due_ns) return;
    pmctrace_result pause;
    pmctrace__no_result(PMCTRACE_OFF, PMCTRACE_CAUSE_PAUSED, &pause);
    pause.start_ns = recording->pauses_from_ns;
    pmctrace__capture_open_bracket(&recording->capture, &pause);
    recording->pause_due_ns = now_ns + PMCTRACE__SECOND / 2;
}

PMCTRACE__FN void pmctrace__recording_see_thread(pmctrace__recording *recording, const pmctrace_event *event) {
    uint16_t *hint = &recording->hints[pmctrace__spread(event->thread_id, PMCTRACE__COUNT(recording->hints))];
    size_t *count = &recording->capture.config.thread_count;
    size_t at = *hint < *count && recording->threads[*hint].thread_id == event->thread_id ? *hint : 0;
    while (at < *count && recording->threads[at].thread_id != event->thread_id) at++;
    *hint = (uint16_t)at;
    if (at == *count) {
        if (event->kind != PMCTRACE_EVENT_THREAD_STARTED || at == PMCTRACE__COUNT(recording->threads)) return;
        recording->threads[(*count)++].thread_id = event->thread_id;
        recording->states[at] = pmctrace__event_at(PMCTRACE_EVENT_RESUMED, event->thread_id, 0);
        pmctrace__thread_name(event->thread_id, recording->threads[at].name);
    } else if (event->kind == PMCTRACE_EVENT_THREAD_ENDED) {
        recording->threads[at] = recording->threads[--*count];
        recording->states[at] = recording->states[*count];
    } else if (event->kind <= PMCTRACE_EVENT_RESUMED && event->time_ns >= recording->states[at].time_ns) {
        recording->states[at] = *event;
    }
}

/* For a reader that starts in the middle: the threads, and the waits that are long. A wait whose end may have been
   lost, or fallen in a pause, is not repeated. */
PMCTRACE__FN void pmctrace__repeat_threads(pmctrace__recording *recording, uint64_t now_ns) {
    const pmctrace__control *control = &recording->tracer->control;
    uint64_t edges = pmctrace__load(&control->edge_count), known_ns = recording->waits_lost_ns;
    if (edges) known_ns = pmctrace__max(known_ns, pmctrace__edge_ns(control, edges - 1));
    for (const pmctrace_event *state = recording->states;
         state < recording->states + recording->capture.config.thread_count; state++) {
        pmctrace_event started = pmctrace__event_at(PMCTRACE_EVENT_THREAD_STARTED, state->thread_id, now_ns);
        pmctrace_capture_write_events(&recording->capture, &started, 1);
        if (state->kind != PMCTRACE_EVENT_RESUMED && state->time_ns > known_ns &&
            state->time_ns + PMCTRACE__SECOND / 10 < now_ns)
            pmctrace_capture_write_events(&recording->capture, state, 1);
    }
}

/* Threads often name themselves just after they start, so the newest few are asked each time, and all once a second. A
   block gives a thread's name once, so a change takes a new block. */
PMCTRACE__FN void pmctrace__recording_find_threads(pmctrace__recording *recording, uint64_t now_ns) {
    size_t count = recording->capture.config.thread_count;
    int has_new_block = 0;
    recording->threads_due_ns = now_ns + PMCTRACE__SECOND / 10;
    for (size_t i = recording->thread_looks++ % 10 ? (size_t)pmctrace__minus(count, 16) : 0; i < count; i++) {
        pmctrace_thread *thread = &recording->threads[i];
        pmctrace_event started = pmctrace__event_at(PMCTRACE_EVENT_THREAD_STARTED, thread->thread_id, now_ns);
        char name[PMCTRACE_MAX_NAME];
        pmctrace__thread_name(thread->thread_id, name);
        if (!name[0] || strcmp(name, thread->name) == 0) continue;
        memcpy(thread->name, name, sizeof name);
        if (!has_new_block++) pmctrace__capture_send(&recording->capture, PMCTRACE__USUAL_BLOCK);
        pmctrace_capture_write_events(&recording->capture, &started, 1);
    }
    if (recording->thread_looks % 10 == 0) pmctrace__repeat_threads(recording, now_ns);
    pmctrace__os_find_threads(recording->tracer);
}

/* The system's rings are small, so this runs more often than a flush. */
PMCTRACE__FN void pmctrace__recording_take_waits(pmctrace__recording *recording, uint64_t now_ns) {
    size_t count = PMCTRACE__COUNT(recording->events);
    if (!(recording->tracer->setup.has & PMCTRACE_HAS_WAITS)) return;
    if (now_ns >= recording->threads_due_ns) pmctrace__recording_find_threads(recording, now_ns);
    pmctrace__collect(recording->tracer);
    for (int batches = 0; count == PMCTRACE__COUNT(recording->events) && batches < 512; batches++) {
        count = pmctrace__take_switches(recording->tracer, recording->events, PMCTRACE__COUNT(recording->events));
        for (const pmctrace_event *event = recording->events; event < recording->events + count; event++) {
            if (event->kind != PMCTRACE_EVENT_WAITS_LOST) pmctrace__recording_see_thread(recording, event);
            else recording->waits_lost_ns = pmctrace__max(recording->waits_lost_ns, event->time_ns + event->span_ns);
            pmctrace_capture_write_events(&recording->capture, event, 1);
        }
    }
}

/* Takes at most a queueful of each kind, so that a flood does not hold up the results. */
PMCTRACE__FN void pmctrace__recording_take_marks(pmctrace__recording *recording, uint64_t now_ns) {
    char text[PMCTRACE_MAX_MESSAGE];
    pmctrace_event mark;
    for (int kind = PMCTRACE_EVENT_FRAME; kind <= PMCTRACE_EVENT_MESSAGE; kind++)
        for (int n = 0;
             n <= PMCTRACE_MAX_PLOTS && pmctrace__take_mark(recording->tracer, (pmctrace_event_kind)kind, text, &mark);
             n++) {
            if (recording->has_capture) pmctrace_capture_write_events(&recording->capture, &mark, 1);
            if (mark.kind == PMCTRACE_EVENT_FRAME)
                pmctrace__see_mark(&recording->hitches, &recording->capture, mark, 1);
        }
    mark = pmctrace__event_at(PMCTRACE_EVENT_FRAME, 0, now_ns);
    mark.count = recording->hitches.marks;
    pmctrace__see_mark(&recording->hitches, &recording->capture, mark, 0);
}

/* Plots how far a total has grown, or with no `last` a level. */
PMCTRACE__FN void pmctrace__plot_usage(pmctrace__recording *recording, const char *name, uint64_t now_ns,
                                       uint64_t value, uint64_t *last) {
    pmctrace_event plot = pmctrace__event_at(PMCTRACE_EVENT_PLOT, 0, now_ns);
    if (value == UINT64_MAX) return;
    plot.text = name;
    plot.value = (double)pmctrace__minus(value, last ? *last : 0);
    if (last) *last = pmctrace__max(*last, value);
    if ((!last || recording->usage_due_ns) && !pmctrace__was_off(recording->tracer, now_ns))
        pmctrace_capture_write_events(&recording->capture, &plot, 1);
}

PMCTRACE__FN void pmctrace__recording_plot_process(pmctrace__recording *recording, uint64_t now_ns) {
    pmctrace__usage usage = pmctrace__process_usage(), *last = &recording->usage;
    const pmctrace *tracer = recording->tracer;
    for (uint32_t i = 0; usage.bytes_read != UINT64_MAX && i < pmctrace__slot_count(tracer); i++)
        usage.bytes_read = pmctrace__minus(usage.bytes_read, pmctrace__load(&tracer->threads.slots[i]->bytes_read));
    if (usage.bytes_written != UINT64_MAX)
        usage.bytes_written = pmctrace__minus(usage.bytes_written, pmctrace__load(&recording->bytes_written));
    pmctrace__plot_usage(recording, "process: CPU ms", now_ns, usage.cpu_ms, &last->cpu_ms);
    pmctrace__plot_usage(recording, "process: resident bytes", now_ns, usage.resident_bytes, NULL);
    pmctrace__plot_usage(recording, "process: bytes read", now_ns, usage.bytes_read, &last->bytes_read);
    pmctrace__plot_usage(recording, "process: bytes written", now_ns, usage.bytes_written, &last->bytes_written);
    recording->usage_due_ns = now_ns + PMCTRACE__SECOND / 10;
}

PMCTRACE__FN void pmctrace__recording_write_sample(pmctrace__recording *recording, const pmctrace_sample *sample) {
    if (sample->module != &pmctrace__no_code) {
        pmctrace_capture_write_samples(&recording->capture, sample, 1);
        return;
    }
    pmctrace_event stack = pmctrace__event_at(PMCTRACE_EVENT_WAIT_STACK, sample->thread_id, sample->time_ns);
    stack.callers = sample->callers;
    stack.caller_count = sample->caller_count;
    stack.is_cut = sample->is_cut;
    pmctrace_capture_write_events(&recording->capture, &stack, 1);
}

/* Brings the capture up to date. Dead threads are looked for here, so that what they left open is in the capture
   however the program ends. */
PMCTRACE__FN void pmctrace__recording_flush(pmctrace__recording *recording, uint64_t now_ns, int is_last) {
    size_t count;
    if (!is_last) pmctrace__look_for_dead_threads(recording->tracer, 4);
    do {
        count = pmctrace__take_samples(recording->tracer, recording->samples, PMCTRACE__COUNT(recording->samples));
        for (size_t i = 0; recording->has_capture && i < count; i++)
            pmctrace__recording_write_sample(recording, &recording->samples[i]);
    } while (count == PMCTRACE__COUNT(recording->samples) || (is_last && count));
    recording->flush_due_ns = now_ns + PMCTRACE__FLUSH_NS;
    if (!recording->has_capture) return;
    pmctrace__write_pauses(recording, is_last);
    if (now_ns >= recording->usage_due_ns) pmctrace__recording_plot_process(recording, now_ns);
    if (!is_last) pmctrace__announce_opens(recording, pmctrace__minus(now_ns, 4 * PMCTRACE__MS));
    if (!recording->kept) pmctrace_capture_flush(&recording->capture);
}

/* Of recording->results. */
PMCTRACE__FN void pmctrace__recording_write_results(pmctrace__recording *recording, size_t count) {
    pmctrace_result *results = recording->results;
    for (size_t i = 0; i < count; i++)
        if (PMCTRACE__RARELY(!results[i].id)) pmctrace__recording_see_gap(recording, &results[i]);
    if (recording->has_capture) pmctrace__capture_results(&recording->capture, results, count);
    pmctrace_summary_add(recording->summary, results, count);
    for (size_t i = 0; recording->hitches.limit_ns && i < count; i++)
        if (results[i].wall_ns > recording->hitches.limit_ns)
            pmctrace__see_bracket(&recording->hitches, &recording->capture, &results[i],
                                  results[i].start_ns + results[i].wall_ns,
                                  results[i].cause != PMCTRACE_CAUSE_STILL_OPEN);
}

/* Takes `count` of a slot's results, or fewer if some are pending or must wait for other rings. The plain ones take the
   short way, and where there are none it takes ever more of the others at once. Returns how many are left. */
PMCTRACE__FN uint64_t pmctrace__recording_take_ring(pmctrace__recording *recording, pmctrace__slot *slot,
                                                    uint64_t count, int *must_merge) {
    uint64_t longest_ns = recording->hitches.limit_ns ? recording->hitches.limit_ns : INT64_MAX;
    uint64_t end = pmctrace__load_relaxed(&slot->drained) + count;
    for (uint64_t room = 1; count; room = pmctrace__min(2 * room, PMCTRACE__COUNT(recording->results))) {
        pmctrace__lock(&slot->tracer->drain.lock);
        uint64_t plain = recording->summary ? 0 : pmctrace__capture_plain(&recording->capture, slot, count, longest_ns);
        if (plain) room = 1;
        pmctrace__batch batch = {recording->results, recording->results + pmctrace__min(room, count - plain)};
        *must_merge |= pmctrace__drain_ring(slot, 0, &batch);
        pmctrace__unlock(&slot->tracer->drain.lock);
        pmctrace__recording_write_results(recording, (size_t)(batch.next - recording->results));
        count = pmctrace__minus(end, pmctrace__load_relaxed(&slot->drained));
        if (batch.next < batch.end) break;
    }
    return count;
}

/* Takes some of each thread's results, and returns whether more are waiting. It takes none that end meanwhile: a reader
   on a thread's heels would take away the very cache lines that the thread is writing. */
PMCTRACE__FN int pmctrace__recording_take_results(pmctrace__recording *recording, int is_last) {
    pmctrace *tracer = recording->tracer;
    pmctrace__slot *slot;
    int has_more = 0, must_merge = 0;
    for (uint32_t i = 0; (slot = pmctrace__next_slot(tracer, &i)) != NULL;) {
        uint64_t waiting = pmctrace__minus(pmctrace__load(&slot->stack.ended), pmctrace__load_relaxed(&slot->drained));
        uint64_t count = pmctrace__min(waiting, 128 + 8192 / pmctrace__slot_count(tracer));
        has_more |= !pmctrace__recording_take_ring(recording, slot, count, &must_merge) && count < waiting;
    }
    size_t count =
        pmctrace__take_results(tracer, must_merge || is_last, recording->results, PMCTRACE__COUNT(recording->results));
    pmctrace__recording_write_results(recording, count);
    return has_more || count >= (is_last ? 1 : PMCTRACE__COUNT(recording->results));
}

/* Returns whether more results are waiting. */
PMCTRACE__FN int pmctrace__recording_round(pmctrace__recording *recording, int is_last) {
    if (recording->has_capture && recording->capture.renames != pmctrace__capture_renames(&recording->capture))
        pmctrace__capture_send(&recording->capture, PMCTRACE__USUAL_BLOCK); /* a block gives a thread's name once */
    int has_more = pmctrace__recording_take_results(recording, is_last);
    uint64_t now_ns = pmctrace_now_ns(recording->tracer);
    if (!has_more) {
        recording->caught_up_ns = now_ns;
        recording->writing_ns = 0;
    }
    if (!is_last && pmctrace__load(&recording->overlay->is_wanted)) pmctrace__summarize(recording, now_ns);
    if (is_last || now_ns >= recording->events_due_ns) {
        recording->events_due_ns = now_ns + PMCTRACE__MS;
        pmctrace__recording_take_waits(recording, now_ns);
        pmctrace__recording_take_marks(recording, now_ns);
    }
    if (is_last ? !has_more : now_ns >= recording->flush_due_ns) pmctrace__recording_flush(recording, now_ns, is_last);
    return has_more;
}

/* ==== @flight ==== */
/* When the flight recorder saves. The recorder's thread "cuts" for each save: it announces the open brackets, waits for
   the results of all others, and ends the block. It writes a hitch's file itself, a block at a time between rounds. */

#define PMCTRACE__HITCH_FILES 20

typedef struct pmctrace__flight { /* the recorder's thread writes it, except where it says otherwise */
    pmctrace__kept kept;
    pmctrace__atomic cuts_asked; /* by pmctrace_save, under the recorder lock */
    pmctrace__atomic cuts_made;  /* of those; published after `cut` */
    pmctrace__span cut;          /* the latest for pmctrace_save */
    uint64_t saved_ns;    /* the date when pmctrace_save last wrote to the recording's path, or else of the start */
    uint64_t cutting_ns;  /* the time of the cut that is being made, or 0 */
    uint64_t cutting_for; /* cuts_asked at that time */
    pmctrace__hitches hitches;  /* as they were at that time */
    uint32_t files, in_file;    /* how many have been begun, and the hitches in the one under way */
    pmctrace_error hitch_error; /* the first */
    pmctrace__output own_output, callers_output;
    pmctrace__save own, callers; /* pmctrace_save writes the second, and its output */
} pmctrace__flight;

PMCTRACE__FN pmctrace__flight *pmctrace__flight_of(const pmctrace__recording *recording) {
    return (pmctrace__flight *)(void *)recording->kept;
}

PMCTRACE__FN int pmctrace__flight_create(pmctrace__recording *recording, pmctrace_error *error) {
    const pmctrace_config *config = &recording->tracer->setup.config;
    pmctrace__flight *flight = (pmctrace__flight *)pmctrace__arena_take(&recording->arena, sizeof *flight);
    if (!flight) return pmctrace__out_of_memory(error);
    recording->kept = flight->own.kept = flight->callers.kept = &flight->kept;
    recording->hitches.limit_ns = recording->output.path[0] ? config->hitch_ms * PMCTRACE__MS : 0;
    flight->own.bytes_written = flight->callers.bytes_written = &recording->bytes_written;
    flight->saved_ns = recording->tracer->setup.start_unix_ns;
    flight->own.output = &flight->own_output;
    flight->callers.output = &flight->callers_output;
    flight->kept.keep_ns = config->keep_seconds * PMCTRACE__SECOND + PMCTRACE__LEAD_NS;
    if (config->hitch_ms) flight->kept.keep_ns += config->hitch_ms * PMCTRACE__MS + 2 * PMCTRACE__HANG_NS;
    return 1;
}

/* Begins a save, with the seconds before span.from_ns too. If there is no file, the save is over and has an error. A
   file that is newer than since_ns is another recorder's. */
PMCTRACE__FN void pmctrace__flight_save(const pmctrace__recording *recording, pmctrace__save *save, pmctrace__span span,
                                        uint64_t since_ns) {
    uint32_t keep_seconds = recording->tracer->setup.config.keep_seconds;
    span.from_ns = pmctrace__minus(span.from_ns, keep_seconds * PMCTRACE__SECOND);
    pmctrace__clear_error(&save->error);
    if (pmctrace__output_claim(save->output, since_ns, &save->error))
        pmctrace__save_begin(save, &recording->capture.kept.info, span, keep_seconds);
}

/* Counts the hitches of a file that has failed, or that was not to be. */
PMCTRACE__FN void pmctrace__flight_miss(pmctrace__flight *flight, uint32_t count) {
    if (!flight->hitch_error.status && flight->own.error.status) flight->hitch_error = flight->own.error;
    pmctrace__lock(&flight->kept.lock);
    flight->kept.unsaved_hitches += count;
    pmctrace__unlock(&flight->kept.lock);
}

/* Writes one block of the hitch that is being saved, and returns whether there are more. */
PMCTRACE__FN int pmctrace__flight_write(pmctrace__recording *recording) {
    pmctrace__flight *flight = pmctrace__flight_of(recording);
    uint64_t began_ns = pmctrace_now_ns(recording->tracer);
    int has_more = pmctrace__save_step(&flight->own);
    recording->writing_ns += pmctrace_now_ns(recording->tracer) - began_ns;
    if (has_more) return 1;
    if (flight->own.error.status && flight->in_file) pmctrace__flight_miss(flight, flight->in_file);
    flight->in_file = 0;
    return 0;
}

/* Whoever waits for the recording to end sees that it goes on. */
PMCTRACE__FN void pmctrace__flight_write_all(pmctrace__recording *recording) {
    while (pmctrace__flight_write(recording)) pmctrace__bump(&recording->rounds, 2);
}

/* Begins to save the hitches that were taken, if there are any. */
PMCTRACE__FN void pmctrace__flight_save_hitches(pmctrace__recording *recording, pmctrace__span span) {
    pmctrace__flight *flight = pmctrace__flight_of(recording);
    if (!flight->hitches.waiting) return;
    span.from_ns = flight->hitches.first_ns;
    flight->in_file = flight->hitches.waiting;
    pmctrace__output_name(&flight->own_output, recording->output.path, NULL);
    pmctrace__output_number(&flight->own_output, ".hitch-", ++flight->files);
    pmctrace__flight_save(recording, &flight->own, span, recording->tracer->setup.start_unix_ns);
}

/* Hands the waiting hitches to the next cut, if there is to be a file for them. */
PMCTRACE__FN void pmctrace__flight_take_hitches(pmctrace__recording *recording, int is_due) {
    pmctrace__flight *flight = pmctrace__flight_of(recording);
    flight->hitches = recording->hitches;
    if (flight->files == PMCTRACE__HITCH_FILES && flight->hitches.waiting)
        pmctrace__flight_miss(flight, flight->hitches.waiting);
    if (is_due || flight->files == PMCTRACE__HITCH_FILES) recording->hitches.waiting = 0;
    if (!is_due || flight->files == PMCTRACE__HITCH_FILES) flight->hitches.waiting = 0;
}

/* After each round. All brackets that ended before drained_ns have been taken. Returns whether it has more to do. */
PMCTRACE__FN int pmctrace__flight_round(pmctrace__recording *recording, uint64_t drained_ns) {
    pmctrace__flight *flight = pmctrace__flight_of(recording);
    int is_saving = pmctrace__flight_write(recording);
    uint64_t now_ns = pmctrace_now_ns(recording->tracer);
    if (!flight->cutting_ns) {
        pmctrace__flight_take_hitches(recording, !is_saving && now_ns >= recording->hitches.due_ns);
        flight->cutting_for = pmctrace__load(&flight->cuts_asked);
        if (!flight->hitches.waiting && flight->cutting_for == flight->cuts_made) return is_saving;
        flight->cutting_ns = now_ns = pmctrace_now_ns(recording->tracer);
        recording->repeat_due_ns = 0;
        pmctrace__announce_opens(recording, now_ns);
    }
    if (drained_ns < flight->cutting_ns && now_ns < flight->cutting_ns + PMCTRACE__SECOND) return is_saving;
    pmctrace__recording_take_waits(recording, now_ns);
    pmctrace__recording_take_marks(recording, now_ns);
    pmctrace__recording_flush(recording, now_ns, 0);
    pmctrace__capture_send(&recording->capture, PMCTRACE__USUAL_BLOCK);
    pmctrace__span span = {flight->cutting_ns, flight->cutting_ns, flight->kept.end};
    pmctrace__flight_save_hitches(recording, span);
    if (flight->cutting_for != flight->cuts_made) flight->cut = span;
    pmctrace__store(&flight->cuts_made, flight->cutting_for);
    flight->cutting_ns = 0;
    return 1;
}

/* Once the capture has ended: saves the last hitches, and then the last seconds to the recording's own path. */
PMCTRACE__FN void pmctrace__flight_land(pmctrace__recording *recording) {
    pmctrace__flight *flight = pmctrace__flight_of(recording);
    uint64_t end_ns = pmctrace__load(&recording->tracer->control.stopped_ns);
    pmctrace__span span = {end_ns, end_ns + PMCTRACE__MS, flight->kept.end};
    if (recording->error.status || !recording->output.path[0]) return;
    pmctrace__flight_write_all(recording);
    if (flight->cutting_ns) pmctrace__flight_save_hitches(recording, span);
    pmctrace__flight_write_all(recording);
    pmctrace__flight_take_hitches(recording, 1);
    pmctrace__flight_save_hitches(recording, span);
    pmctrace__flight_write_all(recording);
    flight->own.output = &recording->output;
    pmctrace__flight_save(recording, &flight->own, span, flight->saved_ns);
    pmctrace__flight_write_all(recording);
    recording->error =
        flight->own.error.status || !flight->hitch_error.status ? flight->own.error : flight->hitch_error;
    if (flight->kept.unsaved_hitches && !recording->error.status)
        pmctrace__append(recording->error.message, sizeof recording->error.message,
                         "%s%u hitches were not saved, because a recording makes at most %u files. Raise hitch_ms.",
                         recording->error.message[0] ? " " : "", (unsigned)flight->kept.unsaved_hitches,
                         (unsigned)PMCTRACE__HITCH_FILES);
}

/* ==== @recorder-thread ==== */
/* The thread's loop, and how a recording ends, also when the thread is killed or stuck. */

PMCTRACE__FN void pmctrace__recording_close(pmctrace__recording *recording) {
    pmctrace__output *output = &recording->output;
    if (recording->has_capture) pmctrace__capture_end(&recording->capture, &recording->error);
    if (recording->kept) {
        pmctrace__flight_land(recording);
    } else if (recording->has_capture) {
        pmctrace__file_close(&output->file);
        if (output->file.failure) pmctrace__fail_file(&output->file, "write to", output->path, &recording->error);
    }
    pmctrace__store(&recording->is_done, 1);
}

/* It ends by itself once the tracer has stopped. */
PMCTRACE__FN void pmctrace__run_recording(void *argument) {
    pmctrace__recording *recording = (pmctrace__recording *)argument;
    for (uint32_t sleeps = 1, is_busy = 0;;) {
        int is_last = pmctrace__state_of(recording->tracer) == PMCTRACE__STOPPED;
        pmctrace__bump(&recording->rounds, 1);
        int is_cutting = recording->kept && pmctrace__flight_of(recording)->cutting_ns;
        uint64_t final_ns = is_cutting ? pmctrace_final_ns(recording->tracer) : 0;
        int has_more = pmctrace__recording_round(recording, is_last);
        if (is_last && !has_more) break;
        if (recording->kept && !is_last) has_more |= pmctrace__flight_round(recording, has_more ? 0 : final_ns);
        pmctrace__bump(&recording->rounds, 1);
        is_busy |= (uint32_t)has_more;
        if (has_more) continue;
        pmctrace__worker_sleep_ms(&recording->worker, is_busy ? 1 : 2);
        is_busy = 0;
        if (sleeps++ % 64 == 0 && pmctrace__worker_must_leave(&recording->worker)) return;
    }
    pmctrace__recording_close(recording);
}

/* Completes the capture for a thread that is gone. If Windows has killed that in the middle of a round, what it held is
   in no known state. That is dropped, and becomes a gap as large as the totals say. */
PMCTRACE__FN void pmctrace__recording_take_over(pmctrace__recording *recording) {
    pmctrace_capture *capture = &recording->capture;
    int was_killed = recording->has_capture && pmctrace__load(&recording->rounds) % 2;
    pmctrace_totals totals;
    pmctrace_result gap;
    pmctrace__no_result(PMCTRACE_EXPIRED, PMCTRACE_CAUSE_RECORDER_KILLED, &gap);
    gap.start_ns = pmctrace__minus(recording->kept ? capture->until_ms * PMCTRACE__MS : recording->flush_due_ns,
                                   2 * PMCTRACE__FLUSH_NS);
    if (was_killed && !recording->kept && pmctrace__file_position(&recording->output.file) >= capture->bytes_sent)
        capture->brackets_written = capture->brackets_sent;
    if (was_killed) pmctrace__capture_begin(capture, PMCTRACE__RESUMED_BLOCK);
    while (pmctrace__recording_round(recording, 1)) continue;
    pmctrace_get_totals(recording->tracer, &totals);
    uint64_t all = totals.results[PMCTRACE_OK] + totals.results[PMCTRACE_LOST] + totals.results[PMCTRACE_PARTIAL] +
                   totals.results[PMCTRACE_MISUSE] + totals.results[PMCTRACE_LIMIT];
    gap.items = pmctrace__minus(all, capture->brackets_written + capture->record_count + capture->extra_brackets);
    gap.wall_ns = pmctrace_now_ns(recording->tracer) - gap.start_ns;
    if (was_killed && gap.items) pmctrace__capture_results(capture, &gap, 1);
    pmctrace__recording_close(recording);
}

/* After the tracer has stopped. A file that takes nothing for ten seconds is given up on. Returns 0 if the thread is
   stuck even so. */
PMCTRACE__FN int pmctrace__recording_wait(pmctrace__recording *recording) {
    const uint64_t patience_ns = 10 * PMCTRACE__SECOND;
    for (uint64_t rounds = UINT64_MAX, since_ns = 0; !pmctrace__load(&recording->is_done); pmctrace__sleep_ms(1)) {
        if (pmctrace__worker_is_gone(&recording->worker)) {
            if (!pmctrace__load(&recording->is_done)) pmctrace__recording_take_over(recording);
            break;
        }
        if (rounds != pmctrace__load(&recording->rounds)) since_ns = pmctrace_now_ns(recording->tracer);
        rounds = pmctrace__load(&recording->rounds);
        uint64_t stalled_ns = pmctrace_now_ns(recording->tracer) - since_ns;
        if (stalled_ns < patience_ns) continue;
        if (stalled_ns > patience_ns + PMCTRACE__SECOND) return 0;
        pmctrace__store(&recording->output.file.must_give_up, 1);
        pmctrace__worker_interrupt(&recording->worker);
    }
    return 1;
}

/* ==== @recorder ==== */
/* record and finish. The process has one recorder, which owns one reusable tracer from the first record until free. */

typedef struct pmctrace__recorder { /* it is mapped, and written under the recorder lock */
    pmctrace__marks marks;
    /* Of the copy of the library that records. */
    pmctrace_status (*finish)(pmctrace *tracer, pmctrace_error *error);
    void (*save)(pmctrace *tracer, const char *path, pmctrace_error *error);
    pmctrace__overlay overlay;
    int is_active; /* `recording` has a thread that has not been joined */
    pmctrace__recording recording;
} pmctrace__recorder;

static pmctrace__atomic
    pmctrace__recorder_lock;                 /* the id of the process that holds it, so a forked child finds it free */
static pmctrace *pmctrace__recorders_tracer; /* under that lock */

/* An exit does not wait for ever: it may have interrupted the lock's holder, or killed it. Returns 0 if it gave up. */
PMCTRACE__FN int pmctrace__lock_recorder(int is_exiting) {
    uint64_t process_id = pmctrace__process_id();
    for (int waits = 0; !pmctrace__is_last_thread(); pmctrace__sleep_ms(1)) {
        uint64_t holder = pmctrace__load(&pmctrace__recorder_lock);
        if (holder != process_id && pmctrace__swap_if(&pmctrace__recorder_lock, holder, process_id)) break;
        if (is_exiting && ++waits > 5000) return 0;
    }
    return 1;
}

PMCTRACE__FN void pmctrace__unlock_recorder(void) { pmctrace__store(&pmctrace__recorder_lock, 0); }

/* Under the recorder lock. Returns 0 if the thread is stuck, and may still use the tracer. */
PMCTRACE__FN int pmctrace__end_recording(pmctrace *tracer, int is_exiting) {
    pmctrace__recorder *recorder = (pmctrace__recorder *)tracer->owner;
    if (!recorder->is_active) return 1;
    pmctrace__stop_here(tracer); /* first, or another copy's pop could end a push whose own pop this one has ignored */
    pmctrace__swap_if(&pmctrace__default_tracer, (uintptr_t)tracer, 0);
    if (!pmctrace__recording_wait(&recorder->recording)) return 0;
    recorder->is_active = 0;
    if (!is_exiting) pmctrace__release_own_counters(tracer);
    pmctrace__worker_join(&recorder->recording.worker, is_exiting);
    pmctrace__arena_free(&recorder->recording.arena);
    return 1;
}

PMCTRACE__FN int pmctrace__fail_stuck(const pmctrace__recording *recording, pmctrace_status status,
                                      pmctrace_error *error) {
    return pmctrace__fail(error, status, 0, "The recorder is stuck in a write to %q. Check the disk.",
                          recording->output.path);
}

PMCTRACE__FN pmctrace_status pmctrace__finish_here(pmctrace *tracer, pmctrace_error *error) {
    const pmctrace__recording *recording = &((pmctrace__recorder *)tracer->owner)->recording;
    pmctrace__lock_recorder(0);
    if (pmctrace__end_recording(tracer, 0)) *error = recording->error;
    else pmctrace__fail_stuck(recording, PMCTRACE_SYSTEM_ERROR, error);
    pmctrace__unlock_recorder();
    return error->status;
}

/* Under the recorder lock, so the recording goes on until it returns. */
PMCTRACE__FN void pmctrace__save_now(pmctrace__recording *recording, const char *path, pmctrace_error *error) {
    pmctrace__flight *flight = pmctrace__flight_of(recording);
    pmctrace__output *output = &flight->callers_output;
    if (!pmctrace__output_name(output, path, error)) return;
    uint64_t cut = pmctrace__add(&flight->cuts_asked, 1) + 1;
    for (int waits = 0; pmctrace__load(&flight->cuts_made) < cut; pmctrace__sleep_ms(1)) {
        if (++waits < 10000 && !pmctrace__worker_is_gone(&recording->worker)) continue;
        pmctrace__fail(
            error, PMCTRACE_SYSTEM_ERROR, 0,
            "The recorder does not answer. Check the disk that hitches go to; at exit, use pmctrace_finish.");
        return;
    }
    pmctrace__complete_path(output->path, sizeof output->path - PMCTRACE__NAME_ROOM);
    int is_own_path = strcmp(output->path, recording->output.path) == 0;
    uint64_t date_before = pmctrace__file_date(recording->output.path);
    pmctrace__flight_save(recording, &flight->callers, flight->cut, is_own_path ? flight->saved_ns : UINT64_MAX);
    while (pmctrace__save_step(&flight->callers)) continue;
    uint64_t date = pmctrace__file_date(recording->output.path); /* `path` may be another spelling of it */
    if (date != date_before) flight->saved_ns = pmctrace__max(flight->saved_ns, date);
    *error = flight->callers.error;
}

PMCTRACE__FN void pmctrace__save_here(pmctrace *tracer, const char *path, pmctrace_error *error) {
    pmctrace__recorder *recorder = (pmctrace__recorder *)tracer->owner;
    pmctrace__recording *recording = &recorder->recording;
    char copy[PMCTRACE_MAX_LABEL]; /* a crash in reading it must not hold the lock that its handler needs */
    path = path ? pmctrace__copy_text(copy, sizeof copy, path) : recording->output.path;
    pmctrace__lock_recorder(0);
    if (pmctrace__is_stopped(tracer))
        pmctrace__fail(error, PMCTRACE_OFF, 0, "The recording has finished. Save before pmctrace_finish.");
    else if (!recording->kept)
        pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0, "Nothing is kept in memory to save. Record with keep_seconds.");
    else if (!*path) pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0, "There is no path to save to. Give one.");
    else pmctrace__save_now(recording, path, error);
    pmctrace__unlock_recorder();
}

PMCTRACE__FN void pmctrace__stop_recording(pmctrace *tracer) { pmctrace_finish(tracer, NULL); }

/* In a forked child the thread is not there, and the capture is the parent's. */
PMCTRACE__FN void pmctrace__destroy_recorder(pmctrace *tracer) {
    pmctrace__recorder *recorder = (pmctrace__recorder *)tracer->owner;
    pmctrace__lock_recorder(0);
    int has_ended = pmctrace__os_is_forked(tracer) || pmctrace__end_recording(tracer, 0);
    if (pmctrace__recorders_tracer == tracer) pmctrace__recorders_tracer = NULL;
    pmctrace__unlock_recorder();
    if (!has_ended) return;
    if (recorder->is_active && recorder->recording.has_capture && !recorder->recording.kept)
        pmctrace__file_close(&recorder->recording.output.file);
    pmctrace__arena_free(&recorder->recording.arena);
    pmctrace__arena_free(&recorder->overlay.labels.arena);
    pmctrace__unmap(recorder, sizeof *recorder);
    pmctrace__destroy_here(tracer);
}

PMCTRACE__FN void PMCTRACE__CDECL pmctrace__finish_at_exit(void) {
    if (!pmctrace__lock_recorder(1)) return;
    if (pmctrace__is_usable(pmctrace__recorders_tracer)) pmctrace__end_recording(pmctrace__recorders_tracer, 1);
    pmctrace__unlock_recorder();
}

PMCTRACE__FN pmctrace *pmctrace__create_recorder(pmctrace_error *error) {
    static const pmctrace__home home = {pmctrace__find_slot_here, pmctrace__stop_recording, pmctrace__destroy_recorder};
    pmctrace__recorder *recorder = (pmctrace__recorder *)pmctrace__map_partly(sizeof *recorder, 0);
    pmctrace *tracer = recorder ? pmctrace__os_create(error) : NULL;
    if (!tracer) {
        if (!recorder) pmctrace__out_of_memory(error);
        pmctrace__unmap(recorder, sizeof *recorder);
        return NULL;
    }
    recorder->finish = pmctrace__finish_here;
    recorder->save = pmctrace__save_here;
    tracer->home = &home;
    tracer->owner = recorder;
    if (pmctrace__marks_create(&recorder->marks, &tracer->arena)) return tracer;
    pmctrace__out_of_memory(error);
    pmctrace__unmap(recorder, sizeof *recorder);
    pmctrace__destroy_here(tracer);
    return NULL;
}

/* Puts a sentence before the start-up message. */
PMCTRACE__FN void pmctrace__say_first(pmctrace_error *report, const char *sentence) {
    char rest[sizeof report->message];
    memcpy(rest, report->message, sizeof rest);
    pmctrace__copy_text(report->message, sizeof report->message, sentence);
    pmctrace__add_line(report, rest);
}

/* cmd.exe and Docker leave in a value the quotes that were typed around it. */
PMCTRACE__FN void pmctrace__setting(const char *name, char *out, size_t size) {
    pmctrace__environment(name, out, size);
    size_t length = strlen(out);
    while (length && out[length - 1] == ' ') length--;
    if (length < 2 || (out[0] != '"' && out[0] != '\'') || out[length - 1] != out[0]) return;
    memmove(out, out + 1, length - 2);
    out[length - 2] = 0;
}

/* A number from the environment. One that is bad gives 0, and a sentence in `notes`. */
PMCTRACE__FN uint32_t pmctrace__number_from(const char *name, uint32_t least, uint32_t most, char *notes, size_t size) {
    char text[32], *end = text;
    pmctrace__setting(name, text, sizeof text);
    const char *digits = pmctrace__skip_blanks(text);
    unsigned long value = *digits >= '0' && *digits <= '9' ? strtoul(digits, &end, 10) : 0;
    if (!*pmctrace__skip_blanks(end) && value <= most && (!value || value >= least)) return (uint32_t)value;
    pmctrace__append(notes, size, "%s%s is %q, so it is ignored: set it to a whole number from %u to %u.",
                     notes[0] ? " " : "", name, text, (unsigned)least, (unsigned)most);
    return 0;
}

/* Fills the fields that are zero, from the environment and then with the recorder's own defaults, and begins a run.
   The environment's sets go before the default ones, so that they fall back to those as any set does. */
PMCTRACE__FN int pmctrace__begin_recorded_run(pmctrace *tracer, pmctrace_config config, int has_path, char *notes,
                                              size_t size, pmctrace_error *error) {
    static const char defaults[] = PMCTRACE__DEFAULT_COUNTERS " | none";
    char asked[PMCTRACE__MAX_STRING + 8] = "", counters[sizeof asked + sizeof defaults] = "";
    int has_counters = config.counters && *pmctrace__skip_blanks(config.counters);
    pmctrace_config trial = PMCTRACE_CONFIG_INIT;
    uint32_t asked_sets = 1;
    if (!config.sample_hz) config.sample_hz = pmctrace__number_from("PMCTRACE_SAMPLE_HZ", 10, 8000, notes, size);
    if (config.hitch_ms && !has_path)
        return pmctrace__fail(error, PMCTRACE_BAD_CONFIG, 0, "hitch_ms needs a path to name its files by. Give one.");
    if (!config.keep_seconds)
        config.keep_seconds = pmctrace__number_from("PMCTRACE_KEEP_SECONDS", 1, 3600, notes, size);
    if (!config.hitch_ms) config.hitch_ms = pmctrace__number_from("PMCTRACE_HITCH_MS", 1, 60000, notes, size);
    if (!config.ring_size) config.ring_size = 65536;
    if (!pmctrace__take_config(&config, error)) return 0;
    int wants_waits = has_path || config.keep_seconds;
    if (has_counters) return pmctrace__begin_run(tracer, &config, 0, wants_waits, error);
    pmctrace__setting("PMCTRACE_COUNTERS", asked, sizeof asked);
    trial.counters = asked;
    int is_too_long = !pmctrace__take_config(&trial, NULL);
    for (const char *at = asked; *at; at++) asked_sets += *at == '|';
    pmctrace__append(counters, sizeof counters, "%s|%s", is_too_long ? "" : asked, defaults);
    config.counters = counters;
    if (!pmctrace__begin_run(tracer, &config, 0, wants_waits, error)) return 0;
    if (*pmctrace__skip_blanks(asked) && (is_too_long || tracer->setup.set_index >= asked_sets))
        pmctrace__append(notes, size, "%sPMCTRACE_COUNTERS is %q, which %s, so the default counters are used.",
                         notes[0] ? " " : "", asked,
                         is_too_long ? "has over 1024 bytes or 16 sets" : "does not work here");
    return 1;
}

/* A flight recorder makes no file yet. A path that is wrong must not show only after a day's play, and the program may
   change its folder meanwhile. */
PMCTRACE__FN int pmctrace__try_output(pmctrace__output *output, pmctrace_error *error) {
    pmctrace__complete_path(output->path, sizeof output->path - PMCTRACE__NAME_ROOM);
    if (pmctrace__file_try(&output->file, output->path)) return 1;
    pmctrace__fail_file(&output->file, "create", output->path, error);
    return 0;
}

PMCTRACE__FN int pmctrace__prepare_output(pmctrace__recording *recording, const char *path, char *notes, size_t size,
                                          pmctrace_error *error) {
    int keeps = recording->tracer->setup.config.keep_seconds != 0;
    pmctrace_error claim;
    pmctrace__clear_error(&claim);
    recording->has_capture = path || keeps;
    if (path && !pmctrace__output_name(&recording->output, path, error)) return 0;
    if (keeps)
        return (!path || pmctrace__try_output(&recording->output, error)) && pmctrace__flight_create(recording, error);
    if (path && !pmctrace__output_claim(&recording->output, UINT64_MAX, &claim)) *error = claim;
    else if (claim.message[0]) pmctrace__append(notes, size, "%s%s", notes[0] ? " " : "", claim.message);
    return !claim.status;
}

PMCTRACE__FN int pmctrace__start_recording_thread(pmctrace__recording *recording, pmctrace_error *error) {
    pmctrace_capture *capture = &recording->capture;
    capture->config.write = pmctrace__recording_write;
    capture->config.user = recording;
    capture->config.tracer = recording->tracer;
    capture->config.leave_samples = 1;
    capture->config.threads = recording->threads;
    capture->has_lasting_labels = 1;
    recording->worker.run = pmctrace__run_recording;
    recording->worker.argument = recording;
    if (!recording->has_capture || pmctrace__capture_start(capture) == PMCTRACE_OK) {
        if (pmctrace__worker_start(&recording->worker, error)) return 1;
    } else if (recording->kept) {
        pmctrace__out_of_memory(error);
    } else {
        pmctrace__fail_file(&recording->output.file, "write to", recording->output.path, error);
    }
    if (recording->has_capture && !recording->kept) pmctrace__file_close(&recording->output.file);
    pmctrace__arena_free(&recording->arena);
    return 0;
}

/* Under the recorder lock. The file comes after the counters, so that a recording which is refused spares it. */
PMCTRACE__FN int pmctrace__begin_recording(pmctrace *tracer, const pmctrace_config *config, const char *path,
                                           pmctrace_error *error) {
    pmctrace__recorder *recorder = (pmctrace__recorder *)tracer->owner;
    pmctrace__recording *recording = &recorder->recording;
    char notes[sizeof error->message] = "";
    /* its finish may have given up on it */
    if (pmctrace__load(&recording->is_done)) pmctrace__end_recording(tracer, 0);
    if (recorder->is_active && pmctrace__is_stopped(tracer))
        return pmctrace__fail_stuck(recording, PMCTRACE_BUSY, error);
    if (recorder->is_active)
        return pmctrace__fail(error, PMCTRACE_BUSY, 0, "Another recording is running. Call pmctrace_finish first.");
    memset(recording, 0, sizeof *recording);
    recording->tracer = tracer;
    recording->overlay = &recorder->overlay;
    pmctrace__store(&recorder->marks.frames, 0);
    for (pmctrace__mark_queue *queue = recorder->marks.queues; queue < recorder->marks.queues + PMCTRACE__MARK_KINDS;
         queue++) {
        queue->reported = pmctrace__load(&queue->refused);
        queue->last_ns = 0;
    }
    pmctrace__lock(&recorder->overlay.lock);
    recorder->overlay.count = 0;
    pmctrace__unlock(&recorder->overlay.lock);
    pmctrace__lock(&tracer->control.lock);
    int works = pmctrace__begin_recorded_run(tracer, *config, path != NULL, notes, sizeof notes, error) &&
                pmctrace__prepare_output(recording, path, notes, sizeof notes, error);
    if (works) {
        pmctrace__say_first(error, notes);
        memcpy(tracer->setup.message, error->message, sizeof error->message);
        works = recorder->is_active = pmctrace__start_recording_thread(recording, error);
    }
    if (works) pmctrace_set_default(tracer);
    if (works) pmctrace__swap_if(&tracer->control.state, PMCTRACE__PAUSED, PMCTRACE__COUNTING);
    else pmctrace__end_run(tracer);
    pmctrace__unlock(&tracer->control.lock);
    return works;
}

pmctrace *pmctrace_record(const pmctrace_config *config, const char *path, pmctrace_error *error) {
    static const pmctrace_config defaults = PMCTRACE_CONFIG_INIT;
    static int has_exit_hook;
    pmctrace_error unwanted;
    if (!error) error = &unwanted;
    pmctrace__clear_error(error);
    pmctrace__lock_recorder(0);
    int is_new = !pmctrace__is_usable(pmctrace__recorders_tracer);
    pmctrace *tracer = is_new ? pmctrace__create_recorder(error) : pmctrace__recorders_tracer;
    int works = tracer && pmctrace__begin_recording(tracer, config ? config : &defaults, path, error);
    if (works) {
        if (!has_exit_hook) pmctrace__at_exit(pmctrace__finish_at_exit);
        has_exit_hook = 1;
        pmctrace__recorders_tracer = tracer;
    }
    pmctrace__unlock_recorder();
    if (!works && is_new) pmctrace_free(tracer);
    return works ? tracer : NULL;
}

pmctrace_status pmctrace_finish(pmctrace *tracer, pmctrace_error *error) {
    pmctrace_error unwanted;
    pmctrace__clear_error(error);
    if (pmctrace__is_usable(tracer) && tracer->owner)
        return ((pmctrace__recorder *)tracer->owner)->finish(tracer, error ? error : &unwanted);
    pmctrace_stop(tracer);
    return PMCTRACE_OK;
}

pmctrace_status pmctrace_save(pmctrace *tracer, const char *path, pmctrace_error *error) {
    pmctrace_error unwanted;
    if (!error) error = &unwanted;
    pmctrace__clear_error(error);
    if (pmctrace__is_usable(tracer) && tracer->owner) ((pmctrace__recorder *)tracer->owner)->save(tracer, path, error);
    else pmctrace__fail(error, PMCTRACE_OFF, 0, "Nothing is recording. Call pmctrace_record with keep_seconds first.");
    return error->status;
}

size_t pmctrace_recorded_rows(pmctrace *tracer, pmctrace_row *out, size_t capacity) {
    if (!pmctrace__is_usable(tracer) || !tracer->owner) return 0;
    pmctrace__overlay *overlay = &((pmctrace__recorder *)tracer->owner)->overlay;
    pmctrace__store(&overlay->is_wanted, 1);
    pmctrace__lock(&overlay->lock);
    size_t count = pmctrace__is_stopped(tracer) || pmctrace_now_ns(tracer) < overlay->stale_ns ? overlay->count : 0;
    if (out && count) memcpy(out, overlay->rows, (size_t)pmctrace__min(count, capacity) * sizeof *out);
    pmctrace__unlock(&overlay->lock);
    return count;
}

#if defined(_MSC_VER) && !defined(__clang__)
#pragma warning(pop)
#endif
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
