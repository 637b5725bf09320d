/* Compares what a program reported over the model of ETW with the file "truth" that modelled_truth.c left.
     check_truth CAPTURE        every OK result must be true, and every other must have left the P-cores
     check_truth WALL_NS NAME   prints the true count of a bracket that took so long and held no other */
#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"

#include "truth.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NS_PER_TICK = 100, MAX_RESULTS = MAX_TRUE_CALLS / 2 };

static truth known;
static pmctrace_result results[MAX_RESULTS];
static size_t result_count;

static void fail(const char *problem, const char *name) {
    printf("%s%s\n", problem, name);
    exit(1);
}

/* ---- True counts ---- */

typedef struct span {
    const model_point *first, *last;
} span;

/* The first of these that the session has: Windows' names, or raw codes in hex. -1 if it has none. */
static int64_t count_of(span over, const char *sources) {
    for (size_t length; (length = strcspn(sources, " ")) != 0; sources += length + (sources[length] == ' '))
        for (uint32_t i = 0; i < known.source_count; i++) {
            char name[64];
            if (known.sources[i].custom)
                snprintf(name, sizeof name, "%llx", (unsigned long long)known.sources[i].raw_code);
            else memcpy(name, known.sources[i].name, sizeof name);
            if (strlen(name) == length && !memcmp(name, sources, length))
                return (int64_t)(over.last->counters[i] - over.first->counters[i]);
        }
    return -1;
}

static int64_t at_least_zero(int64_t value) { return value < 0 ? 0 : value; }

/* Intel's formulas for Ice Lake and Golden Cove, which differ only in their corrections. */
static int64_t front_end_slots(span over) { return count_of(over, "19c") - count_of(over, "100d 10ad"); }

static int64_t back_end_slots(span over) {
    return count_of(over, "2a4") + 5 * at_least_zero(count_of(over, "104010d"));
}

static int64_t true_count(span over, const char *name) {
    static const char *const single_events[][2] = {{"cycles", "UnhaltedCoreCyclesFixed 76"},
                                                   {"instructions", "InstructionsRetiredFixed TotalIssues"},
                                                   {"branches", "BranchInstructions"},
                                                   {"branch-misses", "BranchMispredictions"},
                                                   {"loads", "81d0 529"},
                                                   {"loads-missed-L1", "8d1 5f43"},
                                                   {"loads-missed-L2", "10d1 5e43"},
                                                   {"loads-missed-L3", "20d1"},
                                                   {"loads-from-DRAM", "4843"},
                                                   {"slots", "1a4"},
                                                   {"topdown-retiring", "2c2"}};
    for (size_t i = 0; i < sizeof single_events / sizeof *single_events; i++)
        if (!strcmp(name, single_events[i][0])) return count_of(over, single_events[i][1]);
    if (!strcmp(name, "task-clock")) return (int64_t)(over.last->cpu_ticks - over.first->cpu_ticks) * NS_PER_TICK;
    if (!strcmp(name, "topdown-fe-bound")) return at_least_zero(front_end_slots(over));
    if (!strcmp(name, "topdown-be-bound")) return back_end_slots(over);
    if (!strcmp(name, "topdown-bad-spec"))
        return at_least_zero(count_of(over, "1a4") - count_of(over, "2c2") - front_end_slots(over) -
                             back_end_slots(over));
    return -1;
}

/* ---- Finding a result's markers ---- */

static int compare_calls(const void *a, const void *b) {
    const true_call *left = a, *right = b;
    if (left->thread_id != right->thread_id) return left->thread_id < right->thread_id ? -1 : 1;
    return (left->call.exit.stamp > right->call.exit.stamp) - (left->call.exit.stamp < right->call.exit.stamp);
}

/* The thread's first call that returned at or after a time; NULL if there is none. */
static const true_call *call_from(uint32_t thread_id, uint64_t stamp) {
    true_call wanted = {.thread_id = thread_id, .call.exit.stamp = stamp};
    uint32_t low = 0, high = known.call_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (compare_calls(&known.calls[middle], &wanted) < 0) low = middle + 1;
        else high = middle;
    }
    return low < known.call_count && known.calls[low].thread_id == thread_id ? &known.calls[low] : NULL;
}

/* An OK result runs from the exit of one call to the enter of another. `origin` is the time at which start_ns is 0. */
static int find_span(const pmctrace_result *result, uint64_t origin, span *found) {
    uint64_t start = origin + result->start_ns / NS_PER_TICK, end = start + result->wall_ns / NS_PER_TICK;
    const true_call *first = call_from(result->thread_id, start), *last = call_from(result->thread_id, end);
    if (last && last == first) last++;
    if (!first || !last || first->call.exit.stamp != start || last->call.enter.stamp != end) return 0;
    *found = (span){&first->call.exit, &last->call.enter};
    return 1;
}

static int is_origin(uint64_t origin) {
    span found;
    for (size_t i = 0; i < result_count; i++)
        if (results[i].status == PMCTRACE_OK && !find_span(&results[i], origin, &found)) return 0;
    return 1;
}

static uint64_t find_origin(void) {
    const pmctrace_result *ok = results;
    while (ok < results + result_count && ok->status != PMCTRACE_OK) ok++;
    if (ok == results + result_count) fail("No result is OK.", "");
    for (uint32_t i = 0; i < known.call_count; i++) {
        uint64_t origin = known.calls[i].call.exit.stamp - ok->start_ns / NS_PER_TICK;
        if (is_origin(origin)) return origin;
    }
    fail("The times of the OK results are not those of their markers.", "");
    return 0;
}

/* ---- Verdicts ---- */

static void check_ok(const pmctrace_result *result, uint64_t origin, const pmctrace_capture_info *info) {
    int is_for_p_cores = !strcmp(info->counter_names[0], "slots") || !strcmp(info->counter_names[0], "loads");
    span over;
    if (!find_span(result, origin, &over)) abort();
    for (uint32_t i = 0; i < info->counter_count; i++)
        if ((int64_t)result->counters[i] != true_count(over, info->counter_names[i]))
            fail("An OK result has an untrue count of ", info->counter_names[i]);
    if ((int64_t)result->cpu_ns != true_count(over, "task-clock")) fail("An OK result has an untrue CPU time.", "");
    if (result->context_switches != over.last->switches - over.first->switches)
        fail("An OK result has an untrue count of switches.", "");
    if (is_for_p_cores && over.last->e_core_events != over.first->e_core_events)
        fail("An OK result of the P-cores' events ran on an E-core.", "");
}

/* Its times were taken just outside its markers. */
static void check_not_ok(const pmctrace_result *result, uint64_t origin) {
    uint64_t start = origin + result->start_ns / NS_PER_TICK, end = start + result->wall_ns / NS_PER_TICK;
    const true_call *first = call_from(result->thread_id, start), *last = first;
    if (result->cause != PMCTRACE_CAUSE_OTHER_CORE || !first)
        fail("A result is not OK, with the cause ", pmctrace_cause_name(result->cause));
    while (last + 1 < known.calls + known.call_count && last[1].thread_id == last->thread_id &&
           last[1].call.exit.stamp <= end)
        last++;
    if (last->call.exit.e_core_events == first[-1].call.exit.e_core_events)
        fail("A result that never left the P-cores is said to have.", "");
}

static void check_capture(const char *path) {
    pmctrace_error error;
    pmctrace_block block;
    pmctrace_reader *reader = pmctrace_reader_open(path, &error);
    size_t ok = 0;
    if (!reader) fail(error.message, "");
    while (pmctrace_reader_next(reader, &block))
        for (size_t i = 0; i < block.result_count && result_count < MAX_RESULTS; i++)
            results[result_count++] = block.results[i];
    const pmctrace_capture_info *info = pmctrace_reader_info(reader);
    if (!info->counter_count) fail("The capture has no counter.", "");
    uint64_t origin = find_origin();
    for (const pmctrace_result *result = results; result < results + result_count; result++) {
        if (result->status == PMCTRACE_OK) check_ok(result, origin, info);
        else check_not_ok(result, origin);
        ok += result->status == PMCTRACE_OK;
    }
    printf("%zu results of %s are OK and true, and %zu ran on an E-core.\n", ok, info->counter_names[0],
           result_count - ok);
    if (pmctrace_reader_close(reader, &error) != PMCTRACE_OK) fail(error.message, "");
}

static void print_bracket(uint64_t wall_ns, const char *name) {
    for (const true_call *last = known.calls + 1; last < known.calls + known.call_count; last++) {
        span over = {&last[-1].call.exit, &last->call.enter};
        if (last[-1].thread_id == last->thread_id && (over.last->stamp - over.first->stamp) * NS_PER_TICK == wall_ns)
            printf("%lld %s\n", (long long)true_count(over, name), name);
    }
}

int main(int argc, char **argv) {
    FILE *file = fopen("truth", "rb");
    if (!file || fread(&known, sizeof known, 1, file) != 1) fail("The file \"truth\" cannot be read.", "");
    fclose(file);
    qsort(known.calls, known.call_count, sizeof *known.calls, compare_calls);
    if (argc == 2) check_capture(argv[1]);
    else if (argc == 3) print_bracket(strtoull(argv[1], NULL, 10), argv[2]);
    else fail("Usage: check_truth CAPTURE, or check_truth WALL_NS NAME", "");
    return 0;
}
