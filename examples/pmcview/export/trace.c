#include "trace.h"

#include "../base/text.h"
#include "../capture/measure.h"
#include "../figures/waits.h"
#include "start_order.h"
#include "trace_marks.h"
#include "tracks.h"

typedef struct missing_results {
    uint64_t all, untimed;
} missing_results;

typedef struct trace {
    output *out;
    const input *in;
    missing_results *missing; /* by file */
    ARRAY(track_list) threads;
    key_set ids;      /* each file's number with each of its threads' ids */
    int lacks_waits;  /* in some file */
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
static uint32_t add_track(trace *t, const input_thread *thread, const char *purpose) {
    if (!t->ids.keys.count)
        for (size_t i = 0; i < t->in->threads.count; i++)
            claim_id(t, t->in->threads.items[i].file, t->in->threads.items[i].id);
    while (!claim_id(t, thread->file, ++t->last_id)) continue;
    char *name = format_text("%s %" PRIu32 ", %s", *thread->name ? thread->name : "thread", thread->id, purpose);
    name_track(t->out, thread->file, t->last_id, name);
    free(name);
    return t->last_id;
}

static void write_status(output *out, const pmctrace_result *result) {
    char why[512];
    output_text(out, ",\"args\":{\"status\":");
    text_write_json(out, pmctrace_status_name(result->status));
    if (result->cause != PMCTRACE_CAUSE_NONE)
        output_format(out, ",\"cause\":\"%s\"", pmctrace_cause_name(result->cause));
    else if (result->status != PMCTRACE_EXPIRED) return;
    output_text(out, ",\"why\":");
    text_write_json(out, pmctrace_explain(result, why, sizeof why));
}

static char *name_of_mark(const pmctrace_result *result, int is_gap) {
    if (is_gap) return format_text("%" PRIu64 " result%s missing", result->items, result->items == 1 ? "" : "s");
    const char *what = result->cause == PMCTRACE_CAUSE_STILL_OPEN    ? "still open"
                       : result->cause == PMCTRACE_CAUSE_NEVER_ENDED ? "never ended"
                                                                     : pmctrace_status_name(result->status);
    return format_text("%s (%s)", input_label_name(result->label), what);
}

/* A gap, or a bracket with no end. One whose time is not known has no place on a track, so it goes in as metadata. */
static void write_mark(trace *t, const record *r) {
    const pmctrace_result *result = &r->result;
    const input_thread *thread = &t->in->threads.items[r->thread];
    int is_gap = !result->id || result->status == PMCTRACE_EXPIRED, has_time = result->start_ns || result->wall_ns;
    uint64_t missing = is_gap ? result->items : (uint64_t)record_is_gap(r);
    char *name = name_of_mark(result, is_gap);
    t->missing[thread->file].all += missing;
    t->missing[thread->file].untimed += has_time ? 0 : missing;
    if (has_time) output_format(t->out, ",\n{\"ph\":\"i\",\"s\":\"%c\",\"name\":", thread->id ? 't' : 'p');
    else output_text(t->out, ",\n{\"ph\":\"M\",\"name\":");
    text_write_json(t->out, name);
    write_track(t->out, thread->file, has_time ? thread->id : 0);
    if (has_time) write_microseconds(t->out, ",\"ts\":", result->start_ns);
    write_status(t->out, result);
    if (is_gap) write_integer(t->out, ",\"items\":", result->items);
    if (result->wall_ns) write_integer(t->out, ",\"until_ns\":", record_end_ns(r));
    output_text(t->out, "}}");
    free(name);
}

static void write_times(output *out, slice placed, const pmctrace_result *result) {
    if (placed.is_start_moved) output_format(out, ",\"ts\":%.17g", placed.start);
    else write_microseconds(out, ",\"ts\":", result->start_ns);
    if (placed.is_duration_moved) output_format(out, ",\"dur\":%.17g", placed.duration);
    else write_microseconds(out, ",\"dur\":", result->wall_ns);
}

static void write_slice(trace *t, const record *r) {
    const input_thread *thread = &t->in->threads.items[r->thread];
    if (r->thread >= t->threads.count) RESIZE(t->threads, (size_t)r->thread + 1);
    slice placed = tracks_place(&t->threads.items[r->thread], r);
    track *on = &t->threads.items[r->thread].items[placed.track];
    if (!on->id) {
        char purpose[40];
        snprintf(purpose, sizeof purpose, "overlapping %zu", placed.track);
        on->id = placed.track ? add_track(t, thread, purpose) : thread->id;
    }
    output_text(t->out, ",\n{\"ph\":\"X\",\"name\":");
    text_write_json(t->out, input_label_name(r->result.label));
    write_track(t->out, thread->file, on->id);
    write_times(t->out, placed, &r->result);
}

static void write_figures(output *out, const input *in, const record *r) {
    const pmctrace_result *result = &r->result;
    uint64_t value;
    write_status(out, result);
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
        write_mark(t, r);
        return;
    }
    write_slice(t, r);
    write_figures(t->out, t->in, r);
}

/* What is not known is left out. */
static void write_known(output *out, const char *key, const char *text) {
    if (!*text) return;
    output_text(out, key);
    text_write_json(out, text);
}

static const char *label_of_path(const waits *w, uint32_t path) {
    uint32_t label = zone_paths_label(&w->paths, path);
    return label == NOT_FOUND ? "" : input_label_name(w->in->labels.items[label].text);
}

static void write_wait(trace *t, const waits *w, const thread_wait *one, track_list *tracks) {
    const input_thread *thread = &t->in->threads.items[one->thread];
    const char *reason = waits_reason_name(one->reason);
    char *other = waits_other_name(t->in, one->other);
    const record as_bracket = {.result = {.start_ns = one->start_ns, .wall_ns = one->end_ns - one->start_ns}};
    slice placed = tracks_place(tracks, &as_bracket); /* for its care with rounding: waits never overlap */
    if (!tracks->items[0].id) tracks->items[0].id = add_track(t, thread, "waits");
    output_format(t->out, ",\n{\"ph\":\"X\",\"cat\":\"wait\",\"name\":\"%s%s%s\"", waits_kind_name(one),
                  *reason ? ": " : "", reason);
    write_track(t->out, thread->file, tracks->items[0].id);
    write_times(t->out, placed, &as_bracket.result);
    write_known(t->out, ",\"args\":{\"kind\":", waits_kind_name(one));
    write_known(t->out, ",\"reason\":", reason);
    write_known(t->out, ",\"label\":", label_of_path(w, one->path));
    write_known(t->out, one->is_preempted ? ",\"cpu_taken_by\":" : ",\"woken_by\":", other);
    write_known(t->out, ",\"woken_by_label\":", label_of_path(w, one->waker_path));
    if (!one->is_preempted && one->ready_ns < one->end_ns) write_integer(t->out, ",\"woken_ns\":", one->ready_ns);
    if (one->is_open) output_text(t->out, ",\"still_open\":true");
    output_text(t->out, "}}");
    free(other);
}

/* Each thread's waits have a track of their own, since they do not quite nest in brackets: the clocks differ. */
static void write_waits(trace *t, input *in) {
    waits w;
    waits_load_filtered(&w, in);
    if (w.list.count) waits_find_zones(&w);
    for (size_t i = 0; i < w.list.count;) {
        track_list tracks = {0};
        for (uint32_t thread = w.list.items[i].thread; i < w.list.count && w.list.items[i].thread == thread; i++)
            if (waits_pass_filter(&w, &w.list.items[i])) write_wait(t, &w, &w.list.items[i], &tracks);
        tracks_free(&tracks);
    }
    t->lacks_waits = w.has_gap;
    waits_free(&w);
}

/* A mark is easy to miss and speedscope shows none, but every viewer shows the latest name of a process. */
static void name_process(const trace *t, size_t file, const char *before) {
    missing_results missing = t->missing[file];
    char *name = copy_text(text_file_name(t->in->files.items[file].path));
    if (missing.all) append_text(&name, " (%" PRIu64 " result%s missing", missing.all, missing.all == 1 ? "" : "s");
    if (missing.untimed) append_text(&name, ", %" PRIu64 " of them at times not known", missing.untimed);
    if (missing.all) append_text(&name, ")");
    if (t->lacks_waits) append_text(&name, t->in->files.count > 1 ? " (waits may be missing)" : " (waits are missing)");
    output_text(t->out, before);
    write_integer(t->out, "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":", file + 1);
    write_name(t->out, name);
    free(name);
}

void trace_write(output *out, input *in) {
    trace t = {.out = out, .in = in, .missing = allocate(in->files.count, sizeof *t.missing), .last_id = 1000000000};
    output_text(out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    for (size_t f = 0; f < in->files.count; f++) name_process(&t, f, f ? ",\n" : "\n");
    start_order_visit(in, write_record, &t);
    write_waits(&t, in);
    trace_write_marks(out, in);
    for (size_t f = 0; f < in->files.count; f++)
        if (t.missing[f].all || t.lacks_waits) name_process(&t, f, ",\n");
    for (size_t i = 0; i < in->threads.count; i++) {
        const input_thread *thread = &in->threads.items[i];
        if (*thread->name && thread->is_selected) name_track(out, thread->file, thread->id, thread->name);
    }
    output_text(out, "\n]}\n");
    for (size_t i = 0; i < t.threads.count; i++) tracks_free(&t.threads.items[i]);
    free(t.threads.items);
    free(t.missing);
    key_set_free(&t.ids);
}
