/* A game around the statements in README.md. */
#include "pmctrace.h"

#include <stdio.h>

static void update_physics(void) { puts("updated"); }

int main(void) {
#include "readme.inc"
    return 0;
}
