#include "page_why.h"

#include "../figures/why.h"
#include "page_json.h"
#include "page_table.h"

/* An answer takes about 500 bytes of the page, and memory for each label while it is worked out. */
enum { MOST_EXPLAINED = 2000 };

typedef struct candidate {
    uint64_t length_ns;
    uint32_t place; /* among the page's frames, through all files */
    frame_choice frame;
} candidate;

typedef ARRAY(candidate) candidates;

typedef struct writer {
    page_table answers, findings, notes;
    key_set texts;
    const page_rows *rows;
    const waits *waits;
    const uint32_t *wait_places;
} writer;

static int compare_lengths(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    return a->length_ns != b->length_ns ? ORDER(b->length_ns, a->length_ns) : ORDER(a->place, b->place);
}

static candidates longest_frames(const frames *f) {
    candidates all = {0};
    for (uint32_t file = 0; file < f->files.count; file++)
        for (uint32_t i = 0; i < f->files.items[file].all.count; i++) {
            const frame *one = &f->files.items[file].all.items[i];
            candidate next = {one->to_ns - one->from_ns, (uint32_t)all.count, {file, i}};
            if (one->place != NOT_FOUND) *PUSH(all) = next;
        }
    sort_items(all.items, all.count, sizeof *all.items, compare_lengths);
    if (all.count > MOST_EXPLAINED) all.count = MOST_EXPLAINED;
    return all;
}

/* A number that may be NOT_FOUND is written 1 higher, so that NOT_FOUND is 0. */
static uint32_t optional(uint32_t number) { return number + 1u; }

static void add_answer(writer *w, uint32_t place, const explanation *answer) {
    page_table_add(&w->answers, (uint64_t[]){place, key_set_add_text(&w->texts, answer->headline)});
    for (size_t i = 0; i < answer->findings.count; i++) {
        const finding *one = &answer->findings.items[i];
        uint32_t wait = one->wait ? w->wait_places[one->wait - w->waits->list.items] : NOT_FOUND;
        uint32_t call = one->row == NOT_FOUND ? NOT_FOUND : w->rows->places.items[one->row];
        page_table_add(&w->findings, (uint64_t[]){place, key_set_add_text(&w->texts, one->sentence), one->added_ns,
                                                  one->is_meanwhile != 0, optional(call), optional(wait)});
    }
    for (size_t i = 0; i < answer->notes.count; i++)
        page_table_add(&w->notes, (uint64_t[]){place, key_set_add_text(&w->texts, answer->notes.items[i])});
}

void page_write_why(output *out, page_rows *rows, waits *all_waits, const uint32_t *wait_places) {
    writer w = {.rows = rows, .waits = all_waits, .wait_places = wait_places};
    candidates chosen = longest_frames(&rows->frames);
    explanation *answers = allocate(chosen.count, sizeof *answers);
    for (size_t i = 0; i < chosen.count; i++) answers[i].frame = chosen.items[i].frame;
    why_explain(answers, chosen.count, &rows->table, all_waits);

    page_table_open(&w.answers, out, "answers", 2);
    page_table_open(&w.findings, out, "findings", 6);
    page_table_open(&w.notes, out, "answer-notes", 2);
    for (size_t i = 0; i < chosen.count; i++) {
        add_answer(&w, chosen.items[i].place, &answers[i]);
        why_free(&answers[i]);
    }
    page_table_close(&w.answers);
    page_table_close(&w.findings);
    page_table_close(&w.notes);
    page_json_keys(out, PAGE_JSON_BEGIN "\"whyTexts\":", &w.texts);
    output_text(out, PAGE_JSON_END);
    key_set_free(&w.texts);
    free(answers);
    free(chosen.items);
}
