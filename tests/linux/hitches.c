/* With hitch_ms, the flight recorder saves each slow frame by itself. A busy machine may make any frame slow, so the
   tests judge by the lengths that the frames really had. */
#include "folder.h"
#include "games.h"

enum { LIMIT_MS = 200 };

static int uses_marks;
static uint64_t frame_number; /* of the one that is under way */

static pmctrace *record_hitches(uint32_t hitch_ms) {
    pmctrace *tracer = record_to("run.pmc", (pmctrace_config){.counters = "none", .hitch_ms = hitch_ms});
    usleep(1000 * hitch_ms); /* the start-up is no hitch */
    if (uses_marks) pmctrace_frame();
    frame_number = 1;
    return tracer;
}

static void begin_frame(const char *work) {
    if (!uses_marks) pmctrace_push("frame");
    pmctrace_push(work);
}

static void end_frame(void) {
    pmctrace_pop();
    if (uses_marks) pmctrace_frame();
    else pmctrace_pop_with(frame_number, 0);
    frame_number++;
}

static void play_frame(const char *work, useconds_t ms) {
    begin_frame(work);
    usleep(1000 * ms);
    end_frame();
}

static int is_saved(const char *path) { return keep_captured(path) == PMCTRACE_OK; }

static const pmctrace_event *hitch_of_frame(uint64_t number) {
    const pmctrace_event *hitch = NULL;
    while ((hitch = next_of_kind(PMCTRACE_EVENT_HITCH, NULL, hitch)) != NULL && hitch->count != number) continue;
    return hitch;
}

static void check_a_slow_frame(void) {
    pmctrace *tracer = record_hitches(LIMIT_MS);
    for (int i = 0; i < 10; i++) play_frame("before", 1);
    play_frame("slow", LIMIT_MS + 20);
    while (!is_saved("run.hitch-1.pmc")) play_frame("after", 5);
    const pmctrace_event *hitch = hitch_of_frame(11);
    pmctrace_result slow = record_of("slow");
    pmctrace_event kept = event_of(PMCTRACE_EVENT_KEPT, NULL);
    REQUIRE(hitch);
    CHECK(!hitch->is_cut && hitch->thread_id == slow.thread_id);
    CHECK_RANGE(slow.start_ns, hitch->time_ns, hitch->time_ns + hitch->span_ns - slow.wall_ns);
    CHECK_EQ(ok_records("before"), 10);
    CHECK(ok_records("after") > 0 && kept.time_ns + kept.span_ns >= slow.start_ns + slow.wall_ns + 499 * MS);
    CHECK(!hitch_of_frame(0));
    for (hitch = NULL; (hitch = next_of_kind(PMCTRACE_EVENT_HITCH, NULL, hitch)) != NULL;)
        CHECK(hitch->span_ns > LIMIT_MS * MS);
    CHECK(access("run.pmc", F_OK) != 0);
    finish_and_keep(tracer);
    CHECK_EQ(ok_records("slow"), 1);
    pmctrace_free(tracer);
}

static void check_a_hang(void) {
    pmctrace *tracer = record_hitches(LIMIT_MS);
    begin_frame("deadlock");
    while (!is_saved("run.hitch-1.pmc")) usleep(20000);
    CHECK_OUTCOME(record_of("deadlock"), OFF, STILL_OPEN);
    CHECK(record_of("deadlock").wall_ns >= 1000 * MS);
    CHECK(event_of(PMCTRACE_EVENT_HITCH, NULL).is_cut);
    usleep(600000);
    CHECK_EQ(visit_files(NULL), 1); /* however long it lasts */
    end_frame();
    CHECK_STATUS(pmctrace_finish(tracer, NULL), OK);
    CHECK(is_saved("run.hitch-2.pmc"));
    CHECK_OUTCOME(record_of("deadlock"), OK, NONE);
    CHECK_EQ(visit_files(NULL), 3);
    pmctrace_free(tracer);
}

static void check_a_pause(void) {
    pmctrace *tracer = record_hitches(LIMIT_MS);
    begin_frame("open the menu");
    pmctrace_pause(tracer);
    usleep(1000 * (LIMIT_MS + 20));
    pmctrace_resume(tracer);
    end_frame();
    pmctrace_pause(tracer);
    play_frame("loading", LIMIT_MS + 20);
    pmctrace_resume(tracer);
    play_frame("after", 0);
    finish_and_keep(tracer);
    CHECK(!hitch_of_frame(1) && !hitch_of_frame(2));
    if (!hitch_of_frame(3)) CHECK_EQ(visit_files(NULL), 1);
    pmctrace_free(tracer);
}

static void in_both_ways(void (*check)(void)) {
    for (uses_marks = 0; uses_marks <= 1; uses_marks++) {
        int failures = check_state.failures;
        visit_files(remove_file);
        check();
        if (check_state.failures > failures) printf("    with %s\n", uses_marks ? "marks" : "brackets");
    }
}

static void a_slow_frame_is_saved_with_what_came_before_and_after(void) { in_both_ways(check_a_slow_frame); }
static void a_frame_that_hangs_is_saved_at_once_and_again_if_it_ends(void) { in_both_ways(check_a_hang); }
static void a_frame_that_was_paused_is_no_hitch(void) { in_both_ways(check_a_pause); }

static char has_been_saved[10000]; /* by frame */

static void note_saved_hitches(const char *path) {
    if (!strstr(path, "hitch") || !CHECK(is_saved(path))) return;
    for (const pmctrace_event *hitch = NULL; (hitch = next_of_kind(PMCTRACE_EVENT_HITCH, NULL, hitch)) != NULL;)
        has_been_saved[hitch->count % sizeof has_been_saved] = 1;
}

/* A hitch that came while a file was being cut may be both in that file and in the count. */
static void a_game_that_is_always_slow_makes_20_files_and_counts_the_rest(void) {
    pmctrace_error error;
    uint64_t saved = 0;
    uses_marks = 1;
    pmctrace *tracer = record_hitches(5);
    while (access("run.hitch-20.pmc", F_OK) != 0) play_frame("slow", 20);
    for (int i = 0; i < 40; i++) play_frame("slow", 20);
    CHECK_STATUS(pmctrace_finish(tracer, &error), OK);
    CHECK_EQ(visit_files(note_saved_hitches), 21);
    for (size_t i = 0; i < sizeof has_been_saved; i++) saved += (uint64_t)has_been_saved[i];
    keep_captured("run.pmc");
    uint64_t unsaved = event_of(PMCTRACE_EVENT_KEPT, NULL).other_id;
    CHECK_RANGE(saved + unsaved, frame_number - 1, frame_number + 2);
    CHECK_EQ(strtoul(error.message, NULL, 10), unsaved);
    CHECK_CONTAINS(error.message, "hitch_ms");
    pmctrace_free(tracer);
}

static void a_hitch_that_cannot_be_saved_is_counted_and_finish_says_why(void) {
    pmctrace_error error;
    REQUIRE(mkdir("run.hitch-1.pmc", 0755) == 0);
    pmctrace *tracer = record_hitches(5);
    play_frame("slow", 20);
    CHECK_STATUS(pmctrace_finish(tracer, &error), SYSTEM_ERROR);
    CHECK_CONTAINS(error.message, "run.hitch-1.pmc");
    CHECK(is_saved("run.pmc"));
    CHECK_EQ(ok_records("slow"), 1);
    CHECK_EQ(event_of(PMCTRACE_EVENT_KEPT, NULL).other_id, 1);
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    enter_a_folder();
    RUN_WITH_NO_FILES(a_slow_frame_is_saved_with_what_came_before_and_after);
    RUN_WITH_NO_FILES(a_frame_that_hangs_is_saved_at_once_and_again_if_it_ends);
    RUN_WITH_NO_FILES(a_frame_that_was_paused_is_no_hitch);
    if (is_thorough()) RUN_WITH_NO_FILES(a_game_that_is_always_slow_makes_20_files_and_counts_the_rest);
    RUN_WITH_NO_FILES(a_hitch_that_cannot_be_saved_is_counted_and_finish_says_why);
    return check_finish();
}
