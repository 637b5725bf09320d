#include "profiles.h"

void spread_add(spread *s, double value) {
    double distance = value - s->mean;
    s->least = s->count > 0 ? smaller(s->least, value) : value;
    s->most = s->count > 0 ? larger(s->most, value) : value;
    s->mean += distance / ++s->count;
    s->squares += distance * (value - s->mean);
}

spread spread_of(const double *values, size_t count) {
    spread s = {0};
    for (size_t i = 0; i < count; i++) spread_add(&s, values[i]);
    return s;
}

static int compare_doubles(const void *a, const void *b) { return ORDER(*(const double *)a, *(const double *)b); }

void sort_values(double *values, size_t count) { sort_items(values, count, sizeof *values, compare_doubles); }

double median_of(const double *values, size_t count) {
    double *sorted = memcpy(allocate(count, sizeof *sorted), values, count * sizeof *sorted);
    sort_values(sorted, count);
    double median = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
    free(sorted);
    return median;
}

profiles profiles_of(const series *before, const series *after, uint64_t units, size_t most) {
    profiles p;
    p.count = units < most ? (size_t)units : most;
    p.units = (double)units / (double)p.count;
    p.before = series_profile(before, units, p.count);
    p.after = series_profile(after, units, p.count);
    return p;
}

static uint32_t widest_shift(const series *s, uint32_t shift) {
    for (size_t i = 0; i < s->runs.count; i++)
        if (s->runs.items[i].shift > shift) shift = s->runs.items[i].shift;
    return shift;
}

profiles profiles_finest(const series *before, const series *after, uint64_t units) {
    return profiles_of(before, after, units, (size_t)((units - 1) >> widest_shift(before, widest_shift(after, 0))) + 1);
}

void profiles_free(profiles *p) {
    free(p->before);
    free(p->after);
}
