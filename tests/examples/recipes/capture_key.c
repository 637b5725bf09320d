/* A game around the recipe "A capture key". It records 10 of its frames, and later 20 more. */
#include "pmctrace.h"

#include <stdio.h>

static void show_message(const char *text) { puts(text); }

void on_capture_key(void);
#include "capture_key.inc"

int main(void) {
    for (int frame = 0; frame < 60; frame++) {
        if (frame == 5 || frame == 15 || frame == 30 || frame == 50) on_capture_key();
        pmctrace_push("frame");
        pmctrace_pop();
    }
    return pmctrace_default() != NULL;
}
