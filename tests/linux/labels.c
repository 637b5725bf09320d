/* On a recording tracer, a label only has to be valid during the call. */
#include "records.h"
#include <dlfcn.h>

/* Calls `check` for each result of run.pmc, which may hold more labels than records.h keeps. Returns how many. */
static size_t finish_and_visit(pmctrace *tracer, void (*check)(const pmctrace_result *result)) {
    pmctrace_block block;
    size_t count = 0;
    CHECK_STATUS(pmctrace_finish(tracer, NULL), OK);
    pmctrace_reader *reader = pmctrace_reader_open("run.pmc", NULL);
    while (pmctrace_reader_next(reader, &block))
        for (size_t i = 0; i < block.result_count; i++, count++) check(&block.results[i]);
    CHECK_STATUS(pmctrace_reader_close(reader, NULL), OK);
    pmctrace_free(tracer);
    return count;
}

static const char *numbered(char out[32], uint64_t number) {
    snprintf(out, 32, "entity %llu", (unsigned long long)number);
    return out;
}

static void check_numbered(const pmctrace_result *result) {
    char expected[32];
    CHECK_OUTCOME(*result, OK, NONE);
    CHECK_TEXT(result->label, numbered(expected, result->tag));
}

/* The buffer holds other text by the time of the pop. */
static void push_numbered(char buffer[32], uint64_t number) {
    pmctrace_push(numbered(buffer, number));
    memset(buffer, '#', 31);
    pmctrace_pop_with(number, 0);
}

static void a_label_may_be_in_any_kind_of_buffer(void) {
    static char zeroed[32], initialized[32] = "in the program's own data";
    static __thread char per_thread[32];
    pmctrace *tracer = record("none");
    for (uint64_t i = 0; i < 200; i++) {
        char on_stack[32], *on_heap = malloc(32), *mapped = fresh_pages(1);
        char *const buffers[] = {zeroed, initialized, per_thread, on_stack, on_heap};
        for (size_t b = 0; b < COUNT(buffers); b++) push_numbered(buffers[b], i % 50 + b);
        numbered(mapped, i);
        mprotect(mapped, page_size(), PROT_READ); /* read-only, like a literal */
        pmctrace_bracket bracket = pmctrace_begin(tracer, mapped);
        munmap(mapped, page_size());
        pmctrace_end_with(tracer, bracket, i, 0);
        free(on_heap);
    }
    CHECK_EQ(finish_and_visit(tracer, check_numbered), 1200);
}

/* A label of `tag` dots. If `items` is not 0, the one at that place, counted from 1, is a star instead. */
static char *dotted(char *out, uint64_t length, uint64_t star) {
    memset(out, '.', length);
    if (star) out[star - 1] = '*';
    out[length] = 0;
    return out;
}

static void check_dotted(const pmctrace_result *result) {
    static char expected[PMCTRACE_MAX_LABEL];
    uint64_t length = result->tag < PMCTRACE_MAX_LABEL ? result->tag : PMCTRACE_MAX_LABEL - 1;
    CHECK_TEXT(result->label ? result->label : "", dotted(expected, length, result->items));
}

/* Each also ends at the last byte before a page that cannot be read. */
static void labels_that_differ_in_one_byte_or_in_length_stay_apart(void) {
    static const uint64_t long_ones[] = {255, 256, PMCTRACE_MAX_LABEL - 1, PMCTRACE_MAX_LABEL, 12000};
    char *end = fresh_pages(4) + 3 * page_size(), fixed[80];
    pmctrace *tracer = record("none");
    size_t count = 0;
    mprotect(end, page_size(), PROT_NONE);
    for (uint64_t length = 0; length < 70; length++)
        for (uint64_t star = 0; star <= length; star++, count += 2) {
            pmctrace_push(dotted(end - length - 1, length, star));
            pmctrace_push(dotted(fixed, length, star));
            pmctrace_pop_with(length, star);
            pmctrace_pop_with(length, star);
        }
    for (size_t i = 0; i < COUNT(long_ones); i++, count++) {
        pmctrace_push(dotted(end - long_ones[i] - 1, long_ones[i], 0));
        pmctrace_pop_with(long_ones[i], 0);
    }
    CHECK_EQ(finish_and_visit(tracer, check_dotted), count);
}

/* The two libraries take the same address in turn, with other text at the same place. */
static void a_library_may_be_unloaded_as_soon_as_its_push_returns(void) {
    pmctrace *tracer = record("none");
    for (uint64_t i = 0; i < 40; i++) {
        void *library = dlopen(i % 2 ? "../two.so" : "../one.so", RTLD_NOW);
        REQUIRE(library);
        pmctrace_push(dlsym(library, "module_label"));
        dlclose(library);
        if (i % 8 == 0) usleep(15000);
        pmctrace_pop_with(i, 0);
    }
    finish_and_keep(tracer);
    CHECK_EQ(ok_records(NULL), 40);
    for (size_t i = 0; i < record_count; i++)
        CHECK_TEXT(records[i].label, records[i].tag % 2 ? "update two" : "update one");
    pmctrace_free(tracer);
}

static void *die_inside_a_zone(void *unused) {
    char label[] = "abandoned";
    pmctrace_push(label);
    memset(label, '#', sizeof label - 1);
    return unused;
}

static void open_suspended_and_refused_brackets_keep_their_labels(void) {
    pmctrace *tracer = record("none");
    char label[32] = "polled";
    pmctrace_ticket ticket = pmctrace_end(tracer, pmctrace_begin(tracer, label));
    pmctrace_push(strcpy(label, "suspended"));
    pmctrace_switch_fiber(tracer, label);
    join(spawn(die_inside_a_zone, NULL));
    strcpy(label, "leak");
    for (int i = 0; i <= PMCTRACE_MAX_OPEN; i++) pmctrace_push(label);
    strcpy(label, "overwritten");
    CHECK_TEXT(result_of(tracer, ticket).label, "polled");
    finish_and_keep(tracer);
    CHECK_OUTCOME(record_of("suspended"), OFF, STILL_OPEN);
    CHECK_OUTCOME(record_of("abandoned"), MISUSE, NEVER_ENDED);
    CHECK_OUTCOME(record_of("leak"), OFF, STILL_OPEN);
    CHECK_TEXT(gap_of(PMCTRACE_CAUSE_TOO_MANY_OPEN).label, "leak");
    pmctrace_free(tracer);
}

enum { THREADS = 4, LABELS_EACH = 20000 };

static void *push_the_same_new_labels(void *unused) {
    char buffer[32];
    for (uint64_t i = 0; i < LABELS_EACH; i++) push_numbered(buffer, i);
    return unused;
}

static void threads_may_bring_the_same_new_labels_at_once(void) {
    pmctrace *tracer = record("none");
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) threads[i] = spawn(push_the_same_new_labels, NULL);
    for (size_t i = 0; i < THREADS; i++) join(threads[i]);
    CHECK_EQ(finish_and_visit(tracer, check_numbered), THREADS * LABELS_EACH);
}

static void a_label_that_is_known_takes_no_more_memory(void) {
    pmctrace *tracer = record_to(NULL, (pmctrace_config){.counters = "none", .ring_size = 1024});
    char buffer[32];
    size_t before = 0;
    for (uint64_t i = 0; i < 300000; i++) {
        if (i == 50000) before = resident_bytes();
        push_numbered(buffer, i % 5000);
    }
    CHECK_RANGE(resident_bytes(), 0, before + (SANITIZED ? 40 : 3) * 1000000);
    pmctrace_free(tracer);
}

enum { PROMISED = 1000000, PAST_THE_LIMIT = 1200000 };

static struct {
    char label[128]; /* the one for all that are past the limit */
    uint64_t kept, lost;
} overflow;

/* The recorder may fall behind on a busy machine, and then says how many it lost. */
static void check_numbered_or_past_the_limit(const pmctrace_result *result) {
    if (result->status == PMCTRACE_EXPIRED) {
        overflow.lost += result->items;
        return;
    }
    overflow.kept++;
    if (result->tag < PROMISED || !strncmp(result->label, "entity", 6)) {
        check_numbered(result);
        return;
    }
    if (!overflow.label[0]) snprintf(overflow.label, sizeof overflow.label, "%s", result->label);
    CHECK_OUTCOME(*result, OK, NONE);
    CHECK_TEXT(result->label, overflow.label);
}

static void a_million_labels_are_kept_and_later_ones_share_one_that_says_so(void) {
    pmctrace *tracer = record("none");
    char buffer[32];
    for (uint64_t i = 0; i < PAST_THE_LIMIT; i++) push_numbered(buffer, i);
    push_numbered(buffer, PROMISED - 1); /* one that is known still works */
    finish_and_visit(tracer, check_numbered_or_past_the_limit);
    CHECK_EQ(overflow.kept + overflow.lost, PAST_THE_LIMIT + 1);
    CHECK_CONTAINS(overflow.label, "labels");
}

static void literal_names_of_plots_and_zones_survive_the_limit(void) {
    pmctrace *tracer = record("none");
    char buffer[32];
    for (uint64_t i = 0; i < PMCTRACE_MAX_LABELS; i++) pmctrace_intern(tracer, numbered(buffer, i));
    pmctrace_plot("bodies", 1200);
    pmctrace_plot(numbered(buffer, PMCTRACE_MAX_LABELS), 1);
    uint64_t frames = 0;
    pmctrace_row row;
    for (; !pmctrace_recorded_rows(tracer, &row, 1); usleep(10000), frames++) push_many("frame", 1);
    CHECK_TEXT(row.label, "frame");
    finish_and_keep(tracer);
    CHECK_EQ(event_of(PMCTRACE_EVENT_PLOT, "bodies").value, 1200);
    CHECK_EQ(events_of_kind(PMCTRACE_EVENT_PLOT, "(too many labels)"), 1);
    CHECK_EQ(ok_records("frame"), frames);
    pmctrace_free(tracer);
}

static void intern_gives_a_lasting_copy_with_no_tracer(void) {
    const char *names[3];
    char buffer[32];
    for (uint64_t i = 0; i < COUNT(names); i++) names[i] = pmctrace_intern(NULL, numbered(buffer, i));
    CHECK(pmctrace_intern(NULL, numbered(buffer, 0)) == names[0]);
    CHECK(pmctrace_intern(NULL, NULL) == NULL);
    pmctrace_free(start("none"));
    for (int round = 0; round < 2; round++) { /* they outlive the free in between */
        pmctrace *tracer = record("none");
        for (uint64_t i = 0; i < COUNT(names); i++) {
            pmctrace_push(names[i]);
            pmctrace_pop_with(i, 0);
        }
        CHECK_EQ(finish_and_visit(tracer, check_numbered), COUNT(names));
    }
}

static void a_label_interned_in_one_recording_serves_in_the_next(void) {
    pmctrace *tracer = record("none");
    char buffer[32];
    const char *name = pmctrace_intern(tracer, numbered(buffer, 0));
    pmctrace_finish(tracer, NULL);
    tracer = record("page-faults");
    push_numbered(buffer, 1);
    push_many(name, 1);
    CHECK_EQ(finish_and_visit(tracer, check_numbered), 2);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN_FORKED(a_label_may_be_in_any_kind_of_buffer);
    RUN_FORKED(labels_that_differ_in_one_byte_or_in_length_stay_apart);
    RUN_FORKED(a_library_may_be_unloaded_as_soon_as_its_push_returns);
    RUN_FORKED(open_suspended_and_refused_brackets_keep_their_labels);
    RUN_FORKED(threads_may_bring_the_same_new_labels_at_once);
    RUN_FORKED(a_label_that_is_known_takes_no_more_memory);
    if (is_thorough()) RUN_FORKED(a_million_labels_are_kept_and_later_ones_share_one_that_says_so);
    if (is_thorough()) RUN_FORKED(literal_names_of_plots_and_zones_survive_the_limit);
    RUN_FORKED(intern_gives_a_lasting_copy_with_no_tracer);
    RUN_FORKED(a_label_interned_in_one_recording_serves_in_the_next);
    return check_finish();
}
