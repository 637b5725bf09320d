/* What the zones of examples/tracy cost, against push and pop in the same recording. */
#include "batches.h"

#define TRACY_ENABLE
#include "examples/tracy/tracy/TracyC.h"

void run_scoped_zones(int count); /* in tracy_zones.cpp */

static void run_pushes(int count) {
    for (int i = 0; i < count; i++) pmctrace_push("empty"), pmctrace_pop();
}

static void run_c_zones(int count) {
    for (int i = 0; i < count; i++) {
        TracyCZoneN(zone, "empty", 1);
        TracyCZoneEnd(zone);
    }
}

static void run_named_zones(int count) {
    for (int i = 0; i < count; i++) {
        TracyCZoneN(zone, "empty", 1);
        TracyCZoneName(zone, "update entity 01", 16);
        TracyCZoneEnd(zone);
    }
}

typedef void zone_loop(int count);

/* The pause lets the recorder read every result. */
static double time_loop(void *loop) {
    spin_ns(FAST_BATCH * 1000.0);
    double began = bench_now_ns();
    (*(zone_loop **)loop)(FAST_BATCH);
    return (bench_now_ns() - began) / FAST_BATCH;
}

static bench_pair against_pushes(zone_loop *loop) {
    zone_loop *pushes = run_pushes;
    return bench_compare(time_loop, &loop, time_loop, &pushes, 201);
}

int main(void) {
    bench_require(TracyCIsConnected, "a recording");
    bench_row("ZoneScoped", "push + pop", "ns", against_pushes(run_scoped_zones), BENCH_RATIO_AT_MOST, 1.1);
    bench_row("TracyCZoneN + TracyCZoneEnd", "push + pop", "ns", against_pushes(run_c_zones), BENCH_RATIO_AT_MOST, 1.1);
    bench_row("  with a 16-byte TracyCZoneName", "push + pop", "ns", against_pushes(run_named_zones), BENCH_NO_TARGET,
              0);
    return 0;
}
