/* The way into plugin.so's own copy of the library. */
#ifndef PLUGIN_H
#define PLUGIN_H

typedef struct plugin_calls {
    pmctrace *(*start)(const pmctrace_config *config, pmctrace_error *error);
    pmctrace *(*record)(const pmctrace_config *config, const char *path, pmctrace_error *error);
    void (*free)(pmctrace *tracer);
    pmctrace_bracket (*begin)(pmctrace *tracer, const char *label);
    pmctrace_ticket (*end)(pmctrace *tracer, pmctrace_bracket bracket);
    void (*push)(const char *label);
    void (*pop)(void);
    void (*pop_with)(uint64_t tag, uint64_t items);
    void (*switch_fiber)(pmctrace *tracer, const void *fiber);
    void (*set_default)(pmctrace *tracer);
} plugin_calls;

#endif
