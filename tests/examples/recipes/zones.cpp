// An engine that uses each macro of the recipe "An engine's own zone macros", and records to zones.pmc.
#include "pmctrace.h"

#include <string>

#include "zones.inc"

static void load_level(int number) {
    PROFILE_FUNCTION();
    PROFILE_SCOPE("parse");
    PROFILE_SCOPE_DYNAMIC("level " + std::to_string(number));
}

int main() {
    load_level(0); // with no tracer yet
    if (!pmctrace_record(nullptr, "zones.pmc", nullptr)) return 1;
    PROFILE_BEGIN("frame");
    load_level(1);
    PROFILE_END();
    return 0;
}
