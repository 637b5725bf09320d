/* What host.cpp and plugin.cpp know of each other. */
#ifndef PLUGIN_H
#define PLUGIN_H

#include "pmctrace.h"

enum { WORKERS = 3 };

struct host_calls {
    void (*count_zone)(const char *label); /* the host's own count, to check the captures against */
    uint64_t (*frame)();
    bool (*is_time_to_crash)();
};

struct plugin_calls {
    void (*set_tracer)(pmctrace *tracer);
    void (*step)(int worker);
};

/* The plug-in's only export. Its worlds are built in their first step, and destroyed when it is unloaded. */
extern "C" __attribute__((visibility("default"))) plugin_calls open_plugin(host_calls calls);

#endif
