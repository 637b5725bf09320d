#include "noise.h"

#include <float.h>

enum { STRETCHES = 24, FEWEST_UNITS = 5, SHORTEST_PART = 8 };
#define STRAY_EVENTS 8.0 /* over all units */
#define STRAY_NS 5e7     /* likewise: what stalls may add to a few of them, even to CPU time in a virtual machine */
#define DRIFT 4.0        /* standard deviations of a stretch */

/* Shares of the baseline, by steadiness. A run as a whole is faster or slower in ways that no comparison inside it
   shows, so until there are enough runs to measure that, it is assumed to be the first of these. A part of a run sways
   more than the whole. */
static const double floor_of_few_runs[] = {0.005, 0.10, 0.50};
static const double floor_of_several_runs[] = {0.005, 0.02, 0.02};
static const double floor_of_part[] = {0.005, 0.50, 2.0};

typedef struct spread { /* a running mean, and the sum of squared distances from it */
    double count, mean, squares;
    double least, most;
} spread;

typedef struct profiles { /* both sides' means in equal parts of the run */
    double *before, *after;
    size_t count;
    double units; /* in each part */
} profiles;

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

static void spread_add(spread *s, double value) {
    double distance = value - s->mean;
    s->least = s->count > 0 ? smaller(s->least, value) : value;
    s->most = s->count > 0 ? larger(s->most, value) : value;
    s->mean += distance / ++s->count;
    s->squares += distance * (value - s->mean);
}

static double variance(spread s) { return s.count > 1 ? s.squares / (s.count - 1) : 0; }

static spread spread_of(const double *values, size_t count) {
    spread s = {0};
    for (size_t i = 0; i < count; i++) spread_add(&s, values[i]);
    return s;
}

static int compare_doubles(const void *a, const void *b) { return ORDER(*(const double *)a, *(const double *)b); }

static double median_of(const double *values, size_t count) {
    double *sorted = memcpy(allocate(count, sizeof *sorted), values, count * sizeof *sorted);
    sort_items(sorted, count, sizeof *sorted, compare_doubles);
    double median = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
    free(sorted);
    return median;
}

static profiles profiles_of(const series *before, const series *after, uint64_t units, size_t most) {
    profiles p;
    p.count = units < most ? (size_t)units : most;
    p.units = (double)units / (double)p.count;
    p.before = series_profile(before, units, p.count);
    p.after = series_profile(after, units, p.count);
    return p;
}

static void profiles_free(profiles *p) {
    free(p->before);
    free(p->after);
}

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
    sort_items(excess, p->count, sizeof *excess, compare_doubles);
    for (size_t i = 0; i <= p->count / 50; i++) sum += excess[p->count - 1 - i];
    free(excess);
    return smaller(sum * p->units, STRAY_NS);
}

/* ---- A rise in part of the run ---- */

typedef struct window {
    size_t first, count;
    double before, after;
} window;

/* Kadane's search for the parts whose rise past a share of the baseline, and past a margin, has the largest sum. */
static window worst_window(const profiles *p, double share, double margin) {
    window best = {0};
    double best_sum = 0, sum = 0;
    for (size_t i = 0, first = 0; i < p->count; i++) {
        if (sum <= 0) sum = 0, first = i;
        sum += p->after[i] - p->before[i] * (1 + share) - margin;
        if (sum > best_sum) best_sum = sum, best.first = first, best.count = i + 1 - first;
    }
    best.before = spread_of(p->before + best.first, best.count).mean;
    best.after = spread_of(p->after + best.first, best.count).mean;
    return best;
}

/* Whether it rose by far more than like stretches elsewhere did. Medians keep a second rise from hiding the first. */
static int stands_clear(const profiles *p, window w) {
    enum { FEWEST_GROUPS = 12, DEVIATIONS = 12 }; /* median ones, of which 1.5 make a standard one */
    size_t rest = p->count - w.count, size = w.count < rest / FEWEST_GROUPS ? w.count : rest / FEWEST_GROUPS;
    if (!size) return 0;
    size_t groups = rest / size;
    double *rises = allocate(groups, sizeof *rises);
    for (size_t i = 0; i < groups * size; i++) {
        size_t at = i < w.first ? i : i + w.count;
        rises[i / size] += (p->after[at] - p->before[at]) / (double)size;
    }
    double usual = median_of(rises, groups);
    for (size_t i = 0; i < groups; i++) rises[i] = larger(rises[i] - usual, usual - rises[i]);
    int is_clear = w.after - w.before - usual > DEVIATIONS * median_of(rises, groups);
    free(rises);
    return is_clear;
}

/* Whether many of its units rose, and not just a spike at either end. */
static int lasts(const profiles *p, window w, steadiness kind) {
    size_t risen = 0;
    for (size_t i = w.first; i < w.first + w.count; i++) risen += p->after[i] - p->before[i] > (w.after - w.before) / 2;
    if (kind != SET_BY_PROGRAM && 16 * risen < p->count) return 0;
    return risen > 2 && (double)risen * p->units >= SHORTEST_PART && 4 * risen >= w.count;
}

static rise rise_of(const profiles *p, const change *whole, window w) {
    rise part = {0};
    part.first = (uint64_t)((double)w.first * p->units);
    part.count = (uint64_t)((double)(w.first + w.count) * p->units + 0.5) - part.first;
    part.before = w.before;
    part.after = w.after;
    part.is_exact = p->count == whole->units;
    return part;
}

static rise find_part(const profiles *p, const change *whole, steadiness kind, double threshold) {
    rise part = {0};
    double share = larger(threshold, floor_of_part[kind]), growth = whole->after - whole->before;
    window w = worst_window(p, share, 0);
    /* Halfway up is where the edges are clearest. A few high units must not draw the window away from a long rise. */
    if (w.count) {
        window sharper = worst_window(p, 0, (w.after - w.before) / 2);
        if (2 * sharper.count > w.count || !lasts(p, w, kind)) w = sharper;
    }
    if (!w.count || 4 * w.count > 3 * p->count || w.after <= w.before * (1 + share)) return part;
    /* Work that only came earlier or later in the run is no rise. */
    if (2 * growth * (double)p->count < (w.after - w.before) * (double)w.count) return part;
    if (!stands_clear(p, w)) return part;
    part = rise_of(p, whole, w);
    part.is_settled = lasts(p, w, kind) && growth > (kind == SET_BY_PROGRAM ? whole->floor : threshold * whole->before);
    return part;
}

/* Several rises, as in every third level, make each other look like noise. But noise would fall as often as it rose. */
static rise find_scattered(const profiles *p, const change *whole) {
    rise found = {0};
    spread before = {0}, after = {0};
    size_t first = 0, last = 0;
    double growth = whole->after - whole->before, fallen = 0;
    for (size_t i = 0; i < p->count; i++) {
        fallen += p->before[i] - p->after[i] > 2 * growth;
        if (p->after[i] - p->before[i] <= 2 * growth) continue;
        if (before.count == 0) first = i;
        last = i;
        spread_add(&before, p->before[i]);
        spread_add(&after, p->after[i]);
    }
    int is_most_of_it = 4 * (after.mean - before.mean) * after.count > 3 * growth * (double)p->count;
    if (!is_most_of_it || after.count < SHORTEST_PART || 16 * fallen > after.count) return found;
    if (whole->kind != SET_BY_PROGRAM && 16 * after.count < (double)p->count) return found;
    found = rise_of(p, whole, (window){first, last + 1 - first, before.mean, after.mean});
    found.is_scattered = found.is_settled = 1;
    return found;
}

/* A longer run may go on to heavier work, but one that goes far past all of the baseline needs a look. */
static rise find_beyond(const series *after, const profiles *coarse, const change *whole, steadiness kind) {
    rise beyond = {0};
    double sum = 0, units = 0;
    for (size_t i = 0; i < after->runs.count; i++) {
        const run *r = &after->runs.items[i];
        if (r->length <= whole->units) continue;
        sum += run_sum(r, (double)whole->units, (double)r->length);
        units += (double)(r->length - whole->units);
    }
    double highest =
        larger(spread_of(coarse->before, coarse->count).most, spread_of(coarse->after, coarse->count).most);
    double stray = kind == SET_BY_MACHINE ? STRAY_NS : STRAY_EVENTS;
    if (units <= 0 || sum <= highest * (2 + floor_of_part[kind]) * units + stray) return beyond;
    beyond.first = whole->units;
    beyond.count = series_longest(after) - whole->units;
    beyond.before = whole->before;
    beyond.after = sum / units;
    beyond.is_exact = 1;
    return beyond;
}

/* Parts finer than a run's own stretches would make one spike look like a lasting rise. */
static size_t finest_count(const series *s, uint64_t units) {
    uint32_t shift = 0;
    for (size_t i = 0; i < s->runs.count; i++)
        if (s->runs.items[i].shift > shift) shift = s->runs.items[i].shift;
    return (size_t)((units - 1) >> shift) + 1;
}

change noise_compare(const series *before, const series *after, steadiness kind, double threshold) {
    change c;
    memset(&c, 0, sizeof c);
    c.kind = kind;
    c.units = series_longest(before) < series_longest(after) ? series_longest(before) : series_longest(after);
    c.before = series_mean(before, c.units);
    c.after = series_mean(after, c.units);
    spread a = runs_of(before, c.units), b = runs_of(after, c.units);
    int has_several_runs = a.count + b.count >= 6;
    if (kind != SET_BY_PROGRAM && c.units < FEWEST_UNITS && !has_several_runs) {
        c.noise = -1;
        return c;
    }
    size_t finest = finest_count(before, c.units), finest_after = finest_count(after, c.units);
    profiles coarse = profiles_of(before, after, c.units, STRETCHES);
    profiles fine = profiles_of(before, after, c.units, finest < finest_after ? finest : finest_after);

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
    c.part = find_part(&fine, &c, kind, threshold);
    if (!c.part.is_settled && c.after - c.before > larger(larger(c.floor, between), threshold * c.before)) {
        rise scattered = find_scattered(&fine, &c);
        if (scattered.count) c.part = scattered;
    }
    c.beyond = find_beyond(after, &coarse, &c, kind);
    profiles_free(&coarse);
    profiles_free(&fine);
    return c;
}
