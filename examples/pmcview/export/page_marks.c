#include "page_marks.h"

#include "../figures/marks.h"
#include "page_json.h"
#include "page_table.h"

/* A value goes as the two halves of its bits, which keeps NaN and the infinities. */
static void write_plots(output *out, const marks *m) {
    page_table table;
    page_table_open(&table, out, "plot-values", 4);
    for (size_t p = 0; p < m->plots.count; p++)
        for (size_t i = 0; i < m->plots.items[p].values.count; i++) {
            const plot_value *one = &m->plots.items[p].values.items[i];
            uint64_t bits;
            memcpy(&bits, &one->value, sizeof bits);
            page_check_room(table.row_count, "values of plots");
            page_table_add(&table, (uint64_t[]){p, one->time_ns, bits & UINT32_MAX, bits >> 32});
        }
    page_table_close(&table);
    output_text(out, PAGE_JSON_BEGIN "\"plots\":[");
    for (size_t p = 0; p < m->plots.count; p++) {
        page_json_text(out, p ? ",{\"name\":" : "{\"name\":", m->plots.items[p].name);
        output_format(out, ",\"file\":%" PRIu32 "}", m->plots.items[p].file);
    }
    output_text(out, "]" PAGE_JSON_END);
}

static void write_messages(output *out, const marks *m) {
    key_set texts = {0};
    page_table table;
    page_table_open(&table, out, "messages", 4);
    for (size_t i = 0; i < m->messages.count; i++) {
        const message *one = &m->messages.items[i];
        page_check_room(i, "messages");
        page_table_add(&table,
                       (uint64_t[]){one->thread, one->time_ns, key_set_add_text(&texts, one->text), one->is_cut != 0});
    }
    page_table_close(&table);
    page_json_keys(out, PAGE_JSON_BEGIN "\"messageTexts\":", &texts);
    output_text(out, PAGE_JSON_END);
    key_set_free(&texts);
}

static int has_plots_or_messages(const input *in) {
    for (const input_file *file = in->files.items; file != in->files.items + in->files.count; file++)
        if (file->marks.count[MARK_PLOT] || file->marks.count[MARK_MESSAGE]) return 1;
    return 0;
}

void page_write_marks(output *out, input *in) {
    marks m = {0};
    if (has_plots_or_messages(in)) marks_load(&m, in);
    write_plots(out, &m);
    write_messages(out, &m);
    marks_free(&m);
}
