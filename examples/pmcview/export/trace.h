/* The Trace Event format of Perfetto and chrome://tracing. Each file is a process. */
#ifndef PMCVIEW_TRACE_H
#define PMCVIEW_TRACE_H

#include "../capture/input.h"
#include "../base/output.h"

void trace_write(output *out, input *in);

#endif
