/* A game thread and a render thread may each mark every frame. Then only one thread's brackets are the frames. */
#ifndef PMCVIEW_FRAMES_CHOICE_H
#define PMCVIEW_FRAMES_CHOICE_H

#include "frame.h"

/* Drops the other threads' frames from each file's list, which must be sorted. thread is --frame-thread, or NULL. */
void frames_choose(frames *f, const input *in, const char *thread, unsigned choices);

#endif
