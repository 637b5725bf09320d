/* The harness of every C test. A test is a function that RUN calls; it prints one line that run.sh counts:
   "ok NAME", "FAIL NAME" or "skip NAME: why". A test that checks nothing fails, and so does a search for "". */
#ifndef CHECK_H
#define CHECK_H

#include <stdint.h>
#include <stdio.h>
#include <string.h>

static struct {
    int checks, failures, failed_tests;
    const char *skipped, *only;
} check_state;

/* Each check returns whether it held. Call them from the thread that runs the test. */
#define CHECK(condition) check_true(!!(condition), #condition, __FILE__, __LINE__)
#define CHECK_EQ(actual, expected) check_equal((uint64_t)(actual), (uint64_t)(expected), #actual, __FILE__, __LINE__)
#define CHECK_RANGE(actual, low, high)                                                                                 \
    check_range((uint64_t)(actual), (uint64_t)(low), (uint64_t)(high), #actual, __FILE__, __LINE__)
#define CHECK_TEXT(actual, expected) check_text(actual, expected, 1, #actual, __FILE__, __LINE__)
#define CHECK_CONTAINS(actual, part) check_text(actual, part, 0, #actual, __FILE__, __LINE__)
#define RUN(test) check_run(test, #test)

/* Returns whether to print the failure: a loop that fails a million times should not bury the log. */
static inline int check_failed(int held, const char *what, const char *file, int line) {
    check_state.checks++;
    if (held || ++check_state.failures > 20) return 0;
    printf("  %s:%d: %s", file, line, what);
    return 1;
}

static inline int check_true(int held, const char *what, const char *file, int line) {
    if (check_failed(held, what, file, line)) printf(" is false\n");
    return held;
}

static inline int check_equal(uint64_t actual, uint64_t expected, const char *what, const char *file, int line) {
    if (check_failed(actual == expected, what, file, line))
        printf(" is %llu, expected %llu\n", (unsigned long long)actual, (unsigned long long)expected);
    return actual == expected;
}

static inline int check_range(uint64_t actual, uint64_t low, uint64_t high, const char *what, const char *file,
                              int line) {
    int held = low <= actual && actual <= high;
    if (check_failed(held, what, file, line))
        printf(" is %llu, expected %llu to %llu\n", (unsigned long long)actual, (unsigned long long)low,
               (unsigned long long)high);
    return held;
}

static inline int check_text(const char *actual, const char *expected, int whole, const char *what, const char *file,
                             int line) {
    if (!whole && !expected[0]) return check_true(0, "that the text looked for is not empty", file, line);
    int held = actual && (whole ? strcmp(actual, expected) == 0 : strstr(actual, expected) != NULL);
    if (check_failed(held, what, file, line))
        printf(" is \"%s\", expected %s\"%s\"\n", actual ? actual : "(null)", whole ? "" : "it to hold ", expected);
    return held;
}

/* The test should return after this. */
static inline void check_skip(const char *why) { check_state.skipped = why; }

/* With an argument, the program runs only the tests whose names contain it. */
static inline void check_start(int argc, char **argv) { check_state.only = argc > 1 ? argv[1] : NULL; }

static inline void check_run(void (*test)(void), const char *name) {
    if (check_state.only && !strstr(name, check_state.only)) return;
    check_state.checks = check_state.failures = 0;
    check_state.skipped = NULL;
    test();
    if (check_state.skipped && !check_state.failures) {
        printf("skip %s: %s\n", name, check_state.skipped);
    } else if (check_state.failures || !check_state.checks) {
        printf("FAIL %s%s\n", name, check_state.checks ? "" : ": it checked nothing");
        check_state.failed_tests++;
    } else {
        printf("ok %s\n", name);
    }
    fflush(stdout);
}

/* The program's exit status. */
static inline int check_finish(void) { return check_state.failed_tests != 0; }

/* SplitMix64, so that a seed means the same on every platform. */
static inline uint64_t check_random(uint64_t *state) {
    uint64_t z = *state += 0x9E3779B97F4A7C15u;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9u;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBu;
    return z ^ (z >> 31);
}

#endif
