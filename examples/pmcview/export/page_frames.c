#include "page_frames.h"

#include "../figures/frame_totals.h"
#include "page_json.h"
#include "page_table.h"

enum { SLICES = 200, MOST_LABEL_SOURCES = 12, MOST_CALLS_AS_FRAMES = 100000 };

typedef struct source { /* one way to cut the capture into frames */
    const char *kind, *label;
    char *note;
} source;

typedef struct writer {
    output *out;
    page_rows *rows;
    input *in;
    int is_by_mark; /* the first source is */
    ARRAY(source) sources;
} writer;

static void open_table(page_table *table, const writer *w, const char *name, size_t column_count) {
    char numbered[32];
    snprintf(numbered, sizeof numbered, "%s-%zu", name, w->sources.count);
    page_table_open(table, w->out, numbered, column_count);
}

static void write_frame_list(const writer *w) {
    const frames *f = &w->rows->frames;
    page_table table;
    open_table(&table, w, "frames", 8);
    for (uint32_t i = 0; i < f->files.count; i++) {
        const file_frames *file = &f->files.items[i];
        for (size_t j = 0; j < file->all.count; j++) {
            const frame *one = &file->all.items[j];
            if (one->place == NOT_FOUND) continue;
            page_check_room(table.row_count, "frames");
            page_table_add(&table, (uint64_t[]){i, one->from_ns, one->to_ns, one->number, file->is_tagged != 0,
                                                (one->lacking & LACKS_BY_LOSS) != 0, one->has_gap != 0,
                                                one->is_unfinished != 0});
        }
    }
    page_table_close(&table);
}

/* The page numbers the frames that pass the filter from 1, through all files. 0 is no frame. */
static void write_frame_of_each_row(const writer *w) {
    const page_rows *rows = w->rows;
    uint64_t first = 1;
    page_table table;
    open_table(&table, w, "frame-of-row", 1);
    for (uint32_t f = 0, row = 0; f < rows->frames.files.count; f++) {
        const file_frames *file = &rows->frames.files.items[f];
        for (; row < rows->file_ends[f]; row++) {
            if (rows->places.items[row] == NOT_FOUND) continue;
            uint32_t index = rows->table.frame[row];
            uint32_t place = index == NOT_FOUND ? NOT_FOUND : file->all.items[index].place;
            page_table_add(&table, (uint64_t[]){place == NOT_FOUND ? 0 : first + place});
        }
        first += file->passing;
    }
    page_table_close(&table);
}

/* Lists the results whose work another result may hold too, and those with a frame's mark inside. A capture with no
   flags, faults or marks has none, and needs no pass. */
static void write_exceptions(const writer *w) {
    page_rows *rows = w->rows;
    int is_clean = !rows->frames.is_by_mark && !w->in->result_flags &&
                   !(w->in->statuses & ~(1u << PMCTRACE_OK | 1u << PMCTRACE_OFF));
    const result *r;
    page_table table;
    open_table(&table, w, "exceptions", 3);
    if (!is_clean) results_rewind(&rows->table); /* a rewind alone would forget what the last pass found */
    while (!is_clean && (r = results_next(&rows->table)) != NULL) {
        if (rows->places.items[r->row] == NOT_FOUND || r->frame == NOT_FOUND) continue;
        const frame *one = &rows->frames.files.items[r->file].all.items[r->frame];
        uint32_t measures = frame_totals_counted_twice(&rows->frames, one, r);
        if (measures || r->is_split)
            page_table_add(&table, (uint64_t[]){rows->places.items[r->row], measures, r->is_split != 0});
    }
    page_table_close(&table);
}

/* Writes the frames that the table of results is loaded with, unless there are none. */
static void write_source(writer *w, const char *kind, const char *label) {
    const frames *f = &w->rows->frames;
    if (!f->passing) return;
    write_frame_list(w);
    write_frame_of_each_row(w);
    write_exceptions(w);
    *PUSH(w->sources) = (source){kind, label, copy_text(f->choice_note ? f->choice_note : "")};
}

static void write_other_source(writer *w, frames found, const char *kind, const char *label) {
    results_free(&w->rows->table);
    frames_free(&w->rows->frames);
    w->rows->frames = found;
    results_load(&w->rows->table, w->in, &w->rows->frames);
    write_source(w, kind, label);
}

static frames cut_into_slices(const input *in) {
    frames slices = {.are_slices = 1};
    uint32_t count = in->files.count < SLICES ? SLICES / (uint32_t)in->files.count : 1;
    RESIZE(slices.files, in->files.count);
    for (uint32_t f = 0; f < in->files.count; f++) {
        file_frames *file = &slices.files.items[f];
        period span = page_span(in, f);
        uint64_t step = (span.to_ns - span.from_ns) / count;
        for (uint32_t i = 0; i < count; i++) {
            uint64_t from_ns = span.from_ns + i * step, to_ns = i + 1 < count ? from_ns + step : span.to_ns;
            *PUSH(file->all) = (frame){.from_ns = from_ns, .to_ns = to_ns, .number = slices.passing++, .place = i};
        }
        file->passing = count;
    }
    return slices;
}

/* Offers each label at the top of the tree. If its calls are few and long, the start of each would look like a spike
   among slices, so such a label comes before the slices, and the others come after them. */
static void write_label_sources(writer *w, const options *opts, int takes_long_calls, size_t *room) {
    const page_rows *rows = w->rows;
    uint64_t length_ns = 0;
    for (uint32_t f = 0; f < w->in->files.count; f++)
        length_ns += page_span(w->in, f).to_ns - page_span(w->in, f).from_ns;
    for (size_t i = 0; i < rows->nodes.list.count && *room; i++) {
        const page_sums *sums = &rows->of_node[i];
        int has_long_calls = sums->calls < SLICES && sums->wall_ns > length_ns / 2;
        if (rows->nodes.list.items[i].depth || sums->calls < 2 || has_long_calls != takes_long_calls) continue;
        const char *label = w->in->labels.items[rows->nodes.list.items[i].label].text;
        int is_first_source = !w->is_by_mark && frames_are_marked_by(opts->frame_label, label);
        if (sums->calls > MOST_CALLS_AS_FRAMES || is_first_source) continue;
        frames found;
        frames_find(&found, w->in, &(options){.frame_label = input_label_name(label)}, 0);
        write_other_source(w, found, "label", label);
        --*room;
    }
}

void page_write_frames(output *out, page_rows *rows, const options *opts) {
    writer w = {.out = out, .rows = rows, .in = rows->table.in, .is_by_mark = rows->frames.is_by_mark};
    /* Each other way reads the whole input again, which takes too long if that is more than a page could hold. */
    int offers_others = rows->table.count <= PAGE_MOST_ROWS;
    size_t room = offers_others ? MOST_LABEL_SOURCES : 0;
    int is_by_tag = rows->frames.is_by_tag;
    write_source(&w,
                 w.is_by_mark ? "mark"
                 : is_by_tag  ? "tag"
                              : "label",
                 opts->frame_label ? opts->frame_label : "frame");
    if (offers_others && !is_by_tag && w.in->has_tags) {
        frames found;
        frames_find_by_tag(&found, w.in);
        write_other_source(&w, found, "tag", "");
    }
    write_label_sources(&w, opts, 1, &room);
    if (offers_others || !w.sources.count) write_other_source(&w, cut_into_slices(w.in), "slice", "");
    write_label_sources(&w, opts, 0, &room);

    output_text(out, PAGE_JSON_BEGIN "\"frameSources\":[");
    for (size_t i = 0; i < w.sources.count; i++) {
        page_json_text(out, i ? ",{\"kind\":" : "{\"kind\":", w.sources.items[i].kind);
        page_json_text(out, ",\"label\":", w.sources.items[i].label);
        page_json_text(out, ",\"note\":", w.sources.items[i].note);
        output_char(out, '}');
        free(w.sources.items[i].note);
    }
    output_text(out, "]" PAGE_JSON_END);
    free(w.sources.items);
}
