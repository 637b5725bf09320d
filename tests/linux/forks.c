/* A forked child may use and release all that it inherits, and its parent loses nothing by that. */
#include "records.h"
#include "seccomp.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>

static struct {
    pmctrace *tracer;
    pmctrace_bracket bracket;
    pmctrace_capture *capture;
} inherited;

static void use_the_parents_tracer(void) {
    pmctrace *tracer = inherited.tracer, *own;
    pmctrace_sample sample;
    CHECK_STATUS(finish(tracer, inherited.bracket).status, OFF);
    CHECK_STATUS(status_of(tracer, empty_bracket(tracer, 0)), OFF);
    CHECK_EQ(pmctrace_drain_samples(tracer, &sample, 1), 0);
    CHECK(pmctrace_flush(tracer, PMCTRACE_FOREVER) != PMCTRACE_PENDING);
    drain_all(tracer);
    totals_of(tracer);

    /* Its mappings may land where the parent's were, which free must therefore not unmap. */
    own = start_with((pmctrace_config){.counters = "page-faults", .sample_hz = 1000});
    CHECK_FAULTS(measure_faults(own, 30).counters[0], 30);
    CHECK_STATUS(status_of(tracer, empty_bracket(tracer, 0)), OFF);
    pmctrace_free(tracer);
    CHECK_FAULTS(measure_faults(own, 31).counters[0], 31);
    CHECK_EQ(measure_faults(own, 0).has_cpu_time, 1);
    pmctrace_drain_samples(own, &sample, 1);
    pmctrace_free(own);
}

static void a_forked_child_is_off_and_leaves_the_parent_counting(void) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "page-faults", .sample_hz = 1000});
    pmctrace_sample sample;
    inherited.tracer = tracer;
    inherited.bracket = pmctrace_begin(tracer, "across the fork");
    burn(5 * MS);
    in_child(use_the_parents_tracer);
    CHECK_STATUS(finish(tracer, inherited.bracket).status, OK);
    CHECK_RANGE(measure_faults(tracer, 500).counters[0], 500, SANITIZED ? 800 : 505); /* the slot is copy-on-write */
    while (pmctrace_drain_samples(tracer, &sample, 1)) continue;
    burn(30 * MS);
    CHECK_EQ(pmctrace_drain_samples(tracer, &sample, 1), 1);
    pmctrace_free(tracer);
}

static void leave_all(void) {}

static void after_a_fork_the_ring_adds_no_fault_to_a_count(void) {
    pmctrace *tracer = start("page-faults");
    pmctrace_bracket frame;
    empty_bracket(tracer, 0);
    in_child(leave_all);
    measure_faults(tracer, 0);
    frame = pmctrace_begin(tracer, "frame");
    for (int i = 0; i < 4096; i++) empty_bracket(tracer, 0);
    if (SANITIZED) check_skip("a sanitizer takes page faults of its own");
    else CHECK_RANGE(finish(tracer, frame).counters[0], 0, 5); /* the ring has 88 pages */
    pmctrace_free(tracer);
}

static void a_child_is_off_where_the_kernel_cannot_wipe_a_page_on_fork(void) {
    refuse_call(SYS_madvise, EINVAL);
    inherited.tracer = start("page-faults");
    inherited.bracket = pmctrace_begin(inherited.tracer, "across the fork");
    in_child(use_the_parents_tracer);
    CHECK_STATUS(finish(inherited.tracer, inherited.bracket).status, OK);
    pmctrace_free(inherited.tracer);
}

static int holder_may_end;

static void *hold_locks(void *tracer) {
    char name[PMCTRACE_MAX_NAME];
    while (!flag_is_set(&holder_may_end)) {
        pmctrace_intern(tracer, "label");
        empty_bracket(tracer, 0);
        pmctrace_thread_name(tracer, 1, name);
        drain_all(tracer);
    }
    return NULL;
}

static void call_what_locks(void) {
    pmctrace_intern(inherited.tracer, "label");
    pmctrace_name_thread(inherited.tracer, "child");
    drain_all(inherited.tracer);
    CHECK_STATUS(status_of(inherited.tracer, empty_bracket(inherited.tracer, 0)), OFF);
    pmctrace_free(inherited.tracer);
}

static void a_child_does_not_hang_on_a_lock_that_was_held_at_the_fork(void) {
    pthread_t holder;
    if (SANITIZED) {
        check_skip("a sanitizer's own locks may be held at the fork");
        return;
    }
    inherited.tracer = start("none");
    holder = spawn(hold_locks, inherited.tracer);
    for (int i = 0; i < 40 && !check_state.failures; i++) in_child(call_what_locks);
    set_flag(&holder_may_end);
    join(holder);
    pmctrace_free(inherited.tracer);
}

static size_t inheritable_descriptors(void) {
    int numbers[64];
    size_t count = 0;
    for (size_t i = list_descriptors(numbers, COUNT(numbers)); i-- > 0;) count += fcntl(numbers[i], F_GETFD) == 0;
    return count;
}

static void no_descriptor_passes_to_another_program(void) {
    size_t before = inheritable_descriptors();
    pmctrace *tracer =
        record_to("run.pmc", (pmctrace_config){.counters = "page-faults,minor-faults", .sample_hz = 100});
    pmctrace_capture *capture = pmctrace_capture_open(NULL, "other.pmc", NULL);
    empty_bracket(tracer, 0);
    CHECK_EQ(inheritable_descriptors(), before);
    pmctrace_capture_close(capture, NULL);
    pmctrace_free(tracer);
}

/* ---- Captures and recordings ---- */

static void free_tracer(void) { pmctrace_free(inherited.tracer); }

static void close_and_free(void) {
    pmctrace_capture_close(inherited.capture, NULL);
    pmctrace_free(inherited.tracer);
}

static void write_and_close(void) {
    pmctrace_result result = {.id = 1, .label = "the child's"};
    for (int i = 0; i < 10000; i++) pmctrace_capture_write(inherited.capture, &result, 1);
    pmctrace_capture_flush(inherited.capture);
    pmctrace_capture_close(inherited.capture, NULL);
}

static void check_numbered(size_t count) {
    CHECK_STATUS(keep_captured("run.pmc"), OK);
    CHECK_EQ(record_count, count);
    for (size_t i = 0; i < record_count; i++) CHECK_EQ(records[i].tag, i);
}

static void a_child_writes_nothing_to_its_parents_capture(void) {
    static void (*const farewells[])(void) = {leave_all, close_and_free, write_and_close};
    for (int has_tracer = 0; has_tracer <= 1; has_tracer++) {
        pmctrace_result result;
        uint64_t count = 0;
        inherited.tracer = start("none");
        inherited.capture = pmctrace_capture_open(has_tracer ? inherited.tracer : NULL, "run.pmc", NULL);
        for (size_t i = 0; i <= COUNT(farewells); i++) {
            for (int step = 0; step < 100; step++) {
                result = result_of(inherited.tracer, empty_bracket(inherited.tracer, count++));
                pmctrace_capture_write(inherited.capture, &result, 1);
            }
            if (i < COUNT(farewells)) CHECK_EQ(exit_status_of(farewells[i]), 0);
        }
        CHECK_STATUS(pmctrace_capture_close(inherited.capture, NULL), OK);
        check_numbered(count);
        pmctrace_free(inherited.tracer);
    }
}

static void push_and_finish(void) {
    push_many("the child's", 100);
    pmctrace_pause(inherited.tracer);
    pmctrace_switch_fiber(inherited.tracer, &inherited);
    pmctrace_recorded_rows(inherited.tracer, NULL, 0);
    pmctrace_finish(inherited.tracer, NULL);
}

static void record_its_own(void) {
    record_to("child.pmc", (pmctrace_config){.counters = "page-faults"});
    push_many("the child's", 100);
}

static void a_child_leaves_its_parents_recording_whole(void) {
    static void (*const farewells[])(void) = {leave_all, free_tracer, push_and_finish, record_its_own};
    uint64_t count = 0;
    if (SANITIZED) {
        check_skip("a sanitizer's own locks may be held at the fork");
        return;
    }
    inherited.tracer = record_to("run.pmc", (pmctrace_config){.counters = "page-faults", .sample_hz = 1000});
    for (size_t round = 0; round < 10 * COUNT(farewells); round++) {
        for (int step = 0; step < 1000; step++) empty_bracket(inherited.tracer, count++);
        CHECK_EQ(exit_status_of(farewells[round % COUNT(farewells)]), 0);
    }
    CHECK_STATUS(pmctrace_finish(inherited.tracer, NULL), OK);
    check_numbered(count);
    CHECK_STATUS(keep_captured("child.pmc"), OK);
    CHECK_EQ(ok_records("the child's"), 100);
    pmctrace_free(inherited.tracer);
}

static int scan_us, is_scanning;

/* The library asks for a new module's path while the loader lists them, under the loader's lock. */
char *realpath(const char *path, char *out) {
    (void)path, (void)out;
    if (!flag_is_set(&scan_us)) return NULL;
    set_flag(&is_scanning);
    usleep((useconds_t)flag_is_set(&scan_us));
    return NULL;
}

static int count_module(struct dl_phdr_info *module, size_t size, void *count) {
    (void)module, (void)size;
    ++*(int *)count;
    return 0;
}

/* As a C++ exception does. */
static void list_the_modules(void) {
    int count = 0;
    alarm(10);
    dl_iterate_phdr(count_module, &count);
    CHECK(count > 0);
}

static void fork_during_a_scan(int microseconds, void (*child)(void)) {
    if (SANITIZED) {
        check_skip("a sanitizer's own locks may be held at the fork");
        return;
    }
    record_to("run.pmc", (pmctrace_config){.counters = "none", .sample_hz = 1000});
    push_many("sampled", 1);
    __atomic_store_n(&scan_us, microseconds, __ATOMIC_RELEASE);
    REQUIRE(dlopen("libm.so.6", RTLD_NOW));
    for (int waited = 0; !flag_is_set(&is_scanning) && waited < HANG_SECONDS * 1000; waited++) burn(MS);
    CHECK(flag_is_set(&is_scanning));
    in_child(child);
}

static void a_child_forked_while_the_recorder_scans_the_modules_can_list_them(void) {
    fork_during_a_scan(30000, list_the_modules);
}

/* It may be waiting for a lock that one of the program's own fork handlers has taken. */
static void a_scan_that_never_ends_does_not_hang_a_fork(void) {
    fork_during_a_scan(2 * HANG_SECONDS * 1000000, leave_all);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(a_forked_child_is_off_and_leaves_the_parent_counting);
    RUN_FORKED(a_child_is_off_where_the_kernel_cannot_wipe_a_page_on_fork);
    RUN(a_child_does_not_hang_on_a_lock_that_was_held_at_the_fork);
    RUN(no_descriptor_passes_to_another_program);
    RUN(a_child_writes_nothing_to_its_parents_capture);
    RUN(a_child_leaves_its_parents_recording_whole);
    RUN_FORKED(a_child_forked_while_the_recorder_scans_the_modules_can_list_them);
    RUN_FORKED(a_scan_that_never_ends_does_not_hang_a_fork);
    RUN(after_a_fork_the_ring_adds_no_fault_to_a_count);
    return check_finish();
}
