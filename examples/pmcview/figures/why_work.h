/* Why a zone spent longer on the CPU than in the median frame. */
#ifndef PMCVIEW_WHY_WORK_H
#define PMCVIEW_WHY_WORK_H

#include "finding.h"

/* Sets the cause, and adds the rest of a sentence that so far holds only the zone's name. `usual_ns` is its time in
   the median frame. `is_on_cpu` is 0 if the times may include waits. */
void why_work_describe(finding *out, const frame_pair *p, const zone_sum *now, uint64_t usual_ns, int is_on_cpu);

#endif
