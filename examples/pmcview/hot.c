#include "hot.h"

#include "table.h"
#include "text.h"

typedef struct placed_sample {
    uint64_t time_ns;
    uint32_t thread, site;
} placed_sample;

typedef struct span { /* the samples from first up to end fell in one bracket */
    size_t first, end;
    uint32_t label;
} span;

typedef struct attribution {
    ARRAY(placed_sample) samples; /* by thread, then by time */
    ARRAY(span) spans;            /* by label, then by first */
} attribution;

static int compare_samples(const void *left, const void *right) {
    const placed_sample *a = left, *b = right;
    return a->thread != b->thread ? ORDER(a->thread, b->thread) : ORDER(a->time_ns, b->time_ns);
}

static int compare_spans(const void *left, const void *right) {
    const span *a = left, *b = right;
    return a->label != b->label ? ORDER(a->label, b->label) : ORDER(a->first, b->first);
}

static void load_samples(attribution *at, hot_spots *hot, input *in) {
    key_set numbers = {0};
    batch b;
    for (input_rewind(in, INPUT_FILTERED); input_next(in, &b);)
        for (size_t i = 0; i < b.sample_count; i++) {
            const sample *from = &b.samples[i];
            placed_sample *to = PUSH(at->samples);
            to->time_ns = from->time_ns;
            to->thread = from->thread;
            to->site = symbols_number_site(&hot->sites, &numbers, from);
        }
    key_set_free(&numbers);
    sort_items(at->samples.items, at->samples.count, sizeof *at->samples.items, compare_samples);
}

static size_t first_from(const attribution *at, uint32_t thread, uint64_t time_ns) {
    size_t low = 0, high = at->samples.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const placed_sample *s = &at->samples.items[middle];
        if (s->thread < thread || (s->thread == thread && s->time_ns < time_ns)) low = middle + 1;
        else high = middle;
    }
    return low;
}

static int is_wanted(const char *only_label, const char *label) {
    return !only_label || text_matches(only_label, input_label_name(label));
}

/* A pattern that fits several labels makes one table of them all. */
static void find_spans(attribution *at, input *in, const char *only_label) {
    size_t label_count = in->labels.count; /* more may come only if the file is replaced meanwhile */
    char *wanted = allocate(label_count, 1);
    int any_wanted = 0;
    batch b;
    for (size_t i = 0; i < label_count; i++) {
        wanted[i] = (char)is_wanted(only_label, in->labels.items[i].text);
        any_wanted |= wanted[i];
    }
    if (only_label && !any_wanted) input_fail_label(in, only_label);
    for (input_rewind(in, INPUT_FILTERED); at->samples.count && input_next(in, &b);)
        for (size_t i = 0; i < b.record_count; i++) {
            const record *r = &b.records[i];
            if (r->label >= label_count || !wanted[r->label] || record_is_gap(r)) continue;
            span found;
            found.first = first_from(at, r->thread, r->result.start_ns);
            found.end = first_from(at, r->thread, r->result.start_ns + r->result.wall_ns);
            found.label = only_label ? 0 : r->label;
            if (found.first < found.end) *PUSH(at->spans) = found;
        }
    free(wanted);
    sort_items(at->spans.items, at->spans.count, sizeof *at->spans.items, compare_spans);
}

/* Makes a table of each label's addresses. Spans of one label may overlap, as in recursion. */
static void tally(const attribution *at, hot_spots *hot, const input *in, const char *only_label) {
    size_t *row_of = allocate(hot->sites.count, sizeof *row_of), counted = 0;
    hot_table *t = NULL;
    for (size_t i = 0; i < at->spans.count; i++) {
        const span *s = &at->spans.items[i];
        if (!t || s->label != s[-1].label) {
            t = PUSH(hot->tables);
            t->label = only_label ? only_label : in->labels.items[s->label].text;
            counted = 0;
        }
        for (counted = counted > s->first ? counted : s->first; counted < s->end; counted++) {
            uint32_t number = at->samples.items[counted].site;
            site *where = &hot->sites.items[number];
            if (row_of[number] >= t->addresses.count || t->addresses.items[row_of[number]].site != where) {
                row_of[number] = t->addresses.count;
                PUSH(t->addresses)->site = where;
            }
            t->addresses.items[row_of[number]].samples++;
            t->samples++;
            where->samples++;
        }
    }
    free(row_of);
}

static int compare_rows(const void *left, const void *right) {
    const hot_row *a = left, *b = right;
    if (a->samples != b->samples) return ORDER(b->samples, a->samples);
    return a->site->module != b->site->module ? ORDER(a->site->module, b->site->module)
                                              : ORDER(a->site->offset, b->site->offset);
}

static void group(hot_rows *groups, const hot_rows *addresses, int by_line) {
    key_set numbers = {0};
    for (size_t i = 0; i < addresses->count; i++) {
        const site *where = addresses->items[i].site;
        uintptr_t key[4];
        if (by_line && !where->line) continue;
        key[0] = where->module;
        key[1] = (uintptr_t)where->function;
        key[2] = by_line ? (uintptr_t)where->file : 0;
        key[3] = by_line ? where->line : 0;
        uint32_t number = key_set_add(&numbers, key, sizeof key);
        if (number == groups->count) PUSH(*groups)->site = where;
        groups->items[number].samples += addresses->items[i].samples;
    }
    key_set_free(&numbers);
    sort_items(groups->items, groups->count, sizeof *groups->items, compare_rows);
}

static NO_RETURN void fail_without_samples(const input *in, const char *label, size_t samples) {
    int was_sampled = samples != 0;
    for (size_t f = 0; f < in->files.count; f++) was_sampled |= in->files.items[f].sample_hz != 0;
    if (!was_sampled)
        fail("the capture has no samples; set sample_hz in pmctrace_config, and see in the message of pmctrace_start "
             "whether sampling was refused");
    if (*in->filter->description)
        fail("no sample inside \"%s\" passes %s; leave out a filter, or record a longer run", label,
             in->filter->description);
    fail("none of the %zu samples fell inside \"%s\"; record a longer run, or raise sample_hz", samples, label);
}

void hot_build(hot_spots *out, input *in, const options *opts, const char *only_label) {
    attribution at;
    memset(&at, 0, sizeof at);
    memset(out, 0, sizeof *out);
    load_samples(&at, out, in);
    input_check_filter(in);
    find_spans(&at, in, only_label);
    tally(&at, out, in, only_label);
    free(at.samples.items);
    free(at.spans.items);
    if (only_label && !out->tables.count) fail_without_samples(in, only_label, at.samples.count);

    symbols_resolve(&out->symbols, in, &opts->binary_folders, out->sites.items, out->sites.count);
    for (size_t i = 0; i < out->tables.count; i++) {
        hot_table *t = &out->tables.items[i];
        sort_items(t->addresses.items, t->addresses.count, sizeof *t->addresses.items, compare_rows);
        group(&t->functions, &t->addresses, 0);
        group(&t->lines, &t->addresses, 1);
    }
}

static void add_address(table *rows, const site *where) {
    if (where->module == NO_MODULE) table_cell(rows, "0x%" PRIx64, where->offset);
    else table_cell(rows, "%s+0x%" PRIx64, where->module_name, where->offset);
}

static void add_line(table *rows, const site *where) {
    if (where->line) table_cell(rows, "%s:%" PRIu32, text_file_name(where->file), where->line);
    else table_cell(rows, "%s", "");
}

static void describe_function(table *rows, const site *where) {
    table_cell(rows, "%s", where->function ? where->function : "(unnamed code)");
    table_cell(rows, "%s", where->module_name);
}

static void describe_line(table *rows, const site *where) {
    add_line(rows, where);
    if (where->inlined && where->function) table_cell(rows, "%s, inlined in %s", where->inlined, where->function);
    else table_cell(rows, "%s", where->function ? where->function : "");
}

static void describe_address(table *rows, const site *where) {
    add_address(rows, where);
    add_line(rows, where);
    table_cell(rows, "%s", where->instruction ? where->instruction : "");
    if (where->previous_instruction) table_cell(rows, "after %s", where->previous_instruction);
}

static void print_rows(output *out, const hot_rows *from, uint64_t total, uint32_t top,
                       void (*describe)(table *, const site *)) {
    static const char bar[] = "####################";
    table rows = {0};
    rows.left_aligned = ~3u;
    for (size_t i = 0; i < from->count; i++) {
        const hot_row *row = &from->items[i];
        int is_rest = i == top;
        uint64_t samples = row->samples;
        if (is_rest)
            for (size_t j = i + 1; j < from->count; j++) samples += from->items[j].samples;
        double share = (double)samples / (double)total;
        table_cell(&rows, "%5.1f%%", 100 * share);
        table_cell(&rows, "%" PRIu64, samples);
        table_cell(&rows, "%-*.*s", (int)strlen(bar), is_rest ? 0 : (int)(share * (double)strlen(bar) + 0.5), bar);
        if (is_rest) table_cell(&rows, "(%zu more)", from->count - top);
        else describe(&rows, row->site);
        table_end_row(&rows);
        if (is_rest) break;
    }
    table_print(&rows, out);
}

void hot_print(const hot_spots *hot, uint32_t top, output *out) {
    const hot_table *t = &hot->tables.items[0];
    char *label = text_for_terminal(t->label);
    print_rows(out, &t->functions, t->samples, top, describe_function);
    if (t->lines.count) output_text(out, "\nBy source line:\n");
    print_rows(out, &t->lines, t->samples, top, describe_line);
    output_text(out, "\nBy address:\n");
    print_rows(out, &t->addresses, t->samples, top, describe_address);
    output_format(out,
                  "\n%" PRIu64 " samples under %s. A sample often lands just after the instruction that was slow.\n",
                  t->samples, label);
    table_print_notes(&hot->symbols.notes, out);
    free(label);
}

void hot_free(hot_spots *hot) {
    for (size_t i = 0; i < hot->tables.count; i++) {
        free(hot->tables.items[i].functions.items);
        free(hot->tables.items[i].lines.items);
        free(hot->tables.items[i].addresses.items);
    }
    free(hot->tables.items);
    free(hot->sites.items);
    symbols_free(&hot->symbols);
}
