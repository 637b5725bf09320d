#include "compare.h"

#include "measure.h"
#include "noise.h"
#include "table.h"
#include "text.h"

typedef struct pairing { /* a measure that both sides have */
    uint32_t measures[2];
    const char *name;
    int is_judged;
} pairing;

enum { BEFORE, AFTER };

typedef struct label_series {
    const char *label;
    series *sides[2]; /* each with one for every pairing */
} label_series;

typedef struct gathering {
    pairing pairings[MAX_MEASURES];
    uint32_t pairing_count;
    key_set numbers;
    ARRAY(label_series) labels;
} gathering;

static uint32_t measure_named(const input *in, const char *name) {
    for (uint32_t m = 0; m < measure_count(in); m++)
        if (text_equal_ignoring_case(measure_name(in, m), name)) return m;
    return NOT_FOUND;
}

static void pair_measures(gathering *g, const input *in, const input *baseline, text_list *notes) {
    for (uint32_t m = 0; m < measure_count(in); m++) {
        pairing pair = {{0}, NULL, 0};
        pair.name = measure_name(in, m);
        pair.measures[BEFORE] = measure_named(baseline, pair.name);
        pair.measures[AFTER] = m;
        if (pair.measures[BEFORE] == NOT_FOUND) text_list_add(notes, "The baseline lacks %s.", pair.name);
        else g->pairings[g->pairing_count++] = pair;
    }
    for (uint32_t m = 0; m < measure_count(baseline); m++)
        if (measure_named(in, measure_name(baseline, m)) == NOT_FOUND)
            text_list_add(notes, "Only the baseline has %s.", measure_name(baseline, m));
}

static series *series_of(gathering *g, const char *label, int side) {
    uint32_t number = key_set_add_text(&g->numbers, label);
    if (number == g->labels.count) {
        label_series *added = PUSH(g->labels);
        added->label = label;
        for (int s = BEFORE; s <= AFTER; s++) added->sides[s] = allocate(g->pairing_count, sizeof(series));
    }
    return g->labels.items[number].sides[side];
}

static void gather(gathering *g, input *in, int side) {
    batch b;
    for (input_rewind(in, INPUT_FILTERED); input_next(in, &b);)
        for (const record *r = b.records; r != b.records + b.record_count; r++) {
            if (r->result.status != PMCTRACE_OK) continue;
            series *measures = series_of(g, r->result.label, side);
            uint64_t value;
            for (uint32_t p = 0; p < g->pairing_count; p++)
                if (measure_read(in, r, g->pairings[p].measures[side], &value)) series_add(&measures[p], b.file, value);
        }
}

static int has_on_both_sides(const gathering *g, uint32_t p) {
    for (size_t i = 0; i < g->labels.count; i++)
        if (g->labels.items[i].sides[BEFORE][p].calls && g->labels.items[i].sides[AFTER][p].calls) return 1;
    return 0;
}

/* Unasked, the steadiest kind that there is: the counters, or else CPU time, or else wall time. */
static void choose_judged(gathering *g, const input *in, const input *baseline, const word_list *names) {
    uint32_t time = has_on_both_sides(g, MEASURE_CPU) ? MEASURE_CPU : MEASURE_WALL;
    int has_counters = in->counter_count || baseline->counter_count;
    for (uint32_t p = 0; !names->count && p < g->pairing_count; p++)
        g->pairings[p].is_judged = has_counters ? p >= MEASURE_COUNTERS : p == time;
    for (size_t i = 0; i < names->count; i++) {
        uint32_t measure = measure_find(in, "--fail-on", names->items[i]), p = 0;
        while (p < g->pairing_count && g->pairings[p].measures[AFTER] != measure) p++;
        if (p == g->pairing_count)
            fail("--fail-on %s: the baseline lacks it; record both with the same counters", names->items[i]);
        g->pairings[p].is_judged = 1;
    }
}

static steadiness steadiness_of(const char *name) {
    if (measure_is_time(name)) return SET_BY_MACHINE;
    int is_steady = measure_is_named(name, "instructions") || measure_is_named(name, "branches") ||
                    measure_is_named(name, "page-faults") || measure_is_named(name, "minor-faults");
    return is_steady ? SET_BY_PROGRAM : SET_BY_CPU;
}

static void judge(comparison *out, const char *label, const pairing *pair, const series *before, const series *after) {
    comparison_row *row = PUSH(out->rows);
    row->label = label;
    row->measure = pair->name;
    row->calls_before = before->calls;
    row->calls_after = after->calls;
    row->before = series_mean(before);
    row->after = series_mean(after);
    row->is_judged = pair->is_judged;
    double change = row->after - row->before;
    double noise = before->calls && after->calls ? noise_between(before, after, steadiness_of(pair->name)) : -1;
    if (noise < 0) {
        row->verdict = !before->calls ? VERDICT_NEW : !after->calls ? VERDICT_GONE : VERDICT_TOO_FEW;
        return;
    }
    row->noise = noise;
    row->verdict = change > noise ? VERDICT_WORSE : -change > noise ? VERDICT_BETTER : VERDICT_SAME;
    row->fails = out->fail_over >= 0 && row->is_judged && row->verdict == VERDICT_WORSE &&
                 change * 100 > row->before * out->fail_over;
    out->failures += (size_t)row->fails;
}

/* A check that compares nothing would pass for ever. */
static void conclude(comparison *out, const gathering *g) {
    size_t judged = 0;
    char *names = NULL;
    for (size_t i = 0; i < out->rows.count; i++)
        judged += out->rows.items[i].is_judged && out->rows.items[i].verdict <= VERDICT_WORSE;
    for (uint32_t p = 0; p < g->pairing_count; p++)
        if (g->pairings[p].is_judged) append_text(&names, "%s%s", names ? ", " : "", g->pairings[p].name);
    if (!names)
        fail("--fail-over has nothing to judge, as the two sides share no counter; record both with the same "
             "counters, or add --fail-on wall");
    if (!judged)
        fail("--fail-over has nothing to judge, as no label has enough OK calls with %s on both sides; check the "
             "baseline, or record a longer run",
             names);
    if (out->failures)
        text_list_add(&out->notes, "FAIL: %zu of %zu figures grew by more than %g%% and their noise. Judged: %s.",
                      out->failures, judged, out->fail_over, names);
    else
        text_list_add(&out->notes, "PASS: none of %zu figures grew by more than %g%% and its noise. Judged: %s.",
                      judged, out->fail_over, names);
    free(names);
}

/* The calls that a crashed run never made would otherwise pass unjudged. */
static void require_whole(const input *in) {
    for (size_t f = 0; f < in->files.count; f++)
        if (in->files.items[f].is_incomplete)
            fail("--fail-over cannot judge %s, as it is incomplete or damaged; record it again, or compare without "
                 "--fail-over",
                 in->files.items[f].path);
}

static int compare_labels(const void *a, const void *b) {
    return strcmp(((const label_series *)a)->label, ((const label_series *)b)->label);
}

void compare_build(comparison *out, input *in, input *baseline, const options *opts) {
    gathering g;
    memset(&g, 0, sizeof g);
    memset(out, 0, sizeof *out);
    out->fail_over = opts->fail_over;
    pair_measures(&g, in, baseline, &out->notes);
    gather(&g, in, AFTER);
    input_check_filter(in);
    gather(&g, baseline, BEFORE);
    if (opts->fail_over >= 0) {
        require_whole(in);
        require_whole(baseline);
    }
    choose_judged(&g, in, baseline, &opts->fail_on);
    if (strcmp(in->files.items[0].description, baseline->files.items[0].description))
        text_list_add(&out->notes, "The baseline was recorded on another machine, or in another way: %s",
                      baseline->files.items[0].description);

    sort_items(g.labels.items, g.labels.count, sizeof *g.labels.items, compare_labels);
    for (size_t i = 0; i < g.labels.count; i++) {
        const label_series *l = &g.labels.items[i];
        for (uint32_t p = 0; p < g.pairing_count; p++) {
            const series *before = &l->sides[BEFORE][p], *after = &l->sides[AFTER][p];
            /* Every OK call has a wall time, so that row alone says that a label is new or gone. */
            if (p == MEASURE_WALL || (before->calls && after->calls))
                judge(out, l->label, &g.pairings[p], before, after);
        }
        free(l->sides[BEFORE]);
        free(l->sides[AFTER]);
    }
    free(g.labels.items);
    key_set_free(&g.numbers);
    if (out->fail_over >= 0) conclude(out, &g);
}

const char *verdict_name(verdict v) {
    static const char *const names[] = {"within noise", "better", "worse", "too few calls", "new", "gone"};
    return names[v];
}

static void add_mean(table *rows, uint64_t calls, double mean, int is_time) {
    if (calls) table_amount(rows, "", mean, is_time);
    else table_cell(rows, "-");
}

static void add_row(table *rows, const comparison *c, const comparison_row *row, int is_first) {
    int is_time = measure_is_time(row->measure), has_noise = row->verdict <= VERDICT_WORSE;
    table_cell(rows, "%s", input_label_name(row->label));
    if (!is_first) table_cell(rows, "%s", "");
    else if (row->calls_before == row->calls_after) table_exact(rows, row->calls_after, 0);
    else table_cell(rows, "%" PRIu64 " > %" PRIu64, row->calls_before, row->calls_after);
    table_cell(rows, "%s", row->measure);
    add_mean(rows, row->calls_before, row->before, is_time);
    add_mean(rows, row->calls_after, row->after, is_time);
    if (!row->calls_before || !row->calls_after) table_cell(rows, "-");
    else if (row->before > 0) table_cell(rows, "%+.1f%%", 100 * (row->after - row->before) / row->before);
    else table_amount(rows, "+", row->after, is_time);
    if (has_noise && row->before > 0) table_cell(rows, "%.1f%%", 100 * row->noise / row->before);
    else add_mean(rows, (uint64_t)has_noise, row->noise, is_time);
    int is_spared = c->fail_over >= 0 && row->verdict == VERDICT_WORSE && !row->is_judged;
    table_cell(rows, "%s%s", verdict_name(row->verdict), row->fails ? ": FAIL" : is_spared ? ", not judged" : "");
    table_end_row(rows);
}

void compare_print(const comparison *c, output *out) {
    static const char *const headings[] = {"label", "calls", "mean of", "baseline", "now", "change", "noise", ""};
    table rows = {0};
    rows.left_aligned = 1 << 0 | 1 << 2 | 1 << 7;
    for (size_t i = 0; i < COUNT_OF(headings); i++) table_cell(&rows, "%s", headings[i]);
    table_end_row(&rows);
    for (size_t i = 0; i < c->rows.count; i++)
        add_row(&rows, c, &c->rows.items[i], !i || c->rows.items[i].label != c->rows.items[i - 1].label);
    table_print(&rows, out);
    table_print_notes(&c->notes, out);
}

void compare_free(comparison *c) {
    free(c->rows.items);
    text_list_free(&c->notes);
}
