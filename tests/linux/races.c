/* Calls that meet on several threads. Each result proves itself whole: its items and label follow from its tag. */
#include "support.h"

enum { WRITERS = 4, ROUNDS = SANITIZED ? 10000 : 200000 };

static const char *const labels[] = {"a", "b", "c"};

typedef struct race {
    pmctrace *tracer;
    uint64_t next_writer, writers_done, ended_ok, ended_off, handed_out, missed, faults_found;
    uint64_t latest_ticket, handed_over;
    int began, over;
} race;

static uint64_t add(uint64_t *total, uint64_t amount) { return __atomic_fetch_add(total, amount, __ATOMIC_ACQ_REL); }

static void expect(race *shared, int held) {
    if (!held) add(&shared->faults_found, 1);
}

static pmctrace_ticket write_result(pmctrace *tracer, uint64_t tag) {
    return pmctrace_end_with(tracer, pmctrace_begin(tracer, labels[tag % 3]), tag, ~tag);
}

static int is_whole(const pmctrace_result *result) {
    return result->items == ~result->tag && result->label == labels[result->tag % 3] && result->depth == 0 &&
           result->wall_ns < 600000 * MS && result->cpu_ns <= result->wall_ns;
}

static void run_threads(race *shared, void *(*const *bodies)(void *), size_t count) {
    pthread_t threads[16];
    for (size_t i = 0; i < count; i++) threads[i] = spawn(bodies[i], shared);
    for (size_t i = 0; i < count; i++) join(threads[i]);
    CHECK_EQ(shared->faults_found, 0);
}

static void *write_rounds(void *argument) {
    race *shared = argument;
    uint64_t writer = add(&shared->next_writer, 1);
    for (uint64_t i = 1; i <= ROUNDS; i++)
        __atomic_store_n(&shared->latest_ticket, write_result(shared->tracer, i * WRITERS + writer).id,
                         __ATOMIC_RELEASE);
    add(&shared->writers_done, 1);
    return NULL;
}

static void *drain_until_done(void *argument) {
    race *shared = argument;
    uint64_t last_tag[WRITERS] = {0};
    for (;;) {
        int done = add(&shared->writers_done, 0) == WRITERS;
        pmctrace_result results[13];
        size_t count = pmctrace_drain(shared->tracer, results, COUNT(results));
        if (done && !count) return NULL;
        for (const pmctrace_result *result = results; result < results + count; result++) {
            if (result->status == PMCTRACE_EXPIRED) {
                expect(shared, result->items > 0);
                add(&shared->missed, result->items);
                continue;
            }
            expect(shared, result->status == PMCTRACE_OK && is_whole(result));
            expect(shared, result->tag > last_tag[result->tag % WRITERS]);
            last_tag[result->tag % WRITERS] = result->tag;
            add(&shared->handed_out, 1);
        }
    }
}

static void *poll_until_done(void *argument) {
    race *shared = argument;
    while (add(&shared->writers_done, 0) < WRITERS) {
        pmctrace_ticket ticket = {__atomic_load_n(&shared->latest_ticket, __ATOMIC_ACQUIRE)};
        for (int i = 0; i < 4 && ticket.id; i++) {
            pmctrace_result result = result_of(shared->tracer, ticket);
            expect(shared, result.status == PMCTRACE_OK ? is_whole(&result) : result.status == PMCTRACE_EXPIRED);
        }
        totals_of(shared->tracer);
    }
    return NULL;
}

static void readers_racing_a_wrap_see_whole_results_once(void) {
    static void *(*const bodies[])(void *) = {drain_until_done, drain_until_done, poll_until_done, write_rounds,
                                              write_rounds,     write_rounds,     write_rounds};
    for (uint32_t ring_size = 1; ring_size <= 256; ring_size *= 16) {
        race shared = {.tracer = start_with((pmctrace_config){.counters = "none", .ring_size = ring_size})};
        run_threads(&shared, bodies, COUNT(bodies));
        CHECK_EQ(shared.handed_out + shared.missed, WRITERS * ROUNDS);
        CHECK_EQ(totals_of(shared.tracer).results[PMCTRACE_OK], WRITERS * ROUNDS);
        CHECK_EQ(totals_of(shared.tracer).results[PMCTRACE_EXPIRED], shared.missed);
        pmctrace_free(shared.tracer);
    }
}

static void *write_until_off(void *argument) {
    race *shared = argument;
    pmctrace_result result;
    for (uint64_t tag = 0;
         (result = result_of(shared->tracer, write_result(shared->tracer, tag))).status == PMCTRACE_OK; tag++) {
        expect(shared, is_whole(&result));
        add(&shared->ended_ok, 1);
        set_flag(&shared->began);
    }
    expect(shared, result.status == PMCTRACE_OFF);
    expect(shared, status_of(shared->tracer, write_result(shared->tracer, 0)) == PMCTRACE_OFF);
    add(&shared->ended_off, 2);
    return NULL;
}

static void *stop_soon(void *argument) {
    race *shared = argument;
    await_flag(&shared->began);
    pmctrace_stop(shared->tracer);
    expect(shared, status_of(shared->tracer, write_result(shared->tracer, 0)) == PMCTRACE_OFF);
    add(&shared->ended_off, 1);
    return NULL;
}

static void stop_may_race_brackets_arrivals_and_another_stop(void) {
    static void *(*const bodies[])(void *) = {stop_soon,       stop_soon,       write_until_off,
                                              write_until_off, write_until_off, write_until_off};
    for (uint32_t round = 0; round < 40; round++) {
        pmctrace_config config = {.counters = round % 2 ? "none" : "page-faults", .sample_hz = round % 3 ? 0 : 1000};
        race shared = {.tracer = start_with(config)};
        run_threads(&shared, bodies, COUNT(bodies));
        CHECK_EQ(totals_of(shared.tracer).results[PMCTRACE_OK], shared.ended_ok);
        CHECK_EQ(totals_of(shared.tracer).results[PMCTRACE_OFF], shared.ended_off);
        pmctrace_free(shared.tracer);
    }
}

static void *begin_and_hand_over(void *argument) {
    race *shared = argument;
    for (int i = 0; i < ROUNDS; i++) {
        pmctrace_bracket bracket = pmctrace_begin(shared->tracer, "contested");
        pmctrace_result result;
        __atomic_store_n(&shared->handed_over, bracket.id, __ATOMIC_RELEASE);
        result = result_of(shared->tracer, empty_bracket(shared->tracer, 0));
        /* A parent that is taken away during its child's begin may leave the depth at 1. */
        expect(shared, result.status == PMCTRACE_OK && result.depth <= 1);
        expect(shared, !result.parent_id || (result.parent_id == bracket.id && result.depth == 1));
        result = finish(shared->tracer, bracket);
        expect(shared, result.status == PMCTRACE_OK ? result.depth == 0 : result.status == PMCTRACE_MISUSE);
    }
    set_flag(&shared->over);
    return NULL;
}

static void *end_what_is_handed_over(void *argument) {
    race *shared = argument;
    while (!flag_is_set(&shared->over)) {
        pmctrace_bracket bracket = {__atomic_load_n(&shared->handed_over, __ATOMIC_ACQUIRE)};
        if (bracket.id) expect(shared, finish(shared->tracer, bracket).status == PMCTRACE_MISUSE);
    }
    return NULL;
}

static void an_end_on_another_thread_never_harms_the_next_bracket(void) {
    static void *(*const bodies[])(void *) = {end_what_is_handed_over, begin_and_hand_over};
    race shared = {.tracer = start("none")};
    run_threads(&shared, bodies, COUNT(bodies));
    pmctrace_free(shared.tracer);
}

static void *pass_through(void *argument) {
    race *shared = argument;
    const char *label = pmctrace_intern(shared->tracer, "shared label");
    pmctrace_bracket bracket;
    pmctrace_name_thread(shared->tracer, label);
    bracket = pmctrace_begin(shared->tracer, label);
    burn(MS / 4);
    expect(shared,
           status_of(shared->tracer, pmctrace_end_with(shared->tracer, bracket, (uint64_t)gettid(), 0)) == PMCTRACE_OK);
    return NULL;
}

static void *send_threads_through(void *argument) {
    race *shared = argument;
    for (int i = 0; i < 150; i++) join(spawn(pass_through, shared));
    add(&shared->writers_done, 1);
    return NULL;
}

static void *read_everything(void *argument) {
    race *shared = argument;
    const char *label = pmctrace_intern(shared->tracer, "shared label");
    for (int done = 0; !done; sched_yield()) {
        pmctrace_sample samples[16];
        pmctrace_result result;
        char name[PMCTRACE_MAX_NAME];
        done = add(&shared->writers_done, 0) == 2;
        pmctrace_drain_samples(shared->tracer, samples, COUNT(samples));
        while (pmctrace_drain(shared->tracer, &result, 1)) {
            expect(shared, result.label == label && result.tag == result.thread_id);
            if (pmctrace_thread_name(shared->tracer, result.thread_id, name)) expect(shared, !strcmp(name, label));
            add(&shared->handed_out, 1);
        }
    }
    return NULL;
}

static void slots_are_reclaimed_while_results_samples_and_names_are_read(void) {
    static void *(*const bodies[])(void *) = {read_everything, read_everything, send_threads_through,
                                              send_threads_through};
    race shared = {.tracer =
                       start_with((pmctrace_config){.counters = "page-faults", .max_threads = 3, .sample_hz = 8000})};
    run_threads(&shared, bodies, COUNT(bodies));
    CHECK_EQ(shared.handed_out, 300);
    pmctrace_free(shared.tracer);
}

static void *start_and_free(void *argument) {
    for (int i = 0; i < 10; i++) {
        pmctrace *tracer = start("page-faults");
        expect(argument, status_of(tracer, empty_bracket(tracer, 0)) == PMCTRACE_OK);
        pmctrace_free(tracer);
    }
    return NULL;
}

static void tracers_start_and_go_on_several_threads_at_once(void) {
    static void *(*const bodies[])(void *) = {start_and_free, start_and_free, start_and_free};
    race shared = {0};
    run_threads(&shared, bodies, COUNT(bodies));
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(readers_racing_a_wrap_see_whole_results_once);
    RUN(stop_may_race_brackets_arrivals_and_another_stop);
    RUN(an_end_on_another_thread_never_harms_the_next_bracket);
    RUN(slots_are_reclaimed_while_results_samples_and_names_are_read);
    RUN(tracers_start_and_go_on_several_threads_at_once);
    return check_finish();
}
