/* A game's life. Its workers run Bullet from a plug-in, which is reloaded 20 times. A key starts and finishes the
   captures 1.pmc, 2.pmc and so on, in the middle of a frame. The last capture is still running at the end.

       host exit|crash|handled-crash PLUGIN PLUGIN COUNTERS...

   The two builds of the plug-in take turns, and so do the sets of counters. Every zone is tagged with its frame. For
   each frame and label, the host prints "CAPTURE,whole|part,FRAME,LABEL,COUNT", where "part" marks a frame in which
   the capture began or ended. */
#include "plugin.h"

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <map>
#include <pthread.h>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

namespace {

/* The periods share no factor, so reloads come in and between captures, and at each distance from a key. */
enum { RELOADS = 20, RELOAD_PERIOD = 5, KEY_PERIOD = 8, LAST_FRAME = 108 };
enum { MAX_STEPS = 100 }; /* of a worker in one frame; a whole capture then fits its ring, however slow the recorder */

enum class ending : char { exit, crash, handled_crash };

ending planned_ending;
uint64_t frame; /* this and the plug-in change only while the workers wait */
void *library;
plugin_calls plugin;
int captures;

pthread_barrier_t everyone;
std::atomic<int> workers_stepping;
std::atomic<bool> key_is_down;
std::map<std::string, long> zones_opened[1 + WORKERS]; /* in this frame, by thread */
thread_local int thread_number;                        /* 0 is the main thread */

void require(bool held, const char *problem) {
    if (held) return;
    fprintf(stderr, "frame %d: %s\n", int(frame), problem);
    _exit(1);
}

std::string capture_path() { return std::to_string(captures) + ".pmc"; }

/* ---- The crash ---- */

bool capture_has_open_zone(const char *label) {
    pmctrace_reader *reader = pmctrace_reader_open(capture_path().c_str(), nullptr);
    bool found = false;
    for (pmctrace_block block; pmctrace_reader_next(reader, &block);)
        for (const pmctrace_result *result = block.results; result < block.results + block.result_count; result++)
            found |= result->cause == PMCTRACE_CAUSE_STILL_OPEN && result->label && !strcmp(result->label, label) &&
                     result->thread_id == uint32_t(gettid());
    pmctrace_reader_close(reader, nullptr);
    return found;
}

/* With no handler, the zone has to be open long enough for the recorder to see it. A fixed wait would do only on an
   idle machine, so this one hangs until the file names it. With a handler, the crash comes at once. */
bool is_time_to_crash() {
    if (planned_ending == ending::exit || frame != LAST_FRAME || thread_number != 1) return false;
    pmctrace_push("broken script");
    for (int tries = 0; planned_ending == ending::crash && !capture_has_open_zone("broken script"); tries++) {
        require(tries < 3000, "the capture does not name the zone that hangs");
        usleep(20000);
    }
    return true;
}

/* The handler is reset on entry, so the instruction faults again after it and ends the program. */
void finish_on_crash() {
    struct sigaction action = {};
    action.sa_handler = [](int) { pmctrace_finish(pmctrace_default(), nullptr); };
    action.sa_flags = int(SA_RESETHAND);
    for (const int number : {SIGILL, SIGTRAP}) sigaction(number, &action, nullptr);
}

/* ---- The plug-in and the key ---- */

void count_zone(const char *label) { ++zones_opened[thread_number][label]; }

void load_plugin(const char *path) {
    library = dlopen(path, RTLD_NOW);
    require(library != nullptr, dlerror());
    const auto open = reinterpret_cast<decltype(&open_plugin)>(dlsym(library, "open_plugin"));
    plugin = open({count_zone, [] { return frame; }, is_time_to_crash});
    plugin.set_tracer(pmctrace_default());
}

void unload_plugin(const char *path) {
    dlclose(library);
    require(!dlopen(path, RTLD_NOW | RTLD_NOLOAD), "the plug-in is still loaded");
}

void press_key(const std::vector<const char *> &counter_sets) {
    pmctrace_error error;
    if (pmctrace_default()) {
        require(pmctrace_finish(pmctrace_default(), &error) == PMCTRACE_OK, error.message);
        return;
    }
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    config.counters = counter_sets[size_t(captures++) % counter_sets.size()];
    require(pmctrace_record(&config, capture_path().c_str(), &error) != nullptr, error.message);
    plugin.set_tracer(pmctrace_default());
}

/* ---- Frames ---- */

void push(const char *label) {
    count_zone(label);
    pmctrace_push(label);
}

/* A worker steps on while the key is down, so that captures begin and end among its pushes. */
void work(int number) {
    thread_number = number;
    for (int i = 0; i <= LAST_FRAME; i++) {
        pthread_barrier_wait(&everyone);
        push(("job " + std::to_string(number)).c_str());
        ++workers_stepping;
        for (int steps = 0; steps == 0 || (key_is_down && steps < MAX_STEPS); steps++) plugin.step(number - 1);
        pmctrace_pop_with(frame, 0);
        pthread_barrier_wait(&everyone);
    }
}

/* Returns "whole" or "part" for how much of the frame was recorded, or null if none was. */
const char *run_frame(const std::vector<const char *> &counter_sets) {
    const bool has_key = frame % KEY_PERIOD == 1 && frame + KEY_PERIOD < LAST_FRAME;
    key_is_down = has_key;
    workers_stepping = 0;
    push("frame");
    pthread_barrier_wait(&everyone);
    if (has_key) {
        while (workers_stepping < WORKERS) std::this_thread::yield();
        press_key(counter_sets);
        key_is_down = false;
    }
    pthread_barrier_wait(&everyone);
    pmctrace_pop_with(frame, 0);
    return has_key ? "part" : pmctrace_default() ? "whole" : nullptr;
}

void report_zones(const char *how_much) {
    std::map<std::string, long> all;
    for (auto &of_thread : zones_opened) {
        for (const auto &zone : of_thread) all[zone.first] += zone.second;
        of_thread.clear();
    }
    if (!how_much) return;
    for (const auto &zone : all)
        printf("%d,%s,%d,%s,%ld\n", captures, how_much, int(frame), zone.first.c_str(), zone.second);
    fflush(stdout);
}
} // namespace

int main(int argc, char **argv) {
    require(argc > 4, "usage: host exit|crash|handled-crash PLUGIN PLUGIN COUNTERS...");
    const std::string how = argv[1];
    const std::vector<const char *> counter_sets(argv + 4, argv + argc);
    planned_ending = how == "exit" ? ending::exit : how == "crash" ? ending::crash : ending::handled_crash;
    if (planned_ending == ending::handled_crash) finish_on_crash();

    int reloads = 0;
    const auto plugin_path = [&] { return argv[2 + reloads % 2]; };
    load_plugin(plugin_path());
    pthread_barrier_init(&everyone, nullptr, 1 + WORKERS);
    std::vector<std::thread> workers;
    for (int number = 1; number <= WORKERS; number++) workers.emplace_back(work, number);
    for (frame = 0; frame <= LAST_FRAME; frame++) {
        const char *how_much = run_frame(counter_sets);
        if (frame % RELOAD_PERIOD == RELOAD_PERIOD - 1 && reloads < RELOADS) {
            unload_plugin(plugin_path());
            reloads++;
            load_plugin(plugin_path());
        }
        if (frame == LAST_FRAME) unload_plugin(plugin_path());
        report_zones(how_much);
    }
    for (std::thread &worker : workers) worker.join();
    return 0;
}
