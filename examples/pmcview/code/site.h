/* An address in a module, and what is known of the code there. */
#ifndef PMCVIEW_SITE_H
#define PMCVIEW_SITE_H

#include "../base/base.h"

typedef struct site { /* an address that was sampled, or that is inside a call */
    uint64_t offset;
    uint64_t samples; /* taken at this address */
    uint32_t module;  /* or NO_MODULE */
    int in_doubt;     /* with NO_MODULE: several modules were loaded there in turn */
    int is_restored;  /* it only stands for its function, which left no return address: the line means nothing */
    int is_wanted;    /* only wanted sites are resolved */

    /* symbols_resolve fills in the rest. A text is NULL where unknown, and a line is 0. */
    const char *module_name;      /* without its folder; never NULL */
    const char *function;         /* the function that was called, as opposed to inlined */
    const char *frame_name;       /* `function`, or a description of unnamed code; never NULL */
    const char *inlined;          /* the inlined function to which file and line belong */
    const char *library_function; /* a function from a system header, inlined at that line */
    const char *file, *call_file; /* the program's own source if possible; where `inlined` was called */
    uint32_t line, call_line;
    int is_kernel;
    int has_function_offset;                        /* for the kernel, which seldom has source lines */
    uint64_t function_offset;                       /* from the start of `function` */
    const char *instruction, *previous_instruction; /* skid often puts the cost of the second on the first */
    uint32_t first_note, note_count;                /* the range of symbols.notes that is about its module */
} site;

typedef ARRAY(site) site_list;

#endif
