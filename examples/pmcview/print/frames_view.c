#include "frames_view.h"

#include "../base/table.h"
#include "../base/text.h"
#include "../export/csv.h"
#include "../figures/frame_totals.h"
#include "notes.h"

typedef struct ranked {
    const frame *frame;
    uint32_t file;
    uint64_t weight;
} ranked;

typedef ARRAY(ranked) ranking;

static uint64_t length_of(const frame *f) { return f->to_ns - f->from_ns; }

static int is_exact(const frame *f, uint32_t measure) {
    return !((f->total.too_low | f->total.too_high) >> measure & 1);
}

static ranking list_frames(const frames *f, uint32_t measure) {
    ranking list = {0};
    for (uint32_t file = 0; file < f->files.count; file++)
        for (size_t i = 0; i < f->files.items[file].all.count; i++) {
            const frame *next = &f->files.items[file].all.items[i];
            uint64_t weight = measure == NOT_FOUND ? length_of(next) : next->total.values[measure];
            if (next->place != NOT_FOUND) *PUSH(list) = (ranked){next, file, weight};
        }
    return list;
}

static int is_measured(const input *in, uint32_t measure, uint32_t file) {
    return measure == MEASURE_CPU ? in->has_cpu_time : measure_is_in_file(in, measure, file);
}

static void write_csv(output *out, const ranking *list, const input *in) {
    output_text(out, "frame,file,start_ns,wall_ns,all_threads_wall_ns,cpu_ns");
    csv_write_counter_names(out, in);
    output_char(out, '\n');
    for (size_t i = 0; i < list->count; i++) {
        const frame *f = list->items[i].frame;
        output_u64(out, f->number);
        csv_write_number(out, 1, list->items[i].file + 1);
        csv_write_number(out, 1, f->from_ns);
        csv_write_number(out, !f->is_unfinished, length_of(f));
        for (uint32_t m = 0; m < measure_count(in); m++)
            csv_write_number(out, is_exact(f, m) && is_measured(in, m, list->items[i].file), f->total.values[m]);
        output_char(out, '\n');
    }
}

/* A start-up is not ranked, and comes last. */
static int worst_first(const void *left, const void *right) {
    const ranked *a = left, *b = right;
    if (a->frame->is_start_up != b->frame->is_start_up) return ORDER(a->frame->is_start_up, b->frame->is_start_up);
    if (a->weight != b->weight) return ORDER(b->weight, a->weight);
    return a->file != b->file ? ORDER(a->file, b->file) : ORDER(a->frame->place, b->frame->place);
}

static void add_total(table *rows, const frame *f, uint32_t measure, int is_time) {
    uint64_t value = f->total.values[measure];
    if (f->total.too_high >> measure & 1) table_cell(rows, "?");
    else if (is_exact(f, measure)) table_exact(rows, value, is_time);
    else if (is_time) table_amount(rows, ">=", (double)value, 1);
    else table_cell(rows, ">=%" PRIu64, value);
}

static void add_row(table *rows, const ranked *row, const input *in, uint32_t shown, const char *remark) {
    uint64_t start_ns = row->frame->from_ns;
    table_exact(rows, row->frame->number, 0);
    if (in->files.count > 1) table_exact(rows, row->file + 1, 0);
    /* Rounded down, so that --from with this start keeps the frame. */
    table_cell(rows, "%" PRIu64 ".%06" PRIu64 " s", start_ns / 1000000000, start_ns / 1000 % 1000000);
    table_amount(rows, row->frame->is_unfinished ? ">=" : "", (double)length_of(row->frame), 1);
    for (uint32_t m = 0; m < measure_count(in); m++)
        if (shown >> m & 1) add_total(rows, row->frame, m, measure_is_time(measure_name(in, m)));
    table_cell(rows, "%s", remark);
    table_end_row(rows);
}

static void add_heading(table *rows, const input *in, uint32_t shown) {
    table_cell(rows, "frame");
    if (in->files.count > 1) table_cell(rows, "file");
    table_cell(rows, "start");
    table_cell(rows, "wall");
    for (uint32_t m = 0; m < measure_count(in); m++)
        if (shown >> m & 1) table_cell(rows, "%s", m == MEASURE_WALL ? "wall, all threads" : measure_name(in, m));
    table_end_row(rows);
}

static void explain_marks(text_list *notes, const frames *f, const ranking *list, uint32_t shown) {
    static const char *const why_low[] = {"results were lost or refused", "the recording was paused",
                                          "pauses came too fast to be kept one by one", "the recording ended",
                                          "some results are not OK"};
    static const char *const why_high[] = {"brackets overlap", "brackets were suspended on a fiber",
                                           "brackets lost their parents, so they may be counted twice"};
    size_t too_low = 0, too_high = 0;
    unsigned lacking = 0;
    for (size_t i = 0; i < list->count; i++) {
        const frame *one = list->items[i].frame;
        too_high += (one->total.too_high & shown) != 0;
        if (!(one->total.too_low & ~one->total.too_high & shown)) continue;
        too_low++;
        lacking |= one->lacking;
    }
    char *low = notes_list_causes(why_low, COUNT_OF(why_low), lacking);
    char *high = notes_list_causes(why_high, COUNT_OF(why_high), f->uncertain);
    if (too_low)
        text_list_add(notes, ">= marks a total that may lack some results, in %zu of the frames: %s.", too_low,
                      *low ? low : "some results have no CPU time");
    if (too_high) text_list_add(notes, "? marks a total that is not known, in %zu of the frames: %s.", too_high, high);
    free(low);
    free(high);
}

void frames_view_add_choice(text_list *notes, const frames *f) {
    if (f->is_by_tag)
        text_list_add(notes, "No bracket is labelled \"frame\", so each tag is taken for one; or use --frame-label.");
    if (f->choice_note) text_list_add(notes, "%s", f->choice_note);
}

static void add_notes(text_list *notes, const frames *f, const ranking *list, const input *in, uint32_t shown) {
    frames_view_add_choice(notes, f);
    explain_marks(notes, f, list, shown);
    if (f->outside[MEASURE_WALL]) {
        char *time = table_format_amount((double)f->outside[MEASURE_WALL], 1);
        text_list_add(notes, "Brackets that took %s are in no frame; the tree has them.", time);
        free(time);
    }
    notes_add_still_open(notes, in);
    notes_add_unshared_counters(notes, in);
}

static void print_worst(output *out, const frames *f, ranking *list, const input *in, const options *opts) {
    table rows = {0};
    text_list notes = {0};
    uint32_t shown = ((1u << (MEASURE_COUNTERS + in->shared_counter_count)) - 1) & ~(1u << MEASURE_CPU);
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) count += !list->items[i].frame->is_start_up;
    size_t median = count / 2, top = opts->top < count ? opts->top : count;
    if (in->has_cpu_time) shown |= 1u << MEASURE_CPU;
    sort_items(list->items, list->count, sizeof *list->items, worst_first);
    add_heading(&rows, in, shown);
    for (size_t i = 0; i < list->count; i++) {
        const char *remark = i >= count ? "start-up" : i == median ? "median" : "";
        if (i < top || *remark) add_row(&rows, &list->items[i], in, shown, remark);
    }
    table_print(&rows, out);
    text_list_add(&notes,
                  "The worst %zu of %zu frames by %s. Totals add up the brackets %s; work outside brackets is in none.",
                  top, count, opts->sort ? opts->sort : "wall",
                  filter_picks_work(in->filter) ? "that pass the filter" : "of all threads");
    add_notes(&notes, f, list, in, shown);
    text_list_add(&notes, "--frame worst, or --frame N, says why a frame was slow.");
    table_print_notes(&notes, out);
    text_list_free(&notes);
}

static NO_RETURN void fail_without_frames(const frames *f, const input *in, const options *opts) {
    for (size_t i = 0; i < f->files.count; i++)
        if (f->files.items[i].all.count && *in->filter->description)
            fail("no whole frame passes %s; widen the filter", in->filter->description);
    if (f->is_by_mark || f->files.items[0].all.count)
        fail("the capture holds no whole frame; record for longer, or keep more seconds");
    for (size_t i = 0; i < in->labels.count; i++)
        if (frames_are_marked_by(opts->frame_label, in->labels.items[i].text))
            fail("no frame ended during the recording; the tree shows what ran, and which brackets were still open");
    fail(
        "there are no frames, as no bracket is labelled \"frame\" and tags do not number them; call pmctrace_frame, or "
        "name the bracket that runs once a frame with --frame-label LABEL");
}

void frames_view_find(frames *out, input *in, const options *opts) {
    int wants_start_up = opts->frames || (!opts->is_worst_frame && !opts->frame_number);
    frames_find(out, in, opts, wants_start_up ? WITH_START_UP : 0);
    input_check_filter(in);
    if (opts->frame_label) input_require_label(in, opts->frame_label);
    if (!out->passing) fail_without_frames(out, in, opts);
}

void frames_view(input *in, const options *opts, output *report, output *csv) {
    frames f;
    uint32_t measure = opts->sort ? measure_find_shared(in, opts->sort) : MEASURE_WALL;
    frames_view_find(&f, in, opts);
    results all;
    results_load(&all, in, &f);
    frame_totals_add_up(&all);
    results_free(&all);
    ranking list = list_frames(&f, measure == MEASURE_WALL ? NOT_FOUND : measure);
    if (csv) write_csv(csv, &list, in);
    if (report) print_worst(report, &f, &list, in, opts);
    else if (f.choice_note) warn("%s", f.choice_note);
    free(list.items);
    frames_free(&f);
}
