#include "hot.h"

#include "../base/table.h"
#include "../base/text.h"
#include "../capture/nesting.h"

enum { ENOUGH_SAMPLES = 10 }; /* if so many were due, it is not by chance that none came */

typedef struct placed_sample {
    uint64_t time_ns;
    uint32_t thread, stack;
} placed_sample;

typedef struct attribution {
    ARRAY(placed_sample) samples; /* by thread, then by time */
    int64_t *opened;              /* how many more brackets were open at each sample than at the one before */
    uint64_t brackets, suspended; /* the samples of a suspended one are not known */
    /* The brackets' time, in which nested ones count once, and how many samples it would give at the capture's rate. */
    double wall_ns, cpu_ns, due_for_cpu; /* of those that have a CPU time */
    double other_wall_ns, due_for_other; /* of the others, which may not have been running */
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

static void add_time(attribution *at, const input_file *file, const record *r, const nested *sums) {
    double wall_ns = (double)sums->rest.values[MEASURE_WALL], samples_per_ns = file->sample_hz / 1e9;
    if (r->result.status == PMCTRACE_OK && r->result.has_cpu_time) {
        at->wall_ns += wall_ns;
        at->cpu_ns += (double)sums->rest.values[MEASURE_CPU];
        at->due_for_cpu += (double)sums->rest.values[MEASURE_CPU] * samples_per_ns;
    } else {
        at->other_wall_ns += wall_ns;
        at->due_for_other += wall_ns * samples_per_ns;
    }
}

static void add_record(attribution *at, nesting *n, const input *in, record r, int has_label) {
    int is_open = record_is_still_open(&r);
    /* --during has chosen the samples already, and a job that is only partly within its time has some of them. */
    int is_wanted = has_label && !(r.refused_by & ~(input_scope)INPUT_ANY_DURING) && (record_has_times(&r) || is_open);
    if (is_wanted && r.result.flags & PMCTRACE_SUSPENDED) {
        at->suspended++;
        is_wanted = 0;
    }
    /* To nesting_add, just the wanted brackets count, and they all have a wall time. */
    r.refused_by = is_wanted ? INPUT_FILTERED : INPUT_ANY_LABEL;
    if (is_wanted && r.result.status != PMCTRACE_OK) {
        r.result.status = PMCTRACE_OK;
        r.result.has_cpu_time = 0;
    }
    nested sums;
    nesting_add(n, in, &r, &sums);
    if (!is_wanted) return;
    at->brackets++;
    add_time(at, &in->files.items[in->threads.items[r.thread].file], &r, &sums);
    at->opened[first_from(at, r.thread, r.result.start_ns)]++;
    at->opened[first_from(at, r.thread, is_open ? UINT64_MAX : record_end_ns(&r))]--;
}

static void add_brackets(attribution *at, input *in, const char *pattern) {
    size_t label_count = in->labels.count; /* more may come only if the file is replaced meanwhile */
    char *matches = allocate(label_count, 1);
    nesting n = {0};
    batch b;
    for (size_t i = 0; i < label_count; i++)
        matches[i] = (char)text_matches(pattern, input_label_name(in->labels.items[i].text));
    for (input_rewind(in, INPUT_ALL); input_next(in, &b);)
        for (const record *r = b.records; r != b.records + b.record_count; r++)
            add_record(at, &n, in, *r, r->label < label_count && matches[r->label]);
    nesting_clear(&n);
    free(matches);
}

/* A sentence on why a running thread got fewer samples than the rate gives. */
static const char *why_unsampled(const input *in) {
    for (size_t f = 0; f < in->files.count; f++)
        if (in->files.items[f].samples_lost) return "The capture lost samples, so lower the rate.";
    if (!strncmp(in->files.items[0].description, "Windows", strlen("Windows")))
        return "A higher rate would not help, and the capture does not show the cause.";
    return "Linux takes no samples in the kernel, as in system calls and page faults, so a higher rate would not help; "
           "bracket the calls that enter it.";
}

static void require_sampling(const input *in, const attribution *at) {
    int was_sampled = at->samples.count != 0, has_message = 0;
    for (size_t f = 0; f < in->files.count; f++) {
        was_sampled |= in->files.items[f].sample_hz != 0;
        has_message |= *in->files.items[f].message != '\0';
    }
    if (!was_sampled)
        fail(
            "the capture has no samples; record it with PMCTRACE_SAMPLE_HZ=1000, or set sample_hz in pmctrace_config%s",
            has_message ? ". If you did, --about shows whether sampling was refused" : "");
}

static NO_RETURN void fail_without_samples(const input *in, const char *label, const attribution *at) {
    if (at->suspended && !at->brackets)
        fail("\"%s\" was suspended on a fiber, so its samples cannot be told from other fibers'; choose a label inside "
             "it that is not",
             label);
    if (*in->filter->description && (!at->brackets || in->filter->during.count))
        fail("no sample inside \"%s\" passes %s; leave out a filter", label, in->filter->description);
    if (at->due_for_cpu >= ENOUGH_SAMPLES)
        fail("no sample fell inside \"%s\", though its %s of CPU time is enough for %.0f. %s", label,
             table_format_amount(at->cpu_ns, 1), at->due_for_cpu, why_unsampled(in));
    if (at->due_for_other >= ENOUGH_SAMPLES)
        fail(
            "no sample fell inside \"%s\" in %s, so it was waiting, or in the kernel on Linux, and a higher rate would "
            "not help; --during \"%s\" shows what other threads did meanwhile",
            label, table_format_amount(at->other_wall_ns, 1), label);
    if (at->cpu_ns < at->wall_ns / 2)
        fail("no sample fell inside \"%s\": it was off the CPU for %.0f%% of its %s, and a waiting thread is not "
             "sampled; --during \"%s\" shows what other threads did meanwhile",
             label, 100 - 100 * at->cpu_ns / at->wall_ns, table_format_amount(at->wall_ns, 1), label);
    fail("none of the %zu samples fell inside \"%s\", which ran too briefly; record a longer run, or raise sample_hz",
         at->samples.count, label);
}

static void add_notes(text_list *notes, const input *in, const attribution *at, size_t counted) {
    if (at->suspended)
        text_list_add(notes,
                      "Calls that were suspended on a fiber are left out (%" PRIu64 "), since their samples cannot be "
                      "told from other fibers'.",
                      at->suspended);
    if (at->cpu_ns < at->wall_ns / 2 && at->other_wall_ns < at->wall_ns / 10)
        text_list_add(notes,
                      "These brackets were off the CPU for %.0f%% of their time, and samples show only the rest.",
                      100 - 100 * at->cpu_ns / at->wall_ns);
    if (at->due_for_cpu >= 2 * ENOUGH_SAMPLES && 2 * (double)counted < at->due_for_cpu && !in->filter->during.count)
        text_list_add(notes, "These samples stand for only about %.0f%% of the brackets' CPU time. %s",
                      100 * (double)counted / at->due_for_cpu, why_unsampled(in));
}

void hot_collect(stack_set *out, input *in, const options *opts) {
    const char *label = opts->hot ? opts->hot : "*";
    int takes_all = !opts->hot && !opts->filter.labels.count && !opts->filter.tags.count;
    attribution at = {0};
    size_t counted = 0;
    memset(out, 0, sizeof *out);
    load_samples(&at, out, in);
    input_check_names(in);
    if (opts->hot) input_require_label(in, opts->hot);
    require_sampling(in, &at);
    if (!takes_all) add_brackets(&at, in, label);
    int64_t open = takes_all;
    for (size_t i = 0; i < at.samples.count; i++) {
        open += at.opened[i];
        if (open <= 0) continue;
        out->stacks.items[at.samples.items[i].stack].samples++;
        counted++;
    }
    free(at.samples.items);
    free(at.opened);
    if (!counted && !in->partly_during) input_check_filter(in);
    if (!counted) fail_without_samples(in, label, &at);
    add_notes(&out->symbols.notes, in, &at, counted);
    if (!strcmp(label, "*") && !opts->filter.labels.count && !opts->filter.threads.count)
        text_list_add(&out->symbols.notes, "A thread that has never begun a bracket is not sampled.");
    stacks_resolve(out, in, &opts->binary_folders);
}
