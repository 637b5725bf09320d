#include "compare.h"

#include "gate.h"
#include "shift.h"
#include "../base/table.h"
#include "../base/text.h"
#include "usual.h"

static steadiness steadiness_of(const char *name) {
    if (measure_is_time(name)) return SET_BY_MACHINE;
    int is_steady = measure_is_named(name, "instructions") || measure_is_named(name, "branches") ||
                    measure_is_named(name, "page-faults") || measure_is_named(name, "minor-faults");
    return is_steady ? SET_BY_PROGRAM : SET_BY_CPU;
}

static verdict verdict_of(const comparison_row *row) {
    const change *c = &row->change;
    double growth = c->after - c->before;
    if (c->noise < 0) return VERDICT_TOO_FEW;
    /* With more calls on one side, all of them must point the same way as those that both have. */
    if (c->part.is_settled || (growth > c->noise && row->after > row->before)) return VERDICT_WORSE;
    if (c->beyond.count || (growth > c->floor && row->after > row->before)) return VERDICT_UNSURE;
    return -growth > c->noise && row->after < row->before ? VERDICT_BETTER : VERDICT_SAME;
}

static void measure_change(comparison_row *row, const series *before, const series *after, double fail_over) {
    double threshold = larger(fail_over, 0) / 100;
    row->change = noise_compare(before, after, steadiness_of(row->measure), threshold);
    if (row->is_whole || row->change.kind == SET_BY_PROGRAM) usual_compare(&row->change, before, after, threshold);
    if (row->is_whole) row->before = row->change.before, row->after = row->change.after;
    if (row->is_whole) row->shift = shift_find(&row->change, before, after, threshold);
    row->noise = larger(row->change.noise, 0);
    row->verdict = verdict_of(row);
}

static int is_uneven(const series *s) { return series_shortest(s) != series_longest(s); }

static void add_row(comparison *out, const gathering *g, const subject *s, uint32_t p) {
    const series *before = &s->sides[BEFORE][p], *after = &s->sides[AFTER][p];
    int has_before = series_units(before) != 0, has_after = series_units(after) != 0;
    if (!has_before && !has_after) return;
    int is_new_loop = s->kind == LOOP_PER_FRAME && has_after && !s->calls[BEFORE];
    if (has_before != (s->calls[BEFORE] || is_new_loop) || has_after != (s->calls[AFTER] != 0)) return;
    comparison_row *row = PUSH(out->rows);
    row->label = s->label;
    row->measure = g->pairings[p].name;
    row->per = s->kind == LABEL_PER_CALL ? "call" : "frame";
    row->kind = s->kind;
    row->pairing = p;
    row->is_whole = s->kind == WHOLE_FRAME;
    row->marks_frames = s->marks_frames;
    row->calls_before = s->calls[BEFORE];
    row->calls_after = s->calls[AFTER];
    row->before = series_mean(before, UINT64_MAX);
    row->after = series_mean(after, UINT64_MAX);
    row->verdict = has_before ? VERDICT_GONE : VERDICT_NEW;
    if (has_before && has_after) measure_change(row, before, after, out->fail_over);
    out->has_uneven_calls |= s->kind == LABEL_PER_CALL && (is_uneven(before) || is_uneven(after));
    if (!row->is_whole || p != MEASURE_WALL) return;
    out->wall_of_threads = *row;
    measure_change(&out->wall_of_threads, &g->wall_of_threads[BEFORE], &g->wall_of_threads[AFTER], out->fail_over);
}

static void note_differences(text_list *notes, const input *in, const input *baseline) {
    for (uint32_t m = 0; m < measure_count(in); m++)
        if (measure_named(baseline, measure_name(in, m)) == NOT_FOUND)
            text_list_add(notes, "The baseline lacks %s.", measure_name(in, m));
    for (uint32_t m = 0; m < measure_count(baseline); m++)
        if (measure_named(in, measure_name(baseline, m)) == NOT_FOUND)
            text_list_add(notes, "Only the baseline has %s.", measure_name(baseline, m));
    if (strcmp(in->files.items[0].description, baseline->files.items[0].description))
        text_list_add(notes, "The baseline was recorded on another machine, or in another way: %s",
                      baseline->files.items[0].description);
}

static void note_frames(text_list *notes, const gathering *g) {
    uint64_t before = g->most_frames[BEFORE], after = g->most_frames[AFTER];
    if (!g->has_frames) {
        text_list_add(notes,
                      "%s, so labels are compared per call, and more calls or a new label are no change. Label a "
                      "bracket \"frame\" on both sides, or name one with --frame-label.",
                      before || after ? "The two sides do not have five frames in common" : "There are no frames");
        return;
    }
    const char *choice = g->frames[g->frames[AFTER].choice_note ? AFTER : BEFORE].choice_note;
    if (choice) text_list_add(notes, "%s", choice);
    if (g->frames[AFTER].is_by_tag) text_list_add(notes, "No bracket is labelled \"frame\", so each tag is one.");
    uint64_t shared = shared_frames(g);
    if (before != g->fewest_frames[BEFORE] || after != g->fewest_frames[AFTER])
        text_list_add(notes,
                      "The runs have from %" PRIu64 " to %" PRIu64 " frames, so the first %" PRIu64
                      " of each are compared.",
                      shared, before > after ? before : after, shared);
    else if (before != after)
        text_list_add(notes,
                      "The baseline has %" PRIu64 " frames and this run %" PRIu64 ", so the first %" PRIu64
                      " of each are compared.",
                      before, after, shared);
    if (!g->wall_is_length)
        text_list_add(notes, "The whole frame is what passes the filter, so its wall is a sum over threads.");
    size_t loops = 0;
    for (size_t i = 0; i < g->subjects.count; i++) loops += g->subjects.items[i].kind == LOOP_PER_FRAME;
    if (loops) text_list_add(notes, "A loop that lasts through the frames is compared without the brackets inside it.");
    if (g->counts_twice) text_list_add(notes, "Some brackets overlap, and the whole frame counts each in full.");
}

void compare_build(comparison *out, input *in, input *baseline, const options *opts) {
    gathering g;
    memset(out, 0, sizeof *out);
    out->fail_over = opts->fail_over;
    gather(&g, in, baseline, opts);
    for (size_t i = 0; i < g.subjects.count; i++)
        for (uint32_t p = 0; p < g.pairing_count; p++) add_row(out, &g, &g.subjects.items[i], p);
    note_differences(&out->notes, in, baseline);
    note_frames(&out->notes, &g);
    if (out->has_uneven_calls)
        text_list_add(&out->notes, "Where runs differ in a label's calls, it is judged on as many as they all have.");
    if (out->fail_over >= 0) gate_judge(out, &g, in, baseline, &opts->fail_on);
    gather_free(&g);
}

const char *verdict_name(verdict v) {
    static const char *const names[] = {"within noise",  "better", "not settled", "worse",
                                        "too few calls", "new",    "gone"};
    return names[v];
}

static void print_mean(table *rows, uint64_t calls, double mean, int is_time) {
    if (calls) table_amount(rows, "", mean, is_time);
    else table_cell(rows, "-");
}

static void print_verdict(table *rows, const comparison_row *row) {
    const char *name = verdict_name(row->verdict);
    int differs_in_rest =
        row->verdict == VERDICT_SAME && larger(row->after - row->before, row->before - row->after) > row->noise;
    if (row->fails || row->is_unsettled) table_cell(rows, "%s: %s", name, row->fails ? "FAIL" : "INCONCLUSIVE");
    else if (row->excuse) table_cell(rows, "%s, %s", name, row->excuse);
    else if (differs_in_rest) table_cell(rows, "%s in the first %" PRIu64 " calls", name, row->change.units);
    else table_cell(rows, "%s%s", name, row->change.part.is_settled ? " in part of the run" : "");
}

static void print_row(table *rows, const comparison_row *row, int is_first) {
    int is_time = measure_is_time(row->measure), has_noise = row->verdict <= VERDICT_WORSE;
    table_label(rows, 0, input_label_name(row->label), "");
    if (!is_first) table_cell(rows, "%s", "");
    else if (row->calls_before == row->calls_after) table_exact(rows, row->calls_after, 0);
    else table_cell(rows, "%" PRIu64 " > %" PRIu64, row->calls_before, row->calls_after);
    table_cell(rows, "%s", row->measure);
    print_mean(rows, row->calls_before, row->before, is_time);
    print_mean(rows, row->calls_after, row->after, is_time);
    if (!row->calls_before || !row->calls_after) table_cell(rows, "-");
    else if (row->before > 0) table_cell(rows, "%+.1f%%", 100 * (row->after - row->before) / row->before);
    else table_amount(rows, "+", row->after, is_time);
    if (has_noise && row->before > 0) table_cell(rows, "%.1f%%", 100 * row->noise / row->before);
    else print_mean(rows, (uint64_t)has_noise, row->noise, is_time);
    print_verdict(rows, row);
    table_end_row(rows);
}

static void print_heading(table *rows, const comparison_row *row, int is_later) {
    static const char *const headings[] = {"baseline", "now", "change", "noise"};
    if (is_later) table_end_row(rows);
    table_cell(rows, "%s", row->kind == LOOP_PER_FRAME ? "loop's own work" : is_later ? "outside frames" : "label");
    table_cell(rows, "calls");
    table_cell(rows, "per %s", row->per);
    for (size_t i = 0; i < COUNT_OF(headings); i++) table_cell(rows, "%s", headings[i]);
    table_end_row(rows);
}

void compare_print(const comparison *c, output *out) {
    table rows = {0};
    rows.left_aligned = 1 << 0 | 1 << 2 | 1 << 7;
    for (size_t i = 0; i < c->rows.count; i++) {
        const comparison_row *row = &c->rows.items[i], *last = i ? row - 1 : NULL;
        if (!last || (row->kind > LABEL_PER_FRAME && row->kind != last->kind)) print_heading(&rows, row, last != NULL);
        print_row(&rows, row, !last || row->label != last->label || row->kind != last->kind);
    }
    table_print(&rows, out);
}

void compare_free(comparison *c) {
    free(c->rows.items);
    text_list_free(&c->notes);
}
