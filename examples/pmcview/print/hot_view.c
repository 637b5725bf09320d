#include "hot_view.h"

#include "../base/table.h"
#include "../base/text.h"

enum { FILE_COLUMNS = 40, MOST_CALLERS_SHOWN = 5, MOST_WAIT_LINES = 12 };

typedef struct hot_row {
    const site *site; /* any one of the sites in the row */
    uint64_t samples;
    uint64_t total;    /* of a function: samples with it anywhere on their stack */
    uint64_t cut_with; /* how many of those have a cut stack */
    size_t last_stack; /* 1 + the index of the latest stack that was added to total */
} hot_row;

typedef ARRAY(hot_row) hot_rows;

typedef struct report {
    const stack_set *set;
    output *out;
    uint32_t top;
    uint64_t samples, cut, in_kernel;
} report;

/* All the unnamed code of a module is one function. */
static int is_same_function(const site *a, const site *b) {
    return a->module == b->module && a->frame_name == b->frame_name;
}

typedef enum grouping { BY_FUNCTION, BY_INLINED_FUNCTION, BY_LINE } grouping;

/* The row for the site's group, which is added if it is new. `numbers` goes with those rows. */
static hot_row *row_for(hot_rows *rows, key_set *numbers, const site *where, grouping by) {
    const uintptr_t key[] = {
        where->module, (uintptr_t)where->frame_name, (uintptr_t)where->inlined, (uintptr_t)where->file,
        where->line,   (uintptr_t)where->call_file,  where->call_line};
    size_t length = by == BY_FUNCTION ? 2 : by == BY_INLINED_FUNCTION ? 3 : COUNT_OF(key);
    uint32_t number = key_set_add(numbers, key, length * sizeof *key);
    if (number >= rows->count) PUSH(*rows)->site = where;
    return &rows->items[number];
}

static int compare_samples(const void *left, const void *right) {
    const hot_row *a = left, *b = right;
    if (a->samples != b->samples) return ORDER(b->samples, a->samples);
    if (a->total != b->total) return ORDER(b->total, a->total);
    return a->site->module != b->site->module ? ORDER(a->site->module, b->site->module)
                                              : ORDER(a->site->offset, b->site->offset);
}

static int compare_totals(const void *left, const void *right) {
    const hot_row *a = left, *b = right;
    return a->total != b->total ? ORDER(b->total, a->total) : compare_samples(right, left);
}

static void add_name(char **cell, const char *before, const char *name, size_t columns) {
    char *shown = text_shorten(name, columns);
    append_text(cell, "%s%s", before, shown);
    free(shown);
}

static void add_place(char **cell, const char *before, const char *file, uint32_t line) {
    if (!line) return;
    add_name(cell, before, text_file_name(file), FILE_COLUMNS);
    append_text(cell, ":%" PRIu32, line);
}

static void end_cell(table *rows, char **cell) {
    table_cell(rows, "%s", *cell ? *cell : "");
    free(*cell);
    *cell = NULL;
}

static void describe_function(table *rows, const site *where) {
    char *cell = NULL;
    add_name(&cell, "", where->function ? where->function : "(unnamed code)", FUNCTION_COLUMNS);
    end_cell(rows, &cell);
    add_name(&cell, "", where->module_name, TEXT_LABEL_COLUMNS);
    end_cell(rows, &cell);
}

static void add_inlined_function(char **cell, const site *where) {
    if (where->inlined) add_name(cell, "", where->inlined, TEXT_LABEL_COLUMNS);
    add_name(cell, where->inlined ? ", inlined in " : "", where->frame_name, FUNCTION_COLUMNS);
}

static void describe_line(table *rows, const site *where) {
    char *cell = NULL;
    add_place(&cell, "", where->file, where->line);
    end_cell(rows, &cell);
    add_inlined_function(&cell, where);
    add_place(&cell, " at ", where->call_file, where->call_line);
    end_cell(rows, &cell);
}

static void describe_address(table *rows, const site *where) {
    char *cell = NULL;
    if (where->module != NO_MODULE) add_name(&cell, "", where->module_name, TEXT_LABEL_COLUMNS);
    append_text(&cell, "%s0x%" PRIx64, cell ? "+" : "", where->offset);
    end_cell(rows, &cell);
    add_place(&cell, "", where->file, where->line);
    if (!where->line && where->has_function_offset) {
        add_name(&cell, "", where->function, FILE_COLUMNS);
        append_text(&cell, "+0x%" PRIx64, where->function_offset);
    }
    if (where->library_function) add_name(&cell, " in ", where->library_function, FILE_COLUMNS);
    end_cell(rows, &cell);
    table_cell(rows, "%s", where->instruction ? where->instruction : "");
    if (where->previous_instruction) table_cell(rows, "after %s", where->previous_instruction);
}

static void add_share(table *rows, const char *prefix, uint64_t samples, uint64_t whole) {
    table_cell(rows, "%s%*.1f%%", prefix, *prefix ? 0 : 5, 100 * (double)samples / (double)whole);
    table_cell(rows, "%" PRIu64, samples);
}

/* The total is a lower bound if some incomplete stack lacks the function, which may be in the unknown part. */
static void add_total(table *rows, const report *r, const hot_row *row) {
    add_share(rows, row->cut_with < r->cut ? ">=" : "", row->total, r->samples);
}

static uint64_t samples_from(const hot_rows *from, size_t first) {
    uint64_t samples = 0;
    for (size_t i = first; i < from->count; i++) samples += from->items[i].samples;
    return samples;
}

/* Prints the rows that have samples, hottest first. */
static void print_rows(const report *r, hot_rows from, int with_totals, void (*describe)(table *, const site *)) {
    static const char bar[] = "####################";
    table rows = {with_totals ? ~0x1Bu : ~3u, {0}};
    sort_items(from.items, from.count, sizeof *from.items, compare_samples);
    while (from.count && !from.items[from.count - 1].samples) from.count--;
    if (with_totals) {
        static const char *const headings[] = {"self", "", "", "total"};
        for (size_t i = 0; i < COUNT_OF(headings); i++) table_cell(&rows, "%s", headings[i]);
        table_end_row(&rows);
    }
    for (size_t i = 0; i < from.count && i < r->top; i++) {
        const hot_row *row = &from.items[i];
        double length = (double)row->samples / (double)r->samples * (double)strlen(bar);
        add_share(&rows, "", row->samples, r->samples);
        table_cell(&rows, "%-*.*s", (int)strlen(bar), (int)(length + 0.5), bar);
        if (with_totals) add_total(&rows, r, row);
        describe(&rows, row->site);
        table_end_row(&rows);
    }
    if (from.count > r->top) {
        add_share(&rows, "", samples_from(&from, r->top), r->samples);
        for (int i = 0; i < (with_totals ? 3 : 1); i++) table_cell(&rows, "%s", "");
        table_cell(&rows, "(%zu more)", from.count - r->top);
        table_end_row(&rows);
    }
    table_print(&rows, r->out);
}

static hot_rows count_functions(report *r) {
    hot_rows functions = {0};
    key_set numbers = {0};
    for (size_t i = 0; i < r->set->stacks.count; i++) {
        const call_stack *s = &r->set->stacks.items[i];
        r->samples += s->samples;
        r->in_kernel += r->set->sites.items[s->sites[0]].is_kernel ? s->samples : 0;
        r->cut += stack_is_incomplete(s) ? s->samples : 0;
        for (uint32_t d = 0; s->samples && d < s->depth; d++) {
            hot_row *row = row_for(&functions, &numbers, &r->set->sites.items[s->sites[d]], BY_FUNCTION);
            if (!d) row->samples += s->samples;
            if (row->last_stack == i + 1) continue;
            row->last_stack = i + 1;
            row->total += s->samples;
            row->cut_with += stack_is_incomplete(s) ? s->samples : 0;
        }
    }
    key_set_free(&numbers);
    return functions;
}

/* Returns 0, and prints nothing, if no caller is known. In a recursion only the outermost call counts, so that the
   callers add up to the total. */
static int print_callers(const report *r, const hot_row *function) {
    static const site cut = {.module = NO_MODULE, .frame_name = "not known " STACK_CUT_NAME};
    const site *sites = r->set->sites.items;
    hot_rows callers = {0};
    key_set numbers = {0};
    table rows = {~7u, {0}};
    char *cell = NULL;
    for (size_t i = 0; i < r->set->stacks.count; i++) {
        const call_stack *s = &r->set->stacks.items[i];
        uint32_t next = s->samples ? s->depth : 0;
        while (next && !is_same_function(&sites[s->sites[next - 1]], function->site)) next--;
        if (!next || (next == s->depth && !s->is_cut)) continue;
        const site *from = next < s->depth ? &sites[s->sites[next]] : &cut;
        row_for(&callers, &numbers, from, BY_INLINED_FUNCTION)->samples += s->samples;
    }
    sort_items(callers.items, callers.count, sizeof *callers.items, compare_samples);
    if (callers.count == 1 && callers.items[0].site == &cut) callers.count = 0;
    add_name(&cell, "", function->site->frame_name, FUNCTION_COLUMNS);
    if (callers.count) output_format(r->out, "%s\n", cell);
    free(cell);
    for (size_t i = 0; i < callers.count && i <= MOST_CALLERS_SHOWN; i++) {
        int is_rest = i == MOST_CALLERS_SHOWN;
        cell = is_rest ? format_text("(%zu more)", callers.count - i) : NULL;
        table_cell(&rows, "  from");
        add_share(&rows, "", is_rest ? samples_from(&callers, i) : callers.items[i].samples, function->total);
        if (!is_rest) add_inlined_function(&cell, callers.items[i].site);
        end_cell(&rows, &cell);
        table_end_row(&rows);
    }
    table_print(&rows, r->out);
    key_set_free(&numbers);
    free(callers.items);
    return callers.count != 0;
}

/* The functions must be sorted by their own samples. This sorts them by their totals. */
static void print_calls(const report *r, hot_rows functions) {
    table rows = {~3u, {0}};
    output_text(r->out, "\nCallers, where any are known, as shares of the function's total:\n");
    int any_known = 0;
    for (size_t i = 0; i < functions.count && i < r->top; i++) any_known |= print_callers(r, &functions.items[i]);
    if (!any_known) output_text(r->out, "(none)\n");
    output_text(r->out, "\nBy total, which includes what a function calls:\n");
    sort_items(functions.items, functions.count, sizeof *functions.items, compare_totals);
    for (size_t i = 0; i < functions.count && i < r->top; i++) {
        add_total(&rows, r, &functions.items[i]);
        describe_function(&rows, functions.items[i].site);
        table_end_row(&rows);
    }
    table_print(&rows, r->out);
}

static void print_lines_and_addresses(const report *r) {
    hot_rows lines = {0}, addresses = {0};
    key_set numbers = {0};
    for (size_t i = 0; i < r->set->sites.count; i++) {
        const site *where = &r->set->sites.items[i];
        if (!where->samples) continue;
        *PUSH(addresses) = (hot_row){.site = where, .samples = where->samples};
        if (where->line) row_for(&lines, &numbers, where, BY_LINE)->samples += where->samples;
    }
    if (lines.count) output_text(r->out, "\nBy source line:\n");
    uint64_t unplaced = lines.count ? r->samples - samples_from(&lines, 0) : 0;
    print_rows(r, lines, 0, describe_line);
    if (unplaced)
        output_format(r->out, "The other %.1f%% of the samples have no known line.\n",
                      100 * (double)unplaced / (double)r->samples);
    output_text(r->out, "\nBy address:\n");
    print_rows(r, addresses, 0, describe_address);
    key_set_free(&numbers);
    free(lines.items);
    free(addresses.items);
}

static void print_samples(const stack_set *set, const options *opts, output *out) {
    report r = {set, out, opts->top, 0, 0, 0};
    hot_rows functions = count_functions(&r);
    char *label = text_shorten(opts->hot, TEXT_LABEL_COLUMNS);
    print_rows(&r, functions, set->has_callers, describe_function);
    if (set->has_callers) print_calls(&r, functions);
    print_lines_and_addresses(&r);
    output_format(out,
                  "\n%" PRIu64 " sample%s under %s. A sample often lands just after the instruction that was slow.\n",
                  r.samples, r.samples == 1 ? "" : "s", label);
    if (r.in_kernel)
        output_format(out, "%.1f%% of them are in the kernel.%s\n", 100 * (double)r.in_kernel / (double)r.samples,
                      set->has_callers ? " Its own calls are not kept, so the caller shown is where it was entered."
                                       : "");
    if (r.cut) output_text(out, "A total with >= may be more, since a cut stack hides its outer callers.\n");
    table_print_notes(&set->symbols.notes, out);
    free(functions.items);
    free(label);
}

typedef struct wait_row { /* the waits whose stacks read the same */
    const char *lines;
    uint64_t count, blocked_ns;
} wait_row;

static int compare_wait_rows(const void *left, const void *right) {
    const wait_row *a = left, *b = right;
    return a->blocked_ns != b->blocked_ns ? ORDER(b->blocked_ns, a->blocked_ns) : strcmp(a->lines, b->lines);
}

/* One function a line, innermost first. The names are escaped, so they hold no line break themselves. */
static char *describe_wait(const stack_set *set, const call_stack *s) {
    char *lines = NULL;
    uint32_t end = s->depth > s->entry + MOST_WAIT_LINES ? s->entry + MOST_WAIT_LINES : s->depth;
    for (uint32_t d = s->entry; d < end; d++) {
        const site *where = &set->sites.items[s->sites[d]];
        if (d > s->entry) append_text(&lines, "\n  from ");
        if (where->is_restored) add_name(&lines, "", where->frame_name, FUNCTION_COLUMNS);
        else add_inlined_function(&lines, where);
        if (!where->is_restored) add_place(&lines, "  ", where->file, where->line);
    }
    if (end < s->depth) append_text(&lines, "\n  from ...");
    else if (s->is_cut) append_text(&lines, "\n  from " STACK_CUT_NAME);
    return lines;
}

static void add_wait_row(table *rows, wait_row row, uint64_t whole_ns) {
    table_cell(rows, "%5.1f%%", whole_ns ? 100 * (double)row.blocked_ns / (double)whole_ns : 100);
    table_amount(rows, "", (double)row.blocked_ns, 1);
    table_cell(rows, "%" PRIu64 " wait%s", row.count, row.count == 1 ? " " : "s");
    for (const char *line = row.lines; *line;) {
        size_t length = strcspn(line, "\n");
        for (int i = 0; line != row.lines && i < 3; i++) table_cell(rows, "%s", "");
        table_cell(rows, "%.*s", (int)length, line);
        table_end_row(rows);
        line += length + (line[length] != '\0');
    }
}

static void print_wait_rows(const hot_spots *spots, uint32_t top, output *out) {
    ARRAY(wait_row) found = {0};
    key_set numbers = {0};
    table rows = {~7u, {0}};
    wait_row rest = {"(other stacks)", 0, 0}, unknown = {"(no stack)", spots->blocked_count, spots->blocked_ns};
    for (size_t i = 0; i < spots->waiting.stacks.count; i++) {
        const call_stack *s = &spots->waiting.stacks.items[i];
        char *lines = describe_wait(&spots->waiting, s);
        uint32_t number = key_set_add_text(&numbers, lines);
        if (number >= found.count) PUSH(found)->lines = numbers.keys.items[number].bytes;
        found.items[number].count += s->samples;
        found.items[number].blocked_ns += s->blocked_ns;
        unknown.count -= s->samples;
        unknown.blocked_ns -= s->blocked_ns;
        free(lines);
    }
    sort_items(found.items, found.count, sizeof *found.items, compare_wait_rows);
    for (size_t i = 0; i < found.count; i++) {
        if (i < top) add_wait_row(&rows, found.items[i], spots->blocked_ns);
        else rest.count += found.items[i].count, rest.blocked_ns += found.items[i].blocked_ns;
    }
    if (rest.count) add_wait_row(&rows, rest, spots->blocked_ns);
    if (unknown.count) add_wait_row(&rows, unknown, spots->blocked_ns);
    table_print(&rows, out);
    key_set_free(&numbers);
    free(found.items);
}

static int has_note(const text_list *notes, const char *note) {
    for (size_t i = 0; i < notes->count; i++)
        if (!strcmp(notes->items[i], note)) return 1;
    return 0;
}

static void print_waits(const hot_spots *spots, const options *opts, output *out) {
    const text_list *own = &spots->waiting.symbols.notes, *shown = &spots->running.symbols.notes;
    char *label = text_shorten(opts->hot, TEXT_LABEL_COLUMNS),
         *heading = format_text("Where %s was blocked, for ", label);
    text_list notes = {0};
    table_append_time(&heading, (double)spots->blocked_ns);
    output_format(out, "%s%s in all:\n", spots->sample_count ? "\n" : "", heading);
    print_wait_rows(spots, opts->top, out);
    if (spots->preempted_ns) {
        char *time = table_format_amount((double)spots->preempted_ns, 1);
        text_list_add(&notes, "It was also preempted for %s, which is not in this list.", time);
        free(time);
    }
    if (!spots->sample_count) text_list_add(&notes, "No sample fell inside it.");
    for (size_t i = 0; !spots->sample_count && i < shown->count; i++) text_list_add(&notes, "%s", shown->items[i]);
    for (size_t i = 0; i < own->count; i++)
        if (!has_note(shown, own->items[i])) text_list_add(&notes, "%s", own->items[i]);
    table_print_notes(&notes, out);
    text_list_free(&notes);
    free(heading);
    free(label);
}

void hot_print(const hot_spots *spots, const options *opts, output *out) {
    if (spots->sample_count) print_samples(&spots->running, opts, out);
    if (spots->blocked_count) print_waits(spots, opts, out);
}
