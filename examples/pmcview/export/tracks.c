#include "tracks.h"

#include <float.h>

enum { MOST_STEPS = 256 }; /* the most units in the last place by which a time is moved */

struct open_slice {
    uint64_t id, end_ns;
    rounded_time end;
    int is_suspended;
};

static const struct open_slice *innermost(const track *t) {
    return t->open.count ? &t->open.items[t->open.count - 1] : NULL;
}

/* The last to close is the outermost, so it has the latest end. */
static void close_until(track *t, uint64_t time_ns) {
    for (const struct open_slice *s; (s = innermost(t)) != NULL && s->end_ns <= time_ns; t->open.count--)
        t->latest_end = s->end;
}

static int holds(const track *t, uint64_t id) {
    size_t count = t->open.count;
    while (count && t->open.items[count - 1].id != id) count--;
    return count != 0;
}

/* Returns the parent's track, or else the first with room. What runs while a fiber is suspended is not inside that
   fiber's bracket. */
static size_t choose_track(track_list *tracks, const record *r) {
    size_t first = tracks->count;
    for (size_t i = 0; i < tracks->count; i++) {
        close_until(&tracks->items[i], r->result.start_ns);
        const struct open_slice *outer = innermost(&tracks->items[i]);
        if (outer && outer->end_ns < record_end_ns(r)) continue;
        if (r->result.parent_id && holds(&tracks->items[i], r->result.parent_id)) return i;
        if (i < first && (!outer || !outer->is_suspended)) first = i;
    }
    if (first == tracks->count) PUSH(*tracks)->origin = (double)r->result.start_ns / 1000;
    return first;
}

static rounded_time time_after(const track *t, const slice *s, const record *r, double duration) {
    double from_origin = s->start - t->origin;
    uint64_t ns = duration < 1e15 ? r->result.start_ns + (uint64_t)(duration * 1000) : record_end_ns(r);
    return (rounded_time){s->start + duration, from_origin + duration, ns};
}

static int is_later(rounded_time a, rounded_time b) {
    return a.plain > b.plain || a.from_origin > b.from_origin || a.ns > b.ns;
}

slice tracks_place(track_list *tracks, const record *r) {
    slice s = {choose_track(tracks, r), (double)r->result.start_ns / 1000, (double)r->result.wall_ns / 1000, 0, 0};
    track *t = &tracks->items[s.track];
    const struct open_slice *outer = innermost(t);
    double step = (s.start + s.duration) * DBL_EPSILON;
    if (s.start < t->latest_start) s.start = t->latest_start, s.is_start_moved = 1;
    for (int i = 0; i < MOST_STEPS && is_later(t->latest_end, time_after(t, &s, r, 0)); i++)
        s.start += step, s.is_start_moved = 1;
    for (int i = 0; i < MOST_STEPS && outer && s.duration > step; i++) {
        if (!is_later(time_after(t, &s, r, s.duration), outer->end)) break;
        s.duration -= step, s.is_duration_moved = 1;
    }
    t->latest_start = s.start;
    int is_suspended = (r->result.flags & PMCTRACE_SUSPENDED) != 0;
    *PUSH(t->open) =
        (struct open_slice){r->result.id, record_end_ns(r), time_after(t, &s, r, s.duration), is_suspended};
    return s;
}

void tracks_free(track_list *tracks) {
    for (size_t i = 0; i < tracks->count; i++) free(tracks->items[i].open.items);
    free(tracks->items);
}
