/* What the tests of samples share. */
#ifndef SAMPLES_H
#define SAMPLES_H

#include "support.h"

static pmctrace_sample samples[100000];

static inline pmctrace *start_sampling(uint32_t hz) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "page-faults", .sample_hz = hz});
    CHECK_EQ(pmctrace_sample_hz(tracer), hz);
    empty_bracket(tracer, 0);
    return tracer;
}

/* Appends to `samples` a few at a time, and returns the new count. */
static inline size_t collect(pmctrace *tracer, size_t count) {
    size_t more;
    while (count + 7 <= COUNT(samples) && (more = pmctrace_drain_samples(tracer, samples + count, 7)) != 0)
        count += more;
    return count;
}

static inline int is_inside(const pmctrace_sample *sample, const pmctrace_result *result) {
    return sample->thread_id == result->thread_id && sample->time_ns - result->start_ns < result->wall_ns;
}

static inline int is_in_module(const pmctrace_sample *sample, const char *name) {
    return sample->module && strstr(sample->module->path, name);
}

/* The linker gives the bounds of a section, so such a function is found with no symbol table. */
#define PLACED(name)                                                                                                   \
    extern const char __start_##name##_code[], __stop_##name##_code[];                                                 \
    __attribute__((noinline, section(#name "_code"))) static void name
#define IS_IN(name, place) is_in_code((place)->module, (place)->offset, __start_##name##_code, __stop_##name##_code)

static inline int is_in_code(const pmctrace_module *module, uint64_t offset, const char *first, const char *end) {
    extern const char __executable_start[]; /* address 0 of a position-independent program */
    uintptr_t address = (uintptr_t)__executable_start + offset;
    return module && strstr(module->path, program_invocation_short_name) && (uintptr_t)first <= address &&
           address < (uintptr_t)end;
}

#endif
