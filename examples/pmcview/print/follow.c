#include "follow.h"

#include "../base/os.h"
#include "../base/table.h"
#include "../capture/narrow.h"
#include "notes.h"
#include "tree_view.h"

enum { TICK_MS = 250, TICKS_A_TABLE = 2, TICKS_FOR_A_BLOCK = 12 };
enum { BYTES_A_TICK = 4 << 20 }; /* about what can be read in one tick */
enum { ROWS_FOR_NOTES = 10, FIRST_BYTES = 256 };

typedef struct watch {
    input *in;
    output *out;
    const char *path;
    tree tree;
    char first_bytes[FIRST_BYTES]; /* to tell a new recording from the old one */
    size_t first_size;
    uint64_t shown_position, idle_position;
    unsigned ticks, idle_ticks;
    int is_replaced;
} watch;

static size_t read_first_bytes(const char *path, char *bytes, size_t size) {
    FILE *file = os_open(path, "rb");
    size_t got = file ? fread(bytes, 1, size, file) : 0;
    if (file) fclose(file);
    return got;
}

static int is_replaced(const watch *w, uint64_t position) {
    char now[FIRST_BYTES];
    return os_file_facts(w->path).size < position || read_first_bytes(w->path, now, w->first_size) != w->first_size ||
           memcmp(now, w->first_bytes, w->first_size) != 0;
}

/* Only a reader that has come to the end of a file says whether it is complete. */
static int is_complete(const char *path) {
    pmctrace_reader *reader = pmctrace_reader_open(path, NULL);
    pmctrace_block block;
    if (!reader) return 0;
    while (pmctrace_reader_next(reader, &block)) continue;
    return pmctrace_reader_close(reader, NULL) == PMCTRACE_OK;
}

static void show(watch *w, int is_last) {
    size_t rows = os_terminal_rows(), hidden = 0;
    text_list notes = {0};
    tree_arrange(&w->tree, w->in);
    size_t room = rows > 2 * ROWS_FOR_NOTES ? rows - ROWS_FOR_NOTES : ROWS_FOR_NOTES;
    if (rows && !is_last && w->tree.nodes.count > room) hidden = w->tree.nodes.count - room;
    w->tree.nodes.count -= hidden;
    if (rows) output_text(w->out, "\x1B[H\x1B[J");
    else if (w->shown_position) output_char(w->out, '\n');
    tree_print(&w->tree, w->in, w->out);
    input_describe_gaps(w->in);
    notes_add_recording(&notes, w->in, "Recorded");
    if (hidden) text_list_add(&notes, "%zu more rows do not fit; narrow them with --label.", hidden);
    if (is_last) text_list_add(&notes, "%s is complete.", w->path);
    else
        text_list_add(&notes, "Following %s, with totals %s. Ctrl+C stops.", w->path,
                      w->in->filter->last_ns ? "of the time that --last gives" : "from its start");
    table_print_notes(&notes, w->out);
    output_flush(w->out);
    text_list_free(&notes);
}

static int wait_for_more(void *user, uint64_t position) {
    watch *w = user;
    w->idle_ticks = position == w->idle_position ? w->idle_ticks + 1 : 0;
    w->idle_position = position;
    /* The check reads the whole file, so make it once each time the file stops growing, and later for a larger file. */
    if (w->idle_ticks == 1 + position / BYTES_A_TICK && is_complete(w->path))
        return os_file_facts(w->path).size > position;
    if (position != w->shown_position && (!w->shown_position || w->ticks >= TICKS_A_TABLE)) {
        show(w, 0);
        w->shown_position = position;
        w->ticks = 0;
    }
    os_sleep_ms(TICK_MS);
    w->ticks++;
    w->is_replaced = is_replaced(w, position);
    return !w->is_replaced;
}

/* Gives up on a file that has content but does not become a capture. input_open then says what is wrong with it. */
static void wait_for_a_block(const char *path) {
    int has_said = 0;
    for (unsigned ticks = 0; ticks < TICKS_FOR_A_BLOCK && !input_is_capture(path); os_sleep_ms(TICK_MS)) {
        file_facts facts = os_file_facts(path);
        if (facts.kind == FILE_FOLDER || facts.kind == FILE_SPECIAL || !strcmp(path, "-")) return;
        ticks += facts.size != 0;
        if (!facts.size && !has_said++) warn("%s is absent or empty; waiting for it, until Ctrl+C", path);
    }
}

static void show_last_table(watch *w) {
    input_check_filter(w->in);
    show(w, 1);
    text_list_free(&w->in->gap_notes);
    input_warn(w->in);
}

/* Each table reads the end of the file afresh, so a file that is replaced needs no care. */
static void follow_latest(input *in, const options *opts, output *out) {
    watch w = {.in = in, .out = out, .path = opts->files.items[0]};
    for (int is_growing = 1; is_growing;) {
        wait_for_a_block(w.path);
        narrow_open(in, &opts->files, &opts->filter);
        narrow_to_times(in);
        (opts->flat ? tree_build_flat : tree_build)(&w.tree, in, opts->sort);
        input_file *file = in->files.items;
        is_growing = file->is_incomplete && !(file->is_damaged && file->size == w.shown_position);
        if (is_growing) file->still_open.count = 0; /* the recording has not ended inside them */
        if (!is_growing) show_last_table(&w);
        else if (file->size != w.shown_position) show(&w, 0);
        w.shown_position = file->size;
        tree_free(&w.tree);
        input_close(in);
        if (is_growing) os_sleep_ms(TICK_MS * TICKS_A_TABLE);
    }
}

static void follow_totals(input *in, const options *opts, output *out) {
    watch w;
    batch b;
    do {
        memset(&w, 0, sizeof w);
        w.in = in;
        w.out = out;
        w.path = opts->files.items[0];
        wait_for_a_block(w.path);
        input_open(in, &opts->files, &opts->filter);
        w.first_size = read_first_bytes(w.path, w.first_bytes, FIRST_BYTES);
        in->wait_for_more = wait_for_more;
        in->wait_user = &w;
        for (tree_start(&w.tree, in, opts->sort, opts->flat); input_next(in, &b);) tree_add(&w.tree, in, &b);
        if (!w.is_replaced) {
            tree_finish_file(&w.tree);
            show_last_table(&w);
        }
        tree_free(&w.tree);
        input_close(in);
    } while (w.is_replaced);
}

void follow(input *in, const options *opts) {
    (opts->filter.last_ns ? follow_latest : follow_totals)(in, opts, output_open("-"));
    output_commit_all();
}
