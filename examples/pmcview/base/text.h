/* Users' text, such as labels and paths: showing it safely, shortening it and matching it. */
#ifndef PMCVIEW_TEXT_H
#define PMCVIEW_TEXT_H

#include "base.h"

#define TEXT_INVALID UINT32_MAX

/* Reads one character and returns its length. A byte that begins no valid one is TEXT_INVALID, of length 1. */
size_t text_decode(const char *text, uint32_t *code);
/* Whether a character moves the cursor, breaks the line or reorders what follows. */
int text_is_control(uint32_t code);
/* Returns a copy to free, with control codes, direction overrides and bytes that are not UTF-8 spelled \xNN. */
char *text_for_terminal(const char *text);
/* How many columns an escaped text fills. */
size_t text_width(const char *text);

/* Returns an escaped copy that fits in `columns`, which must be 20 or more. A longer name loses its parameters,
   then its innermost template arguments, then its middle. It then ends in a hash of the whole name, which tells it
   from similar names. */
char *text_shorten(const char *text, size_t columns);
enum { TEXT_LABEL_COLUMNS = 60 }; /* a label shortened to this may be typed as it is shown */

/* Whether text, as it is or as the terminal shows it, fits the pattern, in which * stands for any run of bytes. */
int text_matches(const char *pattern, const char *text);
int text_matches_any(const word_list *patterns, const char *text);
int text_equal_ignoring_case(const char *a, const char *b);
/* The end of a message about a mistyped name, to free: the nearest of the names, and some to choose from. */
char *text_suggest(const char *typed, const char *const *names, size_t count);
/* The part of a path after the last / or \. */
const char *text_file_name(const char *path);

#endif
