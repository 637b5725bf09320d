#include "page_results.h"

#include "../figures/overhead.h"
#include "../figures/tree.h"
#include "page_json.h"
#include "page_table.h"

enum { RESULT_FIELDS = 12 };
enum { OVERLAPS = 1, SUSPENDED = 2, HAS_CPU_TIME = 4, IS_GAP = 8 };

typedef struct contents { /* of one result */
    uint32_t results;     /* at any depth */
    uint32_t switches;    /* of its direct children */
} contents;

typedef struct writer {
    page_rows *rows;
    const input *in;
    page_table results, selfs;
    key_set reasons; /* why results are not OK; the first is "" */
    nesting unfiltered;
    contents *inside; /* for each row of the page */
} writer;

period page_span(const input *in, uint32_t file) {
    period selected = in->files.items[file].selected;
    period span = {in->files.items[file].begin_ns, in->files.items[file].end_ns};
    if (span.from_ns < selected.from_ns) span.from_ns = selected.from_ns;
    if (span.to_ns > selected.to_ns) span.to_ns = selected.to_ns;
    if (span.from_ns > span.to_ns) span.from_ns = span.to_ns;
    return span;
}

static int is_shown(const input *in, const record *r) {
    return record_is_bracket(r) ? !r->refused_by && in->labels.items[r->label].is_selected : record_is_gap(r);
}

void page_rows_load(page_rows *out, input *in, const options *opts) {
    batch b;
    *out = (page_rows){.file_ends = allocate(in->files.count, sizeof *out->file_ends)};
    for (input_rewind(in, INPUT_ALL); input_next(in, &b); out->sample_count += b.sample_count)
        for (const record *r = b.records; r != b.records + b.record_count; r++) {
            if (is_shown(in, r)) page_check_room(out->count, "results");
            *PUSH(out->places) = is_shown(in, r) ? out->count++ : NOT_FOUND;
            out->file_ends[b.file] = (uint32_t)out->places.count;
        }
    frames_find(&out->frames, in, opts, 0);
    results_load(&out->table, in, &out->frames);
    nodes_find(&out->nodes, &out->table);
    out->of_node = allocate(out->nodes.list.count, sizeof *out->of_node);
}

/* The page's row of the nearest result around a row of the table, or NOT_FOUND if the page has none. */
static uint32_t place_around(const page_rows *rows, uint32_t row) {
    while (results_has_parent(&rows->table, row)) {
        row = rows->table.parent[row];
        if (rows->places.items[row] != NOT_FOUND) return rows->places.items[row];
    }
    return NOT_FOUND;
}

static void count_in_parent(writer *w, const result *r) {
    const uint32_t *places = w->rows->places.items;
    uint32_t place = places[r->row], around = place_around(w->rows, r->row);
    if (around == NOT_FOUND) return;
    w->inside[around].results += place == NOT_FOUND ? 1 : 1 + w->inside[place].results;
    if (around == places[w->rows->table.parent[r->row]])
        w->inside[around].switches += r->record->result.context_switches;
}

/* A gap with no times could be anywhere in its file. An open bracket with no length lasts to the end. */
static period times_to_draw(const input *in, const result *r) {
    period own = {r->record->result.start_ns, record_end_ns(r->record)}, span = page_span(in, r->file);
    if (!record_is_bracket(r->record) && !own.to_ns) return span;
    if (record_is_still_open(r->record) && own.to_ns == own.from_ns && own.to_ns < span.to_ns) own.to_ns = span.to_ns;
    return own;
}

static void add_result(writer *w, const result *r) {
    const pmctrace_result *own = &r->record->result;
    char text[512];
    uint32_t in_node = w->rows->nodes.of_row[r->row];
    uint32_t around = place_around(w->rows, r->row), reason = 0;
    if (own->status != PMCTRACE_OK) reason = key_set_add_text(&w->reasons, pmctrace_explain(own, text, sizeof text));
    unsigned flags = (own->flags & PMCTRACE_OVERLAPS ? OVERLAPS : 0) |
                     (own->flags & PMCTRACE_SUSPENDED ? SUSPENDED : 0) | (own->has_cpu_time ? HAS_CPU_TIME : 0) |
                     (in_node == NOT_FOUND ? IS_GAP : 0);
    period times = times_to_draw(w->in, r);
    uint64_t cells[RESULT_FIELDS + PMCTRACE_MAX_COUNTERS] = {
        in_node == NOT_FOUND ? 0 : in_node + 1,
        r->record->thread,
        reason,
        (uint64_t)own->status,
        flags,
        around == NOT_FOUND ? 0 : around - w->rows->places.items[r->row],
        times.from_ns,
        times.to_ns - times.from_ns,
        own->cpu_ns,
        own->context_switches,
        own->tag,
        own->items,
    };
    memcpy(cells + RESULT_FIELDS, own->counters, w->in->counter_count * sizeof *cells);
    page_table_add(&w->results, cells);
}

/* Whether a result has no bearing on any self in the page. Where results were lost, any of them may have. */
static int is_far_from_page(const writer *w, const result *r) {
    return !(w->in->statuses & ~(1u << PMCTRACE_OK | 1u << PMCTRACE_OFF)) &&
           w->rows->places.items[r->row] == NOT_FOUND && place_around(w->rows, r->row) == NOT_FOUND;
}

/* The table's self is not known where the filter drops a child. On the page, a filter never changes a self. */
static nested unfiltered_sums(writer *w, const result *r) {
    nested sums = r->sums;
    if (!*w->in->filter->description || is_far_from_page(w, r)) return sums;
    record whole = *r->record;
    whole.refused_by = 0;
    nesting_add(&w->unfiltered, w->in, &whole, &sums);
    return sums;
}

/* Most results hold no others, so a row is written only where self differs from the result's own value. It has the
   result's row, a bit for each self that is not known, and the self of each measure and then of context switches. */
static void add_self(writer *w, const result *r, const nested *sums) {
    const amounts *self = &sums->self;
    uint32_t count = measure_count(w->in), place = w->rows->places.items[r->row];
    uint32_t unknown = self->too_low & ((1u << count) - 1);
    if (!w->inside[place].results && !(unknown & ~sums->own.too_low)) return;
    uint64_t cells[2 + MAX_MEASURES + 1] = {place, unknown | (unknown >> MEASURE_CPU & 1) << count};
    uint32_t switches = r->record->result.context_switches, inside = w->inside[place].switches;
    memcpy(cells + 2, self->values, count * sizeof *cells);
    cells[2 + count] = switches > inside ? switches - inside : 0;
    page_table_add(&w->selfs, cells);
}

static void add_sums(page_sums *to, page_sums more) {
    to->calls += more.calls;
    to->inside += more.inside;
    to->wall_ns += more.wall_ns;
    to->cpu_ns += more.cpu_ns;
}

/* In percent, or 0 if it is too little to mark. */
static uint64_t overhead_share(const input *in, const page_sums *sums, uint64_t total_ns) {
    double overhead_ns = overhead_to_mark_ns(input_empty_wall_ns(in), sums->calls + sums->inside, total_ns);
    return overhead_ns > 0 ? (uint64_t)(100 * overhead_ns / (double)total_ns + 0.5) : 0;
}

static void write_tree(output *out, const page_rows *rows) {
    input *in = rows->table.in;
    page_sums *of_label = allocate(in->labels.count, sizeof *of_label);
    page_table table;
    page_table_open(&table, out, "nodes", 4);
    for (size_t i = 0; i < rows->nodes.list.count; i++) {
        const node *one = &rows->nodes.list.items[i];
        const page_sums *sums = &rows->of_node[i];
        page_table_add(&table,
                       (uint64_t[]){overhead_share(in, sums, sums->wall_ns), overhead_share(in, sums, sums->cpu_ns),
                                    one->parent + 1u, one->label + 1u}); /* NOT_FOUND becomes 0 */
        if (one->label != NOT_FOUND) add_sums(&of_label[one->label], *sums);
    }
    page_table_close(&table);

    tree by_label = {0};
    if (in->has_never_ended || in->result_flags & PMCTRACE_OVERLAPS) tree_build_flat(&by_label, in, NULL);
    page_table_open(&table, out, "labels", 3);
    for (size_t i = 0; i < in->labels.count; i++) {
        pmctrace_row row = {0};
        if (i < by_label.flat.labels.count) flat_correct(&by_label.flat.labels.items[i], in, &row);
        const page_sums *sums = &of_label[i];
        page_table_add(&table, (uint64_t[]){overhead_share(in, sums, sums->wall_ns),
                                            overhead_share(in, sums, sums->cpu_ns), row.wall_ns.total == FLAT_UNKNOWN});
    }
    page_table_close(&table);
    tree_free(&by_label);
    free(of_label);
}

void page_write_results(output *out, page_rows *rows) {
    results *table = &rows->table;
    writer w = {.rows = rows, .in = table->in, .inside = allocate(rows->count, sizeof(contents))};
    const result *r;
    key_set_add_text(&w.reasons, "");
    page_table_open(&w.results, out, "results", RESULT_FIELDS + (size_t)w.in->counter_count);
    page_table_open(&w.selfs, out, "selfs", 2 + (size_t)measure_count(w.in) + 1);
    for (results_rewind(table); (r = results_next(table)) != NULL;) {
        const pmctrace_result *own = &r->record->result;
        nested sums = unfiltered_sums(&w, r);
        uint32_t place = rows->places.items[r->row];
        count_in_parent(&w, r);
        if (place == NOT_FOUND) continue;
        add_result(&w, r);
        if (own->status != PMCTRACE_OK) continue;
        add_self(&w, r, &sums);
        add_sums(&rows->of_node[rows->nodes.of_row[r->row]],
                 (page_sums){1, w.inside[place].results, own->wall_ns, own->cpu_ns});
    }
    page_table_close(&w.results);
    page_table_close(&w.selfs);
    page_json_keys(out, PAGE_JSON_BEGIN "\"reasons\":", &w.reasons);
    output_text(out, PAGE_JSON_END);
    key_set_free(&w.reasons);
    free(w.inside);
    nesting_clear(&w.unfiltered);
    write_tree(out, rows);
}

void page_rows_free(page_rows *rows) {
    frames_free(&rows->frames);
    results_free(&rows->table);
    nodes_free(&rows->nodes);
    free(rows->places.items);
    free(rows->file_ends);
    free(rows->of_node);
}
