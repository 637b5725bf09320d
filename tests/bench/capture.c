/* A capture's size and speed, beside gzip and zstd on the same values as 64-bit words, row by row.
   Usage: capture FILE, where FILE is from "game --frames 1000 --capture FILE". Times are CPU time. */
#include "stored.h"

#include <time.h>
#ifndef _WIN32
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

enum { ROUNDS = 11 };

/* Millions of results a second. */
static double speed_of(void (*run)(void)) {
    double seconds[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        clock_t start = clock();
        run();
        seconds[i] = (double)(clock() - start) / CLOCKS_PER_SEC;
    }
    return (double)result_count / 1e6 / bench_median(seconds, ROUNDS);
}

#ifndef _WIN32
/* A label is its number, and counters that are not in use are left out. */
static void write_words(FILE *file) {
    for (const pmctrace_result *r = results; r < results + result_count; r++) {
        uint64_t label = (uint64_t)(r->label - labels[0]) / sizeof *labels;
        uint64_t words[] = {
            r->start_ns, r->wall_ns, r->cpu_ns,    r->id,     r->parent_id,        r->tag,           r->items,
            label,       r->depth,   r->thread_id, r->status, r->context_switches, r->counter_count, r->has_cpu_time};
        fwrite(r->counters, sizeof *r->counters, r->counter_count, file);
        fwrite(words, sizeof words, 1, file);
    }
    bench_require(fflush(file) == 0, "room for a temporary file");
}

/* Runs a compressor from one file into another, and returns its speed, or 0 if it is not installed. */
static double run_peer(const char *program, const char *flag, FILE *from, FILE *to) {
    char *arguments[] = {(char *)program, (char *)flag, (char *)"-c", NULL};
    posix_spawn_file_actions_t actions;
    struct rusage usage;
    pid_t child;
    int status;
    lseek(fileno(from), 0, SEEK_SET);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(from), 0);
    posix_spawn_file_actions_adddup2(&actions, fileno(to), 1);
    int failed = posix_spawnp(&child, program, &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failed) return 0;
    bench_require(wait4(child, &status, 0, &usage) == child && status == 0, "its peers to run");
    return (double)result_count / ((double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e6 +
                                   (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec));
}

static void compare_with(const char *program, const char *level, double size_target, double writing, double reading) {
    FILE *words = tmpfile(), *packed = tmpfile(), *nowhere = fopen("/dev/null", "w");
    char name[32], what[64];
    bench_require(words && packed && nowhere, "temporary files");
    write_words(words);
    snprintf(name, sizeof name, "%s %s", program, level);
    snprintf(what, sizeof what, "%s, bytes a result", name);
    double packing = run_peer(program, level, words, packed), count = (double)result_count;
    if (packing > 0) {
        bench_row(what, "the capture", "B",
                  bench_exact((double)lseek(fileno(packed), 0, SEEK_END) / count, (double)size / count),
                  size_target > 0 ? BENCH_RATIO_AT_LEAST : BENCH_NO_TARGET, size_target);
        bench_row("capture: results written", name, "M/s", bench_exact(writing, packing), BENCH_NO_TARGET, 0);
        bench_row("capture: results read", name, "M/s", bench_exact(reading, run_peer(program, "-d", packed, nowhere)),
                  BENCH_NO_TARGET, 0);
    } else {
        bench_skip(what, "it is not installed");
    }
    fclose(words);
    fclose(packed);
    fclose(nowhere);
}
#endif

int main(int argc, char **argv) {
    load(argc == 2 ? argv[1] : NULL);
    double writing = speed_of(write_all), reading = speed_of(read_all);
    bench_row("capture: results written", NULL, "M/s", bench_exact(writing, 0), BENCH_FIGURE_AT_LEAST, 5);
    bench_row("capture: results read", NULL, "M/s", bench_exact(reading, 0), BENCH_FIGURE_AT_LEAST, 5);
    bench_row("summary: results added", NULL, "M/s", bench_exact(speed_of(summarize_all), 0), BENCH_NO_TARGET, 0);
#ifdef _WIN32
    bench_row("capture: bytes a result", NULL, "B", bench_exact((double)size / (double)result_count, 0),
              BENCH_NO_TARGET, 0);
#else
    compare_with("gzip", "-9", 1.5, writing, reading);
    compare_with("zstd", "-3", 0, writing, reading);
    compare_with("zstd", "-12", 0, writing, reading);
#endif
    return 0;
}
