/* Format 3's events: the brackets that were open when a capture was cut short, and kinds from later versions. */
#define PMCTRACE_IMPLEMENTATION
#include "plain_writer.h"

enum { MS = 1000000, MAIN = 100, WORKER = 101 };

static tape *t;
static pmctrace_error error;

static pmctrace_result bracket(const char *label, uint32_t thread_id, uint32_t depth) {
    uint64_t id = (uint64_t)(depth + 7) << 12 | thread_id;
    return (pmctrace_result){.label = label,
                             .id = id,
                             .parent_id = depth ? id - 4096 : 0,
                             .depth = depth,
                             .thread_id = thread_id,
                             .start_ns = (uint64_t)(depth + 1) * MS,
                             .wall_ns = 500};
}

static pmctrace_result gap(uint32_t thread_id, pmctrace_status status, pmctrace_cause cause) {
    return (pmctrace_result){.thread_id = thread_id, .status = status, .cause = cause, .items = status != PMCTRACE_OFF};
}

static pmctrace_result still_open(pmctrace_result r, uint64_t until_ms) {
    r.status = PMCTRACE_OFF;
    r.cause = PMCTRACE_CAUSE_STILL_OPEN;
    r.wall_ns = until_ms * MS - r.start_ns;
    return r;
}

static pmctrace_result frame, physics, job;

static void begin_with_three_open(void) {
    begin_capture(t);
    put_open(&frame);
    put_open(&physics);
    put_open(&job);
    end_stream(t, 30);
}

/* The first letter of each bracket that the reader gives as open, in the order of the alphabet. */
static const char *open_ones(void) {
    static char letters[64];
    size_t counts[256] = {0}, length = 0;
    pmctrace_reader *reader = tape_open(t, NULL);
    CHECK(reader);
    for (pmctrace_block block; pmctrace_reader_next(reader, &block);)
        for (const pmctrace_result *r = block.results; r < block.results + block.result_count; r++)
            if (r->cause == PMCTRACE_CAUSE_STILL_OPEN) counts[(uint8_t)r->label[0]]++;
    pmctrace_reader_close(reader, &error);
    for (size_t letter = 0; letter < COUNT_OF(counts); letter++)
        while (counts[letter]-- && length + 1 < sizeof letters) letters[length++] = (char)letter;
    letters[length] = 0;
    return letters;
}

static const char *open_after(pmctrace_result result) {
    begin_with_three_open();
    begin_stream(PLAIN_PART);
    put_result(&result);
    end_stream(t, 40);
    return open_ones();
}

static void open_brackets_come_last_with_children_first(void) {
    begin_capture(t);
    put_open(&frame);
    put_open(&physics);
    end_stream(t, 30);
    begin_stream(PLAIN_USUAL);
    put_result(&job);
    end_stream(t, 75);
    const pmctrace_result expected[] = {job, still_open(physics, 75), still_open(frame, 75)};
    CHECK_EQ(check_contents(tape_open(t, NULL), expected, COUNT_OF(expected), NULL, 0, &error), PMCTRACE_LOST);
    CHECK_CONTAINS(error.message, "incomplete");

    pmctrace_block block;
    pmctrace_reader *reader = tape_open(t, NULL);
    CHECK(pmctrace_reader_next(reader, &block) && pmctrace_reader_next(reader, &block));
    if (CHECK(block.thread_count)) CHECK_TEXT(block.threads[0].name, "main");
    pmctrace_reader_close(reader, NULL);
}

static void a_bracket_is_open_until_its_result(void) {
    CHECK_TEXT(open_after(physics), "fj");
    CHECK_TEXT(open_after(bracket("collide", MAIN, 2)), "fjp");
}

/* Its result may be among those that were lost. A pause loses none. */
static void a_bracket_is_not_called_open_after_a_gap_on_its_thread(void) {
    CHECK_TEXT(open_after(gap(MAIN, PMCTRACE_EXPIRED, PMCTRACE_CAUSE_SLOW_FILE)), "j");
    CHECK_TEXT(open_after(gap(0, PMCTRACE_EXPIRED, PMCTRACE_CAUSE_SLOW_FILE)), "");
    CHECK_TEXT(open_after(gap(MAIN, PMCTRACE_MISUSE, PMCTRACE_CAUSE_WRONG_THREAD)), "");
    CHECK_TEXT(open_after(gap(0, PMCTRACE_OFF, PMCTRACE_CAUSE_PAUSED)), "fjp");
}

static void a_pause_lasts_until_its_result_or_the_last_write(void) {
    pmctrace_result pause = gap(0, PMCTRACE_OFF, PMCTRACE_CAUSE_PAUSED);
    pause.start_ns = 5 * (uint64_t)MS;
    for (int has_ended = 0; has_ended < 2; has_ended++) {
        pause.wall_ns = (uint64_t)(has_ended ? 30 : 70) * MS;
        begin_capture(t);
        put_open(&pause);
        end_stream(t, 30);
        begin_stream(PLAIN_PART);
        if (has_ended) put_result(&pause);
        else put_open(&pause);
        end_stream(t, 75);
        CHECK_EQ(check_contents(tape_open(t, NULL), &pause, 1, NULL, 0, &error), PMCTRACE_LOST);
    }
}

static void a_bracket_that_is_announced_again_comes_once(void) {
    begin_with_three_open();
    begin_stream(PLAIN_USUAL);
    put_open(&physics);
    end_stream(t, 40);
    CHECK_TEXT(open_ones(), "fjp");
}

static void announcements_add_nothing_to_a_complete_capture(void) {
    begin_with_three_open();
    begin_stream(PLAIN_LAST);
    end_stream(t, 40);
    CHECK_TEXT(open_ones(), "");
    CHECK_EQ(error.status, PMCTRACE_OK);
}

static void every_cut_gives_the_brackets_open_at_its_last_whole_part(void) {
    static const char *const expected[] = {"fjp", "fj", "fjr"};
    const pmctrace_result render = bracket("render", WORKER, 1);
    open_after(physics);
    begin_stream(PLAIN_PART);
    put_open(&render);
    end_stream(t, 50);
    for (size_t whole = 2; t->size >= t->ends[0]; t->size--) {
        if (t->size < t->ends[whole]) whole--;
        CHECK_TEXT(open_ones(), expected[whole]);
        CHECK_CONTAINS(error.message, "incomplete");
    }
}

static void a_bracket_whose_result_was_damaged_is_not_called_open(void) {
    open_after(physics);
    begin_stream(PLAIN_USUAL);
    put_open(&job);
    end_stream(t, 50);
    for (size_t at = t->ends[0]; at < t->ends[1]; at++) {
        t->bytes[at] ^= 0x10;
        CHECK_TEXT(open_ones(), "j");
        CHECK_CONTAINS(error.message, "damaged");
        t->bytes[at] ^= 0x10;
    }
}

static void a_block_after_a_killed_writer_may_follow_half_a_part(void) {
    open_after(physics);
    t->size -= 5;
    pen.number = 77;
    begin_stream(PLAIN_RESUMED);
    put_result(&job);
    end_stream(t, 50);
    begin_stream(PLAIN_LAST);
    end_stream(t, 50);
    CHECK_EQ(check_contents(tape_open(t, NULL), &job, 1, NULL, 0, NULL), PMCTRACE_OK);
}

static void every_open_bracket_of_many_deep_threads_is_named(void) {
    enum { THREADS = 128, DEPTH = 6 };
    static pmctrace_result read[THREADS * DEPTH + 1];
    uint64_t seed = 1;
    begin_capture(t);
    for (uint32_t thread = 0; thread < THREADS; thread++) {
        if (thread) begin_stream(PLAIN_USUAL);
        for (uint64_t depth = 0, id = thread, parent_id = 0; depth < DEPTH; depth++, parent_id = id) {
            pmctrace_result open = bracket("waiting", MAIN + thread, (uint32_t)depth);
            open.id = id += (1 + random_below(&seed, 100000)) << 12;
            open.parent_id = parent_id;
            put_open(&open);
        }
        end_stream(t, 30);
    }
    CHECK_EQ(read_results(tape_open(t, NULL), read, COUNT_OF(read)), THREADS * DEPTH);
}

/* The second reader shows that the events are there, as the text has them. */
static void an_event_of_an_unknown_kind_is_skipped(void) {
    static plain_block plain;
    const pmctrace_result results[] = {physics, frame};
    const pmctrace_sample sample = {.time_ns = 9, .offset = 0x1234, .thread_id = MAIN};
    for (uint64_t shape = 0; shape < 72; shape++) {
        plain_event_spec unknown = {.kind = shape % 5 ? 60 + shape : (uint64_t)1 << 31,
                                    .thread_id = MAIN,
                                    .time_ns = 5,
                                    .width = shape / 8,
                                    .values = {1, UINT64_MAX, 3, 4, 5, 6, 7, (uint64_t)1 << 63},
                                    .site_text = shape & 1 ? "its name" : NULL,
                                    .own_text = shape & 2 ? "its own text" : NULL,
                                    .caller_count = shape & 4};
        begin_capture(t);
        put_result(&physics);
        put_event(unknown);
        put_event(
            (plain_event_spec){.kind = PLAIN_SAMPLE, .thread_id = MAIN, .time_ns = 9, .width = 1, .values = {0x1234}});
        put_result(&frame);
        end_stream(t, 10);
        begin_stream(PLAIN_LAST);
        put_event(unknown);
        end_stream(t, 10);
        CHECK_EQ(check_contents(tape_open(t, NULL), results, COUNT_OF(results), &sample, 1, NULL), PMCTRACE_OK);
        if (!CHECK_EQ(plain_read(&plain, t->bytes, t->size), t->ends[0])) return;
        CHECK_EQ(plain.records[1].site->kind, unknown.kind);
        CHECK(same_text(plain.records[1].text, unknown.own_text));
        CHECK_EQ(memcmp(plain.records[1].values, unknown.values, (size_t)unknown.width * sizeof *unknown.values), 0);
    }
}

static void unknown_values_of_an_open_bracket_are_skipped(void) {
    begin_capture(t);
    put_event((plain_event_spec){.kind = PLAIN_OPEN,
                                 .thread_id = MAIN,
                                 .time_ns = frame.start_ns,
                                 .site_text = "frame",
                                 .own_text = "a later version's",
                                 .width = 5,
                                 .values = {rotated(frame.id), 0, 0, 44, 55}});
    end_stream(t, 30);
    const pmctrace_result expected = still_open(frame, 30);
    CHECK_EQ(check_contents(tape_open(t, NULL), &expected, 1, NULL, 0, NULL), PMCTRACE_LOST);
}

static void put_event_at(pmctrace_event_kind kind, uint64_t time_ns) {
    put_event((plain_event_spec){.kind = kind, .thread_id = MAIN, .time_ns = time_ns});
}

/* A flight recorder saves whole blocks. Earlier waits stay, since they may reach into the span. */
static void after_a_kept_event_what_is_outside_its_span_is_left_out(void) {
    static const uint64_t times[] = {400, 1500, 2100};
    static plain_block plain;
    char events[64] = "";
    pmctrace_result results[] = {frame, job, physics, bracket("across the start", WORKER, 1)};
    begin_capture(t);
    put_event((plain_event_spec){.kind = PMCTRACE_EVENT_KEPT, .time_ns = 1000, .width = 4, .values = {0, 0, 0, 1000}});
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        results[i].start_ns = times[i];
        put_result(&results[i]);
        put_event_at(PMCTRACE_EVENT_BLOCKED, times[i]);
        put_event_at(PMCTRACE_EVENT_FRAME, times[i]);
        put_event((plain_event_spec){.kind = PLAIN_SAMPLE, .thread_id = MAIN, .time_ns = times[i], .width = 1});
    }
    results[3].start_ns = 900;
    put_result(&results[3]);
    end_stream(t, 1);
    if (CHECK_EQ(plain_read(&plain, t->bytes, t->size), t->size)) CHECK_EQ(plain.record_count, 14);

    pmctrace_reader *reader = tape_open(t, NULL);
    for (pmctrace_block block; pmctrace_reader_next(reader, &block);)
        for (const pmctrace_event *e = block.events; e < block.events + block.event_count; e++)
            snprintf(strchr(events, 0), sizeof events - strlen(events), "%d at %d;", (int)e->kind, (int)e->time_ns);
    pmctrace_reader_close(reader, NULL);
    CHECK_TEXT(events, "16 at 1000;3 at 400;3 at 1500;11 at 1500;");
    const pmctrace_sample sample = {.time_ns = 1500, .thread_id = MAIN};
    results[3].flags = PMCTRACE_LOST_CHILD;
    const pmctrace_result expected[] = {results[1], results[3]};
    check_contents(tape_open(t, NULL), expected, COUNT_OF(expected), &sample, 1, NULL);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    t = tape_create(1 << 18);
    frame = bracket("frame", MAIN, 0);
    physics = bracket("physics", MAIN, 1);
    job = bracket("job", WORKER, 0);
    RUN(open_brackets_come_last_with_children_first);
    RUN(a_bracket_is_open_until_its_result);
    RUN(a_bracket_is_not_called_open_after_a_gap_on_its_thread);
    RUN(a_pause_lasts_until_its_result_or_the_last_write);
    RUN(a_bracket_that_is_announced_again_comes_once);
    RUN(announcements_add_nothing_to_a_complete_capture);
    RUN(every_cut_gives_the_brackets_open_at_its_last_whole_part);
    RUN(a_bracket_whose_result_was_damaged_is_not_called_open);
    RUN(a_block_after_a_killed_writer_may_follow_half_a_part);
    RUN(every_open_bracket_of_many_deep_threads_is_named);
    RUN(an_event_of_an_unknown_kind_is_skipped);
    RUN(unknown_values_of_an_open_bracket_are_skipped);
    RUN(after_a_kept_event_what_is_outside_its_span_is_left_out);
    return check_finish();
}
