#include "page_results.h"
#include "page.h"
#include "page_table.h"

enum { RESULT_FIELDS = 12, FRAME_FIELDS = 6, SAMPLE_FIELDS = 3, STACK_FIELDS = 4 };
enum { HAS_CPU_TIME = 64, IS_GAP = 128 };                /* beside a result's own flags */
enum { PARENT_NOT_SEEN, PARENT_NONE, PARENT_FIRST_ROW }; /* how a parent is stored */

typedef struct bracket_id {
    uint64_t id;
    uint32_t file, row;
} bracket_id;

typedef ARRAY(bracket_id) id_list;

typedef struct writer {
    const input *in;
    html_contents *contents;
    html_table results, samples;
    id_list ids, parents; /* of the rows written */
    id_list chosen;       /* those that pass the filter */
    key_set above_chosen; /* the file and id of each bracket that holds one of those */
} writer;

static int by_file_and_id(const void *left, const void *right) {
    const bracket_id *a = left, *b = right;
    return a->file != b->file ? ORDER(a->file, b->file) : ORDER(a->id, b->id);
}

static const bracket_id *find_id(const id_list *sorted, uint32_t file, uint64_t id) {
    const bracket_id wanted = {id, file, 0};
    return id && sorted->count ? bsearch(&wanted, sorted->items, sorted->count, sizeof wanted, by_file_and_id) : NULL;
}

static void check_room(size_t count, const char *name) {
    if (count == HTML_MAX_ROWS)
        fail("a page holds at most %d %s; choose fewer with --from and --to, or with --thread", HTML_MAX_ROWS, name);
}

static void find_chosen(writer *w, input *in) {
    batch b;
    for (input_rewind(in, INPUT_FILTERED); input_next(in, &b);)
        for (size_t i = 0; i < b.record_count; i++) {
            check_room(w->chosen.count, "results");
            *PUSH(w->chosen) = (bracket_id){b.records[i].result.id, b.file, 0};
        }
    sort_items(w->chosen.items, w->chosen.count, sizeof(bracket_id), by_file_and_id);
}

/* Of what the filter hides, the page needs the children of a chosen bracket for its self, and those around it for its
   path and its frame. */
static int is_needed(writer *w, const record *r, uint32_t file) {
    const uint64_t own[] = {file, r->result.id}, parent[] = {file, r->result.parent_id};
    if (r->refused_by && key_set_find(&w->above_chosen, own, sizeof own) == NOT_FOUND)
        return find_id(&w->chosen, file, r->result.parent_id) != NULL;
    key_set_add(&w->above_chosen, parent, sizeof parent);
    return 1;
}

static uint32_t number_reason(writer *w, const pmctrace_result *result) {
    char text[512];
    if (result->status == PMCTRACE_OK) return 0;
    return key_set_add_text(&w->contents->reasons, pmctrace_explain(result, text, sizeof text));
}

static void add_result(writer *w, const record *r, uint32_t file) {
    const pmctrace_result *result = &r->result;
    check_room(w->results.row_count, "results");
    uint32_t row = (uint32_t)w->results.row_count;
    int is_gap = record_is_gap(r) && !result->id;
    input_scope refused_by =
        r->refused_by | (is_gap || w->in->labels.items[r->label].is_selected ? 0 : INPUT_ANY_LABEL);
    if (!is_gap) *PUSH(w->ids) = (bracket_id){result->id, file, row};
    *PUSH(w->parents) = (bracket_id){is_gap || !result->depth ? 0 : result->parent_id, file, row};

    uint64_t flags = (result->flags % HAS_CPU_TIME) | (result->has_cpu_time ? HAS_CPU_TIME : 0) | (is_gap ? IS_GAP : 0);
    const uint64_t fields[RESULT_FIELDS] = {
        r->label,    r->thread,        number_reason(w, result), (uint64_t)result->status, flags,
        refused_by,  result->start_ns, result->wall_ns,          result->cpu_ns,           result->context_switches,
        result->tag, result->items,
    };
    uint64_t *cells = html_table_add(&w->results);
    memcpy(cells, fields, sizeof fields);
    memcpy(cells + RESULT_FIELDS, result->counters, (w->results.column_count - RESULT_FIELDS) * sizeof *cells);
}

static void add_sample(writer *w, const sample *s) {
    check_room(w->samples.row_count, "samples");
    uint32_t stack = stacks_number(&w->contents->stacks, s);
    w->contents->stacks.stacks.items[stack].samples++;

    const uint64_t fields[SAMPLE_FIELDS] = {s->time_ns, s->thread, stack};
    memcpy(html_table_add(&w->samples), fields, sizeof fields);
}

/* As rows, since a script has no cheap way to match 64-bit ids. */
static void write_parents(output *out, const writer *w) {
    html_table table;
    html_table_open(&table, out, "parents", 1);
    for (size_t row = 0; row < w->parents.count; row++) {
        const bracket_id *wanted = &w->parents.items[row], *found = find_id(&w->ids, wanted->file, wanted->id);
        if (found) *html_table_add(&table) = PARENT_FIRST_ROW + (uint64_t)found->row;
        else *html_table_add(&table) = wanted->id ? PARENT_NOT_SEEN : PARENT_NONE;
    }
    html_table_close(&table);
}

/* Those of --frames, which are there even if a filter has dropped their brackets. */
static void write_frames(output *out, const writer *w, input *in, const options *opts) {
    html_table table;
    frames found;
    frames_find(&found, in, opts, 0);
    html_table_open(&table, out, "frames", FRAME_FIELDS);
    for (uint32_t f = 0; f < found.files.count; f++) {
        const file_frames *file = &found.files.items[f];
        for (size_t i = 0; i < file->all.count; i++) {
            const frame *one = &file->all.items[i];
            if (one->place == NOT_FOUND) continue;
            const bracket_id *bracket = find_id(&w->ids, f, one->id);
            const uint64_t fields[FRAME_FIELDS] = {f,           one->from_ns,         one->to_ns,
                                                   one->number, file->is_tagged != 0, bracket ? bracket->row + 1 : 0};
            check_room(table.row_count, "frames");
            memcpy(html_table_add(&table), fields, sizeof fields);
        }
    }
    html_table_close(&table);
    w->contents->frames = table.row_count;
    w->contents->are_frames_tags = found.is_by_tag;
    w->contents->frame_note = copy_text(found.choice_note ? found.choice_note : "");
    frames_free(&found);
}

static void write_stacks(output *out, html_contents *contents) {
    html_table stacks, steps;
    html_table_open(&stacks, out, "stacks", STACK_FIELDS);
    html_table_open(&steps, out, "steps", 1);
    for (size_t i = 0; i < contents->stacks.stacks.count; i++) {
        const call_stack *stack = &contents->stacks.stacks.items[i];
        const uint64_t fields[STACK_FIELDS] = {steps.row_count, stack->depth, stack->is_cut != 0, stack->has_gap != 0};
        memcpy(html_table_add(&stacks), fields, sizeof fields);
        for (uint32_t step = 0; step < stack->depth; step++) *html_table_add(&steps) = stack->sites[step];
    }
    html_table_close(&stacks);
    html_table_close(&steps);
    contents->steps = steps.row_count;
}

void html_write_results(output *out, input *in, const options *opts, html_contents *contents) {
    writer w = {.in = in, .contents = contents};
    int is_filtered = opts->filter.description[0] != '\0';
    batch b;
    memset(contents, 0, sizeof *contents);
    key_set_add_text(&contents->reasons, "");
    if (is_filtered) find_chosen(&w, in);

    html_table_open(&w.results, out, "results", RESULT_FIELDS + (size_t)in->counter_count);
    html_table_open(&w.samples, out, "samples", SAMPLE_FIELDS);
    for (input_rewind(in, INPUT_ALL); input_next(in, &b);) {
        for (size_t i = 0; i < b.record_count; i++)
            if (!is_filtered || is_needed(&w, &b.records[i], b.file)) add_result(&w, &b.records[i], b.file);
        for (size_t i = 0; i < b.sample_count; i++) add_sample(&w, &b.samples[i]);
    }
    html_table_close(&w.results);
    html_table_close(&w.samples);
    contents->results = w.results.row_count;
    contents->samples = w.samples.row_count;

    sort_items(w.ids.items, w.ids.count, sizeof(bracket_id), by_file_and_id);
    write_parents(out, &w);
    write_frames(out, &w, in, opts);
    stacks_resolve(&contents->stacks, in, &opts->binary_folders);
    write_stacks(out, contents);
    free(w.ids.items);
    free(w.parents.items);
    free(w.chosen.items);
    key_set_free(&w.above_chosen);
}

void html_contents_free(html_contents *contents) {
    free(contents->frame_note);
    key_set_free(&contents->reasons);
    stacks_free(&contents->stacks);
}
