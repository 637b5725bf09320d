/* A sum of results in every measure, and how far each can be trusted. */
#ifndef PMCVIEW_AMOUNTS_H
#define PMCVIEW_AMOUNTS_H

#include "measure.h"

#define EVERY_MEASURE ((1u << MAX_MEASURES) - 1)

typedef struct amounts { /* nothing when zeroed */
    uint64_t values[MAX_MEASURES];
    uint32_t too_low;  /* a bit for each measure that some result lacks */
    uint32_t too_high; /* a bit for each in which some work may be counted twice */
} amounts;

static inline amounts amounts_of(const input *in, const record *r) {
    amounts own = {{0}, 0, 0};
    for (uint32_t m = 0; m < measure_count(in); m++) {
        uint64_t value;
        if (measure_read(in, r, m, &value)) own.values[m] = value;
        else own.too_low |= 1u << m;
    }
    return own;
}

static inline void amounts_add(amounts *to, const amounts *more) {
    for (uint32_t m = 0; m < MAX_MEASURES; m++) to->values[m] += more->values[m];
    to->too_low |= more->too_low;
    to->too_high |= more->too_high;
}

/* Stops at 0. */
static inline void amounts_subtract(amounts *from, const amounts *part) {
    for (uint32_t m = 0; m < MAX_MEASURES; m++)
        from->values[m] -= from->values[m] < part->values[m] ? from->values[m] : part->values[m];
}

#endif
