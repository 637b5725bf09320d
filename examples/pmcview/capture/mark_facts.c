#include "mark_facts.h"

#include "../base/table.h"

enum { MOST_HITCHES_NAMED = 5 };

static period period_of(const thread_event *e) {
    return (period){e->time_ns, e->span_ns > UINT64_MAX - e->time_ns ? UINT64_MAX : e->time_ns + e->span_ns};
}

/* A frame that hangs is reported twice: while it goes on, and when it ends. */
static void add_hitch(mark_facts *facts, const thread_event *e) {
    size_t count = facts->hitches.count;
    int is_known = count && facts->hitches.items[count - 1].time.from_ns == e->time_ns;
    saved_hitch *to = is_known ? &facts->hitches.items[count - 1] : PUSH(facts->hitches);
    *to = (saved_hitch){period_of(e), e->count, e->is_cut != 0};
    if (to->is_unfinished && facts->kept.to_ns > to->time.to_ns) to->time.to_ns = facts->kept.to_ns;
}

void mark_facts_see(mark_facts *facts, const thread_event *e) {
    uint32_t kind = (uint32_t)e->kind - PMCTRACE_EVENT_FRAME, lost_kind = e->other_id - PMCTRACE_EVENT_FRAME;
    if (kind < MARK_KINDS) {
        facts->count[kind]++;
    } else if (e->kind == PMCTRACE_EVENT_MARKS_LOST && lost_kind < MARK_KINDS) {
        facts->lost[lost_kind] += e->count;
        *PUSH(facts->lost_in[lost_kind]) = period_of(e);
    } else if (e->kind == PMCTRACE_EVENT_HITCH) {
        add_hitch(facts, e);
    } else if (e->kind == PMCTRACE_EVENT_KEPT) {
        period kept = period_of(e);
        if (facts->is_saved && facts->kept.from_ns < kept.from_ns) kept.from_ns = facts->kept.from_ns; /* joined */
        if (facts->kept.to_ns > kept.to_ns) kept.to_ns = facts->kept.to_ns;
        facts->is_saved = 1;
        facts->kept = kept;
        facts->seconds_asked = e->count;
        facts->unsaved_hitches = e->other_id;
    }
}

const saved_hitch *mark_facts_find_hang(const mark_facts *facts, uint64_t start_ns) {
    for (size_t i = 0; i < facts->hitches.count; i++)
        if (facts->hitches.items[i].is_unfinished && facts->hitches.items[i].time.from_ns == start_ns)
            return &facts->hitches.items[i];
    return NULL;
}

static double seconds(uint64_t ns) { return (double)ns / 1e9; }

#define TOO_FAST "They came faster than the recorder could take them. "

const char *mark_facts_loss_text(mark_kind kind) {
    static const char *const texts[] = {TOO_FAST "Call pmctrace_frame only once a frame, or record to a faster disk.",
                                        TOO_FAST "Plot less often, or record to a faster disk.",
                                        TOO_FAST "Send fewer messages at once, or record to a faster disk."};
    return texts[kind];
}

void mark_facts_describe_gaps(const mark_facts *facts, const char *path, text_list *notes) {
    static const char *const names[] = {"frame mark", "plot value", "message"};
    for (int kind = 0; kind < MARK_KINDS; kind++) {
        const periods *times = &facts->lost_in[kind];
        if (!times->count) continue;
        text_list_add(notes, "%s: %" PRIu64 " %s%s lost between %.3f s and %.3f s. %s", path, facts->lost[kind],
                      names[kind], facts->lost[kind] == 1 ? " was" : "s were", seconds(times->items[0].from_ns),
                      seconds(times->items[times->count - 1].to_ns), mark_facts_loss_text((mark_kind)kind));
    }
}

static void describe_hitches(const mark_facts *facts, text_list *notes) {
    size_t count = facts->hitches.count;
    if (!count) return;
    char *line = copy_text(count == 1 ? "The hitch is " : "The hitches are ");
    for (size_t i = 0; i < count && i < MOST_HITCHES_NAMED; i++) {
        const saved_hitch *one = &facts->hitches.items[i];
        if (one->number) append_text(&line, "%sframe %" PRIu64, i ? "; " : "", one->number);
        else append_text(&line, "%sthe frame", i ? "; " : "");
        append_text(&line, " at %.3f s, which %s ", seconds(one->time.from_ns),
                    one->is_unfinished ? "had not ended after" : "took");
        table_append_time(&line, (double)(one->time.to_ns - one->time.from_ns));
    }
    if (count > MOST_HITCHES_NAMED) append_text(&line, "; and %zu more", count - MOST_HITCHES_NAMED);
    text_list_add(notes, "%s.", line);
    free(line);
}

void mark_facts_describe_save(const mark_facts *facts, const char *path, text_list *notes) {
    if (!facts->is_saved) return;
    text_list_add(notes, "%s was saved by the flight recorder, and holds the time from %.3f s to %.3f s.", path,
                  seconds(facts->kept.from_ns), seconds(facts->kept.to_ns));
    if (facts->seconds_asked)
        text_list_add(notes,
                      "Its memory held less than the %" PRIu64 " s that were asked for. To keep more, record fewer "
                      "brackets, counters or samples.",
                      facts->seconds_asked);
    describe_hitches(facts, notes);
    if (facts->unsaved_hitches)
        text_list_add(notes,
                      "%" PRIu32 " hitch%s in no file, because the recording had made all the files that it may, or "
                      "could not write one. Raise hitch_ms, or check the disk.",
                      facts->unsaved_hitches, facts->unsaved_hitches == 1 ? " is" : "es are");
}

void mark_facts_free(mark_facts *facts) {
    for (int kind = 0; kind < MARK_KINDS; kind++) free(facts->lost_in[kind].items);
    free(facts->hitches.items);
    memset(facts, 0, sizeof *facts);
}
