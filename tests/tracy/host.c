/* A program around library.cpp. It prints why there is no capture only if it is given an argument. */
#include "tracy/TracyC.h"

#include <stdio.h>

void work_in_library(void);

int main(int argc, char **argv) {
    (void)argv;
    TracyCZone(zone, 1);
    work_in_library();
    TracyCZoneEnd(zone);
    if (argc > 1) printf("connected %d: %s\n", TracyCIsConnected, pmctrace_tracy_start_message());
    return 0;
}
