#include "frame_zones.h"

typedef struct inside {       /* what has come so far from inside one bracket */
    amounts direct;           /* of its children */
    ARRAY(uint32_t) new_sums; /* those that its children began */
} inside;

typedef struct target { /* these are sorted by file, then by start */
    frame_zones *zones;
    const frame *frame;
    uint64_t latest_end_ns; /* of this and the file's earlier ones */
} target;

delay *delays_find(const delay_list *list, const delay *like) {
    for (size_t i = 0; i < list->count; i++) {
        delay *one = &list->items[i];
        if (one->kind == like->kind && one->reason == like->reason && one->other == like->other) return one;
    }
    return NULL;
}

void delays_add(delay_list *list, const delay *more) {
    delay *same = delays_find(list, more);
    if (!same) {
        *PUSH(*list) = *more;
        return;
    }
    same->count += more->count;
    same->ns += more->ns;
    if (more->longest_ns <= same->longest_ns) return;
    same->longest_ns = more->longest_ns;
    same->longest = more->longest;
}

static void add_waits(zone_sum *sum, const waits *w, uint32_t thread, uint64_t zone_id, period part) {
    wait_range range = waits_between(w, thread, part.from_ns, part.to_ns);
    for (const thread_wait *one = range.first; one != range.end; one++) {
        if (one->zone_id != zone_id || one->path == ZONE_NOT_KNOWN) continue;
        /* Even an idle CPU takes a moment to run a thread. That is part of what blocking costs. */
        int is_prompt = !one->is_preempted && one->end_ns - one->ready_ns < 200000;
        uint64_t split_ns = is_prompt ? one->end_ns : one->ready_ns;
        uint64_t blocked_ns = period_overlap_ns((period){one->start_ns, split_ns}, part);
        uint64_t ready_ns = period_overlap_ns((period){split_ns, one->end_ns}, part);
        delay blocked = {DELAY_BLOCKED, one->reason, one->other, 1, blocked_ns, blocked_ns, one};
        delay ready = {DELAY_READY, PMCTRACE_REASON_UNKNOWN, OTHER_NOT_KNOWN, 1, ready_ns, ready_ns, one};
        if (one->is_preempted) {
            ready.kind = DELAY_PREEMPTED;
            ready.other = one->other;
        }
        if (blocked_ns) delays_add(&sum->delays, &blocked);
        if (ready_ns) delays_add(&sum->delays, &ready);
    }
}

static void free_inside(inside *children) {
    if (children) free(children->new_sums.items);
    free(children);
}

static void add_call(zone_sum *sum, const result *r, const amounts *self, period part) {
    const pmctrace_result *call = &r->record->result;
    if (sum->thread != r->record->thread) sum->thread = NOT_FOUND;
    if (self->values[MEASURE_WALL] >= sum->longest_ns) {
        sum->longest_ns = self->values[MEASURE_WALL];
        sum->row = r->row;
    }
    sum->calls++;
    sum->items += call->items;
    amounts_add(&sum->self, self);
    if (part.from_ns - call->start_ns > sum->before_ns) sum->before_ns = part.from_ns - call->start_ns;
    if (record_end_ns(r->record) - part.to_ns > sum->after_ns) sum->after_ns = record_end_ns(r->record) - part.to_ns;
    sum->is_suspended |= (call->flags & PMCTRACE_SUSPENDED) != 0;
    sum->is_uncertain |= (call->flags & (PMCTRACE_OVERLAPS | PMCTRACE_LOST_CHILD)) != 0;
}

/* Nothing says how a zone's counts were spread over its time, so a part has only a wall time. */
static amounts amounts_in(const result *r, period part) {
    amounts own = r->sums.own;
    own.values[MEASURE_WALL] = part.to_ns - part.from_ns;
    if (own.values[MEASURE_WALL] < r->record->result.wall_ns) own.too_low = EVERY_MEASURE;
    own.too_low &= ~(1u << MEASURE_WALL);
    return own;
}

static void add_result(const target *to, const result *r, const waits *w) {
    frame_zones *z = to->zones;
    const pmctrace_result *call = &r->record->result;
    period part = {call->start_ns > to->frame->from_ns ? call->start_ns : to->frame->from_ns,
                   record_end_ns(r->record) < to->frame->to_ns ? record_end_ns(r->record) : to->frame->to_ns};
    amounts own = amounts_in(r, part), self = own;
    inside *children = id_map_take(&z->parents, call->id).pointer, *siblings = NULL;
    if (children) amounts_subtract(&self, &children->direct);
    if (children) self.too_low |= children->direct.too_low;
    if (record_has_parent(r->record)) {
        id_value *outer = id_map_get(&z->parents, call->parent_id);
        if (!outer->pointer) outer->pointer = allocate(1, sizeof(inside));
        siblings = outer->pointer;
        amounts_add(&siblings->direct, &own);
    }

    if (r->record->thread == z->thread) z->in_zones_ns += self.values[MEASURE_WALL];
    if (!(r->record->refused_by & (INPUT_ANY_LABEL | INPUT_ANY_THREAD | INPUT_ANY_DURING))) {
        int is_own = z->thread == NOT_FOUND ? r->frame == z->index : r->record->thread == z->thread;
        const uint32_t key[] = {r->record->label, (uint32_t)is_own};
        uint32_t number = key_set_add(&z->numbers, key, sizeof key);
        if (number >= z->sums.count) {
            *PUSH(z->sums) =
                (zone_sum){.label = key[0], .is_own = is_own, .thread = r->record->thread, .parent = NOT_FOUND};
            if (siblings) *PUSH(siblings->new_sums) = number;
        }
        add_call(&z->sums.items[number], r, &self, part);
        add_waits(&z->sums.items[number], w, r->record->thread, call->id, part);
        for (size_t i = 0; children && i < children->new_sums.count; i++)
            z->sums.items[children->new_sums.items[i]].parent = number;
    }
    free_inside(children);
}

static void add_time_outside_zones(const target *to, const waits *w) {
    frame_zones *z = to->zones;
    const uint32_t key[] = {NOT_FOUND, 1};
    uint64_t length_ns = to->frame->to_ns - to->frame->from_ns;
    if (to->frame->id != ID_OF_MARK || z->thread >= w->in->threads.count ||
        !w->in->threads.items[z->thread].is_selected)
        return;
    if (w->in->filter->labels.count || w->in->filter->during.count) return;
    key_set_add(&z->numbers, key, sizeof key);
    zone_sum *sum = PUSH(z->sums);
    *sum = (zone_sum){
        .label = NOT_FOUND, .is_own = 1, .thread = z->thread, .parent = NOT_FOUND, .row = NOT_FOUND, .calls = 1};
    sum->self.values[MEASURE_WALL] = length_ns > z->in_zones_ns ? length_ns - z->in_zones_ns : 0;
    sum->self.too_low = EVERY_MEASURE & ~(1u << MEASURE_WALL);
    add_waits(sum, w, z->thread, 0, (period){to->frame->from_ns, to->frame->to_ns});
}

static int by_file_then_start(const void *left, const void *right) {
    const frame_zones *a = ((const target *)left)->zones, *b = ((const target *)right)->zones;
    return a->file != b->file ? ORDER(a->file, b->file) : ORDER(a->index, b->index);
}

static target *list_targets(frame_zones *list, size_t count, const frames *f) {
    target *targets = allocate(count, sizeof *targets);
    for (size_t i = 0; i < count; i++) {
        const frame *chosen = &f->files.items[list[i].file].all.items[list[i].index];
        list[i].thread = f->is_by_tag || f->are_slices ? NOT_FOUND : chosen->thread;
        targets[i] = (target){&list[i], chosen, chosen->to_ns};
    }
    sort_items(targets, count, sizeof *targets, by_file_then_start);
    for (size_t i = 1; i < count; i++)
        if (targets[i - 1].zones->file == targets[i].zones->file &&
            targets[i - 1].latest_end_ns > targets[i].latest_end_ns)
            targets[i].latest_end_ns = targets[i - 1].latest_end_ns;
    return targets;
}

static size_t targets_begun(const target *targets, size_t count, uint32_t file, uint64_t time_ns) {
    size_t low = 0, high = count;
    while (low < high) {
        const target *middle = &targets[low + (high - low) / 2];
        if (middle->zones->file < file || (middle->zones->file == file && middle->frame->from_ns < time_ns))
            low = (size_t)(middle - targets) + 1;
        else high = (size_t)(middle - targets);
    }
    return low;
}

void frame_zones_add_up(frame_zones *list, size_t count, results *t, const waits *w) {
    target *targets = list_targets(list, count, t->frames);
    const result *r;
    for (results_rewind(t); (r = results_next(t)) != NULL;) {
        if (!record_is_bracket(r->record) || record_is_gap(r->record)) continue;
        uint64_t start_ns = r->record->result.start_ns;
        size_t i = targets_begun(targets, count, r->file, record_end_ns(r->record));
        while (i-- && targets[i].zones->file == r->file && targets[i].latest_end_ns > start_ns)
            if (targets[i].frame->to_ns > start_ns) add_result(&targets[i], r, w);
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t e = 0; e < list[i].parents.capacity; e++) free_inside(list[i].parents.entries[e].value.pointer);
        id_map_clear(&list[i].parents);
        add_time_outside_zones(&targets[i], w);
    }
    free(targets);
}

const zone_sum *frame_zones_find(const frame_zones *z, uint32_t label, int is_own) {
    const uint32_t key[] = {label, (uint32_t)is_own};
    uint32_t number = key_set_find(&z->numbers, key, sizeof key);
    return number < z->sums.count ? &z->sums.items[number] : NULL;
}

void frame_zones_free(frame_zones *z) {
    for (size_t i = 0; i < z->sums.count; i++) free(z->sums.items[i].delays.items);
    free(z->sums.items);
    key_set_free(&z->numbers);
}
