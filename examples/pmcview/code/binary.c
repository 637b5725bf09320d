#include "binary.h"

#include "../base/os.h"

enum { PE_SYMBOL_SIZE = 18, PE_SECTION_SIZE = 40 };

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

void binary_read_notes(binary *b, uint64_t file_offset, uint64_t length, uint64_t alignment) {
    enum { NOTE_BUILD_ID = 3, NAME_GNU = 0x554E47, MOST_NOTES = 64 };
    uint64_t note = file_offset, end = note + length;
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

/* `linked` is the header of the section that this one refers to, as a symbol table does to its texts. */
static void read_elf_section(binary *b, uint64_t header, uint64_t linked, uint64_t names) {
    enum { TYPE_SYMBOLS = 2, TYPE_NO_BYTES = 8, TYPE_DYNAMIC_SYMBOLS = 11, FLAG_CODE = 4 };
    uint64_t name = names + number_at(b, header, 4), type = number_at(b, header + 4, 4);
    section found = {word_at(b, header, 12, 16), word_at(b, header, 16, 24), word_at(b, header, 20, 32),
                     names_stubs(b, name)};
    if (type == TYPE_NO_BYTES || found.file_offset > b->size || found.size > b->size - found.file_offset) return;
    if (type == TYPE_SYMBOLS || (type == TYPE_DYNAMIC_SYMBOLS && !b->has_symbols)) {
        b->symbols = found;
        b->symbol_texts = (section){0, word_at(b, linked, 16, 24), word_at(b, linked, 20, 32), 0};
    }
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
        if (number_at(b, segment, 4) == SEGMENT_NOTE)
            binary_read_notes(b, word_at(b, segment, 4, 8), word_at(b, segment, 16, 32),
                              word_at(b, segment, 28, 48) == 8 ? 8 : 4);
    for (uint64_t n = number_at(b, sizes + 6, 2), at = header; n; n--, at += header_size) {
        uint64_t linked = header + header_size * number_at(b, at + (b->is_64 ? 40 : 24), 4);
        read_elf_section(b, at, linked, names);
    }
    b->has_code = b->code.count != 0;
}

static uint64_t first_pe_section(const binary *b, uint64_t header) {
    return header + 24 + number_at(b, header + 20, 2);
}

/* A name of more than 8 bytes is "/N": it is at offset N of the texts that follow the symbols. */
static void read_pe_sections(binary *b, uint64_t header) {
    enum { FLAG_CODE = 0x20 };
    b->symbols = (section){0, number_at(b, header + 12, 4), PE_SYMBOL_SIZE * number_at(b, header + 16, 4), 0};
    uint64_t texts = b->symbols.file_offset + b->symbols.size;
    b->symbol_texts = (section){0, texts, b->symbols.size ? number_at(b, texts, 4) : 0, 0};
    for (uint64_t at = first_pe_section(b, header), n = number_at(b, header + 6, 2); n; n--, at += PE_SECTION_SIZE) {
        char name[9] = "";
        binary_read_at(b, at, name, 8);
        b->has_lines |= *name == '/' && has_text_at(b, texts + strtoul(name + 1, NULL, 10), ".debug_line");
        b->has_code |= number_at(b, at + 36, 4) & FLAG_CODE && number_at(b, at + 20, 4);
    }
}

/* Where in the file an address relative to the image lies, or its size if nowhere. */
static uint64_t pe_file_offset(const binary *b, uint64_t header, uint64_t address) {
    for (uint64_t at = first_pe_section(b, header), n = number_at(b, header + 6, 2); n; n--, at += PE_SECTION_SIZE) {
        uint64_t start = number_at(b, at + 12, 4);
        if (address >= start && address - start < number_at(b, at + 16, 4))
            return number_at(b, at + 20, 4) + address - start;
    }
    return b->size;
}

static int read_pe(binary *b) {
    enum { SIGNATURE_PE = 0x4550, SIGNATURE_RSDS = 0x53445352, DEBUG_CODEVIEW = 2, ENTRY_SIZE = 28, MOST_ENTRIES = 64 };
    enum { MACHINE_X64 = 0x8664 };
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

    uint64_t directories = optional + (b->is_64 ? 112 : 96), unwind_directory = directories + 24;
    if (number_at(b, header + 4, 2) == MACHINE_X64)
        b->function_table = (section){0, pe_file_offset(b, header, number_at(b, unwind_directory, 4)),
                                      number_at(b, unwind_directory + 4, 4), 0};
    uint64_t debug_directory = directories + 48;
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

/* Returns the bytes with a NUL after them, to free. A part that does not lie within the file is made empty. */
static uint8_t *read_part(const binary *b, section *part) {
    if (part->file_offset > b->size || part->size > b->size - part->file_offset) part->size = 0;
    uint8_t *bytes = allocate((size_t)part->size + 1, 1);
    if (part->size) binary_read_at(b, part->file_offset, bytes, (size_t)part->size);
    return bytes;
}

typedef struct symbol {
    uint64_t address, size; /* PE has no sizes */
    uint64_t text;          /* where its name is among the symbols' texts */
    char short_name[9];     /* or else, in PE, the name itself */
    int is_function;
} symbol;

static size_t parse_elf_symbol(const binary *b, const uint8_t *bytes, symbol *out) {
    enum { TYPE_FUNCTION = 2, TYPE_INDIRECT_FUNCTION = 10 };
    size_t word = b->is_64 ? 8 : 4;
    int type = bytes[b->is_64 ? 4 : 12] & 15;
    out->text = little_endian(bytes, 4);
    out->address = little_endian(bytes + word, word) - b->base;
    out->size = little_endian(bytes + 2 * word, word);
    out->is_function = (type == TYPE_FUNCTION || type == TYPE_INDIRECT_FUNCTION) && out->size;
    return 1;
}

/* Returns how many entries of the table the symbol takes. */
static size_t parse_pe_symbol(const binary *b, const uint8_t *bytes, symbol *out) {
    enum { TYPE_FUNCTION = 0x20 };
    uint64_t header = number_at(b, 60, 4), number = little_endian(bytes + 12, 2);
    if (little_endian(bytes, 4)) memcpy(out->short_name, bytes, 8);
    else out->text = little_endian(bytes + 4, 4);
    out->is_function = little_endian(bytes + 14, 2) == TYPE_FUNCTION && number && number <= number_at(b, header + 6, 2);
    if (out->is_function)
        out->address = number_at(b, first_pe_section(b, header) + PE_SECTION_SIZE * (number - 1) + 12, 4) +
                       little_endian(bytes + 8, 4);
    return (size_t)1 + bytes[17];
}

typedef struct symbol_reader {
    section table, texts;
    uint8_t *table_bytes, *text_bytes;
    uint64_t at;
    symbol now;
} symbol_reader;

static symbol_reader open_symbols(const binary *b, int with_names) {
    symbol_reader r = {.table = b->symbols, .texts = b->symbol_texts};
    if (!with_names) r.texts.size = 0;
    r.table_bytes = read_part(b, &r.table);
    r.text_bytes = read_part(b, &r.texts);
    return r;
}

/* Returns the next symbol's name. At the end it returns NULL, and frees the reader. */
static const char *next_symbol(const binary *b, symbol_reader *r) {
    size_t size = b->is_pe ? PE_SYMBOL_SIZE : b->is_64 ? 24 : 16;
    if (r->at + size > r->table.size) {
        free(r->table_bytes);
        free(r->text_bytes);
        return NULL;
    }
    memset(&r->now, 0, sizeof r->now);
    r->at += size * (b->is_pe ? parse_pe_symbol : parse_elf_symbol)(b, r->table_bytes + r->at, &r->now);
    return r->now.text && r->now.text < r->texts.size ? (const char *)r->text_bytes + r->now.text : r->now.short_name;
}

void binary_read_functions(binary *b) {
    if (b->is_pe) return;
    for (symbol_reader r = open_symbols(b, 0); next_symbol(b, &r);)
        if (r.now.is_function) *PUSH(b->functions) = (extent){r.now.address, r.now.address + r.now.size};
    sort_items(b->functions.items, b->functions.count, sizeof *b->functions.items, compare_extents);
}

void binary_read_names(const binary *b, name_table *out) {
    symbol_reader r = open_symbols(b, 1);
    for (const char *name; (name = next_symbol(b, &r)) != NULL;) {
        int has_prefix = b->is_pe && !b->is_64 && *name == '_'; /* 32-bit Windows puts one before every name */
        if (r.now.is_function && *name) names_add(out, r.now.address, name + has_prefix);
    }
}

uint64_t binary_find_symbol(const binary *b, const char *wanted) {
    uint64_t address = 0;
    symbol_reader r = open_symbols(b, 1);
    for (const char *name; (name = next_symbol(b, &r)) != NULL;)
        if (!strcmp(name, wanted)) address = r.now.address;
    return address;
}

uint64_t binary_pe_function_start(const binary *b, uint64_t offset) {
    enum { ENTRY_SIZE = 12 };
    for (uint64_t low = 0, high = b->function_table.size / ENTRY_SIZE; low < high;) {
        uint64_t middle = low + (high - low) / 2, entry = b->function_table.file_offset + middle * ENTRY_SIZE;
        if (offset < number_at(b, entry, 4)) high = middle;
        else if (offset >= number_at(b, entry + 4, 4)) low = middle + 1;
        else return number_at(b, entry, 4);
    }
    return 0;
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
