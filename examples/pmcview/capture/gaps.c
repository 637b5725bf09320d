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

static void add_message(text_list *notes, const input_file *file) {
    for (const char *line = file->message; *line; line += strspn(line, "\n")) {
        int length = (int)strcspn(line, "\n");
        if (line == file->message) text_list_add(notes, "%s: at start-up: %.*s", file->path, length, line);
        else text_list_add(notes, "  %.*s", length, line);
        line += length;
    }
}

static void add_side(text_list *notes, const input *in, key_set *said) {
    for (size_t f = 0; f < in->files.count; f++) {
        size_t count = said->keys.count;
        if (key_set_add_text(said, in->files.items[f].message) == count) add_message(notes, &in->files.items[f]);
    }
    for (size_t i = 0; i < in->gap_notes.count; i++) text_list_add(notes, "%s", in->gap_notes.items[i]);
}

void gaps_add_notes(text_list *notes, const input *in, const input *baseline) {
    key_set said = {0};
    add_side(notes, in, &said);
    if (baseline) add_side(notes, baseline, &said);
    key_set_free(&said);
    if (in->partly_during)
        text_list_add(notes, "--during leaves out %" PRIu64 " brackets that lie only partly in its time.",
                      in->partly_during);
}
