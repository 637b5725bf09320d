#include "tree.h"

#include "measure.h"
#include "table.h"
#include "text.h"

enum { USUAL_ROWS = 1024, MOST_ROWS = 16384 }; /* a summary sets aside up to 96 KB a row */

typedef enum sort_kind { BY_MEASURE, BY_CALLS, BY_LABEL } sort_kind;

typedef struct sibling {
    size_t row;
    uint64_t weight;   /* heaviest first */
    const char *label; /* then by this, if not NULL; then as first seen */
} sibling;

typedef struct builder {
    tree *out;
    const word_list *patterns;
    size_t row_count;
    sort_kind sort;
} builder;

static const pmctrace_stats *stats_of(const pmctrace_row *row, uint32_t measure) {
    return measure == MEASURE_WALL  ? &row->wall_ns
           : measure == MEASURE_CPU ? &row->cpu_ns
                                    : &row->counters[measure - MEASURE_COUNTERS];
}

/* --label picks rows afterwards and not results beforehand, which would count hidden children in their parent's self.
   Returns 0 if it gave up because more rows would help. */
static int summarize(tree *out, input *in, uint32_t max_rows) {
    const char *names[PMCTRACE_MAX_COUNTERS];
    uint32_t file = 0;
    batch b;
    for (uint32_t i = 0; i < PMCTRACE_MAX_COUNTERS; i++) names[i] = in->counter_names[i];
    pmctrace_summary_free(out->summary);
    out->summary = pmctrace_summary_create_with(names, in->shared_counter_count, max_rows);
    if (!out->summary) fail("out of memory for a tree of %" PRIu32 " rows; narrow the input with --thread", max_rows);
    for (input_rewind(in, INPUT_ANY_LABEL); input_next(in, &b); file = b.file) {
        if (b.file != file) pmctrace_summary_finish(out->summary); /* ids start over */
        for (size_t i = 0; i < b.record_count; i++) pmctrace_summary_add(out->summary, &b.records[i].result, 1);
        pmctrace_summary_get_totals(out->summary, &out->totals);
        if (out->totals.over_limit && max_rows < MOST_ROWS) return 0;
    }
    pmctrace_summary_finish(out->summary);
    pmctrace_summary_get_totals(out->summary, &out->totals);
    return !out->totals.over_limit;
}

/* The row after the last descendant. */
static size_t end_of(const builder *b, size_t row) {
    size_t end = row + 1;
    while (end < b->row_count && b->out->rows[end].depth > b->out->rows[row].depth) end++;
    return end;
}

static uint64_t weight_of(const builder *b, size_t index) {
    const pmctrace_row *row = &b->out->rows[index];
    uint64_t sum = 0;
    if (!row->is_placeholder) return b->sort == BY_CALLS ? row->calls : stats_of(row, b->out->measure)->total;
    for (size_t child = index + 1, end = end_of(b, index); child < end; child = end_of(b, child))
        sum += weight_of(b, child);
    return sum;
}

static int compare_siblings(const void *left, const void *right) {
    const sibling *a = left, *b = right;
    int order = a->label ? strcmp(a->label, b->label) : ORDER(b->weight, a->weight);
    return order ? order : ORDER(a->row, b->row);
}

static int is_shown(const builder *b, const pmctrace_row *row) {
    return !b->patterns->count || (!row->is_placeholder && text_matches_any(b->patterns, input_label_name(row->label)));
}

/* The children of a hidden row take its place. */
static void add_nodes(const builder *b, size_t first, size_t end, uint32_t depth) {
    const pmctrace_row *rows = b->out->rows;
    ARRAY(sibling) siblings = {0};
    for (size_t row = first; row < end;) {
        if (!is_shown(b, &rows[row])) {
            row++;
            continue;
        }
        sibling *next = PUSH(siblings);
        next->row = row;
        next->weight = weight_of(b, row);
        next->label = b->sort == BY_LABEL ? rows[row].label : NULL;
        row = end_of(b, row);
    }
    sort_items(siblings.items, siblings.count, sizeof *siblings.items, compare_siblings);
    for (size_t i = 0; i < siblings.count; i++) {
        size_t row = siblings.items[i].row, parent = row;
        while (rows[row].depth && parent && rows[parent].depth >= rows[row].depth) parent--;
        tree_node *node = PUSH(b->out->nodes);
        node->row = &rows[row];
        node->parent_label = parent != row ? rows[parent].label : NULL;
        node->depth = depth;
        add_nodes(b, row + 1, end_of(b, row), depth + 1);
    }
    free(siblings.items);
}

void tree_build(tree *out, input *in, const char *sort) {
    builder b = {0};
    memset(out, 0, sizeof *out);
    b.out = out;
    b.patterns = &in->filter->labels;
    if (sort && text_equal_ignoring_case(sort, "calls")) b.sort = BY_CALLS;
    else if (sort && text_equal_ignoring_case(sort, "label")) b.sort = BY_LABEL;
    else if (sort) out->measure = measure_find(in, "--sort", sort);
    if (out->measure >= MEASURE_COUNTERS + in->shared_counter_count)
        fail("--sort %s: not every file has that counter; leave out those that lack it", sort);

    if (!summarize(out, in, USUAL_ROWS)) summarize(out, in, MOST_ROWS);
    b.row_count = pmctrace_summary_rows(out->summary, NULL, 0);
    out->rows = allocate(b.row_count, sizeof *out->rows);
    pmctrace_summary_rows(out->summary, out->rows, b.row_count);
    add_nodes(&b, 0, b.row_count, 0);
}

typedef struct columns { /* those that some row has a figure for */
    int not_ok, per_item, instructions_per_cycle, branch_misses;
    uint32_t totals[MAX_MEASURES], total_count; /* the measures beside the detailed one */
} columns;

static columns choose_columns(const tree *t, const input *in) {
    columns show = {0};
    int has_cpu_time = 0;
    for (size_t i = 0; i < t->nodes.count; i++) {
        const pmctrace_row *row = t->nodes.items[i].row;
        has_cpu_time |= row->cpu_ns.count != 0;
        show.not_ok |= row->not_ok != 0;
        show.per_item |= row->items != 0;
        show.instructions_per_cycle |= row->calls && row->instructions_per_cycle >= 0;
        show.branch_misses |= row->calls && row->branch_miss_rate >= 0;
    }
    for (uint32_t m = 0; m < MEASURE_COUNTERS + in->shared_counter_count; m++)
        if (m != t->measure && (m != MEASURE_CPU || has_cpu_time)) show.totals[show.total_count++] = m;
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
    table_end_row(rows);
}

static void add_figure(table *rows, int is_known, uint64_t value, int is_time) {
    if (is_known) table_exact(rows, value, is_time);
    else table_cell(rows, "-");
}

static void add_ratio(table *rows, double ratio, double scale, const char *unit) {
    if (ratio >= 0) table_cell(rows, "%.2f%s", ratio * scale, unit);
    else table_cell(rows, "-");
}

static void add_figures(table *rows, const pmctrace_row *row, uint32_t measure, const input *in, const columns *show) {
    const pmctrace_stats *stats = stats_of(row, measure);
    int is_time = measure_is_time(measure_name(in, measure)), is_known = stats->count != 0;
    table_exact(rows, row->calls, 0);
    if (show->not_ok) table_exact(rows, row->not_ok, 0);
    add_figure(rows, is_known, stats->total, is_time);
    add_figure(rows, is_known, stats->self, is_time);
    add_figure(rows, is_known, stats->min, is_time);
    add_figure(rows, is_known, stats->median, is_time);
    add_figure(rows, is_known, stats->p99, is_time);
    add_figure(rows, is_known, stats->max, is_time);
    if (show->per_item && is_known && row->items) table_amount(rows, "", stats->per_item, is_time);
    else if (show->per_item) table_cell(rows, "-");
    for (uint32_t i = 0; i < show->total_count; i++) {
        stats = stats_of(row, show->totals[i]);
        /* The CPU time of only some of the calls is no total. */
        is_known = stats->count && stats->count == row->calls;
        add_figure(rows, is_known, stats->total, measure_is_time(measure_name(in, show->totals[i])));
    }
    if (show->instructions_per_cycle) add_ratio(rows, row->instructions_per_cycle, 1, "");
    if (show->branch_misses) add_ratio(rows, row->branch_miss_rate, 100, "%");
}

/* With its parents hidden, a label may stand in several rows that nothing else tells apart. */
static void add_label(table *rows, const tree_node *node, int is_repeated) {
    int indent = 2 * (int)node->depth;
    const char *label = input_label_name(node->row->label);
    if (is_repeated && node->parent_label && node->depth < node->row->depth)
        table_cell(rows, "%*s%s (in %s)", indent, "", label, input_label_name(node->parent_label));
    else table_cell(rows, "%*s%s", indent, "", label);
}

static void add_machines(text_list *notes, const input *in) {
    key_set machines = {0};
    for (size_t f = 0; f < in->files.count; f++)
        if (*in->files.items[f].description) key_set_add_text(&machines, in->files.items[f].description);
    for (size_t i = 0; i < machines.keys.count; i++)
        text_list_add(notes, "Recorded on %s", machines.keys.items[i].bytes);
    key_set_free(&machines);
}

static void add_notes(text_list *notes, const tree *t, const input *in) {
    char *statuses = NULL;
    for (int status = PMCTRACE_OK + 1; status <= PMCTRACE_OFF; status++)
        if (t->totals.results[status])
            append_text(&statuses, "%s%" PRIu64 " %s", statuses ? ", " : "", t->totals.results[status],
                        pmctrace_status_name((pmctrace_status)status));
    if (statuses)
        text_list_add(notes, "Not OK%s: %s. They are in no figure but their parents' self.",
                      in->filter->labels.count ? " (of all labels)" : "", statuses);
    free(statuses);
    if (t->totals.over_limit)
        text_list_add(notes, "%" PRIu64 " results are left out, as the tree holds %d rows; --csv has them all.",
                      t->totals.over_limit, MOST_ROWS);
    if (in->filter->tags.count) text_list_add(notes, "Self includes any nested brackets with other tags.");
    for (uint32_t i = 0; i < in->counter_count; i++) {
        if (i >= in->shared_counter_count)
            text_list_add(notes, "%s is left out, as not every file has it.", in->counter_names[i]);
        else if (t->totals.never_moved >> i & 1)
            text_list_add(notes, "%s never moved: the event did not occur, or the machine does not count it.",
                          in->counter_names[i]);
    }
}

void tree_print(const tree *t, const input *in, output *out) {
    table rows = {0};
    text_list notes = {0};
    key_set labels = {0};
    uint32_t *uses = allocate(t->nodes.count, sizeof *uses);
    columns show = choose_columns(t, in);
    for (size_t i = 0; i < t->nodes.count; i++) uses[key_set_add_text(&labels, t->nodes.items[i].row->label)]++;

    rows.left_aligned = 1;
    if (t->nodes.count) add_heading(&rows, t, in, &show);
    else output_text(out, "No results.\n");
    for (size_t i = 0; i < t->nodes.count; i++) {
        const tree_node *node = &t->nodes.items[i];
        add_label(&rows, node, uses[key_set_add_text(&labels, node->row->label)] > 1);
        if (!node->row->is_placeholder) add_figures(&rows, node->row, t->measure, in, &show);
        table_end_row(&rows);
    }
    table_print(&rows, out);
    if (t->nodes.count) add_machines(&notes, in);
    add_notes(&notes, t, in);
    table_print_notes(&notes, out);
    text_list_free(&notes);
    key_set_free(&labels);
    free(uses);
}

void tree_free(tree *t) {
    pmctrace_summary_free(t->summary);
    free(t->rows);
    free(t->nodes.items);
}
