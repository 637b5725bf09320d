#include "plot_jump.h"

static double distance(double a, double b) { return a > b ? a - b : b - a; }

/* A value of the process tells of the time since the one before. */
static int is_step_in(const plot *p, size_t i, period time) {
    const plot_value *to = &p->values.items[i];
    return to->time_ns >= time.from_ns && (p->is_process ? to[-1].time_ns : to->time_ns) < time.to_ns;
}

static int compare_steps(const void *left, const void *right) {
    return ORDER(*(const double *)left, *(const double *)right);
}

static double usual_step(const plot *p, period except) {
    double *steps = allocate(p->values.count, sizeof *steps);
    size_t count = 0;
    for (size_t i = 1; i < p->values.count; i++) {
        double step = distance(p->values.items[i].value, p->values.items[i - 1].value);
        if (marks_is_finite(step) && !is_step_in(p, i, except)) steps[count++] = step;
    }
    sort_items(steps, count, sizeof *steps, compare_steps);
    double usual = steps[count ? (count - 1) * 9 / 10 : 0];
    free(steps);
    return usual;
}

static int is_jump(double from, double to, double usual) {
    if (!marks_is_finite(from) || !marks_is_finite(to)) return marks_is_finite(from);
    return distance(from, to) > 4 * usual && distance(from, to) > distance(from, 0) / 50;
}

int plot_jump_find(const plot *p, period time, plot_jump *out) {
    double usual = usual_step(p, time);
    int is_found = 0;
    for (size_t i = 1; i < p->values.count; i++) {
        double from = p->values.items[i - 1].value, to = p->values.items[i].value;
        if (!is_step_in(p, i, time)) continue;
        if (is_found && distance(to, out->from) > distance(out->to, out->from)) out->to = to;
        if (is_found || !is_jump(from, to, usual)) continue;
        *out = (plot_jump){from, to};
        is_found = 1;
    }
    return is_found;
}
