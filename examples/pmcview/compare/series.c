#include "series.h"

static cell *cell_of(const series_store *store, series number) {
    return number ? &store->cells.items[number - 1] : NULL;
}

static double *values_of(const series_store *store, series number) {
    return &store->values.items[(size_t)(number - 1) * store->measure_count];
}

static int side_of(const series_store *store, uint32_t run) { return run < store->baseline_count ? BEFORE : AFTER; }

/* Threads that run a few frames apart take turns, so the span may be that of an earlier cell. Returns 0 if not. */
static series find_recent(const series_store *store, series number, span at) {
    enum { MOST_LOOKED_AT = 8 };
    for (int i = 0; number && i < MOST_LOOKED_AT; i++) {
        const cell *c = cell_of(store, number);
        if (c->at.run == at.run && c->at.first == at.first && c->at.count == at.count) return number;
        number = c->previous;
    }
    return 0;
}

void series_add(series_store *store, series *to, span at, const double *values) {
    series number = find_recent(store, *to, at);
    if (!number) {
        if (store->cells.count == UINT32_MAX) fail("the captures are too large to compare; narrow them with --to");
        *PUSH(store->cells) = (cell){at, *to};
        RESIZE(store->values, store->cells.count * store->measure_count);
        *to = number = (series)store->cells.count;
    }
    double *sums = values_of(store, number);
    for (uint32_t m = 0; m < store->measure_count; m++) sums[m] += values[m];
}

/* The number of calls is not known yet, so cells widen with the calls so far. None is wider than a final stretch. */
void series_add_call(series_store *store, series *to, uint32_t run, const double *values) {
    cell *last = cell_of(store, *to);
    span at = {run, 1, 0};
    if (last && last->at.run == run) {
        at.first = last->at.first + last->at.count;
        if (last->at.count < last->at.first / LABEL_STRETCHES) {
            last->at.count++;
            at = last->at;
        }
    }
    series_add(store, to, at, values);
}

void series_count_calls(const series_store *store, series of, uint64_t *lengths) {
    memset(lengths, 0, store->run_count * sizeof *lengths);
    for (const cell *c = cell_of(store, of); c; c = cell_of(store, c->previous)) lengths[c->at.run] += c->at.count;
}

double series_growth(const series_store *store, series of, uint32_t measure) {
    double sums[2] = {0};
    for (series number = of; number; number = cell_of(store, number)->previous)
        sums[side_of(store, cell_of(store, number)->at.run)] += values_of(store, number)[measure];
    return sums[AFTER] / (store->run_count - store->baseline_count) - sums[BEFORE] / store->baseline_count;
}

void series_store_free(series_store *store) {
    free(store->cells.items);
    free(store->values.items);
}

static uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }

/* Returns how much of the value falls in the paired units. */
static double add_to_stretches(pairs *p, int side, span at, double value) {
    uint64_t end = least(at.first + at.count, p->units);
    if (at.first >= end) return 0;
    for (uint64_t i = at.first / p->width, from = at.first; from < end; i++) {
        uint64_t stretch_end = least((i + 1) * p->width, p->units), to = least(stretch_end, end);
        double share = (double)(to - from) / at.count;
        p->stretches[side][i] += value * share / (double)(stretch_end - i * p->width) / p->runs[side];
        from = to;
    }
    return value * ((double)(end - at.first) / at.count);
}

pairs series_pair(const series_store *store, series of, uint32_t measure, const uint64_t *lengths,
                  uint64_t most_stretches) {
    pairs p = {0};
    double *run_sums = allocate(store->run_count, sizeof *run_sums), later_units[2] = {0};
    for (uint32_t run = 0; run < store->run_count; run++) {
        if (!lengths[run]) continue;
        p.runs[side_of(store, run)]++;
        p.units = p.units ? least(p.units, lengths[run]) : lengths[run];
    }
    p.width = stretch_width(p.units, most_stretches);
    p.count = (size_t)((p.units + p.width - 1) / p.width);
    p.stretches[BEFORE] = allocate(2 * p.count, sizeof(double));
    p.stretches[AFTER] = p.stretches[BEFORE] + p.count;

    for (series number = of; number; number = cell_of(store, number)->previous) {
        span at = cell_of(store, number)->at;
        int side = side_of(store, at.run);
        double value = values_of(store, number)[measure], paired = add_to_stretches(&p, side, at, value);
        run_sums[at.run] += paired;
        p.mean[side] += paired;
        p.later[side] += value - paired;
        p.total[side] += value / p.runs[side];
        if (side == BEFORE && at.first < p.units) p.cut_off += (value - paired) / p.runs[side] / (double)p.units;
    }
    for (int side = BEFORE; side <= AFTER; side++)
        if (p.runs[side]) p.mean[side] /= p.runs[side] * (double)p.units;
    for (uint32_t run = 0; run < store->run_count; run++) {
        if (!lengths[run]) continue;
        double deviation = run_sums[run] / (double)p.units - p.mean[side_of(store, run)];
        p.run_spread += deviation * deviation;
        later_units[side_of(store, run)] += (double)(lengths[run] - p.units);
    }
    for (int side = BEFORE; side <= AFTER; side++)
        p.later[side] = later_units[side] > 0 ? p.later[side] / later_units[side] : 0;
    free(run_sums);
    return p;
}

void pairs_free(pairs *p) { free(p->stretches[BEFORE]); }
