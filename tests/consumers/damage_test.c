/* What the reader makes of captures that are cut, damaged, joined, foreign or from the future. */
#define PMCTRACE_IMPLEMENTATION
#include "kept.h"

/* A piece is a block or a part. Piece 0 is the empty first block, 1 to PIECES hold the results, and the one after that
   marks the end. */
enum { PIECES = 6, EACH = 8, RESULTS = PIECES * EACH, LONE_BLOCK = 4, NO_PIECE = 0 };
static const char layout[] = "BBppBBpB";

static pmctrace_result *results;
static tape *whole, *copy;
static pmctrace_error error;

/* The writer would begin a new block only after 16 KB, which is too much to damage at every byte. */
static void end_block(pmctrace_capture *capture) { pmctrace__capture_send(capture, PMCTRACE__USUAL_BLOCK); }

static void record(tape *t, const char *first_counter) {
    pmctrace_capture_config config = made_up_config(t);
    config.info.counter_names[0] = first_counter;
    pmctrace_capture *capture = pmctrace_capture_open_with(&config, NULL);
    for (size_t piece = 1; piece <= PIECES; piece++) {
        pmctrace_capture_write(capture, results + (piece - 1) * EACH, EACH);
        if (layout[piece + 1] == 'B') end_block(capture);
        else pmctrace_capture_flush(capture);
    }
    pmctrace_capture_close(capture, NULL);
}

static size_t start_of(size_t piece) { return piece ? whole->ends[piece - 1] : 0; }
static size_t size_of(size_t piece) { return whole->ends[piece] - start_of(piece); }

static size_t piece_at(size_t offset) {
    size_t piece = 0;
    while (piece < whole->writes && whole->ends[piece] <= offset) piece++;
    return piece;
}

static void append(size_t from, size_t to) { tape_write(copy, whole->bytes + from, to - from); }

static void start_copy(size_t size) {
    copy->size = 0;
    append(0, size);
}

/* A lost piece takes the later parts of its block with it. */
static pmctrace_status check_all_but(size_t lost) {
    pmctrace_result kept[RESULTS];
    size_t count = 0, next_block = lost + 1;
    while (layout[next_block] == 'p') next_block++;
    for (size_t i = 0; i < RESULTS; i++)
        if (i / EACH + 1 < lost || i / EACH + 1 >= next_block) kept[count++] = results[i];
    pmctrace_reader *reader = tape_open(copy, &error);
    check_made_up_info(reader);
    return check_contents_but_for(reader, kept, count, NULL, 0, PMCTRACE_LOST_CHILD, &error);
}

static void check_refused(const char *why) {
    pmctrace_reader *reader = tape_open(copy, &error);
    CHECK(!reader);
    CHECK_EQ(error.status, PMCTRACE_BAD_CONFIG);
    CHECK_CONTAINS(error.message, why);
    pmctrace_reader_close(reader, NULL);
}

static void every_cut_gives_the_whole_blocks_and_parts_and_a_warning(void) {
    for (size_t size = 8; size < whole->size; size++) {
        size_t pieces = piece_at(size);
        start_copy(size);
        if (!pieces) {
            check_refused("no whole block");
            continue;
        }
        CHECK_EQ(check_contents(tape_open(copy, NULL), results, (pieces - 1) * EACH, NULL, 0, &error), PMCTRACE_LOST);
        CHECK_CONTAINS(error.message, "incomplete");
        CHECK(!strstr(error.message, "damaged"));
    }
}

static void a_flipped_bit_anywhere_costs_only_the_rest_of_its_block(void) {
    for (size_t at = 0; at < whole->size; at++) {
        start_copy(whole->size);
        copy->bytes[at] ^= (uint8_t)(1 << at % 8);
        CHECK_EQ(check_all_but(piece_at(at)), PMCTRACE_LOST);
        CHECK_CONTAINS(error.message, piece_at(at) <= PIECES ? "damaged: 1 of its blocks" : "incomplete");
    }
}

static void bytes_taken_out_cost_only_the_rest_of_their_block(void) {
    for (size_t piece = 0; piece <= PIECES; piece++) {
        for (size_t kept = 0; kept < size_of(piece); kept += 13) {
            start_copy(start_of(piece) + kept);
            append(whole->ends[piece], whole->size);
            CHECK_EQ(check_all_but(piece), PMCTRACE_LOST);
            CHECK_CONTAINS(error.message, "damaged: 1 of its blocks");
        }
    }
}

/* Its children's figures are gone, so they would count as its self. Brackets that began later are not flagged. */
static void a_bracket_with_a_child_in_a_lost_block_is_flagged(void) {
    enum { COUNT = 600, BLOCK = 50 };
    static pmctrace_result read[COUNT];
    size_t parents = 0, unflagged = 0, later = 0;
    for (uint32_t seed = 0; seed < 30; seed++) {
        pmctrace_result *run = made_up_run(seed, COUNT, 2 + seed, 0);
        size_t lost = seed % 10 * BLOCK;
        copy->size = 0;
        pmctrace_capture *capture = made_up_capture(copy);
        for (size_t first = 0; first < COUNT; first += BLOCK) {
            pmctrace_capture_write(capture, run + first, BLOCK);
            end_block(capture);
            if (first == lost) copy->bytes[copy->size - 1] ^= 1;
        }
        pmctrace_capture_close(capture, NULL);
        CHECK_EQ(read_results(tape_open(copy, NULL), read, COUNT), COUNT - BLOCK);
        for (size_t i = lost; i < COUNT - BLOCK; i++, later++) {
            unflagged += !read[i].flags;
            for (size_t child = lost; child < lost + BLOCK; child++)
                if (run[child].parent_id == read[i].id && ++parents) CHECK_EQ(read[i].flags, PMCTRACE_LOST_CHILD);
        }
        free(run);
    }
    CHECK(parents > 30);
    CHECK_RANGE(unflagged, later * 9 / 10, later);
}

static void a_long_hole_between_blocks_costs_nothing(void) {
    start_copy(start_of(LONE_BLOCK));
    memset(copy->bytes + copy->size, 0, 1500000);
    copy->size += 1500000;
    append(start_of(LONE_BLOCK), whole->size);
    CHECK_EQ(check_all_but(NO_PIECE), PMCTRACE_LOST);
}

/* A part's checksum continues the one before it, so it is valid in its own place alone. */
static void a_part_out_of_place_is_not_read(void) {
    start_copy(start_of(3));
    append(start_of(2), whole->size);
    CHECK_EQ(check_all_but(3), PMCTRACE_LOST);
    start_copy(start_of(PIECES));
    append(start_of(2), start_of(3));
    append(start_of(PIECES + 1), whole->size);
    CHECK_EQ(check_all_but(PIECES), PMCTRACE_LOST);
}

/* Copies format2.pmc with its first block of results twice, and returns what the reader makes of that. */
static pmctrace_status read_with_a_repeat(size_t percent_of_first_copy, uint8_t change_to_second) {
    static pmctrace_result read[KEPT_RESULTS + 1];
    tape *kept = kept_capture("format2.pmc");
    size_t start = size_at(kept, 0), size = size_at(kept, start);
    copy->size = 0;
    tape_write(copy, kept->bytes, start + size * percent_of_first_copy / 100);
    kept->bytes[start + 18] ^= change_to_second; /* its number of records */
    seal_block(kept->bytes + start, size);
    tape_write(copy, kept->bytes + start, kept->size - start);
    free(kept);
    CHECK_EQ(read_results(tape_open(copy, NULL), read, COUNT_OF(read)), KEPT_RESULTS);
    pmctrace_reader *reader = tape_open(copy, NULL);
    while (pmctrace_reader_next(reader, NULL)) continue;
    return pmctrace_reader_close(reader, NULL);
}

static void in_format_2_a_block_may_come_twice_and_first_cut(void) {
    CHECK_EQ(read_with_a_repeat(100, 0), PMCTRACE_OK);
    CHECK_EQ(read_with_a_repeat(50, 0), PMCTRACE_OK);
}

static void another_block_under_the_same_number_is_damage(void) { CHECK_EQ(read_with_a_repeat(100, 1), PMCTRACE_LOST); }

static void false_headers_cost_work_in_proportion_to_their_size(void) {
    start_copy(start_of(1));
    for (int i = 0; i < 10000; i++) tape_write(copy, "pmctrace....\1\0\1\0\xFF\xFF......", 24);
    pmctrace_reader *reader = tape_open(copy, NULL);
    if (!CHECK(reader)) return;
    CHECK_EQ(pmctrace_reader_next(reader, NULL), 0);
    CHECK_RANGE(reader->summed_in_vain, 1, 32 * copy->size);
    CHECK_EQ(pmctrace_reader_close(reader, NULL), PMCTRACE_LOST);
}

static void a_block_of_an_unknown_kind_is_passed_over(void) {
    start_copy(whole->size);
    uint8_t *block = copy->bytes + start_of(LONE_BLOCK);
    block[14] = 77;
    memset(block + 24, 0xAB, size_of(LONE_BLOCK) - 24);
    seal_block(block, size_of(LONE_BLOCK));
    CHECK_EQ(check_all_but(LONE_BLOCK), PMCTRACE_OK);
}

static void nonsense_with_a_right_checksum_costs_only_the_rest_of_its_block(void) {
    for (int fill = 0; fill <= 255; fill += 255) {
        for (size_t piece = 1; piece <= PIECES; piece++) {
            size_t header = layout[piece] == 'B' ? 24 : 4;
            start_copy(whole->size);
            memset(copy->bytes + start_of(piece) + header, fill, size_of(piece) - header);
            seal_tape(copy);
            CHECK_EQ(check_all_but(piece), PMCTRACE_LOST);
        }
    }
}

static void joined_captures_read_as_one_only_with_the_same_counters(void) {
    pmctrace_result twice[2 * RESULTS];
    for (size_t i = 0; i < COUNT_OF(twice); i++) twice[i] = results[i % RESULTS];
    start_copy(whole->size);
    record(copy, "cycles");
    CHECK_EQ(check_contents(tape_open(copy, NULL), twice, COUNT_OF(twice), NULL, 0, NULL), PMCTRACE_OK);
    start_copy(start_of(PIECES + 1));
    record(copy, "cycles");
    CHECK_EQ(check_contents(tape_open(copy, NULL), twice, COUNT_OF(twice), NULL, 0, &error), PMCTRACE_LOST);
    CHECK_CONTAINS(error.message, "incomplete");
    start_copy(whole->size);
    record(copy, "branches");
    CHECK_EQ(check_all_but(NO_PIECE), PMCTRACE_LOST);
}

static void a_newer_format_is_refused(void) {
    start_copy(whole->size);
    copy->bytes[12] = 4;
    seal_block(copy->bytes, size_of(0));
    check_refused("in format 4, and this program reads up to format 3");
    start_copy(12);
    tape_write(copy, "\x09\0 and then some other framing", 30);
    check_refused("in format 9");
}

static size_t endless_zeros(void *user, void *bytes, size_t size) {
    memset(bytes, 0, size);
    *(size_t *)user += size;
    return size;
}

static void foreign_files_are_refused(void) {
    size_t bytes_read = 0;
    start_copy(0);
    check_refused("empty");
    tape_write(copy, "{}", 2);
    check_refused("not a pmctrace capture");
    for (int i = 0; i < 100; i++) tape_write(copy, "a page about pmctrace\n", 22);
    check_refused("not a pmctrace capture");
    start_copy(0);
    for (int i = 0; i < 100; i++) tape_write(copy, "pmctrace is a library\n", 22);
    check_refused("not a pmctrace capture");
    CHECK(!pmctrace_reader_open_with(endless_zeros, &bytes_read, &error));
    CHECK_CONTAINS(error.message, "not a pmctrace capture");
    CHECK_RANGE(bytes_read, 1, 2 << 20);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    results = made_up_run(1, RESULTS, 3, 0);
    whole = tape_create(1 << 16);
    copy = tape_create(2 << 20);
    record(whole, "cycles");
    RUN(every_cut_gives_the_whole_blocks_and_parts_and_a_warning);
    RUN(a_flipped_bit_anywhere_costs_only_the_rest_of_its_block);
    RUN(bytes_taken_out_cost_only_the_rest_of_their_block);
    RUN(a_bracket_with_a_child_in_a_lost_block_is_flagged);
    RUN(a_long_hole_between_blocks_costs_nothing);
    RUN(a_part_out_of_place_is_not_read);
    RUN(in_format_2_a_block_may_come_twice_and_first_cut);
    RUN(another_block_under_the_same_number_is_damage);
    RUN(false_headers_cost_work_in_proportion_to_their_size);
    RUN(a_block_of_an_unknown_kind_is_passed_over);
    RUN(nonsense_with_a_right_checksum_costs_only_the_rest_of_its_block);
    RUN(joined_captures_read_as_one_only_with_the_same_counters);
    RUN(a_newer_format_is_refused);
    RUN(foreign_files_are_refused);
    return check_finish();
}
