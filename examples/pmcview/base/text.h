/* Users' text, kept as text in each format. In all of them a byte that is not valid UTF-8 is spelled \xNN. */
#ifndef PMCVIEW_TEXT_H
#define PMCVIEW_TEXT_H

#include "output.h"

/* With its quotes. It holds no raw <, >, & or control code, so it may stand inside a <script>. */
void text_write_json(output *out, const char *text);
/* One field, quoted where need be. What a spreadsheet would run as a formula gets a ' in front. */
void text_write_csv(output *out, const char *text);
/* A copy to free, with control codes and direction overrides spelled \xNN. */
char *text_for_terminal(const char *text);
/* The columns that such a copy fills. */
size_t text_width(const char *text);

/* The same copy in at most so many columns, of which there must be 20 or more. A longer name loses its parameters,
   then its innermost template arguments, then its middle, and ends in a mark made from all of it, which tells it from
   others like it. */
char *text_shorten(const char *text, size_t columns);
enum { TEXT_LABEL_COLUMNS = 60 }; /* a label shortened to this may be typed as it is shown */

/* Whether text, as it is or as the terminal shows it, fits the pattern, in which * stands for any run of bytes. */
int text_matches(const char *pattern, const char *text);
int text_matches_any(const word_list *patterns, const char *text);
int text_equal_ignoring_case(const char *a, const char *b);
/* The end of a message about a mistyped name, to free: the nearest of the names, and some to choose from. */
char *text_suggest(const char *typed, const char *const *names, size_t count);
/* What follows the last / or \. */
const char *text_file_name(const char *path);

#endif
