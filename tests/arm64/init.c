/* The first process of the emulated machine: runs /program, prints how it ended, and powers off. */
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int status = -1;
    pid_t child;
    (void)argc;
    mkdir("/proc", 0555);
    mkdir("/sys", 0555);
    mount("proc", "/proc", "proc", 0, NULL);
    mount("sysfs", "/sys", "sysfs", 0, NULL);
    child = fork();
    if (child == 0) {
        execv("/program", argv);
        _exit(127);
    }
    waitpid(child, &status, 0);
    printf("wait status %d\n", status);
    fflush(stdout);
    tcdrain(STDOUT_FILENO);
    return reboot(RB_POWER_OFF);
}
