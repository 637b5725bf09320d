#include "gate.h"

#include "comparable.h"

/* Among many small labels, some always vary. So one whose measure is not steady must add this share of the run. */
#define LARGE_SHARE 0.15

typedef struct run_total { /* of one measure: the frames, the loops and the work outside frames */
    double before, growth, noise;
    double largest_fall; /* of a label that is better or gone */
    const comparison_row *whole;
} run_total;

static int has_work_counter(const input *in) {
    for (uint32_t i = 0; i < in->counter_count; i++)
        if (measure_counts_work(in->counter_names[i])) return 1;
    return 0;
}

/* By default, the steadiest kind that there is: the counters, or else CPU time, or else wall time. */
uint32_t gate_choose_measures(const gathering *g, const word_list *fail_on) {
    const input *in = g->inputs[AFTER], *baseline = g->inputs[BEFORE];
    uint32_t judged = 0;
    for (size_t i = 0; i < fail_on->count; i++) {
        uint32_t index = measure_find(in, "--fail-on", fail_on->items[i]), m = 0;
        while (m < g->store.measure_count && g->measures[m].index[AFTER] != index) m++;
        if (m == g->store.measure_count)
            fail("--fail-on %s: not every file has it; record them all with the same counters", fail_on->items[i]);
        judged |= 1u << m;
    }
    if (judged) return judged;
    if (!has_work_counter(in) && !has_work_counter(baseline))
        return 1u << (in->has_cpu_time && baseline->has_cpu_time ? MEASURE_CPU : MEASURE_WALL);
    for (uint32_t m = MEASURE_COUNTERS; m < g->store.measure_count; m++)
        if (measure_counts_work(g->measures[m].name)) judged |= 1u << m;
    return judged;
}

static void add_to_total(run_total *total, const comparison_row *row, int has_frames) {
    double growth = row->total_after - row->total_before;
    if (row->is_whole) total->whole = row;
    if (!has_frames) {
        total->before = larger(total->before, row->total_before); /* labels may hold one another */
    } else if (row->kind != LABEL_PER_FRAME && row->kind != LABEL_PER_CALL) {
        total->before += row->total_before;
        total->growth += growth;
        total->noise += row->measured_noise * (double)row->units;
    }
    if (row->verdict == VERDICT_BETTER || row->verdict == VERDICT_GONE)
        total->largest_fall = larger(total->largest_fall, -growth);
}

/* The run's total shows whether the work is new. If the total's noise could hide that much, and the label's own mean
   clearly rose, the work is new unless another label fell. */
static int only_moved(const comparison_row *row, const run_total *total) {
    double added = row_added(row);
    if (row->kind == LABEL_PER_CALL && row->total_after <= row->total_before) return 1; /* into fewer calls */
    if (total->growth > added / 2 + total->noise) return 0;
    if (added > total->noise || row_growth(row) <= row->noise) return total->growth < added / 2;
    return total->largest_fall >= added / 2;
}

/* A machine that is slower for a while slows every label, and some of them by more than the whole frame. */
static int grew_with_the_rest(const comparison_row *row, const comparison_row *whole) {
    if (row->kind != LABEL_PER_FRAME || !whole || whole->verdict == VERDICT_WORSE) return 0;
    double before = whole->before - row->before, after = whole->after - row->after;
    return before > 0 && after > before && row->after <= (row->before + row->noise) * after / before;
}

static void judge(comparison_row *row, const run_total *total, double limit, const gathering *g, int cpus_differ) {
    int stands_alone = row->is_whole || !g->has_frames;
    int is_past_limit = row_growth(row) > larger(row->before * limit, STRAY_EVENTS / (double)row->units);
    int is_worse = row->verdict == VERDICT_WORSE && (is_past_limit || row->part.finding == PART_SETTLED);
    int is_large = row->is_whole || row->is_steady || row_added(row) > total->before * LARGE_SHARE;
    /* A label in the frames needs no such test, because the whole frame has it. */
    int is_past_total = row->kind != LABEL_PER_FRAME && row_added(row) > total->before * limit;
    const char *excuse = NULL;
    if (row->verdict >= VERDICT_NEW || (!is_past_limit && !row->part.finding)) return;
    if (!row->is_judged) excuse = "not judged";
    else if (!stands_alone && only_moved(row, total)) excuse = "but the total did not grow with it";
    else if (!row->is_steady && cpus_differ) excuse = "but on another CPU";
    else if (!row->is_steady && grew_with_the_rest(row, total->whole)) excuse = "but so is the rest of the frame";
    else if (is_worse && is_large) row->fails = 1;
    else if (stands_alone || is_past_total) row->is_unsettled = 1;
    else excuse = "but small beside the total";
    if (row->verdict == VERDICT_WORSE) row->excuse = excuse;
    if (row->is_unsettled && row->verdict < VERDICT_UNSURE) row->verdict = VERDICT_UNSURE;
}

void gate_mark_rows(comparison *c, const gathering *g, uint32_t judged) {
    run_total totals[MAX_MEASURES] = {0};
    int cpus_differ = comparable_find_other_cpu(g) != NULL;
    for (size_t i = 0; i < c->rows.count; i++)
        add_to_total(&totals[c->rows.items[i].measure_index], &c->rows.items[i], g->has_frames);
    for (size_t i = 0; i < c->rows.count; i++) {
        comparison_row *row = &c->rows.items[i];
        row->is_judged = judged >> row->measure_index & 1;
        judge(row, &totals[row->measure_index], c->fail_over / 100, g, cpus_differ);
    }
}
