/* Can this machine's counts be trusted? The doctor lists its counters, finds how many fit at once, runs work with
   known answers, and times the library. On Windows it also tries each thing that the library assumes of ETW. It ends
   with PASS, or with a cause and its remedy. Paste all of its output into a bug report.

   Exit status: 0 PASS; 1 a check failed; 2 a bad flag, or a dump that cannot be written; 3 no hardware counter could
   be started, though nothing that could be checked failed. */
#include "../support/flags.h"
#include "assumptions.h"
#include "checks.h"
#include "etw.h"
#include "median.h"
#include "shares.h"
#include "slowdown.h"
#include "workloads.h"

/* On Windows task-clock comes from the same events as the hardware's counts, so it is examined only in their stead. */
#ifdef _WIN32
#define SOFTWARE_EVENTS "task-clock"
#define HAS_OWN_SOFTWARE_EVENTS 0
#else
#define SOFTWARE_EVENTS "task-clock,page-faults"
#define HAS_OWN_SOFTWARE_EVENTS 1
#endif

enum { CHECK_FAILED = 1, BAD_FLAG = 2, NO_HARDWARE = 3 };
enum { MAX_LISTED = 1024, MAX_TRIED = 14, EMPTY_BRACKETS = 1001, DELIVERIES = 9, TIMEOUT_MS = 10000 };

static pmctrace_counter_info listed[MAX_LISTED];
static size_t listed_count;

static struct {
    int status;
    char text[1024];
} verdict;

/* A wrong count matters more than a missing one. Of a message on several sets, the first line is enough. */
static void fail(int status, const char *cause_and_remedy) {
    if (verdict.status && verdict.status <= status) return;
    verdict.status = status;
    snprintf(verdict.text, sizeof verdict.text, "%.*s", (int)strcspn(cause_and_remedy, "\n"), cause_and_remedy);
}

static pmctrace *start(const char *counters, uint32_t sample_hz, pmctrace_error *error) {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    config.counters = counters;
    config.sample_hz = sample_hz;
    return pmctrace_start(&config, error);
}

static int can_start(const char *counters, pmctrace_error *error) {
    pmctrace *tracer = start(counters, 0, error);
    pmctrace_free(tracer);
    return error->status == PMCTRACE_OK;
}

static void print_error(const pmctrace_error *error) {
    printf("  ");
    if (error->status != PMCTRACE_OK)
        printf("%s (OS code %u): ", pmctrace_status_name(error->status), (unsigned)error->os_code);
    for (const char *c = error->message; *c; c++) printf("%c%s", *c, *c == '\n' ? "  " : "");
    printf("\n");
}

static void print_build(void) {
#if defined(__clang__)
    printf("pmctrace doctor, built by clang %s", __clang_version__);
#elif defined(_MSC_VER)
    printf("pmctrace doctor, built by MSVC %d", _MSC_FULL_VER);
#else
    printf("pmctrace doctor, built by gcc %s", __VERSION__);
#endif
    printf(" for %d bits\n", 8 * (int)sizeof(void *));
    pmctrace *tracer = start("none", 0, NULL); /* it needs no rights */
    if (tracer) printf("With the set \"none\": %s\n", pmctrace_describe(tracer));
    pmctrace_free(tracer);
}

static void print_counters(void) {
    pmctrace_error error;
    listed_count = pmctrace_list_counters(listed, MAX_LISTED, &error);
    printf("\nCounters on offer: %u\n", (unsigned)listed_count);
    if (listed_count > MAX_LISTED) listed_count = MAX_LISTED;
    for (size_t i = 0, column = 0; i < listed_count; i++) {
        const char *source = listed[i].source;
        column += (size_t)printf("  %s%s%s", listed[i].name, source[0] ? "=" : "", source);
        if (column < 80 && i + 1 < listed_count) continue;
        printf("\n");
        column = 0;
    }
    if (error.status != PMCTRACE_OK) print_error(&error);
}

/* Software events take no counter, a named set takes several, and a counter's second name would take two. */
static int takes_its_own_counter(const char *name) {
    static const char *const software[] = {"-faults", "-clock", "-switches", "-migrations", "topdown", "memory"};
    const char *portable = pmctrace_portable_name(name);
    for (size_t i = 0; i < sizeof software / sizeof *software; i++)
        if (strstr(name, software[i])) return 0;
    return !portable || strcmp(portable, name) == 0;
}

static void print_how_many_fit(void) {
    char set[PMCTRACE_MAX_COUNTERS * PMCTRACE_MAX_NAME + 1] = "";
    int fit = 0, tried = 0;
    printf("\nAt once\n");
    for (size_t i = 0; i < listed_count && fit < PMCTRACE_MAX_COUNTERS && tried < MAX_TRIED; i++) {
        if (!takes_its_own_counter(listed[i].name)) continue;
        pmctrace_error error;
        size_t length = strlen(set);
        snprintf(set + length, sizeof set - length, "%s%.*s", fit ? "," : "", PMCTRACE_MAX_NAME - 1, listed[i].name);
        tried++;
        if (can_start(set, &error)) {
            fit++;
            continue;
        }
        set[length] = '\0';
        const char *how = can_start(listed[i].name, &error) ? "does not fit beside those before it" : error.message;
        printf("  %s: %s\n", listed[i].name, how);
    }
    printf("  %d fit, of %d tried: %s\n", fit, tried, set);
}

static void print_empty_bracket(pmctrace *tracer) {
    static pmctrace_ticket tickets[EMPTY_BRACKETS];
    static uint64_t values[PMCTRACE_MAX_COUNTERS][EMPTY_BRACKETS];
    uint64_t least_ns = UINT64_MAX;
    for (int batch = 0; batch < 5; batch++) {
        uint64_t started = system_ns();
        for (int i = 0; i < EMPTY_BRACKETS; i++) tickets[i] = pmctrace_end(tracer, pmctrace_begin(tracer, "empty"));
        uint64_t each_ns = (system_ns() - started) / EMPTY_BRACKETS;
        if (each_ns < least_ns) least_ns = each_ns;
        pmctrace_flush(tracer, TIMEOUT_MS);
    }
    size_t ok = 0;
    for (int i = 0; i < EMPTY_BRACKETS; i++) {
        pmctrace_result result;
        if (pmctrace_poll(tracer, tickets[i], &result) != PMCTRACE_OK) continue;
        for (int c = 0; c < PMCTRACE_MAX_COUNTERS; c++) values[c][ok] = result.counters[c];
        ok++;
    }
    printf("  An empty bracket costs %llu ns", (unsigned long long)least_ns);
    for (uint32_t c = 0; ok && pmctrace_counter_name(tracer, c); c++)
        printf("%s %llu %s", c ? "," : " and reports", (unsigned long long)median(values[c], ok),
               pmctrace_counter_name(tracer, c));
    printf(".\n");
}

/* By polling alone, as in a frame loop. */
static void print_delivery(pmctrace *tracer) {
    uint64_t delays[DELIVERIES];
    for (int i = 0; i < DELIVERIES; i++) {
        pmctrace_ticket ticket = pmctrace_end(tracer, pmctrace_begin(tracer, "delivery"));
        uint64_t ended = system_ns();
        while (pmctrace_poll(tracer, ticket, NULL) == PMCTRACE_PENDING) {
            os_sleep_ms(1);
            if (system_ns() - ended < TIMEOUT_MS * 1000000ull) continue;
            printf("  FAIL  A result did not arrive.\n");
            fail(CHECK_FAILED, "The system stopped delivering events. Close other profilers and run this again.");
            return;
        }
        delays[i] = system_ns() - ended;
    }
    printf("  A result is final %.3f ms after its end.\n", (double)median(delays, DELIVERIES) / 1e6);
}

static void print_totals(const pmctrace *tracer) {
    pmctrace_totals totals;
    pmctrace_get_totals(tracer, &totals);
    printf("  Results: %llu OK", (unsigned long long)totals.results[PMCTRACE_OK]);
    for (int status = PMCTRACE_OK + 1; status <= PMCTRACE_OFF; status++)
        if (totals.results[status])
            printf(", %llu %s", (unsigned long long)totals.results[status],
                   pmctrace_status_name((pmctrace_status)status));
    printf(". Events: %llu lost, %llu late, %llu of corruption.\n", (unsigned long long)totals.events_lost,
           (unsigned long long)totals.events_late, (unsigned long long)totals.corruption_events);
    for (int cause = PMCTRACE_CAUSE_NONE + 1; cause < PMCTRACE_CAUSE_COUNT; cause++)
        if (totals.causes[cause])
            printf("    %llu for the cause %s\n", (unsigned long long)totals.causes[cause],
                   pmctrace_cause_name((pmctrace_cause)cause));
}

/* With a tracer of its own, since keeping the raw events would add to the times. */
static void print_costs(const char *counters) {
    pmctrace_error error;
    printf("\nCosts\n");
    pmctrace *tracer = start(counters, 0, &error);
    if (!tracer) {
        print_error(&error);
        return;
    }
    print_empty_bracket(tracer);
    print_delivery(tracer);
    pmctrace_stop(tracer);
    print_totals(tracer);
    pmctrace_free(tracer);
}

/* Returns whether the counters started. */
static int examine(const char *title, const char *counters, pmctrace_error *error) {
    printf("\n%s\n", title);
    etw_watch();
    pmctrace *tracer = start(counters, 0, error);
    if (error->message[0]) print_error(error);
    if (!tracer) {
        etw_examine(NULL);
        return 0;
    }
    printf("  %s\n", pmctrace_describe(tracer));
    const char *failure = check_known_answers(tracer);
    if (failure) fail(CHECK_FAILED, failure);
    int has_session = etw_examine(tracer);
    print_totals(tracer);
    pmctrace_free(tracer);
    if (has_session) etw_examine_pause(counters);
    print_costs(counters);
    return 1;
}

/* Not every CPU has the set, so a refusal is only reported. */
static void examine_set(const char *set) {
    pmctrace_error error;
    printf("\nThe set \"%s\"\n", set);
    pmctrace *tracer = start(set, 0, &error);
    if (error.message[0]) print_error(&error);
    const char *failure = tracer ? check_shares(tracer) : NULL;
    if (failure) fail(CHECK_FAILED, failure);
    pmctrace_free(tracer);
}

/* Counting does without samples, so this only reports. */
static void print_sampling(const char *counters) {
    pmctrace_error error;
    printf("\nSampling\n");
    pmctrace *tracer = start(counters, 1000, &error);
    if (pmctrace_sample_hz(tracer)) {
        pmctrace_bracket bracket = pmctrace_begin(tracer, "sampled");
        for (uint64_t started = system_ns(); system_ns() - started < 100000000;) run_loop(100000);
        pmctrace_end(tracer, bracket);
        pmctrace_flush(tracer, TIMEOUT_MS);

        static pmctrace_sample samples[1024];
        size_t count = pmctrace_drain_samples(tracer, samples, sizeof samples / sizeof *samples), placed = 0;
        for (size_t i = 0; i < count; i++) placed += samples[i].module != NULL;
        printf("  100 ms of work at %u Hz gave %u samples, %u of them in a known module.\n",
               (unsigned)pmctrace_sample_hz(tracer), (unsigned)count, (unsigned)placed);
    } else {
        print_error(&error);
    }
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    const char *counters = "cycles,instructions,branches,branch-misses | instructions,branches,branch-misses |"
                           "cycles,instructions | instructions";
    const char *dump_path = NULL;
#ifdef _WIN32
    int times_calls = 0;
#endif
    const flag flags[] = {
        {"--counters", "SETS", "examine these instead of the usual ones", .text = &counters},
        {"--dump", "FILE", "save the raw ETW events of the checks, for a report or a test", .text = &dump_path},
#ifdef _WIN32
        {TIME_CALLS_FLAG, NULL, "only time a system call, as under another program's tracer", .given = &times_calls},
#endif
    };
    flags_parse("doctor", flags, sizeof flags / sizeof *flags, argc, argv);
#ifdef _WIN32
    if (times_calls) {
        print_call_time();
        return 0;
    }
#endif
    if (dump_path && !etw_open_dump(dump_path)) return BAD_FLAG;
    setvbuf(stdout, NULL, _IONBF, 0); /* if it hangs or crashes, the report shows where */

    print_build();
    print_counters();
    pmctrace_error error;
    int started = examine("Hardware counters", counters, &error);
    if (started) {
        print_how_many_fit();
        examine_set("topdown");
        examine_set("memory");
    } else {
        fail(NO_HARDWARE, error.message);
    }

    int software = (!started || HAS_OWN_SOFTWARE_EVENTS) && examine("Software events", SOFTWARE_EVENTS, &error);
    if (!started && !software) examine("Time alone", "none", &error);
    print_sampling(started ? counters : "none");

    int is_dumped = etw_close_dump();
    if (broken_assumptions())
        printf(
            "\nOf the assumptions about ETW, %u broke. Please report that, with this output and the file of --dump.\n",
            (unsigned)broken_assumptions());
    if (verdict.status == NO_HARDWARE && software) printf("\nThe checks that need no hardware counter passed.\n");
    if (verdict.status) printf("\nFAIL: %s\n", verdict.text);
    else printf("\nPASS\n");
    return is_dumped ? verdict.status : BAD_FLAG;
}
