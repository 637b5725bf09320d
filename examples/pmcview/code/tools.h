/* The platform's own tools, asked about the sites of one binary whose build id has been checked. */
#ifndef PMCVIEW_TOOLS_H
#define PMCVIEW_TOOLS_H

#include "binary.h"
#include "site.h"

typedef struct inquiry {
    const binary *binary; /* the one with the names, or for instructions the one with the code */
    const binary *names;  /* for where functions begin */
    site **sites;         /* by offset */
    size_t count;
    key_set *texts;
    name_table *functions; /* the tool that names the sites adds all the binary's functions, by offset */
} inquiry;

/* Each returns 0 if there is no such tool, or none that can read the binary. */
int tools_name_sites(const inquiry *ask);
int tools_disassemble(const inquiry *ask);
/* Replaces C++'s mangled names, if there is a tool for it. */
void tools_demangle(text_list *names);
/* From a PDB, which only Windows can read. */
int dbghelp_name_sites(const inquiry *ask, const word_list *folders);

#endif
