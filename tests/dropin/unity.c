/* A unity build: the game's names follow the implementation in one file. On Linux each is also a system header's. */
#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"

enum from_elf_h { EV_NONE, EV_CURRENT, ET_NONE, ET_CORE, PF_R, PT_NULL, PT_LOAD, EM_NONE, DT_NULL, AT_NULL };
enum from_link_h { RT_ADD, RT_DELETE, LA_ACT_ADD, RTLD_NOW };
enum from_ioctl_h { CTRL, N_TTY, N_MOUSE, NCC, CEOF, CSTART, CSTOP };
enum from_fcntl_h { O_RDONLY, F_OK, R_OK, LOCK_EX, S_IFREG };
enum from_poll_h { POLLIN, POLLERR };
enum from_perf_event_h { PERF_TYPE_HARDWARE, PERF_SAMPLE_TIME, PERF_RECORD_SAMPLE };
enum from_signal_h { SIG_BLOCK, SI_USER, REG_R8, SS_DISABLE };
enum from_sched_h { SCHED_FIFO, SCHED_IDLE, CLONE_VM };
enum from_unistd_h { link, pause, pipe, sleep, sync, access, alarm, nice };
