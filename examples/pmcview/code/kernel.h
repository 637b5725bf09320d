/* The kernel's modules: where their files are, and what the running Linux kernel tells of its own names. */
#ifndef PMCVIEW_KERNEL_H
#define PMCVIEW_KERNEL_H

#include "pmctrace.h"
#include "site.h"

static inline int kernel_is_linux(const pmctrace_module *module) { return module->is_kernel && *module->path == '['; }
static inline int kernel_is_vmlinux(const pmctrace_module *module) {
    return module->is_kernel && !strcmp(module->path, "[kernel]");
}

/* Adds the paths at which this machine may have the module's file. Their build ids are still to be checked. */
void kernel_add_paths(text_list *paths, const pmctrace_module *module);
/* Names the sites of one of Linux's modules from /proc/kallsyms, if that very build is running. Otherwise it returns
   the cause and remedy, worded to follow "which". */
const char *kernel_name_sites(const pmctrace_module *module, site *const *sites, size_t count, key_set *texts);

#endif
