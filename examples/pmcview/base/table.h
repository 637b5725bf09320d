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
/* Adds a label, indented, and shortened if it is long. */
void table_label(table *t, uint32_t depth, const char *label, const char *suffix);
/* Both add a time in a unit that suits it, or a count. table_amount is for means, and rounds counts too. */
void table_amount(table *t, const char *prefix, double amount, int is_time);
void table_exact(table *t, uint64_t amount, int is_time);
void table_append_time(char **text, double ns);        /* *text may be NULL */
char *table_format_amount(double amount, int is_time); /* as table_amount shows it; to free */
void table_end_row(table *t);
/* Leaves out any column with no text in it, and empties the table. */
void table_print(table *t, output *out);
/* Prints a blank line, then each note on a line of its own. */
void table_print_notes(const text_list *notes, output *out);

#endif
