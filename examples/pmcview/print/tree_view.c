#include "tree_view.h"

#include "../base/text.h"
#include "../figures/frames.h"
#include "../figures/overhead.h"
#include "notes.h"
#include "shares_view.h"

typedef struct columns { /* those that some row has a figure for */
    int not_ok, per_item, instructions_per_cycle, branch_misses;
    uint32_t totals[MAX_MEASURES], total_count; /* the measures beside the detailed one */
    shares shares;
    uint64_t empty_ns; /* an empty bracket's wall time, or 0 */
    int is_flat;
    int unknown_total, unknown_self, overhead, orphans; /* set as the rows are added */
} columns;

static columns choose_columns(const tree *t, const input *in) {
    columns show = {0};
    int has_cpu_time = 0;
    show.is_flat = t->is_flat;
    show.shares = shares_of(in);
    show.empty_ns = input_empty_wall_ns(in);
    for (size_t i = 0; i < t->nodes.count; i++) {
        const pmctrace_row *row = t->nodes.items[i].row;
        has_cpu_time |= row->cpu_ns.count != 0;
        show.not_ok |= row->not_ok != 0;
        show.per_item |= row->items != 0;
        show.instructions_per_cycle |= row->calls && row->instructions_per_cycle >= 0;
        show.branch_misses |= row->calls && row->branch_miss_rate >= 0;
    }
    for (uint32_t m = 0; m < MEASURE_COUNTERS + in->shared_counter_count; m++) {
        int is_shown = m < MEASURE_COUNTERS ? m == MEASURE_WALL || has_cpu_time
                                            : !shares_stand_for(&show.shares, m - MEASURE_COUNTERS);
        if (is_shown && m != t->measure) show.totals[show.total_count++] = m;
    }
    return show;
}

static void add_heading(table *rows, const tree *t, const input *in, const columns *show) {
    static const char *const details[] = {"total", "self", "min", "median", "p99", "max", "per item"};
    size_t detail_count = COUNT_OF(details) - !show->per_item;
    for (int i = 0; i < 2 + show->not_ok; i++) table_cell(rows, "%s", "");
    for (size_t i = 0; i < detail_count; i++) table_cell(rows, "%s", i ? "" : measure_name(in, t->measure));
    for (uint32_t i = 0; i < show->total_count; i++) table_cell(rows, "%s", measure_name(in, show->totals[i]));
    if (show->instructions_per_cycle) table_cell(rows, "instr.");
    if (show->branch_misses) table_cell(rows, "branches");
    table_end_row(rows);

    table_cell(rows, "label");
    table_cell(rows, "calls");
    if (show->not_ok) table_cell(rows, "not OK");
    for (size_t i = 0; i < detail_count; i++) table_cell(rows, "%s", details[i]);
    for (uint32_t i = 0; i < show->total_count; i++) table_cell(rows, "total");
    if (show->instructions_per_cycle) table_cell(rows, "a cycle");
    if (show->branch_misses) table_cell(rows, "missed");
    shares_add_headings(rows, &show->shares);
    size_t count = 2 + (size_t)show->not_ok + detail_count + show->total_count + (size_t)show->instructions_per_cycle +
                   (size_t)show->branch_misses + show->shares.count;
    rows->left_aligned = 1u | 3u << count; /* the label, and the words after the figures */
    table_end_row(rows);
}

static void add_figure(table *rows, int is_known, uint64_t value, int is_time) {
    if (is_known) table_exact(rows, value, is_time);
    else table_cell(rows, "-");
}

static void add_total(table *rows, columns *show, int is_known, uint64_t total, int is_time) {
    int is_unknown = is_known && show->is_flat && total == FLAT_UNKNOWN;
    show->unknown_total |= is_unknown;
    if (is_unknown) table_cell(rows, "?");
    else add_figure(rows, is_known, total, is_time);
}

static void add_ratio(table *rows, double ratio, double scale, const char *unit) {
    if (ratio >= 0) table_cell(rows, "%.2f%s", ratio * scale, unit);
    else table_cell(rows, "-");
}

static void add_figures(table *rows, const pmctrace_row *row, uint32_t measure, const input *in, columns *show) {
    const pmctrace_stats *stats = measure_stats(row, measure);
    int is_time = measure_is_time(measure_name(in, measure)), is_known = stats->count != 0;
    table_exact(rows, row->calls, 0);
    if (show->not_ok) table_exact(rows, row->not_ok, 0);
    add_total(rows, show, is_known, stats->total, is_time);
    show->unknown_self |= stats->self_unknown != 0;
    if (stats->self_unknown) table_cell(rows, "?");
    else add_figure(rows, is_known, stats->self, is_time);
    add_figure(rows, is_known, stats->min, is_time);
    add_figure(rows, is_known, stats->median, is_time);
    add_figure(rows, is_known, stats->p99, is_time);
    add_figure(rows, is_known, stats->max, is_time);
    if (show->per_item && is_known && row->items) table_amount(rows, "", stats->per_item, is_time);
    else if (show->per_item) table_cell(rows, "-");
    for (uint32_t i = 0; i < show->total_count; i++) {
        stats = measure_stats(row, show->totals[i]);
        /* The CPU time of only some of the calls is no total. */
        is_known = stats->count && stats->count == row->calls;
        add_total(rows, show, is_known, stats->total, measure_is_time(measure_name(in, show->totals[i])));
    }
    if (show->instructions_per_cycle) add_ratio(rows, row->instructions_per_cycle, 1, "");
    if (show->branch_misses) add_ratio(rows, row->branch_miss_rate, 100, "%");
    shares_add_cells(rows, &show->shares, row);
}

/* The overhead is CPU time, so it is set against that unless the table is about wall time. */
static void add_overhead_mark(table *rows, const tree_node *node, uint32_t measure, columns *show) {
    const pmctrace_row *row = node->row;
    int is_by_cpu = measure != MEASURE_WALL && row->cpu_ns.count == row->calls;
    int is_near_empty = overhead_is_near_empty(show->empty_ns, row->calls, row->wall_ns.total, row->wall_ns.median);
    double overhead_ns = overhead_to_mark_ns(show->empty_ns, row->calls + node->inside,
                                             is_by_cpu ? row->cpu_ns.total : row->wall_ns.total);
    show->overhead |= is_near_empty || overhead_ns > 0;
    if (is_near_empty) table_cell(rows, "~ near empty");
    else if (overhead_ns > 0) table_amount(rows, "~ overhead about ", overhead_ns, 1);
}

/* With its parents hidden, a label may stand in several rows that nothing else tells apart. */
static void add_label(table *rows, const tree_node *node, int is_repeated) {
    char *suffix = copy_text("");
    if (is_repeated && node->parent_label && node->depth < node->row->depth) {
        char *parent = text_shorten(input_label_name(node->parent_label), TEXT_LABEL_COLUMNS / 2);
        append_text(&suffix, " (in %s)", parent);
        free(parent);
    }
    table_label(rows, node->depth, input_label_name(node->row->label), suffix);
    free(suffix);
}

static void add_empty_cost(text_list *notes, const input *in, uint64_t empty_ns) {
    const input_file *file = in->files.items;
    char *cost = table_format_amount((double)empty_ns, 1);
    while (file->empty_cost.wall_ns != empty_ns) file++;
    for (uint32_t i = 0; i < in->shared_counter_count; i++)
        if (file->empty_cost.counters[i] && !measure_is_time(in->counter_names[i]))
            append_text(&cost, ", %" PRIu64 " %s", file->empty_cost.counters[i], in->counter_names[i]);
    text_list_add(
        notes,
        "~ Much of this row is pmctrace's own cost, estimated as an empty bracket (%s) for each call and each "
        "bracket inside it. Nothing is subtracted. Bracket more work at a time%s.",
        cost, in->counter_count ? ", or record with no counters" : "");
    free(cost);
}

/* Names only the causes that the input has. */
static void explain_unknown_self(text_list *notes, const tree *t, const input *in) {
    static const char *const causes[] = {"brackets overlap", "results are missing", "results are not OK",
                                         "inner brackets are filtered out", "results have no CPU time"};
    const filter *by = in->filter;
    const uint32_t statuses = in->statuses;
    const int is_seen[] = {
        (in->result_flags & PMCTRACE_OVERLAPS) != 0,
        in->result_flags & PMCTRACE_LOST_CHILD ||
            statuses & (1u << PMCTRACE_EXPIRED | 1u << PMCTRACE_MISUSE | 1u << PMCTRACE_OFF),
        (statuses & (1u << PMCTRACE_LOST | 1u << PMCTRACE_PARTIAL)) != 0,
        by->threads.count || by->tags.count || by->during.count || filter_picks_time(by),
        t->measure == MEASURE_CPU && in->lacks_cpu_time,
    };
    unsigned bits = 0;
    for (size_t i = 0; i < COUNT_OF(causes); i++) bits |= (unsigned)is_seen[i] << i;
    char *list = notes_list_causes(causes, COUNT_OF(causes), bits);
    text_list_add(notes, "? Self is not known where %s.", *list ? list : "too many brackets were open at once");
    free(list);
}

static void explain_marks(text_list *notes, const tree *t, const input *in, const columns *show) {
    shares_add_notes(notes, &show->shares);
    if (show->orphans)
        text_list_add(notes, "(parent not seen) holds calls whose parent is %s.",
                      *in->filter->description ? "filtered out, or not in the capture" : "not in the capture");
    if (show->unknown_self) explain_unknown_self(notes, t, in);
    if (show->unknown_total)
        text_list_add(notes,
                      "? A total is not known where its label recurs among brackets that overlap or never ended.");
    if (in->has_never_ended && !show->is_flat)
        text_list_add(notes, "What began after a bracket that never ended may be shown too high in the tree, and also "
                             "be part of another row's total.");
    if (show->overhead) add_empty_cost(notes, in, show->empty_ns);
    notes_add_still_open(notes, in);
}

static void add_notes(text_list *notes, const tree *t, const input *in) {
    char *statuses = NULL;
    for (int status = PMCTRACE_OK + 1; status <= PMCTRACE_OFF; status++)
        if (t->totals.results[status])
            append_text(&statuses, "%s%" PRIu64 " %s", statuses ? ", " : "", t->totals.results[status],
                        pmctrace_status_name((pmctrace_status)status));
    if (statuses)
        text_list_add(notes, "Not OK%s: %s. They are in no figure of their own.",
                      in->filter->labels.count && !t->is_flat ? " (of all labels)" : "", statuses);
    free(statuses);
    if (t->totals.over_limit)
        text_list_add(notes, "%" PRIu64 " results are left out, as the tree holds %d rows; --csv has them all.",
                      t->totals.over_limit, TREE_MOST_ROWS);
    if (t->flat.has_recursion) text_list_add(notes, "A call inside another of the same label is in the total once.");
    notes_add_unshared_counters(notes, in);
    for (uint32_t i = 0; i < in->shared_counter_count; i++)
        if (in->statuses & 1u << PMCTRACE_OK && !(in->counters_moved >> i & 1))
            text_list_add(notes, "%s never moved: the event did not occur, or the machine does not count it.",
                          in->counter_names[i]);
}

static void point_to_worst_frame(text_list *notes, const tree *t, const input *in) {
    if (in->wait_for_more || !(in->files.items[0].has & PMCTRACE_HAS_WAITS)) return;
    for (size_t i = 0; i < t->nodes.count; i++) {
        const pmctrace_row *row = t->nodes.items[i].row;
        if (!frames_are_marked_by(NULL, row->label) || row->wall_ns.max / 2 <= row->wall_ns.median) continue;
        text_list_add(notes, "The worst frame took over twice as long as the median one; --frame worst says why.");
        return;
    }
}

void tree_print(const tree *t, const input *in, output *out) {
    table rows = {0};
    text_list notes = {0};
    key_set labels = {0};
    uint32_t *uses = allocate(t->nodes.count, sizeof *uses);
    columns show = choose_columns(t, in);
    for (size_t i = 0; i < t->nodes.count; i++) uses[key_set_add_text(&labels, t->nodes.items[i].row->label)]++;

    if (t->nodes.count) add_heading(&rows, t, in, &show);
    else output_text(out, "No results.\n");
    for (size_t i = 0; i < t->nodes.count; i++) {
        const tree_node *node = &t->nodes.items[i];
        add_label(&rows, node, uses[key_set_add_text(&labels, node->row->label)] > 1);
        show.orphans |= node->row->is_placeholder && !strcmp(node->row->label, "(parent not seen)");
        if (!node->row->is_placeholder) {
            add_figures(&rows, node->row, t->measure, in, &show);
            add_overhead_mark(&rows, node, t->measure, &show);
        }
        table_end_row(&rows);
    }
    table_print(&rows, out);
    explain_marks(&notes, t, in, &show);
    add_notes(&notes, t, in);
    point_to_worst_frame(&notes, t, in);
    table_print_notes(&notes, out);
    text_list_free(&notes);
    key_set_free(&labels);
    free(uses);
}
