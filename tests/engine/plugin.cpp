/* A game's physics as a plug-in, for host.cpp. It is linked with or without its own copy of the library, and with an
   object that defines build_label. Bullet is loaded and unloaded with it, so none of its labels outlives it. */
#include "plugin.h"
#include "scene.h"

/* Each build has another text at the same address, which shows if labels are remembered by their addresses. */
extern "C" const char build_label[];

namespace {

enum { BOXES = 20 };

host_calls host;
std::unique_ptr<scene> scenes[WORKERS];

void enter_zone(const char *label) {
    host.count_zone(label);
    pmctrace_push(label);
}

void leave_zone() { pmctrace_pop_with(host.frame(), 0); }

void run_rules(btDynamicsWorld * /*world*/, btScalar /*seconds*/) {
    BT_PROFILE("rules");
    if (host.is_time_to_crash()) __builtin_trap();
}

void step(int worker) {
    BT_PROFILE(build_label);
    if (!scenes[worker]) {
        scenes[worker].reset(new scene(BOXES));
        scenes[worker]->call_in_each_step(run_rules);
    }
    scenes[worker]->step();
}

/* With no copy of its own, the plug-in shares the host's default tracer and has nothing to do. */
void set_tracer(pmctrace *tracer) {
    if (pmctrace_default() != tracer) pmctrace_set_default(tracer);
}
} // namespace

plugin_calls open_plugin(host_calls calls) {
    host = calls;
    btSetCustomEnterProfileZoneFunc(enter_zone);
    btSetCustomLeaveProfileZoneFunc(leave_zone);
    return {set_tracer, step};
}
