/* A game in a child process, which a test can watch from outside and kill. */
#ifndef GAMES_H
#define GAMES_H

#include "records.h"
#include <signal.h>

/* The child runs `play` and then exits normally. */
static inline pid_t start_game(void (*play)(void)) {
    fflush(stdout);
    pid_t game = fork();
    REQUIRE(game >= 0);
    if (game) return game;
    alarm(HANG_SECONDS);
    set_limit(RLIMIT_CORE, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    play();
    exit(0);
}

/* Returns its wait status. */
static inline int await_game(pid_t game) {
    int wait_status = -1;
    REQUIRE(waitpid(game, &wait_status, 0) == game);
    return wait_status;
}

static inline void kill_game(pid_t game) {
    kill(game, SIGKILL);
    await_game(game);
}

/* A crash handler. */
static inline void finish_and_die(int signal_number) {
    pmctrace_finish(pmctrace_default(), NULL); // NOLINT(bugprone-signal-handler,cert-sig30-c): that is the test
    _exit(signal_number);
}

/* The latest record with that label in a capture that may still be growing, or NULL. */
static inline const pmctrace_result *look_for(const char *path, const char *label) {
    keep_captured(path);
    for (size_t i = record_count; i-- > 0;)
        if (has_label(&records[i], label)) return &records[i];
    return NULL;
}

static inline void await_label(const char *path, const char *label) {
    while (!look_for(path, label)) usleep(5000);
}

#endif
