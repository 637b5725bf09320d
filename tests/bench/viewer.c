/* pmcview on 10 million results against 1 million, in CPU time and peak memory: viewer PMCVIEW FOLDER */
#include "bench.h"

#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"

#include "../check.h"

#include <fcntl.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FEW = 1000000, MANY = 10 * FEW, THREADS = 4, SYSTEMS = 9, PAIRS = 3 };

typedef struct job {
    char *argv[5];
    int repeats; /* so that both sides of a pair take as long, and meet the same noise */
    double peak_kb;
} job;

/* Frames of nine systems each, with counts that vary. */
static int write_capture(const char *path, uint64_t result_count) {
    static const char *const labels[SYSTEMS] = {"input", "ai",   "physics", "animation", "particles",
                                                "audio", "cull", "render",  "network"};
    pmctrace_capture_config config = PMCTRACE_CONFIG_INIT;
    uint64_t seed = 1, now_ns = 0;
    config.path = path;
    config.info.counter_names[0] = "cycles";
    config.info.counter_names[1] = "instructions";
    config.info.counter_count = 2;
    pmctrace_capture *capture = pmctrace_capture_open_with(&config, NULL);
    for (uint64_t n = 0; n < result_count; n += SYSTEMS + 1) {
        pmctrace_result results[SYSTEMS + 1] = {0}, *frame = &results[SYSTEMS];
        frame->label = "frame";
        frame->id = n + 1;
        frame->start_ns = now_ns;
        frame->tag = n / (SYSTEMS + 1);
        frame->thread_id = (uint32_t)(1 + frame->tag % THREADS);
        frame->counter_count = 2;
        for (uint64_t i = 0; i < SYSTEMS; i++) {
            pmctrace_result *system = &results[i];
            *system = *frame;
            system->label = labels[i];
            system->id = n + 2 + i;
            system->parent_id = frame->id;
            system->depth = 1;
            system->start_ns = now_ns;
            now_ns += system->wall_ns = (i + 1) * 5000 + check_random(&seed) % 4000;
            frame->wall_ns += system->wall_ns;
            frame->counters[0] += system->counters[0] = 3 * system->wall_ns + check_random(&seed) % 500;
            frame->counters[1] += system->counters[1] = (i + 1) * 30000 + check_random(&seed) % 200;
        }
        pmctrace_capture_write(capture, results, SYSTEMS + 1);
    }
    return capture && pmctrace_capture_close(capture, NULL) == PMCTRACE_OK;
}

static struct rusage wait_for(pid_t child, const char *what) {
    struct rusage usage;
    int status;
    bench_require(child > 0 && wait4(child, &status, 0, &usage) == child && status == 0, what);
    return usage;
}

static double milliseconds(struct timeval time) { return (double)time.tv_sec * 1e3 + (double)time.tv_usec / 1e3; }

static double run_viewer(void *context) {
    job *j = context;
    double total = 0;
    for (int i = 0; i < j->repeats; i++) {
        pid_t child = fork();
        if (child == 0) {
            personality(ADDR_NO_RANDOMIZE); /* which pages of a library are mapped depends on its address */
            dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
            execv(j->argv[0], j->argv);
            _exit(1);
        }
        struct rusage usage = wait_for(child, "pmcview to succeed");
        if ((double)usage.ru_maxrss > j->peak_kb) j->peak_kb = (double)usage.ru_maxrss;
        total += milliseconds(usage.ru_utime) + milliseconds(usage.ru_stime);
    }
    return total / j->repeats;
}

static void measure(const char *name, char *viewer, char *few_path, char *many_path, char *option) {
    job few = {{viewer, few_path, option, "-", NULL}, MANY / FEW, 0};
    job many = {{viewer, many_path, option, "-", NULL}, 1, 0};
    char what[64];
    snprintf(what, sizeof what, "pmcview %s, 10 million results: CPU time", name);
    bench_row(what, "1 million", "ms", bench_compare(run_viewer, &many, run_viewer, &few, PAIRS), BENCH_RATIO_AT_MOST,
              11);
    snprintf(what, sizeof what, "pmcview %s, 10 million results: peak memory", name);
    bench_row(what, "1 million", "KB", bench_exact(many.peak_kb, few.peak_kb), BENCH_RATIO_AT_MOST, 1);
}

int main(int argc, char **argv) {
    char few[4096], many[4096];
    bench_require(argc == 3, "the path of pmcview, and a folder to write in");
    snprintf(few, sizeof few, "%s/viewer-01.pmc", argv[2]);
    snprintf(many, sizeof many, "%s/viewer-10.pmc", argv[2]);
    /* In a child, since a process's peak memory starts from that of the one that forked it. */
    pid_t writer = fork();
    if (writer == 0) _exit(!write_capture(few, FEW) || !write_capture(many, MANY));
    wait_for(writer, "room for its captures");
    measure("tree", argv[1], few, many, NULL);
    measure("--csv", argv[1], few, many, "--csv");
    measure("--trace", argv[1], few, many, "--trace");
    remove(few);
    remove(many);
    return 0;
}
