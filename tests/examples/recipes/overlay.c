/* An engine around the recipe "An overlay": it plays until the overlay has a second to show, and prints that. */
#include "../../../examples/support/os.h"
#include "pmctrace.h"

static size_t lines_drawn;

static void draw_text(uint32_t indent, size_t line, const char *text) {
    printf("%*s%s\n", 2 * (int)indent, "", text);
    lines_drawn = line + 1;
}

void draw_overlay(void);
#include "overlay.inc"

int main(void) {
    draw_overlay(); /* with no tracer yet */
    if (lines_drawn || !pmctrace_record(NULL, NULL, NULL)) return 1;
    for (int frame = 0; frame < 6000 && !lines_drawn; frame++) {
        pmctrace_push("frame");
        pmctrace_push("physics");
        os_sleep_ms(10);
        pmctrace_pop();
        pmctrace_pop();
        draw_overlay();
    }
    return !lines_drawn;
}
