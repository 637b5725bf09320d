#include "shares_view.h"

#include "../figures/tree.h"

shares shares_of(const input *in) {
    const char *names[PMCTRACE_MAX_COUNTERS];
    shares s;
    memset(&s, 0, sizeof s);
    for (uint32_t i = 0; i < PMCTRACE_MAX_COUNTERS; i++) names[i] = in->counter_names[i];
    s.count = pmctrace_list_shares(names, in->shared_counter_count, s.list);
    return s;
}

int shares_stand_for(const shares *s, uint32_t counter) {
    for (size_t i = 0; i < s->count; i++)
        if (s->list[i].part == counter) return 1;
    return 0;
}

void shares_add_headings(table *rows, const shares *s) {
    for (size_t i = 0; i < s->count; i++) table_cell(rows, "%s", s->list[i].name);
    if (s->count) table_cell(rows, "verdict");
}

static void append_share(char **text, shares *s, const pmctrace_row *row, size_t index) {
    int is_known = row && row->calls && row->shares[index] >= 0;
    s->some_are_short |= row && row->calls && !is_known;
    if (is_known) append_text(text, "%.1f%%", 100 * row->shares[index]);
    else append_text(text, "-");
}

/* The index of the share that gave the row its verdict, or the count if it has none. */
static size_t verdict_of(const shares *s, const pmctrace_row *row) {
    size_t i = 0;
    while (i < s->count && !(row && row->verdict && !strcmp(row->verdict, s->list[i].verdict))) i++;
    return i;
}

static const char *name_of(const shares *s, size_t index) { return index < s->count ? s->list[index].name : "-"; }

/* With a baseline's shares, each cell reads "before > now". Either row may then be NULL. */
static void add_cells(table *rows, shares *s, const pmctrace_row *row, shares *old, const pmctrace_row *old_row) {
    for (size_t i = 0; i < s->count; i++) {
        char *text = NULL;
        if (old) append_share(&text, old, old_row, i), append_text(&text, " > ");
        append_share(&text, s, row, i);
        table_cell(rows, "%s", text);
        free(text);
    }
    size_t now = verdict_of(s, row), before = old ? verdict_of(old, old_row) : now;
    s->verdicts |= 1u << now;
    if (before != now) table_cell(rows, "%s > %s", name_of(s, before), name_of(s, now));
    else if (s->count) table_cell(rows, "%s", name_of(s, now));
}

void shares_add_cells(table *rows, shares *s, const pmctrace_row *row) { add_cells(rows, s, row, NULL, NULL); }

void shares_add_notes(text_list *notes, const shares *s) {
    for (size_t i = 0; i < s->count; i++)
        if (s->verdicts >> i & 1)
            text_list_add(notes, "%s: %s %s", s->list[i].name, s->list[i].verdict, s->list[i].advice);
    if (s->some_are_short) text_list_add(notes, "A share is - where the calls are too short to have one.");
}

static int are_alike(const shares *a, const shares *b) {
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (strcmp(a->list[i].name, b->list[i].name)) return 0;
    return a->count == b->count;
}

static void add_rows(table *rows, shares *s, const tree *now, shares *old, const tree *before) {
    key_set numbers = {0};
    for (size_t i = 0; i < before->nodes.count; i++) key_set_add_text(&numbers, before->nodes.items[i].row->label);
    for (size_t i = 0; i < now->nodes.count; i++) {
        const pmctrace_row *row = now->nodes.items[i].row;
        uint32_t found = key_set_find(&numbers, row->label, strlen(row->label));
        table_label(rows, 0, input_label_name(row->label), "");
        add_cells(rows, s, row, old, found != NOT_FOUND ? before->nodes.items[found].row : NULL);
        table_end_row(rows);
    }
    key_set_free(&numbers);
}

void shares_compare(input *in, input *baseline, output *out) {
    shares s = shares_of(in), old = shares_of(baseline);
    table rows = {0};
    text_list notes = {0};
    tree now, before;
    if (!s.count || !are_alike(&s, &old)) return;
    tree_build_flat(&now, in, NULL);
    tree_build_flat(&before, baseline, NULL);
    rows.left_aligned = 1u | 1u << (s.count + 1);
    table_end_row(&rows);
    table_cell(&rows, "baseline > now");
    shares_add_headings(&rows, &s);
    table_end_row(&rows);
    add_rows(&rows, &s, &now, &old, &before);
    table_print(&rows, out);
    s.some_are_short |= old.some_are_short;
    shares_add_notes(&notes, &s);
    table_print_notes(&notes, out);
    text_list_free(&notes);
    tree_free(&now);
    tree_free(&before);
}
