#include "waits.h"

#include "../base/text.h"

typedef struct mark { /* an event, in less memory */
    uint64_t time_ns;
    uint32_t thread;
    uint32_t value;        /* other_id, or a stack's first caller */
    uint32_t caller_count; /* of a stack */
    uint8_t kind, reason, is_cut;
} mark;

typedef ARRAY(mark) mark_list;

typedef struct joiner {
    waits *out;
    mark_list switches, wakes, stacks, lives;
    ARRAY(periods) lost_on_thread;
    periods *lost_in_file; /* with the pauses */
    period *span_of_file;
    int keeps_to_filter;
    uint64_t dropped;
    key_set ids; /* a file and an id for each thread, in the input's order */
} joiner;

static void see_loss(joiner *j, uint32_t file, const thread_event *e) {
    uint64_t end_ns = e->span_ns > UINT64_MAX - e->time_ns ? UINT64_MAX : e->time_ns + e->span_ns;
    RESIZE(j->lost_on_thread, j->out->in->threads.count);
    periods_add(e->thread == NOT_FOUND ? &j->lost_in_file[file] : &j->lost_on_thread.items[e->thread], e->time_ns,
                end_ns);
    if (e->thread != NOT_FOUND) *PUSH(j->out->gaps) = (wait_gap){file, e->thread, {e->time_ns, end_ns}};
    j->out->lost += e->count;
    j->out->has_gap = 1;
}

static void see_event(joiner *j, uint32_t file, const thread_event *e) {
    mark m = {e->time_ns, e->thread, e->other_id, 0, (uint8_t)e->kind, (uint8_t)e->reason, e->is_cut != 0};
    if (e->time_ns > j->span_of_file[file].to_ns) j->span_of_file[file].to_ns = e->time_ns;
    if (e->kind == PMCTRACE_EVENT_KEPT) j->span_of_file[file].from_ns = e->time_ns;
    if (e->kind == PMCTRACE_EVENT_WAITS_LOST) see_loss(j, file, e);
    if (e->thread == NOT_FOUND) return;
    if (e->kind == PMCTRACE_EVENT_THREAD_STARTED || e->kind == PMCTRACE_EVENT_THREAD_ENDED) *PUSH(j->lives) = m;
    /* A wait that the filter's end cuts then seems to last to the capture's end, so it still does not pass. */
    const period selected = j->out->in->files.items[file].selected;
    int is_outside = e->time_ns < selected.from_ns || e->time_ns > selected.to_ns;
    if (j->keeps_to_filter && is_outside) return;
    switch (e->kind) {
    case PMCTRACE_EVENT_BLOCKED:
    case PMCTRACE_EVENT_PREEMPTED:
    case PMCTRACE_EVENT_THREAD_ENDED:
    case PMCTRACE_EVENT_RESUMED: *PUSH(j->switches) = m; break;
    case PMCTRACE_EVENT_WOKEN: *PUSH(j->wakes) = m; break;
    case PMCTRACE_EVENT_WAIT_STACK:
        m.value = (uint32_t)j->out->callers.count;
        m.caller_count = e->caller_count;
        for (uint32_t i = 0; i < e->caller_count; i++) *PUSH(j->out->callers) = e->callers[i];
        *PUSH(j->stacks) = m;
        break;
    default: break;
    }
}

static int compare_marks(const void *left, const void *right) {
    const mark *a = left, *b = right;
    if (a->thread != b->thread) return ORDER(a->thread, b->thread);
    return a->time_ns != b->time_ns ? ORDER(a->time_ns, b->time_ns) : ORDER(a->kind, b->kind);
}

/* The recorder repeats what still holds, so that any stretch of a capture can stand alone. */
static void sort_and_drop_repeats(mark_list *list) {
    size_t count = 0;
    sort_items(list->items, list->count, sizeof *list->items, compare_marks);
    for (size_t i = 0; i < list->count; i++)
        if (!count || compare_marks(&list->items[count - 1], &list->items[i])) list->items[count++] = list->items[i];
    list->count = count;
}

static void read_events(joiner *j) {
    input *in = j->out->in;
    batch b;
    for (input_rewind(in, INPUT_ALL); input_next(in, &b);)
        for (size_t i = 0; i < b.event_count; i++) see_event(j, b.file, &b.events[i]);
    sort_and_drop_repeats(&j->switches);
    sort_and_drop_repeats(&j->wakes);
    sort_and_drop_repeats(&j->stacks);
    sort_and_drop_repeats(&j->lives);
    RESIZE(j->lost_on_thread, in->threads.count);
    for (size_t t = 0; t < in->threads.count; t++) {
        const uint32_t key[] = {in->threads.items[t].file, in->threads.items[t].id};
        key_set_add(&j->ids, key, sizeof key);
        periods_join(&j->lost_on_thread.items[t]);
    }
    for (size_t f = 0; f < in->files.count; f++) {
        const input_file *file = &in->files.items[f];
        for (size_t i = 0; i < file->pauses.count; i++) *PUSH(j->lost_in_file[f]) = file->pauses.items[i];
        if (file->is_damaged) periods_add(&j->lost_in_file[f], 0, UINT64_MAX);
        periods_join(&j->lost_in_file[f]);
        for (size_t i = 0; i < j->lost_in_file[f].count; i++)
            *PUSH(j->out->gaps) = (wait_gap){(uint32_t)f, NOT_FOUND, j->lost_in_file[f].items[i]};
        if (file->end_ns > j->span_of_file[f].to_ns) j->span_of_file[f].to_ns = file->end_ns;
    }
}

/* How many marks come before that thread and time. */
static size_t marks_before(const mark_list *list, uint32_t thread, uint64_t time_ns) {
    const mark key = {.time_ns = time_ns, .thread = thread};
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_marks(&list->items[middle], &key) < 0) low = middle + 1;
        else high = middle;
    }
    return low;
}

static const mark *first_mark_in(const mark_list *list, uint32_t thread, uint64_t from_ns, uint64_t to_ns) {
    size_t i = marks_before(list, thread, from_ns);
    return i < list->count && list->items[i].thread == thread && list->items[i].time_ns <= to_ns ? &list->items[i]
                                                                                                 : NULL;
}

/* The recorder gives only the ids of its own process, and on Linux may do so before it has found a new thread. Once a
   thread has ended, its id may be any program's. */
static uint32_t identify(const joiner *j, uint32_t file, const mark *m) {
    if (!m->value) return OTHER_NOT_KNOWN;
    if (m->value == PMCTRACE_OTHER_PROCESS) return OTHER_PROCESS;
    if (m->value == PMCTRACE_INTERRUPT) return OTHER_INTERRUPT;
    const uint32_t key[] = {file, m->value};
    uint32_t thread = key_set_find(&j->ids, key, sizeof key);
    if (thread == NOT_FOUND) return OTHER_UNNAMED;
    size_t after = marks_before(&j->lives, thread, m->time_ns);
    const mark *latest = after ? &j->lives.items[after - 1] : NULL;
    return latest && latest->thread == thread && latest->kind == PMCTRACE_EVENT_THREAD_ENDED ? OTHER_PROCESS : thread;
}

static int is_whole(const joiner *j, uint32_t thread, uint64_t from_ns, uint64_t to_ns) {
    return !periods_meet(&j->lost_on_thread.items[thread], from_ns, to_ns) &&
           !periods_meet(&j->lost_in_file[j->out->in->threads.items[thread].file], from_ns, to_ns);
}

static void drop_wait(joiner *j, uint32_t thread, uint64_t from_ns, uint64_t to_ns) {
    *PUSH(j->out->gaps) = (wait_gap){j->out->in->threads.items[thread].file, thread, {from_ns, to_ns}};
    j->dropped++;
    j->out->has_gap = 1;
}

/* `before` is the thread's previous RESUMED, and `back` the one that ends this wait. Either may be NULL. */
static void add_wait(joiner *j, const mark *before, const mark *left, const mark *back) {
    uint32_t file = j->out->in->threads.items[left->thread].file;
    thread_wait w = {.start_ns = left->time_ns, .ran_from_ns = left->time_ns, .thread = left->thread};
    w.end_ns = back ? back->time_ns : j->span_of_file[file].to_ns;
    uint64_t kept_from_ns = j->span_of_file[file].from_ns; /* a flight recorder has forgotten what came earlier */
    if (w.end_ns < kept_from_ns) return;
    if (w.start_ns < kept_from_ns) w.start_ns = w.ran_from_ns = kept_from_ns;
    if (!is_whole(j, w.thread, w.start_ns, w.end_ns)) {
        drop_wait(j, w.thread, w.start_ns, w.end_ns);
        return;
    }
    if (before && w.start_ns == left->time_ns && is_whole(j, w.thread, before->time_ns, w.start_ns))
        w.ran_from_ns = before->time_ns;
    w.is_open = !back;
    w.is_preempted = left->kind == PMCTRACE_EVENT_PREEMPTED;
    w.reason = w.is_preempted ? PMCTRACE_REASON_UNKNOWN : (pmctrace_wait_reason)left->reason;
    const mark *cause = w.is_preempted ? left : first_mark_in(&j->wakes, w.thread, w.start_ns, w.end_ns);
    w.ready_ns = w.is_preempted ? w.start_ns : cause ? cause->time_ns : w.end_ns;
    w.other = cause ? identify(j, file, cause) : OTHER_NOT_KNOWN;
    w.path = w.waker_path = ZONE_NOT_KNOWN;

    /* An earlier stack belongs to an earlier wait, even if that one was lost. */
    int is_first = left == j->switches.items || left[-1].thread != w.thread;
    uint64_t stack_from_ns = is_first ? 0 : left[-1].time_ns + 1;
    if (!is_whole(j, w.thread, stack_from_ns, w.start_ns)) stack_from_ns = w.start_ns;
    const mark *stack = first_mark_in(&j->stacks, w.thread, stack_from_ns, w.end_ns);
    if (stack) {
        w.first_caller = stack->value;
        w.caller_count = stack->caller_count;
        w.is_cut = stack->is_cut;
    }
    *PUSH(j->out->list) = w;
}

/* Takes the switches of one thread, and returns those of the next. */
static mark *join_thread(joiner *j, mark *m, const mark *end) {
    const mark *left = NULL, *before = NULL;
    for (uint32_t thread = m->thread; m != end && m->thread == thread; m++) {
        /* With a coarse clock, a thread may come back and leave again at the same time. */
        if (left && m + 1 != end && m[1].thread == thread && m[1].time_ns == m->time_ns &&
            m[1].kind == PMCTRACE_EVENT_RESUMED) {
            mark leaving = m[0];
            m[0] = m[1];
            m[1] = leaving;
        }
        if (m->kind == PMCTRACE_EVENT_RESUMED) {
            if (left) add_wait(j, before, left, m);
            else if (before) drop_wait(j, thread, before->time_ns, m->time_ns);
            before = m;
            left = NULL;
            continue;
        }
        if (left) drop_wait(j, thread, left->time_ns, m->time_ns);
        if (left || m->kind == PMCTRACE_EVENT_THREAD_ENDED) before = NULL;
        left = m->kind == PMCTRACE_EVENT_THREAD_ENDED ? NULL : m;
    }
    if (left) add_wait(j, before, left, NULL);
    return m;
}

static void warn_of_gap(const waits *w) {
    for (size_t i = 0; i < w->in->warnings.count; i++)
        if (text_matches("waits are missing*", w->in->warnings.items[i])) return;
    char *count = w->lost ? format_text(", at least %" PRIu64, w->lost) : copy_text("");
    text_list_add(&w->in->warnings,
                  "waits are missing%s: they lay across a pause, a burst of pauses or a damaged block, or the recorder "
                  "lost their events; "
                  "if it did, record fewer threads or switches, or on Linux raise ulimit -l",
                  count);
    free(count);
}

static void load(waits *out, input *in, int keeps_to_filter) {
    uint32_t has = 0;
    *out = (waits){.in = in};
    for (size_t f = 0; f < in->files.count; f++) has |= in->files.items[f].has;
    if (!(has & PMCTRACE_HAS_WAITS)) return;

    joiner j = {.out = out, .keeps_to_filter = keeps_to_filter};
    j.lost_in_file = allocate(in->files.count, sizeof *j.lost_in_file);
    j.span_of_file = allocate(in->files.count, sizeof *j.span_of_file);
    read_events(&j);
    for (size_t i = 0; i < j.switches.count;)
        i = (size_t)(join_thread(&j, &j.switches.items[i], j.switches.items + j.switches.count) - j.switches.items);
    if (j.dropped > out->lost) out->lost = j.dropped; /* the recorder may have counted the same ones */
    if (out->has_gap) warn_of_gap(out);

    for (size_t t = 0; t < j.lost_on_thread.count; t++) free(j.lost_on_thread.items[t].items);
    for (size_t f = 0; f < in->files.count; f++) free(j.lost_in_file[f].items);
    free(j.lost_on_thread.items);
    free(j.lost_in_file);
    free(j.span_of_file);
    free(j.switches.items);
    free(j.wakes.items);
    free(j.stacks.items);
    free(j.lives.items);
    key_set_free(&j.ids);
}

void waits_load(waits *out, input *in) { load(out, in, 0); }
void waits_load_filtered(waits *out, input *in) { load(out, in, 1); }

static int has_waking_thread(const thread_wait *one) { return !one->is_preempted && waits_is_thread(one->other); }

/* Switches and zones are timed by different clocks, so the middle of a wait tells its zone more surely than an end. */
void waits_find_zones(waits *w) {
    ARRAY(whereabouts) questions = {0};
    for (size_t i = 0; i < w->list.count; i++) {
        const thread_wait *one = &w->list.items[i];
        uint64_t middle_ns = one->start_ns + (one->end_ns - one->start_ns) / 2;
        *PUSH(questions) = (whereabouts){.from_ns = middle_ns, .to_ns = middle_ns, .thread = one->thread};
        if (has_waking_thread(one))
            *PUSH(questions) = (whereabouts){.from_ns = one->ready_ns, .to_ns = one->ready_ns, .thread = one->other};
    }
    zone_paths_find(&w->paths, w->in, questions.items, questions.count);
    for (size_t i = 0, next = 0; next < questions.count; i++) {
        thread_wait *one = &w->list.items[i];
        one->zone_id = questions.items[next].zone_id;
        one->passes_tags = questions.items[next].passes_tags;
        one->path = questions.items[next++].path;
        if (has_waking_thread(one) && next < questions.count) one->waker_path = questions.items[next++].path;
    }
    free(questions.items);
}

/* The first wait that is of a later thread, or of this one and has not ended (or has not begun) by then. */
static const thread_wait *first_wait_after(const waits *w, uint32_t thread, uint64_t time_ns, int by_start) {
    size_t low = 0, high = w->list.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const thread_wait *one = &w->list.items[middle];
        int is_earlier = by_start ? one->start_ns < time_ns : one->end_ns <= time_ns;
        if (one->thread < thread || (one->thread == thread && is_earlier)) low = middle + 1;
        else high = middle;
    }
    return w->list.count ? w->list.items + low : NULL;
}

wait_range waits_between(const waits *w, uint32_t thread, uint64_t from_ns, uint64_t to_ns) {
    wait_range range = {first_wait_after(w, thread, from_ns, 0), first_wait_after(w, thread, to_ns, 1)};
    if (range.end && range.end < range.first) range.end = range.first;
    return range;
}

uint64_t waits_running_ns(const waits *w, uint32_t thread, uint64_t from_ns, uint64_t to_ns) {
    uint64_t total_ns = 0;
    wait_range later = waits_between(w, thread, from_ns, UINT64_MAX);
    for (const thread_wait *one = later.first; one != later.end && one->ran_from_ns < to_ns; one++)
        total_ns += period_overlap_ns((period){one->ran_from_ns, one->start_ns}, (period){from_ns, to_ns});
    return total_ns;
}

int waits_are_whole(const waits *w, uint32_t file, uint32_t thread, uint64_t from_ns, uint64_t to_ns) {
    for (size_t i = 0; i < w->gaps.count; i++) {
        const wait_gap *gap = &w->gaps.items[i];
        int is_same_thread = gap->thread == thread || gap->thread == NOT_FOUND || thread == NOT_FOUND;
        if (gap->file == file && is_same_thread && period_overlap_ns(gap->time, (period){from_ns, to_ns})) return 0;
    }
    return 1;
}

int waits_pass_filter(const waits *w, const thread_wait *one) {
    const input *in = w->in;
    const input_thread *thread = &in->threads.items[one->thread];
    const period selected = in->files.items[thread->file].selected;
    uint32_t label = zone_paths_label(&w->paths, one->path);
    if (!thread->is_selected || one->start_ns < selected.from_ns || one->end_ns > selected.to_ns) return 0;
    if (in->during && !periods_hold(&in->during[thread->file], one->start_ns, one->end_ns)) return 0;
    if (in->filter->tags.count && !one->passes_tags) return 0;
    return !in->filter->labels.count || (label != NOT_FOUND && in->labels.items[label].is_selected);
}

void waits_free(waits *w) {
    free(w->list.items);
    free(w->callers.items);
    free(w->gaps.items);
    zone_paths_free(&w->paths);
}

const char *waits_reason_name(pmctrace_wait_reason reason) {
    static const char *const names[] = {"",          "lock",        "sleep",        "paging", "I/O", "kernel lock",
                                        "suspended", "remote call", "interruptible"};
    return (size_t)reason < COUNT_OF(names) ? names[reason] : "";
}

char *waits_other_name(const input *in, uint32_t other) {
    if (waits_is_thread(other)) return input_thread_name(in, other);
    return copy_text(other == OTHER_PROCESS     ? "another process"
                     : other == OTHER_INTERRUPT ? "an interrupt"
                     : other == OTHER_UNNAMED   ? "a short-lived thread"
                                                : "");
}

const char *waits_remedy(const input_file *file) {
    if (!(file->has & PMCTRACE_HAS_WAITS))
        return "This capture has no waits. To tell blocked from preempted, record with pmctrace_record and a path; "
               "Windows also needs a counter or samples.";
    if (!(file->has & PMCTRACE_HAS_WAIT_CAUSES))
        return "To see why a thread was blocked, who woke it and who took its CPU, record as root, with tracefs "
               "mounted at /sys/kernel/tracing.";
    return NULL;
}
