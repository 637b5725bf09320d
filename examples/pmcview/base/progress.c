#include "progress.h"

#include "os.h"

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
