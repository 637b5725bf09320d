/* A second copy of the library, in a shared object: it shares tracers with the first, and may be unloaded. */
#include "holdings.h"
#include "records.h"
#include "plugin.h"
#include "spy.h"
#include <dlfcn.h>

static void *handle;
static const plugin_calls *plugin;
static pmctrace *shared_tracer;

static void load(void) {
    REQUIRE((handle = dlopen("../plugin.so", RTLD_NOW)) != NULL);
    REQUIRE((plugin = dlsym(handle, "plugin")) != NULL);
}

static void do_nothing(void) {}

static void unload(void) {
    dlclose(handle);
    CHECK_EQ(mappings_of("plugin.so"), 0);
}

static pmctrace_result plugin_bracket(size_t pages) {
    pmctrace_bracket bracket = plugin->begin(shared_tracer, "plugin");
    fault(pages);
    return result_of(shared_tracer, plugin->end(shared_tracer, bracket));
}

static void check_one_tree(void) {
    for (int round = 0; round < 3; round++) {
        pmctrace_bracket outer = plugin->begin(shared_tracer, "outer"),
                         middle = pmctrace_begin(shared_tracer, "middle");
        pmctrace_result inner = plugin_bracket(100),
                        result = result_of(shared_tracer, plugin->end(shared_tracer, middle));
        CHECK_OUTCOME(inner, OK, NONE);
        CHECK_EQ(inner.parent_id, middle.id);
        CHECK_EQ(inner.depth, 2);
        if (round) CHECK_FAULTS(inner.counters[0], 100);
        CHECK_OUTCOME(result, OK, NONE); /* begun by one copy and ended by the other */
        CHECK_EQ(result.parent_id, outer.id);
        CHECK_OUTCOME(finish(shared_tracer, outer), OK, NONE);
    }
}

/* With one slot, a thread that the two copies took for two would be refused. */
static void two_copies_see_one_nesting(void) {
    pmctrace_config config = {.counters = "page-faults", .max_threads = 1};
    load();
    for (int round = 0; round < 4; round++) {
        shared_tracer = round % 2 ? plugin->start(&config, NULL) : start_with(config);
        if (round / 2) empty_bracket(shared_tracer, 0);
        check_one_tree();
        (round % 2 ? plugin->free : pmctrace_free)(shared_tracer);
    }
    unload();
}

static void *bracket_through_both(void *results) {
    pmctrace_result *out = results;
    pmctrace_bracket outer = pmctrace_begin(shared_tracer, "outer");
    out[0] = plugin_bracket(0);
    out[1] = finish(shared_tracer, outer);
    pmctrace_begin(shared_tracer, "abandoned");
    return NULL;
}

/* The next thread gets the stack and the thread-local storage of the last, which must not make it the same thread. */
static void neither_copy_takes_a_new_thread_for_a_dead_one(void) {
    uint32_t last_thread = 0;
    load();
    shared_tracer = start_with((pmctrace_config){.counters = "page-faults", .max_threads = 2});
    for (int i = 0; i < 20; i++) {
        pmctrace_result results[2];
        join(spawn(bracket_through_both, results));
        CHECK_OUTCOME(results[0], OK, NONE);
        CHECK_EQ(results[0].parent_id, results[1].id);
        CHECK_EQ(results[1].depth, 0);
        CHECK(results[0].thread_id != last_thread);
        last_thread = results[0].thread_id;
    }
    pmctrace_free(shared_tracer);
    unload();
}

static void each_copy_may_have_a_tracer_of_its_own(void) {
    pmctrace *ours = start("page-faults");
    pmctrace_bracket outer = pmctrace_begin(ours, "ours");
    load();
    shared_tracer = plugin->start(&(pmctrace_config){.counters = "page-faults,task-clock"}, NULL);
    check_one_tree();
    CHECK_EQ(result_of(ours, plugin->end(ours, plugin->begin(ours, "theirs"))).parent_id, outer.id);
    CHECK_OUTCOME(finish(ours, outer), OK, NONE);
    plugin->free(shared_tracer);
    unload();
    pmctrace_free(ours);
}

static void a_tracer_outlives_a_copy_that_used_it(void) {
    pmctrace_bracket bracket;
    shared_tracer = start("page-faults");
    load();
    bracket = plugin->begin(shared_tracer, "across the unloading");
    plugin->switch_fiber(shared_tracer, &bracket);
    unload();
    CHECK_EQ(measure_faults(shared_tracer, 0).depth, 0);
    pmctrace_switch_fiber(shared_tracer, NULL);
    CHECK_OUTCOME(finish(shared_tracer, bracket), OK, NONE);
    pmctrace_free(shared_tracer);
}

static int plugin_used, plugin_gone;

static void *outlive_the_plugin(void *status) {
    *(pmctrace_status *)status = plugin_bracket(0).status;
    set_flag(&plugin_used);
    await_flag(&plugin_gone);
    return NULL;
}

static void nothing_points_into_an_unloaded_library(void) {
    pmctrace_config config = {.counters = "page-faults", .sample_hz = 1000};
    for (int round = 0; round < 4; round++) {
        holdings before = holdings_now();
        pmctrace_status status;
        pthread_t user;
        load();
        shared_tracer = round % 2 ? plugin->record(&config, "run.pmc", NULL) : plugin->start(&config, NULL);
        plugin_used = plugin_gone = 0;
        user = spawn(outlive_the_plugin, &status);
        await_flag(&plugin_used);
        CHECK_STATUS(status, OK);
        CHECK_STATUS(plugin_bracket(0).status, OK);
        plugin->free(shared_tracer);
        unload();
        set_flag(&plugin_gone);
        join(user);           /* would run a thread-exit hook */
        in_child(do_nothing); /* would run a fork handler */
        check_all_released(before);
    }
}

static void unloading_finishes_a_recording(void) {
    load();
    shared_tracer = plugin->record(&(pmctrace_config){.counters = "none"}, "run.pmc", NULL);
    plugin->push("plugin");
    plugin->pop();
    unload();
    usleep(100000); /* in which a thread that was left behind would run into the hole */
    CHECK_STATUS(keep_captured("run.pmc"), OK);
    CHECK_EQ(ok_records("plugin"), 1);
}

static void push_in_the_plugin(const char *label) {
    plugin->push(label);
    plugin->pop();
}

static void set_default_sends_a_copys_pushes_to_the_hosts_recording(void) {
    pmctrace *tracer = record("page-faults");
    for (int round = 0; round < 3; round++) {
        load();
        push_in_the_plugin("before");
        plugin->set_default(tracer);
        pmctrace_push("host");
        push_in_the_plugin("plugin");
        plugin->push("popped by the host");
        pmctrace_pop();
        pmctrace_pop();
        if (round == 1) {
            plugin->set_default(NULL);
            push_in_the_plugin("after");
        }
        unload(); /* which must not finish a recording that is not its own */
    }
    CHECK(pmctrace_default() == tracer);
    finish_and_keep(tracer);
    CHECK_EQ(ok_records("plugin"), 3);
    CHECK_EQ(ok_records("popped by the host"), 3);
    CHECK_EQ(record_count, 9);
    CHECK_EQ(record_of("plugin").parent_id, record_of("host").id);
    pmctrace_free(tracer);
}

static void one_set_default_serves_every_later_recording(void) {
    pmctrace *tracer = record("none");
    load();
    plugin->set_default(tracer);
    for (int round = 0; round < 4; round++) {
        push_in_the_plugin("plugin");
        plugin->push("across");
        finish_and_keep(tracer);
        CHECK_EQ(ok_records("plugin"), 1);
        CHECK_EQ(record_of("plugin").counter_count, round % 2);
        CHECK_EQ(record_count, 2);
        push_in_the_plugin("between");
        tracer = record(round % 2 ? "none" : "page-faults");
        plugin->pop();
    }
    unload();
    pmctrace_free(tracer);
}

static struct { int has_pushed, may_pop, has_popped; } nester;
static __thread int calls_until_the_pops;

static void *nest_a_host_zone_in_the_plugins(void *unused) {
    plugin->push("plugin");
    pmctrace_push("host");
    set_flag(&nester.has_pushed);
    await_flag(&nester.may_pop);
    pmctrace_pop_with('h', 0);
    plugin->pop_with('p', 0);
    set_flag(&nester.has_popped);
    return unused;
}

/* The wait has a limit, because a pop may need a lock that the finish holds. */
static void let_the_worker_pop(long number) {
    (void)number;
    if (!calls_until_the_pops || --calls_until_the_pops) return;
    set_flag(&nester.may_pop);
    for (int waits = 0; waits < 500 && !flag_is_set(&nester.has_popped); waits++) usleep(100);
    usleep(15000); /* in which the worker exits, and the recorder looks for dead threads */
}

/* The pops come at each of the finish's first system calls in turn. If the host's copy ignored its pop while the
   plug-in's still acted, the plug-in would end the host's zone. Nor is it misuse that the worker exits after pops
   which came too late. */
static void a_finish_never_lets_one_copy_pop_the_others_zone(void) {
    pmctrace *tracer = NULL;
    spy = let_the_worker_pop;
    load();
    for (int call = 1; call <= 12; call++) {
        memset(&nester, 0, sizeof nester);
        tracer = record("none");
        plugin->set_default(tracer);
        pthread_t worker = spawn(nest_a_host_zone_in_the_plugins, NULL);
        await_flag(&nester.has_pushed);
        calls_until_the_pops = call;
        finish_and_keep(tracer);
        calls_until_the_pops = 0;
        set_flag(&nester.may_pop);
        join(worker);
        CHECK_EQ(record_count, 2);
        for (const pmctrace_result *each = records; each < records + record_count; each++)
            if (each->status == PMCTRACE_OK) CHECK_EQ(each->tag, each->label[0]);
            else CHECK_OUTCOME(*each, OFF, STILL_OPEN);
    }
    unload();
    pmctrace_free(tracer);
}

static void two_copies_that_record_to_one_path_both_keep_their_results(void) {
    pmctrace *ours = record("none");
    pmctrace_error error;
    char path[64];
    load();
    shared_tracer = plugin->record(&(pmctrace_config){.counters = "none"}, "run.pmc", &error);
    push_many("host", 1);
    push_in_the_plugin("plugin");
    plugin->free(shared_tracer);
    unload();
    finish_and_keep(ours);
    CHECK_EQ(ok_records("host"), 1);
    snprintf(path, sizeof path, "run.%d.pmc", (int)getpid());
    CHECK_CONTAINS(error.message, path);
    CHECK_STATUS(keep_captured(path), OK);
    CHECK_EQ(ok_records("plugin"), 1);
    unlink(path);
    pmctrace_free(ours);
}

/* The plug-in is built without ThreadSanitizer, which so sees its allocations but not its atomics. A symbolizer
   would hold descriptors. */
const char *__tsan_default_suppressions(void) { return "race:plugin.so"; }
const char *__tsan_default_options(void) { return "symbolize=0"; }

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(two_copies_see_one_nesting);
    RUN(neither_copy_takes_a_new_thread_for_a_dead_one);
    RUN(each_copy_may_have_a_tracer_of_its_own);
    RUN(a_tracer_outlives_a_copy_that_used_it);
    RUN(nothing_points_into_an_unloaded_library);
    RUN_FORKED(unloading_finishes_a_recording);
    RUN_FORKED(set_default_sends_a_copys_pushes_to_the_hosts_recording);
    RUN_FORKED(one_set_default_serves_every_later_recording);
    RUN_FORKED(a_finish_never_lets_one_copy_pop_the_others_zone);
    RUN_FORKED(two_copies_that_record_to_one_path_both_keep_their_results);
    return check_finish();
}
