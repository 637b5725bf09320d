/* For tests that count the files that a recording makes. Each of those has "run" in its name. */
#ifndef FOLDER_H
#define FOLDER_H

#include "support.h"
#include <glob.h>
#include <sys/stat.h>

static inline void enter_a_folder(void) {
    REQUIRE((mkdir("captures", 0755) == 0 || errno == EEXIST) && chdir("captures") == 0);
}

/* Returns how many files the tests have made. */
static inline size_t visit_files(void (*visit)(const char *path)) {
    glob_t found = {0};
    glob("*run*", 0, NULL, &found);
    size_t count = found.gl_pathc;
    for (size_t i = 0; visit && i < count; i++) visit(found.gl_pathv[i]);
    globfree(&found);
    return count;
}

static inline void remove_file(const char *path) { REQUIRE(remove(path) == 0); }

#define RUN_WITH_NO_FILES(test) (visit_files(remove_file), RUN_FORKED(test))

#endif
