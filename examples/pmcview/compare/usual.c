#include "usual.h"

#include "rise.h"

#define HEAVY 4.0         /* times the median part, on either side */
#define LEAST_HIDDEN 0.05 /* of the baseline's mean, for the heavy parts to matter */

typedef ARRAY(size_t) part_list;

static part_list list_usual(const profiles *p) {
    part_list usual = {0};
    double *heights = allocate(p->count, sizeof *heights);
    for (size_t i = 0; i < p->count; i++) heights[i] = larger(p->before[i], p->after[i]);
    double most = HEAVY * median_of(heights, p->count);
    for (size_t i = 0; i < p->count; i++)
        if (heights[i] <= most) *PUSH(usual) = i;
    free(heights);
    return usual;
}

/* Each of those parts becomes one unit. */
static series series_of_parts(const series *s, const profiles *p, const part_list *parts) {
    series kept = {0};
    for (uint32_t file = 0; file < s->runs.count; file++) {
        const run *from = &s->runs.items[file];
        run *to = series_run(&kept, file);
        to->left_out = from->left_out / p->units;
        for (size_t i = 0; from->length && i < parts->count; i++) {
            double first = (double)parts->items[i] * p->units;
            run_add(to, i, run_sum(from, first, first + p->units) / p->units, FINE_STRETCHES);
        }
    }
    return kept;
}

/* Otherwise a heavy part's work may only have been spread over some frames. */
static int most_rose(const profiles *p, const part_list *parts, double growth) {
    size_t risen = 0;
    for (size_t i = 0; i < parts->count; i++)
        risen += p->after[parts->items[i]] - p->before[parts->items[i]] > growth / 2;
    return 2 * risen > parts->count;
}

static void compare_parts(change *c, const series *before, const series *after, const profiles *p,
                          const part_list *parts, double threshold) {
    series kept_before = series_of_parts(before, p, parts), kept_after = series_of_parts(after, p, parts);
    change usual = noise_compare(&kept_before, &kept_after, c->kind, threshold);
    series_free(&kept_before);
    series_free(&kept_after);
    c->usual_before = usual.before;
    c->usual_after = usual.after;
    c->usual_noise = usual.noise;
    double growth = usual.after - usual.before;
    if (c->part.is_settled || growth <= larger(usual.noise, threshold * usual.before) || !most_rose(p, parts, growth))
        return;
    size_t first = parts->items[0], end = parts->items[parts->count - 1] + 1;
    c->part = rise_of(p, c, first, end, usual.before, usual.after);
    c->part.is_scattered = end - first != parts->count;
    c->part.is_settled = 1;
}

void usual_compare(change *c, const series *before, const series *after, double threshold) {
    profiles p = profiles_finest(before, after, c->units);
    part_list usual = list_usual(&p);
    double sum = 0;
    for (size_t i = 0; i < usual.count; i++) sum += p.before[usual.items[i]];
    if (usual.count >= SHORTEST_PART && sum < (1 - LEAST_HIDDEN) * c->before * (double)usual.count)
        compare_parts(c, before, after, &p, &usual, threshold);
    free(usual.items);
    profiles_free(&p);
}
