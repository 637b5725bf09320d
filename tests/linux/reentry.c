/* Brackets inside code that the library itself may call: the host's allocator, and its wrapper of system calls. */
#include "records.h"
#include "spy.h"

typedef enum hook_kind { GUARDED, UNGUARDED, UNDER_A_LOCK, PUSHED } hook_kind;

static pmctrace *volatile hooked;
static volatile hook_kind kind;
static uint64_t outcomes[PMCTRACE_OFF + 1];
static __thread volatile int is_inside;

static void count_bracket(const char *label) {
    pmctrace *tracer = hooked;
    __atomic_fetch_add(&outcomes[finish(tracer, pmctrace_begin(tracer, label)).status], 1, __ATOMIC_RELAXED);
}

static void allocator_hook(void) {
    static pthread_mutex_t heap_lock = PTHREAD_MUTEX_INITIALIZER;
    if (kind == PUSHED) push_many("malloc", 1);
    if (!hooked || kind == PUSHED || (kind == GUARDED && is_inside)) return;
    is_inside = 1;
    if (kind == UNDER_A_LOCK) pthread_mutex_lock(&heap_lock);
    count_bracket("malloc");
    if (kind == UNDER_A_LOCK) pthread_mutex_unlock(&heap_lock);
    is_inside = 0;
}

void *__libc_malloc(size_t size), *__libc_calloc(size_t count, size_t size), *__libc_realloc(void *old, size_t size);
void __libc_free(void *block);

void *malloc(size_t size) { return allocator_hook(), __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return allocator_hook(), __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return allocator_hook(), __libc_realloc(old, size); }
void free(void *block) { allocator_hook(), __libc_free(block); }

static void *allocate(void *unused) {
    void *volatile block = malloc(100);
    free(block);
    return unused;
}

static void hook(pmctrace *tracer) {
    memset(outcomes, 0, sizeof outcomes);
    hooked = tracer;
}

/* Each bracket of the hook was OK, or else refused as re-entry and reported. */
static void unhook_and_account(void) {
    pmctrace *tracer = hooked;
    hooked = NULL;
    CHECK_EQ(outcomes[PMCTRACE_PARTIAL] + outcomes[PMCTRACE_MISUSE] + outcomes[PMCTRACE_OFF], 0);
    CHECK_EQ(totals_of(tracer).causes[PMCTRACE_CAUSE_REENTERED], outcomes[PMCTRACE_LIMIT]);
    pmctrace_stop(tracer);
    keep_drained(tracer);
    CHECK_EQ(brackets_with(PMCTRACE_CAUSE_REENTERED), outcomes[PMCTRACE_LIMIT]);
    CHECK_EQ(ok_records(NULL), outcomes[PMCTRACE_OK]);
    pmctrace_free(tracer);
}

static void *bracket_first(void *unused) {
    count_bracket("frame");
    return unused;
}

static void a_threads_first_bracket_may_be_in_or_around_the_allocator(void) {
    for (kind = GUARDED; kind < PUSHED; kind++) {
        hook(start_with((pmctrace_config){.counters = "page-faults", .max_threads = 2, .sample_hz = 1000}));
        for (int i = 0; i < 6; i++) join(spawn(i % 2 ? allocate : bracket_first, NULL));
        CHECK(outcomes[PMCTRACE_OK] >= 9);
        CHECK_EQ(outcomes[PMCTRACE_LIMIT], 0);
        unhook_and_account();
    }
}

/* On a thread that has not bracketed yet, so that each allocation could become its first bracket. */
static void *make_one_call(void *which) {
    static char label[100000];
    pmctrace *tracer = hooked;
    pmctrace_sample samples[64];
    pmctrace_capture *capture;
    switch (*(int *)which) {
    case 0: pmctrace_intern(tracer, memset(label, 'x', sizeof label - 1)); break;
    case 1: pmctrace_name_thread(tracer, "worker"); break;
    case 2: pmctrace_drain_samples(tracer, samples, COUNT(samples)); break;
    case 3: pmctrace_summary_free(pmctrace_summary_create(tracer)); break;
    case 4: pmctrace_switch_fiber(tracer, which); break;
    case 5: pmctrace_free(start("page-faults")); break;
    default:
        capture = pmctrace_capture_open(tracer, "run.pmc", NULL);
        pmctrace_capture_write(capture, NULL, 0);
        pmctrace_capture_close(capture, NULL);
    }
    return NULL;
}

static void no_call_allocates_in_a_way_that_hangs_a_bracket(void) {
    for (kind = GUARDED; kind < PUSHED; kind++) {
        hook(start_with((pmctrace_config){.counters = "page-faults", .sample_hz = 4000}));
        for (int which = 0; which <= 6; which++) {
            count_bracket("sampled");
            burn(2 * MS);
            join(spawn(make_one_call, &which));
        }
        CHECK(outcomes[PMCTRACE_OK] > 7);
        unhook_and_account();
    }
}

/* The recorder's own thread allocates too, and so do record, finish and free. */
static void an_allocator_may_push_through_a_whole_recording(void) {
    pmctrace *tracer;
    kind = PUSHED;
    tracer = record_to("run.pmc", (pmctrace_config){.counters = "page-faults", .sample_hz = 1000});
    for (int i = 0; i < 20; i++) {
        pmctrace_push("frame");
        join(spawn(allocate, NULL));
        burn(MS);
        pmctrace_pop();
    }
    CHECK_STATUS(pmctrace_finish(tracer, NULL), OK);
    pmctrace_free(tracer);
    CHECK_STATUS(keep_captured("run.pmc"), OK);
    CHECK_EQ(ok_records("frame"), 20);
    CHECK(ok_records("malloc") >= 40);
}

static void bracket_the_call(long number) {
    (void)number;
    if (!hooked || is_inside) return;
    is_inside = 1;
    count_bracket("syscall");
    is_inside = 0;
}

static void a_bracket_inside_a_first_bracket_is_refused_and_counted(void) {
    kind = PUSHED; /* with no recorder, which keeps the allocator out of it */
    hook(start("none"));
    spy = bracket_the_call;
    count_bracket("frame");
    spy = NULL;
    CHECK(outcomes[PMCTRACE_OK] > 0);
    CHECK(outcomes[PMCTRACE_LIMIT] > 0);
    unhook_and_account();
    CHECK_EQ(ok_records("frame"), 1);
    CHECK_OUTCOME(gap_of(PMCTRACE_CAUSE_REENTERED), LIMIT, REENTERED);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN_FORKED(a_threads_first_bracket_may_be_in_or_around_the_allocator);
    RUN_FORKED(no_call_allocates_in_a_way_that_hangs_a_bracket);
    RUN_FORKED(an_allocator_may_push_through_a_whole_recording);
    RUN_FORKED(a_bracket_inside_a_first_bracket_is_refused_and_counted);
    return check_finish();
}
