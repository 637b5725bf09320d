/* Buffered output. A file is written under another name, and takes its own only once the whole run has succeeded.
   A failed write ends the program. */
#ifndef PMCVIEW_OUTPUT_H
#define PMCVIEW_OUTPUT_H

#include "base.h"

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

/* Hands what has been written so far to the system. */
void output_flush(output *out);
/* Closes every output, then puts the files in place. */
void output_commit_all(void);

#endif
