/* Imports are called through these pointers, which the ETW model defines, so a benchmark can step in front of it. */
#ifndef IMPORTS_H
#define IMPORTS_H

#include "brackets.h"
#include "../windows/model/model.h"
#include <evntrace.h>
#include <evntcons.h>

extern ULONG(WINAPI *volatile __imp_TraceEvent)(TRACEHANDLE, EVENT_TRACE_HEADER *);
extern TRACEHANDLE(WINAPI *volatile __imp_OpenTraceW)(EVENT_TRACE_LOGFILEW *);
extern FARPROC(WINAPI *volatile __imp_GetProcAddress)(HMODULE, const char *);
extern BOOL(WINAPI *volatile __imp_QueryPerformanceCounter)(LARGE_INTEGER *);

#endif
