/* Bullet, measured through its own profile hooks. In each frame, every worker steps a world of falling boxes.

       bullet CAPTURE FRAMES BOXES WORKERS [RING_SIZE]

   PMCTRACE_COUNTERS and PMCTRACE_SAMPLE_HZ choose what is measured. With "count" for CAPTURE nothing is measured:
   the program prints how often each zone was opened, which is the same in every run. */
#include "pmctrace.h"
#include "scene.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <pthread.h>
#include <string>
#include <thread>
#include <vector>

namespace {

pthread_barrier_t everyone;

void work(int number, int frames, int boxes) {
    pthread_setname_np(pthread_self(), ("worker " + std::to_string(number)).c_str());
    scene mine(boxes);
    pthread_barrier_wait(&everyone);
    for (int i = 0; i < frames; i++) {
        pthread_barrier_wait(&everyone);
        mine.step();
        pthread_barrier_wait(&everyone);
    }
}

void simulate(int frames, int boxes, int worker_count) {
    std::vector<std::thread> workers;
    pthread_barrier_init(&everyone, nullptr, unsigned(worker_count) + 1);
    for (int i = 1; i <= worker_count; i++) workers.emplace_back(work, i, frames, boxes);
    pthread_barrier_wait(&everyone);
    for (int i = 0; i < frames; i++) {
        BT_PROFILE("frame");
        pthread_barrier_wait(&everyone);
        pthread_barrier_wait(&everyone);
    }
    for (std::thread &worker : workers) worker.join();
}

int number_in(const char *text) { return int(strtol(text, nullptr, 10)); }

std::map<std::string, long> opened;

void count_zone(const char *name) {
    static std::mutex lock;
    const std::lock_guard<std::mutex> held(lock);
    ++opened[name];
}
} // namespace

int main(int argc, char **argv) {
    if (argc < 5) {
        fputs("usage: bullet CAPTURE FRAMES BOXES WORKERS [RING_SIZE]\n", stderr);
        return 2;
    }
    const int frames = number_in(argv[2]), boxes = number_in(argv[3]), workers = number_in(argv[4]);
    if (!strcmp(argv[1], "count")) {
        btSetCustomEnterProfileZoneFunc(count_zone);
        btSetCustomLeaveProfileZoneFunc([] {});
        simulate(frames, boxes, workers);
        for (const auto &zone : opened) printf("%ld %s\n", zone.second, zone.first.c_str());
        return 0;
    }

    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    pmctrace_error error;
    config.ring_size = argc > 5 ? uint32_t(number_in(argv[5])) : 0;
    config.sample_stacks = getenv("PMCTRACE_SAMPLE_HZ") != nullptr;
    pmctrace *tracer = pmctrace_record(&config, argv[1], &error);
    if (tracer) {
        btSetCustomEnterProfileZoneFunc(pmctrace_push);
        btSetCustomLeaveProfileZoneFunc(pmctrace_pop);
        simulate(frames, boxes, workers);
        if (pmctrace_finish(tracer, &error) == PMCTRACE_OK) return 0;
    }
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
