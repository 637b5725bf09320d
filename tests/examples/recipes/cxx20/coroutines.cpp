// A scheduler around the recipe "C++20 coroutines", which records to coroutines.pmc. Two tasks touch fresh pages and
// suspend inside their zones, and the scheduler touches pages between them. Each round runs on a new thread.
// With an argument, it resumes the tasks on one thread and without the recipe.
#include "pmctrace.h"

#include <coroutine>
#include <cstdlib>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

void resume_task(std::coroutine_handle<> task);
#include "coroutines.inc"

namespace {

enum { ROUNDS = 3, SCHEDULERS_PAGES = 5000 };

struct task {
    struct promise_type {
        task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() { abort(); }
    };
    std::coroutine_handle<> handle;
};

void touch_pages(size_t count) {
    const size_t page = size_t(sysconf(_SC_PAGESIZE));
    void *memory = mmap(nullptr, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, count * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < count; i++) static_cast<volatile char *>(memory)[i * page] = 1;
    munmap(memory, count * page);
}

task load(const char *label, size_t pages) {
    PMCTRACE_ZONE(label);
    for (int round = 0; round < ROUNDS; round++) {
        if (round) co_await std::suspend_always();
        touch_pages(pages);
    }
}

void run_round(const task (&tasks)[2], void (*resume)(std::coroutine_handle<>)) {
    for (const task &next : tasks) {
        resume(next.handle);
        touch_pages(SCHEDULERS_PAGES);
    }
}
} // namespace

int main(int argc, char ** /*argv*/) {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    config.counters = "page-faults";
    if (!pmctrace_record(&config, "coroutines.pmc", nullptr)) return 1;
    const task tasks[] = {load("small", 100), load("large", 1000)};
    for (int round = 0; round < ROUNDS; round++) {
        if (argc > 1) run_round(tasks, [](std::coroutine_handle<> handle) { handle.resume(); });
        else std::thread([&] { run_round(tasks, resume_task); }).join();
    }
    return 0;
}
