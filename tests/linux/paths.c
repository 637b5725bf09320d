/* No recording destroys another's capture. */
#include "folder.h"
#include "games.h"
#include "spy.h"
#include <fcntl.h>
#include <sys/stat.h>

static pmctrace_error record_one(const char *path, const char *label) {
    pmctrace_error error;
    pmctrace *tracer = pmctrace_record(&(pmctrace_config){.counters = "none"}, path, &error);
    push_many(label, 1);
    if (tracer) CHECK_STATUS(pmctrace_finish(tracer, NULL), OK);
    return error;
}

static void check_holds(const char *path, const char *label) {
    if (!CHECK_STATUS(keep_captured(path), OK)) printf("    %s\n", path);
    CHECK_EQ(ok_records(label), 1);
}

static void an_earlier_capture_is_kept_as_old(void) {
    record_one("run.pmc", "first");
    CHECK_EQ(visit_files(NULL), 1);
    record_one("run.pmc", "second");
    check_holds("run.pmc.old", "first");
    record_one("run.pmc", "third");
    check_holds("run.pmc.old", "second");
    check_holds("run.pmc", "third");
    CHECK_EQ(visit_files(NULL), 2);
}

static void a_refused_recording_or_an_empty_file_does_not_replace_the_old_one(void) {
    record_one("run.pmc", "first");
    record_one("run.pmc", "second");
    CHECK(!pmctrace_record(&(pmctrace_config){.counters = "cylces"}, "run.pmc", NULL));
    check_holds("run.pmc", "second");
    REQUIRE(truncate("run.pmc", 0) == 0);
    record_one("run.pmc", "third");
    check_holds("run.pmc.old", "first");
}

static const char *wanted_label;
static size_t wanted_count;

static void count_wanted(const char *path) {
    keep_captured(path);
    wanted_count += ok_records(wanted_label);
}

static size_t count_in_all_files(const char *label) {
    wanted_label = label;
    wanted_count = 0;
    visit_files(count_wanted);
    return wanted_count;
}

static void a_capture_that_cannot_be_renamed_is_not_overwritten(void) {
    record_one("run.pmc", "first");
    REQUIRE(mkdir("run.pmc.old", 0755) == 0);
    pmctrace_error error = record_one("run.pmc", "second");
    CHECK_EQ(count_in_all_files("first"), 1);
    CHECK_EQ(count_in_all_files("second"), error.status == PMCTRACE_OK);
    CHECK_CONTAINS(error.message, "run.");
}

static void a_capture_behind_a_link_is_not_overwritten(void) {
    record_one("first-run.pmc", "first");
    REQUIRE(symlink("first-run.pmc", "run.pmc") == 0);
    CHECK_STATUS(record_one("run.pmc", "second").status, OK);
    check_holds("run.pmc", "second");
    CHECK(count_in_all_files("first") >= 1);
}

static void a_fifo_is_written_to_and_not_renamed(void) {
    REQUIRE(mkfifo("run.pmc", 0600) == 0);
    int reader = open("run.pmc", O_RDONLY | O_NONBLOCK);
    char byte;
    CHECK_STATUS(record_one("run.pmc", "piped").status, OK);
    CHECK_EQ(read(reader, &byte, 1), 1);
    CHECK_EQ(visit_files(NULL), 1);
    close(reader);
}

/* ---- Several processes ---- */

static const char *shared_path;
static int gate[2]; /* games wait at this pipe until the test closes it */

static void wait_at_the_gate(void) {
    char byte;
    close(gate[1]);
    REQUIRE(read(gate[0], &byte, 1) == 0);
}

static void serve(void) {
    record_to(shared_path, (pmctrace_config){.counters = "none"});
    push_many("server", 1);
    keep_captured(shared_path); /* closing any descriptor of a file would drop a POSIX lock on it */
    push_many("ready", 1);
    wait_at_the_gate();
    push_many("shutdown", 1);
}

static pid_t start_server(const char *path) {
    shared_path = path;
    REQUIRE(pipe(gate) == 0);
    pid_t server = start_game(serve);
    await_label(path, "ready");
    return server;
}

static void a_path_that_is_in_use_gets_the_process_id_and_says_so(void) {
    static const char *const cases[][4] = {/* the server's path, ours, and what goes before and after the id */
                                           {"run.pmc", "run.pmc", "run.", ".pmc"},
                                           {"run", "./run", "./run.", ""},
                                           {"my.run.pmc", "my.run.pmc", "my.run.", ".pmc"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        char ours[64];
        pid_t server = start_server(cases[i][0]);
        pmctrace_error error = record_one(cases[i][1], "client");
        close(gate[1]);
        CHECK_EQ(await_game(server), 0);
        snprintf(ours, sizeof ours, "%s%d%s", cases[i][2], (int)getpid(), cases[i][3]);
        CHECK_STATUS(error.status, OK);
        CHECK_CONTAINS(error.message, ours);
        check_holds(ours, "client");
        CHECK_CONTAINS(captured.message, ours);
        check_holds(cases[i][0], "server");
        check_holds(cases[i][0], "shutdown");
        CHECK_EQ(visit_files(remove_file), 2);
    }
}

static void two_recordings_beside_a_live_one_are_both_kept(void) {
    pid_t server = start_server("run.pmc");
    record_one("run.pmc", "first");
    record_one("run.pmc", "second");
    kill_game(server);
    CHECK_EQ(count_in_all_files("first"), 1);
    CHECK_EQ(count_in_all_files("second"), 1);
}

static void the_capture_of_a_crashed_game_is_kept_as_old(void) {
    kill_game(start_server("run.pmc"));
    record_one("run.pmc", "restarted");
    check_holds("run.pmc", "restarted");
    CHECK(look_for("run.pmc.old", "server"));
}

static pthread_barrier_t *together;

static void start_together(void) {
    pthread_barrier_wait(together);
    record("none");
    push_many("instance", 1);
    pthread_barrier_wait(together);
}

static void games_that_start_at_the_same_moment_all_keep_their_results(void) {
    pthread_barrierattr_t between_processes;
    pid_t games[5];
    together = mmap(NULL, sizeof *together, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_init(&between_processes);
    pthread_barrierattr_setpshared(&between_processes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(together, &between_processes, COUNT(games));
    for (int round = 0; round < (is_thorough() ? 20 : 4); round++) {
        if (round % 2) record_one("run.pmc", "earlier");
        for (size_t i = 0; i < COUNT(games); i++) games[i] = start_game(start_together);
        for (size_t i = 0; i < COUNT(games); i++) CHECK_EQ(await_game(games[i]), 0);
        CHECK_EQ(count_in_all_files("instance"), COUNT(games));
        CHECK_EQ(count_in_all_files("earlier"), round % 2);
        visit_files(remove_file);
    }
}

static void linger(void) {
    wait_at_the_gate();
    _exit(0);
}

/* The child has inherited the descriptor, but it is no recorder. */
static void a_forked_helper_does_not_keep_the_path_in_use(void) {
    pmctrace *tracer = record("none");
    push_many("first", 1);
    REQUIRE(pipe(gate) == 0);
    pid_t helper = start_game(linger);
    pmctrace_finish(tracer, NULL);
    record_one("run.pmc", "second");
    close(gate[1]);
    await_game(helper);
    check_holds("run.pmc", "second");
    check_holds("run.pmc.old", "first");
}

/* ---- Captures that the program writes itself ---- */

static void capture_open_refuses_the_path_of_a_live_recorder(void) {
    pmctrace_error error;
    pid_t server = start_server("run.pmc");
    CHECK(!pmctrace_capture_open(NULL, "run.pmc", &error));
    CHECK_STATUS(error.status, SYSTEM_ERROR);
    CHECK_CONTAINS(error.message, "\"run.pmc\": another program is recording to it; give another path");
    close(gate[1]);
    CHECK_EQ(await_game(server), 0);
    check_holds("run.pmc", "server");
    check_holds("run.pmc", "shutdown");
    CHECK_EQ(visit_files(NULL), 1);
}

static void capture_open_leaves_nothing_of_a_longer_file(void) {
    struct stat status;
    record_one("run.pmc", "earlier");
    REQUIRE(truncate("run.pmc", 100000) == 0);
    CHECK_STATUS(pmctrace_capture_close(pmctrace_capture_open(NULL, "run.pmc", NULL), NULL), OK);
    REQUIRE(stat("run.pmc", &status) == 0);
    CHECK_RANGE(status.st_size, 1, 10000);
    CHECK_STATUS(keep_captured("run.pmc"), OK);
    CHECK_EQ(record_count, 0);
}

/* ---- Flight recorders, which hold a file only while they save ---- */

/* A file's date comes from a clock that may be one tick behind. */
static void let_file_dates_move_on(void) { usleep(20000); }

static pmctrace *record_keeping(const char *path) {
    return record_to(path, (pmctrace_config){.counters = "none", .keep_seconds = 600});
}

static const char *game_label;
static pmctrace_error *finish_error; /* shared with the games */

static void hitch_when_continued(void) {
    pmctrace *tracer = record_to("run.pmc", (pmctrace_config){.counters = "none", .hitch_ms = 20});
    raise(SIGSTOP);
    pmctrace_frame();
    pmctrace_push(game_label);
    usleep(30000);
    pmctrace_pop();
    pmctrace_frame();
    pmctrace_finish(tracer, finish_error);
}

static void flight_recorders_that_share_a_path_all_keep_their_captures_and_hitches(void) {
    static const char *const labels[] = {"server", "first client", "second client"};
    pid_t games[COUNT(labels)];
    finish_error = mmap(NULL, sizeof *finish_error, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < COUNT(games); i++) {
        game_label = labels[i];
        games[i] = start_game(hitch_when_continued);
        REQUIRE(waitpid(games[i], NULL, WUNTRACED) == games[i]);
    }
    let_file_dates_move_on();
    for (size_t i = 0; i < COUNT(games); i++) {
        char path[64];
        kill(games[i], SIGCONT);
        CHECK_EQ(await_game(games[i]), 0);
        CHECK_STATUS(finish_error->status, OK);
        snprintf(path, sizeof path, "run.%d.pmc", (int)games[i]);
        if (i) CHECK_CONTAINS(finish_error->message, path);
        else CHECK_TEXT(finish_error->message, "");
    }
    for (size_t i = 0; i < COUNT(games); i++) {
        char id[16] = "", path[64];
        if (i) snprintf(id, sizeof id, ".%d", (int)games[i]);
        snprintf(path, sizeof path, "run%s.pmc", id);
        check_holds(path, labels[i]);
        snprintf(path, sizeof path, "run.hitch-1%s.pmc", id);
        check_holds(path, labels[i]);
    }
    CHECK_EQ(visit_files(NULL), 2 * COUNT(games));
}

static void stop_before_the_first_lock(long number) {
    static int locks;
    if (number == SYS_flock && !locks++) raise(SIGSTOP);
}

static void stop_while_saving(void) {
    spy = stop_before_the_first_lock;
    pmctrace *tracer = record_keeping("run.pmc");
    push_many("instance", 1);
    pmctrace_finish(tracer, NULL);
}

static void flight_recorders_that_save_at_the_same_moment_all_keep_their_captures(void) {
    pid_t games[3];
    for (size_t i = 0; i < COUNT(games); i++) {
        games[i] = start_game(stop_while_saving);
        REQUIRE(waitpid(games[i], NULL, WUNTRACED) == games[i]);
    }
    let_file_dates_move_on();
    for (size_t i = 0; i < COUNT(games); i++) {
        kill(games[i], SIGCONT);
        CHECK_EQ(await_game(games[i]), 0);
    }
    CHECK_EQ(count_in_all_files("instance"), COUNT(games));
}

static void a_flight_recorders_own_save_is_kept_as_old_under_any_spelling(void) {
    static const char *const spellings[] = {NULL, "run.pmc", "./run.pmc", "../captures/run.pmc",
                                            "/proc/self/cwd/run.pmc"};
    for (size_t i = 0; i < COUNT(spellings); i++) {
        pmctrace_error error;
        pmctrace *tracer = record_keeping("run.pmc");
        for (int save = 0; save < 2; save++) {
            let_file_dates_move_on();
            push_many(save ? "saved again" : "saved", 1);
            CHECK_STATUS(pmctrace_save(tracer, spellings[i], &error), OK);
            CHECK_TEXT(error.message, "");
        }
        push_many("finished", 1);
        CHECK_STATUS(pmctrace_finish(tracer, &error), OK);
        CHECK_TEXT(error.message, "");
        check_holds("run.pmc", "finished");
        check_holds("run.pmc.old", "saved again");
        CHECK_EQ(ok_records("finished"), 0);
        CHECK_EQ(visit_files(remove_file), 2);
    }
}

static void a_flight_recorder_keeps_its_folder_when_the_game_changes_its_own(void) {
    pmctrace *tracer = record_keeping("run.pmc");
    REQUIRE((mkdir("assets", 0755) == 0 || errno == EEXIST) && chdir("assets") == 0);
    push_many("saved", 1);
    CHECK_STATUS(pmctrace_save(tracer, NULL, NULL), OK);
    push_many("finished", 1);
    CHECK_STATUS(pmctrace_finish(tracer, NULL), OK);
    CHECK_EQ(visit_files(remove_file), 0);
    check_holds("../run.pmc.old", "saved");
    check_holds("../run.pmc", "finished");
}

/* The folder is in /tmp because another user may be unable to reach the tests' own. */
static void a_flight_recorder_may_write_to_a_device_or_a_pipe_in_a_read_only_folder(void) {
    char folder[] = "/tmp/pmctrace-XXXXXX", bytes[65536];
    if (!become(NOBODY)) return;
    REQUIRE(mkdtemp(folder) && chdir(folder) == 0 && mkfifo("run.fifo", 0600) == 0 && chmod(".", 0500) == 0);
    int reader = open("run.fifo", O_RDONLY | O_NONBLOCK);
    setenv("PMCTRACE_KEEP_SECONDS", "600", 1);
    CHECK_TEXT(record_one("/dev/null", "discarded").message, "");
    CHECK_TEXT(record_one("run.fifo", "piped").message, "");
    REQUIRE(chmod(".", 0700) == 0);
    int copy = open("run.pmc", O_WRONLY | O_CREAT, 0600);
    for (ssize_t size; (size = read(reader, bytes, sizeof bytes)) > 0;)
        REQUIRE(write(copy, bytes, (size_t)size) == size);
    check_holds("run.pmc", "piped");
    CHECK_EQ(events_of_kind(PMCTRACE_EVENT_KEPT, NULL), 1);
    CHECK_EQ(visit_files(remove_file), 2);
    remove_file(folder);
}

static void a_flight_recorder_refuses_at_once_what_a_plain_one_does(void) {
    char folder[] = "/tmp/pmctrace-XXXXXX", too_long[300] = "";
    const char *const paths[] = {"", ".", "saves", "saves/", "missing/", "locked.pmc", "locked.pmc/run.pmc", too_long};
    memset(too_long, 'x', sizeof too_long - 1);
    if (!become(NOBODY)) return;
    REQUIRE(mkdtemp(folder) && chdir(folder) == 0 && mkdir("saves", 0700) == 0);
    REQUIRE(close(open("locked.pmc", O_WRONLY | O_CREAT, 0400)) == 0);
    for (size_t i = 0; i < COUNT(paths); i++)
        for (uint32_t seconds = 0; seconds < 2; seconds++) {
            pmctrace_error error;
            CHECK(!pmctrace_record(&(pmctrace_config){.counters = "none", .keep_seconds = seconds}, paths[i], &error));
            CHECK_CONTAINS(error.message, "Cannot create");
        }
    CHECK(rmdir("saves") == 0 && unlink("locked.pmc") == 0 && rmdir(folder) == 0);
}

static int can_record(const char *path, uint32_t keep_seconds) {
    pmctrace *tracer =
        pmctrace_record(&(pmctrace_config){.counters = "none", .keep_seconds = keep_seconds}, path, NULL);
    CHECK_STATUS(pmctrace_finish(tracer, NULL), OK);
    return tracer != NULL;
}

static void a_flight_recorder_tries_the_folder_behind_a_link(void) {
    char folder[] = "/tmp/pmctrace-XXXXXX";
    if (!become(NOBODY)) return;
    REQUIRE(mkdtemp(folder) && chdir(folder) == 0 && mkdir("links", 0700) == 0 && mkdir("saves", 0700) == 0);
    REQUIRE(symlink("links/next", "first") == 0 && symlink("../saves/run.pmc", "links/next") == 0);
    REQUIRE(symlink("/no such folder/run.pmc", "astray") == 0);
    for (uint32_t seconds = 0; seconds < 2; seconds++) {
        CHECK(!can_record("astray", seconds));
        REQUIRE(chmod("saves", 0500) == 0);
        CHECK(!can_record("first", seconds));
        REQUIRE(chmod("saves", 0700) == 0);
        CHECK(can_record("first", seconds));
        REQUIRE(chmod("saves", 0500) == 0);
        CHECK(!can_record("first", seconds)); /* the file is writable, but cannot become the old one */
        REQUIRE(chmod("saves", 0700) == 0);
        CHECK(unlink("saves/run.pmc") == 0);
    }
    CHECK(unlink("astray") == 0 && unlink("first") == 0 && unlink("links/next") == 0);
    CHECK(rmdir("links") == 0 && rmdir("saves") == 0 && rmdir(folder) == 0);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    enter_a_folder();
    RUN_WITH_NO_FILES(an_earlier_capture_is_kept_as_old);
    RUN_WITH_NO_FILES(a_refused_recording_or_an_empty_file_does_not_replace_the_old_one);
    RUN_WITH_NO_FILES(a_capture_that_cannot_be_renamed_is_not_overwritten);
    RUN_WITH_NO_FILES(a_capture_behind_a_link_is_not_overwritten);
    RUN_WITH_NO_FILES(a_fifo_is_written_to_and_not_renamed);
    RUN_WITH_NO_FILES(a_path_that_is_in_use_gets_the_process_id_and_says_so);
    RUN_WITH_NO_FILES(two_recordings_beside_a_live_one_are_both_kept);
    RUN_WITH_NO_FILES(the_capture_of_a_crashed_game_is_kept_as_old);
    RUN_WITH_NO_FILES(games_that_start_at_the_same_moment_all_keep_their_results);
    RUN_WITH_NO_FILES(a_forked_helper_does_not_keep_the_path_in_use);
    RUN_WITH_NO_FILES(capture_open_refuses_the_path_of_a_live_recorder);
    RUN_WITH_NO_FILES(capture_open_leaves_nothing_of_a_longer_file);
    RUN_WITH_NO_FILES(flight_recorders_that_share_a_path_all_keep_their_captures_and_hitches);
    RUN_WITH_NO_FILES(flight_recorders_that_save_at_the_same_moment_all_keep_their_captures);
    RUN_WITH_NO_FILES(a_flight_recorder_refuses_at_once_what_a_plain_one_does);
    RUN_WITH_NO_FILES(a_flight_recorder_tries_the_folder_behind_a_link);
    RUN_WITH_NO_FILES(a_flight_recorders_own_save_is_kept_as_old_under_any_spelling);
    RUN_WITH_NO_FILES(a_flight_recorder_keeps_its_folder_when_the_game_changes_its_own);
    RUN_WITH_NO_FILES(a_flight_recorder_may_write_to_a_device_or_a_pipe_in_a_read_only_folder);
    return check_finish();
}
