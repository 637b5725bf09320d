/* The shares that "topdown" and "memory" give, in tables. Every figure and word is the library's. */
#ifndef PMCVIEW_SHARES_VIEW_H
#define PMCVIEW_SHARES_VIEW_H

#include "../base/table.h"
#include "../capture/input.h"

typedef struct shares {
    pmctrace_share list[PMCTRACE_MAX_SHARES];
    size_t count;
    uint32_t verdicts;  /* a bit for each that is some row's verdict */
    int some_are_short; /* a row with calls had no share */
} shares;

shares shares_of(const input *in);
/* Whether a counter is only there to give a share. */
int shares_stand_for(const shares *s, uint32_t counter);
/* These two add a cell for each share and one for the verdict, if there are shares. */
void shares_add_headings(table *rows, const shares *s);
void shares_add_cells(table *rows, shares *s, const pmctrace_row *row);
/* Adds what the verdicts in those cells mean, and what to try. */
void shares_add_notes(text_list *notes, const shares *s);

/* Prints each label's shares in both runs, if the runs have the same kinds of share. */
void shares_compare(input *in, input *baseline, output *out);

#endif
