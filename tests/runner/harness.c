/* Gives check.h one test of each kind that must fail, for run.sh to count. */
#include "../check.h"

static void holds(void) {
    CHECK(1);
    CHECK_EQ(2, 2);
    CHECK_RANGE(3, 3, 3);
    CHECK_TEXT("", "");
    CHECK_CONTAINS("cause", "use");
}

static void skips(void) { check_skip("why"); }
static void fails_when_false(void) { CHECK(0); }
static void fails_when_the_high_bits_differ(void) { CHECK_EQ((uint64_t)1 << 32, 0); }
static void fails_below_the_range(void) { CHECK_RANGE(1, 2, 3); }
static void fails_above_the_range(void) { CHECK_RANGE(4, 2, 3); }
static void fails_on_a_longer_text(void) { CHECK_TEXT("cause", "use"); }
static void fails_on_no_text(void) { CHECK_CONTAINS(NULL, "use"); }
static void fails_on_an_absent_part(void) { CHECK_CONTAINS("cause", "remedy"); }
static void fails_on_an_empty_part(void) { CHECK_CONTAINS("cause", ""); }
static void fails_with_no_check(void) {}

static void fails_before_a_skip(void) {
    CHECK(0);
    check_skip("why");
}

int main(void) {
    RUN(holds);
    RUN(skips);
    RUN(fails_when_false);
    RUN(fails_when_the_high_bits_differ);
    RUN(fails_below_the_range);
    RUN(fails_above_the_range);
    RUN(fails_on_a_longer_text);
    RUN(fails_on_no_text);
    RUN(fails_on_an_absent_part);
    RUN(fails_on_an_empty_part);
    RUN(fails_with_no_check);
    RUN(fails_before_a_skip);
    return check_finish();
}
