/* Tracy's C macros, recorded by pmctrace, for C and C++. ../README.md says what each becomes. Each statement brings
   its own semicolon, because programs written for Tracy may leave it out. */
#ifndef PMCTRACE_TRACY_C_H
#define PMCTRACE_TRACY_C_H

#include "../common/calls.h"

enum TracyPlotFormatEnum {
    TracyPlotFormatNumber,
    TracyPlotFormatMemory,
    TracyPlotFormatPercentage,
    TracyPlotFormatWatt
};

typedef struct pmctrace_tracy_lock *TracyCLockCtx;

#ifdef TRACY_ENABLE
/* Eight bytes, so that an engine may keep it in an integer. */
typedef union TracyCZoneCtx {
    uint64_t id;
    uint64_t active; /* not 0 if the zone is recorded */
} TracyCZoneCtx;
#define TracyCIsConnected pmctrace_tracy_is_recording()
#else
typedef const void *TracyCZoneCtx;
#define TracyCIsConnected 0
#endif
#define TracyCIsStarted TracyCIsConnected

#define PMCTRACE_TRACY_C(...) PMCTRACE_TRACY(__VA_ARGS__;)
#define PMCTRACE_TRACY_C_IGNORE(a, b, c, d, e) PMCTRACE_TRACY_C(PMCTRACE_TRACY_IGNORE(a, b, c, d, e))

/* ---- Zones ---- */

#define TracyCZoneNCS(ctx, name, color, depth, active)                                                                 \
    PMCTRACE_TRACY_C(TracyCZoneCtx ctx = {((void)(color), (void)(depth), (active)) ? pmctrace_tracy_begin(name) : 0})
#define TracyCZone(ctx, active) TracyCZoneNCS(ctx, __func__, 0, 0, active)
#define TracyCZoneN(ctx, name, active) TracyCZoneNCS(ctx, name, 0, 0, active)
#define TracyCZoneC(ctx, color, active) TracyCZoneNCS(ctx, __func__, color, 0, active)
#define TracyCZoneNC(ctx, name, color, active) TracyCZoneNCS(ctx, name, color, 0, active)
#define TracyCZoneS(ctx, depth, active) TracyCZoneNCS(ctx, __func__, 0, depth, active)
#define TracyCZoneNS(ctx, name, depth, active) TracyCZoneNCS(ctx, name, 0, depth, active)
#define TracyCZoneCS(ctx, color, depth, active) TracyCZoneNCS(ctx, __func__, color, depth, active)
#define TracyCZoneEnd(ctx) PMCTRACE_TRACY_C(pmctrace_tracy_end((ctx).id))

#define TracyCZoneName(ctx, text, size) PMCTRACE_TRACY_C(pmctrace_tracy_name((ctx).id, text, size))
#define TracyCZoneText(ctx, text, size) PMCTRACE_TRACY_C(pmctrace_tracy_text((ctx).id, text, size))
#define TracyCZoneNameF(ctx, ...) PMCTRACE_TRACY_C(pmctrace_tracy_name_format((ctx).id, __VA_ARGS__))
#define TracyCZoneTextF(ctx, ...) PMCTRACE_TRACY_C(pmctrace_tracy_text_format((ctx).id, __VA_ARGS__))
#define TracyCZoneValue(ctx, value) PMCTRACE_TRACY_C(pmctrace_tracy_value((ctx).id, value))

/* ---- Frames, plots, messages, fibers and threads ---- */

#define TracyCFrameMark TracyCFrameMarkNamed(NULL)
#define TracyCFrameMarkNamed(name) PMCTRACE_TRACY_C(pmctrace_tracy_frame(name, PMCTRACE_TRACY_BETWEEN_FRAMES))
#define TracyCFrameMarkStart(name) PMCTRACE_TRACY_C(pmctrace_tracy_frame(name, PMCTRACE_TRACY_FRAME_START))
#define TracyCFrameMarkEnd(name) PMCTRACE_TRACY_C(pmctrace_tracy_frame(name, PMCTRACE_TRACY_FRAME_END))

#define TracyCPlot(name, value) PMCTRACE_TRACY_C(pmctrace_tracy_plot(name, (double)(value)))
#define TracyCPlotF(name, value) TracyCPlot(name, value)
#define TracyCPlotI(name, value) TracyCPlot(name, (int64_t)(value))

#define TracyCMessageCS(text, size, color, depth)                                                                      \
    PMCTRACE_TRACY_C((void)(color), (void)(depth), pmctrace_tracy_message(text, size))
#define TracyCMessage(text, size) TracyCMessageCS(text, size, 0, 0)
#define TracyCMessageC(text, size, color) TracyCMessageCS(text, size, color, 0)
#define TracyCMessageS(text, size, depth) TracyCMessageCS(text, size, 0, depth)
#define TracyCMessageL(text) TracyCMessageCS(text, SIZE_MAX, 0, 0)
#define TracyCMessageLC(text, color) TracyCMessageCS(text, SIZE_MAX, color, 0)
#define TracyCMessageLS(text, depth) TracyCMessageCS(text, SIZE_MAX, 0, depth)
#define TracyCMessageLCS(text, color, depth) TracyCMessageCS(text, SIZE_MAX, color, depth)
#define TracyCAppInfo(text, size) TracyCMessage(text, size)

#define TracyCFiberEnter(name) PMCTRACE_TRACY_C(pmctrace_tracy_switch_fiber(name))
#define TracyCFiberLeave TracyCFiberEnter(NULL)
#define TracyCSetThreadName(name) PMCTRACE_TRACY_C(pmctrace_tracy_name_thread(name))

/* ---- Locks ---- */

#define TracyCLockAnnounce(lock) PMCTRACE_TRACY_C((lock) = pmctrace_tracy_lock_create(#lock))
#define TracyCLockTerminate(lock) PMCTRACE_TRACY_C(pmctrace_tracy_lock_free(lock))
#define TracyCLockCustomName(lock, text, size) PMCTRACE_TRACY_C(pmctrace_tracy_lock_name(lock, text, size))
#define TracyCLockBeforeLock(lock) PMCTRACE_TRACY_C(pmctrace_tracy_before_lock(lock))
#define TracyCLockAfterLock(lock) PMCTRACE_TRACY_C(pmctrace_tracy_after_lock(lock))
#define TracyCLockAfterTryLock(lock, acquired) PMCTRACE_TRACY_C(pmctrace_tracy_after_try_lock(lock, acquired))
#define TracyCLockAfterUnlock(lock) PMCTRACE_TRACY_C(pmctrace_tracy_after_unlock(lock))

/* ---- Not recorded ---- */

#define TracyCLockMark(lock) PMCTRACE_TRACY_C_IGNORE(lock, 0, 0, 0, 0)
#define TracyCZoneColor(ctx, color) PMCTRACE_TRACY_C_IGNORE(ctx, color, 0, 0, 0)
#define TracyCFrameImage(image, width, height, offset, flip) PMCTRACE_TRACY_C_IGNORE(image, width, height, offset, flip)
#define TracyCPlotConfig(name, type, step, fill, color) PMCTRACE_TRACY_C_IGNORE(name, type, step, fill, color)
#define TracyCAlloc(pointer, size) PMCTRACE_TRACY_C_IGNORE(pointer, size, 0, 0, 0)
#define TracyCAllocS(pointer, size, depth) PMCTRACE_TRACY_C_IGNORE(pointer, size, depth, 0, 0)
#define TracyCAllocN(pointer, size, pool) PMCTRACE_TRACY_C_IGNORE(pointer, size, pool, 0, 0)
#define TracyCAllocNS(pointer, size, depth, pool) PMCTRACE_TRACY_C_IGNORE(pointer, size, depth, pool, 0)
#define TracyCFree(pointer) PMCTRACE_TRACY_C_IGNORE(pointer, 0, 0, 0, 0)
#define TracyCFreeS(pointer, depth) PMCTRACE_TRACY_C_IGNORE(pointer, depth, 0, 0, 0)
#define TracyCFreeN(pointer, pool) PMCTRACE_TRACY_C_IGNORE(pointer, pool, 0, 0, 0)
#define TracyCFreeNS(pointer, depth, pool) PMCTRACE_TRACY_C_IGNORE(pointer, depth, pool, 0, 0)
#define TracyCMemoryDiscard(pool) PMCTRACE_TRACY_C_IGNORE(pool, 0, 0, 0, 0)
#define TracyCMemoryDiscardS(pool, depth) PMCTRACE_TRACY_C_IGNORE(pool, depth, 0, 0, 0)

#endif
