#include "compare.h"

#include "gate.h"
#include "outcome.h"

static uint64_t calls_per_run(const gathering *g, const subject *s, int side) {
    uint64_t runs = g->inputs[side]->files.count;
    return (s->calls[side] + runs - 1) / runs;
}

static void measure_change(comparison_row *row, const pairs *p, const steadiness *kind, double least_floor,
                           double limit) {
    /* A loop that spins does more of everything when it waits longer. */
    if (row->kind == LOOP_PER_FRAME) kind = &steadiness_of_time;
    noise n = noise_estimate(p, kind);
    row->is_steady = (uint8_t)kind->is_steady;
    row->measured_noise = n.measured;
    row->verdict = VERDICT_TOO_FEW;
    if (n.total < 0) return;
    row->noise = larger(n.total, least_floor);
    row->part = part_find(p, kind, &n, limit);
    if (row_growth(row) > row->noise || row->part.finding == PART_SETTLED) row->verdict = VERDICT_WORSE;
    else if (row_growth(row) > larger(n.floor, least_floor)) row->verdict = VERDICT_UNSURE;
    else row->verdict = -row_growth(row) > row->noise ? VERDICT_BETTER : VERDICT_SAME;
}

static void add_row(comparison *c, const gathering *g, const subject *s, uint32_t measure, const uint64_t *lengths) {
    pairs p = series_pair(&g->store, s->work, measure, lengths, s->kind == WHOLE_FRAME ? UINT64_MAX : LABEL_STRETCHES);
    comparison_row *row = PUSH(c->rows);
    row->label = s->label;
    row->measure = g->measures[measure].name;
    row->per = s->kind == LABEL_PER_CALL ? "call" : s->kind == OUTSIDE_FRAMES ? "run" : "frame";
    row->kind = s->kind;
    row->measure_index = (uint8_t)measure;
    row->is_whole = s->kind == WHOLE_FRAME;
    row->calls_before = calls_per_run(g, s, BEFORE);
    row->calls_after = calls_per_run(g, s, AFTER);
    row->units = p.units;
    row->before = p.mean[BEFORE];
    row->after = p.mean[AFTER];
    row->total_before = s->kind == LABEL_PER_CALL ? p.total[BEFORE] : row->before * (double)p.units;
    row->total_after = s->kind == LABEL_PER_CALL ? p.total[AFTER] : row->after * (double)p.units;

    /* Work that begins near the first or the last frame falls inside it in one run and outside in the next. */
    double least_floor = 0;
    for (const comparison_row *whole = c->rows.items; s->kind == OUTSIDE_FRAMES && whole->is_whole; whole++)
        if (whole->measure_index == measure) least_floor = whole->before;

    /* A label that one side lacks may only have been renamed, so its work is left to the sum that holds it. */
    int is_label = s->kind == LABEL_PER_FRAME || s->kind == LABEL_PER_CALL;
    if (is_label && !s->calls[BEFORE]) row->verdict = VERDICT_NEW;
    else if (is_label && !s->calls[AFTER]) row->verdict = VERDICT_GONE;
    else measure_change(row, &p, g->measures[measure].kind, least_floor, larger(c->fail_over, 0) / 100);
    pairs_free(&p);

    /* By its self, so that the label that changed ranks above those that only hold it. */
    double growth = s->self ? series_growth(&g->store, s->self, measure) : row_growth(row) * (double)row->units;
    row->weight = larger(growth, -growth);
}

static void add_rows(comparison *c, const gathering *g) {
    uint64_t *lengths = allocate(g->store.run_count, sizeof *lengths);
    uint32_t untimed = g->inputs[BEFORE]->has_cpu_time && g->inputs[AFTER]->has_cpu_time ? 0 : 1u << MEASURE_CPU;
    size_t without_cpu = 0;
    for (size_t i = 0; i < g->subjects.count; i++) {
        const subject *s = &g->subjects.items[i];
        if (!s->calls[BEFORE] && !s->calls[AFTER]) continue;
        gather_lengths(g, s, lengths);
        for (uint32_t m = 0; m < g->store.measure_count; m++)
            if (!((s->lacking | untimed) >> m & 1)) add_row(c, g, s, m, lengths);
        without_cpu += (s->lacking & ~untimed) >> MEASURE_CPU & 1;
    }
    if (without_cpu) text_list_add(&c->notes, "A label has no row for cpu if any of its calls has no CPU time.");
    free(lengths);
}

static void note_differences(text_list *notes, const gathering *g) {
    static const char *const names[] = {"the baseline", "this run"};
    for (int side = BEFORE; side <= AFTER; side++) {
        const input *in = g->inputs[side];
        for (uint32_t m = MEASURE_COUNTERS; m < measure_count(in); m++) {
            if (m >= MEASURE_COUNTERS + in->shared_counter_count)
                text_list_add(notes, "Only some files of %s have %s.", names[side], measure_name(in, m));
            else if (measure_named(g->inputs[!side], measure_name(in, m)) == NOT_FOUND)
                text_list_add(notes, "Only %s has %s.", names[side], measure_name(in, m));
        }
    }
    const char *description = g->inputs[BEFORE]->files.items[0].description;
    if (strcmp(description, g->inputs[AFTER]->files.items[0].description))
        text_list_add(notes, "The baseline was recorded on another machine, or in another way: %s", description);
}

static void note_pairing(comparison *c, const gathering *g) {
    int has_uneven_calls = 0, has_loops = 0;
    for (size_t i = 0; i < c->rows.count; i++) {
        const comparison_row *row = &c->rows.items[i];
        int is_paired_by_call = row->kind == LABEL_PER_CALL && row->calls_before && row->calls_after;
        has_uneven_calls |= is_paired_by_call && (row->calls_before != row->units || row->calls_after != row->units);
        has_loops |= row->kind == LOOP_PER_FRAME;
    }
    if (has_uneven_calls)
        text_list_add(&c->notes, "Where a label is compared per call, only the calls that every run has are compared.");
    if (has_loops) text_list_add(&c->notes, "A loop is compared by its own work, without the brackets inside it.");
    if (!g->has_frames) {
        text_list_add(&c->notes,
                      "%s, so labels are compared per call, and more calls or a new label are no change. Label a "
                      "bracket \"frame\" on both sides, or name one with --frame-label.",
                      g->most_frames ? "The runs do not have 5 frames in common" : "There are no frames");
        return;
    }
    const char *choice = g->frames[g->frames[AFTER].choice_note ? AFTER : BEFORE].choice_note;
    if (choice) text_list_add(&c->notes, "%s", choice);
    if (g->frames[AFTER].is_by_tag) text_list_add(&c->notes, "No bracket is labelled \"frame\", so each tag is one.");
    if (g->most_frames != g->paired_frames)
        text_list_add(&c->notes,
                      "The runs have from %" PRIu64 " to %" PRIu64 " frames, so the first %" PRIu64
                      " of each are compared.",
                      g->paired_frames, g->most_frames, g->paired_frames);
    if (filter_picks_work(g->inputs[AFTER]->filter))
        text_list_add(&c->notes, "The whole frame is what passes the filter, so its wall time is a sum over threads.");
    if (g->has_overlaps) text_list_add(&c->notes, "Some brackets overlap, and the whole frame counts each in full.");
}

/* ---- Ranking ---- */

static int rank_of(const comparison_row *row) {
    if (row->fails) return 0;
    if (row->is_unsettled) return 1;
    if (row->verdict == VERDICT_WORSE) return 2;
    if (row->is_whole) return 3;
    return row->verdict == VERDICT_SAME || row->verdict == VERDICT_TOO_FEW ? 5 : 4;
}

static int compare_rows(const void *left, const void *right) {
    const comparison_row *a = left, *b = right;
    if (rank_of(a) != rank_of(b)) return ORDER(rank_of(a), rank_of(b));
    if (a->is_judged != b->is_judged) return ORDER(b->is_judged, a->is_judged);
    if (a->is_whole != b->is_whole) return ORDER(b->is_whole, a->is_whole);
    if (!a->is_whole && a->weight != b->weight) return ORDER(b->weight, a->weight);
    if (a->kind != b->kind) return ORDER(a->kind, b->kind);
    return a->label != b->label ? strcmp(a->label, b->label) : ORDER(a->measure_index, b->measure_index);
}

/* Each change is set against the largest total in its measure, so that the measures can share one order. */
static void rank_rows(comparison *c) {
    double largest[MAX_MEASURES] = {0};
    for (size_t i = 0; i < c->rows.count; i++) {
        const comparison_row *row = &c->rows.items[i];
        largest[row->measure_index] = larger(largest[row->measure_index], larger(row->total_before, row->total_after));
    }
    for (size_t i = 0; i < c->rows.count; i++)
        c->rows.items[i].weight /= larger(largest[c->rows.items[i].measure_index], 1);
    sort_items(c->rows.items, c->rows.count, sizeof *c->rows.items, compare_rows);
}

static void number_parts(comparison *c, const gathering *g) {
    for (size_t i = 0; i < c->rows.count; i++) {
        part *p = &c->rows.items[i].part;
        if (!p->finding || c->rows.items[i].kind == LABEL_PER_CALL) continue;
        p->first = gather_frame_number(g, p->first);
        p->last = gather_frame_number(g, p->last);
    }
}

void compare_build(comparison *out, input *in, input *baseline, const options *opts) {
    gathering g;
    memset(out, 0, sizeof *out);
    out->fail_over = opts->fail_over;
    gather(&g, in, baseline, opts);
    add_rows(out, &g);
    note_differences(&out->notes, &g);
    note_pairing(out, &g);
    uint32_t judged = out->fail_over >= 0 ? gate_choose_measures(&g, &opts->fail_on) : 0;
    if (out->fail_over >= 0) gate_mark_rows(out, &g, judged);
    rank_rows(out);
    number_parts(out, &g);
    if (out->fail_over >= 0) outcome_decide(out, &g, judged, opts->fail_on.count != 0);
    gather_free(&g);
}

const char *verdict_name(verdict v) {
    static const char *const names[] = {"within noise",  "better", "not settled", "worse",
                                        "too few calls", "new",    "gone"};
    return names[v];
}

void compare_free(comparison *c) {
    free(c->rows.items);
    text_list_free(&c->notes);
    text_list_free(&c->verdict);
}
