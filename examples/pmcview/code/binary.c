#include "binary.h"

#include "../base/os.h"

void binary_read_at(const binary *b, uint64_t file_offset, void *bytes, size_t size) {
    size_t got = file_offset < b->size && os_seek(b->file, file_offset) ? fread(bytes, 1, size, b->file) : 0;
    memset((char *)bytes + got, 0, size - got);
}

uint64_t little_endian(const uint8_t *bytes, size_t size) {
    uint64_t value = 0;
    while (size--) value = value << 8 | bytes[size];
    return value;
}

static uint64_t number_at(const binary *b, uint64_t offset, size_t size) {
    uint8_t bytes[8];
    binary_read_at(b, offset, bytes, size);
    return little_endian(bytes, size);
}

/* A field as wide as an address, which has one place in a 32-bit file and another in a 64-bit one. */
static uint64_t word_at(const binary *b, uint64_t base, unsigned offset_32, unsigned offset_64) {
    return b->is_64 ? number_at(b, base + offset_64, 8) : number_at(b, base + offset_32, 4);
}

static uint64_t align_up(uint64_t size, uint64_t to) { return (size + to - 1) / to * to; }

static void read_elf_notes(binary *b, uint64_t segment) {
    enum { NOTE_BUILD_ID = 3, NAME_GNU = 0x554E47, MOST_NOTES = 64 };
    uint64_t note = word_at(b, segment, 4, 8), end = note + word_at(b, segment, 16, 32);
    uint64_t alignment = word_at(b, segment, 28, 48) == 8 ? 8 : 4;
    for (int i = 0; i < MOST_NOTES && note < end; i++) {
        uint64_t name_size = number_at(b, note, 4), size = number_at(b, note + 4, 4);
        uint64_t content = note + align_up(12 + name_size, alignment);
        if (name_size == 4 && number_at(b, note + 8, 4) == NOTE_BUILD_ID && number_at(b, note + 12, 4) == NAME_GNU) {
            b->build_id_size = (uint32_t)(size < sizeof b->build_id ? size : sizeof b->build_id);
            binary_read_at(b, content, b->build_id, b->build_id_size);
        }
        note = content + align_up(size, alignment);
    }
}

static int has_text_at(const binary *b, uint64_t file_offset, const char *text) {
    char found[16];
    binary_read_at(b, file_offset, found, strlen(text) + 1);
    return !memcmp(found, text, strlen(text) + 1);
}

static int names_stubs(const binary *b, uint64_t name) {
    return has_text_at(b, name, ".plt") || has_text_at(b, name, ".plt.sec") || has_text_at(b, name, ".plt.got") ||
           has_text_at(b, name, ".iplt");
}

static void read_elf_section(binary *b, uint64_t header, uint64_t names) {
    enum { TYPE_SYMBOLS = 2, TYPE_NO_BYTES = 8, TYPE_DYNAMIC_SYMBOLS = 11, FLAG_CODE = 4 };
    uint64_t name = names + number_at(b, header, 4), type = number_at(b, header + 4, 4);
    section found = {word_at(b, header, 12, 16), word_at(b, header, 16, 24), word_at(b, header, 20, 32),
                     names_stubs(b, name)};
    if (type == TYPE_NO_BYTES || found.file_offset > b->size || found.size > b->size - found.file_offset) return;
    if (type == TYPE_SYMBOLS || (type == TYPE_DYNAMIC_SYMBOLS && !b->has_symbols)) b->symbols = found;
    if (word_at(b, header, 8, 8) & FLAG_CODE) *PUSH(b->code) = found;
    if (has_text_at(b, name, ".eh_frame")) b->unwind_table = found;
    b->has_symbols |= type == TYPE_SYMBOLS;
    b->has_lines |= has_text_at(b, name, ".debug_line") || has_text_at(b, name, ".zdebug_line");
}

static void read_elf(binary *b) {
    enum { SEGMENT_NOTE = 4 };
    b->is_64 = number_at(b, 4, 1) == 2;
    b->processor = (processor)number_at(b, 18, 2);
    uint64_t sizes = b->is_64 ? 54 : 42; /* of a segment's header, then their count; then the same for sections */
    uint64_t segment = word_at(b, 0, 28, 32), header = word_at(b, 0, 32, 40);
    uint64_t segment_size = number_at(b, sizes, 2), header_size = number_at(b, sizes + 4, 2);
    uint64_t names = word_at(b, header + header_size * number_at(b, sizes + 8, 2), 16, 24);
    for (uint64_t n = number_at(b, sizes + 2, 2); n && !b->build_id_size; n--, segment += segment_size)
        if (number_at(b, segment, 4) == SEGMENT_NOTE) read_elf_notes(b, segment);
    for (uint64_t n = number_at(b, sizes + 6, 2); n; n--, header += header_size) read_elf_section(b, header, names);
    b->has_code = b->code.count != 0;
}

static uint64_t first_pe_section(const binary *b, uint64_t header) {
    return header + 24 + number_at(b, header + 20, 2);
}

/* A name of more than 8 bytes is "/N": it is at offset N of the texts that follow the symbols. */
static void read_pe_sections(binary *b, uint64_t header) {
    enum { SYMBOL_SIZE = 18, FLAG_CODE = 0x20 };
    uint64_t texts = number_at(b, header + 12, 4) + SYMBOL_SIZE * number_at(b, header + 16, 4);
    for (uint64_t at = first_pe_section(b, header), n = number_at(b, header + 6, 2); n; n--, at += 40) {
        char name[9] = "";
        binary_read_at(b, at, name, 8);
        b->has_lines |= *name == '/' && has_text_at(b, texts + strtoul(name + 1, NULL, 10), ".debug_line");
        b->has_code |= number_at(b, at + 36, 4) & FLAG_CODE && number_at(b, at + 20, 4);
    }
}

/* Where in the file an address relative to the image lies, or its size if nowhere. */
static uint64_t pe_file_offset(const binary *b, uint64_t header, uint64_t address) {
    for (uint64_t at = first_pe_section(b, header), n = number_at(b, header + 6, 2); n; n--, at += 40) {
        uint64_t start = number_at(b, at + 12, 4);
        if (address >= start && address - start < number_at(b, at + 16, 4))
            return number_at(b, at + 20, 4) + address - start;
    }
    return b->size;
}

static int read_pe(binary *b) {
    enum { SIGNATURE_PE = 0x4550, SIGNATURE_RSDS = 0x53445352, DEBUG_CODEVIEW = 2, ENTRY_SIZE = 28, MOST_ENTRIES = 64 };
    uint64_t header = number_at(b, 60, 4), optional = header + 24;
    if (number_at(b, header, 4) != SIGNATURE_PE) return 0;
    b->is_64 = number_at(b, optional, 2) == 0x20B;
    b->is_pe = 1;
    b->base = word_at(b, optional, 28, 24);
    b->has_symbols = number_at(b, header + 16, 4) != 0;
    read_pe_sections(b, header);
    binary_read_at(b, header + 8, b->build_id, 4);
    binary_read_at(b, optional + 56, b->build_id + 4, 4);
    b->build_id_size = 8;

    uint64_t debug_directory = optional + (b->is_64 ? 112 : 96) + 6 * 8;
    uint64_t entry = pe_file_offset(b, header, number_at(b, debug_directory, 4));
    uint64_t count = number_at(b, debug_directory + 4, 4) / ENTRY_SIZE;
    for (uint64_t i = 0; i < count && i < MOST_ENTRIES; i++, entry += ENTRY_SIZE) {
        uint64_t codeview = number_at(b, entry + 24, 4);
        if (number_at(b, entry + 12, 4) != DEBUG_CODEVIEW || number_at(b, codeview, 4) != SIGNATURE_RSDS) continue;
        binary_read_at(b, codeview + 4, b->build_id + 8, 20);
        b->build_id_size = 28;
        b->has_pdb = number_at(b, codeview + 24, 1) != 0;
        break;
    }
    return 1;
}

int binary_open(binary *out, const char *path) {
    enum { SIGNATURE_ELF = 0x464C457F, SIGNATURE_MZ = 0x5A4D };
    file_facts facts = os_file_facts(path);
    memset(out, 0, sizeof *out);
    out->path = path;
    out->size = facts.size;
    out->file = facts.kind == FILE_REGULAR ? os_open(path, "rb") : NULL;
    if (!out->file) return 0;
    if (number_at(out, 0, 4) != SIGNATURE_ELF) return number_at(out, 0, 2) == SIGNATURE_MZ && read_pe(out);
    read_elf(out);
    return 1;
}

static int compare_extents(const void *left, const void *right) {
    const extent *a = left, *b = right;
    return a->start != b->start ? ORDER(a->start, b->start) : ORDER(a->end, b->end);
}

void binary_read_functions(binary *b) {
    enum { TYPE_FUNCTION = 2, TYPE_INDIRECT_FUNCTION = 10 };
    uint8_t symbol[24];
    size_t size = b->is_64 ? 24 : 16, word = b->is_64 ? 8 : 4;
    uint64_t count = b->symbols.size / size;
    if (!count || !os_seek(b->file, b->symbols.file_offset)) return;
    while (count-- && fread(symbol, size, 1, b->file) == 1) {
        int type = symbol[b->is_64 ? 4 : 12] & 15;
        uint64_t address = little_endian(symbol + word, word), length = little_endian(symbol + 2 * word, word);
        if ((type == TYPE_FUNCTION || type == TYPE_INDIRECT_FUNCTION) && length)
            *PUSH(b->functions) = (extent){address, address + length};
    }
    sort_items(b->functions.items, b->functions.count, sizeof *b->functions.items, compare_extents);
}

const extent *binary_function_at(const binary *b, uint64_t offset) {
    size_t low = 0, high = b->functions.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (b->functions.items[middle].start <= offset) low = middle + 1;
        else high = middle;
    }
    return low && offset < b->functions.items[low - 1].end ? &b->functions.items[low - 1] : NULL;
}

const section *binary_section_at(const binary *b, uint64_t address) {
    for (size_t i = 0; i < b->code.count; i++) {
        const section *code = &b->code.items[i];
        if (address >= code->address && address - code->address < code->size) return code;
    }
    return NULL;
}

uint64_t binary_code_at(const binary *b, uint64_t address, size_t size) {
    const section *code = binary_section_at(b, address);
    return code ? number_at(b, code->file_offset + address - code->address, size) : 0;
}

void binary_close(binary *b) {
    if (b->file) fclose(b->file);
    free(b->code.items);
    free(b->functions.items);
}
