#include "flat.h"

#include "recursion.h"

void flat_start(flat *out, pmctrace_summary *summary) {
    memset(out, 0, sizeof *out);
    out->summary = summary;
}

/* A bracket that is left open cuts the chain of parents, so the times must tell whether recursion could be missed. */
static void check_times(flat *f, const record *r) {
    const uint32_t key[] = {r->label, r->thread};
    uint32_t place = key_set_add(&f->places, key, sizeof key);
    flat_label *label = &f->labels.items[r->label];
    if (place >= f->latest_starts.count) RESIZE(f->latest_starts, (size_t)place + 1);
    uint64_t latest = f->latest_starts.items[place];
    f->latest_starts.items[place] = r->result.start_ns;
    if (latest <= r->result.start_ns || latest >= record_end_ns(r) || r->result.flags & PMCTRACE_SUSPENDED) return;
    label->holds_itself = 1;
    label->is_in_doubt |= (r->result.flags & PMCTRACE_OVERLAPS) != 0;
}

void flat_add(flat *f, const input *in, const record *r) {
    amounts added = recursion_add(&f->inside, in, r);
    if (r->refused_by || !record_has_times(r)) return;
    pmctrace_result alone = r->result;
    alone.parent_id = alone.depth = 0;
    pmctrace_summary_add(f->summary, &alone, 1);
    if (r->label >= f->labels.count) RESIZE(f->labels, (size_t)r->label + 1);
    amounts_add(&f->labels.items[r->label].total, &added);
    check_times(f, r);
}

static pmctrace_stats *stats_to_change(pmctrace_row *row, uint32_t measure) {
    return (pmctrace_stats *)measure_stats(row, measure);
}

void flat_correct(const flat *f, const input *in, pmctrace_row *rows, size_t count, const pmctrace_row *nested,
                  size_t nested_count) {
    uint32_t measures = MEASURE_COUNTERS + in->shared_counter_count;
    key_set numbers = {0};
    for (size_t i = 0; i < count; i++) key_set_add_text(&numbers, rows[i].label);
    for (size_t label = 0; label < f->labels.count; label++) {
        const flat_label *sum = &f->labels.items[label];
        int is_known = !sum->is_in_doubt && !(sum->holds_itself && in->has_never_ended);
        const char *text = in->labels.items[label].text;
        uint32_t i = key_set_find(&numbers, text, strlen(text));
        for (uint32_t m = 0; i < count && m < measures; m++) {
            pmctrace_stats *stats = stats_to_change(&rows[i], m);
            stats->total = is_known ? sum->total.values[m] : FLAT_UNKNOWN;
            stats->self = 0;
            stats->self_unknown = stats->count;
        }
    }
    for (const pmctrace_row *row = nested; row != nested + nested_count; row++) {
        uint32_t i = row->is_placeholder ? NOT_FOUND : key_set_find(&numbers, row->label, strlen(row->label));
        for (uint32_t m = 0; i < count && m < measures; m++) {
            pmctrace_stats *stats = stats_to_change(&rows[i], m);
            const pmctrace_stats *part = measure_stats(row, m);
            stats->self_unknown -= part->count - part->self_unknown;
            stats->self += part->self;
        }
    }
    key_set_free(&numbers);
}

void flat_free(flat *f) {
    pmctrace_summary_free(f->summary);
    pending_free(&f->inside);
    key_set_free(&f->places);
    free(f->latest_starts.items);
    free(f->labels.items);
}
