#ifndef _WIN32
#define _DEFAULT_SOURCE
#endif
#include "terminal.h"

#ifdef _WIN32
#include <windows.h>

unsigned terminal_rows(void) {
    HANDLE console = GetStdHandle(STD_OUTPUT_HANDLE);
    CONSOLE_SCREEN_BUFFER_INFO screen;
    DWORD mode;
    if (!GetConsoleMode(console, &mode) || !SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) ||
        !GetConsoleScreenBufferInfo(console, &screen))
        return 0;
    return (unsigned)(screen.srWindow.Bottom - screen.srWindow.Top + 1);
}

void terminal_sleep_ms(unsigned ms) { Sleep(ms); }

#else
#include <poll.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <unistd.h>

unsigned terminal_rows(void) {
    enum { USUAL_ROWS = 24 };
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) return 0;
    return size.ws_row ? size.ws_row : USUAL_ROWS;
}

void terminal_sleep_ms(unsigned ms) { poll(NULL, 0, (int)ms); }
#endif
