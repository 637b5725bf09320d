/* Sleeps, waits, timers and the end of a thread. Each takes a thread that the model knows off its CPU. */
#include "kernel.h"

enum { TICK = 156250, UNITS_IN_MS = 10000 }; /* Windows's usual timer, in units of 100 ns */
enum { HIGH_RESOLUTION = 2, MAX_PRECISE_TIMERS = 16 };

static HANDLE precise_timers[MAX_PRECISE_TIMERS];
static uint32_t timers_made;

static uint64_t to_next_tick(uint64_t units) {
    uint64_t now = model_ticks_to_ns(clock_now()) / 100;
    return (now + units + TICK - 1) / TICK * TICK - now;
}

static void count_sleep(int is_precise) {
    kernel.report.sleeps++;
    kernel.report.coarse_sleeps += kernel.settings.coarse_timer && !is_precise;
}

/* Lengthens the timeout as the timer would. Returns whether to call wake afterwards. */
static int block(DWORD *ms, uint8_t reason) {
    int is_scheduled;
    if (!*ms || !kernel.shared) return 0;
    kernel_lock();
    if (kernel.settings.coarse_timer && *ms < INFINITE / 2)
        *ms = (DWORD)((to_next_tick((uint64_t)*ms * UNITS_IN_MS) + UNITS_IN_MS - 1) / UNITS_IN_MS);
    if (reason == MODEL_WAIT_FOR_TIME) count_sleep(0);
    is_scheduled = scheduler_leave(STATE_WAITING, reason) != NULL;
    kernel_unlock();
    return is_scheduled;
}

static void wake(int is_scheduled) {
    DWORD last_error = GetLastError();
    if (!is_scheduled) return;
    kernel_lock();
    scheduler_caller();
    kernel_unlock();
    SetLastError(last_error);
}

static void WINAPI sleep_for(DWORD ms) {
    int is_scheduled = block(&ms, MODEL_WAIT_FOR_TIME);
    SleepEx(ms, FALSE);
    wake(is_scheduled);
}

static DWORD ms_to_skip(DWORD ms) {
    enum { LONG_MS = 2000, HURRIED_MS = 300 };
    int is_hurried;
    if (ms < LONG_MS || ms == INFINITE) return 0;
    kernel_lock();
    is_hurried = kernel.settings.hurried;
    kernel_unlock();
    return is_hurried ? ms - HURRIED_MS : 0;
}

static DWORD WINAPI wait_for_many(DWORD count, const HANDLE *handles, BOOL all, DWORD ms) {
    int is_scheduled = block(&ms, MODEL_WAIT_FOR_HANDLE);
    DWORD skipped = ms_to_skip(ms), result = WaitForMultipleObjectsEx(count, handles, all, ms - skipped, FALSE);
    if (skipped && result == WAIT_TIMEOUT) model_pass_time(skipped);
    wake(is_scheduled);
    return result;
}

static DWORD WINAPI wait_for_one(HANDLE handle, DWORD ms) { return wait_for_many(1, &handle, FALSE, ms); }

static BOOL WINAPI wait_for_condition(CONDITION_VARIABLE *condition, SRWLOCK *lock, DWORD ms, ULONG flags) {
    int is_scheduled = block(&ms, MODEL_WAIT_FOR_ADDRESS);
    BOOL result = kernel_sleep_on(condition, lock, ms, flags);
    wake(is_scheduled);
    return result;
}

static HANDLE *find_precise(HANDLE timer) {
    for (size_t i = 0; i < MAX_PRECISE_TIMERS; i++)
        if (precise_timers[i] == timer) return &precise_timers[i];
    return NULL;
}

static HANDLE WINAPI create_timer_with(SECURITY_ATTRIBUTES *security, const WCHAR *name, DWORD flags, DWORD rights) {
    typedef HANDLE(WINAPI * creator)(SECURITY_ATTRIBUTES *, const WCHAR *, DWORD, DWORD);
    creator real = (creator)host_function("kernel32.dll", "CreateWaitableTimerExW");
    HANDLE timer = NULL, *earlier;
    kernel_lock();
    if ((flags & HIGH_RESOLUTION) && kernel.settings.no_precise_timer) SetLastError(ERROR_INVALID_PARAMETER);
    else timer = real(security, name, flags & ~(DWORD)HIGH_RESOLUTION, rights);
    earlier = find_precise(timer); /* a closed timer's handle is used again */
    if (earlier) *earlier = NULL;
    if (flags & HIGH_RESOLUTION) precise_timers[timers_made++ % MAX_PRECISE_TIMERS] = timer;
    kernel_unlock();
    return timer;
}

static HANDLE WINAPI create_timer(SECURITY_ATTRIBUTES *security, BOOL is_manual, const WCHAR *name) {
    return create_timer_with(security, name, is_manual ? CREATE_WAITABLE_TIMER_MANUAL_RESET : 0, TIMER_ALL_ACCESS);
}

static BOOL WINAPI set_timer(HANDLE timer, const LARGE_INTEGER *when, LONG period_ms, PTIMERAPCROUTINE routine,
                             void *argument, BOOL resume) {
    LARGE_INTEGER due = *when;
    (void)resume;
    kernel_lock();
    count_sleep(find_precise(timer) != NULL);
    if (kernel.settings.coarse_timer && !find_precise(timer)) {
        if (due.QuadPart < 0) due.QuadPart = -(LONGLONG)to_next_tick((uint64_t)-due.QuadPart);
        if (period_ms && period_ms <= TICK / UNITS_IN_MS) period_ms = TICK / UNITS_IN_MS + 1;
    }
    kernel_unlock();
    return SetWaitableTimerEx(timer, &due, period_ms, routine, argument, NULL, 0);
}

static void NTAPI on_image_event(void *image, DWORD reason, void *reserved) {
    kernel_thread *thread;
    (void)image, (void)reserved;
    if (reason != DLL_THREAD_DETACH || !kernel.shared) return;
    kernel_lock();
    thread = scheduler_leave(STATE_ENDED, 0);
    if (thread) thread->has_ended = 1;
    kernel_unlock();
}

#ifdef _MSC_VER
#pragma comment(linker, "/include:_tls_used")
#pragma comment(linker, "/include:waits_image_hook")
#pragma section(".CRT$XLY", read)
__declspec(allocate(".CRT$XLY"))
#else
__attribute__((section(".CRT$XLY"), used))
#endif
    const PIMAGE_TLS_CALLBACK waits_image_hook = on_image_event;

KERNEL_IMPORT(Sleep, sleep_for);
KERNEL_IMPORT(WaitForSingleObject, wait_for_one);
KERNEL_IMPORT(WaitForMultipleObjects, wait_for_many);
KERNEL_IMPORT(SleepConditionVariableSRW, wait_for_condition);
KERNEL_IMPORT(CreateWaitableTimerExW, create_timer_with);
KERNEL_IMPORT(CreateWaitableTimerW, create_timer);
KERNEL_IMPORT(SetWaitableTimer, set_timer);
