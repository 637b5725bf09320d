/* The ways in which a comparison can lose its subject, after which a PASS would mean nothing. */
#ifndef PMCVIEW_COMPARABLE_H
#define PMCVIEW_COMPARABLE_H

#include "gather.h"

/* Each ends the program with the cause and the remedy. */
void comparable_require_whole(const input *in);
void comparable_require_frames(const gathering *g, const input *in, const input *baseline);
void comparable_require_counters(const gathering *g, const input *in, const input *baseline);

/* A label of which --during leaves out more calls than in the baseline, by more than that share; or NULL. */
const subject *comparable_find_outgrown(const gathering *g, double threshold);

#endif
