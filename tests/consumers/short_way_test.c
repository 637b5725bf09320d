/* The recorder's short way from a ring into a capture must give the very bytes that drain and write give. */
#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"

#include "../check.h"

enum { RING_SIZE = 4096, LABELS = 700 };

typedef struct stream {
    pmctrace_capture *capture;
    uint64_t hash, size;
} stream;

static size_t hash_bytes(void *opaque, const void *bytes, size_t size) {
    stream *to = (stream *)opaque;
    to->hash = pmctrace__hash(to->hash, bytes, size);
    to->size += size;
    return size;
}

/* With no tracer, nothing in a capture depends on when it is written. */
static void open_stream(stream *to) {
    pmctrace_capture_config config = {.write = hash_bytes, .user = to};
    to->capture = pmctrace_capture_open_with(&config, NULL);
    to->capture->has_lasting_labels = 1;
}

typedef struct workload {
    uint32_t labels, deepest;
    uint32_t odd_in;    /* one step in so many is no plain begin or end */
    uint32_t time_bits; /* times are 2 to this power as long as they really were */
} workload;

static char labels[LABELS][8];

static void do_something_odd(pmctrace *tracer, pmctrace_bracket *open, uint32_t *depth, uint64_t choice) {
    static const char fiber = 0;
    if (choice % 6 == 0) pmctrace_end_with(tracer, pmctrace_begin(tracer, labels[0]), choice >> 60, 0);
    if (choice % 6 == 1) pmctrace_end_with(tracer, pmctrace_begin(tracer, labels[1]), 0, choice >> 62);
    if (choice % 6 == 2 && choice >> 59 == 0) pmctrace__sleep_ms(1);
    if (choice % 6 == 3 && *depth >= 2) {
        pmctrace_end(tracer, open[*depth - 2]);
        open[*depth - 2] = open[*depth - 1];
        --*depth;
    }
    if (choice % 6 == 4) {
        pmctrace_switch_fiber(tracer, &fiber);
        pmctrace_end(tracer, pmctrace_begin(tracer, NULL));
        pmctrace_switch_fiber(tracer, NULL);
    }
    if (choice % 6 == 5) {
        pmctrace_pause(tracer);
        pmctrace_end(tracer, pmctrace_begin(tracer, labels[0]));
        pmctrace_resume(tracer);
    }
}

/* Ends fewer brackets than the ring holds. */
static void play(pmctrace *tracer, const workload *work, uint64_t *seed) {
    pmctrace_bracket open[PMCTRACE_MAX_OPEN];
    uint32_t depth = 0;
    for (uint64_t steps = check_random(seed) % 3000; steps; steps--) {
        uint64_t choice = check_random(seed);
        if (choice % work->odd_in == 0) do_something_odd(tracer, open, &depth, check_random(seed));
        else if (depth == work->deepest || (depth && choice >> 63)) pmctrace_end(tracer, open[--depth]);
        else open[depth++] = pmctrace_begin(tracer, labels[(choice >> 32) % work->labels]);
    }
    while (depth) pmctrace_end(tracer, open[--depth]);
}

static uint64_t waiting(const pmctrace__slot *slot) { return slot->stack.ended - slot->drained; }

static void write_one(pmctrace *tracer, stream *to) {
    pmctrace_result result;
    pmctrace__capture_results(to->capture, &result, pmctrace_drain(tracer, &result, 1));
}

/* Returns the percentage of the results that took the short way. */
static uint64_t compare(workload work, uint64_t seed) {
    pmctrace_config config = {.counters = "none", .ring_size = RING_SIZE};
    pmctrace *tracer = pmctrace_start(&config, NULL);
    stream usual = {0}, quick = {0};
    uint64_t all = 0, plain = 0;
    if (!CHECK(tracer)) return 0;
    open_stream(&usual);
    open_stream(&quick);
    for (int round = 0; round < 40; round++) {
        play(tracer, &work, &seed);
        pmctrace__slot *slot = tracer->threads.slots[0];
        uint64_t first = slot->drained;
        all += waiting(slot);
        tracer->clock.scale <<= work.time_bits;
        while (waiting(slot)) write_one(tracer, &usual);
        slot->drained = first;
        while (waiting(slot)) {
            plain += pmctrace__capture_plain(quick.capture, slot, 1 + check_random(&seed) % waiting(slot), INT64_MAX);
            write_one(tracer, &quick);
        }
        tracer->clock.scale >>= work.time_bits;
    }
    CHECK_EQ(pmctrace_capture_close(usual.capture, NULL), PMCTRACE_OK);
    CHECK_EQ(pmctrace_capture_close(quick.capture, NULL), PMCTRACE_OK);
    CHECK(usual.size > 2 * PMCTRACE__BLOCK_BYTES);
    CHECK_EQ(quick.size, usual.size);
    CHECK_EQ(quick.hash, usual.hash);
    pmctrace_free(tracer);
    return 100 * plain / all;
}

static void most_zones_of_a_game_take_the_short_way(void) {
    CHECK_RANGE(compare((workload){20, 4, 2000, 0}, 1), 80, 100);
}

static void tags_fibers_overlaps_and_switches_give_the_same_bytes(void) {
    for (uint64_t seed = 1; seed <= 3; seed++) CHECK_RANGE(compare((workload){3, 4, 20, 0}, seed), 10, 95);
}

static void deep_stacks_give_the_same_bytes(void) { CHECK_RANGE(compare((workload){2, 40, 500, 0}, 2), 10, 95); }

static void more_sites_than_a_block_holds_give_the_same_bytes(void) {
    CHECK_RANGE(compare((workload){LABELS, 2, 500, 0}, 3), 1, 95);
}

static void long_times_give_the_same_bytes(void) { CHECK_RANGE(compare((workload){5, 4, 500, 22}, 4), 50, 100); }

/* The record starts on a byte's last bit and names the last site, which leaves its times the least room. */
static int same_record_both_ways(pmctrace__field start, uint64_t start_value, pmctrace__field wall,
                                 uint64_t wall_value) {
    static pmctrace__codec codec;
    uint8_t usual_bytes[32] = {0}, quick_bytes[32] = {0};
    pmctrace__bits usual = {usual_bytes, 7, 0, 0, PMCTRACE__FORMAT};
    pmctrace__site earlier = {0}, site = {.index = PMCTRACE__BLOCK_SITES - 1, .start = {start}, .wall = wall};
    pmctrace__block_thread thread = {.site = &earlier};
    codec.thread = &thread;
    codec.site_count = PMCTRACE__BLOCK_SITES;
    codec.bits = usual;
    codec.bits.bytes = quick_bytes;
    pmctrace__write_plain(&codec, &(pmctrace__plain){&site, site.start, start_value, wall_value}, 1);
    codec.thread = NULL;
    codec.bits.bytes = NULL;

    earlier.successor = NULL;
    thread.site = &earlier;
    pmctrace__hold_site(&usual, &thread, &site, pmctrace__bit_length(PMCTRACE__BLOCK_SITES));
    pmctrace__hold_bits(&usual, 3, 2);
    pmctrace__code_varying(&usual, 1, &start, start_value, 0);
    pmctrace__code_varying(&usual, 1, &wall, wall_value, 0);
    pmctrace__flush_bits(&usual);
    return codec.bits.at == usual.at && memcmp(quick_bytes, usual_bytes, sizeof usual_bytes) == 0 &&
           site.start[0].offset == start.offset && site.start[0].cost == start.cost &&
           site.wall.offset == wall.offset && site.wall.cost == wall.cost;
}

static void the_table_of_small_codes_agrees_with_the_coder_up_to_its_edges_and_past_them(void) {
    const pmctrace__field steady = {1000, 0};
    for (uint32_t cost = 0; cost < 200; cost += 4)
        for (uint64_t value = 800; value < 1200; value++) {
            pmctrace__field field = {1000, cost};
            CHECK(same_record_both_ways(field, value, steady, 1000));
            CHECK(same_record_both_ways(steady, 1000, field, value));
            CHECK(same_record_both_ways(field, value, field, value));
        }
}

/* The second of three brackets, of which the first has defined the site. */
static pmctrace__slot *at_second_bracket(pmctrace *tracer, stream *to, uint32_t spin_ms) {
    for (uint32_t i = 0; i < 3; i++) {
        pmctrace_bracket bracket = pmctrace_begin(tracer, labels[0]);
        for (uint64_t until_ns = pmctrace_now_ns(tracer) + (i == 1) * spin_ms * PMCTRACE__MS;
             pmctrace_now_ns(tracer) < until_ns;)
            continue;
        pmctrace_end(tracer, bracket);
    }
    open_stream(to);
    write_one(tracer, to);
    return tracer->threads.slots[0];
}

static void a_bracket_that_may_be_a_hitch_is_left(void) {
    pmctrace_config config = {.counters = "none"};
    pmctrace *tracer = pmctrace_start(&config, NULL);
    stream to = {0};
    pmctrace__slot *slot = at_second_bracket(tracer, &to, 1);
    CHECK_EQ(pmctrace__capture_plain(to.capture, slot, 2, PMCTRACE__MS / 2), 0);
    pmctrace_capture_close(to.capture, NULL);
    pmctrace_free(tracer);
}

static void a_record_that_is_being_overwritten_is_left(void) {
    pmctrace_config config = {.counters = "none", .ring_size = RING_SIZE};
    pmctrace *tracer = pmctrace_start(&config, NULL);
    stream to = {0};
    pmctrace__slot *slot = at_second_bracket(tracer, &to, 0);
    pmctrace__ring_claim(&slot->results, slot->drained + RING_SIZE);
    CHECK_EQ(pmctrace__capture_plain(to.capture, slot, 2, INT64_MAX), 0);
    pmctrace_capture_close(to.capture, NULL);
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    for (unsigned i = 0; i < LABELS; i++) snprintf(labels[i], sizeof labels[i], "z%u", i);
    RUN(most_zones_of_a_game_take_the_short_way);
    RUN(tags_fibers_overlaps_and_switches_give_the_same_bytes);
    RUN(deep_stacks_give_the_same_bytes);
    RUN(more_sites_than_a_block_holds_give_the_same_bytes);
    RUN(long_times_give_the_same_bytes);
    RUN(the_table_of_small_codes_agrees_with_the_coder_up_to_its_edges_and_past_them);
    RUN(a_bracket_that_may_be_a_hitch_is_left);
    RUN(a_record_that_is_being_overwritten_is_left);
    return check_finish();
}
