#include "table.h"

#include "text.h"

enum { WIDEST = 100 }; /* a longer cell pushes the rest of its own row along, and leaves the others alone */

void table_cell(table *t, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text_list(format, arguments);
    va_end(arguments);
    *PUSH(t->cells) = text_for_terminal(text);
    free(text);
}

void table_label(table *t, uint32_t depth, const char *label, const char *suffix) {
    enum { DEEPEST = 16 }; /* deeper rows show their depth as a number */
    char *shown = text_shorten(label, TEXT_LABEL_COLUMNS);
    if (depth <= DEEPEST) table_cell(t, "%*s%s%s", 2 * (int)depth, "", shown, suffix);
    else table_cell(t, "%*" PRIu32 "> %s%s", 2 * DEEPEST, depth, shown, suffix);
    free(shown);
}

char *table_format_amount(double amount, int is_time) {
    static const char *const units[] = {" ns", " us", " ms", " s"};
    size_t unit = 0;
    for (; is_time && amount >= 999.5 && unit + 1 < COUNT_OF(units); unit++) amount /= 1000;
    int is_round = amount >= 99.95 || (!unit && amount == (double)(int)amount);
    int decimals = is_round ? 0 : amount >= 9.995 ? 1 : 2;
    double least = 0.1;
    for (; decimals && decimals < 12 && amount < least; decimals++) least /= 10;
    return format_text("%.*f%s", decimals, amount, is_time ? units[unit] : "");
}

void table_append_time(char **text, double ns) {
    char *time = table_format_amount(ns, 1);
    append_text(text, "%s", time);
    free(time);
}

void table_amount(table *t, const char *prefix, double amount, int is_time) {
    char *text = table_format_amount(amount, is_time);
    table_cell(t, "%s%s", prefix, text);
    free(text);
}

void table_exact(table *t, uint64_t amount, int is_time) {
    if (is_time) table_amount(t, "", (double)amount, 1);
    else table_cell(t, "%" PRIu64, amount);
}

void table_end_row(table *t) { *PUSH(t->cells) = NULL; }

void table_print(table *t, output *out) {
    size_t widths[TABLE_MAX_COLUMNS] = {0}, column = 0, spaces = 0;
    for (size_t i = 0; i < t->cells.count; i++) {
        const char *cell = t->cells.items[i];
        size_t width = cell ? text_width(cell) : 0;
        if (width > widths[column]) widths[column] = width < WIDEST ? width : WIDEST;
        column = cell ? column + 1 : 0;
    }
    for (size_t i = 0; i < t->cells.count; i++, column++) {
        const char *cell = t->cells.items[i];
        if (!cell) {
            output_char(out, '\n');
            column = SIZE_MAX, spaces = 0;
        } else if (widths[column]) {
            size_t width = text_width(cell), padding = width < widths[column] ? widths[column] - width : 0;
            size_t before = t->left_aligned >> column & 1 ? 0 : padding;
            /* Spaces wait for text to follow them, so that no line ends in any. */
            for (spaces += before; *cell && spaces; spaces--) output_char(out, ' ');
            output_text(out, cell);
            spaces += padding - before + 2;
        }
    }
    text_list_free(&t->cells);
}

void table_print_notes(const text_list *notes, output *out) {
    for (size_t i = 0; i < notes->count; i++) {
        char *shown = text_for_terminal(notes->items[i]);
        output_format(out, "%s%s\n", i ? "" : "\n", shown);
        free(shown);
    }
}
