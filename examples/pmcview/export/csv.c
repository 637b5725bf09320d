#include "csv.h"

#include "../base/text.h"
#include "../capture/measure.h"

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
}

static void write_row(output *out, const input *in, const record *r) {
    const pmctrace_result *result = &r->result;
    const input_thread *thread = &in->threads.items[r->thread];
    int has_cpu_time = result->status == PMCTRACE_OK && result->has_cpu_time;
    int is_gap = record_is_gap(r) && !result->id;
    int is_open = result->cause == PMCTRACE_CAUSE_NEVER_ENDED || result->cause == PMCTRACE_CAUSE_STILL_OPEN;
    int has_start = record_has_times(r) || result->start_ns || result->wall_ns;
    int has_thread = !is_gap || (thread->id && result->cause != PMCTRACE_CAUSE_NONE); /* format 1's may be wrong */
    text_write_csv(out, result->label);
    write_text(out, pmctrace_status_name(result->status));
    csv_write_number(out, 1, thread->file + 1);
    csv_write_number(out, has_thread, thread->id);
    write_text(out, has_thread ? thread->name : "");
    csv_write_number(out, !is_gap, result->id);
    csv_write_number(out, !is_gap, result->parent_id);
    csv_write_number(out, !is_gap, result->depth);
    csv_write_number(out, !is_gap && !is_open, result->tag);
    csv_write_number(out, !is_open, result->items);
    csv_write_number(out, has_start, result->start_ns);
    csv_write_number(out, has_start && !is_open, result->wall_ns);
    csv_write_number(out, has_cpu_time, result->cpu_ns);
    csv_write_number(out, has_cpu_time, result->context_switches);
    for (uint32_t m = MEASURE_COUNTERS; m < measure_count(in); m++) {
        uint64_t value = 0;
        int is_known = measure_read(in, r, m, &value);
        csv_write_number(out, is_known, value);
    }
}

static void write_cause(output *out, const pmctrace_result *result) {
    char why[512];
    write_text(out, result->cause == PMCTRACE_CAUSE_NONE ? "" : pmctrace_cause_name(result->cause));
    write_text(out, pmctrace_explain(result, why, sizeof why));
}

void csv_write(output *out, input *in) {
    batch b;
    input_read_once(in);
    int has_causes = in->gap_notes.count != 0;
    output_text(out, "label,status,file,thread_id,thread_name,id,parent_id,depth,tag,items,start_ns,wall_ns,cpu_ns,"
                     "context_switches");
    csv_write_counter_names(out, in);
    output_text(out, has_causes ? ",cause,remedy\n" : "\n");
    for (input_rewind(in, INPUT_FILTERED); input_next(in, &b);)
        for (size_t i = 0; i < b.record_count; i++) {
            write_row(out, in, &b.records[i]);
            if (has_causes) write_cause(out, &b.records[i].result);
            output_char(out, '\n');
        }
}
