/* This header beside the released one, in one process and in interleaved pairs. Where code lies in memory matters
   too: the released header has come out up to 4% from a second copy of itself.
   Usage: released CAPTURE [KEY], where CAPTURE is from the released game, and KEY picks one of side.c's rows. */
#include "side.h"
#include <string.h>
#include <unistd.h>

static void compare(const measure *ours, const measure *theirs) {
    void *our_tracer = this_side.start(ours->counters), *their_tracer = released_side.start(theirs->counters);
    usleep(1000); /* CPU time is unknown from the opening of another event until the next switch */
    bench_row(ours->what, "the released header", ours->unit,
              bench_compare(ours->run, our_tracer, theirs->run, their_tracer, ours->pairs),
              ours->limit > 0 ? BENCH_RATIO_AT_MOST : BENCH_NO_TARGET, ours->limit);
    this_side.end(our_tracer);
    released_side.end(their_tracer);
}

int main(int argc, char **argv) {
    int compared = 0;
    bench_require(argc > 1, "the path of a capture");
    this_side.load(argv[1]);
    released_side.load(argv[1]);
    for (size_t i = 0; this_side.measures[i].key; i++) {
        if (argc > 2 && strcmp(argv[2], this_side.measures[i].key) != 0) continue;
        compare(&this_side.measures[i], &released_side.measures[i]);
        compared++;
    }
    if (compared) return 0;
    fprintf(stderr, "There is no row \"%s\". Choose from:", argv[2]);
    for (const measure *row = this_side.measures; row->key; row++) fprintf(stderr, " %s", row->key);
    fputs("\n", stderr);
    return 2;
}
