/* Words for the time that a frame spent off the CPU. A cause is named only if the capture observed it. */
#ifndef PMCVIEW_WHY_WAITS_H
#define PMCVIEW_WHY_WAITS_H

#include "finding.h"

/* Both set the finding's wait, and add the rest of a sentence that so far holds only its subject. */
void why_waits_describe_blocked(finding *out, const frame_pair *p, const delay_list *now, const delay_list *usual);
/* `where` names the zone that lost the most time, or is "". */
void why_waits_describe_preempted(finding *out, const frame_pair *p, const delay_list *now, const delay_list *usual,
                                  const char *where);
/* Adds what the waker did for most of the wait, if that says more. `path` is where it was. */
void why_waits_add_waker_work(finding *out, const waits *w, uint32_t path);
/* Adds `thread "name"`, with a capital letter if it begins a sentence. */
void why_waits_append_thread(char **text, const input *in, uint32_t other, int begins_sentence);

#endif
