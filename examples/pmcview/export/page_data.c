#include "page_data.h"
#include "page_baseline.h"
#include "page_json.h"
#include "page_results.h"
#include "../capture/measure.h"

static void write_files_and_threads(output *out, const input *in) {
    output_text(out, ",\n\"files\":[");
    for (size_t i = 0; i < in->files.count; i++) {
        const input_file *file = &in->files.items[i];
        html_json_text(out, i ? ",{\"path\":" : "{\"path\":", file->path);
        html_json_text(out, ",\"machine\":", file->description);
        html_json_text(out, ",\"message\":", file->message);
        output_format(out, ",\"counterMask\":%" PRIu32 "}", file->counter_mask);
    }
    output_format(out, "],\"emptyNs\":%" PRIu64 ",\"nearEmptyFactor\":%d,\n\"threads\":[", input_empty_wall_ns(in),
                  NEAR_EMPTY_FACTOR);
    for (size_t i = 0; i < in->threads.count; i++) {
        const input_thread *thread = &in->threads.items[i];
        html_json_text(out, i ? ",{\"name\":" : "{\"name\":", thread->name);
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
        html_json_text(out, i ? ",{\"name\":" : "{\"name\":", names[i]);
        html_json_text(out, ",\"portable\":", pmctrace_portable_name(names[i]));
        html_json_flag(out, ",\"isTime\":", measure_is_time(names[i]));
        output_char(out, '}');
    }
    output_text(out, "],\n\"shares\":[");
    for (size_t i = 0, count = pmctrace_list_shares(names, in->shared_counter_count, shares); i < count; i++) {
        const pmctrace_share *share = &shares[i];
        html_json_text(out, i ? ",\n{\"name\":" : "{\"name\":", share->name);
        html_json_text(out, ",\"verdict\":", share->verdict);
        html_json_text(out, ",\"advice\":", share->advice);
        html_json_number(out, ",\"threshold\":", share->threshold);
        output_format(out, ",\"part\":%" PRIu32 ",\"whole\":%" PRIu32 ",\"least\":%" PRIu64 "}", share->part,
                      share->whole, share->least);
    }
    output_char(out, ']');
}

static void write_names(output *out, const input *in, const key_set *reasons) {
    output_text(out, ",\n\"labels\":[");
    for (size_t i = 0; i < in->labels.count; i++) html_json_text(out, i ? "," : "", in->labels.items[i].text);
    output_text(out, "],\n\"statuses\":[");
    for (int status = 0; status <= PMCTRACE_SYSTEM_ERROR; status++)
        html_json_text(out, status ? "," : "", pmctrace_status_name((pmctrace_status)status));
    output_text(out, "],\n\"reasons\":[");
    for (size_t i = 0; i < reasons->keys.count; i++) html_json_text(out, i ? "," : "", reasons->keys.items[i].bytes);
    output_char(out, ']');
}

static void write_sites(output *out, const stack_set *stacks) {
    output_text(out, ",\n\"sites\":[");
    for (size_t i = 0; i < stacks->sites.count; i++) {
        const site *s = &stacks->sites.items[i];
        html_json_text(out, i ? ",\n{\"module\":" : "{\"module\":", s->module_name);
        html_json_text(out, ",\"function\":", s->frame_name);
        html_json_text(out, ",\"inlined\":", s->inlined);
        html_json_text(out, ",\"source\":", s->file);
        html_json_text(out, ",\"callSource\":", s->call_file);
        html_json_text(out, ",\"instruction\":", s->instruction);
        html_json_text(out, ",\"previous\":", s->previous_instruction);
        output_format(out, ",\"line\":%" PRIu32 ",\"callLine\":%" PRIu32 ",\"offset\":\"0x%" PRIx64 "\"}", s->line,
                      s->call_line, s->offset);
    }
    html_json_texts(out, "],\n\"siteNotes\":", &stacks->symbols.notes);
    html_json_flag(out, ",\"hasCallers\":", stacks->has_callers);
    html_json_text(out, ",\"cutName\":", STACK_CUT_NAME);
}

void html_write_data(output *out, input *in, input *baseline, const comparison *changes, const options *opts) {
    const filter *by = &opts->filter;
    html_contents contents;
    html_write_results(out, in, opts, &contents);

    output_format(out, "<script type=\"application/json\" id=\"about\">{\"results\":%" PRIu64 ",\"frames\":%" PRIu64,
                  contents.results, contents.frames);
    output_format(out, ",\"samples\":%" PRIu64 ",\"stacks\":%zu,\"steps\":%" PRIu64, contents.samples,
                  contents.stacks.stacks.count, contents.steps);
    html_json_flag(out, ",\"areFramesTags\":", contents.are_frames_tags);
    html_json_text(out, ",\"frameLabel\":", opts->frame_label ? opts->frame_label : "frame");
    html_json_text(out, ",\"frameNote\":", contents.frame_note);
    html_json_text(out, ",\"filter\":", by->description);
    html_json_flag(out, ",\"picksWork\":", filter_picks_work(by));
    html_json_texts(out, ",\n\"gapNotes\":", &in->gap_notes);
    html_json_texts(out, ",\n\"warnings\":", &in->warnings);
    write_files_and_threads(out, in);
    write_counters(out, in);
    write_names(out, in, &contents.reasons);
    write_sites(out, &contents.stacks);
    if (baseline) {
        output_text(out, ",\n\"baseline\":");
        html_write_baseline(out, in, baseline, changes);
    }
    output_text(out, "}</script>\n");
    html_contents_free(&contents);
}
