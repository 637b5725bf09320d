/* Samples by the kernel's timer: their times, threads and modules, and the count of those that are lost. */
#include "support.h"
#include <dlfcn.h>

static pmctrace_sample samples[100000];

static pmctrace *start_sampling(uint32_t hz) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "page-faults", .sample_hz = hz});
    CHECK_EQ(pmctrace_sample_hz(tracer), hz);
    empty_bracket(tracer, 0);
    return tracer;
}

/* Appends to `samples` in small helpings, and returns the new count. */
static size_t collect(pmctrace *tracer, size_t count) {
    size_t more;
    while (count + 7 <= COUNT(samples) && (more = pmctrace_drain_samples(tracer, samples + count, 7)) != 0)
        count += more;
    return count;
}

static int is_inside(const pmctrace_sample *sample, const pmctrace_result *result) {
    return sample->thread_id == result->thread_id && sample->time_ns - result->start_ns < result->wall_ns;
}

static int is_in_module(const pmctrace_sample *sample, const char *name) {
    return sample->module && strstr(sample->module->path, name);
}

/* The linker gives the bounds of a section, so these need no symbol table. */
#define WORK(name)                                                                                                     \
    extern const char __start_##name##_code[], __stop_##name##_code[];                                                 \
    __attribute__((noinline, section(#name "_code"))) static void name(uint64_t cpu_ns) { burn(cpu_ns); }              \
    static int is_in_##name(const pmctrace_sample *sample) {                                                           \
        return is_in_code(sample, __start_##name##_code, __stop_##name##_code);                                        \
    }

static int is_in_code(const pmctrace_sample *sample, const char *first, const char *end) {
    extern const char __executable_start[]; /* address 0 of a position-independent program */
    uintptr_t address = (uintptr_t)__executable_start + sample->offset;
    return is_in_module(sample, "/sampling") && (uintptr_t)first <= address && address < (uintptr_t)end;
}

WORK(heavy)
WORK(light)
WORK(outside)

static void sampling_is_off_by_default(void) {
    pmctrace *tracer = start("page-faults");
    empty_bracket(tracer, 0);
    burn(10 * MS);
    CHECK_EQ(pmctrace_sample_hz(tracer), 0);
    CHECK_EQ(collect(tracer, 0), 0);
    pmctrace_free(tracer);
}

static void samples_in_a_bracket_split_as_its_work_does(void) {
    pmctrace *tracer = start_sampling(4000);
    size_t in_heavy = 0, in_light = 0, strays = 0, elsewhere = 0, total = 0;
    for (int round = 0; round < 10; round++) {
        pmctrace_bracket bracket;
        pmctrace_result result;
        size_t count;
        outside(5 * MS);
        bracket = pmctrace_begin(tracer, "80/20");
        heavy(24 * MS);
        light(6 * MS);
        result = finish(tracer, bracket);
        outside(5 * MS);
        total += count = collect(tracer, 0);
        for (size_t i = 0; i < count; i++) {
            int inside = is_inside(&samples[i], &result);
            in_heavy += inside && is_in_heavy(&samples[i]);
            in_light += inside && is_in_light(&samples[i]);
            strays += inside && is_in_outside(&samples[i]);
            strays += !inside && (is_in_heavy(&samples[i]) || is_in_light(&samples[i]));
            elsewhere += !inside;
        }
    }
    CHECK_RANGE(in_heavy + in_light, 900, 1500); /* 300 ms at 4000 a second */
    CHECK_RANGE(100 * in_heavy / (in_heavy + in_light + !in_heavy), 75, 84);
    CHECK_RANGE(strays, 0, 1); /* the two clocks are matched to within microseconds, and no closer */
    CHECK(elsewhere > 200);
    CHECK_EQ(totals_of(tracer).samples, total);
    CHECK_EQ(totals_of(tracer).samples_lost, 0);
    pmctrace_free(tracer);
}

static void sampling_leaves_the_counts_exact(void) {
    pmctrace *tracer = start_sampling(8000);
    for (int i = 0; i < 10; i++) {
        pmctrace_result result = measure_faults(tracer, 1000);
        CHECK_FAULTS(result.counters[0], 1000);
        CHECK_EQ(result.has_cpu_time, 1);
    }
    pmctrace_free(tracer);
}

static uint32_t worker_id;

static void *work_and_exit(void *tracer) {
    worker_id = (uint32_t)gettid();
    empty_bracket(tracer, 0);
    light(50 * MS);
    return NULL;
}

static void samples_outlive_their_thread_and_its_slot(void) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "none", .max_threads = 1, .sample_hz = 1000});
    size_t count, found = 0;
    join(spawn(work_and_exit, tracer));
    CHECK_STATUS(status_of(tracer, empty_bracket(tracer, 0)), OK);
    count = collect(tracer, 0);
    for (size_t i = 0; i < count; i++)
        if (is_in_light(&samples[i])) found += (size_t)CHECK_EQ(samples[i].thread_id, worker_id);
    CHECK_RANGE(found + totals_of(tracer).samples_lost, 30, 100);
    pmctrace_free(tracer);
}

static void samples_before_stop_are_kept_and_none_come_after(void) {
    pmctrace *tracer = start_sampling(1000);
    size_t count, before = 0, after = 0;
    heavy(30 * MS);
    pmctrace_stop(tracer);
    light(30 * MS);
    count = collect(tracer, 0);
    for (size_t i = 0; i < count; i++) {
        before += (size_t)is_in_heavy(&samples[i]);
        after += (size_t)is_in_light(&samples[i]);
    }
    CHECK(before >= 15);
    CHECK_EQ(after, 0);
    pmctrace_free(tracer);
}

static void samples_that_overflow_the_ring_are_counted(void) {
    pmctrace *tracer = start_sampling(8000);
    pmctrace_totals totals;
    size_t count;
    heavy(3000 * MS);
    count = collect(tracer, 0);
    light(10 * MS); /* the kernel reports a loss with its next sample */
    count = collect(tracer, count);
    totals = totals_of(tracer);
    CHECK_EQ(totals.samples, count);
    CHECK(totals.samples_lost > 0);
    CHECK_RANGE(totals.samples + totals.samples_lost, 19000, 29000);
    CHECK(is_in_light(&samples[count - 20]) || is_in_light(&samples[count - 21]));
    pmctrace_free(tracer);
}

/* ---- Modules: one.so and two.so are the same code under the build ids 1111... and 2222... ---- */

typedef struct visit {
    void *handle;
    pmctrace_result result;
    uint64_t offset; /* of module_spin */
} visit;

static visit run_module(pmctrace *tracer, const char *path) {
    visit run = {.handle = dlopen(path, RTLD_NOW)};
    void *symbol = run.handle ? dlsym(run.handle, "module_spin") : NULL;
    uint64_t until = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 40 * MS;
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
    pmctrace *tracer = start_sampling(1000);
    size_t count;
    visit run;
    burn(5 * MS);
    collect(tracer, 0);
    run = run_module(tracer, "./one.so");
    count = collect(tracer, 0);
    dlclose(run.handle);
    pmctrace_drain_samples(tracer, samples + count, 1);
    CHECK(count_in(count, &run, "/one.so") >= 20);
    for (size_t i = 0; i < count; i++) {
        if (!is_in_module(&samples[i], "/one.so")) continue;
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
        pmctrace *tracer = start_sampling(1000);
        visit first = run_module(tracer, "./one.so"), second;
        size_t count = drains & 1 ? collect(tracer, 0) : 0;
        dlclose(first.handle);
        if (drains & 2) count = collect(tracer, count);
        second = run_module(tracer, "./two.so");
        count = collect(tracer, count);
        CHECK_EQ(count_in(count, &first, "/two.so"), 0);
        CHECK_EQ(count_in(count, &second, "/one.so"), 0);
        if (drains & 1) CHECK(count_in(count, &first, "/one.so") >= 20);
        dlclose(run_module(tracer, "./two.so").handle);
        collect(tracer, 0);

        /* Doubt passes once the modules have stayed put from one drain to the next. */
        first = run_module(tracer, "./two.so");
        CHECK(count_in(collect(tracer, 0), &first, "/two.so") >= 20);
        dlclose(first.handle);
        dlclose(second.handle);
        pmctrace_free(tracer);
    }
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(sampling_is_off_by_default);
    RUN(samples_in_a_bracket_split_as_its_work_does);
    RUN(sampling_leaves_the_counts_exact);
    RUN(samples_outlive_their_thread_and_its_slot);
    RUN(samples_before_stop_are_kept_and_none_come_after);
    RUN(samples_that_overflow_the_ring_are_counted);
    RUN(a_module_loaded_later_is_named_with_its_build_id);
    RUN(a_module_that_replaces_another_is_never_mistaken_for_it);
    return check_finish();
}
