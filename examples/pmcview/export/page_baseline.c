#include "page_baseline.h"
#include "page_json.h"
#include "../capture/measure.h"
#include "../figures/tree.h"

/* NULL if the baseline's tree lacks that measure. */
static const pmctrace_stats *stats_called(const pmctrace_row *row, const input *baseline, const char *name) {
    for (uint32_t m = 0; m < MEASURE_COUNTERS + baseline->shared_counter_count; m++)
        if (text_equal_ignoring_case(measure_name(baseline, m), name)) return measure_stats(row, m);
    return NULL;
}

/* It includes the rows that --label hides, because the page finds a row by its whole path. */
static void write_rows(output *out, const input *in, input *baseline) {
    tree t;
    tree_build(&t, baseline, NULL);
    output_text(out, ",\"rows\":[");
    for (size_t i = 0, count = pmctrace_summary_rows(t.summary, NULL, 0); i < count; i++) {
        const pmctrace_row *row = &t.rows[i];
        page_json_text(out, i ? ",\n{\"label\":" : "{\"label\":", row->label);
        output_format(out, ",\"depth\":%" PRIu32 ",\"calls\":%" PRIu64 ",\"totals\":[", row->depth, row->calls);
        for (uint32_t m = 0; m < measure_count(in); m++) {
            const pmctrace_stats *stats = stats_called(row, baseline, measure_name(in, m));
            if (m) output_char(out, ',');
            if (stats && stats->count == row->calls) output_u64(out, stats->total);
            else output_text(out, "null");
        }
        output_text(out, "]}");
    }
    output_char(out, ']');
    tree_free(&t);
}

static void write_change(output *out, const comparison_row *row) {
    page_json_text(out, "{\"label\":", row->label);
    page_json_text(out, ",\"measure\":", row->measure);
    page_json_text(out, ",\"per\":", row->per);
    page_json_text(out, ",\"verdict\":", verdict_name(row->verdict));
    page_json_text(out, ",\"excuse\":", row->excuse);
    page_json_number(out, ",\"before\":", row->calls_before ? row->before : 0);
    page_json_number(out, ",\"after\":", row->calls_after ? row->after : 0);
    if (row->verdict <= VERDICT_WORSE) page_json_number(out, ",\"noise\":", row->noise);
    else output_text(out, ",\"noise\":null");
    page_json_number(out, ",\"totalBefore\":", row->total_before);
    page_json_number(out, ",\"totalAfter\":", row->total_after);
    page_json_flag(out, ",\"isUnsettled\":", row->is_unsettled);
    page_json_flag(out, ",\"isSame\":", row->verdict == VERDICT_SAME);
    page_json_flag(out, ",\"isWhole\":", row->is_whole);
    page_json_flag(out, ",\"fails\":", row->fails);
    output_format(out, ",\"callsBefore\":%" PRIu64 ",\"callsAfter\":%" PRIu64 ",\"direction\":%d}", row->calls_before,
                  row->calls_after, (row->verdict == VERDICT_WORSE) - (row->verdict == VERDICT_BETTER));
}

void page_write_baseline(output *out, const input *in, input *baseline, const comparison *changes) {
    output_text(out, PAGE_JSON_BEGIN "\"baseline\":{\"paths\":[");
    for (size_t i = 0; i < baseline->files.count; i++) page_json_text(out, i ? "," : "", baseline->files.items[i].path);
    output_text(out, "],\"changes\":[");
    for (size_t i = 0; i < changes->rows.count; i++) {
        if (i) output_text(out, ",\n");
        write_change(out, &changes->rows.items[i]);
    }
    output_char(out, ']');
    write_rows(out, in, baseline);
    page_json_text(out, ",\"outcome\":", changes->outcome);
    page_json_texts(out, ",\"verdict\":", &changes->verdict);
    page_json_texts(out, ",\"notes\":", &changes->notes);
    page_json_texts(out, ",\"gapNotes\":", &baseline->gap_notes);
    page_json_texts(out, ",\"warnings\":", &baseline->warnings);
    output_text(out, "}" PAGE_JSON_END);
}
