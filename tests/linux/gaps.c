/* Whatever gave no result reaches drain, with its cause, its thread, its time and what would have been enough. */
#include "records.h"

static const char *explained(pmctrace_result result) {
    static char text[512];
    return pmctrace_explain(&result, text, sizeof text);
}

static void check_span(pmctrace_result gap, uint64_t earliest_ns, uint64_t first_ns, uint64_t last_ns,
                       uint64_t latest_ns) {
    CHECK_RANGE(gap.start_ns, earliest_ns, first_ns);
    CHECK_RANGE(gap.start_ns + gap.wall_ns, last_ns, latest_ns);
}

/* Returns the gap, if 300 brackets between two drains leave one. */
static pmctrace_result overflow(uint32_t ring_size) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "none", .ring_size = ring_size});
    pmctrace_result made[300], before = result_of(tracer, empty_bracket(tracer, 0));
    drain_all(tracer);
    usleep(1000);
    for (size_t i = 0; i < COUNT(made); i++) made[i] = result_of(tracer, empty_bracket(tracer, i));
    usleep(1000);
    keep_drained(tracer);
    if (records[0].status != PMCTRACE_OK)
        check_span(records[0], before.start_ns, made[0].start_ns, made[COUNT(made) - ring_size - 1].start_ns,
                   made[COUNT(made) - 1].start_ns);
    CHECK_EQ(totals_of(tracer).causes[PMCTRACE_CAUSE_RING_FULL], brackets_with(PMCTRACE_CAUSE_RING_FULL));
    pmctrace_free(tracer);
    return records[0];
}

static void an_overflow_has_its_time_and_the_ring_size_that_is_enough(void) {
    pmctrace_result gap = overflow(16);
    CHECK_OUTCOME(gap, EXPIRED, RING_FULL);
    CHECK_EQ(gap.id, 0);
    CHECK_EQ(gap.items, 300 - 16);
    CHECK_EQ(gap.thread_id, gettid());
    CHECK_EQ(gap.tag, 512);
    CHECK_CONTAINS(explained(gap), "ring_size");
    CHECK_CONTAINS(explained(gap), "512");
    CHECK_OUTCOME(overflow(512), OK, NONE);
}

typedef struct burst {
    pmctrace *tracer;
    uint64_t size, seen;
    uint32_t thread_id;
} burst;

static void *make_burst(void *argument) {
    burst *self = argument;
    self->thread_id = (uint32_t)gettid();
    for (uint64_t i = 0; i < self->size; i++) empty_bracket(self->tracer, self->thread_id);
    return NULL;
}

/* Threads take one slot in turn. A thread may be blamed for no more than it made; the rest goes to thread 0. */
static void play_bursts(uint64_t seed, size_t count) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "none", .max_threads = 1, .ring_size = 8});
    burst bursts[6];
    uint64_t made = 0;
    for (size_t i = 0; i < count; i++) {
        bursts[i] = (burst){.tracer = tracer, .size = 1 + check_random(&seed) % 20};
        join(spawn(make_burst, &bursts[i]));
        made += bursts[i].size;
    }
    keep_drained(tracer);
    CHECK_EQ(ok_records(NULL) + brackets_with(PMCTRACE_CAUSE_RING_FULL), made);
    for (const pmctrace_result *each = records; each < records + record_count; each++) {
        if (each->id) CHECK_EQ(each->thread_id, each->tag);
        else if (count == 1) CHECK_EQ(each->thread_id, bursts[0].thread_id);
        for (size_t i = 0; i < count; i++)
            if (each->thread_id == bursts[i].thread_id) bursts[i].seen += each->id ? 1 : each->items;
    }
    for (size_t i = 0; i < count; i++) CHECK_RANGE(bursts[i].seen, 0, bursts[i].size);
    pmctrace_free(tracer);
}

static void a_gap_never_names_the_thread_that_took_the_slot_next(void) {
    for (uint64_t seed = 1; seed <= 60; seed++) play_bursts(seed, 1 + seed % 6);
}

static void an_early_return_is_blamed_for_the_brackets_that_it_blocks(void) {
    pmctrace *tracer = start("none");
    uint64_t ok = 0, first_ns = 0, last_ns = 0, full_ns = 0;
    pmctrace_result gap;
    pmctrace_begin(tracer, "level");
    for (int frame = 0; frame < 1000; frame++) {
        uint64_t before_ns = pmctrace_now_ns(tracer);
        if (finish(tracer, pmctrace_begin(tracer, "physics")).status == PMCTRACE_OK) {
            ok++;
            full_ns = before_ns;
        } else {
            if (!first_ns) first_ns = pmctrace_now_ns(tracer);
            last_ns = before_ns;
        }
        if (frame < 630 && frame % 10 == 9) pmctrace_begin(tracer, "audio");
    }
    keep_drained(tracer); /* before stop, as a program that is about to crash would */
    gap = gap_of(PMCTRACE_CAUSE_TOO_MANY_OPEN);
    CHECK_EQ(ok, 630);
    CHECK_OUTCOME(gap, LIMIT, TOO_MANY_OPEN);
    CHECK_EQ(gap.items, 370);
    CHECK_TEXT(gap.label, "audio");
    CHECK_EQ(gap.thread_id, gettid());
    check_span(gap, full_ns, first_ns, last_ns, pmctrace_now_ns(tracer));
    CHECK_CONTAINS(explained(gap), "\"audio\"");
    CHECK_EQ(totals_of(tracer).causes[PMCTRACE_CAUSE_TOO_MANY_OPEN], 370);

    empty_bracket(tracer, 0);
    keep_drained(tracer);
    CHECK_EQ(brackets_with(PMCTRACE_CAUSE_TOO_MANY_OPEN), 1);
    keep_drained(tracer);
    CHECK_EQ(record_count, 0);
    pmctrace_free(tracer);
}

static void with_several_leaks_the_blame_never_falls_on_a_bystander(void) {
    static const char *const leaks[] = {"audio", "input", "script"};
    for (size_t count = 2; count <= COUNT(leaks); count++) {
        pmctrace *tracer = start("none");
        pmctrace_begin(tracer, "game");
        pmctrace_begin(tracer, "level");
        pmctrace_begin(tracer, "frame");
        pmctrace_begin(tracer, "update");
        for (size_t i = 0; i < PMCTRACE_MAX_OPEN; i++) pmctrace_begin(tracer, leaks[i % count]);
        keep_drained(tracer);
        CHECK_CONTAINS("audio input script", gap_of(PMCTRACE_CAUSE_TOO_MANY_OPEN).label);
        pmctrace_free(tracer);
    }
}

static void too_many_threads_come_with_the_max_threads_that_is_enough(void) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "none", .max_threads = 2});
    guest guests[5];
    pmctrace_result gap;
    for (size_t i = 0; i < COUNT(guests); i++) invite(&guests[i], tracer, 0);
    for (size_t i = 0; i < COUNT(guests); i++) dismiss(&guests[i]);
    keep_drained(tracer);
    gap = gap_of(PMCTRACE_CAUSE_TOO_MANY_THREADS);
    CHECK_OUTCOME(guests[4].result, LIMIT, TOO_MANY_THREADS);
    CHECK_OUTCOME(gap, LIMIT, TOO_MANY_THREADS);
    CHECK_EQ(brackets_with(PMCTRACE_CAUSE_TOO_MANY_THREADS), 3);
    CHECK_RANGE(gap.tag, 5, 8);
    CHECK_CONTAINS(explained(gap), "max_threads");
    pmctrace_free(tracer);
}

static struct {
    pmctrace_bracket bracket;
    pmctrace_result result;
} handed;

static void *end_what_was_handed(void *tracer) {
    handed.result = finish(tracer, handed.bracket);
    return NULL;
}

static void each_misuse_is_reported_once_under_its_own_cause(void) {
    pmctrace *tracer = start("none");
    pmctrace_bracket twice = pmctrace_begin(tracer, "twice");
    pmctrace_end(tracer, twice);
    CHECK_OUTCOME(finish(tracer, twice), MISUSE, NOT_OPEN);
    CHECK_OUTCOME(finish(tracer, (pmctrace_bracket){UINT64_C(0xCCCCCCCCCCCCCCCC)}), MISUSE, NOT_OPEN);
    handed.bracket = pmctrace_begin(tracer, "handed over");
    join(spawn(end_what_was_handed, tracer));
    CHECK_OUTCOME(handed.result, MISUSE, WRONG_THREAD);
    pmctrace_stop(tracer);
    keep_drained(tracer);
    CHECK_EQ(brackets_with(PMCTRACE_CAUSE_NOT_OPEN), 2);
    CHECK_EQ(brackets_with(PMCTRACE_CAUSE_WRONG_THREAD), 1);
    CHECK_EQ(brackets_with(PMCTRACE_CAUSE_NEVER_ENDED) + brackets_with(PMCTRACE_CAUSE_STILL_OPEN), 0);
    CHECK_TEXT(gap_of(PMCTRACE_CAUSE_WRONG_THREAD).label, "handed over");
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_MISUSE], 3);
    pmctrace_free(tracer);
}

static void brackets_open_at_stop_are_reported_and_are_no_fault(void) {
    pmctrace *tracer = start("page-faults");
    pmctrace_bracket game = pmctrace_begin(tracer, "game"), frame = pmctrace_begin(tracer, "frame");
    uint64_t before_ns = pmctrace_now_ns(tracer), after_ns;
    pmctrace_bracket forgotten = pmctrace_begin(tracer, "forgotten");
    pmctrace_result left;
    after_ns = pmctrace_now_ns(tracer);
    pmctrace_end(tracer, frame);
    keep_drained(tracer);
    CHECK_EQ(record_count, 1);
    pmctrace_stop(tracer);
    pmctrace_stop(tracer);
    keep_drained(tracer);
    CHECK_EQ(record_count, 2);
    left = record_of("forgotten");
    CHECK_OUTCOME(left, OFF, STILL_OPEN);
    CHECK_EQ(left.id, forgotten.id);
    CHECK_EQ(left.parent_id, game.id);
    CHECK_EQ(left.thread_id, gettid());
    CHECK_RANGE(left.start_ns, before_ns, after_ns);
    CHECK_RANGE(left.start_ns + left.wall_ns, after_ns, pmctrace_now_ns(tracer));
    CHECK(counts_are_zero(&left));
    CHECK_CONTAINS(explained(left), "still open");
    CHECK_OUTCOME(records[1], OFF, STILL_OPEN); /* children come before their parents */
    CHECK_EQ(records[1].id, game.id);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_OFF], 0);
    keep_drained(tracer);
    CHECK_EQ(record_count, 0);
    pmctrace_free(tracer);
}

static void *die_inside_brackets(void *tracer) {
    handed.result.thread_id = (uint32_t)gettid();
    for (int i = 0; i < 3; i++) pmctrace_begin(tracer, "abandoned");
    return NULL;
}

static void a_thread_that_died_inside_brackets_never_ended_them(void) {
    for (int is_reused = 0; is_reused <= 1; is_reused++) {
        pmctrace *tracer = start_with((pmctrace_config){.counters = "page-faults", .max_threads = 1});
        join(spawn(die_inside_brackets, tracer));
        while (syscall(SYS_tgkill, getpid(), handed.result.thread_id, 0) == 0) usleep(100); /* join returns sooner */
        if (is_reused) empty_bracket(tracer, 0);
        else pmctrace_stop(tracer);
        keep_drained(tracer);
        CHECK_EQ(brackets_with(PMCTRACE_CAUSE_NEVER_ENDED), 3);
        CHECK_OUTCOME(records[0], MISUSE, NEVER_ENDED);
        CHECK_TEXT(records[0].label, "abandoned");
        CHECK_EQ(records[0].thread_id, handed.result.thread_id);
        pmctrace_stop(tracer);
        keep_drained(tracer);
        CHECK_EQ(record_count, 0);
        pmctrace_free(tracer);
    }
}

static void *overfill(void *tracer) {
    for (int i = 0; i < PMCTRACE_MAX_OPEN + 5; i++) pmctrace_begin(tracer, "recursion");
    return NULL;
}

static void refusals_outlive_their_threads_and_a_drain_of_one_at_a_time(void) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "none", .max_threads = 1});
    for (int i = 0; i < 3; i++) join(spawn(overfill, tracer));
    empty_bracket(tracer, 0);
    pmctrace_stop(tracer);
    for (record_count = 0; pmctrace_drain(tracer, &records[record_count], 1);) record_count++;
    CHECK_EQ(brackets_with(PMCTRACE_CAUSE_TOO_MANY_OPEN), 3 * 5);
    CHECK_EQ(brackets_with(PMCTRACE_CAUSE_NEVER_ENDED), 3 * PMCTRACE_MAX_OPEN);
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(an_overflow_has_its_time_and_the_ring_size_that_is_enough);
    RUN(a_gap_never_names_the_thread_that_took_the_slot_next);
    RUN(an_early_return_is_blamed_for_the_brackets_that_it_blocks);
    RUN(with_several_leaks_the_blame_never_falls_on_a_bystander);
    RUN(too_many_threads_come_with_the_max_threads_that_is_enough);
    RUN(each_misuse_is_reported_once_under_its_own_cause);
    RUN(brackets_open_at_stop_are_reported_and_are_no_fault);
    RUN(a_thread_that_died_inside_brackets_never_ended_them);
    RUN(refusals_outlive_their_threads_and_a_drain_of_one_at_a_time);
    return check_finish();
}
