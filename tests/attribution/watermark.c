/* How far each heartbeat lets the watermark go. */
#include "feed.h"
#include "../check.h"

#define PERIOD ((uint64_t)SECOND / 100)
#define UNAIDED ((uint64_t)SECOND * 9 / 4)
static pmctrace__delivery delivery;
static uint64_t written;

static void start(void) {
    feed_start(3);
    memset(&delivery, 0, sizeof delivery);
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

static void prove(void) {
    start();
    for (int i = 0; i < 4; i++) CHECK_EQ(beat(10, PERIOD, 100), UNAIDED);
    CHECK_EQ(beat(10, PERIOD, 100), 2 * PERIOD);
}

static void flush_is_believed_after_prompt_rounds(void) { prove(); }

static void full_buffers_prove_nothing(void) {
    start();
    for (int i = 0; i < 50; i++) CHECK_EQ(beat(3000, PERIOD, 100), UNAIDED);
}

static void heartbeats_that_come_in_one_batch_prove_nothing(void) {
    start();
    for (uint64_t i = 1; i <= 300; i++) CHECK_EQ(beat(10, (i % 100 + 1) * PERIOD, (99 - i % 100) * PERIOD), UNAIDED);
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
        CHECK_EQ(beat(3000, PERIOD, 100), i < 4 ? UNAIDED : 2 * PERIOD);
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
    RUN(the_time_of_arrival_moves_nothing);
    RUN(a_stale_echo_holds_back_until_the_queue_is_crowded);
    RUN(a_quiet_cpu_proves_it_beside_a_busy_one);
    RUN(a_machine_busy_on_every_cpu_needs_no_proof);
    RUN(the_hold_lasts_while_events_come_late_and_then_fades);
    return check_finish();
}
