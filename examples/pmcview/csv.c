#include "csv.h"

#include "measure.h"
#include "text.h"

void csv_write_number(output *out, int is_known, uint64_t value) {
    output_char(out, ',');
    if (is_known) output_u64(out, value);
}

static void write_text(output *out, const char *text) {
    output_char(out, ',');
    text_write_csv(out, text);
}

void csv_write_counter_names(output *out, const input *in) {
    for (uint32_t i = 0; i < in->counter_count; i++) write_text(out, in->counter_names[i]);
    output_char(out, '\n');
}

static void write_row(output *out, const input *in, const record *r) {
    const pmctrace_result *result = &r->result;
    const input_thread *thread = &in->threads.items[r->thread];
    int has_cpu_time = result->status == PMCTRACE_OK && result->has_cpu_time;
    text_write_csv(out, result->label);
    write_text(out, pmctrace_status_name(result->status));
    csv_write_number(out, 1, thread->file + 1);
    csv_write_number(out, 1, thread->id);
    write_text(out, thread->name);
    csv_write_number(out, 1, result->id);
    csv_write_number(out, 1, result->parent_id);
    csv_write_number(out, 1, result->depth);
    csv_write_number(out, 1, result->tag);
    csv_write_number(out, 1, result->items);
    csv_write_number(out, 1, result->start_ns);
    csv_write_number(out, 1, result->wall_ns);
    csv_write_number(out, has_cpu_time, result->cpu_ns);
    csv_write_number(out, has_cpu_time, result->context_switches);
    for (uint32_t m = MEASURE_COUNTERS; m < measure_count(in); m++) {
        uint64_t value = 0;
        int is_known = measure_read(in, r, m, &value);
        csv_write_number(out, is_known, value);
    }
    output_char(out, '\n');
}

void csv_write(output *out, input *in) {
    batch b;
    output_text(out, "label,status,file,thread_id,thread_name,id,parent_id,depth,tag,items,start_ns,wall_ns,cpu_ns,"
                     "context_switches");
    csv_write_counter_names(out, in);
    for (input_rewind(in, INPUT_FILTERED); input_next(in, &b);)
        for (size_t i = 0; i < b.record_count; i++) write_row(out, in, &b.records[i]);
}
