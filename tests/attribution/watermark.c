/* How far each heartbeat lets the watermark go. */
#include "feed.h"
#include "../check.h"

#define PERIOD ((uint64_t)SECOND / 100)
#define UNAIDED ((uint64_t)SECOND * 9 / 4)
static pmctrace__delivery delivery;
static uint64_t written;

static void start(void) {
    feed_start(3);
    delivery = (pmctrace__delivery){.buffer_bytes = 256 << 10};
    written = 100 * (uint64_t)SECOND;
}

/* The next heartbeat, with its CPU's events since the last, and how far the echo and its arrival lag. Returns how far
   behind it the watermark may stand. */
static uint64_t beat(uint32_t events, uint64_t echo_lag, uint64_t arrival_lag) {
    pmctrace__attribution *a = &decoder.attribution;
    written += PERIOD;
    pmctrace__heartbeat made = {written, written - 2 * PERIOD, written - echo_lag};
    a->lanes[1].events += events;
    a->lanes[1].seen_until = written;
    uint64_t watermark = pmctrace__delivery_advance(&delivery, a, &made, written + arrival_lag);
    pmctrace__replay(a, watermark);
    return written - watermark;
}

/* Whether that lag owes nothing to FLUSH. */
static int is_unaided(uint64_t lag) { return lag >= UNAIDED; }

static void prove(void) {
    start();
    for (int i = 0; i < 4; i++) CHECK(is_unaided(beat(10, PERIOD, 100)));
    CHECK_EQ(beat(10, PERIOD, 100), 2 * PERIOD);
}

static void flush_is_believed_after_prompt_rounds(void) { prove(); }

static void full_buffers_prove_nothing(void) {
    start();
    for (int i = 0; i < 50; i++) CHECK(is_unaided(beat(3000, PERIOD, 100)));
}

static void heartbeats_that_come_in_one_batch_prove_nothing(void) {
    start();
    for (uint64_t i = 1; i <= 300; i++) CHECK(is_unaided(beat(10, (i % 100 + 1) * PERIOD, (99 - i % 100) * PERIOD)));
}

static void without_flush_it_trails_by_seconds_in_which_the_machine_ran(void) {
    uint64_t slept = 60 * (uint64_t)SECOND;
    start();
    for (int i = 0; i < 300; i++) beat(3000, PERIOD, 100);
    for (int i = 0; i < 100; i++) CHECK_RANGE(beat(3000, PERIOD, 100), UNAIDED, UNAIDED + SECOND / 4);
    written += slept;
    for (int i = 0; i < 200; i++) CHECK(beat(3000, PERIOD, 100) > slept);
    for (int i = 0; i < 30; i++) beat(3000, PERIOD, 100);
    CHECK_RANGE(beat(3000, PERIOD, 100), UNAIDED, UNAIDED + SECOND / 4);
}

static void a_sleep_does_not_overtake_the_flushes(void) {
    prove();
    for (int i = 0; i < 300; i++) beat(10, PERIOD, 100);
    pmctrace__heartbeat on_waking = {written + 60 * (uint64_t)SECOND, written - PERIOD, written};
    CHECK_EQ(pmctrace__delivery_advance(&delivery, &decoder.attribution, &on_waking, on_waking.written),
             on_waking.flushed);
}

static void the_time_of_arrival_moves_nothing(void) {
    prove();
    CHECK_EQ(beat(10, PERIOD, 5 * (uint64_t)SECOND), 2 * PERIOD);
}

static void a_stale_echo_holds_back_until_the_queue_is_crowded(void) {
    prove();
    CHECK_EQ(beat(10, 50 * PERIOD, 100), 50 * PERIOD);
    decoder.attribution.used_steps = PMCTRACE__STEPS - 100;
    CHECK_EQ(beat(10, 51 * PERIOD, 100), 2 * PERIOD);
}

static void a_quiet_cpu_proves_it_beside_a_busy_one(void) {
    start();
    for (int i = 0; i < 5; i++) {
        decoder.attribution.lanes[0].events++;
        decoder.attribution.lanes[0].seen_until = written + PERIOD / 2;
        CHECK_EQ(is_unaided(beat(3000, PERIOD, 100)), i < 4);
    }
}

static void a_machine_busy_on_every_cpu_needs_no_proof(void) {
    start();
    for (int i = 0; i < 20; i++) {
        for (uint32_t cpu = 0; cpu < 3; cpu += 2) {
            decoder.attribution.lanes[cpu].events += 3000;
            decoder.attribution.lanes[cpu].seen_until = written - cpu * PERIOD;
        }
        CHECK_EQ(beat(3000, PERIOD, 100), 3 * PERIOD);
    }
    CHECK(!pmctrace__flush_is_proved(&delivery));
}

static void feed_five_periods_late(void) {
    event late = {EXIT, 0, 0, 0, 0, 0, decoder.attribution.expected - 5 * PERIOD, {1, 1}, 0, 0};
    feed(&late);
}

static void the_hold_lasts_while_events_come_late_and_then_fades(void) {
    uint64_t hold = (2 * 5 + 2) * PERIOD, lag = 0;
    prove();
    for (int i = 0; i < 3000; i++) {
        if (i % 500 == 0) feed_five_periods_late();
        CHECK_EQ(beat(10, PERIOD, 100), 2 * PERIOD + hold);
    }
    CHECK_EQ(decoder.attribution.late_events, 1); /* the hold covered the others */
    for (int i = 0; i < 2000; i++) lag = beat(10, PERIOD, 100);
    CHECK_EQ(lag, 2 * PERIOD + hold / 4);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(flush_is_believed_after_prompt_rounds);
    RUN(full_buffers_prove_nothing);
    RUN(heartbeats_that_come_in_one_batch_prove_nothing);
    RUN(without_flush_it_trails_by_seconds_in_which_the_machine_ran);
    RUN(a_sleep_does_not_overtake_the_flushes);
    RUN(the_time_of_arrival_moves_nothing);
    RUN(a_stale_echo_holds_back_until_the_queue_is_crowded);
    RUN(a_quiet_cpu_proves_it_beside_a_busy_one);
    RUN(a_machine_busy_on_every_cpu_needs_no_proof);
    RUN(the_hold_lasts_while_events_come_late_and_then_fades);
    return check_finish();
}
