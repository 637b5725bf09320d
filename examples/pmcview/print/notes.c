#include "notes.h"

#include "../base/table.h"
#include "../base/text.h"
#include "../capture/pauses.h"

#include <time.h>

enum { MOST_OPEN_CHAINS = 12 };

static uint64_t length_of(const input_file *file) {
    return file->end_ns > file->begin_ns ? file->end_ns - file->begin_ns : 0;
}

static void append_date(char **text, const char *before, const input_file *file) {
    time_t seconds = (time_t)((file->start_unix_ns + (length_of(file) ? file->begin_ns : 0)) / 1000000000);
    const struct tm *utc = file->start_unix_ns ? gmtime(&seconds) : NULL;
    char date[32];
    if (utc && strftime(date, sizeof date, "%Y-%m-%d %H:%M UTC", utc)) append_text(text, "%s%s", before, date);
}

/* Describes the files from that one on that come from the same machine. */
static void add_machine(text_list *notes, const input *in, const input_file *first, const char *start) {
    const input_file *earliest = first;
    uint64_t length_ns = 0;
    size_t count = 0;
    int has_message = 0;
    for (const input_file *file = first; file != in->files.items + in->files.count; file++) {
        if (strcmp(file->description, first->description)) continue;
        count++;
        length_ns += length_of(file);
        has_message |= *file->message != '\0';
        if (file->start_unix_ns < earliest->start_unix_ns) earliest = file;
    }
    char *line = format_text("%s on %s: ", start, *first->description ? first->description : "an unknown machine");
    table_append_time(&line, (double)length_ns);
    if (count > 1) append_text(&line, " in %zu files", count);
    append_date(&line, count > 1 ? ", from " : ", ", earliest);
    text_list_add(notes, "%s.%s", line, has_message ? " See --about for what was unavailable." : "");
    free(line);
}

/* The recorder puts first what it could not do as the user asked: a bad variable in the environment, or a path that was
   in use. That is shown unasked, unlike the counters that this machine lacks in every run. */
static void add_ignored_request(text_list *notes, const input_file *file) {
    if (!text_matches("PMCTRACE_*", file->message) && !text_matches("Another program is using *", file->message))
        return;
    text_list_add(notes, "%s: %.*s", file->path, (int)strcspn(file->message, "\n"), file->message);
}

void notes_add_recording(text_list *notes, const input *in, const char *start) {
    key_set machines = {0};
    for (size_t f = 0; f < in->files.count; f++) {
        size_t known = machines.keys.count;
        if (key_set_add_text(&machines, in->files.items[f].description) == known)
            add_machine(notes, in, &in->files.items[f], start);
    }
    key_set_free(&machines);
    for (size_t f = 0; f < in->files.count; f++) add_ignored_request(notes, &in->files.items[f]);
    for (size_t f = 0; f < in->files.count; f++) pauses_add_note(&in->files.items[f], notes);
    for (size_t f = 0; f < in->files.count; f++)
        mark_facts_describe_save(&in->files.items[f].marks, in->files.items[f].path, notes);
    for (size_t i = 0; i < in->gap_notes.count; i++) text_list_add(notes, "%s", in->gap_notes.items[i]);
}

static int by_thread_then_outermost(const void *left, const void *right) {
    const record *a = left, *b = right;
    if (a->thread != b->thread) return ORDER(a->thread, b->thread);
    if (a->result.start_ns != b->result.start_ns) return ORDER(a->result.start_ns, b->result.start_ns);
    return ORDER(a->result.depth, b->result.depth);
}

typedef struct open_chain {  /* brackets inside one another, with the same labels on one or more threads */
    const record *innermost; /* of the thread where it has been open the longest */
    size_t threads;
} open_chain;

typedef ARRAY(open_chain) chain_list;

/* Returns the record after the chain. */
static const record *add_chain(chain_list *chains, key_set *names, const record *r, const record *end) {
    char *text = text_shorten(input_label_name(r->result.label), TEXT_LABEL_COLUMNS);
    for (; r + 1 != end && r[1].thread == r->thread && r[1].result.parent_id == r->result.id; r++) {
        char *inner = text_shorten(input_label_name(r[1].result.label), TEXT_LABEL_COLUMNS);
        append_text(&text, " > %s", inner);
        free(inner);
    }
    uint32_t number = key_set_add_text(names, text);
    if (number >= chains->count) PUSH(*chains)->innermost = r;
    open_chain *chain = &chains->items[number];
    if (r->result.wall_ns > chain->innermost->result.wall_ns) chain->innermost = r;
    chain->threads++;
    free(text);
    return r + 1;
}

static void describe_chain(text_list *notes, const input *in, const char *labels, const open_chain *chain) {
    char *thread = input_thread_name(in, chain->innermost->thread), *line = format_text("  %s, on %s", labels, thread);
    if (chain->threads > 1) append_text(&line, " and %zu more", chain->threads - 1);
    if (chain->innermost->result.wall_ns) {
        append_text(&line, "; the innermost for at least ");
        table_append_time(&line, (double)chain->innermost->result.wall_ns);
    }
    text_list_add(notes, "%s", line);
    free(line);
    free(thread);
}

typedef enum ending { ENDING_FINISH, ENDING_SAVE, ENDING_LAST_WRITE, ENDINGS } ending;

static ending ending_of(const input_file *file) {
    return file->lacks_end ? ENDING_LAST_WRITE : file->marks.is_saved ? ENDING_SAVE : ENDING_FINISH;
}

static void add_still_open(text_list *notes, const input *in, ending how) {
    static const char *const starts[ENDINGS] = {"The recording ended inside",
                                                "The capture was saved while the program was in",
                                                "At the capture's last write, the program was in"};
    ARRAY(record) open = {0};
    chain_list chains = {0};
    key_set names = {0};
    int may_show_hang = 0;
    for (const input_file *file = in->files.items; file != in->files.items + in->files.count; file++)
        for (size_t i = 0; ending_of(file) == how && i < file->still_open.count; i++) {
            if (!in->threads.items[file->still_open.items[i].thread].is_selected) continue;
            *PUSH(open) = file->still_open.items[i];
            may_show_hang |= pauses_may_show_hang(file);
        }
    if (!open.count) return;
    sort_items(open.items, open.count, sizeof *open.items, by_thread_then_outermost);
    for (const record *r = open.items, *end = r + open.count; r != end;) r = add_chain(&chains, &names, r, end);

    text_list_add(notes, "%s some brackets. Those calls are in no figure, but the calls that ended inside them are:",
                  starts[how]);
    for (size_t i = 0; i < chains.count && i < MOST_OPEN_CHAINS; i++)
        describe_chain(notes, in, names.keys.items[i].bytes, &chains.items[i]);
    if (chains.count > MOST_OPEN_CHAINS)
        text_list_add(notes, "  and %zu more, which --csv lists with the status OFF", chains.count - MOST_OPEN_CHAINS);
    if (may_show_hang) text_list_add(notes, "%s", INPUT_CRASH_ADVICE);
    key_set_free(&names);
    free(chains.items);
    free(open.items);
}

void notes_add_still_open(text_list *notes, const input *in) {
    for (int how = 0; how < ENDINGS; how++) add_still_open(notes, in, (ending)how);
}

void notes_add_unshared_counters(text_list *notes, const input *in) {
    for (uint32_t i = in->shared_counter_count; i < in->counter_count; i++)
        text_list_add(notes, "%s is left out, as not every file has it.", in->counter_names[i]);
}

char *notes_list_causes(const char *const *phrases, size_t count, unsigned bits) {
    char *text = copy_text("");
    for (size_t i = 0; i < count; i++)
        if (bits >> i & 1) append_text(&text, "%s%s", !*text ? "" : bits >> (i + 1) ? ", " : " or ", phrases[i]);
    return text;
}

/* Takes over the text, which may be NULL. */
static void add_fact(table *rows, const char *name, char **text) {
    table_cell(rows, "%s", name);
    table_cell(rows, "%s", *text ? *text : "none");
    table_end_row(rows);
    free(*text);
    *text = NULL;
}

static void describe_file(table *rows, const input *in, const input_file *file) {
    char *text = copy_text(file->path);
    add_fact(rows, "file", &text);
    append_text(&text, "%s", file->description);
    add_fact(rows, "machine", &text);
    append_date(&text, "", file);
    if (text) add_fact(rows, "date", &text);
    table_append_time(&text, (double)length_of(file));
    add_fact(rows, "length", &text);
    text = pauses_describe(file);
    if (text) add_fact(rows, "paused", &text);
    for (uint32_t i = 0; i < file->counter_count; i++)
        append_text(&text, "%s%s", i ? ", " : "", in->counter_names[file->counter_places[i]]);
    add_fact(rows, "counters", &text);
    if (file->sample_hz)
        append_text(&text, "%" PRIu32 " a second%s", file->sample_hz, file->sample_stacks ? ", with call stacks" : "");
    add_fact(rows, "samples", &text);
    if (file->empty_cost.wall_ns) table_append_time(&text, (double)file->empty_cost.wall_ns);
    if (text) add_fact(rows, "empty bracket", &text);
    for (const char *line = file->message; *line; line += strspn(line, "\n")) {
        const char *name = line == file->message ? "at start-up" : "";
        line += strspn(line, " ");
        int length = (int)strcspn(line, "\n");
        append_text(&text, "%.*s", length, line);
        add_fact(rows, name, &text);
        line += length;
    }
}

void notes_print_about(input *in, output *out) {
    table rows = {.left_aligned = 3};
    input_read_once(in);
    for (size_t f = 0; f < in->files.count; f++) {
        if (f) table_end_row(&rows);
        describe_file(&rows, in, &in->files.items[f]);
    }
    table_print(&rows, out);
}
