/* What a reader of any table should know about the captures. Notes are not escaped. */
#ifndef PMCVIEW_NOTES_H
#define PMCVIEW_NOTES_H

#include "../base/output.h"
#include "../capture/input.h"

/* One line for each machine, which begins with `start`, and then what the captures lack. */
void notes_add_recording(text_list *notes, const input *in, const char *start);
/* Names the brackets that were open where a capture ends, such as the one in which a game hung. */
void notes_add_still_open(text_list *notes, const input *in);
/* Counters that no table shows, because some file lacks them. */
void notes_add_unshared_counters(text_list *notes, const input *in);
/* To free: those of the phrases whose bits are set, as "a, b or c". */
char *notes_list_causes(const char *const *phrases, size_t count, unsigned bits);

/* --about: all that each capture says about itself. */
void notes_print_about(input *in, output *out);

#endif
