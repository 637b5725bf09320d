#include "shift.h"

#include "profiles.h"

static double distance(double a, double b) { return larger(a - b, b - a); }

/* From where on the baseline fits best if it is taken so many frames later. */
static size_t best_place(const profiles *p, size_t cut) {
    size_t place = p->count - cut;
    double gain = 0, best = 0;
    for (size_t i = place; i--;) {
        gain += distance(p->after[i], p->before[i]) - distance(p->after[i], p->before[i + cut]);
        if (gain > best) best = gain, place = i;
    }
    return place;
}

/* Whether the totals agree once the baseline loses so many frames, and the frames that rose mostly do too. */
static int cut_explains(const profiles *p, const change *c, size_t cut, double threshold) {
    if (!cut || cut >= p->count) return 0;
    size_t count = p->count - cut, place = best_place(p, cut);
    double before = 0, after = 0, apart = 0, apart_after_cut = 0;
    for (size_t i = 0; i < count; i++) {
        double paired = p->before[i < place ? i : i + cut];
        before += paired;
        after += p->after[i];
        if (c->part.count && (i < c->part.first || i >= c->part.first + c->part.count)) continue;
        apart += distance(p->after[i], p->before[i]);
        apart_after_cut += distance(p->after[i], paired);
    }
    return 2 * apart_after_cut < apart &&
           distance(after, before) <= larger(threshold * before, c->floor * (double)count);
}

/* Where the work first steps up, the rise is as long as the shift. */
static size_t length_of_first_rise(const profiles *p, const change *c) {
    double least = larger(c->after - c->before, c->floor);
    size_t first = 0, end;
    while (first < p->count && p->after[first] - p->before[first] <= least) first++;
    for (end = first; end < p->count && p->after[end] - p->before[end] > least;) end++;
    return end - first;
}

uint64_t shift_find(const change *c, const series *before, const series *after, double threshold) {
    if (!c->part.is_settled && c->after - c->before <= c->floor) return 0;
    profiles p = profiles_of(before, after, c->units, EVERY_UNIT);
    const uint64_t cuts[] = {c->part.count, series_shortest(before) - c->units, length_of_first_rise(&p, c)};
    uint64_t found = 0;
    for (size_t i = 0; i < COUNT_OF(cuts) && !found; i++)
        if (cut_explains(&p, c, (size_t)cuts[i], threshold)) found = cuts[i];
    profiles_free(&p);
    return found;
}
