#include "outcome.h"

#include "../base/table.h"
#include "../base/text.h"
#include "comparable.h"

enum { MOST_FINDINGS = 5 };

static void append_amount(char **text, const char *before, const comparison_row *row, double amount) {
    char *shown = table_format_amount(amount, measure_is_time(row->measure));
    append_text(text, "%s%s", before, shown);
    free(shown);
}

/* As a percentage of the row's baseline, unless that is 0. */
static void append_share(char **text, const char *before, const comparison_row *row, double amount) {
    if (row->before > 0) append_text(text, "%s%.1f%%", before, 100 * amount / row->before);
    else append_amount(text, before, row, amount);
}

static void append_label(char **text, const char *before, const comparison_row *row) {
    char *label = text_shorten(input_label_name(row->label), TEXT_LABEL_COLUMNS);
    append_text(text, "%s\"%s\"", before, label);
    free(label);
}

static void append_subject(char **text, const comparison_row *row) {
    if (row->kind == OUTSIDE_FRAMES) append_text(text, "%s outside the frames", row->measure);
    else append_text(text, "%s per %s", row->measure, row->per);
    if (row->kind >= LABEL_PER_FRAME) append_label(text, " in ", row);
}

static void append_largest_outside(char **text, const comparison *c, const comparison_row *sum) {
    const comparison_row *largest = NULL;
    double most = 0;
    for (const comparison_row *row = c->rows.items; row != c->rows.items + c->rows.count; row++) {
        double growth = row->total_after - row->total_before;
        if (row->kind != LABEL_PER_CALL || row->measure_index != sum->measure_index || growth <= most) continue;
        most = growth;
        largest = row;
    }
    if (largest) append_label(text, "; the label that added the most is ", largest);
}

static void append_part(char **text, const comparison_row *row) {
    const part *p = &row->part;
    if (p->finding == PART_UNPAIRED) append_text(text, "; after the first %" PRIu64 " %ss", row->units, row->per);
    else if (p->finding == PART_SPIKE) append_text(text, "; in %s %" PRIu64, row->per, p->first);
    else if (p->is_most_of_run) append_text(text, "; in at least 4 of 5 %ss", row->per);
    else append_text(text, "; in %ss %" PRIu64 "-%" PRIu64, row->per, p->first, p->last);
    append_amount(text, ", from ", row, p->before);
    append_amount(text, " to ", row, p->after);
}

static void add_finding(comparison *c, const comparison_row *row) {
    char *text = NULL;
    append_subject(&text, row);
    append_amount(&text, " went from ", row, row->before);
    append_amount(&text, " to ", row, row->after);
    if (row->before > 0) append_text(&text, " (%+.1f%%)", 100 * row_growth(row) / row->before);
    if (row->verdict == VERDICT_UNSURE) append_share(&text, ", with a noise of ", row, row->noise);
    if (row->kind == OUTSIDE_FRAMES) append_largest_outside(&text, c, row);
    int is_plain = row->part.is_most_of_run && row_growth(row) > row->before * c->fail_over / 100;
    if (row->part.finding && !(is_plain && (row->is_unsettled || row_growth(row) > row->noise)))
        append_part(&text, row);
    text_list_add(&c->verdict, "  %s.", text);
    free(text);
}

/* The rows are ranked, so these are the first. */
static void add_findings(comparison *c) {
    const comparison_row *rows = c->rows.items;
    size_t count = 0;
    while (count < c->rows.count && (rows[0].fails ? rows[count].fails : rows[count].is_unsettled)) count++;
    for (size_t i = 0; i < count && i < MOST_FINDINGS; i++) add_finding(c, &rows[i]);
    if (count > MOST_FINDINGS) text_list_add(&c->verdict, "  So did %zu more rows.", count - MOST_FINDINGS);
}

static const char *remedy_for(const comparison_row *row, const gathering *g) {
    uint32_t baselines = g->store.baseline_count;
    int has_several_runs = baselines >= SEVERAL_RUNS && g->store.run_count - baselines >= SEVERAL_RUNS;
    if (row->part.finding == PART_UNPAIRED) return "Not every run gets that far: record them all for as long.";
    if (row->part.finding == PART_MAY_BE_EARLY)
        return "Frames are paired by position, and that work may only have come sooner, as after a shorter loading "
               "screen. Mark frames only after loading, or record a new baseline.";
    if (row->verdict == VERDICT_WORSE) return "The rise is small beside the other labels: judge it alone with --label.";
    if (!row->is_steady && row_growth(row) <= row->before * g->measures[row->measure_index].kind->floor_of_several)
        return "Unchanged runs can differ by this much, however many there are. Judge a steady counter such as "
               "instructions, or raise --fail-over.";
    if (has_several_runs) return "The runs of one side differ too much. Record more of them, on a quieter machine.";
    return "To settle it, record 3 or more runs of one length on each side: pmcview NEW... --baseline OLD...";
}

/* Without frames, the label in which a change is hardest to see. */
static const comparison_row *least_sensitive(const comparison *c, uint32_t measure) {
    const comparison_row *found = NULL;
    for (const comparison_row *row = c->rows.items; row != c->rows.items + c->rows.count; row++) {
        if (row->measure_index != measure || row->verdict > VERDICT_WORSE) continue;
        if (row->is_whole) return row;
        if (!found || found->before <= 0 ||
            (row->before > 0 && row->noise / row->before > found->noise / found->before))
            found = row;
    }
    return found;
}

static void add_pass_notes(comparison *c, const gathering *g, uint32_t measure, uint32_t judged) {
    const char *name = g->measures[measure].name;
    int grew = 0;
    for (const comparison_row *row = c->rows.items; row != c->rows.items + c->rows.count; row++)
        if (row->measure_index == measure)
            grew |= row->is_whole ? row_growth(row) > row->before * c->fail_over / 100 : row->excuse && !g->has_frames;
    if (!(judged >> measure & 1)) {
        if (grew)
            text_list_add(&c->verdict, "  %s grew past the limit, but was not judged; --fail-on %s would judge it.",
                          name, name);
        return;
    }
    const comparison_row *row = least_sensitive(c, measure);
    char *text = NULL;
    if (!row) {
        text_list_add(&c->verdict, "  No label has enough calls to show the noise of %s.", name);
        return;
    }
    append_share(&text, "+", row, larger(row->noise, row->before * c->fail_over / 100));
    append_text(&text, " of ");
    append_subject(&text, row);
    text_list_add(&c->verdict, "  The smallest change in the mean that it could have seen is %s.", text);
    free(text);
}

static void set_outcome(comparison *c, int exit_status, const char *sentence) {
    c->exit_status = exit_status;
    c->outcome = !exit_status ? "PASS" : exit_status == EXIT_REGRESSION ? "FAIL" : "INCONCLUSIVE";
    text_list_add(&c->verdict, "%s: %s", c->outcome, sentence);
}

static void set_judged_outcome(comparison *c, const gathering *g, uint32_t judged, int exit_status) {
    static const char *const endings[] = {"", " and its noise", " in all or part of the run, but it may be chance"};
    char *text = format_text("the work %s by more than %g%%%s. Judged:", exit_status ? "grew" : "did not grow",
                             c->fail_over, endings[exit_status]);
    for (uint32_t m = 0; m < g->store.measure_count; m++)
        if (judged >> m & 1) append_text(&text, " %s%s", g->measures[m].name, judged >> m > 1 ? "," : ".");
    set_outcome(c, exit_status, text);
    free(text);
}

void outcome_decide(comparison *c, const gathering *g, uint32_t judged, int measures_are_named) {
    const comparison_row *first = c->rows.items;
    int has_failure = c->rows.count && first->fails;
    char *reason = comparable_why_not(g, judged, measures_are_named);
    if (!reason && !has_failure) reason = comparable_why_not_fully(c, g, judged);
    if (reason) {
        set_outcome(c, EXIT_TROUBLE, reason);
        add_findings(c);
        for (size_t i = 0; i < c->rows.count && c->rows.items[i].fails; i++) {
            c->rows.items[i].fails = 0;
            c->rows.items[i].is_unsettled = 1;
        }
    } else if (has_failure || first->is_unsettled) {
        set_judged_outcome(c, g, judged, has_failure ? EXIT_REGRESSION : EXIT_TROUBLE);
        add_findings(c);
        if (!has_failure) text_list_add(&c->verdict, "  %s", remedy_for(first, g));
    } else {
        set_judged_outcome(c, g, judged, 0);
        for (uint32_t m = 0; m < g->store.measure_count; m++) add_pass_notes(c, g, m, judged);
    }
    free(reason);
}
