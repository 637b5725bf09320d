/* Windows kills the recorder's thread wherever it is, and the exiting thread takes over. Here a round is cut short on
   either side of each atomic store in turn, and in the middle of records. */
#include <setjmp.h>
#include <string.h>
#ifdef _WIN32
#include <windows.h> /* before memcpy is a macro */
#endif

static jmp_buf killed;
static unsigned steps_left; /* 0: no kill is due */

static void step(void) {
    if (steps_left && !--steps_left) longjmp(killed, 1);
}

static unsigned copies;

/* Each field of a record is a copy, and so is each byte of a label. */
static void *copy_in_steps(void *to, const void *from, size_t size) {
    copies++;
    if (copies % (copies < 200 ? 3 : 499) == 0) step();
    return memcpy(to, from, size);
}

#define memcpy(to, from, size) copy_in_steps(to, from, size)
#define __atomic_store_n(at, value, order) (step(), __atomic_store_n(at, value, order), step())

#define PMCTRACE_IMPLEMENTATION
#include "made_up.h"

enum { RING = 16, OVERWRITTEN = 3, SAMPLES = 3, LONG_LABELS = 5 }; /* those labels do not fit in one block */

static char path[4096], long_labels[LONG_LABELS][4000];

/* With no thread of its own. */
static pmctrace__recorder *make_recorder(void) {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    pmctrace_error error;
    pmctrace__recorder *recorder = (pmctrace__recorder *)must_allocate(sizeof *recorder);
    config.counters = "none";
    config.ring_size = RING;
    recorder->tracer = pmctrace_start(&config, NULL);
    recorder->path = path;
    if (!recorder->tracer || !pmctrace__recorder_open_capture(recorder, &error)) abort();
    recorder->work.second_ends_ns = UINT64_MAX;
    return recorder;
}

/* One of each thing that a take hands out: results, a gap, a refusal, a dead thread's bracket, and samples. */
static void play(pmctrace *tracer) {
    pmctrace_bracket bracket = {0};
    for (uint64_t i = 0; i < OVERWRITTEN + RING; i++) {
        bracket = pmctrace_begin(tracer, i % 3 == 2 && i > OVERWRITTEN ? long_labels[i / 3 - 1] : "short");
        pmctrace_end_with(tracer, bracket, i, 0);
    }
    pmctrace_end(tracer, bracket);
    (void)pmctrace_begin(tracer, "left open").id;
    pmctrace__vacate(tracer, tracer->roster.slots[0]);
    tracer->setup.config.sample_hz = 100;
    if (!pmctrace__ring_create(&tracer->samples.ring, RING, PMCTRACE__SAMPLE_CALLERS)) abort();
    for (uint64_t i = 0; i < SAMPLES; i++) pmctrace__put_sample(tracer, 1, i, 1, NULL, 0, 0);
    tracer->samples.scanned = SAMPLES; /* a scan holds the loader's lock, which a jump would leave held */
}

static int holds_each_thing_once(void) {
    pmctrace_reader *reader = pmctrace_reader_open(path, NULL);
    pmctrace_block block;
    uint64_t next_tag = OVERWRITTEN, samples = 0, out_of_order = 0, causes[PMCTRACE_CAUSE_COUNT] = {0};
    while (pmctrace_reader_next(reader, &block)) {
        for (const pmctrace_result *result = block.results; result < block.results + block.result_count; result++) {
            causes[result->cause] += result->id ? 1 : result->items;
            if (result->cause == PMCTRACE_CAUSE_RING_FULL) CHECK(result->wall_ns > 0);
            out_of_order += !result->cause && result->tag != next_tag++;
        }
        for (size_t i = 0; i < block.sample_count; i++) out_of_order += block.samples[i].time_ns != samples++;
    }
    return CHECK_EQ(pmctrace_reader_close(reader, NULL), PMCTRACE_OK) && CHECK_EQ(out_of_order, 0) &&
           CHECK_EQ(causes[PMCTRACE_CAUSE_NONE], RING) && CHECK_EQ(causes[PMCTRACE_CAUSE_RING_FULL], OVERWRITTEN) &&
           CHECK_EQ(causes[PMCTRACE_CAUSE_NOT_OPEN], 1) && CHECK_EQ(causes[PMCTRACE_CAUSE_NEVER_ENDED], 1) &&
           CHECK_EQ(samples, SAMPLES);
}

/* The second round finds nothing, but starts from what the first one left. */
static int is_killed_in_two_rounds(pmctrace__recorder *recorder, unsigned at_step) {
    if (setjmp(killed)) return 1;
    steps_left = at_step;
    pmctrace__recorder_round(recorder, 0);
    pmctrace__recorder_round(recorder, 0);
    steps_left = 0;
    return 0;
}

static void a_kill_at_any_step_loses_and_repeats_nothing(void) {
    unsigned at_step = 1;
    for (int was_killed = 1; was_killed; at_step++) {
        pmctrace__recorder *recorder = make_recorder();
        pmctrace *tracer = recorder->tracer;
        play(tracer);
        copies = 0;
        was_killed = is_killed_in_two_rounds(recorder, at_step);
        tracer->drain.lock.pointer = tracer->samples.lock.pointer = tracer->roster.lock.pointer = NULL;
        pmctrace_stop(tracer);
        recorder->stage = PMCTRACE__STOPPED;
        pmctrace__recorder_take_over(recorder);
        free(recorder->work.capture);
        free(recorder);
        pmctrace_free(tracer);
        if (holds_each_thing_once()) continue;
        printf("  after a kill at step %u\n", at_step);
        return;
    }
    CHECK(at_step > 50);
}

int main(int argc, char **argv) {
    snprintf(path, sizeof path, "%s.pmc", argv[0]);
    for (int i = 0; i < LONG_LABELS; i++) memset(long_labels[i], 'a' + i, sizeof long_labels[i] - 1);
    check_start(argc, argv);
    RUN(a_kill_at_any_step_loses_and_repeats_nothing);
    remove(path);
    return check_finish();
}
