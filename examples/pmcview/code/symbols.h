/* From module and offset to function, source line and instruction. */
#ifndef PMCVIEW_SYMBOLS_H
#define PMCVIEW_SYMBOLS_H

#include "lookup.h"

enum { FUNCTION_COLUMNS = 80 }; /* to which a name is shortened in a terminal */

#define IN_DOUBT_CAUSE "because libraries came and went at that address; keep them loaded while you measure."

typedef struct site { /* an address that was sampled, or that is inside a call */
    uint64_t offset;
    uint64_t samples; /* taken at it; the coldest of very many sites are not disassembled */
    uint32_t module;  /* or NO_MODULE */
    int in_doubt;     /* with NO_MODULE: it is not known which of several was there */
    int is_wanted;    /* any other is passed over */

    /* The rest is filled in. A text is NULL where unknown, and a line is 0. */
    const char *module_name;      /* without its folder; never NULL */
    const char *function;         /* the one that was called */
    const char *frame_name;       /* that, or words for unnamed code; never NULL */
    const char *inlined;          /* the one inlined into it, to which file and line belong */
    const char *library_function; /* the one from a system header that is inlined at that line */
    const char *file, *call_file; /* the program's own if there is one, and where `inlined` was called */
    uint32_t line, call_line;
    const char *instruction, *previous_instruction; /* skid often puts the cost of the second on the first */
    uint32_t first_note, note_count;                /* the range of symbols.notes that is about its module */
} site;

typedef ARRAY(site) site_list;

typedef struct symbols { /* empty when zeroed */
    key_set texts;
    text_list notes;           /* why names, instructions or callers are missing; not escaped */
    ARRAY(module_files) files; /* by module; zeroed until looked for */
} symbols;

/* Looks for them only once. */
module_files symbols_files(symbols *s, const input *in, const word_list *binary_folders, uint32_t module);
/* The wanted sites that have a module, by module and then by offset, with NULL after the last. To free. */
site **symbols_sort_sites(const site_list *sites);
/* How many of those, from the first, are in one module. */
size_t symbols_same_module(site *const *sorted);
/* The sites' texts live as long as out. Equal texts share one pointer. */
void symbols_resolve(symbols *out, const input *in, const word_list *binary_folders, const site_list *sites);
void symbols_free(symbols *s);

#endif
