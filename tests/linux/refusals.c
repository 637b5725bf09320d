/* The system says no: seccomp, limits on descriptors and locked memory, no memory, no privilege. */
#include "seccomp.h"
#include "heap.h"
#include "records.h"
#include <fcntl.h>

/* Leaves room for that many more descriptors. */
static void allow_descriptors(int spare) {
    int lowest_free = dup(STDOUT_FILENO);
    REQUIRE(lowest_free >= 0 && close(lowest_free) == 0);
    set_limit(RLIMIT_NOFILE, (rlim_t)lowest_free + (rlim_t)spare);
}

/* The library moves what it keeps to the upper half of the table. This leaves it that many numbers there. */
static void leave_high_descriptors(int spare) {
    set_limit(RLIMIT_NOFILE, 1024);
    for (int number = 512; number < 1024; number++)
        if (fcntl(number, F_GETFD) < 0 && spare-- <= 0) REQUIRE(dup2(STDOUT_FILENO, number) == number);
}

static void check_sandbox(uint32_t code) {
    size_t descriptors = open_descriptors();
    pmctrace_error error;
    pmctrace_result result;
    pmctrace *tracer;
    refuse_call(SYS_perf_event_open, code);
    error = refusal_of("cycles | page-faults");
    CHECK_STATUS(error.status, NO_PERMISSION);
    CHECK_EQ(error.os_code, code);
    CHECK_CONTAINS(error.message, "seccomp");
    CHECK_EQ(open_descriptors(), descriptors);
    CHECK_EQ(heap_bytes(), 0);
    CHECK_EQ(pmctrace_list_counters(NULL, 0, &error), 0);
    CHECK_STATUS(error.status, NO_PERMISSION);

    tracer = pmctrace_start(&(pmctrace_config){.counters = "page-faults | none", .sample_hz = 1000}, &error);
    CHECK_STATUS(error.status, OK);
    CHECK_CONTAINS(error.message, "seccomp");
    CHECK_EQ(pmctrace_sample_hz(tracer), 0);
    result = measure_faults(tracer, 10);
    CHECK_STATUS(result.status, OK);
    CHECK(result.wall_ns > 0);
    CHECK_EQ(result.has_cpu_time, 0);
    CHECK_EQ(result.cpu_ns, 0);
    CHECK_EQ(result.context_switches, 0);
    pmctrace_free(tracer);
}

static void seccomp_eperm_is_explained_and_none_still_works(void) { check_sandbox(EPERM); }
static void seccomp_enosys_is_explained_and_none_still_works(void) { check_sandbox(ENOSYS); }

static void without_perf_events_dead_threads_still_make_room(void) {
    pmctrace *tracer;
    refuse_call(SYS_perf_event_open, EPERM);
    tracer = start_with((pmctrace_config){.counters = "none", .max_threads = 2});
    for (int i = 0; i < 300; i++) {
        guest passer;
        invite(&passer, tracer, 0);
        dismiss(&passer);
        CHECK_STATUS(passer.result.status, OK);
    }
    pmctrace_free(tracer);
}

static void a_sandbox_entered_after_start_costs_only_new_threads(void) {
    pmctrace *tracer = start("page-faults");
    guest sandboxed;
    empty_bracket(tracer, 0);
    refuse_call(SYS_perf_event_open, EPERM);
    invite(&sandboxed, tracer, 5);
    dismiss(&sandboxed);
    CHECK_OUTCOME(sandboxed.result, LIMIT, NO_RESOURCES);
    CHECK_FAULTS(measure_faults(tracer, 5).counters[0], 5);
    pmctrace_free(tracer);
}

static void a_failed_read_is_never_ok_and_leaves_errno_alone(void) {
    pmctrace *tracer = start("page-faults");
    pmctrace_bracket bracket = pmctrace_begin(tracer, "unreadable");
    pmctrace_result result;
    fault(5);
    refuse_call(SYS_read, EIO);
    errno = EDOM;
    result = finish(tracer, bracket);
    CHECK_STATUS(result.status, PARTIAL);
    CHECK(counts_are_zero(&result));
    CHECK_STATUS(status_of(tracer, empty_bracket(tracer, 0)), PARTIAL);
    CHECK_EQ(errno, EDOM);
    pmctrace_free(tracer);
}

static void start_says_when_descriptors_run_out(void) {
    size_t descriptors = open_descriptors();
    for (int spare = 0; spare < 2; spare++) {
        pmctrace_error error;
        allow_descriptors(spare);
        error = refusal_of("page-faults,minor-faults");
        CHECK_EQ(error.os_code, EMFILE);
        CHECK_CONTAINS(error.message, "ulimit -n");
        set_limit(RLIMIT_NOFILE, 1024);
        CHECK_EQ(open_descriptors(), descriptors);
    }
}

static void a_thread_without_descriptors_is_limit_and_the_rest_go_on(void) {
    pmctrace *tracer = start("page-faults,minor-faults");
    guest guests[3];
    size_t descriptors;
    empty_bracket(tracer, 0);
    descriptors = open_descriptors();
    for (int spare = 0; spare < 2; spare++) {
        allow_descriptors(spare);
        invite(&guests[spare], tracer, 5);
        CHECK_OUTCOME(guests[spare].result, LIMIT, NO_RESOURCES);
        CHECK_FAULTS(measure_faults(tracer, 5).counters[0], 5);
        set_limit(RLIMIT_NOFILE, 1024);
        CHECK_EQ(open_descriptors(), descriptors);
    }
    leave_high_descriptors(2); /* the event behind CPU time lives on in its mapping, and needs none */
    invite(&guests[2], tracer, 5);
    CHECK_STATUS(guests[2].result.status, OK);
    CHECK_FAULTS(guests[2].result.counters[0], 5);
    CHECK_EQ(guests[2].result.has_cpu_time, 1);
    for (size_t i = 0; i < COUNT(guests); i++) dismiss(&guests[i]);
    pmctrace_free(tracer);
}

static void a_thread_with_no_descriptor_to_sample_counts_and_the_capture_says_so(void) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "page-faults", .sample_hz = 10});
    pmctrace_capture *capture = pmctrace_capture_open(tracer, "unsampled.pmc", NULL);
    pmctrace_reader *reader;
    guest unsampled;
    leave_high_descriptors(1);
    invite(&unsampled, tracer, 5);
    dismiss(&unsampled);
    CHECK_FAULTS(unsampled.result.counters[0], 5);
    CHECK_EQ(totals_of(tracer).unsampled_threads, 1);
    CHECK_STATUS(pmctrace_capture_close(capture, NULL), OK);
    reader = pmctrace_reader_open("unsampled.pmc", NULL);
    while (pmctrace_reader_next(reader, NULL)) continue;
    CHECK_EQ(pmctrace_reader_info(reader)->samples_lost, 1);
    pmctrace_reader_close(reader, NULL);
    pmctrace_free(tracer);
}

/* The allowance is per user, so this one must not be shared with another run of the tests. */
static int use_up_locked_memory(void) {
    struct perf_event_attr dummy = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .exclude_kernel = 1};
    if (geteuid() != 0 || number_in("/proc/sys/kernel/perf_event_paranoid", "") < 0)
        check_skip("needs root, and a kernel.perf_event_paranoid of 0 or more");
    if (check_state.skipped || !become((uid_t)(60000 + getpid() % 4000))) return 0;
    set_limit(RLIMIT_MEMLOCK, 0);
    for (size_t pages = 1024;;) {
        int event = open_event(dummy, -1);
        int mapped = mmap(NULL, (pages + 1) * page_size(), PROT_READ, MAP_SHARED, event, 0) != MAP_FAILED;
        close(event);
        if (!mapped && !pages) return 1;
        if (!mapped) pages /= 2;
    }
}

static void without_locked_memory_counting_goes_on(void) {
    pmctrace_error error;
    pmctrace_result result;
    pmctrace *tracer;
    if (!use_up_locked_memory()) return;
    tracer = pmctrace_start(&(pmctrace_config){.counters = "page-faults", .sample_hz = 1000}, &error);
    CHECK_STATUS(error.status, OK);
    CHECK_CONTAINS(error.message, "ulimit -l");
    CHECK_EQ(pmctrace_sample_hz(tracer), 0);
    result = measure_faults(tracer, 100);
    CHECK_STATUS(result.status, OK);
    CHECK_FAULTS(result.counters[0], 100);
    CHECK_EQ(result.has_cpu_time, 0);
    pmctrace_free(tracer);
}

/* With no mapping, poll calls every event hung up: that must not pass for the death of its thread. */
static void without_locked_memory_a_living_thread_keeps_its_slot(void) {
    pmctrace *tracer;
    guest extra;
    if (!use_up_locked_memory()) return;
    tracer = start_with((pmctrace_config){.counters = "page-faults", .max_threads = 1});
    empty_bracket(tracer, 0);
    invite(&extra, tracer, 0);
    dismiss(&extra);
    CHECK_STATUS(extra.result.status, LIMIT);
    CHECK_FAULTS(measure_faults(tracer, 6).counters[0], 6);
    pmctrace_free(tracer);
}

static void an_ordinary_user_gets_counts_cpu_time_and_samples(void) {
    pmctrace *tracer;
    pmctrace_result result;
    pmctrace_sample sample;
    if (!become(NOBODY)) return;
    tracer = start_with((pmctrace_config){.counters = "page-faults", .sample_hz = 1000});
    result = measure_faults(tracer, 1000);
    CHECK_FAULTS(result.counters[0], 1000);
    CHECK_EQ(result.has_cpu_time, 1);
    burn(30 * MS);
    CHECK_EQ(pmctrace_drain_samples(tracer, &sample, 1), 1);
    pmctrace_free(tracer);
}

static void an_ordinary_user_is_told_how_to_count_kernel_mode(void) {
    /* The scheduler's events happen in kernel mode, so without it they would open and stay at zero. */
    static const char *const sets[] = {"page-faults:uk", "context-switches", "page-faults,cpu-migrations"};
    if (!become(NOBODY)) return;
    if (may_count_kernel_mode()) {
        check_skip("anybody may count kernel mode here");
        return;
    }
    for (size_t i = 0; i < COUNT(sets); i++) {
        pmctrace_error error = refusal_of(sets[i]);
        CHECK_STATUS(error.status, NO_PERMISSION);
        CHECK_EQ(error.os_code, EACCES);
        CHECK_CONTAINS(error.message, "perf_event_paranoid=1");
    }
    CHECK(refusal_of("cs:u").status != PMCTRACE_OK);
}

static void memory_may_run_out_at_any_allocation(void) {
    size_t descriptors = open_descriptors();
    int all_granted = 0;
    for (long grants = 0; grants < 100 && !all_granted; grants++) {
        pmctrace_error error;
        pmctrace_sample samples[64];
        pmctrace *tracer;
        heap_refuse_after(grants);
        tracer = pmctrace_start(&(pmctrace_config){.counters = "page-faults", .sample_hz = 2000}, &error);
        if (tracer) {
            pmctrace_result result = measure_faults(tracer, 3);
            if (result.status == PMCTRACE_OK) CHECK_FAULTS(result.counters[0], 3);
            else CHECK_STATUS(result.status, LIMIT);
            burn(5 * MS);
            pmctrace_drain_samples(tracer, samples, COUNT(samples));
            pmctrace_name_thread(tracer, "main");
            all_granted = pmctrace_intern(tracer, "label") && result.status == PMCTRACE_OK;
        } else {
            CHECK_STATUS(error.status, SYSTEM_ERROR);
            CHECK_CONTAINS(error.message, "memory");
        }
        pmctrace_free(tracer);
        CHECK_EQ(heap_bytes(), 0);
        CHECK_EQ(open_descriptors(), descriptors);
    }
    CHECK(all_granted);
}

static void leave_address_space(rlim_t megabytes) {
    set_limit(RLIMIT_AS, (rlim_t)number_in("/proc/self/status", "VmSize:") * 1024 + (megabytes << 20));
}

static void start_says_when_there_is_no_room_for_a_ring(void) {
    pmctrace_config config = {.counters = "page-faults | none", .ring_size = 4194304};
    size_t descriptors = open_descriptors();
    pmctrace_error errors[2];
    if (SANITIZED) {
        check_skip("a sanitizer needs address space of its own");
        return;
    }
    leave_address_space(100);
    CHECK(!pmctrace_start(&config, &errors[0]));
    CHECK(!pmctrace_record(&config, NULL, &errors[1]));
    for (size_t i = 0; i < COUNT(errors); i++) {
        CHECK_STATUS(errors[i].status, SYSTEM_ERROR);
        CHECK_CONTAINS(errors[i].message, "memory");
        CHECK_CONTAINS(errors[i].message, "ring_size");
    }
    CHECK_EQ(heap_bytes(), 0);
    CHECK_EQ(open_descriptors(), descriptors);
}

static void a_later_thread_with_no_room_for_a_ring_is_a_gap(void) {
    pmctrace *tracer;
    guest later;
    if (SANITIZED) {
        check_skip("a sanitizer needs address space of its own");
        return;
    }
    tracer = start_with((pmctrace_config){.counters = "page-faults", .ring_size = 524288});
    leave_address_space(16);
    CHECK_OUTCOME(measure_faults(tracer, 1), OK, NONE);
    invite(&later, tracer, 0);
    dismiss(&later);
    CHECK_OUTCOME(later.result, LIMIT, NO_RESOURCES);
    keep_drained(tracer);
    CHECK_EQ(brackets_with(PMCTRACE_CAUSE_NO_RESOURCES), 1);
    pmctrace_free(tracer);
}

/* Returns whether all was granted. What was refused is an error, a gap or a label that says so. */
static int record_with_grants(long grants) {
    pmctrace_config config = {.counters = "page-faults", .ring_size = 256, .sample_hz = 1000};
    pmctrace_error error;
    char label[] = "frame";
    heap_refuse_after(grants);
    pmctrace *tracer = pmctrace_record(&config, "run.pmc", &error);
    if (!tracer) {
        CHECK_CONTAINS(error.message, "memory");
        return 0;
    }
    pmctrace_recorded_rows(tracer, NULL, 0);
    push_many(label, 10);
    burn(15 * MS);
    CHECK_STATUS(pmctrace_finish(tracer, NULL), OK);
    heap_refuse_after(-1);
    CHECK_STATUS(keep_captured("run.pmc"), OK);
    CHECK_EQ(ok_records(NULL) + brackets_with(PMCTRACE_CAUSE_NO_RESOURCES), 10);
    for (size_t i = 0; i < record_count; i++)
        if (records[i].id && !has_label(&records[i], "frame")) CHECK_CONTAINS(records[i].label, "labels");
    pmctrace_free(tracer);
    return ok_records("frame") == 10;
}

static void a_recording_may_run_out_of_memory_at_any_allocation(void) {
    int whole = 0;
    long grants = 0;
    for (; grants < 100 && whole < 6; grants++) { /* the overlay's summary asks after the labels do */
        whole += record_with_grants(grants);
        CHECK_EQ(heap_bytes(), 0);
    }
    CHECK_RANGE(grants, 8, 99);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN_FORKED(seccomp_eperm_is_explained_and_none_still_works);
    RUN_FORKED(seccomp_enosys_is_explained_and_none_still_works);
    RUN_FORKED(without_perf_events_dead_threads_still_make_room);
    RUN_FORKED(a_sandbox_entered_after_start_costs_only_new_threads);
    RUN_FORKED(a_failed_read_is_never_ok_and_leaves_errno_alone);
    RUN_FORKED(start_says_when_descriptors_run_out);
    RUN_FORKED(a_thread_without_descriptors_is_limit_and_the_rest_go_on);
    RUN_FORKED(a_thread_with_no_descriptor_to_sample_counts_and_the_capture_says_so);
    RUN_FORKED(without_locked_memory_counting_goes_on);
    RUN_FORKED(without_locked_memory_a_living_thread_keeps_its_slot);
    RUN_FORKED(an_ordinary_user_gets_counts_cpu_time_and_samples);
    RUN_FORKED(an_ordinary_user_is_told_how_to_count_kernel_mode);
    RUN_FORKED(memory_may_run_out_at_any_allocation);
    RUN_FORKED(a_recording_may_run_out_of_memory_at_any_allocation);
    RUN_FORKED(start_says_when_there_is_no_room_for_a_ring);
    RUN_FORKED(a_later_thread_with_no_room_for_a_ring_is_a_gap);
    return check_finish();
}
