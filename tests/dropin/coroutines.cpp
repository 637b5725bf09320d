// PMCTRACE_ZONE in C++20 coroutines: a zone ends its own bracket, whatever has begun since.
#include "../check.h"
#include "pmctrace.h"

#include <coroutine>
#include <map>
#include <string>
#include <thread>

struct task {
    struct promise_type {
        task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    std::coroutine_handle<> handle;
};

// Runs as far as the co_await, and ends when it is resumed or destroyed.
static task job(const char *label) {
    PMCTRACE_ZONE(label);
    co_await std::suspend_always{};
}

static void record() {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    config.counters = "none";
    CHECK(pmctrace_record(&config, "coroutines.pmc", nullptr));
}

static std::map<std::string, pmctrace_result> results;

// Returns the labels of the results that are OK, in the order in which they ended.
static std::string finish() {
    std::string order;
    pmctrace_block block;
    CHECK_EQ(pmctrace_finish(pmctrace_default(), nullptr), PMCTRACE_OK);
    pmctrace_reader *reader = pmctrace_reader_open("coroutines.pmc", nullptr);
    results.clear();
    while (pmctrace_reader_next(reader, &block)) {
        for (const pmctrace_result *result = block.results; result < block.results + block.result_count; result++) {
            if (result->id) results[result->label] = *result;
            if (result->status == PMCTRACE_OK) order += std::string(result->label) + ";";
        }
    }
    CHECK_EQ(pmctrace_reader_close(reader, nullptr), PMCTRACE_OK);
    return order;
}

static void interleaved_zones_each_end_their_own() {
    record();
    task first = job("first"), second = job("second"), cancelled = job("cancelled");
    first.handle.resume();
    cancelled.handle.destroy();
    second.handle.resume();
    CHECK_TEXT(finish().c_str(), "first;cancelled;second;");
    CHECK(results["first"].flags & PMCTRACE_OVERLAPS);
}

static void a_zone_and_a_push_never_end_each_other() {
    record();
    pmctrace_push("frame");
    task across_frames = job("job");
    pmctrace_pop();
    pmctrace_push("next frame");
    across_frames.handle.resume();
    pmctrace_pop();
    CHECK_TEXT(finish().c_str(), "frame;job;next frame;");
}

static void a_zone_resumed_on_another_thread_ends_none_of_that_threads() {
    record();
    task moved = job("moved");
    std::thread([&moved] {
        PMCTRACE_ZONE("worker");
        moved.handle.resume();
        PMCTRACE_ZONE("inside");
    }).join();
    CHECK_TEXT(finish().c_str(), "inside;worker;");
    CHECK_EQ(results["inside"].parent_id, results["worker"].id);
    CHECK(!results.count("moved") || results["moved"].status != PMCTRACE_OK);
}

static void a_zone_from_before_the_recording_ends_nothing_in_it() {
    record();
    task in_earlier = job("earlier recording");
    finish();
    task in_none = job("no recording");
    record();
    {
        PMCTRACE_ZONE("frame");
        in_earlier.handle.resume();
        in_none.handle.resume();
        PMCTRACE_ZONE("inside");
    }
    pmctrace_totals totals;
    pmctrace_get_totals(pmctrace_default(), &totals);
    CHECK_EQ(totals.results[PMCTRACE_MISUSE], 0);
    CHECK_TEXT(finish().c_str(), "inside;frame;");
    CHECK_EQ(results["inside"].parent_id, results["frame"].id);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(interleaved_zones_each_end_their_own);
    RUN(a_zone_and_a_push_never_end_each_other);
    RUN(a_zone_resumed_on_another_thread_ends_none_of_that_threads);
    RUN(a_zone_from_before_the_recording_ends_nothing_in_it);
    return check_finish();
}
