/* The counters that come from switches alone, and so work in a virtual machine. */
#include "support.h"

#define NO_PMU .sources = "0 Timer"
#define FROM_SWITCHES "task-clock,context-switches,cpu-migrations"

/* The three counters are the result's last. */
static void check_derived(pmctrace *tracer, const span *truth) {
    pmctrace_result result = result_of(tracer, truth->ticket);
    uint64_t cpu_ns = model_ticks_to_ns(truth->last.cpu_ticks - truth->first.cpu_ticks);
    const uint64_t *derived;
    if (!CHECK_EQ(result.status, PMCTRACE_OK)) return;
    derived = result.counters + result.counter_count - 3;
    CHECK(!differs("task-clock", derived[0], cpu_ns, 2));
    CHECK_EQ(derived[1], truth->last.switches - truth->first.switches);
    CHECK_EQ(derived[2], truth->last.migrations - truth->first.migrations);
    CHECK_EQ(result.has_cpu_time, 1);
    CHECK_EQ(result.cpu_ns, derived[0]);
    CHECK_EQ(result.context_switches, derived[1]);
}

static void sleep_and_moves_are_told_apart(void) {
    pmctrace *tracer = start_on(&(model_settings){NO_PMU, .calm = 1}, FROM_SWITCHES);
    pmctrace_result result;
    span roaming;
    CHECK_TEXT(last_error.message, "");
    CHECK_EQ(model_get_report().counter_count, 0);
    model_migrate(HOME);
    roaming = span_begin(tracer, NULL);
    model_pass_time(30);
    model_migrate(HOME);
    model_block();
    model_pass_time(500);
    model_migrate(AWAY);
    model_migrate(HOME);
    span_end(tracer, &roaming);
    check_derived(tracer, &roaming);
    result = result_of(tracer, roaming.ticket);
    CHECK_RANGE(result.counters[0], 30000000, result.wall_ns - 500000000);
    CHECK_EQ(result.counters[1], 3);
    CHECK_EQ(result.counters[2], 2);
    finish(tracer);
}

static void check_at_random(model_settings machine, const char *counters) {
    static span spans[400];
    for (machine.seed = 1; machine.seed <= seed_count(3); machine.seed++) {
        worker one = {start_on(&machine, counters), spans, COUNT_OF(spans), machine.seed};
        work_at_random(&one);
        for (size_t i = 0; i < COUNT_OF(spans); i++) {
            check_derived(one.tracer, &spans[i]);
            if (!machine.sources)
                CHECK_EQ(result_of(one.tracer, spans[i].ticket).counters[0],
                         spans[i].last.counters[0] - spans[i].first.counters[0]);
        }
        finish(one.tracer);
    }
}

static void exact_amid_all_disorder(void) { check_at_random((model_settings){ALL_DISORDER, NO_PMU}, FROM_SWITCHES); }

static void exact_beside_a_hardware_counter(void) {
    check_at_random((model_settings){.preempt_in = 4}, "instructions," FROM_SWITCHES);
}

static void a_late_buffer_is_waited_for(void) {
    pmctrace *tracer = start_on(&(model_settings){NO_PMU, .calm = 1}, FROM_SWITCHES);
    span trip = round_trip(tracer, 200);
    check_derived(tracer, &trip);
    finish(tracer);
}

static void a_lost_switch_is_no_short_count(void) {
    pmctrace *tracer = start_on(&(model_settings){NO_PMU, .calm = 1}, "task-clock");
    span during = span_with_lost_switches(tracer);
    CHECK_LOST(tracer, &during);
    finish(tracer);
}

static void task_clock_is_the_fallback_of_a_virtual_machine(void) {
    static const model_settings machines[] = {{NO_PMU}, {.no_counter_items = 1}, {.counters_taken = 1}};
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        pmctrace *tracer = start_on(&machines[i], "cycles,instructions | task-clock");
        CHECK_CONTAINS(last_error.message, "cycles");
        CHECK_TEXT(pmctrace_counter_name(tracer, 0), "task-clock");
        CHECK(result_of(tracer, span_of_work(tracer, 600000).ticket).counters[0] >= 100000);
        finish(tracer);
    }
}

static void it_still_needs_rights_and_system_call_events(void) {
    check_refusal(&(model_settings){NO_PMU, .not_elevated = 1}, "task-clock", PMCTRACE_NO_PERMISSION, "dministrator");
    check_refusal(&(model_settings){NO_PMU, .no_events = 1}, "task-clock", PMCTRACE_SYSTEM_ERROR, "no events");
    check_refusal(&(model_settings){NO_PMU, .no_syscall_events = 1}, "cs", PMCTRACE_SYSTEM_ERROR, "no system call");
}

static void the_list_offers_them_and_says_why_no_more(void) {
    pmctrace_counter_info list[8];
    char names[256] = "";
    size_t count;
    model_reset(&(model_settings){NO_PMU});
    count = pmctrace_list_counters(list, COUNT_OF(list), &last_error);
    for (size_t i = 0; i < count && i < COUNT_OF(list); i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%.30s ", list[i].name);
    CHECK_CONTAINS(names, "task-clock ");
    CHECK_CONTAINS(names, "context-switches ");
    CHECK_CONTAINS(names, "cpu-migrations ");
    CHECK(!strstr(names, "cycles"));
    CHECK_EQ(last_error.status, PMCTRACE_NO_COUNTERS);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(sleep_and_moves_are_told_apart);
    RUN(exact_amid_all_disorder);
    RUN(exact_beside_a_hardware_counter);
    RUN(a_late_buffer_is_waited_for);
    RUN(a_lost_switch_is_no_short_count);
    RUN(task_clock_is_the_fallback_of_a_virtual_machine);
    RUN(it_still_needs_rights_and_system_call_events);
    RUN(the_list_offers_them_and_says_why_no_more);
    return check_finish();
}
