/* From module and offset to function, source line and instruction. */
#ifndef PMCVIEW_SYMBOLS_H
#define PMCVIEW_SYMBOLS_H

#include "lookup.h"
#include "site.h"

enum { FUNCTION_COLUMNS = 80 }; /* to which a name is shortened in a terminal */

#define IN_DOUBT_CAUSE "because libraries came and went at that address; keep them loaded while you measure."

typedef struct symbols { /* empty when zeroed */
    key_set texts;
    text_list notes;           /* why names, instructions or callers are missing; not escaped */
    ARRAY(module_files) files; /* by module; zeroed until looked for */
} symbols;

/* Finds a module's files, and remembers them. */
module_files symbols_files(symbols *s, const input *in, const word_list *binary_folders, uint32_t module);
/* The wanted sites that have a module, by module and then by offset, with NULL after the last. To free. */
site **symbols_sort_sites(const site_list *sites);
/* How many sites at the start of such a list are in the same module. */
size_t symbols_same_module(site *const *sorted);
/* The sites' texts live as long as out. Equal texts share one pointer. */
void symbols_resolve(symbols *out, const input *in, const word_list *binary_folders, const site_list *sites);
void symbols_free(symbols *s);

#endif
