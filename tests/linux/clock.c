/* The time-stamp counter of x86-64: each reading waits for earlier instructions, and a restart does no harm. */
#include "records.h"
#include <signal.h>

#ifdef __x86_64__

static greg_t *registers_in(void *context) { return ((ucontext_t *)context)->uc_mcontext.gregs; }

static int is_at(const greg_t *registers, const char *instruction) {
    const char *code = (const char *)registers[REG_RIP];
    for (; *instruction; instruction++)
        if (*code++ != *instruction) return 0;
    return 1;
}

#define LFENCE "\x0F\xAE\xE8"
#define RDTSC "\x0F\x31"
#define RDTSCP "\x0F\x01\xF9" /* waits by itself */

static void handle(int signal_number, void (*handler)(int, siginfo_t *, void *)) {
    REQUIRE(sigaction(signal_number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, NULL) == 0);
}

/* ---- Order, by single-stepping ---- */

static volatile struct {
    int is_on, is_fenced;
    int ordered, unordered; /* readings */
} steps;

static void look_at_step(int signal_number, siginfo_t *info, void *context) {
    enum { TRAP_FLAG = 0x100 };
    greg_t *registers = registers_in(context);
    (void)signal_number, (void)info;
    registers[REG_EFL] = steps.is_on ? registers[REG_EFL] | TRAP_FLAG : registers[REG_EFL] & ~TRAP_FLAG;
    if (is_at(registers, LFENCE)) steps.is_fenced = 1;
    if (is_at(registers, RDTSCP) || (is_at(registers, RDTSC) && steps.is_fenced)) steps.ordered++;
    else if (is_at(registers, RDTSC)) steps.unordered++;
}

static void start_stepping(void) {
    steps.is_fenced = steps.ordered = steps.unordered = 0;
    steps.is_on = 1;
    __asm__ volatile("int3" ::: "memory");
}

static void check_readings_were_ordered(void) {
    steps.is_on = 0;
    CHECK(steps.ordered > 0);
    CHECK_EQ(steps.unordered, 0);
}

#define CHECK_ORDERED(call) (start_stepping(), (call), check_readings_were_ordered())

/* Or the cache misses of one bracket would be charged to the next. */
static void every_reading_waits_for_the_instructions_before_it(void) {
    static const char *const sets[] = {"none", "page-faults"};
    handle(SIGTRAP, look_at_step);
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
