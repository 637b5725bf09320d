#include "options.h"

#include "os.h"
#include "output.h"
#include "text.h"

static const char help[] =
    "usage: pmcview FILE... [OPTION]...\n"
    "Merges pmctrace captures and prints their brackets as a tree, or does what the options ask.\n"
    "\n"
    "Filters, for every output. Repeat one to match any of its values.\n"
    "  --label TEXT         results with this label; * stands for any text\n"
    "  --thread NAME|ID     results of this thread; * as above\n"
    "  --tag N[-M],...      results whose own tag is N, or from N to M\n"
    "  --from TIME          results that began no earlier: 1h, 2m30s, 1.5s, 200ms, 30us or 500ns from the start\n"
    "  --to TIME            results that ended no later\n"
    "  --last TIME          results in that much time at the end of the capture; with --follow, the latest\n"
    "  --during LABEL       what all threads did while this label was open; * as above\n"
    "\n"
    "Tables\n"
    "  --flat               one row a label, wherever it was called from, in place of the tree\n"
    "  --frames             each frame's brackets on all threads, added up, worst first; or one row a frame in --csv\n"
    "  --frame N|worst      why that frame was slow: what differs from the median frame, ranked, with each cause\n"
    "  --waits              time off the CPU by label, with who woke each thread; or one row a wait in --csv\n"
    "  --plots              each plot's range, or one row a value in --csv; --label chooses among their names\n"
    "  --messages           the messages, as a table or in --csv; --label chooses among their texts\n"
    "  --frame-label LABEL  the bracket that is a frame, in place of pmctrace_frame's marks or the label \"frame\"\n"
    "  --frame-thread NAME  the thread whose brackets mark the frames, if several have them\n"
    "  --follow             refresh the tree or the flat view while the capture is being written\n"
    "  --about              when and where each capture was recorded, and why anything was unavailable\n"
    "  --sort MEASURE       sort by, and show in detail, wall (the default), cpu or a counter;\n"
    "                       or sort by calls or label\n"
    "\n"
    "Files. A FILE of - is standard output.\n"
    "  --csv FILE           one row a result\n"
    "  --trace FILE         JSON for Perfetto and chrome://tracing\n"
    "  --html FILE          one page that works offline, of up to 4 million results\n"
    "\n"
    "Comparison\n"
    "  --baseline FILE...   show the change per frame, or else per call; each file is one run\n"
    "  --fail-over PERCENT  exit with 1 if a counter grew by more than this, and by more than its noise\n"
    "  --fail-on MEASURE    judge this measure in place of the counters; may be repeated\n"
    "  --json FILE          write the comparison and its verdict, for CI\n"
    "\n"
    "Hot spots, in a capture made with sample_hz set\n"
    "  --hot LABEL          the samples under a label, by function, source line and address\n"
    "  --folded FILE        call stacks for flame graphs, if sample_stacks was set: all, or those under\n"
    "                       --hot or --label\n"
    "  --top N              rows in each table of --hot, in --frames, in a comparison, and of what\n"
    "                       overlaps --during (20)\n"
    "  --binaries FOLDER    also look here for programs, libraries, .debug files and PDBs; may be repeated\n"
    "\n"
    "Exit status: 0 success, 1 a regression, 2 an error or an inconclusive comparison.\n";

/* clang-format off */
#define OPTIONS(X)                                                                                                     \
    X(LABEL, "--label") X(THREAD, "--thread") X(TAG, "--tag") X(FROM, "--from") X(TO, "--to") X(SORT, "--sort")        \
    X(CSV, "--csv") X(TRACE, "--trace") X(HTML, "--html") X(BASELINE, "--baseline") X(FAIL_OVER, "--fail-over")        \
    X(FAIL_ON, "--fail-on") X(HOT, "--hot") X(FOLDED, "--folded") X(TOP, "--top") X(BINARIES, "--binaries")            \
    X(DURING, "--during") X(FRAME_LABEL, "--frame-label") X(FRAMES, "--frames") X(FLAT, "--flat")                      \
    X(FRAME, "--frame") X(WAITS, "--waits") X(PLOTS, "--plots") X(MESSAGES, "--messages") X(LAST, "--last")            \
    X(FRAME_THREAD, "--frame-thread") X(FOLLOW, "--follow") X(ABOUT, "--about") X(JSON, "--json") X(HELP, "--help")
/* clang-format on */
#define ENUMERATOR(id, name) OPTION_##id,
#define NAME(id, name) name,
typedef enum option { OPTIONS(ENUMERATOR) OPTION_COUNT } option;
static const char *const names[] = {OPTIONS(NAME)};

static const unsigned filters = 1u << OPTION_LABEL | 1u << OPTION_THREAD | 1u << OPTION_TAG | 1u << OPTION_FROM |
                                1u << OPTION_TO | 1u << OPTION_LAST | 1u << OPTION_DURING;
static const unsigned repeatable = 1u << OPTION_LABEL | 1u << OPTION_THREAD | 1u << OPTION_TAG | 1u << OPTION_BASELINE |
                                   1u << OPTION_FAIL_ON | 1u << OPTION_BINARIES | 1u << OPTION_DURING;

static const unsigned switches = 1u << OPTION_WAITS | 1u << OPTION_PLOTS | 1u << OPTION_MESSAGES | 1u << OPTION_FRAMES |
                                 1u << OPTION_FLAT | 1u << OPTION_FOLLOW | 1u << OPTION_ABOUT;

static int is_digit(char c) { return c >= '0' && c <= '9'; }
static const char *past_spaces(const char *text) { return text + strspn(text, " "); }

/* Moves *text past the digits. Returns 0 if there are none or too many. */
static int read_whole(const char **text, uint64_t *value) {
    const char *start = *text;
    for (*value = 0; is_digit(**text); ++*text) {
        uint64_t digit = (uint64_t)(**text - '0');
        if (*value > (UINT64_MAX - digit) / 10) return 0;
        *value = *value * 10 + digit;
    }
    return *text != start;
}

/* Reads a decimal number and multiplies it by scale, with no rounding error. */
static int read_scaled(const char *text, size_t length, uint64_t scale, uint64_t *value) {
    const char *end = text + length;
    *value = 0;
    if (!(text[0] == '.' && is_digit(text[1])) && !read_whole(&text, value)) return 0;
    if (*value >= UINT64_MAX / scale) return 0;
    *value *= scale;
    if (*text == '.')
        while (is_digit(*++text)) *value += (uint64_t)(*text - '0') * (scale /= 10);
    return text == end;
}

/* In nanoseconds, or 0 if there is no such unit. A longer word may be a plural. */
static uint64_t find_unit(const char *word, size_t length) {
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {{"h", 3600000000000},
                 {"hr", 3600000000000},
                 {"hour", 3600000000000},
                 {"m", 60000000000},
                 {"min", 60000000000},
                 {"minute", 60000000000},
                 {"s", 1000000000},
                 {"sec", 1000000000},
                 {"second", 1000000000},
                 {"ms", 1000000},
                 {"us", 1000},
                 {"\xC2\xB5s", 1000},
                 {"ns", 1}};
    char *name = format_text("%.*s", (int)(length > 3 && word[length - 1] == 's' ? length - 1 : length), word);
    uint64_t ns = 0;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (text_equal_ignoring_case(name, units[i].name)) ns = units[i].ns;
    free(name);
    return ns;
}

/* Numbers with units, the largest first: "1h 30m". */
static uint64_t parse_time(const char *name, const char *text) {
    uint64_t sum_ns = 0, last_unit_ns = UINT64_MAX;
    const char *next = text;
    if (!strcmp(text, "0")) return 0;
    do {
        size_t length = strspn(next, "0123456789.");
        const char *unit = past_spaces(next + length);
        size_t unit_length = strcspn(unit, "0123456789. ");
        uint64_t ns, unit_ns = find_unit(unit, unit_length);
        if (!unit_ns || unit_ns >= last_unit_ns || !read_scaled(next, length, unit_ns, &ns) || ns > UINT64_MAX - sum_ns)
            fail("%s \"%s\" is not a time; write it with a unit, as in 1h, 2m30s, 1.5s, 200ms, 30us or 500ns", name,
                 text);
        sum_ns += ns;
        last_unit_ns = unit_ns;
        next = past_spaces(unit + unit_length);
    } while (*next);
    return sum_ns;
}

static uint64_t parse_last(const char *text) {
    uint64_t ns = parse_time("--last", text);
    if (!ns) fail("--last \"%s\" selects nothing; give a time above 0, such as 10s", text);
    return ns;
}

static double parse_percent(const char *text) {
    size_t length = strspn(text, "0123456789.");
    const char *sign = text + length + strspn(text + length, " ");
    uint64_t millionths;
    if ((*sign && strcmp(sign, "%")) || !read_scaled(text, length, 1000000, &millionths))
        fail("--fail-over \"%s\" is not a percentage; write it as in 5 or 2.5", text);
    return (double)millionths / 1e6;
}

static int read_tag(const char **text, uint64_t *tag) {
    *text = past_spaces(*text);
    int valid = read_whole(text, tag);
    *text = past_spaces(*text);
    return valid;
}

static void parse_tags(filter *by, const char *text) {
    const char *next = text;
    do {
        tag_range *range = PUSH(by->tags);
        int valid = read_tag(&next, &range->first);
        range->last = range->first;
        if (valid && *next == '-') next++, valid = read_tag(&next, &range->last);
        if (next[0] == ',' && next[1] == '0' && is_digit(next[2])) valid = 0; /* 1,000 is not tags 1 and 0 */
        if (!valid || (*next && *next != ',') || range->last < range->first)
            fail("--tag \"%s\" is not a tag; give a whole number, a range such as 100-200, or a list such as 5,7",
                 text);
    } while (*next++);
}

static uint32_t parse_top(const char *text) {
    const char *next = text;
    uint64_t rows;
    if (!read_whole(&next, &rows) || *next || !rows || rows > UINT32_MAX)
        fail("--top \"%s\" is not a number of rows; give a whole number above 0", text);
    return (uint32_t)rows;
}

static void parse_frame(options *opts, const char *text) {
    const char *next = text;
    opts->one_frame = 1;
    opts->is_worst_frame = text_equal_ignoring_case(text, "worst");
    if (!opts->is_worst_frame && (!read_tag(&next, &opts->frame_number) || *next))
        fail("--frame \"%s\" is not a frame; give its number or the word worst, or use --frames to list them", text);
}

static void apply(options *opts, option which, const char *value) {
    switch (which) {
    case OPTION_LABEL: *PUSH(opts->filter.labels) = value; break;
    case OPTION_THREAD: *PUSH(opts->filter.threads) = value; break;
    case OPTION_DURING: *PUSH(opts->filter.during) = value; break;
    case OPTION_TAG: parse_tags(&opts->filter, value); break;
    case OPTION_FROM: opts->filter.from_ns = parse_time(names[which], value); break;
    case OPTION_TO: opts->filter.to_ns = parse_time(names[which], value); break;
    case OPTION_LAST: opts->filter.last_ns = parse_last(value); break;
    case OPTION_PLOTS: opts->plots = 1; break;
    case OPTION_MESSAGES: opts->messages = 1; break;
    case OPTION_SORT: opts->sort = value; break;
    case OPTION_CSV: opts->csv = value; break;
    case OPTION_TRACE: opts->trace = value; break;
    case OPTION_HTML: opts->html = value; break;
    case OPTION_JSON: opts->json = value; break;
    case OPTION_BASELINE: os_expand(value, &opts->baselines); break;
    case OPTION_FAIL_OVER: opts->fail_over = parse_percent(value); break;
    case OPTION_FAIL_ON: *PUSH(opts->fail_on) = value; break;
    case OPTION_FOLDED: opts->folded = value; break;
    case OPTION_HOT: opts->hot = value; break;
    case OPTION_FRAME_LABEL: opts->frame_label = value; break;
    case OPTION_FRAME_THREAD: opts->frame_thread = value; break;
    case OPTION_FRAMES: opts->frames = 1; break;
    case OPTION_FRAME: parse_frame(opts, value); break;
    case OPTION_WAITS: opts->waits = 1; break;
    case OPTION_FLAT: opts->flat = 1; break;
    case OPTION_FOLLOW: opts->follow = 1; break;
    case OPTION_ABOUT: opts->about = 1; break;
    case OPTION_TOP: opts->top = parse_top(value); break;
    default: *PUSH(opts->binary_folders) = value; break;
    }
    if (filters >> which & 1)
        append_text(&opts->filter.description, "%s%s %s", *opts->filter.description ? " " : "", names[which], value);
}

/* Accepts --name and --name=value. Returns OPTION_COUNT if there is no such option. */
static option find_option(const char *argument) {
    size_t length = strcspn(argument, "=");
    if (!strcmp(argument, "-h") || !strcmp(argument, "-?") || !strcmp(argument, "/?")) return OPTION_HELP;
    int i = 0;
    while (i < OPTION_COUNT && (strlen(names[i]) != length || strncmp(argument, names[i], length))) i++;
    return (option)i;
}

static NO_RETURN void print_help(void) {
    output_text(output_open("-"), help);
    output_commit_all();
    exit(0);
}

static int has_file_output(const options *opts) { return opts->csv || opts->trace || opts->html || opts->folded; }

static void check_follow(const options *opts) {
    if (opts->files.count > 1) fail("--follow watches one capture; name only that one");
    if (opts->frames || opts->hot || opts->baselines.count || has_file_output(opts) || opts->filter.during.count)
        fail("--follow shows only the tree or --flat, and not with --during; run pmcview without it for the rest, "
             "which works on a growing capture too");
}

static void check_alone(const options *opts) {
    word_list views = {0};
    if (opts->one_frame) *PUSH(views) = "--frame";
    if (opts->waits) *PUSH(views) = "--waits";
    if (opts->plots) *PUSH(views) = "--plots";
    if (opts->messages) *PUSH(views) = "--messages";
    if (!views.count) return;
    if (views.count > 1) fail("%s and %s are two views; ask for one at a time", views.items[0], views.items[1]);
    const char *view = views.items[0];
    free(views.items);
    if ((opts->plots || opts->messages) && opts->filter.tags.count)
        fail("only brackets have tags; for %s, choose a time with --from, --to, --last or --during", view);
    if (opts->frames || opts->flat || opts->sort || opts->hot || opts->follow || opts->about || opts->baselines.count)
        fail("%s is a view of its own; leave out --frames, --flat, --sort, --hot, --follow, --about and --baseline",
             view);
    if (opts->one_frame && has_file_output(opts))
        fail("--frame explains a frame and writes no file; to export one, use --from and --to with its times in "
             "--frames");
}

static void check_together(const options *opts) {
    const char *paths[] = {opts->csv, opts->trace, opts->html, opts->folded, opts->json};
    int to_stdout = options_want_report(opts);
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (paths[i] && !*paths[i]) fail("an output's path is empty; give a file name, or - for standard output");
        to_stdout += paths[i] && output_path_is_stdout(paths[i]);
    }
    if (!opts->files.count && (opts->csv || opts->trace || opts->html || opts->folded))
        fail("no capture given; name it as well as the output, as in: pmcview game.pmc --csv game.csv");
    if (!opts->files.count) fail("no capture given; run pmcview FILE, or pmcview --help for the options");
    check_alone(opts);
    if (opts->filter.last_ns && (opts->filter.from_ns || opts->filter.to_ns != UINT64_MAX))
        fail("--last counts from the end, and --from and --to from the start; use one way or the other");
    if (to_stdout > 1) fail("two outputs would go to standard output; write one of them to a file");
    if (opts->filter.from_ns > opts->filter.to_ns) fail("--from is later than --to; swap them");
    if (opts->fail_over >= 0 && !opts->baselines.count) fail("--fail-over has nothing to compare; add --baseline FILE");
    if (opts->json && !opts->baselines.count)
        fail("--json writes a comparison; add --baseline FILE, or use --trace for the results as JSON");
    if (opts->fail_on.count && opts->fail_over < 0) fail("--fail-on has no limit to apply; add --fail-over PERCENT");
    if (opts->frames && opts->flat) fail("--frames and --flat are two tables; ask for one at a time");
    if (opts->flat && opts->csv)
        fail("--csv writes results or frames, and not the flat view; leave out one of the two");
    if (opts->about && (opts->follow || opts->frames || opts->flat || opts->sort || opts->hot ||
                        opts->baselines.count || has_file_output(opts)))
        fail("--about describes the captures and does nothing else; run it on its own");
    if (opts->follow) check_follow(opts);
}

/* A shell turns a pattern after --baseline into several names, so those that follow its value are baselines too.
   But in "--baseline old.pmc new.pmc", the one name that follows is this run. */
static void assign_trailing_files(options *opts, text_list *trailing) {
    if (!opts->files.count && trailing->count > 1)
        fail("it is not clear which of the files after --baseline are this run; name this run first, as in: "
             "pmcview new.pmc --baseline old1.pmc old2.pmc");
    text_list *to = opts->files.count ? &opts->baselines : &opts->files;
    for (size_t i = 0; i < trailing->count; i++) *PUSH(*to) = trailing->items[i];
    free(trailing->items);
}

/* A pattern may match the other side's file too, and a run that is averaged into both sides hides a change. */
static void leave_out_shared_files(text_list *paths, const text_list *others, const char *side) {
    key_set taken = {0};
    text_list kept = {0}, shared = {0};
    for (size_t i = 0; i < others->count + paths->count; i++) {
        char *path = i < others->count ? others->items[i] : paths->items[i - others->count], *full = os_full_path(path);
        if (i < others->count) key_set_add_text(&taken, full);
        else text_list_add(key_set_find(&taken, full, strlen(full)) == NOT_FOUND ? &kept : &shared, "%s", path);
        free(full);
    }
    for (size_t i = 0; kept.count && i < shared.count; i++)
        warn("%s is given on both sides, so it is left out of %s", shared.items[i], side);
    if (kept.count) {
        text_list_free(paths);
        *paths = kept;
    }
    text_list_free(&shared);
    key_set_free(&taken);
}

void options_parse(options *out, int argc, char **argv) {
    unsigned given = 0;
    int only_files = 0, follows_baseline = 0;
    text_list trailing = {0};
    memset(out, 0, sizeof *out);
    out->filter.to_ns = UINT64_MAX;
    out->filter.description = copy_text("");
    out->fail_over = -1;
    out->top = 20;
    for (int i = 1; i < argc; i++) {
        const char *argument = argv[i], *equals = strchr(argument, '=');
        option which = only_files ? OPTION_COUNT : find_option(argument);
        if (which == OPTION_HELP) print_help();
        if (which != OPTION_COUNT) follows_baseline = which == OPTION_BASELINE;
        if (which != OPTION_COUNT && switches >> which & 1) {
            if (equals) fail("%s takes no value; write it alone", names[which]);
            apply(out, which, NULL);
        } else if (which != OPTION_COUNT) {
            if (!equals && (i + 1 == argc || (argv[i + 1][0] == '-' && find_option(argv[i + 1]) != OPTION_COUNT)))
                fail("%s needs a value; see pmcview --help", argument);
            if ((given & ~repeatable) >> which & 1) fail("%s is given twice; keep one", names[which]);
            given |= 1u << which;
            apply(out, which, equals ? equals + 1 : argv[++i]);
        } else if (only_files || argument[0] != '-' || !argument[1]) {
            os_expand(argument, follows_baseline && !only_files ? &trailing : &out->files);
        } else if (!strcmp(argument, "--")) {
            only_files = 1;
        } else {
            char *name = format_text("%.*s", (int)strcspn(argument, "="), argument);
            fail("there is no option %s; %s", name, text_suggest(name, names, OPTION_COUNT));
        }
    }
    assign_trailing_files(out, &trailing);
    leave_out_shared_files(&out->baselines, &out->files, "the baseline");
    leave_out_shared_files(&out->files, &out->baselines, "this run");
    check_together(out);
}

int options_want_tree(const options *opts) {
    if (opts->frames || opts->one_frame || opts->waits || opts->plots || opts->messages) return 0;
    return opts->sort || opts->flat || (!opts->hot && !opts->baselines.count && !has_file_output(opts));
}

int options_want_frame_table(const options *opts) {
    return opts->frames && (!opts->csv || (opts->sort && !output_path_is_stdout(opts->csv)));
}

int options_want_comparison_table(const options *opts) {
    return opts->baselines.count && !(opts->json && output_path_is_stdout(opts->json));
}

int options_want_report(const options *opts) {
    if (opts->one_frame || ((opts->waits || opts->plots || opts->messages) && !opts->csv)) return 1;
    return opts->hot || options_want_comparison_table(opts) || options_want_tree(opts) ||
           options_want_frame_table(opts);
}

void options_free(options *opts) {
    text_list_free(&opts->files);
    text_list_free(&opts->baselines);
    free(opts->fail_on.items);
    free(opts->binary_folders.items);
    free(opts->filter.labels.items);
    free(opts->filter.threads.items);
    free(opts->filter.during.items);
    free(opts->filter.tags.items);
    free(opts->filter.description);
}
