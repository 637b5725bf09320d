/* Both sides of a comparison as series: the whole frame, each label per frame, and each label per call. */
#ifndef PMCVIEW_GATHER_H
#define PMCVIEW_GATHER_H

#include "../figures/frames.h"
#include "series.h"

enum { BEFORE, AFTER };
enum { FEWEST_FRAMES = 5 };

typedef struct pairing { /* a measure that both sides have */
    uint32_t measures[2];
    const char *name;
} pairing;

typedef enum subject_kind {
    WHOLE_FRAME,
    LABEL_PER_FRAME,
    LOOP_PER_FRAME, /* a loop's own work, which may be waiting and so is no part of the whole frame */
    LABEL_PER_CALL  /* where there are no frames, or outside them */
} subject_kind;

typedef struct subject {
    const char *label;
    subject_kind kind;
    int marks_frames;
    uint64_t calls[2];
    uint64_t cut_calls[2]; /* those that --during leaves out, though they overlap its time */
    series *sides[2];      /* each with one for every pairing */
} subject;

typedef struct gathering {
    pairing pairings[MAX_MEASURES]; /* the two times come first */
    uint32_t pairing_count;
    ARRAY(subject) subjects; /* by kind, then by label */
    frames frames[2];
    int has_frames;                            /* enough on both sides, and of one kind */
    uint64_t fewest_frames[2], most_frames[2]; /* in a run */
    uint64_t missing[2];                       /* results that are in a gap, or pass the filter and are not OK */
    int counts_twice;                          /* some frames hold brackets that overlap */
    int wall_is_length;                        /* the whole frame's is, unless the filter picks work within the frame */
    series wall_of_threads[2];                 /* each frame's sum */
} gathering;

static inline uint64_t shared_frames(const gathering *g) {
    return g->fewest_frames[g->fewest_frames[AFTER] < g->fewest_frames[BEFORE] ? AFTER : BEFORE];
}

void gather(gathering *out, input *in, input *baseline, const options *opts);
void gather_free(gathering *g);

#endif
