/* What Windows does that loses nothing, and each thing about it that is uncertain: all must stay OK and exact. */
#include "support.h"

static const scenario harmless[] = {
    {"a_switch_in_every_other_gap", {.preempt_in = 2}},
    {"one_cpu", {.cpus = 1}},
    {"two_cpus_for_all_threads", {.cpus = 2, .preempt_in = 4}},
    {"buffers_a_flush_late", {.late_in = 3}},
    {"small_buffers_delivered_when_full", {.buffer_bytes = 1024, .late_in = 3}},
    {"buffers_merged_by_time", {.merge = 1, .late_in = 3}},
    {"equal_timestamps", {.clock_hz = 100000, .preempt_in = 4}},
    {"equal_timestamps_merged", {.clock_hz = 100000, .preempt_in = 4, .merge = 1}},
    {"equal_timestamps_on_two_cpus", {.clock_hz = 100000, .preempt_in = 3, .cpus = 2}},
    {"a_clock_with_uneven_ticks", {.clock_hz = 2143632}},
    {"a_clock_of_gigahertz", {.clock_hz = 2995200000u}},
    {"a_flush_held_back", {.holds_a_flush = 1, .late_in = 3}},
    {"a_coarse_timer_and_no_precise_one", {.coarse_timer = 1, .no_precise_timer = 1}},
    {"a_consumer_that_pauses", {.pause_in = 20, .pause_ms = 10, .late_in = 3}},
    {"counters_that_wrap_at_48_bits", {.first_reading = NEAR_THE_TOP}},
    {"counters_widened_to_64_bits", {.first_reading = NEAR_THE_TOP, .counter_bits = 64}},
    {"unpaired_system_calls", {.unpaired_in = 3}},
    {"markers_of_another_process", {.foreign_marker_in = 3}},
    {"events_of_other_kinds", {.stranger_in = 4}},
    {"counters_behind_another_item", {.extra_items = 1}},
    {"markers_of_32_bits_on_a_kernel_of_64", {.wow64 = 1}},
    {"a_kernel_of_32_bits", {.small_kernel = 1}},
    {"the_millisecond_timer_refused", {.millisecond_timer = MODEL_REFUSES}},
    {"the_millisecond_timer_ignored", {.millisecond_timer = MODEL_IGNORES}},
    {"close_lets_events_through", {.close_drains = 1}},
    {"counting_needs_the_privilege", {.counting_needs_privilege = 1}},
    {"counting_without_the_privilege", {.no_privilege = 1}},
    {"size_probe_answers_122", {.size_probe_code = ERROR_INSUFFICIENT_BUFFER}},
    {"size_probe_answers_234", {.size_probe_code = ERROR_MORE_DATA}},
    {"windows_10_1903", {.build = 18362, .no_optional_queries = 1}},
    {"a_registry_that_names_no_cpu", {.vendor = "", .identifier = ""}},
};

static void stays_exact(void) { check_exact_on(current_scenario->machine, seed_count(4), 4, 200); }

static void all_disorder_at_once(void) {
    check_exact_on((model_settings){ALL_DISORDER}, seed_count(20), 8, 100);
    CHECK(model_get_report().ties > 0);
    CHECK(model_get_report().late_buffers > 0);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    run_scenarios(harmless, COUNT_OF(harmless), stays_exact);
    RUN(all_disorder_at_once);
    return check_finish();
}
