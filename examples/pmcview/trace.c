#include "trace.h"

#include "measure.h"
#include "text.h"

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

static void write_thread(output *out, const input_thread *thread) {
    write_integer(out, ",\"pid\":", thread->file + 1);
    write_integer(out, ",\"tid\":", thread->id);
}

static void write_gap(output *out, const input *in, const record *r) {
    output_text(out, ",\n{\"ph\":\"i\",\"s\":\"t\",\"name\":\"results overwritten\"");
    write_thread(out, &in->threads.items[r->thread]);
    write_microseconds(out, ",\"ts\":", r->result.start_ns);
    write_integer(out, ",\"args\":{\"status\":\"EXPIRED\",\"items\":", r->result.items);
    output_text(out, "}}");
}

static void write_result(output *out, const input *in, const record *r) {
    const pmctrace_result *result = &r->result;
    uint64_t value;
    output_text(out, ",\n{\"ph\":\"X\",\"name\":");
    text_write_json(out, input_label_name(result->label));
    write_thread(out, &in->threads.items[r->thread]);
    write_microseconds(out, ",\"ts\":", result->start_ns);
    write_microseconds(out, ",\"dur\":", result->wall_ns);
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

static void write_name(output *out, const char *name) {
    output_text(out, ",\"args\":{\"name\":");
    text_write_json(out, name);
    output_text(out, "}}");
}

void trace_write(output *out, input *in) {
    batch b;
    output_text(out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    for (size_t f = 0; f < in->files.count; f++) {
        output_text(out, f ? ",\n" : "\n");
        write_integer(out, "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":", f + 1);
        write_name(out, text_file_name(in->files.items[f].path));
    }
    for (input_rewind(in, INPUT_FILTERED); input_next(in, &b);)
        for (size_t i = 0; i < b.record_count; i++) {
            if (record_is_gap(&b.records[i])) write_gap(out, in, &b.records[i]);
            else write_result(out, in, &b.records[i]);
        }
    for (size_t t = 0; t < in->threads.count; t++) {
        const input_thread *thread = &in->threads.items[t];
        if (!*thread->name || !thread->is_selected) continue;
        output_text(out, ",\n{\"ph\":\"M\",\"name\":\"thread_name\"");
        write_thread(out, thread);
        write_name(out, thread->name);
    }
    output_text(out, "\n]}\n");
}
