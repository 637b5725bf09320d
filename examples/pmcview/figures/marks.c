#include "marks.h"

int marks_pass_filter(const input *in, uint32_t file, const thread_event *e) {
    period selected = in->files.items[file].selected;
    if (e->kind != PMCTRACE_EVENT_PLOT && e->kind != PMCTRACE_EVENT_MESSAGE) return 0;
    if (e->time_ns < selected.from_ns || e->time_ns > selected.to_ns) return 0;
    if (in->during && !periods_hold(&in->during[file], e->time_ns, e->time_ns + 1)) return 0;
    return e->kind == PMCTRACE_EVENT_PLOT || (e->thread != NOT_FOUND && in->threads.items[e->thread].is_selected);
}

static void add_value(marks *m, key_set *plots, uint32_t file, const thread_event *e) {
    const uint32_t key[] = {file, key_set_add_text(&m->texts, e->text)};
    uint32_t number = key_set_add(plots, key, sizeof key);
    if (number >= m->plots.count)
        *PUSH(m->plots) = (plot){m->texts.keys.items[key[1]].bytes, file, e->thread == NOT_FOUND, {0}};
    *PUSH(m->plots.items[number].values) = (plot_value){e->time_ns, e->value};
}

static void add_message(marks *m, const thread_event *e) {
    message added = {e->time_ns, key_set_intern(&m->texts, e->text), e->thread, (uint32_t)m->messages.count,
                     e->is_cut != 0};
    *PUSH(m->messages) = added;
}

static int compare_messages(const void *left, const void *right) {
    const message *a = left, *b = right;
    return a->time_ns != b->time_ns ? ORDER(a->time_ns, b->time_ns) : ORDER(a->order, b->order);
}

static int compare_plots(const void *left, const void *right) {
    const plot *a = left, *b = right;
    if (a->file != b->file) return ORDER(a->file, b->file);
    return a->is_process != b->is_process ? ORDER(a->is_process, b->is_process) : strcmp(a->name, b->name);
}

static int compare_values(const void *left, const void *right) {
    return ORDER(((const plot_value *)left)->time_ns, ((const plot_value *)right)->time_ns);
}

/* qsort may reorder values that have the same time, so one thread's values, which are in order, are left alone. */
static void sort_values(plot *p) {
    size_t i = 1;
    while (i < p->values.count && p->values.items[i - 1].time_ns <= p->values.items[i].time_ns) i++;
    if (i < p->values.count) sort_items(p->values.items, p->values.count, sizeof(plot_value), compare_values);
}

static void sort_messages(marks *m, const input *in) {
    const input_thread *threads = in->threads.items;
    for (size_t first = 0, end = 0; first < m->messages.count; first = end) {
        message *list = m->messages.items;
        while (end < m->messages.count && threads[list[end].thread].file == threads[list[first].thread].file) end++;
        sort_items(list + first, end - first, sizeof *list, compare_messages);
    }
}

void marks_load(marks *out, input *in) {
    key_set plots = {0};
    batch b;
    memset(out, 0, sizeof *out);
    for (input_rewind(in, INPUT_ALL); input_next(in, &b);)
        for (size_t i = 0; i < b.event_count; i++) {
            const thread_event *e = &b.events[i];
            if (!marks_pass_filter(in, b.file, e)) continue;
            if (e->kind == PMCTRACE_EVENT_PLOT) add_value(out, &plots, b.file, e);
            else add_message(out, e);
        }
    for (size_t i = 0; i < out->plots.count; i++) sort_values(&out->plots.items[i]);
    sort_items(out->plots.items, out->plots.count, sizeof(plot), compare_plots);
    sort_messages(out, in);
    key_set_free(&plots);
}

void marks_free(marks *m) {
    for (size_t i = 0; i < m->plots.count; i++) free(m->plots.items[i].values.items);
    free(m->plots.items);
    free(m->messages.items);
    key_set_free(&m->texts);
}

const char *marks_format_value(double value, char text[PLOT_VALUE_TEXT]) {
    if (!marks_is_finite(value)) return value > 0 ? "Infinity" : value < 0 ? "-Infinity" : "NaN";
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, PLOT_VALUE_TEXT, "%.*g", digits, value);
        if (strtod(text, NULL) == value) break;
    }
    return text;
}
