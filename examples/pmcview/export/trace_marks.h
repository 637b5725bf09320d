/* A trace's plots, messages and marked frames. */
#ifndef PMCVIEW_TRACE_MARKS_H
#define PMCVIEW_TRACE_MARKS_H

#include "../base/output.h"
#include "../capture/input.h"

/* Call it after a whole pass. It writes a comma before each event. */
void trace_write_marks(output *out, input *in);

#endif
