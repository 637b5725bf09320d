/* Finds the files of a module. A file is used only if its build id is the one in the capture. */
#ifndef PMCVIEW_LOOKUP_H
#define PMCVIEW_LOOKUP_H

#include "../capture/input.h"

typedef struct module_files { /* the paths are absolute, so no tool takes one for an option */
    const char *names;        /* the file with the most debug information; NULL if none was found */
    const char *code;         /* NULL if there is only a .debug file */
    const char *problem;      /* if names is NULL: the cause and remedy, worded to follow "which" */
} module_files;

/* Each of the folders may also be a file. The paths go into texts. */
module_files lookup_module(const pmctrace_module *module, const input *in, const word_list *folders, key_set *texts);

#endif
