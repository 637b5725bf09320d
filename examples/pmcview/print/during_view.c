#include "during_view.h"

#include "../base/table.h"

typedef struct overlap { /* of one label on one thread */
    uint32_t label, thread;
    uint64_t calls, overlap_ns;
    periods open; /* joined, so that a recursive call counts once */
} overlap;

typedef ARRAY(overlap) overlap_list;

static overlap_list collect_overlaps(input *in) {
    overlap_list list = {0};
    key_set numbers = {0};
    batch b;
    for (input_rewind(in, INPUT_ANY_DURING); input_next(in, &b);)
        for (const record *r = b.records; r != b.records + b.record_count; r++) {
            if (!r->is_partly_during) continue;
            const uint32_t key[] = {r->label, r->thread};
            uint32_t number = key_set_add(&numbers, key, sizeof key);
            if (number >= list.count) *PUSH(list) = (overlap){.label = r->label, .thread = r->thread};
            list.items[number].calls++;
            periods_add(&list.items[number].open, r->result.start_ns, record_end_ns(r));
        }
    key_set_free(&numbers);
    return list;
}

static int longest_first(const void *left, const void *right) {
    const overlap *a = left, *b = right;
    if (a->overlap_ns != b->overlap_ns) return ORDER(b->overlap_ns, a->overlap_ns);
    return a->label != b->label ? ORDER(a->label, b->label) : ORDER(a->thread, b->thread);
}

static void add_row(table *rows, const input *in, const overlap *row) {
    char *thread = input_thread_name(in, row->thread);
    table_label(rows, 0, input_label_name(in->labels.items[row->label].text), "");
    table_cell(rows, "%s", thread);
    table_exact(rows, row->calls, 0);
    table_exact(rows, row->overlap_ns, 1);
    table_end_row(rows);
    free(thread);
}

void during_print_overlaps(input *in, uint32_t top, output *out) {
    static const char *const headings[] = {"label", "thread", "calls", "overlap"};
    table rows = {.left_aligned = 3};
    overlap_list list = collect_overlaps(in);
    if (!list.count) return;
    for (overlap *row = list.items; row != list.items + list.count; row++) {
        periods_join(&row->open);
        row->overlap_ns = periods_overlap_ns(&row->open, &in->during[in->threads.items[row->thread].file]);
        free(row->open.items);
    }
    sort_items(list.items, list.count, sizeof *list.items, longest_first);

    output_text(out,
                "\nAlso open for some of that time, but left out above because they began earlier or ended later:\n");
    for (size_t i = 0; i < COUNT_OF(headings); i++) table_cell(&rows, "%s", headings[i]);
    table_end_row(&rows);
    for (size_t i = 0; i < list.count && i < top; i++) add_row(&rows, in, &list.items[i]);
    table_print(&rows, out);
    if (list.count > top) output_format(out, "(%zu more; --top shows more rows)\n", list.count - top);
    free(list.items);
}
