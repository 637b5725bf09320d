/* Buffered output. A file is written under another name, and is renamed only once the whole run has succeeded.
   A failed write ends the program. */
#ifndef PMCVIEW_OUTPUT_H
#define PMCVIEW_OUTPUT_H

#include "messages.h"

typedef struct output output;

/* "-" is standard output. */
output *output_open(const char *path);
int output_path_is_stdout(const char *path);
int output_is_terminal(const output *out);

void output_bytes(output *out, const void *bytes, size_t size);
void output_text(output *out, const char *text);
void output_char(output *out, char c);
void output_u64(output *out, uint64_t value);
/* The viewer never calls setlocale, so a decimal point is a point. */
PRINTF_LIKE(2) void output_format(output *out, const char *format, ...);

/* These two write users' text, in which a byte that is not valid UTF-8 is spelled \xNN. */
/* A JSON string, with its quotes. It holds no raw <, >, & or control code, so it may stand inside a <script>. */
void text_write_json(output *out, const char *text);
/* One CSV field, quoted if necessary. What a spreadsheet would run as a formula gets a ' in front. */
void text_write_csv(output *out, const char *text);

/* Hands what has been written so far to the system. */
void output_flush(output *out);
/* Closes every output, then puts the files in place. */
void output_commit_all(void);

#endif
