/* A game's life. Its workers run Bullet from a plug-in, which is reloaded 20 times. A key starts and finishes the
   captures 1.pmc, 2.pmc and so on, in the middle of a frame. The last capture is still running at the end.

       host exit|crash|handled-crash PLUGIN PLUGIN COUNTERS...

   The two builds of the plug-in take turns, and so do the sets of counters. Every zone is tagged with its frame. For
   each frame and label, the host prints "CAPTURE,whole|part,FRAME,LABEL,COUNT", where "part" marks a frame in which
   the capture began or ended. */
#include "os.h"
#include "plugin.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <pthread.h>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

namespace {

/* The periods share no factor, so reloads come in and between captures, and at each distance from a key. */
enum { RELOADS = 20, RELOAD_PERIOD = 5, FIRST_KEY = 1, KEY_PERIOD = 8, LAST_FRAME = 108 };
/* Recorded steps of a worker in one frame. A whole capture then fits the rings and ETW's buffers, however slowly they
   are emptied. */
enum { MAX_STEPS = 40 };

enum class ending : char { exit, crash, handled_crash };

ending planned_ending;
uint64_t frame; /* this and the plug-in change only while the workers wait */
void *library;
plugin_calls plugin;
pmctrace *tracer; /* the same in every capture */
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
                     result->thread_id == os_thread_id();
    pmctrace_reader_close(reader, nullptr);
    return found;
}

template <typename condition> void await(condition holds, const char *problem) {
    for (int tries = 0; !holds(); tries++) {
        require(tries < 3000, problem);
        usleep(20000);
    }
}

/* A crash with no handler costs what Windows has not delivered, and a zone that the recorder has not seen. A fixed wait
   would do only on an idle machine, so this waits until the earlier results are final and the file names the zone. */
void hang_in(const char *label) {
    const uint64_t now_ns = pmctrace_now_ns(tracer);
    await([&] { return pmctrace_final_ns(tracer) >= now_ns; }, "the earlier results stay pending");
    pmctrace_push(label);
    await([&] { return capture_has_open_zone(label); }, "the capture does not name the zone that hangs");
}

/* With a handler, the crash comes at once. */
bool is_time_to_crash() {
    if (planned_ending == ending::exit || frame != LAST_FRAME || thread_number != 1) return false;
    if (planned_ending == ending::crash) hang_in("broken script");
    else pmctrace_push("broken script");
    return true;
}

/* ---- The plug-in and the key ---- */

/* It runs just before the push, so an exact counter gives each zone the number of zones inside it. */
void count_zone(const char *label) {
    ++zones_opened[thread_number][label];
    os_count_exactly(1);
}

void load_plugin(const char *path) {
    library = os_load(path);
    require(library != nullptr, "the plug-in cannot be loaded");
    require(os_is_loaded(path), "the system does not list the plug-in");
    const auto open = reinterpret_cast<decltype(&open_plugin)>(os_find(library, "open_plugin"));
    plugin = open({count_zone, [] { return frame; }, is_time_to_crash});
    plugin.set_tracer(tracer);
}

void unload_plugin(const char *path) {
    os_unload(library);
    require(!os_is_loaded(path), "the plug-in is still loaded");
}

void press_key(const std::vector<const char *> &counter_sets) {
    pmctrace_error error;
    if (pmctrace_default()) {
        require(pmctrace_finish(tracer, &error) == PMCTRACE_OK, error.message);
        return;
    }
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    config.counters = counter_sets[size_t(captures++) % counter_sets.size()];
    tracer = pmctrace_record(&config, capture_path().c_str(), &error);
    require(tracer != nullptr, error.message);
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
        int recorded_steps = 0;
        do {
            plugin.step(number - 1);
            recorded_steps += pmctrace_default() != nullptr;
        } while (key_is_down && recorded_steps < MAX_STEPS);
        pmctrace_pop_with(frame, 0);
        pthread_barrier_wait(&everyone);
    }
}

/* Returns "whole" or "part" for how much of the frame was recorded, or null if none was. */
const char *run_frame(const std::vector<const char *> &counter_sets) {
    const bool has_key = frame % KEY_PERIOD == FIRST_KEY && frame + KEY_PERIOD < LAST_FRAME;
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
    if (planned_ending == ending::handled_crash) os_on_crash([] { pmctrace_finish(tracer, nullptr); });

    int reloads = 0;
    const auto plugin_path = [&] { return argv[2 + reloads % 2]; };
    load_plugin(plugin_path());
    pthread_barrier_init(&everyone, nullptr, 1 + WORKERS);
    std::vector<std::thread> workers;
    for (int number = 1; number <= WORKERS; number++) workers.emplace_back(work, number);
    for (frame = 0; frame <= LAST_FRAME; frame++) {
        const char *how_much = run_frame(counter_sets);
        if (frame == FIRST_KEY) plugin.set_tracer(tracer); /* not at the key, when the plug-in has pushes open */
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
