/* What Microsoft's windows.h has for x86, and MinGW's lacks when clang-cl reads it. */
#define _X86_

#ifdef __cplusplus
extern "C" {
#endif
long long __cdecl _InterlockedExchange64(volatile long long *at, long long value);
long long __cdecl _InterlockedExchangeAdd64(volatile long long *at, long long value);
#ifdef __cplusplus
}
#endif
