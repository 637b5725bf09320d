#include "gather.h"

#include "recursion.h"

enum { FEWEST_FRAMES = 5 };

typedef struct reading { /* of one side */
    gathering *out;
    input *in;
    int side;
    key_set *numbers;      /* of the subjects, by kind and label */
    ARRAY(uint32_t) known; /* the same plus 1, by this input's label and the kind */
    pending inside;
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
    size_t index = (size_t)r->label * (LABEL_OVER_FRAMES + 1) + kind;
    if (index >= from->known.count) RESIZE(from->known, index + 1);
    if (!from->known.items[index]) from->known.items[index] = number_subject(from, kind, r->result.label) + 1;
    return &from->out->subjects.items[from->known.items[index] - 1];
}

static uint64_t shared_frames(const gathering *g) {
    return g->frame_counts[g->frame_counts[AFTER] < g->frame_counts[BEFORE] ? AFTER : BEFORE];
}

static void add_call(reading *from, subject_kind kind, uint32_t file, const record *r) {
    subject *to = subject_of(from, kind, r);
    uint64_t value;
    to->calls[from->side]++;
    for (uint32_t p = 0; p < from->out->pairing_count; p++) {
        if (!measure_read(from->in, r, from->out->pairings[p].measures[from->side], &value)) continue;
        run *calls = series_run(&to->sides[from->side][p], file);
        run_add(calls, calls->length, (double)value, FINE_STRETCHES);
    }
}

static void add_to_frame(reading *from, subject *to, uint32_t file, uint32_t place, const amounts *sum) {
    for (uint32_t p = 0; p < from->out->pairing_count; p++) {
        uint32_t measure = from->out->pairings[p].measures[from->side];
        if (sum->too_low >> measure & 1 || !measure_is_in_file(from->in, measure, file)) continue;
        run_add(series_run(&to->sides[from->side][p], file), place, (double)sum->values[measure],
                to->kind == WHOLE_FRAME ? FINE_STRETCHES : COARSE_STRETCHES);
    }
}

static void add_record(reading *from, uint32_t file, const record *r) {
    gathering *g = from->out;
    const frames *f = &g->frames[from->side];
    amounts added = {{0}, 0, 0};
    if (g->has_frames) added = recursion_add(&from->inside, from->in, r);
    if (r->refused_by) return;
    if (r->result.status != PMCTRACE_OK) {
        g->missing[from->side] +=
            record_is_gap(r) ? r->result.items + !r->result.items : r->result.status != PMCTRACE_OFF;
        return;
    }
    uint32_t index = g->has_frames ? frames_locate(f, file, r) : NOT_FOUND;
    if (g->has_frames && frames_are_spanned(f, file, r)) {
        add_call(from, LABEL_OVER_FRAMES, file, r);
    } else if (index == NOT_FOUND) {
        add_call(from, LABEL_PER_CALL, file, r);
    } else if (f->files.items[file].all.items[index].place < shared_frames(g)) {
        subject *to = subject_of(from, LABEL_PER_FRAME, r);
        to->calls[from->side]++;
        to->marks_frames |= f->files.items[file].all.items[index].id == r->result.id;
        add_to_frame(from, to, file, f->files.items[file].all.items[index].place, &added);
    }
}

static void add_whole_frames(reading *from) {
    frames *f = &from->out->frames[from->side];
    uint32_t number = number_subject(from, WHOLE_FRAME, "(whole frame)");
    subject *to = &from->out->subjects.items[number];
    frames_add_up(f, from->in);
    to->calls[from->side] = f->passing;
    for (uint32_t file = 0; file < f->files.count; file++)
        for (size_t i = 0; i < f->files.items[file].all.count; i++) {
            const frame *next = &f->files.items[file].all.items[i];
            if (next->place == NOT_FOUND) continue;
            /* A frame that lacks results keeps its place: the gaps are reported, and nothing passes with one. */
            amounts sum = next->total;
            sum.too_low = from->in->has_cpu_time ? 0 : 1u << MEASURE_CPU;
            from->out->counts_twice |= (sum.too_high & 1u << MEASURE_CPU) != 0;
            run_add(series_run(&from->out->wall_of_threads[from->side], file), next->place,
                    (double)sum.values[MEASURE_WALL], FINE_STRETCHES);
            if (from->out->wall_is_length) sum.values[MEASURE_WALL] = next->to_ns - next->from_ns;
            add_to_frame(from, to, file, next->place, &sum);
        }
}

/* A frame in which a label did not run counts, as 0. */
static void fill_frames(const gathering *g, const input *in, int side, subject *s) {
    for (uint32_t p = 0; p < g->pairing_count; p++) {
        if (!series_units(&s->sides[side][p])) continue;
        for (uint32_t file = 0; file < in->files.count; file++) {
            uint64_t count = g->frames[side].files.items[file].passing;
            if (count > shared_frames(g)) count = shared_frames(g);
            if (count && measure_is_in_file(in, g->pairings[p].measures[side], file))
                run_add(series_run(&s->sides[side][p], file), count - 1, 0, COARSE_STRETCHES);
        }
    }
}

static void read_side(gathering *g, input *in, int side, key_set *numbers) {
    reading from = {0};
    uint32_t file = 0;
    batch b;
    from.out = g;
    from.in = in;
    from.side = side;
    from.numbers = numbers;
    if (g->has_frames) add_whole_frames(&from);
    for (input_rewind(in, INPUT_ALL); input_next(in, &b); file = b.file) {
        if (b.file != file) pending_free(&from.inside);
        for (size_t i = 0; i < b.record_count; i++) add_record(&from, b.file, &b.records[i]);
    }
    for (size_t i = 0; i < g->subjects.count; i++)
        if (g->subjects.items[i].kind == LABEL_PER_FRAME) fill_frames(g, in, side, &g->subjects.items[i]);
    pending_free(&from.inside);
    free(from.known.items);
}

static void find_frames(gathering *g, input *in, int side, const char *label) {
    frames *f = &g->frames[side];
    frames_find(f, in, label);
    f->fills_pauses = 1;
    for (size_t i = 0; f->is_in_step && i < f->files.count; i++)
        if (f->files.items[i].passing > g->frame_counts[side]) g->frame_counts[side] = f->files.items[i].passing;
}

static int compare_subjects(const void *left, const void *right) {
    const subject *a = left, *b = right;
    return a->kind != b->kind ? ORDER(a->kind, b->kind) : strcmp(a->label, b->label);
}

void gather(gathering *out, input *in, input *baseline, const char *frame_label) {
    key_set numbers = {0};
    memset(out, 0, sizeof *out);
    pair_measures(out, in, baseline);
    find_frames(out, in, AFTER, frame_label);
    input_check_filter(in);
    if (frame_label) input_require_label(in, frame_label);
    find_frames(out, baseline, BEFORE, frame_label);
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
