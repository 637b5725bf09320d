#include "waits_view.h"

#include "../base/table.h"
#include "../figures/waits.h"

typedef struct wait_row { /* the waits of one label, or of one thread outside its zones, of one kind and reason */
    const thread_wait *longest;
    uint32_t label, thread; /* the thread is NOT_FOUND if there are several */
    uint64_t count, wakings, total_ns, ready_ns;
} wait_row;

typedef ARRAY(wait_row) row_list;

static uint64_t length_of(const thread_wait *one) { return one->end_ns - one->start_ns; }

static const char *label_at(const waits *w, uint32_t path) {
    uint32_t label = zone_paths_label(&w->paths, path);
    return label == NOT_FOUND ? "" : input_label_name(w->in->labels.items[label].text);
}

static void write_field(output *out, const char *text, char end) {
    text_write_csv(out, text);
    output_char(out, end);
}

/* Finding a thread's name takes a look at all threads, so each is found once. */
static const char *name_of(text_list *names, const input *in, uint32_t other) {
    size_t index = waits_is_thread(other) ? other : in->threads.count + (OTHER_NOT_KNOWN - other);
    if (index >= names->count) RESIZE(*names, index + 1);
    if (!names->items[index]) names->items[index] = waits_other_name(in, other);
    return names->items[index];
}

static void write_csv(output *out, const waits *w) {
    text_list names = {0};
    output_text(out, "thread,label,start_ns,wall_ns,kind,reason,woken_by,woken_by_label\n");
    for (size_t i = 0; i < w->list.count; i++) {
        const thread_wait *one = &w->list.items[i];
        if (!waits_pass_filter(w, one)) continue;
        write_field(out, name_of(&names, w->in, one->thread), ',');
        write_field(out, label_at(w, one->path), ',');
        output_format(out, "%" PRIu64 ",%" PRIu64 ",%s,", one->start_ns, length_of(one), waits_kind_name(one));
        write_field(out, waits_reason_name(one->reason), ',');
        write_field(out, one->is_preempted ? "" : name_of(&names, w->in, one->other), ',');
        write_field(out, label_at(w, one->waker_path), '\n');
    }
    text_list_free(&names);
}

/* Waits outside zones come last, since most are those of idle threads. */
static int longest_in_zones_first(const void *left, const void *right) {
    const wait_row *a = left, *b = right;
    if ((a->label == NO_ZONE) != (b->label == NO_ZONE)) return a->label == NO_ZONE ? 1 : -1;
    return a->total_ns != b->total_ns ? ORDER(b->total_ns, a->total_ns) : ORDER(a->longest, b->longest);
}

static row_list add_up(const waits *w) {
    row_list rows = {0};
    key_set numbers = {0};
    for (size_t i = 0; i < w->list.count; i++) {
        const thread_wait *one = &w->list.items[i];
        if (!waits_pass_filter(w, one)) continue;
        int is_in_zone = one->path < ZONE_NOT_KNOWN;
        uint32_t label = is_in_zone ? zone_paths_label(&w->paths, one->path) : one->path;
        const uint32_t key[] = {label, is_in_zone ? 0 : one->thread, one->is_preempted, one->reason};
        uint32_t number = key_set_add(&numbers, key, sizeof key);
        if (number >= rows.count) *PUSH(rows) = (wait_row){.longest = one, .label = label, .thread = one->thread};
        wait_row *row = &rows.items[number];
        if (row->thread != one->thread) row->thread = NOT_FOUND;
        if (length_of(one) > length_of(row->longest)) row->longest = one;
        row->count++;
        row->total_ns += length_of(one);
        row->ready_ns += one->end_ns - one->ready_ns;
        row->wakings += !one->is_preempted && one->other != OTHER_NOT_KNOWN;
    }
    key_set_free(&numbers);
    sort_items(rows.items, rows.count, sizeof *rows.items, longest_in_zones_first);
    return rows;
}

static void add_cause(table *t, const waits *w, const thread_wait *longest) {
    char *other = waits_other_name(w->in, longest->other),
         *path = zone_paths_text(&w->paths, w->in, longest->waker_path);
    if (!*other) table_cell(t, "%s", "");
    else
        table_cell(t, "%s %s%s%s", longest->is_preempted ? "CPU went to" : "woken by", other, *path ? ", from " : "",
                   path);
    free(other);
    free(path);
}

static void add_row(table *t, const waits *w, const wait_row *row, int has_causes) {
    const thread_wait *longest = row->longest;
    const char *reason = waits_reason_name(longest->reason);
    char *thread = row->thread == NOT_FOUND ? copy_text("(several)") : input_thread_name(w->in, row->thread);
    table_label(t, 0,
                row->label == NO_ZONE          ? "(no zone)"
                : row->label == ZONE_NOT_KNOWN ? "(not known)"
                                               : label_at(w, longest->path),
                "");
    table_cell(t, "%s", thread);
    table_cell(t, "%s%s%s", waits_kind_name(longest), *reason ? ": " : "", reason);
    table_exact(t, row->count, 0);
    table_exact(t, row->total_ns, 1);
    table_amount(t, longest->is_open ? ">=" : "", (double)length_of(longest), 1);
    if (has_causes && row->wakings) table_amount(t, row->wakings < row->count ? ">=" : "", (double)row->ready_ns, 1);
    else if (has_causes) table_cell(t, "-");
    if (has_causes) add_cause(t, w, longest);
    table_end_row(t);
    free(thread);
}

static void print_table(output *out, const waits *w, uint32_t top, text_list *notes) {
    static const char *const headings[] = {"label", "thread",  "kind",         "waits",
                                           "total", "longest", "after waking", "cause of the longest"};
    table t = {.left_aligned = 1u << 7 | 7};
    row_list rows = add_up(w);
    int has_causes = 0, has_open = 0;
    for (size_t i = 0; i < rows.count && i < top; i++) {
        has_causes |= rows.items[i].longest->other != OTHER_NOT_KNOWN;
        has_open |= rows.items[i].longest->is_open;
    }
    for (size_t i = 0; i < COUNT_OF(headings) - (has_causes ? 0 : 2); i++) table_cell(&t, "%s", headings[i]);
    table_end_row(&t);
    for (size_t i = 0; i < rows.count && i < top; i++) add_row(&t, w, &rows.items[i], has_causes);
    table_print(&t, out);
    if (rows.count > top) output_format(out, "(%zu more; --top shows more rows)\n", rows.count - top);
    if (!rows.count)
        text_list_add(notes, *w->in->filter->description ? "No wait passes the filter." : "No thread waited.");
    if (has_causes)
        text_list_add(notes, "\"after waking\" is the part of the total spent waiting for a CPU. It has >= if some "
                             "wake-ups were not seen.");
    if (has_open) text_list_add(notes, "The longest wait has >= if it lasted to the end of the recording.");
    free(rows.items);
}

void waits_view(input *in, const options *opts, output *report, output *csv) {
    waits w;
    text_list notes = {0};
    for (const input_file *file = in->files.items; file != in->files.items + in->files.count; file++) {
        if (!(file->has & PMCTRACE_HAS_WAITS)) fail("%s: %s", file->path, waits_remedy(file));
        if (waits_remedy(file) && !notes.count) text_list_add(&notes, "%s", waits_remedy(file));
    }
    waits_load_filtered(&w, in);
    input_check_names(in);
    waits_find_zones(&w);
    if (csv) write_csv(csv, &w);
    if (report) {
        print_table(report, &w, opts->top, &notes);
        table_print_notes(&notes, report);
    }
    for (size_t i = 0; !report && i < notes.count; i++) warn("%s", notes.items[i]);
    text_list_free(&notes);
    waits_free(&w);
}
