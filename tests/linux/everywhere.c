/* A recording sees all that the process runs: threads with no zones, short threads, and the kernel. */
#include "holdings.h"
#include "samples.h"
#include "waits.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>

/* A reader's samples and callers last only until its next block. Either function may be NULL. */
static void visit_capture(void (*on_sample)(const pmctrace_sample *sample),
                          void (*on_event)(const pmctrace_event *event)) {
    pmctrace_reader *reader = pmctrace_reader_open("run.pmc", NULL);
    pmctrace_block block;
    while (pmctrace_reader_next(reader, &block)) {
        for (size_t i = 0; on_sample && i < block.sample_count; i++) on_sample(&block.samples[i]);
        for (size_t i = 0; on_event && i < block.event_count; i++) on_event(&block.events[i]);
    }
    pmctrace_reader_close(reader, NULL);
}

static pmctrace *record_samples(uint32_t hz, uint32_t stacks) {
    unlink("run.pmc");
    return record_to("run.pmc",
                     (pmctrace_config){.counters = "none", .ring_size = 256, .sample_hz = hz, .sample_stacks = stacks});
}

/* ---- Threads with no zones ---- */

static struct {
    const char *name;
    int thread_id;
    size_t samples;
} helpers[] = {{.name = "audio mixer"}, {.name = "streaming"}};
static int helpers_may_end;

static void *help(void *argument) {
    size_t index = argument != helpers;
    prctl(PR_SET_NAME, helpers[index].name);
    __atomic_store_n(&helpers[index].thread_id, gettid(), __ATOMIC_RELEASE);
    while (!flag_is_set(&helpers_may_end)) work_and_sleep(2);
    return NULL;
}

static void count_helpers_sample(const pmctrace_sample *sample) {
    for (size_t i = 0; i < COUNT(helpers); i++)
        helpers[i].samples += sample->thread_id == (uint32_t)flag_is_set(&helpers[i].thread_id);
}

/* One is older than the recording, and the other younger. */
static void check_threads_with_no_zones(void) {
    holdings before = holdings_now();
    pthread_t older = spawn(help, &helpers[0]);
    await_flag(&helpers[0].thread_id);
    pmctrace *tracer = record_samples(1000, 0);
    pthread_t younger = spawn(help, &helpers[1]);
    while (helpers[0].samples < 30 || helpers[1].samples < 30) {
        usleep(50000);
        helpers[0].samples = helpers[1].samples = 0;
        visit_capture(count_helpers_sample, NULL);
    }
    do { /* on a busy machine a thread may name itself after the recorder's first look */
        usleep(10000);
        keep_captured("run.pmc");
    } while (!strstr(captured.thread_names, helpers[1].name));
    set_flag(&helpers_may_end);
    join(older);
    join(younger);
    usleep(20000); /* a join returns a little before the kernel is done */
    finish_and_keep_in_order(tracer);
    for (size_t i = 0; i < COUNT(helpers); i++) {
        pmctrace_result life = whole_life_of((uint32_t)helpers[i].thread_id);
        CHECK_CONTAINS(captured.thread_names, helpers[i].name);
        CHECK(waits_in(life).blocked > 0);
        CHECK(next_in(life, PMCTRACE_EVENT_THREAD_STARTED, NULL));
        CHECK(next_in(life, PMCTRACE_EVENT_THREAD_ENDED, NULL));
    }
    pmctrace_free(tracer);
    check_all_released(before);
}

static void threads_with_no_zones_get_names_waits_and_samples(void) { check_threads_with_no_zones(); }

static void an_ordinary_user_sees_threads_with_no_zones_too(void) {
    if (become(NOBODY)) check_threads_with_no_zones();
}

/* ---- Short threads ---- */

static void *do_two_halves(void *unused) {
    for (int half = 0; half < 2; half++) {
        pmctrace_push(half ? "second half" : "first half");
        spin_for(MS * 7 / 10);
        pmctrace_pop();
    }
    return unused;
}

static size_t samples_by_half[2];

static void count_by_half(const pmctrace_sample *sample) {
    for (size_t i = 0; i < record_count; i++)
        if (is_inside(sample, &records[i])) samples_by_half[has_label(&records[i], "second half")]++;
}

/* With a plain period of 1 ms, every thread's only sample would fall in its second half. */
static void short_threads_are_sampled_evenly_and_at_the_rate_asked_for(void) {
    uint64_t cpu_ns = 0;
    pmctrace *tracer = record_samples(1000, 0);
    for (int i = 0; i < 400; i++) join(spawn(do_two_halves, NULL));
    finish_and_keep(tracer);
    visit_capture(count_by_half, NULL);
    for (size_t i = 0; i < record_count; i++) cpu_ns += records[i].cpu_ns;
    size_t total = samples_by_half[0] + samples_by_half[1];
    CHECK_RANGE(samples_by_half[0], total * 38 / 100, total * 62 / 100);
    CHECK_RANGE(total, cpu_ns / MS * 6 / 10, cpu_ns / MS * 13 / 10);
    pmctrace_free(tracer);
}

/* ---- The kernel ---- */

static struct { size_t in_kernel, called_from_the_zone, waits_in_the_zone; } seen;

static void stay_on_the_stack(void) { __asm__ volatile("" ::: "memory"); }

/* The C library's wrapper has no frame, and so hides its own caller. */
__attribute__((noinline)) static void read_zeros(int file) {
    static char buffer[1 << 20];
    REQUIRE(read(file, buffer, sizeof buffer) > 0);
    usleep(1);
    stay_on_the_stack();
}

PLACED(load_level)(void) {
    int file = open("/dev/zero", O_RDONLY);
    pmctrace_push("load level");
    for (uint64_t until = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 60 * MS; clock_ns(CLOCK_THREAD_CPUTIME_ID) < until;)
        read_zeros(file);
    pmctrace_pop();
    close(file);
}

static int has_load_level(const pmctrace_caller *callers, uint32_t count) {
    int found = 0;
    for (uint32_t i = 0; i < count; i++) {
        CHECK_EQ(callers[i].offset >> 40, 0);
        found |= IS_IN(load_level, &callers[i]);
    }
    return found;
}

static void look_at_sample(const pmctrace_sample *sample) {
    CHECK_EQ(sample->offset >> 48, 0);
    if (!is_in_module(sample, "[kernel")) return;
    CHECK_EQ(sample->offset >> 32, 0);
    seen.in_kernel++;
    seen.called_from_the_zone += (size_t)has_load_level(sample->callers, sample->caller_count);
}

static void look_at_event(const pmctrace_event *event) {
    if (event->kind == PMCTRACE_EVENT_WAIT_STACK)
        seen.waits_in_the_zone += (size_t)has_load_level(event->callers, event->caller_count);
}

static void record_a_load(void) {
    pmctrace *tracer = record_samples(2000, 1);
    load_level();
    finish_and_keep(tracer);
    visit_capture(look_at_sample, look_at_event);
    pmctrace_free(tracer);
}

static void kernel_samples_have_a_module_an_offset_and_the_programs_callers(void) {
    if (!may_count_kernel_mode()) {
        check_skip("this user may not sample the kernel");
        return;
    }
    record_a_load();
    CHECK(captured.has & PMCTRACE_HAS_KERNEL_SAMPLES);
    CHECK(captured.has & PMCTRACE_HAS_WAIT_STACKS);
    CHECK_RANGE(seen.in_kernel, SANITIZED ? 5 : 40, captured.sample_count);
    if (SANITIZED) return; /* its wrappers hide more callers */
    CHECK_RANGE(seen.called_from_the_zone, seen.in_kernel / 2, seen.in_kernel);
    CHECK(seen.waits_in_the_zone > 0);
}

static void a_capture_says_whether_it_has_kernel_samples(void) {
    if (!become(NOBODY)) return;
    record_a_load();
    CHECK_EQ(!!(captured.has & PMCTRACE_HAS_KERNEL_SAMPLES), may_count_kernel_mode());
    if (!may_count_kernel_mode()) CHECK_EQ(seen.in_kernel + seen.waits_in_the_zone, 0);
}

/* ---- Started through the loader, so that /proc/self/exe is not the program ---- */

PLACED(simulate)(void) { burn(30 * MS); }

static char program[4096];
static size_t samples_in_simulate;

static void count_in_simulate(const pmctrace_sample *sample) { samples_in_simulate += (size_t)IS_IN(simulate, sample); }

static void run_through_the_loader(void) {
    Dl_info loader;
    REQUIRE(dladdr((void *)getauxval(AT_BASE), &loader));
    execl(loader.dli_fname, loader.dli_fname, program, "--simulate", NULL);
    _exit(127);
}

static void a_program_started_through_the_loader_has_its_own_path(void) {
    if (SANITIZED) {
        check_skip("a sanitizer may start the program again");
        return;
    }
    CHECK_EQ(exit_status_of(run_through_the_loader), 0);
    visit_capture(count_in_simulate, NULL);
    CHECK(samples_in_simulate >= 10);
}

int main(int argc, char **argv) {
    if (argc > 1 && !strcmp(argv[1], "--simulate")) {
        record_samples(1000, 0);
        push_many("first", 1);
        simulate();
        return 0;
    }
    check_start(argc, argv);
    snprintf(program, sizeof program, "%s", argv[0]);
    REQUIRE(chmod(".", 0777) == 0); /* for the ordinary user's capture */
    RUN_FORKED(threads_with_no_zones_get_names_waits_and_samples);
    RUN_FORKED(an_ordinary_user_sees_threads_with_no_zones_too);
    RUN_FORKED(short_threads_are_sampled_evenly_and_at_the_rate_asked_for);
    RUN_FORKED(kernel_samples_have_a_module_an_offset_and_the_programs_callers);
    RUN_FORKED(a_capture_says_whether_it_has_kernel_samples);
    RUN(a_program_started_through_the_loader_has_its_own_path);
    return check_finish();
}
