#include "symbols.h"

#include "os.h"
#include "progress.h"
#include "text.h"
#include "tools.h"

uint32_t symbols_number_site(site_list *sites, key_set *numbers, const sample *s) {
    const uint64_t key[] = {s->module, s->offset};
    uint32_t number = key_set_add(numbers, key, sizeof key);
    if (number == sites->count) *PUSH(*sites) = (site){.offset = s->offset, .module = s->module};
    return number;
}

/* A PE file's id is its time stamp and size, unless it has a CodeView record; reproducible builds zero the stamp. */
static int has_build_id(const pmctrace_module *module, const binary *found) {
    static const uint8_t zero[4] = {0};
    if (found->is_pe && module->build_id_size == 8) return memcmp(module->build_id, zero, sizeof zero) != 0;
    return module->build_id_size != 0;
}

/* Where the module was, in the folders given, and beside each capture. */
static void list_candidates(text_list *paths, const input *in, const word_list *folders, const char *path) {
    const char *name = text_file_name(path);
    text_list_add(paths, "%s", path);
    for (size_t i = 0; i < folders->count; i++) text_list_add(paths, "%s/%s", folders->items[i], name);
    for (size_t i = 0; i < in->files.count; i++) {
        const char *capture = in->files.items[i].path;
        text_list_add(paths, "%.*s%s", (int)(text_file_name(capture) - capture), capture, name);
    }
}

/* Returns NULL with *out to free, or else what is wrong. */
static const char *find_binary(binary *out, const pmctrace_module *module, const text_list *paths, key_set *texts) {
    const char *problem = "is missing; point --binaries at a folder that has it";
    if (!strcmp(module->path, "linux-vdso.so.1")) return "is the kernel's code for reading clocks, and has no file";
    for (size_t i = 0; i < paths->count; i++) {
        char *full = os_full_path(paths->items[i]);
        int is_binary = binary_read(out, key_set_intern(texts, full));
        free(full);
        if (is_binary && !has_build_id(module, out))
            problem = "has no build id to show that it is the one that ran; link it with -Wl,--build-id";
        else if (is_binary && out->build_id_size == module->build_id_size &&
                 !memcmp(out->build_id, module->build_id, module->build_id_size))
            return NULL;
        else if (is_binary)
            problem = "was rebuilt after the capture; capture again, or point --binaries at the build that ran";
        binary_free(out);
    }
    return problem;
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
    if (named < ask->count && !with_line) return "is stripped of some or all of its names; keep or install its symbols";
    return with_line ? NULL : "has no source lines; build it with -g or /Zi";
}

static void resolve_module(symbols *out, const input *in, const word_list *folders, inquiry *ask) {
    const pmctrace_module *module = &in->modules.items[ask->sites[0]->module];
    text_list paths = {0};
    binary found;
    list_candidates(&paths, in, folders, module->path);
    const char *problem = find_binary(&found, module, &paths, &out->texts);
    text_list_free(&paths);
    if (problem) {
        text_list_add(&out->notes, "Only offsets are shown for %s, which %s.", module->path, problem);
        return;
    }
    ask->binary = &found;
    if ((problem = name_sites(ask, folders)) != NULL) text_list_add(&out->notes, "%s %s.", found.path, problem);
    if (!tools_disassemble(ask))
        text_list_add(&out->notes, "To see the instructions of %s, put objdump or llvm-objdump on the PATH.",
                      text_file_name(found.path));
    ask->binary = NULL;
    binary_free(&found);
}

static int compare_sites(const void *left, const void *right) {
    const site *a = *(const site *const *)left, *b = *(const site *const *)right;
    return a->module != b->module ? ORDER(a->module, b->module) : ORDER(a->offset, b->offset);
}

void symbols_resolve(symbols *out, const input *in, const word_list *binary_folders, site *sites, size_t count) {
    site **sorted = allocate(count, sizeof(site *));
    size_t wanted = 0;
    for (site *where = sites; count; where++, count--) {
        int has_module = where->module != NO_MODULE;
        where->module_name = key_set_intern(
            &out->texts, has_module ? text_file_name(in->modules.items[where->module].path) : "(kernel or generated)");
        if (has_module && where->samples) sorted[wanted++] = where;
    }
    sort_items(sorted, wanted, sizeof(site *), compare_sites);
    for (size_t first = 0, end = 0; first < wanted; first = end) {
        inquiry ask = {0};
        while (end < wanted && sorted[end]->module == sorted[first]->module) end++;
        ask.sites = sorted + first;
        ask.count = end - first;
        ask.texts = &out->texts;
        progress_show("pmcview: finding symbols", first, wanted);
        resolve_module(out, in, binary_folders, &ask);
    }
    progress_clear();
    free(sorted);
}

void symbols_free(symbols *s) {
    key_set_free(&s->texts);
    text_list_free(&s->notes);
}
