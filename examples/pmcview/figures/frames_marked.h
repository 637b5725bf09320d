/* The frames between the marks of pmctrace_frame. */
#ifndef PMCVIEW_FRAMES_MARKED_H
#define PMCVIEW_FRAMES_MARKED_H

#include "frame.h"

/* Adds each mark in a batch to the list, as a frame of which only the end is known. */
void frames_marked_collect(file_frames *ends, const batch *b);
/* Turns that list into the frames that have both of their marks, and one that hung. */
void frames_marked_join(file_frames *ends, const input_file *source, int wants_start_up);

#endif
