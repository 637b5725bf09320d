/* The table of results: one row for each record of the input, in the files' order, whatever the filter.

   It holds only what depends on the whole tree: each row's parent, its frame and some flags, in 10 bytes. Times and
   counts stay in the files, and results_next reads them again. A child always comes before its parent, so a loop over
   the rows from last to first goes down the tree. */
#ifndef PMCVIEW_RESULTS_H
#define PMCVIEW_RESULTS_H

#include "../capture/nesting.h"
#include "frames.h"

#define NO_PARENT NOT_FOUND
#define PARENT_NOT_SEEN (NOT_FOUND - 1) /* it has one, but the capture does not */

typedef struct result { /* a row with its record; valid until the next one */
    const record *record;
    uint32_t file, row;
    uint32_t frame; /* an index among all of its file's frames, or NOT_FOUND */
    /* A long bracket lasts through many frames, and so is in none. A loop is a long one that holds frames, or that
       holds work in frames through most of the run. */
    int is_long, is_loop;
    int is_container; /* it is in no frame's total, because what it holds is in frames of its own */
    int is_split; /* a frame's mark lies inside it, so what it holds is in frames of its own, and only the rest in its */
    int is_orphan; /* a bracket around it was lost or never ended, so that an outer one may include it */
    /* A bit for each measure that is not already in a bracket around it that passes the filter and is no container. */
    uint32_t outermost;
    nested sums; /* its self, and more */
} result;

typedef struct results {
    input *in;
    frames *frames;
    uint32_t count;
    uint32_t *parent; /* a later row, NO_PARENT or PARENT_NOT_SEEN */
    uint32_t *frame;
    uint16_t *flags; /* private to results.c */

    /* The state of the current pass. */
    batch batch;
    size_t next_in_batch;
    uint32_t next_row;
    nesting nesting;
    result current;
} results;

/* Reads the input once, and also sets each frame's row and has_gap. Both arguments are borrowed. Call frames_find
   first; it need not have found any frames. */
void results_load(results *out, input *in, frames *f);
/* for (results_rewind(t); (r = results_next(t)) != NULL;) reads the input again and gives every row. */
void results_rewind(results *t);
const result *results_next(results *t);
void results_free(results *t);

static inline int results_has_parent(const results *t, uint32_t row) { return t->parent[row] < PARENT_NOT_SEEN; }

#endif
