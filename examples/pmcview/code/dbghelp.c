#include "tools.h"

#ifdef _WIN32
#include "../base/os.h"
#include "../base/text.h"

#include <windows.h>
#include <dbghelp.h>

enum { TAG_FUNCTION = 5, TAG_PUBLIC = 10, LONGEST_NAME = 1024 };

/* Loaded when needed, so that the viewer links with no library flag. */
static struct {
    DWORD(WINAPI *SymSetOptions)(DWORD);
    BOOL(WINAPI *SymInitializeW)(HANDLE, PCWSTR, BOOL);
    DWORD64(WINAPI *SymLoadModuleExW)(HANDLE, HANDLE, PCWSTR, PCWSTR, DWORD64, DWORD, PMODLOAD_DATA, DWORD);
    BOOL(WINAPI *SymFromAddrW)(HANDLE, DWORD64, PDWORD64, PSYMBOL_INFOW);
    BOOL(WINAPI *SymGetLineFromAddrW64)(HANDLE, DWORD64, PDWORD, PIMAGEHLP_LINEW64);
    BOOL(WINAPI *SymEnumSymbolsW)(HANDLE, ULONG64, PCWSTR, PSYM_ENUMERATESYMBOLS_CALLBACKW, PVOID);
    BOOL(WINAPI *SymCleanup)(HANDLE);
} api;

static int load_function(HMODULE library, const char *name, void *pointer) {
    FARPROC address = GetProcAddress(library, name);
    memcpy(pointer, &address, sizeof address);
    return address != NULL;
}

static int load_api(void) {
    if (api.SymCleanup) return 1;
    HMODULE library = LoadLibraryExW(L"dbghelp.dll", NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
#define LOAD(name) load_function(library, #name, &api.name)
    return library && LOAD(SymSetOptions) && LOAD(SymInitializeW) && LOAD(SymLoadModuleExW) && LOAD(SymFromAddrW) &&
           LOAD(SymGetLineFromAddrW64) && LOAD(SymEnumSymbolsW) && LOAD(SymCleanup);
}

static const char *intern_wide(key_set *texts, const wchar_t *wide) {
    char *narrow = os_narrow(wide);
    const char *text = key_set_intern(texts, narrow);
    free(narrow);
    return text;
}

static BOOL CALLBACK add_function(PSYMBOL_INFOW symbol, ULONG size, PVOID user) {
    const inquiry *ask = user;
    (void)size;
    if (symbol->Tag != TAG_FUNCTION && symbol->Tag != TAG_PUBLIC) return TRUE;
    char *name = os_narrow(symbol->Name);
    if (*name != '?') names_add(ask->functions, symbol->Address - symbol->ModBase, name); /* ? if it is not decoded */
    free(name);
    return TRUE;
}

static int find_symbol(HANDLE session, uint64_t address, SYMBOL_INFOW *symbol) {
    DWORD64 distance;
    memset(symbol, 0, sizeof *symbol);
    symbol->SizeOfStruct = sizeof *symbol;
    symbol->MaxNameLen = LONGEST_NAME;
    return api.SymFromAddrW(session, address, &distance, symbol);
}

/* An export or a public symbol is only the nearest name below. Windows's own PDBs have nothing else, so in the kernel
   one is believed if it is exactly where the unwind table says that the function starts. */
static int find_function(HANDLE session, uint64_t base, const inquiry *ask, const site *where, SYMBOL_INFOW *symbol) {
    uint64_t address = base + where->offset;
    if (find_symbol(session, address, symbol) && symbol->Tag == TAG_FUNCTION &&
        address - symbol->Address < symbol->Size)
        return 1;
    uint64_t start = where->is_kernel ? binary_pe_function_start(ask->binary, where->offset) : 0;
    return start && find_symbol(session, base + start, symbol) && symbol->Address == base + start;
}

static int name_site(HANDLE session, uint64_t base, const inquiry *ask, site *where, SYMBOL_INFOW *symbol) {
    uint64_t address = base + where->offset;
    IMAGEHLP_LINEW64 line;
    DWORD line_distance;
    if (!find_function(session, base, ask, where, symbol)) return 0;
    where->function = intern_wide(ask->texts, symbol->Name);
    where->has_function_offset = where->is_kernel;
    where->function_offset = address - symbol->Address;

    memset(&line, 0, sizeof line);
    line.SizeOfStruct = sizeof line;
    if (api.SymGetLineFromAddrW64(session, address, &line_distance, &line) && line.Address >= symbol->Address) {
        where->file = intern_wide(ask->texts, line.FileName);
        where->line = line.LineNumber;
    }
    return 1;
}

static wchar_t *search_path(const char *path, const word_list *folders) {
    char *list = format_text("%.*s", (int)(text_file_name(path) - path), path);
    for (size_t i = 0; i < folders->count; i++) append_text(&list, ";%s", folders->items[i]);
    const wchar_t *usual = _wgetenv(L"_NT_SYMBOL_PATH");
    if (usual) {
        char *narrow = os_narrow(usual);
        append_text(&list, ";%s", narrow);
        free(narrow);
    }
    wchar_t *wide = os_widen(list);
    free(list);
    return wide;
}

int dbghelp_name_sites(const inquiry *ask, const word_list *folders) {
    HANDLE session = &api; /* any value will do that is no other session's */
    int named = 0;
    if (!load_api()) return 0;
    wchar_t *search = search_path(ask->binary->path, folders), *path = os_widen(ask->binary->path);
    SYMBOL_INFOW *symbol = allocate(1, sizeof *symbol + LONGEST_NAME * sizeof(wchar_t));
    /* EXACT_SYMBOLS refuses a PDB from another build. */
    api.SymSetOptions(SYMOPT_EXACT_SYMBOLS | SYMOPT_LOAD_LINES | SYMOPT_UNDNAME | SYMOPT_FAIL_CRITICAL_ERRORS |
                      SYMOPT_NO_PROMPTS);
    if (api.SymInitializeW(session, search, FALSE)) {
        DWORD64 base = api.SymLoadModuleExW(session, NULL, path, NULL, ask->binary->base, 0, NULL, 0);
        for (size_t i = 0; base && i < ask->count; i++) named |= name_site(session, base, ask, ask->sites[i], symbol);
        if (named) api.SymEnumSymbolsW(session, base, L"*", add_function, (PVOID)ask);
        api.SymCleanup(session);
    }
    free(symbol);
    free(path);
    free(search);
    return named;
}
#else
int dbghelp_name_sites(const inquiry *ask, const word_list *folders) {
    (void)ask, (void)folders;
    return 0;
}
#endif /* _WIN32 */
