#include "comparable.h"

static const input_file *file_of_run(const gathering *g, uint32_t run) {
    uint32_t baselines = g->store.baseline_count;
    return run < baselines ? &g->inputs[BEFORE]->files.items[run] : &g->inputs[AFTER]->files.items[run - baselines];
}

static char *check_whole(const gathering *g) {
    for (uint32_t run = 0; run < g->store.run_count; run++)
        if (file_of_run(g, run)->is_incomplete)
            return format_text("%s is incomplete or damaged, so some of its work is unknown. Record it again.",
                               file_of_run(g, run)->path);
    for (uint32_t run = 0; run < g->store.run_count; run++)
        if (file_of_run(g, run)->marks.lost[MARK_FRAME])
            return format_text("%s lacks some frame marks, so its frames cannot be paired. Record it again.",
                               file_of_run(g, run)->path);
    if (!g->missing[BEFORE] && !g->missing[AFTER]) return NULL;
    return format_text("%" PRIu64 " results of this run and %" PRIu64 " of the baseline are missing or not OK, and a "
                       "change could hide among them. Fix the causes that are listed, and record again.",
                       g->missing[AFTER], g->missing[BEFORE]);
}

/* Per call, more jobs or a new label would be no change. */
static char *check_frames(const gathering *g) {
    static const char remedy[] = "Mark frames with the same label on both sides (\"frame\", or that of --frame-label)";
    uint32_t run = 0;
    if (g->has_frames || !g->most_frames || (g->paired_frames && g->most_frames < FEWEST_FRAMES)) return NULL;
    if (g->paired_frames >= FEWEST_FRAMES)
        return format_text("%s has no bracket labelled \"frame\", and the other side has. %s.",
                           g->inputs[g->frames[AFTER].is_by_tag ? AFTER : BEFORE]->files.items[0].path, remedy);
    while (g->frame_counts[run] != g->paired_frames) run++;
    return format_text("%s has %" PRIu64 " frames, and another run has %" PRIu64 ". %s, and record at least %d%s.",
                       file_of_run(g, run)->path, g->paired_frames, g->most_frames, remedy, FEWEST_FRAMES,
                       *g->inputs[AFTER]->filter->description ? " that pass the filter" : "");
}

/* Cycles or instructions stand for all the work, so with either of them the other counters are not missed. */
static char *check_counters(const gathering *g, uint32_t judged) {
    const input *baseline = g->inputs[BEFORE];
    uint32_t shared = 0;
    if (!judged)
        return copy_text("the runs share no counter. Record them with the same counters, or add --fail-on wall.");
    for (uint32_t m = 0; m < g->store.measure_count; m++) {
        const char *name = g->measures[m].name;
        if (measure_is_named(name, "cycles") || measure_is_named(name, "instructions")) return NULL;
        shared |= 1u << g->measures[m].index[BEFORE];
    }
    for (uint32_t m = MEASURE_COUNTERS; m < measure_count(baseline); m++)
        if (!(shared >> m & 1) && measure_counts_work(measure_name(baseline, m)))
            return format_text("the baseline has %s, but not every file does. Record them all with the same "
                               "counters, or name what to judge with --fail-on.",
                               measure_name(baseline, m));
    return NULL;
}

char *comparable_why_not(const gathering *g, uint32_t judged, int measures_are_named) {
    char *reason = check_whole(g);
    if (!reason) reason = check_frames(g);
    if (!reason && !measures_are_named) reason = check_counters(g, judged);
    return reason;
}

/* The library describes a machine as "SYSTEM, MODEL, N CPUs, METHOD". Any other description is taken whole. */
static const char *cpu_model(const char *description, size_t *length) {
    const char *model = strstr(description, ", "), *end = model ? strstr(model, " CPUs") : NULL;
    *length = strlen(description);
    if (!end) return description;
    while (*end != ',') end--;
    *length = (size_t)(end - model);
    return model;
}

const input_file *comparable_find_other_cpu(const gathering *g) {
    size_t length, other_length;
    const char *model = cpu_model(g->inputs[AFTER]->files.items[0].description, &length);
    for (uint32_t run = 0; run < g->store.run_count; run++) {
        const char *other = cpu_model(file_of_run(g, run)->description, &other_length);
        if (length != other_length || memcmp(model, other, length)) return file_of_run(g, run);
    }
    return NULL;
}

/* A gate that compared nothing would pass for ever. */
static char *check_measure(const comparison *c, const gathering *g, uint32_t measure) {
    const char *name = g->measures[measure].name;
    const input_file *other = comparable_find_other_cpu(g);
    if (other && !g->measures[measure].kind->is_steady)
        return format_text("%s was recorded on another CPU, so a change in %s says nothing about the code. Record "
                           "both sides on one machine, or judge only instructions, branches or page faults "
                           "with --fail-on.",
                           other->path, name);
    for (size_t i = 0; i < c->rows.count; i++) {
        const comparison_row *row = &c->rows.items[i];
        if (g->has_frames ? row->is_whole && row->measure_index == measure
                          : row->is_judged && row->verdict <= VERDICT_WORSE)
            return NULL;
    }
    if (g->has_frames)
        return format_text("%s is not known for every result. Judge another measure with --fail-on.", name);
    return format_text("no label has enough OK calls with %s on both sides. Check that the baseline is of the same "
                       "program, or record longer runs.",
                       name);
}

/* Timing alone puts a few calls over the edge, so the excess must pass three standard deviations. */
static int has_outgrown_during(const subject *s) {
    if (!s->calls[BEFORE]) return 0;
    double cut = (double)s->cut_calls[AFTER], cut_before = (double)s->cut_calls[BEFORE];
    double expected = (cut + (double)s->calls[AFTER]) * cut_before / (cut_before + (double)s->calls[BEFORE]);
    return cut > expected && (!s->calls[AFTER] || (cut - expected) * (cut - expected) > 9 * (cut + expected));
}

static char *check_during(const gathering *g) {
    for (size_t i = 0; i < g->subjects.count; i++) {
        const subject *s = &g->subjects.items[i];
        if (has_outgrown_during(s))
            return format_text("%" PRIu64 " calls of \"%s\" lie only partly in the time of --during, against %" PRIu64
                               " in the baseline, and their work is left out. Compare without --during, or during a "
                               "label that holds them.",
                               s->cut_calls[AFTER], input_label_name(s->label), s->cut_calls[BEFORE]);
    }
    return NULL;
}

char *comparable_why_not_fully(const comparison *c, const gathering *g, uint32_t judged) {
    char *reason = check_during(g);
    for (uint32_t m = 0; m < g->store.measure_count && !reason; m++)
        if (judged >> m & 1) reason = check_measure(c, g, m);
    return reason;
}
