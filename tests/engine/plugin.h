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

#ifdef _WIN32
#define PLUGIN_EXPORT __declspec(dllexport)
#else
#define PLUGIN_EXPORT __attribute__((visibility("default")))
#endif

/* The plug-in's entry point. Its worlds are built in their first step, and destroyed when it is unloaded. */
extern "C" PLUGIN_EXPORT plugin_calls open_plugin(host_calls calls);

#endif
