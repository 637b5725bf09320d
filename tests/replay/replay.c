/* replay FILE: what a file of "doctor --dump" says of our assumptions, and whether the library still makes of its events
   the results that it made on that machine. Exits with 0 if so, 1 if not, and 2 for a bad file. */
#include "../../examples/doctor/assumptions.h"
#include "feed.h"
#include "reader.h"

#include <stdlib.h>
#include <string.h>

enum { ORIGIN_ERROR_NS = 20000, ROUNDING_NS = 2 };

static unsigned long compared, mismatches;

static double to_ns(const dumped_session *session, uint64_t ticks) {
    return (double)ticks * 1e9 / (double)session->log.ticks_per_second;
}

static int is_near(double replayed, uint64_t live, double error) {
    return replayed - error <= (double)live && (double)live <= replayed + error;
}

static void expect(int held, const live_result *live, const char *problem, const char *name) {
    if (held || mismatches++ >= 10) return;
    printf("The result of thread %u at %llu ns %s%s.\n", (unsigned)live->thread_id, (unsigned long long)live->start_ns,
           problem, name);
}

/* The doctor's brackets on one thread begin a good deal further apart than the origin's error. */
static const replayed_result *find(const dumped_session *session, const live_result *live, const replayed_result *all,
                                   size_t count) {
    for (size_t i = 0; i < count; i++)
        if (all[i].thread_id == live->thread_id &&
            is_near(to_ns(session, all[i].start - session->origin), live->start_ns, ORIGIN_ERROR_NS))
            return &all[i];
    return NULL;
}

/* A result has its counters in the order asked for, and a session in the order that fits the CPU. So a counter has to
   equal one same column in every result. Bit c of ruled_out is set once column c has differed from it. */
static int counter_agrees(const dumped_session *session, const live_result *live, uint32_t index,
                          const replayed_result *replayed, uint32_t *ruled_out) {
    const char *name = live->counter_names[index];
    uint64_t value = live->counters[index];
    if (strcmp(name, "task-clock") == 0) return is_near(to_ns(session, replayed->cpu), value, ROUNDING_NS);
    if (strcmp(name, "context-switches") == 0) return value == replayed->switches;
    if (strcmp(name, "cpu-migrations") == 0) return value == replayed->migrations;
    if (strcmp(name, "slots") == 0 || strstr(name, "topdown-")) return 1; /* worked out later, from several columns */
    for (uint32_t column = 0; column < session->log.counter_count; column++)
        if (replayed->counts[column] != value) *ruled_out |= 1u << column;
    return *ruled_out != (1u << session->log.counter_count) - 1;
}

/* Returns how many of the machine's OK results were OK here too. */
static unsigned long compare(const dumped_session *session, uint32_t late_cpu, int must_find_all) {
    size_t count;
    const replayed_result *all =
        feed_events(&session->log, !strstr(session->machine, "no switch count"), late_cpu, &count);
    uint32_t ruled_out[PMCTRACE_MAX_COUNTERS] = {0};
    unsigned long found = 0;
    for (size_t i = 0; i < session->result_count; i++) {
        const live_result *live = &session->results[i];
        const replayed_result *replayed = live->is_ok ? find(session, live, all, count) : NULL;
        expect(replayed || !live->is_ok || !must_find_all, live, "is not OK when replayed", "");
        if (!replayed) continue;
        found++;
        expect(is_near(to_ns(session, replayed->wall), live->wall_ns, ROUNDING_NS), live, "differs in ", "wall time");
        expect(is_near(to_ns(session, replayed->cpu), live->cpu_ns, ROUNDING_NS), live, "differs in ", "CPU time");
        expect(replayed->switches == live->switches, live, "differs in ", "switches");
        for (uint32_t c = 0; c < live->counter_count; c++)
            expect(counter_agrees(session, live, c, replayed, &ruled_out[c]), live, "differs in ",
                   live->counter_names[c]);
    }
    return found;
}

static void replay_session(const dumped_session *session) {
    const event_log *log = &session->log;
    printf("%s: %llu events\n", session->machine, (unsigned long long)log->count);
    judge_events(stdout, log);
    int is_whole = !log->losses && !log->is_cut;
    compared += compare(session, NO_CPU, is_whole);

    /* However late a CPU's buffers come, proof may lose a result but never change one. */
    unsigned long survivors = 0;
    uint32_t cpus = is_whole ? count_cpus(log) : 0;
    for (uint32_t cpu = 0; cpu < cpus; cpu++) survivors += compare(session, cpu, 0);
    if (cpus)
        printf("With each of %u CPUs last in turn, %lu results were OK, and were compared.\n", (unsigned)cpus,
               survivors);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "Usage: replay FILE\n");
        return 2;
    }
    read_dump(argv[1], replay_session);
    if (mismatches) printf("The replay differs from the machine in %lu places.\n", mismatches);
    else if (compared) printf("%lu results are as the machine gave them.\n", compared);
    else printf("There is nothing to compare: no result in the file is OK. Make it from an elevated prompt.\n");
    return mismatches || !compared;
}
