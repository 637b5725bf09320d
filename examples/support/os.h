/* The threads, locks and pages that the examples need and C99 lacks. None of it is needed to use pmctrace.
   Include it first, since it asks Linux for more than C99. */
#ifndef OS_H
#define OS_H

#if !defined(_WIN32) && !defined(_GNU_SOURCE)
#define _GNU_SOURCE
#endif

#include <stdio.h>
#include <stdlib.h>

static inline void os_require(int succeeded, const char *action) {
    if (succeeded) return;
    fprintf(stderr, "The system refused to %s.\n", action);
    exit(1);
}

#ifdef _WIN32
#include <windows.h>

#define OS_NOINLINE __declspec(noinline)

typedef SRWLOCK os_mutex;
typedef HANDLE os_semaphore;
typedef struct os_thread {
    HANDLE handle;
    void (*run)(void *);
    void *argument;
} os_thread;

static inline DWORD WINAPI os_thread_main(void *self) {
    os_thread *thread = self;
    thread->run(thread->argument);
    return 0;
}

static inline void os_thread_start(os_thread *thread, void (*run)(void *), void *argument) {
    thread->run = run;
    thread->argument = argument;
    thread->handle = CreateThread(NULL, 0, os_thread_main, thread, 0, NULL);
    os_require(thread->handle != NULL, "start a thread");
}

static inline void os_thread_join(os_thread *thread) {
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
}

static inline void os_mutex_init(os_mutex *mutex) { InitializeSRWLock(mutex); }
static inline void os_mutex_lock(os_mutex *mutex) { AcquireSRWLockExclusive(mutex); }
static inline void os_mutex_unlock(os_mutex *mutex) { ReleaseSRWLockExclusive(mutex); }

static inline void os_semaphore_init(os_semaphore *semaphore) {
    *semaphore = CreateSemaphoreW(NULL, 0, MAXLONG, NULL);
    os_require(*semaphore != NULL, "create a semaphore");
}
static inline void os_semaphore_post(os_semaphore *semaphore) { ReleaseSemaphore(*semaphore, 1, NULL); }
static inline void os_semaphore_wait(os_semaphore *semaphore) { WaitForSingleObject(*semaphore, INFINITE); }

static inline void os_sleep_ms(unsigned ms) { Sleep(ms); }

static inline size_t os_page_size(void) {
    SYSTEM_INFO info;
    GetSystemInfo(&info);
    return info.dwPageSize;
}

/* Memory that nobody has touched: the first write to each page is one page fault. */
static inline void *os_map(size_t size) {
    void *memory = VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    os_require(memory != NULL, "map memory");
    return memory;
}

static inline void os_unmap(void *memory, size_t size) {
    (void)size;
    VirtualFree(memory, 0, MEM_RELEASE);
}

#else /* Linux */
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define OS_NOINLINE __attribute__((noinline))

typedef pthread_mutex_t os_mutex;
typedef sem_t os_semaphore;
typedef struct os_thread {
    pthread_t handle;
    void (*run)(void *);
    void *argument;
} os_thread;

static inline void *os_thread_main(void *self) {
    os_thread *thread = self;
    thread->run(thread->argument);
    return NULL;
}

static inline void os_thread_start(os_thread *thread, void (*run)(void *), void *argument) {
    thread->run = run;
    thread->argument = argument;
    os_require(pthread_create(&thread->handle, NULL, os_thread_main, thread) == 0, "start a thread");
}

static inline void os_thread_join(os_thread *thread) { pthread_join(thread->handle, NULL); }

static inline void os_mutex_init(os_mutex *mutex) { pthread_mutex_init(mutex, NULL); }
static inline void os_mutex_lock(os_mutex *mutex) { pthread_mutex_lock(mutex); }
static inline void os_mutex_unlock(os_mutex *mutex) { pthread_mutex_unlock(mutex); }

static inline void os_semaphore_init(os_semaphore *semaphore) { sem_init(semaphore, 0, 0); }
static inline void os_semaphore_post(os_semaphore *semaphore) { sem_post(semaphore); }
static inline void os_semaphore_wait(os_semaphore *semaphore) {
    while (sem_wait(semaphore) != 0) {
    } /* a signal interrupted it */
}

static inline void os_sleep_ms(unsigned ms) {
    struct timespec left = {(time_t)(ms / 1000), (long)(ms % 1000) * 1000000};
    while (nanosleep(&left, &left) != 0) {
    }
}

static inline size_t os_page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

/* Memory that nobody has touched: the first write to each page is one page fault. */
static inline void *os_map(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    os_require(memory != MAP_FAILED, "map memory");
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

static inline void os_unmap(void *memory, size_t size) { munmap(memory, size); }

#endif /* Linux */
#endif /* OS_H */
