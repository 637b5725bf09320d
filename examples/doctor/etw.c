#include "../support/os.h"
#include "etw.h"

#ifdef _WIN32
#include "assumptions.h"
#include "dump.h"
#include "slowdown.h"
#include "tap.h"
#include "workloads.h"

#include <errno.h>
#include <string.h>

enum { SLEEPS = 10, PAUSE_SETTLES_MS = 1500 };

static FILE *dump;
static const char *dump_path;
static uint32_t dumped_sessions;

static int fail_to_dump(void) {
    fprintf(stderr,
            "doctor: cannot write \"%s\": %s. Give --dump a file in a folder that can be written and has room.\n",
            dump_path, strerror(errno));
    return 0;
}

int etw_open_dump(const char *path) {
    static WCHAR wide[32768];
    dump_path = path;
    errno = ENAMETOOLONG;
    if (MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, sizeof wide / sizeof *wide)) dump = _wfopen(wide, L"wb");
    if (!dump) return fail_to_dump();
    dump_begin(dump);
    return 1;
}

int etw_close_dump(void) {
    if (!dump) return 1;
    dump_end(dump);
    int has_failed = fflush(dump) != 0 || ferror(dump); /* not every fclose tells of a failed write */
    if (fclose(dump) != 0 || has_failed) return fail_to_dump();
    if (dumped_sessions) printf("\nThe raw events are in \"%s\".\n", dump_path);
    else printf("\nNo ETW session started, so \"%s\" holds no events.\n", dump_path);
    return 1;
}

/* The doctor reads the count by itself, so that its line does not rest on the library's own check. */
static int read_switch_count(switch_reading *reading) {
    enum { SYSTEM_THREAD_INFORMATION_CLASS = 40, SIZE = sizeof(void *) == 8 ? 80 : 64, COUNT_AT = SIZE - 16 };
    typedef LONG(NTAPI * query_fn)(HANDLE, int, void *, ULONG, ULONG *);
    FARPROC found = GetProcAddress(GetModuleHandleW(L"ntdll.dll"), "NtQueryInformationThread");
    query_fn query = (query_fn)(void (*)(void))found;
    uint64_t information[SIZE / 8];
    reading->before = tap_now();
    if (!query || query(GetCurrentThread(), SYSTEM_THREAD_INFORMATION_CLASS, information, SIZE, NULL) < 0) return 0;
    reading->after = tap_now();
    memcpy(&reading->count, (const char *)information + COUNT_AT, sizeof reading->count);
    return 1;
}

static void sleep_often(void) {
    for (int i = 0; i < SLEEPS; i++) leave_cpu(1);
}

/* Keeps those of the thread's CPUs that it could be moved to, and returns how many. */
static int visit_cpus(int cpus[MAX_CPUS]) {
    int listed = list_cpus(cpus), visited = 0;
    for (int i = 0; i < listed; i++)
        if (move_to_cpu(cpus[i])) cpus[visited++] = cpus[i];
    allow_all_cpus();
    return visited;
}

/* The tracer has stopped, so the result is final. */
static void print_status(const char *assumption, pmctrace *tracer, pmctrace_ticket ticket) {
    pmctrace_result result;
    if (pmctrace_poll(tracer, ticket, &result) == PMCTRACE_OK)
        print_assumption(stdout, HELD, assumption, "the result is OK");
    else
        print_assumption(
            stdout, result.status == PMCTRACE_OFF || result.cause == PMCTRACE_CAUSE_OTHER_CORE ? UNTRIED : BROKE,
            assumption, "the result is %s, %s", pmctrace_status_name(result.status), pmctrace_cause_name(result.cause));
}

/* When pmctrace_now_ns was zero. A delay between the two readings only makes it earlier. */
static uint64_t find_origin(const pmctrace *tracer, uint64_t ticks_per_second) {
    uint64_t origin = 0;
    for (int i = 0; tracer && i < 100; i++) {
        uint64_t now = tap_now();
        uint64_t age = (uint64_t)((double)pmctrace_now_ns(tracer) / 1e9 * (double)ticks_per_second);
        if (age < now && now - age > origin) origin = now - age;
    }
    return origin;
}

void etw_watch(void) { tap_start(); }

int etw_examine(pmctrace *tracer) {
    if (!tap_sessions()) {
        tap_stop();
        return 0;
    }
    switch_reading readings[2];
    uint64_t visits_began = tap_now();
    int cpus[MAX_CPUS], visited = visit_cpus(cpus);
    pmctrace_bracket bracket = pmctrace_begin(tracer, "sleeps before STOP");
    int has_count = tracer && read_switch_count(&readings[0]);
    sleep_often();
    has_count = has_count && read_switch_count(&readings[1]);
    pmctrace_ticket ticket = pmctrace_end(tracer, bracket);
    pmctrace_stop(tracer);

    event_log log = tap_latest_session();
    printf("\nWhat the library assumes of ETW, over %llu events\n", (unsigned long long)log.count);
    judge_events(stdout, &log);
    if (tracer) {
        judge_visits(stdout, &log, cpus, visited, visits_began);
        judge_switch_count(stdout, &log, GetCurrentThreadId(), has_count ? readings : NULL);
        print_status("STOP loses no pending result", tracer, ticket);
    }
    if (dump) dump_session(dump, &log, tracer, find_origin(tracer, log.ticks_per_second));
    dumped_sessions++;
    tap_stop();
    return 1;
}

static void print_slowdown(const char *state, double ns, double untraced_ns) {
    if (ns > 0) printf("  %-8s %9.1f ns, %.2f times as long\n", state, ns, ns / untraced_ns);
    else printf("  %-8s not known: the other process gave no time\n", state);
}

void etw_examine_pause(const char *counters) {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    pmctrace_error error;
    pmctrace_totals totals;
    config.counters = counters;
    printf("\nPause and resume\n");

    double untraced_ns = time_calls_elsewhere();
    tap_start();
    pmctrace *tracer = pmctrace_start(&config, &error);
    if (!tracer) {
        printf("  %s\n", error.message);
        tap_stop();
        return;
    }
    double running_ns = time_calls_elsewhere();
    pmctrace_pause(tracer);
    os_sleep_ms(PAUSE_SETTLES_MS);
    uint64_t paused = tap_now();
    double paused_ns = time_calls_elsewhere();
    sleep_often();
    uint64_t resuming = tap_now();
    pmctrace_resume(tracer);
    pmctrace_bracket bracket = pmctrace_begin(tracer, "after resume");
    sleep_often();
    pmctrace_ticket ticket = pmctrace_end(tracer, bracket);
    pmctrace_stop(tracer);
    print_status("The first bracket after resume counts", tracer, ticket);
    pmctrace_get_totals(tracer, &totals);
    pmctrace_free(tracer);

    const char *silent = "A pause stops the logging of calls and switches";
    size_t logged = tap_count_between(paused, resuming);
    if (logged == SIZE_MAX) print_assumption(stdout, UNTRIED, silent, "the doctor had no room for the events");
    else print_assumption(stdout, logged ? BROKE : HELD, silent, "%llu events", (unsigned long long)logged);
    tap_stop();

    printf("\nA system call in another process\n");
    if (untraced_ns <= 0) {
        print_slowdown("untraced", 0, 0);
        return;
    }
    printf("  %-8s %9.1f ns\n", "untraced", untraced_ns);
    print_slowdown("running", running_ns, untraced_ns);
    print_slowdown("paused", paused_ns, untraced_ns);
    if (totals.events_lost)
        printf("  ETW dropped events, which is quicker than logging them: \"running\" may be low.\n");
}

#else  /* Linux */
int etw_open_dump(const char *path) {
    (void)path;
    fprintf(stderr, "doctor: --dump saves the events of ETW, which only Windows has. Run it without that flag.\n");
    return 0;
}

int etw_close_dump(void) { return 1; }

void etw_watch(void) {}

int etw_examine(pmctrace *tracer) {
    (void)tracer;
    return 0;
}

void etw_examine_pause(const char *counters) { (void)counters; }
#endif /* Linux */
