/* pmcview on a capture against one of a tenth the size, in CPU time and peak memory: viewer PMCVIEW FOLDER */
#include "bench.h"

#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"

#include "../check.h"

#include <fcntl.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SCALE = 10, THREADS = 4, SYSTEMS = 9 };

typedef struct job {
    char *argv[7];
    double peak_kb;
} job;

typedef struct question {
    const char *name;
    char *options[4];    /* "=" stands for the capture */
    double memory_ratio; /* the most allowed: only what is kept for each frame may grow */
} question;

/* Frames of nine systems each, with counts that vary, and idle time after each. */
static int write_capture(const char *path, uint64_t result_count, uint64_t idle_ns) {
    static const char *const labels[SYSTEMS] = {"input", "ai",   "physics", "animation", "particles",
                                                "audio", "cull", "render",  "network"};
    pmctrace_capture_config config = PMCTRACE_CONFIG_INIT;
    uint64_t seed = 1, now_ns = 0;
    config.path = path;
    config.info.counter_names[0] = "cycles";
    config.info.counter_names[1] = "instructions";
    config.info.counter_count = 2;
    config.info.start_unix_ns = 1700000000000000000; /* as a tracer would give it */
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
        now_ns += idle_ns;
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

static double run_viewer(job *j, int repeats) {
    double total = 0;
    for (int i = 0; i < repeats; i++) {
        pid_t child = fork();
        if (child == 0) {
            personality(ADDR_NO_RANDOMIZE); /* which pages of a library are mapped depends on its address */
            dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
            dup2(STDOUT_FILENO, STDERR_FILENO); /* a capture that is cut off gives a warning */
            execv(j->argv[0], j->argv);
            _exit(1);
        }
        struct rusage usage = wait_for(child, "pmcview to succeed");
        if ((double)usage.ru_maxrss > j->peak_kb) j->peak_kb = (double)usage.ru_maxrss;
        total += milliseconds(usage.ru_utime) + milliseconds(usage.ru_stime);
    }
    return total;
}

static job job_for(const question *q, char *viewer, char *path) {
    job j = {{viewer, path}, 0};
    for (int i = 0; i < 4 && q->options[i]; i++) j.argv[2 + i] = strcmp(q->options[i], "=") ? q->options[i] : path;
    return j;
}

/* The small capture is read as often before the large one as after it, so that both meet the same noise. */
static void measure(const question *q, char *viewer, char *few_path, char *many_path, int millions) {
    job few = job_for(q, viewer, few_path), many = job_for(q, viewer, many_path);
    char what[64];
    double few_ms = run_viewer(&few, SCALE / 2), many_ms = run_viewer(&many, 1);
    few_ms = (few_ms + run_viewer(&few, SCALE / 2)) / SCALE;
    snprintf(what, sizeof what, "pmcview %s, %d million results: CPU time", q->name, millions);
    bench_row(what, "a tenth as many", "ms", bench_exact(many_ms, few_ms), BENCH_RATIO_AT_MOST, 11);
    snprintf(what, sizeof what, "pmcview %s, %d million results: peak memory", q->name, millions);
    bench_row(what, "a tenth as many", "KB", bench_exact(many.peak_kb, few.peak_kb), BENCH_RATIO_AT_MOST,
              q->memory_ratio);
}

static void measure_all(const question *questions, char *viewer, const char *folder, int millions) {
    char few[4096], many[4096];
    uint64_t count = (uint64_t)millions * 1000000;
    snprintf(few, sizeof few, "%s/viewer-01.pmc", folder);
    snprintf(many, sizeof many, "%s/viewer-10.pmc", folder);
    /* In a child, since a process's peak memory starts from that of the one that forked it. */
    pid_t writer = fork();
    if (writer == 0) _exit(!write_capture(few, count / SCALE, 0) || !write_capture(many, count, 0));
    wait_for(writer, "room for its captures");
    for (const question *q = questions; q->name; q++) measure(q, viewer, few, many, millions);
    remove(few);
    remove(many);
}

static void measure_part(const char *what, job part, double whole_ms) {
    bench_row(what, "a full read", "ms", bench_exact(run_viewer(&part, SCALE) / SCALE, whole_ms), BENCH_RATIO_AT_MOST,
              0.05);
}

/* A million frames of 3.6 ms. A real hour holds several times as many results, which makes the ratio smaller. */
static void measure_seeking(char *viewer, const char *folder) {
    char path[4096];
    struct stat facts;
    snprintf(path, sizeof path, "%s/viewer-hour.pmc", folder);
    bench_require(write_capture(path, 10000000, 3357000) && !stat(path, &facts), "room for its captures");
    job whole = {{viewer, path}, 0}, last = {{viewer, path, "--last", "10s"}, 0};
    double whole_ms = run_viewer(&whole, 1);
    measure_part("pmcview --last 10s, of an hour: CPU time", last, whole_ms);
    job worst = {{viewer, path, "--frame", "worst"}, 0}, one = {{viewer, path, "--frame", "500000"}, 0};
    measure_part("pmcview --frame N, of an hour: CPU time", one, run_viewer(&worst, 1));
    bench_require(!truncate(path, facts.st_size - 5000), "to cut its capture short");
    measure_part("pmcview --last 10s, of an hour cut off: CPU time", last, whole_ms);
    remove(path);
}

int main(int argc, char **argv) {
    static const question of_one_pass[] = {
        {"tree", {NULL}, 1}, {"--csv", {"--csv", "-"}, 1}, {"--trace", {"--trace", "-"}, 1}, {NULL, {NULL}, 0}};
    static const question of_several_passes[] = {{"--flat", {"--flat"}, 1},
                                                 {"--frames", {"--frames"}, SCALE},
                                                 {"--during", {"--during", "physics"}, SCALE},
                                                 {"--fail-over", {"--baseline", "=", "--fail-over", "5"}, SCALE},
                                                 {NULL, {NULL}, 0}};
    bench_require(argc == 3, "the path of pmcview, and a folder to write in");
    measure_all(of_one_pass, argv[1], argv[2], 10);
    measure_all(of_several_passes, argv[1], argv[2], 3);
    measure_seeking(argv[1], argv[2]);
    return 0;
}
