#include "lookup.h"

#include "../base/os.h"
#include "../base/text.h"
#include "binary.h"
#include "kernel.h"

enum { KNOWS_EXPORTS = 1, KNOWS_FUNCTIONS, KNOWS_LINES };
enum { PE_STAMP_AND_SIZE = 8 }; /* bytes at the start of a PE file's id */

typedef struct search {
    const pmctrace_module *module;
    key_set *texts;
    module_files found;
    int knowledge;  /* how much found.names tells */
    int is_renamed; /* files of any name are being tried */
} search;

/* A PE file's id is its time stamp and size, unless it has a CodeView record; reproducible builds zero the stamp. */
static int has_build_id(const pmctrace_module *module, const binary *b) {
    static const uint8_t zero[4] = {0};
    if (b->is_pe && module->build_id_size == PE_STAMP_AND_SIZE) return memcmp(module->build_id, zero, sizeof zero) != 0;
    return module->build_id_size != 0;
}

/* Stripping a PE file changes its stamp and size, but not its CodeView record. ETW gives no such record for a driver. */
static int is_same_build(const pmctrace_module *module, const binary *b) {
    size_t size = module->build_id_size, skipped = b->is_pe && size > PE_STAMP_AND_SIZE ? PE_STAMP_AND_SIZE : 0;
    if (module->is_kernel && b->is_pe && size == PE_STAMP_AND_SIZE) return !memcmp(b->build_id, module->build_id, size);
    return b->build_id_size == size && !memcmp(b->build_id + skipped, module->build_id + skipped, size - skipped);
}

static int is_done(const search *s) { return s->found.code && s->knowledge == KNOWS_LINES; }

/* Returns what is wrong with the file, or NULL if it is the right one or no candidate at all. */
static const char *try_file(search *s, const char *path) {
    const char *problem = NULL;
    binary b;
    /* Two libraries of one build may share a stamp and a size, so those prove nothing under another name. */
    if (!binary_open(&b, path) || (s->is_renamed && b.is_pe && s->module->build_id_size == PE_STAMP_AND_SIZE)) {
        problem = NULL;
    } else if (!has_build_id(s->module, &b)) {
        problem = s->module->is_kernel
                      ? "has no time stamp in the capture to show which build of it ran"
                      : "has no build id to show that it is the one that ran; link it with -Wl,--build-id";
    } else if (!is_same_build(s->module, &b)) {
        problem = s->module->is_kernel
                      ? "is another version here; point --binaries at a copy from the machine where it ran"
                      : "was rebuilt after the capture; capture again, or point --binaries at the build that ran";
    } else {
        int knowledge = b.has_lines ? KNOWS_LINES : b.has_symbols ? KNOWS_FUNCTIONS : KNOWS_EXPORTS;
        char *full = os_full_path(path);
        if (b.has_code && !s->found.code) s->found.code = key_set_intern(s->texts, full);
        if (knowledge > s->knowledge) s->found.names = key_set_intern(s->texts, full), s->knowledge = knowledge;
        free(full);
    }
    binary_close(&b);
    return problem;
}

/* The folder is the first `length` bytes, and is empty or ends in a slash. These are the names that debuggers try. */
static void add_usual_names(text_list *paths, const char *folder, size_t length, const pmctrace_module *module) {
    const char *name = kernel_is_vmlinux(module) ? "vmlinux" : text_file_name(module->path);
    char hex[2 * sizeof module->build_id + 1] = "";
    text_list_add(paths, "%.*s%s", (int)length, folder, name);
    text_list_add(paths, "%.*s%s.debug", (int)length, folder, name);
    text_list_add(paths, "%.*s.debug/%s.debug", (int)length, folder, name);
    for (size_t i = 0; i < module->build_id_size; i++) snprintf(hex + 2 * i, 3, "%02x", module->build_id[i]);
    if (*hex) text_list_add(paths, "%.*s.build-id/%.2s/%s.debug", (int)length, folder, hex, hex + 2);
}

static void add_names_beside(text_list *paths, const char *file, const pmctrace_module *module) {
    add_usual_names(paths, file, (size_t)(text_file_name(file) - file), module);
}

static void try_usual_names(search *s, const input *in, const word_list *folders) {
    text_list paths = {0};
    if (s->module->is_kernel) kernel_add_paths(&paths, s->module);
    else add_names_beside(&paths, s->module->path, s->module);
    for (size_t i = 0; i < folders->count; i++) {
        char *folder = format_text("%s/", folders->items[i]);
        add_names_beside(&paths, folder, s->module);
        free(folder);
    }
    for (size_t i = 0; i < in->files.count; i++) add_names_beside(&paths, in->files.items[i].path, s->module);
    for (size_t i = 0; i < paths.count && !is_done(s); i++) {
        const char *problem = try_file(s, paths.items[i]);
        if (problem) s->found.problem = problem;
    }
    text_list_free(&paths);
}

/* A full copy is often renamed, as to game.unstripped, and its id is proof enough. */
static void try_any_name(search *s, const char *folder) {
    text_list paths = {0};
    text_list_add(&paths, "%s", folder);
    os_list_folder(folder, &paths);
    for (size_t i = 0; i < paths.count && !is_done(s); i++) try_file(s, paths.items[i]);
    text_list_free(&paths);
}

module_files lookup_module(const pmctrace_module *module, const input *in, const word_list *folders, key_set *texts) {
    search s = {module, texts, {NULL, NULL, "is missing; point --binaries at a folder that has it"}, 0, 0};
    if (!strcmp(module->path, "linux-vdso.so.1"))
        return (module_files){NULL, NULL, "is the kernel's code for reading clocks, and has no file"};
    /* A .ko file has no addresses until it is loaded. */
    if (kernel_is_linux(module) && (!kernel_is_vmlinux(module) || !module->build_id_size)) return s.found;
    try_usual_names(&s, in, folders);
    s.is_renamed = 1;
    for (size_t i = 0; i < folders->count && !is_done(&s); i++) try_any_name(&s, folders->items[i]);
    return s.found;
}
