/* The Trace Event format of Perfetto and chrome://tracing. Each file is a process. */
#ifndef PMCVIEW_TRACE_H
#define PMCVIEW_TRACE_H

#include "../base/output.h"
#include "../capture/input.h"

void trace_write(output *out, input *in);

#endif
