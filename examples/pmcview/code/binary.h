/* What the viewer reads from an ELF or PE file itself: enough to check a stack, and what the tools say. */
#ifndef PMCVIEW_BINARY_H
#define PMCVIEW_BINARY_H

#include "../base/base.h"

typedef struct extent {
    uint64_t start, end;
} extent;

typedef struct section {
    uint64_t address, file_offset, size;
    int is_stubs; /* a PLT */
} section;

typedef enum processor { PROCESSOR_X86 = 3, PROCESSOR_X64 = 62, PROCESSOR_ARM64 = 183 } processor; /* ELF's numbers */

typedef struct binary {
    const char *path;
    FILE *file;
    uint64_t size;
    int is_pe, is_64;
    uint32_t build_id_size; /* as in pmctrace_module */
    uint8_t build_id[32];
    int has_code;    /* a .debug file has none */
    int has_symbols; /* it lists all its functions, and not only those that it exports */
    int has_lines;   /* in DWARF */

    uint64_t base; /* PE: a sample's offset plus this is the address that the tools take */
    int has_pdb;   /* PE: it names a PDB */

    processor processor; /* this and the rest are for ELF only */
    section symbols, unwind_table;
    ARRAY(section) code;
    ARRAY(extent) functions; /* those with a symbol, by start */
} binary;

/* Reads the headers. Returns 0 if the file is neither format. Either way, close it. */
int binary_open(binary *out, const char *path);
void binary_read_functions(binary *b);
/* The function with a symbol that holds the offset, or NULL. */
const extent *binary_function_at(const binary *b, uint64_t offset);
/* Zeroes what lies past the end, so that a cut-off file reads as empty tables. */
void binary_read_at(const binary *b, uint64_t file_offset, void *bytes, size_t size);
/* The section of an ELF file's code that holds the address, or NULL. */
const section *binary_section_at(const binary *b, uint64_t address);
/* Up to 8 bytes of an ELF file's code; 0 if it has none at that address. */
uint64_t binary_code_at(const binary *b, uint64_t address, size_t size);
void binary_close(binary *b);

uint64_t little_endian(const uint8_t *bytes, size_t size);

#endif
