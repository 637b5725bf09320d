/* Each result hands a sum to its parent, and the outermost one in a frame takes all of those over. No self is needed,
   so the totals are known even where a self is not. */
#include "frames.h"

#include "../capture/pending.h"

#define HOLDS_FRAME 0x80000000u /* in a key, beside the frame's index */
#define NO_FRAME 0x7FFFFFFFu
#define AROUND_FRAMES 0x7FFFFFFEu /* the own work of a long call that holds some in frames */
#define EVERY_MEASURE ((1u << MAX_MEASURES) - 1)

typedef struct adder {
    frames *frames;
    const input *in;
    uint32_t file;
    pending waiting;
    ARRAY(uint64_t) gap_ends; /* for each frame, the latest end of a gap that began before the frame ended */
} adder;

static void commit(adder *a, const pending_sum *sum) {
    uint32_t index = sum->key & ~HOLDS_FRAME;
    if (index == AROUND_FRAMES) return;
    if (index != NO_FRAME) amounts_add(&a->frames->files.items[a->file].all.items[index].total, &sum->sum);
    else
        for (uint32_t m = 0; m < MAX_MEASURES; m++) a->frames->outside[m] += sum->sum.values[m];
}

static void hand_up(adder *a, uint64_t parent_id, const pending_sum *sum) {
    if (!parent_id) {
        commit(a, sum);
        return;
    }
    pending_list *list = pending_of(&a->waiting, parent_id);
    pending_sum *last = list->count ? &list->items[list->count - 1] : NULL;
    if (!last || (last->key ^ sum->key) & ~HOLDS_FRAME) last = PUSH(*list);
    last->key |= sum->key;
    amounts_add(&last->sum, &sum->sum);
}

/* Where a result is filtered out or lacks a measure, its children stand in for it. */
static amounts whole_of(const adder *a, const record *r, const pending_list *children) {
    amounts sum = {{0}, 0, 0};
    for (size_t i = 0; i < children->count; i++) amounts_add(&sum, &children->items[i].sum);
    if (r->refused_by) return sum;
    amounts own = amounts_of(a->in, r);
    for (uint32_t m = 0; m < MAX_MEASURES; m++)
        if (own.too_low >> m & 1) own.values[m] = sum.values[m];
    own.too_high = sum.too_high & own.too_low;
    if (r->result.flags & PMCTRACE_OVERLAPS) own.too_high = EVERY_MEASURE;
    /* Its wall time runs on while the thread does other work. */
    if (r->result.flags & PMCTRACE_SUSPENDED) own.too_high |= 1u << MEASURE_WALL;
    return own;
}

static long_call *add_long_call(adder *a, const record *r, const pending_list *children) {
    file_frames *file = &a->frames->files.items[a->file];
    long_call *call = PUSH(file->long_calls);
    uint32_t begun = frames_begun(file, r->result.start_ns);
    call->id = r->result.id;
    call->first = begun ? begun - 1 : 0;
    call->count = frames_begun(file, record_end_ns(r) - 1) - call->first;
    call->own = whole_of(a, r, children);
    for (size_t i = 0; i < children->count; i++) amounts_subtract(&call->own, &children->items[i].sum);
    return call;
}

static void add_result(adder *a, const record *r) {
    const file_frames *file = &a->frames->files.items[a->file];
    uint32_t index = frames_locate(a->frames, a->file, r), holds_frame = 0, holds_part = 0;
    int is_frame = index != NOT_FOUND && file->all.items[index].id == r->result.id;
    pending_list children;
    pending_take(&a->waiting, r->result.id, &children);
    for (size_t i = 0; i < children.count; i++) {
        holds_frame |= children.items[i].key & HOLDS_FRAME;
        holds_part |= children.items[i].key != NO_FRAME;
    }
    if (!is_frame && frames_are_spanned(a->frames, a->file, r)) {
        long_call *call = add_long_call(a, r, &children);
        call->is_loop = holds_frame || (holds_part && call->count > file->all.count / 2);
        if (holds_part) *PUSH(children) = (pending_sum){.key = AROUND_FRAMES, .sum = call->own};
        index = NOT_FOUND;
    }
    if (holds_part && !is_frame && (index == NOT_FOUND || holds_frame || frames_are_outlasted(file, index, r))) {
        for (size_t i = 0; i < children.count; i++) hand_up(a, r->result.parent_id, &children.items[i]);
    } else {
        pending_sum sum;
        sum.key = index == NOT_FOUND ? NO_FRAME : is_frame ? index | HOLDS_FRAME : index;
        sum.sum = whole_of(a, r, &children);
        hand_up(a, r->result.parent_id, &sum);
    }
    free(children.items);
}

static void add_gap(adder *a, const record *r) {
    const file_frames *file = &a->frames->files.items[a->file];
    uint64_t from_ns = r->result.start_ns, to_ns = from_ns || r->result.wall_ns ? record_end_ns(r) : UINT64_MAX;
    uint32_t first = frames_begun(file, from_ns);
    while (first && file->all.items[first - 1].to_ns >= from_ns) first--;
    if (first >= a->gap_ends.count) RESIZE(a->gap_ends, (size_t)first + 1);
    if (to_ns > a->gap_ends.items[first]) a->gap_ends.items[first] = to_ns;
}

/* The recording ended inside it, so its frame lacks it, unless it is a loop that lasts through frames. */
static void add_open(adder *a, const record *r) {
    file_frames *file = &a->frames->files.items[a->file];
    uint32_t index = frames_locate(a->frames, a->file, r);
    if (r->refused_by || index == NOT_FOUND || index + PIPELINE_DEPTH + 1 < file->all.count) return;
    file->all.items[index].total.too_low = EVERY_MEASURE;
}

/* In a gap, the parent that never came may be inside one that did, which has counted these already. */
static void commit_orphan(adder *a, pending_sum *sum) {
    const file_frames *file = &a->frames->files.items[a->file];
    if (sum->key < AROUND_FRAMES && file->all.items[sum->key].has_gap) sum->sum.too_high = EVERY_MEASURE;
    commit(a, sum);
}

static void finish_file(adder *a) {
    file_frames *file = &a->frames->files.items[a->file];
    uint64_t gap_end = 0;
    for (size_t i = 0; i < file->all.count; i++) {
        if (i < a->gap_ends.count && a->gap_ends.items[i] > gap_end) gap_end = a->gap_ends.items[i];
        if (gap_end && gap_end >= file->all.items[i].from_ns) file->all.items[i].has_gap = 1;
        if (file->all.items[i].has_gap) file->all.items[i].total.too_low = EVERY_MEASURE;
    }
    a->gap_ends.count = 0;
    for (size_t i = 0; i < a->waiting.slot_count; i++)
        for (size_t j = 0; j < a->waiting.slots[i].list.count; j++)
            commit_orphan(a, &a->waiting.slots[i].list.items[j]);
    pending_free(&a->waiting);
}

void frames_add_up(frames *f, input *in) {
    adder a = {0};
    batch b;
    a.frames = f;
    a.in = in;
    for (input_rewind(in, INPUT_ALL); input_next(in, &b);) {
        if (b.file != a.file) finish_file(&a);
        a.file = b.file;
        for (const record *r = b.records; r != b.records + b.record_count; r++) {
            if (record_is_gap(r)) add_gap(&a, r);
            else if (record_has_times(r)) add_result(&a, r);
            else add_open(&a, r);
        }
    }
    finish_file(&a);
    free(a.gap_ends.items);
}
