/* The noise of a comparison, on simulated runs: how often it cries wolf, and what it still catches. */
#include "examples/pmcview/noise.h"

#include "../check.h"

enum { TRIALS = 1000 };

typedef struct program {
    int calls;
    double scale;    /* of every call */
    double jitter;   /* from call to call, as a share */
    double memory;   /* how much of the jitter carries over to the next call */
    double growth;   /* of the load from the first call to the last */
    double spikes;   /* the chance that a call costs 50 times as much */
    double run_sway; /* of a whole run, as a share */
} program;

static uint64_t seed = 1;

static double uniform(void) { return (double)(check_random(&seed) >> 11) / 9007199254740992.0; }

static double roughly_normal(void) { return 2 * (uniform() + uniform() + uniform() - 1.5); }

static void add_run(series *s, uint32_t run, const program *p) {
    double jitter = 0, scale = p->scale * (1 + p->run_sway * roughly_normal());
    for (int i = 0; i < p->calls; i++) {
        jitter = p->memory * jitter + p->jitter * roughly_normal();
        double value = scale * (1 + p->growth * i / p->calls) * (1 + jitter);
        series_add(s, run, (uint64_t)(uniform() < p->spikes ? 50 * value : value));
    }
}

/* In how many of the trials the second program is found worse. */
static int times_worse(program a, program b, uint32_t runs, steadiness kind) {
    int worse = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        series before = {0}, after = {0};
        for (uint32_t run = 0; run < runs; run++) add_run(&before, run, &a), add_run(&after, run, &b);
        double noise = noise_between(&before, &after, kind);
        worse += noise >= 0 && series_mean(&after) - series_mean(&before) > noise;
    }
    return worse;
}

static program grown(program p, double percent) {
    p.scale *= 1 + percent / 100;
    return p;
}

static void the_mean_is_exact_at_every_length(void) {
    series s = {0};
    for (uint64_t n = 1; n <= 3000; n++) {
        series_add(&s, (uint32_t)(n / 700), 2 * n);
        CHECK(series_mean(&s) == (double)(n + 1));
    }
}

static void reruns_are_rarely_worse(void) {
    static const program programs[] = {
        {.calls = 1000, .scale = 1e5, .jitter = 0.3},
        {.calls = 7, .scale = 1e5, .jitter = 0.1},
        {.calls = 1000, .scale = 1e5, .jitter = 0.05, .memory = 0.9},
        {.calls = 1000, .scale = 1e5, .jitter = 0.01, .spikes = 0.002},
        {.calls = 500, .scale = 1e5, .jitter = 0.1, .growth = 3},
    };
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++) {
        program shorter = programs[i];
        shorter.calls = shorter.calls * 3 / 4;
        CHECK_RANGE(times_worse(programs[i], programs[i], 1, SET_BY_PROGRAM), 0, 5);
        CHECK_RANGE(times_worse(programs[i], shorter, 1, SET_BY_PROGRAM), 0, 5);
    }
}

static void a_small_regression_is_found_under_a_varying_load(void) {
    program p = {.calls = 500, .scale = 1e5, .jitter = 0.02, .growth = 3};
    CHECK_EQ(times_worse(p, grown(p, 2), 1, SET_BY_PROGRAM), TRIALS);
}

static void growth_in_proportion_is_found_under_a_spiky_load(void) {
    series before = {0}, after = {0};
    for (int i = 0; i < 300; i++) {
        uint64_t load = i % 150 ? 1000 : 10000000;
        series_add(&before, 0, load);
        series_add(&after, 0, load + load / 20);
    }
    CHECK(noise_between(&before, &after, SET_BY_PROGRAM) < 0.01 * series_mean(&before));
}

static void a_change_in_one_call_needs_several_runs(void) {
    series before = {0}, after = {0};
    for (int i = 0; i < 100; i++) series_add(&after, 0, i ? 100 : 9000);
    for (uint32_t run = 0; run < 5; run++) {
        for (int i = 0; i < 100; i++) series_add(&before, run, i ? 100 : 5000);
        CHECK_EQ(series_mean(&after) - series_mean(&before) > noise_between(&before, &after, SET_BY_PROGRAM), run == 4);
    }
}

static void an_outlier_among_the_last_calls_is_noise(void) {
    for (int calls = 2; calls < 300; calls++) {
        series before = {0}, after = {0};
        for (int i = 1; i <= calls; i++) series_add(&before, 0, 100), series_add(&after, 0, i == calls ? 100000 : 100);
        CHECK(series_mean(&after) - 100 < noise_between(&before, &after, SET_BY_PROGRAM));
    }
}

static void times_allow_for_a_slower_run(void) {
    program p = {.calls = 200, .scale = 1e5, .jitter = 0.05, .run_sway = 0.04};
    CHECK_RANGE(times_worse(p, p, 1, SET_BY_MACHINE), 0, 2);
    CHECK_RANGE(times_worse(p, grown(p, 100), 1, SET_BY_MACHINE), TRIALS - 2, TRIALS);
}

static void several_runs_measure_how_runs_differ(void) {
    program calm = {.calls = 50, .scale = 1e5, .jitter = 0.01, .run_sway = 0.005}, wild = calm;
    wild.run_sway = 0.25;
    CHECK_EQ(times_worse(calm, grown(calm, 8), 1, SET_BY_MACHINE), 0);
    CHECK_EQ(times_worse(calm, grown(calm, 8), 4, SET_BY_MACHINE), TRIALS);
    CHECK_RANGE(times_worse(wild, wild, 4, SET_BY_MACHINE), 0, 5);
}

static void one_call_is_enough_only_for_a_steady_counter(void) {
    series before = {0}, after = {0};
    series_add(&before, 0, 1000000);
    series_add(&after, 0, 1100000);
    CHECK_EQ(noise_between(&before, &after, SET_BY_PROGRAM), 5000);
    CHECK(noise_between(&before, &after, SET_BY_CPU) < 0);
    CHECK(noise_between(&before, &after, SET_BY_MACHINE) < 0);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(the_mean_is_exact_at_every_length);
    RUN(reruns_are_rarely_worse);
    RUN(a_small_regression_is_found_under_a_varying_load);
    RUN(growth_in_proportion_is_found_under_a_spiky_load);
    RUN(a_change_in_one_call_needs_several_runs);
    RUN(an_outlier_among_the_last_calls_is_noise);
    RUN(times_allow_for_a_slower_run);
    RUN(several_runs_measure_how_runs_differ);
    RUN(one_call_is_enough_only_for_a_steady_counter);
    return check_finish();
}
