#include "part.h"

enum { SHORT_WINDOW = 10 }; /* stretches */
enum { SEVERAL_FALLS = 5 }; /* units */

typedef struct search {
    const double *before, *after;
    size_t count, window;
    double share, amount; /* a stretch has risen if it grew by more than this share and by more than this amount */
} search;

typedef struct region {
    size_t first, end, risen; /* risen is 0 if there is no region */
    double before, after;     /* sums over the stretches that rose */
} region;

static size_t has_risen(const search *s, size_t i) {
    return s->after[i] - s->before[i] > larger(s->before[i] * s->share, s->amount);
}

static double added_in(region r) { return r.after - r.before; }

static region larger_region(const search *s, region best, size_t first, size_t end) {
    region r = {0};
    for (size_t i = first; i < end; i++) {
        if (!has_risen(s, i)) continue;
        if (!r.risen++) r.first = i;
        r.end = i + 1;
        r.before += s->before[i];
        r.after += s->after[i];
    }
    return added_in(r) > added_in(best) ? r : best;
}

/* Joins the overlapping windows in which 4 of 5 stretches rose, and returns the region that added the most work. */
static region find_region(const search *s) {
    region best = {0};
    size_t risen = 0, first = 0, end = 0;
    for (size_t i = 0; i < s->count; i++) {
        risen += has_risen(s, i);
        if (i >= s->window) risen -= has_risen(s, i - s->window);
        if (i + 1 < s->window || 5 * risen < 4 * s->window) continue;
        if (i + 1 - s->window > end) {
            best = larger_region(s, best, first, end);
            first = i + 1 - s->window;
        }
        end = i + 1;
    }
    return larger_region(s, best, first, end);
}

static int compare_values(const void *a, const void *b) { return ORDER(*(const double *)a, *(const double *)b); }

/* How much the difference between the sides usually changes from one stretch to the next. A lasting rise adds only
   two large steps, so it leaves the median alone. */
static double median_step(const search *s) {
    double *steps = allocate(s->count - 1, sizeof *steps);
    for (size_t i = 1; i < s->count; i++) {
        double step = (s->after[i] - s->before[i]) - (s->after[i - 1] - s->before[i - 1]);
        steps[i - 1] = larger(step, -step);
    }
    sort_items(steps, s->count - 1, sizeof *steps, compare_values);
    double median = steps[(s->count - 1) / 2];
    free(steps);
    return median;
}

static double mean_of(const double *values, size_t first, size_t end) {
    double sum = 0;
    for (size_t i = first; i < end; i++) sum += values[i];
    return sum / (double)(end - first);
}

/* A region that is less than the whole run may hold work that the baseline did at another time. */
static part_finding judge_timing(const search *s, region r, const pairs *p, const noise *n) {
    double added = added_in(r), height = added / (double)r.risen, total = 0, fallen = 0;
    uint64_t falls = 0;
    for (size_t i = 0; i < s->count; i++) {
        double fall = s->before[i] - s->after[i];
        total -= fall;
        if (fall <= larger(height / 3, s->amount)) continue;
        fallen += fall;
        falls += p->width;
    }
    /* A loading frame that got much cheaper is another change, and excuses nothing. */
    int is_another_change = falls < SEVERAL_FALLS && total < -added / 2;
    if (total < added / 2 && fallen >= added / 2 && !is_another_change) return PART_NONE;
    if ((falls >= SEVERAL_FALLS && !n->is_repeated) || added <= n->between_runs * (double)s->count)
        return PART_MAY_BE_BURST;
    if (r.end == s->count) return PART_SETTLED;
    size_t next_end = r.end + SHORT_WINDOW < s->count ? r.end + SHORT_WINDOW : s->count;
    double level = mean_of(s->after, r.end - r.first > SHORT_WINDOW ? r.end - SHORT_WINDOW : r.first, r.end);
    return mean_of(s->before, r.end, next_end) > level - height / 2 ? PART_MAY_BE_EARLY : PART_SETTLED;
}

/* Keeps the region if it says more than the part found so far. At best it is the given finding. */
static void try_window(part *found, const pairs *p, const noise *n, const search *s, part_finding finding) {
    if (found->finding >= finding) return;
    region r = find_region(s);
    if (added_in(r) * (double)p->width <= STRAY_EVENTS) return;
    part_finding timing = s->window < s->count ? judge_timing(s, r, p, n) : PART_SETTLED;
    if (timing < finding) finding = timing;
    if (finding <= found->finding) return;
    found->finding = finding;
    found->is_most_of_run = s->window == s->count;
    found->first = r.first * p->width;
    found->last = (r.end == p->count ? p->units : r.end * p->width) - 1;
    found->before = r.before / (double)r.risen;
    found->after = r.after / (double)r.risen;
    found->added = added_in(r) * (double)p->width;
}

/* A longer run may go on to heavier work, but not to twice the most that the baseline ever does. */
static part find_unpaired(const pairs *p, const steadiness *kind) {
    part none = {0}, found = {.finding = PART_UNPAIRED, .before = p->mean[BEFORE], .after = p->later[AFTER]};
    double highest = larger(p->later[BEFORE], STRAY_EVENTS);
    size_t window = p->count < SHORT_WINDOW ? p->count : SHORT_WINDOW;
    if (p->later[AFTER] <= highest) return none;
    for (size_t i = 0; i + window <= p->count; i++)
        highest = larger(highest, mean_of(p->stretches[BEFORE], i, i + window));
    return p->later[AFTER] > highest * (2 + kind->floor_of_part) ? found : none;
}

/* Names the unit that caused most of a rise in the mean, if there is one. It decides nothing. */
static part find_spike(const pairs *p, double limit) {
    part found = {0};
    double growth = p->mean[AFTER] - p->mean[BEFORE], total = growth * (double)p->units;
    if (p->width > 1 || p->count < FEWEST_UNITS || growth <= p->mean[BEFORE] * limit || total <= STRAY_EVENTS)
        return found;
    for (size_t i = 0; i < p->count; i++) {
        double before = p->stretches[BEFORE][i], after = p->stretches[AFTER][i];
        if (after - before > larger(total / 2, found.added))
            found = (part){PART_SPIKE, 0, i, i, before, after, after - before};
    }
    return found;
}

part part_find(const pairs *p, const steadiness *kind, const noise *n, double limit) {
    part found = find_unpaired(p, kind);
    if (!found.finding) found = find_spike(p, limit);
    search s = {p->stretches[BEFORE], p->stretches[AFTER], p->count, SHORT_WINDOW, limit, p->cut_off};
    size_t risen = 0;
    for (size_t i = 0; i < p->count; i++) risen += s.after[i] > s.before[i];
    if (p->count < SHORT_WINDOW || 5 * risen < 4 * s.window) return found;
    double step = median_step(&s), before = p->mean[BEFORE];

    /* One stall in one file makes times differ widely between runs, and must not hide a rise in every frame. */
    double between = before > 0 ? n->between_runs / before : 0;
    if (kind == &steadiness_of_time) between = smaller(between, kind->floor);

    s.window = p->count;
    try_window(&found, p, n, &s, PART_WITHIN_NOISE);
    s.share = larger(larger(limit, between), before > 0 ? n->floor / before : 0);
    s.amount += step;
    try_window(&found, p, n, &s, PART_SETTLED);

    /* A shorter window gives chance more places to try, so its stretches must rise by more. */
    s.share = larger(larger(limit, between), kind->floor_of_part);
    s.amount = p->cut_off + 4 * step;
    s.window = p->count / 8 > SHORT_WINDOW ? p->count / 8 : SHORT_WINDOW;
    try_window(&found, p, n, &s, PART_SETTLED);
    s.window = SHORT_WINDOW;
    int may_be_burst = kind->comes_in_bursts && !n->is_repeated;
    if (kind->is_steady) try_window(&found, p, n, &s, may_be_burst ? PART_MAY_BE_BURST : PART_SETTLED);
    return found;
}
