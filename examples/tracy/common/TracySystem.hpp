/* tracy::SetThreadName. Programs include this file by its name, so it keeps Tracy's. */
#ifndef PMCTRACE_TRACY_SYSTEM_HPP
#define PMCTRACE_TRACY_SYSTEM_HPP

#include "calls.h"

namespace tracy {
#ifdef TRACY_ENABLE
inline void SetThreadName(const char *name) { pmctrace_tracy_name_thread(name); }
#else
inline void SetThreadName(const char *) {}
#endif
inline void SetThreadNameWithHint(const char *name, int32_t) { SetThreadName(name); }
} // namespace tracy

#endif
