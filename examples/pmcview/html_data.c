#include "html_data.h"
#include "html.h"
#include "html_table.h"
#include "measure.h"
#include "stacks.h"
#include "text.h"

enum { RESULT_FIELDS = 10, SAMPLE_FIELDS = 3 };
enum { PARENT_NOT_SEEN, PARENT_NONE, PARENT_FIRST_ROW }; /* how a parent is stored */

typedef struct bracket_id {
    uint64_t id;
    uint32_t file, row;
} bracket_id;

typedef struct page_data {
    html_table results, samples;
    ARRAY(bracket_id) ids, parents;
    stack_set stacks;
} page_data;

static void check_room(const html_table *table) {
    if (table->row_count == HTML_MAX_ROWS)
        fail("a page holds at most %d %s; choose fewer with --from and --to, or with --thread", HTML_MAX_ROWS,
             table->name);
}

static void add_result(page_data *data, const record *r, uint32_t file) {
    const pmctrace_result *result = &r->result;
    check_room(&data->results);
    uint32_t row = (uint32_t)data->results.row_count;
    if (!record_is_gap(r)) *PUSH(data->ids) = (bracket_id){result->id, file, row};
    *PUSH(data->parents) = (bracket_id){result->depth ? result->parent_id : 0, file, row};

    const uint64_t fields[RESULT_FIELDS] = {
        r->label,         r->thread,       (uint64_t)result->status, result->has_cpu_time != 0,
        result->start_ns, result->wall_ns, result->cpu_ns,           result->context_switches,
        result->tag,      result->items,
    };
    uint64_t *cells = html_table_add(&data->results);
    memcpy(cells, fields, sizeof fields);
    memcpy(cells + RESULT_FIELDS, result->counters, (data->results.column_count - RESULT_FIELDS) * sizeof *cells);
}

static void add_sample(page_data *data, const sample *s) {
    check_room(&data->samples);
    uint32_t number = stacks_number(&data->stacks, s), index = data->stacks.stacks.items[number].sites[0];
    data->stacks.stacks.items[number].samples++;

    const uint64_t fields[SAMPLE_FIELDS] = {s->time_ns, s->thread, index};
    memcpy(html_table_add(&data->samples), fields, sizeof fields);
}

static int by_file_and_id(const void *left, const void *right) {
    const bracket_id *a = left, *b = right;
    return a->file != b->file ? ORDER(a->file, b->file) : ORDER(a->id, b->id);
}

/* As rows, since a script has no cheap way to match 64-bit ids. A filter's orphans go to the top. */
static void write_parents(output *out, page_data *data, int is_filtered) {
    html_table table;
    html_table_open(&table, out, "parents", 1);
    sort_items(data->ids.items, data->ids.count, sizeof(bracket_id), by_file_and_id);
    for (size_t row = 0; row < data->parents.count; row++) {
        const bracket_id *wanted = &data->parents.items[row], *found = NULL;
        if (wanted->id && data->ids.count)
            found = bsearch(wanted, data->ids.items, data->ids.count, sizeof *wanted, by_file_and_id);
        if (found) *html_table_add(&table) = PARENT_FIRST_ROW + (uint64_t)found->row;
        else *html_table_add(&table) = wanted->id && !is_filtered ? PARENT_NOT_SEEN : PARENT_NONE;
    }
    html_table_close(&table);
}

/* The punctuation before a text, then the text. */
static void write_text(output *out, const char *before, const char *text) {
    output_text(out, before);
    text_write_json(out, text ? text : "");
}

static void write_text_list(output *out, const char *name, const text_list *list) {
    output_format(out, ",\n\"%s\":[", name);
    for (size_t i = 0; i < list->count; i++) write_text(out, i ? "," : "", list->items[i]);
    output_char(out, ']');
}

static void write_files_and_threads(output *out, const input *in) {
    output_text(out, ",\n\"files\":[");
    for (size_t i = 0; i < in->files.count; i++) {
        const input_file *file = &in->files.items[i];
        write_text(out, i ? ",{\"path\":" : "{\"path\":", file->path);
        write_text(out, ",\"machine\":", file->description);
        output_format(out, ",\"counterMask\":%" PRIu32 "}", file->counter_mask);
    }
    output_text(out, "],\n\"threads\":[");
    for (size_t i = 0; i < in->threads.count; i++) {
        const input_thread *thread = &in->threads.items[i];
        write_text(out, i ? ",{\"name\":" : "{\"name\":", thread->name);
        output_format(out, ",\"file\":%" PRIu32 ",\"id\":%" PRIu32 "}", thread->file, thread->id);
    }
    output_char(out, ']');
}

static void write_names(output *out, const input *in) {
    output_text(out, ",\n\"counters\":[");
    for (uint32_t i = 0; i < in->counter_count; i++) {
        write_text(out, i ? ",{\"name\":" : "{\"name\":", in->counter_names[i]);
        write_text(out, ",\"portable\":", pmctrace_portable_name(in->counter_names[i]));
        output_format(out, ",\"isTime\":%s}", measure_is_time(in->counter_names[i]) ? "true" : "false");
    }
    output_text(out, "],\n\"labels\":[");
    for (size_t i = 0; i < in->labels.count; i++) write_text(out, i ? "," : "", in->labels.items[i].text);
    output_text(out, "],\n\"statuses\":[");
    for (int status = 0; status <= PMCTRACE_SYSTEM_ERROR; status++)
        write_text(out, status ? "," : "", pmctrace_status_name((pmctrace_status)status));
    output_char(out, ']');
}

static void write_sites(output *out, const page_data *data) {
    output_text(out, ",\n\"sites\":[");
    for (size_t i = 0; i < data->stacks.sites.count; i++) {
        const site *s = &data->stacks.sites.items[i];
        write_text(out, i ? ",\n{\"module\":" : "{\"module\":", s->module_name);
        write_text(out, ",\"function\":", s->function);
        write_text(out, ",\"inlined\":", s->inlined);
        write_text(out, ",\"source\":", s->file);
        write_text(out, ",\"instruction\":", s->instruction);
        write_text(out, ",\"previous\":", s->previous_instruction);
        output_format(out, ",\"line\":%" PRIu32 ",\"offset\":\"0x%" PRIx64 "\"}", s->line, s->offset);
    }
    output_char(out, ']');
    write_text_list(out, "siteNotes", &data->stacks.symbols.notes);
}

static void write_number(output *out, const char *name, double value) {
    int is_finite = value - value == 0; /* NOLINT(misc-redundant-expression): JSON has no infinity or NaN */
    if (is_finite) output_format(out, ",\"%s\":%.17g", name, value);
    else output_format(out, ",\"%s\":null", name);
}

static void write_baseline(output *out, const input *baseline, const comparison *changes) {
    output_text(out, ",\n\"baseline\":{\"paths\":[");
    for (size_t i = 0; i < baseline->files.count; i++) write_text(out, i ? "," : "", baseline->files.items[i].path);
    output_text(out, "],\"changes\":[");
    for (size_t i = 0; i < changes->rows.count; i++) {
        const comparison_row *row = &changes->rows.items[i];
        write_text(out, i ? ",\n{\"label\":" : "{\"label\":", row->label);
        write_text(out, ",\"measure\":", row->measure);
        write_text(out, ",\"verdict\":", verdict_name(row->verdict));
        write_number(out, "before", row->calls_before ? row->before : 0);
        write_number(out, "after", row->calls_after ? row->after : 0);
        write_number(out, "noise", row->verdict <= VERDICT_WORSE ? row->noise : 0);
        output_format(out, ",\"callsBefore\":%" PRIu64 ",\"callsAfter\":%" PRIu64, row->calls_before, row->calls_after);
        output_format(out, ",\"direction\":%d,\"hasNoise\":%s,\"fails\":%s}",
                      (row->verdict == VERDICT_WORSE) - (row->verdict == VERDICT_BETTER),
                      row->verdict <= VERDICT_WORSE ? "true" : "false", row->fails ? "true" : "false");
    }
    output_char(out, ']');
    write_text_list(out, "notes", &changes->notes);
    write_text_list(out, "warnings", &baseline->warnings);
    output_char(out, '}');
}

void html_write_data(output *out, input *in, const input *baseline, const comparison *changes, const options *opts) {
    page_data data = {0};
    html_table_open(&data.results, out, "results", RESULT_FIELDS + (size_t)in->counter_count);
    html_table_open(&data.samples, out, "samples", SAMPLE_FIELDS);
    batch b;
    for (input_rewind(in, INPUT_FILTERED); input_next(in, &b);) {
        for (size_t i = 0; i < b.record_count; i++) add_result(&data, &b.records[i], b.file);
        for (size_t i = 0; i < b.sample_count; i++) add_sample(&data, &b.samples[i]);
    }
    html_table_close(&data.results);
    html_table_close(&data.samples);
    write_parents(out, &data, opts->filter.description[0] != '\0');
    stacks_resolve(&data.stacks, in, &opts->binary_folders);

    output_format(out, "<script type=\"application/json\" id=\"about\">{\"results\":%" PRIu64 ",\"samples\":%" PRIu64,
                  (uint64_t)data.results.row_count, (uint64_t)data.samples.row_count);
    write_text(out, ",\"filter\":", opts->filter.description);
    write_text_list(out, "warnings", &in->warnings);
    write_files_and_threads(out, in);
    write_names(out, in);
    write_sites(out, &data);
    if (baseline) write_baseline(out, baseline, changes);
    output_text(out, "}</script>\n");

    free(data.ids.items);
    free(data.parents.items);
    stacks_free(&data.stacks);
}
