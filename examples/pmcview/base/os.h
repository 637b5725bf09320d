/* What differs between Linux and Windows. Every path and argument is UTF-8. */
#ifndef PMCVIEW_OS_H
#define PMCVIEW_OS_H

#include "base.h"

typedef enum file_kind { FILE_ABSENT, FILE_REGULAR, FILE_FOLDER, FILE_SPECIAL } file_kind;

typedef struct file_facts {
    file_kind kind;
    uint64_t size;
} file_facts;

/* Makes the arguments and the standard streams UTF-8, with no translation of line ends. */
void os_start(int *argc, char ***argv);
int os_is_terminal(FILE *file);
/* The height of the terminal at standard output, which will then obey escape codes; 0 if there is no such terminal. */
unsigned os_terminal_rows(void);
void os_sleep_ms(unsigned ms);
/* Adds the files that a wildcard stands for, where the shell leaves that to programs, or else the path itself. */
void os_expand(const char *pattern, text_list *paths);
/* Adds the paths of what is in a folder, in no fixed order. */
void os_list_folder(const char *folder, text_list *paths);

/* These four leave the reason for a failure in errno. */
file_facts os_file_facts(const char *path);
FILE *os_open(const char *path, const char *mode);
int os_seek(FILE *file, uint64_t offset);
/* Renames, and keeps the permissions of any file that it replaces. Returns 0 on failure. */
int os_replace(const char *from, const char *to);

/* Returns the absolute path, with links followed, for the caller to free. The file need not exist yet. */
char *os_full_path(const char *path);
/* Creates a new file in the folder of path, which is deleted when the program ends or is interrupted, unless it has
   been renamed. *name stays valid. On failure it returns NULL and sets errno. */
FILE *os_create_beside(const char *path, const char **name);
/* Opens a temporary file that is deleted when it is closed. Returns NULL on failure. */
FILE *os_scratch_file(void);
/* Runs a program from the PATH, with no shell, from one scratch file to another. argv ends with NULL. Returns the exit
   status, or -1 if the program could not be started. */
int os_run(const char *const *argv, FILE *from, FILE *to);

#ifdef _WIN32
wchar_t *os_widen(const char *text); /* the caller frees what these two return */
char *os_narrow(const wchar_t *wide);
#endif

enum { OS_MAX_CREATED = 8 }; /* the most calls of os_create_beside */

#endif
