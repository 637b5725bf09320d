/* pop ends its own push and nothing else, whatever became of that push. */
#include "records.h"

static void check_faults_of(const char *label, uint64_t pages, uint32_t depth) {
    pmctrace_result result = record_of(label);
    CHECK_OUTCOME(result, OK, NONE);
    CHECK_FAULTS(result.counters[0], pages);
    CHECK_EQ(result.depth, depth);
}

static pmctrace *record_faults(void) {
    pmctrace *tracer = record("page-faults");
    warm_up();
    return tracer;
}

static void pushes_past_the_limit_are_popped_without_ending_others(void) {
    enum { DEPTH = 1000 };
    pmctrace *tracer = record_faults();
    for (int i = 0; i < DEPTH; i++) pmctrace_push("deep");
    for (int i = 0; i < DEPTH; i++) {
        fault(1);
        pmctrace_pop();
    }
    finish_and_keep(tracer);
    CHECK_EQ(ok_records("deep"), PMCTRACE_MAX_OPEN);
    CHECK_EQ(brackets_with(PMCTRACE_CAUSE_TOO_MANY_OPEN), DEPTH - PMCTRACE_MAX_OPEN);
    for (size_t i = 0; i < record_count; i++)
        if (records[i].id) CHECK_FAULTS(records[i].counters[0], DEPTH - records[i].depth);
    pmctrace_free(tracer);
}

static void a_push_from_before_the_recording_pops_nothing_of_it(void) {
    pmctrace *tracer;
    pmctrace_bracket begun;
    pmctrace_pop();
    for (int i = 0; i < 200; i++) pmctrace_push("before");
    tracer = record_faults();
    begun = pmctrace_begin(tracer, "begun");
    for (int i = 0; i < 200; i++) {
        pmctrace_push("during");
        fault(2);
        pmctrace_pop();
        pmctrace_pop();
    }
    pmctrace_end(tracer, begun);
    finish_and_keep(tracer);
    CHECK_EQ(record_count, 201);
    check_faults_of("during", 2, 1);
    check_faults_of("begun", 400, 0);
    pmctrace_free(tracer);
}

static void a_push_from_one_recording_pops_nothing_of_the_next(void) {
    for (int frees = 0; frees <= 1; frees++) {
        pmctrace *first = record_faults(), *second;
        pmctrace_bracket begun;
        pmctrace_push("first");
        if (frees) pmctrace_free(first);
        else pmctrace_finish(first, NULL);
        pmctrace_push("between");
        second = record_faults();
        begun = pmctrace_begin(second, "begun");
        pmctrace_push("second");
        fault(3);
        for (int i = 0; i < 3; i++) {
            pmctrace_pop();
            fault(10);
        }
        pmctrace_end(second, begun);
        finish_and_keep(second);
        CHECK_EQ(record_count, 2);
        check_faults_of("second", 3, 1);
        check_faults_of("begun", 33, 0);
        pmctrace_free(second);
    }
}

static void a_pop_too_many_does_no_harm(void) {
    pmctrace *tracer = record_faults();
    pmctrace_bracket begun = pmctrace_begin(tracer, "begun");
    for (int i = 0; i < 100; i++) pmctrace_pop();
    pmctrace_push("pushed");
    fault(4);
    pmctrace_pop();
    pmctrace_end(tracer, begun);
    finish_and_keep(tracer);
    check_faults_of("pushed", 4, 1);
    check_faults_of("begun", 4, 0);
    pmctrace_free(tracer);
}

static void a_push_and_a_begin_may_overlap(void) {
    pmctrace *tracer = record_faults();
    pmctrace_bracket begun;
    pmctrace_push("pushed first");
    fault(1);
    begun = pmctrace_begin(tracer, "begun");
    fault(2);
    pmctrace_pop();
    fault(4);
    pmctrace_push("pushed last");
    pmctrace_end(tracer, begun);
    fault(8);
    pmctrace_pop();
    finish_and_keep(tracer);
    check_faults_of("pushed first", 3, 0);
    check_faults_of("begun", 6, 0);
    check_faults_of("pushed last", 8, 0);
    CHECK_EQ(record_of("begun").flags, PMCTRACE_OVERLAPS);
    pmctrace_free(tracer);
}

static void a_push_that_found_no_slot_pops_nothing_once_there_is_one(void) {
    pmctrace *tracer = record_to("run.pmc", (pmctrace_config){.counters = "page-faults", .max_threads = 1});
    pmctrace_bracket begun;
    guest holder;
    invite(&holder, tracer, 0);
    pmctrace_push("turned away");
    dismiss(&holder);
    while (status_of(tracer, empty_bracket(tracer, 0)) == PMCTRACE_LIMIT) usleep(1000);
    warm_up();
    begun = pmctrace_begin(tracer, "begun");
    pmctrace_push("let in");
    fault(5);
    pmctrace_pop();
    pmctrace_pop();
    fault(1);
    pmctrace_end(tracer, begun);
    finish_and_keep(tracer);
    check_faults_of("let in", 5, 1);
    check_faults_of("begun", 6, 0);
    CHECK(brackets_with(PMCTRACE_CAUSE_TOO_MANY_THREADS) >= 1);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_MISUSE], 0);
    pmctrace_free(tracer);
}

/* Pushes, pops, pauses and faults at random, far past the limit, beside a plain stack of what each push should give. */
static void play_stack(uint64_t seed) {
    enum { STEPS = 3000, UNCOUNTED = -1 };
    static int stack[STEPS], expected[STEPS];
    int depth = 0, open = 0, is_paused = 0, faults = 0, refused = 0;
    size_t ended = 0, seen = 0;
    pmctrace *tracer = record_faults();
    memset(stack, 1, sizeof stack);
    memset(expected, 1, sizeof expected);
    pmctrace_pause(tracer);
    pmctrace_resume(tracer);
    for (int step = 0; step < STEPS || depth; step++) {
        uint64_t choice = check_random(&seed) % 16;
        if (step < STEPS && choice < (step / 500 % 2 ? 3u : 9u)) {
            int counts = !is_paused && open < PMCTRACE_MAX_OPEN;
            refused += !is_paused && !counts;
            open += counts;
            stack[depth++] = counts ? faults : UNCOUNTED;
            pmctrace_push("random");
        } else if (choice < 12 && depth) {
            pmctrace_pop();
            if (stack[--depth] == UNCOUNTED) continue;
            expected[ended++] = faults - stack[depth];
            open--;
        } else if (choice < 14) {
            fault(1);
            faults++;
        } else {
            is_paused = !is_paused;
            (is_paused ? pmctrace_pause : pmctrace_resume)(tracer);
        }
    }
    finish_and_keep(tracer);
    CHECK_EQ(ok_records("random"), ended);
    CHECK_EQ(brackets_with(PMCTRACE_CAUSE_TOO_MANY_OPEN), refused);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_MISUSE], 0);
    for (size_t i = 0; i < record_count; i++) {
        if (!records[i].id) continue;
        CHECK_FAULTS(records[i].counters[0], (uint64_t)expected[seen]);
        seen++;
    }
    pmctrace_free(tracer);
}

static void any_mix_of_counted_paused_and_refused_pushes_pairs_up(void) {
    for (uint64_t seed = 1; seed <= 8; seed++) play_stack(seed);
}

static void *die_inside_pushes(void *unused) {
    for (int i = 0; i < PMCTRACE_MAX_OPEN + 3; i++) pmctrace_push("abandoned");
    return unused;
}

static void a_thread_inherits_no_pushes_with_its_slot(void) {
    pmctrace *tracer = record_to("run.pmc", (pmctrace_config){.counters = "page-faults", .max_threads = 1});
    join(spawn(die_inside_pushes, NULL));
    warm_up();
    pmctrace_push("heir");
    fault(6);
    pmctrace_pop();
    pmctrace_pop();
    finish_and_keep(tracer);
    check_faults_of("heir", 6, 0);
    CHECK_EQ(ok_records("abandoned"), 0);
    CHECK_EQ(brackets_with(PMCTRACE_CAUSE_NEVER_ENDED), PMCTRACE_MAX_OPEN);
    pmctrace_free(tracer);
}

/* Each pop after a skipped one ends the bracket before, and so one frame stays open. */
static void play_frames(int skips_every) {
    pmctrace_push("game");
    for (int frame = 1; frame <= 100; frame++) {
        pmctrace_push("frame");
        pmctrace_push("physics");
        if (frame % skips_every) pmctrace_pop();
        pmctrace_pop();
    }
}

/* The library cannot tell a skipped pop from a recursion, so it reports what was open. */
static void skipped_pops_show_as_brackets_that_were_still_open(void) {
    pmctrace *tracer = record("none");
    play_frames(10);
    finish_and_keep(tracer);
    CHECK_EQ(brackets_with(PMCTRACE_CAUSE_STILL_OPEN), 11);
    CHECK_OUTCOME(record_of("game"), OFF, STILL_OPEN);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_MISUSE], 0);
    pmctrace_free(tracer);
}

static void pop_with_gives_its_own_push_a_tag_and_items(void) {
    pmctrace_pop_with(1, 1);
    pmctrace *tracer = record_faults();
    pmctrace_push("frame");
    pmctrace_push("particles");
    pmctrace_pause(tracer);
    pmctrace_push("paused");
    pmctrace_resume(tracer);
    pmctrace_pop_with(2, 2);
    pmctrace_pop_with(UINT64_MAX, 5000);
    push_many("plain", 1);
    pmctrace_pop_with(17, 0);
    finish_and_keep(tracer);
    CHECK_EQ(ok_records(NULL), 3);
    CHECK_EQ(record_of("particles").tag, UINT64_MAX);
    CHECK_EQ(record_of("particles").items, 5000);
    CHECK_EQ(record_of("plain").tag + record_of("plain").items, 0);
    CHECK_EQ(record_of("frame").tag, 17);
    CHECK_EQ(record_of("frame").items, 0);
    pmctrace_free(tracer);
}

static void push_and_pop_keep_errno(void) {
    pmctrace *tracer = record("page-faults");
    errno = EDOM;
    push_many(NULL, 2);
    CHECK_EQ(errno, EDOM);
    finish_and_keep(tracer);
    CHECK_EQ(ok_records(NULL), 2);
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(pushes_past_the_limit_are_popped_without_ending_others);
    RUN(a_push_from_before_the_recording_pops_nothing_of_it);
    RUN(a_push_from_one_recording_pops_nothing_of_the_next);
    RUN(a_pop_too_many_does_no_harm);
    RUN(a_push_and_a_begin_may_overlap);
    RUN(a_push_that_found_no_slot_pops_nothing_once_there_is_one);
    RUN(any_mix_of_counted_paused_and_refused_pushes_pairs_up);
    RUN(a_thread_inherits_no_pushes_with_its_slot);
    RUN(push_and_pop_keep_errno);
    RUN(pop_with_gives_its_own_push_a_tag_and_items);
    RUN(skipped_pops_show_as_brackets_that_were_still_open);
    return check_finish();
}
