/* What a capture lacks, in the library's words, and what else a reader of any table should know. */
#ifndef PMCVIEW_GAPS_H
#define PMCVIEW_GAPS_H

#include "input.h"

/* Takes each result of a file once, whatever the filter. */
void gaps_add(input_file *file, const pmctrace_result *result);
/* Renews in->gap_notes. */
void gaps_describe(input *in);
/* Adds those, each distinct start-up message, and what --during cut. The baseline may be NULL. */
void gaps_add_notes(text_list *notes, const input *in, const input *baseline);

#endif
