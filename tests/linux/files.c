/* Captures and recordings on files that interrupt, stall, fill up or cannot be opened. */
#include "records.h"
#include "heap.h"
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

static int ends[2];

/* Makes a pipe of one page, and returns the path of that end. */
static const char *open_pipe(int end) {
    static char path[32];
    REQUIRE(pipe(ends) == 0 && fcntl(ends[1], F_SETPIPE_SZ, 4096) > 0);
    snprintf(path, sizeof path, "/dev/fd/%d", ends[end]);
    return path;
}

/* Copies in small pieces, and interrupts the thread at the other end before each. */
typedef struct pump {
    int from, to;
    const pthread_t *interrupted;
} pump;

static void *run_pump(void *argument) {
    const pump *self = argument;
    char piece[3000];
    ssize_t size;
    do {
        for (int i = 0; self->interrupted && i < 2; i++) {
            usleep(100);
            pthread_kill(*self->interrupted, SIGUSR1);
        }
        size = read(self->from, piece, sizeof piece);
        REQUIRE(size >= 0 && write(self->to, piece, (size_t)size) == size);
    } while (size);
    close(self->from);
    close(self->to);
    return NULL;
}

static int create_file(void) { return open("run.pmc", O_WRONLY | O_CREAT | O_TRUNC, 0644); }

static volatile sig_atomic_t interruptions;

static void count_interruption(int signal_number) { interruptions += signal_number == SIGUSR1; }

static void signals_and_short_transfers_cost_a_capture_nothing(void) {
    enum { RESULTS = 20000 };
    pthread_t self = pthread_self(), thread;
    pmctrace *tracer = start("none");
    pmctrace_capture *capture = pmctrace_capture_open(tracer, open_pipe(1), NULL);
    pump out = {ends[0], create_file(), &self}, back = out;
    const char *path;
    close(ends[1]);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_interruption}, NULL); /* with no SA_RESTART */
    thread = spawn(run_pump, &out);
    for (uint64_t i = 0; i < RESULTS; i++) {
        pmctrace_result result = result_of(tracer, empty_bracket(tracer, i));
        result.items =
            i * 0x9E3779B97F4A7C15u * i; /* so that the pipe fills dozens of times, however steady the times */
        CHECK_STATUS(pmctrace_capture_write(capture, &result, 1), OK);
    }
    CHECK_STATUS(pmctrace_capture_close(capture, NULL), OK);
    join(thread);
    CHECK(interruptions >= 10);

    path = open_pipe(0);
    back.from = open("run.pmc", O_RDONLY);
    back.to = ends[1];
    thread = spawn(run_pump, &back);
    CHECK_STATUS(keep_captured(path), OK);
    join(thread);
    CHECK_EQ(record_count, RESULTS);
    for (size_t i = 0; i < record_count; i++) CHECK_EQ(records[i].tag, i);
    pmctrace_free(tracer);
}

static void *open_fifo_late(void *interrupted) {
    pump out = {-1, create_file(), NULL};
    for (int i = 0; i < 20; i++) {
        usleep(1000);
        pthread_kill(*(pthread_t *)interrupted, SIGUSR1);
    }
    out.from = open("fifo", O_RDONLY);
    return run_pump(&out);
}

static void a_signal_does_no_harm_while_a_fifo_waits_for_its_reader(void) {
    pthread_t self = pthread_self(), thread;
    pmctrace_capture *capture;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_interruption}, NULL);
    thread = spawn(open_fifo_late, &self);
    capture = pmctrace_capture_open(NULL, "fifo", NULL);
    if (!CHECK(capture != NULL)) return;
    CHECK_STATUS(pmctrace_capture_close(capture, NULL), OK);
    join(thread);
    CHECK_STATUS(keep_captured("run.pmc"), OK);
}

static void errors_show_a_path_as_it_was_typed_unless_that_is_unsafe(void) {
    static const char *const cases[][2] = {
        {"no such/caf\xC3\xA9.pmc", "no such/caf\xC3\xA9.pmc"},
        {"\xE3\x82\xB2\xE3\x83\xBC\xE3\x83\xA0/\xF0\x9F\x8E\xAE",
         "\xE3\x82\xB2\xE3\x83\xBC\xE3\x83\xA0/\xF0\x9F\x8E\xAE"},
        {"latin\xE9/run", "latin\\xE9/run"},
        {"red\x1B[31m/run", "red\\x1B[31m/run"},
        {"csi\xC2\x9B/run", "csi\\xC2\\x9B/run"},
        {"overlong\xC0\xAF/run", "overlong\\xC0\\xAF/run"},
        {"%s%n/run", "%s%n/run"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        pmctrace_error errors[3];
        CHECK(!pmctrace_capture_open(NULL, cases[i][0], &errors[0]));
        CHECK(!pmctrace_reader_open(cases[i][0], &errors[1]));
        CHECK(!pmctrace_record(&(pmctrace_config){.counters = "none"}, cases[i][0], &errors[2]));
        for (size_t e = 0; e < COUNT(errors); e++) {
            CHECK_CONTAINS(errors[e].message, cases[i][1]);
            CHECK_EQ(errors[e].os_code, ENOENT);
        }
    }
    CHECK_CONTAINS(refusal_of("cycl\xC3\xA9s").message, "cycl\xC3\xA9s");
}

static void a_path_that_cannot_be_written_fails_at_once_and_leaves_nothing(void) {
    static const struct {
        const char *path;
        uint32_t code;
    } cases[] = {
        {"no such/run.pmc", ENOENT}, {".", EISDIR}, {"/dev/null/run.pmc", ENOTDIR}, {"", ENOENT}, {"fifo", ENXIO}};
    size_t descriptors = open_descriptors();
    for (size_t i = 0; i < COUNT(cases); i++) {
        pmctrace_error error;
        CHECK(!pmctrace_record(NULL, cases[i].path, &error));
        CHECK_STATUS(error.status, SYSTEM_ERROR);
        CHECK_EQ(error.os_code, cases[i].code);
        CHECK(!pmctrace_default());
        push_many("nowhere", 1);
        CHECK_EQ(open_descriptors(), descriptors);
        CHECK_EQ(heap_bytes(), 0);
    }
}

static void a_recording_that_is_refused_spares_the_file(void) {
    pmctrace *tracer = record("none");
    push_many("kept", 1);
    CHECK(!pmctrace_record(NULL, "run.pmc", NULL));
    pmctrace_free(tracer);
    CHECK(!pmctrace_record(&(pmctrace_config){.counters = "cylces"}, "run.pmc", NULL));
    CHECK_STATUS(keep_captured("run.pmc"), OK);
    CHECK_EQ(ok_records("kept"), 1);
}

/* Returns how many results the capture lacks, and in *blamed how many of them are put down to the disk. A recorder's
   user cannot drain, so no remedy may say so. */
static uint64_t check_remedies_for_expired(uint64_t *blamed) {
    uint64_t expired = 0;
    *blamed = 0;
    for (const pmctrace_result *gap = records; gap < records + record_count; gap++) {
        char remedy[512];
        if (gap->status != PMCTRACE_EXPIRED) continue;
        expired += gap->items;
        pmctrace_explain(gap, remedy, sizeof remedy);
        if (strcasestr(remedy, "drain")) CHECK_TEXT(remedy, "(no word of draining)");
        if (strstr(remedy, "disk")) *blamed += gap->items;
        else CHECK_CONTAINS(remedy, "recorder");
    }
    return expired;
}

/* On a busy machine a write may really be held up, so there are several tries. */
static void a_burst_that_overflows_the_ring_is_not_blamed_on_the_disk(void) {
    uint64_t blamed = 1;
    for (int tries = 0; blamed && tries < 5; tries++) {
        pmctrace *tracer = record_to("run.pmc", (pmctrace_config){.counters = "none", .ring_size = 64});
        push_many("job", 5000);
        finish_and_keep(tracer);
        uint64_t expired = check_remedies_for_expired(&blamed);
        CHECK_RANGE(expired, 1, 5000);
        CHECK_EQ(ok_records("job") + expired, 5000);
        pmctrace_free(tracer);
    }
    CHECK_EQ(blamed, 0);
}

static void a_stalled_pipe_costs_a_recorded_gap_and_no_memory_or_waiting(void) {
    enum { ROUNDS = 60, PER_ROUND = 4000 };
    pmctrace *tracer = record_to(open_pipe(1), (pmctrace_config){.counters = "none", .ring_size = 4096});
    pump out = {ends[0], create_file(), NULL};
    size_t resident = 0;
    pthread_t thread;
    close(ends[1]);
    for (int round = 0; round < ROUNDS; round++) {
        push_many("job", PER_ROUND);
        pmctrace_recorded_rows(tracer, NULL, 0);
        usleep(5000);
        if (round == ROUNDS / 3) resident = resident_bytes();
    }
    CHECK_RANGE(resident_bytes(), 0, resident + (SANITIZED ? 4 : 1) * 1000000);
    thread = spawn(run_pump, &out);
    CHECK_STATUS(pmctrace_finish(tracer, NULL), OK);
    join(thread);
    CHECK_STATUS(keep_captured("run.pmc"), OK);
    uint64_t blamed, expired = check_remedies_for_expired(&blamed);
    CHECK(blamed > expired / 2);
    CHECK_EQ(ok_records("job") + expired, ROUNDS * PER_ROUND);
    pmctrace_free(tracer);
}

static void exit_on_a_stalled_pipe(void) {
    record_to(open_pipe(1), (pmctrace_config){.counters = "none"});
    push_many("job", 50000);
    exit(7);
}

static void a_pipe_that_stays_stalled_does_not_keep_the_game_from_exiting(void) {
    CHECK_EQ(exit_status_of(exit_on_a_stalled_pipe), 7);
}

/* The game goes on, and finish tells of the failure each time that it is asked. */
static void check_failure(pmctrace *tracer, uint32_t code, const char *remedy) {
    push_many("job", 50000);
    usleep(100000);
    CHECK_OUTCOME(measure_faults(tracer, 0), OK, NONE);
    for (int i = 0; i < 2; i++) {
        pmctrace_error error;
        CHECK_STATUS(pmctrace_finish(tracer, &error), SYSTEM_ERROR);
        CHECK_EQ(error.os_code, code);
        CHECK_CONTAINS(error.message, remedy);
    }
    pmctrace_free(tracer);
}

static void a_full_disk_ends_the_capture_and_not_the_game(void) {
    pmctrace_error error;
    pmctrace *tracer = pmctrace_record(NULL, "/dev/full", &error);
    if (tracer) check_failure(tracer, ENOSPC, "free some space");
    else CHECK_EQ(error.os_code, ENOSPC);
}

static void a_limit_on_file_size_ends_the_capture_and_what_was_written_can_be_read(void) {
    set_limit(RLIMIT_FSIZE, 30000);
    check_failure(record("none"), EFBIG, "ulimit -f");
    set_limit(RLIMIT_FSIZE, RLIM_INFINITY);
    CHECK_STATUS(keep_captured("run.pmc"), LOST);
    CHECK_RANGE(ok_records("job"), 1, 49999);
}

static void a_closed_pipe_ends_the_capture_and_not_the_game(void) {
    pmctrace *tracer;
    signal(SIGPIPE, SIG_DFL);
    tracer = record_to(open_pipe(1), (pmctrace_config){.counters = "none"});
    close(ends[0]);
    check_failure(tracer, EPIPE, "reader");
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    REQUIRE(mkfifo("fifo", 0600) == 0 || errno == EEXIST);
    RUN_FORKED(signals_and_short_transfers_cost_a_capture_nothing);
    RUN_FORKED(a_signal_does_no_harm_while_a_fifo_waits_for_its_reader);
    RUN_FORKED(errors_show_a_path_as_it_was_typed_unless_that_is_unsafe);
    RUN_FORKED(a_path_that_cannot_be_written_fails_at_once_and_leaves_nothing);
    RUN_FORKED(a_recording_that_is_refused_spares_the_file);
    RUN_FORKED(a_burst_that_overflows_the_ring_is_not_blamed_on_the_disk);
    RUN_FORKED(a_stalled_pipe_costs_a_recorded_gap_and_no_memory_or_waiting);
    if (is_thorough()) RUN(a_pipe_that_stays_stalled_does_not_keep_the_game_from_exiting);
    RUN_FORKED(a_full_disk_ends_the_capture_and_not_the_game);
    RUN_FORKED(a_limit_on_file_size_ends_the_capture_and_what_was_written_can_be_read);
    RUN_FORKED(a_closed_pipe_ends_the_capture_and_not_the_game);
    return check_finish();
}
