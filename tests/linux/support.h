/* What the tests against a Linux kernel share. Include it first. */
#ifndef SUPPORT_H
#define SUPPORT_H

#define _GNU_SOURCE
#include "pmctrace.h"
#include "../check.h"
#include <dirent.h>
#include <errno.h>
#include <link.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define HANG_SECONDS 60
#define MS UINT64_C(1000000)

/* A sanitizer takes page faults and makes system calls of its own, so only the plain build is held to exact counts. */
#ifndef SANITIZED
#define SANITIZED 0
#endif
#define CHECK_FAULTS(actual, pages) check_faults((uint64_t)(actual), (uint64_t)(pages), #actual, __FILE__, __LINE__)
#define CHECK_STATUS(actual, expected) CHECK_TEXT(pmctrace_status_name(actual), #expected)
#define CHECK_OUTCOME(result, status, cause) CHECK_TEXT(outcome_of(result), #status "/" #cause)

static inline uint64_t pages_moved_by_the_kernel(void) {
    static const char name[] = "pgmigrate_success ";
    FILE *file = fopen("/proc/vmstat", "r");
    char line[128];
    uint64_t count = 0;
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, name, strlen(name)) == 0) count = strtoull(line + strlen(name), NULL, 10);
    if (file) fclose(file);
    return count;
}

static uint64_t pages_moved_before;
__attribute__((constructor)) static void note_pages_moved(void) { pages_moved_before = pages_moved_by_the_kernel(); }

/* A page that is touched while the kernel moves it, to compact memory, really does fault once more. */
static inline int check_faults(uint64_t actual, uint64_t pages, const char *what, const char *file, int line) {
    uint64_t most = SANITIZED ? 5 * pages + 2000 : pages;
    if (actual > most && pages_moved_by_the_kernel() != pages_moved_before) most += 4;
    return check_range(actual, pages, most, what, file, line);
}

/* The longest runs are cut short in the quick tier, and under a sanitizer. */
static inline int is_thorough(void) {
    const char *tier = getenv("TIER");
    return !SANITIZED && !(tier && !strcmp(tier, "quick"));
}

/* For what a test stands on rather than tests. */
#define REQUIRE(condition) ((condition) ? (void)0 : give_up(#condition, __FILE__, __LINE__))
__attribute__((noreturn)) static inline void give_up(const char *what, const char *file, int line) {
    printf("  %s:%d: cannot go on without %s (errno %d)\n", file, line, what, errno);
    fflush(stdout);
    _exit(2);
}

/* ---- Tracers and results ---- */

static inline pmctrace *try_start(const char *counters, pmctrace_error *error) {
    pmctrace_config config = {.counters = counters};
    memset(error, 0x55, sizeof *error);
    return pmctrace_start(&config, error);
}

static inline pmctrace *start_with(pmctrace_config config) {
    pmctrace_error error;
    pmctrace *tracer = pmctrace_start(&config, &error);
    if (!tracer) printf("  %s\n", error.message);
    REQUIRE(tracer);
    return tracer;
}

static inline pmctrace *start(const char *counters) { return start_with((pmctrace_config){.counters = counters}); }

/* The error of a start that should fail; its status is OK if it did not. */
static inline pmctrace_error refusal_of(const char *counters) {
    pmctrace_error error;
    pmctrace *tracer = try_start(counters, &error);
    CHECK(!tracer);
    pmctrace_free(tracer);
    return error;
}

static inline pmctrace_result result_of(pmctrace *tracer, pmctrace_ticket ticket) {
    pmctrace_result result;
    memset(&result, 0x55, sizeof result);
    REQUIRE(pmctrace_poll(tracer, ticket, &result) == result.status);
    return result;
}

static inline const char *outcome_of(pmctrace_result result) {
    static char text[64];
    snprintf(text, sizeof text, "%s/%s", pmctrace_status_name(result.status), pmctrace_cause_name(result.cause));
    return text;
}

static inline pmctrace_status status_of(pmctrace *tracer, pmctrace_ticket ticket) {
    return result_of(tracer, ticket).status;
}

static inline pmctrace_result finish(pmctrace *tracer, pmctrace_bracket bracket) {
    return result_of(tracer, pmctrace_end(tracer, bracket));
}

static inline pmctrace_ticket empty_bracket(pmctrace *tracer, uint64_t tag) {
    return pmctrace_end_with(tracer, pmctrace_begin(tracer, "empty"), tag, 0);
}

static inline int counts_are_zero(const pmctrace_result *result) {
    static const uint64_t zeros[PMCTRACE_MAX_COUNTERS];
    return !memcmp(result->counters, zeros, sizeof zeros);
}

static inline pmctrace_totals totals_of(const pmctrace *tracer) {
    pmctrace_totals totals;
    memset(&totals, 0x55, sizeof totals);
    pmctrace_get_totals(tracer, &totals);
    return totals;
}

/* Returns how many were OK. */
static inline size_t drain_all(pmctrace *tracer) {
    pmctrace_result results[64];
    size_t total = 0, count;
    while ((count = pmctrace_drain(tracer, results, COUNT(results))) != 0)
        for (size_t i = 0; i < count; i++) total += results[i].status == PMCTRACE_OK;
    return total;
}

/* ---- Work of a known size ---- */

static inline size_t page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

static inline char *fresh_pages(size_t pages) {
    char *memory = mmap(NULL, pages * page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    madvise(memory, pages * page_size(), MADV_NOHUGEPAGE);
    return memory;
}

/* Takes exactly that many page faults in user mode. */
__attribute__((no_sanitize("address", "thread"), unused)) static void fault(size_t pages) {
    volatile char *memory;
    size_t size = page_size();
    if (!pages) return;
    memory = fresh_pages(pages);
    for (size_t i = 0; i < pages; i++) memory[i * size] = 1;
    munmap((void *)memory, pages * size);
}

/* The code and constants of the program and its libraries. They are listed once, as a forked child may not. */
static struct { uintptr_t start, end; } code_ranges[64];
static size_t code_range_count;

static inline int add_code_ranges(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size;
    (void)unused;
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++) {
        uintptr_t start = module->dlpi_addr + part->p_vaddr;
        if (part->p_type != PT_LOAD || (part->p_flags & (PF_R | PF_W)) != PF_R) continue;
        REQUIRE(code_range_count < COUNT(code_ranges));
        code_ranges[code_range_count].start = start - start % page_size();
        code_ranges[code_range_count++].end = start + part->p_memsz;
    }
    return 0;
}

__attribute__((constructor)) static void list_code_ranges(void) { dl_iterate_phdr(add_code_ranges, NULL); }

/* Takes the faults that running code and using stack for the first time would add to a count. A fork renews them.
   Where the limit allows, the code is also locked, so that a kernel that pages out idle memory leaves it alone. */
__attribute__((no_sanitize("address", "thread"), noinline, unused)) static void warm_up(void) {
    volatile char stack[32768];
    for (size_t i = 0; i < code_range_count; i++) {
        mlock((const void *)code_ranges[i].start, code_ranges[i].end - code_ranges[i].start);
        for (uintptr_t at = code_ranges[i].start; at < code_ranges[i].end; at += 4096)
            stack[0] = *(const volatile char *)at;
    }
    for (size_t i = 0; i < sizeof stack; i += 1024) stack[i] = 0;
    fault(1);
}

static inline pmctrace_result measure_faults(pmctrace *tracer, size_t pages) {
    pmctrace_bracket bracket;
    warm_up();
    bracket = pmctrace_begin(tracer, "faults");
    fault(pages);
    return finish(tracer, bracket);
}

static inline uint64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000 * MS + (uint64_t)now.tv_nsec;
}

static inline void spin_for(uint64_t wall_ns) {
    for (uint64_t until = clock_ns(CLOCK_MONOTONIC) + wall_ns; clock_ns(CLOCK_MONOTONIC) < until;) continue;
}

/* Uses that much CPU time, nearly all of it in user mode and in the caller's own code. */
__attribute__((always_inline)) static inline void burn(uint64_t cpu_ns) {
    uint64_t until = clock_ns(CLOCK_THREAD_CPUTIME_ID) + cpu_ns;
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < until)
        for (int i = 0; i < 200000; i++) __asm__ volatile("");
}

/* ---- Threads and processes ---- */

static inline int flag_is_set(const int *flag) { return __atomic_load_n(flag, __ATOMIC_ACQUIRE); }
static inline void set_flag(int *flag) { __atomic_store_n(flag, 1, __ATOMIC_RELEASE); }

static inline void await_flag(const int *flag) {
    while (!flag_is_set(flag)) usleep(100);
}

static inline pthread_t spawn(void *(*body)(void *), void *argument) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, body, argument) == 0);
    return thread;
}

static inline void join(pthread_t thread) { REQUIRE(pthread_join(thread, NULL) == 0); }

/* Threads that it creates from now on inherit that. */
static inline void stay_on_this_cpu(void) {
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET((size_t)sched_getcpu(), &here);
    REQUIRE(sched_setaffinity(0, sizeof here, &here) == 0);
}

/* A thread that makes one bracket, and then lives until it is dismissed. */
typedef struct guest {
    pmctrace *tracer;
    size_t pages; /* to fault in the bracket */
    pmctrace_result result;
    pmctrace_ticket ticket;
    pthread_t thread;
    pthread_barrier_t meeting;
    uint32_t thread_id;
} guest;

static inline void *guest_main(void *argument) {
    guest *self = argument;
    pmctrace_bracket bracket;
    self->thread_id = (uint32_t)gettid();
    if (self->pages) warm_up();
    bracket = pmctrace_begin(self->tracer, "guest");
    fault(self->pages);
    self->ticket = pmctrace_end(self->tracer, bracket);
    self->result = result_of(self->tracer, self->ticket);
    pthread_barrier_wait(&self->meeting);
    pthread_barrier_wait(&self->meeting);
    return NULL;
}

/* Returns once the result is in. */
static inline void invite(guest *self, pmctrace *tracer, size_t pages) {
    self->tracer = tracer;
    self->pages = pages;
    pthread_barrier_init(&self->meeting, NULL, 2);
    self->thread = spawn(guest_main, self);
    pthread_barrier_wait(&self->meeting);
}

static inline void dismiss(guest *self) {
    pthread_barrier_wait(&self->meeting);
    join(self->thread);
    pthread_barrier_destroy(&self->meeting);
}

/* Runs checks in a forked child, which may then give up rights or limits for good. A hang fails them. */
static inline void in_child(void (*body)(void)) {
    __typeof__(check_state) *shared =
        mmap(NULL, sizeof check_state, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int wait_status = -1;
    pid_t child;
    REQUIRE(shared != MAP_FAILED);
    *shared = check_state;
    fflush(stdout);
    child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        alarm(HANG_SECONDS);
        body();
        *shared = check_state;
        fflush(stdout);
        _exit(0);
    }
    waitpid(child, &wait_status, 0);
    check_state = *shared;
    munmap(shared, sizeof check_state);
    if (wait_status) CHECK_EQ(wait_status, 0);
}

/* Runs a program in a child that ends by exit, which runs handlers and flushes streams. -1 if a signal ended it. */
static inline int exit_status_of(void (*program)(void)) {
    int wait_status = -1;
    pid_t child;
    fflush(stdout);
    child = fork();
    if (child == 0) {
        alarm(HANG_SECONDS);
        program();
        exit(0);
    }
    waitpid(child, &wait_status, 0);
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : -1;
}

static void (*forked_test)(void) __attribute__((unused));
static inline void run_forked_test(void) { in_child(forked_test); }
#define RUN_FORKED(test) (forked_test = (test), check_run(run_forked_test, #test))

static inline long times_asleep(void) {
    struct rusage usage;
    REQUIRE(getrusage(RUSAGE_THREAD, &usage) == 0);
    return usage.ru_nvcsw;
}

/* ---- What the process holds ---- */

/* Lists the numbers in a folder of /proc from `least` on, but for the folder's own descriptor. Returns how many. */
static inline size_t list_numbers(const char *path, int least, int *out, size_t capacity) {
    DIR *directory = opendir(path);
    size_t count = 0;
    REQUIRE(directory);
    for (struct dirent *entry; (entry = readdir(directory)) != NULL;) {
        int number = (int)strtol(entry->d_name, NULL, 10);
        if (number < least || (strstr(path, "/fd") && number == dirfd(directory))) continue;
        if (count < capacity) out[count] = number;
        count++;
    }
    closedir(directory);
    REQUIRE(!out || count <= capacity);
    return count;
}

/* Those past the standard three. */
static inline size_t list_descriptors(int *out, size_t capacity) {
    return list_numbers("/proc/self/fd", 3, out, capacity);
}
static inline size_t open_descriptors(void) { return list_descriptors(NULL, 0); }
static inline size_t living_threads(void) { return list_numbers("/proc/self/task", 1, NULL, 0); }

static inline size_t mappings_of(const char *name) {
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[1024];
    size_t count = 0;
    REQUIRE(maps);
    while (fgets(line, sizeof line, maps)) count += strstr(line, name) != NULL;
    fclose(maps);
    return count;
}

/* The number after the key on the first line that starts with it. */
static inline long number_in(const char *path, const char *key) {
    FILE *file = fopen(path, "r");
    char line[256];
    int found = 0;
    REQUIRE(file);
    while (!found && fgets(line, sizeof line, file)) found = !strncmp(line, key, strlen(key));
    fclose(file);
    REQUIRE(found);
    return strtol(line + strlen(key), NULL, 10);
}

static inline size_t resident_bytes(void) { return (size_t)number_in("/proc/self/smaps_rollup", "Rss:") * 1024; }

static inline void set_limit(__rlimit_resource_t resource, rlim_t value) {
    struct rlimit limit;
    REQUIRE(getrlimit(resource, &limit) == 0);
    limit.rlim_cur = value;
    REQUIRE(setrlimit(resource, &limit) == 0);
}

/* Asks the kernel itself, so that no skip rests on the word of the library. Returns the descriptor, or -1. */
static inline int open_event(struct perf_event_attr attr, int leader) {
    attr.size = sizeof attr;
    return (int)syscall(SYS_perf_event_open, &attr, 0, -1, leader, 0);
}

static inline void enable_events(int enabled) {
    REQUIRE(prctl(enabled ? PR_TASK_PERF_EVENTS_ENABLE : PR_TASK_PERF_EVENTS_DISABLE, 0, 0, 0, 0) == 0);
}

static inline int kernel_counts(uint32_t type, uint64_t config, int kernel_mode) {
    struct perf_event_attr attr = {.type = type, .config = config, .exclude_hv = 1, .exclude_kernel = !kernel_mode};
    int descriptor = open_event(attr, -1);
    return descriptor >= 0 && close(descriptor) == 0;
}

enum { NOBODY = 65534 };

/* Gives up root for good. Returns 0 if the test is to be skipped. */
static inline int become(uid_t user) {
    if (geteuid() == 0 && setuid(user) != 0) check_skip("root cannot become another user here");
    else if (!kernel_counts(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 0))
        check_skip("kernel.perf_event_paranoid is above 2");
    return !check_state.skipped;
}

static inline int has_hardware_counters(void) {
    return kernel_counts(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 0);
}

static inline int may_count_kernel_mode(void) {
    return kernel_counts(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 1);
}

#endif
