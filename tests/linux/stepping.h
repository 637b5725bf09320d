/* Single-stepping on x86-64, which lets a test watch each instruction of a call, or act between any two. */
#ifndef STEPPING_H
#define STEPPING_H

#include "support.h"
#include <signal.h>

#ifdef __x86_64__

static inline greg_t *registers_in(void *context) { return ((ucontext_t *)context)->uc_mcontext.gregs; }

static inline int is_at(const greg_t *registers, const char *instruction) {
    const char *code = (const char *)registers[REG_RIP];
    for (; *instruction; instruction++)
        if (*code++ != *instruction) return 0;
    return 1;
}

static inline void handle(int signal_number, void (*handler)(int, siginfo_t *, void *)) {
    REQUIRE(sigaction(signal_number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, NULL) == 0);
}

/* It is called before each instruction, in a signal handler. */
static void (*volatile on_step)(const greg_t *registers);

static inline void take_step(int signal_number, siginfo_t *info, void *context) {
    enum { TRAP_FLAG = 0x100 };
    greg_t *registers = registers_in(context);
    (void)signal_number, (void)info;
    if (on_step) on_step(registers);
    registers[REG_EFL] = on_step ? registers[REG_EFL] | TRAP_FLAG : registers[REG_EFL] & ~TRAP_FLAG;
}

static inline void start_stepping(void (*step)(const greg_t *registers)) {
    handle(SIGTRAP, take_step);
    on_step = step;
    __asm__ volatile("int3" ::: "memory");
}

static inline void stop_stepping(void) { on_step = NULL; }

#endif
#endif
