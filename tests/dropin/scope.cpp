// The C++ scope guard ends its bracket however the scope is left.
#include "../check.h"
#include "pmctrace.h"

#include <type_traits>

static_assert(!std::is_copy_constructible<pmctrace_scope>::value, "a copy would end the bracket twice");

static pmctrace *tracer;

static size_t drain(pmctrace_result *results, size_t capacity) {
    CHECK_EQ(pmctrace_flush(tracer, PMCTRACE_FOREVER), PMCTRACE_OK);
    return pmctrace_drain(tracer, results, capacity);
}

static void scopes_nest_and_carry_a_tag() {
    {
        PMCTRACE_SCOPE(tracer, "secret outer");
        PMCTRACE_SCOPE(tracer, "secret middle");
        pmctrace_scope inner(tracer, "inner");
        inner.tag = 7;
        inner.items = 9;
    }
    pmctrace_result results[4];
    if (!CHECK_EQ(drain(results, 4), 3)) return;
    CHECK_TEXT(results[0].label, "inner");
    CHECK_EQ(results[0].tag, 7);
    CHECK_EQ(results[0].items, 9);
    for (uint32_t i = 0; i < 3; i++) {
        CHECK_EQ(results[i].status, PMCTRACE_OK);
        CHECK_EQ(results[i].depth, 2 - i);
        CHECK_EQ(results[i].parent_id, i < 2 ? results[i + 1].id : 0);
    }
}

struct failure {};

static void an_exception_ends_the_bracket() {
    try {
        PMCTRACE_SCOPE(tracer, "secret thrown");
        throw failure();
    } catch (const failure &) {
        pmctrace_result result;
        if (CHECK_EQ(drain(&result, 1), 1)) CHECK_EQ(result.status, PMCTRACE_OK);
    }
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    config.counters = "none";
    tracer = pmctrace_start(&config, nullptr);
    RUN(scopes_nest_and_carry_a_tag);
    RUN(an_exception_ends_the_bracket);
    pmctrace_free(tracer);
    return check_finish();
}
