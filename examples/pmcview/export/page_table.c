#include "page_table.h"

enum { BLOCK_ROWS = 2048 }; /* short enough for times and tags to span few bytes */

void page_check_room(size_t count, const char *name) {
    if (count == PAGE_MOST_ROWS)
        fail("a page holds at most %d %s; choose fewer with --from and --to, or with --thread", PAGE_MOST_ROWS, name);
}

void page_write_base64(output *out, const void *bytes, size_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const uint8_t *in = bytes;
    char text[1024];
    size_t length = 0;
    for (size_t at = 0; at < size; at += 3) {
        size_t left = size - at;
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++) group = group << 8 | (i < left ? in[at + i] : 0u);
        for (size_t i = 0; i < 4; i++) text[length++] = (char)(i <= left ? digits[group >> (18 - 6 * i) & 63] : '=');
        if (length < sizeof text && left > 3) continue;
        output_bytes(out, text, length);
        length = 0;
    }
}

static uint8_t *put(uint8_t *to, uint64_t value, unsigned width) {
    for (unsigned i = 0; i < width; i++) *to++ = (uint8_t)(value >> 8 * i);
    return to;
}

static uint8_t *pack_column(uint8_t *to, const uint64_t *cells, size_t count, size_t stride) {
    uint64_t least = UINT64_MAX, most = 0;
    for (size_t row = 0; row < count; row++) {
        if (cells[row * stride] < least) least = cells[row * stride];
        if (cells[row * stride] > most) most = cells[row * stride];
    }
    unsigned width = 0;
    for (uint64_t range = most - least; range; range >>= 8) width++;
    to = put(put(to, width, 1), least, 8);
    for (size_t row = 0; row < count; row++) to = put(to, cells[row * stride] - least, width);
    return to;
}

static void write_block(page_table *table) {
    uint8_t *to = put(table->packed, table->buffered, 4);
    for (size_t column = 0; column < table->column_count; column++)
        to = pack_column(to, table->cells + column, table->buffered, table->column_count);
    output_format(table->out, "<script type=\"text/plain\" class=\"%s\">", table->name);
    page_write_base64(table->out, table->packed, (size_t)(to - table->packed));
    output_text(table->out, "</script>\n");
    table->buffered = 0;
}

void page_table_open(page_table *table, output *out, const char *name, size_t column_count) {
    *table = (page_table){.out = out, .column_count = column_count};
    snprintf(table->name, sizeof table->name, "%s", name);
    table->cells = allocate(BLOCK_ROWS * column_count, sizeof *table->cells);
    table->packed = allocate(4 + column_count * (9 + 8 * BLOCK_ROWS), 1);
}

void page_table_add(page_table *table, const uint64_t *cells) {
    if (table->buffered == BLOCK_ROWS) write_block(table);
    table->row_count++;
    memcpy(table->cells + table->buffered++ * table->column_count, cells, table->column_count * sizeof *cells);
}

void page_table_close(page_table *table) {
    if (table->buffered) write_block(table);
    output_format(table->out, "<script type=\"text/plain\" id=\"size-%s\">%zu %zu</script>\n", table->name,
                  table->row_count, table->column_count);
    free(table->cells);
    free(table->packed);
}
