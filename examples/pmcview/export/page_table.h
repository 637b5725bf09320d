/* Tables of 64-bit integers inside a page, as page/lib/columns.js reads them.

   Each block of rows is a <script type="text/plain" class="NAME"> of base64. It holds the number of rows in 4 bytes,
   then for each column a width in 1 byte, its least value in 8, and what each row has above that in `width` bytes.
   All are little-endian. After the blocks, a <script id="size-NAME"> holds the numbers of rows and of columns. */
#ifndef PMCVIEW_PAGE_TABLE_H
#define PMCVIEW_PAGE_TABLE_H

#include "../base/output.h"

enum { PAGE_MOST_ROWS = 4000000 }; /* of results, frames, waits or samples: the browser holds them all in memory */

typedef struct page_table {
    output *out;
    char name[32];
    size_t column_count, row_count, buffered;
    uint64_t *cells;
    uint8_t *packed;
} page_table;

void page_table_open(page_table *table, output *out, const char *name, size_t column_count);
void page_table_add(page_table *table, const uint64_t *cells);
void page_table_close(page_table *table);

/* Ends the program if a table of `count` rows has no room for another. */
void page_check_room(size_t count, const char *name);
void page_write_base64(output *out, const void *bytes, size_t size);

#endif
