#include "hot.h"

#include "../base/text.h"

typedef struct placed_sample {
    uint64_t time_ns;
    uint32_t thread, stack;
} placed_sample;

typedef struct attribution {
    ARRAY(placed_sample) samples; /* by thread, then by time */
    int64_t *opened;              /* how many more brackets were open at each sample than at the one before */
    double wall_ns, cpu_ns;       /* of the brackets that have both */
    uint64_t suspended;           /* brackets whose samples are not known */
} attribution;

static int compare_samples(const void *left, const void *right) {
    const placed_sample *a = left, *b = right;
    return a->thread != b->thread ? ORDER(a->thread, b->thread) : ORDER(a->time_ns, b->time_ns);
}

static void load_samples(attribution *at, stack_set *set, input *in) {
    batch b;
    for (input_rewind(in, INPUT_FILTERED); input_next(in, &b);)
        for (size_t i = 0; i < b.sample_count; i++) {
            const sample *from = &b.samples[i];
            *PUSH(at->samples) = (placed_sample){from->time_ns, from->thread, stacks_number(set, from)};
        }
    sort_items(at->samples.items, at->samples.count, sizeof *at->samples.items, compare_samples);
    at->opened = allocate(at->samples.count + 1, sizeof *at->opened);
}

static size_t first_from(const attribution *at, uint32_t thread, uint64_t time_ns) {
    size_t low = 0, high = at->samples.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const placed_sample *s = &at->samples.items[middle];
        if (s->thread < thread || (s->thread == thread && s->time_ns < time_ns)) low = middle + 1;
        else high = middle;
    }
    return low;
}

static void add_bracket(attribution *at, const record *r) {
    int is_still_open = r->result.cause == PMCTRACE_CAUSE_STILL_OPEN;
    if (!record_has_times(r) && !is_still_open) return;
    if (r->result.flags & PMCTRACE_SUSPENDED) {
        at->suspended++;
        return;
    }
    if (r->result.status == PMCTRACE_OK && r->result.has_cpu_time)
        at->wall_ns += (double)r->result.wall_ns, at->cpu_ns += (double)r->result.cpu_ns;
    at->opened[first_from(at, r->thread, r->result.start_ns)]++;
    at->opened[first_from(at, r->thread, is_still_open ? UINT64_MAX : record_end_ns(r))]--;
}

static void add_brackets(attribution *at, input *in, const char *pattern) {
    size_t label_count = in->labels.count; /* more may come only if the file is replaced meanwhile */
    char *wanted = allocate(label_count, 1);
    int any_wanted = 0;
    batch b;
    for (size_t i = 0; i < label_count; i++) {
        wanted[i] = (char)text_matches(pattern, input_label_name(in->labels.items[i].text));
        any_wanted |= wanted[i];
    }
    if (!any_wanted) input_fail_label(in, pattern);
    /* --during has chosen the samples already, and a job that is only partly within that time has some of them. */
    for (input_rewind(in, INPUT_ANY_DURING); at->samples.count && input_next(in, &b);)
        for (size_t i = 0; i < b.record_count; i++)
            if (b.records[i].label < label_count && wanted[b.records[i].label]) add_bracket(at, &b.records[i]);
    free(wanted);
}

static NO_RETURN void fail_without_samples(const input *in, const char *label, const attribution *at) {
    int was_sampled = at->samples.count != 0;
    for (size_t f = 0; f < in->files.count; f++) was_sampled |= in->files.items[f].sample_hz != 0;
    if (!was_sampled)
        fail("the capture has no samples; set sample_hz in pmctrace_config, and see in the message of pmctrace_start "
             "whether sampling was refused");
    if (at->suspended)
        fail("\"%s\" was suspended on a fiber, so its samples cannot be told from other fibers'; choose a label inside "
             "it that is not",
             label);
    if (*in->filter->description)
        fail("no sample inside \"%s\" passes %s; leave out a filter, or record a longer run", label,
             in->filter->description);
    fail("none of the %zu samples fell inside \"%s\"; record a longer run, or raise sample_hz", at->samples.count,
         label);
}

void hot_collect(stack_set *out, input *in, const options *opts) {
    const char *label = opts->hot ? opts->hot : "*";
    attribution at = {0};
    int64_t open = !opts->hot && !opts->filter.labels.count && !opts->filter.tags.count;
    int any_counted = 0;
    memset(out, 0, sizeof *out);
    load_samples(&at, out, in);
    input_check_filter(in);
    if (!open) add_brackets(&at, in, label);
    for (size_t i = 0; i < at.samples.count; i++)
        if ((open += at.opened[i]) > 0) out->stacks.items[at.samples.items[i].stack].samples++, any_counted = 1;
    free(at.samples.items);
    free(at.opened);
    if (!any_counted) fail_without_samples(in, label, &at);
    if (at.suspended)
        text_list_add(&out->symbols.notes,
                      "Calls that were suspended on a fiber are left out (%" PRIu64 "), since their samples cannot be "
                      "told from other fibers'.",
                      at.suspended);
    if (at.cpu_ns < at.wall_ns / 2)
        text_list_add(&out->symbols.notes,
                      "These brackets were off the CPU for %.0f%% of their time, and samples show only the rest.",
                      100 - 100 * at.cpu_ns / at.wall_ns);
    stacks_resolve(out, in, &opts->binary_folders);
}
