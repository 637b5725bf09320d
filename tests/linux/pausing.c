/* Brackets begun in a pause are OFF and no gap; all others are exact. */
#include "holdings.h"
#include "records.h"

static void a_pause_spares_open_brackets_and_leaves_no_gap(void) {
    pmctrace *tracer = start("page-faults");
    pmctrace_bracket outer, paused;
    pmctrace_result result;
    pmctrace_ticket ticket;
    guest newcomer;
    warm_up();
    outer = pmctrace_begin(tracer, "outer");
    pmctrace_pause(tracer);
    pmctrace_pause(tracer);
    paused = pmctrace_begin(tracer, "paused");
    fault(10);
    pmctrace_resume(tracer); /* pauses do not nest */
    result = result_of(tracer, empty_bracket(tracer, 0));
    pmctrace_pause(tracer);
    ticket = pmctrace_end(tracer, paused);
    pmctrace_end(tracer, outer);
    CHECK_STATUS(status_of(tracer, ticket), OFF);
    CHECK_OUTCOME(result, OK, NONE);
    CHECK_EQ(result.depth, 1);
    invite(&newcomer, tracer, 0);
    dismiss(&newcomer);
    CHECK_STATUS(newcomer.result.status, OFF);
    keep_drained(tracer);
    CHECK_EQ(record_count, 2);
    CHECK_FAULTS(record_of("outer").counters[0], 10);
    CHECK_EQ(record_of("outer").flags, PMCTRACE_LOST_CHILD); /* or the 10 would pass for its self */
    pmctrace_free(tracer);
}

static void resume_does_not_undo_stop(void) {
    pmctrace *tracer = start("none");
    pmctrace_pause(NULL);
    pmctrace_resume(NULL);
    pmctrace_resume(tracer);
    CHECK_STATUS(status_of(tracer, empty_bracket(tracer, 0)), OK);
    pmctrace_pause(tracer);
    pmctrace_stop(tracer);
    pmctrace_resume(tracer);
    CHECK_STATUS(status_of(tracer, empty_bracket(tracer, 0)), OFF);
    pmctrace_free(tracer);
}

static void *work_in_a_zone(void *label) {
    pmctrace_push(label);
    burn(20 * MS);
    pmctrace_pop();
    return NULL;
}

/* Also on a thread that starts in the pause, and inside a bracket that was open before it. */
static void a_pause_stops_samples(void) {
    pmctrace *tracer = record_to("run.pmc", (pmctrace_config){.counters = "none", .sample_hz = 2000});
    pmctrace_totals totals;
    work_in_a_zone("before");
    pmctrace_push("across");
    pmctrace_pause(tracer);
    uint64_t paused_ns = pmctrace_now_ns(tracer);
    work_in_a_zone("loading screen");
    join(spawn(work_in_a_zone, "loader"));
    uint64_t resumed_ns = pmctrace_now_ns(tracer);
    pmctrace_resume(tracer);
    pmctrace_pop();
    work_in_a_zone("after");
    pmctrace_pause(tracer);
    uint64_t paused_again_ns = pmctrace_now_ns(tracer);
    burn(10 * MS);
    finish_and_keep(tracer);
    totals = totals_of(tracer);
    CHECK(samples_in(record_of("before")) >= 10);
    CHECK(samples_in(record_of("after")) >= 10);
    CHECK_EQ(samples_between(paused_ns, resumed_ns), 0);
    CHECK_EQ(samples_between(paused_again_ns, UINT64_MAX), 0);
    CHECK_EQ(totals.samples_lost, 0);
    CHECK_EQ(captured.pause_count, 2);
    CHECK_RANGE(captured.last_pause.start_ns, resumed_ns, paused_again_ns);
    CHECK_RANGE(captured.last_pause.wall_ns, 9 * MS, pmctrace_now_ns(tracer) - resumed_ns);
    pmctrace_free(tracer);
}

static void a_pause_stops_samples_for_a_program_that_drains_them(void) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "none", .sample_hz = 2000});
    pmctrace_sample sample;
    empty_bracket(tracer, 0);
    pmctrace_pause(tracer);
    while (pmctrace_drain_samples(tracer, &sample, 1)) continue;
    burn(20 * MS);
    CHECK_EQ(pmctrace_drain_samples(tracer, &sample, 1), 0);
    pmctrace_resume(tracer);
    burn(20 * MS);
    CHECK_EQ(pmctrace_drain_samples(tracer, &sample, 1), 1);
    pmctrace_free(tracer);
}

enum { TOGGLES = 10000, FRAMES = 30000 };

static struct {
    pmctrace *tracer;
    int is_over, frames;
} game;

static void *toggle(void *unused) {
    for (int i = 0; i < TOGGLES; i++) {
        (i % 2 ? pmctrace_resume : pmctrace_pause)(game.tracer);
        /* On one CPU too, the game must get its turns in between. */
        if (i % 25 == 0) usleep(100);
        else
            for (int turn = 0; turn < 5000; turn++) __asm__ volatile("");
    }
    set_flag(&game.is_over);
    return unused;
}

static void run_frame(int toggles_itself) {
    pmctrace_bracket physics;
    pmctrace_push("frame");
    fault(1);
    if (toggles_itself) (game.frames % 3 ? pmctrace_resume : pmctrace_pause)(game.tracer);
    physics = pmctrace_begin(game.tracer, "physics");
    pmctrace_push("collide");
    fault(2);
    pmctrace_pop();
    pmctrace_end(game.tracer, physics);
    pmctrace_pop();
    game.frames++;
}

static void check_toggled(int by_another_thread) {
    holdings before = holdings_now();
    pmctrace_totals totals;
    pthread_t toggler;
    game.tracer = record_to("run.pmc", (pmctrace_config){.counters = "page-faults", .ring_size = 4 * FRAMES});
    game.is_over = game.frames = 0;
    pmctrace_pause(game.tracer);
    pmctrace_resume(game.tracer);
    warm_up();
    if (by_another_thread) {
        toggler = spawn(toggle, NULL);
        while (!flag_is_set(&game.is_over) && game.frames < FRAMES) run_frame(0);
        join(toggler);
    } else {
        while (game.frames < TOGGLES * 3 / 2) run_frame(1);
    }
    pmctrace_resume(game.tracer);
    push_many("afterwards", 1);
    finish_and_keep(game.tracer);
    totals = totals_of(game.tracer);
    CHECK_EQ(totals.results[PMCTRACE_MISUSE] + totals.results[PMCTRACE_LIMIT], 0);
    CHECK_EQ(ok_records(NULL), record_count);
    CHECK_RANGE(ok_records("collide"), 1, game.frames - 1);
    CHECK_EQ(record_of("afterwards").depth, 0);
    for (size_t i = 0; i + 1 < record_count; i++) {
        int has_its_child = i > 0 && records[i - 1].parent_id == records[i].id;
        CHECK_FAULTS(records[i].counters[0], has_label(&records[i], "frame") ? 3u : 2u);
        if (has_label(&records[i], "collide")) CHECK_EQ(records[i].flags, 0);
        else if (!has_its_child) CHECK_EQ(records[i].flags, PMCTRACE_LOST_CHILD);
    }
    pmctrace_free(game.tracer);
    check_all_released(before);
}

static void ten_thousand_toggles_in_mid_frame_leave_every_result_exact(void) { check_toggled(0); }
static void ten_thousand_toggles_from_another_thread_leave_every_result_exact(void) { check_toggled(1); }

/* Bursts come faster than the recorder can keep them, with a few slow pauses in between. The last lasts to the end. */
static void every_pause_lies_in_a_record_of_its_own_or_in_one_that_counts_it(void) {
    static uint64_t inside_ns[20000];
    pmctrace *tracer = record("none");
    size_t next = 0;
    for (size_t i = 0; i < COUNT(inside_ns); i++) {
        pmctrace_resume(tracer);
        if (i % 4000 < 3) usleep(12000);
        pmctrace_pause(tracer);
        inside_ns[i] = pmctrace_now_ns(tracer);
    }
    CHECK_STATUS(pmctrace_finish(tracer, NULL), OK);
    pmctrace_reader *reader = pmctrace_reader_open("run.pmc", NULL);
    for (pmctrace_block block; pmctrace_reader_next(reader, &block);)
        for (const pmctrace_result *each = block.results; each < block.results + block.result_count; each++) {
            CHECK_OUTCOME(*each, OFF, PAUSED);
            for (uint64_t left = each->tag ? each->tag : 1; left; left--, next++)
                if (next < COUNT(inside_ns))
                    CHECK_RANGE(inside_ns[next], each->start_ns, each->start_ns + each->wall_ns);
        }
    CHECK_STATUS(pmctrace_reader_close(reader, NULL), OK);
    CHECK_EQ(next, COUNT(inside_ns));
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(a_pause_spares_open_brackets_and_leaves_no_gap);
    RUN(resume_does_not_undo_stop);
    RUN(a_pause_stops_samples);
    RUN(a_pause_stops_samples_for_a_program_that_drains_them);
    RUN(ten_thousand_toggles_in_mid_frame_leave_every_result_exact);
    RUN(ten_thousand_toggles_from_another_thread_leave_every_result_exact);
    RUN(every_pause_lies_in_a_record_of_its_own_or_in_one_that_counts_it);
    return check_finish();
}
