/* Has the kernel refuse system calls, as a container or a sandbox would. There is no way back, so use a child. */
#ifndef SECCOMP_H
#define SECCOMP_H

#include "support.h"
#include <linux/filter.h>
#include <linux/seccomp.h>

/* Applies one action to two calls and another to all the rest, on this thread and those it goes on to create. */
static inline void filter_calls(uint32_t call, uint32_t other_call, uint32_t action, uint32_t otherwise) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, other_call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, otherwise),
    };
    struct sock_fprog program = {COUNT(code), code};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

static inline void refuse_call(uint32_t call, uint32_t code) {
    filter_calls(call, call, SECCOMP_RET_ERRNO | code, SECCOMP_RET_ALLOW);
}

#endif
