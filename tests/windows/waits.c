/* The waits in a capture, against the model's history of each thread. A late or lost event may make a cause unknown, and
   must never name a wrong one. */
#include "names.h"
#include "recorded.h"
#include "zones.h"

enum { MAX_EVENTS = 1 << 17, MAX_CAST = 64, NS_PER_TICK = 100 };
enum { NO_ZONES_ID = 0x100000 }; /* from here on, ids of threads of this process that only the model knows */

typedef struct event_list {
    pmctrace_event items[MAX_EVENTS]; /* a stack has its first caller's offset as its count */
    size_t count;
} event_list;

static file_path path;
static pmctrace *tracer;
static span first, last; /* the test lies between these two brackets, which tie the capture's times to the model's */
static uint64_t origin;
static event_list kept, gaps, truth;
static uint32_t has;

/* The threads whose events are compared. The library leaves out its own. */
static uint32_t cast[MAX_CAST];
static volatile LONG cast_count;

static void join_the_cast(uint32_t thread_id) { cast[InterlockedIncrement(&cast_count) - 1] = thread_id; }

static int is_in_the_cast(uint32_t thread_id) {
    for (LONG i = 0; i < cast_count; i++)
        if (cast[i] == thread_id) return 1;
    return thread_id >= NO_ZONES_ID;
}

static void add(event_list *list, pmctrace_event event) {
    if (list->count == MAX_EVENTS) abort();
    list->items[list->count++] = event;
}

static void record_on(const model_settings *machine, pmctrace_config config) {
    model_reset(machine);
    config.delivery_ms = 2;
    tracer = pmctrace_record(&config, path.utf8, &last_error);
    if (!CHECK(tracer)) printf("  %s\n", last_error.message);
    cast_count = 0;
    join_the_cast(GetCurrentThreadId());
    first = span_of_work(tracer, 0);
    origin = first.first.stamp - result_of(tracer, first.ticket).start_ns / NS_PER_TICK;
}

static uint64_t ns_of(uint64_t stamp) { return (stamp - origin) * NS_PER_TICK; }

static void keep(pmctrace_event event) {
    if (event.kind == PMCTRACE_EVENT_WAITS_LOST) add(&gaps, event);
    if (event.kind > PMCTRACE_EVENT_WAIT_STACK || !is_in_the_cast(event.thread_id)) return;
    if (event.time_ns <= ns_of(first.last.stamp) || event.time_ns >= ns_of(last.first.stamp)) return;
    if (event.caller_count) event.count = event.callers[0].offset + (uintptr_t)GetModuleHandleW(NULL);
    add(&kept, event);
}

/* The groups of KWAIT_REASON, as lists of codes. */
static pmctrace_wait_reason reason_of(uint8_t code) {
    static const uint8_t groups[][8] = {[PMCTRACE_REASON_LOCK] = {6, 13, 37, 21, 15},
                                        [PMCTRACE_REASON_SLEEP] = {4, 11},
                                        [PMCTRACE_REASON_PAGING] = {1, 2, 8, 9, 18, 19, 39},
                                        [PMCTRACE_REASON_IO] = {7, 26},
                                        [PMCTRACE_REASON_KERNEL_LOCK] = {27, 28, 29, 34, 35},
                                        [PMCTRACE_REASON_SUSPENDED] = {5, 12},
                                        [PMCTRACE_REASON_REMOTE_CALL] = {16, 17}};
    for (size_t group = 0; code && group < COUNT_OF(groups); group++)
        if (memchr(groups[group], code, sizeof groups[group])) return (pmctrace_wait_reason)group;
    return code ? PMCTRACE_REASON_UNKNOWN : PMCTRACE_REASON_IO;
}

static void expect(const model_change_of_state *change) {
    enum { READY = 1, STANDBY = 3, ENDED = 4, DEFERRED_READY = 7 };
    int could_run = change->state == READY || change->state == STANDBY || change->state == DEFERRED_READY;
    pmctrace_event event = {.time_ns = ns_of(change->stamp), .thread_id = change->thread_id};
    if (change->stamp <= first.last.stamp || change->stamp >= last.first.stamp) return;
    if (!is_in_the_cast(change->thread_id) || change->state == ENDED) return;
    event.kind = change->kind == MODEL_WOKEN     ? PMCTRACE_EVENT_WOKEN
                 : change->kind == MODEL_RESUMED ? PMCTRACE_EVENT_RESUMED
                 : could_run                     ? PMCTRACE_EVENT_PREEMPTED
                                                 : PMCTRACE_EVENT_BLOCKED;
    if (event.kind == PMCTRACE_EVENT_BLOCKED) event.reason = reason_of(change->reason);
    else if (change->other_id == MODEL_INTERRUPT) event.other_id = PMCTRACE_INTERRUPT;
    else event.other_id = change->other_id >= MODEL_FOREIGN_ID ? PMCTRACE_OTHER_PROCESS : change->other_id;
    add(&truth, event);
    if (!change->caller || !(has & PMCTRACE_HAS_WAIT_STACKS)) return;
    event.kind = PMCTRACE_EVENT_WAIT_STACK;
    event.count = change->caller;
    add(&truth, event);
}

static void finish_recording(void) {
    const model_change_of_state *history;
    pmctrace_reader *reader;
    pmctrace_block block;
    last = span_of_work(tracer, 0);
    finish(tracer);
    kept.count = gaps.count = truth.count = 0;
    reader = pmctrace_reader_open(path.utf8, NULL);
    has = pmctrace_reader_info(reader)->has;
    while (pmctrace_reader_next(reader, &block)) {
        for (size_t i = 0; i < block.event_count; i++) keep(block.events[i]);
    }
    CHECK_EQ(pmctrace_reader_close(reader, NULL), PMCTRACE_OK);
    DeleteFileW(path.wide);
    for (size_t i = 0, count = model_get_history(&history); i < count; i++) expect(&history[i]);
}

static int compare_events(const void *a, const void *b) {
    const pmctrace_event *x = (const pmctrace_event *)a, *y = (const pmctrace_event *)b;
    if (x->time_ns != y->time_ns) return x->time_ns < y->time_ns ? -1 : 1;
    if (x->thread_id != y->thread_id) return x->thread_id < y->thread_id ? -1 : 1;
    return (int)x->kind - (int)y->kind;
}

static int is_in_a_gap(const pmctrace_event *event) {
    for (const pmctrace_event *gap = gaps.items; gap < gaps.items + gaps.count; gap++)
        if ((!gap->thread_id || gap->thread_id == event->thread_id) && event->time_ns - gap->time_ns <= gap->span_ns)
            return 1;
    return 0;
}

typedef struct verdict {
    uint64_t right, unknown, wrong, missing; /* of the events outside the gaps */
} verdict;

static void complain(uint64_t *count, const char *problem, const pmctrace_event *event) {
    if ((*count)++ < 3)
        printf("  %s: kind %d of thread %u at %llu ns, with other_id %x and reason %d\n", problem, (int)event->kind,
               event->thread_id, (unsigned long long)event->time_ns, event->other_id, (int)event->reason);
}

/* The first of a sorted list's events that equals this one in time, thread and kind; NULL if there is none. */
static const pmctrace_event *find(const event_list *list, const pmctrace_event *event) {
    const pmctrace_event *found =
        (const pmctrace_event *)bsearch(event, list->items, list->count, sizeof *event, compare_events);
    while (found && found > list->items && !compare_events(found - 1, event)) found--;
    return found;
}

static int is_true(const pmctrace_event *event) {
    for (const pmctrace_event *real = find(&truth, event);
         real && real < truth.items + truth.count && !compare_events(real, event); real++)
        if (real->other_id == event->other_id && real->reason == event->reason && real->count == event->count) return 1;
    return 0;
}

static verdict compare(void) {
    verdict sum = {0};
    finish_recording();
    qsort(kept.items, kept.count, sizeof *kept.items, compare_events);
    qsort(truth.items, truth.count, sizeof *truth.items, compare_events);
    for (const pmctrace_event *event = kept.items; event < kept.items + kept.count; event++) {
        int has_other = event->kind == PMCTRACE_EVENT_WOKEN || event->kind == PMCTRACE_EVENT_PREEMPTED;
        if (is_in_a_gap(event)) continue;
        if (is_true(event)) sum.right++;
        else if (has_other && !event->other_id && find(&truth, event)) sum.unknown++;
        else complain(&sum.wrong, "untrue", event);
    }
    for (const pmctrace_event *event = truth.items; event < truth.items + truth.count; event++)
        if (!is_in_a_gap(event) && !find(&kept, event)) complain(&sum.missing, "missing", event);
    CHECK_EQ(sum.wrong, 0);
    CHECK_EQ(sum.missing, 0);
    return sum;
}

static void check_all_right(uint64_t least) {
    verdict sum = compare();
    CHECK_RANGE(sum.right, least, MAX_EVENTS);
    CHECK_RANGE(sum.unknown, 0, sum.right / 100); /* the start of a new thread may be in a later buffer */
    CHECK_EQ(gaps.count, 0);
}

/* Every way to leave a CPU, and every kind of waker. */
static void wait_at_random(uint64_t seed, int count) {
    for (int i = 0; i < count; i++) {
        uint64_t dice = check_random(&seed);
        uint32_t other = (dice >> 8 & 1 ? MODEL_FOREIGN_ID : NO_ZONES_ID) + 4 * (uint32_t)(dice >> 16 & 3);
        model_wait_in(model_user_frame(dice >> 32));
        if (dice % 4 == 0) model_preempt(other);
        else model_block_for((uint8_t)((dice >> 24 & 0xFF) % 45));
        if (dice % 4 >= 2) model_wake(other, GetCurrentThreadId());
        model_syscall();
        if (i % 16 == 0) Sleep(1);
    }
}

static DWORD WINAPI wait_in_zones(void *seed) {
    join_the_cast(GetCurrentThreadId());
    for (int i = 0; i < 20; i++) {
        pmctrace_push("waiting");
        wait_at_random((uintptr_t)seed * 100 + (uint64_t)i, 10);
        pmctrace_pop();
    }
    return 0;
}

static void run_waiters(uint64_t seed) {
    HANDLE threads[3];
    for (size_t i = 0; i < COUNT_OF(threads); i++) threads[i] = spawn(wait_in_zones, (void *)(uintptr_t)(4 * seed + i));
    wait_at_random(seed, 100);
    for (size_t i = 0; i < COUNT_OF(threads); i++) join(threads[i]);
}

/* So that their start events have come through. */
static void start_the_threads_with_no_zones(void) {
    for (uint32_t i = 0; i < 4; i++) model_preempt(NO_ZONES_ID + 4 * i);
    for (uint32_t i = 0; i < 4; i++) model_preempt(MODEL_FOREIGN_ID + 4 * i);
    model_syscall();
    await_flushes(8);
    first = span_of_work(tracer, 0);
}

static const scenario orders[] = {
    {"on_a_calm_machine", {.calm = 1}},
    {"among_other_processes", {.preempt_in = 4, .stranger_in = 10}},
    {"with_late_buffers", {.late_in = 3, .preempt_in = 4, .buffer_bytes = 4096}},
    {"on_raptor_lake", {RAPTOR_LAKE}},
};

static void every_wait_is_there_with_its_cause(void) {
    model_settings machine = current_scenario->machine;
    for (machine.seed = 1; machine.seed <= seed_count(2); machine.seed++) {
        record_on(&machine, (pmctrace_config){0});
        start_the_threads_with_no_zones();
        run_waiters(machine.seed);
        check_all_right(1500);
        CHECK_EQ(has, PMCTRACE_HAS_WAITS | PMCTRACE_HAS_WAIT_CAUSES);
    }
}

static void with_sample_stacks_each_wait_has_its_own_callers(void) {
    record_on(&(model_settings){.late_in = 3}, (pmctrace_config){.sample_hz = 1000, .sample_stacks = 1});
    start_the_threads_with_no_zones();
    run_waiters(1);
    check_all_right(2000);
    CHECK(has & PMCTRACE_HAS_WAIT_STACKS);
}

static const scenario losses[] = {
    {"lost_events", {.lose_run_in = 300}},
    {"lost_events_with_no_notice", {.lose_run_in = 300, .no_notices = 1, .late_in = 3}},
    {"lost_buffers", {.lose_buffer_in = 4, .no_notices = 1}},
};

static void are_a_gap_and_name_no_wrong_thread(void) {
    model_settings machine = current_scenario->machine;
    for (machine.seed = 1; machine.seed <= seed_count(2); machine.seed++) {
        record_on(NULL, (pmctrace_config){0});
        start_the_threads_with_no_zones();
        model_change(&machine);
        run_waiters(machine.seed);
        model_change(NULL);
        await_recovery(tracer);
        await_flushes(4);
        wait_at_random(machine.seed, 100);
        CHECK(compare().right > 0);
        CHECK(gaps.count > 0);
    }
}

/* The loss comes to light only when the buffer is delivered, or should have been. */
static void a_buffer_lost_long_after_it_was_filled_is_a_gap(void) {
    record_on(&calm_machine, (pmctrace_config){0});
    start_the_threads_with_no_zones();
    model_migrate(AWAY);
    model_hold_cpu(AWAY, UINT32_MAX);
    model_block();
    model_migrate(HOME);
    Sleep(600);
    model_change(&(model_settings){.calm = 1, .lose_buffer_in = 1});
    model_hold_cpu(AWAY, 0);
    await_flushes(2);
    model_change(&calm_machine);
    compare();
    CHECK(gaps.count > 0);
}

static void a_session_that_is_stopped_from_outside_is_a_gap(void) {
    record_on(&calm_machine, (pmctrace_config){0});
    start_the_threads_with_no_zones();
    model_stop_session();
    await_recovery(tracer);
    await_flushes(4);
    wait_at_random(1, 100);
    CHECK(compare().right > 0);
    CHECK(gaps.count > 0);
}

static DWORD main_id;

static DWORD WINAPI wake_the_main_thread(void *cpus) {
    model_migrate(((const uint32_t *)cpus)[0]);
    model_wake(GetCurrentThreadId(), main_id);
    model_migrate(((const uint32_t *)cpus)[1]);
    return 0;
}

/* A job's thread with no zones starts, wakes the main thread and ends. The event of its start is logged on CPU 0. */
static void check_short_waker(uint32_t late_cpu) {
    uint32_t cpus[2] = {HOME, AWAY};
    record_on(&calm_machine, (pmctrace_config){0});
    main_id = GetCurrentThreadId();
    model_delay_cpu(late_cpu, 200);
    model_block();
    join(spawn(wake_the_main_thread, cpus));
    CHECK_EQ(pmctrace_flush(tracer, PATIENCE_MS), PMCTRACE_OK);
    Sleep(50);
    CHECK(compare().right > 0);
}

static void a_waker_whose_start_comes_late_is_no_other_process(void) { check_short_waker(0); }
static void a_waker_whose_end_comes_first_is_no_other_process(void) { check_short_waker(HOME); }

static HANDLE may_end;

static DWORD WINAPI name_itself_and_wait(void *unused) {
    (void)unused;
    model_syscall();
    name_this_thread("audio");
    while (WaitForSingleObject(may_end, 5) == WAIT_TIMEOUT) continue;
    return 0;
}

static void a_thread_with_no_zones_has_its_name_and_its_waits(void) {
    HANDLE thread;
    record_on(&calm_machine, (pmctrace_config){0});
    may_end = CreateEventW(NULL, TRUE, FALSE, NULL);
    thread = spawn(name_itself_and_wait, NULL);
    CHECK(await_name(&path, GetThreadId(thread), "audio"));
    cast[0] = GetThreadId(thread);
    first = span_of_work(tracer, 0);
    for (int waited = 0; waited < 50; waited++) Sleep(5);
    check_all_right(3);
    SetEvent(may_end);
    join(thread);
    CloseHandle(may_end);
}

static void a_brackets_waits_add_up_to_its_time_off_the_cpu(void) {
    uint64_t off_cpu_ns = 0;
    pmctrace_result result;
    span whole;
    record_on(&(model_settings){.late_in = 3}, (pmctrace_config){0});
    start_the_threads_with_no_zones();
    whole = span_begin(tracer, NULL);
    wait_at_random(1, 200);
    span_end(tracer, &whole);
    result = result_of(tracer, whole.ticket);
    compare();
    for (const pmctrace_event *event = kept.items; event < kept.items + kept.count; event++) {
        if (event->thread_id != whole.thread_id || event->time_ns - result.start_ns > result.wall_ns) continue;
        if (event->kind == PMCTRACE_EVENT_RESUMED) off_cpu_ns += event->time_ns;
        else if (event->kind != PMCTRACE_EVENT_WOKEN) off_cpu_ns -= event->time_ns;
    }
    CHECK_EQ(result.status, PMCTRACE_OK);
    CHECK_RANGE(result.wall_ns - result.cpu_ns, 1, result.wall_ns);
    CHECK_EQ(off_cpu_ns, result.wall_ns - result.cpu_ns);
}

static void without_a_session_the_capture_claims_no_waits(void) {
    model_reset(&(model_settings){.not_elevated = 1});
    tracer = pmctrace_record(NULL, path.utf8, NULL);
    finish_recording();
    CHECK_EQ(has, 0);
}

/* Every recorded thread becomes one of this process. Many were preempted with a reason that would mean a kernel lock. */
static void real_switches_give_their_states_and_reasons(void) {
    FILE *file = open_recording("win7_i7-2720qm_wait_reasons.tsv");
    uint64_t kinds[PMCTRACE_EVENT_WAIT_STACK + 1] = {0}, kernel_locks = 0;
    char line[128];
    if (!file) return;
    record_on(&(model_settings){.calm = 1, .cpus = 10, .scripted_cpus = 8}, (pmctrace_config){0});
    for (int pass = 0; pass < 2; pass++) { /* the first starts the threads */
        await_flushes(4);
        first = span_of_work(tracer, 0);
        for (rewind(file), fgets(line, sizeof line, file); fgets(line, sizeof line, file);) {
            uint32_t old_id = (uint32_t)number_in(line, 2, 10), new_id = (uint32_t)number_in(line, 3, 10);
            model_row row = {.cpu = (uint32_t)number_in(line, 1, 10),
                             .old_id = old_id ? NO_ZONES_ID + old_id : 0,
                             .new_id = new_id ? NO_ZONES_ID + new_id : 0,
                             .reason = (uint8_t)number_in(line, 4, 10),
                             .state = (uint8_t)number_in(line, 5, 10)};
            model_replay(&row, 1);
        }
    }
    fclose(file);
    check_all_right(4000);
    for (const pmctrace_event *event = kept.items; event < kept.items + kept.count; event++) {
        kinds[event->kind] += event->thread_id >= NO_ZONES_ID;
        kernel_locks += event->reason == PMCTRACE_REASON_KERNEL_LOCK;
    }
    CHECK_RANGE(kinds[PMCTRACE_EVENT_PREEMPTED], 230, 250);
    CHECK_EQ(kernel_locks, 714 + 10);
}

int main(int argc, char **argv) {
    path = beside_program("waits.pmc");
    check_start(argc, argv);
    run_scenarios(orders, COUNT_OF(orders), every_wait_is_there_with_its_cause);
    RUN(with_sample_stacks_each_wait_has_its_own_callers);
    run_scenarios(losses, COUNT_OF(losses), are_a_gap_and_name_no_wrong_thread);
    RUN(a_buffer_lost_long_after_it_was_filled_is_a_gap);
    RUN(a_session_that_is_stopped_from_outside_is_a_gap);
    RUN(a_waker_whose_start_comes_late_is_no_other_process);
    RUN(a_waker_whose_end_comes_first_is_no_other_process);
    RUN(a_thread_with_no_zones_has_its_name_and_its_waits);
    RUN(a_brackets_waits_add_up_to_its_time_off_the_cpu);
    RUN(without_a_session_the_capture_claims_no_waits);
    RUN(real_switches_give_their_states_and_reasons);
    return check_finish();
}
