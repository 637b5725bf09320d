#include "mock_pmu.h"
#include "hybrid_bit.h"
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

long __real_syscall(long number, ...);
void *__real_mmap(void *address, size_t size, int protection, int flags, int descriptor, off_t offset);
int __real_munmap(void *address, size_t size);

enum { SOFTWARE = -1, WIDTH = 48, MAX_EVENTS = 96, MAX_HANDLES = 2 * MAX_EVENTS };
#define FIRST_ID (UINT64_C(1) << 40) /* far from the ids of the real events */

typedef struct event {
    int holders; /* its descriptors and its mapping; 0 in a free entry */
    int kind;    /* of core, or SOFTWARE */
    int thread;  /* that it counts */
    struct perf_event_attr attr;
    struct event *leader;
    uint64_t count, order;
    int64_t hardware; /* counts up to 0, where the kernel reloads it */
    uint32_t index;   /* its counter plus 1, while it has one */
    struct perf_event_mmap_page *page;
    int enabled, in_error, running; /* these and the times are a leader's */
    uint64_t time_enabled, time_running;
} event;

static const uint32_t pmu_types[MOCK_KINDS] = {PERF_TYPE_RAW, 10,
                                               11}; /* the big cores have the raw type, as on Intel */

mock_machine mock;
mock_tally mock_seen;

static event events[MAX_EVENTS];
static struct {
    int descriptor;
    event *event; /* NULL in a free entry */
} handles[MAX_HANDLES];
static struct {
    int core, taken[MOCK_KINDS], multiplexed, reprogram_in;
    uint64_t opened, seed, now_ns;
} state;
static __thread int is_settled;

/* Guards all of the above. The functions that tests call also call each other, so it is recursive. */
static pthread_mutex_t mock_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static void lock(void) { pthread_mutex_lock(&mock_lock); }
static void unlock(void) { pthread_mutex_unlock(&mock_lock); }

/* Unlike a thread id, it is never used again. */
static int this_thread(void) {
    static __thread int number;
    static int latest;
    if (!number) number = ++latest;
    return number;
}

/* The open events in turn, starting from NULL. */
static event *next_event(event *after) {
    event *next = after ? after + 1 : events;
    while (next < events + MAX_EVENTS && !next->holders) next++;
    return next < events + MAX_EVENTS ? next : NULL;
}

const struct perf_event_attr *mock_latest_event(void) {
    const event *latest = NULL;
    for (event *each = next_event(NULL); each; each = next_event(each))
        if (!latest || each->order > latest->order) latest = each;
    return latest ? &latest->attr : NULL;
}

int mock_open_events(void) {
    lock();
    int count = mock_seen.open_events;
    unlock();
    return count;
}

/* ---- The scheduler ---- */

static int counters_of(int kind) { return mock.counters[kind] ? mock.counters[kind] : 8; }

static int hardware_members(const event *leader, int *kind) {
    int count = 0;
    *kind = SOFTWARE;
    for (event *member = next_event(NULL); member; member = next_event(member)) {
        if (member->leader != leader || member->kind == SOFTWARE) continue;
        *kind = member->kind;
        count++;
    }
    return count;
}

static void publish(event *self) {
    struct perf_event_mmap_page *page = self->page;
    if (!page) return;
    page->lock += 2;
    page->cap_user_rdpmc = mock.rdpmc != MOCK_RDPMC_FORBIDDEN && self->kind != SOFTWARE;
    page->pmc_width = WIDTH;
    page->index = page->cap_user_rdpmc ? self->index : 0;
    page->offset = (int64_t)self->count - (page->index ? self->hardware : 0);
    page->time_enabled = self->leader->time_enabled;
    page->time_running = self->leader->time_running;
}

static int is_cycles(const struct perf_event_attr *attr) {
    return attr->type == PERF_TYPE_HARDWARE && attr->config == PERF_COUNT_HW_CPU_CYCLES;
}

/* Brings the groups' times up to the clock, and a little further, so that no two readings are alike. */
static void pass_time(void) {
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), ns = now_ns - state.now_ns + 1;
    state.now_ns = now_ns;
    for (event *leader = next_event(NULL); leader; leader = next_event(leader)) {
        if (leader->enabled && !leader->in_error) leader->time_enabled += ns;
        if (leader->running) leader->time_running += ns;
        if (leader->running && is_cycles(&leader->attr)) leader->count += ns * (uint64_t)mock.gigahertz;
    }
}

/* A group goes on whole or not at all. A pinned one that does not fit stays in error until it is enabled again, but on
   the other kind of core it just rests. */
static void schedule(int thread) {
    int room = counters_of(state.core) - state.taken[state.core];
    uint32_t next = (uint32_t)(check_random(&state.seed) % 8);
    for (event *leader = next_event(NULL); leader; leader = next_event(leader)) {
        int kind, needs;
        if (leader->leader != leader || leader->thread != thread) continue;
        needs = hardware_members(leader, &kind);
        leader->running =
            leader->enabled && !leader->in_error && (!needs || (kind == state.core && !state.multiplexed));
        if (leader->running && needs > room) {
            leader->running = 0;
            leader->in_error = leader->attr.pinned;
        }
        if (leader->running) room -= needs;
    }
    for (event *member = next_event(NULL); member; member = next_event(member)) {
        if (member->thread != thread) continue;
        member->index = member->leader->running && member->kind != SOFTWARE ? next++ % 8 + 1 : 0;
        member->hardware = -1 - (int64_t)(check_random(&state.seed) >> (65 - WIDTH + state.seed % 8));
        publish(member);
    }
}

uint64_t mock_rate(uint32_t type, uint64_t config) { return 1 + type * 100003u + (uint32_t)config; }

static uint64_t rate_of(const event *self) {
    uint32_t type = self->attr.type > PERF_TYPE_RAW ? PERF_TYPE_RAW : self->attr.type;
    if (mock.frozen && self->kind != SOFTWARE) return 0;
    return mock.rate && self->kind != SOFTWARE ? mock.rate(self->kind, &self->attr)
                                               : mock_rate(type, self->attr.config);
}

void mock_work(uint64_t units) {
    int overflowed = 0;
    lock();
    pass_time();
    for (event *member = next_event(NULL); member; member = next_event(member)) {
        if (!member->leader->running || member->thread != this_thread()) continue;
        member->count += units * rate_of(member);
        member->hardware += (int64_t)(units * rate_of(member));
        overflowed |= member->index && member->hardware >= 0;
    }
    if (overflowed) schedule(this_thread());
    unlock();
}

static void change(int *setting, int value) {
    lock();
    *setting = value;
    schedule(this_thread());
    unlock();
}

/* A migration is a switch, which the library's real event for those must see. */
void mock_migrate(int kind) {
    long before = times_asleep();
    while (times_asleep() == before) usleep(200);
    change(&state.core, kind);
}

/* This comes by an interrupt from the other user's CPU, with no switch. */
void mock_take_counters(int kind, int count) { change(&state.taken[kind], count); }

void mock_multiplex(int off) { change(&state.multiplexed, off); }

/* ---- rdpmc ---- */

void mock_reprogram_at_rdpmc(int nth) { state.reprogram_in = nth; }

#ifdef __x86_64__
static void emulate_rdpmc(int signal_number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    uint64_t value = 0xBAD;
    if (info->si_code != SI_KERNEL || memcmp((void *)registers[REG_RIP], "\x0F\x33", 2)) {
        signal(signal_number, SIG_DFL); /* a real crash */
        return;
    }
    lock();
    mock_seen.rdpmcs++;
    if (!is_settled) mock_work(100);
    if (state.reprogram_in && --state.reprogram_in == 0) schedule(this_thread());
    for (event *member = next_event(NULL); member; member = next_event(member)) {
        if (member->thread == this_thread() && member->index == (uint32_t)registers[REG_RCX] + 1)
            value = (uint64_t)member->hardware;
    }
    unlock();
    registers[REG_RAX] = (greg_t)(value & UINT32_MAX);
    registers[REG_RDX] = (greg_t)(value << (64 - WIDTH) >> (96 - WIDTH));
    registers[REG_RIP] += 2;
}

int mock_can_emulate_rdpmc(void) {
    struct sigaction action = {.sa_sigaction = emulate_rdpmc, .sa_flags = SA_SIGINFO};
    int before = mock_seen.rdpmcs;
    sigaction(SIGSEGV, &action, NULL);
    __asm__ volatile("rdpmc" : : "c"(0) : "rax", "rdx", "memory");
    return mock_seen.rdpmcs > before;
}
#else
int mock_can_emulate_rdpmc(void) { return 0; }
#endif

/* ---- System calls ---- */

static long fail(int code) {
    errno = code;
    return -1;
}

static event *find(int descriptor) {
    for (size_t i = 0; i < MAX_HANDLES; i++) {
        if (handles[i].event && handles[i].descriptor == descriptor) return handles[i].event;
    }
    return NULL;
}

/* Passes a failure on. */
static long add_handle(event *self, long descriptor) {
    size_t i = 0;
    if (descriptor < 0) return descriptor;
    while (i < MAX_HANDLES && handles[i].event) i++;
    REQUIRE(i < MAX_HANDLES);
    handles[i].descriptor = (int)descriptor;
    handles[i].event = self;
    mock_seen.open_events += !self->holders++;
    return descriptor;
}

/* As in the kernel, the members of a leader that has gone carry on, each as its own group. */
static void let_go(event *self) {
    if (--self->holders) return;
    mock_seen.open_events--;
    for (event *member = next_event(NULL); member; member = next_event(member)) {
        if (member->leader == self) member->leader = member;
    }
}

static void drop_handle(int descriptor) {
    for (size_t i = 0; i < MAX_HANDLES; i++) {
        if (!handles[i].event || handles[i].descriptor != descriptor) continue;
        let_go(handles[i].event);
        handles[i].event = NULL;
    }
}

void mock_close_descriptors(void) {
    for (size_t i = 0; i < MAX_HANDLES; i++) {
        if (!handles[i].event) continue;
        close(handles[i].descriptor);
        drop_handle(handles[i].descriptor);
    }
}

/* Returns 0 or an errno. A generic event that names no PMU belongs to the big cores. */
static int find_kind(const struct perf_event_attr *attr, int *kind) {
    int generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
    uint64_t type = generic ? attr->config >> 32 : attr->type;
    *kind = SOFTWARE;
    if (attr->type == PERF_TYPE_SOFTWARE) return 0;
    for (*kind = MOCK_BIG; type && type != pmu_types[*kind];)
        if (++*kind > mock.hybrid || *kind == MOCK_KINDS) return ENOENT;
    if (generic && type && mock.refuses_type_in_config) return ENOENT;
    if (attr->type == PERF_TYPE_HW_CACHE && mock.lacks_cache_events[*kind]) return ENOENT;
    if (attr->sample_period) return EOPNOTSUPP; /* it has no overflow interrupt */
    if (mock.needs_exclude_guest && !attr->exclude_guest) return EOPNOTSUPP;
    return mock.open_errno;
}

static long open_mock(const struct perf_event_attr *attr, int leader_descriptor) {
    event *leader = find(leader_descriptor), *self = events;
    int kind, group_kind = SOFTWARE, members = leader ? hardware_members(leader, &group_kind) : 0;
    int refusal = find_kind(attr, &kind), descriptor;
    if (refusal) return fail(refusal);
    if (leader_descriptor != -1 && (!leader || attr->pinned)) return fail(EINVAL);
    if (kind != SOFTWARE && members && (kind != group_kind || members == counters_of(kind))) return fail(EINVAL);
    while (self < events + MAX_EVENTS && self->holders) self++;
    if (self == events + MAX_EVENTS) return fail(EMFILE);
    descriptor = eventfd(0, EFD_CLOEXEC);
    if (descriptor < 0) return -1;
    *self = (event){.kind = kind, .thread = this_thread(), .attr = *attr, .order = state.opened++};
    self->leader = leader ? leader : self;
    self->enabled = !attr->disabled;
    add_handle(self, descriptor);
    schedule(self->thread);
    return descriptor;
}

/* A real timer stands in for the overflows of the cycle counter. */
static long open_cycle_sampler(struct perf_event_attr attr) {
    mock_seen.sampler = attr;
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = PERF_COUNT_SW_TASK_CLOCK;
    if (!attr.freq) attr.sample_period /= (__u64)mock.gigahertz;
    return __real_syscall(SYS_perf_event_open, &attr, 0L, -1L, -1L, (long)PERF_FLAG_FD_CLOEXEC);
}

static long read_mock(event *self, uint64_t *out, size_t size) {
    uint64_t words[3 + 2 * MAX_EVENTS], format = self->attr.read_format;
    size_t count = 1;
    int grouped = (format & PERF_FORMAT_GROUP) != 0;
    mock_seen.reads++;
    if (mock.rdpmc == MOCK_RDPMC_ALLOWED && !is_settled) spin_for(MOCK_SLOW_READ_NS);
    if (!is_settled) mock_work(100);
    pass_time();
    if (self->leader->in_error) return 0;

    words[0] = grouped ? 0 : self->count;
    if (format & PERF_FORMAT_TOTAL_TIME_ENABLED) words[count++] = self->leader->time_enabled;
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING) words[count++] = self->leader->time_running;
    if (!grouped && format & PERF_FORMAT_ID) words[count++] = FIRST_ID + self->order;
    for (uint64_t order = self->leader->order; grouped && order < state.opened; order++)
        for (event *member = next_event(NULL); member; member = next_event(member)) {
            if (member->leader != self->leader || member->order != order) continue;
            words[count++] = member->count;
            if (format & PERF_FORMAT_ID) words[count++] = FIRST_ID + member->order;
            words[0]++;
        }
    if (size < count * sizeof *words) return fail(ENOSPC);
    memcpy(out, words, count * sizeof *words);
    return (long)(count * sizeof *words);
}

static long control_mock(event *self, unsigned long request, uint64_t *id) {
    if (request == PERF_EVENT_IOC_ID) {
        *id = FIRST_ID + self->order;
        return 0;
    }
    if (request != PERF_EVENT_IOC_ENABLE && request != PERF_EVENT_IOC_DISABLE) return fail(ENOTTY);
    pass_time();
    self->leader->enabled = request == PERF_EVENT_IOC_ENABLE;
    self->leader->in_error = 0;
    schedule(self->thread);
    return 0;
}

void mock_enable_events(int enabled) {
    enable_events(enabled);
    pass_time();
    for (event *each = next_event(NULL); each; each = next_event(each)) {
        each->enabled = enabled;
        if (enabled) each->in_error = 0;
    }
    schedule(this_thread());
}

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    REQUIRE(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void add_device(const char *name, const char *type, const char *cpus) {
    char path[128];
    int length = snprintf(path, sizeof path, "devices-%d/%s", mock.hybrid, name);
    mkdir(path, 0755);
    snprintf(path + length, sizeof path - (size_t)length, "/type");
    write_file(path, type);
    snprintf(path + length, sizeof path - (size_t)length, "/cpus");
    if (cpus) write_file(path, cpus);
}

/* The files that describe the machine are in the working directory. */
static const char *redirect(const char *path) {
    static const char devices[] = "/sys/bus/event_source/devices";
    static __thread char mocked[512];
    if (!strcmp(path, "/proc/sys/kernel/perf_event_paranoid")) return "paranoid";
    if (!strcmp(path, "/.flatpak-info")) return mock.is_in_flatpak ? "flatpak-info" : "no flatpak-info";
    if (!strcmp(path, "/proc/cpuinfo") && mock.vendor) return "cpuinfo";
    if (strncmp(path, devices, strlen(devices))) return path;
    snprintf(mocked, sizeof mocked, "devices-%d%s", mock.hybrid, path + strlen(devices));
    return mocked;
}

void mock_reset(mock_machine machine) {
    char level[16], cpu[256];
    mock = machine;
    memset(&state, 0, sizeof state);
    is_settled = 0;
    set_hybrid_bit(mock.hybrid || mock.hides_e_cores);
    write_file("flatpak-info", "[Application]\nname=org.example.Game\n");
    if (!mock.paranoid) mock.paranoid = 2;
    snprintf(level, sizeof level, "%d\n", mock.paranoid);
    write_file("paranoid", level);
    snprintf(cpu, sizeof cpu, "processor\t: 0\nvendor_id\t: %s\ncpu family\t: %d\nmodel\t\t: %d\nmodel name\t: Mock\n",
             mock.vendor ? mock.vendor : "", mock.family, mock.model);
    write_file("cpuinfo", cpu);
    mkdir(redirect("/sys/bus/event_source/devices"), 0755);
    add_device("software", "1\n", NULL);
    add_device("uncore_imc_0", "15\n", NULL);
    add_device(mock.hybrid ? "cpu_core" : "cpu", "4\n", mock.hybrid ? "0-15\n" : NULL);
    if (mock.hybrid) add_device("cpu_atom", "10\n", mock.offline_kinds & 1 ? "\n" : "16-23\n");
    if (mock.hybrid > 1) add_device("cpu_lowpower", "11\n", mock.offline_kinds & 2 ? "\n" : "24-25\n");
}

void mock_settle(void) {
    is_settled = 1;
    lock();
    mock_seen.system_calls = mock_seen.reads = mock_seen.rdpmcs = 0;
    unlock();
}

static void *map_page(event *self, size_t size) {
    if (mock.refuses_mmap) return (void *)fail(EPERM);
    REQUIRE(!self->page);
    self->page = __real_mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    self->holders++;
    mock_seen.mapped_pages++;
    publish(self);
    return self->page;
}

static void forget_page(const void *address) {
    for (event *each = next_event(NULL); each; each = next_event(each)) {
        if (!address || each->page != address) continue;
        each->page = NULL;
        mock_seen.mapped_pages--;
        let_go(each);
    }
}

enum { NOT_MOCKED = -2 };

/* Serves a call that concerns the mock's events, or else returns NOT_MOCKED. */
static long serve(long number, const long *arguments) {
    event *self = find((int)arguments[number == SYS_mmap ? 4 : 0]);
    mock_seen.system_calls++;
    if (number == SYS_perf_event_open) {
        const struct perf_event_attr *attr = (void *)arguments[0];
        if (mock.paranoid > 2 || (mock.paranoid == 2 && !attr->exclude_kernel)) return fail(EACCES);
        if (is_cycles(attr) && attr->sample_period && mock.gigahertz) return open_cycle_sampler(*attr);
        if (attr->type != PERF_TYPE_SOFTWARE || !(attr->config == PERF_COUNT_SW_DUMMY || attr->sample_period))
            return open_mock(attr, (int)arguments[3]);
    }
    if (number == SYS_read && self) return read_mock(self, (void *)arguments[1], (size_t)arguments[2]);
    if (number == SYS_ioctl && self) return control_mock(self, (unsigned)arguments[1], (void *)arguments[2]);
    if (number == SYS_mmap && self) return (long)map_page(self, (size_t)arguments[1]);
    if (number == SYS_fcntl && self && (int)arguments[1] == F_DUPFD_CLOEXEC)
        return add_handle(self, __real_syscall(number, arguments[0], arguments[1], arguments[2]));
    if (number == SYS_munmap) forget_page((void *)arguments[0]);
    if (number == SYS_close) drop_handle((int)arguments[0]);
    return NOT_MOCKED;
}

/* Like libc's, it takes six arguments whether or not they were passed. */
__attribute__((no_sanitize("address"))) long __wrap_syscall(long number, ...) {
    long arguments[6], outcome;
    va_list list;
    va_start(list, number);
    for (size_t i = 0; i < COUNT(arguments); i++) arguments[i] = va_arg(list, long);
    va_end(list);
    lock();
    outcome = serve(number, arguments);
    unlock();
    if (outcome != NOT_MOCKED) return outcome;
    if (number == SYS_openat) arguments[1] = (long)redirect((const char *)arguments[1]);
    return __real_syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
}

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int descriptor, off_t offset) {
    lock();
    event *self = find(descriptor);
    void *page = self ? map_page(self, size) : NULL;
    unlock();
    return self ? page : __real_mmap(address, size, protection, flags, descriptor, offset);
}

int __wrap_munmap(void *address, size_t size) {
    lock();
    forget_page(address);
    unlock();
    return __real_munmap(address, size);
}
