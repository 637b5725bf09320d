/* A reader of captures that follows the text of @capture-format step by step, and uses nothing of pmctrace.h. It shows
   that the text is enough: if the two come to disagree, mend the text before this. It takes whole, undamaged blocks. */
#ifndef PLAIN_READER_H
#define PLAIN_READER_H

#include <stdint.h>
#include <string.h>

enum { PLAIN_COUNTERS = 8, PLAIN_DEPTHS = 16, PLAIN_THREADS = 256, PLAIN_SITES = 512, PLAIN_CALLERS = 32 };
enum { PLAIN_HEADER = 24, PLAIN_BLOCK = 16384, PLAIN_RECORDS = 4096, PLAIN_BLOCK_CALLERS = 16384 };
enum { PLAIN_IN_DOUBT = 1, PLAIN_IS_CUT = 2, PLAIN_HAS_CALLERS = 4 };

typedef struct plain_field {
    uint64_t offset, cost;
} plain_field;

typedef struct plain_site {
    int is_sample;
    const char *text;
    uint8_t build_id[32];
    uint64_t build_id_size, flags, depth, status, counter_count, has_cpu_time, width, cause;
    struct plain_site *successor;
    plain_field time, offset, caller_offset;
    plain_field tag[2], items, start[2], wall, switches, cpu[2], counters[PLAIN_COUNTERS];
} plain_site;

typedef struct plain_thread {
    uint64_t id;
    const char *name;
    plain_site *latest;
    uint64_t last_sample, ids[PLAIN_DEPTHS], starts[PLAIN_DEPTHS], newest, p, last_end, last_tag;
} plain_thread;

typedef struct plain_caller {
    const plain_site *site;
    uint64_t offset;
} plain_caller;

typedef struct plain_record {
    const plain_thread *thread;
    const plain_site *site;
    uint64_t id, parent_id, tag, items, start_ns, wall_ns, switches, cpu_ns, counters[PLAIN_COUNTERS];
    uint64_t time_ns, offset, caller_count;
    const plain_caller *callers;
} plain_record;

typedef struct plain_block {
    uint64_t format, kind, size, record_count, number;
    const char *description, *message, *counter_names[PLAIN_COUNTERS];
    uint64_t sample_hz, counter_count, sample_stacks, empty_wall_ns, empty_counters[PLAIN_COUNTERS], samples_lost;
    plain_record records[PLAIN_RECORDS];

    const uint8_t *bytes;
    uint64_t bit, thread_count, site_count, caller_count, text_size;
    int is_bad;
    plain_thread threads[PLAIN_THREADS];
    plain_site sites[PLAIN_SITES];
    plain_caller callers[PLAIN_BLOCK_CALLERS];
    char texts[PLAIN_BLOCK];
} plain_block;

static int plain_require(plain_block *b, int held) {
    b->is_bad |= !held;
    return !b->is_bad;
}

static uint64_t plain_length(uint64_t x) { return x ? 1 + plain_length(x >> 1) : 0; }

static uint64_t plain_bits(plain_block *b, uint64_t n) {
    uint64_t value = 0;
    for (uint64_t i = 0; i < n && plain_require(b, i < 64 && b->bit < 8 * b->size); i++, b->bit++)
        value |= (uint64_t)(b->bytes[b->bit / 8] >> b->bit % 8 & 1) << i;
    return value;
}

static uint64_t plain_number(plain_block *b, uint64_t k) {
    uint64_t e = 0;
    while (e < 12 && !plain_bits(b, 1)) e++;
    if (e == 12) e += plain_bits(b, 6);
    if (!e) return plain_bits(b, k);
    uint64_t n = k + e - 1;
    return plain_require(b, n < 64) ? ((uint64_t)1 << n % 64) + plain_bits(b, n) : 0;
}

static uint64_t plain_at_most(plain_block *b, uint64_t value, uint64_t most) {
    return plain_require(b, value <= most) ? value : 0;
}

static uint64_t plain_signed(uint64_t number) { return number % 2 ? ~(number / 2) : number / 2; }

static const char *plain_text(plain_block *b) {
    const char *text = b->texts + b->text_size;
    for (uint64_t byte; (byte = plain_bits(b, 8)) != 0;) b->texts[b->text_size++] = (char)byte;
    b->text_size += !b->is_bad;
    return text;
}

static uint64_t plain_id(plain_block *b, uint64_t g) {
    uint64_t sum = (g >> 12 | g << 52) + plain_signed(plain_number(b, 0));
    return sum << 12 | sum >> 52;
}

static uint64_t plain_value(plain_block *b, plain_field *field, uint64_t base) {
    uint64_t x = plain_number(b, field->cost < 8 ? 0 : (field->cost - 8) / 16);
    field->offset += plain_signed(x);
    field->cost = field->cost * 3 / 4 + 4 * plain_length(x);
    return base + field->offset;
}

/* Returns whether the entry is new. */
static int plain_index(plain_block *b, uint64_t *size, uint64_t most, uint64_t *index) {
    *index = plain_at_most(b, plain_bits(b, plain_length(*size)), *size < most ? *size : most - 1);
    if (*index < *size) return 0;
    ++*size;
    return 1;
}

static plain_thread *plain_thread_index(plain_block *b) {
    uint64_t index;
    if (plain_index(b, &b->thread_count, PLAIN_THREADS, &index)) {
        b->threads[index].id = plain_number(b, 0);
        b->threads[index].name = plain_text(b);
    }
    return &b->threads[index];
}

static plain_site *plain_site_index(plain_block *b) {
    uint64_t index;
    int is_new = plain_index(b, &b->site_count, PLAIN_SITES, &index);
    plain_site *site = &b->sites[index];
    if (!is_new) return site;
    site->is_sample = (int)plain_bits(b, 1);
    if (plain_bits(b, 1)) site->text = plain_text(b);
    if (site->is_sample) {
        site->build_id_size = plain_at_most(b, plain_number(b, 0), sizeof site->build_id);
        for (uint64_t i = 0; i < site->build_id_size; i++) site->build_id[i] = (uint8_t)plain_bits(b, 8);
    } else {
        site->depth = plain_number(b, 0);
        site->status = plain_number(b, 0);
        site->counter_count = plain_number(b, 0);
        site->has_cpu_time = plain_number(b, 0);
        site->width = plain_at_most(b, plain_bits(b, 4), PLAIN_COUNTERS);
        if (b->format > 1) site->cause = plain_number(b, 0);
    }
    if (b->format > 1) site->flags = plain_number(b, 0);
    return site;
}

static void plain_sample(plain_block *b, plain_thread *t, plain_site *site, plain_record *r) {
    r->time_ns = t->last_sample = plain_value(b, &site->time, t->last_sample);
    r->offset = plain_value(b, &site->offset, 0);
    if (!(site->flags & PLAIN_HAS_CALLERS)) return;
    r->caller_count = plain_at_most(b, plain_number(b, 0), PLAIN_CALLERS);
    r->callers = b->callers + b->caller_count;
    for (uint64_t i = 0; i < r->caller_count && plain_require(b, b->caller_count < PLAIN_BLOCK_CALLERS); i++) {
        plain_site *module = plain_site_index(b);
        plain_require(b, module->is_sample);
        b->callers[b->caller_count].site = module;
        b->callers[b->caller_count++].offset = plain_value(b, &module->caller_offset, 0);
    }
}

static void plain_result(plain_block *b, plain_thread *t, plain_site *site, plain_record *r) {
    uint64_t d = site->depth < PLAIN_DEPTHS ? site->depth : PLAIN_DEPTHS - 1;
    int is_leaf = d >= t->p, is_first = d > t->p;
    for (uint64_t i = t->p; i <= d; i++) t->ids[i] = t->newest += 4096;
    int is_usual = b->format > 1 && plain_bits(b, 1);

    r->id = is_usual ? t->ids[d] : plain_id(b, t->ids[d]);
    if (is_leaf) {
        uint64_t shift = r->id - t->ids[d];
        for (uint64_t i = t->p; i <= d; i++) t->ids[i] += shift;
        t->newest = r->id;
    }
    r->parent_id = d ? t->ids[d - 1] : 0;
    if (!is_usual) r->parent_id = plain_id(b, r->parent_id);
    if (d) t->ids[d - 1] = r->parent_id;

    r->tag = is_usual ? t->last_tag : plain_value(b, &site->tag[is_first], t->last_tag);
    r->items = plain_value(b, &site->items, 0);
    r->start_ns = plain_value(b, &site->start[is_first], is_leaf ? t->last_end : t->starts[d]);
    r->wall_ns = plain_value(b, &site->wall, is_leaf ? 0 : t->last_end - r->start_ns);
    r->switches = is_usual ? 0 : plain_value(b, &site->switches, 0);
    r->cpu_ns = site->has_cpu_time ? r->wall_ns : 0;
    if (!is_usual) r->cpu_ns = plain_value(b, &site->cpu[r->switches != 0], r->cpu_ns);
    for (uint64_t i = 0; i < site->width; i++) r->counters[i] = plain_value(b, &site->counters[i], 0);

    for (uint64_t i = t->p; i < d; i++) t->starts[i] = r->start_ns;
    t->p = d;
    t->last_end = r->start_ns + r->wall_ns;
    t->last_tag = r->tag;
}

static void plain_records(plain_block *b) {
    plain_thread *t = NULL;
    for (plain_record *r = b->records; r < b->records + b->record_count; r++) {
        uint64_t mark = b->bit;
        if (plain_bits(b, 2)) b->bit = mark;
        else t = plain_thread_index(b);
        if (!plain_require(b, t != NULL) || !t) return;
        plain_site *site = NULL;
        if (plain_bits(b, 1)) site = t->latest ? t->latest->successor : NULL;
        else if (plain_bits(b, 1)) site = plain_site_index(b);
        if (!plain_require(b, site != NULL) || !site) return;
        if (t->latest) t->latest->successor = site;
        t->latest = site;
        r->thread = t;
        r->site = site;
        (site->is_sample ? plain_sample : plain_result)(b, t, site, r);
    }
}

static uint64_t plain_crc(const uint8_t *bytes, uint64_t size) {
    uint32_t crc = UINT32_MAX;
    for (uint64_t bit = 0; bit < 8 * size; bit++)
        crc = crc >> 1 ^ ((crc ^ (uint32_t)(bytes[bit / 8] >> bit % 8)) & 1 ? 0xEDB88320u : 0);
    return (uint32_t)~crc;
}

/* Reads the block at the start of these bytes. Returns its size, or 0 if it is not as the text says. */
static size_t plain_read_block(plain_block *b, const uint8_t *bytes, size_t size) {
    memset(b, 0, sizeof *b);
    if (size < PLAIN_HEADER || memcmp(bytes, "pmctrace", 8) != 0) return 0;
    b->bytes = bytes;
    b->size = PLAIN_HEADER;
    b->bit = 64;
    uint64_t crc = plain_bits(b, 32);
    b->format = plain_bits(b, 16);
    b->kind = plain_bits(b, 16);
    uint64_t block_size = plain_bits(b, 16);
    b->record_count = plain_at_most(b, plain_bits(b, 16), PLAIN_RECORDS);
    b->number = plain_bits(b, 32);
    b->size = block_size;
    if (b->size < PLAIN_HEADER || b->size > size || b->size > PLAIN_BLOCK) return 0;
    if (crc != plain_crc(bytes + 12, b->size - 12)) return 0;

    b->description = plain_text(b);
    b->sample_hz = plain_number(b, 0);
    b->counter_count = plain_at_most(b, plain_bits(b, 4), PLAIN_COUNTERS);
    for (uint64_t i = 0; i < b->counter_count; i++) b->counter_names[i] = plain_text(b);
    b->message = "";
    if (b->format > 1) {
        b->sample_stacks = plain_number(b, 0);
        b->empty_wall_ns = plain_number(b, 0);
        for (uint64_t i = 0; i < b->counter_count; i++) b->empty_counters[i] = plain_number(b, 0);
        b->message = plain_text(b);
    }
    plain_records(b);
    b->samples_lost = plain_number(b, 0);
    plain_require(b, 8 * b->size - b->bit < 8 && !plain_bits(b, 8 * b->size - b->bit));
    return b->is_bad ? 0 : (size_t)b->size;
}

#endif
