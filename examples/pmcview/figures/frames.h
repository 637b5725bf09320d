/* Finds the frames of a capture, and which frame a bracket began in. README.md has the rules. */
#ifndef PMCVIEW_FRAMES_H
#define PMCVIEW_FRAMES_H

#include "frame.h"

typedef struct frame_span {
    uint32_t first, count;
} frame_span;

typedef enum marks_held { HOLDS_NO_MARK, HOLDS_ONE_MARK, HOLDS_MARKS } marks_held;

/* By --frame-label; or else by the first that there is of marks, the label "frame" in any letter case, and tags. It may
   find no frames. The given choices are made even if these files do not need them. */
void frames_find(frames *out, input *in, const options *opts, unsigned choices);
/* Whether the part to which the input is narrowed gives the frames that the options ask for, with their true numbers.
   Brackets that have no tags are numbered from the capture's start. */
int frames_are_in_part(input *in, const options *opts);
/* By the tags, even if some brackets are labelled as frames. */
void frames_find_by_tag(frames *out, input *in);
/* Whether that label marks a frame. */
int frames_are_marked_by(const char *pattern, const char *text);
/* The index of the frame that a record's own tag or start puts it in, or NOT_FOUND. A result's `frame` also takes its
   parent into account. */
uint32_t frames_locate(const frames *f, uint32_t file, const record *r);
/* How many frame marks its own thread made inside that bracket. */
marks_held frames_marks_held(const file_frames *file, const record *r);
/* How many frames have begun by then. */
uint32_t frames_begun(const file_frames *file, uint64_t time_ns);
/* Whether a record is still open when more than a pipeline's depth of frames have begun after that one. */
int frames_are_outlasted(const file_frames *file, size_t index, const record *r);
/* Whether more than a pipeline's depth of frames begin while it is open, unless its own tag makes it a frame. */
int frames_are_spanned(const frames *f, uint32_t file, const record *r);
/* The frames that such a record lasts through. */
frame_span frames_spanned(const file_frames *file, const record *r);
void frames_free(frames *f);

#endif
