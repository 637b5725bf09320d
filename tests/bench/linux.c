/* What brackets cost on this Linux machine. Arguments name groups of rows, and without any all run. */
#include "brackets.h"
#include "peers.h"
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

/* Batches are short, so that most of them meet no interrupt and no other program. */
enum { PAIRS = 1001, FAST_BATCH = 4096, SLOW_BATCH = 100 };

#define TIME_EACH(count, work)                                                                                         \
    double began = bench_now_ns();                                                                                     \
    for (int turn = 0; turn < (count); turn++) (work);                                                                 \
    return (bench_now_ns() - began) / (count)

static double time_brackets(pmctrace *tracer, long count) {
    double began = bench_now_ns();
    pmctrace_ticket ticket = run_brackets(tracer, count);
    double each = (bench_now_ns() - began) / (double)count;
    bench_require(require_ok(tracer, ticket).has_cpu_time != 0, "has_cpu_time");
    return each;
}

static double fast_brackets(void *tracer) { return time_brackets(tracer, FAST_BATCH); }
static double slow_brackets(void *tracer) { return time_brackets(tracer, SLOW_BATCH); }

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

static void read_ticks(void) {
#ifdef __x86_64__
    __asm__ volatile("rdtsc" ::: "rax", "rdx");
#elif defined(__aarch64__)
    __asm__ volatile("isb; mrs x0, cntvct_el0" ::: "x0");
#else
    bench_now_ns();
#endif
}

static double two_ticks(void *unused) {
    (void)unused;
    TIME_EACH(FAST_BATCH, (read_ticks(), read_ticks()));
}

static double nested_brackets(void *tracer) {
    pmctrace_bracket outer[8];
    double each;
    for (int i = 0; i < 8; i++) outer[i] = pmctrace_begin(tracer, "outer");
    each = fast_brackets(tracer);
    for (int i = 8; i-- > 0;) pmctrace_end(tracer, outer[i]);
    return each;
}

static double drain_a_ring(void *tracer) {
    double began;
    drain_results(tracer);
    run_brackets(tracer, FAST_BATCH);
    began = bench_now_ns();
    bench_require(drain_results(tracer) == FAST_BATCH, "every result");
    return (bench_now_ns() - began) / FAST_BATCH;
}

static double brackets_while_off(void *tracer) { TIME_EACH(FAST_BATCH, run_brackets(tracer, 1)); }

static void bench_none(void) {
    pmctrace *tracer = start_tracer("none", 0);
    bench_row("begin + end, none, with CPU time", "two rdtsc", "ns",
              bench_compare(fast_brackets, tracer, two_ticks, NULL, PAIRS), BENCH_RATIO_AT_MOST, 2);
    bench_row("  inside 8 open brackets", "two rdtsc", "ns",
              bench_compare(nested_brackets, tracer, two_ticks, NULL, PAIRS), BENCH_RATIO_AT_MOST, 2);
    bench_row("begin + end, NULL tracer", "two rdtsc", "ns",
              bench_compare(brackets_while_off, NULL, two_ticks, NULL, PAIRS), BENCH_NO_TARGET, 0);
    bench_row("drain, for each result", "two rdtsc", "ns", bench_compare(drain_a_ring, tracer, two_ticks, NULL, PAIRS),
              BENCH_NO_TARGET, 0);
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

/* ---- threads: judged by each thread's own CPU time, which a shared cache line raises and a wait for a core does not */

enum { CREW_BATCH = 250000 };

typedef struct crew {
    pmctrace *tracers[2];   /* one for each thread; the second may be NULL */
    int drain_pause_us;     /* negative for no drain */
    double cpu_ns, wall_ns; /* over all its threads and batches */
} crew;

typedef struct worker {
    pmctrace *tracer;
    int *arrived, *finished, size;
    double began_ns, ended_ns, cpu_ns;
} worker;

static void *work(void *argument) {
    worker *self = argument;
    pmctrace_ticket ticket;
    run_brackets(self->tracer, FAST_BATCH);
    __atomic_fetch_add(self->arrived, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(self->arrived, __ATOMIC_RELAXED) < self->size) continue;
    self->began_ns = bench_now_ns();
    self->cpu_ns = -bench_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    ticket = run_brackets(self->tracer, CREW_BATCH);
    self->cpu_ns += bench_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    self->ended_ns = bench_now_ns();
    require_ok(self->tracer, ticket);
    __atomic_fetch_add(self->finished, 1, __ATOMIC_RELAXED);
    return NULL;
}

/* Each thread gets a CPU of its own; left alone, the scheduler often runs two short threads one after the other. */
static pthread_t start_on_nth_cpu(worker *self, int nth) {
    cpu_set_t allowed, one;
    pthread_attr_t attributes;
    pthread_t thread;
    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_ZERO(&one);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && nth-- == 0) CPU_SET(cpu, &one);
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof one, &one);
    bench_require(pthread_create(&thread, &attributes, work, self) == 0, "a thread");
    pthread_attr_destroy(&attributes);
    return thread;
}

static double run_crew(void *context) {
    crew *plan = context;
    int size = plan->tracers[1] ? 2 : 1, arrived = 0, finished = 0;
    worker workers[2];
    pthread_t threads[2];
    double cpu_ns = 0;
    for (int i = 0; i < size; i++) {
        workers[i] = (worker){plan->tracers[i], &arrived, &finished, size, 0, 0, 0};
        threads[i] = start_on_nth_cpu(&workers[i], i);
    }
    while (plan->drain_pause_us >= 0 && __atomic_load_n(&finished, __ATOMIC_RELAXED) < size) {
        pmctrace_result results[64];
        /* A drain until empty might never end, with writers that do nothing else. */
        for (int i = 0; i < 2 * FAST_BATCH / 64 && pmctrace_drain(plan->tracers[0], results, 64); i++) continue;
        if (plan->drain_pause_us) usleep((useconds_t)plan->drain_pause_us);
    }
    for (int i = 0; i < size; i++) {
        pthread_join(threads[i], NULL);
        cpu_ns += workers[i].cpu_ns;
        plan->cpu_ns += workers[i].cpu_ns;
        plan->wall_ns += workers[i].ended_ns - workers[i].began_ns;
    }
    return cpu_ns / size / CREW_BATCH;
}

static void bench_threads(void) {
    pmctrace *tracer = start_tracer("none", 0), *other = start_tracer("none", 0);
    crew one = {{tracer, NULL}, -1, 0, 0}, two = {{tracer, tracer}, 1000, 0, 0};
    crew apart = {{tracer, other}, -1, 0, 0}, chased = {{tracer, NULL}, 0, 0, 0};
    const char *what = "two threads, drained every ms (CPU time a bracket)";
    bench_pair pair = {0, 0, 0};
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    if (CPU_COUNT(&allowed) > 1) pair = bench_compare(run_crew, &two, run_crew, &one, 51);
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

/* ---- memory, idle, sampling ---- */

/* Anonymous pages alone: those of files come and go with the page cache. */
static double resident_kb(void) {
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    char line[128];
    double kb = 0;
    bench_require(file != NULL, "/proc/self/smaps_rollup");
    while (fgets(line, sizeof line, file))
        if (!strncmp(line, "Anonymous:", 10)) kb = strtod(line + 10, NULL);
    fclose(file);
    return kb;
}

static double resident_kb_after(pmctrace *tracer, int millions) {
    for (int i = 0; i < 10 * millions; i++) {
        require_ok(tracer, run_brackets(tracer, 100000));
        drain_results(tracer);
    }
    return resident_kb();
}

static void bench_memory(void) {
    double bare = (resident_kb(), resident_kb()), early, late;
    pmctrace *tracer = start_tracer("none", 0);
    early = resident_kb_after(tracer, 10) - bare;
    late = resident_kb_after(tracer, 90) - bare;
    bench_row("memory after 100 million brackets", "after 10 million", "KB", bench_exact(late, early),
              BENCH_RATIO_AT_MOST, 1);
    pmctrace_free(tracer);
}

static double sleep_beside(void *counters) {
    pmctrace *tracer = counters ? start_tracer(counters, 0) : NULL;
    double cpu_ns;
    run_brackets(tracer, 1);
    cpu_ns = -bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    usleep(50000);
    cpu_ns += bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    pmctrace_free(tracer);
    return cpu_ns / 1000;
}

static void bench_idle(void) {
    bench_row("CPU time of a 50 ms sleep, with an idle tracer", "with none", "us",
              bench_compare(sleep_beside, "page-faults,task-clock", sleep_beside, NULL, 15), BENCH_NO_TARGET, 0);
}

static double sampled_work(void *hz) { return time_sampled_work("none", *(uint32_t *)hz); }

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

static double brackets_at(void *hz) {
    pmctrace *tracer = start_tracer("none", *(uint32_t *)hz);
    double each = (fast_brackets(tracer), time_brackets(tracer, 20L * FAST_BATCH));
    pmctrace_free(tracer);
    return each;
}

static void bench_sampling(void) {
    uint32_t on = 1000, off = 0;
    bench_row("steady work, sampled 1000 times a second", "not sampled", "ms",
              bench_compare(sampled_work, &on, sampled_work, &off, 101), BENCH_RATIO_AT_MOST, 1.02);
    bench_row("  the same", "under a bare perf timer", "ms",
              bench_compare(sampled_work, &on, interrupted_work, &on, 101), BENCH_NO_TARGET, 0);
    bench_row("begin + end, none, sampled likewise", "not sampled", "ns",
              bench_compare(brackets_at, &on, brackets_at, &off, 101), BENCH_NO_TARGET, 0);
}

int main(int argc, char **argv) {
    static const row_group groups[] = {{"heading", bench_heading},   {"none", bench_none},
                                       {"software", bench_software}, {"rdpmc", bench_rdpmc},
                                       {"threads", bench_threads},   {"memory", bench_memory},
                                       {"idle", bench_idle},         {"sampling", bench_sampling}};
    return run_groups(groups, sizeof groups / sizeof *groups, argc, argv);
}
