#include "flat.h"

/* A bracket that is never ended cuts the chain of parents, so the times must tell whether recursion could be missed. */
static void check_times(flat *f, const record *r) {
    const uint32_t key[] = {r->label, r->thread};
    uint32_t place = key_set_add(&f->places, key, sizeof key);
    flat_label *label = &f->labels.items[r->label];
    if (place >= f->latest_starts.count) RESIZE(f->latest_starts, (size_t)place + 1);
    uint64_t latest = f->latest_starts.items[place];
    f->latest_starts.items[place] = r->result.start_ns;
    if (latest <= r->result.start_ns || latest >= record_end_ns(r) || r->result.flags & PMCTRACE_SUSPENDED) return;
    label->holds_itself = 1;
    label->is_uncertain |= (r->result.flags & PMCTRACE_OVERLAPS) != 0;
}

void flat_add(flat *f, pmctrace_summary *summary, const input *in, const record *r) {
    nested sums;
    nesting_add(&f->nesting, in, r, &sums);
    if (r->refused_by) return;
    pmctrace_result alone = r->result;
    alone.parent_id = alone.depth = 0;
    pmctrace_summary_add(summary, &alone, 1);
    if (r->label >= f->labels.count) RESIZE(f->labels, (size_t)r->label + 1);
    if (record_has_times(r)) check_times(f, r);
    if (!record_counts(r)) return;
    flat_label *label = &f->labels.items[r->label];
    sums.self.too_low &= ~sums.own.too_low; /* a call that lacks a measure is in none of that measure's figures */
    amounts_add(&label->total, &sums.for_label);
    amounts_add(&label->self, &sums.self);
    f->has_recursion |= sums.for_label.values[MEASURE_WALL] != sums.own.values[MEASURE_WALL];
    label->inside += sums.brackets_for_label - 1;
}

void flat_correct(const flat_label *sums, const input *in, pmctrace_row *row) {
    int is_known = !sums->is_uncertain && !(sums->holds_itself && in->has_never_ended);
    for (uint32_t m = 0; m < MEASURE_COUNTERS + in->shared_counter_count; m++) {
        pmctrace_stats *stats = (pmctrace_stats *)measure_stats(row, m);
        stats->total = is_known ? sums->total.values[m] : FLAT_UNKNOWN;
        stats->self = sums->self.values[m];
        stats->self_unknown = sums->self.too_low >> m & 1;
    }
}

void flat_free(flat *f) {
    nesting_clear(&f->nesting);
    key_set_free(&f->places);
    free(f->latest_starts.items);
    free(f->labels.items);
}
