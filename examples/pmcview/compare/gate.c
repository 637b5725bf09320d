#include "gate.h"

#include "comparable.h"
#include "../base/table.h"
#include "../base/text.h"

enum { MOST_NAMED = 5 }; /* rows that the verdict spells out */

#define SMALL_SHARE 0.05 /* of the frame */

typedef struct judged_measure {
    int is_judged;
    const comparison_row *whole; /* NULL without frames */
    int some_label_fell;
    double loops_before, loops_after; /* their own work per frame */
} judged_measure;

typedef struct gate {
    comparison *c;
    const gathering *g;
    double threshold;                      /* a share */
    uint64_t shift;                        /* if some judged measure shows one, the frames are paired wrongly in all */
    judged_measure measures[MAX_MEASURES]; /* by pairing */
} gate;

static int has_work_counter(const input *in) {
    for (uint32_t i = 0; i < in->counter_count; i++)
        if (measure_counts_work(in->counter_names[i])) return 1;
    return 0;
}

/* Unasked, the steadiest kind that there is: the counters, or else CPU time, or else wall time. */
static void choose_judged(gate *t, const input *in, const input *baseline, const word_list *names) {
    const gathering *g = t->g;
    uint32_t time = in->has_cpu_time && baseline->has_cpu_time ? MEASURE_CPU : MEASURE_WALL;
    int has_counters = has_work_counter(in) || has_work_counter(baseline);
    for (uint32_t p = 0; !names->count && p < g->pairing_count; p++)
        t->measures[p].is_judged =
            has_counters ? p >= MEASURE_COUNTERS && measure_counts_work(g->pairings[p].name) : p == time;
    for (size_t i = 0; i < names->count; i++) {
        uint32_t measure = measure_find(in, "--fail-on", names->items[i]), p = 0;
        while (p < g->pairing_count && g->pairings[p].measures[AFTER] != measure) p++;
        if (p == g->pairing_count)
            fail("--fail-on %s: the baseline lacks it; record both with the same counters", names->items[i]);
        t->measures[p].is_judged = 1;
    }
}

static double growth_of(const comparison_row *row) { return row->change.after - row->change.before; }

/* A machine that is slower for a while slows every label, and some by more than the frame as a whole. */
static int grew_with_the_rest(const comparison_row *row, const comparison_row *whole) {
    double before = whole->before - row->before, after = whole->after - row->after;
    if (row->change.kind == SET_BY_PROGRAM || row->change.part.is_settled || whole->verdict >= VERDICT_UNSURE) return 0;
    return before > 0 && after > before && row->after <= (row->before + row->change.floor) * after / before;
}

static double frame_growth_in(const gate *t, uint32_t pairing_index, const rise *part) {
    const subject *whole = &t->g->subjects.items[0];
    double first = (double)part->first, end = first + (double)part->count;
    return series_mean_in(&whole->sides[AFTER][pairing_index], first, end) -
           series_mean_in(&whole->sides[BEFORE][pairing_index], first, end);
}

/* Whether the label's new work came from other labels. */
static int only_moved(const gate *t, const comparison_row *row, const comparison_row *whole) {
    const rise *part = &row->change.part;
    double growth = growth_of(row), of_frame = growth_of(whole);
    if (whole->change.usual_noise > 0)
        of_frame = larger(of_frame, whole->change.usual_after - whole->change.usual_before);
    if (part->is_settled && row->change.kind == SET_BY_PROGRAM) {
        double there = part->is_scattered ? of_frame : frame_growth_in(t, row->pairing, part);
        if (2 * there >= part->after - part->before) return 0;
        if (growth <= row->change.floor || -there > SMALL_SHARE * whole->before) return 1;
    }
    return 2 * of_frame < growth && (t->measures[row->pairing].some_label_fell || 2 * whole->noise < growth);
}

/* Among many small labels some will always sway, so one of those must matter to the frame unless it is sure. */
static const char *excuse_beside(const gate *t, const comparison_row *row, const comparison_row *whole) {
    double growth = growth_of(row);
    if (row->kind != LABEL_PER_FRAME) growth *= (double)row->change.units / (double)whole->change.units;
    else if (only_moved(t, row, whole)) return "but the frame did not grow with it";
    else if (grew_with_the_rest(row, whole)) return "but so did the rest of the frame";
    int is_sure = row->verdict == VERDICT_WORSE && row->change.kind == SET_BY_PROGRAM;
    return is_sure || growth > whole->before * larger(t->threshold, SMALL_SHARE) ? NULL : "but small beside the frame";
}

/* A label's wall time may show in the frame's length, or only in the sum over threads, and either counts. The sum also
   grows when work is shared out among threads, but then the frame gets shorter. */
static const char *excuse_of_wall(const gate *t, const comparison_row *row, const comparison_row *length) {
    if (row->marks_frames) return NULL;
    if (row->kind == LABEL_PER_FRAME && (length->verdict == VERDICT_BETTER || -2 * growth_of(length) > growth_of(row)))
        return "but the frame got shorter";
    return excuse_beside(t, row, &t->c->wall_of_threads) ? excuse_beside(t, row, length) : NULL;
}

/* A loop that spins does more whenever its jobs do less, so it is set against the frame and all loops together. */
static const char *excuse_of_loop(const gate *t, const comparison_row *row, const comparison_row *whole) {
    const judged_measure *measure = &t->measures[row->pairing];
    double growth = growth_of(whole) + measure->loops_after - measure->loops_before;
    if (2 * growth < growth_of(row)) return "but the frame did not grow with it";
    double least = larger((whole->before + measure->loops_before) * t->threshold, whole->change.floor);
    return growth > least ? NULL : "but small beside the frame";
}

static const char *excuse_of(const gate *t, const comparison_row *row) {
    const comparison_row *whole = t->measures[row->pairing].whole;
    if (!row->is_judged) return "not judged";
    if (!whole || row->is_whole) return NULL;
    if (row->kind == LOOP_PER_FRAME) return excuse_of_loop(t, row, whole);
    return row->pairing == MEASURE_WALL ? excuse_of_wall(t, row, whole) : excuse_beside(t, row, whole);
}

static void judge_rows(gate *t) {
    comparison_row *rows = t->c->rows.items, *end = rows + t->c->rows.count;
    for (const comparison_row *row = rows; row != end; row++) {
        judged_measure *measure = &t->measures[row->pairing];
        if (row->is_whole) measure->whole = row;
        if (measure->is_judged && row->shift) t->shift = row->shift;
        if (row->kind == LOOP_PER_FRAME) measure->loops_before += row->before, measure->loops_after += row->after;
        measure->some_label_fell |=
            row->kind == LABEL_PER_FRAME && (row->verdict == VERDICT_BETTER || row->verdict == VERDICT_GONE);
    }
    for (comparison_row *row = rows; row != end; row++) {
        const change *c = &row->change;
        row->is_judged = t->measures[row->pairing].is_judged;
        if (row->verdict != VERDICT_WORSE && row->verdict != VERDICT_UNSURE) continue;
        int is_past = growth_of(row) > larger(c->floor, c->before * t->threshold);
        if (!is_past && !c->part.is_settled && !c->beyond.count) continue;
        row->excuse = excuse_of(t, row);
        row->fails = !row->excuse && row->verdict == VERDICT_WORSE && (is_past || c->part.is_settled);
        if (t->shift && row->kind <= LABEL_PER_FRAME) row->fails = 0;
        row->is_unsettled = !row->excuse && !row->fails;
        t->c->failures += (size_t)row->fails;
    }
}

/* A check that compares nothing would pass for ever. Returns the names of the measures, to free. */
static char *require_judged(const gate *t) {
    char *names = NULL;
    int has_figure = 0;
    for (size_t i = 0; i < t->c->rows.count; i++)
        has_figure |= t->c->rows.items[i].is_judged && t->c->rows.items[i].verdict <= VERDICT_WORSE;
    for (uint32_t p = 0; p < t->g->pairing_count; p++)
        if (t->measures[p].is_judged) append_text(&names, "%s%s", names ? ", " : "", t->g->pairings[p].name);
    if (!names)
        fail("--fail-over has nothing to judge, as the two sides share no counter; record both with the same "
             "counters, or add --fail-on wall");
    if (!has_figure && !t->g->missing[BEFORE] && !t->g->missing[AFTER])
        fail("--fail-over has nothing to judge, as no label has enough OK calls with %s on both sides; check the "
             "baseline, or record a longer run",
             names);
    return names;
}

/* ---- The verdict in words ---- */

static void append_amount(char **text, const char *before, const comparison_row *row, double amount) {
    char *shown = table_format_amount(amount, measure_is_time(row->measure));
    append_text(text, "%s%s", before, shown);
    free(shown);
}

static void append_subject(char **text, const comparison_row *row) {
    char *label = text_shorten(input_label_name(row->label), TEXT_LABEL_COLUMNS);
    if (row->is_whole) append_text(text, "%s per frame", row->measure);
    else append_text(text, "%s per %s in \"%s\"", row->measure, row->per, label);
    free(label);
}

/* A frame by its number in the first run that has it, and a call by its index. */
static uint64_t number_of(const gate *t, const comparison_row *row, uint64_t unit) {
    const frames *f = &t->g->frames[AFTER];
    for (size_t file = 0; row->kind != LABEL_PER_CALL && file < f->files.count; file++)
        for (size_t i = 0; i < f->files.items[file].all.count; i++)
            if (f->files.items[file].all.items[i].place == unit) return f->files.items[file].all.items[i].number;
    return unit;
}

static void append_rise(char **text, const gate *t, const comparison_row *row, const rise *r) {
    append_text(text, "; in %s%s%s%s %" PRIu64, r->is_scattered ? "some of " : "", r->is_exact ? "" : "about ",
                row->per, r->count > 1 ? "s" : "", number_of(t, row, r->first));
    if (r->count > 1) append_text(text, "-%" PRIu64, number_of(t, row, r->first + r->count - 1));
    append_amount(text, ", from ", row, r->before);
    append_amount(text, " to ", row, r->after);
}

static void add_finding(const gate *t, const comparison_row *row) {
    const change *c = &row->change;
    char *text = copy_text("  ");
    append_subject(&text, row);
    append_amount(&text, " went from ", row, c->before);
    append_amount(&text, " to ", row, c->after);
    if (c->before > 0) append_text(&text, " (%+.1f%%)", 100 * growth_of(row) / c->before);
    if (c->part.is_settled || (c->part.count && row->is_unsettled)) append_rise(&text, t, row, &c->part);
    if (c->beyond.count) {
        append_rise(&text, t, row, &c->beyond);
        int is_pair = t->g->frames[BEFORE].files.count + t->g->frames[AFTER].files.count == 2;
        append_text(&text, is_pair ? ", which the baseline does not reach: record it for as long"
                                   : ", which not every run reaches: record them all for as long");
    } else if (row->is_unsettled && !t->shift) {
        append_amount(&text, "; its noise is ", row, c->noise);
    }
    text_list_add(&t->c->notes, "%s.", text);
    free(text);
}

static void add_findings(const gate *t) {
    size_t count = 0;
    for (size_t i = 0; i < t->c->rows.count; i++) {
        const comparison_row *row = &t->c->rows.items[i];
        if ((t->c->failures ? row->fails : row->is_unsettled) && count++ < MOST_NAMED) add_finding(t, row);
    }
    if (count > MOST_NAMED) text_list_add(&t->c->notes, "  The table marks %zu more.", count - MOST_NAMED);
}

static double smallest_seen(const gate *t, const comparison_row *row) {
    return larger(row->noise, row->change.before * t->threshold);
}

/* Without frames, that of the label in which a change is hardest to see. */
static const comparison_row *least_sensitive(const gate *t, uint32_t pairing_index) {
    const comparison_row *found = t->measures[pairing_index].whole;
    for (size_t i = 0; i < t->c->rows.count && !(found && found->is_whole); i++) {
        const comparison_row *row = &t->c->rows.items[i];
        if (row->pairing != pairing_index || row->verdict > VERDICT_WORSE) continue;
        if (!found || found->change.before <= 0 ||
            (row->change.before > 0 &&
             smallest_seen(t, row) * found->change.before > smallest_seen(t, found) * row->change.before))
            found = row;
    }
    return found;
}

static void add_sensitivity(const gate *t, uint32_t pairing_index) {
    const comparison_row *row = least_sensitive(t, pairing_index);
    char *text = NULL;
    if (!row) return;
    if (row->change.before > 0) append_text(&text, "+%.1f%%", 100 * smallest_seen(t, row) / row->change.before);
    else append_amount(&text, "+", row, smallest_seen(t, row));
    append_text(&text, " of ");
    append_subject(&text, row);
    if (!row->is_whole) append_text(&text, ", its least sure label");
    if (row->change.usual_before > 0)
        append_text(&text, "; without the heaviest %ss, %+.1f%%", row->per,
                    100 * larger(row->change.usual_noise / row->change.usual_before, t->threshold));
    text_list_add(&t->c->notes, "  The smallest change that it could have seen is %s.", text);
    free(text);
}

static void add_pass(const gate *t, const char *names) {
    uint32_t grown = 0;
    size_t too_few = 0;
    text_list_add(&t->c->notes, "PASS: the work per %s did not grow by more than %g%% and its noise. Judged: %s.",
                  t->g->has_frames ? "frame" : "call", t->c->fail_over, names);
    for (uint32_t p = 0; p < t->g->pairing_count; p++)
        if (t->measures[p].is_judged) add_sensitivity(t, p);
    for (size_t i = 0; i < t->c->rows.count; i++) {
        const comparison_row *row = &t->c->rows.items[i];
        too_few += row->is_judged && row->verdict == VERDICT_TOO_FEW;
        if (row->excuse && !row->is_judged && row->verdict == VERDICT_WORSE && (row->is_whole || !t->g->has_frames))
            grown |= 1u << row->pairing;
    }
    if (too_few) text_list_add(&t->c->notes, "  %zu of the figures had too few calls to judge.", too_few);
    for (uint32_t p = 0; p < t->g->pairing_count; p++)
        if (grown >> p & 1)
            text_list_add(&t->c->notes, "  %s grew, but was not judged; --fail-on %s would judge it.",
                          t->g->pairings[p].name, t->g->pairings[p].name);
}

static void add_outgrown(const gate *t, const subject *s) {
    char *label = text_shorten(input_label_name(s->label), TEXT_LABEL_COLUMNS);
    text_list_add(&t->c->notes,
                  "INCONCLUSIVE: %" PRIu64 " calls of \"%s\" lie only partly in the time of --during, against %" PRIu64
                  " in the baseline, and their work is left out. Compare without --during, or during a label that "
                  "holds them.",
                  s->cut_calls[AFTER], label, s->cut_calls[BEFORE]);
    free(label);
}

static void add_verdict(const gate *t, const char *names) {
    comparison *c = t->c;
    const uint64_t *missing = t->g->missing;
    const subject *outgrown = comparable_find_outgrown(t->g, t->threshold);
    size_t unsettled = 0;
    for (size_t i = 0; i < c->rows.count; i++) unsettled += (size_t)c->rows.items[i].is_unsettled;
    c->exit_status = EXIT_TROUBLE;
    if (missing[BEFORE] || missing[AFTER]) {
        text_list_add(&c->notes,
                      "INCONCLUSIVE: %" PRIu64 " results of this run and %" PRIu64 " of the baseline are missing or "
                      "not OK, and a change could hide among them. Mend the causes that are listed, and record again.",
                      missing[AFTER], missing[BEFORE]);
        add_findings(t);
    } else if (c->failures) {
        c->exit_status = EXIT_REGRESSION;
        text_list_add(&c->notes, "FAIL: %zu of the figures grew by more than %g%% and their noise. Judged: %s.",
                      c->failures, c->fail_over, names);
        add_findings(t);
    } else if (outgrown) {
        add_outgrown(t, outgrown);
    } else if (unsettled && t->shift) {
        text_list_add(
            &c->notes,
            "INCONCLUSIVE: %zu of the figures grew by more than %g%%, but the same work may only come %" PRIu64
            " frames sooner, as after a shorter loading screen. Judged: %s.",
            unsettled, c->fail_over, t->shift, names);
        add_findings(t);
        text_list_add(&c->notes, "  Frames are paired by position. To settle it, mark frames only after loading, or "
                                 "give the loading screen's another label; or record a new baseline.");
    } else if (unsettled) {
        text_list_add(&c->notes,
                      "INCONCLUSIVE: %zu of the figures grew by more than %g%%, but it may be chance. Judged: %s.",
                      unsettled, c->fail_over, names);
        add_findings(t);
        text_list_add(&c->notes, "  To settle it, record longer runs, or three or more on each side (repeat "
                                 "--baseline), or judge a steadier counter such as instructions.");
    } else {
        c->exit_status = 0;
        add_pass(t, names);
    }
}

void gate_judge(comparison *c, const gathering *g, const input *in, const input *baseline, const word_list *fail_on) {
    gate t = {0};
    t.c = c;
    t.g = g;
    t.threshold = c->fail_over / 100;
    comparable_require_whole(in);
    comparable_require_whole(baseline);
    comparable_require_frames(g, in, baseline);
    if (!fail_on->count) comparable_require_counters(g, in, baseline);
    choose_judged(&t, in, baseline, fail_on);
    judge_rows(&t);
    char *names = require_judged(&t);
    add_verdict(&t, names);
    free(names);
}
