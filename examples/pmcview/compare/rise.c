#include "rise.h"

/* Shares of the baseline, by steadiness. A part of a run sways more than the whole. */
static const double floor_of_part[] = {0.005, 0.50, 2.0};

typedef struct window {
    size_t first, count;
    double before, after;
} window;

static double added_in(window w) { return (w.after - w.before) * (double)w.count; }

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

rise rise_of(const profiles *p, const change *whole, size_t first, size_t end, double before, double after) {
    rise part = {0};
    part.first = (uint64_t)((double)first * p->units);
    part.count = (uint64_t)((double)end * p->units + 0.5) - part.first;
    part.before = before;
    part.after = after;
    part.is_exact = p->count == whole->units;
    return part;
}

/* Halfway up is where the edges are clearest. A few high units must not draw the window away from a long rise. */
static window sharpest_window(const profiles *p, steadiness kind, double share) {
    window w = worst_window(p, share, 0);
    if (!w.count) return w;
    window sharper = worst_window(p, 0, (w.after - w.before) / 2);
    int keeps_the_rise = lasts(p, sharper, kind) && 4 * added_in(sharper) > 3 * added_in(w);
    return keeps_the_rise || 2 * sharper.count > w.count || !lasts(p, w, kind) ? sharper : w;
}

/* The most that any stretch fell by, past a margin, with each part counting for at most so much. */
static double largest_fall(const profiles *p, double margin, double most) {
    double fall = 0, largest = 0;
    for (size_t i = 0; i < p->count; i++) {
        fall = larger(fall + smaller(p->before[i] - p->after[i], most) - margin, 0);
        largest = larger(largest, fall);
    }
    return largest;
}

/* Whether the work only came earlier or later, as another stretch fell by as much. Unless the total is the same, the
   fall must be a lasting one: a loading frame that got cheaper excuses nothing. */
static int came_from_elsewhere(const profiles *p, const change *whole, window w) {
    double height = w.after - w.before, added = added_in(w);
    double total = (whole->after - whole->before) * (double)p->count;
    if (4 * larger(total, -total) > added) return 2 * largest_fall(p, height / 8, 2 * height) >= added;
    return 2 * largest_fall(p, w.before * floor_of_part[whole->kind], added) >= added;
}

/* Whether it is five standard errors high by its own units, which may sway more than the rest, as in a warm-up. */
static int is_even(const profiles *p, window w) {
    spread rises = {0};
    for (size_t i = w.first; i < w.first + w.count; i++) spread_add(&rises, p->after[i] - p->before[i]);
    return rises.mean * rises.mean * rises.count * (rises.count - 1) >= 25 * rises.squares;
}

static rise judge_window(const profiles *p, const change *whole, window w, double threshold) {
    rise part = {0};
    int is_steady = whole->kind == SET_BY_PROGRAM;
    double growth = whole->after - whole->before, height = w.after - w.before;
    if (height <= w.before * larger(threshold, floor_of_part[whole->kind])) return part;
    if (!is_steady && 4 * w.count > 3 * p->count) return part;
    int shows_in_total = 2 * growth * (double)p->count >= added_in(w);
    /* A steady counter's rise need not show in the mean, which a long run or a heavy frame would drown. */
    int stands_alone = is_steady && height >= 1 && added_in(w) * p->units > STRAY_EVENTS && is_even(p, w) &&
                       !came_from_elsewhere(p, whole, w);
    if ((!shows_in_total && !stands_alone) || !stands_clear(p, w)) return part;
    part = rise_of(p, whole, w.first, w.first + w.count, w.before, w.after);
    part.is_settled =
        lasts(p, w, whole->kind) && (stands_alone || growth > (is_steady ? whole->floor : threshold * whole->before));
    return part;
}

/* A spike may outweigh a lasting rise, so the search goes on without it. */
rise rise_find(const profiles *p, const change *whole, double threshold) {
    enum { MOST_SPIKES = 8 };
    rise worst = {0};
    profiles rest = *p;
    rest.after = memcpy(allocate(p->count, sizeof *p->after), p->after, p->count * sizeof *p->after);
    for (int spikes = 0; spikes <= MOST_SPIKES && !worst.is_settled; spikes++) {
        window w = sharpest_window(&rest, whole->kind, larger(threshold, floor_of_part[whole->kind]));
        if (!w.count) break;
        rise found = judge_window(&rest, whole, w, threshold);
        if (!spikes || found.is_settled) worst = found;
        if (whole->kind != SET_BY_PROGRAM || lasts(&rest, w, whole->kind)) break;
        memcpy(rest.after + w.first, p->before + w.first, w.count * sizeof *p->after);
    }
    free(rest.after);
    return worst;
}

/* Several rises, as in every third level, make each other look like noise. But noise would fall as often as it rose. */
rise rise_find_scattered(const profiles *p, const change *whole) {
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
    found = rise_of(p, whole, first, last + 1, before.mean, after.mean);
    found.is_scattered = found.is_settled = 1;
    return found;
}

/* A longer run may go on to heavier work, but one that goes far past all of the baseline needs a look. */
rise rise_find_beyond(const series *before, const series *after, const profiles *coarse, const change *whole) {
    rise beyond = {0};
    steadiness kind = whole->kind;
    double sum = 0, units = 0;
    for (size_t i = 0; i < after->runs.count; i++) {
        const run *r = &after->runs.items[i];
        if (r->length <= whole->units) continue;
        sum += run_sum(r, (double)whole->units, (double)r->length);
        units += (double)(r->length - whole->units);
    }
    double highest =
        larger(spread_of(coarse->before, coarse->count).most, spread_of(coarse->after, coarse->count).most);
    double step = ((double)series_longest(before) - (double)whole->units) / STRETCHES;
    for (int i = 0; i < STRETCHES; i++) {
        double first = (double)whole->units + i * step;
        highest = larger(highest, series_mean_in(before, first, first + step));
    }
    double stray = kind == SET_BY_MACHINE ? STRAY_NS : STRAY_EVENTS;
    if (units <= 0 || sum <= highest * (2 + floor_of_part[kind]) * units + stray) return beyond;
    beyond.first = whole->units;
    beyond.count = series_longest(after) - whole->units;
    beyond.before = whole->before;
    beyond.after = sum / units;
    beyond.is_exact = 1;
    return beyond;
}
