#include "page_data.h"
#include "page_json.h"
#include "page_results.h"
#include "../capture/measure.h"
#include "../capture/pauses.h"

static void write_files_and_threads(output *out, const input *in) {
    output_text(out, ",\n\"files\":[");
    for (uint32_t i = 0; i < in->files.count; i++) {
        const input_file *file = &in->files.items[i];
        page_json_text(out, i ? ",{\"path\":" : "{\"path\":", file->path);
        page_json_text(out, ",\"machine\":", file->description);
        page_json_flag(out, ",\"mayShowHang\":", pauses_may_show_hang(file));
        page_json_text(out, ",\"whenOpen\":", input_when_open(file));
        page_json_text(out, ",\"message\":", file->message);
        output_format(out, ",\"from\":%" PRIu64 ",\"to\":%" PRIu64, page_span(in, i).from_ns, page_span(in, i).to_ns);
        output_format(out, ",\"startUnixNs\":%" PRIu64 ",\"counterMask\":%" PRIu32 "}", file->start_unix_ns,
                      file->counter_mask);
    }
    output_format(out, "],\"emptyNs\":%" PRIu64 ",\n\"threads\":[", input_empty_wall_ns(in));
    for (size_t i = 0; i < in->threads.count; i++) {
        const input_thread *thread = &in->threads.items[i];
        page_json_text(out, i ? ",{\"name\":" : "{\"name\":", thread->name);
        output_format(out, ",\"file\":%" PRIu32 ",\"id\":%" PRIu32 "}", thread->file, thread->id);
    }
    output_char(out, ']');
}

static void write_counters(output *out, const input *in) {
    const char *names[PMCTRACE_MAX_COUNTERS] = {0};
    pmctrace_share shares[PMCTRACE_MAX_SHARES];
    output_text(out, ",\n\"counters\":[");
    for (uint32_t i = 0; i < in->counter_count; i++) {
        names[i] = in->counter_names[i];
        page_json_text(out, i ? ",{\"name\":" : "{\"name\":", names[i]);
        page_json_text(out, ",\"portable\":", pmctrace_portable_name(names[i]));
        page_json_flag(out, ",\"isTime\":", measure_is_time(names[i]));
        output_char(out, '}');
    }
    output_text(out, "],\n\"shares\":[");
    for (size_t i = 0, count = pmctrace_list_shares(names, in->shared_counter_count, shares); i < count; i++) {
        const pmctrace_share *share = &shares[i];
        page_json_text(out, i ? ",\n{\"name\":" : "{\"name\":", share->name);
        page_json_text(out, ",\"verdict\":", share->verdict);
        page_json_text(out, ",\"advice\":", share->advice);
        page_json_number(out, ",\"threshold\":", share->threshold);
        page_json_flag(out, ",\"isUseful\":", measure_is_named(names[share->part], "topdown-retiring"));
        output_format(out, ",\"part\":%" PRIu32 ",\"whole\":%" PRIu32 ",\"least\":%" PRIu64 "}", share->part,
                      share->whole, share->least);
    }
    output_char(out, ']');
}

static void write_names(output *out, const input *in) {
    output_text(out, ",\n\"labels\":[");
    for (size_t i = 0; i < in->labels.count; i++) page_json_text(out, i ? "," : "", in->labels.items[i].text);
    output_text(out, "],\n\"statuses\":[");
    for (int status = 0; status <= PMCTRACE_SYSTEM_ERROR; status++)
        page_json_text(out, status ? "," : "", pmctrace_status_name((pmctrace_status)status));
    output_char(out, ']');
}

static void write_recording_notes(output *out, const input *in) {
    text_list notes = {0};
    for (const input_file *file = in->files.items; file != in->files.items + in->files.count; file++) {
        pauses_add_note(file, &notes);
        mark_facts_describe_save(&file->marks, file->path, &notes);
    }
    page_json_texts(out, ",\n\"recordingNotes\":", &notes);
    text_list_free(&notes);
}

void page_write_about(output *out, const input *in) {
    page_json_text(out, PAGE_JSON_BEGIN "\"filter\":", in->filter->description);
    page_json_flag(out, ",\"picksWork\":", filter_picks_work(in->filter));
    page_json_texts(out, ",\n\"gapNotes\":", &in->gap_notes);
    page_json_texts(out, ",\n\"warnings\":", &in->warnings);
    page_json_text(out, ",\n\"crashAdvice\":", INPUT_CRASH_ADVICE);
    write_recording_notes(out, in);
    write_files_and_threads(out, in);
    write_counters(out, in);
    write_names(out, in);
    output_text(out, PAGE_JSON_END);
}
