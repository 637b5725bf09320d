#include "why_view.h"

#include "../base/table.h"
#include "../base/text.h"
#include "../figures/why.h"
#include "frames_view.h"
#include "marks_view.h"
#include "notes.h"

enum { AMOUNT_COLUMNS = 10, SENTENCE_COLUMNS = 88 };

static NO_RETURN void fail_with_range(const frames *f, const input *in, uint64_t number) {
    uint64_t least = UINT64_MAX, most = 0;
    for (const file_frames *file = f->files.items; file != f->files.items + f->files.count; file++)
        for (size_t i = 0; i < file->all.count; i++) {
            if (file->all.items[i].place == NOT_FOUND) continue;
            if (file->all.items[i].number < least) least = file->all.items[i].number;
            if (file->all.items[i].number > most) most = file->all.items[i].number;
        }
    fail("there is no frame %" PRIu64 "%s%s; the frames are numbered from %" PRIu64 " to %" PRIu64
         "%s, and --frames lists the worst",
         number, *in->filter->description ? " with " : "", in->filter->description, least, most,
         least < number && number < most ? " with gaps" : "");
}

/* Tags may repeat, and each file numbers its own frames, so a number stands for the longest frame that has it. */
static frame_choice find_frame(const frames *f, const input *in, uint64_t number, text_list *notes) {
    frame_choice found = {0};
    uint64_t longest_ns = 0;
    size_t count = 0;
    for (uint32_t file = 0; file < f->files.count; file++)
        for (uint32_t i = 0; i < f->files.items[file].all.count; i++) {
            const frame *one = &f->files.items[file].all.items[i];
            if (one->number != number || one->place == NOT_FOUND) continue;
            if (count++ && one->to_ns - one->from_ns <= longest_ns) continue;
            longest_ns = one->to_ns - one->from_ns;
            found = (frame_choice){file, i};
        }
    if (!count) fail_with_range(f, in, number);
    if (count > 1) text_list_add(notes, "%zu frames have that number, and this is the longest.", count);
    return found;
}

/* A sentence that would make the line too long starts a new one. */
static void print_finding(output *out, const finding *one) {
    char *amount = copy_text("+");
    size_t column = 0;
    table_append_time(&amount, (double)one->added_ns);
    output_format(out, "%*s  ", AMOUNT_COLUMNS, amount);
    for (const char *next = one->sentence; *next;) {
        const char *stop = strstr(next, ". ");
        while (stop && stop != next && stop[-1] == '.') stop = strstr(stop + 1, ". ");
        size_t length = stop ? (size_t)(stop - next) + 1 : strlen(next);
        if (column && column + length >= SENTENCE_COLUMNS) {
            output_format(out, "\n%*s  ", AMOUNT_COLUMNS, "");
            column = 0;
        }
        output_format(out, "%s%.*s", column ? " " : "", (int)length, next);
        column += length + 1;
        next += length + (stop != NULL);
    }
    output_char(out, '\n');
    free(amount);
}

static void print_explanation(output *out, const explanation *e, const frames *f) {
    output_format(out, "%s\n", e->headline);
    for (size_t i = 0; i < e->findings.count; i++) {
        const finding *one = &e->findings.items[i];
        if (one->is_meanwhile && (!i || !one[-1].is_meanwhile))
            output_text(out, f->is_by_tag ? "Meanwhile, outside this frame:\n" : "Meanwhile, on other threads:\n");
        print_finding(out, one);
    }
}

void why_view(input *in, const options *opts, output *out) {
    frames f;
    results all;
    waits w;
    explanation e = {0};
    text_list notes = {0};
    frames_view_find(&f, in, opts);
    e.frame = opts->is_worst_frame ? why_worst_frame(&f) : find_frame(&f, in, opts->frame_number, &notes);
    results_load(&all, in, &f);
    waits_load(&w, in);
    waits_find_zones(&w);
    why_explain(&e, 1, &all, &w);
    print_explanation(out, &e, &f);
    const frame *chosen = &f.files.items[e.frame.file].all.items[e.frame.index];
    marks_print_frame(in, e.frame.file, (period){chosen->from_ns, chosen->to_ns}, opts->top, out);
    if (in->is_around_frame) text_list_add(&notes, "The median is that of the %zu frames around this one.", f.passing);

    for (size_t i = 0; i < e.notes.count; i++) text_list_add(&notes, "%s", e.notes.items[i]);
    frames_view_add_choice(&notes, &f);
    notes_add_still_open(&notes, in);
    table_print_notes(&notes, out);
    text_list_free(&notes);
    why_free(&e);
    waits_free(&w);
    results_free(&all);
    frames_free(&f);
}
