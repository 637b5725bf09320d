#include "comparable.h"

/* The calls that a crashed run never made would otherwise pass unjudged. */
void comparable_require_whole(const input *in) {
    for (size_t f = 0; f < in->files.count; f++)
        if (in->files.items[f].is_incomplete)
            fail("--fail-over cannot judge %s, as it is incomplete or damaged; record it again, or compare without "
                 "--fail-over",
                 in->files.items[f].path);
}

static const char *path_with_fewest(const frames *f, const input *in) {
    size_t fewest = 0;
    for (size_t i = 1; i < f->files.count; i++)
        if (f->files.items[i].passing < f->files.items[fewest].passing) fewest = i;
    return in->files.items[fewest].path;
}

/* Per call, more jobs or a new label would be no change. */
void comparable_require_frames(const gathering *g, const input *in, const input *baseline) {
    static const char remedy[] = "mark frames with the same label on both sides (\"frame\", or that of --frame-label)";
    const input *sides[] = {baseline, in};
    uint64_t most = g->most_frames[g->most_frames[AFTER] > g->most_frames[BEFORE] ? AFTER : BEFORE];
    uint64_t fewest = shared_frames(g);
    if (g->has_frames || !most || (fewest && most < FEWEST_FRAMES)) return;
    if (fewest >= FEWEST_FRAMES)
        fail("--fail-over cannot compare the work per frame, as %s has no bracket labelled \"frame\" and the other "
             "side has; %s",
             sides[g->frames[AFTER].is_by_tag ? AFTER : BEFORE]->files.items[0].path, remedy);
    int side = g->fewest_frames[AFTER] == fewest ? AFTER : BEFORE;
    fail("--fail-over cannot compare the work per frame, as %s has %" PRIu64 " frames and another run %" PRIu64
         "; %s, and record at least %d%s",
         path_with_fewest(&g->frames[side], sides[side]), fewest, most, remedy, FEWEST_FRAMES,
         *in->filter->description ? " that pass the filter" : "");
}

/* Cycles or instructions stand for all the work, so with either of them the others are not missed. */
void comparable_require_counters(const gathering *g, const input *in, const input *baseline) {
    char *lacking = NULL;
    if (g->pairing_count == MEASURE_COUNTERS) return; /* with no counter in common, the gate has nothing to judge */
    for (uint32_t p = 0; p < g->pairing_count; p++)
        if (measure_is_named(g->pairings[p].name, "cycles") || measure_is_named(g->pairings[p].name, "instructions"))
            return;
    for (uint32_t i = 0; i < baseline->counter_count; i++) {
        const char *name = baseline->counter_names[i];
        if (measure_counts_work(name) && measure_named(in, name) == NOT_FOUND)
            append_text(&lacking, "%s%s", lacking ? ", " : "", name);
    }
    if (lacking)
        fail("--fail-over would judge the baseline's %s, which this run lacks; record both with the same counters on "
             "a machine that has them, or name what to judge with --fail-on",
             lacking);
}

/* Timing alone puts a few calls over the edge, so the excess must pass three standard deviations. */
static int has_outgrown(const subject *s, double threshold) {
    double kept = (double)s->calls[BEFORE], cut = (double)s->cut_calls[AFTER], all = cut + (double)s->calls[AFTER];
    if (!s->calls[BEFORE] || !s->cut_calls[AFTER]) return 0;
    double expected = all * (1 - kept / (kept + (double)s->cut_calls[BEFORE])), excess = cut - expected;
    return !s->calls[AFTER] || (excess > threshold * all && excess * excess > 9 * (cut + expected));
}

const subject *comparable_find_outgrown(const gathering *g, double threshold) {
    for (size_t i = 0; i < g->subjects.count; i++)
        if (has_outgrown(&g->subjects.items[i], threshold)) return &g->subjects.items[i];
    return NULL;
}
