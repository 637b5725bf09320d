#include "binary.h"

#include "os.h"

typedef struct image {
    FILE *file;
    uint64_t size;
    int is_64;
} image;

/* Zeroes what lies past the end, so that a cut-off file reads as empty tables. */
static void read_at(const image *from, uint64_t offset, void *bytes, size_t size) {
    size_t got = offset < from->size && os_seek(from->file, offset) ? fread(bytes, 1, size, from->file) : 0;
    memset((char *)bytes + got, 0, size - got);
}

static uint64_t little_endian(const uint8_t *bytes, size_t size) {
    uint64_t value = 0;
    while (size--) value = value << 8 | bytes[size];
    return value;
}

static uint64_t number_at(const image *from, uint64_t offset, size_t size) {
    uint8_t bytes[8];
    read_at(from, offset, bytes, size);
    return little_endian(bytes, size);
}

/* A field as wide as an address, which has one place in a 32-bit file and another in a 64-bit one. */
static uint64_t word_at(const image *from, uint64_t base, unsigned offset_32, unsigned offset_64) {
    return from->is_64 ? number_at(from, base + offset_64, 8) : number_at(from, base + offset_32, 4);
}

static uint64_t align_up(uint64_t size, uint64_t to) { return (size + to - 1) / to * to; }

static void read_elf_notes(binary *out, const image *from, uint64_t segment) {
    enum { NOTE_BUILD_ID = 3, NAME_GNU = 0x554E47, MOST_NOTES = 64 };
    uint64_t note = word_at(from, segment, 4, 8), end = note + word_at(from, segment, 16, 32);
    uint64_t alignment = word_at(from, segment, 28, 48) == 8 ? 8 : 4;
    for (int i = 0; i < MOST_NOTES && note < end; i++) {
        uint64_t name_size = number_at(from, note, 4), size = number_at(from, note + 4, 4);
        uint64_t content = note + align_up(12 + name_size, alignment);
        if (name_size == 4 && number_at(from, note + 8, 4) == NOTE_BUILD_ID &&
            number_at(from, note + 12, 4) == NAME_GNU) {
            out->build_id_size = (uint32_t)(size < sizeof out->build_id ? size : sizeof out->build_id);
            read_at(from, content, out->build_id, out->build_id_size);
        }
        note = content + align_up(size, alignment);
    }
}

static void read_elf_symbols(binary *out, const image *from, uint64_t section) {
    enum { TYPE_FUNCTION = 2, TYPE_INDIRECT_FUNCTION = 10 };
    uint8_t symbol[24];
    size_t size = from->is_64 ? 24 : 16, word = from->is_64 ? 8 : 4;
    uint64_t start = word_at(from, section, 16, 24), count = word_at(from, section, 20, 32) / size;
    if (!os_seek(from->file, start)) return;
    while (count-- && fread(symbol, size, 1, from->file) == 1) {
        int type = symbol[from->is_64 ? 4 : 12] & 15;
        uint64_t address = little_endian(symbol + word, word), length = little_endian(symbol + 2 * word, word);
        if ((type != TYPE_FUNCTION && type != TYPE_INDIRECT_FUNCTION) || !length) continue;
        extent *function = PUSH(out->functions);
        function->start = address;
        function->end = address + length;
    }
}

static int compare_extents(const void *left, const void *right) {
    const extent *a = left, *b = right;
    return a->start != b->start ? ORDER(a->start, b->start) : ORDER(a->end, b->end);
}

static void read_elf(binary *out, image *from) {
    enum { SEGMENT_NOTE = 4, SECTION_SYMBOLS = 2, SECTION_DYNAMIC_SYMBOLS = 11 };
    from->is_64 = number_at(from, 4, 1) == 2;
    uint64_t sizes = from->is_64 ? 54 : 42; /* of a segment's header, then their count; then the same for sections */
    uint64_t segment = word_at(from, 0, 28, 32), section = word_at(from, 0, 32, 40), symbols = 0;
    uint64_t segment_size = number_at(from, sizes, 2), section_size = number_at(from, sizes + 4, 2);
    for (uint64_t n = number_at(from, sizes + 2, 2); n && !out->build_id_size; n--, segment += segment_size)
        if (number_at(from, segment, 4) == SEGMENT_NOTE) read_elf_notes(out, from, segment);
    for (uint64_t n = number_at(from, sizes + 6, 2); n; n--, section += section_size) {
        uint64_t type = number_at(from, section + 4, 4);
        if (type == SECTION_SYMBOLS || (type == SECTION_DYNAMIC_SYMBOLS && !symbols)) symbols = section;
    }
    if (symbols) read_elf_symbols(out, from, symbols);
    sort_items(out->functions.items, out->functions.count, sizeof *out->functions.items, compare_extents);
}

/* Where in the file an address relative to the image lies, or its size if nowhere. */
static uint64_t pe_file_offset(const image *from, uint64_t header, uint64_t address) {
    uint64_t section = header + 24 + number_at(from, header + 20, 2);
    for (uint64_t n = number_at(from, header + 6, 2); n; n--, section += 40) {
        uint64_t start = number_at(from, section + 12, 4);
        if (address >= start && address - start < number_at(from, section + 16, 4))
            return number_at(from, section + 20, 4) + address - start;
    }
    return from->size;
}

static int read_pe(binary *out, image *from) {
    enum { SIGNATURE_PE = 0x4550, SIGNATURE_RSDS = 0x53445352, DEBUG_CODEVIEW = 2, ENTRY_SIZE = 28, MOST_ENTRIES = 64 };
    uint64_t header = number_at(from, 60, 4), optional = header + 24;
    if (number_at(from, header, 4) != SIGNATURE_PE) return 0;
    from->is_64 = number_at(from, optional, 2) == 0x20B;
    out->is_pe = 1;
    out->base = word_at(from, optional, 28, 24);
    out->has_coff_symbols = number_at(from, header + 16, 4) != 0;
    read_at(from, header + 8, out->build_id, 4);
    read_at(from, optional + 56, out->build_id + 4, 4);
    out->build_id_size = 8;

    uint64_t debug_directory = optional + (from->is_64 ? 112 : 96) + 6 * 8;
    uint64_t entry = pe_file_offset(from, header, number_at(from, debug_directory, 4));
    uint64_t count = number_at(from, debug_directory + 4, 4) / ENTRY_SIZE;
    for (uint64_t i = 0; i < count && i < MOST_ENTRIES; i++, entry += ENTRY_SIZE) {
        uint64_t codeview = number_at(from, entry + 24, 4);
        if (number_at(from, entry + 12, 4) != DEBUG_CODEVIEW || number_at(from, codeview, 4) != SIGNATURE_RSDS)
            continue;
        read_at(from, codeview + 4, out->build_id + 8, 20);
        out->build_id_size = 28;
        out->has_pdb = number_at(from, codeview + 24, 1) != 0;
        break;
    }
    return 1;
}

int binary_read(binary *out, const char *path) {
    enum { SIGNATURE_ELF = 0x464C457F, SIGNATURE_MZ = 0x5A4D };
    file_facts facts = os_file_facts(path);
    image from = {0};
    memset(out, 0, sizeof *out);
    out->path = path;
    from.size = facts.size;
    from.file = facts.kind == FILE_REGULAR ? os_open(path, "rb") : NULL;
    if (!from.file) return 0;
    int is_known = number_at(&from, 0, 4) == SIGNATURE_ELF;
    if (is_known) read_elf(out, &from);
    else is_known = number_at(&from, 0, 2) == SIGNATURE_MZ && read_pe(out, &from);
    fclose(from.file);
    return is_known;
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

void binary_free(binary *b) { free(b->functions.items); }
