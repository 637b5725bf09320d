/* Made-up results and samples, and captures in memory. The kept captures hold what these functions make, so a change
   to what a seed gives shows in format_test.c. */
#ifndef MADE_UP_H
#define MADE_UP_H

#include "pmctrace.h"
#include "../check.h"

#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static inline void *must_allocate(size_t size) {
    void *memory = calloc(1, size + 1);
    if (!memory) abort();
    return memory;
}

/* Takes bytes until it is full, and gives them back in pieces of at most `piece`. */
typedef struct tape {
    uint8_t *bytes;
    size_t size, capacity, at, piece, writes, ends[4096];
} tape;

static inline tape *tape_create(size_t capacity) {
    tape *t = (tape *)must_allocate(sizeof *t + capacity);
    t->bytes = (uint8_t *)(t + 1);
    t->capacity = t->piece = capacity;
    return t;
}

static inline size_t tape_write(void *user, const void *bytes, size_t size) {
    tape *t = (tape *)user;
    if (size > t->capacity - t->size) size = t->capacity - t->size;
    memcpy(t->bytes + t->size, bytes, size);
    t->size += size;
    t->ends[t->writes++ % COUNT_OF(t->ends)] = t->size;
    return size;
}

static inline size_t tape_read(void *user, void *bytes, size_t size) {
    tape *t = (tape *)user;
    if (size > t->size - t->at) size = t->size - t->at;
    if (size > t->piece) size = t->piece;
    memcpy(bytes, t->bytes + t->at, size);
    t->at += size;
    return size;
}

static inline pmctrace_reader *tape_open(tape *t, pmctrace_error *error) {
    t->at = 0;
    return pmctrace_reader_open_with(tape_read, t, error);
}

/* Stores at `to` the CRC of these bytes, continued from an earlier one, and returns it. */
static inline uint32_t store_crc(uint8_t *to, uint32_t before, const uint8_t *bytes, size_t size) {
    uint32_t crc = ~before;
    for (size_t i = 0; i < size; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1) * 0xEDB88320u;
    }
    for (int i = 0; i < 4; i++) to[i] = (uint8_t)(~crc >> 8 * i);
    return ~crc;
}

/* These give a block or a part the checksum that its bytes call for, and return it. */
static inline uint32_t seal_block(uint8_t *block, size_t size) {
    return store_crc(block + 8, 0, block + 12, size - 12);
}

static inline uint32_t seal_part(uint8_t *part, size_t size, uint32_t before) {
    return store_crc(part + size - 4, before, part, size - 4);
}

/* The size that the block or part at this place claims; 0 if that cannot be right. */
static inline size_t size_at(const tape *t, size_t at) {
    const uint8_t *bytes = t->bytes + at;
    size_t left = t->size - at, is_block = left >= 2 && !memcmp(bytes, "pm", 2), least = is_block ? 24 : 8;
    size_t size = left < least ? 0 : bytes[16 * is_block] + 256 * (size_t)bytes[16 * is_block + 1];
    return size >= least && size <= left ? size : 0;
}

/* Seals each block and part, as far as their sizes lead. Returns the last checksum. */
static inline uint32_t seal_tape(tape *t) {
    uint32_t crc = 0;
    for (size_t at = 0, size; (size = size_at(t, at)) != 0; at += size)
        crc = memcmp(t->bytes + at, "pm", 2) ? seal_part(t->bytes + at, size, crc) : seal_block(t->bytes + at, size);
    return crc;
}

static const pmctrace_thread made_up_threads[] = {{100, "main"}, {101, "worker \xC3\xA9"}};
static const pmctrace_module made_up_modules[] = {{"/opt/game/game", 20, {0xDE, 0xAD, 0, 0xEF, [19] = 7}, 0},
                                                  {"/opt/game/game", 20, {0xDE, 0xAD, 0, 0xEF, [19] = 8}, 0},
                                                  {"C:\\J\xC3\xBCrgen\\a b.dll", 32, {1, [31] = 255}, 0},
                                                  {"", 0, {0}, 0}};
static const char *const made_up_labels[] = {"frame", "physics", "ai", "", NULL, "map<int, \"a\">\n\x1B[2J\xFF"};

static inline pmctrace_capture_config made_up_config(tape *t) {
    pmctrace_capture_config config = PMCTRACE_CONFIG_INIT;
    config.write = t ? tape_write : NULL;
    config.user = t;
    config.info.description = "Made-up OS on a made-up CPU";
    config.info.counter_names[0] = "cycles";
    config.info.counter_names[1] = "instructions";
    config.info.counter_names[2] = "page-faults";
    config.info.counter_count = 3;
    config.info.sample_hz = 1000;
    config.info.samples_lost = 5;
    config.info.message = "A made-up set was passed over.";
    config.info.sample_stacks = 1;
    config.info.empty_cost.wall_ns = 41;
    config.info.empty_cost.counters[0] = 120;
    config.info.empty_cost.counters[1] = 77;
    config.info.start_unix_ns = 1234567890123456789u;
    config.info.has = PMCTRACE_HAS_WAITS | PMCTRACE_HAS_WAIT_STACKS | PMCTRACE_HAS_KERNEL_SAMPLES;
    config.threads = made_up_threads;
    config.thread_count = COUNT_OF(made_up_threads);
    return config;
}

static inline pmctrace_capture *made_up_capture(tape *t) {
    pmctrace_capture_config config = made_up_config(t);
    return pmctrace_capture_open_with(&config, NULL);
}

/* A whole capture, with the samples in the midst of the results. It is flushed after every so many results. */
static inline tape *flushed_tape_of(const pmctrace_result *results, size_t count, const pmctrace_sample *samples,
                                    size_t sample_count, size_t flush_every) {
    tape *t = tape_create(8 << 20);
    pmctrace_capture *capture = made_up_capture(t);
    for (size_t i = 0; i <= count; i++) {
        if (i == count / 2) CHECK_EQ(pmctrace_capture_write_samples(capture, samples, sample_count), PMCTRACE_OK);
        if (i < count) CHECK_EQ(pmctrace_capture_write(capture, results + i, 1), PMCTRACE_OK);
        if ((i + 1) % flush_every == 0) CHECK_EQ(pmctrace_capture_flush(capture), PMCTRACE_OK);
    }
    CHECK_EQ(pmctrace_capture_close(capture, NULL), PMCTRACE_OK);
    for (size_t i = 1; i < t->writes && t->writes <= COUNT_OF(t->ends); i++)
        CHECK_RANGE(t->ends[i] - t->ends[i - 1], 1, 16384);
    return t;
}

static inline tape *tape_of(const pmctrace_result *results, size_t count, const pmctrace_sample *samples,
                            size_t sample_count) {
    return flushed_tape_of(results, count, samples, sample_count, SIZE_MAX);
}

static inline uint64_t random_below(uint64_t *seed, uint64_t limit) { return check_random(seed) % limit; }

/* Of any bit length, and often at an edge. */
static inline uint64_t random_wild(uint64_t *seed) {
    uint64_t bits = random_below(seed, 4) ? check_random(seed) : UINT64_MAX;
    bits >>= random_below(seed, 64);
    return random_below(seed, 8) ? bits : ~bits;
}

/* Every field on its own, following no rule. */
static inline pmctrace_result wild_result(uint64_t *seed) {
    pmctrace_result r;
    memset(&r, 0, sizeof r);
    uint64_t *wide[] = {&r.start_ns, &r.wall_ns, &r.cpu_ns, &r.id, &r.parent_id, &r.tag, &r.items};
    uint32_t *narrow[] = {&r.thread_id, &r.depth, &r.context_switches, &r.has_cpu_time};
    for (size_t i = 0; i < COUNT_OF(wide); i++) *wide[i] = random_wild(seed);
    for (size_t i = 0; i < COUNT_OF(narrow); i++) *narrow[i] = (uint32_t)random_wild(seed);
    for (uint64_t i = random_below(seed, PMCTRACE_MAX_COUNTERS + 1); i; i--) r.counters[i - 1] = random_wild(seed);
    r.counter_count = (uint32_t)random_below(seed, PMCTRACE_MAX_COUNTERS + 1);
    r.label = made_up_labels[random_below(seed, COUNT_OF(made_up_labels))];
    r.status = (pmctrace_status)random_below(seed, PMCTRACE_SYSTEM_ERROR + 1);
    return r;
}

/* With few threads and sites, the fields of a capture learn from wild numbers. */
static inline void crowd_into_few_sites(pmctrace_result *r) {
    r->thread_id %= 2;
    r->depth %= 2;
    r->has_cpu_time = 1;
    r->counter_count = PMCTRACE_MAX_COUNTERS;
    r->status = PMCTRACE_OK;
}

typedef struct made_up_thread {
    pmctrace_result open[PMCTRACE_MAX_OPEN];
    uint64_t now_ns, sequence;
    uint32_t open_count;
} made_up_thread;

static inline void made_up_begin(made_up_thread *thread, uint32_t slot, uint64_t *seed) {
    pmctrace_result *r = &thread->open[thread->open_count++];
    memset(r, 0, sizeof *r);
    r->id = ++thread->sequence << 12 | slot;
    r->parent_id = r > thread->open ? r[-1].id : 0;
    r->depth = r > thread->open ? r[-1].depth + 1 : 0;
    r->label = made_up_labels[random_below(seed, 3)];
    r->thread_id = 100 + slot;
    r->start_ns = thread->now_ns;
}

static inline pmctrace_result made_up_end(made_up_thread *thread, uint32_t index, uint64_t *seed) {
    pmctrace_result r = thread->open[index];
    memmove(thread->open + index, thread->open + index + 1, (--thread->open_count - index) * sizeof r);
    r.wall_ns = thread->now_ns - r.start_ns;
    r.has_cpu_time = r.thread_id != 102;
    r.context_switches = r.has_cpu_time && !random_below(seed, 30);
    r.cpu_ns = r.has_cpu_time * (r.context_switches ? r.wall_ns / 200 * 100 : r.wall_ns);
    r.tag = thread->sequence / 50;
    r.items = random_below(seed, 3) * 100;
    r.counter_count = 3;
    r.status = random_below(seed, 40) ? PMCTRACE_OK : PMCTRACE_LOST;
    if (r.status == PMCTRACE_OK) {
        r.counters[0] = 3 * r.wall_ns + random_below(seed, 50);
        r.counters[1] = 5 * r.wall_ns;
        r.counters[2] = !random_below(seed, 100);
    }
    return r;
}

/* What three threads would give in drain's order, the second with a clock in steps of 100 ns. Brackets nest up to
   max_open deep, and one in `overlap` ends out of turn. All of them have ended by the last result. */
static inline pmctrace_result *made_up_run(uint64_t seed, size_t count, uint32_t max_open, uint32_t overlap) {
    pmctrace_result *results = (pmctrace_result *)must_allocate(count * sizeof *results);
    made_up_thread *threads = (made_up_thread *)must_allocate(3 * sizeof *threads);
    uint32_t slot = 0;
    for (size_t begun = 0, ended = 0; ended < count;) {
        if (!random_below(&seed, 20)) slot = (uint32_t)random_below(&seed, 3);
        made_up_thread *thread = &threads[slot];
        thread->now_ns += slot == 1 ? 100 * random_below(&seed, 9) : random_below(&seed, 900);
        if (begun < count && thread->open_count < max_open && random_below(&seed, 2)) {
            made_up_begin(thread, slot, &seed);
            begun++;
        } else if (thread->open_count) {
            uint32_t index = thread->open_count - 1;
            if (overlap && !random_below(&seed, overlap)) index = (uint32_t)random_below(&seed, thread->open_count);
            results[ended++] = made_up_end(thread, index, &seed);
        }
    }
    free(threads);
    return results;
}

static inline pmctrace_sample *made_up_samples(uint64_t seed, size_t count) {
    pmctrace_sample *samples = (pmctrace_sample *)must_allocate(count * sizeof *samples);
    for (size_t i = 0; i < count; i++) {
        uint64_t module = random_below(&seed, COUNT_OF(made_up_modules) + 1);
        samples[i].module = module < COUNT_OF(made_up_modules) ? &made_up_modules[module] : NULL;
        samples[i].offset = samples[i].module ? 0x1000 + random_below(&seed, 5000) : random_wild(&seed);
        samples[i].time_ns = 1000000 * (uint64_t)i + random_below(&seed, 3000000);
        samples[i].thread_id = 100 + (uint32_t)random_below(&seed, 3);
    }
    return samples;
}

/* What format 2 added to results: causes, flags and gaps. */
static inline void add_causes_and_flags(uint64_t seed, pmctrace_result *results, size_t count) {
    for (pmctrace_result *r = results; r < results + count; r++) {
        if (!random_below(&seed, 10)) r->flags = (uint32_t)random_below(&seed, 8);
        if (!random_below(&seed, 50)) r->id = 0, r->status = PMCTRACE_LIMIT;
        if (r->status != PMCTRACE_OK) r->cause = (pmctrace_cause)random_below(&seed, PMCTRACE_CAUSE_OTHER_CORE + 1);
    }
}

/* What format 2 added to samples: callers, and the mark of an uncertain module. Free the result after the samples' last use. */
static inline pmctrace_caller *add_callers(uint64_t seed, pmctrace_sample *samples, size_t count) {
    pmctrace_caller *callers = (pmctrace_caller *)must_allocate(count * PMCTRACE_MAX_CALLERS * sizeof *callers);
    pmctrace_caller *next = callers;
    for (pmctrace_sample *s = samples; s < samples + count; s++) {
        s->in_doubt = !s->module && random_below(&seed, 2);
        s->is_cut = !random_below(&seed, 4);
        s->caller_count = (uint32_t)random_below(&seed, 5);
        if (!random_below(&seed, 8)) s->caller_count = PMCTRACE_MAX_CALLERS;
        s->callers = s->caller_count ? next : NULL;
        for (uint32_t i = 0; i < s->caller_count; i++, next++) {
            next->module = &made_up_modules[random_below(&seed, COUNT_OF(made_up_modules))];
            next->offset = random_below(&seed, 50) ? 0x2000 + random_below(&seed, 300) : random_wild(&seed);
        }
    }
    return callers;
}

static inline int same_text(const char *a, const char *b) { return a && b ? strcmp(a, b) == 0 : a == b; }

static inline int same_result(const pmctrace_result *a, const pmctrace_result *b) {
    return memcmp(a->counters, b->counters, sizeof a->counters) == 0 && a->start_ns == b->start_ns &&
           a->wall_ns == b->wall_ns && a->cpu_ns == b->cpu_ns && a->id == b->id && a->parent_id == b->parent_id &&
           a->tag == b->tag && a->items == b->items && same_text(a->label, b->label) && a->thread_id == b->thread_id &&
           a->depth == b->depth && a->context_switches == b->context_switches && a->counter_count == b->counter_count &&
           a->has_cpu_time == b->has_cpu_time && a->status == b->status && a->cause == b->cause && a->flags == b->flags;
}

static inline int same_module(const pmctrace_module *a, const pmctrace_module *b) {
    if (!a || !b) return a == b;
    return same_text(a->path, b->path) && a->build_id_size == b->build_id_size && a->is_kernel == b->is_kernel &&
           memcmp(a->build_id, b->build_id, sizeof a->build_id) == 0;
}

static inline int same_callers(const pmctrace_caller *a, const pmctrace_caller *b, uint32_t count) {
    int same = 1;
    for (uint32_t i = 0; same && i < count; i++)
        same = a[i].offset == b[i].offset && same_module(a[i].module, b[i].module);
    return same;
}

static inline int same_sample(const pmctrace_sample *a, const pmctrace_sample *b) {
    return a->time_ns == b->time_ns && a->offset == b->offset && a->thread_id == b->thread_id &&
           a->in_doubt == b->in_doubt && a->is_cut == b->is_cut && a->caller_count == b->caller_count &&
           same_module(a->module, b->module) && same_callers(a->callers, b->callers, a->caller_count);
}

static inline uint64_t bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline int same_event(const pmctrace_event *a, const pmctrace_event *b) {
    return a->time_ns == b->time_ns && a->kind == b->kind && a->thread_id == b->thread_id &&
           a->other_id == b->other_id && a->reason == b->reason && a->count == b->count && a->span_ns == b->span_ns &&
           a->is_cut == b->is_cut && bits_of(a->value) == bits_of(b->value) && same_text(a->text, b->text) &&
           a->caller_count == b->caller_count && same_callers(a->callers, b->callers, a->caller_count);
}

static inline size_t read_results(pmctrace_reader *reader, pmctrace_result *out, size_t capacity) {
    size_t count = 0;
    for (pmctrace_block block; pmctrace_reader_next(reader, &block);)
        for (size_t i = 0; i < block.result_count && count < capacity; i++) {
            out[count] = block.results[i];
            out[count++].label = NULL; /* it would not outlive its block */
        }
    pmctrace_reader_close(reader, NULL);
    return count;
}

/* Where a block is lost, or the format has no flags, the reader may add those that say that a self is not known. */
static inline int same_but_for_flags(const pmctrace_result *read, const pmctrace_result *written,
                                     uint32_t added_flags) {
    pmctrace_result plain = *read;
    plain.flags &= ~(added_flags & ~written->flags);
    return same_result(&plain, written);
}

/* Reads to the end, checks that it met just these results and samples, and returns what closing said. */
static inline pmctrace_status check_contents_but_for(pmctrace_reader *reader, const pmctrace_result *results,
                                                     size_t result_count, const pmctrace_sample *samples,
                                                     size_t sample_count, uint32_t added_flags, pmctrace_error *error) {
    size_t results_read = 0, samples_read = 0, wrong = 0;
    pmctrace_block block;
    CHECK(reader);
    while (pmctrace_reader_next(reader, &block)) {
        for (size_t i = 0; i < block.result_count; i++, results_read++)
            wrong += results_read >= result_count ||
                     !same_but_for_flags(&block.results[i], &results[results_read], added_flags);
        for (size_t i = 0; i < block.sample_count; i++, samples_read++)
            wrong += samples_read >= sample_count || !same_sample(&block.samples[i], &samples[samples_read]);
    }
    CHECK_EQ(wrong, 0);
    CHECK_EQ(results_read, result_count);
    CHECK_EQ(samples_read, sample_count);
    pmctrace_capture_info info = *pmctrace_reader_info(reader);
    pmctrace_error outcome;
    pmctrace_reader_close(reader, &outcome);
    CHECK_EQ(info.blocks_lost != 0, strstr(outcome.message, "damaged") != NULL);
    CHECK_EQ(info.lacks_end, strstr(outcome.message, "incomplete") != NULL);
    if (error) *error = outcome;
    return outcome.status;
}

static inline pmctrace_status check_contents(pmctrace_reader *reader, const pmctrace_result *results,
                                             size_t result_count, const pmctrace_sample *samples, size_t sample_count,
                                             pmctrace_error *error) {
    return check_contents_but_for(reader, results, result_count, samples, sample_count, 0, error);
}

static inline void check_made_up_info(const pmctrace_reader *reader) {
    const pmctrace_capture_info *info = pmctrace_reader_info(reader), expected = made_up_config(NULL).info;
    CHECK_TEXT(info->description, expected.description);
    CHECK_EQ(info->counter_count, expected.counter_count);
    for (uint32_t i = 0; i < expected.counter_count; i++) CHECK_TEXT(info->counter_names[i], expected.counter_names[i]);
    CHECK_EQ(info->sample_hz, expected.sample_hz);
    CHECK_EQ(info->samples_lost, expected.samples_lost);
}

#endif
