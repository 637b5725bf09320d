#include "results.h"

enum {
    /* Set as the row is read, from the record and its children. */
    HAS_VALUES = 1 << 0,   /* it is OK and passes the filter */
    HAS_CPU_TIME = 1 << 1, /* and it has a CPU time too */
    IS_FRAME = 1 << 2,
    HOLDS_FRAME = 1 << 3,
    HOLDS_FRAMED_WORK = 1 << 4,
    IS_LONG = 1 << 5,
    IS_LOOP = 1 << 6,
    IS_CONTAINER = 1 << 7,
    NEVER_ENDED = 1 << 8,
    IS_SPLIT = 1 << 9,
    /* Set afterwards, from its parent. */
    IS_COVERED = 1 << 10,
    CPU_TIME_IS_COVERED = 1 << 11,
    IS_ORPHAN = 1 << 12
};

typedef struct loader { /* of one file */
    results *table;
    uint32_t file;
    /* By a parent's id: 1 + the row of its latest child. Until the parent comes, each child's cell in the parent column
       holds the same for the child before it, or 0. */
    id_map waiting;
    periods gaps;
    uint32_t lag; /* the most frames by which a tagged bracket began after its frame did */
} loader;

/* Gives each child in that list its parent. Returns the flags that the parent gets from them. */
static unsigned adopt_children(results *t, uint32_t list, uint32_t parent) {
    unsigned flags = 0;
    while (list) {
        uint32_t child = list - 1;
        list = t->parent[child];
        t->parent[child] = parent;
        flags |= t->flags[child] & (HOLDS_FRAME | HOLDS_FRAMED_WORK);
        if (t->flags[child] & IS_FRAME) flags |= HOLDS_FRAME;
        if (t->frame[child] != NOT_FOUND) flags |= HOLDS_FRAMED_WORK;
    }
    return flags;
}

static void wait_for_parent(loader *l, const record *r, uint32_t row) {
    id_value *latest = id_map_get(&l->waiting, r->result.parent_id);
    l->table->parent[row] = latest->number;
    latest->number = row + 1;
}

/* Sets the frame that a bracket is in, unless its parent takes it to another. Returns its flags. */
static unsigned place_bracket(loader *l, const record *r, uint32_t row, unsigned flags) {
    const frames *f = l->table->frames;
    file_frames *file = &f->files.items[l->file];
    uint32_t index = frames_locate(f, l->file, r);
    marks_held held = frames_marks_held(file, r);
    if (held == HOLDS_MARKS) flags |= HOLDS_FRAME | HOLDS_FRAMED_WORK;
    if (index != NOT_FOUND && file->all.items[index].id == r->result.id) {
        file->all.items[index].row = row;
        flags |= IS_FRAME;
    } else if (frames_are_spanned(f, l->file, r)) {
        int is_most_of_run = frames_spanned(file, r).count > file->all.count / 2;
        flags |= flags & HOLDS_FRAME || (flags & HOLDS_FRAMED_WORK && is_most_of_run) ? IS_LONG | IS_LOOP : IS_LONG;
        index = NOT_FOUND;
    }
    if (flags & HOLDS_FRAMED_WORK && !(flags & IS_FRAME) &&
        (index == NOT_FOUND || flags & HOLDS_FRAME || frames_are_outlasted(file, index, r)))
        return flags | IS_CONTAINER;

    l->table->frame[row] = index;
    if (held == HOLDS_ONE_MARK) flags |= IS_SPLIT;
    uint32_t begun = index != NOT_FOUND && r->result.tag ? frames_begun(file, r->result.start_ns) : 0;
    if (begun && begun - 1 > index && begun - 1 - index > l->lag) l->lag = begun - 1 - index;
    return flags;
}

/* The recording ended inside this bracket. Its frame lacks it, unless it is a loop that has lasted through frames. */
static unsigned place_open_bracket(loader *l, const record *r, uint32_t row, unsigned flags) {
    const frames *f = l->table->frames;
    uint32_t index = frames_locate(f, l->file, r);
    if (index != NOT_FOUND && index + PIPELINE_DEPTH + 1 >= f->files.items[l->file].all.count)
        l->table->frame[row] = index;
    return flags | IS_CONTAINER;
}

static void add_row(loader *l, const record *r) {
    results *t = l->table;
    uint32_t row = t->count++;
    t->parent[row] = NO_PARENT;
    t->frame[row] = NOT_FOUND;
    if (record_is_gap(r)) periods_add(&l->gaps, r->result.start_ns, record_end_ns(r) ? record_end_ns(r) : UINT64_MAX);
    if (!record_is_bracket(r)) return;

    unsigned flags = adopt_children(t, id_map_take(&l->waiting, r->result.id).number, row);
    if (record_has_parent(r)) wait_for_parent(l, r, row);
    if (record_counts(r)) flags |= r->result.has_cpu_time ? HAS_VALUES | HAS_CPU_TIME : HAS_VALUES;
    if (record_has_times(r)) flags = place_bracket(l, r, row, flags);
    else if (record_is_gap(r)) flags |= NEVER_ENDED | IS_CONTAINER;
    else flags = place_open_bracket(l, r, row, flags);
    t->flags[row] = (uint16_t)flags;
}

/* Work that is tagged for a frame may run until `lag` more frames have gone by, so a gap there touches it too. */
static void mark_gaps(loader *l) {
    const input_file *source = &l->table->in->files.items[l->file];
    const file_frames *file = &l->table->frames->files.items[l->file];
    int is_cut_short = source->is_incomplete && !source->is_damaged;
    if (source->is_damaged) periods_add(&l->gaps, 0, UINT64_MAX);
    periods_join(&l->gaps);
    for (size_t i = 0; i < file->all.count; i++) {
        frame *one = &file->all.items[i];
        uint64_t to_ns = file->all.items[i + l->lag < file->all.count ? i + l->lag : file->all.count - 1].to_ns;
        if (to_ns < one->to_ns) to_ns = one->to_ns;
        one->lacking = periods_touch(&l->gaps, one->from_ns, to_ns) ? LACKS_BY_LOSS : 0;
        if (periods_touch(&source->pause_bursts, one->from_ns, to_ns)) one->lacking |= LACKS_BY_PAUSE_BURST;
        else if (periods_touch(&source->pauses, one->from_ns, to_ns)) one->lacking |= LACKS_BY_PAUSE;
        /* A file that was cut short lacks what was still running, which may have begun in any of these frames. */
        if (one->is_unfinished || (is_cut_short && i + PIPELINE_DEPTH + 1 >= file->all.count))
            one->lacking |= LACKS_BY_END;
        one->has_gap = one->lacking != 0;
        one->total = (amounts){.too_low = one->has_gap ? EVERY_MEASURE : 0};
    }
}

static void finish_file(loader *l) {
    for (size_t i = 0; i < l->waiting.capacity; i++)
        adopt_children(l->table, l->waiting.entries[i].value.number, PARENT_NOT_SEEN);
    mark_gaps(l);
    id_map_clear(&l->waiting);
    free(l->gaps.items);
    *l = (loader){.table = l->table, .file = l->file + 1};
}

/* A bracket takes all that it holds to its own frame, unless it is a container. */
static void inherit(results *t, uint32_t row) {
    if (t->parent[row] == NO_PARENT) return;
    unsigned above = t->parent[row] == PARENT_NOT_SEEN ? IS_ORPHAN | IS_CONTAINER : t->flags[t->parent[row]];
    unsigned flags = t->flags[row];
    if (above & (IS_ORPHAN | NEVER_ENDED) && !(flags & IS_FRAME)) flags |= IS_ORPHAN;
    flags |= above & (IS_COVERED | CPU_TIME_IS_COVERED);
    if (!(above & (IS_CONTAINER | IS_SPLIT))) {
        t->frame[row] = t->frame[t->parent[row]];
        flags &= ~(unsigned)IS_CONTAINER;
        if (above & HAS_VALUES) flags |= IS_COVERED;
        if (above & HAS_CPU_TIME) flags |= CPU_TIME_IS_COVERED;
    }
    t->flags[row] = (uint16_t)flags;
}

/* Another program has written over a file since the pass that counted its records. */
static NO_RETURN void fail_as_changed(void) { fail("a capture changed while it was being read; run pmcview again"); }

void results_load(results *out, input *in, frames *f) {
    loader l = {.table = out};
    batch b;
    input_read_once(in);
    uint64_t count = in->record_count;
    if (count >= PARENT_NOT_SEEN) fail("this view takes up to 4 billion results; give it fewer or shorter captures");
    *out = (results){.in = in, .frames = f};
    out->parent = allocate((size_t)count, sizeof *out->parent);
    out->frame = allocate((size_t)count, sizeof *out->frame);
    out->flags = allocate((size_t)count, sizeof *out->flags);
    for (size_t file = 0; file < f->files.count; file++)
        for (size_t i = 0; i < f->files.items[file].all.count; i++) f->files.items[file].all.items[i].row = NOT_FOUND;

    for (input_rewind(in, INPUT_ALL); input_next(in, &b);) {
        while (l.file < b.file) finish_file(&l);
        if (b.record_count > count - out->count) fail_as_changed();
        for (size_t i = 0; i < b.record_count; i++) add_row(&l, &b.records[i]);
    }
    while (l.file < in->files.count) finish_file(&l);
    for (uint32_t row = out->count; row--;) inherit(out, row);
}

void results_rewind(results *t) {
    input_rewind(t->in, INPUT_ALL);
    nesting_clear(&t->nesting);
    t->next_in_batch = t->batch.record_count = 0;
    t->next_row = 0;
}

const result *results_next(results *t) {
    for (; t->next_in_batch == t->batch.record_count; t->next_in_batch = 0)
        if (!input_next(t->in, &t->batch)) return NULL;
    if (t->next_row == t->count) fail_as_changed();
    result *r = &t->current;
    r->record = &t->batch.records[t->next_in_batch++];
    r->file = t->batch.file;
    r->row = t->next_row++;
    r->frame = t->frame[r->row];
    if (r->frame != NOT_FOUND && r->frame >= t->frames->files.items[r->file].all.count) fail_as_changed();

    unsigned flags = t->flags[r->row];
    r->is_long = (flags & IS_LONG) != 0;
    r->is_loop = (flags & IS_LOOP) != 0;
    r->is_container = (flags & IS_CONTAINER) != 0;
    r->is_split = (flags & IS_SPLIT) != 0;
    r->is_orphan = (flags & IS_ORPHAN) != 0;
    r->outermost = flags & CPU_TIME_IS_COVERED ? 0 : flags & IS_COVERED ? 1u << MEASURE_CPU : EVERY_MEASURE;
    nesting_add(&t->nesting, t->in, r->record, &r->sums);
    return r;
}

void results_free(results *t) {
    free(t->parent);
    free(t->frame);
    free(t->flags);
    nesting_clear(&t->nesting);
}
