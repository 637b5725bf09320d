/* The examples' command lines: a table of flags gives the parsing, the errors and --help. */
#ifndef FLAGS_H
#define FLAGS_H

#include "os.h"

#include <stdint.h>
#include <string.h>

/* Set one of text, number and given. The first two take the next argument. */
typedef struct flag {
    const char *name, *value_name, *help;
    const char **text;
    uint32_t *number, least, most;
    int *given;
} flag;

#ifdef _WIN32
#include <shellapi.h>
#ifdef _MSC_VER
#pragma comment(lib, "shell32")
#endif

/* main's arguments are in the ANSI code page, and pmctrace takes paths in UTF-8. The copies last until exit. */
static inline char **flags_in_utf8(int *argc) {
    static char **argv;
    WCHAR **wide = CommandLineToArgvW(GetCommandLineW(), argc);
    argv = wide ? calloc((size_t)*argc + 1, sizeof *argv) : NULL;
    os_require(argv != NULL, "allocate memory");
    for (int i = 0; i < *argc; i++) {
        int size = WideCharToMultiByte(CP_UTF8, 0, wide[i], -1, NULL, 0, NULL, NULL);
        argv[i] = malloc((size_t)size);
        os_require(argv[i] != NULL, "allocate memory");
        WideCharToMultiByte(CP_UTF8, 0, wide[i], -1, argv[i], size, NULL, NULL);
    }
    LocalFree(wide);
    return argv;
}
#endif /* _WIN32 */

static inline void flags_print_usage(FILE *out, const char *program, const flag *flags, size_t count) {
    fprintf(out, "Usage: %s [FLAG]...\n", program);
    for (size_t i = 0; i < count; i++) {
        const char *value_name = flags[i].given ? "" : flags[i].value_name;
        fprintf(out, "  %s %-*s %s\n", flags[i].name, 16 - (int)strlen(flags[i].name), value_name, flags[i].help);
    }
}

static inline int flags_read_number(const flag *option, const char *text) {
    char *end;
    unsigned long long value = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || value < option->least || value > option->most) return 0;
    *option->number = (uint32_t)value;
    return 1;
}

/* Exits with 0 after --help, and with 2 after a mistake. */
static inline void flags_parse(const char *program, const flag *flags, size_t count, int argc, char **argv) {
#ifdef _WIN32
    argv = flags_in_utf8(&argc);
#endif
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0) {
            flags_print_usage(stdout, program, flags, count);
            exit(0);
        }
        const flag *option = flags;
        while (option < flags + count && strcmp(argv[i], option->name) != 0) option++;

        if (option == flags + count) {
            fprintf(stderr, "%s: there is no flag \"%s\".\n", program, argv[i]);
        } else if (option->given) {
            *option->given = 1;
            continue;
        } else if (++i == argc) {
            fprintf(stderr, "%s: %s needs %s after it.\n", program, option->name, option->value_name);
        } else if (option->text) {
            *option->text = argv[i];
            continue;
        } else if (flags_read_number(option, argv[i])) {
            continue;
        } else {
            fprintf(stderr, "%s: %s is \"%s\"; give a whole number from %u to %u.\n", program, option->name, argv[i],
                    (unsigned)option->least, (unsigned)option->most);
        }
        flags_print_usage(stderr, program, flags, count);
        exit(2);
    }
}

#endif /* FLAGS_H */
