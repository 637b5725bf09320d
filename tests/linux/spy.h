/* Linked with --wrap=syscall, this tells a test of each system call that the library makes, before it is made. */
#ifndef SPY_H
#define SPY_H

#include "support.h"

static void (*spy)(long number);

long __real_syscall(long number, ...);

/* Like libc's, it takes six arguments whether or not they were passed. */
__attribute__((no_sanitize("address"))) long __wrap_syscall(long number, long a, long b, long c, long d, long e,
                                                            long f) {
    if (spy) spy(number);
    return __real_syscall(number, a, b, c, d, e, f);
}

#endif
