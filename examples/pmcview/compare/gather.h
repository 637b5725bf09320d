/* Reads both sides of a comparison into series: the whole frame, the work outside frames, and each label. */
#ifndef PMCVIEW_GATHER_H
#define PMCVIEW_GATHER_H

#include "../figures/frames.h"
#include "noise.h"

enum { FEWEST_FRAMES = 5 };

typedef enum subject_kind {
    WHOLE_FRAME,     /* over all threads and labels */
    OUTSIDE_FRAMES,  /* all work before the first frame and after the last, per run */
    LABEL_PER_FRAME, /* with the brackets inside it */
    LOOP_PER_FRAME,  /* a loop's own work, which may be spinning and so is no part of the whole frame */
    LABEL_PER_CALL,  /* where there are no frames, or outside them */
    SUBJECT_KINDS
} subject_kind;

typedef struct subject {
    const char *label;
    subject_kind kind;
    series work;
    series self;           /* of a label per frame: one sum for each run, without the brackets inside it */
    uint32_t lacking;      /* a bit for each measure that some call lacks */
    uint64_t calls[2];     /* in all runs of a side */
    uint64_t cut_calls[2]; /* those that --during leaves out, although they overlap its time */
} subject;

typedef struct shared_measure { /* one that every file has */
    const char *name;
    const steadiness *kind;
    uint32_t index[2]; /* in each side's input */
} shared_measure;

typedef struct gathering {
    input *inputs[2];
    shared_measure measures[MAX_MEASURES]; /* the two times come first */
    series_store store;
    ARRAY(subject) subjects; /* if there are frames, the first two are WHOLE_FRAME and OUTSIDE_FRAMES */
    frames frames[2];
    int has_frames;                      /* enough in every run, and marked in the same way */
    uint64_t *frame_counts;              /* in each run */
    uint64_t paired_frames, most_frames; /* the least and the greatest of those */
    uint64_t missing[2];                 /* results that are in a gap, or that pass the filter and are not OK */
    int has_overlaps;
} gathering;

void gather(gathering *out, input *in, input *baseline, const options *opts);
/* Writes the number of the subject's units in each run. */
void gather_lengths(const gathering *g, const subject *s, uint64_t *lengths);
/* The number that --frames shows for this run's frame in that place. */
uint64_t gather_frame_number(const gathering *g, uint64_t place);
void gather_free(gathering *g);

#endif
