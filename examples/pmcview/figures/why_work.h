/* Why a zone spent longer on the CPU than in the median frame. */
#ifndef PMCVIEW_WHY_WORK_H
#define PMCVIEW_WHY_WORK_H

#include "finding.h"

/* Sets the cause, and adds the rest of a sentence that so far holds only the zone's name. `usual_ns` is its time in
   the median frame. `is_on_cpu` is 0 if the times may include waits. */
void why_work_describe(finding *out, const frame_pair *p, const zone_sum *now, uint64_t usual_ns, int is_on_cpu);

/* A game gives its count of items to its own zone, and the time may go to many zones of a library inside that. This
   finds the nearest sum, from the given one outwards, that had more items than in the median frame. It returns
   NOT_FOUND if there is none, or if page faults explain the time that the given one added. */
uint32_t why_work_find_items(const frame_pair *p, uint32_t sum, uint64_t added_ns);
/* The times are those of that zone with the zones inside it. */
int why_work_items_explain(const frame_pair *p, const zone_sum *now, uint64_t usual_ns, uint64_t added_ns);
void why_work_describe_items(finding *out, const frame_pair *p, const zone_sum *now);

#endif
