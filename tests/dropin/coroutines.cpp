// PMCTRACE_ZONE in C++20 coroutines: a zone ends its own bracket, whatever has begun since.
#include "../check.h"
#include "pmctrace.h"

#include <coroutine>
#include <map>
#include <string>
#include <sys/mman.h>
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
    config.counters = "page-faults | none";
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

// ---- The manual's recipe: the scheduler tells the library which coroutine runs ----

static void resume(std::coroutine_handle<> coroutine) {
    pmctrace_switch_fiber(pmctrace_default(), coroutine.address());
    coroutine.resume();
    pmctrace_switch_fiber(pmctrace_default(), nullptr);
}

static void take_page_faults(size_t count) {
    for (size_t i = 0; i < count; i++) {
        void *page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *static_cast<volatile char *>(page) = 1;
        munmap(page, 1);
    }
}

static task scheduled_job(const char *label, size_t faults) {
    co_await std::suspend_always{}; // as a task does that starts lazily
    PMCTRACE_ZONE(label);
    take_page_faults(faults);
    co_await std::suspend_always{};
    take_page_faults(faults);
}

static void with_the_recipe_a_zone_counts_only_its_own_coroutine_on_any_thread() {
    record();
    task small = scheduled_job("small", 10), big = scheduled_job("big", 500);
    resume(small.handle);
    resume(big.handle);
    std::thread([&small] { resume(small.handle); }).join();
    resume(big.handle);
    CHECK_TEXT(finish().c_str(), "small;big;");
    for (const char *label : {"small", "big"}) {
        CHECK_EQ(results[label].flags, PMCTRACE_SUSPENDED);
        CHECK_EQ(results[label].depth, 0);
    }
    if (!results["small"].counter_count) return;
    CHECK_RANGE(results["small"].counters[0], 20, 40); // running code for the first time takes a few
    CHECK_RANGE(results["big"].counters[0], 1000, 1020);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(interleaved_zones_each_end_their_own);
    RUN(a_zone_and_a_push_never_end_each_other);
    RUN(a_zone_resumed_on_another_thread_ends_none_of_that_threads);
    RUN(a_zone_from_before_the_recording_ends_nothing_in_it);
    RUN(with_the_recipe_a_zone_counts_only_its_own_coroutine_on_any_thread);
    return check_finish();
}
