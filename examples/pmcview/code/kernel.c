#include "kernel.h"

#include "../base/os.h"
#include "../base/text.h"
#include "binary.h"
#include "names.h"

enum { LONGEST_LINE = 1024 }; /* the kernel's names have at most 512 bytes */

static const char *after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

/* ETW gives the kernel's own form of a path. It does not tell a volume's letter, so the system's is tried. */
static void add_windows_path(text_list *paths, const char *path) {
    const char *variable = "SystemDrive", *rest = path, *found;
    if ((found = after(path, "\\??\\")) != NULL) variable = NULL, rest = found;
    else if ((found = after(path, "\\SystemRoot\\")) != NULL) variable = "SystemRoot", rest = found - 1;
    else if ((found = after(path, "\\Device\\")) != NULL) rest = strchr(found, '\\');
    const char *root = variable ? getenv(variable) : "";
    if (!root || !rest) return;
    text_list_add(paths, "%s%s", root, rest);
    for (char *slash = paths->items[paths->count - 1]; (slash = strchr(slash, '\\')) != NULL;) *slash = '/';
}

/* Adds FILE in each folder of PARENT. */
static void add_in_each(text_list *paths, const char *parent, const char *file) {
    text_list folders = {0};
    os_list_folder(parent, &folders);
    for (size_t i = 0; i < folders.count; i++) text_list_add(paths, "%s/%s", folders.items[i], file);
    text_list_free(&folders);
}

void kernel_add_paths(text_list *paths, const pmctrace_module *module) {
    if (!kernel_is_linux(module)) {
        add_windows_path(paths, module->path);
        return;
    }
    os_list_folder("/usr/lib/debug/boot", paths);
    add_in_each(paths, "/usr/lib/debug/lib/modules", "vmlinux");
    add_in_each(paths, "/lib/modules", "build/vmlinux");
}

/* The file holds ELF notes. */
static int has_same_build_id(const pmctrace_module *module, const char *path) {
    binary notes = {0};
    notes.size = 4096; /* the files of /sys do not tell their size */
    notes.file = os_open(path, "rb");
    if (notes.file) binary_read_notes(&notes, 0, notes.size, 4);
    binary_close(&notes);
    return notes.build_id_size == module->build_id_size &&
           !memcmp(notes.build_id, module->build_id, notes.build_id_size);
}

static int is_running(const pmctrace_module *module, const char *name) {
    if (kernel_is_vmlinux(module)) return has_same_build_id(module, "/sys/kernel/notes");
    char *path = format_text("/sys/module/%s/notes/.note.gnu.build-id", name);
    int is_same = !strchr(name, '/') && has_same_build_id(module, path);
    free(path);
    return is_same;
}

/* A line is "NAME SIZE USERS DEPENDENTS STATE 0xBASE". Returns 0 if the base is hidden. */
static uint64_t base_of_module(const char *name) {
    char line[4 * LONGEST_LINE];
    uint64_t base = 0;
    FILE *file = os_open("/proc/modules", "rb");
    while (file && fgets(line, sizeof line, file)) {
        const char *rest = after(line, name), *address = strstr(line, " 0x");
        if (rest && *rest == ' ' && address) base = strtoull(address, NULL, 16);
    }
    if (file) fclose(file);
    return base;
}

/* These mark where a part of the code starts or ends, and are no functions. */
static int is_marker(const char *name) {
    return text_matches("_*text", name) || text_matches("__*_text_start", name) || text_matches("__*_text_end", name);
}

/* A line is "ADDRESS TYPE NAME", and for a module then a tab and "[MODULE]". Whatever is not one of the module's
   functions goes in with no name, since it ends the function before it. Returns the address of _stext. */
static uint64_t read_symbols(name_table *table, const pmctrace_module *module) {
    char line[LONGEST_LINE];
    uint64_t text_start = 0;
    FILE *file = os_open("/proc/kallsyms", "rb");
    while (file && fgets(line, sizeof line, file)) {
        const char *address = strtok(line, " "), *type = strtok(NULL, " "), *name = strtok(NULL, "\t\n");
        const char *owner = strtok(NULL, "\n");
        if (!address || !type || !name) continue;
        int is_own = strchr("tTwW", *type) && !strcmp(owner ? owner : "[kernel]", module->path) && !is_marker(name);
        names_add(table, strtoull(address, NULL, 16), is_own ? name : "");
        if (!owner && !strcmp(name, "_stext")) text_start = strtoull(address, NULL, 16);
    }
    if (file) fclose(file);
    names_sort(table);
    return text_start;
}

static void name_site(site *where, const name_table *table, uint64_t base, key_set *texts) {
    const named_address *found;
    size_t count = names_at(table, base + where->offset, &found);
    while (count && !*found->name) found++, count--;
    if (!count) return;
    where->function = key_set_intern(texts, found->name);
    where->has_function_offset = 1;
    where->function_offset = base + where->offset - found->address;
}

const char *kernel_name_sites(const pmctrace_module *module, site *const *sites, size_t count, key_set *texts) {
    int is_vmlinux = kernel_is_vmlinux(module);
    name_table table = {0};
    const char *problem = NULL;
    char *name = copy_text(module->path + 1);
    name[strcspn(name, "]")] = '\0';
    if (!module->build_id_size) {
        problem = "has no build id to show that it is the one that ran";
    } else if (!is_running(module, name)) {
        problem = is_vmlinux ? "is not the kernel that is running; run pmcview under that kernel, or point --binaries "
                               "at its vmlinux"
                             : "is not loaded here, or is another build; run pmcview where that build is loaded";
    } else {
        uint64_t text_start = read_symbols(&table, module), base = is_vmlinux ? text_start : base_of_module(name);
        for (size_t i = 0; text_start && base && i < count; i++) name_site(sites[i], &table, base, texts);
        if (!text_start || !base)
            problem = is_vmlinux ? "has its addresses hidden from this user in /proc/kallsyms; run pmcview as root, "
                                   "or point --binaries at its vmlinux"
                                 : "has its addresses hidden from this user in /proc/kallsyms; run pmcview as root";
    }
    names_free(&table);
    free(name);
    return problem;
}
