/* Writes format 3 by hand, from the text of @capture-format, for what the library's writer cannot be asked for. Each
   record defines a thread and a site of its own, so every field starts from zero. */
#ifndef PLAIN_WRITER_H
#define PLAIN_WRITER_H

#include "made_up.h"
#include "plain_reader.h"

typedef struct plain_event_spec {
    uint64_t kind, thread_id, time_ns, width, values[PLAIN_VALUES], caller_count;
    const char *site_text, *own_text;
} plain_event_spec;

static struct {
    uint8_t bytes[PLAIN_BLOCK];
    uint64_t bit, record_count, table_size[2], number, kind, until_ms, crc;
} pen;

enum { PEN_THREADS, PEN_SITES };

static inline void put_bits(uint64_t value, uint64_t count) {
    for (uint64_t i = 0; i < count; i++, pen.bit++)
        pen.bytes[pen.bit / 8] |= (uint8_t)((value >> i & 1) << pen.bit % 8);
}

static inline void put_number(uint64_t value) {
    uint64_t e = plain_length(value);
    if (e < 12) put_bits((uint64_t)1 << e, e + 1);
    else put_bits((e - 12) << 12, 12 + 6);
    if (e) put_bits(value, e - 1);
}

static inline void put_signed(uint64_t value) { put_number(value >> 63 ? ~(value << 1) : value << 1); }

static inline void put_text(const char *text) {
    for (size_t i = 0; i <= strlen(text); i++) put_bits((uint8_t)text[i], 8);
}

static inline void put_new_index(int table) {
    uint64_t size = pen.table_size[table]++;
    put_bits(size, plain_length(size));
}

static inline void put_new_site(uint64_t kind, const char *text) {
    put_new_index(PEN_SITES);
    put_number(kind);
    put_bits(text != NULL, 1);
    if (text) put_text(text);
}

static inline void begin_record(uint64_t thread_id, uint64_t kind, const char *text) {
    pen.record_count++;
    put_bits(0, 2);
    put_new_index(PEN_THREADS);
    put_number(thread_id);
    put_text(thread_id == made_up_threads[0].thread_id ? made_up_threads[0].name : "");
    put_bits(2, 2);
    put_new_site(kind, text);
}

static inline void put_event(plain_event_spec event) {
    begin_record(event.thread_id, event.kind, event.site_text);
    if (event.kind == PLAIN_SAMPLE) put_number(0); /* no build id */
    else put_bits(event.width, 4);
    put_number((event.own_text ? PLAIN_HAS_TEXT : 0u) | (event.caller_count ? PLAIN_HAS_CALLERS : 0u));
    put_signed(event.time_ns);
    for (uint64_t i = 0; i < event.width; i++) put_signed(event.values[i]);
    if (event.own_text) put_text(event.own_text);
    if (event.caller_count) put_number(event.caller_count);
    for (uint64_t i = 0; i < event.caller_count; i++) {
        put_new_site(PLAIN_SAMPLE, "a caller's module");
        put_number(0); /* no build id */
        put_number(0); /* no flags */
        put_signed(i);
    }
}

static inline uint64_t rotated(uint64_t id) { return id >> 12 | id << 52; }

static inline void put_open(const pmctrace_result *r) {
    put_event((plain_event_spec){.kind = PLAIN_OPEN,
                                 .thread_id = r->thread_id,
                                 .time_ns = r->start_ns,
                                 .site_text = r->label,
                                 .width = 3,
                                 .values = {rotated(r->id), rotated(r->parent_id), r->depth}});
}

/* With no counters, no CPU time and a depth below 16. */
static inline void put_result(const pmctrace_result *r) {
    begin_record(r->thread_id, PLAIN_RESULT, r->label);
    put_number(r->depth);
    put_number(r->status);
    put_number(0); /* counter_count */
    put_number(0); /* has_cpu_time */
    put_bits(0, 4);
    put_number(r->cause);
    put_number(r->flags);
    put_bits(0, 1);
    put_signed(rotated(r->id) - (r->depth + 1));
    put_signed(rotated(r->parent_id) - (r->depth ? rotated(r->id - 4096) : 0));
    const uint64_t fields[] = {r->tag, r->items, r->start_ns, r->wall_ns, 0, 0};
    for (size_t i = 0; i < COUNT_OF(fields); i++) put_signed(fields[i]);
}

/* A block of this kind, or with 0 a part. */
static inline void begin_stream(uint64_t kind) {
    memset(pen.bytes, 0, sizeof pen.bytes);
    pen.record_count = 0;
    pen.kind = kind;
    pen.bit = (uint64_t)8 * (kind ? PLAIN_HEADER : PLAIN_PART_HEADER);
    if (!kind) return;
    pen.table_size[PEN_THREADS] = pen.table_size[PEN_SITES] = pen.until_ms = 0;
    put_text("Written by hand");
    put_number(0); /* sample_hz */
    put_bits(0, 4);
    put_number(0); /* sample_stacks */
    put_number(0); /* an empty bracket's wall_ns */
    put_text("");
    put_number(0); /* start_unix_ns */
    put_number(0); /* has */
}

static inline void end_stream(tape *t, uint64_t until_ms) {
    put_number(0); /* samples_lost */
    put_number(until_ms - pen.until_ms);
    pen.until_ms = until_ms;
    size_t size = (size_t)(pen.bit + 7) / 8 + (pen.kind ? 0 : PLAIN_CRC);
    pen.bit = 0;
    if (pen.kind) {
        put_text("pmctrace");
        pen.bit = (uint64_t)8 * 12;
        put_bits(3 | pen.kind << 16, 32);
    }
    put_bits(size | pen.record_count << 16, 32);
    if (pen.kind) put_bits(pen.number, 32);
    pen.crc = pen.kind ? seal_block(pen.bytes, size) : seal_part(pen.bytes, size, (uint32_t)pen.crc);
    pen.number++;
    tape_write(t, pen.bytes, size);
}

static inline void begin_capture(tape *t) {
    t->size = t->writes = 0;
    pen.number = 0;
    begin_stream(PLAIN_USUAL);
}

#endif
