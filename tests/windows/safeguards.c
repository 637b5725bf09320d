/* One staged accident for each safeguard of the Windows back end, on an otherwise calm machine. */
#include "support.h"

static void a_late_time_slice_is_waited_for(void) {
    pmctrace *tracer = start_on(&calm_machine, NULL);
    for (int i = 0; i < 3; i++) {
        span trip = round_trip(tracer, 200);
        CHECK_EXACT(tracer, &trip);
    }
    finish(tracer);
}

/* Time spent with the consumer stopped, as at a breakpoint, says nothing of how late a buffer is. */
static void events_not_the_clock_end_the_wait_for_proof(void) {
    pmctrace *tracer = start_on(&calm_machine, NULL);
    for (int i = 0; i < 6; i++) {
        span trip;
        model_stall_consumer(1);
        span_of_work(tracer, 0); /* with a ticket pending, heartbeats queue up ahead of the trip */
        await_flushes(2);
        model_hold_cpu(AWAY, 1);
        trip = round_trip(tracer, 0);
        await_flushes(4);
        model_pass_time(4000);
        await_flushes(2);
        CHECK_EQ(pmctrace_poll(tracer, trip.ticket, NULL), PMCTRACE_PENDING);
        model_stall_consumer(0);
        CHECK_EXACT(tracer, &trip);
        settle(tracer);
    }
    finish(tracer);
}

static void tie_order_puts_the_switch_out_first(void) {
    model_settings machine = {.calm = 1, .clock_hz = 10000};
    pmctrace *tracer = start_on(&machine, NULL);
    for (uint32_t i = 0; i < 24; i++) {
        span hop = span_begin(tracer, NULL);
        model_migrate(1 + i % 3);
        model_work(1000, 0);
        model_migrate(4 + i % 2);
        span_end(tracer, &hop);
        CHECK_EXACT(tracer, &hop);
    }
    CHECK(model_get_report().ties > 0);
    finish(tracer);
}

static void loss_totals_reveal_a_lost_pair_of_switches(void) {
    model_settings machine = {.calm = 1, .no_notices = 1};
    pmctrace *tracer = start_on(&machine, NULL);
    span before, during, after;
    before = span_of_work(tracer, 1000);
    CHECK_EXACT(tracer, &before);
    during = span_with_lost_switches(tracer);
    CHECK_LOST(tracer, &during);
    settle(tracer);
    after = span_of_work(tracer, 1000);
    CHECK_EXACT(tracer, &after);
    CHECK_EXACT(tracer, &before);
    CHECK_EQ(totals_of(tracer).events_lost, model_get_report().lost);
    finish(tracer);
}

/* Both ends of the move are lost, so only the loss itself says that the home CPU may have changed hands. */
static void distrust_outlasts_a_lost_switch_out(void) {
    model_settings machine = {.calm = 1, .no_notices = 1};
    pmctrace *tracer = start_on(&machine, NULL);
    span later;
    model_migrate(HOME);
    settle(tracer);
    model_lose_next(HOME, 1000);
    model_lose_next(AWAY, 1000);
    model_migrate(AWAY);
    model_lose_next(HOME, 0);
    model_lose_next(AWAY, 0);
    settle(tracer);
    model_pass_time(5000);
    settle(tracer);
    later = span_begin(tracer, NULL);
    model_syscall_on(HOME);
    model_work(1000, 0);
    model_migrate(HOME);
    span_end(tracer, &later);
    CHECK_EXACT(tracer, &later);
    finish(tracer);
}

static void wrap_at_48_bits_is_counted_through(void) {
    model_settings machine = {.calm = 1, .first_reading = (UINT64_C(1) << 48) - 50000000};
    pmctrace *tracer = start_on(&machine, "instructions,cycles");
    span across = span_of_work(tracer, 200000000);
    CHECK_EXACT(tracer, &across);
    CHECK_RANGE(result_of(tracer, across.ticket).counters[0], 200000000, 200001000);
    finish(tracer);
}

static void name_mapping_keeps_the_order_asked_for(void) {
    pmctrace *tracer = start_on(&calm_machine, "branch-misses,cache-misses,instructions,branches,cycles");
    static const uint64_t expected[] = {100000, 10000, 10000000, 2000000, 6500000};
    pmctrace_result result = result_of(tracer, span_of_work(tracer, 10000000).ticket);
    for (size_t i = 0; i < COUNT_OF(expected); i++) CHECK_RANGE(result.counters[i], expected[i], expected[i] + 1000);
    finish(tracer);
}

static void switch_count_is_the_number_of_times_off_the_cpu(void) {
    pmctrace *tracer = start_on(&calm_machine, NULL);
    for (uint32_t moves = 0; moves < 5; moves++) {
        span roaming;
        model_migrate(HOME);
        roaming = span_begin(tracer, NULL);
        for (uint32_t i = 0; i < moves; i++) model_migrate(AWAY + i);
        span_end(tracer, &roaming);
        model_migrate(AWAY);
        CHECK_EQ(result_of(tracer, roaming.ticket).context_switches, moves);
    }
    finish(tracer);
}

static void a_failed_marker_invalidates_its_bracket_and_those_around_it(void) {
    model_settings failing = {.calm = 1, .fail_marker_in = 1};
    for (int fail_the_end = 0; fail_the_end < 2; fail_the_end++) {
        pmctrace *tracer = start_on(&calm_machine, NULL);
        span outer = span_begin(tracer, NULL), inner, after;
        model_change(fail_the_end ? &calm_machine : &failing);
        inner = span_begin(tracer, &outer);
        model_change(fail_the_end ? &failing : &calm_machine);
        span_end(tracer, &inner);
        model_change(&calm_machine);
        span_end(tracer, &outer);
        CHECK_LOST(tracer, &inner);
        CHECK_LOST(tracer, &outer);
        settle(tracer);
        after = span_of_work(tracer, 1000);
        CHECK_EXACT(tracer, &after);
        finish(tracer);
    }
}

static DWORD WINAPI bracket_without_counters(void *tracer) {
    span bare;
    model_migrate(AWAY);
    model_change(&(model_settings){.calm = 1, .no_counter_items = 1});
    bare = span_of_work((pmctrace *)tracer, 1000);
    model_change(&calm_machine);
    return result_of((pmctrace *)tracer, bare.ticket).status;
}

static void damage_to_one_thread_spares_another(void) {
    pmctrace *tracer = start_on(&calm_machine, NULL);
    span spared;
    model_migrate(HOME);
    spared = span_begin(tracer, NULL);
    join(spawn(bracket_without_counters, tracer));
    span_end(tracer, &spared);
    CHECK_EXACT(tracer, &spared);
    CHECK_EQ(totals_of(tracer).results[PMCTRACE_LOST], 1);
    finish(tracer);
}

static void a_reset_by_sleep_is_lost_however_long_the_sleep(void) {
    static const uint64_t sleeps_ms[] = {1, 5000, 8 * 3600000, 100 * 3600000};
    model_settings machine = {.calm = 1, .first_reading = UINT64_C(3000000000000)};
    for (size_t i = 0; i < COUNT_OF(sleeps_ms); i++) {
        pmctrace *tracer = start_on(&machine, NULL);
        span across = span_begin(tracer, NULL), after;
        model_hibernate(sleeps_ms[i]);
        span_end(tracer, &across);
        CHECK_LOST(tracer, &across);
        after = await_recovery(tracer);
        CHECK_EXACT(tracer, &after);
        finish(tracer);
    }
}

static void counters_that_freeze_later_are_never_ok(void) {
    model_settings frozen = {.calm = 1, .stuck_sources = "InstructionsRetiredFixed"};
    pmctrace *tracer = start_on(&calm_machine, "instructions,branches");
    span during = span_begin(tracer, NULL);
    model_syscall();
    model_change(&frozen);
    model_work(5000000, 0);
    span_end(tracer, &during);
    CHECK(result_of(tracer, during.ticket).status != PMCTRACE_OK);
    during = span_of_work(tracer, 5000000);
    CHECK(result_of(tracer, during.ticket).status != PMCTRACE_OK);
    heal_and_finish(tracer, &calm_machine);
}

/* Twice the switches that the queue holds, with no ticket pending to keep it moving. */
static void one_long_bracket_may_switch_without_end(void) {
    pmctrace *tracer = start_on(&(model_settings){.calm = 1, .pool_bytes = 1u << 30}, NULL);
    span level_load = span_begin(tracer, NULL);
    for (uint32_t batch = 0; batch < 30; batch++) {
        for (uint32_t i = 0; i < 9000; i++) model_migrate(HOME + i % 2);
        await_flushes(2);
    }
    span_end(tracer, &level_load);
    CHECK_EXACT(tracer, &level_load);
    finish(tracer);
}

static void a_flood_that_fills_the_queue_is_exact_or_lost(void) {
    pmctrace *tracer = start_on(&(model_settings){.calm = 1, .pool_bytes = 1u << 30}, NULL);
    span flooded = span_begin(tracer, NULL), after;
    /* While the loss totals cannot be read, nothing leaves the queue. */
    model_change(&(model_settings){.calm = 1, .query_code = ERROR_ACCESS_DENIED, .pool_bytes = 1u << 30});
    for (uint32_t i = 0; i < 140000; i++) model_migrate(HOME + i % 2);
    await_flushes(4);
    model_change(&(model_settings){.calm = 1, .pool_bytes = 1u << 30});
    span_end(tracer, &flooded);
    CHECK_EQ(judge(tracer, &flooded, 1).wrong, 0);
    settle(tracer);
    after = span_of_work(tracer, 1000);
    CHECK_EXACT(tracer, &after);
    finish(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(a_late_time_slice_is_waited_for);
    RUN(events_not_the_clock_end_the_wait_for_proof);
    RUN(tie_order_puts_the_switch_out_first);
    RUN(loss_totals_reveal_a_lost_pair_of_switches);
    RUN(distrust_outlasts_a_lost_switch_out);
    RUN(wrap_at_48_bits_is_counted_through);
    RUN(name_mapping_keeps_the_order_asked_for);
    RUN(switch_count_is_the_number_of_times_off_the_cpu);
    RUN(a_failed_marker_invalidates_its_bracket_and_those_around_it);
    RUN(damage_to_one_thread_spares_another);
    RUN(a_reset_by_sleep_is_lost_however_long_the_sleep);
    RUN(counters_that_freeze_later_are_never_ok);
    RUN(one_long_bracket_may_switch_without_end);
    RUN(a_flood_that_fills_the_queue_is_exact_or_lost);
    return check_finish();
}
