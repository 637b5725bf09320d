/* What the library takes from its host: memory, allocations, system calls, and never errno. */
#include "seccomp.h"
#include "heap.h"
#include <signal.h>

/* ---- System calls, counted by the kernel: each one of a watched thread becomes a SIGSYS ---- */

static volatile sig_atomic_t trapped;
static struct {
    pmctrace *tracer;
    int calls, done;
    size_t allocations;
} watched;

static void count_call(int signal_number) {
    (void)signal_number;
    trapped++;
}

static void *bracket_under_watch(void *allowed_call) {
    pmctrace *tracer = watched.tracer;
    size_t heap_before;
    empty_bracket(tracer, 0);
    heap_before = heap_calls();
    if (allowed_call) filter_calls(SYS_read, SYS_ioctl, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    /* A bracket that was long, as one that is preempted is, asks getrusage whether it missed a switch. */
    else filter_calls(SYS_rt_sigreturn, SYS_getrusage, SECCOMP_RET_ALLOW, SECCOMP_RET_TRAP);
    for (int i = 0; i < 10000; i++) {
        pmctrace_bracket outer = pmctrace_begin(tracer, "outer"), inner = pmctrace_begin(tracer, "inner");
        pmctrace_end(tracer, i % 2 ? outer : inner);
        pmctrace_end_with(tracer, i % 2 ? inner : outer, 1, 2);
    }
    if (!allowed_call) syscall(SYS_getppid); /* shows that the count works */
    watched.calls = trapped;
    watched.allocations = heap_calls() - heap_before;
    set_flag(&watched.done);
    for (;;) __asm__ volatile(""); /* even to exit is a system call */
    return NULL;
}

static void watch(pmctrace_config config, int may_read) {
    signal(SIGSYS, count_call);
    watched.tracer = start_with(config);
    spawn(bracket_under_watch, may_read ? &watched : NULL);
    await_flag(&watched.done);
    CHECK_EQ(watched.calls, !may_read);
    CHECK_EQ(watched.allocations, 0);
    CHECK_EQ(totals_of(watched.tracer).results[PMCTRACE_OK], 20001);
}

static void none_makes_no_system_call_or_allocation(void) { watch((pmctrace_config){.counters = "none"}, 0); }

static void sampling_adds_no_system_call_or_allocation(void) {
    watch((pmctrace_config){.counters = "none", .sample_hz = 8000}, 0);
}

static void software_counters_call_nothing_but_read_and_ioctl(void) {
    watch((pmctrace_config){.counters = "page-faults,task-clock"}, 1);
}

static void begin_and_end_usually_read_once_each(void) {
    pmctrace *tracer = start("page-faults,task-clock");
    long before, probe;
    empty_bracket(tracer, 0);
    if (access("/proc/self/io", R_OK) != 0) {
        check_skip("this kernel does not count a process's reads");
    } else {
        probe = number_in("/proc/self/io", "syscr:");
        before = number_in("/proc/self/io", "syscr:");
        for (uint64_t i = 0; i < 1000; i++) empty_bracket(tracer, i);
        CHECK_RANGE(number_in("/proc/self/io", "syscr:") - before - (before - probe), 2000, 2500);
    }
    pmctrace_free(tracer);
}

/* ---- Memory ---- */

static void a_thread_takes_at_most_a_megabyte(void) {
    static const pmctrace_config configs[] = {
        {.counters = "none"},
        {.counters = "page-faults,minor-faults", .sample_hz = 1000},
    };
    for (size_t i = 0; i < COUNT(configs); i++) {
        pmctrace *tracer = start_with(configs[i]);
        size_t heap = heap_bytes(), resident = resident_bytes();
        guest guests[32];
        for (size_t g = 0; g < COUNT(guests); g++) invite(&guests[g], tracer, 0);
        CHECK_RANGE((heap_bytes() - heap) / COUNT(guests), 0, 1000000);
        CHECK(resident_bytes() < resident + COUNT(guests) * 1000000);
        for (size_t g = 0; g < COUNT(guests); g++) dismiss(&guests[g]);
        pmctrace_free(tracer);
    }
}

static void nothing_grows_after_the_first_bracket(void) {
    pmctrace *tracer = start("none");
    pmctrace_ticket ticket = empty_bracket(tracer, 0);
    size_t calls = heap_calls(), descriptors = open_descriptors(), mappings = mappings_of("");
    for (uint64_t i = 0; i < 1000000; i++) {
        ticket = empty_bracket(tracer, i);
        if (i % 10000 == 0) drain_all(tracer);
    }
    CHECK_STATUS(status_of(tracer, ticket), OK);
    CHECK_EQ(heap_calls(), calls);
    CHECK_EQ(open_descriptors(), descriptors);
    CHECK_EQ(mappings_of(""), mappings);
    pmctrace_free(tracer);
}

/* ---- errno: a bracket often stands between a call and the test of its error ---- */

static void *bracket_between_call_and_test(void *tracer) {
    pmctrace_ticket ticket;
    errno = EDOM;
    ticket = empty_bracket(tracer, 0);
    status_of(tracer, ticket);
    return errno == EDOM ? tracer : NULL;
}

static void errno_survives_a_bracket(void) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "page-faults", .max_threads = 1});
    for (int i = 0; i < 6; i++) { /* the first thread, successors of the dead, then one too many */
        void *kept;
        if (i == 5) CHECK(bracket_between_call_and_test(tracer) != NULL);
        pthread_join(spawn(bracket_between_call_and_test, tracer), &kept);
        CHECK(kept != NULL);
    }
    pmctrace_free(tracer);

    tracer = start("none");
    refuse_call(SYS_perf_event_open, EPERM);
    CHECK(bracket_between_call_and_test(tracer) != NULL);
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN_FORKED(none_makes_no_system_call_or_allocation);
    RUN_FORKED(sampling_adds_no_system_call_or_allocation);
    RUN_FORKED(software_counters_call_nothing_but_read_and_ioctl);
    RUN(begin_and_end_usually_read_once_each);
    RUN(a_thread_takes_at_most_a_megabyte);
    RUN(nothing_grows_after_the_first_bracket);
    RUN_FORKED(errno_survives_a_bracket);
    return check_finish();
}
