/* The time-stamp counter of x86-64: each reading waits for earlier instructions, and a restart does no harm. */
#include "records.h"
#include "stepping.h"

#ifdef __x86_64__

#define LFENCE "\x0F\xAE\xE8"
#define SYSCALL "\x0F\x05"
#define RDTSC "\x0F\x31"
#define RDTSCP "\x0F\x01\xF9" /* waits by itself */

/* ---- Order, by single-stepping ---- */

static volatile struct {
    int is_fenced;
    int ordered, unordered; /* readings */
} steps;

static void look_at_step(const greg_t *registers) {
    if (is_at(registers, LFENCE)) steps.is_fenced = 1;
    if (is_at(registers, RDTSCP) || (is_at(registers, RDTSC) && steps.is_fenced)) steps.ordered++;
    else if (is_at(registers, RDTSC)) steps.unordered++;
}

static void watch_readings(void) {
    steps.is_fenced = steps.ordered = steps.unordered = 0;
    start_stepping(look_at_step);
}

static void check_readings_were_ordered(void) {
    stop_stepping();
    CHECK(steps.ordered > 0);
    CHECK_EQ(steps.unordered, 0);
}

#define CHECK_ORDERED(call) (watch_readings(), (call), check_readings_were_ordered())

/* Or the cache misses of one bracket would be charged to the next. */
static void every_reading_waits_for_the_instructions_before_it(void) {
    static const char *const sets[] = {"none", "page-faults"};
    for (size_t i = 0; i < COUNT(sets); i++) {
        pmctrace *tracer = record(sets[i]);
        push_many("first", 1);
        for (int round = 0; round < 4; round++) {
            pmctrace_bracket bracket;
            CHECK_ORDERED(bracket = pmctrace_begin(tracer, "begun"));
            CHECK_ORDERED(pmctrace_push("pushed"));
            if (round % 2) usleep(10000); /* a switch and a long bracket take other paths */
            CHECK_ORDERED(pmctrace_pop());
            CHECK_ORDERED(pmctrace_end(tracer, bracket));
            CHECK_ORDERED(pmctrace_now_ns(tracer));
        }
        pmctrace_free(tracer);
    }
}

static volatile uint64_t steps_before_read;

static void count_until_read(const greg_t *registers) {
    if (is_at(registers, SYSCALL) && registers[REG_RAX] == SYS_read) stop_stepping();
    else steps_before_read++;
}

/* The least of several, since a busy machine may make any bracket long. */
static uint64_t instructions_before_the_read(pmctrace *tracer, uint64_t bracket_ns) {
    uint64_t least = UINT64_MAX;
    for (int round = 0; round < 8; round++) {
        pmctrace_bracket bracket = pmctrace_begin(tracer, "stepped");
        spin_for(bracket_ns);
        steps_before_read = 0;
        start_stepping(count_until_read);
        pmctrace_end(tracer, bracket);
        REQUIRE(!on_step);
        if (steps_before_read < least) least = steps_before_read;
    }
    return least;
}

/* After 4 ms the clock is due for a check. Before the read, that would be counted as the bracket's own work. */
static void a_long_bracket_counts_no_more_of_end_than_an_empty_one(void) {
    pmctrace *tracer = start("page-faults");
    uint64_t in_empty = instructions_before_the_read(tracer, 0);
    CHECK_EQ(instructions_before_the_read(tracer, 10 * MS), in_empty);
    pmctrace_free(tracer);
}

/* ---- A restart, as after some sleep states. The kernel repairs only its own clocks. ---- */

static uint64_t restarted_at; /* the true ticks at which the program's rdtsc last gave zero */

static void emulate_rdtsc(int signal_number, siginfo_t *info, void *context) {
    extern const char __executable_start[], etext[];
    greg_t *registers = registers_in(context);
    int gives_cpu = is_at(registers, RDTSCP), saved_errno = errno;
    uintptr_t at = (uintptr_t)registers[REG_RIP];
    unsigned cpu;
    if (info->si_code != SI_KERNEL || !(gives_cpu || is_at(registers, RDTSC))) {
        signal(signal_number, SIG_DFL); /* a real crash */
        return;
    }
    prctl(PR_SET_TSC, PR_TSC_ENABLE);
    uint64_t ticks = __builtin_ia32_rdtscp(&cpu);
    prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
    if (at >= (uintptr_t)__executable_start && at < (uintptr_t)etext) {
        uint64_t none = UINT64_MAX;
        __atomic_compare_exchange_n(&restarted_at, &none, ticks, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
        ticks -= __atomic_load_n(&restarted_at, __ATOMIC_SEQ_CST);
    }
    registers[REG_RAX] = (greg_t)(ticks & UINT32_MAX);
    registers[REG_RDX] = (greg_t)(ticks >> 32);
    if (gives_cpu) registers[REG_RCX] = cpu;
    registers[REG_RIP] += gives_cpu ? 3 : 2;
    errno = saved_errno;
}

/* For this thread and those that it goes on to create. A recorder's thread blocks the signal, and so would die. */
static void restart_the_counter(void) {
    handle(SIGSEGV, emulate_rdtsc);
    __atomic_store_n(&restarted_at, UINT64_MAX, __ATOMIC_SEQ_CST);
    REQUIRE(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
}

static uint64_t latest_end_ns;

/* A result that is OK lies between the kernel's times from just inside and just outside it, and after the last. */
static pmctrace_status check_nap(pmctrace *tracer, int restarts) {
    uint64_t before_ns = clock_ns(CLOCK_MONOTONIC_RAW);
    pmctrace_bracket bracket = pmctrace_begin(tracer, "nap");
    if (restarts) restart_the_counter();
    usleep(50000);
    pmctrace_result result = finish(tracer, bracket);
    uint64_t most_ns = clock_ns(CLOCK_MONOTONIC_RAW) - before_ns;
    if (result.status != PMCTRACE_OK) return result.status;
    CHECK_RANGE(result.wall_ns, 49 * MS, most_ns + most_ns / 50);
    CHECK_RANGE(result.start_ns, latest_end_ns, UINT64_MAX / 2);
    CHECK(result.cpu_ns <= result.wall_ns);
    latest_end_ns = result.start_ns + result.wall_ns;
    return PMCTRACE_OK;
}

static void *nap_elsewhere(void *tracer) { return check_nap(tracer, 0) == PMCTRACE_OK ? tracer : NULL; }

static void check_restarts(const char *counters, int restarts) {
    pmctrace *tracer = start(counters);
    void *was_ok;
    CHECK_STATUS(check_nap(tracer, 0), OK);
    for (int i = 0; i < restarts; i++) {
        check_nap(tracer, 1);
        CHECK_STATUS(check_nap(tracer, 0), OK);
        CHECK(pthread_join(spawn(nap_elsewhere, tracer), &was_ok) == 0 && was_ok);
    }
    CHECK(pmctrace_now_ns(tracer) >= latest_end_ns);
    pmctrace_free(tracer);
}

static void times_are_right_after_a_restart(void) { check_restarts("none", 1); }
static void times_beside_counters_are_right_after_a_restart(void) { check_restarts("page-faults", 1); }

/* A machine may wake for a moment and sleep again, and then the counter goes back by only a little. */
static void times_are_right_after_restarts_in_quick_succession(void) { check_restarts("none", 3); }

static void samples_fall_in_their_bracket_after_a_restart(void) {
    pmctrace *tracer = start_with((pmctrace_config){.counters = "none", .sample_hz = 1000});
    pmctrace_sample samples[256];
    size_t inside = 0;
    empty_bracket(tracer, 0);
    restart_the_counter();
    pmctrace_bracket bracket = pmctrace_begin(tracer, "sampled");
    burn(40 * MS);
    pmctrace_result result = finish(tracer, bracket);
    for (size_t i = pmctrace_drain_samples(tracer, samples, COUNT(samples)); i-- > 0;)
        inside += samples[i].time_ns - result.start_ns < result.wall_ns;
    CHECK_RANGE(inside, 20, COUNT(samples));
    pmctrace_free(tracer);
}

static int uses_the_tsc(void) {
    FILE *file = fopen("/sys/devices/system/clocksource/clocksource0/current_clocksource", "r");
    char source[32] = "";
    int is_tsc = file && fgets(source, sizeof source, file) && !strcmp(source, "tsc\n");
    if (file) fclose(file);
    return is_tsc;
}

#endif

static void the_time_stamp_counter(void) { check_skip("this kernel's clock is not the TSC"); }

int main(int argc, char **argv) {
    check_start(argc, argv);
#ifdef __x86_64__
    if (uses_the_tsc()) {
        RUN_FORKED(every_reading_waits_for_the_instructions_before_it);
        RUN_FORKED(a_long_bracket_counts_no_more_of_end_than_an_empty_one);
        RUN_FORKED(times_are_right_after_a_restart);
        RUN_FORKED(times_beside_counters_are_right_after_a_restart);
        RUN_FORKED(times_are_right_after_restarts_in_quick_succession);
        RUN_FORKED(samples_fall_in_their_bracket_after_a_restart);
        return check_finish();
    }
#endif
    RUN(the_time_stamp_counter);
    return check_finish();
}
