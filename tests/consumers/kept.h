/* The captures that are kept beside this file, and what they hold. None is ever to be written again. */
#ifndef KEPT_H
#define KEPT_H

#include "made_up.h"

enum { KEPT_RESULTS = 400, KEPT_TAME_RESULTS = 370, KEPT_SAMPLES = 100 };

/* Those of format1.pmc or format2.pmc. */
static inline pmctrace_result *kept_results(uint32_t format) {
    pmctrace_result *results = made_up_run(format, KEPT_RESULTS, 20, 10);
    uint64_t seed = format;
    for (size_t i = KEPT_TAME_RESULTS; i < KEPT_RESULTS; i++) results[i] = wild_result(&seed);
    if (format > 1) add_causes_and_flags(format, results, KEPT_RESULTS);
    return results;
}

/* The program must run in the folder that it was compiled in. */
static inline tape *kept_capture(const char *name) {
    char path[4096];
    tape *t = tape_create(1 << 16);
    snprintf(path, sizeof path, "%.*s%s", (int)(strlen(__FILE__) - strlen("kept.h")), __FILE__, name);
    FILE *file = fopen(path, "rb");
    if (!CHECK(file)) return t;
    t->size = fread(t->bytes, 1, t->capacity, file);
    fclose(file);
    return t;
}

#endif
