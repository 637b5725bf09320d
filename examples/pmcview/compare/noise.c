#include "noise.h"

#include "rise.h"

#include <float.h>

enum { FEWEST_UNITS = 5 };
#define DRIFT 4.0 /* standard deviations of a stretch */

/* Shares of the baseline, by steadiness. A run as a whole is faster or slower in ways that no comparison inside it
   shows, so until there are enough runs to measure that, it is assumed to be the first of these. */
static const double floor_of_few_runs[] = {0.005, 0.10, 0.50};
static const double floor_of_several_runs[] = {0.005, 0.02, 0.02};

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
    return freedom >= 30 ? 3.65 : freedom >= 20 ? 3.85 : from_4[(int)larger(smaller(freedom, 15), 4) - 4];
}

static double variance(spread s) { return s.count > 1 ? s.squares / (s.count - 1) : 0; }

/* By the jackknife, and on the scale of a difference: a ratio that rests on one stretch swings when that is left out. */
static double variance_of_ratio(const profiles *p, spread a, spread b) {
    spread ratios = {0};
    for (size_t i = 0; i < p->count; i++) {
        double rest = a.mean * a.count - p->before[i];
        if (rest <= a.mean * 1e-9) return DBL_MAX;
        spread_add(&ratios, (b.mean * b.count - p->after[i]) / rest);
    }
    return ratios.squares * (a.count - 1) * a.mean * a.mean;
}

/* A change may add to each unit or multiply it, and is as sure as the better fit makes it. */
static double deviation_of_stretch(const profiles *p) {
    spread a = spread_of(p->before, p->count), b = spread_of(p->after, p->count), differences = {0};
    for (size_t i = 0; i < p->count; i++) spread_add(&differences, p->after[i] - p->before[i]);
    double of_stretch = smaller(variance(a) + variance(b), smaller(variance(differences), variance_of_ratio(p, a, b)));
    return square_root(of_stretch);
}

static spread runs_of(const series *s, uint64_t limit) {
    spread means = {0};
    for (size_t i = 0; i < s->runs.count; i++) {
        double units = smaller((double)s->runs.items[i].length, (double)limit);
        if (units > 0) spread_add(&means, run_sum(&s->runs.items[i], 0, units) / units);
    }
    return means;
}

/* A few runs give a t so wide that more runs could hide what one pair shows. So it is also enough for every run to be
   past every other by what a single pair must be. */
static double noise_between_runs(spread a, spread b, double floor_of_pair) {
    double freedom = a.count + b.count - 2;
    if (freedom < 1) return 0;
    double of_mean = (a.squares + b.squares) / freedom * (1 / a.count + 1 / b.count);
    double reach = b.mean > a.mean ? a.most - a.mean + b.mean - b.least : a.mean - a.least + b.most - b.mean;
    return smaller(student_t(freedom) * square_root(of_mean), floor_of_pair + reach);
}

/* The time that the worst one in 50 of the parts took beyond the usual change, over all their units. */
static double stray_time(const profiles *p) {
    double usual = median_of(p->before, p->count), ratio = usual > 0 ? median_of(p->after, p->count) / usual : 1;
    double *excess = allocate(p->count, sizeof *excess), sum = 0;
    for (size_t i = 0; i < p->count; i++) excess[i] = larger(p->after[i] - ratio * p->before[i], 0);
    sort_values(excess, p->count);
    for (size_t i = 0; i <= p->count / 50; i++) sum += excess[p->count - 1 - i];
    free(excess);
    return smaller(sum * p->units, STRAY_NS);
}

change noise_compare(const series *before, const series *after, steadiness kind, double threshold) {
    change c;
    memset(&c, 0, sizeof c);
    c.kind = kind;
    c.units = series_shortest(before) < series_shortest(after) ? series_shortest(before) : series_shortest(after);
    c.before = series_mean(before, c.units);
    c.after = series_mean(after, c.units);
    spread a = runs_of(before, c.units), b = runs_of(after, c.units);
    int has_several_runs = a.count + b.count >= 6;
    if (kind != SET_BY_PROGRAM && c.units < FEWEST_UNITS && !has_several_runs) {
        c.noise = -1;
        return c;
    }
    profiles coarse = profiles_of(before, after, c.units, STRETCHES);
    profiles fine = profiles_finest(before, after, c.units);

    double of_pair = c.before * floor_of_few_runs[kind], between = noise_between_runs(a, b, of_pair);
    double deviation = deviation_of_stretch(&coarse), stretches = (double)coarse.count;
    /* What slows one stretch may as well slow a whole run, which a side with few runs cannot show. */
    double sway = larger(between, smaller(a.count, b.count) < 3 ? DRIFT * deviation : 0);
    c.floor = has_several_runs ? larger(c.before * floor_of_several_runs[kind], smaller(sway, of_pair)) : of_pair;
    if (kind == SET_BY_MACHINE) c.floor += stray_time(&fine) / (double)c.units;
    c.floor = larger(c.floor, STRAY_EVENTS / (double)c.units);
    c.floor += series_left_out(before) / (double)c.units;
    c.noise = larger(c.floor, between);
    /* Runs that agree show that a change in just a few units is no accident. */
    if (kind != SET_BY_PROGRAM || !has_several_runs)
        c.noise = larger(c.noise, student_t(stretches - 1) * deviation / square_root(stretches));
    c.part = rise_find(&fine, &c, threshold);
    if (!c.part.is_settled && c.after - c.before > larger(larger(c.floor, between), threshold * c.before)) {
        rise scattered = rise_find_scattered(&fine, &c);
        if (scattered.count) c.part = scattered;
    }
    c.beyond = rise_find_beyond(before, after, &coarse, &c);
    profiles_free(&coarse);
    profiles_free(&fine);
    return c;
}
