#include "tree.h"

#include "../base/text.h"

typedef struct sibling {
    size_t row;
    uint64_t weight;   /* heaviest first */
    const char *label; /* then by this, if it is not NULL; then in the order first seen */
} sibling;

/* The row after the last descendant. */
static size_t end_of(const tree *t, size_t row) {
    size_t end = row + 1;
    while (end < t->row_count && t->rows[end].depth > t->rows[row].depth) end++;
    return end;
}

static uint64_t weight_of(const tree *t, size_t index) {
    const pmctrace_row *row = &t->rows[index];
    uint64_t sum = 0;
    if (row->calls) return t->sort == BY_CALLS ? row->calls : measure_stats(row, t->measure)->total;
    for (size_t child = index + 1, end = end_of(t, index); child < end; child = end_of(t, child))
        sum += weight_of(t, child);
    return sum;
}

static int compare_siblings(const void *left, const void *right) {
    const sibling *a = left, *b = right;
    int order = a->label ? strcmp(a->label, b->label) : ORDER(b->weight, a->weight);
    return order ? order : ORDER(a->row, b->row);
}

static int is_shown(const word_list *patterns, const pmctrace_row *row) {
    return !patterns->count || (!row->is_placeholder && text_matches_any(patterns, input_label_name(row->label)));
}

/* The children of a hidden row take its place. */
static void add_nodes(tree *t, const word_list *patterns, size_t first, size_t end, uint32_t depth) {
    const pmctrace_row *rows = t->rows;
    ARRAY(sibling) siblings = {0};
    for (size_t row = first; row < end;) {
        if (!is_shown(patterns, &rows[row])) {
            row++;
            continue;
        }
        *PUSH(siblings) = (sibling){row, weight_of(t, row), t->sort == BY_LABEL ? rows[row].label : NULL};
        row = end_of(t, row);
    }
    sort_items(siblings.items, siblings.count, sizeof *siblings.items, compare_siblings);
    for (size_t i = 0; i < siblings.count; i++) {
        size_t row = siblings.items[i].row, parent = row;
        while (rows[row].depth && parent && rows[parent].depth >= rows[row].depth) parent--;
        *PUSH(t->nodes) = (tree_node){&rows[row], parent != row ? rows[parent].label : NULL, depth, t->inside[row]};
        add_nodes(t, patterns, row + 1, end_of(t, row), depth + 1);
    }
    free(siblings.items);
}

/* In the tree, --label picks rows afterwards. To drop results beforehand would leave their parents' self unknown. */
void tree_start(tree *out, input *in, const char *sort, int is_flat) {
    const char *names[PMCTRACE_MAX_COUNTERS];
    memset(out, 0, sizeof *out);
    out->is_flat = is_flat;
    if (sort && text_equal_ignoring_case(sort, "calls")) out->sort = BY_CALLS;
    else if (sort && text_equal_ignoring_case(sort, "label")) out->sort = BY_LABEL;
    else if (sort) out->measure = measure_find_shared(in, sort);
    for (uint32_t i = 0; i < PMCTRACE_MAX_COUNTERS; i++) names[i] = in->counter_names[i];
    out->summary = pmctrace_summary_create_with(names, in->shared_counter_count, TREE_MOST_ROWS);
    if (!out->summary) out_of_memory();
    input_rewind(in, is_flat ? INPUT_ALL : INPUT_ANY_LABEL);
}

void tree_add(tree *t, const input *in, const batch *b) {
    if (b->file != t->file) tree_finish_file(t);
    t->file = b->file;
    for (const record *r = b->records; r != b->records + b->record_count; r++) {
        if (t->is_flat) flat_add(&t->flat, t->summary, in, r);
        else pmctrace_summary_add(t->summary, &r->result, 1);
    }
}

void tree_finish_file(tree *t) { pmctrace_summary_finish(t->summary); }

static void correct_flat_rows(tree *t, const input *in) {
    key_set rows = {0};
    for (size_t i = 0; i < t->row_count; i++) key_set_add_text(&rows, t->rows[i].label);
    for (size_t label = 0; label < t->flat.labels.count; label++) {
        const char *text = in->labels.items[label].text;
        uint32_t row = key_set_find(&rows, text, strlen(text));
        if (row == NOT_FOUND) continue;
        flat_correct(&t->flat.labels.items[label], in, &t->rows[row]);
        t->inside[row] = t->flat.labels.items[label].inside;
    }
    key_set_free(&rows);
}

/* What lies inside a call that is not OK is not part of the row's total, so it is left out in proportion. */
static void count_inside(tree *t) {
    for (size_t row = 0; row < t->row_count; row++) {
        double count = 0, calls = (double)t->rows[row].calls;
        for (size_t i = row + 1, end = end_of(t, row); i < end; i++)
            count += (double)(t->rows[i].calls + t->rows[i].not_ok);
        if (calls > 0) t->inside[row] = (uint64_t)(count * calls / (calls + (double)t->rows[row].not_ok));
    }
}

void tree_arrange(tree *t, const input *in) {
    free(t->rows);
    free(t->inside);
    t->row_count = pmctrace_summary_rows(t->summary, NULL, 0);
    t->rows = allocate(t->row_count, sizeof *t->rows);
    t->inside = allocate(t->row_count, sizeof *t->inside);
    pmctrace_summary_rows(t->summary, t->rows, t->row_count);
    pmctrace_summary_get_totals(t->summary, &t->totals);
    if (t->is_flat) correct_flat_rows(t, in);
    else count_inside(t);
    t->nodes.count = 0;
    add_nodes(t, &in->filter->labels, 0, t->row_count, 0);
}

static void build(tree *out, input *in, const char *sort, int is_flat) {
    batch b;
    if (is_flat) input_read_once(in); /* to learn which labels cannot recur */
    for (tree_start(out, in, sort, is_flat); input_next(in, &b);) tree_add(out, in, &b);
    tree_finish_file(out);
    tree_arrange(out, in);
}

void tree_build(tree *out, input *in, const char *sort) { build(out, in, sort, 0); }
void tree_build_flat(tree *out, input *in, const char *sort) { build(out, in, sort, 1); }

void tree_free(tree *t) {
    flat_free(&t->flat);
    pmctrace_summary_free(t->summary);
    free(t->rows);
    free(t->inside);
    free(t->nodes.items);
}
