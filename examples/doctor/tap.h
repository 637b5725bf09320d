/* Windows: copies the events that the library gets from ETW. library.c sends four of the library's calls through here. */
#ifndef TAP_H
#define TAP_H

#include "events.h"

#include <windows.h>
#include <evntrace.h>
#include <evntcons.h>

/* Forgets all, and copies the events of the sessions that open from now on. Call both while no tracer runs. */
void tap_start(void);
void tap_stop(void);

/* How many sessions have opened since tap_start. */
uint32_t tap_sessions(void);
/* The latest of them, once it has stopped. It lasts until tap_stop. */
event_log tap_latest_session(void);
/* The switches and system calls of all of them between two times; SIZE_MAX if the log was full. */
size_t tap_count_between(uint64_t from, uint64_t to);
/* The time on the events' clock. */
uint64_t tap_now(void);

TRACEHANDLE tap_open_trace(EVENT_TRACE_LOGFILEW *logfile);
ULONG tap_control_trace(TRACEHANDLE handle, const WCHAR *name, EVENT_TRACE_PROPERTIES *properties, ULONG operation);
ULONG tap_set_information(TRACEHANDLE handle, TRACE_INFO_CLASS information_class, void *data, ULONG size);
ULONG tap_trace_event(TRACEHANDLE handle, EVENT_TRACE_HEADER *marker);

#endif /* TAP_H */
