/* One function with two callers, which give it 80% and 20% of its work: subject_callers CAPTURE */
#include "pmctrace.h"

#include <stdio.h>

#define NOT_INLINED __attribute__((noinline))

enum { SKIPPED = 77, ENOUGH_SAMPLES = 1500, MOST_FRAMES = 40000 };

void work(unsigned long steps), heavy(void), light(void), frame(void);

volatile unsigned long sink;
static unsigned long load = 1;

NOT_INLINED void work(unsigned long steps) {
    while (steps--) sink = sink * 3 + 1;
}

/* With TAIL_CALLS a compiler may jump to work, which then finds the return address of frame. */
#ifdef TAIL_CALLS
#define AFTER_CALL() (void)0
#else
#define AFTER_CALL() sink++
#endif

NOT_INLINED void heavy(void) { work(4 * load), AFTER_CALL(); }
NOT_INLINED void light(void) { work(load), AFTER_CALL(); }

/* Frames of one length would beat with the timer that takes the samples. */
NOT_INLINED void frame(void) {
    load = load * 1117 % 200003;
    heavy(), light(), sink++;
}

int main(int argc, char **argv) {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    pmctrace_error error;
    config.counters = "none";
    config.sample_hz = 4000;
    config.sample_stacks = 1;
    pmctrace *tracer = pmctrace_record(&config, argv[argc - 1], &error);
    if (!pmctrace_sample_stacks(tracer)) {
        puts(error.message);
        return tracer ? SKIPPED : 1;
    }
    /* It runs until there are samples enough to tell 80 from 70, however fast the machine. */
    pmctrace_totals totals = {0};
    pmctrace_push("run");
    for (int i = 0; totals.samples < ENOUGH_SAMPLES && i < MOST_FRAMES; i++)
        frame(), pmctrace_get_totals(tracer, &totals);
    pmctrace_pop();
    return pmctrace_finish(tracer, NULL) != PMCTRACE_OK;
}
