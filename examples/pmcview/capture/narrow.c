#include "narrow.h"

#include "seek.h"

/* The recorder repeats threads, long waits and open brackets at least once a second. */
static const uint64_t lead_ns = 1200000000;
static const uint64_t around_frame_ns = 5000000000;
enum { LONG_CAPTURE = 4 << 20 }; /* bytes; a shorter one is read whole for one frame, which gives the true median */

static uint64_t before(uint64_t time_ns, uint64_t span_ns) { return time_ns > span_ns ? time_ns - span_ns : 0; }

static uint64_t end_of(const input_file *file) {
    seeker s;
    if (seeker_open(&s, file->path, file->size)) {
        seeker_close(&s);
        return s.time.to_ns;
    }
    static const filter none = {.to_ns = UINT64_MAX};
    input alone;
    text_list paths = {0};
    text_list_add(&paths, "%s", file->path);
    input_open(&alone, &paths, &none);
    input_read_once(&alone);
    uint64_t end_ns = alone.files.items[0].end_ns;
    input_close(&alone);
    text_list_free(&paths);
    return end_ns;
}

void narrow_open(input *in, const text_list *paths, const filter *selection) {
    input_open(in, paths, selection);
    for (size_t f = 0; selection->last_ns && f < in->files.count; f++)
        in->files.items[f].selected.from_ns = before(end_of(&in->files.items[f]), selection->last_ns);
}

/* Only a tracer's clock, which gives a capture its date, tells that no earlier result can still follow. */
static void narrow_file(input_file *file, seeker *s) {
    file->first_byte = seeker_find_time(s, before(file->selected.from_ns, lead_ns));
    file->may_stop_early = file->start_unix_ns && file->selected.to_ns < s->time.to_ns;
    if (!input_is_narrowed(file)) return;
    file->begin_ns = s->time.from_ns;
    file->end_ns = s->time.to_ns;
}

void narrow_to_times(input *in) {
    seeker s;
    for (size_t f = 0; filter_picks_time(in->filter) && f < in->files.count; f++) {
        input_file *file = &in->files.items[f];
        if (!seeker_open(&s, file->path, file->size)) continue;
        narrow_file(file, &s);
        seeker_close(&s);
    }
}

void narrow_to_frame(input *in, uint64_t number) {
    input_file *file = in->files.items;
    seeker s;
    period time;
    if (in->files.count != 1 || file->size < LONG_CAPTURE || !seeker_open(&s, file->path, file->size)) return;
    if (seeker_find_frame(&s, number, &time) && s.time.to_ns - s.time.from_ns > 6 * around_frame_ns) {
        file->selected = (period){before(time.from_ns, around_frame_ns), time.to_ns + around_frame_ns};
        in->is_around_frame = 1;
        narrow_file(file, &s);
    }
    seeker_close(&s);
}
