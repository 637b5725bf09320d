/* --fail-over 5 on seeded captures of a model game: how often it raises a false alarm, and what it catches. Each test
   prints its tallies. It writes its captures in the current folder. */
#include "examples/pmcview/compare/compare.h"

#include "../check.h"

enum { TRIALS = 100, WORKERS = 3, MOST_JOBS = 16 };

typedef struct game {
    int frames, jobs;
    int has_no_frame_bracket;
    double job_scale, solver_scale; /* as shares of the usual, less 1 */
    double jitter;                  /* of a job's work from call to call, as a share */
    double memory;                  /* how much of the jitter carries over to the next frame */
    double growth;                  /* of the load in 100 frames */
    double run_sway;                /* of a whole run's speed, as a share */
    double stalls;                  /* the chance that a frame loses 20 ms to the machine */
    int bad_from, bad_count;        /* frames in which... */
    double bad_scale;               /* ...the solver's work is this much more */
    double loading;                 /* how many frames' work the first one has on top */
    double bursts;                  /* how many a run has on average; each adds five frames' work to... */
    int burst_frames;               /* ...each of this many frames */
} game;

typedef struct tally {
    int passed, failed, inconclusive;
} tally;

typedef struct files {
    int baseline, now;
} files;

static const files one_pair = {1, 1}, five_baselines = {5, 1}, three_a_side = {3, 3};

typedef struct recording {
    pmctrace_capture *capture;
    uint64_t next_id, now_ns;
    double pace; /* nanoseconds an instruction */
} recording;

static uint64_t seed = 1;

static double uniform(void) { return (double)(check_random(&seed) >> 11) / 9007199254740992.0; }

static double roughly_normal(void) { return 2 * (uniform() + uniform() + uniform() - 1.5); }

static uint64_t add_bracket(recording *to, const char *label, uint32_t thread, double work, double stall_ns) {
    pmctrace_result r = {0};
    r.label = label;
    r.id = ++to->next_id;
    r.thread_id = thread;
    r.start_ns = to->now_ns;
    r.cpu_ns = r.wall_ns = (uint64_t)(work * to->pace * (1 + 0.1 * roughly_normal()) + stall_ns);
    r.has_cpu_time = r.counter_count = 1;
    r.counters[0] = (uint64_t)work;
    pmctrace_capture_write(to->capture, &r, 1);
    return r.wall_ns;
}

/* The solver is a third of the work. */
static void add_frame(recording *to, const game *g, int index, double load) {
    int is_bad = index >= g->bad_from && index < g->bad_from + g->bad_count;
    pmctrace_result whole = {0};
    whole.label = "frame";
    whole.id = ++to->next_id;
    whole.thread_id = whole.has_cpu_time = whole.counter_count = 1;
    whole.start_ns = to->now_ns;
    for (int job = 0; job < g->jobs; job++) {
        double work = 2e6 / g->jobs * load * (1 + g->job_scale) * (1 + g->jitter * roughly_normal());
        to->now_ns += add_bracket(to, "job", 2 + (uint32_t)job % WORKERS, larger(work, 0), 0);
    }
    double work = 1e6 * load * (1 + g->solver_scale) * (is_bad ? 1 + g->bad_scale : 1);
    to->now_ns += add_bracket(to, "solver", 2, work, uniform() < g->stalls ? 2e7 : 0);
    whole.wall_ns = to->now_ns - whole.start_ns;
    if (!g->has_no_frame_bracket) pmctrace_capture_write(to->capture, &whole, 1);
}

static void record_run(const char *path, const game *g, const char *counter) {
    pmctrace_capture_config config = PMCTRACE_CONFIG_INIT;
    config.path = path;
    config.info.counter_names[config.info.counter_count++] = counter;
    recording to = {pmctrace_capture_open_with(&config, NULL), 0, 0, 1 + g->run_sway * roughly_normal()};
    double wander = 0;
    for (int i = 0, burst_end = 0; i < g->frames; i++) {
        if (g->bursts > 0 && uniform() * g->frames < g->bursts) burst_end = i + g->burst_frames;
        wander = g->memory * (wander + g->jitter / 4 * roughly_normal());
        add_frame(&to, g, i, (1 + g->growth * i / 100 + (i ? 0 : g->loading) + (i < burst_end ? 5 : 0)) * (1 + wander));
    }
    CHECK(to.capture && pmctrace_capture_close(to.capture, NULL) == PMCTRACE_OK);
}

static void record_runs(text_list *paths, const char *name, int count, const game *g, const char *measure) {
    for (int i = 0; i < count; i++) {
        text_list_add(paths, "%s%d.pmc", name, i);
        record_run(paths->items[i], g, strcmp(measure, "cpu") ? measure : "instructions");
    }
}

static int gate_once(const game *before, const game *after, const char *measure, files runs) {
    options opts = {0};
    input in, baseline;
    comparison result;
    opts.filter.to_ns = UINT64_MAX;
    opts.filter.description = copy_text("");
    opts.fail_over = 5;
    *PUSH(opts.fail_on) = measure;
    record_runs(&opts.files, "new", runs.now, after, measure);
    record_runs(&opts.baselines, "old", runs.baseline, before, measure);
    input_open(&in, &opts.files, &opts.filter);
    input_open(&baseline, &opts.baselines, &opts.filter);
    compare_build(&result, &in, &baseline, &opts);
    compare_free(&result);
    input_close(&in);
    input_close(&baseline);
    options_free(&opts);
    return result.exit_status;
}

static tally gate(const char *what, game before, game after, const char *measure, files runs) {
    int counts[3] = {0};
    for (int trial = 0; trial < TRIALS; trial++) counts[gate_once(&before, &after, measure, runs)]++;
    printf("  %s, by %s: %d PASS, %d FAIL, %d INCONCLUSIVE\n", what, measure, counts[0], counts[1], counts[2]);
    return (tally){counts[0], counts[EXIT_REGRESSION], counts[EXIT_TROUBLE]};
}

static const struct {
    const char *name;
    game game;
} games[] = {
    {"even load", {.frames = 120, .jobs = 4, .jitter = 0.02, .run_sway = 0.06}},
    {"uneven jobs and stalls", {.frames = 200, .jobs = 4, .jitter = 0.2, .run_sway = 0.06, .stalls = 0.005}},
    {"wandering load", {.frames = 200, .jobs = 4, .jitter = 0.03, .memory = 0.8, .run_sway = 0.06}},
    {"growing load", {.frames = 120, .jobs = 4, .jitter = 0.05, .growth = 2, .run_sway = 0.06}},
    {"no frames", {.frames = 120, .jobs = 4, .jitter = 0.05, .growth = 2, .run_sway = 0.06, .has_no_frame_bracket = 1}},
};

static game scaled(game g, double share) {
    g.job_scale = g.solver_scale = share;
    return g;
}

static void unchanged_pairs_do_not_fail(void) {
    for (size_t i = 0; i < COUNT_OF(games); i++) {
        game g = games[i].game, longer = g;
        longer.frames = g.frames * 3 / 2;
        CHECK_RANGE(gate(games[i].name, g, i % 2 ? longer : g, "instructions", one_pair).passed, TRIALS - 1, TRIALS);
        CHECK_RANGE(gate(games[i].name, i % 2 ? g : longer, g, "cpu", one_pair).failed, 0, 1);
    }
}

static void bursts_of_page_faults_do_not_fail(void) {
    static const game bursty[] = {{.frames = 300, .jobs = 1, .bursts = 1, .burst_frames = 1},
                                  {.frames = 300, .jobs = 1, .bursts = 1, .burst_frames = 12},
                                  {.frames = 300, .jobs = 1, .bursts = 4, .burst_frames = 20, .jitter = 0.02},
                                  {.frames = 300, .jobs = 1, .bursts = 30, .burst_frames = 3, .jitter = 0.02}};
    game rare = {.frames = 120, .jobs = 1, .bursts = 0.3, .burst_frames = 8};
    for (size_t i = 0; i < COUNT_OF(bursty); i++)
        CHECK_RANGE(gate("bursts", bursty[i], bursty[i], "page-faults", one_pair).failed, 0, 1);
    CHECK_RANGE(gate("rare bursts, five baselines", rare, rare, "page-faults", five_baselines).failed, 0, 1);
    CHECK_RANGE(gate("rare bursts, three a side", rare, rare, "page-faults", three_a_side).failed, 0, 1);
}

static void bursts_do_not_hide_a_tenth_more_page_faults(void) {
    game bursty = {.frames = 300, .jobs = 1, .bursts = 1, .burst_frames = 12, .jitter = 0.02};
    CHECK_RANGE(gate("bursts, +10%", bursty, scaled(bursty, 0.1), "page-faults", one_pair).failed, 95, TRIALS);
}

static void a_time_that_grew_by_less_than_its_floor_does_not_pass(void) {
    for (size_t i = 0; i < COUNT_OF(games); i++)
        CHECK_RANGE(gate(games[i].name, games[i].game, scaled(games[i].game, 0.4), "cpu", one_pair).passed, 0, 1);
}

static void a_tenth_more_instructions_fails(void) {
    for (size_t i = 0; i < COUNT_OF(games); i++)
        CHECK_RANGE(gate(games[i].name, games[i].game, scaled(games[i].game, 0.1), "instructions", one_pair).failed, 95,
                    TRIALS);
}

static void a_doubled_time_fails(void) {
    for (size_t i = 0; i < COUNT_OF(games); i++)
        CHECK_RANGE(gate(games[i].name, games[i].game, scaled(games[i].game, 1), "cpu", one_pair).failed, 95, TRIALS);
}

static void a_doubled_solver_fails_though_the_frame_grows_by_less_than_its_floor(void) {
    game slow = games[0].game;
    slow.solver_scale = 1;
    CHECK_RANGE(gate("solver", games[0].game, slow, "cpu", one_pair).failed, 95, TRIALS);
}

static void a_rise_in_a_tenth_of_the_run_fails_though_the_mean_is_within_the_limit(void) {
    game level = games[0].game;
    level.bad_from = 50;
    level.bad_count = 12;
    level.bad_scale = 0.5;
    CHECK_RANGE(gate("one level", games[0].game, level, "instructions", one_pair).failed, 95, TRIALS);
}

static void a_loading_frame_hides_nothing_and_raises_no_alarm(void) {
    game loads = {.frames = 120, .jobs = 4, .jitter = 0.02, .loading = 200}, level = loads;
    level.bad_from = 1;
    level.bad_count = 119;
    level.bad_scale = 0.3;
    CHECK_RANGE(gate("loading", loads, loads, "instructions", one_pair).passed, TRIALS - 1, TRIALS);
    CHECK_RANGE(gate("loading, then a tenth more", loads, level, "instructions", one_pair).failed, 95, TRIALS);
}

static void eight_frames_fail_in_a_long_run_and_chance_does_not(void) {
    game plain = {.frames = 1500, .jobs = 1, .jitter = 0.05, .memory = 0.8}, hitch = plain;
    hitch.bad_from = 700;
    hitch.bad_count = 8;
    hitch.bad_scale = 2;
    CHECK_RANGE(gate("long run", plain, plain, "instructions", one_pair).passed, TRIALS - 1, TRIALS);
    CHECK_RANGE(gate("long run, eight frames", plain, hitch, "instructions", one_pair).failed, 95, TRIALS);
}

static void the_same_work_in_other_jobs_passes(void) {
    game split = games[0].game;
    split.jobs = MOST_JOBS;
    CHECK_RANGE(gate("smaller jobs", games[0].game, split, "instructions", one_pair).passed, TRIALS - 1, TRIALS);
}

static void several_runs_measure_how_runs_differ(void) {
    game calm = {.frames = 40, .jobs = 4, .run_sway = 0.005}, wild = calm;
    wild.run_sway = 0.08;
    CHECK_EQ(gate("calm, +35%, one run", calm, scaled(calm, 0.35), "cpu", one_pair).inconclusive, TRIALS);
    CHECK_RANGE(gate("calm, +35%, five runs", calm, scaled(calm, 0.35), "cpu", five_baselines).failed, 95, TRIALS);
    CHECK_RANGE(gate("wild, five runs", wild, wild, "cpu", five_baselines).failed, 0, 1);
    CHECK_RANGE(gate("wild, three a side", wild, wild, "cpu", three_a_side).failed, 0, 1);
    CHECK_RANGE(gate("calm, +35%, three a side", calm, scaled(calm, 0.35), "cpu", three_a_side).failed, 95, TRIALS);
    CHECK_RANGE(gate("wild, doubled, five runs", wild, scaled(wild, 1), "cpu", five_baselines).failed, 95, TRIALS);
}

static void a_series_of_calls_is_exact_and_small(void) {
    series_store store = {.measure_count = 1, .run_count = 2, .baseline_count = 1};
    series calls = 0;
    uint64_t lengths[2];
    for (uint32_t run = 0; run < 2; run++)
        for (int n = 1; n <= 100000; n++) series_add_call(&store, &calls, run, &(double){2.0 * n * (run + 1)});
    series_count_calls(&store, calls, lengths);
    pairs p = series_pair(&store, calls, 0, lengths, LABEL_STRETCHES);
    CHECK_EQ(p.units, 100000);
    CHECK(p.mean[BEFORE] == 100001 && p.mean[AFTER] == 200002);
    CHECK_RANGE(store.cells.count, 2 * LABEL_STRETCHES, 20 * LABEL_STRETCHES);
    pairs_free(&p);
    series_store_free(&store);
}

/* Labels built at run time, each used once. */
static void a_label_takes_memory_only_where_it_ran(void) {
    enum { FRAMES = 3000 };
    static char labels[FRAMES][16];
    pmctrace_capture_config config = PMCTRACE_CONFIG_INIT;
    options opts = {.filter = {.to_ns = UINT64_MAX, .description = copy_text("")}};
    input sides[2];
    gathering g;
    config.path = "labels.pmc";
    pmctrace_capture *capture = pmctrace_capture_open_with(&config, NULL);
    for (uint64_t i = 0; i < FRAMES; i++) {
        snprintf(labels[i], sizeof labels[i], "asset %d", (int)i);
        pmctrace_result calls[] = {
            {.label = labels[i], .id = 2 * i + 1, .thread_id = 2, .start_ns = 10 * i},
            {.label = "frame", .id = 2 * i + 2, .thread_id = 1, .start_ns = 10 * i, .wall_ns = 9}};
        pmctrace_capture_write(capture, calls, COUNT_OF(calls));
    }
    CHECK(capture && pmctrace_capture_close(capture, NULL) == PMCTRACE_OK);
    text_list_add(&opts.files, "%s", config.path);
    for (int side = BEFORE; side <= AFTER; side++) input_open(&sides[side], &opts.files, &opts.filter);
    gather(&g, &sides[AFTER], &sides[BEFORE], &opts);
    /* On each side, two cells for each frame and two for each label. */
    CHECK_RANGE(g.store.cells.count, 2 * FRAMES, 2 * (4 * FRAMES + LABEL_STRETCHES + 1));
    gather_free(&g);
    for (int side = BEFORE; side <= AFTER; side++) input_close(&sides[side]);
    options_free(&opts);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(unchanged_pairs_do_not_fail);
    RUN(bursts_of_page_faults_do_not_fail);
    RUN(bursts_do_not_hide_a_tenth_more_page_faults);
    RUN(a_time_that_grew_by_less_than_its_floor_does_not_pass);
    RUN(a_tenth_more_instructions_fails);
    RUN(a_doubled_time_fails);
    RUN(a_doubled_solver_fails_though_the_frame_grows_by_less_than_its_floor);
    RUN(a_rise_in_a_tenth_of_the_run_fails_though_the_mean_is_within_the_limit);
    RUN(a_loading_frame_hides_nothing_and_raises_no_alarm);
    RUN(eight_frames_fail_in_a_long_run_and_chance_does_not);
    RUN(the_same_work_in_other_jobs_passes);
    RUN(several_runs_measure_how_runs_differ);
    RUN(a_series_of_calls_is_exact_and_small);
    RUN(a_label_takes_memory_only_where_it_ran);
    return check_finish();
}
