/* What a bracket costs in instructions, in the emulated arm64 machine, where they are counted exactly. */
#include "brackets.h"
#include "peers.h"

enum { BATCH = 100, REPEATS = 21 };

static int outside; /* counts this thread's instructions, the kernel's included */

static double instructions_so_far(void) {
    uint64_t words[4];
    bench_require(read(outside, words, sizeof words) == sizeof words, "a counter of its own");
    return (double)words[3];
}

/* What one more turn of the batch costs, its loop included; the counter's own reading cancels. */
static double cost_of(void (*batch)(void *, long), void *context) {
    double costs[REPEATS];
    for (int i = 0; i < REPEATS; i++) {
        double first = instructions_so_far(), second, third;
        batch(context, 1);
        second = instructions_so_far();
        batch(context, 1 + BATCH);
        third = instructions_so_far();
        costs[i] = (double)(long)((third - second - (second - first)) / BATCH + 0.5);
    }
    return bench_median(costs, REPEATS);
}

static void brackets(void *tracer, long count) { require_ok(tracer, run_brackets(tracer, count)); }

static void starts_and_stops(void *papi, long count) {
    for (long i = 0; i < count; i++) bench_require(peer_start(papi) && peer_stop(papi), "PAPI");
}

typedef struct figures {
    double reported, cost;
} figures;

static figures of_pmctrace(const char *counters) {
    pmctrace *tracer = start_tracer(counters, 0);
    double reported[REPEATS];
    figures found;
    for (int i = 0; i < REPEATS; i++) reported[i] = (double)require_ok(tracer, run_brackets(tracer, 2)).counters[0];
    found = (figures){bench_median(reported, REPEATS), cost_of(brackets, tracer)};
    pmctrace_free(tracer);
    return found;
}

static figures of_papi(void) {
    peer papi = peer_open("PAPI_TOT_INS", NULL);
    double reported[REPEATS];
    figures found = {0, 0};
    if (papi.absent) {
        bench_skip("arm64: PAPI", papi.absent);
        return found;
    }
    for (int i = 0; i < REPEATS; i++) {
        starts_and_stops(&papi, 1);
        reported[i] = (double)papi.values[0];
    }
    found = (figures){bench_median(reported, REPEATS), cost_of(starts_and_stops, &papi)};
    peer_close(&papi);
    return found;
}

int main(void) {
    static const uint64_t config = PERF_COUNT_HW_INSTRUCTIONS;
    figures papi, one, two;
    const char *peer_name;
    open_group(&outside, PERF_TYPE_HARDWARE, &config, 1, 1);
    one = of_pmctrace("instructions");
    two = of_pmctrace("instructions,cycles");
    papi = of_papi();
    peer_name = papi.cost > 0 ? "PAPI_start + PAPI_stop" : NULL;
    bench_row("arm64, emulated: an empty bracket reports", peer_name, "instr", bench_exact(one.reported, papi.reported),
              BENCH_FIGURE_AT_MOST, 60);
    bench_row("arm64, emulated: begin + end, kernel included", peer_name, "instr", bench_exact(one.cost, papi.cost),
              BENCH_FIGURE_AT_MOST, 300);
    bench_row("  with two counters: an empty bracket reports", "one counter", "instr",
              bench_exact(two.reported, one.reported), BENCH_NO_TARGET, 0);
    bench_row("  with two counters: begin + end", "one counter", "instr", bench_exact(two.cost, one.cost),
              BENCH_NO_TARGET, 0);
    return 0;
}
