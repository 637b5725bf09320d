/* Threads, tracers, processes and the library itself come and go. */
#include "seccomp.h"
#include "heap.h"
#include <dlfcn.h>
#include <fcntl.h>

typedef struct holdings {
    size_t heap, descriptors, perf_mappings;
    long address_space_kb;
} holdings;

static holdings holdings_now(void) {
    return (holdings){heap_bytes(), open_descriptors(), mappings_of("perf_event"),
                      number_in("/proc/self/status", "VmSize:")};
}

static void check_all_released(holdings before) {
    holdings now = holdings_now();
    CHECK_EQ(now.heap, before.heap);
    CHECK_EQ(now.descriptors, before.descriptors);
    CHECK_EQ(now.perf_mappings, before.perf_mappings);
}

static void results_outlive_their_thread(void) {
    pmctrace *tracer = start("page-faults");
    guest guests[5];
    pmctrace_result results[8];
    for (size_t i = 0; i < COUNT(guests); i++) {
        invite(&guests[i], tracer, 10 * i + 1);
        dismiss(&guests[i]);
    }
    for (size_t i = 0; i < COUNT(guests); i++) {
        pmctrace_result result = result_of(tracer, guests[i].ticket);
        CHECK_STATUS(result.status, OK);
        CHECK_FAULTS(result.counters[0], 10 * i + 1);
        CHECK_EQ(result.thread_id, guests[i].thread_id);
    }
    CHECK_EQ(pmctrace_drain(tracer, results, COUNT(results)), COUNT(guests));
    pmctrace_free(tracer);
}

static pmctrace_bracket abandoned;

static void *die_with_brackets_open(void *tracer) {
    for (int i = 0; i < PMCTRACE_MAX_OPEN; i++) abandoned = pmctrace_begin(tracer, "abandoned");
    fault(500);
    return NULL;
}

static void a_thread_inherits_nothing_from_the_dead_one_whose_slot_it_takes(void) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "page-faults", .max_threads = 1});
    pmctrace_result result;
    guest first;
    invite(&first, tracer, 20);
    dismiss(&first);
    join(spawn(die_with_brackets_open, tracer));
    result = measure_faults(tracer, 3);
    CHECK_STATUS(result.status, OK);
    CHECK_FAULTS(result.counters[0], 3);
    CHECK_EQ(result.depth, 0);
    CHECK_EQ(result.parent_id, 0);
    CHECK_EQ(result.thread_id, gettid());
    CHECK_STATUS(finish(tracer, abandoned).status, MISUSE);

    result = result_of(tracer, first.ticket);
    CHECK_STATUS(result.status, OK);
    CHECK_EQ(result.counters[0], first.result.counters[0]);
    CHECK_EQ(result.thread_id, first.thread_id);
    pmctrace_free(tracer);
}

static void *bracket_with_own_id(void *tracer) {
    empty_bracket(tracer, (uint64_t)gettid());
    return NULL;
}

/* More threads than there are ids at the usual pid_max of 32768, so ids are reused too. */
static void a_hundred_thousand_short_threads_leak_nothing(void) {
    enum { SLOTS = 16 };
    int total = is_thorough() ? 100000 : 2000;
    holdings before = holdings_now(), now;
    pmctrace *tracer = start_with((pmctrace_config){.counters = "page-faults", .max_threads = SLOTS});
    size_t drained = 0;
    for (int made = 0; made < total; made += SLOTS / 2) {
        pthread_t threads[SLOTS / 2];
        pmctrace_result results[SLOTS];
        size_t count;
        for (size_t i = 0; i < COUNT(threads); i++) threads[i] = spawn(bracket_with_own_id, tracer);
        for (size_t i = 0; i < COUNT(threads); i++) join(threads[i]);
        drained += count = pmctrace_drain(tracer, results, COUNT(results));
        for (size_t i = 0; i < count; i++) CHECK_EQ(results[i].thread_id, results[i].tag);
    }
    CHECK_EQ(drained, total);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_OK], total);
    now = holdings_now();
    CHECK_RANGE(now.descriptors - before.descriptors, 0, 2 * SLOTS + 2);
    CHECK_RANGE(now.perf_mappings, 0, 2 * SLOTS + 2);
    CHECK_RANGE(now.heap, 0, SLOTS * 1000000);
    pmctrace_free(tracer);
    check_all_released(before);
}

static void a_thousand_start_free_cycles_leak_nothing(void) {
    static const char *const sets[] = {"none", "page-faults,task-clock", "page-faults,cylces", "r0,r1 | page-faults"};
    holdings before = holdings_now(), warm = before;
    for (uint32_t cycle = 0; cycle < (is_thorough() ? 1000 : 100); cycle++) {
        pmctrace_config config = {.counters = sets[cycle % COUNT(sets)], .sample_hz = cycle % 3 ? 0 : 1000};
        pmctrace *tracer = pmctrace_start(&config, NULL);
        pmctrace_ticket ticket = pmctrace_end(tracer, pmctrace_begin(tracer, pmctrace_intern(tracer, "cycle")));
        CHECK_EQ(status_of(tracer, ticket), cycle % COUNT(sets) == 2 ? PMCTRACE_OFF : PMCTRACE_OK);
        pmctrace_begin(tracer, "left open");
        if (cycle % 5 == 0) pmctrace_stop(tracer);
        pmctrace_free(tracer);
        if (cycle == 50) warm = holdings_now();
    }
    check_all_released(before);
    if (!SANITIZED) CHECK(holdings_now().address_space_kb < warm.address_space_kb + 1024);
}

/* ---- fork and exec ---- */

static struct {
    pmctrace *tracer;
    pmctrace_bracket bracket;
} inherited;

static void use_the_parents_tracer(void) {
    pmctrace *tracer = inherited.tracer, *own;
    pmctrace_sample sample;
    CHECK_STATUS(finish(tracer, inherited.bracket).status, OFF);
    CHECK_STATUS(status_of(tracer, empty_bracket(tracer, 0)), OFF);
    CHECK_EQ(pmctrace_drain_samples(tracer, &sample, 1), 0);
    CHECK(pmctrace_flush(tracer, PMCTRACE_FOREVER) != PMCTRACE_PENDING);
    drain_all(tracer);
    totals_of(tracer);

    /* Its mappings may land where the parent's were, which free must therefore not unmap. */
    own = start_with((pmctrace_config){.counters = "page-faults", .sample_hz = 1000});
    CHECK_FAULTS(measure_faults(own, 30).counters[0], 30);
    CHECK_STATUS(status_of(tracer, empty_bracket(tracer, 0)), OFF);
    pmctrace_free(tracer);
    CHECK_FAULTS(measure_faults(own, 31).counters[0], 31);
    CHECK_EQ(measure_faults(own, 0).has_cpu_time, 1);
    pmctrace_drain_samples(own, &sample, 1);
    pmctrace_free(own);
}

static void a_forked_child_is_off_and_leaves_the_parent_counting(void) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "page-faults", .sample_hz = 1000});
    pmctrace_sample sample;
    inherited.tracer = tracer;
    inherited.bracket = pmctrace_begin(tracer, "across the fork");
    burn(5 * MS);
    in_child(use_the_parents_tracer);
    CHECK_STATUS(finish(tracer, inherited.bracket).status, OK);
    CHECK_RANGE(measure_faults(tracer, 500).counters[0], 500, SANITIZED ? 800 : 505); /* the ring is copy-on-write */
    while (pmctrace_drain_samples(tracer, &sample, 1)) continue;
    burn(30 * MS);
    CHECK_EQ(pmctrace_drain_samples(tracer, &sample, 1), 1);
    pmctrace_free(tracer);
}

static void so_is_one_where_the_kernel_cannot_wipe_a_page_on_fork(void) {
    refuse_call(SYS_madvise, EINVAL);
    inherited.tracer = start("page-faults");
    inherited.bracket = pmctrace_begin(inherited.tracer, "across the fork");
    in_child(use_the_parents_tracer);
    CHECK_STATUS(finish(inherited.tracer, inherited.bracket).status, OK);
    pmctrace_free(inherited.tracer);
}

static int holder_may_end;

static void *hold_locks(void *tracer) {
    char name[PMCTRACE_MAX_NAME];
    while (!flag_is_set(&holder_may_end)) {
        pmctrace_intern(tracer, "label");
        empty_bracket(tracer, 0);
        pmctrace_thread_name(tracer, 1, name);
        drain_all(tracer);
    }
    return NULL;
}

static void call_what_locks(void) {
    alarm(60);
    pmctrace_intern(inherited.tracer, "label");
    pmctrace_name_thread(inherited.tracer, "child");
    drain_all(inherited.tracer);
    CHECK_STATUS(status_of(inherited.tracer, empty_bracket(inherited.tracer, 0)), OFF);
    pmctrace_free(inherited.tracer);
}

static void a_child_does_not_hang_on_a_lock_that_was_held_at_the_fork(void) {
    pthread_t holder;
    if (SANITIZED) {
        check_skip("a sanitizer's own locks may be held at the fork");
        return;
    }
    inherited.tracer = start("none");
    holder = spawn(hold_locks, inherited.tracer);
    for (int i = 0; i < 40 && !check_state.failures; i++) in_child(call_what_locks);
    set_flag(&holder_may_end);
    join(holder);
    pmctrace_free(inherited.tracer);
}

static size_t inheritable_descriptors(void) {
    size_t count = 0;
    for (int descriptor = 0; descriptor < 256; descriptor++) count += fcntl(descriptor, F_GETFD) == 0;
    return count;
}

static void no_descriptor_passes_to_another_program(void) {
    size_t before = inheritable_descriptors();
    pmctrace *tracer = start_with((pmctrace_config){.counters = "page-faults,task-clock", .sample_hz = 100});
    empty_bracket(tracer, 0);
    CHECK_EQ(inheritable_descriptors(), before);
    pmctrace_free(tracer);
}

/* ---- The library in a shared object ---- */

static pmctrace_status (*plugin_bracket)(void);
static pmctrace_status plugin_status;
static int plugin_used, plugin_gone;

static void *outlive_the_plugin(void *unused) {
    plugin_status = plugin_bracket();
    set_flag(&plugin_used);
    await_flag(&plugin_gone);
    return unused;
}

static void call(void *plugin, const char *name) {
    void (*function)(void);
    *(void **)&function = dlsym(plugin, name);
    function();
}

static void do_nothing(void) {}

static void nothing_points_into_an_unloaded_library(void) {
    for (int round = 0; round < 3; round++) {
        holdings before = holdings_now();
        void *plugin = dlopen("./plugin.so", RTLD_NOW);
        pthread_t user;
        REQUIRE(plugin);
        *(void **)&plugin_bracket = dlsym(plugin, "plugin_bracket");
        call(plugin, "plugin_start");
        plugin_used = plugin_gone = 0;
        user = spawn(outlive_the_plugin, NULL);
        await_flag(&plugin_used);
        CHECK_STATUS(plugin_status, OK);
        CHECK_STATUS(plugin_bracket(), OK);
        call(plugin, "plugin_free");
        dlclose(plugin);
        CHECK_EQ(mappings_of("plugin.so"), 0);
        set_flag(&plugin_gone);
        join(user);           /* would run a thread-exit hook */
        in_child(do_nothing); /* would run a fork handler */
        check_all_released(before);
    }
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(results_outlive_their_thread);
    RUN(a_thread_inherits_nothing_from_the_dead_one_whose_slot_it_takes);
    RUN(a_hundred_thousand_short_threads_leak_nothing);
    RUN(a_thousand_start_free_cycles_leak_nothing);
    RUN(a_forked_child_is_off_and_leaves_the_parent_counting);
    RUN_FORKED(so_is_one_where_the_kernel_cannot_wipe_a_page_on_fork);
    RUN(a_child_does_not_hang_on_a_lock_that_was_held_at_the_fork);
    RUN(no_descriptor_passes_to_another_program);
    RUN(nothing_points_into_an_unloaded_library);
    return check_finish();
}
