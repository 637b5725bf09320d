#include "why_work.h"

#include "../base/table.h"
#include "../base/text.h"

/* A fault costs from a quarter of a microsecond to several in a virtual machine. Rarer ones cannot explain a delay. */
enum { MOST_NS_PER_FAULT = 10000, LEAST_FAULTS = 16 };

typedef struct change {
    finding *out;
    const input *in;
    const zone_sum *now, *usual;
    uint64_t usual_ns, added_ns;
} change;

/* Whether a count grew enough to account for half of the added time, at its usual cost. */
static int explains(const change *c, uint64_t now, uint64_t usual) {
    if (now <= usual) return 0;
    return !usual || (double)c->usual_ns * (double)(now - usual) / (double)usual >= (double)c->added_ns / 2;
}

static int is_known(const change *c, uint32_t measure) {
    return measure != NOT_FOUND && !((c->now->self.too_low | c->usual->self.too_low) >> measure & 1);
}

static uint32_t find_counter(const change *c, const char *portable) {
    for (uint32_t m = MEASURE_COUNTERS; m < measure_count(c->in); m++)
        if (is_known(c, m) && measure_is_named(measure_name(c->in, m), portable)) return m;
    return NOT_FOUND;
}

static void append_count(char **text, uint64_t count) {
    if (count >= 1000000000) append_text(text, "%.2f billion", (double)count / 1e9);
    else if (count >= 1000000) append_text(text, "%.2f million", (double)count / 1e6);
    else append_text(text, "%" PRIu64, count);
}

static void append_counts(const change *c, const char *before, uint64_t now, const char *what, uint64_t usual) {
    char *name = text_for_terminal(what);
    append_text(&c->out->sentence, "%s", before);
    append_count(&c->out->sentence, now);
    append_text(&c->out->sentence, " %s, against ", name);
    append_count(&c->out->sentence, usual);
    append_text(&c->out->sentence, ".");
    free(name);
}

static void append_counter(const change *c, const char *before, uint32_t measure) {
    append_counts(c, before, c->now->self.values[measure], measure_name(c->in, measure),
                  c->usual->self.values[measure]);
}

/* The counter of page faults, if they can explain the added time; else NOT_FOUND. */
static uint32_t faults_to_blame(const change *c) {
    uint32_t m = find_counter(c, "page-faults");
    if (m == NOT_FOUND) m = find_counter(c, "minor-faults");
    if (m == NOT_FOUND) return NOT_FOUND;
    uint64_t now = c->now->self.values[m], usual = c->usual->self.values[m];
    return now >= usual + LEAST_FAULTS && now - usual >= c->added_ns / MOST_NS_PER_FAULT ? m : NOT_FOUND;
}

static int blame_count(const change *c, uint64_t now, const char *what, uint64_t usual) {
    if (!explains(c, now, usual)) return 0;
    c->out->cause = WHY_MORE_WORK;
    append_counts(c, " did more work: ", now, what, usual);
    return 1;
}

/* Cycles, slots and clocks only repeat that it took longer. */
static int may_be_cause(const char *counter) {
    return measure_counts_work(counter) && !measure_is_time(counter) && !strstr(counter, "cycles") &&
           !measure_is_named(counter, "cycles") && !measure_is_named(counter, "instructions") &&
           !strstr(counter, "-faults") && !measure_is_named(counter, "slots");
}

static void append_counter_that_moved(const change *c) {
    enum { LEAST_EVENTS = 100 };
    uint32_t best = NOT_FOUND;
    double best_ratio = 1.5;
    for (uint32_t m = MEASURE_COUNTERS; m < measure_count(c->in); m++) {
        double ratio = (double)c->now->self.values[m] / ((double)c->usual->self.values[m] + LEAST_EVENTS);
        if (!is_known(c, m) || !may_be_cause(measure_name(c->in, m)) || ratio < best_ratio) continue;
        best = m;
        best_ratio = ratio;
    }
    if (best != NOT_FOUND) append_counter(c, " It had ", best);
}

/* The library judges the mean call's self, as it would a row of the tree. */
static void append_verdict(const change *c) {
    const char *names[PMCTRACE_MAX_COUNTERS] = {0};
    pmctrace_result mean = {.id = 1, .label = "", .status = PMCTRACE_OK};
    pmctrace_row row;
    for (uint32_t i = 0; i < c->in->counter_count; i++) {
        if (c->now->self.too_low >> (MEASURE_COUNTERS + i) & 1) continue;
        names[mean.counter_count] = c->in->counter_names[i];
        mean.counters[mean.counter_count++] = c->now->self.values[MEASURE_COUNTERS + i] / c->now->calls;
    }
    pmctrace_summary *summary = pmctrace_summary_create_with(names, mean.counter_count, 0);
    if (!summary) out_of_memory();
    pmctrace_summary_add(summary, &mean, 1);
    if (pmctrace_summary_rows(summary, &row, 1) && row.verdict) append_text(&c->out->sentence, " %s", row.verdict);
    pmctrace_summary_free(summary);
}

static void describe_overhang(const change *c, int is_on_cpu) {
    char **text = &c->out->sentence;
    append_text(text, is_on_cpu ? " ran during the frame." : " was open during the frame.");
    if (c->now->before_ns) {
        append_text(text, " It began ");
        table_append_time(text, (double)c->now->before_ns);
        append_text(text, " before it%s", c->now->after_ns ? "," : ".");
    }
    if (c->now->after_ns) {
        append_text(text, c->now->before_ns ? " and went on for " : " It went on for ");
        table_append_time(text, (double)c->now->after_ns);
        append_text(text, " after it.");
    }
}

/* A zone that reaches a little out of the frame is still judged by its calls. */
static int is_cut_by_frame(const zone_sum *sum) {
    return sum->before_ns + sum->after_ns > 0 &&
           (sum->calls <= 2 || sum->longest_ns > sum->self.values[MEASURE_WALL] / 2);
}

uint32_t why_work_find_items(const frame_pair *p, uint32_t sum, uint64_t added_ns) {
    const zone_sum *sums = p->now->sums.items;
    const change c = {NULL, p->waits->in, &sums[sum], finding_usual(p, &sums[sum]), 0, added_ns};
    if (faults_to_blame(&c) != NOT_FOUND) return NOT_FOUND;
    for (size_t steps = 0; sum != NOT_FOUND && steps < PMCTRACE_MAX_OPEN; steps++, sum = sums[sum].parent) {
        uint64_t usual = finding_usual(p, &sums[sum])->items;
        if (usual && sums[sum].items > usual && !is_cut_by_frame(&sums[sum])) return sum;
    }
    return NOT_FOUND;
}

int why_work_items_explain(const frame_pair *p, const zone_sum *now, uint64_t usual_ns, uint64_t added_ns) {
    const change c = {NULL, p->waits->in, now, finding_usual(p, now), usual_ns, added_ns};
    return explains(&c, now->items, c.usual->items);
}

void why_work_describe_items(finding *out, const frame_pair *p, const zone_sum *now) {
    const change c = {out, p->waits->in, now, finding_usual(p, now), 0, 0};
    blame_count(&c, now->items, "items", c.usual->items);
}

void why_work_describe(finding *out, const frame_pair *p, const zone_sum *now, uint64_t usual_ns, int is_on_cpu) {
    const zone_sum *usual = finding_usual(p, now);
    const change c = {out, p->waits->in, now, usual, usual_ns, out->added_ns};
    uint32_t instructions = find_counter(&c, "instructions"), faults = faults_to_blame(&c);
    out->cause = WHY_LONGER;
    if (is_cut_by_frame(now) && !(now->is_own && is_cut_by_frame(usual))) {
        describe_overhang(&c, is_on_cpu);
        return;
    }
    if (faults != NOT_FOUND) {
        out->cause = WHY_SLOWER_WORK;
        append_counts(&c, " had ", now->self.values[faults], "page faults", usual->self.values[faults]);
        return;
    }
    if (!usual->calls) {
        out->cause = WHY_MORE_WORK;
        append_text(&out->sentence, " ran in this frame, and not in the median one.");
        return;
    }
    if (blame_count(&c, now->calls, "calls", usual->calls)) return;
    if (instructions != NOT_FOUND) {
        if (blame_count(&c, now->self.values[instructions], measure_name(c.in, instructions),
                        usual->self.values[instructions]))
            return;
        if (is_on_cpu) out->cause = WHY_SLOWER_WORK;
        append_counter(&c, is_on_cpu ? " ran slower: " : " took longer, for ", instructions);
    } else {
        append_text(&out->sentence, is_on_cpu ? " ran longer on the CPU." : " took longer.");
    }
    append_counter_that_moved(&c);
    append_verdict(&c);
}
