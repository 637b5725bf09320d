/* pmcview: turns pmctrace captures into a tree, a comparison, hot spots, CSV, a trace or a page. See --help. */
#include "base/os.h"
#include "capture/narrow.h"
#include "code/hot.h"
#include "export/compare_json.h"
#include "export/csv.h"
#include "export/folded.h"
#include "export/page.h"
#include "export/trace.h"
#include "figures/frames.h"
#include "print/compare_view.h"
#include "print/during_view.h"
#include "print/follow.h"
#include "print/frames_view.h"
#include "print/hot_view.h"
#include "print/marks_view.h"
#include "print/notes.h"
#include "print/shares_view.h"
#include "print/tree_view.h"
#include "print/waits_view.h"
#include "print/why_view.h"

/* Never writes over a capture. That covers the inputs under all their names, and a typo like --csv a.pmc b.pmc. */
static output *open_unless_capture(const char *path) {
    if (!path) return NULL;
    if (!output_path_is_stdout(path) && input_is_capture(path))
        fail("%s is a capture, and writing to it would destroy it; give the output another name", path);
    return output_open(path);
}

static void warn_of_repeats(const text_list *paths) {
    key_set seen = {0};
    for (size_t i = 0; i < paths->count; i++) {
        char *full = os_full_path(paths->items[i]);
        size_t count = seen.keys.count;
        if (key_set_add_text(&seen, full) < count)
            warn("%s is given more than once, and is counted each time", paths->items[i]);
        free(full);
    }
    key_set_free(&seen);
}

/* Under --during, brackets that only overlap its time are an answer too, except to a comparison. So are the waits
   of a thread that has no brackets. */
static void check_filter(const input *in, const options *opts) {
    if (opts->plots || opts->messages) input_check_threads_and_during(in);
    else if (opts->waits || (in->partly_during && options_want_report(opts) && !opts->baselines.count))
        input_check_names(in);
    else input_check_filter(in);
}

static void print_tree(input *in, const options *opts, output *report) {
    tree t;
    (opts->flat ? tree_build_flat : tree_build)(&t, in, opts->sort);
    check_filter(in, opts);
    tree_print(&t, in, report);
    tree_free(&t);
    if (opts->baselines.count) output_char(report, '\n');
}

static void show_samples(input *in, const options *opts, output *report, output *folded) {
    hot_spots spots;
    const text_list *notes = &spots.running.symbols.notes;
    hot_collect(&spots, in, opts);
    if (folded) folded_write(folded, &spots.running);
    if (opts->hot) hot_print(&spots, opts, report);
    for (size_t i = 0; !opts->hot && i < notes->count; i++) warn("%s", notes->items[i]);
    hot_free(&spots);
    if (opts->hot && (options_want_tree(opts) || options_want_frame_table(opts) || opts->baselines.count))
        output_char(report, '\n');
}

static options opts;
static input in, baseline;
static comparison changes;

/* Warnings come last, so that a report's first line stays first. They also follow an error, which they may explain. */
static void print_warnings(void) {
    input_warn(&in);
    input_warn(&baseline);
}

/* The gate's verdict comes last, where a CI log is read from. */
static void print_notes(output *report) {
    text_list notes = {0};
    notes_add_recording(&notes, &in, "Recorded");
    notes_add_recording(&notes, &baseline, "The baseline was recorded");
    table_print_notes(&notes, report);
    table_print_notes(&changes.notes, report);
    table_print_notes(&changes.verdict, report);
    text_list_free(&notes);
}

static int print_about(void) {
    input_open(&in, &opts.files, &opts.filter);
    notes_print_about(&in, output_open("-"));
    output_commit_all();
    print_warnings();
    input_close(&in);
    options_free(&opts);
    return 0;
}

/* A comparison reads everything, so that its verdict never depends on which gaps happen to be read. */
static void open_inputs(void) {
    narrow_open(&in, &opts.files, &opts.filter);
    narrow_open(&baseline, &opts.baselines, &opts.filter);
    if (opts.baselines.count) return;
    int has_number = opts.one_frame && !opts.is_worst_frame && !opts.frame_label;
    if (has_number && !filter_picks_time(&opts.filter)) narrow_to_frame(&in, opts.frame_number);
    else narrow_to_times(&in);
    if (!(opts.frames || opts.one_frame || opts.html) || frames_are_in_part(&in, &opts)) return;
    input_close(&in);
    narrow_open(&in, &opts.files, &opts.filter);
}

int main(int argc, char **argv) {
    os_start(&argc, &argv);
    atexit(print_warnings);
    options_parse(&opts, argc, argv);
    if (opts.follow) {
        follow(&in, &opts);
        options_free(&opts);
        return 0;
    }
    if (opts.about) return print_about();
    int has_baseline = opts.baselines.count != 0;
    open_inputs();
    warn_of_repeats(&opts.files);
    warn_of_repeats(&opts.baselines);

    output *csv = open_unless_capture(opts.csv), *trace = open_unless_capture(opts.trace);
    output *json = open_unless_capture(opts.json);
    output *html = open_unless_capture(opts.html), *report = options_want_report(&opts) ? output_open("-") : NULL;
    if (opts.hot || opts.folded) show_samples(&in, &opts, report, open_unless_capture(opts.folded));
    if (options_want_tree(&opts)) print_tree(&in, &opts, report);
    if (opts.frames) frames_view(&in, &opts, options_want_frame_table(&opts) ? report : NULL, csv);
    if (opts.one_frame) why_view(&in, &opts, report);
    if (opts.waits) waits_view(&in, &opts, csv ? NULL : report, csv);
    if (opts.plots || opts.messages) marks_view(&in, &opts, report, csv);
    int lists_overlaps = opts.filter.during.count && (options_want_tree(&opts) || options_want_frame_table(&opts));
    if (lists_overlaps) during_print_overlaps(&in, opts.top, report);
    if (has_baseline) compare_build(&changes, &in, &baseline, &opts);
    if (json) compare_write_json(json, &changes, &in, &baseline);
    if (options_want_comparison_table(&opts)) {
        if (options_want_frame_table(&opts)) output_char(report, '\n');
        compare_print(&changes, opts.top, report);
        shares_compare(&in, &baseline, report);
    }
    if (report) print_notes(report);
    if (csv && !opts.frames && !opts.waits && !opts.plots && !opts.messages) csv_write(csv, &in);
    if (trace) trace_write(trace, &in);
    if (html) html_write(html, &in, has_baseline ? &baseline : NULL, has_baseline ? &changes : NULL, &opts);
    check_filter(&in, &opts);
    if (in.partly_during && !lists_overlaps && (csv || trace || html || has_baseline))
        warn("--during leaves out %" PRIu64 " brackets that lie only partly in its time; the tree lists them",
             in.partly_during);
    if (report && output_is_terminal(report)) { /* the report has just shown the gaps there */
        text_list_free(&in.gap_notes);
        text_list_free(&baseline.gap_notes);
    }
    output_commit_all();
    print_warnings();

    int status = changes.exit_status;
    compare_free(&changes);
    input_close(&baseline);
    input_close(&in);
    options_free(&opts);
    return status;
}
