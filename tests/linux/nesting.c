/* Parents, depths and flags of brackets that nest and overlap in any order. */
#include "records.h"

enum { STEPS = 600 };

typedef struct span {
    pmctrace_bracket bracket;
    pmctrace_result result;
    uint64_t faults;
    int began, ended; /* at which steps */
} span;

static span spans[STEPS];
static size_t span_count;

/* Begins, faults and ends at random. One end in `disorder` is not of the newest bracket. */
static void play_schedule(pmctrace *tracer, uint64_t seed, uint64_t disorder) {
    span *open[PMCTRACE_MAX_OPEN];
    size_t count = 0;
    span_count = 0;
    for (int step = 0; step < STEPS || count; step++) {
        uint64_t choice = check_random(&seed) % 8, amount = check_random(&seed);
        if (step < STEPS && choice < (step < STEPS / 2 ? 4u : 2u) && count < PMCTRACE_MAX_OPEN) {
            open[count] = &spans[span_count++];
            *open[count] = (span){.began = step};
            open[count++]->bracket = pmctrace_begin(tracer, "random");
        } else if (choice < 6 && count) {
            size_t which = check_random(&seed) % disorder ? count - 1 : amount % count;
            open[which]->result = finish(tracer, open[which]->bracket);
            open[which]->ended = step;
            for (count--; which < count; which++) open[which] = open[which + 1];
        } else {
            fault(amount % 5);
            for (size_t i = 0; i < count; i++) open[i]->faults += amount % 5;
        }
    }
}

static int crosses(const span *a, const span *b) {
    return a->began < b->began && b->began < a->ended && a->ended < b->ended;
}

/* From the definitions alone: spans are in the order of their begins, so the last that encloses is the innermost. */
static void check_span(const span *self) {
    const span *parent = NULL;
    int overlaps = 0;
    for (const span *other = spans; other < spans + span_count; other++) {
        if (other->began < self->began && self->ended < other->ended) parent = other;
        overlaps |= crosses(self, other) || crosses(other, self);
    }
    CHECK_OUTCOME(self->result, OK, NONE);
    CHECK_EQ(self->result.id, self->bracket.id);
    CHECK_EQ(self->result.parent_id, parent ? parent->bracket.id : 0);
    CHECK_EQ(self->result.flags, overlaps ? PMCTRACE_OVERLAPS : 0);
    CHECK_FAULTS(self->result.counters[0], self->faults);
    /* A parent's depth falls if a bracket around it ends first, which its earlier children could not know. */
    if (parent && parent->result.flags)
        CHECK_RANGE(self->result.depth, parent->result.depth + 1, PMCTRACE_MAX_OPEN - 1);
    else CHECK_EQ(self->result.depth, parent ? parent->result.depth + 1 : 0);
}

static void any_order_gives_the_parents_and_flags_of_the_definition(void) {
    pmctrace *tracer = start("page-faults");
    memset(spans, 1, sizeof spans);
    warm_up();
    for (uint64_t seed = 1; seed <= 30; seed++) {
        play_schedule(tracer, seed, seed % 3 ? seed : UINT64_MAX);
        for (size_t i = 0; i < span_count; i++) check_span(&spans[i]);
    }
    pmctrace_free(tracer);
}

static void stages_that_hand_over_stay_at_one_depth(void) {
    pmctrace *tracer = start("none");
    pmctrace_bracket level = pmctrace_begin(tracer, "level"), last = pmctrace_begin(tracer, "stage");
    for (int i = 0; i < 1000; i++) {
        pmctrace_result work = result_of(tracer, empty_bracket(tracer, 0)), stage;
        pmctrace_bracket next = pmctrace_begin(tracer, "stage");
        stage = finish(tracer, last);
        CHECK_EQ(work.parent_id, last.id);
        CHECK_EQ(work.depth, 2);
        CHECK_EQ(work.flags, 0);
        CHECK_EQ(stage.parent_id, level.id);
        CHECK_EQ(stage.depth, 1);
        CHECK_EQ(stage.flags, PMCTRACE_OVERLAPS);
        last = next;
    }
    pmctrace_end(tracer, last);
    CHECK_EQ(finish(tracer, level).flags, 0);
    pmctrace_free(tracer);
}

static void only_the_parent_of_a_refused_bracket_has_lost_a_child(void) {
    pmctrace *tracer = start("none");
    pmctrace_bracket open[PMCTRACE_MAX_OPEN];
    for (size_t i = 0; i < COUNT(open); i++) open[i] = pmctrace_begin(tracer, "deep");
    CHECK_STATUS(status_of(tracer, empty_bracket(tracer, 0)), LIMIT);
    for (size_t i = COUNT(open); i-- > 0;)
        CHECK_EQ(finish(tracer, open[i]).flags, i == COUNT(open) - 1 ? PMCTRACE_LOST_CHILD : 0);
    CHECK_EQ(result_of(tracer, empty_bracket(tracer, 0)).flags, 0);
    pmctrace_free(tracer);
}

static pmctrace_bracket stray;

static void *end_the_stray(void *tracer) {
    pmctrace_end(tracer, stray);
    return NULL;
}

static void a_child_that_ended_on_another_thread_is_a_lost_child(void) {
    pmctrace *tracer = start("none");
    pmctrace_bracket outer = pmctrace_begin(tracer, "outer"), parent = pmctrace_begin(tracer, "parent");
    stray = pmctrace_begin(tracer, "stray");
    join(spawn(end_the_stray, tracer));
    CHECK(finish(tracer, parent).flags & PMCTRACE_LOST_CHILD);
    CHECK_EQ(finish(tracer, outer).flags, 0);
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(any_order_gives_the_parents_and_flags_of_the_definition);
    RUN(stages_that_hand_over_stay_at_one_depth);
    RUN(only_the_parent_of_a_refused_bracket_has_lost_a_child);
    RUN(a_child_that_ended_on_another_thread_is_a_lost_child);
    return check_finish();
}
