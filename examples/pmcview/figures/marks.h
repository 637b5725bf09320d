/* The plots and messages that pass the filter. Frame marks are in frames.h, and what a file lacks is in its
   mark_facts. */
#ifndef PMCVIEW_MARKS_H
#define PMCVIEW_MARKS_H

#include "../capture/input.h"

#include <float.h>

typedef struct plot_value {
    uint64_t time_ns;
    double value; /* may be NaN or infinite */
} plot_value;

typedef struct plot { /* the same name in two files is two plots */
    const char *name;
    uint32_t file;
    int is_process;           /* the recorder plotted it, and not the program */
    ARRAY(plot_value) values; /* by time; never empty */
} plot;

typedef struct message {
    uint64_t time_ns;
    const char *text; /* as the program gave it: not escaped, and perhaps not UTF-8 */
    uint32_t thread;
    uint32_t order; /* in the input */
    int is_cut;     /* it was longer than a capture keeps */
} message;

typedef struct marks {
    ARRAY(plot) plots;       /* by file, the program's first, then by name */
    ARRAY(message) messages; /* by file, then by time */
    key_set texts;
} marks;

/* Whether an event is a plot's value or a message, and passes the filter. Times and --during choose both kinds, and
   --thread chooses messages. Labels and tags are those of brackets, and do not apply. */
int marks_pass_filter(const input *in, uint32_t file, const thread_event *e);
/* Reads the input once. It takes 16 bytes for each value, and 32 for each message besides each different text. */
void marks_load(marks *out, input *in);
void marks_free(marks *m);

/* MinGW's isfinite gives a warning about conversion. */
static inline int marks_is_finite(double value) { return value >= -DBL_MAX && value <= DBL_MAX; }

enum { PLOT_VALUE_TEXT = 32 };
/* The shortest text that reads back as that value; or "NaN", "Infinity" or "-Infinity", which JSON lacks. */
const char *marks_format_value(double value, char text[PLOT_VALUE_TEXT]);

#endif
