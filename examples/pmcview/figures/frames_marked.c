#include "frames_marked.h"

void frames_marked_collect(file_frames *ends, const batch *b) {
    for (size_t i = 0; i < b->event_count; i++) {
        const thread_event *e = &b->events[i];
        if (e->kind != PMCTRACE_EVENT_FRAME || e->thread == NOT_FOUND) continue;
        *PUSH(ends->all) =
            (frame){.to_ns = e->time_ns, .id = ID_OF_MARK, .label = NOT_FOUND, .thread = e->thread, .number = e->count};
    }
}

static int compare_ends(const void *left, const void *right) {
    const frame *a = left, *b = right;
    return a->to_ns != b->to_ns ? ORDER(a->to_ns, b->to_ns) : ORDER(a->number, b->number);
}

static int reaches_past(const periods *set, uint64_t time_ns) {
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i].to_ns > time_ns) return 1;
    return 0;
}

/* The time after the last mark is usually the shutdown. It is a frame if the flight recorder saved it as a hang, or if
   the program died in it after twice as long as any frame took. */
static void add_unfinished(file_frames *file, const input_file *source, const frame *last, uint64_t longest_ns) {
    const saved_hitch *hang = mark_facts_find_hang(&source->marks, last->to_ns);
    uint64_t end_ns = hang ? hang->time.to_ns : source->end_ns;
    int has_died = source->is_incomplete && !source->is_damaged && longest_ns && end_ns > last->to_ns &&
                   end_ns - last->to_ns > 2 * longest_ns && !reaches_past(&source->pauses, last->to_ns) &&
                   !reaches_past(&source->marks.lost_in[MARK_FRAME], last->to_ns);
    if (!hang && !has_died) return;
    frame *added = PUSH(file->all);
    *added = *last;
    added->from_ns = last->to_ns;
    added->to_ns = end_ns;
    added->number++;
    added->is_unfinished = 1;
}

void frames_marked_join(file_frames *ends, const input_file *source, int wants_start_up) {
    frame before = {0};
    size_t count = 0;
    uint64_t longest_ns = 0;
    sort_items(ends->all.items, ends->all.count, sizeof(frame), compare_ends);
    for (size_t i = 0; i < ends->all.count; i++) {
        frame next = ends->all.items[i];
        next.from_ns = before.to_ns;
        next.is_start_up = !i && !next.number;
        int follows = i && next.number == before.number + 1;
        if (follows || (next.is_start_up && wants_start_up)) ends->all.items[count++] = next;
        if (follows && next.to_ns - next.from_ns > longest_ns) longest_ns = next.to_ns - next.from_ns;
        before = next;
    }
    ends->all.count = count;
    ends->is_marked = 1;
    before.is_start_up = 0;
    add_unfinished(ends, source, &before, longest_ns);
}
