/* How far each heartbeat lets the watermark go. */
#include "feed.h"
#include "../check.h"

#define PERIOD ((uint64_t)SECOND / 100)
#define UNAIDED ((uint64_t)SECOND * 9 / 4)
static pmctrace__delivery delivery;
static uint64_t written;

static void start(void) {
    feed_start(2);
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
    uint64_t watermark = pmctrace__delivery_advance(&delivery, a, &made, 1, written + arrival_lag);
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

static void a_late_event_lengthens_the_hold_once(void) {
    prove();
    for (int i = 0; i < 3; i++) {
        event late = {EXIT, 0, 0, 0, 0, 0, decoder.attribution.watermark - 5 * PERIOD, {1, 1}, 0, 0};
        feed(&late);
        CHECK_EQ(beat(10, PERIOD, 100), (2 + 2 * 5 + 2) * PERIOD);
    }
    for (int i = 0; i < 100; i++) CHECK_EQ(beat(10, PERIOD, 100), 14 * PERIOD);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(flush_is_believed_after_prompt_rounds);
    RUN(full_buffers_prove_nothing);
    RUN(heartbeats_that_come_in_one_batch_prove_nothing);
    RUN(the_time_of_arrival_moves_nothing);
    RUN(a_stale_echo_holds_back_until_the_queue_is_crowded);
    RUN(a_late_event_lengthens_the_hold_once);
    return check_finish();
}
