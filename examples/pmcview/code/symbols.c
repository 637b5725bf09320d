#include "symbols.h"

#include "../base/messages.h"
#include "../base/text.h"
#include "tools.h"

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
    if (!binary_open(&code, path) || !tools_disassemble(&ask))
        text_list_add(&out->notes, "To see the instructions of %s, put objdump or llvm-objdump on the PATH.", name);
    binary_close(&code);
}

static void resolve_module(symbols *out, const input *in, const word_list *folders, site **sites, size_t count) {
    module_files files = symbols_files(out, in, folders, sites[0]->module);
    binary names;
    inquiry ask = {&names, &names, sites, count, &out->texts};
    if (!files.names) {
        text_list_add(&out->notes, "Only offsets are shown for %s, which %s.", in->modules.items[sites[0]->module].path,
                      files.problem);
        return;
    }
    binary_open(&names, files.names);
    binary_read_functions(&names);
    const char *problem = name_sites(&ask, folders);
    if (problem) text_list_add(&out->notes, "%s %s.", names.path, problem);
    disassemble(out, ask, files.code);
    binary_close(&names);
}

static const char *module_name(const input *in, const site *where) {
    if (where->module != NO_MODULE) return text_file_name(in->modules.items[where->module].path);
    return where->in_doubt ? "(module in doubt)" : "(kernel or generated)";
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
