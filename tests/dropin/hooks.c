/* Built with -finstrument-functions, implementation and all, as C or C++. Its hooks bracket every function, with no
   guard of their own. The exit status is 0 if the results are those of the program's own calls, and no others. */
#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"

#define UNHOOKED __attribute__((no_instrument_function))

#ifdef __cplusplus
extern "C" {
#endif
UNHOOKED void __cyg_profile_func_enter(void *function, void *caller) {
    (void)function, (void)caller;
    pmctrace_push("call");
}

UNHOOKED void __cyg_profile_func_exit(void *function, void *caller) {
    (void)function, (void)caller;
    pmctrace_pop();
}
#ifdef __cplusplus
}
#endif

static void leaf(void) {
#ifdef __cplusplus
    PMCTRACE_SCOPE(pmctrace_default(), "scope");
    PMCTRACE_ZONE("zone");
#else
    pmctrace_end(pmctrace_default(), pmctrace_begin(pmctrace_default(), "scope"));
    pmctrace_push("zone");
    pmctrace_pop();
#endif
}

static void update(void) {
    leaf();
    leaf();
}

UNHOOKED int main(void) {
    enum { FRAMES = 100, BRACKETS_IN_A_FRAME = 1 + 2 * 3 };
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    pmctrace_totals totals;
    config.counters = "none";
    pmctrace *tracer = pmctrace_record(&config, NULL, NULL);
    for (int frame = 0; frame < FRAMES; frame++) update();
    if (pmctrace_finish(tracer, NULL) != PMCTRACE_OK) return 1;
    pmctrace_get_totals(tracer, &totals);
    pmctrace_free(tracer);
    if (totals.results[PMCTRACE_LIMIT] || totals.results[PMCTRACE_MISUSE]) return 2;
    return totals.results[PMCTRACE_OK] == FRAMES * BRACKETS_IN_A_FRAME ? 0 : 3;
}
