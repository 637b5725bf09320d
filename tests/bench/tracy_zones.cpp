/* The part of tracy.c that has to be C++. */
#define TRACY_ENABLE
#include "examples/tracy/tracy/Tracy.hpp"

extern "C" void run_scoped_zones(int count) {
    for (int i = 0; i < count; i++) {
        ZoneScoped;
    }
}
