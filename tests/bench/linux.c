/* What brackets cost on this Linux machine. Arguments name groups of rows, and without any all run. */
#include "crew.h"
#include "peers.h"
#include <sys/mman.h>

static double peer_two_reads(void *papi) {
    TIME_EACH(SLOW_BATCH, bench_require(peer_read(papi) + peer_read(papi) == 2, "PAPI"));
}

static double peer_start_stop(void *papi) {
    TIME_EACH(SLOW_BATCH, bench_require(peer_start(papi) && peer_stop(papi), "PAPI"));
}

static void compare_with_papi(const char *what, pmctrace *tracer, const char *first, const char *second) {
    peer papi = peer_open(first, second);
    if (papi.absent) {
        bench_skip("  the same, beside PAPI", papi.absent);
        return;
    }
    bench_require(peer_start(&papi), "PAPI");
    usleep(1000); /* CPU time is unknown from the opening of another event until the next switch */
    bench_row(what, "two PAPI_read", "ns", bench_compare(slow_brackets, tracer, peer_two_reads, &papi, PAIRS),
              BENCH_RATIO_AT_MOST, 1);
    peer_stop(&papi);
    bench_row(what, "PAPI_start + PAPI_stop", "ns", bench_compare(slow_brackets, tracer, peer_start_stop, &papi, PAIRS),
              BENCH_RATIO_AT_MOST, 1);
    peer_close(&papi);
}

/* ---- none ---- */

static void bench_none(void) {
    pmctrace *tracer = start_tracer("none", 0);
    bench_row("begin + end, none, with CPU time", TWO_TICKS, "ns",
              bench_compare(fast_brackets, tracer, two_ticks, NULL, PAIRS), BENCH_RATIO_AT_MOST, 1.2);
    bench_row("  inside 8 open brackets", TWO_TICKS, "ns",
              bench_compare(nested_brackets, tracer, two_ticks, NULL, PAIRS), BENCH_RATIO_AT_MOST, 1.2);
    bench_row("begin + end, NULL tracer", TWO_TICKS, "ns",
              bench_compare(brackets_while_off, NULL, two_ticks, NULL, PAIRS), BENCH_NO_TARGET, 0);
    bench_row("drain, for each result", TWO_TICKS, "ns", bench_compare(drain_a_ring, tracer, two_ticks, NULL, PAIRS),
              BENCH_NO_TARGET, 0);
    drain_results(tracer);
    bench_row("drain, summary and capture, for each result", TWO_TICKS, "ns",
              bench_compare(take_results, tracer, two_ticks, NULL, 101), BENCH_NO_TARGET, 0);
    pmctrace_free(tracer);
}

/* ---- software ---- */

static void read_group(int leader) {
    uint64_t words[3 + 2];
    bench_require(read(leader, words, sizeof words) == sizeof words, "a group that can be read");
}

static double two_reads(void *group) { TIME_EACH(SLOW_BATCH, (read_group(*(int *)group), read_group(*(int *)group))); }

static void bench_software(void) {
    static const uint64_t configs[] = {PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_TASK_CLOCK};
    const char *what = "begin + end, page-faults,task-clock";
    pmctrace *tracer = start_tracer("page-faults,task-clock", 0);
    int group[2];
    open_group(group, PERF_TYPE_SOFTWARE, configs, 2, 0);
    bench_row(what, "two read() of such a group", "ns", bench_compare(slow_brackets, tracer, two_reads, group, PAIRS),
              BENCH_RATIO_AT_MOST, 1.15);
    bench_row("  the same, around 20 us of work", "two read() of such a group", "ns",
              bench_compare(spaced_brackets, tracer, two_reads, group, PAIRS), BENCH_NO_TARGET, 0);
    compare_with_papi(what, tracer, "perf::PAGE-FAULTS", "perf::TASK-CLOCK");
    pmctrace_free(tracer);
}

/* ---- rdpmc ---- */

#ifdef __x86_64__
static void read_counter(const volatile struct perf_event_mmap_page *page) {
    uint32_t index = page->index;
    bench_require(page->cap_user_rdpmc && index, "rdpmc: on a hybrid CPU, run it on a P-core with taskset");
    __asm__ volatile("rdpmc" : : "c"(index - 1) : "rax", "rdx");
}

static double two_rdpmc(void *page) { TIME_EACH(FAST_BATCH, (read_counter(page), read_counter(page))); }

static void bench_rdpmc(void) {
    static const uint64_t config = PERF_COUNT_HW_INSTRUCTIONS;
    const char *what = "begin + end, instructions by rdpmc";
    struct perf_event_mmap_page *page;
    pmctrace *tracer;
    int event;
    open_group(&event, PERF_TYPE_HARDWARE, &config, 1, 0);
    page = mmap(NULL, (size_t)sysconf(_SC_PAGESIZE), PROT_READ, MAP_SHARED, event, 0);
    if (page == MAP_FAILED || !page->cap_user_rdpmc) {
        bench_skip(what, event < 0 ? "this machine has no hardware PMU" : "rdpmc is not allowed here");
        return;
    }
    tracer = start_tracer("instructions", 0);
    bench_row(what, "two rdpmc", "ns", bench_compare(fast_brackets, tracer, two_rdpmc, page, PAIRS), BENCH_NO_TARGET,
              0);
    compare_with_papi(what, tracer, "PAPI_TOT_INS", NULL);
    pmctrace_free(tracer);
}
#else
static void bench_rdpmc(void) { bench_skip("begin + end, instructions by rdpmc", "this is no x86-64 machine"); }
#endif

/* ---- threads, arrivals ---- */

static void bench_threads(void) {
    pmctrace *tracer = start_tracer("none", 0), *other = start_tracer("none", 0);
    crew one = {{tracer, NULL}, -1, 0, 0}, two = {{tracer, tracer}, 1000, 0, 0};
    crew apart = {{tracer, other}, -1, 0, 0}, chased = {{tracer, NULL}, 0, 0, 0};
    const char *what = "two threads, drained every ms (CPU time a bracket)";
    bench_pair pair = has_two_cpus() ? bench_compare(run_crew, &two, run_crew, &one, 51) : bench_exact(0, 0);
    /* Threads that mostly take turns would meet the target whatever they shared. */
    if (two.cpu_ns <= 0.6 * two.wall_ns) {
        bench_skip(what, "it needs two CPUs that are otherwise idle");
    } else {
        bench_row(what, "one thread, no drain", "ns", pair, BENCH_RATIO_AT_MOST, 1.2);
        /* Two CPUs may be halves of one core, and slow each other with nothing shared. */
        bench_row("  the same", "two threads, a tracer each", "ns", bench_compare(run_crew, &two, run_crew, &apart, 51),
                  BENCH_NO_TARGET, 0);
        bench_row("  share of the time that each was running", NULL, "%",
                  bench_exact(100 * two.cpu_ns / two.wall_ns, 0), BENCH_NO_TARGET, 0);
        bench_row("one thread, drained without a pause", "one thread, no drain", "ns",
                  bench_compare(run_crew, &chased, run_crew, &one, 51), BENCH_NO_TARGET, 0);
    }
    pmctrace_free(tracer);
    pmctrace_free(other);
}

enum { FEW_ARRIVE = 32, MANY_ARRIVE = 400 };

typedef struct pool {
    const char *counters;
    unsigned size;
    pmctrace *tracer;
    pthread_barrier_t together;
    uint64_t cpu_ns; /* of all the first brackets */
} pool;

static void *arrive(void *argument) {
    pool *threads = argument;
    pthread_barrier_wait(&threads->together);
    double began = bench_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    pmctrace_ticket ticket = run_brackets(threads->tracer, 1);
    __atomic_fetch_add(&threads->cpu_ns, (uint64_t)(bench_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began), __ATOMIC_RELAXED);
    pthread_barrier_wait(&threads->together); /* or a late thread would take an early one's slot */
    require_ok(threads->tracer, ticket);
    return NULL;
}

/* Microseconds of CPU time for each thread's first bracket. */
static double start_pool(void *context) {
    pool *threads = context;
    pthread_t members[MANY_ARRIVE];
    pmctrace_config config = {.counters = threads->counters, .max_threads = 512};
    pmctrace_error error;
    unsigned size = threads->size;
    threads->tracer = require_tracer(pmctrace_start(&config, &error), &error);
    threads->cpu_ns = 0;
    pthread_barrier_init(&threads->together, NULL, size);
    for (unsigned i = 0; i < size; i++) bench_require(!pthread_create(&members[i], NULL, arrive, threads), "threads");
    for (unsigned i = 0; i < size; i++) pthread_join(members[i], NULL);
    pthread_barrier_destroy(&threads->together);
    pmctrace_free(threads->tracer);
    return (double)threads->cpu_ns / 1000 / size;
}

static void bench_arrivals(void) {
    pool few = {.counters = "page-faults", .size = FEW_ARRIVE}, many = {.counters = few.counters, .size = MANY_ARRIVE};
    bench_row("first bracket, 400 threads at once (CPU time each)", "32 at once", "us",
              bench_compare(start_pool, &many, start_pool, &few, 15), BENCH_RATIO_AT_MOST, 1.25);
}

/* ---- memory, idle, sampling, stacks ---- */

static void bench_memory(void) {
    double bare = (resident_kb(), resident_kb()), early, late;
    pmctrace *tracer = start_tracer("none", 0);
    early = resident_kb_after(tracer, 10) - bare;
    late = resident_kb_after(tracer, 90) - bare;
    bench_row("memory after 100 million brackets", "after 10 million", "KB", bench_exact(late, early),
              BENCH_RATIO_AT_MOST, 1);
    pmctrace_free(tracer);
}

static void bench_idle(void) {
    bench_row("CPU time of a 50 ms sleep, with an idle tracer", "with none", "us",
              bench_compare(sleep_beside, "page-faults,task-clock", sleep_beside, NULL, 15), BENCH_NO_TARGET, 0);
}

/* The floor: the kernel's interrupts alone, with no ring to write to and nobody draining. */
static double interrupted_work(void *hz) {
    struct perf_event_attr timer = {.type = PERF_TYPE_SOFTWARE, .size = sizeof timer, .exclude_kernel = 1};
    timer.config = PERF_COUNT_SW_TASK_CLOCK;
    timer.sample_period = 1000000000 / *(uint32_t *)hz;
    int file = (int)syscall(SYS_perf_event_open, &timer, 0L, -1L, -1L, 0L);
    bench_require(file >= 0, "a perf timer");
    double ms = time_sampled_work("none", 0);
    close(file);
    return ms;
}

static void bench_sampling(void) {
    uint32_t on = 1000, off = 0;
    bench_row("steady work, sampled 1000 times a second", "not sampled", "ms",
              bench_compare(sampled_work, &on, sampled_work, &off, 101), BENCH_RATIO_AT_MOST, 1.02);
    bench_row("  the same", "under a bare perf timer", "ms",
              bench_compare(sampled_work, &on, interrupted_work, &on, 101), BENCH_NO_TARGET, 0);
    bench_row("begin + end, none, sampled at that rate", "not sampled", "ns",
              bench_compare(brackets_at, &on, brackets_at, &off, 101), BENCH_NO_TARGET, 0);
}

enum { CALLS_DEEP = 16 };

/* Runs the work that many calls further down. The sum after the call keeps it from becoming a jump. */
__attribute__((noinline)) static double call_down(int calls, double (*run)(pmctrace *), pmctrace *tracer) {
    static volatile double nothing;
    return (calls ? call_down(calls - 1, run, tracer) : run(tracer)) + nothing;
}

static double count_callers(pmctrace *tracer) {
    pmctrace_sample sample;
    double deadline = bench_now_ns() + 10e9;
    while (bench_now_ns() < deadline)
        if (pmctrace_drain_samples(tracer, &sample, 1) && sample.caller_count >= CALLS_DEEP) return sample.caller_count;
    return 0;
}

static double work_deep_down(void *stacks) {
    pmctrace_config config = {.counters = "none", .sample_hz = 1000, .sample_stacks = *(uint32_t *)stacks};
    pmctrace_error error;
    pmctrace *tracer = require_tracer(pmctrace_start(&config, &error), &error);
    bench_require(pmctrace_sample_hz(tracer) == config.sample_hz, "sampling");
    double ms = call_down(CALLS_DEEP, time_steady_work, tracer);
    bench_require(!config.sample_stacks || call_down(CALLS_DEEP, count_callers, tracer) > 0, "whole stacks");
    pmctrace_free(tracer);
    return ms;
}

static void bench_stacks(void) {
    uint32_t on = 1, off = 0;
    bench_row("steady work 16 calls deep, sampled with stacks", "plain samples", "ms",
              bench_compare(work_deep_down, &on, work_deep_down, &off, 101), BENCH_RATIO_AT_MOST, 1.03);
}

int main(int argc, char **argv) {
    static const row_group groups[] = {{"heading", bench_heading},   {"none", bench_none},
                                       {"software", bench_software}, {"rdpmc", bench_rdpmc},
                                       {"threads", bench_threads},   {"arrivals", bench_arrivals},
                                       {"memory", bench_memory},     {"idle", bench_idle},
                                       {"sampling", bench_sampling}, {"stacks", bench_stacks}};
    return run_groups(groups, sizeof groups / sizeof *groups, argc, argv);
}
