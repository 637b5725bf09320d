#include "tree.h"

#include "../base/text.h"

typedef struct sibling {
    size_t row;
    uint64_t weight;   /* heaviest first */
    const char *label; /* then by this, if not NULL; then as first seen */
} sibling;

typedef struct builder {
    tree *out;
    const word_list *patterns;
    size_t row_count;
} builder;

/* The row after the last descendant. */
static size_t end_of(const builder *b, size_t row) {
    size_t end = row + 1;
    while (end < b->row_count && b->out->rows[end].depth > b->out->rows[row].depth) end++;
    return end;
}

static uint64_t weight_of(const builder *b, size_t index) {
    const pmctrace_row *row = &b->out->rows[index];
    uint64_t sum = 0;
    if (!row->is_placeholder) return b->out->sort == BY_CALLS ? row->calls : measure_stats(row, b->out->measure)->total;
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
        next->label = b->out->sort == BY_LABEL ? rows[row].label : NULL;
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

static pmctrace_summary *create_summary(const input *in, uint32_t max_rows) {
    const char *names[PMCTRACE_MAX_COUNTERS];
    for (uint32_t i = 0; i < PMCTRACE_MAX_COUNTERS; i++) names[i] = in->counter_names[i];
    pmctrace_summary *summary = pmctrace_summary_create_with(names, in->shared_counter_count, max_rows);
    if (!summary) fail("out of memory for a tree of %" PRIu32 " rows; narrow the input with --thread", max_rows);
    return summary;
}

void tree_start(tree *out, const input *in, const char *sort, int is_flat) {
    memset(out, 0, sizeof *out);
    if (sort && text_equal_ignoring_case(sort, "calls")) out->sort = BY_CALLS;
    else if (sort && text_equal_ignoring_case(sort, "label")) out->sort = BY_LABEL;
    else if (sort) out->measure = measure_find_shared(in, sort);
    out->summary = create_summary(in, TREE_MOST_ROWS);
    if (is_flat) flat_start(out->flat = allocate(1, sizeof *out->flat), create_summary(in, TREE_MOST_ROWS));
}

/* --label picks rows afterwards and not results beforehand, which would leave their parents' self unknown. */
void tree_add(tree *t, const input *in, const batch *b) {
    if (b->file != t->file) tree_finish_file(t);
    t->file = b->file;
    for (const record *r = b->records; r != b->records + b->record_count; r++) {
        pmctrace_summary_add(t->summary, &r->result, 1);
        if (t->flat) flat_add(t->flat, in, r);
    }
}

void tree_finish_file(tree *t) {
    pmctrace_summary_finish(t->summary);
    if (t->flat) pending_free(&t->flat->inside);
}

static pmctrace_row *rows_of(const pmctrace_summary *summary, size_t *count) {
    *count = pmctrace_summary_rows(summary, NULL, 0);
    pmctrace_row *rows = allocate(*count, sizeof *rows);
    pmctrace_summary_rows(summary, rows, *count);
    return rows;
}

void tree_arrange(tree *t, const input *in) {
    builder b = {0};
    b.out = t;
    b.patterns = &in->filter->labels;
    free(t->rows);
    t->rows = rows_of(t->summary, &b.row_count);
    pmctrace_summary_get_totals(t->summary, &t->totals);
    if (t->flat) {
        pmctrace_row *nested = t->rows;
        size_t nested_count = b.row_count;
        t->rows = rows_of(t->flat->summary, &b.row_count);
        flat_correct(t->flat, in, t->rows, b.row_count, nested, nested_count);
        free(nested);
    }
    t->nodes.count = 0;
    add_nodes(&b, 0, b.row_count, 0);
}

static void build(tree *out, input *in, const char *sort, int is_flat) {
    batch b;
    tree_start(out, in, sort, is_flat);
    if (is_flat) input_read_once(in);
    for (input_rewind(in, INPUT_ANY_LABEL); input_next(in, &b);) tree_add(out, in, &b);
    tree_finish_file(out);
    tree_arrange(out, in);
}

void tree_build(tree *out, input *in, const char *sort) { build(out, in, sort, 0); }
void tree_build_flat(tree *out, input *in, const char *sort) { build(out, in, sort, 1); }

void tree_free(tree *t) {
    if (t->flat) flat_free(t->flat);
    free(t->flat);
    pmctrace_summary_free(t->summary);
    free(t->rows);
    free(t->nodes.items);
}
