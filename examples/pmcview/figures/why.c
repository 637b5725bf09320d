#include "why.h"

#include "../base/table.h"
#include "../base/text.h"
#include "why_waits.h"
#include "why_work.h"

enum { MOST_OWN = 5, MOST_MEANWHILE = 3 };

typedef struct times { /* a zone's self time, divided up */
    uint64_t running_ns, blocked_ns, preempted_ns, unexplained_ns;
} times;

typedef struct candidate {
    why_cause cause; /* for time on the CPU, WHY_MORE_WORK if items explain it, and else WHY_LONGER for now */
    uint64_t added_ns;
    const zone_sum *sum; /* NULL for the preemption of the frame's thread, in all of its zones */
    int is_own;
} candidate;

typedef ARRAY(candidate) candidate_list;

typedef struct timed_frame {
    frame_choice choice;
    uint64_t length_ns;
} timed_frame;

static uint64_t excess(uint64_t now, uint64_t usual) { return now > usual ? now - usual : 0; }
static const frame *frame_of(const frames *f, frame_choice c) { return &f->files.items[c.file].all.items[c.index]; }
static uint64_t length_of(const frame *one) { return one->to_ns - one->from_ns; }

static int longest_frame_first(const void *left, const void *right) {
    const timed_frame *a = left, *b = right;
    if (a->length_ns != b->length_ns) return ORDER(b->length_ns, a->length_ns);
    return a->choice.file != b->choice.file ? ORDER(a->choice.file, b->choice.file)
                                            : ORDER(a->choice.index, b->choice.index);
}

typedef enum frame_kind { WORST, MEDIAN, WHOLE_MEDIAN } frame_kind;

/* WHOLE_MEDIAN is the nearest frame to the median that has no gap, if there is one in the middle half. */
static frame_choice choose_frame(const frames *f, frame_kind kind) {
    timed_frame *list = allocate(f->passing + 1, sizeof *list);
    size_t count = 0;
    for (uint32_t file = 0; file < f->files.count; file++)
        for (uint32_t i = 0; i < f->files.items[file].all.count; i++) {
            const frame *next = &f->files.items[file].all.items[i];
            if (next->place != NOT_FOUND && !next->is_start_up && count < f->passing)
                list[count++] = (timed_frame){{file, i}, length_of(next)};
        }
    sort_items(list, count, sizeof *list, longest_frame_first);
    size_t rank = kind == WORST ? 0 : count / 2;
    frame_choice found = list[rank].choice;
    for (size_t away = 1; kind == WHOLE_MEDIAN && away <= count / 4 && frame_of(f, found)->has_gap; away++) {
        if (!frame_of(f, list[rank - away].choice)->has_gap) found = list[rank - away].choice;
        if (!frame_of(f, list[rank + away].choice)->has_gap) found = list[rank + away].choice;
    }
    free(list);
    return found;
}

frame_choice why_worst_frame(const frames *f) { return choose_frame(f, WORST); }

static int has_cpu_time(const zone_sum *sum) { return !(sum->self.too_low >> MEASURE_CPU & 1); }

static times divide(const zone_sum *sum, int by_cpu_time) {
    times t = {0};
    for (size_t i = 0; i < sum->delays.count; i++)
        *(sum->delays.items[i].kind == DELAY_BLOCKED ? &t.blocked_ns : &t.preempted_ns) += sum->delays.items[i].ns;
    uint64_t rest_ns = excess(sum->self.values[MEASURE_WALL], t.blocked_ns + t.preempted_ns);
    t.unexplained_ns = by_cpu_time ? excess(rest_ns, sum->self.values[MEASURE_CPU]) : 0;
    t.running_ns = rest_ns - t.unexplained_ns;
    return t;
}

static times divide_like(const zone_sum *sum, const zone_sum *other) {
    return divide(sum, has_cpu_time(sum) && has_cpu_time(other));
}

static delay_list own_delays(const frame_zones *z) {
    delay_list all = {0};
    for (const zone_sum *sum = z->sums.items; sum && sum != z->sums.items + z->sums.count; sum++)
        for (size_t i = 0; sum->is_own && i < sum->delays.count; i++) delays_add(&all, &sum->delays.items[i]);
    return all;
}

static uint64_t own_preempted_ns(const frame_zones *z) {
    uint64_t ns = 0;
    for (size_t i = 0; i < z->sums.count; i++)
        ns += z->sums.items[i].is_own ? divide(&z->sums.items[i], 0).preempted_ns : 0;
    return ns;
}

/* A thread that waits for the frame's thread, or for the next frame, waits longer because the frame is long. */
static int only_waits_for_frame(const frame_pair *p, const zone_sum *sum) {
    const delay *longest = NULL;
    for (size_t i = 0; i < sum->delays.count; i++)
        if (sum->delays.items[i].kind == DELAY_BLOCKED && (!longest || sum->delays.items[i].ns > longest->ns))
            longest = &sum->delays.items[i];
    return longest && ((waits_is_thread(longest->other) && longest->other == p->now->thread) ||
                       longest->longest->ready_ns >= p->frame->to_ns);
}

static void consider(candidate_list *list, why_cause cause, const zone_sum *sum, uint64_t now_ns, uint64_t usual_ns) {
    if (now_ns > usual_ns) *PUSH(*list) = (candidate){cause, now_ns - usual_ns, sum, !sum || sum->is_own};
}

static int own_then_largest_first(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    if (a->is_own != b->is_own) return ORDER(b->is_own, a->is_own);
    if (a->added_ns != b->added_ns) return ORDER(b->added_ns, a->added_ns);
    return a->cause != b->cause ? ORDER(a->cause, b->cause)
                                : ORDER(a->sum ? a->sum->label : 0, b->sum ? b->sum->label : 0);
}

/* Zones whose time is explained by the items of one zone around them make one finding. */
static void consider_work(candidate_list *list, const frame_pair *p) {
    struct work {
        uint32_t owner;
        uint64_t now_ns, usual_ns, owned_now_ns, owned_usual_ns;
    } *work = allocate(p->now->sums.count, sizeof *work);
    for (uint32_t i = 0; i < p->now->sums.count; i++) {
        const zone_sum *sum = &p->now->sums.items[i], *usual = finding_usual(p, sum);
        work[i].now_ns = divide_like(sum, usual).running_ns;
        work[i].usual_ns = divide_like(usual, sum).running_ns;
        work[i].owner = why_work_find_items(p, i, excess(work[i].now_ns, work[i].usual_ns));
        if (work[i].owner == NOT_FOUND) continue;
        work[work[i].owner].owned_now_ns += work[i].now_ns;
        work[work[i].owner].owned_usual_ns += work[i].usual_ns;
    }
    for (uint32_t i = 0; i < p->now->sums.count; i++) {
        const zone_sum *sum = &p->now->sums.items[i];
        if (why_work_items_explain(p, sum, work[i].owned_usual_ns,
                                   excess(work[i].owned_now_ns, work[i].owned_usual_ns)))
            consider(list, WHY_MORE_WORK, sum, work[i].owned_now_ns, work[i].owned_usual_ns);
        else work[i].owned_now_ns = 0;
    }
    for (uint32_t i = 0; i < p->now->sums.count; i++)
        if (work[i].owner == NOT_FOUND || !work[work[i].owner].owned_now_ns)
            consider(list, WHY_LONGER, &p->now->sums.items[i], work[i].now_ns, work[i].usual_ns);
    free(work);
}

/* Preemption strikes whichever zone is running, so on the frame's thread it is one finding. A wait that one frame lacks,
   as in a burst of pauses, is unexplained time there, and must not seem new against the same wait in the other. */
static candidate_list list_candidates(const frame_pair *p) {
    candidate_list list = {0};
    for (size_t i = 0; i < p->now->sums.count; i++) {
        const zone_sum *sum = &p->now->sums.items[i], *usual = finding_usual(p, sum);
        times now = divide_like(sum, usual), before = divide_like(usual, sum);
        uint64_t unseen_now_ns = excess(before.blocked_ns + before.preempted_ns, now.blocked_ns + now.preempted_ns);
        uint64_t unseen_before_ns = excess(before.unexplained_ns, now.unexplained_ns);
        consider(&list, WHY_OFF_CPU, sum, now.unexplained_ns, before.unexplained_ns + unseen_now_ns);
        if (sum->is_own || !only_waits_for_frame(p, sum))
            consider(&list, WHY_BLOCKED, sum, now.blocked_ns, before.blocked_ns + unseen_before_ns);
        if (!sum->is_own) consider(&list, WHY_PREEMPTED, sum, now.preempted_ns, before.preempted_ns);
    }
    consider_work(&list, p);
    consider(&list, WHY_PREEMPTED, NULL, own_preempted_ns(p->now), own_preempted_ns(p->median));
    sort_items(list.items, list.count, sizeof *list.items, own_then_largest_first);
    return list;
}

static char *name_of(const input *in, uint32_t label) {
    return text_shorten(input_label_name(in->labels.items[label].text), TEXT_LABEL_COLUMNS);
}

static void describe_own_preemption(finding *out, const frame_pair *p) {
    const input *in = p->waits->in;
    delay_list now = own_delays(p->now), usual = own_delays(p->median);
    char *where = copy_text("");
    uint64_t all_ns = own_preempted_ns(p->now);
    for (size_t i = 0; i < p->now->sums.count; i++) {
        const zone_sum *sum = &p->now->sums.items[i];
        uint64_t ns = sum->is_own ? divide(sum, 0).preempted_ns : 0;
        if (ns <= all_ns / 2 || sum->label == NOT_FOUND) continue;
        char *name = name_of(in, sum->label);
        append_text(&where, ", %sin %s", ns < all_ns ? "mostly " : "", name);
        out->label = sum->label;
        out->row = sum->row;
        free(name);
    }
    out->thread = p->now->thread;
    if (out->thread != NOT_FOUND) why_waits_append_thread(&out->sentence, in, out->thread, 1);
    else append_text(&out->sentence, "The frame's work");
    why_waits_describe_preempted(out, p, &now, &usual, where);
    free(where);
    free(now.items);
    free(usual.items);
}

static void describe_zone(finding *out, const frame_pair *p, const zone_sum *sum) {
    const input *in = p->waits->in;
    const zone_sum *usual = finding_usual(p, sum);
    int has_all_waits = in->files.items[p->now->file].has & PMCTRACE_HAS_WAITS && !sum->is_suspended &&
                        waits_are_whole(p->waits, p->now->file, sum->thread, p->frame->from_ns, p->frame->to_ns);
    out->label = sum->label;
    out->thread = sum->thread;
    out->row = sum->row;
    out->sentence = sum->label == NOT_FOUND ? copy_text("Code outside any zone") : name_of(in, sum->label);
    if (p->now->thread != NOT_FOUND && sum->is_own && sum->label != NOT_FOUND && sum->label == p->frame->label &&
        p->now->sums.count > 1 && out->cause != WHY_MORE_WORK)
        append_text(&out->sentence, ", outside its zones,");
    if (!sum->is_own) {
        append_text(&out->sentence, ", on %s", sum->thread == NOT_FOUND ? "several threads" : "");
        if (sum->thread != NOT_FOUND) why_waits_append_thread(&out->sentence, in, sum->thread, 0);
        append_text(&out->sentence, ",");
    }
    if (out->cause == WHY_MORE_WORK) why_work_describe_items(out, p, sum);
    else if (out->cause == WHY_BLOCKED) why_waits_describe_blocked(out, p, &sum->delays, &usual->delays);
    else if (out->cause == WHY_PREEMPTED) why_waits_describe_preempted(out, p, &sum->delays, &usual->delays, "");
    else if (out->cause == WHY_OFF_CPU)
        append_text(&out->sentence, sum->is_suspended ? " was suspended on its fiber, or off the CPU."
                                                      : " was off the CPU, for a reason that was not recorded.");
    else
        why_work_describe(out, p, sum, divide_like(usual, sum).running_ns,
                          has_all_waits || (has_cpu_time(sum) && has_cpu_time(usual)));
    if (sum->is_uncertain) append_text(&out->sentence, " This may include zones that overlap it or were lost.");
}

static finding *add_finding(explanation *e, why_cause cause, uint64_t added_ns, int is_meanwhile) {
    finding *added = PUSH(e->findings);
    *added = (finding){cause, added_ns, is_meanwhile, NOT_FOUND, NOT_FOUND, NOT_FOUND, NULL, NULL};
    return added;
}

/* Takes the largest few of one group, and for the frame's thread sums up the rest. Returns the next group's start. */
static size_t add_group(explanation *e, const frame_pair *p, const candidate_list *list, size_t first,
                        uint64_t least_ns) {
    int is_own = list->items[first].is_own;
    uint64_t rest_ns = 0;
    size_t i = first, rest_count = 0;
    for (; i < list->count && list->items[i].is_own == is_own; i++) {
        const candidate *c = &list->items[i];
        if (c->added_ns < least_ns || i - first >= (is_own ? MOST_OWN : MOST_MEANWHILE)) {
            rest_ns += c->added_ns;
            rest_count++;
        } else if (c->sum) {
            describe_zone(add_finding(e, c->cause, c->added_ns, !is_own), p, c->sum);
        } else {
            describe_own_preemption(add_finding(e, c->cause, c->added_ns, 0), p);
        }
    }
    if (is_own && rest_ns >= least_ns)
        add_finding(e, WHY_THE_REST, rest_ns, 0)->sentence =
            format_text("%zu smaller difference%s.", rest_count, rest_count == 1 ? "" : "s");
    return i;
}

/* What is under a hundredth of the frame, or a tenth of the first finding, is left out. */
static void add_findings(explanation *e, const frame_pair *p) {
    candidate_list list = list_candidates(p);
    uint64_t least_ns = length_of(p->frame) / 100 + 1;
    if (list.count && list.items[0].added_ns / 10 > least_ns) least_ns = list.items[0].added_ns / 10;
    for (size_t i = 0; i < list.count;) i = add_group(e, p, &list, i, least_ns);
    free(list.items);
}

static void write_headline(explanation *e, const frames *f, const input *in, frame_choice median) {
    const frame *one = frame_of(f, e->frame);
    e->headline = format_text("Frame %" PRIu64, one->number);
    if (in->files.count > 1) append_text(&e->headline, " of file %" PRIu32, e->frame.file + 1);
    append_text(&e->headline, "%s",
                one->is_unfinished ? " had not ended after "
                : one->is_start_up ? ", the start-up, took "
                                   : " took ");
    table_append_time(&e->headline, (double)length_of(one));
    if (one == frame_of(f, median)) {
        append_text(&e->headline, ", and is the %s.", f->passing > 1 ? "median frame" : "only frame to compare with");
        return;
    }
    append_text(&e->headline, ", against a median of ");
    table_append_time(&e->headline, (double)length_of(frame_of(f, median)));
    append_text(&e->headline, ".");
}

static int counts(const input *in, uint32_t file, const char *counter) {
    for (uint32_t m = MEASURE_COUNTERS; m < measure_count(in); m++)
        if (measure_is_in_file(in, m, file) && measure_is_named(measure_name(in, m), counter)) return 1;
    return 0;
}

/* Time often moves from one zone or cause to another, and only the side that grew is listed. */
static void note_what_fell(explanation *e, const frame_pair *p, const frame *median) {
    uint64_t sum_ns = length_of(median);
    for (size_t i = 0; i < e->findings.count; i++)
        sum_ns += e->findings.items[i].is_meanwhile ? 0 : e->findings.items[i].added_ns;
    for (const zone_sum *sum = p->now->sums.items; sum && sum != p->now->sums.items + p->now->sums.count; sum++)
        if (sum->is_own && (sum->is_uncertain || sum->is_suspended)) return; /* the selves need not add up */
    uint64_t fell_ns = excess(sum_ns, length_of(p->frame));
    if (p->now->thread == NOT_FOUND || sum_ns == length_of(median) || fell_ns <= length_of(p->frame) / 10) return;
    char *time = table_format_amount((double)fell_ns, 1);
    text_list_add(&e->notes, "The rest of the frame took %s less than in the median one.", time);
    free(time);
}

static void add_notes(explanation *e, const frame_pair *p, const frame *median) {
    const input *in = p->waits->in;
    const input_file *file = &in->files.items[e->frame.file];
    unsigned causes = 0;
    for (size_t i = 0; i < e->findings.count; i++)
        if (!e->findings.items[i].is_meanwhile) causes |= 1u << e->findings.items[i].cause;
    if (!e->findings.count && p->frame != median)
        text_list_add(&e->notes, "No zone%s took notably longer than in the median frame.",
                      filter_picks_work(in->filter) ? " that passes the filter" : "");
    note_what_fell(e, p, median);
    if (p->frame->has_gap || median->has_gap)
        text_list_add(&e->notes, "%s may lack some results, whose time then counts for the zones around them.",
                      p->frame->has_gap ? "This frame" : "The median frame");
    if (!waits_are_whole(p->waits, e->frame.file, NOT_FOUND, p->frame->from_ns, p->frame->to_ns))
        text_list_add(&e->notes, "Some waits in this frame may be missing.");
    int may_have_waited = causes & (1u << WHY_BLOCKED | 1u << WHY_PREEMPTED | 1u << WHY_OFF_CPU) ||
                          (causes && !in->has_cpu_time && !(file->has & PMCTRACE_HAS_WAITS));
    if (causes & 1u << WHY_BLOCKED && !(file->has & PMCTRACE_HAS_WAIT_CAUSES))
        text_list_add(&e->notes, "Here, blocked time includes any wait for a CPU after the thread was woken.");
    if (may_have_waited && waits_remedy(file)) text_list_add(&e->notes, "%s", waits_remedy(file));
    if (causes & 1u << WHY_LONGER && !counts(in, e->frame.file, "instructions"))
        text_list_add(&e->notes, "To tell more work from slower work, count instructions, or give zones their items.");
    /* Windows has no such counter. */
    if (causes & (1u << WHY_LONGER | 1u << WHY_SLOWER_WORK) && text_matches("Linux*", file->description) &&
        !counts(in, e->frame.file, "page-faults") && !counts(in, e->frame.file, "minor-faults"))
        text_list_add(&e->notes, "Page faults were not counted; to see them, add page-faults to PMCTRACE_COUNTERS.");
}

static int has_waking_thread(const finding *one) {
    return one->cause == WHY_BLOCKED && one->wait && waits_is_thread(one->wait->other);
}

/* A lock is often released just after the zone that held it up has ended. */
static void add_wakers_work(explanation *list, size_t count, waits *w) {
    ARRAY(whereabouts) questions = {0};
    for (size_t e = 0; e < count; e++)
        for (size_t i = 0; i < list[e].findings.count; i++) {
            finding *one = &list[e].findings.items[i];
            if (!has_waking_thread(one)) continue;
            *PUSH(questions) =
                (whereabouts){.from_ns = one->wait->start_ns, .to_ns = one->wait->ready_ns, .thread = one->wait->other};
        }
    zone_paths_find(&w->paths, w->in, questions.items, questions.count);
    for (size_t e = 0, next = 0; e < count; e++)
        for (size_t i = 0; i < list[e].findings.count && next < questions.count; i++)
            if (has_waking_thread(&list[e].findings.items[i]))
                why_waits_add_waker_work(&list[e].findings.items[i], w, questions.items[next++].path);
    free(questions.items);
}

void why_explain(explanation *list, size_t count, results *t, waits *w) {
    if (!count) return;
    size_t passing = t->frames->passing;
    frame_choice by_length = passing ? choose_frame(t->frames, MEDIAN) : list[0].frame;
    /* Whatever a frame has lost would seem to be new in all others. */
    frame_choice median = passing ? choose_frame(t->frames, WHOLE_MEDIAN) : by_length;
    frame_zones *zones = allocate(count + 1, sizeof *zones);
    for (size_t i = 0; i <= count; i++) {
        zones[i].file = i < count ? list[i].frame.file : median.file;
        zones[i].index = i < count ? list[i].frame.index : median.index;
    }
    frame_zones_add_up(zones, count + 1, t, w);
    for (size_t i = 0; i < count; i++) {
        frame_pair pair = {&zones[i], &zones[count], frame_of(t->frames, list[i].frame), w};
        write_headline(&list[i], t->frames, t->in, by_length);
        add_findings(&list[i], &pair);
        add_notes(&list[i], &pair, frame_of(t->frames, median));
    }
    add_wakers_work(list, count, w);
    for (size_t i = 0; i <= count; i++) frame_zones_free(&zones[i]);
    free(zones);
}

void why_free(explanation *one) {
    for (size_t i = 0; i < one->findings.count; i++) free(one->findings.items[i].sentence);
    free(one->findings.items);
    free(one->headline);
    text_list_free(&one->notes);
}
