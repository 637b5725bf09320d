#include "messages.h"

#include "os.h"
#include "text.h"

static int shown_percent = -1, shown_width;

void progress_show(const char *job, uint64_t done, uint64_t total) {
    int percent = total ? (int)(100.0 * (double)done / (double)total) : 100;
    if (percent == shown_percent) return;
    shown_percent = percent;
    if (!os_is_terminal(stderr)) return;
    shown_width = fprintf(stderr, "\r%s %3d%%", job, percent);
    fflush(stderr);
}

void progress_clear(void) {
    if (shown_width > 0) {
        fprintf(stderr, "\r%*s\r", shown_width, "");
        fflush(stderr);
    }
    shown_width = 0;
    shown_percent = -1;
}

static void report(const char *prefix, const char *format, va_list arguments) {
    char *message = format_text_list(format, arguments);
    char *shown = text_for_terminal(message);
    progress_clear();
    fprintf(stderr, "pmcview: %s%s\n", prefix, shown);
    free(shown);
    free(message);
}

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report("", format, arguments);
    va_end(arguments);
    exit(EXIT_TROUBLE);
}

void warn(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report("warning: ", format, arguments);
    va_end(arguments);
}
