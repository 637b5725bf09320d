/* What plugin.dll exports: the calls of its own copy of the library. */
#ifndef PLUGIN_H
#define PLUGIN_H

#include "pmctrace.h"

typedef struct plugin_calls {
    pmctrace *(*start)(const pmctrace_config *, pmctrace_error *);
    pmctrace *(*record)(const pmctrace_config *, const char *, pmctrace_error *);
    void (*push)(const char *);
    void (*pop)(void);
    pmctrace_bracket (*begin)(pmctrace *, const char *);
    pmctrace_ticket (*end)(pmctrace *, pmctrace_bracket, uint64_t, uint64_t);
    size_t (*publish)(pmctrace *, const pmctrace_result *, size_t);
    pmctrace_status (*finish)(pmctrace *, pmctrace_error *);
    void (*release)(pmctrace *);
    void (*zone_at_exit)(void); /* has one of its exit handlers push and pop */
    void (*set_default)(pmctrace *);
    const char *label; /* "inner", in the DLL's constant data */
} plugin_calls;

#endif
