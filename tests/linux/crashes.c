/* The capture of a game that crashes, hangs or is killed holds its last frames, and names the zones that were open. */
#include "games.h"
#include "heap.h"
#include <sys/stat.h>

enum { FRAMES = 20 };

static void play_frames(void) {
    for (int frame = 0; frame < FRAMES; frame++) {
        pmctrace_push("frame");
        push_many("physics", 3);
        usleep(frame % 5 ? 500 : 15000); /* so that the recorder sees some of them open */
        pmctrace_pop();
    }
}

static void enter_the_boss_fight(void) {
    char label[] = "load_boss";
    pmctrace_push("last frame");
    pmctrace_push(label);
    memset(label, '#', sizeof label - 1);
    push_many("read_file", 1);
}

static void check_boss_fight(void) {
    pmctrace_result frame = record_of("last frame"), boss = record_of("load_boss");
    CHECK_EQ(ok_records("frame"), FRAMES);
    CHECK_EQ(ok_records("physics"), 3 * FRAMES);
    CHECK_OUTCOME(frame, OFF, STILL_OPEN);
    CHECK_OUTCOME(boss, OFF, STILL_OPEN);
    CHECK_EQ(boss.depth, 1);
    CHECK_EQ(boss.parent_id, frame.id);
    CHECK_EQ(boss.thread_id, record_of("frame").thread_id);
    CHECK_EQ(record_of("read_file").parent_id, boss.id);
    CHECK_RANGE(boss.start_ns, frame.start_ns, record_of("read_file").start_ns);
}

static int deadly_signal;

static void play_and_die(void) {
    record("page-faults");
    play_frames();
    enter_the_boss_fight();
    usleep(20000);
    if (!deadly_signal) _exit(1);
    signal(deadly_signal, SIG_DFL);
    raise(deadly_signal);
}

/* A busy machine may hold the recorder's thread back, so each way of dying gets several tries. */
static void a_death_costs_at_most_the_last_20_ms(void) {
    static const int signals[] = {SIGSEGV, SIGABRT, SIGINT, SIGKILL, 0};
    for (size_t i = 0; i < COUNT(signals); i++) {
        deadly_signal = signals[i];
        for (int tries = 0; tries < 30; tries++) {
            CHECK(await_game(start_game(play_and_die)) != 0);
            if (look_for("run.pmc", "read_file") && look_for("run.pmc", "load_boss")) break;
        }
        CHECK_STATUS(captured.status, LOST);
        check_boss_fight();
        CHECK_EQ(record_count, 4 * FRAMES + 3);
    }
}

static void crash_with_a_handler(void) {
    signal(SIGSEGV, finish_and_die);
    record_to("run.pmc", (pmctrace_config){.counters = "page-faults", .sample_hz = 1000});
    play_frames();
    heap_hold(); /* the crash may be inside the allocator */
    enter_the_boss_fight();
    raise(SIGSEGV);
}

static void a_crash_handler_that_calls_finish_loses_nothing(void) {
    CHECK_EQ(exit_status_of(crash_with_a_handler), SIGSEGV);
    CHECK_STATUS(keep_captured("run.pmc"), OK);
    check_boss_fight();
}

static void (*bad_call)(pmctrace *tracer, const char *text);

static void save(pmctrace *tracer, const char *path) { pmctrace_save(tracer, path, NULL); }

static void pass_a_dangling_text(void) {
    char *text = fresh_pages(1);
    REQUIRE(mprotect(text, 1, PROT_NONE) == 0);
    signal(SIGSEGV, finish_and_die);
    pmctrace *tracer = record_to("run.pmc", (pmctrace_config){.counters = "none", .keep_seconds = 600});
    push_many("job", 10);
    bad_call(tracer, text);
}

static void a_crash_on_a_text_given_to_the_library_can_be_handled_too(void) {
    for (int i = 0; i < 2; i++) {
        bad_call = i ? save : pmctrace_name_thread;
        unlink("run.pmc");
        CHECK_EQ(exit_status_of(pass_a_dangling_text), SIGSEGV);
        CHECK_STATUS(keep_captured("run.pmc"), OK);
        CHECK_EQ(ok_records("job"), 10);
    }
}

static void pause_for_good(void) {
    pmctrace *tracer = record("none");
    pmctrace_pause(tracer);
    pmctrace_resume(tracer);
    pmctrace_push("level");
    pmctrace_pause(tracer);
    for (;;) pause();
}

static void a_game_that_dies_in_a_pause_has_it_up_to_the_last_write(void) {
    const pmctrace_result *level;
    unlink("run.pmc");
    pid_t game = start_game(pause_for_good);
    while (!(level = look_for("run.pmc", "level")) || captured.pause_count < 2 || level->wall_ns < 500 * MS)
        usleep(20000);
    kill_game(game);
    level = look_for("run.pmc", "level");
    CHECK_EQ(captured.pause_count, 2);
    CHECK(captured.last_pause.start_ns >= level->start_ns);
    CHECK_EQ(captured.last_pause.start_ns + captured.last_pause.wall_ns, level->start_ns + level->wall_ns);
}

static void *wait_for_a_lock(void *unused) {
    pmctrace_name_thread(pmctrace_default(), "streaming");
    pmctrace_push("wait_for_lock"); /* this thread never ends a bracket */
    for (;;) pause();
    return unused;
}

static void play_and_hang(void) {
    record_to("run.pmc", (pmctrace_config){.counters = "page-faults", .sample_hz = 1000});
    play_frames();
    spawn(wait_for_a_lock, NULL);
    enter_the_boss_fight();
    for (;;) burn(MS);
}

static void a_hang_shows_each_threads_open_zones_with_their_samples(void) {
    const pmctrace_result *boss;
    unlink("run.pmc");
    pid_t game = start_game(play_and_hang);
    await_label("run.pmc", "wait_for_lock");
    while (!(boss = look_for("run.pmc", "load_boss")) || samples_in(*boss) < 100) usleep(20000);
    kill_game(game);
    keep_captured("run.pmc");
    check_boss_fight();
    CHECK_EQ(record_count, 4 * FRAMES + 4);
    CHECK_EQ(samples_in(record_of("load_boss")), samples_between(record_of("load_boss").start_ns, UINT64_MAX));
    CHECK_OUTCOME(record_of("wait_for_lock"), OFF, STILL_OPEN);
    CHECK(record_of("wait_for_lock").thread_id != record_of("load_boss").thread_id);
    CHECK_CONTAINS(captured.thread_names, "streaming");
}

static void deadlock(void) {
    record("none");
    wait_for_a_lock(NULL);
}

static off_t size_of(const char *path) {
    struct stat status;
    REQUIRE(stat(path, &status) == 0);
    return status.st_size;
}

static void a_deadlock_shows_how_long_it_lasted_and_takes_little_room(void) {
    const pmctrace_result *zone;
    unlink("run.pmc");
    pid_t game = start_game(deadlock);
    while (!(zone = look_for("run.pmc", "wait_for_lock")) || zone->wall_ns < 500 * MS) usleep(20000);
    kill_game(game);
    zone = look_for("run.pmc", "wait_for_lock");
    CHECK_EQ(record_count, 1);
    CHECK_RANGE(size_of("run.pmc"), 0, 2000 + zone->wall_ns / MS * 10);
}

enum { POOL = 100, DEPTH = 12 };
static pthread_barrier_t all_inside;

static void *hang_deep_inside(void *unused) {
    for (int i = 0; i < DEPTH; i++) pmctrace_push("nested");
    pthread_barrier_wait(&all_inside);
    for (;;) pause();
    return unused;
}

static void deadlock_a_thread_pool(void) {
    record_to("run.pmc", (pmctrace_config){.counters = "none", .ring_size = 64});
    pthread_barrier_init(&all_inside, NULL, POOL + 1);
    for (int i = 0; i < POOL; i++) spawn(hang_deep_inside, NULL);
    pthread_barrier_wait(&all_inside);
    wait_for_a_lock(NULL);
}

static void a_deadlock_of_a_hundred_threads_names_every_open_zone(void) {
    const pmctrace_result *zone;
    unlink("run.pmc");
    pid_t game = start_game(deadlock_a_thread_pool);
    await_label("run.pmc", "nested");
    while (!(zone = look_for("run.pmc", "nested")) || zone->wall_ns < 300 * MS || !look_for("run.pmc", "wait_for_lock"))
        usleep(20000);
    kill_game(game);
    keep_captured("run.pmc");
    CHECK_EQ(brackets_with(PMCTRACE_CAUSE_STILL_OPEN), POOL * DEPTH + 1);
}

static void deadlock_between_fibers(void) {
    static char fibers[2];
    pmctrace *tracer = record("none");
    pmctrace_switch_fiber(tracer, &fibers[0]);
    pmctrace_push("wait_for_job");
    pmctrace_switch_fiber(tracer, &fibers[1]);
    wait_for_a_lock(NULL);
}

static void a_deadlock_names_the_zones_of_suspended_fibers_too(void) {
    const pmctrace_result *zone;
    unlink("run.pmc");
    pid_t game = start_game(deadlock_between_fibers);
    while (!(zone = look_for("run.pmc", "wait_for_lock")) || zone->wall_ns < 700 * MS) usleep(20000);
    kill_game(game);
    keep_captured("run.pmc");
    CHECK_OUTCOME(record_of("wait_for_job"), OFF, STILL_OPEN);
}

static void play_on_after_a_long_zone(void) {
    record("none");
    pmctrace_push("loading");
    await_label("run.pmc", "loading");
    pmctrace_pop();
    for (;;) pause();
}

static void a_zone_that_has_ended_is_no_longer_named_as_open(void) {
    unlink("run.pmc");
    pid_t game = start_game(play_on_after_a_long_zone);
    while (keep_captured("run.pmc"), !ok_records("loading")) usleep(5000);
    kill_game(game);
    keep_captured("run.pmc");
    CHECK_EQ(record_count, 1);
    CHECK_EQ(ok_records("loading"), 1);
}

static void *end_on_this_thread(void *bracket) {
    push_many("job", 1);
    pmctrace_end(pmctrace_default(), *(pmctrace_bracket *)bracket);
    return NULL;
}

static void hang_after_ending_on_the_wrong_thread(void) {
    pmctrace *tracer = record("none");
    pmctrace_push("level");
    pmctrace_bracket loading = pmctrace_begin(tracer, "loading");
    await_label("run.pmc", "loading");
    join(spawn(end_on_this_thread, &loading));
    wait_for_a_lock(NULL);
}

static void a_bracket_that_was_ended_on_the_wrong_thread_is_not_named_as_open(void) {
    const pmctrace_result *zone;
    unlink("run.pmc");
    pid_t game = start_game(hang_after_ending_on_the_wrong_thread);
    while (!(zone = look_for("run.pmc", "wait_for_lock")) || zone->wall_ns < 700 * MS) usleep(20000);
    kill_game(game);
    keep_captured("run.pmc");
    CHECK_TEXT(gap_of(PMCTRACE_CAUSE_WRONG_THREAD).label, "loading");
    CHECK_OUTCOME(record_of("level"), OFF, STILL_OPEN);
    CHECK_OUTCOME(record_of("wait_for_lock"), OFF, STILL_OPEN);
    CHECK_EQ(brackets_with(PMCTRACE_CAUSE_STILL_OPEN), 2);
}

static void *push_for_ever(void *unused) {
    for (uint64_t tag = 1;; tag++) {
        pmctrace_push("batch");
        push_many("job", 10);
        if (tag % 4 == 0) usleep(300);
        pmctrace_pop_with(tag, 0);
    }
    return unused;
}

static void play_on_two_threads(void) {
    record("none");
    spawn(push_for_ever, NULL);
    push_for_ever(NULL);
}

static int compare_ids(const void *a, const void *b) {
    uint64_t first = ((const pmctrace_result *)a)->id, second = ((const pmctrace_result *)b)->id;
    return (first > second) - (first < second);
}

/* Only a parent from the last few milliseconds may be missing, which is one on each thread. */
static void after_a_kill_at_any_moment_each_bracket_is_there_once_with_its_parent(void) {
    for (useconds_t round = 0; round < (is_thorough() ? 20u : 4u); round++) {
        unlink("run.pmc");
        pid_t game = start_game(play_on_two_threads);
        await_label("run.pmc", "job");
        usleep(1700 * round);
        kill_game(game);
        CHECK_STATUS(keep_captured("run.pmc"), LOST);
        qsort(records, record_count, sizeof *records, compare_ids);
        uint64_t missing[2] = {0, 0};                                /* by whether it is the main thread's */
        for (size_t i = 0; i < record_count && records[0].id; i++) { /* unless there is a gap */
            pmctrace_result parent = {.id = records[i].parent_id};
            CHECK(!i || records[i].id != records[i - 1].id);
            if (!parent.id || bsearch(&parent, records, record_count, sizeof *records, compare_ids)) continue;
            uint64_t *only = &missing[records[i].thread_id == (uint32_t)game];
            if (*only) CHECK_EQ(parent.id, *only);
            *only = parent.id;
        }
    }
}

static void small_blocks_and_open_zones_add_at_most_a_tenth_to_a_capture(void) {
    static const char *const systems[] = {"physics", "animation", "audio", "scripts", "particles", "culling"};
    pmctrace *tracer = record("page-faults,task-clock");
    pmctrace_push("game");
    for (int frame = 0; frame < 40; frame++) {
        pmctrace_push("frame");
        for (size_t i = 0; i < COUNT(systems); i++) {
            pmctrace_push(systems[i]);
            push_many("entity", 100);
            spin_for(2 * MS);
            pmctrace_pop();
        }
        pmctrace_pop();
    }
    pmctrace_pop();
    finish_and_keep(tracer);
    pmctrace_capture *whole = pmctrace_capture_open(tracer, "whole.pmc", NULL);
    pmctrace_capture_write(whole, records, record_count);
    pmctrace_capture_write_events(whole, captured.events, captured.event_count);
    CHECK_STATUS(pmctrace_capture_close(whole, NULL), OK);
    /* What they add comes with time, so a busy machine that stretches the 480 ms stretches the allowance too. */
    uint64_t size = (uint64_t)size_of("whole.pmc");
    CHECK_RANGE(size_of("run.pmc"), 1, size + size / 10 * record_of("game").wall_ns / (480 * MS));
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN_FORKED(a_death_costs_at_most_the_last_20_ms);
    RUN_FORKED(a_crash_handler_that_calls_finish_loses_nothing);
    RUN_FORKED(a_crash_on_a_text_given_to_the_library_can_be_handled_too);
    RUN_FORKED(a_game_that_dies_in_a_pause_has_it_up_to_the_last_write);
    RUN_FORKED(a_hang_shows_each_threads_open_zones_with_their_samples);
    RUN_FORKED(a_deadlock_shows_how_long_it_lasted_and_takes_little_room);
    RUN_FORKED(a_deadlock_of_a_hundred_threads_names_every_open_zone);
    RUN_FORKED(a_deadlock_names_the_zones_of_suspended_fibers_too);
    RUN_FORKED(a_zone_that_has_ended_is_no_longer_named_as_open);
    RUN_FORKED(a_bracket_that_was_ended_on_the_wrong_thread_is_not_named_as_open);
    RUN_FORKED(after_a_kill_at_any_moment_each_bracket_is_there_once_with_its_parent);
    RUN_FORKED(small_blocks_and_open_zones_add_at_most_a_tenth_to_a_capture);
    return check_finish();
}
