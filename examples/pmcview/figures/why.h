/* Why a frame took as long as it did: what differs from the median frame, ranked, with each cause in a sentence.
   Amounts are selves, so a cause is not repeated for each zone around it. README.md has the rules. */
#ifndef PMCVIEW_WHY_H
#define PMCVIEW_WHY_H

#include "finding.h"

typedef struct frame_choice {
    uint32_t file, index; /* among all of that file's frames */
} frame_choice;

typedef struct explanation {
    frame_choice frame;      /* the caller sets this, and zeroes the rest */
    char *headline;          /* "Frame 150 took 88.0 ms, against a median of 5.50 ms." */
    ARRAY(finding) findings; /* largest first, with those that are `meanwhile` last; there may be none */
    text_list notes;         /* what this answer lacks, and what would give more */
} explanation;

/* Among the frames that pass the filter, by length. There must be one. */
frame_choice why_worst_frame(const frames *f);
/* Explains any number of different frames in at most two passes over the input, with about 300 bytes for each label in
   each. Call waits_find_zones first. --label, --thread and --during choose the zones that may be named. */
void why_explain(explanation *list, size_t count, results *t, waits *w);
void why_free(explanation *one);

#endif
