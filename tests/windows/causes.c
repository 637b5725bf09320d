/* Each way to lose a bracket has a cause of its own, in the result and in the totals. */
#include "support.h"

static pmctrace *tracer;
static span victim;
static uint64_t began_ns;

static void begin_victim(model_settings machine) {
    machine.calm = 1;
    tracer = start_on(&machine, NULL);
    settle(tracer);
    model_migrate(HOME);
    began_ns = pmctrace_now_ns(tracer);
    victim = span_begin(tracer, NULL);
    model_work(3000000, 0);
}

/* The victim has ended, and is the only result that is not OK. */
static void check_cause(pmctrace_status status, pmctrace_cause cause) {
    uint64_t ended_ns = pmctrace_now_ns(tracer), others = 0;
    pmctrace_result result = result_of(tracer, victim.ticket);
    pmctrace_totals totals = totals_of(tracer);
    char words[512];
    CHECK_TEXT(pmctrace_status_name(result.status), pmctrace_status_name(status));
    CHECK_TEXT(pmctrace_cause_name(result.cause), pmctrace_cause_name(cause));
    CHECK_EQ(result.id, victim.bracket.id);
    CHECK_TEXT(result.label, "span");
    CHECK_EQ(result.counters[0], 0);
    CHECK_RANGE(result.start_ns, began_ns, ended_ns);
    CHECK_RANGE(result.wall_ns, 400000, ended_ns - began_ns);
    CHECK(strlen(pmctrace_explain(&result, words, sizeof words)) > 20);
    CHECK_EQ(totals.results[status], 1);
    CHECK_EQ(totals.causes[cause], 1);
    for (int i = 0; i < PMCTRACE_CAUSE_COUNT; i++) others += i == (int)cause ? 0 : totals.causes[i];
    CHECK_EQ(others, 0);
}

static void end_victim_and_check(pmctrace_cause cause) {
    span_end(tracer, &victim);
    check_cause(PMCTRACE_LOST, cause);
    model_delay_cpu(AWAY, 0);
    heal_and_finish(tracer, &calm_machine);
}

static void events_dropped(void) {
    begin_victim(calm_machine);
    model_lose_next(HOME, 2);
    model_syscall();
    end_victim_and_check(PMCTRACE_CAUSE_EVENTS_DROPPED);
}

/* While the loss totals cannot be read, nothing leaves the queue. */
static void backlog(void) {
    model_settings machine = {.calm = 1, .pool_bytes = 1u << 30};
    begin_victim(machine);
    machine.query_code = ERROR_ACCESS_DENIED;
    model_change(&machine);
    for (uint32_t i = 0; i < 200000; i++) model_migrate(HOME + i % 2);
    await_flushes(1);
    while (model_get_report().bytes_waiting) Sleep(1);
    model_change(&calm_machine);
    end_victim_and_check(PMCTRACE_CAUSE_BACKLOG);
}

static void report_corruption(uint32_t cpu) {
    uint64_t last_good = victim.first.stamp;
    uint32_t words[5] = {cpu, 1, model_get_report().counters[0].id, (uint32_t)last_good, (uint32_t)(last_good >> 32)};
    model_inject(cpu, 49, words, sizeof words);
}

static void corruption(void) {
    begin_victim(calm_machine);
    report_corruption(HOME);
    span_end(tracer, &victim);
    check_cause(PMCTRACE_LOST, PMCTRACE_CAUSE_CORRUPTION);
    CHECK_EQ(totals_of(tracer).corruption_events, 1);
    heal_and_finish(tracer, &calm_machine);
}

static void counter_jumped(void) {
    begin_victim((model_settings){.first_reading = UINT64_C(3000000000000)});
    model_hibernate(1);
    end_victim_and_check(PMCTRACE_CAUSE_COUNTER_JUMPED);
}

static void event_missing(void) {
    begin_victim(calm_machine);
    model_hide_next(HOME, 1); /* the Enter before the end marker */
    end_victim_and_check(PMCTRACE_CAUSE_EVENT_MISSING);
}

static void bad_event(void) {
    begin_victim(calm_machine);
    model_change(&(model_settings){.calm = 1, .short_event_in = 1});
    model_migrate(HOME);
    model_change(&calm_machine);
    end_victim_and_check(PMCTRACE_CAUSE_BAD_EVENT);
}

static void unproved(void) {
    begin_victim(calm_machine);
    model_delay_cpu(AWAY, FOR_GOOD_MS);
    model_migrate(AWAY);
    model_migrate(HOME);
    end_victim_and_check(PMCTRACE_CAUSE_UNPROVED);
}

/* CPU 0 is silent and cannot be visited, so the count is the only proof. */
static void count_mismatch(void) {
    begin_victim((model_settings){.forbidden_cpus = 1});
    model_change(&(model_settings){.calm = 1, .forbidden_cpus = 1, .switch_count = MODEL_COUNT_STUCK});
    for (uint32_t i = 0; i < 20; i++) model_migrate(HOME + i % 2);
    end_victim_and_check(PMCTRACE_CAUSE_COUNT_MISMATCH);
}

static void session_ended(void) {
    begin_victim(calm_machine);
    model_stop_session();
    end_victim_and_check(PMCTRACE_CAUSE_SESSION_ENDED);
}

static void frozen(void) {
    begin_victim(calm_machine);
    model_syscall();
    model_change(&(model_settings){.calm = 1, .stuck_sources = "InstructionsRetiredFixed"});
    model_work(5000000, 0);
    span_end(tracer, &victim);
    model_change(&calm_machine);
    check_cause(PMCTRACE_PARTIAL, PMCTRACE_CAUSE_FROZEN);
    heal_and_finish(tracer, &calm_machine);
}

static void hold_every_cpu(void) {
    for (uint32_t cpu = 0; cpu < 8; cpu++) model_delay_cpu(cpu, FOR_GOOD_MS);
}

static void corruption_events_at_stop_are_counted_and_invalidate_nothing(void) {
    span pending[100];
    tracer = start_on(&(model_settings){.corruption_at_stop = 1, .preempt_in = 4}, NULL);
    hold_every_cpu();
    for (size_t i = 0; i < COUNT_OF(pending); i++) pending[i] = span_of_work(tracer, 1000);
    pmctrace_stop(tracer);
    CHECK_ALL_EXACT(judge(tracer, pending, COUNT_OF(pending)));
    CHECK_EQ(totals_of(tracer).corruption_events, 8);
    CHECK_EQ(totals_of(tracer).causes[PMCTRACE_CAUSE_CORRUPTION], 0);
    finish(tracer);
}

static void a_true_corruption_that_stop_delivers_still_invalidates(void) {
    begin_victim((model_settings){.corruption_at_stop = 1});
    hold_every_cpu();
    report_corruption(HOME);
    span_end(tracer, &victim);
    pmctrace_stop(tracer);
    check_cause(PMCTRACE_LOST, PMCTRACE_CAUSE_CORRUPTION);
    CHECK_EQ(totals_of(tracer).corruption_events, 8 + 1);
    finish(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(events_dropped);
    RUN(backlog);
    RUN(corruption);
    RUN(counter_jumped);
    RUN(event_missing);
    RUN(bad_event);
    RUN(unproved);
    RUN(count_mismatch);
    RUN(session_ended);
    RUN(frozen);
    RUN(corruption_events_at_stop_are_counted_and_invalidate_nothing);
    RUN(a_true_corruption_that_stop_delivers_still_invalidates);
    return check_finish();
}
