/* Wine's cmd gets no exit code from a Linux program. Copied to NAME.exe, this runs the Linux program STAND_IN with
   NAME and the arguments, their backslashes turned round, and returns its code. */
#include <windows.h>
#include <stdlib.h>
#include <string.h>

typedef LONG WINAPI spawn_fn(char **argv, int wait);

int main(int argc, char **argv) {
    spawn_fn *spawn = (spawn_fn *)(void (*)(void))GetProcAddress(GetModuleHandleA("ntdll"), "__wine_unix_spawnvp");
    char *command[256] = {getenv("STAND_IN")}, path[MAX_PATH];
    if (!spawn || !command[0] || argc > 254 || !GetModuleFileNameA(NULL, path, MAX_PATH)) return 99;

    *strrchr(path, '.') = '\0';
    command[1] = strrchr(path, '\\') + 1;
    for (int i = 1; i < argc; i++) {
        for (char *c = argv[i]; (c = strchr(c, '\\')) != NULL;) *c = '/';
        command[i + 1] = argv[i];
    }
    return (int)spawn(command, 1);
}
