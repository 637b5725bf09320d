/* Tables of 64-bit integers inside a page, as page/columns.js reads them.

   Each block of rows is a <script type="text/plain" class="NAME"> of base64. It holds the number of rows in 4 bytes,
   then for each column a width in 1 byte, its least value in 8, and what each row has above that in `width` bytes.
   All are little-endian. */
#ifndef PMCVIEW_PAGE_TABLE_H
#define PMCVIEW_PAGE_TABLE_H

#include "../base/output.h"

typedef struct html_table {
    output *out;
    const char *name;
    size_t column_count, row_count, buffered;
    uint64_t *cells;
    uint8_t *packed;
} html_table;

void html_table_open(html_table *table, output *out, const char *name, size_t column_count);
/* The next row's cells, to fill in. */
uint64_t *html_table_add(html_table *table);
void html_table_close(html_table *table);

void html_write_base64(output *out, const void *bytes, size_t size);

#endif
