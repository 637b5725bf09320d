#ifndef _WIN32
#define _XOPEN_SOURCE 700
#define _FILE_OFFSET_BITS 64
#endif
#include "os.h"

#ifndef _WIN32
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

static char *volatile created[OS_MAX_CREATED];
static volatile sig_atomic_t created_count;

static void remove_created(void) {
    for (int i = 0; i < created_count; i++) unlink(created[i]);
}

static void on_signal(int number) {
    remove_created();
    signal(number, SIG_DFL);
    raise(number);
}

void os_start(int *argc, char ***argv) {
    static const int fatal[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
    (void)argc, (void)argv;
    atexit(remove_created);
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        if (signal(fatal[i], on_signal) == SIG_IGN) signal(fatal[i], SIG_IGN); /* as under nohup */
    signal(SIGXFSZ, SIG_IGN); /* a file past its size limit is then a write error like any other */
}

int os_is_terminal(FILE *file) { return isatty(fileno(file)); }

unsigned os_terminal_rows(void) {
    enum { USUAL_ROWS = 24 };
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) return 0;
    return size.ws_row ? size.ws_row : USUAL_ROWS;
}

void os_sleep_ms(unsigned ms) { poll(NULL, 0, (int)ms); }

void os_expand(const char *pattern, text_list *paths) { text_list_add(paths, "%s", pattern); }

void os_list_folder(const char *folder, text_list *paths) {
    DIR *listing = opendir(folder);
    if (!listing) return;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;)
        text_list_add(paths, "%s/%s", folder, entry->d_name);
    closedir(listing);
}

file_facts os_file_facts(const char *path) {
    file_facts facts = {FILE_ABSENT, 0};
    struct stat status;
    if (stat(path, &status)) return facts;
    facts.kind = S_ISREG(status.st_mode) ? FILE_REGULAR : S_ISDIR(status.st_mode) ? FILE_FOLDER : FILE_SPECIAL;
    facts.size = (uint64_t)status.st_size;
    return facts;
}

FILE *os_open(const char *path, const char *mode) { return fopen(path, mode); }

int os_seek(FILE *file, uint64_t offset) { return offset <= INT64_MAX && !fseeko(file, (off_t)offset, SEEK_SET); }

int os_replace(const char *from, const char *to) {
    struct stat old;
    if (!stat(to, &old)) chmod(from, old.st_mode & 0777);
    return !rename(from, to);
}

static char *folder_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? format_text("%.*s", (int)(slash - path + 1), path) : copy_text("./");
}

char *os_full_path(const char *path) {
    char *full = realpath(path, NULL);
    if (full) return full;
    char *folder = folder_of(path), *full_folder = realpath(folder, NULL);
    const char *slash = strrchr(path, '/');
    full = full_folder ? format_text("%s/%s", full_folder, slash ? slash + 1 : path) : copy_text(path);
    free(full_folder);
    free(folder);
    return full;
}

FILE *os_create_beside(const char *path, const char **name) {
    char *folder = folder_of(path), *unique = format_text("%s.pmcview-XXXXXX", folder);
    free(folder);
    int descriptor = mkstemp(unique);
    if (descriptor < 0) {
        free(unique);
        return NULL;
    }
    *name = created[created_count] = unique;
    created_count++;
    mode_t mask = umask(0);
    umask(mask);
    fchmod(descriptor, 0666 & ~mask);
    return fdopen(descriptor, "wb");
}

FILE *os_scratch_file(void) { return tmpfile(); }

int os_run(const char *const *argv, FILE *from, FILE *to) {
    posix_spawn_file_actions_t actions;
    pid_t child;
    int status;
    if (posix_spawn_file_actions_init(&actions)) return -1;
    int failed = posix_spawn_file_actions_adddup2(&actions, fileno(from), STDIN_FILENO) ||
                 posix_spawn_file_actions_adddup2(&actions, fileno(to), STDOUT_FILENO) ||
                 posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) ||
                 posix_spawnp(&child, argv[0], &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failed) return -1;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR) return -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
#endif /* !_WIN32 */
