#include "page_frames.h"

#include "../figures/frame_totals.h"
#include "page_json.h"
#include "page_table.h"

enum { SLICES = 200, MOST_LABEL_SOURCES = 12 };

typedef struct source { /* one way to cut the capture into frames */
    const char *kind, *label;
    char *note;
} source;

typedef struct writer {
    output *out;
    page_rows *rows;
    input *in;
    ARRAY(source) sources;
} writer;

/* Returns the page's number of each file's first frame, to free. */
static uint32_t *write_frame_list(const writer *w) {
    const frames *f = &w->rows->frames;
    uint32_t *firsts = allocate(f->files.count, sizeof *firsts);
    char *name = format_text("frames-%zu", w->sources.count);
    page_table table;
    page_table_open(&table, w->out, name, 7);
    for (uint32_t i = 0; i < f->files.count; i++) {
        const file_frames *file = &f->files.items[i];
        firsts[i] = (uint32_t)table.row_count;
        for (size_t j = 0; j < file->all.count; j++) {
            const frame *one = &file->all.items[j];
            if (one->place == NOT_FOUND) continue;
            page_check_room(table.row_count, "frames");
            page_table_add(&table, (uint64_t[]){i, one->from_ns, one->to_ns, one->number, file->is_tagged != 0,
                                                (one->lacking & LACKS_BY_LOSS) != 0, one->has_gap != 0});
        }
    }
    page_table_close(&table);
    free(name);
    return firsts;
}

/* Writes the frames that the table of results is loaded with, unless there are none. */
static void write_source(writer *w, const char *kind, const char *label) {
    page_rows *rows = w->rows;
    const result *r;
    if (!rows->frames.passing) return;
    uint32_t *firsts = write_frame_list(w);
    char *name = format_text("frame-of-row-%zu", w->sources.count);
    page_table table;
    page_table_open(&table, w->out, name, 2);
    for (results_rewind(&rows->table); (r = results_next(&rows->table)) != NULL;) {
        if (rows->places.items[r->row] == NOT_FOUND) continue;
        uint64_t cells[2] = {0, 0};
        const frame *one = r->frame == NOT_FOUND ? NULL : &rows->frames.files.items[r->file].all.items[r->frame];
        if (one && one->place != NOT_FOUND) {
            cells[0] = (uint64_t)firsts[r->file] + one->place + 1;
            cells[1] = frame_totals_counted_twice(&rows->frames, one, r) & (1u << MEASURE_WALL | 1u << MEASURE_CPU);
        }
        page_table_add(&table, cells);
    }
    page_table_close(&table);
    *PUSH(w->sources) = (source){kind, label, copy_text(rows->frames.choice_note ? rows->frames.choice_note : "")};
    free(name);
    free(firsts);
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
        if (frames_are_marked_by(opts->frame_label, label)) continue;
        frames found;
        frames_find(&found, w->in, &(options){.frame_label = input_label_name(label)}, 0);
        write_other_source(w, found, "label", label);
        --*room;
    }
}

void page_write_frames(output *out, page_rows *rows, const options *opts) {
    writer w = {.out = out, .rows = rows, .in = rows->table.in};
    size_t room = MOST_LABEL_SOURCES;
    int is_by_tag = rows->frames.is_by_tag;
    write_source(&w, is_by_tag ? "tag" : "label", opts->frame_label ? opts->frame_label : "frame");
    if (!is_by_tag && w.in->has_tags) {
        frames found;
        frames_find_by_tag(&found, w.in);
        write_other_source(&w, found, "tag", "");
    }
    write_label_sources(&w, opts, 1, &room);
    write_other_source(&w, cut_into_slices(w.in), "slice", "");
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
