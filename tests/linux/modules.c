/* A sample's module is right, or in doubt. one.so and two.so are the same code under the build ids 1111... and 2222... */
#include "samples.h"
#include <dlfcn.h>

typedef struct visit {
    void *handle;
    pmctrace_result result;
    uint64_t offset; /* of module_spin */
} visit;

static visit run_module(pmctrace *tracer, const char *path) {
    visit run = {.handle = dlopen(path, RTLD_NOW)};
    void *symbol = run.handle ? dlsym(run.handle, "module_spin") : NULL;
    uint64_t until = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 10 * MS;
    void (*spin)(long);
    pmctrace_bracket bracket;
    Dl_info info;
    REQUIRE(symbol && dladdr(symbol, &info));
    memcpy(&spin, &symbol, sizeof spin);
    run.offset = (uintptr_t)symbol - (uintptr_t)info.dli_fbase;
    bracket = pmctrace_begin(tracer, path);
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < until) spin(1000000);
    run.result = finish(tracer, bracket);
    return run;
}

static size_t count_in(size_t count, const visit *run, const char *name) {
    size_t found = 0;
    for (size_t i = 0; i < count; i++) found += is_inside(&samples[i], &run->result) && is_in_module(&samples[i], name);
    return found;
}

static void a_module_loaded_later_is_named_with_its_build_id(void) {
    pmctrace *tracer = start_sampling(4000);
    size_t count;
    visit run;
    burn(5 * MS);
    collect(tracer, 0);
    run = run_module(tracer, "../one.so");
    count = collect(tracer, 0);
    dlclose(run.handle);
    pmctrace_drain_samples(tracer, samples + count, 1);
    CHECK(count_in(count, &run, "/one.so") >= 20);
    for (size_t i = 0; i < count; i++) {
        if (!is_inside(&samples[i], &run.result) || !is_in_module(&samples[i], "/one.so")) continue;
        CHECK_RANGE(samples[i].offset, run.offset, run.offset + 64);
        CHECK_EQ(samples[i].module->path[0], '/'); /* or a viewer run elsewhere would not find it */
        CHECK_EQ(samples[i].module->build_id_size, 8);
        CHECK(!memcmp(samples[i].module->build_id, "\x11\x11\x11\x11\x11\x11\x11\x11", 8));
    }
    pmctrace_free(tracer);
}

/* The second module usually takes the addresses of the first. Whenever the drains fall, no sample may get the name of
   the wrong one. */
static void a_module_that_replaces_another_is_never_mistaken_for_it(void) {
    for (int drains = 0; drains < 4; drains++) {
        pmctrace *tracer = start_sampling(4000);
        visit first = run_module(tracer, "../one.so"), second;
        size_t count = drains & 1 ? collect(tracer, 0) : 0;
        dlclose(first.handle);
        if (drains & 2) count = collect(tracer, count);
        second = run_module(tracer, "../two.so");
        count = collect(tracer, count);
        CHECK_EQ(count_in(count, &first, "/two.so"), 0);
        CHECK_EQ(count_in(count, &second, "/one.so"), 0);
        if (drains & 1) CHECK(count_in(count, &first, "/one.so") >= 20);
        dlclose(run_module(tracer, "../two.so").handle);
        collect(tracer, 0);

        /* in_doubt clears once the modules have not changed from one drain to the next. */
        first = run_module(tracer, "../two.so");
        CHECK(count_in(collect(tracer, 0), &first, "/two.so") >= 20);
        dlclose(first.handle);
        dlclose(second.handle);
        pmctrace_free(tracer);
    }
}

/* Nearly all of a visit is spent in its module, so a sample with none must say that it is in doubt. */
static void check_right_or_in_doubt(size_t count, const visit *run) {
    const char *name = run->result.label + strlen(".."), *other = strcmp(name, "/one.so") ? "/one.so" : "/two.so";
    size_t in_doubt = 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_inside(&samples[i], &run->result)) continue;
        in_doubt += samples[i].in_doubt;
        CHECK_EQ(samples[i].in_doubt, !samples[i].module);
    }
    CHECK_EQ(count_in(count, run, other), 0);
    CHECK(count_in(count, run, name) + in_doubt >= 10);
}

/* Three visits in any order, from a start with one.so loaded or not, with a drain after any of them. */
static void modules_that_come_and_go_between_drains_are_right_or_in_doubt(void) {
    static const char *const paths[] = {"../one.so", "../two.so"};
    for (unsigned plan = 0; plan < 64; plan += is_thorough() ? 1 : 3) {
        void *loaded = plan & 1 ? dlopen(paths[0], RTLD_NOW) : NULL;
        pmctrace *tracer = start_sampling(4000);
        visit runs[3];
        size_t count = 0;
        for (unsigned i = 0; i < COUNT(runs); i++) {
            if (loaded) dlclose(loaded);
            runs[i] = run_module(tracer, paths[plan >> (1 + i) & 1]);
            loaded = runs[i].handle;
            if (i < 2 && plan >> (4 + i) & 1) count = collect(tracer, count);
        }
        dlclose(loaded);
        loaded = dlopen(paths[0], RTLD_NOW);
        count = collect(tracer, count);
        for (size_t i = 0; i < COUNT(runs); i++) check_right_or_in_doubt(count, &runs[i]);
        dlclose(loaded);
        pmctrace_free(tracer);
    }
}

PLACED(own_work)(void) { burn(10 * MS); }

static void the_program_itself_is_never_in_doubt(void) {
    pmctrace *tracer = start_sampling(4000);
    size_t found = 0;
    dlclose(run_module(tracer, "../one.so").handle);
    own_work();
    dlclose(run_module(tracer, "../two.so").handle);
    for (size_t i = collect(tracer, 0); i-- > 0;) found += IS_IN(own_work, &samples[i]) && !samples[i].in_doubt;
    CHECK(found >= 10);
    pmctrace_free(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(a_module_loaded_later_is_named_with_its_build_id);
    RUN(a_module_that_replaces_another_is_never_mistaken_for_it);
    RUN(modules_that_come_and_go_between_drains_are_right_or_in_doubt);
    RUN(the_program_itself_is_never_in_doubt);
    return check_finish();
}
