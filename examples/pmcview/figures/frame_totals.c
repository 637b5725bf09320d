#include "frame_totals.h"

uint32_t frame_totals_counted_twice(frames *f, const frame *in_frame, const result *r) {
    uint32_t flags = r->record->result.flags, measures = 0;
    if (flags & PMCTRACE_SUSPENDED) { /* its wall time runs on while the thread does other work */
        f->uncertain |= BY_SUSPENSION;
        measures = 1u << MEASURE_WALL;
    }
    if (flags & PMCTRACE_OVERLAPS) {
        f->uncertain |= BY_OVERLAP;
        measures = EVERY_MEASURE;
    }
    if (r->is_orphan && in_frame->lacking & LACKS_BY_LOSS) {
        f->uncertain |= BY_LOST_PARENT;
        measures = EVERY_MEASURE;
    }
    return measures;
}

static void add_result(results *t, const result *r) {
    if (r->record->refused_by || !record_is_bracket(r->record)) return;
    amounts part = r->sums.own;
    if (r->is_split) memcpy(part.values, r->sums.rest.values, sizeof part.values);
    for (uint32_t m = 0; m < MAX_MEASURES; m++)
        if (!(r->outermost >> m & 1)) part.values[m] = 0;
    if (r->frame == NOT_FOUND) {
        for (uint32_t m = 0; m < MAX_MEASURES && !r->is_container; m++) t->frames->outside[m] += part.values[m];
        return;
    }
    frame *in_frame = &t->frames->files.items[r->file].all.items[r->frame];
    if (in_frame->place == NOT_FOUND) return;
    uint32_t added = r->outermost & ~part.too_low;
    part.too_low &= r->outermost;
    if (part.too_low && r->record->result.status != PMCTRACE_OK)
        in_frame->lacking |= record_is_still_open(r->record) ? LACKS_BY_END : LACKS_BY_NOT_OK;
    part.too_high = added ? frame_totals_counted_twice(t->frames, in_frame, r) & added : 0;
    amounts_add(&in_frame->total, &part);
}

void frame_totals_add_up(results *t) {
    const result *r;
    for (results_rewind(t); (r = results_next(t)) != NULL;) add_result(t, r);
}
