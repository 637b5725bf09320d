/* The host closes the library's descriptors, and may use their numbers again. What it opens is never touched. */
#include "records.h"
#include <fcntl.h>
#include <sys/stat.h>

typedef enum taking { CLOSE_EACH, CLOSE_RANGE, PUT_A_FILE, PUT_A_PIPE, PUT_AN_EVENT, TAKINGS } taking;

enum { FILE_SIZE = 4096, IDLE_US = 30000 };

static struct {
    taking way;
    int numbers[64], count; /* those that are now the host's */
    int writer;             /* of its pipe */
} host;

static const pmctrace_config configs[] = {
    {.counters = "page-faults"},
    {.counters = "page-faults,minor-faults", .sample_hz = 2000},
    {.counters = "none"},
};

static int open_for_host(taking way) {
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS};
    int ends[2];
    attr.disabled = attr.exclude_kernel = 1;
    attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    if (way == PUT_AN_EVENT) return open_event(attr, -1);
    if (way == PUT_A_PIPE) { /* an empty one, on which a read would wait for ever */
        REQUIRE(pipe(ends) == 0);
        host.writer = ends[1];
        return ends[0];
    }
    ends[0] = memfd_create("save game", 0);
    REQUIRE(ftruncate(ends[0], FILE_SIZE) == 0);
    return ends[0];
}

/* Every descriptor past the standard three is the library's: main sees to that. */
static void take_descriptors(taking way) {
    int taken[COUNT(host.numbers) - 1], count = (int)list_descriptors(taken, COUNT(taken)), opened;
    host.way = way;
    host.count = 0;
    if (way == CLOSE_RANGE) closefrom(3);
    for (int i = 0; way == CLOSE_EACH && i < count; i++) close(taken[i]);
    host.numbers[host.count++] = opened = open_for_host(way);
    REQUIRE(opened >= 0);
    if (way < PUT_A_FILE) return;
    for (int i = 0; i < count; i++) /* the recorder has a low one only for a moment, so it may be ours by now */
        if (taken[i] > opened + 1) REQUIRE((host.numbers[host.count++] = dup2(opened, taken[i])) == taken[i]);
    usleep(IDLE_US); /* begin checks a descriptor only after a switch, since that doubles the cost of a reading */
}

/* Also closes them. */
static void check_hosts_are_untouched(void) {
    uint64_t words[FILE_SIZE / 8] = {0}, sum = 0;
    struct stat status;
    if (host.way == PUT_AN_EVENT) {
        CHECK_EQ(read(host.numbers[0], words, sizeof words), 4 * sizeof *words);
        CHECK_EQ(words[1], 0); /* it was never enabled */
    } else if (host.way == PUT_A_PIPE) {
        CHECK_EQ(close(host.writer), 0);
    } else {
        CHECK_EQ(lseek(host.numbers[0], 0, SEEK_CUR), 0);
        CHECK(fstat(host.numbers[0], &status) == 0 && status.st_size == FILE_SIZE);
        CHECK_EQ(read(host.numbers[0], words, sizeof words), FILE_SIZE);
        for (size_t i = 0; i < COUNT(words); i++) sum |= words[i];
        CHECK_EQ(sum, 0);
    }
    for (int i = 0; i < host.count; i++) CHECK_EQ(close(host.numbers[i]), 0);
    CHECK_EQ(open_descriptors(), 0);
    CHECK_EQ(mappings_of("perf_event"), 0);
}

static void check_right(pmctrace_result result, size_t pages) {
    CHECK_OUTCOME(result, OK, NONE);
    if (result.counter_count) CHECK_FAULTS(result.counters[0], pages);
}

static void in_every_way(void (*play)(pmctrace *tracer, taking way)) {
    for (size_t i = 0; i < COUNT(configs); i++)
        for (taking way = 0; way < TAKINGS; way++) {
            pmctrace *tracer = start_with(configs[i]);
            int failures = check_state.failures;
            check_right(measure_faults(tracer, 5), 5);
            play(tracer, way);
            pmctrace_free(tracer);
            check_hosts_are_untouched();
            if (check_state.failures > failures) printf("    counters \"%s\", way %d\n", configs[i].counters, (int)way);
        }
}

static void take_between_brackets(pmctrace *tracer, taking way) {
    pmctrace_sample sample;
    take_descriptors(way);
    for (size_t pages = 100; pages < 103; pages++) check_right(measure_faults(tracer, pages), pages);
    if (!pmctrace_sample_hz(tracer)) return;
    while (pmctrace_drain_samples(tracer, &sample, 1)) continue;
    burn(10 * MS);
    CHECK_EQ(pmctrace_drain_samples(tracer, &sample, 1), 1);
}

static void take_inside_a_bracket(pmctrace *tracer, taking way) {
    pmctrace_bracket outer = pmctrace_begin(tracer, "outer"), inner = pmctrace_begin(tracer, "inner");
    pmctrace_result results[2];
    take_descriptors(way == PUT_A_PIPE ? PUT_A_FILE : way); /* the manual rules out a pipe at that moment */
    results[0] = finish(tracer, inner);
    check_right(measure_faults(tracer, 100), 100);
    results[1] = finish(tracer, outer);
    for (size_t i = 0; i < COUNT(results); i++) {
        if (results[i].counter_count) CHECK_OUTCOME(results[i], PARTIAL, DESCRIPTORS_CLOSED);
        CHECK(counts_are_zero(&results[i]));
    }
    check_right(measure_faults(tracer, 7), 7);
}

static void take_before_free(pmctrace *tracer, taking way) {
    pmctrace_sample sample;
    take_descriptors(way);
    pmctrace_stop(tracer);
    pmctrace_drain_samples(tracer, &sample, 1);
}

static void brackets_after_the_closing_are_right(void) { in_every_way(take_between_brackets); }
static void brackets_across_the_closing_are_partial(void) { in_every_way(take_inside_a_bracket); }
static void stop_and_free_leave_the_hosts_alone(void) { in_every_way(take_before_free); }

/* Slots change hands on the word of a descriptor: the living must keep theirs, and the dead give theirs up. */
static void slots_pass_from_dead_threads_only(void) {
    for (taking way = 0; way < TAKINGS; way++) {
        pmctrace *tracer = start_with((pmctrace_config){.counters = "page-faults", .max_threads = 2});
        guest dead, heir, extra;
        empty_bracket(tracer, 0);
        invite(&dead, tracer, 0);
        dismiss(&dead);
        take_descriptors(way);
        invite(&heir, tracer, 30);
        invite(&extra, tracer, 0);
        dismiss(&heir);
        dismiss(&extra);
        check_right(heir.result, 30);
        CHECK_OUTCOME(extra.result, LIMIT, TOO_MANY_THREADS);
        check_right(measure_faults(tracer, 9), 9);
        pmctrace_free(tracer);
        check_hosts_are_untouched();
    }
}

/* The closed numbers go to the library's next thread, whose counts must not pass for the first one's. */
static void a_number_reused_by_another_thread_is_not_mistaken(void) {
    pmctrace *tracer = start("page-faults");
    guest later;
    empty_bracket(tracer, 0);
    take_descriptors(CLOSE_RANGE);
    invite(&later, tracer, 50);
    check_right(later.result, 50);
    check_right(measure_faults(tracer, 20), 20);
    dismiss(&later);
    pmctrace_free(tracer);
    check_hosts_are_untouched();
}

static void check_whole_or_reported(pmctrace_status status, const pmctrace_error *error) {
    if (status == PMCTRACE_OK) {
        CHECK_STATUS(keep_captured("run.pmc"), OK);
        CHECK_EQ(ok_records(NULL), 2);
    } else {
        CHECK_STATUS(status, SYSTEM_ERROR);
        CHECK_CONTAINS(error->message, "closed");
    }
}

static void a_capture_never_writes_to_the_hosts_file(void) {
    for (taking way = 0; way < TAKINGS; way++) {
        pmctrace *tracer = start("none");
        pmctrace_capture *capture = pmctrace_capture_open(tracer, "run.pmc", NULL);
        pmctrace_error error;
        for (int i = 0; i < 2; i++) {
            pmctrace_result result = measure_faults(tracer, 0);
            if (i) take_descriptors(way);
            pmctrace_capture_write(capture, &result, 1);
            pmctrace_capture_flush(capture);
        }
        check_whole_or_reported(pmctrace_capture_close(capture, &error), &error);
        pmctrace_free(tracer);
        check_hosts_are_untouched();
    }
}

static void a_recording_never_writes_to_the_hosts_file(void) {
    for (taking way = 0; way < TAKINGS; way++) {
        pmctrace *tracer = record("page-faults");
        pmctrace_error error;
        push_many("before", 1);
        take_descriptors(way);
        push_many("after", 1);
        check_whole_or_reported(pmctrace_finish(tracer, &error), &error);
        pmctrace_free(tracer);
        check_hosts_are_untouched();
    }
}

static pmctrace *parents_tracer;

static void become_a_daemon(void) {
    take_descriptors(host.way);
    pmctrace_free(parents_tracer);
    check_hosts_are_untouched();
}

static void a_daemon_may_free_its_parents_tracer(void) {
    parents_tracer = start_with(configs[1]);
    empty_bracket(parents_tracer, 0);
    for (host.way = 0; host.way < TAKINGS; host.way++) in_child(become_a_daemon);
    CHECK_STATUS(measure_faults(parents_tracer, 1).status, OK);
    pmctrace_free(parents_tracer);
}

/* Code that has closed its standard input expects its next open to give 0. */
static void the_standard_numbers_are_left_free(void) {
    pmctrace *tracer;
    close(STDIN_FILENO);
    tracer = record_to("run.pmc", configs[1]);
    push_many("frame", 1);
    int descriptor = open("/dev/null", O_RDONLY);
    for (int tries = 0; descriptor != STDIN_FILENO && tries < 1000; tries++) { /* the recorder may be reading /proc */
        close(descriptor);
        usleep(1000);
        descriptor = open("/dev/null", O_RDONLY);
    }
    CHECK_EQ(descriptor, STDIN_FILENO);
    pmctrace_free(tracer);
}

/* Some of the threads are refused, and the program can still open its own files. */
static void many_threads_leave_the_program_its_descriptors(void) {
    enum { THREADS = 128 };
    static const rlim_t limits[] = {1024, 256};
    static guest guests[THREADS];
    for (size_t i = 0; i < COUNT(limits); i++) {
        size_t counted = 0, opened = 0;
        set_limit(RLIMIT_NOFILE, limits[i]);
        pmctrace *tracer = start_with((pmctrace_config){
            .counters = "page-faults,minor-faults,major-faults,alignment-faults,emulation-faults,cpu-clock",
            .ring_size = 64,
            .sample_hz = 10});
        for (guest *each = guests; each < guests + THREADS; each++) {
            invite(each, tracer, 0);
            if (each->result.status == PMCTRACE_OK) counted++;
            else CHECK_OUTCOME(each->result, LIMIT, NO_RESOURCES);
        }
        while (dup(STDOUT_FILENO) >= 0) opened++;
        CHECK_RANGE(counted, limits[i] / 32, THREADS - 1);
        CHECK_RANGE(opened, limits[i] / 2, limits[i]);
        for (guest *each = guests; each < guests + THREADS; each++) dismiss(each);
        pmctrace_free(tracer);
        closefrom(3);
    }
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    closefrom(3);
    RUN_FORKED(brackets_after_the_closing_are_right);
    RUN_FORKED(brackets_across_the_closing_are_partial);
    RUN_FORKED(stop_and_free_leave_the_hosts_alone);
    RUN_FORKED(slots_pass_from_dead_threads_only);
    RUN_FORKED(a_number_reused_by_another_thread_is_not_mistaken);
    RUN_FORKED(a_capture_never_writes_to_the_hosts_file);
    RUN_FORKED(a_recording_never_writes_to_the_hosts_file);
    RUN_FORKED(a_daemon_may_free_its_parents_tracer);
    RUN_FORKED(the_standard_numbers_are_left_free);
    RUN_FORKED(many_threads_leave_the_program_its_descriptors);
    return check_finish();
}
