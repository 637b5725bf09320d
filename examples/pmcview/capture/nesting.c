#include "nesting.h"

typedef struct label_sum {
    uint32_t label;
    amounts sum;
    uint64_t brackets;
} label_sum;

typedef struct children { /* what has come so far from inside one bracket */
    amounts direct;       /* too_low: the bracket's self is not known */
    amounts passing;      /* the outermost results that pass the filter */
    uint64_t count;
    ARRAY(label_sum) by_label; /* only labels that may recur */
} children;

static void free_children(children *c) {
    if (c) free(c->by_label.items);
    free(c);
}

static void add_to_label(children *c, const label_sum *more) {
    for (size_t i = c->by_label.count; i--;) {
        label_sum *same = &c->by_label.items[i];
        if (same->label != more->label) continue;
        amounts_add(&same->sum, &more->sum);
        same->brackets += more->brackets;
        return;
    }
    *PUSH(c->by_label) = *more;
}

/* A label that has only been seen at one depth is never inside itself. */
static int may_recur(const input *in, uint32_t label) {
    uint64_t depths = in->labels.items[label].depths;
    return !in->is_read || (depths & (depths - 1));
}

static void raise_to(uint64_t *time_ns, uint64_t at_least_ns) {
    if (*time_ns < at_least_ns) *time_ns = at_least_ns;
}

static void note_loss(nesting *n, const record *r, uint64_t time_ns) {
    time_ns += time_ns != UINT64_MAX;
    raise_to(r->result.thread_id ? &n->lost_on_thread_ns.items[r->thread] : &n->lost_on_every_thread_ns, time_ns);
    raise_to(&n->lost_on_any_thread_ns, time_ns);
}

/* A gap with no times, which format 1 has, lasted at most until the next bracket ended. */
static void track_losses(nesting *n, const record *r) {
    if (r->thread >= n->lost_on_thread_ns.count) RESIZE(n->lost_on_thread_ns, (size_t)r->thread + 1);
    if (r->result.status == PMCTRACE_EXPIRED && !record_end_ns(r)) n->follows_untimed_gap = 1;
    else if (r->result.status == PMCTRACE_EXPIRED) note_loss(n, r, record_end_ns(r));
    if (!record_is_bracket(r)) return;
    if (!record_has_times(r)) note_loss(n, r, r->result.start_ns);
    if (n->follows_untimed_gap) note_loss(n, r, record_end_ns(r));
    n->follows_untimed_gap = 0;
}

/* A bracket on a fiber may have had children on any thread. */
static int may_have_lost_children(const nesting *n, const record *r) {
    uint64_t start_ns = r->result.start_ns;
    if (r->result.flags & PMCTRACE_SUSPENDED) return start_ns < n->lost_on_any_thread_ns;
    return start_ns < n->lost_on_every_thread_ns || start_ns < n->lost_on_thread_ns.items[r->thread];
}

static void subtract_children(const nesting *n, const record *r, const children *inner, nested *out) {
    out->self = out->own;
    amounts_subtract(&out->self, &inner->direct);
    out->self.too_low |= inner->direct.too_low;
    if (r->result.flags & (PMCTRACE_OVERLAPS | PMCTRACE_LOST_CHILD) || may_have_lost_children(n, r))
        out->self.too_low = EVERY_MEASURE;
    if (!record_counts(r)) return;

    out->rest = out->for_label = out->own;
    amounts_subtract(&out->rest, &inner->passing);
    out->brackets_for_label = 1 + inner->count;
    for (size_t i = 0; i < inner->by_label.count; i++) {
        const label_sum *same = &inner->by_label.items[i];
        if (same->label != r->label) continue;
        amounts_subtract(&out->for_label, &same->sum);
        out->brackets_for_label -= same->brackets;
    }
}

static void add_to_parent(children *outer, const input *in, const record *r, const children *inner,
                          const nested *sums) {
    amounts_add(&outer->direct, &sums->own);
    /* --label only picks rows. Any other filter hides the child from the tree, and the two must agree. */
    if (r->result.flags & PMCTRACE_OVERLAPS || r->refused_by & ~(input_scope)INPUT_ANY_LABEL)
        outer->direct.too_low = EVERY_MEASURE;
    amounts_add(&outer->passing, &inner->passing);
    amounts_add(&outer->passing, &sums->rest);
    outer->count += 1 + inner->count;
    for (size_t i = 0; i < inner->by_label.count; i++) add_to_label(outer, &inner->by_label.items[i]);
    if (record_counts(r) && may_recur(in, r->label))
        add_to_label(outer, &(label_sum){r->label, sums->for_label, sums->brackets_for_label});
}

void nesting_add(nesting *n, const input *in, const record *r, nested *out) {
    static const children none = {0};
    uint32_t file = in->threads.items[r->thread].file;
    if (file != n->file) nesting_clear(n); /* each file has its own ids and its own clock */
    n->file = file;
    memset(out, 0, sizeof *out);
    out->own = amounts_of(in, r);
    out->self.too_low = EVERY_MEASURE;
    track_losses(n, r);
    if (!record_is_bracket(r)) return;

    children *taken = id_map_take(&n->parents, r->result.id).pointer;
    const children *inner = taken ? taken : &none;
    subtract_children(n, r, inner, out);
    if (record_has_parent(r)) {
        id_value *outer = id_map_get(&n->parents, r->result.parent_id);
        if (!outer->pointer) outer->pointer = allocate(1, sizeof(children));
        add_to_parent(outer->pointer, in, r, inner, out);
    }
    free_children(taken);
}

void nesting_clear(nesting *n) {
    for (size_t i = 0; i < n->parents.capacity; i++) free_children(n->parents.entries[i].value.pointer);
    id_map_clear(&n->parents);
    free(n->lost_on_thread_ns.items);
    memset(n, 0, sizeof *n);
}
