/* The functions of TracyClient.cpp, which the macros call. A zone is its bracket's id, or 0 if it is not recorded. */
#ifndef PMCTRACE_TRACY_CALLS_H
#define PMCTRACE_TRACY_CALLS_H

#include <stddef.h>
#include <stdint.h>

#define PMCTRACE_TRACY_IGNORE(a, b, c, d, e) PMCTRACE_TRACY(((void)(a), (void)(b), (void)(c), (void)(d), (void)(e)))

/* Every macro goes through this one, so without TRACY_ENABLE its arguments are not even compiled. */
#ifndef TRACY_ENABLE
#define PMCTRACE_TRACY(...)
#else
#define PMCTRACE_TRACY(...) __VA_ARGS__

#ifndef TracyFunction
#define TracyFunction __FUNCTION__
#endif

#if defined(_WIN32) && defined(TRACY_EXPORTS)
#define PMCTRACE_TRACY_API __declspec(dllexport)
#elif defined(_WIN32) && defined(TRACY_IMPORTS)
#define PMCTRACE_TRACY_API __declspec(dllimport)
#elif defined(_WIN32)
#define PMCTRACE_TRACY_API
#else
#define PMCTRACE_TRACY_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

struct pmctrace_tracy_lock;
enum pmctrace_tracy_mark { PMCTRACE_TRACY_BETWEEN_FRAMES, PMCTRACE_TRACY_FRAME_START, PMCTRACE_TRACY_FRAME_END };

PMCTRACE_TRACY_API int pmctrace_tracy_is_recording(void);
/* What pmctrace_record said: why there is no capture, or why counters were passed over. Else "". */
PMCTRACE_TRACY_API const char *pmctrace_tracy_start_message(void);

PMCTRACE_TRACY_API uint64_t pmctrace_tracy_begin(const char *label);
PMCTRACE_TRACY_API uint64_t pmctrace_tracy_begin_transient(const char *function, const char *name);
PMCTRACE_TRACY_API void pmctrace_tracy_end_with(uint64_t zone, uint64_t value);
/* For C, where a zone is passed by copy and so cannot hold its own value. */
PMCTRACE_TRACY_API void pmctrace_tracy_value(uint64_t zone, uint64_t value);
PMCTRACE_TRACY_API void pmctrace_tracy_end(uint64_t zone);

PMCTRACE_TRACY_API void pmctrace_tracy_name(uint64_t zone, const char *text, size_t size);
PMCTRACE_TRACY_API void pmctrace_tracy_text(uint64_t zone, const char *text, size_t size);
PMCTRACE_TRACY_API void pmctrace_tracy_name_format(uint64_t zone, const char *format, ...);
PMCTRACE_TRACY_API void pmctrace_tracy_text_format(uint64_t zone, const char *format, ...);
/* A lasting copy of a name that was made at run time; `otherwise` if there are too many. */
PMCTRACE_TRACY_API const char *pmctrace_tracy_keep_name(const char *text, size_t size, const char *otherwise);

/* A NULL name is the main set of frames. */
PMCTRACE_TRACY_API void pmctrace_tracy_frame(const char *name, enum pmctrace_tracy_mark mark);
PMCTRACE_TRACY_API void pmctrace_tracy_plot(const char *name, double value);
/* A text ends at its size or at a NUL, so SIZE_MAX stands for a C string. */
PMCTRACE_TRACY_API void pmctrace_tracy_message(const char *text, size_t size);
PMCTRACE_TRACY_API void pmctrace_tracy_switch_fiber(const char *fiber);
PMCTRACE_TRACY_API void pmctrace_tracy_name_thread(const char *name);

PMCTRACE_TRACY_API struct pmctrace_tracy_lock *pmctrace_tracy_lock_create(const char *name);
PMCTRACE_TRACY_API void pmctrace_tracy_lock_free(struct pmctrace_tracy_lock *lock);
PMCTRACE_TRACY_API void pmctrace_tracy_lock_name(struct pmctrace_tracy_lock *lock, const char *text, size_t size);
/* Returns 1, which tells the caller to report the lock once it has it. */
PMCTRACE_TRACY_API int pmctrace_tracy_before_lock(struct pmctrace_tracy_lock *lock);
PMCTRACE_TRACY_API void pmctrace_tracy_after_lock(struct pmctrace_tracy_lock *lock);
PMCTRACE_TRACY_API void pmctrace_tracy_after_try_lock(struct pmctrace_tracy_lock *lock, int is_acquired);
PMCTRACE_TRACY_API void pmctrace_tracy_after_unlock(struct pmctrace_tracy_lock *lock);

#ifdef __cplusplus
}
#endif
#endif /* TRACY_ENABLE */

#endif
