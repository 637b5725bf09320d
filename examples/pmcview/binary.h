/* What the viewer reads from an ELF or PE file itself: enough to know whether to believe the tools. */
#ifndef PMCVIEW_BINARY_H
#define PMCVIEW_BINARY_H

#include "base.h"

typedef struct extent {
    uint64_t start, end;
} extent;

typedef struct binary {
    const char *path;
    int is_pe;
    uint32_t build_id_size; /* as in pmctrace_module */
    uint8_t build_id[32];
    uint64_t base;           /* a sample's offset plus this is the address that the tools take */
    int has_pdb;             /* PE: it names one */
    int has_coff_symbols;    /* PE: it lists all its functions, as an unstripped MinGW build does */
    ARRAY(extent) functions; /* ELF: those with a symbol, by start */
} binary;

/* Returns 0 if the file is neither format. Either way, free it. */
int binary_read(binary *out, const char *path);
/* The function with a symbol that holds the offset, or NULL. */
const extent *binary_function_at(const binary *b, uint64_t offset);
void binary_free(binary *b);

#endif
