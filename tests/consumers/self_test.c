/* The summary of seeded games, against a naive reference. Each row is where its brackets' ancestors put it, and its self
   is the game's true one, or unknown exactly where it cannot be known. */
#define PMCTRACE_IMPLEMENTATION
#include "game.h"
#include "summaries.h"

enum { WALL, CPU, COUNTER, METRICS };
enum { TOP = 1, PARENT_NOT_SEEN, FIRST_ROW };

typedef struct naive_row {
    uint32_t children[GAME_LABELS], last_bracket;
    int is_shown;
} naive_row;

typedef struct naive_bracket {
    uint64_t children_wall_ns;
    uint32_t row, previous_in_row, child_count;
    int is_unknown[METRICS];
} naive_bracket;

static naive_row naive_rows[FIRST_ROW + COUNT_OF(rows)];
static naive_bracket naive[1 + GAME_BRACKETS];
static uint32_t naive_row_count;
static uint64_t known_parents, unknown_calls; /* that a test has checked */

static uint32_t row_of(uint64_t id);

static uint32_t row_above(const pmctrace_result *r) {
    const game_bracket *parent = &game.brackets[r->parent_id];
    if (!r->parent_id) return TOP;
    if (parent->has_expired) return PARENT_NOT_SEEN;
    return parent->result.cause == PMCTRACE_CAUSE_NEVER_ENDED ? row_above(&parent->result) : row_of(r->parent_id);
}

static uint32_t row_of(uint64_t id) {
    if (naive[id].row) return naive[id].row;
    uint32_t *row = &naive_rows[row_above(&game.brackets[id].result)].children[game.brackets[id].label];
    if (!*row && naive_row_count == COUNT_OF(naive_rows)) abort();
    if (!*row) *row = naive_row_count++;
    naive[id].previous_in_row = naive_rows[*row].last_bracket;
    naive_rows[*row].last_bracket = (uint32_t)id;
    return naive[id].row = *row;
}

static int may_have_lost_a_child(const pmctrace_result *r, const pmctrace_result *gaps[], size_t gap_count) {
    for (size_t i = 0; i < gap_count; i++)
        if (r->start_ns < gaps[i]->start_ns + gaps[i]->wall_ns &&
            (gaps[i]->thread_id == r->thread_id || !gaps[i]->thread_id || r->flags & PMCTRACE_SUSPENDED))
            return 1;
    return 0;
}

static void work_out_reference(void) {
    static const pmctrace_result *gaps[GAME_BRACKETS];
    size_t gap_count = 0;
    memset(naive_rows, 0, sizeof naive_rows);
    memset(naive, 0, sizeof naive);
    naive_row_count = FIRST_ROW;
    for (const pmctrace_result *r = game.drained; r < game.drained + game.drained_count; r++) {
        naive_bracket *own = &naive[r->id], *parent = &naive[r->parent_id];
        if (r->status == PMCTRACE_EXPIRED) gaps[gap_count++] = r;
        if (!r->id) continue;
        row_of(r->id);
        int is_unknown =
            r->flags & (PMCTRACE_OVERLAPS | PMCTRACE_LOST_CHILD) || may_have_lost_a_child(r, gaps, gap_count);
        for (int metric = 0; metric < METRICS; metric++) {
            own->is_unknown[metric] |= is_unknown;
            parent->is_unknown[metric] |=
                r->status != PMCTRACE_OK || r->flags & PMCTRACE_OVERLAPS || (metric == CPU && !r->has_cpu_time);
        }
        parent->children_wall_ns += r->wall_ns;
        parent->child_count++;
    }
}

static void check_metric(const pmctrace_stats *stats, const naive_row *expected, int metric) {
    static uint64_t values[GAME_BRACKETS];
    uint64_t self = 0, unknown = 0, parents = 0, items = 0, with_items = 0;
    size_t count = 0;
    for (uint32_t id = expected->last_bracket; id; id = naive[id].previous_in_row) {
        const pmctrace_result *r = &game.brackets[id].result;
        if (r->status != PMCTRACE_OK || (metric == CPU && !r->has_cpu_time)) continue;
        values[count++] = metric == WALL ? r->wall_ns : r->counters[0];
        self += metric == WALL ? r->wall_ns - naive[id].children_wall_ns : game.brackets[id].true_self;
        unknown += (uint64_t)naive[id].is_unknown[metric];
        parents += naive[id].child_count != 0;
        items += r->items;
        with_items += r->items ? values[count - 1] : 0;
    }
    CHECK_EQ(stats->self_unknown, unknown);
    CHECK_EQ(stats->self, unknown ? 0 : self);
    CHECK(near_enough(stats->per_item, items ? (double)with_items / (double)items : 0));
    check_stats(stats, values, count);
    known_parents += unknown ? 0 : parents;
    unknown_calls += unknown;
}

static void check_row(const pmctrace_row *row, naive_row *expected) {
    uint64_t calls = 0, not_ok = 0;
    CHECK_EQ(expected->is_shown++, 0);
    for (uint32_t id = expected->last_bracket; id; id = naive[id].previous_in_row) {
        pmctrace_status status = game.brackets[id].result.status;
        calls += status == PMCTRACE_OK;
        not_ok += status != PMCTRACE_OK && status != PMCTRACE_OFF;
    }
    CHECK_EQ(row->calls, calls);
    CHECK_EQ(row->not_ok, not_ok);
    check_metric(&row->wall_ns, expected, WALL);
    check_metric(&row->cpu_ns, expected, CPU);
    check_metric(&row->counters[0], expected, COUNTER);
}

static void check_rows(void) {
    uint32_t path[2 + PMCTRACE_MAX_OPEN] = {TOP}, shown = FIRST_ROW;
    fetch();
    if (!CHECK_RANGE(row_count, 1, COUNT_OF(rows))) return;
    for (const pmctrace_row *row = rows; row < rows + row_count; row++) {
        if (!CHECK_RANGE(row->depth, 0, game.rules.max_open - 1)) return;
        uint32_t *own = &path[row->depth + 1];
        *own = row->is_placeholder ? PARENT_NOT_SEEN : naive_rows[own[-1]].children[strtol(row->label, NULL, 10)];
        if (row->is_placeholder) CHECK_TEXT(row->label, "(parent not seen)");
        else if (CHECK(*own)) check_row(row, &naive_rows[*own]), shown++;
    }
    CHECK_EQ(shown, naive_row_count);
    CHECK_EQ(totals.over_limit, 0);
}

static void check_nothing_is_silent(void) {
    uint64_t expected[PMCTRACE_OFF + 1] = {0}, listed[PMCTRACE_OFF + 1] = {0};
    pmctrace_result gaps[64];
    for (const pmctrace_result *r = game.drained; r < game.drained + game.drained_count; r++)
        expected[r->status] += r->id ? r->status != PMCTRACE_OFF : r->items;
    for (size_t i = pmctrace_summary_gaps(summary, gaps, COUNT_OF(gaps)); i--;) listed[gaps[i].status] += gaps[i].items;
    for (int status = PMCTRACE_OK; status <= PMCTRACE_OFF; status++) {
        CHECK_EQ(totals.results[status], expected[status]);
        if (status != PMCTRACE_OK) CHECK_EQ(listed[status], expected[status]);
    }
}

/* One summary serves all the seeds, as it does the files of one run. */
static void check_games(game_rules rules, uint64_t seeds) {
    static const uint32_t largest_batch[] = {1, 7, 300, 100000};
    start_with(counters, 1, COUNT_OF(rows));
    for (uint64_t seed = 0; seed < seeds && !check_state.failures; seed++) {
        game_play(rules, seed);
        pmctrace_summary_reset(summary);
        for (size_t at = 0, batch; at < game.drained_count; at += batch) {
            batch = 1 + game_below(largest_batch[seed % COUNT_OF(largest_batch)]);
            if (batch > game.drained_count - at) batch = game.drained_count - at;
            pmctrace_summary_add(summary, game.drained + at, batch);
        }
        pmctrace_summary_finish(summary);
        work_out_reference();
        check_rows();
        check_nothing_is_silent();
        if (check_state.failures) printf("  at seed %u, with %u threads\n", (unsigned)seed, (unsigned)rules.threads);
    }
}

/* A game in which every self came out as unknown, or none did, would show little. */
static void check_coverage(int has_unknown) {
    CHECK(known_parents >= 1000);
    CHECK_RANGE(unknown_calls, has_unknown ? 100 : 0, has_unknown ? UINT64_MAX : 0);
    known_parents = unknown_calls = 0;
}

static void self_is_exact_for_any_number_of_threads(void) {
    static const uint32_t threads[] = {1, 2, 32, 128, GAME_THREADS};
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        uint32_t brackets = threads[i] == GAME_THREADS ? GAME_BRACKETS : 4000;
        check_games((game_rules){.brackets = brackets, .threads = threads[i], .labels = 40, .max_open = 2}, 4);
        check_games((game_rules){.brackets = brackets, .threads = threads[i], .labels = 3, .max_open = 5}, 4);
    }
    check_coverage(0);
}

static void self_is_exact_at_every_depth(void) {
    uint32_t deepest = 0;
    check_games((game_rules){.brackets = 20000, .threads = 2, .labels = 1, .max_open = PMCTRACE_MAX_OPEN}, 4);
    for (size_t i = 0; i < row_count; i++) deepest = rows[i].depth > deepest ? rows[i].depth : deepest;
    CHECK_EQ(deepest, PMCTRACE_MAX_OPEN - 1);
    check_coverage(0);
}

static void self_is_exact_for_fibers_that_change_threads(void) {
    for (uint32_t threads = 1; threads <= 16; threads *= 4)
        check_games((game_rules){.brackets = 4000, .threads = threads, .fibers = 30, .labels = 4, .max_open = 4}, 4);
    check_coverage(0);
}

static void check_fault(game_rules rules) {
    rules.brackets = 1500;
    rules.labels = 5;
    rules.max_open = 4;
    for (rules.threads = 1; rules.threads <= 100; rules.threads *= 10)
        for (rules.fibers = 0; rules.fibers <= GAME_FIBERS; rules.fibers += GAME_FIBERS) check_games(rules, 4);
    check_coverage(1);
}

static void with_overlaps(void) { check_fault((game_rules){.overlap = 20}); }
static void with_brackets_never_ended(void) { check_fault((game_rules){.leak = 200}); }
static void with_results_that_are_not_ok(void) { check_fault((game_rules){.lost = 40}); }
static void with_results_that_have_no_cpu_time(void) { check_fault((game_rules){.no_cpu_time = 20}); }
static void with_brackets_refused(void) { check_fault((game_rules){.refused = 40}); }
static void with_results_overwritten(void) { check_fault((game_rules){.expire = 30}); }

static void with_every_fault_at_once(void) {
    check_fault((game_rules){.overlap = 50, .leak = 300, .lost = 80, .no_cpu_time = 50, .refused = 90, .expire = 70});
}

static void stages_that_only_overlap_stay_at_the_top(void) {
    check_games((game_rules){.brackets = 20000, .threads = 3, .labels = 4, .max_open = 3, .is_pipeline = 1}, 4);
    for (size_t i = 0; i < row_count; i++) {
        CHECK(!rows[i].calls || !rows[i].depth);
        CHECK_EQ(rows[i].wall_ns.self_unknown, rows[i].calls);
    }
    known_parents = unknown_calls = 0;
}

/* The summary has room for only so many threads' gaps, and past that must give more selfs as unknown, not fewer. */
static void gaps_on_thousands_of_threads_hide_no_lost_child(void) {
    start(0);
    for (uint32_t i = 0; i < 2 * GAME_THREADS; i++) {
        pmctrace_result r = result_of("job", i < GAME_THREADS ? 0 : i, 0, 0, 100);
        r.thread_id = 1 + i % GAME_THREADS;
        r.start_ns = 1000 * (uint64_t)r.thread_id;
        r.status = r.id ? PMCTRACE_OK : PMCTRACE_EXPIRED;
        pmctrace_summary_add(summary, &r, 1);
    }
    fetch();
    CHECK_EQ(rows[0].wall_ns.self_unknown, GAME_THREADS);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(self_is_exact_for_any_number_of_threads);
    RUN(self_is_exact_at_every_depth);
    RUN(self_is_exact_for_fibers_that_change_threads);
    RUN(with_overlaps);
    RUN(with_brackets_never_ended);
    RUN(with_results_that_are_not_ok);
    RUN(with_results_that_have_no_cpu_time);
    RUN(with_brackets_refused);
    RUN(with_results_overwritten);
    RUN(with_every_fault_at_once);
    RUN(stages_that_only_overlap_stay_at_the_top);
    RUN(gaps_on_thousands_of_threads_hide_no_lost_child);
    return check_finish();
}
