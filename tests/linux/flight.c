/* The flight recorder keeps the latest seconds in memory, and a save of them is a whole capture. */
#include "folder.h"
#include "games.h"
#include "holdings.h"
#include "workers.h"
#include <fcntl.h>

static pmctrace *record_keeping(uint32_t seconds) {
    return record_to("run.pmc", (pmctrace_config){.counters = "page-faults", .keep_seconds = seconds});
}

static pmctrace_event save_and_keep(pmctrace *tracer) {
    CHECK_STATUS(pmctrace_save(tracer, "saved-run.pmc", NULL), OK);
    CHECK_STATUS(keep_captured("saved-run.pmc"), OK);
    return event_of(PMCTRACE_EVENT_KEPT, NULL);
}

static void nothing_is_written_until_a_save_or_the_finish(void) {
    pmctrace *tracer = record_keeping(600);
    push_many("first", 5000);
    usleep(50000);
    CHECK_EQ(visit_files(NULL), 0);
    pmctrace_push("open");
    save_and_keep(tracer);
    CHECK_EQ(visit_files(NULL), 1);
    CHECK_EQ(ok_records("first"), 5000);
    CHECK_OUTCOME(record_of("open"), OFF, STILL_OPEN);
    pmctrace_pop();
    CHECK_STATUS(pmctrace_save(tracer, NULL, NULL), OK);
    push_many("last", 1);
    finish_and_keep(tracer);
    CHECK_EQ(ok_records(NULL), 5002);
    CHECK_EQ(record_count, 5002);
    CHECK_STATUS(keep_captured("run.pmc.old"), OK);
    CHECK_EQ(record_count, 5001);
    pmctrace_free(tracer);
}

static void a_save_in_a_pause_holds_that_pause(void) {
    pmctrace *tracer = record_keeping(600);
    pmctrace_pause(tracer);
    uint64_t paused_ns = pmctrace_now_ns(tracer);
    pmctrace_event kept = save_and_keep(tracer);
    CHECK_EQ(captured.pause_count, 1);
    CHECK_RANGE(captured.last_pause.start_ns, 1, paused_ns);
    CHECK_EQ(captured.last_pause.start_ns + captured.last_pause.wall_ns, kept.time_ns + kept.span_ns);
    pmctrace_free(tracer);
}

/* ---- While threads push ---- */

enum { PUSHERS = 3 };
static uint64_t pushed[PUSHERS];
static int pushers_may_end;

static void *push_numbered(void *count) {
    warm_up();
    for (uint64_t number = 1; number <= 40000 && !flag_is_set(&pushers_may_end); number++) {
        pmctrace_push("job");
        fault(number % 3);
        pmctrace_pop_with(number, (uint64_t)((uint64_t *)count - pushed));
        __atomic_store_n((uint64_t *)count, number, __ATOMIC_RELEASE);
        if (number % 16 == 0) usleep(200);
    }
    return NULL;
}

/* Each thread's jobs are there from the first on, once each, up to at least those that it had done by then. */
static void check_numbered_jobs(const uint64_t *at_least) {
    uint64_t latest[PUSHERS] = {0};
    for (const pmctrace_result *each = records; each < records + record_count; each++) {
        if (each->status != PMCTRACE_OK) CHECK_OUTCOME(*each, OFF, STILL_OPEN);
        if (each->status != PMCTRACE_OK) continue;
        CHECK_EQ(each->tag, latest[each->items] + 1);
        latest[each->items] = each->tag;
        if (each->tag > 3) CHECK_FAULTS(each->counters[0], each->tag % 3);
    }
    for (size_t i = 0; i < PUSHERS; i++) CHECK_RANGE(latest[i], at_least[i], UINT64_MAX);
}

static void saves_lose_and_double_nothing_while_threads_push(void) {
    pmctrace *tracer = record_keeping(600);
    pthread_t threads[PUSHERS];
    for (size_t i = 0; i < PUSHERS; i++) threads[i] = spawn(push_numbered, &pushed[i]);
    for (int round = 0; round < 15; round++) {
        uint64_t before[PUSHERS];
        usleep(3000);
        for (size_t i = 0; i < PUSHERS; i++) before[i] = __atomic_load_n(&pushed[i], __ATOMIC_ACQUIRE);
        save_and_keep(tracer);
        check_numbered_jobs(before);
    }
    set_flag(&pushers_may_end);
    for (size_t i = 0; i < PUSHERS; i++) join(threads[i]);
    finish_and_keep(tracer);
    check_numbered_jobs(pushed);
    pmctrace_free(tracer);
}

static void *save_to_the_fifo(void *tracer) {
    return pmctrace_save(tracer, "run.fifo", NULL) == PMCTRACE_OK ? tracer : NULL;
}

/* The ring is far smaller than what is pushed meanwhile, so a recorder that waited for the file would lose some. */
static void a_save_to_a_stalled_pipe_holds_up_neither_the_game_nor_the_recorder(void) {
    pmctrace *tracer =
        record_to("run.pmc", (pmctrace_config){.counters = "none", .ring_size = 32768, .keep_seconds = 600});
    char bytes[4096];
    void *was_saved;
    REQUIRE(mkfifo("run.fifo", 0600) == 0);
    int reader = open("run.fifo", O_RDWR), copy = open("copied-run.pmc", O_WRONLY | O_CREAT, 0644);
    REQUIRE(fcntl(reader, F_SETPIPE_SZ, 4096) > 0);
    push_many("before", 20000);
    pthread_t saver = spawn(save_to_the_fifo, tracer);
    REQUIRE(read(reader, bytes, 1) == 1 && write(copy, bytes, 1) == 1);
    int only_reader = open("run.fifo", O_RDONLY);
    close(reader);
    for (int frame = 0; frame < 50; frame++) {
        push_many("meanwhile", 1000);
        usleep(10000);
    }
    for (ssize_t size; (size = read(only_reader, bytes, sizeof bytes)) > 0;)
        REQUIRE(write(copy, bytes, (size_t)size) == size);
    CHECK(pthread_join(saver, &was_saved) == 0 && was_saved);
    CHECK_STATUS(keep_captured("copied-run.pmc"), OK);
    CHECK_EQ(ok_records("before"), 20000);
    CHECK_EQ(record_count, 20000);
    finish_and_keep(tracer);
    CHECK_EQ(ok_records("meanwhile"), 50000);
    pmctrace_free(tracer);
}

/* ---- Errors ---- */

static void check_refused_save(pmctrace *tracer, const char *path, pmctrace_status status, const char *words) {
    pmctrace_error error;
    CHECK_EQ(pmctrace_save(tracer, path, &error), status);
    CHECK_EQ(error.status, status);
    CHECK_CONTAINS(error.message, words);
}

static void a_save_that_fails_says_why_and_what_is_kept_stays(void) {
    pmctrace *tracer = record_keeping(600);
    push_many("job", 10000);
    check_refused_save(tracer, "no such/run.pmc", PMCTRACE_SYSTEM_ERROR, "no such/run.pmc");
    check_refused_save(tracer, "/dev/full", PMCTRACE_SYSTEM_ERROR, "free some space");
    set_limit(RLIMIT_FSIZE, 5000); /* a result takes at least 5 bits, however steady the times are */
    check_refused_save(tracer, "half-run.pmc", PMCTRACE_SYSTEM_ERROR, "ulimit -f");
    set_limit(RLIMIT_FSIZE, RLIM_INFINITY);
    CHECK_STATUS(keep_captured("half-run.pmc"), LOST);
    save_and_keep(tracer);
    CHECK_EQ(ok_records("job"), 10000);
    finish_and_keep(tracer);
    check_refused_save(tracer, "late-run.pmc", PMCTRACE_OFF, "finish");
    pmctrace_free(tracer);
}

static void a_save_or_a_config_that_cannot_work_says_what_to_change(void) {
    pmctrace *plain = start("none"), *tracer = record("none");
    pmctrace_error error;
    check_refused_save(NULL, "run.pmc", PMCTRACE_OFF, "keep_seconds");
    check_refused_save(plain, "run.pmc", PMCTRACE_OFF, "keep_seconds");
    check_refused_save(tracer, "other-run.pmc", PMCTRACE_BAD_CONFIG, "keep_seconds");
    pmctrace_finish(tracer, NULL);
    CHECK(!pmctrace_record(&(pmctrace_config){.keep_seconds = 5}, "no such/run.pmc", &error));
    CHECK_CONTAINS(error.message, "no such/run.pmc");
    CHECK(!pmctrace_record(&(pmctrace_config){.keep_seconds = 3601}, "run.pmc", &error));
    CHECK_CONTAINS(error.message, "3600");
    CHECK(!pmctrace_record(&(pmctrace_config){.hitch_ms = 50}, NULL, &error));
    CHECK_CONTAINS(error.message, "path");
    CHECK(!pmctrace_start(&(pmctrace_config){.keep_seconds = 5}, &error));
    CHECK_CONTAINS(error.message, "pmctrace_record");
    tracer = record_to(NULL, (pmctrace_config){.counters = "none", .keep_seconds = 5});
    check_refused_save(tracer, NULL, PMCTRACE_BAD_CONFIG, "path");
    push_many("job", 1);
    save_and_keep(tracer);
    CHECK_EQ(ok_records("job"), 1);
    pmctrace_free(tracer);
    pmctrace_free(plain);
}

/* ---- The span ---- */

static pthread_barrier_t meeting;

static void *wait_through_it_all(void *unused) {
    pmctrace_name_thread(pmctrace_default(), "loader");
    pmctrace_push("old wait");
    pthread_barrier_wait(&meeting);
    pmctrace_pop();
    return unused;
}

static uint64_t play_for(uint64_t wall_ns, uint64_t frame) {
    for (uint64_t until = clock_ns(CLOCK_MONOTONIC) + wall_ns; clock_ns(CLOCK_MONOTONIC) < until; frame++) {
        pmctrace_push("update");
        push_many("entity", 200);
        usleep(2000);
        pmctrace_pop_with(frame, 0);
        pmctrace_frame();
    }
    return frame;
}

/* Everything that it needs began before the span, and has long been dropped. */
static void a_save_holds_the_latest_second_and_stands_alone(void) {
    pmctrace *tracer =
        record_to("run.pmc", (pmctrace_config){.counters = "none", .sample_hz = 2000, .keep_seconds = 1});
    pthread_barrier_init(&meeting, NULL, 2);
    pthread_t loader = spawn(wait_through_it_all, NULL);
    pmctrace_push("level");
    uint64_t frames = play_for(3000 * MS, 0), asked_ns = pmctrace_now_ns(tracer), next = 0, entities = 0;
    pmctrace_event kept = save_and_keep(tracer);
    CHECK_RANGE(kept.span_ns, 999 * MS, 1001 * MS);
    CHECK_RANGE(kept.time_ns + kept.span_ns, asked_ns, pmctrace_now_ns(tracer));
    CHECK_EQ(kept.count + kept.other_id, 0);
    for (const pmctrace_result *each = records; each < records + record_count; each++) {
        CHECK(each->id && each->start_ns + each->wall_ns >= kept.time_ns);
        entities += (uint64_t)has_label(each, "entity");
        if (!has_label(each, "update")) continue;
        if (next) CHECK_EQ(each->tag, next);
        if (entities != 200) CHECK(!next && (each->flags & PMCTRACE_LOST_CHILD));
        CHECK_EQ(each->parent_id, record_of("level").id);
        next = each->tag + 1;
        entities = 0;
    }
    CHECK_EQ(next, frames);
    CHECK_EQ(events_of_kind(PMCTRACE_EVENT_FRAME, NULL), frames - event_of(PMCTRACE_EVENT_FRAME, NULL).count);
    CHECK_RANGE(events_of_kind(PMCTRACE_EVENT_FRAME, NULL), ok_records("update"), ok_records("update") + 1);
    CHECK_EQ(samples_between(kept.time_ns, UINT64_MAX), captured.sample_count);
    CHECK_CONTAINS(captured.thread_names, "loader");
    pmctrace_result wait = record_of("old wait");
    const pmctrace_event *blocked = NULL;
    while ((blocked = next_of_kind(PMCTRACE_EVENT_BLOCKED, NULL, blocked)) && blocked->thread_id != wait.thread_id)
        continue;
    CHECK(blocked && blocked->time_ns < kept.time_ns);
    CHECK(wait.start_ns < kept.time_ns && wait.start_ns + wait.wall_ns >= asked_ns);
    pthread_barrier_wait(&meeting);
    join(loader);
    pmctrace_free(tracer);
}

static void send_long_messages(uint64_t count) {
    static uint64_t seed;
    char text[PMCTRACE_MAX_MESSAGE] = "";
    while (count--) {
        snprintf(text, sizeof text, "%0511llu", (unsigned long long)check_random(&seed));
        pmctrace_message(text);
    }
}

/* At this steady rate, each second would take another 5 MB if nothing were dropped. */
static void memory_levels_off_once_the_seconds_are_full(void) {
    pmctrace *tracer = record_keeping(1);
    uint64_t sent = 0;
    size_t full = 0;
    for (uint64_t now_ns; (now_ns = pmctrace_now_ns(tracer)) < 6000 * MS; usleep(5000)) {
        send_long_messages(now_ns / 100000 - sent);
        sent = now_ns / 100000;
        if (now_ns < 3000 * MS) full = heap_bytes();
    }
    CHECK_RANGE(heap_bytes(), 0, full + 6000000);
    pmctrace_free(tracer);
}

static void at_the_cap_a_save_says_that_it_holds_fewer_seconds(void) {
    pmctrace *tracer = record_to(NULL, (pmctrace_config){.counters = "none", .keep_seconds = 3600});
    size_t before = resident_bytes();
    pmctrace_event kept = {0};
    for (pmctrace_block block; !kept.count;) {
        for (int i = 0; i < 150; i++) send_long_messages(PMCTRACE_MAX_MESSAGES), usleep(3000);
        CHECK_STATUS(pmctrace_save(tracer, "run.pmc", NULL), OK);
        pmctrace_reader *reader = pmctrace_reader_open("run.pmc", NULL);
        while (pmctrace_reader_next(reader, &block) && !block.event_count) continue;
        REQUIRE(block.event_count && block.events->kind == PMCTRACE_EVENT_KEPT);
        kept = *block.events;
        pmctrace_reader_close(reader, NULL);
        unlink("run.pmc");
    }
    CHECK_EQ(kept.count, 3600);
    CHECK(kept.time_ns > 0);
    CHECK_RANGE(resident_bytes() - before, 128000000, 150000000);
    pmctrace_free(tracer);
}

/* ---- Its life ---- */

static void do_nothing(void) {}
static void check_no_counts(const pmctrace_result *job) { CHECK_EQ(job->counter_count, 0); }

static void flight_and_plain_recordings_may_alternate(void) {
    holdings at_start = holdings_now(), after_two = at_start;
    pmctrace *tracer = NULL;
    start_workers(do_nothing, do_nothing);
    for (uint32_t round = 1; round <= 12; round++) {
        tracer = record_workers(
            (pmctrace_config){.counters = "none", .ring_size = 4096, .keep_seconds = round % 2 * 600}, check_no_counts);
        CHECK_EQ(events_of_kind(PMCTRACE_EVENT_KEPT, NULL), round % 2);
        if (round == 2) after_two = holdings_now();
    }
    check_all_released(after_two);
    end_workers();
    pmctrace_free(tracer);
    check_all_released(at_start);
}

static void play_a_frame(void) {
    record_keeping(600);
    push_many("frame", 1);
    pmctrace_push("quit");
}

static void crash_with_a_handler(void) {
    signal(SIGSEGV, finish_and_die);
    play_a_frame();
    heap_hold();
    raise(SIGSEGV);
}

static void exit_and_a_crash_handler_both_save(void) {
    for (int crashes = 0; crashes <= 1; crashes++) {
        visit_files(remove_file);
        CHECK_EQ(exit_status_of(crashes ? crash_with_a_handler : play_a_frame), crashes * SIGSEGV);
        CHECK_STATUS(keep_captured("run.pmc"), OK);
        CHECK_EQ(ok_records("frame"), 1);
        CHECK_OUTCOME(record_of("quit"), OFF, STILL_OPEN);
        CHECK_EQ(record_count, 2);
    }
}

static pmctrace *parents_tracer;

static void save_in_the_child(void) {
    pmctrace_frame();
    exit(pmctrace_save(parents_tracer, "childs-run.pmc", NULL) != PMCTRACE_OFF);
}

static void a_forked_child_saves_nothing(void) {
    if (SANITIZED) {
        check_skip("a sanitizer's own locks may be held at the fork");
        return;
    }
    parents_tracer = record_keeping(600);
    push_many("frame", 1);
    CHECK_EQ(exit_status_of(save_in_the_child), 0);
    CHECK_EQ(visit_files(NULL), 0);
    finish_and_keep(parents_tracer);
    CHECK_EQ(ok_records("frame"), 1);
    pmctrace_free(parents_tracer);
}

/* ---- Seeking ---- */

static size_t read_file(void *file, void *bytes, size_t size) { return fread(bytes, 1, size, file); }

static void a_reader_may_jump_to_any_byte_and_goes_on_from_the_next_block(void) {
    enum { JOBS = 60000 };
    pmctrace *tracer = record("none");
    for (uint64_t i = 0; i < JOBS; i++) empty_bracket(tracer, i);
    pmctrace_free(tracer);
    FILE *file = fopen("run.pmc", "rb");
    REQUIRE(file && fseek(file, 0, SEEK_END) == 0);
    long size = ftell(file);
    uint64_t later_first = JOBS;
    rewind(file);
    pmctrace_reader *reader = pmctrace_reader_open_with(read_file, file, NULL);
    for (long position = size; position >= 0; position = position < 7001 && position ? 0 : position - 7001) {
        uint64_t first = JOBS, count = 0;
        REQUIRE(fseek(file, position, SEEK_SET) == 0);
        pmctrace_reader_jump(reader, (uint64_t)position);
        for (pmctrace_block block; pmctrace_reader_next(reader, &block);)
            for (const pmctrace_result *each = block.results; each < block.results + block.result_count; each++) {
                if (!count) first = each->tag;
                CHECK_EQ(each->tag, first + count++);
                CHECK(each->start_ns + each->wall_ns <= block.until_ns);
            }
        CHECK_EQ(first + count, JOBS);
        CHECK_RANGE(first, later_first > 20000 ? later_first - 20000 : 0, later_first);
        later_first = first;
    }
    CHECK_EQ(later_first, 0);
    CHECK_STATUS(pmctrace_reader_close(reader, NULL), OK);
    fclose(file);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    enter_a_folder();
    RUN_WITH_NO_FILES(nothing_is_written_until_a_save_or_the_finish);
    RUN_WITH_NO_FILES(a_save_in_a_pause_holds_that_pause);
    RUN_WITH_NO_FILES(saves_lose_and_double_nothing_while_threads_push);
    RUN_WITH_NO_FILES(a_save_to_a_stalled_pipe_holds_up_neither_the_game_nor_the_recorder);
    RUN_WITH_NO_FILES(a_save_that_fails_says_why_and_what_is_kept_stays);
    RUN_WITH_NO_FILES(a_save_or_a_config_that_cannot_work_says_what_to_change);
    RUN_WITH_NO_FILES(a_save_holds_the_latest_second_and_stands_alone);
    if (is_thorough()) RUN_WITH_NO_FILES(memory_levels_off_once_the_seconds_are_full);
    if (is_thorough()) RUN_WITH_NO_FILES(at_the_cap_a_save_says_that_it_holds_fewer_seconds);
    RUN_WITH_NO_FILES(flight_and_plain_recordings_may_alternate);
    RUN_WITH_NO_FILES(exit_and_a_crash_handler_both_save);
    RUN_WITH_NO_FILES(a_forked_child_saves_nothing);
    RUN_WITH_NO_FILES(a_reader_may_jump_to_any_byte_and_goes_on_from_the_next_block);
    return check_finish();
}
