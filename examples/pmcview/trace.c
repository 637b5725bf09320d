#include "trace.h"

#include "measure.h"
#include "start_order.h"
#include "text.h"
#include "tracks.h"

typedef struct trace {
    output *out;
    const input *in;
    ARRAY(track_list) threads;
    key_set ids;      /* each file's number with each of its threads' ids */
    uint32_t last_id; /* of an extra track */
} trace;

static void write_microseconds(output *out, const char *key, uint64_t ns) {
    output_text(out, key);
    output_u64(out, ns / 1000);
    output_char(out, '.');
    for (uint64_t unit = 100; unit; unit /= 10) output_char(out, (char)('0' + ns / unit % 10));
}

/* Parsers round a number from 2^53 on, so such a one goes in a string. */
static void write_integer(output *out, const char *key, uint64_t value) {
    int is_huge = value >> 53 != 0;
    output_text(out, key);
    if (is_huge) output_char(out, '"');
    output_u64(out, value);
    if (is_huge) output_char(out, '"');
}

static void write_track(output *out, uint32_t file, uint32_t id) {
    write_integer(out, ",\"pid\":", file + 1);
    write_integer(out, ",\"tid\":", id);
}

static void write_name(output *out, const char *name) {
    output_text(out, ",\"args\":{\"name\":");
    text_write_json(out, name);
    output_text(out, "}}");
}

static void name_track(output *out, uint32_t file, uint32_t id, const char *name) {
    output_text(out, ",\n{\"ph\":\"M\",\"name\":\"thread_name\"");
    write_track(out, file, id);
    write_name(out, name);
}

/* Whether no thread or track of that file had the id. */
static int claim_id(trace *t, uint32_t file, uint32_t id) {
    const uint32_t key[] = {file, id};
    size_t count = t->ids.keys.count;
    return key_set_add(&t->ids, key, sizeof key) == count;
}

/* Viewers know only threads, so an extra track passes for one, with an id that no real one has. */
static uint32_t add_track(trace *t, const input_thread *thread, size_t number) {
    if (!t->ids.keys.count)
        for (size_t i = 0; i < t->in->threads.count; i++)
            claim_id(t, t->in->threads.items[i].file, t->in->threads.items[i].id);
    while (!claim_id(t, thread->file, ++t->last_id)) continue;
    char *name =
        format_text("%s %" PRIu32 ", overlapping %zu", *thread->name ? thread->name : "thread", thread->id, number);
    name_track(t->out, thread->file, t->last_id, name);
    free(name);
    return t->last_id;
}

static void write_gap(output *out, const input *in, const record *r) {
    output_text(out, ",\n{\"ph\":\"i\",\"s\":\"t\",\"name\":\"results overwritten\"");
    write_track(out, in->threads.items[r->thread].file, in->threads.items[r->thread].id);
    write_microseconds(out, ",\"ts\":", r->result.start_ns);
    write_integer(out, ",\"args\":{\"status\":\"EXPIRED\",\"items\":", r->result.items);
    output_text(out, "}}");
}

static void write_slice(trace *t, const record *r) {
    const input_thread *thread = &t->in->threads.items[r->thread];
    if (r->thread >= t->threads.count) RESIZE(t->threads, (size_t)r->thread + 1);
    slice placed = tracks_place(&t->threads.items[r->thread], r);
    track *on = &t->threads.items[r->thread].items[placed.track];
    if (!on->id) on->id = placed.track ? add_track(t, thread, placed.track) : thread->id;
    output_text(t->out, ",\n{\"ph\":\"X\",\"name\":");
    text_write_json(t->out, input_label_name(r->result.label));
    write_track(t->out, thread->file, on->id);
    if (placed.is_start_moved) output_format(t->out, ",\"ts\":%.17g", placed.start);
    else write_microseconds(t->out, ",\"ts\":", r->result.start_ns);
    if (placed.is_duration_moved) output_format(t->out, ",\"dur\":%.17g", placed.duration);
    else write_microseconds(t->out, ",\"dur\":", r->result.wall_ns);
}

static void write_figures(output *out, const input *in, const record *r) {
    const pmctrace_result *result = &r->result;
    uint64_t value;
    output_text(out, ",\"args\":{\"status\":");
    text_write_json(out, pmctrace_status_name(result->status));
    write_integer(out, ",\"tag\":", result->tag);
    write_integer(out, ",\"items\":", result->items);
    if (measure_read(in, r, MEASURE_CPU, &value)) {
        write_integer(out, ",\"cpu_ns\":", value);
        write_integer(out, ",\"context_switches\":", result->context_switches);
    }
    for (uint32_t m = MEASURE_COUNTERS; m < measure_count(in); m++) {
        if (!measure_read(in, r, m, &value)) continue;
        output_char(out, ',');
        text_write_json(out, measure_name(in, m));
        write_integer(out, ":", value);
    }
    output_text(out, "}}");
}

static void write_record(void *user, const record *r) {
    trace *t = user;
    if (!record_has_times(r)) {
        write_gap(t->out, t->in, r);
        return;
    }
    write_slice(t, r);
    write_figures(t->out, t->in, r);
}

void trace_write(output *out, input *in) {
    trace t = {.out = out, .in = in, .last_id = 1000000000};
    output_text(out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    for (size_t f = 0; f < in->files.count; f++) {
        output_text(out, f ? ",\n" : "\n");
        write_integer(out, "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":", f + 1);
        write_name(out, text_file_name(in->files.items[f].path));
    }
    start_order_visit(in, write_record, &t);
    for (size_t i = 0; i < in->threads.count; i++) {
        const input_thread *thread = &in->threads.items[i];
        if (*thread->name && thread->is_selected) name_track(out, thread->file, thread->id, thread->name);
    }
    output_text(out, "\n]}\n");
    for (size_t i = 0; i < t.threads.count; i++) tracks_free(&t.threads.items[i]);
    free(t.threads.items);
    key_set_free(&t.ids);
}
