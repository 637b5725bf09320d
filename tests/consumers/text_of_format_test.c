/* The text of @capture-format is right, and enough: a reader written from it alone gives what the library's gives. */
#include "plain_reader.h"

#define PMCTRACE_IMPLEMENTATION
#include "kept.h"

static plain_block plain;

static const pmctrace_module *module_of(const plain_site *site, pmctrace_module *module) {
    module->path = site->text;
    module->build_id_size = (uint32_t)site->build_id_size;
    memcpy(module->build_id, site->build_id, sizeof module->build_id);
    module->is_kernel = (site->flags & PLAIN_IS_KERNEL) != 0;
    return site->text ? module : NULL;
}

/* Valid until the next call. */
static const pmctrace_caller *callers_of(const plain_record *record) {
    static pmctrace_module modules[PLAIN_CALLERS];
    static pmctrace_caller callers[PLAIN_CALLERS];
    for (uint64_t i = 0; i < record->caller_count; i++) {
        callers[i].offset = record->callers[i].offset;
        callers[i].module = module_of(record->callers[i].site, &modules[i]);
    }
    return callers;
}

static int is_event(const plain_record *record, const pmctrace_event *event) {
    uint64_t bits = 0;
    for (int byte = 0; byte < 8; byte++) bits = bits << 8 | (record->values[4] >> 8 * byte & 0xFF);
    const char *text = record->text ? record->text : record->site->text;
    pmctrace_event read = {.time_ns = record->time_ns,
                           .kind = (pmctrace_event_kind)record->site->kind,
                           .thread_id = (uint32_t)record->thread->id,
                           .other_id = (uint32_t)record->values[0],
                           .reason = (pmctrace_wait_reason)record->values[1],
                           .count = record->values[2],
                           .span_ns = record->values[3],
                           .callers = callers_of(record),
                           .caller_count = (uint32_t)record->caller_count,
                           .is_cut = (record->site->flags & PLAIN_IS_CUT) != 0,
                           .text = text ? text : ""};
    memcpy(&read.value, &bits, sizeof bits);
    return same_event(&read, event);
}

static int is_sample(const plain_record *record, const pmctrace_sample *sample) {
    pmctrace_module module;
    pmctrace_sample read = {.time_ns = record->time_ns,
                            .offset = record->values[0],
                            .module = module_of(record->site, &module),
                            .thread_id = (uint32_t)record->thread->id,
                            .in_doubt = (record->site->flags & PLAIN_IN_DOUBT) != 0,
                            .callers = callers_of(record),
                            .caller_count = (uint32_t)record->caller_count,
                            .is_cut = (record->site->flags & PLAIN_IS_CUT) != 0};
    return same_sample(&read, sample);
}

/* Format 1 holds no flags: the library's reader works some out. */
static int is_result(const plain_record *record, const pmctrace_result *result) {
    const plain_site *site = record->site;
    pmctrace_result read = {.start_ns = record->start_ns,
                            .wall_ns = record->wall_ns,
                            .cpu_ns = record->cpu_ns,
                            .id = record->id,
                            .parent_id = record->parent_id,
                            .tag = record->tag,
                            .items = record->items,
                            .label = site->text,
                            .thread_id = (uint32_t)record->thread->id,
                            .depth = (uint32_t)site->depth,
                            .context_switches = (uint32_t)record->switches,
                            .counter_count = (uint32_t)site->counter_count,
                            .has_cpu_time = (uint32_t)site->has_cpu_time,
                            .status = (pmctrace_status)site->status,
                            .cause = (pmctrace_cause)site->cause,
                            .flags = plain.format == 1 ? result->flags : (uint32_t)site->flags};
    memcpy(read.counters, record->counters, sizeof read.counters);
    return same_result(&read, result);
}

static void check_info(const pmctrace_capture_info *info) {
    CHECK_TEXT(plain.description, info->description);
    CHECK_EQ(plain.sample_hz, info->sample_hz);
    CHECK_EQ(plain.sample_stacks, info->sample_stacks);
    CHECK_EQ(plain.empty_wall_ns, info->empty_cost.wall_ns);
    CHECK_EQ(plain.has, info->has);
    CHECK_EQ(plain.start_unix_ns, info->start_unix_ns);
    CHECK_EQ(plain.counter_count, info->counter_count);
    for (uint32_t i = 0; i < info->counter_count; i++) {
        CHECK_TEXT(plain.counter_names[i], info->counter_names[i]);
        CHECK_EQ(plain.empty_counters[i], info->empty_cost.counters[i]);
    }
    if (!plain.number) CHECK_TEXT(plain.message, info->message);
}

static void check_records(const pmctrace_block *block) {
    size_t results = 0, samples = 0, events = 0, named = 0;
    if (!CHECK_EQ(plain.record_count, block->result_count + block->sample_count + block->event_count)) return;
    for (const plain_record *r = plain.records; r < plain.records + plain.record_count; r++) {
        if (r->site->kind == PLAIN_SAMPLE)
            CHECK(samples < block->sample_count && is_sample(r, &block->samples[samples++]));
        else if (r->site->kind != PLAIN_RESULT)
            CHECK(events < block->event_count && is_event(r, &block->events[events++]));
        else CHECK(results < block->result_count && is_result(r, &block->results[results++]));
    }
    for (const plain_thread *t = plain.threads; t < plain.threads + plain.thread_count; t++) {
        if (!t->name[0] || !CHECK(named < block->thread_count)) continue;
        CHECK_EQ(t->id, block->threads[named].thread_id);
        CHECK_TEXT(t->name, block->threads[named++].name);
    }
    CHECK_EQ(named, block->thread_count);
}

/* Frees the tape. */
static void check_readers_agree(tape *t, uint64_t format, uint64_t record_count) {
    pmctrace_reader *reader = tape_open(t, NULL);
    pmctrace_block block = {.bytes_read = 0};
    uint64_t records = 0;
    for (size_t at = 0, number = 0; at < t->size; number++) {
        size_t size = plain_read(&plain, t->bytes + at, t->size - at);
        if (!CHECK(size)) break;
        at += size;
        records += plain.record_count;
        CHECK_EQ(plain.format, format);
        CHECK_EQ(plain.number, number);
        CHECK_EQ(plain.kind, at < t->size ? PLAIN_USUAL : PLAIN_LAST);
        check_info(pmctrace_reader_info(reader));
        if (!plain.record_count) continue;
        while (block.bytes_read < at && pmctrace_reader_next(reader, &block)) continue;
        CHECK_EQ(plain.samples_lost, pmctrace_reader_info(reader)->samples_lost);
        if (CHECK_EQ(block.bytes_read, at)) check_records(&block);
    }
    CHECK_EQ(records, record_count);
    pmctrace_reader_close(reader, NULL);
    free(t);
}

static void on_the_kept_captures(void) {
    check_readers_agree(kept_capture("format3.pmc"), 3, KEPT_RESULTS + KEPT_SAMPLES + KEPT_EVENTS);
    check_readers_agree(kept_capture("format2.pmc"), 2, KEPT_RESULTS + KEPT_SAMPLES);
    check_readers_agree(kept_capture("format1.pmc"), 1, KEPT_RESULTS);
    check_readers_agree(kept_capture("format1_samples.pmc"), 1, 30 + KEPT_SAMPLES);
}

static void on_seeded_runs_with_samples_and_callers(void) {
    for (uint32_t seed = 1; seed <= 8; seed++) {
        pmctrace_result *results = made_up_run(seed, 3000, seed * 8, seed % 2 * 10);
        pmctrace_sample *samples = made_up_samples(seed, 1500);
        pmctrace_caller *callers = add_callers(seed, samples, 1000);
        if (seed > 2) add_causes_and_flags(seed, results, 3000);
        check_readers_agree(flushed_tape_of(results, 3000, samples, 1500, (size_t)1 << 2 * (seed - 1)), 3, 4500);
        free(callers);
        free(samples);
        free(results);
    }
}

static void on_events_and_samples_in_the_kernel(void) {
    check_readers_agree(tape_of_format_3_contents(), 3, KEPT_RESULTS + KEPT_SAMPLES + KEPT_EVENTS);
}

static void no_record_is_later_than_the_time_of_its_part(void) {
    pmctrace_result *results = made_up_run(1, 20000, 6, 0);
    tape *t = flushed_tape_of(results, 20000, NULL, 0, 100);
    uint64_t latest_ns = 0;
    for (size_t at = 0; at < t->size && CHECK(plain_read(&plain, t->bytes + at, t->size - at));
         at += (size_t)plain.size) {
        for (const plain_record *r = plain.records; r < plain.records + plain.record_count; r++)
            if (r->start_ns + r->wall_ns > latest_ns) latest_ns = r->start_ns + r->wall_ns;
        CHECK_RANGE(plain.until_ms * 1000000, latest_ns, latest_ns + 1000000);
    }
    CHECK(plain.until_ms > 3);
    free(t);
    free(results);
}

static void on_values_that_follow_no_rule(void) {
    static pmctrace_result results[1000];
    for (uint64_t round = 0; round < 6; round++) {
        uint64_t seed = round;
        for (size_t i = 0; i < COUNT_OF(results); i++) results[i] = wild_result(&seed);
        for (size_t i = 0; round % 2 && i < COUNT_OF(results); i++) crowd_into_few_sites(&results[i]);
        add_causes_and_flags(round, results, COUNT_OF(results));
        check_readers_agree(tape_of(results, COUNT_OF(results), NULL, 0), 3, COUNT_OF(results));
    }
}

/* Each kind of record here is so cheap that a block ends at one of the text's limits, and not at its size. */
static void on_blocks_that_are_full_of_threads_sites_records_or_callers(void) {
    static pmctrace_result results[15000];
    static pmctrace_sample samples[1200];
    static pmctrace_caller callers[PMCTRACE_MAX_CALLERS];
    for (uint32_t i = 0; i < 2000; i++) results[i].thread_id = i, results[2000 + i].depth = i;
    for (size_t i = 0; i < COUNT_OF(callers); i++) callers[i].module = made_up_modules;
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        samples[i].callers = callers, samples[i].caller_count = COUNT_OF(callers);
    check_readers_agree(tape_of(results, COUNT_OF(results), NULL, 0), 3, COUNT_OF(results));
    check_readers_agree(tape_of(NULL, 0, samples, COUNT_OF(samples)), 3, COUNT_OF(samples));
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(on_the_kept_captures);
    RUN(on_seeded_runs_with_samples_and_callers);
    RUN(on_events_and_samples_in_the_kernel);
    RUN(no_record_is_later_than_the_time_of_its_part);
    RUN(on_values_that_follow_no_rule);
    RUN(on_blocks_that_are_full_of_threads_sites_records_or_callers);
    return check_finish();
}
