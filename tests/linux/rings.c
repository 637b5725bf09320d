/* poll, wait, flush and drain over rings of a fixed size. */
#include "stepping.h"

static pmctrace *start_ring(uint32_t size) {
    return start_with((pmctrace_config){.counters = "none", .ring_size = size});
}

static int same_result(const pmctrace_result *a, const pmctrace_result *b) {
    return !memcmp(a->counters, b->counters, sizeof a->counters) && a->start_ns == b->start_ns &&
           a->wall_ns == b->wall_ns && a->cpu_ns == b->cpu_ns && a->id == b->id && a->parent_id == b->parent_id &&
           a->tag == b->tag && a->items == b->items && a->label == b->label && a->thread_id == b->thread_id &&
           a->depth == b->depth && a->context_switches == b->context_switches && a->counter_count == b->counter_count &&
           a->has_cpu_time == b->has_cpu_time && a->status == b->status;
}

static void poll_wait_and_drain_give_one_unchanging_result(void) {
    pmctrace *tracer = start("page-faults,task-clock");
    pmctrace_bracket bracket = pmctrace_begin(tracer, "once");
    pmctrace_ticket ticket;
    pmctrace_result polled, other[2];
    fault(3);
    usleep(500);
    ticket = pmctrace_end_with(tracer, bracket, 4, 5);
    polled = result_of(tracer, ticket);
    CHECK_STATUS(polled.status, OK);
    CHECK_STATUS(pmctrace_wait(tracer, ticket, 0, other), OK);
    CHECK(same_result(&polled, other));
    CHECK_STATUS(pmctrace_wait(tracer, ticket, PMCTRACE_FOREVER, NULL), OK);
    CHECK_STATUS(pmctrace_poll(tracer, ticket, NULL), OK);
    CHECK_EQ(pmctrace_drain(tracer, other, 2), 1);
    CHECK(same_result(&polled, other));
    CHECK_EQ(pmctrace_drain(tracer, other, 2), 0);

    usleep(20000); /* time in which a clock might be calibrated anew */
    pmctrace_stop(tracer);
    other[0] = result_of(tracer, ticket);
    CHECK(same_result(&polled, other));
    pmctrace_free(tracer);
}

static void flush_does_not_wait_for_open_brackets(void) {
    pmctrace *tracer = start("none");
    pmctrace_bracket open;
    CHECK_STATUS(pmctrace_flush(tracer, 0), OK);
    open = pmctrace_begin(tracer, "open");
    empty_bracket(tracer, 0);
    CHECK_STATUS(pmctrace_flush(tracer, PMCTRACE_FOREVER), OK);
    CHECK_EQ(drain_all(tracer), 1);
    pmctrace_end(tracer, open);
    CHECK_EQ(drain_all(tracer), 1);
    pmctrace_free(tracer);
}

static void drain_with_no_room_takes_nothing(void) {
    pmctrace *tracer = start("none");
    pmctrace_result result;
    empty_bracket(tracer, 0);
    CHECK_EQ(pmctrace_drain(tracer, &result, 0), 0);
    CHECK_EQ(pmctrace_drain(tracer, NULL, 0), 0);
    CHECK_EQ(pmctrace_drain(tracer, NULL, 5), 0);
    CHECK_EQ(drain_all(tracer), 1);
    pmctrace_free(tracer);
}

static void a_ring_holds_its_size_rounded_up_to_a_power_of_two(void) {
    static const uint32_t sizes[][2] = {{0, 4096}, {1, 1}, {2, 2}, {3, 4}, {100, 128}, {4097, 8192}};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        pmctrace *tracer = start_ring(sizes[i][0]);
        pmctrace_ticket first = empty_bracket(tracer, 0);
        uint32_t kept = 0;
        for (; kept < 10000 && status_of(tracer, first) == PMCTRACE_OK; kept++) empty_bracket(tracer, 0);
        CHECK_EQ(kept, sizes[i][1]);
        CHECK_STATUS(status_of(tracer, first), EXPIRED);
        pmctrace_free(tracer);
    }
}

/* Bursts of brackets and drains of any capacity, beside the two numbers that describe a ring: made, and handed out. */
static void play_bursts(uint64_t seed) {
    static pmctrace_ticket tickets[8192];
    uint64_t size = UINT64_C(1) << check_random(&seed) % 7, made = 0, handed = 0, missed = 0;
    pmctrace *tracer = start_ring((uint32_t)size);
    while (made + 3 * size < COUNT(tickets) / 4) {
        pmctrace_result results[80], result;
        size_t capacity = 1 + check_random(&seed) % COUNT(results), count, i = 0;
        uint64_t probe;
        for (uint64_t burst = 1 + check_random(&seed) % (2 * size); burst; burst--, made++)
            tickets[made] = empty_bracket(tracer, made);

        count = pmctrace_drain(tracer, results, capacity);
        CHECK_RANGE(count, 1, capacity);
        if (made - handed > size) {
            CHECK_STATUS(results[0].status, EXPIRED);
            CHECK_EQ(results[0].items, made - size - handed);
            CHECK_EQ(results[0].thread_id, gettid());
            missed += made - size - handed;
            handed = made - size;
            i = 1;
        }
        for (; i < count; i++) {
            CHECK_STATUS(results[i].status, OK);
            CHECK_EQ(results[i].tag, handed++);
        }
        if (count < capacity) CHECK_EQ(handed, made);

        probe = made - 1 - check_random(&seed) % (made < 2 * size ? made : 2 * size);
        result = result_of(tracer, tickets[probe]);
        CHECK_EQ(result.status, made - probe > size ? PMCTRACE_EXPIRED : PMCTRACE_OK);
        if (result.status == PMCTRACE_OK) CHECK_EQ(result.tag, probe);
    }
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_OK], made);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_EXPIRED], missed);
    pmctrace_free(tracer);
}

static void every_result_is_drained_once_or_counted_in_a_gap(void) {
    for (uint64_t seed = 1; seed <= 30; seed++) play_bursts(seed);
}

static void an_expired_result_has_no_counts(void) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "task-clock", .ring_size = 2});
    pmctrace_ticket ticket = empty_bracket(tracer, 0);
    pmctrace_result result;
    for (int i = 0; i < 2; i++) empty_bracket(tracer, 0);
    result = result_of(tracer, ticket);
    CHECK_STATUS(result.status, EXPIRED);
    CHECK(counts_are_zero(&result));
    CHECK_STATUS(pmctrace_wait(tracer, ticket, PMCTRACE_FOREVER, NULL), EXPIRED);
    CHECK_EQ(pmctrace_drain(tracer, &result, 1), 1);
    CHECK_STATUS(result.status, EXPIRED);
    CHECK(counts_are_zero(&result));
    pmctrace_free(tracer);
}

static void an_open_bracket_survives_any_number_of_wraps(void) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "page-faults", .ring_size = 4});
    pmctrace_bracket outer;
    pmctrace_result result;
    warm_up();
    outer = pmctrace_begin(tracer, "outer");
    fault(40);
    for (uint64_t i = 0; i < 70000; i++) empty_bracket(tracer, i);
    CHECK_EQ(result_of(tracer, empty_bracket(tracer, 0)).parent_id, outer.id);
    fault(2);
    result = finish(tracer, outer);
    CHECK_STATUS(result.status, OK);
    CHECK_TEXT(result.label, "outer");
    if (!SANITIZED) CHECK_EQ(result.counters[0], 42);
    pmctrace_free(tracer);
}

static void a_busy_thread_does_not_starve_the_others_in_drain(void) {
    pmctrace *tracer = start("none");
    pmctrace_result results[4];
    guest quiet;
    int found = 0;
    empty_bracket(tracer, 0);
    invite(&quiet, tracer, 0);
    for (int frame = 0; frame < 10; frame++) {
        size_t count;
        for (size_t i = 0; i < 2 * COUNT(results); i++) empty_bracket(tracer, 0);
        count = pmctrace_drain(tracer, results, COUNT(results));
        for (size_t i = 0; i < count; i++) found += results[i].thread_id == quiet.thread_id;
    }
    CHECK_EQ(found, 1);
    dismiss(&quiet);
    pmctrace_free(tracer);
}

/* A ring's size is even and the pattern's length is odd, so each kind of bracket takes the place of every other. */
static void a_result_has_its_own_tag_and_items_and_no_private_flag(void) {
    static const uint64_t pattern[][2] = {{7, 9}, {0, 0}, {UINT64_MAX, 0}, {0, 0}, {0, 5}};
    static const char *const sets[] = {"none", "page-faults"};
    for (size_t set = 0; set < COUNT(sets); set++)
        for (uint32_t size = 2; size <= 16; size *= 2) {
            pmctrace *tracer = start_with((pmctrace_config){.counters = sets[set], .ring_size = size});
            for (size_t i = 0; i < 100; i++) {
                const uint64_t *given = pattern[i % COUNT(pattern)];
                pmctrace_bracket bracket = pmctrace_begin(tracer, "job");
                pmctrace_result results[2] = {
                    result_of(tracer, pmctrace_end_with(tracer, bracket, given[0], given[1]))};
                CHECK_EQ(pmctrace_drain(tracer, &results[1], 1), 1);
                for (const pmctrace_result *each = results; each < results + COUNT(results); each++) {
                    CHECK_EQ(each->tag, given[0]);
                    CHECK_EQ(each->items, given[1]);
                    CHECK_EQ(each->flags, 0);
                }
            }
            pmctrace_free(tracer);
        }
}

#if defined(__x86_64__) && !SANITIZED

enum { RING_SIZE = 1 << 17, MOST_RESULTS = 3 * RING_SIZE };

static struct {
    pmctrace *tracer;
    volatile uint64_t made;
} writer;

static void write_a_result(const greg_t *registers) {
    (void)registers;
    empty_bracket(writer.tracer, writer.made++);
    if (writer.made == MOST_RESULTS) stop_stepping();
}

/* A bracket ends after each of the drain's instructions, so the oldest result is always gone before it has been read. */
static void a_lapped_drain_gets_few_gaps_and_accounts_for_every_bracket(void) {
    pmctrace_result results[32];
    uint64_t next = 0, gaps = 0;
    writer.tracer = start_ring(RING_SIZE);
    while (writer.made < RING_SIZE + 100) write_a_result(NULL);
    start_stepping(write_a_result);
    size_t count = pmctrace_drain(writer.tracer, results, COUNT(results));
    stop_stepping();
    CHECK(writer.made < MOST_RESULTS); /* or the drain chased the writer until that gave up */
    for (; count; count = pmctrace_drain(writer.tracer, results, COUNT(results)))
        for (const pmctrace_result *each = results; each < results + count; each++) {
            if (each->id) CHECK_EQ(each->tag, next);
            else CHECK_OUTCOME(*each, EXPIRED, RING_FULL);
            next += each->id ? 1 : each->items;
            gaps += !each->id;
        }
    CHECK_EQ(next, writer.made);
    CHECK_RANGE(gaps, 1, COUNT(results) / 4);
    pmctrace_free(writer.tracer);
}

#endif

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(poll_wait_and_drain_give_one_unchanging_result);
    RUN(flush_does_not_wait_for_open_brackets);
    RUN(drain_with_no_room_takes_nothing);
    RUN(a_ring_holds_its_size_rounded_up_to_a_power_of_two);
    RUN(every_result_is_drained_once_or_counted_in_a_gap);
    RUN(an_expired_result_has_no_counts);
    RUN(an_open_bracket_survives_any_number_of_wraps);
    RUN(a_busy_thread_does_not_starve_the_others_in_drain);
    RUN(a_result_has_its_own_tag_and_items_and_no_private_flag);
#if defined(__x86_64__) && !SANITIZED
    RUN_FORKED(a_lapped_drain_gets_few_gaps_and_accounts_for_every_bracket);
#endif
    return check_finish();
}
