#include "trace_marks.h"

#include "../figures/frames.h"
#include "../figures/marks.h"

enum { FRAME_TRACK = 999999999 }; /* too large for a thread on Linux, and odd, which one on Windows never is */

/* The caller adds any other fields, and the closing brace. */
static void begin_event(output *out, const char *kind, const char *name, uint32_t file, uint32_t track,
                        uint64_t time_ns) {
    output_format(out, ",\n{%s,\"name\":", kind);
    text_write_json(out, name);
    output_format(out, ",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"ts\":%" PRIu64 ".%03" PRIu64, file + 1, track,
                  time_ns / 1000, time_ns % 1000);
}

/* JSON has no NaN or infinity, so such a value is an instant that says it in words. */
static void write_value(output *out, uint32_t file, const thread_event *e) {
    char text[PLOT_VALUE_TEXT];
    const char *value = marks_format_value(e->value, text);
    if (marks_is_finite(e->value)) {
        begin_event(out, "\"ph\":\"C\",\"cat\":\"plot\"", e->text, file, 0, e->time_ns);
        output_format(out, ",\"args\":{\"value\":%s}}", value);
        return;
    }
    char *name = format_text("%s is %s", e->text, value);
    begin_event(out, "\"ph\":\"i\",\"s\":\"p\",\"cat\":\"plot\"", name, file, 0, e->time_ns);
    output_char(out, '}');
    free(name);
}

static void write_message(output *out, const input *in, uint32_t file, const thread_event *e) {
    begin_event(out, "\"ph\":\"i\",\"s\":\"t\",\"cat\":\"message\"", e->text, file, in->threads.items[e->thread].id,
                e->time_ns);
    output_text(out, e->is_cut ? ",\"args\":{\"cut_short\":true}}" : "}");
}

static void write_losses(output *out, const input *in, uint32_t file) {
    static const char *const names[] = {"frame marks missing", "plot values missing", "messages missing"};
    for (int kind = 0; kind < MARK_KINDS; kind++) {
        const periods *times = &in->files.items[file].marks.lost_in[kind];
        for (size_t i = 0; i < times->count; i++) {
            begin_event(out, "\"ph\":\"i\",\"s\":\"p\"", names[kind], file, 0, times->items[i].from_ns);
            output_format(out, ",\"args\":{\"for_ns\":%" PRIu64 ",\"why\":\"%s\"}}",
                          times->items[i].to_ns - times->items[i].from_ns, mark_facts_loss_text((mark_kind)kind));
        }
    }
}

/* As a begin and an end, since a duration may be rounded so that one frame overlaps the next. */
static void write_frames(output *out, const file_frames *list, uint32_t file) {
    begin_event(out, "\"ph\":\"M\"", "thread_name", file, FRAME_TRACK, 0);
    output_text(out, ",\"args\":{\"name\":\"frames\"}}");
    for (size_t i = 0; i < list->all.count; i++) {
        const frame *one = &list->all.items[i];
        const char *name = one->is_start_up ? "start-up" : one->is_unfinished ? "frame (still open)" : "frame";
        if (one->place == NOT_FOUND) continue;
        begin_event(out, "\"ph\":\"B\",\"cat\":\"frame\"", name, file, FRAME_TRACK, one->from_ns);
        output_format(out, ",\"args\":{\"number\":%" PRIu64 "}}", one->number);
        begin_event(out, "\"ph\":\"E\",\"cat\":\"frame\"", name, file, FRAME_TRACK, one->to_ns);
        output_char(out, '}');
    }
}

static void write_all_frames(output *out, input *in) {
    frames f;
    frames_find(&f, in, &(options){0}, WITH_START_UP);
    for (uint32_t file = 0; file < f.files.count; file++)
        if (f.files.items[file].is_marked) write_frames(out, &f.files.items[file], file);
    frames_free(&f);
}

void trace_write_marks(output *out, input *in) {
    uint64_t frame_count = 0, other_count = 0;
    batch b;
    for (uint32_t file = 0; file < in->files.count; file++) {
        const uint64_t *count = in->files.items[file].marks.count;
        frame_count += count[MARK_FRAME];
        other_count += count[MARK_PLOT] + count[MARK_MESSAGE];
        write_losses(out, in, file);
    }
    if (frame_count) write_all_frames(out, in);
    if (!other_count) return;
    for (input_rewind(in, INPUT_ALL); input_next(in, &b);)
        for (size_t i = 0; i < b.event_count; i++) {
            const thread_event *e = &b.events[i];
            if (!marks_pass_filter(in, b.file, e)) continue;
            if (e->kind == PMCTRACE_EVENT_PLOT) write_value(out, b.file, e);
            else write_message(out, in, b.file, e);
        }
}
