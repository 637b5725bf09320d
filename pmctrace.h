/* pmctrace.h - CPU performance counters for any bracket of code, on Windows and Linux. */

/* ==== @api ==== */
#ifndef PMCTRACE_H
#define PMCTRACE_H

#include <stddef.h>
#include <stdint.h>

#if !defined(PMCTRACE_DISABLE) && !defined(_WIN32) && !defined(__linux__)
#define PMCTRACE_DISABLE
#endif

#if defined(_MSC_VER)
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
    uint64_t results[PMCTRACE_OFF + 1]; /* ended brackets by status; EXPIRED is those, of any status, that drain missed */
    uint64_t events_lost, events_late;  /* ETW's; a lost buffer counts as one event */
    uint64_t samples, samples_lost;     /* handed out by drain_samples, and dropped on the way there */
} pmctrace_totals;

typedef struct pmctrace_counter_info {
    char name[PMCTRACE_MAX_NAME];   /* as the counter string takes it */
    char source[PMCTRACE_MAX_NAME]; /* for a portable name on Windows, the source or raw event behind it; else empty */
} pmctrace_counter_info;

typedef struct pmctrace_module { /* a program or library, as it was loaded */
    const char *path;            /* UTF-8 */
    uint32_t build_id_size;      /* 0 if it has none */
    uint8_t build_id[32]; /* ELF: the GNU build id. PE: TimeDateStamp, SizeOfImage, then CodeView's GUID and age if any */
} pmctrace_module;

typedef struct pmctrace_sample { /* belongs to each result of its thread with start_ns <= time_ns < start_ns + wall_ns */
    uint64_t time_ns;
    uint64_t offset;               /* what addr2line takes (ELF), or from the image base (PE); with no module, the address */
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

/*CONSUMER-DECLARATIONS*/

#ifdef __cplusplus
} /* extern "C" */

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
#define PMCTRACE__PASTE(a, b) a##b
#define PMCTRACE__SCOPE_NAME(line) PMCTRACE__PASTE(pmctrace_scope_, line)
#define PMCTRACE_SCOPE(tracer, label) pmctrace_scope PMCTRACE__SCOPE_NAME(__LINE__)(tracer, PMCTRACE__LABEL(label))
#endif

#ifdef PMCTRACE_DISABLE
#define PMCTRACE__LABEL(label) (0 ? (label) : (const char *)0) /* checked, but not evaluated or stored even at -O0 */
#else
#define PMCTRACE__LABEL(label) (label)
#endif

#endif /* PMCTRACE_H */
