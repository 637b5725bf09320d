#include "gather.h"

#include "../figures/frame_totals.h"

typedef struct reading { /* of one side */
    gathering *out;
    input *in;
    int side;
    key_set *numbers;      /* of the subjects, by kind and label */
    ARRAY(uint32_t) known; /* the same plus 1, by this input's label and the kind */
    results table;
} reading;

static void pair_measures(gathering *g, const input *in, const input *baseline) {
    for (uint32_t m = 0; m < measure_count(in); m++) {
        pairing pair = {{measure_named(baseline, measure_name(in, m)), m}, measure_name(in, m)};
        if (pair.measures[BEFORE] != NOT_FOUND) g->pairings[g->pairing_count++] = pair;
    }
}

static uint32_t number_subject(reading *from, subject_kind kind, const char *label) {
    char *key = format_text("%d%s", (int)kind, label);
    uint32_t number = key_set_add_text(from->numbers, key);
    free(key);
    if (number >= from->out->subjects.count) {
        subject *added = PUSH(from->out->subjects);
        added->label = label;
        added->kind = kind;
        for (int s = BEFORE; s <= AFTER; s++) added->sides[s] = allocate(from->out->pairing_count, sizeof(series));
    }
    return number;
}

static subject *subject_of(reading *from, subject_kind kind, const record *r) {
    size_t index = (size_t)r->label * (LABEL_PER_CALL + 1) + kind;
    if (index >= from->known.count) RESIZE(from->known, index + 1);
    if (!from->known.items[index]) from->known.items[index] = number_subject(from, kind, r->result.label) + 1;
    return &from->out->subjects.items[from->known.items[index] - 1];
}

static void add_call(reading *from, uint32_t file, const record *r) {
    subject *to = subject_of(from, LABEL_PER_CALL, r);
    uint64_t value;
    to->calls[from->side]++;
    for (uint32_t p = 0; p < from->out->pairing_count; p++) {
        if (!measure_read(from->in, r, from->out->pairings[p].measures[from->side], &value)) continue;
        run *calls = series_run(&to->sides[from->side][p], file);
        run_add(calls, calls->length, (double)value, FINE_STRETCHES);
    }
}

typedef struct portion {   /* of some work, which is shared evenly among frames */
    uint32_t place, count; /* the frames that get some, of those that pass the filter */
    uint32_t among;        /* how many share it */
} portion;

static void add_portion(const gathering *g, run *to, portion at, uint64_t value, int is_whole) {
    double each = (double)value / at.among;
    uint64_t compared = at.place < shared_frames(g) ? shared_frames(g) - at.place : 0;
    if (compared && compared < at.count) to->left_out += each * (double)(at.count - compared);
    if (is_whole) run_add_to_each(to, at.place, at.count, each, EVERY_UNIT);
    else run_add_to_each(to, at.place, compared < at.count ? compared : at.count, each, COARSE_STRETCHES);
}

static void add_to_frames(reading *from, subject *to, uint32_t file, portion at, const amounts *sum) {
    for (uint32_t p = 0; p < from->out->pairing_count; p++) {
        uint32_t measure = from->out->pairings[p].measures[from->side];
        if (sum->too_low >> measure & 1 || !measure_is_in_file(from->in, measure, file)) continue;
        add_portion(from->out, series_run(&to->sides[from->side][p], file), at, sum->values[measure],
                    to->kind == WHOLE_FRAME);
    }
}

/* The whole frame is the first subject. */
static void add_to_whole(reading *from, uint32_t file, portion at, amounts sum, uint64_t length_ns) {
    gathering *g = from->out;
    add_portion(g, series_run(&g->wall_of_threads[from->side], file), at, sum.values[MEASURE_WALL], 1);
    if (g->wall_is_length) sum.values[MEASURE_WALL] = length_ns;
    /* A frame that lacks results keeps its place: the gaps are reported, and nothing passes with one. */
    sum.too_low = from->in->has_cpu_time ? 0 : 1u << MEASURE_CPU;
    add_to_frames(from, &g->subjects.items[0], file, at, &sum);
}

static void add_long_call(reading *from, uint32_t file, const record *r, const result *call, amounts added) {
    frame_span span = frames_spanned(&from->out->frames[from->side].files.items[file], r);
    const frame *spanned = from->out->frames[from->side].files.items[file].all.items + span.first;
    portion at = {NOT_FOUND, 0, span.count};
    for (uint32_t i = 0; i < span.count; i++)
        if (spanned[i].place != NOT_FOUND && !at.count++) at.place = spanned[i].place;
    if (at.count && !call->is_loop) add_to_whole(from, file, at, call->sums.rest, 0);
    if (at.place >= shared_frames(from->out)) return;
    subject *to = subject_of(from, call->is_loop ? LOOP_PER_FRAME : LABEL_PER_FRAME, r);
    if (call->is_loop) {
        added = call->sums.rest;
        added.too_low |= 1u << MEASURE_WALL; /* that is only the time for which it had nothing to do */
    }
    to->calls[from->side]++;
    add_to_frames(from, to, file, at, &added);
}

static void add_cut_call(reading *from, uint32_t file, const record *r) {
    const frames *f = &from->out->frames[from->side];
    uint32_t index = from->out->has_frames ? frames_locate(f, file, r) : NOT_FOUND;
    if (index == NOT_FOUND || f->files.items[file].all.items[index].place < shared_frames(from->out))
        subject_of(from, index == NOT_FOUND ? LABEL_PER_CALL : LABEL_PER_FRAME, r)->cut_calls[from->side]++;
}

static void add_record(reading *from, const result *row) {
    gathering *g = from->out;
    const frames *f = &g->frames[from->side];
    const record *r = row->record;
    const result *call = g->has_frames && row->is_long ? row : NULL;
    uint32_t file = row->file;
    amounts added = row->sums.for_label;
    if (r->is_partly_during) add_cut_call(from, file, r);
    if (r->refused_by) return;
    if (r->result.status != PMCTRACE_OK) {
        g->missing[from->side] +=
            record_is_gap(r) ? r->result.items + !r->result.items : r->result.status != PMCTRACE_OFF;
        return;
    }
    uint32_t index = g->has_frames ? frames_locate(f, file, r) : NOT_FOUND;
    if (call) {
        add_long_call(from, file, r, call, added);
    } else if (index == NOT_FOUND) {
        add_call(from, file, r);
    } else if (f->files.items[file].all.items[index].place < shared_frames(g)) {
        subject *to = subject_of(from, LABEL_PER_FRAME, r);
        to->calls[from->side]++;
        to->marks_frames |= f->files.items[file].all.items[index].id == r->result.id;
        add_to_frames(from, to, file, (portion){f->files.items[file].all.items[index].place, 1, 1}, &added);
    }
}

static void add_whole_frames(reading *from) {
    frames *f = &from->out->frames[from->side];
    uint32_t number = number_subject(from, WHOLE_FRAME, "(whole frame)");
    subject *to = &from->out->subjects.items[number];
    frame_totals_add_up(&from->table);
    to->calls[from->side] = f->passing;
    for (uint32_t file = 0; file < f->files.count; file++)
        for (size_t i = 0; i < f->files.items[file].all.count; i++) {
            const frame *next = &f->files.items[file].all.items[i];
            if (next->place == NOT_FOUND) continue;
            from->out->counts_twice |= (next->total.too_high & 1u << MEASURE_CPU) != 0;
            add_to_whole(from, file, (portion){next->place, 1, 1}, next->total, next->to_ns - next->from_ns);
        }
}

/* A frame in which a label did not run counts, as 0. So do all of the baseline's for a loop that is new. */
static void fill_frames(const gathering *g, const input *in, int side, subject *s) {
    if (s->kind != LABEL_PER_FRAME && s->kind != LOOP_PER_FRAME) return;
    int is_new_loop = s->kind == LOOP_PER_FRAME && !s->calls[side];
    for (uint32_t p = 0; p < g->pairing_count; p++) {
        if (!series_units(&s->sides[is_new_loop ? AFTER : side][p])) continue;
        if (!series_units(&g->subjects.items[0].sides[side][p])) continue;
        for (uint32_t file = 0; file < in->files.count; file++)
            if (measure_is_in_file(in, g->pairings[p].measures[side], file))
                run_add(series_run(&s->sides[side][p], file), shared_frames(g) - 1, 0, COARSE_STRETCHES);
    }
}

static void read_side(gathering *g, input *in, int side, key_set *numbers) {
    reading from = {0};
    const result *row;
    from.out = g;
    from.in = in;
    from.side = side;
    from.numbers = numbers;
    results_load(&from.table, in, &g->frames[side]);
    if (g->has_frames) add_whole_frames(&from);
    for (results_rewind(&from.table); (row = results_next(&from.table)) != NULL;) add_record(&from, row);
    for (size_t i = 0; i < g->subjects.count; i++) fill_frames(g, in, side, &g->subjects.items[i]);
    results_free(&from.table);
    free(from.known.items);
}

static void find_frames(gathering *g, input *in, int side, const options *opts) {
    frames *f = &g->frames[side];
    frames_free(f);
    frames_find(f, in, opts, g->frames[!side].choices);
    g->fewest_frames[side] = g->most_frames[side] = 0;
    f->fills_pauses = 1;
    for (size_t i = 0; f->is_in_step && i < f->files.count; i++) {
        uint64_t count = f->files.items[i].passing;
        if (!i || count < g->fewest_frames[side]) g->fewest_frames[side] = count;
        if (count > g->most_frames[side]) g->most_frames[side] = count;
    }
}

static int compare_subjects(const void *left, const void *right) {
    const subject *a = left, *b = right;
    return a->kind != b->kind ? ORDER(a->kind, b->kind) : strcmp(a->label, b->label);
}

void gather(gathering *out, input *in, input *baseline, const options *opts) {
    key_set numbers = {0};
    memset(out, 0, sizeof *out);
    pair_measures(out, in, baseline);
    find_frames(out, in, AFTER, opts);
    input_check_filter(in);
    if (opts->frame_label) input_require_label(in, opts->frame_label);
    find_frames(out, baseline, BEFORE, opts);
    /* Whether two threads' frames overlap is a matter of timing, and both sides must choose alike. */
    if (out->frames[BEFORE].choices & ~out->frames[AFTER].choices) find_frames(out, in, AFTER, opts);
    out->has_frames =
        shared_frames(out) >= FEWEST_FRAMES && out->frames[BEFORE].is_by_tag == out->frames[AFTER].is_by_tag;
    out->wall_is_length = !filter_picks_work(in->filter);
    read_side(out, in, AFTER, &numbers);
    read_side(out, baseline, BEFORE, &numbers);
    sort_items(out->subjects.items, out->subjects.count, sizeof *out->subjects.items, compare_subjects);
    key_set_free(&numbers);
}

void gather_free(gathering *g) {
    for (int side = BEFORE; side <= AFTER; side++) {
        for (size_t i = 0; i < g->subjects.count; i++) {
            for (uint32_t p = 0; p < g->pairing_count; p++) series_free(&g->subjects.items[i].sides[side][p]);
            free(g->subjects.items[i].sides[side]);
        }
        series_free(&g->wall_of_threads[side]);
        frames_free(&g->frames[side]);
    }
    free(g->subjects.items);
}
