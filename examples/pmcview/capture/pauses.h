/* What is said of a file's pauses, in the terminal and on the page. */
#ifndef PMCVIEW_PAUSES_H
#define PMCVIEW_PAUSES_H

#include "input.h"
#include "../base/text.h"

/* Whether its open brackets may be where the program hung. In a pause, it may have gone on in others. */
int pauses_may_show_hang(const input_file *file);
/* How long it was paused, or NULL if it was not. Free it. */
char *pauses_describe(const input_file *file);
void pauses_add_note(const input_file *file, text_list *notes);

#endif
