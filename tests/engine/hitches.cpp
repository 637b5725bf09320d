/* A game on Bullet with one planted hitch, which pmcview --frame has to explain.

       hitches CAPTURE lock|write|starvation|faults|bodies

   It prints the number of the frame with the hitch, and for how many ms the kernel says that the main thread waited
   for a CPU in it. */
#include "pmctrace.h"
#include "scene.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fcntl.h>
#include <fstream>
#include <mutex>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <string>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>
#include <vector>

namespace {

enum { FRAMES = 41, HITCH = 30, BOXES = 100, MORE_BOXES = 12000, STREAMERS = 3, MB = 1 << 20 };

std::mutex sounds;
sem_t start_mixing, is_mixing, start_streaming;
std::atomic<bool> wants_sounds{false}, keeps_streaming{true};

void require(bool held, const char *what) {
    if (held) return;
    perror(what);
    _exit(1);
}

double ms_on(clockid_t clock) {
    timespec now{};
    clock_gettime(clock, &now);
    return double(now.tv_sec) * 1e3 + double(now.tv_nsec) / 1e6;
}

double ms_queued() {
    double running_ns = 0, queued_ns = 0;
    std::ifstream("/proc/thread-self/schedstat") >> running_ns >> queued_ns;
    return queued_ns / 1e6;
}

double ms_blocked() { return ms_on(CLOCK_MONOTONIC) - ms_on(CLOCK_THREAD_CPUTIME_ID) - ms_queued(); }

void compute(double ms) {
    const double end = ms_on(CLOCK_THREAD_CPUTIME_ID) + ms;
    while (ms_on(CLOCK_THREAD_CPUTIME_ID) < end) continue;
}

void run_audio() {
    pthread_setname_np(pthread_self(), "audio");
    sem_wait(&start_mixing);
    BT_PROFILE("mix");
    const std::lock_guard<std::mutex> held(sounds);
    sem_post(&is_mixing);
    {
        BT_PROFILE("decode_music");
        while (!wants_sounds) continue; /* however late the main thread gets a CPU */
        compute(80);
    }
}

void run_streamer(int number) {
    pthread_setname_np(pthread_self(), ("streamer " + std::to_string(number)).c_str());
    sem_wait(&start_streaming);
    while (keeps_streaming) compute(1);
}

/* Threads that start later inherit it. */
void keep_to_this_cpu() {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(size_t(sched_getcpu()), &only);
    require(!sched_setaffinity(0, sizeof only, &only), "sched_setaffinity");
}

/* The main thread does its usual work, and gives way to the streamers until they have had a good share of the CPU. */
void starve(std::vector<std::thread> &streamers) {
    clockid_t clock;
    require(!pthread_getcpuclockid(streamers[0].native_handle(), &clock), "pthread_getcpuclockid");
    for (size_t i = 0; i < streamers.size(); i++) sem_post(&start_streaming);
    while (ms_on(clock) < 30) sched_yield();
    keeps_streaming = false;
}

/* A disk's speed is anyone's guess, so it writes until it has been blocked for long enough. */
void save_game() {
    static const char state[4096] = {1};
    const int file = open("saved_game", O_WRONLY | O_CREAT | O_DSYNC, 0600);
    const double start = ms_blocked();
    require(file >= 0, "saved_game");
    for (int i = 0; i < 1000 && (i % 16 || ms_blocked() - start < 50); i++)
        require(write(file, state, sizeof state) > 0, "write");
    close(file);
}

void touch_new_memory(size_t size) {
    void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED, "mmap");
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += 4096) static_cast<volatile char *>(memory)[at] = 1;
}

void play(const std::string &hitch) {
    std::vector<std::thread> threads;
    scene usual(BOXES), crowded(hitch == "bodies" ? MORE_BOXES : 0);
    for (int i = 0; i < 3; i++) crowded.step(); /* so that its memory is in place */
    if (hitch == "lock") threads.emplace_back(run_audio);
    if (hitch == "starvation") keep_to_this_cpu();
    for (int i = 1; hitch == "starvation" && i <= STREAMERS; i++) threads.emplace_back(run_streamer, i);
    usleep(300000); /* the recorder finds threads with no zones within a quarter of a second */

    for (int frame = 0; frame < FRAMES; frame++) {
        const std::string now = frame == HITCH ? hitch : "";
        if (now == "lock") {
            sem_post(&start_mixing);
            sem_wait(&is_mixing);
        }
        const double queued = frame == HITCH ? ms_queued() : 0;
        pmctrace_push("frame");
        {
            BT_PROFILE("update_sounds");
            wants_sounds = now == "lock";
            const std::lock_guard<std::mutex> held(sounds);
        }
        pmctrace_push("physics");
        (now == "bodies" ? crowded : usual).step();
        pmctrace_pop_with(0, now == "bodies" ? MORE_BOXES : BOXES);
        {
            BT_PROFILE("load_textures");
            if (now == "faults") touch_new_memory(size_t(128) * MB);
        }
        {
            BT_PROFILE("render");
            if (now == "starvation") starve(threads);
        }
        {
            BT_PROFILE("autosave");
            if (now == "write") save_game();
        }
        pmctrace_pop();
        if (frame == HITCH) printf("%d %.3f\n", frame, ms_queued() - queued);
    }
    for (std::thread &thread : threads) thread.join();
}
} // namespace

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: hitches CAPTURE lock|write|starvation|faults|bodies\n", stderr);
        return 2;
    }
    for (sem_t *semaphore : {&start_mixing, &is_mixing, &start_streaming}) sem_init(semaphore, 0, 0);
    pmctrace_error error;
    pmctrace *tracer = pmctrace_record(nullptr, argv[1], &error);
    if (tracer) {
        pmctrace_name_thread(tracer, "main");
        btSetCustomEnterProfileZoneFunc(pmctrace_push);
        btSetCustomLeaveProfileZoneFunc(pmctrace_pop);
        play(argv[2]);
        if (pmctrace_finish(tracer, &error) == PMCTRACE_OK) return 0;
    }
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
