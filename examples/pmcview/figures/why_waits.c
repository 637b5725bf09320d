#include "why_waits.h"

#include "../base/table.h"
#include "../base/text.h"

#include <ctype.h>

enum { MOST_NAMES = 4 };

typedef struct growth {
    const delay *delay;
    uint32_t other;
    uint64_t ns;
} growth;

typedef ARRAY(growth) growth_list;

/* The name of a thread goes in quotes, after `noun`. */
static void append_other(char **text, const input *in, uint32_t other, const char *noun) {
    char *name = waits_other_name(in, other), *safe = text_for_terminal(name);
    if (waits_is_thread(other) && *in->threads.items[other].name) append_text(text, "%s\"%s\"", noun, safe);
    else append_text(text, "%s", safe);
    free(safe);
    free(name);
}

void why_waits_append_thread(char **text, const input *in, uint32_t other, int begins_sentence) {
    size_t start = *text ? strlen(*text) : 0;
    append_other(text, in, other, "thread ");
    if (begins_sentence && *text) (*text)[start] = (char)toupper((unsigned char)(*text)[start]);
}

static int largest_first(const void *left, const void *right) {
    const growth *a = left, *b = right;
    return a->ns != b->ns ? ORDER(b->ns, a->ns) : ORDER(a->other, b->other);
}

/* The causes that took longer than in the median frame, among the blocked or else among the other delays. */
static growth_list list_growth(const delay_list *now, const delay_list *usual, int is_blocked) {
    growth_list list = {0};
    for (size_t i = 0; i < now->count; i++) {
        const delay *one = &now->items[i], *before = delays_find(usual, one);
        uint64_t usual_ns = before ? before->ns : 0;
        if ((one->kind == DELAY_BLOCKED) == is_blocked && one->ns > usual_ns)
            *PUSH(list) = (growth){one, one->other, one->ns - usual_ns};
    }
    sort_items(list.items, list.count, sizeof *list.items, largest_first);
    return list;
}

static void append_times(char **text, const delay_list *list, delay_kind kind) {
    uint64_t count = 0;
    for (size_t i = 0; i < list->count; i++) count += list->items[i].kind == kind ? list->items[i].count : 0;
    if (count > 1) append_text(text, " %" PRIu64 " times", count);
}

/* Linux's interruptible wait may be a lock, a sleep or a socket, so it adds nothing to "blocked". */
static const char *phrase_of(pmctrace_wait_reason reason) {
    switch (reason) {
    case PMCTRACE_REASON_LOCK: return "on a lock or an event";
    case PMCTRACE_REASON_SLEEP: return "in a sleep";
    case PMCTRACE_REASON_PAGING: return "on paging";
    case PMCTRACE_REASON_IO: return "on I/O or other work in the kernel";
    case PMCTRACE_REASON_KERNEL_LOCK: return "on a lock in the kernel";
    case PMCTRACE_REASON_SUSPENDED: return "while it was suspended";
    case PMCTRACE_REASON_REMOTE_CALL: return "on a call to another process";
    default: return NULL;
    }
}

static int is_nearly_all(uint64_t part_ns, uint64_t whole_ns) { return part_ns >= whole_ns - whole_ns / 10; }

static void append_reason(char **text, const growth_list *grown) {
    pmctrace_wait_reason reason = grown->items[0].delay->reason;
    uint64_t all_ns = 0, same_ns = 0;
    for (size_t i = 0; i < grown->count; i++) {
        all_ns += grown->items[i].ns;
        if (grown->items[i].delay->reason == reason) same_ns += grown->items[i].ns;
    }
    if (!phrase_of(reason)) return;
    append_text(text, "%s%s",
                is_nearly_all(same_ns, all_ns) ? " "
                : same_ns > all_ns / 2         ? ", mostly "
                                               : ", partly ",
                phrase_of(reason));
}

static void append_waker(finding *out, const waits *w, const delay *main) {
    char **text = &out->sentence;
    const input_file *file = &w->in->files.items[w->in->threads.items[main->longest->thread].file];
    if (main->longest->is_open) append_text(text, " It had not run again %s.", input_when_open(file));
    if (main->other == OTHER_NOT_KNOWN) return;
    int is_one_of_many = main->longest_ns < out->added_ns - out->added_ns / 10;
    if (is_one_of_many) {
        append_text(text, " After a wait of ");
        table_append_time(text, (double)main->longest_ns);
        append_text(text, ",");
    }
    append_text(text, " ");
    why_waits_append_thread(text, w->in, main->other, !is_one_of_many);
    char *path = zone_paths_text(&w->paths, w->in, main->longest->waker_path);
    append_text(text, "%s woke it%s%s.", main->other == OTHER_INTERRUPT ? " (a timer or a device)" : "",
                *path ? ", from " : "", path);
    free(path);
}

/* Leaves out those with less than a tenth of the first one's time. */
static void append_names(char **text, const input *in, const growth_list *list) {
    size_t count = 0;
    while (count < list->count && list->items[count].ns >= list->items[0].ns / 10) count++;
    size_t shown = count > MOST_NAMES ? MOST_NAMES - 1 : count;
    for (size_t i = 0; i < shown; i++) {
        append_text(text, "%s", !i ? "" : i + 1 == count ? " and " : ", ");
        append_other(text, in, list->items[i].other, "");
    }
    if (shown < count) append_text(text, " and %zu more", count - shown);
}

/* With no record of a cause, all that is known is which of the process's threads were on some CPU during the waits. */
static void append_runners(finding *out, const frame_pair *p, wait_range during, uint64_t least_ns) {
    const input *in = p->waits->in;
    growth_list ran = {0};
    for (uint32_t t = 0; t < in->threads.count; t++) {
        uint64_t ns = 0;
        for (const thread_wait *one = during.first; in->threads.items[t].file == p->now->file && one != during.end;
             one++)
            ns += waits_running_ns(p->waits, t, out->cause == WHY_BLOCKED ? one->start_ns : one->ready_ns, one->end_ns);
        if (ns > least_ns) *PUSH(ran) = (growth){NULL, t, ns};
    }
    sort_items(ran.items, ran.count, sizeof *ran.items, largest_first);
    if (ran.count) {
        append_text(&out->sentence, " Meanwhile, ");
        append_names(&out->sentence, in, &ran);
        append_text(&out->sentence, " ran.");
    }
    free(ran.items);
}

void why_waits_describe_blocked(finding *out, const frame_pair *p, const delay_list *now, const delay_list *usual) {
    growth_list grown = list_growth(now, usual, 1);
    append_text(&out->sentence, " was blocked");
    append_times(&out->sentence, now, DELAY_BLOCKED);
    if (grown.count) append_reason(&out->sentence, &grown);
    append_text(&out->sentence, ".");
    if (grown.count) {
        out->wait = grown.items[0].delay->longest;
        append_waker(out, p->waits, grown.items[0].delay);
        if (out->wait->other == OTHER_NOT_KNOWN && !out->is_meanwhile)
            append_runners(out, p, (wait_range){out->wait, out->wait + 1}, out->added_ns / 4);
    }
    free(grown.items);
}

void why_waits_add_waker_work(finding *out, const waits *w, uint32_t path) {
    const period held = {out->wait->start_ns, out->wait->ready_ns};
    uint64_t blocked_ns = 0, preempted_ns = 0, half_ns = (held.to_ns - held.from_ns) / 2;
    wait_range range = waits_between(w, out->wait->other, held.from_ns, held.to_ns);
    for (const thread_wait *one = range.first; one != range.end; one++) {
        blocked_ns += period_overlap_ns(held, (period){one->start_ns, one->ready_ns});
        preempted_ns += period_overlap_ns(held, (period){one->ready_ns, one->end_ns});
    }
    const char *state = blocked_ns > half_ns ? "itself blocked" : preempted_ns > half_ns ? "waiting for a CPU" : "";
    char *zones = zone_paths_text(&w->paths, w->in, path != out->wait->waker_path ? path : NO_ZONE);
    if (*zones || *state)
        append_text(&out->sentence, " For most of the wait, that thread was %s%s%s%s.", *zones ? "in " : "", zones,
                    *zones && *state ? ", and " : "", state);
    free(zones);
}

void why_waits_describe_preempted(finding *out, const frame_pair *p, const delay_list *now, const delay_list *usual,
                                  const char *where) {
    growth_list grown = list_growth(now, usual, 0), takers = {0};
    char **text = &out->sentence;
    uint64_t all_ns = 0, ready_ns = 0;
    for (size_t i = 0; i < grown.count; i++) {
        all_ns += grown.items[i].ns;
        if (grown.items[i].delay->kind == DELAY_READY) ready_ns += grown.items[i].ns;
        if (grown.items[i].other != OTHER_NOT_KNOWN) *PUSH(takers) = grown.items[i];
    }
    int is_only_ready = is_nearly_all(ready_ns, all_ns);
    append_text(text, is_only_ready ? " was woken, and then had to wait for a CPU" : " was preempted");
    if (!is_only_ready) append_times(text, now, DELAY_PREEMPTED);
    if (!is_only_ready && !is_nearly_all(all_ns - ready_ns, all_ns))
        append_text(text, ", and also had to wait for a CPU after it was woken");
    append_text(text, "%s.", where);
    if (grown.count) out->wait = grown.items[0].delay->longest;
    if (takers.count && !is_only_ready) {
        append_text(text, " Its CPU went to ");
        append_names(text, p->waits->in, &takers);
        append_text(text, ".");
    } else if (out->wait) {
        append_runners(out, p, waits_between(p->waits, out->wait->thread, p->frame->from_ns, p->frame->to_ns),
                       out->added_ns / 20);
    }
    free(takers.items);
    free(grown.items);
}
