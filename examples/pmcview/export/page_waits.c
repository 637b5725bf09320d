#include "page_waits.h"

#include "page_json.h"
#include "page_table.h"

enum { WAIT_FIELDS = 11 };
enum { BLOCKED, PREEMPTED, NOT_KNOWN };

/* Frees the text. */
static uint64_t number_text(key_set *texts, char *text) {
    uint32_t number = key_set_add_text(texts, text);
    free(text);
    return number;
}

static void add_wait(page_table *table, key_set *texts, const waits *w, const thread_wait *one) {
    uint64_t cells[WAIT_FIELDS] = {
        one->thread,
        one->start_ns,
        one->end_ns - one->start_ns,
        one->is_preempted ? PREEMPTED : BLOCKED,
        one->is_open,
        one->ready_ns - one->start_ns,
        key_set_add_text(texts, waits_reason_name(one->reason)),
        number_text(texts, waits_other_name(w->in, one->other)),
        waits_is_thread(one->other) ? one->other + 1 : 0,
        number_text(texts, zone_paths_text(&w->paths, w->in, one->waker_path)),
        (uint32_t)(zone_paths_label(&w->paths, one->waker_path) + 1u), /* NOT_FOUND becomes 0 */
    };
    page_table_add(table, cells);
}

/* Between two waits, a thread is known to have run only from the later one's ran_from_ns. */
static void add_unknown_time(page_table *table, const thread_wait *earlier, const thread_wait *later) {
    if (earlier->thread != later->thread || later->ran_from_ns <= earlier->end_ns) return;
    uint64_t cells[WAIT_FIELDS] = {later->thread, earlier->end_ns, later->ran_from_ns - earlier->end_ns, NOT_KNOWN};
    page_table_add(table, cells);
}

/* Only the thread and the times filter waits, and part of one is enough. If it were left out, its thread would seem to
   run. */
static int is_shown(const input *in, const thread_wait *one) {
    const input_thread *thread = &in->threads.items[one->thread];
    period selected = in->files.items[thread->file].selected;
    return thread->is_selected && one->start_ns <= selected.to_ns && one->end_ns >= selected.from_ns;
}

static void write_notes(output *out, const input *in) {
    key_set notes = {0};
    for (size_t i = 0; i < in->files.count; i++) {
        const char *remedy = waits_remedy(&in->files.items[i]);
        if (remedy && in->files.items[i].has & PMCTRACE_HAS_WAITS) key_set_add_text(&notes, remedy);
    }
    page_json_keys(out, ",\n\"waitNotes\":", &notes);
    key_set_free(&notes);
}

uint32_t *page_write_waits(output *out, const waits *w) {
    uint32_t *places = allocate(w->list.count, sizeof *places);
    key_set texts = {0};
    page_table table;
    key_set_add_text(&texts, "");
    page_table_open(&table, out, "waits", WAIT_FIELDS);
    for (size_t i = 0, count = 0; i < w->list.count; i++) {
        const thread_wait *one = &w->list.items[i];
        places[i] = NOT_FOUND;
        if (!is_shown(w->in, one)) continue;
        page_check_room(count++, "waits");
        if (i) add_unknown_time(&table, one - 1, one);
        places[i] = (uint32_t)table.row_count;
        add_wait(&table, &texts, w, one);
    }
    page_table_close(&table);
    page_json_keys(out, PAGE_JSON_BEGIN "\"waitTexts\":", &texts);
    write_notes(out, w->in);
    output_text(out, PAGE_JSON_END);
    key_set_free(&texts);
    return places;
}
