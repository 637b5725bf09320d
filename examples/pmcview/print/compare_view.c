#include "compare_view.h"

#include "../base/table.h"

static void print_amount(table *rows, int is_known, const char *prefix, double amount, const comparison_row *row) {
    if (is_known) table_amount(rows, prefix, amount, measure_is_time(row->measure));
    else table_cell(rows, "-");
}

static void print_verdict(table *rows, const comparison_row *row) {
    const char *name = verdict_name(row->verdict);
    const char *where = row->verdict == VERDICT_WORSE && row_growth(row) <= row->noise ? " in part of the run" : "";
    if (row->fails || row->is_unsettled)
        table_cell(rows, "%s%s: %s", name, where, row->fails ? "FAIL" : "INCONCLUSIVE");
    else if (row->excuse) table_cell(rows, "%s%s, %s", name, where, row->excuse);
    else table_cell(rows, "%s%s", name, where);
}

static void print_row(table *rows, const comparison_row *row) {
    int has_change = row->verdict < VERDICT_NEW, has_noise = row->verdict <= VERDICT_WORSE;
    table_label(rows, 0, input_label_name(row->label), row->kind == LOOP_PER_FRAME ? " (loop)" : "");
    table_cell(rows, "%s", row->measure);
    table_cell(rows, "%s", row->per);
    print_amount(rows, row->verdict != VERDICT_NEW, "", row->before, row);
    print_amount(rows, row->verdict != VERDICT_GONE, "", row->after, row);
    if (has_change && row->before > 0) table_cell(rows, "%+.1f%%", 100 * row_growth(row) / row->before);
    else print_amount(rows, has_change, "+", row->after, row);
    if (has_noise && row->before > 0) table_cell(rows, "%.1f%%", 100 * row->noise / row->before);
    else print_amount(rows, has_noise, "", row->noise, row);
    if (row->calls_before == row->calls_after) table_exact(rows, row->calls_after, 0);
    else table_cell(rows, "%" PRIu64 " > %" PRIu64, row->calls_before, row->calls_after);
    print_verdict(rows, row);
    table_end_row(rows);
}

static void print_rest(const comparison *c, size_t first, output *out) {
    size_t counts[VERDICT_GONE + 1] = {0};
    const char *separator = ":";
    for (size_t i = first; i < c->rows.count; i++) counts[c->rows.items[i].verdict]++;
    output_text(out, "Not shown");
    for (int v = VERDICT_GONE; v >= 0; v--) {
        if (!counts[v]) continue;
        output_format(out, "%s %zu %s", separator, counts[v], verdict_name((verdict)v));
        separator = ",";
    }
    output_format(out, ". --top %zu shows every row.\n", c->rows.count);
}

void compare_print(const comparison *c, uint32_t top, output *out) {
    static const char *const headings[] = {"label", "measure", "per", "baseline", "now", "change", "noise", "calls"};
    table rows = {.left_aligned = 1 << 0 | 1 << 1 | 1 << 2 | 1 << COUNT_OF(headings)};
    for (size_t i = 0; i < COUNT_OF(headings); i++) table_cell(&rows, "%s", headings[i]);
    table_end_row(&rows);
    for (size_t i = 0; i < c->rows.count && i < top; i++) print_row(&rows, &c->rows.items[i]);
    table_print(&rows, out);
    if (c->rows.count > top) print_rest(c, top, out);
}
