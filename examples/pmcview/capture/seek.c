#include "seek.h"

#include "../base/os.h"
#include "../base/text.h"
#include "record.h"

enum {
    SEEK_PROBES = 16,           /* spread over the file, to check that it is in order */
    STEP = 32 << 10,            /* bytes; twice a block, so that one starts in any such stretch */
    FRAME_SEARCH = 1 << 20,     /* bytes in which a probe looks for a frame */
    UNTIL_ROUNDING_NS = 1000000 /* a block's until_ns is rounded up to this */
};

static size_t read_more(void *user, void *bytes, size_t size) {
    seeker *s = user;
    if (size > s->size - s->position) size = (size_t)(s->size - s->position);
    size_t got = fread(bytes, 1, size, s->file);
    s->position += got;
    return got;
}

/* A new reader, unlike one that jumps, tells which recording the block there belongs to. NULL if no block follows. */
static pmctrace_reader *read_from(seeker *s, uint64_t position) {
    os_seek(s->file, position);
    s->position = position;
    return pmctrace_reader_open_with(read_more, s, NULL);
}

static int is_same_recording(const seeker *s, const pmctrace_reader *reader) {
    return pmctrace_reader_info(reader)->start_unix_ns == s->start_unix_ns;
}

/* That of the first block from there on; UINT64_MAX if there is none, and 0 if it is not known. */
static uint64_t until_ns_at(seeker *s, uint64_t position) {
    pmctrace_reader *reader = read_from(s, position);
    pmctrace_block block;
    uint64_t until_ns = UINT64_MAX;
    if (pmctrace_reader_next(reader, &block)) until_ns = is_same_recording(s, reader) ? block.until_ns : 0;
    pmctrace_reader_close(reader, NULL);
    return until_ns;
}

static int is_in_order(seeker *s) {
    uint64_t latest_ns = 1;
    for (uint64_t i = 0; i <= SEEK_PROBES; i++) {
        uint64_t until_ns = until_ns_at(s, i < SEEK_PROBES ? s->size / SEEK_PROBES * i : s->size - s->size / 1024);
        if (until_ns < latest_ns) return 0;
        latest_ns = until_ns;
    }
    return 1;
}

static void widen(period *time, uint64_t from_ns, uint64_t to_ns) {
    if (from_ns < time->from_ns) time->from_ns = from_ns;
    if (to_ns > time->to_ns) time->to_ns = to_ns;
}

static void widen_by_block(period *time, const pmctrace_block *block) {
    for (size_t i = 0; i < block->result_count; i++) {
        const record r = {.result = block->results[i]};
        if (record_is_bracket(&r)) widen(time, r.result.start_ns, record_end_ns(&r));
    }
    for (size_t i = 0; i < block->sample_count; i++) widen(time, UINT64_MAX, block->samples[i].time_ns);
    for (const pmctrace_event *e = block->events; e != block->events + block->event_count; e++)
        if (e->kind >= PMCTRACE_EVENT_FRAME && e->kind <= PMCTRACE_EVENT_MESSAGE)
            widen(time, e->thread_id ? e->time_ns : UINT64_MAX, e->time_ns);
}

/* Returns whether it is a flight recorder's capture, which states its time. */
static int read_head(seeker *s) {
    pmctrace_reader *reader = read_from(s, 0);
    pmctrace_block block;
    int is_saved = 0;
    s->start_unix_ns = pmctrace_reader_info(reader)->start_unix_ns;
    s->time = (period){UINT64_MAX, 0};
    while (s->time.from_ns == UINT64_MAX && pmctrace_reader_next(reader, &block) && block.bytes_read <= STEP) {
        is_saved = block.event_count && block.events[0].kind == PMCTRACE_EVENT_KEPT;
        if (is_saved) widen(&s->time, block.events[0].time_ns, block.events[0].time_ns + block.events[0].span_ns);
        else widen_by_block(&s->time, &block);
    }
    pmctrace_reader_close(reader, NULL);
    return is_saved;
}

/* Reads more and more of the end, until it holds something later than all that is before it. Returns 0 if its times go
   back, as they do where another capture is joined on. */
static int read_tail(seeker *s, period *time) {
    for (uint64_t length = STEP;; length *= 4) {
        pmctrace_reader *reader = read_from(s, length < s->size ? s->size - length : 0);
        pmctrace_block block;
        uint64_t first_ns = 0, latest_ns = 1;
        int is_ordered = 1;
        while (is_ordered && pmctrace_reader_next(reader, &block)) {
            is_ordered = block.until_ns >= latest_ns && is_same_recording(s, reader);
            latest_ns = block.until_ns;
            if (!first_ns) first_ns = latest_ns;
            widen_by_block(time, &block);
        }
        pmctrace_reader_close(reader, NULL);
        if (!is_ordered) return 0;
        if (length >= s->size || (first_ns && first_ns - UNTIL_ROUNDING_NS <= time->to_ns)) return 1;
    }
}

int seeker_open(seeker *s, const char *path, uint64_t size) {
    *s = (seeker){.file = os_open(path, "rb"), .size = size};
    if (!s->file) return 0;
    int is_saved = read_head(s);
    period seen = s->time;
    int can_seek = is_in_order(s) && read_tail(s, &seen);
    if (!is_saved) s->time = seen;
    if (!can_seek) seeker_close(s);
    return can_seek;
}

uint64_t seeker_find_time(seeker *s, uint64_t time_ns) {
    uint64_t low = 0, high = s->size;
    while (high - low > STEP) {
        uint64_t middle = low + (high - low) / 2, until_ns = until_ns_at(s, middle);
        if (until_ns && until_ns < time_ns) low = middle;
        else high = middle;
    }
    return low;
}

typedef struct frame_end {
    uint64_t number, time_ns;
    int is_found;
} frame_end;

/* Marks win over brackets, and one is due by the time that a third bracket has ended. */
static frame_end frame_at(seeker *s, uint64_t position) {
    pmctrace_reader *reader = read_from(s, position);
    pmctrace_block block;
    frame_end mark = {0}, bracket = {0};
    unsigned brackets = 0;
    while (!mark.is_found && brackets < 3 && pmctrace_reader_next(reader, &block) && block.bytes_read < FRAME_SEARCH) {
        for (const pmctrace_event *e = block.events; e != block.events + block.event_count; e++)
            if (e->kind == PMCTRACE_EVENT_FRAME && !mark.is_found) mark = (frame_end){e->count, e->time_ns, 1};
        for (const pmctrace_result *r = block.results; r != block.results + block.result_count; r++)
            if (r->status == PMCTRACE_OK && r->label && text_equal_ignoring_case(r->label, "frame") && !brackets++)
                bracket = (frame_end){r->tag, r->start_ns + r->wall_ns, 1};
    }
    pmctrace_reader_close(reader, NULL);
    return mark.is_found ? mark : bracket;
}

static int numbers_rise(seeker *s) {
    frame_end before = {0};
    for (uint64_t i = 0; i < SEEK_PROBES; i++) {
        frame_end next = frame_at(s, s->size / SEEK_PROBES * i);
        if (!next.is_found) continue;
        if (before.is_found && next.time_ns > before.time_ns && next.number <= before.number) return 0;
        before = next;
    }
    return before.is_found;
}

int seeker_find_frame(seeker *s, uint64_t number, period *time) {
    *time = (period){0, s->time.to_ns};
    if (!numbers_rise(s)) return 0;
    for (uint64_t low = 0, high = s->size; high - low > STEP;) {
        uint64_t middle = low + (high - low) / 2;
        frame_end found = frame_at(s, middle);
        if (found.is_found && found.number < number && found.time_ns > time->from_ns) time->from_ns = found.time_ns;
        if (found.is_found && found.number >= number && found.time_ns < time->to_ns) time->to_ns = found.time_ns;
        if (!found.is_found || found.number >= number) high = middle;
        else low = middle;
    }
    return time->from_ns <= time->to_ns;
}

void seeker_close(seeker *s) { fclose(s->file); }
