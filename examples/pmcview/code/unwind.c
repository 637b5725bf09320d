/* The table is DWARF's call frame information. Each function has an entry (FDE) that shares a common part (CIE) with
   others. Their instructions say, address by address, how to find the CFA, which is the stack pointer before the
   call, and where registers are saved from there. */
#include "unwind.h"

typedef struct cursor { /* once it has failed, it is at its end and reads zeros */
    const uint8_t *at, *end;
    int failed;
} cursor;

static const uint8_t *take(cursor *c, uint64_t size) {
    const uint8_t *start = c->at;
    c->failed |= size > (uint64_t)(c->end - c->at);
    c->at = c->failed ? c->end : c->at + size;
    return c->failed ? NULL : start;
}

static uint64_t read_fixed(cursor *c, size_t size) {
    const uint8_t *bytes = take(c, size);
    return bytes ? little_endian(bytes, size) : 0;
}

static uint64_t extend_sign(uint64_t value, unsigned bits) {
    return bits < 64 && value >> (bits - 1) & 1 ? value | UINT64_MAX << bits : value;
}

/* Signed numbers are kept unsigned throughout, so that a damaged table can only wrap them. */
static uint64_t read_leb128(cursor *c, int is_signed) {
    uint64_t value = 0, byte = 0x80;
    unsigned bits = 0;
    for (; byte & 0x80 && bits < 64; bits += 7) value |= ((byte = read_fixed(c, 1)) & 0x7F) << bits;
    return is_signed ? extend_sign(value, bits) : value;
}

/* The low four bits of an encoding give the size, and 8 is set if it is signed. */
static uint64_t read_encoded(cursor *c, uint64_t encoding, const binary *b) {
    unsigned form = encoding & 7, is_signed = encoding & 8, size = form ? 1u << (form - 1) : b->is_64 ? 8 : 4;
    if (form == 1) return read_leb128(c, is_signed != 0);
    c->failed |= size > 8;
    uint64_t value = read_fixed(c, size);
    return is_signed ? extend_sign(value, 8 * size) : value;
}

/* The content of the entry or common part at an offset. */
static cursor record_at(const unwind_table *table, uint64_t offset) {
    cursor c = {table->bytes, table->bytes + table->binary->unwind_table.size, 0};
    take(&c, offset);
    uint64_t length = read_fixed(&c, 4);
    const uint8_t *start = take(&c, length);
    return start && length ? (cursor){start, c.at, 0} : (cursor){c.end, c.end, 1};
}

typedef struct description { /* of one function */
    extent code;
    uint64_t code_unit, data_unit, return_register, encoding;
    int has_extra_data;
    cursor common, own; /* instructions */
} description;

static int read_common_part(description *out, const unwind_table *table, uint64_t offset) {
    cursor c = record_at(table, offset);
    uint64_t id = read_fixed(&c, 4), version = read_fixed(&c, 1);
    const char *letters = (const char *)c.at; /* each stands for a field of the extra data */
    while (read_fixed(&c, 1)) continue;
    if (c.failed || id || (version != 1 && version != 3) || (*letters && *letters != 'z')) return 0;
    out->code_unit = read_leb128(&c, 0);
    out->data_unit = read_leb128(&c, 1);
    out->return_register = version == 1 ? read_fixed(&c, 1) : read_leb128(&c, 0);
    out->has_extra_data = *letters == 'z';
    uint64_t size = out->has_extra_data ? read_leb128(&c, 0) : 0;
    cursor extra = c;
    take(&c, size);
    for (; *letters; letters++) {
        if (*letters == 'R') out->encoding = read_fixed(&extra, 1);
        else if (*letters == 'P') read_encoded(&extra, read_fixed(&extra, 1), table->binary);
        else if (*letters == 'L') take(&extra, 1);
        else if (!strchr("zSBG", *letters)) return 0;
    }
    out->common = c;
    return !c.failed && !extra.failed;
}

/* Returns 0 if there is no entry at the offset, or none that can be understood. */
static int describe(description *out, const unwind_table *table, uint64_t offset) {
    enum { RELATIVE_TO_FIELD = 0x10 };
    cursor c = record_at(table, offset);
    uint64_t distance = read_fixed(&c, 4);
    memset(out, 0, sizeof *out);
    if (!distance || !read_common_part(out, table, offset + 4 - distance)) return 0;
    out->code.start = read_encoded(&c, out->encoding, table->binary);
    if ((out->encoding & 0xF0) == RELATIVE_TO_FIELD)
        out->code.start += table->binary->unwind_table.address + offset + 8;
    else if (out->encoding & 0xF0) return 0;
    out->code.end = out->code.start + read_encoded(&c, out->encoding, table->binary);
    if (out->has_extra_data) take(&c, read_leb128(&c, 0));
    out->own = c;
    return !c.failed && out->code.start < out->code.end;
}

static int compare_entries(const void *left, const void *right) {
    return ORDER(((const unwind_entry *)left)->code.start, ((const unwind_entry *)right)->code.start);
}

void unwind_read(unwind_table *out, const binary *b) {
    description d;
    memset(out, 0, sizeof *out);
    out->binary = b;
    out->bytes = allocate((size_t)b->unwind_table.size, 1);
    binary_read_at(b, b->unwind_table.file_offset, out->bytes, (size_t)b->unwind_table.size);
    size_t offset = 0;
    for (cursor c; !(c = record_at(out, offset)).failed; offset = (size_t)(c.end - out->bytes))
        if (describe(&d, out, offset)) *PUSH(out->entries) = (unwind_entry){d.code, offset};
    sort_items(out->entries.items, out->entries.count, sizeof *out->entries.items, compare_entries);
}

typedef enum rule_kind { NOT_SAVED, UNDEFINED, AT_CFA_OFFSET, AT_FRAME_POINTER, ELSEWHERE } rule_kind;

typedef struct rule {
    rule_kind kind;
    uint64_t offset;
    uint64_t since; /* the address from which it holds */
} rule;

#define BY_EXPRESSION UINT64_MAX /* for a CFA's register */

typedef struct row { /* the rules at one address */
    uint64_t cfa_register, cfa_offset;
    rule frame_pointer, return_address;
} row;

typedef struct machine {
    const description *function;
    uint64_t frame_register, address;
    row now, initial, remembered[8];
    size_t remembered_count;
} machine;

static void set_rule(machine *m, uint64_t number, rule_kind kind, uint64_t offset) {
    rule changed = {kind, offset, m->address};
    if (number == m->frame_register) m->now.frame_pointer = changed;
    if (number == m->function->return_register) m->now.return_address = changed;
}

static void restore_rule(machine *m, uint64_t number) {
    if (number == m->frame_register) m->now.frame_pointer = m->initial.frame_pointer;
    if (number == m->function->return_register) m->now.return_address = m->initial.return_address;
}

static rule_kind read_expression(const machine *m, cursor *c) {
    enum { OP_REGISTER_PLUS = 0x70 };
    uint64_t size = read_leb128(c, 0);
    const uint8_t *bytes = take(c, size);
    return bytes && size == 2 && bytes[0] == OP_REGISTER_PLUS + m->frame_register && !bytes[1] ? AT_FRAME_POINTER
                                                                                               : ELSEWHERE;
}

/* DWARF's DW_CFA_ numbers. The last three have an operand in their low six bits. */
/* clang-format off */
enum {
    NOP, SET_LOC, ADVANCE_LOC1, ADVANCE_LOC2, ADVANCE_LOC4, OFFSET_EXTENDED, RESTORE_EXTENDED, SET_UNDEFINED,
    SAME_VALUE, REGISTER, REMEMBER_STATE, RESTORE_STATE, DEF_CFA, DEF_CFA_REGISTER, DEF_CFA_OFFSET, DEF_CFA_EXPRESSION,
    EXPRESSION, OFFSET_EXTENDED_SF, DEF_CFA_SF, DEF_CFA_OFFSET_SF, VAL_OFFSET, VAL_OFFSET_SF, VAL_EXPRESSION,
    NEGATE_RA_STATE = 0x2D, GNU_ARGS_SIZE, ADVANCE_LOC = 0x40, OFFSET = 0x80, RESTORE = 0xC0
};
/* clang-format on */

/* The instructions whose first operand is a register. */
static void change_register(machine *m, cursor *c, uint64_t operation, uint64_t number) {
    uint64_t unit = m->function->data_unit;
    switch (operation) {
    case OFFSET:
    case OFFSET_EXTENDED: set_rule(m, number, AT_CFA_OFFSET, read_leb128(c, 0) * unit); break;
    case OFFSET_EXTENDED_SF: set_rule(m, number, AT_CFA_OFFSET, read_leb128(c, 1) * unit); break;
    case RESTORE:
    case RESTORE_EXTENDED: restore_rule(m, number); break;
    case SET_UNDEFINED: set_rule(m, number, UNDEFINED, 0); break;
    case SAME_VALUE: set_rule(m, number, NOT_SAVED, 0); break;
    case REGISTER:
    case VAL_OFFSET:
    case VAL_OFFSET_SF: set_rule(m, number, ELSEWHERE, read_leb128(c, 0)); break;
    case EXPRESSION: set_rule(m, number, read_expression(m, c), 0); break;
    case VAL_EXPRESSION: set_rule(m, number, ELSEWHERE, read_expression(m, c)); break;
    case DEF_CFA: m->now.cfa_register = number, m->now.cfa_offset = read_leb128(c, 0); break;
    case DEF_CFA_SF: m->now.cfa_register = number, m->now.cfa_offset = read_leb128(c, 1) * unit; break;
    case DEF_CFA_REGISTER: m->now.cfa_register = number; break;
    default: c->failed = 1; break;
    }
}

static void run_instruction(machine *m, cursor *c) {
    uint64_t byte = read_fixed(c, 1), operation = byte & 0xC0 ? byte & 0xC0 : byte, unit = m->function->code_unit;
    switch (operation) {
    case NOP:
    case NEGATE_RA_STATE: break;
    case GNU_ARGS_SIZE: read_leb128(c, 0); break;
    case ADVANCE_LOC: m->address += (byte & 0x3F) * unit; break;
    case ADVANCE_LOC1:
    case ADVANCE_LOC2:
    case ADVANCE_LOC4: m->address += read_fixed(c, (size_t)1 << (operation - ADVANCE_LOC1)) * unit; break;
    case REMEMBER_STATE:
        c->failed |= m->remembered_count == COUNT_OF(m->remembered);
        if (!c->failed) m->remembered[m->remembered_count++] = m->now;
        break;
    case RESTORE_STATE:
        c->failed |= !m->remembered_count;
        if (!c->failed) m->now = m->remembered[--m->remembered_count];
        break;
    case DEF_CFA_OFFSET: m->now.cfa_offset = read_leb128(c, 0); break;
    case DEF_CFA_OFFSET_SF: m->now.cfa_offset = read_leb128(c, 1) * m->function->data_unit; break;
    case DEF_CFA_EXPRESSION: m->now.cfa_register = BY_EXPRESSION, read_expression(m, c); break;
    default: change_register(m, c, operation, byte & 0xC0 ? byte & 0x3F : read_leb128(c, 0)); break;
    }
}

/* gcc's tables for Arm do not say when x29 is set, so the instruction is looked for: add x29, sp, #N. */
static int sets_arm64_frame(const binary *b, uint64_t from, uint64_t to) {
    enum { MOST_INSTRUCTIONS = 64 };
    for (int i = 0; i < MOST_INSTRUCTIONS && from + 4 <= to; i++, from += 4)
        if ((binary_code_at(b, from, 4) & 0xFFC003FF) == 0x910003FD) return 1;
    return 0;
}

/* Whether the frame pointer points at its own saved value, with the return address in the next word. */
static int has_frame(const machine *m, const binary *b, uint64_t address) {
    const row *r = &m->now;
    const rule *saved = &r->frame_pointer;
    /* gcc, in a function that aligns its stack: the next word is a copy of the return address. */
    if (saved->kind == AT_FRAME_POINTER) return r->cfa_register == BY_EXPRESSION;
    if (saved->kind != AT_CFA_OFFSET || r->return_address.kind != AT_CFA_OFFSET ||
        r->return_address.offset - saved->offset != (b->is_64 ? 8u : 4u))
        return 0;
    if (r->cfa_register == m->frame_register) return r->cfa_offset + saved->offset == 0;
    return b->processor == PROCESSOR_ARM64 && sets_arm64_frame(b, saved->since, address);
}

static int compare_address(const void *address, const void *entry) {
    const extent *code = &((const unwind_entry *)entry)->code;
    return (*(const uint64_t *)address >= code->end) - (*(const uint64_t *)address < code->start);
}

frame_state unwind_frame_at(const unwind_table *table, uint64_t address) {
    const binary *b = table->binary;
    description d;
    machine m = {.function = &d};
    m.frame_register = b->processor == PROCESSOR_X64 ? 6 : b->processor == PROCESSOR_X86 ? 5 : 29;
    if (!table->entries.count || (m.frame_register == 29 && b->processor != PROCESSOR_ARM64)) return FRAME_UNLISTED;
    const unwind_entry *entry =
        bsearch(&address, table->entries.items, table->entries.count, sizeof *entry, compare_address);
    if (!entry || !describe(&d, table, entry->offset)) return FRAME_UNLISTED;

    while (d.common.at < d.common.end && !d.common.failed) run_instruction(&m, &d.common);
    m.initial = m.now;
    m.address = d.code.start;
    frame_state state = FRAME_OMITTED;
    while (!d.common.failed && !d.own.failed && m.address < d.code.end) {
        uint64_t start = m.address; /* the row holds from here until an instruction moves the address */
        if (d.own.at == d.own.end) m.address = d.code.end;
        else run_instruction(&m, &d.own);
        if (m.address == start) continue;
        if (start <= address && address < m.address) {
            if (m.now.return_address.kind == UNDEFINED) return FRAME_OUTERMOST;
            if (has_frame(&m, b, address)) return FRAME_KEPT;
        }
        if (state != FRAME_ELSEWHERE && has_frame(&m, b, m.address)) state = FRAME_ELSEWHERE;
    }
    return d.common.failed || d.own.failed ? FRAME_UNLISTED : state;
}

enum { ARM64_BL = 0x25, X86_CALL = 0xE8 };

/* A call through a register or memory is FF, a ModRM byte whose middle field is 2, and what that byte asks for. */
static uint64_t x86_indirect_call_length(uint64_t bytes) {
    uint64_t mode = bytes >> 14 & 3, base = bytes >> 8 & 7, has_index = mode != 3 && base == 4;
    if ((bytes & 0x38FF) != 0x10FF) return 0;
    if (has_index) base = bytes >> 16 & 7;
    return 2 + has_index + (mode == 1 ? 1u : mode == 2 || (mode == 0 && base == 5) ? 4u : 0u);
}

int unwind_follows_call(const binary *b, uint64_t return_address) {
    uint64_t last = binary_code_at(b, return_address - 4, 4);
    if (b->processor == PROCESSOR_ARM64) return last >> 26 == ARM64_BL || (last & 0xFEFFF000) == 0xD63F0000; /* BLR */
    for (uint64_t length = 2; length <= 7; length++)
        if (x86_indirect_call_length(binary_code_at(b, return_address - length, 3)) == length) return 1;
    return binary_code_at(b, return_address - 5, 1) == X86_CALL;
}

uint64_t unwind_call_target(const binary *b, uint64_t return_address) {
    uint64_t last = binary_code_at(b, return_address - 4, 4);
    if (b->processor == PROCESSOR_ARM64)
        return last >> 26 == ARM64_BL ? return_address - 4 + 4 * extend_sign(last & 0x3FFFFFF, 26) : 0;
    return binary_code_at(b, return_address - 5, 1) == X86_CALL ? return_address + extend_sign(last, 32) : 0;
}

void unwind_free(unwind_table *table) {
    free(table->bytes);
    free(table->entries.items);
}
