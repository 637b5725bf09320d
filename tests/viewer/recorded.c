/* Records three frames, with a pause inside the second, and exits inside two brackets: recorded FILE */
#include "pmctrace.h"

int main(int argc, char **argv) {
    pmctrace *tracer = argc == 2 ? pmctrace_record(NULL, argv[1], NULL) : NULL;
    if (!tracer) return 1;
    for (int frame = 0; frame < 3; frame++) {
        pmctrace_push("frame");
        if (frame == 1) {
            pmctrace_pause(tracer);
            pmctrace_resume(tracer);
        }
        pmctrace_pop();
    }
    pmctrace_push("shutdown");
    pmctrace_push("flush");
    return 0;
}
