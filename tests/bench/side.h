/* What side.c gives released.c: the same measures, built once with each header. In all of them, less is better. */
#ifndef SIDE_H
#define SIDE_H

#include "bench.h"

typedef struct measure {
    const char *key, *what, *unit; /* a NULL key ends the list */
    size_t pairs;
    double limit; /* of this header's figure over the released one's; 0 for a row that the release did not have */
    bench_batch *run;
    const char *counters; /* of the tracer that run is given; NULL for no tracer */
} measure;

typedef struct side {
    const measure *measures;
    void (*load)(const char *capture);
    void *(*start)(const char *counters);
    void (*end)(void *tracer);
} side;

extern const side this_side, released_side;

#endif
