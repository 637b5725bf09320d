/* What captures, readers and summaries take from PMCTRACE_MALLOC, and what they do when it fails. */
#include <stdlib.h>

static size_t allocations, live_allocations, first_refused, last_refused;

static void *counted_malloc(size_t size) {
    if (++allocations >= first_refused && allocations <= last_refused) return NULL;
    live_allocations++;
    return malloc(size);
}

#define PMCTRACE_MALLOC(size) counted_malloc(size)
#define PMCTRACE_FREE(pointer) (live_allocations--, free(pointer))
#define PMCTRACE_NO_STDIO
#define PMCTRACE_IMPLEMENTATION
#include "summaries.h"

static void refuse(size_t first, size_t last) {
    allocations = 0;
    first_refused = first;
    last_refused = last;
}

static void end_summary(void) {
    pmctrace_summary_free(summary);
    summary = NULL;
    CHECK_EQ(live_allocations, 0);
}

static void a_capture_and_a_reader_allocate_once_each(void) {
    pmctrace_result *results = made_up_run(5, 30000, 6, 0);
    pmctrace_error error;
    refuse(0, 0);
    tape *t = tape_of(results, 30000, NULL, 0);
    CHECK_EQ(check_contents(tape_open(t, NULL), results, 30000, NULL, 0, NULL), PMCTRACE_OK);
    CHECK_EQ(allocations, 2);
    CHECK_EQ(live_allocations, 0);

    pmctrace_capture_config config = made_up_config(t);
    refuse(1, SIZE_MAX);
    CHECK(!pmctrace_capture_open_with(&config, &error));
    CHECK_CONTAINS(error.message, "Out of memory");
    CHECK(!tape_open(t, &error));
    CHECK_CONTAINS(error.message, "Out of memory");
    free(t);
    free(results);
}

enum { PER_FRAME = 4 };

/* Each label has one wall time and one self, so a row's are known from its calls. The counter needs every bucket. */
static void add_frames(uint64_t first, uint64_t count) {
    for (uint64_t frame = first; frame < first + count; frame++) {
        uint64_t id = frame * PER_FRAME + 1;
        pmctrace_result r[PER_FRAME] = {result_of("sort", id + 2, id + 1, 2, 1), result_of("ai", id + 1, id, 1, 10),
                                        result_of("sort", id + 3, id, 1, 1), result_of("frame", id, 0, 0, 100)};
        for (size_t i = 0; i < PER_FRAME; i++) {
            r[i].start_ns = 1000 * frame + r[i].id - id;
            r[i].counters[0] = (uint64_t)1 << frame % 8 * 8;
        }
        for (size_t i = 0, batch = (size_t)1 << frame % 3; i < PER_FRAME; i += batch)
            pmctrace_summary_add(summary, r + i, batch);
    }
}

static void a_summary_of_a_steady_program_stops_growing(void) {
    refuse(0, 0);
    start(0);
    add_frames(0, 500);
    size_t settled = allocations;
    for (uint64_t second = 1; second < 20; second++) {
        if (second % 2) pmctrace_summary_reset(summary);
        add_frames(500 * second, 500);
    }
    CHECK_RANGE(allocations, settled, 2 * settled); /* a row's memory may pass to one that needs more */
    CHECK_TEXT(outline(), "frame 500/50000/44500;.ai 500/5000/4500;..sort 500/500/500;.sort 500/500/500;");
    end_summary();
}

static void check_rows_are_right_for_their_calls(uint64_t fed) {
    uint64_t held = 0;
    pmctrace_summary_finish(summary);
    fetch();
    for (const pmctrace_row *row = rows; row < rows + row_count; row++) {
        uint64_t wall_ns = row->label[0] == 'f' ? 100 : row->label[0] == 'a' ? 10 : 1;
        uint64_t self_ns = row->label[0] == 'f' ? 89 : row->label[0] == 'a' ? 9 : 1;
        held += row->calls;
        CHECK_EQ(row->wall_ns.total, row->calls * wall_ns);
        CHECK_EQ(row->wall_ns.self, row->wall_ns.self_unknown ? 0 : row->calls * self_ns);
        CHECK_EQ(row->counters[0].count, row->calls);
        CHECK_RANGE(row->counters[0].median, row->counters[0].min, row->counters[0].max);
    }
    CHECK_EQ(totals.results[PMCTRACE_OK], fed);
    CHECK_EQ(held + totals.over_limit, fed);
}

static void a_summary_without_memory_counts_what_it_drops_and_keeps_nothing_wrong(void) {
    enum { FRAMES = 24 };
    size_t refused_at_start = 0, runs_with_drops = 0;
    refuse(0, 0);
    start(0);
    add_frames(0, FRAMES);
    end_summary();
    for (size_t run = 0, count = allocations; run < 2 * count; run++) {
        refuse(1 + run / 2, run % 2 ? SIZE_MAX : 1 + run / 2);
        start(0);
        refused_at_start += !summary;
        if (summary) {
            add_frames(0, FRAMES);
            check_rows_are_right_for_their_calls(FRAMES * PER_FRAME);
            runs_with_drops += totals.over_limit != 0;
            if (totals.over_limit) CHECK_CONTAINS(printed(), "Results in no row");
        }
        end_summary();
    }
    CHECK(refused_at_start >= 2);
    CHECK(runs_with_drops >= 20);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(a_capture_and_a_reader_allocate_once_each);
    RUN(a_summary_of_a_steady_program_stops_growing);
    RUN(a_summary_without_memory_counts_what_it_drops_and_keeps_nothing_wrong);
    return check_finish();
}
