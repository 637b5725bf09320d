// The C++ scopes and zones end their brackets however the scope is left.
#include "../check.h"
#include "pmctrace.h"

#include <string>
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

// An engine's own macro puts both on one line.
#define PROFILE_SYSTEM(name)                                                                                           \
    PMCTRACE_SCOPE(tracer, "secret systems");                                                                          \
    PMCTRACE_SCOPE(tracer, name)

static void two_scopes_come_from_one_macro() {
    { PROFILE_SYSTEM("secret physics"); }
    pmctrace_result results[3];
    if (!CHECK_EQ(drain(results, 3), 2)) return;
    CHECK_CONTAINS(results[0].label, "physics");
    CHECK_EQ(results[0].parent_id, results[1].id);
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

#define ZONE_SYSTEM(name)                                                                                              \
    PMCTRACE_ZONE("secret systems");                                                                                   \
    PMCTRACE_ZONE(name)

static void zones_from_one_macro_nest_and_end_at_an_exception() {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    config.counters = "none";
    pmctrace *recording = pmctrace_record(&config, "zones.pmc", nullptr);
    try {
        ZONE_SYSTEM("secret audio");
        throw failure();
    } catch (const failure &) {
        PMCTRACE_ZONE("secret handler");
    }
    pmctrace_free(recording);

    std::string seen;
    pmctrace_block block;
    pmctrace_reader *reader = pmctrace_reader_open("zones.pmc", nullptr);
    while (pmctrace_reader_next(reader, &block)) {
        for (const pmctrace_result *result = block.results; result < block.results + block.result_count; result++) {
            if (!CHECK_EQ(result->status, PMCTRACE_OK)) continue;
            seen += std::to_string(result->depth) + strchr(result->label, ' ') + ";";
        }
    }
    CHECK_EQ(pmctrace_reader_close(reader, nullptr), PMCTRACE_OK);
    CHECK_TEXT(seen.c_str(), "1 audio;0 systems;0 handler;");
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    config.counters = "none";
    tracer = pmctrace_start(&config, nullptr);
    RUN(scopes_nest_and_carry_a_tag);
    RUN(two_scopes_come_from_one_macro);
    RUN(an_exception_ends_the_bracket);
    pmctrace_free(tracer);
    RUN(zones_from_one_macro_nest_and_end_at_an_exception);
    return check_finish();
}
