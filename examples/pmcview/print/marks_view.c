#include "marks_view.h"

#include "../base/table.h"
#include "../base/text.h"
#include "../export/csv.h"
#include "../figures/plot_jump.h"

static int is_chosen(const input *in, const char *text) {
    return !in->filter->labels.count || text_matches_any(&in->filter->labels, text);
}

static void write_value_row(output *out, const thread_event *e) {
    char text[PLOT_VALUE_TEXT];
    text_write_csv(out, e->text);
    csv_write_number(out, 1, e->time_ns);
    output_format(out, ",%s", marks_format_value(e->value, text));
}

static void write_message_row(output *out, const input *in, const thread_event *e) {
    char *thread = input_thread_name(in, e->thread);
    output_format(out, "%" PRIu64 ",", e->time_ns);
    text_write_csv(out, thread);
    output_char(out, ',');
    text_write_csv(out, e->text);
    free(thread);
}

/* Returns the number of rows. */
static size_t write_csv(output *out, input *in, pmctrace_event_kind kind) {
    size_t rows = 0, cut = 0;
    batch b;
    if (kind == PMCTRACE_EVENT_MESSAGE) input_read_once(in); /* for the threads' last names */
    output_text(out, kind == PMCTRACE_EVENT_PLOT ? "name,time_ns,value" : "time_ns,thread,text");
    output_text(out, in->files.count > 1 ? ",file\n" : "\n");
    for (input_rewind(in, INPUT_ALL); input_next(in, &b);)
        for (size_t i = 0; i < b.event_count; i++) {
            const thread_event *e = &b.events[i];
            if (e->kind != kind || !marks_pass_filter(in, b.file, e) || !is_chosen(in, e->text)) continue;
            if (kind == PMCTRACE_EVENT_PLOT) write_value_row(out, e);
            else write_message_row(out, in, e);
            if (in->files.count > 1) csv_write_number(out, 1, b.file + 1);
            output_char(out, '\n');
            rows++;
            cut += e->is_cut != 0;
        }
    if (cut)
        text_list_add(&in->warnings, "%zu of the messages lack their ends, since a capture keeps %d bytes of each", cut,
                      PMCTRACE_MAX_MESSAGE - 1);
    return rows;
}

/* Rounded down, so that --from with this time keeps the mark. */
static void add_time(table *t, uint64_t time_ns) {
    table_cell(t, "%" PRIu64 ".%06" PRIu64 " s", time_ns / 1000000000, time_ns / 1000 % 1000000);
}

/* Counts, such as of bytes, are shown whole. */
static void add_value(table *t, double value) {
    char text[PLOT_VALUE_TEXT];
    int is_large = value >= 1e5 || value <= -1e5;
    if (!marks_is_finite(value)) table_cell(t, "%s", marks_format_value(value, text));
    else if (is_large && value < 1e15 && value > -1e15) table_cell(t, "%.0f", value);
    else table_cell(t, "%.6g", value);
}

static int lowest_then_earliest_last(const void *left, const void *right) {
    const plot_value *a = left, *b = right;
    return a->value != b->value ? ORDER(a->value, b->value) : ORDER(b->time_ns, a->time_ns);
}

/* It reorders the plot's values. */
static void add_plot(table *t, const input *in, plot *p) {
    plot_value *values = p->values.items;
    double last = values[p->values.count - 1].value;
    size_t count = 0;
    for (size_t i = 0; i < p->values.count; i++)
        if (marks_is_finite(values[i].value)) values[count++] = values[i];
    sort_items(values, count, sizeof *values, lowest_then_earliest_last);
    table_label(t, 0, *p->name ? p->name : "(no name)", "");
    if (in->files.count > 1) table_exact(t, p->file + 1, 0);
    table_exact(t, p->values.count, 0);
    if (count) {
        add_value(t, values[0].value);
        add_value(t, values[(count - 1) / 2].value);
        add_value(t, values[count - 1].value);
        add_time(t, values[count - 1].time_ns);
    }
    for (int column = 0; !count && column < 4; column++) table_cell(t, "-");
    add_value(t, last);
    if (count < p->values.count) table_cell(t, "%zu NaN or infinite, and left out", p->values.count - count);
    table_end_row(t);
}

static size_t add_plots(table *t, text_list *notes, const input *in, marks *m) {
    static const char *const headings[] = {"plot", "file", "values", "min", "median", "max", "max at", "last"};
    size_t rows = 0;
    int has_process = 0;
    t->left_aligned = 1u | 1u << (in->files.count > 1 ? 8 : 7);
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        if (i != 1 || in->files.count > 1) table_cell(t, "%s", headings[i]);
    table_end_row(t);
    for (size_t i = 0; i < m->plots.count; i++) {
        if (!is_chosen(in, m->plots.items[i].name)) continue;
        add_plot(t, in, &m->plots.items[i]);
        has_process |= m->plots.items[i].is_process;
        rows++;
    }
    if (has_process)
        text_list_add(notes, "The process's CPU time, and its bytes read and written, are those since the value "
                             "before, about 100 ms earlier.");
    return rows;
}

static void add_thread_and_text(table *t, const input *in, const message *one) {
    char *thread = input_thread_name(in, one->thread);
    table_cell(t, "%s", thread);
    table_cell(t, "%s%s", one->text, one->is_cut ? " (cut short)" : "");
    table_end_row(t);
    free(thread);
}

static size_t add_messages(table *t, const input *in, const marks *m) {
    size_t rows = 0;
    t->left_aligned = in->files.count > 1 ? 12 : 6;
    if (in->files.count > 1) table_cell(t, "file");
    table_cell(t, "time");
    table_cell(t, "thread");
    table_cell(t, "message");
    table_end_row(t);
    for (size_t i = 0; i < m->messages.count; i++) {
        const message *one = &m->messages.items[i];
        if (!is_chosen(in, one->text)) continue;
        if (in->files.count > 1) table_exact(t, in->threads.items[one->thread].file + 1, 0);
        add_time(t, one->time_ns);
        add_thread_and_text(t, in, one);
        rows++;
    }
    return rows;
}

static char *explain_no_rows(const input *in, int wants_plots) {
    const char *what = wants_plots ? "plot" : "message";
    if (!*in->filter->description) return format_text("There are no %ss; pmctrace_%s records one.", what, what);
    return format_text("No %s passes %s.%s", what, in->filter->description,
                       in->filter->labels.count ? " --label takes a whole text, in which * stands for any part." : "");
}

void marks_view(input *in, const options *opts, output *report, output *csv) {
    char *no_rows = explain_no_rows(in, opts->plots);
    if (csv) {
        if (!write_csv(csv, in, opts->plots ? PMCTRACE_EVENT_PLOT : PMCTRACE_EVENT_MESSAGE))
            text_list_add(&in->warnings, "%s", no_rows);
    } else {
        table t = {0};
        text_list notes = {0};
        marks m;
        marks_load(&m, in);
        input_check_threads_and_during(in);
        if (!(opts->plots ? add_plots(&t, &notes, in, &m) : add_messages(&t, in, &m)))
            text_list_add(&notes, "%s", no_rows);
        table_print(&t, report);
        table_print_notes(&notes, report);
        text_list_free(&notes);
        marks_free(&m);
    }
    free(no_rows);
}

static void print_frame_messages(output *out, const input *in, const marks *m, uint32_t file, period time,
                                 uint32_t top) {
    table t = {.left_aligned = 6};
    size_t count = 0;
    for (size_t i = 0; i < m->messages.count; i++) {
        const message *one = &m->messages.items[i];
        int is_inside = one->time_ns >= time.from_ns && one->time_ns < time.to_ns;
        if (!is_inside || in->threads.items[one->thread].file != file || count++ >= top) continue;
        table_amount(&t, "  at ", (double)(one->time_ns - time.from_ns), 1);
        add_thread_and_text(&t, in, one);
    }
    if (count) output_text(out, "\nMessages in this frame:\n");
    table_print(&t, out);
    if (count > top) output_format(out, "  (%zu more; --top shows more rows)\n", count - top);
}

static void print_jumps(output *out, const marks *m, uint32_t file, period time) {
    table t = {.left_aligned = 1u << 5 | 1};
    for (size_t i = 0; i < m->plots.count; i++) {
        const plot *p = &m->plots.items[i];
        plot_jump jump;
        if (p->file != file || !plot_jump_find(p, time, &jump)) continue;
        table_label(&t, 1, p->name, "");
        table_cell(&t, "from");
        add_value(&t, jump.from);
        table_cell(&t, "to");
        add_value(&t, jump.to);
        if (p->is_process) table_cell(&t, "in this frame or within 100 ms of it");
        table_end_row(&t);
    }
    if (t.cells.count) output_text(out, "\nPlots that jumped meanwhile:\n");
    table_print(&t, out);
}

void marks_print_frame(input *in, uint32_t file, period time, uint32_t top, output *out) {
    const mark_facts *facts = &in->files.items[file].marks;
    if (!facts->count[MARK_PLOT] && !facts->count[MARK_MESSAGE]) return;
    marks m;
    marks_load(&m, in);
    print_frame_messages(out, in, &m, file, time, top);
    print_jumps(out, &m, file, time);
    marks_free(&m);
}
