/* The part of recorder.c that has to be C++. */
#include "pmctrace.h"

extern "C" void run_zones(int count) {
    for (int i = 0; i < count; i++) PMCTRACE_ZONE("empty");
}
