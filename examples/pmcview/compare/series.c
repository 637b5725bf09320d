#include "series.h"

run *series_run(series *s, uint32_t file) {
    if (file >= s->runs.count) RESIZE(s->runs, (size_t)file + 1);
    return &s->runs.items[file];
}

void run_add(run *r, uint64_t unit, double value, size_t most_stretches) {
    for (; unit >> r->shift >= most_stretches; r->shift++) {
        double *sums = r->sums.items;
        for (size_t i = 0; i < r->sums.count; i++) sums[i / 2] = (i % 2 ? sums[i / 2] : 0) + sums[i];
        r->sums.count = (r->sums.count + 1) / 2;
    }
    size_t stretch = (size_t)(unit >> r->shift);
    if (stretch >= r->sums.count) RESIZE(r->sums, stretch + 1);
    r->sums.items[stretch] += value;
    if (unit >= r->length) r->length = unit + 1;
}

void run_add_to_each(run *r, uint64_t first, uint64_t count, double value, size_t most_stretches) {
    run_add(r, first + count - 1, 0, most_stretches);
    for (uint64_t end = first + count, next; first < end; first = next) {
        next = ((first >> r->shift) + 1) << r->shift;
        r->sums.items[first >> r->shift] += value * (double)((next < end ? next : end) - first);
    }
}

double run_sum(const run *r, double first, double end) {
    double sum = 0, step = (double)((uint64_t)1 << r->shift);
    for (size_t i = (size_t)(first / step); i < r->sums.count && (double)i * step < end; i++) {
        double from = (double)i * step, to = smaller(from + step, (double)r->length);
        sum += r->sums.items[i] * ((smaller(to, end) - larger(from, first)) / (to - from));
    }
    return sum;
}

uint64_t series_units(const series *s) {
    uint64_t units = 0;
    for (size_t i = 0; i < s->runs.count; i++) units += s->runs.items[i].length;
    return units;
}

uint64_t series_longest(const series *s) {
    uint64_t longest = 0;
    for (size_t i = 0; i < s->runs.count; i++)
        if (s->runs.items[i].length > longest) longest = s->runs.items[i].length;
    return longest;
}

uint64_t series_shortest(const series *s) {
    uint64_t shortest = series_longest(s);
    for (size_t i = 0; i < s->runs.count; i++)
        if (s->runs.items[i].length && s->runs.items[i].length < shortest) shortest = s->runs.items[i].length;
    return shortest;
}

double series_left_out(const series *s) {
    double sum = 0;
    for (size_t i = 0; i < s->runs.count; i++) sum += s->runs.items[i].left_out / (double)s->runs.count;
    return sum;
}

double series_mean_in(const series *s, double first, double end) {
    double sum = 0, units = 0;
    for (size_t i = 0; i < s->runs.count; i++) {
        double last = smaller((double)s->runs.items[i].length, end);
        if (last <= first) continue;
        sum += run_sum(&s->runs.items[i], first, last);
        units += last - first;
    }
    return units > 0 ? sum / units : 0;
}

double series_mean(const series *s, uint64_t limit) { return series_mean_in(s, 0, (double)limit); }

double *series_profile(const series *s, uint64_t limit, size_t parts) {
    double *means = allocate(parts, sizeof *means);
    double units = (double)limit, count = (double)parts;
    for (size_t i = 0; i < parts; i++)
        means[i] = series_mean_in(s, units * (double)i / count, units * (double)(i + 1) / count);
    return means;
}

void series_free(series *s) {
    for (size_t i = 0; i < s->runs.count; i++) free(s->runs.items[i].sums.items);
    free(s->runs.items);
}
