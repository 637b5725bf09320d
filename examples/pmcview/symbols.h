/* From module and offset to function, source line and instruction. A binary is used only if its build id is the one in
   the capture. */
#ifndef PMCVIEW_SYMBOLS_H
#define PMCVIEW_SYMBOLS_H

#include "input.h"

typedef struct site { /* a sampled address */
    uint64_t offset;
    uint64_t samples; /* a site with none is passed over, and the coldest of very many are not disassembled */
    uint32_t module;  /* or NO_MODULE */

    /* The rest is filled in. A text is NULL where unknown, and line is 0. */
    uint32_t line;
    const char *module_name; /* without its folder; never NULL */
    const char *function;    /* the one that was called */
    const char *inlined;     /* the one inlined into it, to which file and line belong */
    const char *file;
    const char *instruction, *previous_instruction; /* skid often puts the cost of the second on the first */
} site;

typedef ARRAY(site) site_list;

/* The place in the list of the sample's site, which is added if it is new. `numbers` goes with that list. */
uint32_t symbols_number_site(site_list *sites, key_set *numbers, const sample *s);

typedef struct symbols { /* empty when zeroed */
    key_set texts;
    text_list notes; /* why names or instructions are missing; not escaped */
} symbols;

/* The sites keep their order, and their texts live as long as both out and in. Equal texts share one pointer. */
void symbols_resolve(symbols *out, const input *in, const word_list *binary_folders, site *sites, size_t count);
void symbols_free(symbols *s);

#endif
