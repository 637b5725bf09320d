#include "noise.h"

/* Neighbouring frames are alike, so the standard error comes from a few long stretches, which are nearly independent.
   A rise in fewer than half of them cannot reach 5 standard errors, however tall it is: spikes and bursts never do. */
enum { STRETCHES = 24 };
#define STANDARD_ERRORS 5.0

static const steadiness of_instructions = {0.005, 0.005, 0.005, .is_steady = 1};
static const steadiness of_page_faults = {0.005, 0.005, 0.005, .is_steady = 1, .comes_in_bursts = 1};
static const steadiness of_other_events = {0.10, 0.02, 0.50, .is_steady = 0};
const steadiness steadiness_of_time = {0.50, 0.20, 2.0, .is_steady = 0};

const steadiness *steadiness_of(const char *measure) {
    if (measure_is_time(measure)) return &steadiness_of_time;
    if (measure_is_named(measure, "instructions") || measure_is_named(measure, "branches")) return &of_instructions;
    if (measure_is_named(measure, "page-faults") || measure_is_named(measure, "minor-faults")) return &of_page_faults;
    return &of_other_events;
}

/* Newton's method, because sqrt would need -lm on the compile line. */
static double square_root(double x) {
    double root = larger(x, 1), next;
    if (x <= 0) return 0;
    while ((next = (root + x / root) / 2) < root) root = next;
    return root;
}

/* The sides are subtracted stretch by stretch, so a load that varies in the same way in each run cancels out. */
static double error_between_stretches(const pairs *p) {
    size_t count = p->count < STRETCHES ? p->count : STRETCHES;
    double squares = 0;
    if (count < 2) return 0;
    for (size_t i = 0; i < count; i++) {
        size_t first = i * p->count / count, end = (i + 1) * p->count / count;
        double sum = 0;
        for (size_t j = first; j < end; j++) sum += p->stretches[AFTER][j] - p->stretches[BEFORE][j];
        double deviation = sum / (double)(end - first) - (p->mean[AFTER] - p->mean[BEFORE]);
        squares += deviation * deviation;
    }
    return square_root(squares / (double)(count * (count - 1)));
}

static double error_between_runs(const pairs *p) {
    double before = p->runs[BEFORE], after = p->runs[AFTER];
    if (before + after <= 2) return 0;
    return square_root(p->run_spread / (before + after - 2) * (1 / before + 1 / after));
}

noise noise_estimate(const pairs *p, const steadiness *kind) {
    noise n;
    int has_several_files = p->runs[BEFORE] + p->runs[AFTER] >= SEVERAL_FILES;
    n.is_repeated = p->runs[BEFORE] >= SEVERAL_RUNS && p->runs[AFTER] >= SEVERAL_RUNS;
    double share = has_several_files ? kind->floor_of_several : kind->floor;
    n.floor = larger(p->mean[BEFORE] * share, STRAY_EVENTS / (double)p->units) + p->cut_off;
    n.measured = n.between_runs = STANDARD_ERRORS * error_between_runs(p);
    /* When several runs on each side agree, even a change in one frame is no accident. */
    if (!n.is_repeated) n.measured = larger(n.measured, STANDARD_ERRORS * error_between_stretches(p));
    int is_known = kind->is_steady || p->units >= FEWEST_UNITS || has_several_files;
    n.total = is_known ? larger(n.floor, n.measured) : -1;
    return n;
}
