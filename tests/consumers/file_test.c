/* Captures in real files and from a real tracer. The files are made beside this program, and removed. */
#ifndef _WIN32
#define _POSIX_C_SOURCE 200809L
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#endif
#define PMCTRACE_IMPLEMENTATION
#include "made_up.h"

#include <errno.h>
#ifdef _WIN32
#include <windows.h>
enum { NO_FOLDER = ERROR_PATH_NOT_FOUND, NO_FILE = ERROR_FILE_NOT_FOUND, NO_ROOM = ERROR_DISK_FULL };
#else
enum { NO_FOLDER = ENOENT, NO_FILE = ENOENT, NO_ROOM = ENOSPC };
#endif

static char path[4096];
static pmctrace_error error;

static pmctrace_capture *open_made_up(const char *at) {
    pmctrace_capture_config config = made_up_config(NULL);
    config.path = at;
    return pmctrace_capture_open_with(&config, &error);
}

static pmctrace *start_tracer(uint32_t sample_hz) {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    config.counters = sample_hz ? "page-faults | cycles | none" : "none";
    config.sample_hz = sample_hz;
    return pmctrace_start(&config, NULL);
}

/* Removing it by the system's own spelling shows that the file has the right name. */
static void paths_are_utf8(void) {
    char name[sizeof path + 32];
    pmctrace_result *results = made_up_run(1, 5000, 4, 0);
    snprintf(name, sizeof name, "%s J\xC3\xBCrgen \xE6\x97\xA5", path);
    pmctrace_capture *capture = open_made_up(name);
    pmctrace_capture_write(capture, results, 5000);
    CHECK_EQ(pmctrace_capture_close(capture, NULL), PMCTRACE_OK);
    CHECK_EQ(check_contents(pmctrace_reader_open(name, NULL), results, 5000, NULL, 0, NULL), PMCTRACE_OK);
#ifdef _WIN32
    wchar_t wide[sizeof name];
    int length = MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, (int)sizeof path);
    memcpy(wide + length - 1, L" J\x00FCrgen \x65E5", 10 * sizeof *wide);
    CHECK(DeleteFileW(wide));
    CHECK(!open_made_up("J\xFCrgen.pmc"));
    CHECK_CONTAINS(error.message, "not UTF-8");
#else
    CHECK_EQ(remove(name), 0);
#endif
    free(results);
}

static void a_bad_path_names_itself_and_the_cause(void) {
    CHECK(!pmctrace_capture_open(NULL, "no such folder/a.pmc", &error));
    CHECK_EQ(error.os_code, NO_FOLDER);
    CHECK_CONTAINS(error.message, "\"no such folder/a.pmc\": it or its folder does not exist");
    CHECK(!pmctrace_reader_open("no such caf\xC3\xA9.pmc", &error));
    CHECK_EQ(error.os_code, NO_FILE);
    CHECK_CONTAINS(error.message, "\"no such caf\xC3\xA9.pmc\"");
    CHECK(!pmctrace_reader_open(".", &error));
    CHECK_EQ(error.status, PMCTRACE_SYSTEM_ERROR);
    CHECK(!pmctrace_reader_open(NULL, &error));
    CHECK_EQ(error.status, PMCTRACE_BAD_CONFIG);
}

static void a_game_whose_tracer_failed_writes_an_empty_capture(void) {
    pmctrace_capture *capture = pmctrace_capture_open(NULL, path, NULL);
    CHECK_EQ(pmctrace_capture_write(capture, NULL, 0), PMCTRACE_OK);
    CHECK_EQ(pmctrace_capture_close(capture, NULL), PMCTRACE_OK);
    CHECK_EQ(check_contents(pmctrace_reader_open(path, NULL), NULL, 0, NULL, 0, NULL), PMCTRACE_OK);
}

static void a_quiet_program_has_its_result_on_disk_within_a_second(void) {
    pmctrace *tracer = start_tracer(0);
    pmctrace_result result;
    pmctrace_block block;
    if (!CHECK(tracer)) return;
    pmctrace_capture *capture = pmctrace_capture_open(tracer, path, NULL);
    pmctrace_name_thread(tracer, "render");
    CHECK_EQ(pmctrace_wait(tracer, pmctrace_end(tracer, pmctrace_begin(tracer, "a")), 9000, &result), PMCTRACE_OK);
    pmctrace_capture_write(capture, &result, 1);
    for (uint64_t until = pmctrace_now_ns(tracer) + 600000000; pmctrace_now_ns(tracer) < until;) continue;
    pmctrace_capture_write(capture, NULL, 0);

    pmctrace_reader *reader = pmctrace_reader_open(path, NULL);
    CHECK_TEXT(pmctrace_reader_info(reader)->description, pmctrace_describe(tracer));
    if (CHECK(pmctrace_reader_next(reader, &block)) && CHECK_EQ(block.thread_count, 1)) {
        CHECK(same_result(&block.results[0], &result));
        CHECK_TEXT(block.threads[0].name, "render");
    }
    CHECK_EQ(check_contents(reader, NULL, 0, NULL, 0, &error), PMCTRACE_LOST);
    CHECK_CONTAINS(error.message, "still running");
    CHECK_EQ(pmctrace_capture_close(capture, NULL), PMCTRACE_OK);
    pmctrace_free(tracer);
}

static void the_tracers_samples_go_in_by_themselves(void) {
    pmctrace *tracer = start_tracer(1000);
    pmctrace_totals totals = {.samples = 0};
    pmctrace_block block;
    uint64_t samples = 0, in_a_module = 0;
    if (!pmctrace_sample_hz(tracer)) {
        check_skip("this machine does not allow sampling");
        pmctrace_free(tracer);
        return;
    }
    pmctrace_capture *capture = pmctrace_capture_open(tracer, path, NULL);
    while (totals.samples < 30 && pmctrace_now_ns(tracer) < 60000000000u) {
        pmctrace_bracket bracket = pmctrace_begin(tracer, "spin");
        for (volatile int i = 0; i < 1000000;) i = i + 1;
        pmctrace_end(tracer, bracket);
        pmctrace_capture_write(capture, NULL, 0);
        pmctrace_get_totals(tracer, &totals);
    }
    CHECK_EQ(pmctrace_capture_close(capture, NULL), PMCTRACE_OK);
    pmctrace_get_totals(tracer, &totals);

    pmctrace_reader *reader = pmctrace_reader_open(path, NULL);
    for (; pmctrace_reader_next(reader, &block); samples += block.sample_count)
        for (size_t i = 0; i < block.sample_count; i++) in_a_module += block.samples[i].module != NULL;
    CHECK_EQ(samples, totals.samples);
    CHECK_RANGE(in_a_module, 1, samples);
    CHECK_EQ(pmctrace_reader_info(reader)->sample_hz, pmctrace_sample_hz(tracer));
    CHECK(same_text(pmctrace_reader_info(reader)->counter_names[0], pmctrace_counter_name(tracer, 0)));
    CHECK_EQ(pmctrace_reader_close(reader, NULL), PMCTRACE_OK);
    pmctrace_free(tracer);
}

static void a_full_disk_is_reported(void) {
#ifdef _WIN32
    if (!GetProcAddress(GetModuleHandleA("ntdll"), "wine_get_version")) {
        check_skip("only Wine has a device that is always full");
        return;
    }
#endif
    CHECK(!open_made_up("/dev/full"));
    CHECK_EQ(error.os_code, NO_ROOM);
    CHECK_CONTAINS(error.message, "the disk is full");
}

#ifndef _WIN32
enum { LONG_RUN = 30000 };

/* Checks that the file holds an unbroken start of the run, and a warning. */
static void check_start_of(const pmctrace_result *results, size_t at_least) {
    pmctrace_reader *reader = pmctrace_reader_open(path, NULL);
    pmctrace_block block;
    size_t count = 0;
    while (pmctrace_reader_next(reader, &block)) count += block.result_count;
    pmctrace_reader_close(reader, NULL);
    CHECK_RANGE(count, at_least, LONG_RUN - 1);
    CHECK_EQ(check_contents(pmctrace_reader_open(path, NULL), results, count, NULL, 0, &error), PMCTRACE_LOST);
    CHECK_CONTAINS(error.message, "incomplete");
}

static void a_killed_program_loses_less_than_a_block(void) {
    pmctrace_result *results = made_up_run(1, LONG_RUN, 4, 0);
    int status = 0;
    pid_t child = fork();
    if (!child) {
        pmctrace_capture_write(open_made_up(path), results, LONG_RUN);
        raise(SIGKILL);
    }
    CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
    check_start_of(results, LONG_RUN - 4096);
    free(results);
}

static void a_file_that_reaches_its_size_limit_is_reported(void) {
    pmctrace_result *results = made_up_run(1, LONG_RUN, 4, 0);
    struct rlimit usual, small;
    getrlimit(RLIMIT_FSIZE, &usual);
    small = usual;
    small.rlim_cur = 50000;
    signal(SIGXFSZ, SIG_DFL);
    setrlimit(RLIMIT_FSIZE, &small);
    pmctrace_capture *capture = open_made_up(path);
    pmctrace_status status = pmctrace_capture_write(capture, results, LONG_RUN);
    setrlimit(RLIMIT_FSIZE, &usual);
    CHECK_EQ(status, PMCTRACE_SYSTEM_ERROR);
    CHECK_EQ(pmctrace_capture_close(capture, &error), PMCTRACE_SYSTEM_ERROR);
    CHECK_EQ(error.os_code, EFBIG);
    CHECK_CONTAINS(error.message, "ulimit -f");
    check_start_of(results, 2000);
    free(results);
}

static void capture_to_a_pipe_whose_reader_leaves(void) {
    int ends[2];
    char name[32];
    if (!CHECK_EQ(pipe(ends), 0)) return;
    snprintf(name, sizeof name, "/proc/self/fd/%d", ends[1]);
    pmctrace_capture *capture = open_made_up(name);
    close(ends[0]);
    close(ends[1]);
    CHECK_EQ(pmctrace_capture_close(capture, &error), PMCTRACE_SYSTEM_ERROR);
    CHECK_EQ(error.os_code, EPIPE);
    CHECK_CONTAINS(error.message, "reader has gone");
}

static void a_closed_pipe_is_reported_and_the_hosts_signals_stay_as_they_were(void) {
    sigset_t only, seen;
    const struct timespec at_once = {0, 0};
    sigemptyset(&only);
    sigaddset(&only, SIGPIPE);
    signal(SIGPIPE, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    capture_to_a_pipe_whose_reader_leaves();

    sigprocmask(SIG_BLOCK, &only, &seen);
    CHECK(!sigismember(&seen, SIGPIPE));
    capture_to_a_pipe_whose_reader_leaves();
    CHECK_EQ(sigtimedwait(&only, NULL, &at_once), -1);

    raise(SIGPIPE);
    capture_to_a_pipe_whose_reader_leaves();
    CHECK_EQ(sigtimedwait(&only, NULL, &at_once), SIGPIPE);
    sigprocmask(SIG_UNBLOCK, &only, &seen);
    CHECK(sigismember(&seen, SIGPIPE));
}
#endif

int main(int argc, char **argv) {
    check_start(argc, argv);
    snprintf(path, sizeof path, "%s.pmc", argv[0]);
    RUN(paths_are_utf8);
    RUN(a_bad_path_names_itself_and_the_cause);
    RUN(a_game_whose_tracer_failed_writes_an_empty_capture);
    RUN(a_quiet_program_has_its_result_on_disk_within_a_second);
    RUN(the_tracers_samples_go_in_by_themselves);
    RUN(a_full_disk_is_reported);
#ifndef _WIN32
    RUN(a_killed_program_loses_less_than_a_block);
    RUN(a_file_that_reaches_its_size_limit_is_reported);
    RUN(a_closed_pipe_is_reported_and_the_hosts_signals_stay_as_they_were);
#endif
    remove(path);
    return check_finish();
}
