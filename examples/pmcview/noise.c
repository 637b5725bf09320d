#include "noise.h"

#include <float.h>

#define FEWEST_CALLS 5.0
#define STRAY_EVENTS 8.0 /* over all calls */
#define DRIFT 4.0        /* standard deviations of a stretch */

/* Shares of the baseline. A run as a whole is faster or slower in ways that no comparison inside it shows, so until
   there are enough runs to measure that, the noise is assumed to be at least the first of these. */
static const double least_of_few_runs[] = {0.005, 0.10, 0.50};
static const double least_of_several_runs[] = {0.005, 0.02, 0.02};

static double larger(double a, double b) { return a > b ? a : b; }
static double smaller(double a, double b) { return a < b ? a : b; }

/* Newton's method, which falls steadily from above; sqrt would need -lm on the compile line. */
static double square_root(double x) {
    double root = larger(x, 1), next;
    if (x <= 0) return 0;
    while ((next = (root + x / root) / 2) < root) root = next;
    return root;
}

/* Student's t that chance exceeds once in 1,000 times, either way, rounded up. Below 4 degrees of freedom it would be
   so large as to hide any change, so it stops there. */
static double student_t(double freedom) {
    static const double from_4[] = {8.62, 6.87, 5.96, 5.41, 5.05, 4.79, 4.59, 4.44, 4.32, 4.23, 4.15, 4.08};
    return freedom >= 30   ? 3.65
           : freedom >= 20 ? 3.85
                           : from_4[freedom >= 15 ? 11
                                    : freedom > 4 ? (int)freedom - 4
                                                  : 0];
}

static void spread_add(spread *s, double value) {
    double distance = value - s->mean;
    s->mean += distance / ++s->count;
    s->squares += distance * (value - s->mean);
}

static double variance(spread s) { return s.count > 1 ? s.squares / (s.count - 1) : 0; }

static spread runs_of(const series *s) {
    spread runs = s->runs;
    if (s->run_calls > 0) spread_add(&runs, s->run_sum / s->run_calls);
    return runs;
}

void series_add(series *s, uint32_t run, uint64_t value) {
    if (s->calls >> s->stretch_shift == MAX_STRETCHES) {
        for (size_t i = 0; i < MAX_STRETCHES; i++)
            s->stretch_sums[i] = i < MAX_STRETCHES / 2 ? s->stretch_sums[2 * i] + s->stretch_sums[2 * i + 1] : 0;
        s->stretch_shift++;
    }
    s->stretch_sums[s->calls++ >> s->stretch_shift] += (double)value;
    if (run != s->run) {
        s->runs = runs_of(s);
        s->run = run;
        s->run_sum = s->run_calls = 0;
    }
    s->run_sum += (double)value;
    s->run_calls++;
}

double series_mean(const series *s) {
    double sum = 0;
    for (size_t i = 0; i < MAX_STRETCHES; i++) sum += s->stretch_sums[i];
    return s->calls ? sum / (double)s->calls : 0;
}

static size_t stretch_count(const series *s) { return (size_t)(s->calls >> s->stretch_shift); }

/* The last one takes in the calls left over. */
static double stretch_mean(const series *s, size_t i) {
    uint64_t length = (uint64_t)1 << s->stretch_shift, left_over = i + 1 == stretch_count(s) ? s->calls % length : 0;
    return (s->stretch_sums[i] + (left_over ? s->stretch_sums[i + 1] : 0)) / (double)(length + left_over);
}

static spread stretches_of(const series *s) {
    spread means = {0};
    for (size_t i = 0; i < stretch_count(s); i++) spread_add(&means, stretch_mean(s, i));
    return means;
}

static double variance_of_difference(const series *before, const series *after) {
    spread differences = {0};
    for (size_t i = 0; i < stretch_count(before); i++)
        spread_add(&differences, stretch_mean(after, i) - stretch_mean(before, i));
    return variance(differences);
}

/* On the same scale, by the jackknife: a ratio that rests on one stretch swings when that one is left out. */
static double variance_of_ratio(const series *before, const series *after) {
    spread a = stretches_of(before), b = stretches_of(after), ratios = {0};
    for (size_t i = 0; i < stretch_count(before); i++) {
        double rest = a.mean * a.count - stretch_mean(before, i);
        if (rest <= a.mean * 1e-9) return DBL_MAX;
        spread_add(&ratios, (b.mean * b.count - stretch_mean(after, i)) / rest);
    }
    return ratios.squares * (a.count - 1) * a.mean * a.mean;
}

static double noise_within_runs(const series *before, const series *after, int may_drift) {
    spread a = stretches_of(before), b = stretches_of(after);
    double of_stretch = variance(a) + variance(b), of_mean = variance(a) / a.count + variance(b) / b.count;
    if (before->stretch_shift == after->stretch_shift && a.count == b.count) {
        /* A change may add to each call or multiply it, and is as sure as the better fit makes it. */
        of_stretch = smaller(variance_of_difference(before, after), variance_of_ratio(before, after));
        of_mean = of_stretch / a.count;
    }
    /* What slows one stretch may as well slow a whole run, so more calls do not average it out. */
    double drift = may_drift ? DRIFT * square_root(of_stretch) : 0;
    return larger(student_t(smaller(a.count, b.count) - 1) * square_root(of_mean), drift);
}

double noise_between(const series *before, const series *after, steadiness kind) {
    spread a = runs_of(before), b = runs_of(after);
    double freedom = a.count + b.count - 2, fewest_calls = smaller((double)before->calls, (double)after->calls);
    int has_several_runs = freedom >= 4;
    if (kind != SET_BY_PROGRAM && fewest_calls < FEWEST_CALLS && !has_several_runs) return -1;

    double share = (has_several_runs ? least_of_several_runs : least_of_few_runs)[kind];
    double noise = larger(series_mean(before) * share, STRAY_EVENTS / fewest_calls);
    if (freedom > 0) {
        double of_mean = (a.squares + b.squares) / freedom * (1 / a.count + 1 / b.count);
        noise = larger(noise, student_t(freedom) * square_root(of_mean));
    }
    /* Runs that agree show that a change in just a few calls is no accident. */
    if (kind == SET_BY_PROGRAM && has_several_runs) return noise;
    return larger(noise, noise_within_runs(before, after, kind != SET_BY_PROGRAM && !has_several_runs));
}
