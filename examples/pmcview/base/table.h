/* Aligned columns for a terminal. Every cell is escaped, so users' text may go in as it is. */
#ifndef PMCVIEW_TABLE_H
#define PMCVIEW_TABLE_H

#include "output.h"

enum { TABLE_MAX_COLUMNS = 32 };

typedef struct table {     /* empty when zeroed */
    uint32_t left_aligned; /* a bit for each column */
    text_list cells;       /* NULL ends a row */
} table;

PRINTF_LIKE(2) void table_cell(table *t, const char *format, ...);
/* Indented, and shortened if it is long. */
void table_label(table *t, uint32_t depth, const char *label, const char *suffix);
/* A time in a unit that suits it, or a count. The first is for means, and rounds to two or three digits. */
void table_amount(table *t, const char *prefix, double amount, int is_time);
void table_exact(table *t, uint64_t amount, int is_time);
void table_append_time(char **text, double ns);        /* *text may be NULL */
char *table_format_amount(double amount, int is_time); /* as table_amount shows it; to free */
void table_end_row(table *t);
/* Leaves out any column with no text in it, and empties the table. */
void table_print(table *t, output *out);
/* Each on a line of its own, after a blank one. */
void table_print_notes(const text_list *notes, output *out);

#endif
