/* Reads the tables of recordings from real Windows, in the folder that PMCTRACE_DATA names. */
#ifndef RECORDED_H
#define RECORDED_H

#include "support.h"

static inline FILE *open_recording(const char *name) {
    const char *folder = getenv("PMCTRACE_DATA");
    char path[1024], heading[256];
    FILE *file;
    snprintf(path, sizeof path, "%s/%s", folder ? folder : ".", name);
    file = fopen(path, "rb");
    if (!file) check_skip("PMCTRACE_DATA names no folder with the recording");
    else CHECK(fgets(heading, sizeof heading, file));
    return file;
}

static inline const char *column(const char *line, int index) {
    while (index-- && strchr(line, '\t')) line = strchr(line, '\t') + 1;
    return line;
}

static inline uint64_t number_in(const char *line, int index, int base) {
    const char *text = column(line, index);
    return *text == '\t' ? 0 : strtoull(text, NULL, base);
}

#endif
