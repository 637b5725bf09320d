#include "shares.h"
#include "workloads.h"

#include <stdio.h>
#include <string.h>

enum { TRIES = 3, ROUNDS = 500000, STEPS = 200000, TIMEOUT_MS = 10000 };

static void run_tight_loop(void) { run_easy_instructions(ROUNDS); }
static void run_chase(void) { chase_pointers(STEPS); }
static void lay_long_chain(void) { lay_chain(64 << 20); } /* more than any second-level cache */
static void lay_short_chain(void) { lay_chain(4 << 10); }

/* The bounds are wide, since they have to hold on every CPU, and beside a busy thread on the same core. */
static const struct known_share {
    const char *work;
    void (*prepare)(void), (*run)(void);
    const char *counter; /* the share's part */
    unsigned least_percent, most_percent;
} known_shares[] = {
    {"tight loop", NULL, run_tight_loop, "topdown-retiring", 40, 100},
    {"tight loop", NULL, run_tight_loop, "topdown-bad-spec", 0, 10},
    {"random branching", choose_at_random, run_branches, "topdown-bad-spec", 15, 100},
    {"pointer chase", lay_long_chain, run_chase, "topdown-be-bound", 50, 100},
    {"pointer chase", NULL, run_chase, "topdown-retiring", 0, 10},
    {"chase in the cache", lay_short_chain, run_chase, "loads-missed-L1", 0, 5},
    {"pointer chase", lay_long_chain, run_chase, "loads-missed-L1", 70, 100},
    {"pointer chase", NULL, run_chase, "loads-missed-L2", 50, 100},
};

static char failure[1024];

/* Which of the tracer's shares has that counter as its part; -1 if none has. */
static int find_share(const pmctrace *tracer, const char *counter, pmctrace_share *found) {
    const char *names[PMCTRACE_MAX_COUNTERS];
    pmctrace_share shares[PMCTRACE_MAX_SHARES];
    uint32_t count = 0;
    while (count < PMCTRACE_MAX_COUNTERS && (names[count] = pmctrace_counter_name(tracer, count)) != NULL) count++;
    for (size_t i = pmctrace_list_shares(names, count, shares); i-- > 0;) {
        *found = shares[i];
        if (strcmp(names[found->part], counter) == 0) return (int)i;
    }
    return -1;
}

/* Through a summary, so that it is the share that a user is shown. Negative if there is none, as `last` may explain. */
static double measure_share(pmctrace *tracer, const struct known_share *known, int index, pmctrace_result *last) {
    pmctrace_summary *summary = pmctrace_summary_create(tracer);
    pmctrace_ticket tickets[TRIES];
    for (int i = 0; i < TRIES; i++) {
        pmctrace_bracket bracket = pmctrace_begin(tracer, known->work);
        known->run();
        tickets[i] = pmctrace_end(tracer, bracket);
    }
    for (int i = 0; i < TRIES; i++)
        if (pmctrace_wait(tracer, tickets[i], TIMEOUT_MS, last) == PMCTRACE_OK) pmctrace_summary_add(summary, last, 1);
    pmctrace_row row;
    double share = pmctrace_summary_rows(summary, &row, 1) ? row.shares[index] : -1;
    pmctrace_summary_free(summary);
    return share;
}

/* Returns whether there was a share to judge. */
static int check_share(pmctrace *tracer, const struct known_share *known, int cpu) {
    pmctrace_share share;
    pmctrace_result last;
    int index = find_share(tracer, known->counter, &share);
    if (index < 0) return 0;
    if (known->prepare) known->prepare();
    double percent = 100 * measure_share(tracer, known, index, &last);
    if (percent < 0) {
        char why[512];
        pmctrace_explain(&last, why, sizeof why);
        printf("  skip  %-21s on CPU %-3d %s\n", known->work, cpu,
               why[0] ? why : "Too little was counted for a share.");
        return 0;
    }
    int held = known->least_percent <= percent && percent <= known->most_percent;
    printf("  %-5s %-21s on CPU %-3d %-16s %5.1f%%, expected %u to %u\n", held ? "ok" : "FAIL", known->work, cpu,
           share.name, percent, known->least_percent, known->most_percent);
    if (!held && !failure[0])
        snprintf(
            failure, sizeof failure,
            "The %s gave %.1f%% for %s, where %u to %u is right, so do not trust that set's shares here. Close busy "
            "programs and run this again. If it still fails, an event may be wrong for this CPU: please report "
            "it, with all of this output.",
            known->work, percent, share.name, known->least_percent, known->most_percent);
    return 1;
}

static int check_on_cpu(pmctrace *tracer, int cpu) {
    int judged = 0;
    if (!move_to_cpu(cpu)) return 0;
    for (size_t i = 0; i < sizeof known_shares / sizeof *known_shares; i++)
        judged += check_share(tracer, &known_shares[i], cpu);
    return judged;
}

/* A hybrid CPU has other events on its last core than on its first, and may count on only one of them. */
const char *check_shares(pmctrace *tracer) {
    int cpus[MAX_CPUS], count = list_cpus(cpus), judged = 0;
    failure[0] = '\0';
    if (count > 0) judged += check_on_cpu(tracer, cpus[0]);
    if (count > 1) judged += check_on_cpu(tracer, cpus[count - 1]);
    allow_all_cpus();
    lay_chain(0);
    if (!judged) return "The set started, but gave no share to check. Please report it, with all of this output.";
    return failure[0] ? failure : NULL;
}
