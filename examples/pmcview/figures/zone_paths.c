#include "zone_paths.h"

#include "../base/text.h"

typedef struct time_open { /* of one label at one depth, in a question's period */
    uint32_t label, depth;
    uint64_t ns;
} time_open;

typedef ARRAY(time_open) open_times;

typedef struct entry { /* these are sorted by thread, then by time */
    whereabouts *question;
    uint64_t latest_end_ns; /* of this and the thread's earlier questions */
    uint64_t parent_id;     /* for a moment: the result that comes next in its path */
    open_times *times;      /* for a period */
} entry;

typedef struct search {
    zone_paths *paths;
    entry *entries;
    size_t *first_of_thread; /* with one more at the end */
    size_t thread_count;
} search;

static uint32_t add_step(zone_paths *paths, uint32_t label, uint32_t inner) {
    path_step step = {label, inner};
    uint32_t path = key_set_add(&paths->numbers, &step, sizeof step);
    if (path >= paths->steps.count) *PUSH(paths->steps) = step;
    return path;
}

static int by_thread_then_time(const void *left, const void *right) {
    const whereabouts *a = ((const entry *)left)->question, *b = ((const entry *)right)->question;
    return a->thread != b->thread ? ORDER(a->thread, b->thread) : ORDER(a->from_ns, b->from_ns);
}

static void index_questions(search *s, whereabouts *questions, size_t count) {
    s->entries = allocate(count, sizeof *s->entries);
    s->first_of_thread = allocate(s->thread_count + 1, sizeof *s->first_of_thread);
    for (size_t i = 0; i < count; i++) {
        questions[i].path = NO_ZONE;
        s->entries[i].question = &questions[i];
        s->first_of_thread[questions[i].thread + 1]++;
    }
    for (size_t t = 0; t < s->thread_count; t++) s->first_of_thread[t + 1] += s->first_of_thread[t];
    sort_items(s->entries, count, sizeof *s->entries, by_thread_then_time);
    for (size_t i = 0; i < count; i++) {
        entry *e = &s->entries[i];
        int follows_later =
            i && e[-1].question->thread == e->question->thread && e[-1].latest_end_ns > e->question->to_ns;
        e->latest_end_ns = follows_later ? e[-1].latest_end_ns : e->question->to_ns;
    }
}

/* Which thread ran a suspended zone at a given time is not recorded. */
static int hides_zones(const record *r) { return record_is_gap(r) || r->result.flags & PMCTRACE_SUSPENDED; }

/* Children come before their parents, so the first result that holds a moment is the innermost. */
static void see_moment(zone_paths *paths, entry *e, const record *r) {
    whereabouts *q = e->question;
    if (q->path == NO_ZONE && hides_zones(r)) q->path = ZONE_NOT_KNOWN;
    if (q->path == ZONE_NOT_KNOWN || (q->path != NO_ZONE && (record_is_gap(r) || r->result.id != e->parent_id))) return;
    if (q->path == NO_ZONE) {
        q->zone_id = r->result.id;
        q->passes_tags = !(r->refused_by & INPUT_ANY_TAG);
    }
    q->path = add_step(paths, r->label, q->path);
    e->parent_id = r->result.parent_id;
}

static void see_period(entry *e, const record *r) {
    whereabouts *q = e->question;
    if (hides_zones(r)) {
        q->path = ZONE_NOT_KNOWN; /* unless other zones fill most of the period */
        return;
    }
    if (!e->times) e->times = allocate(1, sizeof *e->times);
    size_t i = 0;
    while (i < e->times->count && (e->times->items[i].label != r->label || e->times->items[i].depth != r->result.depth))
        i++;
    if (i == e->times->count) *PUSH(*e->times) = (time_open){r->label, r->result.depth, 0};
    e->times->items[i].ns +=
        period_overlap_ns((period){q->from_ns, q->to_ns}, (period){r->result.start_ns, record_end_ns(r)});
}

static void see_on_thread(search *s, const record *r, size_t thread) {
    size_t first = s->first_of_thread[thread], low = first, high = s->first_of_thread[thread + 1];
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (s->entries[middle].question->from_ns < record_end_ns(r)) low = middle + 1;
        else high = middle;
    }
    while (low-- > first && s->entries[low].latest_end_ns >= r->result.start_ns) {
        entry *e = &s->entries[low];
        if (e->question->to_ns < r->result.start_ns) continue;
        if (e->question->from_ns == e->question->to_ns) see_moment(s->paths, e, r);
        else see_period(e, r);
    }
}

static void see_record(search *s, const input *in, uint32_t file, const record *r) {
    if (r->result.thread_id || !record_is_gap(r)) {
        if (r->thread < s->thread_count && (record_is_bracket(r) || record_is_gap(r))) see_on_thread(s, r, r->thread);
        return;
    }
    for (size_t thread = 0; thread < s->thread_count; thread++)
        if (in->threads.items[thread].file == file) see_on_thread(s, r, thread);
}

static int deepest_first(const void *a, const void *b) {
    return ORDER(((const time_open *)b)->depth, ((const time_open *)a)->depth);
}

/* At each depth, at most one label can have been open for more than half of the time. */
static void answer_period(zone_paths *paths, whereabouts *q, open_times *times) {
    uint32_t path = NO_ZONE;
    sort_items(times->items, times->count, sizeof *times->items, deepest_first);
    for (size_t i = 0; i < times->count; i++)
        if (times->items[i].ns > (q->to_ns - q->from_ns) / 2) path = add_step(paths, times->items[i].label, path);
    if (path != NO_ZONE) q->path = path;
    free(times->items);
    free(times);
}

void zone_paths_find(zone_paths *paths, input *in, whereabouts *questions, size_t count) {
    search s = {.paths = paths, .thread_count = in->threads.count};
    batch b;
    if (!count) return;
    index_questions(&s, questions, count);
    for (input_rewind(in, INPUT_ALL); input_next(in, &b);)
        for (size_t i = 0; i < b.record_count; i++) see_record(&s, in, b.file, &b.records[i]);
    for (size_t i = 0; i < count; i++)
        if (s.entries[i].times) answer_period(paths, s.entries[i].question, s.entries[i].times);
    free(s.entries);
    free(s.first_of_thread);
}

uint32_t zone_paths_label(const zone_paths *paths, uint32_t path) {
    uint32_t label = NOT_FOUND;
    for (; path < paths->steps.count; path = paths->steps.items[path].inner) label = paths->steps.items[path].label;
    return label;
}

char *zone_paths_text(const zone_paths *paths, const input *in, uint32_t path) {
    enum { MOST_SHOWN = 4 }; /* the outermost zone, and the innermost ones */
    char *text = copy_text("");
    size_t left = 0;
    for (uint32_t p = path; p < paths->steps.count; p = paths->steps.items[p].inner) left++;
    for (size_t shown = 0; left; path = paths->steps.items[path].inner, left--) {
        const char *label = input_label_name(in->labels.items[paths->steps.items[path].label].text);
        char *name = !shown || left < MOST_SHOWN ? text_shorten(label, TEXT_LABEL_COLUMNS) : NULL;
        if (name || left == MOST_SHOWN) append_text(&text, "%s%s", shown++ ? " > " : "", name ? name : "...");
        free(name);
    }
    return text;
}

void zone_paths_free(zone_paths *paths) {
    free(paths->steps.items);
    key_set_free(&paths->numbers);
}
