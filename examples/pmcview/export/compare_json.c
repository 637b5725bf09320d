#include "compare_json.h"

#include "../base/text.h"

/* `before` is the punctuation and the key. A figure that is not known is null. */
static void write_number(output *out, const char *before, int is_known, double value) {
    if (is_known) output_format(out, "%s%.15g", before, value);
    else output_format(out, "%snull", before);
}

static void write_text(output *out, const char *before, const char *text) {
    output_text(out, before);
    if (text) text_write_json(out, text);
    else output_text(out, "null");
}

static void write_lines(output *out, const char *before, const text_list *lines) {
    output_format(out, "%s[", before);
    for (size_t i = 0; i < lines->count; i++)
        write_text(out, i ? ", " : "", lines->items[i] + strspn(lines->items[i], " "));
    output_char(out, ']');
}

static void write_input(output *out, const char *before, const input *in) {
    output_format(out, "%s{\"files\": [", before);
    for (size_t i = 0; i < in->files.count; i++) write_text(out, i ? ", " : "", in->files.items[i].path);
    write_text(out, "], \"machine\": ", in->files.items[0].description);
    write_lines(out, ", \"gaps\": ", &in->gap_notes);
    write_lines(out, ", \"warnings\": ", &in->warnings);
    output_char(out, '}');
}

static void write_part(output *out, const part *p) {
    if (p->finding == PART_NONE || p->finding == PART_UNPAIRED) {
        output_text(out, ", \"part\": null");
        return;
    }
    output_format(out, ", \"part\": {\"first\": %" PRIu64 ", \"last\": %" PRIu64, p->first, p->last);
    write_number(out, ", \"baseline\": ", 1, p->before);
    write_number(out, ", \"now\": ", 1, p->after);
    output_char(out, '}');
}

static void write_row(output *out, const comparison_row *row) {
    static const char *const kinds[SUBJECT_KINDS] = {"whole frame", "outside frames", "label", "loop", "label"};
    const char *gate = row->fails ? "FAIL" : row->is_unsettled ? "INCONCLUSIVE" : row->is_judged ? "PASS" : NULL;
    int has_percent = row->verdict < VERDICT_NEW && row->before > 0;
    write_text(out, "{\"label\": ", row->label);
    write_text(out, ", \"kind\": ", kinds[row->kind]);
    write_text(out, ", \"measure\": ", row->measure);
    write_text(out, ", \"unit\": ", measure_is_time(row->measure) ? "ns" : "events");
    write_text(out, ", \"per\": ", row->per);
    write_number(out, ", \"baseline\": ", row->verdict != VERDICT_NEW, row->before);
    write_number(out, ", \"now\": ", row->verdict != VERDICT_GONE, row->after);
    write_number(out, ", \"change_percent\": ", has_percent, has_percent ? 100 * row_growth(row) / row->before : 0);
    write_number(out, ", \"noise\": ", row->verdict <= VERDICT_WORSE, row->noise);
    output_format(out, ", \"baseline_calls\": %" PRIu64 ", \"calls\": %" PRIu64, row->calls_before, row->calls_after);
    write_part(out, &row->part);
    write_text(out, ", \"change\": ", verdict_name(row->verdict));
    write_text(out, ", \"excuse\": ", row->excuse);
    write_text(out, ", \"verdict\": ", gate);
    output_char(out, '}');
}

void compare_write_json(output *out, const comparison *c, const input *in, const input *baseline) {
    write_text(out, "{\n\"verdict\": ", c->outcome);
    output_format(out, ",\n\"exit_status\": %d", c->exit_status);
    write_number(out, ",\n\"fail_over\": ", c->fail_over >= 0, c->fail_over);
    write_lines(out, ",\n\"summary\": ", &c->verdict);
    write_lines(out, ",\n\"notes\": ", &c->notes);
    write_text(out, ",\n\"filter\": ", in->filter->description);
    write_input(out, ",\n\"baseline\": ", baseline);
    write_input(out, ",\n\"now\": ", in);
    output_text(out, ",\n\"rows\": [");
    for (size_t i = 0; i < c->rows.count; i++) {
        output_text(out, i ? ",\n" : "\n");
        write_row(out, &c->rows.items[i]);
    }
    output_text(out, "\n]\n}\n");
}
