#include "os.h"

#ifdef _WIN32
#include "text.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <limits.h>
#include <windows.h>
#include <shellapi.h>

#ifdef _MSC_VER
#pragma comment(lib, "shell32")
#endif

enum { LONGEST_PATH = 32768 };

static wchar_t *created[OS_MAX_CREATED];
static volatile LONG created_count;
static UINT console_code_page;

wchar_t *os_widen(const char *text) {
    int length = MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0);
    wchar_t *wide = allocate((size_t)length + 1, sizeof *wide);
    MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, length);
    return wide;
}

char *os_narrow(const wchar_t *wide) {
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    char *text = allocate((size_t)size + 1, 1);
    WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, size, NULL, NULL);
    return text;
}

static void set_errno(void) {
    DWORD code = GetLastError();
    int absent = code == ERROR_FILE_NOT_FOUND || code == ERROR_PATH_NOT_FOUND || code == ERROR_INVALID_NAME;
    errno = absent ? ENOENT : code == ERROR_SHARING_VIOLATION ? EBUSY : code == ERROR_DISK_FULL ? ENOSPC : EACCES;
}

static HANDLE open_handle(const wchar_t *path, DWORD access, DWORD disposition, DWORD flags) {
    DWORD share = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    HANDLE handle = CreateFileW(path, access, share, NULL, disposition, flags, NULL);
    if (handle == INVALID_HANDLE_VALUE) set_errno();
    return handle;
}

static FILE *stream_of(HANDLE handle) {
    return handle == INVALID_HANDLE_VALUE ? NULL : _fdopen(_open_osfhandle((intptr_t)handle, _O_BINARY), "w+b");
}

static HANDLE handle_of(FILE *file) { return (HANDLE)_get_osfhandle(_fileno(file)); }

static void clean_up(void) {
    for (LONG i = 0; i < created_count; i++) DeleteFileW(created[i]);
    if (console_code_page) SetConsoleOutputCP(console_code_page);
}

static BOOL WINAPI on_interrupt(DWORD event) {
    (void)event;
    clean_up();
    return FALSE;
}

void os_start(int *argc, char ***argv) {
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), argc);
    if (!wide) out_of_memory();
    *argv = allocate((size_t)*argc + 1, sizeof **argv);
    for (int i = 0; i < *argc; i++) (*argv)[i] = os_narrow(wide[i]);
    LocalFree(wide);
    _setmode(_fileno(stdout), _O_BINARY);
    console_code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    atexit(clean_up);
    SetConsoleCtrlHandler(on_interrupt, TRUE);
}

int os_is_terminal(FILE *file) {
    DWORD mode;
    return GetConsoleMode(handle_of(file), &mode) != 0;
}

unsigned os_terminal_rows(void) {
    HANDLE console = GetStdHandle(STD_OUTPUT_HANDLE);
    CONSOLE_SCREEN_BUFFER_INFO screen;
    DWORD mode;
    if (!GetConsoleMode(console, &mode) || !SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) ||
        !GetConsoleScreenBufferInfo(console, &screen))
        return 0;
    return (unsigned)(screen.srWindow.Bottom - screen.srWindow.Top + 1);
}

void os_sleep_ms(unsigned ms) { Sleep(ms); }

void os_expand(const char *pattern, text_list *paths) {
    WIN32_FIND_DATAW found;
    wchar_t *wide = os_widen(pattern);
    const char *name = text_file_name(pattern);
    HANDLE search = strpbrk(name, "*?") ? FindFirstFileW(wide, &found) : INVALID_HANDLE_VALUE;
    size_t count = paths->count;
    free(wide);
    if (search != INVALID_HANDLE_VALUE) {
        do {
            char *match = os_narrow(found.cFileName);
            if (!(found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY))
                text_list_add(paths, "%.*s%s", (int)(name - pattern), pattern, match);
            free(match);
        } while (FindNextFileW(search, &found));
        FindClose(search);
    }
    if (paths->count == count) text_list_add(paths, "%s", pattern);
}

void os_list_folder(const char *folder, text_list *paths) {
    char *pattern = format_text("%s/*", folder);
    os_expand(pattern, paths);
    free(pattern);
}

file_facts os_file_facts(const char *path) {
    file_facts facts = {FILE_ABSENT, 0};
    BY_HANDLE_FILE_INFORMATION info;
    wchar_t *wide = os_widen(path);
    HANDLE handle = open_handle(wide, 0, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
    free(wide);
    if (handle == INVALID_HANDLE_VALUE) return facts;
    facts.kind = FILE_SPECIAL;
    if (GetFileType(handle) == FILE_TYPE_DISK && GetFileInformationByHandle(handle, &info)) {
        facts.kind = info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? FILE_FOLDER : FILE_REGULAR;
        facts.size = (uint64_t)info.nFileSizeHigh << 32 | info.nFileSizeLow;
    }
    CloseHandle(handle);
    return facts;
}

FILE *os_open(const char *path, const char *mode) {
    wchar_t *wide_path = os_widen(path), *wide_mode = os_widen(mode);
    FILE *file = _wfopen(wide_path, wide_mode);
    free(wide_mode);
    free(wide_path);
    return file;
}

int os_seek(FILE *file, uint64_t offset) { return offset <= INT64_MAX && !_fseeki64(file, (int64_t)offset, SEEK_SET); }

int os_replace(const char *from, const char *to) {
    wchar_t *wide_from = os_widen(from), *wide_to = os_widen(to);
    int moved = MoveFileExW(wide_from, wide_to, MOVEFILE_REPLACE_EXISTING) != 0;
    if (!moved) set_errno();
    free(wide_to);
    free(wide_from);
    return moved;
}

char *os_full_path(const char *path) {
    wchar_t *wide = os_widen(path), *full = allocate(LONGEST_PATH, sizeof *full);
    DWORD length = GetFullPathNameW(wide, LONGEST_PATH, full, NULL);
    char *text = length && length < LONGEST_PATH ? os_narrow(full) : copy_text(path);
    free(full);
    free(wide);
    return text;
}

FILE *os_create_beside(const char *path, const char **name) {
    int folder_length = (int)(text_file_name(path) - path);
    char *unique = format_text("%.*s.pmcview-%lx-%lx-%ld", folder_length, path, GetCurrentProcessId(), GetTickCount(),
                               created_count);
    wchar_t *wide = os_widen(unique);
    FILE *file = stream_of(open_handle(wide, GENERIC_READ | GENERIC_WRITE, CREATE_NEW, FILE_ATTRIBUTE_NORMAL));
    if (!file) {
        free(wide);
        free(unique);
        return NULL;
    }
    created[created_count] = wide;
    InterlockedIncrement(&created_count);
    *name = unique;
    return file;
}

/* The C library's tmpfile wants the root of the drive, where a user may not write. */
FILE *os_scratch_file(void) {
    wchar_t folder[MAX_PATH + 1], path[MAX_PATH + 1];
    if (!GetTempPathW(MAX_PATH + 1, folder) || !GetTempFileNameW(folder, L"pmc", 0, path)) return NULL;
    DWORD flags = FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE;
    return stream_of(open_handle(path, GENERIC_READ | GENERIC_WRITE, OPEN_EXISTING, flags));
}

/* Quoted as the C runtime parses it: backslashes count double before a quote. */
static wchar_t *command_line(const char *const *argv) {
    ARRAY(char) line = {0};
    for (; *argv; argv++) {
        size_t backslashes = 0;
        *PUSH(line) = '"';
        for (const char *c = *argv;; c++) {
            if (*c == '"' || !*c)
                for (size_t i = 0; i < backslashes + (*c == '"'); i++) *PUSH(line) = '\\';
            if (!*c) break;
            backslashes = *c == '\\' ? backslashes + 1 : 0;
            *PUSH(line) = *c;
        }
        *PUSH(line) = '"';
        *PUSH(line) = ' ';
    }
    *PUSH(line) = '\0';
    wchar_t *wide = os_widen(line.items);
    free(line.items);
    return wide;
}

/* CreateProcess would look in the current folder first, and that may be one that came with a capture. */
static int find_on_path(const char *name, wchar_t program[MAX_PATH]) {
    const wchar_t *folders = _wgetenv(L"PATH");
    wchar_t *wide = os_widen(name);
    DWORD length = folders && *folders ? SearchPathW(folders, wide, L".exe", MAX_PATH, program, NULL) : 0;
    free(wide);
    return length && length < MAX_PATH;
}

int os_run(const char *const *argv, FILE *from, FILE *to) {
    wchar_t program[MAX_PATH];
    PROCESS_INFORMATION child;
    STARTUPINFOW startup;
    DWORD status = 1;
    if (!find_on_path(argv[0], program)) return -1;
    memset(&startup, 0, sizeof startup);
    startup.cb = sizeof startup;
    startup.dwFlags = STARTF_USESTDHANDLES;
    startup.hStdInput = handle_of(from);
    startup.hStdOutput = handle_of(to);
    startup.hStdError = open_handle(L"NUL", GENERIC_WRITE, OPEN_EXISTING, 0);
    SetHandleInformation(startup.hStdInput, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    SetHandleInformation(startup.hStdOutput, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    SetHandleInformation(startup.hStdError, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    wchar_t *line = command_line(argv);
    BOOL started = CreateProcessW(program, line, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &child);
    free(line);
    CloseHandle(startup.hStdError);
    if (!started) return -1;
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &status);
    CloseHandle(child.hThread);
    CloseHandle(child.hProcess);
    return status > INT_MAX ? INT_MAX : (int)status;
}
#endif /* _WIN32 */
