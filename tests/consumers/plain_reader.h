/* A reader of captures that follows the text of @capture-format step by step, and uses nothing of pmctrace.h. It shows
   that the text is enough: if the two come to disagree, fix the text first. It takes undamaged files. */
#ifndef PLAIN_READER_H
#define PLAIN_READER_H

#include <stdint.h>
#include <string.h>

enum { PLAIN_COUNTERS = 8, PLAIN_DEPTHS = 16, PLAIN_THREADS = 256, PLAIN_SITES = 512, PLAIN_CALLERS = 32 };
enum { PLAIN_HEADER = 24, PLAIN_BLOCK = 16384, PLAIN_RECORDS = 4096, PLAIN_BLOCK_CALLERS = 16384 };
enum { PLAIN_IN_DOUBT = 1, PLAIN_IS_CUT = 2, PLAIN_HAS_CALLERS = 4, PLAIN_HAS_TEXT = 8, PLAIN_IS_KERNEL = 16 };
enum { PLAIN_PART, PLAIN_USUAL, PLAIN_LAST, PLAIN_RESUMED }; /* a part, and the kinds of block */
enum { PLAIN_RESULT, PLAIN_SAMPLE, PLAIN_OPEN, PLAIN_VALUES = 8, PLAIN_PART_HEADER = 4, PLAIN_CRC = 4 };

typedef struct plain_field {
    uint64_t offset, cost;
} plain_field;

typedef struct plain_site {
    uint64_t kind;
    const char *text;
    uint8_t build_id[32];
    uint64_t build_id_size, flags, depth, status, counter_count, has_cpu_time, width, cause;
    struct plain_site *successor;
    plain_field time, values[PLAIN_VALUES], caller_offset;
    plain_field tag[2], items, start[2], wall, switches, cpu[2], counters[PLAIN_COUNTERS];
} plain_site;

typedef struct plain_thread {
    uint64_t id;
    const char *name;
    plain_site *latest;
    uint64_t last_event, ids[PLAIN_DEPTHS], starts[PLAIN_DEPTHS], newest, p, last_end, last_tag;
} plain_thread;

typedef struct plain_caller {
    const plain_site *site;
    uint64_t offset;
} plain_caller;

typedef struct plain_record {
    const plain_thread *thread;
    const plain_site *site;
    uint64_t id, parent_id, tag, items, start_ns, wall_ns, switches, cpu_ns, counters[PLAIN_COUNTERS];
    uint64_t time_ns, values[PLAIN_VALUES], caller_count;
    const char *text;
    const plain_caller *callers;
} plain_record;

/* A block, as far as it has been read. The size, number and records are those of its latest part. */
typedef struct plain_block {
    uint64_t format, kind, size, record_count, number, crc, size_with_parts, start_unix_ns, has, until_ms;
    const char *description, *message, *counter_names[PLAIN_COUNTERS];
    uint64_t sample_hz, counter_count, sample_stacks, empty_wall_ns, empty_counters[PLAIN_COUNTERS], samples_lost;
    plain_record records[PLAIN_RECORDS];

    const uint8_t *bytes;
    uint64_t bit, end, thread_count, site_count, caller_count, text_size;
    int is_bad;
    plain_thread threads[PLAIN_THREADS], *current;
    plain_site sites[PLAIN_SITES];
    plain_caller callers[PLAIN_BLOCK_CALLERS];
    char texts[PLAIN_BLOCK];
} plain_block;

static inline int plain_require(plain_block *b, int held) {
    b->is_bad |= !held;
    return !b->is_bad;
}

static inline uint64_t plain_length(uint64_t x) { return x ? 1 + plain_length(x >> 1) : 0; }

static inline uint64_t plain_bits(plain_block *b, uint64_t n) {
    uint64_t value = 0;
    for (uint64_t i = 0; i < n && plain_require(b, i < 64 && b->bit < b->end); i++, b->bit++)
        value |= (uint64_t)(b->bytes[b->bit / 8] >> b->bit % 8 & 1) << i;
    return value;
}

static inline uint64_t plain_number(plain_block *b, uint64_t k) {
    uint64_t e = 0;
    while (e < 12 && !plain_bits(b, 1)) e++;
    if (e == 12) e += plain_bits(b, 6);
    if (!e) return plain_bits(b, k);
    uint64_t n = k + e - 1;
    return plain_require(b, n < 64) ? ((uint64_t)1 << n % 64) + plain_bits(b, n) : 0;
}

static inline uint64_t plain_at_most(plain_block *b, uint64_t value, uint64_t most) {
    return plain_require(b, value <= most) ? value : 0;
}

static inline uint64_t plain_signed(uint64_t number) { return number % 2 ? ~(number / 2) : number / 2; }

static inline const char *plain_text(plain_block *b) {
    const char *text = b->texts + b->text_size;
    for (uint64_t byte; (byte = plain_bits(b, 8)) != 0;) b->texts[b->text_size++] = (char)byte;
    b->text_size += !b->is_bad;
    return text;
}

static inline uint64_t plain_id(plain_block *b, uint64_t g) {
    uint64_t sum = (g >> 12 | g << 52) + plain_signed(plain_number(b, 0));
    return sum << 12 | sum >> 52;
}

static inline uint64_t plain_value(plain_block *b, plain_field *field, uint64_t base) {
    uint64_t k = b->format > 2 ? field->cost / 16 % 64 : field->cost < 8 ? 0 : (field->cost - 8) / 16;
    uint64_t x = plain_number(b, k), raised = field->cost + 4 * plain_length(x >> k);
    field->offset += plain_signed(x);
    if (b->format > 2) field->cost = raised < 4 ? 0 : raised - 4;
    else field->cost = field->cost * 3 / 4 + 4 * plain_length(x);
    return base + field->offset;
}

/* Returns whether the entry is new. */
static inline int plain_index(plain_block *b, uint64_t *size, uint64_t most, uint64_t *index) {
    *index = plain_at_most(b, plain_bits(b, plain_length(*size)), *size < most ? *size : most - 1);
    if (*index < *size) return 0;
    ++*size;
    return 1;
}

static inline plain_thread *plain_thread_index(plain_block *b) {
    uint64_t index;
    if (plain_index(b, &b->thread_count, PLAIN_THREADS, &index)) {
        b->threads[index].id = plain_number(b, 0);
        b->threads[index].name = plain_text(b);
    }
    return &b->threads[index];
}

static inline plain_site *plain_site_index(plain_block *b) {
    uint64_t index;
    int is_new = plain_index(b, &b->site_count, PLAIN_SITES, &index);
    plain_site *site = &b->sites[index];
    if (!is_new) return site;
    site->kind = b->format > 2 ? plain_number(b, 0) : plain_bits(b, 1);
    if (plain_bits(b, 1)) site->text = plain_text(b);
    if (site->kind == PLAIN_SAMPLE) {
        site->width = 1;
        site->build_id_size = plain_at_most(b, plain_number(b, 0), sizeof site->build_id);
        for (uint64_t i = 0; i < site->build_id_size; i++) site->build_id[i] = (uint8_t)plain_bits(b, 8);
    } else if (site->kind != PLAIN_RESULT) {
        site->width = plain_at_most(b, plain_bits(b, 4), PLAIN_VALUES);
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

static inline void plain_event(plain_block *b, plain_thread *t, plain_site *site, plain_record *r) {
    r->time_ns = t->last_event = plain_value(b, &site->time, t->last_event);
    for (uint64_t i = 0; i < site->width; i++) r->values[i] = plain_value(b, &site->values[i], 0);
    if (site->flags & PLAIN_HAS_TEXT) r->text = plain_text(b);
    if (!(site->flags & PLAIN_HAS_CALLERS)) return;
    r->caller_count = plain_at_most(b, plain_number(b, 0), PLAIN_CALLERS);
    r->callers = b->callers + b->caller_count;
    for (uint64_t i = 0; i < r->caller_count && plain_require(b, b->caller_count < PLAIN_BLOCK_CALLERS); i++) {
        plain_site *module = plain_site_index(b);
        plain_require(b, module->kind == PLAIN_SAMPLE);
        b->callers[b->caller_count].site = module;
        b->callers[b->caller_count++].offset = plain_value(b, &module->caller_offset, 0);
    }
}

static inline void plain_result(plain_block *b, plain_thread *t, plain_site *site, plain_record *r) {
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

static inline void plain_records(plain_block *b) {
    memset(b->records, 0, b->record_count * sizeof *b->records);
    b->caller_count = 0;
    for (plain_record *r = b->records; r < b->records + b->record_count; r++) {
        uint64_t mark = b->bit;
        if (plain_bits(b, 2)) b->bit = mark;
        else b->current = plain_thread_index(b);
        plain_thread *t = b->current;
        if (!plain_require(b, t != NULL) || !t) return;
        plain_site *site = NULL;
        if (plain_bits(b, 1)) site = t->latest ? t->latest->successor : NULL;
        else if (plain_bits(b, 1)) site = plain_site_index(b);
        if (!plain_require(b, site != NULL) || !site) return;
        if (t->latest) t->latest->successor = site;
        t->latest = site;
        r->thread = t;
        r->site = site;
        (site->kind == PLAIN_RESULT ? plain_result : plain_event)(b, t, site, r);
    }
}

static inline uint64_t plain_crc(uint64_t before, const uint8_t *bytes, uint64_t size) {
    uint32_t crc = ~(uint32_t)before;
    for (uint64_t bit = 0; bit < 8 * size; bit++)
        crc = crc >> 1 ^ ((crc ^ (uint32_t)(bytes[bit / 8] >> bit % 8)) & 1 ? 0xEDB88320u : 0);
    return (uint32_t)~crc;
}

/* What a block and a part have in common, up to the end of the stream. Returns the size, or 0. */
static inline size_t plain_stream(plain_block *b) {
    plain_records(b);
    b->samples_lost = plain_number(b, 0);
    if (b->format > 2) b->until_ms += plain_number(b, 0);
    plain_require(b, b->end - b->bit < 8 && !plain_bits(b, b->end - b->bit));
    b->size_with_parts += b->size;
    return plain_require(b, b->size_with_parts <= PLAIN_BLOCK) ? (size_t)b->size : 0;
}

static inline size_t plain_read_part(plain_block *b, const uint8_t *bytes, size_t size) {
    b->bytes = bytes;
    b->bit = 0;
    b->end = 8 * (uint64_t)size;
    b->size = plain_bits(b, 16);
    b->record_count = plain_at_most(b, plain_bits(b, 16), PLAIN_RECORDS);
    if (!plain_require(b, b->format > 2 && b->size >= PLAIN_PART_HEADER + PLAIN_CRC && b->size <= size)) return 0;
    b->crc = plain_crc(b->crc, bytes, b->size - PLAIN_CRC);
    b->bit = 8 * (b->size - PLAIN_CRC);
    plain_require(b, plain_bits(b, 32) == b->crc);
    b->number++;
    b->bit = (uint64_t)8 * PLAIN_PART_HEADER;
    b->end = 8 * (b->size - PLAIN_CRC);
    return plain_stream(b);
}

static inline size_t plain_read_block(plain_block *b, const uint8_t *bytes, size_t size) {
    memset(b, 0, sizeof *b);
    if (size < PLAIN_HEADER || memcmp(bytes, "pmctrace", 8) != 0) return 0;
    b->bytes = bytes;
    b->end = (uint64_t)8 * PLAIN_HEADER;
    b->bit = 64;
    b->crc = plain_bits(b, 32);
    b->format = plain_bits(b, 16);
    b->kind = plain_bits(b, 16);
    b->size = plain_bits(b, 16);
    b->record_count = plain_at_most(b, plain_bits(b, 16), PLAIN_RECORDS);
    b->number = plain_bits(b, 32);
    b->end = 8 * b->size;
    if (b->size < PLAIN_HEADER || b->size > size || b->size > PLAIN_BLOCK) return 0;
    if (b->crc != plain_crc(0, bytes + 12, b->size - 12)) return 0;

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
    if (b->format > 2) {
        b->start_unix_ns = plain_number(b, 0);
        b->has = plain_number(b, 0);
    }
    return plain_stream(b);
}

/* Reads the block or part at the start of these bytes. Returns its size, or 0 if it is not as the text says. */
static inline size_t plain_read(plain_block *b, const uint8_t *bytes, size_t size) {
    return (size >= 2 && !memcmp(bytes, "pm", 2) ? plain_read_block : plain_read_part)(b, bytes, size);
}

#endif
