/* Records three frames, with pauses inside the second, and exits inside two brackets: recorded FILE PAUSES
   A bracket follows every thousandth pause. */
#include "pmctrace.h"

#include <stdlib.h>

int main(int argc, char **argv) {
    pmctrace *tracer = argc == 3 ? pmctrace_record(NULL, argv[1], NULL) : NULL;
    if (!tracer) return 1;
    for (int frame = 0; frame < 3; frame++) {
        pmctrace_push("frame");
        for (long left = frame == 1 ? strtol(argv[2], NULL, 10) : 0; left > 0; left--) {
            pmctrace_pause(tracer);
            pmctrace_resume(tracer);
            if (left % 1000) continue;
            pmctrace_push("between");
            pmctrace_pop();
        }
        pmctrace_pop();
    }
    pmctrace_push("shutdown");
    pmctrace_push("flush");
    return 0;
}
