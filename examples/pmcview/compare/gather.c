#include "gather.h"

#include "../figures/results.h"

typedef struct reader { /* of one side */
    gathering *g;
    int side;
    key_set *keys;           /* numbers the subjects of both sides, by kind and label */
    ARRAY(uint32_t) numbers; /* the same numbers plus 1, by this side's label and the kind */
} reader;

static void find_shared_measures(gathering *g) {
    const input *in = g->inputs[AFTER], *baseline = g->inputs[BEFORE];
    for (uint32_t m = 0; m < MEASURE_COUNTERS + in->shared_counter_count; m++) {
        const char *name = measure_name(in, m);
        shared_measure shared = {name, steadiness_of(name), {measure_named(baseline, name), m}};
        if (shared.index[BEFORE] < MEASURE_COUNTERS + baseline->shared_counter_count)
            g->measures[g->store.measure_count++] = shared;
    }
}

static uint32_t number_subject(gathering *g, key_set *keys, subject_kind kind, const char *label) {
    char *key = format_text("%d%s", (int)kind, label);
    uint32_t number = key_set_add_text(keys, key);
    free(key);
    if (number == g->subjects.count) *PUSH(g->subjects) = (subject){.label = label, .kind = kind};
    return number;
}

/* Also counts the call, as kept or as cut. */
static subject *subject_of(reader *from, subject_kind kind, const record *r) {
    size_t index = (size_t)r->label * SUBJECT_KINDS + kind;
    if (index >= from->numbers.count) RESIZE(from->numbers, index + 1);
    if (!from->numbers.items[index])
        from->numbers.items[index] = number_subject(from->g, from->keys, kind, r->result.label) + 1;
    subject *found = &from->g->subjects.items[from->numbers.items[index] - 1];
    if (r->refused_by) found->cut_calls[from->side]++;
    else found->calls[from->side]++;
    return found;
}

/* A span with a count of 0 stands for the subject's next call. */
static void add_amounts(reader *from, series *to, span at, const amounts *work) {
    series_store *store = &from->g->store;
    double values[MAX_MEASURES];
    for (uint32_t m = 0; m < store->measure_count; m++)
        values[m] = (double)work->values[from->g->measures[m].index[from->side]];
    if (at.count) series_add(store, to, at, values);
    else series_add_call(store, to, at.run, values);
}

static void add_work(reader *from, subject *to, span at, const amounts *work, uint32_t lacking) {
    for (uint32_t m = 0; lacking && m < from->g->store.measure_count; m++)
        to->lacking |= (lacking >> from->g->measures[m].index[from->side] & 1) << m;
    add_amounts(from, &to->work, at, work);
}

static uint32_t run_of(const reader *from, uint32_t file) {
    return from->side == AFTER ? from->g->store.baseline_count + file : file;
}

/* The frames that share a result's work, among those that pass the filter. A long bracket's work is shared evenly, so
   *share is the part of it that falls to them. */
static span frames_of(const reader *from, const result *r, double *share) {
    const file_frames *file = &from->g->frames[from->side].files.items[r->file];
    uint32_t first = r->frame, count = 1;
    span at = {run_of(from, r->file), 0, 0};
    if (r->is_long) {
        first = frames_spanned(file, r->record).first;
        count = frames_spanned(file, r->record).count;
    }
    for (uint32_t i = first; i < first + count; i++)
        if (file->all.items[i].place != NOT_FOUND && !at.count++) at.first = file->all.items[i].place;
    *share = (double)at.count / count;
    return at;
}

static amounts scaled(amounts work, double share) {
    for (uint32_t m = 0; share < 1 && m < MAX_MEASURES; m++)
        work.values[m] = (uint64_t)((double)work.values[m] * share);
    return work;
}

static void add_to_frames(reader *from, const result *r, span at, double share) {
    gathering *g = from->g;
    uint32_t lacking = r->sums.own.too_low;
    amounts rest = scaled(r->sums.rest, share), for_label = scaled(r->sums.for_label, share);
    if (!filter_picks_work(g->inputs[AFTER]->filter)) rest.values[MEASURE_WALL] = 0; /* see add_frame_lengths */
    if (!r->is_loop) add_work(from, &g->subjects.items[WHOLE_FRAME], at, &rest, lacking);
    if (at.first >= g->paired_frames) return;
    if (r->is_loop) {
        /* Its own wall time is only the time for which it had nothing to do. */
        add_work(from, subject_of(from, LOOP_PER_FRAME, r->record), at, &rest, lacking | 1u << MEASURE_WALL);
        return;
    }
    if (!r->is_long) {
        uint64_t width = stretch_width(g->paired_frames, LABEL_STRETCHES);
        at.first -= at.first % width;
        at.count = (uint32_t)(at.first + width < g->paired_frames ? width : g->paired_frames - at.first);
    }
    subject *label = subject_of(from, LABEL_PER_FRAME, r->record);
    add_work(from, label, at, &for_label, lacking);
    add_amounts(from, &label->self, (span){at.run, 1, 0}, &r->sums.rest);
}

static void add_call(reader *from, const result *r) {
    span next_call = {run_of(from, r->file), 0, 0}, whole_run = {next_call.run, 1, 0};
    add_work(from, subject_of(from, LABEL_PER_CALL, r->record), next_call, &r->sums.own, r->sums.own.too_low);
    if (!from->g->has_frames) return;
    subject *outside = &from->g->subjects.items[OUTSIDE_FRAMES];
    outside->calls[from->side]++;
    add_work(from, outside, whole_run, &r->sums.rest, r->sums.own.too_low);
}

static void add_result(reader *from, const result *r) {
    gathering *g = from->g;
    const record *call = r->record;
    int is_in_frames = g->has_frames && (r->is_long || r->frame != NOT_FOUND);
    double share = 1;
    span at = {0, 1, 0};
    if (is_in_frames) at = frames_of(from, r, &share);
    if (call->is_partly_during && (!is_in_frames || (at.count && at.first < g->paired_frames)))
        subject_of(from, is_in_frames ? LABEL_PER_FRAME : LABEL_PER_CALL, call);
    if (call->refused_by) return;
    g->has_overlaps |= (call->result.flags & PMCTRACE_OVERLAPS) != 0;
    if (record_is_gap(call)) g->missing[from->side] += call->result.items ? call->result.items : 1;
    else if (call->result.status != PMCTRACE_OK) g->missing[from->side] += call->result.status != PMCTRACE_OFF;
    else if (!is_in_frames) add_call(from, r);
    else if (at.count) add_to_frames(from, r, at, share);
}

/* The whole frame's wall time is its length, unless the filter picks work inside it. */
static void add_frame_lengths(reader *from) {
    const frames *f = &from->g->frames[from->side];
    subject *whole = &from->g->subjects.items[WHOLE_FRAME];
    whole->calls[from->side] = f->passing;
    if (filter_picks_work(from->g->inputs[AFTER]->filter)) return;
    for (uint32_t file = 0; file < f->files.count; file++) {
        for (size_t i = 0; i < f->files.items[file].all.count; i++) {
            const frame *next = &f->files.items[file].all.items[i];
            amounts length = {.values = {[MEASURE_WALL] = next->to_ns - next->from_ns}};
            if (next->place != NOT_FOUND) add_work(from, whole, (span){run_of(from, file), 1, next->place}, &length, 0);
        }
    }
}

static void read_side(gathering *g, int side, key_set *keys) {
    reader from = {.g = g, .side = side, .keys = keys};
    results table;
    const result *r;
    results_load(&table, g->inputs[side], &g->frames[side]);
    for (results_rewind(&table); (r = results_next(&table)) != NULL;) add_result(&from, r);
    if (g->has_frames) add_frame_lengths(&from);
    results_free(&table);
    free(from.numbers.items);
}

static void find_frames(gathering *g, int side, const options *opts) {
    frames *f = &g->frames[side];
    frames_free(f);
    frames_find(f, g->inputs[side], opts, g->frames[!side].choices);
    f->fills_pauses = 1;
}

static void count_frames(gathering *g) {
    uint32_t run = 0;
    g->frame_counts = allocate(g->store.run_count, sizeof *g->frame_counts);
    for (const frames *f = g->frames; f != g->frames + 2; f++) {
        for (size_t file = 0; file < f->files.count; file++, run++) {
            uint64_t count = g->frame_counts[run] = f->is_in_step ? f->files.items[file].passing : 0;
            if (!run || count < g->paired_frames) g->paired_frames = count;
            if (count > g->most_frames) g->most_frames = count;
        }
    }
    g->has_frames = g->paired_frames >= FEWEST_FRAMES && g->frames[BEFORE].is_by_tag == g->frames[AFTER].is_by_tag;
}

void gather(gathering *out, input *in, input *baseline, const options *opts) {
    key_set keys = {0};
    memset(out, 0, sizeof *out);
    out->inputs[BEFORE] = baseline;
    out->inputs[AFTER] = in;
    out->store.baseline_count = (uint32_t)baseline->files.count;
    out->store.run_count = (uint32_t)(baseline->files.count + in->files.count);
    find_shared_measures(out);
    find_frames(out, AFTER, opts);
    input_check_filter(in);
    if (opts->frame_label) input_require_label(in, opts->frame_label);
    find_frames(out, BEFORE, opts);
    /* Whether two threads' frames overlap is a matter of timing, and both sides must choose the same thread. */
    if (out->frames[BEFORE].choices & ~out->frames[AFTER].choices) find_frames(out, AFTER, opts);
    count_frames(out);
    if (out->has_frames) {
        number_subject(out, &keys, WHOLE_FRAME, "(whole frame)");
        number_subject(out, &keys, OUTSIDE_FRAMES, "(outside frames)");
    }
    read_side(out, AFTER, &keys);
    read_side(out, BEFORE, &keys);
    key_set_free(&keys);
}

void gather_lengths(const gathering *g, const subject *s, uint64_t *lengths) {
    if (s->kind == LABEL_PER_CALL) {
        series_count_calls(&g->store, s->work, lengths);
        return;
    }
    for (uint32_t run = 0; run < g->store.run_count; run++)
        lengths[run] = s->kind == WHOLE_FRAME ? g->frame_counts[run] : s->kind == OUTSIDE_FRAMES ? 1 : g->paired_frames;
}

uint64_t gather_frame_number(const gathering *g, uint64_t place) {
    const file_frames *file = &g->frames[AFTER].files.items[0];
    for (size_t i = (size_t)place; i < file->all.count; i++)
        if (file->all.items[i].place == place) return file->all.items[i].number;
    return place;
}

void gather_free(gathering *g) {
    frames_free(&g->frames[BEFORE]);
    frames_free(&g->frames[AFTER]);
    series_store_free(&g->store);
    free(g->subjects.items);
    free(g->frame_counts);
}
