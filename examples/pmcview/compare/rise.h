/* Where in the run a measure rose. Each function gives a count of 0 if it finds nothing. */
#ifndef PMCVIEW_RISE_H
#define PMCVIEW_RISE_H

#include "noise.h"
#include "profiles.h"

enum { SHORTEST_PART = 8 }; /* units, for a rise to be settled */

/* The worst stretch that rose by more than threshold, which is a share. */
rise rise_find(const profiles *p, const change *whole, double threshold);
rise rise_find_scattered(const profiles *p, const change *whole);
rise rise_find_beyond(const series *before, const series *after, const profiles *coarse, const change *whole);
/* All from the first part up to end, with the given means. */
rise rise_of(const profiles *p, const change *whole, size_t first, size_t end, double before, double after);

#endif
