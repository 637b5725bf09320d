/* QueryPerformanceCounter: the real clock at the model's frequency, plus whatever the model has skipped. It takes no
   lock, because the C runtime calls it before main. */
#include "kernel.h"

typedef BOOL(WINAPI *clock_query)(LARGE_INTEGER *);

static volatile LONG64 skipped, real_hz, model_hz = 10000000;
static volatile clock_query real_counter;

static uint64_t rescale(uint64_t ticks, uint64_t from_hz, uint64_t to_hz) {
    return ticks / from_hz * to_hz + ticks % from_hz * to_hz / from_hz;
}

void clock_boot(uint32_t hz) { model_hz = hz; }

uint64_t clock_now(void) {
    LARGE_INTEGER value;
    if (!real_counter) {
        ((clock_query)host_function("kernel32.dll", "QueryPerformanceFrequency"))(&value);
        real_hz = value.QuadPart;
        real_counter = (clock_query)host_function("kernel32.dll", "QueryPerformanceCounter");
    }
    real_counter(&value);
    return rescale((uint64_t)value.QuadPart, (uint64_t)real_hz, (uint64_t)model_hz) + (uint64_t)skipped;
}

void clock_skip(uint64_t ticks) { InterlockedExchangeAdd64(&skipped, (LONG64)ticks); }

uint64_t model_ticks_to_ns(uint64_t ticks) { return rescale(ticks, (uint64_t)model_hz, 1000000000); }

void model_pass_time(uint64_t ms) { clock_skip(rescale(ms, 1000, (uint64_t)model_hz)); }

static BOOL WINAPI query_counter(LARGE_INTEGER *out) {
    out->QuadPart = (LONGLONG)clock_now();
    return TRUE;
}

static BOOL WINAPI query_frequency(LARGE_INTEGER *out) {
    out->QuadPart = model_hz;
    return TRUE;
}

KERNEL_IMPORT(QueryPerformanceCounter, query_counter);
KERNEL_IMPORT(QueryPerformanceFrequency, query_frequency);
