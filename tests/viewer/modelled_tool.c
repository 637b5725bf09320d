/* Under Wine, runs the Linux program that has this program's name, with its paths made Unix ones. */
#include <windows.h>
#include <shellapi.h>
#include <string.h>

int main(void) {
    static char words[16][1024];
    char *argv[17] = {0};
    int count;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    for (int i = 0; i < count && i < 16; i++) {
        WideCharToMultiByte(CP_UTF8, 0, wide[i], -1, words[i], sizeof *words, NULL, NULL);
        for (char *slash; (slash = strchr(words[i], '\\'));) *slash = '/';
        argv[i] = strncmp(words[i], "Z:", 2) ? words[i] : words[i] + 2;
    }
    LONG(WINAPI * spawn)(char **, int);
    FARPROC address = GetProcAddress(GetModuleHandleA("ntdll"), "__wine_unix_spawnvp");
    memcpy(&spawn, &address, sizeof spawn);
    return spawn(argv, 1);
}
