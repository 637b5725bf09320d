/* The platform's own tools, asked about the sites of one binary whose build id has been checked. */
#ifndef PMCVIEW_TOOLS_H
#define PMCVIEW_TOOLS_H

#include "binary.h"
#include "symbols.h"

typedef struct inquiry {
    const binary *binary; /* its path is absolute, so no tool takes it for an option */
    site **sites;         /* by offset */
    size_t count;
    key_set *texts;
} inquiry;

/* Each returns 0 if there is no such tool, or none that can read the binary. */
int tools_name_sites(const inquiry *ask);
int tools_disassemble(const inquiry *ask);
/* From a PDB, which only Windows can read. */
int dbghelp_name_sites(const inquiry *ask, const word_list *folders);

#endif
