/* What the viewer reads from an ELF or PE file itself: enough to check a stack, and what the tools say. */
#ifndef PMCVIEW_BINARY_H
#define PMCVIEW_BINARY_H

#include "names.h"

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

    /* A sample's offset plus this is the address that the tools take. Of ELF files only vmlinux has one, which the
       caller sets before it reads the functions. All other addresses here are offsets. */
    uint64_t base;
    int has_pdb; /* PE: it names a PDB */
    section symbols, symbol_texts;
    section function_table; /* PE: .pdata, on x64 */

    processor processor; /* this and the rest are for ELF only */
    section unwind_table;
    ARRAY(section) code;
    ARRAY(extent) functions; /* those with a symbol, by start */
} binary;

/* Reads the headers. Returns 0 if the file is neither format. Either way, close it. */
int binary_open(binary *out, const char *path);
/* Takes the build id from the ELF notes in that part of the file. */
void binary_read_notes(binary *b, uint64_t file_offset, uint64_t length, uint64_t alignment);
void binary_read_functions(binary *b);
/* Adds every function in the symbol table, as it is spelled there. */
void binary_read_names(const binary *b, name_table *out);
/* The address of an ELF symbol of any type, or 0. */
uint64_t binary_find_symbol(const binary *b, const char *wanted);
/* Where the function that holds the offset starts, by an x64 PE file's unwind table; 0 if it is not listed there. */
uint64_t binary_pe_function_start(const binary *b, uint64_t offset);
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
