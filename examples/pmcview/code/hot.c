#include "hot.h"

#include "../base/table.h"
#include "../base/text.h"
#include "../capture/nesting.h"
#include "../figures/waits.h"

enum { ENOUGH_SAMPLES = 10 }; /* if so many were due, it is not by chance that none came */

typedef struct placed_sample { /* or a wait */
    uint64_t time_ns;
    uint32_t thread, stack;
    const thread_wait *wait; /* NULL for a sample */
} placed_sample;

typedef struct attribution {
    ARRAY(placed_sample) samples; /* by thread, then by time */
    size_t sample_count;          /* without the waits */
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
            *PUSH(at->samples) = (placed_sample){from->time_ns, from->thread, stacks_number(set, from), NULL};
        }
    at->sample_count = at->samples.count;
}

/* A wait is placed by its middle, since switches and brackets are timed by different clocks. */
static void place_waits(attribution *at, const waits *w, const input *in) {
    for (size_t i = 0; i < w->list.count; i++) {
        const thread_wait *one = &w->list.items[i];
        uint64_t middle_ns = one->start_ns + (one->end_ns - one->start_ns) / 2;
        uint32_t file = in->threads.items[one->thread].file;
        if (!in->during || periods_hold(&in->during[file], one->start_ns, one->end_ns))
            *PUSH(at->samples) = (placed_sample){middle_ns, one->thread, 0, one};
    }
}

static void sort_samples(attribution *at) {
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

static int all_files_have(const input *in, uint32_t what) {
    for (size_t f = 0; f < in->files.count; f++)
        if (!(in->files.items[f].has & what)) return 0;
    return 1;
}

static int is_from_windows(const input *in) {
    return !strncmp(in->files.items[0].description, "Windows", strlen("Windows"));
}

/* A sentence on what would show where a thread waited; "" if the capture has that. */
static const char *how_to_see_waits(const input *in) {
    if (all_files_have(in, PMCTRACE_HAS_WAIT_STACKS)) return "";
    if (!all_files_have(in, PMCTRACE_HAS_WAITS))
        return " To see where it waited, record with pmctrace_record, a path and sample_stacks.";
    if (is_from_windows(in) || all_files_have(in, PMCTRACE_HAS_KERNEL_SAMPLES))
        return " To see where it waited, record with sample_stacks.";
    return " To see where it waited, record with sample_stacks, as root or with kernel.perf_event_paranoid at 1.";
}

/* A sentence on why a running thread got fewer samples than the rate gives. */
static const char *why_unsampled(const input *in) {
    for (size_t f = 0; f < in->files.count; f++)
        if (in->files.items[f].samples_lost) return "The capture lost samples, so lower the rate.";
    if (is_from_windows(in) || all_files_have(in, PMCTRACE_HAS_KERNEL_SAMPLES))
        return "A higher rate would not help, and the capture does not show the cause.";
    return "The capture has no samples in the kernel, as in system calls and page faults, so a higher rate would not "
           "help; record as root, or with kernel.perf_event_paranoid at 1.";
}

static void require_sampling(const input *in, const attribution *at) {
    int was_sampled = at->sample_count != 0, has_message = 0;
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
        fail("no sample fell inside \"%s\" in %s, so it was waiting%s, and a higher rate would "
             "not help; --during \"%s\" shows what other threads did meanwhile.%s",
             label, table_format_amount(at->other_wall_ns, 1),
             is_from_windows(in) || all_files_have(in, PMCTRACE_HAS_KERNEL_SAMPLES) ? "" : ", or in the kernel", label,
             how_to_see_waits(in));
    if (at->cpu_ns < at->wall_ns / 2)
        fail("no sample fell inside \"%s\": it was off the CPU for %.0f%% of its %s, and a waiting thread is not "
             "sampled; --during \"%s\" shows what other threads did meanwhile.%s",
             label, 100 - 100 * at->cpu_ns / at->wall_ns, table_format_amount(at->wall_ns, 1), label,
             how_to_see_waits(in));
    fail("none of the %zu samples fell inside \"%s\", which ran too briefly; record a longer run, or raise sample_hz",
         at->sample_count, label);
}

static void add_notes(text_list *notes, const input *in, const attribution *at, uint64_t counted) {
    if (at->suspended)
        text_list_add(notes,
                      "Calls that were suspended on a fiber are left out (%" PRIu64 "), since their samples cannot be "
                      "told from other fibers'.",
                      at->suspended);
    if (at->cpu_ns < at->wall_ns / 2 && at->other_wall_ns < at->wall_ns / 10)
        text_list_add(notes,
                      "These brackets were off the CPU for %.0f%% of their time, and samples show only the rest.%s",
                      100 - 100 * at->cpu_ns / at->wall_ns, how_to_see_waits(in));
    if (at->due_for_cpu >= 2 * ENOUGH_SAMPLES && 2 * (double)counted < at->due_for_cpu && !in->filter->during.count)
        text_list_add(notes, "These samples stand for only about %.0f%% of the brackets' CPU time. %s",
                      100 * (double)counted / at->due_for_cpu, why_unsampled(in));
}

static void count_wait(hot_spots *out, const waits *w, const thread_wait *one) {
    uint64_t wait_ns = one->end_ns - one->start_ns;
    if (one->is_preempted) {
        out->preempted_ns += wait_ns;
        return;
    }
    out->blocked_count++;
    out->blocked_ns += wait_ns;
    if (!one->caller_count) return;
    uint32_t stack =
        stacks_number_wait(&out->waiting, w->callers.items + one->first_caller, one->caller_count, one->is_cut);
    out->waiting.stacks.items[stack].samples++;
    out->waiting.stacks.items[stack].blocked_ns += wait_ns;
}

static void count_placed(hot_spots *out, const attribution *at, const waits *w, int takes_all) {
    int64_t open = takes_all;
    for (size_t i = 0; i < at->samples.count; i++) {
        const placed_sample *placed = &at->samples.items[i];
        open += at->opened[i];
        if (open <= 0) continue;
        if (placed->wait) count_wait(out, w, placed->wait);
        else out->running.stacks.items[placed->stack].samples++, out->sample_count++;
    }
}

void hot_collect(hot_spots *out, input *in, const options *opts) {
    const char *label = opts->hot ? opts->hot : "*";
    int takes_all = !opts->hot && !opts->filter.labels.count && !opts->filter.tags.count;
    text_list *notes = &out->running.symbols.notes;
    attribution at = {0};
    waits w = {0};
    uint32_t has = 0;
    memset(out, 0, sizeof *out);
    for (size_t f = 0; f < in->files.count; f++) has |= in->files.items[f].has;
    if (opts->hot && has & PMCTRACE_HAS_WAIT_STACKS) waits_load(&w, in);
    load_samples(&at, &out->running, in);
    place_waits(&at, &w, in);
    sort_samples(&at);
    input_check_names(in);
    if (opts->hot) input_require_label(in, opts->hot);
    require_sampling(in, &at);
    if (!takes_all) add_brackets(&at, in, label);
    count_placed(out, &at, &w, takes_all);
    waits_free(&w);
    free(at.samples.items);
    free(at.opened);
    /* Folded stacks are of samples alone. */
    if (!out->sample_count && (!out->waiting.stacks.count || opts->folded)) {
        if (!in->partly_during) input_check_filter(in);
        fail_without_samples(in, label, &at);
    }
    add_notes(notes, in, &at, out->sample_count);
    if (!strcmp(label, "*") && !opts->filter.labels.count && !opts->filter.threads.count &&
        !all_files_have(in, PMCTRACE_HAS_WAITS))
        text_list_add(notes, "A thread that has never begun a bracket is not sampled.");
    stacks_resolve(&out->running, in, &opts->binary_folders);
    stacks_resolve(&out->waiting, in, &opts->binary_folders);
}

void hot_free(hot_spots *spots) {
    stacks_free(&spots->running);
    stacks_free(&spots->waiting);
}
