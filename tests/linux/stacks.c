/* With sample_stacks, samples carry their callers. The suite is built with frame pointers. */
#include "samples.h"

/* The empty statement after a call keeps it from becoming a jump. */
#define CALL(call)                                                                                                     \
    do {                                                                                                               \
        call;                                                                                                          \
        __asm__ volatile("");                                                                                          \
    } while (0)

PLACED(leaf)(uint64_t cpu_ns) { burn(cpu_ns); }
PLACED(often)(void) { CALL(leaf(16 * MS)); }
PLACED(seldom)(void) { CALL(leaf(4 * MS)); }

PLACED(frame)(void) {
    CALL(often());
    CALL(seldom());
}

PLACED(recurse)(int depth) {
    if (depth) CALL(recurse(depth - 1));
    else CALL(leaf(10 * MS));
}

static pmctrace *start_stacks(uint32_t sample_stacks) {
    pmctrace *tracer =
        start_with((pmctrace_config){.counters = "none", .sample_hz = 4000, .sample_stacks = sample_stacks});
    CHECK_EQ(pmctrace_sample_stacks(tracer), sample_stacks);
    empty_bracket(tracer, 0);
    return tracer;
}

/* Callers last only until the next drain, so each sample in the leaf is judged as it comes. Returns how many. */
static size_t judge_samples(pmctrace *tracer, void (*judge)(const pmctrace_sample *sample)) {
    size_t judged = 0, count;
    while ((count = pmctrace_drain_samples(tracer, samples, 100)) != 0)
        for (const pmctrace_sample *sample = samples; sample < samples + count; sample++) {
            CHECK_RANGE(sample->caller_count, 0, PMCTRACE_MAX_CALLERS);
            for (uint32_t i = 0; i < sample->caller_count; i++) CHECK(sample->callers[i].module != NULL);
            if (!IS_IN(leaf, sample)) continue;
            judge(sample);
            judged++;
        }
    return judged;
}

static size_t from_often, from_seldom, whole;

static void count_by_caller(const pmctrace_sample *sample) {
    if (sample->caller_count < 2 || !IS_IN(frame, &sample->callers[1])) return;
    from_often += (size_t)IS_IN(often, &sample->callers[0]);
    from_seldom += (size_t)IS_IN(seldom, &sample->callers[0]);
}

static void two_callers_split_as_their_work_does(void) {
    pmctrace *tracer = start_stacks(1);
    size_t judged = 0;
    for (int round = 0; round < 15; round++) {
        frame();
        judged += judge_samples(tracer, count_by_caller);
    }
    REQUIRE(judged > 600);
    CHECK_RANGE(from_often + from_seldom, judged - 3, judged); /* a sample may fall before the leaf has its frame */
    CHECK_RANGE(100 * from_often / judged, 74, 85);
    CHECK_EQ(totals_of(tracer).samples_lost, 0);
    pmctrace_free(tracer);
}

static uint32_t recursions;

static void count_if_whole(const pmctrace_sample *sample) {
    uint32_t found = 0;
    while (found < sample->caller_count && IS_IN(recurse, &sample->callers[found])) found++;
    if (recursions < PMCTRACE_MAX_CALLERS) whole += found == recursions && sample->caller_count > found;
    else whole += found == PMCTRACE_MAX_CALLERS && sample->is_cut;
}

static void a_stack_is_whole_up_to_the_limit_and_marked_as_cut_past_it(void) {
    static const uint32_t depths[] = {1, 10, PMCTRACE_MAX_CALLERS - 1, PMCTRACE_MAX_CALLERS, 300};
    pmctrace *tracer = start_stacks(1);
    for (size_t i = 0; i < COUNT(depths); i++) {
        size_t judged;
        recursions = depths[i];
        whole = 0;
        recurse((int)recursions - 1);
        judged = judge_samples(tracer, count_if_whole);
        CHECK(judged >= 10);
        CHECK_RANGE(whole, judged - 1, judged);
    }
    pmctrace_free(tracer);
}

static void count_if_cut_after_one(const pmctrace_sample *sample) {
    whole += sample->caller_count == 1 && sample->is_cut;
}

/* As code without frame pointers would, this leaves data where the kernel looks for the next frame. */
__attribute__((noinline, no_sanitize("address", "thread"))) static void call_through_a_false_frame(void) {
    void *volatile *own = __builtin_frame_address(0), *kept = own[1];
    own[1] = (void *)0x123456;
    leaf(10 * MS);
    own[1] = kept;
}

static void a_stack_is_cut_at_an_address_in_no_module(void) {
    pmctrace *tracer = start_stacks(1);
    size_t judged;
    whole = 0;
    call_through_a_false_frame();
    judged = judge_samples(tracer, count_if_cut_after_one);
    CHECK(judged >= 10);
    CHECK_RANGE(whole, judged - 1, judged);
    pmctrace_free(tracer);
}

static void check_bare(const pmctrace_sample *sample) {
    CHECK_EQ(sample->caller_count, 0);
    CHECK_EQ(sample->is_cut, 0);
}

static void without_it_samples_have_no_callers(void) {
    pmctrace *tracer = start_stacks(0);
    memset(samples, 0x55, 100 * sizeof *samples);
    frame();
    CHECK(judge_samples(tracer, check_bare) >= 20);
    pmctrace_free(tracer);
}

static void stacks_without_samples_are_not_passed_over_in_silence(void) {
    pmctrace_error error;
    pmctrace *tracer = pmctrace_start(&(pmctrace_config){.counters = "none", .sample_stacks = 1}, &error);
    CHECK_EQ(pmctrace_sample_stacks(tracer), 0);
    CHECK_CONTAINS(error.message, "sample_hz");
    pmctrace_free(tracer);
}

static void a_recording_keeps_the_callers(void) {
    pmctrace_config config = {.counters = "none", .sample_hz = 4000, .sample_stacks = 1};
    pmctrace *tracer = pmctrace_record(&config, "run.pmc", NULL);
    pmctrace_reader *reader;
    pmctrace_block block;
    pmctrace_push("frame");
    frame();
    pmctrace_pop();
    pmctrace_free(tracer);
    from_often = from_seldom = 0;
    reader = pmctrace_reader_open("run.pmc", NULL);
    CHECK_EQ(pmctrace_reader_info(reader)->sample_stacks, 1);
    while (pmctrace_reader_next(reader, &block))
        for (size_t i = 0; i < block.sample_count; i++) count_by_caller(&block.samples[i]);
    CHECK_STATUS(pmctrace_reader_close(reader, NULL), OK);
    CHECK(from_often > from_seldom && from_seldom > 0);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(two_callers_split_as_their_work_does);
    RUN(a_stack_is_whole_up_to_the_limit_and_marked_as_cut_past_it);
    RUN(a_stack_is_cut_at_an_address_in_no_module);
    RUN(without_it_samples_have_no_callers);
    RUN(stacks_without_samples_are_not_passed_over_in_silence);
    RUN(a_recording_keeps_the_callers);
    return check_finish();
}
