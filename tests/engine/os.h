/* What host.cpp needs of the system. linux.c and windows.c each define it. */
#ifndef OS_H
#define OS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

void *os_load(const char *path); /* prints why, if it returns NULL */
void (*os_find(void *library, const char *name))(void);
void os_unload(void *library);
int os_is_loaded(const char *path);
uint32_t os_thread_id(void);
/* The program still dies of the crash, once the handler has returned. */
void os_on_crash(void (*handler)(void));
/* Adds exactly that much to the calling thread's MODEL_QUIET_COUNTER. Only the model of ETW has such a counter. */
void os_count_exactly(uint64_t amount);

#ifdef __cplusplus
}
#endif

#endif
