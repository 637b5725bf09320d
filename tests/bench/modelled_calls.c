/* Counts the system calls of begin and of end in the Windows build, by running them one instruction at a time.
   TraceEvent is one, and QueryPerformanceCounter is none, as on Windows; any other goes through a stub in ntdll. */
#include "imports.h"
#include <string.h>

enum { TRAP_FLAG = 0x100 };

static ULONG(WINAPI *model_trace_event)(TRACEHANDLE, EVENT_TRACE_HEADER *);
static BOOL(WINAPI *model_counter)(LARGE_INTEGER *);
static void *volatile stepped_thread;
static volatile int calls;

/* GetCurrentThreadId is the model's, and may make system calls of its own. */
static void *this_thread(void) {
    void *environment_block;
    __asm__("mov %%gs:0x30, %0" : "=r"(environment_block));
    return environment_block;
}

static ULONG WINAPI count_marker(TRACEHANDLE session, EVENT_TRACE_HEADER *marker) {
    if (this_thread() != stepped_thread) return model_trace_event(session, marker);
    calls++;
    return ERROR_SUCCESS;
}

static BOOL WINAPI read_clock(LARGE_INTEGER *out) {
    if (this_thread() != stepped_thread) return model_counter(out);
    out->QuadPart = 0;
    return TRUE;
}

/* Every stub begins "mov r10, rcx; mov eax, NUMBER". Stepping ends there, so a count above one is a lower bound. */
static LONG WINAPI on_step(EXCEPTION_POINTERS *exception) {
    CONTEXT *context = exception->ContextRecord;
    if (exception->ExceptionRecord->ExceptionCode != EXCEPTION_SINGLE_STEP) return EXCEPTION_CONTINUE_SEARCH;
    context->EFlags &= ~(DWORD)TRAP_FLAG;
    if (!memcmp((void *)context->Rip, "\x4C\x8B\xD1\xB8", 4)) calls++;
    else if (stepped_thread) context->EFlags |= TRAP_FLAG;
    return EXCEPTION_CONTINUE_EXECUTION;
}

static void start_stepping(void) {
    calls = 0;
    stepped_thread = this_thread();
    __asm__ volatile("pushfq; orq %0, (%%rsp); popfq" : : "i"(TRAP_FLAG) : "memory");
}

static bench_pair stop_stepping(void) {
    stepped_thread = NULL;
    return bench_exact(calls, 0);
}

int main(void) {
    pmctrace *tracer = start_tracer(NULL, 0);
    pmctrace_bracket bracket;
    bench_pair in_begin, in_end;
    require_ok(tracer, run_brackets(tracer, 1));
    model_trace_event = __imp_TraceEvent;
    model_counter = __imp_QueryPerformanceCounter;
    __imp_TraceEvent = count_marker;
    __imp_QueryPerformanceCounter = read_clock;
    AddVectoredExceptionHandler(1, on_step);

    start_stepping();
    SwitchToThread();
    bench_require(stop_stepping().figure == 1, "to see a system call that is known to be one");
    start_stepping();
    bracket = pmctrace_begin(tracer, "stepped");
    in_begin = stop_stepping();
    start_stepping();
    pmctrace_end(tracer, bracket);
    in_end = stop_stepping();

    bench_row("Windows build: system calls in begin", NULL, "", in_begin, BENCH_FIGURE_EXACTLY, 1);
    bench_row("Windows build: system calls in end", NULL, "", in_end, BENCH_FIGURE_EXACTLY, 1);
    pmctrace_free(tracer);
    return 0;
}
