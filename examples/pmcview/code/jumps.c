#include "jumps.h"

enum { MOST_FUNCTIONS = 64 }; /* the most that are followed */

typedef ARRAY(extent) function_list;

/* The result wraps at 64 bits. */
static uint64_t signed_field(uint64_t value, unsigned bits) {
    uint64_t sign = (uint64_t)1 << (bits - 1);
    return ((value & (2 * sign - 1)) ^ sign) - sign;
}

/* Where the bytes would jump if they were an instruction, or 0. Short branches are left out, as they are too
   easily confused with other bytes. */
static uint64_t target_of(const binary *code, const uint8_t *bytes, uint64_t address) {
    enum { ARM64_B = 5, X86_JUMP = 0xE9, X86_SHORT_JUMP = 0xEB };
    if (code->processor == PROCESSOR_ARM64) {
        uint64_t word = little_endian(bytes, 4);
        return address % 4 == 0 && word >> 26 == ARM64_B ? address + 4 * signed_field(word, 26) : 0;
    }
    if (bytes[0] == X86_SHORT_JUMP) return address + 2 + signed_field(bytes[1], 8);
    if (bytes[0] == X86_JUMP) return address + 5 + signed_field(little_endian(bytes + 1, 4), 32);
    int is_branch = bytes[0] == 0x0F && bytes[1] >> 4 == 8;
    return is_branch ? address + 6 + signed_field(little_endian(bytes + 2, 4), 32) : 0;
}

static int has_function(const function_list *list, uint64_t start) {
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].start == start) return 1;
    return 0;
}

/* Adds the functions that it jumps to, except the wanted one, and returns whether it jumps there. Nothing is
   disassembled: bytes that only look like a jump hardly ever land on a function's start. */
static int add_targets(function_list *list, const binary *code, const binary *names, extent from, extent wanted) {
    enum { LONGEST_JUMP = 6 };
    const section *text = binary_section_at(code, from.start);
    if (!text || from.end - text->address > text->size) return 0;
    size_t size = (size_t)(from.end - from.start);
    uint8_t *bytes = allocate(size + LONGEST_JUMP, 1);
    int is_found = 0;
    binary_read_at(code, text->file_offset + from.start - text->address, bytes, size);
    for (size_t i = 0; i < size; i++) {
        uint64_t target = target_of(code, bytes + i, from.start + i);
        const extent *function = target ? binary_function_at(names, target) : NULL;
        if (!function || function->start != target) continue;
        if (target == wanted.start) is_found = 1;
        else if (!has_function(list, target)) *PUSH(*list) = *function;
    }
    free(bytes);
    return is_found;
}

int jumps_straight_to(const binary *code, const binary *names, extent from, extent to) {
    function_list reached = {0};
    *PUSH(reached) = from;
    int is_straight = add_targets(&reached, code, names, from, to);
    for (size_t i = 1; is_straight && i < reached.count; i++)
        is_straight = i < MOST_FUNCTIONS && !add_targets(&reached, code, names, reached.items[i], to);
    free(reached.items);
    return is_straight;
}
