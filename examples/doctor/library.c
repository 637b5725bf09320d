/* The library as it ships. On Windows its calls to ETW pass through the tap, which changes none of them. */
#ifdef _WIN32
#include "tap.h"
#define OpenTraceW tap_open_trace
#define ControlTraceW tap_control_trace
#define TraceSetInformation tap_set_information
#define TraceEvent tap_trace_event
#endif

#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"
