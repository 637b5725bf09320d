/* The table of results against the library's summary, on seeded captures with losses of every kind. The library gives
   no node or self for a single result, so pmcview works those out itself, and the two must agree. It writes its
   captures in the current folder. */
#include "examples/pmcview/figures/nodes.h"
#include "examples/pmcview/figures/tree.h"

#include "../check.h"

enum { TRIALS = 300, STEPS = 120, THREADS = 2, DEEPEST = 5, MEASURES = MEASURE_COUNTERS + 1 };

typedef struct writer {
    pmctrace_capture *capture;
    uint64_t seed, now_ns, last_id;
    pmctrace_result open[THREADS][DEEPEST];
    uint32_t depths[THREADS];
} writer;

static int one_in(writer *w, uint64_t count) { return check_random(&w->seed) % count == 0; }

static void begin(writer *w, uint32_t thread) {
    static const char *const labels[] = {"a", "b", "c"};
    uint32_t depth = w->depths[thread]++;
    w->open[thread][depth] = (pmctrace_result){.label = labels[check_random(&w->seed) % COUNT_OF(labels)],
                                               .id = ++w->last_id,
                                               .parent_id = depth ? w->open[thread][depth - 1].id : 0,
                                               .depth = depth,
                                               .thread_id = thread + 1,
                                               .start_ns = w->now_ns,
                                               .counter_count = 1};
}

/* Now and then the result is lost, not OK, flagged, or has no CPU time. */
static void end(writer *w, uint32_t thread, pmctrace_cause cause) {
    pmctrace_result r = w->open[thread][--w->depths[thread]];
    r.wall_ns = w->now_ns - r.start_ns;
    r.cause = cause;
    if (cause != PMCTRACE_CAUSE_NONE) {
        r.status = cause == PMCTRACE_CAUSE_STILL_OPEN ? PMCTRACE_OFF : PMCTRACE_MISUSE;
    } else if (one_in(w, 60)) {
        int has_times = !one_in(w, 4);
        r = (pmctrace_result){.status = PMCTRACE_EXPIRED,
                              .thread_id = one_in(w, 4) ? 0 : r.thread_id,
                              .start_ns = has_times ? r.start_ns : 0,
                              .wall_ns = has_times ? r.wall_ns : 0,
                              .items = 1};
    } else if (one_in(w, 60)) {
        r.status = PMCTRACE_LOST;
    } else {
        r.has_cpu_time = !one_in(w, 60);
        r.cpu_ns = r.has_cpu_time ? r.wall_ns : 0;
        r.counters[0] = 3 * r.wall_ns;
        r.flags = one_in(w, 20) ? 1u << check_random(&w->seed) % 3 : 0;
    }
    pmctrace_capture_write(w->capture, &r, 1);
}

static void write_capture(const char *path, uint64_t seed) {
    pmctrace_capture_config config = {.path = path, .info = {.counter_names = {"instructions"}, .counter_count = 1}};
    writer w = {.capture = pmctrace_capture_open_with(&config, NULL), .seed = seed};
    for (int step = 0; step < STEPS; step++) {
        uint32_t thread = (uint32_t)(check_random(&w.seed) % THREADS), depth = w.depths[thread];
        w.now_ns += 1 + check_random(&w.seed) % 9;
        if (!depth || (depth < DEEPEST && one_in(&w, 2))) begin(&w, thread);
        else end(&w, thread, one_in(&w, 100) ? PMCTRACE_CAUSE_NEVER_ENDED : PMCTRACE_CAUSE_NONE);
    }
    for (uint32_t thread = 0; thread < THREADS; thread++)
        while (w.depths[thread]) end(&w, thread, PMCTRACE_CAUSE_STILL_OPEN);
    CHECK_EQ(pmctrace_capture_close(w.capture, NULL), PMCTRACE_OK);
}

typedef struct node_sums {
    uint64_t calls, self[MEASURES], self_unknown[MEASURES];
} node_sums;

static node_sums *add_up_nodes(results *t, const nodes *n) {
    node_sums *sums = allocate(n->list.count, sizeof *sums);
    const result *r;
    for (results_rewind(t); (r = results_next(t)) != NULL;) {
        if (!record_counts(r->record)) continue;
        node_sums *to = &sums[n->of_row[r->row]];
        to->calls++;
        for (uint32_t m = 0; m < MEASURES; m++) {
            if (r->sums.own.too_low >> m & 1) continue;
            to->self[m] += r->sums.self.values[m];
            to->self_unknown[m] += r->sums.self.too_low >> m & 1;
        }
    }
    return sums;
}

static uint32_t find_node(const nodes *n, const input *in, uint32_t parent, const pmctrace_row *row) {
    for (uint32_t i = 0; i < n->list.count; i++) {
        const node *one = &n->list.items[i];
        const char *label = one->label == NOT_FOUND ? "(parent not seen)" : in->labels.items[one->label].text;
        if (one->parent == parent && !strcmp(label, row->label)) return i;
    }
    return NOT_FOUND;
}

static uint64_t known_selfs, unknown_selfs;

static void compare_with_summary(input *in, const nodes *n, const node_sums *sums) {
    uint32_t path[DEEPEST + 1];
    tree summary;
    tree_build(&summary, in, NULL);
    CHECK_EQ(n->list.count, summary.row_count);
    for (const pmctrace_row *row = summary.rows; row != summary.rows + summary.row_count; row++) {
        uint32_t found = path[row->depth] = find_node(n, in, row->depth ? path[row->depth - 1] : NOT_FOUND, row);
        if (!CHECK(found != NOT_FOUND)) break;
        CHECK_EQ(sums[found].calls, row->calls);
        for (uint32_t m = 0; m < MEASURES; m++) {
            const pmctrace_stats *stats = measure_stats(row, m);
            CHECK_EQ(sums[found].self_unknown[m], stats->self_unknown);
            if (!stats->self_unknown) CHECK_EQ(sums[found].self[m], stats->self);
            if (stats->count) ++*(stats->self_unknown ? &unknown_selfs : &known_selfs);
        }
    }
    tree_free(&summary);
}

static void nodes_and_selfs_are_those_of_the_summary(void) {
    char *arguments[] = {"pmcview", "first.pmc", "second.pmc"};
    options opts;
    options_parse(&opts, COUNT_OF(arguments), arguments);
    for (uint64_t trial = 1; trial <= TRIALS; trial++) {
        input in;
        frames f;
        results t;
        nodes n;
        write_capture("first.pmc", 2 * trial);
        write_capture("second.pmc", 2 * trial + 1);
        input_open(&in, &opts.files, &opts.filter);
        frames_find(&f, &in, &opts, 0);
        results_load(&t, &in, &f);
        nodes_find(&n, &t);
        node_sums *sums = add_up_nodes(&t, &n);
        compare_with_summary(&in, &n, sums);
        free(sums);
        nodes_free(&n);
        results_free(&t);
        frames_free(&f);
        input_close(&in);
    }
    options_free(&opts);
    CHECK(known_selfs > TRIALS && unknown_selfs > TRIALS);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(nodes_and_selfs_are_those_of_the_summary);
    return check_finish();
}
