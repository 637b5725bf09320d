/* With PMCTRACE_DISABLE, this must compile to the same instructions with BRACKETS as without. */
#include "pmctrace.h"

void work(void);
void update(pmctrace *tracer, const char *label, uint64_t frame);

void update(pmctrace *tracer, const char *label, uint64_t frame) {
#ifdef BRACKETS
#ifdef __cplusplus
    PMCTRACE_SCOPE(tracer, "scope");
    PMCTRACE_ZONE("zone");
#endif
    pmctrace_bracket outer = pmctrace_begin(tracer, "outer");
    pmctrace_bracket inner = pmctrace_begin(tracer, label);
    pmctrace_push(label);
    pmctrace_switch_fiber(pmctrace_default(), label);
    pmctrace_pause(tracer);
    work();
    pmctrace_resume(tracer);
    pmctrace_plot(label, 0.5);
    pmctrace_message(label);
    pmctrace_frame();
    pmctrace_pop();
    pmctrace_pop_with(frame, 1);
    pmctrace_end(tracer, inner);
    pmctrace_end_with(tracer, outer, frame, 100);
#else
    (void)tracer, (void)label, (void)frame;
    work();
#endif
    work();
}
