#include "gaps.h"

enum { MOST_GAPS = 64, EXPLANATION = 512 }; /* the library's limits */

void gaps_add(input_file *file, const pmctrace_result *result) {
    if (result->status == PMCTRACE_OK) return;
    if (!file->not_ok) file->not_ok = pmctrace_summary_create_with(NULL, 0, 0);
    if (!file->not_ok) fail("out of memory for the gaps of %s", file->path);
    pmctrace_result alone = *result;
    alone.parent_id = alone.depth = 0;
    pmctrace_summary_add(file->not_ok, &alone, 1);
}

void gaps_describe(input *in) {
    text_list_free(&in->gap_notes);
    for (const input_file *file = in->files.items; file != in->files.items + in->files.count; file++) {
        pmctrace_result gaps[MOST_GAPS];
        char why[EXPLANATION];
        size_t count = pmctrace_summary_gaps(file->not_ok, gaps, MOST_GAPS);
        for (size_t i = 0; i < count && i < MOST_GAPS; i++)
            text_list_add(&in->gap_notes, "%s: %" PRIu64 " %s: %s", file->path, gaps[i].items,
                          pmctrace_status_name(gaps[i].status), pmctrace_explain(&gaps[i], why, sizeof why));
    }
}

void gaps_add_notes(text_list *notes, const input *in) {
    key_set said = {0};
    for (const input_file *file = in->files.items; file != in->files.items + in->files.count; file++) {
        size_t count = said.keys.count;
        if (*file->message && key_set_add_text(&said, file->message) == count)
            text_list_add(notes, "%s: at start-up: %s", file->path, file->message);
    }
    key_set_free(&said);
    for (size_t i = 0; i < in->gap_notes.count; i++) text_list_add(notes, "%s", in->gap_notes.items[i]);
}
