/* Frames, plots and messages, and the recorder's own plots of the process. */
#include "records.h"
#include <fcntl.h>
#include <float.h>
#include <math.h>

static void mark_all(void) {
    pmctrace_frame();
    pmctrace_plot("bodies", 1);
    pmctrace_message("hello");
}

static uint64_t lost_marks(pmctrace_event_kind kind) {
    uint64_t count = 0;
    for (const pmctrace_event *gap = NULL; (gap = next_of_kind(PMCTRACE_EVENT_MARKS_LOST, NULL, gap)) != NULL;)
        if (gap->other_id == (uint32_t)kind) count += gap->count;
    return count;
}

static void marks_do_nothing_outside_a_recording_and_keep_errno(void) {
    pmctrace *plain = start("none"), *tracer = NULL;
    pmctrace_set_default(plain);
    for (int round = 0; round < 3; round++) {
        mark_all();
        tracer = record(round % 2 ? "none" : "page-faults");
        errno = EDOM;
        mark_all();
        CHECK_EQ(errno, EDOM);
        finish_and_keep(tracer);
        CHECK_EQ(event_of(PMCTRACE_EVENT_FRAME, NULL).count, 0);
        CHECK_EQ(events_of_kind(PMCTRACE_EVENT_FRAME, NULL), 1);
        CHECK_EQ(events_of_kind(PMCTRACE_EVENT_PLOT, "bodies"), 1);
        CHECK_EQ(events_of_kind(PMCTRACE_EVENT_MESSAGE, NULL), 1);
    }
    pmctrace_free(tracer);
    mark_all();
    pmctrace_free(plain);
}

static void *send_a_message(void *thread_id) {
    *(uint32_t *)thread_id = (uint32_t)gettid();
    pmctrace_message("from a thread with no zones");
    return NULL;
}

static void a_mark_has_its_thread_and_its_time_and_ends_no_zone(void) {
    pmctrace *tracer = record("none");
    uint32_t sender;
    pmctrace_push("present");
    mark_all();
    join(spawn(send_a_message, &sender));
    pmctrace_pop();
    finish_and_keep(tracer);
    pmctrace_result zone = record_of("present");
    const pmctrace_event marks[] = {event_of(PMCTRACE_EVENT_FRAME, NULL), event_of(PMCTRACE_EVENT_PLOT, "bodies"),
                                    event_of(PMCTRACE_EVENT_MESSAGE, "hello"),
                                    event_of(PMCTRACE_EVENT_MESSAGE, "from a thread with no zones")};
    CHECK_EQ(record_count, 1);
    for (size_t i = 0; i < COUNT(marks); i++) {
        CHECK_EQ(marks[i].thread_id, i < 3 ? zone.thread_id : sender);
        CHECK_RANGE(marks[i].time_ns, i ? marks[i - 1].time_ns : zone.start_ns, zone.start_ns + zone.wall_ns);
    }
    pmctrace_free(tracer);
}

static void a_pause_leaves_marks_out_and_does_not_renumber_the_frames(void) {
    pmctrace *tracer = record("none");
    const pmctrace_event *frame = NULL;
    for (int i = 0; i < 9; i++) {
        (i / 3 == 1 ? pmctrace_pause : pmctrace_resume)(tracer);
        mark_all();
    }
    finish_and_keep(tracer);
    for (uint64_t i = 0; (frame = next_of_kind(PMCTRACE_EVENT_FRAME, NULL, frame)) != NULL; i++)
        CHECK_EQ(frame->count, i < 3 ? i : i + 3);
    for (pmctrace_event_kind kind = PMCTRACE_EVENT_FRAME; kind <= PMCTRACE_EVENT_MESSAGE; kind++) {
        CHECK_EQ(events_of_kind(kind, kind == PMCTRACE_EVENT_PLOT ? "bodies" : NULL), 6);
        CHECK_EQ(lost_marks(kind), 0);
    }
    pmctrace_free(tracer);
}

static void a_plots_value_keeps_every_bit_and_its_name_may_be_in_a_buffer(void) {
    const double values[] = {0, -0.0, 0.1, -1, 1e300, DBL_MIN / 4, 9007199254740991.0, INFINITY, -INFINITY, NAN};
    pmctrace *tracer = record("none");
    char name[16];
    for (size_t i = 0; i < COUNT(values); i++) {
        snprintf(name, sizeof name, "value %zu", i);
        pmctrace_plot(name, values[i]);
    }
    pmctrace_plot(NULL, 5);
    finish_and_keep(tracer);
    for (size_t i = 0; i < COUNT(values); i++) {
        uint64_t bits[2];
        snprintf(name, sizeof name, "value %zu", i);
        pmctrace_event plot = event_of(PMCTRACE_EVENT_PLOT, name);
        memcpy(&bits[0], &plot.value, sizeof *bits);
        memcpy(&bits[1], &values[i], sizeof *bits);
        CHECK_EQ(bits[0], bits[1]);
    }
    CHECK(event_of(PMCTRACE_EVENT_PLOT, "").value == 5);
    pmctrace_free(tracer);
}

/* Each ends in a character of four bytes, which the limit cuts at each place in turn. */
static void a_long_message_is_cut_between_characters_and_says_so(void) {
    enum { KEPT = PMCTRACE_MAX_MESSAGE - 1 };
    static const char odd[] = "line\nbreak, \"quotes\", \x1B[31m, %s and \xFF";
    pmctrace *tracer = record("none");
    const pmctrace_event *message = NULL;
    char text[KEPT + 8];
    for (size_t start = KEPT - 5; start <= KEPT; start++) {
        memcpy((char *)memset(text, 'x', start) + start, "\xF0\x9F\x8E\xAE", 5);
        pmctrace_message(text);
    }
    pmctrace_message(odd);
    pmctrace_message(NULL);
    finish_and_keep(tracer);
    for (size_t start = KEPT - 5; start <= KEPT; start++) {
        REQUIRE((message = next_of_kind(PMCTRACE_EVENT_MESSAGE, NULL, message)) != NULL);
        CHECK_EQ(message->is_cut, start + 4 > KEPT);
        CHECK_EQ(strlen(message->text), message->is_cut ? start : start + 4);
    }
    CHECK(!event_of(PMCTRACE_EVENT_MESSAGE, odd).is_cut);
    CHECK(!event_of(PMCTRACE_EVENT_MESSAGE, "").is_cut);
    pmctrace_free(tracer);
}

enum { FLOODERS = 3, FLOOD = 15000 };

static void *flood(void *unused) {
    for (int i = 0; i < FLOOD; i++) mark_all();
    return unused;
}

static void a_flood_of_marks_is_kept_or_counted_and_renumbers_no_frame(void) {
    static char seen[FLOODERS * FLOOD];
    pmctrace *tracer = record("none");
    pthread_t threads[FLOODERS];
    for (size_t i = 0; i < FLOODERS; i++) threads[i] = spawn(flood, NULL);
    for (size_t i = 0; i < FLOODERS; i++) join(threads[i]);
    finish_and_keep(tracer);
    for (pmctrace_event_kind kind = PMCTRACE_EVENT_FRAME; kind <= PMCTRACE_EVENT_MESSAGE; kind++)
        CHECK_EQ(events_of_kind(kind, kind == PMCTRACE_EVENT_PLOT ? "bodies" : NULL) + lost_marks(kind), sizeof seen);
    for (const pmctrace_event *frame = NULL; (frame = next_of_kind(PMCTRACE_EVENT_FRAME, NULL, frame)) != NULL;)
        CHECK(frame->count < sizeof seen && !seen[frame->count]++);
    pmctrace_free(tracer);
}

static void a_flood_of_brackets_or_plots_pushes_out_no_frame_or_message(void) {
    pmctrace *tracer = record_to("run.pmc", (pmctrace_config){.counters = "none", .ring_size = 16});
    for (int frame = 0; frame < PMCTRACE_MAX_MESSAGES; frame++) {
        push_many("flood", 50);
        for (int i = 0; i < 40; i++) pmctrace_plot("flood", i);
        mark_all();
    }
    finish_and_keep(tracer);
    CHECK(totals_of(tracer).results[PMCTRACE_EXPIRED] > 0);
    CHECK_EQ(events_of_kind(PMCTRACE_EVENT_FRAME, NULL), PMCTRACE_MAX_MESSAGES);
    CHECK_EQ(events_of_kind(PMCTRACE_EVENT_MESSAGE, "hello"), PMCTRACE_MAX_MESSAGES);
    pmctrace_free(tracer);
}

/* ---- The process ---- */

static double total_of(const char *name) {
    double total = 0;
    for (const pmctrace_event *plot = NULL; (plot = next_of_kind(PMCTRACE_EVENT_PLOT, name, plot)) != NULL;) {
        CHECK_EQ(plot->thread_id, 0);
        total += plot->value;
    }
    return total;
}

/* Returns once the recorder has plotted all that came before. It only looks at the file's size, since to read the file
   would add to the plots. */
static void let_the_recorder_plot(void) {
    int file = open("run.pmc", O_RDONLY);
    for (int rounds = 0; rounds < 3; rounds++) {
        off_t size = lseek(file, 0, SEEK_END);
        do usleep(110000);
        while (lseek(file, 0, SEEK_END) == size);
    }
    close(file);
}

static void the_plots_of_the_process_show_what_the_program_did(void) {
    enum { MEGABYTE = 1 << 20 };
    static char buffer[MEGABYTE];
    int zeros = open("/dev/zero", O_RDWR);
    pmctrace *tracer = record("none");
    double most_resident = 0;
    let_the_recorder_plot();
    for (int i = 0; i < 8; i++) REQUIRE(read(zeros, buffer, MEGABYTE) == MEGABYTE);
    for (int i = 0; i < 3; i++) REQUIRE(write(zeros, buffer, MEGABYTE) == MEGABYTE);
    push_many("job", 50000); /* the capture's own bytes are left out */
    memset(fresh_pages(8192), 1, 8192 * page_size());
    burn(100 * MS);
    let_the_recorder_plot();
    size_t resident = resident_bytes();
    CHECK_STATUS(pmctrace_finish(tracer, NULL), OK);
    uint64_t cpu_ms = clock_ns(CLOCK_PROCESS_CPUTIME_ID) / MS;
    keep_captured("run.pmc");
    CHECK_RANGE(total_of("process: bytes read"), 8 * MEGABYTE, 8 * MEGABYTE + 100000);
    CHECK_RANGE(total_of("process: bytes written"), 3 * MEGABYTE - 20000, 3 * MEGABYTE + 20000);
    CHECK_RANGE(total_of("process: CPU ms"), 99, cpu_ms);
    for (const pmctrace_event *plot = NULL;
         (plot = next_of_kind(PMCTRACE_EVENT_PLOT, "process: resident bytes", plot)) != NULL;)
        if (plot->value > most_resident) most_resident = plot->value;
    CHECK_RANGE(most_resident, resident * 9 / 10, resident * 11 / 10);
    pmctrace_free(tracer);
}

/* The kernel counts every read(), also that of a counter. */
static void reading_counters_is_not_plotted_as_the_programs_reading(void) {
    pmctrace *tracer = record("page-faults,minor-faults");
    let_the_recorder_plot();
    push_many("job", 20000);
    let_the_recorder_plot();
    finish_and_keep(tracer);
    CHECK_RANGE(total_of("process: bytes read"), 0, 100000);
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN_FORKED(marks_do_nothing_outside_a_recording_and_keep_errno);
    RUN_FORKED(a_mark_has_its_thread_and_its_time_and_ends_no_zone);
    RUN_FORKED(a_pause_leaves_marks_out_and_does_not_renumber_the_frames);
    RUN_FORKED(a_plots_value_keeps_every_bit_and_its_name_may_be_in_a_buffer);
    RUN_FORKED(a_long_message_is_cut_between_characters_and_says_so);
    RUN_FORKED(a_flood_of_marks_is_kept_or_counted_and_renumbers_no_frame);
    RUN_FORKED(a_flood_of_brackets_or_plots_pushes_out_no_frame_or_message);
    RUN_FORKED(the_plots_of_the_process_show_what_the_program_did);
    RUN_FORKED(reading_counters_is_not_plotted_as_the_programs_reading);
    return check_finish();
}
