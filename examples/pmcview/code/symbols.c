#include "symbols.h"

#include "../base/messages.h"
#include "../base/text.h"
#include "folding.h"
#include "kernel.h"

module_files symbols_files(symbols *s, const input *in, const word_list *binary_folders, uint32_t module) {
    if (module >= s->files.count) RESIZE(s->files, (size_t)module + 1);
    module_files *files = &s->files.items[module];
    if (!files->problem) *files = lookup_module(&in->modules.items[module], in, binary_folders, &s->texts);
    return *files;
}

static int compare_sites(const void *left, const void *right) {
    const site *a = *(const site *const *)left, *b = *(const site *const *)right;
    return a->module != b->module ? ORDER(a->module, b->module) : ORDER(a->offset, b->offset);
}

site **symbols_sort_sites(const site_list *sites) {
    site **sorted = allocate(sites->count + 1, sizeof(site *));
    size_t count = 0;
    for (size_t i = 0; i < sites->count; i++)
        if (sites->items[i].is_wanted && sites->items[i].module != NO_MODULE) sorted[count++] = &sites->items[i];
    sort_items(sorted, count, sizeof(site *), compare_sites);
    return sorted;
}

size_t symbols_same_module(site *const *sorted) {
    size_t count = 1;
    while (sorted[count] && sorted[count]->module == sorted[0]->module) count++;
    return count;
}

static const char *name_sites(const inquiry *ask, const word_list *folders) {
    const binary *b = ask->binary;
    int has_tool = (b->has_pdb && dbghelp_name_sites(ask, folders)) || tools_name_sites(ask) ||
                   (b->is_pe && !b->has_pdb && dbghelp_name_sites(ask, folders));
    size_t named = 0, with_line = 0;
    for (size_t i = 0; i < ask->count; i++) {
        named += ask->sites[i]->function != NULL;
        with_line += ask->sites[i]->line != 0;
    }
    if (ask->sites[0]->is_kernel && b->is_pe)
        return named == ask->count ? NULL
                                   : "has code with no known name; run pmcview on Windows, with that build's PDB in "
                                     "_NT_SYMBOL_PATH or --binaries";
    if (b->has_pdb && !named) return "has its names in a PDB; run pmcview on Windows, with that build's PDB beside it";
    if (!has_tool) return "could not be read by llvm-symbolizer or addr2line; put one of them on the PATH";
    if (named < ask->count && !with_line)
        return "is stripped of some or all of its names; point --binaries at its full copy or its .debug file";
    return with_line ? NULL : "has no source lines; build it with -g or /Zi";
}

/* Leaves only the sampled sites in the inquiry. */
static void disassemble(symbols *out, inquiry ask, const char *path) {
    const char *name = ask.sites[0]->module_name;
    size_t sampled = 0;
    binary code;
    for (size_t i = 0; i < ask.count; i++)
        if (ask.sites[i]->samples) ask.sites[sampled++] = ask.sites[i];
    if (!sampled) return;
    if (!path) {
        text_list_add(&out->notes, "To see the instructions of %s, point --binaries at it as well as its names.", name);
        return;
    }
    ask.count = sampled;
    ask.binary = &code;
    int is_open = binary_open(&code, path);
    if (!code.is_pe) code.base = ask.names->base;
    if (!is_open || !tools_disassemble(&ask))
        text_list_add(&out->notes, "To see the instructions of %s, put objdump or llvm-objdump on the PATH.", name);
    binary_close(&code);
}

/* Returns 0 if the file is of no use, as a vmlinux is that does not say where the offsets count from. */
static int resolve_from_files(symbols *out, const pmctrace_module *module, module_files files, const word_list *folders,
                              site **sites, size_t count) {
    binary names;
    name_table functions = {0};
    inquiry ask = {&names, &names, sites, count, &out->texts, &functions};
    binary_open(&names, files.names);
    if (kernel_is_vmlinux(module)) names.base = binary_find_symbol(&names, "_stext");
    int is_usable = !kernel_is_vmlinux(module) || names.base;
    if (is_usable) {
        binary_read_functions(&names);
        const char *problem = name_sites(&ask, folders);
        if (problem) text_list_add(&out->notes, "%s %s.", names.path, problem);
        names_sort(&functions);
        if (!kernel_is_linux(module)) folding_rename_sites(&ask, &out->notes);
        disassemble(out, ask, files.code);
    }
    names_free(&functions);
    binary_close(&names);
    return is_usable;
}

static int is_unknown_kernel_code(const pmctrace_module *module) {
    return kernel_is_vmlinux(module) && !module->build_id_size;
}

static void resolve_module(symbols *out, const input *in, const word_list *folders, site **sites, size_t count) {
    const pmctrace_module *module = &in->modules.items[sites[0]->module];
    if (is_unknown_kernel_code(module)) {
        text_list_add(&out->notes, "The kernel also ran code in no known module: generated code, a driver that was "
                                   "loaded later, or any if its addresses were hidden (kernel.kptr_restrict).");
        return;
    }
    module_files files = symbols_files(out, in, folders, sites[0]->module);
    if (files.names && resolve_from_files(out, module, files, folders, sites, count)) return;
    const char *problem =
        kernel_is_linux(module) ? kernel_name_sites(module, sites, count, &out->texts) : files.problem;
    if (problem) text_list_add(&out->notes, "Only offsets are shown for %s, which %s.", module->path, problem);
    else if (kernel_is_vmlinux(module))
        text_list_add(&out->notes, "For the kernel's source lines and instructions, point --binaries at its vmlinux.");
}

static const char *module_name(const input *in, const site *where) {
    if (where->module == NO_MODULE) return where->in_doubt ? "(module in doubt)" : "(kernel or generated)";
    const pmctrace_module *module = &in->modules.items[where->module];
    return is_unknown_kernel_code(module) ? "[kernel, module not known]" : text_file_name(module->path);
}

static const char *frame_name(symbols *out, const site *where) {
    if (where->function || where->module == NO_MODULE) return where->function ? where->function : where->module_name;
    char *words = format_text("(unnamed code in %s)", where->module_name);
    const char *name = key_set_intern(&out->texts, words);
    free(words);
    return name;
}

void symbols_resolve(symbols *out, const input *in, const word_list *binary_folders, const site_list *sites) {
    site **sorted = symbols_sort_sites(sites);
    uint64_t in_doubt = 0;
    for (size_t i = 0; i < sites->count; i++) {
        site *where = &sites->items[i];
        where->module_name = key_set_intern(&out->texts, module_name(in, where));
        where->is_kernel = where->module != NO_MODULE && in->modules.items[where->module].is_kernel;
        if (where->in_doubt) in_doubt += where->samples;
    }
    for (size_t first = 0, count; sorted[first]; first += count) {
        count = symbols_same_module(sorted + first);
        progress_show("pmcview: finding symbols", first, sites->count);
        site **own = memcpy(allocate(count, sizeof(site *)), sorted + first, count * sizeof(site *));
        uint32_t first_note = (uint32_t)out->notes.count;
        resolve_module(out, in, binary_folders, own, count); /* which overwrites its list */
        free(own);
        for (size_t i = first; i < first + count; i++) {
            sorted[i]->first_note = first_note;
            sorted[i]->note_count = (uint32_t)out->notes.count - first_note;
        }
    }
    for (size_t i = 0; i < sites->count; i++) sites->items[i].frame_name = frame_name(out, &sites->items[i]);
    if (in_doubt)
        text_list_add(&out->notes, "The module of %" PRIu64 " sample%s is in doubt, " IN_DOUBT_CAUSE, in_doubt,
                      in_doubt == 1 ? "" : "s");
    progress_clear();
    free(sorted);
}

void symbols_free(symbols *s) {
    key_set_free(&s->texts);
    text_list_free(&s->notes);
    free(s->files.items);
}
